//! Variables, which become SSA values without passing through memory, and fixed stack slots.
//!
//! A variable of the source is one variable of the IR for each of its parts, or one for a whole
//! vector where a phi would have one parameter.

use rgcn_ir::{Type, Variable};

use super::control::Packing;
use super::{Binding, Lowerer, Parts};
use crate::fault::Result;
use crate::syntax::{Op, Operation, Ref, Span};

#[derive(Default)]
pub(super) struct Variables {
    ssa: rgcn_ir::Variables,
    /// For each variable of the source, its run of the IR's.
    runs: Vec<Span>,
    packings: Vec<Packing>,
}

impl Lowerer<'_> {
    pub(super) fn declare_storage(&mut self) -> Result<()> {
        let body = self.body;
        for slot in &body.slots {
            let address = self.stack_slot(slot.size.into(), slot.align.into())?;
            let parts = self.push(address);
            self.buffers.bindings[slot.local as usize] = Binding { parts, rank: 0 };
        }
        if body.variables.is_empty() {
            return Ok(());
        }
        let mut packings = std::mem::take(&mut self.buffers.variables.packings);
        packings.clear();
        packings.resize(body.variables.len(), Packing::Either);
        if body.variables.iter().any(|&ty| self.types.is_vector(ty)) {
            for inst in &body.insts {
                if let Op::Typed(index) = inst.op
                    && let Operation::Write(variable) = body.operations[index as usize]
                {
                    let wanted = self.packing(body.operands[inst.operands.start as usize]);
                    let packing = &mut packings[variable as usize];
                    *packing = wanted.max(*packing);
                }
            }
        }
        self.buffers.variables.ssa.clear();
        self.buffers.variables.runs.clear();
        let mut count = 0;
        for (&ty, &packing) in body.variables.iter().zip(&packings) {
            let types = match self.whole_vector(ty, || packing) {
                Some(vector) => smallvec::smallvec![vector],
                None => self.part_types(ty)?,
            };
            let variables = &mut self.buffers.variables;
            for &ty in &types {
                variables.ssa.declare(ty);
            }
            variables
                .runs
                .push(Span::between(count, count + types.len()));
            count += types.len();
        }
        self.buffers.variables.packings = packings;
        Ok(())
    }

    pub(super) fn read_variable(&mut self, variable: u32) -> Parts {
        let mark = self.mark();
        for index in self.buffers.variables.runs[variable as usize].range() {
            let (builder, variable) = (&mut self.code.builder, Variable::from_u32(index as u32));
            let ssa = &mut self.buffers.variables.ssa;
            let value = ssa.get(builder.function, builder.block, variable);
            self.push_lanes(value);
        }
        self.since(mark)
    }

    pub(super) fn write_variable(&mut self, variable: u32, value: Ref) -> Result<Parts> {
        let run = self.buffers.variables.runs[variable as usize];
        let parts = self.operand(value)?;
        for index in 0..run.len {
            let variable = Variable::from_u32(run.start + index);
            let ty = self.buffers.variables.ssa.ty(variable);
            let value = match ty.is_some_and(Type::is_vector) && run.len < parts.len {
                true => self.gather(parts),
                false => self.part(parts, index),
            };
            let block = self.code.builder.block;
            self.buffers.variables.ssa.set(block, variable, value);
        }
        Ok(Parts::default())
    }

    pub(super) fn finish_variables(&mut self) {
        if !self.body.variables.is_empty() {
            let function = &mut *self.code.builder.function;
            self.buffers.variables.ssa.finish(function);
        }
    }
}
