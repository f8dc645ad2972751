//! LLVM's own table of intrinsics, as `llvm-tblgen` dumps it.

use rgcn_tests::cache::cached;
use rgcn_tests::element::Element;
use rgcn_tests::tools::Tool;
use serde_json::{Value, json};
use std::fmt;

const TABLEGEN: Tool = Tool {
    program: "llvm-tblgen-22",
    package: "llvm-22",
};
/// From the package `llvm-22-dev`.
const INCLUDE: &str = "/usr/lib/llvm-22/include";

/// A scalar or vector type, by the name that it has in an intrinsic's suffix, such as `v4f32`.
#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub lanes: Option<usize>,
    pub lane: String,
}

impl Type {
    pub fn named(name: &str) -> Type {
        let rest = name.strip_prefix('v').unwrap_or_default();
        let lane = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let lanes = rest[..rest.len() - lane.len()].parse().ok();
        let lane = if lanes.is_some() { lane } else { name };
        Type {
            lanes,
            lane: lane.to_owned(),
        }
    }

    pub fn suffix(&self) -> String {
        let lanes = self.lanes.map(|lanes| format!("v{lanes}"));
        lanes.unwrap_or_default() + &self.lane
    }

    pub fn with_lane(&self, lane: &str) -> Type {
        Type {
            lanes: self.lanes,
            lane: lane.to_owned(),
        }
    }

    pub fn space(&self) -> Option<u32> {
        self.lane.strip_prefix('p')?.parse().ok()
    }

    pub fn int_bits(&self) -> Option<usize> {
        self.lane.strip_prefix('i')?.parse().ok()
    }

    /// What memory holds for a lane, or for each limb of a wide one.
    pub fn element(&self) -> Element {
        match self.lane.as_str() {
            "f16" => Element::F16,
            "bf16" => Element::Bf16,
            "f32" => Element::F32,
            "f64" => Element::F64,
            _ => {
                let bytes = self.int_bits().unwrap_or(64).div_ceil(8);
                Element::Unsigned(bytes.next_power_of_two().min(8) as u8)
            }
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lane = match (self.lane.as_str(), self.space()) {
            (_, Some(space)) => &format!("ptr addrspace({space})"),
            ("f16", _) => "half",
            ("bf16", _) => "bfloat",
            ("f32", _) => "float",
            ("f64", _) => "double",
            ("f128", _) => "fp128",
            (other, _) => other,
        };
        match self.lanes {
            Some(lanes) => write!(f, "<{lanes} x {lane}>"),
            None => f.write_str(lane),
        }
    }
}

/// A type in a signature. The numbers name overloaded types, in the order of the suffixes.
#[derive(Clone, Debug)]
pub enum Slot {
    Fixed(Type),
    /// With LLVM's name for what it may be, such as `iAny`.
    Overloaded(usize, String),
    Same(usize),
    Lane(usize),
    /// As many lanes of this type.
    AsWide(usize, String),
    /// A vector with this many times fewer lanes.
    Fraction(usize, usize),
}

impl Slot {
    pub fn resolve(&self, overloads: &[Type]) -> Type {
        match self {
            Slot::Fixed(ty) => ty.clone(),
            Slot::Overloaded(index, _) | Slot::Same(index) => overloads[*index].clone(),
            Slot::Lane(index) => Type::named(&overloads[*index].lane),
            Slot::AsWide(index, lane) => overloads[*index].with_lane(lane),
            Slot::Fraction(index, divisor) => Type {
                lanes: overloads[*index].lanes.map(|lanes| lanes / divisor),
                ..overloads[*index].clone()
            },
        }
    }
}

pub struct Intrinsic {
    /// Without `llvm.`.
    pub name: String,
    pub results: Vec<Slot>,
    pub params: Vec<Slot>,
    /// The parameters that must be constants.
    pub immediates: Vec<usize>,
}

impl Intrinsic {
    /// What each overloaded type may be.
    pub fn overloads(&self) -> Vec<&str> {
        let slots = self.results.iter().chain(&self.params);
        let classes = slots.filter_map(|slot| match slot {
            Slot::Overloaded(_, class) => Some(class.as_str()),
            _ => None,
        });
        classes.collect()
    }
}

/// The target-independent intrinsics and AMDGPU's.
pub fn intrinsics() -> Vec<Intrinsic> {
    let rows = cached(TABLEGEN.program, &[b"rows"], rows).expect("LLVM's table of intrinsics");
    let rows: Vec<Value> = serde_json::from_slice(&rows).expect("a table in JSON");
    rows.iter().map(intrinsic).collect()
}

/// The few fields that matter, out of a dump of 25 MB.
fn rows() -> Result<Vec<u8>, String> {
    let table = format!("{INCLUDE}/llvm/IR/Intrinsics.td");
    let dump = TABLEGEN.run(&["--dump-json", "-I", INCLUDE, &table], &[])?;
    let all: Value = serde_json::from_slice(&dump).map_err(|error| error.to_string())?;
    let records = |references: &Value| -> Vec<&Value> {
        let references = list(references).iter();
        references.map(|it| &all[text(&it["def"])]).collect()
    };
    let rows = list(&all["!instanceof"]["Intrinsic"])
        .iter()
        .map(|name| &all[text(name)])
        .filter(|record| matches!(text(&record["TargetPrefix"]), "" | "amdgcn"))
        .map(|record| {
            let name = match text(&record["LLVMName"]).strip_prefix("llvm.") {
                Some(name) => name.to_owned(),
                None => text(&record["!name"])["int_".len()..].replace('_', "."),
            };
            let types = |key: &str| -> Vec<Value> {
                let fields = |ty: &Value| {
                    json!({"class": class(ty), "type": ty["VT"]["def"], "number": ty["Number"], "code": ty["Sig"]})
                };
                records(&record[key]).into_iter().map(fields).collect()
            };
            let immediates: Vec<u64> = records(&record["IntrProperties"])
                .into_iter()
                .filter(|property| class(property) == "ImmArg")
                .filter_map(|property| Some(property["ArgNo"].as_u64()? - 1))
                .collect();
            json!({"name": name, "results": types("RetTypes"), "params": types("ParamTypes"), "immediates": immediates})
        });
    Ok(Value::from_iter(rows).to_string().into_bytes())
}

fn intrinsic(row: &Value) -> Intrinsic {
    let mut overloads = 0..;
    let mut slots = |key: &str| -> Vec<Slot> {
        let types = list(&row[key]).iter();
        types.filter_map(|ty| slot(ty, &mut overloads)).collect()
    };
    Intrinsic {
        name: text(&row["name"]).to_owned(),
        results: slots("results"),
        params: slots("params"),
        immediates: list(&row["immediates"]).iter().map(number).collect(),
    }
}

/// `None` for the mark of a variadic intrinsic.
fn slot(ty: &Value, overloads: &mut std::ops::RangeFrom<usize>) -> Option<Slot> {
    let (index, code) = (number(&ty["number"]), list(&ty["code"]));
    let last_code = code.last().map_or(0, number);
    Some(match (text(&ty["class"]), text(&ty["type"])) {
        ("LLVMAnyType" | "LLVMAnyPointerType", class) => {
            Slot::Overloaded(overloads.next()?, class.to_owned())
        }
        ("LLVMVectorOfAnyPointersToElt", _) => Slot::Overloaded(overloads.next()?, "pAny".into()),
        ("LLVMMatchType", _) => Slot::Same(index),
        ("LLVMVectorElementType", _) => Slot::Lane(index),
        // The codes of these two integer types are 1 and 4.
        ("LLVMScalarOrSameVectorWidth", _) => {
            Slot::AsWide(index, if last_code == 1 { "i1" } else { "i32" }.into())
        }
        ("LLVMOneNthElementsVectorType", _) => Slot::Fraction(index, last_code),
        ("LLVMQualPointerType", _) => {
            Slot::Fixed(Type::named(&format!("p{}", code.get(1).map_or(0, number))))
        }
        (_, "isVoid") => return None,
        (_, "MetadataVT") => Slot::Fixed(Type::named("metadata")),
        ("LLVMType", name) => Slot::Fixed(Type::named(name)),
        (class, _) => panic!("LLVM's table has a type of the unknown class `{class}`"),
    })
}

fn class(record: &Value) -> &str {
    list(&record["!superclasses"]).last().map_or("", text)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap_or_default() as usize
}
