//! Calls and returns. One shuffle puts the arguments in place, and moves what must outlive the call
//! to the registers that the callee keeps.

use rgcn_isa::convention::{self, FIRST_PRESERVED_VGPR, FIRST_SPARE_VGPR, RETURN_ADDRESS};
use rgcn_isa::mir::{Bank, Call, Callee, Function, Inst, Op, Operand};
use rgcn_isa::program::Item;
use rgcn_isa::{Opcode, Reg};

use super::Walk;
use super::mask::Mask;
use crate::cfg::Graph;
use crate::demand::Counts;
use crate::location::{Location, PhysReg};

/// The return address, the stack pointer and the frame pointer.
pub(super) const STACK_SGPRS: Reg = RETURN_ADDRESS.with_count(4);

/// The fewest registers that hold every argument, not counting [`STACK_SGPRS`].
pub(super) fn floor(function: &Function) -> Counts {
    let frame = function.info.frame;
    let vgprs = if frame.has_calls {
        FIRST_PRESERVED_VGPR
    } else {
        FIRST_SPARE_VGPR
    };
    if frame.has_stack() {
        [STACK_SGPRS.index.into(), vgprs.into(), 0]
    } else {
        [0; 3]
    }
}

impl Walk<'_> {
    /// Sets the stack's registers aside, and keeps spares away from those of arguments and results.
    pub(super) fn note_call_registers(&mut self) {
        let file = self.registers.file_mut(Bank::Sgpr);
        file.allowed &= !Mask::window(STACK_SGPRS.index, STACK_SGPRS.count);
        file.touched
            .insert_window(STACK_SGPRS.index, STACK_SGPRS.count);
        let arguments = self
            .function
            .calls
            .iter()
            .flat_map(|call| &call.registers)
            .copied();
        let results = self
            .function
            .operands()
            .iter()
            .filter_map(|operand| match *operand {
                Operand::Fixed(_, reg) => Some(reg),
                _ => None,
            });
        arguments
            .chain(results)
            .filter_map(PhysReg::of)
            .for_each(|place| self.registers.touch(place));
        for bank in Bank::ALL {
            let is_preserved = |&index: &u8| {
                convention::is_preserved(PhysReg::new(bank, index).reg(1).file, index, self.target)
            };
            (0..=u8::MAX)
                .filter(is_preserved)
                .for_each(|index| self.spares.preserved[bank as usize].insert(index));
        }
        let (liveness, insts) = (self.liveness, self.function.insts());
        let is_call = |&position: &u32| {
            let inst = insts.get(liveness.steps[position as usize].inst as usize);
            inst.is_some_and(|inst| matches!(inst.op, Op::Call(_)))
        };
        self.call_positions = liveness
            .blocks
            .iter()
            .flat_map(|span| span.start..span.end)
            .filter(is_call)
            .collect();
    }

    #[cold]
    pub(super) fn call(&mut self, index: u32, inst: &Inst, call: &Call) {
        self.flush();
        let sources = self.function.srcs(inst);
        let moves: Vec<_> = (call.registers.iter().zip(sources))
            .filter_map(|(&reg, &source)| {
                Some((
                    Location::Register(PhysReg::of(reg)?),
                    self.location_of(source),
                ))
            })
            .collect();
        for (source, &dying) in sources.iter().zip(&self.liveness.dying[inst.src_range()]) {
            source
                .vreg()
                .into_iter()
                .for_each(|source| self.registers.release_some(source, dying));
        }
        if call.callee != Callee::Caller {
            Bank::ALL.into_iter().for_each(|bank| self.shelter(bank));
        }
        moves
            .into_iter()
            .for_each(|(to, from)| self.shuffle.add(to, from));
        self.flush();

        self.note_origin(index);
        let address = RETURN_ADDRESS.into();
        if let Callee::Direct(global) = call.callee {
            self.emit(Item::GlobalAddress {
                sgpr: RETURN_ADDRESS.index,
                global,
                offset: 0,
            });
        }
        self.emit(match call.callee {
            Callee::Caller => rgcn_isa::Inst::new(Opcode::SSetpcB64, &[], &[address]),
            _ => rgcn_isa::Inst::new(Opcode::SSwappcB64, &[RETURN_ADDRESS], &[address]),
        });
        for (&def, &dead) in self
            .function
            .defs(inst)
            .iter()
            .zip(&self.liveness.dying[inst.def_range()])
        {
            if let (Operand::Fixed(def, reg), 0) = (def, dead) {
                let place = PhysReg::new(def.bank(), reg.index);
                self.registers.occupy(place, def.first(), false);
                self.settle_group(def, place);
            }
        }
    }

    /// Empties the registers that a callee may overwrite.
    fn shelter(&mut self, bank: Bank) {
        for place in self.exposed(bank) {
            if !self.move_to_safety(place) {
                self.evict(place);
            }
        }
    }

    /// If a loop has a call, shelters what lives through the loop. Otherwise every iteration would
    /// do that and undo it.
    #[cold]
    pub(super) fn shelter_ahead_of_loop(&mut self, graph: Graph, header: u32) {
        let (span, calls) = (
            self.liveness.loop_span(self.cfg, graph, header),
            &self.call_positions,
        );
        if calls
            .get(calls.partition_point(|&call| call < span.start))
            .is_none_or(|&call| call >= span.end)
        {
            return;
        }
        self.flush();
        self.load_live_in(graph, header);
        for &bank in graph.banks() {
            for place in self.exposed(bank) {
                // The call may be rare, so a value that finds no room keeps its register too.
                if self.entries.live.contains(self.registers.occupant(place))
                    && !self.move_to_safety(place)
                {
                    self.store(place);
                }
            }
        }
        self.flush();
    }

    /// The registers in use that a callee may overwrite.
    fn exposed(&self, bank: Bank) -> impl Iterator<Item = PhysReg> + use<> {
        let exposed = self.registers.file(bank).used & !self.spares.preserved[bank as usize];
        exposed
            .into_iter()
            .map(move |index| PhysReg::new(bank, index))
    }

    /// Moves a value to a register that a callee keeps, unless there is none or the value is a
    /// constant.
    fn move_to_safety(&mut self, from: PhysReg) -> bool {
        let (bank, value) = (from.bank, self.registers.occupant(from));
        let preserved = self.spares.preserved[bank as usize];
        while !self.registers.is_constant(value) && preserved != Mask::EMPTY {
            if let Some(to) = self.pick_in_row(value, self.registers.file(bank).free() & preserved)
            {
                self.relocate(from, PhysReg::new(bank, to));
                return true;
            }
            if !self.grow(bank) {
                break;
            }
        }
        false
    }
}
