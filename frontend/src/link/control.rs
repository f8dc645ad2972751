//! The control constants of ROCm's device libraries.

use rgcn_gpus::Target;

use super::{Linker, SymbolId};
use crate::syntax::{Definition, Linkage, Variable};

impl Linker<'_> {
    /// The value and size of a symbol that is one of the device libraries' control constants. A
    /// definition in an input counts first. A library's counts only for the settings that do not
    /// follow from the target.
    pub fn control_constant(&self, symbol: u32) -> Option<(u32, u32)> {
        let id = SymbolId {
            unit: self.current,
            symbol,
        };
        let name = self.unit().name(symbol);
        let own = self.control_value(name)?;
        let is_internal = self.units.symbol(id).1.linkage == Linkage::Internal;
        match if is_internal {
            Some(id)
        } else {
            self.units.in_inputs(name)
        } {
            // The code object has version 5's hidden arguments, whatever the module was written
            // for.
            Some(_) if name == b"__oclc_ABI_version" => Some(own),
            Some(definition) => Some((self.number_in(definition)?, own.1)),
            None => Some(own),
        }
    }

    fn number_in(&self, id: SymbolId) -> Option<u32> {
        let (unit, symbol) = self.units.symbol(id);
        let Definition::Variable(Variable {
            initializer: Some(value),
            constant: true,
            ..
        }) = symbol.definition
        else {
            return None;
        };
        unit.number(value).map(|bits| bits as u32)
    }

    pub(super) fn control_value(&self, name: &[u8]) -> Option<(u32, u32)> {
        let (setting, target) = (name.strip_prefix(b"__oclc_")?, self.options.target);
        let choice = |default| {
            self.units
                .in_libraries(name)
                .and_then(|id| self.number_in(id))
                .unwrap_or(default)
        };
        Some(match setting {
            b"ISA_version" => (isa_version(target), 4),
            b"ABI_version" => (
                100 * u32::from(self.module.code_object_version.unwrap_or(5).max(5)),
                4,
            ),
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
    let digit = |index| {
        rest.chars()
            .nth(index)
            .and_then(|digit| digit.to_digit(16))
            .unwrap_or(0)
    };
    1000 * major.parse().unwrap_or(0) + 100 * digit(0) + digit(1)
}
