//! Compiles the functions that are not inlined, and charges each kernel for all that it can reach.

use rgcn_emit::Emitter;
use rgcn_gpus::{Feature, Target};
use rgcn_ir::{CallGraph, FunctionId};
use rgcn_isa::Format;
use rgcn_isa::program::{Item, Kernel};

use crate::Options;
use crate::pipeline::{Fault, Pipeline};

/// What a function and its callees take.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Demand {
    sgprs: u32,
    vgprs: u32,
    agprs: u32,
    has_unknown_depth: bool,
    reaches_other_objects: bool,
    accesses_scratch: bool,
}

impl Demand {
    fn add(&mut self, other: Demand) {
        self.sgprs = self.sgprs.max(other.sgprs);
        self.vgprs = self.vgprs.max(other.vgprs);
        self.agprs = self.agprs.max(other.agprs);
        self.has_unknown_depth |= other.has_unknown_depth;
        self.reaches_other_objects |= other.reaches_other_objects;
        self.accesses_scratch |= other.accesses_scratch;
    }
}

/// For each node of the call graph. A kernel's entries leave out its own code.
#[derive(Default)]
pub(crate) struct Callees {
    demands: Vec<Demand>,
    /// The deepest chain of frames that passes through no function twice.
    stack_bytes: Vec<u32>,
}

impl Callees {
    /// Adds the functions' code to the module that the emitter has begun.
    pub fn compile(
        pipeline: &mut Pipeline,
        emitter: &mut Emitter,
        options: &Options,
        is_relocatable: bool,
    ) -> Result<Callees, Fault> {
        let Some(functions) = pipeline.settle_calls(options, is_relocatable)? else {
            return Ok(Callees::default());
        };
        let anywhere = pipeline.call_graph().anywhere();
        let mut this = Callees {
            demands: vec![Demand::default(); anywhere + 1],
            stack_bytes: vec![0; anywhere + 1],
        };
        this.demands[anywhere] = Demand {
            has_unknown_depth: true,
            reaches_other_objects: is_relocatable,
            ..Demand::default()
        };
        for (id, function) in &pipeline.module.functions {
            this.stack_bytes[node(id)] = function
                .callable
                .as_ref()
                .map_or(0, |terms| terms.stack_argument_bytes);
        }
        for id in functions {
            let symbol = pipeline.compile_function(id, options)?;
            let counts = emitter.add_function(&mut pipeline.allocated, symbol);
            let counts = counts.map_err(|error| {
                Fault::new(pipeline.module.functions[id].position, error.to_string())
            })?;
            let info = &pipeline.allocated.info;
            this.stack_bytes[node(id)] = info.scratch_bytes;
            this.demands[node(id)] = Demand {
                sgprs: counts.sgprs,
                vgprs: counts.vgprs,
                agprs: counts.agprs,
                has_unknown_depth: info.has_dynamic_stack
                    || pipeline.call_graph().closes_cycle(node(id)),
                reaches_other_objects: false,
                accesses_scratch: accesses_scratch(&pipeline.allocated),
            };
            pipeline.stopwatch.lap(crate::timing::Stage::Emit);
        }
        this.add_up(pipeline.call_graph());
        Ok(this)
    }

    fn add_up(&mut self, graph: &CallGraph) {
        graph.gather(&mut self.demands, Demand::add);
        for &node in graph.order() {
            let deepest = graph
                .callees(node)
                .iter()
                .map(|&callee| self.stack_bytes[callee])
                .max();
            self.stack_bytes[node] = self.stack_bytes[node].saturating_add(deepest.unwrap_or(0));
        }
    }

    pub fn charge(&self, kernel: FunctionId, code: &mut Kernel, target: Target) {
        let Some(demand) = self
            .demands
            .get(node(kernel))
            .filter(|_| code.info.frame.has_calls)
        else {
            return;
        };
        let accesses_scratch = demand.accesses_scratch || accesses_scratch(code);
        let info = &mut code.info;
        info.scratch_bytes = info
            .scratch_bytes
            .saturating_add(self.stack_bytes[node(kernel)]);
        info.has_dynamic_stack |= demand.has_unknown_depth;
        if target.has(Feature::ArchitectedScratch) {
            let is_used = info.scratch_bytes > 0 || info.has_dynamic_stack || accesses_scratch;
            (info.inputs.scratch, info.inputs.flat_scratch) = (is_used, is_used);
        }
        let budget = target.register_budget(1, info.work_group_size_limit());
        let counts = &mut info.registers;
        counts.sgprs = counts.sgprs.max(demand.sgprs);
        counts.vgprs = counts.vgprs.max(demand.vgprs);
        counts.agprs = counts.agprs.max(demand.agprs);
        if !demand.reaches_other_objects {
            return;
        }
        // Unknown code gets all that a work-group leaves. Of a shared file, LLVM gives VGPRs half,
        // or else all of what the largest work-group leaves.
        counts.sgprs = counts.sgprs.max(budget.sgprs);
        if target.has(Feature::UnifiedVgprFile) {
            let least = target
                .register_budget(1, Target::MAX_WORK_GROUP_SIZE)
                .total_vgprs;
            let room = budget.total_vgprs.saturating_sub(counts.agprs) / 4 * 4;
            counts.vgprs = counts
                .vgprs
                .max(least.max(budget.total_vgprs / 2).min(room));
            counts.agprs = counts.agprs.max(
                budget
                    .total_vgprs
                    .saturating_sub(counts.vgprs.next_multiple_of(4)),
            );
        } else {
            (counts.vgprs, counts.agprs) = (
                counts.vgprs.max(budget.vgprs),
                counts.agprs.max(budget.agprs),
            );
        }
    }
}

/// Code with no frame may still do so, through a pointer that it is given.
fn accesses_scratch(code: &Kernel) -> bool {
    code.items
        .iter()
        .any(|item| matches!(item, Item::Inst(inst) if inst.opcode.format() == Format::Scratch))
}

fn node(function: FunctionId) -> usize {
    function.as_u32() as usize
}
