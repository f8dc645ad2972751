//! Images, samplers and pipes on the simulator.

use crate::memory::Memory;
use crate::simulator::Simulator;
use crate::value_error;
use pyo3::prelude::*;
use rgcn::simulator::image::{self, ImageShape, Sampler};

/// Whether it is normalised, its addressing mode, and whether it is linear.
type SamplerFields = (bool, String, bool);

fn parse_sampler((is_normalized, addressing, is_linear): SamplerFields) -> PyResult<Sampler> {
    let addressing = addressing.parse().map_err(value_error)?;
    Ok(Sampler {
        is_normalized,
        addressing,
        is_linear,
    })
}

#[pyfunction]
pub fn sampler(fields: SamplerFields) -> PyResult<Vec<u8>> {
    parse_sampler(fields).map(Sampler::descriptor)
}

#[pyfunction]
pub fn pipe(packet_bytes: u32, packets: u32) -> PyResult<Vec<u8>> {
    match packet_bytes.checked_mul(packets) {
        Some(1..) => Ok(image::empty_pipe(packet_bytes, packets)),
        _ => Err(value_error("a pipe holds from 1 byte to 4 GiB")),
    }
}

/// An image in a device's memory, until it is freed.
#[pyclass(frozen)]
pub struct Image {
    image: image::Image,
    memory: Py<Memory>,
    #[pyo3(get)]
    address: u64,
}

#[pymethods]
impl Image {
    /// `names` are those of the kind of image, the order of its channels and their type.
    #[new]
    fn new(
        simulator: &Bound<'_, Simulator>,
        memory: Py<Memory>,
        texels: &[u8],
        lengths: Vec<usize>,
        names: (String, Option<String>, String),
        sampler: SamplerFields,
    ) -> PyResult<Image> {
        let (py, simulator, sampler) = (simulator.py(), simulator.get(), parse_sampler(sampler)?);
        let (geometry, order, channel_type) = names;
        let shape = || {
            let order = order.map(|order| order.parse()).transpose()?;
            ImageShape::of_array(&lengths, geometry.parse()?, order, channel_type.parse()?)
        };
        let shape = shape().map_err(value_error)?;
        let image = memory.get().with(py, |memory| {
            memory.alloc_image(simulator.target, shape, texels, sampler)
        })?;
        Ok(Image {
            image,
            memory,
            address: image.descriptor().address,
        })
    }

    fn read(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.memory
            .get()
            .with(py, |memory| memory.read_image(self.image))
    }

    fn free(&self, py: Python<'_>) -> PyResult<()> {
        self.memory
            .get()
            .with(py, |memory| memory.free_image(self.image))
    }
}
