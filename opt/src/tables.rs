//! Turns the stores that fill an indexed stack slot with constants into a copy from a new variable.
//!
//! Promotion then reads the variable in place of the slot. This comes before any function is
//! optimised, since no variable may be added later. It does not matter where the stores are: a byte
//! is undefined until it gets the one value that it ever has.

use cranelift_entity::EntityRef;
use hashbrown::HashMap;
use rgcn_ir::{
    Access, Block, Cfg, Function, FunctionId, Global, GlobalId, Inst, Module, Op, Slot, Space,
    Type, Value,
};

use crate::alias::root_of;
use crate::dead::retain;

/// Selects serve a smaller slot as well.
const MIN_BYTES: u32 = 20;
/// A slot is left alone if it has more bytes than this for each store.
const MAX_BYTES_PER_STORE: usize = 512;

#[derive(Default)]
struct Candidate {
    is_refused: bool,
    is_indexed: bool,
    /// Each with its block and its offset.
    stores: Vec<(Block, Value, i64)>,
}

/// The variables that have been made, by their bytes.
#[derive(Default)]
pub(crate) struct Tables(HashMap<Vec<u8>, GlobalId>);

impl Tables {
    pub(crate) fn gather(&mut self, module: &mut Module, id: FunctionId, cfg: &mut Cfg) {
        let function = &mut module.functions[id];
        let indexes_slot = |inst: &Inst| {
            inst.op == Op::PtrAdd && function[inst.args[1]].op != Op::Const && {
                let root = &function[root_of(function, inst.args[0])];
                root.op == Op::StackAddr && function.slots[root.slot()].size >= MIN_BYTES
            }
        };
        if function.slots.is_empty() || !function.all_insts().iter().any(indexes_slot) {
            return;
        }
        cfg.compute(function);
        let (mut is_dropped, mut blocks) = (Vec::new(), Vec::new());
        for (index, candidate) in find_candidates(function, cfg).iter().enumerate() {
            let slot = Slot::new(index);
            let Some(bytes) = contents(function, slot, candidate) else {
                continue;
            };
            let size = bytes.len() as u64;
            let table = *self.0.entry(bytes).or_insert_with_key(|bytes| {
                let name = format!("__rgcn_table.{}", module.globals.len());
                module.globals.push(Global {
                    bytes: bytes.clone(),
                    is_immutable: true,
                    position: function.position,
                    ..Global::new(name, Space::Constant, size, 16)
                })
            });
            let operands = [
                function.stack_addr(slot),
                function.global_addr(table, Space::Constant),
                function.constant(Type::I64, size),
            ];
            let access = Access::aligned(function.slots[slot].align.min(16));
            let copy = function
                .list_inst(Op::MemCopy, Type::VOID, &operands)
                .with_imm(access.0);
            // In the entry, it comes before every load, should the slot stay after all.
            let copy = function.create(copy, function.position_of(candidate.stores[0].1));
            function.place(Block::ENTRY, copy);
            function.blocks[Block::ENTRY]
                .insts
                .as_mut_slice(&mut function.lists)
                .rotate_right(1);
            is_dropped.resize(function.value_count(), false);
            for &(block, store, _) in &candidate.stores {
                is_dropped[store.index()] = true;
                blocks.push(block);
            }
        }
        blocks.sort_unstable();
        blocks.dedup();
        for block in blocks {
            let mut insts = function.blocks[block].insts;
            retain(function, &mut insts, |_, value| !is_dropped[value.index()]);
            function.blocks[block].insts = insts;
        }
    }
}

fn find_candidates(function: &Function, cfg: &Cfg) -> Vec<Candidate> {
    let mut candidates: Vec<_> = (function.slots.values())
        .map(|slot| Candidate {
            is_refused: slot.size < MIN_BYTES,
            ..Candidate::default()
        })
        .collect();
    // For a pointer into a slot, that slot, and the offset if it is constant.
    let mut origins: Vec<_> = (function.all_insts().iter())
        .map(|inst| (inst.op == Op::StackAddr).then(|| (inst.imm(), Some(0i32))))
        .collect();
    for &block in cfg.order() {
        for &value in function.insts(block) {
            let inst = &function[value];
            for (place, operand) in function.operands_of(inst).iter().enumerate() {
                let Some((slot, offset)) = origins[operand.index()] else {
                    continue;
                };
                let candidate = &mut candidates[slot as usize];
                match (inst.op, place, offset) {
                    _ if candidate.is_refused => {}
                    (Op::SpaceCast, ..) => origins[value.index()] = Some((slot, offset)),
                    (Op::PtrAdd, 0, _) => {
                        let step = (function.constant_bits(inst.args[1])).and_then(|bits| {
                            i32::try_from(inst.ty.as_int().sign_extend(bits)).ok()
                        });
                        let sum = offset
                            .zip(step)
                            .and_then(|(offset, step)| offset.checked_add(step));
                        origins[value.index()] = Some((slot, sum));
                    }
                    (Op::Load, ..) if inst.access().is_plain() => {
                        candidate.is_indexed |= offset.is_none()
                    }
                    (Op::Store, 0, Some(offset)) if inst.access().is_plain() => {
                        candidate.stores.push((block, value, offset.into()));
                    }
                    _ => candidate.is_refused = true,
                }
            }
        }
        let edges = function.terminator(block).edges();
        for arg in edges.iter().flat_map(|edge| function.args(edge)) {
            if let Some((slot, _)) = origins[arg.index()] {
                candidates[slot as usize].is_refused = true;
            }
        }
    }
    candidates
}

/// What the slot holds, if its stores agree on that.
fn contents(function: &Function, slot: Slot, candidate: &Candidate) -> Option<Vec<u8>> {
    let size = function.slots[slot].size as usize;
    if candidate.is_refused
        || !candidate.is_indexed
        || size > candidate.stores.len() * MAX_BYTES_PER_STORE
    {
        return None;
    }
    let mut bytes = vec![None; size];
    for &(_, store, offset) in &candidate.stores {
        let data = [function[store].args[1]];
        let lanes = match function[data[0]].op {
            Op::Build => function.operands(data[0]),
            _ => &data,
        };
        let mut rest = bytes.get_mut(usize::try_from(offset).ok()?..)?;
        for &lane in lanes {
            let (bits, width) = (function.constant_bits(lane)?, function.ty(lane).bytes());
            let filled;
            (filled, rest) = rest.split_at_mut_checked(width as usize)?;
            for (byte, new) in filled.iter_mut().zip(bits.to_le_bytes()) {
                (*byte.get_or_insert(new) == new).then_some(())?;
            }
        }
    }
    Some(bytes.into_iter().map(Option::unwrap_or_default).collect())
}
