//! Building and taking apart vectors, slices and arrays, and choosing between them.

use cubecl_core::ir::dialect::vector::{CompositeExtractOp, CompositeInsertOp};
use pliron::op::Op as _;
use rgcn::builder::{Combine, KernelBuilder, Space, Type, Value};

use super::types::Kind;
use super::{Item, Op, Result, Translator};

/// A scalar is its own only lane.
pub fn lane(k: &mut KernelBuilder<'_>, vector: Value, index: u32) -> Value {
    match vector.ty().lanes() {
        1 => vector,
        _ => k.extract(vector, index),
    }
}

pub fn lanes(k: &mut KernelBuilder<'_>, vector: Value) -> Vec<Value> {
    Vec::from_iter((0..vector.ty().lanes()).map(|index| lane(k, vector, index)))
}

/// The even lanes and the odd ones.
pub fn deinterleave(k: &mut KernelBuilder<'_>, vector: Value) -> [Value; 2] {
    [0, 1].map(|first| {
        let order = Vec::from_iter((first..vector.ty().lanes()).step_by(2));
        k.swizzle(vector, &order)
    })
}

pub fn interleave(k: &mut KernelBuilder<'_>, [even, odd]: [Value; 2]) -> Value {
    let pairs = lanes(k, even).into_iter().zip(lanes(k, odd));
    k.vector(&Vec::from_iter(pairs.flat_map(<[Value; 2]>::from)))
}

pub fn dot(k: &mut KernelBuilder<'_>, [a, b]: [Value; 2]) -> Value {
    let products = k.fmul(a, b);
    k.reduce(Combine::FAdd, products)
}

pub fn magnitude(k: &mut KernelBuilder<'_>, [x]: [Value; 1]) -> Value {
    let square = dot(k, [x, x]);
    k.sqrt(square)
}

pub fn normalize(k: &mut KernelBuilder<'_>, [x]: [Value; 1]) -> Value {
    let length = magnitude(k, [x]);
    let lengths = k.splat(x.ty(), length);
    k.fdiv(x, lengths)
}

impl Translator<'_, '_> {
    pub fn construct(&mut self, op: Op) -> Result {
        let parts = op.deref(self.ctx);
        let parts = parts.operands().map(|part| self.item(part));
        let parts: Vec<Item> = parts.collect::<Result<_>>()?;
        if !matches!(self.result_kind(op)?, Kind::Number(_)) {
            let whole = self.group(parts);
            return self.define_item(op, whole);
        }
        let mut all = Vec::with_capacity(parts.len());
        for part in parts {
            let part = self.value_of(part)?;
            all.extend(lanes(&mut self.k, part));
        }
        let vector = self.k.vector(&all);
        self.define(op, vector)
    }

    pub fn broadcast(&mut self, op: Op) -> Result {
        let (number, [element]) = (self.result_number(op)?, self.values(op)?);
        let vector = if number.is_complex() {
            let order = Vec::from_iter((0..number.ty.lanes()).map(|lane| lane % 2));
            self.k.swizzle(element, &order)
        } else {
            self.k.splat(number.ty, element)
        };
        self.define(op, vector)
    }

    pub fn extract(&mut self, op: Op) -> Result {
        let index = CompositeExtractOp::from_operation(op).index(self.ctx).0;
        let whole = self.item(self.operand(op, 0))?;
        if let Item::Parts { start, len } = whole {
            let part = self.parts[start..][..len].get(index);
            return self.define_item(op, *part.ok_or("its index is out of range")?);
        }
        let (vector, index) = (self.value_of(whole)?, index as u32);
        let element = match self.result_number(op)?.is_complex() {
            true => self.k.swizzle(vector, &[2 * index, 2 * index + 1]),
            false => lane(&mut self.k, vector, index),
        };
        self.define(op, element)
    }

    pub fn insert(&mut self, op: Op) -> Result {
        let index = CompositeInsertOp::from_operation(op).index(self.ctx).0;
        let whole = self.item(self.operand(op, 0))?;
        if let Item::Parts { .. } = whole {
            let mut parts = self.parts_of(whole)?;
            let part = parts.get_mut(index).ok_or("its index is out of range")?;
            *part = self.item(self.operand(op, 1))?;
            let whole = self.group(parts);
            return self.define_item(op, whole);
        }
        let [mut vector, element] = self.values(op)?;
        let width = element.ty().lanes();
        if vector.ty().lanes() == width {
            return self.define(op, element);
        }
        for part in 0..width {
            let scalar = lane(&mut self.k, element, part);
            vector = self.k.insert(vector, index as u32 * width + part, scalar);
        }
        self.define(op, vector)
    }

    pub fn extract_at(&mut self, op: Op) -> Result {
        let (width, [vector, index]) = (self.result_number(op)?.width(), self.values(op)?);
        if vector.ty().lanes() == width {
            return self.define(op, vector);
        }
        let parts = (0..width).map(|part| {
            let index = self.lane_index(index, width, part);
            self.k.extract_at(vector, index)
        });
        let parts = Vec::from_iter(parts);
        let element = self.k.vector(&parts);
        self.define(op, element)
    }

    pub fn insert_at(&mut self, op: Op) -> Result {
        let [mut vector, element, index] = self.values(op)?;
        let width = element.ty().lanes();
        if vector.ty().lanes() == width {
            return self.define(op, element);
        }
        for part in 0..width {
            let index = self.lane_index(index, width, part);
            let scalar = lane(&mut self.k, element, part);
            vector = self.k.insert_at(vector, index, scalar);
        }
        self.define(op, vector)
    }

    /// The lane of one part of an element that is `width` lanes wide.
    fn lane_index(&mut self, element: Value, width: u32, part: u32) -> Value {
        if width == 1 {
            return element;
        }
        let first = self.k.mul(element, width);
        self.k.add(first, part)
    }

    pub fn select(&mut self, op: Op) -> Result {
        let [condition] = self.values(op)?;
        let [a, b] = [1, 2].map(|index| self.item(self.operand(op, index)));
        let chosen = self.choose(condition, a?, b?)?;
        self.define_item(op, chosen)
    }

    fn choose(&mut self, mut condition: Value, a: Item, b: Item) -> Result<Item> {
        if let Item::Parts { .. } = a {
            let pairs = self.parts_of(a)?.into_iter().zip(self.parts_of(b)?);
            let parts = pairs.map(|(a, b)| self.choose(condition, a, b));
            let parts = parts.collect::<Result<_>>()?;
            return Ok(self.group(parts));
        }
        let (a, b) = (self.value_of(a)?, self.value_of(b)?);
        self.launch.mixes_buffers |= a.ty() == Type::pointer(Space::Global);
        let conditions = condition.ty().lanes();
        if conditions > 1 && conditions < a.ty().lanes() {
            let order = Vec::from_iter((0..a.ty().lanes()).map(|lane| lane / 2));
            condition = self.k.swizzle(condition, &order);
        }
        Ok(Item::Value(self.k.select(condition, a, b)))
    }
}
