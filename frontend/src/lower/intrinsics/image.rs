//! `llvm.amdgcn.image.*`, and the buffer intrinsics that convert a format.

use rgcn_gpus::Generation;
use rgcn_ir::{Access, AtomicOp, Dimension, ImageAccess, Op, Type};

use super::{Call, Handler, Lowerer, Parts, Values};
use crate::fault::{Result, bail, shown};
use crate::syntax::{Ref, TypeId};

/// In the order of [`Dimension`].
const DIMENSIONS: [&[u8]; 8] = [
    b"1d",
    b"2d",
    b"3d",
    b"cube",
    b"1darray",
    b"2darray",
    b"2dmsaa",
    b"2darraymsaa",
];

/// The operation that a name stands for, without its channels. The name starts after `image.`.
fn parse(name: &[u8]) -> Option<(Op, ImageAccess)> {
    let mut words = name.split(|&byte| byte == b'.');
    let (op, mut flags) = match words.next()? {
        b"load" => (Op::ImageLoad, ImageAccess::default()),
        b"store" => (Op::ImageStore, ImageAccess::default()),
        b"getresinfo" => (Op::ImageSize, ImageAccess::LEVEL),
        b"sample" => (Op::ImageSample, ImageAccess::IMPLICIT_LEVEL),
        b"gather4" => (Op::ImageGather, ImageAccess::IMPLICIT_LEVEL),
        b"atomic" => (Op::ImageAtomic, ImageAccess::default()),
        _ => return None,
    };
    for word in words {
        if let Some(number) = DIMENSIONS.iter().position(|&known| known == word) {
            return Some((op, ImageAccess::new(Dimension::ALL[number], 0).with(flags)));
        }
        let explicit = ImageAccess(flags.0 & !ImageAccess::IMPLICIT_LEVEL.0);
        flags = match (word, op) {
            (b"cmpswap", Op::ImageAtomic) => flags.with(ImageAccess::COMPARES),
            (b"flt", Op::ImageAtomic) => flags.with_atomic_op(match flags.atomic_op() {
                AtomicOp::Add => AtomicOp::FAdd,
                op => op,
            }),
            (b"min", Op::ImageAtomic) => flags.with_atomic_op(AtomicOp::FMin),
            (b"max", Op::ImageAtomic) => flags.with_atomic_op(AtomicOp::FMax),
            (_, Op::ImageAtomic) => flags.with_atomic_op(
                *AtomicOp::ALL
                    .iter()
                    .find(|op| op.name().as_bytes() == word)?,
            ),
            (b"mip" | b"l", _) => explicit.with(ImageAccess::LEVEL),
            (b"d", _) => explicit.with(ImageAccess::DERIVATIVES),
            (b"lz", _) => explicit,
            (b"c", _) => flags.with(ImageAccess::COMPARES),
            (b"o", _) => flags.with(ImageAccess::OFFSETS),
            _ => return None,
        };
    }
    None
}

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    parse(name.strip_prefix(b"image.")?)?;
    Some(|lowerer, call| lowerer.image_intrinsic(call))
}

impl Lowerer<'_> {
    fn image_intrinsic(&mut self, call: &Call<'_>) -> Result<Parts> {
        let parsed = call
            .name
            .strip_prefix(b"llvm.amdgcn.image.")
            .and_then(parse);
        let (Some((op, mut access)), &[ref args @ .., failure, policy]) = (parsed, call.args)
        else {
            return Err(self.mismatch(call));
        };
        if self.immediate(call, failure)? != 0 {
            bail!(
                self.at,
                "`@{}` asks for the status of a sparse image, which is not supported",
                shown(call.name)
            );
        }
        let has_sampler = matches!(op, Op::ImageSample | Op::ImageGather);
        let data = if has_sampler {
            0
        } else {
            access.first_address(op) - 1
        };
        let (data, args) = args
            .split_at_checked(data)
            .ok_or_else(|| self.mismatch(call))?;
        let (channels, args) = match (op, args) {
            (Op::ImageAtomic, _) => (0, args),
            (_, [channels, rest @ ..]) => (self.immediate(call, *channels)? & 15, rest),
            _ => return Err(self.mismatch(call)),
        };
        let (address, descriptors) = match *args {
            [ref address @ .., _, _, unnormalized] if has_sampler => {
                access = access.with_if(
                    ImageAccess::UNNORMALIZED,
                    self.immediate(call, unnormalized)? != 0,
                );
                (address, &args[address.len()..][..2])
            }
            [ref address @ .., _] if !has_sampler => (address, &args[address.len()..]),
            _ => return Err(self.mismatch(call)),
        };
        self.hardware_image(
            call,
            (op, access.with_channels(channels)),
            [descriptors, data, address],
            policy,
        )
    }

    pub(super) fn formatted_buffer_access(&mut self, call: &Call<'_>) -> Result<Parts> {
        let (op, data) = if call.inst.ty == TypeId::VOID {
            (Op::ImageStore, 1)
        } else {
            (Op::ImageLoad, 0)
        };
        let Some((data, &[descriptor, ref address @ .., policy])) =
            call.args.split_at_checked(data)
        else {
            return Err(self.mismatch(call));
        };
        let dimension = if call.name.starts_with(b"llvm.amdgcn.raw.") {
            Dimension::RawBuffer
        } else {
            Dimension::Buffer
        };
        self.hardware_image(
            call,
            (op, ImageAccess::new(dimension, 15)),
            [&[descriptor], data, address],
            policy,
        )
    }

    /// The call's data or result may have more or fewer lanes than there are channels.
    fn hardware_image(
        &mut self,
        call: &Call<'_>,
        (op, mut access): (Op, ImageAccess),
        [descriptors, data, address]: [&[Ref]; 3],
        policy: Ref,
    ) -> Result<Parts> {
        let terms = self.cache_policy(call, policy)?;
        access = access
            .with_cache_bits(terms.cache_bits())
            .with_if(ImageAccess::VOLATILE, terms.has(Access::VOLATILE));
        let mut operands = self.singles(call, descriptors)?;
        let given = self.single_type(
            call,
            data.first()
                .map_or(call.inst.ty, |&data| self.type_of(data)),
        )?;
        let mut ty = given;
        if op == Op::ImageAtomic {
            operands.extend(self.singles(call, data)?);
        } else {
            self.require(
                call,
                !given.is_ptr() && matches!(given.lane_bits(), 16 | 32) && given != Type::BF16,
            )?;
            if op != Op::ImageGather {
                let present = (0..4)
                    .map(|channel| access.channels() & 1 << channel)
                    .filter(|&bit| bit != 0);
                access = access.with_channels(present.take(given.lanes() as usize).sum());
                ty = given.with_lanes(access.channels().count_ones());
            }
            // Earlier targets lack packed 16-bit channels, or get them wrong.
            let first_with_d16 = if op == Op::ImageGather {
                Generation::Gfx10
            } else {
                Generation::Gfx9
            };
            if self.linker.options.target.generation() < first_with_d16 {
                ty = ty.with_lane_type(if ty.is_float() { Type::F32 } else { Type::I32 });
            }
        }
        let mut lanes = Values::new();
        if ty.lanes() > 0 {
            if let (Op::ImageStore, &[data]) = (op, data) {
                let parts = self.operand(data)?.slice(0, ty.lanes());
                let mut channels = self.values(parts);
                for channel in channels
                    .iter_mut()
                    .filter(|_| ty.lane_bits() != given.lane_bits())
                {
                    *channel = self.code.widened(*channel, false);
                }
                operands.push(self.code.pack(&channels));
            }
            for dword in self.singles(call, address)? {
                self.require(
                    call,
                    matches!(
                        self.code.ty(dword),
                        Type::I16 | Type::I32 | Type::F16 | Type::F32
                    ),
                )?;
                operands.push(self.code.widened(dword, false));
            }
            let result = if op == Op::ImageStore { Type::VOID } else { ty };
            let value = self
                .code
                .image(op, access, result, &operands)
                .ok_or_else(|| self.mismatch(call))?;
            match op {
                Op::ImageStore => {}
                _ if ty == given => return self.finish(call, value),
                _ => lanes = self.code.narrowed_lanes(value, given.lane_type()),
            }
        }
        if op == Op::ImageStore {
            return self.nothing(call);
        }
        lanes.resize(
            given.lanes() as usize,
            self.code.builder.function.undef(given.lane_type()),
        );
        Ok(self.push_values(&lanes))
    }
}
