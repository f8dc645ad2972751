// Runs launches on the first OpenCL device. `pocl.rs` describes the input and the output.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { BUFFER, IMAGE, SAMPLER, MOST_ARGUMENTS = 8 };

static void check(cl_int status, const char *what) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s failed with %d\n", what, status);
        exit(1);
    }
}

static cl_uint word(void) {
    cl_uint value;
    check(fread(&value, 4, 1, stdin) != 1, "reading");
    return value;
}

static char *bytes(size_t *size) {
    *size = word();
    char *data = calloc(*size + 1, 1);
    check(fread(data, 1, *size, stdin) != *size, "reading");
    return data;
}

typedef struct {
    cl_mem memory;
    char *data;
    size_t size;
    // All zeros for a buffer.
    size_t region[3];
} Argument;

// Gives no memory if the device lacks the format.
static Argument image(cl_context context) {
    cl_image_format format;
    cl_image_desc shape = {0};
    Argument made = {0};
    shape.image_type = word();
    format.image_channel_order = word();
    format.image_channel_data_type = word();
    made.region[0] = shape.image_width = word();
    made.region[1] = shape.image_height = word();
    made.region[2] = shape.image_depth = shape.image_array_size = word();
    made.data = bytes(&made.size);
    if (shape.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY) {
        made.region[1] = made.region[2];
        made.region[2] = 1;
    }
    if (shape.image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER) {
        shape.buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, made.size, made.data, NULL);
        made.memory = clCreateImage(context, 0, &format, &shape, NULL, NULL);
    } else {
        made.memory = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, made.data, NULL);
    }
    return made;
}

static void launch(cl_context context, cl_command_queue queue, cl_program program) {
    size_t length, origin[3] = {0};
    cl_int status;
    cl_kernel kernel = clCreateKernel(program, bytes(&length), &status);
    check(status, "clCreateKernel");
    size_t items = word(), one = 1;
    Argument arguments[MOST_ARGUMENTS];
    cl_uint kept = 0, is_supported = 1;
    for (cl_uint index = 0, count = word(); index < count; index++) {
        cl_uint kind = word();
        if (kind == SAMPLER) {
            cl_uint normalized = word(), addressing = word(), filter = word();
            cl_sampler sampler = clCreateSampler(context, normalized, addressing, filter, NULL);
            check(clSetKernelArg(kernel, index, sizeof sampler, &sampler), "setting a sampler");
            continue;
        }
        Argument made = {0};
        if (kind == IMAGE) {
            made = image(context);
        } else {
            made.data = bytes(&made.size);
            made.memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, made.size, made.data, NULL);
        }
        is_supported &= made.memory && !clSetKernelArg(kernel, index, sizeof(cl_mem), &made.memory);
        arguments[kept++] = made;
    }
    is_supported = is_supported && !clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &one, 0, NULL, NULL);
    putchar(is_supported);
    for (Argument *it = arguments; is_supported && it < arguments + kept; it++) {
        status = it->region[0]
                     ? clEnqueueReadImage(queue, it->memory, CL_TRUE, origin, it->region, 0, 0, it->data, 0, NULL, NULL)
                     : clEnqueueReadBuffer(queue, it->memory, CL_TRUE, 0, it->size, it->data, 0, NULL, NULL);
        check(status, "reading a result");
        fwrite(it->data, 1, it->size, stdout);
    }
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL), "clGetPlatformIDs");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), "clGetDeviceIDs");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    size_t length;
    const char *source = bytes(&length);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 1, &device, "-w", NULL, NULL), "clBuildProgram");
    for (cl_uint launches = word(); launches > 0; launches--)
        launch(context, queue, program);
    return 0;
}
