//! A seeded launch for a kernel of which only the signature is known.

use rgcn_sim::Arg;
use rgcn_sim::object::Kernel;
use rgcn_tests::element::Element;
use rgcn_tests::random::Random;
use rgcn_tests::trial::Trial;

const BUFFER_BYTES: usize = 16 * 1024;
const LDS_BYTES: u32 = 8 * 1024;

/// What kind of launch to try. A kernel that faults on one may run on another.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub work_items: u32,
    /// Whether integers are small enough to be indices, shift amounts and trip counts.
    pub small_integers: bool,
}

pub const STYLES: [Style; 3] = [
    Style {
        work_items: 1,
        small_integers: true,
    },
    Style {
        work_items: 64,
        small_integers: true,
    },
    Style {
        work_items: 64,
        small_integers: false,
    },
];

pub fn trial(ir: &str, kernel: &Kernel, style: Style) -> Option<Trial> {
    let metadata = kernel.metadata.as_ref()?;
    let size = metadata.required_group_size.unwrap_or([
        style.work_items.min(metadata.max_group_size),
        1,
        1,
    ]);
    let mut trial = Trial::new(&kernel.name, [1; 3], size);
    trial.launch.step_limit = 200_000;
    let mut random = Random::named(&format!("{}{style:?}", kernel.name));
    let definition = definition(ir, &kernel.name)?;
    // The product may be rounded to a half or not, and the sum can cancel it.
    if definition.contains("@llvm.fmuladd.f16") {
        trial = trial.cancelling(4.0);
    }
    let is_binary = definition.lines().any(is_poison_beyond_one);
    let mut draw = |element: Element| {
        if is_binary {
            element.encode(random.below(2) as f64)
        } else {
            draw(element, style, &mut random)
        }
    };
    let mut fill = |element: Element, bytes: usize| {
        let mut contents = element.pack((0..bytes.div_ceil(element.size())).map(|_| draw(element)));
        contents.truncate(bytes);
        contents
    };
    for (argument, text) in metadata.explicit_arguments().zip(parameters(definition)) {
        let element = first_element(text);
        trial = match argument.value_kind.as_str() {
            "by_value" => trial.value(Arg::Bytes(fill(element, argument.size as usize))),
            "dynamic_shared_pointer" => {
                // Compilers place their own variables as they like, so only LDS without any can be
                // preset.
                if metadata.lds_bytes == 0 {
                    trial
                        .launch
                        .preset_lds
                        .extend(fill(element, LDS_BYTES as usize));
                }
                trial.value(Arg::Local(LDS_BYTES))
            }
            _ if argument.size == 8 => trial.bytes(element, fill(element, BUFFER_BYTES)),
            _ => trial.value(Arg::Bytes(vec![0; argument.size as usize])),
        };
    }
    Some(trial)
}

fn draw(element: Element, style: Style, random: &mut Random) -> u64 {
    match element {
        Element::Bool => random.below(2),
        _ if element.is_float() => {
            element.encode(random.between(if style.small_integers { 0.25 } else { -4.0 }, 4.0))
        }
        _ if style.small_integers => 1 + random.below(7),
        _ => random.next_u64(),
    }
}

/// Whether an instruction may give poison for an input above 1: it indexes a vector with a
/// variable, or converts a float to one bit. The reader picks a value for such poison, so the
/// interpreter cannot point it out.
fn is_poison_beyond_one(line: &str) -> bool {
    let last_word = line.split_whitespace().next_back().unwrap_or_default();
    let indexes = line.contains("= extractelement ") || line.contains("= insertelement ");
    indexes && last_word.starts_with('%') || line.contains("= fptoui ") && last_word == "i1"
}

/// A function's text, from just inside its parameter list.
fn definition<'a>(ir: &'a str, name: &str) -> Option<&'a str> {
    let opening = format!("@{name}(");
    let is_definition = |&(at, _): &(usize, &str)| {
        ir[..at]
            .rsplit('\n')
            .next()
            .is_some_and(|line| line.trim_start().starts_with("define"))
    };
    ir[ir.match_indices(&opening).find(is_definition)?.0 + opening.len()..]
        .split("\n}")
        .next()
}

/// The text of each parameter in a list.
fn parameters(list: &str) -> Vec<&str> {
    let (mut found, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, character) in list.char_indices() {
        match (character, depth) {
            (',' | ')', 0) => {
                found.push(&list[std::mem::replace(&mut start, at + 1)..at]);
                if character == ')' {
                    break;
                }
            }
            ('(' | '[' | '{' | '<', _) => depth += 1,
            (')' | ']' | '}' | '>', _) => depth -= 1,
            _ => {}
        }
    }
    found
}

/// The first scalar type that a parameter names. These files have typed pointers, so a buffer has
/// one too.
fn first_element(parameter: &str) -> Element {
    let element = |word: &str| match word {
        "i1" => Some(Element::Bool),
        "i8" | "i16" | "i32" | "i64" => Some(Element::Signed(word[1..].parse::<u8>().ok()? / 8)),
        "half" => Some(Element::F16),
        "float" => Some(Element::F32),
        "double" => Some(Element::F64),
        _ => None,
    };
    parameter
        .split([' ', '\n', '*', '<', '>', '[', ']', '{', '}', ','])
        .find_map(element)
        .unwrap_or(Element::I32)
}
