//! Variables and control flow.

use super::kernel::{Refs, Subject};
use super::{IntCond, IntFacts, KernelBuilder, Operand, Owner, Type, Unroll, Value};
use rgcn_frontend::built::is_reachable;
use rgcn_frontend::syntax::{BinaryOp, Body, LoopHint, Op, Operation, Ref, Span, TypeId};

/// A value that can be set again. The builder turns variables into SSA form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    owner: Owner,
    id: u32,
    ty: Type,
}

impl Variable {
    /// The type of its values.
    pub fn ty(self) -> Type {
        self.ty
    }
}

/// A basic block, for control flow that the structured helpers cannot express. Any graph is
/// accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    owner: Owner,
    id: u32,
}

#[derive(Clone, Copy)]
struct Loop {
    header: Block,
    latch: Block,
    exit: Block,
}

/// How a counted loop ends, though its next index may wrap. A test of the next index is the better
/// one, since the two can then share a register.
#[derive(Clone, Copy)]
enum Exit {
    /// It cannot wrap.
    NextPassesEnd,
    /// The first index that is out of range, wrapped or not.
    NextReaches(Value),
    /// The end less the step.
    IndexPasses(Value),
}

pub(super) struct Flow {
    /// The block that is being filled. There is none just after a jump, a branch or a return.
    current: Option<u32>,
    /// For each block, the call that created it, until the block is started.
    unstarted: smallvec::SmallVec<[Option<u32>; 8]>,
    /// Innermost last.
    loops: Vec<Loop>,
    /// By the headers of their loops.
    hints: Vec<(u32, rgcn_ir::Unroll)>,
    /// For each variable, the block that last read or wrote it, and its value there.
    latest: Vec<Option<(u32, Value)>>,
}

impl Flow {
    pub(super) fn new(body: &mut Body) -> Flow {
        body.blocks.push(Span::default());
        Flow {
            current: Some(0),
            unstarted: smallvec::smallvec![None],
            loops: Vec::new(),
            hints: Vec::new(),
            latest: Vec::new(),
        }
    }
}

/// Variables.
impl KernelBuilder<'_> {
    /// A variable with a first value, whose type it takes.
    #[track_caller]
    pub fn variable(&mut self, initial: impl Into<Operand>) -> Variable {
        let [initial] = self.alike([initial.into()]);
        let variable = self.declare_variable(initial.ty());
        self.set(variable, initial);
        variable
    }

    /// A variable that is undefined until it is set.
    #[track_caller]
    pub fn declare_variable(&mut self, ty: Type) -> Variable {
        let id = self.value_type_id(ty);
        self.body.variables.push(id);
        self.flow.latest.push(None);
        Variable {
            owner: self.owner,
            id: self.body.variables.len() as u32 - 1,
            ty,
        }
    }

    /// The variable's present value.
    #[track_caller]
    pub fn get(&mut self, variable: Variable) -> Value {
        if !self.owns(variable) {
            return self.undefined(variable.ty);
        }
        let block = self.open_block();
        let value = match self.flow.latest[variable.id as usize] {
            Some((last, value)) if last == block => value,
            _ => self.operation(Operation::Read(variable.id), 0, variable.ty, &[]),
        };
        self.flow.latest[variable.id as usize] = Some((block, value));
        value
    }

    /// Gives the variable a new value.
    #[track_caller]
    pub fn set(&mut self, variable: Variable, value: impl Into<Operand>) {
        let value = self.value_as(variable.ty, value.into());
        let complaint = "the value does not have the variable's type";
        if self.owns(variable) && self.require(variable.ty == value.ty(), complaint) {
            self.operation(Operation::Write(variable.id), 0, Type::VOID, &[value]);
            self.flow.latest[variable.id as usize] = Some((self.open_block(), value));
        }
    }

    #[track_caller]
    fn owns(&mut self, variable: Variable) -> bool {
        let complaint = "the variable belongs to another kernel";
        self.require(variable.owner == self.owner, complaint)
    }
}

/// Structured control flow. Lanes of a wave may take different paths.
impl KernelBuilder<'_> {
    /// Runs `then` in the lanes where an `I1` is set.
    #[track_caller]
    pub fn if_then(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let (taken, join) = (self.block(), self.block());
        self.branch(condition, taken, join);
        self.start(taken);
        then(self);
        self.start(join);
    }

    /// Runs `then` in the lanes where an `I1` is set, and `otherwise` in the others.
    #[track_caller]
    pub fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let (taken, other, join) = (self.block(), self.block(), self.block());
        self.branch(condition, taken, other);
        self.start(taken);
        then(self);
        self.jump(join);
        self.start(other);
        otherwise(self);
        self.start(join);
    }

    /// Runs one arm in each lane, by an integer. `arm` is called with the place of each of `keys`,
    /// and then with `None` for all other values.
    #[track_caller]
    pub fn cases(
        &mut self,
        value: Value,
        keys: &[i64],
        mut arm: impl FnMut(&mut Self, Option<usize>),
    ) {
        let mut cases = Vec::with_capacity(keys.len());
        for &key in keys {
            cases.push((key, self.block()));
        }
        let (default, join) = (self.block(), self.block());
        self.switch(value, &cases, default);
        for (index, &(_, block)) in cases.iter().enumerate() {
            self.start(block);
            arm(self, Some(index));
            self.jump(join);
        }
        self.start(default);
        arm(self, None);
        self.start(join);
    }

    /// Runs `body` for as long as `condition` gives a set `I1`.
    #[track_caller]
    pub fn while_loop(
        &mut self,
        condition: impl FnOnce(&mut Self) -> Value,
        body: impl FnOnce(&mut Self),
    ) {
        let (round, inside) = (self.new_loop(), self.block());
        self.start(round.header);
        let again = condition(self);
        self.branch(again, inside, round.exit);
        self.start(inside);
        self.loop_body(round, body);
        self.jump(round.header);
        self.start(round.exit);
    }

    /// Runs `body` with each of `start`, `start + step` and so on that is below `end`, as unsigned
    /// integers. The count never wraps around.
    #[track_caller]
    pub fn for_range(
        &mut self,
        start: impl Into<Operand>,
        end: impl Into<Operand>,
        step: impl Into<Operand>,
        body: impl FnOnce(&mut Self, Value),
    ) {
        let bounds @ [start, end, step] = self.alike([start.into(), end.into(), step.into()]);
        let wanted = "the bounds and the step must be integers of one type";
        let ty = self.one_type(&bounds, Type::is_scalar_int, wanted);
        let exit = self.exit_test(bounds);
        let (counter, round) = (self.variable(start), self.new_loop());
        let enters = self.icmp(IntCond::Ult, start, end);
        self.branch(enters, round.header, round.exit);
        self.start(round.header);
        let index = self.get(counter);
        self.loop_body(round, |k| body(k, index));
        let flags = match exit {
            Exit::NextReaches(_) => 0,
            _ => IntFacts::NO_UNSIGNED_WRAP.0,
        };
        let next = self.emit(Op::Binary(BinaryOp::Add), flags, ty, &[index, step]);
        self.set(counter, next);
        let again = match exit {
            Exit::NextPassesEnd => self.icmp(IntCond::Ult, next, end),
            Exit::NextReaches(last) => self.icmp(IntCond::Ne, next, last),
            Exit::IndexPasses(limit) => self.icmp(IntCond::Ult, index, limit),
        };
        self.branch(again, round.header, round.exit);
        self.start(round.exit);
    }

    #[track_caller]
    fn exit_test(&mut self, [start, end, step]: [Value; 3]) -> Exit {
        let most = start.ty().as_plain().lane_mask();
        let highest_end = self.constant_bits(end).unwrap_or(most);
        match self.constant_bits(step) {
            Some(step @ 1..) if step - 1 <= most.saturating_sub(highest_end) => Exit::NextPassesEnd,
            Some(bits) if bits.is_power_of_two() => {
                let length = self.wrapping(BinaryOp::Sub, end, start);
                let length = self.wrapping(BinaryOp::Add, length, bits - 1);
                let mask = self.bits(start.ty(), !(bits - 1));
                let whole_steps = self.and(length, mask);
                Exit::NextReaches(self.wrapping(BinaryOp::Add, start, whole_steps))
            }
            _ => Exit::IndexPasses(self.usub_sat(end, step)),
        }
    }

    #[track_caller]
    fn new_loop(&mut self) -> Loop {
        Loop {
            header: self.block(),
            latch: self.block(),
            exit: self.block(),
        }
    }

    /// Builds a loop's body, and goes on in its latch.
    #[track_caller]
    fn loop_body(&mut self, round: Loop, body: impl FnOnce(&mut Self)) {
        self.flow.loops.push(round);
        body(self);
        self.flow.loops.pop();
        self.start(round.latch);
    }

    /// Goes on to the next round of the innermost [`while_loop`](Self::while_loop) or
    /// [`for_range`](Self::for_range).
    #[track_caller]
    pub fn continue_loop(&mut self) {
        if let Some(round) = self.innermost_loop() {
            self.jump(round.latch);
        }
    }

    /// Leaves the innermost [`while_loop`](Self::while_loop) or [`for_range`](Self::for_range).
    #[track_caller]
    pub fn break_loop(&mut self) {
        if let Some(round) = self.innermost_loop() {
            self.jump(round.exit);
        }
    }

    /// Says how to unroll the innermost [`while_loop`](Self::while_loop) or
    /// [`for_range`](Self::for_range), from within its body.
    #[track_caller]
    pub fn unroll(&mut self, hint: Unroll) {
        if let Some(round) = self.innermost_loop() {
            self.unroll_at(round.header, hint);
        }
    }

    #[track_caller]
    fn innermost_loop(&mut self) -> Option<Loop> {
        self.require(!self.flow.loops.is_empty(), "this is not inside a loop");
        self.flow.loops.last().copied()
    }

    /// Ends the kernel, or a function that has no result, for the lanes that get here. Its end
    /// needs none.
    #[track_caller]
    pub fn return_early(&mut self) {
        let complaint = "the function must return a value";
        self.require(self.result_type() == Type::VOID, complaint);
        self.terminate(Op::Ret, &[]);
    }

    /// Ends a function with its result, for the lanes that get here.
    #[track_caller]
    pub fn return_value(&mut self, value: impl Into<Operand>) {
        let ty = self.result_type();
        self.require(ty != Type::VOID, "there is no result to return");
        let value = self.exactly(ty, value);
        let id = self.id(value);
        self.terminate(Op::Ret, &[id]);
    }

    fn result_type(&self) -> Type {
        match self.subject {
            Subject::Kernel { .. } => Type::VOID,
            Subject::Function { result, .. } => result,
        }
    }

    /// Promises that no lane gets here.
    #[track_caller]
    pub fn unreachable(&mut self) {
        self.terminate(Op::Unreachable, &[]);
    }
}

/// Blocks.
impl KernelBuilder<'_> {
    /// A new block, to be filled after [`start`](Self::start).
    #[track_caller]
    pub fn block(&mut self) -> Block {
        self.flow.unstarted.push(Some(self.module.sites.here()));
        self.body.blocks.push(Span::default());
        Block {
            owner: self.owner,
            id: self.body.blocks.len() as u32 - 1,
        }
    }

    /// Goes on to fill a block, which can be done once. If the block that was being filled has not
    /// ended, it runs into this one.
    #[track_caller]
    pub fn start(&mut self, block: Block) {
        self.jump(block);
        let id = self.block_id(block).index();
        let is_new = self.flow.unstarted[id].take().is_some();
        self.require(is_new, "the block was started before");
        self.body.blocks[id].start = self.body.insts.len() as u32;
        self.flow.current = Some(id as u32);
    }

    /// Ends the block with a jump.
    #[track_caller]
    pub fn jump(&mut self, to: Block) {
        let to = self.block_id(to);
        self.terminate(Op::Br, &[to]);
    }

    /// Ends the block with a branch on an `I1`.
    #[track_caller]
    pub fn branch(&mut self, condition: Value, if_set: Block, if_clear: Block) {
        self.require(condition.ty() == Type::I1, "a condition must be an `i1`");
        let operands = [
            self.id(condition),
            self.block_id(if_set),
            self.block_id(if_clear),
        ];
        self.terminate(Op::CondBr, &operands);
    }

    /// Ends the block with a jump to the case whose key an integer equals, or else to `default`.
    #[track_caller]
    pub fn switch(&mut self, value: Value, cases: &[(i64, Block)], default: Block) {
        let value = self.index(value.into());
        let mut operands = Refs::from_slice(&[self.id(value), self.block_id(default)]);
        let mut keys = Vec::with_capacity(cases.len());
        for &(key, block) in cases {
            let key = self.value_as(value.ty(), key.into());
            keys.push(self.constant_bits(key));
            operands.extend([self.id(key), self.block_id(block)]);
        }
        keys.sort_unstable();
        let differ = keys.windows(2).all(|pair| pair[0] != pair[1]);
        self.require(differ, "two cases have the same key");
        self.terminate(Op::Switch, &operands);
    }

    /// Says how to unroll the loop whose every round starts with this block.
    #[track_caller]
    pub fn unroll_at(&mut self, header: Block, hint: Unroll) {
        let hint = match hint {
            Unroll::Full => rgcn_ir::Unroll::Full,
            Unroll::By(count) => rgcn_ir::Unroll::by(count.into()),
            Unroll::Never => rgcn_ir::Unroll::NEVER,
        };
        let header = self.block_id(header).index() as u32;
        self.flow.hints.push((header, hint));
    }

    #[track_caller]
    fn block_id(&mut self, block: Block) -> Ref {
        let complaint = "the block belongs to another kernel";
        let is_ours = self.require(block.owner == self.owner, complaint);
        Ref::number(if is_ours { block.id } else { 0 })
    }

    #[track_caller]
    fn terminate(&mut self, op: Op, operands: &[Ref]) {
        if let Some(block) = self.flow.current {
            self.append(op, 0, TypeId::VOID, operands);
            let span = &mut self.body.blocks[block as usize];
            span.len = self.body.insts.len() as u32 - span.start;
            self.flow.current = None;
        }
    }

    /// The block to append to. What follows a jump goes into one that nothing reaches.
    #[inline]
    pub(super) fn open_block(&mut self) -> u32 {
        *self.flow.current.get_or_insert_with(|| {
            let start = self.body.insts.len();
            self.flow.unstarted.push(None);
            self.body.blocks.push(Span::between(start, start));
            self.body.blocks.len() as u32 - 1
        })
    }

    #[track_caller]
    pub(super) fn close_blocks(&mut self) {
        let (last, has_result) = (self.flow.current, self.result_type() != Type::VOID);
        self.terminate(if has_result { Op::Unreachable } else { Op::Ret }, &[]);
        if let Some(&created) = self.flow.unstarted.iter().flatten().next() {
            self.blame(created, "the block is never started");
        }
        if self.has_mistake() {
            return;
        }
        let runs_off = has_result && last.is_some_and(|last| is_reachable(&self.body, last));
        self.require(!runs_off, "the function may end without returning a value");
        // The latest hint for a loop counts.
        let hints = self
            .flow
            .hints
            .iter()
            .rev()
            .map(|&(header, unroll)| LoopHint {
                inst: self.body.blocks[header as usize].range().end as u32 - 1,
                is_on_latch: false,
                unroll,
            });
        self.body.loop_hints = hints.collect();
        self.body.loop_hints.sort_by_key(|hint| hint.inst);
        self.body.loop_hints.dedup_by_key(|hint| hint.inst);
    }
}
