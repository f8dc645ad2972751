use super::*;

fn run(op: Op, ty: Type, operand_type: Type, imm: u32, operands: &[u64]) -> Outcome {
    evaluate(
        &Inst {
            op,
            ..Inst::constant(ty, 0)
        }
        .with_imm(imm),
        operand_type,
        operands,
        Modes::default(),
    )
}

fn same(op: Op, ty: Type, operands: &[u64]) -> Option<u64> {
    run(op, ty, ty, 0, operands).exact()
}

#[test]
fn bytes_agree_with_the_language() {
    type Reference = fn(u8, u8) -> Option<u8>;
    let references: [(Op, Reference); 12] = [
        (Op::Mul, |a, b| Some(a.wrapping_mul(b))),
        (Op::UDiv, u8::checked_div),
        (Op::SDiv, |a, b| {
            (a as i8).checked_div(b as i8).map(|x| x as u8)
        }),
        (Op::SRem, |a, b| {
            (a as i8).checked_rem(b as i8).map(|x| x as u8)
        }),
        (Op::AShr, |a, b| {
            (a as i8).checked_shr(b.into()).map(|x| x as u8)
        }),
        (Op::SMin, |a, b| Some((a as i8).min(b as i8) as u8)),
        (Op::SAddSat, |a, b| {
            Some((a as i8).saturating_add(b as i8) as u8)
        }),
        (Op::SSubSat, |a, b| {
            Some((a as i8).saturating_sub(b as i8) as u8)
        }),
        (Op::UAddSat, |a, b| Some(a.saturating_add(b))),
        (Op::Abs, |a, _| Some((a as i8).wrapping_abs() as u8)),
        (Op::Ctlz, |a, _| Some(a.leading_zeros() as u8)),
        (Op::BitReverse, |a, _| Some(a.reverse_bits())),
    ];
    for (a, b) in (0..=255u8).flat_map(|a| (0..=255u8).map(move |b| (a, b))) {
        for (op, reference) in references {
            assert_eq!(
                same(op, Type::I8, &[a.into(), b.into()]),
                reference(a, b).map(u64::from),
                "{op:?}"
            );
        }
        let rotated = same(Op::FunnelShl, Type::I8, &[a.into(), a.into(), b.into()]);
        assert_eq!(rotated, Some(a.rotate_left(b.into()).into()));
        let add = Inst {
            op: Op::Add,
            flags: Flags::NSW,
            ..Inst::constant(Type::I8, 0)
        };
        let (sum, overflows) = (a as i8).overflowing_add(b as i8);
        assert_eq!(
            breaks_facts(&add, Type::I8, &[a.into(), b.into()], (sum as u8).into()),
            overflows
        );
    }
}

#[test]
fn only_conversions_to_i32_saturate() {
    let huge = u64::from(1e30f32.to_bits());
    assert_eq!(
        run(Op::FToS, Type::I32, Type::F32, 0, &[huge]),
        Outcome::Exact(0x7fff_ffff)
    );
    assert_eq!(
        run(Op::FToU, Type::I32, Type::F32, 0, &[0x7fc0_0000]),
        Outcome::Exact(0)
    );
    assert_eq!(
        run(Op::FToS, Type::I64, Type::F32, 0, &[huge]),
        Outcome::Arbitrary
    );
    assert_eq!(
        run(Op::FToS, Type::I8, Type::F16, 0, &[0xc100]),
        Outcome::Exact(0xfe)
    );
}

#[test]
fn flushing_covers_operands_and_results_but_not_signs() {
    let modes = Modes {
        f32: Denormals::Flush,
        ..Modes::default()
    };
    let flushed = |op, operands| {
        fold(
            &Inst {
                op,
                ..Inst::constant(Type::F32, 0)
            },
            Type::F32,
            operands,
            modes,
        )
    };
    assert_eq!(
        flushed(Op::FMul, &[0x8080_0000, 0x3f00_0000]),
        Some(0x8000_0000)
    );
    assert_eq!(flushed(Op::FMul, &[1, 0x7f00_0000]), Some(0));
    assert_eq!(flushed(Op::FNeg, &[1]), Some(0x8000_0001));
}

#[test]
fn the_steps_of_a_division_give_the_rounded_quotient() {
    for ty in [Type::F32, Type::F64] {
        let format = Format::of(ty).unwrap();
        let step = |op, result, imm, operands: &[u64]| match run(op, result, ty, imm, operands) {
            Outcome::Exact(bits) | Outcome::Approximate(bits) => bits,
            other => panic!("{op:?}: {other:?}"),
        };
        let mut state = 1u64;
        let mut random = || {
            state = state
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            (state ^ state >> 32) & ty.lane_mask()
        };
        for _ in 0..100_000 {
            let (a, b) = (random(), random());
            let [denominator, numerator] = [0, 1].map(|imm| step(Op::DivScale, ty, imm, &[a, b]));
            let residual = |x, of| format.fma(denominator ^ format.sign_bit(), x, of);
            let rough = step(Op::Rcp, ty, 0, &[denominator]);
            let reciprocal = format.fma(residual(rough, format.one()), rough, rough);
            let first = step(Op::FMul, ty, 0, &[numerator, reciprocal]);
            let second = format.fma(residual(first, numerator), reciprocal, first);
            let flag = step(Op::DivScaleFlag, Type::I1, 1, &[a, b]);
            let last = step(
                Op::DivFmas,
                ty,
                0,
                &[residual(second, numerator), reciprocal, second, flag],
            );
            assert_eq!(
                Some(step(Op::DivFixup, ty, 0, &[last, b, a])),
                same(Op::FDiv, ty, &[a, b]),
                "{a:x} / {b:x}"
            );
        }
    }
}

#[test]
fn hardware_operations_match_worked_examples() {
    assert_eq!(
        same(
            Op::BytePermute,
            Type::I32,
            &[0x8877_6655, 0x4433_2211, 0x0b0c_0400]
        ),
        Some(0xff00_5511)
    );
    assert_eq!(
        same(Op::SBitField, Type::I32, &[0xf0, 4, 4]),
        Some(0xffff_ffff)
    );
    assert_eq!(
        same(Op::SMulHi24, Type::I32, &[0x80_0000, 0x40_0000]),
        Some(0xffff_e000)
    );
    assert_eq!(
        run(Op::Dot4I8, Type::I32, Type::I32, 2, &[0x01ff, 0x02ff, 300]),
        Outcome::Exact(47)
    );
    let first_piece = run(Op::TrigPreop, Type::F64, Type::F64, 0, &[1f64.to_bits(), 0]);
    assert_eq!(
        first_piece,
        Outcome::Approximate(std::f64::consts::FRAC_2_PI.to_bits() - 1)
    );
}
