//! Loads, stores and products of cooperative matrices.
//!
//! A fragment is the list of a lane's elements, in the order that [`crate::fragment`] gives. All
//! lanes of the wave must be active.

use rgcn_gpus::{Feature, Target};
use rgcn_ir::{Access, Flags, IntCond, Matrix, MatrixControl, MatrixKind, Op, Type, Value};

use super::code::Code;
use super::parts::Values;
use crate::fragment::{Fragment, Items, Major, Product, Role, TILE};
use crate::small_float::SmallFloat;

/// Where a matrix lies.
#[derive(Clone, Copy)]
pub(super) struct Storage {
    pub pointer: Value,
    /// An `i32`: the bytes from one row, or column, to the next.
    pub stride: Value,
    pub major: Major,
    /// Its alignment holds for the stride too.
    pub access: Access,
}

/// A lane's first line, and its first item along each.
#[derive(Clone, Copy)]
struct Origin {
    line: Value,
    item: Value,
}

/// Elements of a lane that one access moves.
struct Run {
    pointer: Value,
    access: Access,
    /// Whether it lies within the matrix.
    is_inside: Value,
}

impl Code<'_> {
    fn origin(&mut self, fragment: Fragment) -> Origin {
        let lane = self.lane_id();
        self.origin_in(fragment, lane)
    }

    fn origin_in(&mut self, fragment: Fragment, lane: Value) -> Origin {
        let group = self.binary_const(Op::LShr, lane, TILE.ilog2().into());
        let group = self.binary_const(Op::And, group, u64::from(fragment.groups - 1));
        let item = match fragment.items {
            Items::Repeated => self.constant(Type::I32, 0),
            Items::Interleaved => group,
            Items::Runs => self.binary_const(Op::Mul, group, fragment.per_tile().into()),
            Items::CrossedRuns => {
                // The four starts, a nibble each.
                let starts = self.constant(Type::I32, 0xc480);
                let shift = self.binary_const(Op::Shl, group, 2);
                let start = self.binary(Op::LShr, starts, shift);
                self.binary_const(Op::And, start, 15)
            }
        };
        let line = self.binary_const(Op::And, lane, u64::from(TILE - 1));
        Origin { line, item }
    }

    /// The row and the column of a lane's element. Both numbers are `i32`.
    pub fn element_position(
        &mut self,
        fragment: Fragment,
        lane: Value,
        element: Value,
    ) -> [Value; 2] {
        let origin = self.origin_in(fragment, lane);
        let mut divide =
            |value, by: u32| [Op::UDiv, Op::URem].map(|op| self.binary_const(op, value, by.into()));
        let [line_tile, item] = divide(element, fragment.per_line());
        let [item_tile, within] = divide(item, fragment.per_tile());
        let mut advance = |start, count, step: u32| {
            let distance = self.binary_const(Op::Mul, count, step.into());
            self.binary(Op::Add, start, distance)
        };
        let line = advance(origin.line, line_tile, TILE);
        let item = advance(origin.item, item_tile, TILE);
        let item = advance(item, within, fragment.item_offset(1));
        match fragment.role {
            Role::A => [line, item],
            Role::B | Role::Accumulator => [item, line],
        }
    }

    /// Whether `start + offset` is below `bound`, for a sum that stays in the tile of `offset`.
    fn is_within(&mut self, start: Value, offset: u32, bound: u32) -> Value {
        if (offset / TILE + 1) * TILE <= bound || offset >= bound {
            return self.constant(Type::I1, (offset < bound).into());
        }
        self.icmp_const(IntCond::Ult, start, u64::from(bound - offset))
    }

    /// The accesses that cover a lane's elements, and the number of elements in each.
    fn runs(&mut self, fragment: Fragment, storage: Storage) -> (Vec<Run>, u32) {
        let (origin, (lines, items)) = (self.origin(fragment), fragment.extent());
        let items_adjoin = (fragment.role == Role::A) == (storage.major == Major::Row);
        let is_dense =
            items_adjoin && fragment.items != Items::Interleaved && !fragment.is_padded();
        let len = if is_dense { fragment.per_tile() } else { 1 };
        let bytes = fragment.element.bytes();
        let access = storage.access.at_offset(len * bytes);
        let major_first = |line, item| {
            if items_adjoin {
                (line, item)
            } else {
                (item, line)
            }
        };
        let (major, minor) = major_first(origin.line, origin.item);
        let across = self.binary_with(Op::Mul, Flags::NUW, major, storage.stride);
        let along = self.binary_const(Op::Mul, minor, bytes.into());
        let start = self.binary_with(Op::Add, Flags::NUW, across, along);
        let first = self.unsigned_offset(storage.pointer, start);
        let mut runs = Vec::new();
        for line in (0..lines).step_by(TILE as usize) {
            for item in (0..fragment.per_line()).step_by(len as usize) {
                let item = fragment.item_offset(item);
                let (major, minor) = if items_adjoin {
                    (line, item)
                } else {
                    (item, line)
                };
                let across = self.binary_const(Op::Mul, storage.stride, major.into());
                let pointer = self.unsigned_offset(first, across);
                let has_line = self.is_within(origin.line, line, lines);
                let has_item = self.is_within(origin.item, item, items);
                runs.push(Run {
                    pointer: self.offset(pointer, (minor * bytes).into(), Flags::empty()),
                    access,
                    is_inside: self.binary(Op::And, has_line, has_item),
                });
            }
        }
        (runs, len)
    }

    fn unsigned_offset(&mut self, pointer: Value, bytes: Value) -> Value {
        let bytes = self.resize(bytes, self.offset_type(pointer), false);
        self.binary(Op::PtrAdd, pointer, bytes)
    }

    /// A lane's elements, as scalars or as vectors of several.
    pub fn load_fragment(&mut self, fragment: Fragment, storage: Storage) -> Values {
        let (runs, len) = self.runs(fragment, storage);
        let mut pieces = Values::new();
        for run in runs {
            let ty = fragment.element.with_lanes(len);
            let piece = if self.known(run.is_inside) == Some(0) {
                self.constant(ty, 0)
            } else {
                let pointer = self.select(run.is_inside, run.pointer, storage.pointer);
                self.builder.load(ty, pointer, run.access)
            };
            pieces.extend((0..fragment.spacing).map(|_| piece));
        }
        pieces
    }

    pub fn store_fragment(&mut self, fragment: Fragment, storage: Storage, vector: &[Value]) {
        let (runs, len) = self.runs(fragment, storage);
        for (run, elements) in runs
            .into_iter()
            .zip(vector.chunks((len * fragment.spacing) as usize))
        {
            let value = self.pack(&elements[..len as usize]);
            match self.known(run.is_inside) {
                Some(0) => {}
                Some(_) => self.builder.store(run.pointer, value, run.access),
                None => self.store_with_if(run.is_inside, run.pointer, value, run.access),
            }
        }
    }

    /// The vector of these scalars, or the only one.
    pub fn pack(&mut self, lanes: &[Value]) -> Value {
        let ty = self.ty(lanes[0]).with_lanes(lanes.len() as u32);
        let function = &self.builder.function;
        let whole = function[lanes[0]].args[0];
        let is_its_lane = |(&lane, index)| {
            let inst = &function[lane];
            inst.op == Op::Extract && inst.args[0] == whole && inst.imm() == index
        };
        match lanes {
            [only] => *only,
            _ if lanes.iter().zip(0..).all(is_its_lane) && self.ty(whole) == ty => whole,
            _ => self.builder.op(Op::Build, ty, lanes),
        }
    }

    /// The operands of one instruction after another, for each tile of lines of a factor.
    fn factors(&mut self, fragment: Fragment, vector: &[Value], chunk: u32) -> Values {
        let (depth, zero) = (fragment.extent().1, self.constant(fragment.element, 0));
        let origin = (!depth.is_multiple_of(TILE)).then(|| self.origin(fragment));
        let mut operands = Values::new();
        for line in vector.chunks(fragment.per_line() as usize) {
            let mut line = Values::from_slice(line);
            if let Some(origin) = origin {
                for (element, item) in line.iter_mut().zip(0..) {
                    let counts = self.is_within(origin.item, fragment.item_offset(item), depth);
                    *element = self.select(counts, *element, zero);
                }
            }
            line.resize(line.len().next_multiple_of(chunk as usize), zero);
            // Both factors deal their items alike, so it does not matter which K each stands for.
            operands.extend(line.chunks(chunk as usize).map(|lanes| self.pack(lanes)));
        }
        operands
    }

    /// The result's tiles, as vectors or as scalars. `vectors` are those of A, B and C.
    pub fn multiply_fragments(
        &mut self,
        target: Target,
        product: Product,
        vectors: [&[Value]; 3],
    ) -> Result<Values, String> {
        let Product { a, b, c, .. } = product;
        let roles = [a.role, b.role, c.role] == [Role::A, Role::B, Role::Accumulator];
        if !roles || (a.rows, a.columns, b.columns) != (c.rows, b.rows, c.columns) {
            return Err("the matrices of a product do not fit together".into());
        }
        if let Some(formats) = product.terms.small_floats
            && small_float_instruction(target, formats).is_none()
        {
            return self.multiply_widened(target, product, formats, vectors);
        }
        let Some((matrix, chunk, sum_type)) = instruction(target, product) else {
            let shapes: Vec<_> = target
                .matrix_shapes()
                .map(|shape| shape.to_string())
                .collect();
            let name = |fragment: Fragment, signed: bool| match fragment.element {
                Type::I8 if !signed => "u8".to_owned(),
                ty => ty.to_string(),
            };
            return Err(format!(
                "{} has no product of {} and {} that adds to {}; it has {}",
                target.name(),
                name(a, product.terms.signed[0]),
                name(b, product.terms.signed[1]),
                c.element,
                shapes.join(", ")
            ));
        };
        let (rows, columns) = (
            self.factors(a, vectors[0], chunk),
            self.factors(b, vectors[1], chunk),
        );
        let steps = a.per_line().div_ceil(chunk) as usize;
        let mut addends = vectors[2].chunks((c.per_tile() * c.spacing) as usize);
        let saturates = product.terms.saturates && sum_type.is_int();
        let mut result = Values::new();
        for column in columns.chunks(steps) {
            for (row, addend) in rows.chunks(steps).zip(&mut addends) {
                // A wider sum has no gaps.
                let spacing = if sum_type == c.element {
                    1
                } else {
                    c.spacing as usize
                };
                let start: Values = (addend.iter().step_by(spacing))
                    .map(|&element| match saturates {
                        true => self.constant(sum_type, 0),
                        false => self.convert_float(element, sum_type),
                    })
                    .collect();
                let mut sum = self.pack(&start);
                for (&a, &b) in row.iter().zip(column) {
                    let ty = self.ty(sum);
                    sum = self
                        .builder
                        .op_with_imm(Op::Matrix, ty, &[a, b, sum], matrix.bits());
                }
                if !saturates && sum_type == c.element {
                    result.push(sum);
                    continue;
                }
                for (&addend, lane) in addend.iter().zip(0..) {
                    let element = self.builder.extract(sum, lane / spacing as u32);
                    result.push(match (saturates, product.terms.signed[2]) {
                        (true, true) => self.binary(Op::SAddSat, element, addend),
                        (true, false) => self.binary(Op::UAddSat, element, addend),
                        (false, _) => self.convert_float(element, c.element),
                    });
                }
            }
        }
        Ok(result)
    }

    /// Multiplies small floats as `bf16`, which holds them all without a denormal.
    fn multiply_widened(
        &mut self,
        target: Target,
        mut product: Product,
        formats: [SmallFloat; 2],
        vectors: [&[Value]; 3],
    ) -> Result<Values, String> {
        let [a, b] = [0, 1].map(|side| {
            let widen = |&bits: &Value| {
                // The low half is zero, so nothing needs rounding.
                let single = self.small_to_float(target, bits, formats[side], Type::F32);
                let halves = self.bitcast(single, Type::BF16.with_lanes(2));
                self.builder.extract(halves, 1)
            };
            Values::from_iter(vectors[side].iter().map(widen))
        });
        (product.a.element, product.b.element) = (Type::BF16, Type::BF16);
        product.terms.small_floats = None;
        self.multiply_fragments(target, product, [&a, &b, vectors[2]])
    }
}

/// The instruction for a product, how many of a lane's items it takes from each factor, and the
/// type that it sums in.
fn instruction(target: Target, product: Product) -> Option<(Matrix, u32, Type)> {
    use MatrixKind::*;
    let (Product { a, b, c, terms }, signed) = (product, product.terms.signed);
    if let Some(formats) = terms.small_floats {
        return small_float_instruction(target, formats);
    }
    if a.element != b.element
        || if a.element.is_int() {
            c.element != Type::I32
        } else {
            !matches!(c.element, Type::F32 | Type::F16 | Type::BF16)
        }
    {
        return None;
    }
    if target.has(Feature::Wmma) {
        let matrix = match (a.element, c.element) {
            (Type::F16, Type::F16) => Matrix::new(WmmaF16_16x16x16F16),
            (Type::F16, _) => Matrix::new(WmmaF32_16x16x16F16),
            (Type::BF16, Type::BF16) => Matrix::new(WmmaBf16_16x16x16Bf16),
            (Type::BF16, _) => Matrix::new(WmmaF32_16x16x16Bf16),
            (Type::I8, _) => Matrix::new(WmmaI32_16x16x16Iu8)
                .with_control(MatrixControl::SignedA, signed[0].into())?
                .with_control(MatrixControl::SignedB, signed[1].into())?,
            _ => return None,
        };
        let is_mixed = a.element.is_float() && a.element != c.element;
        return Some((
            matrix,
            a.per_tile(),
            if is_mixed { Type::F32 } else { c.element },
        ));
    }
    let fills = |chunk| target.has(Feature::Gfx950Insts) && a.per_line().is_multiple_of(chunk);
    let (kind, chunk) = match a.element {
        Type::F16 if fills(8) => (MfmaF32_16x16x32F16, 8),
        Type::F16 => (MfmaF32_16x16x16F16, 4),
        Type::BF16 if fills(8) => (MfmaF32_16x16x32Bf16, 8),
        Type::BF16 if target.has(Feature::Gfx90aInsts) => (MfmaF32_16x16x16Bf16, 4),
        Type::BF16 => (MfmaF32_16x16x8bf16, 2),
        Type::F32 if product.terms.may_truncate && target.has(Feature::MfmaXf32) => {
            (MfmaF32_16x16x8Xf32, 2)
        }
        Type::F32 => (MfmaF32_16x16x4F32, 1),
        Type::I8 if !(signed[0] && signed[1]) => return None,
        Type::I8 if fills(16) => (MfmaI32_16x16x64I8, 16),
        Type::I8 if target.has(Feature::Gfx940Insts) => (MfmaI32_16x16x32I8, 8),
        Type::I8 => (MfmaI32_16x16x16i8, 4),
        _ => return None,
    };
    Some((
        Matrix::new(kind),
        chunk,
        if a.element.is_int() {
            Type::I32
        } else {
            Type::F32
        },
    ))
}

fn small_float_instruction(
    target: Target,
    formats: [SmallFloat; 2],
) -> Option<(Matrix, u32, Type)> {
    use MatrixKind::*;
    let (kinds, chunk) = if target.has(Feature::Wmma) {
        let kinds = [
            WmmaF32_16x16x16Fp8Fp8,
            WmmaF32_16x16x16Fp8Bf8,
            WmmaF32_16x16x16Bf8Fp8,
            WmmaF32_16x16x16Bf8Bf8,
        ];
        (kinds, TILE * TILE / target.wave_size())
    } else {
        (
            [
                MfmaF32_16x16x32Fp8Fp8,
                MfmaF32_16x16x32Fp8Bf8,
                MfmaF32_16x16x32Bf8Fp8,
                MfmaF32_16x16x32Bf8Bf8,
            ],
            8,
        )
    };
    let [a, b] = formats.map(|format| usize::from(format == SmallFloat::E5M2));
    let are_native = formats.iter().all(|format| format.is_native(target));
    are_native.then(|| (Matrix::new(kinds[2 * a + b]), chunk, Type::F32))
}
