//! The arguments that a math function is tried on.

use rgcn_tests::element::Element;
use rgcn_tests::random::Random;
use std::f64::consts::FRAC_PI_2;

#[rustfmt::skip]
const SPECIAL: [f64; 26] = [
    0.0, 0.25, 0.5, 0.625, 1.0, 1.5, 2.0, 2.5, 3.0, 8.0, 10.0, 27.0, 88.7, 89.4, 103.9, 171.6, 709.7, 710.4, 745.1,
    131_072.0, 1_073_741_824.0, 16_777_215.0,
    // The floats that come closest to a multiple of pi / 2.
    7.729_178_919_452_902e28, 5.319_372_648_326_541e255,
    f64::INFINITY, f64::NAN,
];
const SPECIAL_INTEGERS: [i32; 11] = [0, 1, -1, 2, -2, 3, -3, 100, 16_777_217, i32::MAX, i32::MIN];

/// What the second argument is.
#[derive(Clone, Copy, PartialEq)]
pub enum Second {
    None,
    Float,
    Integer,
}

/// Every special value, and `count` seeded ones; or every `f16`, if `count` is enough for that.
pub fn draw(name: &str, element: Element, second: Second, count: usize) -> Vec<[f64; 2]> {
    if element == Element::F16 && second == Second::None && count >= 1 << 16 {
        return (0..1 << 16)
            .map(|bits| [element.number(bits), 0.0])
            .collect();
    }
    let infinity = element.encode(f64::INFINITY);
    let least_normal = infinity & infinity.wrapping_neg();
    let limits = [
        1,
        least_normal,
        element.encode(1.0) - 1,
        element.encode(1.0) + 1,
        infinity - 1,
    ]
    .map(|bits| element.number(bits));
    let special = Vec::from_iter(SPECIAL.into_iter().chain(limits).flat_map(|x| [x, -x]));
    let seconds = match second {
        Second::None => vec![0.0],
        Second::Float => special.clone(),
        Second::Integer => SPECIAL_INTEGERS.map(f64::from).into(),
    };
    let mut pairs = Vec::from_iter(
        special
            .iter()
            .flat_map(|&x| seconds.iter().map(move |&y| [x, y])),
    );
    let mut random = Random::named(name);
    // The logarithm of the largest result.
    let range = element.number(infinity - 1).ln();
    for index in 0..count {
        let x = element.number(element.encode(number(element, &mut random)));
        let within_range = random.between(-1.2, 1.1) * range / x.abs().ln();
        let y = match (second, index % 3) {
            (Second::None, _) => 0.0,
            (Second::Integer, 0) => (random.next_u64() as i32 >> random.below(32)).into(),
            (Second::Integer, _) => (within_range as i32).into(),
            (Second::Float, 0) => number(element, &mut random),
            (Second::Float, _) if name.starts_with("pow") => {
                if x < 0.0 {
                    within_range.round()
                } else {
                    within_range
                }
            }
            (Second::Float, _) => x * random.between(-2.0, 2.0).powi(3),
        };
        pairs.push([x, y]);
    }
    let representable = |x: f64| {
        if x.is_nan() {
            f64::NAN
        } else {
            element.number(element.encode(x))
        }
    };
    pairs
        .into_iter()
        .map(|[x, y]| {
            [
                representable(x),
                if second == Second::Float {
                    representable(y)
                } else {
                    y
                },
            ]
        })
        .collect()
}

fn number(element: Element, random: &mut Random) -> f64 {
    let sign = if random.below(2) == 0 { 1.0 } else { -1.0 };
    sign * match random.below(8) {
        0 | 1 => element.number(random.next_u64() >> (64 - 8 * element.size())),
        2 | 3 => random.between(0.0, 1.5),
        4 => random.between(0.0, 12.0),
        5 => random.between(-12.0, 10.0).exp2(),
        6 => 1.0 + random.between(-1.0, 1.0) * random.between(-50.0, 0.0).exp2(),
        _ => random.between(0.0, 34.0).exp2().round() * FRAC_PI_2,
    }
}
