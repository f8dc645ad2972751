// Kernels over rocPRIM's block and warp primitives. Each work-group of 256 takes its own tile of `in` to `out`.

#include <rocprim/rocprim.hpp>

namespace rp = rocprim;

constexpr unsigned SIZE = 256;
#define KERNEL __global__ __launch_bounds__(SIZE) void

template <class T, unsigned N> __device__ void load(const T *in, T (&items)[N]) {
    rp::block_load_direct_blocked(threadIdx.x, in + blockIdx.x * SIZE * N, items);
}

template <class T, unsigned N> __device__ void store(T *out, T (&items)[N]) {
    rp::block_store_direct_blocked(threadIdx.x, out + blockIdx.x * SIZE * N, items);
}

template <class T, unsigned N> KERNEL radix_sort_keys(const T *in, T *out) {
    T keys[N];
    load(in, keys);
    rp::block_radix_sort<T, SIZE, N>().sort(keys);
    store(out, keys);
}

// Writes the values, which are the keys' first places.
template <class T, unsigned N> KERNEL radix_sort_pairs(const T *in, T *out) {
    T keys[N], places[N];
    load(in, keys);
    for (unsigned i = 0; i < N; i++) places[i] = threadIdx.x * N + i;
    rp::block_radix_sort<T, SIZE, N, T>().sort_desc_to_striped(keys, places, 0, 16);
    rp::block_store_direct_striped<SIZE>(threadIdx.x, out + blockIdx.x * SIZE * N, places);
}

template <class T, unsigned N> KERNEL bitonic_sort(const T *in, T *out) {
    T keys[N];
    load(in, keys);
    rp::block_sort<T, SIZE, N>().sort(keys);
    store(out, keys);
}

template <class T, unsigned N> KERNEL warp_sort(const T *in, T *out) {
    T keys[N];
    load(in, keys);
    if constexpr (N == 1)
        rp::warp_sort<T, rp::device_warp_size()>().sort(keys[0]);
    else
        rp::warp_sort<T, 32>().sort(keys, rp::greater<T>());
    store(out, keys);
}

template <class T, unsigned N, rp::block_scan_algorithm Algorithm> KERNEL block_scan(const T *in, T *out) {
    T items[N];
    load(in, items);
    rp::block_scan<T, SIZE, Algorithm>().exclusive_scan(items, items, T(1));
    store(out, items);
}

template <class T, unsigned N, rp::block_reduce_algorithm Algorithm> KERNEL block_reduce(const T *in, T *out) {
    T items[N], total;
    load(in, items);
    rp::block_reduce<T, SIZE, Algorithm>().reduce(items, total);
    if (threadIdx.x == 0) out[blockIdx.x] = total;
}

template <class T, unsigned N> KERNEL warp_scan(const T *in, T *out) {
    using Scan = rp::warp_scan<T, rp::device_warp_size()>;
    __shared__ typename Scan::storage_type storage[SIZE / rp::device_warp_size()];
    T items[N];
    load(in, items);
    for (T &item : items) Scan().inclusive_scan(item, item, storage[rp::warp_id()], rp::maximum<T>());
    store(out, items);
}

template <class T, unsigned N> KERNEL warp_reduce(const T *in, T *out) {
    using Reduce = rp::warp_reduce<T, 16, true>;
    __shared__ typename Reduce::storage_type storage[SIZE / 16];
    T items[N];
    load(in, items);
    for (T &item : items) Reduce().reduce(item, item, storage[threadIdx.x / 16]);
    store(out, items);
}

// The device-level kernels that need nothing from an earlier launch, as the library would configure them.

using NoValues = rp::empty_type *;
using Reduction = rp::reduce_config<SIZE, 16, rp::block_reduce_algorithm::using_warp_reduce>;
using Scan = rp::scan_config<SIZE, 16, false, rp::block_load_method::block_load_transpose,
                             rp::block_store_method::block_store_transpose,
                             rp::block_scan_algorithm::using_warp_scan>;
