//! Where a work-item is in the launch, and operations across the lanes of a wave.

use super::{Axis, KernelBuilder, Type, Value};
use rgcn_ir::{Access, Flags, Matrix, MatrixArgument, MatrixKind, Op, Space};
use rgcn_isa::program::hidden_offset;

const I32: rgcn_ir::Type = rgcn_ir::Type::I32;

/// The launch. Each of these gives an `I32`.
impl KernelBuilder<'_> {
    /// The work-item's place in its work-group.
    #[track_caller]
    pub fn work_item_id(&mut self, axis: Axis) -> Value {
        self.push(Op::WorkItemId, I32, &[], Some(axis as u32), Flags::empty())
    }

    /// The work-group's place in the grid.
    #[track_caller]
    pub fn work_group_id(&mut self, axis: Axis) -> Value {
        self.push(Op::WorkGroupId, I32, &[], Some(axis as u32), Flags::empty())
    }

    /// The size of a whole work-group. Unless [required](Self::require_work_group_size), it is a
    /// hidden argument.
    #[track_caller]
    pub fn work_group_size(&mut self, axis: Axis) -> Value {
        if let Some(size) = self.signature.required_work_group_size {
            return self.int(Type::I32, size[axis as usize].into());
        }
        let size = self.hidden_argument(Type::I16, hidden_offset::GROUP_SIZE + 2 * axis as u32);
        self.zext(Type::I32, size)
    }

    /// The number of whole work-groups in the grid, which is a hidden argument.
    #[track_caller]
    pub fn work_group_count(&mut self, axis: Axis) -> Value {
        self.hidden_argument(Type::I32, hidden_offset::BLOCK_COUNT + 4 * axis as u32)
    }

    /// The work-item's place in the grid: `work_group_id * work_group_size + work_item_id`.
    #[track_caller]
    pub fn global_id(&mut self, axis: Axis) -> Value {
        let (group, size, item) = (
            self.work_group_id(axis),
            self.work_group_size(axis),
            self.work_item_id(axis),
        );
        let first = self.push(Op::Mul, I32, &[group, size], None, Flags::NUW);
        self.push(Op::Add, I32, &[first, item], None, Flags::NUW)
    }

    #[track_caller]
    fn hidden_argument(&mut self, ty: Type, offset: u32) -> Value {
        let start = self.plain(Op::HiddenArgPtr, rgcn_ir::Type::ptr(Space::Constant), &[]);
        let distance = self.int(Type::I64, offset.into());
        let address = self.offset(start, distance);
        self.access(
            Op::Load,
            ty.0,
            &[address],
            Access::aligned(8).at_offset(offset).with(Access::INVARIANT),
        )
    }
}

/// Across the lanes of a wave. Only the lanes that run an operation together take part in it.
impl KernelBuilder<'_> {
    /// The number of lanes in a wave of the target, as an `I32`.
    #[track_caller]
    pub fn wave_size(&mut self) -> Value {
        self.plain(Op::WaveSize, I32, &[])
    }

    /// The work-item's place in its wave, as an `I32`.
    #[track_caller]
    pub fn lane_id(&mut self) -> Value {
        let (all, zero) = (self.int(Type::I32, -1), self.int(Type::I32, 0));
        let low = self.plain(Op::MaskCountLo, I32, &[all, zero]);
        self.plain(Op::MaskCountHi, I32, &[all, low])
    }

    /// An `I64` with a bit for each lane whose `I1` is set.
    #[track_caller]
    pub fn ballot(&mut self, condition: Value) -> Value {
        self.plain(Op::Ballot, rgcn_ir::Type::I64, &[condition])
    }

    /// The value in the first lane that takes part.
    #[track_caller]
    pub fn read_first_lane(&mut self, value: Value) -> Value {
        self.plain(Op::ReadFirstLane, value.ty().0, &[value])
    }

    /// The value in one lane. `lane` is an `I32` that is the same in all lanes.
    #[track_caller]
    pub fn read_lane(&mut self, value: Value, lane: Value) -> Value {
        self.plain(Op::ReadLane, value.ty().0, &[value, lane])
    }

    /// A value of 32 bits from the lane that each lane names with an `I32`, modulo the wave's size.
    /// A lane that does not take part gives zero.
    #[track_caller]
    pub fn shuffle(&mut self, value: Value, lane: Value) -> Value {
        let bits = self.bitcast(Type::I32, value);
        let fetched = self.plain(Op::Shuffle, I32, &[bits, lane]);
        self.bitcast(value.ty(), fetched)
    }

    /// A matrix product. `name` and `arguments` are those of LLVM's intrinsic, without
    /// `llvm.amdgcn.`, such as `wmma.f32.16x16x16.f16` or `mfma.f32.32x32x8f16`; its immediates are
    /// integer constants. Each lane holds its part of a matrix as the target's instruction lays it
    /// out.
    #[track_caller]
    pub fn matrix(&mut self, name: &str, arguments: &[Value]) -> Value {
        let kind = MatrixKind::from_name(name);
        self.require(
            kind.is_some(),
            &format!("there is no matrix product `{name}`"),
        );
        let roles = kind.map_or(&[][..], MatrixKind::arguments);
        self.require(
            roles.len() == arguments.len(),
            &format!("`{name}` takes {} arguments", roles.len()),
        );
        let (mut matrix, mut operands) = (kind.map(Matrix::new), Vec::new());
        for (role, &argument) in roles.iter().zip(arguments) {
            match *role {
                MatrixArgument::Operand => operands.push(argument),
                MatrixArgument::Control(control) => {
                    matrix = matrix
                        .zip(self.constant_bits(argument))
                        .and_then(|(so_far, bits)| so_far.with_control(control, bits));
                }
            }
        }
        self.require(
            matrix.is_some(),
            "an immediate of the product is not a constant in its range",
        );
        let ty = operands
            .get(2)
            .map_or(I32, |accumulator| accumulator.ty().0);
        self.push(
            Op::Matrix,
            ty,
            &operands,
            matrix.map(Matrix::bits),
            Flags::empty(),
        )
    }
}
