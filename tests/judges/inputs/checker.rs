//! The static checker against LLVM: silent on its code, and not silent once a wait is deleted from
//! that code.

use crate::errata::{self, Code};
use rgcn_check::Rule;
use rgcn_check::object::CodeObject;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::Opcode::*;
use rgcn_isa::{Inst, MemoryKind, Operand, decode, encode};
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
    let files = suite::parallel_map(&files, |file| {
        (file.name(), file.llvm_code_object().unwrap())
    });
    programs
        .into_iter()
        .flatten()
        .chain(files)
        .map(|(name, bytes)| (name, CodeObject::parse(&bytes).unwrap()))
        .collect()
}

/// Whether it is the part of a rule that LLVM 22 does not know.
fn is_known_fault(finding: &rgcn_check::Finding) -> bool {
    use Rule::*;
    // These are tolerated only for the sake of rgcn's first release.
    let llvm_obeys = [
        NegativeScalarOffset,
        AtomicDenormMode,
        DotOpSel,
        ScalarTransConstant,
        DeallocNop,
    ];
    finding.is_tolerated && !llvm_obeys.contains(&finding.rule)
}

#[test]
#[ignore = "needs llc-22, piglit and the corpus"]
fn silent_on_llvms_code() {
    let (mut failures, mut total) = (Vec::new(), 0);
    for target in suite::targets(&["gfx900", "gfx942", "gfx1100"]) {
        let objects = llvm_objects(target, 3);
        let reports = suite::parallel_map(&objects, |(_, object)| rgcn_check::check(object));
        let instructions: usize = reports.iter().map(|report| report.instructions).sum();
        println!(
            "{}: {instructions} instructions in {} files",
            suite::label(target),
            objects.len()
        );
        total += objects.len();
        for ((name, object), report) in objects.iter().zip(reports) {
            let describe = |finding: &rgcn_check::Finding| {
                format!(
                    "{name} on {}: {}",
                    suite::label(target),
                    finding.describe(object)
                )
            };
            let (known, unknown): (Vec<_>, Vec<_>) = report
                .findings
                .iter()
                .partition(|finding| is_known_fault(finding));
            known
                .into_iter()
                .take(1)
                .for_each(|finding| println!("a known fault in {}", describe(finding)));
            failures.extend(unknown.into_iter().take(1).map(describe));
        }
    }
    suite::assert_none(&failures, total);
}

/// The instructions of one function, each with its address.
struct Function {
    insts: Vec<(u64, Inst)>,
    size: u64,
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
        Function {
            insts,
            size: range.end - range.start,
            is_kernel: object
                .kernels
                .iter()
                .any(|kernel| kernel.code.start == range.start),
        }
    };
    object
        .functions()
        .map(|symbol| disassemble(symbol.range()))
        .collect()
}

fn is_wait(inst: &Inst) -> bool {
    inst.opcode == SNop || inst.opcode.name().starts_with("s_wait")
}

impl Function {
    /// The code object without one instruction of four bytes. Branches and PC-relative addresses
    /// are adjusted.
    fn without(&self, index: usize, object: &CodeObject, target: Target) -> CodeObject {
        let gap = self.insts[index].0;
        let moved = |address: u64| address - if address > gap { 4 } else { 0 };
        let (mut bytes, mut pc) = (Vec::new(), None);
        for &(address, mut inst) in self.insts.iter().filter(|(address, _)| *address != gap) {
            if inst.opcode.is_branch() {
                let to =
                    (address + 4).wrapping_add_signed(4 * i64::from(inst.mods.simm16() as i16));
                inst.mods = inst
                    .mods
                    .with_simm16((moved(to).wrapping_sub(moved(address) + 4) / 4) as u16);
            } else if inst.opcode == SGetpcB64 {
                pc = Some(address);
            } else if let (SAddU32, Some(distance), Some(from)) =
                (inst.opcode, inst.srcs[1].constant(), pc)
            {
                let to = u64::from((from as u32 + 4).wrapping_add(distance as u32));
                let to = if self.insts.iter().any(|(address, _)| *address == to) {
                    moved(to)
                } else {
                    to
                };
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

    /// Why LLVM's passes may put back a wait that no rule of the hardware asks for.
    fn excuse(&self, index: usize, target: Target) -> Option<&'static str> {
        let is_work =
            |inst: &&Inst| !is_wait(inst) && !matches!(inst.opcode, SDelayAlu | SClause | SBarrier);
        let insts = || self.insts.iter().map(|(_, inst)| inst);
        let (wait, after) = (&self.insts[index].1, insts().skip(index).find(is_work)?);
        if matches!(after.opcode, SSetpcB64 | SSwappcB64) {
            return Some("before a call or a return");
        }
        if after.opcode.memory() == Some(MemoryKind::CacheControl) {
            return Some("before an invalidation");
        }
        if wait.opcode != SWaitcntDepctr {
            let fills_half =
                after.opcode.name().contains("_d16") && after.opcode.tied_source().is_some();
            return (fills_half && target.has(Feature::True16))
                .then_some("before the load of a register's other half");
        }
        if target.has(Feature::SgprReadHazard) {
            let meets_call = !self.is_kernel || insts().any(|inst| inst.opcode == SSwappcB64);
            return meets_call.then_some("for an SGPR that another function might have read");
        }
        let written = insts()
            .take(index)
            .rfind(is_work)?
            .def_regs()
            .find(|def| def.is_scalar())?;
        let is_read = |inst: &Inst| inst.src_regs().any(|src| src.overlaps(written));
        let covers = |inst: &Inst| {
            inst.opcode == SWaitcntDepctr && inst.mods.simm16() & !wait.mods.simm16() == 0
        };
        let is_covered = !insts()
            .skip(index + 1)
            .take_while(|inst| !covers(inst))
            .any(is_read);
        (is_covered && target.is_wave64())
            .then_some("after a write that is not read before the next such wait")
    }
}

/// A deletion that the checker did not report.
struct Miss {
    /// The function before and after it.
    codes: [Code; 2],
    excuse: Option<&'static str>,
    place: String,
}

/// For each deletion tried, nothing if the checker reported it.
fn try_deletions(name: &str, object: &CodeObject, target: Target) -> Vec<Option<Miss>> {
    // An instruction gets one report, so a fault may take the place of one that is tolerated.
    let counts = |findings: &[rgcn_check::Finding]| {
        let faults = findings.iter().filter(|finding| !finding.is_tolerated);
        (faults.count(), findings.len())
    };
    let before = counts(&rgcn_check::check(object).findings);
    let functions = functions(object, target);
    let sites = functions
        .iter()
        .flat_map(|function| (0..function.insts.len()).map(move |index| (function, index)));
    let mut sites: Vec<_> = sites
        .filter(|&(function, at)| is_wait(&function.insts[at].1))
        .collect();
    let mut random = Random::named(name);
    sites.sort_by_cached_key(|_| random.next_u64());
    let judge = |(function, index): (&Function, usize)| {
        let mutant = function.without(index, object, target);
        let findings = rgcn_check::check(&mutant).findings;
        assert!(
            findings.iter().all(|finding| finding.rule != Rule::BadCode),
            "{name}: a broken mutant"
        );
        let context = function.insts[index.saturating_sub(3)..].iter().take(7);
        let context: Vec<String> = context
            .map(|(_, inst)| inst.display(target).to_string())
            .collect();
        let code = |object: &CodeObject, size: u64| Code {
            name: name.to_owned(),
            is_kernel: function.is_kernel,
            bytes: object.image[function.insts[0].0 as usize..][..size as usize].to_vec(),
        };
        (counts(&findings) <= before).then(|| Miss {
            codes: [
                code(object, function.size),
                code(&mutant, function.size - 4),
            ],
            excuse: function.excuse(index, target),
            place: format!(
                "{name} at {:#x}: {}",
                function.insts[index].0,
                context.join("; ")
            ),
        })
    };
    sites.into_iter().take(DELETIONS).map(judge).collect()
}

/// Whether LLVM's passes add more to the function once the wait is gone.
fn llvm_restores(miss: &Miss, target: Target) -> Result<bool, String> {
    let complaints = errata::llvms_complaints(&errata::disassemble(&miss.codes, target)?, target)?;
    match complaints
        .concat()
        .into_iter()
        .find(|complaint| complaint.text.contains("verifier"))
    {
        Some(objection) => Err(objection.text),
        None => Ok(complaints[1].len() > complaints[0].len()),
    }
}

/// The checker must report each deletion that LLVM's own passes would undo. They do not undo the
/// others, which order memory, align code, or repeat another wait.
#[test]
#[ignore = "needs LLVM 22 with its libraries, piglit and the corpus"]
fn reports_deleted_waits() {
    let (mut failures, mut total) = (Vec::new(), 0);
    for target in suite::targets(&["gfx900", "gfx942", "gfx1100"]) {
        let label = suite::label(target);
        let objects = llvm_objects(target, 3);
        let outcomes = suite::parallel_map(&objects, |(name, object)| {
            try_deletions(name, object, target)
        });
        let outcomes: Vec<_> = outcomes.into_iter().flatten().collect();
        let misses: Vec<_> = outcomes.iter().flatten().collect();
        let mut counts = BTreeMap::from([("reported", outcomes.len() - misses.len())]);
        assert!(counts["reported"] > 0, "{label}: no deletion was reported");
        let verdicts = suite::parallel_map(&misses, |miss| llvm_restores(miss, target));
        for (miss, verdict) in misses.into_iter().zip(verdicts) {
            match (verdict, miss.excuse) {
                (Ok(false), _) => *counts.entry("LLVM does not miss it either").or_default() += 1,
                (Ok(true), Some(excuse)) => *counts.entry(excuse).or_default() += 1,
                (Ok(true), None) => failures.push(format!("{label}: not reported: {}", miss.place)),
                (Err(why), _) => failures.push(format!("{label}: {why}: {}", miss.place)),
            }
        }
        println!("{label}: of {} deletions, {counts:?}", outcomes.len());
        total += outcomes.len();
    }
    suite::assert_none(&failures, total);
}
