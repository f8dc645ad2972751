//! Float minima and maxima, and the medians and clamps that they make up.
//!
//! Before gfx12 the instructions turn a signalling NaN into a NaN result, so operands that may be
//! one are quieted first. `v_med3` with a NaN gives the least of the other two, and the clamp
//! modifier gives zero.

use rgcn_gpus::{Feature, Generation};
use rgcn_ir::eval::Format;
use rgcn_ir::{Block, Flags, Inst, Op, Type, Value};
use rgcn_isa::Modifiers;
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::Operand;

use super::float::opcodes;
use crate::lowering::Lowering;

/// How many values are looked at to show that one is no signalling NaN.
const MAX_QUIET_VALUES: u32 = 12;

/// A source with the modifiers that it would have in first place.
type Source = (Operand, Modifiers);

impl<'a> Lowering<'a> {
    pub fn select_float_extreme(&mut self, value: Value, inst: &'a Inst) {
        let Some(opcode) = self.by_precision(inst, value, opcodes(inst.op)) else {
            return;
        };
        let fused = self
            .bounded(inst)
            .or_else(|| self.median(inst))
            .or_else(|| self.extreme_of_three(inst));
        let result = fused.unwrap_or_else(|| {
            let operands = [inst.args[0], inst.args[1]];
            if !operands
                .iter()
                .any(|&operand| self.needs_quieting(inst, operand))
            {
                return self.float_instruction(opcode, &operands);
            }
            let sources = operands.map(|operand| self.quiet_source(inst, operand));
            self.combine(opcode, &sources)
        });
        self.define(value, result);
    }

    /// Whether a minimum or maximum could be handed a signalling NaN.
    pub fn needs_quieting(&self, inst: &Inst, operand: Value) -> bool {
        !self.is_at_least(Generation::Gfx12)
            && self.may_be_nan(inst, operand)
            && !self.is_quiet(operand, inst.ty.lane_type(), &mut { MAX_QUIET_VALUES })
    }

    /// Whether each lane of this type in a value has come from arithmetic, or is a number.
    fn is_quiet(&self, value: Value, lane: Type, budget: &mut u32) -> bool {
        let inst = &self.function[value];
        let Some(left) = budget.checked_sub(1) else {
            return false;
        };
        *budget = left;
        let mut all = |values: &[Value]| values.iter().all(|&it| self.is_quiet(it, lane, budget));
        match inst.op {
            Op::Undef => true,
            _ if inst.ty.lane_bits() != lane.bits() => false,
            Op::Const => (Format::of(lane).zip(inst.constant_bits()))
                .is_some_and(|(format, bits)| !format.widen(bits).is_nan()),
            Op::FNeg | Op::FAbs | Op::CopySign | Op::Extract | Op::Bitcast | Op::Freeze => {
                all(&inst.args[..1])
            }
            Op::Build => all(self.function.operands(value)),
            Op::Select => all(&inst.args[1..]),
            Op::Param if inst.imm() != Block::ENTRY.as_u32() => {
                let block = Block::from_u32(inst.imm());
                let place = self
                    .function
                    .params(block)
                    .iter()
                    .position(|&it| it == value);
                place.is_some_and(|place| {
                    let mut edges = self.cfg.predecessors(block).iter();
                    edges
                        .all(|edge| all(&self.function.args(edge.of(self.function))[place..=place]))
                })
            }
            // A lane that is off may hand on anything, but then the result is arbitrary anyway.
            Op::Dpp => all(&inst.args[..2]),
            Op::Swizzle | Op::ReadLane | Op::ReadFirstLane => all(&inst.args[..1]),
            Op::BackPermute => all(&inst.args[1..2]),
            _ if inst.ty.lane_type() != lane => false,
            Op::FConvert => self.ty(inst.args[0]) != Type::BF16,
            Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::FMin | Op::FMax | Op::Canonicalize => {
                true
            }
            Op::Ldexp | Op::Floor | Op::Ceil | Op::FTrunc | Op::RoundEven | Op::DivFixup => true,
            Op::Rcp | Op::Rsq | Op::HwSqrt | Op::HwExp2 | Op::HwLog2 | Op::HwSin | Op::HwCos => {
                true
            }
            Op::SToF | Op::UToF | Op::Matrix => true,
            _ => false,
        }
    }

    fn may_be_nan(&self, user: &Inst, operand: Value) -> bool {
        let mut operand = self.strip_signs(&[operand]).0[0];
        // Targets without 16-bit instructions convert there and back.
        for _ in 0..2 {
            operand = self
                .defined_by(operand, Op::FConvert)
                .map_or(operand, |cast| cast.args[0]);
        }
        let source = &self.function[operand];
        let is_number = match source.op {
            Op::Const => self
                .float_constant(operand)
                .is_some_and(|number| !number.is_nan()),
            Op::Build => self.function.operands(operand).iter().all(|&lane| {
                self.float_constant(lane)
                    .is_some_and(|number| !number.is_nan())
            }),
            Op::SToF | Op::UToF | Op::Undef => true,
            Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::FMin | Op::FMax => {
                source.flags.contains(Flags::NO_NANS)
            }
            _ => false,
        };
        !is_number && !user.flags.contains(Flags::NO_NANS)
    }

    fn float_constant(&self, value: Value) -> Option<f64> {
        Some(Format::of(self.ty(value))?.widen(self.function.constant_bits(value)?))
    }

    fn quiet_source(&mut self, user: &Inst, operand: Value) -> Source {
        let ([source, ..], mods) = self.float_sources(&[operand]);
        if self.needs_quieting(user, operand) {
            (self.canonical(user.ty, source, mods), Modifiers::NONE)
        } else {
            (source, mods)
        }
    }

    fn combine(&mut self, opcode: Opcode, parts: &[Source]) -> Operand {
        let mut sources = [Operand::None; 3];
        let mut mods = Modifiers::NONE;
        for (position, &(source, own)) in parts.iter().enumerate() {
            sources[position] = source;
            mods.neg |= own.neg << position;
            mods.abs |= own.abs << position;
        }
        self.valu_with(opcode, &sources[..parts.len()], mods)
    }

    fn three_way(&self, ty: Type, half: Opcode, single: Opcode) -> Option<Opcode> {
        Some(if ty == Type::F16 { half } else { single })
            .filter(|&opcode| ty != Type::F64 && self.has(opcode))
    }

    fn extreme_of_three(&mut self, inst: &'a Inst) -> Option<Operand> {
        let [a, b, _] = inst.args;
        let (inner, other) = [(a, b), (b, a)]
            .into_iter()
            .find_map(|(inner, other)| Some((self.foldable(inner, inst.op)?, other)))?;
        let (half, single) = if inst.op == Op::FMin {
            (VMin3F16, VMin3F32)
        } else {
            (VMax3F16, VMax3F32)
        };
        let opcode = self.three_way(inst.ty, half, single)?;
        let operands = [
            (inner, inner.args[0]),
            (inner, inner.args[1]),
            (inst, other),
        ];
        let sources = operands.map(|(user, operand)| self.quiet_source(user, operand));
        Some(self.combine(opcode, &sources))
    }

    /// A value held between two constants. A NaN must end up as the lower one, so the maximum has
    /// to come first.
    fn bounded(&mut self, inst: &'a Inst) -> Option<Operand> {
        let inner = self.foldable(
            inst.args[0],
            if inst.op == Op::FMin {
                Op::FMax
            } else {
                Op::FMin
            },
        )?;
        let x = inner.args[0];
        let (low, high) = if inst.op == Op::FMin {
            (inner.args[1], inst.args[1])
        } else {
            (inst.args[1], inner.args[1])
        };
        let bounds = (self.float_constant(low)?, self.float_constant(high)?);
        if bounds.0 >= bounds.1
            || bounds.0.is_nan()
            || bounds.1.is_nan()
            || inst.op == Op::FMax && self.may_be_nan(inner, x)
        {
            return None;
        }
        // The modifier may keep a negative zero.
        if bounds == (0.0, 1.0) && (inst.flags & inner.flags).contains(Flags::NO_SIGNED_ZEROS) {
            return Some(self.saturated(x));
        }
        let opcode = self.three_way(inst.ty, VMed3F16, VMed3F32)?;
        let sources = [x, low, high].map(|operand| self.quiet_source(inner, operand));
        Some(self.combine(opcode, &sources))
    }

    /// A value clamped to the range from 0 to 1, by the instruction that computes it if it has no
    /// other user.
    fn saturated(&mut self, x: Value) -> Operand {
        let op = self.function[x].op;
        let is_arithmetic = matches!(
            op,
            Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::FConvert | Op::Rcp | Op::HwExp2
        );
        let result = self.operand(x);
        // Before gfx10 the encoding with a clamp has no room for a literal.
        let takes_literals = self.target.has(Feature::Vop3Literal);
        if is_arithmetic
            && self.foldable(x, op).is_some()
            && let Some((opcode, sources, mods)) = self.mir.recent_definition(result)
            && opcode.has_clamp(self.target)
            && opcode.defs()[0].ty.is_float()
            && !mods.has_dpp()
            && (0..).zip(sources).all(|(position, source)| {
                takes_literals
                    || source
                        .constant()
                        .is_none_or(|bits| opcode.is_inline(position, bits, self.target))
            })
        {
            mods.clamp = true;
            return result;
        }
        let ([source, ..], mods) = self.float_sources(&[x]);
        let opcode = opcodes(Op::FMax)[self.ty(x).bits().ilog2() as usize - 4];
        self.valu_with(
            opcode,
            &[source, source],
            mods.with_neg(mods.neg * 3)
                .with_abs(mods.abs * 3)
                .with_clamp(true),
        )
    }

    /// `max(min(a, b), min(max(a, b), c))`.
    fn median(&mut self, inst: &'a Inst) -> Option<Operand> {
        let opcode = self
            .three_way(inst.ty, VMed3F16, VMed3F32)
            .filter(|_| inst.op == Op::FMax)?;
        let both_ways = |inst: &Inst| [(inst.args[0], inst.args[1]), (inst.args[1], inst.args[0])];
        let (lower, upper, capped, c) =
            both_ways(inst).into_iter().find_map(|(lower, capped)| {
                let (least, capped) = (
                    self.foldable(lower, Op::FMin)?,
                    self.foldable(capped, Op::FMin)?,
                );
                both_ways(capped).into_iter().find_map(|(upper, c)| {
                    let most = self.foldable(upper, Op::FMax)?;
                    both_ways(most)
                        .contains(&(least.args[0], least.args[1]))
                        .then_some((lower, upper, capped, c))
                })
            })?;
        let least = &self.function[lower];
        let [a, b, _] = least.args;
        let nans = [
            self.may_be_nan(least, a),
            self.may_be_nan(least, b),
            self.may_be_nan(capped, c),
        ];
        if nans == [true; 3] {
            return None;
        }
        // Their minimum and maximum stand in for `a` and `b` without a NaN, and infinity for `c`.
        let pair = if nans[0] || nans[1] {
            [lower, upper]
        } else {
            [a, b]
        };
        let mut sources = [pair[0], pair[1], c].map(|operand| self.quiet_source(capped, operand));
        if nans[2] {
            let (minimum, infinity) = if inst.ty == Type::F16 {
                (VMinF16, 0x7c00)
            } else {
                (VMinF32, 0x7f80_0000)
            };
            sources[2] = (
                self.combine(
                    minimum,
                    &[sources[2], (Operand::imm(infinity), Modifiers::NONE)],
                ),
                Modifiers::NONE,
            );
        }
        Some(self.combine(opcode, &sources))
    }
}
