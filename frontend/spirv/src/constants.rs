//! Constants. Specialisation constants take their values here, since array lengths may depend on
//! them.

use rgcn_frontend::fault::{Result, bail};
use rgcn_frontend::syntax::{
    BinaryOp, CastOp, ConstantKind, IntPredicate, Op, Ref, Span, TypeId, TypeKind,
};
use spirv::{BuiltIn, Decoration};

use crate::emit::Refs;
use crate::memory::Pointee;
use crate::types::Kind;
use crate::words::Instruction;
use crate::{Entry, Id, Parser, Value};

impl Parser<'_> {
    pub(crate) fn constant_declaration(&mut self, specialization: &[(u32, u64)]) -> Result<()> {
        use spirv::Op::*;
        let (inst, ([ty, id], operands)) = (self.current, self.current.split()?);
        if let Kind::Unsupported(feature) = self.ty(ty)?.kind {
            return self.declare(id, Entry::Unsupported(feature));
        }
        let (held, spec_id) = (
            self.held(ty)?,
            self.decoration_number(id, Decoration::SpecId),
        );
        self.unit.follows_options |= spec_id.is_some();
        let given = specialization
            .iter()
            .rev()
            .find(|entry| Some(entry.0) == spec_id)
            .map(|entry| entry.1);
        let value = match inst.op {
            Undef => self.unit.add_constant(held, ConstantKind::Undef),
            ConstantNull => self.unit.add_constant(held, ConstantKind::Zero),
            ConstantTrue | ConstantFalse | SpecConstantTrue | SpecConstantFalse => {
                let truth = given
                    .map_or(matches!(inst.op, ConstantTrue | SpecConstantTrue), |bits| {
                        bits != 0
                    });
                self.int(TypeId::I1, truth.into())
            }
            Constant | SpecConstant => self.number(held, given, operands)?,
            ConstantComposite | SpecConstantComposite => {
                let members = self.values(operands)?;
                match members[..] {
                    [scalar] if self.as_fragment(ty).is_some() => {
                        self.unit.add_constant(held, ConstantKind::Splat(scalar))
                    }
                    _ => self.aggregate(held, &members),
                }
            }
            ConstantSampler => self.constant_sampler(held)?,
            SpecConstantOp => self.specialized_operation(ty, id, operands)?,
            _ => return Err(self.unsupported()),
        };
        if self.decoration_number(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32) {
            let [x, y, z] = [0, 1, 2].map(|axis| {
                self.constant_member(value, axis)
                    .and_then(|side| self.known(side))
            });
            let size = x
                .zip(y)
                .zip(z)
                .map(|((x, y), z)| [x, y, z].map(|side| u32::try_from(side).unwrap_or(0)));
            self.tables.shared_facts.required_work_group_size = size;
        }
        self.declare(
            id,
            Entry::Global(Value {
                value,
                ty,
                place: Pointee::default(),
            }),
        )
    }

    fn number(&mut self, held: TypeId, given: Option<u64>, words: &[u32]) -> Result<Ref> {
        let limb = |pair: &[u32]| {
            pair.iter()
                .rev()
                .fold(0, |limb, &word| limb << 32 | u64::from(word))
        };
        let limbs: Vec<_> =
            given.map_or_else(|| words.chunks(2).map(limb).collect(), |bits| vec![bits]);
        let kind = match (self.unit.types.kind(held), &limbs[..]) {
            (TypeKind::Int(65..), _) => ConstantKind::Wide {
                limbs: Span::append(&mut self.unit.words, &limbs),
                negative: false,
            },
            (TypeKind::Int(_) | TypeKind::Float(_), &[bits]) => {
                ConstantKind::Bits(bits & u64::MAX >> (64 - self.unit.types.bits(held)))
            }
            _ => return Err(self.current.invalid("needs a number that fits its type")),
        };
        Ok(self.unit.add_constant(held, kind))
    }

    pub(crate) fn aggregate(&mut self, ty: TypeId, members: &[Ref]) -> Ref {
        let members = Span::append(&mut self.unit.operands, members);
        self.unit.add_constant(ty, ConstantKind::Aggregate(members))
    }

    /// Reads the wrapped operation as if it stood in a function.
    fn specialized_operation(&mut self, ty: Id, id: Id, operands: &[u32]) -> Result<Ref> {
        let wrapped = operands
            .split_first()
            .and_then(|(&op, rest)| Some((spirv::Op::from_u32(op)?, rest)));
        let (op, rest) =
            wrapped.ok_or_else(|| self.current.invalid("wraps an unknown operation"))?;
        let (words, held) = ([&[ty, id], rest].concat(), self.held(ty)?);
        let current = Instruction {
            op,
            operands: &words,
            start: self.current.start,
        };
        let mut inner = Parser {
            current,
            ..Parser::new(self.words, self.tables, self.unit, None)
        };
        let value = inner.computation()?.value;
        if inner.type_of(value) != held {
            return Err(current.invalid("does not give its result type"));
        }
        Ok(value)
    }

    /// The value of a scalar constant of up to 64 bits.
    pub(crate) fn known(&self, value: Ref) -> Option<u64> {
        let constant = value
            .is_constant()
            .then(|| self.unit.constants[value.index()])?;
        match (constant.kind, self.unit.types.kind(constant.ty)) {
            (ConstantKind::Bits(bits), TypeKind::Int(_)) => Some(bits),
            (ConstantKind::Zero, TypeKind::Int(..=64)) => Some(0),
            _ => None,
        }
    }

    pub(crate) fn known_signed(&self, value: Ref) -> Option<i64> {
        let (bits, unused) = (
            self.known(value)?,
            64 - self.unit.types.bits(self.type_of(value)),
        );
        Some((bits << unused) as i64 >> unused)
    }

    /// An id that must be a constant integer.
    pub(crate) fn integer(&mut self, id: Id) -> Result<u64> {
        match self.value(id).map(|value| self.known(value))? {
            Some(bits) => Ok(bits),
            None => bail!(
                self.at(),
                "{} needs %{id} to be a constant integer",
                self.current
            ),
        }
    }

    pub(crate) fn small_integer(&mut self, id: Id) -> Result<u32> {
        Ok(u32::try_from(self.integer(id)?).unwrap_or(u32::MAX))
    }

    pub(crate) fn constant_member(&self, aggregate: Ref, index: u32) -> Option<Ref> {
        match aggregate
            .is_constant()
            .then(|| self.unit.constants[aggregate.index()].kind)?
        {
            ConstantKind::Aggregate(members) => {
                members.of(&self.unit.operands).get(index as usize).copied()
            }
            _ => None,
        }
    }

    /// Evaluates an operation on constant scalar integers.
    pub(crate) fn fold(&mut self, op: Op, ty: TypeId, operands: &Refs) -> Option<Ref> {
        let (a, signed_a) = (
            self.known(*operands.first()?)?,
            self.known_signed(operands[0])?,
        );
        let second = || {
            operands
                .get(1)
                .and_then(|&b| self.known(b).zip(self.known_signed(b)))
        };
        let bits = match op {
            Op::Select => return Some(operands[if a != 0 { 1 } else { 2 }]),
            Op::Cast(CastOp::ZExt | CastOp::Trunc) => a,
            Op::Cast(CastOp::SExt) => signed_a as u64,
            Op::ICmp(predicate) => {
                use IntPredicate::*;
                let (b, signed_b) = second()?;
                let order = if matches!(predicate, Sgt | Sge | Slt | Sle) {
                    signed_a.cmp(&signed_b)
                } else {
                    a.cmp(&b)
                };
                u64::from(match predicate {
                    Eq => order.is_eq(),
                    Ne => order.is_ne(),
                    Ugt | Sgt => order.is_gt(),
                    Uge | Sge => order.is_ge(),
                    Ult | Slt => order.is_lt(),
                    Ule | Sle => order.is_le(),
                })
            }
            Op::Binary(op) => {
                let (b, signed_b) = second()?;
                match op {
                    BinaryOp::Add => a.wrapping_add(b),
                    BinaryOp::Sub => a.wrapping_sub(b),
                    BinaryOp::Mul => a.wrapping_mul(b),
                    BinaryOp::UDiv => a.checked_div(b)?,
                    BinaryOp::URem => a.checked_rem(b)?,
                    BinaryOp::SDiv => signed_a.checked_div(signed_b)? as u64,
                    BinaryOp::SRem => signed_a.checked_rem(signed_b)? as u64,
                    BinaryOp::Shl => a << (b % 64),
                    BinaryOp::LShr => a >> (b % 64),
                    BinaryOp::AShr => (signed_a >> (b % 64)) as u64,
                    BinaryOp::And => a & b,
                    BinaryOp::Or => a | b,
                    BinaryOp::Xor => a ^ b,
                    _ => return None,
                }
            }
            _ => return None,
        };
        matches!(self.unit.types.kind(ty), TypeKind::Int(..=64)).then(|| self.int(ty, bits as i64))
    }
}
