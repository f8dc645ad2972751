//! The inputs: how a format is told, which reader takes it, and where an error lies.

use crate::{Error, Options, builder, lines, origin, saved};
use rgcn_ir::{Module, Position};

const FORMATS: &[rgcn_frontend::Format] = &[
    #[cfg(feature = "spirv")]
    rgcn_spirv::SPIRV,
    #[cfg(feature = "llvm")]
    rgcn_llvm::BITCODE,
    #[cfg(feature = "llvm")]
    rgcn_llvm::TEXT,
];

const REWRITE: &str = "check the step that wrote it";

/// A module to compile: a [built](crate::builder) one, or the bytes of LLVM IR as text or bitcode,
/// of SPIR-V, or of rgcn's own IR as text. The format is told by the contents. Text is UTF-8, or
/// UTF-16 with a byte-order mark.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub(crate) bytes: &'a [u8],
    name: Option<&'a str>,
    built: Option<&'a builder::Module>,
}

impl<'a> From<&'a builder::Module> for Source<'a> {
    fn from(module: &'a builder::Module) -> Source<'a> {
        Source {
            built: Some(module),
            ..Source::new("")
        }
    }
}

impl<'a> Source<'a> {
    /// A module with these contents.
    pub fn new(contents: &'a (impl AsRef<[u8]> + ?Sized)) -> Source<'a> {
        Source {
            bytes: contents.as_ref(),
            name: None,
            built: None,
        }
    }

    /// Gives the module a name, usually its file's, for errors to cite.
    pub fn named(self, name: &'a str) -> Source<'a> {
        Source {
            name: Some(name),
            ..self
        }
    }

    /// The processor that the module was written for, if it names one. The target in `options` does
    /// not matter.
    #[cfg(feature = "llvm")]
    pub fn named_target(self, options: &Options) -> Result<Option<crate::Target>, Error> {
        use rgcn_frontend::syntax::NamedProcessor;
        let mut reader = rgcn_frontend::Reader::new(FORMATS);
        reader.limits = options.limits.for_stages();
        match reader.named_processor(&saved::decoded(self.bytes), &reader_options(options)) {
            NamedProcessor::None => Ok(None),
            NamedProcessor::Supported(processor) => processor.name.parse().map(Some),
            NamedProcessor::Other => Err(Error::new(
                "the module names a processor that rgcn does not support",
            )),
        }
    }

    /// Finds an error's place. Positions count through the source and then the libraries, with one
    /// more byte after each.
    fn locate(self, fault: rgcn_ir::Error, options: &'a Options) -> Error {
        let error = Error::new(&fault).in_file(self.name);
        let mut offset = match (self.built, fault.position.offset()) {
            (Some(module), Some(offset)) if offset >= module.sites.len() => {
                offset - module.sites.len()
            }
            (Some(module), _) => return module.sites.locate(&fault),
            (None, Some(offset)) => offset,
            (None, None) => return error,
        };
        let own = self.built.is_none().then_some(self);
        for file in own.into_iter().chain(options.library_sources()) {
            let decoded = saved::decoded(file.bytes);
            let file = Source {
                bytes: &decoded,
                ..file
            };
            if let Some(before) = file.bytes.get(..offset) {
                let error = error.in_file(file.name);
                if !file.is_text() {
                    return error;
                }
                return error
                    .at(Some(line_and_column(before)))
                    .generated_from(origin::find(file.bytes, offset));
            }
            offset -= file.bytes.len() + 1;
        }
        error
    }

    /// The lines that positions in the module, as read from this source, stand for.
    pub(crate) fn line_table(self, module: &Module) -> rgcn_emit::LineTable {
        match self.built {
            Some(built) => built.sites.line_table(),
            None if module.source_lines.lines.is_empty() && self.is_text() => {
                lines::of_text(self.name.unwrap_or("<input>"), self.bytes)
            }
            None => lines::of_program(&module.source_lines),
        }
    }

    fn is_text(self) -> bool {
        FORMATS
            .iter()
            .find(|format| (format.recognizes)(self.bytes))
            .is_none_or(|format| format.has_lines)
    }
}

/// The place just after this text.
fn line_and_column(before: &[u8]) -> (u32, u32) {
    let mut lines = before.split(|&byte| byte == b'\n');
    (
        lines.clone().count() as u32,
        lines.next_back().map_or(0, <[u8]>::len) as u32 + 1,
    )
}

/// LLVM IR or SPIR-V whose functions and variables are read only where a module needs them.
///
/// Clones share the contents. A [`Compiler`](crate::Compiler) indexes a library once, for as long
/// as each compilation passes it or a clone of it.
#[cfg(any(feature = "llvm", feature = "spirv"))]
#[derive(Clone, Debug)]
pub struct Library {
    contents: rgcn_frontend::Library,
    name: Option<String>,
}

#[cfg(any(feature = "llvm", feature = "spirv"))]
impl Library {
    /// A library with these contents.
    pub fn new(contents: impl Into<Vec<u8>>) -> Library {
        let mut contents = contents.into();
        if let std::borrow::Cow::Owned(decoded) = saved::decoded(&contents) {
            contents = decoded;
        }
        Library {
            contents: rgcn_frontend::Library::new(contents),
            name: None,
        }
    }

    /// Gives the library a name, usually its file's, for errors to cite.
    pub fn named(self, name: &str) -> Library {
        Library {
            name: Some(name.to_owned()),
            ..self
        }
    }

    pub(crate) fn source(&self) -> Source<'_> {
        Source {
            bytes: self.contents.bytes(),
            name: self.name.as_deref(),
            built: None,
        }
    }
}

/// The front ends.
#[derive(Default)]
pub(crate) struct Readers {
    /// Whether names may be left for a linker to resolve.
    pub is_for_linker: bool,
    reader: Option<rgcn_frontend::Reader>,
}

impl Readers {
    /// Gives a fault its place. Binary input is read again for its debug locations, so that only an
    /// error pays for them.
    #[cold]
    pub(crate) fn explain(
        &mut self,
        fault: rgcn_ir::Error,
        source: Source<'_>,
        options: &Options,
    ) -> Error {
        let position = fault.position;
        let error = source.locate(fault, options);
        if source.built.is_some() || error.line().is_some() || position.offset().is_none() {
            return error;
        }
        let mut module = Module::default();
        let _ = self.read(
            source,
            &Options {
                line_tables: true,
                ..options.clone()
            },
            &mut module,
        );
        error.generated_from(origin::among(&module.source_lines, position))
    }

    pub(crate) fn drop_buffers(&mut self) {
        self.reader = None;
    }

    /// Replaces the contents of `module`.
    pub(crate) fn read(
        &mut self,
        source: Source<'_>,
        options: &Options,
        module: &mut Module,
    ) -> Result<(), rgcn_ir::Error> {
        let most = options.limits.input_bytes();
        if let Some(file) = std::iter::once(source)
            .chain(options.library_sources())
            .find(|file| file.bytes.len() > most)
        {
            let (name, size) = (file.name.unwrap_or("the input"), file.bytes.len());
            return Err(unplaced(format!(
                "{name} has {size} bytes, which is more than {most} (limit `input-size`)"
            )));
        }
        if source.built.is_some() {
            return self.lower(source, options, module);
        }
        let bytes = &*saved::decoded(source.bytes);
        let result = if bytes.trim_ascii_start().is_empty() {
            Err(unplaced(format!("the input is empty; {REWRITE}")))
        } else if rgcn_ir::text::is_rir(bytes) {
            module.clear();
            rgcn_ir::text::parse(bytes, 0, module)
        } else if let Some(feature) = missing_reader(bytes) {
            return Err(unplaced(format!(
                "this input needs rgcn's cargo feature `{feature}`, which is off"
            )));
        } else {
            self.lower(Source { bytes, ..source }, options, module)
        };
        // A binary module may quote its source, which is no sign of a mistake.
        result.map_err(|fault| {
            if Source::new(bytes).is_text() {
                explained(fault, bytes)
            } else {
                fault
            }
        })
    }

    fn lower(
        &mut self,
        source: Source<'_>,
        options: &Options,
        module: &mut Module,
    ) -> Result<(), rgcn_ir::Error> {
        #[cfg(not(any(feature = "llvm", feature = "spirv")))]
        let libraries = [];
        #[cfg(any(feature = "llvm", feature = "spirv"))]
        let libraries: Vec<_> = options
            .libraries
            .iter()
            .map(|library| library.contents.clone())
            .collect();
        let reader = self
            .reader
            .get_or_insert_with(|| rgcn_frontend::Reader::new(FORMATS));
        reader.limits = options.limits.for_stages();
        reader.want_relocatable(self.is_for_linker);
        reader.want_lines(options.line_tables);
        let options = reader_options(options);
        match source.built {
            Some(built) => reader.read_built(built.contents()?, &libraries, options, module),
            None => reader.read(&[source.bytes], &libraries, &options, module),
        }
    }
}

fn reader_options(options: &Options) -> rgcn_frontend::Options {
    let crate::Target(target, chosen) = options.target;
    rgcn_frontend::Options {
        target,
        open: rgcn_frontend::OpenSettings {
            wave_size: !chosen.wave_size,
            cu_mode: !chosen.cu_mode,
        },
        spir_address_spaces: options.address_spaces == crate::AddressSpaces::Spir,
        all_kernels: options.all_kernels,
        specialization: options.specialization.clone(),
    }
}

/// The cargo feature that would read an input that is not rgcn's IR, if this build lacks it.
fn missing_reader(bytes: &[u8]) -> Option<&'static str> {
    const SPIRV_MAGIC: u32 = 0x0723_0203;
    if bytes.starts_with(&SPIRV_MAGIC.to_le_bytes())
        || bytes.starts_with(&SPIRV_MAGIC.to_be_bytes())
    {
        (!cfg!(feature = "spirv")).then_some("spirv")
    } else {
        (!cfg!(feature = "llvm")).then_some("llvm")
    }
}

pub(crate) fn unplaced(message: impl Into<String>) -> rgcn_ir::Error {
    rgcn_ir::Error::new(Position::UNKNOWN, message)
}

/// Says what the input seems to be, where that helps more than the reader's complaint.
fn explained(fault: rgcn_ir::Error, bytes: &[u8]) -> rgcn_ir::Error {
    let is_in_library = fault
        .position
        .offset()
        .is_some_and(|offset| offset > bytes.len());
    match saved::mistaken_for(bytes) {
        _ if is_in_library => fault,
        Some(what) => unplaced(format!("the input seems to be {what}")),
        None if saved::seems_cut_off(bytes) => rgcn_ir::Error::new(
            fault.position,
            format!("{fault}; the input ends inside a function, so it may be cut off; {REWRITE}"),
        ),
        None if fault.position.offset() >= Some(bytes.trim_ascii_end().len()) => {
            rgcn_ir::Error::new(
                fault.position,
                format!("{fault}; the input may be cut off; {REWRITE}"),
            )
        }
        None => fault,
    }
}

#[cfg(test)]
mod tests {
    use crate::{Compiler, Options, Source};

    /// `.ci/features` runs this with each feature alone, and with none.
    #[test]
    fn each_format_compiles_or_names_its_feature() {
        let inputs: [(&[u8], _, _); 3] = [
            (
                include_bytes!("../examples/saxpy.ll"),
                "`llvm`",
                cfg!(feature = "llvm"),
            ),
            (
                include_bytes!("../frontend/spirv/src/tests/sample.spv"),
                "`spirv`",
                cfg!(feature = "spirv"),
            ),
            (b"rir 1\nkernel @k() {\n    return\n}\n", "", true),
        ];
        for (input, feature, is_on) in inputs {
            match Compiler::new()
                .compile(Source::new(input), &Options::new("gfx900".parse().unwrap()))
            {
                Ok(code) => assert!(is_on && code.kernels().len() == 1),
                Err(error) => assert!(!is_on && error.message().contains(feature), "{error}"),
            }
        }
    }
}
