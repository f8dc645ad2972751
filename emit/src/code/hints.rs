//! Tells RDNA's instruction issue what it cannot see. No hint changes a result.
//!
//! Requires steps with all their other padding.
//!
//! - `s_clause` keeps other waves from coming between loads that probably share cache lines.
//! - From gfx11 on, a wave that reads a result too early stalls the whole ALU. `s_delay_alu` names the instruction
//!   that it depends on, so that the SIMD runs another wave meanwhile.

use super::Code;
use super::step::{Hint, Step, Traits};
use super::waits::Counts;
use rgcn_gpus::{Generation, Target};
use rgcn_isa::{Format, Reg};

const MAX_CLAUSE: usize = 32;
/// How many later instructions a result is not ready for, when each takes one cycle to issue.
const VALU_LATENCY: u32 = 4;
const TRANS_LATENCY: u32 = 9;
/// How many instructions back a delay can name.
const VALU_DEPTH: usize = 4;
const TRANS_DEPTH: usize = 3;
/// The codes for the previous VALU and the previous transcendental instruction. Earlier ones follow these.
const VALU_DEP_1: u16 = 1;
const TRANS_DEP_1: u16 = 5;
/// A delay can name a second instruction up to this many after its first.
const MAX_SKIP: u32 = 5;
const SKIP_SHIFT: u32 = 4;
const SECOND_SHIFT: u32 = 7;

pub(super) fn add_hints(code: &mut Code, target: Target, vgprs: u32) {
    for node in &code.nodes {
        let steps = &mut code.steps[node.steps.clone()];
        if target.generation() >= Generation::Gfx10 {
            form_clauses(steps);
        }
        if target.generation() >= Generation::Gfx11 {
            add_delays(steps, target, vgprs <= u64::BITS);
        }
    }
}

/// What the loads of one clause have in common: their family, and their scalar base or else their address.
fn clause_key(step: &Step) -> Option<(Format, Option<Reg>)> {
    let is_load = step.traits & (Traits::VECTOR_MEMORY | Traits::VECTOR_STORE) == Traits::VECTOR_MEMORY;
    let [address, base, ..] = step.inst.srcs;
    (is_load && step.inst.defs[0].is_some())
        .then(|| (step.inst.opcode.format(), base.reg().or(address.reg())))
}

fn form_clauses(steps: &mut [Step]) {
    let mut start = 0;
    while let Some(first) = steps[start..].iter().position(|step| step.traits.contains(Traits::VECTOR_MEMORY))
    {
        let run = &mut steps[start + first..];
        let key = clause_key(&run[0]);
        let joins = |step: &&Step| key.is_some() && step.before.is_empty() && clause_key(step) == key;
        let more = run[1..].iter().take(MAX_CLAUSE - 1).take_while(joins).count();
        if more > 0 {
            run[0].hint = Hint::Clause(more as u8);
            run[1..=more].iter_mut().for_each(|step| step.hint = Hint::WithinClause);
        }
        start += first + 1 + more;
    }
}

/// The latest instructions of one pipeline, in a ring.
#[derive(Default)]
struct Pipeline {
    /// Each one's step, the footprint of its vector results, and when they are ready.
    ring: [(usize, u64, u32); 4],
    started: usize,
    /// How many of the latest may be unready.
    unready: usize,
}

impl Pipeline {
    #[inline(always)]
    fn start(&mut self, steps: &[Step], index: usize, ready: u32, depth: usize) {
        self.started += 1;
        self.ring[self.started % self.ring.len()] = (index, steps[index].writes.vector, ready);
        self.unready = depth.min(self.unready + 1);
    }

    /// How many instructions back the youngest unready result that the step reads is. It and all older ones are
    /// ready after the delay.
    #[inline(always)]
    fn wait_for_sources(&mut self, steps: &[Step], step: &Step, now: u32, is_exact: bool) -> Option<u16> {
        for back in 0..self.unready {
            let (index, results, ready) = self.ring[(self.started - back) % self.ring.len()];
            let is_result =
                |reg: Reg| reg.is_vector() && steps[index].inst.def_regs().any(|def| def.overlaps(reg));
            if ready <= now
                || results & step.reads.vector != 0 && (is_exact || step.inst.src_regs().any(is_result))
            {
                self.unready = back;
                return (ready > now).then_some(back as u16);
            }
        }
        None
    }
}

/// `is_exact` says that no two VGPRs share a bit of a footprint.
fn add_delays(steps: &mut [Step], target: Target, is_exact: bool) {
    let (mut valu, mut trans) = (Pipeline::default(), Pipeline::default());
    // A delay with room for a second dependency, and how many instructions ago it was.
    let mut open: Option<(usize, u32)> = None;
    let mut now = 0;
    for index in 0..steps.len() {
        let step = &steps[index];
        if !step.before.is_empty() || step.hint != Hint::None {
            open = None;
        }
        // Either takes longer than any result does.
        if step.before.counts != Counts::NONE || step.traits.intersects(Traits::LANE_MEMORY) {
            (valu.unready, trans.unready) = (0, 0);
        }
        let (traits, has_wait_after) = (step.traits, !step.after.is_empty());
        if traits.contains(Traits::MARKER) {
            continue;
        }
        now += if traits.contains(Traits::VALU) { target.lane_mask_dwords() } else { 1 };
        if traits.contains(Traits::VALU) {
            let on_trans = trans.wait_for_sources(steps, step, now, is_exact).map(|back| TRANS_DEP_1 + back);
            let on_valu = valu.wait_for_sources(steps, step, now, is_exact).map(|back| VALU_DEP_1 + back);
            if traits.contains(Traits::TRANS) {
                trans.start(steps, index, now + TRANS_LATENCY + 1, TRANS_DEPTH);
            } else {
                valu.start(steps, index, now + VALU_LATENCY + 1, VALU_DEPTH);
            }
            match (on_trans.or(on_valu), on_trans.and(on_valu), open) {
                (None, ..) => {}
                (Some(first), Some(second), _) => {
                    (steps[index].hint, open) = (Hint::Delay(first | second << SECOND_SHIFT), None);
                }
                (Some(only), None, Some((earlier, skip))) => {
                    if let Hint::Delay(fields) = &mut steps[earlier].hint {
                        *fields |= (skip as u16) << SKIP_SHIFT | only << SECOND_SHIFT;
                    }
                    open = None;
                }
                (Some(only), None, None) => (steps[index].hint, open) = (Hint::Delay(only), Some((index, 0))),
            }
        }
        open = open.map(|(at, skip)| (at, skip + 1)).filter(|&(_, skip)| skip <= MAX_SKIP && !has_wait_after);
    }
}
