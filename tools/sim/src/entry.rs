//! The state in which the hardware starts a wave. All else is junk.

use rgcn_check::object::UserSgpr;
use rgcn_gpus::{Feature, Generation};
use rgcn_isa::Reg;

use crate::Fault;
use crate::access::Scratch;
use crate::dispatch::Dispatch;
use crate::junk::Junk;
use crate::memory::{KERNARG_BASE, Memory, PACKET_BASE, QUEUE_BASE, SCRATCH_BASE};
use crate::mode::Mode;
use crate::program::StepId;
use crate::registers::{Layout, Registers};
use crate::shadow::{Word, low_bits};
use crate::timing::Timeline;
use crate::wave::Wave;

/// Starts the waves of one work-group.
pub(crate) struct Entry<'a> {
    pub dispatch: &'a Dispatch<'a>,
    pub layout: &'a Layout,
    pub memory: &'a Memory,
    pub group: [u32; 3],
    pub first_step: StepId,
}

impl Entry<'_> {
    /// The size of this work-group, which may be partial.
    fn size(&self) -> [u32; 3] {
        let launch = self.dispatch.launch;
        std::array::from_fn(|axis| {
            launch.group[axis].min(launch.grid[axis] - self.group[axis] * launch.group[axis])
        })
    }

    pub fn wave_count(&self) -> u32 {
        self.size()
            .iter()
            .product::<u32>()
            .div_ceil(self.layout.target.wave_size())
    }

    pub fn wave(&self, number: u32, junk: &mut Junk) -> Result<Wave, Fault> {
        let mode = Mode::at_entry(&self.dispatch.kernel.descriptor, self.layout.target);
        let mut wave = Wave::new(number, self.layout, mode, self.dispatch.scratch_bytes, junk);
        self.set_sgprs(&mut wave.registers, number, &wave.scratch)?;
        self.set_work_items(&mut wave.registers, number);
        wave.next = Some(self.first_step);
        wave.timeline = self
            .dispatch
            .launch
            .estimate_cycles
            .then(|| Box::new(Timeline::new(self.layout.target)));
        Ok(wave)
    }

    fn user_sgprs(&self) -> Result<Vec<Word>, Fault> {
        let (descriptor, target) = (&self.dispatch.kernel.descriptor, self.layout.target);
        let size = u64::from(self.dispatch.scratch_bytes);
        let mut words = Vec::with_capacity(16);
        for input in UserSgpr::ALL
            .into_iter()
            .filter(|&input| descriptor.enables(input))
        {
            let value: u128 = match input {
                UserSgpr::ScratchDescriptor | UserSgpr::FlatScratchInit
                    if target.has(Feature::ArchitectedScratch) =>
                {
                    return Err(Fault::Illegal(
                        "the descriptor asks for scratch inputs that this target lacks".to_owned(),
                    ));
                }
                UserSgpr::ScratchDescriptor => self.scratch_descriptor(),
                UserSgpr::DispatchPointer => PACKET_BASE.into(),
                UserSgpr::QueuePointer => QUEUE_BASE.into(),
                UserSgpr::KernargPointer => KERNARG_BASE.into(),
                UserSgpr::DispatchId => 0,
                UserSgpr::FlatScratchInit if target.generation() < Generation::Gfx9 => {
                    (size << 32).into()
                }
                UserSgpr::FlatScratchInit => SCRATCH_BASE.into(),
                UserSgpr::PrivateSegmentSize => size.into(),
            };
            words.extend(
                (0..input.dwords()).map(|dword| Word::defined((value >> (32 * dword)) as u64)),
            );
        }
        let (first, count) = descriptor.kernarg_preload();
        for dword in first..first + count {
            let (region, at) = self
                .memory
                .for_constant(KERNARG_BASE + 4 * u64::from(dword), 4)?;
            words.push(region.cells.read(at, 4));
        }
        Ok(words)
    }

    /// Swizzled by lane in elements of four bytes, with no limit of its own.
    fn scratch_descriptor(&self) -> u128 {
        let target = self.layout.target;
        let (swizzle, add_lane) = (1 << 63, 1 << 23);
        let index_stride = if target.is_wave64() { 3 << 21 } else { 2 << 21 };
        let flags: u32 = match target.generation() {
            Generation::Gfx7 | Generation::Gfx8 | Generation::Gfx9 => 0xa_4fac,
            _ => 0x2101_4fac,
        };
        u128::from(SCRATCH_BASE | swizzle)
            | u128::from(u32::MAX) << 64
            | u128::from(flags | index_stride | add_lane) << 96
    }

    fn set_sgprs(
        &self,
        registers: &mut Registers,
        wave: u32,
        scratch: &Scratch,
    ) -> Result<(), Fault> {
        let (descriptor, target) = (&self.dispatch.kernel.descriptor, self.layout.target);
        let mut words = self.user_sgprs()?;
        let count = descriptor.user_sgpr_count() as usize;
        if words.len() > count {
            return Err(Fault::Illegal(format!(
                "the descriptor enables {} user SGPRs and counts {count}",
                words.len()
            )));
        }
        words.resize(count, Word::junk(0xbad5_bad5));
        let ids = [0, 1, 2].map(|axis| {
            descriptor
                .enables_group_id(axis)
                .then_some(self.group[axis])
        });
        let in_ttmps = target.has(Feature::WorkGroupIdsInTtmps);
        words.extend(ids.iter().flatten().map(|&id| {
            if in_ttmps {
                Word::junk(0xbad5_bad5)
            } else {
                Word::defined(id.into())
            }
        }));
        if descriptor.enables_group_info() {
            let wave_id = if target.generation() >= Generation::Gfx10 {
                wave << 20
            } else {
                0
            };
            words.push(Word::defined(
                (u32::from(wave == 0) << 31 | wave_id | wave << 6 | self.wave_count()).into(),
            ));
        }
        if descriptor.enables_scratch() && !target.has(Feature::ArchitectedScratch) {
            words.push(Word::defined(scratch.wave_offset.into()));
        }
        if target.has(Feature::UserSgprInit16Bug) && !target.is_wave64() && words.len() < 16 {
            return Err(Fault::Illegal(format!(
                "{} starts waves of 32 wrongly with fewer than 16 input SGPRs",
                target.name()
            )));
        }
        for (scalar, word) in registers.scalars.iter_mut().zip(words) {
            *scalar = [word.bits as u32, word.undefined as u32];
        }
        if in_ttmps {
            let y_and_z = ids[1]
                .or(ids[2])
                .map(|_| self.group[1] & 0xffff | ids[2].unwrap_or(0) << 16);
            for (number, value) in [(9, ids[0]), (7, y_and_z), (8, Some(wave << 25))] {
                if let Some(value) = value {
                    registers.scalars[usize::from(Reg::ttmp(number, 1).index)] = [value, 0];
                }
            }
        }
        Ok(())
    }

    fn set_work_items(&self, registers: &mut Registers, wave: u32) {
        let (target, [width, height, depth]) = (self.layout.target, self.size());
        let first = wave * target.wave_size();
        let lanes = (width * height * depth - first).min(target.wave_size());
        let exec = low_bits(lanes);
        registers.scalars[Reg::EXEC.indices()]
            .copy_from_slice(&[[exec as u32, 0], [(exec >> 32) as u32, 0]]);
        let passed = self.dispatch.kernel.descriptor.work_item_ids() as usize;
        for (lane, item) in (first..first + lanes).enumerate() {
            let ids = [item % width, item / width % height, item / width / height].map(u64::from);
            if target.has(Feature::PackedWorkItemIds) {
                registers.vectors[0].set(
                    lane,
                    Word::defined((0..passed).map(|axis| ids[axis] << (10 * axis)).sum()),
                );
            } else {
                (0..passed)
                    .for_each(|axis| registers.vectors[axis].set(lane, Word::defined(ids[axis])));
            }
        }
    }
}
