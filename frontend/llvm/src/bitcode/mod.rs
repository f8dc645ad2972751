//! The parser for LLVM's bitcode, with typed or opaque pointers.
//!
//! `scan` reads the module's tables and steps over function blocks by their lengths.
//! `load` parses one of them. The numbers of blocks and records are those of LLVM's
//! `BitCodeFormat` document.

mod attributes;
mod constants;
mod function;
mod instructions;
mod metadata;
mod module;
mod stream;
mod types;

use hashbrown::HashMap;

use self::stream::{Abbreviations, BlockPlace, Stream};
use rgcn_frontend::Options;
use rgcn_frontend::fault::{Fault, Result, bail};
use rgcn_frontend::syntax::{Body, MetadataKind, Ref, Span, SyncScope, TypeId, Unit};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

pub(crate) fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

mod block {
    pub const INFO: u32 = 0;
    pub const MODULE: u32 = 8;
    pub const ATTRIBUTE_LISTS: u32 = 9;
    pub const ATTRIBUTE_GROUPS: u32 = 10;
    pub const CONSTANTS: u32 = 11;
    pub const FUNCTION: u32 = 12;
    pub const VALUE_NAMES: u32 = 14;
    pub const METADATA: u32 = 15;
    pub const ATTACHMENTS: u32 = 16;
    pub const TYPES: u32 = 17;
    pub const BUNDLE_TAGS: u32 = 21;
    pub const METADATA_KINDS: u32 = 22;
    pub const STRINGS: u32 = 23;
    pub const SYNC_SCOPES: u32 = 26;
}

/// The tables of one bitcode input.
#[derive(Default)]
pub(crate) struct BitcodeIndex {
    abbreviations: Abbreviations,
    record: Vec<u64>,
    tables: Tables,
}

/// A function that has a body.
#[derive(Clone, Copy)]
struct Defined {
    symbol: u32,
    ty: TypeId,
    attributes: u64,
}

#[derive(Default)]
struct Tables {
    /// Each type, and for a typed pointer the number of its pointee.
    types: Vec<(TypeId, Option<u64>)>,
    groups: HashMap<u64, attributes::Group>,
    /// Runs of `listed_groups`.
    attribute_lists: Vec<Span>,
    listed_groups: Vec<attributes::Group>,
    /// The messages for the attributes that are refused.
    refusals: Vec<String>,
    has_trap_handler: bool,
    /// Both in the unit's strings.
    sections: Vec<Span>,
    bundle_tags: Vec<Span>,
    /// Every module has this block, and few need it.
    unread_bundle_tags: Option<BlockPlace>,
    defined: Vec<Defined>,
    /// In the order of `defined`.
    bodies: Vec<BlockPlace>,
    metadata: metadata::Table,
    metadata_kinds: HashMap<u64, MetadataKind>,
    /// `None` for a scope that is not supported.
    scopes: Vec<Option<(SyncScope, bool)>>,
    alloca_space: u32,
    /// How many values the module has. Value `i` of these is constant `i` of the unit.
    module_values: usize,
}

impl rgcn_frontend::Parser for BitcodeIndex {
    fn scan(&mut self, source: &[u8], options: &Options, unit: &mut Unit) -> Result<()> {
        self.abbreviations.clear();
        self.tables.clear();
        let mut range = 0..source.len();
        if source.starts_with(WRAPPER_MAGIC) {
            let word =
                |at: usize| Some(u32::from_le_bytes(*source.get(at..)?.first_chunk()?) as usize);
            range = word(8)
                .zip(word(12))
                .map_or(0..0, |(start, len)| start..start.saturating_add(len));
        }
        if !range.start.is_multiple_of(4)
            || !source
                .get(range.clone())
                .is_some_and(|bytes| bytes.starts_with(MAGIC))
        {
            bail!(0, "malformed bitcode: the wrapper holds no bitcode");
        }
        self.parse(source, unit, |parser| {
            parser.file(range, options.spir_address_spaces)
        })?;
        self.abbreviations.keep();
        Ok(())
    }

    fn load(&mut self, source: &[u8], number: u32, unit: &mut Unit, body: &mut Body) -> Result<()> {
        self.abbreviations.drop_recent();
        self.tables.metadata.drop_function();
        self.parse(source, unit, |parser| {
            parser.function(number as usize, body)
        })
    }
}

impl BitcodeIndex {
    fn parse(
        &mut self,
        source: &[u8],
        unit: &mut Unit,
        rule: impl FnOnce(&mut Parser<'_>) -> Result<()>,
    ) -> Result<()> {
        let stream = Stream::new(
            source,
            &mut self.abbreviations,
            std::mem::take(&mut self.record),
        );
        let mut parser = Parser {
            stream,
            tables: &mut self.tables,
            unit,
            field: 0,
            params: 0,
            constants_end: 0,
            next_local: 0,
            max_locals: 0,
        };
        let result = rule(&mut parser);
        self.record = parser.stream.record;
        result
    }
}

impl Tables {
    fn clear(&mut self) {
        self.types.clear();
        self.groups.clear();
        self.attribute_lists.clear();
        self.listed_groups.clear();
        self.refusals.clear();
        self.has_trap_handler = false;
        self.sections.clear();
        self.bundle_tags.clear();
        self.unread_bundle_tags = None;
        self.defined.clear();
        self.bodies.clear();
        self.metadata.clear();
        self.metadata_kinds.clear();
        self.scopes.clear();
        self.scopes.extend([
            Some((SyncScope::Thread, false)),
            Some((SyncScope::System, false)),
        ]);
        (self.alloca_space, self.module_values) = (0, 0);
    }
}

/// Within a function, values are numbered in this order: the module's, the parameters, the
/// function's constants, the results of instructions.
struct Parser<'a> {
    stream: Stream<'a>,
    tables: &'a mut Tables,
    unit: &'a mut Unit,
    /// The next field of the current record.
    field: usize,
    params: usize,
    /// One more than the last of the unit's constants that has a number.
    constants_end: usize,
    /// The local that the next instruction with a result defines.
    next_local: usize,
    /// More locals than the function has room to define.
    max_locals: usize,
}

impl Parser<'_> {
    #[cold]
    fn malformed(&self, what: &str) -> Fault {
        self.stream.malformed(what)
    }

    /// Moves to the next record of a block and returns its code.
    #[inline]
    fn next_record(&mut self, cursor: &mut stream::Cursor) -> Result<Option<u32>> {
        self.field = 0;
        self.stream.next_record(cursor)
    }

    /// The fields of the current record that are not read yet.
    #[inline]
    fn rest(&self) -> &[u64] {
        self.stream.record.get(self.field..).unwrap_or_default()
    }

    #[inline]
    fn optional(&mut self) -> Option<u64> {
        let value = self.stream.record.get(self.field).copied();
        self.field += 1;
        value
    }

    #[inline]
    fn number(&mut self) -> Result<u64> {
        self.optional()
            .ok_or_else(|| self.malformed("a record is too short"))
    }

    /// The next `len` fields, as characters.
    fn text(&mut self, len: usize) -> Result<smallvec::SmallVec<[u8; 64]>> {
        let text = self
            .rest()
            .get(..len)
            .ok_or_else(|| self.malformed("a record is too short"))?;
        let text = text.iter().map(|&character| character as u8).collect();
        self.field += len;
        Ok(text)
    }

    fn rest_as_text(&mut self) -> Result<smallvec::SmallVec<[u8; 64]>> {
        self.text(self.rest().len())
    }

    #[inline]
    fn type_numbered(&self, number: u64) -> Result<TypeId> {
        let entry = usize::try_from(number)
            .ok()
            .and_then(|number| self.tables.types.get(number));
        entry
            .map(|entry| entry.0)
            .ok_or_else(|| self.malformed("a type does not exist"))
    }

    #[inline]
    fn ty(&mut self) -> Result<TypeId> {
        let number = self.number()?;
        self.type_numbered(number)
    }

    /// The constant that has this absolute value number. It need not have been read yet.
    fn constant_numbered(&self, number: u64) -> Result<Ref> {
        let index = match number.checked_sub(self.tables.module_values as u64) {
            None => Some(number),
            Some(local) => local
                .checked_sub(self.params as u64)
                .map(|_| number - self.params as u64),
        };
        let index = index
            .filter(|&index| index < 1 << 31)
            .ok_or_else(|| self.malformed("a value is not a constant"))?;
        Ok(Ref::constant(index as usize))
    }
}

/// A number whose lowest bit is its sign. A negative zero stands for the most negative number.
#[inline]
fn signed(field: u64) -> i64 {
    match field {
        1 => i64::MIN,
        _ if field & 1 != 0 => -((field >> 1) as i64),
        _ => (field >> 1) as i64,
    }
}
