//! What the edges out of a block make live.

use rgcn_isa::mir::Binding;

use super::Affinity;
use super::walk::Walk;
use crate::cfg::{Edge, Graph};
use crate::sets::{all_dwords, count};
use crate::steps::Step;

impl Walk<'_> {
    #[inline]
    pub(super) fn leave(&mut self, graph: Graph, step: &mut Step) {
        for &edge in self.cfg.edges(graph, self.block) {
            // The set of a header is still empty when its backward edges are met.
            let live_in =
                &self.out.pool[self.out.live_in[graph as usize][edge.to as usize].range()];
            if edge.bindings.is_empty() {
                self.out.scratch.live[graph as usize].add_words(live_in);
                continue;
            }
            // Kept apart, since the other edge of a fork may need the old value of a parameter of
            // this one.
            self.out.scratch.edge_live.add_words(live_in);
            self.bind(graph, edge, step);
            let scratch = &mut self.out.scratch;
            scratch.live[graph as usize].add_set(&scratch.edge_live);
            scratch.edge_live.clear();
            scratch.edge_params.clear();
        }
    }

    /// Turns `edge_live` from what is live after an edge's bindings to what is live before them.
    fn bind(&mut self, graph: Graph, edge: Edge, step: &mut Step) {
        let (bindings, is_forward) = (self.function.bindings(edge.bindings), edge.to > self.block);
        for (index, &Binding { param, .. }) in edge.bindings.range().zip(bindings) {
            let live = self.out.scratch.edge_live.take(param);
            // For now, which dwords are needed. Of a header's parameters that is not yet known.
            self.out.dying_args[index] = if is_forward { live } else { all_dwords(param) };
            self.note_use(param, all_dwords(param));
            if !is_forward {
                self.out.scratch.edge_params.insert(param);
            }
        }
        let target = self.cfg.node(graph, edge.to);
        let header = if is_forward && target.is_header() {
            target.outer_header
        } else {
            target.header
        };
        for (index, &Binding { param, arg }) in edge.bindings.range().zip(bindings) {
            let needed = std::mem::take(&mut self.out.dying_args[index]);
            let Some(arg) = arg.vreg() else { continue };
            let needed = needed & all_dwords(arg);
            if Graph::of(arg.bank()) != graph {
                let dying = self.read(arg, needed);
                self.out.dying_args[index] = dying;
                step.growth[arg.bank() as usize] -= count(dying) as i32;
                continue;
            }
            self.note_use(arg, needed);
            let scratch = &mut self.out.scratch;
            let new = scratch.edge_live.insert_some(arg, needed);
            // Two parameters of one block are live together, however they rotate.
            let dies = scratch.defined_within(header, arg, new) == needed
                && scratch.edge_params.members_of(arg) == 0;
            if needed != 0 && dies && (arg.bank(), arg.dwords()) == (param.bank(), param.dwords()) {
                self.out.affinities.push(Affinity(param, arg));
            }
        }
    }
}
