//! The stages that take one kernel from IR to code with its registers assigned.

use crate::timing::{Stage, Stopwatch};
use crate::{OptLevel, Options};
use rgcn_gpus::Feature;
use rgcn_ir::{CallGraph, Cfg, Function, FunctionId, MOST_VALUES_TO_KEEP_BUFFERS, Module, Verifier};
use rgcn_isa::{mir, program};
use rgcn_isel::{Interfaces, Selector};
use rgcn_opt::Optimizer;
use rgcn_regalloc::Allocator;

/// An error whose place is still a position in the IR.
pub(crate) type Fault = rgcn_ir::Error;

#[derive(Default)]
pub(crate) struct Backend {
    pub module: Module,
    /// The kernel that was compiled last.
    pub allocated: program::Kernel,
    /// Whether that is so large that each stage frees its buffers.
    pub is_huge: bool,
    pub stopwatch: Stopwatch,
    /// What `Testing::print_after` asked for.
    pub printed: String,
    /// The instructions that the module's functions have come to so far.
    size: usize,
    optimizer: Optimizer,
    selector: Selector,
    allocator: Allocator,
    verifier: Verifier,
    selected: mir::Function,
}

impl Backend {
    /// Readies a module that has just been read, and returns its kernels.
    pub fn prepare(&mut self, options: &Options, keeps_exports: bool) -> Result<Vec<FunctionId>, Fault> {
        crate::adjust::apply(options, &mut self.module);
        if options.testing().verify {
            self.verifier.module(&self.module).map_err(|fault| blame("reading", fault))?;
        }
        self.end_stage(Stage::Read, options);
        self.size = 0;
        self.optimizer.limits = options.limits.for_stages();
        self.optimizer.inline_calls(&mut self.module, keeps_exports)?;
        Ok(self.module.kernels().map(|(id, _)| id).collect())
    }

    /// The functions that need code of their own.
    pub fn functions(&self) -> Vec<FunctionId> {
        self.optimizer.functions().to_vec()
    }

    /// Optimises those, and settles how they are called. Gives `None` for a module that needs no stack.
    pub fn prepare_calls(
        &mut self,
        options: &Options,
        is_relocatable: bool,
    ) -> Result<Option<Vec<FunctionId>>, Fault> {
        let target = options.target.0;
        if !self.optimizer.apply_convention(&mut self.module, target, is_relocatable)? {
            self.selector.begin_module(&self.module, Interfaces::default());
            return Ok(None);
        }
        let functions = self.functions();
        self.optimize_all(&functions, options)?;
        let interfaces = Interfaces::new(&mut self.module, &functions, target, is_relocatable)?;
        self.selector.begin_module(&self.module, interfaces);
        Ok(Some(functions))
    }

    pub fn call_graph(&self) -> &CallGraph {
        &self.selector.interfaces().graph
    }

    /// Takes over a module whose kernels are still to be compiled.
    pub fn share(&mut self, other: &Backend) {
        self.module.clone_from(&other.module);
        self.optimizer.limits = other.optimizer.limits;
        self.selector.begin_module(&self.module, other.selector.interfaces().clone());
    }

    /// Takes a function of [`Backend::prepare_calls`] through the remaining stages, and returns its symbol.
    pub fn compile_function(
        &mut self,
        function: FunctionId,
        options: &Options,
    ) -> Result<program::GlobalId, Fault> {
        self.optimizer.cfg().compute(&self.module.functions[function]);
        let counted = self.module.functions[function].value_count();
        self.generate(function, options)?;
        self.count(function, self.allocated.items.len().saturating_sub(counted))?;
        let lacks_symbol = || {
            Fault::new(self.module.functions[function].position, "internal error: a function has no symbol")
        };
        self.selector.symbol(function).ok_or_else(lacks_symbol)
    }

    /// Every stage between the reader and the emitter, in order. Gives the size to [count](Backend::count).
    pub fn compile(&mut self, kernel: FunctionId, options: &Options) -> Result<usize, Fault> {
        self.optimize(kernel, options)?;
        let values = self.module.functions[kernel].value_count();
        self.generate(kernel, options)?;
        Ok(values.max(self.allocated.items.len()))
    }

    pub fn optimize_all(&mut self, functions: &[FunctionId], options: &Options) -> Result<(), Fault> {
        functions.iter().try_for_each(|&function| {
            self.optimize(function, options)?;
            self.count(function, self.module.functions[function].value_count())
        })
    }

    /// Each stage holds one function to the limit `instructions`, and this holds the whole module to it.
    pub fn count(&mut self, function: FunctionId, size: usize) -> Result<(), Fault> {
        self.size += size;
        let most = self.optimizer.limits.instructions;
        if self.size > most {
            return Err(Fault::too_large(self.module.functions[function].position, most));
        }
        Ok(())
    }

    fn generate(&mut self, kernel: FunctionId, options: &Options) -> Result<(), Fault> {
        self.is_huge = self.module.functions[kernel].value_count() > MOST_VALUES_TO_KEEP_BUFFERS;
        if self.is_huge {
            self.optimizer.release_buffers();
        }
        // Setting scratch up costs registers and instructions, so only a kernel that spills to it pays. To a huge
        // one that is less than the cost of being compiled twice.
        let may_lack_scratch = !options.target.0.has(Feature::ArchitectedScratch);
        self.select(kernel, options, self.is_huge && may_lack_scratch)?;
        if options.testing().print_graph {
            self.printed +=
                &crate::graph::dot(&self.module.functions[kernel], self.optimizer.cfg(), &self.selector);
        }
        if self.is_huge {
            self.release_input(kernel, options);
        }
        let mut allocated = self.allocate(options);
        if allocated == Err(rgcn_regalloc::Error::NeedsScratch) && !self.is_huge {
            self.select(kernel, options, true)?;
            allocated = self.allocate(options);
        }
        let function = &self.module.functions[kernel];
        let kind = if function.kernel.is_some() { "kernel" } else { "function" };
        allocated.map_err(|error| match error {
            rgcn_regalloc::Error::Assembly { origin, message } => {
                Fault::new(self.module.functions[FunctionId::from_u32(origin)].position, message)
            }
            rgcn_regalloc::Error::TooLarge => {
                Fault::too_large(function.position, options.limits.for_stages().instructions)
            }
            error => Fault::new(function.position, format!("{kind} `{}`: {error}", function.name)),
        })
    }

    fn optimize(&mut self, kernel: FunctionId, options: &Options) -> Result<(), Fault> {
        let level = match options.opt_level {
            OptLevel::O0 => rgcn_opt::Level::O0,
            OptLevel::O2 => rgcn_opt::Level::O2,
        };
        self.optimizer.run(&mut self.module, kernel, options.target.0, level)?;
        if options.testing().verify {
            let function = &self.module.functions[kernel];
            self.verifier.function(&self.module, function).map_err(|fault| blame("optimising", fault))?;
        }
        self.stopwatch.lap(Stage::Optimize);
        Ok(())
    }

    fn select(&mut self, kernel: FunctionId, options: &Options, reserve_scratch: bool) -> Result<(), Fault> {
        let (cfg, settings) = (
            self.optimizer.cfg(),
            rgcn_isel::Options {
                reserve_scratch,
                keep_positions: options.line_tables,
                single_file: options.testing().single_file,
                most_instructions: Some(options.limits.for_stages().instructions),
            },
        );
        self.selector.select(
            &mut self.module,
            kernel,
            cfg,
            options.target.0,
            settings,
            &mut self.selected,
        )?;
        self.end_stage(Stage::Select, options);
        Ok(())
    }

    /// Frees what selection worked from. Callers still need a function's parameters, but nothing calls a kernel.
    fn release_input(&mut self, id: FunctionId, options: &Options) {
        self.selector.release_buffers();
        self.selected.shrink_to_fit();
        *self.optimizer.cfg() = Cfg::default();
        let function = &mut self.module.functions[id];
        if function.kernel.is_some() && options.testing().print_after != Some(Stage::Optimize) {
            let name = std::mem::take(&mut function.name);
            let mut emptied = Function::new(name);
            (emptied.position, emptied.kernel) = (function.position, function.kernel.take());
            *function = emptied;
        }
    }

    fn allocate(&mut self, options: &Options) -> Result<(), rgcn_regalloc::Error> {
        let settings = rgcn_regalloc::Options {
            schedule: options.opt_level != OptLevel::O0,
            check: options.testing().verify,
            stress: options.testing().stress,
            saves_memory: self.is_huge,
            most_instructions: Some(options.limits.for_stages().instructions),
        };
        self.allocator.allocate(&self.selected, options.target.0, &settings, &mut self.allocated)?;
        if self.is_huge {
            (self.allocator, self.selected) = Default::default();
        }
        self.end_stage(Stage::Allocate, options);
        Ok(())
    }

    pub fn end_stage(&mut self, stage: Stage, options: &Options) {
        if options.testing().print_after == Some(stage) {
            self.printed += &match stage {
                Stage::Read | Stage::Optimize => rgcn_ir::text::print(&self.module),
                Stage::Select => self.selected.to_string(),
                Stage::Allocate | Stage::Emit => show(&self.allocated, options.target.0),
            };
        }
        self.stopwatch.lap(stage);
    }
}

fn show(kernel: &program::Kernel, target: rgcn_gpus::Target) -> String {
    let mut text = format!("{}:\n", kernel.info.name);
    for (number, block) in kernel.blocks.iter().enumerate() {
        text += &format!("block{number}:\n");
        for item in kernel.items_of(block) {
            text += &match item {
                program::Item::Inst(inst) => format!("    {}\n", inst.display(target)),
                other => format!("    {other:?}\n"),
            };
        }
        text += &format!("    {:?}\n", block.terminator);
    }
    text
}

fn blame(stage: &str, fault: Fault) -> Fault {
    Fault::new(fault.position, format!("internal error after {stage}: {fault}"))
}
