//! A divergent branch: the write to EXEC, with the moves of each lane edge on the right side of it.

use rgcn_isa::mir::Op;
use rgcn_isa::{Inst, Opcode, Reg};

use super::Walk;
use crate::cfg::{Edge, Graph};
use crate::location::Location;

impl Walk<'_> {
    pub(super) fn fork(&mut self, stay: Edge, park: Edge) {
        self.prepare_for_loop(Graph::Lane, stay);
        self.prepare_for_loop(Graph::Lane, park);
        self.prepare_for_branch(Graph::Lane, park.to);
        self.plan_edge(Graph::Lane, park);
        if self.shuffle.is_empty() || self.spares_staying_lanes(stay) {
            self.flush();
            self.narrow_exec(false);
        } else if let Some(saved) = self.narrow_exec(true) {
            let (exec, xor) = (
                Reg::exec(saved.count),
                if saved.count == 1 {
                    Opcode::SXorB32
                } else {
                    Opcode::SXorB64
                },
            );
            let to_other_lanes = Inst::binary(xor, exec, exec, saved);
            self.emit(to_other_lanes);
            self.flush();
            self.emit(to_other_lanes);
        }
        self.take_last_edge(Graph::Lane, stay);
    }

    /// Whether the shuffle overwrites nothing that the lanes on this edge need.
    fn spares_staying_lanes(&mut self, stay: Edge) -> bool {
        self.load_live_in(Graph::Lane, stay.to);
        let (bindings, needed) = (
            self.function.bindings(stay.bindings),
            &mut self.entries.live,
        );
        bindings
            .iter()
            .for_each(|binding| needed.remove(binding.param));
        bindings
            .iter()
            .filter_map(|binding| binding.arg.vreg())
            .for_each(|arg| needed.insert(arg));
        self.shuffle.moves().iter().all(|step| match step.to {
            Location::Register(place)
                if self
                    .registers
                    .file(place.bank)
                    .allowed
                    .contains(place.index) =>
            {
                !self.registers.file(place.bank).used.contains(place.index)
                    || !needed.contains(self.registers.occupant(place))
            }
            _ => false,
        })
    }

    /// Emits the pending fork. Returns the register that has the old EXEC if `must_save` is set.
    pub(super) fn narrow_exec(&mut self, must_save: bool) -> Option<Reg> {
        let (index, saved, condition) = self.operands.fork.take()?;
        let inst = &self.function.insts()[index as usize];
        let invert = inst.op == Op::Fork { invert: true };
        let must_save = must_save
            || self.liveness.dying[inst.def_range().start].count_ones() < saved.count.into();
        let [saving, plain, mov] = match (saved.count, invert) {
            (1, false) => [Opcode::SAndSaveexecB32, Opcode::SAndB32, Opcode::SMovB32],
            (1, true) => [
                Opcode::SAndNot0SaveexecB32,
                Opcode::SAndNot1B32,
                Opcode::SMovB32,
            ],
            (_, false) => [Opcode::SAndSaveexecB64, Opcode::SAndB64, Opcode::SMovB64],
            (_, true) => [
                Opcode::SAndNot0SaveexecB64,
                Opcode::SAndNot1B64,
                Opcode::SMovB64,
            ],
        };
        let exec = Reg::exec(saved.count);
        self.note_origin(index);
        if must_save && saving.is_available(self.target) {
            self.emit(Inst::unary(saving, saved, condition));
        } else {
            if must_save {
                self.emit(Inst::unary(mov, saved, exec));
            }
            self.emit(Inst::binary(plain, exec, exec, condition));
        }
        Some(saved)
    }
}
