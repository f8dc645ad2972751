//! OpenCL's pipes, in the memory that ROCm's runtime sets up for one.
//!
//! A pipe is a ring, with a count of the packets that have been read and one of those written. A
//! kernel either reads a pipe or writes it, and the other side sees that once it has ended. So each
//! kernel moves one count towards a limit that stands still, and a commit has nothing to do.

use rgcn_ir::{Access, AtomicOp, Flags, IntCond, Op, Order, Scope, Space, Type, Value};

use super::code::Code;
use super::{Lowerer, Parts};
use crate::fault::Result;
use crate::image::{Party, PipeUse};
use crate::syntax::{Combination, Extent};
use crate::syntax::{Ref, TypeId};

/// Offsets in a pipe. The first three are of 64-bit numbers.
const READ: u64 = 0;
const WRITTEN: u64 = 8;
const CAPACITY: u64 = 16;
const PACKETS: u64 = 128;

const COUNT_ACCESS: Access = Access::aligned(8)
    .with_order(Order::Relaxed, Scope::Agent)
    .with(Access::NO_FINE_GRAINED)
    .with(Access::NO_REMOTE);

impl Code<'_> {
    fn pipe_field(&mut self, pipe: Value, offset: u64) -> Value {
        let address = self.offset(pipe, offset, Flags::NSW);
        let access = if offset == CAPACITY {
            Access::aligned(8)
        } else {
            COUNT_ACCESS
        };
        self.builder.load(Type::I64, address, access)
    }

    /// The address of the count that this side moves, and how far it may go.
    fn pipe_side(&mut self, pipe: Value, writes: bool) -> (Value, Value) {
        if !writes {
            return (
                self.offset(pipe, READ, Flags::NSW),
                self.pipe_field(pipe, WRITTEN),
            );
        }
        let [read, capacity] = [READ, CAPACITY].map(|field| self.pipe_field(pipe, field));
        (
            self.offset(pipe, WRITTEN, Flags::NSW),
            self.binary(Op::Add, read, capacity),
        )
    }

    fn move_packet(
        &mut self,
        pipe: Value,
        number: Value,
        packet: Value,
        [size, align]: [u32; 2],
        writes: bool,
    ) {
        let capacity = self.pipe_field(pipe, CAPACITY);
        let (place, packets) = (
            self.binary(Op::URem, number, capacity),
            self.offset(pipe, PACKETS, Flags::NSW),
        );
        let slot = self.indexed(packets, place, size.into(), Flags::NSW);
        let (to, from) = if writes {
            (slot, packet)
        } else {
            (packet, slot)
        };
        let size = self.constant(Type::I32, size.into());
        self.builder.op_with_imm(
            Op::MemCopy,
            Type::VOID,
            &[to, from, size],
            Access::aligned(align).0,
        );
    }

    /// Gives an `i1` that says whether it failed. One addition serves a whole wave, where a loop of
    /// compare-and-swap would take a round for each lane; who overshoots puts the count back.
    fn move_next_packet(
        &mut self,
        pipe: Value,
        packet: Value,
        shape: [u32; 2],
        writes: bool,
    ) -> Value {
        let ((count, limit), one) = (self.pipe_side(pipe, writes), self.constant(Type::I64, 1));
        let update = |code: &mut Self, op, value| {
            code.builder.op_with_imm(
                Op::Atomic,
                Type::I64,
                &[count, value],
                COUNT_ACCESS.with_atomic_op(op).0,
            )
        };
        let number = update(self, AtomicOp::Add, one);
        let fails = self.icmp(IntCond::Uge, number, limit);
        let [undo, transfer, join] = [(); 3].map(|()| self.builder.function.add_block());
        self.builder.branch(fails, (undo, &[]), (transfer, &[]));
        self.builder.block = undo;
        update(self, AtomicOp::UMin, limit);
        self.builder.jump(join, &[]);
        self.builder.block = transfer;
        self.move_packet(pipe, number, packet, shape, writes);
        self.builder.jump(join, &[]);
        self.builder.block = join;
        fails
    }

    /// The lanes that lead give the `i32` place of their first packet, or all ones. The others
    /// give 0. A place fits any pointer that stands for a reservation.
    fn reserve_packets(
        &mut self,
        pipe: Value,
        packets: Value,
        leads: Value,
        writes: bool,
    ) -> Value {
        let [start, round, attempt, granted, join] =
            [(); 5].map(|()| self.builder.function.add_block());
        let first = self.builder.function.add_param(round, Type::I64);
        let reservation = self.builder.function.add_param(join, Type::I32);
        let [zero, invalid] = [0, u64::MAX].map(|bits| self.constant(Type::I32, bits));
        self.builder.branch(leads, (start, &[]), (join, &[zero]));

        self.builder.block = start;
        let (count, limit) = self.pipe_side(pipe, writes);
        let (packets, seen) = (
            self.resize(packets, Type::I64, false),
            self.builder.load(Type::I64, count, COUNT_ACCESS),
        );
        self.builder.jump(round, &[seen]);

        self.builder.block = round;
        let end = self.binary(Op::Add, first, packets);
        let fits = self.icmp(IntCond::Ule, end, limit);
        self.builder
            .branch(fits, (attempt, &[]), (join, &[invalid]));

        self.builder.block = attempt;
        let old = self.builder.op_with_imm(
            Op::CompareSwap,
            Type::I64,
            &[count, first, end],
            COUNT_ACCESS.0,
        );
        let has_won = self.icmp(IntCond::Eq, old, first);
        self.builder
            .branch(has_won, (granted, &[]), (round, &[old]));

        self.builder.block = granted;
        let capacity = self.pipe_field(pipe, CAPACITY);
        let place = self.binary(Op::URem, first, capacity);
        let place = self.resize(place, Type::I32, false);
        self.builder.jump(join, &[place]);
        self.builder.block = join;
        reservation
    }
}

impl Lowerer<'_> {
    fn pipe_pointer(&mut self, operand: Ref) -> Result<Value> {
        self.part_type(self.type_of(operand))
            .ok()
            .filter(|ty| ty.is_ptr())
            .ok_or_else(|| self.ill_typed())?;
        self.address_operand(operand)
    }

    /// The low 32 bits of a reservation, which is a pointer of any size.
    fn reservation(&mut self, operand: Ref) -> Result<Value> {
        let pointer = self.pipe_pointer(operand)?;
        let bits = self.code.bitcast(pointer, self.code.offset_type(pointer));
        Ok(self.code.resize(bits, Type::I32, false))
    }

    fn reserve(&mut self, pipe: Value, packets: Value, party: Party, writes: bool) -> Value {
        let leads = match party {
            Party::WorkItem => self.code.constant(Type::I1, 1),
            Party::SubGroup => {
                let lane = self.code.lane_id();
                let first = self.code.same(Op::ReadFirstLane, &[lane]);
                self.code.icmp(IntCond::Eq, lane, first)
            }
            Party::WorkGroup => {
                let index = self.local_index();
                self.code.icmp_const(IntCond::Eq, index, 0)
            }
        };
        let own = self.code.reserve_packets(pipe, packets, leads, writes);
        match party {
            Party::WorkItem => own,
            Party::SubGroup => self.code.same(Op::ReadFirstLane, &[own]),
            Party::WorkGroup => {
                let combination = Combination {
                    op: Op::Or,
                    extent: Extent::All,
                    cluster: self.wave().size,
                };
                self.combine_work_group(combination, own)
            }
        }
    }

    pub(super) fn pipe_operation(
        &mut self,
        used: PipeUse,
        ty: TypeId,
        operands: &[Ref],
    ) -> Result<Parts> {
        let is_word = |ty| ty == Type::I32;
        if let (PipeUse::IsValid, &[reservation], TypeId::I1) = (used, operands, ty) {
            let bits = self.reservation(reservation)?;
            let is_valid = self.code.icmp_const(IntCond::Ne, bits, u64::MAX);
            return Ok(self.push(is_valid));
        }
        let &[pipe, ref rest @ .., size, align] = operands else {
            return Err(self.ill_typed());
        };
        let shape = [size, align].map(|number| {
            self.literal(number)
                .and_then(|number| u32::try_from(number).ok())
        });
        let [Some(size), Some(align @ 1..)] = shape else {
            return Err(self.ill_typed());
        };
        // Packets start at that alignment.
        let shape = [size, align.min(PACKETS as u32)];
        let pipe = self.value_that(pipe, |ty| ty.is_ptr() && ty.bits() == 64)?;
        let pipe = self.code.space_cast(pipe, Space::Global);
        let result = match (used, rest, ty) {
            (
                PipeUse::Move {
                    writes,
                    is_reserved: false,
                },
                &[packet],
                TypeId::I32,
            ) => {
                let packet = self.packet(packet, writes)?;
                let fails = self.code.move_next_packet(pipe, packet, shape, writes);
                self.code.resize(fails, Type::I32, true)
            }
            (
                PipeUse::Move {
                    writes,
                    is_reserved: true,
                },
                &[reservation, index, packet],
                TypeId::I32,
            ) => {
                let (place, index) = (
                    self.reservation(reservation)?,
                    self.value_that(index, is_word)?,
                );
                let [place, index] =
                    [place, index].map(|word| self.code.resize(word, Type::I64, false));
                let (number, packet) = (
                    self.code.binary(Op::Add, place, index),
                    self.packet(packet, writes)?,
                );
                self.code.move_packet(pipe, number, packet, shape, writes);
                self.code.constant(Type::I32, 0)
            }
            (PipeUse::Reserve { writes, party }, &[packets], _) => {
                let to = self
                    .part_type(ty)
                    .ok()
                    .filter(|to| self.is_single(ty) && to.is_ptr() && to.bits() <= 64);
                let (to, packets) = (
                    to.ok_or_else(|| self.ill_typed())?,
                    self.value_that(packets, is_word)?,
                );
                let place = self.reserve(pipe, packets, party, writes);
                // `CLK_NULL_RESERVE_ID` is all ones.
                let bits = self.code.resize(place, to.as_int(), true);
                self.code.bitcast(bits, to)
            }
            (PipeUse::Commit, [_], TypeId::VOID) => return Ok(Parts::default()),
            (PipeUse::Count, [], TypeId::I32) => {
                // A count may have overshot for a moment.
                let [read, written, capacity] =
                    [READ, WRITTEN, CAPACITY].map(|field| self.code.pipe_field(pipe, field));
                let read = self.code.binary(Op::UMin, read, written);
                let count = self.code.binary(Op::Sub, written, read);
                let count = self.code.binary(Op::UMin, count, capacity);
                self.code.resize(count, Type::I32, false)
            }
            (PipeUse::Capacity, [], TypeId::I32) => {
                let capacity = self.code.pipe_field(pipe, CAPACITY);
                self.code.resize(capacity, Type::I32, false)
            }
            _ => return Err(self.ill_typed()),
        };
        Ok(self.push(result))
    }

    fn packet(&mut self, operand: Ref, is_read: bool) -> Result<Value> {
        let pointer = self.pipe_pointer(operand)?;
        Ok(if is_read {
            pointer
        } else {
            self.writable(pointer)
        })
    }
}
