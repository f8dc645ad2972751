//! Joins `f32` arithmetic into pairs, for targets that do both halves in one instruction.
//!
//! **Requires** a function without dead code. **Guarantees** the same results, bit for bit.
//!
//! Two operations pair up if each operand is the same value in both, or is already side by side:
//! neighbouring lanes of a vector, neighbouring parameters, an earlier pair, or two results that
//! have no other neighbour and so can be put there. The earlier
//! operation then waits for the later one, so nothing between them may need its result.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use hashbrown::HashMap;
use rgcn_ir::{Block, Cfg, Function, Inst, Op, Type, Value};

use crate::fold::FolderMemory;

/// How many earlier operations are tried as the other half.
const WINDOW: usize = 32;
const PAIR: Type = Type::F32.with_lanes(2);

#[derive(Clone, Copy, Default)]
enum Role {
    #[default]
    Single,
    /// With the place of the high half in the block.
    Low(u32),
    High(Value),
}

#[derive(Default)]
pub(crate) struct Pairer {
    roles: Vec<Role>,
    /// For a value of the current block, the first place there that needs it.
    first_needed: Vec<u32>,
    unpaired: Vec<Value>,
    /// For results that are put side by side, the low one.
    lows: Vec<PackedOption<Value>>,
    /// The vectors of those that the current block has.
    built: HashMap<[Value; 2], Value>,
    insts: Vec<Value>,
}

impl Pairer {
    pub fn run(&mut self, function: &mut Function, cfg: &Cfg, facts: &FolderMemory) {
        self.roles.clear();
        rgcn_ir::refill(&mut self.lows, function.value_count(), None.into());
        for &block in cfg.order() {
            self.roles.resize(function.value_count(), Role::Single);
            if self.match_halves(function, block, facts) {
                self.release_halves_that_cannot_wait(function, block);
                self.rewrite(function, block);
            }
        }
    }

    fn match_halves(&mut self, function: &Function, block: Block, facts: &FolderMemory) -> bool {
        let mut floats = function
            .params(block)
            .iter()
            .filter(|&&param| function.ty(param) == Type::F32);
        while let Some((&low, &high)) = floats
            .next()
            .zip(floats.next())
            .filter(|_| block != Block::ENTRY)
        {
            self.roles[high.index()] = Role::High(low);
        }
        self.unpaired.clear();
        let mut found = false;
        for (place, &high) in function.insts(block).iter().enumerate() {
            let inst = &function[high];
            if inst.ty != Type::F32 || !matches!(inst.op, Op::FAdd | Op::FSub | Op::FMul | Op::Fma)
            {
                continue;
            }
            let start = self.unpaired.len().saturating_sub(WINDOW);
            match self.unpaired[start..]
                .iter()
                .position(|&low| self.line_up(function, low, high, facts))
            {
                Some(position) => {
                    let low = self.unpaired.remove(start + position);
                    self.roles[low.index()] = Role::Low(place as u32);
                    self.roles[high.index()] = Role::High(low);
                    found = true;
                    for (&a, &b) in function.operands(low).iter().zip(function.operands(high)) {
                        if a != b && is_placeable(function, facts, a) {
                            self.lows[a.index()] = a.into();
                            self.lows[b.index()] = a.into();
                        }
                    }
                }
                None => self.unpaired.push(high),
            }
        }
        found
    }

    fn line_up(&self, function: &Function, low: Value, high: Value, facts: &FolderMemory) -> bool {
        let are_neighbours = |low: Value, high: Value| {
            let lane = &function[low];
            matches!(self.roles[high.index()], Role::High(other) if other == low)
                || lane.op == Op::Extract
                    && lane.imm() & 1 == 0
                    && function[high] == lane.with_imm(lane.imm() + 1)
                || [low, high]
                    .iter()
                    .all(|&half| is_placeable(function, facts, half))
                    && [None, Some(low)].iter().any(|&own| {
                        [low, high].map(|half| self.lows[half.index()].expand()) == [own; 2]
                    })
                    && function[low].op == function[high].op
        };
        if function[low].op != function[high].op {
            return false;
        }
        let (lows, highs) = (function.operands(low), function.operands(high));
        lows != highs
            && lows
                .iter()
                .zip(highs)
                .all(|(&low, &high)| low == high || are_neighbours(low, high))
    }

    fn release_halves_that_cannot_wait(&mut self, function: &Function, block: Block) {
        self.first_needed.resize(function.value_count(), 0);
        for &value in function.insts(block) {
            self.first_needed[value.index()] = u32::MAX;
        }
        for (place, &value) in function.insts(block).iter().enumerate().rev() {
            let mut runs_at = place as u32;
            if let Role::Low(high_place) = self.roles[value.index()] {
                if self.first_needed[value.index()] > high_place {
                    runs_at = high_place;
                } else {
                    self.roles[value.index()] = Role::Single;
                    self.roles[function.insts(block)[high_place as usize].index()] = Role::Single;
                }
            }
            for operand in function.operands(value) {
                let first = &mut self.first_needed[operand.index()];
                *first = runs_at.min(*first);
            }
        }
    }

    fn rewrite(&mut self, function: &mut Function, block: Block) {
        self.insts.clear();
        self.insts.extend_from_slice(function.insts(block));
        function.blocks[block].insts.truncate(0);
        self.built.clear();
        for &value in &self.insts {
            match self.roles[value.index()] {
                Role::Single => function.place(block, value),
                Role::Low(_) => {}
                Role::High(low) => join(function, block, [low, value], &mut self.built),
            }
        }
    }
}

/// Whether the instruction that makes a value can put it in any vector register.
fn is_placeable(function: &Function, facts: &FolderMemory, value: Value) -> bool {
    let inst = &function[value];
    let is_computed = match inst.op {
        Op::Bitcast => matches!(function[inst.args[0]].op, Op::Shl | Op::And),
        op => matches!(
            op,
            Op::FConvert | Op::SToF | Op::UToF | Op::Select | Op::HwExp2
        ),
    };
    is_computed && !facts.known(value).is_uniform
}

/// Appends the packed operation, and makes the halves its lanes.
fn join(
    function: &mut Function,
    block: Block,
    halves: [Value; 2],
    built: &mut HashMap<[Value; 2], Value>,
) {
    let [low, high] = halves.map(|half| function[half]);
    let position = function.position_of(halves[1]);
    let mut packed = Inst {
        ty: PAIR,
        flags: low.flags & high.flags,
        ..high
    };
    for slot in 0..function.operands(halves[1]).len() {
        let parts = [low.args[slot], high.args[slot]];
        let is_shared = parts[0] != parts[1] && function[parts[0]].op != Op::Extract;
        let mut build = || {
            let pair = function.list_inst(Op::Build, PAIR, &parts);
            function.append(block, pair, position)
        };
        packed.args[slot] = if is_shared {
            *built.entry(parts).or_insert_with(build)
        } else {
            build()
        };
    }
    let packed = function.append(block, packed, position);
    for (lane, half) in (0..).zip(halves) {
        function.replace(
            half,
            Inst::new(Op::Extract, Type::F32, &[packed]).with_imm(lane),
        );
        function.place(block, half);
    }
}
