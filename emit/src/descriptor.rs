//! The values of a kernel's `.amdhsa_*` directives, which give both its descriptor and its listing.

use crate::Error;
use crate::resources::Resources;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::program::KernelInfo;
use rgcn_object::descriptor::{self, Directive};

const PREFETCH_UNIT_BYTES: u32 = 128;

pub(crate) struct Descriptor<'a> {
    pub info: &'a KernelInfo,
    pub resources: &'a Resources,
    pub target: Target,
}

impl Descriptor<'_> {
    /// The descriptor, with zero for the distance to the code.
    pub fn bytes(&self) -> Result<[u8; descriptor::SIZE], Error> {
        let mut fields = descriptor::Descriptor::new(self.target);
        self.directives()
            .try_for_each(|(directive, value)| fields.set(directive, value.into()))
            .and_then(|()| fields.bytes(0))
            .map_err(|_| Error::Malformed("a kernel's resources do not fit its descriptor"))
    }

    /// Those that the target has, in the order of a listing.
    pub fn directives(&self) -> impl Iterator<Item = (Directive, u32)> {
        use Directive::*;
        let Self {
            info,
            resources,
            target,
        } = *self;
        let inputs = &resources.inputs;
        let enabled = |input: Option<u8>| u32::from(input.is_some());
        let prefetched = resources.code_bytes.div_ceil(PREFETCH_UNIT_BYTES);
        let all = [
            (LdsBytes, info.lds_bytes),
            (ScratchBytes, info.scratch_bytes),
            (KernargBytes, info.kernarg_bytes()),
            (DynamicStack, info.has_dynamic_stack.into()),
            (UserSgprs, inputs.user_sgprs.into()),
            (DispatchPtr, enabled(inputs.dispatch_ptr)),
            (QueuePtr, enabled(inputs.queue_ptr)),
            (KernargPtr, enabled(inputs.kernarg_ptr)),
            (DispatchId, enabled(inputs.dispatch_id)),
            (PreloadLength, info.inputs.preloaded.into()),
            (EnableScratch, resources.uses_scratch.into()),
            (ScratchDescriptor, enabled(inputs.scratch_descriptor)),
            (FlatScratchInit, enabled(inputs.flat_scratch_init)),
            (ScratchWaveOffset, resources.uses_scratch.into()),
            (WorkGroupIdX, inputs.work_group_id[0].is_some().into()),
            (WorkGroupIdY, inputs.work_group_id[1].is_some().into()),
            (WorkGroupIdZ, inputs.work_group_id[2].is_some().into()),
            (WorkItemIds, u32::from(inputs.work_item_ids) - 1),
            (Denormals32, info.f32_denormals as u32),
            (Denormals16And64, info.f16_f64_denormals as u32),
            (Dx10Clamp, 1),
            (IeeeMode, (!info.clears_ieee).into()),
            (Wave32, (!target.is_wave64()).into()),
            (WgpMode, (!target.cu_mode()).into()),
            (MemoryOrdered, 1),
            (ForwardProgress, 1),
            (PrefetchSize, prefetched.min(PrefetchSize.max(target))),
            (Vgprs, resources.total_vgprs),
            (Sgprs, resources.sgprs),
            (FirstAgpr, resources.vgprs.next_multiple_of(4)),
            (ReserveVcc, resources.uses_vcc.into()),
            (ReserveFlatScratch, resources.uses_flat_scratch.into()),
        ];
        let xnack = (ReserveXnackMask, target.xnack_enabled().into());
        all.into_iter()
            .filter(move |(directive, _)| directive.exists_on(target))
            .chain(target.has(Feature::Xnack).then_some(xnack))
    }
}
