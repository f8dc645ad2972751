// The algorithm of matmul.rs in HIP, which has to know each target's instruction and lane layout.
// tests/judges/examples.rs compares the two. It needs no headers.

constexpr unsigned TILE = 64, DEPTH = 32, STRIDE = DEPTH + 8, CHUNK = 8, WAVES = 4;

// A lane holds FACTOR neighbouring elements of a factor's row, and SUMS of a column of the result.
#if defined(__gfx942__)
constexpr unsigned WAVE = 64, FACTOR = 4, SUMS = 4;
#define FIRST_COLUMN(group) (4 * (group))
#define ROW(group, i) (4 * (group) + (i))
#define MULTIPLY(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#elif defined(__gfx1100__)
constexpr unsigned WAVE = 32, FACTOR = 16, SUMS = 8;
#define FIRST_COLUMN(group) 0
#define ROW(group, i) (2 * (i) + (group))
#define MULTIPLY __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#elif defined(__gfx1201__)
constexpr unsigned WAVE = 32, FACTOR = 8, SUMS = 8;
#define FIRST_COLUMN(group) (8 * (group))
#define ROW(group, i) (8 * (group) + (i))
#define MULTIPLY __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#endif

typedef _Float16 Chunk __attribute__((ext_vector_type(CHUNK)));
typedef _Float16 Factor __attribute__((ext_vector_type(FACTOR), aligned(FACTOR < 8 ? 8 : 16)));
typedef float Sums __attribute__((ext_vector_type(SUMS)));

__attribute__((device)) static inline void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

extern "C" __attribute__((global, amdgpu_flat_work_group_size(WAVES * WAVE, WAVES * WAVE))) void
matmul(const _Float16 *__restrict a, const _Float16 *__restrict b, float *__restrict c, unsigned n, unsigned k) {
  __attribute__((shared, aligned(16))) _Float16 a_tile[TILE * STRIDE], b_tile[TILE * STRIDE];
  unsigned top = __builtin_amdgcn_workgroup_id_y() * TILE, left = __builtin_amdgcn_workgroup_id_x() * TILE;
  unsigned item = __builtin_amdgcn_workitem_id_x(), wave = item / WAVE;
  unsigned wave_top = wave / 2 * 32, wave_left = wave % 2 * 32;
  unsigned line = item % 16, group = item % WAVE / 16;

  Sums sums[2][2] = {};
  for (unsigned start = 0; start < k; start += DEPTH) {
#pragma unroll
    for (unsigned round = 0; round < TILE * DEPTH / CHUNK / (WAVES * WAVE); round++) {
      unsigned chunk = item + round * WAVES * WAVE;
      unsigned row = chunk / (DEPTH / CHUNK), column = chunk % (DEPTH / CHUNK) * CHUNK;
      *(Chunk *)&a_tile[row * STRIDE + column] = *(const Chunk *)(&a[(top + row) * k + column] + start);
      *(Chunk *)&b_tile[row * STRIDE + column] = *(const Chunk *)(&b[(left + row) * k + column] + start);
    }
    barrier();
#pragma unroll
    for (unsigned step = 0; step < DEPTH; step += 16) {
      Factor rows[2], columns[2];
#pragma unroll
      for (unsigned i = 0; i < 2; i++) {
        rows[i] = *(Factor *)&a_tile[(wave_top + 16 * i + line) * STRIDE + step + FIRST_COLUMN(group)];
        columns[i] = *(Factor *)&b_tile[(wave_left + 16 * i + line) * STRIDE + step + FIRST_COLUMN(group)];
      }
#pragma unroll
      for (unsigned i = 0; i < 4; i++)
        sums[i / 2][i % 2] = MULTIPLY(rows[i / 2], columns[i % 2], sums[i / 2][i % 2]);
    }
    barrier();
  }
#pragma unroll
  for (unsigned i = 0; i < 4; i++)
#pragma unroll
    for (unsigned element = 0; element < SUMS; element++) {
      unsigned row = top + wave_top + i / 2 * 16 + ROW(group, element);
      c[row * n + (left + wave_left + i % 2 * 16 + line)] = sums[i / 2][i % 2][element];
    }
}
