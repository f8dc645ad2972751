//! The math library against the host's `long double` functions, with OpenCL's bounds and special
//! values.

mod arguments;
mod instructions;

use arguments::Second;
use rgcn_builtins::Math;
use rgcn_gpus::Target;
use rgcn_ir::{Module, Type};
use rgcn_sim::Launch;
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::tools::CLANG;
use rgcn_tests::{suite, trial};
use std::path::Path;
use std::process::Command;

const TYPES: [(Type, Element); 3] = [
    (Type::F16, Element::F16),
    (Type::F32, Element::F32),
    (Type::F64, Element::F64),
];

/// The most ulp that OpenCL allows in `float` and `double`. It sets no bound for `lgamma` or for
/// the functions that only HIP has, so those have the bound of their kin.
fn bound(name: &str) -> f64 {
    match name {
        "ilogb" | "logb" | "nextafter" | "remainder" | "remquo" => 0.0,
        "cbrt" | "log1p" | "rsqrt" => 2.0,
        "exp" | "exp2" | "exp10" | "expm1" | "log" | "log2" | "log10" => 3.0,
        "acospi" | "asinpi" | "atan" | "atanh" | "atanpi" | "tan" | "tanh" => 5.0,
        "atan2" | "atan2pi" | "tanpi" => 6.0,
        "erf" | "erfc" | "pow" | "pown" | "powr" | "rootn" | "tgamma" | "lgamma" | "lgamma_r" => {
            16.0
        }
        "erfcx" | "erfinv" | "erfcinv" | "ncdf" | "ncdfinv" | "i0" | "i1" | "j0" | "j1" | "y0"
        | "y1" => 16.0,
        _ => 4.0,
    }
}

/// Prints the table of `docs/math.md`.
#[test]
#[ignore = "needs clang 22"]
fn every_function_is_within_its_bound() {
    let folder = tempfile::tempdir().unwrap();
    let reference = folder.path().join("reference");
    let arguments = [
        "-O1",
        "-Wall",
        "-Werror",
        "-x",
        "c",
        "-",
        "-lm",
        "-o",
        reference.to_str().unwrap(),
    ];
    CLANG
        .run(&arguments, include_bytes!("reference.c"))
        .unwrap();
    let functions = suite::sample(Math::all().collect(), usize::MAX, |math| {
        math.name().to_owned()
    });
    let count = match std::env::var("RGCN_MATH_ARGUMENTS") {
        Ok(count) => count.parse().expect("RGCN_MATH_ARGUMENTS is a number"),
        Err(_) => {
            if suite::full() {
                1_000_000
            } else {
                1500
            }
        }
    };
    let targets = if suite::list("RGCN_TARGETS").is_some() {
        suite::targets(&[])
    } else {
        vec![suite::target("gfx1100")]
    };
    for target in targets {
        suite::check_all(
            &functions,
            |math| format!("{} on {}", math.name(), suite::label(target)),
            |&math| {
                let errors = TYPES.map(|types| worst_error(math, types, target, count, &reference));
                let cells = errors.iter().map(|error| {
                    error
                        .as_ref()
                        .map_or("fails".to_owned(), |error| format!("{error:.2}"))
                });
                println!(
                    "| `{}` | {} | {} |",
                    math.name(),
                    bound(math.name()),
                    Vec::from_iter(cells).join(" | ")
                );
                let failures = Vec::from_iter(errors.into_iter().filter_map(Result::err));
                if failures.is_empty() {
                    Ok(())
                } else {
                    Err(failures.join("; "))
                }
            },
        );
    }
}

/// A kernel that applies the function to its work-item's arguments. Every value has eight bytes.
fn kernel(math: Math, ty: Type) -> String {
    let mut module = Module::default();
    let id = module.add_function("function");
    math.build(ty, &mut module.functions[id]);
    let (params, results) = math.signature(ty);
    let list = |types: &[Type], item: &dyn Fn(usize, &Type) -> String, separator| {
        Vec::from_iter(types.iter().enumerate().map(|(index, ty)| item(index, ty))).join(separator)
    };
    format!(
        "{}
kernel @k(%values: ptr<global>) work_group_size(256, 1, 1) {{
    %group: i32 = work_group_id x
    %item: i32 = work_item_id x
    %first: i32 = shl %group, 8
    %index: i32 = add %first, %item
    %offset: i32 = shl %index, 4
    %wide: i64 = zext %offset
    %slot0: ptr<global> = ptradd %values, %wide
    %slot1: ptr<global> = ptradd %slot0, 8
    {}
    {} = call @function({})
    {}
    return
}}
",
        rgcn_ir::text::print(&module),
        list(
            &params,
            &|index, ty| format!("%in{index}: {ty} = load %slot{index}"),
            "\n"
        ),
        list(&results, &|index, ty| format!("%out{index}: {ty}"), ", "),
        list(&params, &|index, _| format!("%in{index}"), ", "),
        list(
            &results,
            &|index, _| format!("store %slot{index}, %out{index}"),
            "\n"
        ),
    )
}

/// `(high + low) * 2^exponent`.
#[derive(Clone, Copy)]
struct Exact {
    high: f64,
    low: f64,
    exponent: i32,
}

fn scaled(value: f64, exponent: i32) -> f64 {
    let exponent = exponent.clamp(-2040, 2040);
    value * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2)
}

impl Exact {
    fn of(value: f64) -> Exact {
        let exponent = if value.is_finite() && value != 0.0 {
            value.abs().log2().floor() as i32 + 1
        } else {
            0
        };
        Exact {
            high: scaled(value, -exponent),
            low: 0.0,
            exponent,
        }
    }
}

/// The exact first result and the second for each pair of arguments.
fn expected(
    name: &str,
    element: Element,
    arguments: &[[f64; 2]],
    reference: &Path,
) -> Vec<(Exact, f64)> {
    if name == "nextafter" {
        return arguments
            .iter()
            .map(|&[x, y]| (Exact::of(next_after(element, x, y)), 0.0))
            .collect();
    }
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &input,
        Vec::from_iter(arguments.as_flattened().iter().map(|x| x.to_le_bytes())).as_flattened(),
    )
    .unwrap();
    let output = Command::new(reference)
        .arg(name)
        .stdin(input.reopen().unwrap())
        .output()
        .unwrap();
    assert_eq!(
        output.stdout.len(),
        32 * arguments.len(),
        "the reference lacks {name}"
    );
    let numbers = Vec::from_iter(
        output
            .stdout
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| f64::from_le_bytes(bytes)),
    );
    let rows = numbers.as_chunks().0.iter();
    rows.map(|&[high, low, exponent, second]| {
        (
            Exact {
                high,
                low,
                exponent: exponent as i32,
            },
            second,
        )
    })
    .collect()
}

fn next_after(element: Element, x: f64, y: f64) -> f64 {
    match x.partial_cmp(&y) {
        None => f64::NAN,
        Some(std::cmp::Ordering::Equal) => y,
        _ if x == 0.0 => element.number(1).copysign(y),
        _ if (x < y) == (x > 0.0) => element.number(element.encode(x) + 1),
        _ => element.number(element.encode(x) - 1),
    }
}

/// The error in ulp. A NaN, an infinity or a zero must be matched exactly, with its sign. With
/// `absolute`, the ulp of a result below 1 is that of 1.
fn error(element: Element, exact: Exact, found: f64, absolute: bool) -> f64 {
    if exact.high.is_nan() || found.is_nan() || exact.high.is_infinite() || exact.high == 0.0 {
        let matches =
            found.to_bits() == exact.high.to_bits() || found.is_nan() && exact.high.is_nan();
        return if matches { 0.0 } else { f64::INFINITY };
    }
    let (precision, most) = match element {
        Element::F16 => (11, 16),
        Element::F32 => (24, 128),
        _ => (53, 1024),
    };
    if !absolute && found.is_sign_negative() != exact.high.is_sign_negative() {
        return f64::INFINITY;
    }
    if found.is_infinite() && exact.exponent > most {
        return 0.0;
    }
    // An overflow counts as the power of two beyond the largest number.
    let found = if found.is_infinite() {
        scaled(found.signum(), most - exact.exponent)
    } else {
        scaled(found, -exact.exponent)
    };
    let unit = exact.exponent.max(if absolute { 1 } else { 3 - most }) - precision;
    scaled(
        ((found - exact.high) - exact.low).abs(),
        exact.exponent - unit,
    )
}

/// The worst error with exact and with perturbed approximations, or the first result that is out of
/// bounds.
fn worst_error(
    math: Math,
    (ty, element): (Type, Element),
    target: Target,
    count: usize,
    reference: &Path,
) -> Result<f64, String> {
    let (name, (params, results)) = (math.name(), math.signature(ty));
    let element_of =
        |ty: Option<&Type>| ty.map(|ty| if ty.is_float() { element } else { Element::I32 });
    let second = params.get(1).map_or(Second::None, |ty| {
        if ty.is_float() {
            Second::Float
        } else {
            Second::Integer
        }
    });
    let arguments = arguments::draw(name, element, second, count);
    let expected = expected(name, element, &arguments, reference);
    let encoded = arguments.iter().flat_map(|&[x, y]| {
        [
            element.encode(x),
            element_of(params.get(1)).map_or(0, |element| element.encode(y)),
        ]
    });
    let input = Vec::from_iter(encoded.map(u64::to_le_bytes));
    // No inexact function of `half` has a bound below 1.
    let allowed = if element == Element::F16 {
        bound(name).min(1.0)
    } else {
        bound(name)
    };
    let mut device = trial::load(&Build::O2.compile(kernel(math, ty).as_bytes(), target)?)?;
    let mut worst = 0f64;
    for perturb in [false, true] {
        device.reset();
        let buffer = device.alloc(input.as_flattened());
        let launch = Launch::new("k", [arguments.len() as u32, 1, 1], [256, 1, 1]).arg(buffer);
        let statistics = device
            .launch(&Launch { perturb, ..launch })
            .map_err(|error| error.to_string())?;
        let slots = device.read(buffer).as_chunks::<8>().0.chunks(2);
        for ((&[x, y], &(exact, exact_second)), slots) in arguments.iter().zip(&expected).zip(slots)
        {
            for (index, exact) in [exact, Exact::of(exact_second)].into_iter().enumerate() {
                let Some(element) = element_of(results.get(index)) else {
                    break;
                };
                let found = element.number(
                    u64::from_le_bytes(slots[index]) & u64::MAX >> (64 - 8 * element.size()),
                );
                let wanted = scaled(exact.high, exact.exponent);
                // The zeros of these are too many to approximate one by one.
                let oscillates = matches!(name, "j0" | "y0" | "y1")
                    || name == "j1" && x.abs() > 2.0
                    || name.starts_with("lgamma") && x < 0.0;
                let error = match element.is_float() {
                    true => error(element, exact, found, oscillates),
                    false => {
                        if found == wanted {
                            0.0
                        } else {
                            f64::INFINITY
                        }
                    }
                };
                if error.is_nan() || error > allowed {
                    return Err(format!(
                        "{ty} result {index} for ({x:e}, {y:e}) is {found:e}, not {wanted:e}: {error:.1} ulp"
                    ));
                }
                worst = worst.max(error);
            }
        }
        let is_approximate = |mnemonic: &&str| {
            ["rcp", "rsq", "sqrt", "exp", "log"].contains(&mnemonic.split('_').nth(1).unwrap_or(""))
        };
        if !statistics.mnemonics().iter().any(is_approximate) {
            break;
        }
    }
    Ok(worst)
}
