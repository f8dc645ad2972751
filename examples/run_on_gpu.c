// Compiles three kernels with rgcn, runs them on an AMD GPU through HIP, and checks their results. HIP is loaded
// at run time, so building needs no ROCm. This program has not been tried on a GPU yet.
//
//   cc examples/run_on_gpu.c $(pkg-config --cflags --libs rgcn) -ldl -o run_on_gpu && ./run_on_gpu gfx1100
//
// The exit status is 0 if all pass, 1 if any fails, 2 for wrong usage, and 77 if there is no GPU.

#include <dlfcn.h>
#include <rgcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GROUP = 256, GROUPS = 4, COUNT = GROUP * GROUPS, NO_GPU = 77 };

#define KERNEL(name, body)                                                                                     \
    "define amdgpu_kernel void @" name "(ptr addrspace(1) %out) {\n"                                           \
    "entry:\n"                                                                                                 \
    "  %item = call i32 @llvm.amdgcn.workitem.id.x()\n"                                                        \
    "  %group = call i32 @llvm.amdgcn.workgroup.id.x()\n"                                                      \
    "  %first = mul i32 %group, 256\n"                                                                         \
    "  %id = add i32 %first, %item\n" body "  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id\n"     \
    "  store i32 %result, ptr addrspace(1) %slot\n"                                                            \
    "  ret void\n"                                                                                             \
    "}\n"

static const char SOURCE[] =
    "@shared = internal addrspace(3) global [256 x i32] poison\n"
    KERNEL("divide",
           "  %divisor = add i32 %id, 1\n"
           "  %result = udiv i32 4000000000, %divisor\n")
    KERNEL("diverge",
           "  br label %loop\n"
           "loop:\n"
           "  %i = phi i32 [ 0, %entry ], [ %next, %loop ]\n"
           "  %hash = phi i32 [ 7, %entry ], [ %result, %loop ]\n"
           "  %scaled = mul i32 %hash, 31\n"
           "  %result = xor i32 %scaled, %i\n"
           "  %next = add i32 %i, 1\n"
           "  %more = icmp ult i32 %i, %item\n"
           "  br i1 %more, label %loop, label %done\n"
           "done:\n")
    KERNEL("share",
           "  %mine = getelementptr i32, ptr addrspace(3) @shared, i32 %item\n"
           "  store i32 %id, ptr addrspace(3) %mine\n"
           "  fence syncscope(\"workgroup\") release\n"
           "  call void @llvm.amdgcn.s.barrier()\n"
           "  fence syncscope(\"workgroup\") acquire\n"
           "  %mirrored = xor i32 %item, 255\n"
           "  %theirs = getelementptr i32, ptr addrspace(3) @shared, i32 %mirrored\n"
           "  %result = load i32, ptr addrspace(3) %theirs\n");

static uint32_t divide(uint32_t id) { return 4000000000u / (id + 1); }

static uint32_t diverge(uint32_t id) {
    uint32_t hash = 7;
    for (uint32_t i = 0; i <= id % GROUP; i++) hash = hash * 31 ^ i;
    return hash;
}

static uint32_t share(uint32_t id) { return id ^ 255; }

static const struct {
    const char *name;
    uint32_t (*expected)(uint32_t id);
} TESTS[] = {{"divide", divide}, {"diverge", diverge}, {"share", share}};

// Each of these returns 0 for success.
static int (*hipGetDeviceCount)(int *count);
static int (*hipModuleLoadData)(void **module, const void *image);
static int (*hipModuleGetFunction)(void **function, void *module, const char *name);
static int (*hipMalloc)(void **buffer, size_t bytes);
static int (*hipMemcpyDtoH)(void *to, void *from, size_t bytes);
static int (*hipDeviceSynchronize)(void);
static int (*hipModuleLaunchKernel)(void *function, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                                    unsigned size_x, unsigned size_y, unsigned size_z, unsigned lds_bytes,
                                    void *stream, void **arguments, void **extra);

#define FIND(name) (*(void **)&name = dlsym(library, #name))
#define TRY(call)                                                                                              \
    do {                                                                                                       \
        int status = call;                                                                                     \
        if (status) fprintf(stderr, "%s failed with HIP error %d\n", #call, status), exit(1);                  \
    } while (0)

static bool find_gpu(void) {
    const char *names[] = {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so"};
    void *library = NULL;
    for (size_t i = 0; i < sizeof names / sizeof *names && !library; i++) library = dlopen(names[i], RTLD_NOW);
    int gpus = 0;
    return library && FIND(hipGetDeviceCount) && FIND(hipModuleLoadData) && FIND(hipModuleGetFunction) &&
           FIND(hipMalloc) && FIND(hipMemcpyDtoH) && FIND(hipDeviceSynchronize) && FIND(hipModuleLaunchKernel) &&
           hipGetDeviceCount(&gpus) == 0 && gpus > 0;
}

static int run_all(const void *code_object) {
    void *module, *buffer, *function;
    TRY(hipModuleLoadData(&module, code_object));
    TRY(hipMalloc(&buffer, COUNT * sizeof(uint32_t)));
    int status = 0;
    for (size_t test = 0; test < sizeof TESTS / sizeof *TESTS; test++) {
        uint32_t results[COUNT], wrong = 0;
        void *arguments[] = {&buffer};
        TRY(hipModuleGetFunction(&function, module, TESTS[test].name));
        TRY(hipModuleLaunchKernel(function, GROUPS, 1, 1, GROUP, 1, 1, 0, NULL, arguments, NULL));
        TRY(hipDeviceSynchronize());
        TRY(hipMemcpyDtoH(results, buffer, sizeof results));
        for (uint32_t id = 0; id < COUNT; id++) wrong += results[id] != TESTS[test].expected(id);
        printf("%s: %u of %d results are wrong\n", TESTS[test].name, wrong, COUNT);
        status |= wrong != 0;
    }
    return status;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s GFX, where GFX is the first GPU's name as rocminfo prints it\n", argv[0]);
        return 2;
    }
    rgcn_error *error = NULL;
    rgcn_output *output = NULL;
    rgcn_compiler *compiler = rgcn_compiler_new();
    rgcn_options *options = rgcn_options_new(argv[1], &error);
    if (options) output = rgcn_compile(compiler, options, SOURCE, strlen(SOURCE), NULL, RGCN_EMIT_CODE_OBJECT, &error);

    int status = 1;
    if (!output) {
        fprintf(stderr, "%s\n", rgcn_error_message(error));
    } else if (!find_gpu()) {
        printf("The kernels compile, but there is no HIP library or no AMD GPU here to run them.\n");
        status = NO_GPU;
    } else {
        status = run_all(rgcn_output_data(output));
    }
    rgcn_error_free(error);
    rgcn_output_free(output);
    rgcn_options_free(options);
    rgcn_compiler_free(compiler);
    return status;
}
