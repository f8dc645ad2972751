// Compiles a kernel from memory to memory, and prints what it needs.
//
//   cc examples/compile.c $(pkg-config --cflags --libs rgcn) -o compile && ./compile

#include <rgcn.h>
#include <stdio.h>
#include <string.h>

static const char SOURCE[] = "define amdgpu_kernel void @fill(ptr addrspace(1) %out) {\n"
                             "  %id = call i32 @llvm.amdgcn.workitem.id.x()\n"
                             "  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id\n"
                             "  store i32 %id, ptr addrspace(1) %slot\n"
                             "  ret void\n"
                             "}\n";

int main(void) {
    rgcn_error *error = NULL;
    rgcn_output *output = NULL;
    rgcn_compiler *compiler = rgcn_compiler_new();
    rgcn_options *options = rgcn_options_new("gfx1100", &error);
    if (options) {
        output = rgcn_compile(compiler, options, SOURCE, strlen(SOURCE), "fill.ll", RGCN_EMIT_CODE_OBJECT, &error);
    }

    if (output) {
        // rgcn_output_data(output) is what hipModuleLoadData takes.
        const rgcn_kernel *kernel = rgcn_output_kernel(output, 0);
        printf("%s: %zu bytes, %u VGPRs\n", kernel->name, rgcn_output_size(output), kernel->vgprs);
    } else {
        fprintf(stderr, "%s\n", rgcn_error_message(error));
    }
    int status = output ? 0 : 1;

    rgcn_error_free(error);
    rgcn_output_free(output);
    rgcn_options_free(options);
    rgcn_compiler_free(compiler);
    return status;
}
