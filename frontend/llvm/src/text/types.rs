//! Types in text.

use smallvec::SmallVec;

use super::lexer::{Lexer, Token, WINDOW};
use super::names::Key;
use super::runs::{self, Chunk};
use super::{Parser, Result, bail, fault, shown};
use rgcn_frontend::syntax::{LongFloat, Span, TypeId, TypeKind};

type TypeList = SmallVec<[TypeId; 16]>;

const UNSUPPORTED: [&str; 4] = ["x86_mmx", "x86_amx", "token", "target"];

fn long_float(word: &[u8]) -> Option<LongFloat> {
    LongFloat::ALL
        .into_iter()
        .find(|kind| kind.name().as_bytes() == word)
}

/// Whether a type starts with this word.
pub(super) fn starts_type(word: &[u8]) -> bool {
    match word {
        b"void" | b"ptr" | b"float" | b"half" | b"bfloat" | b"double" | b"label" | b"metadata" => {
            true
        }
        [b'i' | b'b', b'0'..=b'9', ..] => true,
        [b'f' | b'x' | b'p' | b't', ..] => {
            long_float(word).is_some() || UNSUPPORTED.iter().any(|name| name.as_bytes() == word)
        }
        _ => false,
    }
}

/// The type whose keyword `text` starts with, and the keyword's length.
#[inline(always)]
fn keyword_type(text: &[u8]) -> Option<(TypeId, usize)> {
    let word = |word: &[u8], ty| text.starts_with(word).then_some((ty, word.len()));
    match *text {
        [b'i', b'3', b'2', ..] => Some((TypeId::I32, 3)),
        [b'i', b'6', b'4', ..] => Some((TypeId::I64, 3)),
        [b'i', b'1', b'6', ..] => Some((TypeId::I16, 3)),
        [b'i', b'1', ..] => Some((TypeId::I1, 2)),
        [b'i', b'8', ..] => Some((TypeId::I8, 2)),
        [b'f', ..] => word(b"float", TypeId::FLOAT),
        [b'h', ..] => word(b"half", TypeId::HALF),
        [b'b', ..] => word(b"bfloat", TypeId::BFLOAT),
        [b'd', ..] => word(b"double", TypeId::DOUBLE),
        [b'v', ..] => word(b"void", TypeId::VOID),
        [b'm', ..] => word(b"metadata", TypeId::METADATA),
        [b'l', ..] => word(b"label", TypeId::LABEL),
        _ => None,
    }
}

/// The key for the text at `at` up to the first `close`, if that is within a chunk.
#[inline(always)]
fn spelling(window: &[u8; WINDOW], at: u32, close: u8) -> Key {
    let chunk = Chunk::padded(window);
    let len = chunk.until(close) + 1;
    Key {
        head: chunk.head(len),
        name: Span {
            start: at,
            len: len as u32,
        },
    }
}

impl Parser<'_> {
    /// A type with any `*`, `addrspace(N)*` and parameter list after it.
    #[inline(always)]
    pub(super) fn ty(&mut self) -> Result<TypeId> {
        self.known_type().map_or_else(|| self.new_type(), Ok)
    }

    /// Consumes a type that is a keyword, or is spelled as an earlier one was. A module repeats a
    /// few vector and pointer types all the time.
    #[inline(always)]
    pub(super) fn known_type(&mut self) -> Option<TypeId> {
        let window = self.lexer.window()?;
        let repeated = |close| {
            let key = spelling(window, self.at(), close);
            let ty = self.index.spelled_types.get_short(key)?;
            Some((*ty, key.name.len as usize))
        };
        let (ty, len) = match window[0] {
            b'<' => repeated(b'>'),
            b'p' if window[4] == b'a' => repeated(b')'),
            b'p' => (window.starts_with(b"ptr").then_some(3))
                .and_then(|len| Some((TypeId::pointer(0)?, len))),
            _ => keyword_type(window),
        }?;
        self.lexer.eat_type(len).then_some(ty)
    }

    #[inline(never)]
    fn new_type(&mut self) -> Result<TypeId> {
        let start = self.lexer;
        let ty = match *start.rest() {
            // A byte type holds the same bits as the integer of its width. LLVM reads
            // `i32addrspace` as two words.
            [b'i' | b'b', b'0'..=b'9', ..] => {
                let digits = &start.rest()[1..];
                let (len, bits) = runs::number(digits).unwrap_or_else(|| (runs::digits(digits), 0));
                self.lexer.skip(1 + len);
                self.unit.types.int(bits)
            }
            [b'%', ..] => {
                let entry = self.named_type()?;
                *self.index.named_types.value(entry)
            }
            [b'{', ..] if self.nesting == 0 => self.literal_structure()?,
            [b'[' | b'{', ..] => self.nested(Self::bracketed_type)?,
            [b'<', ..] => {
                let ty = self.nested(Self::bracketed_type)?;
                if self.unit.types.is_vector(ty) {
                    self.remember_spelling(start, b'>', ty);
                }
                ty
            }
            _ if self.eat_word(b"ptr") => match self.address_space()? {
                Some(space) => {
                    let ty = self.unit.types.pointer(space);
                    self.remember_spelling(start, b')', ty);
                    ty
                }
                None => self.unit.types.pointer(0),
            },
            _ => match keyword_type(start.rest()) {
                Some((ty, len)) if self.lexer.eat_token(len) => ty,
                _ => self.rare_type()?,
            },
        };
        self.with_suffixes(ty)
    }

    /// Triton holds each tensor in a structure of hundreds of fields, and spells that out for each
    /// field that it takes or sets.
    fn literal_structure(&mut self) -> Result<TypeId> {
        let (rest, at) = (self.lexer.rest(), self.at());
        if let Some((text, ty)) = self
            .last_structure
            .filter(|(text, _)| rest.starts_with(text))
        {
            self.lexer.skip(text.len());
            return Ok(ty);
        }
        let ty = self.nested(Self::bracketed_type)?;
        let text = rest[..(self.at() - at) as usize].trim_ascii_end();
        // A named address space or a typed pointer needs its parse, and a comment may not end there.
        if memchr::memchr3(b'"', b'*', b';', text).is_none() {
            self.last_structure = Some((text, ty));
        }
        Ok(ty)
    }

    /// Records the type that has been read since `start`, if it is short and ends at the first
    /// `close`. A named address space is left out, since the data layout may yet change it.
    fn remember_spelling(&mut self, start: Lexer, close: u8, ty: TypeId) {
        let Some(window) = start.window() else {
            return;
        };
        let (source, key) = (start.source, spelling(window, start.at(), close));
        let text = key.name.of(source);
        let is_whole = Lexer::new(source, key.name.range().end as u32).at() == self.at();
        if is_whole && text.ends_with(&[close]) && !text.contains(&b'"') {
            self.index.spelled_types.find_or_add(source, key, || ty);
        }
    }

    #[inline(always)]
    fn with_suffixes(&mut self, ty: TypeId) -> Result<TypeId> {
        match self.peek() {
            b'*' | b'(' | b'a' => self.derived_type(ty),
            _ => Ok(ty),
        }
    }

    #[inline(never)]
    fn derived_type(&mut self, mut ty: TypeId) -> Result<TypeId> {
        loop {
            if self.peek() == b'(' {
                ty = self.nested(|parser| parser.function_type(ty))?;
                continue;
            }
            let space = match self.address_space()? {
                Some(space) => space,
                None if self.peek() == b'*' => 0,
                None => return Ok(ty),
            };
            self.mark(b'*')?;
            self.pointee = Some(ty);
            ty = self.unit.types.pointer(space);
        }
    }

    /// Parses `addrspace(N)` if it is next.
    #[inline(always)]
    pub(super) fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.eat_word(b"addrspace") {
            return Ok(None);
        }
        self.mark(b'(')?;
        let space = if self.peek() == b'"' {
            self.named_address_space()?
        } else {
            self.number()?
        };
        self.mark(b')')?;
        Ok(Some(space))
    }

    #[cold]
    fn named_address_space(&mut self) -> Result<u32> {
        let space = match self.lexer.lexeme().text {
            b"A" if !self.unit.types.layout.spir => 5,
            b"G" => 1,
            b"A" | b"P" => 0,
            _ => return Err(self.expected("an unsigned number in range")),
        };
        self.lexer.take();
        Ok(space)
    }

    #[cold]
    fn rare_type(&mut self) -> Result<TypeId> {
        let word = self.word();
        if let Some(kind) = long_float(word) {
            self.accept(word);
            return Ok(kind.ty());
        }
        let Some(name) = UNSUPPORTED.iter().find(|name| name.as_bytes() == word) else {
            return Err(self.expected("a type"));
        };
        self.accept(word);
        if word != b"target" {
            return Ok(self.unit.types.unsupported(name));
        }
        let mut inside = self.lexer;
        inside.take();
        self.skip_parentheses()?;
        Ok(self.unit.types.target(inside.take().text))
    }

    /// Consumes `%name`, and returns its entry in the index. A type is opaque until it is defined.
    fn named_type(&mut self) -> Result<usize> {
        let name = self.take(Token::Local, "a type")?;
        let (source, key) = (self.lexer.source, self.lexer.key(name));
        let new = || self.unit.types.named();
        Ok(self.index.named_types.find_or_add(source, key, new))
    }

    fn bracketed_type(&mut self) -> Result<TypeId> {
        let at = self.at();
        if let Some((fields, packed)) = self.structure_body()? {
            return Ok(self.unit.types.structure(&fields, packed));
        }
        let vector = self.peek() == b'<';
        self.lexer.skip(1);
        if self.eat_word(b"vscale") {
            bail!(at, "scalable vectors (`vscale`) are not supported");
        }
        let len = self.number()?;
        self.keyword(b"x")?;
        let element = self.ty()?;
        if vector {
            self.mark(b'>')?;
            self.unit
                .types
                .vector(element, len)
                .map_err(|message| fault!(at, "{message}"))
        } else {
            self.mark(b']')?;
            Ok(self.unit.types.array(element, len))
        }
    }

    /// Consumes the `<` of `<{`, if that is next.
    pub(super) fn eat_packing(&mut self) -> bool {
        let mut ahead = self.lexer;
        let is_packed = ahead.eat(b'<') && ahead.peek() == b'{';
        if is_packed {
            self.lexer = ahead;
        }
        is_packed
    }

    /// Parses `{...}` or `<{...}>` if one is next.
    fn structure_body(&mut self) -> Result<Option<(TypeList, bool)>> {
        let packed = self.eat_packing();
        if !self.eat(b'{') {
            return Ok(None);
        }
        let mut fields = TypeList::new();
        self.list(b'}', |parser| parser.ty().map(|ty| fields.push(ty)))?;
        if packed {
            self.mark(b'>')?;
        }
        Ok(Some((fields, packed)))
    }

    fn function_type(&mut self, result: TypeId) -> Result<TypeId> {
        self.mark(b'(')?;
        let (mut signature, mut variadic) = (TypeList::from_slice(&[result]), false);
        self.list(b')', |parser| {
            variadic = parser.eat_word(b"...");
            if !variadic {
                signature.push(parser.ty()?);
            }
            Ok(())
        })?;
        Ok(self.unit.types.function(&signature, variadic))
    }

    /// `%name = type ...`
    pub(super) fn type_definition(&mut self) -> Result<()> {
        let (name, entry) = (self.lexer, self.named_type()?);
        let named = *self.index.named_types.value(entry);
        if self.unit.types.kind(named) != TypeKind::Opaque {
            let spelling = shown(name.lexeme().spelling);
            bail!(name.at(), "the type `{spelling}` is defined twice");
        }
        self.mark(b'=')?;
        self.keyword(b"type")?;
        if let Some((fields, packed)) = self.structure_body()? {
            self.unit.types.define(named, &fields, packed);
        } else if !self.eat_word(b"opaque") {
            let alias = self.ty()?;
            *self.index.named_types.value(entry) = alias;
        }
        Ok(())
    }
}
