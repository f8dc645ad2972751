//! Notes a wave's plain use of global memory, for the search for races between work-groups.

use super::address::Sites;
use crate::global_races::{Kind, Log, Run};
use crate::memory::Memory;
use crate::registers::lanes_in;

/// The dwords that an access is about to touch, with what a store finds in them.
pub(super) struct Watched(Vec<(u64, u32, Option<u64>)>);

fn contents(memory: &mut Memory, address: u64, bytes: u32) -> Option<u64> {
    let (region, at) = memory.for_load(address, bytes).ok()?;
    Some(region.cells.read(at, bytes as usize).bits)
}

impl Watched {
    pub fn before(sites: &Sites, is_store: bool, memory: &mut Memory) -> Watched {
        let mut parts = Vec::with_capacity(64);
        for lane in lanes_in(sites.global) {
            let (address, bytes) = (sites.addresses[lane], sites.bytes_of(lane));
            if !is_store {
                parts.extend((bytes > 0).then_some((address, bytes, None)));
                continue;
            }
            for offset in (0..bytes).step_by(4) {
                let (address, bytes) = (address.wrapping_add(offset.into()), bytes.min(4));
                parts.push((address, bytes, contents(memory, address, bytes)));
            }
        }
        Watched(parts)
    }

    pub fn after(self, instruction: u64, wave: u32, memory: &mut Memory, log: &mut Log) {
        for (start, bytes, old) in self.0 {
            let kind = match old {
                None => Kind::Load,
                Some(_) if old == contents(memory, start, bytes) => Kind::Repeat,
                Some(_) => Kind::Change,
            };
            log.add(Run {
                start,
                bytes,
                kind,
                instruction,
                wave,
            });
        }
    }
}
