//! What a `whole_wave` computes anew with all lanes awake.

use hashbrown::HashMap;

use crate::{Function, Op, Value};

/// How a value takes part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SliceRole {
    /// It keeps the value that it has, and has none in the woken lanes unless all lanes share it.
    Input,
    /// It is computed again.
    Member,
}

impl Function {
    /// The values that lead to `root`, each after its operands. The first operand of a
    /// `set_inactive` is taken as it is, and is listed only if something else uses it.
    pub fn whole_wave_slice(&self, root: Value) -> Vec<(Value, SliceRole)> {
        // For each value that has been listed, whether a `set_inactive` leads to it.
        let mut listed = HashMap::new();
        let (mut slice, mut stack) = (Vec::new(), vec![(root, false)]);
        while let Some((value, is_ready)) = stack.pop() {
            let (inst, operands) = (&self[value], self.operands(value));
            if listed.contains_key(&value) {
                continue;
            }
            let is_repeatable = !operands.is_empty()
                && !inst.has_effect()
                && !inst.op.reads_memory()
                && !matches!(inst.op, Op::PureCall | Op::CallResult | Op::Matrix);
            let operands = match inst.op {
                Op::SetInactive => &operands[1..],
                _ if is_repeatable => operands,
                _ => &[],
            };
            if !is_ready {
                stack.push((value, true));
                stack.extend(operands.iter().map(|&operand| (operand, false)));
                continue;
            }
            let is_woken =
                inst.op == Op::SetInactive || operands.iter().any(|operand| listed[operand]);
            // These would otherwise read lanes that have no value.
            let is_summary = matches!(inst.op, Op::Ballot | Op::ReadFirstLane) && !is_woken;
            listed.insert(value, is_woken);
            let is_member = is_repeatable && !is_summary;
            slice.push((
                value,
                if is_member {
                    SliceRole::Member
                } else {
                    SliceRole::Input
                },
            ));
        }
        slice
    }
}
