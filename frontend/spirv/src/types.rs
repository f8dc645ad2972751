//! Types: how each is held in registers, and how it lies in memory.

use rgcn_frontend::fault::{Result, bail};
use rgcn_frontend::small_float::SmallFloat;
use rgcn_frontend::syntax::{MAX_NESTING, Span, TypeId, TypeKind};
use smallvec::SmallVec;
use spirv::{Decoration, Op, StorageClass};

use crate::images::Opaque;
use crate::memory::Pointee;
use crate::{Entry, Id, Parser};

// SPIR's numbers for the address spaces, which the unit's layout uses.
pub(crate) const PRIVATE: u32 = 0;
pub(crate) const GLOBAL: u32 = 1;
pub(crate) const CONSTANT: u32 = 2;
pub(crate) const LOCAL: u32 = 3;
pub(crate) const GENERIC: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Void,
    Scalar,
    Vector {
        element: Id,
        len: u32,
    },
    Matrix {
        column: Id,
        len: u32,
    },
    /// An entry of [`crate::Tables::fragments`].
    Cooperative {
        element: Id,
        index: u32,
    },
    /// A runtime array has no length.
    Array {
        element: Id,
        len: Option<u64>,
        stride: u64,
    },
    /// In [`crate::Tables::members`].
    Struct(Span),
    /// The pointee is 0 while the pointer is only declared forward.
    Pointer {
        class: StorageClass,
        pointee: Id,
    },
    Opaque(Opaque),
    /// The word where `OpTypeFunction` is.
    Function(usize),
    Unsupported(&'static str),
}

#[derive(Clone, Copy)]
pub(crate) struct Type {
    pub kind: Kind,
    /// The front end's type for a value. A matrix is an array of its columns.
    pub held: TypeId,
    pub size: u64,
    pub align: u64,
    /// Whether it lies in memory as `held` does, so that one access moves all of it.
    pub is_natural: bool,
    /// Whether decorations place its members, which may then be aligned to no more than a word.
    pub is_explicit: bool,
    /// That of a scalar, or of a vector's lanes.
    pub small_float: Option<SmallFloat>,
    pub depth: u32,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Member {
    pub ty: Id,
    pub offset: u64,
    pub place: Pointee,
    pub read_only: bool,
    pub restricted: bool,
}

impl Parser<'_> {
    #[inline]
    pub(crate) fn ty(&self, id: Id) -> Result<Type> {
        match self.entry(id) {
            Entry::Type(index) => Ok(self.tables.types[index as usize]),
            _ => bail!(
                self.at(),
                "{} uses %{id}, which is not a type",
                self.current
            ),
        }
    }

    /// The front end's type for values of a type that must be supported.
    #[inline]
    pub(crate) fn held(&self, id: Id) -> Result<TypeId> {
        match self.ty(id)? {
            Type {
                kind: Kind::Unsupported(feature),
                ..
            } => Err(self.needs(feature)),
            ty => Ok(ty.held),
        }
    }

    #[cold]
    pub(crate) fn needs(&self, feature: &str) -> rgcn_frontend::fault::Fault {
        self.current
            .invalid(&format!("needs {feature}, which rgcn does not support"))
    }

    /// The storage class and the pointee of a pointer type.
    pub(crate) fn pointee(&self, pointer: Id) -> Result<(StorageClass, Id)> {
        match self.ty(pointer)?.kind {
            Kind::Pointer { class, pointee } => Ok((class, pointee)),
            Kind::Unsupported(feature) => Err(self.needs(feature)),
            _ => Err(self.current.invalid("needs a pointer")),
        }
    }

    /// Reads any `OpType...`.
    pub(crate) fn type_declaration(&mut self) -> Result<()> {
        let inst = self.current;
        let [id] = inst.first().map_err(|_| self.unsupported())?;
        let ty = match inst.op {
            Op::TypeVoid => self.leaf(Kind::Void, TypeId::VOID),
            Op::TypeBool => self.leaf(Kind::Scalar, TypeId::I1),
            Op::TypeEvent => self.leaf(Kind::Scalar, TypeId::I64),
            Op::TypeInt => {
                let held = inst
                    .first()
                    .map(|[_, bits]| self.unit.types.int(bits.into()))?;
                self.leaf(Kind::Scalar, held)
            }
            Op::TypeFloat => match inst.operands {
                [_, 16] => self.leaf(Kind::Scalar, TypeId::HALF),
                [_, 16, 0] => self.leaf(Kind::Scalar, TypeId::BFLOAT),
                [_, 32] => self.leaf(Kind::Scalar, TypeId::FLOAT),
                [_, 64] => self.leaf(Kind::Scalar, TypeId::DOUBLE),
                &[_, bits, encoding] => self.small_float_type(bits, encoding),
                _ => self.unsupported_type("this floating-point type"),
            },
            Op::TypeVector | Op::TypeMatrix => self.vector_or_matrix()?,
            Op::TypeCooperativeMatrixKHR => self.cooperative_type()?,
            Op::TypeArray | Op::TypeRuntimeArray => self.array(id)?,
            Op::TypeStruct => self.structure(id)?,
            Op::TypePointer | Op::TypeForwardPointer => return self.pointer_type(),
            Op::TypeFunction => self.leaf(Kind::Function(inst.start), TypeId::VOID),
            Op::TypeOpaque => {
                let held = self.unit.types.named();
                self.leaf(Kind::Void, held)
            }
            Op::TypeImage
            | Op::TypeSampledImage
            | Op::TypeSampler
            | Op::TypePipe
            | Op::TypeReserveId
            | Op::TypeQueue => self.opaque_type()?,
            Op::TypePipeStorage => self.unsupported_type("pipes at program scope"),
            Op::TypeDeviceEvent => self.unsupported_type("device-side enqueue"),
            _ => return Err(self.unsupported()),
        };
        if ty.depth > MAX_NESTING {
            bail!(self.at(), "types may nest only {MAX_NESTING} deep");
        }
        self.add_type(id, ty)
    }

    fn add_type(&mut self, id: Id, ty: Type) -> Result<()> {
        self.tables.types.push(ty);
        self.declare(id, Entry::Type(self.tables.types.len() as u32 - 1))
    }

    pub(crate) fn leaf(&self, kind: Kind, held: TypeId) -> Type {
        let (size, align) = self
            .unit
            .types
            .shape(held)
            .map_or((0, 1), |shape| (shape.size, shape.align));
        Type {
            kind,
            held,
            size,
            align,
            is_natural: true,
            is_explicit: false,
            small_float: None,
            depth: 0,
        }
    }

    pub(crate) fn unsupported_type(&mut self, feature: &'static str) -> Type {
        let held = self.unit.types.unsupported(feature);
        self.leaf(Kind::Unsupported(feature), held)
    }

    fn vector_or_matrix(&mut self) -> Result<Type> {
        const MAX_LEN: u32 = 1024;
        let [_, element, len] = self.current.first()?;
        let inner = self.ty(element)?;
        match (self.current.op, inner.kind) {
            (_, Kind::Unsupported(_)) => Ok(inner),
            _ if !(1..=MAX_LEN).contains(&len) => {
                Err(self.current.invalid("has a length that is out of range"))
            }
            (Op::TypeVector, Kind::Scalar | Kind::Pointer { .. }) => {
                let held = self
                    .unit
                    .types
                    .vector(inner.held, len.into())
                    .map_err(|problem| self.current.invalid(problem))?;
                // Each lane must have an address, so booleans take a byte and not a bit.
                let size = inner.size * u64::from(len.next_power_of_two());
                let is_natural = self.unit.types.bits(inner.held) == 8 * inner.size;
                Ok(Type {
                    size,
                    align: size.next_power_of_two(),
                    is_natural,
                    small_float: inner.small_float,
                    ..self.leaf(Kind::Vector { element, len }, held)
                })
            }
            (Op::TypeMatrix, Kind::Vector { .. }) => {
                let held = self.unit.types.array(inner.held, len.into());
                Ok(Type {
                    kind: Kind::Matrix {
                        column: element,
                        len,
                    },
                    held,
                    size: inner.size * u64::from(len),
                    ..inner
                })
            }
            _ => Err(self.current.invalid("has elements of the wrong type")),
        }
    }

    fn array(&mut self, id: Id) -> Result<Type> {
        let ([_, element], length) = self.current.split()?;
        let (inner, len) = (
            self.ty(element)?,
            length
                .first()
                .map(|&length| self.integer(length))
                .transpose()?,
        );
        if let Kind::Unsupported(_) = inner.kind {
            return Ok(inner);
        }
        let stated = self.decoration_number(id, Decoration::ArrayStride);
        let stride = stated.map_or(inner.size.next_multiple_of(inner.align), u64::from);
        let held = self.unit.types.array(inner.held, len.unwrap_or(0));
        Ok(Type {
            small_float: None,
            kind: Kind::Array {
                element,
                len,
                stride,
            },
            held,
            size: self.checked_size(stride.saturating_mul(len.unwrap_or(0)))?,
            align: inner.align,
            is_natural: inner.is_natural
                && self
                    .unit
                    .types
                    .shape(inner.held)
                    .is_some_and(|shape| shape.size == stride),
            is_explicit: inner.is_explicit || !stride.is_multiple_of(inner.align),
            depth: inner.depth + 1,
        })
    }

    fn checked_size(&self, size: u64) -> Result<u64> {
        const MAX_SIZE: u64 = 1 << 47;
        if size > MAX_SIZE {
            Err(self.current.invalid("is too large"))
        } else {
            Ok(size)
        }
    }

    fn structure(&mut self, id: Id) -> Result<Type> {
        let fields = &self.current.operands[1..];
        let mut members: Vec<_> = fields
            .iter()
            .map(|&ty| Member {
                ty,
                offset: u64::MAX,
                ..Member::default()
            })
            .collect();
        for (applied, operands) in self.decorations(id) {
            let Some(member) = applied
                .member
                .and_then(|member| members.get_mut(member as usize))
            else {
                continue;
            };
            match (applied.kind, operands) {
                (Decoration::Offset, &[offset]) => member.offset = offset.into(),
                (Decoration::MatrixStride, &[stride]) => member.place.matrix_stride = stride,
                (Decoration::RowMajor, _) => member.place.is_row_major = true,
                (Decoration::Coherent | Decoration::Volatile, _) => member.place.is_volatile = true,
                (Decoration::Restrict, _) => member.restricted = true,
                (Decoration::NonWritable, _) => member.read_only = true,
                _ => {}
            }
        }
        let packed = self.has_decoration(id, Decoration::CPacked);
        let (mut ty, mut held) = (
            self.leaf(Kind::Void, TypeId::VOID),
            SmallVec::<[TypeId; 16]>::new(),
        );
        for member in &mut members {
            let inner = self.ty(member.ty)?;
            if let Kind::Unsupported(_) = inner.kind {
                return Ok(inner);
            }
            let align = if packed { 1 } else { inner.align };
            let size = if member.offset == u64::MAX {
                member.offset = ty.size.next_multiple_of(align);
                inner.size
            } else {
                ty.is_explicit = true;
                self.extent(inner, member.place)?
            };
            member.place.is_unaligned = packed;
            ty.size = self.checked_size(ty.size.max(member.offset + size))?;
            (ty.align, ty.depth) = (ty.align.max(align), ty.depth.max(inner.depth + 1));
            ty.is_natural &= inner.is_natural && member.place.matrix_stride == 0;
            ty.is_explicit |= inner.is_explicit;
            held.push(inner.held);
        }
        if !ty.is_explicit {
            ty.size = ty.size.next_multiple_of(ty.align);
        }
        ty.held = self.unit.types.structure(&held, packed);
        if let TypeKind::Struct { fields, .. } = self.unit.types.kind(ty.held) {
            ty.is_natural &= members
                .iter()
                .map(|member| &member.offset)
                .eq(self.unit.types.offsets(fields));
        }
        Ok(Type {
            kind: Kind::Struct(Span::append(&mut self.tables.members, &members)),
            ..ty
        })
    }

    /// The bytes that a member covers in an explicit layout, where a vector has no padding.
    fn extent(&self, ty: Type, place: Pointee) -> Result<u64> {
        Ok(match ty.kind {
            Kind::Vector { element, len } => self.ty(element)?.size * u64::from(len),
            Kind::Matrix { column, len } if place.matrix_stride != 0 => {
                let rows = self.unit.types.lanes(self.ty(column)?.held).1;
                u64::from(place.matrix_stride)
                    * u64::from(if place.is_row_major { rows } else { len })
            }
            _ => ty.size,
        })
    }

    fn pointer_type(&mut self) -> Result<()> {
        let ([id, class], pointee) = self.current.split()?;
        let (class, pointee) = (
            StorageClass::from_u32(class),
            pointee.first().copied().unwrap_or(0),
        );
        let space = match class {
            Some(StorageClass::Function | StorageClass::Private | StorageClass::Input) => {
                Some(PRIVATE)
            }
            Some(StorageClass::UniformConstant) if self.holds_descriptors(pointee) => {
                self.tables.has_descriptors = true;
                Some(GLOBAL)
            }
            Some(StorageClass::UniformConstant | StorageClass::PushConstant) => Some(CONSTANT),
            Some(StorageClass::Workgroup) => Some(LOCAL),
            Some(StorageClass::Generic) => Some(GENERIC),
            Some(
                StorageClass::CrossWorkgroup
                | StorageClass::Uniform
                | StorageClass::StorageBuffer
                | StorageClass::PhysicalStorageBuffer
                | StorageClass::DeviceOnlyALTERA
                | StorageClass::HostOnlyALTERA,
            ) => Some(GLOBAL),
            _ => None,
        };
        let ty = match (class.zip(space), self.ty(pointee).map(|ty| ty.kind)) {
            (_, Ok(Kind::Unsupported(feature))) => self.unsupported_type(feature),
            (Some((class, space)), _) => {
                let held = self.unit.types.pointer(space);
                self.leaf(Kind::Pointer { class, pointee }, held)
            }
            _ => match class {
                Some(class @ StorageClass::Image) => {
                    self.leaf(Kind::Pointer { class, pointee }, TypeId::I32)
                }
                _ => self.unsupported_type("this storage class"),
            },
        };
        match self.entry(id) {
            Entry::Type(index) if matches!(self.tables.types[index as usize], Type { kind: Kind::Pointer { pointee: 0, .. }, held, .. } if held == ty.held) =>
            {
                self.tables.types[index as usize] = ty;
                Ok(())
            }
            _ => self.add_type(id, ty),
        }
    }

    pub(crate) fn members(&self, members: Span) -> &[Member] {
        members.of(&self.tables.members)
    }
}
