//! Parallel moves: a *shuffle* reads all of its sources before it writes any destination.

use rgcn_isa::mir::Bank;
use rgcn_isa::{Inst, Opcode};

use super::Walk;
use super::mask::Mask;
use super::spares::Temporary;
use crate::cfg::Graph;
use crate::location::{Location, PhysReg};

#[derive(Clone, Copy)]
pub(super) struct Move {
    pub to: Location,
    pub from: Location,
}

pub(super) struct Shuffle {
    moves: Vec<Move>,
    written: [Mask; 3],
    /// The moves in an order in which they can be made one by one.
    sequence: Vec<Move>,
    /// For each register, how many moves that are still to be made read it.
    readers: [u32; PhysReg::COUNT],
    /// For each register, the source of the move into it that is still to be made.
    sources: [Option<PhysReg>; PhysReg::COUNT],
    overwritten_slots: Vec<Location>,
}

impl Default for Shuffle {
    fn default() -> Shuffle {
        Shuffle {
            moves: Vec::new(),
            written: [Mask::EMPTY; 3],
            sequence: Vec::new(),
            readers: [0; PhysReg::COUNT],
            sources: [None; PhysReg::COUNT],
            overwritten_slots: Vec::new(),
        }
    }
}

impl Shuffle {
    pub fn reset(&mut self) {
        self.moves.clear();
        self.written = [Mask::EMPTY; 3];
    }

    #[inline(always)]
    pub fn add(&mut self, to: Location, from: Location) {
        if to != from && !matches!(from, Location::Nowhere) {
            self.moves.push(Move { to, from });
            if let Location::Register(place) = to {
                self.written[place.bank as usize].insert(place.index);
            }
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.moves.is_empty()
    }

    pub fn moves(&self) -> &[Move] {
        &self.moves
    }

    /// The registers that do not yet hold what the assignment says they do.
    pub fn written(&self, bank: Bank) -> Mask {
        self.written[bank as usize]
    }

    /// Makes the move into `to`, and then each one that was waiting for the previous one's source.
    fn unwind_from(&mut self, mut to: PhysReg) {
        while self.readers[to.number()] == 0
            && let Some(from) = self.sources[to.number()].take()
        {
            self.sequence.push(Move {
                to: Location::Register(to),
                from: Location::Register(from),
            });
            self.readers[from.number()] -= 1;
            to = from;
        }
    }
}

impl Walk<'_> {
    /// Emits the shuffle.
    #[inline]
    pub(super) fn flush(&mut self) {
        if !self.shuffle.is_empty() {
            self.flush_moves();
        }
    }

    fn flush_moves(&mut self) {
        let mut moves = std::mem::take(&mut self.shuffle.moves);
        if let [only] = moves[..] {
            self.lower_move(only.to, only.from);
        } else {
            self.stage_overwritten_slots(&mut moves);
            self.shuffle
                .sequence
                .extend(moves.iter().filter(|step| step.to.is_memory()));
            self.order_register_moves(&moves);
            let fills = moves
                .iter()
                .filter(|step| !step.to.is_memory() && !matches!(step.from, Location::Register(_)));
            self.shuffle.sequence.extend(fills);
            self.lower_sequence();
        }
        self.shuffle.moves = moves;
        self.shuffle.reset();
    }

    /// Copies aside each slot that the shuffle both reads and writes, which only a backward edge
    /// does.
    fn stage_overwritten_slots(&mut self, moves: &mut [Move]) {
        let mut overwritten = std::mem::take(&mut self.shuffle.overwritten_slots);
        overwritten.clear();
        overwritten.extend(moves.iter().map(|step| step.to).filter(|to| to.is_memory()));
        overwritten.sort_unstable();
        for step in moves
            .iter_mut()
            .filter(|step| overwritten.binary_search(&step.from).is_ok())
        {
            let graph = if matches!(step.from, Location::Scratch(_)) {
                Graph::Lane
            } else {
                Graph::Wave
            };
            let aside = self.take_slot(graph, self.position);
            self.lower_move(aside, step.from);
            step.from = aside;
        }
        self.shuffle.overwritten_slots = overwritten;
    }

    fn order_register_moves(&mut self, moves: &[Move]) {
        let between_registers = moves.iter().filter_map(|step| match (step.to, step.from) {
            (Location::Register(to), Location::Register(from)) => Some((to, from)),
            _ => None,
        });
        for (to, from) in between_registers.clone() {
            self.shuffle.sources[to.number()] = Some(from);
            self.shuffle.readers[from.number()] += 1;
        }
        between_registers
            .clone()
            .for_each(|(to, _)| self.shuffle.unwind_from(to));
        for (to, _) in between_registers {
            if self.shuffle.sources[to.number()].is_some() {
                self.rotate_cycle(to);
            }
        }
    }

    /// Makes the moves of the cycle through `start`.
    fn rotate_cycle(&mut self, start: PhysReg) {
        let source =
            |place: &PhysReg| self.shuffle.sources[place.number()].filter(|&from| from != start);
        let can_swap = Opcode::VSwapB32.is_available(self.target)
            && std::iter::successors(Some(start), source).all(|place| place.bank == Bank::Vgpr);
        self.lower_sequence();
        let role = if start.bank == Bank::Sgpr {
            Temporary::Scalar
        } else {
            Temporary::VectorCycle
        };
        let aside = (!can_swap).then(|| Location::Register(self.temporary(role)));
        if let Some(aside) = aside {
            self.lower_move(aside, Location::Register(start));
        }
        let mut to = start;
        while let Some(from) = self.shuffle.sources[to.number()].take() {
            self.shuffle.readers[from.number()] -= 1;
            match aside {
                Some(aside) if from == start => self.lower_move(Location::Register(to), aside),
                Some(_) => self.lower_move(Location::Register(to), Location::Register(from)),
                None if from == start => {}
                None => {
                    let (a, b) = (to.reg(1), from.reg(1));
                    self.emit(Inst::new(Opcode::VSwapB32, &[a, b], &[b.into(), a.into()]));
                }
            }
            to = from;
        }
    }

    fn lower_sequence(&mut self) {
        let mut sequence = std::mem::take(&mut self.shuffle.sequence);
        let mut rest = &sequence[..];
        while !rest.is_empty() {
            rest = &rest[self.lower_leading_moves(rest)..];
        }
        sequence.clear();
        self.shuffle.sequence = sequence;
    }
}
