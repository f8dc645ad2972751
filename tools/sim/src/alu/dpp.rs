//! Which lane a DPP instruction reads its first source from.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::Modifiers;

use crate::Fault;

#[derive(Clone)]
pub(super) struct Shuffle {
    from: [Option<u8>; 64],
    /// The lanes that the row and bank masks leave on.
    enabled: u64,
    zero_if_missing: bool,
    fetch_inactive: bool,
}

pub(super) enum Fetch {
    Lane(usize),
    Zero,
    /// The lane does not run.
    Skip,
}

impl Shuffle {
    pub fn new(mods: Modifiers, target: Target) -> Result<Option<Shuffle>, Fault> {
        if let Some(dpp) = mods.dpp8() {
            let from = std::array::from_fn(|lane| {
                Some(lane as u8 & !7 | (dpp.lanes >> (3 * (lane % 8)) & 7) as u8)
            });
            return Ok(Some(Shuffle {
                from,
                enabled: !0,
                zero_if_missing: true,
                fetch_inactive: dpp.fetch_inactive,
            }));
        }
        let Some(dpp) = mods.dpp() else {
            return Ok(None);
        };
        let mut from = [None; 64];
        for (lane, from) in (0..).zip(&mut from) {
            *from = source_lane(dpp.control, lane, target)?;
        }
        let enabled =
            |lane: &u32| dpp.row_mask >> (lane / 16) & dpp.bank_mask >> (lane / 4 % 4) & 1 != 0;
        Ok(Some(Shuffle {
            from,
            enabled: (0..64)
                .filter(enabled)
                .fold(0, |mask, lane| mask | 1 << lane),
            zero_if_missing: dpp.bound_ctrl,
            fetch_inactive: dpp.fetch_inactive,
        }))
    }

    pub fn fetch(&self, lane: usize, exec: u64) -> Fetch {
        match self.from[lane].filter(|&from| self.fetch_inactive || exec >> from & 1 != 0) {
            _ if self.enabled >> lane & 1 == 0 => Fetch::Skip,
            Some(from) => Fetch::Lane(from.into()),
            None if self.zero_if_missing => Fetch::Zero,
            None => Fetch::Skip,
        }
    }
}

fn source_lane(control: u16, lane: u8, target: Target) -> Result<Option<u8>, Fault> {
    let (row, column, amount) = (lane & !15, lane & 15, control as u8 & 15);
    let (broadcasts, rdna) = (
        target.has(Feature::DppBroadcasts),
        target.has(Feature::Dpp8),
    );
    Ok(match control {
        0..=0xff => Some(lane & !3 | control as u8 >> (2 * (lane & 3)) & 3),
        0x101..=0x10f => (column + amount < 16).then(|| lane + amount),
        0x111..=0x11f => (column >= amount).then(|| lane - amount),
        0x121..=0x12f => Some(row | column.wrapping_sub(amount) & 15),
        0x130 if broadcasts => (lane < 63).then(|| lane + 1),
        0x134 if broadcasts => Some((lane + 1) % 64),
        0x138 if broadcasts => lane.checked_sub(1),
        0x13c if broadcasts => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 if broadcasts => row.checked_sub(1),
        0x143 if broadcasts => (lane >= 32).then_some(31),
        0x150..=0x15f if rdna || target.has(Feature::Gfx90aInsts) => Some(row | amount),
        0x160..=0x16f if rdna => Some(lane ^ amount),
        _ => {
            return Err(Fault::Illegal(format!(
                "{} has no DPP control {control:#x}",
                target.name()
            )));
        }
    })
}
