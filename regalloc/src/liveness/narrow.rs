//! The short way for most instructions: one result, no ties, and nothing wider than a dword.

use rgcn_isa::mir::{Bank, Inst, Operand, VReg};

use super::Wish;
use super::walk::{Role, Walk};
use crate::cfg::NO_BLOCK;
use crate::steps::{Step, Traits};

impl Walk<'_> {
    /// Does what [`Walk::instruction`] would, or nothing if the instruction is not narrow.
    #[inline(always)]
    pub(super) fn narrow_instruction(&mut self, index: u32, inst: &Inst, traits: Traits) -> bool {
        let (first, end, out) = (inst.def_range().start, inst.src_range().end, &mut *self.out);
        let ([Operand::Virtual(def), srcs @ ..], [dead, dying @ ..]) = (
            &self.function.operands()[first..end],
            &mut out.dying[first..end],
        ) else {
            return false;
        };
        let is_single = |vreg: &VReg| vreg.dwords() == 1 && vreg.bank() != Bank::Agpr;
        let is_narrow = |operand: &Operand| match operand {
            Operand::Virtual(vreg) => is_single(vreg),
            other => matches!(other, Operand::Const(_) | Operand::None),
        };
        if inst.def_range().len() != 1 || !is_single(def) || !srcs.iter().all(is_narrow) {
            return false;
        }

        let (position, is_vector) = (self.position, def.bank().is_vector());
        let is_needed = out.scratch.live[usize::from(is_vector)].take_one(def.first());
        out.lives[def.first() as usize].def = position;
        let owner = self.function.owner(def.first());
        if owner.dwords() > 1 && owner.first() == def.first() {
            out.wishes.push(Wish(*def, *def));
        }
        let sets_scc = traits.contains(Traits::WRITES_SCC);
        if !(is_needed || sets_scc && self.scc_is_live || traits.intersects(Traits::EFFECTS)) {
            return true;
        }

        *dead = u32::from(!is_needed);
        let (mut all_freed, mut vectors_freed) = (0, 0);
        for (src, dying) in srcs.iter().zip(dying) {
            let Operand::Virtual(src) = src else { continue };
            let (value, graph) = (src.first(), usize::from(src.bank().is_vector()));
            let is_new = out.scratch.live[graph].insert_one(value);
            let last_use = &mut out.lives[value as usize].last_use;
            *last_use = position.max(*last_use);
            let header = self.headers[graph];
            let dies =
                is_new & (header == NO_BLOCK || out.scratch.loop_blocks[value as usize] > header);
            *dying = dies.into();
            all_freed += i32::from(dies);
            vectors_freed += i32::from(dies) & graph as i32;
        }
        out.narrow_floor = out.narrow_floor.max((end - first) as u32);
        if out.scratch.roles[def.first() as usize] == Role::Element && vectors_freed > 0 {
            self.compute_element_in_place(inst);
        }
        self.scc_is_live = self.scc_is_live & !sets_scc | traits.contains(Traits::READS_SCC);
        let (scalars, vectors, scalars_freed) = (
            i32::from(!is_vector),
            i32::from(is_vector),
            all_freed - vectors_freed,
        );
        let growth = [
            scalars * i32::from(is_needed) - scalars_freed,
            vectors * i32::from(is_needed) - vectors_freed,
            0,
        ];
        let surge = [
            u8::from(scalars > scalars_freed),
            u8::from(vectors > vectors_freed),
            0,
        ];
        self.push(Step {
            inst: index,
            traits: traits | Traits::NARROW,
            growth,
            surge,
        });
        true
    }
}
