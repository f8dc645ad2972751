//! Where the result of an instruction would best go.

use rgcn_gpus::Generation;
use rgcn_isa::mir::{Bank, VReg};
use rgcn_isa::{Opcode, Reg};

use super::Walk;
use super::mask::Mask;
use crate::location::{PhysReg, VCC};
use crate::sets::all_dwords;
use crate::steps::Traits;

/// For how many steps the unused part of a load is avoided: writing it would have to wait for the
/// load.
const LOAD_SHADOW: u32 = 48;
/// How many steps are searched for one whose result must be in VCC.
const MAX_VCC_SEARCH: usize = 64;

impl Walk<'_> {
    /// A window among the `free` registers. `addend` is the third source.
    #[inline(always)]
    pub(super) fn pick_for_def(
        &mut self,
        def: VReg,
        free: Mask,
        addend: Option<Reg>,
    ) -> Option<u8> {
        if let Some(first) = self.pick_in_group(def, &free) {
            return Some(first);
        }
        if let Some(first) = self.addend_register(def, &free, addend) {
            return Some(first);
        }
        let last_use = self.liveness.lives[def.first() as usize].last_use;
        self.pick(def, free, last_use)
    }

    /// In the register of its addend, `v_fma` can shrink to `v_fmac`.
    #[inline(always)]
    fn addend_register(&self, def: VReg, free: &Mask, addend: Option<Reg>) -> Option<u8> {
        let place = PhysReg::of(addend.filter(|reg| reg.count == def.dwords())?)?;
        let is_usable = place.bank == def.bank()
            && free.contains(place.index)
            && (def.dwords() == 1 || self.fits(def, place.index, free))
            && !self.picker.clause[def.bank() as usize].contains(place.index)
            && self
                .picker
                .can_lend(place, self.liveness.lives[def.first() as usize].last_use);
        is_usable.then_some(place.index)
    }

    /// VCC for a lane mask that is soon read, since the short encodings imply it; null for one that
    /// never is.
    #[inline]
    pub(super) fn place_mask(
        &self,
        def: VReg,
        dead: u32,
        traits: Traits,
        (opcode, srcs): (Opcode, [Option<Reg>; 2]),
        is_vcc_barred: bool,
    ) -> Option<Reg> {
        let (vcc, is_vector) = (
            Reg::vcc(def.dwords()),
            traits.contains(Traits::DEFINES_MASK),
        );
        let combines_vcc =
            || !traits.intersects(Traits::VALU | Traits::MEMORY_UNIT) && srcs.contains(&Some(vcc));
        if !(is_vector || combines_vcc())
            || u32::from(def.dwords()) != self.target.lane_mask_dwords()
        {
            return None;
        }
        let is_free = !is_vcc_barred
            && self.registers.file(Bank::Sgpr).used.bits_from(VCC) & all_dwords(def) == 0;
        let can_discard =
            dead == all_dwords(def) && is_vector && self.target.generation() >= Generation::Gfx10;
        if can_discard && !(is_free && opcode.has_e32(self.target)) {
            return Some(Reg::NULL);
        }
        let last_use = self.liveness.lives[def.first() as usize].last_use;
        let is_local = last_use < self.liveness.blocks[self.block as usize].end;
        let is_in_the_way = || {
            let passed = self
                .liveness
                .steps
                .get(self.position as usize + 1..last_use as usize);
            let mut passed = passed.unwrap_or_default().iter().take(MAX_VCC_SEARCH);
            !traits.contains(Traits::FEEDS_FIXED_OPERAND)
                && passed.any(|step| step.traits.contains(Traits::FEEDS_FIXED_OPERAND))
        };
        (is_free && is_local && !is_in_the_way() && self.groups.member(def.first()).is_none())
            .then_some(vcc)
    }

    /// Records that `def` is in `reg`, but for its `dead` dwords.
    #[inline(always)]
    pub(super) fn define(&mut self, def: VReg, reg: Reg, dead: u32, traits: Traits) {
        if reg.is_null() {
            return;
        }
        let first = PhysReg::new(def.bank(), reg.index);
        for offset in 0..def.dwords() {
            let place = first.offset(offset);
            self.registers.touch(place);
            if dead >> offset & 1 == 0 {
                self.registers
                    .occupy(place, def.first() + u32::from(offset), false);
            } else if traits.intersects(Traits::MEMORY_UNIT) {
                self.picker.reserve(place, self.position + LOAD_SHADOW);
            }
        }
        self.settle_group(def, first);
    }

    /// Keeps [`super::pick::Picker::clause`] up to date.
    #[inline]
    pub(super) fn follow_clause(&mut self, traits: Traits, srcs: impl Iterator<Item = Reg>) {
        if !traits.intersects(Traits::VMEM | Traits::SMEM) {
            self.picker.clause = [Mask::EMPTY; 3];
            return;
        }
        for (place, reg) in srcs.filter_map(|reg| Some((PhysReg::of(reg)?, reg))) {
            self.picker.clause[place.bank as usize].insert_window(place.index, reg.count);
        }
    }
}
