//! Copies instructions, adding what only the module knows: alignments, spaces and the contents of
//! constants.

use cranelift_entity::EntityRef;
use rgcn_ir::{
    Access, Block, DataType, Error, Inst, Op, Operands, ParameterKind, Space, Type, Value,
};

use super::Walk;
use crate::alias::root_of;
use crate::fold::Parts;
use crate::spaces::is_from_host;

impl Walk<'_> {
    /// What a value of the source has become.
    #[inline(always)]
    pub(super) fn value(&mut self, value: Value) -> Value {
        self.tables.values[value.index()]
            .expand()
            .unwrap_or_else(|| self.copy_floating(value))
    }

    /// A stack slot is copied when it is first used.
    #[inline(never)]
    fn copy_floating(&mut self, value: Value) -> Value {
        let mut inst = self.source.function[value];
        let alignment = match inst.op {
            Op::GlobalAddr => self.source.module.globals[inst.global()].align,
            Op::StackAddr => {
                let slot = self.source.function.slots[inst.slot()];
                inst = inst.with_imm(self.folder.function.slots.push(slot).as_u32());
                slot.align
            }
            _ => 0,
        };
        let copy = self.folder.floating(inst);
        self.folder.known_mut(copy).assume_aligned(alignment);
        self.tables.values[value.index()] = copy.into();
        copy
    }

    pub(super) fn add_entry_params(&mut self) {
        let function = self.source.function;
        for &param in function
            .params(Block::ENTRY)
            .iter()
            .filter(|_| function.kernel.is_none())
        {
            self.tables.values[param.index()] = self
                .folder
                .add_param(Block::ENTRY, function.ty(param))
                .into();
        }
        let parameters = function.kernel.iter().flat_map(|kernel| &kernel.parameters);
        for (&param, parameter) in function.params(Block::ENTRY).iter().zip(parameters) {
            let copy = self.folder.add_param(Block::ENTRY, function.ty(param));
            let known = self.folder.known_mut(copy);
            known.is_uniform = true;
            match parameter.kind {
                ParameterKind::ByReference => known.assume_aligned(parameter.align.min(16)),
                ParameterKind::Value if function.ty(param).is_ptr() => {
                    known.assume_aligned(parameter.pointee_align)
                }
                ParameterKind::Value => {}
            }
            self.tables.values[param.index()] = self.with_space(param, copy).into();
        }
    }

    /// Shows the folder that a flat pointer from the host is global, by casting it there and back.
    #[inline]
    fn with_space(&mut self, original: Value, copy: Value) -> Value {
        let function = self.source.function;
        if function.ty(original) != Type::ptr(Space::Flat)
            || !self.goals.optimizes
            || !is_from_host(function, original)
        {
            return copy;
        }
        let global = self.folder.cast_to_space(Space::Global, copy);
        self.folder.cast_to_space(Space::Flat, global)
    }

    pub(super) fn copy_insts(&mut self, block: Block) {
        let function = self.source.function;
        for &value in function.insts(block) {
            self.folder.position = function.position_of(value);
            if let Some(copy) = self.copy_inst(value) {
                self.tables.values[value.index()] = copy.into();
            }
        }
    }

    #[inline]
    pub(super) fn copy_inst(&mut self, value: Value) -> Option<Value> {
        let mut inst = self.source.function[value];
        if self.folder.function.value_count() > self.folder.setting.most_values {
            return Some(self.give_up(inst.ty));
        }
        match inst.op {
            Op::Load | Op::Store => return self.copy_access(value, inst),
            Op::PtrAdd | Op::SpaceCast => {
                if let Some(promotion) = self.promotion_of(value) {
                    return self.follow_pointer(promotion, value);
                }
            }
            Op::FDiv | Op::FAdd | Op::Select | Op::ICmp if self.goals.optimizes => {
                if let Some(cheaper) = self.idiom(inst) {
                    return Some(cheaper);
                }
            }
            op if !op.is_pure() && inst.has_effect() => {
                if self.skips_table_copy(value) {
                    return None;
                }
                self.tables.memory.forget_all();
            }
            _ => {}
        }
        let Operands::Inline(count) = inst.op.operands() else {
            return Some(self.copy_list_inst(value, inst));
        };
        for arg in &mut inst.args[..count.into()] {
            *arg = self.value(*arg);
        }
        Some(self.folder.emit_in_place(&mut inst))
    }

    /// Stands in for every further value, so that the walk ends without growing.
    #[cold]
    fn give_up(&mut self, ty: Type) -> Value {
        let position = self.folder.position;
        self.folder
            .error
            .get_or_insert_with(|| Error::too_large(position, self.folder.setting.most_values));
        self.folder.undef(ty)
    }

    #[inline(never)]
    fn copy_list_inst(&mut self, value: Value, inst: Inst) -> Value {
        self.tables.operands.clear();
        for &operand in self.source.function.operands(value) {
            let copy = self.value(operand);
            self.tables.operands.push(copy);
        }
        if inst.op == Op::MemCopy && self.goals.keeps_tables {
            let root = |place: usize| {
                self.folder
                    .inst(root_of(self.folder.function, self.tables.operands[place]))
            };
            let (to, from) = (root(0), root(1));
            if to.op == Op::StackAddr && from.op == Op::GlobalAddr {
                self.has_uncovered = true;
                return self.folder.place_list(inst, &self.tables.operands);
            }
        }
        self.folder.emit_list(inst, &self.tables.operands)
    }

    fn copy_access(&mut self, value: Value, mut inst: Inst) -> Option<Value> {
        if let Some(promotion) = self.promotion_of(inst.args[0]) {
            return self.access_cells(promotion, inst);
        }
        inst.args[0] = self.value(inst.args[0]);
        if inst.op == Op::Store {
            inst.args[1] = self.value(inst.args[1]);
        }
        let copy = self.access(inst);
        Some(self.with_space(value, copy))
    }

    /// Makes a load or a store whose operands are in the output.
    pub(super) fn access(&mut self, mut inst: Inst) -> Value {
        self.tables.has_restrictions |= inst.access().restriction().is_some();
        if !inst.access().is_plain() {
            self.tables.memory.forget_all();
            return self.emit_access(inst);
        }
        if inst.op == Op::Load
            && let Some(constant) = self.read_immutable(inst)
        {
            return constant;
        }
        if !self.goals.optimizes {
            return self.emit_access(inst);
        }
        if let Some(chosen) = self.access_slot_choice(inst) {
            if inst.op == Op::Store {
                self.tables.memory.forget_all();
            }
            return chosen;
        }
        if inst.op == Op::Store {
            inst.args[0] = self.folder.written_address(inst.args[0]);
            return self.store_and_remember(inst);
        }
        inst.args[0] = self.folder.narrowest_address(inst.args[0]);
        if !self.location(inst).is_constant {
            return self.load_once(inst);
        }
        inst = inst.with_imm(inst.access().with_data_type(DataType::Any).0);
        if self.folder.ty(inst.args[0]) == Type::ptr(Space::Global) {
            inst = inst.with_imm(inst.access().with(Access::INVARIANT).0);
            if inst.ty.lane_bits() < 32 && inst.access().align() < inst.ty.bytes().min(4) {
                return self.load_by_lanes(inst);
            }
        } else if let Some(size) = self.read_launch(inst) {
            return size;
        }
        self.folder.emit(inst)
    }

    /// Unaligned vectors, as in a stencil, tend to overlap. Their lanes are shared one by one and
    /// merged later.
    fn load_by_lanes(&mut self, load: Inst) -> Value {
        let lane = load.ty.lane_type();
        let lanes: Parts = (0..load.ty.bytes())
            .step_by(lane.bytes() as usize)
            .map(|offset| {
                let address = self.folder.offset_by(load.args[0], offset.into());
                self.folder
                    .load(lane, address, load.access().at_offset(offset))
            })
            .collect();
        self.folder.build(load.ty, &lanes)
    }

    /// The value of a load from a constant place in a variable that never changes.
    fn read_immutable(&mut self, load: Inst) -> Option<Value> {
        if self.source.module.globals.is_empty() || !load.access().is_plain() || load.ty.is_ptr() {
            return None;
        }
        let address = self
            .folder
            .narrower_pointer(load.args[0])
            .unwrap_or(load.args[0]);
        let (base, offset) = self
            .folder
            .with_constant(Op::PtrAdd, address)
            .unwrap_or((address, 0));
        let base = Some(self.folder.inst(base)).filter(|base| base.op == Op::GlobalAddr)?;
        let global = &self.source.module.globals[base.global()];
        let is_inside = offset
            .checked_add(load.ty.bytes().into())
            .is_some_and(|end| end <= global.size);
        if !global.is_immutable
            || global.space == Space::Local
            || !global.pointers.is_empty()
            || !is_inside
        {
            return None;
        }
        let lane = load.ty.lane_type();
        let lanes: Parts = (0..load.ty.lanes())
            .map(|index| {
                let start = offset as usize + (index * lane.bytes()) as usize;
                let bytes = (start..start + lane.bytes() as usize)
                    .map(|at| global.bytes.get(at).copied().unwrap_or(0));
                self.folder.constant(
                    lane,
                    bytes
                        .rev()
                        .fold(0, |bits, byte| bits << 8 | u64::from(byte)),
                )
            })
            .collect();
        Some(self.folder.build(load.ty, &lanes))
    }
}
