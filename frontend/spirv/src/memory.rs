//! Access chains, loads and stores, in each type's own layout.

use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{Access, Align, Op, Ref, TypeId, flag};
use spirv::{BuiltIn, Decoration, MemoryAccess, StorageClass};

use crate::types::{Kind, Type};
use crate::{Id, Parser, Value};

/// What the way to a pointer says of its target, which the pointer's type does not.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pointee {
    /// The bytes between a matrix's columns, or its rows. 0 is the natural distance.
    pub matrix_stride: u32,
    /// The bytes between a vector's lanes, in a column of a row-major matrix.
    pub lane_stride: u32,
    pub is_row_major: bool,
    pub is_volatile: bool,
    pub is_invariant: bool,
    /// It is in an explicit layout, and so aligned to no more than a word.
    pub is_loose: bool,
    /// It is in a packed structure.
    pub is_unaligned: bool,
    /// It is an array of buffers. The pointer's value is then the address of their table.
    pub is_table: bool,
    /// For a narrow element of a cooperative matrix: the pointer's value is the address of its
    /// dword, and this is its first bit there.
    pub bit_offset: Option<Ref>,
    /// The built-in that it points to. The pointer's value is then the index of a component.
    pub input: Option<BuiltIn>,
    /// For a vector that is no pointer: the built-in that it was loaded from.
    pub loaded_input: Option<BuiltIn>,
}

/// The terms of an access.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub flags: u32,
    pub align: u64,
}

impl Parser<'_> {
    /// What holds for any pointer of this type.
    #[inline]
    pub(crate) fn default_place(&self, ty: Id) -> Result<Pointee> {
        use StorageClass::*;
        Ok(match self.ty(ty)?.kind {
            Kind::Pointer {
                class: Uniform | StorageBuffer | PhysicalStorageBuffer | PushConstant,
                ..
            } => Pointee {
                is_loose: true,
                is_volatile: self.tables.has_coherent_memory,
                ..Pointee::default()
            },
            _ => Pointee::default(),
        })
    }

    /// The type and the place of each element of an array, matrix or vector, and the bytes between
    /// them.
    fn elements(&self, ty: Type, mut place: Pointee) -> Result<(Id, Pointee, u64)> {
        place.is_loose |= ty.is_explicit;
        let (element, stride) = match ty.kind {
            Kind::Array {
                element, stride, ..
            } => return Ok((element, place, stride)),
            Kind::Vector { element, .. } => (element, std::mem::take(&mut place.lane_stride)),
            Kind::Matrix { column, .. } if place.is_row_major => {
                place.lane_stride = std::mem::take(&mut place.matrix_stride);
                (
                    column,
                    self.unit
                        .types
                        .bits(self.unit.types.lanes(self.held(column)?).0)
                        as u32
                        / 8,
                )
            }
            Kind::Matrix { column, .. } => (column, std::mem::take(&mut place.matrix_stride)),
            _ => {
                return Err(self
                    .current
                    .invalid("indexes into something that has no members"));
            }
        };
        Ok((
            element,
            place,
            if stride == 0 {
                self.ty(element)?.size
            } else {
                stride.into()
            },
        ))
    }

    /// The type, the place and the offset of a member of any composite.
    pub(crate) fn member(
        &self,
        ty: Type,
        outer: Pointee,
        index: u64,
    ) -> Result<(Id, Pointee, u64)> {
        let Kind::Struct(members) = ty.kind else {
            return self
                .elements(ty, outer)
                .map(|(element, place, stride)| (element, place, stride.wrapping_mul(index)));
        };
        let member = self
            .members(members)
            .get(index as usize)
            .ok_or_else(|| self.current.invalid("names a member that does not exist"))?;
        let place = Pointee {
            is_volatile: outer.is_volatile || member.place.is_volatile,
            is_invariant: outer.is_invariant,
            is_loose: outer.is_loose || ty.is_explicit,
            is_unaligned: outer.is_unaligned || member.place.is_unaligned,
            ..member.place
        };
        Ok((member.ty, place, member.offset))
    }

    pub(crate) fn offset(&mut self, pointer: Ref, bytes: u64, flags: u32) -> Result<Ref> {
        if bytes == 0 {
            return Ok(pointer);
        }
        let bytes = self.int(TypeId::I64, bytes as i64);
        self.emit(
            Op::GetElementPtr(TypeId::I8),
            flags,
            TypeId::VOID,
            &[pointer, bytes],
        )
    }

    pub(crate) fn step(
        &mut self,
        pointer: Ref,
        index: Ref,
        stride: u64,
        flags: u32,
    ) -> Result<Ref> {
        let element = self.unit.types.array(TypeId::I8, stride);
        self.emit(
            Op::GetElementPtr(element),
            flags,
            TypeId::VOID,
            &[pointer, index],
        )
    }

    /// `has_element` says that the first index steps over whole pointees.
    pub(crate) fn access_chain(&mut self, has_element: bool, in_bounds: bool) -> Result<Value> {
        let ([result, _, base], mut indices) = self.current.split()?;
        let Value {
            value: mut pointer,
            ty: pointer_type,
            mut place,
        } = self.operand(base)?;
        if place.input.is_some() {
            return self.input_component(result, place, indices, has_element);
        }
        // A shader may not leave an object either, with or without saying so.
        let flags = if in_bounds || self.tables.is_shader && !has_element {
            flag::IN_BOUNDS
        } else {
            0
        };
        let (mut ty, mut offset) = (self.ty(self.pointee(pointer_type)?.1)?, 0_u64);
        if let (true, Kind::Array { element, .. }, [index, rest @ ..]) =
            (place.is_table, ty.kind, indices)
        {
            let index = self.value(*index)?;
            (pointer, indices) = (self.buffer_of_table(pointer, index)?, rest);
            (ty, place.is_table) = (self.ty(element)?, false);
        } else if let (None, Kind::Array { element, .. }, &[zero, bytes]) =
            (&self.body, ty.kind, indices)
            && has_element
            && self.integer(zero)? == 0
            && self.ty(self.pointee(result)?.1)?.held == TypeId::I8
            && self.ty(element)?.held != TypeId::I8
        {
            // No valid chain has this result. LLVM 22 writes it for an offset in bytes into a
            // variable.
            (offset, indices) = (self.integer(bytes)?, &[]);
        } else if let (true, [element, rest @ ..]) = (has_element, indices) {
            let stride = self
                .decoration_number(pointer_type, Decoration::ArrayStride)
                .map_or(ty.size, u64::from);
            let element = self.value(*element)?;
            (pointer, indices) = (self.step(pointer, element, stride, flags)?, rest);
        }
        for &index in indices {
            let (index, inner) = (self.value(index)?, ty);
            if let Kind::Cooperative {
                element,
                index: fragment,
            } = inner.kind
            {
                let start = self.offset(pointer, std::mem::take(&mut offset), flags)?;
                (pointer, place.bit_offset) = self.element_address(fragment, start, index)?;
                ty = self.ty(element)?;
                continue;
            }
            let (member, member_place, bytes) = match self.known_signed(index) {
                Some(index) => self.member(inner, place, index as u64)?,
                None => {
                    let (element, place, stride) = self.elements(inner, place)?;
                    let (start, index) = (
                        self.offset(pointer, std::mem::take(&mut offset), flags)?,
                        self.array_index(index)?,
                    );
                    pointer = self.step(start, index, stride, flags)?;
                    (element, place, 0)
                }
            };
            (ty, place, offset) = (self.ty(member)?, member_place, offset.wrapping_add(bytes));
        }
        Ok(Value {
            value: self.offset(pointer, offset, flags)?,
            ty: result,
            place,
        })
    }

    /// Indices are signed, but a shader's are never negative, and an unsigned one makes a cheaper
    /// address.
    fn array_index(&mut self, index: Ref) -> Result<Ref> {
        if self.tables.is_shader {
            self.resize(index, TypeId::I64, false)
        } else {
            Ok(index)
        }
    }

    /// `operands` are the instruction's memory operands.
    pub(crate) fn terms(&self, pointer: Value, operands: &[u32]) -> Result<(Id, Terms)> {
        let (pointee, place) = (self.pointee(pointer.ty)?.1, pointer.place);
        if place.is_table {
            return Err(self
                .current
                .invalid("may not access a whole array of buffers"));
        }
        let (ty, mask) = (
            self.ty(pointee)?,
            MemoryAccess::from_bits_retain(operands.first().copied().unwrap_or(0)),
        );
        let align = match operands.get(1) {
            Some(&stated) if mask.contains(MemoryAccess::ALIGNED) => stated.into(),
            _ if place.is_unaligned => 1,
            _ if place.is_loose || ty.is_explicit => self.scalar_align(ty)?.min(4),
            _ => ty.align,
        };
        let visible = MemoryAccess::VOLATILE
            | MemoryAccess::MAKE_POINTER_AVAILABLE
            | MemoryAccess::MAKE_POINTER_VISIBLE;
        let is_shared = self.pointee(pointer.ty)?.0 != StorageClass::Workgroup
            || mask.contains(MemoryAccess::VOLATILE);
        let facts = [
            (
                place.is_volatile || mask.intersects(visible) && is_shared,
                flag::VOLATILE,
            ),
            (mask.contains(MemoryAccess::NONTEMPORAL), flag::NONTEMPORAL),
            (place.is_invariant, flag::INVARIANT),
        ];
        Ok((
            pointee,
            Terms {
                flags: facts
                    .iter()
                    .filter(|fact| fact.0)
                    .fold(0, |flags, fact| flags | fact.1),
                align,
            },
        ))
    }

    /// The alignment that even the loosest layout gives a type.
    fn scalar_align(&self, mut ty: Type) -> Result<u64> {
        loop {
            match ty.kind {
                Kind::Vector { element, .. }
                | Kind::Array { element, .. }
                | Kind::Matrix {
                    column: element, ..
                } => ty = self.ty(element)?,
                Kind::Struct(members) if members.len > 0 => {
                    ty = self.ty(self.members(members)[0].ty)?
                }
                _ => return Ok(ty.align),
            }
        }
    }

    /// The number of members to visit, or `None` if one access moves the whole value.
    fn pieces(&self, ty: Type, place: Pointee) -> Option<u64> {
        match ty.kind {
            _ if ty.is_natural && place.matrix_stride == 0 && place.lane_stride == 0 => None,
            Kind::Vector { len, .. } | Kind::Matrix { len, .. } => Some(len.into()),
            Kind::Array { len, .. } => Some(len.unwrap_or(0)),
            Kind::Struct(members) => Some(members.len.into()),
            _ => None,
        }
    }

    /// The terms for one access at `offset`.
    fn access(&self, terms: Terms, offset: u64) -> Access {
        let align = 1 << (terms.align | offset | 1 << 16).trailing_zeros();
        Access {
            align: Align::from_bytes(align).unwrap_or(Align::UNSTATED),
            ..Access::PLAIN
        }
    }

    pub(crate) fn load(&mut self, pointer: Value, operands: &[u32]) -> Result<Ref> {
        let (ty, terms) = self.terms(pointer, operands)?;
        if self.tables.has_descriptors
            && self.pointee(pointer.ty)?.0 == StorageClass::UniformConstant
            && self.holds_descriptors(ty)
        {
            return self.load_descriptor(pointer);
        }
        if let Some(bit_offset) = pointer.place.bit_offset {
            return self.load_element(pointer.value, bit_offset, self.held(ty)?);
        }
        self.load_piece(pointer.value, (ty, pointer.place, 0), terms)
    }

    fn load_piece(
        &mut self,
        base: Ref,
        (id, place, offset): (Id, Pointee, u64),
        mut terms: Terms,
    ) -> Result<Ref> {
        let ty = self.ty(id)?;
        terms.flags |= if place.is_volatile { flag::VOLATILE } else { 0 };
        let Some(count) = self.pieces(ty, place) else {
            let pointer = self.offset(base, offset, flag::IN_BOUNDS)?;
            return self.emit(
                Op::Load(self.access(terms, offset)),
                terms.flags,
                self.held(id)?,
                &[pointer],
            );
        };
        let mut whole = self.undefined(ty.held);
        for index in 0..count {
            let (member, place, within) = self.member(ty, place, index)?;
            let piece =
                self.load_piece(base, (member, place, offset.wrapping_add(within)), terms)?;
            whole = self.insert(whole, piece, &[index as u32])?;
        }
        Ok(whole)
    }

    pub(crate) fn store(&mut self, pointer: Value, value: Ref, operands: &[u32]) -> Result<()> {
        let (ty, terms) = self.terms(pointer, operands)?;
        if pointer.place.input.is_some() || self.type_of(value) != self.held(ty)? {
            return Err(self
                .current
                .invalid("stores to a built-in, or a value of the wrong type"));
        }
        if let Some(bit_offset) = pointer.place.bit_offset {
            return self.store_element(pointer.value, bit_offset, value);
        }
        self.store_piece(
            pointer.value,
            (ty, pointer.place, 0),
            value,
            Terms {
                flags: terms.flags & !flag::INVARIANT,
                ..terms
            },
        )
    }

    fn store_piece(
        &mut self,
        base: Ref,
        (id, place, offset): (Id, Pointee, u64),
        value: Ref,
        mut terms: Terms,
    ) -> Result<()> {
        let ty = self.ty(id)?;
        terms.flags |= if place.is_volatile { flag::VOLATILE } else { 0 };
        let Some(count) = self.pieces(ty, place) else {
            let pointer = self.offset(base, offset, flag::IN_BOUNDS)?;
            return self
                .emit(
                    Op::Store(self.access(terms, offset)),
                    terms.flags,
                    TypeId::VOID,
                    &[pointer, value],
                )
                .map(drop);
        };
        for index in 0..count {
            let ((member, place, within), piece) = (
                self.member(ty, place, index)?,
                self.extract(value, &[index as u32])?,
            );
            self.store_piece(
                base,
                (member, place, offset.wrapping_add(within)),
                piece,
                terms,
            )?;
        }
        Ok(())
    }

    pub(crate) fn load_instruction(&mut self, result: TypeId) -> Result<Value> {
        let ([ty, _, pointer], operands) = self.current.split()?;
        let pointer = self.operand(pointer)?;
        let Some(built_in) = pointer.place.input else {
            return self
                .load(pointer, operands)
                .and_then(|value| self.typed(value, ty));
        };
        let loaded_input = Some(built_in).filter(|_| self.unit.types.is_vector(result));
        let value = self.input(built_in, pointer.value, result)?;
        Ok(Value {
            value,
            ty,
            place: Pointee {
                loaded_input,
                ..Pointee::default()
            },
        })
    }

    pub(crate) fn store_instruction(&mut self) -> Result<()> {
        let ([pointer, value], operands) = self.current.split()?;
        let (pointer, value) = (self.operand(pointer)?, self.value(value)?);
        self.store(pointer, value, operands)
    }

    pub(crate) fn copy_memory(&mut self) -> Result<()> {
        let ([to, from], mut operands) = self.current.split()?;
        let (target, source) = (self.operand(to)?, self.operand(from)?);
        let ty = self.ty(self.pointee(target.ty)?.1)?;
        let size = match operands {
            [size, rest @ ..] if self.current.op == spirv::Op::CopyMemorySized => {
                operands = rest;
                self.value(*size)?
            }
            _ if self.tables.is_shader => {
                return self
                    .load(source, &[])
                    .and_then(|value| self.store(target, value, &[]));
            }
            _ => self.int(TypeId::I64, ty.size as i64),
        };
        // A second set of memory operands describes the source.
        let mask = MemoryAccess::from_bits_retain(operands.first().copied().unwrap_or(0));
        let second = operands
            .get(1 + usize::from(mask.contains(MemoryAccess::ALIGNED))..)
            .filter(|second| !second.is_empty());
        let terms = [
            self.terms(target, operands)?.1,
            self.terms(source, second.unwrap_or(operands))?.1,
        ];
        let align = self.int(
            TypeId::I32,
            terms[0].align.min(terms[1].align).min(1 << 16) as i64,
        );
        let volatile = self.int(
            TypeId::I1,
            ((terms[0].flags | terms[1].flags) & flag::VOLATILE != 0).into(),
        );
        let operands = [self.value(to)?, self.value(from)?, size, align, volatile];
        self.intrinsic("memcpy", TypeId::VOID, &operands).map(drop)
    }
}
