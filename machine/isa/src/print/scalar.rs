//! The operands and immediates of scalar instructions.

use std::fmt;

use super::Printer;
use crate::Opcode::*;
use crate::immediates::{DELAYS, SKIPS};
use crate::{Depctr, Waitcnt, hwreg_fields};

impl Printer<'_, '_> {
    pub(super) fn scalar(&mut self) -> fmt::Result {
        let inst = self.inst;
        let immediate = inst.mods.simm16();
        inst.def_regs().try_for_each(|def| self.operand(def))?;
        if matches!(inst.opcode, SGetregB32 | SSetregB32 | SSetregImm32B32) {
            let (id, offset, size) = hwreg_fields(immediate);
            self.operand(format_args!("hwreg({id}, {offset}, {size})"))?;
        } else if inst.opcode.src(0).optional
            && !inst.opcode.srcs().is_empty()
            && inst.srcs[0].is_none()
        {
            self.operand("null")?;
        }
        let is_16_bit =
            inst.opcode.format() == crate::Format::Sopk && inst.opcode != SSetregImm32B32;
        for position in self.shown_sources() {
            match inst.srcs[position].constant() {
                Some(bits) if is_16_bit => self.operand(format_args!("{:#x}", bits as u16))?,
                _ => self.operand(self.source(position))?,
            }
        }
        match inst.opcode {
            SGetregB32 | SSetregB32 | SSetregImm32B32 => Ok(()),
            SWaitcnt => self.waitcnt(immediate),
            SWaitcntDepctr => self.depctr(immediate),
            SDelayAlu => self.delay(immediate),
            opcode if opcode.is_branch() || matches!(opcode, SCallB64 | SBarrierWait) => {
                self.operand(immediate as i16)
            }
            opcode if opcode.has_simm16() && immediate < 64 => self.operand(immediate),
            opcode if opcode.has_simm16() => self.operand(format_args!("{immediate:#x}")),
            _ => Ok(()),
        }
    }

    /// Names the counters that are waited for, if that says all that the immediate does.
    fn counters(
        &mut self,
        immediate: u16,
        is_canonical: bool,
        counters: &[(&str, u8, u8)],
    ) -> fmt::Result {
        if !is_canonical || counters.iter().all(|(_, count, max)| count == max) {
            return self.operand(format_args!("{immediate:#x}"));
        }
        counters.iter().try_for_each(|(name, count, max)| {
            self.word_if(count != max, format_args!("{name}({count})"))
        })
    }

    fn waitcnt(&mut self, immediate: u16) -> fmt::Result {
        let (wait, max) = (
            Waitcnt::unpack(immediate, self.target),
            Waitcnt::max(self.target),
        );
        let counters = [
            ("vmcnt", wait.vm, max.vm),
            ("expcnt", wait.exp, max.exp),
            ("lgkmcnt", wait.lgkm, max.lgkm),
        ];
        self.counters(immediate, wait.pack(self.target) == immediate, &counters)
    }

    fn depctr(&mut self, immediate: u16) -> fmt::Result {
        let (mut wait, mut max) = (Depctr::unpack(immediate), Depctr::NONE);
        let (counts, maxima) = (
            wait.fields().map(|field| *field),
            max.fields().map(|field| *field),
        );
        let counters: [_; 7] =
            std::array::from_fn(|at| (Depctr::NAMES[at], counts[at], maxima[at]));
        self.counters(immediate, wait.pack() == immediate, &counters)
    }

    fn delay(&mut self, immediate: u16) -> fmt::Result {
        let bits = usize::from(immediate);
        match (
            DELAYS.get(bits & 15),
            SKIPS.get(bits >> 4 & 7),
            DELAYS.get(bits >> 7),
        ) {
            (Some(first), ..) if bits < 16 => write!(self.f, " instid0({first})"),
            (Some(first), Some(skip), Some(second)) => {
                write!(
                    self.f,
                    " instid0({first}) | instskip({skip}) | instid1({second})"
                )
            }
            _ => self.operand(format_args!("{immediate:#x}")),
        }
    }
}
