//! Finds the variables that need neither a stack slot nor a block parameter, and lowers their
//! accesses to nothing.
//!
//! Unoptimised code has an `alloca` for every parameter and local, and its accesses are half of all
//! instructions. Most of those variables are assigned once. The optimiser would promote them too,
//! but only after they had been lowered, and copied to every caller.
//!
//! Guarantees that each load of such a variable follows a store in its own block, or is dominated
//! by the only store. So the last store that was lowered gives its value.

use rgcn_ir::{Op as IrOp, Space};

use super::flow::Flow;
use super::{Lowerer, Parts};
use crate::fault::Result;
use crate::syntax::{Body, CastOp, ConstantKind, Inst, Op, Order, Ref, TypeId, Unit, flag};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Variable {
    needs_slot: bool,
    stores: u32,
    /// The rank and the type of the last of them.
    stored_in: u32,
    ty: TypeId,
    is_read_across_blocks: bool,
    contents: Parts,
}

#[derive(Default)]
pub(super) struct Allocas {
    list: Vec<Variable>,
    /// For each local, the variable that it is the address of. Empty if there is none.
    numbers: Vec<u32>,
}

impl Allocas {
    pub fn find(&mut self, unit: &Unit, body: &Body, flow: &Flow) {
        self.list.clear();
        self.numbers.clear();
        let insts = |block: u32| body.blocks[block as usize].of(&body.insts);
        if !matches!(
            insts(0),
            [
                Inst {
                    op: Op::Alloca(..),
                    ..
                },
                ..
            ]
        ) {
            return;
        }
        self.numbers.resize(body.locals.len(), NONE);
        for (rank, &block) in (0..).zip(&flow.order) {
            for inst in insts(block) {
                let operands = inst.operands.of(&body.operands);
                match (inst.op, operands) {
                    (Op::Alloca(ty, _), []) if rank == 0 => self.add(unit, inst, ty),
                    (Op::Cast(CastOp::AddrSpaceCast), &[pointer])
                        if rank == 0 && is_for_stack(unit, inst.ty) =>
                    {
                        self.numbers[inst.result as usize] = self.number(pointer);
                    }
                    (Op::Load(access), &[pointer]) if is_plain(inst, access.order) => {
                        self.load(pointer, inst.ty, rank, flow);
                    }
                    (Op::Store(access), &[pointer, value]) if is_plain(inst, access.order) => {
                        self.store(pointer, body.type_of(unit, value), rank);
                        self.escape(value);
                    }
                    // These take no pointer, and may have numbers for operands.
                    (Op::Br | Op::CondBr | Op::Switch | Op::ExtractValue, _) => {}
                    (Op::Phi, _) => operands.iter().step_by(2).for_each(|&it| self.escape(it)),
                    (Op::Call, &[callee, .., last])
                        if self.number(last) != NONE && marks_lifetime(unit, callee) => {}
                    _ => operands.iter().for_each(|&it| self.escape(it)),
                }
            }
        }
    }

    fn add(&mut self, unit: &Unit, alloca: &Inst, ty: TypeId) {
        // Whatever may be an error is left to the lowering of slots.
        let is_small = |size| size < rgcn_ir::MAX_SIZE.into();
        if is_for_stack(unit, alloca.ty) && unit.types.shape(ty).is_some_and(|it| is_small(it.size))
        {
            self.numbers[alloca.result as usize] = self.list.len() as u32;
            self.list.push(Variable {
                ty,
                needs_slot: false,
                stores: 0,
                stored_in: NONE,
                is_read_across_blocks: false,
                contents: Parts::default(),
            });
        }
    }

    #[inline]
    fn number(&self, pointer: Ref) -> u32 {
        *self.numbers.get(pointer.local_index()).unwrap_or(&NONE)
    }

    #[inline]
    fn at(&mut self, pointer: Ref) -> Option<&mut Variable> {
        let number = self.number(pointer);
        self.list.get_mut(number as usize)
    }

    #[inline]
    fn escape(&mut self, pointer: Ref) {
        if let Some(variable) = self.at(pointer) {
            variable.needs_slot = true;
        }
    }

    fn load(&mut self, pointer: Ref, ty: TypeId, rank: u32, flow: &Flow) {
        let Some(variable) = self.at(pointer) else {
            return;
        };
        variable.needs_slot |= ty != variable.ty;
        if variable.stored_in != rank {
            variable.is_read_across_blocks = true;
            variable.needs_slot |=
                variable.stores != 1 || !flow.dominates(variable.stored_in, rank);
        }
    }

    fn store(&mut self, pointer: Ref, ty: TypeId, rank: u32) {
        let Some(variable) = self.at(pointer) else {
            return;
        };
        variable.needs_slot |= variable.is_read_across_blocks;
        (variable.stores, variable.stored_in, variable.ty) = (variable.stores + 1, rank, ty);
    }

    pub fn lacks_slot(&mut self, alloca: &Inst) -> bool {
        self.contents(Ref::local(alloca.result as usize)).is_some()
    }

    /// What the variable at this address holds, if it has no slot.
    #[inline]
    fn contents(&mut self, pointer: Ref) -> Option<&mut Parts> {
        let variable = self.at(pointer).filter(|variable| !variable.needs_slot)?;
        Some(&mut variable.contents)
    }
}

fn is_plain(access: &Inst, order: Order) -> bool {
    access.flags & flag::VOLATILE == 0 && order == Order::NotAtomic
}

fn is_for_stack(unit: &Unit, pointer: TypeId) -> bool {
    let space = unit
        .types
        .registers(pointer)
        .single
        .and_then(|ty| ty.space());
    matches!(space, Some(Space::Private | Space::Flat))
}

fn marks_lifetime(unit: &Unit, callee: Ref) -> bool {
    matches!(unit.through_casts(callee), Some(ConstantKind::Symbol(symbol)) if unit.name(symbol).starts_with(b"llvm.lifetime.") && !unit.symbols[symbol as usize].is_defined())
}

impl Lowerer<'_> {
    /// What a variable that has no slot holds. An address that is not defined here is left to the
    /// usual check.
    #[inline]
    pub(super) fn variable(&mut self, pointer: Ref) -> Option<Parts> {
        let contents = *self.buffers.allocas.contents(pointer)?;
        self.local(pointer).and(Some(contents))
    }

    pub(super) fn assign(&mut self, pointer: Ref, value: Ref) -> Result<()> {
        let mut parts = self.operand(value)?;
        // A branch that is folded here could take a block out of its loop, which only the optimiser
        // knows when it may do.
        let is_constant = |index: usize| self.code.known(self.buffers.parts[index].value).is_some();
        if self.buffers.flow.has_cycles() && parts.range().any(is_constant) {
            let (values, mark) = (self.values(parts), self.mark());
            for value in values {
                let hidden = self
                    .code
                    .builder
                    .op(IrOp::Freeze, self.code.ty(value), &[value]);
                self.push(hidden);
            }
            parts = self.since(mark);
        }
        if let Some(contents) = self.buffers.allocas.contents(pointer) {
            *contents = parts;
        }
        Ok(())
    }
}
