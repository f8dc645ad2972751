//! `SPV_KHR_cooperative_matrix`. A matrix is held as the vector of one lane's elements, so
//! element-wise operations are those of vectors.

use rgcn_frontend::fault::Result;
use rgcn_frontend::fragment::{Fragment, Major, Product, Role, Terms};
use rgcn_frontend::syntax::{Access, Align, BinaryOp, CastOp, Op, Operation, Ref, TypeId, flag};
use rgcn_ir::Type as Element;
use spirv::{CooperativeMatrixOperands as Operands, Op as S, Scope};

use crate::emit::Refs;
use crate::types::{Kind, Type};
use crate::{Id, Parser, Value};

/// Vulkan has a matrix's address and stride aligned to this, or to a row or column that is shorter.
const VULKAN_ALIGN: u64 = 16;

impl Parser<'_> {
    pub(crate) fn cooperative_type(&mut self) -> Result<Type> {
        let [_, element, scope, rows, columns, role] = self.current.first()?;
        let inner = self.ty(element)?;
        let scalar = match inner.held {
            _ if matches!(inner.kind, Kind::Unsupported(_)) => return Ok(inner),
            TypeId::HALF => Element::F16,
            TypeId::BFLOAT => Element::BF16,
            TypeId::FLOAT => Element::F32,
            TypeId::I8 if inner.small_float.is_none() => Element::I8,
            TypeId::I16 => Element::I16,
            TypeId::I32 => Element::I32,
            _ => return Ok(self.unsupported_type("matrices of such elements")),
        };
        if self.small_integer(scope)? != Scope::Subgroup as u32 {
            return Ok(self.unsupported_type("matrices of another scope than `Subgroup`"));
        }
        let role = [Role::A, Role::B, Role::Accumulator]
            .get(self.small_integer(role)? as usize)
            .ok_or_else(|| self.current.invalid("has an unknown use"))?
            .to_owned();
        let sides = (self.small_integer(rows)?, self.small_integer(columns)?);
        let target = self.tables.target.expect("a scan sets the target");
        let fragment = Fragment::new(target, role, sides, scalar)
            .map_err(|problem| self.current.invalid(&problem))?;
        self.unit.follows_options = true;
        self.tables.fragments.push(fragment);
        let held = self.vector_type(inner.held, fragment.vector_len())?;
        let index = self.tables.fragments.len() as u32 - 1;
        let ty = self.leaf(Kind::Cooperative { element, index }, held);
        Ok(Type {
            align: ty.align.min(VULKAN_ALIGN),
            ..ty
        })
    }

    #[inline]
    pub(crate) fn as_fragment(&self, ty: Id) -> Option<Fragment> {
        if self.tables.fragments.is_empty() {
            return None;
        }
        match self.ty(ty).ok()?.kind {
            Kind::Cooperative { index, .. } => Some(self.tables.fragments[index as usize]),
            _ => None,
        }
    }

    fn fragment(&self, ty: Id) -> Result<Fragment> {
        self.held(ty)?;
        self.as_fragment(ty)
            .ok_or_else(|| self.current.invalid("needs a cooperative matrix"))
    }

    /// Turns a path into a composite into one into its held value.
    pub(crate) fn spaced_path(
        &mut self,
        composite: Id,
        path: &[u32],
    ) -> Result<smallvec::SmallVec<[u32; 4]>> {
        let mut path = smallvec::SmallVec::from_slice(path);
        if self.tables.fragments.is_empty() {
            return Ok(path);
        }
        let mut ty = self.operand(composite)?.ty;
        for index in &mut path {
            if let Some(fragment) = self.as_fragment(ty) {
                *index = fragment.spacing.saturating_mul(*index);
                break;
            }
            ty = self
                .member(self.ty(ty)?, Default::default(), (*index).into())?
                .0;
        }
        Ok(path)
    }

    /// The address of an element's dword, and for a narrow one its first bit there. A variable that
    /// is accessed only in whole dwords stays packed in its registers.
    pub(crate) fn element_address(
        &mut self,
        fragment: u32,
        matrix: Ref,
        index: Ref,
    ) -> Result<(Ref, Option<Ref>)> {
        let fragment = self.tables.fragments[fragment as usize];
        let bits = fragment.element.bits();
        let index = self.resize(index, TypeId::I32, false)?;
        let first_bit = self.binary_int(BinaryOp::Mul, index, (bits * fragment.spacing).into())?;
        let dword = self.binary_int(BinaryOp::LShr, first_bit, 5)?;
        let address = self.step(matrix, dword, 4, flag::IN_BOUNDS)?;
        let bit_offset = (bits < 32).then(|| self.binary_int(BinaryOp::And, first_bit, 31));
        Ok((address, bit_offset.transpose()?))
    }

    #[cold]
    pub(crate) fn byte_of_dword(&mut self, address: Ref, bit_offset: Ref) -> Result<Ref> {
        let byte = self.binary_int(BinaryOp::LShr, bit_offset, 3)?;
        self.step(address, byte, 1, flag::IN_BOUNDS)
    }

    pub(crate) fn load_element(
        &mut self,
        address: Ref,
        bit_offset: Ref,
        ty: TypeId,
    ) -> Result<Ref> {
        let dword = self.emit(Op::Load(Access::PLAIN), 0, TypeId::I32, &[address])?;
        let shifted = self.binary(BinaryOp::LShr, dword, bit_offset)?;
        let int = self.unit.types.int(self.unit.types.bits(ty));
        let bits = self.resize(shifted, int, false)?;
        self.cast(CastOp::BitCast, bits, ty)
    }

    pub(crate) fn store_element(
        &mut self,
        address: Ref,
        bit_offset: Ref,
        value: Ref,
    ) -> Result<()> {
        let width = self.unit.types.bits(self.type_of(value));
        let int = self.unit.types.int(width);
        let bits = self.cast(CastOp::BitCast, value, int)?;
        let bits = self.resize(bits, TypeId::I32, false)?;
        let placed = self.binary(BinaryOp::Shl, bits, bit_offset)?;
        let ones = self.int(TypeId::I32, (1 << width) - 1);
        let field = self.binary(BinaryOp::Shl, ones, bit_offset)?;
        let others = self.binary_int(BinaryOp::Xor, field, -1)?;
        let old = self.emit(Op::Load(Access::PLAIN), 0, TypeId::I32, &[address])?;
        let kept = self.binary(BinaryOp::And, old, others)?;
        let new = self.binary(BinaryOp::Or, kept, placed)?;
        self.plain(Op::Store(Access::PLAIN), &[address, new])
            .map(drop)
    }

    /// The instructions that mean something else for a cooperative matrix than for a vector.
    pub(crate) fn cooperative_operation(&mut self, result: TypeId) -> Result<Option<Ref>> {
        if self.tables.fragments.is_empty() {
            return Ok(None);
        }
        let (inst, [ty, _]) = (self.current, self.current.first()?);
        let value = match (inst.op, self.as_fragment(ty)) {
            (S::CooperativeMatrixLengthKHR, _) => {
                let fragment = inst.first().and_then(|[_, _, ty]| self.fragment(ty))?;
                self.int(result, fragment.element_count().into())
            }
            (S::CooperativeMatrixLoadKHR, Some(fragment)) => {
                let ([_, _, pointer], rest) = inst.split()?;
                let (major, access, flags, operands) = self.storage(fragment, pointer, rest)?;
                self.operation(
                    Operation::LoadFragment(fragment, major, access),
                    flags,
                    result,
                    &operands,
                )?
            }
            (S::CooperativeMatrixMulAddKHR, Some(_)) => self.cooperative_product(result)?,
            (S::CompositeConstruct, Some(_)) => {
                let [scalar] = self.arguments()?;
                self.splat(result, scalar)?
            }
            (S::MatrixTimesScalar, Some(fragment)) => {
                let [matrix, scalar] = self.arguments()?;
                let op = if fragment.element.is_int() {
                    BinaryOp::Mul
                } else {
                    BinaryOp::FMul
                };
                let factor = self.splat(result, scalar)?;
                self.binary(op, matrix, factor)?
            }
            (
                S::FConvert
                | S::SConvert
                | S::UConvert
                | S::ConvertFToS
                | S::ConvertFToU
                | S::ConvertSToF
                | S::ConvertUToF
                | S::Bitcast,
                Some(to),
            ) => return self.cooperative_conversion(to, result),
            _ => return Ok(None),
        };
        Ok(Some(value))
    }

    fn cooperative_conversion(&mut self, to: Fragment, result: TypeId) -> Result<Option<Ref>> {
        let operand = self.first_operand()?;
        let from = self.fragment(operand.ty)?;
        if (from.role, from.rows, from.columns) != (to.role, to.rows, to.columns) {
            return Err(self
                .current
                .invalid("changes the use or the shape of a matrix"));
        }
        if from.spacing == to.spacing {
            return Ok(None);
        }
        let count = to.element_count();
        let dense = self.pick(operand.value, (0..count).map(|index| index * from.spacing))?;
        let dense_result = self.vector_type(self.unit.types.lanes(result).0, count)?;
        let Some(converted) = self.convert(Some(dense), dense_result)? else {
            return Ok(None);
        };
        self.pick(
            converted,
            (0..to.vector_len()).map(|index| index / to.spacing),
        )
        .map(Some)
    }

    fn pick(&mut self, vector: Ref, lanes: impl Iterator<Item = u32>) -> Result<Ref> {
        let lanes: Refs = lanes
            .map(|lane| self.int(TypeId::I32, lane.into()))
            .collect();
        let mask = self.vector_type(TypeId::I32, lanes.len() as u32)?;
        let mask = self.aggregate(mask, &lanes);
        self.plain(Op::ShuffleVector, &[vector, vector, mask])
    }

    fn cooperative_product(&mut self, result: TypeId) -> Result<Ref> {
        let ([_, _, a, b, c], rest) = self.current.split()?;
        let [a, b, c]: [Value; 3] = [self.operand(a)?, self.operand(b)?, self.operand(c)?];
        let has =
            |flag| Operands::from_bits_retain(rest.first().copied().unwrap_or(0)).contains(flag);
        let signed = [
            Operands::MATRIX_A_SIGNED_COMPONENTS_KHR,
            Operands::MATRIX_B_SIGNED_COMPONENTS_KHR,
            Operands::MATRIX_C_SIGNED_COMPONENTS_KHR,
        ]
        .map(has);
        let saturates = has(Operands::SATURATING_ACCUMULATION_KHR);
        if self.type_of(c.value) != result
            || saturates && signed[2] != has(Operands::MATRIX_RESULT_SIGNED_COMPONENTS_KHR)
        {
            return Err(self.needs("a result of another type than C"));
        }
        let product = Product {
            a: self.fragment(a.ty)?,
            b: self.fragment(b.ty)?,
            c: self.fragment(c.ty)?,
            terms: Terms {
                signed,
                saturates,
                ..Terms::default()
            },
        };
        self.operation(
            Operation::MultiplyFragments(product),
            0,
            result,
            &[a.value, b.value, c.value],
        )
    }

    pub(crate) fn cooperative_store(&mut self) -> Result<()> {
        let ([pointer, matrix], rest) = self.current.split()?;
        let matrix = self.operand(matrix)?;
        let fragment = self.fragment(matrix.ty)?;
        let (major, access, flags, [pointer, stride]) = self.storage(fragment, pointer, rest)?;
        let operation = Operation::StoreFragment(fragment, major, access);
        self.operation(
            operation,
            flags,
            TypeId::VOID,
            &[pointer, stride, matrix.value],
        )
        .map(drop)
    }

    /// `rest` is the layout, the stride and the memory operands. Gives the terms of the access, its
    /// address and its stride in bytes.
    fn storage(
        &mut self,
        fragment: Fragment,
        pointer: Id,
        rest: &[u32],
    ) -> Result<(Major, Access, u32, [Ref; 2])> {
        let [layout, stride, memory @ ..] = rest else {
            return Err(self.current.invalid("needs a layout and a stride"));
        };
        let (major, side) = match self.small_integer(*layout)? {
            0 => (Major::Row, fragment.columns),
            1 => (Major::Column, fragment.rows),
            _ => return Err(self.needs("another layout than by rows or by columns")),
        };
        let operand = self.operand(pointer)?;
        let (pointee, terms) = self.terms(operand, memory)?;
        let (size, stride) = (self.ty(pointee)?.size, self.value(*stride)?);
        let stride = self.resize(stride, TypeId::I32, false)?;
        let stride = self.binary_int(BinaryOp::Mul, stride, size as i64)?;
        let align = match self.tables.is_shader {
            true => u64::from(side * fragment.element.bytes()) | VULKAN_ALIGN,
            false => terms.align | size,
        };
        let align = Align::from_bytes(align & align.wrapping_neg()).unwrap_or(Align::UNSTATED);
        let access = Access {
            align,
            ..Access::PLAIN
        };
        Ok((major, access, terms.flags, [self.value(pointer)?, stride]))
    }
}
