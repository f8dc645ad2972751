//! Inlines the calls that do not stay, from a kernel or a function downward, so that the time is
//! linear in the result.
//!
//! A callee's entry continues its caller's block, and the caller goes on in the block that returns,
//! so a call of straight code makes no block. Guarantees a function without garbage. It is not fit
//! to verify until it has been rebuilt, because an argument for a `no_alias` parameter is left as a
//! `bitcast` to its own type. A kernel that calls itself is an error.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rgcn_ir::{
    Block, Edge, Error, Function, FunctionId, Inst, Module, Op, Operands, Slot, Terminator, Value,
    ValueList,
};

use crate::callees::Callees;
use crate::restrict;

/// A function with more bytes of stack than this has the same slots at all its calls. No two calls
/// run at once.
const MAX_UNSHARED_STACK: u64 = 256;

/// A function that is being copied.
#[derive(Clone, Copy)]
struct Frame {
    id: FunctionId,
    /// The number that its first stack slot has in the copy.
    first_slot: u32,
    /// Where its parts of the inliner's lists of these names start.
    values: usize,
    blocks: usize,
    found: usize,
    returns: usize,
    /// The entry of `found` that is being copied, and the instruction of that which comes next.
    block: usize,
    inst: usize,
    /// Its place in `restricted`, if it has one.
    restricted: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct Visit {
    is_active: bool,
    /// The first of the function's slots, if its calls share them.
    shared_slots: Option<u32>,
}

#[derive(Default)]
pub(crate) struct Inliner {
    /// The calls of the last run that have several `no_alias` parameters, outer ones first.
    pub restricted: Vec<restrict::Call>,
    /// For each function. Between runs, only those in `visited` differ from the default.
    visits: Vec<Visit>,
    visited: Vec<FunctionId>,
    callers: Vec<Frame>,
    /// For each frame in turn: where its values and blocks went, the blocks found so far, and the
    /// copies of those that return.
    values: Vec<PackedOption<Value>>,
    blocks: Vec<PackedOption<Block>>,
    found: Vec<Block>,
    returns: Vec<Block>,
    /// Those of every inlined call. What such a call maps to is the index of its first.
    results: Vec<Value>,
    operands: Vec<Value>,
    /// The instructions that the current block has yet to list.
    unlisted: Vec<Value>,
}

struct Copier<'a> {
    module: &'a Module,
    callees: &'a Callees,
    lists: &'a mut Inliner,
    output: &'a mut Function,
    current: Block,
    frame: Frame,
    source: &'a Function,
}

impl Inliner {
    /// Fills `output`, which must be empty, with the body of the kernel. A small module can ask for
    /// any number of values and calls, so they are limited.
    pub(crate) fn run(
        &mut self,
        (module, callees): (&Module, &Callees),
        kernel: FunctionId,
        output: &mut Function,
        most_values: usize,
    ) -> Result<(), Error> {
        self.reset(module);
        let (root, entry) = (&module.functions[kernel], output.add_block());
        let params = root.params(Block::ENTRY).iter();
        self.operands
            .extend(params.map(|&param| output.add_param(entry, root.ty(param))));
        let mut copier = Copier {
            frame: self.open_frame(kernel, root, output),
            module,
            callees,
            lists: self,
            output,
            current: entry,
            source: root,
        };
        for calls in 0.. {
            let Some(call) = copier.copy_to_next_call() else {
                break;
            };
            let (id, position) = (
                copier.source[call].callee(),
                copier.source.position_of(call),
            );
            let callee = &module.functions[id];
            if copier.lists.visits[id.index()].is_active {
                let message = format!("the kernel `{}` calls itself", callee.name);
                return Err(Error::new(position, message));
            }
            let size = copier.output.value_count() + copier.output.blocks.len() + 2 * calls;
            if size + callee.value_count() > most_values {
                let message = format!(
                    "`{}` is too large once its calls are inlined (limit `instructions`)",
                    root.name
                );
                return Err(Error::new(position, message));
            }
            copier.enter(call);
        }
        Ok(())
    }

    fn reset(&mut self, module: &Module) {
        (self.visited.drain(..)).for_each(|id| self.visits[id.index()] = Visit::default());
        self.visits.resize(module.functions.len(), Visit::default());
        self.restricted.clear();
        self.callers.clear();
        self.values.clear();
        self.blocks.clear();
        self.found.clear();
        self.returns.clear();
        self.results.clear();
        self.operands.clear();
        self.unlisted.clear();
    }

    /// Takes the arguments from `operands`.
    fn open_frame(&mut self, id: FunctionId, source: &Function, output: &mut Function) -> Frame {
        self.visited.push(id);
        self.visits[id.index()].is_active = true;
        let frame = Frame {
            id,
            first_slot: self.add_slots(id, source, output),
            values: self.values.len(),
            blocks: self.blocks.len(),
            found: self.found.len(),
            returns: self.returns.len(),
            block: self.found.len(),
            inst: 0,
            restricted: None,
        };
        self.values
            .resize(frame.values + source.value_count(), None.into());
        self.blocks
            .resize(frame.blocks + source.blocks.len(), None.into());
        self.found.push(Block::ENTRY);
        for (param, &argument) in source.params(Block::ENTRY).iter().zip(&self.operands) {
            self.values[frame.values + param.index()] = argument.into();
        }
        frame
    }

    /// Returns the number of the first.
    fn add_slots(&mut self, id: FunctionId, source: &Function, output: &mut Function) -> u32 {
        if let Some(first) = self.visits[id.index()].shared_slots {
            return first;
        }
        let (first, mut bytes) = (output.slots.len() as u32, 0);
        for &slot in source.slots.values() {
            output.slots.push(slot);
            bytes += u64::from(slot.size);
        }
        self.visits[id.index()].shared_slots = (bytes > MAX_UNSHARED_STACK).then_some(first);
        first
    }
}

impl Copier<'_> {
    /// Gives the next call to inline, or nothing once the root is done. A block is found after its
    /// dominators, so every operand has been copied before its user.
    fn copy_to_next_call(&mut self) -> Option<Value> {
        loop {
            let (source, block) = (self.source, self.lists.found[self.frame.block]);
            for &value in &source.insts(block)[self.frame.inst..] {
                self.frame.inst += 1;
                if self.is_inlined(&source[value]) {
                    return Some(value);
                }
                self.lists.values[self.frame.values + value.index()] = self.copy_inst(value).into();
            }
            self.copy_terminator(block);
            (self.frame.block, self.frame.inst) = (self.frame.block + 1, 0);
            if let Some(&next) = self.lists.found.get(self.frame.block) {
                let copy = self.block_for(next);
                self.move_to(copy);
            } else if let Some(caller) = self.lists.callers.pop() {
                self.leave(caller);
            } else {
                self.list_insts();
                return None;
            }
        }
    }

    #[inline]
    fn is_inlined(&self, inst: &Inst) -> bool {
        inst.op == Op::Call && !self.callees.stays(inst.callee())
    }

    fn enter(&mut self, call: Value) {
        let id = self.source[call].callee();
        let callee = &self.module.functions[id];
        self.copy_operands(call);
        let restricted = self.note_restrictions(callee);
        let frame = self.lists.open_frame(id, callee, self.output);
        let caller = std::mem::replace(
            &mut self.frame,
            Frame {
                restricted,
                ..frame
            },
        );
        self.lists.callers.push(caller);
        self.source = callee;
    }

    fn leave(&mut self, caller: Frame) {
        let first_result = Value::new(self.lists.results.len());
        self.join_returns();
        let (frame, lists) = (std::mem::replace(&mut self.frame, caller), &mut *self.lists);
        lists.visits[frame.id.index()].is_active = false;
        if let Some(index) = frame.restricted {
            lists.restricted[index].values.end = self.output.value_count();
        }
        lists.values.truncate(frame.values);
        lists.blocks.truncate(frame.blocks);
        lists.found.truncate(frame.found);
        lists.returns.truncate(frame.returns);
        self.source = &self.module.functions[caller.id];
        let call = self.source.insts(lists.found[caller.block])[caller.inst - 1];
        lists.values[caller.values + call.index()] = first_result.into();
    }

    /// Moves to where the caller goes on, and appends what the callee gives there to `results`.
    fn join_returns(&mut self) {
        let returns = &self.lists.returns[self.frame.returns..];
        let take_results = |output: &mut Function, block: Block| match std::mem::take(
            &mut output.blocks[block].terminator,
        ) {
            Terminator::Return(results) => results,
            _ => ValueList::new(),
        };
        if let &[only] = returns {
            let results = take_results(self.output, only);
            (self.lists.results).extend_from_slice(results.as_slice(&self.output.lists));
            return self.move_to(only);
        }
        let to = self.output.add_block();
        for &block in returns {
            let args = take_results(self.output, block);
            self.output.blocks[block].terminator = Terminator::Jump(Edge { to, args });
        }
        for &ty in &self.source.results {
            self.lists.results.push(self.output.add_param(to, ty));
        }
        self.move_to(to);
    }

    fn move_to(&mut self, block: Block) {
        if block != self.current {
            self.list_insts();
            self.current = block;
        }
    }

    fn list_insts(&mut self) {
        let Function { blocks, lists, .. } = &mut *self.output;
        (blocks[self.current].insts).extend_from_slice(&self.lists.unlisted, lists);
        self.lists.unlisted.clear();
    }

    /// Gives each `no_alias` parameter a copy of its argument, by which [`restrict`] tells it apart.
    fn note_restrictions(&mut self, callee: &Function) -> Option<usize> {
        let (terms, lists) = (&callee.callable.as_ref()?.params, &mut *self.lists);
        let places = (0..terms.len().min(lists.operands.len())).filter(|&place| {
            terms[place].no_alias && callee.ty(callee.params(Block::ENTRY)[place]).is_ptr()
        });
        places.clone().nth(1)?;
        let start = self.output.value_count();
        let parameters = places
            .take(rgcn_ir::Access::RESTRICTIONS as usize)
            .map(|place| {
                let argument = &mut lists.operands[place];
                let copy = Inst::new(Op::Bitcast, self.output.ty(*argument), &[*argument]);
                *argument = self.output.create(copy, callee.position);
                lists.unlisted.push(*argument);
                *argument
            });
        let parameters = parameters.collect();
        lists.restricted.push(restrict::Call {
            block: self.current,
            parameters,
            values: start..start,
        });
        Some(lists.restricted.len() - 1)
    }

    #[inline]
    fn copy_inst(&mut self, value: Value) -> Value {
        let mut inst = restrict::without_mark(self.source[value]);
        if inst.op == Op::CallResult && self.is_inlined(&self.source[inst.args[0]]) {
            let first = self.value_for(inst.args[0]);
            return self.lists.results[first.index() + inst.imm() as usize];
        }
        match inst.op.operands() {
            Operands::Inline(count) => {
                for arg in &mut inst.args[..count.into()] {
                    *arg = self.value_for(*arg);
                }
            }
            Operands::List => inst = self.copy_list_inst(value),
        }
        let copy = self.output.create(inst, self.source.position_of(value));
        self.lists.unlisted.push(copy);
        copy
    }

    fn copy_list_inst(&mut self, value: Value) -> Inst {
        let inst = self.source[value];
        let callee = inst
            .op
            .is_call()
            .then(|| &self.module.functions[inst.callee()]);
        let op = match callee.and_then(|callee| callee.assembly.as_ref()) {
            Some(assembly) if assembly.has_effect => Op::Call,
            Some(_) => Op::PureCall,
            None => inst.op,
        };
        self.copy_operands(value);
        let copy = self.output.list_inst(op, inst.ty, &self.lists.operands);
        copy.with_flags(inst.flags).with_imm(inst.imm())
    }

    fn copy_operands(&mut self, value: Value) {
        self.lists.operands.clear();
        for &operand in self.source.operands(value) {
            let copy = self.value_for(operand);
            self.lists.operands.push(copy);
        }
    }

    fn copy_terminator(&mut self, block: Block) {
        let mut terminator = *self.source.terminator(block);
        for edge in terminator.edges_mut() {
            edge.args = self.copy_list(edge.args);
            edge.to = self.block_for(edge.to);
        }
        match &mut terminator {
            Terminator::Branch { cond, .. } => *cond = self.value_for(*cond),
            Terminator::Return(results) => {
                *results = self.copy_list(*results);
                self.lists.returns.push(self.current);
            }
            _ => {}
        }
        self.output.blocks[self.current].terminator = terminator;
    }

    fn copy_list(&mut self, list: ValueList) -> ValueList {
        let mut copy = ValueList::new();
        for &value in list.as_slice(&self.source.lists) {
            let value = self.value_for(value);
            copy.push(value, &mut self.output.lists);
        }
        copy
    }

    #[inline]
    fn value_for(&mut self, value: Value) -> Value {
        let known = self.lists.values[self.frame.values + value.index()];
        known.expand().unwrap_or_else(|| self.copy_floating(value))
    }

    #[inline(never)]
    fn copy_floating(&mut self, value: Value) -> Value {
        let inst = self.source[value];
        let copy = match inst.op {
            Op::StackAddr => {
                (self.output).stack_addr(Slot::from_u32(self.frame.first_slot + inst.imm()))
            }
            _ => self.output.intern(inst),
        };
        self.lists.values[self.frame.values + value.index()] = copy.into();
        copy
    }

    fn block_for(&mut self, block: Block) -> Block {
        let place = self.frame.blocks + block.index();
        self.lists.blocks[place].expand().unwrap_or_else(|| {
            let copy = self.output.add_block();
            self.output.blocks[copy].unroll = self.source.blocks[block].unroll;
            for &param in self.source.params(block) {
                let new = self.output.add_param(copy, self.source.ty(param));
                self.lists.values[self.frame.values + param.index()] = new.into();
            }
            self.lists.blocks[place] = copy.into();
            self.lists.found.push(block);
            copy
        })
    }
}
