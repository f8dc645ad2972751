//! Building a function, one block at a time.
//!
//! For each block: [`Function::start_block`], the prologue, [`Function::lanes_begin`], the body, a
//! lane exit, the epilogue, a terminator. Without `lanes_begin` there is no prologue, and without a
//! lane exit the body runs to the terminator and its lanes stop.

use super::{
    Assembly, Bank, Binding, Block, BlockId, Call, Edge, Function, Inst, LaneExit, Limits, Op,
    Operand, Order,
};
use super::{Span, Terminator, VReg};
use crate::program::{Condition, GlobalId, KernelInfo, Marker, Pending};
use crate::{Modifiers, Opcode};

/// Registers and instructions.
impl Function {
    pub fn clear(&mut self) {
        self.info = KernelInfo::default();
        self.limits = Limits::default();
        self.inputs.clear();
        self.whole_wave_vgprs = 0..0;
        self.has_group_markers = false;
        self.assemblies.clear();
        self.calls.clear();
        self.layout.clear();
        self.positions.clear();
        self.blocks.clear();
        self.insts.clear();
        self.operands.clear();
        self.bindings.clear();
        self.owners.clear();
        self.current = None;
    }

    /// Makes room for about this many instructions in a function that has none yet.
    pub fn expect_insts(&mut self, count: usize) {
        debug_assert!(self.insts.is_empty());
        crate::renew(&mut self.insts, count);
        crate::renew(&mut self.operands, 3 * count);
    }

    /// A new register. Its dwords may be defined together or apart, and are kept next to each
    /// other.
    #[inline]
    pub fn vreg(&mut self, bank: Bank, dwords: u8) -> VReg {
        debug_assert!((1..=VReg::MAX_DWORDS).contains(&dwords));
        let vreg = VReg {
            first: self.owners.len() as u32,
            dwords,
            bank,
        };
        // So few are written faster one by one.
        (0..dwords).for_each(|_| self.owners.push(vreg));
        vreg
    }

    /// Adds a hardware instruction that is [`Order::Free`], with no modifiers and no tie of its
    /// own.
    #[inline(always)]
    pub fn push(&mut self, opcode: Opcode, defs: &[Operand], srcs: &[Operand]) -> &mut Inst {
        self.push_op(Op::Machine(opcode), defs, srcs)
    }

    /// Adds a hardware instruction with one result, in a new register.
    #[inline]
    pub fn compute(&mut self, opcode: Opcode, bank: Bank, dwords: u8, srcs: &[Operand]) -> VReg {
        let def = self.vreg(bank, dwords);
        self.push(opcode, &[def.into()], srcs);
        def
    }

    /// The instruction that was added last, to set its modifiers, order or tie.
    ///
    /// # Panics
    /// If there is none.
    #[inline]
    pub fn last_inst(&mut self) -> &mut Inst {
        self.insts.last_mut().expect("an instruction was added")
    }

    /// The opcode, sources and modifiers of the instruction that defines a register, if it is one
    /// of the last few.
    pub fn recent_definition(
        &mut self,
        def: Operand,
    ) -> Option<(Opcode, &[Operand], &mut Modifiers)> {
        const WINDOW: usize = 16;
        let mut recent = self.insts.iter_mut().rev().take(WINDOW);
        let inst = recent.find(|inst| self.operands[inst.def_range()] == [def])?;
        let Op::Machine(opcode) = inst.op else {
            return None;
        };
        Some((opcode, &self.operands[inst.src_range()], &mut inst.mods))
    }

    /// Defines `def` as `src`: a register of the same width, a constant (zero-extended to that
    /// width) or [`Operand::Undef`]. Any bank may be copied to a vector bank, and only scalars to
    /// SGPRs. A register that is defined as a constant is made again where it is needed, and never
    /// stored.
    #[inline]
    pub fn copy(&mut self, def: VReg, src: impl Into<Operand>) {
        let src = src.into();
        // An aperture has no halves that could be copied one by one.
        let is_whole =
            matches!(src, Operand::Physical(reg) if reg.is_read_only() && reg.count == 2);
        if is_whole {
            let pair = if def.bank == Bank::Sgpr {
                def
            } else {
                self.vreg(Bank::Sgpr, 2)
            };
            self.push(Opcode::SMovB64, &[pair.into()], &[src]);
            if pair != def {
                self.push_op(Op::Copy, &[def.into()], &[pair.into()]);
            }
        } else {
            self.push_op(Op::Copy, &[def.into()], &[src]);
        }
    }

    /// Defines `def` as the concatenation of what [`Function::copy`] takes. A constant or
    /// [`Operand::Undef`] is one dword, but the last source fills whatever is left.
    #[inline]
    pub fn tuple(&mut self, def: VReg, parts: &[Operand]) {
        self.push_op(Op::Copy, &[def.into()], parts);
    }

    /// A new register with any value in it.
    pub fn undef(&mut self, bank: Bank, dwords: u8) -> VReg {
        let def = self.vreg(bank, dwords);
        self.copy(def, Operand::Undef);
        def
    }

    pub fn assembly(
        &mut self,
        assembly: Assembly,
        defs: &[Operand],
        srcs: &[Operand],
    ) -> &mut Inst {
        self.assemblies.push(assembly);
        self.push_op(Op::Assembly(self.assemblies.len() as u32 - 1), defs, srcs)
    }

    pub fn call(&mut self, call: Call, defs: &[Operand], srcs: &[Operand]) {
        self.calls.push(call);
        self.push_op(Op::Call(self.calls.len() as u32 - 1), defs, srcs)
            .set_order(Order::Fixed);
    }

    pub fn wait(&mut self, pending: Pending) {
        self.push_op(Op::Wait(pending), &[], &[])
            .set_order(Order::Ordered);
    }

    pub fn marker(&mut self, marker: Marker, order: Order) {
        self.has_group_markers |= matches!(marker, Marker::Group { .. });
        self.push_op(Op::Marker(marker), &[], &[]).set_order(order);
    }

    /// A new SGPR pair that holds the global's address plus `offset`. Overwrites SCC.
    pub fn global_address(&mut self, global: GlobalId, offset: i32) -> VReg {
        let def = self.vreg(Bank::Sgpr, 2);
        self.push_op(Op::GlobalAddress(global), &[def.into()], &[])
            .set_mods(Modifiers::NONE.with_offset(offset));
        def
    }

    #[inline(always)]
    pub(super) fn push_op(&mut self, op: Op, defs: &[Operand], srcs: &[Operand]) -> &mut Inst {
        debug_assert!(self.current.is_some(), "no block is open");
        let first_operand = self.operands.len() as u32;
        self.operands.extend(defs.iter().chain(srcs).copied());
        // Filled in its place, since a copy by way of the stack stalls the host.
        self.insts.push(const { Inst::new(Op::Copy, 0, 0, 0) });
        let inst = self.last_inst();
        (inst.op, inst.first_operand) = (op, first_operand);
        (inst.def_count, inst.src_count) = (defs.len() as u8, srcs.len() as u8);
        inst
    }
}

/// Blocks and edges.
impl Function {
    /// A block that edges can name before it is started.
    pub fn new_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        BlockId(self.blocks.len() as u32 - 1)
    }

    /// Appends a block to the layout and opens it.
    pub fn start_block(&mut self, id: BlockId) {
        debug_assert!(
            self.current.is_none(),
            "the previous block has no terminator"
        );
        let here = Span {
            start: self.insts.len() as u32,
            end: self.insts.len() as u32,
        };
        self.blocks[id.index()] = Block {
            insts: here,
            body: here,
            ..Block::default()
        };
        self.layout.push(id);
        self.current = Some(id);
    }

    /// Ends the scalar prologue.
    pub fn lanes_begin(&mut self) {
        self.open_block().body.start = self.insts.len() as u32;
    }

    /// An edge for [`Function::fork`].
    pub fn edge(&mut self, to: BlockId, bindings: &[Binding]) -> Edge {
        let start = self.bindings.len() as u32;
        self.bindings.extend_from_slice(bindings);
        Edge {
            to,
            bindings: Span {
                start,
                end: self.bindings.len() as u32,
            },
        }
    }

    /// Ends the body: all active lanes go to `to`.
    pub fn leave(&mut self, to: BlockId, bindings: &[Binding]) {
        let edge = self.edge(to, bindings);
        self.end_body(LaneExit::Leave(edge));
    }

    /// Ends the body: all active lanes go to the one of these that the wave picks.
    pub fn lane_branch(&mut self, first: BlockId, second: BlockId) {
        self.end_body(LaneExit::Branch([first, second]));
    }

    /// Ends the body: the active lanes that are set in `condition` (clear, with `invert`) stay
    /// active, and the others are parked. `saved` becomes the EXEC from before. SCC is undefined
    /// afterwards.
    pub fn fork(
        &mut self,
        condition: impl Into<Operand>,
        invert: bool,
        saved: VReg,
        stay: Edge,
        park: Edge,
    ) {
        self.push_op(Op::Fork { invert }, &[saved.into()], &[condition.into()])
            .set_order(Order::Fixed);
        self.end_body(LaneExit::Fork { stay, park });
    }

    pub fn jump(&mut self, to: BlockId, bindings: &[Binding]) {
        let edge = self.edge(to, bindings);
        self.terminate(Terminator::Jump(edge));
    }

    pub fn branch(&mut self, condition: Condition, taken: BlockId, not_taken: BlockId) {
        self.terminate(Terminator::Branch {
            condition,
            taken,
            not_taken,
        });
    }

    /// Changes the jump that ends a closed block.
    pub fn redirect_jump(&mut self, from: BlockId, to: BlockId, bindings: &[Binding]) {
        self.blocks[from.index()].terminator = Terminator::Jump(self.edge(to, bindings));
    }

    /// Opens the last block again, for more of its scalar epilogue and another terminator.
    pub fn reopen_last_block(&mut self) {
        debug_assert!(self.current.is_none(), "the last block is open");
        self.current = self.layout.last().copied();
    }

    /// Adds copies at the ends of the bodies of closed blocks, ahead of any fork.
    pub fn append_copies(&mut self, copies: &mut [(BlockId, Binding)]) {
        let Some(&filler) = self.insts.first().filter(|_| !copies.is_empty()) else {
            return;
        };
        let mut places = vec![0; self.blocks.len()];
        for (place, block) in self.layout.iter().enumerate() {
            places[block.index()] = place;
        }
        copies.sort_by_key(|(block, _)| places[block.index()]);
        // From the back, so that each instruction moves once.
        let (mut left, mut unmoved) = (copies.len(), self.insts.len());
        self.insts.resize(unmoved + left, filler);
        for &id in self.layout.iter().rev() {
            let block = &mut self.blocks[id.index()];
            let at = block.body.end as usize
                - usize::from(matches!(block.lane_exit, LaneExit::Fork { .. }));
            block.body.end += left as u32;
            block.insts.end += left as u32;
            while let Some(&(_, Binding { param, arg })) =
                copies[..left].last().filter(|copy| copy.0 == id)
            {
                self.insts.copy_within(at..unmoved, at + left);
                (left, unmoved) = (left - 1, at);
                let first_operand = self.operands.len() as u32;
                self.operands.extend([param.into(), arg]);
                self.insts[at + left] = Inst::new(Op::Copy, first_operand, 1, 1);
            }
            block.body.start += left as u32;
            block.insts.start += left as u32;
        }
    }

    /// The open block.
    pub fn current_block(&self) -> BlockId {
        self.current.expect("a block is open")
    }

    /// Closes the open block.
    pub fn terminate(&mut self, terminator: Terminator) {
        let end = self.insts.len() as u32;
        let block = self.open_block();
        if block.lane_exit == LaneExit::Stop {
            block.body.end = end;
        }
        block.insts.end = end;
        block.terminator = terminator;
        self.current = None;
    }

    pub(super) fn end_body(&mut self, exit: LaneExit) {
        let end = self.insts.len() as u32;
        let block = self.open_block();
        block.body.end = end;
        block.lane_exit = exit;
    }

    fn open_block(&mut self) -> &mut Block {
        &mut self.blocks[self.current.expect("a block is open").index()]
    }
}
