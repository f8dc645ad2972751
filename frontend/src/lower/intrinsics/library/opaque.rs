//! The names of OpenCL's functions for images, samplers and pipes.

use rgcn_ir::{Dimension, Op};

use super::{Call, Handler, Lowerer, Name, Parts};
use crate::fault::{Result, bail, shown};
use crate::image::{Action, ImageUse, Level, Party, PipeUse};
use crate::syntax::TypeId;

const FIRST_CHANNEL_ORDER: u64 = 0x10b0;
const FIRST_CHANNEL_TYPE: u64 = 0x10d0;

pub(super) fn handler(symbol: &[u8]) -> Option<Handler> {
    if symbol == b"__translate_sampler_initializer" {
        return Some(|lowerer, call| {
            let [bits] = lowerer.args(call)?;
            lowerer.constant_sampler(bits, call.inst.ty)
        });
    } else if pipe_use(symbol).is_some() {
        return Some(|lowerer, call| {
            let used = pipe_use(call.name).ok_or_else(|| lowerer.mismatch(call))?;
            lowerer.pipe_operation(used, call.inst.ty, call.args)
        });
    }
    let base = Name::parse(symbol)
        .filter(|_| symbol.starts_with(b"_Z"))?
        .base;
    let stems: [&[u8]; 3] = [b"read_image", b"write_image", b"get_image_"];
    let is_own = stems.iter().any(|stem| base.starts_with(stem));
    is_own.then_some(|lowerer, call| lowerer.image_function(call))
}

pub(super) fn pipe_use(symbol: &[u8]) -> Option<PipeUse> {
    if symbol == b"_Z19is_valid_reserve_id13ocl_reserveid" {
        return Some(PipeUse::IsValid);
    }
    let name = symbol.strip_prefix(b"__")?;
    let (party, name) = match (
        name.strip_prefix(b"work_group_"),
        name.strip_prefix(b"sub_group_"),
    ) {
        (Some(name), _) => (Party::WorkGroup, name),
        (_, Some(name)) => (Party::SubGroup, name),
        _ => (Party::WorkItem, name),
    };
    Some(match name {
        b"read_pipe_2" | b"read_pipe_4" | b"write_pipe_2" | b"write_pipe_4" => PipeUse::Move {
            writes: name.starts_with(b"w"),
            is_reserved: name.ends_with(b"4"),
        },
        b"reserve_read_pipe" => PipeUse::Reserve {
            writes: false,
            party,
        },
        b"reserve_write_pipe" => PipeUse::Reserve {
            writes: true,
            party,
        },
        b"commit_read_pipe" | b"commit_write_pipe" => PipeUse::Commit,
        b"get_pipe_num_packets_ro" | b"get_pipe_num_packets_wo" => PipeUse::Count,
        b"get_pipe_max_packets_ro" | b"get_pipe_max_packets_wo" => PipeUse::Capacity,
        _ => return None,
    })
}

/// The shape of the image that a mangled name has first, and whether it is read-only.
fn image_type(symbol: &[u8]) -> Option<(Dimension, bool)> {
    let (_, parameters) = super::name::counted(symbol.strip_prefix(b"_Z")?)?;
    let name = std::str::from_utf8(super::name::counted(parameters)?.0).ok()?;
    let words = || name.split('_').skip(1);
    let has = |word| words().any(|own| own == word);
    let dimension = match (words().next()?, has("array")) {
        _ if has("msaa") => return None,
        ("image1d", _) if has("buffer") => Dimension::Buffer,
        ("image1d", false) => Dimension::D1,
        ("image1d", true) => Dimension::D1Array,
        ("image2d", false) => Dimension::D2,
        ("image2d", true) => Dimension::D2Array,
        ("image3d", false) => Dimension::D3,
        _ => return None,
    };
    Some((dimension, has("ro")))
}

impl Lowerer<'_> {
    fn image_function(&mut self, call: &Call<'_>) -> Result<Parts> {
        let (Some(name), Some((dimension, is_invariant))) =
            (Name::parse(call.name), image_type(call.name))
        else {
            bail!(
                self.at,
                "`@{}` takes a kind of image that is not supported",
                shown(call.name)
            );
        };
        let (ty, args) = (call.inst.ty, call.args);
        let used = |action, level| ImageUse {
            level,
            is_invariant,
            ..ImageUse::new(action, dimension, true)
        };
        let has_sampler = args
            .get(1)
            .is_some_and(|&arg| self.native(self.type_of(arg)).is_some_and(|ty| ty.is_ptr()));
        let (action, level) = match (name.base.strip_prefix(b"get_image_"), args.len()) {
            (Some(query), _) => {
                return self.image_query(call, query, used(Action::Size, Level::First));
            }
            (None, 3) if name.base.starts_with(b"w") => (Action::Write, Level::First),
            (None, _) if name.base.starts_with(b"w") => (Action::Write, Level::Given),
            (None, 3) if has_sampler => (Action::Sample, Level::First),
            (None, 4) if has_sampler => (Action::Sample, Level::Given),
            (None, _) if has_sampler => (Action::Sample, Level::Derivatives),
            (None, _) => (Action::Read, Level::First),
        };
        self.image_operation(used(action, level), ty, args)
    }

    fn image_query(&mut self, call: &Call<'_>, query: &[u8], size: ImageUse) -> Result<Parts> {
        let coordinate = match query {
            b"dim" if call.inst.ty != TypeId::I32 => {
                return self.image_operation(size, call.inst.ty, call.args);
            }
            b"width" => 0,
            b"height" => 1,
            b"depth" => 2,
            b"array_size" => size.dimension.axes(),
            _ => {
                let (action, first) = match query {
                    b"channel_order" => (Action::ChannelOrder, FIRST_CHANNEL_ORDER),
                    b"channel_data_type" => (Action::ChannelType, FIRST_CHANNEL_TYPE),
                    b"num_mip_levels" => (Action::Levels, 0),
                    _ => return Err(self.mismatch(call)),
                };
                let parts =
                    self.image_operation(ImageUse { action, ..size }, TypeId::I32, call.args)?;
                let number = self.part(parts, 0);
                let number = self.code.binary_const(Op::Add, number, first);
                return self.finish_as_int(call, number);
            }
        };
        let [image] = self.args(call)?;
        let side = self.image_side(size.dimension, image, coordinate)?;
        self.finish_as_int(call, side)
    }
}
