//! Keeps a value in a register through a loop that loads and stores it in every iteration.
//!
//! Requires that invariant addresses have been hoisted, and that each loop is entered by one jump.
//! It takes loops of one block whose only effects are plain stores. The load moves ahead of the loop
//! and the store to a new block on its exit, which leaves the graph out of date.

use rgcn_ir::{Block, Cfg, Function, Inst, Module, Op, Space, Terminator, Type, Value};
use smallvec::SmallVec;

use crate::alias::{MemoryLocation, bytes_overlap};
use crate::dead::retain;

/// The most accesses in a loop, each of which is compared with all.
const MAX_ACCESSES: usize = 32;

#[derive(Clone, Copy)]
struct Place {
    access: Value,
    location: MemoryLocation,
    base: Value,
    offset: i64,
    ty: Type,
}

impl Place {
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
pub(crate) fn run(module: &Module, function: &mut Function, cfg: &Cfg) -> bool {
    let mut has_changed = false;
    for this in cfg.loops.values().filter(|this| this.blocks.len() == 1) {
        let (block, entry) = (this.header, cfg.predecessors(this.header)[0]);
        let Terminator::Branch { edges, .. } = *function.terminator(block) else {
            continue;
        };
        let Some(exit) = edges.iter().position(|edge| edge.to != block) else {
            continue;
        };
        let pairs = find_pairs(module, function, block).unwrap_or_default();
        if pairs.is_empty() {
            continue;
        }
        has_changed = true;
        let after = function.add_block();
        function.blocks[after].terminator = Terminator::Jump(edges[exit]);
        let leaving = function.edge(after, &[]);
        function.blocks[block].terminator.edges_mut()[exit] = leaving;
        for [load, store] in &pairs {
            let first = copy_to(function, entry.from, load);
            copy_to(function, after, store);
            let param = function.add_param(block, load.ty);
            function.push_edge_arg(entry.from, entry.index as usize, first);
            function.push_edge_arg(block, 1 - exit, function[store.access].args[1]);
            function.replace(load.access, Inst::new(Op::Freeze, load.ty, &[param]));
        }
        let mut insts = function.blocks[block].insts;
        retain(function, &mut insts, |_, value| {
            pairs.iter().all(|[_, store]| store.access != value)
        });
        function.blocks[block].insts = insts;
    }
    has_changed
}

fn copy_to(function: &mut Function, block: Block, place: &Place) -> Value {
    let (mut access, position) = (function[place.access], function.position_of(place.access));
    if access.args[0] != place.base {
        access.args[0] = function.append(block, function[access.args[0]], position);
    }
    function.append(block, access, position)
}

/// Each load of an invariant address that one later store, and nothing else, shares its bytes with.
fn find_pairs(
    module: &Module,
    function: &Function,
    block: Block,
) -> Option<SmallVec<[[Place; 2]; 2]>> {
    let (insts, mut places) = (function.insts(block), SmallVec::<[Place; 8]>::new());
    insts
        .iter()
        .find(|&&value| function[value].op == Op::Store)?;
    for &access in insts.iter().filter(|&&value| !function[value].op.is_pure()) {
        let inst = function[access];
        if !matches!(inst.op, Op::Load | Op::Store)
            || !inst.access().is_plain()
            || places.len() == MAX_ACCESSES
        {
            return None;
        }
        let address = function[inst.args[0]];
        let offset = (address.op == Op::PtrAdd)
            .then(|| function.constant_bits(address.args[1]))
            .flatten();
        places.push(Place {
            access,
            location: MemoryLocation::of(module, function, inst, inst.args[0]),
            base: offset.map_or(inst.args[0], |_| address.args[0]),
            offset: offset.unwrap_or(0) as i64,
            ty: if inst.op == Op::Store {
                function.ty(inst.args[1])
            } else {
                inst.ty
            },
        });
    }
    let pairs = places.iter().enumerate().filter_map(|(index, load)| {
        let mut sharers = places
            .iter()
            .enumerate()
            .filter(|it| it.0 != index && it.1.may_overlap(load));
        let (later, store) = sharers.next().filter(|_| sharers.next().is_none())?;
        let is_pair = later > index
            && [load, store].map(|place| function[place.access].op) == [Op::Load, Op::Store]
            && (load.base, load.offset, load.ty) == (store.base, store.offset, store.ty)
            // A buffer does not keep what is stored outside its range.
            && load.location.space != Space::Buffer
            && !insts.contains(&load.base)
            && !function.params(block).contains(&load.base);
        is_pair.then_some([*load, *store])
    });
    Some(pairs.collect())
}
