//! Rules for buffer pointers, which become `buffer_ptr(descriptor, offset) + constant`.

use rgcn_gpus::{Generation, Target};
use rgcn_ir::{Function, Inst, IntCond, Op, Type, Value};

use super::{Folder, FolderMemory, Widening};

/// In a descriptor's last dword: the lane's number is added to the index, and from gfx10 the kind of
/// range check, of which this one counts bytes.
const ADDS_LANE: u64 = 1 << 23;
const CHECKS_BYTES: u64 = 3 << 28;

/// A pointer into a buffer that is just so many bytes, with no stride and no swizzle.
#[derive(Clone, Copy)]
pub(crate) struct PlainBuffer {
    pub offset: Value,
    pub size: Value,
}

impl FolderMemory {
    pub(crate) fn plain_buffer(
        &self,
        function: &Function,
        pointer: Value,
        target: Target,
    ) -> Option<PlainBuffer> {
        let inst = Some(&function[pointer]).filter(|inst| inst.op == Op::BufferPtr)?;
        let [_, high, size, flags] = function.descriptor_words(inst.args[0])?;
        let flags = function.constant_bits(flags)?;
        let checks_bytes = target.generation() < Generation::Gfx10 || !flags & CHECKS_BYTES == 0;
        (self.known(high).max <= 0xffff && flags & ADDS_LANE == 0 && checks_bytes).then_some(
            PlainBuffer {
                offset: inst.args[1],
                size,
            },
        )
    }
}

impl Folder<'_> {
    pub(super) fn fold_buffer_ptr(&mut self, inst: Inst) -> Option<Value> {
        let [descriptor, offset, _] = inst.args;
        let (offset, constant) = self.split_offset(Type::I32, offset, Widening::None, 0)?;
        let base = self.share(&Inst::new(Op::BufferPtr, inst.ty, &[descriptor, offset]));
        let constant = self.constant(Type::I32, constant);
        Some(self.op(Op::PtrAdd, inst.ty, &[base, constant]))
    }

    /// What a load finds after this was stored there: a store out of range is dropped.
    pub(crate) fn read_back(&mut self, pointer: Value, stored: Value) -> Option<Value> {
        let (ty, (base, constant, _)) = (self.ty(stored), self.displacement(pointer));
        let buffer = self
            .memory
            .plain_buffer(self.function, base, self.setting.target)?;
        let (size, bytes) = (self.bits(buffer.size)?, u64::from(ty.bytes()));
        // The range must not end within the value.
        let alignment = u64::from(self.known(buffer.offset).alignment());
        let is_whole =
            bytes.is_power_of_two() && (size | constant as u64 | alignment).is_multiple_of(bytes);
        (is_whole && !ty.is_vector() && !ty.is_ptr()).then(|| {
            let offset = self.binary_const(Op::Add, buffer.offset, constant as u64);
            let is_in_range = self.icmp_const(IntCond::Ult, offset, size);
            let zero = self.constant(ty, 0);
            self.select(is_in_range, stored, zero)
        })
    }
}
