//! What the builder and the readers of LLVM IR and SPIR-V share: linking, and the lowering to rgcn's IR.
//!
//! Internal to rgcn: this crate has no stable interface.
//!
//! A [`Parser`] indexes an input, and parses single functions on demand, into the flat form of
//! [`syntax`], which has LLVM's types and operations. `link` starts from the kernels and queues
//! whatever they reach, and `lower` turns each function into IR. The builder writes the same form
//! directly, as a [`built::Built`].

pub mod built;
pub mod fault;
pub mod fragment;
pub mod image;
mod lines;
mod link;
mod lower;
pub mod nesting;
pub mod small_float;
pub mod syntax;
mod waves;

use std::sync::Arc;

use rgcn_gpus::Target;
use rgcn_ir::{Binding, Error, Function, Global, Limits, Module, Origin, Position, Space};

use crate::built::Built;
use crate::fault::{Fault, bail};
use crate::link::{Linker, Links, SymbolId, Units, Work};
use crate::lower::Lowerer;
pub use crate::lower::{SIGNED_PREFIX, UNSIGNED_PREFIX};
use crate::syntax::{Body, Convention, Definition, NamedProcessor, Unit};

/// Whether rgcn has code of its own for a function of this name.
pub fn is_built_in(name: &[u8]) -> bool {
    lower::matrix_kind(name).is_some()
        || lower::built_in(name)
            .or_else(|| lower::library(name))
            .is_some()
}

/// The largest input. Offsets and indices into one then fit 31 bits.
pub const MAX_INPUT_BYTES: usize = 1 << 28;

#[derive(Clone, Debug)]
pub struct Options {
    pub target: Target,
    pub open: OpenSettings,
    /// Reads address spaces by SPIR's numbers. A `spir` triple implies it.
    pub spir_address_spaces: bool,
    /// Treats every `void` function of an input as a kernel.
    pub all_kernels: bool,
    /// The ids and the bits of SPIR-V's specialisation constants.
    pub specialization: Vec<(u32, u64)>,
}

/// The settings of a target that the module may choose.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenSettings {
    pub wave_size: bool,
    pub cu_mode: bool,
}

/// A module whose functions and variables are read only if an input needs them. A [`Reader`] keeps
/// the index of a library for as long as each compilation passes it, or a clone of it.
#[derive(Clone)]
pub struct Library(Arc<Vec<u8>>);

impl Library {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(Arc::new(bytes.into()))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl std::fmt::Debug for Library {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Library({} bytes)", self.0.len())
    }
}

/// A kind of input.
pub struct Format {
    pub recognizes: fn(&[u8]) -> bool,
    /// Whether a position in it is worth turning into a line and a column.
    pub has_lines: bool,
    pub parser: fn() -> Box<dyn Parser>,
}

/// Reads one input of some format, and remembers where its functions are.
pub trait Parser: Send + Sync + std::panic::UnwindSafe + std::panic::RefUnwindSafe {
    /// Forgets any earlier input and fills `unit`, which is empty.
    fn scan(&mut self, source: &[u8], options: &Options, unit: &mut Unit) -> fault::Result<()>;

    /// Fills `body`, which is empty, with the function whose [`syntax::Function::body`] is
    /// `number`.
    fn load(
        &mut self,
        source: &[u8],
        number: u32,
        unit: &mut Unit,
        body: &mut Body,
    ) -> fault::Result<()>;
}

/// The index of one input or library.
#[derive(Default)]
struct Parsed {
    unit: Unit,
    /// The parser that scanned it, and the place of its format in the reader's list.
    parser: Option<(usize, Box<dyn Parser>)>,
    /// Its offset among all the sources of the compilation.
    base: usize,
    /// The library that it indexes, and whether by SPIR's numbers.
    origin: Option<(Library, bool)>,
}

impl Parsed {
    fn scan(&mut self, formats: &[Format], source: &[u8], options: &Options) -> fault::Result<()> {
        if source.len() > MAX_INPUT_BYTES {
            bail!(0, "the input is larger than {MAX_INPUT_BYTES} bytes");
        }
        let Some(format) = formats
            .iter()
            .position(|format| (format.recognizes)(source))
        else {
            bail!(0, "the input is in no format that this build of rgcn reads");
        };
        self.parser.take_if(|(last, _)| *last != format);
        let (_, parser) = self
            .parser
            .get_or_insert_with(|| (format, (formats[format].parser)()));
        self.unit.reset();
        parser.scan(source, options, &mut self.unit)
    }

    fn load(&mut self, source: &[u8], number: u32, body: &mut Body) -> fault::Result<()> {
        self.unit.drop_function_constants();
        body.clear();
        if let Some((_, parser)) = &mut self.parser {
            parser.load(source, number, &mut self.unit, body)?;
        }
        body.sort_phis();
        Ok(())
    }

    fn error(&self, fault: Fault) -> Error {
        let (at, message) = *fault.0;
        Error::new(Position::at(self.base + at as usize), message)
    }
}

/// The inputs of one compilation.
#[derive(Clone, Copy)]
enum Inputs<'a> {
    /// The reader holds their indices.
    Sources(&'a [&'a [u8]]),
    Built(&'a Parsed, &'a [Body]),
}

impl<'a> Inputs<'a> {
    fn units(self, indexed: &'a [Parsed], libraries: &'a [Parsed]) -> Units<'a> {
        let inputs = match self {
            Inputs::Sources(_) => indexed,
            Inputs::Built(parsed, _) => std::slice::from_ref(parsed),
        };
        Units { inputs, libraries }
    }
}

/// Reads modules, one at a time, and keeps its buffers in between.
#[derive(Default)]
pub struct Reader {
    pub limits: Limits,
    formats: &'static [Format],
    inputs: Vec<Parsed>,
    libraries: Vec<Parsed>,
    links: Links,
    lines: lines::Collector,
    body: Body,
    buffers: lower::Buffers,
    /// Where the constant expressions of initialisers are folded.
    scratch: Function,
}

impl Reader {
    /// An input has the first of `formats` that recognises it.
    pub fn new(formats: &'static [Format]) -> Self {
        Self {
            formats,
            ..Self::default()
        }
    }

    /// Says whether later readings fill [`Module::source_lines`].
    pub fn want_lines(&mut self, is_wanted: bool) {
        self.body.wants_lines = is_wanted;
    }

    /// Says whether later readings are for a linker. They then keep the inputs' external functions,
    /// and import the names that nothing defines.
    pub fn want_relocatable(&mut self, is_wanted: bool) {
        self.links.is_relocatable = is_wanted;
    }

    /// Replaces the contents of `module` with the kernels and exported variables of `inputs`, and
    /// all that these reach there and in `libraries`.
    ///
    /// A position counts bytes through the inputs and then the libraries, with one more byte after
    /// each.
    pub fn read(
        &mut self,
        inputs: &[&[u8]],
        libraries: &[Library],
        options: &Options,
        module: &mut Module,
    ) -> Result<(), Error> {
        module.clear();
        self.index(inputs, 0, libraries, options)?;
        self.link(Inputs::Sources(inputs), libraries, options.clone(), module)
    }

    /// The same for a built module, whose positions end before `end`.
    pub fn read_built(
        &mut self,
        (built, end): (&Built, usize),
        libraries: &[Library],
        mut options: Options,
        module: &mut Module,
    ) -> Result<(), Error> {
        module.clear();
        self.index(&[], end, libraries, &options)?;
        built.settle(&mut options, module);
        let special = built.specialize(&options, self.limits)?;
        let inputs = Inputs::Built(special.as_ref().unwrap_or(&built.parsed), &built.bodies);
        self.link(inputs, libraries, options, module)
    }

    fn link(
        &mut self,
        inputs: Inputs<'_>,
        libraries: &[Library],
        mut options: Options,
        module: &mut Module,
    ) -> Result<(), Error> {
        self.links.clear();
        self.lines.clear();
        let (units, options) = (inputs.units(&self.inputs, &self.libraries), &mut options);
        module.code_object_version =
            (units.inputs.iter()).find_map(|input| input.unit.code_object_version);
        let checks = (units.inputs.iter().chain(units.libraries)).map(|it| it.unit.range_checks);
        module.relaxed_buffers = checks.max() == Some(syntax::RangeChecks::Relaxed);
        module.printf_formats.extend(
            (units.inputs.iter())
                .flat_map(|input| &input.unit.printf_formats)
                .cloned(),
        );
        for (parsed, number) in units.inputs.iter().chain(units.libraries).zip(0..) {
            let mut linker = Linker::new(units, number, options, module, &mut self.links);
            linker
                .add_structors()
                .map_err(|fault| parsed.error(fault))?;
            if (number as usize) < units.inputs.len() {
                linker.add_roots().map_err(|fault| parsed.error(fault))?;
            }
        }
        self.links.start_with_kernel();
        let mut is_settled = false;
        let (mut values, most) = (0, self.limits.instructions);
        while let Some((symbol, work)) = self.links.queue.pop_front() {
            let lowered = self.load(inputs, libraries, symbol, module).and_then(|()| {
                self.lower(inputs, symbol, work, (options, &mut is_settled), module)
            });
            if let Err(mut fault) = lowered {
                let units = inputs.units(&self.inputs, &self.libraries);
                let (formats, parsed) = (self.formats, units.get(symbol.unit));
                let name = parsed.unit.name(symbol.symbol);
                if !name.is_empty()
                    && parsed
                        .parser
                        .as_ref()
                        .is_some_and(|(format, _)| !formats[*format].has_lines)
                {
                    // The name is the only place that a user can find.
                    fault.0.1 = format!("in `@{}`: {}", fault::shown(name), fault.0.1);
                }
                return Err(parsed.error(fault));
            }
            if let Work::Function { id, .. } = work {
                values += module.functions[id].value_count();
                if values > most {
                    let message = format!(
                        "the module expands to more than {most} values (limit `instructions`)"
                    );
                    return Err(Error::new(module.functions[id].position, message));
                }
            }
        }
        let units = inputs.units(&self.inputs, &self.libraries);
        if !units.inputs.is_empty() {
            Linker::new(units, 0, options, module, &mut self.links).finish();
        }
        Ok(())
    }

    /// The processor that an input's first kernel was written for. A broken input names none.
    pub fn named_processor(&mut self, input: &[u8], options: &Options) -> NamedProcessor {
        if self.index(&[input], 0, &[], options).is_err() {
            return NamedProcessor::None;
        }
        let parsed = &mut self.inputs[0];
        let functions = parsed.unit.declared.iter().filter_map(|&symbol| {
            match parsed.unit.symbols[symbol as usize].definition {
                Definition::Function(function) => {
                    Some((function.convention != Convention::Kernel, function.body?))
                }
                _ => None,
            }
        });
        match functions.min() {
            Some((_, first)) if parsed.load(input, first, &mut self.body).is_ok() => {
                self.body.facts.processor.or(parsed.unit.processor)
            }
            _ => parsed.unit.processor,
        }
    }

    /// `base` is the position of the first.
    fn index(
        &mut self,
        inputs: &[&[u8]],
        mut base: usize,
        libraries: &[Library],
        options: &Options,
    ) -> Result<(), Error> {
        let (formats, spir) = (self.formats, options.spir_address_spaces);
        self.inputs.resize_with(inputs.len(), Parsed::default);
        self.libraries.resize_with(libraries.len(), Parsed::default);
        for (parsed, source) in self.inputs.iter_mut().zip(inputs) {
            (parsed.base, base) = (base, base + source.len() + 1);
            parsed.unit.types.limits = self.limits;
            parsed
                .scan(formats, source, options)
                .map_err(|fault| parsed.error(fault))?;
        }
        for (parsed, library) in self.libraries.iter_mut().zip(libraries) {
            (parsed.base, base) = (base, base + library.0.len() + 1);
            let origin = parsed
                .origin
                .take()
                .filter(|_| parsed.unit.types.limits == self.limits);
            parsed.unit.types.limits = self.limits;
            if !origin.is_some_and(|(known, as_spir)| {
                Arc::ptr_eq(&known.0, &library.0) && as_spir == spir
            }) {
                parsed
                    .scan(formats, &library.0, options)
                    .map_err(|fault| parsed.error(fault))?;
            }
            parsed.origin = (!parsed.unit.follows_options).then(|| (library.clone(), spir));
        }
        Ok(())
    }

    /// Parses the body of a function, unless it is built.
    fn load(
        &mut self,
        inputs: Inputs<'_>,
        libraries: &[Library],
        id: SymbolId,
        module: &mut Module,
    ) -> fault::Result<()> {
        let unit = id.unit as usize;
        let count = inputs.units(&self.inputs, &[]).inputs.len();
        let (parsed, source) = match (unit.checked_sub(count), inputs) {
            (Some(library), _) => (&mut self.libraries[library], libraries[library].bytes()),
            (None, Inputs::Sources(sources)) => (&mut self.inputs[unit], sources[unit]),
            (None, Inputs::Built(..)) => return Ok(()),
        };
        if let Some(number) = parsed.unit.symbols[id.symbol as usize].body() {
            parsed.load(source, number, &mut self.body)?;
            self.lines
                .add(&self.body, parsed.base, &mut module.source_lines);
        }
        Ok(())
    }

    fn lower(
        &mut self,
        inputs: Inputs<'_>,
        id: SymbolId,
        work: Work,
        (options, is_settled): (&mut Options, &mut bool),
        module: &mut Module,
    ) -> fault::Result<()> {
        let units = inputs.units(&self.inputs, &self.libraries);
        let symbol = *units.symbol(id).1;
        let body = match (inputs, symbol.body()) {
            (Inputs::Built(_, bodies), Some(number)) if id.unit == 0 => &bodies[number as usize],
            _ => &self.body,
        };
        if let Work::Function {
            is_kernel, export, ..
        } = work
        {
            let is_root = is_kernel || export.is_some();
            let function = waves::Function {
                unit: units.symbol(id).0,
                body,
                is_root,
                at: symbol.at,
            };
            if !std::mem::replace(is_settled, true) {
                function.settle(options, module);
            }
            function.check(options)?;
        }
        Linker::new(units, id.unit, options, module, &mut self.links)
            .check_placement(id, symbol.at)?;
        // What is being filled leaves the module for a while, because the linker adds to the module
        // meanwhile.
        match (work, symbol.definition) {
            (
                Work::Function {
                    id: target,
                    is_kernel,
                    export,
                },
                Definition::Function(definition),
            ) => {
                std::mem::swap(&mut self.scratch, &mut module.functions[target]);
                let linker = Linker::new(units, id.unit, options, module, &mut self.links);
                let lowerer = Lowerer::new(
                    linker,
                    body,
                    &mut self.buffers,
                    &mut self.scratch,
                    symbol.at,
                );
                let result = lowerer.function(definition.ty, is_kernel, export);
                std::mem::swap(&mut self.scratch, &mut module.functions[target]);
                result
            }
            (
                Work::Initializer(target),
                Definition::Variable(syntax::Variable {
                    ty,
                    initializer: Some(value),
                    ..
                }),
            ) => {
                if units.symbol(id).0.constants[value.index()].ty != ty {
                    bail!(
                        symbol.at,
                        "the initialiser does not have the variable's type"
                    );
                }
                let mut contents = Global::new("", Space::Global, 0, 1);
                self.scratch.clear();
                let linker = Linker::new(units, id.unit, options, module, &mut self.links);
                Lowerer::new(
                    linker,
                    &self.body,
                    &mut self.buffers,
                    &mut self.scratch,
                    symbol.at,
                )
                .initialize(&mut contents, value, 0)?;
                let global = &mut module.globals[target];
                self.links.initialized_bytes += contents.bytes.len() as u64;
                // Formats differ in which zeros they spell out.
                contents.bytes.truncate(
                    contents
                        .bytes
                        .iter()
                        .rposition(|&byte| byte != 0)
                        .map_or(0, |last| last + 1),
                );
                if global.binding == Binding::Common
                    && !(contents.bytes.is_empty() && contents.pointers.is_empty())
                {
                    bail!(symbol.at, "a `common` variable must start as zeros");
                }
                (global.bytes, global.pointers) = (contents.bytes, contents.pointers);
                Ok(())
            }
            (Work::Alias(alias), Definition::Alias { target, .. }) => {
                self.scratch.clear();
                let linker = Linker::new(units, id.unit, options, module, &mut self.links);
                let (to, offset) = Lowerer::new(
                    linker,
                    &self.body,
                    &mut self.buffers,
                    &mut self.scratch,
                    symbol.at,
                )
                .alias_target(target)?;
                let target = &module.globals[to];
                let is_defined = matches!(target.origin, Origin::Data | Origin::Code(_))
                    && target.binding != Binding::Common;
                let Some(room) = target.size.checked_sub(offset).filter(|_| is_defined) else {
                    bail!(
                        symbol.at,
                        "an `alias` must lead to the start of a function, or into a variable, that the module defines"
                    );
                };
                let alias = &mut module.globals[alias];
                (alias.origin, alias.size) = (Origin::Alias { to, offset }, alias.size.min(room));
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
