//! Where each value is read. Only a kernel that is short of registers pays for the table.

use rgcn_isa::mir::VReg;
use rgcn_isa::refill;

use crate::Code;
use crate::cfg::{Cfg, Graph};
use crate::liveness::{Life, Liveness};
use crate::steps::{LANE_EXIT, WAVE_EXIT};

/// A place in a function's operands, or in its bindings.
#[derive(Clone, Copy)]
pub(crate) enum Use {
    Source(u32),
    Argument(u32),
}

#[derive(Default)]
pub(crate) struct Uses {
    /// The uses of value `v` are `positions[starts[v]..starts[v + 1]]`, in order.
    starts: Vec<u32>,
    positions: Vec<u32>,
}

impl Uses {
    pub fn compute(&mut self, code: Code) {
        let Uses { starts, positions } = self;
        refill(starts, code.function.dword_count() + 2, 0);
        each_use(code, |value, _| starts[value as usize + 2] += 1);
        (2..starts.len()).for_each(|value| starts[value] += starts[value - 1]);
        refill(positions, starts[starts.len() - 1] as usize, 0);
        each_use(code, |value, position| {
            let next = &mut starts[value as usize + 1];
            positions[*next as usize] = position;
            *next += 1;
        });
    }

    /// The positions at which a dword is read, from this one on.
    pub fn from(&self, value: u32, position: u32) -> &[u32] {
        let all = self.starts[value as usize] as usize..self.starts[value as usize + 1] as usize;
        let uses = &self.positions[all];
        &uses[uses.partition_point(|&used| used < position)..]
    }

    /// The last position at which a vector dword is live, if it ever is.
    pub fn end_of_life(&self, cfg: &Cfg, liveness: &Liveness, dword: u32) -> Option<u32> {
        // Binding a parameter counts as its use there, and here a copy's unneeded source does.
        let Life { def, last_use } = liveness.lives[dword as usize];
        let last_use = last_use.min(*self.from(dword, 0).last()?);
        // A header's parameter is defined within its loop.
        let life = Life {
            def: def + 1,
            last_use,
        };
        (last_use > def).then(|| liveness.end_of_life(cfg, Graph::Lane, life))
    }
}

fn each_use(code: Code, mut visit: impl FnMut(u32, u32)) {
    for (block, span) in (0..).zip(&code.liveness.blocks) {
        for position in span.start..span.end {
            each_use_at(code, block, position, |_, vreg| {
                vreg.ids().for_each(|value| visit(value, position));
            });
        }
    }
}

/// Visits the registers that a step reads. Those of an exit are the arguments of its edges.
pub(crate) fn each_use_at(code: Code, block: u32, position: u32, mut visit: impl FnMut(Use, VReg)) {
    let function = code.function;
    let graph = match code.liveness.steps[position as usize].inst {
        LANE_EXIT => Graph::Lane,
        WAVE_EXIT => Graph::Wave,
        index => {
            for operand in function.insts()[index as usize].src_range() {
                if let Some(src) = function.operands()[operand].vreg() {
                    visit(Use::Source(operand as u32), src);
                }
            }
            return;
        }
    };
    for edge in code.cfg.edges(graph, block) {
        for (index, binding) in (edge.bindings.start..).zip(function.bindings(edge.bindings)) {
            if let Some(arg) = binding.arg.vreg() {
                visit(Use::Argument(index), arg);
            }
        }
    }
}
