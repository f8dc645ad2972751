use crate::*;

fn target(id: &str) -> Target {
    Target::parse(id).unwrap()
}

#[test]
fn a_target_is_two_words() {
    assert!(size_of::<Target>() <= 16);
}

#[test]
fn elf_flags_name_every_target_uniquely() {
    for target in Target::all().chain([target("gfx90a:xnack-:sramecc+")]) {
        assert_eq!(Target::from_elf_flags(target.elf_flags()), Some(target));
    }
    let flags = ["gfx900", "gfx942", "gfx1030", "gfx11-generic"].map(|id| target(id).elf_flags());
    assert_eq!(flags, [0x12c, 0x54c, 0x36, 0x0100_0054]);
    assert_eq!(Target::principal().count(), 12);
}

#[test]
fn target_ids_print_in_canonical_order() {
    assert_eq!(
        target("gfx90a:xnack-:sramecc+").to_string(),
        "gfx90a:sramecc+:xnack-"
    );
    assert_eq!(target("amdgcn-amd-amdhsa--fiji").to_string(), "gfx803");
}

#[test]
fn bad_names_say_what_is_wrong() {
    let error = |id| Target::parse(id).unwrap_err().to_string();
    assert_eq!(
        error("gfx1104"),
        "unknown processor `gfx1104`; the nearest is `gfx1100`"
    );
    assert_eq!(
        error("GFX90A"),
        "unknown processor `GFX90A`; the nearest is `gfx90a`"
    );
    assert_eq!(
        error("gfx1010"),
        "`gfx1010` is an AMD GPU that rgcn does not support"
    );
    assert_eq!(error("gfx1100:xnack+"), "gfx1100 does not have `xnack`");
    assert!(error("gfx900:xnack").starts_with("unknown setting `xnack`"));
}

#[test]
fn attributes_change_settings() {
    let rdna = target("gfx1100")
        .with_attributes("-wavefrontsize32,+wavefrontsize64,+cumode,-xnack")
        .unwrap();
    assert!(rdna.is_wave64() && rdna.cu_mode());
    assert!(
        !target("gfx900")
            .with_attributes("-xnack")
            .unwrap()
            .xnack_enabled()
    );
    assert!(
        target("gfx900")
            .with_attributes("+wavefrontsize32")
            .is_err()
    );
    assert!(target("gfx900").with_attributes("+avx").is_err());
}

#[test]
fn the_largest_work_group_bounds_vgprs() {
    let ceilings = [
        "gfx700", "gfx908", "gfx90a", "gfx1030", "gfx1100", "gfx1201",
    ]
    .map(|id| target(id).register_budget(1, 1024).total_vgprs);
    assert_eq!(ceilings, [64, 64, 128, 128, 192, 192]);
}

#[test]
fn a_budget_gives_the_occupancy_it_was_asked_for() {
    for target in Target::all() {
        for waves in 1..=target.max_waves_per_simd() {
            let budget = target.register_budget(waves, 1);
            assert!(target.waves_for_vgprs(budget.total_vgprs) >= waves);
            assert!(target.waves_for_sgprs(budget.sgprs + target.extra_sgprs(true, true)) >= waves);
        }
    }
}

#[test]
fn lds_limits_occupancy() {
    assert_eq!(target("gfx900").waves_for_lds(0, 256), 10);
    assert_eq!(target("gfx900").waves_for_lds(32 * 1024, 256), 2);
    assert_eq!(target("gfx1100").waves_for_lds(32 * 1024, 256), 8);
    assert_eq!(target("gfx900").max_scratch_bytes(), 131056);
}
