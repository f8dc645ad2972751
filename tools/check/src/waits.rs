//! The wait counters of one wave, followed along the path that it really takes.
//!
//! A memory operation is pending from its issue until a wait proves it complete. Operations on one
//! counter complete in order, so "at most N outstanding" proves all but the youngest N; but while
//! one that may return out of order is pending, only a wait for zero proves anything. Registers are
//! tracked whole, whatever lanes or halves an instruction touches, except between two loads of a
//! [`Half`] each.

use std::ops::Range;

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::{Format, Inst, MemoryKind, Opcode, Reg, RegFile, Waitcnt};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Counter {
    /// Vector loads, and stores where those have no counter of their own.
    Load,
    Store,
    /// LDS, and scalar loads before gfx12.
    Lds,
    Scalar,
    /// Reads through a sampler, from gfx12.
    Sample,
}

const COUNTERS: usize = 5;

impl Counter {
    const ALL: [Counter; COUNTERS] = [
        Counter::Load,
        Counter::Store,
        Counter::Lds,
        Counter::Scalar,
        Counter::Sample,
    ];

    fn name(self, target: Target) -> &'static str {
        let split = target.has(Feature::SplitWaitCounters);
        (if split {
            ["loadcnt", "storecnt", "dscnt", "kmcnt", "samplecnt"]
        } else {
            ["vmcnt", "vscnt", "lgkmcnt", "lgkmcnt", "vmcnt"]
        })[self as usize]
    }
}

/// A use of something that a pending operation has yet to deliver.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingWait {
    /// A register, or what else is needed.
    pub needed: String,
    pub counter: &'static str,
    /// The address of the pending instruction.
    pub producer: u64,
}

/// The half of a VGPR that a load fills, on a target where the other half may have a load in
/// flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Half {
    is_high: bool,
    is_from_lds: bool,
}

impl Half {
    /// A flat load has none, since it may return by either way.
    pub fn of(opcode: Opcode, target: Target) -> Option<Half> {
        let merges = opcode.tied_source().is_some() && opcode.memory() == Some(MemoryKind::Load);
        (merges && target.has(Feature::True16) && opcode.format() != Format::Flat).then(|| Half {
            is_high: opcode.name().contains("d16_hi"),
            is_from_lds: opcode.format() == Format::Ds,
        })
    }

    /// Each load merges with the other half as it returns, so the two must return by the same way.
    pub fn are_apart(a: Option<Half>, b: Option<Half>) -> bool {
        a.zip(b)
            .is_some_and(|(a, b)| a.is_high != b.is_high && a.is_from_lds == b.is_from_lds)
    }
}

/// Whether the vector loads that this one stays behind, when it writes its registers, are those with
/// a sampler or those without. `None` if it may overtake both. All count down in order either way.
pub(crate) fn stays_behind(opcode: Opcode, target: Target) -> Option<bool> {
    let is_plain_sample = matches!(
        opcode,
        Opcode::ImageSample | Opcode::ImageSampleL | Opcode::ImageSampleLz
    );
    (!(is_plain_sample && target.has(Feature::PointSampleShortcut))).then(|| opcode.has_sampler())
}

/// One bit for each scalar register, VGPR and AGPR.
const WORDS: usize = 12;

/// The words of the bit set that a register touches, with its bits in each.
fn bits_of(reg: Reg) -> impl Iterator<Item = (u8, u64)> {
    let first = usize::from(reg.index)
        + match reg.file {
            RegFile::Sgpr | RegFile::Special => 0,
            RegFile::Vgpr => 256,
            RegFile::Agpr => 512,
        };
    let count = if reg.is_null() || reg.is_read_only() && reg != Reg::SCC {
        0
    } else {
        reg.count.min(64)
    };
    let run = ((1u128 << count) - 1) << (first % 64);
    let words = [
        (first / 64, run as u64),
        (first / 64 + 1, (run >> 64) as u64),
    ];
    words
        .into_iter()
        .filter(|&(word, bits)| bits != 0 && word < WORDS)
        .map(|(word, bits)| (word as u8, bits))
}

/// What the tracker needs to know about an instruction, worked out once.
#[derive(Clone, Debug)]
pub struct Facts {
    /// All registers that it touches, for a quick first look.
    touched: SmallVec<[(u8, u64); 2]>,
    reads: SmallVec<[Reg; 6]>,
    writes: [Option<Reg>; 2],
    half: Option<Half>,
    format: Format,
    has_sampler: bool,
    stays_behind: Option<bool>,
    /// The counter that it raises. A flat instruction raises the LDS counter too.
    counter: Option<Counter>,
    /// The counts that it waits for.
    waits: Option<[u8; COUNTERS]>,
    /// Whether nothing may be pending.
    drains: bool,
    /// Whether it proves that `s_barrier_signal_isfirst` has written SCC.
    ends_barrier: bool,
}

const NO_WAIT: u8 = u8::MAX;
/// No wait leaves more operations in flight.
const LONGEST_COUNT: u64 = 64;

impl Facts {
    pub fn of(inst: &Inst, target: Target) -> Facts {
        let opcode = inst.opcode;
        // A d16 load merges with the old value when its data returns, so for the counters it only
        // writes.
        let merged = opcode
            .tied_source()
            .filter(|_| opcode.memory() == Some(MemoryKind::Load));
        let sources = inst
            .srcs
            .iter()
            .enumerate()
            .filter(|&(position, _)| Some(position) != merged);
        let mut reads: SmallVec<_> = sources.filter_map(|(_, source)| source.reg()).collect();
        if opcode.reads_vcc() {
            reads.push(Reg::vcc(target.lane_mask_dwords() as u8));
        }
        // Only gfx12 has an instruction whose write of SCC comes late.
        let late_scc = Some(Reg::SCC).filter(|_| target.has(Feature::SplitWaitCounters));
        reads.extend(late_scc.filter(|_| opcode.reads_scc()));
        let mut writes = inst.defs;
        if opcode.writes_scc() {
            writes[usize::from(writes[0].is_some())] = late_scc;
        }
        let mut touched = SmallVec::<[(u8, u64); 2]>::new();
        for (word, bits) in reads
            .iter()
            .copied()
            .chain(writes.into_iter().flatten())
            .flat_map(bits_of)
        {
            match touched.iter_mut().find(|entry| entry.0 == word) {
                Some(entry) => entry.1 |= bits,
                None => touched.push((word, bits)),
            }
        }
        Facts {
            touched,
            reads,
            writes,
            ends_barrier: opcode == Opcode::SBarrierWait,
            half: Half::of(opcode, target),
            format: opcode.format(),
            has_sampler: opcode.has_sampler(),
            stays_behind: stays_behind(opcode, target),
            counter: counter_of(inst, target),
            waits: waits_of(inst, target),
            drains: opcode == Opcode::SBarrier && !target.has(Feature::BackOffBarrier),
        }
    }

    /// Whether [`Tracker::issue`] must be called for it.
    pub fn issues(&self) -> bool {
        self.counter.is_some() || self.ends_barrier
    }

    /// Whether it raises the counter of vector loads.
    pub(crate) fn counts_as_load(&self) -> bool {
        self.counter == Some(Counter::Load)
    }

    /// How many operations it leaves on that counter, if it waits for any.
    pub(crate) fn loads_left(&self) -> Option<u8> {
        let left = self.waits?[Counter::Load as usize];
        (left != NO_WAIT).then_some(left)
    }

    pub fn is_wait(&self) -> bool {
        self.waits.is_some()
    }
}

fn counter_of(inst: &Inst, target: Target) -> Option<Counter> {
    let opcode = inst.opcode;
    let scalar = if target.has(Feature::SplitWaitCounters) {
        Counter::Scalar
    } else {
        Counter::Lds
    };
    let store = if target.has(Feature::StoreCounter) {
        Counter::Store
    } else {
        Counter::Load
    };
    match (opcode.format(), opcode.memory()) {
        (Format::Smem, _) => Some(scalar),
        (Format::Ds, _) => Some(Counter::Lds),
        (Format::Global, Some(MemoryKind::CacheControl)) => Some(if opcode == Opcode::GlobalInv {
            Counter::Load
        } else {
            store
        }),
        (_, Some(MemoryKind::CacheControl)) => (opcode == Opcode::BufferWbl2).then_some(store),
        _ if opcode.has_sampler() && target.has(Feature::SplitWaitCounters) => {
            Some(Counter::Sample)
        }
        (_, Some(MemoryKind::Load)) => Some(Counter::Load),
        (_, Some(_)) => Some(if inst.defs[0].is_some() {
            Counter::Load
        } else {
            store
        }),
        (_, None) => {
            use Opcode::*;
            matches!(
                opcode,
                SSendmsgRtnB32 | SSendmsgRtnB64 | SGetBarrierState | SBarrierSignalIsfirst
            )
            .then_some(scalar)
        }
    }
}

fn waits_of(inst: &Inst, target: Target) -> Option<[u8; COUNTERS]> {
    use Opcode::*;
    let simm16 = inst.mods.simm16();
    let (low, high, none) = (simm16 as u8 & 63, (simm16 >> 8) as u8 & 63, NO_WAIT);
    Some(match inst.opcode {
        // gfx12 keeps the opcode, and ignores its operand.
        SWaitcnt if target.has(Feature::SplitWaitCounters) => [0; COUNTERS],
        SWaitcnt => {
            let (counts, most) = (Waitcnt::unpack(simm16, target), Waitcnt::max(target));
            let wait = |count, most| if count < most { count } else { none };
            [
                wait(counts.vm, most.vm),
                none,
                wait(counts.lgkm, most.lgkm),
                none,
                none,
            ]
        }
        // A count in a register could be anything.
        SWaitcntVmcnt | SWaitcntVscnt | SWaitcntLgkmcnt
            if inst.src_regs().any(|reg| !reg.is_null()) =>
        {
            [none; COUNTERS]
        }
        SWaitcntVmcnt | SWaitLoadcnt => [low, none, none, none, none],
        SWaitcntVscnt | SWaitStorecnt => [none, low, none, none, none],
        SWaitcntLgkmcnt | SWaitDscnt => [none, none, low, none, none],
        SWaitKmcnt => [none, none, none, low, none],
        SWaitLoadcntDscnt => [high, none, low, none, none],
        SWaitStorecntDscnt => [none, high, low, none, none],
        SWaitSamplecnt => [none, none, none, none, low],
        SWaitIdle => [0; COUNTERS],
        _ => return None,
    })
}

/// What a memory instruction turned out to touch.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// Whether any lane of a flat instruction went to LDS, and whether any went elsewhere.
    pub lds: bool,
    pub beyond_lds: bool,
    /// Whether it is a load whose data goes to LDS.
    pub fills_lds: bool,
    /// The global memory that a scalar load reads.
    pub bytes: Range<u64>,
}

#[derive(Clone, Debug)]
struct Pending {
    counter: Counter,
    /// Its number among the operations on that counter.
    number: u64,
    result: Option<Reg>,
    half: Option<Half>,
    bytes: Range<u64>,
    fills_lds: bool,
    format: Format,
    has_sampler: bool,
    address: u64,
    ready: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Count {
    issued: u64,
    proven: u64,
    /// Whether an operation that may return out of order is pending.
    unordered: bool,
    /// The address of the youngest operation.
    last: u64,
    /// When all of them are complete.
    ready: u64,
}

#[derive(Clone, Debug)]
pub struct Tracker {
    target: Target,
    counts: [Count; COUNTERS],
    /// The pending operations that deliver something.
    pending: Vec<Pending>,
    registers: [u64; WORDS],
}

impl Tracker {
    pub fn new(target: Target) -> Tracker {
        Tracker {
            target,
            counts: [Count::default(); COUNTERS],
            pending: Vec::new(),
            registers: [0; WORDS],
        }
    }

    /// Checks an instruction that is about to run.
    #[inline]
    pub fn check(&self, facts: &Facts) -> Result<(), Box<MissingWait>> {
        let is_pending = |&(word, bits): &(u8, u64)| self.registers[usize::from(word)] & bits != 0;
        if facts.drains || !self.pending.is_empty() && facts.touched.iter().any(is_pending) {
            return self.check_closely(facts);
        }
        Ok(())
    }

    #[cold]
    fn check_closely(&self, facts: &Facts) -> Result<(), Box<MissingWait>> {
        for (counter, count) in Counter::ALL.into_iter().zip(&self.counts) {
            if facts.drains && count.proven < count.issued {
                return Err(self.missing("the barrier".to_owned(), counter, count.last));
            }
        }
        facts
            .reads
            .iter()
            .try_for_each(|&reg| self.check_register(reg))?;
        let is_ordered_load = |format| {
            // Before gfx9 `flat_*` is the way to global memory.
            let ordered = format > Format::Flat
                || format == Format::Flat && !self.target.has(Feature::GlobalInsts);
            ordered && self.target.generation() < Generation::Gfx12
        };
        let follows = |pending: &Pending| {
            pending.counter == Counter::Load
                && pending.format >= Format::Flat
                && is_ordered_load(facts.format)
                && facts.stays_behind == Some(pending.has_sampler)
                || Half::are_apart(facts.half, pending.half)
        };
        for &reg in facts.writes.iter().flatten() {
            if let Some(pending) = self.producers(reg).find(|pending| !follows(pending)) {
                return Err(self.missing(reg.to_string(), pending.counter, pending.address));
            }
        }
        Ok(())
    }

    fn producers(&self, reg: Reg) -> impl Iterator<Item = &Pending> {
        self.pending
            .iter()
            .filter(move |pending| pending.result.is_some_and(|result| result.overlaps(reg)))
    }

    fn missing(&self, needed: String, counter: Counter, producer: u64) -> Box<MissingWait> {
        Box::new(MissingWait {
            needed,
            counter: counter.name(self.target),
            producer,
        })
    }

    /// Checks a register that an instruction reaches through an index.
    pub fn check_register(&self, reg: Reg) -> Result<(), Box<MissingWait>> {
        match self.producers(reg).next() {
            Some(pending) => Err(self.missing(reg.to_string(), pending.counter, pending.address)),
            None => Ok(()),
        }
    }

    /// The number that the next vector load gets.
    pub fn next_load(&self) -> u64 {
        self.counts[Counter::Load as usize].issued + 1
    }

    /// Whether a wait has proved the vector load of that number complete.
    pub fn has_loaded(&self, number: u64) -> bool {
        number <= self.counts[Counter::Load as usize].proven
    }

    /// The memory that pending scalar loads read, with the address of each load.
    pub fn scalar_loads_in_flight(&self) -> impl Iterator<Item = (Range<u64>, u64)> {
        let loads = self.pending.iter().filter(|load| !load.bytes.is_empty());
        loads.map(|load| (load.bytes.clone(), load.address))
    }

    /// Records the operation that the instruction at `address` has started. `ready` is when it will
    /// be complete, by any clock.
    pub fn issue(&mut self, facts: &Facts, reach: Reach, address: u64, ready: u64) {
        if facts.ends_barrier {
            self.pending
                .retain(|pending| pending.result != Some(Reg::SCC));
        }
        let Some(counter) = facts.counter else { return };
        let format = facts.format;
        let pending = Pending {
            counter,
            number: 0,
            result: facts.writes[0],
            half: facts.half,
            bytes: reach.bytes,
            fills_lds: reach.fills_lds,
            format,
            has_sampler: facts.has_sampler,
            address,
            ready,
        };
        if format != Format::Flat {
            return self.raise(pending, format <= Format::Smem);
        }
        // Up to gfx9 the side of a flat instruction that has nothing to do finishes early, and so
        // proves nothing.
        let in_order = self.target.generation() >= Generation::Gfx10;
        for (counter, used) in [
            (counter, reach.beyond_lds || !reach.lds),
            (Counter::Lds, reach.lds),
        ] {
            if used || in_order {
                let result = pending.result.filter(|_| used);
                self.raise(
                    Pending {
                        counter,
                        result,
                        ..pending.clone()
                    },
                    reach.lds && !in_order,
                );
            }
        }
    }

    fn raise(&mut self, mut pending: Pending, unordered: bool) {
        let count = &mut self.counts[pending.counter as usize];
        *count = Count {
            issued: count.issued + 1,
            unordered: count.unordered | unordered,
            last: pending.address,
            ready: count.ready.max(pending.ready),
            ..*count
        };
        pending.number = count.issued;
        if pending.result.is_some() || pending.fills_lds || !pending.bytes.is_empty() {
            // A loop that never waits must not grow the list.
            self.pending.retain(|old| {
                old.address != pending.address
                    || old.fills_lds && old.number + LONGEST_COUNT > pending.number
                    || old.counter != pending.counter
                    || old.bytes != pending.bytes
            });
            mark(&mut self.registers, &pending);
            self.pending.push(pending);
        }
    }

    /// Applies a wait instruction, and returns when the last result that it waits for is ready.
    pub fn wait(&mut self, facts: &Facts) -> u64 {
        let mut ready = 0;
        for (count, left) in self
            .counts
            .iter_mut()
            .zip(facts.waits.unwrap_or([NO_WAIT; COUNTERS]))
        {
            ready = ready.max(if left == 0 { count.ready } else { 0 });
            if left == 0 || left != NO_WAIT && !count.unordered {
                (count.proven, count.unordered) = (
                    count.proven.max(count.issued.saturating_sub(left.into())),
                    false,
                );
            }
        }
        self.registers = [0; WORDS];
        self.pending.retain(|pending| {
            let remains = pending.number > self.counts[pending.counter as usize].proven;
            if remains {
                mark(&mut self.registers, pending);
            } else {
                ready = ready.max(pending.ready);
            }
            remains
        });
        ready
    }
}

fn mark(registers: &mut [u64; WORDS], pending: &Pending) {
    if let Some(reg) = pending.result {
        bits_of(reg).for_each(|(word, bits)| registers[usize::from(word)] |= bits);
    }
}
