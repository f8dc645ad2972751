//! LLVM's bitstream container: blocks, abbreviations and records.

use smallvec::SmallVec;

use rgcn_frontend::fault::{Fault, Result, fault};
use rgcn_frontend::syntax::Span;

/// The most fields in one abbreviation. A literal field takes no bits, so without a limit a small
/// input could stand for a huge one.
const MAX_FIELDS: u64 = 256;
const BLOCK_INFO: u32 = 0;

#[derive(Clone, Copy)]
enum Field {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Char6,
    /// Its element is the next field.
    Array,
    Blob,
}

#[derive(Default)]
pub(super) struct Abbreviations {
    fields: Vec<Field>,
    /// Those that every block of a kind starts with.
    shared: Vec<(u32, Span)>,
    /// How many of `fields` outlive a function's block.
    kept: usize,
}

impl Abbreviations {
    pub fn clear(&mut self) {
        self.fields.clear();
        self.shared.clear();
    }

    pub fn keep(&mut self) {
        self.kept = self.fields.len();
    }

    pub fn drop_recent(&mut self) {
        self.fields.truncate(self.kept);
    }
}

/// A block that has been found and not entered. Places count bits, of which an input has at
/// most 2^31.
#[derive(Clone, Copy)]
pub(super) struct BlockPlace {
    pub kind: u32,
    width: u32,
    start: u32,
    end: u32,
}

impl BlockPlace {
    pub fn bits(self) -> usize {
        (self.end - self.start) as usize
    }
}

/// A place within an entered block.
pub(super) struct Cursor {
    width: u32,
    position: usize,
    end: usize,
    abbreviations: SmallVec<[Span; 16]>,
}

pub(super) enum Entry {
    Block(BlockPlace),
    /// A record's code. Its numbers are in [`Stream::record`].
    Record(u32),
}

#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// The next 57 bits or more. Beyond the input they are zeros; [`Stream::next`] notices that
    /// afterwards.
    #[inline(always)]
    fn peek(self) -> u64 {
        #[cold]
        fn last_word(bytes: &[u8], start: usize) -> u64 {
            let rest = bytes.iter().skip(start).rev();
            rest.fold(0, |word, &byte| word << 8 | u64::from(byte))
        }
        let start = self.position / 8;
        let word = match self
            .bytes
            .get(start..start + 8)
            .and_then(<[u8]>::first_chunk)
        {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => last_word(self.bytes, start),
        };
        word >> (self.position % 8)
    }

    /// Up to 32 bits.
    #[inline(always)]
    fn fixed(&mut self, bits: u32) -> u64 {
        let value = self.peek() & ((1 << bits) - 1);
        self.position += bits as usize;
        value
    }

    /// A number in chunks of `bits`, each of which says with its top bit that another follows.
    #[inline(always)]
    pub fn variable(&mut self, bits: u32) -> u64 {
        let (more, mut chunk) = (1 << (bits - 1), self.fixed(bits));
        let (mut value, mut shift) = (chunk & (more - 1), bits - 1);
        while chunk & more != 0 && shift < 64 {
            chunk = self.fixed(bits);
            value |= (chunk & (more - 1)) << shift;
            shift += bits - 1;
        }
        value
    }

    /// Numbers in chunks of 6 bits. One load serves several.
    fn operands(mut self, into: &mut [u64]) -> Self {
        const LOADED_BITS: u32 = 54;
        // A one above the loaded chunks shows where they end.
        let load = |bits: Self| bits.peek() & ((1 << LOADED_BITS) - 1) | 1 << LOADED_BITS;
        let used = |word: u64| (LOADED_BITS - word.ilog2()) as usize;
        let mut word = load(self);
        for operand in into {
            let (start, mut shift) = (word, 0);
            *operand = word & 31;
            while word & 32 != 0 {
                (word, shift) = (word >> 6, shift + 5);
                *operand |= (word & 31) << shift;
            }
            word >>= 6;
            if word == 0 {
                self.position += used(start);
                *operand = self.variable(6);
                word = load(self);
            }
        }
        self.position += used(word);
        self
    }

    #[inline(always)]
    fn scalar(&mut self, field: Field) -> u64 {
        const CHAR6: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match field {
            Field::Literal(value) => value,
            Field::Fixed(bits) => self.fixed(bits),
            Field::Variable(bits) => self.variable(bits),
            _ => CHAR6[self.fixed(6) as usize].into(),
        }
    }
}

pub(super) struct Stream<'a> {
    bits: Bits<'a>,
    abbreviations: &'a mut Abbreviations,
    /// The last record's numbers and blob, and the byte where it starts.
    pub record: Vec<u64>,
    pub blob: &'a [u8],
    pub at: u32,
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8], abbreviations: &'a mut Abbreviations, record: Vec<u64>) -> Self {
        Self {
            bits: Bits::new(bytes),
            abbreviations,
            record,
            blob: &[],
            at: 0,
        }
    }

    #[cold]
    pub fn malformed(&self, what: &str) -> Fault {
        fault!(self.at, "malformed bitcode at byte {}: {what}", self.at)
    }

    /// The top level, which holds only blocks, from just after the magic number at `start` to
    /// `end`, in bytes.
    pub fn top_level(start: usize, end: usize) -> Cursor {
        Cursor {
            width: 2,
            position: 8 * (start + 4),
            end: 8 * end,
            abbreviations: SmallVec::new(),
        }
    }

    pub fn enter(&self, block: BlockPlace) -> Cursor {
        let shared = self
            .abbreviations
            .shared
            .iter()
            .filter(|entry| entry.0 == block.kind);
        Cursor {
            width: block.width,
            position: block.start as usize,
            end: block.end as usize,
            abbreviations: shared.map(|entry| entry.1).collect(),
        }
    }

    /// The next record or inner block, or `None` at the end. The cursor steps over an inner block.
    pub fn next(&mut self, cursor: &mut Cursor) -> Result<Option<Entry>> {
        loop {
            self.bits.position = cursor.position;
            self.at = (self.bits.position / 8).min(self.bits.bytes.len()) as u32;
            let entry = match self.bits.fixed(cursor.width) {
                0 => None,
                1 => Some(Entry::Block(self.block(cursor.end)?)),
                2 => {
                    cursor.abbreviations.push(self.abbreviation()?);
                    cursor.position = self.bits.position;
                    continue;
                }
                3 => Some(Entry::Record(self.plain_record(cursor.end)?)),
                id => {
                    let fields = cursor.abbreviations.get(id as usize - 4);
                    let fields =
                        *fields.ok_or_else(|| self.malformed("an unknown abbreviation"))?;
                    Some(Entry::Record(self.abbreviated_record(fields, cursor.end)?))
                }
            };
            if self.bits.position > cursor.end
                && (entry.is_some() || cursor.width != 2 || cursor.position > cursor.end)
            {
                return Err(self.malformed("a record runs past the end of its block"));
            }
            cursor.position = self.bits.position;
            return Ok(entry);
        }
    }

    /// The next record's code, skipping inner blocks.
    #[inline]
    pub fn next_record(&mut self, cursor: &mut Cursor) -> Result<Option<u32>> {
        loop {
            match self.next(cursor)? {
                Some(Entry::Record(code)) => return Ok(Some(code)),
                Some(Entry::Block(_)) => {}
                None => return Ok(None),
            }
        }
    }

    fn block(&mut self, limit: usize) -> Result<BlockPlace> {
        let (kind, width) = (self.bits.variable(8) as u32, self.bits.variable(4));
        self.bits.position = self.bits.position.next_multiple_of(32);
        let (words, start) = (self.bits.fixed(32), self.bits.position);
        if !(2..=32).contains(&width) || start as u64 + 32 * words > limit as u64 {
            return Err(self.malformed("a block is cut short"));
        }
        self.bits.position += 32 * words as usize;
        Ok(BlockPlace {
            kind,
            width: width as u32,
            start: start as u32,
            end: self.bits.position as u32,
        })
    }

    /// Reads a `BLOCKINFO` block, whose abbreviations belong to other blocks.
    pub fn block_info(&mut self, block: BlockPlace) -> Result<()> {
        let (mut cursor, mut kind) = (self.enter(block), BLOCK_INFO);
        loop {
            let code = self.next_record(&mut cursor)?;
            self.abbreviations
                .shared
                .extend(cursor.abbreviations.drain(..).map(|fields| (kind, fields)));
            match (code, self.record.first()) {
                _ if self.abbreviations.shared.len() as u64 > MAX_FIELDS => {
                    return Err(self.malformed("too many abbreviations"));
                }
                (Some(1), Some(&next)) => kind = next as u32,
                (Some(_), _) => {}
                (None, _) => return Ok(()),
            }
        }
    }

    fn abbreviation(&mut self) -> Result<Span> {
        let (count, start) = (self.bits.variable(5), self.abbreviations.fields.len());
        for _ in 0..count.min(MAX_FIELDS + 1) {
            let field = match if self.bits.fixed(1) == 1 {
                0
            } else {
                self.bits.fixed(3) + 1
            } {
                0 => Field::Literal(self.bits.variable(8)),
                encoding @ (2 | 3) => match (encoding, self.bits.variable(5)) {
                    (_, 0) => Field::Literal(0),
                    (2, bits @ ..=32) => Field::Fixed(bits as u32),
                    (3, bits @ 2..=32) => Field::Variable(bits as u32),
                    _ => return Err(self.malformed("a field of an abbreviation is too wide")),
                },
                4 => Field::Array,
                5 => Field::Char6,
                6 => Field::Blob,
                _ => return Err(self.malformed("an unknown kind of field")),
            };
            self.abbreviations.fields.push(field);
        }
        let scalars = match &self.abbreviations.fields[start..] {
            [
                scalars @ ..,
                Field::Array,
                Field::Fixed(_) | Field::Variable(_) | Field::Char6,
            ]
            | [scalars @ .., Field::Blob] => scalars,
            scalars => scalars,
        };
        if count > MAX_FIELDS
            || scalars.is_empty()
            || scalars
                .iter()
                .any(|field| matches!(field, Field::Array | Field::Blob))
        {
            return Err(self.malformed("an invalid abbreviation"));
        }
        Ok(Span::between(start, self.abbreviations.fields.len()))
    }

    /// A count of items that take at least `bits` each.
    #[inline]
    fn count(&mut self, bits: usize, end: usize) -> Result<usize> {
        match self.bits.variable(6) {
            count if count <= (end.saturating_sub(self.bits.position) / bits) as u64 => {
                Ok(count as usize)
            }
            _ => Err(self.malformed("a record runs past the end of its block")),
        }
    }

    fn plain_record(&mut self, end: usize) -> Result<u32> {
        let code = self.bits.variable(6);
        self.blob = &[];
        let count = self.count(6, end)?;
        self.record.resize(count, 0);
        self.bits = self.bits.operands(&mut self.record);
        Ok(code as u32)
    }

    /// Reads through a copy of the position, which can then stay in a register.
    #[inline(always)]
    fn append(&mut self, count: usize, mut read: impl FnMut(&mut Bits) -> u64) {
        let (mut bits, start) = (self.bits, self.record.len());
        self.record.resize(start + count, 0);
        self.record[start..].fill_with(|| read(&mut bits));
        self.bits = bits;
    }

    fn abbreviated_record(&mut self, fields: Span, end: usize) -> Result<u32> {
        let code = self
            .bits
            .scalar(self.abbreviations.fields[fields.start as usize]);
        self.record.clear();
        self.blob = &[];
        for index in fields.range().skip(1) {
            match self.abbreviations.fields[index] {
                Field::Array => {
                    let element = self.abbreviations.fields[index + 1];
                    let count = self.count(1, end)?;
                    self.append(count, |bits| bits.scalar(element));
                    break;
                }
                Field::Blob => {
                    let (len, start) = (
                        self.count(8, end)?,
                        self.bits.position.next_multiple_of(32) / 8,
                    );
                    self.blob = self.bits.bytes.get(start..start + len).unwrap_or_default();
                    self.bits.position = (8 * (start + len)).next_multiple_of(32);
                }
                field => {
                    let value = self.bits.scalar(field);
                    self.record.push(value);
                }
            }
        }
        Ok(code as u32)
    }
}
