//! Moves what a loop does not change in front of it.
//!
//! Requires that each loop is entered by one jump. Pure instructions move out of as many loops as
//! they can, while the values that this keeps alive fit a budget. A load moves out of an innermost
//! loop if it is in the header, so that it would have run anyway, and nothing in the loop may
//! change its memory. Equal instructions from different arms become one.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rgcn_ir::{Block, Cfg, Function, Inst, LoopId, Module, Op, Value, refill};
use smallvec::SmallVec;

use crate::alias::MemoryLocation;
use crate::dead::{Sweeper, retain};

/// How many registers the values hoisted out of one loop may occupy throughout it.
const REGISTER_BUDGET: i32 = 32;
/// How many loops one instruction moves out of.
const MAX_LEVELS: usize = 8;
/// How far back an equal instruction is looked for.
const TWIN_WINDOW: usize = 32;
/// How many stores a loop may have for its loads to be considered.
const MAX_STORES: usize = 8;

#[derive(Clone, Copy, Default)]
struct State {
    /// The place, in the order of blocks, of the earliest block that can compute the value.
    earliest: u32,
    is_movable: bool,
    /// Whether it moves: for its own sake, or for a user that does.
    moves: bool,
    /// An equal value that is in its new block already.
    twin: PackedOption<Value>,
}

#[derive(Default)]
pub(crate) struct Hoister {
    states: Vec<State>,
    /// For each loop, the registers that hoisted values occupy.
    pressure: Vec<i32>,
}

/// Whether selection folds it into its users, so that hoisting it alone would only cost a register.
fn is_free(function: &Function, inst: Inst) -> bool {
    match inst.op {
        Op::PtrAdd => function.constant_bits(inst.args[1]).is_some(),
        Op::Extract
        | Op::Bitcast
        | Op::FNeg
        | Op::FAbs
        | Op::Trunc
        | Op::ZExt
        | Op::DivScaleFlag => true,
        Op::BufferPtr | Op::BufferScalarOffset | Op::BufferIndex => true,
        _ => false,
    }
}

/// Where the loop stores, unless it has inner loops or other effects.
fn stores_of(
    module: &Module,
    function: &Function,
    cfg: &Cfg,
    id: LoopId,
) -> Option<SmallVec<[MemoryLocation; MAX_STORES]>> {
    let (range, mut stores) = (&cfg.loops[id].blocks, SmallVec::new());
    for &block in &cfg.order()[range.start as usize..range.end as usize] {
        if cfg.loop_of(block) != Some(id) {
            return None;
        }
        for inst in function
            .insts(block)
            .iter()
            .map(|&value| function[value])
            .filter(Inst::has_effect)
        {
            if inst.op != Op::Store || !inst.access().is_plain() || stores.len() == MAX_STORES {
                return None;
            }
            stores.push(MemoryLocation::of(module, function, inst, inst.args[0]));
        }
    }
    Some(stores)
}

impl Hoister {
    /// Requires the sweeper's counts of uses, and keeps them current.
    pub(crate) fn run(
        &mut self,
        module: &Module,
        function: &mut Function,
        cfg: &Cfg,
        sweeper: &mut Sweeper,
    ) {
        if cfg.loops.is_empty() {
            return;
        }
        refill(&mut self.states, function.value_count(), State::default());
        refill(&mut self.pressure, cfg.loops.len(), 0);
        // No loop uses what comes after the last.
        let end = cfg.loops.values().map(|this| this.blocks.end).max();
        for &block in &cfg.order()[..end.unwrap_or(0) as usize] {
            self.choose(module, function, cfg, sweeper.uses(), block);
        }
        let in_loops = cfg
            .order()
            .iter()
            .copied()
            .filter(|&block| cfg.loop_of(block).is_some());
        for &value in in_loops
            .clone()
            .rev()
            .flat_map(|block| function.insts(block).iter().rev())
        {
            if self.states[value.index()].moves {
                for operand in function.operands(value) {
                    let state = &mut self.states[operand.index()];
                    state.moves |= state.is_movable;
                }
            }
        }
        // In this order an operand reaches its new block ahead of its user.
        let mut twins = Vec::new();
        for block in in_loops {
            for index in 0..function.insts(block).len() {
                let value = function.insts(block)[index];
                let state = self.states[value.index()];
                if state.moves {
                    let to = cfg.order()[state.earliest as usize];
                    twins.extend(self.place(function, to, value).map(|twin| (value, twin)));
                }
            }
            let mut insts = function.blocks[block].insts;
            retain(function, &mut insts, |_, value| {
                !self.states[value.index()].moves
            });
            function.blocks[block].insts = insts;
        }
        if !twins.is_empty() {
            sweeper.replace(function, cfg, &twins);
        }
    }

    /// Appends a value to a block, or gives the one there that can take its place.
    fn place(&mut self, function: &mut Function, block: Block, value: Value) -> Option<Value> {
        for operand in function.operands_mut(value) {
            *operand = self.states[operand.index()]
                .twin
                .expand()
                .unwrap_or(*operand);
        }
        let inst = function[value];
        let mut recent = function.insts(block).iter().rev().take(TWIN_WINDOW);
        let twin = recent
            .find(|&&other| function[other] == inst && inst.op.is_pure())
            .copied();
        if twin.is_none() {
            function.place(block, value);
        }
        self.states[value.index()].twin = twin.into();
        twin
    }

    /// Whether the last run left a value in a block ahead of this place in the order.
    pub(crate) fn is_ahead_of(&self, value: Value, place: u32) -> bool {
        self.states
            .get(value.index())
            .is_some_and(|state| state.earliest < place && state.moves == state.is_movable)
    }

    fn choose(
        &mut self,
        module: &Module,
        function: &Function,
        cfg: &Cfg,
        uses: &[u8],
        block: Block,
    ) {
        let here = State {
            earliest: cfg.index(block),
            ..State::default()
        };
        for values in [function.params(block), function.insts(block)] {
            (values.iter()).for_each(|value| self.states[value.index()] = here);
        }
        let Some(innermost) = cfg.loop_of(block) else {
            return;
        };
        let mut stores = None;
        for &value in function.insts(block) {
            let (inst, operands) = (function[value], function.operands(value));
            let ready = operands
                .iter()
                .map(|operand| self.states[operand.index()].earliest)
                .max()
                .unwrap_or(0);
            let levels = match inst.op {
                _ if ready >= cfg.loops[innermost].blocks.start => continue,
                op if op.is_pure() => MAX_LEVELS,
                Op::Load if inst.access().is_plain() && cfg.loops[innermost].header == block => {
                    let place = MemoryLocation::of(module, function, inst, inst.args[0]);
                    let stores = stores
                        .get_or_insert_with(|| stores_of(module, function, cfg, innermost))
                        .as_ref();
                    usize::from(
                        stores.is_some_and(|stores| {
                            !stores.iter().any(|store| store.may_overlap(place))
                        }),
                    )
                }
                _ => continue,
            };
            // An operand that only this uses no longer has to live through the loop.
            let freed = operands.iter().filter(|operand| {
                uses[operand.index()] == 1 && !function[**operand].op.is_floating()
            });
            let growth = inst.ty.dwords() as i32
                - freed
                    .map(|&operand| function.ty(operand).dwords() as i32)
                    .sum::<i32>();
            let is_free = is_free(function, inst);
            let loops =
                std::iter::successors(Some(innermost), |&id| cfg.loops[id].parent).take(levels);
            for id in loops.take_while(|&id| ready < cfg.loops[id].blocks.start) {
                let pressure = &mut self.pressure[id.index()];
                if !is_free && *pressure + growth > REGISTER_BUDGET {
                    break;
                }
                *pressure += if is_free { 0 } else { growth };
                let preheader = cfg.predecessors(cfg.loops[id].header)[0].from;
                self.states[value.index()] = State {
                    earliest: cfg.index(preheader),
                    is_movable: true,
                    moves: !is_free,
                    ..here
                };
            }
        }
    }
}
