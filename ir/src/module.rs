//! A module: its kernels, their callees and its variables.

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{Function, Position, Space, Type};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "function");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GlobalId(u32);
entity_impl!(GlobalId, "global");

/// Front ends resolve names before they finish, so only an [imported](Origin::Imported) name has no
/// definition.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub functions: PrimaryMap<FunctionId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    /// The version of code object that the source asks for.
    pub code_object_version: Option<u8>,
    /// The wave size that it was written for.
    pub wave_size: Option<u32>,
    /// Whether it asks that each work-group stay on one compute unit.
    pub cu_mode: bool,
    /// Whether an access that is out of a buffer's range may take its neighbours with it.
    pub relaxed_buffers: bool,
    /// The formats of `printf`, as the metadata has them. See
    /// [`Builder::printf`](crate::Builder::printf).
    pub printf_formats: Vec<String>,
    /// Empty unless a front end was asked for them.
    pub source_lines: SourceLines,
    /// Emptied functions, kept for their memory.
    spare: Vec<Function>,
}

impl Module {
    /// Empties the module and keeps its functions' memory.
    pub fn clear(&mut self) {
        for function in self.functions.values_mut() {
            function.clear();
            self.spare.push(std::mem::take(function));
        }
        self.functions.clear();
        self.globals.clear();
        self.code_object_version = None;
        (self.wave_size, self.cu_mode, self.relaxed_buffers) = (None, false, false);
        self.printf_formats.clear();
        self.source_lines = SourceLines::default();
    }

    pub fn value_count(&self) -> usize {
        self.functions.values().map(Function::value_count).sum()
    }

    /// Adds an empty function.
    pub fn add_function(&mut self, name: &str) -> FunctionId {
        let mut function = self.spare.pop().unwrap_or_default();
        function.name.push_str(name);
        self.functions.push(function)
    }

    pub fn kernels(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        self.functions
            .iter()
            .filter(|(_, function)| function.kernel.is_some())
    }
}

/// Where in the program's own source the instructions of the input come from.
#[derive(Clone, Debug, Default)]
pub struct SourceLines {
    pub files: Vec<SourceFile>,
    /// In no order.
    pub lines: Vec<SourceLine>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    pub directory: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug)]
pub struct SourceLine {
    /// Of the instruction in the input.
    pub position: Position,
    /// An index into [`SourceLines::files`].
    pub file: u32,
    pub line: u32,
    /// Zero if it is unknown.
    pub column: u32,
}

/// A variable in global, constant or local memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Global {
    pub name: String,
    pub position: Position,
    pub space: Space,
    pub size: u64,
    /// A power of two.
    pub align: u32,
    /// The first bytes of the initial value; the rest are zero. Local memory has no initial value.
    pub bytes: Vec<u8>,
    /// 64-bit addresses within the initial value, which replace whatever `bytes` has there.
    pub pointers: Vec<GlobalPointer>,
    /// Whether it keeps its initial value: neither a kernel nor the host writes it.
    pub is_immutable: bool,
    /// Whether the host, or another object, can look it up by name.
    pub is_exported: bool,
    /// It is exported to other objects only, and not from the file that they are linked to.
    pub is_hidden: bool,
    /// Whether the source asks that it stay though nothing uses it.
    pub is_retained: bool,
    pub binding: Binding,
    /// Where the source has placed a local variable. Such variables may overlap.
    pub address: Option<u32>,
    /// Present if it holds the addresses of constructors or destructors, which a linker is to
    /// gather.
    pub call_list: Option<CallList>,
    /// Local memory that is sized at launch. All such variables start at the same address, after
    /// the others.
    pub is_dynamic: bool,
    pub origin: Origin,
}

/// What is at the address of a [`Global`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Data,
    /// The entry of a function. The global has no size, and only serves as its address.
    Code(FunctionId),
    /// A variable or a function that another object defines.
    Imported,
    /// Another name for a place in this module's definition of a variable or function.
    Alias { to: GlobalId, offset: u64 },
}

/// What a linker does with a name that several objects define, or none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    #[default]
    Strong,
    /// A definition gives way to another. An import is null if there is none, so code must load its
    /// address from a variable that points to it.
    Weak,
    /// Zeros that give way to a definition, or to more zeros.
    Common,
}

/// A part of `.init_array` or `.fini_array`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallList {
    pub phase: Phase,
    /// Constructors run in ascending order, and destructors in descending.
    pub priority: u16,
}

/// When a runtime runs a kernel of its own accord.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// As it loads the code object.
    Init,
    /// As it unloads it.
    Fini,
}

impl Global {
    /// A variable that starts as zeros.
    pub fn new(name: impl Into<String>, space: Space, size: u64, align: u32) -> Global {
        Global {
            name: name.into(),
            position: Position::UNKNOWN,
            space,
            size,
            align,
            bytes: Vec::new(),
            pointers: Vec::new(),
            is_immutable: false,
            is_exported: false,
            is_hidden: false,
            is_retained: false,
            binding: Binding::Strong,
            address: None,
            call_list: None,
            is_dynamic: false,
            origin: Origin::Data,
        }
    }

    /// The address of a function.
    pub fn code(name: impl Into<String>, function: FunctionId) -> Global {
        Global {
            origin: Origin::Code(function),
            ..Global::new(name, Space::Global, 0, 4)
        }
    }

    /// Whether its bytes may be those of another global too.
    pub fn may_overlap_others(&self) -> bool {
        self.is_dynamic
            || self.address.is_some()
            || self.origin != Origin::Data
            || self.binding != Binding::Strong
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GlobalPointer {
    /// Where the address lies in the variable that holds it.
    pub offset: u64,
    pub to: GlobalId,
    pub addend: i64,
}

/// What a kernel has beyond a function. Its callees run in its denormal modes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    /// One for each parameter of the entry block. None is `i1` or a buffer pointer.
    pub parameters: Vec<Parameter>,
    /// The most work-items in a work-group, where that is fewer than the hardware allows.
    pub max_work_group_size: Option<u32>,
    pub required_work_group_size: Option<[u32; 3]>,
    /// Whether the grid is a multiple of the work-group size.
    pub has_uniform_work_groups: bool,
    /// The fewest waves that should fit on one SIMD.
    pub min_waves: Option<u32>,
    pub f32_denormals: Denormals,
    pub f16_f64_denormals: Denormals,
    /// Whether it starts with the IEEE bit of MODE clear, so that no instruction quiets a signalling NaN.
    pub clears_ieee: bool,
    /// The bytes at the start of LDS that the source has laid out itself.
    pub reserved_lds: u32,
    pub phase: Option<Phase>,
    /// The variable that a runtime fills in so that other kernels can enqueue this one, or nothing.
    pub enqueue_handle: String,
    /// It gives way to another object's kernel of the same name.
    pub is_weak: bool,
}

impl Kernel {
    /// Where each parameter lies among the arguments.
    pub fn parameter_offsets(&self) -> impl Iterator<Item = u32> + '_ {
        self.parameters.iter().scan(0u32, |end, parameter| {
            let offset = end
                .checked_next_multiple_of(parameter.align)
                .unwrap_or(u32::MAX);
            *end = offset.saturating_add(parameter.size);
            Some(offset)
        })
    }

    /// One more than the highest work-item id along an axis.
    pub fn work_item_limit(&self, axis: u32) -> u32 {
        let required = self
            .required_work_group_size
            .map(|size| size[axis as usize % 3]);
        let largest = rgcn_gpus::Target::MAX_WORK_GROUP_SIZE;
        required
            .or(self.max_work_group_size)
            .unwrap_or(largest)
            .clamp(1, largest)
    }
}

/// A kernel's parameter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parameter {
    /// Empty if it has none.
    pub name: String,
    pub kind: ParameterKind,
    /// The bytes that it takes among the arguments.
    pub size: u32,
    /// Its own alignment there, a power of two.
    pub align: u32,
    /// The alignment of what a pointer points to, or 0 if unknown.
    pub pointee_align: u32,
    /// Memory that is reached through this pointer and written is reached through no other.
    pub no_alias: bool,
    /// The kernel does not write through this pointer.
    pub read_only: bool,
    /// The kernel does not read through this pointer.
    pub write_only: bool,
    /// The wave should start with it in registers. This holds for the leading ones, as far as the
    /// target can.
    pub preload: bool,
    pub declaration: rgcn_gpus::Declaration,
}

impl Parameter {
    /// A parameter with the natural layout of its type.
    pub fn of_type(ty: Type) -> Parameter {
        let size = ty.bytes().next_power_of_two();
        Parameter {
            size,
            align: size,
            ..Parameter::default()
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ParameterKind {
    /// The value is the argument's first bytes.
    #[default]
    Value,
    /// The value is the `ptr<constant>` address of the argument. This serves whatever has no IR
    /// type.
    ByReference,
}

/// What float operations do with denormal inputs and results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Denormals {
    #[default]
    Keep,
    /// They become zeros of the same sign.
    Flush,
    /// Only results do.
    FlushResults,
    /// Only inputs do.
    FlushInputs,
}

impl Denormals {
    pub fn flushes_inputs(self) -> bool {
        matches!(self, Denormals::Flush | Denormals::FlushInputs)
    }

    pub fn flushes_results(self) -> bool {
        matches!(self, Denormals::Flush | Denormals::FlushResults)
    }
}
