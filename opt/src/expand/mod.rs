//! Replaces what selection does not take by what it does.
//!
//! Each expansion builds its result through the folder, so it may use operations that are expanded
//! in turn. Expansions hold when the hardware's approximations are off by their documented error.

mod atomic;
mod block_copy;
mod convert;
mod divide;
mod elementary;
mod float_divide;
mod integer;
mod memory;
mod narrow;
mod shuffle;

use rgcn_gpus::Feature;
use rgcn_ir::{Inst, IntCond, Op, Space, Type, Typing, Value};

use crate::fold::Folder;
pub(crate) use memory::{is_access_size, raw_type};

impl Folder<'_> {
    /// The value of an instruction with inline operands, if it cannot stay as it is.
    #[inline]
    pub(crate) fn expand(&mut self, inst: &Inst) -> Option<Value> {
        if !self.is_lowering {
            return None;
        }
        let is_plainly_legal = match inst.op {
            Op::Add
            | Op::Sub
            | Op::Mul
            | Op::And
            | Op::Or
            | Op::Xor
            | Op::Shl
            | Op::LShr
            | Op::AShr => inst.ty == Type::I32 || inst.ty == Type::I64,
            Op::FAdd | Op::FMul | Op::Fma => inst.ty == Type::F32,
            Op::PtrAdd | Op::Extract | Op::Bitcast | Op::ZExt | Op::SExt | Op::SpaceCast => true,
            _ => false,
        };
        if is_plainly_legal {
            None
        } else {
            self.expand_rare(*inst)
        }
    }

    fn expand_rare(&mut self, inst: Inst) -> Option<Value> {
        let [a, b, _] = inst.args;
        match inst.op {
            Op::Load | Op::Store => self.expand_access(inst),
            Op::Atomic => self.expand_atomic(inst),
            Op::Select | Op::Freeze if inst.ty == Type::ptr(Space::Buffer) => {
                Some(self.expand_buffer_choice(inst))
            }
            Op::Shuffle => Some(self.expand_shuffle(a, b)),
            Op::BufferDescriptor => Some(self.buffer_parts(a)[0]),
            Op::BufferOffset => Some(self.buffer_parts(a)[1]),
            Op::WaveSize => Some(self.constant(Type::I32, self.setting.target.wave_size().into())),
            Op::Trunc if inst.ty == Type::I1 => {
                let word = self.widen_loosely(a);
                let bit = self.binary_const(Op::And, word, 1);
                Some(self.icmp_const(IntCond::Ne, bit, 0))
            }
            Op::ICmp if self.ty(a).bits() < 32 => Some(self.widen_compare(inst.int_cond(), a, b)),
            Op::FCmp | Op::FClass | Op::FrexpExp => self.widen_float_query(inst),
            Op::Ldexp => self.widen_float(inst),
            Op::FConvert | Op::FToS | Op::FToU | Op::SToF | Op::UToF => {
                self.expand_conversion(inst)
            }
            op if !op.is_pure() || !matches!(op.typing(), Typing::Same(_)) => None,
            _ if inst.ty.is_vector() => self.expand_pair(inst),
            _ if inst.ty.is_float() => self.widen_float(inst).or_else(|| self.expand_float(inst)),
            // These would extend both operands first.
            Op::SMin | Op::SMax | Op::UMin | Op::UMax
                if inst.ty == Type::I16 && self.setting.target.has(Feature::Insts16Bit) =>
            {
                None
            }
            _ if inst.ty == Type::I8 || inst.ty == Type::I16 => Some(self.widen_integer(inst)),
            _ if inst.ty == Type::I32 || inst.ty == Type::I64 => self.expand_integer(inst),
            _ => None,
        }
    }

    /// The same for an operation with a list of operands. Short copies are expanded even ahead of
    /// lowering, so that stack promotion sees their accesses.
    pub(crate) fn expand_list(&mut self, inst: Inst, operands: &[Value]) -> Option<Value> {
        match (inst.op, operands) {
            (Op::MemCopy | Op::MemMove | Op::MemSet, &[to, from, length]) => {
                self.expand_block_operation(inst, to, from, length)
            }
            (Op::CompareSwap, &[address, expected, new]) if self.is_lowering => {
                Some(self.compare_swap(address, expected, new, inst.access()))
            }
            _ => None,
        }
    }
}
