//! The walk, and structured control flow. A stack of tasks stands in for recursion, since each
//! unrolled iteration that may `break` nests the next one deeper.

use cubecl_core::ir::Builtin;
use cubecl_core::ir::dialect::branch::{IfOp, RangeLoopOp, SwitchOp, WhileOp, YieldOp};
use pliron::basic_block::BasicBlock;
use pliron::context::Ptr;
use pliron::linked_list::{ContainsLinkedList, LinkedList};
use pliron::op::Op as _;
use pliron::operation::Operation;
use pliron::value::Value as CubeValue;
use rgcn::builder::{Block, IntCond, Type, Value, Variable};

use super::{Item, Op, Result, Translator};

type Body = Ptr<BasicBlock>;

pub enum Task {
    /// Translates an operation, and then the rest of its block.
    Continue(Option<Op>),
    Start(Block),
    Jump(Block),
    Branch(CubeValue, Block, Block),
    /// Adds its step to a loop's counter.
    Advance(Variable, Value),
    /// Keeps only this much of what is known, on leaving a body.
    Forget(usize),
}

/// What many operations need, and is worked out once.
#[derive(PartialEq)]
pub enum Known {
    Position(Builtin, Type),
    /// The last index below a length.
    LastIndex(Value),
}

impl Translator<'_, '_> {
    pub fn walk(&mut self, body: Body) -> Result {
        let outer = self.tasks.len();
        self.tasks.push(self.whole(body));
        while self.tasks.len() > outer
            && let Some(task) = self.tasks.pop()
        {
            match task {
                Task::Continue(None) => {}
                Task::Continue(Some(op)) => {
                    let next = op.deref(self.ctx).get_next();
                    self.tasks.push(Task::Continue(next));
                    self.operation(op)?;
                }
                Task::Forget(len) => self.known.truncate(len),
                Task::Start(block) => self.k.start(block),
                Task::Jump(block) => self.k.jump(block),
                Task::Branch(condition, taken, other) => {
                    let condition = self.value(condition)?;
                    self.k.branch(condition, taken, other);
                }
                Task::Advance(counter, step) => {
                    let next = self.k.add(counter, step);
                    self.k.set(counter, next);
                }
            }
        }
        Ok(())
    }

    pub fn once(&mut self, key: Known, work_out: impl FnOnce(&mut Self) -> Value) -> Value {
        if let Some(&(_, value)) = self.known.iter().find(|known| known.0 == key) {
            return value;
        }
        let value = work_out(self);
        self.known.push((key, value));
        value
    }

    fn whole(&self, body: Body) -> Task {
        Task::Continue(body.deref(self.ctx).get_head())
    }

    /// These come next, in order. What they work out is then forgotten.
    fn schedule<const N: usize>(&mut self, tasks: [Task; N]) {
        self.tasks.push(Task::Forget(self.known.len()));
        self.tasks.extend(tasks.into_iter().rev());
    }

    /// Schedules a body that goes on to `join`, and gives the block that enters it.
    fn arm(&mut self, body: Body, join: Block) -> Block {
        let first = body.deref(self.ctx).get_head();
        if first.is_none_or(|op| Operation::is_op::<YieldOp>(op, self.ctx)) {
            return join;
        }
        let block = self.k.block();
        self.schedule([Task::Start(block), Task::Continue(first), Task::Jump(join)]);
        block
    }

    pub fn branch(&mut self, op: Op) -> Result {
        let (branch, [condition]) = (IfOp::from_operation(op), self.values(op)?);
        let join = self.k.block();
        self.schedule([Task::Start(join)]);
        let other = self.arm(branch.else_block(self.ctx), join);
        let taken = self.arm(branch.then_block(self.ctx), join);
        self.k.branch(condition, taken, other);
        Ok(())
    }

    pub fn switch(&mut self, op: Op) -> Result {
        let (switch, [value]) = (SwitchOp::from_operation(op), self.values(op)?);
        let join = self.k.block();
        self.schedule([Task::Start(join)]);
        let default = self.arm(switch.default_block(self.ctx), join);
        let mut cases = Vec::new();
        for (label, body) in switch.cases(self.ctx).into_iter().rev() {
            let label = match label.get_type().deref(self.ctx).is_signed() {
                true => label.value().to_i64(),
                false => label.value().to_u64() as i64,
            };
            cases.push((label, self.arm(body, join)));
        }
        cases.reverse();
        self.k.switch(value, &cases, default);
        Ok(())
    }

    pub fn range_loop(&mut self, op: Op) -> Result {
        let (range, [start, end, step]) = (RangeLoopOp::from_operation(op), self.values(op)?);
        let is_below = match self.operand_number(op, 1)?.is_signed() {
            true => IntCond::Slt,
            false => IntCond::Ult,
        };
        let k = &mut self.k;
        let (header, body, exit) = (k.block(), k.block(), k.block());
        let counter = k.variable(start);
        k.jump(header);
        k.start(header);
        let current = k.get(counter);
        let goes_on = k.icmp(is_below, current, end);
        k.branch(goes_on, body, exit);
        k.start(body);
        let own = range.iter_var(self.ctx);
        self.items.insert(own, Item::Value(current));
        self.schedule([
            self.whole(range.loop_body(self.ctx)),
            Task::Advance(counter, step),
            Task::Jump(header),
            Task::Start(exit),
        ]);
        Ok(())
    }

    pub fn while_loop(&mut self, op: Op) -> Result {
        let (ctx, whole) = (self.ctx, WhileOp::from_operation(op));
        let test = whole.before_block(ctx);
        let last = test.deref(ctx).get_tail();
        let condition = last.and_then(|last| last.deref(ctx).operands().next());
        let (header, body, exit) = (self.k.block(), self.k.block(), self.k.block());
        self.schedule([
            Task::Jump(header),
            Task::Start(header),
            self.whole(test),
            Task::Branch(condition.ok_or("it has no condition")?, body, exit),
            Task::Start(body),
            self.whole(whole.after_block(ctx)),
            Task::Jump(header),
            Task::Start(exit),
        ]);
        Ok(())
    }

    pub fn unreachable(&mut self, _: Op) -> Result {
        self.k.unreachable();
        // The jump that follows needs a block.
        let rest = self.k.block();
        self.k.start(rest);
        Ok(())
    }

    /// The front end puts one only at the end of a function. It turns all others into flags.
    pub fn function_end(&mut self, op: Op) -> Result {
        let parent = op.deref(self.ctx).get_parent_op(self.ctx);
        let is_function = |op| Operation::is_op::<pliron::builtin::ops::FuncOp>(op, self.ctx);
        match parent.is_some_and(is_function) {
            true => Ok(()),
            false => Err("it is supported only at the end of a function".into()),
        }
    }
}
