//! Branches, calls, barriers and the state registers.

use rgcn_gpus::{Generation, Target};
use rgcn_isa::{Format, Inst, MemoryKind, Opcode};

use crate::memory::{IMAGE_BASE, LOCAL_APERTURE, Memory, PRIVATE_APERTURE};
use crate::registers::{Layout, Storage};
use crate::report::{Outcome, Stop};
use crate::shadow::{Word, low_bits};
use crate::wave::Wave;
use crate::{Fault, Use};

/// What a wave does after an instruction.
pub(crate) enum Flow {
    Next,
    /// Goes to an address in the image.
    Jump(u64),
    /// Lets the other waves run first.
    Yield,
    End,
}

#[derive(Clone)]
pub(crate) enum Control {
    /// A hint, or a cache operation that the simulator's one coherent memory does not need.
    Nothing,
    /// Taken if the condition has that value.
    Branch {
        condition: Storage,
        wanted: u64,
        target: u64,
    },
    /// Saves the address of the next instruction, and jumps if there is a target.
    Call {
        link: Storage,
        target: Option<Storage>,
    },
    Barrier {
        arrives: bool,
        waits: bool,
    },
    Sleep,
    End,
    Trap(u16),
    InvalidateScalarCache,
    /// Reads a clock, as `s_memtime` does.
    Clock(Storage),
    Get {
        result: Storage,
        field: Field,
    },
    Set {
        source: Storage,
        field: Field,
    },
    /// Sets the index, the operands that it applies to, or both, and turns indexing on or off.
    Indexing {
        index: Option<Storage>,
        operands: Option<u16>,
        on: Option<bool>,
    },
}

/// Some bits of a hardware register.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    register: u16,
    shift: u32,
    mask: u64,
}

const MODE: u16 = 1;
const SH_MEM_BASES: u16 = 15;
const FLAT_SCR_LO: u16 = 20;
const FLAT_SCR_HI: u16 = 21;
const SHADER_CYCLES: u16 = 29;

impl Field {
    fn of(simm16: u16) -> Field {
        Field {
            register: simm16 & 63,
            shift: u32::from(simm16 >> 6 & 31),
            mask: low_bits(u32::from(simm16 >> 11) + 1),
        }
    }
}

impl Control {
    /// `next` is the address of the instruction that follows.
    pub fn new(inst: &Inst, next: u64, layout: &Layout) -> Option<Control> {
        use Opcode::*;
        let (result, source, simm16) = (
            layout.place(inst.defs[0]),
            layout.place(inst.srcs[0]),
            inst.mods.simm16(),
        );
        let target = next.wrapping_add_signed(4 * i64::from(simm16 as i16));
        let branch = |condition, wanted| Control::Branch {
            condition,
            wanted,
            target,
        };
        let set_mode = |shift| Control::Set {
            source: Storage::Const(simm16.into()),
            field: Field {
                register: MODE,
                shift,
                mask: 15,
            },
        };
        Some(match inst.opcode {
            SBranch => branch(Storage::NONE, 0),
            SCbranchScc0 => branch(Storage::Scc, 0),
            SCbranchScc1 => branch(Storage::Scc, 1),
            SCbranchVccz => branch(Storage::Vccz, 1),
            SCbranchVccnz => branch(Storage::Vccz, 0),
            SCbranchExecz => branch(Storage::Execz, 1),
            SCbranchExecnz => branch(Storage::Execz, 0),
            SGetpcB64 => Control::Call {
                link: result,
                target: None,
            },
            SSetpcB64 | SSwappcB64 => Control::Call {
                link: result,
                target: Some(source),
            },
            SCallB64 => Control::Call {
                link: result,
                target: Some(Storage::Const(IMAGE_BASE.wrapping_add(target))),
            },
            SBarrier => Control::Barrier {
                arrives: true,
                waits: true,
            },
            // Barrier -1 is the work-group's.
            SBarrierSignal if source == Storage::Const(0xffff_ffff) => Control::Barrier {
                arrives: true,
                waits: false,
            },
            SBarrierWait if simm16 == 0xffff => Control::Barrier {
                arrives: false,
                waits: true,
            },
            SSleep | SSleepVar => Control::Sleep,
            SEndpgm => Control::End,
            // Trap 3 is a breakpoint, which does nothing without a debugger.
            STrap if simm16 != 3 => Control::Trap(simm16),
            SDcacheInv | SDcacheInvVol => Control::InvalidateScalarCache,
            SMemtime | SMemrealtime => Control::Clock(result),
            SSendmsgRtnB32 | SSendmsgRtnB64 if simm16 == 0x83 => Control::Clock(result),
            SGetregB32 => Control::Get {
                result,
                field: Field::of(simm16),
            },
            SSetregB32 | SSetregImm32B32 => Control::Set {
                source,
                field: Field::of(simm16),
            },
            SRoundMode => set_mode(0),
            SDenormMode => set_mode(4),
            SSetGprIdxOn => Control::Indexing {
                index: Some(source),
                operands: Some(simm16),
                on: Some(true),
            },
            SSetGprIdxIdx => Control::Indexing {
                index: Some(source),
                operands: None,
                on: None,
            },
            SSetGprIdxMode => Control::Indexing {
                index: None,
                operands: Some(simm16),
                on: None,
            },
            SSetGprIdxOff => Control::Indexing {
                index: None,
                operands: None,
                on: Some(false),
            },
            SCodeEnd | SSethalt | SSendmsghalt | SBarrierWait => return None,
            VNop | DsNop | SVersion | SWaitcntExpcnt => Control::Nothing,
            opcode
                if opcode.format() == Format::Sopp
                    || opcode.is_prefetch()
                    || opcode.memory() == Some(MemoryKind::CacheControl) =>
            {
                Control::Nothing
            }
            _ => return None,
        })
    }

    pub fn run(
        &self,
        wave: &mut Wave,
        next: u64,
        target: Target,
        memory: &mut Memory,
    ) -> Outcome<Flow> {
        let registers = &mut wave.registers;
        match *self {
            Control::Nothing => {}
            Control::Branch {
                condition,
                wanted,
                target,
            } => {
                if registers.require(condition, Use::Branch)? == wanted {
                    return Ok(Flow::Jump(target));
                }
            }
            Control::Call { link, target } => {
                let target = target
                    .map(|target| registers.require(target, Use::Branch))
                    .transpose()?;
                registers.write_scalar(link, Word::defined(IMAGE_BASE + next))?;
                return Ok(target.map_or(Flow::Next, |target| {
                    Flow::Jump(target.wrapping_sub(IMAGE_BASE))
                }));
            }
            Control::Barrier { arrives, waits } => {
                (wave.arrivals, wave.awaited) = (
                    wave.arrivals + u64::from(arrives),
                    wave.awaited + u64::from(waits),
                );
                if let Some(timeline) = &mut wave.timeline {
                    timeline.arrival = if arrives {
                        timeline.clock
                    } else {
                        timeline.arrival
                    };
                    timeline.at_barrier = waits;
                }
                return Ok(if waits { Flow::Yield } else { Flow::Next });
            }
            Control::Sleep => return Ok(Flow::Yield),
            Control::End => return Ok(Flow::End),
            Control::Trap(code) if registers.exec() == 0 => return Err(Fault::Trap(code).into()),
            Control::Trap(code) => {
                return Err(Stop::in_lane(
                    Fault::Trap(code),
                    registers.exec().trailing_zeros() as usize,
                ));
            }
            Control::InvalidateScalarCache => memory.invalidate_scalar_cache(),
            Control::Clock(result) => {
                registers.write_scalar(result, Word::defined(wave.executed))?
            }
            Control::Get { result, field } => {
                let word = match field.register {
                    MODE => Word::defined(wave.mode.bits().into()),
                    SH_MEM_BASES => Word::defined((LOCAL_APERTURE | PRIVATE_APERTURE >> 16).into()),
                    SHADER_CYCLES => Word::defined(wave.executed),
                    _ => Word::junk(0x5a5a_5a5a),
                };
                registers
                    .write_scalar(result, word.map(|bits| bits >> field.shift & field.mask))?;
            }
            Control::Set { source, field } => set_field(wave, source, field, target)?,
            Control::Indexing {
                index,
                operands,
                on,
            } => {
                let mut m0 = registers.read(Storage::M0, 0);
                m0 = index.map_or(m0, |index| m0.insert(registers.read(index, 0), 0xff));
                m0 = operands.map_or(m0, |operands| {
                    m0.insert(Word::defined(u64::from(operands) << 12), 0xf000)
                });
                registers.write_scalar(Storage::M0, m0)?;
                wave.indexing = on.unwrap_or(wave.indexing);
            }
        }
        Ok(Flow::Next)
    }
}

fn set_field(wave: &mut Wave, source: Storage, field: Field, target: Target) -> Outcome {
    let (value, mask) = (
        wave.registers
            .read(source, 0)
            .map(|bits| bits << field.shift),
        field.mask << field.shift,
    );
    match field.register {
        MODE if value.undefined & mask != 0 => Err(Fault::Undefined(Use::Control).into()),
        MODE => {
            wave.mode = wave.mode.with_bits(
                Word::defined(wave.mode.bits().into())
                    .insert(value, mask)
                    .bits as u32,
            )?;
            Ok(())
        }
        FLAT_SCR_LO | FLAT_SCR_HI if target.generation() == Generation::Gfx10 => {
            let place = Storage::FLAT_SCRATCH.dword((field.register - FLAT_SCR_LO).into());
            wave.registers
                .write_scalar(place, wave.registers.read(place, 0).insert(value, mask))
        }
        register => Err(Fault::Unsupported(format!("writing hardware register {register}")).into()),
    }
}
