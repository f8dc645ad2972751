//! Operations across the lanes of a wave, and across a work-group.

use super::{Combine, KernelBuilder, Operand, Type, Value};
use rgcn_frontend::syntax::{Combination, Extent, Intrinsic};
use rgcn_ir::Op;

/// Where each lane of a [`dpp`](KernelBuilder::dpp) reads. A row is 16 lanes, and a distance is
/// from 1 to 15.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dpp {
    /// For each of four neighbours, one of them.
    Quad([u8; 4]),
    /// So many lanes higher in the row.
    RowShiftLeft(u8),
    /// So many lanes lower in the row.
    RowShiftRight(u8),
    /// The same, around the row's ends.
    RowRotateRight(u8),
    /// The row in reverse order.
    RowMirror,
    /// Each half of the row in reverse order.
    HalfRowMirror,
}

impl Dpp {
    fn control(self) -> Option<i64> {
        let shift = |base, by: u8| (1..16).contains(&by).then(|| base + i64::from(by));
        match self {
            Dpp::Quad(lanes) => (lanes.iter().rev()).try_fold(0, |bits, &lane| {
                (lane < 4).then(|| bits << 2 | i64::from(lane))
            }),
            Dpp::RowShiftLeft(by) => shift(0x100, by),
            Dpp::RowShiftRight(by) => shift(0x110, by),
            Dpp::RowRotateRight(by) => shift(0x120, by),
            Dpp::RowMirror => Some(0x140),
            Dpp::HalfRowMirror => Some(0x141),
        }
    }
}

macro_rules! moves {
    ($($(#[$doc:meta])* $name:ident($lane:ident) $intrinsic:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, value: Value, $lane: impl Into<Operand>) -> Value {
            let lane = self.exactly(Type::I32, $lane);
            self.built_in($intrinsic, value.ty(), &[value, lane])
        }
    )*};
}

macro_rules! collectives {
    ($whole_group:literal: $($(#[$doc:meta])* $name:ident $extent:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, combine: Combine, value: Value) -> Value {
            self.combine(combine, value, Extent::$extent, Combination::WHOLE_WAVE, $whole_group)
        }
    )*};
}

/// Across the lanes of a wave. Only the lanes that run an operation together take part in it. Values
/// of any type can be moved, and a lane is named by an `I32`.
impl KernelBuilder<'_> {
    /// An `I64` with a bit for each lane whose `I1` is set.
    #[track_caller]
    pub fn ballot(&mut self, condition: Value) -> Value {
        self.poll(Intrinsic::Ballot, Type::I64, condition)
    }

    /// Whether an `I1` is set in any lane.
    #[track_caller]
    pub fn wave_any(&mut self, condition: Value) -> Value {
        self.poll(Intrinsic::Vote { all: false }, Type::I1, condition)
    }

    /// Whether an `I1` is set in all lanes.
    #[track_caller]
    pub fn wave_all(&mut self, condition: Value) -> Value {
        self.poll(Intrinsic::Vote { all: true }, Type::I1, condition)
    }

    /// An `I1` that is set in the first lane only.
    #[track_caller]
    pub fn elect(&mut self) -> Value {
        self.built_in(Intrinsic::Elect, Type::I1, &[])
    }

    /// The value in the first lane that takes part.
    #[track_caller]
    pub fn read_first_lane(&mut self, value: Value) -> Value {
        self.built_in(Intrinsic::ReadFirstLane, value.ty(), &[value])
    }

    moves! {
        /// The value in one lane, which all lanes must agree on.
        read_lane(lane) Intrinsic::ReadLane;
        /// The value in the lane that each lane names, modulo the wave's size. A lane that does not
        /// take part gives zero.
        shuffle(lane) Intrinsic::Shuffle(None);
        /// The same for the lane `own ^ mask`.
        shuffle_xor(mask) Intrinsic::Shuffle(Some(Op::Xor));
        /// The same for the lane `own - distance`.
        shuffle_up(distance) Intrinsic::Shuffle(Some(Op::Sub));
        /// The same for the lane `own + distance`.
        shuffle_down(distance) Intrinsic::Shuffle(Some(Op::Add));
    }

    /// The `value` of a nearby lane, which is faster than a shuffle, from gfx8 on. A lane whose
    /// source is outside its row, or does not take part, gets its own `old`.
    #[track_caller]
    pub fn dpp(&mut self, pattern: Dpp, old: Value, value: Value) -> Value {
        let control = pattern.control();
        self.require(
            control.is_some(),
            "a lane or a distance of the pattern is out of range",
        );
        let ty = self.one_type(&[old, value], |_| true, "this takes values of one type");
        let control = self.int(Type::I32, control.unwrap_or(0));
        let (all, bound) = (self.int(Type::I32, 15), self.zero(Type::I1));
        self.intrinsic(
            "amdgcn.update.dpp",
            ty,
            &[old, value, control, all, all, bound],
        )
    }

    collectives! { false:
        /// Combines the values of all lanes, in any order. Each lane of a vector is combined by
        /// itself.
        wave_reduce All;
        /// Combines those of the lanes up to this one.
        wave_inclusive_scan Inclusive;
        /// Combines those of the lanes below this one. The first gets the operation's identity.
        wave_exclusive_scan Exclusive;
    }

    /// Combines the values within each aligned run of lanes, whose size is a power of two.
    #[track_caller]
    pub fn wave_reduce_clusters(&mut self, combine: Combine, value: Value, size: u32) -> Value {
        self.require(
            size.is_power_of_two(),
            "the size of a cluster is a power of two",
        );
        self.combine(combine, value, Extent::All, size, false)
    }

    #[track_caller]
    fn poll(&mut self, intrinsic: Intrinsic, ty: Type, condition: Value) -> Value {
        let condition = self.exactly(Type::I1, condition);
        self.built_in(intrinsic, ty, &[condition])
    }

    #[track_caller]
    fn combine(
        &mut self,
        combine: Combine,
        value: Value,
        extent: Extent,
        cluster: u32,
        whole_group: bool,
    ) -> Value {
        self.require_combinable(combine, value);
        let combination = Combination {
            op: combine.ir(),
            extent,
            cluster,
        };
        let intrinsic = Intrinsic::Combine {
            combination,
            whole_group,
        };
        self.built_in(intrinsic, value.ty(), &[value])
    }
}

/// Across a work-group, through at most 256 bytes of LDS and two barriers. All work-items must reach
/// these.
impl KernelBuilder<'_> {
    collectives! { true:
        /// Combines the values of all work-items, in any order.
        work_group_reduce All;
        /// Combines those of the work-items up to this one.
        work_group_inclusive_scan Inclusive;
        /// Combines those of the work-items below this one.
        work_group_exclusive_scan Exclusive;
    }
}
