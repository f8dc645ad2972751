//! Hands each [`Intrinsic`] to the code that also serves its names in LLVM IR and OpenCL C.

use rgcn_ir::{Class, Op, Type, Typing};

use super::{Call, Lowerer, Parts};
use crate::fault::Result;
use crate::syntax::{Inst, Intrinsic, Ref};

impl Lowerer<'_> {
    pub(in crate::lower) fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        inst: &Inst,
        args: &[Ref],
    ) -> Result<Parts> {
        let call = &Call {
            name: b"",
            inst,
            args,
        };
        match intrinsic {
            Intrinsic::Elementwise(op) => match op.typing() {
                Typing::Same(Class::Float) => self.on_floats(call, op),
                _ => self.on_ints(call, op),
            },
            Intrinsic::Direct(op, immediate) => self.direct_with(call, op, args, immediate),
            Intrinsic::Math(math) => self.typed_math(call, math),
            Intrinsic::HighProduct { signed } => self.high_products(call, signed),
            Intrinsic::MultiplyAdd => self.multiply_add(call),
            Intrinsic::Overflowing { op, signed } => self.with_overflow(call, op, signed),
            Intrinsic::SaturateToInt { signed } => self.saturate_to_int(call, signed),
            Intrinsic::Classify => self.classify(call),
            Intrinsic::Scale => self.scale(call),
            Intrinsic::SplitExponent => self.split_exponent(call),
            Intrinsic::IntDot(signed) => self.int_dot(call, signed),
            Intrinsic::FloatDot => self.float_dot(call),

            Intrinsic::Opaque => self.hide(call),
            Intrinsic::Concatenate => self.concatenate(call),
            Intrinsic::Splat => self.splat(call),
            Intrinsic::ReduceLanes(op) => {
                let [vector] = self.args(call)?;
                self.fold_lanes(call, op, None, vector, None)
            }
            Intrinsic::Buffer => self.checked_buffer(call),

            Intrinsic::Query(query, axis) => {
                let value = self.along(query, axis);
                self.finish_as_size(call, value)
            }
            Intrinsic::LaneId => {
                let lane = self.code.lane_id();
                self.finish(call, lane)
            }
            Intrinsic::WaveIndex => self.wave_id(call),
            Intrinsic::Ballot => {
                let [cond] = self.args(call)?;
                let cond = self.typed(call, cond, Type::I1)?;
                self.ballot(call, cond)
            }
            Intrinsic::Vote { all } => self.vote(call, all),
            Intrinsic::Elect => self.elect(call),
            Intrinsic::ReadFirstLane => self.read_first_lane(call),
            Intrinsic::ReadLane => self.read_lane(call),
            Intrinsic::Shuffle(op) => self.lane_shuffle(call, op),
            Intrinsic::Combine {
                combination,
                whole_group,
            } => self.combine(call, combination, whole_group, false),
            Intrinsic::Matrix(kind) => self.matrix(kind, call),
        }
    }

    fn concatenate(&mut self, call: &Call<'_>) -> Result<Parts> {
        let (lane, count) = self.types.lanes(call.inst.ty);
        let shapes = (call.args.iter()).map(|&arg| self.types.lanes(self.type_of(arg)));
        let fits = shapes.clone().all(|shape| shape.0 == lane)
            && shapes.map(|shape| u64::from(shape.1)).sum::<u64>() == count.into();
        self.require(call, fits)?;
        let (operands, mark) = (self.operands(call.args)?, self.mark());
        for parts in operands {
            self.push_copy(parts);
        }
        Ok(self.since(mark))
    }

    fn splat(&mut self, call: &Call<'_>) -> Result<Parts> {
        let ([scalar], (lane, count)) = (self.args(call)?, self.types.lanes(call.inst.ty));
        self.require(call, self.type_of(scalar) == lane)?;
        self.part_count(call.inst.ty)?;
        let (parts, mark) = (self.operand(scalar)?, self.mark());
        for _ in 0..count {
            self.push_copy(parts);
        }
        Ok(self.since(mark))
    }

    fn checked_buffer(&mut self, call: &Call<'_>) -> Result<Parts> {
        use rgcn_gpus::Generation;
        // The last dword: a valid format, and from gfx10 on the check of the offset alone.
        let terms: u32 = match self.linker.options.target.generation() {
            Generation::Gfx7 | Generation::Gfx8 | Generation::Gfx9 => 0x0002_7000,
            Generation::Gfx10 => 0x3101_4000,
            _ => 0x3100_4000,
        };
        let [base, bytes] = self.args(call)?;
        let base = self.pointer_argument(call, base)?;
        self.require(call, self.code.ty(base).bits() == 64)?;
        let bytes = self.typed(call, bytes, Type::I32)?;
        let stride = self.code.constant(Type::I16, 0);
        let terms = self.code.constant(Type::I32, terms.into());
        let descriptor = self.code.buffer_descriptor(base, stride, bytes, terms);
        let start = self.code.constant(Type::I32, 0);
        let pointer = self.checked(call, Op::BufferPtr, &[descriptor, start], None)?;
        self.finish(call, pointer)
    }
}
