//! Loads, stores and atomics.
//!
//! A vector access has two halves that vary independently: `address` finds where each lane goes,
//! and `transfer` moves the data, through `rows` in the common cases.

mod address;
mod atomic;
mod buffer;
mod image;
mod lds_loads;
mod rows;
mod sample;
mod scalar;
mod scratch;
mod texels;
mod transfer;
mod transpose;
mod watched;

use std::ops::Range;

use rgcn_check::waits::Reach;
use rgcn_gpus::{Generation, Target};
use rgcn_isa::{Cache, Format, Inst, MemoryKind};
use smallvec::SmallVec;

use crate::Fault;
use crate::registers::{Layout, lanes_in};
use crate::report::{Outcome, Stop};
use crate::timing::{cache_cycles, lds_cycles};
use crate::wave::{Surroundings, Wave};
use address::{Addressing, Sites};
pub(crate) use image::TexelAccess;
pub(crate) use lds_loads::LdsLoads;
use lds_loads::Slots;
pub(crate) use scalar::ScalarLoad;
pub(crate) use scratch::Scratch;
use transfer::Transfer;
use watched::Watched;

/// A DS, flat, global, scratch or buffer instruction.
#[derive(Clone)]
pub(crate) struct Access {
    target: Target,
    /// One access, or two for a `2addr` instruction.
    parts: SmallVec<[(Addressing, Transfer); 1]>,
    writes: bool,
    /// Whether it is an atomic, or may be one by its cache bits.
    synchronizes: bool,
}

impl Access {
    pub fn new(inst: &Inst, layout: &Layout) -> Result<Access, Fault> {
        let opcode = inst.opcode;
        let mut parts = SmallVec::new();
        for part in 0..1 + usize::from(opcode.has_two_offsets()) {
            let transfer = Transfer::new(inst, part, layout)?;
            let offset = if opcode.format() == Format::Ds && opcode.has_two_offsets() {
                let stride = if opcode.name().contains("stride64") {
                    64
                } else {
                    1
                };
                i32::from(inst.mods.ds_offsets()[part]) * stride * transfer.bytes as i32
            } else {
                inst.mods.offset()
            };
            parts.push((Addressing::new(inst, offset, layout), transfer));
        }
        let coherent = if layout.target.generation() >= Generation::Gfx12 {
            Cache::SCOPE_SYS
        } else {
            Cache::GLC | Cache::SC1
        };
        let is_plain = matches!(opcode.memory(), Some(MemoryKind::Load | MemoryKind::Store));
        Ok(Access {
            synchronizes: !is_plain || inst.mods.cache.intersects(coherent),
            target: layout.target,
            parts,
            writes: opcode.memory() != Some(MemoryKind::Load),
        })
    }

    /// Also returns the cycles for which it holds LDS and the cache, if the wave keeps time.
    pub fn run(
        &self,
        wave: &mut Wave,
        address: u64,
        around: &mut Surroundings,
    ) -> Outcome<(Reach, [u32; 2])> {
        let (addressing, transfer) = &self.parts[0];
        let mut sites = Sites::new(transfer.bytes);
        addressing.locate(
            wave,
            transfer.lanes(&wave.registers)?,
            self.target,
            &mut sites,
        )?;
        let mut reach = Reach {
            lds: sites.local != 0,
            beyond_lds: sites.global | sites.private != 0,
            ..Reach::default()
        };
        let mut busy = self.busy(&sites, wave);
        if self.writes && sites.global & !sites.cut != 0 {
            wave.has_stored = true;
            around.first_store.get_or_insert(wave.arrivals);
        }
        let mut watched = None;
        match &mut around.log {
            Some(log) if sites.global != 0 && self.synchronizes => log.synchronize(),
            Some(_) if sites.global != 0 => {
                watched = Some(Watched::before(&sites, self.writes, around.memory))
            }
            _ => {}
        }
        if let Some((addressing, second)) = self.parts.get(1) {
            // The first result may overwrite the address.
            let mut second_sites = Sites::new(second.bytes);
            addressing.locate(wave, sites.lanes(), self.target, &mut second_sites)?;
            self.transfer(transfer, &sites, wave, around)?;
            self.transfer(second, &second_sites, wave, around)?;
            busy[0] += self.busy(&second_sites, wave)[0];
        } else if let Some(slots) = self.transfer(transfer, &sites, wave, around)? {
            around.lds_loads.start(slots, wave, address);
            reach.fills_lds = true;
        }
        if let Some((watched, log)) = watched.zip(around.log.as_mut()) {
            watched.after(address, wave.number, around.memory, log);
        }
        Ok((reach, busy))
    }

    fn busy(&self, sites: &Sites, wave: &Wave) -> [u32; 2] {
        if wave.timeline.is_none() {
            return [0; 2];
        }
        let global = cache_cycles(
            Some(&sites.addresses),
            sites.global,
            sites.bytes,
            self.target,
        );
        let private = cache_cycles(None, sites.private, sites.bytes, self.target);
        [
            lds_cycles(&sites.addresses, sites.local, sites.bytes),
            global + private,
        ]
    }

    fn transfer(
        &self,
        transfer: &Transfer,
        sites: &Sites,
        wave: &mut Wave,
        around: &mut Surroundings,
    ) -> Outcome<Option<Slots>> {
        let touches = |lanes, range: &Range<u64>| {
            let overlaps = |start: u64| {
                start < range.end && range.start < start.saturating_add(sites.bytes.into())
            };
            lanes_in(lanes).find(|&lane| overlaps(sites.addresses[lane]))
        };
        if sites.local != 0 {
            around.lds_loads.check(sites)?;
        }
        if self.writes {
            for (range, load) in wave.waits.scalar_loads_in_flight() {
                if let Some(lane) = touches(sites.global, &range) {
                    return Err(Stop::in_lane(
                        Fault::StoreOvertakesScalarLoad {
                            address: sites.addresses[lane],
                            load,
                        },
                        lane,
                    ));
                }
            }
        }
        transfer.check_alignment(sites, self.target)?;
        transfer.run(sites, wave, around)
    }
}
