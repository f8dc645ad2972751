//! The top level of a bitcode file, and the module's symbols.

use smallvec::SmallVec;

use super::stream::{Entry, Stream};
use super::{BlockPlace, Defined, Parser, block};
use crate::meaning::{self, refused};
use rgcn_frontend::fault::{Result, bail};
use rgcn_frontend::syntax::{
    Align, ConstantKind, Definition, Function, MetadataKind, Placement, Ref, Span, SyncScope,
    Variable, only_comments,
};

const VERSION: u32 = 1;
const TRIPLE: u32 = 2;
const DATA_LAYOUT: u32 = 3;
const ASM: u32 = 4;
const SECTION: u32 = 5;
const VARIABLE: u32 = 7;
const FUNCTION: u32 = 8;
const COMDAT: u32 = 12;
const ALIAS: u32 = 14;
const IFUNC: u32 = 18;

/// The record that names a value, and the one that names a function and says where its body is.
pub(super) const ANY_COMDAT: u64 = 1;

impl<'a> Parser<'a> {
    /// `range` starts with the magic number.
    pub(super) fn file(&mut self, range: std::ops::Range<usize>, spir: bool) -> Result<()> {
        let (mut top, mut module, mut names) =
            (Stream::top_level(range.start, range.end), None, None);
        // The table of names follows its module. What comes after that may be padding.
        while names.is_none() {
            match self.stream.next(&mut top)? {
                Some(Entry::Block(place)) if place.kind == block::MODULE => {
                    module = module.or(Some(place))
                }
                Some(Entry::Block(place)) if place.kind == block::STRINGS => {
                    self.next_record(&mut self.stream.enter(place))?;
                    names = Some(self.stream.blob);
                }
                Some(Entry::Block(_)) => {}
                _ => break,
            }
        }
        let module = module.ok_or_else(|| self.malformed("there is no module"))?;
        // A library has thousands of symbols, and growing their tables would touch twice the memory.
        const BYTES_PER_NAME: usize = 24;
        let names = names.unwrap_or_default();
        let symbols = names.len() / BYTES_PER_NAME;
        self.unit.expect_symbols(symbols, names.len());
        self.tables.defined.reserve(symbols);
        self.tables.bodies.reserve(symbols);
        self.module(module, names, spir)
    }

    fn module(&mut self, block: BlockPlace, names: &'a [u8], spir: bool) -> Result<()> {
        let mut cursor = self.stream.enter(block);
        let (mut triple, mut layout) = (SmallVec::new(), SmallVec::new());
        while let Some(entry) = self.stream.next(&mut cursor)? {
            self.field = 0;
            match entry {
                Entry::Block(place) => self.module_block(place)?,
                Entry::Record(VERSION) => {
                    let version = self.number()?;
                    if version != 2 {
                        bail!(
                            0,
                            "version {version} of the bitcode format is not supported; `llvm-dis` can upgrade it"
                        );
                    }
                }
                Entry::Record(TRIPLE) => triple = self.rest_as_text()?,
                Entry::Record(DATA_LAYOUT) => layout = self.rest_as_text()?,
                Entry::Record(ASM) if !only_comments(&self.rest_as_text()?) => {
                    bail!(self.stream.at, "{}", meaning::MODULE_ASM);
                }
                Entry::Record(code @ (VARIABLE | FUNCTION | ALIAS)) => self.symbol(code, names)?,
                Entry::Record(IFUNC) => bail!(self.stream.at, "{}", meaning::IFUNC),
                Entry::Record(SECTION) => {
                    let name = self.rest_as_text()?;
                    self.tables
                        .sections
                        .push(Span::append(&mut self.unit.strings, &name));
                }
                // The place of its name comes first.
                Entry::Record(COMDAT) if self.rest().get(2) != Some(&ANY_COMDAT) => {
                    bail!(self.stream.at, "{}", meaning::COMDAT_KIND);
                }
                // Besides the above: libraries, collectors' names, offsets, the source's name,
                // hashes, and the properties of `module asm`.
                Entry::Record(ASM | COMDAT | 6 | 11 | 13 | 15..=17 | 20 | 21) => {}
                Entry::Record(code) => {
                    bail!(
                        self.stream.at,
                        "the module has a record with the unknown code {code}"
                    )
                }
            }
        }
        let alloca_space = |entry: &[u8]| {
            std::str::from_utf8(entry.strip_prefix(b"A")?)
                .ok()?
                .parse()
                .ok()
        };
        self.tables.alloca_space = layout
            .split(|&byte| byte == b'-')
            .find_map(alloca_space)
            .unwrap_or(0);
        meaning::target(self.unit, spir, &triple, &layout, 0)?;
        if self.tables.has_trap_handler {
            return Err(meaning::refusal(meaning::TRAP_HANDLER, b"", 0));
        }
        self.finish_module()
    }

    fn module_block(&mut self, place: BlockPlace) -> Result<()> {
        match place.kind {
            block::INFO => self.stream.block_info(place)?,
            block::ATTRIBUTE_GROUPS => self.attribute_groups(place)?,
            block::ATTRIBUTE_LISTS => self.attribute_lists(place)?,
            block::TYPES => self.types(place)?,
            block::CONSTANTS => self.constants(place)?,
            block::METADATA | block::METADATA_KINDS => self.metadata(place)?,
            block::FUNCTION => self.tables.bodies.push(place),
            block::BUNDLE_TAGS => self.tables.unread_bundle_tags = Some(place),
            block::SYNC_SCOPES => {
                let mut cursor = self.stream.enter(place);
                self.tables.scopes.clear();
                while self.next_record(&mut cursor)?.is_some() {
                    let name = self.rest_as_text()?;
                    self.tables.scopes.push(SyncScope::from_name(&name));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn finish_module(&mut self) -> Result<()> {
        let missing = |value: Ref| value.index() >= self.unit.constants.len();
        let dangles = self
            .unit
            .symbols
            .iter()
            .any(|symbol| match symbol.definition {
                Definition::Variable(variable) => variable.initializer.is_some_and(missing),
                Definition::Alias { target, .. } => missing(target),
                _ => false,
            });
        if dangles || self.tables.bodies.len() != self.tables.defined.len() {
            return Err(self.malformed("an initialiser or a function's body is missing"));
        }
        self.tables.module_values = self.unit.constants.len();
        self.tables.metadata.keep();
        self.unit.keep_constants();
        let mut strings = Vec::new();
        for index in 0..self.tables.metadata.listed.len() {
            strings.clear();
            let (node, apply) = self.tables.metadata.listed[index];
            let items = self.read_node(node, &mut strings);
            apply(self.unit, &items, &strings, 0)?;
        }
        for &(value, kind, node) in &self.tables.metadata.on_globals {
            if self.tables.metadata_kinds.get(&kind) == Some(&MetadataKind::AbsoluteSymbol)
                && let Some(ConstantKind::Symbol(symbol)) =
                    self.unit.constants.get(value as usize).map(|it| it.kind)
            {
                let range = self.read_node(node, &mut strings);
                meaning::absolute_symbol(self.unit, symbol, &range);
            }
        }
        Ok(())
    }

    /// Reads those of a symbol's fields, after its type, that place it. The number is that of its
    /// `comdat`, or 0.
    fn placement(&self, code: u32, fields: &[u64; 16]) -> Result<(Placement, u64)> {
        let mut placement = Placement::default();
        let when = |field: u64, construct| (field != 0).then_some(construct);
        let (section, comdat) = match (code, *fields) {
            (VARIABLE, [_, _, _, _, section, _, thread_local, _, _, _, comdat, ..]) => {
                placement.refused = when(thread_local, refused::THREAD_LOCAL);
                (section, comdat)
            }
            (
                FUNCTION,
                [
                    _,
                    _,
                    _,
                    _,
                    align,
                    section,
                    _,
                    collector,
                    _,
                    prologue,
                    _,
                    comdat,
                    prefix,
                    ..,
                ],
            ) => {
                placement.align = Align::from_code(align)
                    .ok_or_else(|| self.malformed("an alignment is too large"))?;
                placement.refused = when(prologue, refused::PROLOGUE)
                    .or(when(prefix, refused::PREFIX))
                    .or(when(collector, refused::COLLECTOR));
                (section, comdat)
            }
            _ => (0, 0),
        };
        if let Some(index) = section.checked_sub(1) {
            placement.section = *self
                .tables
                .sections
                .get(index as usize)
                .ok_or_else(|| self.malformed("a section has no name"))?;
        }
        Ok((placement, comdat))
    }

    fn symbol(&mut self, code: u32, names: &[u8]) -> Result<()> {
        let (start, len) = (self.number()? as usize, self.number()? as usize);
        let name = names.get(start..).and_then(|rest| rest.get(..len));
        let name = name.ok_or_else(|| self.malformed("a name lies outside the table of names"))?;
        let symbol = self.unit.add_unique_symbol(name, self.stream.at);
        let symbol = symbol
            .filter(|_| self.unit.strings.len() <= rgcn_frontend::MAX_INPUT_BYTES)
            .ok_or_else(|| self.malformed("names repeat"))?;
        let type_number = self.number()?;
        // Later releases add fields at the end, so those that are missing count as zero.
        let mut fields = [0; 16];
        fields
            .iter_mut()
            .zip(self.rest())
            .for_each(|(field, &value)| *field = value);
        let ty = self.type_numbered(type_number)?;
        let mut linkage = meaning::linkage_from_code(fields[2])
            .ok_or_else(|| self.malformed("an unknown linkage"))?;
        let (placement, comdat) = self.placement(code, &fields)?;
        if comdat != 0 {
            linkage = linkage.in_comdat();
        }
        self.unit.place(symbol, placement);
        let (definition, space, visibility) = match code {
            VARIABLE => {
                let [
                    flags,
                    initializer,
                    _,
                    align,
                    _,
                    visibility,
                    _,
                    _,
                    externally_initialized,
                    ..,
                ] = fields;
                let (ty, space) = match self.unit.types.kind(ty) {
                    rgcn_frontend::syntax::TypeKind::Pointer(space) if flags & 2 == 0 => {
                        (self.pointee(type_number)?, space)
                    }
                    _ => (ty, (flags >> 2) as u32),
                };
                let variable = Variable {
                    ty,
                    space,
                    align: Align::from_code(align)
                        .ok_or_else(|| self.malformed("an alignment is too large"))?,
                    initializer: initializer
                        .checked_sub(1)
                        .map(|value| self.constant_numbered(value))
                        .transpose()?,
                    constant: flags & 1 != 0,
                    externally_initialized: externally_initialized != 0,
                };
                (Definition::Variable(variable), space, visibility)
            }
            FUNCTION => {
                let [
                    convention,
                    is_declaration,
                    _,
                    attributes,
                    _,
                    _,
                    visibility,
                    ..,
                    space,
                ] = fields;
                let ty = if self.unit.types.signature(ty).is_some() {
                    ty
                } else {
                    self.pointee(type_number)?
                };
                let body = (is_declaration == 0).then_some(self.tables.defined.len() as u32);
                self.tables.defined.extend(body.map(|_| Defined {
                    symbol,
                    ty,
                    attributes,
                }));
                if body.is_none() {
                    self.apply_declared_attributes(attributes, symbol)?;
                }
                let function = Function {
                    ty,
                    convention: meaning::convention_from_code(convention),
                    body,
                };
                (Definition::Function(function), space as u32, visibility)
            }
            _ => {
                let [space, target, _, visibility, ..] = fields;
                (
                    Definition::Alias {
                        ty,
                        target: self.constant_numbered(target)?,
                    },
                    space as u32,
                    visibility,
                )
            }
        };
        let entry = &mut self.unit.symbols[symbol as usize];
        (entry.definition, entry.linkage, entry.hidden) = (definition, linkage, visibility == 1);
        self.unit.declared.push(symbol);
        let pointer = self.unit.types.pointer(space);
        self.unit
            .add_constant(pointer, ConstantKind::Symbol(symbol));
        Ok(())
    }
}
