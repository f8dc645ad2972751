//! Copies a function through the folder, in the preorder of its dominator tree.
//!
//! Requires a reducible function whose `return`s have no values. On the way it drops edges that are
//! never taken, joins blocks, turns short branches into selects, rotates and unrolls loops, and
//! carries out the plan for stack promotion. Guarantees that each loop is entered by one jump, and
//! has one latch, which is in no inner loop. It leaves dead instructions behind.
//!
//! An edge waits, with its arguments, until the walk reaches its target. All forward edges have
//! arrived by then, so that is where it is decided whether the target needs a block and which
//! parameters it keeps.

mod arms;
mod batches;
mod cells;
mod conditions;
mod edges;
mod idioms;
mod insts;
mod launch;
mod loops;
mod memory;
mod slot_pointers;
mod trips;
mod unrolling;
mod unswitching;

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rgcn_ir::{Block, Cfg, EdgeId, Error, Function, Module, Terminator, Value, ValueList, refill};

use crate::fold::{Folder, FolderMemory, Scope, Setting};
use crate::loops::Loops;
use crate::promote::Promotion;
use edges::{NO_EDGE, WaitingEdge};
use loops::Shape;
use unrolling::Unrolling;

#[derive(Clone, Copy)]
pub(crate) struct Goals {
    /// Expand what selection does not take.
    pub lowers: bool,
    /// Infer address spaces, turn branches into selects and reshape loops.
    pub optimizes: bool,
    /// Leave the copies of constants to the stack, whose slots may yet turn out to be only read.
    pub keeps_tables: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub cfg: &'a Cfg,
    /// Valid only if the walk optimises.
    pub loops: &'a Loops,
    /// Absent if no slot is promoted.
    pub promotion: Option<&'a Promotion>,
}

/// What the walk knows of a block of the source.
#[derive(Clone, Copy)]
struct Node {
    /// The dominator tree, with the children that come last in the order of blocks first.
    last_child: PackedOption<Block>,
    previous_sibling: PackedOption<Block>,
    /// The latest of the edges that wait for it.
    waiting: u32,
    /// For the header of a loop that has been entered, how that is being built.
    shape: Option<Shape>,
    unrolling: Option<Unrolling>,
    /// For the exit of a rotated loop, the header whose values its edges carry.
    exit_of: PackedOption<Block>,
    was_entered: bool,
    /// The edge that its branch takes in this copy of an unswitched loop.
    settled_way: Option<u8>,
    /// For a header, whether the loop's batches have been built.
    is_remainder: bool,
    /// Whether it waits for the last iteration of an unrolled loop, and not for its dominator.
    is_deferred: bool,
}

enum Step {
    Enter(Block),
    /// Ends what a block dominates: closes its scope and restores the cells to this length of the
    /// log.
    Leave(Scope, usize),
    /// Builds the latch of the loop with this header.
    CloseLoop(Block),
    /// Builds the next iteration of the unrolled loop with this header, if that is due.
    Repeat(Block),
    /// Enters a deferred block.
    Resume(Block),
    Remainder(Block, u32),
    Version(unswitching::Version),
    Unsettle(Block),
}

#[derive(Default)]
struct Tables {
    values: Vec<PackedOption<Value>>,
    nodes: Vec<Node>,
    steps: Vec<Step>,
    edges: Vec<WaitingEdge>,
    edge_args: Vec<Value>,
    /// The edges that are being joined, and the values that they give.
    joined: Vec<WaitingEdge>,
    carried: Vec<Value>,
    operands: Vec<Value>,
    /// For a new block with one predecessor, the edge from that.
    only_edges: Vec<Option<WaitingEdge>>,
    /// For a new block where the arms of a branch meet, the arm that is only an edge, and the other.
    bypasses: Vec<Option<[EdgeId; 2]>>,
    /// What each cell of the promoted slots holds, and what it held before each change.
    cells: Vec<PackedOption<Value>>,
    cell_log: Vec<(u32, PackedOption<Value>)>,
    memory: memory::Contents,
    has_restrictions: bool,
    /// What a condition is throughout a scope.
    assumptions: Vec<(Scope, Value, bool)>,
    /// The batches that are being built. They are of an innermost loop.
    batch: Option<batches::Batch>,
}

#[derive(Default)]
pub(crate) struct Rebuilder {
    folder: FolderMemory,
    tables: Tables,
}

struct Walk<'a> {
    source: Source<'a>,
    goals: Goals,
    folder: Folder<'a>,
    tables: &'a mut Tables,
    /// Whether the source has an operation across lanes, once that has been asked.
    has_cross_lane: Option<bool>,
    /// How many loops of the output have yet to get their back edge.
    open_loops: u32,
    /// Whether it has made something that another round may make more of.
    has_uncovered: bool,
}

impl Rebuilder {
    /// Fills `output`, which must be empty, and says whether another round may find more slots to
    /// promote.
    pub(crate) fn run(
        &mut self,
        source: Source<'_>,
        setting: Setting,
        goals: Goals,
        output: &mut Function,
    ) -> Result<bool, Error> {
        self.tables.reset(source);
        // About half of a function with slots to promote is addresses and accesses that will go.
        let expected_values =
            source.function.value_count() >> u32::from(source.promotion.is_some());
        let mut folder = Folder::new(output, &mut self.folder, setting, expected_values);
        folder.is_lowering = goals.lowers;
        let mut walk = Walk {
            source,
            goals,
            folder,
            tables: &mut self.tables,
            has_cross_lane: None,
            open_loops: 0,
            has_uncovered: false,
        };
        walk.run();
        walk.folder.error.map_or(Ok(walk.has_uncovered), Err)
    }

    /// Whether the last output may have the marks of [`crate::restrict`].
    pub(crate) fn has_restrictions(&self) -> bool {
        self.tables.has_restrictions
    }

    /// What the folder found out about the last output.
    pub(crate) fn folded(&mut self) -> &mut FolderMemory {
        &mut self.folder
    }
}

impl Tables {
    fn reset(&mut self, source: Source<'_>) {
        let none = PackedOption::default();
        let blank = Node {
            last_child: none,
            previous_sibling: none,
            waiting: NO_EDGE,
            shape: None,
            unrolling: None,
            exit_of: none,
            was_entered: false,
            settled_way: None,
            is_remainder: false,
            is_deferred: false,
        };
        refill(&mut self.values, source.function.value_count(), None.into());
        refill(&mut self.nodes, source.function.blocks.len(), blank);
        for &block in source.cfg.order() {
            if let Some(parent) = source.cfg.immediate_dominator(block) {
                self.nodes[block.index()].previous_sibling =
                    std::mem::replace(&mut self.nodes[parent.index()].last_child, block.into());
            }
        }
        refill(
            &mut self.cells,
            source.promotion.map_or(0, Promotion::cell_count),
            None.into(),
        );
        self.edges.clear();
        self.edge_args.clear();
        self.only_edges.clear();
        self.bypasses.clear();
        self.cell_log.clear();
        self.memory.clear();
        self.has_restrictions = false;
        self.assumptions.clear();
        self.batch = None;
    }
}

impl Walk<'_> {
    fn run(&mut self) {
        self.add_entry_params();
        self.continue_block(Block::ENTRY);
        while let Some(step) = self.tables.steps.pop() {
            match step {
                Step::Enter(block) => self.enter(block),
                Step::CloseLoop(header) => self.close_loop(header),
                Step::Repeat(header) => self.repeat(header),
                Step::Remainder(header, bypass) => self.enter_remainder(header, bypass),
                Step::Version(version) => self.enter_version(version),
                Step::Unsettle(block) => self.node(block).settled_way = None,
                Step::Resume(block) => {
                    self.node(block).is_deferred = false;
                    self.enter(block);
                }
                Step::Leave(scope, log_length) => {
                    self.folder.close_scope(scope);
                    for (cell, value) in self.tables.cell_log.drain(log_length..).rev() {
                        self.tables.cells[cell as usize] = value;
                    }
                }
            }
        }
    }

    fn node(&mut self, block: Block) -> &mut Node {
        &mut self.tables.nodes[block.index()]
    }

    /// Opens a scope that lasts until the steps that are pushed after this have been taken.
    fn open_scope(&mut self) {
        let scope = self.folder.open_scope();
        self.tables
            .steps
            .push(Step::Leave(scope, self.tables.cell_log.len()));
    }

    fn set_loop_depth(&mut self, block: Block) {
        self.folder.loop_depth = self.source.cfg.loop_depth(block).min(u8::MAX.into()) as u8;
    }

    fn enter(&mut self, block: Block) {
        let rotated_header = self.node(block).exit_of.take();
        if self.node(block).waiting == NO_EDGE {
            return;
        }
        self.open_scope();
        self.set_loop_depth(block);
        self.join_edges(block);
        self.note_bypass(block);
        if let Some(header) = rotated_header {
            self.leave_rotated_loop(header, block);
        } else if let Some(id) = self.source.cfg.loop_headed_by(block) {
            return self.enter_loop(id);
        }
        self.bind_carried(block);
        self.continue_block(block);
    }

    /// Copies a block whose parameters are bound, and schedules the blocks that it dominates.
    fn continue_block(&mut self, block: Block) {
        self.copy_insts(block);
        let mut child = self.node(block).last_child;
        while let Some(next) = child.expand() {
            if !self.node(next).is_deferred {
                self.tables.steps.push(Step::Enter(next));
            }
            child = self.node(next).previous_sibling;
        }
        match *self.source.function.terminator(block) {
            Terminator::Unreachable => self.terminate(Terminator::Unreachable),
            Terminator::Return(_) => self.terminate(Terminator::Return(ValueList::new())),
            Terminator::Jump(edge) => self.jump(block, &edge),
            Terminator::Branch { cond, edges } => {
                let cond = self.value(cond);
                match self
                    .unrolled_direction(block)
                    .or_else(|| self.node(block).settled_way.map(usize::from))
                    .or_else(|| self.known_direction(block, cond, &edges))
                {
                    Some(index) => self.jump(block, &edges[index]),
                    None => self.branch(block, cond, &edges),
                }
            }
        }
    }

    fn terminate(&mut self, terminator: Terminator) {
        self.folder.terminate(terminator);
    }
}
