//! Instruction selection: IR to machine IR.
//!
//! Internal to rgcn: this crate has no stable interface.
//!
//! **Requires** an optimised kernel, or a function to which the calling convention has been applied: no operation that is [expanded](rgcn_ir::Op::is_expanded), only the types that
//! each operation's documentation names, and a reducible graph in which every loop has one entering edge and one
//! latch, outside its inner loops.
//!
//! **Guarantees** machine IR in which every instruction is legal on the target once it has registers. Instructions
//! that were folded into their users are left behind, for the allocator's liveness pass to drop.
//!
//! [`analysis`] finds what is uniform and what the kernel uses. [`control`] then walks the blocks in order and
//! turns branches into EXEC masks, while [`ops`] and [`memory`] select each instruction and choose its register bank.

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
mod values;

use rgcn_gpus::Target;
use rgcn_ir::{Cfg, Error, FunctionId, Module};
use rgcn_isa::mir;

pub use interfaces::Interfaces;
pub use layout::module_data;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Sets scratch up even if the kernel has no private variables, so that the allocator can spill to it.
    pub reserve_scratch: bool,
    /// Fills [`mir::Function::positions`].
    pub keep_positions: bool,
    /// Makes the wave stop at every block, as it otherwise does only in a tangled graph.
    pub single_file: bool,
    pub most_instructions: Option<usize>,
}

/// Selects kernels, one at a time, and keeps its buffers between them.
#[derive(Default)]
pub struct Selector {
    analysis: analysis::Analysis,
    layout: layout::Layout,
    values: values::Values,
    control: control::Control,
}

impl Selector {
    /// Replaces `out` with the kernel's machine IR. The kernel may gain instructions and blocks, which `cfg`
    /// follows, and can be selected again.
    pub fn select(
        &mut self,
        module: &mut Module,
        kernel: FunctionId,
        cfg: &mut Cfg,
        target: Target,
        options: Options,
        out: &mut mir::Function,
    ) -> Result<(), Error> {
        self.analysis.is_single_file = options.single_file;
        self.analysis.run(module, kernel, cfg, target)?;
        let function = &module.functions[kernel];
        self.layout.compute(module, kernel, &self.analysis.usage, target)?;
        out.clear();
        self.values.reset(function.value_count());
        let mut lowering = lowering::Lowering::new(
            target,
            (module, kernel),
            cfg,
            &self.analysis,
            &self.layout,
            &mut self.values,
            out,
        );
        lowering.keeps_positions = options.keep_positions;
        lowering.most_instructions = options.most_instructions.unwrap_or(usize::MAX);
        lowering.describe_kernel(options);
        lowering.mir.info.hidden.printf_buffer = lowering.mir.info.hidden.any()
            && (!module.printf_formats.is_empty()
                || lowering.layout.interfaces.is_relocatable && lowering.mir.info.frame.has_calls);
        match self.control.run(&mut lowering) {
            Ok(()) => lowering.finish(),
            Err(control::Tangled) => {
                self.select(module, kernel, cfg, target, Options { single_file: true, ..options }, out)
            }
        }
    }

    /// Frees all memory but for what is known of the module.
    pub fn release_buffers(&mut self) {
        *self = Selector { layout: std::mem::take(&mut self.layout), ..Selector::default() };
    }

    /// This comes before any of the module's code is selected, and after its last global is added.
    pub fn begin_module(&mut self, module: &Module, interfaces: Interfaces) {
        self.layout.begin_module(module, interfaces);
    }

    pub fn interfaces(&self) -> &Interfaces {
        &self.layout.interfaces
    }

    /// The symbol of the function that was selected last, among [`module_data`].
    pub fn symbol(&self, function: FunctionId) -> Option<rgcn_isa::program::GlobalId> {
        self.layout.symbol(function)
    }

    /// Whether a value of the kernel that was selected last may differ between the lanes of a wave.
    pub fn is_divergent(&self, value: rgcn_ir::Value) -> bool {
        self.analysis.uniformity.is_divergent(value)
    }
}
