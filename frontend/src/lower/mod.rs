//! Turns one parsed function into IR.
//!
//! Requires a [`Body`] that has passed the type checks. Guarantees IR that the verifier accepts, or
//! an error.
//!
//! An LLVM value becomes a run of [`Part`]s: one for each lane, field and 64-bit limb. A part may
//! name a lane of an IR vector, which is extracted only where a scalar is needed, so a vector that
//! goes from a load to a store or a matrix operation is never taken apart.

mod allocas;
mod arithmetic;
mod assembly;
mod bits;
mod call;
mod code;
mod collective;
mod control;
mod flow;
mod fragment;
mod image;
mod initializer;
mod integer;
mod intrinsics;
mod long_float;
mod memory;
mod operation;
mod parts;
mod passing;
mod pipe;
mod signature;
mod small_float;
mod stack;
mod variables;
mod variadic;
mod vector;
mod vector_atomic;
mod wide;

use rgcn_ir::{Block, Builder, Export, Function, Position, Value};

use self::code::Code;
pub(crate) use self::flow::Flow;
pub(crate) use self::intrinsics::{Handler, built_in, is_own_in_spir, library, matrix_kind};
pub use self::intrinsics::{SIGNED_PREFIX, UNSIGNED_PREFIX};
pub(crate) use self::parts::{Registers, space_of};
use crate::fault::{Result, bail};
use crate::link::Linker;
use crate::syntax::{Body, CastOp, Inst, Op, Ref, Span, TypeId, Types, Unit};

/// An IR scalar, or one lane of an IR vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Part {
    value: Value,
    lane: Option<u8>,
}

impl From<Value> for Part {
    fn from(value: Value) -> Self {
        Self { value, lane: None }
    }
}

/// A run of [`Buffers::parts`].
type Parts = Span;

#[derive(Clone, Copy)]
struct Binding {
    parts: Parts,
    /// The rank of the defining block.
    rank: u32,
}

#[derive(Default)]
pub(crate) struct Buffers {
    flow: Flow,
    allocas: allocas::Allocas,
    variables: variables::Variables,
    parts: Vec<Part>,
    bindings: Vec<Binding>,
    /// By rank, the IR block of each source block that a lowered branch leads to.
    blocks: Vec<Option<Block>>,
    /// The arguments of the edge that is being lowered.
    arguments: Vec<Value>,
    /// The ranks of the blocks that have an IR block and are not lowered yet.
    waiting: std::collections::BinaryHeap<std::cmp::Reverse<u32>>,
}

pub(crate) struct Lowerer<'a> {
    code: Code<'a>,
    linker: Linker<'a>,
    unit: &'a Unit,
    types: &'a Types,
    body: &'a Body,
    buffers: &'a mut Buffers,
    /// The rank of the source block that is being lowered.
    rank: u32,
    /// Whether the function has been marked as one that may run in any rounding mode.
    reads_rounding: bool,
    /// Whether every scope of no aliasing so far holds for the whole call, and not for one iteration.
    scopes_last: bool,
    /// The offset of the construct that is being lowered.
    at: u32,
    /// How deep in constants the lowering is.
    nesting: u32,
    /// How many constants have been visited. Bitcode can share them, so there may be exponentially
    /// many.
    constants_visited: usize,
    purpose: Purpose,
    /// In a variadic function, the parameter that points to its variable arguments.
    variable_arguments: Option<Value>,
}

/// What is being lowered, which decides how an address is found.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Code,
    /// Nothing can be loaded.
    Initializer,
    /// Nor does another alias stand for anything but its target.
    Alias,
}

impl<'a> Lowerer<'a> {
    /// `function` must be empty.
    pub fn new(
        linker: Linker<'a>,
        body: &'a Body,
        buffers: &'a mut Buffers,
        function: &'a mut Function,
        at: u32,
    ) -> Self {
        let unit = linker.unit();
        rgcn_ir::renew(&mut buffers.parts, body.locals.len());
        rgcn_ir::renew(&mut buffers.bindings, body.locals.len());
        function.expect_values(body.insts.len() + body.insts.len() / 2);
        let code = Code {
            builder: Builder::new(function),
            most_values: unit.types.limits.instructions,
        };
        let mut lowerer = Self {
            code,
            linker,
            unit,
            types: &unit.types,
            body,
            buffers,
            rank: 0,
            reads_rounding: false,
            scopes_last: true,
            at,
            nesting: 0,
            constants_visited: 0,
            purpose: Purpose::Code,
            variable_arguments: None,
        };
        lowerer.move_to(at);
        lowerer
    }

    /// Lowers the body of a function of type `ty`.
    pub fn function(mut self, ty: TypeId, is_kernel: bool, export: Option<Export>) -> Result<()> {
        let buffers = &mut *self.buffers;
        buffers.flow.compute(self.body);
        buffers.allocas.find(self.unit, self.body, &buffers.flow);
        buffers.bindings.resize(
            self.body.locals.len(),
            Binding {
                parts: Parts::default(),
                rank: u32::MAX,
            },
        );
        buffers.blocks.clear();
        buffers.blocks.resize(buffers.flow.order.len(), None);
        buffers.blocks[0] = Some(Block::ENTRY);
        buffers.waiting.clear();
        buffers.waiting.push(std::cmp::Reverse(0));
        self.signature(ty, is_kernel, export)?;
        self.declare_storage()?;
        while let Some(std::cmp::Reverse(rank)) = self.buffers.waiting.pop() {
            self.block(rank)?;
        }
        self.finish_variables();
        Ok(())
    }

    #[inline]
    fn move_to(&mut self, at: u32) {
        self.at = at;
        self.code.builder.position = self.position();
    }

    #[inline]
    fn position(&self) -> Position {
        self.linker.position(self.at)
    }

    fn block(&mut self, rank: u32) -> Result<()> {
        self.rank = rank;
        self.code.builder.block = self.buffers.blocks[rank as usize].unwrap_or(Block::ENTRY);
        let (body, block) = (self.body, self.buffers.flow.order[rank as usize] as usize);
        let phis = if rank == 0 { 0 } else { self.phis(block).len() };
        let most = self.types.limits.instructions;
        for inst in &body.blocks[block].of(&body.insts)[phis..] {
            self.move_to(inst.at);
            let operands = inst.operands.of(&body.operands);
            let parts = self.instruction(inst, operands)?;
            if inst.ty != TypeId::VOID {
                self.buffers.bindings[inst.result as usize] = Binding { parts, rank };
            }
            if self.buffers.parts.len() + self.code.builder.function.value_count() > most {
                self.check_size()?;
            }
        }
        Ok(())
    }

    fn check_size(&self) -> Result<()> {
        let size = self
            .buffers
            .parts
            .len()
            .max(self.code.builder.function.value_count())
            .max(self.constants_visited);
        let most = self.types.limits.instructions;
        if size > most {
            bail!(
                self.at,
                "the function expands to more than {most} values (limit `instructions`)"
            );
        }
        Ok(())
    }

    #[inline(never)]
    fn constant_expression(&mut self, inst: &Inst) -> Result<Parts> {
        let parts = self.instruction(inst, inst.operands.of(&self.unit.operands))?;
        self.check_size().map(|()| parts)
    }

    #[inline(always)]
    fn instruction(&mut self, inst: &Inst, operands: &[Ref]) -> Result<Parts> {
        let nothing = |()| Parts::default();
        match inst.op {
            Op::Binary(op) => self.binary(op, inst, operands),
            Op::FNeg => self.negate(inst, operands),
            Op::Cast(CastOp::AddrSpaceCast) if self.variable(operands[0]).is_some() => {
                Ok(Parts::default())
            }
            Op::Cast(op) => self.cast(op, inst, operands[0]),
            Op::ICmp(predicate) => self.compare_ints(predicate, operands),
            Op::FCmp(predicate) => self.compare_floats(predicate, inst, operands),
            Op::Select => self.select(inst.ty, operands),
            Op::Copy => self.operand(operands[0]),
            Op::Freeze => self.freeze(inst.ty, operands[0]),
            Op::GetElementPtr(source) => self.element_pointer(source, inst, operands),
            Op::ExtractElement => self.extract_element(operands),
            Op::InsertElement => self.insert_element(operands),
            Op::ShuffleVector => self.shuffle(inst.ty, operands),
            Op::ExtractValue => self.extract_value(operands),
            Op::InsertValue => self.insert_value(operands),
            Op::Alloca(..) if self.buffers.allocas.lacks_slot(inst) => Ok(Parts::default()),
            Op::Alloca(ty, align) => self.alloca(ty, align, inst.ty, operands),
            Op::Load(access) => match self.variable(operands[0]) {
                Some(contents) => Ok(contents),
                None => self.load_instruction(access, inst, operands[0]),
            },
            Op::Store(_) if self.variable(operands[0]).is_some() => {
                self.assign(operands[0], operands[1]).map(nothing)
            }
            Op::Store(access) => self.store_instruction(access, inst, operands).map(nothing),
            Op::AtomicRmw(op, access) => self.read_modify_write(op, access, inst, operands),
            Op::CmpXchg(access) => self.compare_exchange(access, inst, operands),
            Op::Fence(access) => Ok(self.fence(access, inst.flags)),
            Op::Call => self.call(inst, operands),
            Op::Typed(index) => self.typed_operation(index, inst, operands),
            Op::Invoke => self.invoke(inst, operands),
            Op::VaArg => self.next_argument(inst.ty, operands[0]),
            Op::Phi => bail!(
                self.at,
                "a `phi` must be at the start of a block, and not in the entry block"
            ),
            Op::Ret => self.ret(operands).map(nothing),
            Op::Br => self.jump(operands[0].index()).map(nothing),
            Op::CondBr => self.conditional_branch(operands).map(nothing),
            Op::Switch => self.switch(operands).map(nothing),
            Op::Unreachable => Ok(Parts::default()),
        }
    }
}
