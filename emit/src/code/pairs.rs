//! Which two vector instructions can be issued as one (VOPD), in waves of 32 from gfx11 on.

use rgcn_gpus::Target;
use rgcn_isa::{Inst, Operand, Reg};

const MAX_SCALAR_VALUES: usize = 2;

/// A bit for each register port that a half takes: two for the result, four for each of the first two sources, and
/// two for the third. The halves of a pair share none.
type Ports = u16;

/// The ports of an instruction that could be half of a pair: as it is, and with its first two sources exchanged.
#[derive(Clone, Copy)]
pub(super) struct Half([Ports; 2]);

fn ports(result: Reg, sources: [Operand; 3]) -> Ports {
    let port = |source: Operand, first: u8, banks: u8| {
        source.reg().filter(|reg| reg.is_vector()).map_or(0, |reg| 1 << (first + reg.index % banks))
    };
    1 << (result.index % 2) | port(sources[0], 2, 4) | port(sources[1], 6, 4) | port(sources[2], 10, 2)
}

impl Half {
    /// Requires an instruction with [`Traits::PAIRS`](super::step::Traits::PAIRS).
    #[inline]
    pub fn of(inst: &Inst, target: Target) -> Option<Self> {
        if !inst.is_e32(target) {
            return None;
        }
        let (result, [a, b, c, ..]) = (inst.defs[0]?, inst.srcs);
        let is_vector = |source: Operand| source.reg().is_some_and(Reg::is_vector);
        let commutes = is_vector(a)
            && is_vector(b)
            && inst.opcode.commuted(target).is_some_and(|other| other == inst.opcode || other.is_dual_x());
        Some(Self([ports(result, [a, b, c]), if commutes { ports(result, [b, a, c]) } else { Ports::MAX }]))
    }

    /// Whether each must exchange its sources for the two to fit together.
    #[inline]
    pub fn fit(self, other: Self) -> Option<[bool; 2]> {
        let fits =
            |&[mine, theirs]: &[bool; 2]| self.0[usize::from(mine)] & other.0[usize::from(theirs)] == 0;
        [[false, false], [false, true], [true, false]].into_iter().find(fits)
    }
}

/// The pair that does what the two do in this order, if there is one. `exchanges` is from [`Half::fit`].
pub(super) fn join(insts: [&Inst; 2], exchanges: [bool; 2], target: Target) -> Option<Inst> {
    let arranged =
        |at: usize| if exchanges[at] { rgcn_isa::commute(insts[at], target) } else { Some(*insts[at]) };
    pair(&arranged(0)?, &arranged(1)?, target)
}

fn pair(earlier: &Inst, later: &Inst, target: Target) -> Option<Inst> {
    let feeds = |from: &Inst, to: &Inst| to.src_regs().any(|reg| Some(reg) == from.defs[0]);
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
