//! Metadata in bitcode. Strings, values and plain nodes are kept, and of debug information the file
//! of each scope.

use super::stream::Bits;
use super::{BlockPlace, Parser};
use crate::meaning::{self, ApplyNode};
use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{Body, ConstantKind, Item, Node, SourceLine, Span};

const VALUE: u32 = 2;
const NODE: u32 = 3;
const NAME: u32 = 4;
const DISTINCT_NODE: u32 = 5;
const KIND: u32 = 6;
const NAMED_NODE: u32 = 10;
const ATTACHMENT: u32 = 11;
const FILE: u32 = 16;
const SUBPROGRAM: u32 = 21;
const LEXICAL_BLOCK: u32 = 22;
const LEXICAL_BLOCK_FILE: u32 = 23;
const STRINGS: u32 = 35;
const GLOBAL_ATTACHMENT: u32 = 36;
const INDEX_OFFSET: u32 = 38;
const INDEX: u32 = 39;

#[derive(Clone, Copy)]
enum Metadata {
    Text(Span),
    /// An absolute value number.
    Value(u64),
    Node(Span),
    /// These two refer to other entries as members do.
    File {
        directory: u32,
        name: u32,
    },
    Scope {
        file: u32,
    },
    Other,
}

#[derive(Default)]
pub(super) struct Table {
    entries: Vec<Metadata>,
    /// The members of nodes: an entry's number plus one, or 0 for none.
    members: Vec<u32>,
    bytes: Vec<u8>,
    /// The lengths of those three without any function's metadata.
    module_level: [usize; 3],
    /// The nodes of the named lists that matter, each with what takes it in.
    pub listed: Vec<(u32, ApplyNode)>,
    /// The value, the kind and the node of each attachment of a variable.
    pub on_globals: Vec<(u64, u64, u32)>,
}

impl Table {
    pub fn clear(&mut self) {
        self.module_level = [0; 3];
        self.listed.clear();
        self.on_globals.clear();
        self.drop_function();
    }

    pub fn keep(&mut self) {
        self.module_level = [self.entries.len(), self.members.len(), self.bytes.len()];
    }

    pub fn drop_function(&mut self) {
        self.entries.truncate(self.module_level[0]);
        self.members.truncate(self.module_level[1]);
        self.bytes.truncate(self.module_level[2]);
    }
}

impl Parser<'_> {
    /// Reads a block of metadata, or of the names of its kinds.
    pub(super) fn metadata(&mut self, block: BlockPlace) -> Result<()> {
        let (mut cursor, mut named) = (self.stream.enter(block), None);
        while let Some(code) = self.next_record(&mut cursor)? {
            let member = |field: usize| {
                self.stream
                    .record
                    .get(field)
                    .map_or(0, |&member| member as u32)
            };
            let entry = match code {
                FILE => Metadata::File {
                    directory: member(2),
                    name: member(1),
                },
                SUBPROGRAM => Metadata::Scope { file: member(4) },
                LEXICAL_BLOCK | LEXICAL_BLOCK_FILE => Metadata::Scope { file: member(2) },
                VALUE => self
                    .number()
                    .and_then(|_| self.number())
                    .map(Metadata::Value)?,
                NODE | DISTINCT_NODE => {
                    let members = &mut self.tables.metadata.members;
                    members.extend(self.stream.record.iter().map(|&member| member as u32));
                    Metadata::Node(Span::between(
                        members.len() - self.stream.record.len(),
                        members.len(),
                    ))
                }
                NAME | NAMED_NODE | KIND | STRINGS | GLOBAL_ATTACHMENT | INDEX_OFFSET | INDEX => {
                    self.unnumbered_record(code, &mut named)?;
                    continue;
                }
                _ => Metadata::Other,
            };
            self.tables.metadata.entries.push(entry);
        }
        Ok(())
    }

    /// A record that is not itself one entry. `named` takes in the nodes of the list that was last
    /// named.
    fn unnumbered_record(&mut self, code: u32, named: &mut Option<ApplyNode>) -> Result<()> {
        match code {
            NAME => *named = meaning::named_list(&self.rest_as_text()?),
            GLOBAL_ATTACHMENT => {
                let value = self.number()?;
                let pairs = self.stream.record[1..].as_chunks().0.iter();
                self.tables
                    .metadata
                    .on_globals
                    .extend(pairs.map(|&[kind, node]| (value, kind, node as u32)));
            }
            NAMED_NODE => {
                let nodes = self
                    .stream
                    .record
                    .iter()
                    .map_while(|&node| Some((node as u32, (*named)?)));
                self.tables.metadata.listed.extend(nodes);
            }
            KIND => {
                let (number, name) = (self.number()?, self.rest_as_text()?);
                self.tables
                    .metadata_kinds
                    .extend(meaning::metadata_kind(&name).map(|kind| (number, kind)));
            }
            STRINGS => self.metadata_strings()?,
            _ => {}
        }
        Ok(())
    }

    /// The blob holds the strings' lengths as a bitstream, and then their bytes.
    fn metadata_strings(&mut self) -> Result<()> {
        let (count, offset) = (self.number()?, self.number()?);
        let split = self
            .stream
            .blob
            .split_at_checked(offset as usize)
            .filter(|parts| count <= 2 * parts.0.len() as u64);
        let (lengths, mut bytes) =
            split.ok_or_else(|| self.malformed("metadata strings are cut short"))?;
        let mut lengths = Bits::new(lengths);
        for _ in 0..count {
            let split = bytes.split_at_checked(lengths.variable(6) as usize);
            let (text, rest) =
                split.ok_or_else(|| self.malformed("metadata strings are cut short"))?;
            let table = &mut self.tables.metadata;
            table
                .entries
                .push(Metadata::Text(Span::append(&mut table.bytes, text)));
            bytes = rest;
        }
        Ok(())
    }

    /// Reads a function's block of attachments. A record starts with an instruction's number if its
    /// length is odd.
    pub(super) fn attachments(&mut self, block: BlockPlace, body: &mut Body) -> Result<()> {
        let mut cursor = self.stream.enter(block);
        while let Some(code) = self.next_record(&mut cursor)? {
            let inst = if self.rest().len() % 2 == 1 {
                self.optional()
            } else {
                None
            };
            if code != ATTACHMENT || inst.is_some_and(|inst| inst >= body.insts.len() as u64) {
                return Err(
                    self.malformed("metadata is attached to an instruction that does not exist")
                );
            }
            for [kind, node] in self.rest().as_chunks().0 {
                if let Some(&kind) = self.tables.metadata_kinds.get(kind) {
                    body.attach(inst.map(|inst| inst as u32), kind, *node as u32);
                }
            }
        }
        Ok(())
    }

    /// The line in the current record, a debug location, for the instruction at `at`.
    pub(super) fn source_line(&self, at: u32, body: &mut Body) -> Option<SourceLine> {
        let table = &self.tables.metadata;
        let entry = |member: u32| table.entries.get(member.checked_sub(1)? as usize).copied();
        let [line, column, scope] = self.stream.record.first_chunk()?.map(|field| field as u32);
        let Metadata::Scope { file } = entry(scope)? else {
            return None;
        };
        let Metadata::File { directory, name } = entry(file)? else {
            return None;
        };
        let last = body
            .lines
            .last()
            .map_or([Span::default(); 2], |last| [last.directory, last.file]);
        let [directory, file] =
            [(directory, last[0]), (name, last[1])].map(|(member, last)| match entry(member) {
                Some(Metadata::Text(text)) if text.of(&table.bytes) == last.of(&body.strings) => {
                    last
                }
                Some(Metadata::Text(text)) => {
                    Span::append(&mut body.strings, text.of(&table.bytes))
                }
                _ => Span::default(),
            });
        Some(SourceLine {
            at,
            directory,
            file,
            line,
            column,
        })
    }

    /// The constant for an argument that is the entry `number`. A node counts only if it `is_register`.
    pub(super) fn metadata_argument(&mut self, number: u32, is_register: bool) -> ConstantKind {
        let table = &self.tables.metadata;
        if let Some(&Metadata::Text(text)) = table.entries.get(number as usize) {
            return self.unit.metadata_argument(Item::Text(text), &table.bytes);
        }
        let mut strings = Vec::new();
        let node = is_register.then(|| self.read_node(number, &mut strings));
        let item = node.and_then(|node| node.first().copied());
        self.unit
            .metadata_argument(item.unwrap_or(Item::Other), &strings)
    }

    pub(super) fn read_node(&self, number: u32, strings: &mut Vec<u8>) -> Node {
        let table = &self.tables.metadata;
        let Some(Metadata::Node(members)) = table.entries.get(number as usize) else {
            return Node::new();
        };
        let mut item = |number: u32| match *table.entries.get(number as usize)? {
            Metadata::Text(text) => Some(Item::Text(Span::append(strings, text.of(&table.bytes)))),
            Metadata::Node(_) => Some(Item::Node(number)),
            Metadata::Value(value) => {
                match self
                    .unit
                    .constants
                    .get(self.constant_numbered(value).ok()?.index())?
                    .kind
                {
                    ConstantKind::Bits(bits) => Some(Item::Number(bits)),
                    ConstantKind::Zero => Some(Item::Number(0)),
                    ConstantKind::Symbol(symbol) => Some(Item::Symbol(symbol)),
                    _ => None,
                }
            }
            Metadata::File { .. } | Metadata::Scope { .. } | Metadata::Other => None,
        };
        members
            .of(&table.members)
            .iter()
            .map(|member| item(member.wrapping_sub(1)).unwrap_or(Item::Other))
            .collect()
    }
}
