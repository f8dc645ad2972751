//! A function's body in text: its blocks and the names of its values.

use hashbrown::HashMap;

use super::lexer::{NO_VALUE, Token, decimal, unescape};
use super::{Fault, Header, Names, Parser, Result, bail, fault, shown};
use rgcn_frontend::syntax::{Body, Inst, Local, Ref, Span, TypeId, apply_attachments, result_type};

/// What a local name stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Unused,
    Value(u32),
    Block(u32),
}

#[derive(Clone, Copy)]
enum Name {
    Text(Span),
    Number(u64),
}

/// Numbers may skip ahead. Those this far beyond the count of names leave the dense table.
const MAX_NUMBER_GAP: usize = 1 << 16;

/// The names of the function that is being parsed.
#[derive(Default)]
pub(super) struct Scope {
    named: Names<Slot>,
    numbered: Vec<Slot>,
    far_numbered: HashMap<u64, Slot>,
    /// The number of the next value or block that has no name.
    next_number: u64,
    /// What was used before its definition, and where.
    forward: Vec<(Slot, u32)>,
}

impl Scope {
    #[inline(always)]
    fn slot(&mut self, source: &[u8], name: Name) -> &mut Slot {
        match name {
            Name::Number(number) if number < self.numbered.len() as u64 => {
                &mut self.numbered[number as usize]
            }
            _ => self.other_slot(source, name),
        }
    }

    fn other_slot(&mut self, source: &[u8], name: Name) -> &mut Slot {
        let dense = (source.len() / 8).max(MAX_NUMBER_GAP);
        match name {
            Name::Text(text) => self.named.entry(source, text, || Slot::Unused),
            Name::Number(number) if number < dense as u64 => {
                self.numbered.resize((number as usize + 64).min(dense), Slot::Unused);
                &mut self.numbered[number as usize]
            }
            Name::Number(number) => self.far_numbered.entry(number).or_insert(Slot::Unused),
        }
    }

    /// The name under which something is defined: its own, or the next number.
    #[inline]
    fn defining(&mut self, name: Option<Name>) -> Name {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        name
    }
}

impl Parser<'_> {
    pub(super) fn function(&mut self, header: Header, body: &mut Body) -> Result<()> {
        let scope = &mut self.index.scope;
        scope.named.clear();
        scope.numbered.clear();
        scope.far_numbered.clear();
        scope.forward.clear();
        scope.next_number = 0;
        for index in header.params.range() {
            let mut param = self.index.params[index];
            let name = param.name.map(|(token, text)| self.name(token, text));
            if let Some(Name::Text(text)) = name {
                param.facts.name = Span::append(&mut body.strings, &unescape(text.of(self.lexer.source)));
            }
            self.define_value(body, name, Local { ty: param.ty, inst: Local::PARAM }, param.at)?;
            body.params.push(param.facts);
        }
        body.facts.returns_sign_extended = header.returns_sign_extended;
        self.function_attributes(&mut body.facts, true)?;
        while self.lexer.token == Token::Metadata {
            self.attachment(body, None)?;
        }
        self.mark(b'{')?;
        loop {
            self.block(body, header.result)?;
            while matches!(self.word(), b"uselistorder" | b"uselistorder_bb") {
                self.skip_use_list_order()?;
            }
            if self.at_mark(b'}') {
                break;
            }
        }
        for &(slot, at) in &self.index.scope.forward {
            match slot {
                Slot::Value(local) if body.locals[local as usize].inst == Local::UNDEFINED => {
                    bail!(at, "the value `{}` is not defined", self.spelling_at(at));
                }
                Slot::Block(block) if body.blocks[block as usize].len == 0 => {
                    bail!(at, "the label `{}` is not defined", self.spelling_at(at));
                }
                _ => {}
            }
        }
        apply_attachments(body, &mut |node, strings| self.read_node(node, strings))
    }

    #[cold]
    fn spelling_at(&self, at: u32) -> String {
        shown(super::Lexer::new(self.lexer.source, at as usize).spelling())
    }

    #[inline]
    fn name(&self, token: Token, text: Span) -> Name {
        match token {
            Token::Local | Token::Label => Name::Text(text),
            _ => decimal(text.of(self.lexer.source)).map_or(Name::Text(text), Name::Number),
        }
    }

    /// Consumes the current token, a local name or a label.
    #[inline]
    fn take_name(&mut self) -> Name {
        let name = self.current_name();
        self.lexer.advance();
        name
    }

    #[inline(always)]
    fn current_name(&self) -> Name {
        match self.lexer.token {
            Token::LocalNumber | Token::LabelNumber if self.lexer.value != NO_VALUE => {
                Name::Number(self.lexer.value)
            }
            token => self.name(token, self.span()),
        }
    }

    fn block(&mut self, body: &mut Body, result: TypeId) -> Result<()> {
        let at = self.lexer.at;
        let label = matches!(self.lexer.token, Token::Label | Token::LabelNumber).then(|| self.take_name());
        let name = self.index.scope.defining(label);
        let slot = self.index.scope.slot(self.lexer.source, name);
        if *slot == Slot::Unused {
            *slot = Slot::Block(body.blocks.len() as u32);
            body.blocks.push(Span::default());
        }
        let block = match *slot {
            Slot::Block(block) if body.blocks[block as usize].len == 0 => block,
            _ => return Err(self.defined_twice(name, at)),
        };
        let first = body.insts.len();
        while !self.statement(body, result)? {}
        body.blocks[block as usize] = Span::between(first, body.insts.len());
        Ok(())
    }

    /// Parses one instruction with its name and metadata, and returns whether it ends the block.
    #[inline]
    fn statement(&mut self, body: &mut Body, result: TypeId) -> Result<bool> {
        while self.lexer.token == Token::Hash && self.lexer.text.starts_with(b"dbg_") {
            self.lexer.advance();
            self.skip_parentheses()?;
        }
        let at = self.lexer.at;
        let name = matches!(self.lexer.token, Token::Local | Token::LocalNumber).then(|| self.current_name());
        if name.is_some() {
            let is_assigned = self.lexer.absorb(b" =");
            self.lexer.advance();
            if !is_assigned {
                self.mark(b'=')?;
            }
        }
        let (first, index) = (body.operands.len(), body.insts.len() as u32);
        let (op, flags, stated) = self.instruction(body, result)?;
        let ty = result_type(self.unit, &body.locals, op, stated, &body.operands[first..], at)?;
        let result = match name {
            None if ty == TypeId::VOID => 0,
            Some(_) if ty == TypeId::VOID => bail!(at, "this `{}` has no result to name", op.name()),
            _ => self.define_value(body, name, Local { ty, inst: index }, at)?,
        };
        body.insts.push(Inst {
            op,
            flags,
            ty,
            operands: Span::between(first, body.operands.len()),
            result,
            at,
        });
        if self.at_mark(b',') && self.lexer.absorb_number(b" !dbg !", b"").is_some() {
            self.lexer.advance();
        }
        // A list of operands may have consumed the comma already.
        while self.lexer.token == Token::Metadata || self.eat_mark(b',') {
            self.attachment(body, Some(index))?;
        }
        Ok(op.is_terminator())
    }

    #[cold]
    fn defined_twice(&self, name: Name, at: u32) -> Fault {
        match name {
            Name::Text(text) => fault!(at, "`%{}` is defined twice", shown(text.of(self.lexer.source))),
            Name::Number(number) => fault!(at, "`%{number}` is defined twice"),
        }
    }

    #[cold]
    fn wrong_type(&self, at: u32, found: TypeId, wanted: TypeId) -> Fault {
        let (found, wanted) = (self.unit.types.name(found), self.unit.types.name(wanted));
        fault!(at, "`{}` has type `{found}` but is used as `{wanted}`", self.spelling_at(at))
    }

    #[inline]
    fn define_value(&mut self, body: &mut Body, name: Option<Name>, local: Local, at: u32) -> Result<u32> {
        let name = self.index.scope.defining(name);
        let slot = self.index.scope.slot(self.lexer.source, name);
        match *slot {
            Slot::Unused => {
                *slot = Slot::Value(body.locals.len() as u32);
                body.locals.push(local);
                Ok(body.locals.len() as u32 - 1)
            }
            Slot::Value(index) if body.locals[index as usize].inst == Local::UNDEFINED => {
                let used = std::mem::replace(&mut body.locals[index as usize], local);
                if used.ty == local.ty { Ok(index) } else { Err(self.wrong_type(at, local.ty, used.ty)) }
            }
            _ => Err(self.defined_twice(name, at)),
        }
    }

    /// Parses a value of type `ty` and appends it to the operands.
    pub(super) fn value(&mut self, body: &mut Body, ty: TypeId) -> Result<()> {
        if !matches!(self.lexer.token, Token::Local | Token::LocalNumber) {
            body.operands.push(self.constant(ty)?);
            return Ok(());
        }
        let (at, name) = (self.lexer.at, self.take_name());
        let slot = self.index.scope.slot(self.lexer.source, name);
        let index = match *slot {
            Slot::Value(index) if body.locals[index as usize].ty == ty => index,
            Slot::Value(index) => return Err(self.wrong_type(at, body.locals[index as usize].ty, ty)),
            Slot::Block(_) => return Err(self.wrong_type(at, TypeId::LABEL, ty)),
            Slot::Unused => {
                let index = body.locals.len() as u32;
                body.locals.push(Local { ty, inst: Local::UNDEFINED });
                *slot = Slot::Value(index);
                self.index.scope.forward.push((Slot::Value(index), at));
                index
            }
        };
        body.operands.push(Ref::local(index as usize));
        Ok(())
    }

    /// Parses `%label` and appends its block to the operands.
    pub(super) fn label(&mut self, body: &mut Body) -> Result<()> {
        if !matches!(self.lexer.token, Token::Local | Token::LocalNumber) {
            return Err(self.expected("a label"));
        }
        let (at, name) = (self.lexer.at, self.take_name());
        let slot = self.index.scope.slot(self.lexer.source, name);
        let block = match *slot {
            Slot::Block(block) => block,
            Slot::Value(index) => {
                return Err(self.wrong_type(at, body.locals[index as usize].ty, TypeId::LABEL));
            }
            Slot::Unused => {
                let block = body.blocks.len() as u32;
                body.blocks.push(Span::default());
                *slot = Slot::Block(block);
                self.index.scope.forward.push((Slot::Block(block), at));
                block
            }
        };
        body.operands.push(Ref::number(block));
        Ok(())
    }
}
