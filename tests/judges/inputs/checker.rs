//! The static checker against LLVM: silent on its code, and not silent once a wait is deleted from that code.

use rgcn_check::object::CodeObject;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::Opcode::*;
use rgcn_isa::{Format, Inst, MemoryKind, Operand, decode, encode};
use rgcn_tests::corpus::FrontEnd;
use rgcn_tests::random::Random;
use rgcn_tests::{piglit, suite};
use std::collections::BTreeMap;

/// The most deletions that are tried in one code object.
const DELETIONS: usize = 6;

/// A sample of the code objects that LLVM makes of piglit and the corpus for a target.
fn llvm_objects(target: Target, size: usize) -> Vec<(String, CodeObject)> {
    let programs = suite::sample(piglit::programs(), size, |program| program.name.clone());
    // LLVM rejects a few programs on some targets.
    let programs = suite::parallel_map(&programs, |program| {
        Some((program.name.clone(), program.llvm_code_object(target).ok()?))
    });
    let files = FrontEnd::ALL
        .into_iter()
        .flat_map(FrontEnd::files)
        .filter(|file| suite::label(file.target) == suite::label(target));
    let files = suite::sample(files.collect(), size, |file| file.name());
    let files = suite::parallel_map(&files, |file| (file.name(), file.llvm_code_object().unwrap()));
    programs
        .into_iter()
        .flatten()
        .chain(files)
        .map(|(name, bytes)| (name, CodeObject::parse(&bytes).unwrap()))
        .collect()
}

#[test]
#[ignore = "needs llc-22, piglit and the corpus"]
fn silent_on_llvms_code() {
    let (mut failures, mut total) = (Vec::new(), 0);
    for target in suite::targets(&["gfx900", "gfx942", "gfx1100"]) {
        let objects = llvm_objects(target, 3);
        let reports = suite::parallel_map(&objects, |(_, object)| rgcn_check::check(object));
        let instructions: usize = reports.iter().map(|report| report.instructions).sum();
        println!("{}: {instructions} instructions in {} files", suite::label(target), objects.len());
        total += objects.len();
        for ((name, object), report) in objects.iter().zip(reports) {
            let describe = |finding: &rgcn_check::Finding| {
                format!("{name} on {}: {}", suite::label(target), finding.describe(object))
            };
            let (known, unknown): (Vec<_>, Vec<_>) =
                report.findings.iter().partition(|finding| finding.rule.is_broken_by_llvm());
            known.into_iter().take(1).for_each(|finding| println!("a known fault in {}", describe(finding)));
            failures.extend(unknown.into_iter().take(1).map(describe));
        }
    }
    suite::assert_none(&failures, total);
}

/// The instructions of one function, each with its address.
struct Function {
    insts: Vec<(u64, Inst)>,
    is_kernel: bool,
}

fn functions(object: &CodeObject, target: Target) -> Vec<Function> {
    let disassemble = |range: std::ops::Range<u64>| {
        let (mut insts, mut address) = (Vec::new(), range.start);
        while address < range.end {
            let (inst, size) = decode(&object.image[address as usize..], target).unwrap();
            insts.push((address, inst));
            address += size as u64;
        }
        Function { insts, is_kernel: object.kernels.iter().any(|kernel| kernel.code.start == range.start) }
    };
    object.functions().map(|symbol| disassemble(symbol.range())).collect()
}

fn is_wait(inst: &Inst) -> bool {
    inst.opcode == SNop || inst.opcode.name().starts_with("s_wait")
}

impl Function {
    /// The code object without one instruction of four bytes. Branches and PC-relative addresses are adjusted.
    fn without(&self, index: usize, object: &CodeObject, target: Target) -> CodeObject {
        let gap = self.insts[index].0;
        let moved = |address: u64| address - if address > gap { 4 } else { 0 };
        let (mut bytes, mut pc) = (Vec::new(), None);
        for &(address, mut inst) in self.insts.iter().filter(|(address, _)| *address != gap) {
            if inst.opcode.is_branch() {
                let to = (address + 4).wrapping_add_signed(4 * i64::from(inst.mods.simm16() as i16));
                inst.mods = inst.mods.with_simm16((moved(to).wrapping_sub(moved(address) + 4) / 4) as u16);
            } else if inst.opcode == SGetpcB64 {
                pc = Some(address);
            } else if let (SAddU32, Some(distance), Some(from)) = (inst.opcode, inst.srcs[1].constant(), pc) {
                let to = u64::from((from as u32 + 4).wrapping_add(distance as u32));
                let to = if self.insts.iter().any(|(address, _)| *address == to) { moved(to) } else { to };
                inst.srcs[1] = Operand::literal(to.wrapping_sub(moved(from) + 4) as u32);
                pc = None;
            }
            encode(&inst, target, &mut bytes).unwrap();
        }
        encode(&Inst::sopp(SNop, 0), target, &mut bytes).unwrap();
        let mut mutant = object.clone();
        mutant.image[self.insts[0].0 as usize..][..bytes.len()].copy_from_slice(&bytes);
        mutant
    }

    /// The instructions on either side of the run of waits that holds this one.
    fn neighbours(&self, index: usize) -> [Option<&Inst>; 2] {
        let is_work = |inst: &&Inst| !is_wait(inst) && !matches!(inst.opcode, SDelayAlu | SClause);
        let (before, after) = self.insts.split_at(index);
        [
            before.iter().rev().map(|(_, inst)| inst).find(is_work),
            after.iter().map(|(_, inst)| inst).find(is_work),
        ]
    }

    /// Whether a wait guards registers, as far as its neighbours tell. Those at a callee's entry belong to the
    /// calling convention, and those beside fences, atomics and volatile accesses to the memory model.
    fn counts(&self, index: usize, target: Target) -> bool {
        let (wait, neighbours) = (&self.insts[index].1, self.neighbours(index));
        let orders_memory = |inst: &&Inst| {
            matches!(inst.opcode.memory(), Some(MemoryKind::Atomic | MemoryKind::CacheControl))
                || !inst.mods.cache.is_empty()
                || inst.opcode.name().starts_with("s_barrier") && target.has(Feature::BackOffBarrier)
        };
        match wait.opcode {
            SNop => !self.is_padding(index, target),
            SWaitcntDepctr => true,
            SWaitcntVscnt | SWaitStorecnt => false,
            _ => {
                (self.is_kernel || neighbours[0].is_some()) && !neighbours.iter().flatten().any(orders_memory)
            }
        }
    }

    /// Whether an `s_nop` is one of those with which the assembler aligns a loop or an entry. LLVM itself writes
    /// one longer `s_nop` for a hazard, and on RDNA none but that before a message.
    fn is_padding(&self, index: usize, target: Target) -> bool {
        let is_filler = |(_, inst): &&(u64, Inst)| *inst == Inst::sopp(SNop, 0);
        let (before, after) = (
            self.insts[..index].iter().rev().take_while(is_filler).count(),
            self.insts[index..].iter().take_while(is_filler).count(),
        );
        let is_aligned = (self.insts[index].0 + 4 * after as u64).is_multiple_of(64);
        after > 0 && is_aligned && (before + after > 1 || !target.has(Feature::WaitStateHazards))
    }

    /// Why LLVM has a wait that no rule asks for.
    fn cause_of_miss(&self, index: usize) -> &'static str {
        let [before, after] = self.neighbours(index).map(|inst| inst.map_or(SNop, |inst| inst.opcode));
        match self.insts[index].1.opcode {
            _ if matches!(after, SSetpcB64 | SSwappcB64) => "before a call or a return",
            SNop if after == SSendmsg => "s_nop before a message",
            SNop if before.format() == Format::Vop3p && before.matrix().is_none() => {
                "s_nop after packed math"
            }
            SNop => "other s_nop",
            SWaitcntDepctr => "ALU wait",
            _ if before.memory() == Some(MemoryKind::Store) => "after a store",
            _ => "other counter wait",
        }
    }
}

/// For each deletion tried, the cause and the place if the checker missed it.
fn try_deletions(name: &str, object: &CodeObject, target: Target) -> Vec<Option<(&'static str, String)>> {
    let before = rgcn_check::check(object).findings.len();
    let functions = functions(object, target);
    let sites =
        functions.iter().flat_map(|function| (0..function.insts.len()).map(move |index| (function, index)));
    let mut sites: Vec<_> = sites
        .filter(|&(function, at)| is_wait(&function.insts[at].1) && function.counts(at, target))
        .collect();
    let mut random = Random::named(name);
    sites.sort_by_cached_key(|_| random.next_u64());
    let judge = |(function, index): (&Function, usize)| {
        let findings = rgcn_check::check(&function.without(index, object, target)).findings;
        assert!(
            findings.iter().all(|finding| finding.rule != rgcn_check::Rule::BadCode),
            "{name}: a broken mutant"
        );
        let context = function.insts[index.saturating_sub(3)..].iter().take(7);
        let context: Vec<String> = context.map(|(_, inst)| inst.display(target).to_string()).collect();
        let place = format!("{name} at {:#x}: {}", function.insts[index].0, context.join("; "));
        (findings.len() <= before).then(|| (function.cause_of_miss(index), place))
    };
    sites.into_iter().take(DELETIONS).map(judge).collect()
}

#[test]
#[ignore = "needs llc-22, piglit and the corpus"]
fn reports_deleted_waits() {
    let mut failures = Vec::new();
    let targets = suite::targets(&["gfx900", "gfx942", "gfx1100"]);
    for &target in &targets {
        let objects = llvm_objects(target, 3);
        let outcomes =
            suite::parallel_map(&objects, |(name, object)| try_deletions(name, object, target)).concat();
        let (mut causes, mut log) = (BTreeMap::new(), String::new());
        for (cause, place) in outcomes.iter().flatten() {
            *causes.entry(cause).or_insert(0) += 1;
            log += &format!("{cause}: {place}\n");
        }
        let label = suite::label(target);
        rgcn_tests::paths::keep(&format!("checker/{label}.missed"), log);
        let share = 1.0 - outcomes.iter().flatten().count() as f64 / outcomes.len() as f64;
        let summary =
            format!("{label}: {:.1}% of {} reported; missed {causes:?}", 100.0 * share, outcomes.len());
        println!("{summary}");
        // A sample of a few dozen says little about the share.
        let least = if suite::complete() { 0.9 } else { 0.5 };
        failures.extend((share < least || outcomes.is_empty()).then_some(summary));
    }
    suite::assert_none(&failures, targets.len());
}
