//! Registers for a stretch of code that runs with all lanes on.
//!
//! An allocated VGPR may hold another value in the lanes that wait elsewhere, so such code writes
//! only those in [`Function::whole_wave_vgprs`]. It is straight and short, and a linear scan will do.

use std::collections::BTreeMap;

use rgcn_gpus::Target;

use super::{Bank, Function, Inst, Op, Operand, Order, Tie, VReg};
use crate::{Opcode, Reg};

/// The most registers that one stretch may use.
const MAX_REGISTERS: u8 = 64;

struct Detached {
    inst: Inst,
    defs: Vec<Operand>,
    srcs: Vec<Operand>,
}

/// A run of dwords that the stretch defines.
struct Life {
    last_use: usize,
    place: Option<Reg>,
}

impl Function {
    /// Takes the instructions from `first` on, and moves the VGPRs that they define to the reserved
    /// ones from `base` up. Gives the places of `results`, or `None` if there are too few.
    pub fn assign_whole_wave(
        &mut self,
        first: usize,
        results: &[Operand],
        base: u8,
        target: Target,
    ) -> Option<Vec<Operand>> {
        let (code, mut lives) = self.detach(first, results);
        let mut used = 0u64;
        let window = |reg: Reg| (u64::MAX >> (64 - reg.count)) << (reg.index - base);
        for (position, Detached { inst, defs, srcs }) in code {
            for def in defs.iter().filter_map(|def| vector(*def)) {
                let owner = self.owner(def.first());
                let life = lives.entry(owner.first()).or_insert(Life {
                    last_use: position,
                    place: None,
                });
                if life.place.is_none() {
                    let place = (base..=base + MAX_REGISTERS - owner.dwords())
                        .step_by(target.vgpr_alignment(owner.dwords().into()) as usize)
                        .map(|index| Reg::vgpr(index, owner.dwords()))
                        .find(|&reg| used & window(reg) == 0)?;
                    used |= window(place);
                    self.whole_wave_vgprs = base..self.whole_wave_vgprs.end.max(place.end() as u8);
                    life.place = Some(place);
                }
            }
            let [defs, srcs] = [defs, srcs].map(|operands| self.placed(&operands, &lives));
            self.push_placed(inst, &defs, srcs);
            lives.retain(|_, life| {
                let freed = life.place.filter(|_| life.last_use <= position);
                freed.inspect(|&place| used &= !window(place)).is_none()
            });
        }
        Some(self.placed(results, &lives))
    }

    /// Removes the instructions, and gives those that are needed, with the last use of each VGPR.
    fn detach(
        &mut self,
        first: usize,
        results: &[Operand],
    ) -> (Vec<(usize, Detached)>, BTreeMap<u32, Life>) {
        let (mut code, mut lives) = (Vec::new(), BTreeMap::new());
        let note_uses = |lives: &mut BTreeMap<_, _>, operands: &[Operand], last_use| {
            for vreg in operands.iter().filter_map(|&operand| vector(operand)) {
                (lives.entry(self.owner(vreg.first()).first())).or_insert(Life {
                    last_use,
                    place: None,
                });
            }
        };
        note_uses(&mut lives, results, usize::MAX);
        for (position, &inst) in self.insts[first..].iter().enumerate().rev() {
            let (defs, srcs) = (self.defs(&inst).to_vec(), self.srcs(&inst).to_vec());
            let is_unused = |def: &Operand| {
                vector(*def)
                    .is_some_and(|def| !lives.contains_key(&self.owner(def.first()).first()))
            };
            if inst.order != Order::Free || !defs.iter().all(is_unused) || defs.is_empty() {
                note_uses(&mut lives, &srcs, position);
                code.push((position, Detached { inst, defs, srcs }));
            }
        }
        code.reverse();
        self.insts.truncate(first);
        (code, lives)
    }

    fn placed(&self, operands: &[Operand], lives: &BTreeMap<u32, Life>) -> Vec<Operand> {
        let place = |operand| {
            let vreg = vector(operand)?;
            let owner = self.owner(vreg.first());
            let whole = lives.get(&owner.first())?.place?;
            Some(
                whole
                    .part((vreg.first() - owner.first()) as u8, vreg.dwords())
                    .into(),
            )
        };
        (operands
            .iter()
            .map(|&operand| place(operand).unwrap_or(operand)))
        .collect()
    }

    /// The allocator does not make the moves that a copy or a tie of such registers needs.
    fn push_placed(&mut self, inst: Inst, defs: &[Operand], mut srcs: Vec<Operand>) {
        let is_placed = matches!(defs.first(), Some(Operand::Physical(reg)) if reg.is_vector());
        if is_placed && inst.op == Op::Copy {
            let mut next = 0;
            for (position, &src) in srcs.iter().enumerate() {
                let is_last = position + 1 == srcs.len();
                let dwords = if is_last {
                    defs[0].dwords() - next
                } else {
                    src.dwords()
                };
                (0..dwords).for_each(|index| {
                    self.move_dword(defs[0].dword(next + index), src.dword(index))
                });
                next += dwords;
            }
            return;
        }
        if let (true, Op::Machine(opcode)) = (is_placed, inst.op) {
            let tied = match inst.tie {
                Tie::Source(source) => Some(usize::from(source)),
                _ => opcode.tied_source(),
            };
            // A swap overwrites both of its sources.
            let ties = tied
                .into_iter()
                .chain(tied.filter(|&source| source < 2).map(|source| 1 - source));
            for (&def, source) in defs.iter().zip(ties) {
                (0..def.dwords())
                    .for_each(|index| self.move_dword(def.dword(index), srcs[source].dword(index)));
                srcs[source] = def;
            }
            srcs.truncate(if inst.tie == Tie::None {
                srcs.len()
            } else {
                opcode.srcs().len()
            });
        }
        self.push_op(inst.op, defs, &srcs)
            .set_mods(inst.mods)
            .set_order(inst.order);
    }

    fn move_dword(&mut self, def: Operand, src: Operand) {
        if src != Operand::Undef {
            self.push(Opcode::VMovB32, &[def], &[src]);
        }
    }
}

fn vector(operand: Operand) -> Option<VReg> {
    operand.vreg().filter(|vreg| vreg.bank() == Bank::Vgpr)
}
