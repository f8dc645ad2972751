//! Joins `f32` arithmetic into pairs, for targets that do both halves in one instruction.
//!
//! **Requires** a function without dead code. **Guarantees** the same results, bit for bit.
//!
//! Two operations pair up if each operand is the same value in both, or is already side by side:
//! neighbouring lanes of a vector, neighbouring parameters, or an earlier pair. The earlier
//! operation then waits for the later one, so nothing between them may need its result.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Cfg, Function, Inst, Op, Type, Value};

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
    insts: Vec<Value>,
}

impl Pairer {
    /// `uses` counts the uses of each value.
    pub fn run(&mut self, function: &mut Function, cfg: &Cfg, uses: &[u8]) {
        self.roles.clear();
        for &block in cfg.order() {
            self.roles.resize(function.value_count(), Role::Single);
            if self.match_halves(function, block, uses) {
                self.release_halves_that_cannot_wait(function, block);
                self.rewrite(function, block);
            }
        }
    }

    fn match_halves(&mut self, function: &Function, block: Block, uses: &[u8]) -> bool {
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
                .position(|&low| self.line_up(function, low, high, uses))
            {
                Some(position) => {
                    let low = self.unpaired.remove(start + position);
                    self.roles[low.index()] = Role::Low(place as u32);
                    self.roles[high.index()] = Role::High(low);
                    found = true;
                }
                None => self.unpaired.push(high),
            }
        }
        found
    }

    fn line_up(&self, function: &Function, low: Value, high: Value, uses: &[u8]) -> bool {
        let are_neighbours = |low: Value, high: Value| {
            let lane = &function[low];
            matches!(self.roles[high.index()], Role::High(other) if other == low)
                || lane.op == Op::Extract
                    && lane.imm() & 1 == 0
                    && function[high] == lane.with_imm(lane.imm() + 1)
                // Conversions put their results wherever their one user wants them.
                || [low, high].iter().all(|&half| {
                    matches!(function[half].op, Op::FConvert | Op::SToF | Op::UToF) && uses[half.index()] == 1
                })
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
        for &value in &self.insts {
            match self.roles[value.index()] {
                Role::Single => function.place(block, value),
                Role::Low(_) => {}
                Role::High(low) => join(function, block, [low, value]),
            }
        }
    }
}

/// Appends the packed operation, and makes the halves its lanes.
fn join(function: &mut Function, block: Block, halves: [Value; 2]) {
    let [low, high] = halves.map(|half| function[half]);
    let position = function.position_of(halves[1]);
    let mut packed = Inst {
        ty: PAIR,
        flags: low.flags & high.flags,
        ..high
    };
    for slot in 0..function.operands(halves[1]).len() {
        let pair = function.list_inst(Op::Build, PAIR, &[low.args[slot], high.args[slot]]);
        packed.args[slot] = function.append(block, pair, position);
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
