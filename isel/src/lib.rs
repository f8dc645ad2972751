//! Instruction selection: IR to machine IR.
//!
//! Internal to rgcn: this crate has no stable interface.
//!
//! **Requires** a function that [`prepare`] has finished with: no operation that is
//! [expanded](rgcn_ir::Op::is_expanded), and only the types that each operation's documentation
//! names.
//!
//! **Guarantees** machine IR in which every instruction is legal on the target once it has
//! registers. Instructions that were folded into their users are left behind, for the allocator's
//! liveness pass to drop.
//!
//! `control` walks the blocks in order and turns branches into EXEC masks, while `ops` and `memory`
//! select each instruction and choose its register bank.

mod abi;
mod analysis;
mod calls;
mod control;
mod interfaces;
mod invariants;
mod layout;
mod legalize;
mod lowering;
mod memory;
mod ops;
mod prepare;
mod values;

use rgcn_gpus::Target;
use rgcn_ir::{Cfg, Error, FunctionId, Module};
use rgcn_isa::mir;

pub use analysis::{Analysis, Linearization};
pub use interfaces::Interfaces;
pub use layout::{Layout, module_data};
pub use prepare::prepare;

/// A prepared function, and how to select it.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub module: &'a Module,
    pub id: FunctionId,
    pub cfg: &'a Cfg,
    pub analysis: &'a Analysis,
    pub target: Target,
    /// Fills [`mir::Function::positions`].
    pub keeps_positions: bool,
    /// The limit `instructions`.
    pub most_instructions: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    Selected,
    /// The masks of waiting lanes would grow with the square of the graph. Full linearisation never
    /// gives this.
    TooManyMasks,
}

/// Selects functions, one at a time, and keeps its buffers between them.
#[derive(Default)]
pub struct Selector {
    values: values::Values,
    control: control::Control,
}

impl Selector {
    /// Replaces `out` with the function's machine IR.
    pub fn select(
        &mut self,
        input: Input,
        layout: &mut Layout,
        out: &mut mir::Function,
    ) -> Result<Outcome, Error> {
        let Input {
            module,
            id,
            analysis,
            target,
            ..
        } = input;
        layout.compute(module, id, &analysis.usage, target)?;
        out.clear();
        out.expect_insts(module.functions[id].value_count());
        self.values.reset(module.functions[id].value_count());
        let mut lowering = lowering::Lowering::new(input, layout, &mut self.values, out);
        lowering.describe_kernel();
        match self.control.run(&mut lowering) {
            Ok(()) => lowering.finish().map(|()| Outcome::Selected),
            Err(control::TooManyMasks) => Ok(Outcome::TooManyMasks),
        }
    }
}
