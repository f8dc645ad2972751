//! Turns a pointer into the address operands of a vector memory instruction.

use rgcn_gpus::{Feature, Generation, OffsetRange};
use rgcn_ir::{Flags, Inst, Op, Space, Value};
use rgcn_isa::mir::{Bank, Operand};
use rgcn_isa::{BufferAddressing, Modifiers, Reg};
use smallvec::{SmallVec, smallvec};

use crate::lowering::Lowering;
use crate::values::{Derived, is_vector};

/// The last dword of a descriptor for `addr64`: a 32-bit data format, and translation through the
/// host's page tables.
const ADDR64_DESCRIPTOR_FORMAT: u32 = 0x0100_f000;

const ZERO: Operand = Operand::imm(0);

/// A family of instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Ds,
    Flat,
    Global,
    Scratch,
    Buffer,
}

/// The leading sources of an instruction, which its data follows.
pub(super) struct Address {
    pub family: Family,
    pub sources: SmallVec<[Operand; 5]>,
    pub mods: Modifiers,
}

impl Address {
    fn new(family: Family, sources: &[Operand], offset: i64) -> Address {
        Address {
            family,
            sources: sources.into(),
            mods: Modifiers::NONE.with_offset(offset as i32),
        }
    }

    fn buffer(
        vector: Operand,
        addressing: BufferAddressing,
        scalars: [Operand; 2],
        offset: i64,
    ) -> Address {
        let mods = Modifiers::NONE
            .with_offset(offset as i32)
            .with_addressing(addressing);
        Address {
            family: Family::Buffer,
            sources: smallvec![vector, scalars[0], scalars[1]],
            mods,
        }
    }
}

/// A pointer as another plus a constant.
#[derive(Clone, Copy)]
pub(super) struct Displaced {
    pub base: Value,
    pub offset: i64,
    /// Whether the hardware can take the base by itself: a flat one must lie in the object, or it
    /// could be in another aperture, and a private one must not have wrapped below zero.
    pub base_is_valid: bool,
}

/// Splits an offset into a part to add to the base and one for the instruction. Nearby offsets
/// share the first.
pub(super) fn split_offset(offset: i64, range: OffsetRange) -> (i64, i64) {
    let immediate = if range.contains(offset) {
        offset
    } else {
        offset.rem_euclid(i64::from(range.max) + 1)
    };
    (offset.wrapping_sub(immediate), immediate)
}

/// The same, where the hardware needs the base to be valid by itself.
fn split_checked(pointer: Displaced, piece: u32, range: OffsetRange) -> (i64, i64) {
    if pointer.base_is_valid && pointer.offset >= 0 {
        return split_offset(pointer.offset.wrapping_add(piece.into()), range);
    }
    let (more, immediate) = split_offset(piece.into(), range);
    (pointer.offset.wrapping_add(more), immediate)
}

impl Lowering<'_> {
    pub(super) fn displaced(&self, pointer: Value) -> Displaced {
        if let Some(sum) = self.defined_by(pointer, Op::PtrAdd)
            && let Some(bits) = self.function.constant_bits(sum.args[1])
        {
            let base_is_valid = sum.flags.contains(Flags::NSW)
                || sum.flags.contains(Flags::NUW) && sum.ty.space() == Some(Space::Private);
            return Displaced {
                base: sum.args[0],
                offset: self.ty(sum.args[1]).sign_extend(bits),
                base_is_valid,
            };
        }
        Displaced {
            base: pointer,
            offset: 0,
            base_is_valid: true,
        }
    }

    pub(super) fn family(&self, space: Space) -> Family {
        match space {
            Space::Local => Family::Ds,
            Space::Flat => Family::Flat,
            Space::Private if self.target.has(Feature::ArchitectedScratch) => Family::Scratch,
            Space::Private | Space::Buffer => Family::Buffer,
            _ if self.target.has(Feature::GlobalInsts) => Family::Global,
            _ if self.target.has(Feature::BufferAddr64) => Family::Buffer,
            _ => Family::Flat,
        }
    }

    pub(super) fn space_of(&self, pointer: Value) -> Space {
        self.ty(pointer).space().unwrap_or(Space::Flat)
    }

    /// The address that is `piece` bytes after the pointer.
    pub(super) fn address(&mut self, pointer: Value, piece: u32) -> Address {
        let displaced = self.displaced(pointer);
        match self.space_of(pointer) {
            Space::Local => {
                let (base, offset) = self.local_address(pointer, piece, self.target.lds_offsets());
                Address::new(Family::Ds, &[base], offset)
            }
            Space::Private => self.private_address(displaced, piece),
            Space::Buffer => self.buffer_address(pointer, piece, self.target.buffer_offsets()),
            // The hardware picks the aperture before it adds the offset.
            Space::Flat => self.wide_address(
                Family::Flat,
                displaced.base,
                split_checked(displaced, piece, self.target.flat_offsets()),
            ),
            space => {
                let family = self.family(space);
                let range = match family {
                    Family::Global => self.target.global_offsets(),
                    Family::Buffer => self.target.buffer_offsets(),
                    _ => self.target.flat_offsets(),
                };
                self.wide_address(
                    family,
                    displaced.base,
                    split_offset(displaced.offset.wrapping_add(piece.into()), range),
                )
            }
        }
    }

    /// The address of a global or buffer pointer, all in registers.
    pub(super) fn address_without_offset(&mut self, pointer: Value) -> Address {
        if self.space_of(pointer) == Space::Buffer {
            return self.buffer_address(pointer, 0, OffsetRange { min: 0, max: 0 });
        }
        let Displaced { base, offset, .. } = self.displaced(pointer);
        self.wide_address(Family::Global, base, (offset, 0))
    }

    fn wide_address(
        &mut self,
        family: Family,
        base: Value,
        (excess, offset): (i64, i64),
    ) -> Address {
        if family == Family::Global
            && let Some((scalar, index)) = self.scalar_base(base)
        {
            let sources = [self.vgpr(index), self.offset_pointer(scalar, excess)];
            return Address::new(
                family,
                &[sources[0], self.in_bank(sources[1], Bank::Sgpr, 2).into()],
                offset,
            );
        }
        let base = self.operand(base);
        let base = self.offset_pointer(base, excess);
        let base = self.in_bank(base, Bank::Vgpr, 2).into();
        if family != Family::Buffer {
            return Address::new(family, &[base, Operand::None], offset);
        }
        let descriptor = self.derived(Derived::GlobalDescriptor, |this| {
            this.tuple(
                Bank::Sgpr,
                &[ZERO, ZERO, ZERO, Operand::imm(ADDR64_DESCRIPTOR_FORMAT)],
            )
            .into()
        });
        Address::buffer(base, BufferAddressing::Addr64, [descriptor, ZERO], offset)
    }

    /// A pointer as a scalar base and an unsigned 32-bit index.
    fn scalar_base(&mut self, pointer: Value) -> Option<(Operand, Operand)> {
        if !self.is_vector(pointer) {
            return Some((self.operand(pointer), ZERO));
        }
        let sum = self.defined_by(pointer, Op::PtrAdd)?;
        self.has_scalar_base(sum)
            .then(|| (self.operand(sum.args[0]), self.dword(sum.args[1], 0)))
    }

    /// Whether `global_*` can take the two operands of a `ptradd` as they are.
    pub fn has_scalar_base(&mut self, sum: &Inst) -> bool {
        sum.ty
            .space()
            .is_some_and(|space| self.family(space) == Family::Global)
            && !self.is_vector(sum.args[0])
            && self.dword(sum.args[1], 1) == ZERO
    }

    /// A VGPR and an offset within `range`. The hardware's sum wraps, so the first need not be an
    /// address itself.
    pub(super) fn local_address(
        &mut self,
        pointer: Value,
        piece: u32,
        range: OffsetRange,
    ) -> (Operand, i64) {
        let (base, offset) = self.local_parts(pointer, piece);
        let (excess, offset) = split_offset(offset, range);
        let base = self.offset_dword(base, excess);
        (self.vgpr(base), offset)
    }

    /// An LDS address as a constant, which includes the variable's address, and the rest.
    pub(super) fn local_parts(&mut self, pointer: Value, piece: u32) -> (Operand, i64) {
        let displaced = self.displaced(pointer);
        let offset = displaced.offset + i64::from(piece);
        let base = self.operand(displaced.base);
        if let Some(address) = base.constant() {
            return (ZERO, offset + address as i64);
        }
        if let Some(sum) = self.defined_by(displaced.base, Op::PtrAdd)
            && let Some(variable) = self.operand(sum.args[0]).constant()
            && self.target.lds_offsets().contains(offset + variable as i64)
        {
            return (self.operand(sum.args[1]), offset + variable as i64);
        }
        (base, offset)
    }

    pub(super) fn offset_dword(&mut self, base: Operand, offset: i64) -> Operand {
        if offset == 0 {
            return base;
        }
        self.derived(Derived::Sum(base, offset), |this| {
            this.add(base, Operand::imm(offset as u32))
        })
    }

    fn private_address(&mut self, pointer: Displaced, piece: u32) -> Address {
        let family = self.family(Space::Private);
        let range = if family == Family::Scratch {
            self.target.scratch_offsets()
        } else {
            self.target.buffer_offsets()
        };
        if let Some((register, start)) = self.stack_relative(pointer.base)
            && let offset @ 0.. = i64::from(start) + pointer.offset + i64::from(piece)
            && range.contains(offset)
        {
            let descriptor = [Reg::sgpr(0, 4).into(), register.into()];
            return match family {
                Family::Scratch => Address::new(family, &[Operand::None, register.into()], offset),
                _ => Address::buffer(Operand::None, BufferAddressing::Off, descriptor, offset),
            };
        }
        let base = self.operand(pointer.base);
        let (base, (excess, offset)) = match base.constant() {
            Some(slot) => {
                let address = (slot as i64 + pointer.offset + i64::from(piece)) as u32;
                (ZERO, split_offset(address.into(), range))
            }
            None => {
                let wraps = self.target.generation() == Generation::Gfx12;
                (
                    base,
                    split_checked(
                        Displaced {
                            base_is_valid: pointer.base_is_valid || wraps,
                            ..pointer
                        },
                        piece,
                        range,
                    ),
                )
            }
        };
        let base = self.offset_dword(base, excess);
        let descriptor = [Reg::sgpr(0, 4).into(), ZERO];
        match family {
            Family::Scratch if base == ZERO => {
                Address::new(family, &[Operand::None, Operand::None], offset)
            }
            Family::Scratch if is_vector(base) => {
                Address::new(family, &[base, Operand::None], offset)
            }
            Family::Scratch => Address::new(
                family,
                &[Operand::None, self.in_bank(base, Bank::Sgpr, 1).into()],
                offset,
            ),
            _ if base == ZERO => {
                Address::buffer(Operand::None, BufferAddressing::Off, descriptor, offset)
            }
            _ => Address::buffer(self.vgpr(base), BufferAddressing::Offen, descriptor, offset),
        }
    }

    /// A buffer pointer's offset as a register and a constant.
    fn buffer_offset(&mut self, pointer: Value, offset: Operand) -> (Operand, i64) {
        if let Some(bits) = offset.constant() {
            return (ZERO, bits as i64);
        }
        let sum = self
            .defined_by(pointer, Op::BufferPtr)
            .map(|inst| &self.function[inst.args[1]]);
        let sum = sum.filter(|sum| {
            sum.op == Op::Add || sum.op == Op::Or && sum.flags.contains(Flags::DISJOINT)
        });
        match sum.and_then(|sum| Some((sum.args[0], self.function.constant_bits(sum.args[1])?))) {
            Some((base, bits)) => (self.operand(base), (bits as i32).into()),
            None => (offset, 0),
        }
    }

    /// The range check covers the vector and the immediate offset, so nothing moves from those to
    /// the scalar one.
    fn buffer_address(&mut self, mut pointer: Value, piece: u32, range: OffsetRange) -> Address {
        let mut peel = |this: &mut Self, op| {
            this.defined_by(pointer, op).map(|inst| {
                pointer = inst.args[0];
                inst.args[1]
            })
        };
        let (index, scalar_offset) = (
            peel(self, Op::BufferIndex),
            peel(self, Op::BufferScalarOffset),
        );
        let displaced = self.displaced(pointer);
        let parts = self.dwords(displaced.base);
        let descriptor = self.tuple(Bank::Sgpr, &parts[..4]).into();
        let scalar_offset = match scalar_offset.map_or(ZERO, |offset| self.operand(offset)) {
            ZERO => ZERO,
            offset => self.in_bank(offset, Bank::Sgpr, 1).into(),
        };
        let (base, constant) = self.buffer_offset(displaced.base, parts[4]);
        let total = constant + displaced.offset + i64::from(piece);
        let (excess, offset) = if total < 0 {
            (total, 0)
        } else {
            split_offset(total, range)
        };
        let base = self.offset_dword(base, excess);
        let (vector, addressing) = match (index.map(|index| self.operand(index)), base) {
            (None, ZERO) => (Operand::None, BufferAddressing::Off),
            (None, _) => (self.vgpr(base), BufferAddressing::Offen),
            (Some(index), ZERO) => (self.vgpr(index), BufferAddressing::Idxen),
            (Some(index), _) => (
                self.tuple(Bank::Vgpr, &[index, base]).into(),
                BufferAddressing::Bothen,
            ),
        };
        Address::buffer(vector, addressing, [descriptor, scalar_offset], offset)
    }
}
