//! Calls the math library for the elementary functions that no short expansion gets right.
//!
//! Comes before inlining. Guarantees that no elementary function is left on `f64`, and that every
//! `sin`, `cos` and `pow` that is left has `afn`: the hardware's sine loses digits as its argument
//! grows, and a power by way of the logarithm has no negative bases.

use hashbrown::HashMap;
use rgcn_builtins::Math;
use rgcn_ir::{Block, Builder, Flags, Function, FunctionId, Inst, Module, Op, Type, Value};

type Library = HashMap<(Math, Type), FunctionId>;

pub(crate) fn call_library(module: &mut Module) {
    let (mut library, mut wanted) = (Library::new(), Vec::new());
    for id in module.functions.keys() {
        for block in module.functions[id].blocks.keys() {
            let function = &module.functions[id];
            wanted.extend(
                function
                    .insts(block)
                    .iter()
                    .filter_map(|&value| routine(&function[value])),
            );
            if wanted.is_empty() {
                continue;
            }
            for (math, ty) in wanted.drain(..) {
                library
                    .entry((math, ty))
                    .or_insert_with(|| math.add_to(module, ty));
            }
            rewrite(&mut module.functions[id], block, &library);
        }
    }
}

/// The function that each lane of an instruction needs, if any.
#[inline]
fn routine(inst: &Inst) -> Option<(Math, Type)> {
    let is_needed = match inst.op {
        Op::Sin | Op::Cos | Op::Pow if !inst.flags.contains(Flags::APPROXIMATE) => true,
        Op::Sin
        | Op::Cos
        | Op::Pow
        | Op::Exp
        | Op::Exp2
        | Op::Exp10
        | Op::Log
        | Op::Log2
        | Op::Log10 => inst.ty.lane_type() == Type::F64,
        _ => false,
    };
    if is_needed {
        Some((Math::from_name(inst.op.name())?, inst.ty.lane_type()))
    } else {
        None
    }
}

fn rewrite(function: &mut Function, block: Block, library: &Library) {
    let insts = function.insts(block).to_vec();
    function.blocks[block].insts.truncate(0);
    for value in insts {
        if let Some(key) = routine(&function[value]) {
            let position = function.position_of(value);
            let result = call(
                &mut Builder {
                    function,
                    block,
                    position,
                },
                value,
                library[&key],
            );
            function.replace(value, result);
        }
        function.place(block, value);
    }
}

/// Appends a call for each lane, and gives the instruction that takes the value's place.
fn call(builder: &mut Builder<'_>, value: Value, callee: FunctionId) -> Inst {
    let (ty, operands) = (
        builder.function.ty(value),
        builder.function.operands(value).to_vec(),
    );
    if !ty.is_vector() {
        let call = builder.op_with_imm(Op::Call, Type::VOID, &operands, callee.as_u32());
        return Inst::new(Op::CallResult, ty, &[call]).with_imm(0);
    }
    let mut lanes = Vec::new();
    for lane in 0..ty.lanes() {
        let arguments: Vec<_> = operands
            .iter()
            .map(|&operand| builder.extract(operand, lane))
            .collect();
        let call = builder.op_with_imm(Op::Call, Type::VOID, &arguments, callee.as_u32());
        lanes.push(builder.op_with_imm(Op::CallResult, ty.lane_type(), &[call], 0));
    }
    builder.function.make_inst(Op::Build, ty, &lanes)
}
