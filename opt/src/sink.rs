//! Moves pure instructions down to the block that needs them: out of a loop, past a loop, or into a
//! branch. A load moves too, by one edge of a branch, if no effect follows it in its block.
//!
//! Requires no dead instructions, and that each loop is entered by one jump. Nothing moves into a
//! loop, and nothing moves that would keep more vector registers alive than it frees.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rgcn_ir::{
    Block, Cfg, Effect, Function, Op, Space, Terminator, Type, Value, ValueList, refill,
};

use crate::fold::FolderMemory;

/// How many loops around a use are looked out of for a place.
const MAX_LEVELS: usize = 8;
/// An operand with so many uses, such as the scale of a whole tile, costs each next to nothing.
const MANY_USES: u8 = 16;

/// How many blocks the use of a load may pass, and how many instructions may lie between the two.
const MAX_BLOCKS_FOR_LOADS: u32 = 16;
const MAX_DEPTH: u32 = 3;

/// What is known of each value, and how often it is used.
type Facts<'a> = (&'a FolderMemory, &'a [u8]);

#[derive(Default)]
pub(crate) struct Sinker {
    /// For each value, the block among its users' that dominates the others, or else the entry.
    needed_in: Vec<PackedOption<Block>>,
    /// The values that move, last first, each with its new block.
    moves: Vec<(Block, Value)>,
    insts: Vec<Value>,
}

impl Sinker {
    pub(crate) fn run(&mut self, function: &mut Function, cfg: &Cfg, facts: Facts) {
        if cfg.order().len() == 1 {
            return;
        }
        refill(&mut self.needed_in, function.value_count(), None.into());
        self.moves.clear();
        for &block in cfg.order().iter().rev() {
            let moved_before = self.moves.len();
            self.choose(function, cfg, facts, block);
            if self.moves.len() != moved_before {
                let mut insts = function.blocks[block].insts;
                crate::dead::retain(function, &mut insts, |_, value| {
                    self.needed_in[value.index()].is_some()
                });
                function.blocks[block].insts = insts;
            }
        }
        self.moves.sort_by_key(|&(block, _)| block);
        for arrivals in self.moves.chunk_by(|a, b| a.0 == b.0) {
            let block = arrivals[0].0;
            self.insts.clear();
            self.insts
                .extend(arrivals.iter().rev().map(|&(_, value)| value));
            self.insts.extend_from_slice(function.insts(block));
            function.blocks[block].insts = ValueList::from_slice(&self.insts, &mut function.lists);
        }
    }

    #[inline]
    fn note_use(&mut self, cfg: &Cfg, value: Value, block: Block) {
        let needed_in = &mut self.needed_in[value.index()];
        *needed_in = match needed_in.expand() {
            Some(other) if other != block && !cfg.dominates(block, other) => {
                if cfg.dominates(other, block) {
                    other
                } else {
                    Block::ENTRY
                }
            }
            _ => block,
        }
        .into();
    }

    /// Leaves `needed_in` set for the instructions that stay, and clear for those that move.
    fn choose(&mut self, function: &Function, cfg: &Cfg, facts: Facts, block: Block) {
        let terminator = function.terminator(block);
        if let Terminator::Branch { cond, .. } = terminator {
            self.note_use(cfg, *cond, block);
        }
        for &arg in terminator
            .edges()
            .iter()
            .flat_map(|edge| function.args(edge))
        {
            self.note_use(cfg, arg, block);
        }
        let mut is_last_effect_past = false;
        for &value in function.insts(block).iter().rev() {
            is_last_effect_past |= function[value].has_effect();
            let needed_in = self.needed_in[value.index()]
                .expand()
                .filter(|&to| to != block && to != Block::ENTRY);
            let target = needed_in
                .and_then(|to| outside_other_loops(cfg, block, to))
                .filter(|&to| {
                    let is_free_load = || {
                        function[value].op == Op::Load
                            && !is_last_effect_past
                            && cfg.loop_of(to) == cfg.loop_of(block)
                            && matches!(cfg.predecessors(to), [only] if only.from == block)
                            // From further away, its wait had better overlap with the branch's.
                            && function.ty(function[value].args[0]) == Type::ptr(Space::Local)
                    };
                    // After a loop, its operand would differ between the lanes.
                    let is_scalar = (function[value].native())
                        .is_some_and(|it| it.kind().effect() == Effect::Scalar);
                    to != block
                        && (function[value].op.is_pure() && !is_scalar || is_free_load())
                        && is_worth_moving(function, facts, value, || {
                            cfg.loop_of(to) != cfg.loop_of(block)
                                || cfg.index(to) <= cfg.index(block) + MAX_BLOCKS_FOR_LOADS
                                    && awaits_load(function, cfg, value, MAX_DEPTH)
                        })
                });
            self.needed_in[value.index()] = target.is_none().then_some(block).into();
            if let Some(to) = target {
                self.moves.push((to, value));
            }
            for &operand in function.operands(value) {
                self.note_use(cfg, operand, target.unwrap_or(block));
            }
        }
    }
}

/// `to`, or the block in front of the loops that hold `to` and not `from`.
fn outside_other_loops(cfg: &Cfg, from: Block, mut to: Block) -> Option<Block> {
    for _ in 0..MAX_LEVELS {
        match cfg.loop_of(to).filter(|&id| !cfg.loop_contains(id, from)) {
            Some(id) => to = cfg.immediate_dominator(cfg.loops[id].header)?,
            None => return Some(to),
        }
    }
    None
}

fn is_worth_moving(
    function: &Function,
    (facts, uses): Facts,
    value: Value,
    has_other_gain: impl FnOnce() -> bool,
) -> bool {
    let inst = function[value];
    let in_vector_registers = function
        .operands(value)
        .iter()
        .filter(|&&operand| !facts.known(operand).is_uniform && uses[operand.index()] < MANY_USES);
    let held: u32 = in_vector_registers
        .map(|&operand| function.ty(operand).dwords())
        .sum();
    // The flag comes from the same instruction as its `div_scale`.
    let is_paired = matches!(inst.op, Op::DivScale | Op::DivScaleFlag);
    !is_paired && (held <= inst.ty.dwords() || has_other_gain())
}

/// Whether a value needs what an arm has loaded from afar. The later it is computed, the more such
/// loads are under way together.
fn awaits_load(function: &Function, cfg: &Cfg, value: Value, depth: u32) -> bool {
    let inst = &function[value];
    if inst.op != Op::Param {
        let mut operands = function.operands_of(inst).iter();
        return depth > 0
            && inst.op.is_pure()
            && operands.any(|&operand| awaits_load(function, cfg, operand, depth - 1));
    }
    let block = Block::from_u32(inst.imm());
    let edges = cfg.predecessors(block);
    let place = function.params(block).binary_search(&value);
    let (Ok(place), 2, None) = (place, edges.len(), cfg.loop_headed_by(block)) else {
        return false;
    };
    edges.iter().any(|edge| {
        let arg = &function[function.args(edge.of(function))[place]];
        arg.op == Op::Load && function.ty(arg.args[0]) != Type::ptr(Space::Local)
    })
}
