//! Removes the stack slots that are never read, or only hold a copy that the entry block makes.
//!
//! A front end makes one for each parameter. Promotion would remove them too, but this needs no
//! graph, and comes before a function is copied to its callers. It leaves garbage behind.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Function, Op, Terminator, Value, refill};

use crate::dead::retain;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    Nothing,
    Copy(Value),
    /// It has been stored in another block, and not read.
    Unread,
    /// It is used in some other way.
    Kept,
}

const NONE: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Copies {
    contents: Vec<Contents>,
    /// For each value, the slot that it is the address of.
    slots: Vec<u32>,
    /// The casts, loads and stores of those addresses, each with its slot.
    users: Vec<(Value, u32)>,
    /// What stands for each value, or [`NONE`] for one that goes without a successor.
    replacements: Vec<u32>,
}

impl Copies {
    pub(crate) fn run(&mut self, function: &mut Function) {
        if function.slots.is_empty() {
            return;
        }
        self.find(function);
        self.users.retain(|&(_, slot)| {
            matches!(
                self.contents[slot as usize],
                Contents::Copy(_) | Contents::Unread
            )
        });
        if self.users.is_empty() {
            return;
        }
        self.replacements.clear();
        self.replacements.extend(0..function.value_count() as u32);
        for &(user, slot) in &self.users {
            self.replacements[user.index()] = match self.contents[slot as usize] {
                Contents::Copy(original) if function[user].op == Op::Load => {
                    self.replacements[original.index()]
                }
                _ => NONE,
            };
        }
        function
            .blocks
            .keys()
            .for_each(|block| self.rewrite(function, block));
    }

    fn keep(&mut self, values: &[Value]) {
        for value in values {
            if let Some(contents) = self.contents.get_mut(self.slots[value.index()] as usize) {
                *contents = Contents::Kept;
            }
        }
    }

    /// The entry comes first, and dominates every other block.
    fn find(&mut self, function: &Function) {
        refill(&mut self.contents, function.slots.len(), Contents::Nothing);
        self.users.clear();
        self.slots.clear();
        let insts = function.all_insts().iter();
        self.slots.extend(insts.map(|inst| {
            if inst.op == Op::StackAddr {
                inst.imm()
            } else {
                NONE
            }
        }));
        for block in function.blocks.keys() {
            for &value in function.insts(block) {
                let (inst, operands) = (&function[value], function.operands(value));
                let Some((first, others)) = operands.split_first() else {
                    continue;
                };
                self.keep(others);
                let slot = self.slots[first.index()];
                let Some(contents) = self.contents.get_mut(slot as usize) else {
                    continue;
                };
                match (inst.op, *contents) {
                    (Op::SpaceCast, _) if block == Block::ENTRY => self.slots[value.index()] = slot,
                    (Op::Store, Contents::Nothing)
                        if block == Block::ENTRY && inst.access().is_plain() =>
                    {
                        *contents = Contents::Copy(others[0]);
                    }
                    (Op::Store, Contents::Nothing | Contents::Unread)
                        if inst.access().is_plain() =>
                    {
                        *contents = Contents::Unread
                    }
                    (Op::Load, Contents::Copy(original))
                        if inst.ty == function.ty(original) && inst.access().is_plain() => {}
                    _ => *contents = Contents::Kept,
                }
                self.users.push((value, slot));
            }
            match function.terminator(block) {
                Terminator::Return(results) => self.keep(results.as_slice(&function.lists)),
                other => other
                    .edges()
                    .iter()
                    .for_each(|edge| self.keep(function.args(edge))),
            }
        }
    }

    fn rewrite(&self, function: &mut Function, block: Block) {
        let replace =
            |value: &mut Value| *value = Value::from_u32(self.replacements[value.index()]);
        let mut data = function.blocks[block];
        retain(function, &mut data.insts, |_, value| {
            self.replacements[value.index()] == value.as_u32()
        });
        match &mut data.terminator {
            Terminator::Branch { cond, .. } => replace(cond),
            Terminator::Return(results) => results
                .as_mut_slice(&mut function.lists)
                .iter_mut()
                .for_each(replace),
            _ => {}
        }
        for edge in data.terminator.edges_mut() {
            edge.args
                .as_mut_slice(&mut function.lists)
                .iter_mut()
                .for_each(replace);
        }
        function.blocks[block] = data;
        for index in 0..function.insts(block).len() {
            let value = function.insts(block)[index];
            function.operands_mut(value).iter_mut().for_each(replace);
        }
    }
}
