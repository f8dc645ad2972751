//! Runs one lane of a kernel that computes on its arguments and stores one value. Unlike the
//! interpreter, it moves each approximate instruction as far from the truth as the hardware's
//! manuals allow.

use rgcn_ir::eval::{self, Format, Modes, Outcome};
use rgcn_ir::{Block, Function, Inst, Op, Terminator, Type, Value};

use super::Random;

/// `rcp` and `rsq` on `f64` have the precision of `f32`.
const F64_ESTIMATE_ERROR: u64 = 1 << 29;

pub(super) fn run(function: &Function, arguments: &[u64], random: &mut Random) -> u64 {
    let modes = Modes::of(function.kernel.as_ref().unwrap());
    let mut values: Vec<u64> = (0..function.value_count())
        .map(|index| {
            function
                .constant_bits(Value::from_u32(index as u32))
                .unwrap_or(0)
        })
        .collect();
    let (mut block, mut args) = (Block::ENTRY, [&[0], arguments].concat());
    loop {
        for (param, &arg) in function.params(block).iter().zip(&args) {
            values[param.as_u32() as usize] = arg;
        }
        for &value in function.insts(block) {
            let (inst, operands) = (function[value], function.operands(value));
            let bits = [0, 1, 2, 3].map(|index| {
                operands
                    .get(index)
                    .map_or(0, |operand| values[operand.as_u32() as usize])
            });
            values[value.as_u32() as usize] = match inst.op {
                Op::Store => return bits[1],
                Op::Build => operands.iter().rev().fold(0, |word, &part| {
                    word << function.ty(part).bits() | values[part.as_u32() as usize]
                }),
                _ => match eval::evaluate(
                    &inst,
                    function.ty(operands[0]),
                    &bits[..operands.len()],
                    modes,
                ) {
                    Outcome::Exact(bits) => bits,
                    Outcome::Approximate(nearest) => perturb(inst, bits[0], nearest, random),
                    Outcome::Arbitrary => random.next() & inst.ty.lane_mask(),
                    Outcome::Unknown => panic!("cannot evaluate {inst:?}"),
                },
            };
        }
        let edge = match function.terminator(block) {
            Terminator::Branch { cond, edges } => {
                edges[usize::from(values[cond.as_u32() as usize] == 0)]
            }
            terminator => terminator.edges()[0],
        };
        args = function
            .args(&edge)
            .iter()
            .map(|arg| values[arg.as_u32() as usize])
            .collect();
        block = edge.to;
    }
}

/// Any result that is at most one unit from the true value.
fn perturb(inst: Inst, operand: u64, nearest: u64, random: &mut Random) -> u64 {
    let Some(format) = Format::of(inst.ty) else {
        return nearest;
    };
    let is_normal =
        |bits| format.is_finite(bits) && !format.is_zero(bits) && !format.is_denormal(bits);
    let x = format.widen(operand);
    let truth = match inst.op {
        Op::Rcp => x.recip(),
        Op::Rsq => x.sqrt().recip(),
        Op::HwSqrt => x.sqrt(),
        Op::HwExp2 => x.exp2(),
        Op::HwLog2 => x.log2(),
        _ => return nearest,
    };
    let reach = if inst.ty == Type::F64 {
        F64_ESTIMATE_ERROR
    } else {
        1
    };
    let moved = random.pick(&[
        nearest.wrapping_sub(reach),
        nearest,
        nearest.wrapping_add(reach),
    ]);
    let (from, to) = (
        format.widen(nearest),
        format.widen(moved & inst.ty.lane_mask()),
    );
    let is_allowed = inst.ty == Type::F64 || (to - truth).abs() <= (to - from).abs();
    if is_normal(nearest) && is_normal(moved) && is_allowed {
        moved
    } else {
        nearest
    }
}
