//! CubeCL's types and constants as the builder's.
//!
//! A float of 8 bits or fewer is its code in a byte. A complex number is two lanes, the real first.

use cubecl_core::ir::attributes::{BoolAttr, ComplexAttr, FloatAttr, IndexAttr, ZeroAttr};
use cubecl_core::ir::interfaces::ScalarType;
use cubecl_core::ir::types::matrix::MatrixType;
use cubecl_core::ir::types::{ArrayType, AtomicType, PointerType, RuntimeArrayType, VectorType};
use cubecl_core::ir::{AddressSpace, ComplexKind, ElemType, FloatKind};
use pliron::attribute::AttrObj;
use pliron::builtin::attributes::IntegerAttr;
use pliron::builtin::ops::ConstantOp;
use pliron::op::Op as _;
use pliron::printable::Printable;
use pliron::r#type::{TypeHandle, type_cast};
use rgcn::builder::{Space, Type, Value};

use super::{Item, Op, Result, Translator};

/// The builder's limit.
const MOST_VECTOR_BYTES: usize = 128;

/// A scalar or a vector.
#[derive(Clone, Copy)]
pub struct Number {
    pub elem: ElemType,
    pub ty: Type,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Number(Number),
    Pointer(TypeHandle, AddressSpace),
    /// That of a buffer has no length.
    Array(TypeHandle, Option<usize>),
    Matrix(MatrixType),
    /// A slice, or what cannot be translated.
    Other,
}

impl Kind {
    pub fn number(self) -> Result<Number> {
        match self {
            Kind::Number(number) => Ok(number),
            _ => Err("it is supported only for scalars and vectors".into()),
        }
    }

    pub fn pointer(self) -> Result<(TypeHandle, AddressSpace)> {
        match self {
            Kind::Pointer(pointee, space) => Ok((pointee, space)),
            _ => Err("an operand is no pointer".into()),
        }
    }
}

impl Number {
    pub fn is_signed(self) -> bool {
        matches!(self.elem, ElemType::Int(_))
    }

    pub fn is_complex(self) -> bool {
        matches!(self.elem, ElemType::Complex(_))
    }

    /// How many of the builder's lanes an element takes.
    pub fn width(self) -> u32 {
        1 + u32::from(self.is_complex())
    }

    /// In memory a `bool` takes a byte.
    pub fn stored(self) -> Type {
        match self.elem {
            ElemType::Bool => self.ty.with_lane(Type::I8),
            _ => self.ty,
        }
    }
}

pub fn integer(bytes: usize) -> Type {
    match bytes {
        1 => Type::I8,
        2 => Type::I16,
        4 => Type::I32,
        _ => Type::I64,
    }
}

pub fn pointer(space: AddressSpace) -> Type {
    Type::pointer(match space {
        AddressSpace::Global(_) => Space::Global,
        AddressSpace::Shared => Space::Local,
        AddressSpace::Local => Space::Private,
    })
}

impl Translator<'_, '_> {
    pub fn kind(&mut self, handle: TypeHandle) -> Result<Kind> {
        if let Some(&kind) = self.kinds.get(&handle) {
            return Ok(kind);
        }
        let ty = handle.deref(self.ctx);
        let kind = if let Some(pointer) = ty.downcast_ref::<PointerType>() {
            Kind::Pointer(pointer.inner, pointer.address_space)
        } else if let Some(vector) = ty.downcast_ref::<VectorType>() {
            let elem = self.kind(vector.inner)?.number()?.elem;
            let element = self.number(elem, 1).stored().bytes() as usize;
            if element * vector.vectorization > MOST_VECTOR_BYTES {
                let ty = handle.disp(self.ctx);
                return Err(format!("`{ty}` has more than {MOST_VECTOR_BYTES} bytes"));
            }
            Kind::Number(self.number(elem, vector.vectorization as u32))
        } else if let Some(atomic) = ty.downcast_ref::<AtomicType>() {
            self.kind(atomic.inner)?
        } else if let Some(array) = ty.downcast_ref::<ArrayType>() {
            Kind::Array(array.inner, Some(array.length))
        } else if let Some(array) = ty.downcast_ref::<RuntimeArrayType>() {
            Kind::Array(array.inner, None)
        } else if let Some(matrix) = ty.downcast_ref::<MatrixType>() {
            Kind::Matrix(*matrix)
        } else if let Some(scalar) = type_cast::<dyn ScalarType>(&*ty) {
            Kind::Number(self.number(scalar.elem_type(self.ctx), 1))
        } else {
            Kind::Other
        };
        self.kinds.insert(handle, kind);
        Ok(kind)
    }

    pub fn number(&self, elem: ElemType, elements: u32) -> Number {
        let (lane, width) = match elem {
            ElemType::Bool => (Type::I1, 1),
            ElemType::Index => (self.index, 1),
            ElemType::Int(_) | ElemType::UInt(_) => (integer(elem.size()), 1),
            ElemType::Float(FloatKind::F16) => (Type::F16, 1),
            ElemType::Float(FloatKind::BF16) => (Type::BF16, 1),
            ElemType::Float(FloatKind::F32 | FloatKind::Flex32 | FloatKind::TF32) => (Type::F32, 1),
            ElemType::Float(FloatKind::F64) => (Type::F64, 1),
            ElemType::Float(_) => (Type::I8, 1),
            ElemType::Complex(ComplexKind::C32) => (Type::F32, 2),
            ElemType::Complex(ComplexKind::C64) => (Type::F64, 2),
        };
        let ty = lane.vector(elements * width);
        Number { elem, ty }
    }

    /// The type of a value that the builder holds whole.
    pub fn plain_type(&mut self, handle: TypeHandle) -> Result<Type> {
        match self.kind(handle)? {
            Kind::Number(number) => Ok(number.ty),
            Kind::Pointer(_, space) => Ok(pointer(space)),
            Kind::Matrix(matrix) => self.fragment(&matrix),
            Kind::Array(..) | Kind::Other => Err(self.unsupported(handle)),
        }
    }

    /// The size and the alignment of a type in memory.
    pub fn layout(&mut self, handle: TypeHandle) -> Result<(usize, u32)> {
        let bytes = match self.kind(handle)? {
            Kind::Number(number) => number.stored().lane().bytes() * number.ty.lanes(),
            Kind::Pointer(..) => 8,
            Kind::Array(element, Some(len)) => {
                let (bytes, align) = self.layout(element)?;
                return Ok((bytes.saturating_mul(len), align));
            }
            _ => return Err(self.unsupported(handle)),
        };
        Ok((bytes as usize, 1 << bytes.max(1).trailing_zeros()))
    }

    fn unsupported(&self, handle: TypeHandle) -> String {
        let (ty, target) = (handle.disp(self.ctx), self.target);
        format!("the type `{ty}` is not supported here on {target}")
    }

    pub fn constant(&mut self, op: Op) -> Result {
        let ty = op.deref(self.ctx).get_type(0);
        let constant = ConstantOp::from_operation(op);
        let attribute = constant.get_attr_builtin_constant_value(self.ctx);
        let item = self.literal(ty, &*attribute.ok_or("it has no value")?)?;
        self.define_item(op, item)
    }

    pub fn literal(&mut self, handle: TypeHandle, attribute: &AttrObj) -> Result<Item> {
        if let Kind::Array(element, Some(len)) = self.kind(handle)? {
            let element = self.literal(element, attribute)?;
            return Ok(self.group(vec![element; len]));
        }
        let ty = self.plain_type(handle)?;
        self.plain_literal(ty, attribute).map(Item::Value)
    }

    fn plain_literal(&mut self, ty: Type, attribute: &AttrObj) -> Result<Value> {
        let bits = if let Some(index) = attribute.downcast_ref::<IndexAttr>() {
            index.0 as u64
        } else if let Some(integer) = attribute.downcast_ref::<IntegerAttr>() {
            integer.value().to_u64()
        } else if let Some(float) = attribute.downcast_ref::<FloatAttr>() {
            float.val.to_bits() as u64
        } else if let Some(boolean) = attribute.downcast_ref::<BoolAttr>() {
            boolean.0.into()
        } else if let Some(complex) = attribute.downcast_ref::<ComplexAttr>() {
            let parts = [complex.re, complex.im];
            let parts = parts.map(|part| self.k.bits(ty.lane(), part.to_bits() as u64));
            return Ok(self.k.vector(&parts.repeat(ty.lanes() as usize / 2)));
        } else if attribute.is::<ZeroAttr>() {
            return Ok(self.k.zero(ty));
        } else {
            return Err("its kind of constant is not supported".into());
        };
        Ok(self.k.bits(ty, bits))
    }

    pub fn poison(&mut self, op: Op) -> Result {
        let ty = op.deref(self.ctx).get_type(0);
        let ty = self.plain_type(ty)?;
        let value = self.k.undefined(ty);
        self.define(op, value)
    }
}
