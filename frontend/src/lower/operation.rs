//! Checks the operands of each typed operation, and hands them to the code that builds it.

use rgcn_gpus::Feature;
use rgcn_ir::{Op, Type, Value};

use super::fragment::Storage;
use super::parts::Values;
use super::{Lowerer, Parts};
use crate::fault::{Fault, Result, bail, fault};
use crate::fragment::{Fragment, Major, TILE};
use crate::small_float::SmallFloat;
use crate::syntax::{self, Inst, Operation, Ref, TypeId};

impl Lowerer<'_> {
    #[inline(never)]
    pub(super) fn typed_operation(
        &mut self,
        index: u32,
        inst: &Inst,
        operands: &[Ref],
    ) -> Result<Parts> {
        let pieces = match (self.body.operations[index as usize], operands) {
            (Operation::LoadFragment(fragment, major, access), &[pointer, stride]) => {
                self.check_fragment(fragment, inst.ty)?;
                let storage = self.storage(inst, [pointer, stride], major, access)?;
                self.code.load_fragment(fragment, storage)
            }
            (Operation::StoreFragment(fragment, major, access), &[pointer, stride, matrix]) => {
                let vector = self.fragment(fragment, matrix)?;
                let mut storage = self.storage(inst, [pointer, stride], major, access)?;
                storage.pointer = self.writable(storage.pointer);
                self.code.store_fragment(fragment, storage, &vector);
                Values::new()
            }
            (Operation::MultiplyFragments(product), &[a, b, c]) => {
                self.check_fragment(product.c, inst.ty)?;
                let (a, b) = (self.fragment(product.a, a)?, self.fragment(product.b, b)?);
                let (c, target) = (self.fragment(product.c, c)?, self.linker.options.target);
                self.code
                    .multiply_fragments(target, product, [&a, &b, &c])
                    .map_err(|problem| fault!(self.at, "{problem}"))?
            }
            (Operation::MixedDot, &[a, b, addend]) => {
                Values::from_slice(&[self.dot_of_pairs([a, b], addend, inst.ty)?])
            }
            (Operation::WidenSmallFloat(format), &[codes])
                if self.suits_small_float(format, self.type_of(codes), inst.ty) =>
            {
                return self.widen_small_float(codes, format, inst.ty);
            }
            (Operation::NarrowToSmallFloat(to), &[values])
                if to.format != SmallFloat::E8M0
                    && self.suits_small_float(to.format, inst.ty, self.type_of(values)) =>
            {
                return self.narrow_to_small_float(values, to, inst.ty);
            }
            (Operation::Image(used), _) => return self.image_operation(used, inst.ty, operands),
            (Operation::Pipe(used), _) => return self.pipe_operation(used, inst.ty, operands),
            _ => return Err(self.ill_typed()),
        };
        Ok(self.push_pieces(&pieces))
    }

    /// Pushes the lanes of these scalars and vectors.
    pub(super) fn push_pieces(&mut self, pieces: &[Value]) -> Parts {
        let mark = self.mark();
        for &piece in pieces {
            self.push_lanes(piece);
        }
        self.since(mark)
    }

    #[cold]
    pub(super) fn ill_typed(&self) -> Fault {
        fault!(
            self.at,
            "the operands or the result of an operation have the wrong types"
        )
    }

    /// An operand that is one IR value, of a type that `suits`.
    pub(super) fn value_that(
        &mut self,
        operand: Ref,
        suits: impl Fn(Type) -> bool,
    ) -> Result<Value> {
        if !self.native(self.type_of(operand)).is_some_and(suits) {
            return Err(self.ill_typed());
        }
        let parts = self.operand(operand)?;
        Ok(self.gather(parts))
    }

    fn check_fragment(&self, fragment: Fragment, ty: TypeId) -> Result<()> {
        let (lanes, own) = (
            fragment.groups * TILE,
            self.linker.options.target.wave_size(),
        );
        if lanes != own {
            bail!(
                self.at,
                "this matrix is for waves of {lanes} lanes, but the module's have {own}"
            );
        }
        if self.native_lane(ty) != Some(fragment.element)
            || self.part_count(ty)? != fragment.vector_len()
        {
            return Err(self.ill_typed());
        }
        Ok(())
    }

    fn fragment(&mut self, fragment: Fragment, operand: Ref) -> Result<Values> {
        self.check_fragment(fragment, self.type_of(operand))?;
        let parts = self.operand(operand)?;
        Ok(self.values(parts))
    }

    fn storage(
        &mut self,
        inst: &Inst,
        [pointer, stride]: [Ref; 2],
        major: Major,
        access: syntax::Access,
    ) -> Result<Storage> {
        let pointer = self.address_operand(pointer)?;
        Ok(Storage {
            pointer,
            stride: self.value_that(stride, |ty| ty == Type::I32)?,
            major,
            access: self.access(access, inst, TypeId::I8, pointer)?,
        })
    }

    /// The sum is formed in `f32`, whatever the addend's type.
    fn dot_of_pairs(&mut self, [a, b]: [Ref; 2], addend: Ref, result: TypeId) -> Result<Value> {
        let a = self.value_that(a, |ty| ty.is_float() && ty.lanes() == 2 && ty.bits() == 32)?;
        let pair = self.code.ty(a);
        let b = self.value_that(b, |ty| ty == pair)?;
        let result = self.native(result);
        let addend = self.value_that(addend, |ty| {
            Some(ty) == result && (ty == Type::F32 || ty == pair.lane_type())
        })?;
        let (op, feature) = match pair.lane_type() {
            Type::F16 => (Op::Dot2F16, Feature::Dot),
            _ => (Op::Dot2BF16, Feature::DotBf16),
        };
        let code = &mut self.code;
        let mut sum = code.convert_float(addend, Type::F32);
        if self.linker.options.target.has(feature) {
            sum = code.builder.op_with_imm(op, Type::F32, &[a, b, sum], 0);
        } else {
            for lane in 0..2 {
                let [a, b] = [a, b].map(|pair| {
                    let factor = code.builder.extract(pair, lane);
                    code.convert_float(factor, Type::F32)
                });
                sum = code.same(Op::Fma, &[a, b, sum]);
            }
        }
        Ok(code.convert_float(sum, code.ty(addend)))
    }
}
