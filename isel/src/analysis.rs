//! What selection needs to know before it starts.

mod escapes;
mod rejoins;
mod uniformity;
mod usage;
mod waterfall;

use rgcn_ir::{Cfg, Error, Function};

pub(crate) use rejoins::{Rejoin, Rejoins};
pub(crate) use uniformity::Uniformity;
pub(crate) use usage::{Clobber, Usage};

#[derive(Default)]
pub(crate) struct Analysis {
    pub uniformity: Uniformity,
    pub rejoins: Rejoins,
    pub usage: Usage,
    escapes: escapes::Escapes,
}

impl Analysis {
    pub fn run(&mut self, function: &mut Function, cfg: &mut Cfg) -> Result<(), Error> {
        check_shape(function, cfg)?;
        self.analyze(function, cfg);
        if self.usage.reaches_buffers && waterfall::add_loops(function, cfg, &self.uniformity) {
            cfg.compute(function);
            self.analyze(function, cfg);
        }
        Ok(())
    }

    fn analyze(&mut self, function: &mut Function, cfg: &Cfg) {
        self.uniformity.compute(function, cfg);
        self.escapes.wrap(function, cfg, &mut self.uniformity);
        self.rejoins.compute(function, cfg, &self.uniformity);
        self.usage.compute(function, cfg, &self.uniformity);
    }
}

/// A graph of another shape would give wrong masks, so a fault in the optimiser must stop here.
fn check_shape(function: &Function, cfg: &Cfg) -> Result<(), Error> {
    let is_simple = |(id, this): (_, &rgcn_ir::Loop)| match cfg.predecessors(this.header) {
        [entry, back] => !cfg.loop_contains(id, entry.from) && cfg.loop_of(back.from) == Some(id),
        _ => false,
    };
    if function.kernel.is_some() && cfg.is_reducible() && cfg.loops.iter().all(is_simple) {
        return Ok(());
    }
    let message = format!("internal error: `{}` was not prepared for selection", function.name);
    Err(Error::new(function.position, message))
}
