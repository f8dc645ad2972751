//! The hazards between two instructions. Each has a test of the same name.

use super::recent::{MAX_EXEC_WRITES, Recent, TRANS_DEPTH};
use crate::code::matrix::{Mfma, Unit};
use crate::code::step::{Step, View};
use crate::code::traits::{Traits, Traits as T};
use rgcn_gpus::Feature::{self, *};
use rgcn_gpus::Target;
use rgcn_isa::program::Item;
use rgcn_isa::{Inst, Operand, Reg, hwreg_fields};

pub(in crate::code) struct Rule {
    pub name: &'static str,
    pub applies: fn(Target) -> bool,
    /// The earlier instruction has one of these traits.
    pub first: Traits,
    pub second: Traits,
    /// The most that `distance` returns.
    pub reach: u8,
    /// How much must lie between the two: zero if they do not conflict.
    pub distance: fn(&Pair) -> u8,
    pub cure: Cure,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::code) enum Cure {
    /// `s_nop`, for as many wait states as are missing.
    WaitStates,
    /// A wait for all VALU results. A vector memory or LDS instruction implies one.
    VectorResults,
    /// `v_nop`.
    AnyValu,
    /// A VALU instruction other than `v_nop`.
    RealValu,
}

pub(in crate::code) struct Pair<'a> {
    pub first: View<'a>,
    pub second: View<'a>,
    pub target: Target,
    /// The record of `first`, and those of all recent steps.
    pub(super) recent: &'a Recent,
    pub(super) all: &'a [Recent],
    pub steps: &'a [Step],
    pub items: &'a [Item],
}

impl Pair<'_> {
    /// Whether the first writes one of these sources of the second.
    fn feeds(&self, sources: impl IntoIterator<Item = usize>) -> bool {
        let mut regs = sources
            .into_iter()
            .filter_map(|source| self.second.inst.srcs[source].reg());
        regs.any(|reg| self.first.writes(reg))
    }

    fn feeds_vector(&self) -> bool {
        self.second
            .inst
            .src_regs()
            .any(|reg| reg.is_vector() && self.first.writes(reg))
    }

    fn feeds_scalar(&self) -> bool {
        self.second.scalar_reads().any(|reg| self.first.writes(reg))
    }

    /// Whether the first writes what a memory instruction may read without naming it.
    fn writes_implicit_operand(&self) -> bool {
        [Reg::EXEC, Reg::M0, Reg::FLAT_SCRATCH]
            .into_iter()
            .any(|reg| self.first.writes(reg))
    }

    fn shares_vector_result(&self) -> bool {
        self.second
            .inst
            .def_regs()
            .any(|reg| reg.is_vector() && self.first.writes(reg))
    }

    /// Whether the second overwrites this operand of the first.
    fn clobbers(&self, operand: Operand) -> bool {
        operand.reg().is_some_and(|reg| self.second.writes(reg))
    }

    fn same_hardware_register(&self) -> bool {
        const ID: u16 = 63;
        self.first.inst.mods.simm16() & ID == self.second.inst.mods.simm16() & ID
    }

    /// Whether the first, an `s_setreg`, covers the bit of MODE that skips vector instructions.
    fn sets_vskip(&self) -> bool {
        const MODE: u16 = 1;
        const VSKIP: u16 = 28;
        let (id, offset, size) = hwreg_fields(self.first.inst.mods.simm16());
        id == MODE && (offset..offset + size).contains(&VSKIP)
    }

    fn feeds_accumulator(&self) -> bool {
        self.feeds([self.second.accumulator_source()])
    }

    /// Whether the first writes a matrix instruction's A, B, index or scale.
    fn feeds_factor(&self) -> bool {
        let accumulator = self.second.accumulator_source();
        self.feeds((0..5).filter(|&source| source != accumulator))
    }

    /// Whether the first's result is forwarded whole to the second's accumulator. From CDNA 3 on,
    /// that takes two instructions of one kind.
    fn continues_accumulation(&self) -> bool {
        let (first, second) = (self.first.inst, self.second.inst);
        let factor_widths = |inst: &Inst| [0, 1].map(|source| inst.src_dwords(source, self.target));
        let is_same_kind =
            first.opcode == second.opcode && factor_widths(first) == factor_widths(second);
        second.srcs[self.second.accumulator_source()].reg() == first.defs[0]
            && (is_same_kind || !forwarding(self.target))
    }

    fn mfma(&self) -> Mfma {
        self.first.mfma
    }
}

fn when(conflict: bool, distance: u8) -> u8 {
    if conflict { distance } else { 0 }
}

fn gcn(target: Target) -> bool {
    target.has(WaitStateHazards)
}

fn cdna1(target: Target) -> bool {
    target.has(Feature::Mfma) && !target.has(Gfx90aInsts)
}

fn since_cdna2(target: Target) -> bool {
    target.has(Gfx90aInsts)
}

fn forwarding(target: Target) -> bool {
    target.has(ForwardingHazards)
}

const fn rule(
    name: &'static str,
    applies: fn(Target) -> bool,
    (first, second): (Traits, Traits),
    reach: u8,
    distance: fn(&Pair) -> u8,
) -> Rule {
    Rule {
        name,
        applies,
        first,
        second,
        reach,
        distance,
        cure: Cure::WaitStates,
    }
}

impl Rule {
    const fn cured_by(self, cure: Cure) -> Self {
        Self { cure, ..self }
    }
}

const VECTOR_USER: Traits = T::PLAIN_VALU.union(T::LANE_MEMORY);

#[rustfmt::skip]
pub(in crate::code) const RULES: &[Rule] = &[
    // gfx7 to gfx9.
    rule("valu_sgpr_to_memory", gcn, (T::VALU_WRITES_SCALAR, T::VECTOR_MEMORY), 5,
        |pair| when(pair.feeds_scalar() || pair.writes_implicit_operand(), 5)),
    rule("valu_sgpr_to_lane_index", gcn, (T::VALU_WRITES_SCALAR, T::LANE_ACCESS), 4,
        |pair| when(pair.feeds([1]), 4)),
    rule("valu_vcc_to_div_fmas", gcn, (T::VALU_WRITES_SCALAR, T::DIV_FMAS), 4,
        |pair| when(pair.first.writes(Reg::VCC), 4)),
    rule("vgpr_to_dpp", gcn, (T::WRITES_VECTOR, T::DPP), 2,
        |pair| when(pair.feeds_vector() || pair.shares_vector_result(), 2)),
    rule("valu_exec_to_dpp", gcn, (T::VALU_WRITES_EXEC, T::DPP), 5, |_| 5),
    rule("wide_store_data_overwritten", gcn, (T::WIDE_STORE, T::VALU), 2,
        |pair| when(pair.clobbers(pair.first.store_data()), 1 + u8::from(forwarding(pair.target)))),
    rule("setreg_to_hardware_register", gcn, (T::SETREG, T::SETREG.union(T::GETREG)), 2,
        |pair| when(pair.same_hardware_register(), 2)),
    rule("setreg_vskip_to_vector", gcn, (T::SETREG, T::VALU.union(T::LANE_MEMORY)), 2,
        |pair| when(pair.sets_vskip(), 2)),
    rule("salu_m0_to_implicit_use", gcn, (T::WRITES_M0, T::READS_M0_LATE), 1, |_| 1),

    // CDNA 3 and 4.
    rule("valu_sgpr_to_valu", forwarding, (T::VALU_WRITES_SCALAR, T::VALU), 2,
        |pair| when(pair.feeds_scalar(), 2)),
    rule("valu_vgpr_to_readlane", forwarding, (T::VALU_WRITES_VECTOR, T::LANE_ACCESS), 1,
        |pair| when(pair.feeds([0]), 1)),
    rule("valu_exec_to_lane_access", forwarding, (T::VALU_WRITES_EXEC, T::LANE_ACCESS), 4, |_| 4),
    rule("trans_forwarding", forwarding, (T::TRANS, T::VALU), 1,
        |pair| when(!pair.second.traits.contains(T::TRANS) && pair.feeds_vector(), 1)),
    rule("partial_write_forwarding", forwarding, (T::PARTIAL_WRITE, T::VALU), 1,
        |pair| when(pair.feeds_vector() || pair.shares_vector_result(), 1)),
    rule("valu_vgpr_to_permlane_swap", |target| target.has(PermlaneSwap), (T::VALU_WRITES_VECTOR, T::PERMLANE), 2,
        |pair| when(pair.feeds_vector(), 2)),
    rule("valu_exec_to_permlane_swap", |target| target.has(PermlaneSwap), (T::VALU_WRITES_EXEC, T::PERMLANE), 4,
        |_| 4),

    // The matrix and dot product units of CDNA.
    rule("dot_result", since_cdna2, (T::DOT, T::VALU.union(T::LANE_MEMORY)), 3, dot_result),
    rule("valu_vgpr_to_mfma", gcn, (T::VALU_WRITES_VECTOR, T::MFMA), 2, valu_vgpr_to_mfma),
    rule("valu_exec_to_mfma", gcn, (T::VALU_WRITES_EXEC, T::MFMA.union(T::AGPR_WRITE)), 4, |_| 4),
    rule("mfma_result_read", gcn, (T::MFMA, VECTOR_USER), 20,
        |pair| when(pair.feeds_vector(), result_latency(pair))),
    rule("mfma_result_overwritten", gcn, (T::MFMA, VECTOR_USER), 20, mfma_result_overwritten),
    rule("mfma_accumulator_overwritten", gcn, (T::MFMA, VECTOR_USER), 15, mfma_accumulator_overwritten),
    rule("mfma_result_to_factor", gcn, (T::MFMA, T::MFMA), 20,
        |pair| when(pair.feeds_factor(), if cdna1(pair.target) { 4 } else { result_latency(pair) })),
    rule("mfma_result_to_accumulator", gcn, (T::MFMA, T::MFMA), 18, mfma_result_to_accumulator),
    rule("f64_mfma_to_fma", since_cdna2, (T::MFMA, T::FMA_F64), 2,
        |pair| when(pair.mfma().unit == Unit::Double, 2)),
    // The hazard is a VALU write, an f64 MFMA and a memory read in a row. Separating the last two
    // prevents it.
    rule("f64_mfma_before_memory", |target| since_cdna2(target) && !forwarding(target),
        (T::MFMA, T::LANE_MEMORY), 1, |pair| when(pair.mfma().unit == Unit::Double, 1)),
    rule("valu_vgpr_to_agpr_write", cdna1, (T::VALU_WRITES_VECTOR, T::AGPR_WRITE), 2,
        |pair| when(pair.feeds_vector(), 2)),
    rule("agpr_write_to_use", cdna1, (T::AGPR_WRITE, T::MFMA.union(T::AGPR_READ)), 3,
        |pair| if pair.feeds([0, 1]) { 3 } else { when(pair.feeds_vector(), 1) }),
    rule("agpr_write_overwritten", cdna1, (T::AGPR_WRITE, T::AGPR_WRITE), 3,
        |pair| when(pair.shares_vector_result(), 3)),
    // One wait state even without a dependency, since the move may delay a VALU result from just
    // before it.
    rule("agpr_move_to_memory", cdna1, (T::AGPR_READ.union(T::AGPR_WRITE), T::LANE_MEMORY), 2,
        |pair| 1 + u8::from(pair.feeds_vector())),

    // RDNA 2. One VALU in between is enough.
    rule("float_atomic_to_denorm_mode", |target| target.has(FpAtomicToDenormModeHazard),
        (T::FLOAT_ATOMIC, T::DENORM_MODE), 3, |pair| when(pair.recent.distance == 0, 3)),

    // RDNA 3 and 4.
    rule("trans_use", |target| target.has(TransUseHazard), (T::TRANS, T::VALU), 6,
        |pair| when(pair.recent.transcendentals < TRANS_DEPTH && pair.feeds_vector(), 6))
        .cured_by(Cure::VectorResults),
    rule("partial_forwarding", |target| target.has(PartialForwardingHazard) && target.is_wave64(),
        (T::VALU_WRITES_VECTOR, T::VALU), 9, partial_forwarding)
        .cured_by(Cure::VectorResults),
    rule("cmpx_to_permlane", |target| target.has(CmpxPermlaneHazard), (T::VALU_WRITES_EXEC, T::PERMLANE), 1, |_| 1)
        .cured_by(Cure::RealValu),
    rule("wmma_result_to_factor", |target| target.has(Wmma), (T::WMMA, T::WMMA), 1,
        |pair| when(pair.feeds_factor(), 1))
        .cured_by(Cure::AnyValu),
];

/// A dot product's result is forwarded only to the accumulator of the same opcode.
fn dot_result(pair: &Pair) -> u8 {
    if pair.first.inst.opcode == pair.second.inst.opcode {
        when(pair.feeds([0, 1]), 3)
    } else {
        when(pair.feeds_vector() || pair.shares_vector_result(), 3)
    }
}

fn valu_vgpr_to_mfma(pair: &Pair) -> u8 {
    let has_own_rule = T::MFMA
        | if cdna1(pair.target) {
            T::AGPR_WRITE
        } else {
            T::empty()
        };
    when(
        !pair.first.traits.intersects(has_own_rule) && pair.feeds_vector(),
        2,
    )
}

/// The wait states until an MFMA's result can be read.
fn result_latency(pair: &Pair) -> u8 {
    let Mfma { passes, unit } = pair.mfma();
    let (target, by_memory) = (pair.target, pair.second.traits.intersects(T::LANE_MEMORY));
    match unit {
        Unit::Double if passes <= 4 => 6 + when(by_memory, 3),
        Unit::Double if Mfma::is_cdna4_timing(target) => 19,
        Unit::Double => 11 + when(by_memory, 7),
        _ if cdna1(target) => passes + 2,
        Unit::Single if forwarding(target) => passes + 2,
        _ => passes + 3 + u8::from(Mfma::is_cdna4_timing(target) && passes > 2),
    }
}

fn mfma_result_overwritten(pair: &Pair) -> u8 {
    when(
        pair.shares_vector_result(),
        if cdna1(pair.target) {
            pair.mfma().passes - 1
        } else {
            result_latency(pair)
        },
    )
}

fn mfma_accumulator_overwritten(pair: &Pair) -> u8 {
    let Mfma { passes, unit } = pair.mfma();
    let distance = match unit {
        Unit::Double => 0,
        _ if cdna1(pair.target) => passes.saturating_sub(3),
        Unit::Single if forwarding(pair.target) => 0,
        _ => passes - 1,
    };
    when(
        pair.clobbers(pair.first.inst.srcs[pair.first.accumulator_source()]),
        distance,
    )
}

fn mfma_result_to_accumulator(pair: &Pair) -> u8 {
    let (Mfma { passes, unit }, next, target) = (pair.mfma(), pair.second.mfma, pair.target);
    if !pair.feeds_accumulator() {
        return 0;
    }
    if pair.continues_accumulation() {
        let both_small_f64 =
            unit == Unit::Double && passes <= 4 && next.unit == Unit::Double && next.passes <= 4;
        return if both_small_f64 {
            4
        } else {
            when(forwarding(target) && passes == 2, 2)
        };
    }
    match unit {
        Unit::Double if passes <= 4 => 4,
        Unit::Double => 9 + when(Mfma::is_cdna4_timing(target), 8),
        _ if cdna1(target) => 2,
        _ if !forwarding(target) => passes + u8::from(next.unit == Unit::Double),
        Unit::Single => passes,
        Unit::Xdl => passes + 1 + u8::from(Mfma::is_cdna4_timing(target)),
    }
}

/// The second reads the first's result, and one that was written after a later change of EXEC.
fn partial_forwarding(pair: &Pair) -> u8 {
    const MAX_VALUS_AFTER_LATER_WRITE: u8 = 4;
    let crossed = pair.recent.exec_writes;
    let is_later_write = |other: &Recent| {
        (other.exec_writes < crossed
            || crossed == MAX_EXEC_WRITES && other.step != pair.recent.step)
            && other.distance <= MAX_VALUS_AFTER_LATER_WRITE
            && pair.steps.get(other.step as usize).is_none_or(|first| {
                Pair {
                    first: first.view(pair.items),
                    ..*pair
                }
                .feeds_vector()
            })
    };
    when(
        crossed > 0 && pair.feeds_vector() && pair.all.iter().any(is_later_write),
        9,
    )
}
