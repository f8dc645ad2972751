//! What a module offers to the host and to other objects, and so where the reading starts.
//!
//! In a relocatable object a linker has the last word on each weak name. Unless all its definitions
//! are alike, nothing is inlined or folded through it.

use rgcn_ir::{Binding, Export, Global, GlobalId, Position, Space};

use super::{Entity, Linker, SymbolId, Work};
use crate::fault::{Result, bail, shown};
use crate::lower::space_of;
use crate::syntax::{Convention, Definition, Linkage, Ref, TypeId};

/// Linkers and runtimes act on the contents of sections whose names start so.
const SPECIAL_SECTIONS: [&str; 9] = [
    ".init_array",
    ".fini_array",
    ".preinit_array",
    ".ctors",
    ".dtors",
    ".tdata",
    ".tbss",
    ".note",
    ".amdgpu",
];

/// How clang names the body of an OpenCL kernel, which it exports for the rare kernel that calls
/// another.
const KERNEL_TWIN: &[u8] = b"__clang_ocl_kern_imp_";

impl Linker<'_> {
    /// Queues the current unit's kernels, the variables that the host can see, and the functions
    /// that a linker can.
    pub fn add_roots(&mut self) -> Result<()> {
        let unit = self.unit();
        let rank = |definition: &Definition| match definition {
            Definition::Missing | Definition::Variable(_) => 0,
            Definition::Function(_) => 1,
            Definition::Alias { .. } => 2,
        };
        // Text and bitcode agree on the order among the symbols of one kind, but not between kinds.
        for kind in 0..3 {
            for &symbol in &unit.declared {
                let (entry, id) = (
                    &unit.symbols[symbol as usize],
                    SymbolId {
                        unit: self.current,
                        symbol,
                    },
                );
                if rank(&entry.definition) == kind && entry.is_defined() && self.prevails(id)? {
                    self.add_root(id)?;
                }
            }
        }
        Ok(())
    }

    fn add_root(&mut self, id: SymbolId) -> Result<()> {
        let (unit, entry) = self.units.symbol(id);
        let name = unit.name(id.symbol);
        match entry.definition {
            Definition::Function(function) if function.convention == Convention::Shader => {
                bail!(
                    entry.at,
                    "`@{}` has a graphics calling convention, which is not supported",
                    shown(name)
                );
            }
            Definition::Function(_) if self.is_defined_elsewhere(id) || self.is_replaced(id) => {}
            Definition::Function(_) if self.is_kernel(id) => _ = self.add_function(id, true)?,
            Definition::Function(_)
                if entry.linkage != Linkage::LinkOnce && self.export_of(id, false)?.is_some() =>
            {
                self.resolve(id.symbol, entry.at)?;
            }
            Definition::Variable(variable)
                if entry.linkage == Linkage::Appending || name.starts_with(b"llvm.") =>
            {
                match name {
                    b"llvm.used" | b"llvm.compiler.used" => {
                        self.keep_listed(variable.initializer, entry.at)?
                    }
                    b"llvm.global_ctors" | b"llvm.global_dtors" => {}
                    // Notes for tools.
                    b"llvm.global.annotations" | b"llvm.cmdline" => {}
                    _ if name.starts_with(b"llvm.embedded.") => {}
                    // What LLVM's lowering of LDS leaves are ordinary variables.
                    _ if name.starts_with(b"llvm.amdgcn.")
                        && entry.linkage != Linkage::Appending => {}
                    _ => bail!(
                        entry.at,
                        "the special variable `@{}` is not supported",
                        shown(name)
                    ),
                }
            }
            Definition::Variable(_) if self.is_exported_data(id) => {
                _ = self.resolve(id.symbol, entry.at)?
            }
            Definition::Alias { ty, target } if self.is_exported_data(id) => {
                let Some(symbol) = unit.base_symbol(target) else {
                    bail!(
                        entry.at,
                        "the `alias` `@{}` does not lead to a function or variable",
                        shown(name)
                    );
                };
                let base = SymbolId { symbol, ..id };
                let is_code = matches!(
                    unit.symbols[symbol as usize].definition,
                    Definition::Function(_)
                );
                if is_code && self.is_kernel(base) && !self.options.all_kernels {
                    bail!(
                        entry.at,
                        "`@{}` is an `alias` of a kernel, which is not supported",
                        shown(name)
                    );
                } else if self.is_in_image(base) || is_code && self.is_relocatable() {
                    self.add_alias(id, ty)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Keeps the definitions that `llvm.used` lists, though nothing may reach them.
    fn keep_listed(&mut self, list: Option<Ref>, at: u32) -> Result<()> {
        let unit = self.unit();
        for &member in list.and_then(|list| unit.members(list)).unwrap_or_default() {
            let Some(symbol) = unit.base_symbol(member) else {
                continue;
            };
            let id = SymbolId {
                unit: self.current,
                symbol,
            };
            let is_code = matches!(
                unit.symbols[symbol as usize].definition,
                Definition::Function(_)
            );
            if unit.symbols[symbol as usize].is_defined()
                && (is_code || self.is_in_image(id))
                && let Entity::Function(..) = self.resolve(symbol, at)?
                && let Some(address) = self.function_address(symbol, at)?
            {
                self.module.globals[address].is_retained = true;
            }
        }
        Ok(())
    }

    /// Whether a definition in an input is the one that its name means.
    fn prevails(&self, id: SymbolId) -> Result<bool> {
        let (unit, entry) = self.units.symbol(id);
        let name = unit.name(id.symbol);
        if self.units.inputs.len() == 1
            || matches!(entry.linkage, Linkage::Internal | Linkage::Appending)
            || name.is_empty()
        {
            return Ok(true);
        }
        let prevails = self.units.in_inputs(name) == Some(id);
        if !prevails && entry.linkage == Linkage::External {
            bail!(
                entry.at,
                "`@{}` is also defined by an earlier input",
                shown(name)
            );
        }
        Ok(prevails)
    }

    pub(super) fn is_kernel(&self, id: SymbolId) -> bool {
        let (unit, symbol) = self.units.symbol(id);
        let Definition::Function(function) = symbol.definition else {
            return false;
        };
        let is_void = || {
            unit.types
                .signature(function.ty)
                .is_some_and(|(result, _)| result == TypeId::VOID)
        };
        function.convention == Convention::Kernel || self.options.all_kernels && is_void()
    }

    /// Whether it is a variable that the code object holds.
    fn is_in_image(&self, id: SymbolId) -> bool {
        let (unit, symbol) = self.units.symbol(id);
        let Definition::Variable(variable) = symbol.definition else {
            return false;
        };
        matches!(
            space_of(&unit.types, variable.space),
            Some(Space::Global | Space::Constant | Space::Flat)
        )
    }

    /// Whether a linker will see the name. What libraries define stays within the object.
    pub(super) fn is_linked_later(&self, id: SymbolId) -> bool {
        self.is_relocatable()
            && (id.unit as usize) < self.units.inputs.len()
            && self.units.symbol(id).1.name.len != 0
    }

    pub(super) fn is_interposable(&self, id: SymbolId) -> bool {
        self.is_linked_later(id) && self.units.symbol(id).1.linkage.is_interposable()
    }

    /// Whether the definition is only a copy, and has the address of another object's.
    pub(super) fn is_defined_elsewhere(&self, id: SymbolId) -> bool {
        self.is_linked_later(id) && self.units.symbol(id).1.linkage == Linkage::AvailableExternally
    }

    fn is_exported_data(&self, id: SymbolId) -> bool {
        let (unit, symbol) = self.units.symbol(id);
        (id.unit as usize) < self.units.inputs.len()
            && (symbol.linkage.is_visible() && (!symbol.hidden || self.is_relocatable())
                || unit.is_enqueue_handle(id.symbol))
            && symbol.name.len != 0
            && !unit.name(id.symbol).starts_with(b"llvm.")
            && (self.is_in_image(id) || matches!(symbol.definition, Definition::Alias { .. }))
    }

    /// Gives a variable or an alias the symbol that its linkage asks for.
    pub(super) fn export_data(&self, id: SymbolId, global: &mut Global) {
        let symbol = self.units.symbol(id).1;
        global.is_exported = self.is_exported_data(id);
        if global.is_exported && self.is_relocatable() {
            global.is_hidden = symbol.hidden;
            global.binding = match symbol.linkage {
                Linkage::Common => Binding::Common,
                linkage if linkage.is_weak() => Binding::Weak,
                _ => Binding::Strong,
            };
        }
    }

    /// Whether code from other objects can call it.
    pub(super) fn is_shareable(&self, id: SymbolId) -> bool {
        matches!(self.units.symbol(id).1.definition, Definition::Function(function) if function.convention == Convention::Ordinary)
    }

    /// The terms on which a linker sees a function or a kernel. A `linkonce_odr` function needs
    /// none to be called.
    pub(super) fn export_of(&self, id: SymbolId, is_kernel: bool) -> Result<Option<Export>> {
        let (unit, symbol) = self.units.symbol(id);
        let is_private = symbol.linkage == Linkage::LinkOnceOdr || self.is_kernel(id);
        if !self.is_linked_later(id) || !symbol.linkage.is_visible() || is_private && !is_kernel {
            return Ok(None);
        }
        let name = unit.name(id.symbol);
        if !is_kernel && !self.is_shareable(id) {
            bail!(
                symbol.at,
                "`@{}` has an unusual calling convention, so no other object can call it; make it internal",
                shown(name)
            );
        }
        let is_discardable = name.starts_with(KERNEL_TWIN);
        Ok(Some(Export {
            is_weak: symbol.linkage.is_weak(),
            is_hidden: symbol.hidden,
            is_discardable,
        }))
    }

    /// Whether a linker may give an alias and its target different definitions.
    pub(super) fn may_part(&self, alias: SymbolId, target: Ref) -> bool {
        let unit = self.units.symbol(alias).0;
        unit.base_symbol(target).is_some_and(|symbol| {
            let base = SymbolId { symbol, ..alias };
            let has_symbol = self.is_in_image(base) || self.is_shareable(base);
            has_symbol && (self.is_interposable(alias) || self.is_interposable(base))
        })
    }

    /// What stands for an alias of the current unit, unless its target does.
    pub fn alias(&mut self, symbol: u32, target: Ref, at: u32) -> Result<Option<GlobalId>> {
        let (id, unit) = (
            SymbolId {
                unit: self.current,
                symbol,
            },
            self.unit(),
        );
        let is_overridden = unit.symbols[symbol as usize].linkage != Linkage::Internal
            && self
                .units
                .in_inputs(unit.name(symbol))
                .is_some_and(|definition| definition != id);
        match unit
            .base_symbol(target)
            .map(|base| unit.symbols[base as usize].definition)
        {
            _ if !is_overridden && !self.may_part(id, target) => Ok(None),
            Some(Definition::Function(_)) => self.function_address(symbol, at),
            _ => self.variable(symbol, at),
        }
    }

    /// The symbol of an alias, whose target is filled in later.
    pub(super) fn add_alias(&mut self, id: SymbolId, ty: TypeId) -> Result<GlobalId> {
        if let Some(&global) = self.links.aliases.get(&id) {
            return Ok(global);
        }
        let (unit, symbol) = self.units.symbol(id);
        let size = unit.types.shape(ty).map_or(0, |shape| shape.size);
        let mut global = Global::new(self.name_of(id), Space::Global, size, 1);
        global.position = Position::at(self.units.get(id.unit).base + symbol.at as usize);
        self.export_data(id, &mut global);
        let global = self.module.globals.push(global);
        self.links.aliases.insert(id, global);
        self.links.queue.push_back((id, Work::Alias(global)));
        Ok(global)
    }

    /// Refuses what would take effect if the symbol were laid out as the source says.
    pub fn check_placement(&self, id: SymbolId, at: u32) -> Result<()> {
        let (unit, symbol) = self.units.symbol(id);
        let Some(placement) = unit.placements.get(&id.symbol) else {
            return Ok(());
        };
        let name = || shown(unit.name(id.symbol));
        let section = placement.section.of(&unit.strings);
        if let Some(construct) = placement.refused {
            bail!(at, "{construct} on `@{}` is not supported", name());
        }
        // Linkers mark the ends of a section whose name is an identifier, so that code can walk
        // through it.
        let is_identifier = !section.is_empty()
            && section
                .iter()
                .all(|&it| it.is_ascii_alphanumeric() || it == b'_');
        let is_walked = || {
            self.is_relocatable()
                || [&b"__start_"[..], b"__stop_"]
                    .iter()
                    .any(|end| unit.find(&[end, section].concat()).is_some())
        };
        let is_special = SPECIAL_SECTIONS
            .iter()
            .any(|special| section.starts_with(special.as_bytes()));
        if symbol.is_defined()
            && !unit.is_enqueue_handle(id.symbol)
            && (is_special || is_identifier && is_walked())
        {
            bail!(
                at,
                "`section \"{}\"` on `@{}` is not supported, as a linker or a runtime would act on it",
                shown(section),
                name()
            );
        }
        Ok(())
    }
}
