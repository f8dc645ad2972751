//! The state of the function that is being generated, and small helpers.

use super::calls::Callee;
use super::memory::Place;
use rgcn_gpus::Target;
use rgcn_ir::{Block, Builder, Type, Value, Variable, Variables};
use rgcn_tests::random::Random;

pub const INTS: [Type; 7] = [
    Type::I32,
    Type::I32,
    Type::I32,
    Type::I64,
    Type::I64,
    Type::I16,
    Type::I8,
];
pub const FLOATS: [Type; 8] = [
    Type::F32,
    Type::F32,
    Type::F32,
    Type::F32,
    Type::F64,
    Type::F16,
    Type::F16,
    Type::BF16,
];

/// What an expression may be made of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    /// Only what is certain to be the same in the whole work-group.
    Group,
    /// Also variables that are given such values, though perhaps by some lanes only.
    Steady,
    Any,
}

#[derive(Clone, Copy)]
pub struct Named {
    pub variable: Variable,
    pub ty: Type,
    pub spread: Spread,
}

/// How often a kernel uses each kind of construct, in percent. Kernels differ widely, as faults
/// that need one construct many times hide in an even mix.
#[derive(Clone, Copy)]
pub struct Taste {
    pub steady: u64,
    pub control: u64,
    pub memory: u64,
    pub floats: u64,
    pub vectors: u64,
    pub cross_lane: u64,
    pub atomics: u64,
    pub hardware: u64,
    pub calls: u64,
    pub allocations: u64,
    pub twins: u64,
    pub has_barriers: bool,
    pub has_tangles: bool,
    pub flushes: bool,
    /// Keeps to what LLVM IR can say in the same way.
    pub for_llvm: bool,
}

pub struct Body<'a> {
    pub b: Builder<'a>,
    pub random: Random,
    pub target: Target,
    pub taste: Taste,
    pub callees: &'a [Callee],
    pub ssa: Variables,
    /// Variables that statements read and write.
    pub variables: Vec<Named>,
    /// Loop counters, which they only read.
    pub counters: Vec<Named>,
    /// Values that dominate the whole body.
    pub leaves: Vec<(Value, Spread)>,
    /// Values of the current block.
    pub recent: Vec<(Value, Spread)>,
    /// How earlier expressions began, so that they can be repeated.
    pub repeats: Vec<(Random, Type, Spread)>,
    pub places: Vec<Place>,
    /// Variables that point to the start of a writable slice.
    pub pointers: Vec<Named>,
    pub shared: Option<super::memory::Shared>,
    /// Gathers the values that nothing else might use.
    pub digest: Variable,
    /// The blocks that a statement may leave for.
    pub exits: Vec<Block>,
    /// Statements left to generate.
    pub budget: u32,
    /// How many times the current block may run.
    pub weight: u32,
    pub spread: Spread,
    /// The widest spread among the conditions that lead here. At `Group`, barriers are allowed.
    pub control: Spread,
    /// Whether the current block is on a cycle with several entries, where convergence is
    /// unspecified.
    pub in_tangle: bool,
}

pub fn pick<T: Copy>(random: &mut Random, items: &[T]) -> T {
    items[random.below(items.len() as u64) as usize]
}

impl<'a> Body<'a> {
    pub fn new(
        b: Builder<'a>,
        random: Random,
        target: Target,
        taste: Taste,
        callees: &'a [Callee],
    ) -> Body<'a> {
        let mut ssa = Variables::default();
        let digest = ssa.declare(Type::I32);
        ssa.set(b.block, digest, b.function.constant(Type::I32, 1));
        Body {
            b,
            random,
            target,
            taste,
            callees,
            ssa,
            variables: Vec::new(),
            counters: Vec::new(),
            leaves: Vec::new(),
            recent: Vec::new(),
            repeats: Vec::new(),
            places: Vec::new(),
            pointers: Vec::new(),
            shared: None,
            digest,
            exits: Vec::new(),
            budget: 0,
            weight: 1,
            spread: Spread::Any,
            control: Spread::Group,
            in_tangle: false,
        }
    }

    pub fn below(&mut self, bound: u32) -> u32 {
        self.random.below(bound.into()) as u32
    }

    pub fn chance(&mut self, percent: u64) -> bool {
        self.random.below(100) < percent
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        pick(&mut self.random, items)
    }

    pub fn pick_any<T: Copy>(&mut self, items: Vec<T>) -> Option<T> {
        (!items.is_empty()).then(|| self.pick(&items))
    }

    pub fn ty(&self, value: Value) -> Type {
        self.b.function.ty(value)
    }

    pub fn word(&mut self, bits: u32) -> Value {
        self.b.constant(Type::I32, bits.into())
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        self.ssa.get(self.b.function, self.b.block, variable)
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        self.ssa.set(self.b.block, variable, value);
    }

    pub fn declare(&mut self, value: Value, spread: Spread) -> Named {
        let ty = self.ty(value);
        let variable = self.ssa.declare(ty);
        self.set(variable, value);
        Named {
            variable,
            ty,
            spread,
        }
    }

    pub fn enter(&mut self, block: Block) {
        self.b.block = block;
        self.recent.clear();
    }

    pub fn with_spread<R>(&mut self, spread: Spread, work: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.spread, spread);
        let result = work(self);
        self.spread = outer;
        result
    }

    pub fn any_spread(&mut self) -> Spread {
        if self.chance(self.taste.steady) {
            Spread::Steady
        } else {
            Spread::Any
        }
    }

    pub fn scalar_type(&mut self) -> Type {
        if self.chance(self.taste.floats) {
            self.pick(&FLOATS)
        } else {
            self.pick(&INTS)
        }
    }

    /// A type that memory can hold.
    pub fn data_type(&mut self) -> Type {
        let lane = self.scalar_type();
        if lane.bits() == 16 && self.chance(25) {
            return lane.with_lanes(2);
        }
        if !self.chance(self.taste.vectors) {
            return lane;
        }
        let lanes = self.pick(&[2, 2, 2, 2, 3, 4, 4, 5, 6, 8, 16]);
        lane.with_lanes(lanes.min(Type::MAX_ACCESS_BITS / lane.bits()))
    }

    pub fn value_type(&mut self) -> Type {
        if self.chance(12) {
            Type::I1
        } else {
            self.data_type()
        }
    }
}
