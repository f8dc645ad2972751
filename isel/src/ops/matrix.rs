//! Matrix products.

impl crate::lowering::Lowering<'_> {
    pub fn select_matrix(&mut self, _: rgcn_ir::Value, inst: &rgcn_ir::Inst) {
        self.unsupported(inst);
    }
    /// The bank that a matrix product leaves its result in.
    pub fn matrix_result_bank(&self, _: &rgcn_ir::Inst) -> rgcn_isa::mir::Bank {
        rgcn_isa::mir::Bank::Vgpr
    }
}
