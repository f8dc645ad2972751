//! Turns a 64-bit address that grows by the same amount in every iteration into a parameter of its
//! loop.
//!
//! Requires the function that the folder built last, with its invariants hoisted and each loop
//! entered by one jump. An address such as `base + sext(row * width + k) * 4` takes an extension, a
//! wide shift and a wide addition each time; afterwards it takes the addition alone. Its start and
//! its stride are computed ahead of the loop in 64 bits, so only the iterations that really compute
//! a sum need to keep its no-wrap promise. Leaves dead instructions behind.

use rgcn_ir::{Block, Cfg, EdgeId, Flags, Function, Inst, LoopId, Op, Space, Type, Value};

use crate::fold::{Folder, FolderMemory, Setting, Widening};
use crate::hoist::Hoister;

/// How many operations deep an index is followed to its counter.
const MAX_DEPTH: u32 = 8;
/// How many uniform and how many other addresses one loop may gain. Each holds two registers
/// throughout.
const MAX_ADDRESSES: [usize; 2] = [8, 4];
/// How many blocks of a loop are searched.
const MAX_BLOCKS: usize = 16;

#[derive(Default)]
pub(crate) struct Strides {
    /// The addresses to replace, those of one loop together.
    chosen: Vec<(LoopId, Value)>,
}

/// How an integer or a pointer depends on the number of the iteration.
#[derive(Clone, Copy)]
struct Linear {
    changes: bool,
    is_non_negative: bool,
}

/// One loop, with the edges into its header.
#[derive(Clone, Copy)]
struct Site<'a> {
    cfg: &'a Cfg,
    hoister: &'a Hoister,
    id: LoopId,
    header: Block,
    entry: EdgeId,
    back: EdgeId,
}

impl Strides {
    /// Returns whether anything changed.
    pub(crate) fn run(
        &mut self,
        function: &mut Function,
        (cfg, hoister): (&Cfg, &Hoister),
        memory: &mut FolderMemory,
        setting: Setting,
    ) -> bool {
        self.chosen.clear();
        for site in cfg.loops.keys().filter_map(|id| Site::of(cfg, hoister, id)) {
            self.choose(function, memory, site);
        }
        if self.chosen.is_empty() {
            return false;
        }
        let mut folder = Folder::resume(function, memory, setting, 0);
        folder.is_lowering = true;
        for addresses in self.chosen.chunk_by(|a, b| a.0 == b.0) {
            if let Some(site) = Site::of(cfg, hoister, addresses[0].0) {
                site.replace(&mut folder, addresses.iter().map(|&(_, address)| address));
            }
        }
        true
    }

    fn choose(&mut self, function: &Function, facts: &FolderMemory, site: Site<'_>) {
        let (cfg, mut room) = (site.cfg, MAX_ADDRESSES);
        let range = &cfg.loops[site.id].blocks;
        let blocks = cfg.order()[range.start as usize..range.end as usize]
            .iter()
            .take(MAX_BLOCKS);
        let always_runs = |&&block: &&Block| {
            cfg.loop_of(block) == Some(site.id) && cfg.dominates(block, site.back.from)
        };
        for &address in blocks
            .filter(always_runs)
            .flat_map(|&block| function.insts(block))
        {
            let Inst {
                op: Op::PtrAdd,
                ty,
                args: [base, index, _],
                ..
            } = function[address]
            else {
                continue;
            };
            if !matches!(ty.space(), Some(Space::Global | Space::Constant))
                || function[index].op == Op::Const
            {
                continue;
            }
            // The instruction adds a 32-bit vector offset to a scalar base for nothing.
            let (base_facts, index_facts) = (facts.known(base), facts.known(index));
            if base_facts.is_uniform
                && !index_facts.is_uniform
                && index_facts.max <= u32::MAX.into()
            {
                continue;
            }
            let room = &mut room[usize::from(!facts.known(address).is_uniform)];
            let changes = |value| {
                site.linear(function, facts, value, Widening::None, 0)
                    .map(|linear| linear.changes)
            };
            if *room > 0 && changes(base) == Some(false) && changes(index) == Some(true) {
                *room -= 1;
                self.chosen.push((site.id, address));
            }
        }
    }
}

impl<'a> Site<'a> {
    fn of(cfg: &'a Cfg, hoister: &'a Hoister, id: LoopId) -> Option<Site<'a>> {
        let header = cfg.loops[id].header;
        let &[entry, back] = cfg.predecessors(header) else {
            return None;
        };
        Some(Site {
            cfg,
            hoister,
            id,
            header,
            entry,
            back,
        })
    }

    fn is_outside(&self, value: Value) -> bool {
        self.hoister
            .is_ahead_of(value, self.cfg.loops[self.id].blocks.start)
    }

    /// The start of a parameter of the header, and the addition of an invariant that gives its next
    /// value.
    fn counter(&self, function: &Function, value: Value) -> Option<(Value, Inst)> {
        let place = function
            .params(self.header)
            .iter()
            .position(|&param| param == value)?;
        let [start, next] =
            [self.entry, self.back].map(|edge| function.args(edge.of(function))[place]);
        let mut step = Some(function[next]).filter(|step| step.op == Op::Add)?;
        if step.args[1] == value {
            step.args.swap(0, 1);
        }
        (step.args[0] == value && self.is_outside(step.args[1])).then_some((start, step))
    }

    /// Whether the value, once widened, is a start plus a stride for each iteration.
    fn linear(
        &self,
        function: &Function,
        facts: &FolderMemory,
        value: Value,
        widening: Widening,
        depth: u32,
    ) -> Option<Linear> {
        let inst = function[value];
        let is_non_negative = facts.known(value).max <= inst.ty.lane_mask() >> 1;
        if self.is_outside(value) {
            return Some(Linear {
                changes: false,
                is_non_negative,
            });
        }
        let operand = |value, widening| {
            (depth < MAX_DEPTH)
                .then(|| self.linear(function, facts, value, widening, depth + 1))
                .flatten()
        };
        let (operation, [a, b]) = match inst.op {
            Op::SExt | Op::ZExt if function.ty(inst.args[0]) == Type::I32 => {
                return operand(inst.args[0], widening.through(inst)?);
            }
            Op::Param => self
                .counter(function, value)
                .map(|(start, step)| (step, [start, step.args[1]]))?,
            Op::Add | Op::Or | Op::Mul => (inst, [inst.args[0], inst.args[1]]),
            Op::Shl | Op::PtrAdd if function[inst.args[1]].op == Op::Const => {
                (inst, [inst.args[0], inst.args[1]])
            }
            _ => return None,
        };
        let (a, b) = (operand(a, widening)?, operand(b, widening)?);
        let stays_non_negative = a.is_non_negative
            && b.is_non_negative
            && (operation.op == Op::Or || operation.flags.contains(Flags::NSW));
        let is_exact = match operation.op {
            Op::Or => widening.splits(operation),
            Op::Mul if a.changes && b.changes => false,
            _ => stays_non_negative || widening.commutes_with(operation),
        };
        is_exact.then_some(Linear {
            changes: a.changes || b.changes || inst.op == Op::Param,
            is_non_negative: is_non_negative || stays_non_negative,
        })
    }

    /// Computes the start and the stride of a value that is [`Site::linear`].
    fn evaluate(&self, folder: &mut Folder<'_>, value: Value, widening: Widening) -> [Value; 2] {
        let (inst, zero) = (folder.inst(value), folder.constant(Type::I64, 0));
        let [a, b, _] = inst.args;
        if self.is_outside(value) {
            return [
                if inst.ty.is_ptr() {
                    value
                } else {
                    folder.widened(Type::I64, value, widening)
                },
                zero,
            ];
        }
        if let Some((start, step)) = self.counter(folder.function, value) {
            return [start, step.args[1]].map(|value| folder.widened(Type::I64, value, widening));
        }
        if let Some(widening) = widening.through(inst) {
            return self.evaluate(folder, a, widening);
        }
        let ([a, a_stride], [b, b_stride]) = (
            self.evaluate(folder, a, widening),
            self.evaluate(folder, b, widening),
        );
        let stride = match inst.op {
            Op::Mul if a_stride == zero => folder.binary(Op::Mul, a, b_stride),
            Op::Mul | Op::Shl => folder.binary(inst.op, a_stride, b),
            _ => folder.binary(Op::Add, a_stride, b_stride),
        };
        [
            folder.binary(if inst.op == Op::Or { Op::Add } else { inst.op }, a, b),
            stride,
        ]
    }

    fn replace(&self, folder: &mut Folder<'_>, addresses: impl Iterator<Item = Value>) {
        let scope = folder.open_scope();
        for address in addresses {
            (folder.block, folder.position) =
                (self.entry.from, folder.function.position_of(address));
            let [start, stride] = self.evaluate(folder, address, Widening::None);
            folder.terminate(*folder.function.terminator(folder.block));
            let param = folder.add_param(self.header, folder.ty(address));
            folder.block = self.back.from;
            let next = folder.place(Inst::new(Op::PtrAdd, folder.ty(address), &[param, stride]));
            folder.terminate(*folder.function.terminator(folder.block));
            for (edge, arg) in [(self.entry, start), (self.back, next)] {
                folder
                    .function
                    .push_edge_arg(edge.from, edge.index as usize, arg);
            }
            folder
                .function
                .replace(address, Inst::new(Op::Freeze, folder.ty(address), &[param]));
        }
        folder.close_scope(scope);
    }
}
