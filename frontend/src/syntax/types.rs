//! LLVM's types, interned, with their sizes and alignments. Typed pointers lose their pointee here.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::{Layout, Span};
use crate::lower::Registers;

/// The widest integer type.
pub const MAX_INT_BITS: u32 = 1 << 16;
/// Types of this many bytes or more count as having no size, which keeps offset arithmetic from
/// overflowing.
const MAX_SIZE: u64 = 1 << 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeId(u32);

impl TypeId {
    pub const VOID: Self = Self(0);
    pub const LABEL: Self = Self(1);
    pub const METADATA: Self = Self(2);
    pub const I1: Self = Self(3);
    pub const I8: Self = Self(4);
    pub const I16: Self = Self(5);
    pub const I32: Self = Self(6);
    pub const I64: Self = Self(7);
    pub const HALF: Self = Self(8);
    pub const BFLOAT: Self = Self(9);
    pub const FLOAT: Self = Self(10);
    pub const DOUBLE: Self = Self(11);
    const FIRST_LONG_FLOAT: u32 = 12;
    const FIRST_POINTER: u32 = Self::FIRST_LONG_FLOAT + LongFloat::ALL.len() as u32;
    const FIXED_POINTERS: u32 = 10;
    /// How many types every unit has.
    const FIXED: usize = (Self::FIRST_POINTER + Self::FIXED_POINTERS) as usize;

    /// The pointer into one of the first address spaces. [`Types::pointer`] gives any.
    #[inline]
    pub fn pointer(space: u32) -> Option<Self> {
        (space < Self::FIXED_POINTERS).then(|| Self(Self::FIRST_POINTER + space))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatKind {
    Half,
    BFloat,
    Float,
    Double,
}

impl FloatKind {
    pub fn bits(self) -> u32 {
        match self {
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
        }
    }
}

/// A float that is too long to compute with. Its type is of the kind [`TypeKind::Int`], so that it
/// is moved and stored as its bits are, but is not that integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LongFloat {
    Quad,
    Extended,
    /// The sum of two `double`s, the larger first.
    Pair,
}

impl LongFloat {
    pub const ALL: [Self; 3] = [Self::Quad, Self::Extended, Self::Pair];

    pub fn ty(self) -> TypeId {
        TypeId(TypeId::FIRST_LONG_FLOAT + self as u32)
    }

    pub fn bits(self) -> u32 {
        if self == Self::Extended { 80 } else { 128 }
    }

    pub fn name(self) -> &'static str {
        ["fp128", "x86_fp80", "ppc_fp128"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Void,
    Label,
    Metadata,
    Int(u32),
    Float(FloatKind),
    Pointer(u32),
    Vector {
        element: TypeId,
        len: u32,
    },
    Array {
        element: TypeId,
        len: u64,
    },
    Struct {
        fields: Span,
        packed: bool,
    },
    /// `signature` holds the result, then the parameters.
    Function {
        signature: Span,
        variadic: bool,
    },
    /// A named structure with no body, or none yet.
    Opaque,
    /// A type that may be mentioned but not computed with.
    Unsupported(&'static str),
}

/// How a type lies in memory and in registers.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The distance between array elements.
    pub size: u64,
    pub align: u64,
    /// The IR scalars that hold a value: one for each lane, field and 64-bit limb. Saturates.
    pub parts: u32,
    depth: u32,
}

#[derive(Clone, Copy)]
enum Measure {
    Pending,
    Unsized,
    Sized(Shape),
}

#[derive(Clone, Default)]
pub struct Types {
    pub layout: Layout,
    pub limits: rgcn_ir::Limits,
    kinds: Vec<TypeKind>,
    measures: Vec<Measure>,
    registers: Vec<Registers>,
    members: Vec<TypeId>,
    /// The offset of each structure field in `members`.
    offsets: Vec<u64>,
    interned: HashTable<(u64, TypeId)>,
    hasher: DefaultHashBuilder,
    /// Whether the layout and all named structures are known, so that new types can be measured at
    /// once.
    complete: bool,
}

impl Types {
    pub fn reset(&mut self) {
        use {FloatKind::*, TypeKind as K};
        if self.kinds.is_empty() {
            self.kinds.extend([K::Void, K::Label, K::Metadata]);
            self.kinds.extend([1, 8, 16, 32, 64].map(K::Int));
            self.kinds
                .extend([Half, BFloat, Float, Double].map(K::Float));
            self.kinds
                .extend(LongFloat::ALL.map(|kind| K::Int(kind.bits())));
            self.kinds
                .extend((0..TypeId::FIXED_POINTERS).map(K::Pointer));
        }
        // The fixed types keep their measures for as long as the layout stays.
        self.kinds.truncate(TypeId::FIXED);
        self.measures.resize(TypeId::FIXED, Measure::Pending);
        self.registers.resize(TypeId::FIXED, Registers::default());
        self.members.clear();
        self.offsets.clear();
        self.interned.clear();
        self.complete = false;
    }

    /// Complete types with AMDGPU's layout. Copying the fixed ones is quicker than measuring them.
    pub(crate) fn ready() -> Types {
        static FIXED: std::sync::LazyLock<Types> = std::sync::LazyLock::new(|| {
            let mut types = Types::default();
            types.reset();
            types.complete(Layout::default());
            types
        });
        fn with_room<T: Copy>(fixed: &[T]) -> Vec<T> {
            let mut list = Vec::with_capacity(fixed.len() + 6);
            list.extend_from_slice(fixed);
            list
        }
        Types {
            kinds: with_room(&FIXED.kinds),
            measures: with_room(&FIXED.measures),
            registers: with_room(&FIXED.registers),
            complete: true,
            ..Types::default()
        }
    }

    /// Measures every type. Called once the module's layout and named structures have been read.
    pub fn complete(&mut self, layout: Layout) {
        if self.layout != layout {
            self.measures.fill(Measure::Pending);
        }
        let first = if matches!(self.measures[0], Measure::Pending) {
            0
        } else {
            TypeId::FIXED
        };
        (self.layout, self.complete) = (layout, true);
        for index in first..self.kinds.len() {
            self.measure(TypeId(index as u32), 0);
        }
    }

    /// Follows a change of the limits, or of a type's definition.
    pub(crate) fn measure_again(&mut self) {
        self.measures[TypeId::FIXED..].fill(Measure::Pending);
        self.complete(self.layout.clone());
    }

    #[inline]
    pub fn kind(&self, ty: TypeId) -> TypeKind {
        self.kinds[ty.0 as usize]
    }

    /// `None` for a type that has no size, holds itself, nests too deeply or is not supported.
    #[inline]
    pub fn shape(&self, ty: TypeId) -> Option<Shape> {
        match self.measures[ty.0 as usize] {
            Measure::Sized(shape) => Some(shape),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn registers(&self, ty: TypeId) -> Registers {
        self.registers[ty.0 as usize]
    }

    pub fn members(&self, span: Span) -> &[TypeId] {
        span.of(&self.members)
    }

    pub fn offsets(&self, fields: Span) -> &[u64] {
        fields.of(&self.offsets)
    }

    /// A vector's element and length; any other type counts as one lane of itself.
    #[inline]
    pub fn lanes(&self, ty: TypeId) -> (TypeId, u32) {
        match self.kind(ty) {
            TypeKind::Vector { element, len } => (element, len),
            _ => (ty, 1),
        }
    }

    #[inline]
    pub fn is_vector(&self, ty: TypeId) -> bool {
        matches!(self.kind(ty), TypeKind::Vector { .. })
    }

    /// The kind of a scalar, or of a vector's element.
    #[inline]
    pub fn lane_kind(&self, ty: TypeId) -> TypeKind {
        match self.kind(ty) {
            TypeKind::Vector { element, .. } => self.kind(element),
            kind => kind,
        }
    }

    /// What a scalar, or a vector's element, is if it is a long float.
    #[inline]
    pub fn long_float(&self, ty: TypeId) -> Option<LongFloat> {
        let index = self.lanes(ty).0.0.wrapping_sub(TypeId::FIRST_LONG_FLOAT);
        LongFloat::ALL.get(index as usize).copied()
    }

    /// The bits of a scalar or vector, without padding; 0 for other types.
    pub fn bits(&self, ty: TypeId) -> u64 {
        let bits = match self.lane_kind(ty) {
            TypeKind::Int(bits) => bits,
            TypeKind::Float(kind) => kind.bits(),
            TypeKind::Pointer(space) => self.layout.pointer_bits(space),
            _ => 0,
        };
        u64::from(bits) * u64::from(self.lanes(ty).1)
    }

    /// The type of an array's or structure's member.
    pub fn member(&self, ty: TypeId, index: u64) -> Option<TypeId> {
        match self.kind(ty) {
            TypeKind::Array { element, len } if index < len => Some(element),
            TypeKind::Struct { fields, .. } => self
                .members(fields)
                .get(usize::try_from(index).ok()?)
                .copied(),
            _ => None,
        }
    }

    /// A function type's result and parameters.
    pub fn signature(&self, ty: TypeId) -> Option<(TypeId, &[TypeId])> {
        let TypeKind::Function { signature, .. } = self.kind(ty) else {
            return None;
        };
        self.members(signature)
            .split_first()
            .map(|(&result, params)| (result, params))
    }

    #[inline]
    pub fn int(&mut self, bits: u64) -> TypeId {
        match bits {
            32 => TypeId::I32,
            64 => TypeId::I64,
            1 => TypeId::I1,
            8 => TypeId::I8,
            16 => TypeId::I16,
            _ if bits == 0 || bits > u64::from(MAX_INT_BITS) => {
                self.unsupported("integer of 0 or over 65536 bits")
            }
            _ => self.intern(TypeKind::Int(bits as u32)),
        }
    }

    #[inline]
    pub fn pointer(&mut self, space: u32) -> TypeId {
        TypeId::pointer(space).unwrap_or_else(|| self.intern(TypeKind::Pointer(space)))
    }

    pub fn vector(&mut self, element: TypeId, len: u64) -> Result<TypeId, &'static str> {
        match (self.kind(element), u32::try_from(len)) {
            (_, Ok(0) | Err(_)) => Err("the length of a vector type is out of range"),
            (TypeKind::Int(_) | TypeKind::Float(_) | TypeKind::Pointer(_), Ok(len)) => {
                Ok(self.intern(TypeKind::Vector { element, len }))
            }
            (TypeKind::Unsupported(_), _) => Ok(element),
            _ => Err("a vector type needs integer, floating-point or pointer elements"),
        }
    }

    /// `element`, as a vector if `like` is one.
    #[inline]
    pub fn shaped_like(&mut self, element: TypeId, like: TypeId) -> TypeId {
        match self.kind(like) {
            TypeKind::Vector { len, .. } => self.intern(TypeKind::Vector { element, len }),
            _ => element,
        }
    }

    pub fn array(&mut self, element: TypeId, len: u64) -> TypeId {
        self.intern(TypeKind::Array { element, len })
    }

    pub fn unsupported(&mut self, name: &'static str) -> TypeId {
        self.intern(TypeKind::Unsupported(name))
    }

    /// A target extension type. An event of OpenCL is only passed along, so a number serves.
    /// The other opaque types are pointers, by SPIR's numbers.
    pub fn target(&mut self, name: &[u8]) -> TypeId {
        match name {
            b"spirv.Event" => TypeId::I64,
            b"spirv.Sampler" => self.pointer(2),
            b"spirv.Image" | b"spirv.SignedImage" | b"spirv.Pipe" | b"spirv.ReserveId"
            | b"spirv.Queue" | b"spirv.DeviceEvent" => self.pointer(1),
            _ => self.unsupported("target"),
        }
    }

    pub fn structure(&mut self, fields: &[TypeId], packed: bool) -> TypeId {
        self.intern_list(fields, |fields| TypeKind::Struct { fields, packed })
    }

    /// `signature` holds the result, then the parameters.
    pub fn function(&mut self, signature: &[TypeId], variadic: bool) -> TypeId {
        self.intern_list(signature, |signature| TypeKind::Function {
            signature,
            variadic,
        })
    }

    /// A new named structure, opaque until [`Self::define`] gives it a body.
    pub fn named(&mut self) -> TypeId {
        self.push(TypeKind::Opaque)
    }

    pub fn define(&mut self, named: TypeId, fields: &[TypeId], packed: bool) {
        let fields = self.push_members(fields);
        self.kinds[named.0 as usize] = TypeKind::Struct { fields, packed };
    }

    /// Makes a named type a vector that differs from all others.
    pub(crate) fn define_vector(&mut self, named: TypeId, element: TypeId, len: u32) {
        self.kinds[named.0 as usize] = TypeKind::Vector { element, len };
    }

    fn push_members(&mut self, members: &[TypeId]) -> Span {
        let span = Span::append(&mut self.members, members);
        self.offsets.resize(self.members.len(), 0);
        span
    }

    fn push(&mut self, kind: TypeKind) -> TypeId {
        let ty = TypeId(self.kinds.len() as u32);
        self.kinds.push(kind);
        self.measures.push(Measure::Pending);
        self.registers.push(Registers::default());
        if self.complete {
            self.measure(ty, 0);
        }
        ty
    }

    fn intern(&mut self, kind: TypeKind) -> TypeId {
        let hash = self.hasher.hash_one(kind);
        match self.interned.find(hash, |&(_, ty)| self.kind(ty) == kind) {
            Some(&(_, ty)) => ty,
            None => self.insert(hash, kind),
        }
    }

    fn intern_list(&mut self, members: &[TypeId], make: impl Fn(Span) -> TypeKind) -> TypeId {
        let hash = self.hasher.hash_one(members);
        let same = |&(_, ty): &(u64, TypeId)| match self.kind(ty) {
            kind @ (TypeKind::Struct { fields: span, .. }
            | TypeKind::Function {
                signature: span, ..
            }) => kind == make(span) && self.members(span) == members,
            _ => false,
        };
        if let Some(&(_, ty)) = self.interned.find(hash, same) {
            return ty;
        }
        let kind = make(self.push_members(members));
        self.insert(hash, kind)
    }

    fn insert(&mut self, hash: u64, kind: TypeKind) -> TypeId {
        let ty = self.push(kind);
        self.interned
            .insert_unique(hash, (hash, ty), |entry| entry.0);
        ty
    }

    fn measure(&mut self, ty: TypeId, nesting: u32) -> Option<Shape> {
        let deepest = self.limits.nesting;
        if matches!(self.measures[ty.0 as usize], Measure::Pending) && nesting <= deepest {
            // Marked first, so that a type that holds itself ends as unsized.
            self.measures[ty.0 as usize] = Measure::Unsized;
            self.registers[ty.0 as usize] = Registers::of(self, ty);
            if let Some(shape) = self
                .new_shape(ty, nesting)
                .filter(|s| s.size < MAX_SIZE && s.depth <= deepest)
            {
                self.measures[ty.0 as usize] = Measure::Sized(shape);
            }
        }
        self.shape(ty)
    }

    fn new_shape(&mut self, ty: TypeId, nesting: u32) -> Option<Shape> {
        let bytes = self.bits(ty).div_ceil(8);
        let leaf = |align: u64, parts| Shape {
            size: bytes.next_multiple_of(align),
            align,
            parts,
            depth: 0,
        };
        Some(match self.kind(ty) {
            TypeKind::Int(_) if self.long_float(ty).is_some() => leaf(16, 2),
            TypeKind::Int(bits) => leaf(Layout::int_align(bits), bits.div_ceil(64)),
            TypeKind::Float(kind) => leaf(Layout::float_align(kind), 1),
            TypeKind::Pointer(space) => leaf(self.layout.pointer_align(space), 1),
            TypeKind::Vector { element, len } => leaf(
                bytes.next_power_of_two(),
                self.measure(element, 0)?.parts.saturating_mul(len),
            ),
            TypeKind::Array { element, len } => {
                let element = self.measure(element, nesting + 1)?;
                Shape {
                    size: element.size.checked_mul(len)?,
                    align: element.align,
                    parts: element
                        .parts
                        .saturating_mul(u32::try_from(len).unwrap_or(u32::MAX)),
                    depth: element.depth + 1,
                }
            }
            TypeKind::Struct { fields, packed } => {
                let mut shape = Shape {
                    size: 0,
                    align: 1,
                    parts: 0,
                    depth: 0,
                };
                for index in fields.range() {
                    let field = self.measure(self.members[index], nesting + 1)?;
                    let align = if packed { 1 } else { field.align };
                    self.offsets[index] = shape.size.checked_next_multiple_of(align)?;
                    shape.size = self.offsets[index].checked_add(field.size)?;
                    shape.align = shape.align.max(align);
                    shape.parts = shape.parts.saturating_add(field.parts);
                    shape.depth = shape.depth.max(field.depth + 1);
                }
                shape.size = shape.size.checked_next_multiple_of(shape.align)?;
                shape
            }
            _ => return None,
        })
    }

    /// The type in LLVM's spelling, for messages. Deep or long types are abbreviated.
    pub fn name(&self, ty: TypeId) -> String {
        self.name_within(ty, 3)
    }

    fn name_within(&self, ty: TypeId, depth: u32) -> String {
        const LONGEST_LIST: usize = 8;
        let inner = |ty| {
            if depth == 0 {
                "...".to_owned()
            } else {
                self.name_within(ty, depth - 1)
            }
        };
        let list = |types: &[TypeId]| {
            let names: Vec<_> = types
                .iter()
                .take(LONGEST_LIST)
                .map(|&ty| inner(ty))
                .collect();
            names.join(", ")
                + if types.len() > LONGEST_LIST {
                    ", ..."
                } else {
                    ""
                }
        };
        match self.kind(ty) {
            TypeKind::Void => "void".into(),
            TypeKind::Label => "label".into(),
            TypeKind::Metadata => "metadata".into(),
            TypeKind::Int(bits) => self
                .long_float(ty)
                .map_or(format!("i{bits}"), |kind| kind.name().into()),
            TypeKind::Float(kind) => format!("{kind:?}").to_lowercase(),
            TypeKind::Pointer(0) => "ptr".into(),
            TypeKind::Pointer(space) => format!("ptr addrspace({space})"),
            TypeKind::Vector { element, len } => format!("<{len} x {}>", inner(element)),
            TypeKind::Array { element, len } => format!("[{len} x {}]", inner(element)),
            TypeKind::Struct { fields, .. } => format!("{{ {} }}", list(self.members(fields))),
            TypeKind::Function { .. } => match self.signature(ty) {
                Some((result, params)) => format!("{} ({})", inner(result), list(params)),
                None => "function".into(),
            },
            TypeKind::Opaque => "opaque".into(),
            TypeKind::Unsupported(name) => name.into(),
        }
    }
}
