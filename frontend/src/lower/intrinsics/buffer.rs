//! The `llvm.amdgcn` intrinsics for buffers, which become accesses through buffer pointers.

use rgcn_ir::{Access, AtomicOp, Class, Flags, Op, Order, Scope, Space, Type, Value};

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::Result;
use crate::lower::code::Code;
use crate::syntax::{Ref, TypeId};

const BUFFER: Type = Type::ptr(Space::Buffer);

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    match name {
        b"make.buffer.rsrc" => return Some(|l, c| l.make_descriptor(c)),
        b"s.buffer.load" | b"ptr.s.buffer.load" => return Some(|l, c| l.scalar_buffer_load(c)),
        _ => {}
    }
    let name = name
        .strip_prefix(b"raw.")
        .or(name.strip_prefix(b"struct."))?;
    let name = name.strip_prefix(b"ptr.").unwrap_or(name);
    if name == b"atomic.buffer.load" {
        return Some(|l, c| l.buffer_load(c, Access::VOLATILE));
    }
    Some(match name.strip_prefix(b"buffer.")? {
        b"load" => |l, c| l.buffer_load(c, Access::default()),
        b"load.format" | b"store.format" => |l, c| l.formatted_buffer_access(c),
        b"load.lds" => |l, c| l.buffer_load_to_local(c, Op::LoadToLocal),
        b"load.async.lds" => |l, c| l.buffer_load_to_local(c, Op::LoadToLocalAsync),
        b"store" => |l, c| l.buffer_store(c),
        b"atomic.swap" => |l, c| l.buffer_atomic(c, AtomicOp::Swap),
        b"atomic.add" => |l, c| l.buffer_atomic(c, AtomicOp::Add),
        b"atomic.sub" => |l, c| l.buffer_atomic(c, AtomicOp::Sub),
        b"atomic.smin" => |l, c| l.buffer_atomic(c, AtomicOp::SMin),
        b"atomic.smax" => |l, c| l.buffer_atomic(c, AtomicOp::SMax),
        b"atomic.umin" => |l, c| l.buffer_atomic(c, AtomicOp::UMin),
        b"atomic.umax" => |l, c| l.buffer_atomic(c, AtomicOp::UMax),
        b"atomic.and" => |l, c| l.buffer_atomic(c, AtomicOp::And),
        b"atomic.or" => |l, c| l.buffer_atomic(c, AtomicOp::Or),
        b"atomic.xor" => |l, c| l.buffer_atomic(c, AtomicOp::Xor),
        b"atomic.inc" => |l, c| l.buffer_atomic(c, AtomicOp::Inc),
        b"atomic.dec" => |l, c| l.buffer_atomic(c, AtomicOp::Dec),
        b"atomic.cond.sub.u32" => |l, c| l.buffer_atomic(c, AtomicOp::USubCond),
        b"atomic.sub.clamp.u32" => |l, c| l.buffer_atomic(c, AtomicOp::USubSat),
        b"atomic.fadd" => |l, c| l.buffer_atomic(c, AtomicOp::FAdd),
        b"atomic.fmin" => |l, c| l.buffer_atomic(c, AtomicOp::FMin),
        b"atomic.fmax" => |l, c| l.buffer_atomic(c, AtomicOp::FMax),
        b"atomic.cmpswap" => |l, c| l.buffer_compare_swap(c),
        _ => return None,
    })
}

/// The terms under which an atomic stays the one instruction that the intrinsic names.
fn atomic_terms(access: Access, ty: Type) -> Access {
    let access = access
        .with_align(ty.bytes())
        .with_order(Order::Relaxed, Scope::Lane);
    access
        .with(Access::NO_FINE_GRAINED)
        .with(Access::NO_REMOTE)
        .with(Access::IGNORE_DENORMALS)
}

impl Lowerer<'_> {
    pub(super) fn cache_policy(&mut self, call: &Call<'_>, policy: Ref) -> Result<Access> {
        const VOLATILE: u32 = 1 << 31;
        let policy = self.immediate(call, policy)?;
        let access = Access::default().with_cache_bits(policy & 0xff);
        Ok(if policy & VOLATILE != 0 {
            access.with(Access::VOLATILE)
        } else {
            access
        })
    }

    /// The terms of an access to a `ty`.
    fn buffer_terms(&mut self, call: &Call<'_>, ty: TypeId, policy: Ref) -> Result<Access> {
        let bytes = self.types.bits(ty) / 8;
        self.require(call, bytes > 0)?;
        Ok(self
            .cache_policy(call, policy)?
            .with_align(bytes as u32 | 4))
    }

    /// `args` are the descriptor, what [`Self::buffer_pointer`] takes, and the policy.
    fn buffer_address(
        &mut self,
        call: &Call<'_>,
        ty: TypeId,
        args: &[Ref],
    ) -> Result<(Value, Access)> {
        let &[descriptor, ref place @ .., policy] = args else {
            return Err(self.mismatch(call));
        };
        let pointer = self.buffer_pointer(call, descriptor, place, 0)?;
        Ok((pointer, self.buffer_terms(call, ty, policy)?))
    }

    /// `place` is the index if the buffer is structured, the offset and the scalar offset.
    fn buffer_pointer(
        &mut self,
        call: &Call<'_>,
        descriptor: Ref,
        place: &[Ref],
        addend: i32,
    ) -> Result<Value> {
        let (index, offset, scalar_offset) =
            match (call.name.starts_with(b"llvm.amdgcn.raw."), place) {
                (true, &[offset, scalar]) => (None, offset, scalar),
                (false, &[index, offset, scalar]) => (Some(index), offset, scalar),
                _ => return Err(self.mismatch(call)),
            };
        let operands = self.singles(call, &[descriptor, offset])?;
        let pointer = self.checked(call, Op::BufferPtr, &operands, None)?;
        let mut pointer = self.code.offset(pointer, addend as u64, Flags::empty());
        let scalar_offset = self.typed(call, scalar_offset, Type::I32)?;
        if self.code.known(scalar_offset) != Some(0) {
            pointer =
                self.code
                    .builder
                    .op(Op::BufferScalarOffset, BUFFER, &[pointer, scalar_offset]);
        }
        if let Some(index) = index {
            let index = self.typed(call, index, Type::I32)?;
            pointer = self
                .code
                .builder
                .op(Op::BufferIndex, BUFFER, &[pointer, index]);
        }
        Ok(pointer)
    }

    fn buffer_load_to_local(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        let &[descriptor, to, bytes, ref place @ .., offset, policy] = call.args else {
            return Err(self.mismatch(call));
        };
        let offset = self.immediate(call, offset)? as i32;
        let from = self.buffer_pointer(call, descriptor, place, offset)?;
        let access = self.cache_policy(call, policy)?;
        self.load_to_local(call, op, (from, access), [to, bytes], offset)
    }

    fn buffer_load(&mut self, call: &Call<'_>, extra: Access) -> Result<Parts> {
        let (pointer, access) = self.buffer_address(call, call.inst.ty, call.args)?;
        self.load(call.inst.ty, pointer, access.with(extra))
    }

    fn scalar_buffer_load(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [descriptor, offset, policy] = self.args(call)?;
        let operands = self.singles(call, &[descriptor, offset])?;
        let (pointer, access) = (
            self.checked(call, Op::BufferPtr, &operands, None)?,
            self.buffer_terms(call, call.inst.ty, policy)?,
        );
        self.load(call.inst.ty, pointer, access.with(Access::INVARIANT))
    }

    fn buffer_store(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [data] = self.first_args(call)?;
        let (ty, data) = (self.type_of(data), self.operand(data)?);
        let (pointer, access) = self.buffer_address(call, ty, &call.args[1..])?;
        self.store(ty, data, pointer, access)?;
        self.nothing(call)
    }

    fn buffer_atomic(&mut self, call: &Call<'_>, op: AtomicOp) -> Result<Parts> {
        let [data] = self.first_args(call)?;
        let (ty, floats) = (self.type_of(data), op >= AtomicOp::FAdd);
        let single = self.single_type(call, ty)?;
        let suits = match op {
            AtomicOp::Swap => matches!(single.bits(), 32 | 64),
            _ => {
                single.bits() <= 64
                    && if floats { Class::Float } else { Class::Word }.contains(single)
            }
        };
        self.require(
            call,
            suits && (call.inst.ty == ty || call.inst.ty == TypeId::VOID),
        )?;
        let (data, (pointer, access)) = (
            self.atomic_operand(data, floats)?,
            self.buffer_address(call, ty, &call.args[1..])?,
        );
        Ok(self
            .atomic(
                Op::Atomic,
                ty,
                &[pointer, data],
                atomic_terms(access, single).with_atomic_op(op),
            )?
            .1)
    }

    fn buffer_compare_swap(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [new, expected] = self.first_args(call)?;
        let ty = self.single_type(call, call.inst.ty)?;
        self.require(call, Class::Word.contains(ty))?;
        let (new, expected) = (self.typed(call, new, ty)?, self.typed(call, expected, ty)?);
        let (pointer, access) = self.buffer_address(call, call.inst.ty, &call.args[2..])?;
        Ok(self
            .atomic(
                Op::CompareSwap,
                call.inst.ty,
                &[pointer, expected, new],
                atomic_terms(access, ty),
            )?
            .1)
    }

    fn make_descriptor(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [base, stride, records, flags] = self.args(call)?;
        let (base, stride) = (
            self.pointer_argument(call, base)?,
            self.typed(call, stride, Type::I16)?,
        );
        let (records, flags) = (
            self.single(call, records)?,
            self.typed(call, flags, Type::I32)?,
        );
        let to = self.single_type(call, call.inst.ty)?;
        let suits = self.code.ty(base).bits() == 64 && Class::Word.contains(self.code.ty(records));
        self.require(call, suits && (to == BUFFER || to == Type::DESCRIPTOR))?;
        let descriptor = self.code.buffer_descriptor(base, stride, records, flags);
        let value = self.space_cast(descriptor, to)?;
        self.finish(call, value)
    }
}

impl Code<'_> {
    /// The words are a 48-bit address with the stride above it, the number of records, and the
    /// flags.
    pub(super) fn buffer_descriptor(
        &mut self,
        base: Value,
        stride: Value,
        records: Value,
        flags: Value,
    ) -> Value {
        let address = self.bitcast(base, Type::I64);
        let address = self.int(address);
        let (low, high) = (
            self.field(&address, 0, 32).low(),
            self.field(&address, 32, 32).low(),
        );
        let (high, stride) = (
            self.binary_const(Op::And, high, 0xffff),
            self.resize(stride, Type::I32, false),
        );
        let stride = self.binary_const(Op::Shl, stride, 16);
        let words = [
            low,
            self.binary(Op::Or, high, stride),
            self.resize(records, Type::I32, false),
            flags,
        ];
        self.builder.op(Op::Build, Type::DESCRIPTOR, &words)
    }
}
