//! Lanes of vectors and members of aggregates. With constant indices these only rearrange parts.

use rgcn_ir::{IntCond, Op, Type, Value};

use super::{Lowerer, Parts};
use crate::fault::{Result, bail};
use crate::syntax::{ConstantKind, Ref, TypeId, TypeKind};

#[derive(Clone, Copy)]
enum LaneIndex {
    Known(u32),
    Computed(Value),
}

impl Lowerer<'_> {
    /// A lane index of any width as an `i32`. One beyond the vector gives poison, so its high bits
    /// do not count.
    #[inline(always)]
    fn lane_index(&mut self, index: Ref) -> Result<LaneIndex> {
        match self.literal(index) {
            Some(lane) => Ok(LaneIndex::Known(lane as u32)),
            None => self.computed_lane_index(index),
        }
    }

    #[inline(never)]
    fn computed_lane_index(&mut self, index: Ref) -> Result<LaneIndex> {
        let index = self.int_operand(index)?;
        let index = self.code.resize(index.low(), Type::I32, false);
        Ok(self
            .code
            .known(index)
            .map_or(LaneIndex::Computed(index), |lane| {
                LaneIndex::Known(lane as u32)
            }))
    }

    pub(super) fn extract_element(&mut self, operands: &[Ref]) -> Result<Parts> {
        let (vector, index) = (self.operand(operands[0])?, self.lane_index(operands[1])?);
        let (mark, lanes) = (self.mark(), self.types.lanes(self.type_of(operands[0])).1);
        let count = vector.len / lanes;
        for limb in 0..count {
            let value = match index {
                LaneIndex::Known(lane) => self.part(vector, lane.min(lanes - 1) * count + limb),
                LaneIndex::Computed(index) => self.choose_lane(vector, index, limb, count),
            };
            self.push(value);
        }
        Ok(self.since(mark))
    }

    /// A tree of selects with one level for each bit of `index`, over the parts `first`,
    /// `first + step` and so on.
    pub(super) fn choose_lane(
        &mut self,
        vector: Parts,
        index: Value,
        first: u32,
        step: u32,
    ) -> Value {
        let mut candidates: super::parts::Values = (first..vector.len)
            .step_by(step as usize)
            .map(|part| self.part(vector, part))
            .collect();
        for bit in 0..candidates.len().next_power_of_two().ilog2() {
            let masked = self.code.binary_const(Op::And, index, 1 << bit);
            let odd = self.code.icmp_const(IntCond::Ne, masked, 0);
            candidates = candidates
                .chunks(2)
                .map(|pair| self.code.select(odd, pair[pair.len() - 1], pair[0]))
                .collect();
        }
        candidates[0]
    }

    /// A copy of `whole` with `member` in place of the parts from `start` on.
    pub(super) fn replace_parts(&mut self, whole: Parts, start: u32, member: Parts) -> Parts {
        let mark = self.mark();
        self.push_copy(whole);
        let parts = &mut self.buffers.parts;
        for (from, to) in member.range().zip(mark + start as usize..) {
            parts[to] = parts[from];
        }
        self.since(mark)
    }

    pub(super) fn insert_element(&mut self, operands: &[Ref]) -> Result<Parts> {
        let (vector, element) = (self.operand(operands[0])?, self.operand(operands[1])?);
        let (index, lanes) = (self.lane_index(operands[2])?, vector.len / element.len);
        let index = match index {
            LaneIndex::Known(lane) => {
                return Ok(self.replace_parts(vector, lane.min(lanes - 1) * element.len, element));
            }
            LaneIndex::Computed(index) => index,
        };
        let (mark, element) = (self.mark(), self.values(element));
        for lane in 0..lanes {
            let here = self.code.icmp_const(IntCond::Eq, index, lane.into());
            for (&new, part) in element.iter().zip(lane * element.len() as u32..) {
                let old = self.part(vector, part);
                let value = self.code.select(here, new, old);
                self.push(value);
            }
        }
        Ok(self.since(mark))
    }

    /// The lane that a mask picks at `index`, or `None` where it is undefined. One that cannot be
    /// read is out of range.
    fn picked(&self, mask: ConstantKind, index: usize) -> Option<u64> {
        let lane = match mask {
            ConstantKind::Undef => return None,
            ConstantKind::Zero => return Some(0),
            ConstantKind::Bits(lane) => return Some(lane),
            ConstantKind::Data(words) => {
                return Some(
                    words
                        .of(&self.unit.words)
                        .get(index)
                        .map_or(u64::MAX, |&lane| lane),
                );
            }
            ConstantKind::Aggregate(members) => members.of(&self.unit.operands).get(index).copied(),
            ConstantKind::Splat(lane) => Some(lane),
            _ => None,
        };
        let Some(lane) = lane else {
            return Some(u64::MAX);
        };
        let constant = &self.unit.constants[lane.index()];
        match constant.kind {
            ConstantKind::Bits(lane) if constant.ty == TypeId::I32 => Some(lane),
            ConstantKind::Undef => None,
            _ => Some(self.literal(lane).unwrap_or(u64::MAX)),
        }
    }

    pub(super) fn shuffle(&mut self, ty: TypeId, operands: &[Ref]) -> Result<Parts> {
        let (a, b, picks) = (
            self.operand(operands[0])?,
            self.operand(operands[1])?,
            self.types.lanes(ty).1,
        );
        let (count, undefined) = (self.part_count(ty)? / picks, self.filler(ty, true)?);
        let (mark, lanes) = (self.mark(), u64::from(a.len / count));
        let mask = self.unit.constants[operands[2].index()].kind;
        for index in 0..picks as usize {
            match self.picked(mask, index) {
                Some(lane) if lane < lanes => self.push_copy(a.slice(lane as u32 * count, count)),
                Some(lane) if lane < 2 * lanes => {
                    self.push_copy(b.slice((lane - lanes) as u32 * count, count))
                }
                Some(_) => bail!(
                    self.at,
                    "the mask of `shufflevector` names a lane that does not exist"
                ),
                None => (0..count).for_each(|_| _ = self.push(undefined)),
            }
        }
        Ok(self.since(mark))
    }

    /// The first part and the number of parts of the member that `path` leads to.
    fn locate(&self, mut ty: TypeId, path: &[Ref]) -> Result<(u32, u32)> {
        let mut start = 0;
        for index in path.iter().map(|index| index.index()) {
            match self.types.kind(ty) {
                TypeKind::Struct { fields, .. } => {
                    let fields = self.types.members(fields);
                    start += fields[..index]
                        .iter()
                        .map(|&field| self.part_count(field))
                        .sum::<Result<u32>>()?;
                    ty = fields[index];
                }
                TypeKind::Array { element, .. } => {
                    (start, ty) = (start + index as u32 * self.part_count(element)?, element)
                }
                _ => bail!(self.at, "a member index goes beyond the aggregate"),
            }
        }
        Ok((start, self.part_count(ty)?))
    }

    pub(super) fn extract_value(&mut self, operands: &[Ref]) -> Result<Parts> {
        let whole = self.operand(operands[0])?;
        let (start, len) = self.locate(self.type_of(operands[0]), &operands[1..])?;
        Ok(whole.slice(start, len))
    }

    pub(super) fn insert_value(&mut self, operands: &[Ref]) -> Result<Parts> {
        let (whole, member) = (self.operand(operands[0])?, self.operand(operands[1])?);
        let (start, _) = self.locate(self.type_of(operands[0]), &operands[2..])?;
        Ok(self.replace_parts(whole, start, member))
    }
}
