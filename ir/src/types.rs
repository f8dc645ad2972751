//! Types and address spaces.

use std::fmt;

/// The kind of memory that a pointer reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// Global, local or private memory, told apart by the address. Null is 0.
    Flat,
    Global,
    /// Global memory that nothing writes during the dispatch.
    Constant,
    /// The work-group's LDS. Address 0 is valid, and a flat null casts to all ones.
    Local,
    /// The lane's own memory. Address 0 is valid, and a flat null casts to all ones.
    Private,
    /// A 128-bit descriptor and a 32-bit offset. Accesses are checked against the descriptor's
    /// range.
    Buffer,
}

impl Space {
    pub const ALL: [Space; 6] = [
        Space::Flat,
        Space::Global,
        Space::Constant,
        Space::Local,
        Space::Private,
        Space::Buffer,
    ];

    pub const fn name(self) -> &'static str {
        ["flat", "global", "constant", "local", "private", "buffer"][self as usize]
    }

    /// The integer type that is added to a pointer, and that holds it unless it is a buffer
    /// pointer.
    #[inline]
    pub const fn offset_type(self) -> Type {
        match self {
            Space::Flat | Space::Global | Space::Constant => Type::I64,
            Space::Local | Space::Private | Space::Buffer => Type::I32,
        }
    }

    /// The bits that a flat null becomes in this space.
    pub const fn null(self) -> u64 {
        if matches!(self, Space::Local | Space::Private) {
            u32::MAX as u64
        } else {
            0
        }
    }
}

/// A scalar type, or what a vector is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Void,
    I1,
    I8,
    I16,
    I32,
    I64,
    F16,
    BF16,
    F32,
    F64,
    Ptr(Space),
}

/// A scalar, or a vector of two or more integers or floats.
///
/// Arithmetic takes scalars and pairs. Longer vectors are only built, taken apart, cast bit for
/// bit, loaded, stored, selected, passed along edges and given to matrix operations. Lane 0 holds
/// the lowest bits. There are no vectors of `i1` or of pointers, and neither `i1` nor a buffer
/// pointer is loaded or stored.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(u16);

/// A type holds its element's place here in its high byte, and its lanes in its low byte. Every
/// stage asks about types all the time, and this makes each question a comparison or one look-up.
const ELEMENTS: [Element; 16] = {
    use {Element::*, Space::*};
    [
        Void,
        I1,
        I8,
        I16,
        I32,
        I64,
        F16,
        BF16,
        F32,
        F64,
        Ptr(Flat),
        Ptr(Global),
        Ptr(Constant),
        Ptr(Local),
        Ptr(Private),
        Ptr(Buffer),
    ]
};
const LANE_BITS: [u8; 16] = [0, 1, 8, 16, 32, 64, 16, 16, 32, 64, 64, 64, 64, 32, 32, 160];
const LANE_MASKS: [u64; 16] = {
    let (mut masks, mut place) = ([u64::MAX; 16], 0);
    while place < masks.len() {
        if LANE_BITS[place] < 64 {
            masks[place] = (1 << LANE_BITS[place]) - 1;
        }
        place += 1;
    }
    masks
};

impl Type {
    pub const VOID: Type = Type::scalar(Element::Void);
    pub const I1: Type = Type::scalar(Element::I1);
    pub const I8: Type = Type::scalar(Element::I8);
    pub const I16: Type = Type::scalar(Element::I16);
    pub const I32: Type = Type::scalar(Element::I32);
    pub const I64: Type = Type::scalar(Element::I64);
    pub const F16: Type = Type::scalar(Element::F16);
    pub const BF16: Type = Type::scalar(Element::BF16);
    pub const F32: Type = Type::scalar(Element::F32);
    pub const F64: Type = Type::scalar(Element::F64);
    /// A buffer descriptor.
    pub const DESCRIPTOR: Type = Type::I32.with_lanes(4);

    /// The widest vector.
    pub const MAX_BITS: u32 = 1024;
    /// The widest load or store.
    pub const MAX_ACCESS_BITS: u32 = 512;

    #[inline]
    pub const fn scalar(element: Element) -> Type {
        let place = match element {
            Element::Void => 0,
            Element::I1 => 1,
            Element::I8 => 2,
            Element::I16 => 3,
            Element::I32 => 4,
            Element::I64 => 5,
            Element::F16 => 6,
            Element::BF16 => 7,
            Element::F32 => 8,
            Element::F64 => 9,
            Element::Ptr(space) => 10 + space as u16,
        };
        Type(place << 8 | 1)
    }

    #[inline]
    const fn place(self) -> usize {
        (self.0 >> 8) as usize % ELEMENTS.len()
    }

    #[inline]
    pub const fn ptr(space: Space) -> Type {
        Type::scalar(Element::Ptr(space))
    }

    pub const fn int(bits: u32) -> Option<Type> {
        match bits {
            1 => Some(Type::I1),
            8 => Some(Type::I8),
            16 => Some(Type::I16),
            32 => Some(Type::I32),
            64 => Some(Type::I64),
            _ => None,
        }
    }

    /// The same element, `lanes` times. The caller keeps within [`Type::MAX_BITS`].
    #[inline]
    pub const fn with_lanes(self, lanes: u32) -> Type {
        Type(self.0 & 0xff00 | lanes as u8 as u16)
    }

    /// The same number of lanes, each of the type `lane`.
    #[inline]
    pub const fn with_lane_type(self, lane: Type) -> Type {
        lane.with_lanes(self.lanes())
    }

    #[inline]
    pub const fn element(self) -> Element {
        ELEMENTS[self.place()]
    }

    #[inline]
    pub const fn lane_type(self) -> Type {
        self.with_lanes(1)
    }

    #[inline]
    pub const fn lanes(self) -> u32 {
        self.0 as u8 as u32
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        self.lanes() > 1
    }

    /// Whether the lanes are integers, `i1` included.
    #[inline]
    pub const fn is_int(self) -> bool {
        self.0 >= Type::I1.0 && self.0 < Type::F16.0
    }

    /// Whether the lanes are floats.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.0 >= Type::F16.0 && self.0 < Type::ptr(Space::Flat).0
    }

    #[inline]
    pub const fn is_ptr(self) -> bool {
        self.0 >= Type::ptr(Space::Flat).0
    }

    #[inline]
    pub const fn space(self) -> Option<Space> {
        match self.element() {
            Element::Ptr(space) => Some(space),
            _ => None,
        }
    }

    #[inline]
    pub const fn lane_bits(self) -> u32 {
        LANE_BITS[self.place()] as u32
    }

    #[inline]
    pub const fn bits(self) -> u32 {
        self.lane_bits() * self.lanes()
    }

    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    #[inline]
    pub const fn dwords(self) -> u32 {
        self.bits().div_ceil(32)
    }

    /// Ones in the bits of one lane.
    #[inline]
    pub const fn lane_mask(self) -> u64 {
        LANE_MASKS[self.place()]
    }

    /// The bits of one lane as a signed number.
    #[inline]
    pub const fn sign_extend(self, bits: u64) -> i64 {
        let unused = 64u32.saturating_sub(self.lane_bits()) % 64;
        (bits << unused) as i64 >> unused
    }

    /// A number below 2^16 that no other type has.
    #[inline]
    pub const fn code(self) -> u32 {
        self.0 as u32
    }

    /// The type with integer lanes of the same width. A buffer pointer gives its offset's type.
    pub const fn as_int(self) -> Type {
        match Type::int(self.lane_bits()) {
            Some(lane) => self.with_lane_type(lane),
            None => Type::I32,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.element() {
            Element::Void => "void",
            Element::I1 => "i1",
            Element::I8 => "i8",
            Element::I16 => "i16",
            Element::I32 => "i32",
            Element::I64 => "i64",
            Element::F16 => "f16",
            Element::BF16 => "bf16",
            Element::F32 => "f32",
            Element::F64 => "f64",
            Element::Ptr(space) => return write!(f, "ptr<{}>", space.name()),
        })?;
        if self.is_vector() {
            write!(f, "x{}", self.lanes())
        } else {
            Ok(())
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

const _: () = assert!(size_of::<Type>() == 2);
