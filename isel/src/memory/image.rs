//! Images and formatted buffers. Descriptors are uniform by now.

use rgcn_gpus::{Feature, Generation};
use rgcn_ir::{Access, AtomicOp, Dimension, ImageAccess, Inst, Op, Space, Type, Value};
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::{AliasSet, Bank, Operand, Order, Tie};
use rgcn_isa::{BufferAddressing, Image, ImageFlags, Modifiers};

use super::model::{Operation, Protocol};
use crate::lowering::Lowering;
use crate::values::Dwords;

/// How many pieces an instruction's address may have.
const ADDRESS_PIECES: usize = 4;

/// By offsets and comparison, and then for level zero, a given level, derivatives and an implicit
/// level.
#[rustfmt::skip]
const SAMPLES: [[Opcode; 4]; 4] = [
    [ImageSampleLz, ImageSampleL, ImageSampleD, ImageSample],
    [ImageSampleCLz, ImageSampleCL, ImageSampleCD, ImageSampleC],
    [ImageSampleLzO, ImageSampleLO, ImageSampleDO, ImageSampleO],
    [ImageSampleCLzO, ImageSampleCLO, ImageSampleCDO, ImageSampleCO],
];
/// The same, without derivatives.
#[rustfmt::skip]
const GATHERS: [[Opcode; 3]; 4] = [
    [ImageGather4Lz, ImageGather4L, ImageGather4],
    [ImageGather4CLz, ImageGather4CL, ImageGather4C],
    [ImageGather4LzO, ImageGather4LO, ImageGather4O],
    [ImageGather4CLzO, ImageGather4CLO, ImageGather4CO],
];
/// Loads and stores of 32 and of 16 bits, by the number of channels.
#[rustfmt::skip]
const FORMATTED: [[Opcode; 4]; 4] = [
    [BufferLoadFormatX, BufferLoadFormatXy, BufferLoadFormatXyz, BufferLoadFormatXyzw],
    [BufferStoreFormatX, BufferStoreFormatXy, BufferStoreFormatXyz, BufferStoreFormatXyzw],
    [BufferLoadD16FormatX, BufferLoadD16FormatXy, BufferLoadD16FormatXyz, BufferLoadD16FormatXyzw],
    [BufferStoreD16FormatX, BufferStoreD16FormatXy, BufferStoreD16FormatXyz, BufferStoreD16FormatXyzw],
];

fn opcode(op: Op, access: ImageAccess, data: Type) -> Option<Opcode> {
    let flag = |flag| usize::from(access.has(flag));
    let variant = 2 * flag(ImageAccess::OFFSETS) + flag(ImageAccess::COMPARES);
    let (level, implicit) = (flag(ImageAccess::LEVEL), flag(ImageAccess::IMPLICIT_LEVEL));
    Some(match op {
        _ if access.dimension().is_buffer() => {
            let row = 2 * usize::from(data.lane_bits() == 16) + usize::from(op == Op::ImageStore);
            *FORMATTED[row].get(data.lanes() as usize - 1)?
        }
        Op::ImageLoad => [ImageLoad, ImageLoadMip][level],
        Op::ImageStore => [ImageStore, ImageStoreMip][level],
        Op::ImageSize => ImageGetResinfo,
        Op::ImageSample => {
            *SAMPLES[variant].get(level + 2 * flag(ImageAccess::DERIVATIVES) + 3 * implicit)?
        }
        Op::ImageGather => *GATHERS[variant].get(level + 2 * implicit)?,
        _ => match (access.atomic_op(), data) {
            (AtomicOp::Swap, _) => {
                [ImageAtomicSwap, ImageAtomicCmpswap][flag(ImageAccess::COMPARES)]
            }
            (AtomicOp::FAdd, Type::F32) => ImageAtomicAddFlt,
            (AtomicOp::FMin, Type::F32) => ImageAtomicFmin,
            (AtomicOp::FMax, Type::F32) => ImageAtomicFmax,
            (_, Type::F32) => return None,
            (AtomicOp::Add, _) => ImageAtomicAdd,
            (AtomicOp::Sub, _) => ImageAtomicSub,
            (AtomicOp::And, _) => ImageAtomicAnd,
            (AtomicOp::Or, _) => ImageAtomicOr,
            (AtomicOp::Xor, _) => ImageAtomicXor,
            (AtomicOp::SMin, _) => ImageAtomicSmin,
            (AtomicOp::SMax, _) => ImageAtomicSmax,
            (AtomicOp::UMin, _) => ImageAtomicUmin,
            (AtomicOp::UMax, _) => ImageAtomicUmax,
            (AtomicOp::Inc, _) => ImageAtomicInc,
            (AtomicOp::Dec, _) => ImageAtomicDec,
            _ => return None,
        },
    })
}

impl Lowering<'_> {
    #[inline(never)]
    pub fn select_image(&mut self, value: Value, inst: &Inst) {
        let (access, operands) = (ImageAccess(inst.imm()), self.function.operands_of(inst));
        let ty = if inst.op == Op::ImageStore {
            self.ty(operands[1])
        } else {
            inst.ty
        };
        let is_d16 = ty.lane_bits() == 16;
        let has_d16 = self.is_at_least(Generation::Gfx9)
            && (inst.op != Op::ImageGather || self.is_at_least(Generation::Gfx10));
        let Some(opcode) = opcode(inst.op, access, ty).filter(|_| !is_d16 || has_d16) else {
            return self.unsupported(inst);
        };
        if !access.dimension().is_buffer() && !self.target.has(Feature::Images) {
            return self.fail(format!("{} has no hardware for images", self.target.name()));
        } else if !self.has(opcode) {
            return self.require(opcode);
        }

        let (head, address) = operands.split_at(access.first_address(inst.op));
        let descriptor = self.register(head[0], Bank::Sgpr).into();
        let second = match head[1..] {
            [] => None,
            [sampler] if opcode.has_sampler() => Some(self.register(sampler, Bank::Sgpr)),
            [data] => Some(self.register(data, Bank::Vgpr)),
            _ => {
                let dwords: Dwords = head[1..]
                    .iter()
                    .flat_map(|&data| self.dwords(data))
                    .collect();
                Some(self.tuple(Bank::Vgpr, &dwords))
            }
        };
        let second = second.map_or(Operand::None, Operand::from);
        let address: Dwords = address.iter().map(|&dword| self.operand(dword)).collect();
        let (sources, mods) = if access.dimension().is_buffer() {
            self.formatted_sources(&address, descriptor, second)
        } else {
            let channels = match inst.op {
                Op::ImageAtomic => (1 << second.dwords()) - 1,
                _ => access.channels() as u8,
            };
            let controls = self.image_controls(access, channels, opcode, is_d16);
            (
                self.image_sources(&address, descriptor, second),
                Modifiers::NONE.with_image(controls),
            )
        };

        let returns = inst.ty != Type::VOID && self.is_used(value);
        let (operation, order) = match inst.op {
            Op::ImageStore => (Operation::Store, Order::Write(AliasSet::GLOBAL)),
            Op::ImageAtomic => (
                Operation::Atomic { returns },
                Order::Write(AliasSet::GLOBAL),
            ),
            _ if inst.op == Op::ImageSize || access.has(ImageAccess::INVARIANT) => {
                (Operation::Load, Order::Free)
            }
            _ => (Operation::Load, Order::Read(AliasSet::GLOBAL)),
        };
        let mut terms = Access::default().with_cache_bits(access.cache_bits());
        if access.has(ImageAccess::VOLATILE) {
            terms = terms.with(Access::VOLATILE);
        }
        let protocol = Protocol::of(operation, Space::Buffer, terms, self.target);
        // An atomic leaves the old value where its data was.
        let is_in_place = returns && inst.op == Op::ImageAtomic;
        let dwords = if is_in_place {
            second.dwords()
        } else {
            inst.ty.dwords() as u8
        };
        let result = returns.then(|| self.mir.vreg(Bank::Vgpr, dwords));
        protocol.before(self.mir);
        self.mir
            .push(opcode, result.map(Operand::from).as_slice(), &sources)
            .set_mods(mods.with_cache(protocol.cache))
            .set_order(protocol.order(order))
            .set_tie(if is_in_place {
                Tie::Source(2)
            } else {
                Tie::None
            });
        protocol.after(self.mir);
        if let Some(result) = result {
            self.define(value, result.part(0, inst.ty.dwords() as u8));
        }
    }

    fn image_controls(
        &self,
        access: ImageAccess,
        channels: u8,
        opcode: Opcode,
        is_d16: bool,
    ) -> Image {
        let dimension = rgcn_isa::Dimension::from_bits(access.dimension() as u32);
        let states_dimension = self.is_at_least(Generation::Gfx10);
        // Without a sampler the bit must be set, as long as there is one.
        let is_unnormalized = match opcode.has_sampler() {
            true => access.has(ImageAccess::UNNORMALIZED),
            false => !self.is_at_least(Generation::Gfx12),
        };
        let mut flags = ImageFlags::empty();
        flags.set(ImageFlags::UNORM, is_unnormalized);
        flags.set(
            ImageFlags::ARRAY,
            !states_dimension && dimension.has_layers(),
        );
        flags.set(ImageFlags::D16, is_d16);
        let dimension = if states_dimension {
            dimension
        } else {
            Default::default()
        };
        Image {
            channels,
            dimension,
            flags,
        }
    }

    /// From gfx10 the dwords of an address need not be consecutive, which saves their copies.
    fn image_sources(
        &mut self,
        address: &[Operand],
        descriptor: Operand,
        second: Operand,
    ) -> Dwords {
        let singles = match self.target.generation() {
            Generation::Gfx12 => address.len().min(ADDRESS_PIECES) - 1,
            Generation::Gfx10 | Generation::Gfx11 if address.len() <= ADDRESS_PIECES => {
                address.len() - 1
            }
            _ => 0,
        };
        let mut sources: Dwords = address[..singles]
            .iter()
            .map(|&dword| self.vgpr(dword))
            .collect();
        sources.push(match address[singles..] {
            // Even a single dword must be in an even register there.
            [last] if self.target.has(Feature::AlignedVgprTuples) => {
                self.tuple(Bank::Vgpr, &[last, last]).part(0, 1).into()
            }
            [last] => self.vgpr(last),
            ref rest => self.tuple(Bank::Vgpr, rest).into(),
        });
        sources.insert_from_slice(1, &[descriptor, second]);
        sources
    }

    fn formatted_sources(
        &mut self,
        address: &[Operand],
        descriptor: Operand,
        data: Operand,
    ) -> (Dwords, Modifiers) {
        let is_zero = |operand: Operand| operand.constant() == Some(0);
        let (index, [offset, shared]) = (
            (address.len() == Dimension::Buffer.coordinates()).then(|| address[0]),
            [address[address.len() - 2], address[address.len() - 1]],
        );
        let (vector, addressing) = match (index, is_zero(offset)) {
            (None, true) => (Operand::None, BufferAddressing::Off),
            (None, false) => (self.vgpr(offset), BufferAddressing::Offen),
            (Some(index), true) => (self.vgpr(index), BufferAddressing::Idxen),
            (Some(index), false) => (
                self.tuple(Bank::Vgpr, &[index, offset]).into(),
                BufferAddressing::Bothen,
            ),
        };
        let shared = if is_zero(shared) {
            shared
        } else {
            self.in_bank(shared, Bank::Sgpr, 1).into()
        };
        let mut sources = Dwords::from_slice(&[vector, descriptor, shared]);
        sources.extend(Some(data).filter(|&data| data != Operand::None));
        (sources, Modifiers::NONE.with_addressing(addressing))
    }
}
