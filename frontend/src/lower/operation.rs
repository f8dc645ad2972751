//! Checks the operands of each typed operation, and hands them to the code that builds it.

use rgcn_ir::{Op, Type, Value};

use super::fragment::Storage;
use super::parts::Values;
use super::{Lowerer, Parts};
use crate::fault::{Fault, Result, bail, fault};
use crate::fragment::{Fragment, Major, Product, TILE};
use crate::small_float::SmallFloat;
use crate::syntax::{self, FragmentUse, Inst, Operation, Ref, TypeId};

impl Lowerer<'_> {
    #[inline(never)]
    pub(super) fn typed_operation(
        &mut self,
        index: u32,
        inst: &Inst,
        operands: &[Ref],
    ) -> Result<Parts> {
        self.operation_of(self.body.operations[index as usize], inst, operands)
    }

    fn operation_of(
        &mut self,
        operation: Operation,
        inst: &Inst,
        operands: &[Ref],
    ) -> Result<Parts> {
        let pieces = match (operation, operands) {
            (Operation::Intrinsic(intrinsic), _) => {
                return self.intrinsic(intrinsic, inst, operands);
            }
            (Operation::Read(variable), []) => return Ok(self.read_variable(variable)),
            (Operation::Write(variable), &[value]) => return self.write_variable(variable, value),
            (Operation::Printf(format), _) => return self.typed_printf(format, inst, operands),
            (Operation::Fragment(used), _) => return self.fragment_use(used, inst, operands),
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

    fn layout_of(&self, ty: TypeId) -> Result<Fragment> {
        let found = self.unit.fragments.iter().find(|entry| entry.0 == ty);
        found.map(|entry| entry.1).ok_or_else(|| self.ill_typed())
    }

    fn fragment_use(&mut self, used: FragmentUse, inst: &Inst, operands: &[Ref]) -> Result<Parts> {
        let layout = |operand| self.layout_of(self.type_of(operand));
        let value = match (used, operands) {
            (FragmentUse::Load(major, access), _) => {
                let load = Operation::LoadFragment(self.layout_of(inst.ty)?, major, access);
                return self.operation_of(load, inst, operands);
            }
            (FragmentUse::Store(major, access), &[_, _, matrix]) => {
                let store = Operation::StoreFragment(layout(matrix)?, major, access);
                return self.operation_of(store, inst, operands);
            }
            (FragmentUse::Multiply(terms), &[a, b, c]) => {
                let product = Product {
                    a: layout(a)?,
                    b: layout(b)?,
                    c: layout(c)?,
                    terms,
                };
                return self.operation_of(Operation::MultiplyFragments(product), inst, operands);
            }
            (FragmentUse::Respace, &[matrix]) => {
                let (from, to) = (layout(matrix)?, self.layout_of(inst.ty)?);
                let (parts, mark) = (self.operand(matrix)?, self.mark());
                for index in 0..to.vector_len() {
                    self.push_copy(parts.slice(index / to.spacing * from.spacing, 1));
                }
                return Ok(self.since(mark));
            }
            (FragmentUse::Length(ty), []) => {
                let count = self.layout_of(ty)?.element_count();
                self.code.constant(Type::I32, count.into())
            }
            (FragmentUse::Index(ty), &[element]) => {
                let spacing = self.layout_of(ty)?.spacing;
                let element = self.value_that(element, |ty| ty == Type::I32)?;
                self.code.binary_const(Op::Mul, element, spacing.into())
            }
            (FragmentUse::Position(ty), &[lane, element]) => {
                let lane = self.value_that(lane, |ty| ty == Type::I32)?;
                let fragment = self.layout_of(ty)?;
                let element = self.value_that(element, |ty| ty == Type::I32)?;
                let position = self.code.element_position(fragment, lane, element);
                return Ok(self.push_values(&position));
            }
            _ => return Err(self.ill_typed()),
        };
        Ok(self.push(value))
    }
}
