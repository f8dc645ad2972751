//! LLVM's target-independent intrinsics on memory and pointers.

use rgcn_ir::{Access, Flags, IntCond, Op, Space, Type, Value};

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::Result;
use crate::syntax::{Ref, TypeKind};

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"memcpy" | b"memcpy.inline" => |l, c| l.block_operation(c, Op::MemCopy),
        b"memmove" => |l, c| l.block_operation(c, Op::MemMove),
        b"memset" | b"memset.inline" => |l, c| l.block_operation(c, Op::MemSet),
        b"experimental.memset.pattern" => |l, c| l.fill_with_pattern(c),
        b"load.relative" => |l, c| l.load_relative(c),
        b"ptrmask" => |l, c| l.mask_pointer(c),
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn pointer_argument(&mut self, call: &Call<'_>, arg: Ref) -> Result<Value> {
        self.require(
            call,
            matches!(self.types.kind(self.type_of(arg)), TypeKind::Pointer(_)),
        )?;
        self.address_operand(arg)
    }

    /// The alignment in an argument, as LLVM once gave it. Later it became an attribute of the
    /// pointer.
    pub(super) fn alignment_argument(&mut self, call: &Call<'_>, arg: Ref) -> Result<u64> {
        Ok(self.immediate(call, arg)?.max(1).into())
    }

    fn block_operation(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        let stated = |index| self.body.argument_align(call.inst, index).or(1);
        let stated = if op == Op::MemSet {
            stated(0)
        } else {
            stated(0).min(stated(1))
        };
        let (to, from, length, align, volatile) = match *call.args {
            [to, from, length, volatile] => (to, from, length, stated, volatile),
            [to, from, length, align, volatile] => (
                to,
                from,
                length,
                self.alignment_argument(call, align)?,
                volatile,
            ),
            _ => return Err(self.mismatch(call)),
        };
        let to = self.pointer_argument(call, to)?;
        let from = if op == Op::MemSet {
            self.typed(call, from, Type::I8)?
        } else {
            self.pointer_argument(call, from)?
        };
        self.require(
            call,
            matches!(self.types.kind(self.type_of(length)), TypeKind::Int(_)),
        )?;
        let length = self.int_operand(length)?;
        let length = self
            .code
            .int_resize(&length, if length.bits > 32 { 64 } else { 32 }, false)
            .low();
        let mut access = Access::aligned(align.min(Access::MAX_ALIGN.into()) as u32);
        if self.immediate(call, volatile)? != 0 {
            access = access.with(Access::VOLATILE);
        }
        let to = self.writable(to);
        self.code
            .builder
            .op_with_imm(op, Type::VOID, &[to, from, length], access.0);
        self.nothing(call)
    }

    fn fill_with_pattern(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [to, pattern, count, volatile] = self.args(call)?;
        let (ty, to) = (self.type_of(pattern), self.pointer_argument(call, to)?);
        self.require(
            call,
            matches!(self.types.kind(self.type_of(count)), TypeKind::Int(_)),
        )?;
        let (to, pattern, count) = (
            self.writable(to),
            self.operand(pattern)?,
            self.int_operand(count)?,
        );
        let count = self
            .code
            .int_resize(&count, self.code.offset_type(to).bits(), false)
            .low();
        let (size, align) = (
            self.shape(ty)?.size,
            self.body.argument_align(call.inst, 0).or(1),
        );
        let mut access =
            Access::aligned(align.min(Access::MAX_ALIGN.into()) as u32).at_offset(size as u32);
        if self.immediate(call, volatile)? != 0 {
            access = access.with(Access::VOLATILE);
        }

        let zero = self.code.constant(self.code.ty(count), 0);
        let any = self.code.icmp(IntCond::Ne, count, zero);
        let builder = &mut self.code.builder;
        let [again, done] = [(); 2].map(|()| builder.function.add_block());
        let index = builder
            .function
            .add_param(again, builder.function.ty(count));
        builder.branch(any, (again, &[zero]), (done, &[]));
        builder.block = again;
        let pointer = self.code.indexed(to, index, size, Flags::empty());
        self.store(ty, pattern, pointer, access)?;
        let next = self.code.binary_const(Op::Add, index, 1);
        let more = self.code.icmp(IntCond::Ne, next, count);
        self.code
            .builder
            .branch(more, (again, &[next]), (done, &[]));
        self.code.builder.block = done;
        self.nothing(call)
    }

    /// An entry of a table of 32-bit offsets from the table itself.
    fn load_relative(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [table, offset] = self.args(call)?;
        self.require(
            call,
            matches!(self.types.kind(self.type_of(offset)), TypeKind::Int(_)),
        )?;
        let (table, offset) = (
            self.pointer_argument(call, table)?,
            self.int_operand(offset)?,
        );
        let offset = self.code.int_resize(&offset, 64, true).low();
        let entry = self.code.indexed(table, offset, 1, Flags::empty());
        let distance = self.code.builder.load(Type::I32, entry, Access::aligned(4));
        let target = self.code.indexed(table, distance, 1, Flags::empty());
        self.finish(call, target)
    }

    /// The result is an offset from the pointer, so that it is still known to point into the same
    /// object.
    fn mask_pointer(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [pointer, mask] = self.args(call)?;
        let (ty, mask_type) = (self.type_of(pointer), self.type_of(mask));
        let points = matches!(self.types.lane_kind(ty), TypeKind::Pointer(_));
        let is_mask = self.is_int(mask_type) && self.lane_bits(mask_type) <= 64;
        self.require(
            call,
            ty == call.inst.ty && points && is_mask && self.same_lanes(ty, mask_type),
        )?;
        let (operands, mask_bits) = (self.operands(call.args)?, self.lane_bits(mask_type));
        Ok(self.each_lane(&operands, |code, values| {
            let (pointer, offset_type) = (values[0], code.offset_type(values[0]));
            let mask = code.resize(values[1], offset_type, false);
            let address = match code.ty(pointer).space() {
                Some(Space::Buffer) => code.builder.cast(Op::BufferOffset, Type::I32, pointer),
                Some(_) => code.bitcast(pointer, offset_type),
                None => return code.mask_descriptor(pointer, mask, mask_bits),
            };
            let masked = code.binary(Op::And, address, mask);
            let offset = code.binary(Op::Sub, masked, address);
            code.binary(Op::PtrAdd, pointer, offset)
        }))
    }
}
