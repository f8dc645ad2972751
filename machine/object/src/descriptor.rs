//! The kernel descriptor: the 64 bytes that tell the hardware how to launch a kernel, made from the
//! values of the `.amdhsa_*` directives.

use rgcn_gpus::Generation::*;
use rgcn_gpus::{Feature, Target};

pub const SIZE: usize = 64;
/// Where the distance from the descriptor to the code lies.
pub const ENTRY_OFFSET: usize = 16;

// The dwords that hold fields.
const LDS_SIZE: usize = 0;
const SCRATCH_SIZE: usize = 1;
const KERNARG_SIZE: usize = 2;
const RSRC3: usize = 11;
const RSRC1: usize = 12;
const RSRC2: usize = 13;
const PROPERTIES: usize = 14;
/// For a directive from which fields are computed.
const DERIVED: usize = 16;

/// The targets that have a directive.
#[derive(Clone, Copy)]
enum On {
    All,
    FromGfx8,
    FromGfx9,
    Rdna,
    Rdna2And3,
    FromGfx11,
    BeforeGfx12,
    FromGfx12,
    UnifiedVgprs,
    FlatScratch,
    BufferScratch,
}

impl On {
    /// For each of these, whether it takes in the target. A loop over directives works this out
    /// once, and then has no branch.
    #[inline]
    fn holding(target: Target) -> [bool; On::ALL.len()] {
        let generation = target.generation();
        On::ALL.map(|on| match on {
            On::All => true,
            On::FromGfx8 => generation >= Gfx8,
            On::FromGfx9 => generation >= Gfx9,
            On::Rdna => generation >= Gfx10,
            On::Rdna2And3 => matches!(generation, Gfx10 | Gfx11),
            On::FromGfx11 => generation >= Gfx11,
            On::BeforeGfx12 => generation < Gfx12,
            On::FromGfx12 => generation >= Gfx12,
            On::UnifiedVgprs => target.has(Feature::UnifiedVgprFile),
            On::FlatScratch => target.has(Feature::ArchitectedScratch),
            On::BufferScratch => !target.has(Feature::ArchitectedScratch),
        })
    }

    /// In the order of their discriminants, which index the result of `holding`.
    const ALL: [On; 11] = {
        use On::*;
        [
            All,
            FromGfx8,
            FromGfx9,
            Rdna,
            Rdna2And3,
            FromGfx11,
            BeforeGfx12,
            FromGfx12,
            UnifiedVgprs,
            FlatScratch,
            BufferScratch,
        ]
    };
}

struct Row {
    name: &'static str,
    dword: usize,
    shift: u32,
    bits: u32,
    default: Option<u32>,
    on: On,
}

macro_rules! directives {
    ($($variant:ident $name:literal $dword:ident[$shift:literal; $bits:literal] $(= $default:literal)?, $on:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Directive { $($variant,)* }

        const ALL: &[Directive] = &[$(Directive::$variant,)*];
        static ROWS: [Row; ALL.len()] = [$(Row {
            name: $name,
            dword: $dword,
            shift: $shift,
            bits: $bits,
            default: [$(Some($default),)? None][0],
            on: On::$on,
        },)*];
    };
}

// The name, the field's first bit and width, the default, and the targets.
directives! {
    LdsBytes "group_segment_fixed_size" LDS_SIZE[0; 32] = 0, All;
    ScratchBytes "private_segment_fixed_size" SCRATCH_SIZE[0; 32] = 0, All;
    KernargBytes "kernarg_size" KERNARG_SIZE[0; 32] = 0, All;

    ThreadGroupSplit "tg_split" RSRC3[16; 1] = 0, UnifiedVgprs;
    SharedVgprs "shared_vgpr_count" RSRC3[0; 4] = 0, Rdna2And3;
    PrefetchSize "inst_pref_size" RSRC3[4; 8] = 0, FromGfx11;

    Rounding32 "float_round_mode_32" RSRC1[12; 2] = 0, All;
    Rounding16And64 "float_round_mode_16_64" RSRC1[14; 2] = 0, All;
    Denormals32 "float_denorm_mode_32" RSRC1[16; 2] = 0, All;
    Denormals16And64 "float_denorm_mode_16_64" RSRC1[18; 2] = 3, All;
    Dx10Clamp "dx10_clamp" RSRC1[21; 1] = 1, BeforeGfx12;
    RoundRobin "round_robin_scheduling" RSRC1[21; 1] = 0, FromGfx12;
    IeeeMode "ieee_mode" RSRC1[23; 1] = 1, BeforeGfx12;
    Fp16Overflow "fp16_overflow" RSRC1[26; 1] = 0, FromGfx9;
    WgpMode "workgroup_processor_mode" RSRC1[29; 1], Rdna;
    MemoryOrdered "memory_ordered" RSRC1[30; 1] = 1, Rdna;
    ForwardProgress "forward_progress" RSRC1[31; 1] = 1, Rdna;

    EnableScratch "enable_private_segment" RSRC2[0; 1] = 0, FlatScratch;
    ScratchWaveOffset "system_sgpr_private_segment_wavefront_offset" RSRC2[0; 1] = 0, BufferScratch;
    WorkGroupIdX "system_sgpr_workgroup_id_x" RSRC2[7; 1] = 1, All;
    WorkGroupIdY "system_sgpr_workgroup_id_y" RSRC2[8; 1] = 0, All;
    WorkGroupIdZ "system_sgpr_workgroup_id_z" RSRC2[9; 1] = 0, All;
    WorkGroupInfo "system_sgpr_workgroup_info" RSRC2[10; 1] = 0, All;
    WorkItemIds "system_vgpr_workitem_id" RSRC2[11; 2] = 0, All;
    TrapInvalid "exception_fp_ieee_invalid_op" RSRC2[24; 1] = 0, All;
    TrapDenormal "exception_fp_denorm_src" RSRC2[25; 1] = 0, All;
    TrapDivision "exception_fp_ieee_div_zero" RSRC2[26; 1] = 0, All;
    TrapOverflow "exception_fp_ieee_overflow" RSRC2[27; 1] = 0, All;
    TrapUnderflow "exception_fp_ieee_underflow" RSRC2[28; 1] = 0, All;
    TrapInexact "exception_fp_ieee_inexact" RSRC2[29; 1] = 0, All;
    TrapIntegerDivision "exception_int_div_zero" RSRC2[30; 1] = 0, All;

    ScratchDescriptor "user_sgpr_private_segment_buffer" PROPERTIES[0; 1] = 0, BufferScratch;
    DispatchPtr "user_sgpr_dispatch_ptr" PROPERTIES[1; 1] = 0, All;
    QueuePtr "user_sgpr_queue_ptr" PROPERTIES[2; 1] = 0, All;
    KernargPtr "user_sgpr_kernarg_segment_ptr" PROPERTIES[3; 1] = 0, All;
    DispatchId "user_sgpr_dispatch_id" PROPERTIES[4; 1] = 0, All;
    FlatScratchInit "user_sgpr_flat_scratch_init" PROPERTIES[5; 1] = 0, BufferScratch;
    ScratchSize "user_sgpr_private_segment_size" PROPERTIES[6; 1] = 0, All;
    Wave32 "wavefront_size32" PROPERTIES[10; 1], Rdna;
    DynamicStack "uses_dynamic_stack" PROPERTIES[11; 1] = 0, All;
    PreloadLength "user_sgpr_kernarg_preload_length" PROPERTIES[16; 7] = 0, UnifiedVgprs;
    PreloadOffset "user_sgpr_kernarg_preload_offset" PROPERTIES[23; 9] = 0, UnifiedVgprs;

    UserSgprs "user_sgpr_count" DERIVED[0; 5], All;
    Vgprs "next_free_vgpr" DERIVED[0; 10], All;
    Sgprs "next_free_sgpr" DERIVED[0; 8], All;
    FirstAgpr "accum_offset" DERIVED[0; 9], UnifiedVgprs;
    ReserveVcc "reserve_vcc" DERIVED[0; 1] = 1, All;
    ReserveFlatScratch "reserve_flat_scratch" DERIVED[0; 1] = 1, BufferScratch;
    ReserveXnackMask "reserve_xnack_mask" DERIVED[0; 1] = 0, FromGfx8;
}

/// The SGPRs that one unit of each directive's value takes.
const USER_SGPRS: [(Directive, u32); 8] = [
    (Directive::ScratchDescriptor, 4),
    (Directive::DispatchPtr, 2),
    (Directive::QueuePtr, 2),
    (Directive::KernargPtr, 2),
    (Directive::DispatchId, 2),
    (Directive::FlatScratchInit, 2),
    (Directive::ScratchSize, 1),
    (Directive::PreloadLength, 1),
];

impl Directive {
    /// The one with this name after `.amdhsa_`, if the target has it.
    pub fn named(name: &str, target: Target) -> Option<Directive> {
        let mut all = ALL.iter().copied();
        all.find(|directive| directive.name() == name && directive.exists_on(target))
    }

    /// Without `.amdhsa_`.
    pub fn name(self) -> &'static str {
        ROWS[self as usize].name
    }

    #[inline]
    pub fn exists_on(self, target: Target) -> bool {
        On::holding(target)[ROWS[self as usize].on as usize]
    }

    /// The greatest value that its field holds.
    pub fn max(self, target: Target) -> u32 {
        let bits = match self {
            Directive::PrefetchSize if target.generation() == Gfx11 => 6,
            _ => ROWS[self as usize].bits,
        };
        u32::MAX >> (32 - bits)
    }
}

/// The values of one kernel's directives.
pub struct Descriptor {
    target: Target,
    values: [Option<u32>; ALL.len()],
}

impl Descriptor {
    /// With LLVM's defaults.
    pub fn new(target: Target) -> Descriptor {
        let holding = On::holding(target);
        let exists = |index: usize| holding[ROWS[index].on as usize];
        let mut values = std::array::from_fn(|index| ROWS[index].default.filter(|_| exists(index)));
        let modes = [
            (Directive::WgpMode, target.cu_mode()),
            (Directive::Wave32, target.is_wave64()),
        ];
        for (directive, is_clear) in modes {
            values[directive as usize] = exists(directive as usize).then_some((!is_clear).into());
        }
        Descriptor { target, values }
    }

    /// The target must have the directive.
    pub fn set(&mut self, directive: Directive, value: i64) -> Result<(), String> {
        let max = directive.max(self.target);
        let fitting = u32::try_from(value).ok().filter(|&value| value <= max);
        self.values[directive as usize] = fitting;
        let too_wide = || format!("{value} does not fit in {} bits", max.count_ones());
        fitting.map(drop).ok_or_else(too_wide)
    }

    fn get(&self, directive: Directive) -> Option<u32> {
        self.values[directive as usize]
    }

    fn required(&self, directive: Directive, max: u32) -> Result<u32, String> {
        let name = directive.name();
        self.get(directive)
            .filter(|&value| value <= max)
            .ok_or_else(|| format!("`.amdhsa_{name}` is required, and may be at most {max}"))
    }

    /// The descriptor of a kernel that starts `entry` bytes after it.
    pub fn bytes(&self, entry: i64) -> Result<[u8; SIZE], String> {
        let is_wave32 = self.get(Directive::Wave32);
        if is_wave32.is_some_and(|is_wave32| (is_wave32 == 0) != self.target.is_wave64()) {
            let lanes = self.target.wave_size();
            return Err(format!("the code was assembled for waves of {lanes}"));
        }
        let mut dwords = [0; DERIVED + 1];
        for (row, value) in ROWS.iter().zip(self.values) {
            dwords[row.dword] |= value.unwrap_or(0) << row.shift;
        }
        dwords[RSRC2] |= self.user_sgprs()? << 1;
        self.count_registers(&mut dwords)?;

        let mut bytes = [0; SIZE];
        for (chunk, dword) in bytes.chunks_exact_mut(4).zip(dwords) {
            chunk.copy_from_slice(&dword.to_le_bytes());
        }
        bytes[ENTRY_OFFSET..][..8].copy_from_slice(&entry.to_le_bytes());
        Ok(bytes)
    }

    fn user_sgprs(&self) -> Result<u32, String> {
        let sizes = USER_SGPRS.map(|(input, size)| self.get(input).unwrap_or(0) * size);
        let inputs = sizes.iter().sum();
        let count = self.get(Directive::UserSgprs).unwrap_or(inputs);
        if count < inputs || count > Directive::UserSgprs.max(self.target) {
            return Err(format!(
                "the enabled inputs take {inputs} user SGPRs, which do not fit"
            ));
        }
        Ok(count)
    }

    /// Fills the fields that count registers in granules.
    fn count_registers(&self, dwords: &mut [u32]) -> Result<(), String> {
        let target = self.target;
        let is_unified = target.has(Feature::UnifiedVgprFile);
        let most_vgprs = if is_unified { 512 } else { 256 };
        let vgprs = self.required(Directive::Vgprs, most_vgprs)?.max(1);
        dwords[RSRC1] |= vgprs.div_ceil(target.vgpr_encoding_granule()) - 1;
        if is_unified {
            let offset = self.required(Directive::FirstAgpr, vgprs.next_multiple_of(4).min(256))?;
            if offset == 0 || !offset.is_multiple_of(4) {
                return Err("`.amdhsa_accum_offset` must be a positive multiple of four".into());
            }
            dwords[RSRC3] |= offset / 4 - 1;
        }
        let sgprs = self.required(Directive::Sgprs, target.addressable_sgprs())?;
        if target.generation() < Gfx10 {
            let hidden = target.extra_sgprs(
                self.get(Directive::ReserveVcc) == Some(1),
                self.get(Directive::ReserveFlatScratch) == Some(1),
            );
            dwords[RSRC1] |= ((sgprs + hidden).max(1).div_ceil(8) - 1) << 6;
        }
        Ok(())
    }
}
