//! Atomic operations on vectors that no one instruction does.

use rgcn_ir::{Access, AtomicOp, Flags, IntCond, Op, Value};

use super::{Lowerer, Parts};
use crate::fault::Result;
use crate::syntax::TypeId;

impl Lowerer<'_> {
    /// An `elementwise` operation is atomic in each lane by itself. `access` is for one lane.
    #[cold]
    pub(super) fn each_element(
        &mut self,
        ty: TypeId,
        pointer: Value,
        access: Access,
        mut operate: impl FnMut(&mut Self, u32, Value, Access) -> Result<Parts>,
    ) -> Result<Parts> {
        let ((element, lanes), mut results) = (self.types.lanes(ty), Vec::new());
        self.part_count(ty)?;
        for lane in 0..lanes {
            let offset = u64::from(lane) * self.types.bits(element) / 8;
            let pointer = self.code.offset(pointer, offset, Flags::empty());
            results.push(operate(
                self,
                lane,
                pointer,
                access.at_offset(offset as u32),
            )?);
        }
        let mark = self.mark();
        results
            .into_iter()
            .for_each(|result| self.push_copy(result));
        Ok(self.since(mark))
    }

    /// A float operation on all lanes at once, as a loop around a compare-and-swap of their bits.
    #[cold]
    pub(super) fn swap_in_loop(
        &mut self,
        ty: TypeId,
        pointer: Value,
        operand: Parts,
        access: Access,
    ) -> Result<Parts> {
        let op = match access.atomic_op() {
            AtomicOp::FAdd => Op::FAdd,
            AtomicOp::FSub => Op::FSub,
            AtomicOp::FMax => Op::FMax,
            AtomicOp::FMin => Op::FMin,
            AtomicOp::FMaximum => Op::FMaximum,
            _ => Op::FMinimum,
        };
        // A first guess of zero saves a load, which the first swap then stands in for.
        let guess = self.code.int_constant(self.types.bits(ty) as u32, 0).low();
        let (word, builder) = (self.code.ty(guess), &mut self.code.builder);
        let [again, done] = [(); 2].map(|()| builder.function.add_block());
        let expected = builder.function.add_param(again, word);
        builder.jump(again, &[guess]);
        builder.block = again;

        let old = self.code.int(expected);
        let old = self.push_from_bits(&old, ty)?;
        let new = self.elementwise_parts(op, Flags::empty(), ty, &[old, operand])?;
        let operands = [pointer, expected, self.bits_of(new, ty).low()];
        let terms = access.with_atomic_op(AtomicOp::Swap);
        let found = self
            .code
            .builder
            .op_with_imm(Op::CompareSwap, word, &operands, terms.0);
        let is_swapped = self.code.icmp(IntCond::Eq, found, expected);
        self.code
            .builder
            .branch(is_swapped, (done, &[]), (again, &[found]));
        self.code.builder.block = done;
        Ok(old)
    }
}
