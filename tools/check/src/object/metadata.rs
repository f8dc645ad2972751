//! What the metadata note says about each kernel.

use super::{LoadError, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelMetadata {
    pub name: String,
    /// The descriptor's symbol.
    pub symbol: String,
    pub arguments: Vec<Argument>,
    pub kernarg_bytes: u32,
    pub kernarg_align: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub wave_size: u32,
    pub max_group_size: u32,
    pub required_group_size: Option<[u32; 3]>,
    pub sgpr_count: u32,
    pub vgpr_count: u32,
    pub agpr_count: u32,
    pub sgpr_spill_count: u32,
    pub vgpr_spill_count: u32,
    pub uses_dynamic_stack: bool,
    pub kind: KernelKind,
}

/// Whether a runtime runs a kernel unasked, as it loads or unloads the code object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelKind {
    Normal,
    Init,
    Fini,
}

impl KernelMetadata {
    /// The arguments that the caller passes.
    pub fn explicit_arguments(&self) -> impl Iterator<Item = &Argument> {
        self.arguments
            .iter()
            .filter(|argument| !argument.is_hidden())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub name: Option<String>,
    pub type_name: Option<String>,
    pub offset: u32,
    pub size: u32,
    /// `by_value`, `global_buffer`, `dynamic_shared_pointer`, `hidden_block_count_x` and so on.
    pub value_kind: String,
    pub address_space: Option<String>,
    pub pointee_align: Option<u32>,
}

impl Argument {
    /// Whether the runtime supplies it.
    pub fn is_hidden(&self) -> bool {
        self.value_kind.starts_with("hidden_")
    }

    /// Whether it is a pointer to LDS that the launch sizes.
    pub fn is_local(&self) -> bool {
        self.value_kind == "dynamic_shared_pointer"
    }
}

pub(super) fn kernels(note: &Value) -> Result<Vec<KernelMetadata>, LoadError> {
    let kernels = required(
        note.get("amdhsa.kernels").and_then(Value::as_array),
        "amdhsa.kernels",
    )?;
    kernels.iter().map(kernel).collect()
}

fn required<T>(value: Option<T>, key: &str) -> Result<T, LoadError> {
    value.ok_or_else(|| LoadError::Metadata(format!("`{key}` is missing or has the wrong type")))
}

fn text(map: &Value, key: &str) -> Result<String, LoadError> {
    required(map.get(key).and_then(Value::as_str), key).map(str::to_owned)
}

fn number(map: &Value, key: &str) -> Result<u32, LoadError> {
    required(map.get(key).and_then(Value::as_u32), key)
}

fn kernel(map: &Value) -> Result<KernelMetadata, LoadError> {
    let list = |key| map.get(key).and_then(Value::as_array);
    let required_group_size = match list(".reqd_workgroup_size") {
        Some([x, y, z]) => x
            .as_u32()
            .zip(y.as_u32())
            .zip(z.as_u32())
            .map(|((x, y), z)| [x, y, z]),
        _ => None,
    };
    Ok(KernelMetadata {
        name: text(map, ".name")?,
        symbol: text(map, ".symbol")?,
        arguments: list(".args")
            .unwrap_or_default()
            .iter()
            .map(argument)
            .collect::<Result<_, _>>()?,
        kernarg_bytes: number(map, ".kernarg_segment_size")?,
        kernarg_align: number(map, ".kernarg_segment_align")?,
        lds_bytes: number(map, ".group_segment_fixed_size")?,
        scratch_bytes: number(map, ".private_segment_fixed_size")?,
        wave_size: number(map, ".wavefront_size")?,
        max_group_size: number(map, ".max_flat_workgroup_size")?,
        required_group_size,
        sgpr_count: number(map, ".sgpr_count")?,
        vgpr_count: number(map, ".vgpr_count")?,
        agpr_count: number(map, ".agpr_count").unwrap_or(0),
        sgpr_spill_count: number(map, ".sgpr_spill_count").unwrap_or(0),
        vgpr_spill_count: number(map, ".vgpr_spill_count").unwrap_or(0),
        uses_dynamic_stack: map.get(".uses_dynamic_stack") == Some(&Value::Bool(true)),
        kind: match map.get(".kind").map(Value::as_str) {
            None | Some(Some("normal")) => KernelKind::Normal,
            Some(Some("init")) => KernelKind::Init,
            Some(Some("fini")) => KernelKind::Fini,
            Some(_) => {
                return Err(LoadError::Metadata(
                    "`.kind` is not `normal`, `init` or `fini`".to_owned(),
                ));
            }
        },
    })
}

fn argument(map: &Value) -> Result<Argument, LoadError> {
    Ok(Argument {
        name: text(map, ".name").ok(),
        type_name: text(map, ".type_name").ok(),
        offset: number(map, ".offset")?,
        size: number(map, ".size")?,
        value_kind: text(map, ".value_kind")?,
        address_space: text(map, ".address_space").ok(),
        pointee_align: number(map, ".pointee_align").ok(),
    })
}
