//! Block parameters: their banks, and the arguments that edges bind to them.

use rgcn_ir::{Block, Edge, Op, Type, Value};
use rgcn_isa::mir::{Bank, Binding, Operand};

use crate::lowering::Lowering;

impl Lowering<'_> {
    pub(super) fn define_params(&mut self, block: Block) {
        let lanes_arrive_apart = self.analysis.uniformity.is_deferred(self.cfg.index(block))
            && self.cfg.loop_headed_by(block).is_none();
        for (position, &param) in self.function.params(block).iter().enumerate() {
            let ty = self.ty(param);
            let register = match ty {
                Type::I1 if !lanes_arrive_apart => self.new_mask(),
                _ if self.is_divergent(param) || ty.is_float() => {
                    let bank = self.accumulator_bank(block, position).unwrap_or(Bank::Vgpr);
                    self.new_register(bank, ty)
                }
                _ => self.new_register(Bank::Sgpr, ty),
            };
            self.define(param, register);
        }
    }

    /// The bank of a matrix result that reaches this parameter, so that an accumulator stays where
    /// it is.
    fn accumulator_bank(&self, block: Block, position: usize) -> Option<Bank> {
        let args = self
            .cfg
            .predecessors(block)
            .iter()
            .map(|edge| self.function.args(edge.of(self.function))[position]);
        args.filter_map(|arg| self.defined_by(arg, Op::Matrix))
            .map(|_| self.matrix_result_bank())
            .next()
    }

    /// Appends the edge's bindings for the parameters in SGPRs, or for the others.
    pub(super) fn bind(&mut self, edge: &Edge, scalar: bool, bindings: &mut Vec<Binding>) {
        for (&param, &arg) in self
            .function
            .params(edge.to)
            .iter()
            .zip(self.function.args(edge))
        {
            if self.is_vector(param) != scalar
                && self.is_used(param)
                && let Some(register) = self.operand(param).vreg()
            {
                bindings.push(Binding::new(register, self.argument(arg, register.bank())));
            }
        }
    }

    fn argument(&mut self, arg: Value, bank: Bank) -> Operand {
        match (self.ty(arg), bank) {
            (Type::I1, Bank::Sgpr) => self.mask(arg),
            (Type::I1, _) => self.flag(arg),
            (ty, _) if ty.dwords() > 2 && self.function[arg].op != Op::Undef => {
                self.register(arg, bank).into()
            }
            (_, Bank::Sgpr) => match self.operand(arg) {
                // It may be frozen and then decide a branch.
                Operand::Undef => Operand::imm(0),
                operand => self.scalar(operand),
            },
            _ => self.operand(arg),
        }
    }
}
