//! Building composites and taking them apart.

use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{Op, Ref, TypeId};
use spirv::Op as S;

use crate::Parser;
use crate::emit::Refs;

impl Parser<'_> {
    pub(crate) fn vector_type(&mut self, element: TypeId, lanes: u32) -> Result<TypeId> {
        self.unit
            .types
            .vector(element, lanes.into())
            .map_err(|problem| self.current.invalid(problem))
    }

    pub(crate) fn composite_operation(&mut self, result: TypeId) -> Result<Option<Ref>> {
        let inst = self.current;
        if let Some(component) = self.component_of_input(result)? {
            return Ok(Some(component));
        }
        let value = match inst.op {
            S::CompositeExtract => {
                let ([whole], (_, path)) = (self.arguments()?, inst.split::<3>()?);
                let path = self.spaced_path(inst.operands[2], path)?;
                self.extract(whole, &path)
            }
            S::CompositeInsert => {
                let ([member, whole], (_, path)) = (self.arguments()?, inst.split::<4>()?);
                let path = self.spaced_path(inst.operands[3], path)?;
                self.insert(whole, member, &path)
            }
            S::CompositeConstruct => self
                .values(&inst.operands[2..])
                .and_then(|members| self.construct(result, &members)),
            S::VectorExtractDynamic => self
                .arguments::<2>()
                .and_then(|operands| self.plain(Op::ExtractElement, &operands)),
            S::VectorInsertDynamic => self
                .arguments::<3>()
                .and_then(|operands| self.plain(Op::InsertElement, &operands)),
            S::VectorShuffle => self.shuffle(result),
            _ => return Ok(None),
        };
        value.map(Some)
    }

    pub(crate) fn extract(&mut self, whole: Ref, path: &[u32]) -> Result<Ref> {
        path.iter().try_fold(whole, |whole, &index| {
            if let Some(member) = self.constant_member(whole, index) {
                Ok(member)
            } else if self.unit.types.is_vector(self.type_of(whole)) {
                let index = self.int(TypeId::I32, index.into());
                self.plain(Op::ExtractElement, &[whole, index])
            } else {
                self.plain(Op::ExtractValue, &[whole, Ref::number(index)])
            }
        })
    }

    pub(crate) fn insert(&mut self, whole: Ref, mut member: Ref, path: &[u32]) -> Result<Ref> {
        let mut holders = Refs::from_slice(&[whole]);
        for &index in &path[..path.len().saturating_sub(1)] {
            holders.push(self.extract(holders[holders.len() - 1], &[index])?);
        }
        for (holder, &index) in holders.into_iter().zip(path).rev() {
            member = if self.unit.types.is_vector(self.type_of(holder)) {
                let index = self.int(TypeId::I32, index.into());
                self.plain(Op::InsertElement, &[holder, member, index])?
            } else {
                self.plain(Op::InsertValue, &[holder, member, Ref::number(index)])?
            };
        }
        Ok(member)
    }

    /// The lanes of a vector, or a scalar by itself.
    pub(crate) fn scalars(&mut self, value: Ref) -> Result<Refs> {
        if !self.unit.types.is_vector(self.type_of(value)) {
            return Ok(Refs::from_slice(&[value]));
        }
        (0..self.lanes(value).1)
            .map(|lane| self.extract(value, &[lane]))
            .collect()
    }

    /// A composite of these members. A vector may be made of shorter vectors.
    pub(crate) fn construct(&mut self, ty: TypeId, members: &[Ref]) -> Result<Ref> {
        let (mut whole, mut index) = (self.undefined(ty), 0);
        for &member in members {
            let pieces = if self.unit.types.is_vector(ty) {
                self.scalars(member)?
            } else {
                Refs::from_slice(&[member])
            };
            for piece in pieces {
                whole = self.insert(whole, piece, &[index])?;
                index += 1;
            }
        }
        Ok(whole)
    }

    /// A vector with `scalar` in each lane, or for a scalar type the scalar itself.
    pub(crate) fn splat(&mut self, ty: TypeId, scalar: Ref) -> Result<Ref> {
        if !self.unit.types.is_vector(ty) {
            return Ok(scalar);
        }
        let first = self.construct(ty, &[scalar])?;
        let mask = self.unit.types.shaped_like(TypeId::I32, ty);
        let mask = self.int(mask, 0);
        self.plain(Op::ShuffleVector, &[first, first, mask])
    }

    /// The two vectors may differ in length.
    fn shuffle(&mut self, result: TypeId) -> Result<Ref> {
        const UNDEFINED: u32 = u32::MAX;
        let ([a, b], (_, picks)) = (self.arguments()?, self.current.split::<4>()?);
        let (split, mut lanes) = (self.lanes(a).1, Refs::new());
        if self.type_of(a) == self.type_of(b) && self.body.is_some() {
            for &pick in picks {
                lanes.push(if pick == UNDEFINED {
                    self.undefined(TypeId::I32)
                } else {
                    self.int(TypeId::I32, pick.into())
                });
            }
            let mask = self.vector_type(TypeId::I32, picks.len() as u32)?;
            let mask = self.aggregate(mask, &lanes);
            return self.plain(Op::ShuffleVector, &[a, b, mask]);
        }
        for &pick in picks {
            lanes.push(match pick.checked_sub(split) {
                _ if pick == UNDEFINED => self.undefined(self.lanes(a).0),
                Some(lane) => self.extract(b, &[lane])?,
                None => self.extract(a, &[pick])?,
            });
        }
        if self.body.is_some() {
            self.construct(result, &lanes)
        } else {
            Ok(self.aggregate(result, &lanes))
        }
    }
}
