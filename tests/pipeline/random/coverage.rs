//! What the generator reaches. Run with `--nocapture` to see what it does not.

use super::launch::Shape;
use super::{generate, name, seeds, targets_for};
use rgcn::{Compiler, Source};
use rgcn_ir::{Cfg, Op, text};
use rgcn_isa::Opcode;
use rgcn_tests::builds::Build;
use rgcn_tests::{interpreted, paths, suite};
use std::collections::{BTreeSet, HashSet};

/// The operations whose results are approximate, depend on the target or the time, or stop the
/// kernel, and those that only front ends and the optimiser make.
const NEVER_GENERATED: &str = "const undef global_addr stack_addr param exp exp2 exp10 log log2 log10 sin cos pow \
    rcp rsq hw_sqrt hw_exp2 hw_log2 hw_sin hw_cos div_scale div_scale_flag div_fmas div_fixup trig_preop \
    cvt_pknorm_i16 cvt_pknorm_u16 cvt_pk_u8 cvt_f32_fp8 cvt_f32_bf8 cvt_pk_fp8 cvt_pk_bf8 dot2_f16 dot2_bf16 \
    matrix trap debug_trap clock real_time queue_ptr dispatch_id static_lds_size buffer_index \
    load_transposed append exit command wave_id bpermute_fi";

#[test]
fn the_generator_reaches_every_exact_operation_and_its_text_round_trips() {
    let (mut ops, mut irreducible) = (HashSet::new(), 0);
    for (seed, target) in (0..900).zip(
        ["gfx906", "gfx1100", "gfx950", "gfx1201"]
            .map(suite::target)
            .into_iter()
            .cycle(),
    ) {
        let text = generate(seed, target, false);
        let module = interpreted::parse(&text).unwrap();
        assert_eq!(Shape::of(&text).comment() + &text::print(&module), text);
        for function in module.functions.values() {
            let values = function
                .blocks
                .keys()
                .flat_map(|block| function.insts(block));
            ops.extend(values.map(|&value| function[value].op));
            irreducible += u32::from(!Cfg::new(function).is_reducible());
        }
    }
    let is_excused = |op: &&Op| {
        op.is_internal()
            || op.is_image()
            || NEVER_GENERATED.split(' ').any(|name| name == op.name())
    };
    let missed: Vec<_> = Op::ALL
        .iter()
        .filter(|op| !ops.contains(op) && !is_excused(op))
        .collect();
    assert!(missed.is_empty(), "never generated: {missed:?}");
    assert!(
        irreducible >= 14,
        "only {irreducible} irreducible functions"
    );
}

/// Selection is plain code, so the opcodes that its source names stand for its rules.
#[test]
#[ignore = "a report, and slow"]
fn most_opcodes_that_selection_names_are_reached() {
    let listings = suite::check_all(&seeds(2000), name, |&seed| {
        let target = targets_for(seed)[0];
        let text = generate(seed, target, false);
        let code = Compiler::new().compile(
            Source::new(&text),
            &Build::ALL[seed as usize % 3].options(target),
        );
        let object =
            rgcn_check::object::CodeObject::parse(code.map_err(|e| e.to_string())?.bytes())
                .map_err(|e| e.to_string())?;
        let (function, mut opcodes) = (object.functions().next().ok_or("no code")?, HashSet::new());
        let mut rest = &object.image[function.address as usize..][..function.size as usize];
        while let Ok((inst, size)) = rgcn_isa::decode(rest, target) {
            opcodes.insert(inst.opcode);
            rest = &rest[size..];
        }
        Ok(opcodes)
    });
    let reached: HashSet<Opcode> = listings.into_iter().flatten().collect();
    let files = paths::files(&paths::repository().join("isel/src"), "rs");
    let source: String = files
        .iter()
        .filter(|path| paths::stem(path) != "matrix")
        .map(|path| paths::read_text(path))
        .collect();
    let words: HashSet<_> = source.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let named: Vec<_> = Opcode::ALL
        .iter()
        .filter(|opcode| words.contains(format!("{opcode:?}").as_str()))
        .collect();
    let missed: BTreeSet<_> = named
        .iter()
        .filter(|opcode| !reached.contains(opcode))
        .map(|opcode| opcode.name())
        .collect();
    println!(
        "{} of the {} opcodes that selection names were never reached: {missed:?}",
        missed.len(),
        named.len()
    );
    assert!(missed.len() * 3 < named.len());
}
