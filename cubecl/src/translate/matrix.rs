//! Cooperative matrices, as the builder's fragments.
//!
//! A kernel may also hold a fragment in arrays of its own, and ask where each element belongs.

use cubecl_core::ir::dialect::matrix::{
    ColIndexOp, ElementwiseOp, LoadOp, MmaManualOp, RowIndexOp, StoreOp,
};
use cubecl_core::ir::features::MmaConfig;
use cubecl_core::ir::types::matrix::MatrixType;
use cubecl_core::ir::types::{MatrixIdent, MatrixLayout, MatrixScope, MatrixShape};
use cubecl_core::ir::{ElemType, FloatKind};
use pliron::builtin::op_interfaces::SymbolTableInterface;
use pliron::builtin::ops::FuncOp;
use pliron::linked_list::ContainsLinkedList;
use pliron::op::Op as _;
use pliron::operation::Operation;
use pliron::r#type::TypeHandle;
use rgcn::builder::{Major, Product, Role, Type, Value, Variable};

use super::types::{Kind, Number};
use super::vector::lanes;
use super::{Item, Op, Result, Translator};
use crate::properties;

/// A matrix that an operand names.
struct Matrix {
    variable: Variable,
    ty: MatrixType,
    /// Its element, with the fragment's type.
    number: Number,
}

impl Translator<'_, '_> {
    pub fn fragment(&mut self, matrix: &MatrixType) -> Result<Type> {
        let lane = self.kind(matrix.elem_ty)?.number()?.ty.lane();
        let MatrixShape { m, n, k } = matrix.shape;
        let [m, n, k] = [m, n, k].map(|side| side as u32);
        let products = properties::products(self.target);
        let has_shape = |product: &MmaConfig| (product.m, product.n, product.k) == (m, n, k);
        if matrix.scope != MatrixScope::Plane || !products.iter().any(has_shape) {
            let (target, scope) = (self.target, matrix.scope);
            return Err(format!(
                "{target} has no cooperative matrix fragment of {m}x{n}x{k} for a {scope}"
            ));
        }
        Ok(match matrix.ident {
            MatrixIdent::A => lane.fragment(Role::A, m, k),
            MatrixIdent::B => lane.fragment(Role::B, k, n),
            MatrixIdent::Accumulator => lane.fragment(Role::Accumulator, m, n),
        })
    }

    /// How many elements each lane holds.
    fn fragment_len(&self, matrix: &MatrixType) -> u32 {
        // The builder pads a shorter side.
        let MatrixShape { m, n, k } = matrix.shape;
        let padded = MatrixShape::from((m, n, k.next_multiple_of(16)));
        let elements = padded.num_elems(matrix.ident) as u32;
        elements * properties::copies(self.target, matrix.ident) / self.target.wave_size()
    }

    fn matrix_number(&mut self, matrix: &MatrixType) -> Result<Number> {
        Ok(Number {
            elem: self.kind(matrix.elem_ty)?.number()?.elem,
            ty: self.fragment(matrix)?,
        })
    }

    fn matrix(&mut self, op: Op, index: usize) -> Result<Matrix> {
        let (pointee, _) = self.operand_kind(op, index)?.pointer()?;
        match (self.item(self.operand(op, index))?, self.kind(pointee)?) {
            (Item::Variable(variable), Kind::Matrix(ty)) => Ok(Matrix {
                variable,
                ty,
                number: self.matrix_number(&ty)?,
            }),
            _ => Err("an operand is no matrix".into()),
        }
    }

    pub fn fill_matrix(&mut self, op: Op) -> Result {
        let matrix = self.matrix(op, 0)?;
        let value = self.value(self.operand(op, 1))?;
        let element = super::vector::lane(&mut self.k, value, 0);
        let filled = self.k.splat(matrix.number.ty, element);
        self.k.set(matrix.variable, filled);
        Ok(())
    }

    /// The address, the stride and the order of the memory that a load or a store names.
    fn tile(&mut self, op: Op, layouts: [MatrixLayout; 2]) -> Result<(Value, Value, Major)> {
        let major = layouts.into_iter().find_map(|layout| match layout {
            MatrixLayout::RowMajor => Some(Major::Row),
            MatrixLayout::ColMajor => Some(Major::Column),
            MatrixLayout::Undefined => None,
        });
        let address = self.value(self.operand(op, 1))?;
        let stride = self.value(self.operand(op, 2))?;
        Ok((address, stride, major.ok_or("the layout is undefined")?))
    }

    pub fn load_matrix(&mut self, op: Op) -> Result {
        let matrix = self.matrix(op, 0)?;
        let layout = LoadOp::from_operation(op).layout(self.ctx).0;
        let (address, stride, major) = self.tile(op, [layout, matrix.ty.layout])?;
        let (_, space) = self.operand_kind(op, 1)?.pointer()?;
        self.launch.note_read(space);
        let loaded = self
            .k
            .load_fragment(matrix.number.ty, address, stride, major);
        self.k.set(matrix.variable, loaded);
        Ok(())
    }

    pub fn store_matrix(&mut self, op: Op) -> Result {
        let matrix = self.matrix(op, 0)?;
        let layout = StoreOp::from_operation(op).layout(self.ctx).0;
        let (address, stride, major) = self.tile(op, [layout, matrix.ty.layout])?;
        let (_, space) = self.operand_kind(op, 1)?.pointer()?;
        self.launch.note_write(space);
        let fragment = self.k.get(matrix.variable);
        self.k.store_fragment(address, fragment, stride, major);
        Ok(())
    }

    pub fn cast_matrix(&mut self, op: Op) -> Result {
        let (from, to) = (self.matrix(op, 0)?, self.matrix(op, 1)?);
        if from.ty.ident != to.ty.ident {
            return Err("a matrix cannot change its role; store it and load it again".into());
        }
        let fragment = self.k.get(from.variable);
        let converted = self.convert(fragment, from.number, to.number);
        self.k.set(to.variable, converted);
        Ok(())
    }

    pub fn multiply_matrices(&mut self, op: Op) -> Result {
        let [a, b, c, d] = [0, 1, 2, 3].map(|index| self.matrix(op, index));
        let (a, b, c, d) = (a?, b?, c?, d?);
        let operands = [&a, &b, &c].map(|matrix| self.k.get(matrix.variable));
        let sum = self.product(operands, a.number.elem, b.number.elem);
        let sum = self.convert(sum, c.number, d.number);
        self.k.set(d.variable, sum);
        Ok(())
    }

    fn product(&mut self, [a, b, c]: [Value; 3], of_a: ElemType, of_b: ElemType) -> Value {
        let mut terms = Product::new();
        if of_a.is_unsigned_int() {
            terms = terms.unsigned_a();
        }
        if of_b.is_unsigned_int() {
            terms = terms.unsigned_b();
        }
        if of_a == ElemType::Float(FloatKind::TF32) {
            terms = terms.tf32();
        }
        self.k.multiply_fragments_with(a, b, c, terms)
    }

    /// Inlines a closure for each element. It takes the row, the column, the element, and then what
    /// it captures.
    pub fn map_matrix(&mut self, op: Op) -> Result {
        let (ctx, map) = (self.ctx, ElementwiseOp::from_operation(op));
        let (from, to) = (self.matrix(op, 0)?, self.matrix(op, 1)?);
        let closure = self
            .definition
            .body
            .state()
            .module
            .lookup(ctx, &map.closure(ctx));
        let closure = closure.and_then(|closure| Operation::get_op::<FuncOp>(closure, ctx));
        let body = closure
            .ok_or("its closure is missing")?
            .get_entry_block(ctx);
        let parameters = Vec::from_iter(body.deref(ctx).arguments());
        for (&parameter, capture) in parameters[3..].iter().zip(map.closure_captures(ctx)) {
            self.items.insert(parameter, self.item(capture)?);
        }
        let end = body.deref(ctx).get_tail().ok_or("its closure is empty")?;

        let mut fragment = self.k.get(from.variable);
        for index in 0..self.fragment_len(&from.ty) {
            let index = self.k.int(Type::I32, index.into());
            let (row, column) = self.k.fragment_position(from.number.ty, index);
            let element = self.k.extract_at(fragment, index);
            for (&parameter, value) in parameters.iter().zip([row, column, element]) {
                self.items.insert(parameter, Item::Value(value));
            }
            self.walk(body)?;
            let [mapped] = self.values(end)?;
            fragment = self.k.insert_at(fragment, index, mapped);
        }
        self.k.set(to.variable, fragment);
        Ok(())
    }

    pub fn row_of_element(&mut self, op: Op) -> Result {
        let matrix = RowIndexOp::from_operation(op).matrix_ty(self.ctx).0;
        let (row, _) = self.place_of_element(op, matrix.into())?;
        self.define(op, row)
    }

    pub fn column_of_element(&mut self, op: Op) -> Result {
        let matrix = ColIndexOp::from_operation(op).matrix_ty(self.ctx).0;
        let (_, column) = self.place_of_element(op, matrix.into())?;
        self.define(op, column)
    }

    fn place_of_element(&mut self, op: Op, matrix: TypeHandle) -> Result<(Value, Value)> {
        let (ty, [lane, index]) = (self.plain_type(matrix)?, self.values(op)?);
        Ok(self.k.fragment_position_in(ty, lane, index))
    }

    /// A product of fragments that the kernel holds in arrays.
    pub fn multiply_arrays(&mut self, op: Op) -> Result {
        let shape = MmaManualOp::from_operation(op).shape(self.ctx).0;
        let (a, of_a) = self.gather(op, 0, MatrixIdent::A, shape)?;
        let (b, of_b) = self.gather(op, 1, MatrixIdent::B, shape)?;
        let (c, _) = self.gather(op, 2, MatrixIdent::Accumulator, shape)?;
        let sum = self.product([a, b, c], of_a, of_b);

        let (array, _) = self.operand_kind(op, 3)?.pointer()?;
        let (element, len) = self.array(array)?;
        let width = self.kind(element)?.number()?.ty.lanes();
        let vectors = (0..len as u32).map(|vector| {
            let elements = (vector * width..(vector + 1) * width).map(|index| {
                let index = self.k.int(Type::I32, index.into());
                self.k.extract_at(sum, index)
            });
            let elements = Vec::from_iter(elements);
            Item::Value(self.k.vector(&elements))
        });
        let vectors = vectors.collect();
        let vectors = self.group(vectors);
        self.write(self.item(self.operand(op, 3))?, array, vectors)
    }

    fn array(&mut self, ty: TypeHandle) -> Result<(TypeHandle, usize)> {
        match self.kind(ty)? {
            Kind::Array(element, Some(len)) => Ok((element, len)),
            _ => Err("an operand is no array".into()),
        }
    }

    /// The fragment whose elements are in the array of an operand, and their type.
    fn gather(
        &mut self,
        op: Op,
        operand: usize,
        ident: MatrixIdent,
        shape: MatrixShape,
    ) -> Result<(Value, ElemType)> {
        let array = self.operand(op, operand);
        let (element, _) = self.array(pliron::r#type::Typed::get_type(&array, self.ctx))?;
        let matrix = MatrixType::new(
            ident,
            shape,
            element,
            MatrixLayout::Undefined,
            MatrixScope::Plane,
        );
        let mut elements = Vec::new();
        for vector in self.parts_of(self.item(array)?)? {
            let vector = self.value_of(vector)?;
            elements.extend(lanes(&mut self.k, vector));
        }
        let (found, len) = (elements.len(), self.fragment_len(&matrix));
        if found != len as usize {
            return Err(format!(
                "an array has {found} elements, where a lane holds {len}"
            ));
        }
        let number = self.matrix_number(&matrix)?;
        let mut fragment = self.k.zero(number.ty);
        for (index, element) in (0..).zip(elements) {
            let index = self.k.int(Type::I32, index);
            fragment = self.k.insert_at(fragment, index, element);
        }
        Ok((fragment, number.elem))
    }
}
