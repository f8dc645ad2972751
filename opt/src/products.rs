//! Makes 24-bit products of those whose factors are small. The vector unit does them four times as
//! fast; the scalar unit has only the full product. This comes last, so that no rule has to see
//! through them.

use rgcn_ir::{Function, Inst, Op, Value};

use crate::fold::FolderMemory;

const LOW_24_BITS: u64 = (1 << 24) - 1;

/// Requires the function that the folder built last.
pub(crate) fn narrow(function: &mut Function, facts: &FolderMemory) {
    // Users come first, while their factors are still plain products.
    for &product in facts.products().iter().rev() {
        let inst = function[product];
        let factors = [inst.args[0], inst.args[1]];
        if factors.iter().all(|&factor| facts.known(factor).is_uniform) {
            continue;
        }
        let op = if factors
            .iter()
            .all(|&factor| facts.known(factor).max <= LOW_24_BITS)
        {
            Op::UMul24
        } else if factors
            .iter()
            .all(|&factor| facts.signed_width(function, factor) <= 24)
        {
            Op::SMul24
        } else {
            continue;
        };
        function.replace(
            product,
            Inst::new(
                op,
                inst.ty,
                &factors.map(|factor| low_24_bits(function, factor)),
            ),
        );
    }
}

/// The value without a mask or an extension that the instruction applies anyway.
fn low_24_bits(function: &Function, value: Value) -> Value {
    let inst = function[value];
    let operand = |index: usize| function.constant_bits(inst.args[index]);
    let is_implied = match inst.op {
        Op::And => operand(1) == Some(LOW_24_BITS),
        Op::SBitField => (operand(1), operand(2)) == (Some(0), Some(24)),
        _ => false,
    };
    if is_implied { inst.args[0] } else { value }
}
