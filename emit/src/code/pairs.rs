//! Which two vector instructions can be issued as one (VOPD), in waves of 32 from gfx11 on.

use super::traits::Traits;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::{Inst, Operand};

const MAX_SCALAR_VALUES: usize = 2;

/// A bit for each register port that a half takes: two for the result, four for each of the first
/// two sources, and two for the third. The halves of a pair share none.
type Ports = u16;

/// The ports of an instruction that could be half of a pair: as it is, and with its first two
/// sources exchanged.
#[derive(Clone, Copy)]
pub(super) struct Half([Ports; 2]);

impl Half {
    /// It fits no other.
    pub const NONE: Self = Self([Ports::MAX; 2]);

    /// Requires a short encoding, and the traits of an opcode that [`Traits::PAIRS`].
    #[inline]
    pub fn of(inst: &Inst, traits: Traits, target: Target) -> Self {
        // The erratum `vopd-parity` leaves, in effect, two banks of the four.
        let bank_bits = if target.has(Feature::VopdInterlockHazard) {
            1
        } else {
            3
        };
        let bank = |position: usize| match inst.srcs[position] {
            Operand::Reg(reg) if reg.is_vector() => 1 << (reg.index & bank_bits),
            _ => 0,
        };
        let [a, b, c]: [Ports; 3] = [bank(0), bank(1), bank(2)];
        let others =
            1 << inst.defs[0].map_or(0, |result| result.index % 2) | (c & 3 | c >> 2) << 10;
        let commutes = a != 0 && b != 0 && traits.contains(Traits::COMMUTES_IN_PAIR);
        Self([
            others | a << 2 | b << 6,
            if commutes {
                others | b << 2 | a << 6
            } else {
                Ports::MAX
            },
        ])
    }

    /// Whether each must exchange its sources for the two to fit together.
    #[inline]
    pub fn fit(self, other: Self) -> Option<[bool; 2]> {
        let fits = |&[mine, theirs]: &[bool; 2]| {
            self.0[usize::from(mine)] & other.0[usize::from(theirs)] == 0
        };
        [[false, false], [false, true], [true, false]]
            .into_iter()
            .find(fits)
    }
}

/// The pair that does what the two do in this order, if there is one. `exchanges` is from
/// [`Half::fit`].
pub(super) fn join(insts: [&Inst; 2], exchanges: [bool; 2], target: Target) -> Option<Inst> {
    let arranged = |at: usize| {
        if exchanges[at] {
            rgcn_isa::commute(insts[at], target)
        } else {
            Some(*insts[at])
        }
    };
    pair(&arranged(0)?, &arranged(1)?, target)
}

fn pair(earlier: &Inst, later: &Inst, target: Target) -> Option<Inst> {
    let feeds = |from: &Inst, to: &Inst| to.srcs[..3].iter().any(|src| src.reg() == from.defs[0]);
    if feeds(earlier, later) {
        return None;
    }
    let mut scalars = [Operand::None; MAX_SCALAR_VALUES];
    for inst in [earlier, later] {
        for (at, &source) in inst.srcs[..3].iter().enumerate() {
            let is_scalar_value = match source {
                Operand::None => false,
                Operand::Reg(reg) => reg.is_scalar(),
                Operand::Const(constant) => !inst.opcode.is_inline(at, constant.bits(), target),
                Operand::Literal(_) => return None,
            };
            if is_scalar_value && !scalars.contains(&source) {
                *scalars.iter_mut().find(|free| free.is_none())? = source;
            }
        }
    }
    if scalars.iter().all(|scalar| scalar.constant().is_some()) {
        return None;
    }
    // The first half must not overwrite what the second reads.
    if earlier.opcode.is_dual_x() {
        Some(Inst::dual(earlier, later))
    } else {
        (later.opcode.is_dual_x() && !feeds(later, earlier)).then(|| Inst::dual(later, earlier))
    }
}
