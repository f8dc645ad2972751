//! Random programs on tiles: products, vector arithmetic on their sums, loops and branches, with up
//! to more tiles than the registers hold.
//!
//! The interpreter has no matrix instructions, so each statement also runs on a model here. All
//! numbers are small integers, and every sum is exact.

use crate::matrix::{SHAPES, Shape};
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::random::Random;
use rgcn_tests::suite;
use rgcn_tests::trial::{self, Trial};
use std::fmt::Write;

/// How many factors there are in memory.
const STORED: usize = 8;
const BOUND: f32 = 500.0;
const MAX_DEPTH: usize = 3;

enum Statement {
    /// The sum gains the product of two factors.
    Product {
        sum: usize,
        factors: [usize; 2],
    },
    /// It becomes another sum plus a product.
    Restart {
        sum: usize,
        from: Option<usize>,
        factors: [usize; 2],
    },
    /// It gains another, within the bound.
    Add {
        sum: usize,
        other: usize,
    },
    Swap(usize, usize),
    /// A factor is loaded from a place that depends on the innermost counter.
    Load {
        factor: usize,
        place: usize,
    },
    Repeat(usize, Vec<Statement>),
    /// On every other trip of the innermost loop.
    Alternate(Vec<Statement>),
    /// In the lanes that have this bit. It holds no product.
    Diverge(usize, Vec<Statement>),
}

struct Generator {
    random: Random,
    sums: usize,
    factors: usize,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.random.below(bound as u64) as usize
    }

    fn statements(&mut self, count: usize, depth: usize, is_divergent: bool) -> Vec<Statement> {
        (0..count)
            .map(|_| self.statement(count, depth, is_divergent))
            .collect()
    }

    fn statement(&mut self, siblings: usize, depth: usize, is_divergent: bool) -> Statement {
        let [sum, other] = [self.sums; 2].map(|bound| self.below(bound));
        let factors = [self.factors; 2].map(|bound| self.below(bound));
        if depth < MAX_DEPTH && self.below(siblings + 2) < 2 {
            let count = 1 + self.below(self.sums * 2 / (1 + depth * depth) + 1);
            return match self.below(4) {
                0 => Statement::Diverge(self.below(5), self.statements(count, depth + 1, true)),
                1 => Statement::Alternate(self.statements(count, depth + 1, is_divergent)),
                _ => Statement::Repeat(
                    2 + self.below(2),
                    self.statements(count, depth + 1, is_divergent),
                ),
            };
        }
        match self.below(12) {
            0 => Statement::Swap(sum, other),
            choice if choice < 3 || is_divergent => Statement::Add { sum, other },
            3 | 4 => Statement::Load {
                factor: factors[0],
                place: self.below(STORED),
            },
            5 => Statement::Restart {
                sum,
                from: (self.below(2) == 0).then_some(other),
                factors,
            },
            _ => Statement::Product { sum, factors },
        }
    }
}

fn stored(place: usize, row: usize, step: usize) -> f32 {
    ((row * 7 + step * (3 + place) + row * step + place) % 3) as f32 - 1.0
}

/// Each sum by lane and then by element, and each factor as its place in memory.
struct Model<'a> {
    shape: &'a Shape,
    lanes: usize,
    sums: Vec<Vec<f32>>,
    factors: Vec<usize>,
}

impl Model<'_> {
    fn multiply(&mut self, sum: usize, factors: [usize; 2]) {
        let Shape {
            size, depth, row, ..
        } = *self.shape;
        let ([a, b], each) = (
            factors.map(|factor| self.factors[factor]),
            size * size / self.lanes,
        );
        for (cell, total) in self.sums[sum].iter_mut().enumerate() {
            let (lane, at) = (cell / each, cell % each);
            let term = |step| stored(a, row(lane / size, at), step) * stored(b, lane % size, step);
            *total += (0..depth).map(term).sum::<f32>();
        }
    }

    /// Only the lanes that have all the bits of `mask` take part.
    fn run(&mut self, statements: &[Statement], counter: usize, mask: usize) {
        let cells = self.shape.size * self.shape.size;
        let each = cells / self.lanes;
        let active = || (0..cells).filter(move |cell| (cell / each) & mask == mask);
        for statement in statements {
            match *statement {
                Statement::Product { sum, factors } => self.multiply(sum, factors),
                Statement::Restart { sum, from, factors } => {
                    self.sums[sum] = from.map_or(vec![0.0; cells], |from| self.sums[from].clone());
                    self.multiply(sum, factors);
                }
                Statement::Add { sum, other } => active().for_each(|cell| {
                    self.sums[sum][cell] =
                        (self.sums[sum][cell] + self.sums[other][cell]).clamp(-BOUND, BOUND);
                }),
                Statement::Swap(a, b) => active().for_each(|cell| {
                    (self.sums[a][cell], self.sums[b][cell]) =
                        (self.sums[b][cell], self.sums[a][cell]);
                }),
                Statement::Load { factor, place } => {
                    self.factors[factor] = (place + counter) % STORED
                }
                Statement::Repeat(trips, ref body) => {
                    (0..trips).for_each(|trip| self.run(body, trip, mask))
                }
                Statement::Alternate(ref body) if counter.is_multiple_of(2) => {
                    self.run(body, counter, mask)
                }
                Statement::Alternate(_) => {}
                Statement::Diverge(bit, ref body) => self.run(body, counter, mask | 1 << bit),
            }
        }
    }
}

/// Writes LLVM IR with a variable for each tile.
struct Writer<'a> {
    shape: &'a Shape,
    lanes: usize,
    factor: String,
    sum: String,
    text: String,
    names: usize,
}

impl Writer<'_> {
    fn line(&mut self, text: &str) {
        writeln!(self.text, "{text}").unwrap();
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn value(&mut self, text: &str) -> String {
        let name = format!("%{}", self.name());
        self.line(&format!("{name} = {text}"));
        name
    }

    fn get(&mut self, sum: usize) -> String {
        self.value(&format!("load {}, ptr addrspace(5) %sum{sum}", self.sum))
    }

    fn set(&mut self, sum: usize, value: &str) {
        self.line(&format!(
            "store {} {value}, ptr addrspace(5) %sum{sum}",
            self.sum
        ));
    }

    fn load(&mut self, factor: usize, place: &str) {
        let (ty, lanes) = (self.factor.clone(), self.lanes);
        let address = self.value(&format!(
            "getelementptr [{lanes} x {ty}], ptr addrspace(1) %in, i32 {place}, i32 %id"
        ));
        let value = self.value(&format!("load {ty}, ptr addrspace(1) {address}"));
        self.line(&format!(
            "store {ty} {value}, ptr addrspace(5) %factor{factor}"
        ));
    }

    fn multiply(&mut self, sum: usize, from: Option<usize>, factors: [usize; 2]) {
        let (factor, ty) = (self.factor.clone(), self.sum.clone());
        let Shape {
            intrinsic,
            controls,
            ..
        } = *self.shape;
        let [a, b] =
            factors.map(|at| self.value(&format!("load {factor}, ptr addrspace(5) %factor{at}")));
        let c = from.map_or("zeroinitializer".into(), |from| self.get(from));
        let result = self.value(&format!(
            "call {ty} @llvm.amdgcn.{intrinsic}({factor} {a}, {factor} {b}, {ty} {c}{controls})"
        ));
        self.set(sum, &result);
    }

    fn guarded(&mut self, bits: &str, test: &str, body: &[Statement], counter: &str) {
        let (bits, inside, after) = (self.value(bits), self.name(), self.name());
        let cond = self.value(&format!("icmp {test} i32 {bits}, 0"));
        self.line(&format!(
            "br i1 {cond}, label %{inside}, label %{after}\n{inside}:"
        ));
        self.statements(body, counter);
        self.line(&format!("br label %{after}\n{after}:"));
    }

    fn repeat(&mut self, trips: usize, body: &[Statement]) {
        let [before, header, latch, after] = [(); 4].map(|()| self.name());
        self.line(&format!("br label %{before}\n{before}:"));
        // The compiler does not know the count.
        let trips = self.value(&format!("add i32 %zero, {trips}"));
        self.line(&format!("br label %{header}\n{header}:"));
        let counter = self.value(&format!(
            "phi i32 [0, %{before}], [%next.{header}, %{latch}]"
        ));
        self.statements(body, &counter);
        self.line(&format!(
            "br label %{latch}\n{latch}:\n%next.{header} = add i32 {counter}, 1"
        ));
        let cond = self.value(&format!("icmp ult i32 %next.{header}, {trips}"));
        self.line(&format!(
            "br i1 {cond}, label %{header}, label %{after}\n{after}:"
        ));
    }

    fn statements(&mut self, statements: &[Statement], counter: &str) {
        let ty = self.sum.clone();
        for statement in statements {
            match *statement {
                Statement::Product { sum, factors } => self.multiply(sum, Some(sum), factors),
                Statement::Restart { sum, from, factors } => self.multiply(sum, from, factors),
                Statement::Add { sum, other } => {
                    let (a, b) = (self.get(sum), self.get(other));
                    let mut value = self.value(&format!("fadd {ty} {a}, {b}"));
                    for (op, bound) in [("maxnum", -BOUND), ("minnum", BOUND)] {
                        value = self.value(&format!(
                            "call {ty} @llvm.{op}({ty} {value}, {ty} splat (float {bound:.1}))"
                        ));
                    }
                    self.set(sum, &value);
                }
                Statement::Swap(a, b) => {
                    let (first, second) = (self.get(a), self.get(b));
                    self.set(a, &second);
                    self.set(b, &first);
                }
                Statement::Load { factor, place } => {
                    let place = self.value(&format!("add i32 {counter}, {place}"));
                    let place = self.value(&format!("urem i32 {place}, {STORED}"));
                    self.load(factor, &place);
                }
                Statement::Repeat(trips, ref body) => self.repeat(trips, body),
                Statement::Alternate(ref body) => {
                    self.guarded(&format!("and i32 {counter}, 1"), "eq", body, counter)
                }
                Statement::Diverge(bit, ref body) => {
                    self.guarded(&format!("and i32 %id, {}", 1 << bit), "ne", body, counter)
                }
            }
        }
    }

    fn module(mut self, generator: &Generator, program: &[Statement], group_size: usize) -> String {
        let (factor, sum, lanes) = (self.factor.clone(), self.sum.clone(), self.lanes);
        self.line(&format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %zero) \
             \"amdgpu-flat-work-group-size\"=\"1,{group_size}\" {{\n%id = call i32 @llvm.amdgcn.workitem.id.x()"
        ));
        for at in 0..generator.factors {
            self.line(&format!("%factor{at} = alloca {factor}, addrspace(5)"));
            self.load(at, &(at % STORED).to_string());
        }
        for at in 0..generator.sums {
            self.line(&format!("%sum{at} = alloca {sum}, addrspace(5)"));
            self.set(at, "zeroinitializer");
        }
        self.statements(program, "%zero");
        for at in 0..generator.sums {
            let address = self.value(&format!(
                "getelementptr [{lanes} x {sum}], ptr addrspace(1) %out, i32 {at}, i32 %id"
            ));
            let value = self.get(at);
            self.line(&format!("store {sum} {value}, ptr addrspace(1) {address}"));
        }
        self.text + "ret void\n}\n"
    }
}

pub fn check(seed: u64) -> Result<(), String> {
    let choices = Vec::from_iter(
        SHAPES
            .iter()
            .flat_map(|(labels, shape)| labels.iter().map(move |&label| (label, shape))),
    );
    let (label, shape) = choices[seed as usize % choices.len()];
    let target = suite::target(label);
    let (lanes, cells) = (target.wave_size() as usize, shape.size * shape.size);
    let mut random = Random::new(seed);
    let most_dwords = [32, 64, 128, 400][random.below(4) as usize];
    let sums = 1 + random.below((most_dwords * lanes / cells) as u64) as usize;
    let mut generator = Generator {
        random,
        sums,
        factors: 1,
    };
    generator.factors += generator.below(12);
    let body = generator.statements(sums + 2, 1, false);
    let mut program = generator.statements(3, 1, false);
    program.insert(generator.below(4), Statement::Repeat(2, body));

    let mut model = Model {
        shape,
        lanes,
        sums: vec![vec![0.0; cells]; sums],
        factors: (0..generator.factors).map(|at| at % STORED).collect(),
    };
    model.run(&program, 0, 0);
    let writer = Writer {
        shape,
        lanes,
        factor: format!("<{} x half>", shape.inputs),
        sum: format!("<{} x float>", cells / lanes),
        text: String::new(),
        names: 0,
    };
    let group_size = [64, 64, 512, 1024][generator.below(4)];
    let ir = writer.module(&generator, &program, group_size);

    let inputs = (0..STORED * lanes * shape.inputs).map(|n| {
        let (place, lane, at) = (
            n / shape.inputs / lanes,
            n / shape.inputs % lanes,
            n % shape.inputs,
        );
        stored(
            place,
            lane % shape.size,
            (shape.step)(lane / shape.size, at),
        )
        .into()
    });
    let trial = Trial::new("k", [1; 3], [lanes as u32, 1, 1])
        .numbers(Element::F16, inputs)
        .numbers(Element::F32, std::iter::repeat_n(1e9, sums * cells))
        .value(0u32);
    let builds = [
        Build::O2,
        Build::O2,
        Build::Spilling,
        Build::SpillingToMemory,
        Build::Scattered,
    ];
    let build = builds[generator.below(builds.len())];
    let found = build
        .compile(ir.as_bytes(), target)
        .and_then(|code| trial.run(&mut trial::load(&code)?));
    let agrees = |found: &[u8]| {
        let numbers = found
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| f32::from_le_bytes(bytes));
        numbers.eq(model.sums.concat())
    };
    found
        .and_then(|found| agrees(&found[1]).then_some(()).ok_or("wrong sums".into()))
        .map_err(|why| {
            format!(
                "{label}, {build}: {why} ({})",
                build.keep(&format!("products{seed}"), ir.as_bytes(), target)
            )
        })
}
