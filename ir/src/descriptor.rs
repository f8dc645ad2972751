//! What shows of a buffer descriptor that a function puts together itself.

use crate::{Function, Op, Value};

impl Function {
    /// The pointer that a descriptor's address is taken from.
    pub fn descriptor_base(&self, descriptor: Value) -> Option<Value> {
        let low = &self[self.descriptor_words(descriptor)?[0]];
        let is_low_dword = low.op == Op::Trunc || low.op == Op::Extract && low.imm() == 0;
        let address = is_low_dword.then(|| &self[low.args[0]])?;
        let pointer = (address.op == Op::Bitcast).then_some(address.args[0])?;
        (self.ty(pointer).is_ptr() && self.ty(pointer).bits() == 64).then_some(pointer)
    }

    pub fn descriptor_words(&self, descriptor: Value) -> Option<[Value; 4]> {
        (self[descriptor].op == Op::Build).then(|| self.operands(descriptor).try_into().ok())?
    }
}
