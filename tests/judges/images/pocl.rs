//! Trials on PoCL, in a process of its own because it loads its own LLVM.
//!
//! The host reads the source and the launches as 32-bit words and counted bytes. For each launch it
//! writes a byte that says whether it ran, and if so the buffers and images.

use rgcn_sim::image::{ChannelOrder, ChannelType, Geometry};
use rgcn_tests::cache::cached;
use rgcn_tests::tools::CLANG;
use rgcn_tests::trial::{Argument, Buffers, Opaque, Trial};
use std::io::Write;
use std::process::{Command, Stdio};

const HOST: &str = include_str!("pocl.c");

pub fn order_constant(order: ChannelOrder) -> u32 {
    use ChannelOrder::*;
    let numbers = [
        (R, 0),
        (A, 1),
        (Rg, 2),
        (Ra, 3),
        (Rgb, 4),
        (Rgba, 5),
        (Bgra, 6),
        (Argb, 7),
        (Intensity, 8),
        (Luminance, 9),
        (Depth, 13),
        (Srgba, 17),
    ];
    0x10b0
        + numbers
            .iter()
            .find(|pair| pair.0 == order)
            .expect("a listed order")
            .1
}

pub fn type_constant(channel_type: ChannelType) -> u32 {
    use ChannelType::*;
    let types = [
        Snorm8,
        Snorm16,
        Unorm8,
        Unorm16,
        Unorm565,
        Unorm555,
        Unorm101010,
        I8,
        I16,
        I32,
        U8,
        U16,
        U32,
        F16,
        F32,
    ];
    0x10d0
        + types
            .iter()
            .position(|&each| each == channel_type)
            .expect("a listed type") as u32
}

fn geometry_constant(geometry: Geometry) -> u32 {
    use Geometry::*;
    0x10f1
        + [D2, D3, D2Array, D1, D1Array, Buffer]
            .iter()
            .position(|&each| each == geometry)
            .expect("a listed kind") as u32
}

#[derive(Default)]
struct Stream(Vec<u8>);

impl Stream {
    fn words(&mut self, words: &[u32]) -> &mut Self {
        self.0
            .extend(words.iter().flat_map(|word| word.to_le_bytes()));
        self
    }

    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.words(&[bytes.len() as u32]).0.extend(bytes);
        self
    }

    fn launch(&mut self, trial: &Trial) {
        let items = trial.launch.grid[0];
        self.bytes(trial.launch.kernel.as_bytes())
            .words(&[items, trial.arguments.len() as u32]);
        for argument in &trial.arguments {
            match argument {
                Argument::Buffer(_, contents) => self.words(&[0]).bytes(contents),
                Argument::Opaque(Opaque::Image(_, texels, shape, _)) => self
                    .words(&[
                        1,
                        geometry_constant(shape.geometry),
                        order_constant(shape.order),
                        type_constant(shape.channel_type),
                    ])
                    .words(&shape.size)
                    .bytes(texels),
                Argument::Opaque(Opaque::Sampler(sampler)) => self.words(&[
                    2,
                    sampler.is_normalized.into(),
                    0x1130 + sampler.addressing as u32,
                    0x1140 + u32::from(sampler.is_linear),
                ]),
                Argument::Plain(_) => unreachable!("the host takes no values"),
            };
        }
    }
}

fn run_host(input: &[u8]) -> Vec<u8> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let host = folder.path().join("host");
    let arguments = [
        "-x",
        "c",
        "-",
        "-lOpenCL",
        "-o",
        host.to_str().expect("a plain path"),
    ];
    CLANG
        .run(&arguments, HOST.as_bytes())
        .expect("install Debian's package `ocl-icd-opencl-dev`");
    let mut command = Command::new(&host);
    command
        .env("POCL_CACHE_DIR", folder.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().expect("the host starts");
    let mut stdin = child.stdin.take().expect("a piped standard input");
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input).ok());
        child
            .wait_with_output()
            .expect("a child that can be waited for")
    });
    assert!(
        output.status.success(),
        "PoCL failed; is Debian's package `pocl-opencl-icd` installed?"
    );
    output.stdout
}

/// The results of each trial, or `None` where PoCL lacks a format.
pub fn run(source: &str, trials: &[Trial]) -> Vec<Option<Buffers>> {
    let mut input = Stream::default();
    input.bytes(source.as_bytes()).words(&[trials.len() as u32]);
    trials.iter().for_each(|trial| input.launch(trial));
    let output = cached("pocl", &[HOST.as_bytes(), &input.0], || {
        Ok(run_host(&input.0))
    })
    .expect("no refusal");
    let mut rest = &output[..];
    let mut take = |size: usize| rest.split_off(..size).expect("a whole result").to_vec();
    let mut result = |trial: &Trial| {
        (take(1) == [1]).then(|| {
            trial
                .buffers()
                .map(|(_, before)| take(before.len()))
                .collect()
        })
    };
    trials.iter().map(&mut result).collect()
}
