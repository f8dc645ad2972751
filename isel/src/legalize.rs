//! Adds ALU instructions, copying whichever operands the hardware could not take as they are.
//!
//! Guarantees that each source is of its operand's class, that an instruction has at most one
//! literal, and that a vector instruction keeps within the constant bus. A copy serves the rest of
//! its block.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::mir::{Bank, Operand, VReg};
use rgcn_isa::{Modifiers, Opcode, OperandClass, OperandType, Reg};

use crate::lowering::Lowering;
use crate::values::is_vector;

const MAX_SOURCES: usize = 4;
const MAX_INLINE_INTEGER: u64 = 64;

/// The scalar values that one vector instruction reads.
struct ConstantBus {
    values: [Operand; 2],
    used: usize,
    limit: usize,
}

impl ConstantBus {
    /// Whether the operand is on the bus, or has now been put there.
    fn admit(&mut self, operand: Operand) -> bool {
        let on_bus = &self.values[..self.used];
        if on_bus.contains(&operand) {
            return true;
        }
        let is_second_literal =
            operand.constant().is_some() && on_bus.iter().any(|other| other.constant().is_some());
        if self.used == self.limit || is_second_literal {
            return false;
        }
        self.values[self.used] = operand;
        self.used += 1;
        true
    }
}

/// Generations disagree on how a literal extends to a 64-bit integer, so only those that read alike
/// are used.
fn fits_literal(ty: OperandType, bits: u64) -> bool {
    ty.fits_literal(bits) && (bits < 1 << 31 || !matches!(ty, OperandType::B64 | OperandType::I64))
}

impl Lowering<'_> {
    pub fn mask_dwords(&self) -> u8 {
        self.target.lane_mask_dwords() as u8
    }

    pub fn exec(&self) -> Operand {
        Reg::exec(self.mask_dwords()).into()
    }

    pub fn new_mask(&mut self) -> VReg {
        self.mir.vreg(Bank::Sgpr, self.mask_dwords())
    }

    pub fn constant_mask(&self, set: bool) -> Operand {
        Operand::imm64(if set {
            u64::MAX >> (64 - self.target.wave_size())
        } else {
            0
        })
    }

    /// The one of a 32-bit and a 64-bit opcode that works on lane masks.
    pub fn for_masks(&self, wave32: Opcode, wave64: Opcode) -> Opcode {
        if self.target.is_wave64() {
            wave64
        } else {
            wave32
        }
    }

    #[inline]
    pub fn has(&self, opcode: Opcode) -> bool {
        opcode.is_available(self.target)
    }

    /// Fails if the target lacks the instruction, naming those that have it.
    #[inline]
    pub fn require(&mut self, opcode: Opcode) {
        if !self.has(opcode) {
            self.report_missing(opcode.name(), |target| opcode.is_available(target));
        }
    }

    #[cold]
    pub fn report_missing(&mut self, what: &str, has_it: impl Fn(Target) -> bool) {
        let others: Vec<_> = Target::all()
            .filter(|&target| has_it(target))
            .map(Target::name)
            .collect();
        self.fail(format!(
            "{} lacks `{what}`, which needs one of {}",
            self.target.name(),
            others.join(", ")
        ));
    }

    /// A scalar instruction with its result, if it has one, in new registers. Its operands are
    /// uniform.
    pub fn salu(&mut self, opcode: Opcode, sources: &[Operand]) -> Operand {
        let def = match opcode.def_dwords(0, self.target) {
            0 => Operand::None,
            dwords => self.mir.vreg(Bank::Sgpr, dwords).into(),
        };
        self.salu_into(opcode, def, sources);
        def
    }

    /// Keeps SCC until the instruction itself.
    pub fn salu_into(&mut self, opcode: Opcode, def: Operand, sources: &[Operand]) {
        self.require(opcode);
        let mut legal = [Operand::None; MAX_SOURCES];
        let mut literal = None;
        for (position, &source) in sources.iter().enumerate() {
            legal[position] = match source {
                Operand::Undef => Operand::imm(0),
                Operand::Const(constant)
                    if !opcode.is_inline(position, constant.bits(), self.target) =>
                {
                    let spec = opcode.src(position);
                    if fits_literal(spec.ty, constant.bits())
                        && *literal.get_or_insert(constant) == constant
                    {
                        source
                    } else {
                        self.in_bank(source, Bank::Sgpr, spec.dwords).into()
                    }
                }
                _ => self.scalar(source),
            };
        }
        let defs: &[Operand] = if def.is_none() { &[] } else { &[def] };
        self.mir.push(opcode, defs, &legal[..sources.len()]);
    }

    #[inline]
    pub fn valu(&mut self, opcode: Opcode, sources: &[Operand]) -> Operand {
        self.valu_with(opcode, sources, Modifiers::NONE)
    }

    /// A vector instruction with its result in new registers. A carry is dropped.
    pub fn valu_with(&mut self, opcode: Opcode, sources: &[Operand], mods: Modifiers) -> Operand {
        let defs = opcode.defs();
        let is_scalar = defs[0].ty == OperandType::Mask || defs[0].class == OperandClass::ScalarReg;
        let bank = if is_scalar { Bank::Sgpr } else { Bank::Vgpr };
        let def = self
            .mir
            .vreg(bank, opcode.def_dwords(0, self.target))
            .into();
        if defs.len() > 1 {
            let carry = self.new_mask().into();
            self.valu_into(opcode, &[def, carry], sources, mods);
        } else {
            self.push_valu(opcode, &[def], sources, mods);
        }
        def
    }

    #[inline(never)]
    pub fn valu_into(
        &mut self,
        opcode: Opcode,
        defs: &[Operand],
        sources: &[Operand],
        mods: Modifiers,
    ) {
        self.push_valu(opcode, defs, sources, mods);
    }

    #[inline(always)]
    fn push_valu(
        &mut self,
        opcode: Opcode,
        defs: &[Operand],
        sources: &[Operand],
        mods: Modifiers,
    ) {
        self.require(opcode);
        if self.is_plainly_legal(opcode, sources) {
            self.mir.push(opcode, defs, sources).set_mods(mods);
        } else {
            self.push_legalized(opcode, defs, sources, mods);
        }
    }

    #[inline(never)]
    fn push_legalized(
        &mut self,
        mut opcode: Opcode,
        defs: &[Operand],
        sources: &[Operand],
        mods: Modifiers,
    ) {
        let mut legal = [Operand::None; MAX_SOURCES];
        let legal = &mut legal[..sources.len()];
        legal.copy_from_slice(sources);
        let takes_literal = self.target.has(Feature::Vop3Literal)
            || self.make_short(&mut opcode, defs, legal, mods);
        self.legalize(opcode, legal, takes_literal);
        self.mir.push(opcode, defs, legal).set_mods(mods);
    }

    /// A quick test that most operands pass: any may be in its place, and one at most takes the
    /// constant bus.
    #[inline(always)]
    fn is_plainly_legal(&self, opcode: Opcode, sources: &[Operand]) -> bool {
        let (specs, mut scalars) = (opcode.srcs(), 0);
        for (source, spec) in sources.iter().zip(specs) {
            scalars += match (source, spec.class) {
                (Operand::Virtual(vreg), OperandClass::Any) if vreg.bank() == Bank::Vgpr => 0,
                (Operand::Const(constant), OperandClass::Any)
                    if constant.bits() <= MAX_INLINE_INTEGER =>
                {
                    0
                }
                (Operand::Virtual(vreg), OperandClass::Any | OperandClass::ScalarReg)
                    if vreg.bank() == Bank::Sgpr =>
                {
                    1
                }
                (Operand::Const(constant), OperandClass::Any)
                    if constant.bits() <= u32::MAX.into()
                        && matches!(spec.ty, OperandType::B32 | OperandType::F32)
                        && self.target.has(Feature::Vop3Literal) =>
                {
                    1
                }
                _ => return false,
            };
        }
        scalars <= 1 && sources.len() == specs.len()
    }

    /// Whether the instruction is sure to get its 32-bit encoding, with any constant in first
    /// place.
    fn make_short(
        &self,
        opcode: &mut Opcode,
        defs: &[Operand],
        sources: &mut [Operand],
        mods: Modifiers,
    ) -> bool {
        if !mods.is_none() || defs.len() > 1 || opcode.is_compare() {
            return false;
        }
        if let ([first, second], Some(swapped)) = (&mut *sources, opcode.commuted(self.target))
            && is_vector(*first)
            && swapped.has_e32(self.target)
        {
            std::mem::swap(first, second);
            *opcode = swapped;
        }
        opcode.has_e32(self.target) && sources[1..].iter().all(|&source| is_vector(source))
    }

    fn legalize(&mut self, opcode: Opcode, sources: &mut [Operand], takes_literal: bool) {
        let is_wide_shift = matches!(
            opcode,
            Opcode::VLshlrevB64 | Opcode::VLshrrevB64 | Opcode::VAshrrevI64
        );
        let limit = if is_wide_shift {
            1
        } else {
            self.target.constant_bus_limit() as usize
        };
        let mut bus = ConstantBus {
            values: [Operand::None; 2],
            used: 0,
            limit,
        };
        // Backward, because a lane mask comes last and has nowhere else to go.
        for (position, source) in sources.iter_mut().enumerate().rev() {
            let spec = opcode.src(position);
            if spec.class == OperandClass::Any
                && source.vreg().is_some_and(|vreg| vreg.bank() == Bank::Vgpr)
            {
                continue;
            }
            let dwords = opcode.src_dwords(position, self.target);
            if *source == Operand::Undef
                && !matches!(spec.class, OperandClass::Tied | OperandClass::Vgpr)
            {
                *source = Operand::imm(0);
            }
            let constant = source.constant();
            *source = match (*source, spec.class) {
                (Operand::Fixed(..), _) => {
                    bus.admit(*source);
                    continue;
                }
                _ if spec.ty == OperandType::Mask => {
                    let mask = self.in_bank(*source, Bank::Sgpr, dwords).into();
                    bus.admit(mask);
                    mask
                }
                _ if constant.is_some_and(|bits| opcode.is_inline(position, bits, self.target)) => {
                    continue;
                }
                (_, OperandClass::Constant) => {
                    bus.admit(*source);
                    continue;
                }
                (_, OperandClass::Scalar | OperandClass::ScalarReg) => {
                    self.in_bank(*source, Bank::Sgpr, dwords).into()
                }
                (Operand::Const(_), OperandClass::Any) => {
                    if takes_literal
                        && constant.is_some_and(|bits| fits_literal(spec.ty, bits))
                        && bus.admit(*source)
                    {
                        continue;
                    }
                    let bank = if bus.used < bus.limit {
                        Bank::Sgpr
                    } else {
                        Bank::Vgpr
                    };
                    let copy = self.in_bank(*source, bank, dwords).into();
                    if bank == Bank::Sgpr {
                        bus.admit(copy);
                    }
                    copy
                }
                (_, OperandClass::Any) if !is_vector(*source) && bus.admit(*source) => continue,
                _ => self.in_bank(*source, Bank::Vgpr, dwords).into(),
            };
        }
    }

    /// The scalar opcode if all operands are scalar and the target has it, and otherwise the vector
    /// one.
    #[inline]
    pub fn alu(&mut self, scalar: Opcode, vector: Opcode, sources: &[Operand]) -> Operand {
        if sources.iter().any(|&source| is_vector(source)) || !self.has(scalar) {
            self.valu(vector, sources)
        } else {
            self.salu(scalar, sources)
        }
    }
}
