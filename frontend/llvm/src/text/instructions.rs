//! The grammar of each instruction. Operands go to [`Body::operands`] in the order that [`Op`]
//! documents.

use super::{Fault, Parser, Result, bail, fault, shown};
use rgcn_frontend::syntax::{
    Access, Align, BinaryOp, Body, CastOp, ConstantKind, FloatPredicate, IntPredicate, Item, Op,
    Order, Ref, RmwOp, SyncScope, TypeId, flag,
};

/// The operation, its flags, and the type that [`rgcn_frontend::syntax::result_type`] calls
/// `stated`.
type Parsed = (Op, u32, TypeId);

impl Parser<'_> {
    /// Parses from the opcode on. `result` is the function's result type.
    #[inline(always)]
    pub(super) fn instruction(&mut self, body: &mut Body, result: TypeId) -> Result<Parsed> {
        let (word, at) = (self.lexer.word(), self.at());
        self.accept(word);
        let plain = |op| Ok((op, 0, TypeId::VOID));
        let (op, count) = match word {
            b"getelementptr" => return self.element_pointer(body),
            b"load" => return self.load(body),
            b"store" => return self.store(body),
            b"call" => return self.call(body),
            b"tail" | b"musttail" | b"notail" => {
                self.keyword(b"call")?;
                return self.call(body);
            }
            b"br" => return self.branch(body).and_then(plain),
            b"phi" => return self.phi(body),
            b"extractvalue" => return self.member_access(body, Op::ExtractValue, 1),
            b"insertvalue" => return self.member_access(body, Op::InsertValue, 2),
            b"alloca" => return self.alloca(body),
            b"atomicrmw" => return self.read_modify_write(body),
            b"cmpxchg" => return self.compare_exchange(body),
            b"fence" => return plain(Op::Fence(self.ordering()?)),
            b"switch" => return self.switch(body).and_then(plain),
            b"va_arg" => return self.variable_argument(body),
            b"invoke" | b"landingpad" | b"resume" => return self.exception(word, body),
            b"unreachable" => return plain(Op::Unreachable),
            b"ret" => return self.ret(body).map(|()| (Op::Ret, 0, result)),
            b"addrspacecast" => {
                self.eat_word(b"nonnull");
                (Op::Cast(CastOp::AddrSpaceCast), 1)
            }
            b"icmp" => return self.pair(body, Op::ICmp(IntPredicate::Eq)),
            b"fcmp" => return self.pair(body, Op::FCmp(FloatPredicate::Oeq)),
            b"select" => (Op::Select, 3),
            b"fneg" => (Op::FNeg, 1),
            b"freeze" => (Op::Freeze, 1),
            b"extractelement" => (Op::ExtractElement, 2),
            b"insertelement" => (Op::InsertElement, 3),
            b"shufflevector" => (Op::ShuffleVector, 3),
            _ => match BinaryOp::from_word(word) {
                Some(op) => return self.pair(body, Op::Binary(op)),
                None => {
                    let op = CastOp::from_word(word);
                    (
                        Op::Cast(op.ok_or_else(|| self.no_instruction(word, at))?),
                        1,
                    )
                }
            },
        };

        let (op, flags, mut stated) = self.operands(body, op, count)?;
        if let Op::Cast(_) = op {
            self.keyword(b"to")?;
            stated = self.ty()?;
        }
        Ok((op, flags, stated))
    }

    /// Nothing unwinds, so the way to a landing pad is dropped, and the pad is never lowered.
    #[cold]
    fn exception(&mut self, word: &[u8], body: &mut Body) -> Result<Parsed> {
        if word == b"invoke" {
            let (_, flags, result) = self.call(body)?;
            self.keyword(b"to")?;
            self.keyword(b"label")?;
            self.label(body)?;
            self.keyword(b"unwind")?;
            self.keyword(b"label")?;
            self.label(body)?;
            body.operands.pop();
            return Ok((Op::Invoke, flags, result));
        } else if word == b"resume" {
            return self.operands(body, Op::Unreachable, 1);
        }
        let ty = self.ty()?;
        self.eat_word(b"cleanup");
        while self.eat_word(b"catch") || self.eat_word(b"filter") {
            self.typed_constant()?;
        }
        body.operands
            .push(self.unit.add_constant(ty, ConstantKind::Undef));
        Ok((Op::Copy, 0, ty))
    }

    #[cold]
    fn variable_argument(&mut self, body: &mut Body) -> Result<Parsed> {
        self.typed_value(body)?;
        self.spaced_mark(b',')?;
        Ok((Op::VaArg, 0, self.ty()?))
    }

    fn ret(&mut self, body: &mut Body) -> Result<()> {
        match self.ty()? {
            TypeId::VOID => Ok(()),
            ty => self.value(body, ty),
        }
    }

    #[cold]
    fn no_instruction(&self, word: &[u8], at: u32) -> Fault {
        match word {
            b"" if self.peek() == b'}' => self.expected("`ret`, `br` or another terminator"),
            b"" => self.expected("an instruction"),
            b"indirectbr" | b"callbr" | b"catchswitch" | b"catchpad" | b"catchret"
            | b"cleanuppad" | b"cleanupret" => {
                fault!(at, "the instruction `{}` is not supported", shown(word))
            }
            _ => fault!(at, "unknown instruction `{}`", shown(word)),
        }
    }

    #[inline(always)]
    pub(super) fn flags(&mut self) -> Result<u32> {
        // These start the commonest types, and no flag.
        match *self.lexer.rest() {
            [b'<' | b'p' | b'h', ..] | [b'i', ..=b'9', ..] | [b'f', b'l', ..] => Ok(0),
            _ => self.listed_flags(),
        }
    }

    #[inline(never)]
    fn listed_flags(&mut self) -> Result<u32> {
        let mut flags = 0;
        loop {
            flags |= match self.peek() {
                b'n' if self.eat_word(b"nsw") => flag::NSW,
                b'n' if self.eat_word(b"nuw") => flag::NUW,
                b'n' if self.eat_word(b"nneg") => flag::NON_NEGATIVE,
                b'n' if self.eat_word(b"nsz") => flag::NO_SIGNED_ZEROS,
                b'n' if self.eat_word(b"nnan") => flag::NO_NANS,
                b'n' if self.eat_word(b"ninf") => flag::NO_INFS,
                b'n' if self.eat_word(b"nusw") => 0,
                b'i' if self.eat_word(b"inbounds") => flag::IN_BOUNDS,
                b'i' if self.eat_word(b"inrange") => self.skip_parentheses().map(|()| 0)?,
                b'e' if self.eat_word(b"exact") => flag::EXACT,
                b'e' if self.eat_word(b"elementwise") => flag::ELEMENTWISE,
                b'd' if self.eat_word(b"disjoint") => flag::DISJOINT,
                b's' if self.eat_word(b"samesign") => 0,
                b'w' if self.eat_word(b"weak") => 0,
                b'v' if self.eat_word(b"volatile") => flag::VOLATILE,
                b'f' if self.eat_word(b"fast") => flag::FAST,
                b'a' if self.eat_word(b"arcp") => flag::RECIPROCAL,
                b'a' if self.eat_word(b"afn") => flag::APPROXIMATE,
                b'c' if self.eat_word(b"contract") => flag::CONTRACT,
                b'r' if self.eat_word(b"reassoc") => flag::REASSOCIATE,
                _ => return Ok(flags),
            };
        }
    }

    /// Reads the predicate if `op` is a comparison.
    #[inline(always)]
    pub(super) fn with_predicate(&mut self, op: Op) -> Result<Op> {
        let what = "a comparison predicate";
        Ok(match op {
            Op::ICmp(_) => Op::ICmp(self.one_of(IntPredicate::from_word, what)?),
            Op::FCmp(_) => Op::FCmp(self.one_of(FloatPredicate::from_word, what)?),
            _ => op,
        })
    }

    #[inline(always)]
    fn typed_value(&mut self, body: &mut Body) -> Result<()> {
        let ty = self.ty()?;
        self.value(body, ty)
    }

    /// Flags, then `count` typed operands.
    #[inline(always)]
    fn operands(&mut self, body: &mut Body, op: Op, count: u32) -> Result<Parsed> {
        let flags = self.flags()?;
        for left in (0..count).rev() {
            self.typed_value(body)?;
            if left > 0 {
                self.spaced_mark(b',')?;
            }
        }
        Ok((op, flags, TypeId::VOID))
    }

    /// Flags, then two operands that share a type.
    #[inline(always)]
    fn pair(&mut self, body: &mut Body, op: Op) -> Result<Parsed> {
        let flags = self.flags()?;
        let op = self.with_predicate(op)?;
        let ty = self.ty()?;
        self.value(body, ty)?;
        self.spaced_mark(b',')?;
        self.value(body, ty)?;
        Ok((op, flags, ty))
    }

    /// Consumes a comma and tells whether an operand follows it, rather than metadata.
    #[inline(always)]
    fn more_operands(&mut self) -> bool {
        (self.lexer.eat_spelling(b", ") || self.eat(b',')) && self.peek() != b'!'
    }

    fn element_pointer(&mut self, body: &mut Body) -> Result<Parsed> {
        let flags = self.flags()?;
        let source = self.ty()?;
        self.spaced_mark(b',')?;
        self.typed_value(body)?;
        while self.more_operands() {
            self.typed_value(body)?;
        }
        Ok((Op::GetElementPtr(source), flags, source))
    }

    fn member_access(&mut self, body: &mut Body, op: Op, values: u32) -> Result<Parsed> {
        let parsed = self.operands(body, op, values)?;
        while self.more_operands() {
            body.operands.push(Ref::number(self.number()?));
        }
        Ok(parsed)
    }

    fn phi(&mut self, body: &mut Body) -> Result<Parsed> {
        let flags = self.flags()?;
        let ty = self.ty()?;
        let mut more = self.peek() == b'[';
        while more {
            self.spaced_mark(b'[')?;
            self.value(body, ty)?;
            self.spaced_mark(b',')?;
            self.label(body)?;
            self.mark(b']')?;
            more = self.more_operands();
        }
        Ok((Op::Phi, flags, ty))
    }

    fn target(&mut self, body: &mut Body) -> Result<()> {
        self.spaced_mark(b',')?;
        self.keyword(b"label")?;
        self.label(body)
    }

    fn branch(&mut self, body: &mut Body) -> Result<Op> {
        if self.eat_word(b"label") {
            return self.label(body).map(|()| Op::Br);
        }
        self.typed_value(body)?;
        self.target(body)?;
        self.target(body)?;
        Ok(Op::CondBr)
    }

    fn switch(&mut self, body: &mut Body) -> Result<Op> {
        self.typed_value(body)?;
        self.target(body)?;
        self.mark(b'[')?;
        while !self.eat(b']') {
            self.typed_value(body)?;
            self.target(body)?;
        }
        Ok(Op::Switch)
    }

    fn call(&mut self, body: &mut Body) -> Result<Parsed> {
        let flags = self.flags()?;
        let (space, stated) = match self.known_type() {
            Some(ty) => (0, ty),
            None => {
                let (space, ty) = (self.prefix()?.space, self.ty()?);
                body.note_call(&self.unit.types, ty);
                (space, ty)
            }
        };
        let result = self
            .unit
            .types
            .signature(stated)
            .map_or(stated, |(result, _)| result);
        let callee = self.unit.types.pointer(space);
        self.value(body, callee)?;
        self.mark(b'(')?;
        self.list(b')', |parser| parser.argument(body))?;
        self.skip_trailing_attributes()?;
        if self.eat(b'[') {
            self.list(b']', |parser| {
                let at = parser.at();
                crate::meaning::operand_bundle(parser.string("the tag of an operand bundle")?, at)?;
                parser.skip_parentheses()
            })?;
        }
        Ok((Op::Call, flags, result))
    }

    #[inline(always)]
    fn argument(&mut self, body: &mut Body) -> Result<()> {
        let ty = self.ty()?;
        if ty == TypeId::METADATA {
            let kind = self.metadata_argument(body)?;
            body.operands.push(self.unit.add_constant(ty, kind));
            return Ok(());
        }
        if matches!(self.peek(), b'a'..=b'z' | b'"') {
            let facts = self.parameter_attributes()?;
            if facts.align != Align::UNSTATED {
                body.argument_aligns
                    .push((body.operands.len() as u32, facts.align));
            }
            if facts.affects_calls() {
                body.argument_facts
                    .push((body.operands.len() as u32, facts));
            }
        }
        self.value(body, ty)
    }

    /// Only strings and the names of registers mean anything.
    #[inline(never)]
    fn metadata_argument(&mut self, body: &mut Body) -> Result<ConstantKind> {
        let follows_callee = body
            .operands
            .last()
            .is_some_and(|&last| self.unit.names_register(last));
        let (start, mut strings) = (self.lexer, Vec::new());
        let item = match self.lexer.rest() {
            [b'!', b'"', ..] => self.item(&mut strings)?,
            [b'!', ..] => {
                let node = follows_callee
                    .then(|| self.read_node(start.at(), &mut strings))
                    .transpose()?;
                self.lexer = start;
                self.skip_metadata()?;
                node.and_then(|node| node.first().copied())
                    .unwrap_or(Item::Other)
            }
            _ => {
                self.typed_value(body)?;
                body.operands.pop();
                Item::Other
            }
        };
        Ok(self.unit.metadata_argument(item, &strings))
    }

    fn alloca(&mut self, body: &mut Body) -> Result<Parsed> {
        if let word @ (b"inalloca" | b"swifterror") = self.word() {
            bail!(self.at(), "`alloca {}` is not supported", shown(word));
        }
        let (ty, mut align, mut space) = (self.ty()?, Align::UNSTATED, 0);
        let first = body.operands.len();
        while self.more_operands() {
            if self.eat_word(b"align") {
                align = self.alignment()?;
            } else if let Some(stated) = self.address_space()? {
                space = stated;
            } else if body.operands.len() == first {
                self.typed_value(body)?;
            } else {
                return Err(self.expected("`align` or `addrspace`"));
            }
        }
        Ok((Op::Alloca(ty, align), 0, self.unit.types.pointer(space)))
    }

    /// `[syncscope("...")] ORDER`
    fn ordering(&mut self) -> Result<Access> {
        let mut access = Access::PLAIN;
        if self.eat_word(b"singlethread") {
            access.scope = SyncScope::Thread;
        } else if self.eat_word(b"syncscope") {
            self.mark(b'(')?;
            let (at, name) = (self.at(), self.string("the name of a scope")?);
            let Some(scope) = SyncScope::from_name(name) else {
                bail!(at, "`syncscope(\"{}\")` is not supported", shown(name));
            };
            (access.scope, access.one_space) = scope;
            self.mark(b')')?;
        }
        access.order = self.order()?;
        Ok(access)
    }

    fn order(&mut self) -> Result<Order> {
        let atomic = |word: &[u8]| Order::from_word(word).filter(|_| !word.is_empty());
        self.one_of(atomic, "a memory order")
    }

    /// Reads the `, align N` that may end a memory access.
    #[inline(always)]
    fn aligned(&mut self, mut access: Access) -> Result<Access> {
        if self.more_operands() {
            if !self.eat_word(b"align") {
                return Err(self.expected("`align` or metadata"));
            }
            access.align = self.alignment()?;
        }
        Ok(access)
    }

    fn load(&mut self, body: &mut Body) -> Result<Parsed> {
        let atomic = self.eat_word(b"atomic");
        let mut flags = if self.eat_word(b"volatile") {
            flag::VOLATILE
        } else {
            0
        };
        if atomic && self.eat_word(b"elementwise") {
            flags |= flag::ELEMENTWISE;
        }
        let ty = self.ty()?;
        self.spaced_mark(b',')?;
        self.typed_value(body)?;
        let access = if atomic {
            self.ordering()?
        } else {
            Access::PLAIN
        };
        Ok((Op::Load(self.aligned(access)?), flags, ty))
    }

    fn store(&mut self, body: &mut Body) -> Result<Parsed> {
        let (atomic, first) = (self.eat_word(b"atomic"), body.operands.len());
        let (_, flags, _) = self.operands(body, Op::Store(Access::PLAIN), 2)?;
        body.operands.swap(first, first + 1);
        let access = if atomic {
            self.ordering()?
        } else {
            Access::PLAIN
        };
        Ok((Op::Store(self.aligned(access)?), flags, TypeId::VOID))
    }

    fn read_modify_write(&mut self, body: &mut Body) -> Result<Parsed> {
        let flags = self.flags()?;
        let op = self.one_of(RmwOp::from_word, "an operation of `atomicrmw`")?;
        self.operands(body, Op::AtomicRmw(op, Access::PLAIN), 2)?;
        let access = self.ordering()?;
        Ok((
            Op::AtomicRmw(op, self.aligned(access)?),
            flags,
            TypeId::VOID,
        ))
    }

    fn compare_exchange(&mut self, body: &mut Body) -> Result<Parsed> {
        let (_, flags, _) = self.operands(body, Op::CmpXchg(Access::PLAIN), 3)?;
        let (access, failure) = (self.ordering()?, self.order()?);
        Ok((
            Op::cmpxchg(self.aligned(access)?, failure),
            flags,
            TypeId::VOID,
        ))
    }
}
