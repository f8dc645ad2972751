//! Launches for tinygrad's kernels, from their `launch.json` and the types of their parameters.

use super::{File, MatrixProduct, number};
use crate::element::Element;
use crate::random::Random;
use crate::trial::Trial;
use rgcn_sim::Groups;

/// How many work-groups run at each end of the grid.
const GROUPS_AT_EACH_END: u64 = 2;

/// The transformer's kernels that add two products, of which a compiler may fuse either. The
/// rounding errors then differ, and with signed inputs the sums are far smaller than their terms.
const FUSED_EITHER_WAY: [&str; 11] = [
    "08", "10", "12", "14", "15", "18", "20", "25", "27", "28", "29",
];

/// Signed inputs reach both sides of each comparison. Positive ones keep roots and logarithms from
/// being NaN, and are small enough to be indices.
pub fn trials(file: &File) -> Vec<Trial> {
    let stem = file.stem();
    let cancelled =
        |kernels: &[&str]| f64::from(kernels.contains(&stem.trim_start_matches("transformer_")));
    let mut trials = vec![
        trial(file, signed).cancelling(cancelled(&FUSED_EITHER_WAY)),
        // This one subtracts its products.
        trial(file, positive).cancelling(cancelled(&["18"])),
    ];
    trials.extend((stem == "rope").then(|| trial(file, wide_angles)));
    trials
}

/// These take a sine through its long argument reduction.
fn wide_angles(element: Element, random: &mut Random) -> u64 {
    if element == Element::F32 {
        element.encode(random.between(4.0, 80.0).exp())
    } else {
        signed(element, random)
    }
}

fn signed(element: Element, random: &mut Random) -> u64 {
    let bits = 8 * element.size() as u64;
    match element {
        Element::Bool => random.below(2),
        _ if element.is_float() => element.encode(random.between(-1.0, 1.0)),
        // Every magnitude is as likely, and none is a divisor that would make a quotient undefined.
        _ => match random.next_u64() as i64 >> (64 - bits + random.below(bits - 1)) {
            -1 | 0 => 3,
            other => other as u64,
        },
    }
}

fn positive(element: Element, random: &mut Random) -> u64 {
    match element {
        Element::Bool => u64::from(random.below(256) == 0),
        _ if element.is_float() => element.encode(random.between(0.25, 2.0)),
        _ => 1 + random.below(99),
    }
}

fn trial(file: &File, draw: fn(Element, &mut Random) -> u64) -> Trial {
    let (entry, (kernel, parameters)) = (file.launch_entry(), file.signature());
    let sizes = |key: &str| std::array::from_fn(|axis| number(&entry[key][axis]));
    let mut trial = Trial::new(kernel, sizes("workgroups"), sizes("workgroup_size"));
    trial.launch.groups = Groups::Ends(GROUPS_AT_EACH_END);
    let pointees = parameters
        .split(", ")
        .filter_map(|parameter| Some(parameter.split_once('*')?.0));
    for (index, pointee) in pointees.enumerate() {
        let element = match pointee {
            "i1" => Element::Bool,
            "i8" if file.stem() == "matmul_fp8" => Element::Fp8 { bias: 7 },
            "half" => Element::F16,
            "bfloat" => Element::Bf16,
            "float" => Element::F32,
            "double" => Element::F64,
            integer => Element::Signed(integer[1..].parse::<u8>().expect("an integer type") / 8),
        };
        let count = number(&entry["buffer_bytes"][index]) as usize / element.size();
        trial = trial.drawn(element, count, |random| draw(element, random));
    }
    trial.values(
        entry["scalars"]
            .as_array()
            .into_iter()
            .flatten()
            .map(number),
    )
}

pub fn product(file: &File, trial: &Trial) -> Option<MatrixProduct> {
    // Without a matrix instruction, tinygrad wraps each product of bytes to a byte.
    let wraps =
        file.stem() == "matmul_i8" && !file.ir.contains(".wmma.") && !file.ir.contains(".mfma.");
    let counts: Vec<usize> = trial
        .buffers()
        .map(|(element, bytes)| bytes.len() / element.size())
        .collect();
    let (true, &[c, a, b]) = (
        file.stem().starts_with("matmul_") && !wraps,
        counts.as_slice(),
    ) else {
        return None;
    };
    let inner = (a * b / c).isqrt();
    Some(MatrixProduct {
        buffers: [1, 2, 0],
        inner,
        columns: b / inner,
        is_whole: false,
    })
}
