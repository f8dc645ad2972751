//! The builder that all new instructions go through. It folds them, expands those that the target
//! lacks, and shares equal ones.
//!
//! Requires that blocks are built in the preorder of the dominator tree, each inside its own
//! [`Scope`]. Guarantees that a constant is the second operand of a commuting operation or a
//! comparison. When lowering, every instruction that it places is one that selection takes, because
//! rules build their results here too.

mod address;
mod buffer;
mod compare;
mod control;
mod float;
mod indexing;
mod integer;
mod known;
mod logic;
mod shorthand;
mod vector;

use rgcn_gpus::Target;
use rgcn_ir::eval::{self, Modes, Outcome};
use rgcn_ir::{
    Access, Block, Error, Function, Inst, Op, Operands, Position, Space, Terminator, Type, Typing,
    Value, ValueTable, hash_inst, hash_list, refill,
};

pub(crate) use address::Widening;
use indexing::Indexings;
pub(crate) use known::Known;
pub(crate) use vector::Parts;

/// How deeply rules may nest before an instruction is left unfolded.
const MAX_FOLD_DEPTH: u32 = 32;
/// Even a short function may expand to this many.
const FEW_VALUES: usize = 128;

/// A part of the dominator tree. Its values can be shared for as long as it is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Scope(u32);

/// What a [`Folder`] keeps from one function to the next.
#[derive(Default)]
pub(crate) struct FolderMemory {
    known: Vec<Known>,
    table: ValueTable,
    is_open: Vec<bool>,
    /// For each block, the number of values that there were when it was added.
    block_starts: Vec<u32>,
    /// The instructions of the current block that its list does not have yet.
    unlisted: Vec<Value>,
    indexings: Indexings,
    products: Vec<Value>,
    has_matrix: bool,
}

impl FolderMemory {
    /// Its `i32` multiplications, dead ones included.
    pub(crate) fn products(&self) -> &[Value] {
        &self.products
    }

    pub(crate) fn has_matrix(&self) -> bool {
        self.has_matrix
    }

    /// What is known of a value of the function that was built last.
    pub(crate) fn known(&self, value: Value) -> Known {
        self.known
            .get(value.as_u32() as usize)
            .copied()
            .unwrap_or(Known::NOTHING)
    }
}

/// What all passes over one kernel share.
#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub target: Target,
    pub modes: Modes,
    /// One more than the highest work-item id along each axis.
    pub work_item_limits: [u32; 3],
    /// The limit `instructions`.
    pub most_values: usize,
    /// That limit over the number of kernels and functions that are compiled.
    pub fair_share: usize,
}

pub(crate) struct Folder<'a> {
    pub function: &'a mut Function,
    pub setting: Setting,
    /// Whether to expand what selection does not take.
    pub is_lowering: bool,
    pub block: Block,
    pub scope: Scope,
    /// How many loops are around the block.
    pub loop_depth: u8,
    pub position: Position,
    /// The first operation that could not be expanded.
    pub error: Option<Error>,
    /// Its operands and whether they are signed, with its quotient and remainder. It branches, so
    /// value numbering cannot share it.
    pub last_wide_division: Option<((Value, Value, bool), [Value; 2])>,
    memory: &'a mut FolderMemory,
    depth: u32,
    /// The values from this one on are in the current block, so the same lanes run them all.
    same_lanes_from: usize,
}

impl<'a> Folder<'a> {
    /// Starts at the entry of `function`, which must be empty.
    pub(crate) fn new(
        function: &'a mut Function,
        memory: &'a mut FolderMemory,
        setting: Setting,
        expected_values: usize,
    ) -> Folder<'a> {
        // Later passes add some.
        let room = expected_values + expected_values / 2;
        function.expect_values(room);
        rgcn_ir::renew(&mut memory.known, room);
        memory.block_starts.clear();
        memory.products.clear();
        memory.has_matrix = false;
        let mut folder = Folder::resume(function, memory, setting, expected_values);
        folder.add_block();
        folder
    }

    /// Goes on with the function that was built last. Its old values are known, but are not shared.
    pub(crate) fn resume(
        function: &'a mut Function,
        memory: &'a mut FolderMemory,
        setting: Setting,
        expected_values: usize,
    ) -> Folder<'a> {
        let added =
            (memory.known.len()..function.value_count()).map(|index| Value::from_u32(index as u32));
        memory
            .known
            .extend(added.map(|value| Known::of_type(function.ty(value))));
        memory.table.reset(expected_values.max(FEW_VALUES));
        memory.indexings = Indexings::default();
        refill(&mut memory.is_open, 1, true);
        Folder {
            same_lanes_from: function.value_count(),
            function,
            setting,
            is_lowering: false,
            block: Block::ENTRY,
            scope: Scope::default(),
            loop_depth: 0,
            position: Position::UNKNOWN,
            error: None,
            last_wide_division: None,
            memory,
            depth: 0,
        }
    }

    #[inline]
    pub(crate) fn inst(&self, value: Value) -> Inst {
        self.function[value]
    }

    #[inline]
    pub(crate) fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    #[inline]
    pub(crate) fn bits(&self, value: Value) -> Option<u64> {
        self.function.constant_bits(value)
    }

    #[inline]
    pub(crate) fn is_undef(&self, value: Value) -> bool {
        self.function[value].op == Op::Undef
    }

    /// The operand of `value`, if that is the unary operation `op`.
    #[inline]
    pub(crate) fn operand_of(&self, op: Op, value: Value) -> Option<Value> {
        let inst = &self.function[value];
        (inst.op == op).then_some(inst.args[0])
    }

    /// The operands of `value`, if that is the binary operation `op` with a constant.
    #[inline]
    pub(crate) fn with_constant(&self, op: Op, value: Value) -> Option<(Value, u64)> {
        let inst = &self.function[value];
        if inst.op == op {
            Some((inst.args[0], self.bits(inst.args[1])?))
        } else {
            None
        }
    }

    #[inline]
    pub(crate) fn known(&self, value: Value) -> Known {
        self.memory.known[value.as_u32() as usize]
    }

    /// For recording what the value's definition does not show. It must hold wherever the value is
    /// used.
    #[inline]
    pub(crate) fn known_mut(&mut self, value: Value) -> &mut Known {
        &mut self.memory.known[value.as_u32() as usize]
    }

    pub(crate) fn open_scope(&mut self) -> Scope {
        self.scope = Scope(self.memory.is_open.len() as u32);
        self.memory.is_open.push(true);
        self.scope
    }

    pub(crate) fn close_scope(&mut self, scope: Scope) {
        self.memory.is_open[scope.0 as usize] = false;
    }

    #[inline]
    pub(crate) fn is_open(&self, scope: Scope) -> bool {
        self.memory.is_open[scope.0 as usize]
    }

    /// Whether the value is certain to dominate the next instruction.
    #[inline]
    pub(crate) fn is_available(&self, value: Value) -> bool {
        self.is_open(self.known(value).scope)
    }

    fn is_in_this_block(&self, value: Value) -> bool {
        value.as_u32() >= self.memory.block_starts[self.block.as_u32() as usize]
    }

    pub(crate) fn add_block(&mut self) -> Block {
        self.memory
            .block_starts
            .push(self.function.value_count() as u32);
        self.function.add_block()
    }

    pub(crate) fn add_param(&mut self, block: Block, ty: Type) -> Value {
        self.memory.known.push(Known {
            scope: self.scope,
            loop_depth: self.loop_depth,
            ..Known::of_type(ty)
        });
        self.function.add_param(block, ty)
    }

    #[inline]
    pub(crate) fn floating(&mut self, inst: Inst) -> Value {
        let value = self.function.intern(inst);
        if value.as_u32() as usize == self.memory.known.len() {
            self.memory.known.push(Known::of_floating(&inst));
        }
        value
    }

    /// The value of an instruction with inline operands.
    #[inline]
    pub(crate) fn emit(&mut self, mut inst: Inst) -> Value {
        self.emit_in_place(&mut inst)
    }

    /// The same, without a copy of `inst`. Copying what was just stored field by field stalls the
    /// host.
    #[inline(never)]
    pub(crate) fn emit_in_place(&mut self, inst: &mut Inst) -> Value {
        if self.depth < MAX_FOLD_DEPTH {
            self.depth += 1;
            let folded = self.fold(inst);
            self.depth -= 1;
            if let Some(value) = folded {
                return value;
            }
        }
        if let Some(value) = self.expand(inst) {
            return value;
        }
        if inst.op.is_pure() || self.is_invariant_load(*inst) {
            self.share(inst)
        } else if matches!(inst.op, Op::ReadFirstLane | Op::ReadLane | Op::Ballot) {
            self.share_among_lanes(inst)
        } else {
            self.place(*inst)
        }
    }

    /// What depends on the active lanes is shared only inside a block.
    #[inline(never)]
    fn share_among_lanes(&mut self, inst: &Inst) -> Value {
        let hash = hash_inst(inst);
        let is_same = |value| self.function[value] == *inst;
        match self.memory.table.find(hash, is_same) {
            (_, Some(value)) if value.as_u32() as usize >= self.same_lanes_from => value,
            (place, _) => {
                let value = self.place(*inst);
                self.memory.table.set(place, hash, value);
                value
            }
        }
    }

    #[inline]
    pub(crate) fn is_invariant_load(&self, inst: Inst) -> bool {
        inst.op == Op::Load
            && inst.access().is_plain()
            && (inst.access().has(Access::INVARIANT)
                || self.ty(inst.args[0]) == Type::ptr(Space::Constant))
    }

    /// The value of an operation with a list of operands.
    pub(crate) fn emit_list(&mut self, inst: Inst, operands: &[Value]) -> Value {
        if inst.op == Op::Build {
            return self.build(inst.ty, operands);
        }
        self.expand_list(inst, operands)
            .unwrap_or_else(|| self.place_list(inst, operands))
    }

    /// Appends an operation with a list of operands as it is. The operands in `inst` are ignored.
    pub(crate) fn place_list(&mut self, inst: Inst, operands: &[Value]) -> Value {
        self.memory.has_matrix |= inst.op == Op::Matrix;
        let listed = self.function.list_inst(inst.op, inst.ty, operands);
        self.place(listed.with_imm(inst.imm()).with_flags(inst.flags))
    }

    /// Appends an instruction as it is.
    #[inline(never)]
    pub(crate) fn place(&mut self, inst: Inst) -> Value {
        let known = self.derive(&inst);
        self.place_known(inst, known)
    }

    #[inline(always)]
    fn place_known(&mut self, inst: Inst, known: Known) -> Value {
        self.memory.known.push(known);
        let value = self.function.create(inst, self.position);
        self.keep(value);
        value
    }

    /// Appends a value that exists and is in no block.
    #[inline]
    pub(crate) fn keep(&mut self, value: Value) {
        self.memory.unlisted.push(value);
    }

    /// Moves a value here from a block that goes, and shares it from here on.
    pub(crate) fn adopt(&mut self, value: Value) {
        self.known_mut(value).scope = self.scope;
        self.keep(value);
    }

    /// Ends the current block, which must come before going on in another. It can be taken up
    /// again.
    pub(crate) fn terminate(&mut self, terminator: Terminator) {
        let (function, unlisted) = (&mut *self.function, &mut self.memory.unlisted);
        let data = &mut function.blocks[self.block];
        data.insts.extend_from_slice(unlisted, &mut function.lists);
        unlisted.clear();
        data.terminator = terminator;
        self.same_lanes_from = function.value_count();
    }

    /// Two instructions that differ only in their flags become one with the flags that both have.
    /// What rules made of a dropped flag serves only the earlier users, so any memory of such
    /// results is cleared here.
    #[inline(always)]
    fn share(&mut self, inst: &Inst) -> Value {
        let hash = hash_inst(inst);
        let is_same = |value| self.function[value].with_flags(inst.flags) == *inst;
        let place = match self.memory.table.find(hash, is_same) {
            (_, Some(value)) if self.is_available(value) => {
                let flags = self.inst(value).flags;
                if !inst.flags.contains(flags) {
                    self.function
                        .replace(value, inst.with_flags(inst.flags & flags));
                    self.memory.indexings = Indexings::default();
                }
                return value;
            }
            (place, _) => place,
        };
        let known = self.derive(inst);
        if known.max == 0 {
            return self.constant(inst.ty, 0);
        }
        let value = self.place_known(*inst, known);
        if inst.op == Op::Mul && inst.ty == Type::I32 {
            self.memory.products.push(value);
        }
        self.memory.table.set(place, hash, value);
        value
    }

    fn share_build(&mut self, ty: Type, parts: &[Value]) -> Value {
        let hash = hash_list(parts);
        let is_same =
            |value| self.function[value].op == Op::Build && self.function.operands(value) == parts;
        let place = match self.memory.table.find(hash, is_same) {
            (_, Some(value)) if self.is_available(value) => return value,
            (place, _) => place,
        };
        let inst = self.function.list_inst(Op::Build, ty, parts);
        let value = self.place(inst);
        self.memory.table.set(place, hash, value);
        value
    }

    /// Gives a simpler value for the instruction, or puts it in its canonical form.
    #[inline(always)]
    fn fold(&mut self, inst: &mut Inst) -> Option<Value> {
        match inst.op {
            Op::Load | Op::Store | Op::Atomic => return self.fold_access(inst),
            Op::Extract => return self.fold_extract(*inst),
            Op::Bitcast => return self.fold_bitcast(*inst),
            Op::Select => return self.fold_select(inst),
            Op::WaveSize => {
                return Some(self.constant(Type::I32, self.setting.target.wave_size().into()));
            }
            op if !op.is_pure() => return self.fold_cross_lane(*inst),
            _ => {}
        }
        let Operands::Inline(count @ 1..) = inst.op.operands() else {
            return None;
        };
        let count = usize::from(count);
        let (first, last) = (
            self.function[inst.args[0]].op,
            self.function[inst.args[count - 1]].op,
        );
        let may_be_constant = matches!(first, Op::Const | Op::Undef) || last == Op::Undef;
        if may_be_constant && let Some(value) = self.fold_constants(inst, count) {
            return Some(value);
        }
        if inst.op.commutes() && self.rank(inst.args[0]) > self.rank(inst.args[1]) {
            inst.args.swap(0, 1);
        }
        match inst.op {
            Op::PtrAdd => self.fold_ptr_add(*inst),
            Op::BufferPtr => self.fold_buffer_ptr(*inst),
            Op::SpaceCast => self.fold_space_cast(inst),
            Op::IsLocal | Op::IsPrivate => self.fold_space_test(*inst),
            Op::ICmp => self.fold_int_compare(inst),
            Op::FCmp => self.fold_float_compare(inst),
            _ if inst.ty.is_float() => self.fold_float(*inst),
            _ if inst.ty.is_int() && !inst.ty.is_vector() => self.fold_integer(inst),
            _ => None,
        }
    }

    /// Orders the operands of a commuting operation.
    #[inline(always)]
    fn rank(&self, value: Value) -> u32 {
        if self.function[value].op == Op::Const {
            u32::MAX
        } else {
            value.as_u32()
        }
    }

    /// An undefined operand is taken as zero, which leaves the other rules one case fewer.
    #[inline(never)]
    fn fold_constants(&mut self, inst: &mut Inst, count: usize) -> Option<Value> {
        let mut bits = [0; 3];
        let mut all_constant = true;
        for (arg, bits) in inst.args[..count].iter_mut().zip(&mut bits) {
            let operand = self.function[*arg];
            if operand.op == Op::Undef && operand.ty.bits() <= 64 && !operand.ty.is_vector() {
                *arg = self.constant(operand.ty, 0);
            } else if let Some(constant) = operand.constant_bits() {
                *bits = constant;
            } else {
                all_constant = false;
            }
        }
        if !all_constant || inst.ty.is_vector() {
            return None;
        }
        match eval::evaluate(
            inst,
            self.ty(inst.args[0]),
            &bits[..count],
            self.setting.modes,
        ) {
            Outcome::Exact(bits) | Outcome::Approximate(bits) => Some(self.constant(inst.ty, bits)),
            Outcome::Arbitrary if matches!(inst.op.typing(), Typing::Same(_)) => {
                Some(self.constant(inst.ty, 0))
            }
            Outcome::Arbitrary | Outcome::Unknown => None,
        }
    }

    #[inline(never)]
    fn fold_cross_lane(&mut self, inst: Inst) -> Option<Value> {
        match inst.op {
            Op::ReadFirstLane | Op::ReadLane => self.bits(inst.args[0]).map(|_| inst.args[0]),
            Op::Ballot if self.bits(inst.args[0]) == Some(0) => Some(self.constant(inst.ty, 0)),
            Op::Ballot => self.reveal_vote(inst),
            _ => None,
        }
    }

    /// ROCm's library hides the condition of a ballot only so that LLVM does not move the ballot.
    fn reveal_vote(&mut self, mut ballot: Inst) -> Option<Value> {
        let test = self.inst(ballot.args[0]);
        let (hidden, _) = self.with_constant(Op::ICmp, ballot.args[0])?;
        let word = self.operand_of(Op::Opaque, hidden)?;
        let is_vote = self.bits(word).is_some()
            || (self.operand_of(Op::ZExt, word)).is_some_and(|vote| self.ty(vote) == Type::I1);
        is_vote.then(|| {
            self.function
                .replace(hidden, Inst::new(Op::Freeze, self.ty(word), &[word]));
            ballot.args[0] = self.icmp(test.int_cond(), word, test.args[1]);
            self.emit(ballot)
        })
    }

    /// Records an error, and gives a value with which building can go on.
    #[cold]
    pub(crate) fn unsupported(&mut self, ty: Type, message: String) -> Value {
        self.error.get_or_insert(Error::new(self.position, message));
        self.undef(ty)
    }
}
