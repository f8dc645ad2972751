//! The index of one input: its symbols and constants.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::{Align, CastOp, Inst, Item, NamedProcessor, Op, ParamFacts, Ref, Span, TypeId, Types};

#[derive(Clone, Copy, Debug)]
pub struct Constant {
    pub ty: TypeId,
    pub kind: ConstantKind,
}

#[derive(Clone, Copy, Debug)]
pub enum ConstantKind {
    /// An integer of up to 64 bits, zero-extended, or a float. With a vector type, every lane.
    Bits(u64),
    /// A wider integer: its low limbs in [`Unit::words`], and the sign that fills the rest.
    Wide {
        limbs: Span,
        negative: bool,
    },
    Zero,
    /// `undef` or `poison`.
    Undef,
    /// The address of an entry of [`Unit::symbols`].
    Symbol(u32),
    /// Lanes, elements or fields, in [`Unit::operands`]. Their number and types are not checked
    /// yet.
    Aggregate(Span),
    /// The same for the bits of numbers, in [`Unit::words`].
    Data(Span),
    Splat(Ref),
    /// An entry of [`Unit::expressions`].
    Expression(u32),
    /// Inline assembly. Both strings are in [`Unit::strings`].
    Asm {
        text: Span,
        constraints: Span,
        has_effect: bool,
    },
    /// An argument that is a metadata string, or a register's name. It is in [`Unit::strings`].
    Text(Span),
    /// Something that may be mentioned but not computed with.
    Unsupported(&'static str),
}

/// How a name binds between inputs, and between objects. The kinds are LLVM's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    #[default]
    External,
    /// Gives way to another definition.
    Weak,
    /// The same, where all definitions are alike.
    WeakOdr,
    Common,
    /// Weak, and may be dropped if unused.
    LinkOnce,
    LinkOnceOdr,
    /// A copy of another object's definition.
    AvailableExternally,
    /// `extern_weak`: null if nothing defines it.
    Optional,
    Internal,
    /// Only LLVM's own lists have it.
    Appending,
}

impl Linkage {
    /// Whether a linker may put a different definition in its place.
    pub fn is_interposable(self) -> bool {
        matches!(self, Self::Weak | Self::Common | Self::LinkOnce)
    }

    pub fn is_weak(self) -> bool {
        self.is_interposable() || matches!(self, Self::WeakOdr | Self::LinkOnceOdr)
    }

    /// Whether a definition has a symbol that others can see.
    pub fn is_visible(self) -> bool {
        self == Self::External || self.is_weak()
    }

    /// The linkage that has the same effect for a member of a `comdat`, of which a linker keeps the
    /// first copy.
    pub fn in_comdat(self) -> Self {
        if self == Self::External {
            Self::WeakOdr
        } else {
            self
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Convention {
    #[default]
    Ordinary,
    Kernel,
    /// A graphics stage.
    Shader,
    /// One that keeps other registers, such as `amdgpu_gfx`. Within a module it is as good as the
    /// ordinary one.
    Unusual,
}

#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub ty: TypeId,
    pub convention: Convention,
    /// The parser's own number for the body, if there is one.
    pub body: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub ty: TypeId,
    pub space: u32,
    pub align: Align,
    pub initializer: Option<Ref>,
    pub constant: bool,
    pub externally_initialized: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Definition {
    /// Mentioned but never declared, as tinygrad leaves intrinsics.
    Missing,
    Function(Function),
    Variable(Variable),
    Alias {
        ty: TypeId,
        target: Ref,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    /// In [`Unit::strings`]; empty for a numbered symbol.
    pub name: Span,
    pub linkage: Linkage,
    pub hidden: bool,
    pub definition: Definition,
    pub at: u32,
}

/// What the source says of where and how a symbol is to be laid out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Placement {
    /// In [`Unit::strings`].
    pub section: Span,
    /// From `!absolute_symbol`.
    pub address: Option<u32>,
    /// Of a function's code.
    pub align: Align,
    /// A construct that is an error once the symbol is reached.
    pub refused: Option<&'static str>,
}

impl Symbol {
    /// The number of a function's body.
    pub fn body(&self) -> Option<u32> {
        match self.definition {
            Definition::Function(function) => function.body,
            _ => None,
        }
    }

    /// Whether this unit holds the symbol's body or value.
    pub fn is_defined(&self) -> bool {
        match self.definition {
            Definition::Missing => false,
            Definition::Function(function) => function.body.is_some(),
            Definition::Variable(variable) => variable.initializer.is_some(),
            Definition::Alias { .. } => true,
        }
    }
}

/// How exact the range checks of buffers must be. Of linked modules, the greatest holds.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum RangeChecks {
    #[default]
    Unstated,
    Relaxed,
    Strict,
}

#[derive(Clone, Default)]
pub struct Unit {
    pub types: Types,
    pub code_object_version: Option<u8>,
    pub range_checks: RangeChecks,
    /// From the triple.
    pub processor: NamedProcessor,
    /// What the module was written for, if that has other hidden arguments than rgcn's code
    /// objects.
    pub other_abi: Option<&'static str>,
    /// Whether the target or the specialisation constants have shaped its types or constants, so
    /// that it cannot serve another compilation.
    pub follows_options: bool,
    /// The formats of the `printf` calls that a front end has lowered already.
    pub printf_formats: Vec<String>,
    pub symbols: Vec<Symbol>,
    /// The declared symbols, in the order of their declarations.
    pub declared: Vec<u32>,
    /// For the few symbols that have any.
    pub placements: HashMap<u32, Placement>,
    /// The parameters of functions without a body that [affect calls](ParamFacts::affects_calls),
    /// each with its symbol and its number.
    pub declared_params: HashMap<(u32, u32), ParamFacts>,
    /// The layouts of the types that a [`FragmentUse`](super::FragmentUse) takes.
    pub fragments: Vec<(TypeId, crate::fragment::Fragment)>,
    pub constants: Vec<Constant>,
    pub expressions: Vec<Inst>,
    pub operands: Vec<Ref>,
    pub words: Vec<u64>,
    pub strings: Vec<u8>,
    by_name: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
    /// The lengths of the four constant pools without any function's constants.
    module_level: [usize; 4],
}

impl Unit {
    pub fn reset(&mut self) {
        self.types.reset();
        self.code_object_version = None;
        self.range_checks = RangeChecks::Unstated;
        self.processor = NamedProcessor::None;
        self.other_abi = None;
        self.follows_options = false;
        self.printf_formats.clear();
        self.symbols.clear();
        self.declared.clear();
        self.placements.clear();
        self.declared_params.clear();
        self.fragments.clear();
        self.strings.clear();
        self.by_name.clear();
        self.module_level = [0; 4];
        self.drop_function_constants();
    }

    /// Marks the constants so far as the module's own.
    pub fn keep_constants(&mut self) {
        self.module_level = [
            self.constants.len(),
            self.expressions.len(),
            self.operands.len(),
            self.words.len(),
        ];
    }

    pub fn drop_function_constants(&mut self) {
        let [constants, expressions, operands, words] = self.module_level;
        self.constants.truncate(constants);
        self.expressions.truncate(expressions);
        self.operands.truncate(operands);
        self.words.truncate(words);
    }

    #[inline]
    pub fn add_constant(&mut self, ty: TypeId, kind: ConstantKind) -> Ref {
        self.constants.push(Constant { ty, kind });
        Ref::constant(self.constants.len() - 1)
    }

    /// The constant for an integer of `bits` bits whose value fits an `i64`.
    #[inline]
    pub fn small_int(&mut self, bits: u32, value: i64) -> ConstantKind {
        if bits <= 64 {
            ConstantKind::Bits(value as u64 & (u64::MAX >> (64 - bits)))
        } else {
            ConstantKind::Wide {
                limbs: Span::append(&mut self.words, &[value as u64]),
                negative: value < 0,
            }
        }
    }

    pub fn long_float(&mut self, bits: u128) -> ConstantKind {
        ConstantKind::Wide {
            limbs: Span::append(&mut self.words, &[bits as u64, (bits >> 64) as u64]),
            negative: false,
        }
    }

    /// The constant for an argument that is metadata, whose text is in `strings`.
    pub fn metadata_argument(&mut self, item: Item, strings: &[u8]) -> ConstantKind {
        match item {
            Item::Text(text) => {
                ConstantKind::Text(Span::append(&mut self.strings, text.of(strings)))
            }
            _ => ConstantKind::Unsupported("metadata"),
        }
    }

    /// What a constant pointer is, under any casts.
    #[inline]
    pub fn through_casts(&self, mut value: Ref) -> Option<ConstantKind> {
        for _ in 0..self.types.limits.nesting {
            match value
                .is_constant()
                .then(|| self.constants[value.index()].kind)?
            {
                ConstantKind::Expression(index) => {
                    let inst = &self.expressions[index as usize];
                    matches!(inst.op, Op::Cast(CastOp::BitCast | CastOp::AddrSpaceCast))
                        .then_some(())?;
                    value = self.operands[inst.operands.start as usize];
                }
                kind => return Some(kind),
            }
        }
        None
    }

    /// Whether a callee is one of the intrinsics that take a register's name in a metadata node.
    pub fn names_register(&self, callee: Ref) -> bool {
        let is_access =
            |name: &[u8]| name.starts_with(b"llvm.read_") || name.starts_with(b"llvm.write_");
        matches!(self.through_casts(callee), Some(ConstantKind::Symbol(symbol)) if is_access(self.name(symbol)))
    }

    /// The bits of a constant number.
    pub fn number(&self, value: Ref) -> Option<u64> {
        match value
            .is_constant()
            .then(|| self.constants[value.index()].kind)?
        {
            ConstantKind::Bits(bits) => Some(bits),
            ConstantKind::Zero => Some(0),
            _ => None,
        }
    }

    /// The members of a constant array or structure. `zeroinitializer` lists none.
    pub fn members(&self, value: Ref) -> Option<&[Ref]> {
        match self.constants[value.index()].kind {
            ConstantKind::Aggregate(members) => Some(members.of(&self.operands)),
            ConstantKind::Zero | ConstantKind::Undef => Some(&[]),
            _ => None,
        }
    }

    /// The function or variable that a constant address is computed from, through any aliases.
    pub fn base_symbol(&self, mut value: Ref) -> Option<u32> {
        for _ in 0..self.types.limits.nesting {
            value = match self.constants[value.index()].kind {
                ConstantKind::Symbol(symbol) => match self.symbols[symbol as usize].definition {
                    Definition::Alias { target, .. } => target,
                    _ => return Some(symbol),
                },
                ConstantKind::Expression(index) => {
                    let operands = self.expressions[index as usize].operands.of(&self.operands);
                    *operands
                        .iter()
                        .find(|&&operand| operand.is_constant() && self.number(operand).is_none())?
                }
                _ => return None,
            };
        }
        None
    }

    pub fn placement(&self, symbol: u32) -> Placement {
        self.placements.get(&symbol).copied().unwrap_or_default()
    }

    /// Whether a runtime finds this variable by name, and fills it with what enqueueing a kernel takes.
    pub fn is_enqueue_handle(&self, symbol: u32) -> bool {
        !self.placements.is_empty()
            && self.placement(symbol).section.of(&self.strings) == b".amdgpu.kernel.runtime.handle"
    }

    pub fn place(&mut self, symbol: u32, placement: Placement) {
        if placement != Placement::default() {
            self.placements.insert(symbol, placement);
        }
    }

    pub fn name(&self, symbol: u32) -> &[u8] {
        self.symbols[symbol as usize].name.of(&self.strings)
    }

    pub fn find(&self, name: &[u8]) -> Option<u32> {
        self.find_hashed(name, self.hasher.hash_one(name) as u32)
    }

    fn find_hashed(&self, name: &[u8], hash: u32) -> Option<u32> {
        let is_it = |entry: &(u32, u32)| entry.0 == hash && self.name(entry.1) == name;
        self.by_name.find(spread(hash), is_it).map(|entry| entry.1)
    }

    /// Makes room for about so many symbols, whose names have these many bytes in all.
    pub fn expect_symbols(&mut self, count: usize, name_bytes: usize) {
        self.symbols.reserve(count);
        self.declared.reserve(count);
        self.constants.reserve(count);
        self.strings.reserve(name_bytes);
        self.by_name.reserve(count, |entry| spread(entry.0));
    }

    /// A new, undeclared symbol. An empty name cannot be looked up.
    pub fn add_symbol(&mut self, name: &[u8], at: u32) -> u32 {
        let symbol = self.symbols.len() as u32;
        let definition = Definition::Missing;
        self.symbols.push(Symbol {
            name: Span::default(),
            linkage: Linkage::External,
            hidden: false,
            definition,
            at,
        });
        self.set_name(symbol, name);
        symbol
    }

    /// Like [`add_symbol`](Self::add_symbol), unless the name is taken.
    pub fn add_unique_symbol(&mut self, name: &[u8], at: u32) -> Option<u32> {
        let hash = self.hasher.hash_one(name) as u32;
        self.find_hashed(name, hash).is_none().then(|| {
            let symbol = self.add_symbol(b"", at);
            self.set_hashed_name(symbol, name, hash);
            symbol
        })
    }

    pub fn set_name(&mut self, symbol: u32, name: &[u8]) {
        self.set_hashed_name(symbol, name, self.hasher.hash_one(name) as u32);
    }

    fn set_hashed_name(&mut self, symbol: u32, name: &[u8], hash: u32) {
        if !name.is_empty() {
            self.symbols[symbol as usize].name = Span::append(&mut self.strings, name);
            self.by_name
                .insert_unique(spread(hash), (hash, symbol), |entry| spread(entry.0));
        }
    }
}

/// The table keeps half of each hash, and looks at both ends of one.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

/// Whether assembly text holds nothing but white space and comments.
pub fn only_comments(mut text: &[u8]) -> bool {
    loop {
        let end: &[u8] = match text.trim_ascii_start() {
            [] => return true,
            [b';' | b'#', ..] | [b'/', b'/', ..] => b"\n",
            [b'/', b'*', ..] => b"*/",
            _ => return false,
        };
        let comment = &text.trim_ascii_start()[end.len()..];
        match comment.windows(end.len()).position(|window| window == end) {
            Some(offset) => text = &comment[offset + end.len()..],
            None => return end == b"\n",
        }
    }
}
