//! Atomic read-modify-write operations, fences and barriers.
//!
//! Requires that the optimiser has expanded every atomic that is not
//! [native](rgcn_ir::AtomicUse::is_native).

use rgcn_gpus::{Feature, Generation};
use rgcn_ir::{Access, AtomicOp, Inst, Op, Space, Type, Value};
use rgcn_isa::Modifiers;
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::{Bank, Operand, Order, Tie};
use rgcn_isa::program::Pending;

use super::address::Family;
use super::model::{Operation, Protocol};
use crate::lowering::Lowering;

const I32: Type = Type::I32;
const I64: Type = Type::I64;
const F32: Type = Type::F32;
const F64: Type = Type::F64;
const F16X2: Type = Type::F16.with_lanes(2);
const BF16X2: Type = Type::BF16.with_lanes(2);

/// The barrier of the whole work-group, among those of gfx12.
const WORK_GROUP_BARRIER: i16 = -1;

/// One operation in each family of instructions.
struct Row {
    /// Without and with a result.
    local: [Opcode; 2],
    /// Flat, global and buffer, where one opcode does both.
    vector: [Opcode; 3],
}

const fn row(local: [Opcode; 2], vector: [Opcode; 3]) -> Row {
    Row { local, vector }
}

#[rustfmt::skip]
fn opcodes(inst: &Inst) -> Option<Row> {
    use AtomicOp as A;
    let op = inst.access().atomic_op();
    // Exchanges only move bits.
    let ty = if op == A::Swap || inst.op == Op::CompareSwap { Type::int(inst.ty.bits())? } else { inst.ty };
    Some(match (op, ty) {
        (_, I32) if inst.op == Op::CompareSwap =>
            row([DsCmpstoreB32, DsCmpstoreRtnB32], [FlatAtomicCmpswapB32, GlobalAtomicCmpswapB32, BufferAtomicCmpswapB32]),
        (_, I64) if inst.op == Op::CompareSwap =>
            row([DsCmpstoreB64, DsCmpstoreRtnB64], [FlatAtomicCmpswapB64, GlobalAtomicCmpswapB64, BufferAtomicCmpswapB64]),
        (A::Swap, I32) => row([DsStorexchgRtnB32, DsStorexchgRtnB32], [FlatAtomicSwapB32, GlobalAtomicSwapB32, BufferAtomicSwapB32]),
        (A::Swap, I64) => row([DsStorexchgRtnB64, DsStorexchgRtnB64], [FlatAtomicSwapB64, GlobalAtomicSwapB64, BufferAtomicSwapB64]),
        (A::Add, I32) => row([DsAddU32, DsAddRtnU32], [FlatAtomicAddU32, GlobalAtomicAddU32, BufferAtomicAddU32]),
        (A::Add, I64) => row([DsAddU64, DsAddRtnU64], [FlatAtomicAddU64, GlobalAtomicAddU64, BufferAtomicAddU64]),
        (A::Sub, I32) => row([DsSubU32, DsSubRtnU32], [FlatAtomicSubU32, GlobalAtomicSubU32, BufferAtomicSubU32]),
        (A::Sub, I64) => row([DsSubU64, DsSubRtnU64], [FlatAtomicSubU64, GlobalAtomicSubU64, BufferAtomicSubU64]),
        (A::And, I32) => row([DsAndB32, DsAndRtnB32], [FlatAtomicAndB32, GlobalAtomicAndB32, BufferAtomicAndB32]),
        (A::And, I64) => row([DsAndB64, DsAndRtnB64], [FlatAtomicAndB64, GlobalAtomicAndB64, BufferAtomicAndB64]),
        (A::Or, I32) => row([DsOrB32, DsOrRtnB32], [FlatAtomicOrB32, GlobalAtomicOrB32, BufferAtomicOrB32]),
        (A::Or, I64) => row([DsOrB64, DsOrRtnB64], [FlatAtomicOrB64, GlobalAtomicOrB64, BufferAtomicOrB64]),
        (A::Xor, I32) => row([DsXorB32, DsXorRtnB32], [FlatAtomicXorB32, GlobalAtomicXorB32, BufferAtomicXorB32]),
        (A::Xor, I64) => row([DsXorB64, DsXorRtnB64], [FlatAtomicXorB64, GlobalAtomicXorB64, BufferAtomicXorB64]),
        (A::SMin, I32) => row([DsMinI32, DsMinRtnI32], [FlatAtomicMinI32, GlobalAtomicMinI32, BufferAtomicMinI32]),
        (A::SMin, I64) => row([DsMinI64, DsMinRtnI64], [FlatAtomicMinI64, GlobalAtomicMinI64, BufferAtomicMinI64]),
        (A::SMax, I32) => row([DsMaxI32, DsMaxRtnI32], [FlatAtomicMaxI32, GlobalAtomicMaxI32, BufferAtomicMaxI32]),
        (A::SMax, I64) => row([DsMaxI64, DsMaxRtnI64], [FlatAtomicMaxI64, GlobalAtomicMaxI64, BufferAtomicMaxI64]),
        (A::UMin, I32) => row([DsMinU32, DsMinRtnU32], [FlatAtomicMinU32, GlobalAtomicMinU32, BufferAtomicMinU32]),
        (A::UMin, I64) => row([DsMinU64, DsMinRtnU64], [FlatAtomicMinU64, GlobalAtomicMinU64, BufferAtomicMinU64]),
        (A::UMax, I32) => row([DsMaxU32, DsMaxRtnU32], [FlatAtomicMaxU32, GlobalAtomicMaxU32, BufferAtomicMaxU32]),
        (A::UMax, I64) => row([DsMaxU64, DsMaxRtnU64], [FlatAtomicMaxU64, GlobalAtomicMaxU64, BufferAtomicMaxU64]),
        (A::Inc, I32) => row([DsIncU32, DsIncRtnU32], [FlatAtomicIncU32, GlobalAtomicIncU32, BufferAtomicIncU32]),
        (A::Inc, I64) => row([DsIncU64, DsIncRtnU64], [FlatAtomicIncU64, GlobalAtomicIncU64, BufferAtomicIncU64]),
        (A::Dec, I32) => row([DsDecU32, DsDecRtnU32], [FlatAtomicDecU32, GlobalAtomicDecU32, BufferAtomicDecU32]),
        (A::Dec, I64) => row([DsDecU64, DsDecRtnU64], [FlatAtomicDecU64, GlobalAtomicDecU64, BufferAtomicDecU64]),
        (A::USubCond, I32) => row([DsCondSubU32, DsCondSubRtnU32], [FlatAtomicCondSubU32, GlobalAtomicCondSubU32, BufferAtomicCondSubU32]),
        (A::USubSat, I32) => row([DsSubClampU32, DsSubClampRtnU32], [FlatAtomicCsubU32, GlobalAtomicCsubU32, BufferAtomicCsubU32]),
        (A::FAdd, F32) => row([DsAddF32, DsAddRtnF32], [FlatAtomicAddF32, GlobalAtomicAddF32, BufferAtomicAddF32]),
        (A::FAdd, F64) => row([DsAddF64, DsAddRtnF64], [FlatAtomicAddF64, GlobalAtomicAddF64, BufferAtomicAddF64]),
        (A::FMin, F32) => row([DsMinF32, DsMinRtnF32], [FlatAtomicMinF32, GlobalAtomicMinF32, BufferAtomicMinF32]),
        (A::FMin, F64) => row([DsMinF64, DsMinRtnF64], [FlatAtomicMinF64, GlobalAtomicMinF64, BufferAtomicMinF64]),
        (A::FMax, F32) => row([DsMaxF32, DsMaxRtnF32], [FlatAtomicMaxF32, GlobalAtomicMaxF32, BufferAtomicMaxF32]),
        (A::FMax, F64) => row([DsMaxF64, DsMaxRtnF64], [FlatAtomicMaxF64, GlobalAtomicMaxF64, BufferAtomicMaxF64]),
        (A::FAdd, F16X2) => row([DsPkAddF16, DsPkAddRtnF16], [FlatAtomicPkAddF16, GlobalAtomicPkAddF16, BufferAtomicPkAddF16]),
        (A::FAdd, BF16X2) => row([DsPkAddBf16, DsPkAddRtnBf16], [FlatAtomicPkAddBf16, GlobalAtomicPkAddBf16, BufferAtomicPkAddBf16]),
        _ => return None,
    })
}

impl Lowering<'_> {
    pub fn select_atomic(&mut self, value: Value, inst: &Inst) {
        let operands = self.function.operands_of(inst);
        let (pointer, space) = (operands[0], self.space_of(operands[0]));
        let (Some(row), false) = (opcodes(inst), space == Space::Private) else {
            return self.unsupported(inst);
        };
        let (family, is_used) = (self.family(space), self.is_used(value));
        let opcode = match family {
            Family::Ds => row.local[usize::from(is_used)],
            Family::Flat | Family::Scratch => row.vector[0],
            Family::Global => row.vector[1],
            Family::Buffer => row.vector[2],
        };
        self.require(opcode);
        let must_return = opcode.defs().first().is_some_and(|def| !def.optional)
            || matches!(opcode, GlobalAtomicCsubU32 | BufferAtomicCsubU32)
                && !self.is_at_least(Generation::Gfx12);
        let returns = is_used || must_return;

        let mut address = self.address(pointer, 0);
        match *operands {
            [_, expected, new] if family == Family::Ds => {
                address
                    .sources
                    .extend([new, expected].map(|data| self.register(data, Bank::Vgpr).into()));
            }
            [_, expected, new] => {
                let mut dwords = self.dwords(new);
                dwords.extend(self.dwords(expected));
                address.sources.push(self.tuple(Bank::Vgpr, &dwords).into());
            }
            _ => address
                .sources
                .push(self.register(operands[1], Bank::Vgpr).into()),
        }
        let result = if returns {
            self.new_register(Bank::Vgpr, inst.ty).into()
        } else {
            Operand::None
        };
        // A buffer atomic leaves the old value where its data was.
        let is_in_place = returns && family == Family::Buffer;
        let tie = if is_in_place {
            Tie::Source(address.sources.len() as u8 - 1)
        } else {
            Tie::None
        };

        let protocol = Protocol::of(
            Operation::Atomic { returns },
            space,
            inst.access(),
            self.target,
        );
        let order = protocol.order(Order::Write(self.reach(pointer)));
        protocol.before(self.mir);
        let atomic = self
            .mir
            .push(opcode, &[result][..returns.into()], &address.sources);
        atomic
            .set_mods(address.mods.with_cache(protocol.cache))
            .set_order(order)
            .set_tie(tie);
        protocol.after(self.mir);
        if returns {
            self.define(value, result);
        }
    }

    pub fn select_fence(&mut self, access: Access) {
        let protocol = Protocol::of(Operation::Fence, Space::Flat, access, self.target);
        protocol.before(self.mir);
        // Even a fence that takes no instruction keeps the scheduler from moving accesses across
        // it. Ahead of the real wait, this would hide from the scheduler which loads that awaits.
        self.mir.wait(Pending::NONE);
        protocol.after(self.mir);
    }

    /// Where the hardware does not split a barrier, all of it is done at the wait.
    pub fn select_barrier(&mut self, inst: &Inst) {
        let is_one_wave = self.mir.info.work_group_size_limit() <= self.target.wave_size();
        let is_split = self.target.has(Feature::SplitBarriers);
        if inst.op == Op::WaveBarrier || is_one_wave || inst.op == Op::BarrierSignal && !is_split {
            return self.mir.wait(Pending::NONE);
        }
        if !is_split {
            self.mir.push(SBarrier, &[], &[]).set_order(Order::Ordered);
            return;
        }
        if inst.op != Op::BarrierWait {
            let barrier = Operand::imm(WORK_GROUP_BARRIER as u32);
            let signal = self.mir.push(SBarrierSignal, &[], &[barrier]);
            signal.set_order(Order::Ordered);
        }
        if inst.op != Op::BarrierSignal {
            let mods = Modifiers::NONE.with_simm16(WORK_GROUP_BARRIER as u16);
            let wait = self.mir.push(SBarrierWait, &[], &[]);
            wait.set_mods(mods).set_order(Order::Ordered);
        }
    }
}
