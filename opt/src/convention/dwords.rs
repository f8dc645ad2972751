//! Values as the dwords that travel, and back.

use rgcn_gpus::{Generation, Target};
use rgcn_ir::{Access, Builder, Op, Passing, Space, Type, Value};

use super::displaced;

const BUFFER: Type = Type::ptr(Space::Buffer);
const BUFFER_DWORDS: u32 = 5;
const HALVES: Type = Type::I16.with_lanes(2);
const WORDS: Type = Type::I32.with_lanes(2);

/// How values of 16 bits travel.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    shares_dwords: bool,
    /// As `f32`. That quiets a NaN, so it is done only where another object may be at the other
    /// end.
    widens_floats: bool,
}

impl Packing {
    pub fn of(target: Target, may_be_foreign: bool) -> Packing {
        let has_halves = target.generation() >= Generation::Gfx8;
        Packing {
            shares_dwords: has_halves,
            widens_floats: !has_halves && may_be_foreign,
        }
    }

    /// The scalars of a value, each with its terms.
    fn scalars(self, ty: Type, terms: Passing) -> impl Iterator<Item = (Type, Passing)> {
        let (scalar, count) = scalars_of(ty);
        (0..count).map(move |lane| {
            let is_high_half = if count > 1 {
                scalar.bits() == 16 && lane % 2 == 1
            } else {
                terms.is_high_half
            };
            (
                scalar,
                Passing {
                    is_high_half: is_high_half && self.shares_dwords,
                    ..terms
                },
            )
        })
    }

    pub fn count(self, ty: Type, terms: Passing) -> usize {
        let own = self
            .scalars(ty, terms)
            .filter(|(_, terms)| !terms.is_high_half);
        own.map(|(scalar, terms)| terms.bits.unwrap_or(scalar.bits()).div_ceil(32) as usize)
            .sum()
    }

    /// An `i32` for each dword, but the pointer itself for a `by_value` argument.
    pub fn encode(
        self,
        builder: &mut Builder<'_>,
        types: &[(Type, Passing)],
        values: &[Value],
    ) -> Vec<Value> {
        let (mut dwords, mut previous) = (Vec::new(), None);
        for (&(ty, terms), &value) in types.iter().zip(values) {
            if terms.by_value.is_some() {
                dwords.push(value);
                continue;
            }
            for ((ty, terms), scalar) in self.scalars(ty, terms).zip(split(builder, value)) {
                let int = match ty {
                    Type::F16 | Type::BF16 if self.widens_floats => {
                        let single = builder.cast(Op::FConvert, Type::F32, scalar);
                        builder.cast(Op::Bitcast, Type::I32, single)
                    }
                    _ => reinterpreted(builder, scalar, int_like(ty)),
                };
                if let Some(low) = previous.replace(int).filter(|_| terms.is_high_half) {
                    let pair = builder.op(Op::Build, HALVES, &[low, int]);
                    dwords.pop();
                    dwords.push(builder.cast(Op::Bitcast, Type::I32, pair));
                } else {
                    push_integer(builder, int, terms, &mut dwords);
                }
            }
        }
        dwords
    }

    /// Relies on none of the bits above a value's own.
    pub fn decode(
        self,
        builder: &mut Builder<'_>,
        types: &[(Type, Passing)],
        mut dwords: impl Iterator<Item = Value>,
    ) -> Vec<Value> {
        let zero = builder.constant(Type::I32, 0);
        let (mut values, mut dword) = (Vec::new(), zero);
        for &(whole, terms) in types {
            if terms.by_value.is_some() {
                let bytes = dwords.next().unwrap_or(zero);
                let is_private = whole.space() == Some(Space::Private);
                values.push(if is_private {
                    bytes
                } else {
                    builder.cast(Op::SpaceCast, whole, bytes)
                });
                continue;
            }
            let mut scalars = Vec::new();
            for (ty, terms) in self.scalars(whole, terms) {
                if !terms.is_high_half {
                    dword = dwords.next().unwrap_or(zero);
                }
                let scalar = match (ty, ty.bits()) {
                    (Type::F16, _) if self.widens_floats => {
                        let single = builder.cast(Op::Bitcast, Type::F32, dword);
                        builder.cast(Op::FConvert, ty, single)
                    }
                    (_, 16) => {
                        let is_high = terms.is_high_half || ty == Type::BF16 && self.widens_floats;
                        let pair = builder.cast(Op::Bitcast, HALVES, dword);
                        builder.extract(pair, is_high.into())
                    }
                    (_, 32) => dword,
                    (_, 64) => {
                        let high = terms
                            .bits
                            .is_none_or(|bits| bits > 32)
                            .then(|| dwords.next())
                            .flatten();
                        let pair = builder.op(Op::Build, WORDS, &[dword, high.unwrap_or(zero)]);
                        builder.cast(Op::Bitcast, Type::I64, pair)
                    }
                    _ => builder.cast(Op::Trunc, ty, dword),
                };
                let scalar = terms.bits.map_or(scalar, |bits| {
                    builder.binary_const(Op::And, scalar, (1 << bits) - 1)
                });
                scalars.push(reinterpreted(builder, scalar, ty));
            }
            values.push(join(builder, whole, &scalars));
        }
        values
    }
}

fn push_integer(
    builder: &mut Builder<'_>,
    mut int: Value,
    terms: Passing,
    dwords: &mut Vec<Value>,
) {
    let ty = builder.function.ty(int);
    if let Some(bits) = terms.bits.filter(|_| terms.is_signed) {
        let spare = u64::from(ty.bits() - bits);
        let raised = builder.binary_const(Op::Shl, int, spare);
        int = builder.binary_const(Op::AShr, raised, spare);
    }
    match ty {
        Type::I32 => dwords.push(int),
        Type::I64 => {
            let pair = builder.cast(Op::Bitcast, WORDS, int);
            dwords.extend(
                (0..terms.bits.unwrap_or(64).div_ceil(32)).map(|half| builder.extract(pair, half)),
            );
        }
        _ => dwords.push(builder.cast(
            if terms.is_signed { Op::SExt } else { Op::ZExt },
            Type::I32,
            int,
        )),
    }
}

pub(super) fn bytes_in_memory(ty: Type) -> u32 {
    let (scalar, count) = scalars_of(ty);
    scalar.bits().div_ceil(8) * count
}

pub(super) fn store_results(
    builder: &mut Builder<'_>,
    types: &[(Type, Passing)],
    values: &[Value],
    to: Value,
) {
    for (&(ty, terms), &value) in types.iter().zip(values) {
        for (scalar, (offset, access)) in split(builder, value)
            .into_iter()
            .zip(places_in_memory(ty, terms))
        {
            let scalar = if ty == Type::I1 {
                builder.cast(Op::ZExt, Type::I8, scalar)
            } else {
                scalar
            };
            let address = displaced(builder, to, offset);
            builder.store(address, scalar, access);
        }
    }
}

pub(super) fn load_results(
    builder: &mut Builder<'_>,
    types: &[(Type, Passing)],
    from: Value,
) -> Vec<Value> {
    let load = |&(ty, terms): &(Type, Passing)| {
        let stored = if ty == Type::I1 {
            Type::I8
        } else {
            scalars_of(ty).0
        };
        let scalars = places_in_memory(ty, terms).map(|(offset, access)| {
            let address = displaced(builder, from, offset);
            builder.load(stored, address, access)
        });
        let scalars: Vec<_> = scalars.collect();
        if ty == Type::I1 {
            builder.cast(Op::Trunc, ty, scalars[0])
        } else {
            join(builder, ty, &scalars)
        }
    };
    types.iter().map(load).collect()
}

/// The offset of each scalar of a result. The memory as a whole is aligned at least as a dword is.
fn places_in_memory(ty: Type, terms: Passing) -> impl Iterator<Item = (u32, Access)> {
    let (scalar, count) = scalars_of(ty);
    let offsets =
        (0..count).map(move |lane| terms.offset.unwrap_or(0) + lane * scalar.bits().div_ceil(8));
    offsets.map(|offset| (offset, Access::aligned(4).at_offset(offset)))
}

fn scalars_of(ty: Type) -> (Type, u32) {
    if ty == BUFFER {
        (Type::I32, BUFFER_DWORDS)
    } else {
        (ty.lane_type(), ty.lanes())
    }
}

fn split(builder: &mut Builder<'_>, value: Value) -> Vec<Value> {
    match builder.function.ty(value) {
        BUFFER => {
            let descriptor = builder.cast(Op::BufferDescriptor, Type::DESCRIPTOR, value);
            let mut scalars = split(builder, descriptor);
            scalars.push(builder.cast(Op::BufferOffset, Type::I32, value));
            scalars
        }
        ty if ty.is_vector() => (0..ty.lanes())
            .map(|lane| builder.extract(value, lane))
            .collect(),
        _ => vec![value],
    }
}

fn join(builder: &mut Builder<'_>, ty: Type, scalars: &[Value]) -> Value {
    match *scalars {
        [only] => only,
        [ref words @ .., offset] if ty == BUFFER => {
            let descriptor = builder.op(Op::Build, Type::DESCRIPTOR, words);
            builder.op(Op::BufferPtr, ty, &[descriptor, offset])
        }
        _ => builder.op(Op::Build, ty, scalars),
    }
}

fn int_like(scalar: Type) -> Type {
    Type::int(scalar.bits()).unwrap_or(scalar)
}

fn reinterpreted(builder: &mut Builder<'_>, value: Value, to: Type) -> Value {
    if builder.function.ty(value) == to {
        value
    } else {
        builder.cast(Op::Bitcast, to, value)
    }
}
