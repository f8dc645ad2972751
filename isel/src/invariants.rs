//! Makes a loop's copies of constants and of outer SGPRs once, ahead of the loop.
//!
//! These copies appear only as instructions are legalised, so the optimiser cannot hoist them.

use rgcn_isa::mir::{Bank, Binding, BlockId, Operand, VReg};

use crate::lowering::Lowering;

/// How many dwords of each kind one loop may keep alive in this way.
const MAX_SCALAR_DWORDS: u32 = 24;
const MAX_VECTOR_DWORDS: u32 = 6;

struct OpenLoop {
    /// The block whose lanes enter the loop.
    preheader: BlockId,
    /// The place in the order where the loop ends.
    end: u32,
    /// The number of the first virtual dword that is made inside it.
    first_dword: u32,
    /// Where its copies start in [`Invariants::open_copies`].
    first_copy: usize,
}

#[derive(Default)]
pub(crate) struct Invariants {
    loops: Vec<OpenLoop>,
    open_copies: Vec<Binding>,
    copies: Vec<(BlockId, Binding)>,
    /// Parameters are made ahead of all code, so their numbers do not tell where they are defined.
    parameter_dwords: u32,
}

impl Invariants {
    pub fn reset(&mut self, parameter_dwords: usize) {
        self.loops.clear();
        self.open_copies.clear();
        self.copies.clear();
        self.parameter_dwords = parameter_dwords as u32;
    }

    pub fn leave_loops_before(&mut self, block_index: u32) {
        while let Some(closed) = self.loops.pop_if(|open| open.end <= block_index) {
            self.open_copies.truncate(closed.first_copy);
        }
    }

    pub fn enter_loop(&mut self, preheader: BlockId, end: u32, first_dword: usize) {
        let first_copy = self.open_copies.len();
        self.loops.push(OpenLoop {
            preheader,
            end,
            first_dword: first_dword as u32,
            first_copy,
        });
    }
}

impl Lowering<'_> {
    /// A copy that is made before the innermost loop, if the source is known there and there is
    /// room.
    pub fn invariant_copy(&mut self, source: Operand, bank: Bank, dwords: u8) -> Option<VReg> {
        let this = &mut self.values.invariants;
        let open = this.loops.last().filter(|_| !self.is_awake)?;
        let is_invariant = match source {
            Operand::Const(_) => true,
            Operand::Virtual(vreg) => {
                vreg.bank() == Bank::Sgpr
                    && (this.parameter_dwords..open.first_dword).contains(&vreg.first())
            }
            _ => false,
        };
        let mut taken = u32::from(dwords);
        for copy in this.open_copies[open.first_copy..]
            .iter()
            .filter(|copy| is_invariant && copy.param.bank() == bank)
        {
            if copy.arg == source && copy.param.dwords() == dwords {
                return Some(copy.param);
            }
            taken += u32::from(copy.param.dwords());
        }
        if !is_invariant
            || taken
                > if bank == Bank::Sgpr {
                    MAX_SCALAR_DWORDS
                } else {
                    MAX_VECTOR_DWORDS
                }
        {
            return None;
        }
        let copy = Binding::new(self.mir.vreg(bank, dwords), source);
        this.open_copies.push(copy);
        this.copies.push((open.preheader, copy));
        Some(copy.param)
    }

    pub fn place_invariant_copies(&mut self) {
        self.mir.append_copies(&mut self.values.invariants.copies);
    }
}
