//! What a kernel's attributes say of the sizes among its hidden arguments.

use rgcn_ir::{Inst, IntCond, Op, Type, Value};

use super::Walk;

/// Where the three of each kind start: the whole work-groups along an axis, their size, and the
/// size of the partial one.
const GROUP_COUNTS: i64 = 0;
const GROUP_SIZES: i64 = 12;
const REMAINDERS: i64 = 18;

impl Walk<'_> {
    /// The axis of the hidden argument that a load of the output reads, if it is of this kind.
    fn hidden_axis(&self, load: Inst, start: i64, ty: Type) -> Option<u32> {
        if load.op != Op::Load || load.ty != ty {
            return None;
        }
        let (base, offset, _) = self.folder.displacement(load.args[0]);
        (0..3)
            .filter(|_| self.folder.inst(base).op == Op::HiddenArgPtr)
            .find(|axis| offset == start + i64::from(axis * ty.bytes()))
    }

    fn has_uniform_groups(&self) -> bool {
        (self.source.function.kernel.as_ref()).is_some_and(|kernel| kernel.has_uniform_work_groups)
    }

    /// Makes a plain load from constant memory, if it is of such a size.
    pub(super) fn read_launch(&mut self, load: Inst) -> Option<Value> {
        if self.hidden_axis(load, REMAINDERS, Type::I16).is_some() {
            return self
                .has_uniform_groups()
                .then(|| self.folder.constant(load.ty, 0));
        }
        let axis = self.hidden_axis(load, GROUP_SIZES, Type::I16)?;
        let kernel = self.source.function.kernel.as_ref()?;
        let limit = kernel.work_item_limit(axis).into();
        if kernel.required_work_group_size.is_some() {
            return Some(self.folder.constant(load.ty, limit));
        }
        let size = self.folder.emit(load);
        self.folder.known_mut(size).assume_at_most(limit);
        Some(size)
    }

    /// Decides a test of the source for whether the work-group is whole.
    pub(super) fn test_whole_group(&mut self, test: Inst) -> Option<Value> {
        if test.int_cond() != IntCond::Ult || !self.has_uniform_groups() {
            return None;
        }
        let [id, count] = [0, 1].map(|place| {
            let operand = self.value(test.args[place]);
            self.folder.inst(operand)
        });
        let is_whole = id.op == Op::WorkGroupId
            && self.hidden_axis(count, GROUP_COUNTS, Type::I32) == Some(id.imm());
        is_whole.then(|| self.folder.constant(Type::I1, 1))
    }
}
