//! What is known of a value: an upper bound, its alignment, and whether all lanes agree on it.
//!
//! Nothing here is derived from a flag, so dropping one leaves it true. It says nothing of an
//! arbitrary value, though: a `ctlz nonzero` of zero may exceed its bound. A rule whose result must
//! survive such an operand, as in the arm that a `select` does not choose, cannot rely on it.

use rgcn_ir::{Flags, Function, Inst, Op, Space, Type, Value};

use super::{Folder, FolderMemory, Scope};

/// How many operations deep the width of a signed value is followed.
const MAX_WIDTH_DEPTH: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Known {
    /// An unsigned upper bound. It is below all ones only for scalar integers.
    pub max: u64,
    /// Where the value was defined.
    pub(super) scope: Scope,
    /// How many low bits of an integer or a pointer are zero.
    pub low_zeros: u8,
    /// A guess that the value is the same in all lanes. It guides choices and proves nothing.
    pub is_uniform: bool,
    /// The depth of the innermost loop that changes it. Like the above, it only guides choices.
    pub loop_depth: u8,
    /// Whether a constant term may be found in this integer. It only spares searches.
    pub(super) has_offset: bool,
}

/// Ones up to the highest set bit.
fn spread(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

impl Known {
    pub(crate) const NOTHING: Known = Known {
        max: u64::MAX,
        scope: Scope(0),
        low_zeros: 0,
        is_uniform: false,
        loop_depth: 0,
        has_offset: false,
    };

    #[inline]
    pub(super) fn of_type(ty: Type) -> Known {
        if ty.is_int() && !ty.is_vector() {
            Known {
                max: ty.lane_mask(),
                ..Known::NOTHING
            }
        } else {
            Known::NOTHING
        }
    }

    pub(super) fn of_floating(inst: &Inst) -> Known {
        let known = Known {
            is_uniform: true,
            ..Known::of_type(inst.ty)
        };
        match inst.constant_bits() {
            Some(bits) if inst.ty.is_int() => Known {
                max: bits,
                low_zeros: bits.trailing_zeros() as u8,
                ..known
            },
            _ => known,
        }
    }

    /// The bits that may be set.
    #[inline]
    pub(crate) fn possible_bits(self) -> u64 {
        spread(self.max) & u64::MAX.checked_shl(self.low_zeros.into()).unwrap_or(0)
    }

    /// The alignment of a pointer, up to 2^15.
    #[inline]
    pub(crate) fn alignment(self) -> u32 {
        1 << self.low_zeros.min(15)
    }

    pub(crate) fn assume_aligned(&mut self, bytes: u32) {
        if bytes != 0 {
            self.low_zeros = self.low_zeros.max(bytes.trailing_zeros() as u8);
        }
    }

    pub(crate) fn assume_at_most(&mut self, max: u64) {
        self.max = self.max.min(max);
    }
}

impl FolderMemory {
    /// How many bits hold a scalar integer as a signed number.
    pub(crate) fn signed_width(&self, function: &Function, value: Value) -> u32 {
        self.signed_width_within(function, value, MAX_WIDTH_DEPTH)
    }

    fn signed_width_within(&self, function: &Function, value: Value, depth: u32) -> u32 {
        let (inst, max) = (function[value], self.known(value).max);
        let operand =
            |index: usize| self.signed_width_within(function, inst.args[index], depth - 1);
        let amount = |index: usize| {
            function
                .constant_bits(inst.args[index])
                .map(|bits| bits as u32 % inst.ty.bits())
        };
        let width = match inst.op {
            _ if max <= inst.ty.lane_mask() >> 1 => 65 - max.leading_zeros(),
            Op::Const => 65 - inst.ty.sign_extend(max).leading_ones(),
            Op::SExt => function.ty(inst.args[0]).bits(),
            Op::SBitField => amount(2).unwrap_or(32).max(1),
            Op::AShr => inst.ty.bits() - amount(1).unwrap_or(0),
            _ if depth == 0 => 64,
            Op::Add | Op::Sub => operand(0).max(operand(1)) + 1,
            Op::Mul => operand(0) + operand(1),
            Op::SMin | Op::SMax | Op::Xor => operand(0).max(operand(1)),
            Op::Select => operand(1).max(operand(2)),
            _ => 64,
        };
        width.min(inst.ty.bits())
    }
}

impl Folder<'_> {
    #[inline]
    pub(crate) fn max(&self, value: Value) -> u64 {
        self.known(value).max
    }

    #[inline]
    pub(crate) fn is_non_negative(&self, value: Value) -> bool {
        self.max(value) <= self.ty(value).lane_mask() >> 1
    }

    /// An upper bound on the absolute value of a signed integer.
    pub(crate) fn magnitude(&self, value: Value) -> u64 {
        match self.bits(value) {
            _ if self.is_non_negative(value) => self.max(value),
            Some(bits) => self.ty(value).sign_extend(bits).unsigned_abs(),
            None => 1 << (self.memory.signed_width(self.function, value) - 1),
        }
    }

    fn shift_amount(&self, inst: &Inst) -> Option<u32> {
        self.bits(inst.args[1])
            .filter(|&amount| amount < inst.ty.bits().into())
            .map(|amount| amount as u32)
    }

    /// The greatest result of a sum, product or left shift, if that cannot wrap.
    #[inline]
    pub(super) fn unwrapped_max(&self, inst: &Inst) -> Option<u64> {
        let (a, b) = (self.max(inst.args[0]), self.max(inst.args[1]));
        let max = match inst.op {
            Op::Add => a.checked_add(b),
            Op::Mul => a.checked_mul(b),
            Op::Shl if b < inst.ty.bits().into() => a.checked_mul(1 << b),
            _ => None,
        };
        max.filter(|&max| max <= inst.ty.lane_mask())
    }

    /// The no-wrap flags that the operands' bounds prove.
    #[inline]
    pub(super) fn proven_flags(&self, inst: &Inst) -> Flags {
        match self.unwrapped_max(inst) {
            Some(max) if max <= inst.ty.lane_mask() >> 1 => Flags::NUW | Flags::NSW,
            // No carry arises.
            _ if inst.op == Op::Add
                && self.known(inst.args[0]).possible_bits()
                    & self.known(inst.args[1]).possible_bits()
                    == 0 =>
            {
                Flags::NUW | Flags::NSW
            }
            Some(_) => Flags::NUW,
            None => Flags::empty(),
        }
    }

    /// What follows for a new instruction from its operands.
    #[inline(always)]
    pub(super) fn derive(&self, inst: &Inst) -> Known {
        let mut known = Known {
            scope: self.scope,
            loop_depth: self.loop_depth,
            ..Known::NOTHING
        };
        let (mut are_uniform, mut loop_depth) = (true, 0);
        for &operand in self.function.operands_of(inst) {
            let operand = self.known(operand);
            are_uniform &= operand.is_uniform;
            loop_depth = operand.loop_depth.max(loop_depth);
        }
        if inst.op.is_pure() {
            known.loop_depth = loop_depth.min(self.loop_depth);
        }
        known.is_uniform = match inst.op {
            Op::WorkItemId | Op::MaskCountLo | Op::MaskCountHi => false,
            Op::ReadFirstLane | Op::ReadLane | Op::Ballot | Op::Append => true,
            Op::Load => are_uniform && self.ty(inst.args[0]) != Type::ptr(Space::Private),
            op => are_uniform && op.is_pure(),
        };
        if inst.ty.is_ptr() {
            known.low_zeros = self.derive_alignment(inst);
        } else if inst.ty.is_int() && !inst.ty.is_vector() {
            (known.max, known.low_zeros, known.has_offset) = self.derive_integer(inst);
        }
        known
    }

    fn derive_alignment(&self, inst: &Inst) -> u8 {
        let zeros = |index: usize| self.known(inst.args[index]).low_zeros;
        match inst.op {
            Op::PtrAdd => zeros(0).min(zeros(1)),
            Op::Select => zeros(1).min(zeros(2)),
            // A null changes its low bits between 32 and 64 bits.
            Op::SpaceCast if inst.ty.bits() == self.ty(inst.args[0]).bits() => zeros(0),
            Op::KernargPtr | Op::HiddenArgPtr | Op::DispatchPtr | Op::QueuePtr => 2,
            _ => 0,
        }
    }

    /// The fields `max`, `low_zeros` and `has_offset`.
    #[inline(always)]
    fn derive_integer(&self, inst: &Inst) -> (u64, u8, bool) {
        let operand = |index: usize| self.known(inst.args[index]);
        let (all, mut has_offset) = (inst.ty.lane_mask(), false);
        let (max, low_zeros) = match inst.op {
            Op::Add | Op::Or => {
                let (a, b) = (operand(0), operand(1));
                has_offset = a.has_offset || b.has_offset || self.bits(inst.args[1]).is_some();
                let max = match inst.op {
                    Op::Add => self.unwrapped_max(inst).unwrap_or(all),
                    _ => (a.possible_bits() | b.possible_bits()).min(a.max.saturating_add(b.max)),
                };
                (max, a.low_zeros.min(b.low_zeros))
            }
            Op::Sub => {
                let (a, b) = (operand(0), operand(1));
                let is_complement = self.bits(inst.args[0]).is_some() && b.max <= a.max;
                (
                    if is_complement { a.max } else { all },
                    a.low_zeros.min(b.low_zeros),
                )
            }
            Op::Mul | Op::Shl => {
                has_offset = operand(0).has_offset;
                let added = match inst.op {
                    Op::Mul => operand(1).low_zeros,
                    _ => self.shift_amount(inst).unwrap_or(0) as u8,
                };
                (
                    self.unwrapped_max(inst).unwrap_or(all),
                    operand(0).low_zeros + added,
                )
            }
            Op::And => {
                let (a, b) = (operand(0), operand(1));
                let bits = a.possible_bits() & b.possible_bits();
                (a.max.min(b.max).min(bits), a.low_zeros.max(b.low_zeros))
            }
            Op::Xor => {
                let (a, b) = (operand(0), operand(1));
                has_offset =
                    (self.bits(inst.args[1])).is_some_and(|bits| bits & !a.possible_bits() != 0);
                (
                    a.possible_bits() | b.possible_bits(),
                    a.low_zeros.min(b.low_zeros),
                )
            }
            Op::LShr | Op::AShr => match (self.shift_amount(inst), operand(0)) {
                (Some(amount), a) => (
                    if inst.op == Op::LShr {
                        a.max >> amount
                    } else {
                        all
                    },
                    a.low_zeros.saturating_sub(amount as u8),
                ),
                (None, a) => (if inst.op == Op::LShr { a.max } else { all }, 0),
            },
            Op::ZExt | Op::SExt | Op::Trunc => {
                let a = operand(0);
                has_offset = a.has_offset;
                (if inst.op == Op::SExt { all } else { a.max }, a.low_zeros)
            }
            Op::Select => {
                let (a, b) = (operand(1), operand(2));
                (a.max.max(b.max), a.low_zeros.min(b.low_zeros))
            }
            Op::ReadFirstLane => (operand(0).max, operand(0).low_zeros),
            _ => (self.derive_bound(inst).unwrap_or(all), 0),
        };
        let max = if u32::from(low_zeros) >= inst.ty.bits() {
            0
        } else {
            max.min(all)
        };
        (max, low_zeros.min(64), has_offset)
    }

    fn derive_bound(&self, inst: &Inst) -> Option<u64> {
        let [a, b, _] = inst.args;
        let divisor = || self.bits(b).filter(|&divisor| divisor != 0);
        match inst.op {
            Op::WorkItemId => {
                Some(u64::from(self.setting.work_item_limits[inst.imm() as usize % 3]) - 1)
            }
            Op::WaveId => Some(31),
            Op::UMin => Some(self.max(a).min(self.max(b))),
            Op::UMax => Some(self.max(a).max(self.max(b))),
            Op::SMax if self.is_non_negative(a) || self.is_non_negative(b) => {
                Some(inst.ty.lane_mask() >> 1)
            }
            Op::Abs => Some(self.magnitude(a)),
            Op::UDiv => Some(self.max(a) / divisor()?),
            Op::URem => Some(divisor()? - 1),
            Op::UMulHi => {
                Some(((u128::from(self.max(a)) * u128::from(self.max(b))) >> inst.ty.bits()) as u64)
            }
            Op::Ctlz | Op::Cttz | Op::Ctpop => Some(inst.ty.bits().into()),
            // The lanes that `mbcnt_hi` counts never include the last.
            Op::MaskCountLo => Some(self.max(b) + 32),
            Op::MaskCountHi => Some(self.max(b) + 31),
            Op::UBitField => self.bits(inst.args[2]).map(|width| (1 << (width % 32)) - 1),
            _ => None,
        }
    }
}
