//! Makes every cycle a natural loop, without copying code.
//!
//! A cycle with several entries gets a header that all edges to those entries pass through, with a
//! parameter that says where each lane was going. Whatever dominated a block still does, so no
//! other value needs a parameter.
//!
//! The entries of a cycle have the same immediate dominator. So cycles are sought among the
//! siblings of the dominator tree, where each stands for all that it dominates, and a deep nest is
//! looked at only once.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Builder, Cfg, EdgeId, Function, IntCond, Type, Value};

/// Siblings may be in this many cycles within cycles. At that depth all of them become entries.
const MAX_NESTING: u32 = 4;

const NONE: u32 = u32::MAX;

#[derive(Clone)]
struct Node {
    /// Where edges from outside its subtree come from: siblings, or its immediate dominator.
    sources: Vec<Block>,
    /// Whether it is among the blocks being searched, and has no component yet.
    is_open: bool,
    number: u32,
    /// The lowest number that it reaches, in Tarjan's algorithm.
    low: u32,
    /// The number of the last cycle that it was found in.
    cycle: u32,
}

pub(crate) fn add_dispatch_headers(function: &mut Function, cfg: &Cfg) {
    let mut nodes = link_siblings(function, cfg);
    let (mut regions, mut cycle_count) = (vec![(cfg.reverse_postorder().to_vec(), 1)], 0);
    while let Some((region, depth)) = regions.pop() {
        for mut cycle in find_cycles(&region, &mut nodes) {
            cycle
                .iter()
                .for_each(|block| nodes[block.index()].cycle = cycle_count);
            cycle.sort_by_key(|&block| cfg.index(block));
            let is_outside = |source: &Block| nodes[source.index()].cycle != cycle_count;
            let (entries, rest): (Vec<_>, Vec<_>) = (cycle.into_iter()).partition(|block| {
                depth == MAX_NESTING || nodes[block.index()].sources.iter().any(is_outside)
            });
            if entries.len() > 1 {
                let dispatch = Dispatch::new(function, &entries);
                for (number, &entry) in (0..).zip(&entries) {
                    cfg.predecessors(entry)
                        .iter()
                        .for_each(|&edge| dispatch.redirect(function, edge, number));
                }
            }
            regions.push((rest, depth + 1));
            cycle_count += 1;
        }
    }
}

fn link_siblings(function: &Function, cfg: &Cfg) -> Vec<Node> {
    let unlinked = Node {
        sources: Vec::new(),
        is_open: false,
        number: NONE,
        low: NONE,
        cycle: NONE,
    };
    let mut nodes = vec![unlinked; function.blocks.len()];
    // The dominators of the block at hand, from the entry down to itself.
    let mut path = Vec::new();
    for &block in cfg.dominator_preorder() {
        while path.pop_if(|above| !cfg.dominates(*above, block)).is_some() {}
        path.push(block);
        for edge in function
            .terminator(block)
            .edges()
            .iter()
            .filter(|edge| !cfg.dominates(edge.to, block))
        {
            let common = path.partition_point(|&above| cfg.dominates(above, edge.to));
            nodes[edge.to.index()]
                .sources
                .push(path.get(common).copied().unwrap_or(block));
        }
    }
    nodes
}

/// The strongly connected components of the region that have several blocks.
fn find_cycles(region: &[Block], nodes: &mut [Node]) -> Vec<Vec<Block>> {
    for block in region {
        (nodes[block.index()].is_open, nodes[block.index()].number) = (true, NONE);
    }
    let (mut cycles, mut unassigned, mut path) = (Vec::new(), Vec::new(), Vec::new());
    let mut count = 0;
    for &root in region {
        if nodes[root.index()].number == NONE {
            path.push((root, 0usize));
        }
        while let Some((block, visited)) = path.pop() {
            let this = block.index();
            match visited
                .checked_sub(1)
                .map(|last| &nodes[nodes[this].sources[last].index()])
            {
                None => {
                    (nodes[this].number, nodes[this].low, count) = (count, count, count + 1);
                    unassigned.push(block);
                }
                Some(source) if source.is_open => nodes[this].low = nodes[this].low.min(source.low),
                Some(_) => {}
            }
            if let Some(&source) = nodes[this].sources.get(visited) {
                path.push((block, visited + 1));
                if nodes[source.index()].is_open && nodes[source.index()].number == NONE {
                    path.push((source, 0));
                }
            } else if nodes[this].low == nodes[this].number {
                let start = unassigned
                    .iter()
                    .rposition(|&member| member == block)
                    .unwrap_or(0);
                unassigned[start..]
                    .iter()
                    .for_each(|member| nodes[member.index()].is_open = false);
                cycles.extend((unassigned.len() > start + 1).then(|| unassigned[start..].to_vec()));
                unassigned.truncate(start);
            }
        }
    }
    cycles
}

/// A chain of tests that leads to one of several entries.
struct Dispatch {
    /// The header comes first.
    blocks: Vec<Block>,
    /// For each entry, which of the header's parameters carry its arguments. Entries share those of
    /// equal type.
    carriers: Vec<Vec<usize>>,
}

impl Dispatch {
    fn new(function: &mut Function, entries: &[Block]) -> Dispatch {
        let blocks: Vec<_> = entries[1..].iter().map(|_| function.add_block()).collect();
        let selector = function.add_param(blocks[0], Type::I32);
        let mut pools: Vec<(Type, Vec<usize>)> = Vec::new();
        let mut carriers = Vec::new();
        for &entry in entries {
            let mut taken = vec![0; pools.len()];
            let mut places = Vec::new();
            for index in 0..function.params(entry).len() {
                let ty = function.ty(function.params(entry)[index]);
                let pool = pools
                    .iter()
                    .position(|pool| pool.0 == ty)
                    .unwrap_or_else(|| {
                        pools.push((ty, Vec::new()));
                        taken.push(0);
                        pools.len() - 1
                    });
                if taken[pool] == pools[pool].1.len() {
                    pools[pool].1.push(function.params(blocks[0]).len());
                    function.add_param(blocks[0], ty);
                }
                places.push(pools[pool].1[taken[pool]]);
                taken[pool] += 1;
            }
            carriers.push(places);
        }
        let params = function.params(blocks[0]).to_vec();
        let args = |entry: usize| -> Vec<Value> {
            carriers[entry].iter().map(|&place| params[place]).collect()
        };
        let mut builder = Builder::new(function);
        for (index, &block) in blocks.iter().enumerate() {
            builder.block = block;
            let number = builder.constant(Type::I32, index as u64);
            let is_chosen = builder.icmp(IntCond::Eq, selector, number);
            let (next, next_args) = match blocks.get(index + 1) {
                Some(&next) => (next, Vec::new()),
                None => (entries[index + 1], args(index + 1)),
            };
            builder.branch(
                is_chosen,
                (entries[index], &args(index)),
                (next, &next_args),
            );
        }
        Dispatch { blocks, carriers }
    }

    fn redirect(&self, function: &mut Function, edge: EdgeId, entry: u32) {
        let mut args = function.params(self.blocks[0]).to_vec();
        for arg in &mut args[1..] {
            *arg = function.undef(function.ty(*arg));
        }
        args[0] = function.constant(Type::I32, entry.into());
        let old = function.args(edge.of(function));
        for (&place, &arg) in self.carriers[entry as usize].iter().zip(old) {
            args[place] = arg;
        }
        function.blocks[edge.from].terminator.edges_mut()[edge.index as usize] =
            function.edge(self.blocks[0], &args);
    }
}
