//! Rules that need an operand as the source has it. The folder sees only its expansion.

use rgcn_ir::{Flags, Inst, Op, Type, Value};

use super::Walk;

/// A sum with a constant of this size is the same for a denormal as for zero.
const ABSORBS_DENORMALS: f64 = 1e-29;

impl Walk<'_> {
    /// The value of an instruction of the source, if a rule here gives a cheaper one.
    #[inline]
    pub(super) fn idiom(&mut self, inst: Inst) -> Option<Value> {
        match (inst.op, inst.ty) {
            (Op::FDiv, Type::F32) => self.divide_by_root(inst),
            (Op::FDiv, Type::F16) => self.invert_half_root(inst),
            (Op::FAdd, Type::F32) => self.add_to_power(inst),
            (Op::Select, Type::I8 | Type::I16) => self.narrow_extreme(inst),
            (Op::Select, _) => self.select_again(inst),
            (Op::ICmp, _) => self.test_whole_group(inst),
            _ => None,
        }
    }

    fn divide_by_root(&mut self, inst: Inst) -> Option<Value> {
        let root = self.source.function[inst.args[1]];
        let is_exact_root = root.op == Op::Sqrt && !root.flags.contains(Flags::APPROXIMATE);
        let may_fuse = inst.flags.contains(Flags::APPROXIMATE | Flags::CONTRACT)
            || (inst.flags & root.flags).contains(Flags::RELAXED | Flags::CONTRACT);
        (is_exact_root && may_fuse).then(|| {
            let (a, square) = (self.value(inst.args[0]), self.value(root.args[0]));
            let inverse = self.folder.inverse_root(square);
            self.folder.binary_with(Op::FMul, inst.flags, a, inverse)
        })
    }

    /// The instruction rounds almost as well as one fused operation.
    fn invert_half_root(&mut self, inst: Inst) -> Option<Value> {
        const ONE: u64 = 0x3c00;
        let (function, target) = (self.source.function, self.folder.setting.target);
        let root = function[inst.args[1]];
        let may_fuse = root.op == Op::Sqrt
            && (inst.flags & root.flags).contains(Flags::CONTRACT)
            && function.constant_bits(inst.args[0]) == Some(ONE);
        (may_fuse && target.has(rgcn_gpus::Feature::Insts16Bit)).then(|| {
            let square = self.value(root.args[0]);
            self.folder.unary(Op::Rsq, square)
        })
    }

    /// `c + exp2(x)`, as in a sigmoid, has no use for a denormal power.
    #[inline]
    fn add_to_power(&mut self, inst: Inst) -> Option<Value> {
        let function = self.source.function;
        let [a, b, _] = inst.args;
        let (power, addend) = if function[a].op == Op::Exp2 {
            (function[a], b)
        } else {
            (function[b], a)
        };
        let bits = function
            .constant_bits(addend)
            .filter(|_| power.op == Op::Exp2)?;
        (f64::from(f32::from_bits(bits as u32)).abs() >= ABSORBS_DENORMALS).then(|| {
            let (exponent, addend) = (self.value(power.args[0]), self.value(addend));
            let power = self.folder.unary(Op::HwExp2, exponent);
            self.folder.binary_with(Op::FAdd, inst.flags, power, addend)
        })
    }

    fn narrow_extreme(&mut self, inst: Inst) -> Option<Value> {
        let mut compare =
            Some(self.source.function[inst.args[0]]).filter(|compare| compare.op == Op::ICmp)?;
        let [x, y, a, b] = [compare.args[0], compare.args[1], inst.args[1], inst.args[2]]
            .map(|value| self.value(value));
        compare.args[..2].copy_from_slice(&[x, y]);
        self.folder.fold_select_to_min_max(compare, a, b)
    }
}
