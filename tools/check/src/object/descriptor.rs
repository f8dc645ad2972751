//! The 64 bytes that tell the hardware how to start a kernel.

use rgcn_gpus::{Feature, Generation, Target};

/// An input that the command processor can place in SGPRs. Those that are enabled are packed in
/// this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserSgpr {
    ScratchDescriptor,
    DispatchPointer,
    QueuePointer,
    KernargPointer,
    DispatchId,
    FlatScratchInit,
    PrivateSegmentSize,
}

impl UserSgpr {
    pub const ALL: [UserSgpr; 7] = [
        UserSgpr::ScratchDescriptor,
        UserSgpr::DispatchPointer,
        UserSgpr::QueuePointer,
        UserSgpr::KernargPointer,
        UserSgpr::DispatchId,
        UserSgpr::FlatScratchInit,
        UserSgpr::PrivateSegmentSize,
    ];

    pub fn dwords(self) -> u32 {
        match self {
            UserSgpr::ScratchDescriptor => 4,
            UserSgpr::PrivateSegmentSize => 1,
            _ => 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor {
    pub bytes: [u8; 64],
}

fn field(word: u32, first: u32, bits: u32) -> u32 {
    word >> first & ((1 << bits) - 1)
}

impl Descriptor {
    pub fn new(bytes: [u8; 64]) -> Descriptor {
        Descriptor { bytes }
    }

    fn word(&self, offset: usize) -> u32 {
        u32::from_le_bytes(std::array::from_fn(|byte| self.bytes[offset + byte]))
    }

    /// The static LDS of a work-group.
    pub fn lds_bytes(&self) -> u32 {
        self.word(0)
    }

    /// The static scratch of a lane.
    pub fn scratch_bytes(&self) -> u32 {
        self.word(4)
    }

    pub fn kernarg_bytes(&self) -> u32 {
        self.word(8)
    }

    /// The distance from the descriptor to the first instruction.
    pub fn entry_offset(&self) -> i64 {
        i64::from(self.word(16)) | i64::from(self.word(20)) << 32
    }

    pub fn rsrc1(&self) -> u32 {
        self.word(48)
    }

    pub fn rsrc2(&self) -> u32 {
        self.word(52)
    }

    pub fn rsrc3(&self) -> u32 {
        self.word(44)
    }

    /// `kernel_code_properties`.
    pub fn properties(&self) -> u32 {
        field(self.word(56), 0, 16)
    }

    /// The first dword of the arguments that are preloaded into SGPRs, and how many are.
    pub fn kernarg_preload(&self) -> (u32, u32) {
        (field(self.word(56), 23, 9), field(self.word(56), 16, 7))
    }

    pub fn enables(&self, input: UserSgpr) -> bool {
        field(self.properties(), input as u32, 1) != 0
    }

    pub fn wave32(&self) -> bool {
        field(self.properties(), 10, 1) != 0
    }

    pub fn uses_dynamic_stack(&self) -> bool {
        field(self.properties(), 11, 1) != 0
    }

    /// The low byte of the MODE register: two bits each for f32 rounding, f16 and f64 rounding, f32
    /// denormals, and f16 and f64 denormals.
    pub fn float_mode(&self) -> u32 {
        field(self.rsrc1(), 12, 8)
    }

    /// Means something else from gfx12 on, as does [`Self::ieee_mode`].
    pub fn dx10_clamp(&self) -> bool {
        field(self.rsrc1(), 21, 1) != 0
    }

    pub fn ieee_mode(&self) -> bool {
        field(self.rsrc1(), 23, 1) != 0
    }

    pub fn fp16_overflow(&self) -> bool {
        self.rsrc1() >> 26 & 1 != 0
    }

    pub fn wgp_mode(&self) -> bool {
        field(self.rsrc1(), 29, 1) != 0
    }

    /// Whether the wave gets scratch, and before architected scratch an SGPR with its offset.
    pub fn enables_scratch(&self) -> bool {
        field(self.rsrc2(), 0, 1) != 0
    }

    pub fn user_sgpr_count(&self) -> u32 {
        field(self.rsrc2(), 1, 5)
    }

    pub fn enables_group_id(&self, axis: usize) -> bool {
        field(self.rsrc2(), 7 + axis as u32, 1) != 0
    }

    pub fn enables_group_info(&self) -> bool {
        field(self.rsrc2(), 10, 1) != 0
    }

    /// How many of the work-item ids X, Y and Z are passed.
    pub fn work_item_ids(&self) -> u32 {
        (field(self.rsrc2(), 11, 2) + 1).min(3)
    }

    /// The SGPRs that the wave is given, with VCC and the other hidden ones. From gfx10 on it gets
    /// them all.
    pub fn allocated_sgprs(&self, target: Target) -> Option<u32> {
        (target.generation() < Generation::Gfx10).then(|| (field(self.rsrc1(), 6, 4) + 1) * 8)
    }

    /// The VGPRs and the AGPRs that the wave is given.
    pub fn allocated_vectors(&self, target: Target) -> (u32, u32) {
        let unified = target.has(Feature::UnifiedVgprFile);
        let total = (field(self.rsrc1(), 0, 6) + 1) * if unified || self.wave32() { 8 } else { 4 };
        if unified {
            let vgprs = ((field(self.rsrc3(), 0, 6) + 1) * 4).min(total);
            (vgprs, (total - vgprs).min(256))
        } else {
            (
                total.min(256),
                if target.has(Feature::Mfma) { total } else { 0 },
            )
        }
    }
}
