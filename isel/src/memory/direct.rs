//! Loads straight into LDS, and the markers from which the emitter places their waits.
//!
//! A plain one has landed before any access that may reach the same object. An asynchronous one has
//! landed only where `wait_marks` says so.

use rgcn_ir::{Inst, Op, Space, Value};
use rgcn_isa::Opcode::*;
use rgcn_isa::Reg;
use rgcn_isa::mir::{AliasSet, Operand, Order};
use rgcn_isa::program::Marker;

use super::address::Address;
use super::model::{Operation, Protocol};
use crate::lowering::Lowering;

impl Lowering<'_> {
    pub fn select_load_to_local(&mut self, value: Value, inst: &Inst) {
        let &[from, to, bytes] = self.function.operands(value) else {
            return self.unsupported(inst);
        };
        let space = self.space_of(from);
        let opcodes = match self.function.constant_bits(bytes) {
            Some(1) => [GlobalLoadLdsU8, BufferLoadLdsU8],
            Some(2) => [GlobalLoadLdsU16, BufferLoadLdsU16],
            Some(4) => [GlobalLoadLdsB32, BufferLoadLdsB32],
            Some(12) => [GlobalLoadLdsB96, BufferLoadLdsB96],
            Some(16) => [GlobalLoadLdsB128, BufferLoadLdsB128],
            _ => return self.fail("a load into LDS moves 1, 2, 4, 12 or 16 bytes".into()),
        };
        let opcode = opcodes[usize::from(space == Space::Buffer)];
        if !self.has(opcode) {
            return self.require(opcode);
        }
        let address = self.address_and_destination(from, to);
        let objects = if inst.op == Op::LoadToLocalAsync {
            Marker::ASYNC
        } else {
            self.reach(to).local_objects()
        };
        self.landing |= objects & !Marker::ASYNC;
        let protocol = Protocol::of(Operation::Load, space, inst.access(), self.target);
        // Among themselves they keep their order, so that each follows its marker.
        let order = protocol.order(Order::Write(self.reach(from) | AliasSet::LOCAL));
        self.mir.marker(Marker::LoadsInto(objects), order);
        let load = self.mir.push(opcode, &[], &address.sources);
        load.set_mods(address.mods.with_cache(protocol.cache))
            .set_order(order);
        protocol.after(self.mir);
        self.open_lds();
    }

    /// Sets M0. The instruction's offset counts for both addresses, so it has one only if that
    /// leaves M0 an address.
    fn address_and_destination(&mut self, from: Value, to: Value) -> Address {
        let destination = self.displaced(to);
        let mut address = self.address(from, 0);
        let mut offset = i64::from(address.mods.offset());
        let is_shared = destination.base_is_valid
            && (0..=destination.offset).contains(&offset)
            && offset % 4 == 0;
        if offset != 0 && !is_shared {
            (address, offset) = (self.address_without_offset(from), 0);
        }
        let base = self.operand(destination.base);
        let (base, rest) = (self.scalar(base), (destination.offset - offset) as u32);
        match base.constant() {
            _ if rest == 0 => self.salu_into(SMovB32, Reg::M0.into(), &[base]),
            Some(start) => {
                let sum = Operand::imm((start as u32).wrapping_add(rest));
                self.salu_into(SMovB32, Reg::M0.into(), &[sum])
            }
            None => self.salu_into(SAddU32, Reg::M0.into(), &[base, Operand::imm(rest)]),
        }
        address
    }

    pub fn select_mark(&mut self, inst: &Inst) {
        match inst.op {
            Op::Mark => self.mir.marker(Marker::Mark, Order::Write(AliasSet::LOCAL)),
            _ => (self.mir).marker(Marker::AwaitMarks(inst.imm() as u16), Order::Ordered),
        }
    }

    /// Goes ahead of any instruction while [`Self::landing`] has an object.
    #[inline(never)]
    pub fn await_landing(&mut self, inst: &Inst) {
        let reach = match inst.op {
            // They land in order.
            Op::LoadToLocal | Op::LoadToLocalAsync => return,
            // It may be assembly.
            Op::Call => AliasSet::LOCAL,
            op if op.is_access() => self.reach(self.function.operands_of(inst)[0]),
            _ => return,
        };
        let objects = reach.local_objects() & self.landing;
        if objects != 0 {
            self.landing &= !objects;
            let order = Order::Write(AliasSet::LOCAL);
            self.mir.marker(Marker::AwaitObjects(objects), order);
        }
    }
}
