//! Running a subtest on the simulator.

use super::{Argument, Subtest};
use crate::element::Element;
use crate::trial::{self, Opaque, Trial};
use rgcn_sim::{Arg, CodeObject, Device, Launch};

/// The most work-items that clang lets an OpenCL work-group have.
const LARGEST_GROUP: u32 = 256;

/// These functions' `_local` kernels race on one variable unless each work-item has a group of its
/// own.
const RACY: [&str; 6] = ["sincos", "fract", "frexp", "modf", "remquo", "lgamma_r"];

/// Fills a buffer that has no initial contents, so that a missing store of zero shows.
const UNWRITTEN: u8 = 0xcd;

impl Subtest {
    fn launch(&self) -> Launch {
        let mut launch = Launch::new(&self.kernel, self.global_size, self.group_size());
        launch.dimensions = self.dimensions as u16;
        launch.global_offset = self.global_offset.map(u64::from);
        launch.step_limit = 50_000_000;
        // A vector of three is stored with its padding. Undefined bits anywhere else fail the
        // comparison.
        launch.allow_undefined_stores = true;
        launch
    }

    /// The given size, or the largest that divides the grid, as a runtime would choose.
    fn group_size(&self) -> [u32; 3] {
        let racy = self.kernel.contains("_local")
            && RACY.iter().any(|function| self.kernel.contains(function));
        let mut room = if racy { 1 } else { LARGEST_GROUP };
        self.local_size.filter(|_| !racy).unwrap_or_else(|| {
            self.global_size.map(|size| {
                let chosen = (1..=room).rfind(|divisor| size % divisor == 0).unwrap_or(1);
                room /= chosen;
                chosen
            })
        })
    }

    /// The launch with its arguments. The code object's metadata tells which pointers are to LDS.
    pub fn trial(&self, object: &CodeObject) -> Trial {
        let metadata = object
            .kernel(&self.kernel)
            .and_then(|kernel| kernel.metadata.as_ref());
        let is_local = |index| {
            metadata
                .and_then(|metadata| metadata.arguments.get::<usize>(index))
                .is_some_and(|argument| argument.is_local())
        };
        let count = self
            .inputs
            .iter()
            .chain(&self.outputs)
            .map(|argument| argument.index + 1)
            .max();
        (0..count.unwrap_or(0)).fold(Trial::of(self.launch()), |trial, index| {
            let [input, output] = [&self.inputs, &self.outputs]
                .map(|list| list.iter().find(|argument| argument.index == index));
            let size = input
                .into_iter()
                .chain(output)
                .map(Argument::size)
                .max()
                .unwrap_or(0);
            if let Some(mut opaque) = input
                .or(output)
                .and_then(|argument| argument.opaque.clone())
            {
                if let (Opaque::Image(_, texels, ..), None) = (&mut opaque, input) {
                    texels.fill(UNWRITTEN);
                }
                return trial.opaque(opaque);
            }
            match input {
                Some(value) if !value.is_buffer => trial.value(Arg::Bytes(value.bytes())),
                Some(_) if is_local(index) => trial.value(Arg::Local(size as u32)),
                Some(buffer) if buffer.is_null() && output.is_none() => trial.value(0u64),
                _ => {
                    let mut contents = input.map_or_else(Vec::new, Argument::bytes);
                    contents.resize(
                        if self.reads_past_its_input() {
                            size.next_power_of_two()
                        } else {
                            size
                        },
                        UNWRITTEN,
                    );
                    trial.bytes(Element::U8, contents)
                }
            }
        })
    }

    /// These copy eight elements from an input of seven, and no result depends on the last.
    fn reads_past_its_input(&self) -> bool {
        let function = self
            .kernel
            .strip_suffix("_local_offset")
            .or(self.kernel.strip_suffix("_private_offset"));
        matches!(function, Some("vload3" | "vload_half3"))
    }

    /// Each expected result, with its place among the trial's buffers.
    pub fn expectations<'a>(
        &'a self,
        trial: &'a Trial,
    ) -> impl Iterator<Item = (usize, &'a Argument)> {
        let indices = (0..trial.arguments.len()).filter(|&index| {
            matches!(
                trial.arguments[index],
                trial::Argument::Buffer(..) | trial::Argument::Opaque(Opaque::Image(..))
            )
        });
        indices.enumerate().filter_map(|(place, index)| {
            Some((
                place,
                self.outputs.iter().find(|output| output.index == index)?,
            ))
        })
    }

    /// Runs on the simulator and checks the results.
    pub fn run(&self, device: &mut Device, perturb: bool) -> Result<(), String> {
        let mut trial = self.trial(device.object());
        trial.launch.perturb = perturb;
        let run = trial.run_in_place(device)?;
        self.expectations(&trial).try_for_each(|(place, expected)| {
            expected.check(
                &run.read(device, place),
                device.undefined_bits(run.buffers[place]),
            )
        })
    }
}
