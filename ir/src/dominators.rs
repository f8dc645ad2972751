//! The dominators of any graph, after Lengauer and Tarjan, "A Fast Algorithm for Finding Dominators
//! in a Flowgraph".
//!
//! For most graphs one sweep that climbs the tree from each predecessor is quicker, but that can
//! take quadratic time.

/// How far such a sweep should climb before it gives way.
pub const STEPS_FOR_A_BLOCK: usize = 32;

const NONE: usize = usize::MAX;

/// A reached node. It and those that it names are numbered in preorder.
#[derive(Clone, Copy)]
struct Vertex {
    node: u32,
    parent: usize,
    semidominator: usize,
    dominator: usize,
    /// A compressed way up the forest of finished vertices, and the one on it with the least
    /// semidominator.
    ancestor: usize,
    best: usize,
    /// The list of the vertices that this is the semidominator of, and the link of the list that it
    /// is in.
    first_waiting: usize,
    next_waiting: usize,
}

/// The immediate dominator of each of `count` nodes. It is 0 for node 0, the entry, and for nodes
/// that are not reached.
pub fn immediate_dominators<I: Iterator<Item = u32>>(
    count: usize,
    successors: impl Fn(u32) -> I,
) -> Vec<u32> {
    let (mut vertices, mut edges) = search(count, successors);
    edges.sort_unstable();
    let mut path = Vec::new();
    for this in (1..vertices.len()).rev() {
        while let Some((_, from)) = edges.pop_if(|edge| edge.0 as usize == this) {
            let best = best_above(&mut vertices, from as usize, &mut path);
            vertices[this].semidominator = vertices[this]
                .semidominator
                .min(vertices[best].semidominator);
        }
        let Vertex {
            parent,
            semidominator,
            ..
        } = vertices[this];
        vertices[this].next_waiting =
            std::mem::replace(&mut vertices[semidominator].first_waiting, this);
        vertices[this].ancestor = parent;
        let mut waiting = std::mem::replace(&mut vertices[parent].first_waiting, NONE);
        while waiting != NONE {
            let best = best_above(&mut vertices, waiting, &mut path);
            vertices[waiting].dominator = if vertices[best].semidominator < parent {
                best
            } else {
                parent
            };
            waiting = vertices[waiting].next_waiting;
        }
    }
    let mut dominators = vec![0; count];
    for vertex in &vertices[1..] {
        let named = vertices[vertex.dominator].node;
        // Otherwise it names an earlier vertex with the same dominator.
        let is_final = vertex.dominator == vertex.semidominator;
        dominators[vertex.node as usize] = if is_final {
            named
        } else {
            dominators[named as usize]
        };
    }
    dominators
}

/// The vertices, and the edges as pairs of target and source.
fn search<I: Iterator<Item = u32>>(
    count: usize,
    successors: impl Fn(u32) -> I,
) -> (Vec<Vertex>, Vec<(u32, u32)>) {
    let (mut vertices, mut edges, mut numbers) =
        (Vec::with_capacity(count), Vec::new(), vec![NONE; count]);
    let mut pending = vec![(0, 0)];
    while let Some((node, parent)) = pending.pop() {
        if numbers[node as usize] == NONE {
            let this = vertices.len();
            numbers[node as usize] = this;
            vertices.push(Vertex {
                node,
                parent,
                semidominator: this,
                dominator: parent,
                ancestor: NONE,
                best: this,
                first_waiting: NONE,
                next_waiting: NONE,
            });
            pending.extend(successors(node).map(|to| (to, this)));
        }
        edges.push((numbers[node as usize] as u32, parent as u32));
    }
    (vertices, edges)
}

/// The vertex with the least semidominator from `start` up to, and without, the root of its tree in
/// the forest.
fn best_above(vertices: &mut [Vertex], start: usize, path: &mut Vec<usize>) -> usize {
    let mut this = start;
    while vertices
        .get(vertices[this].ancestor)
        .is_some_and(|above| above.ancestor != NONE)
    {
        path.push(this);
        this = vertices[this].ancestor;
    }
    while let Some(this) = path.pop() {
        let above = vertices[vertices[this].ancestor];
        if vertices[above.best].semidominator < vertices[vertices[this].best].semidominator {
            vertices[this].best = above.best;
        }
        vertices[this].ancestor = above.ancestor;
    }
    vertices[start].best
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The nodes that the entry reaches without passing `removed`.
    fn reached(graph: &[[u32; 2]], removed: u32) -> u32 {
        let (mut seen, mut pending) = (0, vec![0]);
        while let Some(node) = pending.pop() {
            if node != removed && seen >> node & 1 == 0 {
                seen |= 1 << node;
                pending.extend(graph[node as usize]);
            }
        }
        seen
    }

    #[test]
    fn random_graphs_agree_with_the_definition() {
        const COUNT: u32 = 24;
        let mut state = 1u32;
        let mut draw = || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 8) % COUNT
        };
        for _ in 0..300 {
            let graph: Vec<_> = (0..COUNT).map(|_| [draw(), draw()]).collect();
            let found = immediate_dominators(graph.len(), |node| graph[node as usize].into_iter());
            for node in (1..COUNT).filter(|node| reached(&graph, COUNT) >> node & 1 != 0) {
                let dominates =
                    |&other: &u32| other != node && reached(&graph, other) >> node & 1 == 0;
                let nearest = (0..COUNT)
                    .filter(dominates)
                    .max_by_key(|&other| reached(&graph, other).count_ones());
                assert_eq!(Some(found[node as usize]), nearest, "{node} in {graph:?}");
            }
        }
    }
}
