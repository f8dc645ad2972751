//! Where a work-item is in the launch.

use super::{Axis, KernelBuilder, Type, Value};
use rgcn_frontend::syntax::{Intrinsic, Query};

/// The launch. Each of these gives an `I32`.
impl KernelBuilder<'_> {
    /// The work-item's place in its work-group.
    #[track_caller]
    pub fn work_item_id(&mut self, axis: Axis) -> Value {
        self.query(Query::LocalId, axis)
    }

    /// The work-group's place in the grid.
    #[track_caller]
    pub fn work_group_id(&mut self, axis: Axis) -> Value {
        self.query(Query::GroupId, axis)
    }

    /// The size of a whole work-group. Unless [required](Self::require_work_group_size), it is a
    /// hidden argument.
    #[track_caller]
    pub fn work_group_size(&mut self, axis: Axis) -> Value {
        match self.body.facts.required_work_group_size {
            Some(size) => self.int(Type::I32, size[axis as usize].into()),
            None => self.query(Query::EnqueuedLocalSize, axis),
        }
    }

    /// The number of whole work-groups in the grid, which is a hidden argument.
    #[track_caller]
    pub fn work_group_count(&mut self, axis: Axis) -> Value {
        self.query(Query::WholeGroupCount, axis)
    }

    /// The work-item's place in the grid: `work_group_id * work_group_size + work_item_id`.
    #[track_caller]
    pub fn global_id(&mut self, axis: Axis) -> Value {
        self.query(Query::GridId, axis)
    }

    /// The number of lanes in a wave of the target.
    #[track_caller]
    pub fn wave_size(&mut self) -> Value {
        self.direct(rgcn_ir::Op::WaveSize, Type::I32, &[])
    }

    /// The work-item's place in its wave.
    #[track_caller]
    pub fn lane_id(&mut self) -> Value {
        self.built_in(Intrinsic::LaneId, Type::I32, &[])
    }

    /// The wave's place in its work-group.
    #[track_caller]
    pub fn wave_id(&mut self) -> Value {
        self.built_in(Intrinsic::WaveIndex, Type::I32, &[])
    }

    #[track_caller]
    fn query(&mut self, query: Query, axis: Axis) -> Value {
        self.built_in(Intrinsic::Query(query, axis as u32), Type::I32, &[])
    }
}
