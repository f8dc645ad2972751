//! A function's body in text: its blocks and statements.

use super::lexer::{Lexer, unescape};
use super::scope::{Clash, Entry, Name};
use super::{Fault, Header, Parser, Result, bail, fault, shown};
use rgcn_frontend::syntax::{Body, Inst, Local, Ref, Span, TypeId, apply_attachments, result_type};

/// About what LLVM prints for one.
const BYTES_PER_INSTRUCTION: usize = 48;

impl Parser<'_> {
    pub(super) fn function(&mut self, header: Header, body: &mut Body) -> Result<()> {
        let text_len = (header.end - header.rest) as usize;
        self.index.scope.clear(text_len);
        body.expect_insts(text_len / BYTES_PER_INSTRUCTION);
        self.define_parameters(header.params, body)?;
        self.function_attributes(&mut body.facts, false)?;
        body.facts.returns_sign_extended = header.returns_sign_extended;
        while self.peek() == b'!' {
            self.attachment(body, None)?;
        }
        self.mark(b'{')?;
        self.block(body, header.result)?;
        while self.peek() != b'}' {
            if matches!(self.word(), b"uselistorder" | b"uselistorder_bb") {
                self.skip_use_list_order()?;
            } else {
                self.block(body, header.result)?;
            }
        }
        if let Some((kind, at)) = self.index.scope.undefined(body) {
            bail!(at, "the {kind} `{}` is not defined", self.spelling_at(at));
        }
        let mut data_types = std::mem::take(&mut self.index.data_types);
        apply_attachments(body, &mut data_types, &mut |node, strings| {
            self.read_node(node, strings)
        })?;
        self.index.data_types = data_types;
        Ok(())
    }

    fn define_parameters(&mut self, params: Span, body: &mut Body) -> Result<()> {
        for index in params.range() {
            let mut param = self.index.params[index];
            if let Some(Name::Text(key)) = param.name {
                let name = unescape(key.name.of(self.lexer.source));
                param.facts.name = Span::append(&mut body.strings, &name);
            }
            let place = param.name.map(|name| self.place(name));
            let local = Local {
                ty: param.ty,
                inst: Local::PARAM,
            };
            self.define_value(body, place, local, param.at)?;
            body.params.push(param.facts);
        }
        Ok(())
    }

    /// Parses a block, from its label to its terminator.
    #[inline(never)]
    fn block(&mut self, body: &mut Body, result: TypeId) -> Result<()> {
        let (at, start) = (self.at(), body.insts.len());
        let place = match self.lexer.label() {
            Some(name) => self.place(name),
            None => self.index.scope.unnamed(),
        };
        let block = self.index.scope.define_block(body, place);
        let block = block.ok_or_else(|| self.defined_twice(place, at))?;
        while !self.statement(body, result)? {}
        body.blocks[block as usize] = Span::between(start, body.insts.len());
        Ok(())
    }

    /// Parses one instruction with its name and metadata, and says whether it is a terminator.
    #[inline(always)]
    fn statement(&mut self, body: &mut Body, result: TypeId) -> Result<bool> {
        let at = self.at();
        let place = match self.local() {
            Some(place) => {
                self.spaced_mark(b'=')?;
                Some(place)
            }
            None if self.lexer.rest().starts_with(b"#dbg_") => {
                self.lexer.take();
                return self.skip_parentheses().map(|()| false);
            }
            None => None,
        };
        let (first, inst) = (body.operands.len(), body.insts.len() as u32);
        let (op, flags, stated) = self.instruction(body, result)?;
        let operands = &body.operands[first..];
        let ty = result_type(self.unit, &body.locals, op, stated, operands, at)?;
        let result = match place {
            None if ty == TypeId::VOID => 0,
            Some(_) if ty == TypeId::VOID => {
                bail!(at, "this `{}` has no result to name", op.name())
            }
            _ => self.define_value(body, place, Local { ty, inst }, at)?,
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
        // Where there are locations, nearly every instruction has one. `locations` reads them.
        if self.lexer.eat_spelling(b", !dbg ") {
            self.skip_metadata()?;
        }
        // A list of operands may have consumed the comma already.
        while self.eat(b',') || self.peek() == b'!' {
            self.attachment(body, Some(inst))?;
        }
        Ok(op.is_terminator())
    }

    /// Consumes `%7` or `%name`.
    #[inline(always)]
    fn local(&mut self) -> Option<Entry> {
        if self.peek() != b'%' {
            return None;
        }
        let is_number = self.lexer.rest().get(1).is_some_and(u8::is_ascii_digit);
        match is_number.then(|| self.lexer.short_number(1)).flatten() {
            Some(number) => Some(Entry::Number(number.into())),
            None => self.named_local(),
        }
    }

    #[inline(never)]
    fn named_local(&mut self) -> Option<Entry> {
        self.lexer.local().map(|name| self.place(name))
    }

    #[inline(always)]
    fn place(&mut self, name: Name) -> Entry {
        self.index.scope.place(self.lexer.source, name)
    }

    #[inline(always)]
    fn define_value(
        &mut self,
        body: &mut Body,
        place: Option<Entry>,
        local: Local,
        at: u32,
    ) -> Result<u32> {
        let place = place.unwrap_or(self.index.scope.unnamed());
        match self.index.scope.define_value(body, place, local) {
            Ok(index) => Ok(index),
            Err(Clash::Defined) => Err(self.defined_twice(place, at)),
            Err(Clash::UsedAs(used)) => Err(self.wrong_type(at, local.ty, used)),
        }
    }

    /// Parses a value of type `ty` and appends it to the operands.
    #[inline(always)]
    pub(super) fn value(&mut self, body: &mut Body, ty: TypeId) -> Result<()> {
        let value = match self.peek() {
            b'%' => self.local_value(body, ty)?,
            _ => self.constant(ty)?,
        };
        body.operands.push(value);
        Ok(())
    }

    #[inline(always)]
    fn local_value(&mut self, body: &mut Body, ty: TypeId) -> Result<Ref> {
        let at = self.at();
        let place = self.local().ok_or_else(|| self.expected_value(ty))?;
        match self.index.scope.known_value(body, place, ty) {
            Some(value) => Ok(value),
            None => (self.index.scope.value(body, place, ty, at))
                .map_err(|found| self.wrong_type(at, found, ty)),
        }
    }

    /// Parses `%label` and appends its block to the operands.
    #[inline(always)]
    pub(super) fn label(&mut self, body: &mut Body) -> Result<()> {
        let at = self.at();
        let place = self.local().ok_or_else(|| self.expected("a label"))?;
        let block = self.index.scope.block(body, place, at);
        body.operands
            .push(block.map_err(|found| self.wrong_type(at, found, TypeId::LABEL))?);
        Ok(())
    }

    #[cold]
    fn spelling_at(&self, at: u32) -> String {
        shown(Lexer::new(self.lexer.source, at).lexeme().spelling)
    }

    #[cold]
    fn defined_twice(&self, place: Entry, at: u32) -> Fault {
        let name = match self.index.scope.name(place) {
            Name::Text(key) => shown(key.name.of(self.lexer.source)),
            Name::Number(number) => number.to_string(),
        };
        fault!(at, "`%{name}` is defined twice")
    }

    #[cold]
    fn wrong_type(&self, at: u32, found: TypeId, wanted: TypeId) -> Fault {
        let (found, wanted) = (self.unit.types.name(found), self.unit.types.name(wanted));
        fault!(
            at,
            "`{}` has type `{found}` but is used as `{wanted}`",
            self.spelling_at(at)
        )
    }
}
