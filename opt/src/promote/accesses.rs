//! Follows the address of each slot to its loads and stores, or to where it escapes.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Cfg, Function, Module, Op, Slot, Space, Terminator, Value, refill};

use super::{ELSEWHERE, NONE, Origin, Promotion, SlotAccess, VARIABLE};

/// An access at a variable offset costs a comparison and a select for each place that it could
/// reach.
const MAX_PLACES: usize = 16;
const MAX_INDEXED_BYTES: u32 = 128;

impl Promotion {
    pub(super) fn find_accesses(&mut self, module: &Module, function: &Function, cfg: &Cfg) {
        refill(&mut self.origins, function.value_count(), ELSEWHERE);
        for &address in function.addresses() {
            if function[address].op == Op::StackAddr {
                let slot = function[address].imm();
                self.origins[address.index()] = Origin { slot, offset: 0 };
            }
        }
        self.accesses.clear();
        for &block in cfg.order() {
            for &value in function.insts(block) {
                for (index, operand) in function.operands(value).iter().enumerate() {
                    let origin = self.origins[operand.index()];
                    if origin.slot != NONE
                        && (index != 0 || !self.follow(module, function, block, value, origin))
                    {
                        self.slots[origin.slot as usize].has_escaped = true;
                    }
                }
            }
            let results = match function.terminator(block) {
                Terminator::Return(results) => results.as_slice(&function.lists),
                _ => &[],
            };
            for arg in function
                .terminator(block)
                .edges()
                .iter()
                .flat_map(|edge| function.args(edge))
                .chain(results)
            {
                if let Some(slot) = self.slots.get_mut(self.origins[arg.index()].slot as usize) {
                    slot.has_escaped = true;
                }
            }
        }
    }

    /// Notes an instruction whose first operand points into a slot, and says whether it allows
    /// promotion.
    fn follow(
        &mut self,
        module: &Module,
        function: &Function,
        block: Block,
        value: Value,
        origin: Origin,
    ) -> bool {
        let inst = function[value];
        match inst.op {
            Op::SpaceCast if matches!(inst.ty.space(), Some(Space::Flat | Space::Private)) => {
                self.origins[value.index()] = origin;
                true
            }
            Op::PtrAdd => {
                let step = function
                    .constant_bits(inst.args[1])
                    .map(|bits| inst.ty.as_int().sign_extend(bits));
                let constant = step.filter(|_| origin.offset != VARIABLE);
                let offset =
                    constant.and_then(|step| i32::try_from(step).ok()?.checked_add(origin.offset));
                self.origins[value.index()] = Origin {
                    offset: offset.unwrap_or(VARIABLE),
                    ..origin
                };
                true
            }
            Op::Load | Op::Store if inst.access().is_plain() => {
                let is_store = inst.op == Op::Store;
                let ty = if is_store {
                    function.ty(inst.args[1])
                } else {
                    inst.ty
                };
                let size = function.slots[Slot::from_u32(origin.slot)].size;
                self.slots[origin.slot as usize].accesses += 1;
                self.slots[origin.slot as usize].is_stored |= is_store;
                if origin.offset != VARIABLE {
                    self.accesses.push(SlotAccess {
                        block,
                        origin,
                        ty,
                        is_store,
                    });
                    return u32::try_from(origin.offset)
                        .is_ok_and(|offset| offset + ty.bytes() <= size);
                }
                let places = self.places(function, inst);
                let most_places = match self.is_read_by_words(function, inst) {
                    true => MAX_PLACES * 4 / ty.bytes() as usize,
                    false => MAX_PLACES,
                };
                if !self.selects
                    || !(1..=most_places).contains(&places.len())
                    || size > MAX_INDEXED_BYTES
                {
                    self.slots[origin.slot as usize].is_indexed = true;
                    return true;
                }
                for offset in places {
                    let read = SlotAccess {
                        block,
                        origin: Origin { offset, ..origin },
                        ty,
                        is_store: false,
                    };
                    self.accesses.push(read);
                    self.accesses
                        .extend(is_store.then_some(SlotAccess { is_store, ..read }));
                }
                true
            }
            Op::MemCopy if inst.access().is_plain() && origin.offset == 0 => {
                let &[_, from, length] = function.operands(value) else {
                    return false;
                };
                let from = match function[from] {
                    cast if cast.op == Op::SpaceCast => cast.args[0],
                    _ => from,
                };
                let size = function.slots[Slot::from_u32(origin.slot)].size.into();
                function[from].op == Op::GlobalAddr && {
                    let global = &module.globals[function[from].global()];
                    global.is_immutable
                        && global.space != Space::Local
                        && global.size >= size
                        && function.constant_bits(length) == Some(size)
                        && *self.slots[origin.slot as usize].table.get_or_insert(from) == from
                }
            }
            _ => false,
        }
    }
}
