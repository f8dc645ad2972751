//! The one signature that all random kernels have, and the launch that their first comment states.

use rgcn_ir::{Space, Type};
use rgcn_sim::{Arg, Launch};
use rgcn_tests::element::Element;
use rgcn_tests::random::Random;
use rgcn_tests::trial::Trial;

pub const KERNEL: &str = "test";
/// The bytes that a work-item has to itself in each writable place.
pub const SLICE: u32 = 96;
/// The bytes that a work-item publishes to its group.
pub const CELL: u32 = 16;
pub const INPUT_BYTES: u32 = 1024;
/// Counters that all work-items update, eight bytes each.
pub const COUNTERS: u32 = 8;

const GLOBAL: Type = Type::ptr(Space::Global);
pub const POINTERS: [(&str, Type); 7] = [
    ("out", GLOBAL),
    ("slices", GLOBAL),
    ("cells", GLOBAL),
    ("counters", GLOBAL),
    ("input", GLOBAL),
    ("table", Type::ptr(Space::Constant)),
    ("lds", Type::ptr(Space::Local)),
];
/// These follow the pointers, and a structure of [`SLICE`] bytes follows them.
pub const SCALARS: [Type; 9] = [
    Type::I8,
    Type::I32,
    Type::I16,
    Type::I64,
    Type::F32,
    Type::I32,
    Type::F16.with_lanes(2),
    Type::F64,
    Type::I32.with_lanes(4),
];

#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub group: [u32; 3],
    /// The bytes of `out` for each work-item.
    pub output: u32,
}

impl Shape {
    pub fn group_items(self) -> u32 {
        self.group.iter().product()
    }

    /// Only the x axis has several groups, and only a group along it alone is ever partial.
    pub fn items(self) -> u32 {
        self.grid.iter().product()
    }

    pub fn comment(self) -> String {
        format!(
            "; grid {:?} group {:?} output {}\n",
            self.grid, self.group, self.output
        )
    }

    pub fn of(text: &str) -> Shape {
        let line = text
            .lines()
            .find(|line| line.starts_with("; grid"))
            .expect("a comment with the launch");
        let n: Vec<u32> = line
            .split(|c: char| !c.is_ascii_digit())
            .filter_map(|word| word.parse().ok())
            .collect();
        Shape {
            grid: [n[0], n[1], n[2]],
            group: [n[3], n[4], n[5]],
            output: n[6],
        }
    }

    pub fn trial(self) -> Trial {
        let word = Element::Unsigned(4);
        let words = |bytes: u32| bytes as usize / 4;
        let mut random = Random::new(self.items().into());
        let mut bytes =
            |count: u32| Arg::Bytes((0..count).map(|_| random.next_u64() as u8).collect());
        Trial::of(Launch::new(KERNEL, self.grid, self.group))
            .zeros(word, words(self.items() * self.output))
            .drawn(word, words(self.items() * SLICE), input_word)
            .noise(word, words(self.items() * CELL))
            .noise(word, words(COUNTERS * 8))
            .drawn(word, words(INPUT_BYTES), input_word)
            .drawn(word, words(INPUT_BYTES), input_word)
            .value(Arg::Local(self.group_items() * SLICE))
            .values(SCALARS.map(|ty| bytes(ty.bytes())))
            .value(bytes(SLICE))
            .dynamic_lds(self.group_items() * SLICE)
    }
}

fn input_word(random: &mut Random) -> u64 {
    match random.below(8) {
        0 => random.below(5).wrapping_sub(2) & 0xffff_ffff,
        1 => random.next_u64() >> (32 + random.below(32)),
        2 | 3 => (random.between(-8.0, 8.0) as f32).to_bits().into(),
        _ => random.next_u64() >> 32,
    }
}
