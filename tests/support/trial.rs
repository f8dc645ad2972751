//! A launch with its data, which can run on any build of a kernel.

use crate::element::Element;
use crate::judged;
use crate::random::Random;
use rgcn_sim::image::{Image, ImageShape, Sampler};
use rgcn_sim::{Arg, Buffer, Device, Launch, Statistics};

#[derive(Clone, Debug)]
pub enum Argument {
    Buffer(Element, Vec<u8>),
    Plain(Arg),
    Opaque(Opaque),
}

/// What only the simulator takes.
#[derive(Clone, Debug)]
pub enum Opaque {
    /// It counts among the trial's buffers. The sampler is for a shader that takes both in one.
    Image(Element, Vec<u8>, ImageShape, Sampler),
    Sampler(Sampler),
}

#[derive(Clone, Debug)]
pub struct Trial {
    /// The launch, without its arguments.
    pub launch: Launch,
    pub arguments: Vec<Argument>,
    /// Where results are differences of larger terms, the size of those, which their rounding
    /// errors follow.
    cancelled: f64,
    random: Random,
}

/// The final contents of a trial's buffers, in order.
pub type Buffers = Vec<Vec<u8>>;

/// A finished launch whose buffers are still on the device.
pub struct Run {
    /// An image's is its descriptor.
    pub buffers: Vec<Buffer>,
    images: Vec<Image>,
    pub statistics: Statistics,
}

impl Run {
    pub fn read(&self, device: &Device, place: usize) -> Vec<u8> {
        let buffer = self.buffers[place];
        match self
            .images
            .iter()
            .find(|image| image.descriptor() == buffer)
        {
            Some(&image) => device.read_image(image),
            None => device.read(buffer).to_vec(),
        }
    }
}

impl Trial {
    pub fn new(kernel: &str, groups: [u32; 3], group_size: [u32; 3]) -> Self {
        Self::of(Launch::of_groups(kernel, groups, group_size))
    }

    pub fn of(launch: Launch) -> Self {
        Self {
            random: Random::named(&launch.kernel),
            launch,
            arguments: Vec::new(),
            cancelled: 0.0,
        }
    }

    pub fn value(mut self, value: impl Into<Arg>) -> Self {
        self.arguments.push(Argument::Plain(value.into()));
        self
    }

    pub fn values<T: Into<Arg>>(self, values: impl IntoIterator<Item = T>) -> Self {
        values.into_iter().fold(self, Self::value)
    }

    pub fn bytes(mut self, element: Element, contents: Vec<u8>) -> Self {
        self.arguments.push(Argument::Buffer(element, contents));
        self
    }

    pub fn opaque(mut self, opaque: Opaque) -> Self {
        self.arguments.push(Argument::Opaque(opaque));
        self
    }

    /// Adds a buffer of these numbers.
    pub fn numbers(self, element: Element, numbers: impl IntoIterator<Item = f64>) -> Self {
        self.bytes(
            element,
            element.pack(numbers.into_iter().map(|number| element.encode(number))),
        )
    }

    pub fn zeros(self, element: Element, count: usize) -> Self {
        self.bytes(element, vec![0; count * element.size()])
    }

    /// Adds a buffer whose elements have the bits that `draw` gives.
    pub fn drawn(
        mut self,
        element: Element,
        count: usize,
        mut draw: impl FnMut(&mut Random) -> u64,
    ) -> Self {
        let contents = element.pack((0..count).map(|_| draw(&mut self.random)));
        self.bytes(element, contents)
    }

    /// Adds a buffer of random numbers between two bounds.
    pub fn random(self, element: Element, count: usize, low: f64, high: f64) -> Self {
        self.drawn(element, count, |random| {
            element.encode(random.between(low, high))
        })
    }

    /// Adds a buffer of random bits.
    pub fn noise(self, element: Element, count: usize) -> Self {
        self.drawn(element, count, Random::next_u64)
    }

    pub fn dynamic_lds(mut self, bytes: u32) -> Self {
        self.launch.dynamic_lds = bytes;
        self
    }

    /// Says that terms as large as `cancelled` cancel in the results.
    pub fn cancelling(self, cancelled: f64) -> Self {
        Self { cancelled, ..self }
    }

    /// Each buffer's type and first contents.
    pub fn buffers(&self) -> impl Iterator<Item = (Element, &[u8])> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Buffer(element, contents)
            | Argument::Opaque(Opaque::Image(element, contents, ..)) => {
                Some((*element, contents.as_slice()))
            }
            _ => None,
        })
    }

    /// Resets the device, runs on it, and reads the buffers back.
    pub fn run(&self, device: &mut Device) -> Result<Buffers, String> {
        let run = self.run_in_place(device)?;
        Ok((0..run.buffers.len())
            .map(|place| run.read(device, place))
            .collect())
    }

    /// Resets the device, runs on it, and leaves the buffers there.
    pub fn run_in_place(&self, device: &mut Device) -> Result<Run, String> {
        device.reset();
        let (mut launch, mut buffers, mut images) = (self.launch.clone(), Vec::new(), Vec::new());
        let constructed =
            device.launch_all(rgcn_sim::object::KernelKind::Init, &launch, &mut Vec::new());
        constructed.map_err(|error| error.to_string())?;
        for argument in &self.arguments {
            launch.args.push(match argument {
                Argument::Plain(plain) => plain.clone(),
                Argument::Opaque(Opaque::Sampler(sampler)) => device.alloc_sampler(*sampler).into(),
                Argument::Opaque(Opaque::Image(_, texels, shape, sampler)) => {
                    let image = device
                        .alloc_image(*shape, texels, *sampler)
                        .map_err(|error| error.to_string())?;
                    buffers.push(image.descriptor());
                    images.push(image);
                    image.into()
                }
                Argument::Buffer(_, contents) => {
                    let buffer = device.alloc(contents);
                    buffers.push(buffer);
                    buffer.into()
                }
            });
        }
        let statistics = device.launch(&launch).map_err(|error| error.to_string())?;
        let run = Run {
            buffers,
            images,
            statistics,
        };
        judged::ask_rocjitsu(device, self, &run);
        Ok(run)
    }

    /// Whether a run changed any buffer.
    pub fn changed(&self, results: &Buffers) -> bool {
        self.buffers()
            .zip(results)
            .any(|((_, before), after)| before != after)
    }

    /// Compares two runs. Integers must be equal. Floats may differ by their type's relative
    /// tolerance, times the sum of the expected magnitude and that of the terms that the trial says
    /// to cancel.
    pub fn compare(&self, expected: &Buffers, found: &Buffers) -> Result<(), String> {
        self.compare_with(expected, found, |_, _| self.cancelled)
    }

    /// The same, where `cancelled` gives the size of those terms from each expected buffer.
    pub fn compare_with(
        &self,
        expected: &Buffers,
        found: &Buffers,
        cancelled: impl Fn(Element, &[u8]) -> f64,
    ) -> Result<(), String> {
        for (index, (element, _)) in self
            .buffers()
            .enumerate()
            .filter(|(index, _)| expected[*index] != found[*index])
        {
            let pairs = element
                .unpack(&expected[index])
                .zip(element.unpack(&found[index]));
            let cancelled = cancelled(element, &expected[index]);
            let close = |a: f64, b: f64| element.is_close(a, b, cancelled, 1.0);
            let agree = |a, b| {
                a == b
                    || element
                        .float(a)
                        .zip(element.float(b))
                        .is_some_and(|(a, b)| close(a, b))
            };
            let mut wrong = pairs.enumerate().filter(|&(_, (a, b))| !agree(a, b));
            if let Some((place, (a, b))) = wrong.next() {
                let (a, b, more) = (element.show(a), element.show(b), wrong.count());
                return Err(format!(
                    "buffer {index}[{place}] is {b}, not {a}; {more} more differ"
                ));
            }
        }
        Ok(())
    }
}

pub fn load(code_object: &[u8]) -> Result<Device, String> {
    let device = Device::load(code_object).map_err(|error| error.to_string())?;
    judged::note_loaded(device.object(), code_object);
    Ok(device)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_have_a_tolerance_and_integers_have_none() {
        let trial = Trial::new("k", [1; 3], [1; 3])
            .numbers(Element::F32, [1.0])
            .zeros(Element::I32, 1);
        let run = |float: f32, integer: i32| {
            vec![float.to_le_bytes().to_vec(), integer.to_le_bytes().to_vec()]
        };
        assert!(trial.compare(&run(100.0, 7), &run(100.0005, 7)).is_ok());
        assert!(trial.compare(&run(100.0, 7), &run(100.002, 7)).is_err());
        assert!(trial.compare(&run(100.0, 7), &run(f32::NAN, 7)).is_err());
        assert!(
            trial
                .compare(&run(f32::INFINITY, 7), &run(100.0, 7))
                .is_err()
        );
        assert!(trial.compare(&run(100.0, 7), &run(100.0, 8)).is_err());
        assert!(trial.compare(&run(1e-6, 7), &run(2e-6, 7)).is_err());
        assert!(
            trial
                .clone()
                .cancelling(1.0)
                .compare(&run(1e-6, 7), &run(2e-6, 7))
                .is_ok()
        );
        assert!(!trial.changed(&run(1.0, 0)));
    }
}
