//! The parser for SPIR-V, in the Kernel and GLCompute models. `rgcn-frontend` links and lowers what
//! it parses.
//!
//! Internal to rgcn: this crate has no stable interface.
//!
//! `scan` reads the module's declarations and notes the type of every result, so that blocks may
//! come in any order. `load` translates one function into the front end's operations and calls of
//! its library. Addresses are computed in bytes here, because SPIR-V's explicit layouts have no
//! counterpart among LLVM's types.

mod arithmetic;
mod bindings;
mod composite;
mod constants;
mod cooperative;
mod decorations;
mod emit;
mod extensions;
mod function;
mod glsl;
mod groups;
mod ids;
mod images;
mod inputs;
mod matrix;
mod meaning;
mod memory;
mod module;
mod opencl;
mod pipes;
mod small_floats;
mod synchronization;
#[cfg(test)]
mod tests;
mod types;
mod words;

use rgcn_frontend::fault::{Result, bail};
use rgcn_frontend::fragment::Fragment;
use rgcn_frontend::syntax::{Body, FunctionFacts, Ref, TypeId, Unit};
use rgcn_frontend::{Format, Options};
use rgcn_gpus::Target;

use crate::bindings::{Binding, Buffer};
use crate::decorations::Decorations;
use crate::ids::IdMap;
use crate::memory::Pointee;
use crate::types::{Member, Type};
use crate::words::Instruction;

/// SPIR-V in either byte order.
pub const SPIRV: Format = Format {
    recognizes: words::is_spirv,
    has_lines: false,
    parser: || Box::new(Index::default()),
};

/// The bound on ids that the specification sets.
const MAX_ID: u32 = 4_194_303;

type Id = u32;

/// A value and its SPIR-V type.
#[derive(Clone, Copy)]
struct Value {
    value: Ref,
    ty: Id,
    /// What is known of a pointer beyond its type.
    place: Pointee,
}

#[derive(Clone, Copy)]
enum InstructionSet {
    OpenCl,
    Glsl,
    /// Debug information and the like.
    Ignored,
    Unknown,
}

/// What an id stands for. Entries that belong to a function hold the number of the `load` that set
/// them.
#[derive(Clone, Copy, Default)]
enum Entry {
    #[default]
    Undefined,
    Type(u32),
    /// A constant, or a variable that has an address of its own.
    Global(Value),
    /// An entry of [`Tables::passed`].
    Passed(u32),
    /// A result in a function, with its type.
    Result(Id),
    /// The same once it has a local. `is_ahead` says that its definition is still to come.
    Local {
        load: u32,
        value: Value,
        is_ahead: bool,
    },
    Label {
        load: u32,
        block: u32,
    },
    /// An entry of [`Tables::functions`].
    Function(u32),
    Set(InstructionSet),
    /// A value of a kind that may be declared but not used.
    Unsupported(&'static str),
}

/// A shader's variable that has no fixed address, and so is passed from the kernel to every
/// function.
#[derive(Clone, Copy)]
struct Passed {
    ty: Id,
    place: Pointee,
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Origin {
    Buffer(Buffer),
    PushConstants,
    Private(Option<Ref>),
}

#[derive(Clone, Copy)]
struct Function {
    id: Id,
    ty: Id,
    /// The word where `OpFunction` is.
    start: usize,
    symbol: u32,
    /// That of a copy which does not take [`Tables::passed`], for callers in other modules.
    detached: u32,
    has_body: bool,
}

#[derive(Clone, Copy)]
struct EntryPoint {
    function: Id,
    /// The word where `OpEntryPoint` is.
    start: usize,
    facts: FunctionFacts,
    /// It has `DenormPreserve` for 16 or 64 bits.
    keeps_other_denormals: bool,
    forbids_contraction: bool,
}

#[derive(Default)]
struct Tables {
    entries: IdMap<Entry>,
    decorations: Decorations,
    types: Vec<Type>,
    members: Vec<Member>,
    functions: Vec<Function>,
    entry_points: Vec<EntryPoint>,
    passed: Vec<Passed>,
    /// The sorted bindings of the buffers, and of those whose sizes are arguments too.
    bindings: Vec<Binding>,
    sized_bindings: Vec<Binding>,
    /// Work-group variables that start as zeros, and their sizes in words.
    zeroed: Vec<(Ref, u64)>,
    /// The symbol of the work-group variables that are blocks, which all lie at one address.
    shared_block: Option<u32>,
    /// With the wave size that the module asks for.
    target: Option<Target>,
    fragments: Vec<Fragment>,
    is_shader: bool,
    has_coherent_memory: bool,
    /// Whether a shader has images or samplers.
    has_descriptors: bool,
    /// What all entry points agree on, and so holds in every function.
    shared_facts: FunctionFacts,
    has_subgroups: bool,
    forbids_contraction: bool,
    loads: u32,
}

#[derive(Default)]
struct Index {
    words: Vec<u32>,
    tables: Tables,
}

impl rgcn_frontend::Parser for Index {
    fn scan(&mut self, source: &[u8], options: &Options, unit: &mut Unit) -> Result<()> {
        words::decode(source, &mut self.words)?;
        let Tables {
            mut entries,
            mut decorations,
            mut types,
            ..
        } = std::mem::take(&mut self.tables);
        // The header's bound on ids is only a hint, and each id takes at least two words.
        let ids = (self.words[3] as usize).min(self.words.len() / 2);
        entries.reset(ids);
        decorations.reset(ids);
        types.clear();
        self.tables = Tables {
            entries,
            decorations,
            types,
            target: Some(options.target),
            ..Tables::default()
        };
        Parser::new(&self.words, &mut self.tables, unit, None).module(options)
    }

    /// Bodies are numbered through the functions, the entry points and the detached functions.
    fn load(&mut self, _: &[u8], number: u32, unit: &mut Unit, body: &mut Body) -> Result<()> {
        self.tables.loads += 1;
        Parser::new(&self.words, &mut self.tables, unit, Some(body)).function(number as usize)
    }
}

struct Parser<'a> {
    words: &'a [u32],
    tables: &'a mut Tables,
    unit: &'a mut Unit,
    /// `None` at the top level, where operations make constant expressions.
    body: Option<&'a mut Body>,
    /// The instruction that is being read.
    current: Instruction<'a>,
    /// The values of [`Tables::passed`], and then the sizes of [`Tables::sized_bindings`].
    passed: Vec<Ref>,
    /// Each address that was loaded from a table of buffers, and its row there.
    rows: Vec<(Ref, Ref)>,
    texels: Vec<images::Texel>,
    /// Whether this is a [`Function::detached`].
    is_detached: bool,
    result_type: TypeId,
}

impl<'a> Parser<'a> {
    fn new(
        words: &'a [u32],
        tables: &'a mut Tables,
        unit: &'a mut Unit,
        body: Option<&'a mut Body>,
    ) -> Self {
        Self {
            words,
            tables,
            unit,
            body,
            current: Instruction::NONE,
            passed: Vec::new(),
            rows: Vec::new(),
            texels: Vec::new(),
            is_detached: false,
            result_type: TypeId::VOID,
        }
    }

    /// The byte offset of the current instruction.
    fn at(&self) -> u32 {
        self.current.at()
    }

    fn entry(&self, id: Id) -> Entry {
        self.tables.entries.get(id)
    }

    fn set_entry(&mut self, id: Id, entry: Entry) -> Result<()> {
        if id > MAX_ID {
            bail!(
                self.at(),
                "the id %{id} is beyond SPIR-V's limit of {MAX_ID}"
            );
        }
        self.tables.entries.set(id, entry);
        Ok(())
    }

    /// Gives a meaning to an id that has none yet.
    fn declare(&mut self, id: Id, entry: Entry) -> Result<()> {
        if !matches!(self.entry(id), Entry::Undefined) {
            bail!(self.at(), "{} defines %{id} a second time", self.current);
        }
        self.set_entry(id, entry)
    }
}
