use super::*;
use crate::text;

/// Runs one work-group, and gives each work-item's `%result`, or `None` where that is undefined.
fn run(
    items: u32,
    declarations: &str,
    body: &str,
) -> Result<(Vec<Option<u32>>, Summary), FaultKind> {
    let text = format!(
        "rir 1\nkernel @k(%out: ptr<global>) {{\n%id: i32 = work_item_id x\n%at: i32 = shl %id, 2\n{body}\n\
         %wide: i64 = zext %at\n%to: ptr<global> = ptradd %out, %wide\nstore %to, %result\nreturn\n}}\n{declarations}"
    );
    let mut module = Module::default();
    text::parse(text.as_bytes(), 0, &mut module).unwrap();
    let mut interpreter = Interpreter::new(&module);
    let out = interpreter.alloc(&vec![0; 4 * items as usize]);
    let mut launch = Launch::new(FunctionId::from_u32(0), [items, 1, 1], [items, 1, 1], 32);
    (launch.args, launch.step_limit) = (vec![Argument::pointer(out)], 100_000);
    launch.strict = !body.contains("acquire");
    let summary = interpreter.run(&launch).map_err(|fault| fault.kind)?;
    let words = interpreter
        .read(out)
        .chunks(4)
        .zip(interpreter.undefined_bits(out).chunks(4));
    let word = |(bytes, marks): (&[u8], &[u8])| {
        (marks == [0; 4]).then(|| u32::from_le_bytes(bytes.try_into().unwrap()))
    };
    Ok((words.map(word).collect(), summary))
}

fn results(items: u32, declarations: &str, body: &str) -> Vec<u32> {
    run(items, declarations, body)
        .unwrap()
        .0
        .into_iter()
        .map(Option::unwrap)
        .collect()
}

#[test]
fn lanes_meet_at_a_join_and_wait_for_each_other_at_a_back_edge() {
    // Odd lanes take the first back edge early, yet all run the header's ballot together.
    let body = "%odd: i1 = trunc %id\njump head(0)\nhead(%n: i32):\n%all: i32 = ballot true\n\
        %done: i1 = icmp eq %n, 1\nbranch %done, exit, body\nbody:\nbranch %odd, head(1), late\n\
        late:\njump head(1)\nexit:\n%result: i32 = freeze %all";
    assert_eq!(results(4, "", body), [15; 4]);
    let body = "jump head(0)\nhead(%n: i32):\n%left: i32 = ballot true\n%next: i32 = add %n, 1\n\
        %done: i1 = icmp eq %n, %id\nbranch %done, exit, head(%next)\nexit:\n%all: i32 = ballot true\n\
        %high: i32 = shl %all, 8\n%result: i32 = or %high, %left";
    assert_eq!(results(3, "", body), [0x707, 0x706, 0x704]);
}

#[test]
fn lanes_meet_after_a_cycle_with_two_entries() {
    let body = "%odd: i1 = trunc %id\nbranch %odd, left, right\nleft:\nbranch true, exit, right\n\
        right:\njump left\nexit:\n%result: i32 = ballot true";
    assert_eq!(results(4, "", body), [15; 4]);
}

#[test]
fn a_barrier_orders_waves_and_its_absence_is_a_race() {
    let body = "%mine: ptr<local> = ptradd @tile, %at\nstore %mine, %id\nbarrier\n%far: i32 = sub 156, %at\n\
        %other: ptr<local> = ptradd @tile, %far\n%flat: ptr<flat> = spacecast %other\n%result: i32 = load %flat";
    let tile = "variable @tile local size(160)";
    let (values, summary) = run(40, tile, body).unwrap();
    assert!(
        values.into_iter().eq((0..40).rev().map(Some))
            && !summary.raced
            && !summary.stored_undefined
    );
    let summary = run(40, tile, &body.replace("barrier\n", "")).unwrap().1;
    assert!(summary.raced && summary.stored_undefined);
}

#[test]
fn a_wave_can_wait_for_another_through_memory() {
    let body = "%last: i1 = icmp eq %id, 32\nbranch %last, set, spin\nset:\nstore @flag, i32 9 release(agent)\n\
        jump spin\nspin:\n%result: i32 = load @flag acquire(agent)\n%wait: i1 = icmp eq %result, 0\n\
        branch %wait, spin, done\ndone:";
    assert_eq!(results(33, "variable @flag global size(4)", body), [9; 33]);
}

#[test]
fn calls_recurse_with_their_own_slots() {
    let factorial = "function @f(%n: i32) -> i32 {\nslot $n size(4)\nstore $n, %n\n%zero: i1 = icmp eq %n, 0\n\
        branch %zero, base, more\nbase:\nreturn 1\nmore:\n%less: i32 = sub %n, 1\n%rest: i32 = call @f(%less)\n\
        %again: i32 = load $n\n%all: i32 = mul %rest, %again\nreturn %all\n}";
    assert_eq!(
        results(6, factorial, "%result: i32 = call @f(%id)"),
        [1, 1, 2, 6, 24, 120]
    );
}

#[test]
fn a_buffer_checks_its_range() {
    let body = "%base: i32x2 = bitcast @data\n%descriptor: i32x4 = build %base, 8, 0\n\
        %pointer: ptr<buffer> = buffer_ptr %descriptor, %at\n%result: i32 = load %pointer";
    assert_eq!(
        results(4, "variable @data constant {\ni32 5, 6, 7\n}", body),
        [5, 6, 0, 0]
    );
}

#[test]
fn lanes_exchange_values() {
    for (line, expected) in [
        (
            "dpp 9, %id control(0x111) row_mask(15) bank_mask(15)",
            [9, 0, 1, 2],
        ),
        (
            "dpp 9, %id control(0x102) row_mask(15) bank_mask(15) bound_ctrl",
            [2, 3, 0, 0],
        ),
        ("swizzle %id pattern(0x41f)", [1, 0, 3, 2]),
        ("bpermute 8, %at", [8; 4]),
        ("permute 4, %id", [0, 3, 0, 0]),
        ("write_lane 7, 2, %id", [0, 1, 7, 3]),
        ("mbcnt_lo 5, 10", [10, 11, 11, 12]),
    ] {
        assert_eq!(
            results(4, "", &format!("%result: i32 = {line}")),
            expected,
            "{line}"
        );
    }
}

#[test]
fn undefined_bits_go_only_where_they_matter() {
    for (body, expected) in [
        (
            "%v: i16x2 = build 3, undef\n%w: i32 = bitcast %v\n%result: i32 = and %w, 0xff",
            Some(3),
        ),
        (
            "%v: i16x2 = build 3, undef\n%result: i32 = bitcast %v",
            None,
        ),
        ("%result: i32 = add nsw 0x7fffffff, 1", None),
        ("%result: i32 = shl 1, 32", None),
        ("%result: i32 = read_lane %id, 5", None),
        (
            "%nan: f32 = fsub inf, inf\n%result: i32 = bitcast %nan",
            None,
        ),
        (
            "%nan: f32 = fsub inf, inf\n%result: f32 = fmin %nan, 0x7",
            Some(7),
        ),
    ] {
        assert_eq!(run(1, "", body).unwrap().0, [expected], "{body}");
    }
}

#[test]
fn faults_stop_the_run() {
    for (body, expected) in [
        (
            "slot $s size(4)\n%p: ptr<private> = ptradd $s, 4\n%result: i32 = load %p",
            FaultKind::OutOfBounds(4),
        ),
        (
            "slot $s size(8)\n%p: ptr<private> = ptradd $s, 2\n%result: i32 = load %p",
            FaultKind::Misaligned(2),
        ),
        (
            "%result: i32 = load ptr<global> undef",
            FaultKind::Undefined,
        ),
        (
            "%result: i32 = freeze 0\njump spin\nspin:\nbranch true, spin, end\nend:",
            FaultKind::Limit,
        ),
    ] {
        assert_eq!(run(1, "", body).unwrap_err(), expected, "{body}");
    }
}
