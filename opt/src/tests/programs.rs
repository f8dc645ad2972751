//! Random kernels, interpreted before and after. They are written as an unoptimised front end would
//! write them, with every variable in a stack slot, and they are optimised twice, so that the
//! passes also meet SSA form.

use std::fmt::Write;

use super::{Random, assert_refines, interpret, optimized, parse, rounds, target};
use crate::{Level, Optimizer};

/// Each lane has this many bytes of each buffer, of local memory and of an array on the stack.
const LANE_BYTES: u64 = 64;
const VARIABLES: u64 = 4;
const DATA: [(&str, u64); 8] = [
    ("i8", 1),
    ("i16", 2),
    ("i32", 4),
    ("i32", 4),
    ("i64", 8),
    ("i8x3", 3),
    ("i16x4", 8),
    ("i32x4", 16),
];

struct Writer {
    random: Random,
    text: String,
    names: u32,
    /// The `i32` values of this block, and the counters of the loops around it.
    values: Vec<String>,
    counters: Vec<String>,
    /// Lanes in an irreducible region may meet in any order, so that a ballot there has no one
    /// result.
    has_ballots: bool,
    has_calls: bool,
}

impl Writer {
    fn line(&mut self, line: &str) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn define(&mut self, ty: &str, definition: &str) -> String {
        let name = self.name("%v");
        self.line(&format!("{name}: {ty} = {definition}"));
        name
    }

    fn label(&mut self, label: &str) {
        self.line(&format!("{label}:"));
        self.values.clone_from(&self.counters);
    }

    /// One of two small slots, by a select or by a branch.
    fn chosen_slot(&mut self) -> String {
        let cond = self.condition();
        if self.random.below(2) == 0 {
            return self.define("ptr<private>", &format!("select {cond}, $3, $4"));
        }
        let [arm, join, chosen] = ["b", "b", "%v"].map(|prefix| self.name(prefix));
        self.line(&format!("branch {cond}, {arm}, {join}($4)\n{arm}:"));
        self.line(&format!("store %mine, %id\njump {join}($3)"));
        self.line(&format!("{join}({chosen}: ptr<private>):"));
        chosen
    }

    fn variable(&mut self) -> String {
        let offset = match self.random.below(40) {
            0 => self.define("i32", "and %id, 12"),
            1 => self.define("i32", "and %five, 12"),
            2 => return self.chosen_slot(),
            _ => (self.random.below(VARIABLES) * 4).to_string(),
        };
        self.define("ptr<private>", &format!("ptradd inbounds $0, {offset}"))
    }

    fn operand(&mut self) -> String {
        match self.random.below(8) {
            0 => "%id".into(),
            1..=5 if !self.values.is_empty() => self.random.pick(&self.values),
            _ => {
                let address = self.variable();
                self.define("i32", &format!("load {address}"))
            }
        }
    }

    /// An operand or a constant, of any integer type.
    fn term(&mut self, ty: &str, may_be_constant: bool) -> String {
        let bits: u32 = ty[1..].parse().unwrap();
        if may_be_constant && self.random.below(2) == 0 {
            return format!("{:#x}", self.random.edgy(bits));
        }
        let (word, extension) = (self.operand(), self.random.pick(&["zext", "sext"]));
        if bits == 32 {
            word
        } else {
            self.define(
                ty,
                &format!("{} {word}", if bits < 32 { "trunc" } else { extension }),
            )
        }
    }

    fn condition(&mut self) -> String {
        if self.random.below(5) == 0 {
            let number = self.random.below(10);
            return self.define("i1", &format!("icmp ult %five, {number}"));
        }
        let ty = self.random.pick(&["i8", "i32", "i32", "i64"]);
        let cond = self
            .random
            .pick(&["eq", "ne", "ult", "uge", "ugt", "slt", "sgt", "sle"]);
        let (a, b) = (self.term(ty, false), self.term(ty, true));
        let result = self.define("i1", &format!("icmp {cond} {a}, {b}"));
        if self.random.below(4) != 0 {
            return result;
        }
        let other = self.condition();
        let forms = [
            format!("select {result}, {other}, false"),
            format!("xor {result}, true"),
            format!("or {result}, {other}"),
        ];
        let form = self.random.pick(&forms);
        self.define("i1", &form)
    }

    fn compute(&mut self) -> String {
        let ty = self
            .random
            .pick(&["i8", "i16", "i32", "i32", "i32", "i64", "i64"]);
        let bits: u64 = ty[1..].parse().unwrap();
        let mut value = self.term(ty, false);
        for _ in 0..=self.random.below(3) {
            let definition = match self.random.below(10) {
                0..=2 => format!(
                    "{} {value}, {}",
                    self.random.pick(&["shl", "lshr", "ashr"]),
                    self.random.below(bits / 4) * 4
                ),
                3 => format!(
                    "{} {value}, {}",
                    self.random.pick(&["udiv", "urem", "sdiv", "srem"]),
                    self.random.below(20) + 1
                ),
                5 => {
                    let (amount, other) = (self.random.below(bits - 1) + 1, self.term(ty, false));
                    let high = self.define(ty, &format!("shl {value}, {amount}"));
                    let low = self.define(ty, &format!("lshr {other}, {}", bits - amount));
                    format!("{} {low}, {high}", self.random.pick(&["or", "add"]))
                }
                4 => format!(
                    "select {}, {value}, {}",
                    self.condition(),
                    self.term(ty, true)
                ),
                _ => {
                    let op = self.random.pick(&[
                        "add", "add", "sub", "mul", "and", "and", "or", "xor", "umin", "smax",
                    ]);
                    format!("{op} {value}, {}", self.term(ty, true))
                }
            };
            value = self.define(ty, &definition);
        }
        self.word_of(ty, value)
    }

    fn word_of(&mut self, ty: &str, value: String) -> String {
        let extension = self.random.pick(&["zext", "sext"]);
        match ty {
            "i32" => value,
            "i64" => {
                let shift = self.random.pick(&[0, 7, 32]);
                let shifted = self.define(ty, &format!("lshr {value}, {shift}"));
                self.define("i32", &format!("trunc {shifted}"))
            }
            _ => self.define("i32", &format!("{extension} {value}")),
        }
    }

    /// An address with room for `size` bytes, in any space, often flat and sometimes with a
    /// variable index.
    fn address(&mut self, size: u64, align: u64) -> String {
        let mut base = self
            .random
            .pick(&["%mine", "%mine", "%other", "%shared", "%array", "%array"])
            .to_owned();
        if self.random.below(16) == 0 {
            let pointer = self.define("ptr<flat>", "load $2");
            let cond = self.condition();
            base = self.define("ptr<flat>", &format!("select {cond}, {base}, {pointer}"));
            self.line(&format!("store $2, {base}"));
        }
        let offset = self.random.below((LANE_BYTES / 2 - size) / align + 1) * align;
        let flag = self.random.pick(&["", "inbounds"]);
        if base == "%array" && !self.names.is_multiple_of(8) || self.random.below(3) != 0 {
            return self.define("ptr<flat>", &format!("ptradd {flag} {base}, {offset}"));
        }
        let operand = self.operand();
        let index = self.define("i32", &format!("and {operand}, 1"));
        let zero = self.random.pick(&["0", "%zero", "%aligned_zero"]);
        let index = (0..2).fold(index, |index, _| {
            self.define("i32", &format!("add nsw {index}, {zero}"))
        });
        let (lowered, raised) =
            self.random
                .pick(&[("add nsw", -3), ("add", -1), ("add", 0), ("add nuw", 2)]);
        let index = self.define("i32", &format!("{lowered} {index}, {raised}"));
        let wide = self.define("i64", &format!("sext {index}"));
        let scaled = self.define("i64", &format!("mul nsw {wide}, 16"));
        let indexed = self.define("ptr<flat>", &format!("ptradd {base}, {scaled}"));
        self.define(
            "ptr<flat>",
            &format!("ptradd {indexed}, {}", offset as i64 - raised * 16),
        )
    }

    fn access(&mut self) -> Option<String> {
        let (ty, size) = self.random.pick(&DATA);
        let align =
            self.random
                .pick(&[1, size.next_power_of_two().min(4), size.next_power_of_two()]);
        let address = self.address(size, align);
        let (lane, lanes) = ty
            .split_once('x')
            .map_or((ty, 1), |(lane, lanes)| (lane, lanes.parse().unwrap()));
        if self.random.below(2) == 0 {
            let (loaded, index) = (
                self.define(ty, &format!("load {address} align({align})")),
                self.random.below(lanes),
            );
            let part = if lanes > 1 {
                self.define(lane, &format!("extract {loaded} lane({index})"))
            } else {
                loaded
            };
            return Some(self.word_of(lane, part));
        }
        let parts: Vec<_> = (0..lanes).map(|_| self.term(lane, false)).collect();
        let value = if lanes > 1 {
            self.define(ty, &format!("build {}", parts.join(", ")))
        } else {
            parts[0].clone()
        };
        self.line(&format!("store {address}, {value} align({align})"));
        None
    }

    fn atomic(&mut self) -> String {
        let (ty, size) = self.random.pick(&DATA[..5]);
        let (address, operand) = (self.address(size, size), self.term(ty, false));
        let op = self.random.pick(&[
            "swap",
            "add",
            "nand",
            "or",
            "smin",
            "umax",
            "inc",
            "dec",
            "usub_cond",
            "usub_sat",
        ]);
        let old = if self.random.below(4) == 0 {
            let expected = if self.random.below(2) == 0 {
                self.define(ty, &format!("load {address}"))
            } else {
                self.term(ty, false)
            };
            self.define(
                ty,
                &format!("cmpswap {address}, {expected}, {operand} relaxed(system)"),
            )
        } else {
            self.define(
                ty,
                &format!("atomic {op} {address}, {operand} relaxed(system)"),
            )
        };
        self.word_of(ty, old)
    }

    fn block_operation(&mut self) {
        let (to, operand) = (self.address(24, 1), self.operand());
        let length = match self.random.below(2) {
            0 => self.define("i32", &format!("urem {operand}, 25")),
            _ => format!("i64 {}", self.random.below(25)),
        };
        let source = if self.random.below(2) == 0 {
            ("memmove", self.address(24, 1))
        } else {
            ("memset", self.term("i8", false))
        };
        self.line(&format!(
            "{} {to}, {}, {length} align(1)",
            source.0, source.1
        ));
    }

    fn straight(&mut self) {
        for _ in 0..self.random.below(7) {
            let value = match self.random.below(40) {
                0 => Some(self.atomic()),
                1 if self.random.below(2) == 0 => {
                    self.block_operation();
                    None
                }
                2 | 3 if self.has_ballots => {
                    let cond = self.condition();
                    Some(self.define("i32", &format!("ballot {cond}")))
                }
                4 if self.has_calls => {
                    let (address, operand) = (self.address(4, 4), self.operand());
                    Some(self.define("i32", &format!("call @exchange({address}, {operand})")))
                }
                5 => {
                    let operand = self.operand();
                    let (ty, mask) = self.random.pick(&[("i8", 23), ("i16", 22), ("i32", 20)]);
                    let offset = self.define("i32", &format!("and {operand}, {mask}"));
                    let slot = self.random.pick(&["$5", "$6"]);
                    let address =
                        self.define("ptr<private>", &format!("ptradd inbounds {slot}, {offset}"));
                    let entry = self.define(ty, &format!("load {address}"));
                    Some(self.word_of(ty, entry))
                }
                6 => {
                    let (sum, operand) = (self.define("i32", "load %mine"), self.operand());
                    let sum = self.define("i32", &format!("add {sum}, {operand}"));
                    self.line(&format!("store %mine, {sum}"));
                    None
                }
                7..=22 => self.access(),
                _ => Some(self.compute()),
            };
            if let Some(value) = value {
                let (address, old) = (self.variable(), self.operand());
                let mixed = if self.random.below(2) == 0 {
                    self.define("i32", &format!("xor {value}, {old}"))
                } else {
                    value.clone()
                };
                self.line(&format!("store {address}, {mixed}"));
                self.values.push(value);
            }
        }
    }

    /// Statements that may leave for `escapes`.
    fn structured(&mut self, depth: u32, escapes: &[String]) {
        self.straight();
        for _ in 0..if depth == 0 { 0 } else { self.random.below(3) } {
            let [first, second, after] = ["b", "b", "b"].map(|prefix| self.name(prefix));
            match self.random.below(5) {
                0 | 1 => self.counted_loop(depth, escapes, [&first, &second, &after]),
                2 if !escapes.is_empty() => {
                    let (cond, escape) = (self.condition(), self.random.pick(escapes));
                    self.line(&format!("branch {cond}, {first}, {after}"));
                    self.label(&first);
                    self.straight();
                    self.line(&format!("jump {escape}"));
                }
                _ => {
                    let (cond, arms) = (self.condition(), self.random.below(2) as usize + 1);
                    self.line(&format!(
                        "branch {cond}, {first}, {}",
                        if arms == 2 { &second } else { &after }
                    ));
                    for arm in &[first, second][..arms] {
                        self.label(arm);
                        self.structured(depth - 1, escapes);
                        self.line(&format!("jump {after}"));
                    }
                }
            }
            self.label(&after);
            self.straight();
        }
    }

    /// A loop that tests at the top or at the bottom.
    fn counted_loop(
        &mut self,
        depth: u32,
        escapes: &[String],
        [header, body, after]: [&String; 3],
    ) {
        let (counter, latch, step) = (self.name("%i"), self.name("b"), self.random.below(2) + 1);
        let operand = self.operand();
        let bound = match self.random.below(5) {
            0 => self.define("i32", &format!("and {operand}, 3")),
            1 if depth == 1 => self.define("i32", &format!("and {operand}, 15")),
            2 if depth == 1 => "%five".into(),
            _ => self
                .random
                .below(if depth == 1 { 20 } else { 6 })
                .to_string(),
        };
        let (mut start, cond) = (
            self.random.pick(&["0", "0", "1", "2", "%id"]),
            self.random.pick(&["ult", "slt", "sle"]),
        );
        let op = self
            .random
            .pick(&["add", "add", "add nsw", "add nuw", "shl"]);
        if op == "shl" {
            start = "1";
        }
        let hint = self.random.pick(&[
            "",
            "",
            "",
            " unroll",
            " unroll",
            " unroll(1)",
            " unroll(3)",
            " unroll(4)",
        ]);
        self.line(&format!("jump {header}({start})"));
        self.counters.push(counter.clone());
        self.label(&format!("{header}({counter}: i32){hint}"));
        let next = self.define("i32", &format!("{op} {counter}, {step}"));
        let tested = self.random.pick(&[&counter, &next]);
        let test = self.define("i1", &format!("icmp {cond} {tested}, {bound}"));
        let tests_at_top = self.random.below(2) == 0;
        self.line(&if tests_at_top {
            format!("branch {test}, {body}, {after}")
        } else {
            format!("jump {body}")
        });
        self.label(body);
        let escapes = [escapes, &[after.clone(), latch.clone()]].concat();
        self.structured(depth - 1, &escapes);
        self.line(&format!("jump {latch}"));
        self.label(&latch);
        self.line(&if tests_at_top {
            format!("jump {header}({next})")
        } else {
            format!("branch {test}, {header}({next}), {after}")
        });
        self.counters.pop();
    }

    /// Blocks that branch anywhere, for as long as their fuel lasts.
    fn tangle(&mut self) {
        let count = self.random.below(6) + 2;
        let cond = self.condition();
        self.line(&format!("branch {cond}, t0(12), t1(9)"));
        for index in 0..count {
            self.label(&format!("t{index}(%fuel{index}: i32)"));
            self.straight();
            let left = self.define("i32", &format!("sub %fuel{index}, 1"));
            let is_empty = self.define("i1", &format!("icmp eq {left}, 0"));
            self.line(&format!("branch {is_empty}, end, u{index}"));
            self.label(&format!("u{index}"));
            let (cond, first, second) = (
                self.condition(),
                self.random.below(count),
                self.random.below(count),
            );
            self.line(&format!(
                "branch {cond}, t{first}({left}), t{second}({left})"
            ));
        }
    }
}

const PROLOGUE: &str = "slot $0 size(16) align(16)
slot $1 size(64) align(16)
slot $2 size(8) align(8)
slot $3 size(4) align(4)
slot $4 size(4) align(4)
slot $5 size(24) align(8)
slot $6 size(24) align(8)
%id: i32 = work_item_id x
%zero: i32 = xor %five, 5
%aligned_zero: i32 = shl %zero, 8
%start: i32 = shl %id, 7
%wide: i64 = zext %start
%mine: ptr<flat> = ptradd inbounds %p, %wide
%other: ptr<flat> = ptradd inbounds %q, %wide
%tile: ptr<local> = ptradd inbounds @tile, %start
%shared: ptr<flat> = spacecast %tile
%array: ptr<flat> = spacecast $1
memcpy %shared, %other, i32 64 align(16)
memcpy $1, %mine, i32 64 align(16)
memcpy $0, %other, i32 16 align(16)
store $3, %id
store $4, %five
memcpy $5, %other, i32 24 align(8)
%constants: i64x2 = build 0x123456789abcdef, -77
store $6, %constants align(8)
%tail: ptr<private> = ptradd $6, 16
store %tail, i64 0x7f00ff0080
store $2, %mine";

const EPILOGUE: &str = "end:
%rest: ptr<flat> = ptradd %mine, 64
memcpy %rest, %array, i32 48 align(16)
%last: ptr<flat> = ptradd %mine, 112
memcpy %last, $0, i32 16 align(16)
%copy: ptr<flat> = ptradd %other, 64
memcpy %copy, %shared, i32 64 align(16)
return
}
function @exchange(%address: ptr<flat>, %new: i32) -> i32 {
%old: i32 = load %address
%is_less: i1 = icmp ult %old, %new
branch %is_less, swap, keep
swap:
store %address, %new
return %old
keep:
return %new
}
variable @tile local size(1024) align(16)";

fn program(seed: u64) -> String {
    let is_irreducible = seed.is_multiple_of(4);
    let (random, has_ballots, has_calls) = (Random(seed), seed % 2 == 1, seed.is_multiple_of(3));
    let mut writer = Writer {
        random,
        text: String::new(),
        names: 0,
        values: vec![],
        counters: vec![],
        has_ballots,
        has_calls,
    };
    let no_alias = writer.random.pick(&["", "no_alias"]);
    writer.line(&format!("rir 1\nkernel @k(%p: ptr<flat> pointee_align(16) {no_alias}, %q: ptr<flat>, %five: i32) max_work_group_size(8) {{"));
    writer.line(PROLOGUE);
    if is_irreducible {
        writer.tangle();
    } else {
        writer.structured(3, &["end".into()]);
        writer.line("jump end");
    }
    writer.line(EPILOGUE);
    writer.text
}

#[test]
fn random_kernels_keep_their_meaning() {
    let mut optimizer = Optimizer::default();
    for seed in 0..rounds(150) {
        println!("seed {seed}");
        let source = parse(&program(seed));
        let expected = interpret(&source).unwrap();
        let target =
            target(["gfx900", "gfx700", "gfx1100", "gfx942", "gfx1201"][seed as usize % 5]);
        let lowered = optimized(&mut optimizer, &source, target, Level::O0);
        assert_refines(&source, &expected, &lowered);
        let once = optimized(&mut optimizer, &source, target, Level::O2);
        assert_refines(&source, &expected, &once);
        assert_refines(
            &once,
            &expected,
            &optimized(&mut optimizer, &once, target, Level::O2),
        );
    }
}
