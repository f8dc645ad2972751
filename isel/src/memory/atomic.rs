//! Atomic operations.

impl crate::lowering::Lowering<'_> {
    pub fn select_atomic(&mut self, _: rgcn_ir::Value, inst: &rgcn_ir::Inst) {
        self.unsupported(inst);
    }
}
