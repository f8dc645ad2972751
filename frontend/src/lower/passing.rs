//! What the calling convention needs to know of LLVM's types and attributes, once values are split
//! into parts.

use rgcn_ir::{Callable, Passing, StackSlot};

use super::Lowerer;
use crate::fault::{Result, bail};
use crate::syntax::{ParamFacts, TypeId, TypeKind};

/// A result of more dwords than this goes through memory.
const RESULT_REGISTERS: u32 = 32;
const MAX_BY_VALUE_BYTES: u64 = 1 << 24;

impl Lowerer<'_> {
    /// Appends the terms for each part of one argument.
    pub(super) fn describe_argument(
        &self,
        ty: TypeId,
        facts: &ParamFacts,
        callable: &mut Callable,
    ) -> Result<()> {
        let mut terms = Passing {
            is_signed: facts.sign_extended,
            is_scalar: facts.in_register,
            ..Passing::default()
        };
        if let Some(pointee) = facts.by_value {
            let shape = self.shape(pointee)?;
            let align = facts.align.or(shape.align);
            if shape.size.max(align) > MAX_BY_VALUE_BYTES {
                bail!(
                    self.at,
                    "a `byval` of {} bytes, aligned to {align}, is too large",
                    shape.size
                );
            }
            let space = self.part_type(ty).ok().and_then(rgcn_ir::Type::space);
            if self.types.is_vector(ty)
                || !matches!(space, Some(rgcn_ir::Space::Private | rgcn_ir::Space::Flat))
            {
                bail!(self.at, "`byval` needs a private or flat pointer");
            }
            terms.by_value = Some(StackSlot {
                size: shape.size as u32,
                align: align as u32,
            });
        }
        self.leaves(ty)?
            .into_iter()
            .try_for_each(|(leaf, _)| self.describe_leaf(leaf, terms, &mut callable.params))
    }

    pub(super) fn describe_result(
        &self,
        ty: TypeId,
        is_signed: bool,
        callable: &mut Callable,
    ) -> Result<()> {
        if ty == TypeId::VOID {
            return Ok(());
        }
        let (leaves, mut offsets, mut dwords) = (self.leaves(ty)?, Some(Vec::new()), 0);
        for &(leaf, offset) in &leaves {
            self.describe_leaf(
                leaf,
                Passing {
                    is_signed,
                    ..Passing::default()
                },
                &mut callable.results,
            )?;
            let (part, count) = (self.part_type(leaf)?, self.part_count(leaf)?);
            dwords += count * part.dwords();
            // Other lanes and limbs do not start on bytes, or would be stored past their ends.
            let is_plain = self.native_lane(leaf).is_some()
                || self.types.kind(leaf) == TypeKind::Int(1)
                || matches!(self.types.lane_kind(leaf), TypeKind::Int(bits) if bits % 64 == 0);
            offsets.take_if(|_| !is_plain);
            let places = (0..count).map(|index| offset as u32 + index * part.bytes());
            offsets
                .iter_mut()
                .for_each(|offsets| offsets.extend(places.clone()));
        }
        match offsets {
            _ if dwords <= RESULT_REGISTERS => {}
            Some(offsets) => {
                callable
                    .results
                    .iter_mut()
                    .zip(offsets)
                    .for_each(|(result, at)| result.offset = Some(at));
            }
            None if self.linker.is_relocatable()
                && (callable.is_indirect || callable.export.is_some()) =>
            {
                bail!(
                    self.at,
                    "another object cannot share a result of the type `{}`",
                    self.types.name(ty)
                );
            }
            None => {}
        }
        Ok(())
    }

    fn describe_leaf(&self, leaf: TypeId, terms: Passing, list: &mut Vec<Passing>) -> Result<()> {
        let (part, lanes) = (self.part_type(leaf)?, self.types.lanes(leaf).1);
        let (limbs, bits) = match self.types.lane_kind(leaf) {
            TypeKind::Int(bits) => (bits.div_ceil(64), (bits - 1) % 64 + 1),
            TypeKind::Pointer(space) => (1, self.types.layout.pointer_bits(space)),
            _ => (1, part.bits()),
        };
        for lane in 0..lanes {
            list.extend((1..limbs).map(|_| terms));
            list.push(Passing {
                is_high_half: part.bits() == 16 && lane % 2 == 1,
                bits: (bits < part.bits() && part.bits() <= 64).then_some(bits),
                ..terms
            });
        }
        Ok(())
    }
}

/// Drops the terms at the ends of the lists that are the default.
pub(super) fn trim(callable: &mut Callable) {
    for list in [&mut callable.params, &mut callable.results] {
        list.truncate(
            list.iter()
                .rposition(|terms| *terms != Passing::default())
                .map_or(0, |last| last + 1),
        );
    }
}
