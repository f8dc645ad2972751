//! The stages that take a function from IR to code with its registers assigned.

use crate::timing::{Stage, Stopwatch};
use crate::{OptLevel, Options};
use rgcn_ir::{CallGraph, Cfg, FunctionId, Module, Verifier};
use rgcn_isa::{Buffers, mir, program};
use rgcn_isel::{Analysis, Interfaces, Layout, Linearization, Outcome, Selector};
use rgcn_opt::{Callees, Optimizer};
use rgcn_regalloc::Allocator;

/// An error whose place is still a position in the IR.
pub(crate) type Fault = rgcn_ir::Error;

#[derive(Default)]
pub(crate) struct Pipeline {
    pub module: Module,
    callees: Callees,
    layout: Layout,
    /// The instructions that the module's functions have come to so far.
    size: usize,
    /// How many of them get code.
    compiled: usize,

    // The function at hand, as each stage leaves it.
    cfg: Cfg,
    analysis: Analysis,
    selected: mir::Function,
    pub allocated: program::Kernel,

    // The stages, which hold nothing but buffers.
    optimizer: Optimizer,
    selector: Selector,
    allocator: Allocator,
    verifier: Verifier,

    pub stopwatch: Stopwatch,
    /// What `Testing::print_after` asked for.
    pub printed: String,
}

/// One function.
impl Pipeline {
    /// Every stage between the reader and the emitter. Gives the size to [count](Pipeline::count).
    pub fn compile_kernel(&mut self, id: FunctionId, options: &Options) -> Result<usize, Fault> {
        let values = self.optimize(id, options)?;
        self.generate(id, options)?;
        Ok(values.max(self.allocated.items.len()))
    }

    /// Takes a function that [`Pipeline::settle_calls`] has optimised through the rest, and returns
    /// its symbol.
    pub fn compile_function(
        &mut self,
        id: FunctionId,
        options: &Options,
    ) -> Result<program::GlobalId, Fault> {
        let function = &self.module.functions[id];
        let (counted, position) = (function.value_count(), function.position);
        self.cfg.compute(function);
        self.generate(id, options)?;
        self.count(
            id,
            self.allocated.items.len().saturating_sub(counted),
            options,
        )?;
        self.layout
            .symbol(id)
            .ok_or_else(|| Fault::new(position, "internal error: a function has no symbol"))
    }

    fn generate(&mut self, id: FunctionId, options: &Options) -> Result<(), Fault> {
        let buffers = Buffers::for_size(self.module.functions[id].value_count());
        buffers.done_with(&mut self.optimizer);

        self.select(id, options)?;
        buffers.done_with(&mut self.selector);
        buffers.done_with(&mut self.analysis);
        buffers.done_with(&mut self.cfg);
        let function = &mut self.module.functions[id];
        // Callers still need a function's parameters, but nothing calls a kernel.
        if !buffers.are_kept()
            && function.kernel.is_some()
            && options.testing().print_after.is_none()
        {
            function.drop_body();
        }

        self.allocate(id, options)?;
        buffers.done_with(&mut self.allocator);
        buffers.done_with(&mut self.selected);
        Ok(())
    }

    /// Gives the number of values that are left.
    fn optimize(&mut self, id: FunctionId, options: &Options) -> Result<usize, Fault> {
        self.optimizer.run(
            &mut self.module,
            id,
            &mut self.cfg,
            optimizer_options(options, self.compiled),
        )?;
        let function = &self.module.functions[id];
        if options.testing().verify {
            self.verifier
                .function(&self.module, function)
                .map_err(|fault| blame("optimising", fault))?;
        }
        self.stopwatch.lap(Stage::Optimize);
        Ok(function.value_count())
    }

    fn select(&mut self, id: FunctionId, options: &Options) -> Result<(), Fault> {
        let target = options.target.0;
        let attempts = [Linearization::Partial, Linearization::Full];
        for linearization in attempts
            .into_iter()
            .skip(options.testing().linearizes_fully.into())
        {
            rgcn_isel::prepare(
                &mut self.module,
                id,
                &mut self.cfg,
                target,
                linearization,
                &mut self.analysis,
            )?;
            let input = rgcn_isel::Input {
                module: &self.module,
                id,
                cfg: &self.cfg,
                analysis: &self.analysis,
                target,
                keeps_positions: options.line_tables,
                most_instructions: options.limits.for_stages().instructions,
            };
            if self
                .selector
                .select(input, &mut self.layout, &mut self.selected)?
                == Outcome::Selected
            {
                break;
            }
        }
        self.selected.limits.dynamic_lds = options.dynamic_lds;
        self.end_stage(Stage::Select, options);
        if options.testing().print_graph {
            self.printed +=
                &crate::graph::dot(&self.module.functions[id], &self.cfg, &self.analysis);
        }
        Ok(())
    }

    fn allocate(&mut self, id: FunctionId, options: &Options) -> Result<(), Fault> {
        let most = options.limits.for_stages().instructions;
        let settings = rgcn_regalloc::Options {
            schedule: options.opt_level != OptLevel::O0,
            check: options.testing().verify,
            stress: options.testing().stress,
            most_instructions: Some(most),
        };
        let result = self.allocator.allocate(
            &mut self.selected,
            options.target.0,
            &settings,
            &mut self.allocated,
        );
        let function = &self.module.functions[id];
        let kind = if function.kernel.is_some() {
            "kernel"
        } else {
            "function"
        };
        result.map_err(|error| match error {
            rgcn_regalloc::Error::Assembly { origin, message } => Fault::new(
                self.module.functions[FunctionId::from_u32(origin)].position,
                message,
            ),
            rgcn_regalloc::Error::TooLarge => Fault::too_large(function.position, most),
            error => Fault::new(
                function.position,
                format!("{kind} `{}`: {error}", function.name),
            ),
        })?;
        self.end_stage(Stage::Allocate, options);
        Ok(())
    }
}

/// The whole module.
impl Pipeline {
    /// Readies a module that has just been read, and returns its kernels.
    pub fn begin(
        &mut self,
        options: &Options,
        keeps_exports: bool,
    ) -> Result<Vec<FunctionId>, Fault> {
        crate::adjust::apply(options, &mut self.module);
        if options.testing().verify {
            self.verifier
                .module(&self.module)
                .map_err(|fault| blame("reading", fault))?;
        }
        self.end_stage(Stage::Read, options);
        self.size = 0;
        self.optimizer.inline_calls(
            &mut self.module,
            &mut self.callees,
            keeps_exports,
            optimizer_options(options, self.compiled),
        )?;
        let kernels: Vec<_> = self.module.kernels().map(|(id, _)| id).collect();
        self.compiled = kernels.len() + self.callees.compiled.len();
        Ok(kernels)
    }

    /// The functions that need code of their own.
    pub fn functions(&self) -> Vec<FunctionId> {
        self.callees.compiled.clone()
    }

    /// Optimises those, and settles how they are called. Gives `None` for a module that needs no
    /// stack.
    pub fn settle_calls(
        &mut self,
        options: &Options,
        is_relocatable: bool,
    ) -> Result<Option<Vec<FunctionId>>, Fault> {
        if !self.callees.use_stack {
            self.layout
                .begin_module(&self.module, Interfaces::default());
            return Ok(None);
        }
        let (target, functions) = (options.target.0, self.functions());
        rgcn_opt::apply_convention(&mut self.module, &self.callees, target, is_relocatable)?;
        self.optimize_all(&functions, options)?;
        let interfaces = Interfaces::new(&mut self.module, &functions, target, is_relocatable)?;
        self.layout.begin_module(&self.module, interfaces);
        Ok(Some(functions))
    }

    pub fn call_graph(&self) -> &CallGraph {
        &self.layout.interfaces.graph
    }

    /// Takes over a module whose kernels are still to be compiled.
    pub fn share(&mut self, other: &Pipeline) {
        self.module.clone_from(&other.module);
        self.layout.clone_from(&other.layout);
        self.compiled = other.compiled;
    }

    pub fn optimize_all(
        &mut self,
        functions: &[FunctionId],
        options: &Options,
    ) -> Result<(), Fault> {
        functions.iter().try_for_each(|&id| {
            let values = self.optimize(id, options)?;
            self.count(id, values, options)
        })
    }

    /// Each stage holds one function to the limit `instructions`, and this holds the whole module
    /// to it.
    pub fn count(&mut self, id: FunctionId, size: usize, options: &Options) -> Result<(), Fault> {
        self.size += size;
        let most = options.limits.for_stages().instructions;
        if self.size > most {
            return Err(Fault::too_large(self.module.functions[id].position, most));
        }
        Ok(())
    }

    /// What becomes of the buffers that the module has grown so far.
    pub fn buffers(&self) -> Buffers {
        Buffers::for_size(self.size.max(self.module.value_count()))
    }

    /// Keeps only the figures and the text that tools ask for afterwards.
    pub fn drop_buffers(&mut self) {
        let Pipeline {
            stopwatch, printed, ..
        } = std::mem::take(self);
        (self.stopwatch, self.printed) = (stopwatch, printed);
    }

    pub fn end_stage(&mut self, stage: Stage, options: &Options) {
        if options.testing().print_after == Some(stage) {
            self.printed += &match stage {
                Stage::Read | Stage::Optimize => rgcn_ir::text::print(&self.module),
                Stage::Select => self.selected.to_string(),
                Stage::Allocate | Stage::Emit => self.allocated.text(options.target.0),
            };
        }
        self.stopwatch.lap(stage);
    }
}

fn optimizer_options(options: &Options, functions: usize) -> rgcn_opt::Options {
    let level = match options.opt_level {
        OptLevel::O0 => rgcn_opt::Level::O0,
        OptLevel::O2 => rgcn_opt::Level::O2,
    };
    rgcn_opt::Options {
        target: options.target.0,
        level,
        most_values: options.limits.for_stages().instructions,
        functions,
    }
}

fn blame(stage: &str, fault: Fault) -> Fault {
    Fault::new(
        fault.position,
        format!("internal error after {stage}: {fault}"),
    )
}
