//! Images and samplers.

use super::choices::mirrors;
use super::{AtomicOp, KernelBuilder, Space, Type, Value};
use rgcn_frontend::image::{Action, ImageUse, Level};
use rgcn_frontend::syntax::{Declared, Operation};
use rgcn_gpus::Role;

mirrors! {
    /// The shape of an image. An array has its layer as the last coordinate.
    ImageShape: ir -> rgcn_ir::Dimension {
        /// A line.
        D1,
        /// A plane.
        D2,
        /// A volume.
        D3,
        /// Layers of lines.
        D1Array,
        /// Layers of planes.
        D2Array,
        /// A line of texels in a buffer, which cannot be sampled.
        Buffer,
    }
}

impl ImageShape {
    fn coordinates(self) -> u32 {
        match self {
            ImageShape::Buffer => 1,
            _ => self.ir().coordinates() as u32,
        }
    }
}

/// What a kernel does with an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageAccess {
    /// Nothing writes it during the launch.
    Read,
    /// It is only written.
    Write,
    /// It is read and written.
    ReadWrite,
}

/// The address of an image's descriptor, as ROCm's runtime fills it in, with the image's shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    address: Value,
    shape: ImageShape,
    access: ImageAccess,
    level: Option<Value>,
}

impl Image {
    /// The image whose descriptor a global or constant pointer leads to.
    pub fn new(address: Value, shape: ImageShape, access: ImageAccess) -> Image {
        Image {
            address,
            shape,
            access,
            level: None,
        }
    }

    /// One of its mipmap levels, in place of the first: an `F32` for sampling, and otherwise an
    /// `I32`.
    pub fn at_level(self, level: Value) -> Image {
        Image {
            level: Some(level),
            ..self
        }
    }
}

/// Images, with OpenCL's rules. Coordinates are a scalar or a vector with a lane for each of the
/// shape's. A texel has up to four integers or floats of 16 or 32 bits.
impl KernelBuilder<'_> {
    /// Adds a parameter for an image.
    #[track_caller]
    pub fn image_parameter(&mut self, name: &str, shape: ImageShape, access: ImageAccess) -> Image {
        let address = self.parameter(name, Type::pointer(Space::Constant));
        let (reads, writes) = (access != ImageAccess::Write, access != ImageAccess::Read);
        let declared = self.declare_last(Role::Image);
        declared.qualifiers.insert_access(reads, writes);
        Image::new(address, shape, access)
    }

    /// Adds a parameter for a sampler, which is a constant pointer to its descriptor.
    #[track_caller]
    pub fn sampler_parameter(&mut self, name: &str) -> Value {
        let address = self.parameter(name, Type::pointer(Space::Constant));
        self.declare_last(Role::Sampler);
        address
    }

    /// The texel at integer coordinates.
    #[track_caller]
    pub fn read_image(&mut self, ty: Type, image: Image, coordinates: Value) -> Value {
        self.check_texel(ty, image, coordinates, Type::I32);
        self.use_image(Action::Read, ty, image, &[coordinates], None)
    }

    /// What a sampler makes of the texels around `F32` coordinates.
    #[track_caller]
    pub fn sample_image(
        &mut self,
        ty: Type,
        image: Image,
        sampler: Value,
        coordinates: Value,
    ) -> Value {
        self.check_texel(ty, image, coordinates, Type::F32);
        self.use_image(Action::Sample, ty, image, &[sampler, coordinates], None)
    }

    /// One channel of each of the four texels that a linear filter would read from a plane.
    #[track_caller]
    pub fn gather_image(
        &mut self,
        ty: Type,
        image: Image,
        sampler: Value,
        coordinates: Value,
        channel: u8,
    ) -> Value {
        self.check_texel(ty, image, coordinates, Type::F32);
        self.require(
            ty.lanes() == 4 && channel < 4,
            "a gather gives four lanes, of a channel below 4",
        );
        self.use_image(
            Action::Gather(channel),
            ty,
            image,
            &[sampler, coordinates],
            None,
        )
    }

    /// Writes the texel at integer coordinates.
    #[track_caller]
    pub fn write_image(&mut self, image: Image, coordinates: Value, texel: Value) {
        self.check_texel(texel.ty(), image, coordinates, Type::I32);
        self.use_image(
            Action::Write,
            Type::VOID,
            image,
            &[coordinates],
            Some(texel),
        );
    }

    /// Combines a texel of one 32-bit channel with `value` atomically, and gives the old one.
    #[track_caller]
    pub fn image_atomic(
        &mut self,
        op: AtomicOp,
        image: Image,
        coordinates: Value,
        value: Value,
    ) -> Value {
        self.check_texel(value.ty(), image, coordinates, Type::I32);
        let action = Action::Atomic(op.front().ir());
        self.use_image(action, value.ty(), image, &[coordinates], Some(value))
    }

    /// An `I32` for each coordinate: the number of texels or layers along it.
    #[track_caller]
    pub fn image_size(&mut self, image: Image) -> Value {
        let ty = Type::I32.vector(image.shape.coordinates());
        self.use_image(Action::Size, ty, image, &[], None)
    }

    fn declare_last(&mut self, role: Role) -> &mut Declared {
        let count = self.body.params.len();
        self.body.declared.resize(count, Declared::default());
        let declared = &mut self.body.declared[count - 1];
        declared.role = Some(role);
        declared
    }

    #[track_caller]
    fn check_texel(&mut self, ty: Type, image: Image, coordinates: Value, lane: Type) {
        self.exactly(lane.vector(image.shape.coordinates()), coordinates);
        let fits = ty.is_numeric() && ty.lanes() <= 4 && matches!(ty.lane_bits(), 16 | 32);
        self.require(
            fits,
            "a texel has up to four integers or floats of 16 or 32 bits",
        );
    }

    #[track_caller]
    fn use_image(
        &mut self,
        action: Action,
        ty: Type,
        image: Image,
        place: &[Value],
        data: Option<Value>,
    ) -> Value {
        let is_read_only = image.access == ImageAccess::Read;
        self.require(
            !is_read_only || data.is_none(),
            "the image is only for reading",
        );
        let used = ImageUse {
            level: image.level.map_or(Level::First, |_| Level::Given),
            is_invariant: is_read_only,
            ..ImageUse::new(action, image.shape.ir(), true)
        };
        let place = place.iter().copied().chain(image.level);
        let operands: Vec<_> = [image.address]
            .into_iter()
            .chain(place)
            .chain(data)
            .collect();
        self.operation(Operation::Image(used), 0, ty, &operands)
    }
}
