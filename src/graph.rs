//! A kernel's control-flow graph in Graphviz's language, with divergence marked.

use rgcn_ir::{Cfg, Function, Terminator};
use rgcn_isel::Analysis;

/// A branch at which the lanes of a wave may part is red.
pub(crate) fn dot(function: &Function, cfg: &Cfg, analysis: &Analysis) -> String {
    let mut text = format!("digraph {:?} {{\n    node [shape=box]\n", function.name);
    for &block in cfg.order() {
        let insts = function.insts(block);
        let divergent = insts
            .iter()
            .filter(|&&value| analysis.is_divergent(value))
            .count();
        let terminator = function.terminator(block);
        let (kind, style) = match *terminator {
            Terminator::Branch { cond, .. } if analysis.is_divergent(cond) => {
                ("\\ndivergent branch", ", color=red")
            }
            Terminator::Branch { .. } => ("\\nuniform branch", ""),
            _ => ("", ""),
        };
        let count = insts.len();
        text += &format!(
            "    {block} [label=\"{block}\\n{count} instructions, {divergent} divergent{kind}\"{style}]\n"
        );
        let labels: &[&str] = if kind.is_empty() {
            &[""]
        } else {
            &["true", "false"]
        };
        for (edge, label) in terminator.edges().iter().zip(labels) {
            text += &format!("    {block} -> {} [label=\"{label}\"{style}]\n", edge.to);
        }
    }
    text + "}\n"
}
