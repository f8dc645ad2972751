//! Replaces the accesses to promoted stack slots by the values of their cells.
//!
//! A pointer into such a slot becomes its `i32` offset there, and only if that is variable. An
//! access at a variable offset selects among all the places that it could reach.

use rgcn_ir::{Access, Flags, Inst, IntCond, Op, Type, Value};

use super::Walk;
use crate::fold::Parts;
use crate::promote::Promotion;

impl<'a> Walk<'a> {
    /// The plan, if it promotes the slot that the value points into.
    #[inline]
    pub(super) fn promotion_of(&self, pointer: Value) -> Option<&'a Promotion> {
        self.source
            .promotion
            .filter(|promotion| promotion.is_promoted(pointer))
    }

    #[inline]
    pub(super) fn cell(&mut self, promotion: &Promotion, cell: u32) -> Value {
        self.tables.cells[cell as usize]
            .expand()
            .unwrap_or_else(|| self.folder.undef(promotion.cell_type(cell)))
    }

    #[inline]
    pub(super) fn set_cell(&mut self, cell: u32, value: Value) {
        let old = std::mem::replace(&mut self.tables.cells[cell as usize], value.into());
        self.tables.cell_log.push((cell, old));
    }

    /// The offset that a `ptradd` or a `spacecast` gives, if it is variable.
    #[inline]
    pub(super) fn follow_pointer(
        &mut self,
        promotion: &Promotion,
        pointer: Value,
    ) -> Option<Value> {
        if promotion.constant_offset(pointer).is_some() {
            return None;
        }
        let inst = self.source.function[pointer];
        let base = match promotion.constant_offset(inst.args[0]) {
            Some(offset) => self.folder.int32(offset),
            None => self.value(inst.args[0]),
        };
        if inst.op == Op::SpaceCast {
            return Some(base);
        }
        let step = self.value(inst.args[1]);
        let step = self.folder.cast(Op::Trunc, Type::I32, step);
        Some(self.folder.binary(Op::Add, base, step))
    }

    /// Whether the instruction fills a slot that is read from its original instead.
    pub(super) fn skips_table_copy(&self, value: Value) -> bool {
        let function = self.source.function;
        function[value].op == Op::MemCopy
            && self.promotion_of(function.operands(value)[0]).is_some()
    }

    fn read_table(&mut self, promotion: &Promotion, table: Value, mut load: Inst) -> Value {
        let offset = match promotion.constant_offset(load.args[0]) {
            Some(offset) => self.folder.int32(offset),
            None => self.value(load.args[0]),
        };
        let align = self.source.module.globals[self.source.function[table].global()].align;
        let (table, offset) = (
            self.value(table),
            self.folder.cast(Op::ZExt, Type::I64, offset),
        );
        load.args[0] = self
            .folder
            .binary_with(Op::PtrAdd, Flags::NSW, table, offset);
        let access = load.access().with_align(load.access().align().min(align));
        self.access(load.with_imm(access.with(Access::INVARIANT).0))
    }

    pub(super) fn access_cells(&mut self, promotion: &Promotion, access: Inst) -> Option<Value> {
        let pointer = access.args[0];
        if let Some(table) = promotion.table(pointer) {
            return Some(self.read_table(promotion, table, access));
        }
        let stored = (access.op == Op::Store).then(|| self.value(access.args[1]));
        match (promotion.constant_offset(pointer), stored) {
            (Some(offset), None) => {
                return Some(self.read_cells(promotion, pointer, offset, access.ty));
            }
            (Some(offset), Some(stored)) => {
                self.write_cells(promotion, pointer, offset, stored);
                return None;
            }
            (None, _) => {}
        }
        let (offset, ty) = (
            self.value(pointer),
            stored.map_or(access.ty, |stored| self.folder.ty(stored)),
        );
        if promotion.is_read_by_words(self.source.function, access) {
            return Some(self.read_by_words(promotion, access, offset));
        }
        let mut loaded = None;
        for place in promotion.places(self.source.function, access) {
            let is_here = self.folder.icmp_const(IntCond::Eq, offset, place as u64);
            let old = self.read_cells(promotion, pointer, place, ty);
            if let Some(stored) = stored {
                let new = self.folder.select(is_here, stored, old);
                self.write_cells(promotion, pointer, place, new);
            } else {
                loaded = Some(loaded.map_or(old, |other| self.folder.select(is_here, old, other)));
            }
        }
        loaded
    }

    /// Selects the word that a narrow load is from, and shifts that.
    fn read_by_words(&mut self, promotion: &Promotion, load: Inst, offset: Value) -> Value {
        let places = promotion.places(self.source.function, load);
        let parts: Parts = places
            .map(|place| self.read_cells(promotion, load.args[0], place, load.ty))
            .collect();
        let (per_word, undefined) = (4 / load.ty.bytes() as usize, self.folder.undef(load.ty));
        let index = self.folder.binary_const(Op::LShr, offset, 2);
        let mut chosen = self.folder.undef(Type::I32);
        for (number, parts) in (0..).zip(parts.chunks(per_word)) {
            let mut parts = Parts::from(parts);
            parts.resize(per_word, undefined);
            let word = self.folder.concatenate(Type::I32, &parts);
            let is_here = self.folder.icmp_const(IntCond::Eq, index, number);
            chosen = self.folder.select(is_here, word, chosen);
        }
        let byte = self.folder.binary_const(Op::And, offset, 3);
        let amount = self.folder.binary_const(Op::Shl, byte, 3);
        let shifted = self.folder.binary(Op::LShr, chosen, amount);
        let bits = self
            .folder
            .cast(Op::Trunc, crate::expand::raw_type(load.ty.bytes()), shifted);
        self.folder.reinterpret(load.ty, bits)
    }

    #[inline]
    fn read_cells(
        &mut self,
        promotion: &Promotion,
        pointer: Value,
        offset: i32,
        ty: Type,
    ) -> Value {
        let cells = promotion.cells_at(pointer, offset, ty.bytes());
        let parts: Parts = cells.map(|(cell, _)| self.cell(promotion, cell)).collect();
        self.folder.concatenate(ty, &parts)
    }

    #[inline]
    fn write_cells(&mut self, promotion: &Promotion, pointer: Value, offset: i32, value: Value) {
        for (cell, start) in promotion.cells_at(pointer, offset, self.folder.ty(value).bytes()) {
            let part = self.folder.slice(promotion.cell_type(cell), value, start);
            self.set_cell(cell, part);
        }
    }
}
