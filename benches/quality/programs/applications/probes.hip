// Small kernels whose C++ leaves work for an optimiser. Each runs as one work-group of 128, and has 16,384 elements
// behind `in`, 2,048 behind `out`, and 37 for `n`.

#include <hip/hip_runtime.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#define PROBE(name, T) __global__ __launch_bounds__(128) void name(T *out, const T *in, int n)

constexpr int SIZE = 128;

template <class T> struct Strided {
    const T *at;
    int stride;
    __device__ const T &operator*() const { return *at; }
    __device__ Strided &operator++() { return at += stride, *this; }
    __device__ bool operator!=(const Strided &other) const { return at != other.at; }
};

template <class T> struct Column {
    const T *first;
    int count;
    __device__ Strided<T> begin() const { return {first, SIZE}; }
    __device__ Strided<T> end() const { return {first + count * SIZE, SIZE}; }
};

template <int N, class F> __device__ void repeat(F &&body) {
#pragma unroll
    for (int i = 0; i < N; i++) body(i);
}

struct Matrix {
    float at[3][3];
};

__device__ Matrix operator*(Matrix a, Matrix b) {
    Matrix product = {};
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            for (int k = 0; k < 3; k++) product.at[i][j] += a.at[i][k] * b.at[k][j];
    return product;
}

struct Moments {
    float mean, squares;
    int count;
    bool has_negative;
};

__device__ Moments with_sample(Moments old, float x) {
    Moments next = old;
    next.count++;
    next.mean += (x - old.mean) * 0.25f;
    next.squares += (x - old.mean) * (x - next.mean);
    next.has_negative |= x < 0;
    return next;
}

PROBE(sliding_window, float) {
    float taps[8], window[8] = {};
    for (int i = 0; i < 8; i++) taps[i] = in[i];
    for (int t = 0; t < n; t++) {
        for (int i = 7; i > 0; i--) window[i] = window[i - 1];
        window[0] = in[t * SIZE + threadIdx.x];
        float sum = 0;
        for (int i = 0; i < 8; i++) sum += taps[i] * window[i];
        out[t % 16 * SIZE + threadIdx.x] = sum;
    }
}

PROBE(lambda_captures, float) {
    float sums[4] = {}, scale = in[0];
    auto load = [=](int row) { return in[row * SIZE + threadIdx.x]; };
    auto add = [&](int slot, float x) { sums[slot] += scale * x; };
    for (int row = 0; row < n; row += 4) repeat<4>([&](int i) { add(i, load(row + i)); });
    repeat<4>([&](int i) { out[i * SIZE + threadIdx.x] = sums[i]; });
}

PROBE(iterators, float) {
    std::array<float, 6> powers = {};
    for (float x : Column<float>{in + threadIdx.x, n}) {
        float power = 1;
        for (float &sum : powers) sum += power *= x;
    }
    out += threadIdx.x;
    for (auto sum = powers.rbegin(); sum != powers.rend(); ++sum, out += SIZE) *out = *sum;
}

PROBE(matrices_by_value, float) {
    const Matrix *matrices = reinterpret_cast<const Matrix *>(in) + threadIdx.x;
    Matrix product = matrices[0];
    for (int i = 1; i < n / 4; i++) product = product * matrices[i * SIZE];
    reinterpret_cast<Matrix *>(out)[threadIdx.x] = product;
}

PROBE(returned_structs, float) {
    Moments even = {}, odd = {};
    for (int i = 0; i < n; i++) {
        float x = in[i * SIZE + threadIdx.x];
        Moments &chosen = x > 0.25f ? even : odd;
        chosen = with_sample(chosen, x);
    }
    Moments larger = even.count > odd.count ? even : odd;
    out[threadIdx.x] = larger.has_negative ? larger.squares : larger.mean;
}

PROBE(min_references, int) {
    int low = 1 << 30, high = 0, sum = 0;
    for (int i = 0; i < n; i++) {
        int x = in[i * SIZE + threadIdx.x];
        low = std::min(low, x);
        high = std::max(high, x);
        sum += std::min(std::max(x, low + 9), std::max(high - 9, 50));
    }
    out[threadIdx.x] = sum + high - low;
}

PROBE(sorting_network, int) {
    int keys[8];
    repeat<8>([&](int i) { keys[i] = in[i * SIZE + threadIdx.x]; });
#pragma unroll
    for (int run = 2; run <= 8; run *= 2)
#pragma unroll
        for (int gap = run / 2; gap > 0; gap >>= 1)
#pragma unroll
            for (int i = 0; i < 8; i++) {
                int j = i ^ gap;
                if (j > i && (keys[i] > keys[j]) == !(i & run)) {
                    int first = keys[i];
                    keys[i] = keys[j];
                    keys[j] = first;
                }
            }
    repeat<8>([&](int i) { out[i * SIZE + threadIdx.x] = keys[i]; });
}

PROBE(unrolled_tile, float) {
    float sums[4][4] = {};
    for (int k = 0; k < n; k += 4) {
#pragma unroll
        for (int step = 0; step < 4; step++) {
            float a[4], b[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                a[i] = in[(k + step) * 64 + threadIdx.x / 8 * 4 + i];
                b[i] = in[8192 + (k + step) * 32 + threadIdx.x % 8 * 4 + i];
            }
#pragma unroll
            for (int i = 0; i < 4; i++)
#pragma unroll
                for (int j = 0; j < 4; j++) sums[i][j] += a[i] * b[j];
        }
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) out[threadIdx.x * 16 + 4 * i + j] = sums[i][j];
}

PROBE(unroll_by_four, float) {
    float sum = 0;
#pragma unroll 4
    for (int i = 0; i < n; i++) sum += in[i * SIZE + threadIdx.x] * in[8192 + i];
    out[threadIdx.x] = sum;
}

PROBE(unroll_in_part, float) {
    float sum = 0, product = 1;
#pragma unroll 8
    for (int i = 0; i < 100; i++) sum += in[i * SIZE + threadIdx.x];
#pragma unroll 1
    for (int i = 0; i < 4; i++) product *= 2 + in[i * SIZE + threadIdx.x];
    out[threadIdx.x] = sum * product;
}

PROBE(triangular_nest, float) {
    float lower[5][5], x[5];
    for (int i = 0; i < 5; i++)
        for (int j = 0; j <= i; j++) lower[i][j] = in[(5 * i + j) * SIZE + threadIdx.x];
    for (int i = 0; i < 5; i++) {
        x[i] = in[(32 + i) * SIZE + threadIdx.x];
        for (int j = 0; j < i; j++) x[i] -= lower[i][j] * x[j];
        x[i] *= lower[i][i];
    }
    for (int i = 0; i < 5; i++) out[i * SIZE + threadIdx.x] = x[i];
}

PROBE(shifting_counters, float) {
    float values[16];
    for (int i = 0; i < 16; i++) values[i] = in[i * SIZE + threadIdx.x];
    for (int half = 8; half > 0; half /= 2)
        for (int i = 0; i < half; i++) values[i] += values[i + half];
    float sum = values[0];
    for (int offset = 1; offset < 32; offset <<= 1) sum += __shfl_xor(sum, offset, 32);
    out[threadIdx.x] = sum;
}

PROBE(pointer_counters, int) {
    int row[12], *to = row;
    for (const int *from = in + 12 * threadIdx.x, *end = from + 12; from != end;) *to++ = *from++;
    for (int *item = row + 1; item < row + 12; item++) *item += item[-1];
    for (out += 12 * threadIdx.x; to != row;) *out++ = *--to;
}

PROBE(invariant_branch, float) {
    bool squares = in[0] > -2, clips = n > 100;
    for (int i = 0; i < n; i++) {
        float x = in[i * SIZE + threadIdx.x];
        if (squares) x *= x;
        if (clips) x = tanhf(x);
        out[threadIdx.x] += x;
    }
}

__global__ __launch_bounds__(128) void sum_in_memory(float *__restrict__ out, const float *__restrict__ in, int n) {
    for (int row = 0; row < 4; row++)
        for (int i = 0; i < n; i++) out[row * SIZE + threadIdx.x] += in[(row + 2 * i) * SIZE + threadIdx.x];
}

PROBE(local_tables, int) {
    const int weights[32] = {3,  14, 15, 92, 65, 35, 89, 79, 32, 38, 46, 26, 43, 38, 32, 79,
                             50, 28, 84, 19, 71, 69, 39, 93, 75, 10, 58, 20, 97, 49, 44, 59};
    int sum = 0;
    for (int i = 0; i < n; i++) {
        int x = in[i * SIZE + threadIdx.x];
        uint8_t bytes[4] = {uint8_t(x), uint8_t(x >> 3), uint8_t(i), uint8_t(sum)};
        sum += weights[x & 31] * bytes[x >> 5 & 3];
    }
    out[threadIdx.x] = sum;
}

PROBE(remainders_64, uint64_t) {
    uint64_t hash = 0;
    for (int i = 0; i < n; i++) {
        uint64_t x = in[i * SIZE + threadIdx.x];
        hash = (hash * 31 + x) % 1000000007 + x / 1000 + int64_t(x) % 97;
    }
    out[threadIdx.x] = hash;
}

PROBE(remainders_128, uint64_t) {
    uint64_t product = 1;
    for (int i = 0; i < n / 4; i++) {
        unsigned __int128 wide = (unsigned __int128)product * in[i * SIZE + threadIdx.x];
        product = uint64_t(wide % 0xffffffff00000001) + uint64_t(wide % 255);
    }
    out[threadIdx.x] = product;
}
