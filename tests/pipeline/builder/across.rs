//! Shuffles, votes, reductions and scans.

use super::{FLOATS, GLOBAL, INTS, TARGETS, check, element, run_on};
use rgcn::builder::{Axis, Combine, Dpp, IntCond, KernelBuilder, Module, Type, Value};
use rgcn_tests::element::Element;
use rgcn_tests::trial::Trial;

const ITEMS: u32 = 128;

#[test]
fn values_of_any_type_move_between_lanes() {
    type Move = (fn(&mut KernelBuilder, Value) -> Value, fn(u32) -> u32);
    let moves: [Move; 7] = [
        (|k, it| k.shuffle(it, 9), |_| 9),
        (|k, it| k.shuffle_xor(it, 17), |lane| lane ^ 17),
        (|k, it| k.shuffle_up(it, 3), |lane| lane.wrapping_sub(3)),
        (|k, it| k.shuffle_down(it, 5), |lane| lane + 5),
        (|k, it| k.read_lane(it, 21), |_| 21),
        (|k, it| k.read_first_lane(it), |_| 0),
        (|k, it| k.shuffle_xor(it, 32), |lane| lane ^ 32),
    ];
    for (moved, source) in moves {
        let body = |k: &mut KernelBuilder, id| {
            let bytes = k.trunc(Type::I8, id);
            let members = [
                k.trunc(Type::I1, id),
                k.splat(Type::I8.vector(3), bytes),
                k.unsigned_to_float(Type::F64, id),
                k.unsigned_to_float(Type::F16, id),
                k.bitcast(Type::pointer(rgcn::builder::Space::Local), id),
            ];
            let ty = k.structure(&members.map(Value::ty));
            let whole = k.aggregate(ty, &members);
            let (whole, alone) = (moved(k, whole), members.map(|it| moved(k, it)));
            let total = k.variable(0);
            for members in [[0, 1, 2, 3, 4].map(|it| k.member(whole, it)), alone] {
                let byte = k.extract(members[1], 2);
                for term in [
                    k.zext(Type::I32, members[0]),
                    k.zext(Type::I32, byte),
                    k.float_to_unsigned(Type::I32, members[2]),
                    k.float_to_unsigned(Type::I32, members[3]),
                    k.bitcast(Type::I32, members[4]),
                ] {
                    let sum = k.add(total, term);
                    k.set(total, sum);
                }
            }
            k.get(total)
        };
        check(body, |id, wave| {
            let theirs = id / wave * wave + source(id % wave) % wave;
            2 * (theirs % 2 + 4 * theirs)
        });
    }
}

#[test]
fn lanes_vote_and_know_their_wave() {
    let body = |k: &mut KernelBuilder, id| {
        let (result, takes_part) = (k.variable(0), k.icmp(IntCond::Ugt, id, 2));
        k.if_then(takes_part, |k| {
            let (is_one, is_low) = (k.icmp(IntCond::Eq, id, 70), k.icmp(IntCond::Ult, id, 100));
            let wave = k.wave_id();
            k.set(result, wave);
            for truth in [k.wave_any(is_one), k.wave_all(is_low), k.elect()] {
                let (bit, shifted) = (k.zext(Type::I32, truth), k.shl(result, 1));
                let joined = k.or(shifted, bit);
                k.set(result, joined);
            }
        });
        k.get(result)
    };
    check(body, |id, size| {
        let first = id / size * size;
        let truths = [
            70 / size == id / size,
            first + size <= 100,
            id == first.max(3),
        ];
        let bits = truths
            .iter()
            .fold(id % ITEMS / size, |bits, &it| bits << 1 | u32::from(it));
        if id > 2 { bits } else { 0 }
    });
}

#[test]
fn dpp_reads_within_a_row() {
    type Pattern = (Dpp, fn(u32) -> u32);
    let patterns: [Pattern; 6] = [
        (Dpp::Quad([2, 0, 3, 3]), |lane| {
            lane & 12 | [2, 0, 3, 3][lane as usize % 4]
        }),
        (Dpp::RowShiftLeft(3), |lane| lane + 3),
        (Dpp::RowShiftRight(2), |lane| lane.wrapping_sub(2)),
        (Dpp::RowRotateRight(5), |lane| (lane + 11) % 16),
        (Dpp::RowMirror, |lane| 15 - lane),
        (Dpp::HalfRowMirror, |lane| lane ^ 7),
    ];
    for (pattern, source) in patterns {
        let mut module = Module::new();
        let mut k = module.kernel("k");
        let (id, out, old) = (
            k.global_id(Axis::X),
            k.parameter("", GLOBAL),
            k.int(Type::I64, -1),
        );
        let (own, slot) = (k.zext(Type::I64, id), k.element(out, Type::I64, id));
        let theirs = k.dpp(pattern, old, own);
        k.store(slot, theirs);
        k.finish().unwrap();
        let trial = Trial::new("k", [1; 3], [64, 1, 1]).zeros(Element::I64, 64);
        let wanted = Element::I64.pack((0..64).map(|id| match source(id % 16) {
            lane @ 0..16 => (id & 48 | lane).into(),
            _ => u64::MAX,
        }));
        run_on(&TARGETS[1..], &module, &trial, |found, _, label| {
            assert!(found[0] == wanted, "{label}: {pattern:?}");
        });
    }
}

/// Every sum and product of these is exact in every type.
fn term(combine: Combine, id: u32, lane: u32) -> f64 {
    let noise = (id * 2 + lane).wrapping_mul(0x9e37_79b9) >> 24;
    match combine {
        Combine::Mul | Combine::FMul if id % 50 == 7 => 2.0,
        Combine::Mul | Combine::FMul => f64::from(noise % 2) * 2.0 - 1.0,
        Combine::Add | Combine::FAdd => f64::from(noise % 3) - 1.0,
        _ => f64::from(noise) - 128.0,
    }
}

fn combined(combine: Combine, terms: impl Iterator<Item = f64>) -> Option<f64> {
    use Combine::*;
    terms.reduce(|a, b| match combine {
        Add | FAdd => a + b,
        Mul | FMul => a * b,
        SMin | FMin => a.min(b),
        SMax | FMax => a.max(b),
        UMin => (a as i64 as u64).min(b as i64 as u64) as i64 as f64,
        UMax => (a as i64 as u64).max(b as i64 as u64) as i64 as f64,
        And => (a as i64 & b as i64) as f64,
        Or => (a as i64 | b as i64) as f64,
        _ => (a as i64 ^ b as i64) as f64,
    })
}

#[test]
fn reductions_and_scans_combine_the_lanes_that_take_part() {
    use Combine::*;
    type Form = (
        fn(&mut KernelBuilder, Combine, Value) -> Value,
        fn(u32, u32, u32) -> bool,
    );
    // The first four leave some lanes of the last wave out.
    let forms: [Form; 7] = [
        (
            |k, op, it| k.wave_reduce(op, it),
            |own, other, wave| own / wave == other / wave,
        ),
        (
            |k, op, it| k.wave_inclusive_scan(op, it),
            |own, other, wave| (own / wave * wave..=own).contains(&other),
        ),
        (
            |k, op, it| k.wave_exclusive_scan(op, it),
            |own, other, wave| (own / wave * wave..own).contains(&other),
        ),
        (
            |k, op, it| k.wave_reduce_clusters(op, it, 8),
            |own, other, _| own / 8 == other / 8,
        ),
        (|k, op, it| k.work_group_reduce(op, it), |_, _, _| true),
        (
            |k, op, it| k.work_group_inclusive_scan(op, it),
            |own, other, _| other <= own,
        ),
        (
            |k, op, it| k.work_group_exclusive_scan(op, it),
            |own, other, _| other < own,
        ),
    ];
    let takes_part = |form: usize, id: u32| form >= 4 || id < 100 || id % 2 == 1;
    let ints = [Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax];
    let ints = ints.into_iter().zip(INTS.into_iter().cycle());
    let sums = INTS
        .map(|lane| (Add, lane))
        .into_iter()
        .chain(FLOATS.map(|lane| (FAdd, lane)));
    for (combine, lane) in ints
        .chain(sums)
        .chain([FMul, FMin, FMax].into_iter().zip(FLOATS))
    {
        let (mut module, ty) = (Module::new(), lane.vector(2));
        let mut k = module.kernel("k");
        let (id, out, input) = (
            k.global_id(Axis::X),
            k.parameter("", GLOBAL),
            k.parameter("", GLOBAL),
        );
        let slot = k.element(input, ty, id);
        let (own, is_early, is_odd) = (
            k.load(ty, slot),
            k.icmp(IntCond::Ult, id, 100),
            k.trunc(Type::I1, id),
        );
        let is_active = k.or(is_early, is_odd);
        let store = |k: &mut KernelBuilder, form: usize| {
            let (result, place) = (
                forms[form].0(k, combine, own),
                k.add(id, form as u32 * ITEMS),
            );
            let slot = k.element(out, ty, place);
            k.store(slot, result);
        };
        k.if_then(is_active, |k| (0..4).for_each(|form| store(k, form)));
        (4..7).for_each(|form| store(&mut k, form));
        k.finish().unwrap();
        let trial = Trial::new("k", [1; 3], [ITEMS, 1, 1]).zeros(element(ty), 14 * ITEMS as usize);
        let trial = trial.numbers(
            element(ty),
            (0..2 * ITEMS).map(|it| term(combine, it / 2, it % 2)),
        );
        run_on(
            &["gfx700", "gfx942", "gfx1100"],
            &module,
            &trial,
            |found, wave, label| {
                for (bits, place) in element(ty).unpack(&found[0]).zip(0..) {
                    let (form, id) = ((place / 2 / ITEMS) as usize, place / 2 % ITEMS);
                    let others = (0..ITEMS)
                        .filter(|&it| takes_part(form, it) && forms[form].1(id, it, wave));
                    let wanted = combined(combine, others.map(|it| term(combine, it, place % 2)));
                    let wanted = wanted.or(matches!(combine, Add | FAdd).then_some(0.0));
                    if let Some(wanted) = wanted.filter(|_| takes_part(form, id)) {
                        let found = element(ty).number(bits);
                        assert_eq!(
                            found, wanted,
                            "{label}: {combine:?} of {ty:?}, form {form}, item {id}"
                        );
                    }
                }
            },
        );
    }
}
