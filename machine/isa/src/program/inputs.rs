//! The registers that the hardware fills in when a wave starts.

use rgcn_gpus::{Feature, Target};

/// The inputs that a kernel asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    /// Private memory. Without [`Feature::ArchitectedScratch`] this brings a buffer descriptor and
    /// the wave's offset.
    pub scratch: bool,
    /// Private memory through flat addresses or `scratch_*`, as well. Without
    /// [`Feature::ArchitectedScratch`] this brings the values that FLAT_SCRATCH is made from.
    pub flat_scratch: bool,
    pub dispatch_ptr: bool,
    pub queue_ptr: bool,
    pub kernarg_ptr: bool,
    pub dispatch_id: bool,
    /// How many of the arguments' first dwords.
    pub preloaded: u8,
    /// X is always provided.
    pub work_group_id: [bool; 3],
    /// X is always provided, and Z brings Y with it.
    pub work_item_id: [bool; 3],
}

/// Where the inputs lie. Each number is that of the input's first SGPR.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputLayout {
    /// Four SGPRs.
    pub scratch_descriptor: Option<u8>,
    pub dispatch_ptr: Option<u8>,
    pub queue_ptr: Option<u8>,
    pub kernarg_ptr: Option<u8>,
    pub dispatch_id: Option<u8>,
    pub flat_scratch_init: Option<u8>,
    pub preloaded: Option<u8>,
    pub work_group_id: [Option<WorkGroupIdPlace>; 3],
    pub scratch_wave_offset: Option<u8>,
    /// The descriptor's count of user SGPRs, padding included.
    pub user_sgprs: u8,
    /// The user and system SGPRs together.
    pub sgprs: u8,
    /// How many work-item ids there are, from 1 to 3.
    pub work_item_ids: u8,
    /// How many VGPRs hold them: one each, or one for all with [`Feature::PackedWorkItemIds`].
    pub vgprs: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkGroupIdPlace {
    Sgpr(u8),
    /// A whole trap temporary.
    Ttmp(u8),
    /// The low 16 bits of a trap temporary.
    TtmpLow(u8),
    /// The high 16 bits of a trap temporary.
    TtmpHigh(u8),
}

impl Inputs {
    pub const ALL: Self = Self {
        scratch: true,
        flat_scratch: true,
        dispatch_ptr: true,
        queue_ptr: true,
        kernarg_ptr: true,
        dispatch_id: true,
        preloaded: 0,
        work_group_id: [true; 3],
        work_item_id: [true; 3],
    };

    pub fn include(&mut self, other: Self) {
        self.scratch |= other.scratch;
        self.flat_scratch |= other.flat_scratch;
        self.dispatch_ptr |= other.dispatch_ptr;
        self.queue_ptr |= other.queue_ptr;
        self.kernarg_ptr |= other.kernarg_ptr;
        self.dispatch_id |= other.dispatch_id;
        for axis in 0..3 {
            self.work_group_id[axis] |= other.work_group_id[axis];
            self.work_item_id[axis] |= other.work_item_id[axis];
        }
    }

    /// Places the inputs as the hardware does.
    pub fn layout(&self, target: Target) -> InputLayout {
        let manual_scratch = !target.has(Feature::ArchitectedScratch);
        let scratch = manual_scratch && (self.scratch || self.flat_scratch);
        let ids = [true, self.work_group_id[1], self.work_group_id[2]];
        let work_item_ids = if self.work_item_id[2] {
            3
        } else {
            1 + u8::from(self.work_item_id[1])
        };

        let mut sgprs = SgprCounter(0);
        let mut layout = InputLayout {
            scratch_descriptor: sgprs.take(scratch, 4),
            dispatch_ptr: sgprs.take(self.dispatch_ptr, 2),
            queue_ptr: sgprs.take(self.queue_ptr, 2),
            kernarg_ptr: sgprs.take(self.kernarg_ptr, 2),
            dispatch_id: sgprs.take(self.dispatch_id, 2),
            flat_scratch_init: sgprs.take(manual_scratch && self.flat_scratch, 2),
            preloaded: sgprs.take(self.preloaded > 0, self.preloaded),
            work_item_ids,
            vgprs: if target.has(Feature::PackedWorkItemIds) {
                1
            } else {
                work_item_ids
            },
            ..InputLayout::default()
        };
        if target.has(Feature::UserSgprInit16Bug) && !target.is_wave64() {
            sgprs.0 = sgprs.0.max(16 - ids.map(u8::from).iter().sum::<u8>());
        }
        layout.user_sgprs = sgprs.0;

        // The enabled ids take up SGPRs even where the code reads them from trap temporaries.
        layout.work_group_id =
            ids.map(|enabled| sgprs.take(enabled, 1).map(WorkGroupIdPlace::Sgpr));
        if target.has(Feature::WorkGroupIdsInTtmps) {
            let places = [
                WorkGroupIdPlace::Ttmp(9),
                WorkGroupIdPlace::TtmpLow(7),
                WorkGroupIdPlace::TtmpHigh(7),
            ];
            layout.work_group_id = [0, 1, 2].map(|axis| ids[axis].then_some(places[axis]));
        }
        layout.scratch_wave_offset = sgprs.take(scratch, 1);
        layout.sgprs = sgprs.0;
        layout
    }
}

struct SgprCounter(u8);

impl SgprCounter {
    fn take(&mut self, enabled: bool, count: u8) -> Option<u8> {
        enabled.then(|| {
            self.0 += count;
            self.0 - count
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(id: &str, attributes: &str, inputs: Inputs) -> InputLayout {
        inputs.layout(
            Target::parse(id)
                .unwrap()
                .with_attributes(attributes)
                .unwrap(),
        )
    }

    #[test]
    fn inputs_are_packed_in_order() {
        let inputs = Inputs {
            scratch: true,
            kernarg_ptr: true,
            work_group_id: [true, false, true],
            ..Inputs::default()
        };
        let gcn = layout("gfx900", "", inputs);
        assert_eq!(
            (
                gcn.scratch_descriptor,
                gcn.kernarg_ptr,
                gcn.scratch_wave_offset
            ),
            (Some(0), Some(4), Some(8))
        );
        assert_eq!(
            gcn.work_group_id,
            [
                Some(WorkGroupIdPlace::Sgpr(6)),
                None,
                Some(WorkGroupIdPlace::Sgpr(7))
            ]
        );
        let cdna = layout("gfx942", "", inputs);
        assert_eq!(
            (
                cdna.scratch_descriptor,
                cdna.kernarg_ptr,
                cdna.scratch_wave_offset
            ),
            (None, Some(0), None)
        );
    }

    #[test]
    fn only_the_affected_waves_are_padded_to_sixteen_sgprs() {
        let inputs = Inputs {
            kernarg_ptr: true,
            work_group_id: [true; 3],
            ..Inputs::default()
        };
        assert_eq!(
            layout("gfx1100", "", inputs).work_group_id[0],
            Some(WorkGroupIdPlace::Sgpr(13))
        );
        assert_eq!(layout("gfx1100", "+wavefrontsize64", inputs).user_sgprs, 2);
        assert_eq!(layout("gfx1151", "", inputs).user_sgprs, 2);
    }
}
