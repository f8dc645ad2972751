//! Tests that need no outside tool. Results are checked by running the IR's interpreter.

mod small_floats;

use rgcn_frontend::{OpenSettings, Options, Reader};
use rgcn_ir::interpret::{Argument, Interpreter, Launch};
use rgcn_ir::{Denormals, Error, Module};
use spirv::{Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

const SAMPLE: &[u8] = include_bytes!("sample.spv");

fn options(specialization: &[(u32, u64)]) -> Options {
    let (target, specialization) = ("gfx1100".parse().unwrap(), specialization.to_vec());
    Options {
        target,
        open: OpenSettings::default(),
        spir_address_spaces: false,
        all_kernels: false,
        specialization,
    }
}

fn read(source: &[u8], specialization: &[(u32, u64)]) -> Result<Module, Error> {
    read_with(source, &options(specialization))
}

/// Whatever is read must pass the verifier.
fn read_with(source: &[u8], options: &Options) -> Result<Module, Error> {
    let mut module = Module::default();
    Reader::new(&[crate::SPIRV]).read(&[source], &[], options, &mut module)?;
    rgcn_ir::verify(&module).unwrap();
    Ok(module)
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Runs one work-group on buffers and then words, and returns the last buffer.
fn run(module: &Module, items: u32, buffers: &[&[u32]], words: &[u32]) -> Vec<u32> {
    let mut interpreter = Interpreter::new(module);
    let addresses: Vec<_> = buffers
        .iter()
        .map(|buffer| interpreter.alloc(&bytes(buffer)))
        .collect();
    let mut launch = Launch::new(
        module.kernels().next().unwrap().0,
        [items, 1, 1],
        [items, 1, 1],
        32,
    );
    launch
        .args
        .extend(addresses.iter().map(|&address| Argument::pointer(address)));
    launch
        .args
        .extend(words.iter().map(|&word| Argument::Bytes(bytes(&[word]))));
    interpreter.run(&launch).unwrap();
    let result = interpreter.read(*addresses.last().unwrap());
    result
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect()
}

#[test]
fn a_shader_takes_its_bindings_in_order_and_its_specialization() {
    let module = read(SAMPLE, &[(0, 3), (1, 4), (77, 0)]).unwrap();
    let kernel = module.kernels().next().unwrap().1.kernel.as_ref().unwrap();
    let arguments: Vec<_> = kernel
        .parameters
        .iter()
        .map(|it| (&*it.name, it.read_only, it.no_alias))
        .collect();
    let buffers = [
        ("set0_binding5", true, false),
        ("set1_binding0", false, true),
    ];
    assert_eq!(
        arguments,
        [
            buffers,
            [
                ("push_constants", false, false),
                ("set1_binding0_size", false, false)
            ]
        ]
        .concat()
    );
    assert_eq!(kernel.required_work_group_size, Some([3, 1, 1]));

    // `items[1].key` is word 8. The matrix has three rows of two, and its second column is 2, 3, 6.
    let settings = [[0; 8], [20; 8]].concat();
    let data = [[9.0, 2.0, 9.0, 3.0, 9.0, 6.0].map(f32::to_bits), [0; 6]].concat();
    let total = 100 + 3 * (20 + 1 + 1);
    assert_eq!(
        run(&module, 3, &[&settings, &data], &[100, 44])[6..9],
        [total + 5000 + 50000 + 1; 3]
    );
}

#[test]
fn the_byte_order_changes_nothing() {
    let swapped: Vec<u8> = SAMPLE
        .chunks(4)
        .flat_map(|word| word.iter().rev().copied())
        .collect();
    let [little, big] =
        [SAMPLE, &swapped].map(|source| rgcn_ir::text::print(&read(source, &[]).unwrap()));
    assert_eq!(little, big);
}

/// A module whose kernel, `%10`, has a pointer to words, `%11`, and then `body`. `%2` is the type
/// of a word, and `%5` its constant 1.
fn kernel(declarations: &[(Op, &[u32])], body: &[(Op, &[u32])]) -> Vec<u8> {
    let head: [(Op, &[u32]); 6] = [
        (
            Op::EntryPoint,
            &[ExecutionModel::Kernel as u32, 10, b'k' as u32],
        ),
        (Op::TypeVoid, &[1]),
        (Op::TypeInt, &[2, 32, 0]),
        (
            Op::TypePointer,
            &[3, StorageClass::CrossWorkgroup as u32, 2],
        ),
        (Op::TypeFunction, &[4, 1, 3]),
        (Op::Constant, &[2, 5, 1]),
    ];
    let start: [(Op, &[u32]); 3] = [
        (Op::Function, &[1, 10, 0, 4]),
        (Op::FunctionParameter, &[3, 11]),
        (Op::Label, &[12]),
    ];
    let instructions = [&head, declarations, &start, body, &[(Op::FunctionEnd, &[])]].concat();
    [
        bytes(&[spirv::MAGIC_NUMBER, 0x0001_0000, 0, 100, 0]),
        encoded(&instructions),
    ]
    .concat()
}

fn encoded(instructions: &[(Op, &[u32])]) -> Vec<u8> {
    let mut words = Vec::new();
    for &(op, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | op as u32);
        words.extend(operands);
    }
    bytes(&words)
}

#[test]
fn a_block_may_come_before_its_dominator() {
    let body: [(Op, &[u32]); 9] = [
        (Op::Branch, &[21]),
        (Op::Label, &[20]),
        (Op::IAdd, &[2, 31, 30, 5]),
        (Op::Store, &[32, 31]),
        (Op::Return, &[]),
        (Op::Label, &[21]),
        (Op::Load, &[2, 30, 11]),
        (Op::PtrAccessChain, &[3, 32, 11, 5]),
        (Op::Branch, &[20]),
    ];
    assert_eq!(
        run(&read(&kernel(&[], &body), &[]).unwrap(), 1, &[&[6, 0]], &[]),
        [6, 7]
    );
}

#[test]
fn errors_name_the_instruction_and_the_feature() {
    let error = |declarations: &[(Op, &[u32])], first: (Op, &[u32])| {
        read(&kernel(declarations, &[first, (Op::Return, &[])]), &[])
            .unwrap_err()
            .to_string()
    };
    assert!(
        error(&[(Op::TypeDeviceEvent, &[40])], (Op::Undef, &[40, 41]))
            .contains("needs device-side enqueue")
    );
    assert!(
        error(&[], (Op::ImageWrite, &[5, 5, 5]))
            .contains("`OpImageWrite` at byte 148 needs an image")
    );
    assert!(error(&[], (Op::IAdd, &[2, 41, 5, 99])).contains("uses %99, which is not a value"));
    assert!(error(&[], (Op::FAdd, &[2, 41, 5, 5])).contains("`OpFAdd` at byte 148 is ill-typed"));
    assert!(error(&[], (Op::IAdd, &[2, 41, 5])).contains("too few operands"));
    assert!(error(&[], (Op::IAdd, &[2, 41, 41, 5])).contains("does not dominate"));
}

#[test]
fn damaged_input_is_rejected_or_gives_valid_ir() {
    let (mut state, mut rejected) = (1_u64, 0);
    let mut next = || {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (state >> 33) as usize
    };
    for end in (200..SAMPLE.len()).step_by(10) {
        assert!(read(&SAMPLE[..end], &[]).is_err(), "{end}");
    }
    for _ in 0..3000 {
        // Small numbers in the low bytes of words are other ids and opcodes.
        let mut damaged = SAMPLE.to_vec();
        damaged[4 + next() % (SAMPLE.len() - 4) / 4 * 4] = (next() % 200) as u8;
        rejected += usize::from(read(&damaged, &[]).is_err());
    }
    assert!(rejected > 1500, "{rejected}");
}

/// Adds instructions before the module's types.
fn annotated(annotations: &[(Op, &[u32])], module: Vec<u8>) -> Vec<u8> {
    // The header has five words, and the entry point four.
    let (before, after) = module.split_at(4 * 9);
    [before, &encoded(annotations), after].concat()
}

#[test]
fn a_group_decorates_its_targets_and_their_members() {
    let annotations: [(Op, &[u32]); 6] = [
        (Op::Decorate, &[50, Decoration::Restrict as u32]),
        (Op::DecorationGroup, &[50]),
        (Op::GroupDecorate, &[50, 11]),
        (Op::Decorate, &[51, Decoration::Offset as u32, 12]),
        (Op::DecorationGroup, &[51]),
        (Op::GroupMemberDecorate, &[51, 40, 1]),
    ];
    let types: [(Op, &[u32]); 2] = [
        (Op::TypeStruct, &[40, 2, 2]),
        (
            Op::TypePointer,
            &[41, StorageClass::CrossWorkgroup as u32, 40],
        ),
    ];
    let body: [(Op, &[u32]); 4] = [
        (Op::Bitcast, &[41, 30, 11]),
        (Op::AccessChain, &[3, 31, 30, 5]),
        (Op::Store, &[31, 5]),
        (Op::Return, &[]),
    ];
    for (annotations, no_alias, words) in [
        (&annotations[..], true, [0, 0, 0, 1]),
        (&[], false, [0, 1, 0, 0]),
    ] {
        let module = read(&annotated(annotations, kernel(&types, &body)), &[]).unwrap();
        assert_eq!(
            module
                .kernels()
                .next()
                .unwrap()
                .1
                .kernel
                .as_ref()
                .unwrap()
                .parameters[0]
                .no_alias,
            no_alias
        );
        assert_eq!(run(&module, 1, &[&[0; 4]], &[]), words);
    }
}

#[test]
fn a_required_sub_group_size_must_be_the_waves() {
    let requiring = |size| {
        let mode: (Op, &[u32]) = (
            Op::ExecutionMode,
            &[10, ExecutionMode::SubgroupSize as u32, size],
        );
        read(&annotated(&[mode], kernel(&[], &[(Op::Return, &[])])), &[])
    };
    assert!(requiring(32).is_ok());
    assert!(
        requiring(16)
            .unwrap_err()
            .to_string()
            .contains("sub-groups of 16")
    );
}

#[test]
fn a_pointer_tells_the_size_of_its_type() {
    let body: [(Op, &[u32]); 3] = [
        (Op::SizeOf, &[2, 30, 11]),
        (Op::Store, &[11, 30]),
        (Op::Return, &[]),
    ];
    assert_eq!(
        run(&read(&kernel(&[], &body), &[]).unwrap(), 1, &[&[0]], &[]),
        [4]
    );
}

#[test]
fn the_scope_chooses_the_clock() {
    for (scope, clock) in [
        (spirv::Scope::Subgroup, "= clock"),
        (spirv::Scope::Device, "= real_time"),
    ] {
        let declarations: [(Op, &[u32]); 2] = [
            (Op::TypeVector, &[40, 2, 2]),
            (Op::Constant, &[2, 41, scope as u32]),
        ];
        let module = read(
            &kernel(
                &declarations,
                &[(Op::ReadClockKHR, &[40, 30, 41]), (Op::Return, &[])],
            ),
            &[],
        );
        assert!(rgcn_ir::text::print(&module.unwrap()).contains(clock));
    }
}

#[test]
fn modes_and_decorations_are_honoured_or_refused() {
    use ExecutionMode::*;
    let with = |annotations: &[(Op, &[u32])]| {
        read(
            &annotated(annotations, kernel(&[], &[(Op::Return, &[])])),
            &[],
        )
    };
    let error = |annotations: &[(Op, &[u32])]| with(annotations).unwrap_err().to_string();
    let flush: (Op, &[u32]) = (Op::ExecutionMode, &[10, DenormFlushToZero as u32, 16]);
    let module = with(&[flush]).unwrap();
    let launch = module.kernels().next().unwrap().1.kernel.clone().unwrap();
    assert_eq!(
        [launch.f32_denormals, launch.f16_f64_denormals],
        [Denormals::Keep, Denormals::Flush]
    );
    assert!(
        error(&[flush, (Op::ExecutionMode, &[10, DenormPreserve as u32, 64])])
            .contains("differently")
    );
    assert!(
        error(&[(Op::ExecutionMode, &[10, Initializer as u32])]).contains("passes no arguments")
    );
    assert!(
        error(&[(Op::ExecutionMode, &[10, RoundingModeRTPINTEL as u32, 32])])
            .contains("`RoundingModeRTPINTEL`")
    );
    assert!(error(&[(Op::ExecutionMode, &[10, 99_999])]).contains("unknown execution mode 99999"));
    assert!(error(&[(Op::Decorate, &[11, 99_999])]).contains("unknown decoration 99999"));
    assert!(
        error(&[(Op::DecorateId, &[3, Decoration::ArrayStrideIdEXT as u32, 5])])
            .contains("`ArrayStrideIdEXT`")
    );

    let reconverges: (Op, &[u32]) = (Op::ExecutionMode, &[10, MaximallyReconvergesKHR as u32]);
    let subgroups: (Op, &[u32]) = (
        Op::Capability,
        &[spirv::Capability::GroupNonUniformBallot as u32],
    );
    assert!(
        with(&[reconverges]).is_ok()
            && error(&[subgroups, reconverges]).contains("`MaximallyReconvergesKHR`")
    );
}

#[test]
fn a_sub_group_size_chooses_the_waves_unless_the_caller_has() {
    let mode: (Op, &[u32]) = (
        Op::ExecutionMode,
        &[10, ExecutionMode::SubgroupSize as u32, 64],
    );
    let source = annotated(&[mode], kernel(&[], &[(Op::Return, &[])]));
    assert!(
        read(&source, &[])
            .unwrap_err()
            .to_string()
            .contains("asks for sub-groups of 64")
    );
    let open = OpenSettings {
        wave_size: true,
        cu_mode: true,
    };
    assert_eq!(
        read_with(
            &source,
            &Options {
                open,
                ..options(&[])
            }
        )
        .unwrap()
        .wave_size,
        Some(64)
    );
}

#[test]
fn a_loops_controls_become_its_hint() {
    use rgcn_ir::Unroll;
    let sample: Vec<u32> = SAMPLE
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect();
    let merge = sample
        .iter()
        .position(|&word| word == 4 << 16 | Op::LoopMerge as u32)
        .unwrap();
    // The last has a dependency length ahead of its partial count.
    let cases: [(&[u32], _); 4] = [
        (&[0], None),
        (&[1], Some(Unroll::Full)),
        (&[2], Some(Unroll::NEVER)),
        (&[0x108, 9, 3], Some(Unroll::By(3))),
    ];
    for (controls, expected) in cases {
        let mut words = sample.clone();
        words[merge] += (controls.len() as u32 - 1) << 16;
        words.splice(merge + 3..merge + 4, controls.iter().copied());
        let module = read(&bytes(&words), &[]).unwrap();
        let blocks = module
            .functions
            .values()
            .flat_map(|function| function.blocks.values());
        let hints: Vec<_> = blocks
            .map(|block| block.unroll)
            .filter(|&hint| hint != Unroll::Unstated)
            .collect();
        assert_eq!(hints, Vec::from_iter(expected));
    }
}
