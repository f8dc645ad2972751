// Takes the place of Csmith's run-time header, which needs a C library. On AMDGPU the program becomes a kernel that
// stores the checksum. On the host it prints the checksum, or stops once it has run BLOCK_LIMIT basic blocks.

#include <float.h>
#include <limits.h>
#include <stdint.h>

// What Csmith's guarded arithmetic expects. Its floating-point functions are never called.
#define STATIC static
#define UNDEFINED(value) (value)
#define LOG_INDEX
#define LOG_EXEC
#define FUNC_NAME(name) (safe_##name)
float fabsf(float), ldexpf(float, int);
double fabs(double), ldexp(double, int);
#include <csmith/safe_math.h>

static uint64_t checksum;

// Each step is a bijection, so one wrong value always shows.
static void mix(uint64_t value) {
    checksum = (checksum ^ value) * 0x9e3779b97f4a7c15;
    checksum ^= checksum >> 32;
}

#define transparent_crc(value, name, prints) mix(value)
#define crc32_gentab()
#define platform_main_begin()
#define platform_main_end(crc, prints)

static int program(void);

#ifdef __AMDGPU__
__attribute__((amdgpu_kernel, visibility("protected"))) void run(__attribute__((address_space(1))) uint64_t *out) {
    program();
    *out = checksum;
}
#else
int printf(const char *, ...);
void _Exit(int);

__attribute__((no_sanitize("coverage"))) void __sanitizer_cov_trace_pc(void) {
    static long blocks;
    if (++blocks > BLOCK_LIMIT) _Exit(TOO_LONG);
}

int main(void) {
    program();
    printf("%lu\n", checksum);
    return 0;
}
#endif

#define main program
#define printf(...) 0
