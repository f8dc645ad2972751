//! Which values are the same in all lanes, and which objects each pointer may reach.
//!
//! The wave runs blocks in order. A block is *deferred* if lanes may wait for it while the wave
//! runs an earlier one, as in Moll and Hack, "Partial Control-Flow Linearization". Lanes reach any
//! other block together and along one edge, so only the parameters of deferred blocks become
//! divergent by control. A loop is *divergent* if lanes may leave it at different times; whatever
//! it defines is then divergent outside it.
//!
//! Facts only ever grow, so sweeps in block order settle. Only back edges call for another one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::{EntityRef, PrimaryMap};
use rgcn_ir::{
    Block, Cfg, Edge, Function, Global, GlobalId, Inst, LoopId, NativeKind, Op, Space, Terminator,
    Value,
};
use rgcn_isa::mir::AliasSet;

pub(crate) type Globals = PrimaryMap<GlobalId, Global>;

/// After this many sweeps, all loops and their parameters are taken to be divergent.
const MAX_SWEEPS: u32 = 12;
const EXITS_FOR_A_BLOCK: usize = 8;
const SPARE_EXITS: usize = 1 << 15;
/// How many no-alias arguments are told apart.
const NO_ALIAS_OBJECTS: u32 = 8;
/// Variables, and arguments that may alias each other.
const SHARED_OBJECT: AliasSet = AliasSet::global_object(0);

#[derive(Clone, Copy)]
struct ValueFacts {
    /// The place of its block in the order.
    block_index: u32,
    objects: AliasSet,
    is_divergent: bool,
}

#[derive(Clone, Copy)]
struct BlockFacts {
    /// Where the innermost divergent loop around the block ends.
    divergent_loop_end: u32,
    is_deferred: bool,
    forks: bool,
}

#[derive(Default)]
pub(crate) struct Uniformity {
    values: Vec<ValueFacts>,
    /// By place in the order.
    blocks: Vec<BlockFacts>,
    divergent_loops: Vec<bool>,
    /// The places of the blocks that each divergent loop exits to, sorted.
    exits: Vec<(LoopId, u32)>,
    /// For each loop, the exit and the first awaited block with which an edge last left it, and
    /// whether in part.
    last_exits: Vec<(u32, u32, bool)>,
    waiting: BinaryHeap<Reverse<u32>>,
    is_unsettled: bool,
    /// All memory but that of read-only, no-alias arguments.
    pub writable: AliasSet,
}

impl Uniformity {
    pub fn is_divergent(&self, value: Value) -> bool {
        self.values[value.index()].is_divergent
    }

    /// The memory that a pointer may reach.
    pub fn objects(&self, pointer: Value) -> AliasSet {
        self.values[pointer.index()].objects
    }

    pub fn block_index(&self, value: Value) -> u32 {
        self.values[value.index()].block_index
    }

    pub fn is_deferred(&self, block_index: u32) -> bool {
        self.blocks[block_index as usize].is_deferred
    }

    /// Whether the block ends in a divergent branch.
    pub fn forks(&self, block_index: u32) -> bool {
        self.blocks[block_index as usize].forks
    }

    pub fn has_divergent_loops(&self) -> bool {
        self.divergent_loops.contains(&true)
    }

    /// Each exit takes a mask in every loop that it leaves, so a deep nest could take the square of
    /// its size. Past this bound, no other fact can be trusted.
    pub fn has_too_many_exits(&self) -> bool {
        self.exits.len() > EXITS_FOR_A_BLOCK * self.blocks.len() + SPARE_EXITS
    }

    /// The places of the blocks that a loop exits to, if it is divergent.
    pub fn divergent_exits(&self, id: LoopId) -> impl Iterator<Item = u32> + '_ {
        let first = self.exits.partition_point(|&(other, _)| other < id);
        self.exits[first..]
            .iter()
            .take_while(move |&&(other, _)| other == id)
            .map(|&(_, exit)| exit)
    }

    /// Whether a use in this block is outside a divergent loop that defines the value.
    pub fn escapes(&self, value: Value, user_index: u32) -> bool {
        user_index >= self.blocks[self.block_index(value) as usize].divergent_loop_end
    }

    /// Records the newest value, a divergent copy of `original` in the same block.
    pub fn add_divergent_copy(&mut self, original: Value) {
        self.values.push(ValueFacts {
            is_divergent: true,
            ..self.values[original.index()]
        });
    }

    pub fn compute(&mut self, function: &Function, globals: &Globals, cfg: &Cfg, defers_all: bool) {
        self.reset(function, globals, cfg);
        if defers_all {
            self.blocks[1..]
                .iter_mut()
                .for_each(|facts| facts.is_deferred = true);
            self.assume_the_worst(function, cfg);
        }
        for sweep in 1.. {
            if sweep == MAX_SWEEPS {
                self.assume_the_worst(function, cfg);
            }
            self.is_unsettled = false;
            self.waiting.clear();
            self.forget_exits(cfg);
            for (index, &block) in cfg.order().iter().enumerate() {
                self.visit(function, cfg, block, index as u32);
            }
            if !self.is_unsettled {
                return;
            }
            self.list_exits(cfg);
            if self.has_too_many_exits() {
                return;
            }
        }
    }

    fn reset(&mut self, function: &Function, globals: &Globals, cfg: &Cfg) {
        let mut variables = 0;
        rgcn_ir::renew(&mut self.values, function.value_count());
        self.values.extend(function.all_insts().iter().map(|inst| {
            let objects = if inst.ty.is_ptr() {
                own_objects(inst, globals, &mut variables)
            } else {
                AliasSet::NONE
            };
            ValueFacts {
                block_index: 0,
                objects,
                is_divergent: false,
            }
        }));
        self.writable = SHARED_OBJECT | AliasSet::LOCAL | AliasSet::PRIVATE;
        let parameters = function.kernel.iter().flat_map(|kernel| &kernel.parameters);
        let mut no_alias_count = 0;
        for (&value, parameter) in function.params(Block::ENTRY).iter().zip(parameters) {
            let objects = match function.ty(value).space() {
                Some(Space::Global | Space::Flat | Space::Constant) if parameter.no_alias => {
                    no_alias_count += 1;
                    AliasSet::global_object(1 + no_alias_count % NO_ALIAS_OBJECTS)
                }
                Some(Space::Global | Space::Flat | Space::Constant) => SHARED_OBJECT,
                space => space.map_or(AliasSet::NONE, whole_space),
            };
            self.values[value.index()].objects = objects;
            if !parameter.read_only {
                self.writable = self.writable | objects;
            }
        }
        let terms = function
            .callable
            .iter()
            .flat_map(|callable| &callable.params);
        for (&value, terms) in function.params(Block::ENTRY).iter().zip(terms) {
            self.values[value.index()].is_divergent = !terms.is_scalar;
        }
        self.blocks.clear();
        let facts = BlockFacts {
            divergent_loop_end: u32::MAX,
            is_deferred: false,
            forks: false,
        };
        self.blocks.resize(cfg.order().len(), facts);
        self.divergent_loops.clear();
        self.divergent_loops.resize(cfg.loops.len(), false);
        self.exits.clear();
    }

    fn assume_the_worst(&mut self, function: &Function, cfg: &Cfg) {
        self.divergent_loops.fill(true);
        for this in cfg.loops.values() {
            for &param in function.params(this.header) {
                let objects = function
                    .ty(param)
                    .space()
                    .map_or(AliasSet::NONE, whole_space);
                self.values[param.index()] = ValueFacts {
                    block_index: this.blocks.start,
                    objects,
                    is_divergent: true,
                };
            }
        }
        self.list_exits(cfg);
    }

    fn forget_exits(&mut self, cfg: &Cfg) {
        self.last_exits.clear();
        self.last_exits
            .resize(cfg.loops.len(), (u32::MAX, 0, false));
    }

    fn list_exits(&mut self, cfg: &Cfg) {
        self.exits.clear();
        if !self.has_divergent_loops() {
            return;
        }
        self.forget_exits(cfg);
        for (exit, &block) in (0..).zip(cfg.order()) {
            for edge in cfg.predecessors(block) {
                let is_new = |id: &LoopId| {
                    std::mem::replace(&mut self.last_exits[id.index()].0, exit) != exit
                };
                let left = loops_left(cfg, edge.from, block).take_while(is_new);
                self.exits.extend(
                    left.filter(|id| self.divergent_loops[id.index()])
                        .map(|id| (id, exit)),
                );
            }
            if self.has_too_many_exits() {
                break;
            }
        }
        self.exits.sort_unstable();
    }

    fn visit(&mut self, function: &Function, cfg: &Cfg, block: Block, index: u32) {
        while self
            .waiting
            .peek()
            .is_some_and(|&Reverse(first)| first <= index)
        {
            self.waiting.pop();
        }
        let header_of = cfg.loop_headed_by(block);
        if let Some(id) = cfg.loop_of(block) {
            self.enter_loop_block(cfg, id, index, header_of.is_some());
        }
        // A header has one entering edge, so waiting for it mixes nothing.
        let mixes_edges = self.is_deferred(index) && header_of.is_none();
        for &param in function.params(block) {
            let facts = &mut self.values[param.index()];
            facts.block_index = index;
            facts.is_divergent |= mixes_edges;
        }
        for &value in function.insts(block) {
            let inst = &function[value];
            // A later sweep has nothing to add to most.
            if self.is_divergent(value) && !inst.ty.is_ptr() {
                continue;
            }
            let operands = function.operands_of(inst);
            let is_divergent = own_divergence(function, inst).unwrap_or_else(|| {
                operands
                    .iter()
                    .any(|&operand| self.is_divergent_in(operand, index))
            });
            if inst.ty.is_ptr() {
                self.values[value.index()].objects = match inst.op {
                    Op::PtrAdd | Op::Freeze | Op::BufferScalarOffset | Op::BufferIndex => {
                        self.objects(operands[0])
                    }
                    Op::BufferPtr => (function.descriptor_base(operands[0]))
                        .map_or(AliasSet::GLOBAL, |base| self.objects(base)),
                    Op::SpaceCast if inst.ty.bits() == 64 => self.objects(operands[0]),
                    Op::Select => self.objects(operands[1]) | self.objects(operands[2]),
                    _ => self.objects(value),
                };
            }
            let facts = &mut self.values[value.index()];
            (facts.block_index, facts.is_divergent) = (index, is_divergent);
        }
        let terminator = function.terminator(block);
        let forks = matches!(terminator, Terminator::Branch { cond, .. } if self.is_divergent_in(*cond, index));
        self.blocks[index as usize].forks = forks;
        let first_waiting = self
            .waiting
            .peek()
            .map_or(u32::MAX, |&Reverse(first)| first);
        let first_successor = terminator
            .edges()
            .iter()
            .map(|edge| cfg.index(edge.to))
            .min();
        for (position, edge) in terminator.edges().iter().enumerate() {
            self.pass_arguments(function, cfg, edge, index);
            let to = cfg.index(edge.to);
            let is_repeat = position == 1 && terminator.edges()[0].to == edge.to;
            let is_parked = forks && (Some(to) != first_successor || is_repeat);
            let mut leaves_in_part = forks;
            for id in loops_left(cfg, block, edge.to) {
                // From here outward, an earlier edge has had the same effect.
                let way = (to, first_waiting, leaves_in_part);
                if std::mem::replace(&mut self.last_exits[id.index()], way) == way {
                    break;
                }
                leaves_in_part |=
                    first_waiting < cfg.loops[id].blocks.end || self.divergent_loops[id.index()];
                if leaves_in_part && !std::mem::replace(&mut self.divergent_loops[id.index()], true)
                {
                    self.is_unsettled = true;
                }
            }
            if to > index && (is_parked || first_waiting < to) {
                self.defer(to);
            }
        }
    }

    fn enter_loop_block(&mut self, cfg: &Cfg, id: LoopId, index: u32, is_header: bool) {
        let this = &cfg.loops[id];
        let outer = if is_header { this.parent } else { Some(id) };
        let mut end = outer.map_or(u32::MAX, |id| {
            self.blocks[cfg.loops[id].blocks.start as usize].divergent_loop_end
        });
        if is_header && self.divergent_loops[id.index()] {
            end = this.blocks.end;
            // Lanes from earlier iterations wait at the exits all through the loop.
            let first = self.exits.partition_point(|&(other, _)| other < id);
            let count = self.divergent_exits(id).count();
            for position in first..first + count {
                self.defer(self.exits[position].1);
            }
        }
        self.blocks[index as usize].divergent_loop_end = end;
    }

    fn defer(&mut self, block_index: u32) {
        self.blocks[block_index as usize].is_deferred = true;
        self.waiting.push(Reverse(block_index));
    }

    fn pass_arguments(&mut self, function: &Function, cfg: &Cfg, edge: &Edge, from_index: u32) {
        let is_back_edge = cfg.index(edge.to) <= from_index;
        let arrival_index = cfg.index(edge.to).max(from_index);
        for (&param, &arg) in function.params(edge.to).iter().zip(function.args(edge)) {
            let is_divergent = self.is_divergent(param) || self.is_divergent_in(arg, arrival_index);
            let objects = self.objects(param) | self.objects(arg);
            let facts = &mut self.values[param.index()];
            self.is_unsettled |=
                is_back_edge && (is_divergent, objects) != (facts.is_divergent, facts.objects);
            (facts.is_divergent, facts.objects) = (is_divergent, objects);
        }
    }

    #[inline]
    fn is_divergent_in(&self, value: Value, user_index: u32) -> bool {
        self.is_divergent(value) || self.escapes(value, user_index)
    }
}

/// The loops that an edge leaves, innermost first.
fn loops_left(cfg: &Cfg, from: Block, to: Block) -> impl Iterator<Item = LoopId> + '_ {
    std::iter::successors(cfg.loop_of(from), |&id| cfg.loops[id].parent)
        .take_while(move |&id| !cfg.loop_contains(id, to))
}

/// What a pointer may reach, unless that follows from its operands. `variables` counts those in
/// LDS, each of which has one address.
#[inline(never)]
fn own_objects(inst: &Inst, globals: &Globals, variables: &mut u32) -> AliasSet {
    match (inst.op, inst.ty.space()) {
        (Op::Param, _) | (_, None) => AliasSet::NONE,
        (Op::GlobalAddr, Some(Space::Global | Space::Constant)) => SHARED_OBJECT,
        (Op::GlobalAddr, Some(Space::Local)) if !globals[inst.global()].may_overlap_others() => {
            *variables += 1;
            AliasSet::local_object(*variables)
        }
        (_, Some(space)) => whole_space(space),
    }
}

fn whole_space(space: Space) -> AliasSet {
    match space {
        Space::Flat => AliasSet::ALL,
        Space::Global | Space::Constant | Space::Buffer => AliasSet::GLOBAL,
        Space::Local => AliasSet::LOCAL,
        Space::Private => AliasSet::PRIVATE,
    }
}

/// Whether the result is divergent, if that does not follow from the operands.
#[inline]
fn own_divergence(function: &Function, inst: &Inst) -> Option<bool> {
    match inst.op {
        Op::Ballot | Op::ReadFirstLane | Op::ReadLane | Op::Append => Some(false),
        Op::Command => Some(inst.native()?.kind() == NativeKind::GlobalAtomicOrderedAddB64),
        Op::WholeWave => None,
        Op::WorkItemId => Some(
            function
                .kernel
                .as_ref()
                .is_none_or(|kernel| kernel.work_item_limit(inst.imm()) > 1),
        ),
        Op::Load => matches!(
            function.ty(inst.args[0]).space(),
            Some(Space::Private | Space::Flat)
        )
        .then_some(true),
        Op::Atomic
        | Op::CompareSwap
        | Op::ImageAtomic
        | Op::MaskCountLo
        | Op::MaskCountHi
        | Op::Opaque => Some(true),
        op => op.is_convergent().then_some(true),
    }
}
