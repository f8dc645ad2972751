//! Appends instructions to a function, exactly as asked: it neither checks nor folds.

use crate::{
    Access, Block, Flags, FloatCond, Function, Inst, IntCond, Op, Position, Terminator, Type,
    Value, ValueList,
};

pub struct Builder<'a> {
    pub function: &'a mut Function,
    /// The block that instructions are appended to.
    pub block: Block,
    /// The position that they are given.
    pub position: Position,
}

impl<'a> Builder<'a> {
    /// Starts at the entry block, and adds one if there is none.
    pub fn new(function: &'a mut Function) -> Builder<'a> {
        if function.blocks.is_empty() {
            function.add_block();
        }
        Builder {
            function,
            block: Block::ENTRY,
            position: Position::UNKNOWN,
        }
    }

    #[inline]
    pub fn push(&mut self, inst: Inst) -> Value {
        self.function.append(self.block, inst, self.position)
    }

    #[inline]
    pub fn op(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        let inst = self.function.make_inst(op, ty, operands);
        self.push(inst)
    }

    #[inline]
    pub fn op_with_imm(&mut self, op: Op, ty: Type, operands: &[Value], immediate: u32) -> Value {
        let inst = self.function.make_inst(op, ty, operands);
        self.push(inst.with_imm(immediate))
    }

    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.constant(ty, bits)
    }

    /// An operation whose result has the type of its operand.
    pub fn unary(&mut self, op: Op, a: Value) -> Value {
        self.push(Inst::new(op, self.function.ty(a), &[a]))
    }

    /// An operation whose result has the type of its first operand.
    #[inline]
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.binary_with(op, Flags::empty(), a, b)
    }

    #[inline]
    pub fn binary_with(&mut self, op: Op, flags: Flags, a: Value, b: Value) -> Value {
        self.push(Inst::new(op, self.function.ty(a), &[a, b]).with_flags(flags))
    }

    /// A binary operation whose second operand is a constant of the first one's type.
    pub fn binary_const(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let b = self.constant(self.function.ty(a), bits);
        self.binary(op, a, b)
    }

    pub fn cast(&mut self, op: Op, to: Type, a: Value) -> Value {
        self.push(Inst::new(op, to, &[a]))
    }

    pub fn icmp(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        self.push(Inst::new(Op::ICmp, Type::I1, &[a, b]).with_imm(cond as u32))
    }

    pub fn fcmp(&mut self, cond: FloatCond, a: Value, b: Value) -> Value {
        self.push(Inst::new(Op::FCmp, Type::I1, &[a, b]).with_imm(cond as u32))
    }

    pub fn select(&mut self, cond: Value, if_set: Value, if_clear: Value) -> Value {
        self.push(Inst::new(
            Op::Select,
            self.function.ty(if_set),
            &[cond, if_set, if_clear],
        ))
    }

    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        self.push(
            Inst::new(Op::Extract, self.function.ty(vector).lane_type(), &[vector]).with_imm(lane),
        )
    }

    pub fn load(&mut self, ty: Type, address: Value, access: Access) -> Value {
        self.push(Inst::new(Op::Load, ty, &[address]).with_imm(access.0))
    }

    pub fn store(&mut self, address: Value, value: Value, access: Access) {
        self.push(Inst::new(Op::Store, Type::VOID, &[address, value]).with_imm(access.0));
    }

    pub fn jump(&mut self, to: Block, args: &[Value]) {
        let edge = self.function.edge(to, args);
        self.terminate(Terminator::Jump(edge));
    }

    pub fn branch(&mut self, cond: Value, if_set: (Block, &[Value]), if_clear: (Block, &[Value])) {
        let edges = [if_set, if_clear].map(|(to, args)| self.function.edge(to, args));
        self.terminate(Terminator::Branch { cond, edges });
    }

    pub fn ret(&mut self, values: &[Value]) {
        let values = ValueList::from_slice(values, &mut self.function.lists);
        self.terminate(Terminator::Return(values));
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        self.function.blocks[self.block].terminator = terminator;
    }
}
