//! Running a trial on the IR interpreter.

use crate::trial::{Argument, Buffers, Trial};
use rgcn_gpus::Target;
use rgcn_ir::Module;
use rgcn_ir::interpret::{self, Interpreter, Summary};
use rgcn_sim::Arg;

/// A module as the LLVM reader gives it, before any pass. `legacy` reads it as old LLVM did.
pub fn read(source: &[u8], target: Target, legacy: bool) -> Result<Module, String> {
    let options = rgcn_frontend::Options {
        target,
        open: Default::default(),
        spir_address_spaces: legacy,
        all_kernels: legacy,
        specialization: Vec::new(),
    };
    let mut module = Module::default();
    rgcn_frontend::Reader::new(&[rgcn_llvm::BITCODE, rgcn_llvm::TEXT])
        .read(&[source], &[], &options, &mut module)
        .map_err(|error| error.to_string())?;
    Ok(module)
}

/// How the interpreter runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    /// Chooses the addresses of variables and stack slots.
    pub layout: u32,
    /// Counts as undefined whatever may differ between correct compilations.
    pub strict: bool,
}

pub struct Outcome {
    pub buffers: Buffers,
    /// For each byte of each buffer, the bits that are undefined.
    pub undefined: Buffers,
    pub summary: Summary,
}

pub fn run(module: &Module, target: Target, trial: &Trial, mode: Mode) -> Result<Outcome, String> {
    let given = &trial.launch;
    let (kernel, _) = module
        .kernels()
        .find(|(_, kernel)| kernel.name == given.kernel)
        .ok_or("no such kernel")?;
    let mut interpreter = Interpreter::with_layout(module, mode.layout);
    let mut launch = interpret::Launch::new(kernel, given.grid, given.group, target.wave_size());
    launch.dynamic_lds = given.dynamic_lds;
    launch.preset_lds = given.preset_lds.clone();
    launch.step_limit = given.step_limit;
    launch.strict = mode.strict;
    let mut addresses = Vec::new();
    for argument in &trial.arguments {
        launch.args.push(match argument {
            Argument::Plain(Arg::Bytes(bytes)) => interpret::Argument::Bytes(bytes.clone()),
            Argument::Plain(Arg::Local(size)) => interpret::Argument::Local(*size),
            Argument::Opaque(_) => unreachable!("the interpreter has no images"),
            Argument::Buffer(_, contents) => {
                let address = interpreter.alloc(contents);
                addresses.push(address);
                interpret::Argument::pointer(address)
            }
        });
    }
    let summary = interpreter
        .run(&launch)
        .map_err(|fault| fault.to_string())?;
    Ok(Outcome {
        buffers: addresses
            .iter()
            .map(|&address| interpreter.read(address).to_vec())
            .collect(),
        undefined: addresses
            .iter()
            .map(|&address| interpreter.undefined_bits(address).to_vec())
            .collect(),
        summary,
    })
}
