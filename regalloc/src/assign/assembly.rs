//! Places all operands of a statement of inline assembly at once, and empties the registers that it
//! clobbers.
//!
//! Each operand first gets a window of its own. Whatever else is in those windows then moves out,
//! and the sources are copied in. No definition shares a register with a source unless it is tied
//! to it.

use rgcn_isa::Reg;
use rgcn_isa::mir::{Assembly, Bank, Inst, Operand, VReg};
use rgcn_isa::program::{Item, Pending};

use super::mask::Mask;
use super::registers::DUPLICATE;
use super::{Stop, Walk};
use crate::location::{Location, PhysReg};
use crate::sets::all_dwords;
use crate::splice::Site;

/// The first register of each operand, the definitions first.
struct Plan {
    firsts: Vec<Option<u8>>,
    /// The registers of the operands, and the clobbers.
    taken: [Mask; 3],
    /// The registers of the sources that are read where they already are.
    in_place: [Mask; 3],
}

impl Plan {
    fn take(&mut self, operand: usize, vreg: VReg, first: u8) {
        self.firsts[operand] = Some(first);
        self.taken[vreg.bank() as usize].insert_window(first, vreg.dwords());
    }
}

impl Walk<'_> {
    /// Keeps spare registers away from those that assembly insists on. Scalar spares hold nothing
    /// for long, so they may be clobbered.
    pub(super) fn note_assembly_registers(&mut self) {
        let function = self.function;
        if function.assemblies.is_empty() {
            return;
        }
        let clobbers = function
            .assemblies
            .iter()
            .flat_map(|assembly| &assembly.clobbers)
            .filter(|reg| reg.is_vector());
        let fixed = function.operands().iter().filter_map(|operand| {
            if let Operand::Fixed(_, reg) = operand {
                Some(reg)
            } else {
                None
            }
        });
        for (place, reg) in clobbers
            .chain(fixed)
            .filter_map(|reg| Some((PhysReg::of(*reg)?, reg)))
        {
            self.registers
                .file_mut(place.bank)
                .touched
                .insert_window(place.index, reg.count);
        }
    }

    #[cold]
    pub(super) fn assembly(
        &mut self,
        index: u32,
        inst: &Inst,
        assembly: &Assembly,
    ) -> Result<(), Stop> {
        self.flush();
        let range = inst.def_range().start..inst.src_range().end;
        let (operands, dying) = (
            &self.function.operands()[range.clone()],
            &self.liveness.dying[range],
        );
        let def_count = inst.def_range().len();
        let mut plan = self.plan(operands, dying, assembly, false);
        while plan.is_none() {
            plan = self.plan(operands, dying, assembly, true);
            if plan.is_none() && !Bank::ALL.into_iter().any(|bank| self.grow(bank)) {
                return Err(Stop::OutOfSpares);
            }
        }
        let Some(plan) = plan else {
            return Err(Stop::OutOfSpares);
        };
        let placed = |operand: usize| {
            let vreg = operands[operand].vreg()?;
            Some((vreg, PhysReg::new(vreg.bank(), plan.firsts[operand]?)))
        };

        for bank in Bank::ALL {
            let (taken, in_place) = (plan.taken[bank as usize], plan.in_place[bank as usize]);
            let file = self.registers.file_mut(bank);
            file.touched |= taken & file.allowed;
            for index in taken & file.used & !in_place {
                self.clear_window(PhysReg::new(bank, index), 1, taken);
            }
        }
        self.flush();
        let mut copies = Vec::new();
        for (src, first) in (def_count..operands.len()).filter_map(placed) {
            for (to, value) in (0..)
                .map(|offset| first.offset(offset))
                .take(src.dwords().into())
                .zip(src.ids())
            {
                if !plan.in_place[to.bank as usize].contains(to.index) {
                    self.shuffle
                        .add(Location::Register(to), self.registers.location(value));
                    self.registers.occupy(to, DUPLICATE, false);
                    copies.push(to);
                }
            }
        }
        self.flush();

        copies
            .into_iter()
            .for_each(|place| self.registers.vacate(place));
        for (src, &dying) in operands.iter().zip(dying).skip(def_count) {
            src.vreg()
                .into_iter()
                .for_each(|src| self.registers.release_some(src, dying));
        }
        for (operand, (def, first)) in
            (0..def_count).filter_map(|operand| Some((operand, placed(operand)?)))
        {
            let live = (0..def.dwords()).filter(|offset| dying[operand] >> offset & 1 == 0);
            live.for_each(|offset| {
                self.registers
                    .occupy(first.offset(offset), def.first() + u32::from(offset), false)
            });
            self.settle_group(def, first);
        }

        let actual = |operand: usize| match (operands[operand], placed(operand)) {
            (Operand::Const(constant), _) => rgcn_isa::Operand::Const(constant),
            (Operand::Physical(reg), _) => reg.into(),
            (_, place) => place.map(|(vreg, first)| first.reg(vreg.dwords())).into(),
        };
        let site = Site {
            item: self.kernel.items.len() as u32,
            inst: index,
            operands: (0..operands.len()).map(actual).collect(),
        };
        if let Some(trace) = &mut self.trace {
            trace.sites.push(site.clone());
        }
        self.sites.push(site);
        self.note_origin(index);
        self.emit(Item::Wait(Pending::NONE));
        Ok(())
    }

    /// Chooses the windows: near to where things are, or with `pack` as low as each can go.
    fn plan(
        &mut self,
        operands: &[Operand],
        dying: &[u32],
        assembly: &Assembly,
        pack: bool,
    ) -> Option<Plan> {
        let def_count = assembly.ties.len();
        let mut plan = Plan {
            firsts: vec![None; operands.len()],
            taken: [Mask::EMPTY; 3],
            in_place: [Mask::EMPTY; 3],
        };
        for (place, reg) in assembly
            .clobbers
            .iter()
            .filter_map(|reg: &Reg| Some((PhysReg::of(*reg)?, reg)))
        {
            plan.taken[place.bank as usize].insert_window(place.index, reg.count);
        }
        let vregs = || {
            operands
                .iter()
                .enumerate()
                .filter_map(|(operand, this)| Some((operand, this.vreg()?)))
        };
        for (operand, vreg) in vregs() {
            if let Operand::Fixed(_, reg) = operands[operand] {
                plan.take(operand, vreg, reg.index);
            }
        }
        let is_tied = |operand: usize| assembly.ties.contains(&Some((operand - def_count) as u8));
        for (operand, src) in vregs().filter(|&(operand, _)| !pack && operand >= def_count) {
            let Some(first) = self.registers.run(src, self.alignment(src)) else {
                continue;
            };
            let is_clear =
                plan.taken[src.bank() as usize].count_in_window(first.index, src.dwords()) == 0;
            if plan.firsts[operand].is_none()
                && is_clear
                && (!is_tied(operand) || dying[operand] == all_dwords(src))
            {
                plan.take(operand, src, first.index);
                plan.in_place[src.bank() as usize].insert_window(first.index, src.dwords());
            }
        }

        let needs_window = |&(operand, _): &(usize, VReg)| {
            plan.firsts[operand].is_none() && assembly.ties.get(operand).is_none_or(Option::is_none)
        };
        let mut waiting: Vec<_> = vregs().filter(needs_window).collect();
        waiting.sort_by_key(|(_, vreg)| std::cmp::Reverse(vreg.dwords()));
        for (operand, vreg) in waiting {
            let (file, taken) = (
                self.registers.file(vreg.bank()),
                plan.taken[vreg.bank() as usize],
            );
            let (free, allowed) = (file.free() & !taken, file.allowed & !taken);
            let last_use = self.liveness.lives[vreg.first() as usize].last_use;
            let nearby = if pack {
                None
            } else {
                self.pick(vreg, free, last_use)
            };
            let first = nearby.or_else(|| {
                allowed
                    .window_starts(vreg.dwords(), self.alignment(vreg))
                    .first()
            })?;
            plan.take(operand, vreg, first);
        }
        for (def, tie) in assembly.ties.iter().enumerate() {
            plan.firsts[def] = tie.map_or(plan.firsts[def], |source| {
                plan.firsts[def_count + usize::from(source)]
            });
        }
        Some(plan)
    }
}
