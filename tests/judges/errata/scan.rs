//! A search of LLVM's disassembly for the errata that LLVM 22's passes do not know or do not look
//! for.
//!
//! It shares nothing with the checker: it reads the text, and tells processors by their names.

use super::disassembly::{Function, Instruction};
use super::passes::Complaint;

type Scan = fn(&Function, usize) -> bool;

const GFX94X: &[&str] = &["gfx942", "gfx950", "gfx9-4-"];

/// The rule's name, the starts of its processors' names, and whether the instruction of an index
/// breaks it.
const ERRATA: &[(&str, &[&str], Scan)] = &[
    ("vopd-parity", &["gfx11"], vopd_parity),
    (
        "packed-f32-op-sel",
        &["gfx950", "gfx9-4-"],
        packed_f32_op_sel,
    ),
    (
        "dot-op-sel",
        &["gfx942", "gfx950", "gfx9-4-", "gfx11", "gfx12"],
        dot_op_sel,
    ),
    ("scalar-trans-constant", &["gfx12"], scalar_trans_constant),
    ("negative-scalar-offset", &["gfx"], negative_scalar_offset),
    ("shift-amount", GFX94X, shift_amount),
    ("mfma-chain", GFX94X, mfma_chain::<false>),
    ("mfma-chain", &["gfx950", "gfx9-4-"], mfma_chain::<true>),
    ("partial-write", GFX94X, partial_write),
    ("wide-store-data", GFX94X, wide_store_data),
    ("vmem-scalar", &["gfx7"], vmem_scalar),
];

/// Each complaint's text is the name of a rule.
pub fn scan(function: &Function, processor: &str) -> Vec<Complaint> {
    let mut found = Vec::new();
    for &(name, processors, breaks) in ERRATA {
        if processors.iter().any(|start| processor.starts_with(start)) {
            let places = (0..function.instructions.len()).filter(|&index| breaks(function, index));
            found.extend(places.map(|index| Complaint {
                index,
                text: name.to_owned(),
            }));
        }
    }
    found.dedup();
    found
}

/// The operands and modifiers of an instruction's text.
fn words(text: &str) -> Vec<&str> {
    text.split(' ')
        .skip(1)
        .map(|word| word.trim_end_matches(','))
        .collect()
}

/// A file's letter, and the first and the last number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Registers(char, u32, u32);

impl Registers {
    /// Reads `v1`, `-|s2|`, `a[0:3]` and the like. VCC counts as s106 and s107.
    fn of(word: &str) -> Option<Registers> {
        let word = word
            .trim_start_matches("sext(")
            .trim_matches(['-', '|', ')']);
        let word = match word {
            "vcc" => "s[106:107]",
            "vcc_lo" => "s106",
            "vcc_hi" => "s107",
            other => other,
        };
        let numbers = word.strip_prefix(['v', 's', 'a'])?.trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        Some(Registers(
            word.chars().next()?,
            first.parse().ok()?,
            last.parse().ok()?,
        ))
    }

    fn at(text: &str, position: usize) -> Option<Registers> {
        Registers::of(words(text).get(position)?)
    }

    fn overlap(self, other: Registers) -> bool {
        self.0 == other.0 && self.1 <= other.2 && other.1 <= self.2
    }

    fn are_in(self, instruction: &Instruction) -> bool {
        words(&instruction.text)
            .into_iter()
            .filter_map(Registers::of)
            .any(|other| self.overlap(other))
    }
}

/// The bits of a modifier such as `op_sel:[0,1]`, if it is there.
fn bits(text: &str, modifier: &str) -> Option<Vec<bool>> {
    let list = words(text)
        .into_iter()
        .find_map(|word| word.strip_prefix(modifier)?.strip_prefix(":["))?;
    Some(list.split(',').map(|bit| bit.starts_with('1')).collect())
}

/// The instructions that may follow one with fewer than this many wait states between, each with
/// how many.
fn followers(function: &Function, index: usize, limit: i64) -> Vec<(&Instruction, i64)> {
    let (mut found, mut paths) = (
        Vec::new(),
        Vec::from_iter(function.successors(index).map(|next| (next, 0))),
    );
    while let Some((index, between)) = paths.pop() {
        if between < limit {
            let instruction = &function.instructions[index];
            let extra = instruction
                .immediate(0)
                .filter(|_| instruction.mnemonic() == "s_nop")
                .unwrap_or(0);
            paths.extend(
                function
                    .successors(index)
                    .map(|next| (next, between + 1 + extra)),
            );
            found.push((instruction, between));
        }
    }
    found
}

fn is_valu(instruction: &Instruction) -> bool {
    instruction.text.starts_with("v_")
}

fn vopd_parity(function: &Function, index: usize) -> bool {
    let Some((x, y)) = function.instructions[index].text.split_once(" :: ") else {
        return false;
    };
    [1, 2].into_iter().any(|position| {
        match (Registers::at(x, position), Registers::at(y, position)) {
            (Some(Registers('v', x, _)), Some(Registers('v', y, _))) => x % 2 == y % 2,
            _ => false,
        }
    })
}

fn packed_f32_op_sel(function: &Function, index: usize) -> bool {
    let instruction = &function.instructions[index];
    match instruction.mnemonic() {
        "v_pk_add_f32" | "v_pk_mul_f32" => {
            bits(&instruction.text, "op_sel") == Some(vec![false, true])
        }
        "v_pk_fma_f32" => bits(&instruction.text, "op_sel").is_some_and(|bits| bits[1] || bits[2]),
        _ => false,
    }
}

fn dot_op_sel(function: &Function, index: usize) -> bool {
    let text = &function.instructions[index].text;
    let differs =
        |modifier, usual: bool| bits(text, modifier).is_some_and(|bits| bits[..2] != [usual; 2]);
    text.starts_with("v_dot") && (differs("op_sel", false) || differs("op_sel_hi", true))
}

/// The disassembler writes a literal in hexadecimal.
fn scalar_trans_constant(function: &Function, index: usize) -> bool {
    let instruction = &function.instructions[index];
    instruction.text.starts_with("v_s_")
        && instruction.mnemonic().ends_with("_f16")
        && words(&instruction.text)[1].parse::<f64>().is_ok()
}

fn negative_scalar_offset(function: &Function, index: usize) -> bool {
    let text = &function.instructions[index].text;
    (text.starts_with("s_load_") || text.starts_with("s_buffer_load_"))
        && (words(text)[2].starts_with('-') || text.contains("null offset:-"))
}

/// As LLVM does on gfx90a, this takes a VGPR that ends a group of eight for the last unless the
/// next one is used.
fn shift_amount(function: &Function, index: usize) -> bool {
    let instruction = &function.instructions[index];
    if !matches!(
        instruction.mnemonic(),
        "v_lshlrev_b64" | "v_lshrrev_b64" | "v_ashrrev_i64"
    ) {
        return false;
    }
    let Some(Registers('v', amount, _)) = Registers::at(&instruction.text, 1) else {
        return false;
    };
    let beyond = Registers('v', amount + 1, 256);
    amount % 8 == 7
        && !function
            .instructions
            .iter()
            .any(|other| beyond.are_in(other))
}

/// Two different MFMAs, of which the second accumulates onto exactly the first one's result.
fn mfma_chain<const IS_GFX950: bool>(function: &Function, index: usize) -> bool {
    let is_mfma =
        |it: &Instruction| it.text.starts_with("v_mfma_") || it.text.starts_with("v_smfmac_");
    let first = &function.instructions[index];
    if !is_mfma(first) {
        return false;
    }
    let name = first.mnemonic();
    let is_dense = |name: &str| !name.ends_with("_f32") && !name.ends_with("_f64");
    let widths = |it: &Instruction| {
        [1, 2].map(|at| Registers::at(&it.text, at).map(|factor| factor.2 - factor.1 + 1))
    };
    let side = [32, 16, 4]
        .into_iter()
        .find(|side| name.contains(&format!("_{side}x{side}x")))
        .expect("a shape");
    let is_halved = match name.ends_with("f8f6f4") {
        true => !widths(first).contains(&Some(8)),
        false => is_dense(name) && !name.contains("b_"),
    };
    let passes = side / if is_halved { 4 } else { 2 };
    let needed = |second: &str| match (is_dense(name), is_dense(second)) {
        (false, true) => 0,
        (false, false) if name.ends_with("_f64") => {
            if side == 4 {
                4
            } else if IS_GFX950 {
                17
            } else {
                9
            }
        }
        (false, false) => passes,
        (true, to_dense) => passes + 1 + i64::from(IS_GFX950 && (to_dense || passes > 2)),
    };
    followers(function, index, 18)
        .into_iter()
        .filter(|(second, _)| is_mfma(second))
        .any(|(second, between)| {
            let accumulator = Registers::at(
                &second.text,
                if second.text.starts_with("v_smfmac_") {
                    0
                } else {
                    3
                },
            );
            accumulator == Registers::at(&first.text, 0)
                && (second.mnemonic(), widths(second)) != (name, widths(first))
                && between < needed(second.mnemonic())
        })
}

fn partial_write(function: &Function, index: usize) -> bool {
    let instruction = &function.instructions[index];
    matches!(
        instruction.mnemonic(),
        "v_fma_mixlo_f16" | "v_fma_mixhi_f16"
    ) && Registers::at(&instruction.text, 0).is_some_and(|result| {
        followers(function, index, 1)
            .into_iter()
            .any(|(next, _)| is_valu(next) && result.are_in(next))
    })
}

/// LLVM 22 exempts a buffer store that has an SGPR offset.
fn wide_store_data(function: &Function, index: usize) -> bool {
    let text = &function.instructions[index].text;
    let overwrites = |next: &Instruction, data: Registers| {
        is_valu(next) && Registers::at(&next.text, 0).is_some_and(|result| result.overlap(data))
    };
    (text.starts_with("buffer_store_") || text.starts_with("buffer_atomic_"))
        && Registers::at(text, 0).is_some_and(|data| {
            data.2 - data.1 >= 2
                && followers(function, index, 1)
                    .into_iter()
                    .any(|(next, _)| overwrites(next, data))
        })
}

/// LLVM has this rule only from gfx8. A scalar result is the first operand, or a carry in the
/// second.
fn vmem_scalar(function: &Function, index: usize) -> bool {
    let instruction = &function.instructions[index];
    if !is_valu(instruction) {
        return false;
    }
    let name = instruction.mnemonic();
    let has_carry = name.starts_with("v_div_scale")
        || name.contains("64_") && name.starts_with("v_mad")
        || ["v_add", "v_sub"]
            .iter()
            .any(|start| name.starts_with(start))
            && !name.contains("_f");
    Registers::at(&instruction.text, usize::from(has_carry))
        .filter(|result| result.0 == 's')
        .is_some_and(|result| {
            followers(function, index, 5)
                .into_iter()
                .any(|(next, _)| next.text.starts_with("buffer_") && result.are_in(next))
        })
}
