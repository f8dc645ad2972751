//! Which lane holds which element of a cooperative matrix.
//!
//! A matrix is cut into tiles of 16 by 16, each laid out as the target's matrix instructions want
//! it. A wave is two or four groups of 16 lanes. Within a tile, a lane's place in its group picks a
//! *line*: a row of A, or a column of B or C. The lane holds some *items* along that line, and its
//! group decides which. The layout does not depend on the elements' type, so conversions stay
//! within lanes.
//!
//! A lane's part is one vector: for each tile of lines, the items of every tile along them.

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_ir::Type;

use crate::small_float::SmallFloat;

/// The side of a tile.
pub const TILE: u32 = 16;
/// The longest side of a matrix.
const MAX_SIDE: u32 = 128;

/// The place of a matrix in `A * B + C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    A,
    B,
    Accumulator,
}

/// The type of a cooperative matrix on one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fragment {
    pub role: Role,
    pub rows: u32,
    pub columns: u32,
    pub element: Type,
    pub(crate) items: Items,
    /// The groups of 16 lanes that it was laid out for.
    pub(crate) groups: u32,
    /// The distance between a lane's elements in its vector. gfx11 gives each element of a 16-bit
    /// accumulator a dword, and keeping them so spares a loop of products from repacking them.
    pub spacing: u32,
}

/// How the 16 items of a line are dealt to the groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Items {
    /// Every group has all.
    Repeated,
    /// Each group has a run, in order.
    Runs,
    /// The same, but the two middle groups of four have changed places.
    CrossedRuns,
    /// They go to the groups in turn.
    Interleaved,
}

impl Fragment {
    /// Gives the reason if the target has no such matrix.
    pub fn new(
        target: Target,
        role: Role,
        (rows, columns): (u32, u32),
        element: Type,
    ) -> Result<Fragment, String> {
        if target.matrix_shapes().next().is_none() {
            let name = target.name();
            return Err(format!("needs matrix instructions, which {name} lacks"));
        }
        if !matches!(
            element,
            Type::F16 | Type::BF16 | Type::F32 | Type::I8 | Type::I16 | Type::I32
        ) {
            return Err(format!("cannot have elements of type {element}"));
        }
        if ![rows, columns]
            .iter()
            .all(|side| (1..=MAX_SIDE).contains(side))
        {
            return Err(format!(
                "has {rows} by {columns} elements; a side must have 1 to {MAX_SIDE}"
            ));
        }
        let (groups, is_gfx11) = (
            target.wave_size() / TILE,
            target.generation() == Generation::Gfx11,
        );
        let items = match role {
            Role::Accumulator if is_gfx11 => Items::Interleaved,
            Role::Accumulator if target.has(Feature::Wmma) && groups == 4 => Items::CrossedRuns,
            _ if is_gfx11 => Items::Repeated,
            _ => Items::Runs,
        };
        let is_spread = items == Items::Interleaved && element.bits() == 16;
        Ok(Fragment {
            role,
            rows,
            columns,
            element,
            items,
            groups,
            spacing: 1 + u32::from(is_spread),
        })
    }

    /// The number of lines, and of items along each.
    pub(crate) fn extent(self) -> (u32, u32) {
        match self.role {
            Role::A => (self.rows, self.columns),
            Role::B | Role::Accumulator => (self.columns, self.rows),
        }
    }

    /// How many items of one tile a lane holds.
    pub(crate) fn per_tile(self) -> u32 {
        match self.items {
            Items::Repeated => TILE,
            _ => TILE / self.groups,
        }
    }

    /// How many items of one line a lane holds.
    pub(crate) fn per_line(self) -> u32 {
        self.extent().1.div_ceil(TILE) * self.per_tile()
    }

    /// How far a lane's item lies from its first.
    pub(crate) fn item_offset(self, item: u32) -> u32 {
        let step = if self.items == Items::Interleaved {
            self.groups
        } else {
            1
        };
        item / self.per_tile() * TILE + item % self.per_tile() * step
    }

    /// How many elements a lane holds.
    pub fn element_count(self) -> u32 {
        self.extent().0.div_ceil(TILE) * self.per_line()
    }

    /// The length of a lane's vector.
    pub fn vector_len(self) -> u32 {
        self.element_count() * self.spacing
    }

    /// Whether some of the lanes' elements lie outside the matrix. Their values mean nothing.
    pub(crate) fn is_padded(self) -> bool {
        !(self.rows.is_multiple_of(TILE) && self.columns.is_multiple_of(TILE))
    }
}

/// `A * B + C`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Product {
    pub a: Fragment,
    pub b: Fragment,
    pub c: Fragment,
    pub terms: Terms,
}

/// How a product reads its matrices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Terms {
    /// For integers: whether A, B and C are signed.
    pub signed: [bool; 3],
    /// For integers: whether adding C saturates.
    pub saturates: bool,
    /// Whether `f32` factors may keep only 10 bits of their fractions.
    pub may_truncate: bool,
    /// The bytes of A and B are floats of these formats.
    pub small_floats: Option<[SmallFloat; 2]>,
}

/// How a matrix lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Major {
    Row,
    Column,
}
