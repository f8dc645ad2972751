//! Tells RDNA's instruction issue what it cannot see. No hint changes a result.
//!
//! The assembler asks for each as it comes to a step, which has all its other padding by then.
//!
//! - `s_clause` keeps other waves from coming between loads that probably share cache lines.
//! - From gfx11 on, a wave that reads a result too early stalls the whole ALU. `s_delay_alu` names
//!   the instruction that it depends on, so that the SIMD runs another wave meanwhile.

use super::counts::Counts;
use super::step::Step;
use super::traits::Traits;
use rgcn_gpus::Target;
use rgcn_isa::program::Item;
use rgcn_isa::{Format, Inst, Reg};

const MAX_CLAUSE: usize = 32;
/// How many later instructions a result is not ready for, when each takes one cycle to issue.
const VALU_LATENCY: u32 = 4;
const TRANS_LATENCY: u32 = 9;
/// How many instructions back a delay can name.
const VALU_DEPTH: usize = 4;
const TRANS_DEPTH: usize = 3;
/// The codes for the previous VALU and the previous transcendental instruction. Earlier ones follow
/// these.
const VALU_DEP_1: u16 = 1;
const TRANS_DEP_1: u16 = 5;
/// A delay can name a second instruction up to this many after its first.
const MAX_SKIP: u32 = 5;
const SKIP_SHIFT: u32 = 4;
const SECOND_SHIFT: u32 = 7;

/// What the loads of one clause have in common: their family, whether they sample, and their scalar
/// base or else their address.
fn clause_key(step: &Step, items: &[Item]) -> Option<(Format, bool, Option<Reg>)> {
    let is_load =
        step.traits & (Traits::VECTOR_MEMORY | Traits::VECTOR_STORE) == Traits::VECTOR_MEMORY;
    let inst = Some(step.inst(items)).filter(|inst| is_load && inst.defs[0].is_some())?;
    let [address, base, ..] = inst.srcs;
    Some((
        inst.opcode.format(),
        step.traits.contains(Traits::SAMPLE),
        base.reg().or(address.reg()),
    ))
}

/// How many of the following steps make a clause with the first.
pub(super) fn clause_after(first: &Step, following: &[Step], items: &[Item]) -> usize {
    let Some(key) = clause_key(first, items) else {
        return 0;
    };
    let joins = |step: &&Step| step.before.is_empty() && clause_key(step, items) == Some(key);
    following
        .iter()
        .take(MAX_CLAUSE - 1)
        .take_while(joins)
        .count()
}

/// The latest instructions of one pipeline, in a ring.
#[derive(Default)]
struct Pipeline<'a> {
    /// Each one, the footprint of its vector results, and when they are ready.
    ring: [(Option<&'a Inst>, u64, u32); 4],
    started: usize,
    /// How many of the latest may be unready.
    unready: usize,
}

impl<'a> Pipeline<'a> {
    #[inline]
    fn start(&mut self, step: &Step, inst: &'a Inst, ready: u32, depth: usize) {
        self.started += 1;
        self.ring[self.started % self.ring.len()] = (Some(inst), step.writes.vector, ready);
        self.unready = depth.min(self.unready + 1);
    }

    /// How many instructions back the youngest unready result that the step reads is. It and all
    /// older ones are ready after the delay.
    #[inline(always)]
    fn wait_for_sources(&mut self, step: &Step, inst: &Inst, now: u32) -> Option<u16> {
        for back in 0..self.unready {
            let (writer, results, ready) = self.ring[(self.started - back) % self.ring.len()];
            if ready <= now || results & step.reads.vector != 0 && feeds(writer?, inst) {
                self.unready = back;
                return (ready > now).then_some(back as u16);
            }
        }
        None
    }
}

#[inline(never)]
fn feeds(writer: &Inst, reader: &Inst) -> bool {
    let is_read = |def: &Option<Reg>| {
        def.is_some_and(|def| def.is_vector() && reader.src_regs().any(|reg| def.overlaps(reg)))
    };
    is_read(&writer.defs[0]) || is_read(&writer.defs[1])
}

/// Fields of `s_delay_alu`.
pub(super) enum Delay {
    /// For a new one ahead of the step.
    New(u16),
    /// To be added to the previous one.
    Second(u16),
}

/// Follows the steps of one node.
#[derive(Default)]
pub(super) struct Delays<'a> {
    valu: Pipeline<'a>,
    trans: Pipeline<'a>,
    /// How many instructions ago a delay with room for a second dependency was.
    open: Option<u32>,
    now: u32,
}

impl<'a> Delays<'a> {
    #[inline]
    pub fn advance(
        &mut self,
        step: &Step,
        inst: &'a Inst,
        is_in_clause: bool,
        target: Target,
    ) -> Option<Delay> {
        if !step.before.is_empty() || is_in_clause {
            self.open = None;
        }
        // Either takes longer than any result does.
        if step.before.counts != Counts::NONE || step.traits.intersects(Traits::LANE_MEMORY) {
            (self.valu.unready, self.trans.unready) = (0, 0);
        }
        if step.traits.contains(Traits::MARKER) {
            return None;
        }
        let is_valu = step.traits.contains(Traits::VALU);
        self.now += if is_valu {
            target.lane_mask_dwords()
        } else {
            1
        };
        let delay = if is_valu {
            self.issue(step, inst)
        } else {
            None
        };
        self.open = self
            .open
            .map(|skip| skip + 1)
            .filter(|&skip| skip <= MAX_SKIP && step.after.is_empty());
        delay
    }

    #[inline]
    fn issue(&mut self, step: &Step, inst: &'a Inst) -> Option<Delay> {
        let now = self.now;
        let on_trans = self
            .trans
            .wait_for_sources(step, inst, now)
            .map(|back| TRANS_DEP_1 + back);
        let on_valu = self
            .valu
            .wait_for_sources(step, inst, now)
            .map(|back| VALU_DEP_1 + back);
        if step.traits.contains(Traits::TRANS) {
            self.trans
                .start(step, inst, now + TRANS_LATENCY + 1, TRANS_DEPTH);
        } else {
            self.valu
                .start(step, inst, now + VALU_LATENCY + 1, VALU_DEPTH);
        }
        let first = on_trans.or(on_valu)?;
        Some(match (on_trans.and(on_valu), self.open.take()) {
            (Some(second), _) => Delay::New(first | second << SECOND_SHIFT),
            (None, Some(skip)) => {
                Delay::Second((skip as u16) << SKIP_SHIFT | first << SECOND_SHIFT)
            }
            (None, None) => {
                self.open = Some(0);
                Delay::New(first)
            }
        })
    }
}
