//! Private memory whose size or number is known only as the code runs.

use rgcn_ir::{Flags, Op, Space, Type, Value};

use super::intrinsics::Call;
use super::{Lowerer, Parts};
use crate::fault::{Result, bail};
use crate::syntax::{Ref, TypeId};

const PRIVATE: Type = Type::ptr(Space::Private);
/// That of the IR's `alloca`.
const ALLOCA_ALIGN: u64 = 16;
const MAX_ELEMENT_BYTES: u64 = 1 << 24;

impl Lowerer<'_> {
    pub(super) fn dynamic_alloca(
        &mut self,
        size: u64,
        align: u64,
        count: Option<Ref>,
    ) -> Result<Value> {
        if size.max(align) > MAX_ELEMENT_BYTES {
            bail!(
                self.at,
                "an `alloca` of {size} bytes, aligned to {align}, is too large"
            );
        }
        let count = match count {
            Some(count) => self.int_operand(count)?.low(),
            None => self.code.constant(Type::I32, 1),
        };
        let count = self.code.resize(count, Type::I32, false);
        let bytes = self.code.binary_const(Op::Mul, count, size);
        let padded = self
            .code
            .binary_const(Op::Add, bytes, align.saturating_sub(ALLOCA_ALIGN));
        let start = self.code.builder.op(Op::Alloca, PRIVATE, &[padded]);
        if align <= ALLOCA_ALIGN {
            return Ok(start);
        }
        let (address, zero) = (
            self.code.bitcast(start, Type::I32),
            self.code.constant(Type::I32, 0),
        );
        let negated = self.code.binary(Op::Sub, zero, address);
        let padding = self.code.binary_const(Op::And, negated, align - 1);
        Ok(self
            .code
            .op(Op::PtrAdd, PRIVATE, Flags::empty(), &[start, padding]))
    }

    pub(super) fn save_stack(&mut self, call: &Call<'_>) -> Result<Parts> {
        let to = self.stack_pointer_type(call.inst.ty)?;
        let top = self.code.builder.op(Op::StackSave, PRIVATE, &[]);
        let top = self.space_cast(top, to)?;
        Ok(self.push(top))
    }

    pub(super) fn restore_stack(&mut self, call: &Call<'_>) -> Result<Parts> {
        let (&[saved], TypeId::VOID) = (call.args, call.inst.ty) else {
            bail!(
                self.at,
                "`@llvm.stackrestore` takes one pointer and returns nothing"
            );
        };
        self.stack_pointer_type(self.type_of(saved))?;
        let top = self.scalar(saved)?;
        let top = self.space_cast(top, PRIVATE)?;
        self.code.builder.op(Op::StackRestore, Type::VOID, &[top]);
        Ok(Parts::default())
    }

    fn stack_pointer_type(&self, ty: TypeId) -> Result<Type> {
        match self
            .part_type(ty)
            .ok()
            .filter(|_| !self.types.is_vector(ty))
        {
            Some(part) if matches!(part.space(), Some(Space::Private | Space::Flat)) => Ok(part),
            _ => bail!(self.at, "the top of the stack is a private or flat pointer"),
        }
    }
}
