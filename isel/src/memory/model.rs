//! The memory model.

use rgcn_gpus::Target;
use rgcn_ir::{Access, Inst, Space};
use rgcn_isa::{Cache, mir};

use crate::lowering::Lowering;

pub(super) enum Operation {
    Load,
    Store,
}

pub(super) struct Protocol {
    pub cache: Cache,
}

impl Protocol {
    pub fn of(_: Operation, _: Space, _: Access, _: Target) -> Protocol {
        Protocol { cache: Cache::empty() }
    }
    pub fn order(&self, order: mir::Order) -> mir::Order {
        order
    }
    pub fn before(&self, _: &mut mir::Function) {}
    pub fn after(&self, _: &mut mir::Function) {}
}

impl Lowering<'_> {
    pub fn select_fence(&mut self, _: Access) {
        self.fail("fences are not supported".into());
    }
    pub fn select_barrier(&mut self, inst: &Inst) {
        self.unsupported(inst);
    }
}
