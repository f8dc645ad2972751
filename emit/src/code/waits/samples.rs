//! gfx12's `samplecnt`. Few kernels raise it, so it has a run of the analysis to itself, and its
//! waits become steps. That keeps a fifth count out of every step of every kernel.

use crate::code::counts::{Counts, NO_WAIT, VECTOR};
use crate::code::step::{Code, Step};
use crate::code::traits::Traits;
use rgcn_gpus::Target;
use rgcn_isa::program::{Item, Pending};
use rgcn_isa::{Inst, Opcode};

/// Turns each step's count for the vector counter into a wait for samples ahead of it.
#[cold]
pub(super) fn insert_waits(code: &mut Code, items: &mut Vec<Item>, target: Target) {
    let traits = Traits::of_opcode(Opcode::SWaitSamplecnt, target);
    let old = std::mem::take(&mut code.steps);
    for node in &mut code.nodes {
        let start = code.steps.len();
        for &(mut step) in &old[node.steps.clone()] {
            let count = std::mem::replace(&mut step.before.counts, Counts::NONE).0[VECTOR];
            if count != NO_WAIT {
                let (item, position) = (items.len() as u32, step.position);
                items.push(Item::Inst(Inst::sopp(Opcode::SWaitSamplecnt, count.into())));
                code.steps.push(Step {
                    item,
                    position,
                    traits,
                    ..Step::marker(Pending::NONE)
                });
            }
            code.steps.push(step);
        }
        node.steps = start..code.steps.len();
    }
}
