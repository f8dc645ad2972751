//! A function: its instructions, blocks and stack slots.

mod list;

use std::ops::Index;

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{Callable, GlobalId, Inst, Kernel, Op, Operands, Position, Space, Type, Value};
use crate::{ValueTable, hash_inst, renew};
use list::ListPool;
pub use list::ValueList;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "block");

impl Block {
    /// The block whose parameters are the function's. No edge leads to it.
    pub const ENTRY: Block = Block(0);
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);
entity_impl!(Slot, "slot");

/// Private memory that lasts as long as a call of the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackSlot {
    pub size: u32,
    /// A power of two.
    pub align: u32,
}

/// A way from one block to another, with an argument for each of the other's parameters.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub to: Block,
    pub args: ValueList,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Terminator {
    /// No lane gets here, unless it has trapped.
    #[default]
    Unreachable,
    Return(ValueList),
    Jump(Edge),
    /// Lanes whose `i1` is set take the first edge. Both edges may lead to the same block.
    Branch {
        cond: Value,
        edges: [Edge; 2],
    },
}

impl Terminator {
    #[inline]
    pub fn edges(&self) -> &[Edge] {
        match self {
            Terminator::Unreachable | Terminator::Return(_) => &[],
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch { edges, .. } => edges,
        }
    }

    #[inline]
    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Terminator::Unreachable | Terminator::Return(_) => &mut [],
            Terminator::Jump(edge) => std::slice::from_mut(edge),
            Terminator::Branch { edges, .. } => edges,
        }
    }
}

/// How the source would have a loop unrolled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unroll {
    #[default]
    Unstated,
    Full,
    /// So many iterations in one. One asks that the loop stay as it is.
    By(u16),
}

impl Unroll {
    pub const NEVER: Unroll = Unroll::By(1);

    pub fn by(count: u64) -> Unroll {
        u16::try_from(count).map_or(Unroll::Full, |count| Unroll::By(count.max(1)))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockData {
    pub params: ValueList,
    pub insts: ValueList,
    pub terminator: Terminator,
    /// For the loop that it heads, if any.
    pub unroll: Unroll,
}

/// Instructions of the target, with LLVM's syntax for operands and constraints.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assembly {
    pub text: String,
    /// One for each result and then each parameter, and then the clobbers.
    pub constraints: String,
    /// Whether it does more than compute its results, such as reading or writing memory.
    pub has_effect: bool,
}

/// A kernel, or a function that kernels call. Instructions that no block lists, and blocks that no
/// edge reaches, are garbage that every pass ignores.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    pub position: Position,
    /// Present if this is a kernel.
    pub kernel: Option<Kernel>,
    /// Present if the body is inline assembly. The entry block then only holds the parameters.
    pub assembly: Option<Box<Assembly>>,
    /// Absent if it is a kernel, or if it has only the defaults.
    pub callable: Option<Box<Callable>>,
    /// Its source has constrained operations, which no option may fuse. No pass reads this.
    pub is_strict: bool,
    pub results: Vec<Type>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub slots: PrimaryMap<Slot, StackSlot>,
    /// Holds the blocks' parameters and instructions, and the edges' arguments.
    pub lists: ListPool,
    insts: PrimaryMap<Value, Inst>,
    positions: Vec<Position>,
    operand_lists: Vec<Value>,
    floating: ValueTable,
    addresses: Vec<Value>,
}

/// Most functions have fewer constants.
const FEW_FLOATING: usize = 32;
const VALUES_PER_FLOATING: usize = 4;

impl Function {
    pub fn new(name: impl Into<String>) -> Function {
        Function {
            name: name.into(),
            ..Function::default()
        }
    }

    /// Empties the function and keeps its memory.
    pub fn clear(&mut self) {
        self.name.clear();
        self.position = Position::UNKNOWN;
        self.kernel = None;
        self.assembly = None;
        self.callable = None;
        self.is_strict = false;
        self.results.clear();
        self.blocks.clear();
        self.slots.clear();
        self.lists.clear();
        self.insts.clear();
        self.positions.clear();
        self.operand_lists.clear();
        self.floating.clear();
        self.addresses.clear();
    }

    /// Makes room for about this many values in a function that has neither values nor lists yet.
    pub fn expect_values(&mut self, count: usize) {
        debug_assert_eq!(self.value_count(), 0);
        // A short function gets no room ahead of its need, since a module may hold very many.
        const FEW: usize = 192;
        if count > self.positions.capacity().max(FEW) {
            self.insts = PrimaryMap::with_capacity(count);
            renew(&mut self.positions, count);
            self.lists.renew(2 * count);
        }
        if count > FEW {
            self.floating.reset(count / VALUES_PER_FLOATING);
        }
    }

    /// Frees all but the name, the place and the terms of the launch.
    pub fn drop_body(&mut self) {
        let Function {
            name,
            position,
            kernel,
            ..
        } = std::mem::take(self);
        (self.name, self.position, self.kernel) = (name, position, kernel);
    }

    /// One more than the highest value's number: the size of a side table.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    /// The instruction of each value, by its number, garbage included.
    #[inline]
    pub fn all_insts(&self) -> &[Inst] {
        self.insts.values().as_slice()
    }

    /// The values that are addresses of variables and stack slots, used or not.
    pub fn addresses(&self) -> &[Value] {
        &self.addresses
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.insts[value].ty
    }

    /// The value's bits, if it is a constant.
    #[inline]
    pub fn constant_bits(&self, value: Value) -> Option<u64> {
        self.insts[value].constant_bits()
    }

    #[inline]
    pub fn position_of(&self, value: Value) -> Position {
        self.positions[value.as_u32() as usize]
    }

    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        self.operands_of(&self.insts[value])
    }

    #[inline]
    pub fn operands_of<'a>(&'a self, inst: &'a Inst) -> &'a [Value] {
        match inst.op.operands() {
            Operands::Inline(count) => &inst.args[..count as usize],
            Operands::List => &self.operand_lists[inst.list_range()],
        }
    }

    #[inline]
    pub fn operands_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = &mut self.insts[value];
        match inst.op.operands() {
            Operands::Inline(count) => &mut inst.args[..count as usize],
            Operands::List => &mut self.operand_lists[inst.list_range()],
        }
    }

    #[inline]
    pub fn params(&self, block: Block) -> &[Value] {
        self.blocks[block].params.as_slice(&self.lists)
    }

    #[inline]
    pub fn insts(&self, block: Block) -> &[Value] {
        self.blocks[block].insts.as_slice(&self.lists)
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> &Terminator {
        &self.blocks[block].terminator
    }

    #[inline]
    pub fn args(&self, edge: &Edge) -> &[Value] {
        edge.args.as_slice(&self.lists)
    }

    /// An instruction with any kind of operands. It is valid in this function only.
    #[inline]
    pub fn make_inst(&mut self, op: Op, ty: Type, operands: &[Value]) -> Inst {
        match op.operands() {
            Operands::Inline(_) => Inst::new(op, ty, operands),
            Operands::List => self.list_inst(op, ty, operands),
        }
    }

    /// An instruction with a list of operands. It is valid in this function only.
    pub fn list_inst(&mut self, op: Op, ty: Type, operands: &[Value]) -> Inst {
        debug_assert_eq!(op.operands(), Operands::List, "{op:?}");
        let start = self.operand_lists.len() as u32;
        self.operand_lists.extend_from_slice(operands);
        Inst::raw(op, ty, start, operands.len() as u32)
    }

    /// Gives an instruction its value, without putting it in a block.
    #[inline]
    pub fn create(&mut self, inst: Inst, position: Position) -> Value {
        self.positions.push(position);
        self.insts.push(inst)
    }

    /// Puts a value that [`Function::create`] made at the end of a block.
    #[inline]
    pub fn place(&mut self, block: Block, value: Value) {
        self.blocks[block].insts.push(value, &mut self.lists);
    }

    #[inline(always)]
    pub fn append(&mut self, block: Block, inst: Inst, position: Position) -> Value {
        // Only this part is inlined, so that the fields go straight to their place.
        let value = self.insts.push(inst);
        self.place_new(block, value, position);
        value
    }

    #[inline(never)]
    fn place_new(&mut self, block: Block, value: Value, position: Position) {
        self.positions.push(position);
        self.place(block, value);
    }

    /// Changes what a value is. Floating values are shared, and stay as they are.
    #[inline]
    pub fn replace(&mut self, value: Value, inst: Inst) {
        debug_assert!(!self.insts[value].op.is_floating());
        self.insts[value] = inst;
    }

    /// The one value for a floating instruction.
    #[inline]
    pub fn intern(&mut self, inst: Inst) -> Value {
        debug_assert!(inst.op.is_floating());
        if self.floating.is_unused() {
            self.floating.reset(FEW_FLOATING);
        }
        let hash = hash_inst(&inst);
        match self.floating.find(hash, |value| self.insts[value] == inst) {
            (_, Some(value)) => value,
            (place, None) => {
                let value = self.create(inst, Position::UNKNOWN);
                self.floating.set(place, hash, value);
                if matches!(inst.op, Op::GlobalAddr | Op::StackAddr) {
                    self.addresses.push(value);
                }
                value
            }
        }
    }

    /// A scalar constant. Bits beyond the type are dropped.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.intern(Inst::constant(ty, bits))
    }

    pub fn undef(&mut self, ty: Type) -> Value {
        self.intern(Inst::new(Op::Undef, ty, &[]))
    }

    pub fn global_addr(&mut self, global: GlobalId, space: Space) -> Value {
        self.intern(Inst::new(Op::GlobalAddr, Type::ptr(space), &[]).with_imm(global.as_u32()))
    }

    pub fn stack_addr(&mut self, slot: Slot) -> Value {
        self.intern(
            Inst::new(Op::StackAddr, Type::ptr(Space::Private), &[]).with_imm(slot.as_u32()),
        )
    }

    /// A block with no instructions, which ends in `unreachable`. The first is the entry.
    #[inline]
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.create(
            Inst::new(Op::Param, ty, &[]).with_imm(block.as_u32()),
            Position::UNKNOWN,
        );
        self.blocks[block].params.push(value, &mut self.lists);
        value
    }

    #[inline]
    pub fn edge(&mut self, to: Block, args: &[Value]) -> Edge {
        Edge {
            to,
            args: ValueList::from_slice(args, &mut self.lists),
        }
    }

    /// Adds an argument to the edge with this index in the terminator of `from`.
    pub fn push_edge_arg(&mut self, from: Block, index: usize, arg: Value) {
        self.blocks[from].terminator.edges_mut()[index]
            .args
            .push(arg, &mut self.lists);
    }
}

impl Index<Value> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value]
    }
}
