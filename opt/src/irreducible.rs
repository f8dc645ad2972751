//! Makes every cycle a natural loop, without copying code.
//!
//! A cycle with several entries gets a header that all edges to those entries pass through, with a parameter that
//! says where each lane was going. Whatever dominated a block still does, so no other value needs a parameter.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Builder, Cfg, Function, IntCond, Type, Value};

/// Blocks that are entered through the first alone.
type Region = Vec<Block>;

const NONE: u32 = u32::MAX;

/// A block's state in the search of one region.
#[derive(Clone, Copy)]
struct Node {
    /// Whether it is in the region, and not its first block.
    is_inside: bool,
    number: u32,
    /// The lowest number that it reaches, in Tarjan's algorithm.
    low: u32,
    component: u32,
    /// Its place among the entries of its component.
    entry: u32,
}

const OUTSIDE: Node = Node { is_inside: false, number: NONE, low: NONE, component: NONE, entry: NONE };

pub(crate) fn add_dispatch_headers(function: &mut Function, cfg: &Cfg) {
    let mut regions: Vec<Region> = vec![cfg.reverse_postorder().to_vec()];
    let mut nodes = Vec::new();
    while let Some(region) = regions.pop() {
        nodes.resize(function.blocks.len(), OUTSIDE);
        for block in &region[1..] {
            nodes[block.index()].is_inside = true;
        }
        let components = find_components(function, &region, &mut nodes);
        let entries = find_entries(function, &region, components.len(), &mut nodes);
        let headers: Vec<_> = entries
            .iter()
            .map(|entries| (entries.len() > 1).then(|| Dispatch::new(function, entries)))
            .collect();
        for &block in &region {
            for index in 0..function.terminator(block).edges().len() {
                let node = nodes.get(function.terminator(block).edges()[index].to.index());
                let Some(node) = node.filter(|node| node.entry != NONE) else { continue };
                if let Some(dispatch) = &headers[node.component as usize] {
                    dispatch.redirect(function, block, index, node.entry);
                }
            }
        }
        for ((mut blocks, entries), dispatch) in components.into_iter().zip(entries).zip(headers) {
            if let Some(dispatch) = dispatch {
                regions.push([dispatch.blocks, blocks].concat());
            } else if blocks.len() > 2 {
                rgcn_sort::by_key(&mut blocks, |&block| block != entries[0]);
                regions.push(blocks);
            }
        }
        for block in region {
            nodes[block.index()] = OUTSIDE;
        }
    }
}

/// The strongly connected components of the region without its first block.
fn find_components(function: &Function, region: &[Block], nodes: &mut [Node]) -> Vec<Vec<Block>> {
    let (mut components, mut unassigned, mut path) = (Vec::new(), Vec::new(), Vec::new());
    let mut count = 0;
    for &root in &region[1..] {
        if nodes[root.index()].number == NONE {
            path.push((root, 0usize));
        }
        while let Some((block, visited)) = path.pop() {
            if visited == 0 {
                nodes[block.index()] = Node { number: count, low: count, ..nodes[block.index()] };
                count += 1;
                unassigned.push(block);
            }
            let edges = function.terminator(block).edges();
            if let Some(edge) = visited.checked_sub(1).map(|last| edges[last]) {
                let successor = nodes[edge.to.index()];
                if successor.component == NONE {
                    nodes[block.index()].low = nodes[block.index()].low.min(successor.low);
                }
            }
            if let Some(edge) = edges.get(visited) {
                path.push((block, visited + 1));
                if nodes[edge.to.index()].is_inside && nodes[edge.to.index()].number == NONE {
                    path.push((edge.to, 0));
                }
            } else if nodes[block.index()].low == nodes[block.index()].number {
                let start = unassigned.iter().rposition(|&member| member == block).unwrap_or(0);
                for member in &unassigned[start..] {
                    nodes[member.index()].component = components.len() as u32;
                }
                components.push(unassigned.split_off(start));
            }
        }
    }
    components
}

/// For each component, the blocks that an edge from outside it leads to.
fn find_entries(
    function: &Function,
    region: &[Block],
    components: usize,
    nodes: &mut [Node],
) -> Vec<Vec<Block>> {
    let mut entries = vec![Vec::new(); components];
    for &block in region {
        let from = nodes[block.index()].component;
        for edge in function.terminator(block).edges() {
            let node = &mut nodes[edge.to.index()];
            if node.is_inside && node.component != from && node.entry == NONE {
                node.entry = entries[node.component as usize].len() as u32;
                entries[node.component as usize].push(edge.to);
            }
        }
    }
    entries
}

/// A chain of tests that leads to one of several entries.
struct Dispatch {
    /// The header comes first.
    blocks: Vec<Block>,
    /// For each entry, which of the header's parameters carry its arguments. Entries share those of equal type.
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
                let pool = pools.iter().position(|pool| pool.0 == ty).unwrap_or_else(|| {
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
        let args =
            |entry: usize| -> Vec<Value> { carriers[entry].iter().map(|&place| params[place]).collect() };
        let mut builder = Builder::new(function);
        for (index, &block) in blocks.iter().enumerate() {
            builder.block = block;
            let number = builder.constant(Type::I32, index as u64);
            let is_chosen = builder.icmp(IntCond::Eq, selector, number);
            let (next, next_args) = match blocks.get(index + 1) {
                Some(&next) => (next, Vec::new()),
                None => (entries[index + 1], args(index + 1)),
            };
            builder.branch(is_chosen, (entries[index], &args(index)), (next, &next_args));
        }
        Dispatch { blocks, carriers }
    }

    fn redirect(&self, function: &mut Function, from: Block, index: usize, entry: u32) {
        let mut args = function.params(self.blocks[0]).to_vec();
        for arg in &mut args[1..] {
            *arg = function.undef(function.ty(*arg));
        }
        args[0] = function.constant(Type::I32, entry.into());
        let old = function.args(&function.terminator(from).edges()[index]);
        for (&place, &arg) in self.carriers[entry as usize].iter().zip(old) {
            args[place] = arg;
        }
        function.blocks[from].terminator.edges_mut()[index] = function.edge(self.blocks[0], &args);
    }
}
