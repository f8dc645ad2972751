//! The last changes to the IR: those that depend on what is uniform.
//!
//! **Requires** an optimised kernel, or a function to which the calling convention has been
//! applied, with a reducible graph in which every loop has one entering edge and one latch, outside
//! its inner loops.
//!
//! **Guarantees** one exit for a function; uniform descriptors and callees; a copy inside its
//! divergent loop for each value that is used outside; whole-wave code within one block; and a `Cfg` and an [`Analysis`] that
//! describe the result.

mod calls;
mod election;
mod escapes;
mod images;
mod waterfall;
mod whole_wave;

use rgcn_gpus::Target;
use rgcn_ir::{Block, Cfg, Error, Function, FunctionId, Module, Value};

use crate::analysis::{Analysis, Globals, Linearization};

pub fn prepare(
    module: &mut Module,
    id: FunctionId,
    cfg: &mut Cfg,
    target: Target,
    linearization: Linearization,
    analysis: &mut Analysis,
) -> Result<(), Error> {
    analysis.linearization = linearization;
    let (function, globals) = (&mut module.functions[id], &module.globals);
    check_shape(function, cfg)?;
    if function.kernel.is_none() && calls::merge_exits(function, cfg) {
        cfg.compute(function);
    }
    analyze(function, globals, cfg, analysis)?;
    if analysis.usage.has_uniform_atomic && election::elect_lanes(function, cfg, analysis, target) {
        cfg.compute(function);
        analyze(function, globals, cfg, analysis)?;
    }
    if analysis.usage.reaches_buffers && waterfall::add_loops(function, cfg, &analysis.uniformity) {
        cfg.compute(function);
        analyze(function, globals, cfg, analysis)?;
    }
    if analysis.usage.reaches_images {
        images::drop_unused_channels(function, cfg, &analysis.usage);
        if images::add_loops(function, cfg, &analysis.uniformity) {
            cfg.compute(function);
            analyze(function, globals, cfg, analysis)?;
        }
    }
    let is_indirect = |&callee: &FunctionId| module.functions[callee].is_indirect();
    let mut indirect: Vec<_> = analysis
        .usage
        .callees
        .iter()
        .copied()
        .filter(is_indirect)
        .collect();
    indirect.sort_unstable();
    let function = &mut module.functions[id];
    if !indirect.is_empty() && calls::add_loops(function, cfg, &analysis.uniformity, &indirect) {
        cfg.compute(function);
        analyze(function, globals, cfg, analysis)?;
    }
    if analysis.usage.wakes_lanes && whole_wave::localize(function, cfg, &analysis.uniformity)? {
        analyze(function, globals, cfg, analysis)?;
    }
    Ok(())
}

fn analyze(
    function: &mut Function,
    globals: &Globals,
    cfg: &Cfg,
    analysis: &mut Analysis,
) -> Result<(), Error> {
    let Analysis {
        linearization,
        uniformity,
        rejoins,
        usage,
    } = analysis;
    uniformity.compute(
        function,
        globals,
        cfg,
        *linearization == Linearization::Full,
    );
    if uniformity.has_too_many_exits() {
        let message = format!(
            "`{}` has too many branches that leave many loops at once",
            function.name
        );
        return Err(Error::new(function.position, message));
    }
    escapes::wrap(function, cfg, uniformity);
    rejoins.reset(cfg);
    if *linearization == Linearization::Partial {
        rejoins.compute(function, cfg, uniformity);
    }
    usage.compute(function, cfg, uniformity);
    Ok(())
}

/// Takes out the instruction at a position, and moves what follows it to a new block. Returns both.
fn split_block(function: &mut Function, block: Block, position: usize) -> (Value, Block) {
    let (value, rest) = (function.insts(block)[position], function.add_block());
    for index in position + 1..function.insts(block).len() {
        function.place(rest, function.insts(block)[index]);
    }
    function.blocks[block].insts.truncate(position);
    function.blocks[rest].terminator = function.blocks[block].terminator;
    (value, rest)
}

/// A graph of another shape would give wrong masks, so a fault in the optimiser must stop here.
fn check_shape(function: &Function, cfg: &Cfg) -> Result<(), Error> {
    let is_simple = |(id, this): (_, &rgcn_ir::Loop)| match cfg.predecessors(this.header) {
        [entry, back] => !cfg.loop_contains(id, entry.from) && cfg.loop_of(back.from) == Some(id),
        _ => false,
    };
    if function.launch().is_some() && cfg.is_reducible() && cfg.loops.iter().all(is_simple) {
        return Ok(());
    }
    let message = format!(
        "internal error: `{}` was not prepared for selection",
        function.name
    );
    Err(Error::new(function.position, message))
}
