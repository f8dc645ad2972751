//! Labels and instructions, as LLVM prints them.

use super::super::{TextIndex, runs};
use super::{Cursor, Word};
use rgcn_frontend::syntax::{
    Access, Align, Attachment, Body, ConstantKind, Inst, Local, MetadataKind, Op, Order, Span,
    SyncScope, TypeId, Unit, checked_type,
};

/// The operation, its flags, and the type of its result.
type Parsed = (Op, u32, TypeId);

/// Reads labels and instructions from the offset `at` on, and returns the offset of the first that
/// it leaves. `result` is the function's result type.
#[inline(never)]
pub(in super::super) fn statements(
    source: &[u8],
    at: u32,
    index: &mut TextIndex,
    unit: &mut Unit,
    body: &mut Body,
    result: TypeId,
) -> u32 {
    let mut cursor = Cursor::new(source, at, index, unit);
    loop {
        let (at, operands) = (cursor.at(), body.operands.len());
        let taken = if cursor.index.scope.is_in_block() {
            cursor.statement(body, result)
        } else {
            cursor.begin_block(body)
        };
        if taken.is_none() {
            body.operands.truncate(operands);
            while body
                .argument_aligns
                .pop_if(|align| align.0 as usize >= operands)
                .is_some()
            {}
            let inst = Some(body.insts.len() as u32);
            while body
                .attachments
                .pop_if(|attachment| attachment.inst == inst)
                .is_some()
            {}
            return at;
        }
    }
}

impl Cursor<'_> {
    #[inline(never)]
    fn begin_block(&mut self, body: &mut Body) -> Option<()> {
        let place = self.rare_place()?;
        self.expect(b":")?;
        self.skip(runs::blank(self.rest))?;
        self.index.scope.begin_block(body, place)
    }

    #[inline(always)]
    fn statement(&mut self, body: &mut Body, result: TypeId) -> Option<()> {
        let (at, first, inst) = (self.at(), body.operands.len(), body.insts.len() as u32);
        let place = if self.eat(b"%") {
            Some(self.place().filter(|_| self.eat(b" = "))?)
        } else {
            None
        };
        let (op, mut flags, ty) = self.instruction(body, result)?;
        if self.eat(b", !dbg !") {
            self.skip(runs::short_number(self.rest)?.0)?;
        }
        if self.rest.first_chunk() == Some(b"\n  %") {
            self.skip(3)?;
        } else {
            flags |= self.end_statement(body)?;
        }
        let result = match place {
            Some(place) if ty != TypeId::VOID => self
                .index
                .scope
                .define_value(body, place, Local { ty, inst })
                .ok()?,
            None if ty == TypeId::VOID => 0,
            _ => return None,
        };
        let operands = Span::between(first, body.operands.len());
        body.insts.push(Inst {
            op,
            flags,
            ty,
            operands,
            result,
            at,
        });
        if op.is_terminator() {
            self.index.scope.end_block(body);
        }
        Some(())
    }

    /// Reads any metadata, and returns the flags that it sets.
    #[inline(never)]
    fn end_statement(&mut self, body: &mut Body) -> Option<u32> {
        let mut flags = 0;
        while self.eat(b", !") {
            flags |= self.attachment_kind(body)?;
            self.skip(runs::short_number(self.rest)?.0)?;
        }
        self.end_line().map(|()| flags)
    }

    /// Moves to the next line's first token, if that cannot go on with this statement.
    fn end_line(&mut self) -> Option<()> {
        let blank = match self.rest {
            [b'\n', b' ', b' ', b'%' | b'a'..=b'z', ..] => 3,
            [b'\n' | b';', ..] | [b'\r', b'\n', ..] | [b' ', b';' | b'\n', ..] => {
                runs::blank(self.rest)
            }
            _ => return None,
        };
        self.skip(blank)?;
        match self.rest {
            [b'a', ..] => (!self.rest.starts_with(b"addrspace")).then_some(()),
            [
                b'%' | b'}' | b'_' | b'.' | b'b'..=b'z' | b'A'..=b'Z' | b'0'..=b'9',
                ..,
            ] => Some(()),
            _ => self.rest.starts_with(b"#dbg_").then_some(()),
        }
    }

    /// Reads `kind !`, and returns any flag that it sets.
    fn attachment_kind(&mut self, body: &mut Body) -> Option<u32> {
        self.rest
            .first()
            .filter(|first| first.is_ascii_alphabetic())?;
        let kind = crate::meaning::metadata_kind(self.take(runs::name(self.rest))?);
        self.expect(b" !")?;
        match kind {
            Some(MetadataKind::Flag(flag)) => return Some(flag),
            Some(kind) => body.attachments.push(Attachment {
                inst: Some(body.insts.len() as u32),
                kind,
                node: self.at() - 1,
            }),
            None => {}
        }
        Some(0)
    }

    /// Reads from the opcode on. The commonest instructions are checked by the types that their
    /// text states.
    #[inline(always)]
    fn instruction(&mut self, body: &mut Body, result: TypeId) -> Option<Parsed> {
        let op = match *self.word() {
            Word::Op(op) => op,
            Word::Tail if self.eat(b" call") => Op::Call,
            _ => return None,
        };
        self.expect(b" ")?;
        let first = body.operands.len();
        Some(match op {
            Op::Binary(binary) => {
                let (flags, ty) = self.flags_and_type()?;
                self.pair(body, ty)?;
                (op, flags, binary.takes(&self.unit.types, ty).then_some(ty)?)
            }
            Op::GetElementPtr(_) => {
                let (flags, source) = self.flags_and_type()?;
                let (pointer, mut index) = (self.next_value(body)?, self.next_value(body)?);
                while matches!(index, TypeId::I32 | TypeId::I64) && self.at_operand() {
                    index = self.next_value(body)?;
                }
                let is_scalar =
                    pointer.is_common_pointer() && matches!(index, TypeId::I32 | TypeId::I64);
                (
                    Op::GetElementPtr(source),
                    flags,
                    is_scalar.then_some(pointer)?,
                )
            }
            Op::Load(_) => {
                let (ty, pointer) = (self.ty()?, self.next_value(body)?);
                (
                    Op::Load(self.access()?),
                    0,
                    (pointer.is_common_pointer() && ty != TypeId::VOID).then_some(ty)?,
                )
            }
            Op::Store(_) => {
                let ty = self.ty()?;
                self.spaced_value(body, ty)?;
                let pointer = self.next_value(body)?;
                body.operands.swap(first, first + 1);
                (
                    Op::Store(self.access()?),
                    0,
                    pointer.is_common_pointer().then_some(TypeId::VOID)?,
                )
            }
            Op::Cast(cast) => {
                let (flags, from) = self.flags_and_type()?;
                self.spaced_value(body, from)?;
                self.expect(b" to ")?;
                (
                    op,
                    flags,
                    self.ty()
                        .filter(|&to| cast.converts(&self.unit.types, from, to))?,
                )
            }
            Op::Call => self.call(body)?,
            Op::Phi => self.phi(body)?,
            Op::Br => (self.branch(body)?, 0, TypeId::VOID),
            _ => self.other_instruction(body, op, result)?,
        })
    }

    /// The flags, and the word after them.
    fn flags(&mut self) -> Option<(u32, &'static Word)> {
        let mut flags = 0;
        loop {
            match self.rare_word() {
                Word::Flag(flag) => flags |= flag,
                other => return Some((flags, other)),
            }
            self.expect(b" ")?;
        }
    }

    #[inline(never)]
    fn flags_and_type(&mut self) -> Option<(u32, TypeId)> {
        let mut flags = 0;
        loop {
            if let Some(ty) = self.commonest_type() {
                return Some((flags, ty));
            }
            match self.word() {
                Word::Flag(flag) => flags |= flag,
                other => return Some((flags, self.type_from(other)?)),
            }
            self.expect(b" ")?;
        }
    }

    #[inline(always)]
    fn pair(&mut self, body: &mut Body, ty: TypeId) -> Option<()> {
        self.spaced_value(body, ty)?;
        self.expect(b", ")?;
        self.value(body, ty)
    }

    /// Whether a comma and an operand follow, rather than metadata.
    #[inline(always)]
    fn at_operand(&self) -> bool {
        matches!(self.rest, [b',', _, next, ..] if *next != b'!')
    }

    #[inline(always)]
    fn access(&mut self) -> Option<Access> {
        let align = if self.eat(b", align ") {
            self.alignment()?
        } else {
            Align::UNSTATED
        };
        Some(Access {
            align,
            ..Access::PLAIN
        })
    }

    #[inline(never)]
    fn phi(&mut self, body: &mut Body) -> Option<Parsed> {
        let (flags, ty) = self.flags_and_type()?;
        loop {
            self.expect(b" [")?;
            self.eat(b" ");
            self.value(body, ty)?;
            self.expect(b", ")?;
            self.label(body)?;
            self.eat(b" ");
            self.expect(b"]")?;
            if !self.at_operand() {
                return Some((Op::Phi, flags, ty));
            }
            self.skip(1)?;
        }
    }

    #[inline(never)]
    fn branch(&mut self, body: &mut Body) -> Option<Op> {
        if self.eat(b"label ") {
            return self.label(body).map(|()| Op::Br);
        }
        self.expect(b"i1 ")?;
        self.value(body, TypeId::I1)?;
        for _ in 0..2 {
            self.expect(b", label ")?;
            self.label(body)?;
        }
        Some(Op::CondBr)
    }

    #[inline(never)]
    fn other_instruction(&mut self, body: &mut Body, mut op: Op, result: TypeId) -> Option<Parsed> {
        let (first, mut flags, mut stated) = (body.operands.len(), 0, result);
        match op {
            Op::ICmp(_) | Op::FCmp(_) => {
                let word;
                (flags, word) = self.flags()?;
                op = match (op, *word) {
                    (Op::ICmp(_), Word::Predicate(Some(predicate), _)) => Op::ICmp(predicate),
                    (Op::FCmp(_), Word::Predicate(_, Some(predicate))) => Op::FCmp(predicate),
                    _ => return None,
                };
                self.expect(b" ")?;
                let ty = self.ty()?;
                self.pair(body, ty)?;
            }
            Op::Ret => match self.ty()? {
                TypeId::VOID => {}
                ty => self.spaced_value(body, ty)?,
            },
            Op::Alloca(..) => {
                op = Op::Alloca(self.ty()?, self.access()?.align);
                let space = if self.at_operand() && self.eat(b",") {
                    self.address_space()?
                } else {
                    0
                };
                stated = TypeId::pointer(space)?;
            }
            Op::Fence(_) => op = Op::Fence(self.ordering()?),
            _ => {
                let ty;
                (flags, ty) = self.flags_and_type()?;
                self.spaced_value(body, ty)?;
                let more = match op {
                    Op::FNeg | Op::Freeze => 0,
                    Op::ExtractElement => 1,
                    _ => 2,
                };
                for _ in 0..more {
                    self.next_value(body)?;
                }
            }
        }
        Some((
            op,
            flags,
            checked_type(self.unit, &body.locals, op, stated, &body.operands[first..])?,
        ))
    }

    fn ordering(&mut self) -> Option<Access> {
        let mut access = Access::PLAIN;
        if self.eat(b"syncscope(\"") {
            (access.scope, access.one_space) =
                SyncScope::from_name(self.take(runs::until(self.rest, b'"'))?)?;
            self.expect(b"\") ")?;
        }
        access.order = Order::from_word(self.take(runs::name(self.rest))?)?;
        Some(access)
    }

    #[inline(never)]
    fn call(&mut self, body: &mut Body) -> Option<Parsed> {
        let (flags, word) = self.flags()?;
        let result = self.result_type(word)?;
        let (pointer, callee) = (self.unit.types.pointer(0), self.symbol()?);
        body.operands.push(
            self.unit
                .add_constant(pointer, ConstantKind::Symbol(callee)),
        );
        self.expect(b"(")?;
        if !self.eat(b")") {
            while self.argument(body).map(|()| self.eat(b", "))? {}
            self.expect(b")")?;
        }
        if self.eat(b" #") {
            self.rare_number()?;
        }
        Some((Op::Call, flags, result))
    }

    #[inline(always)]
    fn argument(&mut self, body: &mut Body) -> Option<()> {
        let ty = self.ty()?;
        self.expect(b" ")?;
        if ty == TypeId::METADATA {
            self.expect(b"!")?;
            self.rare_number()?;
            body.operands.push(
                self.unit
                    .add_constant(ty, ConstantKind::Unsupported("metadata")),
            );
            return Some(());
        }
        if self.rest.first()?.is_ascii_lowercase() {
            let align = self
                .parameter_attributes()
                .filter(|facts| !facts.affects_calls())?
                .align;
            if align != Align::UNSTATED {
                body.argument_aligns
                    .push((body.operands.len() as u32, align));
            }
        }
        self.value(body, ty)
    }
}
