//! The passes from IR to IR.
//!
//! Internal to rgcn: this crate has no stable interface.
//!
//! Most of the work is one walk, `rebuild`, which copies a function through a builder that folds,
//! expands and shares instructions. The other passes plan for that walk or tidy up after it, and
//! return at once from a function that does not need them. [`Optimizer::run`] lists them in order.

mod alias;
mod callees;
mod convention;
mod counters;
mod dead;
mod expand;
mod exports;
mod fold;
mod hoist;
mod inline;
mod irreducible;
mod loops;
mod math;
mod modes;
mod pairs;
mod params;
mod products;
mod promote;
mod rebuild;
mod registers;
mod restrict;
mod sink;
mod spaces;
mod strides;
mod tables;
#[cfg(test)]
mod tests;
mod threading;
mod widen;

use std::mem::swap;

use rgcn_gpus::Target;
use rgcn_ir::eval::Modes;
use rgcn_ir::{Cfg, Error, Function, FunctionId, Module};

pub use callees::Callees;
pub use convention::apply as apply_convention;
use fold::Setting;
use promote::Selects;
use rebuild::Goals;

/// How often a function is rebuilt because promoting some stack slots may free others.
const MAX_ROUNDS: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Only what selection requires, and folding.
    O0,
    O2,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub target: Target,
    pub level: Level,
    /// The limit `instructions`.
    pub most_values: usize,
    /// How many kernels and functions share that limit.
    pub functions: usize,
}

/// Turns kernels into what instruction selection takes. It keeps its memory from one kernel to the
/// next.
#[derive(Default)]
pub struct Optimizer {
    /// The kernel as it stands, and the function that its next version is built in.
    current: Function,
    next: Function,
    cfg: Cfg,
    inliner: inline::Inliner,
    loops: loops::Loops,
    spaces: spaces::SpaceInference,
    promotion: promote::Promotion,
    rebuilder: rebuild::Rebuilder,
    sweeper: dead::Sweeper,
    widener: widen::Widener,
    pairer: pairs::Pairer,
    sinker: sink::Sinker,
    hoister: hoist::Hoister,
    strides: strides::Strides,
}

impl Optimizer {
    /// Decides which calls stay, and inlines the others. This comes before any [`Optimizer::run`],
    /// because a kernel may call another, and each is optimised on the terms of its own launch.
    pub fn inline_calls(
        &mut self,
        module: &mut Module,
        callees: &mut Callees,
        keeps_exports: bool,
        options: Options,
    ) -> Result<(), Error> {
        math::call_library(module);
        let has_callees = module
            .functions
            .values()
            .any(|function| function.kernel.is_none());
        if options.level != Level::O0 && has_callees {
            exports::forget_unused_addresses(module, keeps_exports);
        }
        callees.plan(module, keeps_exports)?;
        let (mut room, mut tables) = (options.most_values, tables::Tables::default());
        for id in module.functions.keys() {
            if module.functions[id].kernel.is_none() && callees.compiled.binary_search(&id).is_err()
            {
                continue;
            }
            if callees.has_calls(id) {
                self.next.clear();
                self.inliner
                    .run((module, callees), id, &mut self.next, room)?;
                if options.level != Level::O0 {
                    restrict::mark(&mut self.next, &mut self.cfg, &mut self.inliner.restricted);
                }
                move_signature(&mut module.functions[id], &mut self.next);
                swap(&mut self.next, &mut module.functions[id]);
            }
            if options.level != Level::O0 {
                tables.gather(module, id, &mut self.cfg);
            }
            room = room.saturating_sub(module.functions[id].value_count());
        }
        if callees.may_set_mode {
            modes::pin_floats(module);
        }
        Ok(())
    }

    /// Replaces one kernel or function, whose calls have been inlined, and leaves its graph in
    /// `cfg`. After an error its body is unspecified.
    pub fn run(
        &mut self,
        module: &mut Module,
        id: FunctionId,
        cfg: &mut Cfg,
        options: Options,
    ) -> Result<(), Error> {
        swap(&mut self.current, &mut module.functions[id]);
        swap(&mut self.cfg, cfg);
        let returns = self.current.kernel.is_none();
        if returns {
            convention::expose_results(&mut self.current);
        }
        let result = self.optimize(module, options);
        if returns {
            convention::restore_results(&mut self.current);
        }
        swap(&mut self.current, &mut module.functions[id]);
        swap(&mut self.cfg, cfg);
        result
    }

    fn optimize(&mut self, module: &Module, options: Options) -> Result<(), Error> {
        let Options {
            target,
            level,
            most_values,
            functions,
        } = options;
        let Some(kernel) = self.current.launch() else {
            return Err(Error::new(
                self.current.position,
                format!("`{}` is neither a kernel nor called", self.current.name),
            ));
        };
        let work_item_limits = [0, 1, 2].map(|axis| kernel.work_item_limit(axis));
        let setting = Setting {
            target,
            modes: Modes::of(kernel),
            work_item_limits,
            most_values,
            fair_share: most_values / functions.max(1),
        };
        self.cfg.compute(&self.current);
        if !self.cfg.is_reducible() {
            irreducible::add_dispatch_headers(&mut self.current, &self.cfg);
            self.cfg.compute(&self.current);
        }
        params::split_buffer_pointers(&mut self.current, &self.cfg);
        if level == Level::O0 {
            self.rebuild(
                module,
                setting,
                Goals {
                    lowers: true,
                    optimizes: false,
                    keeps_tables: false,
                },
            )?;
        } else {
            self.simplify(module, setting)?;
            if self.widener.run(
                module,
                &mut self.current,
                &self.cfg,
                self.rebuilder.folded(),
                setting,
            ) {
                self.sweeper.run(&mut self.current, &self.cfg);
            }
            let facts = (&*self.rebuilder.folded(), self.sweeper.uses());
            self.sinker.run(&mut self.current, &self.cfg, facts);
            self.hoister
                .run(module, &mut self.current, &self.cfg, &mut self.sweeper);
            if self.strides.run(
                &mut self.current,
                (&self.cfg, &self.hoister),
                self.rebuilder.folded(),
                setting,
            ) {
                self.sweeper.run(&mut self.current, &self.cfg);
            }
            counters::run(
                &mut self.current,
                (&self.cfg, &self.hoister),
                self.rebuilder.folded(),
                self.sweeper.uses(),
            );
            if registers::run(module, &mut self.current, (&self.cfg, &self.hoister)) {
                self.cfg.compute(&self.current);
                self.sweeper.run(&mut self.current, &self.cfg);
            }
            if self.rebuilder.has_restrictions() {
                restrict::erase(&mut self.current);
            }
            if target.has(rgcn_gpus::Feature::PackedF32) {
                self.pairer
                    .run(&mut self.current, &self.cfg, self.rebuilder.folded());
            }
        }
        Ok(())
    }

    /// Rebuilds until no more stack slots can be promoted, and lowers in the last round, when the
    /// most is known.
    fn simplify(&mut self, module: &Module, setting: Setting) -> Result<(), Error> {
        // Variable offsets become selects only once folding and unrolling have stopped making them
        // constant.
        let (mut may_fold_offsets, mut may_unroll) = (true, false);
        self.promotion.begin(&self.current);
        for round in 1..=MAX_ROUNDS {
            let is_last = round == MAX_ROUNDS;
            // While variables are in slots, every operand of `&&` seems to need memory.
            if (round > 1 || self.current.slots.is_empty())
                && threading::run(&mut self.current, &self.cfg, &mut self.sweeper, round > 1)
            {
                self.cfg.compute(&self.current);
            }
            if self.loops.run(&mut self.current, &self.cfg, round > 1) {
                params::split_buffer_pointers(&mut self.current, &self.cfg);
            }
            self.spaces.run(&mut self.current, &self.cfg);
            let graph = (&self.cfg, &self.loops);
            let selects = match () {
                () if is_last || !may_fold_offsets => Selects::Always,
                () if round == 1 || may_unroll && self.loops.index_stack() => Selects::Never,
                () => Selects::IfStuck,
            };
            self.promotion.plan(module, &self.current, graph, selects);
            let promotes = !self.promotion.is_empty();
            may_unroll = self.promotion.steers_loops(&self.current, &self.cfg)
                || round == 1
                    && (promotes && !self.loops.all_vanish() || self.loops.awaits_rotation());
            let may_promote = self.promotion.may_uncover_more() && (may_fold_offsets || promotes);
            let goals = Goals {
                lowers: is_last || !may_unroll && !may_promote,
                optimizes: true,
                keeps_tables: round == 1 && promotes && may_promote,
            };
            may_fold_offsets = self.rebuild(module, setting, goals)? || may_unroll;
            if goals.lowers {
                break;
            }
        }
        Ok(())
    }

    fn rebuild(&mut self, module: &Module, setting: Setting, goals: Goals) -> Result<bool, Error> {
        let promotion =
            Some(&self.promotion).filter(|promotion| goals.optimizes && !promotion.is_empty());
        let source = rebuild::Source {
            module,
            function: &self.current,
            cfg: &self.cfg,
            loops: &self.loops,
            promotion,
        };
        self.next.clear();
        let has_uncovered = self.rebuilder.run(source, setting, goals, &mut self.next)?;
        self.advance();
        if goals.lowers && goals.optimizes {
            products::narrow(&mut self.current, self.rebuilder.folded());
        }
        self.cfg.compute(&self.current);
        self.sweeper.run(&mut self.current, &self.cfg);
        Ok(has_uncovered)
    }

    fn advance(&mut self) {
        move_signature(&mut self.current, &mut self.next);
        swap(&mut self.current, &mut self.next);
    }
}

fn move_signature(from: &mut Function, to: &mut Function) {
    swap(&mut from.name, &mut to.name);
    to.position = from.position;
    to.kernel = from.kernel.take();
    to.callable = from.callable.take();
    swap(&mut from.results, &mut to.results);
}
