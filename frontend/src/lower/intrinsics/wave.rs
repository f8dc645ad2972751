//! The `llvm.amdgcn` intrinsics for barriers, prefetches, the scheduler and the wave's life.

use rgcn_gpus::Generation;
use rgcn_ir::{NativeKind, Op, ScheduleGroup, Type, Value};

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::Result;
use crate::syntax::Ref;

const WORK_GROUP_BARRIER: u16 = u16::MAX;

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    use NativeKind::*;
    Some(match name {
        b"s.barrier" => |l, c| l.direct(c, Op::Barrier),
        b"wave.barrier" => |l, c| l.direct(c, Op::WaveBarrier),
        b"s.barrier.signal" => |l, c| l.split_barrier(c, Op::BarrierSignal, SBarrierSignal),
        b"s.barrier.wait" => |l, c| l.split_barrier(c, Op::BarrierWait, SBarrierWait),
        b"s.barrier.signal.var" => |l, c| l.named_barrier(c, SBarrierSignalVar),
        b"s.barrier.init" => |l, c| l.named_barrier(c, SBarrierInit),
        b"s.barrier.join" => |l, c| l.named_barrier(c, SBarrierJoin),
        b"s.get.named.barrier.state" => |l, c| l.named_barrier(c, SGetBarrierState),
        b"s.barrier.leave" => |l, c| {
            l.command(SBarrierLeave, 0, &[]);
            l.nothing(c)
        },
        b"s.wait.event.export.ready" => |l, c| {
            const EXPORT_READY: u32 = 2;
            l.command(SWaitEvent, EXPORT_READY, &[]);
            l.nothing(c)
        },
        b"s.prefetch.data" => |l, c| l.scalar_prefetch(c, SPrefetchData),
        b"s.prefetch.inst" => |l, c| l.scalar_prefetch(c, SPrefetchInst),
        b"s.sleep" => |l, c| l.direct_with_immediate(c, Op::Sleep, 16),
        b"s.setprio" => |l, c| l.direct_with_immediate(c, Op::SetPriority, 2),
        b"s.memtime" => |l, c| l.direct(c, Op::Clock),
        b"s.memrealtime" => |l, c| l.direct(c, Op::RealTime),
        b"endpgm" => |l, c| l.direct(c, Op::Exit),
        b"wave.id" => |l, c| l.wave_id(c),
        b"sched.barrier" => |l, c| l.direct_with_immediate(c, Op::ScheduleBarrier, 16),
        b"iglp.opt" => |l, c| l.direct_with_immediate(c, Op::ScheduleStrategy, 16),
        b"sched.group.barrier" => |l, c| {
            let [mask, size, id] = l.args(c)?.map(|arg| l.immediate(c, arg));
            let group = ScheduleGroup {
                mask: mask? as u16,
                size: size?.try_into().unwrap_or(u16::MAX),
                id: id? as u16,
            };
            l.direct_with(c, Op::ScheduleGroup, &[], Some(group.bits()))
        },
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn wave_id(&mut self, call: &Call<'_>) -> Result<Parts> {
        if self.linker.options.target.generation() >= Generation::Gfx12 {
            return self.direct(call, Op::WaveId);
        }
        let index = self.wave_index();
        self.finish(call, index)
    }

    /// Every target has the work-group's barrier.
    fn split_barrier(&mut self, call: &Call<'_>, op: Op, other: NativeKind) -> Result<Parts> {
        let [barrier] = self.args(call)?;
        if self.immediate(call, barrier)? as u16 == WORK_GROUP_BARRIER {
            self.direct_with(call, op, &[], None)
        } else {
            self.native_call(call, other)
        }
    }

    /// M0 has the barrier's number, which is part of its address, below the count of its members.
    fn named_barrier(&mut self, call: &Call<'_>, kind: NativeKind) -> Result<Parts> {
        let [barrier] = self.first_args(call)?;
        let address = self.address_bits(call, barrier, Type::I32)?;
        let number = self.code.binary_const(Op::LShr, address, 4);
        let mut word = self.code.binary_const(Op::And, number, 63);
        if let Some(&members) = call.args.get(1) {
            let members = self.typed(call, members, Type::I32)?;
            let members = self.code.binary_const(Op::Shl, members, 16);
            word = self.code.binary(Op::Or, word, members);
        }
        let result = self.command(kind, 0, &[word]);
        self.finish(call, result)
    }

    fn scalar_prefetch(&mut self, call: &Call<'_>, kind: NativeKind) -> Result<Parts> {
        let [pointer, lines] = self.args(call)?;
        let address = self.address_bits(call, pointer, Type::I64)?;
        let lines = self.typed(call, lines, Type::I32)?;
        self.command(kind, 0, &[address, lines]);
        self.nothing(call)
    }

    fn address_bits(&mut self, call: &Call<'_>, arg: Ref, ty: Type) -> Result<Value> {
        let pointer = self.pointer_argument(call, arg)?;
        self.require(call, self.code.ty(pointer).bits() == ty.bits())?;
        Ok(self.code.bitcast(pointer, ty))
    }
}
