use super::*;
use crate::words::UNLISTED;

const E4M3: [u32; 2] = [8, 4214];
const E5M2: [u32; 2] = [8, 4215];
const E2M3: [u32; 2] = [6, 4223];
const E3M2: [u32; 2] = [6, 4224];
const E2M1: [u32; 2] = [4, 4225];
const E8M0: [u32; 2] = [8, 4226];

/// Makes the word %33 from the word %30. %40 is the small float, %41 `f32`, %42 a byte and %43 is 4.
fn module([bits, encoding]: [u32; 2], steps: &[(Op, &[u32])]) -> Vec<u8> {
    let declarations: [(Op, &[u32]); 4] = [
        (Op::TypeFloat, &[40, bits, encoding]),
        (Op::TypeFloat, &[41, 32]),
        (Op::TypeInt, &[42, 8, 0]),
        (Op::Constant, &[2, 43, 4]),
    ];
    let load: [(Op, &[u32]); 1] = [(Op::Load, &[2, 30, 11])];
    let store: [(Op, &[u32]); 2] = [(Op::Store, &[11, 33]), (Op::Return, &[])];
    let mut module = kernel(&declarations, &[&load, steps, &store].concat());
    // The `spirv` crate has no name for `OpBitcastExtractEXT`.
    for word in module.as_chunks_mut().0 {
        if *word == (5 << 16 | UNLISTED as u32).to_le_bytes() {
            *word = (5_u32 << 16 | 4195).to_le_bytes();
        }
    }
    module
}

fn apply(module: &[u8], word: u32) -> u32 {
    run(&read(module, &[]).unwrap(), 1, &[&[word]], &[])[0]
}

#[test]
fn a_field_widens_by_its_encoding() {
    let steps: [(Op, &[u32]); 3] = [
        (UNLISTED, &[40, 31, 30, 43]),
        (Op::FConvert, &[41, 32, 31]),
        (Op::Bitcast, &[2, 33, 32]),
    ];
    for (format, code, expected) in [
        (E4M3, 0xfe, -448.0),
        (E4M3, 0x7f, f32::NAN),
        (E5M2, 0x7c, f32::INFINITY),
        (E5M2, 0x3d, 1.25),
        (E2M3, 0x1f, 7.5),
        (E3M2, 0x3f, -28.0),
        (E2M1, 0x1, 0.5),
        (E2M1, 0xf, -6.0),
        (E8M0, 0, f32::MIN_POSITIVE / 2.0),
        (E8M0, 0x81, 4.0),
        (E8M0, 0xff, f32::NAN),
    ] {
        let word = (u32::MAX << format[0] | code) << 4 | 0xf;
        let found = apply(&module(format, &steps), word);
        assert_eq!(found, expected.to_bits(), "{format:?} {code:#x}");
    }
}

#[test]
fn narrowing_saturates_only_on_request() {
    let steps: [(Op, &[u32]); 3] = [
        (Op::ConvertSToF, &[40, 31, 30]),
        (Op::Bitcast, &[42, 32, 31]),
        (Op::UConvert, &[2, 33, 32]),
    ];
    let saturation = [
        31,
        Decoration::SaturatedToLargestFloat8NormalConversionEXT as u32,
    ];
    for (format, number, plain, saturated) in [
        (E4M3, 17, 0x58, 0x58),
        (E4M3, 19, 0x5a, 0x5a),
        (E4M3, -465, 0xff, 0xfe),
        (E5M2, 70_000, 0x7c, 0x7b),
    ] {
        let module = module(format, &steps);
        assert_eq!(apply(&module, number as u32), plain, "{number}");
        let module = annotated(&[(Op::Decorate, &saturation)], module);
        assert_eq!(apply(&module, number as u32), saturated, "{number}");
    }
    assert!(read(&module(E8M0, &steps), &[]).is_err());
}

#[test]
fn a_small_float_converts_to_an_integer() {
    let steps: [(Op, &[u32]); 2] = [
        (UNLISTED, &[40, 31, 30, 43]),
        (Op::ConvertFToS, &[2, 33, 31]),
    ];
    assert_eq!(apply(&module(E4M3, &steps), 0xfe0) as i32, -448);
}
