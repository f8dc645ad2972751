// Stands in for hipBLAS, which llama.cpp's common header names in host code that is never compiled here.
#pragma once

using hipblasHandle_t = void *;

enum hipblasStatus_t {
    HIPBLAS_STATUS_SUCCESS,
    HIPBLAS_STATUS_ALLOC_FAILED,
    HIPBLAS_STATUS_ARCH_MISMATCH,
    HIPBLAS_STATUS_EXECUTION_FAILED,
    HIPBLAS_STATUS_INTERNAL_ERROR,
    HIPBLAS_STATUS_INVALID_VALUE,
    HIPBLAS_STATUS_MAPPING_ERROR,
    HIPBLAS_STATUS_NOT_INITIALIZED,
    HIPBLAS_STATUS_NOT_SUPPORTED,
};

hipblasStatus_t hipblasCreate(...), hipblasSetStream(...);
