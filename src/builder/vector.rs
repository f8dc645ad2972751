//! The lanes of vectors and fragments, and the members of structures and arrays.

use super::{Combine, KernelBuilder, Operand, Type, Value};
use rgcn_frontend::syntax::{
    ConstantKind, FragmentUse, Intrinsic, Op, Operation, Ref, Span, TypeId,
};

/// Vectors. A scalar counts as a vector of one lane.
impl KernelBuilder<'_> {
    /// The vector of these scalars or shorter vectors.
    #[track_caller]
    pub fn vector(&mut self, parts: &[Value]) -> Value {
        if let &[only] = parts {
            return only;
        }
        let lane = parts.first().map_or(Type::VOID, |part| part.ty().lane());
        let lanes = parts.iter().map(|part| part.ty().lanes());
        let ty = lane.vector(lanes.fold(0, u32::saturating_add));
        let agree = (parts.iter()).all(|part| part.ty().is_numeric() && part.ty().lane() == lane);
        self.require_of(agree, "a vector is made of numbers of one type", parts);
        self.built_in(Intrinsic::Concatenate, ty, parts)
    }

    /// The vector or fragment that has one scalar in every lane.
    #[track_caller]
    pub fn splat(&mut self, ty: Type, scalar: impl Into<Operand>) -> Value {
        self.type_id(ty);
        let scalar = self.exactly(ty.lane(), scalar);
        match scalar.ty() == ty {
            true => scalar,
            false => self.built_in(Intrinsic::Splat, ty, &[scalar]),
        }
    }

    /// One lane of a vector.
    #[track_caller]
    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        self.require_lane(vector, lane);
        self.extract_at(vector, lane)
    }

    /// The vector with one lane replaced.
    #[track_caller]
    pub fn insert(&mut self, vector: Value, lane: u32, scalar: impl Into<Operand>) -> Value {
        self.require_lane(vector, lane);
        self.insert_at(vector, lane, scalar)
    }

    /// The lane of a vector that an integer names, or one of the work-item's
    /// [elements of a fragment](Self::fragment_len). Beyond the last, the result is arbitrary.
    #[track_caller]
    pub fn extract_at(&mut self, vector: Value, index: impl Into<Operand>) -> Value {
        let (index, lane) = (self.lane_index(vector, index.into()), vector.ty().lane());
        match vector.ty() == lane {
            true => vector,
            false => self.emit(Op::ExtractElement, 0, lane, &[vector, index]),
        }
    }

    /// The vector or fragment with that lane replaced.
    #[track_caller]
    pub fn insert_at(
        &mut self,
        vector: Value,
        index: impl Into<Operand>,
        scalar: impl Into<Operand>,
    ) -> Value {
        let (index, ty) = (self.lane_index(vector, index.into()), vector.ty());
        let scalar = self.exactly(ty.lane(), scalar);
        match ty == ty.lane() {
            true => scalar,
            false => self.emit(Op::InsertElement, 0, ty, &[vector, scalar, index]),
        }
    }

    /// The vector of these lanes of another, in this order.
    #[track_caller]
    pub fn swizzle(&mut self, vector: Value, lanes: &[u32]) -> Value {
        for &lane in lanes {
            self.require_lane(vector, lane);
        }
        let count = lanes.len().try_into().unwrap_or(u32::MAX);
        let ty = vector.ty().lane().vector(count);
        if let &[only] = lanes {
            return self.extract(vector, only);
        } else if vector.ty().lanes() == 1 {
            return self.splat(ty, vector);
        }
        let unit = self.module.built.unit_mut();
        let start = unit.words.len();
        unit.words.extend(lanes.iter().map(|&lane| u64::from(lane)));
        let picks = ConstantKind::Data(Span::between(start, unit.words.len()));
        let word = TypeId::I32;
        let mask_type = unit.types.vector(word, count.into()).unwrap_or(word);
        let (mask, vector) = (unit.add_constant(mask_type, picks), self.id(vector));
        self.emit_ids(Op::ShuffleVector, 0, ty, &[vector, vector, mask])
    }

    /// Combines the lanes of a vector, from the first to the last.
    #[track_caller]
    pub fn reduce(&mut self, combine: Combine, vector: Value) -> Value {
        self.require_combinable(combine, vector);
        let lane = vector.ty().lane();
        self.built_in(Intrinsic::ReduceLanes(combine.ir()), lane, &[vector])
    }

    #[track_caller]
    pub(super) fn require_combinable(&mut self, combine: Combine, value: Value) {
        use Combine::*;
        let (suits, wanted) = match combine {
            FAdd | FMul | FMin | FMax => (value.ty().is_float(), "this combines floats"),
            And | Or | Xor => (value.ty().is_int(), "this combines integers"),
            _ => (
                value.ty().is_int() && value.ty().lane_bits() > 1,
                "this combines integers of 8 bits or more",
            ),
        };
        self.require_of(suits && value.ty().is_numeric(), wanted, &[value]);
    }

    #[track_caller]
    fn require_lane(&mut self, vector: Value, lane: u32) {
        let ty = vector.ty();
        if !ty.is_numeric() || lane >= ty.lanes() {
            self.complain(&format!("`{ty:?}` has no lane {lane}"));
        }
    }

    #[track_caller]
    fn lane_index(&mut self, vector: Value, index: Operand) -> Value {
        let (index, ty) = (self.index(index), vector.ty());
        self.require_of(
            ty.is_int() || ty.is_float(),
            "this takes a vector",
            &[vector],
        );
        if ty.as_fragment().is_none() {
            return index;
        }
        let (index, id) = (self.resize_unsigned(Type::I32, index), self.type_id(ty));
        let place = Operation::Fragment(FragmentUse::Index(id));
        self.operation(place, 0, Type::I32, &[index])
    }
}

/// Structures and arrays, as values.
impl KernelBuilder<'_> {
    /// The structure or array with these members.
    #[track_caller]
    pub fn aggregate(&mut self, ty: Type, members: &[Value]) -> Value {
        let mut whole = self.undefined(ty);
        let (id, count) = (self.type_id(ty), members.len() as u64);
        let is_complete = self.module.built.unit().types.member(id, count).is_none();
        self.require(
            ty.is_aggregate() && is_complete,
            "this takes a structure or an array, and a value for each of its members",
        );
        for (index, &member) in (0..).zip(members) {
            whole = self.with_member(whole, index, member);
        }
        whole
    }

    /// One member.
    #[track_caller]
    pub fn member(&mut self, aggregate: Value, index: u32) -> Value {
        let ty = self.member_type(aggregate.ty(), index);
        let operands = [self.id(aggregate), Ref::number(index)];
        self.emit_ids(Op::ExtractValue, 0, ty, &operands)
    }

    /// The structure or array with one member replaced.
    #[track_caller]
    pub fn with_member(
        &mut self,
        aggregate: Value,
        index: u32,
        member: impl Into<Operand>,
    ) -> Value {
        let ty = self.member_type(aggregate.ty(), index);
        let member = self.exactly(ty, member);
        let operands = [self.id(aggregate), self.id(member), Ref::number(index)];
        self.emit_ids(Op::InsertValue, 0, aggregate.ty(), &operands)
    }

    #[track_caller]
    pub(super) fn member_type(&mut self, ty: Type, index: u32) -> Type {
        let id = self.type_id(ty);
        let Some(member) = self.module.built.unit().types.member(id, index.into()) else {
            self.complain(&format!("`{ty:?}` has no member {index}"));
            return Type::I32;
        };
        self.module.type_with_id(member)
    }

    /// A built-in function that gives a structure of two members.
    #[track_caller]
    pub(super) fn two_results(
        &mut self,
        intrinsic: Intrinsic,
        members: [Type; 2],
        operands: &[Value],
    ) -> (Value, Value) {
        let ty = self.structure(&members);
        let both = self.built_in(intrinsic, ty, operands);
        (self.member(both, 0), self.member(both, 1))
    }
}
