//! Lowers the demand for VGPRs to what the kernel can have, ahead of scheduling and assignment.
//!
//! **Requires** liveness and demand for the order that the steps are to keep. **Guarantees** a
//! function that computes the same, still in SSA. It aims below the limit, so that the scheduler has
//! room to issue reloads early. What it cannot relieve is left to the assignment.
//!
//! Whole registers are *evicted*, the one that is needed last going first (Belady's rule). An evicted
//! value has a *home*: AGPRs, a slot in scratch that is written once where it is defined, or the
//! instruction that makes it again. It comes back under a new name, which serves the blocks that the
//! reload dominates. So no parameter is ever added.

mod homes;
mod loops;
mod remake;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashMap;
use rgcn_gpus::Target;
use rgcn_isa::mir::{Bank, Function, Operand, VReg};
use smallvec::SmallVec;

use crate::Code;
use crate::cfg::{Cfg, Graph, NO_BLOCK};
use crate::demand::{Counts, Demand};
use crate::edits::{Edits, Point};
use crate::liveness::Liveness;
use crate::uses::{Use, Uses, each_use_at};
use homes::{Home, Homes};
pub(crate) use remake::cheap_definition;

const VGPR: usize = Bank::Vgpr as usize;
const NEVER: u32 = u32::MAX;

/// How many VGPRs may be live.
#[derive(Clone, Copy)]
pub(crate) struct Aim {
    /// The aim where getting there takes no scratch, and everywhere once some is needed anyway.
    pub roomy: u32,
    pub most: u32,
    /// The registers of the other banks that nothing needs.
    pub spare: Counts,
}

/// What is known of one whole register.
#[derive(Clone, Copy, Default)]
struct Value {
    /// What holds it now, and the block that defines that.
    name: Option<VReg>,
    name_block: u32,
    home: Option<Home>,
    /// The position of its last definition, and the last at which it is live.
    def: u32,
    end: u32,
    /// It holds until that position is passed.
    next_use: u32,
    /// While it is evicted, the registers that this frees.
    freed: u8,
    /// It stays, because other values are made again from it.
    is_anchor: bool,
    /// A parameter that is in its home all round its loop, or the argument that takes that over.
    circles_in_memory: bool,
    /// It is the parameter. The argument may be one too, of a block further on.
    takes_no_argument: bool,
    is_listed: bool,
}

struct Spiller<'a> {
    function: &'a mut Function,
    target: Target,
    cfg: &'a Cfg,
    liveness: &'a Liveness,
    demand: &'a Demand,
    aim: Aim,
    uses: Uses,
    edits: Edits,
    homes: Homes,
    /// By the first dword of each register.
    values: Vec<Value>,
    /// The registers that have been defined, and perhaps are still live.
    live: Vec<VReg>,
    /// Those that have a new name, in order of the blocks that define it.
    renamed: Vec<VReg>,
    /// The new names of arguments, by their bindings.
    arguments: HashMap<u32, VReg>,
    /// How many fewer registers are in use than the demand says, and by how much that drops when.
    relief: i32,
    changes: BinaryHeap<Reverse<(u32, i32)>>,
    /// For each block, its immediate dominator among the lanes' blocks.
    dominators: Vec<u32>,
    block: u32,
    position: u32,
}

pub(crate) fn plan(
    function: &mut Function,
    (target, cfg, liveness): (Target, &Cfg, &Liveness),
    demand: &Demand,
    aim: Aim,
) -> Edits {
    let mut spiller = Spiller {
        homes: Homes::new(function, aim.spare[Bank::Agpr as usize]),
        values: vec![Value::default(); function.dword_count()],
        dominators: vec![NO_BLOCK; function.layout.len()],
        function,
        target,
        cfg,
        liveness,
        demand,
        aim,
        uses: Uses::default(),
        edits: Edits::default(),
        live: Vec::new(),
        renamed: Vec::new(),
        arguments: HashMap::new(),
        relief: 0,
        changes: BinaryHeap::new(),
        block: 0,
        position: 0,
    };
    let mut uses = Uses::default();
    uses.compute(spiller.code());
    spiller.uses = uses;
    spiller.walk();
    spiller.homes.finish(spiller.function);
    spiller.edits
}

impl Spiller<'_> {
    fn code(&self) -> Code<'_> {
        Code {
            function: self.function,
            target: self.target,
            cfg: self.cfg,
            liveness: self.liveness,
        }
    }

    fn value(&mut self, owner: VReg) -> &mut Value {
        &mut self.values[owner.first() as usize]
    }

    fn walk(&mut self) {
        for index in 0..self.function.inputs.len() {
            self.define(self.function.inputs[index].0);
        }
        let (cfg, mut previous) = (self.cfg, 0);
        for (block, span) in (0..).zip(&self.liveness.blocks) {
            let node = cfg.node(Graph::Lane, block);
            if !node.is_reached() {
                continue;
            }
            (self.block, self.position) = (block, span.start);
            self.forget_names(previous);
            for index in 0..node.params.range().len() {
                self.define(self.function.bindings(node.params)[index].param);
            }
            if node.is_header() {
                self.enter_loop(previous);
            }
            for position in span.start..span.end {
                self.step(position);
            }
            for edge in cfg.edges(Graph::Lane, block) {
                if edge.to > block {
                    self.dominators[edge.to as usize] = match self.dominators[edge.to as usize] {
                        NO_BLOCK => block,
                        other => self.common_dominator(other, block),
                    };
                }
            }
            previous = block;
        }
    }

    fn common_dominator(&self, mut a: u32, mut b: u32) -> u32 {
        while a != b {
            (a, b) = (a.min(b), self.dominators[a.max(b) as usize]);
        }
        a
    }

    /// Drops the names whose definitions some lanes in this block have not passed.
    fn forget_names(&mut self, previous: u32) {
        let shared = self.common_dominator(previous, self.block);
        while let Some(&owner) = self.renamed.last() {
            let value = *self.value(owner);
            if value.name.is_some() && value.name_block <= shared {
                break;
            }
            self.renamed.pop();
            if value.name.is_some() {
                self.drop_name(owner);
            }
        }
    }

    fn step(&mut self, position: u32) {
        self.position = position;
        let mut read = SmallVec::<[(Use, VReg); 8]>::new();
        each_use_at(self.code(), self.block, position, |used, src| {
            read.extend((src.bank() == Bank::Vgpr).then_some((used, src)));
        });
        for (used, src) in read {
            if let Use::Argument(index) = used {
                let param = self.function.binding(index).param;
                if self.value(param).takes_no_argument {
                    self.edits.replace(used, Operand::Undef);
                    continue;
                }
            }
            let name = self.name_of(src, Point::before(position), self.block);
            if name != src {
                self.edits.replace(used, name.into());
                if let Use::Argument(index) = used {
                    self.arguments.insert(index, name);
                }
            }
        }
        while self.excess(self.demand.pressure[VGPR][position as usize]) > 0
            && let Some(victim) = self.choose_victim()
        {
            self.evict(victim);
        }
        let index = self.liveness.steps[position as usize].inst as usize;
        for operand in (self.function.insts().get(index)).map_or(0..0, |inst| inst.def_range()) {
            if let Some(def) = self.function.operands()[operand].vreg() {
                self.define(def);
            }
        }
    }

    /// How far a demand is above the aim at the present position.
    fn excess(&mut self, demand: u32) -> i32 {
        while let Some(&Reverse((_, change))) =
            (self.changes.peek()).filter(|change| change.0.0 < self.position)
        {
            self.changes.pop();
            self.relief -= change;
        }
        demand as i32 - self.relief - self.aim.roomy as i32
    }

    /// Whether an excess is worth scratch.
    fn needs_scratch(&self, excess: i32) -> bool {
        self.homes.has_scratch() || excess > (self.aim.most - self.aim.roomy) as i32
    }

    /// Counts registers as free, or with a negative count as taken, until a position is passed.
    fn relieve(&mut self, count: i32, until: u32) {
        self.relief += count;
        self.changes.push(Reverse((until, count)));
    }

    /// A register can be evicted once all its dwords are defined, in one block.
    fn define(&mut self, def: VReg) {
        let owner = self.function.owner(def.first());
        if owner.bank() != Bank::Vgpr || self.value(owner).is_listed {
            return;
        }
        let start = self.liveness.blocks[self.block as usize].start;
        let (mut last_def, mut end) = (0, 0);
        for dword in owner.ids() {
            let def = self.liveness.lives[dword as usize].def;
            let Some(last) = self.end_of(dword) else {
                continue;
            };
            if def > self.position || def + 1 < start && self.block > 0 {
                return;
            }
            (last_def, end) = (last_def.max(def), end.max(last));
        }
        let block = self.block;
        let value = self.value(owner);
        (value.name, value.name_block) = (Some(owner), block);
        (value.def, value.end, value.is_listed) = (last_def, end, true);
        self.live.push(owner);
    }

    fn end_of(&self, dword: u32) -> Option<u32> {
        self.uses.end_of_life(self.cfg, self.liveness, dword)
    }

    /// The dwords of a register that are live at the present position.
    fn live_dwords(&self, owner: VReg) -> u32 {
        let is_live = |dword| self.end_of(dword).is_some_and(|end| end >= self.position);
        (owner.ids().rev()).fold(0, |mask, dword| mask << 1 | u32::from(is_live(dword)))
    }

    fn next_use(&mut self, owner: VReg) -> u32 {
        if self.value(owner).next_use < self.position {
            let firsts = owner
                .ids()
                .map(|dword| self.uses.from(dword, self.position).first());
            self.value(owner).next_use = firsts.flatten().copied().min().unwrap_or(NEVER);
        }
        self.value(owner).next_use
    }

    /// What holds a part of a value. An evicted one comes back at this point of this block.
    fn name_of(&mut self, part: VReg, at: Point, block: u32) -> VReg {
        let owner = self.function.owner(part.first());
        let value = *self.value(owner);
        let name = match (value.name, value.home) {
            (None, Some(home)) => {
                let name = self.reload(owner, home, at);
                self.relieve(-i32::from(value.freed), value.end);
                let value = self.value(owner);
                (value.name, value.name_block) = (Some(name), block);
                self.renamed.push(owner);
                name
            }
            (name, _) => name.unwrap_or(owner),
        };
        name.part((part.first() - owner.first()) as u8, part.dwords())
    }

    fn drop_name(&mut self, owner: VReg) {
        let freed = self.live_dwords(owner).count_ones() as u8;
        let value = self.value(owner);
        (value.name, value.freed) = (None, freed);
        let end = value.end;
        self.relieve(freed.into(), end);
    }

    fn forget_dead_values(&mut self) {
        let (values, position) = (&self.values, self.position);
        (self.live).retain(|owner| values[owner.first() as usize].end >= position);
    }

    fn choose_victim(&mut self) -> Option<VReg> {
        self.forget_dead_values();
        let excess = self.excess(self.demand.pressure[VGPR][self.position as usize]);
        let may_use_scratch = self.needs_scratch(excess);
        // A name from outside a loop is live in all of it, if any part reads it.
        let first_block = match self.cfg.node(Graph::Lane, self.block).header {
            NO_BLOCK => 0,
            header => header,
        };
        let mut best = None;
        for index in 0..self.live.len() {
            let owner = self.live[index];
            let value = *self.value(owner);
            if value.name.is_none() || value.name_block < first_block {
                continue;
            }
            let next_use = self.next_use(owner);
            let is_exit = |position: u32| {
                let step = self.liveness.steps.get(position as usize);
                step.is_some_and(|step| step.inst == crate::steps::LANE_EXIT)
            };
            let distance = match next_use - self.position {
                0 => continue,
                _ if value.circles_in_memory && is_exit(next_use) => NEVER,
                distance => distance,
            };
            let score = |cost: u32| u64::from(distance) * 64 / u64::from(cost);
            if best.is_some_and(|(best, _)| score(1) <= best) {
                continue;
            }
            if let Some(cost) = self
                .cost(owner)
                .filter(|it| may_use_scratch || !it.uses_scratch)
                && best.is_none_or(|(best, _)| score(cost.storing + cost.reloading) > best)
            {
                best = Some((score(cost.storing + cost.reloading), owner));
            }
        }
        best.map(|(_, owner)| owner)
    }

    fn evict(&mut self, owner: VReg) {
        if self.value(owner).home.is_none() {
            self.value(owner).home = Some(self.make_home(owner));
        }
        self.drop_name(owner);
    }
}
