//! `rgcn run`.

mod argument;
mod image;
mod npy;
mod number;

use crate::failure::Failure;
use crate::files;
use crate::settings::Settings;
use argument::Argument;
use clap::Args;
use rgcn::simulator::{Arg, Device, Dispatch, Error, Executable, Statistics, Trace, WaveOrder};
use rgcn::{Compiler, KernelKind, Source, Target};
use std::num::NonZeroUsize;
use std::path::PathBuf;

const USUAL_PROCESSOR: &str = "gfx1100";

const ARGUMENT_HELP: &str = "\
Each kernel argument is one of:
  TYPE=VALUES    a value; several make a vector or a structure (i32=7, f32=1,2,3)
  TYPExN         a buffer of N zeros (f32x64)
  TYPExN=VALUES  a buffer of these values, repeated to fill it (i8x16=1,-1)
  TYPExN=iota    a buffer of 0, 1, 2, ...
  TYPExN=@FILE   a buffer with a file's bytes
  FILE.npy       a buffer with a NumPy array
  image=ARRAY[,WORD...]
                 an image of FILE.npy, or of zeros (f32x8x8x4), with channels last
  sampler=WORD[,WORD...]
                 a sampler
  local=BYTES    a pointer to this much LDS
  null           a null pointer
TYPE is i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32 or f64.

An image's words are, with the default first:
  its kind       2d, 1d, 3d, 1d_array, 2d_array or 1d_buffer
  its order      r, rg or rgba by the array; a, ra, rgb, bgra, argb, srgba, intensity,
                 luminance or depth
  its channels   the array's type; unorm8, snorm8, unorm16, snorm16, unorm555, unorm565
                 or unorm101010
and a sampler's, for a shader that takes the two combined. Those are:
  nearest or linear; normalized;
  clamp_to_edge, clamp, repeat, mirrored_repeat or none.";

#[derive(Args)]
#[command(after_help = ARGUMENT_HELP)]
pub struct Command {
    /// A code object, or a module to compile first
    file: PathBuf,
    /// The kernel's arguments, in order
    #[arg(value_name = "ARGUMENT", value_parser = Argument::parse)]
    arguments: Vec<Argument>,
    /// The kernel to launch [default: the only one]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// How many work-groups to launch
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = sizes)]
    groups: [u32; 3],
    /// The work-items in a work-group [default: the size that the kernel requires, or else one
    /// wave]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    group_size: Option<[u32; 3]>,
    /// Scratch to add for each work-item, if the depth of the kernel's stack is unknown
    #[arg(long, value_name = "BYTES", default_value_t = Dispatch::DYNAMIC_STACK_BYTES)]
    dynamic_stack: u32,
    /// Let the kernel store undefined values, such as padding
    #[arg(long)]
    allow_undefined_stores: bool,
    /// Move the results of approximate instructions within their documented error
    #[arg(long)]
    perturb: bool,
    /// Let the waves of each work-group take their turns in a random order
    #[arg(long)]
    shuffle_waves: bool,
    /// Chooses those errors, that order, and the junk in undefined registers
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Stop after this many wave instructions
    #[arg(long, value_name = "N", default_value_t = Dispatch::STEP_LIMIT)]
    step_limit: u64,
    /// Print each instruction of one wave, and its results, to standard error; the work-group is 0
    /// unless given
    #[arg(long, value_name = "[X[,Y[,Z]]:]WAVE", value_parser = wave)]
    trace: Option<([u32; 3], u32)>,
    /// Also look for races between work-groups
    #[arg(long)]
    global_races: bool,
    /// How many threads share the work-groups [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Also print how many instructions ran
    #[arg(long)]
    stats: bool,
    /// The processor to compile a module for [default: the one that it names, or else gfx1100]
    #[arg(long, value_name = "GFX")]
    mcpu: Option<Target>,
    #[command(flatten)]
    settings: Settings,
}

impl Command {
    pub fn run(&self) -> Result<(), Failure> {
        let failed = |error: Error| Failure::at(&self.file, error);
        let mut executable = Executable::parse(&self.code_object()?).map_err(failed)?;
        let mut device = Device::new();
        let mut launch = self.launch(&executable)?;
        let (mut buffers, mut images) = (Vec::new(), Vec::new());
        for (index, argument) in self.arguments.iter().enumerate() {
            launch.args.push(match argument {
                Argument::Value(bytes) => Arg::Bytes(bytes.clone()),
                Argument::Local(bytes) => Arg::Local(*bytes),
                Argument::Buffer(number, contents) => {
                    let buffer = device.alloc(contents).map_err(failed)?;
                    buffers.push((index, number, buffer));
                    buffer.into()
                }
                Argument::Sampler(sampler) => {
                    device.alloc(&sampler.descriptor()).map_err(failed)?.into()
                }
                Argument::Image {
                    number,
                    texels,
                    shape,
                    sampler,
                } => {
                    let image = device
                        .alloc_image(executable.target(), *shape, texels, *sampler)
                        .map_err(Failure::usage)?;
                    images.push((index, number, image));
                    image.into()
                }
            });
        }
        let outcome = device.construct(&mut executable, &launch);
        files::print(executable.take_printed())?;
        outcome.map_err(failed)?;

        let mut print = files::note;
        let trace = self
            .trace
            .map(|(group, wave)| Trace::new(group, wave, &mut print));
        let outcome = device.launch_traced(&mut executable, &launch, trace);
        files::print(executable.take_printed())?;
        let statistics = outcome.map_err(|error| match error {
            Error::Launch(_) => Failure::usage(error),
            _ => failed(error),
        })?;

        let outcome = device.destruct(&mut executable, &launch);
        files::print(executable.take_printed())?;
        outcome.map_err(failed)?;

        for warning in &statistics.warnings {
            files::note(&format!("warning: {warning}\n"));
        }
        let mut results = std::collections::BTreeMap::new();
        for (index, number, buffer) in buffers {
            let bytes = device.bytes(buffer).map_err(failed)?;
            results.insert(index, number.show(bytes, device.undefined_bits(buffer)));
        }
        for (index, number, image) in images {
            let texels = device.read_image(image).map_err(failed)?;
            let undefined = device.undefined_image_bits(image);
            results.insert(index, number.show(&texels, Some(&undefined)));
        }
        for (index, numbers) in results {
            files::print(format!("{index}: {numbers}\n"))?;
        }
        if self.stats {
            let Statistics {
                instructions,
                waves,
                cycles,
                ..
            } = statistics;
            files::print(format!(
                "waves: {waves}\ninstructions: {instructions}\nestimated cycles: {cycles}\n"
            ))?;
        }
        Ok(())
    }

    fn code_object(&self) -> Result<Vec<u8>, Failure> {
        let contents = files::read(&self.file)?;
        if contents.starts_with(b"\x7fELF") {
            return Ok(contents);
        }
        let target = self.mcpu.map_or_else(|| self.named_target(&contents), Ok)?;
        let (mut options, name) = (self.settings.options(target)?, self.file.to_string_lossy());
        options.line_tables = true;
        let compiled = Compiler::new().compile(Source::new(&contents).named(&name), &options);
        compiled
            .map(rgcn::CodeObject::into_bytes)
            .map_err(|error| Failure::compiling(&self.file, &contents, &error))
    }

    fn named_target(&self, module: &[u8]) -> Result<Target, Failure> {
        let usual = USUAL_PROCESSOR.parse().map_err(Failure::usage)?;
        let named = Source::new(module).named_target(&self.settings.reading_options(usual)?);
        Ok(named
            .map_err(|error| {
                Failure::at(&self.file, format_args!("{error}; choose one with --mcpu"))
            })?
            .unwrap_or(usual))
    }

    fn launch(&self, object: &Executable) -> Result<Dispatch, Failure> {
        let mut ordinary = Vec::from_iter(object.kernels());
        ordinary.retain(|kernel| kernel.kind == KernelKind::Normal);
        let kernel = match (&self.kernel, &ordinary[..]) {
            (None, []) => return Err(Failure::at(&self.file, "there is no kernel to run")),
            (None, &[only]) => Some(only),
            (name, _) => name.as_ref().and_then(|name| object.kernel(name)),
        };
        let kernel = kernel.ok_or_else(|| {
            let names: Vec<&str> = ordinary.iter().map(|kernel| kernel.name.as_str()).collect();
            Failure::usage(format_args!(
                "--kernel must name one of: {}",
                names.join(", ")
            ))
        })?;
        let group_size = self.group_size.unwrap_or(kernel.usual_work_group_size);
        let mut launch = Dispatch::new(&kernel.name, self.groups, group_size);
        launch.dynamic_lds_bytes = self.settings.dynamic_lds;
        launch.dynamic_stack_bytes = self.dynamic_stack;
        launch.allow_warnings = true;
        launch.allow_undefined_stores = self.allow_undefined_stores;
        launch.estimate_cycles = self.stats;
        launch.perturb = self.perturb;
        launch.wave_order = if self.shuffle_waves {
            WaveOrder::Shuffled
        } else {
            WaveOrder::Forward
        };
        launch.seed = self.seed;
        launch.find_global_races = self.global_races;
        launch.threads = self.jobs.map_or(0, usize::from);
        launch.step_limit = self.step_limit;
        if let Some((group, wave)) = self.trace {
            let waves = group_size
                .into_iter()
                .fold(1, u32::saturating_mul)
                .div_ceil(kernel.wave_size);
            if wave >= waves
                || group
                    .iter()
                    .zip(self.groups)
                    .any(|(&id, count)| id >= count)
            {
                let [x, y, z] = self.groups.map(|count| count - 1);
                let last = waves - 1;
                return Err(Failure::usage(format_args!(
                    "--trace names no wave; the last is {x},{y},{z}:{last}"
                )));
            }
        }
        Ok(launch)
    }
}

/// Up to three numbers, none below `least`, which stands for those that are left out.
fn axes(text: &str, least: u32) -> Option<[u32; 3]> {
    let mut numbers = [least; 3];
    for (axis, word) in text.split(',').enumerate() {
        *numbers.get_mut(axis)? = word.parse().ok().filter(|&number| number >= least)?;
    }
    Some(numbers)
}

fn sizes(text: &str) -> Result<[u32; 3], &'static str> {
    axes(text, 1).ok_or("expected one to three positive numbers")
}

fn wave(text: &str) -> Result<([u32; 3], u32), &'static str> {
    let (group, wave) = text.split_once(':').unwrap_or(("0", text));
    axes(group, 0)
        .zip(wave.parse().ok())
        .ok_or("expected a wave such as 0, or a work-group and a wave such as 2,1:0")
}
