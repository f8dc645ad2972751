//! Each test builds a few instructions, emits them and reads the result.

mod files;
mod flow;
mod hazards;
mod hints;
mod interleave;
mod pairs;
mod waits;

use crate::{Emitter, Error, Format, Options};
use rgcn_gpus::Target;
use rgcn_isa::program::{Global, Item, Kernel, Terminator};
use rgcn_isa::{Inst, Opcode, Operand, Reg};

/// A target id, with `-wave64` where that is not the default.
fn target(label: &str) -> Target {
    match label.strip_suffix("-wave64") {
        Some(id) => Target::parse(id).unwrap().with_wave_size(64).unwrap(),
        None => Target::parse(label).unwrap(),
    }
}

fn v(index: u8) -> Reg {
    Reg::vgpr(index, 1)
}

fn s(index: u8) -> Reg {
    Reg::sgpr(index, 1)
}

fn inst(opcode: Opcode, defs: &[Reg], srcs: &[Reg]) -> Inst {
    Inst::new(
        opcode,
        defs,
        &srcs.iter().map(|&reg| reg.into()).collect::<Vec<_>>(),
    )
}

fn mov(to: Reg, from: Reg) -> Inst {
    Inst::unary(
        if to.is_vector() {
            Opcode::VMovB32
        } else {
            Opcode::SMovB32
        },
        to,
        from,
    )
}

fn load(to: u8) -> Inst {
    inst(Opcode::GlobalLoadB32, &[v(to)], &[Reg::vgpr(0, 2)])
}

fn store(data: Reg) -> Inst {
    let opcode = if data.count == 4 {
        Opcode::GlobalStoreB128
    } else {
        Opcode::GlobalStoreB32
    };
    Inst::new(
        opcode,
        &[],
        &[Reg::vgpr(0, 2).into(), Operand::None, data.into()],
    )
}

fn kernel<T: Into<Item> + Copy>(blocks: &[(&[T], Terminator)]) -> Kernel {
    let mut kernel = Kernel::default();
    kernel.info.name = "k".into();
    kernel.info.max_work_group_size = Some(64);
    for (items, terminator) in blocks {
        kernel.items.extend(items.iter().map(|&item| item.into()));
        kernel.end_block(*terminator, false);
    }
    kernel
}

fn emit(
    label: &str,
    format: Format,
    kernels: &[Kernel],
    globals: &[Global],
) -> Result<Vec<u8>, Error> {
    let mut emitter = Emitter::new();
    emitter.begin(
        target(label),
        Options {
            format,
            ..Options::default()
        },
    );
    for kernel in kernels {
        emitter.add_kernel(&mut kernel.clone())?;
    }
    emitter.finish(globals)
}

/// The kernel's instructions and labels, as the listing has them.
fn lines(label: &str, kernel: Kernel) -> Vec<String> {
    let globals = [Global {
        size: 4,
        align: 4,
        ..Global::default()
    }];
    let listing =
        String::from_utf8(emit(label, Format::Listing, &[kernel], &globals).unwrap()).unwrap();
    let code = listing.lines().skip_while(|line| *line != "k:").skip(1);
    code.take_while(|line| !line.starts_with(".Lend"))
        .map(|line| line.trim().to_owned())
        .collect()
}

fn is_hint(line: &str) -> bool {
    line.starts_with("s_clause") || line.starts_with("s_delay_alu")
}

/// What the emitter adds to straight code, hints apart, with `_` for each instruction that was
/// given.
fn padded<T: Into<Item> + Copy>(label: &str, items: &[T]) -> String {
    let given = items.iter().filter_map(|&item| {
        if let Item::Inst(inst) = item.into() {
            Some(inst)
        } else {
            None
        }
    });
    let mut given = given
        .map(|inst| inst.opcode.mnemonic(target(label)))
        .peekable();
    let mut lines = lines(label, kernel(&[(items, Terminator::End)]));
    lines.pop();
    lines.retain(|line| !is_hint(line));
    for line in &mut lines {
        if given
            .next_if(|mnemonic| line.starts_with(mnemonic))
            .is_some()
        {
            *line = "_".into();
        }
    }
    lines.join("; ").replace("_; ", "_ ").replace("; _", " _")
}
