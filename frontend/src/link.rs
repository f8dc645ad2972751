//! Resolves names between inputs and libraries, and queues what is reached for lowering.
//!
//! An internal name means its own unit's definition. Any other takes, in this order: a strong definition in an
//! input, a weak one, one of rgcn's built-in functions or control constants, the first library's definition,
//! a function of rgcn's own library.

use hashbrown::HashMap;
use rgcn_builtins::Math;
use rgcn_gpus::Target;
use rgcn_ir::{
    Callable, Export, FunctionId, Global, GlobalId, Inlining, Module, Origin, Position, Space, Type,
};

use crate::fault::{Result, bail, shown};
use crate::lower::{Handler, built_in, library, matrix_kind, space_of};
use crate::syntax::{
    ConstantKind, Convention, Definition, Linkage, MAX_NESTING, Symbol, TypeId, TypeKind, Unit, Variable,
};
use crate::{Options, Parsed};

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
}

/// A definition that is reached and not lowered yet.
#[derive(Clone, Copy)]
pub(crate) enum Work {
    Function { id: FunctionId, is_kernel: bool, export: Option<Export> },
    Initializer(GlobalId),
}

/// The units of one compilation: first the inputs, then the libraries.
#[derive(Clone, Copy)]
pub(crate) struct Units<'a> {
    pub inputs: &'a [Parsed],
    pub libraries: &'a [Parsed],
}

impl<'a> Units<'a> {
    fn get(self, unit: u32) -> &'a Parsed {
        self.inputs.get(unit as usize).unwrap_or_else(|| &self.libraries[unit as usize - self.inputs.len()])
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
            let id = SymbolId { unit: unit as u32, symbol: self.get(unit as u32).unit.find(name)? };
            let symbol = self.symbol(id).1;
            (symbol.is_defined() && symbol.linkage != Linkage::Internal).then_some((id, symbol.linkage))
        })
    }

    fn in_inputs(self, name: &[u8]) -> Option<SymbolId> {
        let definitions = self.definitions(name, 0..self.inputs.len());
        definitions.min_by_key(|&(_, linkage)| linkage != Linkage::External).map(|(id, _)| id)
    }

    fn in_libraries(self, name: &[u8]) -> Option<SymbolId> {
        self.definitions(name, self.inputs.len()..self.inputs.len() + self.libraries.len())
            .next()
            .map(|(id, _)| id)
    }
}

#[derive(Default)]
pub(crate) struct Links {
    entities: HashMap<SymbolId, Entity>,
    math: HashMap<(Math, Type), FunctionId>,
    shared_slots: Option<GlobalId>,
    /// What stands for the address of each function, and for each name that another object defines.
    addresses: HashMap<FunctionId, GlobalId>,
    imports: HashMap<String, GlobalId>,
    /// Whether the module is for a linker. It stays set when the rest is cleared.
    pub is_relocatable: bool,
    /// The bytes that the initial values of variables take so far.
    pub initialized_bytes: u64,
    pub queue: std::collections::VecDeque<(SymbolId, Work)>,
}

impl Links {
    pub fn clear(&mut self) {
        self.entities.clear();
        self.math.clear();
        self.shared_slots = None;
        self.addresses.clear();
        self.imports.clear();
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
        Self { units, options, module, links, current, base: units.get(current).base }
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

    /// Queues the current unit's kernels, the variables that the host can see, and the functions that a linker can.
    pub fn add_roots(&mut self) -> Result<()> {
        let unit = self.unit();
        // Text and bitcode agree on the order among variables and among functions, but not between the two.
        for wants_functions in [false, true] {
            for &symbol in &unit.declared {
                let (entry, id) = (&unit.symbols[symbol as usize], SymbolId { unit: self.current, symbol });
                let is_function = matches!(entry.definition, Definition::Function(_));
                if is_function != wants_functions || !entry.is_defined() || !self.prevails(id, entry)? {
                    continue;
                }
                match entry.definition {
                    Definition::Function(function) => {
                        let is_void = unit
                            .types
                            .signature(function.ty)
                            .is_some_and(|(result, _)| result == TypeId::VOID);
                        if function.convention == Convention::Shader {
                            bail!(
                                entry.at,
                                "`@{}` has a graphics calling convention, which is not supported",
                                shown(unit.name(symbol))
                            );
                        } else if function.convention == Convention::Kernel
                            || self.options.all_kernels && is_void
                        {
                            self.add_function(id, true);
                        } else if self.export_of(id).is_some() {
                            self.resolve(symbol, entry.at)?;
                        }
                    }
                    Definition::Variable(variable) if self.is_exported(id, variable) => {
                        self.resolve(symbol, entry.at)?;
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Whether a definition in an input is the one that its name means.
    fn prevails(&self, id: SymbolId, entry: &Symbol) -> Result<bool> {
        let name = self.unit().name(id.symbol);
        if self.units.inputs.len() == 1 || entry.linkage == Linkage::Internal || name.is_empty() {
            return Ok(true);
        }
        let prevails = self.units.in_inputs(name) == Some(id);
        if !prevails && entry.linkage == Linkage::External {
            bail!(entry.at, "`@{}` is also defined by an earlier input", shown(name));
        }
        Ok(prevails)
    }

    fn is_exported(&self, id: SymbolId, variable: Variable) -> bool {
        let (unit, symbol) = self.units.symbol(id);
        (id.unit as usize) < self.units.inputs.len()
            && !matches!(symbol.linkage, Linkage::Internal | Linkage::Appending)
            && !symbol.hidden
            && symbol.name.len != 0
            && !unit.name(id.symbol).starts_with(b"llvm.")
            && matches!(
                space_of(&unit.types, variable.space),
                Some(Space::Global | Space::Constant | Space::Flat)
            )
    }

    fn export_of(&self, id: SymbolId) -> Option<Export> {
        let (unit, symbol) = self.links.is_relocatable.then(|| self.units.symbol(id))?;
        let Definition::Function(function) = symbol.definition else { return None };
        let is_exported = (id.unit as usize) < self.units.inputs.len()
            && matches!(symbol.linkage, Linkage::External | Linkage::Weak)
            && symbol.name.len != 0
            && function.convention == Convention::Ordinary
            && matches!(unit.types.kind(function.ty), TypeKind::Function { variadic: false, .. })
            && !self.options.all_kernels;
        is_exported.then_some(Export { is_weak: symbol.linkage == Linkage::Weak, is_hidden: symbol.hidden })
    }

    /// What a symbol of the current unit stands for. A definition is queued when it is first reached.
    #[inline]
    pub fn resolve(&mut self, symbol: u32, at: u32) -> Result<Entity> {
        let id = SymbolId { unit: self.current, symbol };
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
                    let mut global = Global::new(self.name_of(id), Space::Constant, size.into(), size);
                    (global.bytes, global.is_immutable) =
                        (bits.to_le_bytes()[..size as usize].to_vec(), true);
                    return Ok(Entity::Variable(self.module.globals.push(global)));
                } else if let Some(definition) = self.units.in_libraries(name) {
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
                Definition::Function(function) if function.body.is_some() => match function.convention {
                    Convention::Kernel => Entity::Kernel,
                    _ => Entity::Function(self.add_function(id, false), id),
                },
                Definition::Variable(variable) => self.add_variable(id, variable, at)?,
                Definition::Alias(target) => {
                    let Some(ConstantKind::Symbol(symbol)) = unit.through_casts(target) else { break };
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
        *self.links.math.entry((math, ty)).or_insert_with(|| {
            let function = self.module.add_function(&format!("rgcn.{}.{ty}", math.name()));
            math.build(ty, &mut self.module.functions[function]);
            self.module.functions[function].callable_mut().inlining = Inlining::Always;
            function
        })
    }

    /// The local memory through which work-group functions exchange values.
    pub fn shared_slots(&mut self, size: u64) -> GlobalId {
        let new = || self.module.globals.push(Global::new("rgcn.work_group_slots", Space::Local, size, 8));
        *self.links.shared_slots.get_or_insert_with(new)
    }

    /// A name that no other definition has.
    fn name_of(&self, id: SymbolId) -> String {
        let (unit, symbol) = self.units.symbol(id);
        // A symbol table cannot hold a zero byte, and LLVM reads a leading 1 as "do not mangle".
        let name = String::from_utf8_lossy(unit.name(id.symbol));
        let name = name.strip_prefix('\u{1}').unwrap_or(&name).replace('\0', "\u{fffd}");
        let is_kernel =
            matches!(symbol.definition, Definition::Function(f) if f.convention == Convention::Kernel);
        if name.is_empty() {
            format!("__unnamed_{}", self.module.functions.len() + self.module.globals.len() + 1)
        } else if id.unit != 0 && symbol.linkage == Linkage::Internal && !is_kernel {
            format!("{name}.{}", id.unit)
        } else {
            name
        }
    }

    fn add_function(&mut self, symbol: SymbolId, is_kernel: bool) -> FunctionId {
        let mut name = self.name_of(symbol);
        if !is_kernel && self.options.all_kernels {
            // The same body may be a kernel as well.
            name.push_str(".callee");
        }
        let id = self.module.add_function(&name);
        let export = self.export_of(symbol);
        self.links.queue.push_back((symbol, Work::Function { id, is_kernel, export }));
        id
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
        let id = self.module.add_function(&format!("__{kind}_{}", self.module.functions.len()));
        let function = &mut self.module.functions[id];
        (function.results, function.position) = (results, position);
        let entry = function.add_block();
        for ty in params {
            function.add_param(entry, ty);
        }
        id
    }

    /// What stands for the address of a function of the current unit, or `None` for an `extern_weak` that is missing.
    pub fn function_address(&mut self, symbol: u32, at: u32) -> Result<Option<GlobalId>> {
        let name = self.unit().name(symbol);
        match self.resolve(symbol, at)? {
            Entity::Function(id, _) => {
                let new = || self.module.globals.push(Global::code(&self.module.functions[id].name, id));
                Ok(Some(*self.links.addresses.entry(id).or_insert_with(new)))
            }
            Entity::Undefined if self.is_optional(symbol) => Ok(None),
            Entity::Undefined if self.is_relocatable() && !name.is_empty() && !name.starts_with(b"llvm.") => {
                Ok(Some(self.import(symbol, at)))
            }
            Entity::Undefined => bail!(at, "the function `@{}` is not defined", shown(name)),
            _ => bail!(
                at,
                "taking the address of a kernel or a built-in function (`@{}`) is not supported",
                shown(name)
            ),
        }
    }

    fn import(&mut self, symbol: u32, at: u32) -> GlobalId {
        let (name, position) = (self.name_of(SymbolId { unit: self.current, symbol }), self.position(at));
        *self.links.imports.entry(name).or_insert_with_key(|name| {
            let global = Global::new(name, Space::Global, 0, 1);
            self.module.globals.push(Global { origin: Origin::Imported, position, ..global })
        })
    }

    fn add_variable(&mut self, id: SymbolId, variable: Variable, at: u32) -> Result<Entity> {
        let (unit, symbol) = self.units.symbol(id);
        let name = || shown(unit.name(id.symbol));
        let space = match space_of(&unit.types, variable.space) {
            Some(Space::Flat) => Space::Global,
            Some(space @ (Space::Global | Space::Constant | Space::Local)) => space,
            _ => bail!(at, "the variable `@{}` cannot be in `addrspace({})`", name(), variable.space),
        };
        if variable.initializer.is_none() && space != Space::Local {
            return Ok(Entity::Undefined);
        }
        let Some(shape) = unit.types.shape(variable.ty) else {
            bail!(at, "the variable `@{}` has no size, or a type that is not supported", name());
        };
        let align = variable.align.or(shape.align);
        if align >= rgcn_ir::MAX_SIZE.into() {
            bail!(at, "the variable `@{}` cannot be aligned to {align} bytes", name());
        }
        let mut global = Global::new(self.name_of(id), space, shape.size, align as u32);
        global.position = Position::at(self.units.get(id.unit).base + symbol.at as usize);
        if space == Space::Local {
            if variable
                .initializer
                .is_some_and(|value| !matches!(unit.constants[value.index()].kind, ConstantKind::Undef))
            {
                bail!(at, "the local variable `@{}` cannot have an initialiser other than `undef`", name());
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
            global.is_dynamic = variable.initializer.is_none() && shape.size == 0;
            return Ok(Entity::Variable(self.module.globals.push(global)));
        }
        global.is_immutable = variable.constant && !variable.externally_initialized;
        global.is_exported = self.is_exported(id, variable);
        let global = self.module.globals.push(global);
        self.links.queue.push_back((id, Work::Initializer(global)));
        Ok(Entity::Variable(global))
    }

    /// The variable that a symbol of the current unit names, or `None` for an `extern_weak` that is missing.
    pub fn variable(&mut self, symbol: u32, at: u32) -> Result<Option<(GlobalId, Space)>> {
        let unit = self.unit();
        match self.resolve(symbol, at)? {
            Entity::Variable(global) => Ok(Some((global, self.module.globals[global].space))),
            Entity::Undefined if self.is_optional(symbol) => Ok(None),
            Entity::Undefined if self.is_relocatable() && !unit.name(symbol).is_empty() => {
                Ok(Some((self.import(symbol, at), Space::Global)))
            }
            _ => bail!(at, "the variable `@{}` is not defined", shown(unit.name(symbol))),
        }
    }

    /// The value and size of a symbol that is one of the device libraries' control constants. A definition in an
    /// input counts first. A library's counts only for the settings that do not follow from the target.
    pub fn control_constant(&self, symbol: u32) -> Option<(u32, u32)> {
        let id = SymbolId { unit: self.current, symbol };
        let name = self.unit().name(symbol);
        let own = self.control_value(name)?;
        let is_internal = self.units.symbol(id).1.linkage == Linkage::Internal;
        match if is_internal { Some(id) } else { self.units.in_inputs(name) } {
            Some(definition) => Some((self.number_in(definition)?, own.1)),
            None => Some(own),
        }
    }

    fn number_in(&self, id: SymbolId) -> Option<u32> {
        let (unit, symbol) = self.units.symbol(id);
        let Definition::Variable(Variable { initializer: Some(value), constant: true, .. }) =
            symbol.definition
        else {
            return None;
        };
        match unit.constants[value.index()].kind {
            ConstantKind::Bits(bits) => Some(bits as u32),
            ConstantKind::Zero => Some(0),
            _ => None,
        }
    }

    fn control_value(&self, name: &[u8]) -> Option<(u32, u32)> {
        let (setting, target) = (name.strip_prefix(b"__oclc_")?, self.options.target);
        let choice =
            |default| self.units.in_libraries(name).and_then(|id| self.number_in(id)).unwrap_or(default);
        Some(match setting {
            b"ISA_version" => (isa_version(target), 4),
            b"ABI_version" => (100 * u32::from(self.module.code_object_version.unwrap_or(5).max(5)), 4),
            b"wavefrontsize64" => (target.is_wave64().into(), 1),
            b"wavefrontsize_log2" => (target.wave_size().ilog2(), 4),
            b"finite_only_opt" | b"unsafe_math_opt" | b"daz_opt" => (choice(0), 1),
            b"correctly_rounded_sqrt32" => (choice(1), 1),
            _ => return None,
        })
    }
}

/// 1000 times the major version, plus 100 times the minor, plus the stepping: 9010 for gfx90a.
fn isa_version(target: Target) -> u32 {
    let digits = target.name().trim_start_matches("gfx");
    let (major, rest) = match digits.split_once('-') {
        Some(family) => family,
        None => digits.split_at(digits.len().saturating_sub(2)),
    };
    // A generic family counts as its first member.
    let digit = |index| rest.chars().nth(index).and_then(|digit| digit.to_digit(16)).unwrap_or(0);
    1000 * major.parse().unwrap_or(0) + 100 * digit(0) + digit(1)
}
