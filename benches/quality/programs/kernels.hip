// Kernels of the kinds that HIP users write. Each runs as one work-group, with 16,384 floats from 0.5 to 2 behind
// each pointer and 64 for each integer.

#define KERNEL(size) extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, size))) void
#define DEVICE static inline __attribute__((device))
#define SHARED __attribute__((shared))
#define ATOMIC(op, address, value) __hip_atomic_fetch_##op(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long;
using f16 = _Float16;
using f16x2 = f16 __attribute__((ext_vector_type(2)));
using f32x4 = float __attribute__((ext_vector_type(4)));

struct Particle {
    float position[3], velocity[3], mass;
    int bounces;
};

extern "C" __attribute__((device)) float __ocml_tanh_f32(float), __ocml_sin_f32(float), __ocml_cos_f32(float),
    __ocml_atan2_f32(float, float), __ocml_rsqrt_f32(float), __ocml_pow_f32(float, float);
extern "C" __attribute__((device)) double __ocml_sin_f64(double), __ocml_log_f64(double);
extern "C" __attribute__((device, const)) u64 __ockl_get_local_size(u32), __ockl_get_num_groups(u32);

DEVICE int item() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE int group_size() { return __ockl_get_local_size(0); }
DEVICE int global_item() { return __builtin_amdgcn_workgroup_id_x() * group_size() + item(); }
DEVICE int grid_size() { return __ockl_get_num_groups(0) * group_size(); }
DEVICE int lane() { return __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0)); }
DEVICE int clamp(int x, int low, int high) { return x < low ? low : x > high ? high : x; }
DEVICE u32 rotate(u32 x, int by) { return x << by | x >> (32 - by); }
DEVICE float from_lane(float x, int from) {
    return __builtin_bit_cast(float, __builtin_amdgcn_ds_bpermute(4 * from, __builtin_bit_cast(int, x)));
}
DEVICE void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL(256) strided_axpy(float *y, const float *x, int n) {
    for (int i = global_item(); i < 32 * n; i += grid_size()) y[i] += 1.5f * x[i];
}

KERNEL(64) bodies(f32x4 *force, const f32x4 *body, int n) {
    SHARED f32x4 tile[64];
    f32x4 self = body[global_item()], sum = 0;
    for (int first = 0; first < 2 * n; first += 64) {
        tile[item()] = body[first + item()];
        barrier();
        for (int j = 0; j < 64; j++) {
            f32x4 d = tile[j] - self;
            float inverse = __ocml_rsqrt_f32(d.x * d.x + d.y * d.y + d.z * d.z + 0.5f);
            sum.xyz += d.xyz * (tile[j].w * inverse * inverse * inverse);
        }
        barrier();
    }
    force[global_item()] = sum;
}

KERNEL(64) heat(float *__restrict next, const float *__restrict now, int width, int height) {
    int x = global_item();
    if (x < 1 || x >= width - 1) return;
    for (int y = 1; y < height - 1; y++) {
        int at = y * width + x;
        next[at] = now[at] + 0.1f * (now[at - 1] + now[at + 1] + now[at - width] + now[at + width] - 4 * now[at]);
    }
}

KERNEL(256) prefix_sums(u32 *out, const u32 *in, int n) {
    SHARED u32 sums[512];
    int t = item(), stride = 1;
    sums[2 * t] = in[2 * t], sums[2 * t + 1] = in[2 * t + 1];
    for (int active = 256; active > 0; active /= 2, stride *= 2) {
        barrier();
        if (t < active) sums[stride * (2 * t + 2) - 1] += sums[stride * (2 * t + 1) - 1];
    }
    if (t == 0) sums[511] = n;
    for (int active = 1; active < 512; active *= 2) {
        stride /= 2;
        barrier();
        if (t < active) {
            int left = stride * (2 * t + 1) - 1, right = left + stride;
            u32 kept = sums[left];
            sums[left] = sums[right], sums[right] += kept;
        }
    }
    barrier();
    out[2 * t] = sums[2 * t], out[2 * t + 1] = sums[2 * t + 1];
}

KERNEL(64) layer_norm(float *out, const float *in, const float *gain, int n) {
    float sum = 0, squares = 0;
    for (int i = item(); i < 8 * n; i += 64) sum += in[i], squares += in[i] * in[i];
    for (int step = 16; step; step /= 2) sum += from_lane(sum, lane() ^ step), squares += from_lane(squares, lane() ^ step);
    float mean = sum / (4 * n), scale = __ocml_rsqrt_f32(squares / (4 * n) - mean * mean + 1e-5f);
    for (int i = item(); i < 8 * n; i += 64) out[i] = (in[i] - mean) * scale * gain[i];
}

KERNEL(64) convolve(float *out, const float *in, const float *taps, int width, int height) {
    int x = global_item(), y = __builtin_amdgcn_workgroup_id_y() + 7;
    float sum = 0;
    for (int j = -2; j <= 2; j++)
        for (int i = -2; i <= 2; i++)
            sum += taps[5 * j + i + 12] * in[clamp(y + j, 0, height - 1) * width + clamp(x + i, 0, width - 1)];
    out[y * width + x] = sum;
}

KERNEL(64) edges(u8 *out, const u8 *in, int width, int height) {
    int x = global_item();
    for (int y = 0; y < 4; y++) {
        auto at = [&](int i, int j) -> int { return in[clamp(y + j, 0, height - 1) * width + clamp(x + i, 0, width - 1)]; };
        int across = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
        int down = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
        out[y * width + x] = clamp(__builtin_abs(across) + __builtin_abs(down), 0, 255);
    }
}

KERNEL(64) to_luma(u8 *out, const u8 *rgb, int n) {
    int i = global_item();
    if (i >= n) return;
    int r = rgb[3 * i], g = rgb[3 * i + 1], b = rgb[3 * i + 2];
    out[3 * i] = ((66 * r + 129 * g + 25 * b + 128) >> 8) + 16;
    out[3 * i + 1] = clamp(((-38 * r - 74 * g + 112 * b + 128) >> 8) + 128, 0, 255);
    out[3 * i + 2] = clamp(((112 * r - 94 * g - 18 * b + 128) >> 8) + 128, 0, 255);
}

KERNEL(64) resample(u16 *out, const u16 *in, int width, int height) {
    float x = global_item() * 0.37f, y = global_item() * 0.11f;
    int i = x, j = y, right = clamp(i + 1, 0, width - 1), below = clamp(j + 1, 0, height - 1);
    auto mix = [](float a, float b, float t) { return a + (b - a) * t; };
    float top = mix(in[j * width + i], in[j * width + right], x - i);
    out[global_item()] = u16(mix(top, mix(in[below * width + i], in[below * width + right], x - i), y - j)) & 0xff00;
}

KERNEL(64) stream_cipher(u32 *out, const u32 *key, int counter) {
    u32 s[16];
    for (int i = 0; i < 16; i++) s[i] = key[i];
    s[12] = counter + global_item();
    auto quarter = [&](int a, int b, int c, int d) {
        s[a] += s[b], s[d] = rotate(s[d] ^ s[a], 16), s[c] += s[d], s[b] = rotate(s[b] ^ s[c], 12);
        s[a] += s[b], s[d] = rotate(s[d] ^ s[a], 8), s[c] += s[d], s[b] = rotate(s[b] ^ s[c], 7);
    };
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 4; i++) quarter(i, 4 + i, 8 + i, 12 + i);
        for (int i = 0; i < 4; i++) quarter(i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
    }
    for (int i = 0; i < 16; i++) out[16 * global_item() + i] = s[i] + key[i];
}

KERNEL(64) digest(u32 *out, const u32 *in, int n) {
    u32 a = 1, b = 2, c = 3, d = 4, e = 5;
    for (int i = 0; i < n; i++) {
        u32 word = __builtin_bswap32(in[i * 64 + item()]);
        u32 first = (rotate(e, 26) ^ rotate(e, 21) ^ rotate(e, 7)) + ((e & d) ^ (~e & c)) + word;
        u32 second = (rotate(a, 30) ^ rotate(a, 19) ^ (a >> 3)) + ((a & b) ^ (a & c) ^ (b & c));
        e = d + first, d = c, c = b, b = a, a = first + second;
    }
    out[global_item()] = a ^ b ^ c ^ d ^ e;
}

KERNEL(64) hash_table(u64 *out, const u64 *keys, int n) {
    u64 h = keys[global_item()];
    for (int i = 0; i < n / 8; i++) {
        h = (h ^ h >> 33) * 0xff51afd7ed558ccdul;
        h = (h ^ h >> 29) + keys[h % 1021];
    }
    out[global_item()] = h;
}

KERNEL(64) estimate_pi(u32 *hits, int n) {
    u32 state = global_item() * 747796405u + 2891336453u, count = 0;
    auto draw = [&] { return state ^= state << 13, state ^= state >> 17, state ^= state << 5, (state >> 20) * 0x1p-12f; };
    for (int i = 0; i < n / 4; i++) {
        float x = draw(), y = draw();
        count += x * x + y * y < 1;
    }
    ATOMIC(add, hits, count);
}

KERNEL(256) count_large(u32 *count, const float *in, int n) {
    if (in[global_item()] > 1.25f) ATOMIC(add, count, 1u);
}

KERNEL(256) extremes(int *out, const int *in, int n) {
    SHARED int least, most;
    if (item() == 0) least = 0x7fffffff, most = 0;
    barrier();
    ATOMIC(min, &least, in[item()]), ATOMIC(max, &most, in[item()]);
    barrier();
    if (item() == 0) out[0] = most - least + n;
}

KERNEL(64) search(int *out, const float *sorted, const float *wanted, int n) {
    int low = 0, high = 16 * n;
    float key = wanted[global_item()];
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    out[global_item()] = low;
}

KERNEL(64) nearest(int *label, const float *points, const float *centres, int n) {
    float best = 1e30f;
    int chosen = -1;
    for (int c = 0; c < n / 4; c++) {
        float distance = 0;
        for (int d = 0; d < 8; d++) {
            float difference = points[8 * global_item() + d] - centres[8 * c + d];
            distance += difference * difference;
        }
        if (distance < best) best = distance, chosen = c;
    }
    label[global_item()] = chosen;
}

KERNEL(64) top_four(float *out, const float *in, int n) {
    float top[4] = {};
    for (int i = 0; i < n / 2; i++) {
        float x = in[i * 64 + item()];
        int place = 3;
        if (x <= top[3]) continue;
        for (; place > 0 && top[place - 1] < x; place--) top[place] = top[place - 1];
        top[place] = x;
    }
    for (int i = 0; i < 4; i++) out[4 * item() + i] = top[i];
}

KERNEL(64) butterflies(float *data, int n) {
    SHARED float re[128], im[128];
    for (int i = item(); i < 128; i += 64) {
        u32 from = __builtin_bitreverse32(i) >> 25;
        re[i] = data[2 * from], im[i] = data[2 * from + 1];
    }
    for (int half = 1; half <= n; half *= 2) {
        barrier();
        int k = item() % half, a = (item() - k) * 2 + k, b = a + half;
        float angle = -3.14159265f * k / half, c = __ocml_cos_f32(angle), s = __ocml_sin_f32(angle);
        float x = re[b] * c - im[b] * s, y = re[b] * s + im[b] * c;
        re[b] = re[a] - x, im[b] = im[a] - y, re[a] += x, im[a] += y;
    }
    barrier();
    for (int i = item(); i < 128; i += 64) data[2 * i] = re[i] / 128, data[2 * i + 1] = im[i] / 128;
}

KERNEL(64) half_product(float *out, const float *a, const float *b, int n) {
    f16x2 sum = 0;
    for (int k = 0; k < n / 8; k++) {
        f16x2 x = {f16(a[k * 128 + 2 * item()]), f16(a[k * 128 + 2 * item() + 1])};
        sum = __builtin_elementwise_max(sum * f16(0.5f) + x * f16(b[k]), f16x2(1));
    }
    out[global_item()] = int(float(sum.x) + float(sum.y)) / 8;
}

KERNEL(64) unpack_weights(float *out, const u32 *packed, const float *x, const float *scale, int n) {
    float sum = 0;
    for (int k = 0; k < n / 8; k++) {
        u32 word = packed[k * 64 + item()];
        for (int i = 0; i < 8; i++) sum += float(int(word >> 4 * i & 15) - 8) * scale[k] * x[8 * k + i];
    }
    out[global_item()] = sum / 64;
}

KERNEL(64) activations(float *out, const float *in, int n) {
    int i = global_item();
    if (i >= n) return;
    float x = in[i], gate = 1 / (1 + __builtin_expf(-x));
    out[i] = 0.5f * x * (1 + __ocml_tanh_f32(0.79788f * (x + 0.044715f * x * x * x))) + x * gate
        + __ocml_atan2_f32(x, gate) + __ocml_pow_f32(x, gate);
}

KERNEL(64) integrate(float *out, const float *in, int n) {
    double sum = 0, step = in[global_item()] / n;
    for (int i = 1; i <= n / 16; i++) sum += __ocml_sin_f64(i * step) / __ocml_log_f64(2 + i * step);
    out[global_item()] = sum;
}

KERNEL(64) particles(Particle *all, int n) {
    Particle p = all[global_item()];
    for (int step = 0; step < n / 16; step++)
        for (int axis = 0; axis < 3; axis++) {
            p.velocity[axis] -= 0.125f / p.mass, p.position[axis] += 0.25f * p.velocity[axis];
            if (p.position[axis] > 2) p.velocity[axis] *= -0.5f, p.bounces++;
        }
    all[global_item()] = p;
}

KERNEL(64) interpreter(u32 *out, const u32 *program, int n) {
    u32 value = global_item();
    for (int at = 0; at < n / 2; at++) {
        u32 word = program[at * 64 + item()];
        switch (word & 7) {
        case 0: value += word; break;
        case 1: value *= word | 1; break;
        case 2: value = __builtin_popcount(value) + word; break;
        case 3: value /= (word >> 20) + 1; break;
        case 4: at++; break;
        default: value ^= value >> (word & 15);
        }
    }
    out[global_item()] = value;
}

KERNEL(64) permute_axes(float *out, const float *in, long rows, long columns, int depth) {
    for (long i = global_item(); i < rows * 8; i += grid_size()) {
        long column = i % columns, row = i / columns % rows, layer = i / (columns * rows);
        out[(layer * columns + column) * depth + row] = in[i];
    }
}

KERNEL(64) edit_distance(int *out, const u8 *a, const u8 *b, int n) {
    int row[17];
    for (int j = 0; j <= 16; j++) row[j] = j;
    for (int i = 1; i <= n / 8; i++) {
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= 16; j++) {
            int replaced = diagonal + ((a[item() * 16 + i] & 3) != (b[j] & 3));
            diagonal = row[j];
            row[j] = __builtin_elementwise_min(replaced, __builtin_elementwise_min(row[j], row[j - 1]) + 1);
        }
    }
    out[global_item()] = row[16];
}

KERNEL(256) tiled_product(float *c, const float *a, const float *b, int n) {
    SHARED float left[16][17], right[16][17];
    int x = item() % 16, y = item() / 16;
    float sum = 0;
    for (int first = 0; first < n; first += 16) {
        left[y][x] = a[y * n + first + x], right[y][x] = b[(first + y) * n + x];
        barrier();
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        barrier();
    }
    c[y * n + x] = sum;
}

KERNEL(64) row_products(float *y, const float *a, const float *x, int rows, int columns) {
    int row = global_item();
    if (row >= rows) return;
    float sum = 0;
    for (int k = 0; k < columns; k++) sum += a[row * columns + k] * x[k];
    y[row] = sum;
}
