//! The intrinsics that rearrange, number or search the lanes of a vector.

use rgcn_ir::{Flags, IntCond, Op, Type, Value};

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::Result;
use crate::lower::code::Code;
use crate::lower::integer::Int;
use crate::lower::parts::Values;
use crate::syntax::{Ref, TypeId, TypeKind};

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    let name = name.strip_prefix(b"experimental.").unwrap_or(name);
    Some(match name {
        b"stepvector" => |l, c| l.step_vector(c),
        b"vector.extract" => |l, c| {
            let [vector, start] = l.args(c)?;
            let start = l.first_part(c, l.type_of(vector), c.inst.ty, start)?;
            Ok(l.operand(vector)?.slice(start, l.part_count(c.inst.ty)?))
        },
        b"vector.insert" => |l, c| {
            let [vector, piece, start] = l.args(c)?;
            l.require(c, l.type_of(vector) == c.inst.ty)?;
            let start = l.first_part(c, c.inst.ty, l.type_of(piece), start)?;
            let (whole, piece) = (l.operand(vector)?, l.operand(piece)?);
            Ok(l.replace_parts(whole, start, piece))
        },
        b"vector.reverse" => |l, c| {
            let (vectors, lanes) = (l.args::<1>(c)?, l.types.lanes(c.inst.ty).1);
            l.rearrange(c, &vectors, c.inst.ty, (0..lanes).rev())
        },
        b"vector.splice" | b"vector.splice.left" => |l, c| l.splice(c, 1),
        b"vector.splice.right" => |l, c| l.splice(c, -1),
        [operation @ .., b'2'..=b'8'] if operation == b"vector.interleave" => {
            |l, c| l.interleave(c)
        }
        [operation @ .., b'2'..=b'8'] if operation == b"vector.deinterleave" => {
            |l, c| l.deinterleave(c)
        }
        b"vector.compress" => |l, c| l.compress(c),
        b"vector.extract.last.active" => |l, c| l.last_active(c),
        b"vector.match" => |l, c| l.find_in(c),
        b"vector.partial.reduce.add" => |l, c| l.partial_sums(c, Op::Add),
        b"vector.partial.reduce.fadd" => |l, c| l.partial_sums(c, Op::FAdd),
        b"cttz.elts" => |l, c| {
            let [vector, _] = l.args(c)?;
            l.first_set_lane(c, vector, None)
        },
        b"get.active.lane.mask" => |l, c| l.active_lane_mask(c),
        b"get.vector.length" => |l, c| l.vector_length(c),
        b"loop.dependence.war.mask" => |l, c| l.independent_lanes(c, false),
        b"loop.dependence.raw.mask" => |l, c| l.independent_lanes(c, true),
        _ => return None,
    })
}

impl Lowerer<'_> {
    /// Where a vector of type `piece` starts among the parts of a `whole`, given its first lane.
    fn first_part(
        &mut self,
        call: &Call<'_>,
        whole: TypeId,
        piece: TypeId,
        lane: Ref,
    ) -> Result<u32> {
        let lane = self.immediate(call, lane)?;
        let ((element, lanes), (piece_element, piece_lanes)) =
            (self.types.lanes(whole), self.types.lanes(piece));
        self.require(
            call,
            element == piece_element && lane.saturating_add(piece_lanes) <= lanes,
        )?;
        Ok(lane * (self.part_count(whole)? / lanes))
    }

    /// The lanes that `picks` names, counted through all of `vectors`, which have the type `ty`.
    fn rearrange(
        &mut self,
        call: &Call<'_>,
        vectors: &[Ref],
        ty: TypeId,
        picks: impl Iterator<Item = u32>,
    ) -> Result<Parts> {
        self.require(
            call,
            vectors.iter().all(|&vector| self.type_of(vector) == ty),
        )?;
        let lanes = self.types.lanes(ty).1;
        let count = self.part_count(ty)? / lanes;
        let (vectors, mark) = (self.operands(vectors)?, self.mark());
        for pick in picks {
            self.push_copy(vectors[(pick / lanes) as usize].slice(pick % lanes * count, count));
        }
        Ok(self.since(mark))
    }

    /// A negative offset counts from the end of the first vector.
    fn splice(&mut self, call: &Call<'_>, direction: i64) -> Result<Parts> {
        let ([a, b, offset], lanes) = (self.args(call)?, self.types.lanes(call.inst.ty).1);
        let offset = i64::from(self.immediate(call, offset)? as i32);
        let start = if direction < 0 || offset < 0 {
            i64::from(lanes) + direction * offset
        } else {
            offset
        };
        self.part_count(call.inst.ty)?;
        self.require(call, (0..=i64::from(lanes)).contains(&start))?;
        self.rearrange(
            call,
            &[a, b],
            call.inst.ty,
            start as u32..start as u32 + lanes,
        )
    }

    fn interleave(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [first] = self.first_args(call)?;
        let (ty, ways) = (self.type_of(first), call.args.len() as u32);
        let (element, lanes) = self.types.lanes(ty);
        self.part_count(call.inst.ty)?;
        self.require(
            call,
            self.types.lanes(call.inst.ty) == (element, lanes.saturating_mul(ways)),
        )?;
        let picks = (0..lanes * ways).map(|lane| lane % ways * lanes + lane / ways);
        self.rearrange(call, call.args, ty, picks)
    }

    fn deinterleave(&mut self, call: &Call<'_>) -> Result<Parts> {
        let ([vector], TypeKind::Struct { fields, .. }) =
            (self.args(call)?, self.types.kind(call.inst.ty))
        else {
            return Err(self.mismatch(call));
        };
        let (ty, ways) = (self.type_of(vector), fields.len);
        let (element, lanes) = self.types.lanes(ty);
        let is_share = |&field: &TypeId| self.types.lanes(field) == (element, lanes / ways);
        self.require(
            call,
            lanes.is_multiple_of(ways) && self.types.members(fields).iter().all(is_share),
        )?;
        let picks = (0..ways).flat_map(|way| (way..lanes).step_by(ways as usize));
        self.rearrange(call, &[vector], ty, picks)
    }

    fn step_vector(&mut self, call: &Call<'_>) -> Result<Parts> {
        let ([], mut lane) = (self.uniform_args(call, false)?, -1);
        let bits = self.lane_bits(call.inst.ty);
        self.each_int(call.inst.ty, &[], |code, _| {
            lane += 1;
            code.int_constant(bits, lane)
        })
    }

    /// Each enabled lane goes to the place that counts the enabled lanes before it.
    fn compress(&mut self, call: &Call<'_>) -> Result<Parts> {
        let ([vector, mask, rest], ty) = (self.args(call)?, call.inst.ty);
        self.require(call, self.type_of(vector) == ty && self.type_of(rest) == ty)?;
        let enabled = self.enabled_lanes(call, mask, None, ty)?;
        let (vector, rest) = (self.operand(vector)?, self.operand(rest)?);
        let (mut result, count) = (self.values(rest), vector.len / enabled.len);
        let mut place = self.code.constant(Type::I32, 0);
        for lane in 0..enabled.len {
            let active = self.part(enabled, lane);
            let values = self.values(vector.slice(lane * count, count));
            for (to, slot) in (0..=lane).zip(result.chunks_mut(values.len().max(1))) {
                let is_next = self.code.icmp_const(IntCond::Eq, place, to.into());
                let goes_here = self.code.binary(Op::And, active, is_next);
                for (old, &new) in slot.iter_mut().zip(&values) {
                    *old = self.code.select(goes_here, new, *old);
                }
            }
            let step = self.code.resize(active, Type::I32, false);
            place = self.code.binary(Op::Add, place, step);
            self.check_size()?;
        }
        Ok(self.push_values(&result))
    }

    fn last_active(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [vector, mask, otherwise] = self.args(call)?;
        let ty = self.type_of(vector);
        self.require(
            call,
            self.types.lanes(ty).0 == call.inst.ty && self.type_of(otherwise) == call.inst.ty,
        )?;
        let enabled = self.enabled_lanes(call, mask, None, ty)?;
        let (vector, mut result) = (self.operand(vector)?, self.operand(otherwise)?);
        for lane in 0..enabled.len {
            let value = vector.slice(lane * result.len, result.len);
            result = self.select_parts(enabled.slice(lane, 1), value, result);
        }
        Ok(result)
    }

    /// Which enabled lanes of the first vector occur in the second.
    fn find_in(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [vector, set, mask] = self.args(call)?;
        let (ty, (element, members)) = (self.type_of(vector), self.types.lanes(self.type_of(set)));
        self.require(
            call,
            self.is_int(ty)
                && self.types.lanes(ty).0 == element
                && self.type_of(mask) == call.inst.ty,
        )?;
        let enabled = self.enabled_lanes(call, mask, None, ty)?;
        let (vector, set, bits) = (
            self.operand(vector)?,
            self.operand(set)?,
            self.lane_bits(ty),
        );
        let mut result = Values::new();
        for lane in 0..enabled.len {
            let (value, mut found) = (
                self.int_lane(vector, bits, lane),
                self.code.constant(Type::I1, 0),
            );
            for member in 0..members {
                let member = self.int_lane(set, bits, member);
                let is_equal = self.code.int_compare(IntCond::Eq, &value, &member);
                found = self.code.binary(Op::Or, found, is_equal);
            }
            let active = self.part(enabled, lane);
            result.push(self.code.binary(Op::And, found, active));
            self.check_size()?;
        }
        Ok(self.push_values(&result))
    }

    /// Adds each run of the second vector that is as long as the first to it.
    fn partial_sums(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        let ([start, vector], ty) = (self.args(call)?, call.inst.ty);
        self.require_uniform(call, &[start], op == Op::FAdd)?;
        let ((element, lanes), (other, all)) =
            (self.types.lanes(ty), self.types.lanes(self.type_of(vector)));
        self.require(call, element == other && all.is_multiple_of(lanes))?;
        let flags = if op == Op::FAdd {
            self.fast_math(call.inst)
        } else {
            Flags::empty()
        };
        let (mut total, vector) = (self.operand(start)?, self.operand(vector)?);
        for run in 0..all / lanes {
            total = self.elementwise_parts(
                op,
                flags,
                ty,
                &[total, vector.slice(run * total.len, total.len)],
            )?;
        }
        Ok(total)
    }

    /// The number of the first lane that is not zero, or else the number of lanes. A `predicate`
    /// gives the lanes to look at, and the result if there is none.
    pub(super) fn first_set_lane(
        &mut self,
        call: &Call<'_>,
        vector: Ref,
        predicate: Option<(Parts, Value)>,
    ) -> Result<Parts> {
        let ty = self.type_of(vector);
        self.require(
            call,
            self.is_int(ty) && matches!(self.types.kind(call.inst.ty), TypeKind::Int(_)),
        )?;
        let (vector, lanes, bits) = (
            self.operand(vector)?,
            self.types.lanes(ty).1,
            self.lane_bits(ty),
        );
        let zero = self.code.int_constant(bits, 0);
        let mut first = match predicate {
            Some((_, length)) => length,
            None => self.code.constant(Type::I32, lanes.into()),
        };
        for lane in (0..lanes).rev() {
            let value = self.int_lane(vector, bits, lane);
            let mut is_set = self.code.int_compare(IntCond::Ne, &value, &zero);
            if let Some((enabled, _)) = predicate {
                let active = self.part(enabled, lane);
                is_set = self.code.binary(Op::And, is_set, active);
            }
            let number = self.code.constant(Type::I32, lane.into());
            first = self.code.select(is_set, number, first);
        }
        let first = self.code.int(first);
        let first = self
            .code
            .int_resize(&first, self.lane_bits(call.inst.ty), false);
        Ok(self.push_int(&first))
    }

    /// A result that is a mask, from each lane's number.
    fn mask_of(
        &mut self,
        call: &Call<'_>,
        mut bit: impl FnMut(&mut Code<'_>, u32) -> Value,
    ) -> Result<Parts> {
        self.require(call, self.types.lanes(call.inst.ty).0 == TypeId::I1)?;
        let lanes = 0..self.part_count(call.inst.ty)?;
        let bits: Values = lanes.map(|lane| bit(&mut self.code, lane)).collect();
        Ok(self.push_values(&bits))
    }

    /// A scalar integer argument, widened to hold any number of lanes.
    fn count_argument(&mut self, call: &Call<'_>, arg: Ref) -> Result<Int> {
        self.require(
            call,
            matches!(self.types.kind(self.type_of(arg)), TypeKind::Int(_)),
        )?;
        let count = self.int_operand(arg)?;
        Ok(self.code.int_resize(&count, count.bits.max(32), false))
    }

    fn active_lane_mask(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [base, end] = self.args(call)?;
        self.require(call, self.type_of(base) == self.type_of(end))?;
        let (base, end) = (
            self.count_argument(call, base)?,
            self.count_argument(call, end)?,
        );
        let left = self.code.int_binary(Op::USubSat, &end, &base);
        self.mask_of(call, |code, lane| {
            let lane = code.int_constant(left.bits, lane.into());
            code.int_compare(IntCond::Ult, &lane, &left)
        })
    }

    fn vector_length(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [count, most, is_scalable] = self.args(call)?;
        let (most, is_scalable) = (
            self.immediate(call, most)?,
            self.immediate(call, is_scalable)?,
        );
        self.require(call, is_scalable == 0)?;
        let count = self.count_argument(call, count)?;
        let length = self.code.int_binary_const(Op::UMin, &count, most.into());
        let length = self.code.int_resize(&length, 32, false).low();
        self.finish(call, length)
    }

    /// The lanes of a loop that may run at once, given that it accesses one pointer and then the
    /// other.
    fn independent_lanes(&mut self, call: &Call<'_>, reads_after_write: bool) -> Result<Parts> {
        let [first, second, size] = self.args(call)?;
        let size = u64::from(self.immediate(call, size)?);
        let (first, second) = (
            self.pointer_argument(call, first)?,
            self.pointer_argument(call, second)?,
        );
        let ty = self.code.ty(first);
        self.require(
            call,
            size > 0 && ty == self.code.ty(second) && ty.bits() <= 64,
        )?;
        let code = &mut self.code;
        let [first, second] = [first, second].map(|pointer| code.bitcast(pointer, ty.as_int()));
        let mut distance = code.binary(Op::Sub, second, first);
        if reads_after_write {
            distance = code.same(Op::Abs, &[distance]);
        }
        let distance = code.binary_const(Op::SDiv, distance, size);
        let is_free = code.icmp_const(IntCond::Sle, distance, 0);
        self.mask_of(call, |code, lane| {
            let is_ahead = code.icmp_const(IntCond::Sgt, distance, lane.into());
            code.binary(Op::Or, is_free, is_ahead)
        })
    }
}
