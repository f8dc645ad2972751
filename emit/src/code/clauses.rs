//! Splits the runs of memory instructions that could not be replayed.
//!
//! With XNACK, a page fault replays a whole run of adjacent scalar loads, or of vector memory
//! instructions. Requires the waits and other padding, since any instruction ends a run. Guarantees
//! that no member of a run of several writes a register that a member reads, and that no store, or
//! load into LDS, follows a load in one.

use super::footprint::slots;
use super::step::Code;
use super::traits::Traits;
use rgcn_gpus::Target;
use rgcn_isa::program::Item;
use rgcn_isa::{Inst, Reg};

/// A bit for each scalar register, VGPR and AGPR.
#[derive(Clone, Copy, Default)]
struct Registers([u64; 12]);

impl Registers {
    fn add(&mut self, reg: Reg) {
        slots(reg).for_each(|slot| self.0[slot / 64] |= 1 << (slot % 64));
    }

    fn intersects(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(&other.0)
            .fold(0, |common, (a, b)| common | a & b)
            != 0
    }
}

#[derive(Default)]
struct Clause {
    kind: Traits,
    has_load: bool,
    reads: Registers,
    writes: Registers,
}

impl Clause {
    fn add(&mut self, inst: &Inst) {
        self.has_load |= inst.defs[0].is_some();
        inst.src_regs().for_each(|reg| self.reads.add(reg));
        inst.def_regs().for_each(|reg| self.writes.add(reg));
    }
}

pub(super) fn split_unsafe_clauses(code: &mut Code, items: &[Item], target: Target) {
    if !target.xnack_enabled() {
        return;
    }
    // A run goes on across a label, so the nodes do not matter.
    let mut clause = Clause::default();
    for step in &mut code.steps {
        let kind = step.traits & (Traits::VECTOR_MEMORY | Traits::SCALAR_MEMORY);
        if step.traits.contains(Traits::MARKER) && step.before.is_empty() {
            continue;
        }
        if kind.is_empty() {
            clause.kind = kind;
            continue;
        }
        if kind == clause.kind && step.before.is_empty() {
            let follows_load = clause.has_load;
            clause.add(step.inst(items));
            let stores = step.traits.contains(Traits::VECTOR_STORE)
                || step.inst(items).opcode.loads_to_lds();
            let is_unsafe = follows_load && stores || clause.reads.intersects(&clause.writes);
            if !is_unsafe {
                continue;
            }
            step.before.wait_states = 1;
        }
        clause = Clause {
            kind,
            ..Clause::default()
        };
        clause.add(step.inst(items));
    }
}
