//! Loads and stores of a size or an alignment that no instruction has, and the parts of buffer
//! pointers.

use rgcn_gpus::Feature;
use rgcn_ir::{Access, Inst, Op, Order, Scope, Space, Type, Value};

use crate::fold::{Folder, Parts};

/// Whether one load or store can move this many bytes.
pub(crate) fn is_access_size(bytes: u32) -> bool {
    bytes == 12 || bytes.is_power_of_two() && bytes <= Type::MAX_ACCESS_BITS / 8
}

/// The integer, or the vector of words, of a size that [`is_access_size`].
pub(crate) fn raw_type(bytes: u32) -> Type {
    Type::int(bytes * 8)
        .filter(|_| bytes <= 4)
        .unwrap_or(Type::I32.with_lanes(bytes / 4))
}

/// The size of the next piece of `bytes`, if none may exceed `limit`.
pub(super) fn piece_size(bytes: u32, limit: u32) -> u32 {
    let bytes = bytes.min(limit);
    if (12..16).contains(&bytes) {
        12
    } else {
        1 << bytes.ilog2()
    }
}

pub(super) fn without_order(access: Access) -> Access {
    access
        .with_order(Order::NotAtomic, Scope::Lane)
        .with_atomic_op(rgcn_ir::AtomicOp::Swap)
}

impl Folder<'_> {
    pub(super) fn space_of(&self, pointer: Value) -> Space {
        self.ty(pointer).space().unwrap_or(Space::Flat)
    }

    pub(super) fn expand_access(&mut self, inst: Inst) -> Option<Value> {
        let ([address, value, _], access) = (inst.args, inst.access());
        let ty = if inst.op == Op::Load {
            inst.ty
        } else {
            self.ty(value)
        };
        let (space, size) = (self.space_of(address), ty.bytes());
        if access.order() != Order::NotAtomic {
            if space == Space::Private {
                return Some(self.emit(inst.with_imm(without_order(access).0)));
            }
            return self.reject_atomic(inst.ty, ty, access);
        }
        let needs_alignment = matches!(space, Space::Local | Space::Private | Space::Flat)
            && !self.setting.target.has(Feature::UnalignedLdsAndScratch);
        // Selection splits wide LDS accesses further, but cannot tell where a flat one goes.
        let enough = if space == Space::Flat { 16 } else { 4 };
        let limit = if needs_alignment && access.align() < enough {
            access.align()
        } else {
            Type::MAX_ACCESS_BITS / 8
        };
        if size <= limit && is_access_size(size) {
            return None;
        }
        let (mut parts, mut offset) = (Parts::new(), 0);
        while offset < size {
            let piece = raw_type(piece_size(size - offset, limit));
            let (address, access) = (
                self.offset_by(address, offset.into()),
                access.at_offset(offset),
            );
            parts.push(if inst.op == Op::Load {
                self.load(piece, address, access)
            } else {
                let part = self.slice(piece, value, offset);
                self.store(address, part, access)
            });
            offset += piece.bytes();
        }
        Some(if inst.op == Op::Load {
            self.concatenate(ty, &parts)
        } else {
            parts[0]
        })
    }

    /// Records an error for an atomic access that cannot be one access.
    pub(super) fn reject_atomic(
        &mut self,
        result: Type,
        data: Type,
        access: Access,
    ) -> Option<Value> {
        let size = data.bytes();
        let message = if !size.is_power_of_two() || size > 8 {
            format!("an atomic access of {size} bytes is not supported")
        } else if access.align() < size {
            format!(
                "an atomic access of {size} bytes must be aligned to its size, not to {}",
                access.align()
            )
        } else {
            return None;
        };
        Some(self.unsupported(result, message))
    }

    /// The descriptor and the offset.
    pub(super) fn buffer_parts(&mut self, mut pointer: Value) -> [Value; 2] {
        let mut offset = self.int32(0);
        loop {
            let inst = self.inst(pointer);
            match inst.op {
                Op::BufferPtr => return [inst.args[0], self.binary(Op::Add, inst.args[1], offset)],
                Op::PtrAdd | Op::BufferScalarOffset => {
                    offset = self.binary(Op::Add, inst.args[1], offset)
                }
                Op::Undef => return [self.undef(Type::DESCRIPTOR), offset],
                Op::Const => return [self.build(Type::DESCRIPTOR, &[offset; 4]), offset],
                op => {
                    let message = format!(
                        "a buffer pointer from `{}` is not supported here",
                        op.name()
                    );
                    return [self.unsupported(Type::DESCRIPTOR, message), offset];
                }
            }
            pointer = inst.args[0];
        }
    }

    /// A `select` or a `freeze` of buffer pointers, part by part.
    pub(super) fn expand_buffer_choice(&mut self, inst: Inst) -> Value {
        let parts = if inst.op == Op::Freeze {
            self.buffer_parts(inst.args[0])
                .map(|part| self.unary(Op::Freeze, part))
        } else {
            let (a, b) = (
                self.buffer_parts(inst.args[1]),
                self.buffer_parts(inst.args[2]),
            );
            [0, 1].map(|index| self.select(inst.args[0], a[index], b[index]))
        };
        self.op(Op::BufferPtr, inst.ty, &parts)
    }
}
