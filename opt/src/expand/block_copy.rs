//! `memcpy`, `memmove` and `memset`: straight code for short constant lengths, and otherwise loops.

use rgcn_ir::{Access, Inst, IntCond, Op, Space, Type, Value};

use super::memory::{piece_size, raw_type};
use crate::fold::{Folder, Parts};

/// The most bytes that are moved without a loop.
const MAX_STRAIGHT_BYTES: u64 = 256;
/// The same to or from a stack slot that may yet be promoted.
const MAX_STRAIGHT_SLOT_BYTES: u64 = 1024;
const CHUNK_BYTES: u32 = 16;

#[derive(Clone, Copy)]
struct Transfer {
    to: Value,
    /// A pointer, or for `memset` a word that holds the byte four times.
    from: Value,
    access: Access,
    /// Whether every load must come before a store that may change it.
    may_overlap: bool,
}

impl Folder<'_> {
    pub(super) fn expand_block_operation(
        &mut self,
        inst: Inst,
        to: Value,
        from: Value,
        length: Value,
    ) -> Option<Value> {
        let constant = self.bits(length);
        let is_slot =
            |pointer| self.inst(crate::alias::root_of(self.function, pointer)).op == Op::StackAddr;
        let most = match !self.is_lowering && (is_slot(to) || is_slot(from)) {
            true => MAX_STRAIGHT_SLOT_BYTES,
            false => MAX_STRAIGHT_BYTES,
        };
        let straight = constant.filter(|&bytes| bytes <= most);
        if straight.is_none() && !self.is_lowering {
            return None;
        }
        let to = self.written_address(to);
        let from = if inst.op == Op::MemSet {
            let byte = self.cast(Op::ZExt, Type::I32, from);
            self.binary_const(Op::Mul, byte, 0x0101_0101)
        } else {
            self.narrowest_address(from)
        };
        let may_overlap = inst.op == Op::MemMove && {
            let spaces = [to, from].map(|pointer| self.space_of(pointer));
            spaces[0] == spaces[1]
                || spaces.contains(&Space::Flat)
                || spaces.contains(&Space::Buffer)
        };
        let transfer = Transfer {
            to,
            from,
            access: inst.access(),
            may_overlap,
        };
        if let Some(bytes) = straight {
            self.transfer_straight(transfer, bytes as u32);
        } else if may_overlap {
            let goes_backward = self.is_above(to, from);
            self.either(goes_backward, |folder, backward| {
                folder.transfer_in_loops(transfer, length, backward);
                []
            });
        } else {
            self.transfer_in_loops(transfer, length, false);
        }
        Some(self.undef(Type::VOID))
    }

    fn is_above(&mut self, a: Value, b: Value) -> Value {
        let is_comparable = self.ty(a) == self.ty(b) && self.space_of(a) != Space::Buffer;
        let [a, b] = if is_comparable {
            [a, b]
        } else {
            [a, b].map(|pointer| self.flat_address(pointer))
        };
        self.icmp(IntCond::Ugt, a, b)
    }

    /// Two descriptors may cover the same memory, so a buffer's offset alone says too little.
    fn flat_address(&mut self, pointer: Value) -> Value {
        if self.space_of(pointer) != Space::Buffer {
            let flat = self.cast_to_space(Space::Flat, pointer);
            return self.cast(Op::Bitcast, Type::I64, flat);
        }
        let [descriptor, offset] = self.buffer_parts(pointer);
        let words = self.extract(Type::I32.with_lanes(2), descriptor, 0);
        let words = self.cast(Op::Bitcast, Type::I64, words);
        let (base, offset) = (
            self.binary_const(Op::And, words, (1 << 48) - 1),
            self.cast(Op::ZExt, Type::I64, offset),
        );
        self.binary(Op::Add, base, offset)
    }

    fn transfer_straight(&mut self, transfer: Transfer, bytes: u32) {
        let mut held = Parts::new();
        let (mut loaded, mut stored) = (0, 0);
        while loaded < bytes {
            let ty = raw_type(piece_size(bytes - loaded, CHUNK_BYTES));
            held.push(if self.ty(transfer.from).is_ptr() {
                let address = self.offset_by(transfer.from, loaded.into());
                self.load(ty, address, transfer.access.at_offset(loaded))
            } else if ty.is_vector() {
                self.build(ty, &[transfer.from; 4][..ty.lanes() as usize])
            } else {
                self.cast(Op::Trunc, ty, transfer.from)
            });
            loaded += ty.bytes();
            if loaded == bytes || !transfer.may_overlap && held.len() == 4 {
                for value in held.drain(..) {
                    let address = self.offset_by(transfer.to, stored.into());
                    self.store(address, value, transfer.access.at_offset(stored));
                    stored += self.ty(value).bytes();
                }
            }
        }
    }

    /// The same transfer from `offset` on, which is a multiple of `unit`.
    fn advanced(&mut self, transfer: Transfer, offset: Value, unit: u32) -> Transfer {
        let [to, from] = [transfer.to, transfer.from].map(|value| {
            if self.ty(value).is_ptr() {
                self.advance(value, offset)
            } else {
                value
            }
        });
        Transfer {
            to,
            from,
            access: transfer.access.at_offset(unit),
            ..transfer
        }
    }

    /// Whole chunks, and then the bytes that are left, or the reverse.
    fn transfer_in_loops(&mut self, transfer: Transfer, length: Value, backward: bool) {
        let is_short =
            self.max(length) <= u32::MAX.into() || self.ty(transfer.to).as_int() == Type::I32;
        let length = if is_short {
            self.cast(Op::Trunc, Type::I32, length)
        } else {
            length
        };
        let zero = self.constant(self.ty(length), 0);
        let whole = self.binary_const(Op::And, length, !u64::from(CHUNK_BYTES - 1));
        for is_tail in [backward, !backward] {
            if !is_tail {
                self.transfer_loop(transfer, [zero, whole], CHUNK_BYTES, backward);
            } else if let Some(length) = self.bits(length) {
                let tail = self.advanced(transfer, whole, CHUNK_BYTES);
                self.transfer_straight(tail, length as u32 % CHUNK_BYTES);
            } else {
                self.transfer_loop(transfer, [whole, length], 1, backward);
            }
        }
    }

    fn transfer_loop(
        &mut self,
        transfer: Transfer,
        [start, end]: [Value; 2],
        unit: u32,
        backward: bool,
    ) {
        let (first, last) = if backward { (end, start) } else { (start, end) };
        let has_work = self.icmp(IntCond::Ne, first, last);
        self.when(has_work, |folder| {
            folder.repeat([first], |folder, [offset]| {
                let next = folder.binary_const(
                    if backward { Op::Sub } else { Op::Add },
                    offset,
                    unit.into(),
                );
                let step = folder.advanced(transfer, if backward { next } else { offset }, unit);
                folder.transfer_straight(step, unit);
                (folder.icmp(IntCond::Ne, next, last), [next])
            });
        });
    }
}
