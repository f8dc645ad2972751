mod checker;
mod quality;
mod random;

use rgcn_gpus::Target;
use rgcn_isa::Encoded;
use rgcn_isa::mir::Function;
use rgcn_isa::program::{Item, Kernel};

use crate::{Allocator, Options, Stress};

fn target(name: &str) -> Target {
    Target::parse(name).unwrap()
}

/// `RGCN_FULL=1` runs thirty times as many.
#[test]
fn random_kernels_pass_the_checker_and_encode() {
    let count = if std::env::var_os("RGCN_FULL").is_some() {
        3900
    } else {
        130
    };
    let mut targets: Vec<Target> = Target::principal().collect();
    targets.push(target("gfx1100").with_wave_size(64).unwrap());
    // One allocator for all, so that stale state would show.
    let (mut allocator, mut kernel, mut spilled) = (Allocator::default(), Kernel::default(), 0);
    for seed in 0..count {
        let target = targets[seed as usize % targets.len()];
        let mut function = random::generate(
            seed,
            target,
            [10, 40, 150, 500][seed as usize / 3 % 4].min(10 + seed as u32),
        );
        for stress in [
            Stress::None,
            Stress::Spill,
            Stress::SpillToMemory,
            Stress::Scatter,
        ] {
            let options = Options {
                schedule: seed % 2 == 0,
                check: true,
                stress,
                most_instructions: None,
            };
            if let Err(error) = allocator.allocate(&mut function, target, &options, &mut kernel) {
                panic!(
                    "{function}\n{}\nseed {seed}, {}, {stress:?}: {error}",
                    kernel.text(target),
                    target.name()
                );
            }
            for item in &mut kernel.items {
                let Item::Inst(inst) = item else { continue };
                rgcn_isa::shrink(inst, target);
                if let Err(error) = Encoded::of(inst, target) {
                    panic!(
                        "seed {seed}, {}, {stress:?}: {}: {error}",
                        target.name(),
                        inst.display(target)
                    );
                }
            }
            spilled += u64::from(stress == Stress::None && kernel.info.registers.spilled_vgprs > 0);
        }
    }
    assert!(
        spilled > 0 && spilled < count / 2,
        "{spilled} kernels spill without being made to"
    );
}

#[test]
fn printed_machine_ir_is_allocated_as_the_original_is() {
    for (seed, target) in (0..60).zip(Vec::from_iter(Target::principal()).into_iter().cycle()) {
        let original = random::generate(seed, target, 60);
        let text = original.to_string();
        let parsed: Function = text
            .parse()
            .unwrap_or_else(|error| panic!("{text}\n{error}"));
        assert_eq!(parsed.to_string(), text);
        let [expected, found] = [original, parsed].map(|mut function| {
            let (mut kernel, options) = (
                Kernel::default(),
                Options {
                    schedule: true,
                    ..Options::default()
                },
            );
            Allocator::default()
                .allocate(&mut function, target, &options, &mut kernel)
                .unwrap();
            kernel.text(target)
        });
        assert_eq!(found, expected, "{text}");
    }
}
