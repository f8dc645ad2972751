//! MFMA and WMMA: which lane holds which element, and D = A * B + C.
//!
//! Products are summed in `f64` and rounded once, except that f32 and f64 inputs make a chain of
//! FMAs.

mod dense;
#[cfg(test)]
mod tests;

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::{Inst, Matrix, MatrixInput, MatrixUnit, Mfma, Modifiers};

use crate::Fault;
use crate::alu::Type;
use crate::float::{Format, power_of_two};
use crate::registers::{Layout, Registers, Storage};
use crate::report::Outcome;
use crate::shadow::{Word, low_bits};
use dense::Dense;
pub(crate) use dense::Workspace;

#[derive(Clone)]
pub(crate) struct MatrixProduct {
    shape: Matrix,
    target: Target,
    /// A and B.
    factors: [(Storage, Type); 2],
    /// Whether the factors are f32 cut to ten bits of fraction.
    truncates: bool,
    accumulator: Storage,
    result: (Storage, Type),
    /// The scales of A and B; or for a sparse A, its indices.
    extras: [Option<Storage>; 2],
    mods: Modifiers,
    dense: Option<Dense>,
}

/// An element of C and D: its lane and its place in that lane, and its block, row and column.
#[derive(Clone, Copy)]
struct Cell {
    lane: u8,
    item: u8,
    block: u8,
    row: u8,
    column: u8,
}

/// The rows of A or the columns of B, for each block.
struct Factor {
    values: Vec<f64>,
    undefined: Vec<bool>,
}

/// How the elements of A or B are spread over the lanes.
struct Spread {
    size: usize,
    depth: usize,
    blocks: usize,
    /// The steps along K that one lane has.
    span: usize,
    /// On gfx950 a lane with 32 bytes of a factor has one half of them in each half of K.
    is_split: bool,
}

impl Spread {
    /// How many lanes hold something.
    fn lanes(&self) -> usize {
        self.size * self.blocks * self.depth / self.span
    }

    /// A lane's row of A or column of B, counting through all blocks, and its part of K.
    fn line_and_part(&self, lane: usize) -> (usize, usize) {
        let lines = self.size * self.blocks;
        (lane % lines, lane / lines)
    }

    /// The step along K of an element of a dense factor.
    fn step(&self, part: usize, item: usize) -> usize {
        let half = self.span / 2;
        if self.is_split {
            item / half * self.depth / 2 + part * half + item % half
        } else {
            part * self.span + item
        }
    }
}

impl MatrixProduct {
    pub fn new(inst: &Inst, shape: Matrix, layout: &Layout) -> Result<MatrixProduct, Fault> {
        let (name, target) = (inst.opcode.name(), layout.target);
        let unsupported = || Fault::Unsupported(inst.opcode.mnemonic(target).to_owned());
        // Older names run the shape and the type together, as in `32x32x8i8`.
        let words = name
            .split('_')
            .map(|word| word.trim_start_matches(|c: char| c.is_ascii_digit() || c == 'x'));
        let types: Vec<Type> = words.filter_map(|word| Type::parse(word, target)).collect();
        let factor = |position: usize| {
            const SELECTABLE: [Format; 5] = [
                Format::E4M3,
                Format::E5M2,
                Format::E2M3,
                Format::E3M2,
                Format::E2M1,
            ];
            let ty = match types.get(1 + position).or(types.get(1)) {
                Some(&Type::Unsigned(bits)) if inst.mods.neg >> position & 1 != 0 => {
                    Type::Signed(bits)
                }
                Some(&ty) => ty,
                None => {
                    let format = [inst.mods.mfma().cbsz, inst.mods.mfma().blgp][position];
                    Type::Float(
                        *SELECTABLE
                            .get(usize::from(format))
                            .ok_or_else(unsupported)?,
                    )
                }
            };
            Ok::<_, Fault>((layout.place(inst.srcs[position]), ty))
        };
        let place = |position: usize| {
            (!inst.srcs[position].is_none()).then(|| layout.place(inst.srcs[position]))
        };
        let mut product = MatrixProduct {
            shape,
            target,
            factors: [factor(0)?, factor(1)?],
            truncates: name.ends_with("xf32"),
            accumulator: layout.place(inst.srcs[if shape.sparse { 3 } else { 2 }]),
            result: (
                layout.place(inst.defs[0]),
                *types.first().ok_or_else(unsupported)?,
            ),
            extras: if shape.sparse {
                [place(2), None]
            } else {
                [place(3), place(4)]
            },
            mods: inst.mods,
            dense: None,
        };
        product.dense = Dense::new(&product);
        Ok(product)
    }

    fn is_gfx11(&self) -> bool {
        self.target.generation() == Generation::Gfx11
    }

    /// The rows of all blocks of D.
    fn result_rows(&self) -> usize {
        usize::from(self.shape.blocks) * usize::from(self.shape.size)
    }

    fn cell(&self, index: usize) -> Cell {
        let size = usize::from(self.shape.size);
        let groups = self.target.wave_size() as usize / size;
        let (mut block, row, column) = (index / size / size, index / size % size, index % size);
        let (group, item) = match (self.shape.unit, self.shape.input) {
            (MatrixUnit::Wmma, _) if self.is_gfx11() => {
                // Each group of 16 lanes works from its own copy of A and B, and a 16-bit
                // result takes a dword.
                block = row % groups;
                let halves = 32 / self.result.1.bits() as usize;
                (
                    block,
                    row / groups * halves + usize::from(halves == 2 && self.mods.op_sel & 4 != 0),
                )
            }
            (MatrixUnit::Wmma, _) if groups == 2 => (row / 8, row % 8),
            (MatrixUnit::Wmma, _) => (row / 8 + 2 * (row / 4 % 2), row % 4),
            (_, MatrixInput::F64) if size == 4 => (4 * row + block, 0),
            (_, MatrixInput::F64) => (row % 4, row / 4),
            _ if size == 4 => (block, row),
            _ => (
                row / 4 % groups,
                row % 4 + 4 * (row / 4 / groups) + block * size / groups,
            ),
        };
        Cell {
            lane: (group * size + column) as u8,
            item: item as u8,
            block: block as u8,
            row: row as u8,
            column: column as u8,
        }
    }

    /// The broadcast controls, where the fields mean that.
    fn broadcasts(&self) -> Mfma {
        let plain = !self.shape.sparse
            && !matches!(self.shape.input, MatrixInput::F64 | MatrixInput::Selectable);
        if plain && self.shape.unit == MatrixUnit::Mfma {
            self.mods.mfma()
        } else {
            Mfma::default()
        }
    }

    /// The negation bits of A, B and C.
    fn negations(&self) -> u8 {
        match (self.shape.unit, self.shape.input) {
            (MatrixUnit::Mfma, MatrixInput::F64) if self.target.has(Feature::Gfx940Insts) => {
                self.mods.mfma().blgp
            }
            (MatrixUnit::Wmma, _) if self.result.1.format().is_some() => self.mods.neg,
            _ => 0,
        }
    }

    /// The layout of A (side 0) or B (side 1).
    fn spread(&self, side: usize) -> Spread {
        let ty = self.factors[side].1;
        let (size, depth) = (usize::from(self.shape.size), usize::from(self.shape.depth));
        let groups = self.target.wave_size() as usize / size;
        let blocks = if self.is_gfx11() {
            groups
        } else {
            self.shape.blocks.into()
        };
        let compressed = self.shape.sparse && side == 0;
        // A lane holds at least a dword, so the last lanes may hold nothing.
        let span = (depth * blocks / groups)
            .max((32 << u32::from(compressed)) / ty.bits() as usize)
            .min(depth);
        Spread {
            size,
            depth,
            blocks,
            span,
            is_split: self.shape.unit == MatrixUnit::Mfma && span * ty.bits() as usize == 256,
        }
    }

    fn read_factor(&self, side: usize, registers: &Registers) -> Factor {
        let ((first, ty), spread) = (self.factors[side], self.spread(side));
        let Spread {
            size,
            depth,
            blocks,
            span,
            ..
        } = spread;
        let compressed = self.shape.sparse && side == 0;
        let mut factor = Factor {
            values: vec![0.0; blocks * size * depth],
            undefined: vec![false; blocks * size],
        };
        for lane in 0..spread.lanes() {
            let (line, part) = spread.line_and_part(lane);
            let from = self.broadcast_lane(side, lane);
            for item in 0..span >> u32::from(compressed) {
                let mut word = registers.element(first, from, item, ty.bits());
                let mut k = spread.step(part, item);
                if compressed {
                    let index = self.sparse_index(registers, lane, item, span / 2);
                    (k, word.undefined) = (
                        part * span + item / 2 * 4 + index.bits as usize,
                        word.undefined | index.undefined,
                    );
                }
                let mut value = ty.number(if self.truncates {
                    word.bits & !low_bits(13)
                } else {
                    word.bits
                });
                if let Some(scales) = self.extras[side].filter(|_| !self.shape.sparse) {
                    let scale = self.scale(registers.read(scales, k / 32 * size + line), side);
                    (value, word.undefined) = (
                        value * f64::from_bits(scale.bits),
                        word.undefined | scale.undefined,
                    );
                }
                let high_half =
                    self.shape.unit == MatrixUnit::Wmma && ty.bits() == 16 && item % 2 == 1;
                let negations = if high_half {
                    self.mods.abs
                } else {
                    self.negations()
                };
                factor.values[line * depth + k] += if negations >> side & 1 != 0 {
                    -value
                } else {
                    value
                };
                factor.undefined[line] |= word.undefined != 0;
            }
        }
        factor
    }

    fn broadcast_lane(&self, side: usize, lane: usize) -> usize {
        let Mfma { cbsz, abid, blgp } = self.broadcasts();
        let size = usize::from(self.shape.size);
        match (side, usize::from(blgp)) {
            (0, _) => {
                (((lane / size) >> cbsz << cbsz
                    | usize::from(abid) & low_bits(cbsz.into()) as usize)
                    * size
                    + lane % size)
                    % 64
            }
            (_, 0) => lane,
            (_, 1 | 2) => lane % 32 + 32 * usize::from(blgp == 2),
            (_, 3) => (lane + 16) % 64,
            (_, pattern) => lane % 16 + 16 * (pattern % 4),
        }
    }

    /// Where among four elements of a sparse A the one that is stored lies. A register holds
    /// several sets.
    fn sparse_index(&self, registers: &Registers, lane: usize, item: usize, items: usize) -> Word {
        let set = match self.shape.unit {
            MatrixUnit::Mfma if self.mods.mfma().cbsz == 0 => self.mods.mfma().abid,
            MatrixUnit::Mfma => 0,
            MatrixUnit::Wmma => self.mods.op_sel & 3,
        };
        let indices = registers.read(self.extras[0].unwrap_or(Storage::NONE), lane);
        indices.map(|bits| bits >> (2 * (usize::from(set) * items + item) % 32) & 3)
    }

    /// One byte of the operand is a biased exponent.
    fn scale(&self, scales: Word, side: usize) -> Word {
        let byte = (self.mods.op_sel >> side & 1) + 2 * (self.mods.op_sel_hi >> side & 1);
        let exponent = scales.map(|bits| bits >> (8 * byte) & 255);
        let scale = if exponent.bits == 255 {
            f64::NAN
        } else {
            power_of_two(exponent.bits as i32 - 127)
        };
        Word {
            bits: scale.to_bits(),
            ..exponent
        }
    }

    pub fn run(&self, registers: &mut Registers, workspace: &mut Workspace) -> Outcome {
        if self.shape.unit == MatrixUnit::Wmma && registers.exec() != registers.all_lanes {
            return Err(Fault::Illegal("WMMA needs every lane to be active".to_owned()).into());
        }
        let dense = self.dense.as_ref();
        if !dense.is_some_and(|dense| dense.run(self, registers, workspace)) {
            self.run_each_element(registers);
        }
        Ok(())
    }

    fn run_each_element(&self, registers: &mut Registers) {
        let [a, b] = [0, 1].map(|side| self.read_factor(side, registers));
        let (size, depth, (first, ty)) = (
            usize::from(self.shape.size),
            usize::from(self.shape.depth),
            self.result,
        );
        let cells = Vec::from_iter((0..self.result_rows() * size).map(|index| self.cell(index)));
        let results: Vec<Word> = Vec::from_iter(cells.iter().map(|cell| {
            let [row, column] = [cell.row, cell.column]
                .map(|line| usize::from(cell.block) * size + usize::from(line));
            let old = match self.accumulator {
                Storage::Vector { .. } => registers.element(
                    self.accumulator,
                    cell.lane.into(),
                    cell.item.into(),
                    ty.bits(),
                ),
                constant => registers.read(constant, 0),
            };
            let bits = self.accumulate(
                old.bits,
                &a.values[row * depth..][..depth],
                &b.values[column * depth..][..depth],
            );
            if old.undefined != 0 || a.undefined[row] || b.undefined[column] {
                Word::junk(bits)
            } else {
                Word::defined(bits)
            }
        }));
        for (cell, word) in cells.iter().zip(results) {
            registers.write_element(first, cell.lane.into(), cell.item.into(), ty.bits(), word);
        }
    }

    fn accumulate(&self, old: u64, row: &[f64], column: &[f64]) -> u64 {
        let (ty, terms) = (self.result.1, row.iter().zip(column));
        let mut start = ty.number(old);
        if self.shape.unit == MatrixUnit::Wmma && self.mods.abs & 4 != 0 {
            start = start.abs();
        }
        if self.negations() & 4 != 0 {
            start = -start;
        }
        let sum = match (self.shape.input, ty) {
            (MatrixInput::F32 | MatrixInput::F64, Type::Float(format)) => {
                terms.fold(start, |sum, (&a, &b)| format.round(format.fma(a, b, sum)))
            }
            _ => terms.fold(start, |sum, (a, b)| sum + a * b),
        };
        match ty {
            Type::Float(format) => format.encode(sum),
            _ if self.mods.clamp => ty.saturate(sum as i64) as u64,
            _ => sum as i64 as u64,
        }
    }
}
