//! Reorders nearby instructions so that few wait for the one before, and issues them in pairs where it can.
//!
//! Requires shrunk steps with no padding yet. Guarantees the same values in every register, memory instructions in
//! their old order, and nothing moved across a step that has effects beyond its operands.
//!
//! This is list scheduling over a sliding window: the oldest step whose sources are ready goes next. It only mends
//! short stalls. Loads were placed before registers were assigned, and their latency here keeps their users back.

use super::Code;
use super::pairs::{self, Half};
use super::step::{Step, Traits};
use super::waits::{SLOTS, slots};
use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::Reg;

/// How far beyond the oldest step that has not been issued the search reaches.
const WINDOW: usize = 48;
/// How many free steps are looked at for one choice.
const MAX_CANDIDATES: usize = 12;
/// A pair may wait this many cycles for its second half.
const MAX_PARTNER_STALL: u32 = 2;

/// A set of steps in the window. Bit 0 is the youngest.
type Set = u64;

/// Cycles from one issue to the next, and until a result is ready. Up to gfx9 they are counted in wait states.
fn timing(step: &Step, target: Target) -> (u32, u32) {
    let has = |traits| step.traits.intersects(traits);
    if target.generation() >= Generation::Gfx10 {
        match () {
            () if has(Traits::VECTOR_MEMORY) => (1, 320),
            () if has(Traits::COUNTED) => (1, 32),
            () if has(Traits::WMMA) => (16, 16),
            () if has(Traits::TRANS) => (1, 10),
            () if has(Traits::VALU) => (target.lane_mask_dwords(), 5),
            () => (1, 2),
        }
    } else {
        match () {
            () if has(Traits::VECTOR_MEMORY) => (1, 80),
            () if has(Traits::COUNTED) => (1, 12),
            () if has(Traits::MFMA) => (1, u32::from(step.mfma.passes) + 3),
            () if has(Traits::DOT) => (1, 4),
            () if has(Traits::VALU_WRITES_SCALAR) => (1, 3),
            () if has(Traits::TRANS | Traits::PARTIAL_WRITE) => (1, 2),
            () => (1, 1),
        }
    }
}

/// The last steps to use a register, counted from 1.
#[derive(Clone, Copy, Default)]
struct LastUse {
    writer: u32,
    reader: u32,
    /// The readers since the write. Bit 0 is `reader`.
    readers: Set,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The steps that must follow it, and those of them that need its result. Bit `n` is the `n`th after it.
    followers: u64,
    users: u64,
    /// How many steps it has yet to follow.
    blockers: u32,
    /// When its sources are ready, or once it is issued, when its result is.
    time: u32,
    half: Option<Half>,
}

#[derive(Default)]
pub(super) struct Interleaver {
    /// By step, counted from 1.
    entries: Vec<Entry>,
    /// By slot.
    uses: Vec<LastUse>,
    out: Vec<Step>,
}

impl Interleaver {
    pub fn run(&mut self, code: &mut Code, target: Target) {
        let has_stalls = target.generation() >= Generation::Gfx10
            || target.has(Feature::ForwardingHazards)
            || code.traits.contains(Traits::MFMA);
        if !has_stalls {
            return;
        }
        self.entries.clear();
        self.entries.push(Entry::default());
        self.uses.clear();
        self.uses.resize(SLOTS, LastUse::default());
        self.out.clear();

        let mut window = Window {
            buffers: self,
            steps: &code.steps,
            target,

            unissued: 0,
            free: 0,
            last_access: 0,
            now: 0,
        };
        let mut marks = code.addresses.iter_mut().flat_map(|it| [&mut it.base, &mut it.low]).peekable();
        for node in &mut code.nodes {
            let start = window.buffers.out.len();
            for index in node.steps.clone() {
                if !code.steps[index].traits.contains(Traits::PINNED) {
                    window.admit();
                    continue;
                }
                window.drain();
                if let Some(mark) = marks.next_if(|mark| **mark == index) {
                    *mark = window.buffers.out.len();
                }
                window.admit();
                window.drain();
            }
            window.drain();
            node.steps = start..window.buffers.out.len();
        }
        std::mem::swap(&mut code.steps, &mut self.out);
    }
}

struct Window<'a> {
    buffers: &'a mut Interleaver,
    steps: &'a [Step],
    target: Target,

    unissued: Set,
    /// The unissued steps that have no blockers.
    free: Set,
    last_access: u32,
    now: u32,
}

/// The bits of a set, from the highest.
fn oldest_first(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = set.checked_ilog2()?;
        set ^= 1 << bit;
        Some(bit as usize)
    })
}

impl Window<'_> {
    /// Takes the next step into the window, making room first.
    fn admit(&mut self) {
        while self.unissued >> (WINDOW - 1) != 0 {
            self.issue_next();
        }
        let Interleaver { entries, uses, .. } = &mut *self.buffers;
        let number = entries.len() as u32;
        let step = &self.steps[number as usize - 1];
        let (inst, unissued) = (&step.inst, self.unissued << 1);
        let moved = |set: Set, last: u32| set.checked_shl(number - last).unwrap_or(0);
        let (mut earlier, mut producers, mut time) = (0, 0, 0);
        let mut needs_result = |writer: u32| match moved(1, writer) & unissued {
            0 => time = time.max(entries[writer as usize].time),
            bit => producers |= bit,
        };

        let mut read = |reg: Reg| {
            for last in &mut uses[slots(reg)] {
                needs_result(last.writer);
                (last.readers, last.reader) = (moved(last.readers, last.reader) | 1, number);
            }
        };
        inst.src_regs().for_each(&mut read);
        if step.traits.contains(Traits::READS_SCC) {
            read(Reg::SCC);
        } else if step.traits.intersects(Traits::READS_VCC_IMPLICITLY) {
            read(Reg::VCC);
        }
        let mut write = |reg: Reg| {
            for last in &mut uses[slots(reg)] {
                earlier |= moved(last.readers, last.reader) | moved(1, last.writer);
                // Overwriting what a load has yet to write takes a wait, too.
                if last.readers == 0
                    && last.writer > 0
                    && self.steps[last.writer as usize - 1].traits.intersects(Traits::COUNTED)
                {
                    needs_result(last.writer);
                }
                (last.writer, last.readers) = (number, 0);
            }
        };
        inst.def_regs().filter(|reg| !reg.is_null()).for_each(&mut write);
        if step.traits.contains(Traits::WRITES_SCC) {
            write(Reg::SCC);
        }
        if step.traits.intersects(Traits::COUNTED) {
            earlier |= moved(1, std::mem::replace(&mut self.last_access, number));
        }

        let blockers = (earlier | producers) & unissued;
        for distance in oldest_first(blockers) {
            let blocker = &mut entries[number as usize - distance];
            blocker.followers |= 1 << distance;
            blocker.users |= producers & 1 << distance;
        }
        let half = if step.traits.contains(Traits::PAIRS) { Half::of(inst, self.target) } else { None };
        entries.push(Entry { followers: 0, users: 0, blockers: blockers.count_ones(), time, half });
        (self.unissued, self.free) = (unissued | 1, self.free << 1 | Set::from(blockers == 0));
    }

    fn drain(&mut self) {
        while self.unissued != 0 {
            self.issue_next();
        }
    }

    /// The number of the step that a bit of a set stands for.
    fn number(&self, bit: usize) -> usize {
        self.buffers.entries.len() - 1 - bit
    }

    fn issue_next(&mut self) {
        let (mut chosen, mut earliest) = (0, u32::MAX);
        for bit in oldest_first(self.free).take(MAX_CANDIDATES) {
            let time = self.buffers.entries[self.number(bit)].time;
            if time < earliest {
                (chosen, earliest) = (bit, time);
            }
            if time <= self.now {
                break;
            }
        }
        self.now = self.now.max(earliest);
        let number = self.number(chosen);
        self.buffers.out.push(self.steps[number - 1]);
        let busy = self.retire(chosen);
        if let Some(half) = self.buffers.entries[number].half {
            self.add_partner(half);
        }
        self.now += busy;
    }

    /// Joins the step that was just issued with the oldest free one that suits it.
    fn add_partner(&mut self, half: Half) {
        for bit in oldest_first(self.free).take(MAX_CANDIDATES) {
            let number = self.number(bit);
            let (Entry { time, half: other, .. }, step) =
                (self.buffers.entries[number], &self.steps[number - 1]);
            if time <= self.now + MAX_PARTNER_STALL
                && let Some(exchanges) = other.and_then(|other| half.fit(other))
                && let Some(first) = self.buffers.out.last_mut()
                && let Some(pair) = pairs::join([&first.inst, &step.inst], exchanges, self.target)
            {
                (first.inst, first.traits) = (pair, first.traits | step.traits);
                first.footprint |= step.footprint;
                self.now = self.now.max(time);
                self.retire(bit);
                return;
            }
        }
    }

    /// Takes a step out of the window, frees what waited for it, and returns the cycles that issuing it takes.
    fn retire(&mut self, bit: usize) -> u32 {
        let number = self.number(bit);
        let (busy, latency) = timing(&self.steps[number - 1], self.target);
        let entries = &mut self.buffers.entries;
        entries[number].time = self.now + latency;
        let Entry { followers, users, time, .. } = entries[number];
        (self.unissued, self.free) = (self.unissued & !(1 << bit), self.free & !(1 << bit));
        for distance in oldest_first(followers) {
            let follower = &mut entries[number + distance];
            if users >> distance & 1 != 0 {
                follower.time = follower.time.max(time);
            }
            follower.blockers -= 1;
            self.free |= Set::from(follower.blockers == 0) << (bit - distance);
        }
        busy
    }
}
