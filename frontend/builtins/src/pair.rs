//! Numbers of twice the precision, as the sum of two floats (Dekker, 1971).

use std::ops::{Add, Div, Mul, Neg};

use crate::code::{Number, Operand, Table};

/// `low` is within a few ulp of `high`. If `high` is not finite, `low` means nothing.
#[derive(Clone, Copy)]
pub(crate) struct Pair<'c> {
    pub high: Number<'c>,
    pub low: Number<'c>,
}

impl<'c> Pair<'c> {
    pub fn constant(like: Number<'c>, constant: &Table) -> Pair<'c> {
        let [high, low] = like.terms(constant);
        Pair { high, low }
    }

    pub fn sum(a: Number<'c>, b: impl Operand<'c>) -> Pair<'c> {
        let b = a.like(b);
        let high = a + b;
        let from_b = high - a;
        Pair {
            high,
            low: (a - (high - from_b)) + (b - from_b),
        }
    }

    /// A cheaper sum, for an `a` that is zero or has the larger exponent.
    pub fn ordered_sum(a: Number<'c>, b: Number<'c>) -> Pair<'c> {
        let high = a + b;
        Pair {
            high,
            low: b - (high - a),
        }
    }

    pub fn product(a: Number<'c>, b: Number<'c>) -> Pair<'c> {
        let high = a * b;
        Pair {
            high,
            low: a.fma(b, -high),
        }
    }

    /// Adds a number that is about as small as `low`.
    pub fn nudged(self, by: Number<'c>) -> Pair<'c> {
        Pair {
            low: self.low + by,
            ..self
        }
    }

    pub fn plus(self, addend: impl Operand<'c>) -> Pair<'c> {
        Pair::sum(self.high, addend).nudged(self.low)
    }

    /// Adds a pair that is smaller, unless this one is zero.
    pub fn plus_smaller(self, other: Pair<'c>) -> Pair<'c> {
        Pair::ordered_sum(self.high, other.high).nudged(self.low + other.low)
    }

    pub fn times(self, factor: Number<'c>) -> Pair<'c> {
        let Pair { high, low } = Pair::product(self.high, factor);
        Pair {
            high,
            low: self.low.fma(factor, low),
        }
    }

    pub fn rounded(self) -> Number<'c> {
        self.high + self.low
    }

    pub fn unless(self, condition: Number<'c>, exception: Pair<'c>) -> Pair<'c> {
        Pair {
            high: self.high.unless(condition, exception.high),
            low: self.low.unless(condition, exception.low),
        }
    }
}

impl<'c> From<Number<'c>> for Pair<'c> {
    fn from(high: Number<'c>) -> Pair<'c> {
        Pair {
            high,
            low: high.like(0.0),
        }
    }
}

impl<'c> Neg for Pair<'c> {
    type Output = Pair<'c>;

    fn neg(self) -> Pair<'c> {
        Pair {
            high: -self.high,
            low: -self.low,
        }
    }
}

impl<'c> Add for Pair<'c> {
    type Output = Pair<'c>;

    fn add(self, other: Pair<'c>) -> Pair<'c> {
        self.plus(other.high).nudged(other.low)
    }
}

impl<'c> Mul for Pair<'c> {
    type Output = Pair<'c>;

    fn mul(self, other: Pair<'c>) -> Pair<'c> {
        let Pair { high, low } = self.times(other.high);
        Pair {
            high,
            low: self.high.fma(other.low, low),
        }
    }
}

impl<'c> Div for Pair<'c> {
    type Output = Pair<'c>;

    /// The divisor and its reciprocal must be normal.
    fn div(self, divisor: Pair<'c>) -> Pair<'c> {
        let reciprocal = divisor.high.reciprocal();
        let high = self.high * reciprocal;
        let remainder = (-high).fma(divisor.low, (-high).fma(divisor.high, self.high) + self.low);
        Pair {
            high,
            low: remainder * reciprocal,
        }
    }
}
