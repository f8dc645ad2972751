//! Counts a loop's iterations by making its test for one after another.
//!
//! This serves whatever the counters do, as long as each value that leads to the test is a constant,
//! or a constant away from one value. One side of an `and` or an `or` is enough.

use cranelift_entity::EntityRef;
use rgcn_ir::eval::{self, Outcome, compare_ints};
use rgcn_ir::{Block, EdgeId, Flags, Inst, IntCond, LoopId, Op, Operands, Terminator, Type, Value};
use smallvec::SmallVec;

use super::Walk;
use crate::loops::staying_edge;

/// The most values that may lead to a test.
const MAX_TERMS: usize = 24;
/// The most tests that may come out either way.
const MAX_UNDECIDED: u64 = 16;
/// How many blocks that every iteration passes are searched for a test, from the latch up.
const MAX_TEST_BLOCKS: usize = 8;

/// A test that ends a loop after so many iterations at the latest.
#[derive(Clone, Copy)]
pub(super) struct Trips {
    pub test_block: Block,
    pub staying_edge: usize,
    /// How often it may let the loop go on.
    pub repeats: u64,
    /// How many of the last of those times it need not.
    pub undecided: u64,
}

#[derive(Clone, Copy)]
struct Number {
    /// A value of the output.
    base: Option<Value>,
    /// Sign-extended if there is a base.
    offset: u64,
    /// The flags that all additions to the base had.
    flags: Flags,
}

impl Number {
    fn constant(bits: u64) -> Number {
        Number {
            base: None,
            offset: bits,
            flags: Flags::all(),
        }
    }
}

#[derive(Clone, Copy)]
enum Term {
    Invariant,
    /// A parameter of the header, with the term that the back edge gives it.
    Param(usize),
    Inst([usize; 3]),
    /// One side of an `and` or an `or`, which the other side may decide alone.
    Unknown,
}

/// The values of the source that lead to a test, each instruction after its operands.
#[derive(Default)]
struct Slice {
    terms: SmallVec<[(Value, Term); MAX_TERMS]>,
    numbers: SmallVec<[Option<Number>; MAX_TERMS]>,
}

impl Slice {
    /// Gives the term's place.
    fn push(&mut self, value: Value, term: Term, first: Option<Number>) -> usize {
        self.terms.push((value, term));
        self.numbers.push(first);
        self.terms.len() - 1
    }
}

impl Walk<'_> {
    /// Requires that no value of the loop is mapped, and that `carried` holds its first values.
    pub(super) fn simulate(&mut self, id: LoopId, back_edge: EdgeId, most: u64) -> Option<Trips> {
        let (function, cfg) = (self.source.function, self.source.cfg);
        let header = cfg.loops[id].header;
        let ancestors = std::iter::successors(Some(back_edge.from), |&block| {
            cfg.immediate_dominator(block)
                .filter(|&next| next != header && block != header)
        });
        let blocks = ancestors
            .take(MAX_TEST_BLOCKS)
            .filter(|&block| block != header);
        [header].into_iter().chain(blocks).find_map(|test_block| {
            let staying_edge = staying_edge(function, cfg, id, test_block)
                .filter(|_| cfg.loop_of(test_block) == Some(id))?;
            let Terminator::Branch { cond, .. } = *function.terminator(test_block) else {
                return None;
            };
            let (mut slice, test) = self.slice_of(header, back_edge, cond)?;
            let mut undecided = 0;
            for repeats in 0..=most {
                match self.iterate(&mut slice, test) {
                    Some(bit) if usize::from(bit == 0) != staying_edge => {
                        return Some(Trips {
                            test_block,
                            staying_edge,
                            repeats,
                            undecided,
                        });
                    }
                    Some(_) if undecided == 0 => {}
                    _ if undecided == MAX_UNDECIDED || !self.summary(id).is_closed() => break,
                    _ => undecided += 1,
                }
            }
            None
        })
    }

    /// Whether a parameter that starts as a constant, or as an address that is one, keeps its value.
    /// It has the same requirements as [`Walk::simulate`].
    pub(super) fn stays_constant(
        &mut self,
        header: Block,
        back_edge: EdgeId,
        place: usize,
    ) -> bool {
        let function = self.source.function;
        let (param, next) = (
            function.params(header)[place],
            function.args(back_edge.of(function))[place],
        );
        let (ty, start) = (function.ty(param), self.tables.carried[place]);
        let is_counter =
            matches!(function[next].op, Op::Add | Op::PtrAdd) && function[next].args[0] == param;
        if ty.is_float()
            || is_counter
            || !self
                .folder
                .inst(self.folder.displacement(start).0)
                .op
                .is_floating()
        {
            return false;
        }
        self.slice_of(header, back_edge, param)
            .is_some_and(|(mut slice, term)| {
                let before = slice.numbers.clone();
                self.iterate(&mut slice, term);
                let value = |number: &Option<Number>| number.map(|it| (it.base, it.offset));
                (slice.terms.iter().zip(before.iter().zip(&slice.numbers))).all(
                    |(term, (old, new))| {
                        !matches!(term.1, Term::Param(_)) || value(old) == value(new)
                    },
                )
            })
    }

    /// Also gives the place of `cond`.
    fn slice_of(
        &mut self,
        header: Block,
        back_edge: EdgeId,
        cond: Value,
    ) -> Option<(Slice, usize)> {
        let function = self.source.function;
        let mut slice = Slice::default();
        let test = self.add_term(&mut slice, header, cond, 0)?;
        let mut index = 0;
        while let Some(&(param, term)) = slice.terms.get(index) {
            if let Term::Param(place) = term {
                let next = function.args(back_edge.of(function))[place];
                slice.terms[index] = (
                    param,
                    Term::Param(self.add_term(&mut slice, header, next, 0)?),
                );
            }
            index += 1;
        }
        Some((slice, test))
    }

    /// A new parameter holds its place in the header, until `slice_of` replaces that.
    fn add_term(
        &mut self,
        slice: &mut Slice,
        header: Block,
        value: Value,
        depth: usize,
    ) -> Option<usize> {
        if let Some(index) = slice.terms.iter().position(|term| term.0 == value) {
            return Some(index);
        }
        let (function, inst) = (self.source.function, self.source.function[value]);
        if slice.terms.len() + depth >= MAX_TERMS || self.promotion_of(value).is_some() {
            return None;
        }
        let (term, first) = match inst.op.operands() {
            _ if inst.op.is_floating() || self.tables.values[value.index()].is_some() => {
                (Term::Invariant, Some(self.value(value)))
            }
            _ if inst.op == Op::Param => {
                let place = function.params(header).binary_search(&value).ok()?;
                (Term::Param(place), Some(self.tables.carried[place]))
            }
            Operands::Inline(count @ 1..) if inst.op.is_pure() && !inst.ty.is_vector() => {
                let mut operands = [0; 3];
                let mut args = inst.args;
                // Lanes that agree on a condition have an empty ballot exactly if it is false.
                if inst.op == Op::ICmp
                    && !inst.int_cond().is_signed()
                    && function.constant_bits(args[1]) == Some(0)
                    && function[args[0]].op == Op::Ballot
                {
                    args[0] = function[args[0]].args[0];
                }
                let is_logic = matches!(inst.op, Op::And | Op::Or) && inst.ty == Type::I1;
                for (operand, &arg) in operands.iter_mut().zip(&args[..count.into()]) {
                    *operand = match self.add_term(slice, header, arg, depth + 1) {
                        None if is_logic => slice.push(arg, Term::Unknown, None),
                        term => term?,
                    };
                }
                (Term::Inst(operands), None)
            }
            _ => return None,
        };
        Some(slice.push(value, term, first.map(|first| self.number(first))))
    }

    fn number(&self, value: Value) -> Number {
        let inst = self.folder.inst(value);
        let whole = Number {
            base: Some(value),
            ..Number::constant(0)
        };
        match (inst.op, inst.constant_bits()) {
            (_, Some(bits)) => Number::constant(bits),
            (Op::SpaceCast, _) => Some(self.number(inst.args[0]))
                .filter(|narrow| narrow.base.is_some() && narrow.flags.contains(Flags::NSW))
                .unwrap_or(whole),
            (Op::Add | Op::PtrAdd, _) => {
                self.folder.bits(inst.args[1]).map_or(whole, |bits| Number {
                    base: Some(inst.args[0]),
                    offset: inst.ty.as_int().sign_extend(bits) as u64,
                    flags: inst.flags,
                })
            }
            _ => whole,
        }
    }

    /// Makes one test, and moves the parameters on.
    fn iterate(&self, slice: &mut Slice, test: usize) -> Option<u64> {
        for (index, &(value, term)) in slice.terms.iter().enumerate() {
            if let Term::Inst(operands) = term {
                let operands = operands.map(|operand| slice.numbers[operand]);
                slice.numbers[index] = self.compute(self.source.function[value], operands);
            }
        }
        let before = slice.numbers.clone();
        for (number, &(_, term)) in slice.numbers.iter_mut().zip(&slice.terms) {
            if let Term::Param(next) = term {
                *number = before[next];
            }
        }
        before[test]
            .filter(|it| it.base.is_none())
            .map(|it| it.offset)
    }

    fn compute(&self, inst: Inst, operands: [Option<Number>; 3]) -> Option<Number> {
        let function = self.source.function;
        let (count, ty) = (function.operands_of(&inst).len(), function.ty(inst.args[0]));
        let constants = operands.map(|it| it.filter(|it| it.base.is_none()).map(|it| it.offset));
        if constants[..count].iter().all(Option::is_some) {
            let bits = constants.map(Option::unwrap_or_default);
            return match eval::evaluate(&inst, ty, &bits[..count], self.folder.setting.modes) {
                Outcome::Exact(bits) => Some(Number::constant(bits)),
                _ => None,
            };
        }
        match (inst.op, constants) {
            (Op::And, [Some(0), ..] | [_, Some(0), _]) => Some(Number::constant(0)),
            (Op::Or, [Some(1), ..] | [_, Some(1), _]) if ty == Type::I1 => {
                Some(Number::constant(1))
            }
            (Op::Add | Op::PtrAdd, [_, Some(step), _]) => operands[0].and_then(|it| {
                let step = ty.as_int().sign_extend(step);
                let offset = (it.offset as i64).checked_add(step)? as u64;
                Some(Number {
                    offset,
                    flags: it.flags & inst.flags,
                    ..it
                })
            }),
            (Op::SpaceCast, _) => operands[0].filter(|it| it.flags.contains(Flags::NSW)),
            (Op::Select, [Some(bit), ..]) => operands[1 + usize::from(bit == 0)],
            (Op::ICmp, _) if function[inst.args[0]].op == Op::Ballot => None,
            (Op::ICmp, _) => self
                .compare(inst.int_cond(), ty, operands[0]?, operands[1]?)
                .map(|holds| Number::constant(holds.into())),
            _ => None,
        }
    }

    fn compare(&self, cond: IntCond, ty: Type, a: Number, b: Number) -> Option<bool> {
        let is_equality = matches!(cond, IntCond::Eq | IntCond::Ne);
        if a.base == b.base {
            let offsets = [a, b].map(|it| it.offset as i64);
            let is_small = offsets
                .iter()
                .all(|offset| offset.unsigned_abs() <= ty.as_int().lane_mask() >> 2);
            let flags = a.flags & b.flags;
            let is_ordered = match cond.is_signed() != ty.is_ptr() {
                true => flags.contains(Flags::NSW),
                false => {
                    ty.is_int() && flags.contains(Flags::NUW) && offsets[0].min(offsets[1]) >= 0
                }
            };
            // Far from both ends of either order.
            let [a, b] = offsets.map(|offset| offset.wrapping_add(1 << 62) as u64);
            return (is_small && (is_equality || is_ordered))
                .then(|| compare_ints(cond, Type::I64, a, b));
        }
        let range = |number: Number| {
            let extent = number.base.map_or(0, |base| self.folder.max(base));
            let high = number.offset.checked_add(extent)?;
            (ty.is_int() && high <= ty.lane_mask() >> 1).then_some((number.offset, high))
        };
        let (a, b) = (range(a)?, range(b)?);
        let ends = [
            compare_ints(cond, ty, a.0, b.1),
            compare_ints(cond, ty, a.1, b.0),
        ];
        let is_decided = if is_equality {
            a.1 < b.0 || b.1 < a.0
        } else {
            ends[0] == ends[1]
        };
        is_decided.then_some(ends[0])
    }
}
