//! Constants and constant expressions in text.

use super::lexer::{Token, decimal, unescape};
use super::names::Key;
use super::{Parser, Result, bail, literals, runs, shown};
use rgcn_frontend::syntax::{
    BinaryOp, CastOp, ConstantKind, FloatKind, FloatPredicate, Inst, IntPredicate, LongFloat, Op,
    Ref, Span, TypeId, TypeKind, result_type,
};

/// Whether a constant starts with this word, which therefore is no attribute.
pub(super) fn starts_constant(word: &[u8]) -> bool {
    match word {
        b"true" | b"false" | b"null" | b"undef" | b"poison" | b"zeroinitializer" | b"none"
        | b"splat" | b"c" => true,
        b"asm" | b"blockaddress" | b"dso_local_equivalent" | b"no_cfi" | b"ptrauth" => true,
        b"inf" | b"nan" | b"qnan" | b"snan" | [b'f' | b'u' | b's', b'0', b'x', ..] => true,
        _ => expression_op(word).is_some(),
    }
}

/// The operation of a constant expression. Predicates and source types are filled in later.
fn expression_op(word: &[u8]) -> Option<Op> {
    Some(match word {
        b"getelementptr" => Op::GetElementPtr(TypeId::I8),
        b"select" => Op::Select,
        b"icmp" => Op::ICmp(IntPredicate::Eq),
        b"fcmp" => Op::FCmp(FloatPredicate::Oeq),
        b"fneg" => Op::FNeg,
        b"extractelement" => Op::ExtractElement,
        b"insertelement" => Op::InsertElement,
        b"shufflevector" => Op::ShuffleVector,
        b"extractvalue" => Op::ExtractValue,
        b"insertvalue" => Op::InsertValue,
        _ => {
            return BinaryOp::from_word(word)
                .map(Op::Binary)
                .or(CastOp::from_word(word).map(Op::Cast));
        }
    })
}

impl<'a> Parser<'a> {
    #[inline(always)]
    pub(super) fn typed_constant(&mut self) -> Result<Ref> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    /// Most constants are small integers or `poison`, and are read with no call.
    #[inline(always)]
    pub(super) fn constant(&mut self, ty: TypeId) -> Result<Ref> {
        if let TypeKind::Int(bits @ ..=64) = self.unit.types.kind(ty)
            && let Some(value) = self.lexer.short_number(0)
        {
            let kind = self.unit.small_int(bits, value.into());
            return Ok(self.unit.add_constant(ty, kind));
        }
        self.other_constant(ty)
    }

    #[inline(never)]
    fn other_constant(&mut self, ty: TypeId) -> Result<Ref> {
        let kind = match (self.peek(), self.unit.types.kind(ty)) {
            (_, TypeKind::Unsupported(name)) => {
                bail!(self.at(), "the type `{name}` is not supported")
            }
            (b'p', _) if self.eat_word(b"poison") => ConstantKind::Undef,
            (b'u', _) if self.eat_word(b"undef") => ConstantKind::Undef,
            (b'0'..=b'9' | b'-' | b'+', TypeKind::Int(bits)) => {
                match self.unit.types.long_float(ty) {
                    Some(kind) => self.long_float(kind)?,
                    None => self.integer(bits)?,
                }
            }
            (b'0'..=b'9' | b'-' | b'+', TypeKind::Float(kind)) => match self.nesting {
                0 => return self.float_operand(ty, kind),
                _ => self.float(kind)?,
            },
            (b'@', TypeKind::Pointer(_)) => ConstantKind::Symbol(self.symbol()?),
            (b'<', TypeKind::Vector { .. }) if self.nesting == 0 => return self.vector(ty),
            (b'<' | b'[' | b'{', _) => self.nested(Self::aggregate)?,
            _ => self.word_constant(ty)?,
        };
        Ok(self.unit.add_constant(ty, kind))
    }

    /// A function repeats a few floats and vectors, so they are looked up by the `len` bytes of
    /// their spelling before `rule` parses them. The members of a large table are not worth it.
    #[inline(always)]
    fn repeated(
        &mut self,
        ty: TypeId,
        len: usize,
        rule: impl FnOnce(&mut Self) -> Result<ConstantKind>,
    ) -> Result<Ref> {
        let (source, at) = (self.lexer.source, self.at() as usize);
        let key = Key::new(source, Span::between(at, at + len));
        let entry = self
            .index
            .spelled_constants
            .find_or_add(source, key, || None);
        let mut after = self.lexer;
        after.skip(len);
        // Only `nan` goes on, with a payload.
        if let Some(known) = *self.index.spelled_constants.value(entry)
            && self.unit.constants[known.index()].ty == ty
            && after.peek() != b'('
        {
            self.lexer = after;
            return Ok(known);
        }
        let expressions = self.unit.expressions.len();
        let kind = rule(self)?;
        let constant = self.unit.add_constant(ty, kind);
        // An expression knows its own place in the text.
        if after.at() == self.at() && self.unit.expressions.len() == expressions {
            *self.index.spelled_constants.value(entry) = Some(constant);
        }
        Ok(constant)
    }

    #[inline(never)]
    fn vector(&mut self, ty: TypeId) -> Result<Ref> {
        let text = self.lexer.rest();
        let len = text.len().min(runs::until(text, b'>') + 1);
        self.repeated(ty, len, |parser| parser.nested(Self::aggregate))
    }

    #[inline(never)]
    fn float_operand(&mut self, ty: TypeId, kind: FloatKind) -> Result<Ref> {
        self.repeated(ty, self.numeral().len(), |parser| parser.float(kind))
    }

    #[cold]
    pub(super) fn expected_value(&self, ty: TypeId) -> super::Fault {
        self.expected(&format!("a value of type `{}`", self.unit.types.name(ty)))
    }

    /// Consumes `@name` and returns its symbol, which need not be declared yet.
    pub(super) fn symbol(&mut self) -> Result<u32> {
        let at = self.at();
        let Some(name) = self.lexer.global() else {
            return Err(self.expected("a global name"));
        };
        if let Some(number) = name.number() {
            let entry = self.index.numbered_symbols.entry(number);
            return Ok(*entry.or_insert_with(|| self.unit.add_symbol(b"", at)));
        }
        let name = name.unescaped();
        Ok(self
            .unit
            .find(&name)
            .unwrap_or_else(|| self.unit.add_symbol(&name, at)))
    }

    /// The literal that is next.
    fn numeral(&self) -> &'a [u8] {
        let rest = self.lexer.rest();
        &rest[..runs::numeral(rest)]
    }

    #[inline]
    fn integer(&mut self, bits: u32) -> Result<ConstantKind> {
        let text = self.numeral();
        let magnitude = text.strip_prefix(b"-");
        let value = decimal(magnitude.unwrap_or(text));
        let kind = match value.and_then(|value| i64::try_from(value).ok()) {
            Some(value) => self
                .unit
                .small_int(bits, if magnitude.is_some() { -value } else { value }),
            None => match literals::integer(text, bits).as_deref() {
                Some(&[bits]) => ConstantKind::Bits(bits),
                Some(limbs) => ConstantKind::Wide {
                    limbs: Span::append(&mut self.unit.words, limbs),
                    negative: false,
                },
                None => return Err(self.expected("an integer")),
            },
        };
        self.accept(text);
        Ok(kind)
    }

    /// Consumes a float's literal, and the payload of a NaN.
    #[inline]
    fn float_literal(&mut self) -> Result<(&'a [u8], Option<&'a [u8]>)> {
        let text = self.numeral();
        self.accept(text);
        let mut payload = None;
        if text.ends_with(b"nan") && self.eat(b'(') {
            payload = Some(self.take(Token::Number, "the payload of a NaN")?.text);
            self.mark(b')')?;
        }
        Ok((text, payload))
    }

    #[cold]
    fn long_float(&mut self, kind: LongFloat) -> Result<ConstantKind> {
        let (at, (text, payload)) = (self.at(), self.float_literal()?);
        let Some(bits) = literals::long_float(text, payload, kind) else {
            bail!(
                at,
                "`{}` is not supported as a literal of `{}`; give its bits in hexadecimal",
                shown(text),
                kind.name()
            );
        };
        Ok(self.unit.long_float(bits))
    }

    fn float(&mut self, kind: FloatKind) -> Result<ConstantKind> {
        let (at, (text, payload)) = (self.at(), self.float_literal()?);
        match literals::float(text, payload, kind) {
            Some(bits) => Ok(ConstantKind::Bits(bits)),
            None => {
                bail!(
                    at,
                    "`{}` is not a literal of a {}-bit floating-point type",
                    shown(text),
                    kind.bits()
                )
            }
        }
    }

    fn word_constant(&mut self, ty: TypeId) -> Result<ConstantKind> {
        let word = self.word();
        let long = self.unit.types.long_float(ty);
        let kind = match (word, self.unit.types.kind(ty)) {
            ([b'f', b'0', b'x', ..] | b"inf" | b"nan" | b"qnan" | b"snan", TypeKind::Int(_)) => {
                return self.long_float(long.ok_or_else(|| self.expected_value(ty))?);
            }
            (b"zeroinitializer", _) | (b"null", TypeKind::Pointer(_)) => ConstantKind::Zero,
            (b"true", TypeKind::Int(1)) => ConstantKind::Bits(1),
            (b"false", TypeKind::Int(1)) => ConstantKind::Bits(0),
            ([b'u' | b's', b'0', b'x', ..], TypeKind::Int(bits)) => return self.integer(bits),
            (
                [b'f', b'0', b'x', ..] | b"inf" | b"nan" | b"qnan" | b"snan",
                TypeKind::Float(kind),
            ) => {
                return self.float(kind);
            }
            (
                b"c",
                TypeKind::Array {
                    element: TypeId::I8,
                    ..
                },
            ) => {
                self.accept(word);
                let (bytes, start) = (unescape(self.string("a string")?), self.unit.words.len());
                self.unit
                    .words
                    .extend(bytes.iter().map(|&byte| u64::from(byte)));
                return Ok(ConstantKind::Data(Span::between(
                    start,
                    self.unit.words.len(),
                )));
            }
            (b"splat", TypeKind::Vector { .. }) => {
                self.accept(word);
                self.mark(b'(')?;
                let lane = self.nested(Self::typed_constant)?;
                self.mark(b')')?;
                return Ok(ConstantKind::Splat(lane));
            }
            (b"asm", TypeKind::Pointer(_)) => return self.inline_assembly(),
            (b"blockaddress" | b"dso_local_equivalent" | b"no_cfi" | b"ptrauth", _) => {
                bail!(self.at(), "`{}` is not supported", shown(word));
            }
            _ => {
                let op = expression_op(word).ok_or_else(|| self.expected_value(ty))?;
                return self.nested(|parser| parser.expression(op, ty));
            }
        };
        self.accept(word);
        Ok(kind)
    }

    fn inline_assembly(&mut self) -> Result<ConstantKind> {
        let mut has_effect = false;
        while let word @ (b"asm" | b"sideeffect" | b"alignstack" | b"inteldialect" | b"unwind") =
            self.word()
        {
            has_effect |= word == b"sideeffect";
            self.accept(word);
        }
        let text = unescape(self.string("the text of `asm`")?);
        self.mark(b',')?;
        let constraints = unescape(self.string("the constraints of `asm`")?);
        let strings = &mut self.unit.strings;
        Ok(ConstantKind::Asm {
            text: Span::append(strings, &text),
            constraints: Span::append(strings, &constraints),
            has_effect,
        })
    }

    /// Moves the members that are pending from `first` on into the unit.
    fn finish_members(&mut self, first: usize) -> Span {
        let span = Span::append(&mut self.unit.operands, &self.index.pending[first..]);
        self.index.pending.truncate(first);
        span
    }

    #[inline(never)]
    fn aggregate(&mut self) -> Result<ConstantKind> {
        let packed = self.eat_packing();
        let close = match self.peek() {
            b'<' => b'>',
            b'[' => b']',
            _ => b'}',
        };
        self.lexer.skip(1);
        let first = self.index.pending.len();
        self.list(close, |parser| {
            parser
                .typed_constant()
                .map(|member| parser.index.pending.push(member))
        })?;
        if packed {
            self.mark(b'>')?;
        }
        Ok(ConstantKind::Aggregate(self.finish_members(first)))
    }

    fn expression(&mut self, op: Op, ty: TypeId) -> Result<ConstantKind> {
        let at = self.at();
        self.lexer.take();
        let flags = self.flags()?;
        let mut op = self.with_predicate(op)?;
        self.mark(b'(')?;
        if let Op::GetElementPtr(source) = &mut op {
            *source = self.ty()?;
            self.mark(b',')?;
        }
        let (first, mut stated) = (self.index.pending.len(), ty);
        self.list(b')', |parser| {
            parser.eat_word(b"inrange");
            let operand = match (op, parser.peek()) {
                (Op::ExtractValue | Op::InsertValue, b'0'..=b'9') => Ref::number(parser.number()?),
                _ => parser.typed_constant()?,
            };
            parser.index.pending.push(operand);
            if parser.eat_word(b"to") {
                stated = parser.ty()?;
            }
            Ok(())
        })?;
        let found = result_type(self.unit, &[], op, stated, &self.index.pending[first..], at)?;
        if found != ty {
            let (found, ty) = (self.unit.types.name(found), self.unit.types.name(ty));
            bail!(at, "this `{}` has type `{found}`, not `{ty}`", op.name());
        }
        let operands = self.finish_members(first);
        self.unit.expressions.push(Inst {
            op,
            flags,
            ty,
            operands,
            result: 0,
            at,
        });
        Ok(ConstantKind::Expression(
            self.unit.expressions.len() as u32 - 1,
        ))
    }

    /// The target of an alias. An expression there has no type ahead of it, so that is looked for
    /// within.
    pub(super) fn alias_target(&mut self) -> Result<Ref> {
        let start = self.lexer;
        let Some(op) = expression_op(self.word()) else {
            return self.typed_constant();
        };
        self.lexer.take();
        self.flags()?;
        self.mark(b'(')?;
        if let Op::GetElementPtr(_) = op {
            self.ty()?;
            self.mark(b',')?;
        } else {
            self.typed_constant()?;
            self.keyword(b"to")?;
        }
        let ty = self.ty()?;
        self.lexer = start;
        self.constant(ty)
    }
}
