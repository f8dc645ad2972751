//! Scalar promotion: keeps what an innermost loop has at an invariant address in a register.
//!
//! Requires that invariant addresses have been hoisted, and that each loop is entered by one jump.
//! It takes loops whose only effects are plain stores. One load ahead of the loop replaces those in
//! it. If every iteration stores, one store in a new block on the exit replaces those too. It leaves
//! the graph out of date, and parameters that have one value.

use rgcn_ir::{
    Block, Cfg, EdgeId, Function, Inst, LoopId, Module, Op, Space, Terminator, Type, Value,
};
use smallvec::SmallVec;

use crate::alias::{MemoryLocation, bytes_overlap};
use crate::dead::retain;
use crate::hoist::Hoister;

/// The most accesses in a loop, each of which is compared with all.
const MAX_ACCESSES: usize = 48;
const MAX_BLOCKS: usize = 32;

#[derive(Clone, Copy)]
struct Place {
    access: Value,
    block: Block,
    is_store: bool,
    location: MemoryLocation,
    base: Value,
    offset: i64,
    ty: Type,
}

type Places = SmallVec<[Place; 8]>;

impl Place {
    fn is_same(&self, other: &Place) -> bool {
        (self.base, self.offset, self.ty) == (other.base, other.offset, other.ty)
    }

    fn may_overlap(&self, other: &Place) -> bool {
        if self.base != other.base {
            return self.location.may_overlap(other.location);
        }
        bytes_overlap(
            (self.offset, self.ty.bytes()),
            (other.offset, other.ty.bytes()),
        )
    }
}

/// Returns whether anything changed.
pub(crate) fn run(
    module: &Module,
    function: &mut Function,
    (cfg, hoister): (&Cfg, &Hoister),
) -> bool {
    let mut has_changed = false;
    for (id, this) in &cfg.loops {
        let blocks = &cfg.order()[this.blocks.start as usize..this.blocks.end as usize];
        if blocks.len() > MAX_BLOCKS || blocks.iter().any(|&block| cfg.loop_of(block) != Some(id)) {
            continue;
        }
        let is_invariant = |base| hoister.is_ahead_of(base, this.blocks.start);
        let Some(places) = find_places(module, function, blocks, is_invariant) else {
            continue;
        };
        let mut promotion = Promotion::new(function, cfg, id, blocks);
        for (index, place) in places.iter().enumerate() {
            // What is only read is left to hoisting, which has a budget, but for a neighbour of
            // what is written.
            let is_beside_store = |other: &Place| other.is_store && other.base == place.base;
            if !is_invariant(place.base)
                // A buffer does not keep what is stored outside its range.
                || place.location.space == Space::Buffer
                || places[..index].iter().any(|other| other.is_same(place))
                || !places.iter().any(is_beside_store)
            {
                continue;
            }
            let (same, others): (Places, Places) =
                places.iter().copied().partition(|it| it.is_same(place));
            if !same
                .iter()
                .any(|own| others.iter().any(|other| other.may_overlap(own)))
            {
                has_changed |= promotion.promote(function, &same);
            }
        }
    }
    has_changed
}

struct Promotion<'a> {
    cfg: &'a Cfg,
    /// The header is the first.
    blocks: &'a [Block],
    exits: SmallVec<[EdgeId; 2]>,
    /// The block that has been put on the only exit.
    after: Option<Block>,
}

impl<'a> Promotion<'a> {
    fn new(function: &Function, cfg: &'a Cfg, id: LoopId, blocks: &'a [Block]) -> Self {
        let mut exits = SmallVec::new();
        for &from in blocks {
            let edges = (0..).zip(function.terminator(from).edges());
            let leaving = edges.filter(|(_, edge)| !cfg.loop_contains(id, edge.to));
            exits.extend(leaving.map(|(index, _)| EdgeId { from, index }));
        }
        Promotion {
            cfg,
            blocks,
            exits,
            after: None,
        }
    }

    /// Takes all accesses to one place, in order, and says whether it has replaced them.
    fn promote(&mut self, function: &mut Function, accesses: &[Place]) -> bool {
        let cfg = self.cfg;
        let is_certain = |place: &&Place| {
            let mut exits = self.exits.iter();
            !self.exits.is_empty() && exits.all(|exit| cfg.dominates(place.block, exit.from))
        };
        let certain = || accesses.iter().filter(is_certain);
        let Some(model) = certain().next() else {
            return false;
        };
        let sunk = certain().find(|place| place.is_store && self.exits.len() == 1);
        if sunk.is_none() && accesses.iter().all(|place| place.is_store) {
            return false;
        }
        let edges_in = cfg.predecessors(self.blocks[0]);
        let load =
            Inst::new(Op::Load, model.ty, &[model.base]).with_imm(function[model.access].imm());
        let first = copy_to(function, edges_in[0].from, model, load);

        // What the place holds at the end of each block.
        let mut ends = SmallVec::<[Value; MAX_BLOCKS]>::new();
        let index = |block: Block| (cfg.index(block)).checked_sub(cfg.index(self.blocks[0]));
        let end_of =
            |ends: &[Value], block| index(block).map_or(first, |index| ends[index as usize]);
        for &block in self.blocks {
            let mut held = match cfg.predecessors(block) {
                [only] => end_of(&ends, only.from),
                _ => function.add_param(block, model.ty),
            };
            for place in accesses.iter().filter(|place| place.block == block) {
                match place.is_store {
                    true => held = function[place.access].args[1],
                    false => {
                        function.replace(place.access, Inst::new(Op::Freeze, model.ty, &[held]))
                    }
                }
            }
            ends.push(held);
        }
        let joins = self.blocks.iter().map(|&block| cfg.predecessors(block));
        for edge in joins.filter(|edges| edges.len() > 1).flatten() {
            function.push_edge_arg(edge.from, edge.index as usize, end_of(&ends, edge.from));
        }
        if let Some(model) = sunk {
            let mut store = function[model.access];
            store.args[1] = end_of(&ends, self.exits[0].from);
            let after = self.block_on_exit(function);
            copy_to(function, after, model, store);
            for place in accesses.iter().filter(|place| place.is_store) {
                let mut insts = function.blocks[place.block].insts;
                retain(function, &mut insts, |_, value| value != place.access);
                function.blocks[place.block].insts = insts;
            }
        }
        true
    }

    fn block_on_exit(&mut self, function: &mut Function) -> Block {
        let exit = self.exits[0];
        *self.after.get_or_insert_with(|| {
            let after = function.add_block();
            function.blocks[after].terminator = Terminator::Jump(*exit.of(function));
            let leaving = function.edge(after, &[]);
            function.blocks[exit.from].terminator.edges_mut()[exit.index as usize] = leaving;
            after
        })
    }
}

/// Appends an access to the place of another.
fn copy_to(function: &mut Function, block: Block, place: &Place, mut access: Inst) -> Value {
    let position = function.position_of(place.access);
    access.args[0] = function[place.access].args[0];
    if access.args[0] != place.base {
        access.args[0] = function.append(block, function[access.args[0]], position);
    }
    function.append(block, access, position)
}

/// The accesses of a loop that stores to an invariant address, unless it has other effects.
fn find_places(
    module: &Module,
    function: &Function,
    blocks: &[Block],
    is_invariant: impl Fn(Value) -> bool,
) -> Option<Places> {
    let split = |address: Value| {
        let Inst { op, args, .. } = function[address];
        let offset = (op == Op::PtrAdd).then(|| function.constant_bits(args[1]));
        (offset.flatten()).map_or((address, 0), |offset| (args[0], offset as i64))
    };
    let insts = |block| {
        function
            .insts(block)
            .iter()
            .map(move |&value| (block, value, function[value]))
    };
    let mut impure = blocks
        .iter()
        .copied()
        .flat_map(insts)
        .filter(|(.., inst)| !inst.op.is_pure());
    (impure.clone())
        .find(|(.., inst)| inst.op == Op::Store && is_invariant(split(inst.args[0]).0))?;
    let places = impure
        .by_ref()
        .take(MAX_ACCESSES)
        .map(|(block, access, inst)| {
            let is_store = inst.op == Op::Store;
            ((is_store || inst.op == Op::Load) && inst.access().is_plain()).then(|| {
                let (base, offset) = split(inst.args[0]);
                Place {
                    access,
                    block,
                    is_store,
                    location: MemoryLocation::of(module, function, inst, inst.args[0]),
                    base,
                    offset,
                    ty: if is_store {
                        function.ty(inst.args[1])
                    } else {
                        inst.ty
                    },
                }
            })
        });
    places
        .collect::<Option<_>>()
        .filter(|_| impure.next().is_none())
}
