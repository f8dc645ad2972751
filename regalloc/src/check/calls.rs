//! Calls and returns: the arguments are in their registers, and afterwards only what a callee keeps
//! is known.

use rgcn_isa::convention::{RETURN_ADDRESS, is_preserved};
use rgcn_isa::mir::{self, Call, Callee, Operand};
use rgcn_isa::program::Item;
use rgcn_isa::{Opcode, RegFile};

use super::{Checker, Verdict};
use crate::location::Location;

impl Checker<'_> {
    /// Returns how many of the items it has used.
    pub(super) fn check_call(
        &mut self,
        inst: &mir::Inst,
        call: &Call,
        items: &[Item],
    ) -> Verdict<u32> {
        let (function, target) = (self.code.function, self.code.target);
        let has_address = match (call.callee, &items[0]) {
            (
                Callee::Direct(wanted),
                &Item::GlobalAddress {
                    sgpr,
                    global,
                    offset: 0,
                },
            ) if (sgpr, global) == (RETURN_ADDRESS.index, wanted) => true,
            (Callee::Direct(_), _) => return Err("it lacks the callee's address".into()),
            _ => false,
        };
        let opcode = if call.callee == Callee::Caller {
            Opcode::SSetpcB64
        } else {
            Opcode::SSwappcB64
        };
        match items.get(usize::from(has_address)) {
            Some(Item::Inst(actual))
                if actual.opcode == opcode && actual.srcs[0] == RETURN_ADDRESS.into() => {}
            _ => return Err("it does not jump".into()),
        }
        for (&source, &reg) in function.srcs(inst).iter().zip(&call.registers) {
            self.expect(
                source,
                self.symbols
                    .of_operand(source, self.block, self.exec_writes),
                self.read(reg),
            )?;
        }

        let survives = |location: &Location| match *location {
            Location::Register(place) => is_preserved(place.reg(1).file, place.index, target),
            Location::Lane { vgpr, .. } => is_preserved(RegFile::Vgpr, vgpr, target),
            _ => true,
        };
        self.scalars.retain(|location, _| survives(location));
        self.active.retain(|location, _| survives(location));
        for &def in function.defs(inst) {
            let Operand::Fixed(_, reg) = def else {
                return Err("a result has no register".into());
            };
            self.define(def, Some(reg))?;
        }
        Ok(1 + u32::from(has_address))
    }

    /// A function must save all lanes of a VGPR that it writes with no regard for EXEC.
    pub(super) fn check_saved_lanes(&self) -> Verdict {
        let written = self.lane_registers.union(&self.whole_wave_temporaries);
        match written
            .filter(|index| !self.trace.whole_wave.contains(index))
            .min()
        {
            Some(index) => Err(format!(
                "the inactive lanes of v{index} are overwritten, and not listed"
            )),
            None => Ok(()),
        }
    }
}
