//! Dense products of wholly defined operands, a row of lanes at a time.
//!
//! Every sum has the terms and the order of the general path, so the bits are the same. What is
//! left to that path: sparse, broadcast, negated and f64 operands, elements of six bits, results of
//! 16 bits, and any product that gives a NaN, whose payload the host's vector units may choose
//! differently.

use std::array::from_fn;

use multiversion::multiversion;
use multiversion::target::target_cfg_f;
use rgcn_isa::{MatrixInput, Mfma};

use super::MatrixProduct;
use crate::alu::Type;
use crate::float::{Format, half_to_single};
use crate::registers::{Registers, Storage, Vector};
use crate::shadow::low_bits;

/// The most elements of a factor, and of a result.
const FACTOR: usize = 2048;
const RESULT: usize = 2048;

/// Room for a product, which is too large to clear for each.
#[repr(align(64))]
pub(crate) struct Workspace {
    /// A and B: for each block and each step along K, the elements of all rows or columns.
    factors: [[f64; FACTOR]; 2],
    results: [u32; RESULT],
}

impl Default for Workspace {
    fn default() -> Workspace {
        Workspace {
            factors: [[0.0; FACTOR]; 2],
            results: [0; RESULT],
        }
    }
}

/// The neighbouring lanes of a register that hold a row of D, or one step along K of a factor.
#[derive(Clone, Copy)]
struct Row {
    dword: u8,
    shift: u8,
    lane: u8,
}

#[derive(Clone)]
enum Element {
    F32 {
        kept: u32,
    },
    F16,
    Bf16,
    Integer {
        bits: u32,
        signed: bool,
    },
    /// A float of up to eight bits, and the value of each encoding.
    Narrow(&'static [f32; 256]),
}

#[derive(Clone)]
struct Factor {
    first: usize,
    dwords: usize,
    element: Element,
    /// In the order of [`Workspace::factors`].
    rows: Vec<Row>,
}

#[derive(Clone)]
pub(super) struct Dense {
    factors: [Factor; 2],
    /// For each block, the rows of C and D.
    rows: Vec<(u8, u8, Row)>,
    result: usize,
    dwords: usize,
}

impl Dense {
    pub fn new(product: &MatrixProduct) -> Option<Dense> {
        let (shape, mods) = (product.shape, product.mods);
        let Mfma { cbsz, blgp, .. } = product.broadcasts();
        let is_float = product.result.1.format().is_some();
        let is_plain = !shape.sparse
            && shape.size >= 16
            && product.result.1.bits() == 32
            && cbsz | blgp | product.negations() | mods.abs == 0
            && (is_float || !mods.clamp);
        let (true, Storage::Vector { index, .. }) = (is_plain, product.result.0) else {
            return None;
        };
        let mut rows = Vec::from_iter((0..product.result_rows()).map(|index| {
            let cell = product.cell(index * usize::from(shape.size));
            let row = Row {
                dword: cell.item,
                shift: 0,
                lane: cell.lane,
            };
            (cell.block, cell.row, row)
        }));
        rows.sort_by_key(|&(block, ..)| block);
        Some(Dense {
            factors: [Factor::new(product, 0)?, Factor::new(product, 1)?],
            result: index.into(),
            dwords: rows.len() * usize::from(shape.size) / product.target.wave_size() as usize,
            rows,
        })
    }

    /// Returns false, having changed no register, if the operands need the general path.
    pub fn run(
        &self,
        product: &MatrixProduct,
        registers: &mut Registers,
        workspace: &mut Workspace,
    ) -> bool {
        let is_defined = |first: Storage, dwords: usize| match first {
            Storage::Vector { index, .. } => registers.vectors[index.into()..][..dwords]
                .iter()
                .all(|vector| vector.tainted & registers.all_lanes == 0),
            scalar => registers.read(scalar, 0).undefined == 0,
        };
        let is_ready = (0..2).all(|side| {
            is_defined(product.factors[side].0, self.factors[side].dwords)
                && product.extras[side].is_none_or(|scales| is_defined(scales, 1))
        });
        is_ready
            && is_defined(product.accumulator, self.dwords)
            && run_on_this_host(self, product, registers, workspace)
    }

    #[inline(always)]
    fn run_sized<const SIZE: usize, const FUSES: bool>(
        &self,
        product: &MatrixProduct,
        registers: &mut Registers,
        Workspace { factors, results }: &mut Workspace,
    ) -> bool {
        for (side, (factor, values)) in self.factors.iter().zip(&mut *factors).enumerate() {
            let values = &mut values.as_chunks_mut::<SIZE>().0[..factor.rows.len()];
            factor.read(&registers.vectors, values);
            if let Some(scales) = product.extras[side] {
                for (group, values) in values.chunks_mut(32).enumerate() {
                    let scale =
                        |line| product.scale(registers.read(scales, group * SIZE + line), side);
                    let scales: [f64; SIZE] = from_fn(|line| f64::from_bits(scale(line).bits));
                    for row in values {
                        *row = from_fn(|line| row[line] * scales[line]);
                    }
                }
            }
        }
        let results = &mut results.as_chunks_mut::<SIZE>().0[..self.rows.len()];
        for (result, (.., row)) in results.iter_mut().zip(&self.rows) {
            *result = match product.accumulator {
                Storage::Vector { index, .. } => *row.of(&registers.vectors[index.into()..]),
                constant => [registers.read(constant, 0).bits as u32; SIZE],
            };
        }
        self.accumulate::<SIZE, FUSES>(product, factors, results);
        let is_nan = |any, &bits: &u32| any | f32::from_bits(bits).is_nan();
        if product.result.1 == Type::F32 && results.as_flattened().iter().fold(false, is_nan) {
            return false;
        }
        let vectors = &mut registers.vectors[self.result..][..self.dwords];
        for (result, (.., row)) in results.iter().zip(&self.rows) {
            vectors[usize::from(row.dword)].lanes[row.lane.into()..][..SIZE]
                .copy_from_slice(result);
        }
        for vector in vectors {
            vector.tainted &= !registers.all_lanes;
        }
        true
    }

    #[inline(always)]
    fn accumulate<const SIZE: usize, const FUSES: bool>(
        &self,
        product: &MatrixProduct,
        factors: &[[f64; FACTOR]; 2],
        results: &mut [[u32; SIZE]],
    ) {
        let depth = usize::from(product.shape.depth);
        let tiles = results.as_chunks_mut::<4>().0.iter_mut();
        for (results, rows) in tiles.zip(self.rows.as_chunks::<4>().0) {
            let first = usize::from(rows[0].0) * depth;
            let tile = Tile {
                a: &factors[0].as_chunks::<SIZE>().0[first..][..depth],
                b: &factors[1].as_chunks::<SIZE>().0[first..][..depth],
                lines: from_fn(|row| usize::from(rows[row].1) % SIZE),
            };
            if product.shape.input == MatrixInput::F32 {
                tile.sum::<Chained>(results);
            } else if product.result.1 == Type::F32 {
                tile.sum::<RoundedOnce<FUSES>>(results);
            } else {
                tile.sum::<Wrapping<FUSES>>(results);
            }
        }
    }
}

/// How the products are summed. `FUSES` says that the host has an FMA, which gives the same as two
/// operations since the products are exact.
trait Sum: Copy + Default {
    fn start(bits: u32) -> Self;
    fn add(self, a: f64, b: f64) -> Self;
    fn finish(self) -> u32;
}

#[derive(Clone, Copy, Default)]
struct Chained(f32);

#[derive(Clone, Copy, Default)]
struct RoundedOnce<const FUSES: bool>(f64);

#[derive(Clone, Copy, Default)]
struct Wrapping<const FUSES: bool>(RoundedOnce<FUSES>);

impl Sum for Chained {
    #[inline(always)]
    fn start(bits: u32) -> Self {
        Chained(f32::from_bits(bits))
    }

    #[inline(always)]
    fn add(self, a: f64, b: f64) -> Self {
        Chained((a as f32).mul_add(b as f32, self.0))
    }

    #[inline(always)]
    fn finish(self) -> u32 {
        self.0.to_bits()
    }
}

impl<const FUSES: bool> Sum for RoundedOnce<FUSES> {
    #[inline(always)]
    fn start(bits: u32) -> Self {
        RoundedOnce(f32::from_bits(bits).into())
    }

    #[inline(always)]
    fn add(self, a: f64, b: f64) -> Self {
        RoundedOnce(if FUSES {
            a.mul_add(b, self.0)
        } else {
            self.0 + a * b
        })
    }

    #[inline(always)]
    fn finish(self) -> u32 {
        (self.0 as f32).to_bits()
    }
}

impl<const FUSES: bool> Sum for Wrapping<FUSES> {
    #[inline(always)]
    fn start(bits: u32) -> Self {
        Wrapping(RoundedOnce((bits as i32).into()))
    }

    #[inline(always)]
    fn add(self, a: f64, b: f64) -> Self {
        Wrapping(self.0.add(a, b))
    }

    /// Adding 1.5 * 2^52 leaves an integer in the low bits.
    #[inline(always)]
    fn finish(self) -> u32 {
        (self.0.0 + (3u64 << 51) as f64).to_bits() as u32
    }
}

/// Four rows of one block. With 16 columns, they have enough sums to keep the host's vector units
/// busy, and few enough for its registers.
struct Tile<'a, const SIZE: usize> {
    a: &'a [[f64; SIZE]],
    b: &'a [[f64; SIZE]],
    lines: [usize; 4],
}

impl<const SIZE: usize> Tile<'_, SIZE> {
    // Indices, since the compiler turns only this form into whole vectors.
    #[inline(always)]
    fn sum<S: Sum>(&self, results: &mut [[u32; SIZE]; 4]) {
        for half in 0..SIZE / 16 {
            let mut sums = [[S::default(); 16]; 4];
            macro_rules! each {
                (|$row:ident, $column:ident| $action:expr) => { each!($row, $column, $action, 0 1 2 3) };
                ($row:ident, $column:ident, $action:expr, $($number:literal)*) => {$(
                    for $column in 0..16 {
                        let $row = $number;
                        $action;
                    }
                )*};
            }
            each!(|row, column| sums[row][column] = S::start(results[row][16 * half + column]));
            for (a, b) in self.a.iter().zip(self.b) {
                let a = [
                    a[self.lines[0]],
                    a[self.lines[1]],
                    a[self.lines[2]],
                    a[self.lines[3]],
                ];
                let b = b.as_chunks::<16>().0[half];
                each!(|row, column| sums[row][column] = sums[row][column].add(a[row], b[column]));
            }
            each!(|row, column| results[row][16 * half + column] = sums[row][column].finish());
        }
    }
}

// The preset leaves out AVX-512 before Rust 1.89.
#[multiversion(targets = "simd")]
fn run_on_this_host(
    dense: &Dense,
    product: &MatrixProduct,
    registers: &mut Registers,
    workspace: &mut Workspace,
) -> bool {
    const FUSES: bool = target_cfg_f!(any(target_feature = "fma", target_arch = "aarch64"));
    if product.shape.size == 16 {
        dense.run_sized::<16, FUSES>(product, registers, workspace)
    } else {
        dense.run_sized::<32, FUSES>(product, registers, workspace)
    }
}

impl Row {
    #[inline(always)]
    fn of<'a, const SIZE: usize>(&self, vectors: &'a [Vector]) -> &'a [u32; SIZE] {
        let lanes = &vectors[usize::from(self.dword)].lanes;
        &lanes.as_chunks().0[usize::from(self.lane) / SIZE]
    }
}

impl Factor {
    fn new(product: &MatrixProduct, side: usize) -> Option<Factor> {
        let (Storage::Vector { index, .. }, ty) = product.factors[side] else {
            return None;
        };
        let element = match ty {
            Type::F32 => Element::F32 {
                kept: if product.truncates { !0 << 13 } else { !0 },
            },
            Type::Float(Format::F16) => Element::F16,
            Type::Float(Format::BF16) => Element::Bf16,
            Type::Float(format) if 8 % format.bits() == 0 => Element::Narrow(format.values()?),
            Type::Float(_) => return None,
            _ => Element::Integer {
                bits: ty.bits(),
                signed: matches!(ty, Type::Signed(_)),
            },
        };
        let (spread, bits) = (product.spread(side), ty.bits() as usize);
        let (size, depth) = (usize::from(product.shape.size), spread.depth);
        let mut rows = vec![
            Row {
                dword: 0,
                shift: 0,
                lane: 0
            };
            spread.blocks * depth
        ];
        for lane in (0..spread.lanes()).step_by(size) {
            let (line, part) = spread.line_and_part(lane);
            for item in 0..spread.span {
                rows[line / size * depth + spread.step(part, item)] = Row {
                    dword: (item * bits / 32) as u8,
                    shift: (item * bits % 32) as u8,
                    lane: lane as u8,
                };
            }
        }
        (rows.len() * size <= FACTOR).then(|| Factor {
            first: index.into(),
            dwords: (spread.span * bits).div_ceil(32),
            element,
            rows,
        })
    }

    #[inline(always)]
    fn read<const SIZE: usize>(&self, vectors: &[Vector], values: &mut [[f64; SIZE]]) {
        let vectors = &vectors[self.first..];
        macro_rules! decode {
            ($number:expr) => {
                for (values, row) in values.iter_mut().zip(&self.rows) {
                    let (dwords, mut numbers) = (*row.of::<SIZE>(vectors), [0.0; SIZE]);
                    for lane in 0..SIZE {
                        // The general path sums into zeros, which drops the sign of one.
                        numbers[lane] = $number(dwords[lane] >> (row.shift % 32)) + 0.0;
                    }
                    for lane in 0..SIZE {
                        values[lane] = f64::from(numbers[lane]);
                    }
                }
            };
        }
        match self.element {
            Element::F32 { kept } => decode!(|bits: u32| f32::from_bits(bits & kept)),
            Element::F16 => decode!(|bits: u32| f32::from_bits(half_to_single(bits))),
            Element::Bf16 => decode!(|bits: u32| f32::from_bits(bits << 16)),
            Element::Narrow(numbers) => decode!(|bits: u32| numbers[bits as usize & 255]),
            Element::Integer {
                bits: width,
                signed,
            } => {
                let (mask, sign) = (low_bits(width) as u32, i32::from(signed) << (width - 1));
                decode!(|bits: u32| ((bits & mask) as i32 ^ sign).wrapping_sub(sign) as f32);
            }
        }
    }
}
