//! Modules given straight to the emitter, with every kind of input, argument, variable and awkward
//! name.

use super::Forms;
use rgcn_emit::{Emitter, Format, Options, Version};
use rgcn_gpus::{Feature, Target};
use rgcn_isa::program::*;
use rgcn_isa::{Inst, Opcode, Operand, Reg};
use rgcn_tests::suite;

fn plain_kernel(name: &str) -> Kernel {
    let mut kernel = Kernel::default();
    kernel.info.name = name.into();
    kernel.end_block(Terminator::End, false);
    kernel
}

fn demanding_kernel(target: Target) -> Kernel {
    let argument = |name: &str, offset, size, kind| Argument {
        name: name.into(),
        offset,
        size,
        align: size,
        kind,
        declaration: Default::default(),
    };
    let buffer = |space, access| ArgumentKind::Buffer { space, access };
    let info = KernelInfo {
        name: "a kernel: 1".into(),
        phase: None,
        enqueue_handle: String::new(),
        is_weak: false,
        arguments: vec![
            argument(
                "out",
                0,
                8,
                buffer(ArgumentSpace::Global, Some(Access::WriteOnly)),
            ),
            argument("n", 8, 2, ArgumentKind::Value),
            argument("12", 12, 4, ArgumentKind::DynamicLds { pointee_align: 16 }),
            argument("é \"; #", 16, 8, buffer(ArgumentSpace::Flat, None)),
            argument("", 32, 32, ArgumentKind::Value),
        ],
        hidden: HiddenArguments {
            hostcall_buffer: true,
            apertures: true,
            queue: true,
            ..Default::default()
        },
        inputs: Inputs {
            scratch: true,
            flat_scratch: true,
            dispatch_ptr: true,
            queue_ptr: true,
            kernarg_ptr: true,
            dispatch_id: true,
            work_group_id: [true, false, true],
            work_item_id: [true; 3],
            preloaded: 0,
        },
        lds_bytes: 1000,
        scratch_bytes: 300,
        has_dynamic_stack: true,
        frame: Default::default(),
        registers: RegisterCounts {
            sgprs: 43,
            vgprs: 37,
            agprs: if target.has(Feature::Mfma) { 50 } else { 0 },
            spilled_sgprs: 2,
            spilled_vgprs: 3,
        },
        max_work_group_size: None,
        required_work_group_size: Some([16, 4, 2]),
        has_uniform_work_groups: true,
        f32_denormals: Denormals::Flush,
        f16_f64_denormals: Denormals::Keep,
        clears_ieee: false,
    };
    let mut kernel = Kernel {
        info,
        ..Kernel::default()
    };
    let (address, loaded) = (Reg::sgpr(20, 2), Reg::sgpr(22, 1));
    for (global, offset) in [(0, 0), (1, 4), (2, -64), (3, 0)] {
        kernel.items.extend([
            Item::GlobalAddress {
                sgpr: address.index,
                global: GlobalId(global),
                offset,
            },
            Inst::unary(Opcode::SLoadB32, loaded, address).into(),
            Inst::unary(Opcode::VMovB32, Reg::vgpr(1, 1), loaded).into(),
            Inst::binary(Opcode::SAddU32, Reg::VCC_LO, loaded, Operand::imm(1000)).into(),
        ]);
    }
    kernel.end_block(
        Terminator::Branch {
            condition: Condition::VccZero,
            taken: 0,
            not_taken: 1,
        },
        true,
    );
    kernel.end_block(Terminator::End, false);
    kernel
}

fn globals() -> Vec<Global> {
    let global = |name: &str, size, align, bytes: &[u8]| Global {
        name: name.into(),
        size,
        align,
        bytes: bytes.into(),
        is_exported: !name.is_empty(),
        ..Global::default()
    };
    let pointer = |offset, to, addend| GlobalPointer {
        offset,
        to: GlobalId(to),
        addend,
    };
    vec![
        Global {
            is_constant: true,
            ..global("", 37, 128, &[7; 21])
        },
        global("counter", 6, 2, &[1, 2, 3]),
        global("zero filled", 100_000, 4096, &[0; 3]),
        Global {
            pointers: vec![pointer(8, 0, 5), pointer(24, 2, -1)],
            ..global("pointers", 40, 8, &[9; 20])
        },
    ]
}

fn emit(
    kernels: &[Kernel],
    globals: &[Global],
    target: Target,
    version: Version,
) -> Result<Forms, String> {
    let form = |format| {
        let mut emitter = Emitter::new();
        emitter.begin(target, Options { format, version });
        let added = kernels
            .iter()
            .try_for_each(|kernel| emitter.add_kernel(&mut kernel.clone()).map(drop));
        added
            .and_then(|()| emitter.finish(globals))
            .map_err(|error| error.to_string())
    };
    Ok(Forms {
        code_object: form(Format::CodeObject)?,
        relocatable: form(Format::Relocatable)?,
        listing: String::from_utf8(form(Format::Listing)?).map_err(|error| error.to_string())?,
    })
}

/// Two kernels and four variables.
pub fn module(target: Target, version: Version) -> Result<Forms, String> {
    emit(
        &[plain_kernel("first"), demanding_kernel(target)],
        &globals(),
        target,
        version,
    )
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_processor() {
    let variants = [
        "gfx90a:sramecc+:xnack-",
        "gfx900:xnack+",
        "gfx1100-wave64",
        "gfx1201-wave64",
    ]
    .map(suite::target);
    let cu_mode = suite::target("gfx1030").with_cu_mode(true);
    let name = |target: &Target| suite::label(*target);
    let targets = suite::sample(
        Target::all().chain(variants).chain([cu_mode]).collect(),
        5,
        name,
    );
    suite::check_all(&targets, name, |&target| {
        module(target, Version::V5)?.check("synthetic", target)
    });
}

#[test]
#[ignore = "needs LLVM 22"]
fn version_six_and_modules_without_kernels() {
    let target = suite::target("gfx900");
    module(target, Version::V6)
        .and_then(|forms| forms.check("six", target))
        .unwrap();
    emit(&[], &globals(), target, Version::V5)
        .and_then(|forms| forms.check("data", target))
        .unwrap();
    emit(&[], &[], target, Version::V5)
        .and_then(|forms| forms.check("empty", target))
        .unwrap();
}

#[test]
#[ignore = "needs LLVM 22"]
fn far_branches() {
    let (mut kernel, target) = (Kernel::default(), suite::target("gfx1100"));
    kernel.info.name = "far".into();
    kernel.end_block(
        Terminator::Branch {
            condition: Condition::SccZero,
            taken: 2,
            not_taken: 1,
        },
        true,
    );
    kernel.items.resize(
        20_000,
        Inst::unary(Opcode::VMovB32, Reg::vgpr(0, 1), Operand::imm(1000)).into(),
    );
    kernel.items.push(Item::GlobalAddress {
        sgpr: 0,
        global: GlobalId(1),
        offset: 0,
    });
    kernel.end_block(
        Terminator::Branch {
            condition: Condition::SccZero,
            taken: 0,
            not_taken: 2,
        },
        false,
    );
    kernel.end_block(Terminator::End, false);
    emit(&[kernel], &globals(), target, Version::V5)
        .and_then(|forms| forms.check("far", target))
        .unwrap();
}
