//! Image instructions, and the buffer instructions that convert a format.

use rgcn_check::waits::Reach;
use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::{
    BufferAddressing, Dimension, Format, ImageFlags, ImageOperation, Inst, Level, MemoryKind,
    Opcode, Reg,
};
use smallvec::SmallVec;

use super::atomic::Atomic;
use super::buffer::Resource;
use super::sample::Lookup;
use super::texels::{Data, Texel, Texels, store_dwords};
use crate::alu::Name;
use crate::float::Format as Float;
use crate::image::descriptor::{self, Surface};
use crate::image::filter::Filter;
use crate::registers::{Layout, Registers, Storage, lanes_in};
use crate::report::{Outcome, Stop};
use crate::shadow::{Word, low_bits, propagate};
use crate::timing::cache_cycles;
use crate::wave::{Surroundings, Wave};
use crate::{Fault, Use};

/// The lanes that a sampler serves in a cycle.
const SAMPLES_PER_CYCLE: u32 = 4;

#[derive(Clone)]
pub(crate) struct TexelAccess {
    inst: Inst,
    target: Target,
    data: Data,
    atomic: Option<Atomic>,
    /// `None` for a buffer.
    operation: Option<ImageOperation>,
}

/// The lanes that reach memory, and where.
struct Touched {
    lanes: u64,
    addresses: [u64; 64],
}

impl TexelAccess {
    pub fn handles(opcode: Opcode) -> bool {
        opcode.format() == Format::Image
            || opcode.format() == Format::Mubuf && opcode.name().contains("_format_")
    }

    pub fn new(inst: &Inst, layout: &Layout) -> Result<TexelAccess, Fault> {
        let (opcode, target, operation) = (inst.opcode, layout.target, inst.opcode.image());
        let unsupported = || Fault::Unsupported(inst.display(target).to_string());
        let (name, controls) = (opcode.name(), inst.mods.image());
        let (channels, is_d16, source) = match operation {
            None => (
                low_bits(name.rsplit('_').next().map_or(0, str::len) as u32) as u8,
                name.contains("d16"),
                3,
            ),
            Some(_) if controls.flags.intersects(ImageFlags::TFE | ImageFlags::LWE) => {
                return Err(unsupported());
            }
            Some(operation) => (
                if operation.gathers {
                    15
                } else {
                    controls.channels
                },
                controls.flags.contains(ImageFlags::D16),
                2,
            ),
        };
        let atomic = name.strip_prefix("image_atomic_").map(|stem| {
            let is_wide = channels.count_ones() > 1 + u32::from(stem == "cmpswap");
            let (stem, sign) = match stem {
                "smin" | "smax" => (&stem[1..], 'i'),
                "umin" | "umax" => (&stem[1..], 'u'),
                "fmin" | "fmax" => (&stem[1..], 'f'),
                "add_flt" => ("add", 'f'),
                "swap" | "cmpswap" | "and" | "or" | "xor" => (stem, 'b'),
                _ => (stem, 'u'),
            };
            let twin = format!("buffer_atomic_{stem}_{sign}{}", 32 << u32::from(is_wide));
            let twin = Opcode::ALL
                .iter()
                .map(|opcode| opcode.name())
                .find(|name| *name == twin);
            twin.and_then(|name| Atomic::new(&Name::parse(name, target)))
                .ok_or_else(unsupported)
        });
        let first = inst.defs[0]
            .or(inst.srcs[source].reg())
            .map(|data| data.with_count(1));
        let data = Data {
            first: layout.place(first),
            channels,
            is_d16,
            is_packed: !target.has(Feature::UnpackedD16),
            repeats_first: target.generation() >= Generation::Gfx12,
        };
        Ok(TexelAccess {
            inst: *inst,
            target,
            data,
            atomic: atomic.transpose()?,
            operation,
        })
    }

    /// Also returns the cycles for which it holds LDS and the cache, if the wave keeps time.
    pub fn run(
        &self,
        wave: &mut Wave,
        layout: &Layout,
        around: &mut Surroundings,
    ) -> Outcome<(Reach, [u32; 2])> {
        let mut touched = Touched {
            lanes: 0,
            addresses: [0; 64],
        };
        match self.operation {
            _ if wave.registers.exec() == 0 => {}
            Some(operation) => self.run_on_image(operation, wave, layout, around, &mut touched)?,
            None => self.run_on_buffer(&mut wave.registers, layout, around, &mut touched)?,
        }
        let mut busy = 0;
        if wave.timeline.is_some() {
            let bytes = 4 * self.data.channels.count_ones();
            let filtering = u32::from(self.inst.opcode.has_sampler()) * self.target.wave_size()
                / SAMPLES_PER_CYCLE;
            busy = cache_cycles(Some(&touched.addresses), touched.lanes, bytes, self.target)
                .max(filtering);
        }
        Ok((
            Reach {
                beyond_lds: true,
                ..Reach::default()
            },
            [0, busy],
        ))
    }

    fn descriptor<const N: usize>(
        &self,
        position: usize,
        registers: &Registers,
        layout: &Layout,
    ) -> Outcome<[u32; N]> {
        let (first, mut words) = (layout.place(self.inst.srcs[position]), [0; N]);
        for (offset, word) in words.iter_mut().enumerate() {
            *word = registers.require(first.dword(offset), Use::Address)? as u32;
        }
        Ok(words)
    }

    fn run_on_buffer(
        &self,
        registers: &mut Registers,
        layout: &Layout,
        around: &mut Surroundings,
        touched: &mut Touched,
    ) -> Outcome {
        use BufferAddressing::*;
        let (inst, target) = (&self.inst, self.target);
        let (format, selectors) = descriptor::buffer_format(
            &self.descriptor::<4>(1, registers, layout)?,
            target.generation(),
        )?;
        let resource = Resource::read(registers, layout.place(inst.srcs[1]), target)?;
        let base = resource.base + registers.require(layout.place(inst.srcs[2]), Use::Address)?;
        let vector =
            |offset| layout.place(inst.srcs[0].reg().map(|address| address.part(offset, 1)));
        let (index, offset) = match inst.mods.addressing() {
            Off => (None, None),
            Offen => (None, Some(vector(0))),
            Idxen => (Some(vector(0)), None),
            Bothen => (Some(vector(0)), Some(vector(1))),
            Addr64 => return Err(Fault::Unsupported(inst.display(target).to_string()).into()),
        };
        for lane in lanes_in(registers.exec()) {
            let [number, bytes] = [index, offset]
                .map(|place| place.map_or(Word::default(), |place| registers.read(place, lane)));
            let at =
                (number.bits as u32).wrapping_add(if resource.adds_lane { lane as u32 } else { 0 });
            let within = (bytes.bits as u32).wrapping_add(inst.mods.offset() as u32);
            let fits = resource.room(at, within, index.is_some(), target) >= format.bytes();
            let address = fits.then(|| base + resource.offset(at, within));
            touched.note(lane, address);
            let is_defined = number.undefined | bytes.undefined == 0;
            self.transfer(
                Texels { format, selectors },
                (address, is_defined),
                registers,
                lane,
                around,
            )
            .map_err(|fault| Stop::in_lane(fault, lane))?;
        }
        Ok(())
    }

    /// The registers of the address. Before gfx10 the descriptor says how many there are.
    fn address_registers(
        &self,
        operation: ImageOperation,
        surface: &Surface,
        wave: &Wave,
        layout: &Layout,
    ) -> Result<SmallVec<[Storage; 12]>, Fault> {
        let (controls, mut registers) =
            (self.inst.mods.image(), self.inst.image_address_registers());
        let suits = if self.target.generation() < Generation::Gfx10 {
            let count = operation
                .address_dwords(surface.dimension, controls.flags.contains(ImageFlags::A16));
            let first = Reg::vgpr(registers[0].index, count);
            layout.check(first)?;
            wave.waits.check_register(first)?;
            registers = (0..count).map(|offset| first.part(offset, 1)).collect();
            controls.flags.contains(ImageFlags::ARRAY) == surface.dimension.has_layers()
        } else {
            controls.dimension == surface.dimension
        };
        if !suits {
            return Err(Fault::Illegal(format!(
                "the instruction is for another shape of image than its descriptor's, {:?}",
                surface.dimension
            )));
        }
        Ok(registers.into_iter().map(|reg| layout.place(reg)).collect())
    }

    fn run_on_image(
        &self,
        operation: ImageOperation,
        wave: &mut Wave,
        layout: &Layout,
        around: &mut Surroundings,
        touched: &mut Touched,
    ) -> Outcome {
        let surface = Surface::decode(
            &self.descriptor::<8>(1, &wave.registers, layout)?,
            self.target.generation(),
        )?;
        let places = self.address_registers(operation, &surface, wave, layout)?;
        let (registers, controls) = (&mut wave.registers, self.inst.mods.image());
        let filter = match self.inst.opcode.has_sampler() {
            true => Some(Filter::decode(self.descriptor(2, registers, layout)?)?),
            false => None,
        };
        let texels = Texels {
            format: surface.format,
            selectors: surface.selectors,
        };
        for lane in lanes_in(registers.exec()) {
            let dwords: SmallVec<[Word; 12]> = places
                .iter()
                .map(|&place| registers.read(place, lane))
                .collect();
            let address = Address::read(
                &dwords,
                operation,
                surface.dimension,
                controls.flags,
                filter.is_some(),
            );
            let outcome = if let Some(filter) = filter {
                let lookup = Lookup {
                    surface: &surface,
                    texels,
                    filter,
                    operation,
                    controls,
                };
                lookup.sample(&address, around).map(|(texel, first)| {
                    touched.note(lane, first);
                    self.deliver(
                        texels,
                        Some(texel).filter(|_| address.is_defined),
                        registers,
                        lane,
                    );
                })
            } else if operation.has_coordinates {
                let is_inside = address.level == 0
                    && (0..3).all(|axis| address.place[axis] < surface.size[axis]);
                let at = is_inside.then(|| surface.address(address.place));
                touched.note(lane, at);
                self.transfer(texels, (at, address.is_defined), registers, lane, around)
            } else {
                let [width, height, depth] = surface.size;
                let sizes = match surface.dimension {
                    _ if address.level != 0 => [0, 0, 0, 1],
                    Dimension::D1Array => [width, depth, depth, 1],
                    _ => [width, height, depth, 1],
                };
                let sizes = Some(sizes.map(|size| Word::defined(size.into())))
                    .filter(|_| address.is_defined);
                self.deliver(texels, sizes, registers, lane);
                Ok(())
            };
            outcome.map_err(|fault| Stop::in_lane(fault, lane))?;
        }
        Ok(())
    }

    /// `None` gives an undefined result.
    fn deliver(
        &self,
        texels: Texels,
        texel: Option<Texel>,
        registers: &mut Registers,
        lane: usize,
    ) {
        let junk = [Word::junk(0xa5a5_a5a5).map(|bits| bits & low_bits(32)); 4];
        self.data
            .write(texels.format, texel.unwrap_or(junk), registers, lane);
    }

    /// Outside the image there is no address: loads give zeros, and stores are dropped.
    fn transfer(
        &self,
        texels: Texels,
        (address, is_defined): (Option<u64>, bool),
        registers: &mut Registers,
        lane: usize,
        around: &mut Surroundings,
    ) -> Result<(), Fault> {
        if self.inst.opcode.memory() == Some(MemoryKind::Load) {
            let texel = is_defined.then(|| {
                address.map_or(Ok(Texel::default()), |address| texels.load(address, around))
            });
            self.deliver(texels, texel.transpose()?, registers, lane);
            return Ok(());
        } else if !is_defined {
            return Err(Fault::Undefined(Use::Address));
        }
        let Some(atomic) = self.atomic else {
            let texel = self.data.read(texels.format, registers, lane);
            return address.map_or(Ok(()), |address| texels.store(address, texel, around));
        };
        let (bytes, mut old) = (atomic.bytes(), Word::default());
        if texels.format.bytes() != bytes {
            return Err(Fault::Illegal(format!(
                "an atomic of {bytes} bytes needs texels of that size"
            )));
        }
        if let Some(address) = address {
            let operand = |item: u32| match item * bytes / 4 < self.data.channels.count_ones() {
                true => registers.element(self.data.first, lane, item as usize, 8 * bytes),
                false => Word::default(),
            };
            around.log.iter_mut().for_each(|log| log.synchronize());
            let (region, at) = around.memory.for_load(address, bytes)?;
            old = region.cells.read(at, bytes as usize);
            let [new, _] = propagate([old, operand(0), operand(1)], &|sources| {
                [atomic.apply(sources), 0]
            });
            store_dwords(address, bytes, &halves(new), around)?;
        }
        if self.inst.defs[0].is_some() {
            for (offset, dword) in halves(old).into_iter().take(bytes as usize / 4).enumerate() {
                registers.write_lane(self.data.first.dword(offset), lane, dword);
            }
        }
        Ok(())
    }
}

fn halves(word: Word) -> [Word; 2] {
    [0, 32].map(|shift| word.map(|bits| bits >> shift & low_bits(32)))
}

impl Touched {
    fn note(&mut self, lane: usize, address: Option<u64>) {
        self.lanes |= u64::from(address.is_some()) << lane;
        self.addresses[lane] = address.unwrap_or(0);
    }
}

/// One lane's address, as the bits of integers or, for a sampler, of floats.
pub(super) struct Address {
    pub offsets: u32,
    pub reference: u32,
    /// The layer is always third.
    pub place: [u32; 3],
    pub level: u32,
    is_defined: bool,
}

impl Address {
    fn read(
        dwords: &[Word],
        operation: ImageOperation,
        dimension: Dimension,
        flags: ImageFlags,
        is_float: bool,
    ) -> Address {
        let is_a16 = flags.contains(ImageFlags::A16);
        let count = usize::from(operation.has_coordinates) * usize::from(dimension.coordinates());
        let has_level = operation.level == Level::Given;
        let tail = &dwords
            [dwords.len() - (count + usize::from(has_level)).div_ceil(1 + usize::from(is_a16))..];
        let mut undefined = 0;
        let mut bits_of = |word: Word| {
            undefined |= word.undefined;
            word.bits as u32
        };
        let offsets = if operation.has_offsets {
            bits_of(dwords[0])
        } else {
            0
        };
        let reference = if operation.compares {
            bits_of(dwords[usize::from(operation.has_offsets)])
        } else {
            0
        };
        let mut item = |index: usize| {
            if !is_a16 {
                return bits_of(tail[index]);
            }
            let half = bits_of(tail[index / 2].map(|bits| bits >> (index % 2 * 16) & 0xffff));
            if is_float {
                (Float::F16.decode(half.into()) as f32).to_bits()
            } else {
                half
            }
        };
        let mut place: [u32; 3] =
            std::array::from_fn(|axis| if axis < count { item(axis) } else { 0 });
        if dimension == Dimension::D1Array {
            place.swap(1, 2);
        }
        let level = if has_level { item(count) } else { 0 };
        Address {
            offsets,
            reference,
            place,
            level,
            is_defined: undefined == 0,
        }
    }
}
