//! Expressions with exactly one right value: operands are kept away from whatever is arbitrary.
//!
//! Floats and pairs of floats may be NaNs of any payload, so they pass through [`Body::clean`]
//! before their bits are used. Longer vectors are always clean.

use super::body::{Body, Spread};
use rgcn_gpus::{Feature, Generation};
use rgcn_ir::eval::{self, Format, Modes};
use rgcn_ir::{FloatCond, Inst, IntCond, Op, Type, Typing, Value};

impl Body<'_> {
    pub fn expression(&mut self, ty: Type) -> Value {
        let earlier = self
            .repeats
            .iter()
            .enumerate()
            .filter(|(_, each)| (each.1, each.2) == (ty, self.spread));
        let earlier = earlier.map(|(index, _)| index).collect();
        if let Some(index) = self.pick_any(earlier).filter(|_| self.chance(15)) {
            let resumed = std::mem::replace(&mut self.random, self.repeats[index].0.clone());
            let value = self.tree(ty, 2);
            self.random = resumed;
            return value;
        }
        let depth = self.pick(&[1, 1, 2, 2, 2, 3]);
        self.repeats.push((self.random.clone(), ty, self.spread));
        self.tree(ty, depth)
    }

    pub fn tree(&mut self, ty: Type, depth: u32) -> Value {
        let Some(depth) = depth.checked_sub(1) else {
            return self.leaf(ty);
        };
        let spread = if self.chance(15) {
            self.spread.min(Spread::Steady)
        } else {
            self.spread
        };
        let value = self.with_spread(spread, |this| this.node(ty, depth));
        self.recent.push((value, spread));
        value
    }

    fn node(&mut self, ty: Type, depth: u32) -> Value {
        if self.chance(8) {
            let (cond, a, b) = (
                self.tree(Type::I1, depth.max(1)),
                self.operand(ty, depth),
                self.operand(ty, depth),
            );
            self.b.select(cond, a, b)
        } else if ty == Type::I1 {
            self.condition(depth)
        } else if self.chance(self.taste.memory / 3) {
            self.load(ty, depth)
        } else if self.spread > Spread::Group
            && self.has_known_lanes()
            && self.chance(self.taste.cross_lane)
        {
            self.cross_lane(ty, depth)
        } else if ty.lanes() > 2
            || self.chance(if ty.is_vector() {
                30
            } else {
                self.taste.vectors / 3
            })
        {
            self.rearranged(ty, depth)
        } else if !ty.is_vector() && self.chance(22) {
            self.conversion(ty, depth)
        } else if !ty.is_vector() && self.chance(self.taste.twins) {
            self.twins(ty, depth)
        } else if self.chance(25) {
            self.idiom(ty, depth)
        } else {
            self.arithmetic(ty, depth)
        }
    }

    pub fn operand(&mut self, ty: Type, depth: u32) -> Value {
        if self.chance(25) {
            self.constant(ty)
        } else {
            self.tree(ty, depth)
        }
    }

    pub fn constant(&mut self, ty: Type) -> Value {
        if ty.is_vector() {
            let first = self.constant(ty.lane_type());
            let is_splat = self.chance(50);
            let lanes: Vec<_> = (0..ty.lanes())
                .map(|_| {
                    if is_splat {
                        first
                    } else {
                        self.constant(ty.lane_type())
                    }
                })
                .collect();
            return self.b.op(Op::Build, ty, &lanes);
        }
        let (noise, power) = (self.random.next_u64(), 1u64 << self.below(ty.bits()));
        let bits = match Format::of(ty) {
            Some(format) => {
                let common = self.pick(&[
                    0.0,
                    0.5,
                    1.0,
                    1.0,
                    2.0,
                    4.0,
                    3.0,
                    0.1,
                    255.0,
                    0.15915494309189532,
                ]);
                let rare = [
                    format.infinity(),
                    format.nan(),
                    1,
                    format.infinity() - 1,
                    noise % format.infinity(),
                ];
                let magnitude = if self.chance(85) {
                    format.round(common)
                } else {
                    self.pick(&rare)
                };
                magnitude
                    | if self.chance(30) {
                        format.sign_bit()
                    } else {
                        0
                    }
            }
            None => {
                let small = [
                    0,
                    1,
                    u64::MAX,
                    noise % 8,
                    noise % 70,
                    (noise % 20).wrapping_neg(),
                    0xff,
                    0xffff,
                ];
                let large = [
                    power,
                    power - 1,
                    power + 1,
                    power.wrapping_neg(),
                    noise,
                    noise,
                    noise >> 32,
                    0xff << (noise % 8 * 8),
                ];
                if self.chance(50) {
                    self.pick(&small)
                } else {
                    self.pick(&large)
                }
            }
        };
        self.b.constant(ty, bits)
    }

    pub fn splat(&mut self, ty: Type, bits: u64) -> Value {
        let lane = self.b.constant(ty.lane_type(), bits);
        if ty.is_vector() {
            self.b.op(Op::Build, ty, &vec![lane; ty.lanes() as usize])
        } else {
            lane
        }
    }

    pub fn with_constant(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let b = self.splat(self.ty(a), bits);
        self.b.binary(op, a, b)
    }

    pub fn leaf(&mut self, ty: Type) -> Value {
        let spread = self.spread;
        let known = |this: &Self, values: &[(Value, Spread)]| -> Vec<Value> {
            values
                .iter()
                .filter(|each| each.1 <= spread && this.ty(each.0) == ty)
                .map(|each| each.0)
                .collect()
        };
        if let Some(value) = self
            .pick_any(known(self, &self.recent))
            .filter(|_| self.chance(20))
        {
            return value;
        }
        let named = self
            .variables
            .iter()
            .chain(&self.counters)
            .filter(|each| each.ty == ty && each.spread <= spread);
        if let Some(named) = self
            .pick_any(named.copied().collect())
            .filter(|_| self.chance(80))
        {
            return self.get(named.variable);
        }
        if let Some(value) = self
            .pick_any(known(self, &self.leaves))
            .filter(|_| ty == Type::I32 || self.chance(30))
        {
            return value;
        }
        match ty {
            Type::I1 => self.condition(0),
            Type::I32 => self.constant(ty),
            _ if ty.is_vector() => {
                let lanes: Vec<_> = (0..ty.lanes())
                    .map(|_| self.clean_leaf(ty.lane_type()))
                    .collect();
                self.b.op(Op::Build, ty, &lanes)
            }
            _ if ty.is_float() => {
                let word = self.leaf(Type::I32);
                let byte = self.b.cast(Op::Trunc, Type::I8, word);
                let whole = self.b.cast(Op::SToF, ty, byte);
                self.with_constant(Op::FMul, whole, Format::of(ty).unwrap().round(0.37))
            }
            _ => {
                let word = self.leaf(Type::I32);
                self.resize(word, ty)
            }
        }
    }

    fn clean_leaf(&mut self, ty: Type) -> Value {
        let value = self.leaf(ty);
        self.clean(value)
    }

    pub fn clean_tree(&mut self, ty: Type, depth: u32) -> Value {
        let value = self.tree(ty, depth);
        self.clean(value)
    }

    /// Replaces NaNs by a number.
    pub fn clean(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        let Some(format) = Format::of(ty).filter(|_| ty.lanes() <= 2) else {
            return value;
        };
        if ty.is_vector() {
            let lanes = [0, 1]
                .map(|lane| self.b.extract(value, lane))
                .map(|lane| self.clean(lane));
            return self.b.op(Op::Build, ty, &lanes);
        }
        // An optimiser may drop an operation whose only effect is to flush.
        let value = if self.taste.flushes {
            self.b.unary(Op::Canonicalize, value)
        } else {
            value
        };
        let is_nan = self.b.fcmp(FloatCond::Uno, value, value);
        let number = self.b.constant(ty, format.round(-7.0));
        self.b.select(is_nan, number, value)
    }

    /// Replaces infinities too, so that a sum with the result is never a NaN.
    pub fn finite(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        if ty.is_vector() {
            let lanes = [0, 1]
                .map(|lane| self.b.extract(value, lane))
                .map(|lane| self.finite(lane));
            return self.b.op(Op::Build, ty, &lanes);
        }
        let (difference, zero) = (
            self.b.binary(Op::FSub, value, value),
            self.b.constant(ty, 0),
        );
        let is_infinite = self.b.fcmp(FloatCond::Uno, difference, difference);
        self.b.select(is_infinite, zero, value)
    }

    pub fn resize(&mut self, value: Value, to: Type) -> Value {
        match self.ty(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.b.cast(Op::Trunc, to, value),
            std::cmp::Ordering::Less => {
                let op = self.pick(&[Op::ZExt, Op::SExt]);
                self.b.cast(op, to, value)
            }
        }
    }

    fn condition(&mut self, depth: u32) -> Value {
        if depth > 0 && self.chance(30) {
            let (a, b) = (self.tree(Type::I1, depth), self.operand(Type::I1, depth));
            let op = self.pick(&[Op::And, Op::Or, Op::Xor]);
            return self.b.binary(op, a, b);
        } else if depth > 0 && self.spread == Spread::Any && self.chance(self.taste.memory / 4) {
            return self.pointer_test();
        }
        let ty = self.scalar_type();
        let a = self.tree(ty, depth);
        match self.below(10) {
            0 if ty.is_float() => {
                let mask = self.below(256) << 2 | self.pick(&[0, 3]);
                let mask = self.word(mask);
                let a = if self.taste.flushes { self.clean(a) } else { a };
                self.b.op(Op::FClass, Type::I1, &[a, mask])
            }
            _ if ty.is_float() => {
                let (cond, b) = (self.pick(FloatCond::ALL), self.operand(ty, depth));
                self.b.fcmp(cond, a, b)
            }
            0 => self.b.cast(Op::Trunc, Type::I1, a),
            1..4 => {
                let mask = self.pick(&[1, 3, 4, 0x80, 0x30]);
                let (bits, zero) = (
                    self.b.binary_const(Op::And, a, mask),
                    self.b.constant(ty, 0),
                );
                let cond = self.pick(&[IntCond::Eq, IntCond::Ne]);
                self.b.icmp(cond, bits, zero)
            }
            _ => {
                let (cond, b) = (self.pick(IntCond::ALL), self.operand(ty, depth));
                self.b.icmp(cond, a, b)
            }
        }
    }

    /// A value that is built from, cut out of, or cast from other vectors.
    fn rearranged(&mut self, ty: Type, depth: u32) -> Value {
        let other = self.scalar_type();
        if self.chance(30) && ty.bits().is_multiple_of(other.bits()) {
            let source = self.clean_tree(other.with_lanes(ty.bits() / other.bits()), depth);
            return if self.ty(source) == ty {
                source
            } else {
                self.b.cast(Op::Bitcast, ty, source)
            };
        }
        let longer = self.variables.iter().map(|named| named.ty);
        let longer = longer
            .filter(|each| each.element() == ty.element() && each.lanes() > ty.lanes())
            .collect();
        let longer = self
            .pick_any(longer)
            .or((!ty.is_vector()).then(|| ty.with_lanes(2)));
        if let Some(longer) = longer.filter(|_| !ty.is_vector() || self.chance(40)) {
            let (whole, lane) = (
                self.tree(longer, depth),
                self.below(longer.lanes() - ty.lanes() + 1),
            );
            return self.b.op_with_imm(Op::Extract, ty, &[whole], lane);
        }
        let base = self.clean_leaf(ty);
        let (mut parts, mut left) = (Vec::new(), ty.lanes());
        while left > 0 {
            let lanes = if self.chance(60) {
                1
            } else {
                1 + self.below(left.min(ty.lanes() - 1))
            };
            parts.push(if self.chance(200 / u64::from(ty.lanes() + 1)) {
                self.clean_tree(ty.with_lanes(lanes), depth.min(1))
            } else {
                let from = if self.chance(60) {
                    ty.lanes() - left
                } else {
                    self.below(ty.lanes() - lanes + 1)
                };
                self.b
                    .op_with_imm(Op::Extract, ty.with_lanes(lanes), &[base], from)
            });
            left -= lanes;
        }
        self.b.op(Op::Build, ty, &parts)
    }

    fn conversion(&mut self, ty: Type, depth: u32) -> Value {
        let from = if self.chance(8) {
            Type::I1
        } else {
            self.scalar_type()
        };
        let mut source = self.tree(from, depth);
        let op = match (Format::of(from), ty.is_float()) {
            _ if from == ty => self.pick(&[Op::Freeze, Op::Freeze, Op::Opaque]),
            _ if from.bits() == ty.bits() && self.chance(40) => {
                source = self.clean(source);
                Op::Bitcast
            }
            (None, false) => return self.resize(source, ty),
            (None, true) => self.pick(&[Op::SToF, Op::UToF]),
            (Some(_), true) => Op::FConvert,
            (Some(_), false) if ty == Type::I32 && self.is_native(from) && self.chance(20) => {
                Op::FrexpExp
            }
            (Some(_), false) if ty == Type::I32 && from.bits() > 16 => {
                self.pick(&[Op::FToS, Op::FToU])
            }
            (Some(format), false) => {
                let is_signed = self.chance(50);
                let limit = 2f64
                    .powi((ty.bits() - u32::from(is_signed)) as i32)
                    .min(if from == Type::F16 { 6e4 } else { 2e19 });
                source = self.with_constant(Op::FMin, source, format.round(limit * 0.99));
                source = self.with_constant(
                    Op::FMax,
                    source,
                    format.round(if is_signed { -limit } else { 0.0 }),
                );
                if is_signed { Op::FToS } else { Op::FToU }
            }
        };
        self.b.cast(op, ty, source)
    }

    fn is_native(&self, ty: Type) -> bool {
        ty != Type::BF16 && (ty != Type::F16 || self.target.has(Feature::Insts16Bit))
    }

    /// Whether the target has `op`, and the evaluator gives it one right result.
    fn is_testable(&self, op: Op, ty: Type, operand: Type) -> bool {
        let has = |feature| self.target.has(feature);
        let is_available = match op {
            _ if self.taste.for_llvm && super::llvm_text::UNSPELLED.contains(&op) => false,
            Op::BytePermute => self.target.generation() >= Generation::Gfx8,
            Op::FMadFlush => has(Feature::MadF32),
            Op::Dot2I16 => has(Feature::DotSigned),
            Op::Dot4I8 | Op::Dot8I4 => has(Feature::Dot),
            Op::FMed3 => ty == Type::F32 || has(Feature::PackedMath),
            Op::Fract | Op::FrexpMant => self.is_native(ty),
            Op::FmaDenormal => !self.taste.flushes,
            _ => true,
        };
        let inst = Inst {
            op,
            ..Inst::constant(ty, 0)
        };
        is_available
            && op.is_pure()
            && eval::fold(&inst, operand, &[1; 3], Modes::default()).is_some()
    }

    /// Any row of the table of operations whose typing allows this result.
    fn arithmetic(&mut self, ty: Type, depth: u32) -> Value {
        let common: &[Op] = match ty.is_float() {
            true => &[
                Op::FAdd,
                Op::FAdd,
                Op::FSub,
                Op::FMul,
                Op::FMul,
                Op::Fma,
                Op::FNeg,
                Op::FAbs,
            ],
            false => &[
                Op::Add,
                Op::Add,
                Op::Sub,
                Op::Mul,
                Op::And,
                Op::Or,
                Op::Xor,
                Op::Shl,
                Op::LShr,
                Op::AShr,
            ],
        };
        let wants_hardware = self.chance(self.taste.hardware);
        let suits = |op: &Op| match op.typing() {
            Typing::Same(class) => class.contains(ty) && self.is_testable(*op, ty, ty.lane_type()),
            Typing::Fixed(result, &[first, ..]) => {
                wants_hardware && result == ty && self.is_testable(*op, ty, first)
            }
            _ => false,
        };
        let mut all: Vec<_> = Op::ALL.iter().copied().filter(suits).collect();
        let is_hardware = |op: &Op| matches!(op.typing(), Typing::Fixed(..));
        if all.iter().any(is_hardware) {
            all.retain(is_hardware);
        }
        let op = if !wants_hardware && self.chance(55) {
            self.pick(common)
        } else {
            self.pick(&all)
        };
        let types = match (op.typing(), op.operands()) {
            (Typing::Fixed(_, types), _) => types.to_vec(),
            (_, rgcn_ir::Operands::Inline(count)) => vec![ty; count.into()],
            _ => unreachable!("{op:?} has a list of operands of one type"),
        };
        let mut args = vec![self.tree(types[0], depth)];
        args.extend(types[1..].iter().map(|&ty| self.operand(ty, depth)));
        if types.len() > 1 && types[0] == types[1] && self.chance(15) {
            args.swap(0, 1);
        }
        let immediate = self.constrain(op, ty, &mut args);
        match op.immediate() {
            rgcn_ir::Immediate::None => self.b.op(op, ty, &args),
            _ => self.b.op_with_imm(op, ty, &args, immediate),
        }
    }

    /// Brings operands into the range where `op` has one result, and chooses its immediate.
    fn constrain(&mut self, op: Op, ty: Type, args: &mut [Value]) -> u32 {
        match op {
            Op::Shl | Op::LShr | Op::AShr => {
                args[1] = self.with_constant(Op::And, args[1], u64::from(ty.lane_bits()) - 1)
            }
            Op::UDiv | Op::URem => args[1] = self.with_constant(Op::UMax, args[1], 1),
            Op::SDiv | Op::SRem => {
                let is_negative = self.chance(40);
                args[1] = self.with_constant(Op::And, args[1], ty.lane_mask() >> 1);
                args[1] = self.with_constant(Op::UMax, args[1], 1);
                args[1] =
                    self.with_constant(Op::Xor, args[1], if is_negative { u64::MAX } else { 0 });
            }
            Op::CopySign => args[1] = self.clean(args[1]),
            // Targets differ in what these make of NaNs and of the signs of zeros.
            Op::FMed3
            | Op::CubeId
            | Op::CubeMa
            | Op::CubeSc
            | Op::CubeTc
            | Op::FMulLegacy
            | Op::PackRtzF16 => {
                for arg in args {
                    *arg = self.clean(*arg);
                    *arg = self.with_constant(Op::FAdd, *arg, 0);
                }
            }
            Op::Dot2I16 | Op::Dot4I8 | Op::Dot8I4 => {
                let signs = if self.target.has(Feature::DotMixedSign) {
                    self.below(4)
                } else {
                    self.pick(&[0, 3])
                };
                return signs << 1 | self.below(2);
            }
            _ => {}
        }
        0
    }
}
