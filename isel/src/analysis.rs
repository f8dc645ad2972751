//! What selection needs to know before it starts.

mod calls;
mod election;
mod escapes;
mod rejoins;
mod uniformity;
mod usage;
mod waterfall;

use rgcn_gpus::Target;
use rgcn_ir::{Block, Cfg, Error, Function, FunctionId, Module, Value};

pub(crate) use rejoins::{Rejoin, Rejoins};
pub(crate) use uniformity::Uniformity;
pub(crate) use usage::{Clobber, Usage};

#[derive(Default)]
pub(crate) struct Analysis {
    /// Whether lanes may wait for any block, each in a mask of its own. The caller sets it.
    pub is_single_file: bool,
    pub uniformity: Uniformity,
    pub rejoins: Rejoins,
    pub usage: Usage,
    escapes: escapes::Escapes,
}

impl Analysis {
    pub fn run(
        &mut self,
        module: &mut Module,
        id: FunctionId,
        cfg: &mut Cfg,
        target: Target,
    ) -> Result<(), Error> {
        self.run_on_body(&mut module.functions[id], cfg, target)?;
        let is_indirect = |&callee: &FunctionId| module.functions[callee].is_indirect();
        let mut indirect: Vec<_> = self.usage.callees.iter().copied().filter(is_indirect).collect();
        indirect.sort_unstable();
        let function = &mut module.functions[id];
        if !indirect.is_empty() && calls::add_loops(function, cfg, &self.uniformity, &indirect) {
            cfg.compute(function);
            self.analyze(function, cfg)?;
        }
        Ok(())
    }

    fn run_on_body(&mut self, function: &mut Function, cfg: &mut Cfg, target: Target) -> Result<(), Error> {
        check_shape(function, cfg)?;
        if function.kernel.is_none() && calls::merge_exits(function, cfg) {
            cfg.compute(function);
        }
        self.analyze(function, cfg)?;
        if self.usage.has_uniform_atomic
            && election::elect_lanes(function, cfg, (&self.uniformity, &self.usage), target)
        {
            cfg.compute(function);
            self.analyze(function, cfg)?;
        }
        if self.usage.reaches_buffers && waterfall::add_loops(function, cfg, &self.uniformity) {
            cfg.compute(function);
            self.analyze(function, cfg)?;
        }
        Ok(())
    }

    fn analyze(&mut self, function: &mut Function, cfg: &Cfg) -> Result<(), Error> {
        self.uniformity.compute(function, cfg, self.is_single_file);
        if self.uniformity.has_too_many_exits() {
            let message = format!("`{}` has too many branches that leave many loops at once", function.name);
            return Err(Error::new(function.position, message));
        }
        self.escapes.wrap(function, cfg, &mut self.uniformity);
        self.rejoins.reset(cfg);
        if !self.is_single_file {
            self.rejoins.compute(function, cfg, &self.uniformity);
        }
        self.usage.compute(function, cfg, &self.uniformity);
        Ok(())
    }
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
    let message = format!("internal error: `{}` was not prepared for selection", function.name);
    Err(Error::new(function.position, message))
}
