//! Places the DWARF sections, and resolves or passes on their relocations.

use super::symbols::Symbols;
use crate::dwarf::DebugSection;
use gimli::SectionId;
use gimli::write::RelocationTarget;
use rgcn_object::{File, Layout, Relocation, Section};

/// In the order of [`crate::dwarf::sections`], each with the section for its relocations.
const SECTIONS: [(Section, Option<Section>); 3] = [
    (Section::DebugAbbrev, None),
    (Section::DebugInfo, Some(Section::RelaDebugInfo)),
    (Section::DebugLine, Some(Section::RelaDebugLine)),
];

/// The sections that a relocatable file needs symbols for.
pub(super) const RELOCATION_TARGETS: [Section; 3] =
    [Section::Text, Section::DebugAbbrev, Section::DebugLine];

/// An index into [`RELOCATION_TARGETS`].
fn target(relocation: &gimli::write::Relocation) -> usize {
    match relocation.target {
        RelocationTarget::Symbol(_) => 0,
        RelocationTarget::Section(SectionId::DebugAbbrev) => 1,
        RelocationTarget::Section(_) => 2,
    }
}

pub(super) fn reserve(dwarf: &[DebugSection], layout: &mut Layout, is_linked: bool) {
    for (contents, (section, relocations)) in dwarf.iter().zip(SECTIONS) {
        layout.reserve(section, contents.bytes.slice().len() as u64, 1);
        if let Some(relocations) = relocations.filter(|_| !is_linked) {
            layout.reserve_relocations(relocations, contents.relocations.len());
        }
    }
}

pub(super) fn write(dwarf: &[DebugSection], file: &mut File, is_linked: bool) {
    for (contents, (section, relocations)) in dwarf.iter().zip(SECTIONS) {
        file.section(section).bytes(contents.bytes.slice());
        if let Some(relocations) = relocations.filter(|_| !is_linked) {
            let mut out = file.section(relocations);
            for relocation in &contents.relocations {
                let kind = if relocation.size == 8 {
                    Relocation::Abs64
                } else {
                    Relocation::Abs32
                };
                out.relocation(
                    relocation.offset as u64,
                    kind,
                    Symbols::of_section(target(relocation)),
                    relocation.addend,
                );
            }
            continue;
        }
        for relocation in &contents.relocations {
            let to = RELOCATION_TARGETS[target(relocation)].at(relocation.addend as u64);
            let value = file.layout().address(to).to_le_bytes();
            file.at(section.at(relocation.offset as u64))
                .bytes(&value[..relocation.size.into()]);
        }
    }
}
