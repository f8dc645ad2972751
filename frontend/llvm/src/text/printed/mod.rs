//! A short cut for the common constructs, spaced as LLVM prints them.
//!
//! It works on bytes and makes no tokens, and it reports no errors. At anything that it does not
//! expect it gives `None`, and the general grammar reads that statement from its start. So what it
//! takes must mean the same there, and it leaves behind only what a second reading may add again:
//! types, constants, symbols and forward references.

mod module;
mod operands;
mod statements;
mod words;

pub(super) use self::module::{entities, node, parameters};
pub(super) use self::statements::statements;
use self::words::Word;
use super::TextIndex;
use super::runs::{self, Chunk};
use rgcn_frontend::syntax::Unit;

struct Cursor<'a> {
    /// The end of `source` that is not read yet.
    rest: &'a [u8],
    source: &'a [u8],
    index: &'a mut TextIndex,
    unit: &'a mut Unit,
    nesting: u32,
}

impl<'a> Cursor<'a> {
    fn new(source: &'a [u8], at: u32, index: &'a mut TextIndex, unit: &'a mut Unit) -> Self {
        Self {
            rest: source.get(at as usize..).unwrap_or_default(),
            source,
            index,
            unit,
            nesting: 0,
        }
    }

    #[inline(always)]
    fn at(&self) -> u32 {
        (self.source.len() - self.rest.len()) as u32
    }

    #[inline(always)]
    fn skip(&mut self, len: usize) -> Option<()> {
        self.rest = self.rest.get(len..)?;
        Some(())
    }

    #[inline(always)]
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..len)
    }

    #[inline(always)]
    fn eat<const N: usize>(&mut self, text: &[u8; N]) -> bool {
        match self.rest.split_first_chunk() {
            Some((first, rest)) if first == text => self.rest = rest,
            _ => return false,
        }
        true
    }

    #[inline(always)]
    fn expect<const N: usize>(&mut self, text: &[u8; N]) -> Option<()> {
        self.eat(text).then_some(())
    }

    /// A number of up to seven digits. With more, it consumes nothing.
    #[inline(always)]
    fn number(&mut self) -> Option<u64> {
        let (len, value) = runs::short_number(self.rest)?;
        self.skip(len).map(|()| value.into())
    }

    /// The same, out of line.
    #[inline(never)]
    fn rare_number(&mut self) -> Option<u64> {
        self.number()
    }

    /// Consumes small letters and digits. Like a number, they are a whole token only if what
    /// follows says so, and every rule goes on to expect a space, a mark or the end of the line.
    #[inline(always)]
    fn word(&mut self) -> &'static Word {
        let Some(chunk) = self.rest.first_chunk().map(Chunk::new) else {
            return self.last_word();
        };
        let len = chunk.keyword().min(size_of::<Chunk>());
        self.rest = &self.rest[len..];
        words::find(chunk.head(len))
    }

    #[cold]
    #[inline(never)]
    fn last_word(&mut self) -> &'static Word {
        let chunk = Chunk::padded(self.rest);
        self.rest = &self.rest[chunk.keyword()..];
        words::find(chunk.head(chunk.keyword()))
    }

    #[inline(never)]
    fn rare_word(&mut self) -> &'static Word {
        self.word()
    }

    /// Skips what follows the name of an attribute that is not used, up to and including a space.
    fn skip_attribute(&mut self) -> Option<()> {
        if self.eat(b"(") {
            self.skip(runs::group(self.rest, b'(', b')')?)?;
        }
        self.end_attribute()
    }

    fn end_attribute(&mut self) -> Option<()> {
        (self.eat(b" ") || matches!(self.rest.first(), Some(b',' | b')'))).then_some(())
    }
}
