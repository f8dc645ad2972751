//! The memory operations that may be in flight, and what each wait proves about them.

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::Opcode::*;
use rgcn_isa::{Format, Inst, MemoryKind, Reg, Waitcnt};

use crate::Rule;
use crate::hazards::{Hazard, releases_vgprs};
use crate::waits::{Half, stays_behind};

/// Older targets count several of these together: see [`Counters::counter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Counter {
    Load,
    Store,
    Lds,
    Scalar,
    Sample,
}

/// No wait names a larger count.
const SATURATED: u8 = 63;

#[derive(Clone, Copy, Debug)]
struct Operation {
    counter: Counter,
    format: Format,
    result: Option<Reg>,
    half: Option<Half>,
    has_sampler: bool,
    /// The fewest operations that have followed it on its counter, on any path.
    younger: u8,
    address: Option<u32>,
}

#[derive(Clone, Debug)]
pub(super) struct Counters {
    target: Target,
    in_flight: Vec<Operation>,
}

impl Counters {
    pub fn new(target: Target) -> Counters {
        Counters {
            target,
            in_flight: Vec::new(),
        }
    }

    /// Checks the next instruction, and moves past it.
    pub fn step(&mut self, inst: &Inst, address: u64) -> Option<Hazard> {
        let broken = self
            .in_flight
            .iter()
            .find_map(|operation| Some((self.broken_rule(inst, operation)?, *operation)));
        if let Some((_, operation)) = broken {
            // As if the wait were there, so that its absence is reported once.
            self.wait(operation.counter, 0);
        }
        self.apply_waits(inst);
        self.issue(inst, address);
        broken.map(|(rule, operation)| Hazard {
            cause: operation.address,
            ..Hazard::new(rule, operation.result)
        })
    }

    pub fn join(&mut self, other: &Counters) -> bool {
        other
            .in_flight
            .iter()
            .fold(false, |changed, &operation| self.add(operation) | changed)
    }

    /// Of two operations alike, only the younger one matters. Says whether this one does.
    fn add(&mut self, new: Operation) -> bool {
        let key = |operation: &Operation| {
            (
                operation.counter,
                operation.format,
                operation.result,
                operation.half,
                operation.has_sampler,
            )
        };
        match self.in_flight.iter_mut().find(|old| key(old) == key(&new)) {
            Some(old) if old.younger <= new.younger => return false,
            Some(old) => *old = new,
            None => self.in_flight.push(new),
        }
        true
    }

    fn broken_rule(&self, inst: &Inst, operation: &Operation) -> Option<Rule> {
        let opcode = inst.opcode;
        if opcode == SBarrier
            && !self.target.has(Feature::BackOffBarrier)
            && operation.format != Format::Sopp
        {
            return Some(Rule::BarrierDrain);
        }
        if releases_vgprs(inst, self.target) {
            let is_scratch_store =
                operation.format == Format::Scratch && operation.counter == Counter::Store;
            return is_scratch_store.then_some(Rule::DeallocScratch);
        }
        let result = operation.result?;
        if result == Reg::SCC {
            let names_scc = inst.src_regs().any(|reg| reg == Reg::SCC);
            return (opcode.reads_scc() || opcode.writes_scc() || names_scc)
                .then_some(Rule::BarrierScc);
        }
        let implicit = [
            opcode.reads_vcc().then_some(Reg::VCC),
            opcode.reads_m0(self.target).then_some(Reg::M0),
        ];
        // A load into half a register only merges with the other half as it returns.
        let merged = opcode
            .tied_source()
            .filter(|_| opcode.memory() == Some(MemoryKind::Load));
        let reads = (0..)
            .zip(&inst.srcs)
            .filter(|&(position, _)| Some(position) != merged)
            .map(|(_, src)| src.reg());
        if reads
            .chain(implicit)
            .flatten()
            .any(|reg| reg.overlaps(result))
        {
            return Some(Rule::ReadBeforeWait);
        }
        let stays_in_order = self.target.generation() < Generation::Gfx12
            && self.is_plain_vector(opcode.format())
            && self.is_plain_vector(operation.format)
            && stays_behind(opcode, self.target) == Some(operation.has_sampler);
        let may_overtake =
            !stays_in_order && !Half::are_apart(Half::of(opcode, self.target), operation.half);
        (may_overtake && inst.def_regs().any(|def| def.overlaps(result)))
            .then_some(Rule::WriteBeforeWait)
    }

    /// Whether a format never reaches LDS. Where there is no `global_*`, flat instructions are how
    /// code reaches global memory, and only their addresses could tell the two uses apart.
    fn is_plain_vector(&self, format: Format) -> bool {
        format > Format::Flat || format == Format::Flat && !self.target.has(Feature::GlobalInsts)
    }

    fn counter(&self, wanted: Counter) -> Counter {
        match wanted {
            Counter::Store if !self.target.has(Feature::StoreCounter) => Counter::Load,
            Counter::Scalar if !self.target.has(Feature::SplitWaitCounters) => Counter::Lds,
            Counter::Sample if !self.target.has(Feature::SplitWaitCounters) => Counter::Load,
            counter => counter,
        }
    }

    fn issue(&mut self, inst: &Inst, address: u64) {
        let format = inst.opcode.format();
        let result = inst.defs[0].or((inst.opcode == SBarrierSignalIsfirst).then_some(Reg::SCC));
        let half = Half::of(inst.opcode, self.target);
        let is_load = result.is_some() || inst.opcode.loads_to_lds();
        let has_sampler = inst.opcode.has_sampler();
        let vector = if has_sampler {
            Counter::Sample
        } else if is_load {
            Counter::Load
        } else {
            Counter::Store
        };
        let counters: &[Counter] = match (format, inst.opcode) {
            (_, GlobalInv) => &[Counter::Load],
            (_, GlobalWb | GlobalWbinv) => &[Counter::Store],
            _ if inst.opcode.memory() == Some(MemoryKind::CacheControl) => &[],
            (Format::Smem, _)
            | (_, SSendmsg | SSendmsgRtnB32 | SSendmsgRtnB64)
            | (_, SGetBarrierState | SBarrierSignalIsfirst) => &[Counter::Scalar],
            (Format::Ds, opcode) if opcode != DsNop => &[Counter::Lds],
            _ if self.is_plain_vector(format) => &[vector],
            (Format::Flat, _) => &[vector, Counter::Lds],
            _ => &[],
        };
        for &counter in counters {
            let counter = self.counter(counter);
            for older in self
                .in_flight
                .iter_mut()
                .filter(|older| older.counter == counter)
            {
                older.younger = SATURATED.min(older.younger + 1);
            }
            self.add(Operation {
                counter,
                format,
                result,
                half,
                has_sampler,
                younger: 0,
                address: u32::try_from(address).ok(),
            });
        }
    }

    fn apply_waits(&mut self, inst: &Inst) {
        let immediate = inst.mods.simm16();
        let [low, high] = immediate.to_le_bytes().map(|count| count & SATURATED);
        // A register adds an unknown amount to the count.
        if inst.src_regs().any(|reg| !reg.is_null()) {
            return;
        }
        match inst.opcode {
            SWaitcnt if self.target.has(Feature::SplitWaitCounters) => self.in_flight.clear(),
            SWaitcnt => {
                let (wait, max) = (
                    Waitcnt::unpack(immediate, self.target),
                    Waitcnt::max(self.target),
                );
                for (counter, count, max) in [
                    (Counter::Load, wait.vm, max.vm),
                    (Counter::Lds, wait.lgkm, max.lgkm),
                ] {
                    if count < max {
                        self.wait(counter, count);
                    }
                }
            }
            SWaitLoadcnt | SWaitcntVmcnt => self.wait(Counter::Load, low),
            SWaitStorecnt | SWaitcntVscnt => self.wait(Counter::Store, low),
            SWaitDscnt | SWaitcntLgkmcnt => self.wait(Counter::Lds, low),
            SWaitSamplecnt => self.wait(Counter::Sample, low),
            SWaitKmcnt => self.wait(Counter::Scalar, low),
            SWaitLoadcntDscnt | SWaitStorecntDscnt => {
                self.wait(
                    if inst.opcode == SWaitLoadcntDscnt {
                        Counter::Load
                    } else {
                        Counter::Store
                    },
                    high,
                );
                self.wait(Counter::Lds, low);
            }
            SBarrierWait => self
                .in_flight
                .retain(|operation| operation.result != Some(Reg::SCC)),
            SWaitIdle => self.in_flight.clear(),
            _ => {}
        }
    }

    /// Retires what must be complete once no more than `count` operations are in flight.
    fn wait(&mut self, counter: Counter, count: u8) {
        let flat_is_unordered = self.target.generation() == Generation::Gfx9;
        let is_unordered = |operation: &Operation| {
            operation.counter == counter
                && (operation.format <= Format::Smem
                    || operation.format == Format::Flat && flat_is_unordered)
        };
        if count == 0 || count < SATURATED && !self.in_flight.iter().any(is_unordered) {
            self.in_flight
                .retain(|operation| operation.counter != counter || operation.younger < count);
        }
    }
}
