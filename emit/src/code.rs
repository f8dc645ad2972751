//! From a kernel's blocks to machine words.

mod assemble;
mod clauses;
mod dataflow;
mod flow;
mod footprint;
mod hazards;
mod hints;
mod interleave;
mod islands;
mod long_jumps;
mod lower;
mod matrix;
mod opcodes;
mod pairs;
mod step;
mod waits;

use crate::Error;
use crate::image::Image;
use rgcn_gpus::Target;
use rgcn_isa::convention::Frame;
use rgcn_isa::program::{GlobalId, Kernel};
use std::borrow::Cow;
use std::ops::Range;
use step::{Step, Traits};

/// The passes and their buffers.
#[derive(Default)]
pub(crate) struct Passes {
    flow: flow::Flow,
    opcodes: opcodes::Opcodes,
    code: Code,
    solver: dataflow::Solver,
    waits: waits::Waits,
    hazards: hazards::Hazards,
    assembler: assemble::Assembler,
}

impl Passes {
    /// Appends the kernel's code to the image. A kernel that is owned is huge: its items and the passes' buffers
    /// are freed on the way.
    pub fn run(
        &mut self,
        kernel: &mut Cow<Kernel>,
        target: Target,
        image: &mut Image,
    ) -> Result<Usage, Error> {
        self.opcodes.prepare(target);
        self.flow
            .simplify(kernel, &mut |inst| self.opcodes.traits(inst.opcode, target).with_operands(inst))?;
        let mut usage = lower::lower(kernel, &self.flow, target, &mut self.opcodes, &mut self.code);
        interleave::run(&mut self.code, target);
        self.waits.insert(&mut self.code, target, &mut self.solver);
        self.hazards.cure(&mut self.code, target, &mut self.solver);
        clauses::split_unsafe_clauses(&mut self.code, target);
        hints::add_hints(&mut self.code, target, usage.vgprs);
        if matches!(kernel, Cow::Owned(_)) {
            (self.flow, self.waits, self.hazards) = Default::default();
        }
        usage.instructions = self.assembler.assemble(&self.code, kernel, target, &mut self.opcodes, image)?;
        Ok(usage)
    }
}

/// What the code names: one past the highest register of each file.
#[derive(Default)]
pub(crate) struct Usage {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub uses_vcc: bool,
    pub instructions: u32,
}

/// A kernel's instructions in their final order.
#[derive(Default)]
struct Code {
    steps: Vec<Step>,
    nodes: Vec<Node>,
    addresses: Vec<Address>,
    /// Whether the steps have places in the input.
    has_positions: bool,
    frame: Frame,
    /// Every trait that some step has.
    traits: Traits,
}

/// A block that survived simplification.
struct Node {
    steps: Range<usize>,
    /// Where the last step, a conditional branch, goes.
    taken: Option<u32>,
    /// Where the wave goes otherwise. It takes a jump unless that is the following node.
    next: Option<u32>,
}

/// The steps that compute the address of a global.
struct Address {
    /// The `s_getpc_b64`.
    base: usize,
    /// The addition of the low half. That of the high half follows it.
    low: usize,
    global: GlobalId,
    offset: i32,
}

#[cfg(test)]
pub(crate) fn hazard_rule_names() -> impl Iterator<Item = &'static str> {
    hazards::RULES.iter().map(|rule| rule.name)
}
