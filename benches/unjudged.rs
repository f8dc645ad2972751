//! Lists the instructions that rgcn emits and that LLVM's code has never run on the simulator.
//!
//! For those, rgcn and the simulator could share a misreading that no suite would notice.

use rgcn::{Compiler, Options, Source};
use rgcn_gpus::Target;
use rgcn_isa::{Encoding, Inst, OutputModifier};
use rgcn_sim::{CodeObject, Device};
use rgcn_tests::corpus::FrontEnd;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{paths, piglit, suite};
use std::collections::BTreeSet;

/// One target for each encoding family.
const TARGETS: [&str; 7] = ["gfx700", "gfx803", "gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1201"];

type Names = BTreeSet<&'static str>;

fn main() {
    let targets = if suite::list("RGCN_TARGETS").is_some() {
        suite::targets(&[])
    } else {
        TARGETS.map(suite::target).into()
    };
    let (mut judged, mut emitted) = (Names::new(), Names::new());
    let programs = piglit::programs();
    for &target in &targets {
        for program in &programs {
            emitted.extend(program.ir(target).map_or(Names::new(), |ir| in_our_code(&ir, target)));
            let Ok(mut device) = program.llvm_code_object(target).and_then(|code| trial::load(&code)) else {
                continue;
            };
            for subtest in &program.subtests {
                if subtest.run(&mut device, false).is_ok() {
                    judged.extend(executed(&subtest.trial(device.object()), &mut device));
                }
            }
        }
        for path in
            ["cases", "llvm-tests"].into_iter().flat_map(|folder| paths::files(&paths::input(folder), "ll"))
        {
            emitted.extend(in_our_code(&paths::read_text(&path), target));
        }
    }
    for file in FrontEnd::ALL.into_iter().flat_map(FrontEnd::files) {
        emitted.extend(in_our_code(&file.ir, file.target));
        let Ok(mut device) = file.llvm_code_object().and_then(|code| trial::load(&code)) else { continue };
        file.trials().iter().for_each(|trial| judged.extend(executed(trial, &mut device)));
    }
    let unjudged = Vec::from_iter(emitted.difference(&judged).copied());
    println!(
        "{} of the {} opcodes and modifiers that rgcn emitted:\n{}",
        unjudged.len(),
        emitted.len(),
        unjudged.join(" ")
    );
}

/// The opcodes and the kinds of modifier in an instruction.
fn names(inst: &Inst) -> impl Iterator<Item = &'static str> + use<> {
    let mods = inst.mods;
    let is_float = inst.opcode.defs().first().is_some_and(|def| def.ty.is_float());
    let modifiers = [
        (mods.has_sdwa(), "sdwa"),
        (mods.dpp().is_some(), "dpp"),
        (mods.dpp8().is_some(), "dpp8"),
        (mods.clamp, if is_float { "float-clamp" } else { "integer-clamp" }),
        (mods.omod != OutputModifier::None, "omod"),
        (mods.op_sel != 0, "op_sel"),
    ];
    let second = if let Encoding::Dual(second) = inst.encoding { Some(second.name()) } else { None };
    modifiers
        .into_iter()
        .filter_map(|(used, name)| used.then_some(name))
        .chain([inst.opcode.name()])
        .chain(second)
}

fn decode(object: &CodeObject, address: u64, target: Target) -> Option<(Inst, usize)> {
    rgcn_isa::decode(object.code_at(address)?, target).ok()
}

fn in_our_code(ir: &str, target: Target) -> Names {
    let compiled = Compiler::new().compile(Source::new(ir), &Options::new(target.into()));
    let mut found = Names::new();
    let Some(object) = compiled.ok().and_then(|code| CodeObject::parse(code.bytes()).ok()) else {
        return found;
    };
    for kernel in &object.kernels {
        let mut address = kernel.code.start;
        while let Some((inst, size)) =
            decode(&object, address, kernel.target).filter(|_| address < kernel.code.end)
        {
            found.extend(names(&inst));
            address += size as u64;
        }
    }
    found
}

fn executed(trial: &Trial, device: &mut Device) -> Names {
    let Ok(run) = trial.run_in_place(device) else { return Names::new() };
    let object = device.object();
    let target = object.kernel(&trial.launch.kernel).map_or(object.target, |kernel| kernel.target);
    let instructions =
        run.statistics.executed.iter().filter_map(|executed| decode(object, executed.address, target));
    instructions.flat_map(|(inst, _)| names(&inst)).collect()
}
