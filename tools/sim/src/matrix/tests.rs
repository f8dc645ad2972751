use rgcn_isa::{Inst, Opcode, Operand, Reg};

use super::{MatrixProduct, Workspace};
use crate::alu::Type;
use crate::junk::Junk;
use crate::registers::{Layout, Registers};
use crate::shadow::Word;
use crate::tests::target;

/// Fills 32 registers with elements of all sizes, and zeros of both signs, but no NaN.
fn fill(registers: &mut Registers, first: usize, ty: Type, junk: &mut Junk) {
    let first = crate::registers::Storage::Vector {
        index: first as u16,
        wide: false,
    };
    for lane in 0..64 {
        for item in 0..32 * 32 / ty.bits() as usize {
            let bits = match (ty, junk.next()) {
                (Type::Float(format), bits) if bits >> 61 == 0 => format.encode(-0.0),
                (Type::Float(format), bits)
                    if !format.decode(bits).is_finite() || format.decode(bits).abs() > 1e9 =>
                {
                    format.encode(1.0)
                }
                (_, bits) => bits,
            };
            registers.write_element(first, lane, item, ty.bits(), Word::defined(bits));
        }
    }
}

#[test]
fn dense_products_have_the_bits_of_the_general_path() {
    let mut compared = 0;
    let wide = |name| target(name).with_wave_size(64).unwrap();
    let plain = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"].map(target);
    for target in plain.into_iter().chain([wide("gfx1100"), wide("gfx1201")]) {
        let layout = Layout {
            target,
            vgprs: 130,
            agprs: 0,
        };
        let opcodes = Opcode::ALL
            .iter()
            .filter(|opcode| opcode.is_available(target));
        for (&opcode, seed) in opcodes.flat_map(|opcode| (0..4).map(move |seed| (opcode, seed))) {
            let Some(shape) = opcode.matrix() else {
                continue;
            };
            let mut inst = Inst::bare(opcode);
            inst.defs[0] = Some(Reg::vgpr(96, 1));
            for (source, first) in inst
                .srcs
                .iter_mut()
                .zip([0, 32, 64, 128, 129])
                .take(opcode.srcs().len())
            {
                *source = Reg::vgpr(first, 1).into();
            }
            if seed == 1 {
                inst.srcs[2] = Operand::imm(0);
            }
            if opcode.name().contains("iu") {
                inst.mods.neg = seed;
            }
            let product = MatrixProduct::new(&inst, shape, &layout).unwrap();
            let Some(dense) = &product.dense else {
                continue;
            };
            let mut junk = Junk::new(seed.into());
            let mut fast = Registers::junk(&layout, &mut junk);
            fill(&mut fast, 0, product.factors[0].1, &mut junk);
            fill(&mut fast, 32, product.factors[1].1, &mut junk);
            fill(&mut fast, 64, product.result.1, &mut junk);
            for (vector, lane) in
                (128..130).flat_map(|vector| (0..64).map(move |lane| (vector, lane)))
            {
                fast.vectors[vector].set(lane, Word::defined(120 + junk.next() % 16));
            }
            let (mut general, mut workspace) = (fast.clone(), Workspace::default());
            assert!(dense.run(&product, &mut fast, &mut workspace), "{opcode:?}");
            product.run_each_element(&mut general);
            for (fast, general) in fast.vectors.iter().zip(&general.vectors) {
                assert!(
                    (0..64).all(|lane| fast.get(lane) == general.get(lane)),
                    "{opcode:?}"
                );
            }
            fast.vectors[32].set(1, Word::junk(0));
            assert!(
                !dense.run(&product, &mut fast, &mut workspace),
                "{opcode:?}"
            );
            compared += 1;
        }
    }
    assert!(compared > 300, "{compared}");
}
