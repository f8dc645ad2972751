//! Inlines the calls that do not stay, from a kernel or a function downward, so that the time is
//! linear in the result.
//!
//! Guarantees a function without garbage. It is not fit to verify until it has been rebuilt,
//! because a call's result is left as a `bitcast` to its own type. A kernel that calls itself is an
//! error.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rgcn_ir::{
    Block, Edge, Error, Function, FunctionId, Immediate, Inst, Module, Op, Slot, Terminator, Value,
    ValueList, refill,
};

use crate::callees::Callees;
use crate::restrict;

/// A function with more bytes of stack than this has the same slots at all its calls. No two calls
/// run at once.
const MAX_UNSHARED_STACK: u64 = 256;

enum Task {
    /// Copies the callee of `call` between the two blocks that the call has been cut out from.
    Enter {
        call: Value,
        before: Block,
        after: Block,
    },
    /// With its place in `restricted`, if it has one.
    Leave(FunctionId, Option<usize>),
}

/// The function being copied.
#[derive(Clone, Copy)]
struct Original<'a> {
    module: &'a Module,
    callees: &'a Callees,
    function: &'a Function,
    /// The number that its first stack slot has in the copy.
    first_slot: u32,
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
    tasks: Vec<Task>,
    /// For each function. Between runs, only those in `visited` differ from the default.
    visits: Vec<Visit>,
    visited: Vec<FunctionId>,
    /// For the function being copied: where its values and blocks went, and the blocks found so
    /// far.
    values: Vec<PackedOption<Value>>,
    blocks: Vec<PackedOption<Block>>,
    found: Vec<(Block, Block)>,
    arguments: Vec<Value>,
    operands: Vec<Value>,
}

impl Inliner {
    /// Fills `output`, which must be empty, with the body of the kernel. A small module can ask for
    /// any number of values, so they are limited.
    pub(crate) fn run(
        &mut self,
        (module, callees): (&Module, &Callees),
        kernel: FunctionId,
        output: &mut Function,
        most_values: usize,
    ) -> Result<(), Error> {
        self.tasks.clear();
        self.restricted.clear();
        self.visited
            .drain(..)
            .for_each(|id| self.visits[id.index()] = Visit::default());
        self.visits.resize(module.functions.len(), Visit::default());
        self.activate(kernel);
        let (root, entry) = (&module.functions[kernel], output.add_block());
        self.arguments.clear();
        self.arguments.extend(
            root.params(Block::ENTRY)
                .iter()
                .map(|&param| output.add_param(entry, root.ty(param))),
        );
        self.copy((module, callees), kernel, output, entry, None);
        while let Some(task) = self.tasks.pop() {
            match task {
                Task::Leave(id, restricted) => {
                    self.visits[id.index()].is_active = false;
                    if let Some(index) = restricted {
                        self.restricted[index].values.end = output.value_count();
                    }
                }
                Task::Enter {
                    call,
                    before,
                    after,
                } => {
                    let (id, position) = (output[call].callee(), output.position_of(call));
                    let callee = &module.functions[id];
                    if self.activate(id) {
                        let message = format!("the kernel `{}` calls itself", callee.name);
                        return Err(Error::new(position, message));
                    }
                    if output.value_count() + output.blocks.len() + callee.value_count()
                        > most_values
                    {
                        let message = format!(
                            "`{}` is too large once its calls are inlined (limit `instructions`)",
                            root.name
                        );
                        return Err(Error::new(position, message));
                    }
                    self.arguments.clear();
                    self.arguments.extend_from_slice(output.operands(call));
                    let restricted = self.note_restrictions(callee, output, before);
                    self.tasks.push(Task::Leave(id, restricted));
                    self.copy((module, callees), id, output, before, Some(after));
                }
            }
        }
        Ok(())
    }

    /// Gives each `no_alias` parameter a copy of its argument, by which [`restrict`] tells it apart.
    fn note_restrictions(
        &mut self,
        callee: &Function,
        output: &mut Function,
        block: Block,
    ) -> Option<usize> {
        let terms = &callee.callable.as_ref()?.params;
        let places = (0..terms.len().min(self.arguments.len())).filter(|&place| {
            terms[place].no_alias && callee.ty(callee.params(Block::ENTRY)[place]).is_ptr()
        });
        places.clone().nth(1)?;
        let start = output.value_count();
        let parameters = places
            .take(rgcn_ir::Access::RESTRICTIONS as usize)
            .map(|place| {
                let argument = &mut self.arguments[place];
                let copy = Inst::new(Op::Bitcast, output.ty(*argument), &[*argument]);
                *argument = output.append(block, copy, callee.position);
                *argument
            });
        self.restricted.push(restrict::Call {
            block,
            parameters: parameters.collect(),
            values: start..start,
        });
        Some(self.restricted.len() - 1)
    }

    /// Returns whether the function was being copied already.
    fn activate(&mut self, id: FunctionId) -> bool {
        self.visited.push(id);
        std::mem::replace(&mut self.visits[id.index()].is_active, true)
    }

    /// Continues the block `entry` with a copy of a function, whose returns become jumps to `exit`.
    fn copy(
        &mut self,
        (module, callees): (&Module, &Callees),
        id: FunctionId,
        output: &mut Function,
        entry: Block,
        exit: Option<Block>,
    ) {
        let source = &module.functions[id];
        refill(&mut self.values, source.value_count(), None.into());
        refill(&mut self.blocks, source.blocks.len(), None.into());
        for (param, &argument) in source.params(Block::ENTRY).iter().zip(&self.arguments) {
            self.values[param.index()] = argument.into();
        }
        let original = Original {
            module,
            callees,
            function: source,
            first_slot: self.add_slots(id, source, output),
        };
        self.found.clear();
        self.found.push((Block::ENTRY, entry));
        // A block is found after its dominators, so every operand has been copied before its user.
        let mut next = 0;
        while let Some(&(block, mut copy)) = self.found.get(next) {
            next += 1;
            for &value in source.insts(block) {
                copy = self.copy_inst(original, output, value, copy);
            }
            let mut terminator = *source.terminator(block);
            for edge in terminator.edges_mut() {
                edge.args = self.copy_list(original, output, edge.args);
                edge.to = self.block_for(source, output, edge.to);
            }
            match &mut terminator {
                Terminator::Branch { cond, .. } => *cond = self.value_for(original, output, *cond),
                Terminator::Return(results) => {
                    let args = self.copy_list(original, output, *results);
                    terminator = exit.map_or(Terminator::Return(args), |to| {
                        Terminator::Jump(Edge { to, args })
                    });
                }
                _ => {}
            }
            output.blocks[copy].terminator = terminator;
        }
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

    /// Returns the block in which copying goes on.
    fn copy_inst(
        &mut self,
        original: Original<'_>,
        output: &mut Function,
        value: Value,
        block: Block,
    ) -> Block {
        let source = original.function;
        let (inst, position) = (source[value], source.position_of(value));
        self.operands.clear();
        for &operand in source.operands(value) {
            let copy = self.value_for(original, output, operand);
            self.operands.push(copy);
        }
        let mut copy = output
            .make_inst(inst.op, inst.ty, &self.operands)
            .with_flags(inst.flags);
        if inst.op.immediate() != Immediate::None {
            copy = restrict::without_mark(copy.with_imm(inst.imm()));
        }
        if inst.op.is_call()
            && let Some(assembly) = &original.module.functions[inst.callee()].assembly
        {
            copy.op = if assembly.has_effect {
                Op::Call
            } else {
                Op::PureCall
            };
        } else if inst.op == Op::Call && !original.callees.stays(inst.callee()) {
            let (call, after) = (output.create(copy, position), output.add_block());
            // The results follow the call in number, which is how `call_result` finds them.
            for &ty in &original.module.functions[inst.callee()].results {
                output.add_param(after, ty);
            }
            self.values[value.index()] = call.into();
            self.tasks.push(Task::Enter {
                call,
                before: block,
                after,
            });
            return after;
        }
        if inst.op == Op::CallResult && !original.callees.stays(output[self.operands[0]].callee()) {
            copy = Inst::new(
                Op::Bitcast,
                inst.ty,
                &[Value::from_u32(self.operands[0].as_u32() + 1 + inst.imm())],
            );
        }
        self.values[value.index()] = output.append(block, copy, position).into();
        block
    }

    fn copy_list(
        &mut self,
        original: Original<'_>,
        output: &mut Function,
        list: ValueList,
    ) -> ValueList {
        let mut copy = ValueList::new();
        for &value in list.as_slice(&original.function.lists) {
            let value = self.value_for(original, output, value);
            copy.push(value, &mut output.lists);
        }
        copy
    }

    fn value_for(&mut self, original: Original<'_>, output: &mut Function, value: Value) -> Value {
        self.values[value.index()].expand().unwrap_or_else(|| {
            let inst = original.function[value];
            let copy = match inst.op {
                Op::StackAddr => {
                    output.stack_addr(Slot::from_u32(original.first_slot + inst.imm()))
                }
                _ => output.intern(inst),
            };
            self.values[value.index()] = copy.into();
            copy
        })
    }

    fn block_for(&mut self, source: &Function, output: &mut Function, block: Block) -> Block {
        self.blocks[block.index()].expand().unwrap_or_else(|| {
            let copy = output.add_block();
            output.blocks[copy].unroll = source.blocks[block].unroll;
            for &param in source.params(block) {
                self.values[param.index()] = output.add_param(copy, source.ty(param)).into();
            }
            self.blocks[block.index()] = copy.into();
            self.found.push((block, copy));
            copy
        })
    }
}
