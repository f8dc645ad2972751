//! The math library: OpenCL's and HIP's transcendental functions as IR, for `f16`, `f32` and `f64`.
//!
//! Internal to rgcn: this crate has no stable interface.
//!
//! Each function is written once for `f32` and `f64`, and built only when a module calls it. `f16`
//! is computed in `f32`. All meet OpenCL's error bounds even where the hardware's approximations
//! are as bad as documented; `docs/math.md` has the measured errors. No function calls another or
//! reads a table.

mod bessel;
mod code;
mod coefficients;
mod error_function;
mod exact;
mod exponential;
mod gamma;
mod hyperbolic;
mod inverse_trigonometric;
mod logarithm;
mod pair;
mod power;
mod trigonometric;

use rgcn_ir::{Function, FunctionId, Inlining, Module, Op, Type};

use bessel::Order::{One, Zero};
use code::{Code, Number};
use inverse_trigonometric::Angle::{HalfTurns, Radians};

/// A function of the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Math(u8);

/// The signature of a function with its code. A name spells the results, and what OpenCL returns
/// through a pointer is the second of them.
#[derive(Clone, Copy)]
enum Body {
    Unary(fn(Number) -> Number),
    Binary(for<'c> fn(Number<'c>, Number<'c>) -> Number<'c>),
    /// The second parameter is an `i32`.
    WithInt(for<'c> fn(Number<'c>, Number<'c>) -> Number<'c>),
    ToInt(fn(Number) -> Number),
    ToTwo(fn(Number) -> [Number; 2]),
    ToFloatAndInt(fn(Number) -> [Number; 2]),
    BinaryToFloatAndInt(for<'c> fn(Number<'c>, Number<'c>) -> [Number<'c>; 2]),
}

use Body::*;

const FUNCTIONS: &[(&str, Body)] = &[
    ("acos", Unary(|x| inverse_trigonometric::acos(x, Radians))),
    ("acosh", Unary(hyperbolic::acosh)),
    (
        "acospi",
        Unary(|x| inverse_trigonometric::acos(x, HalfTurns)),
    ),
    ("asin", Unary(|x| inverse_trigonometric::asin(x, Radians))),
    ("asinh", Unary(hyperbolic::asinh)),
    (
        "asinpi",
        Unary(|x| inverse_trigonometric::asin(x, HalfTurns)),
    ),
    ("atan", Unary(|x| inverse_trigonometric::atan(x, Radians))),
    (
        "atan2",
        Binary(|y, x| inverse_trigonometric::atan2(y, x, Radians)),
    ),
    (
        "atan2pi",
        Binary(|y, x| inverse_trigonometric::atan2(y, x, HalfTurns)),
    ),
    ("atanh", Unary(hyperbolic::atanh)),
    (
        "atanpi",
        Unary(|x| inverse_trigonometric::atan(x, HalfTurns)),
    ),
    ("cbrt", Unary(power::cbrt)),
    ("cos", Unary(trigonometric::cos)),
    ("cosh", Unary(hyperbolic::cosh)),
    ("cospi", Unary(trigonometric::cospi)),
    ("erf", Unary(error_function::erf)),
    ("erfc", Unary(error_function::erfc)),
    ("erfcinv", Unary(error_function::erfcinv)),
    ("erfcx", Unary(error_function::erfcx)),
    ("erfinv", Unary(error_function::erfinv)),
    ("exp", Unary(exponential::exp)),
    ("exp10", Unary(exponential::exp10)),
    ("exp2", Unary(exponential::exp2)),
    ("expm1", Unary(exponential::expm1)),
    ("hypot", Binary(power::hypot)),
    ("i0", Unary(|x| bessel::modified_first_kind(x, Zero))),
    ("i1", Unary(|x| bessel::modified_first_kind(x, One))),
    ("ilogb", ToInt(exact::ilogb)),
    ("j0", Unary(|x| bessel::first_kind(x, Zero))),
    ("j1", Unary(|x| bessel::first_kind(x, One))),
    ("lgamma", Unary(|x| gamma::lgamma(x)[0])),
    ("lgamma_r", ToFloatAndInt(gamma::lgamma)),
    ("log", Unary(logarithm::log)),
    ("log10", Unary(logarithm::log10)),
    ("log1p", Unary(logarithm::log1p)),
    ("log2", Unary(logarithm::log2)),
    ("logb", Unary(exact::logb)),
    ("ncdf", Unary(error_function::ncdf)),
    ("ncdfinv", Unary(error_function::ncdfinv)),
    ("nextafter", Binary(exact::nextafter)),
    ("pow", Binary(power::pow)),
    ("pown", WithInt(power::pown)),
    ("powr", Binary(power::powr)),
    ("rcbrt", Unary(|x| x.like(1.0) / power::cbrt(x))),
    ("remainder", Binary(|x, y| exact::remquo(x, y)[0])),
    ("remquo", BinaryToFloatAndInt(exact::remquo)),
    ("rhypot", Binary(power::rhypot)),
    ("rootn", WithInt(power::rootn)),
    ("rsqrt", Unary(power::rsqrt)),
    ("sin", Unary(trigonometric::sin)),
    ("sincos", ToTwo(trigonometric::sincos)),
    ("sincospi", ToTwo(trigonometric::sincospi)),
    ("sinh", Unary(hyperbolic::sinh)),
    ("sinpi", Unary(trigonometric::sinpi)),
    ("tan", Unary(trigonometric::tan)),
    ("tanh", Unary(hyperbolic::tanh)),
    ("tanpi", Unary(trigonometric::tanpi)),
    ("tgamma", Unary(gamma::tgamma)),
    ("y0", Unary(|x| bessel::second_kind(x, Zero))),
    ("y1", Unary(|x| bessel::second_kind(x, One))),
];

impl Math {
    pub fn all() -> impl Iterator<Item = Math> {
        (0..FUNCTIONS.len() as u8).map(Math)
    }

    /// The function that OpenCL C or ROCm calls by this name.
    pub fn from_name(name: &str) -> Option<Math> {
        FUNCTIONS
            .binary_search_by_key(&name, |function| function.0)
            .ok()
            .map(|index| Math(index as u8))
    }

    pub fn name(self) -> &'static str {
        FUNCTIONS[usize::from(self.0)].0
    }

    fn body(self) -> Body {
        FUNCTIONS[usize::from(self.0)].1
    }

    /// The types of the parameters and of the results, for a scalar float type.
    pub fn signature(self, ty: Type) -> (Vec<Type>, Vec<Type>) {
        match self.body() {
            Unary(_) => (vec![ty], vec![ty]),
            Binary(_) => (vec![ty, ty], vec![ty]),
            WithInt(_) => (vec![ty, Type::I32], vec![ty]),
            ToInt(_) => (vec![ty], vec![Type::I32]),
            ToTwo(_) => (vec![ty], vec![ty, ty]),
            ToFloatAndInt(_) => (vec![ty], vec![ty, Type::I32]),
            BinaryToFloatAndInt(_) => (vec![ty, ty], vec![ty, Type::I32]),
        }
    }

    /// Adds the function to a module, to be inlined, under a name that no other has.
    pub fn add_to(self, module: &mut Module, ty: Type) -> FunctionId {
        let mut name = format!("rgcn.{}.{ty}", self.name());
        while module
            .functions
            .values()
            .any(|function| function.name == name)
        {
            name.push('.');
        }
        let id = module.add_function(&name);
        self.build(ty, &mut module.functions[id]);
        module.functions[id].callable_mut().inlining = Inlining::Always;
        id
    }

    /// Fills a function that has no blocks yet.
    pub fn build(self, ty: Type, function: &mut Function) {
        let (params, results) = self.signature(ty);
        let code = Code::new(std::mem::take(function));
        // The neighbour of a narrow float is not that of the same number in f32.
        let widens = ty.bits() < 32 && self.name() != "nextafter";
        let params = Vec::from_iter(params.into_iter().map(|param| code.parameter(param)));
        let params = Vec::from_iter(params.into_iter().map(|x| {
            if widens && x.ty() == ty {
                x.cast(Op::FConvert, Type::F32)
            } else {
                x
            }
        }));
        let values = match self.body() {
            Unary(body) | ToInt(body) => vec![body(params[0])],
            Binary(body) | WithInt(body) => vec![body(params[0], params[1])],
            ToTwo(body) | ToFloatAndInt(body) => body(params[0]).into(),
            BinaryToFloatAndInt(body) => body(params[0], params[1]).into(),
        };
        let narrowed = values
            .into_iter()
            .zip(&results)
            .map(|(x, &ty)| x.convert(ty));
        *function = code.finish(&Vec::from_iter(narrowed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_is_found_by_name_and_is_valid_ir() {
        for math in Math::all() {
            assert_eq!(Math::from_name(math.name()), Some(math));
            for ty in [Type::F16, Type::BF16, Type::F32, Type::F64] {
                let mut module = rgcn_ir::Module::default();
                let id = module.add_function(math.name());
                math.build(ty, &mut module.functions[id]);
                assert_eq!(module.functions[id].results, math.signature(ty).1);
                rgcn_ir::verify(&module)
                    .unwrap_or_else(|error| panic!("{} of {ty}: {error:?}", math.name()));
            }
        }
    }
}
