//! Examples of every opcode, with each kind of operand and modifier, for the tests and the judges.

mod image;

use rgcn_gpus::{Feature, Generation, Target};

use crate::table::flag;
use crate::{
    BufferAddressing, Cache, Dpp, Dpp8, Encoded, Encoding, Format, Inst, MatrixInput, MatrixUnit,
    MemoryKind, Mfma, Modifiers, Opcode, Operand, OperandClass, OperandType, OutputModifier, Reg,
    RegFile, Sdwa, SdwaSelect, SdwaUnused, layout,
};

/// An instruction with a different register for each operand and no modifiers.
pub fn plain(opcode: Opcode, target: Target) -> Inst {
    if opcode.format() == Format::Image {
        return image::plain(opcode, target);
    }
    let mut inst = Inst::bare(opcode);
    if opcode.has_vop3(target)
        && opcode.format() == Format::Vop3p
        && !layout::ignores_op_sel_hi(opcode)
    {
        inst.mods = Modifiers::PACKED;
    }
    if opcode.is_valu() && !opcode.has_vop3(target) {
        inst.encoding = Encoding::E32;
    }
    if opcode.format() == Format::Mubuf && !opcode.srcs().is_empty() {
        inst.mods = inst.mods.with_addressing(BufferAddressing::Offen);
    }
    let file = |class| match class {
        OperandClass::ScalarReg | OperandClass::Scalar => RegFile::Sgpr,
        OperandClass::Agpr | OperandClass::VgprOrAgpr => RegFile::Agpr,
        OperandClass::Accumulator if target.has(Feature::Mfma) => RegFile::Agpr,
        _ => RegFile::Vgpr,
    };
    for (position, spec) in opcode.defs().iter().enumerate() {
        let def = Reg::new(
            file(spec.class),
            [32, 6][position],
            opcode.def_dwords(position, target),
        );
        inst.defs[position] = Some(def).filter(|def| def.count > 0);
    }
    for (position, spec) in opcode.srcs().iter().enumerate() {
        let first = if file(spec.class) == RegFile::Sgpr {
            [8, 16, 24, 28, 30]
        } else {
            [64, 96, 0, 100, 102]
        };
        inst.srcs[position] = match spec.class {
            OperandClass::Absent => Operand::None,
            OperandClass::ScalarReg if spec.optional && opcode.format() != Format::Mubuf => {
                Operand::None
            }
            OperandClass::Tied => {
                inst.defs[usize::from(opcode.tied_source() != Some(position))].into()
            }
            OperandClass::Constant if opcode.is_prefetch() => Operand::imm(7),
            OperandClass::Constant => Operand::imm(0x1234),
            OperandClass::Scalar
                if opcode.is_valu() && position > 0 || opcode.name().contains("barrier") =>
            {
                Operand::imm(5)
            }
            class => Reg::new(
                file(class),
                first[position],
                inst.src_dwords(position, target),
            )
            .into(),
        };
    }
    if let (Format::Mubuf, Some(def), Some(data)) =
        (opcode.format(), inst.defs[0], inst.srcs[3].reg())
    {
        inst.srcs[3] = def.with_count(data.count).into();
    }
    if opcode
        .row()
        .has_on(crate::table::Varying::NoReturn, target.family())
    {
        inst.defs[0] = None;
    }
    inst
}

/// [`plain`], and those of its variations that can be encoded. Each is as the decoder would give
/// it.
pub fn variations(opcode: Opcode, target: Target) -> Vec<Inst> {
    let base = plain(opcode, target);
    let mut all = Variations {
        target,
        found: Vec::new(),
    };
    all.operands(base);
    match opcode.format() {
        Format::Valu => {
            let short = with_vcc(base, target).with_encoding(Encoding::E32);
            all.operands(short);
            for inst in [base, short] {
                all.arithmetic_modifiers(inst);
                all.dpp(inst);
            }
            all.sdwa(short);
            all.duals(short);
        }
        Format::Vop3p => match opcode.matrix() {
            Some(matrix) if matrix.unit == MatrixUnit::Mfma => all.mfma(base),
            _ => {
                all.packed_modifiers(base);
                all.dpp(base);
            }
        },
        Format::Image => all.found = image::variations(opcode, target),
        _ if opcode.is_salu() => {}
        _ => all.memory(base),
    }
    if opcode.has_simm16() {
        let immediates: &[u16] = if opcode.name().contains("gpr_idx") {
            &[9]
        } else {
            &[1, 0x8f, 0x0f72, 0xff9e]
        };
        for &immediate in immediates {
            all.add(base, |inst| inst.mods = inst.mods.with_simm16(immediate));
        }
    }
    all.found.retain(|inst| {
        *inst != base && Encoded::of(inst, target).is_ok() && !is_beyond_llvm(inst, target)
    });
    all.found.insert(0, base);
    all.found
}

/// Forms that LLVM's assembler has no syntax for.
fn is_beyond_llvm(inst: &Inst, target: Target) -> bool {
    match inst.opcode {
        Opcode::VCvtF32F16 => !target.has(Feature::Insts16Bit) && inst.srcs[0].constant().is_some(),
        Opcode::GlobalAtomicAddF32 | Opcode::GlobalAtomicPkAddF16 => {
            target.has(Feature::Gfx940Insts) && inst.def_regs().any(|def| def.file == RegFile::Agpr)
        }
        _ => false,
    }
}

/// The instruction with VCC for each of its lane masks.
fn with_vcc(mut inst: Inst, target: Target) -> Inst {
    let vcc = Reg::vcc(target.lane_mask_dwords() as u8);
    for (def, spec) in inst.defs.iter_mut().zip(inst.opcode.defs()) {
        *def = def.map(|def| {
            if spec.ty == OperandType::Mask {
                vcc
            } else {
                def
            }
        });
    }
    if inst.opcode.src(2).ty == OperandType::Mask {
        inst.srcs[2] = vcc.into();
    }
    inst
}

struct Variations {
    target: Target,
    found: Vec<Inst>,
}

impl Variations {
    fn add(&mut self, mut inst: Inst, change: impl FnOnce(&mut Inst)) {
        change(&mut inst);
        // Before gfx11, DPP implies the short encoding, and the decoder says so.
        if !inst.opcode.is_valu()
            || inst.halves().is_some()
            || inst.is_e32(self.target) == (inst.encoding == Encoding::E32)
        {
            self.found.push(inst);
        }
    }

    fn operands(&mut self, base: Inst) {
        self.found.push(base);
        for (position, spec) in base.opcode.srcs().iter().enumerate() {
            let (ty, dwords) = (
                base.src_type(position),
                base.src_dwords(position, self.target),
            );
            let mut operands: Vec<Operand> =
                vec![Reg::sgpr(40, dwords).into(), Reg::vgpr(200, dwords).into()];
            if matches!(
                spec.class,
                OperandClass::Any | OperandClass::Scalar | OperandClass::Accumulator
            ) {
                let floats: &[u32] = match ty {
                    OperandType::B16 => &[],
                    _ if spec.class == OperandClass::Accumulator => &[242],
                    _ => &[242, 247, 248],
                };
                let codes = [129, 192, 208].iter().chain(floats);
                operands.extend(
                    codes
                        .filter_map(|&code| ty.inline_value(code, self.target))
                        .map(Operand::imm64),
                );
                operands.push(Operand::imm64(ty.literal_value(0x4567)));
                if matches!(ty, OperandType::B32 | OperandType::F32) {
                    operands.push(Operand::literal(1));
                }
                if ty.constant_bits(self.target) > 16 {
                    operands.push(Operand::imm64(ty.literal_value(0x8765_4321)));
                }
            }
            if matches!(
                base.opcode,
                Opcode::SMovB32 | Opcode::SMovB64 | Opcode::VMovB32
            ) {
                let named = [
                    Reg::VCC,
                    Reg::EXEC,
                    Reg::FLAT_SCRATCH,
                    Reg::SHARED_BASE,
                    Reg::PRIVATE_LIMIT,
                    Reg::ttmp(6, 2),
                ];
                operands.extend(named.map(|reg| Operand::from(reg.with_count(dwords))));
                operands.extend([Reg::M0, Reg::NULL, Reg::SCC, Reg::VCC_HI].map(Operand::from));
            }
            for operand in operands {
                self.add(base, |inst| inst.srcs[position] = operand);
            }
        }
        if base.defs[1].is_some() {
            self.add(base, |inst| inst.defs[1] = Some(Reg::NULL));
        }
    }

    fn arithmetic_modifiers(&mut self, base: Inst) {
        for bit in [1, 2, 4] {
            self.add(base, |inst| inst.mods.neg = bit);
            self.add(base, |inst| inst.mods.abs = bit);
        }
        self.add(base, |inst| {
            (inst.mods.neg, inst.srcs[0]) = (1, Operand::imm(2))
        });
        self.add(base, |inst| inst.mods.clamp = true);
        self.add(base, |inst| inst.mods.omod = OutputModifier::Div2);
        let row = base.opcode.row();
        let is_half =
            |spec: &crate::OperandSpec| spec.ty.is_16_bit() && spec.class != OperandClass::Constant;
        for position in
            (0..3).filter(|&at| is_half(&row.srcs[at]) && row.srcs[at].class != OperandClass::Tied)
        {
            self.add(base, |inst| inst.mods.op_sel = 1 << position);
        }
        if is_half(&row.defs[0]) {
            let tied = row
                .tied
                .filter(|_| self.target.has(Feature::True16))
                .map_or(0, |tied| 1 << tied);
            self.add(base, |inst| inst.mods.op_sel = Modifiers::DST_HIGH | tied);
        }
        let name = base.opcode.name();
        let selections: &[u8] = match row.tied {
            _ if name.starts_with("v_permlane")
                || name.starts_with("v_cvt_f32_") && name.ends_with('8') =>
            {
                &[1, 2]
            }
            Some(_) if name.starts_with("v_cvt_") && crate::print::selects_byte(name) => &[4, 8],
            Some(_) if name.starts_with("v_cvt_") => &[8],
            None if name.starts_with("v_cvt_scalef32") => &[1],
            _ => &[],
        };
        for &op_sel in selections {
            self.add(base, |inst| inst.mods.op_sel = op_sel);
        }
    }

    fn packed_modifiers(&mut self, base: Inst) {
        let opcode = base.opcode;
        self.add(base, |inst| inst.mods.clamp = true);
        for position in 0..opcode.srcs().len().min(3) {
            let (bit, ty) = (1 << position, opcode.src(position).ty);
            let is_float = opcode.matrix().map_or(ty.is_float(), |_| {
                opcode.name().ends_with("f16") && position < 2
            });
            if is_float || opcode.name().contains("_iu") && position < 2 {
                self.add(base, |inst| inst.mods.neg = bit);
            }
            if is_float {
                self.add(base, |inst| inst.mods.abs = bit);
            }
            if !layout::ignores_op_sel_hi(opcode) && !opcode.is_dot() {
                self.add(base, |inst| inst.mods.op_sel = bit);
                self.add(base, |inst| inst.mods.op_sel_hi ^= bit);
            }
        }
        let is_half_result = matches!(
            opcode,
            Opcode::VWmmaF16_16x16x16F16 | Opcode::VWmmaBf16_16x16x16Bf16
        );
        if is_half_result && self.target.generation() == Generation::Gfx11 {
            self.add(base, |inst| inst.mods.op_sel = 4);
        }
    }

    fn mfma(&mut self, base: Inst) {
        let (target, sparse) = (self.target, base.opcode.tied_source().is_some());
        let is_selectable = base
            .opcode
            .matrix()
            .is_some_and(|matrix| matrix.input == MatrixInput::Selectable);
        self.add(base, |inst| {
            let controls = Mfma {
                cbsz: 2,
                abid: u8::from(!is_selectable),
                blgp: if sparse { 0 } else { 4 },
            };
            inst.mods = inst.mods.with_mfma(controls);
            for position in 0..2 {
                inst.srcs[position] =
                    Reg::vgpr(128 + 8 * position as u8, inst.src_dwords(position, target)).into();
            }
        });
        self.add(base, |inst| {
            inst.defs[0] = inst.defs[0].map(|def| Reg {
                file: RegFile::Vgpr,
                ..def
            });
            inst.srcs[2 + usize::from(sparse)] = inst.defs[0].into();
        });
        if base.opcode.srcs().len() == 5 {
            self.add(base, |inst| {
                (inst.mods.op_sel, inst.mods.op_sel_hi) = (1, 2)
            });
        }
    }

    fn dpp(&mut self, base: Inst) {
        let dpp = Dpp {
            control: 0x1b,
            row_mask: 5,
            bank_mask: 14,
            bound_ctrl: true,
            fetch_inactive: false,
        };
        let all_controls = [
            0x1b, 0x151, 0x103, 0x11f, 0x121, 0x130, 0x134, 0x138, 0x13c, 0x140, 0x141, 0x142,
            0x143, 0x165,
        ];
        for &control in &all_controls[..if base.opcode == Opcode::VMovB32 {
            all_controls.len()
        } else {
            2
        }] {
            self.add(base, |inst| {
                inst.mods = inst.mods.with_dpp(Dpp { control, ..dpp })
            });
        }
        if base.opcode.format() == Format::Valu {
            self.add(base, |inst| {
                inst.mods = inst.mods.with_dpp(dpp).with_neg(1).with_abs(2)
            });
        }
        self.add(base, |inst| {
            inst.mods = inst.mods.with_dpp(Dpp {
                fetch_inactive: true,
                ..dpp
            })
        });
        self.add(base, |inst| {
            inst.mods = inst.mods.with_dpp8(Dpp8 {
                lanes: 0o0123_4576,
                fetch_inactive: true,
            })
        });
    }

    fn sdwa(&mut self, mut base: Inst) {
        let opcode = base.opcode;
        let mut sdwa = Sdwa::default();
        sdwa.src[0] = SdwaSelect::Byte1;

        if opcode.srcs().len() > 1 {
            sdwa.src[1] = SdwaSelect::Word1;
        }
        if !opcode.is_compare() && opcode.tied_source().is_none() && !opcode.name().ends_with('8') {
            (sdwa.dst, sdwa.unused) = (SdwaSelect::Word0, SdwaUnused::Preserve);
        }
        base.mods = base.mods.with_sdwa(sdwa);
        self.found.push(base);
        self.add(base, |inst| {
            inst.mods = inst.mods.with_sdwa(Sdwa {
                sign_extend: [true, false],
                ..sdwa
            })
        });
        self.add(base, |inst| inst.srcs[0] = Reg::sgpr(7, 1).into());
        self.add(base, |inst| inst.srcs[1] = Operand::imm(3));
        self.add(base, |inst| (inst.mods.neg, inst.mods.abs) = (1, 2));
        self.add(base, |inst| inst.mods.clamp = true);
        self.add(base, |inst| inst.mods.omod = OutputModifier::Mul4);
        if opcode.is_compare() {
            let mask = plain(opcode, self.target).defs[0];
            self.add(base, |inst| inst.defs[0] = mask);
        }
    }

    fn duals(&mut self, x: Inst) {
        if !x.opcode.is_dual_x() || !self.target.has(Feature::Vopd) {
            return;
        }
        for &opcode in Opcode::ALL
            .iter()
            .filter(|opcode| opcode.is_dual_y() && opcode.is_available(self.target))
        {
            let mut y = with_vcc(plain(opcode, self.target), self.target);
            let next = |reg: Reg| if reg.is_vector() { reg.part(1, 1) } else { reg };
            y.defs[0] = y.defs[0].map(next);
            y.srcs = y
                .srcs
                .map(|src| src.reg().map_or(src, |reg| next(reg).into()));
            self.found.push(Inst::dual(&x, &y));
            y.srcs[0] = Operand::imm(0x1234);
            self.found.push(Inst::dual(&x, &y));
        }
    }

    fn memory(&mut self, base: Inst) {
        let (opcode, target) = (base.opcode, self.target);
        if !opcode.srcs().is_empty() {
            let range = layout::offsets(opcode, target);
            for offset in [range.min, 40, range.max & !3] {
                self.add(base, |inst| inst.mods = inst.mods.with_offset(offset));
            }
        }
        for cache in [
            Cache::GLC,
            Cache::SLC,
            Cache::DLC,
            Cache::SC1,
            Cache::SCOPE_SE,
            Cache::SCOPE_SYS,
        ] {
            if cache != Cache::GLC || !opcode.row().has(flag::ATOMIC) {
                self.add(base, |inst| inst.mods.cache = cache);
            }
        }
        if opcode.memory() == Some(MemoryKind::Atomic) {
            self.add(base, |inst| inst.defs[0] = None);
        }
        if opcode == Opcode::DsLoadB96TrB6 {
            self.add(base, |inst| inst.defs[0] = Some(Reg::vgpr(33, 3)));
        }
        self.add(base, |inst| {
            let to_agpr = |reg: Reg| {
                if reg.is_vector() {
                    Reg {
                        file: RegFile::Agpr,
                        ..reg
                    }
                } else {
                    reg
                }
            };
            inst.defs[0] = inst.defs[0].map(to_agpr);
            inst.srcs[1..]
                .iter_mut()
                .for_each(|src| *src = src.reg().map_or(*src, |reg| to_agpr(reg).into()));
        });
        let (vgpr, sgpr) = (
            |count| Operand::from(Reg::vgpr(4, count)),
            |count| Operand::from(Reg::sgpr(6, count)),
        );
        let addresses: &[[Operand; 2]] = match opcode.format() {
            Format::Global => &[[vgpr(1), sgpr(2)]],
            Format::Scratch => &[
                [vgpr(1), sgpr(1)],
                [Operand::None, sgpr(1)],
                [Operand::None; 2],
            ],
            Format::Smem => &[[base.srcs[0], sgpr(1)]],
            _ => &[],
        };
        for address in addresses {
            self.add(base.with_mods(base.mods.with_offset(16)), |inst| {
                inst.srcs[..2].copy_from_slice(address)
            });
        }
        use BufferAddressing::*;
        for (addressing, address) in [
            (Off, Operand::None),
            (Idxen, vgpr(1)),
            (Bothen, vgpr(2)),
            (Addr64, vgpr(2)),
        ] {
            if opcode.format() == Format::Mubuf {
                self.add(
                    base.with_mods(base.mods.with_addressing(addressing)),
                    |inst| inst.srcs[0] = address,
                );
            }
        }
    }
}
