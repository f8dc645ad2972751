//! Proves that an allocated kernel computes what its machine IR says.
//!
//! The checker runs the kernel's real instructions on *symbols*: each register and spill slot holds
//! the name of a value. Every instruction that stands for one of the machine IR must find the
//! symbols of its sources in the registers that it names. Every other must be a move, which the
//! checker interprets.
//!
//! The allocator *claims* where each value is at the start of each block. The checker starts the
//! block from those claims alone, and verifies them at every edge into it, so a wrong or missing
//! claim cannot get a wrong kernel through. Vector registers are followed along lane edges, and at
//! a fork for the two sets of lanes apart.
//!
//! It takes on trust that EXEC holds the lanes that the lane edges say, which is up to selection.

mod calls;
mod effects;
mod moves;
mod operands;
mod order;
mod symbols;

use hashbrown::{HashMap, HashSet};

use rgcn_isa::Reg;
use rgcn_isa::mir::{self, Bank, Edge, LaneExit};
use rgcn_isa::program::{Item, Kernel, Terminator};

use crate::Code;
use crate::cfg::Graph;
use crate::location::{Location, PhysReg};
use symbols::{Symbol, Symbols};

type Verdict<T = ()> = Result<T, String>;

/// What the allocator tells the checker, each list in the order of the code.
#[derive(Default)]
pub(crate) struct Trace {
    /// The items that stand for an instruction of the machine IR, with that instruction.
    pub origins: Vec<(u32, u32)>,
    /// For each block that is reached, the first item after the moves of its lane edges.
    pub lane_exits: Vec<(u32, u32)>,
    pub claims: Vec<Claim>,
    pub sites: Vec<crate::splice::Site>,
    pub whole_wave: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub block: u32,
    pub value: u32,
    pub location: Location,
}

impl Trace {
    pub fn reset(&mut self) {
        self.origins.clear();
        self.lane_exits.clear();
        self.claims.clear();
        self.sites.clear();
    }

    fn claims_of(&self, block: u32) -> &[Claim] {
        let start = self.claims.partition_point(|claim| claim.block < block);
        &self.claims[start..self.claims.partition_point(|claim| claim.block <= block)]
    }
}

type Store = HashMap<Location, Symbol>;

struct Checker<'a> {
    code: Code<'a>,
    kernel: &'a Kernel,
    trace: &'a Trace,
    symbols: Symbols,
    block: u32,
    /// SGPRs, their slots, and the halves of EXEC.
    scalars: Store,
    /// The vector registers and slots of the active lanes.
    active: Store,
    /// After a fork, those of the other lanes.
    inactive: Option<Store>,
    /// Whether the active lanes are the parked ones.
    is_swapped: bool,
    /// What the fork saved.
    saved_exec: Option<mir::VReg>,
    /// How often the block's own instructions have written EXEC.
    exec_writes: u32,
    /// Whether vector moves are out of place here, and whether the block has made any.
    is_past_body: bool,
    /// Whether whole-wave code has turned all lanes on.
    is_awake: bool,
    has_vector_moves: bool,
    is_before_trap: bool,
    /// The VGPRs that are written with no regard for EXEC, and those that hold values or their
    /// copies.
    lane_registers: HashSet<u8>,
    whole_wave_temporaries: HashSet<u8>,
    written_vgprs: HashSet<u8>,
    /// For each scratch offset, whether it is a scalar's slot.
    scratch_kinds: HashMap<u32, bool>,
}

pub(crate) fn check(code: Code, kernel: &Kernel, trace: &Trace) -> Verdict {
    let mut checker = Checker {
        code,
        kernel,
        trace,
        symbols: Symbols::new(code)?,
        block: 0,
        scalars: Store::new(),
        active: Store::new(),
        inactive: None,
        is_swapped: false,
        saved_exec: None,
        exec_writes: 0,
        is_past_body: false,
        is_awake: false,
        has_vector_moves: false,
        is_before_trap: false,
        lane_registers: HashSet::new(),
        whole_wave_temporaries: HashSet::new(),
        written_vgprs: HashSet::new(),
        scratch_kinds: HashMap::new(),
    };
    checker.check_inputs()?;
    let reached = (0..code.function.layout.len() as u32)
        .filter(|&block| code.cfg.node(Graph::Wave, block).is_reached());
    if kernel.blocks.len() != code.function.layout.len()
        || !reached.eq(trace.lane_exits.iter().map(|exit| exit.0))
    {
        return Err("the kernel does not have the blocks of the machine IR".into());
    }
    for &(block, lane_exit) in &trace.lane_exits {
        let id = code.function.layout[block as usize];
        checker
            .check_block(block, lane_exit)
            .map_err(|fault| format!("in {id} (block {block}): {fault}"))?;
    }
    checker.check_saved_lanes()?;
    checker.check_whole_wave_registers()
}

impl Checker<'_> {
    fn check_inputs(&mut self) -> Verdict {
        for &(input, reg) in &self.code.function.inputs {
            for (offset, value) in (0..).zip(input.ids()) {
                self.write(reg.part(offset, 1), Symbol::Value(value));
            }
        }
        for claim in self.trace.claims_of(0) {
            if self.read_location(claim.location, &self.active, claim.value)
                != self.symbols.of(claim.value)
            {
                return Err(format!(
                    "input {} is not in {:?}",
                    claim.value, claim.location
                ));
            }
        }
        Ok(())
    }

    fn check_block(&mut self, block: u32, lane_exit: u32) -> Verdict {
        self.enter(block)?;
        let (kernel, trace) = (self.kernel, self.trace);
        let items = kernel.blocks[block as usize].items.clone();
        let origin_at = |item: u32| trace.origins.partition_point(|origin| origin.0 < item);
        let origins = &trace.origins[origin_at(items.start)..origin_at(items.end)];
        order::check(
            self.code,
            self.mir_block(),
            origins.iter().map(|origin| origin.1),
        )?;

        let (mut next, mut origins) = (items.start, origins.iter().peekable());
        loop {
            if next == lane_exit {
                self.check_lane_edges()?;
            }
            if next >= items.end {
                break;
            }
            let rest = &kernel.items[next as usize..items.end as usize];
            let count = match origins.next_if(|origin| origin.0 == next) {
                Some(&(_, inst)) => self.check_original(inst, rest),
                None => self.interpret_move(&rest[0]).map(|()| 1),
            };
            next += count.map_err(|fault| format!("{fault}, at `{}`", self.describe(&rest[0])))?;
        }
        if !self.is_past_body || self.is_awake || origins.next().is_some() {
            return Err("the trace does not fit the code".into());
        }
        self.check_exec_is_restored()?;
        self.check_terminator(kernel.blocks[block as usize].terminator)
    }

    fn enter(&mut self, block: u32) -> Verdict {
        (self.block, self.exec_writes, self.inactive, self.saved_exec) = (block, 0, None, None);
        (self.is_swapped, self.has_vector_moves, self.is_past_body) = (false, false, false);
        self.scalars.clear();
        self.active.clear();
        self.reset_exec();
        for &Claim {
            value, location, ..
        } in self.trace.claims_of(block)
        {
            // A location could still hold the value from the previous time round a loop.
            if !self.symbols.is_defined_before(value, block) {
                return Err(format!("value {value} is claimed ahead of its definition"));
            }
            let store = if self.is_vector(value) {
                &mut self.active
            } else {
                &mut self.scalars
            };
            if store.insert(location, self.symbols.of(value)).is_some() {
                return Err(format!("two values are claimed to be in {location:?}"));
            }
        }
        Ok(())
    }

    fn check_lane_edges(&mut self) -> Verdict {
        self.is_past_body = true;
        self.check_exec_is_restored()?;
        if !self.code.cfg.node(Graph::Lane, self.block).is_reached() {
            return Ok(());
        }
        match (self.mir_block().lane_exit, &self.inactive) {
            (LaneExit::Fork { stay, park }, Some(parked)) if !self.is_swapped => {
                self.check_edge(Graph::Lane, stay, &self.active)?;
                self.check_edge(Graph::Lane, park, parked)
            }
            (LaneExit::Fork { .. }, _) => {
                Err("the fork does not leave the staying lanes active".into())
            }
            (exit, _) => exit
                .edges()
                .try_for_each(|edge| self.check_edge(Graph::Lane, edge, &self.active)),
        }
    }

    fn check_terminator(&self, terminator: Terminator) -> Verdict {
        let (expected, at) = (self.mir_block().terminator, |id| self.code.cfg.position(id));
        let agrees = match expected {
            mir::Terminator::Jump(edge) => terminator == Terminator::Jump(at(edge.to)),
            mir::Terminator::Branch {
                condition,
                taken,
                not_taken,
            } => {
                terminator
                    == Terminator::Branch {
                        condition,
                        taken: at(taken),
                        not_taken: at(not_taken),
                    }
            }
            mir::Terminator::SkipIfNoLanes { skip_to, body } => {
                terminator
                    == Terminator::SkipIfNoLanes {
                        skip_to: at(skip_to),
                        body: at(body),
                    }
            }
            mir::Terminator::End => terminator == Terminator::End,
        };
        if !agrees {
            return Err(format!("the terminator is {terminator:?}"));
        }
        expected
            .edges()
            .try_for_each(|edge| self.check_edge(Graph::Wave, edge, &self.active))
    }

    fn check_edge(&self, graph: Graph, edge: Edge, lanes: &Store) -> Verdict {
        let mut args = HashMap::new();
        for binding in self.code.function.bindings(edge.bindings) {
            let is_own_graph = Graph::of(binding.param.bank()) == graph;
            let fits = binding.arg.vreg().is_none_or(|arg| {
                arg.dwords() == binding.param.dwords()
                    && (graph == Graph::Lane || arg.bank() == Bank::Sgpr)
            });
            if !(is_own_graph && fits) {
                return Err(format!(
                    "the edge to {} cannot bind {} to {}",
                    edge.to, binding.param, binding.arg
                ));
            }
            args.extend(
                (0..)
                    .zip(binding.param.ids())
                    .map(|(offset, param)| (param, binding.arg.dword(offset))),
            );
        }
        let claims = self.trace.claims_of(self.code.cfg.position(edge.to)).iter();
        for &Claim {
            value, location, ..
        } in claims.filter(|claim| self.is_vector(claim.value) == (graph == Graph::Lane))
        {
            let own = self.code.function.owner(value);
            let arg = args
                .get(&value)
                .copied()
                .unwrap_or(own.dword((value - own.first()) as u8).into());
            let expected = self.symbols.of_operand(arg, self.block, self.exec_writes);
            self.expect(arg, expected, self.read_location(location, lanes, value))
                .map_err(|fault| format!("on the edge to {}, in {location:?}, {fault}", edge.to))?;
        }
        Ok(())
    }

    fn check_whole_wave_registers(&self) -> Verdict {
        let claimed = self
            .trace
            .claims
            .iter()
            .filter_map(|claim| match claim.location {
                Location::Register(PhysReg {
                    bank: Bank::Vgpr,
                    index,
                }) => Some(index),
                _ => None,
            });
        let is_shared = |index: &u8| {
            self.whole_wave_temporaries.contains(index) || self.lane_registers.contains(index)
        };
        let overwritten = self
            .written_vgprs
            .union(&self.whole_wave_temporaries)
            .find(|&index| self.lane_registers.contains(index));
        match claimed.filter(is_shared).chain(overwritten.copied()).min() {
            Some(index) => Err(format!(
                "v{index} holds scalars and is also used for a vector"
            )),
            None => Ok(()),
        }
    }

    /// Compares what one dword of an operand should be with what is there.
    fn expect(&self, operand: mir::Operand, expected: Symbol, found: Symbol) -> Verdict {
        let is_undefined = || {
            operand
                .vreg()
                .is_some_and(|vreg| !self.symbols.may_reach(self.code, vreg, self.block))
        };
        if expected == found || expected == Symbol::Undefined || is_undefined() {
            return Ok(());
        }
        Err(format!("{operand} should be {expected:?} and is {found:?}"))
    }

    fn is_vector(&self, value: u32) -> bool {
        self.code.function.owner(value).bank().is_vector()
    }

    fn read_location(&self, location: Location, lanes: &Store, value: u32) -> Symbol {
        let store = if self.is_vector(value) {
            lanes
        } else {
            &self.scalars
        };
        store.get(&location).copied().unwrap_or(Symbol::Junk)
    }

    fn read(&self, reg: Reg) -> Symbol {
        match PhysReg::of(reg) {
            Some(place) => {
                let store = if place.bank.is_vector() {
                    &self.active
                } else {
                    &self.scalars
                };
                store
                    .get(&Location::Register(place))
                    .copied()
                    .unwrap_or(Symbol::Junk)
            }
            None => self
                .scalars
                .get(&Location::Physical(reg))
                .copied()
                .unwrap_or(Symbol::physical(reg, 0, 0)),
        }
    }

    fn write(&mut self, reg: Reg, symbol: Symbol) {
        match PhysReg::of(reg) {
            Some(place) if place.bank.is_vector() => {
                self.active.insert(Location::Register(place), symbol)
            }
            Some(place) => self.scalars.insert(Location::Register(place), symbol),
            None => self.scalars.insert(Location::Physical(reg), symbol),
        };
    }

    fn exec_halves(&self) -> impl Iterator<Item = Reg> + use<> {
        (0..self.code.target.lane_mask_dwords() as u8).map(|half| Reg::EXEC.part(half, 1))
    }

    fn reset_exec(&mut self) {
        self.exec_halves().for_each(|half| {
            self.write(half, Symbol::physical(half, self.block, self.exec_writes))
        });
    }

    fn check_exec_is_restored(&self) -> Verdict {
        let is_restored = self
            .exec_halves()
            .all(|half| self.read(half) == Symbol::physical(half, self.block, self.exec_writes));
        if is_restored {
            Ok(())
        } else {
            Err("spill code has left EXEC changed".into())
        }
    }

    fn mir_block(&self) -> &mir::Block {
        self.code
            .function
            .block(self.code.function.layout[self.block as usize])
    }

    fn describe(&self, item: &Item) -> String {
        match item {
            Item::Inst(inst) => inst.display(self.code.target).to_string(),
            other => format!("{other:?}"),
        }
    }
}

/// Verifies only that the steps are in an order which keeps what they see of each other.
pub(crate) fn check_order(code: Code) -> Verdict {
    let blocks = code.function.layout.iter().zip(&code.liveness.blocks);
    for (&id, span) in blocks.filter(|(_, span)| !span.is_empty()) {
        let insts = code.liveness.steps[span.range()]
            .iter()
            .map(|step| step.inst);
        let is_inst = |&inst: &u32| (inst as usize) < code.function.insts().len();
        order::check(code, code.function.block(id), insts.filter(is_inst))?;
    }
    Ok(())
}
