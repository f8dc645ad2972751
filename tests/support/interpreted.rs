//! Runs a trial on the IR interpreter.

use crate::trial::{Argument, Buffers, Trial};
use rgcn_ir::interpret::{self, Fault, Interpreter, Launch, Summary};
use rgcn_ir::{Module, text};
use rgcn_sim::Arg;

#[derive(Clone, Copy)]
pub struct Settings {
    pub wave_size: u32,
    /// See [`Launch::strict`].
    pub strict: bool,
    pub step_limit: u64,
    /// See [`Interpreter::with_layout`].
    pub layout: u32,
}

pub struct Run {
    pub buffers: Buffers,
    /// For each byte of the buffers, the bits that are undefined.
    pub undefined: Buffers,
    pub summary: Summary,
}

/// Reads and verifies `.rir` text.
pub fn parse(source: &str) -> Result<Module, String> {
    let mut module = Module::default();
    text::parse(source.as_bytes(), 0, &mut module).map_err(|error| {
        format!(
            "line {}: {error}",
            source[..error.position.offset().unwrap_or(0)]
                .lines()
                .count()
        )
    })?;
    Ok(module)
}

/// Runs every work-group of the trial. Panics if the module lacks its kernel.
pub fn run(module: &Module, trial: &Trial, settings: Settings) -> Result<Run, Fault> {
    let given = &trial.launch;
    let (kernel, _) = module
        .kernels()
        .find(|(_, kernel)| kernel.name == given.kernel)
        .expect("the trial's kernel");
    let mut launch = Launch {
        dimensions: given.dimensions,
        global_offset: given.global_offset,
        dynamic_lds: given.dynamic_lds,
        preset_lds: given.preset_lds.clone(),
        step_limit: settings.step_limit,
        strict: settings.strict,
        ..Launch::new(kernel, given.grid, given.group, settings.wave_size)
    };
    let (mut interpreter, mut addresses) = (
        Interpreter::with_layout(module, settings.layout),
        Vec::new(),
    );
    for argument in &trial.arguments {
        launch.args.push(match argument {
            Argument::Buffer(_, contents) => {
                addresses.push(interpreter.alloc(contents));
                interpret::Argument::pointer(addresses[addresses.len() - 1])
            }
            Argument::Plain(Arg::Bytes(bytes)) => interpret::Argument::Bytes(bytes.clone()),
            Argument::Plain(Arg::Local(size)) => interpret::Argument::Local(*size),
            Argument::Opaque(_) => unreachable!("the interpreter has no images"),
        });
    }
    let summary = interpreter.run(&launch)?;
    let buffers = addresses
        .iter()
        .map(|&address| interpreter.read(address).to_vec())
        .collect();
    let undefined = addresses
        .iter()
        .map(|&address| interpreter.undefined_bits(address).to_vec())
        .collect();
    Ok(Run {
        buffers,
        undefined,
        summary,
    })
}
