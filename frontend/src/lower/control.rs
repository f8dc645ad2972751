//! Terminators, and phis, which become the parameters of blocks.

use std::cmp::Reverse;

use rgcn_ir::{Block, Edge, IntCond, Op as IrOp, Terminator, Type, Value};

use super::integer::Int;
use super::{Binding, Lowerer};
use crate::fault::{Result, bail};
use crate::syntax::{CastOp, Inst, Intrinsic, Op, Operation, Ref, TypeId};

/// A `switch` with more ranges of cases than this is split in two by a comparison.
const MAX_LINEAR_CASES: usize = 8;

/// The cases from `low` to `low + extent`, which lead to one block.
struct Case {
    low: Int,
    extent: u64,
    block: usize,
}

/// How the instruction that makes a vector would have it passed along an edge. The greater prevails.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Packing {
    Either,
    ByLane,
    Whole,
}

impl<'a> Lowerer<'a> {
    #[inline]
    pub(super) fn phis(&self, block: usize) -> &'a [Inst] {
        let insts = self.body.blocks[block].of(&self.body.insts);
        &insts[..insts
            .iter()
            .take_while(|inst| matches!(inst.op, Op::Phi))
            .count()]
    }

    /// The type of the one parameter for a phi of vectors, unless each lane is better off with its
    /// own: lanes that are computed one by one may differ in uniformity and lifetime.
    fn vector_parameter(&self, phi: &Inst) -> Option<Type> {
        let values = phi.operands.of(&self.body.operands).iter().step_by(2);
        let packings = values.map(|&value| self.packing(value));
        self.whole_vector(phi.ty, || packings.max().unwrap_or(Packing::Either))
    }

    /// The same for values of this type, given the strongest of their packings.
    pub(super) fn whole_vector(
        &self,
        ty: TypeId,
        packing: impl FnOnce() -> Packing,
    ) -> Option<Type> {
        let ty = self.native(ty).filter(|ty| ty.is_vector())?;
        (ty.lane_bits() < 32 || packing() != Packing::ByLane).then_some(ty)
    }

    pub(super) fn packing(&self, value: Ref) -> Packing {
        let local = self.body.locals.get(value.local_index());
        let Some(inst) = local.and_then(|local| self.body.insts.get(local.inst as usize)) else {
            return Packing::Either;
        };
        match inst.op {
            Op::Call if self.is_matrix_call(inst) => Packing::Whole,
            Op::Typed(index) => match self.body.operations[index as usize] {
                Operation::Read(_) => Packing::Either,
                Operation::Intrinsic(Intrinsic::Matrix(_)) => Packing::Whole,
                Operation::Intrinsic(_) => Packing::ByLane,
                _ => Packing::Whole,
            },
            Op::Phi | Op::Load(_) | Op::Cast(CastOp::BitCast) => Packing::Either,
            _ => Packing::ByLane,
        }
    }

    /// The IR block for a source block, made with its parameters when the first edge to it is
    /// lowered.
    fn target(&mut self, block: usize) -> Result<Block> {
        let rank = self.buffers.flow.rank(block);
        match self.buffers.blocks[rank as usize] {
            Some(Block::ENTRY) => bail!(self.at, "a branch may not lead to the entry block"),
            Some(target) => return Ok(target),
            None => {}
        }
        let target = self.code.builder.function.add_block();
        self.buffers.blocks[rank as usize] = Some(target);
        self.buffers.waiting.push(Reverse(rank));
        let branch_at = self.at;
        for phi in self.phis(block) {
            let mark = self.mark();
            self.at = phi.at;
            if let Some(ty) = self.types.registers(phi.ty).single {
                let param = self.code.builder.function.add_param(target, ty);
                self.push(param);
            } else if let Some(ty) = self.vector_parameter(phi) {
                let param = self.code.builder.function.add_param(target, ty);
                self.push_lanes(param);
            } else {
                for ty in self.part_types(phi.ty)? {
                    let param = self.code.builder.function.add_param(target, ty);
                    self.push(param);
                }
            }
            self.buffers.bindings[phi.result as usize] = Binding {
                parts: self.since(mark),
                rank,
            };
            self.check_size()?;
        }
        self.at = branch_at;
        Ok(target)
    }

    /// The edge from the current source block to `block`.
    fn edge(&mut self, block: usize) -> Result<Edge> {
        let target = self.target(block)?;
        self.buffers.arguments.clear();
        let (from, branch_at) = (
            self.buffers.flow.order[self.rank as usize] as usize,
            self.at,
        );
        if !self.body.loop_hints.is_empty() {
            self.apply_loop_hint(from, block);
        }
        for phi in self.phis(block) {
            self.at = phi.at;
            let (entries, _) = phi.operands.of(&self.body.operands).as_chunks::<2>();
            let Ok(index) = entries.binary_search_by_key(&from, |[_, block]| block.index()) else {
                bail!(
                    self.at,
                    "this `phi` has no value for one of the blocks that branch to it"
                );
            };
            let (parts, param) = (
                self.operand(entries[index][0])?,
                self.buffers.bindings[phi.result as usize].parts,
            );
            if param.len > 1 && self.is_one_vector(param) {
                let vector = self.gather(parts);
                self.buffers.arguments.push(vector);
            } else {
                for index in 0..parts.len {
                    let value = self.part(parts, index);
                    self.buffers.arguments.push(value);
                }
            }
            self.check_size()?;
        }
        self.at = branch_at;
        Ok(self
            .code
            .builder
            .function
            .edge(target, &self.buffers.arguments))
    }

    /// Hands the hint of the terminator of `from`, which has an edge to `to`, to its loop's header.
    fn apply_loop_hint(&mut self, from: usize, to: usize) {
        let (hints, end) = (&self.body.loop_hints, self.body.blocks[from].range().end);
        let Ok(index) = hints.binary_search_by_key(&end, |hint| hint.inst as usize + 1) else {
            return;
        };
        let header = if hints[index].is_on_latch { to } else { from };
        let rank = self.buffers.flow.rank(header);
        if let Some(block) = self.buffers.blocks[rank as usize].filter(|_| rank <= self.rank) {
            self.code.builder.function.blocks[block].unroll = hints[index].unroll;
        }
    }

    pub(super) fn ret(&mut self, operands: &[Ref]) -> Result<()> {
        let parts = operands
            .first()
            .map(|&value| self.operand(value))
            .transpose()?
            .unwrap_or_default();
        let values = self.values(parts);
        self.code.builder.ret(&values);
        Ok(())
    }

    pub(super) fn jump(&mut self, block: usize) -> Result<()> {
        let edge = self.edge(block)?;
        self.code.builder.terminate(Terminator::Jump(edge));
        Ok(())
    }

    pub(super) fn conditional_branch(&mut self, operands: &[Ref]) -> Result<()> {
        let cond = self.scalar(operands[0])?;
        self.branch(cond, operands[1].index(), operands[2].index())
    }

    fn branch(&mut self, cond: Value, if_set: usize, if_clear: usize) -> Result<()> {
        match self.code.known(cond) {
            Some(0) => self.jump(if_clear),
            None if if_set != if_clear => {
                let edges = [self.edge(if_set)?, self.edge(if_clear)?];
                self.code
                    .builder
                    .terminate(Terminator::Branch { cond, edges });
                Ok(())
            }
            _ => self.jump(if_set),
        }
    }

    pub(super) fn switch(&mut self, operands: &[Ref]) -> Result<()> {
        let (value, default) = (self.int_operand(operands[0])?, operands[1].index());
        let mut cases = Vec::new();
        for &[key, block] in operands[2..].as_chunks::<2>().0 {
            let low = self.int_operand(key)?;
            if low
                .limbs
                .iter()
                .any(|&limb| self.code.known(limb).is_none())
            {
                bail!(self.at, "the cases of a `switch` must be plain integers");
            }
            cases.push(Case {
                low,
                extent: 0,
                block: block.index(),
            });
        }
        let code = &self.code;
        let order = |a: &Int, b: &Int| {
            let words = |int: &Int| {
                int.limbs
                    .clone()
                    .into_iter()
                    .rev()
                    .map(|limb| code.known(limb))
            };
            words(a).cmp(words(b))
        };
        cases.sort_by(|a, b| order(&a.low, &b.low));
        if cases
            .windows(2)
            .any(|pair| pair[0].low.limbs == pair[1].low.limbs)
        {
            bail!(self.at, "a `switch` has the same case twice");
        }
        if value.limbs.iter().all(|&limb| code.known(limb).is_some()) {
            return self.jump(
                cases
                    .iter()
                    .find(|case| case.low.limbs == value.limbs)
                    .map_or(default, |case| case.block),
            );
        }
        cases.retain(|case| case.block != default);
        cases.dedup_by(|next, run| {
            let end = code
                .known(run.low.low())
                .and_then(|low| low.checked_add(run.extent + 1));
            let joins =
                value.bits <= 64 && next.block == run.block && code.known(next.low.low()) == end;
            run.extent += u64::from(joins);
            joins
        });
        self.search_cases(&value, &cases, default)
    }

    /// Recurses on halves, so only as deep as the logarithm of the number of cases.
    fn search_cases(&mut self, value: &Int, cases: &[Case], default: usize) -> Result<()> {
        if cases.len() > MAX_LINEAR_CASES {
            let (low, high) = cases.split_at(cases.len() / 2);
            let below = self.code.int_compare(IntCond::Ult, value, &high[0].low);
            let blocks = [(); 2].map(|()| self.code.builder.function.add_block());
            self.code
                .builder
                .branch(below, (blocks[0], &[]), (blocks[1], &[]));
            for (block, half) in blocks.into_iter().zip([low, high]) {
                self.code.builder.block = block;
                self.search_cases(value, half, default)?;
            }
            return Ok(());
        }
        // One branch for each destination, so that lanes bound for the same block go there
        // together.
        let is_first = |&(index, case): &(usize, &Case)| {
            cases[..index].iter().all(|other| other.block != case.block)
        };
        let mut destinations = cases
            .iter()
            .enumerate()
            .filter(is_first)
            .map(|(_, case)| case.block)
            .peekable();
        while let Some(block) = destinations.next() {
            let mut taken = self.code.constant(Type::I1, 0);
            for case in cases.iter().filter(|case| case.block == block) {
                let inside = self.is_in_case(value, case);
                taken = self.code.binary(IrOp::Or, taken, inside);
            }
            if destinations.peek().is_none() {
                return self.branch(taken, block, default);
            }
            let (edge, next) = (self.edge(block)?, self.code.builder.function.add_block());
            let edges = [edge, self.code.builder.function.edge(next, &[])];
            self.code
                .builder
                .terminate(Terminator::Branch { cond: taken, edges });
            self.code.builder.block = next;
        }
        self.jump(default)
    }

    fn is_in_case(&mut self, value: &Int, case: &Case) -> Value {
        if case.extent == 0 {
            return self.code.int_compare(IntCond::Eq, value, &case.low);
        }
        let distance = self.code.binary(IrOp::Sub, value.low(), case.low.low());
        self.code.icmp_const(IntCond::Ule, distance, case.extent)
    }
}
