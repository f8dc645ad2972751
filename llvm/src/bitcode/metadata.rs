//! Metadata in bitcode. Strings, values and plain nodes are kept; debug information only takes up its numbers.

use super::stream::{Abbreviations, Stream};
use super::{BlockPlace, Parser};
use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{Body, ConstantKind, Item, MODULE_FLAGS, MetadataKind, Node, Span};

const OLD_STRING: u32 = 1;
const VALUE: u32 = 2;
const NODE: u32 = 3;
const NAME: u32 = 4;
const DISTINCT_NODE: u32 = 5;
const KIND: u32 = 6;
const NAMED_NODE: u32 = 10;
const ATTACHMENT: u32 = 11;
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
    pub module_flags: Vec<u32>,
}

impl Table {
    pub fn clear(&mut self) {
        self.module_level = [0; 3];
        self.module_flags.clear();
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
        let (mut cursor, mut names_flags) = (self.stream.enter(block), false);
        while let Some(code) = self.next_record(&mut cursor)? {
            let entry = match code {
                OLD_STRING => {
                    let text = self.rest_as_text()?;
                    Metadata::Text(Span::append(&mut self.tables.metadata.bytes, &text))
                }
                VALUE => self.number().and_then(|_| self.number()).map(Metadata::Value)?,
                NODE | DISTINCT_NODE => {
                    let members = &mut self.tables.metadata.members;
                    members.extend(self.stream.record.iter().map(|&member| member as u32));
                    Metadata::Node(Span::between(members.len() - self.stream.record.len(), members.len()))
                }
                NAME | NAMED_NODE | KIND | STRINGS | GLOBAL_ATTACHMENT | INDEX_OFFSET | INDEX => {
                    self.unnumbered_record(code, &mut names_flags)?;
                    continue;
                }
                _ => Metadata::Other,
            };
            self.tables.metadata.entries.push(entry);
        }
        Ok(())
    }

    /// A record that is not itself one entry. `names_flags` says that the last name was that of the module flags.
    fn unnumbered_record(&mut self, code: u32, names_flags: &mut bool) -> Result<()> {
        match code {
            NAME => *names_flags = self.rest_as_text()?[..] == *MODULE_FLAGS,
            NAMED_NODE if *names_flags => {
                self.tables.metadata.module_flags.extend(self.stream.record.iter().map(|&node| node as u32));
            }
            KIND => {
                let (number, name) = (self.number()?, self.rest_as_text()?);
                self.tables.metadata_kinds.extend(MetadataKind::from_name(&name).map(|kind| (number, kind)));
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
        let (lengths, mut bytes) = split.ok_or_else(|| self.malformed("metadata strings are cut short"))?;
        let mut none = Abbreviations::default();
        let mut lengths = Stream::new(lengths, &mut none, Vec::new());
        for _ in 0..count {
            let split = bytes.split_at_checked(lengths.variable(6) as usize);
            let (text, rest) = split.ok_or_else(|| self.malformed("metadata strings are cut short"))?;
            let table = &mut self.tables.metadata;
            table.entries.push(Metadata::Text(Span::append(&mut table.bytes, text)));
            bytes = rest;
        }
        Ok(())
    }

    /// Reads a function's block of attachments. A record starts with an instruction's number if its length is odd.
    pub(super) fn attachments(&mut self, block: BlockPlace, body: &mut Body) -> Result<()> {
        let mut cursor = self.stream.enter(block);
        while let Some(code) = self.next_record(&mut cursor)? {
            let inst = if self.rest().len() % 2 == 1 { self.optional() } else { None };
            if code != ATTACHMENT || inst.is_some_and(|inst| inst >= body.insts.len() as u64) {
                return Err(self.malformed("metadata is attached to an instruction that does not exist"));
            }
            for [kind, node] in self.rest().as_chunks().0 {
                if let Some(&kind) = self.tables.metadata_kinds.get(kind) {
                    body.attach(inst.map(|inst| inst as u32), kind, *node as u32);
                }
            }
        }
        Ok(())
    }

    pub(super) fn read_node(&self, number: u32, strings: &mut Vec<u8>) -> Node {
        let table = &self.tables.metadata;
        let Some(Metadata::Node(members)) = table.entries.get(number as usize) else { return Node::new() };
        let mut item = |number: u32| match *table.entries.get(number as usize)? {
            Metadata::Text(text) => Some(Item::Text(Span::append(strings, text.of(&table.bytes)))),
            Metadata::Node(_) => Some(Item::Node(number)),
            Metadata::Value(value) => {
                match self.unit.constants.get(self.constant_numbered(value).ok()?.index())?.kind {
                    ConstantKind::Bits(bits) => Some(Item::Number(bits)),
                    ConstantKind::Zero => Some(Item::Number(0)),
                    _ => None,
                }
            }
            Metadata::Other => None,
        };
        members
            .of(&table.members)
            .iter()
            .map(|member| item(member.wrapping_sub(1)).unwrap_or(Item::Other))
            .collect()
    }
}
