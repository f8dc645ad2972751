use rgcn_gpus::Target;
use rgcn_isa::{Inst, Modifiers, Opcode, Operand, OperandType, Reg};

use super::VectorAlu;
use crate::junk::Junk;
use crate::registers::{Layout, Storage};
use crate::shadow::Word;
use crate::tests::target;
use crate::wave::Wave;

/// An instruction that writes v8 and s8, and reads v0, v2 and v4, or s0 as a mask.
fn instruction(opcode: Opcode, target: Target) -> Inst {
    let mut inst = Inst::bare(opcode);
    let reg = |ty, index, dwords| {
        if ty == OperandType::Mask {
            Reg::sgpr(index & 8, 2)
        } else {
            Reg::vgpr(index, dwords)
        }
    };
    for (position, spec) in opcode.defs().iter().enumerate() {
        inst.defs[position] =
            (opcode.def_dwords(position, target) > 0).then(|| reg(spec.ty, 8, spec.dwords));
    }
    for (position, spec) in opcode.srcs().iter().enumerate() {
        inst.srcs[position] = reg(spec.ty, 2 * position as u8, spec.dwords).into();
    }
    inst
}

fn edgy(junk: &mut Junk) -> u32 {
    const EDGES: [u32; 10] = [
        0,
        1,
        31,
        !0,
        1 << 31,
        0x3f80_0001,
        0x337f_fffe,
        0x7f80_0000,
        0x0080_0000,
        0x3f00_0000,
    ];
    let bits = junk.next();
    EDGES
        .get(bits as usize % 16)
        .copied()
        .unwrap_or((bits >> 32) as u32)
}

#[test]
fn the_fast_path_agrees_with_the_general_one() {
    let mut compared = 0;
    for target in [
        target("gfx942"),
        target("gfx1100").with_wave_size(64).unwrap(),
    ] {
        let layout = Layout {
            target,
            vgprs: 12,
            agprs: 0,
        };
        for &opcode in Opcode::ALL
            .iter()
            .filter(|opcode| opcode.is_valu() && opcode.is_available(target))
        {
            for seed in 0..40 {
                let mut inst = instruction(opcode, target);
                if opcode.src(0).ty == OperandType::F32 {
                    inst.mods = Modifiers::NONE
                        .with_neg(seed as u8 % 8)
                        .with_abs(seed as u8 / 8);
                }
                let is_packed = opcode.format() == rgcn_isa::Format::Vop3p;
                if is_packed
                    || opcode
                        .defs()
                        .iter()
                        .chain(opcode.srcs())
                        .any(|spec| spec.ty.is_16_bit())
                {
                    (inst.mods.op_sel, inst.mods.op_sel_hi) = (seed as u8 % 16, seed as u8 % 7);
                    inst.mods.neg = if is_packed || opcode.src(0).ty.is_float() {
                        seed as u8 % 3
                    } else {
                        0
                    };
                }
                let is_narrow = opcode
                    .defs()
                    .iter()
                    .chain(opcode.srcs())
                    .all(|spec| spec.dwords <= 1);
                if seed >= 32 && is_narrow && !is_packed {
                    use rgcn_isa::SdwaSelect::*;
                    let select = |number: u64| [Word1, Byte1, Dword, Word0][number as usize % 4];
                    let (dst, src) = (select(seed / 2), [select(seed), select(seed / 3)]);
                    inst.mods = inst.mods.with_sdwa(rgcn_isa::Sdwa {
                        dst,
                        src,
                        ..Default::default()
                    });
                }
                if seed % 5 == 0 {
                    inst.srcs[0] = Operand::imm(seed as u32);
                }
                let Ok(fast) = VectorAlu::new(&inst, &layout) else {
                    break;
                };
                let Some(general) = fast.without_fast_path() else {
                    break;
                };
                let [a, b] = [fast, general]
                    .map(|alu| outcome(&alu, &layout, seed, opcode.src(0).ty.is_float()));
                assert_eq!(a, b, "{opcode:?}");
                compared += 1;
            }
        }
    }
    assert!(compared > 2000, "{compared}");
}

/// The results, the mask and EXEC after a run on seeded registers.
fn outcome(alu: &VectorAlu, layout: &Layout, seed: u64, is_float: bool) -> Vec<Word> {
    let mut junk = Junk::new(seed);
    let mut wave = Wave::blank(layout, &mut junk);
    for vector in &mut wave.registers.vectors[..8] {
        (0..64).for_each(|lane| {
            vector.set(lane, {
                // A NaN in any lane keeps some operations off the fast path.
                let bits = edgy(&mut junk);
                let is_nan = f32::from_bits(bits).is_nan()
                    || bits & 0x7c00 == 0x7c00
                    || bits >> 16 & 0x7c00 == 0x7c00 && bits != 0x7f80_0000;
                Word::defined(
                    if is_nan && seed % 4 != 3 {
                        bits & !0x4000_4000
                    } else {
                        bits
                    }
                    .into(),
                )
            })
        });
    }
    let [mask, result] = [0, 8].map(|index| Storage::Scalar { index, wide: true });
    wave.registers
        .write_scalar(mask, Word::defined(junk.next()))
        .unwrap();
    wave.registers
        .write_scalar(
            layout.exec(),
            Word::defined(junk.next() | 0xffff_ffff << (seed % 2 * 32)),
        )
        .unwrap();
    alu.run(&mut wave, None).unwrap();
    // The host picks among the payloads of two NaNs as it likes.
    let canonical = |bits: u64| {
        if is_float && f32::from_bits(bits as u32).is_nan() {
            0
        } else {
            bits
        }
    };
    let lanes = (0..64).map(|lane| {
        wave.registers.read(
            Storage::Vector {
                index: 8,
                wide: true,
            },
            lane,
        )
    });
    let lanes = lanes.map(|word| Word {
        bits: canonical(word.bits),
        ..word
    });
    lanes
        .chain([result, layout.exec()].map(|place| wave.registers.read(place, 0)))
        .collect()
}

/// Cases that the manuals get wrong, or that compilers seldom reach.
#[test]
fn corners_of_single_instructions() {
    use Opcode::*;
    const NAN: u64 = 0x7fc0_0000;
    const SIGNALLING: u64 = 0x7fa0_0000;
    const ONE: u64 = 0x3f80_0000;
    let (plain, clamp) = (Modifiers::NONE, Modifiers::NONE.with_clamp(true));
    let cases: &[(&str, Opcode, Modifiers, [u64; 3], u64)] = &[
        ("gfx900", VSadU32, plain, [1, 0xffff_ffff, 0], 0xffff_fffe),
        ("gfx900", VBcntU32B32, plain, [7, 10, 0], 13),
        (
            "gfx900",
            VAlignbyteB32,
            plain,
            [0x11, 0x2233_4455, 5],
            0x1122_3344,
        ),
        (
            "gfx900",
            VCvtPkU8F32,
            plain,
            [0x4400_0000, 1, 0x1122_3344],
            0x1122_ff44,
        ),
        (
            "gfx900",
            VMulU32U24,
            plain,
            [0xff00_0002, 0xff00_0003, 0],
            6,
        ),
        (
            "gfx900",
            VMulHiI32I24,
            plain,
            [0x80_0000, 0x40_0000, 0],
            0xffff_e000,
        ),
        (
            "gfx900",
            VPermB32,
            plain,
            [0x8000_0000, 0x0000_0042, 0x0d0c_0b00],
            0xff00_ff42,
        ),
        ("gfx900", VAddNcI32, clamp, [0x7fff_ffff, 1, 0], 0x7fff_ffff),
        ("gfx900", VSubNcU32, clamp, [1, 2, 0], 0),
        (
            "gfx900",
            VPkAddI16,
            Modifiers::PACKED.with_clamp(true),
            [0x8000_7fff, 0xffff_0001, 0],
            0x8000_7fff,
        ),
        ("gfx900", VAddF32, clamp, [NAN, ONE, 0], 0),
        ("gfx900", VMaxF32, clamp, [1 << 31, 1 << 31, 0], 0),
        ("gfx900", VMinF32, plain, [NAN, ONE, 0], ONE),
        (
            "gfx900",
            VMinF32,
            plain,
            [SIGNALLING, ONE, 0],
            SIGNALLING | NAN,
        ),
        ("gfx1201", VMinF32, plain, [SIGNALLING, ONE, 0], ONE),
        ("gfx900", VMaxF32, plain, [1 << 31, 0, 0], 0),
        ("gfx900", VMed3F32, plain, [0, NAN, ONE], 0),
        ("gfx900", VMadF32, plain, [1, ONE, 0], 0),
        ("gfx900", VRcpF32, plain, [0x7f00_0000, 0, 0], 0),
        ("gfx900", VFractF32, plain, [0x8080_0000, 0, 0], 0x3f7f_ffff),
        ("gfx900", VCvtU32F32, plain, [ONE | 1 << 31, 0, 0], 0),
        (
            "gfx900",
            VCvtPkRtzF16F32,
            plain,
            [0x7f00_0000, 0x3f80_1fff, 0],
            0x3c00_7bff,
        ),
        (
            "gfx1100",
            VDot4I32Iu8,
            Modifiers::PACKED.with_neg(1),
            [0xff, 0xff, 1],
            0xffff_ff02,
        ),
        ("gfx942", VCvtF32Fp8, plain, [0x40, 0, 0], ONE),
        ("gfx950", VCvtF32Fp8, plain, [0x38, 0, 0], ONE),
        (
            "gfx1201",
            VCvtF32Fp8,
            plain.with_op_sel(1),
            [0x38_0000, 0, 0],
            ONE,
        ),
        (
            "gfx950",
            VBitop3B32,
            plain.with_simm16(0xca),
            [0xf0, 0xcc, 0xaa],
            0xca,
        ),
    ];
    for &(name, opcode, mods, sources, expected) in cases {
        let layout = Layout {
            target: target(name),
            vgprs: 12,
            agprs: 0,
        };
        let mut inst = instruction(opcode, layout.target).with_mods(mods);
        inst.srcs
            .iter_mut()
            .zip(sources)
            .for_each(|(source, bits)| *source = Operand::imm64(bits));
        let mut wave = Wave::blank(&layout, &mut Junk::new(0));
        VectorAlu::new(&inst, &layout)
            .unwrap()
            .run(&mut wave, None)
            .unwrap();
        let found = wave.registers.vectors[8].get(0);
        assert_eq!(
            found,
            Word::defined(expected),
            "{opcode:?} on {name} gave {:#x}",
            found.bits
        );
    }
}
