//! How LLVM types map to IR types, and operands to parts.

use rgcn_ir::{Op, Space, Type, Value};
use smallvec::SmallVec;

use super::integer::{Int, Limbs, limb_type};
use super::{Lowerer, Part, Parts};
use crate::fault::{Fault, Result, bail, fault};
use crate::syntax::{Constant, ConstantKind, FloatKind, Ref, Shape, TypeId, TypeKind, Types};

pub(super) type Values = SmallVec<[Value; 16]>;
pub(super) type TypeList = SmallVec<[Type; 16]>;

/// LLVM's number for buffer descriptors, which the IR holds as four words.
const DESCRIPTOR_SPACE: u32 = 8;

/// The IR's space for one of the source's numbers.
#[inline]
pub(crate) fn space_of(types: &Types, number: u32) -> Option<Space> {
    Some(match (types.layout.spir, number) {
        (false, 0) | (true, 4) => Space::Flat,
        (_, 1) => Space::Global,
        (_, 3) => Space::Local,
        (false, 4 | 6) | (true, 2) => Space::Constant,
        (false, 5) | (true, 0) => Space::Private,
        (false, 7) => Space::Buffer,
        _ => return None,
    })
}

/// The type of each part of a scalar.
fn part_type(types: &Types, kind: TypeKind) -> Option<Type> {
    Some(match kind {
        TypeKind::Int(1) => Type::I1,
        TypeKind::Int(bits) => limb_type(bits),
        TypeKind::Float(FloatKind::Half) => Type::F16,
        TypeKind::Float(FloatKind::BFloat) => Type::BF16,
        TypeKind::Float(FloatKind::Float) => Type::F32,
        TypeKind::Float(FloatKind::Double) => Type::F64,
        TypeKind::Pointer(DESCRIPTOR_SPACE) if !types.layout.spir => Type::DESCRIPTOR,
        TypeKind::Pointer(space) => Type::ptr(space_of(types, space)?),
        _ => return None,
    })
}

/// How a scalar or vector lies in the IR's values. [`Types`] keeps this for each type.
#[derive(Clone, Copy, Default)]
pub(crate) struct Registers {
    /// The type of each part.
    pub part: Option<Type>,
    /// The same if the type is a scalar of one part.
    pub single: Option<Type>,
    /// The IR type with the same bits in registers and in memory as a lane, if there is one.
    pub native_lane: Option<Type>,
    /// The same for the whole type.
    pub native: Option<Type>,
}

impl Registers {
    pub fn of(types: &Types, ty: TypeId) -> Self {
        let kind = types.lane_kind(ty);
        let part = part_type(types, kind);
        let native_lane = part.filter(|part| match kind {
            TypeKind::Int(bits) => bits != 1 && bits == part.bits(),
            TypeKind::Pointer(space) => {
                part.bits() == types.layout.pointer_bits(space) && part.bits() <= 64
            }
            _ => true,
        });
        let native = native_lane.and_then(|lane| match types.lanes(ty).1 {
            1 => Some(lane),
            lanes => (!lane.is_ptr() && lanes <= Type::MAX_BITS / lane.bits())
                .then(|| lane.with_lanes(lanes)),
        });
        let single = part.filter(|_| !types.is_vector(ty) && !matches!(kind, TypeKind::Int(65..)));
        Self {
            part,
            single,
            native_lane,
            native,
        }
    }
}

/// A scalar or vector within a value, and its offset in memory.
pub(super) type Leaves = SmallVec<[(TypeId, u64); 4]>;

/// `ty` must have a shape, which bounds the recursion.
fn collect_leaves(types: &Types, ty: TypeId, offset: u64, leaves: &mut Leaves) {
    match (types.kind(ty), types.shape(ty)) {
        (_, Some(Shape { parts: 0, .. }) | None) => {}
        (TypeKind::Array { element, len }, Some(shape)) => {
            (0..len).for_each(|index| {
                collect_leaves(types, element, offset + index * (shape.size / len), leaves)
            });
        }
        (TypeKind::Struct { fields, .. }, _) => {
            for (&field, &field_offset) in types.members(fields).iter().zip(types.offsets(fields)) {
                collect_leaves(types, field, offset + field_offset, leaves);
            }
        }
        _ => leaves.push((ty, offset)),
    }
}

#[cold]
fn unsupported_type(types: &Types, ty: TypeId, at: u32) -> Fault {
    let rgcn_ir::Limits {
        nesting,
        value_size,
        ..
    } = types.limits;
    match (types.lane_kind(ty), types.shape(ty)) {
        (TypeKind::Pointer(space), Some(shape)) if shape.parts <= value_size => {
            fault!(at, "`addrspace({space})` is not supported")
        }
        (_, Some(_)) => {
            fault!(
                at,
                "a value of type `{}` has more than {value_size} scalars (limit `value-size`)",
                types.name(ty)
            )
        }
        (TypeKind::Unsupported(name), _) => fault!(at, "the type `{name}` is not supported"),
        _ => fault!(
            at,
            "the type `{}` has no size, holds a type that is not supported, or nests over {nesting} deep (limit `nesting`)",
            types.name(ty)
        ),
    }
}

fn leaves(types: &Types, ty: TypeId, at: u32) -> Result<Leaves> {
    types
        .shape(ty)
        .filter(|shape| shape.parts <= types.limits.value_size)
        .ok_or_else(|| unsupported_type(types, ty, at))?;
    let mut leaves = Leaves::new();
    collect_leaves(types, ty, 0, &mut leaves);
    Ok(leaves)
}

/// Appends the type of each part of a value. `void` has none.
pub(super) fn part_types(types: &Types, ty: TypeId, at: u32, list: &mut TypeList) -> Result<()> {
    if let Some(part) = types.registers(ty).single {
        list.push(part);
    } else if ty != TypeId::VOID {
        for (leaf, _) in leaves(types, ty, at)? {
            let part = types
                .registers(leaf)
                .part
                .ok_or_else(|| unsupported_type(types, leaf, at))?;
            list.extend((0..types.shape(leaf).map_or(0, |shape| shape.parts)).map(|_| part));
        }
    }
    Ok(())
}

impl Lowerer<'_> {
    #[inline]
    pub(super) fn shape(&self, ty: TypeId) -> Result<Shape> {
        self.types
            .shape(ty)
            .ok_or_else(|| unsupported_type(self.types, ty, self.at))
    }

    /// The number of parts of a value.
    #[inline]
    pub(super) fn part_count(&self, ty: TypeId) -> Result<u32> {
        let parts = self
            .types
            .shape(ty)
            .map(|shape| shape.parts)
            .filter(|&parts| parts <= self.types.limits.value_size);
        parts.ok_or_else(|| unsupported_type(self.types, ty, self.at))
    }

    pub(super) fn leaves(&self, ty: TypeId) -> Result<Leaves> {
        leaves(self.types, ty, self.at)
    }

    pub(super) fn part_types(&self, ty: TypeId) -> Result<TypeList> {
        let mut list = TypeList::new();
        part_types(self.types, ty, self.at, &mut list).map(|()| list)
    }

    /// The type of each part of a scalar or vector.
    #[inline]
    pub(super) fn part_type(&self, ty: TypeId) -> Result<Type> {
        self.types
            .registers(ty)
            .part
            .ok_or_else(|| unsupported_type(self.types, ty, self.at))
    }

    #[inline]
    pub(super) fn native_lane(&self, ty: TypeId) -> Option<Type> {
        self.types.registers(ty).native_lane
    }

    #[inline]
    pub(super) fn native(&self, ty: TypeId) -> Option<Type> {
        self.types.registers(ty).native
    }

    #[inline]
    pub(super) fn type_of(&self, value: Ref) -> TypeId {
        self.body.type_of(self.unit, value)
    }

    /// The width of a scalar, or of a vector's lane.
    pub(super) fn lane_bits(&self, ty: TypeId) -> u32 {
        self.types.bits(self.types.lanes(ty).0) as u32
    }

    /// The parts of a local that may be used here.
    #[inline(always)]
    pub(super) fn local(&self, value: Ref) -> Option<Parts> {
        let binding = self.buffers.bindings.get(value.local_index())?;
        (binding.rank == self.rank || self.buffers.flow.dominates(binding.rank, self.rank))
            .then_some(binding.parts)
    }

    #[inline(always)]
    pub(super) fn operand(&mut self, value: Ref) -> Result<Parts> {
        self.local(value).map_or_else(|| self.constant(value), Ok)
    }

    /// An operand that has one part.
    #[inline(always)]
    pub(super) fn scalar(&mut self, value: Ref) -> Result<Value> {
        match self.local(value) {
            Some(parts) => Ok(self.part(parts, 0)),
            None => self.scalar_constant(value),
        }
    }

    /// Whether a value of this type is a scalar with one part.
    #[inline(always)]
    pub(super) fn is_single(&self, ty: TypeId) -> bool {
        self.types.registers(ty).single.is_some()
    }

    /// The bits of an operand that is a plain scalar constant. Indices are read this way, so that
    /// they need no constants in the IR.
    #[inline]
    pub(super) fn literal(&self, value: Ref) -> Option<u64> {
        let constant = value
            .is_constant()
            .then(|| self.unit.constants[value.index()])?;
        match (constant.kind, self.types.kind(constant.ty)) {
            (ConstantKind::Bits(bits), TypeKind::Int(..=64)) => Some(bits),
            (ConstantKind::Zero, TypeKind::Int(..=64)) => Some(0),
            _ => None,
        }
    }

    /// An operand that is a scalar integer.
    pub(super) fn int_operand(&mut self, value: Ref) -> Result<Int> {
        let parts = self.operand(value)?;
        Ok(self.int_lane(parts, self.lane_bits(self.type_of(value)), 0))
    }

    #[inline(always)]
    pub(super) fn part(&mut self, parts: Parts, index: u32) -> Value {
        match self.buffers.parts[(parts.start + index) as usize] {
            Part { value, lane: None } => value,
            Part {
                value,
                lane: Some(lane),
            } => self.extract(value, lane),
        }
    }

    #[inline(never)]
    fn extract(&mut self, vector: Value, lane: u8) -> Value {
        self.code.builder.extract(vector, lane.into())
    }

    pub(super) fn values(&mut self, parts: Parts) -> Values {
        (0..parts.len)
            .map(|index| self.part(parts, index))
            .collect()
    }

    /// One lane of a vector of integers.
    pub(super) fn int_lane(&mut self, parts: Parts, bits: u32, lane: u32) -> Int {
        let count = bits.div_ceil(64);
        let limbs: Limbs = (0..count)
            .map(|limb| self.part(parts, lane * count + limb))
            .collect();
        if bits == 1 {
            self.code.int(limbs[0])
        } else {
            Int { bits, limbs }
        }
    }

    /// `parts`, which are lanes of one native type, as one IR value.
    #[inline]
    pub(super) fn gather(&mut self, parts: Parts) -> Value {
        if parts.len == 1 {
            self.part(parts, 0)
        } else {
            self.gather_lanes(parts)
        }
    }

    #[inline(never)]
    fn gather_lanes(&mut self, parts: Parts) -> Value {
        if self.is_one_vector(parts) {
            return self.buffers.parts[parts.start as usize].value;
        }
        let first = self.buffers.parts[parts.start as usize];
        let lane_type = self.code.ty(first.value).lane_type();
        let (mut pieces, mut index) = (Values::new(), 0);
        while index < parts.len {
            let rest = &parts.of(&self.buffers.parts)[index as usize..];
            let Part { value, lane } = rest[0];
            let Some(start) = lane.map(u32::from) else {
                pieces.push(value);
                index += 1;
                continue;
            };
            let follows = |&(part, lane): &(&Part, u32)| {
                part.value == value && part.lane.map(u32::from) == Some(lane)
            };
            // A run of lanes stays together if that needs no shifting.
            let aligned = ((start | index) * lane_type.bits()).is_multiple_of(32);
            let run = if aligned {
                (rest.iter().zip(start..).take_while(follows).count() as u32).max(1)
            } else {
                1
            };
            pieces.push(match run {
                1 => self.part(parts, index),
                _ if run == self.code.ty(value).lanes() => value,
                _ => self.code.builder.op_with_imm(
                    Op::Extract,
                    lane_type.with_lanes(run),
                    &[value],
                    start,
                ),
            });
            index += run;
        }
        let ty = lane_type.with_lanes(parts.len);
        match pieces[..] {
            [whole] => whole,
            _ if pieces
                .iter()
                .all(|&piece| self.code.builder.function[piece].op == Op::Undef) =>
            {
                self.code.builder.function.undef(ty)
            }
            _ => self.code.builder.op(Op::Build, ty, &pieces),
        }
    }

    /// Where the next part goes. A result is what is pushed between this and [`Self::since`], so
    /// its operands, which may push the parts of constants, are read first.
    #[inline]
    pub(super) fn mark(&self) -> usize {
        self.buffers.parts.len()
    }

    #[inline]
    pub(super) fn since(&self, mark: usize) -> Parts {
        Parts::between(mark, self.mark())
    }

    #[inline]
    pub(super) fn push(&mut self, value: Value) -> Parts {
        self.buffers.parts.push(value.into());
        self.since(self.mark() - 1)
    }

    /// Pushes a scalar, or each lane of a vector.
    #[inline]
    pub(super) fn push_lanes(&mut self, value: Value) -> Parts {
        let (mark, lanes) = (self.mark(), self.code.ty(value).lanes());
        if lanes == 1 {
            return self.push(value);
        }
        self.buffers.parts.extend((0..lanes as u8).map(|lane| Part {
            value,
            lane: Some(lane),
        }));
        self.since(mark)
    }

    pub(super) fn push_values(&mut self, values: &[Value]) -> Parts {
        let mark = self.mark();
        self.buffers
            .parts
            .extend(values.iter().map(|&value| Part::from(value)));
        self.since(mark)
    }

    pub(super) fn push_int(&mut self, int: &Int) -> Parts {
        if int.bits == 1 {
            let bit = self.code.resize(int.low(), Type::I1, false);
            return self.push(bit);
        }
        self.push_values(&int.limbs)
    }

    #[inline]
    pub(super) fn push_copy(&mut self, parts: Parts) {
        match parts.len {
            1 => self
                .buffers
                .parts
                .push(self.buffers.parts[parts.start as usize]),
            _ => self.buffers.parts.extend_from_within(parts.range()),
        }
    }

    /// An operand that is no usable local.
    #[inline(always)]
    fn constant_of(&self, value: Ref) -> Result<Constant> {
        if !value.is_constant() {
            bail!(
                self.at,
                "an operand is used where its definition does not dominate"
            );
        }
        Ok(self.unit.constants[value.index()])
    }

    /// The value of a constant that is one number, or one undefined scalar.
    #[inline(always)]
    fn number(&mut self, constant: &Constant) -> Result<Option<Value>> {
        Ok(
            match (constant.kind, self.types.registers(constant.ty).single) {
                (ConstantKind::Bits(bits), Some(ty)) => Some(self.code.constant(ty, bits)),
                (ConstantKind::Undef, Some(_)) => Some(self.filler(constant.ty, true)?),
                _ => None,
            },
        )
    }

    #[inline(never)]
    fn scalar_constant(&mut self, value: Ref) -> Result<Value> {
        match self.number(&self.constant_of(value)?)? {
            Some(number) => Ok(number),
            None => self.constant(value).map(|parts| self.part(parts, 0)),
        }
    }

    #[inline(never)]
    fn constant(&mut self, value: Ref) -> Result<Parts> {
        let constant = self.constant_of(value)?;
        match self.number(&constant)? {
            Some(number) => Ok(self.push(number)),
            None => self.nested(|lowerer| lowerer.other_constant(constant)),
        }
    }

    /// Runs a step of a walk over constants, within the limits on depth and work.
    pub(super) fn nested<T: Send>(
        &mut self,
        step: impl FnOnce(&mut Self) -> Result<T> + Send,
    ) -> Result<T> {
        let deepest = self.types.limits.nesting;
        if self.nesting > deepest {
            bail!(
                self.at,
                "constants and aliases may nest only {deepest} deep (limit `nesting`)"
            );
        }
        self.constants_visited += 1;
        self.check_size()?;
        self.nesting += 1;
        let result = crate::nesting::descend(self.nesting, self.at, || step(self));
        self.nesting -= 1;
        result
    }

    fn other_constant(&mut self, Constant { ty, kind }: Constant) -> Result<Parts> {
        if let ConstantKind::Unsupported(name) = kind {
            bail!(self.at, "`{name}` is not supported as a value");
        }
        let (unit, count, mark) = (self.unit, self.part_count(ty)?, self.mark());
        match kind {
            ConstantKind::Bits(bits) => {
                let value = self.code.constant(self.part_type(ty)?, bits);
                self.buffers
                    .parts
                    .resize(mark + count as usize, value.into());
            }
            ConstantKind::Wide { limbs, negative } => {
                let (bits, words) = (self.lane_bits(ty), limbs.of(&unit.words));
                let word = |index: u32| {
                    words.get(index as usize).copied().unwrap_or(if negative {
                        u64::MAX
                    } else {
                        0
                    })
                };
                let limbs = (0..bits.div_ceil(64))
                    .map(|index| self.code.constant(Type::I64, word(index)))
                    .collect();
                let int = self.code.masked(bits, limbs);
                for _ in 0..self.types.lanes(ty).1 {
                    self.push_int(&int);
                }
            }
            ConstantKind::Zero | ConstantKind::Undef if self.types.bits(ty) > 0 => {
                let value = self.filler(ty, matches!(kind, ConstantKind::Undef))?;
                self.buffers
                    .parts
                    .resize(mark + count as usize, value.into());
            }
            ConstantKind::Zero | ConstantKind::Undef => {
                for (leaf, _) in self.leaves(ty)? {
                    let value = self.filler(leaf, matches!(kind, ConstantKind::Undef))?;
                    let end = self.mark() + self.part_count(leaf)? as usize;
                    self.buffers.parts.resize(end, value.into());
                }
            }
            ConstantKind::Symbol(symbol) => return self.address(symbol, ty),
            ConstantKind::Data(words) => {
                let lane = self.part_type(self.data_element(ty, words.len)?)?;
                for &bits in words.of(&unit.words) {
                    let value = self.code.constant(lane, bits);
                    self.push(value);
                }
            }
            ConstantKind::Aggregate(members) => {
                let members = members.of(&unit.operands);
                self.check_members(ty, members)?;
                let members = members
                    .iter()
                    .map(|&member| self.constant(member))
                    .collect::<Result<SmallVec<[_; 16]>>>()?;
                let mark = self.mark();
                members
                    .into_iter()
                    .for_each(|member| self.push_copy(member));
                return Ok(self.since(mark));
            }
            ConstantKind::Splat(lane) => {
                if self.type_of(lane) != self.types.lanes(ty).0 {
                    return Err(self.malformed_constant(ty));
                }
                let (lane, mark) = (self.constant(lane)?, self.mark());
                (0..self.types.lanes(ty).1).for_each(|_| self.push_copy(lane));
                return Ok(self.since(mark));
            }
            ConstantKind::Expression(index) => {
                return self.constant_expression(&unit.expressions[index as usize]);
            }
            ConstantKind::Text(_) => bail!(self.at, "`metadata` is not supported as a value"),
            ConstantKind::Asm { .. } | ConstantKind::Unsupported(_) => {
                bail!(self.at, "`asm` can only be called")
            }
        }
        Ok(self.since(mark))
    }

    /// Each part of a zero or undefined scalar or vector.
    pub(super) fn filler(&mut self, ty: TypeId, undefined: bool) -> Result<Value> {
        let part = self.part_type(ty)?;
        let padded =
            matches!(self.types.lane_kind(ty), TypeKind::Int(bits) if bits % part.bits() != 0);
        Ok(if undefined && !padded {
            self.code.builder.function.undef(part)
        } else if part.bits() > 64 {
            self.code.null_buffer(part)
        } else {
            // SPIR's `null` is the language's null pointer; AMDGPU's is address 0.
            self.code.constant(
                part,
                part.space()
                    .filter(|_| self.types.layout.spir)
                    .map_or(0, Space::null),
            )
        })
    }

    #[cold]
    pub(super) fn malformed_constant(&self, ty: TypeId) -> Fault {
        fault!(
            self.at,
            "the members of a constant do not match its type, `{}`",
            self.types.name(ty)
        )
    }

    /// The element type of a [`ConstantKind::Data`] with `count` numbers.
    pub(super) fn data_element(&self, ty: TypeId, count: u32) -> Result<TypeId> {
        let element = match self.types.kind(ty) {
            TypeKind::Array { element, len } if len == u64::from(count) => element,
            TypeKind::Vector { element, len } if len == count => element,
            _ => return Err(self.malformed_constant(ty)),
        };
        match self.types.kind(element) {
            TypeKind::Int(8 | 16 | 32 | 64) | TypeKind::Float(_) => Ok(element),
            _ => Err(self.malformed_constant(ty)),
        }
    }

    pub(super) fn check_members(&self, ty: TypeId, members: &[Ref]) -> Result<()> {
        let found = members.iter().map(|&member| self.type_of(member));
        let all =
            |element, len| members.len() as u64 == len && found.clone().all(|ty| ty == element);
        let matches = match self.types.kind(ty) {
            TypeKind::Array { element, len } => all(element, len),
            TypeKind::Vector { element, len } => all(element, len.into()),
            TypeKind::Struct { fields, .. } => {
                found.clone().eq(self.types.members(fields).iter().copied())
            }
            _ => false,
        };
        if matches {
            Ok(())
        } else {
            Err(self.malformed_constant(ty))
        }
    }
}

impl Parts {
    /// `len` of these parts, from the one at `start`.
    pub(super) fn slice(self, start: u32, len: u32) -> Parts {
        debug_assert!(start + len <= self.len);
        Parts {
            start: self.start + start,
            len,
        }
    }
}
