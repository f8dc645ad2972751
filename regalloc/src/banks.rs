//! Moves the operands of matrix instructions to AGPRs where the VGPRs run short.
//!
//! **Requires** a target whose matrix instructions and loads take either bank, and liveness and
//! demand. **Guarantees** a function that computes the same.
//!
//! Registers that pass a value on, by accumulation, by a copy or along an edge, make a *web* and
//! change bank together. Vector arithmetic cannot name an AGPR, so each dword that crosses between it
//! and a web costs a move. At the worst step, the webs with the fewest moves for their size go first.

use rgcn_isa::MemoryKind;
use rgcn_isa::mir::{Bank, Function, Inst, Op, Operand, Tie, VReg};

use crate::Code;
use crate::demand::Demand;
use crate::edits::{Edits, Point};
use crate::liveness::Liveness;
use crate::spill::Aim;
use crate::uses::{Use, Uses, each_use_at};

/// How many steps are relieved in turn.
const MAX_ROUNDS: usize = 8;
/// Trying a web walks its whole life, so a round tries only the cheapest.
const MAX_CANDIDATES: usize = 1024;
/// With more moves than this for each dword, a web changes bank only to avoid spills.
const CHEAP_MOVES: u32 = 4;
/// For how many steps a dword that has been moved out serves further readers.
const MOVE_REACH: u32 = 32;
const NO_WEB: u32 = u32::MAX;

/// The bank in which a reader needs its operand.
#[derive(Clone, Copy)]
enum Need {
    Either,
    /// It copies the operand to this register, whatever the banks.
    CopyTo(VReg),
    SameAs(VReg),
    Vgpr,
}

/// The positions at which one dword of a web is live.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Life {
    web: u32,
    def: u32,
    end: u32,
}

pub(crate) struct Webs {
    /// By the first dword of each register that could be in AGPRs: its parent in the tree of its web.
    parents: Vec<u32>,
    /// By the root of each web.
    sizes: Vec<u32>,
    is_chosen: Vec<bool>,
    /// Every read of a VGPR, with its block and position.
    reads: Vec<(Use, VReg, Need, u32, u32)>,
}

impl Webs {
    pub fn gather(code: Code) -> Webs {
        let function = code.function;
        let count = function.dword_count();
        let root_if_vgpr = |dword| match function.owner(dword) {
            owner if owner.bank() == Bank::Vgpr && owner.first() == dword => dword,
            _ => NO_WEB,
        };
        let mut webs = Webs {
            parents: (0..count as u32).map(root_if_vgpr).collect(),
            sizes: vec![1; count],
            is_chosen: vec![false; count],
            reads: Vec::new(),
        };
        let rigid = function
            .insts()
            .iter()
            .filter(|inst| !defines_either(function, inst));
        let rigid = rigid.flat_map(|inst| function.defs(inst).iter().filter_map(|def| def.vreg()));
        for def in function.inputs.iter().map(|input| input.0).chain(rigid) {
            webs.parents[function.owner(def.first()).first() as usize] = NO_WEB;
        }
        for (block, span) in (0..).zip(&code.liveness.blocks) {
            for position in span.start..span.end {
                each_use_at(code, block, position, |used, src| {
                    if src.bank() == Bank::Vgpr {
                        let need = need_of(code, position, used);
                        webs.reads.push((used, src, need, block, position));
                        webs.join(code, used, src, need);
                    }
                });
            }
        }
        webs
    }

    fn root(&self, mut node: u32) -> Option<u32> {
        loop {
            match *self.parents.get(node as usize)? {
                NO_WEB => return None,
                parent if parent == node => return Some(node),
                parent => node = parent,
            }
        }
    }

    fn web(&self, function: &Function, vreg: VReg) -> Option<u32> {
        self.root(function.owner(vreg.first()).first())
    }

    fn join(&mut self, code: Code, used: Use, src: VReg, need: Need) {
        let heir = match (need, used) {
            // Such a copy takes a move in any case.
            (Need::CopyTo(_), Use::Source(index)) if code.liveness.dying[index as usize] == 0 => {
                return;
            }
            // One tuple of zeros starts many sums.
            _ if is_constant(code, src) => return,
            (Need::CopyTo(heir) | Need::SameAs(heir), _) => heir,
            _ => return,
        };
        if let [Some(a), Some(b)] = [src, heir].map(|vreg| self.web(code.function, vreg))
            && a != b
        {
            let is_smaller = self.sizes[a as usize] < self.sizes[b as usize];
            let [small, large] = if is_smaller { [a, b] } else { [b, a] };
            self.parents[small as usize] = large;
            self.sizes[large as usize] += self.sizes[small as usize];
        }
    }

    /// For each web, the moves that it would cost in AGPRs.
    fn count_moves(&self, code: Code) -> Vec<u32> {
        let mut moves = vec![0u32; self.parents.len()];
        for &(_, src, need, block, _) in &self.reads {
            let theirs = match need {
                Need::Either => continue,
                Need::CopyTo(heir) | Need::SameAs(heir) => self.web(code.function, heir),
                Need::Vgpr => None,
            };
            let own = self.web(code.function, src);
            let count = u32::from(src.dwords()) * code.cfg.frequency(block);
            for web in own.into_iter().chain(theirs).filter(|_| own != theirs) {
                moves[web as usize] = moves[web as usize].saturating_add(count);
            }
        }
        moves
    }

    fn lives(&self, code: Code) -> Vec<Life> {
        let mut uses = Uses::default();
        uses.compute(code);
        let life = |(dword, life): (u32, &crate::liveness::Life)| {
            Some(Life {
                web: self.web(code.function, code.function.owner(dword))?,
                def: life.def,
                end: uses.end_of_life(code.cfg, code.liveness, dword)?,
            })
        };
        let mut lives = Vec::from_iter((0..).zip(&code.liveness.lives).filter_map(life));
        lives.sort_unstable();
        lives
    }

    /// Says whether any web is to move, with at most so many AGPRs live.
    pub fn choose(&mut self, code: Code, demand: &Demand, aim: Aim, most_agprs: u32) -> bool {
        let (moves, lives) = (self.count_moves(code), self.lives(code));
        let steps = code.liveness.blocks[0].start as usize..code.liveness.steps.len();
        let [_, mut vgprs, mut agprs] = demand.pressure.clone();
        for _ in 0..MAX_ROUNDS {
            let worst = steps.clone().max_by_key(|&at| vgprs[at]).unwrap_or(0);
            let mut webs = Vec::new();
            for web in lives.chunk_by(|a, b| a.web == b.web) {
                let is_live = |life: &&Life| (life.def..life.end).contains(&(worst as u32));
                let (root, gain) = (web[0].web as usize, web.iter().filter(is_live).count());
                if (1..=most_agprs as usize).contains(&gain) && !self.is_chosen[root] {
                    webs.push((moves[root] / gain as u32, usize::MAX - gain, web));
                }
            }
            webs.sort_by_key(|&(cost, smallness, _)| (cost, smallness));
            webs.truncate(MAX_CANDIDATES);
            let before = vgprs[worst];
            for (cost, _, web) in webs {
                if vgprs[worst]
                    <= if cost > CHEAP_MOVES {
                        aim.most
                    } else {
                        aim.roomy
                    }
                {
                    break;
                }
                let spans = || web.iter().map(|life| life.def as usize..life.end as usize);
                let add = |counts: &mut [u32], change: i32| {
                    for span in spans() {
                        let counts = counts[span].iter_mut();
                        counts.for_each(|count| *count = count.wrapping_add_signed(change));
                    }
                };
                add(&mut agprs, 1);
                if spans().any(|span| agprs[span].iter().any(|&count| count > most_agprs)) {
                    add(&mut agprs, -1);
                    continue;
                }
                for span in spans() {
                    let counts = vgprs[span].iter_mut();
                    counts.for_each(|count| *count = count.saturating_sub(1));
                }
                self.is_chosen[web[0].web as usize] = true;
            }
            if vgprs[worst] == before {
                break;
            }
        }
        self.is_chosen.contains(&true)
    }

    pub fn apply(self, function: &mut Function, liveness: &Liveness) {
        let is_chosen = |owner: VReg| {
            self.root(owner.first())
                .is_some_and(|web| self.is_chosen[web as usize])
        };
        function.change_banks(|owner| {
            if is_chosen(owner) {
                Bank::Agpr
            } else {
                owner.bank()
            }
        });
        let mut edits = Edits::default();
        let mut moved: Vec<Option<(VReg, u32, u32)>> = vec![None; self.parents.len()];
        for &(used, src, need, block, position) in &self.reads {
            let owner = function.owner(src.first());
            let bank = match need {
                Need::Either | Need::CopyTo(_) => continue,
                Need::SameAs(heir) => function.owner(heir.first()).bank(),
                Need::Vgpr => Bank::Vgpr,
            };
            if bank == owner.bank() {
                continue;
            }
            let serves = |&(copy, place, time): &(VReg, u32, u32)| {
                (copy.dwords(), place) == (src.dwords(), block) && position - time < MOVE_REACH
            };
            let earlier = &mut moved[src.first() as usize];
            let copy = earlier.filter(serves).map_or_else(
                || {
                    let copy = function.vreg(bank, src.dwords());
                    let src = owner.part((src.first() - owner.first()) as u8, src.dwords());
                    edits.copy(function, Point::before(position), copy, src.into());
                    copy
                },
                |(copy, ..)| copy,
            );
            *earlier = Some((copy, block, position));
            edits.replace(used, copy.into());
        }
        edits.apply(function, liveness);
    }
}

/// Whether an instruction can put its result in AGPRs.
fn defines_either(function: &Function, inst: &Inst) -> bool {
    matches!(function.defs(inst), [Operand::Virtual(_)])
        && match inst.op {
            Op::Copy => true,
            Op::Machine(opcode) if opcode.matrix().is_some() => true,
            Op::Machine(opcode) => {
                opcode.memory() == Some(MemoryKind::Load)
                    && opcode.tied_source().is_none()
                    && inst.tie == Tie::None
            }
            _ => false,
        }
}

fn need_of(code: Code, position: u32, used: Use) -> Need {
    let function = code.function;
    let operand = match used {
        Use::Argument(index) => return Need::CopyTo(function.binding(index).param),
        Use::Source(operand) => operand as usize,
    };
    let inst = &function.insts()[code.liveness.steps[position as usize].inst as usize];
    let def = function.defs(inst).first().and_then(|def| def.vreg());
    match (inst.op, def, operand - inst.src_range().start) {
        (Op::Copy, Some(def), _) => Need::CopyTo(def),
        (Op::Machine(opcode), Some(def), source) if opcode.matrix().is_some() => match source {
            0 | 1 => Need::Either,
            _ if source == opcode.tied_source().unwrap_or(2) => Need::SameAs(def),
            _ => Need::Vgpr,
        },
        _ => Need::Vgpr,
    }
}

fn is_constant(code: Code, vreg: VReg) -> bool {
    let def = code.liveness.lives[vreg.first() as usize].def;
    let inst = code
        .function
        .insts()
        .get(code.liveness.steps[def as usize].inst as usize);
    let is_scalar = |src: &Operand| src.vreg().is_none_or(|src| !src.bank().is_vector());
    inst.is_some_and(|inst| inst.op == Op::Copy && code.function.srcs(inst).iter().all(is_scalar))
}
