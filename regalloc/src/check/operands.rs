//! The instructions that stand for those of the machine IR.

use rgcn_isa::convention::STACK_POINTER;
use rgcn_isa::mir::{self, Bank, Op, Operand, VReg};
use rgcn_isa::program::Item;
use rgcn_isa::{Inst, Opcode, Reg, RegFile};

use super::effects::writes_exec;
use super::symbols::Symbol;
use super::{Checker, Verdict};
use crate::constraints::{Placement, alignment};
use crate::location::PhysReg;

impl Checker<'_> {
    /// Returns how many of the items it has used.
    pub(super) fn check_original(&mut self, index: u32, items: &[Item]) -> Verdict<u32> {
        let function = self.code.function;
        let (inst, body) = (&function.insts()[index as usize], self.mir_block().body);
        let context = |fault: String| format!("`{}`: {fault}", function.display_inst(inst));
        self.check_exec_is_restored()?;
        let mut operands = function
            .defs(inst)
            .iter()
            .chain(function.srcs(inst))
            .filter_map(|operand| operand.vreg());
        let is_in_body = body.range().contains(&(index as usize));
        let has_own_lanes = is_in_body && !self.is_past_body && !self.is_awake;
        if operands.any(|vreg| vreg.bank().is_vector()) && !has_own_lanes {
            return Err(context("vector operands outside the body".into()));
        }
        let count = match (inst.op, &items[0]) {
            (Op::Machine(opcode), Item::Inst(actual))
                if (actual.opcode, actual.mods) == (opcode, inst.mods) =>
            {
                // The handler of a trap takes an argument in allocated registers, and never
                // returns.
                self.is_before_trap =
                    matches!(items.get(1), Some(Item::Inst(next)) if next.opcode == Opcode::STrap);
                self.check_machine(inst, actual).map(|()| 1)
            }
            (Op::Wait(pending), &Item::Wait(actual)) if actual == pending => Ok(1),
            (Op::Marker(marker), &Item::Marker(actual)) if actual == marker => Ok(1),
            (
                Op::GlobalAddress(wanted),
                &Item::GlobalAddress {
                    sgpr,
                    global,
                    offset,
                },
            ) if (global, offset) == (wanted, inst.mods.offset()) => self
                .define(
                    function.defs(inst)[0],
                    Some(PhysReg::new(Bank::Sgpr, sgpr).reg(2)),
                )
                .map(|()| 1),
            (Op::Assembly(number), Item::Wait(_)) => {
                self.check_assembly(index, inst, number).map(|()| 1)
            }
            (Op::Call(number), _) => self.check_call(inst, &function.calls[number as usize], items),
            (Op::Fork { invert }, _) => self.check_fork(inst, invert, items),
            _ => Err("it has become something else".into()),
        };
        let wakes = matches!(
            inst.op,
            Op::Machine(Opcode::SOrSaveexecB32 | Opcode::SOrSaveexecB64)
        ) && is_in_body
            && function.srcs(inst)[0].constant().is_some();
        if wakes || self.is_awake && writes_exec(function, inst) {
            self.is_awake = wakes;
        } else if writes_exec(function, inst) {
            let is_fork = matches!(inst.op, Op::Fork { .. });
            let ends_body = is_in_body && self.mir_block().lane_exit == mir::LaneExit::Stop;
            self.is_past_body |= ends_body;
            if !is_fork && !ends_body && (is_in_body || index < body.start && self.has_vector_moves)
            {
                return Err(context("EXEC changes while vector values may move".into()));
            }
            self.exec_writes += 1;
            self.reset_exec();
        }
        count.map_err(context)
    }

    fn check_machine(&mut self, inst: &mir::Inst, actual: &Inst) -> Verdict {
        let (defs, srcs) = (self.code.function.defs(inst), self.code.function.srcs(inst));
        let mut regs = actual.srcs;
        if let (true, Some(implicit)) = (
            actual.opcode.reads_vcc(),
            regs.get_mut(actual.opcode.srcs().len()),
        ) {
            *implicit = Reg::vcc(self.code.target.lane_mask_dwords() as u8).into();
        }
        // The old value under a DPP move is read where the result goes.
        if let (mir::Tie::Source(source), Some(def)) = (inst.tie, actual.defs[0])
            && usize::from(source) >= actual.opcode.srcs().len()
        {
            regs[usize::from(source)] = def.into();
        }
        for (position, &reg) in regs.iter().enumerate() {
            self.check_source(srcs.get(position).copied().unwrap_or_default(), reg)?;
        }

        let placement = Placement::of(inst, self.code.target);
        for (position, def) in actual.defs.iter().enumerate() {
            let Some(def) = def.filter(|&def| PhysReg::of(def).is_some()) else {
                continue;
            };
            let tied = placement.ties[position].map(usize::from);
            if tied.is_some_and(|source| {
                regs[source].reg().map(|src| src.with_count(def.count)) != Some(def)
            }) {
                return Err(format!("{def} is not its tied source"));
            }
            let may_overlap = |source: usize, src: Reg| {
                Some(source) == tied || placement.accumulator == Some(source as u8) && src == def
            };
            let mut sources = regs
                .iter()
                .enumerate()
                .filter_map(|(source, src)| Some((source, src.reg()?)));
            if placement.is_early_clobber
                && sources.any(|(source, src)| src.overlaps(def) && !may_overlap(source, src))
            {
                return Err(format!("{def} overlaps a source"));
            }
        }
        if matches!(actual.defs, [Some(first), Some(second)] if first.overlaps(second)) {
            return Err("the definitions overlap".into());
        }
        (0..Inst::MAX_DEFS).try_for_each(|position| {
            self.define(
                defs.get(position).copied().unwrap_or_default(),
                actual.defs[position],
            )
        })
    }

    fn check_assembly(&mut self, index: u32, inst: &mir::Inst, number: u32) -> Verdict {
        let function = self.code.function;
        let assembly = &function.assemblies[number as usize];
        let site = self
            .trace
            .sites
            .iter()
            .find(|site| site.inst == index)
            .ok_or("it has no operands")?;
        let (defs, srcs) = site.operands.split_at(inst.def_range().len());
        function
            .srcs(inst)
            .iter()
            .zip(srcs)
            .try_for_each(|(&src, &actual)| self.check_source(src, actual))?;

        for (position, (&wanted, actual)) in function
            .defs(inst)
            .iter()
            .chain(function.srcs(inst))
            .zip(&site.operands)
            .enumerate()
        {
            let (Operand::Virtual(_), Some(reg)) = (wanted, actual.reg()) else {
                continue;
            };
            let tied = assembly
                .ties
                .get(position)
                .copied()
                .flatten()
                .map(|source| defs.len() + usize::from(source));
            let others = site.operands.iter().enumerate().filter(|&(other, _)| {
                position < defs.len() && other != position && Some(other) != tied
            });
            let mut kept_apart = others
                .filter_map(|(_, other)| other.reg())
                .chain(assembly.clobbers.iter().copied());
            if kept_apart.any(|other| other.overlaps(reg))
                || tied.is_some_and(|tied| site.operands[tied] != *actual)
            {
                return Err(format!("{reg} is shared, or is not its tied source"));
            }
        }
        for clobber in assembly
            .clobbers
            .iter()
            .filter(|&&reg| PhysReg::of(reg).is_some())
        {
            (0..clobber.count).for_each(|offset| self.write(clobber.part(offset, 1), Symbol::Junk));
        }
        function
            .defs(inst)
            .iter()
            .zip(defs)
            .try_for_each(|(&def, actual)| self.define(def, actual.reg()))
    }

    fn check_fork(&mut self, inst: &mir::Inst, invert: bool, items: &[Item]) -> Verdict<u32> {
        use Opcode::*;
        let (saved, condition) = (
            self.code.function.defs(inst)[0],
            self.code.function.srcs(inst)[0],
        );
        let exec = Reg::exec(self.code.target.lane_mask_dwords() as u8);
        let inst_at = |index: usize| match items.get(index) {
            Some(Item::Inst(inst)) => Ok(inst),
            _ => Err("the fork is incomplete".to_owned()),
        };
        let saves_first = matches!(inst_at(0)?.opcode, SMovB32 | SMovB64);
        if saves_first {
            self.check_source(exec.into(), inst_at(0)?.srcs[0])?;
            self.define(saved, inst_at(0)?.defs[0])?;
        }
        let narrowing = inst_at(saves_first.into())?;
        match (narrowing.opcode, invert) {
            (SAndSaveexecB32 | SAndSaveexecB64, false)
            | (SAndNot0SaveexecB32 | SAndNot0SaveexecB64, true) => {
                self.check_source(condition, narrowing.srcs[0])?;
                self.define(saved, narrowing.defs[0])?;
            }
            (SAndB32 | SAndB64, false) | (SAndNot1B32 | SAndNot1B64, true)
                if narrowing.defs[0] == Some(exec) =>
            {
                self.check_source(exec.into(), narrowing.srcs[0])?;
                self.check_source(condition, narrowing.srcs[1])?;
            }
            _ => return Err("it does not narrow EXEC".into()),
        }
        (self.inactive, self.saved_exec) = (Some(self.active.clone()), saved.vreg());
        Ok(1 + u32::from(saves_first))
    }

    pub(super) fn check_source(&self, src: Operand, actual: rgcn_isa::Operand) -> Verdict {
        let is_same = match (src, actual) {
            (Operand::Virtual(vreg) | Operand::Fixed(vreg, _), rgcn_isa::Operand::Reg(reg)) => {
                self.check_register(src, vreg, reg)?;
                for offset in 0..vreg.dwords() {
                    let dword = vreg.dword(offset);
                    self.expect(
                        dword.into(),
                        self.symbols.of(dword.first()),
                        self.read(reg.part(offset, 1)),
                    )?;
                }
                true
            }
            (Operand::Physical(wanted), rgcn_isa::Operand::Reg(reg)) => wanted == reg,
            (Operand::Const(wanted), rgcn_isa::Operand::Const(constant)) => wanted == constant,
            (Operand::None, rgcn_isa::Operand::None) => true,
            _ => false,
        };
        if is_same {
            Ok(())
        } else {
            Err(format!("{src} has become {actual:?}"))
        }
    }

    pub(super) fn define(&mut self, def: Operand, actual: Option<Reg>) -> Verdict {
        match (def, actual) {
            (Operand::Virtual(_), Some(reg)) if reg.is_null() => Ok(()),
            (Operand::Virtual(vreg) | Operand::Fixed(vreg, _), Some(reg)) => {
                self.check_register(def, vreg, reg)?;
                (0..).zip(vreg.ids()).try_for_each(|(offset, value)| {
                    self.write_allocated(reg.part(offset, 1), Symbol::Value(value))
                })
            }
            (Operand::Physical(wanted), Some(reg)) if wanted == reg => {
                let is_allocated =
                    PhysReg::of(reg).is_some() && !self.is_reserved(reg) && !self.is_before_trap;
                if is_allocated {
                    Err(format!("{reg} is not the machine IR's to write"))
                } else {
                    Ok(())
                }
            }
            (Operand::None, None) => Ok(()),
            _ => Err(format!("{def} has become {actual:?}")),
        }
    }

    fn check_register(&self, operand: Operand, vreg: VReg, reg: Reg) -> Verdict {
        let fits = PhysReg::of(reg).is_some_and(|place| place.bank == vreg.bank())
            && reg.count == vreg.dwords()
            && reg
                .index
                .is_multiple_of(alignment(vreg.bank(), reg.count, self.code.target))
            && !matches!(operand, Operand::Fixed(_, fixed) if fixed != reg);
        if fits {
            Ok(())
        } else {
            Err(format!("{operand} cannot be in {reg}"))
        }
    }

    fn is_reserved(&self, reg: Reg) -> bool {
        reg.file == RegFile::Vgpr && {
            let reserved = &self.code.function.whole_wave_vgprs;
            reg.index < reserved.end && reg.end() > reserved.start.into()
        } || reg.overlaps(rgcn_isa::mir::Function::SCRATCH_DESCRIPTOR)
            && self.code.function.has_scratch_descriptor(self.code.target)
            || reg.overlaps(STACK_POINTER.with_count(2)) && self.kernel.info.frame.has_stack()
    }

    /// Fails unless the kernel has this register to itself, and can launch with it.
    pub(super) fn check_is_owned(&self, reg: Reg) -> Verdict {
        let (info, target) = (&self.kernel.info, self.code.target);
        let (counts, most) = (
            info.registers,
            target.register_budget(1, info.work_group_size_limit()),
        );
        let count = match reg.file {
            RegFile::Sgpr => counts.sgprs.min(most.sgprs),
            RegFile::Vgpr => counts.vgprs.min(most.vgprs),
            RegFile::Agpr => counts.agprs.min(most.agprs),
            RegFile::Special => Reg::vcc(target.lane_mask_dwords() as u8).end() as u32,
        };
        let launches = target.total_vgprs(counts.vgprs, counts.agprs) <= most.total_vgprs;
        let is_owned = reg.end() as u32 <= count && launches && !self.is_reserved(reg);
        if is_owned {
            Ok(())
        } else {
            Err(format!("{reg} is not the kernel's to use"))
        }
    }

    /// Writes one allocated register in the active lanes.
    pub(super) fn write_allocated(&mut self, reg: Reg, symbol: Symbol) -> Verdict {
        self.check_is_owned(reg)?;
        if reg.file == RegFile::Vgpr {
            self.written_vgprs.insert(reg.index);
        }
        self.write(reg, symbol);
        Ok(())
    }
}
