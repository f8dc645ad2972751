//! Resolves names between inputs and libraries, and queues what is reached for lowering.
//!
//! An internal name means its own unit's definition. Any other takes, in this order: a strong
//! definition in an input, a weak one, one of rgcn's built-in functions or control constants, the
//! first library's definition, a function of rgcn's own library.

mod control;
mod exports;
mod startup;

use hashbrown::{HashMap, HashSet};
use rgcn_builtins::Math;
use rgcn_ir::{
    Binding, Callable, Export, FunctionId, Global, GlobalId, GlobalPointer, Module, Origin,
    Position, Space, Type,
};

use crate::fault::{Result, bail, shown};
use crate::lower::{Handler, built_in, is_own_in_spir, library, matrix_kind, space_of};
use crate::syntax::{
    ConstantKind, Convention, Definition, Linkage, MAX_NESTING, Symbol, Unit, Variable,
};
use crate::{Options, Parsed};

/// What the address of a function is a multiple of.
const CODE_ALIGN: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SymbolId {
    pub unit: u32,
    pub symbol: u32,
}

/// What a name stands for.
#[derive(Clone, Copy)]
pub(crate) enum Entity {
    Undefined,
    BuiltIn(Handler),
    Matrix(rgcn_ir::MatrixKind),
    Function(FunctionId, SymbolId),
    Kernel,
    Variable(GlobalId),
    /// An alias that a linker may part from its target, so that code must use its own symbol.
    Alias(GlobalId),
}

/// A definition that is reached and not lowered yet.
#[derive(Clone, Copy)]
// With the tag in a niche, it is compared along with padding, which valgrind reports to C programs.
#[repr(u8)]
pub(crate) enum Work {
    Function {
        id: FunctionId,
        is_kernel: bool,
        export: Option<Export>,
    },
    Initializer(GlobalId),
    Alias(GlobalId),
}

/// The units of one compilation: first the inputs, then the libraries.
#[derive(Clone, Copy)]
pub(crate) struct Units<'a> {
    pub inputs: &'a [Parsed],
    pub libraries: &'a [Parsed],
}

impl<'a> Units<'a> {
    pub fn get(self, unit: u32) -> &'a Parsed {
        self.inputs
            .get(unit as usize)
            .unwrap_or_else(|| &self.libraries[unit as usize - self.inputs.len()])
    }

    pub fn symbol(self, id: SymbolId) -> (&'a Unit, &'a Symbol) {
        let unit = &self.get(id.unit).unit;
        (unit, &unit.symbols[id.symbol as usize])
    }

    /// The definitions of `name` that other units can see, among the units in `range`.
    fn definitions(
        self,
        name: &[u8],
        range: std::ops::Range<usize>,
    ) -> impl Iterator<Item = (SymbolId, Linkage)> {
        range.filter_map(move |unit| {
            let id = SymbolId {
                unit: unit as u32,
                symbol: self.get(unit as u32).unit.find(name)?,
            };
            let symbol = self.symbol(id).1;
            (symbol.is_defined() && symbol.linkage != Linkage::Internal)
                .then_some((id, symbol.linkage))
        })
    }

    fn in_inputs(self, name: &[u8]) -> Option<SymbolId> {
        let definitions = self.definitions(name, 0..self.inputs.len());
        definitions
            .min_by_key(|&(_, linkage)| linkage != Linkage::External)
            .map(|(id, _)| id)
    }

    fn in_libraries(self, name: &[u8]) -> Option<SymbolId> {
        self.definitions(
            name,
            self.inputs.len()..self.inputs.len() + self.libraries.len(),
        )
        .next()
        .map(|(id, _)| id)
    }
}

#[derive(Default)]
pub(crate) struct Links {
    entities: HashMap<SymbolId, Entity>,
    math: HashMap<(Math, Type), FunctionId>,
    shared_slots: Option<GlobalId>,
    tables: Vec<(Vec<u32>, GlobalId)>,
    /// What stands for the address of each function, and for each name that another object defines.
    addresses: HashMap<FunctionId, GlobalId>,
    imports: HashMap<String, GlobalId>,
    /// The symbol of each alias that has one, and the variable that holds the address of each
    /// optional import.
    aliases: HashMap<SymbolId, GlobalId>,
    address_slots: HashMap<GlobalId, GlobalId>,
    /// The `linkonce_odr` functions whose addresses must be the same in all objects.
    merged: Vec<(FunctionId, Export)>,
    structors: Vec<startup::Structor>,
    /// The kernels that are among those.
    listed_kernels: HashSet<SymbolId>,
    /// Whether the module is for a linker. It stays set when the rest is cleared.
    pub is_relocatable: bool,
    /// The bytes that the initial values of variables take so far.
    pub initialized_bytes: u64,
    pub queue: std::collections::VecDeque<(SymbolId, Work)>,
}

impl Links {
    /// Moves the first kernel ahead of the other functions, since it settles the wave size for all.
    pub fn start_with_kernel(&mut self) {
        let queue = self.queue.make_contiguous();
        let first = queue
            .iter()
            .position(|(_, work)| matches!(work, Work::Function { .. }));
        let kernel = queue.iter().position(|(_, work)| {
            matches!(
                work,
                Work::Function {
                    is_kernel: true,
                    ..
                }
            )
        });
        if let (Some(first), Some(kernel)) = (first, kernel) {
            queue[first..=kernel].rotate_right(1);
        }
    }

    pub fn clear(&mut self) {
        self.entities.clear();
        self.math.clear();
        self.shared_slots = None;
        self.tables.clear();
        self.addresses.clear();
        self.imports.clear();
        self.aliases.clear();
        self.address_slots.clear();
        self.merged.clear();
        self.structors.clear();
        self.listed_kernels.clear();
        self.initialized_bytes = 0;
        self.queue.clear();
    }
}

/// Resolves the names that one unit uses.
pub(crate) struct Linker<'a> {
    pub units: Units<'a>,
    pub options: &'a Options,
    module: &'a mut Module,
    links: &'a mut Links,
    current: u32,
    base: usize,
}

impl<'a> Linker<'a> {
    pub fn new(
        units: Units<'a>,
        current: u32,
        options: &'a Options,
        module: &'a mut Module,
        links: &'a mut Links,
    ) -> Self {
        Self {
            units,
            options,
            module,
            links,
            current,
            base: units.get(current).base,
        }
    }

    pub fn unit(&self) -> &'a Unit {
        &self.units.get(self.current).unit
    }

    #[inline]
    pub fn position(&self, at: u32) -> Position {
        Position::at(self.base + at as usize)
    }

    pub fn initialized_bytes(&self) -> u64 {
        self.links.initialized_bytes
    }

    pub fn printf_formats(&mut self) -> &mut Vec<String> {
        &mut self.module.printf_formats
    }

    pub fn is_relocatable(&self) -> bool {
        self.links.is_relocatable
    }

    /// Whether a symbol of the current unit is null if nothing defines it.
    pub fn is_optional(&self, symbol: u32) -> bool {
        self.unit().symbols[symbol as usize].linkage == Linkage::Optional
    }

    /// Whether a variable of the current unit has its initial value for as long as the code runs.
    pub fn keeps_value(&self, symbol: u32, variable: Variable) -> bool {
        self.is_immutable(
            SymbolId {
                unit: self.current,
                symbol,
            },
            variable,
        )
    }

    fn is_immutable(&self, id: SymbolId, variable: Variable) -> bool {
        variable.constant && !variable.externally_initialized && !self.is_interposable(id)
    }

    /// Completes the module, once all that is reached has been lowered.
    pub fn finish(&mut self) {
        for (function, export) in self.links.merged.drain(..) {
            self.module.functions[function].callable_mut().export = Some(export);
        }
        self.add_startup_kernels();
    }

    /// What a symbol of the current unit stands for. A definition is queued when it is first
    /// reached.
    #[inline]
    pub fn resolve(&mut self, symbol: u32, at: u32) -> Result<Entity> {
        let id = SymbolId {
            unit: self.current,
            symbol,
        };
        if let Some(&entity) = self.links.entities.get(&id) {
            return Ok(entity);
        }
        let entity = self.search(id, at)?;
        self.links.entities.insert(id, entity);
        Ok(entity)
    }

    fn search(&mut self, mut id: SymbolId, at: u32) -> Result<Entity> {
        for _ in 0..MAX_NESTING {
            let (unit, symbol) = self.units.symbol(id);
            let name = unit.name(id.symbol);
            if symbol.linkage != Linkage::Internal && !name.is_empty() {
                if let Some(definition) = self.units.in_inputs(name) {
                    id = definition;
                } else if let Some(kind) = matrix_kind(name) {
                    return Ok(Entity::Matrix(kind));
                } else if let Some(handler) = built_in(name) {
                    return Ok(Entity::BuiltIn(handler));
                } else if let Some((bits, size)) = self.control_value(name) {
                    let mut global =
                        Global::new(self.name_of(id), Space::Constant, size.into(), size);
                    (global.bytes, global.is_immutable) =
                        (bits.to_le_bytes()[..size as usize].to_vec(), true);
                    return Ok(Entity::Variable(self.module.globals.push(global)));
                } else if let Some(definition) = self.units.in_libraries(name)
                    && !(unit.types.layout.spir
                        && !self.units.symbol(definition).0.types.layout.spir
                        && is_own_in_spir(name))
                {
                    id = definition;
                } else if let Some(handler) = library(name) {
                    return Ok(Entity::BuiltIn(handler));
                }
            }
            if let Some(&entity) = self.links.entities.get(&id) {
                return Ok(entity);
            }
            let (unit, symbol) = self.units.symbol(id);
            let entity = match symbol.definition {
                Definition::Function(function) if function.body.is_some() => {
                    match function.convention {
                        Convention::Kernel => Entity::Kernel,
                        _ => Entity::Function(self.add_function(id, false)?, id),
                    }
                }
                Definition::Variable(variable) => self.add_variable(id, variable, at)?,
                Definition::Alias { ty, target } if self.may_part(id, target) => {
                    Entity::Alias(self.add_alias(id, ty)?)
                }
                Definition::Alias { target, .. } => {
                    let Some(ConstantKind::Symbol(symbol)) = unit.through_casts(target) else {
                        break;
                    };
                    id.symbol = symbol;
                    continue;
                }
                _ => Entity::Undefined,
            };
            self.links.entities.insert(id, entity);
            return Ok(entity);
        }
        bail!(
            at,
            "the `alias` `@{}` does not lead to a function or variable",
            shown(self.units.symbol(id).0.name(id.symbol))
        )
    }

    /// A function of the math library, built when it is first asked for.
    pub fn math(&mut self, math: Math, ty: Type) -> FunctionId {
        *self
            .links
            .math
            .entry((math, ty))
            .or_insert_with(|| math.add_to(self.module, ty))
    }

    /// The local memory through which work-group functions exchange values.
    pub fn shared_slots(&mut self, size: u64) -> GlobalId {
        let new = || {
            self.module
                .globals
                .push(Global::new("rgcn.work_group_slots", Space::Local, size, 8))
        };
        *self.links.shared_slots.get_or_insert_with(new)
    }

    /// A constant with these contents.
    pub fn table(&mut self, words: &[u32]) -> GlobalId {
        let tables = &mut self.links.tables;
        if let Some(&(_, global)) = tables.iter().find(|(known, _)| known == words) {
            return global;
        }
        let name = format!("rgcn.table.{}", tables.len());
        let mut global = Global::new(name, Space::Constant, 4 * words.len() as u64, 16);
        global.bytes = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        global.is_immutable = true;
        let global = self.module.globals.push(global);
        tables.push((words.to_vec(), global));
        global
    }

    /// A name that no other definition has.
    fn name_of(&self, id: SymbolId) -> String {
        let (unit, symbol) = self.units.symbol(id);
        // A symbol table cannot hold a zero byte, and LLVM reads a leading 1 as "do not mangle".
        let name = String::from_utf8_lossy(unit.name(id.symbol));
        let name = name
            .strip_prefix('\u{1}')
            .unwrap_or(&name)
            .replace('\0', "\u{fffd}");
        let is_kernel = matches!(symbol.definition, Definition::Function(f) if f.convention == Convention::Kernel);
        if name.is_empty() {
            format!(
                "__unnamed_{}",
                self.module.functions.len() + self.module.globals.len() + 1
            )
        } else if id.unit != 0 && symbol.linkage == Linkage::Internal && !is_kernel {
            format!("{name}.{}", id.unit)
        } else {
            name
        }
    }

    fn add_function(&mut self, symbol: SymbolId, is_kernel: bool) -> Result<FunctionId> {
        let mut name = self.name_of(symbol);
        if !is_kernel && self.is_kernel(symbol) {
            name.push_str(".callee");
        }
        let id = self.module.add_function(&name);
        let export = self.export_of(symbol, is_kernel)?;
        self.links.queue.push_back((
            symbol,
            Work::Function {
                id,
                is_kernel,
                export,
            },
        ));
        Ok(id)
    }

    /// Adds a function whose body is inline assembly.
    pub fn add_assembly(
        &mut self,
        assembly: rgcn_ir::Assembly,
        params: impl Iterator<Item = Type>,
        results: Vec<Type>,
        position: Position,
    ) -> FunctionId {
        let id = self.add_bodiless("assembly", params, results, position);
        self.module.functions[id].assembly = Some(Box::new(assembly));
        id
    }

    /// Adds the signature for a call through a pointer.
    pub fn add_signature(
        &mut self,
        callable: Callable,
        params: impl Iterator<Item = Type>,
        results: Vec<Type>,
        position: Position,
    ) -> FunctionId {
        let id = self.add_bodiless("indirect", params, results, position);
        self.module.functions[id].callable = Some(Box::new(callable));
        id
    }

    fn add_bodiless(
        &mut self,
        kind: &str,
        params: impl Iterator<Item = Type>,
        results: Vec<Type>,
        position: Position,
    ) -> FunctionId {
        let id = self
            .module
            .add_function(&format!("__{kind}_{}", self.module.functions.len()));
        let function = &mut self.module.functions[id];
        (function.results, function.position) = (results, position);
        let entry = function.add_block();
        for ty in params {
            function.add_param(entry, ty);
        }
        id
    }

    /// What stands for the address of a function of the current unit, or `None` for an
    /// `extern_weak` that is missing.
    pub fn function_address(&mut self, symbol: u32, at: u32) -> Result<Option<GlobalId>> {
        let name = self.unit().name(symbol);
        match self.resolve(symbol, at)? {
            Entity::Function(_, definition) if self.is_defined_elsewhere(definition) => {
                Ok(Some(self.import(symbol, at)))
            }
            Entity::Function(id, definition) => {
                let (unit, entry) = self.units.symbol(definition);
                if unit.placement(definition.symbol).align.or(CODE_ALIGN) > CODE_ALIGN {
                    bail!(
                        at,
                        "the address of `@{}` is used, and its `align` of more than {CODE_ALIGN} is not supported",
                        shown(name)
                    );
                }
                if entry.linkage == Linkage::LinkOnceOdr
                    && self.is_linked_later(definition)
                    && self.is_shareable(definition)
                {
                    self.links.merged.push((
                        id,
                        Export {
                            is_weak: true,
                            is_hidden: entry.hidden,
                            is_discardable: true,
                        },
                    ));
                }
                Ok(Some(self.address_of(id)))
            }
            Entity::Alias(global) => Ok(Some(global)),
            Entity::Undefined
                if self.is_relocatable() && !name.is_empty() && !name.starts_with(b"llvm.") =>
            {
                Ok(Some(self.import(symbol, at)))
            }
            Entity::Undefined if self.is_optional(symbol) => Ok(None),
            Entity::Undefined => bail!(at, "the function `@{}` is not defined", shown(name)),
            _ => bail!(
                at,
                "taking the address of a kernel or a built-in function (`@{}`) is not supported",
                shown(name)
            ),
        }
    }

    fn address_of(&mut self, function: FunctionId) -> GlobalId {
        let new = || {
            self.module.globals.push(Global::code(
                &self.module.functions[function].name,
                function,
            ))
        };
        *self.links.addresses.entry(function).or_insert_with(new)
    }

    fn import(&mut self, symbol: u32, at: u32) -> GlobalId {
        let (name, position) = (
            self.name_of(SymbolId {
                unit: self.current,
                symbol,
            }),
            self.position(at),
        );
        let binding = if self.is_optional(symbol) {
            Binding::Weak
        } else {
            Binding::Strong
        };
        let is_hidden = self.unit().symbols[symbol as usize].hidden;
        *self.links.imports.entry(name).or_insert_with_key(|name| {
            let global = Global::new(name, Space::Global, 0, 1);
            self.module.globals.push(Global {
                origin: Origin::Imported,
                binding,
                is_hidden,
                position,
                ..global
            })
        })
    }

    /// The variable from which code must load this address, if it may be null. No distance from the
    /// code gives null.
    pub fn address_slot(&mut self, to: GlobalId) -> Option<GlobalId> {
        let import = &self.module.globals[to];
        let name = (import.origin == Origin::Imported && import.binding == Binding::Weak)
            .then(|| format!("{}.address", import.name))?;
        Some(*self.links.address_slots.entry(to).or_insert_with(|| {
            let pointers = vec![GlobalPointer {
                offset: 0,
                to,
                addend: 0,
            }];
            self.module.globals.push(Global {
                pointers,
                is_immutable: true,
                ..Global::new(name, Space::Constant, 8, 8)
            })
        }))
    }

    pub fn space_of(&self, global: GlobalId) -> Space {
        self.module.globals[global].space
    }

    fn add_variable(&mut self, id: SymbolId, variable: Variable, at: u32) -> Result<Entity> {
        let (unit, symbol) = self.units.symbol(id);
        let name = || shown(unit.name(id.symbol));
        let space = match space_of(&unit.types, variable.space) {
            Some(Space::Flat) => Space::Global,
            Some(space @ (Space::Global | Space::Constant | Space::Local)) => space,
            _ => bail!(
                at,
                "the variable `@{}` cannot be in `addrspace({})`",
                name(),
                variable.space
            ),
        };
        self.check_placement(id, at)?;
        let address = unit.placement(id.symbol).address;
        if address.is_some() && space != Space::Local {
            bail!(
                at,
                "`!absolute_symbol` on `@{}` is not supported, as it is not in LDS",
                name()
            );
        }
        if (variable.initializer.is_none() || self.is_defined_elsewhere(id))
            && space != Space::Local
        {
            return Ok(Entity::Undefined);
        }
        let Some(shape) = unit.types.shape(variable.ty) else {
            bail!(
                at,
                "the variable `@{}` has no size, or a type that is not supported",
                name()
            );
        };
        let align = variable.align.or(shape.align);
        if align >= rgcn_ir::MAX_SIZE.into() {
            bail!(
                at,
                "the variable `@{}` cannot be aligned to {align} bytes",
                name()
            );
        }
        let mut global = Global::new(self.name_of(id), space, shape.size, align as u32);
        global.position = Position::at(self.units.get(id.unit).base + symbol.at as usize);
        if space == Space::Local {
            if variable.initializer.is_some_and(|value| {
                !matches!(unit.constants[value.index()].kind, ConstantKind::Undef)
            }) {
                bail!(
                    at,
                    "the local variable `@{}` cannot have an initialiser other than `undef`",
                    name()
                );
            }
            if shape.size >= rgcn_ir::MAX_SIZE.into() {
                let most = self.options.target.max_lds_bytes();
                bail!(
                    at,
                    "the variable `@{}` needs {} bytes of LDS, and {} has {most}",
                    name(),
                    shape.size,
                    self.options.target.name()
                );
            }
            if address
                .is_some_and(|address| !u64::from(address).is_multiple_of(variable.align.or(1)))
            {
                bail!(
                    at,
                    "the `!absolute_symbol` of `@{}` is not a multiple of its alignment",
                    name()
                );
            }
            global.align = address.map_or(global.align, |address| {
                1 << (address | global.align).trailing_zeros()
            });
            global.address = address;
            global.is_dynamic = variable.initializer.is_none() && shape.size == 0;
            return Ok(Entity::Variable(self.module.globals.push(global)));
        }
        global.is_immutable = self.is_immutable(id, variable);
        self.export_data(id, &mut global);
        let global = self.module.globals.push(global);
        self.links.queue.push_back((id, Work::Initializer(global)));
        Ok(Entity::Variable(global))
    }

    /// The variable that a symbol of the current unit names, or `None` for an `extern_weak` that is
    /// missing.
    pub fn variable(&mut self, symbol: u32, at: u32) -> Result<Option<GlobalId>> {
        let unit = self.unit();
        match self.resolve(symbol, at)? {
            Entity::Variable(global) | Entity::Alias(global) => Ok(Some(global)),
            Entity::Undefined if self.is_relocatable() && !unit.name(symbol).is_empty() => {
                Ok(Some(self.import(symbol, at)))
            }
            Entity::Undefined if self.is_optional(symbol) => Ok(None),
            _ => bail!(
                at,
                "the variable `@{}` is not defined",
                shown(unit.name(symbol))
            ),
        }
    }
}
