//! Functions that move data: `vload` and `vstore`, shuffles, a work-group's copies, and pointer
//! casts.

use rgcn_ir::{Access, Flags, IntCond, Op, Space, Type, Value};

use super::convert::Rounding;
use super::{Call, Function, Lowerer, Parts, Use};
use crate::fault::Result;
use crate::lower::parts::Values;
use crate::syntax::Ref;

pub(super) fn function(name: &[u8]) -> Option<Function> {
    Some(match name {
        _ if name.starts_with(b"vload") => |l, u| l.vector_load(u),
        _ if name.starts_with(b"vstore") => |l, u| l.vector_store(u),
        b"shuffle" | b"shuffle2" => |l, u| l.dynamic_shuffle(u.call),
        b"async_work_group_copy" | b"async_work_group_strided_copy" => |l, u| l.group_copy(u),
        b"work_group_zero" => |l, u| l.group_zero(u.call),
        // A copy is done when its call returns, so waiting is only for the other work-items'
        // shares.
        b"wait_group_events" => |l, u| {
            l.work_group_barrier();
            l.nothing(u.call)
        },
        b"prefetch" => |l, u| l.nothing(u.call),
        b"to_global" | b"to_local" | b"to_private" => |l, u| l.checked_cast(u.call),
        b"get_fence" => |l, u| {
            let pointer = l
                .args(u.call)
                .and_then(|[pointer]| l.typed(u.call, pointer, Type::ptr(Space::Flat)))?;
            let is_local = l.code.builder.cast(Op::IsLocal, Type::I1, pointer);
            let [local_memory, global_memory] = [1, 2].map(|flag| l.code.constant(Type::I32, flag));
            let flags = l.code.select(is_local, local_memory, global_memory);
            l.finish(u.call, flags)
        },
        _ => return None,
    })
}

impl Use<'_> {
    /// Whether memory holds `half`s, whatever the type in registers.
    fn converts(&self) -> bool {
        self.name.windows(5).any(|part| part == b"_half")
    }

    /// The elements from one vector in memory to the next. The aligned forms pad three to four.
    fn pitch(&self, lanes: u32) -> u32 {
        if self.name.starts_with(b"vloada") || self.name.starts_with(b"vstorea") {
            lanes.next_power_of_two()
        } else {
            lanes
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn store_lanes(&mut self, pointer: Value, lanes: &[Value], access: Access) {
        let (lane, pointer) = (self.code.ty(lanes[0]), self.writable(pointer));
        let step = (Type::MAX_ACCESS_BITS / lane.bits()) as usize;
        for (piece, offset) in lanes
            .chunks(step)
            .zip((0..).step_by(step * lane.bytes() as usize))
        {
            let ty = lane.with_lanes(piece.len() as u32);
            let value = if ty.is_vector() {
                self.code.builder.op(Op::Build, ty, piece)
            } else {
                piece[0]
            };
            let pointer = self.code.offset(pointer, offset.into(), Flags::NSW);
            self.code
                .builder
                .store(pointer, value, access.at_offset(offset));
        }
    }

    /// `pointer + index * stride`, for an index of any width.
    fn element(&mut self, pointer: Value, index: Value, stride: u64) -> Value {
        let index = self
            .code
            .resize(index, self.code.offset_type(pointer), false);
        let bytes = self.code.binary_const(Op::Mul, index, stride);
        self.code.binary(Op::PtrAdd, pointer, bytes)
    }

    fn vector_address(
        &mut self,
        used: &Use<'_>,
        [index, pointer]: [Ref; 2],
        lane: Type,
        lanes: u32,
    ) -> Result<Value> {
        let (index, pointer) = (
            self.int_argument(used.call, index, Type::I64)?,
            self.pointer_argument(used.call, pointer)?,
        );
        Ok(self.element(pointer, index, u64::from(used.pitch(lanes) * lane.bytes())))
    }

    fn vector_load(&mut self, used: &Use<'_>) -> Result<Parts> {
        let (call, ty) = (used.call, used.call.inst.ty);
        let (lane, lanes) = (self.number_type(call, ty)?, self.types.lanes(ty).1);
        self.require(
            call,
            if used.converts() {
                lane.is_float() && lanes <= 16
            } else {
                lane != Type::I1
            },
        )?;
        let stored = if used.converts() { Type::F16 } else { lane };
        let (pointer, access) = (
            self.vector_address(used, self.args(call)?, stored, lanes)?,
            Access::aligned(stored.bytes()),
        );
        if stored == lane {
            return self.load(ty, pointer, access);
        }
        let halves = self
            .code
            .builder
            .load(stored.with_lanes(lanes), pointer, access);
        let halves = self.push_lanes(halves);
        Ok(self.each_lane(&[halves], |code, half| code.convert_float(half[0], lane)))
    }

    fn vector_store(&mut self, used: &Use<'_>) -> Result<Parts> {
        let [data, index, pointer] = self.args(used.call)?;
        self.overload(used.call, if used.converts() { b"-f--" } else { b"-x--" })?;
        let data = self.operand(data)?;
        let mut lanes = self.values(data);
        for lane in lanes.iter_mut().filter(|_| used.converts()) {
            *lane = self.code.round_float(
                *lane,
                Type::F16,
                Rounding::of(used.name).unwrap_or(Rounding::Nearest),
            );
        }
        let stored = self.code.ty(lanes[0]);
        let pointer = self.vector_address(used, [index, pointer], stored, data.len)?;
        self.store_lanes(pointer, &lanes, Access::aligned(stored.bytes()));
        self.nothing(used.call)
    }

    /// The last argument picks lanes of the others, modulo their number.
    fn dynamic_shuffle(&mut self, call: &Call<'_>) -> Result<Parts> {
        let (&mask, sources) = call
            .args
            .split_last()
            .filter(|split| !split.1.is_empty())
            .ok_or_else(|| self.mismatch(call))?;
        let (lane, mask_type) = (self.number_type(call, call.inst.ty)?, self.type_of(mask));
        let suits = sources
            .iter()
            .all(|&source| self.native_lane(self.type_of(source)) == Some(lane));
        self.require(
            call,
            suits
                && self.number_type(call, mask_type)?.is_int()
                && self.same_lanes(mask_type, call.inst.ty),
        )?;
        let (sources, mask, mut lanes) =
            (self.operands(sources)?, self.operand(mask)?, Values::new());
        sources
            .into_iter()
            .for_each(|source| lanes.extend(self.values(source)));
        let (lanes, mark) = (self.push_values(&lanes), self.mark());
        for index in self.values(mask) {
            let index = self.code.resize(index, Type::I32, false);
            let value = self.choose_lane(lanes, index, 0, 1);
            self.push(value);
            self.check_size()?;
        }
        Ok(self.since(mark))
    }

    /// Runs `body` on each index below `count`, an `i32`, sharing them out among the work-group.
    fn share_out(&mut self, count: Value, body: impl FnOnce(&mut Self, Value)) {
        let (first, step) = (self.local_index(), self.group_volume());
        let [head, inside, exit] = [(); 3].map(|()| self.code.builder.function.add_block());
        let index = self.code.builder.function.add_param(head, Type::I32);
        self.code.builder.jump(head, &[first]);
        self.code.builder.block = head;
        let more = self.code.builder.icmp(IntCond::Ult, index, count);
        self.code.builder.branch(more, (inside, &[]), (exit, &[]));
        self.code.builder.block = inside;
        body(self, index);
        let next = self.code.binary(Op::Add, index, step);
        self.code.builder.jump(head, &[next]);
        self.code.builder.block = exit;
    }

    /// `to, from, count, [stride,] event`, and if the name does not give it, the element's size.
    /// The stride applies to the side that is not local memory.
    fn group_copy(&mut self, used: &Use<'_>) -> Result<Parts> {
        let call = used.call;
        let (args, size) = match (used.pointee_bytes, call.args) {
            (Some(size), args) => (args, size),
            (None, [args @ .., size]) => (args, self.immediate(call, *size)?),
            (None, []) => return Err(self.mismatch(call)),
        };
        let (to, from, count, stride, event) = match *args {
            [to, from, count, event] => (to, from, count, self.code.constant(Type::I64, 1), event),
            [to, from, count, stride, event] => (
                to,
                from,
                count,
                self.int_argument(call, stride, Type::I64)?,
                event,
            ),
            _ => return Err(self.mismatch(call)),
        };
        self.require(call, self.type_of(event) == call.inst.ty)?;
        let (to, from) = (
            self.pointer_argument(call, to)?,
            self.pointer_argument(call, from)?,
        );
        let (to, count) = (
            self.writable(to),
            self.int_argument(call, count, Type::I32)?,
        );
        self.share_out(count, |lowerer, index| {
            let wide = lowerer.code.resize(index, Type::I64, false);
            let strided = lowerer.code.binary(Op::Mul, wide, stride);
            let [to, from] = [to, from].map(|pointer| {
                let is_local = lowerer.code.ty(pointer).space() == Some(Space::Local);
                lowerer.element(pointer, if is_local { index } else { strided }, size.into())
            });
            let bytes = lowerer.code.constant(Type::I32, size.into());
            lowerer.code.builder.op_with_imm(
                Op::MemCopy,
                Type::VOID,
                &[to, from, bytes],
                Access::aligned(size.max(1)).0,
            );
        });
        self.operand(event)
    }

    /// `pointer, words`: clears memory. A barrier must follow before it is used.
    fn group_zero(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [pointer, words] = self.args(call)?;
        let (pointer, words) = (
            self.pointer_argument(call, pointer)?,
            self.typed(call, words, Type::I32)?,
        );
        self.share_out(words, |lowerer, index| {
            let (word, zero) = (
                lowerer.element(pointer, index, 4),
                lowerer.code.constant(Type::I32, 0),
            );
            lowerer.store_lanes(word, &[zero], Access::aligned(4));
        });
        self.nothing(call)
    }

    /// A generic pointer as one of the result's space, or null if it points elsewhere.
    fn checked_cast(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [pointer] = self.args(call)?;
        let (pointer, to) = (
            self.typed(call, pointer, Type::ptr(Space::Flat))?,
            self.single_type(call, call.inst.ty)?,
        );
        let [local, private] =
            [Op::IsLocal, Op::IsPrivate].map(|op| self.code.builder.cast(op, Type::I1, pointer));
        let (space, inside) = match to.space() {
            Some(Space::Local) => (Space::Local, local),
            Some(Space::Private) => (Space::Private, private),
            Some(Space::Global) => {
                let elsewhere = self.code.binary(Op::Or, local, private);
                (Space::Global, self.code.not(elsewhere))
            }
            _ => return Err(self.mismatch(call)),
        };
        let (cast, null) = (
            self.code.space_cast(pointer, space),
            self.code.constant(to, space.null()),
        );
        let result = self.code.select(inside, cast, null);
        self.finish(call, result)
    }
}
