//! A function's body in text: its blocks and statements.

use super::lexer::{Lexer, Token, decimal, unescape};
use super::names::Key;
use super::scope::{Clash, Name, Place};
use super::{Fault, Header, Parser, Result, bail, fault, printed, shown};
use rgcn_frontend::syntax::{Body, Inst, Local, Span, TypeId, apply_attachments, result_type};

impl Parser<'_> {
    pub(super) fn function(&mut self, header: Header, body: &mut Body) -> Result<()> {
        let source = self.lexer.source;
        self.index.scope.clear((header.end - header.rest) as usize);
        for index in header.params.range() {
            let mut param = self.index.params[index];
            let name = param.name.map(|(token, text)| self.name(token, text));
            if let Some(Name::Text(key)) = name {
                param.facts.name = Span::append(&mut body.strings, &unescape(key.name.of(source)));
            }
            self.define_value(
                body,
                name,
                Local {
                    ty: param.ty,
                    inst: Local::PARAM,
                },
                param.at,
            )?;
            body.params.push(param.facts);
        }
        body.facts.returns_sign_extended = header.returns_sign_extended;
        self.function_attributes(&mut body.facts, false)?;
        while self.lexer.token == Token::Metadata {
            self.attachment(body, None)?;
        }
        self.mark(b'{')?;
        loop {
            let end = printed::statements(
                source,
                self.lexer.at,
                self.index,
                self.unit,
                body,
                header.result,
            );
            if end != self.lexer.at {
                self.lexer.resume(end);
            }
            if self.index.scope.is_in_block() {
                self.statement(body, header.result)?;
            } else if body.insts.is_empty() {
                self.begin_block(body)?;
            } else if self.at_mark(b'}') {
                break;
            } else if matches!(self.word(), b"uselistorder" | b"uselistorder_bb") {
                self.skip_use_list_order()?;
            } else {
                self.begin_block(body)?;
            }
        }
        if let Some((kind, at)) = self.index.scope.undefined(body) {
            bail!(at, "the {kind} `{}` is not defined", self.spelling_at(at));
        }
        apply_attachments(body, &mut |node, strings| self.read_node(node, strings))
    }

    #[cold]
    fn spelling_at(&self, at: u32) -> String {
        shown(Lexer::new(self.lexer.source, at as usize).spelling())
    }

    fn name(&self, token: Token, text: Span) -> Name {
        let is_number = matches!(token, Token::LocalNumber | Token::LabelNumber);
        match is_number
            .then(|| decimal(text.of(self.lexer.source)))
            .flatten()
        {
            Some(number) => Name::Number(number),
            None => Name::Text(Key::new(self.lexer.source, text)),
        }
    }

    /// Consumes the current token, a local name or a label.
    fn take_name(&mut self) -> Name {
        let name = self.name(self.lexer.token, self.span());
        self.lexer.advance();
        name
    }

    #[inline(never)]
    fn place(&mut self, name: Name) -> Place {
        self.index.scope.place(self.lexer.source, name)
    }

    fn begin_block(&mut self, body: &mut Body) -> Result<()> {
        let (at, is_labelled) = (
            self.lexer.at,
            matches!(self.lexer.token, Token::Label | Token::LabelNumber),
        );
        let name = if is_labelled {
            self.take_name()
        } else {
            self.index.scope.unnamed()
        };
        let place = self.place(name);
        self.index
            .scope
            .begin_block(body, place)
            .ok_or_else(|| self.defined_twice(name, at))
    }

    /// Parses one instruction with its name and metadata.
    #[inline(never)]
    fn statement(&mut self, body: &mut Body, result: TypeId) -> Result<()> {
        if self.lexer.token == Token::Hash && self.lexer.text.starts_with(b"dbg_") {
            self.lexer.advance();
            return self.skip_parentheses();
        }
        let at = self.lexer.at;
        let name =
            matches!(self.lexer.token, Token::Local | Token::LocalNumber).then(|| self.take_name());
        if name.is_some() {
            self.mark(b'=')?;
        }
        let (first, index) = (body.operands.len(), body.insts.len() as u32);
        let (op, flags, stated) = self.instruction(body, result)?;
        let ty = result_type(
            self.unit,
            &body.locals,
            op,
            stated,
            &body.operands[first..],
            at,
        )?;
        let result = match name {
            None if ty == TypeId::VOID => 0,
            Some(_) if ty == TypeId::VOID => {
                bail!(at, "this `{}` has no result to name", op.name())
            }
            _ => self.define_value(body, name, Local { ty, inst: index }, at)?,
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
        // A list of operands may have consumed the comma already.
        while self.lexer.token == Token::Metadata || self.eat_mark(b',') {
            self.attachment(body, Some(index))?;
        }
        if op.is_terminator() {
            self.index.scope.end_block(body);
        }
        Ok(())
    }

    #[cold]
    fn defined_twice(&self, name: Name, at: u32) -> Fault {
        match name {
            Name::Text(key) => fault!(
                at,
                "`%{}` is defined twice",
                shown(key.name.of(self.lexer.source))
            ),
            Name::Number(number) => fault!(at, "`%{number}` is defined twice"),
        }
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

    #[inline(never)]
    fn define_value(
        &mut self,
        body: &mut Body,
        name: Option<Name>,
        local: Local,
        at: u32,
    ) -> Result<u32> {
        let name = name.unwrap_or(self.index.scope.unnamed());
        let place = self.place(name);
        self.index
            .scope
            .define_value(body, place, local)
            .map_err(|clash| match clash {
                Clash::Defined => self.defined_twice(name, at),
                Clash::UsedAs(used) => self.wrong_type(at, local.ty, used),
            })
    }

    /// Parses a value of type `ty` and appends it to the operands.
    pub(super) fn value(&mut self, body: &mut Body, ty: TypeId) -> Result<()> {
        let value = if matches!(self.lexer.token, Token::Local | Token::LocalNumber) {
            let (at, name) = (self.lexer.at, self.take_name());
            let place = self.place(name);
            self.index
                .scope
                .value(body, place, ty, at)
                .map_err(|found| self.wrong_type(at, found, ty))?
        } else {
            self.constant(ty)?
        };
        body.operands.push(value);
        Ok(())
    }

    /// Parses `%label` and appends its block to the operands.
    pub(super) fn label(&mut self, body: &mut Body) -> Result<()> {
        if !matches!(self.lexer.token, Token::Local | Token::LocalNumber) {
            return Err(self.expected("a label"));
        }
        let (at, name) = (self.lexer.at, self.take_name());
        let place = self.place(name);
        let block = self.index.scope.block(body, place, at);
        body.operands
            .push(block.map_err(|found| self.wrong_type(at, found, TypeId::LABEL))?);
        Ok(())
    }
}
