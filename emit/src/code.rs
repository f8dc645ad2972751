//! From a kernel's blocks to machine words. [`Passes::run`] lists the passes in order.

mod assemble;
mod clauses;
mod counts;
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
mod padding;
mod pairs;
mod preload;
mod step;
mod traits;
mod waits;

use crate::Error;
use crate::image::Image;
use crate::resources::Usage;
use rgcn_gpus::Target;
use rgcn_isa::Buffers;
use rgcn_isa::program::Kernel;

/// The passes and their buffers.
#[derive(Default)]
pub(crate) struct Passes {
    flow: flow::Flow,
    opcodes: opcodes::Opcodes,
    code: step::Code,
    solver: dataflow::Solver,
    waits: waits::Waits,
    hazards: hazards::Hazards,
    assembler: assemble::Assembler,
}

impl Passes {
    /// Appends the kernel's code to the image. Its items are rewritten on the way.
    pub fn run(
        &mut self,
        kernel: &mut Kernel,
        target: Target,
        image: &mut Image,
    ) -> Result<Usage, Error> {
        let buffers = Buffers::for_size(kernel.items.len());
        self.opcodes.prepare(target);
        self.flow.simplify(kernel, &mut |inst| {
            self.opcodes
                .facts(inst.opcode, &target)
                .traits
                .with_operands(inst)
        })?;
        let mut usage = lower::lower(
            kernel,
            &self.flow,
            target,
            &mut self.opcodes,
            &mut self.code,
        );
        buffers.done_with(&mut self.flow);
        interleave::run(&mut self.code, &mut kernel.items, target);
        self.waits
            .insert(&mut self.code, &mut kernel.items, target, &mut self.solver);
        buffers.done_with(&mut self.waits);
        self.hazards
            .cure(&mut self.code, &kernel.items, target, &mut self.solver);
        buffers.done_with(&mut self.hazards);
        clauses::split_unsafe_clauses(&mut self.code, &kernel.items, target);
        let stub = preload::stub(kernel.info.inputs, target)
            .map_err(|_| Error::Malformed("the preloaded arguments cannot be loaded"))?;
        image
            .text
            .extend(stub.into_iter().flat_map(u32::to_le_bytes));
        usage.instructions =
            self.assembler
                .assemble(&self.code, kernel, target, &mut self.opcodes, image)?;
        buffers.done_with(self);
        Ok(usage)
    }
}

#[cfg(test)]
pub(crate) fn hazard_rule_names() -> impl Iterator<Item = &'static str> {
    hazards::RULES.iter().map(|rule| rule.name)
}
