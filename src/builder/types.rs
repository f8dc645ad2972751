//! Types, and their counterparts in the front end.

use super::{KernelBuilder, Module, Owner, Role, Space};
use rgcn_frontend::built::OpenFragment;
use rgcn_frontend::syntax::{FloatKind, TypeId, TypeKind};
use rgcn_ir::{Element, Type as Plain};
use std::fmt;

/// The type of a [`Value`](super::Value).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(Kind);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    /// A scalar or a vector.
    Plain(Plain),
    Fragment {
        element: Plain,
        role: Role,
        sides: [u16; 2],
    },
    Aggregate {
        owner: Owner,
        id: TypeId,
        bytes: u32,
    },
    /// Using it is an error.
    Invalid(Flaw),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Flaw {
    Vector,
    Fragment,
    Aggregate,
}

/// LLVM's numbers for the address spaces.
const SPACES: [(Space, u32); 6] = [
    (Space::Flat, 0),
    (Space::Global, 1),
    (Space::Constant, 4),
    (Space::Local, 3),
    (Space::Private, 5),
    (Space::Buffer, 7),
];

impl Space {
    pub(super) fn number(self) -> u32 {
        SPACES[self as usize].1
    }
}

impl Type {
    /// The result of a function that has none.
    pub const VOID: Type = Type::plain(Plain::VOID);
    /// The result of a comparison. It cannot be a kernel's parameter, and takes a byte in memory.
    pub const I1: Type = Type::plain(Plain::I1);
    /// An integer of 8 bits.
    pub const I8: Type = Type::plain(Plain::I8);
    /// An integer of 16 bits.
    pub const I16: Type = Type::plain(Plain::I16);
    /// An integer of 32 bits.
    pub const I32: Type = Type::plain(Plain::I32);
    /// An integer of 64 bits.
    pub const I64: Type = Type::plain(Plain::I64);
    /// IEEE 754 half precision.
    pub const F16: Type = Type::plain(Plain::F16);
    /// The upper half of an `F32`.
    pub const BF16: Type = Type::plain(Plain::BF16);
    /// IEEE 754 single precision.
    pub const F32: Type = Type::plain(Plain::F32);
    /// IEEE 754 double precision.
    pub const F64: Type = Type::plain(Plain::F64);

    pub(super) const fn plain(ty: Plain) -> Type {
        Type(Kind::Plain(ty))
    }

    /// A pointer into an address space.
    pub const fn pointer(space: Space) -> Type {
        Type::plain(Plain::ptr(space.ir()))
    }

    /// A vector of this integer or float, of at most 128 lanes and 1024 bits. Using any other
    /// vector is an error. A vector of one lane is the scalar.
    pub const fn vector(self, lanes: u32) -> Type {
        let lane = self.as_plain();
        let fits = lanes >= 1 && lanes <= 128 && lanes * lane.lane_bits() <= Plain::MAX_BITS;
        let is_number = lane.is_int() || lane.is_float();
        if fits && !lane.is_vector() && (is_number || lanes == 1 && lane.is_ptr()) {
            Type::plain(lane.with_lanes(lanes))
        } else {
            Type(Kind::Invalid(Flaw::Vector))
        }
    }

    /// A matrix of these elements that the lanes of a wave hold together, laid out as the target's
    /// matrix instructions want it. A side has from 1 to 128 elements, and multiples of 16 are the
    /// fastest. See [`KernelBuilder::load_fragment`].
    pub const fn fragment(self, role: Role, rows: u32, columns: u32) -> Type {
        let element = self.as_plain();
        let is_number = (element.is_int() || element.is_float()) && element.lane_bits() > 1;
        let fits = rows >= 1 && rows <= 128 && columns >= 1 && columns <= 128;
        Type(match is_number && !element.is_vector() && fits {
            true => Kind::Fragment {
                element,
                role,
                sides: [rows as u16, columns as u16],
            },
            false => Kind::Invalid(Flaw::Fragment),
        })
    }

    /// The size in bytes, which is the distance between the elements of an array that
    /// [`element`](KernelBuilder::element) indexes. A fragment has none.
    pub const fn bytes(self) -> u32 {
        match self.0 {
            Kind::Plain(ty) => ty.bytes(),
            Kind::Aggregate { bytes, .. } => bytes,
            Kind::Fragment { .. } | Kind::Invalid(_) => 0,
        }
    }

    /// The element of a vector or a fragment. Any other type is its own.
    pub const fn lane(self) -> Type {
        match self.0 {
            Kind::Plain(ty) | Kind::Fragment { element: ty, .. } => Type::plain(ty.lane_type()),
            Kind::Aggregate { .. } | Kind::Invalid(_) => self,
        }
    }

    /// The length of a vector, or 1.
    pub const fn lanes(self) -> u32 {
        self.as_plain().lanes()
    }

    /// The scalar, vector or fragment of the same shape with other elements.
    pub const fn with_lane(self, lane: Type) -> Type {
        match self.0 {
            Kind::Fragment { role, sides, .. } => {
                lane.fragment(role, sides[0] as u32, sides[1] as u32)
            }
            _ => lane.vector(self.lanes()),
        }
    }

    /// Whether it is an integer, or a vector or fragment of integers. `I1` is one.
    pub const fn is_int(self) -> bool {
        self.lane().as_plain().is_int()
    }

    /// Whether it is a float, or a vector or fragment of floats.
    pub const fn is_float(self) -> bool {
        self.lane().as_plain().is_float()
    }

    /// What a pointer reaches.
    pub const fn space(self) -> Option<Space> {
        match self.as_plain().space() {
            Some(space) => Some(SPACES[space as usize].0),
            None => None,
        }
    }

    /// `void` unless it is a scalar or a vector.
    pub(super) const fn as_plain(self) -> Plain {
        match self.0 {
            Kind::Plain(ty) => ty,
            _ => Plain::VOID,
        }
    }

    /// Whether it is one number, or a vector of them.
    pub(super) const fn is_numeric(self) -> bool {
        self.as_plain().is_int() || self.as_plain().is_float()
    }

    pub(super) const fn is_scalar_int(self) -> bool {
        self.as_plain().is_int() && self.lanes() == 1
    }

    pub(super) const fn is_aggregate(self) -> bool {
        matches!(self.0, Kind::Aggregate { .. })
    }

    pub(super) const fn lane_bits(self) -> u32 {
        self.lane().as_plain().lane_bits()
    }

    #[inline]
    pub(super) fn scalar_id(self) -> Option<TypeId> {
        match self.0 {
            Kind::Plain(ty) if !ty.is_vector() => Some(scalar_id(ty)),
            _ => None,
        }
    }

    pub(super) fn as_fragment(self) -> Option<OpenFragment> {
        let Kind::Fragment {
            element,
            role,
            sides,
        } = self.0
        else {
            return None;
        };
        Some(OpenFragment {
            role: role.front(),
            sides: (sides[0].into(), sides[1].into()),
            element,
        })
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Kind::Plain(ty) => ty.fmt(f),
            Kind::Fragment {
                element,
                role,
                sides: [rows, columns],
            } => write!(f, "fragment<{role:?}, {rows}x{columns}, {element}>"),
            Kind::Aggregate { bytes, .. } => write!(f, "aggregate<{bytes} bytes>"),
            Kind::Invalid(_) => f.write_str("invalid"),
        }
    }
}

#[inline]
fn scalar_id(ty: Plain) -> TypeId {
    match ty.element() {
        Element::Void => TypeId::VOID,
        Element::I1 => TypeId::I1,
        Element::I8 => TypeId::I8,
        Element::I16 => TypeId::I16,
        Element::I32 => TypeId::I32,
        Element::I64 => TypeId::I64,
        Element::F16 => TypeId::HALF,
        Element::BF16 => TypeId::BFLOAT,
        Element::F32 => TypeId::FLOAT,
        Element::F64 => TypeId::DOUBLE,
        Element::Ptr(space) => TypeId::pointer(SPACES[space as usize].1).unwrap_or(TypeId::VOID),
    }
}

impl Module {
    /// A structure with C's layout, in which a vector is aligned to its size, rounded up to a power
    /// of two. It can be a parameter, a result or a variable, and be loaded, stored and shuffled.
    /// No member is a fragment, and the whole has less than 1 GiB.
    pub fn structure(&mut self, members: &[Type]) -> Type {
        let ids: Option<Vec<_>> = members.iter().map(|&ty| self.member_id(ty)).collect();
        let id = ids.map(|ids| self.built.unit_mut().types.structure(&ids, false));
        self.aggregate_type(id)
    }

    /// An array, which serves where a [structure](Self::structure) does.
    pub fn array(&mut self, element: Type, count: u32) -> Type {
        let element = self.member_id(element);
        let id = element.map(|id| self.built.unit_mut().types.array(id, count.into()));
        self.aggregate_type(id)
    }

    fn member_id(&mut self, ty: Type) -> Option<TypeId> {
        self.type_id(ty).ok().filter(|_| ty.as_fragment().is_none())
    }

    fn aggregate_type(&self, id: Option<TypeId>) -> Type {
        let sized = id.and_then(|id| Some((id, self.built.unit().types.shape(id)?.size)));
        Type(match sized {
            Some((id, bytes)) if bytes < rgcn_ir::MAX_SIZE.into() => Kind::Aggregate {
                owner: self.owner,
                id,
                bytes: bytes as u32,
            },
            _ => Kind::Invalid(Flaw::Aggregate),
        })
    }

    pub(super) fn type_id(&mut self, ty: Type) -> Result<TypeId, &'static str> {
        if let Some(id) = ty.scalar_id() {
            return Ok(id);
        }
        let lane = scalar_id(ty.lane().as_plain());
        if let Some(fragment) = ty.as_fragment() {
            return Ok(self.built.fragment_type(fragment, lane));
        }
        match ty.0 {
            Kind::Aggregate { owner, id, .. } if owner == self.owner => Ok(id),
            Kind::Aggregate { .. } => Err("the type belongs to another module"),
            Kind::Invalid(Flaw::Vector) => Err(
                "a vector has integers or floats as lanes, from 1 to 128, and at most 1024 bits",
            ),
            Kind::Invalid(Flaw::Fragment) => {
                Err("a fragment has numbers as elements, and from 1 to 128 along a side")
            }
            Kind::Invalid(Flaw::Aggregate) => Err(
                "a structure or an array has less than 1 GiB, and no member that is invalid, `VOID` or a fragment",
            ),
            _ => (self.built.unit_mut().types).vector(lane, ty.lanes().into()),
        }
    }

    /// The inverse of [`Module::type_id`].
    pub(super) fn type_with_id(&self, id: TypeId) -> Type {
        let types = &self.built.unit().types;
        if let Some(fragment) = self.built.open_fragment(id) {
            let (element, (rows, columns)) = (Type::plain(fragment.element), fragment.sides);
            return element.fragment(Role::of(fragment.role), rows, columns);
        }
        match types.kind(id) {
            TypeKind::Int(bits) => Plain::int(bits).map_or(Type::VOID, Type::plain),
            TypeKind::Float(FloatKind::Half) => Type::F16,
            TypeKind::Float(FloatKind::BFloat) => Type::BF16,
            TypeKind::Float(FloatKind::Float) => Type::F32,
            TypeKind::Float(FloatKind::Double) => Type::F64,
            TypeKind::Pointer(number) => {
                let space = SPACES.iter().find(|space| space.1 == number);
                space.map_or(Type::VOID, |space| Type::pointer(space.0))
            }
            TypeKind::Vector { element, len } => self.type_with_id(element).vector(len),
            TypeKind::Array { .. } | TypeKind::Struct { .. } => self.aggregate_type(Some(id)),
            _ => Type::VOID,
        }
    }
}

/// Types.
impl KernelBuilder<'_> {
    /// [`Module::structure`].
    pub fn structure(&mut self, members: &[Type]) -> Type {
        self.module.structure(members)
    }

    /// [`Module::array`].
    pub fn array(&mut self, element: Type, count: u32) -> Type {
        self.module.array(element, count)
    }
}
