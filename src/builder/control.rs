//! Variables and control flow.

use super::{IntCond, KernelBuilder, Owner, Type, Value};
use rgcn_ir::{Flags, Function, Op, Position, Terminator};

/// A value that can be set again. The builder turns variables into SSA form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    owner: Owner,
    id: rgcn_ir::Variable,
    ty: Type,
}

/// A basic block, for control flow that the structured helpers cannot express. Any graph is
/// accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    owner: Owner,
    id: rgcn_ir::Block,
}

pub(super) struct Flow {
    /// The block that is being filled. There is none just after a jump, a branch or a return.
    current: Option<rgcn_ir::Block>,
    /// For each block, the call that created it, until the block is started.
    unstarted: Vec<Option<Position>>,
    /// Where `continue_loop` and `break_loop` go, innermost last.
    loops: Vec<[Block; 2]>,
}

impl Flow {
    pub(super) fn new(function: &mut Function) -> Flow {
        Flow {
            current: Some(function.add_block()),
            unstarted: vec![None],
            loops: Vec::new(),
        }
    }

    /// Goes on in the last of some blocks that were added to the function and filled directly.
    pub(super) fn resume_in(&mut self, block: rgcn_ir::Block, function: &Function) {
        self.unstarted.resize(function.blocks.len(), None);
        self.current = Some(block);
    }
}

/// Variables and control flow. Lanes of a wave may take different paths.
impl KernelBuilder<'_> {
    /// A variable with a first value, whose type it takes.
    #[track_caller]
    pub fn variable(&mut self, initial: Value) -> Variable {
        let variable = Variable {
            owner: self.owner,
            id: self.variables.declare(initial.ty().0),
            ty: initial.ty(),
        };
        self.set(variable, initial);
        variable
    }

    /// The variable's present value.
    #[track_caller]
    pub fn get(&mut self, variable: Variable) -> Value {
        let block = self.open_block();
        let id = match self.require(
            variable.owner == self.owner,
            "the variable belongs to another kernel",
        ) {
            true => self.variables.get(&mut self.function, block, variable.id),
            false => self.function.undef(variable.ty.0),
        };
        self.handle(id)
    }

    /// Gives the variable a new value.
    #[track_caller]
    pub fn set(&mut self, variable: Variable, value: Value) {
        self.require(
            variable.owner == self.owner,
            "the variable belongs to another kernel",
        );
        self.require(
            variable.ty == value.ty(),
            "the value does not have the variable's type",
        );
        let (block, id) = (self.open_block(), self.id(value));
        self.variables.set(block, variable.id, id);
    }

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

    /// Runs `body` for as long as `condition` gives a set `I1`.
    #[track_caller]
    pub fn while_loop(
        &mut self,
        condition: impl FnOnce(&mut Self) -> Value,
        body: impl FnOnce(&mut Self),
    ) {
        let (header, inside, latch, exit) =
            (self.block(), self.block(), self.block(), self.block());
        self.start(header);
        let again = condition(self);
        self.branch(again, inside, exit);
        self.start(inside);
        self.loop_body([latch, exit], body);
        self.jump(header);
        self.start(exit);
    }

    /// Runs `body` with each of `start`, `start + step` and so on that is below `end`, as unsigned
    /// integers. The count never wraps around.
    #[track_caller]
    pub fn for_range(
        &mut self,
        start: Value,
        end: Value,
        step: Value,
        body: impl FnOnce(&mut Self, Value),
    ) {
        let alike = start.ty() == end.ty() && start.ty() == step.ty() && start.ty().0.is_int();
        self.require(
            alike,
            "the bounds and the step must be integers of one type",
        );
        // Another round follows while the index is below this, which needs no sum that could wrap.
        let limit = match [end, step].map(|value| self.constant_bits(value)) {
            [Some(end), Some(step)] => self.bits(start.ty(), end.saturating_sub(step)),
            _ => self.plain(Op::USubSat, start.ty().0, &[end, step]),
        };
        let counter = self.variable(start);
        let (header, latch, exit) = (self.block(), self.block(), self.block());
        let enters = self.icmp(IntCond::Ult, start, end);
        self.branch(enters, header, exit);
        self.start(header);
        let index = self.get(counter);
        self.loop_body([latch, exit], |k| body(k, index));
        let next = self.push(Op::Add, index.ty().0, &[index, step], None, Flags::NUW);
        self.set(counter, next);
        let again = self.icmp(IntCond::Ult, index, limit);
        self.branch(again, header, exit);
        self.start(exit);
    }

    /// Builds a loop's body, and goes on in its latch.
    #[track_caller]
    fn loop_body(&mut self, [latch, exit]: [Block; 2], body: impl FnOnce(&mut Self)) {
        self.flow.loops.push([latch, exit]);
        body(self);
        self.flow.loops.pop();
        self.start(latch);
    }

    /// Goes on to the next round of the innermost [`while_loop`](Self::while_loop) or
    /// [`for_range`](Self::for_range).
    #[track_caller]
    pub fn continue_loop(&mut self) {
        self.leave_round(0);
    }

    /// Leaves the innermost [`while_loop`](Self::while_loop) or [`for_range`](Self::for_range).
    #[track_caller]
    pub fn break_loop(&mut self) {
        self.leave_round(1);
    }

    #[track_caller]
    fn leave_round(&mut self, way: usize) {
        match self.flow.loops.last() {
            Some(ways) => self.jump(ways[way]),
            None => _ = self.require(false, "this is not inside a loop"),
        }
    }

    /// Ends the kernel for the lanes that get here. The end of the kernel needs none.
    pub fn return_early(&mut self) {
        self.terminate(Terminator::Return(rgcn_ir::ValueList::new()));
    }

    /// A new block, to be filled after [`start`](Self::start).
    #[track_caller]
    pub fn block(&mut self) -> Block {
        self.flow.unstarted.push(Some(self.module.here()));
        Block {
            owner: self.owner,
            id: self.function.add_block(),
        }
    }

    /// Goes on to fill a block, which can be done once. If the block that was being filled has not
    /// ended, it runs into this one.
    #[track_caller]
    pub fn start(&mut self, block: Block) {
        self.jump(block);
        let id = self.block_id(block);
        let is_new = self.flow.unstarted[id.as_u32() as usize].take().is_some();
        self.require(is_new, "the block was started before");
        self.flow.current = Some(id);
    }

    /// Ends the block with a jump.
    #[track_caller]
    pub fn jump(&mut self, to: Block) {
        let edge = self.edge(to);
        self.terminate(Terminator::Jump(edge));
    }

    /// Ends the block with a branch on an `I1`.
    #[track_caller]
    pub fn branch(&mut self, condition: Value, if_set: Block, if_clear: Block) {
        self.require(condition.ty() == Type::I1, "a condition must be an `i1`");
        let branch = Terminator::Branch {
            cond: self.id(condition),
            edges: [self.edge(if_set), self.edge(if_clear)],
        };
        self.terminate(branch);
    }

    #[track_caller]
    fn block_id(&mut self, block: Block) -> rgcn_ir::Block {
        let is_ours = self.require(
            block.owner == self.owner,
            "the block belongs to another kernel",
        );
        if is_ours {
            block.id
        } else {
            rgcn_ir::Block::ENTRY
        }
    }

    #[track_caller]
    fn edge(&mut self, to: Block) -> rgcn_ir::Edge {
        rgcn_ir::Edge {
            to: self.block_id(to),
            args: rgcn_ir::ValueList::new(),
        }
    }

    fn terminate(&mut self, terminator: Terminator) {
        if let Some(block) = self.flow.current.take() {
            self.function.blocks[block].terminator = terminator;
        }
    }

    /// The block to append to. What follows a jump goes into one that nothing reaches.
    pub(super) fn open_block(&mut self) -> rgcn_ir::Block {
        *self.flow.current.get_or_insert_with(|| {
            self.flow.unstarted.push(None);
            self.function.add_block()
        })
    }

    pub(super) fn close_blocks(&mut self) {
        self.return_early();
        if let Some(&created) = self.flow.unstarted.iter().flatten().next() {
            self.blame(created, "the block is never started");
        }
    }
}
