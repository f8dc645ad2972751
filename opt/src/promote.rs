//! Plans which stack slots become values.
//!
//! A slot is promoted if its address goes only into plain loads and stores within it, at constant
//! offsets unless it is small. It is cut into cells wherever an access starts or ends, so each
//! access covers whole cells, whatever its type. A cell that is read before it is written in some
//! block gets a parameter on the iterated dominance frontier of its stores (Cytron and others;
//! semi-pruned, as in Briggs and others), but not outside the reach of a store that comes before
//! all its other accesses. Rebuilding does the renaming.
//!
//! A slot that is only filled from a constant variable and read needs no cells: the variable is
//! read in its place.

mod accesses;
mod parameters;
mod steering;

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Cfg, Function, Inst, Module, Op, Slot, Space, Type, Value, refill};

use crate::expand::raw_type;
use crate::loops::Loops;

/// A slot is left alone if it has more bytes than this for each access, which keeps the tables
/// small.
const MAX_BYTES_PER_ACCESS: u32 = 512;
/// How many arguments the edges may get over all rounds: for each value that the function had at
/// first, and besides.
const MAX_TOTAL_ARGUMENTS_PER_VALUE: usize = 2;
const SPARE_ARGUMENTS: usize = 1 << 16;

const VARIABLE: i32 = i32::MIN;
const NONE: u32 = u32::MAX;

/// Where a pointer points.
#[derive(Clone, Copy)]
struct Origin {
    slot: u32,
    offset: i32,
}

const ELSEWHERE: Origin = Origin {
    slot: NONE,
    offset: 0,
};

#[derive(Clone, Copy, Default)]
struct SlotState {
    has_escaped: bool,
    /// The address of the constant variable that is copied to it.
    table: Option<Value>,
    is_stored: bool,
    /// Whether an access has a variable offset that selects are not to stand for.
    is_indexed: bool,
    accesses: u32,
    /// Where its bytes start in [`Promotion::bytes`].
    start: u32,
}

#[derive(Clone, Copy)]
struct Byte {
    is_boundary: bool,
    /// The cell that starts here.
    cell: u32,
}

#[derive(Clone, Copy)]
struct SlotAccess {
    block: Block,
    origin: Origin,
    ty: Type,
    is_store: bool,
}

#[derive(Clone, Copy)]
struct Cell {
    slot: u32,
    ty: Type,
    /// The last block that was seen to store it.
    last_store: u32,
    is_read_across_blocks: bool,
    /// The block of its first access, if that is a store which dominates all the others.
    scope: Option<Block>,
}

/// Many linked lists of numbers in one vector.
#[derive(Default)]
struct Lists {
    heads: Vec<u32>,
    links: Vec<(u32, u32)>,
}

impl Lists {
    fn reset(&mut self, count: usize) {
        refill(&mut self.heads, count, NONE);
        self.links.clear();
    }

    fn push(&mut self, list: usize, item: u32) {
        let next = std::mem::replace(&mut self.heads[list], self.links.len() as u32);
        self.links.push((item, next));
    }

    /// The newest item comes first.
    fn items(&self, list: usize) -> impl Iterator<Item = u32> + '_ {
        let mut next = self.heads[list];
        std::iter::from_fn(move || {
            let &(item, link) = self.links.get(next as usize)?;
            next = link;
            Some(item)
        })
    }
}

/// When a small slot is promoted in spite of variable offsets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Selects {
    Never,
    /// If no other slot can be, so that waiting would cost a round for nothing.
    IfStuck,
    Always,
}

#[derive(Default)]
pub(crate) struct Promotion {
    /// Whether small slots are promoted in spite of variable offsets.
    selects: bool,
    has_tables: bool,
    arguments_left: usize,
    origins: Vec<Origin>,
    slots: Vec<SlotState>,
    accesses: Vec<SlotAccess>,
    bytes: Vec<Byte>,
    cells: Vec<Cell>,
    /// For each cell the blocks that store it; for each block its frontier, and the cells that it
    /// has parameters for.
    stores: Lists,
    frontiers: Lists,
    parameters: Lists,
    /// For each block, the last cell that it was given a parameter for.
    marks: Vec<u32>,
    worklist: Vec<u32>,
}

impl Promotion {
    /// This comes before a function's first plan.
    pub(crate) fn begin(&mut self, function: &Function) {
        self.arguments_left =
            MAX_TOTAL_ARGUMENTS_PER_VALUE * function.value_count() + SPARE_ARGUMENTS;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.cells.is_empty() && !self.has_tables
    }

    /// Whether another round could gain: folding may free the slots that are left, and a flat
    /// pointer that becomes a parameter has had no space inferred.
    pub(crate) fn may_uncover_more(&self) -> bool {
        self.leaves_slots()
            || self
                .cells
                .iter()
                .any(|cell| cell.is_read_across_blocks && cell.ty == Type::ptr(Space::Flat))
    }

    /// Whether a slot stays in memory.
    fn leaves_slots(&self) -> bool {
        self.slots.iter().any(|slot| slot.has_escaped)
    }

    pub(crate) fn cell_count(&self) -> usize {
        self.cells.len()
    }

    pub(crate) fn cell_type(&self, cell: u32) -> Type {
        self.cells[cell as usize].ty
    }

    /// The cells that a block has parameters for, after its own.
    pub(crate) fn parameters(&self, block: Block) -> impl Iterator<Item = u32> + '_ {
        self.parameters.items(block.index())
    }

    /// Whether the value points into a promoted slot.
    #[inline]
    pub(crate) fn is_promoted(&self, pointer: Value) -> bool {
        self.slots
            .get(self.origins[pointer.index()].slot as usize)
            .is_some_and(|slot| !slot.has_escaped)
    }

    /// What is read in place of the promoted slot that the value points into.
    #[inline]
    pub(crate) fn table(&self, pointer: Value) -> Option<Value> {
        self.slots[self.origins[pointer.index()].slot as usize].table
    }

    #[inline]
    pub(crate) fn constant_offset(&self, pointer: Value) -> Option<i32> {
        Some(self.origins[pointer.index()].offset).filter(|&offset| offset != VARIABLE)
    }

    /// The offsets that a load or a store at a variable offset could have, given its alignment.
    pub(crate) fn places(
        &self,
        function: &Function,
        access: Inst,
    ) -> impl ExactSizeIterator<Item = i32> + use<> {
        let slot = function.slots[Slot::from_u32(self.origins[access.args[0].index()].slot)];
        let ty = if access.op == Op::Store {
            function.ty(access.args[1])
        } else {
            access.ty
        };
        let end = i32::try_from(slot.size).unwrap_or(i32::MAX) - ty.bytes() as i32 + 1;
        (0..end).step_by(access.access().align().min(slot.align) as usize)
    }

    /// Whether a load at a variable offset is of one of several aligned values in a word.
    pub(crate) fn is_read_by_words(&self, function: &Function, access: Inst) -> bool {
        let mut places = self.places(function, access);
        access.op == Op::Load
            && matches!(access.ty.bits(), 8 | 16)
            && places.len() > 2
            && places.nth(1) == Some(access.ty.bytes() as i32)
    }

    /// The cells of `size` bytes in the slot that `pointer` points into, each with its offset among
    /// those bytes.
    #[inline]
    pub(crate) fn cells_at(
        &self,
        pointer: Value,
        offset: i32,
        size: u32,
    ) -> impl Iterator<Item = (u32, u32)> + '_ {
        self.cells_from(
            self.first_byte(Origin {
                offset,
                ..self.origins[pointer.index()]
            }),
            size,
        )
    }

    fn first_byte(&self, origin: Origin) -> usize {
        self.slots[origin.slot as usize].start as usize + origin.offset as usize
    }

    fn cells_from(&self, first: usize, size: u32) -> impl Iterator<Item = (u32, u32)> + '_ {
        let mut next = 0;
        std::iter::from_fn(move || {
            let offset = Some(next).filter(|&offset| offset < size)?;
            let cell = self.bytes[first + offset as usize].cell;
            next += self.cell_type(cell).bytes();
            Some((cell, offset))
        })
    }

    pub(crate) fn plan(
        &mut self,
        module: &Module,
        function: &Function,
        graph: (&Cfg, &Loops),
        selects: Selects,
    ) {
        self.plan_with(module, function, graph, selects == Selects::Always);
        if selects == Selects::IfStuck && self.is_empty() && self.leaves_slots() {
            self.plan_with(module, function, graph, true);
            // Folding gets another chance at what selects cannot promote.
            if self.leaves_slots() {
                self.plan_with(module, function, graph, false);
            }
        }
    }

    fn plan_with(
        &mut self,
        module: &Module,
        function: &Function,
        (cfg, loops): (&Cfg, &Loops),
        selects: bool,
    ) {
        (self.selects, self.has_tables) = (selects, false);
        self.cells.clear();
        refill(&mut self.slots, function.slots.len(), SlotState::default());
        if self.slots.is_empty() {
            return;
        }
        self.find_accesses(module, function, cfg);
        for slot in &mut self.slots {
            slot.has_escaped |= if slot.table.is_some() {
                slot.is_stored
            } else {
                slot.is_indexed
            };
            if slot.table.is_some() && !slot.has_escaped {
                (self.has_tables, slot.accesses) = (true, 0);
            }
        }
        self.cut_cells(function);
        self.parameters.reset(function.blocks.len());
        if !self.cells.is_empty() {
            self.find_stores(cfg);
            self.place_parameters(function, cfg, loops);
        }
    }

    fn cut_cells(&mut self, function: &Function) {
        let mut total = 0;
        for (state, slot) in self.slots.iter_mut().zip(function.slots.values()) {
            if state.accesses != 0 && !state.has_escaped {
                state.has_escaped = slot.size / state.accesses > MAX_BYTES_PER_ACCESS;
                state.start = total;
                total += if state.has_escaped { 0 } else { slot.size };
            }
        }
        self.accesses.retain(|access| {
            let slot = &self.slots[access.origin.slot as usize];
            !slot.has_escaped && slot.table.is_none()
        });
        refill(
            &mut self.bytes,
            total as usize + 1,
            Byte {
                is_boundary: false,
                cell: NONE,
            },
        );
        for access in &self.accesses {
            let first = self.first_byte(access.origin);
            self.bytes[first].is_boundary = true;
            self.bytes[first + access.ty.bytes() as usize].is_boundary = true;
        }
        // A cell that is accessed alone takes that access's type. The rest are integers of at most
        // a word.
        let mut has_spanning_access = false;
        for index in 0..self.accesses.len() {
            let SlotAccess { origin, ty, .. } = self.accesses[index];
            let first = self.first_byte(origin);
            if self.run_length(first) != ty.bytes() {
                has_spanning_access = true;
            } else if self.bytes[first].cell == NONE {
                self.add_cell(origin.slot, first, ty);
            }
        }
        for index in 0..if has_spanning_access {
            self.accesses.len()
        } else {
            0
        } {
            let SlotAccess { origin, ty, .. } = self.accesses[index];
            let (first, mut offset) = (self.first_byte(origin), 0);
            while offset < ty.bytes() {
                let byte = first + offset as usize;
                if self.bytes[byte].cell == NONE {
                    self.add_cell(
                        origin.slot,
                        byte,
                        raw_type(1 << self.run_length(byte).min(4).ilog2()),
                    );
                }
                offset += self.cell_type(self.bytes[byte].cell).bytes();
            }
        }
    }

    /// The bytes up to the next boundary.
    fn run_length(&self, first: usize) -> u32 {
        self.bytes[first + 1..]
            .iter()
            .take_while(|byte| !byte.is_boundary)
            .count() as u32
            + 1
    }

    fn add_cell(&mut self, slot: u32, byte: usize, ty: Type) {
        self.bytes[byte].cell = self.cells.len() as u32;
        self.cells.push(Cell {
            slot,
            ty,
            last_store: NONE,
            is_read_across_blocks: false,
            scope: None,
        });
    }
}
