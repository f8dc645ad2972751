//! The short way for most instructions: one result, no ties, and nothing wider than a dword.

use rgcn_isa::mir::{Bank, Inst, Operand};

use super::Wish;
use super::walk::{Role, Walk};
use crate::cfg::NO_BLOCK;
use crate::steps::{Step, Traits};

impl Walk<'_> {
    /// Does what [`Walk::instruction`] would, or nothing if the instruction is not narrow.
    #[inline]
    pub(super) fn narrow_instruction(&mut self, index: u32, inst: &Inst, traits: Traits) -> bool {
        let (first, end) = (inst.def_range().start, inst.src_range().end);
        let [Operand::Virtual(def), ref srcs @ ..] = self.function.operands()[first..end] else {
            return false;
        };
        let is_narrow = |operand: &Operand| match *operand {
            Operand::Virtual(vreg) => vreg.dwords() == 1 && vreg.bank() != Bank::Agpr,
            Operand::Const(_) | Operand::None => true,
            _ => false,
        };
        if inst.def_range().len() != 1 || !is_narrow(&def.into()) || !srcs.iter().all(is_narrow) {
            return false;
        }

        let (out, position, is_vector) = (&mut *self.out, self.position, def.bank().is_vector());
        let is_needed = out.scratch.live[usize::from(is_vector)].take_one(def.first());
        out.lives[def.first() as usize].def = position;
        let owner = self.function.owner(def.first());
        if owner.dwords() > 1 && owner.first() == def.first() {
            out.wishes.push(Wish(def, def));
        }
        let sets_scc = traits.contains(Traits::WRITES_SCC);
        if !(is_needed || sets_scc && self.scc_is_live || traits.intersects(Traits::EFFECTS)) {
            return true;
        }

        let dying = &mut out.dying[first..end];
        dying[0] = u32::from(!is_needed);
        let mut freed = [0, 0];
        for (src, dying) in srcs.iter().zip(&mut dying[1..]) {
            let Operand::Virtual(src) = *src else { continue };
            let (value, graph) = (src.first(), usize::from(src.bank().is_vector()));
            *dying = 0;
            if out.scratch.live[graph].insert_one(value) {
                let last_use = &mut out.lives[value as usize].last_use;
                *last_use = position.max(*last_use);
                let header = self.headers[graph];
                *dying = u32::from(header == NO_BLOCK || out.scratch.loop_blocks[value as usize] > header);
                freed[graph] += *dying as i32;
            }
        }
        out.narrow_floor = out.narrow_floor.max((end - first) as u32);
        if freed[1] > 0 && out.scratch.roles[def.first() as usize] == Role::Element {
            self.compute_element_in_place(inst);
        }
        self.scc_is_live = self.scc_is_live && !sets_scc || traits.contains(Traits::READS_SCC);
        let (scalars, vectors) = (i32::from(!is_vector), i32::from(is_vector));
        let growth =
            [scalars * i32::from(is_needed) - freed[0], vectors * i32::from(is_needed) - freed[1], 0];
        let surge = [u8::from(scalars > freed[0]), u8::from(vectors > freed[1]), 0];
        self.push(Step { inst: index, traits: traits | Traits::NARROW, growth, surge });
        true
    }
}
