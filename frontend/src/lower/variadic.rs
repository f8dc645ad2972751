//! Variadic functions, as LLVM's pass `expand-variadics` lays them out for AMDGPU.
//!
//! The caller stores the variable arguments in a frame on its stack, each at a multiple of four
//! bytes, and passes a flat pointer to it after the fixed ones. A `va_list` is such a pointer.

use rgcn_ir::{Access, Flags, Op, Space, Type, Value};

use super::intrinsics::Call;
use super::{Lowerer, Parts};
use crate::fault::{Result, bail};
use crate::syntax::{Inst, Ref, TypeId};

pub(super) const LIST: Type = Type::ptr(Space::Flat);
const SLOT_ALIGN: u32 = 4;

impl Lowerer<'_> {
    /// Stores the arguments of a call from number `fixed` on, and gives the list of them.
    pub(super) fn pack_arguments(
        &mut self,
        call: &Inst,
        args: &[Ref],
        fixed: usize,
    ) -> Result<Value> {
        let (mut slots, mut end) = (Vec::new(), 0_u64);
        for (index, &arg) in (0..).zip(args).skip(fixed) {
            let pointee = self
                .body
                .argument_facts(call, index)
                .and_then(|facts| facts.by_value);
            let size = self.shape(pointee.unwrap_or(self.type_of(arg)))?.size;
            slots.push((arg, end, pointee.map(|_| size)));
            end = end.saturating_add(size.next_multiple_of(SLOT_ALIGN.into()));
        }
        let frame = self.stack_slot(end.max(1), SLOT_ALIGN.into())?;
        for (arg, offset, copied) in slots {
            let slot = self.code.offset(frame, offset, Flags::empty());
            if let Some(size) = copied {
                let from = self.list_or_object(arg)?;
                let size = self.code.constant(Type::I32, size);
                self.code.builder.op_with_imm(
                    Op::MemCopy,
                    Type::VOID,
                    &[slot, from, size],
                    Access::aligned(1).0,
                );
            } else {
                let parts = self.operand(arg)?;
                self.store(self.type_of(arg), parts, slot, Access::aligned(SLOT_ALIGN))?;
            }
            self.check_size()?;
        }
        Ok(self.code.space_cast(frame, Space::Flat))
    }

    fn list_or_object(&mut self, pointer: Ref) -> Result<Value> {
        let ty = self.type_of(pointer);
        if !self.is_single(ty) || !self.part_type(ty)?.is_ptr() {
            bail!(
                self.at,
                "`byval` and `va_list` need a pointer, not `{}`",
                self.types.name(ty)
            );
        }
        let pointer = self.scalar(pointer)?;
        Ok(self.writable(pointer))
    }

    pub(super) fn start_arguments(&mut self, call: &Call<'_>) -> Result<Parts> {
        let (&[list], Some(frame), TypeId::VOID) =
            (call.args, self.variable_arguments, call.inst.ty)
        else {
            bail!(
                self.at,
                "`@llvm.va_start` takes one pointer, in a variadic function"
            );
        };
        let list = self.list_or_object(list)?;
        self.code
            .builder
            .store(list, frame, Access::aligned(SLOT_ALIGN));
        Ok(Parts::default())
    }

    pub(super) fn copy_arguments(&mut self, call: &Call<'_>) -> Result<Parts> {
        let (&[to, from], TypeId::VOID) = (call.args, call.inst.ty) else {
            bail!(
                self.at,
                "`@llvm.va_copy` takes two pointers and returns nothing"
            );
        };
        let (to, from) = (self.list_or_object(to)?, self.list_or_object(from)?);
        let next = self
            .code
            .builder
            .load(LIST, from, Access::aligned(SLOT_ALIGN));
        self.code
            .builder
            .store(to, next, Access::aligned(SLOT_ALIGN));
        Ok(Parts::default())
    }

    /// `va_arg`.
    #[cold]
    pub(super) fn next_argument(&mut self, ty: TypeId, list: Ref) -> Result<Parts> {
        let (list, access) = (self.list_or_object(list)?, Access::aligned(SLOT_ALIGN));
        let size = self.shape(ty)?.size.next_multiple_of(SLOT_ALIGN.into());
        let slot = self.code.builder.load(LIST, list, access);
        let next = self.code.offset(slot, size, Flags::empty());
        self.code.builder.store(list, next, access);
        self.load(ty, slot, access)
    }
}
