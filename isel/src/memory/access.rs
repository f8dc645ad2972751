//! Vector loads and stores, split into the pieces that their family of instructions has.

use rgcn_gpus::{Feature, OffsetRange};
use rgcn_ir::{Access, Inst, Op, Space, Value};
use rgcn_isa::Modifiers;
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::{Bank, Operand, Order};

use super::address::{Address, Family};
use super::model::{Operation, Protocol};
use crate::lowering::Lowering;
use crate::values::Upper;

/// By [`Family`]: 1, 2, 4, 8, 12 and 16 bytes, then 1 and 2 bytes with sign extension.
#[rustfmt::skip]
const LOADS: [[Opcode; 8]; 5] = [
    [DsLoadU8, DsLoadU16, DsLoadB32, DsLoadB64, DsLoadB96, DsLoadB128, DsLoadI8, DsLoadI16],
    [FlatLoadU8, FlatLoadU16, FlatLoadB32, FlatLoadB64, FlatLoadB96, FlatLoadB128, FlatLoadI8, FlatLoadI16],
    [GlobalLoadU8, GlobalLoadU16, GlobalLoadB32, GlobalLoadB64, GlobalLoadB96, GlobalLoadB128, GlobalLoadI8, GlobalLoadI16],
    [ScratchLoadU8, ScratchLoadU16, ScratchLoadB32, ScratchLoadB64, ScratchLoadB96, ScratchLoadB128, ScratchLoadI8, ScratchLoadI16],
    [BufferLoadU8, BufferLoadU16, BufferLoadB32, BufferLoadB64, BufferLoadB96, BufferLoadB128, BufferLoadI8, BufferLoadI16],
];

/// By [`Family`]: 1, 2, 4, 8, 12 and 16 bytes.
const STORES: [[Opcode; 6]; 5] = [
    [
        DsStoreB8,
        DsStoreB16,
        DsStoreB32,
        DsStoreB64,
        DsStoreB96,
        DsStoreB128,
    ],
    [
        FlatStoreB8,
        FlatStoreB16,
        FlatStoreB32,
        FlatStoreB64,
        FlatStoreB96,
        FlatStoreB128,
    ],
    [
        GlobalStoreB8,
        GlobalStoreB16,
        GlobalStoreB32,
        GlobalStoreB64,
        GlobalStoreB96,
        GlobalStoreB128,
    ],
    [
        ScratchStoreB8,
        ScratchStoreB16,
        ScratchStoreB32,
        ScratchStoreB64,
        ScratchStoreB96,
        ScratchStoreB128,
    ],
    [
        BufferStoreB8,
        BufferStoreB16,
        BufferStoreB32,
        BufferStoreB64,
        BufferStoreB96,
        BufferStoreB128,
    ],
];

/// By [`Family`]: the byte and the half that start at bit 16.
const HIGH_STORES: [[Opcode; 2]; 5] = [
    [DsStoreB8D16Hi, DsStoreB16D16Hi],
    [FlatStoreD16HiB8, FlatStoreD16HiB16],
    [GlobalStoreD16HiB8, GlobalStoreD16HiB16],
    [ScratchStoreD16HiB8, ScratchStoreD16HiB16],
    [BufferStoreD16HiB8, BufferStoreD16HiB16],
];

/// The bytes that one instruction moves.
#[derive(Clone, Copy)]
struct Piece {
    start: u32,
    bytes: u32,
    /// An LDS access of two halves, each with its own address, which needs only their alignment.
    is_paired: bool,
}

impl Piece {
    fn size_class(self) -> usize {
        if self.bytes < 4 {
            self.bytes as usize - 1
        } else {
            1 + self.bytes as usize / 4
        }
    }

    fn dwords(self) -> std::ops::Range<usize> {
        self.start as usize / 4..(self.start + self.bytes).div_ceil(4) as usize
    }
}

impl Lowering<'_> {
    fn next_piece(&self, space: Space, access: Access, start: u32, total: u32) -> Piece {
        let align = access.at_offset(start).align();
        let left = total - start;
        let widest = match (space, align) {
            (Space::Local, 16..) => 16,
            (Space::Local, 8) => {
                if left >= 16 {
                    16
                } else {
                    8
                }
            }
            (Space::Local, _) => 8,
            // Swizzled buffers interleave the lanes dword by dword.
            (Space::Private, _) if self.family(space) == Family::Buffer => 4,
            _ => 16,
        };
        let bytes = if left >= 4 {
            left.min(widest) & !3
        } else {
            left.min(2)
        };
        Piece {
            start,
            bytes,
            is_paired: space == Space::Local && bytes >= 8 && align < bytes,
        }
    }

    fn piece_address(&mut self, pointer: Value, piece: Piece) -> Address {
        if !piece.is_paired {
            return self.address(pointer, piece.start);
        }
        // The two offsets count elements, in eight bits each.
        let element = piece.bytes / 2;
        let range = OffsetRange {
            min: 0,
            max: 128 * element as i32 - 1,
        };
        let (mut base, mut offset) = self.local_address(pointer, piece.start, range);
        if offset % i64::from(element) != 0 {
            (base, offset) = (self.add(base, Operand::imm(offset as u32)), 0);
        }
        let first = (offset as u32 / element) as u8;
        Address {
            family: Family::Ds,
            sources: [base][..].into(),
            mods: Modifiers::NONE.with_ds_offsets(first, first + 1),
        }
    }

    pub fn select_load(&mut self, value: Value, inst: &Inst) {
        if self.try_scalar_load(value, inst) || self.try_paired_load(value, inst) {
            return;
        }
        let (pointer, access, total) = (inst.args[0], inst.access(), inst.ty.bytes());
        let space = self.space_of(pointer);
        let protocol = Protocol::of(Operation::Load, space, access, self.target);
        let order = protocol.order(self.read_order(pointer, access));
        let signed = total < 3 && self.analysis.usage.of(value).sign_extended;
        let result = self.new_register(Bank::Vgpr, inst.ty);
        let mut third_byte = None;
        protocol.before(self.mir);
        let mut start = 0;
        while start < total {
            let piece = self.next_piece(space, access, start, total);
            let address = self.piece_address(pointer, piece);
            let opcode = match (piece.is_paired, piece.bytes) {
                (true, 8) => DsLoad2addrB32,
                (true, _) => DsLoad2addrB64,
                _ => {
                    LOADS[address.family as usize][piece.size_class() + if signed { 6 } else { 0 }]
                }
            };
            let span = piece.dwords();
            let is_third_byte = !start.is_multiple_of(4);
            let def = if is_third_byte {
                self.mir.vreg(Bank::Vgpr, 1)
            } else {
                result.part(span.start as u8, span.len() as u8)
            };
            if opcode == DsLoadU16 && total == 2 && access.is_plain() {
                (self.values.half_loads).push((def.first(), self.mir.insts().len() as u32));
            }
            let load = self.mir.push(opcode, &[def.into()], &address.sources);
            load.set_mods(address.mods.with_cache(protocol.cache))
                .set_order(order);
            third_byte = is_third_byte.then_some(def);
            start += piece.bytes;
        }
        protocol.after(self.mir);
        self.define_narrow(
            value,
            result,
            if signed { Upper::Sign } else { Upper::Zero },
        );
        if let Some(byte) = third_byte {
            let mut dwords = self.dwords(value);
            dwords[total as usize / 4] = self.join(dwords[total as usize / 4], byte.into(), 16);
            self.define_parts(value, &dwords);
        }
    }

    fn stored_high_half(&mut self, value: Value) -> Option<Operand> {
        let fits = self.ty(value).bits() <= 16 && self.target.has(Feature::D16LoadStore);
        fits.then(|| self.origin(value))
            .filter(|&(_, start)| start == 16)
            .map(|(dword, _)| self.vgpr(dword))
    }

    pub fn select_store(&mut self, store: Value, inst: &Inst) {
        if self.try_paired_store(store, inst) {
            return;
        }
        let ([pointer, value, _], access) = (inst.args, inst.access());
        let (space, total) = (self.space_of(pointer), self.ty(value).bytes());
        let protocol = Protocol::of(Operation::Store, space, access, self.target);
        let order = protocol.order(Order::Write(self.reach(pointer)));
        let dwords = self.dwords(value);
        protocol.before(self.mir);
        let mut start = 0;
        while start < total {
            let piece = self.next_piece(space, access, start, total);
            let mut address = self.piece_address(pointer, piece);
            let data = &dwords[piece.dwords()];
            let opcode = if piece.is_paired {
                address.sources.extend(
                    data.chunks(data.len() / 2)
                        .map(|half| self.tuple(Bank::Vgpr, half).into()),
                );
                if piece.bytes == 8 {
                    DsStore2addrB32
                } else {
                    DsStore2addrB64
                }
            } else if let Some(dword) = self.stored_high_half(value) {
                address.sources.push(dword);
                HIGH_STORES[address.family as usize][piece.size_class()]
            } else {
                let data = match start % 4 {
                    0 if piece.bytes == total => self.register(value, Bank::Vgpr),
                    0 => self.tuple(Bank::Vgpr, data),
                    skipped => {
                        let byte = self.shift_by(Op::LShr, data[0], 8 * skipped);
                        self.in_bank(byte, Bank::Vgpr, 1)
                    }
                };
                address.sources.push(data.into());
                STORES[address.family as usize][piece.size_class()]
            };
            let store = self.mir.push(opcode, &[], &address.sources);
            store
                .set_mods(address.mods.with_cache(protocol.cache))
                .set_order(order);
            start += piece.bytes;
        }
        protocol.after(self.mir);
    }
}
