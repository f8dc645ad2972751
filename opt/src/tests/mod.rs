mod expansions;
mod files;
mod lane;
mod programs;
mod rules;

use rgcn_gpus::Target;
use rgcn_ir::interpret::{Argument, Fault, Interpreter, Launch};
use rgcn_ir::{Cfg, Function, FunctionId, Module, Op, Space, Terminator, Type, text, verify};

use crate::expand::is_access_size;
use crate::{Callees, Level, Optimizer, Options};

fn first_kernel(module: &Module) -> &Function {
    module.kernels().next().unwrap().1
}

fn target(name: &str) -> Target {
    Target::all().find(|target| target.name() == name).unwrap()
}

fn parse(source: &str) -> Module {
    let mut module = Module::default();
    text::parse(source.as_bytes(), 0, &mut module).unwrap_or_else(|error| {
        panic!(
            "{error} at `{:.40}` in\n{source}",
            &source[error.position.offset().unwrap_or(0)..]
        )
    });
    module
}

/// Replaces every kernel, and every function that needs code.
fn optimize(
    optimizer: &mut Optimizer,
    module: &mut Module,
    target: Target,
    level: Level,
) -> Result<(), rgcn_ir::Error> {
    let options = Options {
        target,
        level,
        most_values: rgcn_ir::Limits::default().instructions,
        functions: 1,
    };
    let mut callees = Callees::default();
    optimizer.inline_calls(module, &mut callees, true, options)?;
    let kernels: Vec<_> = module.kernels().map(|(id, _)| id).collect();
    let mut all = kernels.into_iter().chain(callees.compiled);
    all.try_for_each(|id| optimizer.run(module, id, &mut rgcn_ir::Cfg::default(), options))
}

/// The optimised module, which has been checked against what selection requires.
fn optimized(optimizer: &mut Optimizer, module: &Module, target: Target, level: Level) -> Module {
    let mut result = module.clone();
    optimize(optimizer, &mut result, target, level).unwrap();
    let checked = verify(&result).map_err(|error| error.to_string());
    if let Err(error) = checked.and_then(|()| {
        result
            .kernels()
            .try_for_each(|(_, kernel)| suits_selection(kernel))
    }) {
        panic!(
            "{error}\n{}\nfrom\n{}",
            text::print(&result),
            text::print(module)
        );
    }
    result
}

fn suits_selection(function: &Function) -> Result<(), String> {
    let cfg = Cfg::new(function);
    if !cfg.is_reducible() {
        return Err("the graph is irreducible".into());
    }
    for (id, this) in cfg.loops.iter() {
        match cfg.predecessors(this.header) {
            [entry, latch]
                if matches!(function.terminator(entry.from), Terminator::Jump(_))
                    && cfg.loop_of(latch.from) == Some(id) => {}
            _ => {
                return Err(format!(
                    "the loop at {} lacks its one entry or its one latch",
                    this.header
                ));
            }
        }
    }
    for &value in cfg
        .order()
        .iter()
        .flat_map(|&block| function.params(block).iter().chain(function.insts(block)))
    {
        let inst = function[value];
        let from = function
            .operands(value)
            .first()
            .map_or(Type::VOID, |&operand| function.ty(operand));
        let is_single_step =
            |a: Type, b: Type| a == Type::I32 && matches!(b, Type::F32 | Type::F64);
        let is_legal = match inst.op {
            Op::Param | Op::Select => inst.ty != Type::ptr(Space::Buffer),
            Op::Load => is_access_size(inst.ty.bytes()),
            Op::Store => is_access_size(function.ty(inst.args[1]).bytes()),
            Op::Atomic | Op::CompareSwap => {
                inst.ty.bits() >= 32 && from != Type::ptr(Space::Private)
            }
            Op::Trunc => inst.ty != Type::I1,
            Op::ICmp => from.bits() >= 32,
            Op::FConvert => from == Type::F32 && inst.ty != Type::BF16 || inst.ty == Type::F32,
            Op::FToS | Op::FToU => is_single_step(inst.ty, from),
            Op::SToF | Op::UToF => {
                is_single_step(from, inst.ty) || (from, inst.ty) == (Type::I16, Type::F16)
            }
            Op::UMulHi
            | Op::SMulHi
            | Op::FunnelShr
            | Op::Ctlz
            | Op::Cttz
            | Op::Ctpop
            | Op::BitReverse
            | Op::ByteSwap => inst.ty == Type::I32,
            Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::Abs => inst.ty != Type::I64,
            Op::Add | Op::Mul | Op::And | Op::Shl | Op::FAdd | Op::FMul | Op::Fma => {
                !matches!(inst.ty.lane_type(), Type::I8 | Type::BF16)
            }
            op => !op.is_expanded(),
        };
        if !is_legal {
            return Err(format!(
                "selection does not take `{}` from {from} to {}",
                inst.op.name(),
                inst.ty
            ));
        }
    }
    Ok(())
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.next() % limit
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize].clone()
    }

    /// Bits that are often small, near a power of two or in long runs.
    fn edgy(&mut self, width: u32) -> u64 {
        let power = |random: &mut Random| 1u64 << random.below(width.into());
        let bits = match self.below(6) {
            0 => self.below(5).wrapping_sub(2),
            1 => power(self).wrapping_add(self.below(3)).wrapping_sub(1),
            2 => self.next() >> self.below(64),
            3 => power(self).wrapping_sub(power(self)) ^ (power(self) * self.below(2)),
            _ => self.next(),
        };
        bits & u64::MAX >> (64 - width)
    }
}

/// How many times a random test runs: fifty times as often with `RGCN_FULL=1`.
fn rounds(usual: u64) -> u64 {
    if std::env::var_os("RGCN_FULL").is_some() {
        usual * 50
    } else {
        usual
    }
}

const LANES: u32 = 8;
const BUFFER_BYTES: usize = 4096;

/// Runs each kernel, with a seeded buffer for each pointer and a small number for each other
/// argument. Gives the buffers' bytes, each with its undefined bits.
fn interpret(module: &Module) -> Result<Vec<(u8, u8)>, Fault> {
    let runs: Result<Vec<_>, _> = module
        .kernels()
        .map(|(id, _)| interpret_kernel(module, id))
        .collect();
    Ok(runs?.concat())
}

fn interpret_kernel(module: &Module, id: FunctionId) -> Result<Vec<(u8, u8)>, Fault> {
    let (kernel, mut random) = (&module.functions[id], Random(1));
    let mut interpreter = Interpreter::new(module);
    let mut launch = Launch::new(id, [LANES, 1, 1], [LANES, 1, 1], 32);
    let mut buffers = Vec::new();
    for &param in kernel.params(rgcn_ir::Block::ENTRY) {
        launch.args.push(if kernel.ty(param).is_ptr() {
            let words = (0..BUFFER_BYTES / 4).flat_map(|_| (random.edgy(32) as u32).to_le_bytes());
            buffers.push(interpreter.alloc(&words.collect::<Vec<_>>()));
            Argument::pointer(buffers[buffers.len() - 1])
        } else {
            Argument::Bytes(5u64.to_le_bytes()[..kernel.ty(param).bytes() as usize].to_vec())
        });
    }
    interpreter.run(&launch)?;
    let bytes = |&address: &u64| {
        interpreter
            .read(address)
            .iter()
            .zip(interpreter.undefined_bits(address))
    };
    Ok(buffers
        .iter()
        .flat_map(bytes)
        .map(|(&byte, &undefined)| (byte, undefined))
        .collect())
}

/// Checks that every bit which `before` defines is the same in `after`.
fn assert_refines(before: &Module, expected: &[(u8, u8)], after: &Module) {
    let difference = match interpret(after) {
        Err(fault) => Some(fault.to_string()),
        Ok(found) => (0..found.len())
            .find(|&at| (expected[at].0 ^ found[at].0 | found[at].1) & !expected[at].1 != 0)
            .map(|at| format!("byte {at} is {:x?}, not {:x?}", found[at], expected[at])),
    };
    if let Some(difference) = difference {
        panic!(
            "{difference}\n{}\nfrom\n{}",
            text::print(after),
            text::print(before)
        );
    }
}
