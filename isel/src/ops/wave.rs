//! Traps, clocks and other operations on the wave as a whole.

use rgcn_gpus::{Feature, Generation};
use rgcn_ir::{Inst, Op, ScheduleGroup, Value};
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::{Operand, Order};
use rgcn_isa::program::Marker;
use rgcn_isa::{Modifiers, Reg, hwreg};

use crate::lowering::Lowering;

const TRAP: u16 = 2;
const DEBUG_TRAP: u16 = 3;
const MESSAGE_INTERRUPT: u16 = 1;
const MESSAGE_GET_DOORBELL: u16 = 128;
const MESSAGE_GET_REALTIME: u16 = 131;
const QUEUE_WAVE_ABORT: u32 = 1 << 10;
const HALT_FATALLY: u16 = 5;

impl Lowering<'_> {
    pub fn select_wave_operation(&mut self, value: Value, inst: &Inst) {
        let immediate = inst.imm() as u16;
        let result = match inst.op {
            Op::Trap => return self.trap(),
            Op::DebugTrap => self.in_place(STrap, DEBUG_TRAP),
            Op::Sleep => self.in_place(SSleep, immediate),
            Op::SetPriority => {
                self.place_schedule_requests();
                self.in_place(SSetprio, immediate)
            }
            Op::WaveId if self.is_at_least(Generation::Gfx12) => {
                self.bit_field(Reg::ttmp(8, 1).into(), 25, 5, false)
            }
            Op::WaveId => return self.unsupported(inst),
            Op::RealTime if self.has(SSendmsgRtnB64) => {
                self.in_place(SSendmsgRtnB64, MESSAGE_GET_REALTIME)
            }
            Op::RealTime => self.in_place(SMemrealtime, 0),
            _ if self.has(SMemtime) => self.in_place(SMemtime, 0),
            _ => self.shader_cycles(),
        };
        self.define(value, result);
    }

    /// An instruction with no sources, which nothing may cross.
    fn in_place(&mut self, opcode: Opcode, immediate: u16) -> Operand {
        self.fixed(opcode, &[], Modifiers::NONE.with_simm16(immediate))
    }

    /// Lanes that leave a kernel by themselves spare the others.
    pub fn select_exit(&mut self, ends_path: bool) {
        if !ends_path || self.function.kernel.is_none() {
            self.in_place(SEndpgm, 0);
        }
    }

    pub fn select_schedule_request(&mut self, inst: &Inst) {
        let marker = match inst.op {
            Op::ScheduleBarrier => Marker::Barrier(inst.imm() as u16),
            Op::ScheduleStrategy => Marker::Strategy(inst.imm() as u16),
            _ => {
                let ScheduleGroup { mask, size, id } = ScheduleGroup::from_bits(inst.imm());
                Marker::Group { mask, size, id }
            }
        };
        self.values.requests.push(marker);
        if inst.op == Op::ScheduleBarrier {
            self.place_schedule_requests();
        }
    }

    /// A request is about the whole region that it is in, so it goes at the end of that.
    pub fn place_schedule_requests(&mut self) {
        for marker in self.values.requests.drain(..) {
            self.mir.marker(marker, Order::Fixed);
        }
    }

    fn shader_cycles(&mut self) -> Operand {
        let (low_id, high_id) = (29, 30);
        if !self.is_at_least(Generation::Gfx12) {
            let low = self.in_place(SGetregB32, hwreg(low_id, 0, 20));
            return self.pair([low, Operand::imm(0)]);
        }
        // If the high half changed between its two readings, the low half was zero at some point in
        // between.
        let [before, low, high] =
            [high_id, low_id, high_id].map(|id| self.in_place(SGetregB32, hwreg(id, 0, 32)));
        self.salu(SCmpEqU32, &[before, high]);
        let low = self.salu(SCselectB32, &[low, Operand::imm(0)]);
        self.pair([low, high])
    }

    /// The wave never goes on from here, so it may overwrite any register.
    fn trap(&mut self) {
        if !self.is_at_least(Generation::Gfx9) {
            self.set_register(SMovB64, Reg::sgpr(0, 2), &[self.entry.queue_ptr]);
        }
        self.in_place(STrap, TRAP);
        if self.target.has(Feature::TrapNopBug) {
            let doorbell = self.in_place(SSendmsgRtnB32, MESSAGE_GET_DOORBELL);
            let doorbell = self.bit_field(doorbell, 0, 10, false);
            self.set_register(SOrB32, Reg::M0, &[doorbell, Operand::imm(QUEUE_WAVE_ABORT)]);
            self.in_place(SSendmsg, MESSAGE_INTERRUPT);
            self.in_place(SSethalt, HALT_FATALLY);
        }
    }
}
