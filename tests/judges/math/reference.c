// OpenCL's and HIP's math functions in the host's long double, which has at least eleven bits more than a double.
//
// Usage: reference NAME. For each two doubles on standard input it writes four: the result's fraction as a sum of
// two, its exponent, and the second result if there is one.

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "long double is too short to judge double");

typedef long double Real;
#define PI 3.141592653589793238462643383279502884L

static Real second;

static Real sin_pi(Real x) {
    Real turn = remainderl(x, 2);
    if (fabsl(turn) > 0.5L) turn = copysignl(1, turn) - turn;
    return turn == 0 ? copysignl(0, x) : sinl(PI * turn);
}

static Real cos_pi(Real x) { return sinl(PI * (0.5L - fabsl(remainderl(x, 2)))); }

static Real powr_rules(Real x, Real y) {
    int undetermined = ((x == 0 || isinf(x)) && y == 0) || (x == 1 && isinf(y));
    return x < 0 || isnan(x) || isnan(y) || undetermined ? NAN : powl(fabsl(x), y);
}

static Real root_n(Real x, Real n) {
    int is_odd = fmodl(n, 2) != 0;
    if (n == 0 || (x < 0 && !is_odd)) return NAN;
    // With the exponent divided apart, the error of 1 / n is not magnified.
    int exponent = 0;
    Real fraction = frexpl(fabsl(x), &exponent), whole = isfinite(x) ? truncl(exponent / n) : 0;
    Real root = ldexpl(powl(fraction, 1 / n) * exp2l(isfinite(x) ? (exponent - whole * n) / n : 0), (int)whole);
    return is_odd ? copysignl(root, x) : root;
}

static Real log_gamma(Real x) {
    int is_pole = x <= 0 && truncl(x) == x;
    second = is_pole || isnan(x) ? 0 : x > 0 ? 1 : copysignl(1, sin_pi(x));
    return lgammal(x);
}

static Real remainder_and_quotient(Real x, Real y) {
    Real rest = remainderl(x, y);
    Real low_bits = isinf(y) ? 0 : fmodl(roundl((fmodl(fabsl(x), 128 * fabsl(y)) - copysignl(1, x) * rest) / fabsl(y)), 128);
    second = isnan(rest) ? 0 : !signbit(x) == !signbit(y) ? low_bits : -low_bits;
    return rest;
}

// The product is split, because the exponential magnifies its rounding.
static Real exp_product(Real x, Real y) { return expl(x * y) * (1 + fmal(x, y, -(x * y))); }

static Real scaled_erfc(Real x) {
    if (x < 100) return x < -100 ? INFINITY : exp_product(x, x) * erfcl(x);
    Real sum = 0, term = 1;
    for (int k = 1; k < 20; k += 2) sum += term, term *= -k / (2 * x * x);
    return sum / (x * sqrtl(PI));
}

static Real normal_cumulative(Real x) {
    Real tail = isinf(x) ? 0 : exp_product(x, -x / 2) * scaled_erfc(fabsl(x) / sqrtl(2)) / 2;
    return x > 0 ? 1 - tail : tail > 0 || isinf(x) || isnan(x) ? tail : LDBL_MIN;
}

// The x whose erf is y, where rest is 1 - |y|, by Newton's method.
static Real inverse_erf(Real y, Real rest) {
    if (!(rest > 0)) return rest == 0 ? copysignl(INFINITY, y) : NAN;
    Real x = rest > 0.5L ? fabsl(y) : sqrtl(-logl(rest));
    for (int step = 0; step < 7; step++) {
        Real error = rest > 0.5L ? (fabsl(y) - erfl(x)) : logl(erfcl(x) / rest) * erfcl(x);
        x += error * expl(x * x) * sqrtl(PI) / 2;
    }
    return copysignl(x, y);
}

static Real inverse_erfc(Real q) { return inverse_erf(1 - q, q > 1 ? 2 - q : q); }

static Real modified_bessel(Real x, int order) {
    if (fabsl(x) > 800) return order ? x * INFINITY : INFINITY;
    Real term = order ? x / 2 : 1, sum = term;
    for (int k = 1; fabsl(term) > 1e-22L * fabsl(sum); k++) sum += term *= x * x / (4 * k * (k + order));
    return isnan(x) ? x : sum;
}

#define FUNCTIONS(F) \
    F(acos, acosl(x)) F(acosh, acoshl(x)) F(acospi, acosl(x) / PI) \
    F(asin, asinl(x)) F(asinh, asinhl(x)) F(asinpi, asinl(x) / PI) \
    F(atan, atanl(x)) F(atanh, atanhl(x)) F(atanpi, atanl(x) / PI) \
    F(atan2, atan2l(x, y)) F(atan2pi, atan2l(x, y) / PI) \
    F(cos, cosl(x)) F(cosh, coshl(x)) F(cospi, cos_pi(x)) \
    F(sin, sinl(x)) F(sinh, sinhl(x)) F(sinpi, sin_pi(x)) F(sincos, (second = cosl(x), sinl(x))) \
    F(tan, tanl(x)) F(tanh, tanhl(x)) F(tanpi, sin_pi(x) / cos_pi(x)) \
    F(exp, expl(x)) F(exp2, exp2l(x)) F(exp10, powl(10, x)) F(expm1, expm1l(x)) \
    F(log, logl(x)) F(log2, log2l(x)) F(log10, log10l(x)) F(log1p, log1pl(x)) \
    F(pow, powl(x, y)) F(pown, powl(x, y)) F(powr, powr_rules(x, y)) F(rootn, root_n(x, y)) \
    F(cbrt, cbrtl(x)) F(rsqrt, 1 / sqrtl(x)) F(hypot, hypotl(x, y)) \
    F(erf, erfl(x)) F(erfc, erfcl(x)) F(tgamma, tgammal(x)) F(lgamma, lgammal(x)) F(lgamma_r, log_gamma(x)) \
    F(erfcx, scaled_erfc(x)) F(erfinv, inverse_erf(x, 1 - fabsl(x))) F(erfcinv, inverse_erfc(x)) \
    F(ncdf, normal_cumulative(x)) F(ncdfinv, 0 - sqrtl(2) * inverse_erfc(2 * x)) \
    F(rcbrt, 1 / cbrtl(x)) F(rhypot, 1 / hypotl(x, y)) F(sincospi, (second = cos_pi(x), sin_pi(x))) \
    F(j0, j0l(x)) F(j1, j1l(x)) F(y0, y0l(x)) F(y1, y1l(x)) F(i0, modified_bessel(x, 0)) F(i1, modified_bessel(x, 1)) \
    F(logb, logbl(x)) F(ilogb, x == 0 ? INT_MIN : isfinite(x) ? logbl(x) : INT_MAX) \
    F(remainder, remainderl(x, y)) F(remquo, remainder_and_quotient(x, y))

#define DEFINE(name, value) static Real opencl_##name(Real x, Real y) { return (void)y, (value); }
FUNCTIONS(DEFINE)

int main(int count, char **arguments) {
    Real (*function)(Real, Real) = NULL;
#define FIND(name, value) if (count == 2 && strcmp(arguments[1], #name) == 0) function = opencl_##name;
    FUNCTIONS(FIND)
    if (!function) return 2;
    for (double in[2]; fread(in, sizeof in, 1, stdin) == 1;) {
        int exponent = 0;
        Real result = function(in[0], in[1]), fraction = isfinite(result) ? frexpl(result, &exponent) : result;
        double out[4] = {(double)fraction, (double)(fraction - (double)fraction), exponent, (double)second};
        fwrite(out, sizeof out, 1, stdout);
    }
    return 0;
}
