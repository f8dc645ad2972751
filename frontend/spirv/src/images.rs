//! Images and samplers. Each is held as the address of its descriptor, and a sampled image as both.
//!
//! A shader's variable of such a type is the descriptor itself, so loading it reads nothing.

use rgcn_frontend::fault::Result;
use rgcn_frontend::image::{
    Action, AtomicOp, DESCRIPTOR_BYTES, Dimension, ImageUse, Level, SAMPLER_OFFSET,
    sampler_descriptor,
};
use rgcn_frontend::syntax::{
    Align, ConstantKind, Declared, Definition, Linkage, Operation, Order, Ref, TypeId, Variable,
    flag,
};
use rgcn_gpus::Role;
use spirv::{AccessQualifier, Dim, ImageOperands, Op as S};

use crate::emit::Refs;
use crate::types::{CONSTANT, GLOBAL, Kind, Type};
use crate::{Id, Parser, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Image {
    dimension: Dimension,
    is_readable: bool,
    is_writable: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Opaque {
    Image(Image),
    SampledImage(Image),
    Sampler,
    Pipe { writes: bool },
    Queue,
    Reservation,
}

/// The result of an `OpImageTexelPointer`, which only an atomic may use.
#[derive(Clone, Copy)]
pub(crate) struct Texel {
    id: Id,
    dimension: Dimension,
    /// The image and the coordinates.
    operands: [Ref; 2],
}

fn atomic_action(op: S) -> Option<Action> {
    Some(Action::Atomic(match op {
        S::AtomicLoad => return Some(Action::Read),
        S::AtomicStore => return Some(Action::Write),
        S::AtomicCompareExchange => return Some(Action::CompareSwap),
        S::AtomicExchange => AtomicOp::Swap,
        S::AtomicIAdd | S::AtomicIIncrement => AtomicOp::Add,
        S::AtomicISub | S::AtomicIDecrement => AtomicOp::Sub,
        S::AtomicSMin => AtomicOp::SMin,
        S::AtomicSMax => AtomicOp::SMax,
        S::AtomicUMin => AtomicOp::UMin,
        S::AtomicUMax => AtomicOp::UMax,
        S::AtomicAnd => AtomicOp::And,
        S::AtomicOr => AtomicOp::Or,
        S::AtomicXor => AtomicOp::Xor,
        S::AtomicFAddEXT => AtomicOp::FAdd,
        S::AtomicFMinEXT => AtomicOp::FMin,
        S::AtomicFMaxEXT => AtomicOp::FMax,
        _ => return None,
    }))
}

impl Parser<'_> {
    pub(crate) fn opaque_type(&mut self) -> Result<Type> {
        let (inst, is_shader) = (self.current, self.tables.is_shader);
        let opaque = match inst.op {
            S::TypeImage => match self.image_type()? {
                Ok(image) => Opaque::Image(image),
                Err(feature) => return Ok(self.unsupported_type(feature)),
            },
            S::TypeSampledImage => match inst.first().and_then(|[_, image]| self.ty(image))?.kind {
                Kind::Opaque(Opaque::Image(image)) => Opaque::SampledImage(image),
                Kind::Unsupported(feature) => return Ok(self.unsupported_type(feature)),
                _ => return Err(inst.invalid("needs an image")),
            },
            S::TypeSampler => Opaque::Sampler,
            S::TypePipe => Opaque::Pipe {
                writes: inst.first::<2>()?[1] == AccessQualifier::WriteOnly as u32,
            },
            S::TypeQueue => Opaque::Queue,
            _ => Opaque::Reservation,
        };
        let types = &mut self.unit.types;
        let (pointer, sampler) = (
            types.pointer(GLOBAL),
            types.pointer(if is_shader { GLOBAL } else { CONSTANT }),
        );
        let held = match opaque {
            Opaque::SampledImage(_) => types.structure(&[pointer, sampler], false),
            Opaque::Sampler => sampler,
            _ => pointer,
        };
        let ty = self.leaf(Kind::Opaque(opaque), held);
        Ok(Type {
            size: if is_shader { DESCRIPTOR_BYTES } else { ty.size },
            ..ty
        })
    }

    /// The inner error is the feature that it lacks.
    fn image_type(&self) -> Result<std::result::Result<Image, &'static str>> {
        let ([_, texel, dim, _, arrayed, multisampled, sampled, _], access) =
            self.current.split()?;
        let dimension = match (Dim::from_u32(dim), arrayed != 0) {
            _ if multisampled != 0 => return Ok(Err("multisampled images")),
            _ if self.ty(texel)?.size == 8 => return Ok(Err("images of 64-bit channels")),
            (Some(Dim::Dim1D), false) => Dimension::D1,
            (Some(Dim::Dim1D), true) => Dimension::D1Array,
            (Some(Dim::Dim2D), false) => Dimension::D2,
            (Some(Dim::Dim2D), true) => Dimension::D2Array,
            (Some(Dim::Dim3D), false) => Dimension::D3,
            (Some(Dim::DimBuffer), false) => Dimension::Buffer,
            (Some(Dim::DimCube), _) => return Ok(Err("cube images")),
            _ => return Ok(Err("this kind of image")),
        };
        Ok(Ok(Image {
            dimension,
            is_readable: access != [AccessQualifier::WriteOnly as u32],
            is_writable: access != [AccessQualifier::ReadOnly as u32] && sampled != 1,
        }))
    }

    /// Whether it is a shader's image or sampler, or an array of them.
    pub(crate) fn holds_descriptors(&self, mut id: Id) -> bool {
        loop {
            match self.ty(id).map(|ty| ty.kind) {
                Ok(Kind::Array { element, .. }) => id = element,
                kind => return self.tables.is_shader && matches!(kind, Ok(Kind::Opaque(_))),
            }
        }
    }

    /// Notes what a loader is told of the last parameter.
    pub(crate) fn declare_opaque(&mut self, opaque: Opaque) -> Result<()> {
        let (role, is_readable, is_writable) = match opaque {
            Opaque::Image(image) => (Role::Image, image.is_readable, image.is_writable),
            Opaque::Pipe { writes } => (Role::Pipe, !writes, writes),
            Opaque::Sampler => (Role::Sampler, false, false),
            Opaque::Queue => (Role::Queue, false, false),
            _ => return Ok(()),
        };
        let mut declared = Declared {
            role: Some(role),
            ..Declared::default()
        };
        declared.qualifiers.insert_access(is_readable, is_writable);
        let body = self.body()?;
        body.declared
            .resize(body.params.len() - 1, Declared::default());
        body.declared.push(declared);
        Ok(())
    }

    pub(crate) fn constant_sampler(&mut self, held: TypeId) -> Result<Ref> {
        let [_, _, addressing, normalized, filter] = self.current.first()?;
        let bits =
            u64::from(normalized != 0) | u64::from(addressing) << 1 | (u64::from(filter) + 1) << 4;
        let words = self
            .tables
            .target
            .filter(|_| addressing < 8)
            .and_then(|target| sampler_descriptor(bits, target));
        let words = words.filter(|_| held == self.unit.types.pointer(CONSTANT));
        let words = words.ok_or_else(|| self.current.invalid("is not a valid sampler"))?;
        self.unit.follows_options = true;
        let (ty, words) = (
            self.unit.types.array(TypeId::I32, 4),
            words.map(|word| self.int(TypeId::I32, word.into())),
        );
        let variable = Variable {
            ty,
            space: CONSTANT,
            align: Align::UNSTATED,
            initializer: Some(self.aggregate(ty, &words)),
            constant: true,
            externally_initialized: false,
        };
        let symbol = self.add_symbol(b"", Linkage::Internal, Definition::Variable(variable));
        Ok(self.unit.add_constant(held, ConstantKind::Symbol(symbol)))
    }

    /// The value of a shader's variable.
    pub(crate) fn load_descriptor(&mut self, pointer: Value) -> Result<Ref> {
        let ty = self.ty(self.pointee(pointer.ty)?.1)?;
        match ty.kind {
            Kind::Opaque(Opaque::SampledImage(_)) => {
                let sampler = self.offset(pointer.value, SAMPLER_OFFSET, flag::IN_BOUNDS)?;
                self.construct(ty.held, &[pointer.value, sampler])
            }
            Kind::Opaque(_) => Ok(pointer.value),
            _ => Err(self.needs("a copy of a whole array of images or samplers")),
        }
    }

    /// The type of an image or a sampled image, and its descriptors.
    fn image(&mut self, id: Id) -> Result<(Image, Refs)> {
        let Value { value, ty, .. } = self.operand(id)?;
        match self.ty(ty)?.kind {
            Kind::Opaque(Opaque::Image(image)) => Ok((image, Refs::from_slice(&[value]))),
            Kind::Opaque(Opaque::SampledImage(image)) => Ok((
                image,
                Refs::from_slice(&[self.extract(value, &[0])?, self.extract(value, &[1])?]),
            )),
            _ => Err(self.current.invalid("needs an image")),
        }
    }

    pub(crate) fn image_operation(&mut self, result: TypeId) -> Result<Option<Ref>> {
        let inst = self.current;
        let action = match inst.op {
            S::SampledImage => {
                return self
                    .arguments::<2>()
                    .and_then(|pair| self.construct(result, &pair))
                    .map(Some);
            }
            S::Image => {
                return self
                    .arguments()
                    .and_then(|[pair]| self.extract(pair, &[0]))
                    .map(Some);
            }
            S::ImageTexelPointer => return self.texel_pointer().map(Some),
            S::ImageRead | S::ImageFetch => Action::Read,
            S::ImageSampleExplicitLod | S::ImageSampleDrefExplicitLod => Action::Sample,
            S::ImageDrefGather => Action::Gather(0),
            S::ImageGather => {
                Action::Gather(self.small_integer(inst.first::<5>()?[4])?.min(4) as u8)
            }
            S::ImageQuerySize | S::ImageQuerySizeLod => Action::Size,
            S::ImageQueryLevels => Action::Levels,
            S::ImageQueryOrder => Action::ChannelOrder,
            S::ImageQueryFormat => Action::ChannelType,
            _ => return Ok(None),
        };
        let ([_, _, image], rest) = inst.split()?;
        self.use_image(action, result, image, rest).map(Some)
    }

    pub(crate) fn image_write(&mut self) -> Result<()> {
        let ([image], rest) = self.current.split()?;
        self.use_image(Action::Write, TypeId::VOID, image, rest)
            .map(drop)
    }

    /// `words` are the instruction's operands after the image.
    fn use_image(
        &mut self,
        action: Action,
        result: TypeId,
        image: Id,
        words: &[u32],
    ) -> Result<Ref> {
        let (op, (image, mut operands)) = (self.current.op, self.image(image)?);
        let mut used = ImageUse {
            compares: matches!(op, S::ImageSampleDrefExplicitLod | S::ImageDrefGather),
            is_invariant: !image.is_writable,
            is_volatile: image.is_writable && self.tables.has_coherent_memory,
            ..ImageUse::new(action, image.dimension, !self.tables.is_shader)
        };
        if op == S::ImageQuerySizeLod {
            used.level = Level::Given;
        }
        // The coordinates, or a query's level, and then the data, the reference or the channel.
        let count = match action {
            Action::Write | Action::Gather(_) => 2,
            Action::Read | Action::Sample => 1 + usize::from(used.compares),
            _ => usize::from(op == S::ImageQuerySizeLod),
        };
        let (inst, too_few) = (self.current, "has too few operands");
        let Some((fixed, optional)) = words.split_at_checked(count) else {
            return Err(inst.invalid(too_few));
        };
        let (mask, mut ids) = optional
            .split_first()
            .map_or((0, optional), |(&mask, ids)| (mask, ids));
        let mask = ImageOperands::from_bits_retain(mask);
        let visible = ImageOperands::MAKE_TEXEL_AVAILABLE
            | ImageOperands::MAKE_TEXEL_VISIBLE
            | ImageOperands::VOLATILE_TEXEL;
        let offsets = ImageOperands::CONST_OFFSET | ImageOperands::OFFSET;
        let hints = ImageOperands::NON_PRIVATE_TEXEL
            | ImageOperands::SIGN_EXTEND
            | ImageOperands::ZERO_EXTEND
            | ImageOperands::NONTEMPORAL;
        if let Some(other) = (mask
            - (ImageOperands::LOD | ImageOperands::GRAD | offsets | visible | hints))
            .iter()
            .next()
        {
            return Err(self.needs(&format!("the image operand {:#x}", other.bits())));
        }
        used.is_volatile |= mask.intersects(visible);
        used.has_offsets = mask.intersects(offsets);
        let levels;
        (used.level, levels) = match (
            mask.contains(ImageOperands::LOD),
            mask.contains(ImageOperands::GRAD),
        ) {
            (true, true) => return Err(self.current.invalid("has both a level and derivatives")),
            (true, _) => (Level::Given, 1),
            (_, true) => (Level::Derivatives, 2),
            _ => (used.level, 0),
        };
        let (Some(level), Some(offset)) = (
            ids.split_off(..levels),
            ids.split_off(..usize::from(used.has_offsets)),
        ) else {
            return Err(inst.invalid(too_few));
        };
        let (first, second) = fixed.split_at(count.min(1));
        let [reference, data] =
            [used.compares, action == Action::Write].map(|has| if has { second } else { &[] });
        operands.extend(self.values(&[first, level, reference, offset, data].concat())?);
        self.operation(Operation::Image(used), 0, result, &operands)
    }

    /// Its value is a number, so that any other use is ill-typed.
    fn texel_pointer(&mut self) -> Result<Ref> {
        let [_, id, variable, coordinates] = self.current.first()?;
        let variable = self.operand(variable)?;
        let Kind::Opaque(Opaque::Image(Image { dimension, .. })) =
            self.ty(self.pointee(variable.ty)?.1)?.kind
        else {
            return Err(self.current.invalid("needs a pointer to an image"));
        };
        let operands = [self.load(variable, &[])?, self.value(coordinates)?];
        self.texels.push(Texel {
            id,
            dimension,
            operands,
        });
        Ok(self.int(TypeId::I32, 0))
    }

    /// The current atomic, if it is on a texel. Its pointer is the operand at `first`.
    pub(crate) fn texel_atomic(&mut self, result: TypeId, first: usize) -> Result<Option<Ref>> {
        let (op, pointer) = (self.current.op, self.current.operands.get(first));
        let texel = self.texels.iter().rfind(|texel| Some(&texel.id) == pointer);
        let (Some(&texel), Some(action)) = (texel, atomic_action(op)) else {
            return Ok(None);
        };
        let (mut operands, (_, access)) =
            (Refs::from_slice(&texel.operands), self.atomic_terms(first)?);
        match op {
            S::AtomicLoad => {}
            S::AtomicIIncrement | S::AtomicIDecrement => operands.push(self.int(result, 1)),
            S::AtomicCompareExchange => operands.extend(self.arguments_from::<2>(first + 4)?),
            _ => operands.extend(self.arguments_from::<1>(first + 3)?),
        }
        if !matches!(access.order, Order::Monotonic | Order::Acquire) {
            self.fence(Order::Release, access.scope, 0)?;
        }
        let used = ImageUse {
            is_volatile: true,
            ..ImageUse::new(action, texel.dimension, false)
        };
        let value = self.operation(Operation::Image(used), 0, result, &operands)?;
        if !matches!(access.order, Order::Monotonic | Order::Release) {
            self.fence(Order::Acquire, access.scope, 0)?;
        }
        Ok(Some(value))
    }
}
