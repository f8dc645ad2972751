//! Accesses that the lanes of a wave make together: transposing loads, and counters.

use rgcn_ir::{Access, Inst, Space, Value};
use rgcn_isa::Opcode::*;
use rgcn_isa::Reg;
use rgcn_isa::mir::{Bank, Order};

use crate::lowering::Lowering;

impl Lowering<'_> {
    pub fn select_transposed_load(&mut self, value: Value, inst: &Inst) {
        let pointer = inst.args[0];
        let opcode = match (self.space_of(pointer), inst.imm()) {
            (Space::Local, 4) => DsLoadB64TrB4,
            (Space::Local, 6) => DsLoadB96TrB6,
            (Space::Local, 8) => DsLoadB64TrB8,
            (Space::Local, 16) => DsLoadB64TrB16,
            (Space::Global, 8) => GlobalLoadTrB64,
            (Space::Global, 16) => GlobalLoadTrB128,
            _ => return self.unsupported(inst),
        };
        if !self.has(opcode) {
            return self.require(opcode);
        }
        let dwords = opcode.def_dwords(0, self.target);
        if inst.ty.bits() != 32 * u32::from(dwords) {
            let (name, bits) = (opcode.name(), 32 * u32::from(dwords));
            return self.fail(format!(
                "`{name}` gives each lane {bits} bits, not `{}`",
                inst.ty
            ));
        }
        let address = self.address(pointer, 0);
        let order = self.read_order(pointer, Access::default());
        let result = self
            .mir
            .compute(opcode, Bank::Vgpr, dwords, &address.sources);
        self.mir.last_inst().set_mods(address.mods).set_order(order);
        self.define(value, result);
    }

    pub fn select_append(&mut self, value: Value, inst: &Inst) {
        let address = self.operand(inst.args[0]);
        self.set_register(SMovB32, Reg::M0, &[address]);
        let opcode = [DsAppend, DsConsume][inst.imm() as usize & 1];
        let old = self.mir.compute(opcode, Bank::Vgpr, 1, &[]);
        self.mir.last_inst().set_order(Order::Ordered);
        self.open_lds();
        self.define(value, old);
    }
}
