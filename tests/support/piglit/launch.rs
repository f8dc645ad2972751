//! Running a subtest on the simulator.

use super::{Argument, Subtest};
use rgcn_sim::{Arg, Device, Launch};

/// The most work-items that clang lets an OpenCL work-group have.
const LARGEST_GROUP: u32 = 256;

/// These functions' `_local` kernels race on one variable unless each work-item has a group of its own.
const RACY: [&str; 6] = ["sincos", "fract", "frexp", "modf", "remquo", "lgamma_r"];

impl Subtest {
    /// The launch, without its arguments.
    pub fn launch(&self) -> Launch {
        let mut launch = Launch::new(&self.kernel, self.global_size, self.group_size());
        launch.dimensions = self.dimensions as u16;
        launch.global_offset = self.global_offset.map(u64::from);
        launch.step_limit = 50_000_000;
        launch
    }

    /// The given size, or the largest that divides the grid, as a runtime would choose.
    fn group_size(&self) -> [u32; 3] {
        let racy =
            self.kernel.contains("_local") && RACY.iter().any(|function| self.kernel.contains(function));
        let mut room = if racy { 1 } else { LARGEST_GROUP };
        self.local_size.filter(|_| !racy).unwrap_or_else(|| {
            self.global_size.map(|size| {
                let chosen = (1..=room).rfind(|divisor| size % divisor == 0).unwrap_or(1);
                room /= chosen;
                chosen
            })
        })
    }

    /// Runs `launch` with this subtest's arguments, and checks the results.
    pub fn run(&self, device: &mut Device, mut launch: Launch) -> Result<(), String> {
        device.reset();
        // A vector of three is stored with its padding, which is not compared.
        launch.allow_undefined_stores = true;
        let count = self.inputs.iter().chain(&self.outputs).map(|argument| argument.index + 1).max();
        let mut results = Vec::new();
        for index in 0..count.unwrap_or(0) {
            let [input, output] = [&self.inputs, &self.outputs]
                .map(|list| list.iter().find(|argument| argument.index == index));
            let size =
                input.into_iter().chain(output).map(Argument::size).max().ok_or("a missing argument")?;
            launch.args.push(match input {
                Some(value) if !value.is_buffer => Arg::Bytes(value.bytes()),
                Some(_) if self.is_local(device, index) => Arg::Local(size as u32),
                Some(buffer) if buffer.is_null() && output.is_none() => 0u64.into(),
                _ => {
                    let mut contents = input.map_or_else(Vec::new, Argument::bytes);
                    contents.resize(size, UNWRITTEN);
                    let buffer = device.alloc(&contents);
                    results.extend(output.map(|expected| (expected, buffer)));
                    buffer.into()
                }
            });
        }
        device.launch(&launch).map_err(|error| error.to_string())?;
        results.into_iter().try_for_each(|(expected, buffer)| {
            expected.check(device.read(buffer), device.undefined_bits(buffer))
        })
    }

    fn is_local(&self, device: &Device, index: usize) -> bool {
        let metadata = device.object().kernel(&self.kernel).and_then(|kernel| kernel.metadata.as_ref());
        metadata
            .and_then(|metadata| metadata.arguments.get(index))
            .is_some_and(|argument| argument.is_local())
    }
}

/// Fills a buffer that has no initial contents, so that a missing store of zero shows.
const UNWRITTEN: u8 = 0xcd;
