//! The edges of both graphs: where values are at the start of a block, and the moves that put them
//! there.
//!
//! The first edge into a block *establishes* its entry: values stay where they are, and parameters
//! take the registers of their arguments where they can. Later edges *conform* to it. An entry
//! lists only what is in registers; any other live value is in its home.

use rgcn_isa::mir::{Binding, Span, VReg};
use rgcn_isa::refill;

use super::Walk;
use super::mask::Mask;
use crate::cfg::{Edge, Graph};
use crate::check::Claim;
use crate::location::{Location, PhysReg};
use crate::sets::{WorkSet, ones};

#[derive(Clone, Copy)]
struct Resident {
    value: u32,
    place: PhysReg,
    is_clean: bool,
    is_param: bool,
}

const UNESTABLISHED: Span = Span {
    start: u32::MAX,
    end: 0,
};

#[derive(Default)]
pub(super) struct Entries {
    /// For each graph and block, its part of `residents`, or [`UNESTABLISHED`].
    entries: [Vec<Span>; 2],
    residents: Vec<Resident>,
    /// Once this block has been entered, none of `residents` is read again.
    needed_until: u32,
    /// For each graph, the block whose entry the registers hold now. It need not be saved if it
    /// comes next.
    carried: [Option<u32>; 2],
    /// What is live into the target of the edge at hand.
    pub live: WorkSet,
    /// While an edge conforms, the entry's register for each parameter.
    param_places: Vec<Option<PhysReg>>,
    /// The bindings whose first choice of register was not to be had.
    unplaced: Vec<Binding>,
    /// Values with the position of their next use, for ranking them ahead of a loop.
    pub by_next_use: Vec<(u32, u32)>,
}

impl Entries {
    pub fn reset(&mut self, dwords: usize, blocks: usize) {
        self.entries
            .iter_mut()
            .for_each(|entries| refill(entries, blocks, UNESTABLISHED));
        self.residents.clear();
        (self.carried, self.needed_until) = ([None; 2], 0);
        self.live.reset(dwords);
        refill(&mut self.param_places, dwords, None);
    }

    fn get(&self, graph: Graph, block: u32) -> Option<Span> {
        Some(self.entries[graph as usize][block as usize]).filter(|&entry| entry != UNESTABLISHED)
    }

    fn since(&self, start: usize) -> Span {
        Span {
            start: start as u32,
            end: self.residents.len() as u32,
        }
    }
}

/// The registers of an entry.
type Taken = [Mask; 3];

impl Walk<'_> {
    pub(super) fn enter_kernel(&mut self, graph: Graph) {
        self.carry(graph, 0);
        if self.cfg.node(graph, 0).predecessors > 1 {
            self.save_carried(graph);
        }
    }

    pub(super) fn enter_block(&mut self) {
        for graph in Graph::BOTH {
            if !self.cfg.node(graph, self.block).is_reached() {
                continue;
            }
            if self.entries.carried[graph as usize] != Some(self.block) {
                self.save_carried(graph);
                graph
                    .banks()
                    .iter()
                    .for_each(|&bank| self.registers.vacate_all(bank));
                let entry = self.entries.get(graph, self.block).unwrap_or_default();
                for resident in &self.entries.residents[entry.range()] {
                    self.registers
                        .occupy(resident.place, resident.value, resident.is_clean);
                }
            }
            self.entries.carried[graph as usize] = None;
            if self.trace.is_some() {
                self.trace_entry(graph);
            }
        }
        if self.entries.needed_until <= self.block {
            self.entries.residents.clear();
        }
    }

    /// Takes the edges of a graph out of the present block, but for those of a fork.
    pub(super) fn leave(&mut self, graph: Graph) {
        match *self.cfg.edges(graph, self.block) {
            [edge] => {
                let to = edge.to;
                let is_level =
                    self.cfg.node(graph, to).header == self.cfg.node(graph, self.block).header;
                if is_level && self.can_carry(graph, edge) {
                    self.entries.carried[graph as usize] = Some(to);
                } else {
                    self.prepare_for_loop(graph, edge);
                    self.take_last_edge(graph, edge);
                }
            }
            [first, second] => {
                let is_first_nearer = first.to < second.to;
                let (near, far) = if is_first_nearer {
                    (first, second)
                } else {
                    (second, first)
                };
                self.prepare_for_branch(graph, far.to);
                self.plan_edge(graph, far);
                self.take_last_edge(graph, near);
            }
            _ => {}
        }
    }

    pub(super) fn lane_exit(&mut self) {
        match *self.cfg.edges(Graph::Lane, self.block) {
            _ if self.operands.fork.is_none() => self.leave(Graph::Lane),
            [stay, park] => self.fork(stay, park),
            _ => _ = self.narrow_exec(false),
        }
        for &edge in self.cfg.edges(Graph::Lane, self.block) {
            for (index, binding) in edge
                .bindings
                .range()
                .zip(self.function.bindings(edge.bindings))
            {
                if let Some(arg) = binding.arg.vreg() {
                    self.registers
                        .release_some(arg, self.liveness.dying_args[index]);
                }
            }
        }
        if let Some(trace) = &mut self.trace {
            trace
                .lane_exits
                .push((self.block, self.kernel.items.len() as u32));
        }
    }

    fn can_carry(&self, graph: Graph, edge: Edge) -> bool {
        edge.bindings.is_empty() && self.cfg.node(graph, edge.to).predecessors == 1
    }

    /// Takes an edge after which the present state of the registers is not needed.
    pub(super) fn take_last_edge(&mut self, graph: Graph, edge: Edge) {
        if self.can_carry(graph, edge) {
            self.carry(graph, edge.to);
        } else {
            self.plan_edge(graph, edge);
            self.flush();
        }
    }

    /// Frees the registers of the values that a block does not need, and leaves the rest as its
    /// entry.
    fn carry(&mut self, graph: Graph, to: u32) {
        self.load_live_in(graph, to);
        for &bank in graph.banks() {
            self.registers
                .file(bank)
                .used
                .into_iter()
                .for_each(|index| {
                    let place = PhysReg::new(bank, index);
                    if !self.entries.live.contains(self.registers.occupant(place)) {
                        self.registers.vacate(place);
                    }
                });
        }
        self.entries.carried[graph as usize] = Some(to);
    }

    fn save_carried(&mut self, graph: Graph) {
        let Some(block) = self.entries.carried[graph as usize].take() else {
            return;
        };
        let start = self.entries.residents.len();
        self.list_residents(graph, |_, _| true);
        self.set_entry(graph, block, self.entries.since(start));
    }

    fn set_entry(&mut self, graph: Graph, block: u32, entry: Span) {
        let node = self.cfg.node(graph, block);
        let needed_until = if node.is_header() {
            node.loop_end + 1
        } else {
            block
        };
        self.entries.needed_until = self.entries.needed_until.max(needed_until);
        self.entries.entries[graph as usize][block as usize] = entry;
    }

    /// Appends the values in registers that `keeps` accepts to the pool, and returns their
    /// registers.
    fn list_residents(&mut self, graph: Graph, keeps: impl Fn(&WorkSet, u32) -> bool) -> Taken {
        let mut taken = Taken::default();
        for &bank in graph.banks() {
            let file = self.registers.file(bank);
            taken[bank as usize] = file.used;
            file.used.into_iter().for_each(|index| {
                let value = file.occupants[usize::from(index)];
                if keeps(&self.entries.live, value) {
                    let (place, is_clean) =
                        (PhysReg::new(bank, index), file.is_clean[usize::from(index)]);
                    self.entries.residents.push(Resident {
                        value,
                        place,
                        is_clean,
                        is_param: false,
                    });
                } else {
                    taken[bank as usize].remove(index);
                }
            });
        }
        taken
    }

    pub(super) fn load_live_in(&mut self, graph: Graph, block: u32) {
        self.entries.live.clear();
        self.liveness
            .add_live_in(self.cfg, graph, block, &mut self.entries.live);
        if !self.liveness.long_lived.is_empty() {
            self.load_long_lived(graph, block);
        }
    }

    /// Of the long-lived values, only those in registers matter to an edge.
    #[cold]
    fn load_long_lived(&mut self, graph: Graph, block: u32) {
        let (long_lived, live) = (&self.liveness.long_lived, &mut self.entries.live);
        for file in graph.banks().iter().map(|&bank| self.registers.file(bank)) {
            let values = file
                .used
                .into_iter()
                .map(|index| file.occupants[usize::from(index)]);
            values
                .filter(|&value| long_lived.enters(value, block))
                .for_each(|value| _ = live.insert_one(value));
        }
    }

    pub(super) fn has_entry(&self, graph: Graph, block: u32) -> bool {
        self.entries.get(graph, block).is_some()
    }

    /// Adds the moves of an edge to the shuffle. The state of the registers stays as it is.
    pub(super) fn plan_edge(&mut self, graph: Graph, edge: Edge) {
        let to = edge.to;
        self.load_live_in(graph, to);
        let entry = match self.entries.get(graph, to) {
            None => self.establish(graph, edge, to),
            Some(entry) => self.conform(graph, edge, to > self.block, entry),
        };
        self.set_entry(graph, to, entry);
    }

    fn establish(&mut self, graph: Graph, edge: Edge, to: u32) -> Span {
        let start = self.entries.residents.len();
        let mut taken = self.list_residents(graph, WorkSet::contains);
        let last_edge =
            self.liveness.blocks[self.cfg.node(graph, to).last_predecessor as usize].end - 1;

        let mut unplaced = std::mem::take(&mut self.entries.unplaced);
        for &binding in self.function.bindings(edge.bindings) {
            if self.entries.live.members_of(binding.param) == 0 {
                continue;
            }
            match self.first_choice(binding, &taken) {
                Some(first) => self.bind(binding, first, last_edge, &mut taken),
                None => unplaced.push(binding),
            }
        }
        for binding in unplaced.drain(..) {
            match self.second_choice(binding.param, &taken) {
                Some(first) => self.bind(binding, first, last_edge, &mut taken),
                None => self.bind_piecemeal(binding, last_edge, &mut taken),
            }
        }
        self.entries.unplaced = unplaced;
        self.entries.since(start)
    }

    /// Where the parameter's group has it, if that matters, and otherwise where the argument is.
    fn first_choice(&self, Binding { param, arg }: Binding, taken: &Taken) -> Option<u8> {
        let available = self.registers.file(param.bank()).allowed & !taken[param.bank() as usize];
        let arg = arg
            .vreg()
            .filter(|arg| (arg.bank(), arg.dwords()) == (param.bank(), param.dwords()));
        let at_arg = arg
            .and_then(|arg| self.registers.run(arg, self.alignment(arg)))
            .map(|place| place.index);
        let hint = if self.is_hint_binding(param) {
            Some(self.hint(param)?)
        } else {
            None
        };
        hint.into_iter()
            .chain(at_arg)
            .find(|&first| self.fits(param, first, &available))
    }

    /// Any window, and best one that is free on the other edge of a fork too.
    fn second_choice(&mut self, param: VReg, taken: &Taken) -> Option<u8> {
        loop {
            let file = self.registers.file(param.bank());
            let available = file.allowed & !taken[param.bank() as usize];
            let unused = available & !file.used;
            let choice = (self
                .hint(param)
                .filter(|&first| self.fits(param, first, &available)))
            .or_else(|| self.pick_in_group(param, &unused))
            .or_else(|| self.pick(param, unused, u32::MAX))
            .or_else(|| self.pick(param, available, u32::MAX));
            if choice.is_some()
                || available.len() >= param.dwords().into()
                || !self.grow(param.bank())
            {
                return choice;
            }
        }
    }

    fn bind(
        &mut self,
        Binding { param, arg }: Binding,
        first: u8,
        last_edge: u32,
        taken: &mut Taken,
    ) {
        let first = PhysReg::new(param.bank(), first);
        for offset in ones(self.entries.live.members_of(param).into()).map(|offset| offset as u8) {
            let (value, place) = (param.dword(offset).first(), first.offset(offset));
            self.entries.residents.push(Resident {
                value,
                place,
                is_clean: false,
                is_param: true,
            });
            self.shuffle.add(
                Location::Register(place),
                self.location_of(arg.dword(offset)),
            );
            self.registers.touch(place);
            taken[place.bank as usize].insert(place.index);
        }
        self.settle_group(param, first);
        if let Some((group, _)) = self
            .groups
            .member(param.first())
            .filter(|_| self.hint(param) == Some(first.index))
        {
            let anchored_until = &mut self.picker.windows[group].anchored_until;
            *anchored_until = Some(last_edge).max(*anchored_until);
        }
    }

    /// Gives each dword of a parameter whatever register is left, or a slot.
    fn bind_piecemeal(
        &mut self,
        Binding { param, arg }: Binding,
        last_edge: u32,
        taken: &mut Taken,
    ) {
        for offset in ones(self.entries.live.members_of(param).into()).map(|offset| offset as u8) {
            let binding = Binding {
                param: param.dword(offset),
                arg: arg.dword(offset),
            };
            match (self.registers.file(param.bank()).allowed & !taken[param.bank() as usize])
                .first()
            {
                Some(index) => self.bind(binding, index, last_edge, taken),
                None => {
                    let home = self.ensure_home(binding.param.first());
                    self.shuffle.add(home, self.location_of(binding.arg));
                }
            }
        }
    }

    fn conform(&mut self, graph: Graph, edge: Edge, is_forward: bool, mut entry: Span) -> Span {
        let (mut taken, mut listed) = (Taken::default(), Taken::default());
        for index in entry.range() {
            let Resident {
                value,
                place,
                is_clean,
                is_param,
            } = self.entries.residents[index];
            taken[place.bank as usize].insert(place.index);
            if is_param {
                self.entries.param_places[value as usize] = Some(place);
                continue;
            }
            let Some(current) = self.registers.place(value) else {
                let home = self.registers.homes[value as usize];
                self.shuffle.add(Location::Register(place), home);
                continue;
            };
            let from = Location::Register(current);
            self.shuffle.add(Location::Register(place), from);
            listed[current.bank as usize].insert(current.index);
            if is_clean && !self.registers.is_clean(current) {
                if is_forward {
                    self.entries.residents[index].is_clean = false;
                } else {
                    self.shuffle.add(self.registers.homes[value as usize], from);
                }
            }
        }
        for &Binding { param, arg } in self.function.bindings(edge.bindings) {
            for offset in
                ones(self.entries.live.members_of(param).into()).map(|offset| offset as u8)
            {
                let value = param.dword(offset).first() as usize;
                let place = self.entries.param_places[value].take();
                let to = place.map_or(self.registers.homes[value], Location::Register);
                self.shuffle.add(to, self.location_of(arg.dword(offset)));
            }
            self.entries.live.remove(param);
        }
        for &bank in graph.banks() {
            for index in self.registers.file(bank).used & !listed[bank as usize] {
                let place = PhysReg::new(bank, index);
                if self.entries.live.contains(self.registers.occupant(place))
                    && !self.registers.is_clean(place)
                {
                    self.deliver_unlisted(place, is_forward, &mut entry, &mut taken[bank as usize]);
                }
            }
        }
        entry
    }

    /// Hands on a live value that the entry has no register for. If it has no home either, it was
    /// undefined on the earlier edges, and can still be added.
    fn deliver_unlisted(
        &mut self,
        from: PhysReg,
        is_forward: bool,
        entry: &mut Span,
        taken: &mut Mask,
    ) {
        let value = self.registers.occupant(from);
        if self.registers.homes[value as usize] == Location::Nowhere {
            if !is_forward {
                return;
            }
            let file = self.registers.file(from.bank);
            let available = file.allowed & !*taken;
            let index = Some(from.index)
                .filter(|&index| !taken.contains(index))
                .or((available & !file.used).first());
            if let Some(index) = index.or(available.first()) {
                let (residents, place) =
                    (&mut self.entries.residents, PhysReg::new(from.bank, index));
                if entry.end as usize != residents.len() {
                    let start = residents.len() as u32;
                    residents.extend_from_within(entry.range());
                    entry.start = start;
                }
                residents.push(Resident {
                    value,
                    place,
                    is_clean: false,
                    is_param: false,
                });
                entry.end = residents.len() as u32;
                taken.insert(index);
                self.registers.touch(place);
                return self
                    .shuffle
                    .add(Location::Register(place), Location::Register(from));
            }
        }
        let home = self.ensure_home(value);
        self.shuffle.add(home, Location::Register(from));
    }

    /// Tells the checker where every live value is.
    fn trace_entry(&mut self, graph: Graph) {
        self.load_live_in(graph, self.block);
        let long_lived = &self.liveness.long_lived;
        let is_of_graph = |&value: &u32| Graph::of(self.function.owner(value).bank()) == graph;
        for value in long_lived
            .all()
            .filter(|&value| long_lived.enters(value, self.block))
            .filter(is_of_graph)
        {
            self.entries.live.insert_one(value);
        }
        let Some(trace) = &mut self.trace else { return };
        for value in self.entries.live.iter() {
            let (place, home) = (
                self.registers.place(value),
                self.registers.homes[value as usize],
            );
            let is_home = place.is_none_or(|place| self.registers.is_clean(place))
                && !matches!(home, Location::Nowhere | Location::Constant(_));
            let locations = place
                .map(Location::Register)
                .into_iter()
                .chain(is_home.then_some(home));
            trace.claims.extend(locations.map(|location| Claim {
                block: self.block,
                value,
                location,
            }));
        }
    }
}
