//! `rgcn._native`: plain data in and out. The package's Python code gives it its public shape.

mod images;
mod memory;
mod simulator;

use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use rgcn::simulator::Executable;
use rgcn::{ArgumentKind, Compiler, Kernel, Library, Source};
use std::cell::Cell;

create_exception!(
    _native,
    Rejected,
    PyException,
    "The text, then the message, file, line, column and origin."
);

fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

#[pyclass(frozen)]
struct Options(rgcn::Options);

#[pymethods]
impl Options {
    #[new]
    fn new(
        target: &str,
        settings: Vec<(String, String)>,
        libraries: Vec<(String, Bound<'_, PyBytes>)>,
    ) -> PyResult<Self> {
        let mut options = rgcn::Options::new(target.parse().map_err(value_error)?);
        settings
            .iter()
            .try_for_each(|(name, value)| options.set(name, value))
            .map_err(value_error)?;
        options.libraries = libraries
            .iter()
            .map(|(name, contents)| Library::new(contents.as_bytes()).named(name))
            .collect();
        Ok(Options(options))
    }

    fn fingerprint(&self) -> String {
        self.0.fingerprint()
    }

    /// The output's bytes; for a code object its kernels; and if it is "listed", its listing.
    fn compile<'py>(
        &self,
        py: Python<'py>,
        source: &[u8],
        name: Option<&str>,
        emit: &str,
    ) -> PyResult<(Vec<u8>, Vec<Bound<'py, PyDict>>, String)> {
        thread_local!(static COMPILER: Cell<Option<Box<Compiler>>> = const { Cell::new(None) });
        let source = name.into_iter().fold(Source::new(source), Source::named);
        let result = py.detach(|| {
            let mut compiler = COMPILER.take().unwrap_or_default();
            let mut listing = String::new();
            let result = match emit {
                "listed" => compiler
                    .compile_and_list(source, &self.0)
                    .map(|(object, text)| {
                        listing = text;
                        (object.kernels().to_vec(), object.into_bytes())
                    }),
                "obj" => compiler
                    .relocatable(source, &self.0)
                    .map(|bytes| (Vec::new(), bytes)),
                "asm" => compiler
                    .assembly(source, &self.0)
                    .map(|text| (Vec::new(), text.into())),
                "ir" => compiler
                    .ir(source, &self.0)
                    .map(|text| (Vec::new(), text.into())),
                _ => compiler
                    .compile(source, &self.0)
                    .map(|object| (object.kernels().to_vec(), object.into_bytes())),
            };
            COMPILER.set(Some(compiler));
            result.map(|output| (output, listing))
        });
        let ((kernels, bytes), listing) = result.map_err(|error| {
            let [message, file, origin] = [Some(error.message()), error.file(), error.origin()]
                .map(|text| text.map(str::to_owned));
            Rejected::new_err((
                error.to_string(),
                message,
                file,
                error.line(),
                error.column(),
                origin,
            ))
        })?;
        Ok((
            bytes,
            kernels
                .iter()
                .map(|kernel| describe(py, kernel))
                .collect::<PyResult<_>>()?,
            listing,
        ))
    }
}

fn describe<'py>(py: Python<'py>, kernel: &Kernel) -> PyResult<Bound<'py, PyDict>> {
    let kind = |kind| match kind {
        ArgumentKind::Buffer => "buffer",
        ArgumentKind::Local { .. } => "local",
        _ => "value",
    };
    let arguments = kernel
        .arguments
        .iter()
        .map(|each| (&each.name, each.offset, each.size, kind(each.kind)));
    let fields = PyDict::new(py);
    fields.set_item("name", &kernel.name)?;
    fields.set_item("arguments", arguments.collect::<Vec<_>>())?;
    fields.set_item(
        "required_work_group_size",
        kernel.required_work_group_size.map(<(u32, u32, u32)>::from),
    )?;
    fields.set_item("uses_dynamic_stack", kernel.uses_dynamic_stack)?;
    let launcher = match kernel.kind {
        rgcn::KernelKind::Init => "init",
        rgcn::KernelKind::Fini => "fini",
        _ => "normal",
    };
    fields.set_item("kind", launcher)?;
    for (name, number) in [
        ("kernarg_bytes", kernel.kernarg_bytes),
        ("sgprs", kernel.sgprs),
        ("vgprs", kernel.vgprs),
        ("agprs", kernel.agprs),
        ("lds_bytes", kernel.lds_bytes),
        ("scratch_bytes", kernel.scratch_bytes),
        ("max_work_group_size", kernel.max_work_group_size),
        ("occupancy", kernel.occupancy),
        ("wave_size", kernel.wave_size),
    ] {
        fields.set_item(name, number)?;
    }
    Ok(fields)
}

#[pyfunction]
fn targets() -> Vec<&'static str> {
    rgcn::Target::all().map(rgcn::Target::name).collect()
}

/// A processor's name and wave size, a work-group's most LDS, and the registers and work-items that
/// the SIMDs of one work-group can hold.
#[pyfunction]
fn processor(name: &str) -> PyResult<(&'static str, u32, u32, u32, u32)> {
    let target = rgcn_gpus::Target::parse(name).map_err(value_error)?;
    let lanes = target.simds_per_work_group() * target.wave_size();
    Ok((
        target.name(),
        target.wave_size(),
        target.max_lds_bytes(),
        lanes * target.vgprs_per_simd(),
        lanes * target.max_waves_per_simd(),
    ))
}

#[pyfunction]
fn assemble(py: Python<'_>, listing: &str, target: &str) -> PyResult<Vec<u8>> {
    let named = rgcn_gpus::Target::parse(target).map_err(value_error)?;
    let target = rgcn_asm::with_declared_wave_size(listing, named);
    py.detach(|| rgcn_asm::assemble(listing, target))
        .map_err(value_error)
}

fn load(code_object: &[u8]) -> PyResult<Executable> {
    Executable::parse(code_object).map_err(value_error)
}

#[pyfunction]
fn disassemble(py: Python<'_>, code_object: &[u8]) -> PyResult<String> {
    py.detach(|| Ok(load(code_object)?.disassemble()))
}

#[pyfunction]
fn check(py: Python<'_>, code_object: &[u8]) -> PyResult<Vec<String>> {
    py.detach(|| {
        let findings = load(code_object)?.check().map_err(value_error)?;
        Ok(findings.iter().map(ToString::to_string).collect())
    })
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("Rejected", module.py().get_type::<Rejected>())?;
    module.add_class::<Options>()?;
    module.add_class::<images::Image>()?;
    module.add_function(wrap_pyfunction!(images::sampler, module)?)?;
    module.add_function(wrap_pyfunction!(images::pipe, module)?)?;
    module.add_class::<memory::Memory>()?;
    module.add_class::<simulator::Simulator>()?;
    module.add_function(wrap_pyfunction!(targets, module)?)?;
    module.add_function(wrap_pyfunction!(processor, module)?)?;
    module.add_function(wrap_pyfunction!(assemble, module)?)?;
    module.add_function(wrap_pyfunction!(disassemble, module)?)?;
    module.add_function(wrap_pyfunction!(check, module)?)
}
