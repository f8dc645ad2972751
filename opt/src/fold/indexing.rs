//! Sorts the terms of a global address by where they are cheapest to add.
//!
//! An index such as `sext(group * 256 + item + i) * 4` would take five vector instructions in every
//! iteration. Taken apart, the group's term joins the base in scalar registers outside the loop,
//! and the bounded terms make the unsigned 32-bit offset that the instruction adds for nothing.

use rgcn_gpus::Feature;
use rgcn_ir::{Inst, Op, Space, Type, Value};
use smallvec::SmallVec;

use super::Folder;
use super::address::Widening;

const MAX_TERMS: usize = 8;
const REMEMBERED: usize = 8;

#[derive(Clone, Copy)]
struct Term {
    value: Value,
    widening: Widening,
    /// Terms with the same class change in the same loop, and are all uniform or all not.
    class: (u8, bool),
}

#[derive(Default)]
struct Terms {
    /// Those that fit a 32-bit offset together, and the most that they come to.
    bounded: SmallVec<[Term; MAX_TERMS]>,
    bound: u64,
    wide: SmallVec<[Term; MAX_TERMS]>,
}

/// The latest pointers, indexes and sums. Many accesses in a row differ only in their constants. A
/// sum rests on the flags within its index, and must be forgotten when one is dropped.
#[derive(Default)]
pub(super) struct Indexings {
    sums: [Option<[Value; 3]>; REMEMBERED],
    /// The last index, with its pointer's uniformity and its loop's depth, and the offsets that it
    /// became. Several arrays often share an index.
    last: Option<(Value, bool, u8)>,
    offsets: SmallVec<[Value; 4]>,
}

impl Folder<'_> {
    /// `pointer + index` as a chain of additions, if that is cheaper than one.
    pub(super) fn regroup_index(&mut self, pointer: Value, index: Value) -> Option<Value> {
        let is_global = matches!(
            self.ty(pointer).space(),
            Some(Space::Global | Space::Constant)
        );
        if !is_global || !self.is_lowering || self.max(index) <= u32::MAX.into() {
            return None;
        }
        let slot = (pointer.as_u32() ^ index.as_u32()) as usize % REMEMBERED;
        if let Some([base, offset, sum]) = self.memory.indexings.sums[slot]
            && (base, offset) == (pointer, index)
            && self.is_available(sum)
        {
            return Some(sum);
        }
        let key = Some((index, self.known(pointer).is_uniform, self.loop_depth));
        let known = &self.memory.indexings;
        if known.last != key || !known.offsets.iter().all(|&it| self.is_available(it)) {
            let offsets = self.regrouped_offsets(pointer, index)?;
            (self.memory.indexings.last, self.memory.indexings.offsets) = (key, offsets);
        }
        let mut result = pointer;
        for offset in self.memory.indexings.offsets.clone() {
            result = self.share(&Inst::new(Op::PtrAdd, self.ty(pointer), &[result, offset]));
        }
        self.memory.indexings.sums[slot] = Some([pointer, index, result]);
        Some(result)
    }

    fn regrouped_offsets(&mut self, pointer: Value, index: Value) -> Option<SmallVec<[Value; 4]>> {
        let (sum, scale) = match (
            self.with_constant(Op::Shl, index),
            self.with_constant(Op::Mul, index),
        ) {
            (Some((sum, amount @ ..32)), _) => (sum, 1 << amount),
            (_, Some(scaled)) => scaled,
            _ => (index, 1),
        };
        let mut terms = Terms::default();
        self.collect_terms(&mut terms, sum, u64::from(u32::MAX).checked_div(scale)?);
        terms.wide.sort_by_key(|term| term.class);
        terms.bounded.sort_by_key(|term| term.class);
        if !self.pays_to_regroup(&terms, pointer) {
            return None;
        }
        let mut offsets = SmallVec::new();
        for class in terms.wide.chunk_by(|a, b| a.class == b.class) {
            let sum = if class.len() == terms.wide.len() && self.cannot_wrap(&terms, sum) {
                let narrow = self.sum_of(class, Type::I32);
                self.widened(Type::I64, narrow, class[0].widening)
            } else {
                self.sum_of(class, Type::I64)
            };
            offsets.push(self.binary_const(Op::Mul, sum, scale));
        }
        if !terms.bounded.is_empty() {
            let sum = self.sum_of(&terms.bounded, Type::I32);
            let scaled = self.binary_const(Op::Mul, sum, scale);
            offsets.push(self.cast(Op::ZExt, Type::I64, scaled));
        }
        Some(offsets)
    }

    fn collect_terms(&self, terms: &mut Terms, sum: Value, limit: u64) {
        let mut open = SmallVec::<[_; MAX_TERMS]>::from_slice(&[(sum, Widening::None)]);
        while let Some((value, widening)) = open.pop() {
            let (inst, known) = (self.inst(value), self.known(value));
            let term = Term {
                value,
                widening,
                class: (known.loop_depth, !known.is_uniform),
            };
            let has_room = open.len() + terms.wide.len() + terms.bounded.len() + 2 <= MAX_TERMS;
            let is_mixed = !known.is_uniform || known.loop_depth != 0;
            // A bound near the limit is only that of the type, and would leave no room for other
            // terms.
            if known.max <= (limit - terms.bound) / 2 && self.is_non_negative(value) {
                terms.bound += known.max;
                terms.bounded.push(term);
            } else if let Some(inner) = widening
                .through(inst)
                .filter(|_| self.ty(inst.args[0]) == Type::I32)
            {
                open.push((inst.args[0], inner));
            } else if has_room && is_mixed && widening.splits(inst) {
                open.extend([(inst.args[1], widening), (inst.args[0], widening)]);
            } else {
                terms.wide.push(term);
            }
        }
    }

    /// Whether a 64-bit addition becomes scalar or leaves the loop.
    fn pays_to_regroup(&self, terms: &Terms, pointer: Value) -> bool {
        let (Some(first), Some(last)) = (terms.wide.first(), terms.wide.last()) else {
            return false;
        };
        let is_invariant = |term: &Term| term.class.0 < self.loop_depth;
        let is_scalar = |term: &Term| !term.class.1 && self.known(pointer).is_uniform;
        let changes = !terms.wide.iter().chain(&terms.bounded).all(is_invariant);
        let has_vector_offset = terms.bounded.iter().any(|term| term.class.1);
        // One vector instruction shifts and adds 64 bits on these.
        let adds_cheaply = self.setting.target.has(Feature::Gfx940Insts) && self.loop_depth == 0;
        terms.wide.iter().all(is_scalar) && has_vector_offset && !adds_cheaply
            || changes && is_invariant(first) && (is_invariant(last) || !last.class.1)
    }

    /// Whether the wide terms of one extended 32-bit sum can be added in 32 bits. Without the
    /// bounded terms a signed sum could fall below its range, unless those only fill its low zero
    /// bits.
    fn cannot_wrap(&self, terms: &Terms, sum: Value) -> bool {
        let is_above_bound = |term: &Term| {
            term.widening == Widening::Signed
                && terms.bound >> self.known(term.value).low_zeros.min(63) == 0
        };
        match self.inst(sum).op {
            Op::ZExt => true,
            Op::SExt => terms.wide.iter().all(is_above_bound),
            _ => false,
        }
    }

    fn sum_of(&mut self, terms: &[Term], ty: Type) -> Value {
        let zero = self.constant(ty, 0);
        terms.iter().fold(zero, |sum, term| {
            let extension = if term.widening == Widening::Signed {
                Op::SExt
            } else {
                Op::ZExt
            };
            let value = self.resize(extension, ty, term.value);
            if sum == zero {
                value
            } else {
                self.binary(Op::Add, sum, value)
            }
        })
    }
}
