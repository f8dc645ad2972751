//! Rules for building, taking apart and reinterpreting vectors, and byte-wise slicing on top of
//! them.

use rgcn_ir::{Inst, Op, Space, Type, Value};
use smallvec::SmallVec;

use super::Folder;

pub(crate) type Parts = SmallVec<[Value; 16]>;

/// The widest integer whose size divides `bytes`.
fn granule(bytes: u32) -> Type {
    [Type::I8, Type::I16, Type::I32][bytes.trailing_zeros().min(2) as usize]
}

/// The lane of `ty` as one that a vector can have.
fn vector_lane(ty: Type) -> Type {
    if ty.is_ptr() {
        ty.as_int()
    } else {
        ty.lane_type()
    }
}

/// As many lanes as fill `bytes`.
fn filled(lane: Type, bytes: u32) -> Type {
    lane.with_lanes(bytes / lane.bytes())
}

impl Folder<'_> {
    /// The same bits as another type.
    pub(crate) fn reinterpret(&mut self, ty: Type, value: Value) -> Value {
        let from = self.ty(value);
        if from != ty && from.is_ptr() && ty.is_ptr() {
            let address = self.cast(Op::Bitcast, from.as_int(), value);
            return self.cast(Op::Bitcast, ty, address);
        }
        self.cast(Op::Bitcast, ty, value)
    }

    /// The bytes of `value` from `offset` on, as `ty`.
    pub(crate) fn slice(&mut self, ty: Type, value: Value, offset: u32) -> Value {
        let whole = self.ty(value);
        if whole.bytes() == ty.bytes() {
            return self.reinterpret(ty, value);
        }
        let sizes = whole.bytes() | ty.bytes() | offset;
        let lanes = [vector_lane(whole), vector_lane(ty)];
        let lane = lanes
            .into_iter()
            .find(|lane| sizes.is_multiple_of(lane.bytes()))
            .unwrap_or(granule(sizes));
        let vector = self.reinterpret(filled(lane, whole.bytes()), value);
        let part = self.extract(filled(lane, ty.bytes()), vector, offset / lane.bytes());
        self.reinterpret(ty, part)
    }

    /// The bytes of `parts`, lowest first, as `ty`.
    pub(crate) fn concatenate(&mut self, ty: Type, parts: &[Value]) -> Value {
        if let [only] = parts {
            return self.reinterpret(ty, *only);
        }
        let sizes = parts
            .iter()
            .fold(0, |sizes, &part| sizes | self.ty(part).bytes());
        let lane = Some(vector_lane(ty))
            .filter(|lane| sizes % lane.bytes() == 0)
            .unwrap_or(granule(sizes));
        let parts: Parts = parts
            .iter()
            .map(|&part| self.reinterpret(filled(lane, self.ty(part).bytes()), part))
            .collect();
        let vector = self.build(filled(lane, ty.bytes()), &parts);
        self.reinterpret(ty, vector)
    }

    pub(crate) fn build(&mut self, ty: Type, operands: &[Value]) -> Value {
        if let [only] = operands {
            return *only;
        }
        let mut parts = Parts::new();
        for &operand in operands {
            match self.inst(operand).op {
                Op::Build => parts.extend_from_slice(self.function.operands(operand)),
                _ => parts.push(operand),
            }
        }
        if let Some(whole) = self.reassembled(ty, &parts) {
            return whole;
        }
        if ty.lane_bits() < 32 {
            self.join_narrow_lanes(&mut parts);
        }
        self.join_whole_vectors(&mut parts);
        self.share_build(ty, &parts)
    }

    /// Takes all the parts of a vector of several registers, in their order, as that vector.
    fn join_whole_vectors(&mut self, parts: &mut Parts) {
        let mut index = 0;
        while let Some(&first) = parts.get(index) {
            let first = self.inst(first);
            if first.op == Op::Extract && first.imm() == 0 && self.ty(first.args[0]).bytes() > 4 {
                let count = (self.ty(first.args[0]).lanes() / first.ty.lanes()) as usize;
                let is_next = |(&part, step): (&Value, u32)| {
                    self.inst(part) == first.with_imm(step * first.ty.lanes())
                };
                let is_whole = self
                    .ty(first.args[0])
                    .lanes()
                    .is_multiple_of(first.ty.lanes())
                    && parts
                        .get(index..index + count)
                        .is_some_and(|run| run.iter().zip(0..).all(is_next));
                if is_whole {
                    parts.drain(index + 1..index + count);
                    parts[index] = first.args[0];
                }
            }
            index += 1;
        }
    }

    /// The value, if the parts are undefined or lie in this order within one vector.
    fn reassembled(&mut self, ty: Type, parts: &[Value]) -> Option<Value> {
        let mut source = None;
        let mut lane = 0;
        for &part in parts {
            let inst = self.inst(part);
            if inst.op == Op::Extract {
                let place = (inst.args[0], inst.imm().checked_sub(lane)?);
                if *source.get_or_insert(place) != place {
                    return None;
                }
            } else if inst.op != Op::Undef {
                return None;
            }
            lane += inst.ty.lanes();
        }
        let Some((vector, first)) = source else {
            return Some(self.undef(ty));
        };
        (first + ty.lanes() <= self.ty(vector).lanes()).then(|| self.extract(ty, vector, first))
    }

    /// Takes lanes that share a register in their source as one part, so that they need no
    /// repacking.
    fn join_narrow_lanes(&mut self, parts: &mut Parts) {
        let lane_type = self.ty(parts[0]).lane_type();
        let per_word = 32 / lane_type.bits();
        let (mut kept, mut next, mut lane) = (0, 0, 0);
        while next < parts.len() {
            let first = self.inst(parts[next]);
            let is_in_run = |index: u32| {
                parts.get(next + index as usize).is_some_and(|&part| {
                    self.inst(part)
                        == Inst {
                            ty: lane_type,
                            ..first
                        }
                        .with_imm(first.imm() + index)
                })
            };
            let is_word = first.op == Op::Extract
                && (lane | first.imm()).is_multiple_of(per_word)
                && (0..per_word).all(is_in_run);
            parts[kept] = match is_word {
                true => self.extract(lane_type.with_lanes(per_word), first.args[0], first.imm()),
                false => parts[next],
            };
            lane += self.ty(parts[kept]).lanes();
            next += if is_word { per_word as usize } else { 1 };
            kept += 1;
        }
        parts.truncate(kept);
    }

    pub(super) fn fold_extract(&mut self, inst: Inst) -> Option<Value> {
        let (vector, lane) = (inst.args[0], inst.imm());
        let inner = self.inst(vector);
        match inner.op {
            _ if inner.ty == inst.ty => Some(vector),
            Op::Undef => Some(self.undef(inst.ty)),
            Op::Extract => Some(self.extract(inst.ty, inner.args[0], inner.imm() + lane)),
            Op::Build => Some(self.extract_from_build(inst.ty, vector, lane)),
            Op::Bitcast if self.inst(inner.args[0]).op == Op::Build => {
                let (source, offset) = (inner.args[0], lane * inst.ty.lane_type().bytes());
                let source_lane = self.ty(source).lane_type();
                let (size, lane_size) = (inst.ty.bytes(), source_lane.bytes());
                if (offset | size) % lane_size == 0 {
                    return Some(self.slice(inst.ty, source, offset));
                }
                (offset % lane_size + size <= lane_size).then(|| {
                    let holder = self.extract(source_lane, source, offset / lane_size);
                    self.slice(inst.ty, holder, offset % lane_size)
                })
            }
            _ => None,
        }
    }

    fn extract_from_build(&mut self, ty: Type, build: Value, first: u32) -> Value {
        let operands = self.function.operands(build);
        if !ty.is_vector() && operands.len() as u32 == self.ty(build).lanes() {
            return operands[first as usize];
        }
        let (mut parts, mut start, end) = (Parts::new(), 0, first + ty.lanes());
        for index in 0..operands.len() {
            let operand = self.function.operands(build)[index];
            let after = start + self.ty(operand).lanes();
            let (from, to) = (start.max(first), after.min(end));
            if from < to {
                parts.push(self.extract(ty.with_lanes(to - from), operand, from - start));
            }
            start = after;
        }
        self.build(ty, &parts)
    }

    pub(super) fn fold_bitcast(&mut self, inst: Inst) -> Option<Value> {
        let (ty, a) = (inst.ty, inst.args[0]);
        let inner = self.inst(a);
        match inner.op {
            _ if inner.ty == ty => Some(a),
            Op::Undef => Some(self.undef(ty)),
            Op::Bitcast => {
                let from = self.ty(inner.args[0]);
                if from == ty || !(from.is_ptr() && ty.is_ptr()) {
                    return Some(self.cast(Op::Bitcast, ty, inner.args[0]));
                }
                // Global addresses are flat ones. Clang passes a kernel's pointers through memory so.
                let is_global = matches!(from.space(), Some(Space::Global | Space::Constant));
                (is_global && ty == Type::ptr(Space::Flat))
                    .then(|| self.cast_to_space(Space::Flat, inner.args[0]))
            }
            Op::Const | Op::Build if ty.bits() <= 64 => {
                let bits = self.packed_bits(a)?;
                let lanes: Parts = (0..ty.lanes())
                    .map(|lane| self.constant(ty.lane_type(), bits >> (lane * ty.lane_bits())))
                    .collect();
                Some(self.build(ty, &lanes))
            }
            _ => None,
        }
    }

    /// The bits of a constant, or of a vector of constants of at most 64 bits.
    fn packed_bits(&self, value: Value) -> Option<u64> {
        self.bits(value).or_else(|| {
            let width = self.ty(value).lane_bits();
            self.function
                .operands(value)
                .iter()
                .rev()
                .try_fold(0, |bits, &lane| Some(bits << width | self.bits(lane)?))
        })
    }
}
