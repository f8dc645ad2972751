//! Where an evicted value is kept, and the code that takes it there and back.

use rgcn_gpus::Feature;
use rgcn_isa::mir::{Bank, Function, Inst, Op, Operand, Order, VReg};
use rgcn_isa::{Modifiers, Opcode};

use super::Spiller;
use crate::cfg::{Graph, NO_BLOCK};
use crate::edits::Point;

/// How many earlier slots are looked at for one that is free again.
const MAX_SLOT_SEARCH: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum Home {
    Remade,
    Agprs(VReg),
    Scratch(Slot),
}

#[derive(Clone, Copy)]
pub(super) struct Slot {
    number: u16,
    offset: u32,
}

/// What evicting a value costs for each of its dwords, in halves of an instruction.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    pub storing: u32,
    pub reloading: u32,
    pub uses_scratch: bool,
}

/// Places of one kind: for each its start, its dwords, and the last position at which it is taken.
#[derive(Default)]
struct Pool {
    places: Vec<(u32, u8, u32)>,
    dwords: u32,
}

impl Pool {
    fn take(&mut self, dwords: u8, from: u32, until: u32) -> Slot {
        let mut recent = self.places.iter().enumerate().rev().take(MAX_SLOT_SEARCH);
        let free = recent.find(|(_, place)| place.1 == dwords && place.2 < from);
        let number = free.map_or(self.places.len(), |(number, _)| number);
        if number == self.places.len() {
            self.places.push((self.dwords, dwords, 0));
            self.dwords += u32::from(dwords);
        }
        self.places[number].2 = until;
        Slot {
            // Two slots with one number only keep their accesses in order.
            number: number as u16,
            offset: 4 * self.places[number].0,
        }
    }
}

pub(super) struct Homes {
    scratch: Pool,
    scratch_start: u32,
    agprs: Pool,
    spare_agprs: u32,
    stored_dwords: u32,
}

impl Homes {
    pub fn new(function: &Function, spare_agprs: u32) -> Homes {
        Homes {
            scratch: Pool::default(),
            scratch_start: function.info.scratch_bytes.saturating_add(3) & !3,
            agprs: Pool::default(),
            spare_agprs,
            stored_dwords: 0,
        }
    }

    pub fn has_scratch(&self) -> bool {
        self.scratch.dwords > 0
    }

    pub fn has_agprs_for(&self, owner: VReg) -> bool {
        self.agprs.dwords + u32::from(owner.dwords()) <= self.spare_agprs
    }

    pub fn take_slot(&mut self, dwords: u8, from: u32, until: u32) -> Slot {
        self.stored_dwords += u32::from(dwords);
        let slot = self.scratch.take(dwords, from, until);
        Slot {
            offset: slot.offset.saturating_add(self.scratch_start),
            ..slot
        }
    }

    pub fn finish(&self, function: &mut Function) {
        function.info.registers.spilled_vgprs += self.stored_dwords;
        if self.has_scratch() {
            function.info.scratch_bytes =
                self.scratch_start.saturating_add(4 * self.scratch.dwords);
        }
    }
}

impl Spiller<'_> {
    /// `None` if it has to stay.
    pub(super) fn cost(&self, owner: VReg) -> Option<Cost> {
        let value = self.values[owner.first() as usize];
        let cost = |storing: u32, reloading, uses_scratch| Cost {
            storing: if value.home.is_some() { 0 } else { storing },
            reloading,
            uses_scratch,
        };
        // A wide access shares its issue and its wait.
        let access = if owner.dwords() >= 4 { 4 } else { 8 };
        match value.home {
            _ if value.is_anchor => None,
            Some(Home::Remade) => Some(cost(0, 2, false)),
            Some(Home::Agprs(_)) => Some(cost(0, 2, false)),
            Some(Home::Scratch(_)) => Some(cost(0, access, true)),
            None => match self.recipe_length(owner) {
                Some(length) => Some(cost(0, 2 * length, false)),
                None if self.is_defined_in_earlier_loop(value.def) => None,
                None if self.homes.has_agprs_for(owner) => Some(cost(2, 3, false)),
                None => Some(cost(access, access, true)),
            },
        }
    }

    /// Then a store at its definition would run on every trip.
    fn is_defined_in_earlier_loop(&self, def: u32) -> bool {
        let header = self
            .cfg
            .node(Graph::Lane, self.liveness.defining_block(def))
            .header;
        header != NO_BLOCK && self.cfg.node(Graph::Lane, header).loop_end < self.block
    }

    /// Requires a [cost](Self::cost).
    pub(super) fn make_home(&mut self, owner: VReg) -> Home {
        let value = *self.value(owner);
        if self.recipe_length(owner).is_some() {
            self.keep_ingredients(owner);
            return Home::Remade;
        }
        let at = Point::after(value.def);
        if self.homes.has_agprs_for(owner) {
            self.homes.agprs.take(owner.dwords(), value.def, value.end);
            self.homes.stored_dwords += u32::from(owner.dwords());
            let home = self.function.vreg(Bank::Agpr, owner.dwords());
            self.edits.copy(self.function, at, home, owner.into());
            return Home::Agprs(home);
        }
        let slot = self.homes.take_slot(owner.dwords(), value.def, value.end);
        self.store(slot, owner, self.live_dwords(owner), at);
        Home::Scratch(slot)
    }

    pub(super) fn store(&mut self, slot: Slot, data: VReg, dwords: u32, at: Point) {
        self.transfer(Order::Spill(slot.number), slot, data, dwords, at);
    }

    /// Defines a new name. Liveness drops the loads of dwords that are not read.
    pub(super) fn reload(&mut self, owner: VReg, home: Home, at: Point) -> VReg {
        let name = match home {
            Home::Remade => return self.remake(owner, at),
            _ => self.function.vreg(Bank::Vgpr, owner.dwords()),
        };
        match home {
            Home::Scratch(slot) => {
                let all = crate::sets::all_dwords(owner);
                self.transfer(Order::Reload(slot.number), slot, name, all, at);
            }
            Home::Agprs(home) => self.edits.copy(self.function, at, name, home.into()),
            Home::Remade => {}
        }
        name
    }

    /// Stores or loads some dwords of a register, in the widest accesses there are.
    fn transfer(&mut self, order: Order, slot: Slot, data: VReg, mut dwords: u32, at: Point) {
        use Opcode::*;
        const LOADS: [Opcode; 4] = [
            ScratchLoadB32,
            ScratchLoadB64,
            ScratchLoadB96,
            ScratchLoadB128,
        ];
        const STORES: [Opcode; 4] = [
            ScratchStoreB32,
            ScratchStoreB64,
            ScratchStoreB96,
            ScratchStoreB128,
        ];
        let is_architected = self.target.has(Feature::ArchitectedScratch);
        // A buffer interleaves the lanes dword by dword, and its scalar offset counts all of them.
        let (widest, reach, scale) = match is_architected {
            true => (4, self.target.scratch_offsets(), 1),
            false => (1, self.target.buffer_offsets(), self.target.wave_size()),
        };
        while dwords != 0 {
            let first = dwords.trailing_zeros();
            let room = if first % 2 == 1 { 1 } else { widest };
            let count = (dwords >> first).trailing_ones().min(room);
            dwords &= !(((1 << count) - 1) << first);
            let offset = slot.offset.saturating_add(4 * first);
            let immediate = offset % (reach.max as u32 + 1);
            let base = (offset > immediate).then(|| {
                let base = self.function.vreg(Bank::Sgpr, 1);
                let bytes = Operand::imm((offset - immediate).wrapping_mul(scale));
                self.edits.copy(self.function, at, base, bytes);
                Operand::from(base)
            });
            let part = [data.part(first as u8, count as u8).into()];
            let is_store = matches!(order, Order::Spill(_));
            let (defs, stored): (&[Operand], &[Operand]) =
                if is_store { (&[], &part) } else { (&part, &[]) };
            let (opcodes, address) = if is_architected {
                let opcodes = [LOADS, STORES].map(|opcodes| opcodes[count as usize - 1]);
                (opcodes, vec![Operand::None, base.unwrap_or_default()])
            } else {
                let descriptor = Function::SCRATCH_DESCRIPTOR.into();
                let address = vec![Operand::None, descriptor, base.unwrap_or(Operand::imm(0))];
                ([BufferLoadB32, BufferStoreB32], address)
            };
            let mut inst = Inst::bare(Op::Machine(opcodes[usize::from(is_store)]));
            inst.set_mods(Modifiers::NONE.with_offset(immediate as i32))
                .set_order(order);
            let srcs = [&address, stored].concat();
            self.edits.insert(self.function, at, inst, (defs, &srcs));
        }
    }
}
