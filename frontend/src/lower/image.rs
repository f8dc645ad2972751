//! OpenCL's and Vulkan's operations on images, in terms of the hardware's.

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_ir::{
    Access, AtomicOp, Dimension, Flags, ImageAccess, IntCond, Op, Order, Scope, Space, Type, Value,
};

use super::code::Code;
use super::parts::Values;
use super::{Lowerer, Parts};
use crate::fault::{Result, bail};
use crate::image::{Action, ImageUse, Level, MAGNIFIES_LINEARLY, UNNORMALIZED, sampler_descriptor};
use crate::syntax::{Ref, TypeId};

/// The dwords that the runtime adds to an image's descriptor.
const CHANNEL_TYPE: u64 = 8;
const CHANNEL_ORDER: u64 = 9;
const WIDTH: u64 = 10;
/// From HSA's numbers for those to OpenCL's.
const CHANNEL_TYPES: [u32; 16] = [0, 1, 2, 3, 15, 5, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14];
const CHANNEL_ORDERS: [u32; 20] = [
    1, 0, 10, 2, 11, 3, 4, 12, 5, 6, 7, 19, 15, 16, 17, 18, 8, 9, 13, 14,
];

/// The operands of an [`ImageUse`], as scalars.
#[derive(Default)]
pub(super) struct Request {
    /// Pointers to constant memory.
    pub descriptors: Values,
    pub coordinates: Values,
    /// The level, or the derivatives.
    pub level: Values,
    pub reference: Values,
    pub offsets: Values,
    pub data: Values,
}

impl Code<'_> {
    fn descriptor(&mut self, pointer: Value, ty: Type) -> Value {
        self.builder
            .load(ty, pointer, Access::aligned(4).with(Access::INVARIANT))
    }

    fn descriptor_dword(&mut self, pointer: Value, index: u64) -> Value {
        let pointer = self.offset(pointer, 4 * index, Flags::NSW);
        self.descriptor(pointer, Type::I32)
    }

    /// A size that the descriptor holds less one.
    fn size_field(&mut self, image: Value, dword: u64, shift: u64, bits: u32) -> Value {
        let word = self.descriptor_dword(image, dword);
        let shifted = self.binary_const(Op::LShr, word, shift);
        let field = self.binary_const(Op::And, shifted, (1 << bits) - 1);
        self.binary_const(Op::Add, field, 1)
    }

    /// The size of the first level along a coordinate. Scalar loads are quicker than a query.
    fn side(
        &mut self,
        target: Target,
        dimension: Dimension,
        image: Value,
        coordinate: usize,
    ) -> Value {
        let is_gfx12 = target.generation() >= Generation::Gfx12;
        let is_layer = coordinate >= dimension.axes();
        match coordinate {
            0 => self.descriptor_dword(image, WIDTH),
            _ if is_layer && target.generation() < Generation::Gfx9 => {
                self.size_field(image, 5, 13, 13)
            }
            1 if !is_layer => self.size_field(image, 2, 14, if is_gfx12 { 16 } else { 14 }),
            _ => self.size_field(image, 4, 0, if is_gfx12 { 14 } else { 13 }),
        }
    }

    /// Moves each coordinate to the middle of its texel, unless the sampler interpolates. The
    /// hardware rounds a position to 1/256 of a texel, which may carry it into the next.
    fn centre_if_nearest(&mut self, target: Target, dimension: Dimension, request: &mut Request) {
        let [image, sampler] = [request.descriptors[0], request.descriptors[1]];
        let [is_normalized, is_nearest] =
            [(0, UNNORMALIZED), (2, MAGNIFIES_LINEARLY)].map(|(dword, bit)| {
                let word = self.descriptor_dword(sampler, dword);
                let masked = self.binary_const(Op::And, word, bit.into());
                self.icmp_const(IntCond::Eq, masked, 0)
            });
        let [one, half] = [1.0, 0.5].map(|number| self.float(Type::F32, number));
        for (axis, coordinate) in request.coordinates[..dimension.axes()]
            .iter_mut()
            .enumerate()
        {
            let side = self.side(target, dimension, image, axis);
            let side = self.builder.cast(Op::UToF, Type::F32, side);
            let inverse = self.same(Op::Rcp, &[side]);
            let [scale, inverse] =
                [side, inverse].map(|factor| self.select(is_normalized, factor, one));
            let position = self.same(Op::FMul, &[*coordinate, scale]);
            let corner = self.same(Op::Floor, &[position]);
            let centre = self.same(Op::FAdd, &[corner, half]);
            let centre = self.same(Op::FMul, &[centre, inverse]);
            *coordinate = self.select(is_nearest, centre, *coordinate);
        }
    }

    /// The dwords of a sampler's address, but for the level.
    fn sampled_address(&mut self, target: Target, used: ImageUse, request: &mut Request) -> Values {
        if self.ty(request.coordinates[0]).is_int() {
            // OpenCL allows integers only with the nearest texel, and without normalising.
            for coordinate in &mut request.coordinates {
                *coordinate = self.builder.cast(Op::SToF, Type::F32, *coordinate);
            }
        } else {
            if used.is_opencl && used.level == Level::First {
                self.centre_if_nearest(target, used.dimension, request);
            }
            for layer in &mut request.coordinates[used.dimension.axes()..] {
                *layer = self.same(Op::RoundEven, &[*layer]);
            }
        }
        let mut address = Values::new();
        if used.has_offsets {
            let mut packed = self.constant(Type::I32, 0);
            for (&offset, axis) in request.offsets.iter().zip(0..) {
                let field = self.binary_const(Op::And, offset, 63);
                let placed = self.binary_const(Op::Shl, field, 8 * axis);
                packed = self.binary(Op::Or, packed, placed);
            }
            address.push(packed);
        }
        address.extend_from_slice(&request.reference);
        if used.level == Level::Derivatives {
            address.extend_from_slice(&std::mem::take(&mut request.level));
        }
        address.extend_from_slice(&request.coordinates);
        address
    }

    /// Emits one of the IR's operations, or nothing if the operands do not suit it.
    pub fn image(
        &mut self,
        op: Op,
        access: ImageAccess,
        ty: Type,
        operands: &[Value],
    ) -> Option<Value> {
        let types: super::parts::TypeList =
            operands.iter().map(|&operand| self.ty(operand)).collect();
        access
            .accepts(op, ty, &types)
            .then(|| self.builder.op_with_imm(op, ty, operands, access.0))
    }

    /// A channel, or a coordinate, as 32 bits.
    pub fn widened(&mut self, value: Value, signed: bool) -> Value {
        match self.ty(value).is_float() {
            true => self.convert_float(value, Type::F32),
            false => self.resize(value, Type::I32, signed),
        }
    }

    /// The lanes of a result of 32-bit channels, each as a `lane`.
    pub fn narrowed_lanes(&mut self, vector: Value, lane: Type) -> Values {
        let ty = self.ty(vector);
        let each = |index| {
            let channel = if ty.is_vector() {
                self.builder.extract(vector, index)
            } else {
                vector
            };
            match lane.is_float() {
                true => self.convert_float(channel, lane),
                false => self.resize(channel, lane, false),
            }
        };
        (0..ty.lanes()).map(each).collect()
    }

    /// Each side of an image and then its layers, or the number of its levels.
    fn image_size(&mut self, target: Target, used: ImageUse, request: &Request) -> Option<Values> {
        let (dimension, image) = (used.dimension, request.descriptors[0]);
        let count = if dimension.is_buffer() {
            1
        } else {
            dimension.coordinates()
        };
        if used.action == Action::Size
            && (dimension.is_buffer() || used.is_opencl && used.level == Level::First)
        {
            return Some(
                (0..count)
                    .map(|coordinate| self.side(target, dimension, image, coordinate))
                    .collect(),
            );
        }
        let level = request
            .level
            .first()
            .copied()
            .unwrap_or_else(|| self.constant(Type::I32, 0));
        let channels: u32 = if used.action == Action::Levels {
            8
        } else {
            (1 << count) - 1
        };
        let access = ImageAccess::new(dimension, channels).with(ImageAccess::LEVEL);
        let operands = [self.descriptor(image, dimension.descriptor()), level];
        let sizes = self.image(
            Op::ImageSize,
            access,
            Type::I32.with_lanes(channels.count_ones()),
            &operands,
        )?;
        Some(self.narrowed_lanes(sizes, Type::I32))
    }

    /// A texel of a buffer is plain memory to an atomic.
    fn texel_buffer_atomic(
        &mut self,
        action: Action,
        descriptor: Value,
        index: Value,
        data: &[Value],
    ) -> Value {
        let (ty, buffer, zero) = (
            self.ty(data[0]),
            Type::ptr(Space::Buffer),
            self.constant(Type::I32, 0),
        );
        let start = self.builder.op(Op::BufferPtr, buffer, &[descriptor, zero]);
        let pointer = self.builder.op(Op::BufferIndex, buffer, &[start, index]);
        let access = Access::aligned(ty.bytes()).with_order(Order::Relaxed, Scope::Agent);
        let access = access.with(Access::NO_FINE_GRAINED).with(Access::NO_REMOTE);
        match action {
            Action::Atomic(op) => self.builder.op_with_imm(
                Op::Atomic,
                ty,
                &[pointer, data[0]],
                access.with_atomic_op(op).0,
            ),
            _ => self.builder.op_with_imm(
                Op::CompareSwap,
                ty,
                &[pointer, data[1], data[0]],
                access.0,
            ),
        }
    }

    /// Reads, writes or updates texels. Gives the lanes of `result`, or `None` if the types do not
    /// suit.
    fn access_image(
        &mut self,
        target: Target,
        used: ImageUse,
        mut request: Request,
        result: Type,
    ) -> Option<Values> {
        let ImageUse {
            action,
            dimension,
            level,
            ..
        } = used;
        let mut operands =
            Values::from_slice(&[self.descriptor(request.descriptors[0], dimension.descriptor())]);
        let all = |lanes: u32| (1 << lanes.min(4)) - 1;
        let (op, channels) = match action {
            Action::Read => (Op::ImageLoad, all(result.lanes())),
            Action::Sample => (Op::ImageSample, all(result.lanes())),
            Action::Gather(channel) => (Op::ImageGather, 1 << channel.min(4)),
            Action::Write => (Op::ImageStore, all(request.data.len() as u32)),
            _ => (Op::ImageAtomic, 0),
        };
        let mut access = ImageAccess::new(dimension, channels)
            .with_if(ImageAccess::LEVEL, level == Level::Given)
            .with_if(ImageAccess::DERIVATIVES, level == Level::Derivatives)
            .with_if(
                ImageAccess::COMPARES,
                used.compares || action == Action::CompareSwap,
            )
            .with_if(
                ImageAccess::INVARIANT,
                used.is_invariant && op != Op::ImageAtomic,
            )
            .with_if(
                ImageAccess::VOLATILE,
                used.is_volatile && op != Op::ImageAtomic,
            );
        if let Some(&sampler) = request.descriptors.get(1) {
            // CDNA 2 has only the sample that takes its level from the neighbours. The level does not
            // matter to OpenCL's images.
            let is_implicit =
                target.has(Feature::Gfx90aInsts) && used.is_opencl && level == Level::First;
            access = access
                .with_if(ImageAccess::OFFSETS, used.has_offsets)
                .with_if(ImageAccess::IMPLICIT_LEVEL, is_implicit);
            operands.push(self.descriptor(sampler, Type::DESCRIPTOR));
            operands.extend(self.sampled_address(target, used, &mut request));
        } else {
            self.ty(request.coordinates[0]).is_int().then_some(())?;
            for (coordinate, &offset) in request.coordinates.iter_mut().zip(&request.offsets) {
                *coordinate = self.binary(Op::Add, *coordinate, offset);
            }
            if op == Op::ImageStore {
                operands.push(self.pack(&request.data));
            } else if op == Op::ImageAtomic {
                let suits = result.bits() >= 32
                    && !result.is_vector()
                    && request.data.iter().all(|&datum| self.ty(datum) == result);
                if dimension.is_buffer() && suits {
                    let old = self.texel_buffer_atomic(
                        action,
                        operands[0],
                        request.coordinates[0],
                        &request.data,
                    );
                    return Some(Values::from_slice(&[old]));
                }
                access = access.with_atomic_op(if let Action::Atomic(op) = action {
                    op
                } else {
                    AtomicOp::Swap
                });
                operands.extend_from_slice(&request.data);
            }
            operands.extend_from_slice(&request.coordinates);
            if dimension.is_buffer() {
                operands.extend([self.constant(Type::I32, 0); 2]);
            }
        }
        operands.extend_from_slice(&request.level);
        let ty = match op {
            Op::ImageStore | Op::ImageAtomic => result,
            _ => result.with_lane_type(if result.is_float() {
                Type::F32
            } else {
                Type::I32
            }),
        };
        let value = self.image(op, access, ty, &operands)?;
        Some(match op {
            Op::ImageStore => Values::new(),
            _ if ty == result => Values::from_slice(&[value]),
            _ => self.narrowed_lanes(value, result.lane_type()),
        })
    }
}

impl Lowerer<'_> {
    /// The address of an image's or a sampler's descriptor.
    fn handle(&mut self, operand: Ref) -> Result<Value> {
        let pointer = self.value_that(operand, |ty| ty.is_ptr() && ty.bits() == 64)?;
        Ok(self.code.space_cast(pointer, Space::Constant))
    }

    /// The first `count` lanes of an operand, or all if that is `None`.
    fn numbers(&mut self, operand: Ref, count: Option<usize>, widens: bool) -> Result<Values> {
        let ty = self.native(self.type_of(operand)).filter(|ty| !ty.is_ptr());
        let lanes = ty.map_or(0, Type::lanes);
        let count = count.map_or(lanes, |count| count as u32);
        if count > lanes || !(1..=4).contains(&count) {
            return Err(self.ill_typed());
        }
        let parts = self.operand(operand)?.slice(0, count);
        let lanes = self.values(parts).into_iter();
        Ok(lanes
            .map(|lane| {
                if widens {
                    self.code.widened(lane, true)
                } else {
                    lane
                }
            })
            .collect())
    }

    fn request(&mut self, used: ImageUse, operands: &[Ref]) -> Result<Request> {
        use Action::*;
        let (mut request, mut rest, dimension) =
            (Request::default(), operands.iter().copied(), used.dimension);
        let mut next = |lowerer: &Self| rest.next().ok_or_else(|| lowerer.ill_typed());
        for _ in 0..1 + usize::from(matches!(used.action, Sample | Gather(_))) {
            request.descriptors.push(self.handle(next(self)?)?);
        }
        let (coordinates, axes) = (
            if dimension.is_buffer() {
                1
            } else {
                dimension.coordinates()
            },
            dimension.axes(),
        );
        if !matches!(used.action, Size | Levels | ChannelOrder | ChannelType) {
            request.coordinates = self.numbers(next(self)?, Some(coordinates), true)?;
        }
        let (levels, lanes) = match used.level {
            Level::First => (0, 0),
            Level::Given => (1, 1),
            Level::Derivatives => (2, axes),
        };
        for _ in 0..levels {
            request
                .level
                .extend(self.numbers(next(self)?, Some(lanes), true)?);
        }
        if used.compares {
            request.reference = self.numbers(next(self)?, Some(1), true)?;
        }
        if used.has_offsets {
            request.offsets = self.numbers(next(self)?, Some(axes), true)?;
        }
        let data = match used.action {
            Write | Atomic(_) => 1,
            CompareSwap => 2,
            _ => 0,
        };
        for _ in 0..data {
            request
                .data
                .extend(self.numbers(next(self)?, None, used.action == Write)?);
        }
        let has_float_offset = request
            .offsets
            .iter()
            .any(|&offset| self.code.ty(offset).is_float());
        if next(self).is_ok() || has_float_offset {
            return Err(self.ill_typed());
        }
        Ok(request)
    }

    pub(super) fn image_operation(
        &mut self,
        mut used: ImageUse,
        ty: TypeId,
        operands: &[Ref],
    ) -> Result<Parts> {
        let target = self.linker.options.target;
        if !target.has(Feature::Images) && !used.dimension.is_buffer() {
            bail!(self.at, "{} has no hardware for images", target.name());
        }
        let mut request = self.request(used, operands)?;
        if used.level == Level::Given && self.code.known(request.level[0]) == Some(0) {
            (used.level, request.level) = (Level::First, Values::new());
        }
        let result = match ty {
            TypeId::VOID => Type::VOID,
            _ => self
                .native(ty)
                .filter(|ty| !ty.is_ptr())
                .ok_or_else(|| self.ill_typed())?,
        };
        if matches!(used.action, Action::Gather(_))
            && result.is_int()
            && target.generation() < Generation::Gfx9
        {
            bail!(
                self.at,
                "{} gathers integer texels from the wrong place, which rgcn does not correct",
                target.name()
            );
        }
        let pieces = match used.action {
            Action::Size | Action::Levels => self.code.image_size(target, used, &request),
            Action::ChannelOrder => {
                Some(self.translated(request.descriptors[0], CHANNEL_ORDER, &CHANNEL_ORDERS))
            }
            Action::ChannelType => {
                Some(self.translated(request.descriptors[0], CHANNEL_TYPE, &CHANNEL_TYPES))
            }
            _ => {
                let pieces = self
                    .code
                    .access_image(target, used, request, result)
                    .ok_or_else(|| self.ill_typed())?;
                return Ok(self.push_pieces(&pieces));
            }
        };
        let mut numbers = pieces
            .filter(|_| result.is_int())
            .ok_or_else(|| self.ill_typed())?;
        numbers.resize(result.lanes() as usize, self.code.constant(Type::I32, 0));
        for number in &mut numbers {
            *number = self.code.resize(*number, result.lane_type(), false);
        }
        Ok(self.push_values(&numbers))
    }

    pub(super) fn image_side(
        &mut self,
        dimension: Dimension,
        image: Ref,
        coordinate: usize,
    ) -> Result<Value> {
        let image = self.handle(image)?;
        Ok(self
            .code
            .side(self.linker.options.target, dimension, image, coordinate))
    }

    /// The entry of a table that a dword of the descriptor picks.
    fn translated(&mut self, image: Value, dword: u64, table: &[u32]) -> Values {
        let (table, index) = (self.table(table), self.code.descriptor_dword(image, dword));
        let entry = self.code.indexed(table, index, 4, Flags::NSW);
        Values::from_slice(&[self.code.descriptor(entry, Type::I32)])
    }

    fn table(&mut self, words: &[u32]) -> Value {
        let global = self.linker.table(words);
        self.code
            .builder
            .function
            .global_addr(global, Space::Constant)
    }

    pub(super) fn constant_sampler(&mut self, bits: Ref, ty: TypeId) -> Result<Parts> {
        let bits = self.value_that(bits, |ty| ty == Type::I32)?;
        let words = self
            .code
            .known(bits)
            .and_then(|bits| sampler_descriptor(bits, self.linker.options.target));
        let Some(words) = words else {
            bail!(
                self.at,
                "a sampler must be initialised with a constant of valid `CLK_` bits"
            );
        };
        let sampler = self.table(&words);
        let sampler = self.space_cast(sampler, self.part_type(ty)?)?;
        Ok(self.push(sampler))
    }
}
