//! Keeps float operations between the writes of MODE that they stand between.
//!
//! Requires that calls are inlined. A *stretch* is a part of a block with no such write and no call.
//! Guarantees that an operation which depends on a written bit takes its operands, and gives its
//! result, through an `opaque` wherever they leave its stretch. So no later pass can fold it, share
//! it or move it out, and none needs to know of modes. A bit that is read counts as written, since
//! another object may have done that.

use cranelift_entity::EntityRef;
use rgcn_ir::{Function, Inst, Module, Op, Terminator, Value, ValueList};

/// Rounding, denormals, and the handling of NaNs.
const ARITHMETIC: u32 = 0x3ff;
/// `FP16_OVFL`: results of 16 bits and fewer saturate.
const NARROW_OVERFLOW: u32 = 1 << 23;

pub(crate) fn pin_floats(module: &mut Module) {
    let written: Vec<u32> = (module.functions.values())
        .map(|function| written_bits(module, function))
        .collect();
    let anywhere = written.iter().fold(0, |all, bits| all | bits);
    let by_callees = (module.functions.iter())
        .filter(|(_, function)| function.kernel.is_none())
        .fold(0, |all, (id, _)| all | written[id.index()]);
    for (id, function) in module.functions.iter_mut() {
        let bits = match function.kernel {
            None => anywhere,
            Some(_) if function.all_insts().iter().any(|inst| inst.op == Op::Call) => {
                written[id.index()] | by_callees
            }
            Some(_) => written[id.index()],
        };
        if bits & (ARITHMETIC | NARROW_OVERFLOW) != 0 {
            pin(function, bits);
        }
    }
}

fn written_bits(module: &Module, function: &Function) -> u32 {
    let of_inst = |inst: &Inst| match inst.op {
        Op::Call => {
            let assembly = module.functions[inst.callee()].assembly.as_ref();
            let sets_mode = assembly.is_some_and(|assembly| {
                let words = ["s_setreg", "s_round_mode", "s_denorm_mode"];
                words.iter().any(|word| assembly.text.contains(word))
            });
            if sets_mode { u32::MAX } else { 0 }
        }
        _ => inst.native().map_or(0, |native| native.mode_bits()),
    };
    (function.all_insts().iter().map(of_inst)).fold(0, |all, bits| all | bits)
}

fn depends_on(bits: u32, function: &Function, inst: &Inst) -> bool {
    use Op::*;
    let only_moves_bits = matches!(
        inst.op,
        FNeg | FAbs | CopySign | FClass | Bitcast | Select | Freeze | Build | Extract
    );
    if !inst.op.is_pure() || only_moves_bits {
        return false;
    }
    let takes_floats =
        (function.operands_of(inst).iter()).any(|&operand| function.ty(operand).is_float());
    let is_narrow = inst.ty.is_float() && inst.ty.lane_bits() == 16
        || matches!(inst.op, PackFp8 | PackBf8 | Native);
    bits & ARITHMETIC != 0 && (takes_floats || inst.ty.is_float())
        || bits & NARROW_OVERFLOW != 0 && is_narrow
}

fn pin(function: &mut Function, bits: u32) {
    let mut uses = count_uses(function);
    // For each pinned value, its stretch and the operation behind its `opaque`.
    let mut pinned: Vec<Option<(u32, Value)>> = vec![None; function.value_count()];
    let mut stretch = 0;
    for block in function.blocks.keys() {
        stretch += 1;
        let mut insts = Vec::new();
        for index in 0..function.insts(block).len() {
            let value = function.insts(block)[index];
            let (inst, position) = (function[value], function.position_of(value));
            stretch += u32::from(matches!(inst.op, Op::Call | Op::Command));
            if depends_on(bits, function, &inst) {
                let operation = function.create(inst, position);
                for index in 0..function.operands(operation).len() {
                    let operand = function.operands(operation)[index];
                    let ty = function.ty(operand);
                    function.operands_mut(operation)[index] = match pinned[operand.index()] {
                        Some((own, inner)) if own == stretch => {
                            uses[operand.index()] -= 1;
                            inner
                        }
                        _ if index > 0 && !ty.is_float() => operand,
                        _ => {
                            let hidden =
                                function.create(Inst::new(Op::Opaque, ty, &[operand]), position);
                            insts.push(hidden);
                            hidden
                        }
                    };
                }
                insts.push(operation);
                function.replace(value, Inst::new(Op::Opaque, inst.ty, &[operation]));
                pinned[value.index()] = Some((stretch, operation));
            }
            insts.push(value);
        }
        // An `opaque` is never dead, and would keep a product that could be fused.
        insts.retain(|value| {
            !matches!(pinned.get(value.index()), Some(Some(_))) || uses[value.index()] > 0
        });
        function.blocks[block].insts = ValueList::from_slice(&insts, &mut function.lists);
    }
}

fn count_uses(function: &Function) -> Vec<u32> {
    let mut uses = vec![0; function.value_count()];
    for block in function.blocks.keys() {
        let terminator = function.terminator(block);
        let own = match terminator {
            Terminator::Branch { cond, .. } => std::slice::from_ref(cond),
            Terminator::Return(results) => results.as_slice(&function.lists),
            Terminator::Jump(_) | Terminator::Unreachable => &[],
        };
        let operands = (function.insts(block).iter()).flat_map(|&value| function.operands(value));
        let args = terminator
            .edges()
            .iter()
            .flat_map(|edge| function.args(edge));
        (operands.chain(args).chain(own)).for_each(|value| uses[value.index()] += 1);
    }
    uses
}
