//! Loads, stores, atomic operations and copies in every address space.

use super::dispatch::Group;
use super::memory::{Actor, MAX_REGION, Region, Use};
use super::pure::{self, INDEX, NO_INDEX, OFFSET, SCALAR_OFFSET};
use super::wave::{Wave, lanes};
use super::{FaultKind, Word, Words};
use crate::eval::{self, Format};
use crate::{AtomicOp, Inst, Op, Order, Space, Type, Value};

/// Where some bytes of an access lie.
#[derive(Clone, Copy)]
enum Location {
    /// In global, local or private memory.
    At(Space, u64),
    /// Beyond a buffer's range, where loads give zero and stores are dropped.
    Outside,
    /// Within a buffer's range on some targets only.
    Borderline(u64),
}

/// One lane's view of memory.
struct Port<'p, 'w, 'g> {
    wave: &'p mut Wave<'w>,
    group: &'p mut Group<'g>,
    lane: usize,
    is_atomic: bool,
}

impl Wave<'_> {
    pub(super) fn access(&mut self, group: &mut Group<'_>, value: Value) -> Result<(), FaultKind> {
        let function = self.frame.function;
        let (inst, operands) = (&function[value], function.operands(value));
        for lane in lanes(self.frame.active) {
            let operand = |index: usize| {
                let words = |&each| {
                    (
                        function.ty(each),
                        Words::from_slice(self.frame.get(each, lane)),
                    )
                };
                operands
                    .get(index)
                    .map_or((Type::VOID, Words::new()), words)
            };
            let [pointer, second, third] = [0, 1, 2].map(operand);
            let mut port = Port {
                wave: self,
                group,
                lane,
                is_atomic: inst.access().order() != Order::NotAtomic,
            };
            let align = inst.access().align();
            let result = match inst.op {
                Op::Load => port.load(&pointer, inst.ty, align)?,
                Op::Store => port
                    .store(&pointer, second.0, &second.1, align)
                    .map(|()| Words::new())?,
                Op::Atomic | Op::CompareSwap => port.update(inst, &pointer, &second.1, &third.1)?,
                Op::LoadToLocal | Op::LoadToLocalAsync => port
                    .load_to_local(&pointer, second, third.1[0].deciding()?)
                    .map(|()| Words::new())?,
                _ => port
                    .copy(inst, &pointer, &second, third.1[0].deciding()?)
                    .map(|()| Words::new())?,
            };
            self.frame.get_mut(value, lane).copy_from_slice(&result);
        }
        Ok(())
    }

    pub(super) fn append(&mut self, group: &mut Group<'_>, value: Value) -> Result<(), FaultKind> {
        let (inst, active) = (self.frame.function[value], self.frame.active);
        let lane = active.trailing_zeros() as usize;
        let pointer = (
            Type::ptr(Space::Local),
            Words::from_slice(self.frame.get(inst.args[0], lane)),
        );
        let op = if inst.imm() == 0 {
            AtomicOp::Add
        } else {
            AtomicOp::Sub
        };
        let atomic = Inst {
            op: Op::Atomic,
            ..inst
        }
        .with_imm(crate::Access::aligned(4).with_atomic_op(op).0);
        let mut port = Port {
            wave: self,
            group,
            lane,
            is_atomic: true,
        };
        let old = port.update(
            &atomic,
            &pointer,
            &[Word::known(active.count_ones().into())],
            &[],
        )?;
        lanes(active).for_each(|lane| self.frame.get_mut(value, lane).copy_from_slice(&old));
        Ok(())
    }
}

type Operand = (Type, Words);

/// Data moves a dword at a time, or in smaller pieces if its size demands, as ranges are checked
/// so.
fn piece_bits(ty: Type) -> u32 {
    1 << (ty.bits() | 32).trailing_zeros()
}

impl Port<'_, '_, '_> {
    /// Finds `size` bytes at `offset` from a pointer that claims an alignment.
    fn locate(
        &self,
        (ty, words): &Operand,
        offset: u64,
        size: u64,
        align: u32,
    ) -> Result<Location, FaultKind> {
        let pointer = words[0].deciding()?;
        let context = self.wave.context;
        let location = match ty.space() {
            Some(Space::Buffer) => locate_in_buffer(words, offset, size)?,
            Some(space @ (Space::Local | Space::Private)) => {
                Location::At(space, pointer.wrapping_add(offset))
            }
            space => {
                let mut windows = [Space::Local, Space::Private].into_iter();
                match windows.find(|&each| {
                    space == Some(Space::Flat) && pointer >> 32 == context.aperture(each)
                }) {
                    Some(space) => Location::At(space, (pointer & 0xffff_ffff) + offset),
                    None => Location::At(Space::Global, pointer.wrapping_add(offset)),
                }
            }
        };
        match location {
            Location::At(_, address) if address.wrapping_sub(offset) % u64::from(align) != 0 => {
                Err(FaultKind::Misaligned(address))
            }
            _ => Ok(location),
        }
    }

    fn actor(&self) -> Actor {
        let item = self.wave.first_item + self.lane as u32;
        Actor {
            item,
            epoch: self.group.epoch,
            first_epoch_of_group: self.group.first_epoch,
        }
    }

    fn region(
        &mut self,
        space: Space,
        address: u64,
        size: usize,
    ) -> Result<(&mut Region, usize), FaultKind> {
        match space {
            Space::Local => self.group.local.find(address, size),
            Space::Private => self.wave.private[self.lane].find(address, size),
            _ => self.group.global.find(address, size),
        }
    }

    fn read(&mut self, location: Location, size: usize) -> Result<Word, FaultKind> {
        let (space, address) = match location {
            Location::At(space, address) => (space, address),
            Location::Outside => return Ok(Word::known(0)),
            Location::Borderline(_) => {
                return Ok(Word {
                    bits: 0,
                    undefined: u64::MAX >> (64 - 8 * size),
                });
            }
        };
        let (actor, is_atomic) = (self.actor(), self.is_atomic);
        let (region, offset) = self.region(space, address, size)?;
        let mut word = region.read(offset, size);
        if space == Space::Private || region.is_read_only {
            return Ok(word);
        }
        let kind = if is_atomic { Use::Atomic } else { Use::Read };
        let contended = region.trace(offset, size, actor, kind, &[Use::Atomic]);
        self.group.summary.raced |=
            region.trace(offset, size, actor, kind, &[Use::Write]) || contended && !is_atomic;
        if contended && self.wave.context.launch.strict {
            word.undefined = u64::MAX >> (64 - 8 * size);
        }
        Ok(word)
    }

    fn write(&mut self, location: Location, size: usize, word: Word) -> Result<(), FaultKind> {
        let (space, address, word) = match location {
            Location::At(space, address) => (space, address, word),
            Location::Outside => return Ok(()),
            Location::Borderline(address) => (
                Space::Global,
                address,
                Word {
                    undefined: u64::MAX,
                    ..word
                },
            ),
        };
        let (actor, is_atomic) = (self.actor(), self.is_atomic);
        let (region, offset) = self.region(space, address, size)?;
        if region.is_read_only {
            return Err(FaultKind::ReadOnly(address));
        }
        let (kind, rivals): (Use, &[Use]) = match is_atomic {
            true => (Use::Atomic, &[Use::Read, Use::Write]),
            false if region.read(offset, size) == word => (Use::Write, &[]),
            false => (Use::Write, &[Use::Read, Use::Write, Use::Atomic]),
        };
        region.write(offset, size, word);
        self.group.summary.raced |=
            space != Space::Private && region.trace(offset, size, actor, kind, rivals);
        self.group.summary.stored_undefined |= space == Space::Global && word.undefined != 0;
        Ok(())
    }

    fn load(&mut self, pointer: &Operand, ty: Type, align: u32) -> Result<Words, FaultKind> {
        let size = piece_bits(ty) as usize / 8;
        let (mut pieces, mut result) = (Words::new(), Words::new());
        for offset in (0..ty.bytes()).step_by(size) {
            pieces.push(self.read(
                self.locate(pointer, offset.into(), size as u64, align)?,
                size,
            )?);
        }
        pure::regroup(&pieces, piece_bits(ty), ty.lane_bits(), &mut result);
        Ok(result)
    }

    fn store(
        &mut self,
        pointer: &Operand,
        ty: Type,
        data: &[Word],
        align: u32,
    ) -> Result<(), FaultKind> {
        let size = piece_bits(ty) as usize / 8;
        let mut pieces = Words::new();
        pure::regroup(data, ty.lane_bits(), piece_bits(ty), &mut pieces);
        pieces
            .iter()
            .zip((0..).step_by(size))
            .try_for_each(|(&piece, offset)| {
                self.write(
                    self.locate(pointer, offset, size as u64, align)?,
                    size,
                    piece,
                )
            })
    }

    /// Each lane has a place of one dword or of four. The bytes land at once.
    fn load_to_local(
        &mut self,
        from: &Operand,
        mut to: Operand,
        bytes: u64,
    ) -> Result<(), FaultKind> {
        let (loaded, stride) = match bytes {
            1 => (Type::I8, 4),
            2 => (Type::I16, 4),
            4 => (Type::I32, 4),
            12 | 16 => (Type::I32.with_lanes(bytes as u32 / 4), 16),
            _ => return Err(FaultKind::TargetDependent(Op::LoadToLocal.name())),
        };
        let data = self.load(from, loaded, 1)?;
        to.1[0] = Word::known(to.1[0].deciding()? + stride * self.lane as u64);
        self.store(&to, Type::I32.with_lanes(loaded.lanes()), &data, 4)
    }

    /// An atomic operation, which gives the old value.
    fn update(
        &mut self,
        inst: &Inst,
        pointer: &Operand,
        first: &[Word],
        second: &[Word],
    ) -> Result<Words, FaultKind> {
        let (size, width) = (inst.ty.bytes() as usize, inst.ty.lane_bits());
        let location = self.locate(pointer, 0, size as u64, inst.access().align())?;
        let mut returned = Words::new();
        pure::regroup(
            &[self.read(location, size)?],
            inst.ty.bits(),
            width,
            &mut returned,
        );
        // Contention leaves open what one lane sees, but not what the memory holds in the end.
        let Location::At(space, address) = location else {
            return self
                .write(location, size, Word::default())
                .map(|()| returned);
        };
        let (region, offset) = self.region(space, address, size)?;
        let mut new = Words::new();
        pure::regroup(
            &[region.read(offset, size)],
            inst.ty.bits(),
            width,
            &mut new,
        );
        if inst.op == Op::Atomic {
            new.iter_mut()
                .zip(first)
                .for_each(|(old, &operand)| *old = self.combine(inst, *old, operand));
        } else if new.iter().chain(first).any(|word| word.undefined != 0) {
            new.fill(Word::unknown(inst.ty));
        } else if new[..] == *first {
            new = Words::from_slice(second);
        }
        self.write(location, size, pure::pack(&new, width))
            .map(|()| returned)
    }

    fn combine(&self, inst: &Inst, old: Word, operand: Word) -> Word {
        let (op, format) = (inst.access().atomic_op(), Format::of(inst.ty));
        let is_known = |word: Word| {
            word.undefined == 0 || format.is_some_and(|f| pure::is_surely_nan(f, word))
        };
        if op == AtomicOp::Swap {
            return operand;
        } else if !is_known(old) || !is_known(operand) {
            return Word::unknown(inst.ty);
        }
        let bits = eval::atomic(op, inst.ty, old.bits, operand.bits, self.wave.context.modes);
        Word {
            bits,
            undefined: format
                .filter(|format| self.wave.context.launch.strict && format.is_nan(bits))
                .map_or(0, pure::open_bits_of_nan),
        }
    }

    /// Copies or fills bytes. A copy reads all of them first.
    fn copy(
        &mut self,
        inst: &Inst,
        to: &Operand,
        from: &Operand,
        size: u64,
    ) -> Result<(), FaultKind> {
        if size > MAX_REGION >> 8 {
            return Err(FaultKind::Limit);
        }
        let align = inst.access().align();
        let byte = |offset| match inst.op {
            Op::MemSet => Ok(from.1[0]),
            _ => self.read(self.locate(from, offset, 1, align)?, 1),
        };
        let bytes = (0..size).map(byte).collect::<Result<Vec<_>, _>>()?;
        (0..)
            .zip(bytes)
            .try_for_each(|(offset, byte)| self.write(self.locate(to, offset, 1, align)?, 1, byte))
    }
}

/// Targets differ in whether the scalar offset counts against the range, in what happens to a piece
/// that straddles its end, and in how they check a buffer with a stride.
fn locate_in_buffer(pointer: &[Word], offset: u64, size: u64) -> Result<Location, FaultKind> {
    let part = |index: usize| pointer[index].deciding();
    let (base, stride, records) = (
        part(0)? | (part(1)? & 0xffff) << 32,
        part(1)? >> 16 & 0x3fff,
        part(2)?,
    );
    let (offset, scalar_offset, index) =
        (part(OFFSET)? + offset, part(SCALAR_OFFSET)?, part(INDEX)?);
    let swizzles = part(1)? >> 30 != 0;
    if swizzles || index == NO_INDEX && stride != 0 {
        return Err(FaultKind::TargetDependent("buffer_ptr"));
    }
    let (is_inside, is_outside, record) = if index == NO_INDEX {
        (
            offset + scalar_offset + size <= records,
            offset >= records && offset <= u32::MAX.into(),
            0,
        )
    } else {
        (
            index < records && offset + size <= stride,
            index >= records && stride != 0,
            index * stride,
        )
    };
    let address = base + scalar_offset + record + offset;
    Ok(match (is_inside, is_outside) {
        (true, _) => Location::At(Space::Global, address),
        (_, true) => Location::Outside,
        _ => Location::Borderline(address),
    })
}
