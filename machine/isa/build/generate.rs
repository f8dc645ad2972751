//! Writes the table as Rust. A word that the table misspells becomes a name that the compiler
//! rejects.

use std::collections::{BTreeMap, BTreeSet};

use crate::parse::{FAMILIES, FORMATS, Row};

/// The properties that may differ between families, in the order of `Row::varying`.
const VARYING: [&str; 6] = ["short", "clamp", "omod", "opsel", "noreturn", "swapped"];

/// Words of a mnemonic that change places when its sources do.
const MIRRORED: [(&str, &str); 8] = [
    ("lt", "gt"),
    ("le", "ge"),
    ("nlt", "ngt"),
    ("nle", "nge"),
    ("sub", "subrev"),
    ("lshl", "lshlrev"),
    ("lshr", "lshrrev"),
    ("ashr", "ashrrev"),
];

pub fn opcode_enum(rows: &[Row]) -> String {
    let variants = join(rows, |row| camel_case(&row.name));
    let all = join(rows, |row| format!("Opcode::{}", camel_case(&row.name)));
    format!(
        "/// What an instruction does, whatever its encoding. `machine/isa/table/` lists them.\n\
         #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]\n#[repr(u16)]\n\
         pub enum Opcode {{ {variants} }}\n\
         impl Opcode {{ pub const COUNT: usize = {}; pub const ALL: &[Opcode] = &[{all}]; }}\n",
        rows.len()
    )
}

/// Every mnemonic in one text, so that the tables hold no pointers for a loader to relocate.
pub struct Names {
    text: String,
    starts: BTreeMap<String, usize>,
}

impl Names {
    pub fn of(rows: &[Row]) -> Names {
        let mut names = Names {
            text: String::new(),
            starts: BTreeMap::new(),
        };
        for name in rows.iter().flat_map(mnemonics) {
            names.starts.entry(name.clone()).or_insert_with(|| {
                names.text += name;
                names.text.len() - name.len()
            });
        }
        names
    }

    fn literal(&self, name: &str) -> String {
        format!("Span({}, {})", self.starts[name], name.len())
    }
}

fn mnemonics(row: &Row) -> impl Iterator<Item = &String> {
    row.aliases.iter().map(|alias| &alias.1).chain([&row.name])
}

pub fn rows(rows: &[Row], names: &Names) -> String {
    let aliases = rows.iter().flat_map(|row| &row.aliases);
    let with_aliases = rows.iter().scan(0, |next, each| {
        *next += each.aliases.len();
        Some((each, *next - each.aliases.len()))
    });
    format!(
        "static NAMES: &str = {:?};\nstatic ALIASES: &[(u16, Span)] = &[{}];\n\
         pub(crate) static ROWS: [Row; Opcode::COUNT] = [{}];\n",
        names.text,
        join(aliases, |(families, name)| format!(
            "({families}, {})",
            names.literal(name)
        )),
        join(with_aliases, |(each, first_alias)| row(
            each,
            names,
            first_alias
        ))
    )
}

/// For each family, its opcodes in order of format and number.
pub fn by_number(rows: &[Row]) -> String {
    let lists = join(0..FAMILIES.len(), |family| {
        let mut present: Vec<&Row> = rows
            .iter()
            .filter(|row| row.numbers[family].is_some())
            .collect();
        present.sort_by_key(|row| {
            (
                FORMATS.iter().position(|&f| f == row.format),
                row.numbers[family],
            )
        });
        format!(
            "&[{}]",
            join(present, |row| format!("Opcode::{}", camel_case(&row.name)))
        )
    });
    format!("static BY_NUMBER: [&[Opcode]; Family::COUNT] = [{lists}];\n")
}

/// Every mnemonic in order, with each opcode that has it on some family.
pub fn by_name(rows: &[Row], names: &Names) -> String {
    let sorted: BTreeSet<_> = rows
        .iter()
        .flat_map(|row| mnemonics(row).map(|name| (name, camel_case(&row.name))))
        .collect();
    format!(
        "static BY_NAME: &[(Span, Opcode)] = &[{}];\n",
        join(sorted, |(name, variant)| format!(
            "({}, Opcode::{variant})",
            names.literal(name)
        ))
    )
}

fn row(row: &Row, names: &Names, first_alias: usize) -> String {
    let mut flags: Vec<String> = row
        .properties
        .iter()
        .map(|(name, _)| name.clone())
        .collect();
    flags.retain(|name| !VARYING.contains(&name.as_str()));
    if row.name.starts_with("v_cmp") {
        flags.push("compare".into());
    }
    if row
        .defs
        .iter()
        .chain(&row.srcs)
        .any(|spec| spec.ends_with("16") && !spec.contains("pk"))
    {
        flags.push("halves".into());
    }
    if (row.defs.iter().chain(&row.srcs)).any(|spec| may_be_mask(spec)) {
        flags.push("masks".into());
    }
    let flags: Vec<String> = flags
        .iter()
        .map(|name| format!("flag::{}", name.to_uppercase()))
        .collect();
    let flags = if flags.is_empty() {
        "0".into()
    } else {
        flags.join(" | ")
    };
    let operands = |specs: &[String], is_def: bool, length: usize| {
        join(0..length, |position| {
            operand(row, specs.get(position).map_or("-", |spec| spec), is_def)
        })
    };
    let commuted = (row.families_with("commutes") != 0).then(|| camel_case(&mirrored(&row.name)));
    format!(
        "Row {{ name: {}, format: Format::{}, flags: {flags}, defs: [{}], srcs: [{}], def_count: {}, \
         src_count: {}, tied: {:?}, numbers: {:?}, varying: {:?}, commuted: {}, needs: {}, matrix: {}, \
         aliases: Span({first_alias}, {}), regular: {:#x} }}",
        names.literal(&row.name),
        row.format,
        operands(&row.defs, true, 2),
        operands(&row.srcs, false, 6),
        row.defs.len(),
        row.srcs.len(),
        row.srcs.iter().position(|spec| spec == "="),
        row.numbers.map(|number| number.unwrap_or(u16::MAX)),
        VARYING.map(|property| row.families_with(property)),
        option(commuted.map(|name| format!("Opcode::{name}"))),
        option(
            row.needs
                .as_ref()
                .map(|feature| format!("Feature::{feature}"))
        ),
        option(matrix(&row.name)),
        row.aliases.len(),
        regular_operands(row),
    )
}

/// A tied source has the type of its definition.
fn may_be_mask(spec: &str) -> bool {
    spec.contains("mask") || spec.starts_with('=')
}

/// See `Row::regular`.
fn regular_operands(row: &Row) -> u8 {
    let specs = (0..).zip(&row.defs).chain((2..).zip(&row.srcs));
    let masks: u8 = specs
        .filter(|(_, spec)| may_be_mask(spec))
        .map(|(operand, _)| 1 << operand)
        .sum();
    let by_format = match row.format {
        _ if matrix(&row.name).is_some()
            || row.name.starts_with("v_cmpx")
            || row.name.contains("load_tr") =>
        {
            0
        }
        "Global" | "Mubuf" => !4,
        "Image" => 0,
        _ => u8::MAX,
    };
    by_format & !masks
}

fn operand(row: &Row, spec: &str, is_def: bool) -> String {
    let (spec, tied) = match spec {
        "-" => return "OperandSpec::ABSENT".into(),
        "=" => (row.defs[0].as_str(), true),
        "=1" => (row.defs[1].as_str(), true),
        _ => (spec, false),
    };
    let optional = spec.ends_with('?');
    let spec = spec.trim_end_matches('?');
    let (class, spec) = spec.split_once(':').unwrap_or(("", spec));
    let (ty, count) = spec.split_once('x').unwrap_or((spec, ""));
    let bits: u32 = ty
        .trim_start_matches(char::is_alphabetic)
        .parse()
        .unwrap_or(64);
    let dwords = count
        .parse()
        .unwrap_or((bits << u32::from(ty.starts_with("pk"))).div_ceil(32));
    let is_alu = row.format.starts_with("Sop") || row.format.starts_with('V');
    let class = match class {
        _ if tied => "Tied",
        "" if ty == "mask" || row.format == "Smem" => "ScalarReg",
        "" if row.format.starts_with("Sop") && is_def => "ScalarReg",
        "" if row.format.starts_with("Sop") => "Scalar",
        "" if is_alu && !is_def => "Any",
        "" | "v" => "Vgpr",
        "s" => "ScalarReg",
        "u" => "Scalar",
        "a" => "Agpr",
        "m" => "VgprOrAgpr",
        "c" => "Accumulator",
        "k" => "Constant",
        other => other,
    };
    let ty = if bits > 64 {
        "B32".into()
    } else {
        camel_case(&ty.replace("pk", "pk_"))
    };
    format!(
        "OperandSpec {{ ty: OperandType::{ty}, class: OperandClass::{class}, dwords: {dwords}, \
         optional: {optional} }}"
    )
}

/// Reads the shape from a mnemonic such as `v_mfma_f32_32x32x4_2b_f16` or `v_mfma_f32_32x32x2bf16`.
fn matrix(name: &str) -> Option<String> {
    let words: Vec<&str> = name.split('_').collect();
    let unit = match *words.get(1)? {
        "mfma" | "smfmac" => "Mfma",
        "wmma" | "swmmac" => "Wmma",
        _ => return None,
    };
    let shape: Vec<&str> = words
        .iter()
        .find(|word| word.matches('x').count() == 2)?
        .split('x')
        .collect();
    let depth = shape[2].split(char::is_alphabetic).next()?;
    let blocks = match words
        .iter()
        .find_map(|word| word.strip_suffix('b')?.parse::<u8>().ok())
    {
        Some(blocks) => blocks,
        // The oldest bf16 forms do not name theirs.
        None if shape[2] == "2bf16" => 64 / shape[0].parse::<u8>().ok()?,
        None => 1,
    };
    let input = match *words.last()? {
        "f32" => "F32",
        "f64" => "F64",
        "f8f6f4" => "Selectable",
        _ => "Narrow",
    };
    Some(format!(
        "Matrix {{ unit: MatrixUnit::{unit}, size: {}, depth: {depth}, blocks: {blocks}, \
         input: MatrixInput::{input}, sparse: {} }}",
        shape[0],
        words[1].ends_with("mac"),
    ))
}

fn mirrored(name: &str) -> String {
    let mirror = |word| {
        MIRRORED
            .iter()
            .flat_map(|&(a, b)| [(a, b), (b, a)])
            .find(|pair| pair.0 == word)
            .map_or(word, |p| p.1)
    };
    // The shift of `v_add_lshl_u32` comes after the sum that commutes.
    if name.starts_with("v_add") {
        name.into()
    } else {
        name.split('_').map(mirror).collect::<Vec<_>>().join("_")
    }
}

fn camel_case(name: &str) -> String {
    let mut result = String::new();
    for word in name.split('_') {
        if result.ends_with(char::is_numeric) && word.starts_with(char::is_numeric) {
            result.push('_');
        }
        result += &(word[..1].to_uppercase() + &word[1..]);
    }
    result
}

fn option(value: Option<String>) -> String {
    value.map_or("None".into(), |value| format!("Some({value})"))
}

fn join<T>(items: impl IntoIterator<Item = T>, text: impl Fn(T) -> String) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(",\n")
}
