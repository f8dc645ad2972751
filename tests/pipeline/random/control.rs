//! Statements and control flow. Every cycle counts its rounds, so every kernel ends.

use super::body::{Body, Spread};
use rgcn_ir::{Block, IntCond, Op, Type, Value};

/// No block runs more often than this.
const MAX_WEIGHT: u32 = 40;
const MAX_NESTING: usize = 10;

impl Body<'_> {
    pub fn statements(&mut self, most: u32) {
        for _ in 0..self.below(most + 1) {
            self.statement();
        }
    }

    pub fn statement(&mut self) {
        let Some(budget) = self.budget.checked_sub(1) else {
            return;
        };
        self.budget = budget;
        if self.exits.len() < MAX_NESTING && self.chance(self.taste.control) {
            self.construct();
        } else if self.control == Spread::Group && self.taste.has_barriers && self.chance(15) {
            self.exchange();
        } else if self.chance(self.taste.memory) {
            self.memory_statement();
        } else if self.chance(self.taste.calls) && !self.callees.is_empty() {
            self.call();
        } else if self.chance(self.taste.allocations) {
            self.allocate();
        } else if self.chance(25) {
            let (ty, spread) = (self.value_type(), self.any_spread());
            let value = self.with_spread(spread, |this| this.expression(ty));
            self.observe(value);
        } else {
            self.assign();
        }
    }

    fn assign(&mut self) {
        // Steady variables are seldom set by some lanes only, or all would soon be divergent.
        let least = if self.chance(15) {
            Spread::Steady
        } else {
            self.control
        };
        let candidates = self
            .variables
            .iter()
            .filter(|named| named.spread >= least)
            .copied()
            .collect();
        let Some(named) = self.pick_any(candidates) else {
            return;
        };
        if self.chance(25) {
            let old = self.get(named.variable);
            self.observe(old);
        }
        let twins = self
            .variables
            .iter()
            .filter(|each| (each.ty, each.spread) == (named.ty, named.spread));
        let value = match self.pick_any(twins.copied().collect()) {
            Some(twin) if self.chance(12) => {
                let (own, other) = (self.get(named.variable), self.get(twin.variable));
                self.set(twin.variable, own);
                other
            }
            _ if self.chance(8) => self.constant(named.ty),
            _ => self.with_spread(named.spread, |this| this.expression(named.ty)),
        };
        self.set(named.variable, value);
    }

    /// Mixes a value into the digest, so that a wrong one shows in the output.
    pub fn observe(&mut self, value: Value) {
        let (value, ty) = (self.clean(value), self.ty(value));
        let lane = Type::int(1 << (ty.bits() | 32).trailing_zeros()).unwrap();
        let parts = lane.with_lanes(ty.bits() / lane.bits());
        let bits = if parts == ty {
            value
        } else {
            self.b.cast(Op::Bitcast, parts, value)
        };
        let mut digest = self.get(self.digest);
        for index in 0..parts.lanes() {
            let part = if parts.is_vector() {
                self.b.extract(bits, index)
            } else {
                bits
            };
            let (part, amount) = (self.resize(part, Type::I32), self.word(27));
            let rotated = self
                .b
                .op(Op::FunnelShr, Type::I32, &[digest, digest, amount]);
            digest = self.b.binary(Op::Add, rotated, part);
        }
        self.set(self.digest, digest);
    }

    fn construct(&mut self) {
        let outer = (
            self.control,
            self.exits.len(),
            self.counters.len(),
            self.weight,
            self.in_tangle,
        );
        let keeps_step =
            self.control == Spread::Group && self.taste.has_barriers && self.chance(35);
        let spread = if keeps_step {
            Spread::Group
        } else {
            self.any_spread()
        };
        self.control = self.control.max(spread);
        let end = self.b.function.add_block();
        if !keeps_step && self.chance(60) {
            self.exits.push(end);
        }
        let may_repeat = self.weight * 3 <= MAX_WEIGHT;
        match self.below(10) {
            0..3 if may_repeat => self.repeat(spread, end),
            3 if may_repeat && self.taste.has_tangles && !keeps_step => {
                self.tangle(spread, end, true)
            }
            4 if !keeps_step => self.tangle(spread, end, false),
            5 | 6 if !keeps_step && outer.1 > 0 => self.leave(spread, end, outer.1),
            _ => self.choose(spread, end),
        }
        self.enter(end);
        self.exits.truncate(outer.1);
        self.counters.truncate(outer.2);
        (self.control, self.weight, self.in_tangle) = (outer.0, outer.3, outer.4);
    }

    fn branch(&mut self, spread: Spread, first: Block, second: Block) {
        let depth = self.pick(&[0, 1, 1, 2]);
        let cond = self.with_spread(spread, |this| this.tree(Type::I1, depth));
        let [a, b] = if self.chance(50) {
            [first, second]
        } else {
            [second, first]
        };
        self.b.branch(cond, (a, &[]), (b, &[]));
    }

    fn arm(&mut self, block: Block, most: u32, next: Block) {
        self.enter(block);
        self.statements(most);
        self.b.jump(next, &[]);
    }

    fn choose(&mut self, spread: Spread, end: Block) {
        let first = self.b.function.add_block();
        let second = if self.chance(50) {
            self.b.function.add_block()
        } else {
            end
        };
        self.branch(spread, first, second);
        self.arm(first, 4, end);
        if second != end {
            self.arm(second, 4, end);
        }
    }

    /// Breaks out of, or continues, one of the `count` constructs around this one.
    fn leave(&mut self, spread: Spread, end: Block, count: usize) {
        let reach = if self.chance(70) { count.min(2) } else { count };
        let index = count - 1 - self.below(reach as u32) as usize;
        let exit = self.exits[index];
        if self.chance(50) {
            return self.branch(spread, exit, end);
        }
        let way = self.b.function.add_block();
        self.branch(spread, way, end);
        self.enter(way);
        // Whether these statements are in a loop would depend on which branches an optimiser can
        // decide.
        self.in_tangle = true;
        self.arm(way, 2, exit);
    }

    fn repeat(&mut self, spread: Spread, end: Block) {
        let most = if self.weight * 8 <= MAX_WEIGHT && self.chance(40) {
            7
        } else {
            3
        };
        self.weight *= most;
        let bound = self.with_spread(spread, |this| this.operand(Type::I32, 1));
        let bound = self.b.binary_const(Op::And, bound, most.into());
        let zero = self.word(0);
        let counter = self.declare(
            zero,
            self.control.min(if spread == Spread::Group {
                spread
            } else {
                Spread::Steady
            }),
        );
        self.counters.push(counter);
        let [header, body, latch] = [(); 3].map(|()| self.b.function.add_block());
        self.b.function.blocks[header].unroll = match (self.chance(40), self.chance(50)) {
            (true, true) => rgcn_ir::Unroll::Full,
            (true, false) => rgcn_ir::Unroll::By(2),
            (false, _) => rgcn_ir::Unroll::Unstated,
        };
        self.b.jump(header, &[]);
        self.enter(header);
        let round = self.get(counter.variable);
        let next = self.b.binary_const(Op::Add, round, 1);
        self.set(counter.variable, next);
        let tests_first = self.chance(50);
        if spread != Spread::Group {
            self.exits
                .extend([end, if tests_first { header } else { latch }]);
        }
        if tests_first {
            let again = self.b.icmp(IntCond::Ult, round, bound);
            self.b.branch(again, (body, &[]), (end, &[]));
        } else {
            self.b.jump(body, &[]);
        }
        self.enter(body);
        self.statement();
        self.arm_tail(latch);
        if tests_first {
            self.b.jump(header, &[]);
        } else {
            let done = self.b.icmp(IntCond::Sge, next, bound);
            self.b.branch(done, (end, &[]), (header, &[]));
        }
        if spread != Spread::Group && self.chance(50) {
            // The counter is the same in all lanes inside the loop, and need not be after it.
            let after = self
                .variables
                .iter()
                .filter(|named| named.ty == Type::I32)
                .copied()
                .collect();
            if let Some(named) = self.pick_any(after) {
                self.set(named.variable, next);
            }
        }
    }

    fn arm_tail(&mut self, next: Block) {
        self.statements(5);
        self.b.jump(next, &[]);
        self.enter(next);
    }

    /// A few blocks with edges at random: forward only, or backward too while fuel lasts.
    fn tangle(&mut self, spread: Spread, end: Block, has_cycles: bool) {
        let mut blocks: Vec<_> = (0..2 + self.below(4))
            .map(|_| self.b.function.add_block())
            .collect();
        let rounds = 1 + self.below(3);
        let fuel = self.word(rounds);
        let fuel = self.declare(fuel, Spread::Steady).variable;
        let (count, second) = (blocks.len(), self.pick(&blocks));
        self.branch(spread, blocks[0], second);
        if has_cycles {
            (self.weight, self.in_tangle) = (self.weight * 3, true);
        }
        blocks.push(end);
        for index in 0..count {
            self.enter(blocks[index]);
            self.statements(2);
            let spread = if self.chance(75) {
                spread
            } else {
                self.any_spread()
            };
            let onward = self.pick(&blocks[index + 1..]);
            if has_cycles && self.chance(60) {
                let (left, zero) = (self.get(fuel), self.word(0));
                let less = self.b.binary_const(Op::Sub, left, 1);
                self.set(fuel, less);
                let has_fuel = self.b.icmp(IntCond::Sge, left, zero);
                let wants = self.with_spread(spread, |this| this.tree(Type::I1, 1));
                let (again, back) = (
                    self.b.binary(Op::And, has_fuel, wants),
                    self.pick(&blocks[..=index]),
                );
                self.b.branch(again, (back, &[]), (onward, &[]));
            } else if self.chance(75) {
                self.branch(spread, blocks[index + 1], onward);
            } else {
                self.b.jump(onward, &[]);
            }
        }
    }
}
