//! Applies LLVM's calling convention, as far as the IR can state it.
//!
//! Requires a module whose other calls have been inlined. Guarantees that every compiled function
//! and indirect signature takes and returns only `i32`s, as many as there are registers for, after
//! the address that a signature starts with. What does not fit is stored and loaded by the code
//! itself, where the optimiser sees it, and so is the dynamic stack.

mod dwords;
mod signature;
mod stack;

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use rgcn_gpus::Target;
use rgcn_ir::{
    Access, Block, Builder, Error, Flags, Function, FunctionId, Inst, Module, Op, Passing, Space,
    StackSlot, Terminator, Type, Value, ValueList,
};

use crate::callees::Callees;
use dwords::Packing;
use signature::{ArgumentLocation, STACK_ALIGN, Signature};

const PRIVATE: Type = Type::ptr(Space::Private);

/// Readies the calls that stay, and the dynamic stack, for selection. The module then has no text
/// form any more.
pub fn apply(
    module: &mut Module,
    callees: &Callees,
    target: Target,
    is_relocatable: bool,
) -> Result<(), Error> {
    let indirect: Vec<_> = module
        .functions
        .iter()
        .filter(|(_, it)| it.is_indirect())
        .map(|(id, _)| id)
        .collect();
    let mut signatures = SecondaryMap::new();
    for &id in callees.compiled.iter().chain(&indirect) {
        let function = &module.functions[id];
        let is_public =
            function.is_indirect() || function.export().is_some() || callees.is_addressed(id);
        signatures[id] = Some(Signature::of(
            function,
            Packing::of(target, is_relocatable && is_public),
            target,
        )?);
    }
    for (id, function) in &mut module.functions {
        if function.kernel.is_some() || signatures[id].is_some() {
            let mut rewriter = Rewriter {
                builder: Builder {
                    position: function.position,
                    function,
                    block: Block::ENTRY,
                },
                signatures: &signatures,
                results: HashMap::new(),
            };
            rewriter.run(signatures[id].as_ref());
        }
    }
    Ok(())
}

struct Rewriter<'a> {
    builder: Builder<'a>,
    signatures: &'a SecondaryMap<FunctionId, Option<Signature>>,
    /// The results of each call that has been replaced.
    results: HashMap<Value, Vec<Value>>,
}

impl Rewriter<'_> {
    fn run(&mut self, own: Option<&Signature>) {
        let function = &mut *self.builder.function;
        let blocks = function.blocks.keys();
        let take = |block| {
            let insts = function.insts(block).to_vec();
            function.blocks[block].insts = ValueList::new();
            (block, insts, *function.terminator(block))
        };
        let blocks: Vec<_> = blocks.map(take).collect();
        let result_memory = own.and_then(|own| self.receive(own));
        let all = || blocks.iter().flat_map(|(_, insts, _)| insts).copied();
        let has_alloca = all().any(|value| self.builder.function[value].op == Op::Alloca);
        let top = has_alloca.then(|| stack::start(&mut self.builder));
        for (block, insts, terminator) in &blocks {
            self.builder.block = *block;
            for &value in insts {
                self.builder.position = self.builder.function.position_of(value);
                let inst = self.builder.function[value];
                match inst.op {
                    Op::Call if self.signatures[inst.callee()].is_some() => self.call(value),
                    Op::Alloca | Op::StackSave | Op::StackRestore => {
                        stack::lower(&mut self.builder, value, top)
                    }
                    _ => self.builder.function.place(self.builder.block, value),
                }
            }
            match (*terminator, own) {
                (Terminator::Return(values), Some(own)) => {
                    self.give_back(own, values, result_memory)
                }
                (terminator, _) => self.builder.terminate(terminator),
            }
        }
        for value in all() {
            let inst = self.builder.function[value];
            if let Some(results) = self
                .results
                .get(&inst.args[0])
                .filter(|_| inst.op == Op::CallResult)
            {
                self.builder
                    .function
                    .replace(value, alias(inst.ty, results[inst.imm() as usize]));
            }
        }
    }

    /// Replaces the function's signature. Returns where its results go, if that is memory.
    fn receive(&mut self, own: &Signature) -> Option<Value> {
        let function = &mut *self.builder.function;
        let params = function.params(Block::ENTRY).to_vec();
        let (address, params) = params.split_at(own.is_indirect.into());
        function.blocks[Block::ENTRY].params = ValueList::from_slice(address, &mut function.lists);
        function.results = vec![Type::I32; own.result_dwords];
        let in_registers = own
            .places
            .iter()
            .filter(|place| matches!(place, ArgumentLocation::Vector | ArgumentLocation::Scalar));
        let terms = in_registers.map(|place| Passing {
            is_scalar: *place == ArgumentLocation::Scalar,
            ..Passing::default()
        });
        let terms: Vec<_> = address
            .iter()
            .map(|_| Passing::default())
            .chain(terms)
            .collect();
        let registers: Vec<_> = (address.len()..terms.len())
            .map(|_| function.add_param(Block::ENTRY, Type::I32))
            .collect();
        let callable = function.callable_mut();
        (
            callable.params,
            callable.results,
            callable.stack_argument_bytes,
        ) = (terms, Vec::new(), own.stack_bytes);
        if own.is_indirect {
            return None;
        }

        let (builder, mut registers) = (&mut self.builder, registers.into_iter());
        let base = builder.op(Op::StackArguments, PRIVATE, &[]);
        let mut received = own
            .places
            .iter()
            .filter_map(|&place| match place {
                ArgumentLocation::Vector | ArgumentLocation::Scalar => registers.next(),
                ArgumentLocation::Stack(offset) => {
                    let address = displaced(builder, base, offset);
                    Some(builder.load(
                        Type::I32,
                        address,
                        Access::aligned(STACK_ALIGN).at_offset(offset),
                    ))
                }
                ArgumentLocation::Bytes(offset) => Some(displaced(builder, base, offset)),
            })
            .collect::<Vec<_>>()
            .into_iter();
        let result_memory = own.result_memory.and_then(|_| received.next());
        let result_memory =
            result_memory.map(|address| builder.cast(Op::Bitcast, PRIVATE, address));
        let values = own.packing.decode(builder, &own.params, received);
        for (&param, value) in params.iter().zip(values) {
            builder
                .function
                .replace(param, alias(builder.function.ty(value), value));
            builder.function.place(Block::ENTRY, param);
        }
        result_memory
    }

    fn give_back(&mut self, own: &Signature, values: ValueList, memory: Option<Value>) {
        let builder = &mut self.builder;
        let values = values.as_slice(&builder.function.lists).to_vec();
        let dwords = match memory {
            Some(memory) => {
                dwords::store_results(builder, &own.results, &values, memory);
                Vec::new()
            }
            None => own.packing.encode(builder, &own.results, &values),
        };
        builder.ret(&dwords);
    }

    fn call(&mut self, old: Value) {
        let builder = &mut self.builder;
        let (id, arguments) = (
            builder.function[old].callee(),
            builder.function.operands(old).to_vec(),
        );
        let Some(callee) = &self.signatures[id] else {
            return;
        };
        let (address, arguments) = arguments.split_at(callee.is_indirect.into());
        let memory = callee.result_memory.map(|size| {
            let slot = builder.function.slots.push(StackSlot {
                size,
                align: STACK_ALIGN,
            });
            builder.function.stack_addr(slot)
        });
        let mut sent: Vec<_> = memory
            .iter()
            .map(|&memory| builder.cast(Op::Bitcast, Type::I32, memory))
            .collect();
        sent.extend(callee.packing.encode(builder, &callee.params, arguments));

        let top = (callee.stack_bytes > 0).then(|| builder.op(Op::StackTop, PRIVATE, &[]));
        let mut copied = callee.params.iter().filter_map(|(_, terms)| terms.by_value);
        let mut registers = address.to_vec();
        for (&place, value) in callee.places.iter().zip(sent) {
            match (place, top) {
                (ArgumentLocation::Stack(offset), Some(top)) => {
                    let to = displaced(builder, top, offset);
                    builder.store(to, value, Access::aligned(STACK_ALIGN).at_offset(offset));
                }
                (ArgumentLocation::Bytes(offset), Some(top)) => {
                    let Some(StackSlot { size, align }) = copied.next() else {
                        continue;
                    };
                    let operands = [
                        displaced(builder, top, offset),
                        value,
                        builder.constant(Type::I32, size.into()),
                    ];
                    let access = Access::aligned(align.min(STACK_ALIGN));
                    builder.op_with_imm(Op::MemCopy, Type::VOID, &operands, access.0);
                }
                _ => registers.push(value),
            }
        }
        let call = builder.op_with_imm(Op::Call, Type::VOID, &registers, id.as_u32());
        let results = match memory {
            Some(memory) => dwords::load_results(builder, &callee.results, memory),
            None => {
                let result = |index| builder.op_with_imm(Op::CallResult, Type::I32, &[call], index);
                let dwords: Vec<_> = (0..callee.result_dwords as u32).map(result).collect();
                callee
                    .packing
                    .decode(builder, &callee.results, dwords.into_iter())
            }
        };
        self.results.insert(old, results);
    }
}

/// An instruction that the next rebuilding replaces with `value`.
fn alias(ty: Type, value: Value) -> Inst {
    Inst::new(Op::Bitcast, ty, &[value])
}

fn displaced(builder: &mut Builder<'_>, base: Value, offset: u32) -> Value {
    let offset = builder.constant(Type::I32, offset.into());
    builder.binary_with(Op::PtrAdd, Flags::NSW, base, offset)
}

/// Moves the values of each `return` into an instruction, where every pass sees them.
pub(crate) fn expose_results(function: &mut Function) {
    for block in function.blocks.keys() {
        if let Terminator::Return(values) = *function.terminator(block) {
            let values = values.as_slice(&function.lists).to_vec();
            let last = function.insts(block).last();
            let position = last.map_or(function.position, |&last| function.position_of(last));
            let mut builder = Builder {
                function,
                block,
                position,
            };
            builder.op(Op::Results, Type::VOID, &values);
            builder.ret(&[]);
        }
    }
}

/// Moves them back.
pub(crate) fn restore_results(function: &mut Function) {
    for block in function.blocks.keys() {
        let Some(index) = function
            .insts(block)
            .iter()
            .rposition(|&value| function[value].op == Op::Results)
        else {
            continue;
        };
        let values = function.operands(function.insts(block)[index]).to_vec();
        function.blocks[block]
            .insts
            .remove(index, &mut function.lists);
        function.blocks[block].terminator =
            Terminator::Return(ValueList::from_slice(&values, &mut function.lists));
    }
}
