//! Moves whose registers M0 chooses: `movrel`, and `v_mov_b32` under `s_set_gpr_idx_on`.

use rgcn_isa::{Inst, Opcode, Operand, Reg};

use crate::registers::{Layout, Storage, lanes_in};
use crate::report::Outcome;
use crate::shadow::Word;
use crate::wave::Wave;
use crate::{Fault, Use};

pub(crate) fn handles(opcode: Opcode) -> bool {
    opcode.name().contains("_movrel")
}

pub(crate) fn run(inst: &Inst, layout: &Layout, wave: &mut Wave) -> Outcome {
    use Opcode::*;
    let m0 = wave.registers.read(Storage::M0, 0);
    let (index, moves_source, moves_result) = match inst.opcode {
        _ if inst.mods.has_dpp() || inst.mods.has_sdwa() => return Err(unsupported().into()),
        SMovrelsB32 | SMovrelsB64 | VMovrelsB32 => (m0, true, false),
        SMovreldB32 | SMovreldB64 | VMovreldB32 => (m0, false, true),
        VMovrelsdB32 => (m0, true, true),
        VMovB32 => {
            let is_vector = inst.srcs[0].reg().is_some_and(Reg::is_vector);
            (
                m0.map(|bits| bits & 255),
                is_vector && m0.bits >> 12 & 1 != 0,
                m0.bits >> 15 & 1 != 0,
            )
        }
        _ => return Err(unsupported().into()),
    };
    let moved = |operand: Operand, moves: bool| -> Outcome<Option<Storage>> {
        let Some(reg) = operand.reg().filter(|_| moves) else {
            return Ok(Some(layout.place(operand)));
        };
        let first = (u32::from(reg.index).wrapping_add(index.bits as u32))
            .try_into()
            .ok();
        let reg = first
            .map(|index| Reg { index, ..reg })
            .filter(|&reg| index.undefined == 0 && layout.check(reg).is_ok());
        reg.map_or(Ok(()), |reg| wave.waits.check_register(reg))
            .map_err(Fault::from)?;
        Ok(reg.map(|reg| layout.place(reg)))
    };
    // Reading an element that does not exist is harmless, as long as nothing depends on it.
    let source = moved(inst.srcs[0], moves_source)?;
    let result =
        moved(inst.defs[0].into(), moves_result)?.ok_or_else(|| match index.undefined {
            0 => Fault::RegisterLimit {
                register: format!("the destination plus {}", index.bits as i32),
                limit: layout.vgprs,
            },
            _ => Fault::Undefined(Use::Control),
        })?;
    let registers = &mut wave.registers;
    for lane in lanes_in(if inst.opcode.is_salu() {
        1
    } else {
        registers.exec()
    }) {
        let word = source.map_or(Word::junk(0xdead_beef), |source| {
            registers.read(source, lane)
        });
        registers.write_lane(result, lane, word);
        registers.write_scalar(result, word)?;
    }
    Ok(())
}

fn unsupported() -> Fault {
    Fault::Unsupported("register indexing on anything but a plain move".to_owned())
}
