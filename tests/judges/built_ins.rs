//! Every overload of the built-in functions agrees with the one in ROCm's device libraries.
//!
//! The libraries' own definitions give the list. Each becomes a kernel that calls it on seeded
//! arguments, and is compiled twice: alone, so that the built-in answers, and with ROCm's code
//! linked in.

use rgcn::Library;
use rgcn_tests::builds::{self, Build};
use rgcn_tests::element::Element;
use rgcn_tests::tools::LLVM_DIS;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{llvm, paths, suite};
use std::fmt::Write;

const LANES: usize = 64;
/// The bytes that each lane has for an argument, which is room for two of the largest vectors.
const SLOT: usize = 256;

/// Beginnings of the names that are not built in.
#[rustfmt::skip]
const ABSENT: &[&str] = &[
    // Images, pipes, device-side enqueue, and the runtime's own services.
    "__", "amd_", "capture_event", "create_user", "enqueue_", "get_default", "get_image", "image_", "is_valid", "ndrange",
    "read_image", "release_event", "retain_event", "set_user", "write_image",
    "alisa", "call_host", "devmem", "dm_", "fprintf", "grid_", "gws_", "hostcall", "hsa_", "multi_grid", "printf",
    "readuplane", "rtcwait", "sanitizer",
    // ROCm's own helpers for `shuffle` and `shuffle2`.
    "sh_", "sh2_",
    // Rare media instructions.
    "bfm", "mqsad", "pack", "qsad", "sadd", "unpack",
    // Arithmetic with directed rounding, complex numbers, and what HIP never calls.
    "add_rt", "div_rt", "fma_rt", "mul_rt", "sqrt_rt", "sub_rt", "cabs", "cacos", "casin", "catan", "ccos", "cdiv", "cexp",
    "clog", "csin", "csqrt", "ctan", "pred", "remquo2", "scalb_", "succ",
];

/// Beginnings of the names whose results this kind of kernel cannot compare. ROCm 6.4's
/// `native_tan` scales its argument twice, and its `vstorea_half3` writes a fourth element.
const NOT_COMPARED: &[&str] = &[
    "async_",
    "wait_group",
    "cyclectr",
    "steadyctr",
    "to_",
    "nan",
    "native_tan",
    "vstorea_half3",
];

struct Function {
    symbol: String,
    /// The symbol without its mangling or its library's prefix.
    name: String,
    result: String,
    parameters: Vec<String>,
}

/// The type in a parameter or a result, without the attributes around it.
fn type_in(text: &str) -> String {
    if let Some((start, end)) = text.find('<').zip(text.find('>')) {
        return text[start..=end].to_owned();
    }
    let words = Vec::from_iter(text.split(' '));
    let space = words
        .iter()
        .find(|word| word.starts_with("addrspace("))
        .unwrap_or(&"");
    let ty = words
        .iter()
        .find(|word| element(word).is_some() || matches!(**word, "ptr" | "void"));
    format!("{} {space}", ty.unwrap_or(&"?"))
        .trim_end()
        .to_owned()
}

/// The type of a scalar, or of a vector's lanes.
fn element(ty: &str) -> Option<Element> {
    Some(match ty.trim_end_matches('>').rsplit(' ').next()? {
        "half" => Element::F16,
        "float" => Element::F32,
        "double" => Element::F64,
        integer => Element::Signed(integer.strip_prefix('i')?.parse::<u8>().ok()?.div_ceil(8)),
    })
}

impl Function {
    fn parse(line: &str) -> Option<Function> {
        let (result, rest) = line
            .strip_prefix("define linkonce_odr ")?
            .split_once(" @")?;
        let (symbol, rest) = rest.split_once('(')?;
        let name = match symbol.strip_prefix("_Z") {
            Some(mangled) => {
                let digits = mangled.find(|character: char| !character.is_ascii_digit())?;
                &mangled[digits..][..mangled[..digits].parse().ok()?]
            }
            None => symbol
                .trim_start_matches("__ocml_")
                .trim_start_matches("__ockl_"),
        };
        let pieces = Vec::from_iter(rest.split('%'));
        let parameters = pieces[..pieces.len() - 1]
            .iter()
            .map(|piece| type_in(piece))
            .collect();
        Some(Function {
            symbol: symbol.into(),
            name: name.into(),
            result: type_in(result),
            parameters,
        })
    }

    fn is_among(&self, beginnings: &[&str]) -> bool {
        beginnings
            .iter()
            .any(|beginning| self.name.starts_with(beginning))
    }

    /// A constant for a parameter that must be the same in all lanes, or one of a few.
    fn fixed_argument(&self, index: usize) -> Option<&'static str> {
        let is_order_or_scope = self.name.ends_with("_explicit")
            && self.parameters[index] == "i32"
            && (index > 1 && (index > 2 || !self.name.contains("compare"))
                || self.is_among(&["atomic_load", "atomic_flag"]));
        let is_lane =
            index > 0 && (self.name.contains("broadcast") || self.name.starts_with("wfbcast"));
        match index {
            _ if is_order_or_scope => Some("0"),
            // ROCm's `fdot2` saturates whatever its argument says.
            3 if self.name == "fdot2" => Some("true"),
            1 if self.name.starts_with("wfscan") => Some(if self.name.ends_with("32") {
                "false"
            } else {
                "true"
            }),
            1 if is_lane => Some("5"),
            _ if is_lane => Some("0"),
            _ if self.name.contains("barrier") || self.name.ends_with("_fence") && index > 0 => {
                Some("2")
            }
            _ => None,
        }
    }

    /// Each lane loads its arguments from its slots of the buffers. A pointer gets the slot, or a
    /// copy of it.
    fn kernel(&self) -> String {
        let mut head =
            format!("%id = call i32 @llvm.amdgcn.workitem.id.x()\n%at = mul i32 %id, {SLOT}\n");
        let (mut globals, mut buffers, mut arguments, mut tail) =
            (String::new(), String::new(), Vec::new(), String::new());
        for (index, ty) in self.parameters.iter().enumerate() {
            let (slot, value) = (
                format!("ptr addrspace(1) %slot{index}"),
                format!("%value{index}"),
            );
            let _ = write!(buffers, "ptr addrspace(1) %buffer{index}, ");
            let _ = writeln!(
                head,
                "%slot{index} = getelementptr i8, ptr addrspace(1) %buffer{index}, i32 %at"
            );
            let definition = match ty.as_str() {
                "ptr addrspace(5)" => format!("alloca [{SLOT} x i8], align 128, addrspace(5)"),
                "ptr addrspace(3)" => {
                    let _ = writeln!(
                        globals,
                        "@shared{index} = internal addrspace(3) global [{} x i8] poison, align 128",
                        LANES * SLOT
                    );
                    format!("getelementptr i8, {ty} @shared{index}, i32 %at")
                }
                "ptr addrspace(1)" => format!("getelementptr i8, {slot}, i32 0"),
                _ if ty.starts_with("ptr") => format!("addrspacecast {slot} to {ty}"),
                _ => format!("load {ty}, {slot}"),
            };
            let _ = writeln!(head, "{value} = {definition}");
            // ROCm writes the padding of a result that has three lanes.
            if self.result.starts_with("<3") && ty.starts_with("ptr") && !self.is_among(&["vload"])
            {
                let bits = 8 * self.pointee().size();
                let _ = writeln!(
                    tail,
                    "%pad = getelementptr i{bits}, {ty} {value}, i32 3\nstore i{bits} 0, {ty} %pad"
                );
            }
            if ty.ends_with("(5)") || ty.ends_with("(3)") {
                let _ = writeln!(
                    head,
                    "call void @llvm.memcpy({ty} align 16 {value}, {slot}, i32 {SLOT}, i1 false)"
                );
                let _ = writeln!(
                    tail,
                    "call void @llvm.memcpy({slot}, {ty} align 16 {value}, i32 {SLOT}, i1 false)"
                );
            }
            arguments.push(format!(
                "{ty} {}",
                self.fixed_argument(index).unwrap_or(&value)
            ));
        }
        let (result, symbol, arguments) = (&self.result, &self.symbol, arguments.join(", "));
        let call = match result.as_str() {
            "void" => format!("call void @{symbol}({arguments})"),
            _ => format!(
                "%result = call {result} @{symbol}({arguments})
                %out = getelementptr i8, ptr addrspace(1) %results, i32 %at\nstore {result} %result, ptr addrspace(1) %out"
            ),
        };
        format!(
            "{globals}define amdgpu_kernel void @k({buffers}ptr addrspace(1) %results) {{\n{head}{call}\n{tail}ret void\n}}"
        )
    }

    /// What a pointer parameter points to, as far as comparing it goes.
    fn pointee(&self) -> Element {
        match element(&self.result) {
            _ if self.is_among(&["vload_half", "vloada_half"]) => Element::F16,
            Some(element) if self.is_among(&["atom", "fract", "modf", "sincos", "vload"]) => {
                element
            }
            _ => Element::I32,
        }
    }

    fn trial(&self) -> Trial {
        let mut trial = Trial::new("k", [1; 3], [LANES as u32, 1, 1]);
        for (index, ty) in self.parameters.iter().enumerate() {
            let element = element(ty).unwrap_or_else(|| self.pointee());
            let count = LANES * SLOT / element.size();
            let is_offset = self.is_among(&["vload", "vstore", "prefetch"]) && ty == "i64";
            let is_bound = self.is_among(&["clamp", "smoothstep"]);
            let converts_to_unsigned =
                self.name.starts_with("convert_u") && !self.name.contains("_sat");
            trial = match element.is_float() {
                _ if is_offset || ty == "i1" => {
                    trial.drawn(element, count, |random| random.below(2))
                }
                _ if is_bound && index == 1 => trial.random(element, count, 20.0, 40.0),
                _ if is_bound && index == 2 && self.name == "clamp" => {
                    trial.random(element, count, 41.0, 60.0)
                }
                _ if is_bound => trial.random(
                    element,
                    count,
                    0.0,
                    if self.name != "clamp" && index == 0 {
                        19.0
                    } else {
                        80.0
                    },
                ),
                true if converts_to_unsigned || self.is_among(&["native_", "half_"]) => {
                    trial.random(element, count, 0.1, 1.4)
                }
                true if self.name.starts_with("convert_") => {
                    trial.random(element, count, -120.0, 120.0)
                }
                true => trial.random(element, count, -1.5, 3.0),
                false if self.is_among(&["mul24", "mad24"]) => {
                    trial.random(element, count, 0.0, 8e6)
                }
                false if self.is_among(&["pown", "rootn", "ldexp", "scalbn", "get_"]) => {
                    trial.random(element, count, -4.0, 4.0)
                }
                false => trial.drawn(element, count, |random| {
                    if random.below(4) == 0 {
                        random.below(5).wrapping_sub(2)
                    } else {
                        random.next_u64()
                    }
                }),
            };
        }
        // A cross product subtracts, and near its zeros the error of `y0` is an absolute one.
        if self.is_among(&["cross", "y0_"]) {
            trial = trial.cancelling(1.0);
        }
        let result = element(&self.result).unwrap_or(Element::I32);
        trial.zeros(result, LANES * SLOT / result.size())
    }

    /// The processor without dot products needs other code for `ockl`.
    fn check(&self, rocm: &[Library]) -> Result<(), String> {
        let (source, trial) = (self.kernel(), self.trial());
        let targets = if self.symbol.starts_with("__ockl") {
            &["gfx906", "gfx900"][..]
        } else {
            &["gfx906"]
        };
        let ours = targets
            .iter()
            .map(|target| Build::O2.compile(source.as_bytes(), suite::target(target)));
        let ours = ours.collect::<Result<Vec<_>, _>>()?;
        if self.is_among(NOT_COMPARED) {
            return Ok(());
        }
        let (mut options, mut lenient) =
            (Build::O2.options(suite::target("gfx906")), trial.clone());
        (options.libraries, lenient.launch.allow_undefined_stores) = (rocm.to_vec(), true);
        let theirs = builds::compile(source.as_bytes(), &options)
            .and_then(|object| lenient.run(&mut trial::load(&object)?));
        let theirs = theirs.map_err(|why| format!("with ROCm's code: {why}"))?;
        ours.iter()
            .try_for_each(|object| trial.compare(&theirs, &trial.run(&mut trial::load(object)?)?))
    }
}

#[test]
#[ignore = "needs LLVM 22 and ROCm's device libraries"]
fn every_overload_agrees_with_rocms() {
    let read =
        |name: &str| std::fs::read(paths::device_library(name)).expect("a readable device library");
    let libraries = ["opencl", "ocml", "ockl"].map(read);
    let listings = libraries
        .iter()
        .map(|bitcode| llvm::cached_run(LLVM_DIS, &["-o", "-"], bitcode).unwrap());
    let text = String::from_utf8(listings.flatten().collect()).unwrap();
    let functions = text
        .lines()
        .filter_map(Function::parse)
        .filter(|function| !function.is_among(ABSENT));
    let functions = suite::sample(functions.collect(), 40, |function| function.symbol.clone());
    let controls = [
        "abi_version_500",
        "correctly_rounded_sqrt_on",
        "daz_opt_off",
        "finite_only_off",
        "isa_version_906",
        "unsafe_math_off",
        "wavefrontsize64_on",
    ];
    let controls = controls.map(|control| read(&format!("oclc_{control}")));
    let rocm = Vec::from_iter(libraries.into_iter().chain(controls).map(Library::new));
    suite::check_all(
        &functions,
        |function| function.symbol.clone(),
        |function| function.check(&rocm),
    );
    println!("{} overloads agree", functions.len());
}
