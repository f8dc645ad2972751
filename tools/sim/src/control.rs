//! Branches, calls, barriers and the state registers.

use rgcn_gpus::Target;
use rgcn_isa::{Format, Inst, MemoryKind, Opcode};

use crate::hardware_registers::Field;
use crate::memory::IMAGE_BASE;
use crate::registers::{Layout, Storage};
use crate::report::{Outcome, Stop};
use crate::shadow::Word;
use crate::wave::{Surroundings, Wave};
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
    /// Arrives, and sets SCC if no other wave has.
    SignalIsFirst,
    BarrierState(Storage),
    /// A message that asks for an id or an address of the runtime, all of which are zero here.
    Query(Storage),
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
        let set_mode = |field| Control::Set {
            source: Storage::Const(simm16.into()),
            field,
        };
        // Barrier -1 is the work-group's. The others are the trap handler's, or are named.
        let is_group_barrier = source == Storage::Const(0xffff_ffff);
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
            SBarrierSignalIsfirst if is_group_barrier => Control::SignalIsFirst,
            SGetBarrierState if is_group_barrier => Control::BarrierState(result),
            SBarrierSignal if is_group_barrier => Control::Barrier {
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
            SSendmsgRtnB32 | SSendmsgRtnB64 if matches!(simm16, 0x80..=0x82 | 0x85..=0x87) => {
                Control::Query(result)
            }
            SGetregB32 => Control::Get {
                result,
                field: Field::of(simm16, layout.target),
            },
            SSetregB32 | SSetregImm32B32 => Control::Set {
                source,
                field: Field::of(simm16, layout.target),
            },
            SRoundMode => set_mode(Field::ROUNDING),
            SDenormMode => set_mode(Field::DENORMALS),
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
            SSethalt if simm16 & 7 == 0 => Control::Nothing,
            SCodeEnd | SSethalt | SSendmsghalt | SBarrierWait | SBarrierLeave => return None,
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
        around: &mut Surroundings,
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
            Control::SignalIsFirst => {
                if let Some(is_first) = around.barriers.is_first(wave.arrivals) {
                    registers.scc = Word::defined(is_first.into());
                }
                let signal = Control::Barrier {
                    arrives: true,
                    waits: false,
                };
                return signal.run(wave, next, target, around);
            }
            Control::BarrierState(result) => {
                registers.write_scalar(result, Word::defined(around.barriers.state()))?
            }
            Control::Query(result) => registers.write_scalar(result, Word::default())?,
            Control::Sleep => return Ok(Flow::Yield),
            Control::End => return Ok(Flow::End),
            Control::Trap(code) if registers.exec() == 0 => return Err(Fault::Trap(code).into()),
            Control::Trap(code) => {
                return Err(Stop::in_lane(
                    Fault::Trap(code),
                    registers.exec().trailing_zeros() as usize,
                ));
            }
            Control::InvalidateScalarCache => around.memory.invalidate_scalar_cache(),
            Control::Clock(result) => {
                registers.write_scalar(result, Word::defined(wave.executed))?
            }
            Control::Get { result, field } => {
                let word = field.read(wave);
                wave.registers.write_scalar(result, word)?;
            }
            Control::Set { source, field } => {
                let value = registers.read(source, 0);
                field.write(wave, value, target)?;
            }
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
