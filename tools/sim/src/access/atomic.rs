//! What an atomic does to the value in memory.

use crate::alu::{Name, Type, max_number, min_number};
use crate::float::quieted;
use crate::shadow::low_bits;

/// From the old value and up to two operands to the new value.
type Function = fn(Type, u64, u64, u64) -> u64;

#[derive(Clone, Copy)]
pub(super) struct Atomic {
    function: Function,
    ty: Type,
    /// Whether the value is two of `ty`.
    packed: bool,
}

impl Atomic {
    pub fn new(name: &Name) -> Option<Atomic> {
        let stem = name
            .stem
            .trim_start_matches("atomic_")
            .trim_end_matches("_rtn");
        let stem = stem
            .trim_end_matches("_stride64")
            .trim_end_matches("_2addr");
        let ty = name.source();
        let function: Function = match (stem, ty) {
            ("swap" | "storexchg", _) => |_, _, new, _| new,
            ("add" | "pk_add", Type::Float(_)) => |ty, a, b, _| on_floats(ty, a, b, |a, b| a + b),
            ("min", Type::Float(_)) => |ty, a, b, _| on_floats(ty, a, b, min_number),
            ("max", Type::Float(_)) => |ty, a, b, _| on_floats(ty, a, b, max_number),
            ("cmpswap" | "cmpstore", Type::Float(_)) => |ty, old, new, wanted| {
                if ty.number(old) == ty.number(wanted) {
                    new
                } else {
                    old
                }
            },
            ("cmpswap" | "cmpstore", _) => {
                |_, old, new, wanted| if old == wanted { new } else { old }
            }
            ("add", _) => |_, a, b, _| a.wrapping_add(b),
            // The low half is a ticket of twelve bits, and the high half the sum.
            ("ordered_add", _) => |_, old, new, _| match old as u32 == new as u32 {
                true => (old >> 32).wrapping_add(new >> 32) << 32 | old.wrapping_add(1) & 0xfff,
                false => old,
            },
            ("sub", _) => |_, a, b, _| a.wrapping_sub(b),
            ("rsub", _) => |_, a, b, _| b.wrapping_sub(a),
            ("csub" | "sub_clamp", _) => |_, a, b, _| a.saturating_sub(b),
            ("cond_sub", _) => |_, a, b, _| a.checked_sub(b).unwrap_or(a),
            ("min", Type::Signed(_)) => |ty, a, b, _| ty.integer(a).min(ty.integer(b)) as u64,
            ("max", Type::Signed(_)) => |ty, a, b, _| ty.integer(a).max(ty.integer(b)) as u64,
            ("min", _) => |_, a, b, _| a.min(b),
            ("max", _) => |_, a, b, _| a.max(b),
            ("and", _) => |_, a, b, _| a & b,
            ("or", _) => |_, a, b, _| a | b,
            ("xor", _) => |_, a, b, _| a ^ b,
            ("mskor", _) => |_, old, mask, bits| old & !mask | bits,
            ("inc", _) => |_, old, limit, _| if old >= limit { 0 } else { old + 1 },
            ("dec", _) => |_, old, limit, _| {
                if old == 0 || old > limit {
                    limit
                } else {
                    old - 1
                }
            },
            _ => return None,
        };
        Some(Atomic {
            function,
            ty,
            packed: stem == "pk_add",
        })
    }

    pub fn bytes(self) -> u32 {
        self.ty.bits().max(32) / 8
    }

    pub fn apply(self, [old, first, second]: [u64; 3]) -> u64 {
        let part = |shift: u32| {
            (self.function)(self.ty, old >> shift, first >> shift, second)
                & low_bits(self.ty.bits())
        };
        if self.packed {
            part(0) | part(16) << 16
        } else {
            part(0)
        }
    }
}

fn on_floats(ty: Type, a: u64, b: u64, function: fn(f64, f64) -> f64) -> u64 {
    ty.format().map_or(a, |format| {
        format.encode(quieted(function(format.decode(a), format.decode(b))))
    })
}
