//! The attributes and metadata that the compiler uses. The parsers skip all others.

pub use rgcn_ir::{Inlining, Phase};

use super::{Align, Attachment, Body, ConstantKind, Span, TypeId, Unit, flag};
use crate::fault::{Result, bail, shown};

#[derive(Clone, Copy, Debug, Default)]
pub struct ParamFacts {
    /// In [`Body::strings`].
    pub name: Span,
    pub no_alias: bool,
    pub never_read: bool,
    pub never_written: bool,
    pub align: Align,
    /// The type behind a `byval` pointer, which the callee sees a copy of.
    pub by_value: Option<TypeId>,
    /// The type behind a `byref` pointer.
    pub by_reference: Option<TypeId>,
    pub sign_extended: bool,
    /// `inreg`.
    pub in_register: bool,
}

impl ParamFacts {
    /// Whether a call passes it in another way than its type alone says.
    #[inline]
    pub fn affects_calls(&self) -> bool {
        self.sign_extended || self.in_register || self.by_value.is_some()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FunctionFacts {
    pub max_work_group_size: Option<u32>,
    pub required_work_group_size: Option<[u32; 3]>,
    pub uniform_work_group_size: bool,
    pub min_waves: Option<u32>,
    pub flush_denormals: bool,
    pub flush_f32_denormals: Option<bool>,
    /// Fast-math flags that hold for every instruction.
    pub fast_math: u32,
    pub inlining: Inlining,
    pub returns_sign_extended: bool,
    pub phase: Option<Phase>,
    pub reserved_lds: u32,
}

impl FunctionFacts {
    /// Applies the attribute `"key"="value"`.
    pub fn set(&mut self, key: &[u8], value: &[u8], at: u32) -> Result<()> {
        let pair = || -> Result<[u32; 2]> {
            let mut numbers =
                std::str::from_utf8(value).unwrap_or_default().split(',').map(|n| n.trim().parse());
            match (numbers.next(), numbers.next().unwrap_or(Ok(0))) {
                (Some(Ok(first)), Ok(second)) => Ok([first, second]),
                _ => bail!(at, "the attribute `{}` needs integers, not `{}`", shown(key), shown(value)),
            }
        };
        let flushes = || value.starts_with(b"preserve-sign");
        let when_true = |flags: u32| if value == b"true" { flags } else { 0 };
        match key {
            b"amdgpu-flat-work-group-size" => self.max_work_group_size = Some(pair()?[1]),
            b"amdgpu-max-work-group-size" => self.max_work_group_size = Some(pair()?[0]),
            b"amdgpu-waves-per-eu" => self.min_waves = Some(pair()?[0]),
            b"amdgpu-lds-size" => self.reserved_lds = pair()?[0],
            b"device-init" => self.phase = Some(Phase::Init),
            b"device-fini" => self.phase = self.phase.or(Some(Phase::Fini)),
            b"uniform-work-group-size" => self.uniform_work_group_size = value != b"false",
            b"denormal-fp-math" => self.flush_denormals = flushes(),
            b"denormal-fp-math-f32" => self.flush_f32_denormals = Some(flushes()),
            b"no-nans-fp-math" => self.fast_math |= when_true(flag::NO_NANS),
            b"no-signed-zeros-fp-math" => self.fast_math |= when_true(flag::NO_SIGNED_ZEROS),
            _ => {}
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetadataKind {
    /// Its presence alone sets an instruction flag.
    Flag(u32),
    FpMath,
    MemoryModel,
    ExcludedSpaces,
    RequiredSize,
    ArgumentName,
}

impl MetadataKind {
    #[inline]
    pub fn from_name(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"nontemporal" => Self::Flag(flag::NONTEMPORAL),
            b"invariant.load" => Self::Flag(flag::INVARIANT),
            b"amdgpu.no.fine.grained.memory" => Self::Flag(flag::NO_FINE_GRAINED),
            b"amdgpu.no.remote.memory" => Self::Flag(flag::NO_REMOTE),
            b"amdgpu.ignore.denormal.mode" => Self::Flag(flag::IGNORE_DENORMALS),
            b"fpmath" => Self::FpMath,
            b"mmra" => Self::MemoryModel,
            b"noalias.addrspace" => Self::ExcludedSpaces,
            b"reqd_work_group_size" => Self::RequiredSize,
            b"kernel_arg_name" => Self::ArgumentName,
            _ => return None,
        })
    }
}

/// An element of a metadata node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item {
    /// The bits of an integer or a float.
    Number(u64),
    Text(Span),
    Node(u32),
    Other,
}

impl Item {
    pub fn of_constant(kind: ConstantKind) -> Self {
        if let ConstantKind::Bits(bits) = kind { Self::Number(bits) } else { Self::Other }
    }
}

pub type Node = smallvec::SmallVec<[Item; 8]>;

/// Reads a metadata node by the parser's own number for it, appending its texts to the given bytes.
pub type ReadNode<'a> = dyn FnMut(u32, &mut Vec<u8>) -> Result<Node> + 'a;

impl Body {
    /// Notes metadata on instruction `inst`, or on the function.
    #[inline]
    pub fn attach(&mut self, inst: Option<u32>, kind: MetadataKind, node: u32) {
        match (kind, inst) {
            (MetadataKind::Flag(flag), Some(inst)) => self.insts[inst as usize].flags |= flag,
            _ => self.attachments.push(Attachment { inst, kind, node }),
        }
    }
}

/// Turns the attachments into flags and facts. Metadata of an unexpected form is ignored.
pub fn apply_attachments(body: &mut Body, read: &mut ReadNode<'_>) -> Result<()> {
    use {Item::Number, MetadataKind as Kind};
    for index in 0..body.attachments.len() {
        let Attachment { inst, kind, node } = body.attachments[index];
        let items = read(node, &mut body.strings)?;
        let Some(inst) = inst else {
            apply_to_function(body, kind, &items);
            continue;
        };
        let flags = match (kind, &items[..]) {
            (Kind::FpMath, &[Number(bits)]) if f32::from_bits(bits as u32) >= 2.5 => flag::RELAXED,
            (Kind::ExcludedSpaces, ranges) => {
                let has_private = |range: &[Item]| matches!(range, [Number(..=5), Number(6..)]);
                if ranges.chunks(2).any(has_private) { flag::NOT_PRIVATE } else { 0 }
            }
            (Kind::MemoryModel, tags) => {
                let mut flags = fenced_space(tags, &body.strings);
                for &tag in tags {
                    if let Item::Node(tag) = tag {
                        flags |= fenced_space(&read(tag, &mut body.strings)?, &body.strings);
                    }
                }
                flags
            }
            _ => 0,
        };
        body.insts[inst as usize].flags |= flags;
    }
    Ok(())
}

fn fenced_space(tag: &[Item], strings: &[u8]) -> u32 {
    let [Item::Text(key), Item::Text(value)] = tag else { return 0 };
    match (key.of(strings), value.of(strings)) {
        (b"amdgpu-synchronize-as" | b"amdgpu-as", b"local") => flag::FENCE_LOCAL,
        (b"amdgpu-synchronize-as" | b"amdgpu-as", _) => flag::FENCE_GLOBAL,
        _ => 0,
    }
}

fn apply_to_function(body: &mut Body, kind: MetadataKind, items: &[Item]) {
    match (kind, items) {
        (MetadataKind::RequiredSize, &[Item::Number(x), Item::Number(y), Item::Number(z)]) => {
            body.facts.required_work_group_size =
                Some([x, y, z].map(|size| size.min(u32::MAX.into()) as u32));
        }
        (MetadataKind::ArgumentName, names) => {
            for (param, &name) in body.params.iter_mut().zip(names) {
                if let Item::Text(name) = name {
                    param.name = name;
                }
            }
        }
        _ => {}
    }
}

/// Takes in one node of a named list, given its items and their texts.
pub type ApplyNode = fn(&mut Unit, &[Item], &[u8]);

/// The name of the list of module flags.
pub const MODULE_FLAGS: &[u8] = b"llvm.module.flags";

/// The name of the list of `printf` formats.
pub const PRINTF_FORMATS: &[u8] = b"llvm.printf.fmts";

impl Unit {
    pub fn add_printf_format(&mut self, items: &[Item], strings: &[u8]) {
        if let [Item::Text(format)] = items {
            self.printf_formats.push(String::from_utf8_lossy(format.of(strings)).into_owned());
        }
    }

    pub fn apply_module_flag(&mut self, items: &[Item], strings: &[u8]) {
        if let [Item::Number(_), Item::Text(key), Item::Number(value)] = *items
            && matches!(key.of(strings), b"amdhsa_code_object_version" | b"amdgpu_code_object_version")
        {
            self.code_object_version = u8::try_from(value / 100).ok();
        }
    }
}
