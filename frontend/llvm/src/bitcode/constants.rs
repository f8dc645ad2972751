//! Blocks of constants in bitcode. Each record becomes one of the unit's constants, in order.

use smallvec::SmallVec;

use super::instructions::{binary_op, comparison, element_pointer_flags};
use super::{BlockPlace, Parser, signed};
use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{
    CastOp, ConstantKind, Inst, Op, Ref, Span, TypeId, TypeKind, flag, result_type,
};

const SET_TYPE: u32 = 1;
const NULL: u32 = 2;
const UNDEF: u32 = 3;
const INTEGER: u32 = 4;
const WIDE_INTEGER: u32 = 5;
const FLOAT: u32 = 6;
const AGGREGATE: u32 = 7;
const STRING: u32 = 8;
const C_STRING: u32 = 9;
const BINARY: u32 = 10;
const CAST: u32 = 11;
const OLD_GEP: u32 = 12;
const SELECT: u32 = 13;
const EXTRACT_ELEMENT: u32 = 14;
const INSERT_ELEMENT: u32 = 15;
const SHUFFLE: u32 = 16;
const COMPARE: u32 = 17;
const RESIZING_SHUFFLE: u32 = 19;
const OLD_IN_BOUNDS_GEP: u32 = 20;
const BLOCK_ADDRESS: u32 = 21;
const DATA: u32 = 22;
const OLDER_ASM: u32 = 23;
const OLD_IN_RANGE_GEP: u32 = 24;
const UNARY: u32 = 25;
const POISON: u32 = 26;
const OLD_ASM: u32 = 28;
const ASM: u32 = 30;
const IN_RANGE_GEP: u32 = 31;
const GEP: u32 = 32;
const BYTE: u32 = 35;
const WIDE_BYTE: u32 = 36;

type Operands = SmallVec<[Ref; 8]>;

impl Parser<'_> {
    pub(super) fn constants(&mut self, block: BlockPlace) -> Result<()> {
        let (first, first_operand) = (self.unit.constants.len(), self.unit.operands.len());
        let (mut cursor, mut ty) = (self.stream.enter(block), TypeId::I32);
        while let Some(code) = self.next_record(&mut cursor)? {
            if code == SET_TYPE {
                ty = self.ty()?;
            } else {
                let kind = self.constant_record(code, ty)?;
                self.unit.add_constant(ty, kind);
            }
        }
        // A constant may use later ones of its block, so only now can operands be checked.
        if self.unit.operands[first_operand..]
            .iter()
            .any(|operand| operand.index() >= self.unit.constants.len())
        {
            return Err(self.malformed("a constant uses one that does not exist"));
        }
        for index in first..self.unit.constants.len() {
            if let ConstantKind::Expression(expression) = self.unit.constants[index].kind {
                let Inst {
                    op,
                    ty,
                    operands,
                    at,
                    ..
                } = self.unit.expressions[expression as usize];
                let operands = Operands::from_slice(operands.of(&self.unit.operands));
                if !result_type(self.unit, &[], op, ty, &operands, at)
                    .is_ok_and(|found| found == ty)
                {
                    self.unit.constants[index].kind =
                        ConstantKind::Unsupported("ill-typed constant expression");
                }
            }
        }
        Ok(())
    }

    fn constant_record(&mut self, code: u32, ty: TypeId) -> Result<ConstantKind> {
        Ok(match (code, self.unit.types.lane_kind(ty)) {
            (NULL, _) => ConstantKind::Zero,
            (UNDEF | POISON, _) => ConstantKind::Undef,
            (INTEGER | BYTE, TypeKind::Int(bits)) => self
                .number()
                .map(|value| self.unit.small_int(bits, signed(value)))?,
            (WIDE_INTEGER | WIDE_BYTE, TypeKind::Int(65..)) => {
                let start = self.unit.words.len();
                self.unit
                    .words
                    .extend(self.stream.record.iter().map(|&word| signed(word) as u64));
                ConstantKind::Wide {
                    limbs: Span::between(start, self.unit.words.len()),
                    negative: false,
                }
            }
            (FLOAT, TypeKind::Float(_)) => ConstantKind::Bits(self.number()?),
            (FLOAT, TypeKind::Int(bits @ (80 | 128))) => {
                let (first, second) = (u128::from(self.number()?), u128::from(self.number()?));
                // `x86_fp80` has its high 64 bits first.
                self.unit.long_float(if bits == 80 {
                    first << 16 | second & 0xffff
                } else {
                    second << 64 | first
                })
            }
            (INTEGER | WIDE_INTEGER | FLOAT, _) => {
                ConstantKind::Unsupported("number of an unsupported type")
            }
            (AGGREGATE, _) => {
                let start = self.unit.operands.len();
                while !self.rest().is_empty() {
                    let member = self.constant_operand()?;
                    self.unit.operands.push(member);
                }
                ConstantKind::Aggregate(Span::between(start, self.unit.operands.len()))
            }
            (STRING | C_STRING | DATA, _) => {
                self.stream.record.extend((code == C_STRING).then_some(0));
                ConstantKind::Data(Span::append(&mut self.unit.words, &self.stream.record))
            }
            (ASM | OLD_ASM | OLDER_ASM, _) => {
                self.field = usize::from(code == ASM);
                let has_effect = self.number()? & 1 != 0;
                let mut string = || {
                    let text = self.number().and_then(|len| self.text(len as usize))?;
                    Ok(Span::append(&mut self.unit.strings, &text))
                };
                ConstantKind::Asm {
                    text: string()?,
                    constraints: string()?,
                    has_effect,
                }
            }
            (BLOCK_ADDRESS, _) => ConstantKind::Unsupported("blockaddress"),
            _ => {
                let mut operands = Operands::new();
                let Some((op, flags)) = self.expression(code, ty, &mut operands)? else {
                    return Ok(ConstantKind::Unsupported("unknown kind of constant"));
                };
                let operands = Span::append(&mut self.unit.operands, &operands);
                self.unit.expressions.push(Inst {
                    op,
                    flags,
                    ty,
                    operands,
                    result: 0,
                    at: self.stream.at,
                });
                ConstantKind::Expression(self.unit.expressions.len() as u32 - 1)
            }
        })
    }

    fn constant_operand(&mut self) -> Result<Ref> {
        self.number()
            .and_then(|number| self.constant_numbered(number))
    }

    /// Reads the operands that `layout` lists: `v` is a value, and `t` a type that is not needed.
    fn constant_operands(&mut self, layout: &[u8], operands: &mut Operands) -> Result<()> {
        for &field in layout {
            if field == b'v' {
                operands.push(self.constant_operand()?)
            } else {
                self.field += 1
            }
        }
        Ok(())
    }

    fn expression(
        &mut self,
        code: u32,
        ty: TypeId,
        operands: &mut Operands,
    ) -> Result<Option<(Op, u32)>> {
        let (op, layout): (_, &[u8]) = match code {
            BINARY => {
                let opcode = self.number()?;
                self.constant_operands(b"vv", operands)?;
                return Ok(binary_op(
                    opcode,
                    self.unit.types.lane_kind(ty),
                    self.rest().first().copied().unwrap_or(0),
                ));
            }
            COMPARE => {
                self.constant_operands(b"tvv", operands)?;
                return Ok(comparison(self.number()?).map(|op| (op, 0)));
            }
            OLD_GEP | OLD_IN_BOUNDS_GEP | OLD_IN_RANGE_GEP | IN_RANGE_GEP | GEP => {
                return self.constant_element_pointer(code, operands).map(Some);
            }
            CAST => (CastOp::from_code(self.number()?).map(Op::Cast), b"tv"),
            UNARY => (Some(Op::FNeg), b"tv"),
            SELECT => (Some(Op::Select), b"vvv"),
            EXTRACT_ELEMENT => (Some(Op::ExtractElement), b"tvtv"),
            INSERT_ELEMENT => (Some(Op::InsertElement), b"vvtv"),
            SHUFFLE => (Some(Op::ShuffleVector), b"vvv"),
            RESIZING_SHUFFLE => (Some(Op::ShuffleVector), b"tvvv"),
            _ => return Ok(None),
        };
        self.constant_operands(layout, operands)?;
        Ok(op.map(|op| (op, 0)))
    }

    fn constant_element_pointer(
        &mut self,
        code: u32,
        operands: &mut Operands,
    ) -> Result<(Op, u32)> {
        let source = self.ty()?;
        let flags = match code {
            OLD_GEP => 0,
            OLD_IN_BOUNDS_GEP => flag::IN_BOUNDS,
            OLD_IN_RANGE_GEP => element_pointer_flags(self.number()? & 1),
            _ => element_pointer_flags(self.number()?),
        };
        if code == IN_RANGE_GEP {
            self.skip_ranges(1)?;
        }
        while !self.rest().is_empty() {
            self.constant_operands(b"tv", operands)?;
        }
        Ok((Op::GetElementPtr(source), flags))
    }
}
