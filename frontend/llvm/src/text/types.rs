//! Types in text.

use smallvec::SmallVec;

use super::lexer::{Token, decimal};
use super::names::Key;
use super::{Parser, Result, bail, fault};
use rgcn_frontend::syntax::{TypeId, TypeKind};

type TypeList = SmallVec<[TypeId; 16]>;

const UNSUPPORTED: [&str; 7] = [
    "fp128",
    "x86_fp80",
    "ppc_fp128",
    "x86_mmx",
    "x86_amx",
    "token",
    "target",
];

/// Whether a type starts with this word.
pub(super) fn starts_type(word: &[u8]) -> bool {
    match word {
        b"void" | b"ptr" | b"float" | b"half" | b"bfloat" | b"double" | b"label" | b"metadata" => {
            true
        }
        [b'i' | b'b', b'0'..=b'9', ..] => true,
        [b'f' | b'x' | b'p' | b't', ..] => UNSUPPORTED.iter().any(|name| name.as_bytes() == word),
        _ => false,
    }
}

impl Parser<'_> {
    /// A type with any `*`, `addrspace(N)*` and parameter list after it.
    pub(super) fn ty(&mut self) -> Result<TypeId> {
        let mut ty = self.base_type()?;
        loop {
            let space = match self.lexer.token {
                Token::Mark(b'*') => 0,
                Token::Word if self.lexer.text == b"addrspace" => self.address_space()?,
                Token::Mark(b'(') => {
                    ty = self.nested(|parser| parser.function_type(ty))?;
                    continue;
                }
                _ => return Ok(ty),
            };
            self.mark(b'*')?;
            self.pointee = Some(ty);
            ty = self.unit.types.pointer(space);
        }
    }

    /// Parses `addrspace(N)` if it is next.
    pub(super) fn address_space(&mut self) -> Result<u32> {
        if !self.eat_word(b"addrspace") {
            return Ok(0);
        }
        self.mark(b'(')?;
        let space = match (self.lexer.token, self.lexer.text) {
            (Token::String, name @ (b"A" | b"G" | b"P")) => {
                self.lexer.advance();
                match name {
                    b"A" if !self.unit.types.layout.spir => 5,
                    b"G" => 1,
                    _ => 0,
                }
            }
            _ => self.number(Token::Number)?,
        };
        self.mark(b')')?;
        Ok(space)
    }

    fn base_type(&mut self) -> Result<TypeId> {
        let ty = match self.lexer.token {
            Token::Word => match self.lexer.text {
                b"ptr" => {
                    self.lexer.advance();
                    let space = self.address_space()?;
                    return Ok(self.unit.types.pointer(space));
                }
                b"void" => TypeId::VOID,
                b"float" => TypeId::FLOAT,
                b"half" => TypeId::HALF,
                b"label" => TypeId::LABEL,
                b"bfloat" => TypeId::BFLOAT,
                b"double" => TypeId::DOUBLE,
                b"metadata" => TypeId::METADATA,
                // A byte type holds the same bits as the integer of its width.
                [b'i' | b'b', rest @ ..] if rest.first().is_some_and(u8::is_ascii_digit) => {
                    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
                    if digits < rest.len() {
                        // LLVM reads `i32addrspace` as two words.
                        self.lexer.shorten(1 + digits);
                    }
                    self.unit.types.int(decimal(&rest[..digits]).unwrap_or(0))
                }
                word => {
                    let Some(name) = UNSUPPORTED.iter().find(|name| name.as_bytes() == word) else {
                        return Err(self.expected("a type"));
                    };
                    self.lexer.advance();
                    if word == b"target" {
                        let mut name = self.lexer;
                        name.advance();
                        self.skip_parentheses()?;
                        return Ok(self.unit.types.target(name.text));
                    }
                    return Ok(self.unit.types.unsupported(name));
                }
            },
            Token::Local | Token::LocalNumber => *self.named_type(),
            Token::Mark(b'<' | b'[' | b'{') => return self.nested(Self::bracketed_type),
            _ => return Err(self.expected("a type")),
        };
        self.lexer.advance();
        Ok(ty)
    }

    /// The type that the current token names, which is opaque until it is defined.
    fn named_type(&mut self) -> &mut TypeId {
        let key = Key::new(self.lexer.source, self.span());
        self.index
            .named_types
            .type_entry(self.lexer.source, key, &mut || self.unit.types.named())
    }

    fn bracketed_type(&mut self) -> Result<TypeId> {
        let at = self.lexer.at;
        if let Some((fields, packed)) = self.structure_body()? {
            return Ok(self.unit.types.structure(&fields, packed));
        }
        let vector = self.at_mark(b'<');
        self.lexer.advance();
        if self.word() == b"vscale" {
            bail!(at, "scalable vectors (`vscale`) are not supported");
        }
        let len = self.number(Token::Number)?;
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

    /// Whether `<{` is next.
    pub(super) fn at_packed_structure(&self) -> bool {
        self.at_mark(b'<') && !self.lexer.following().is_ascii_digit() && {
            let mut ahead = self.lexer;
            ahead.advance();
            ahead.token == Token::Mark(b'{')
        }
    }

    /// Parses `{...}` or `<{...}>` if one is next.
    fn structure_body(&mut self) -> Result<Option<(TypeList, bool)>> {
        let packed = self.at_packed_structure() && self.eat_mark(b'<');
        if !self.eat_mark(b'{') {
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
        let (name, named) = (self.lexer, *self.named_type());
        if self.unit.types.kind(named) != TypeKind::Opaque {
            bail!(
                name.at,
                "the type `{}` is defined twice",
                super::shown(name.spelling())
            );
        }
        self.lexer.advance();
        self.mark(b'=')?;
        self.keyword(b"type")?;
        if let Some((fields, packed)) = self.structure_body()? {
            self.unit.types.define(named, &fields, packed);
        } else if !self.eat_word(b"opaque") {
            let alias = self.ty()?;
            let rest = std::mem::replace(&mut self.lexer, name);
            *self.named_type() = alias;
            self.lexer = rest;
        }
        Ok(())
    }
}
