//! Removes the instructions and parameters that no effect depends on, and the parameters that have
//! one value.
//!
//! This is mark and sweep from the effects, so a cycle of parameters that nothing else reads goes
//! too. A parameter has one value if every edge passes that or the parameter itself (the trivial
//! phi of Braun and others, 2013). Requires the function's graph, and keeps it valid. Guarantees
//! that every value left has an effect or a use, but for the entry's parameters.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Cfg, Function, Op, Terminator, Value, ValueList, refill};

const DEAD: u8 = u8::MAX;
const MAX_USES: u8 = DEAD - 1;

#[derive(Default)]
pub(crate) struct Sweeper {
    /// How often each value is used, or [`DEAD`].
    uses: Vec<u8>,
    /// The place of each parameter in its block.
    places: Vec<u32>,
    /// Empty unless a parameter has been replaced.
    replacements: Vec<Value>,
    /// Values that were taken for dead, and whose operands have yet to learn better.
    revived: Vec<Value>,
    /// The blocks that may hold a dead value.
    doubtful: Vec<Block>,
    params: Vec<Value>,
}

impl Sweeper {
    pub(crate) fn uses(&self) -> &[u8] {
        &self.uses
    }

    pub(crate) fn run(&mut self, function: &mut Function, cfg: &Cfg) {
        self.find_single_values(function, cfg);
        if !self.replacements.is_empty() {
            self.replace_operands(function, cfg);
        }
        self.mark(function, cfg);
        while let Some(block) = self.doubtful.pop() {
            self.sweep(function, cfg, block);
        }
    }

    /// Gives the uses of the first value of each pair to the second, and then runs.
    pub(crate) fn replace(&mut self, function: &mut Function, cfg: &Cfg, pairs: &[(Value, Value)]) {
        self.replacements.clear();
        (self.replacements).extend((0..function.value_count()).map(Value::new));
        for &(old, new) in pairs {
            self.replacements[old.index()] = new;
        }
        self.replace_operands(function, cfg);
        self.run(function, cfg);
    }

    fn resolve(&mut self, value: Value) -> Value {
        let mut last = value;
        while let Some(&next) = self
            .replacements
            .get(last.index())
            .filter(|&&next| next != last)
        {
            last = next;
        }
        if last != value {
            self.replacements[value.index()] = last;
        }
        last
    }

    /// Inner loops come first, since a value may pass unchanged through a whole nest.
    fn find_single_values(&mut self, function: &Function, cfg: &Cfg) {
        self.replacements.clear();
        self.places
            .resize(self.places.len().max(function.value_count()), 0);
        for &block in cfg.order()[1..].iter().rev() {
            for (place, &param) in function.params(block).iter().enumerate() {
                self.places[param.index()] = place as u32;
                let mut only = None;
                let is_single = cfg.predecessors(block).iter().all(|edge| {
                    let arg = self.resolve(function.args(edge.of(function))[place]);
                    arg == param || *only.get_or_insert(arg) == arg
                });
                if let Some(only) = only.filter(|_| is_single) {
                    self.replacements
                        .extend((self.replacements.len()..function.value_count()).map(Value::new));
                    self.replacements[param.index()] = only;
                }
            }
        }
    }

    fn replace_operands(&mut self, function: &mut Function, cfg: &Cfg) {
        for &block in cfg.order() {
            for index in 0..function.insts(block).len() {
                for operand in function.operands_mut(function.insts(block)[index]) {
                    *operand = self.resolve(*operand);
                }
            }
            let terminator = &mut function.blocks[block].terminator;
            if let Terminator::Branch { cond, .. } = terminator {
                *cond = self.resolve(*cond);
            }
            for edge in terminator.edges_mut() {
                for arg in edge.args.as_mut_slice(&mut function.lists) {
                    *arg = self.resolve(*arg);
                }
            }
        }
    }

    #[inline]
    fn use_value(&mut self, value: Value) {
        let uses = &mut self.uses[value.index()];
        if *uses < MAX_USES {
            *uses += 1;
        } else if *uses == DEAD {
            *uses = 1;
            self.revived.push(value);
        }
    }

    #[inline]
    fn use_arguments(&mut self, function: &Function, cfg: &Cfg, block: Block, place: usize) {
        for edge in cfg.predecessors(block) {
            self.use_value(function.args(edge.of(function))[place]);
        }
    }

    /// One backward scan meets every user ahead of its operands, but for the arguments of back
    /// edges.
    fn mark(&mut self, function: &Function, cfg: &Cfg) {
        refill(&mut self.uses, function.value_count(), 0);
        self.doubtful.clear();
        for &block in cfg.order().iter().rev() {
            if let Terminator::Branch { cond, .. } = function.terminator(block) {
                self.use_value(*cond);
            }
            let mut has_dead = false;
            for &value in function.insts(block).iter().rev() {
                let inst = &function[value];
                if self.uses[value.index()] == 0 && !inst.has_effect() {
                    self.uses[value.index()] = DEAD;
                    has_dead = true;
                } else {
                    function
                        .operands_of(inst)
                        .iter()
                        .for_each(|&operand| self.use_value(operand));
                }
            }
            for (place, &param) in function.params(block).iter().enumerate() {
                if self.uses[param.index()] != 0 {
                    self.use_arguments(function, cfg, block, place);
                } else if block != Block::ENTRY {
                    self.uses[param.index()] = DEAD;
                    has_dead = true;
                }
            }
            self.doubtful.extend(has_dead.then_some(block));
            while let Some(value) = self.revived.pop() {
                let inst = &function[value];
                if inst.op == Op::Param {
                    let place = self.places[value.index()] as usize;
                    self.use_arguments(function, cfg, Block::from_u32(inst.imm()), place);
                }
                function
                    .operands_of(inst)
                    .iter()
                    .for_each(|&operand| self.use_value(operand));
            }
        }
    }

    fn sweep(&mut self, function: &mut Function, cfg: &Cfg, block: Block) {
        let is_live = |value: Value| self.uses[value.index()] != DEAD;
        let mut data = function.blocks[block];
        retain(function, &mut data.insts, |_, value| is_live(value));
        function.blocks[block].insts = data.insts;
        if function.params(block).iter().all(|&param| is_live(param)) {
            return;
        }
        let params = &mut self.params;
        params.extend_from_slice(function.params(block));
        for edge in cfg.predecessors(block) {
            let mut args = edge.of(function).args;
            retain(function, &mut args, |place, _| is_live(params[place]));
            function.blocks[edge.from].terminator.edges_mut()[edge.index as usize].args = args;
        }
        params.clear();
        retain(function, &mut data.params, |_, param| is_live(param));
        function.blocks[block].params = data.params;
    }
}

/// Keeps the values for which `keeps(place, value)`.
pub(crate) fn retain(
    function: &mut Function,
    list: &mut ValueList,
    keeps: impl Fn(usize, Value) -> bool,
) {
    let values = list.as_mut_slice(&mut function.lists);
    let mut kept = 0;
    for place in 0..values.len() {
        values[kept] = values[place];
        kept += usize::from(keeps(place, values[place]));
    }
    list.truncate(kept);
}
