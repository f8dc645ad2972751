//! LLVM's target-independent intrinsics on memory and pointers.

use rgcn_ir::{Access, Flags, Op, Space, Type, Value};

use super::{Call, Handler, Lowerer, Parts, Values};
use crate::fault::Result;
use crate::syntax::{Ref, TypeId, TypeKind};

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"memcpy" | b"memcpy.inline" => |l, c| l.block_operation(c, Op::MemCopy),
        b"memmove" => |l, c| l.block_operation(c, Op::MemMove),
        b"memset" | b"memset.inline" => |l, c| l.block_operation(c, Op::MemSet),
        b"masked.load" | b"masked.gather" => |l, c| l.masked_access(c, false),
        b"masked.store" | b"masked.scatter" => |l, c| l.masked_access(c, true),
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
    fn alignment_argument(&mut self, call: &Call<'_>, arg: Ref) -> Result<u64> {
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

    /// Each lane's access runs under a branch of its own, through one pointer or a vector of them.
    fn masked_access(&mut self, call: &Call<'_>, stores: bool) -> Result<Parts> {
        let stated = self.body.argument_align(call.inst, stores.into()).or(1);
        let (data, pointers, align, mask) = match (stores, call.args) {
            (false, &[pointers, mask, data]) | (true, &[data, pointers, mask]) => {
                (data, pointers, stated, mask)
            }
            (false, &[pointers, align, mask, data]) | (true, &[data, pointers, align, mask]) => {
                (data, pointers, self.alignment_argument(call, align)?, mask)
            }
            _ => return Err(self.mismatch(call)),
        };
        let (ty, pointer_type, mask_type) = (
            self.type_of(data),
            self.type_of(pointers),
            self.type_of(mask),
        );
        let ((element, lanes), gathers) =
            (self.types.lanes(ty), self.types.is_vector(pointer_type));
        let suits = self.types.lanes(mask_type) == (TypeId::I1, lanes)
            && matches!(self.types.lane_kind(pointer_type), TypeKind::Pointer(_))
            && if gathers {
                self.same_lanes(ty, pointer_type)
            } else {
                self.types.bits(element) == 8 * self.shape(element)?.size
            };
        self.require(
            call,
            suits
                && self.types.is_vector(ty)
                && call.inst.ty == if stores { TypeId::VOID } else { ty },
        )?;
        let (data, pointers, mask) = (
            self.operand(data)?,
            self.operand(pointers)?,
            self.operand(mask)?,
        );
        let (count, size, mut loaded) =
            (data.len / lanes, self.shape(element)?.size, Values::new());
        for lane in 0..lanes {
            let (offset, data) = (
                if gathers { 0 } else { u64::from(lane) * size },
                data.slice(lane * count, count),
            );
            let (pointer, active) = (
                self.part(pointers, if gathers { lane } else { 0 }),
                self.part(mask, lane),
            );
            self.check_address(pointer)?;
            let pointer = self.code.offset(pointer, offset, Flags::empty());
            let access = Access::aligned(align.min(Access::MAX_ALIGN.into()) as u32)
                .at_offset(offset as u32);
            let kept = if stores {
                Values::new()
            } else {
                self.values(data)
            };
            let [taken, join] = [(); 2].map(|()| self.code.builder.function.add_block());
            for &value in &kept {
                let ty = self.code.ty(value);
                loaded.push(self.code.builder.function.add_param(join, ty));
            }
            self.code
                .builder
                .branch(active, (taken, &[]), (join, &kept));
            self.code.builder.block = taken;
            let mut result = Parts::default();
            if stores {
                let pointer = self.writable(pointer);
                self.store(element, data, pointer, access)?;
            } else {
                result = self.load(element, pointer, access)?;
            }
            let result = self.values(result);
            self.code.builder.jump(join, &result);
            self.code.builder.block = join;
        }
        Ok(self.push_values(&loaded))
    }

    /// The result is an offset from the pointer, so that it is still known to point into the same
    /// object.
    fn mask_pointer(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [pointer, mask] = self.args(call)?;
        let (ty, mask_type) = (self.type_of(pointer), self.type_of(mask));
        let space = self
            .part_type(ty)?
            .space()
            .filter(|&space| space != Space::Buffer);
        let suits =
            ty == call.inst.ty && self.is_int(mask_type) && self.native_lane(mask_type).is_some();
        self.require(
            call,
            suits && space.is_some() && self.same_lanes(ty, mask_type),
        )?;
        let operands = self.operands(call.args)?;
        Ok(self.each_lane(&operands, |code, values| {
            let offset_type = code.offset_type(values[0]);
            let (address, mask) = (
                code.bitcast(values[0], offset_type),
                code.resize(values[1], offset_type, false),
            );
            let masked = code.binary(Op::And, address, mask);
            let offset = code.binary(Op::Sub, masked, address);
            code.binary(Op::PtrAdd, values[0], offset)
        }))
    }
}
