//! The static checker: every rule, on every path through a code object.
//!
//! Requires only a file that loads. It knows no values, so it takes every branch both ways and
//! cannot see which memory an instruction touches.

mod counters;
mod graph;
mod lds_loads;
mod resources;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use rgcn_gpus::Target;
use rgcn_isa::Inst;

use crate::Rule;
use crate::hazards::{Facts, Hazard, Tracker};
use crate::object::CodeObject;
use counters::Counters;
use graph::Graph;

/// One broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub rule: Rule,
    /// The kernel, or the function that no kernel calls, from which the place is reached.
    pub root: String,
    /// Of the instruction, or of the descriptor.
    pub address: u64,
    /// The instruction as assembly.
    pub instruction: Option<String>,
    /// The register, the figures or the cure; may be empty.
    pub detail: String,
    /// The address and the text of the earlier instruction that it conflicts with.
    pub cause: Option<(u64, String)>,
    /// See [`Hazard::is_tolerated`].
    pub is_tolerated: bool,
}

/// What was checked, and what is wrong with it.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// In order of address.
    pub findings: Vec<Finding>,
    pub instructions: usize,
}

/// Checks every kernel with all that it calls, and then every function that no kernel reaches.
pub fn check(object: &CodeObject) -> Report {
    let mut checker = Checker {
        object,
        linked: object.relocated(0),
        reached: BTreeSet::new(),
        findings: Vec::new(),
    };
    for kernel in &object.kernels {
        let graph = checker.code(&kernel.name, kernel.code.start, kernel.target);
        checker.findings.extend(resources::check(kernel, &graph));
    }
    let target = object
        .kernels
        .first()
        .map_or(object.target, |kernel| kernel.target);
    for function in object.functions() {
        if !checker.reached.contains(&function.address) {
            checker.code(&function.name, function.address, target);
        }
    }
    let mut findings = checker.findings;
    findings.sort_by(|a, b| (a.address, a.rule, &a.detail).cmp(&(b.address, b.rule, &b.detail)));
    findings.dedup_by(|a, b| (a.address, a.rule, &a.detail) == (b.address, b.rule, &b.detail));
    Report {
        findings,
        instructions: checker.reached.len(),
    }
}

struct Checker<'a> {
    object: &'a CodeObject,
    /// The image with its tables of addresses filled in.
    linked: Vec<u8>,
    reached: BTreeSet<u64>,
    findings: Vec<Finding>,
}

impl Checker<'_> {
    fn code(&mut self, root: &str, entry: u64, target: Target) -> Graph {
        let graph = Graph::explore(self.object, &self.linked, entry, target);
        self.reached.extend(graph.nodes.keys());
        for (address, why) in &graph.dead_ends {
            self.findings
                .push(Finding::new(Rule::BadCode, root, *address, why.clone()));
        }
        let text = |address: u64| {
            graph
                .nodes
                .get(&address)
                .map(|node| node.inst.display(target).to_string())
        };
        // A function's caller may have filled LDS.
        let is_kernel = self
            .object
            .kernels
            .iter()
            .any(|kernel| kernel.code.start == entry);
        let early_read = is_kernel.then(|| lds_loads::early_read(&graph, entry, target));
        let hazards = hazards_on_all_paths(&graph, entry, target).into_iter();
        let hazards = hazards.map(|((address, _), hazard)| (address, hazard));
        for (address, hazard) in hazards.chain(early_read.flatten()) {
            self.findings.push(Finding {
                instruction: text(address),
                cause: hazard
                    .cause
                    .and_then(|cause| Some((cause.into(), text(cause.into())?))),
                ..Finding::of(&hazard, root, address)
            });
        }
        graph
    }
}

impl Finding {
    /// A line with the place and the rule, and then the instructions concerned.
    pub fn describe(&self, object: &CodeObject) -> String {
        let place = |address: u64| {
            let kernel = object
                .kernels
                .iter()
                .find(|kernel| kernel.code.contains(&address));
            let function = object
                .function_at(address)
                .map(|function| (&function.name, function.address));
            match function.or(kernel.map(|kernel| (&kernel.name, kernel.code.start))) {
                Some((name, start)) => format!("{name}+{:#x}", address - start),
                None if matches!(self.rule, Rule::Descriptor | Rule::Metadata) => {
                    format!("{}.kd", self.root)
                }
                None => format!("{address:#x}"),
            }
        };
        let separator = if self.detail.is_empty() { "" } else { ": " };
        let mut text = format!(
            "{}: {}{separator}{}",
            place(self.address),
            self.rule,
            self.detail
        );
        let own = self
            .instruction
            .as_ref()
            .map(|instruction| (self.address, instruction));
        for (address, instruction) in self
            .cause
            .as_ref()
            .map(|(address, text)| (*address, text))
            .into_iter()
            .chain(own)
        {
            text += &format!("\n    {address:06x}  {instruction}");
        }
        text
    }

    fn new(rule: Rule, root: &str, address: u64, detail: String) -> Finding {
        Finding {
            rule,
            root: root.to_owned(),
            address,
            instruction: None,
            detail,
            cause: None,
            is_tolerated: false,
        }
    }

    fn of(hazard: &Hazard, root: &str, address: u64) -> Finding {
        Finding {
            is_tolerated: hazard.is_tolerated,
            ..Finding::new(hazard.rule, root, address, hazard.detail())
        }
    }

    fn at(self, inst: &Inst, target: Target) -> Finding {
        Finding {
            instruction: Some(inst.display(target).to_string()),
            ..self
        }
    }
}

/// Propagates what is unsettled to a fixed point. States only grow and ages are bounded, so there
/// is one.
fn hazards_on_all_paths(
    graph: &Graph,
    entry: u64,
    target: Target,
) -> BTreeMap<(u64, Rule), Hazard> {
    let mut found: BTreeMap<(u64, Rule), Hazard> = BTreeMap::new();
    let mut states = BTreeMap::from([(entry, (Tracker::new(target), Counters::new(target)))]);
    let mut worklist = BTreeSet::from([entry]);
    let mut swept_to = 0;
    // Sweeping in order of address visits most blocks after their predecessors.
    while let Some(&start) = worklist.range(swept_to..).next().or(worklist.first()) {
        worklist.remove(&start);
        swept_to = start + 1;
        let (mut tracker, mut counters) = states[&start].clone();
        let mut last = None;
        for (address, node) in graph.block(start) {
            let hazard = tracker
                .step(&Facts::of(&node.inst, target).at(address))
                .err();
            for hazard in counters.step(&node.inst, address).into_iter().chain(hazard) {
                let worst = found.entry((address, hazard.rule)).or_insert(hazard);
                if hazard.gravity() > worst.gravity() {
                    *worst = hazard;
                }
            }
            last = Some(node);
        }
        for &successor in last.iter().flat_map(|node| &node.successors) {
            let mut is_new = false;
            let state = states.entry(successor).or_insert_with(|| {
                is_new = true;
                (tracker.clone(), counters.clone())
            });
            if is_new || state.0.join(&tracker) | state.1.join(&counters) {
                worklist.insert(successor);
            }
        }
    }
    found
}
