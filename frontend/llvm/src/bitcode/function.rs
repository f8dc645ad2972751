//! A function's block in bitcode: its blocks, and the numbering of its values.

use super::stream::Entry;
use super::{BlockPlace, Defined, Parser, block};
use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{
    Body, DataTypes, Inst, Local, ParamFacts, Ref, SourceLine, Span, TypeId, apply_attachments,
    result_type,
};

const VALUE_NAME: u32 = 1;
const DECLARE_BLOCKS: u32 = 1;
const LOCATION_AGAIN: u32 = 33;
const LOCATION: u32 = 35;
const OPERAND_BUNDLE: u32 = 55;

/// Whether a record holds debug information or a list of uses, and no instruction.
fn is_annotation(code: u32) -> bool {
    matches!(code, LOCATION_AGAIN | LOCATION | 60..=66)
}

impl Parser<'_> {
    pub(super) fn function(&mut self, number: usize, body: &mut Body) -> Result<()> {
        let (
            Defined {
                symbol,
                ty,
                attributes,
            },
            place,
        ) = (self.tables.defined[number], self.tables.bodies[number]);
        self.stream.at = self.unit.symbols[symbol as usize].at;
        let (result, params) = self
            .unit
            .types
            .signature(ty)
            .ok_or_else(|| self.malformed("a function has no function type"))?;
        body.locals.extend(params.iter().map(|&ty| Local {
            ty,
            inst: Local::PARAM,
        }));
        body.params.resize(params.len(), ParamFacts::default());
        (self.params, self.next_local, self.max_locals) =
            (params.len(), params.len(), params.len() + place.bits() / 2);
        self.constants_end = self.unit.constants.len();
        self.apply_attributes(attributes, body)?;

        let (mut cursor, mut declared_blocks, mut block_start) = (self.stream.enter(place), 0, 0);
        let mut line = None;
        while let Some(entry) = self.stream.next(&mut cursor)? {
            self.field = 0;
            match entry {
                Entry::Block(place) => self.function_block(place, body)?,
                Entry::Record(DECLARE_BLOCKS) => declared_blocks = self.number()?,
                Entry::Record(code @ (LOCATION | LOCATION_AGAIN)) if body.wants_lines => {
                    let at = body.insts.last().map_or(0, |inst| inst.at);
                    if code == LOCATION {
                        line = self.source_line(at, body);
                    }
                    body.lines
                        .extend(line.map(|line| SourceLine { at, ..line }));
                }
                Entry::Record(OPERAND_BUNDLE) => self.operand_bundle()?,
                Entry::Record(code) if is_annotation(code) => {}
                Entry::Record(code) => {
                    if self.statement(code, result, body)? {
                        body.blocks
                            .push(Span::between(block_start, body.insts.len()));
                        block_start = body.insts.len();
                    }
                }
            }
        }
        let blocks = body.blocks.len();
        let complete =
            blocks > 0 && blocks as u64 == declared_blocks && block_start == body.insts.len();
        if !complete
            || (0..blocks).any(|block| {
                body.successors(block)
                    .any(|target| target as usize >= blocks)
            })
        {
            return Err(self.malformed("a block is missing or has no terminator"));
        } else if body.locals.len() != self.next_local {
            return Err(self.malformed("a value is used and never defined"));
        }
        // A function may have nodes of its own, with numbers that the next one uses again.
        apply_attachments(body, &mut DataTypes::default(), &mut |node, strings| {
            Ok(self.read_node(node, strings))
        })
    }

    fn operand_bundle(&mut self) -> Result<()> {
        let (number, at) = (self.number()? as usize, self.stream.at);
        if let Some(place) = self.tables.unread_bundle_tags.take() {
            let mut cursor = self.stream.enter(place);
            while self.next_record(&mut cursor)?.is_some() {
                let tag = self.rest_as_text()?;
                self.tables
                    .bundle_tags
                    .push(Span::append(&mut self.unit.strings, &tag));
            }
        }
        let tag = self
            .tables
            .bundle_tags
            .get(number)
            .ok_or_else(|| self.malformed("an operand bundle has no tag"))?;
        crate::meaning::operand_bundle(tag.of(&self.unit.strings), at)
    }

    fn function_block(&mut self, place: BlockPlace, body: &mut Body) -> Result<()> {
        match place.kind {
            block::CONSTANTS if !body.insts.is_empty() => {
                return Err(self.malformed("constants follow instructions"));
            }
            block::CONSTANTS => {
                self.constants(place)?;
                self.constants_end = self.unit.constants.len();
            }
            block::METADATA => self.metadata(place)?,
            block::ATTACHMENTS => self.attachments(place, body)?,
            block::VALUE_NAMES => {
                let mut cursor = self.stream.enter(place);
                while let Some(code) = self.next_record(&mut cursor)? {
                    let param = (self.number()? as usize).wrapping_sub(self.tables.module_values);
                    if code == VALUE_NAME && param < self.params {
                        body.params[param].name =
                            Span::append(&mut body.strings, &self.rest_as_text()?);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Parses one instruction, and returns whether it ends its block.
    #[inline]
    fn statement(&mut self, code: u32, function_result: TypeId, body: &mut Body) -> Result<bool> {
        let (first, at) = (body.operands.len(), self.stream.at);
        let (op, flags, stated) = self.instruction(code, function_result, body)?;
        let ty = result_type(
            self.unit,
            &body.locals,
            op,
            stated,
            &body.operands[first..],
            at,
        )?;
        let (result, local) = (
            self.next_local as u32,
            Local {
                ty,
                inst: body.insts.len() as u32,
            },
        );
        if ty != TypeId::VOID {
            match body.locals.get_mut(self.next_local) {
                None => body.locals.push(local),
                Some(used) if used.ty == ty || used.ty == TypeId::VOID => *used = local,
                Some(_) => return Err(self.malformed("a value was used with another type")),
            }
            self.next_local += 1;
        }
        body.insts.push(Inst {
            op,
            flags,
            ty,
            operands: Span::between(first, body.operands.len()),
            result,
            at,
        });
        Ok(op.is_terminator())
    }

    /// The number that the next instruction's result takes.
    #[inline]
    pub(super) fn next_value(&self) -> u32 {
        (self.constants_end + self.next_local) as u32
    }

    /// Appends the value with an absolute number to the operands. If it is not defined yet, it has
    /// the type `ty`.
    #[inline]
    pub(super) fn push_value(
        &mut self,
        body: &mut Body,
        number: u32,
        ty: TypeId,
    ) -> Result<TypeId> {
        let number = number as usize;
        let value = match number.checked_sub(self.tables.module_values) {
            None => Ref::constant(number),
            Some(param) if param < self.params => Ref::local(param),
            Some(_) if number - self.params < self.constants_end => {
                Ref::constant(number - self.params)
            }
            Some(_) => {
                let local = number - self.constants_end;
                if local >= self.next_local {
                    self.use_ahead(body, local, ty)?;
                }
                Ref::local(local)
            }
        };
        body.operands.push(value);
        Ok(body.type_of(self.unit, value))
    }

    /// Until they are used or defined, the locals that this skips have the type `void`.
    fn use_ahead(&self, body: &mut Body, local: usize, ty: TypeId) -> Result<()> {
        if local >= self.max_locals || ty == TypeId::VOID {
            return Err(self.malformed("a value does not exist"));
        }
        body.locals.resize(
            body.locals.len().max(local + 1),
            Local {
                ty: TypeId::VOID,
                inst: Local::UNDEFINED,
            },
        );
        if body.locals[local].ty == TypeId::VOID {
            body.locals[local].ty = ty;
        }
        Ok(())
    }

    /// An operand that is `distance` values back, and whose type the instruction implies.
    #[inline]
    pub(super) fn value_at(&mut self, body: &mut Body, distance: u32, ty: TypeId) -> Result<()> {
        if self.push_value(body, self.next_value().wrapping_sub(distance), ty)? != ty {
            return Err(self.malformed("an operand has the wrong type"));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn value(&mut self, body: &mut Body, ty: TypeId) -> Result<()> {
        let distance = self.number()? as u32;
        self.value_at(body, distance, ty)
    }

    /// An operand that is followed by its type if it is not defined yet. Returns the type.
    #[inline]
    pub(super) fn typed_value(&mut self, body: &mut Body) -> Result<TypeId> {
        let number = self.next_value().wrapping_sub(self.number()? as u32);
        let ty = if number >= self.next_value() {
            self.ty()?
        } else {
            TypeId::VOID
        };
        self.push_value(body, number, ty)
    }
}
