// Calls every function of the C interface, rightly and wrongly, and from several threads. It also pins the
// interface: this file must keep compiling and passing as it is.

#undef NDEBUG
#include <assert.h>
#include <pthread.h>
#include <rgcn.h>
#include <stdio.h>
#include <string.h>

static const char MAIN[] = "declare i32 @twice(i32)\n"
                           "define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %x, ptr addrspace(3) align 8 %lds) {\n"
                           "  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()\n"
                           "  %groups = load i32, ptr addrspace(4) %hidden\n"
                           "  %y = call i32 @twice(i32 %groups)\n"
                           "  store i32 %y, ptr addrspace(1) %out\n"
                           "  ret void\n"
                           "}\n";
static const char LIBRARY[] = "define i32 @twice(i32 %x) {\n  %y = shl i32 %x, 1\n  ret i32 %y\n}\n";
static const char BAD[] = "define amdgpu_kernel void @k() {\n  %x = frobnicate i32 1\n  ret void\n}\n";

static rgcn_error *error;
static rgcn_options *options;

static void expect_error(bool succeeded, const char *words) {
    assert(!succeeded && strstr(rgcn_error_message(error), words));
    rgcn_error_free(error);
    error = NULL;
}

static rgcn_output *compile(uint32_t emit) {
    rgcn_compiler *compiler = rgcn_compiler_new();
    rgcn_output *output = rgcn_compile(compiler, options, MAIN, strlen(MAIN), NULL, emit, NULL);
    rgcn_compiler_free(compiler);
    assert(output);
    return output;
}

static void set_options(void) {
    expect_error(rgcn_options_new("gfx110", &error), "gfx1100");
    expect_error(rgcn_options_new(NULL, &error), "NULL");
    assert(!rgcn_options_new("gfx110", NULL));
    options = rgcn_options_new("gfx1100", &error);
    char before[80], after[80], cut[5];
    assert(rgcn_options_fingerprint(options, before, sizeof before) == strlen(before) && strstr(before, rgcn_version()));
    assert(rgcn_options_fingerprint(options, cut, sizeof cut) == strlen(before) && !strcmp(cut, "rgcn"));

    const char *settings[][2] = {{"mattr", "+cumode"},  {"opt-level", "2"},           {"address-spaces", "amdgpu"},
                                 {"all-kernels", "false"}, {"code-object-version", "6"}, {"fp-contract", "fast"},
                                 {"f32-denormals", "flush"}, {"min-waves", "4"},        {"threads", "2"}};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        assert(rgcn_options_set(options, settings[i][0], settings[i][1], &error));
    }
    expect_error(rgcn_options_set(options, "opt-level", "9", &error), "0 or 2");
    expect_error(rgcn_options_set(options, "speed", "9", &error), "speed");
    expect_error(rgcn_options_set(NULL, "opt-level", "0", &error), "NULL");
    assert(rgcn_options_add_library(options, LIBRARY, strlen(LIBRARY), "twice.ll", &error));
    rgcn_options_fingerprint(options, after, sizeof after);
    assert(strcmp(before, after));
}

static void report_errors(void) {
    rgcn_compiler *compiler = rgcn_compiler_new();
    rgcn_output *output = rgcn_compile(compiler, options, BAD, strlen(BAD), "bad.ll", RGCN_EMIT_CODE_OBJECT, &error);
    assert(rgcn_error_line(error) == 2 && rgcn_error_column(error) == 8);
    expect_error(output, "bad.ll:2:8: ");
    expect_error(rgcn_compile(compiler, options, NULL, 1, NULL, RGCN_EMIT_IR, &error), "source");
    expect_error(rgcn_compile(NULL, options, MAIN, strlen(MAIN), NULL, RGCN_EMIT_IR, &error), "compiler");
    expect_error(rgcn_compile(compiler, options, MAIN, strlen(MAIN), NULL, 99, &error), "emit");
    rgcn_compiler_free(compiler);
}

static void limit_and_specialize(void) {
    rgcn_options *own = rgcn_options_new("gfx900", NULL);
    rgcn_compiler *compiler = rgcn_compiler_new();
    static char shader[1 << 14];
    FILE *file = fopen("frontend/spirv/src/tests/sample.spv", "rb");
    size_t size = fread(shader, 1, sizeof shader, file);
    fclose(file);
    assert(rgcn_options_set(own, "specialize", "0=48", &error));
    rgcn_output *output = rgcn_compile(compiler, own, shader, size, NULL, RGCN_EMIT_CODE_OBJECT, &error);
    assert(rgcn_output_kernel(output, 0)->required_work_group_size[0] == 48);
    assert(!strcmp(rgcn_output_argument(output, 0, 0)->name, "set0_binding5"));
    rgcn_output_free(output);
    assert(rgcn_options_set(own, "limit", "input-size=100", &error));
    expect_error(rgcn_compile(compiler, own, shader, size, NULL, RGCN_EMIT_CODE_OBJECT, &error), "input-size");
    expect_error(rgcn_options_set(own, "limit", "depth=3", &error), "nesting");
    rgcn_compiler_free(compiler);
    rgcn_options_free(own);
}

static void describe_and_pack(const rgcn_output *output) {
    const rgcn_kernel *kernel = rgcn_output_kernel(output, 0);
    assert(!strcmp(kernel->name, "k") && kernel->argument_count == 3 && kernel->kernarg_bytes == 16 + 256);
    assert(kernel->sgprs && kernel->vgprs && !kernel->agprs && !kernel->lds_bytes && !kernel->scratch_bytes);
    assert(!kernel->uses_dynamic_stack && kernel->kind == RGCN_KERNEL_NORMAL && kernel->wave_size == 32);
    assert(kernel->max_work_group_size == 1024 && !kernel->required_work_group_size[0] && kernel->occupancy == 16);
    assert(!rgcn_output_kernel(output, 1) && !rgcn_output_argument(output, 0, 3));
    const rgcn_argument *x = rgcn_output_argument(output, 0, 1), *lds = rgcn_output_argument(output, 0, 2);
    assert(rgcn_output_argument(output, 0, 0)->kind == RGCN_ARGUMENT_BUFFER);
    assert(!strcmp(x->name, "x") && x->offset == 8 && x->size == 4 && x->kind == RGCN_ARGUMENT_VALUE);
    assert(lds->kind == RGCN_ARGUMENT_LOCAL && lds->local_align == 8);

    uint64_t address = 0x200000001;
    uint32_t three = 3, zero = 0, block[68], grid[] = {640, 1, 1}, size[] = {64, 1, 1};
    const void *values[] = {&address, &three, &zero};
    assert(rgcn_output_pack_arguments(output, 0, values, grid, size, 0, block, &error));
    assert(block[0] == 1 && block[1] == 2 && block[2] == 3 && block[4] == 10);
    size[0] = 2048;
    expect_error(rgcn_output_pack_arguments(output, 0, values, grid, size, 0, block, &error), "work-groups");
}

static void *compile_again(void *first) {
    rgcn_output *output = compile(RGCN_EMIT_CODE_OBJECT);
    assert(rgcn_output_size(output) == rgcn_output_size(first));
    assert(!memcmp(rgcn_output_data(output), rgcn_output_data(first), rgcn_output_size(first)));
    rgcn_output_free(output);
    return NULL;
}

int main(void) {
    set_options();
    report_errors();
    limit_and_specialize();
    rgcn_output *outputs[] = {compile(RGCN_EMIT_CODE_OBJECT), compile(RGCN_EMIT_RELOCATABLE), compile(RGCN_EMIT_ASSEMBLY),
                              compile(RGCN_EMIT_IR)};
    const char *signs[] = {"\177ELF", "\177ELF", ".amdhsa_kernel k", "kernel @k"};
    describe_and_pack(outputs[0]);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) assert(!pthread_create(&threads[i], NULL, compile_again, outputs[0]));
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < 4; i++) {
        assert(strstr(rgcn_output_data(outputs[i]), signs[i]));
        rgcn_output_free(outputs[i]);
    }
    rgcn_options_free(options);
    return 0;
}
