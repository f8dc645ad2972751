//! Pairs of 16-bit lanes that are made in their halves of one register, and so need no packing.

use rgcn_ir::{Op, Type, Value};
use rgcn_isa::Opcode::*;
use rgcn_isa::mir::Operand;

use crate::lowering::Lowering;

impl Lowering<'_> {
    /// The dword with two scalars in it, low first.
    pub fn halves_in_place(&mut self, lanes: [Value; 2]) -> Option<Operand> {
        let lanes = lanes.map(|lane| {
            self.foldable(lane, Op::Bitcast)
                .map_or(lane, |cast| cast.args[0])
        });
        let single = |lane| {
            let cast = self.defined_by(lane, Op::FConvert)?;
            (self.ty(cast.args[0]) == Type::F32).then_some(cast.args[0])
        };
        let [Some(low), Some(high)] = lanes.map(single) else {
            return self.loaded_halves(lanes);
        };
        let is_only_packed = |lane| self.foldable(lane, Op::FConvert).is_some();
        let opcode = match lanes.map(|lane| self.ty(lane)) {
            [Type::BF16, Type::BF16] => VCvtPkBf16F32,
            [Type::F16, Type::F16] if !lanes.into_iter().all(is_only_packed) => return None,
            [Type::F16, Type::F16]
                if [low, high]
                    .iter()
                    .all(|&it| self.mixed_product(it).is_some()) =>
            {
                let half = self.operand(lanes[0]);
                return Some(self.rounded_product(VFmaMixhiF16, high, half));
            }
            [Type::F16, Type::F16] => VCvtPkF16F32,
            _ => return None,
        };
        (self.has(opcode) && !self.analysis.usage.sets_mode)
            .then(|| self.float_instruction(opcode, &[low, high]))
    }

    /// The second of two loads from LDS fills the high half of the first one's register. It waits
    /// for that, which would cost too much with any other memory.
    fn loaded_halves(&mut self, lanes: [Value; 2]) -> Option<Operand> {
        let is_only_packed = |lane| self.foldable(lane, Op::Load).is_some();
        if !self.target.d16_loads_keep_other_half() || !lanes.into_iter().all(is_only_packed) {
            return None;
        }
        let [low, high] = lanes.map(|lane| self.operand(lane));
        let [low_load, high_load] = [self.values.half_load(low)?, self.values.half_load(high)?];
        (low_load < high_load).then(|| {
            self.mir.retie(high_load, DsLoadU16D16Hi, low);
            high
        })
    }
}
