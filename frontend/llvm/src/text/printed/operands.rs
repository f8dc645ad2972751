//! Types, names and values, as LLVM prints them.

use super::super::literals;
use super::super::names::Key;
use super::super::runs::{self, Chunk};
use super::super::scope::{Name, Place};
use super::{Cursor, Word};
use rgcn_frontend::syntax::{Align, Body, ConstantKind, Ref, Span, TypeId, TypeKind};

impl Cursor<'_> {
    #[inline(never)]
    pub(super) fn ty(&mut self) -> Option<TypeId> {
        self.commonest_type().or_else(|| self.other_type())
    }

    /// It consumes nothing if it finds none.
    #[inline(always)]
    pub(super) fn commonest_type(&mut self) -> Option<TypeId> {
        let text: &[u8; 18] = self.rest.first_chunk()?;
        let (ty, len) = match text.first_chunk()? {
            b"i32 " if text[4] != b'a' => (TypeId::I32, 3),
            b"i64 " if text[4] != b'a' => (TypeId::I64, 3),
            b"floa" if matches!(text[4..7], [b't', b' ', b'%'] | [b't', b',', _]) => {
                (TypeId::FLOAT, 5)
            }
            b"ptr " if text[4..14] == *b"addrspace(" && text[15] == b')' => {
                (TypeId::pointer(text[14].wrapping_sub(b'0').into())?, 16)
            }
            _ => return None,
        };
        self.skip(len).map(|()| ty)
    }

    #[inline(never)]
    fn other_type(&mut self) -> Option<TypeId> {
        if self.rest.first() == Some(&b'<') {
            return self.vector_type();
        }
        let word = self.word();
        self.type_from(word)
    }

    /// The type whose first word has been consumed.
    #[inline(always)]
    pub(super) fn type_from(&mut self, word: &Word) -> Option<TypeId> {
        match *word {
            Word::Type(ty) => self.with_suffix(ty),
            Word::Pointer => TypeId::pointer(self.address_space().unwrap_or(0)),
            Word::Nothing if self.rest.first() == Some(&b'<') => self.vector_type(),
            Word::Nothing => self.array_or_named_type(),
            _ => None,
        }
    }

    /// The attributes and the type of a function's result, from their first word on, and the space
    /// after them.
    #[inline(never)]
    pub(super) fn result_type(&mut self, mut word: &Word) -> Option<TypeId> {
        loop {
            match word {
                Word::Attribute => self.skip_attribute()?,
                Word::Align => self
                    .expect(b" ")
                    .and_then(|()| self.alignment())
                    .and_then(|_| self.expect(b" "))?,
                // A name may stand for the type of a whole function.
                _ => {
                    return self
                        .type_from(word)
                        .filter(|&ty| self.unit.types.signature(ty).is_none() && self.eat(b" "));
                }
            }
            word = self.rare_word();
        }
    }

    /// `ty`, or the typed pointer that it begins.
    #[inline(always)]
    fn with_suffix(&mut self, ty: TypeId) -> Option<TypeId> {
        match self.rest.first_chunk()? {
            [b'*', _] => self.skip(1).and(TypeId::pointer(0)),
            b" a" => self.pointer_suffix(ty),
            _ => Some(ty),
        }
    }

    #[inline(never)]
    fn pointer_suffix(&mut self, ty: TypeId) -> Option<TypeId> {
        let Some(space) = self.address_space() else {
            return Some(ty);
        };
        self.expect(b"*").and(TypeId::pointer(space))
    }

    /// Consumes ` addrspace(N)` if it is next, and has one digit.
    #[inline(always)]
    pub(super) fn address_space(&mut self) -> Option<u32> {
        let [digit @ b'0'..=b'9', b')', rest @ ..] = self.rest.strip_prefix(b" addrspace(")? else {
            return None;
        };
        self.rest = rest;
        Some(u32::from(digit - b'0'))
    }

    #[inline(never)]
    fn vector_type(&mut self) -> Option<TypeId> {
        // The whole spelling mostly fits a chunk, and is then looked up as a name is.
        let chunk = Chunk::new(self.rest.first_chunk()?);
        let len = chunk.until(b'>') + 1;
        let ty = match self
            .index
            .vector_types
            .get_short(chunk.head(len), len as u32)
        {
            Some(&ty) if len <= size_of::<Chunk>() => self.skip(len).map(|()| ty)?,
            _ => self.new_vector_type()?,
        };
        self.with_suffix(ty)
    }

    #[inline(never)]
    fn new_vector_type(&mut self) -> Option<TypeId> {
        let start = self.at() as usize;
        self.expect(b"<")?;
        let len = self.rare_number()?;
        self.expect(b" x ")?;
        let &Word::Type(element) = self.rare_word() else {
            return None;
        };
        self.expect(b">")?;
        let ty = self.unit.types.vector(element, len).ok()?;
        let key = Key::new(self.source, Span::between(start, self.at() as usize));
        Some(
            *self
                .index
                .vector_types
                .type_entry(self.source, key, &mut || ty),
        )
    }

    #[inline(never)]
    fn array_or_named_type(&mut self) -> Option<TypeId> {
        let ty = if self.eat(b"%") {
            let key = self.long_key()?;
            *self
                .index
                .named_types
                .type_entry(self.source, key, &mut || self.unit.types.named())
        } else {
            self.expect(b"[")?;
            let len = self.rare_number()?;
            self.expect(b" x ")?;
            let element = self.nested(Self::ty)?;
            self.expect(b"]")?;
            self.unit.types.array(element, len)
        };
        self.with_suffix(ty)
    }

    /// Runs a rule that may hold itself. What is deep, or comes near the limit, is left to the
    /// general grammar.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.nesting + 1 >= self.unit.types.limits.nesting
            || rgcn_frontend::nesting::is_too_deep_for_caller(self.nesting)
        {
            return None;
        }
        self.nesting += 1;
        let result = rule(self);
        self.nesting -= 1;
        result
    }

    /// The name that `text` starts with, if it is shorter than a chunk, and what follows it.
    #[inline(always)]
    fn short_key<'t>(&self, text: &'t [u8]) -> Option<(Key, &'t [u8])> {
        let chunk = Chunk::new(text.first_chunk()?);
        let len = Some(chunk.name()).filter(|len| (1..size_of::<Chunk>()).contains(len))?;
        let name = Span {
            start: (self.source.len() - text.len()) as u32,
            len: len as u32,
        };
        Some((
            Key {
                head: chunk.head(len),
                name,
            },
            text.get(len..)?,
        ))
    }

    /// Where the scope keeps the name that is being defined.
    #[inline(always)]
    pub(super) fn place(&mut self) -> Option<Place> {
        if self.rest.first()?.is_ascii_digit() {
            self.number().map(Place::Number)
        } else {
            self.named_place()
        }
    }

    #[inline(never)]
    fn named_place(&mut self) -> Option<Place> {
        let key = match self.short_key(self.rest) {
            Some((key, rest)) => {
                self.rest = rest;
                key
            }
            None => self.long_key()?,
        };
        Some(self.index.scope.place(self.source, Name::Text(key)))
    }

    #[cold]
    fn long_key(&mut self) -> Option<Key> {
        let name = Span {
            start: self.at(),
            len: self.take(runs::name(self.rest))?.len() as u32,
        };
        name.of(self.source)
            .first()
            .filter(|first| !first.is_ascii_digit())?;
        Some(Key::new(self.source, name))
    }

    #[inline(never)]
    pub(super) fn rare_place(&mut self) -> Option<Place> {
        self.place()
    }

    /// A value of type `ty`. This and the next call only as their last step, and so save few
    /// registers.
    #[inline(never)]
    fn operand(&mut self, body: &mut Body, ty: TypeId) -> Option<Ref> {
        let [b'%', digits @ ..] = self.rest else {
            return self.constant(ty);
        };
        if !digits.first()?.is_ascii_digit() {
            return self.named_local(body, ty);
        }
        if let Some((len, number)) = runs::short_number(digits)
            && let Some(value) = self
                .index
                .scope
                .known_value(body, Name::Number(number.into()), ty)
        {
            return self.skip(1 + len).map(|()| value);
        }
        self.rare_local(body, ty)
    }

    #[inline(never)]
    fn named_local(&mut self, body: &mut Body, ty: TypeId) -> Option<Ref> {
        if let Some((key, rest)) = self.rest.get(1..).and_then(|name| self.short_key(name))
            && let Some(value) = self.index.scope.known_value(body, Name::Text(key), ty)
        {
            self.rest = rest;
            return Some(value);
        }
        self.rare_local(body, ty)
    }

    #[inline(never)]
    fn rare_local(&mut self, body: &mut Body, ty: TypeId) -> Option<Ref> {
        let at = self.at();
        self.expect(b"%")?;
        let place = self.rare_place()?;
        self.index.scope.value(body, place, ty, at).ok()
    }

    /// Appends a value of type `ty` to the operands.
    #[inline(always)]
    pub(super) fn value(&mut self, body: &mut Body, ty: TypeId) -> Option<()> {
        let value = self.operand(body, ty)?;
        body.operands.push(value);
        Some(())
    }

    /// The same after a space.
    #[inline(always)]
    pub(super) fn spaced_value(&mut self, body: &mut Body, ty: TypeId) -> Option<()> {
        self.expect(b" ")?;
        self.value(body, ty)
    }

    /// Appends the value after a comma and a type, and returns that type.
    #[inline(never)]
    pub(super) fn next_value(&mut self, body: &mut Body) -> Option<TypeId> {
        let ty = if self.eat(b", i32 ") {
            TypeId::I32
        } else if self.eat(b", i64 ") {
            TypeId::I64
        } else {
            self.expect(b", ")?;
            self.ty().filter(|_| self.eat(b" "))?
        };
        self.value(body, ty).map(|()| ty)
    }

    /// Appends the block of a `%label` to the operands.
    #[inline(never)]
    pub(super) fn label(&mut self, body: &mut Body) -> Option<()> {
        let at = self.at();
        self.expect(b"%")?;
        let place = self.rare_place()?;
        let block = self.index.scope.block(body, place, at).ok()?;
        body.operands.push(block);
        Some(())
    }

    #[inline(never)]
    pub(super) fn alignment(&mut self) -> Option<Align> {
        Align::from_bytes(self.number()?)
    }

    #[inline(never)]
    fn constant(&mut self, ty: TypeId) -> Option<Ref> {
        match (ty, runs::short_number(self.rest)) {
            (TypeId::I32 | TypeId::I64, Some((len, value))) => {
                self.skip(len)?;
                Some(self.unit.add_constant(ty, ConstantKind::Bits(value.into())))
            }
            _ => self.rare_constant(ty),
        }
    }

    #[inline(never)]
    fn rare_constant(&mut self, ty: TypeId) -> Option<Ref> {
        let kind = self.other_constant(ty)?;
        Some(self.unit.add_constant(ty, kind))
    }

    #[cold]
    #[inline(never)]
    fn long_number(&mut self) -> Option<u64> {
        let (len, value) = runs::number(self.rest)?;
        self.skip(len).map(|()| value)
    }

    fn other_constant(&mut self, ty: TypeId) -> Option<ConstantKind> {
        Some(match (self.rest.first()?, self.unit.types.kind(ty)) {
            (b'0'..=b'9' | b'-', TypeKind::Int(bits @ ..=64)) => {
                let is_negative = self.eat(b"-");
                let magnitude = self.number().or_else(|| self.long_number())?.cast_signed();
                self.unit
                    .small_int(bits, if is_negative { -magnitude } else { magnitude })
            }
            (b'0'..=b'9' | b'-' | b'f', TypeKind::Float(kind)) => {
                let text = self.take(runs::numeral(self.rest))?;
                // A NaN may have a payload after it.
                ConstantKind::Bits(
                    literals::float(text, None, kind).filter(|_| !text.ends_with(b"n"))?,
                )
            }
            (b'@', TypeKind::Pointer(_)) => ConstantKind::Symbol(self.symbol()?),
            (b'<', TypeKind::Vector { element, .. }) => self.nested(|cursor| {
                (element == TypeId::I32)
                    .then(|| cursor.mask())
                    .flatten()
                    .or_else(|| cursor.lanes())
            })?,
            (_, TypeKind::Unsupported(_)) => return None,
            (_, kind) => match (self.rare_word(), kind) {
                (Word::Undefined, _) => ConstantKind::Undef,
                (Word::Zero, _) | (Word::Null, TypeKind::Pointer(_)) => ConstantKind::Zero,
                (&Word::Bool(value), TypeKind::Int(1)) => ConstantKind::Bits(value.into()),
                (Word::Splat, TypeKind::Vector { .. }) => {
                    self.expect(b" (")?;
                    let lane = self.nested(Self::typed_constant)?;
                    self.expect(b")")?;
                    ConstantKind::Splat(lane)
                }
                _ => return None,
            },
        })
    }

    pub(super) fn typed_constant(&mut self) -> Option<Ref> {
        if self.eat(b"i32 poison") {
            return Some(self.unit.add_constant(TypeId::I32, ConstantKind::Undef));
        }
        let ty = if self.eat(b"i32 ") {
            TypeId::I32
        } else {
            self.ty().filter(|_| self.eat(b" "))?
        };
        self.constant(ty)
    }

    /// A vector of small `i32`, such as the mask of a shuffle. It consumes nothing if it finds
    /// another.
    fn mask(&mut self) -> Option<ConstantKind> {
        let (first, mut rest) = (self.unit.words.len(), self.rest.strip_prefix(b"<i32 ")?);
        loop {
            let (len, lane) = runs::short_number(rest)?;
            self.unit.words.push(lane.into());
            rest = rest.get(len..)?;
            let Some(next) = rest.strip_prefix(b", i32 ") else {
                break;
            };
            rest = next;
        }
        self.rest = rest.strip_prefix(b">")?;
        Some(ConstantKind::Data(Span::between(
            first,
            self.unit.words.len(),
        )))
    }

    /// A vector of scalars, which themselves add nothing to
    /// [`Unit::operands`](rgcn_frontend::syntax::Unit).
    fn lanes(&mut self) -> Option<ConstantKind> {
        let first = self.unit.operands.len();
        self.expect(b"<")?;
        loop {
            let (next, lane) = (self.unit.operands.len(), self.typed_constant()?);
            (next == self.unit.operands.len()).then(|| self.unit.operands.push(lane))?;
            if !self.eat(b", ") {
                self.expect(b">")?;
                return Some(ConstantKind::Aggregate(Span::between(first, next + 1)));
            }
        }
    }

    /// `@name`, with no quotes and not numbered.
    pub(super) fn symbol(&mut self) -> Option<u32> {
        let at = self.at();
        self.expect(b"@")?;
        let name = self.take(runs::name(self.rest))?;
        name.first().filter(|first| !first.is_ascii_digit())?;
        Some(
            self.unit
                .find(name)
                .unwrap_or_else(|| self.unit.add_symbol(name, at)),
        )
    }
}
