//! Issues two vector instructions as one (VOPD), in waves of 32 from gfx11 on.
//!
//! Requires shrunk steps with no padding yet. Guarantees the same values in every register. A pair takes the place
//! of one of its halves, and a marker that of the other. No instruction moves up across a memory access, where it
//! could bring a wait with it.

use super::Code;
use super::step::{Step, Traits};
use super::waits::{SLOTS, slots};
use rgcn_gpus::{Feature, Target};
use rgcn_isa::program::Pending;
use rgcn_isa::{Inst, Modifiers, Operand, Reg};
use std::collections::VecDeque;

/// How many single instructions are kept as possible partners, and how far back one may be.
const MAX_CANDIDATES: usize = 6;
const MAX_DISTANCE: u32 = 16;
const MAX_SCALAR_VALUES: usize = 2;

/// A bit for each register port that a half takes: two for the result, four for each of the first two sources, and
/// two for the third. The halves of a pair share none.
type Ports = u16;

/// An instruction that could be half of a pair. Positions count steps from 1.
#[derive(Clone, Copy)]
struct Half {
    position: u32,
    /// As it is, and with its first two sources exchanged.
    ports: [Option<Ports>; 2],
}

#[derive(Clone, Copy, Default)]
struct LastUse {
    read: u32,
    written: u32,
}

#[derive(Default)]
pub(super) struct Pairs {
    candidates: VecDeque<Half>,
    /// By slot.
    uses: Vec<LastUse>,
}

fn ports(result: Reg, sources: [Operand; 3]) -> Ports {
    let port = |source: Operand, first: u8, banks: u8| {
        source.reg().filter(|reg| reg.is_vector()).map_or(0, |reg| 1 << (first + reg.index % banks))
    };
    1 << (result.index % 2) | port(sources[0], 2, 4) | port(sources[1], 6, 4) | port(sources[2], 10, 2)
}

impl Half {
    #[inline]
    fn of(inst: &Inst, position: u32, target: Target) -> Option<Self> {
        if !inst.opcode.is_dual_y() || inst.mods != Modifiers::NONE || !inst.is_e32(target) {
            return None;
        }
        let (result, [a, b, c, ..]) = (inst.defs[0]?, inst.srcs);
        let is_vector = |source: Operand| source.reg().is_some_and(Reg::is_vector);
        let commutes = is_vector(a)
            && is_vector(b)
            && inst.opcode.commuted(target).is_some_and(|other| other.is_dual_x() || other == inst.opcode);
        Some(Self {
            position,
            ports: [Some(ports(result, [a, b, c])), commutes.then(|| ports(result, [b, a, c]))],
        })
    }

    /// Whether each must exchange its sources for the two to fit together.
    #[inline]
    fn fit(&self, other: &Self) -> Option<[bool; 2]> {
        [[false, false], [false, true], [true, false]].into_iter().find(|&[mine, theirs]| {
            self.ports[usize::from(mine)]
                .zip(other.ports[usize::from(theirs)])
                .is_some_and(|(a, b)| a & b == 0)
        })
    }
}

/// The pair that does what `earlier` and then `later` do, if there is one. Their ports must fit.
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

impl Pairs {
    pub fn form(&mut self, code: &mut Code, target: Target) {
        if !target.has(Feature::Vopd) || target.is_wave64() {
            return;
        }
        self.uses.clear();
        self.uses.resize(SLOTS, LastUse::default());
        for node in &code.nodes {
            self.candidates.clear();
            let mut last_access = 0;
            for index in node.steps.clone() {
                let (step, position) = (&code.steps[index], index as u32 + 1);
                // These change what a vector instruction does, or reach registers that they do not name.
                let barriers = Traits::WRITES_EXEC | Traits::SETREG | Traits::PROGRAM_CONTROL;
                if step.traits.intersects(barriers) || step.inst.opcode.reads_m0(target) {
                    self.candidates.clear();
                }
                if step.traits.intersects(Traits::COUNTED) {
                    last_access = position;
                }
                let inst = step.inst;
                if let Some(half) = Half::of(&inst, position, target)
                    && !self.join(&mut code.steps, half, last_access, target)
                {
                    if self.candidates.len() == MAX_CANDIDATES {
                        self.candidates.pop_front();
                    }
                    self.candidates.push_back(half);
                }
                // Only what lies after a candidate can matter.
                if !self.candidates.is_empty() {
                    self.note(&inst, position);
                }
            }
        }
    }

    #[inline]
    fn note(&mut self, inst: &Inst, position: u32) {
        inst.src_regs().for_each(|reg| self.uses[slots(reg)].iter_mut().for_each(|it| it.read = position));

        inst.def_regs().for_each(|reg| self.uses[slots(reg)].iter_mut().for_each(|it| it.written = position));
    }

    /// Whether nothing after `position`, so far, writes an operand of the instruction or reads its result.
    fn is_independent(&self, inst: &Inst, position: u32) -> bool {
        let last = |reg: Reg| self.uses[slots(reg).start];
        inst.def_regs().all(|reg| last(reg).read.max(last(reg).written) <= position)
            && inst.src_regs().all(|reg| last(reg).written <= position)
    }

    /// Pairs the instruction with the oldest candidate that suits it, and says whether there was one.
    fn join(&mut self, steps: &mut [Step], later: Half, last_access: u32, target: Target) -> bool {
        for (number, &earlier) in self.candidates.iter().enumerate() {
            let Some(exchanges) =
                earlier.fit(&later).filter(|_| later.position - earlier.position <= MAX_DISTANCE)
            else {
                continue;
            };
            let [first, second] = [earlier, later].map(|half| half.position as usize - 1);
            let sinks = self.is_independent(&steps[first].inst, earlier.position);
            if !sinks
                && (last_access > earlier.position
                    || !self.is_independent(&steps[second].inst, earlier.position))
            {
                continue;
            }
            let arranged = |index: usize, exchange: bool| {
                let inst = &steps[index].inst;
                if exchange { rgcn_isa::commute(inst, target) } else { Some(*inst) }
            };
            let halves = arranged(first, exchanges[0]).zip(arranged(second, exchanges[1]));
            let Some(inst) = halves.and_then(|(a, b)| pair(&a, &b, target)) else { continue };

            let (kept, dropped) = if sinks { (second, first) } else { (first, second) };
            let other = std::mem::replace(&mut steps[dropped], Step::marker(Pending::NONE));
            steps[kept].inst = inst;
            steps[kept].traits |= other.traits;
            steps[kept].footprint |= other.footprint;
            self.candidates.remove(number);
            if sinks {
                self.note(&other.inst, later.position);
            }
            return true;
        }
        false
    }
}
