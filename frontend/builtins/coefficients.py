"""Derives the math library's polynomials and constants: `python3 coefficients.py > src/coefficients.rs`.

Each polynomial interpolates its function at Chebyshev nodes, which is within a small factor of the best
approximation, and has the least degree that meets its tolerance. Needs mpmath.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import mpmath as mp

mp.mp.prec = 400
Function = Callable[[mp.mpf], mp.mpf]
SAMPLES = 200


@dataclass
class Fit:
    """`function` on an interval. An error in it, times `weight`, is a relative error in the result."""

    name: str
    doc: str
    function: Function
    interval: tuple[float, float]
    weight: Function
    # How far below half an ulp the error must lie, in bits.
    guard_bits: int = 1
    precisions: tuple[int, ...] = (24, 53)

    def coefficients(self, precision: int) -> list[mp.mpf]:
        low, high = (mp.mpf(end) for end in self.interval)
        points = [low + (high - low) * (step + mp.mpf(1) / 3) / SAMPLES for step in range(SAMPLES)]
        samples = [(x, self.function(x), abs(self.weight(x))) for x in points]
        tolerance = mp.mpf(2) ** -(precision + self.guard_bits)
        for count in range(2, 40):
            fit = mp.chebyfit(self.function, [low, high], count)
            if all(abs(mp.polyval(fit, x) - value) * weight < tolerance for x, value, weight in samples):
                return list(fit)
        raise ValueError(f"{self.name} does not converge")


def odd_tail(function: Function) -> Function:
    """P such that function(x) = x + x^3 P(x^2)."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    x = 3 * (1 + t) / (1 - t)
    return mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x)


def stirling_tail(w: mp.mpf) -> mp.mpf:
    z = 1 / mp.sqrt(w)
    return z * (mp.loggamma(z) - (z - 0.5) * mp.log(z) + z - mp.log(2 * mp.pi) / 2)


def erfcx_tail(w: mp.mpf) -> mp.mpf:
    x = 1 / mp.sqrt(w)
    return x * mp.erfc(x) * mp.exp(x * x)


def bessel_fits(order: int) -> list[Fit]:
    """Each function is split at 8, and every polynomial's variable runs from -1 to 1 or from 0 to 1."""

    @cache
    def first_and_second(x: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
        return mp.besselj(order, x), mp.bessely(order, x)

    def near_first(t: mp.mpf) -> mp.mpf:
        x = mp.sqrt(32 * (t + 1))
        return first_and_second(x)[0] / x**order

    def near_second(t: mp.mpf) -> mp.mpf:
        x = mp.sqrt(32 * (t + 1))
        first, second = first_and_second(x)
        return (second - 2 / mp.pi * (mp.log(x) * first - order / x)) / x**order

    def envelope(w: mp.mpf) -> mp.mpc:
        x = 8 / mp.sqrt(w)
        return mp.mpc(*first_and_second(x)) * mp.expj(order * mp.pi / 2 - x) * mp.sqrt(x) / mp.mpc(1, -1)

    def near_modified(z: mp.mpf) -> mp.mpf:
        return mp.besseli(order, mp.sqrt(z)) / mp.sqrt(z) ** order

    def far_modified(t: mp.mpf) -> mp.mpf:
        x = 16 / (t + 1)
        return mp.besseli(order, x) * mp.exp(-x) * mp.sqrt(x)

    n, power, pole = order, "x " * order, " - 1 / x" * order
    return [
        Fit(f"J{n}", f"j{n}(x) = {power}P(t), with t = x^2 / 32 - 1.", near_first, (-1, 1), lambda _: 8**n),
        Fit(
            f"Y{n}",
            f"y{n}(x) = {power}P(t) + 2 / pi (log(x) j{n}(x){pole}).",
            near_second,
            (-1, 1),
            lambda _: 8**n,
        ),
        Fit(
            f"HANKEL_P{n}",
            f"j{n}(x) + i y{n}(x) = (P(w) + i Q(w) / x) (1 - i) (-i)^{n} exp(i x) / sqrt(x), with w = 64 / x^2.",
            lambda w: envelope(w).real,
            (0, 1),
            one,
        ),
        Fit(f"HANKEL_Q{n}", "Its Q.", lambda w: envelope(w).imag * 8 / mp.sqrt(w), (0, 1), lambda _: 1 / 8),
        Fit(
            f"I{n}",
            f"i{n}(x) = {power}P(x^2), up to 8.",
            near_modified,
            (0, 64),
            lambda z: 1 / near_modified(z),
            3,
        ),
        Fit(f"FAR_I{n}", f"i{n}(x) = exp(x) P(16 / x - 1) / sqrt(x).", far_modified, (-1, 1), one, 2),
    ]


def same(z: mp.mpf) -> mp.mpf:
    return z


def one(_: mp.mpf) -> mp.mpf:
    return mp.mpf(1)


FITS = [
    Fit("EXP", "exp(r) = 1 + r + r^2 P(r).", lambda r: (mp.expm1(r) - r) / r**2, (-0.348, 0.3481), same),
    Fit(
        "LOG",
        "2 atanh(s) = 2s + s^3 (2/3 + z P(z)), with z = s^2.",
        lambda z: (2 * odd_tail(mp.atanh)(z) - mp.mpf(2) / 3) / z,
        (0, 0.0295),
        lambda z: z * z / 2,
        guard_bits=10,
    ),
    Fit("SIN", "sin(r) = r + r z P(z), with z = r^2.", odd_tail(mp.sin), (0, 0.64), same),
    Fit("COS", "cos(r) = 1 + z P(z).", lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, (0, 0.64), same),
    Fit("ASIN", "asin(x) = x + x z P(z), up to 1/2.", odd_tail(mp.asin), (0, 0.25), same, 2),
    Fit("ATAN", "atan(x) = x + x z P(z), up to 1.", odd_tail(mp.atan), (0, 1), same),
    Fit("SINH", "sinh(x) = x + x z P(z), up to 1.", odd_tail(mp.sinh), (0, 1), same),
    Fit("TANH", "tanh(x) = x + x z P(z), up to 5/8.", odd_tail(mp.tanh), (0, 0.390625), same),
    Fit("ERF", "erf(x) = x + x P(z), up to 1.", lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, (0, 1), one),
    Fit(
        "LOG2_ERFC",
        "erfc(1 + t) = 2^P(t), for t up to 3, as exactly as 1 - erfc needs it in f32.",
        lambda t: mp.log(mp.erfc(1 + t), 2),
        (0, 3),
        lambda t: mp.erfc(1 + t),
        precisions=(24,),
    ),
    Fit(
        "ERFC",
        "erfc(x) = exp(-x^2) P(t) / (1 + 2x), with t = (x - 3) / (x + 3).",
        scaled_erfc,
        (-1, 0.81),
        one,
    ),
    Fit("ERFCX", "erfcx(x) = P(1 / x^2) / x, from 28 on.", erfcx_tail, (0, 1 / 784), one, 2),
    Fit(
        "ERFINV",
        "erfinv(y) = y P(z), up to 3/4.",
        lambda z: mp.erfinv(mp.sqrt(z)) / mp.sqrt(z),
        (0, 0.5625),
        one,
    ),
    Fit(
        "STIRLING",
        "What Stirling's formula leaves of lgamma(z) is P(1 / z^2) / z, from 8 on.",
        stirling_tail,
        (0, 1 / 64),
        mp.sqrt,
        guard_bits=4,
    ),
    Fit(
        "LGAMMA_1",
        "lgamma(1 + t) = t P(t), within 1/4.",
        lambda t: mp.loggamma(1 + t) / t,
        (-0.25, 0.2501),
        one,
        2,
    ),
    Fit(
        "LGAMMA_2",
        "lgamma(2 + t) = t P(t), within 1/4.",
        lambda t: mp.loggamma(2 + t) / t,
        (-0.25, 0.2501),
        one,
        2,
    ),
    *bessel_fits(0),
    *bessel_fits(1),
]

CONSTANTS = {
    "LN_2": mp.log(2),
    "LN_10": mp.log(10),
    "LOG2_E": 1 / mp.log(2),
    "LOG10_E": 1 / mp.log(10),
    "PI": +mp.pi,
    "TWO_THIRDS": mp.mpf(2) / 3,
    "HALF_LN_2PI_OVER_E": (mp.log(2 * mp.pi) - 1) / 2,
}


def literal(value: mp.mpf, precision: int) -> str:
    """The bits of the nearest f32 or f64."""
    code, digits = ("f", 8) if precision == 24 else ("d", 16)
    return f"{int.from_bytes(struct.pack('<' + code, float(value)), 'little'):#0{digits + 2}x}"


def terms(value: mp.mpf, precision: int) -> list[mp.mpf]:
    """Three floats whose sum is the value."""
    parts: list[mp.mpf] = []
    for _ in range(3):
        rest = value - sum(parts)
        with mp.workprec(precision):
            parts.append(+rest)
    return parts


def print_table(name: str, rows: dict[int, list[mp.mpf]]) -> None:
    print(f"#[rustfmt::skip]\npub(crate) const {name}: Table = Table {{")
    for field, precision, width in (("single", 24, 8), ("double", 53, 5)):
        words = [literal(value, precision) for value in rows.get(precision, [])]
        lines = [", ".join(words[start : start + width]) for start in range(0, len(words), width)]
        print(f"    {field}: &[" + (",\n" + " " * 14).join(lines) + "],")
    print("};")


def main() -> None:
    print("//! Generated by `coefficients.py`. A polynomial starts at its highest power, and a constant is a")
    print("//! sum.")
    print("\nuse crate::code::Table;")
    for fit in FITS:
        print(f"\n/// {fit.doc}")
        print_table(fit.name, {precision: fit.coefficients(precision) for precision in fit.precisions})
    for name, value in CONSTANTS.items():
        print()
        print_table(name, {precision: terms(value, precision) for precision in (24, 53)})


if __name__ == "__main__":
    main()
