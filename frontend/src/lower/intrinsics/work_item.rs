//! OpenCL's work-item functions, from the hidden arguments of HSA, and the intrinsics that old LLVM
//! had for them.

use rgcn_ir::{Access, Flags, IntCond, Op, Space, Type, Value};

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::Result;
use crate::syntax::Query;

// Byte offsets among the hidden arguments. All but the last have one entry for each axis.
const WHOLE_GROUPS: u32 = 0;
const GROUP_SIZES: u32 = 12;
const REMAINDERS: u32 = 18;
const GLOBAL_OFFSETS: u32 = 40;
const DIMENSIONS: u32 = 64;

/// `name` is not mangled.
pub(super) fn named(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"get_local_id" => |l, c| l.query(c, Query::LocalId),
        b"get_group_id" => |l, c| l.query(c, Query::GroupId),
        b"get_global_id" => |l, c| l.query(c, Query::GlobalId),
        b"get_grid_id" => |l, c| l.query(c, Query::GridId),
        b"get_global_offset" => |l, c| l.query(c, Query::GlobalOffset),
        b"get_local_size" => |l, c| l.query(c, Query::LocalSize),
        b"get_enqueued_local_size" => |l, c| l.query(c, Query::EnqueuedLocalSize),
        b"get_global_size" => |l, c| l.query(c, Query::GlobalSize),
        b"get_num_groups" => |l, c| l.query(c, Query::GroupCount),
        b"get_local_linear_id" => |l, c| {
            let index = l.local_index();
            l.finish_as_size(c, index)
        },
        b"get_global_linear_id" => |l, c| {
            let index = l.linear_id(Query::GridId, Query::GlobalSize, Type::I64);
            l.finish_as_size(c, index)
        },
        b"get_work_dim" => |l, c| {
            let dimensions = l.hidden_argument(Type::I16, DIMENSIONS);
            l.finish_as_size(c, dimensions)
        },
        _ => return None,
    })
}

/// `name` has no `llvm.` before it.
pub(super) fn legacy(name: &[u8]) -> Option<Handler> {
    if matches!(
        name,
        b"AMDGPU.barrier.local" | b"AMDGPU.barrier.global" | b"r600.group.barrier"
    ) {
        return Some(|l, c| {
            l.work_group_barrier();
            l.nothing(c)
        });
    }
    let [query @ .., b'.', b'x'..=b'z'] = name.strip_prefix(b"r600.read.")? else {
        return None;
    };
    Some(match query {
        b"tidig" => |l, c| l.named_axis(c, Query::LocalId),
        b"tgid" => |l, c| l.named_axis(c, Query::GroupId),
        b"local.size" => |l, c| l.named_axis(c, Query::EnqueuedLocalSize),
        b"global.size" => |l, c| l.named_axis(c, Query::GlobalSize),
        b"ngroups" => |l, c| l.named_axis(c, Query::GroupCount),
        _ => return None,
    })
}

impl Lowerer<'_> {
    fn hidden_argument(&mut self, ty: Type, offset: u32) -> Value {
        let base = self
            .code
            .builder
            .op(Op::HiddenArgPtr, Type::ptr(Space::Constant), &[]);
        let pointer = self.code.offset(base, offset.into(), Flags::NSW);
        self.code.builder.load(
            ty,
            pointer,
            Access::aligned(8).at_offset(offset).with(Access::INVARIANT),
        )
    }

    /// One axis's entry of a hidden argument, as an `i32`.
    fn hidden_word(&mut self, ty: Type, first: u32, axis: u32) -> Value {
        let value = self.hidden_argument(ty, first + axis * ty.bytes());
        self.code.resize(value, Type::I32, false)
    }

    /// An `i64` if it includes the global offset. All else fits an `i32`, as an HSA grid does.
    pub(super) fn along(&mut self, query: Query, axis: u32) -> Value {
        let (a, b) = match query {
            Query::LocalId => {
                return self
                    .code
                    .builder
                    .op_with_imm(Op::WorkItemId, Type::I32, &[], axis);
            }
            Query::GroupId => {
                return self
                    .code
                    .builder
                    .op_with_imm(Op::WorkGroupId, Type::I32, &[], axis);
            }
            Query::GlobalOffset => {
                return self.hidden_argument(Type::I64, GLOBAL_OFFSETS + 8 * axis);
            }
            Query::EnqueuedLocalSize => {
                return match self.body.facts.required_work_group_size {
                    Some(size) => self.code.constant(Type::I32, size[axis as usize].into()),
                    None => self.hidden_word(Type::I16, GROUP_SIZES, axis),
                };
            }
            Query::LocalSize if self.body.facts.uniform_work_group_size => {
                return self.along(Query::EnqueuedLocalSize, axis);
            }
            Query::LocalSize => {
                let (group, whole) = (
                    self.along(Query::GroupId, axis),
                    self.hidden_word(Type::I32, WHOLE_GROUPS, axis),
                );
                let (size, rest) = (
                    self.along(Query::EnqueuedLocalSize, axis),
                    self.hidden_word(Type::I16, REMAINDERS, axis),
                );
                let is_whole = self.code.icmp(IntCond::Ult, group, whole);
                return self.code.select(is_whole, size, rest);
            }
            Query::GridId => {
                let (group, size) = (
                    self.along(Query::GroupId, axis),
                    self.along(Query::EnqueuedLocalSize, axis),
                );
                (
                    self.code.binary_with(Op::Mul, Flags::NUW, group, size),
                    self.along(Query::LocalId, axis),
                )
            }
            Query::GlobalId => {
                let id = self.along(Query::GridId, axis);
                let (id, offset) = (
                    self.code.resize(id, Type::I64, false),
                    self.along(Query::GlobalOffset, axis),
                );
                return self.code.binary(Op::Add, id, offset);
            }
            Query::GlobalSize => {
                let (whole, size) = (
                    self.hidden_word(Type::I32, WHOLE_GROUPS, axis),
                    self.along(Query::EnqueuedLocalSize, axis),
                );
                (
                    self.code.binary_with(Op::Mul, Flags::NUW, whole, size),
                    self.hidden_word(Type::I16, REMAINDERS, axis),
                )
            }
            Query::WholeGroupCount => return self.hidden_word(Type::I32, WHOLE_GROUPS, axis),
            Query::GroupCount => {
                let rest = self.hidden_word(Type::I16, REMAINDERS, axis);
                (
                    self.hidden_word(Type::I32, WHOLE_GROUPS, axis),
                    self.code.binary_const(Op::UMin, rest, 1),
                )
            }
        };
        self.code.binary_with(Op::Add, Flags::NUW, a, b)
    }

    pub(super) fn finish_as_size(&mut self, call: &Call<'_>, value: Value) -> Result<Parts> {
        let ty = self.single_type(call, call.inst.ty)?;
        self.require(call, rgcn_ir::Class::Word.contains(ty))?;
        let value = self.code.resize(value, ty, false);
        self.finish(call, value)
    }

    fn query(&mut self, call: &Call<'_>, query: Query) -> Result<Parts> {
        let [axis] = self.args(call)?;
        let axis = self.typed(call, axis, Type::I32)?;
        // OpenCL defines the answer for an axis that does not exist.
        let is_size = matches!(
            query,
            Query::LocalSize | Query::EnqueuedLocalSize | Query::GlobalSize | Query::GroupCount
        );
        let mut result = self.code.constant(Type::I32, is_size.into());
        for candidate in 0..3 {
            let chosen = self.code.icmp_const(IntCond::Eq, axis, candidate.into());
            if self.code.known(chosen) != Some(0) {
                let value = self.along(query, candidate);
                let otherwise = self.code.resize(result, self.code.ty(value), false);
                result = self.code.select(chosen, value, otherwise);
            }
        }
        self.finish_as_size(call, result)
    }

    /// The axis is the last letter of the name.
    fn named_axis(&mut self, call: &Call<'_>, query: Query) -> Result<Parts> {
        let axis = call
            .name
            .iter()
            .rev()
            .find_map(|letter| b"xyz".iter().position(|axis| axis == letter));
        let value = self.along(query, axis.unwrap_or(0) as u32);
        self.finish_as_size(call, value)
    }

    fn linear_id(&mut self, id: Query, size: Query, ty: Type) -> Value {
        let mut total = self.code.constant(ty, 0);
        for axis in (0..3).rev() {
            let [id, size] = [id, size].map(|query| self.along(query, axis));
            let [id, size] = [id, size].map(|value| self.code.resize(value, ty, false));
            let scaled = self.code.binary(Op::Mul, total, size);
            total = self.code.binary(Op::Add, scaled, id);
        }
        total
    }

    /// The work-item's place in its work-group, as an `i32`.
    pub(in crate::lower) fn local_index(&mut self) -> Value {
        self.linear_id(Query::LocalId, Query::LocalSize, Type::I32)
    }

    /// The work-items in this work-group, as an `i32`.
    pub(in crate::lower) fn group_volume(&mut self) -> Value {
        let [x, y, z] = [0, 1, 2].map(|axis| self.along(Query::LocalSize, axis));
        let area = self.code.binary(Op::Mul, x, y);
        self.code.binary(Op::Mul, area, z)
    }
}
