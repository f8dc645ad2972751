/* rgcn, an AMDGPU back end: LLVM IR in, an HSA code object out. docs/c.md is the manual.
 * Generated from capi/src by `cbindgen capi -o capi/include/rgcn.h`.
 *
 * A function that can fail returns NULL or false. If its `error` is not NULL, it then stores an error there,
 * which the caller frees. An object may be read by many threads at once, or changed by one. Strings are UTF-8
 * and end in NUL. Pointers that an object hands out stay valid until it is freed. */

#ifndef RGCN_H
#define RGCN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Makes `rgcn_compile` give a code object that is ready to load.
#define RGCN_EMIT_CODE_OBJECT 0

// Makes it give a relocatable object, for a linker.
#define RGCN_EMIT_RELOCATABLE 1

// Makes it give a listing that LLVM's assembler takes.
#define RGCN_EMIT_ASSEMBLY 2

// Makes it give rgcn's IR after optimisation.
#define RGCN_EMIT_IR 3

// An argument that is a number, vector or structure.
#define RGCN_ARGUMENT_VALUE 0

// An argument that is the address of a buffer.
#define RGCN_ARGUMENT_BUFFER 1

// An argument that is an address in LDS, after the kernel's own.
#define RGCN_ARGUMENT_LOCAL 2

// A kernel that the program launches.
#define RGCN_KERNEL_NORMAL 0

// A kernel that the runtime launches on one work-item, once it has loaded the code object.
#define RGCN_KERNEL_INIT 1

// A kernel that the runtime launches on one work-item, before it unloads the code object.
#define RGCN_KERNEL_FINI 2

// Compiles modules one at a time, and keeps its buffers in between. Give each thread its own.
typedef struct rgcn_compiler rgcn_compiler;

// Why a call failed.
typedef struct rgcn_error rgcn_error;

// How to compile.
typedef struct rgcn_options rgcn_options;

// The bytes that a compilation gave, and for a code object its kernels.
typedef struct rgcn_output rgcn_output;

// A kernel of a code object. Only the library makes these, and later versions may add fields at
// the end.
typedef struct rgcn_kernel {
  // The name that a runtime looks it up by.
  const char *name;
  // The number of explicit arguments.
  size_t argument_count;
  // The size of the argument block, hidden arguments included.
  uint32_t kernarg_bytes;
  uint32_t sgprs;
  uint32_t vgprs;
  uint32_t agprs;
  // Static LDS for each work-group.
  uint32_t lds_bytes;
  // Scratch memory for each work-item.
  uint32_t scratch_bytes;
  // The most work-items that a work-group may have.
  uint32_t max_work_group_size;
  // The only shape that a work-group may have, or zeros.
  uint32_t required_work_group_size[3];
  // How many waves fit on one SIMD.
  uint32_t occupancy;
  // Whether the depth of its stack is unknown, so that a launch must add room to
  // `scratch_bytes`.
  bool uses_dynamic_stack;
  // How many lanes its waves have.
  uint32_t wave_size;
  // One of the `RGCN_KERNEL` values.
  uint32_t kind;
} rgcn_kernel;

// An explicit argument of a kernel. Later versions may add fields at the end.
typedef struct rgcn_argument {
  // The name in the input, or "".
  const char *name;
  // Where it lies in the argument block.
  uint32_t offset;
  uint32_t size;
  // One of the `RGCN_ARGUMENT` values.
  uint32_t kind;
  // For `RGCN_ARGUMENT_LOCAL`, what the address must be a multiple of.
  uint32_t local_align;
} rgcn_argument;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *rgcn_version(void);

// A new compiler.
struct rgcn_compiler *rgcn_compiler_new(void);

// Compiles a module of LLVM IR as text or bitcode, of SPIR-V, or of rgcn's IR. Errors cite `name`,
// which may be NULL. `emit` is one of the `RGCN_EMIT` values.
struct rgcn_output *rgcn_compile(struct rgcn_compiler *compiler,
                                 const struct rgcn_options *options,
                                 const void *source,
                                 size_t size,
                                 const char *name,
                                 uint32_t emit,
                                 struct rgcn_error **error);

// Frees a compiler. Its outputs live on.
void rgcn_compiler_free(struct rgcn_compiler *compiler);

// The whole message, which starts with as much of "file:line:column: " as is known.
const char *rgcn_error_message(const struct rgcn_error *error);

// The line at fault, counted from 1, or 0 if there is none.
uint32_t rgcn_error_line(const struct rgcn_error *error);

// The column at fault, in bytes and counted from 1, or 0 if there is none.
uint32_t rgcn_error_column(const struct rgcn_error *error);

// Frees an error. Like the other freeing functions, it takes NULL.
void rgcn_error_free(struct rgcn_error *error);

// The default options for a target id, such as "gfx1100" or "gfx90a:xnack-".
struct rgcn_options *rgcn_options_new(const char *target, struct rgcn_error **error);

// Sets an option by name, such as "opt-level" to "0" or "mattr" to "+wavefrontsize64". The manual
// lists them.
bool rgcn_options_set(struct rgcn_options *options,
                      const char *name,
                      const char *value,
                      struct rgcn_error **error);

// Adds a copy of a library of LLVM bitcode or text, from which only what is called is read. Errors
// cite `name`, which may be NULL.
bool rgcn_options_add_library(struct rgcn_options *options,
                              const void *contents,
                              size_t size,
                              const char *name,
                              struct rgcn_error **error);

// Writes a text that changes with rgcn's version and with whatever in the options can change a
// result. With the input, it makes a key for a cache. Like `snprintf`, this returns the whole
// length and writes what fits.
size_t rgcn_options_fingerprint(const struct rgcn_options *options, char *buffer, size_t size);

// Frees options.
void rgcn_options_free(struct rgcn_options *options);

// The bytes. A NUL follows them, so text is also a string.
const void *rgcn_output_data(const struct rgcn_output *output);

// The number of bytes.
size_t rgcn_output_size(const struct rgcn_output *output);

// A kernel, counted from 0 in the order of the input, or NULL past the last. Only a code object
// has kernels.
const struct rgcn_kernel *rgcn_output_kernel(const struct rgcn_output *output, size_t kernel);

// An argument of a kernel, or NULL past the last.
const struct rgcn_argument *rgcn_output_argument(const struct rgcn_output *output,
                                                 size_t kernel,
                                                 size_t argument);

// Fills `block`, of the kernel's `kernarg_bytes`, with the explicit and the hidden arguments of a
// launch. `values` has a pointer to each explicit argument's bytes. `grid` counts work-items, and
// it and `work_group_size` have three numbers each. This fails for a kernel that reads what only a
// full runtime can supply, such as the apertures on gfx7 and gfx8.
bool rgcn_output_pack_arguments(const struct rgcn_output *output,
                                size_t kernel,
                                const void *const *values,
                                const uint32_t *grid,
                                const uint32_t *work_group_size,
                                uint32_t dynamic_lds_bytes,
                                void *block,
                                struct rgcn_error **error);

// Frees an output.
void rgcn_output_free(struct rgcn_output *output);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RGCN_H */
