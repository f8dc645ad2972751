//! A module's code and kernel records, before they have addresses.

use crate::descriptor::Descriptor;
use crate::metadata::{self, MessagePack};
use crate::{Error, Line, LineTable};
use rgcn_gpus::Generation::*;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::program::{Global, GlobalId, Origin};
use std::ops::Range;

pub(crate) const ENTRY_ALIGN: usize = 256;
/// `s_nop 0`, which is the same word on every target.
const NOP: u32 = 0xbf80_0000;
const CODE_END: u32 = 0xbf9f_0000;
/// The most bytes that one variable may take in a file, and in memory.
const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_MEMORY_BYTES: u64 = 1 << 40;
/// A larger constant of zeros takes no room in the file, and so is not write-protected.
const MAX_STORED_ZERO_BYTES: u64 = 1 << 16;

#[derive(Default)]
pub(crate) struct Image {
    pub text: Vec<u8>,
    /// By ascending position.
    pub references: Vec<GlobalReference>,
    pub kernels: Vec<KernelRecord>,
    /// By the number of each one's global.
    functions: Vec<Option<FunctionRecord>>,
    /// The names of the kernels and functions, one after another.
    pub names: String,
    /// The kernels' entries in the metadata, one after another.
    pub metadata: Vec<u8>,
    pub printf_formats: Vec<String>,
    pub line_table: LineTable,
    /// Where in the code each line starts, ascending.
    pub rows: Vec<(usize, Line)>,
}

pub(crate) struct KernelRecord {
    pub name: Range<usize>,
    pub code: Range<usize>,
    pub descriptor: [u8; rgcn_object::descriptor::SIZE],
    pub is_weak: bool,
}

struct FunctionRecord {
    name: Range<usize>,
    code: Range<usize>,
}

/// A literal in the code that holds half of the distance from `base` to a global.
#[derive(Clone, Copy)]
pub(crate) struct GlobalReference {
    pub literal: usize,
    /// The position that `s_getpc_b64` gave.
    pub base: usize,
    pub is_high_half: bool,
    pub global: GlobalId,
    pub offset: i32,
}

impl GlobalReference {
    /// The addend of a relocation, which measures from the literal itself.
    pub fn addend(&self) -> i64 {
        i64::from(self.offset) + (self.literal - self.base) as i64
    }
}

/// The section that a global lives in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    ReadOnly,
    Writable,
    Zeroed,
}

impl Placement {
    pub fn of(global: &Global) -> Self {
        if !global.pointers.is_empty() {
            // The loader writes the addresses.
            Self::Writable
        } else if global.is_constant && global.size <= MAX_STORED_ZERO_BYTES {
            Self::ReadOnly
        } else if global.bytes.iter().all(|&byte| byte == 0) {
            Self::Zeroed
        } else if global.is_constant {
            Self::ReadOnly
        } else {
            Self::Writable
        }
    }
}

/// What follows the last instruction, so that prefetching stays within mapped memory.
pub(crate) struct CodeEnd {
    pub align: usize,
    pub bytes: usize,
    pub word: u32,
}

impl CodeEnd {
    pub fn of(target: Target) -> Option<Self> {
        match target.generation() {
            Gfx9 if target.has(Feature::Gfx90aInsts) => Some(Self {
                align: 64,
                bytes: 1024,
                word: NOP,
            }),
            Gfx7 | Gfx8 | Gfx9 => None,
            Gfx10 => Some(Self {
                align: 64,
                bytes: 192,
                word: CODE_END,
            }),
            Gfx11 | Gfx12 => Some(Self {
                align: 128,
                bytes: 384,
                word: CODE_END,
            }),
        }
    }
}

impl Image {
    pub fn clear(&mut self) {
        self.text.clear();
        self.references.clear();
        self.kernels.clear();
        self.functions.clear();
        self.names.clear();
        self.metadata.clear();
        self.printf_formats.clear();
        self.line_table = LineTable::default();
        self.rows.clear();
    }

    /// Pads the code to where a kernel may start, and returns that position.
    pub fn align_entry(&mut self) -> usize {
        self.fill_to(self.text.len().next_multiple_of(ENTRY_ALIGN), NOP);
        self.text.len()
    }

    pub fn pad_code_end(&mut self, target: Target) {
        if let Some(end) = CodeEnd::of(target) {
            self.fill_to(
                self.text.len().next_multiple_of(end.align) + end.bytes,
                end.word,
            );
        }
    }

    fn fill_to(&mut self, end: usize, word: u32) {
        let start = self.text.len();
        self.text.resize(end, 0);
        self.text[start..]
            .chunks_exact_mut(4)
            .for_each(|chunk| chunk.copy_from_slice(&word.to_le_bytes()));
    }

    pub fn add_function(&mut self, name: &str, symbol: GlobalId, code: Range<usize>) {
        let start = self.names.len();
        self.names.push_str(name);
        self.functions
            .resize_with(self.functions.len().max(symbol.0 as usize + 1), || None);
        self.functions[symbol.0 as usize] = Some(FunctionRecord {
            name: start..self.names.len(),
            code,
        });
    }

    /// Empty unless the global is a function.
    pub fn code_of(&self, global: usize) -> Range<usize> {
        self.functions
            .get(global)
            .and_then(Option::as_ref)
            .map_or(0..0, |function| function.code.clone())
    }

    /// The name and the code of each function and kernel.
    pub fn procedures(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        let functions = self
            .functions
            .iter()
            .flatten()
            .map(|function| (&function.name, &function.code));
        let all = functions.chain(
            self.kernels
                .iter()
                .map(|kernel| (&kernel.name, &kernel.code)),
        );
        all.map(|(name, code)| (&self.names[name.clone()], code.clone()))
    }

    pub fn add_kernel(&mut self, descriptor: &Descriptor, code: Range<usize>) -> Result<(), Error> {
        let start = self.names.len();
        self.names.push_str(&descriptor.info.name);
        self.kernels.push(KernelRecord {
            name: start..self.names.len(),
            code,
            descriptor: descriptor.bytes()?,
            is_weak: descriptor.info.is_weak,
        });
        metadata::write_kernel(&mut MessagePack(&mut self.metadata), descriptor);
        Ok(())
    }

    /// Says that the code from `start` on comes from this place in the input. `kernel` is where its
    /// kernel starts.
    pub fn add_row(&mut self, kernel: usize, start: usize, position: u32) {
        let Some(line) = self.line_table.find(position) else {
            return;
        };
        self.rows.pop_if(|(last, _)| *last == start);
        match self.rows.last().filter(|(last, _)| *last >= kernel) {
            Some((_, last)) if *last == line => {}
            Some(_) => self.rows.push((start, line)),
            // The prologue counts as part of the first line.
            None => self.rows.push((kernel, line)),
        }
    }

    pub fn rows_in(&self, code: &Range<usize>) -> &[(usize, Line)] {
        let first_from = |position| self.rows.partition_point(|&(start, _)| start < position);
        &self.rows[first_from(code.start)..first_from(code.end)]
    }

    pub fn name_of(&self, kernel: &KernelRecord) -> &str {
        &self.names[kernel.name.clone()]
    }

    /// Checks what the writers rely on: sizes within bounds, and references to globals that exist.
    pub fn check_globals(&self, globals: &[Global], may_import: bool) -> Result<(), Error> {
        let exists = |id: GlobalId| (id.0 as usize) < globals.len();
        if !self
            .references
            .iter()
            .all(|reference| exists(reference.global))
        {
            return Err(Error::Malformed(
                "the code refers to a variable that does not exist",
            ));
        }
        let (mut stored, mut zeroed) = (0u64, 0u64);
        for (index, global) in globals.iter().enumerate() {
            match global.origin {
                Origin::Imported if !may_import => {
                    return Err(Error::Undefined(global.name.clone()));
                }
                Origin::Code if self.code_of(index).is_empty() => {
                    return Err(Error::Malformed("a function has no code"));
                }
                Origin::Alias { to, .. } if !exists(to) => {
                    return Err(Error::Malformed(
                        "an alias names a variable that does not exist",
                    ));
                }
                Origin::Alias { .. } => continue,
                _ => {}
            }
            let total = if Placement::of(global) == Placement::Zeroed {
                &mut zeroed
            } else {
                &mut stored
            };
            *total = total
                .saturating_add(global.size)
                .saturating_add(global.align.into());
            if stored > MAX_FILE_BYTES
                || zeroed > MAX_MEMORY_BYTES
                || u64::from(global.align) > MAX_FILE_BYTES
            {
                return Err(Error::VariableTooLarge(global.name.clone()));
            }
            let fits = global.bytes.len() as u64 <= global.size
                && global
                    .pointers
                    .iter()
                    .all(|to| exists(to.to) && to.offset.saturating_add(8) <= global.size);
            if !fits || !global.align.max(1).is_power_of_two() {
                return Err(Error::Malformed(
                    "a variable's initial value or alignment is invalid",
                ));
            }
        }
        Ok(())
    }
}
