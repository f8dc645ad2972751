//! The counted wait states of GCN and CDNA.
//!
//! An instruction leaves [`Threat`]s on registers, which age by one for each wait state. [`needed`]
//! says how old a threat must be before an instruction may touch its register.

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::{Format, Inst, Modifiers, Reg, SdwaSelect, hwreg_fields};
use smallvec::SmallVec;

use super::threat::{Cause, Need, Threat, Touch};
use super::{Hazard, matrix, unite};
use crate::Rule;

/// The number of the hardware register MODE, and its bit that skips vector instructions.
const MODE: u16 = 1;
const VSKIP_BIT: u16 = 28;

#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    touches: SmallVec<[(Touch, Reg); 6]>,
    /// The [`signature`] of all those registers.
    touched: u64,
    threats: SmallVec<[Threat; 2]>,
    wait_states: u8,
}

impl Facts {
    pub fn of(inst: &Inst, target: Target) -> Facts {
        if !target.has(Feature::WaitStateHazards) {
            return Facts::default();
        }
        // Only gfx9 is documented to read the fourth bit.
        let nop_mask = if target.generation() == Generation::Gfx9 {
            15
        } else {
            7
        };
        let wait_states = if inst.opcode == SNop {
            (inst.mods.simm16() & nop_mask) as u8 + 1
        } else {
            1
        };
        let touches = touches(inst, target);
        Facts {
            touched: touches
                .iter()
                .fold(0, |all, &(_, reg)| all | signature(reg)),
            touches,
            threats: threats(inst, target),
            wait_states,
        }
    }
}

/// Registers that overlap have a bit in common, and most others have none.
#[inline]
fn signature(reg: Reg) -> u64 {
    let (first, end) = (u32::from(reg.index) / 4, (reg.end() as u32).div_ceil(4));
    (u64::MAX >> (64 - (end - first).clamp(1, 64))).rotate_left(first)
}

fn hardware_register(inst: &Inst) -> Reg {
    Reg::sgpr(hwreg_fields(inst.mods.simm16()).0 as u8, 1)
}

fn touches(inst: &Inst, target: Target) -> SmallVec<[(Touch, Reg); 6]> {
    let opcode = inst.opcode;
    let reads = (0..)
        .zip(&inst.srcs)
        .filter_map(|(position, src)| Some((Touch::Read(position), src.reg()?)));
    let mut touches: SmallVec<_> = reads
        .chain(inst.def_regs().map(|def| (Touch::Write, def)))
        .collect();
    let implicit = [
        (opcode.format() >= Format::Valu, Reg::EXEC),
        (opcode.reads_vcc(), Reg::VCC),
        (opcode.reads_m0(target), Reg::M0),
        (
            matches!(opcode.format(), Format::Flat | Format::Scratch),
            Reg::FLAT_SCRATCH,
        ),
    ];
    touches.extend(
        implicit
            .into_iter()
            .filter(|&(is_read, _)| is_read)
            .map(|(_, reg)| (Touch::Implicit, reg)),
    );
    if matches!(opcode, SGetregB32 | SSetregB32 | SSetregImm32B32) {
        touches.push((Touch::HardwareRegister, hardware_register(inst)));
    }
    touches
}

fn threats(inst: &Inst, target: Target) -> SmallVec<[Threat; 2]> {
    let opcode = inst.opcode;
    let passes = opcode
        .matrix()
        .map_or(0, |matrix| matrix.passes(inst.mods.mfma(), target) as u8);
    let factors = matrix::factor_dwords(inst);
    let mut threats = SmallVec::new();
    let mut add = |cause, reg, lifetime| {
        threats.push(Threat {
            cause,
            reg,
            opcode,
            passes,
            factors,
            age: 0,
            lifetime,
            address: None,
        });
    };
    for def in inst
        .def_regs()
        .chain(opcode.writes_exec().then_some(Reg::EXEC))
    {
        match opcode.format() {
            Format::Vop3p if passes > 0 => add(Cause::MfmaResult, def, matrix::LONGEST_WAIT),
            Format::Valu | Format::Vop3p if def.is_scalar() => add(Cause::ScalarResult, def, 5),
            Format::Valu | Format::Vop3p => {
                add(
                    Cause::VectorResult,
                    def,
                    if target.has(Feature::Mfma) { 3 } else { 2 },
                );
                if target.has(Feature::ForwardingHazards) && writes_part(inst) {
                    add(Cause::PartialResult, def, 1);
                }
            }
            _ if def.is_vector() => add(Cause::LoadResult, def, 2),
            _ if def == Reg::M0 => add(Cause::SaluM0, def, 1),
            _ => {}
        }
    }
    if let Some(accumulator) =
        matrix::accumulator_position(opcode).and_then(|at| inst.srcs[usize::from(at)].reg())
    {
        add(Cause::MfmaAccumulator, accumulator, passes);
    }
    if let Some(data) = store_data(inst).filter(|data| data.count > 2) {
        let has_scalar_offset = opcode.format() == Format::Mubuf && inst.srcs[2].reg().is_some();
        add(Cause::WideStoreData { has_scalar_offset }, data, 2);
    }
    if matches!(opcode, SSetregB32 | SSetregImm32B32) {
        add(Cause::SetReg, hardware_register(inst), 2);
        let (register, first, bits) = hwreg_fields(inst.mods.simm16());
        if register == MODE && (first..first + bits).contains(&VSKIP_BIT) {
            add(Cause::Vskip, Reg::EXEC, 2);
        }
    }
    threats
}

/// Whether a VALU chooses which byte or half of its destination to write.
fn writes_part(inst: &Inst) -> bool {
    let selects_byte =
        inst.opcode.name().starts_with("v_cvt_") && inst.opcode.tied_source().is_some();
    let selection = Modifiers::DST_HIGH | if selects_byte { 4 } else { 0 };
    match inst.mods.sdwa() {
        Some(sdwa) => sdwa.dst != SdwaSelect::Dword,
        None if always_writes_part(inst.opcode) => true,
        None => inst.opcode.format() == Format::Valu && inst.mods.op_sel & selection != 0,
    }
}

/// `v_fma_mixlo`, `v_fma_mixhi`, and the conversions to a pair of fp4.
fn always_writes_part(opcode: Opcode) -> bool {
    opcode.tied_source().is_some() && (opcode.is_mix() || opcode.name().contains("_pk_fp4_"))
}

/// The data of a store or an atomic.
fn store_data(inst: &Inst) -> Option<Reg> {
    match inst.opcode.format() {
        Format::Flat | Format::Global | Format::Scratch => inst.srcs[2].reg(),
        Format::Mubuf => inst.srcs[3].reg(),
        _ => None,
    }
}

/// The rule that keeps an instruction from touching a threatened register, and its wait states.
#[inline]
fn needed(threat: &Threat, touch: Touch, reg: Reg, inst: &Inst, target: Target) -> Option<Need> {
    let opcode = inst.opcode;
    let (is_valu, is_read) = (opcode.is_valu(), matches!(touch, Touch::Read(_)));
    let forwards = target.has(Feature::ForwardingHazards);
    let is_gfx7 = target.generation() == Generation::Gfx7;
    match threat.cause {
        Cause::ScalarResult => after_scalar_result(touch, reg, inst, target),
        Cause::VectorResult => after_vector_result(threat.opcode, touch, inst, target),
        Cause::HiddenVectorResult(rule) => {
            (is_read && opcode.format() >= Format::Ds).then_some(Need::new(rule, 2))
        }
        Cause::PartialResult => takes_forwarded(opcode).then(|| {
            Need::raised(
                Rule::PartialWrite,
                u8::from(!always_writes_part(threat.opcode)),
                1,
            )
        }),
        Cause::LoadResult => {
            (is_read && inst.mods.has_dpp()).then_some(Need::new(Rule::DppSource, 2))
        }
        Cause::WideStoreData { has_scalar_offset } => {
            // A scalar offset gives the store one more cycle to read its data.
            let need = match has_scalar_offset {
                true => Need::raised(Rule::WideStoreData, 0, u8::from(forwards)),
                false => Need::new(Rule::WideStoreData, 1 + u8::from(forwards)),
            };
            (is_valu && touch == Touch::Write).then_some(need)
        }
        Cause::SaluM0 => {
            let need = Need::raised(Rule::M0Use, u8::from(!is_gfx7), 1);
            (touch == Touch::Implicit && reads_m0_early(opcode, target)).then_some(need)
        }
        Cause::SetReg => {
            let heeded = if is_gfx7 && opcode != SGetregB32 {
                1
            } else {
                2
            };
            (touch == Touch::HardwareRegister).then_some(Need::raised(Rule::SetReg, heeded, 2))
        }
        Cause::Vskip => (touch == Touch::Implicit).then_some(Need::new(Rule::Vskip, 2)),
        Cause::MfmaResult => matrix::after_result(threat, touch, reg, inst, target),
        Cause::MfmaAccumulator => matrix::after_accumulator_read(threat, touch, opcode, target),
    }
}

fn after_scalar_result(touch: Touch, reg: Reg, inst: &Inst, target: Target) -> Option<Need> {
    let opcode = inst.opcode;
    let forwards = target.has(Feature::ForwardingHazards);
    match touch {
        Touch::Read(_) | Touch::Implicit if opcode.is_vmem() => {
            let is_heeded = target.generation() > Generation::Gfx7
                && (touch != Touch::Implicit || reg == Reg::EXEC);
            Some(Need::raised(
                Rule::VmemScalar,
                if is_heeded { 5 } else { 0 },
                5,
            ))
        }
        Touch::Read(1) if matches!(opcode, VReadlaneB32 | VWritelaneB32) => {
            Some(Need::new(Rule::LaneIndex, 4))
        }
        Touch::Read(_) if forwards && opcode.is_valu() => {
            Some(Need::new(Rule::ScalarForwarding, 2))
        }
        Touch::Implicit if reg == Reg::VCC && opcode.is_valu() => Some(Need::new(Rule::DivFmas, 4)),
        Touch::Implicit if reg == Reg::EXEC => match opcode {
            _ if inst.mods.has_dpp() => Some(Need::new(Rule::DppExec, 5)),
            VReadlaneB32 | VReadfirstlaneB32 | VWritelaneB32 if forwards => {
                Some(Need::new(Rule::LaneExec, 4))
            }
            VPermlane16SwapB32 | VPermlane32SwapB32 => Some(Need::new(Rule::PermlaneSwap, 4)),
            _ => {
                matrix::enters_matrix_unit(opcode, target).then_some(Need::new(Rule::MfmaInput, 4))
            }
        },
        _ => None,
    }
}

/// The longest wait comes first, where several rules apply.
#[inline]
fn after_vector_result(
    producer: Opcode,
    touch: Touch,
    inst: &Inst,
    target: Target,
) -> Option<Need> {
    let opcode = inst.opcode;
    if producer.is_dot() && target.has(Feature::Gfx90aInsts) {
        let accumulates = opcode == producer && matches!(touch, Touch::Read(2) | Touch::Write);
        return (!accumulates).then_some(Need::new(Rule::DotResult, 3));
    }
    if touch == Touch::Write
        && producer == VAccvgprWriteB32
        && opcode == producer
        && !target.has(Feature::Gfx90aInsts)
    {
        return Some(Need::raised(Rule::AccvgprMove, 0, 3));
    }
    let Touch::Read(position) = touch else {
        return None;
    };
    if let Some(wait_states) = matrix::after_accvgpr_move(producer, position, opcode, target) {
        return Some(Need::new(Rule::AccvgprMove, wait_states));
    }
    let forwards = target.has(Feature::ForwardingHazards);
    match opcode {
        _ if inst.mods.has_dpp() => Some(Need::new(Rule::DppSource, 2)),
        _ if matrix::enters_matrix_unit(opcode, target) => Some(Need::new(Rule::MfmaInput, 2)),
        VPermlane16SwapB32 | VPermlane32SwapB32 => Some(Need::new(Rule::PermlaneSwap, 2)),
        VReadlaneB32 | VReadfirstlaneB32 if forwards => Some(Need::new(Rule::LaneSource, 1)),
        _ if forwards && producer.is_trans() && takes_forwarded(opcode) && !opcode.is_trans() => {
            Some(Need::new(Rule::TransForwarding, 1))
        }
        _ => None,
    }
}

/// LLVM counts a load into LDS as a VALU here.
fn takes_forwarded(opcode: Opcode) -> bool {
    opcode.is_valu() || opcode.loads_to_lds()
}

fn reads_m0_early(opcode: Opcode, target: Target) -> bool {
    match opcode {
        SSendmsg | SSendmsghalt | STtracedata => true,
        SMovrelsB32 | SMovrelsB64 | SMovreldB32 | SMovreldB64 | DsLoadAddtidB32
        | DsStoreAddtidB32 => target.generation() == Generation::Gfx9,
        _ => opcode.loads_to_lds() && target.generation() == Generation::Gfx9,
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    threats: SmallVec<[Threat; 8]>,
}

impl State {
    #[inline]
    pub fn step(&mut self, facts: &super::Facts, target: Target) -> Option<Hazard> {
        let (own, inst) = (&facts.wait_states, &facts.inst);
        let hazard = self.worst_hazard(own, inst, target);
        if let Some(rule) = matrix::hides_results(inst.opcode, target) {
            let recent = self
                .threats
                .iter()
                .filter(|threat| threat.cause == Cause::VectorResult);
            let exposed: SmallVec<[Threat; 4]> = recent
                .map(|&threat| Threat {
                    cause: Cause::HiddenVectorResult(rule),
                    ..threat
                })
                .collect();
            self.threats.extend(exposed);
        }
        let (mut kept, threats) = (0, self.threats.as_mut_slice());
        for at in 0..threats.len() {
            let threat = threats[at];
            let age = threat.age + own.wait_states;
            threats[kept] = Threat { age, ..threat };
            kept += usize::from(age < threat.lifetime);
        }
        self.threats.truncate(kept);
        for threat in &own.threats {
            self.threats.push(Threat {
                address: facts.address,
                ..*threat
            });
        }
        hazard
    }

    /// The hazard of the greatest [`Hazard::gravity`].
    #[inline]
    fn worst_hazard(&self, facts: &Facts, inst: &Inst, target: Target) -> Option<Hazard> {
        let mut worst: Option<Hazard> = None;
        let is_f64_fma = matches!(inst.opcode, VFmaF64 | VFmacF64);
        for threat in &self.threats {
            if signature(threat.reg) & facts.touched == 0 && !is_f64_fma {
                continue;
            }
            let mut consider = |need: Need, register| {
                let hazard = Hazard {
                    missing_wait_states: need.wait_states.saturating_sub(threat.age),
                    cause: threat.address,
                    ..Hazard::new(need.rule, register).tolerated_if(threat.age >= need.heeded)
                };
                if hazard.missing_wait_states > 0
                    && worst.is_none_or(|worst| hazard.gravity() > worst.gravity())
                {
                    worst = Some(hazard);
                }
            };
            for &(touch, reg) in &facts.touches {
                let is_hardware = touch == Touch::HardwareRegister;
                if reg.overlaps(threat.reg)
                    && is_hardware == (threat.cause == Cause::SetReg)
                    && let Some(need) = needed(threat, touch, reg, inst, target)
                {
                    consider(need, (!is_hardware).then_some(reg));
                }
            }
            if is_f64_fma && matrix::is_f64_mfma(threat.opcode) {
                consider(Need::new(Rule::MfmaF64, 2), None);
            }
        }
        worst
    }

    pub fn join(&mut self, other: &State) -> bool {
        unite(&mut self.threats, &other.threats)
    }
}
