//! What the compiler uses of attributes and metadata.

use rgcn_gpus::{Processor, Qualifier, Qualifiers, Role};
pub use rgcn_ir::{Inlining, Phase};

use super::{Align, Attachment, Body, ConstantKind, DataTypes, Span, TypeId, flag};
use crate::fault::{Result, bail};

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

/// How the source declares a kernel's parameter.
#[derive(Clone, Copy, Debug, Default)]
pub struct Declared {
    pub role: Option<Role>,
    /// In [`Body::strings`].
    pub type_name: Span,
    pub qualifiers: Qualifiers,
}

impl Declared {
    /// Takes in OpenCL's `const`, `restrict`, `volatile` and `pipe`, or an access such as `read_only`.
    pub fn qualify(&mut self, words: &[u8]) {
        for word in words.split(|&byte| byte == b' ') {
            match word {
                b"const" => self.qualifiers.insert(Qualifier::Const),
                b"restrict" => self.qualifiers.insert(Qualifier::Restrict),
                b"volatile" => self.qualifiers.insert(Qualifier::Volatile),
                b"pipe" => self.role = Some(Role::Pipe),
                b"read_only" | b"write_only" | b"read_write" => self
                    .qualifiers
                    .insert_access(word != b"write_only", word != b"read_only"),
                _ => {}
            }
        }
    }
}

/// The opaque type that a name without typedefs stands for.
fn role_of(base_type: &[u8]) -> Option<Role> {
    match base_type {
        b"sampler_t" => Some(Role::Sampler),
        b"queue_t" => Some(Role::Queue),
        [
            b'i',
            b'm',
            b'a',
            b'g',
            b'e',
            b'1'..=b'3',
            b'd',
            b'_',
            ..,
            b't',
        ] => Some(Role::Image),
        _ => None,
    }
}

impl ParamFacts {
    /// Whether a call passes it in another way than its type alone says.
    #[inline]
    pub fn affects_calls(&self) -> bool {
        self.sign_extended || self.in_register || self.by_value.is_some()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FunctionFacts {
    pub max_work_group_size: Option<u32>,
    pub required_work_group_size: Option<[u32; 3]>,
    pub uniform_work_group_size: bool,
    pub min_waves: Option<u32>,
    pub denormals: DenormalModes,
    pub f32_denormals: Option<DenormalModes>,
    /// It expects these bits of the MODE register to be off.
    pub clears_ieee: bool,
    pub clears_dx10_clamp: bool,
    pub processor: NamedProcessor,
    pub wave_size: Option<u32>,
    pub cu_mode: bool,
    /// Fast-math flags that hold for every instruction.
    pub fast_math: u32,
    pub inlining: Inlining,
    pub returns_sign_extended: bool,
    pub phase: Option<Phase>,
    pub reserved_lds: u32,
    /// The symbol of its `!associated` variable.
    pub associated: Option<u32>,
}

/// What a function expects to become of denormals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DenormalModes {
    pub results: DenormalMode,
    pub inputs: DenormalMode,
}

/// In the order of their codes in bitcode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DenormalMode {
    #[default]
    Ieee,
    PreserveSign,
    PositiveZero,
    /// Whatever the caller's mode is.
    Dynamic,
}

impl DenormalModes {
    pub const FLUSH: Self = Self {
        results: DenormalMode::PreserveSign,
        inputs: DenormalMode::PreserveSign,
    };
}

impl DenormalMode {
    pub fn from_name(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"ieee" | b"" => Self::Ieee,
            b"preserve-sign" | b"preservesign" => Self::PreserveSign,
            b"positive-zero" | b"positivezero" => Self::PositiveZero,
            b"dynamic" => Self::Dynamic,
            _ => return None,
        })
    }

    /// From the low two bits.
    pub fn from_code(code: u64) -> Self {
        [
            Self::Ieee,
            Self::PreserveSign,
            Self::PositiveZero,
            Self::Dynamic,
        ][code as usize % 4]
    }
}

/// The processor that a function or a module was written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NamedProcessor {
    #[default]
    None,
    Supported(&'static Processor),
    Other,
}

impl NamedProcessor {
    pub fn of(name: &[u8]) -> Self {
        match name {
            b"" | b"generic" | b"generic-hsa" => Self::None,
            _ => std::str::from_utf8(name)
                .ok()
                .and_then(Processor::named)
                .map_or(Self::Other, Self::Supported),
        }
    }

    pub fn or(self, other: Self) -> Self {
        if matches!(self, Self::None) {
            other
        } else {
            self
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetadataKind {
    /// Its presence alone sets an instruction flag.
    Flag(u32),
    FpMath,
    Loop,
    DataType,
    /// `!alias.scope` and `!noalias`.
    Scopes,
    ApartFrom,
    MemoryModel,
    ExcludedSpaces,
    RequiredSize,
    RequiredWaveSize,
    ArgumentName,
    ArgumentType,
    ArgumentBaseType,
    /// Of the type or of the access.
    ArgumentQualifiers,
    Associated,
    AbsoluteSymbol,
    /// It stands for bytes ahead of a function's entry, which callers read.
    PrefixData,
}

/// An element of a metadata node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item {
    /// The bits of an integer or a float.
    Number(u64),
    Text(Span),
    Node(u32),
    Symbol(u32),
    Other,
}

impl Item {
    pub fn of_constant(kind: ConstantKind) -> Self {
        match kind {
            ConstantKind::Bits(bits) => Self::Number(bits),
            ConstantKind::Symbol(symbol) => Self::Symbol(symbol),
            _ => Self::Other,
        }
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
pub fn apply_attachments(
    body: &mut Body,
    data_types: &mut DataTypes,
    read: &mut ReadNode<'_>,
) -> Result<()> {
    use {Item::Number, MetadataKind as Kind};
    let mut has_scopes = false;
    for index in 0..body.attachments.len() {
        let Attachment { inst, kind, node } = body.attachments[index];
        if kind == Kind::DataType {
            inst.map_or(Ok(()), |inst| data_types.apply(body, inst, node, read))?;
            continue;
        }
        if matches!(kind, Kind::Scopes | Kind::ApartFrom) {
            has_scopes = true;
            continue;
        }
        let items = read(node, &mut body.strings)?;
        let Some(inst) = inst else {
            if kind == Kind::PrefixData {
                bail!(
                    body.insts.first().map_or(0, |inst| inst.at),
                    "`!kcfi_type` and `!func_sanitize` are not supported"
                );
            }
            apply_to_function(body, kind, &items);
            continue;
        };
        let flags = match (kind, &items[..]) {
            (Kind::FpMath, &[Number(bits)]) if f32::from_bits(bits as u32) >= 2.5 => flag::RELAXED,
            (Kind::ExcludedSpaces, ranges) => {
                let has_private = |range: &[Item]| matches!(range, [Number(..=5), Number(6..)]);
                if ranges.chunks(2).any(has_private) {
                    flag::NOT_PRIVATE
                } else {
                    0
                }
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
            // The first item is the node itself.
            (Kind::Loop, [_, properties @ ..]) => {
                for &property in properties {
                    if let Item::Node(property) = property
                        && let Some(unroll) =
                            unroll_hint(&read(property, &mut body.strings)?, &body.strings)
                    {
                        body.loop_hints.push(super::LoopHint {
                            inst,
                            is_on_latch: true,
                            unroll,
                        });
                    }
                }
                0
            }
            _ => 0,
        };
        body.insts[inst as usize].flags |= flags;
    }
    body.loop_hints.sort_by_key(|hint| hint.inst);
    if has_scopes {
        super::scopes::mark(body, read)?;
    }
    Ok(())
}

fn unroll_hint(property: &[Item], strings: &[u8]) -> Option<rgcn_ir::Unroll> {
    use rgcn_ir::Unroll;
    let [Item::Text(name), values @ ..] = property else {
        return None;
    };
    match (name.of(strings).strip_prefix(b"llvm.loop.unroll.")?, values) {
        (b"enable" | b"full", _) => Some(Unroll::Full),
        (b"disable", _) => Some(Unroll::NEVER),
        (b"count", &[Item::Number(count)]) => Some(Unroll::by(count)),
        _ => None,
    }
}

fn fenced_space(tag: &[Item], strings: &[u8]) -> u32 {
    let [Item::Text(key), Item::Text(value)] = tag else {
        return 0;
    };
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
        (MetadataKind::RequiredWaveSize, &[Item::Number(lanes)]) => {
            body.facts.wave_size = Some(lanes.try_into().unwrap_or(u32::MAX));
        }
        (MetadataKind::Associated, &[Item::Symbol(symbol)]) => body.facts.associated = Some(symbol),
        (
            MetadataKind::ArgumentType
            | MetadataKind::ArgumentBaseType
            | MetadataKind::ArgumentQualifiers,
            texts,
        ) => {
            body.declared.resize(body.params.len(), Declared::default());
            for (declared, &item) in body.declared.iter_mut().zip(texts) {
                match (kind, item) {
                    (MetadataKind::ArgumentType, Item::Text(text)) => declared.type_name = text,
                    (MetadataKind::ArgumentBaseType, Item::Text(text)) => {
                        declared.role = declared.role.or(role_of(text.of(&body.strings)))
                    }
                    (_, Item::Text(text)) => declared.qualify(text.of(&body.strings)),
                    _ => {}
                }
            }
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
