//! Operations across a plane, which is a wave. They combine the active lanes.

use cubecl_core::ir::dialect::plane::BroadcastOp;
use pliron::op::Op as _;
use rgcn::builder::{KernelBuilder, Type, Value};

use super::{Op, Result, Translator};

/// CubeCL's mask has 128 bits.
pub fn ballot(k: &mut KernelBuilder<'_>, [condition]: [Value; 1]) -> Value {
    let (mask, rest) = (k.ballot(condition), k.zero(Type::I64));
    let halves = k.vector(&[mask, rest]);
    k.bitcast(Type::I32.vector(4), halves)
}

impl Translator<'_, '_> {
    pub fn elect(&mut self, op: Op) -> Result {
        let is_first = self.k.elect();
        self.define(op, is_first)
    }

    pub fn broadcast_lane(&mut self, op: Op) -> Result {
        let lane = BroadcastOp::from_operation(op).lane(self.ctx).0;
        let ([value], lane) = (self.values(op)?, self.k.int(Type::I32, lane as i64));
        let result = self.k.read_lane(value, lane);
        self.define(op, result)
    }
}
