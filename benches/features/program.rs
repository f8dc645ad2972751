//! A random kernel, which is the same program as OpenCL C and through the builder.

use rgcn::builder::{Axis, FloatCond, KernelBuilder, Module, PointerFacts, Space, Type};
use rgcn_tests::random::Random;
use std::fmt::Write;

const VARIABLES: usize = 8;
/// How many floats each of the kernel's two buffers needs for one wave.
pub const ELEMENTS: usize = 2 * MAX_OFFSET as usize;
const MAX_OFFSET: u64 = 1024;

#[derive(Clone, Copy)]
enum Kind {
    Load,
    Blend,
    Least,
    Exponential,
    GuardedStore,
    Sum,
}

/// One statement. It writes the first of its variables, or stores it.
struct Step {
    kind: Kind,
    variables: [usize; 3],
    offset: u32,
}

pub struct Program(Vec<Step>);

impl Program {
    pub fn new(seed: u64, steps: usize) -> Program {
        use Kind::*;
        const KINDS: [Kind; 12] = [
            Load,
            Load,
            Load,
            Blend,
            Blend,
            Blend,
            Blend,
            Least,
            Exponential,
            GuardedStore,
            GuardedStore,
            Sum,
        ];
        let mut random = Random::new(seed);
        let step = |_| Step {
            kind: KINDS[random.below(KINDS.len() as u64) as usize],
            variables: [(); 3].map(|()| random.below(VARIABLES as u64) as usize),
            offset: random.below(MAX_OFFSET) as u32,
        };
        Program((0..steps).map(step).collect())
    }

    pub fn opencl(&self, name: &str) -> String {
        let mut body = String::new();
        let mut line = |text: String| writeln!(body, "  {text}").expect("a string takes any text");
        (0..VARIABLES).for_each(|v| line(format!("float v{v} = in[{v}];")));
        for step in &self.0 {
            let ([a, b, c], at) = (step.variables, step.offset);
            line(match step.kind {
                Kind::Load => format!("v{a} += in[{at}];"),
                Kind::Blend => format!("v{a} = fma(v{b}, v{c}, v{a});"),
                Kind::Least => format!("v{a} = fmin(v{a} - v{b}, v{c});"),
                Kind::Exponential => format!("v{a} += exp(v{b});"),
                Kind::GuardedStore => format!("if (v{b} * 2.0f < v{c}) out[{at}] = v{a};"),
                Kind::Sum => format!("for (uint j = 0; j < n; j++) v{a} += in[j + {at}L] * v{b};"),
            });
        }
        (0..VARIABLES).for_each(|v| line(format!("out[{v} * 64] = v{v};")));
        format!(
            "kernel void {name}(global float *restrict out, global const float *restrict in, uint n) {{
  out += get_global_id(0);
  in += get_global_id(0);
{body}}}
"
        )
    }

    pub fn build(&self, name: &str) -> Module {
        let mut module = Module::new();
        let mut k = module.kernel(name);
        let facts = PointerFacts::new().no_alias();
        let out = k.pointer_parameter("out", Space::Global, facts);
        let input = k.pointer_parameter("in", Space::Global, facts.read_only());
        let (n, id) = (k.parameter("n", Type::I32), k.global_id(Axis::X));
        let [out, input] = [out, input].map(|base| k.element(base, Type::F32, id));
        let load = |k: &mut KernelBuilder, base, at: u32| {
            let place = k.element(base, Type::F32, at);
            k.load(Type::F32, place)
        };
        let store = |k: &mut KernelBuilder, at: u32, value| {
            let place = k.element(out, Type::F32, at);
            k.store(place, value);
        };
        let variables: [_; VARIABLES] = std::array::from_fn(|at| {
            let first = load(&mut k, input, at as u32);
            k.variable(first)
        });
        for step in &self.0 {
            let written = variables[step.variables[0]];
            let [a, b, c] = step.variables.map(|at| k.get(variables[at]));
            let add = |k: &mut KernelBuilder, addend| {
                let sum = k.fadd(a, addend);
                k.set(written, sum);
            };
            match step.kind {
                Kind::Load => {
                    let addend = load(&mut k, input, step.offset);
                    add(&mut k, addend);
                }
                Kind::Blend => {
                    let blend = k.fma(b, c, a);
                    k.set(written, blend);
                }
                Kind::Least => {
                    let difference = k.fsub(a, b);
                    let least = k.fmin(difference, c);
                    k.set(written, least);
                }
                Kind::Exponential => {
                    let addend = k.exp(b);
                    add(&mut k, addend);
                }
                Kind::GuardedStore => {
                    let twice = k.fmul(b, 2.0f32);
                    let is_less = k.fcmp(FloatCond::Olt, twice, c);
                    k.if_then(is_less, |k| store(k, step.offset, a));
                }
                Kind::Sum => k.for_range(0, n, 1, |k, j| {
                    let row = k.element(input, Type::F32, j);
                    let element = load(k, row, step.offset);
                    let [a, b, _] = step.variables.map(|at| k.get(variables[at]));
                    let sum = k.mul_add(element, b, a);
                    k.set(written, sum);
                }),
            }
        }
        for (at, variable) in (0..).step_by(64).zip(variables) {
            let value = k.get(variable);
            store(&mut k, at, value);
        }
        k.finish().expect("the kernel is well formed");
        module
    }
}
