//! Where each lane of a vector memory instruction goes.

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::{BufferAddressing, Format, Inst, Opcode};

use super::buffer::Resource;
use crate::memory::{LOCAL_APERTURE, PRIVATE_APERTURE, SCRATCH_BASE};
use crate::registers::{Layout, Registers, Storage, lanes_in};
use crate::report::{Outcome, Stop};
use crate::wave::Wave;
use crate::{Fault, Space, Use};

pub(super) struct Sites {
    /// The size of each lane's access.
    pub bytes: u32,
    /// For LDS and scratch, from the start of the work-group's or the lane's memory.
    pub addresses: [u64; 64],
    /// The lanes that go to each kind of memory.
    pub global: u64,
    pub local: u64,
    pub private: u64,
    /// The lanes that a buffer's range check has cut short, and the bytes that each has left.
    pub cut: u64,
    pub kept: [u8; 64],
}

impl Sites {
    pub fn new(bytes: u32) -> Sites {
        Sites {
            bytes,
            addresses: [0; 64],
            global: 0,
            local: 0,
            private: 0,
            cut: 0,
            kept: [0; 64],
        }
    }

    pub fn lanes(&self) -> u64 {
        self.global | self.local | self.private
    }

    pub fn space(&self, lane: usize) -> Space {
        match (self.global >> lane & 1, self.local >> lane & 1) {
            (1, _) => Space::Global,
            (_, 1) => Space::Local,
            _ => Space::Private,
        }
    }

    pub fn bytes_of(&self, lane: usize) -> u32 {
        if self.cut >> lane & 1 != 0 {
            self.kept[lane].into()
        } else {
            self.bytes
        }
    }
}

#[derive(Clone)]
pub(super) struct Addressing {
    kind: Kind,
    vector: Storage,
    /// The scalar address, or the scalar offset of a buffer instruction.
    scalar: Storage,
    offset: i32,
}

#[derive(Clone, Copy)]
enum Kind {
    Lds,
    Flat,
    Global,
    Scratch,
    Buffer {
        resource: Storage,
        addressing: BufferAddressing,
    },
    /// An `addtid` instruction: consecutive dwords from the scalar address or from M0.
    ByLane(Space),
    /// `ds_append` and `ds_consume`: the one dword at M0.
    Counter,
}

impl Addressing {
    pub fn new(inst: &Inst, offset: i32, layout: &Layout) -> Addressing {
        let [vector, second, third] = [0, 1, 2].map(|position| layout.place(inst.srcs[position]));
        let (kind, scalar) = match (inst.opcode.format(), inst.opcode) {
            (_, Opcode::DsLoadAddtidB32 | Opcode::DsStoreAddtidB32) => {
                (Kind::ByLane(Space::Local), Storage::M0)
            }
            (_, Opcode::GlobalLoadAddtidB32 | Opcode::GlobalStoreAddtidB32) => {
                (Kind::ByLane(Space::Global), second)
            }
            (_, Opcode::DsAppend | Opcode::DsConsume) => (Kind::Counter, Storage::M0),
            (Format::Ds, _) => (Kind::Lds, Storage::NONE),
            (Format::Flat, _) => (Kind::Flat, Storage::NONE),
            (Format::Global, _) => (Kind::Global, second),
            (Format::Scratch, _) => (Kind::Scratch, second),
            _ => (
                Kind::Buffer {
                    resource: second,
                    addressing: inst.mods.addressing(),
                },
                third,
            ),
        };
        Addressing {
            kind,
            vector,
            scalar,
            offset,
        }
    }

    /// `exec` has the lanes that take part.
    pub fn locate(&self, wave: &Wave, exec: u64, target: Target, sites: &mut Sites) -> Outcome {
        let registers = &wave.registers;
        if exec == 0 {
            return Ok(());
        }
        let scalar = registers.require(self.scalar, Use::Address)?;
        let used = 64 - exec.leading_zeros() as usize;
        let addresses = &mut sites.addresses[..used];
        read_addresses(registers, self.vector, exec, addresses)?;
        let base = scalar.wrapping_add_signed(self.offset.into());
        match self.kind {
            Kind::Lds => {
                addresses
                    .iter_mut()
                    .for_each(|address| *address = address.wrapping_add(base) & 0xffff_ffff);
                sites.local = exec;
            }
            Kind::Global => {
                addresses
                    .iter_mut()
                    .for_each(|address| *address = address.wrapping_add(base));
                sites.global = exec;
            }
            Kind::ByLane(space) => {
                let (base, lanes) = match space {
                    Space::Local => (
                        (scalar & 0xffff).wrapping_add_signed(self.offset.into()),
                        &mut sites.local,
                    ),
                    _ => (base, &mut sites.global),
                };
                (0..)
                    .zip(addresses)
                    .for_each(|(lane, address)| *address = base.wrapping_add(4 * lane));
                *lanes = exec;
            }
            Kind::Counter => {
                let reach = u64::from(target.max_lds_bytes().next_power_of_two());
                addresses.fill((scalar % reach).wrapping_add_signed(self.offset.into()));
                sites.local = exec;
                // M0 is the address here, and so no bound.
                return Ok(());
            }
            Kind::Flat => self.locate_flat(exec, sites),
            Kind::Scratch => self.locate_scratch(exec, scalar, target, sites)?,
            Kind::Buffer {
                resource,
                addressing,
            } => {
                let resource = Resource::read(registers, resource, target)?;
                return self.locate_buffer(wave, &resource, addressing, scalar, target, sites);
            }
        }
        if sites.private != 0 {
            wave.scratch.check_flat_scratch(registers, target)?;
        }
        if sites.local != 0 && target.has(Feature::LdsNeedsM0) {
            check_m0(registers, sites)?;
        }
        Ok(())
    }

    /// The base alone chooses the aperture.
    fn locate_flat(&self, exec: u64, sites: &mut Sites) {
        for lane in lanes_in(exec) {
            let base = sites.addresses[lane];
            let (lanes, base) = match (base >> 32) as u32 {
                LOCAL_APERTURE => (&mut sites.local, base & 0xffff_ffff),
                PRIVATE_APERTURE => (&mut sites.private, base & 0xffff_ffff),
                _ => (&mut sites.global, base),
            };
            *lanes |= 1 << lane;
            sites.addresses[lane] = base.wrapping_add_signed(self.offset.into());
        }
    }

    fn locate_scratch(&self, exec: u64, scalar: u64, target: Target, sites: &mut Sites) -> Outcome {
        let has_scalar = self.scalar != Storage::NONE;
        let base = scalar.wrapping_add_signed(self.offset.into());
        for lane in lanes_in(exec) {
            let vector = sites.addresses[lane];
            if has_scalar && (vector & 3) + (base & 3) > 3 && target.has(Feature::ScratchSwizzleBug)
            {
                let fault =
                    Fault::Illegal("the parts of a scratch address carry out of bit 1".to_owned());
                return Err(Stop::in_lane(fault, lane));
            }
            // The registers are unsigned before gfx12, so the sum does not wrap.
            let sum = vector.wrapping_add(base);
            sites.addresses[lane] = if target.generation() >= Generation::Gfx12 {
                sum & 0xffff_ffff
            } else {
                sum
            };
        }
        sites.private = exec;
        Ok(())
    }

    fn locate_buffer(
        &self,
        wave: &Wave,
        resource: &Resource,
        addressing: BufferAddressing,
        scalar: u64,
        target: Target,
        sites: &mut Sites,
    ) -> Outcome {
        let exec = wave.registers.exec();
        let base = resource.base + scalar;
        let is_scratch = resource.swizzle.is_some() && base.abs_diff(SCRATCH_BASE) < 1 << 34;
        if resource
            .swizzle
            .is_some_and(|(element, _)| !is_scratch && u64::from(sites.bytes) > element)
        {
            return Err(Fault::Unsupported(
                "a swizzled access that is wider than its elements".to_owned(),
            )
            .into());
        }
        if addressing == BufferAddressing::Addr64 && !resource.has_format {
            return Err(Fault::Illegal(
                "the descriptor has no data format, so it is no buffer".to_owned(),
            )
            .into());
        }
        *(if is_scratch {
            &mut sites.private
        } else {
            &mut sites.global
        }) = exec;
        for lane in lanes_in(exec) {
            let vector = sites.addresses[lane];
            let (index, offset) = match addressing {
                BufferAddressing::Off | BufferAddressing::Offen => (None, vector as u32),
                BufferAddressing::Idxen | BufferAddressing::Bothen => {
                    (Some(vector as u32), (vector >> 32) as u32)
                }
                BufferAddressing::Addr64 => {
                    sites.addresses[lane] = base
                        .wrapping_add(vector)
                        .wrapping_add_signed(self.offset.into());
                    continue;
                }
            };
            let (offset, wrapped) = offset.overflowing_add_signed(self.offset);
            let indexed = index.is_some();
            let index =
                index
                    .unwrap_or(0)
                    .wrapping_add(if resource.adds_lane { lane as u32 } else { 0 });
            let address = base + resource.offset(index, offset);
            if is_scratch {
                let (owner, address) = wave.scratch.unswizzle(address);
                if owner != lane || wrapped && target.generation() < Generation::Gfx9 {
                    let what = if wrapped {
                        "has a negative base"
                    } else {
                        "belongs to another lane"
                    };
                    return Err(Stop::in_lane(
                        Fault::Illegal(format!("the scratch address {what}")),
                        lane,
                    ));
                }
                sites.addresses[lane] = address;
                continue;
            }
            sites.addresses[lane] = address;
            let room = resource.room(index, offset, indexed, target);
            if room < sites.bytes {
                // Each dword is checked by itself.
                (sites.cut, sites.kept[lane]) = (sites.cut | 1 << lane, room as u8 & !3);
            }
        }
        Ok(())
    }
}

fn read_addresses(
    registers: &Registers,
    place: Storage,
    exec: u64,
    addresses: &mut [u64],
) -> Outcome {
    let Storage::Vector { index, wide } = place else {
        return Ok(());
    };
    for (vector, shift) in registers.vectors[usize::from(index)..]
        .iter()
        .zip([0, 32])
        .take(1 + usize::from(wide))
    {
        if let Some(lane) = lanes_in(vector.tainted & exec).next() {
            return Err(Stop::in_lane(Fault::Undefined(Use::Address), lane));
        }
        addresses
            .iter_mut()
            .zip(&vector.lanes)
            .for_each(|(address, &dword)| *address |= u64::from(dword) << shift);
    }
    Ok(())
}

fn check_m0(registers: &Registers, sites: &Sites) -> Outcome {
    let m0 = registers.read(Storage::M0, 0);
    if m0.undefined != 0 {
        return Err(Fault::Illegal(
            "M0 bounds LDS on this target, and has not been set".to_owned(),
        )
        .into());
    }
    let Some(lane) = lanes_in(sites.local)
        .find(|&lane| sites.addresses[lane].saturating_add(sites.bytes.into()) > m0.bits)
    else {
        return Ok(());
    };
    let (address, detail) = (sites.addresses[lane], format!(" (M0 is {:#x})", m0.bits));
    Err(Stop::in_lane(
        Fault::OutOfBounds {
            space: Space::Local,
            address,
            bytes: sites.bytes,
            detail,
        },
        lane,
    ))
}
