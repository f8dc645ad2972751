//! Changing what has been built, as the allocator does before it assigns registers.

use super::{Bank, Binding, Function, Inst, Op, Operand, Span, VReg};
use crate::Opcode;

impl Function {
    /// Adds an instruction that is in no block until [`Function::rearrange`] puts it in one, and
    /// returns its index.
    pub fn detached(&mut self, like: Inst, defs: &[Operand], srcs: &[Operand]) -> u32 {
        self.insts.push(Inst {
            first_operand: self.operands.len() as u32,
            def_count: defs.len() as u8,
            src_count: srcs.len() as u8,
            ..like
        });
        self.operands.extend(defs.iter().chain(srcs));
        self.insts.len() as u32 - 1
    }

    /// Gives an instruction another opcode, which has one more source.
    pub fn retie(&mut self, index: u32, opcode: Opcode, tied: Operand) {
        let inst = &mut self.insts[index as usize];
        let old = inst.def_range().start..inst.src_range().end;
        (inst.op, inst.first_operand) = (Op::Machine(opcode), self.operands.len() as u32);
        inst.src_count += 1;
        self.operands.extend_from_within(old);
        self.operands.push(tied);
    }

    pub fn operands_mut(&mut self) -> &mut [Operand] {
        &mut self.operands
    }

    /// Those of all edges.
    pub fn bindings_mut(&mut self) -> &mut [Binding] {
        &mut self.bindings
    }

    /// Moves whole registers to other banks, wherever they are named.
    pub fn change_banks(&mut self, bank_of: impl Fn(VReg) -> Bank) {
        let owners = &mut self.owners;
        owners
            .iter_mut()
            .for_each(|owner| owner.bank = bank_of(*owner));
        let follow = |vreg: &mut VReg| vreg.bank = owners[vreg.first as usize].bank;
        let args = self.bindings.iter_mut().map(|binding| {
            follow(&mut binding.param);
            &mut binding.arg
        });
        for operand in args.chain(&mut self.operands) {
            if let Operand::Virtual(vreg) | Operand::Fixed(vreg, _) = operand {
                follow(vreg);
            }
        }
    }

    /// Keeps only the instructions that `order` lists, in that order. For each block of the layout,
    /// `ends` has the places there at which its prologue, its body and its epilogue end. Those from
    /// index `first_new` on take the position of the one before them.
    pub fn rearrange(&mut self, order: &[u32], ends: &[[u32; 3]], first_new: u32) {
        self.insts = order.iter().map(|&old| self.insts[old as usize]).collect();
        let mut start = 0;
        for (id, &[prologue, body, end]) in self.layout.iter().zip(ends) {
            let block = &mut self.blocks[id.index()];
            block.insts = Span { start, end };
            block.body = Span {
                start: prologue,
                end: body,
            };
            start = end;
        }
        let old = std::mem::take(&mut self.positions);
        for (index, &inst) in (0..).zip(order).filter(|&(_, &inst)| inst < first_new) {
            let earlier = &old[..old.partition_point(|&(first, _)| first <= inst)];
            (self.positions).extend(earlier.last().map(|&(_, position)| (index, position)));
        }
    }
}

impl Inst {
    /// A pattern for [`Function::detached`].
    pub const fn bare(op: Op) -> Inst {
        Inst::new(op, 0, 0, 0)
    }
}
