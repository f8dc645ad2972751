//! The instructions that can run from an entry point, and the edges between them, through calls and
//! returns.
//!
//! A callee has one copy, whose returns lead back to all of its callers. The target of a call or a
//! long branch is found by following `s_getpc_b64` along the first path that reaches it. If that
//! fails, a call may go to any function whose address its caller computes, or failing that to any
//! function at all; and a jump is taken for a return.

use std::collections::{BTreeMap, BTreeSet};

use rgcn_gpus::Target;
use rgcn_isa::Opcode::*;
use rgcn_isa::{Inst, Operand, Reg, decode};
use smallvec::{SmallVec, smallvec};

use crate::object::CodeObject;

pub(super) struct Node {
    pub inst: Inst,
    next: u64,
    pub successors: SmallVec<[u64; 2]>,
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: BTreeMap<u64, Node>,
    /// The addresses that control reaches and that hold no instruction, each with the reason.
    pub dead_ends: BTreeMap<u64, String>,
    /// The addresses that are reached other than by falling through from a plain instruction.
    leaders: BTreeSet<u64>,
}

impl Graph {
    pub fn explore(object: &CodeObject, linked: &[u8], entry: u64, target: Target) -> Graph {
        let is_kernel = |address| {
            object
                .kernels
                .iter()
                .any(|kernel| kernel.code.start == address)
        };
        let functions = object
            .functions()
            .map(|function| function.address)
            .filter(|&start| !is_kernel(start));
        let mut explorer = Explorer {
            object,
            linked,
            target,
            functions: functions.collect(),
            graph: Graph::default(),
        };

        let mut procedures: BTreeMap<u64, Procedure> = BTreeMap::new();
        let mut pending = vec![entry];
        while let Some(start) = pending.pop() {
            procedures.entry(start).or_insert_with(|| {
                let procedure = explorer.procedure(start);
                pending.extend(procedure.calls.iter().map(|&(_, callee)| callee));
                procedure
            });
        }

        let mut graph = explorer.graph;
        for &(call, callee) in procedures.values().flat_map(|procedure| &procedure.calls) {
            let resume = graph.nodes[&call].next;
            graph.add_edge(call, callee);
            procedures[&callee]
                .returns
                .iter()
                .for_each(|&exit| graph.add_edge(exit, resume));
            graph.leaders.extend([callee, resume]);
        }
        let jumps = graph
            .nodes
            .values()
            .filter(|node| node.successors[..] != [node.next]);
        graph.leaders.extend(
            jumps
                .flat_map(|node| node.successors.iter().copied())
                .chain([entry]),
        );
        graph
    }

    fn add_edge(&mut self, from: u64, to: u64) {
        if let Some(node) = self
            .nodes
            .get_mut(&from)
            .filter(|node| !node.successors.contains(&to))
        {
            node.successors.push(to);
        }
    }

    /// The instructions from `start` to the next place where paths part or meet.
    pub fn block(&self, start: u64) -> impl Iterator<Item = (u64, &Node)> {
        let at = |address: u64| Some((address, self.nodes.get(&address)?));
        std::iter::successors(at(start), move |(_, node)| {
            at(node.next).filter(|_| {
                node.successors[..] == [node.next] && !self.leaders.contains(&node.next)
            })
        })
    }
}

/// The code that runs from an entry point without a call. A tail call is just a jump.
#[derive(Default)]
struct Procedure {
    /// Each call with one of its callees.
    calls: Vec<(u64, u64)>,
    returns: Vec<u64>,
}

/// The SGPRs that hold the low half of an address in the image.
#[derive(Clone, Default)]
struct Addresses(SmallVec<[(Reg, u32); 4]>);

impl Addresses {
    fn get(&self, operand: Operand) -> Option<u32> {
        let low = operand.reg()?.with_count(1);
        self.0
            .iter()
            .find(|(reg, _)| *reg == low)
            .map(|&(_, address)| address)
    }

    /// Moves past an instruction, and returns the address that it computes.
    fn step(&mut self, inst: &Inst, next: u64, linked: &[u8]) -> Option<u32> {
        let [a, b, ..] = inst.srcs;
        let constant = |operand: Operand| operand.constant().map(|bits| bits as u32);
        let sum = |base, offset| Some(self.get(base)?.wrapping_add(constant(offset)?));
        let address = match inst.opcode {
            SGetpcB64 => Some(next as u32),
            SMovB32 | SMovB64 => self.get(a),
            SAddU32 | SAddI32 | SAddkI32 | SAddNcU64 => sum(a, b).or_else(|| sum(b, a)),
            SSubU32 | SSubI32 => self
                .get(a)
                .zip(constant(b))
                .map(|(base, offset)| base.wrapping_sub(offset)),
            SLoadB64 if b.is_none() => self.get(a).and_then(|table| {
                let slot = linked.get(table.wrapping_add_signed(inst.mods.offset()) as usize..)?;
                Some(u32::from_le_bytes(*slot.first_chunk()?))
            }),
            _ => None,
        };
        self.0
            .retain(|(reg, _)| !inst.def_regs().any(|def| def.overlaps(*reg)));
        self.0
            .extend(inst.defs[0].map(|def| def.with_count(1)).zip(address));
        address
    }
}

struct Explorer<'a> {
    object: &'a CodeObject,
    linked: &'a [u8],
    target: Target,
    /// The entries of the functions that are not kernels.
    functions: BTreeSet<u64>,
    graph: Graph,
}

impl Explorer<'_> {
    fn procedure(&mut self, entry: u64) -> Procedure {
        let mut procedure = Procedure::default();
        let (mut computed, mut indirect_calls) = (BTreeSet::new(), Vec::new());
        let mut visited = BTreeSet::new();
        let mut pending = vec![(entry, Addresses::default())];
        while let Some((address, mut known)) = pending.pop() {
            let Some((inst, next)) = visited
                .insert(address)
                .then(|| self.decode(address))
                .flatten()
            else {
                continue;
            };
            let pointer = known
                .get(inst.srcs[0])
                .map(u64::from)
                .filter(|&to| self.object.code_at(to).is_some());
            let relative = next.wrapping_add_signed(4 * i64::from(inst.mods.simm16() as i16));
            let result = known.step(&inst, next, self.linked).map(u64::from);
            computed.extend(result.filter(|result| self.functions.contains(result)));

            let mut successors: SmallVec<[u64; 2]> = match (inst.opcode, pointer) {
                (SEndpgm, _) => smallvec![],
                (SBranch, _) => smallvec![relative],
                (SSetpcB64, Some(to)) => smallvec![to],
                (SSetpcB64, None) => {
                    procedure.returns.push(address);
                    smallvec![]
                }
                (opcode, _) if opcode.is_branch() => smallvec![relative, next],
                _ => smallvec![next],
            };
            pending.extend(
                successors
                    .iter()
                    .map(|&successor| (successor, known.clone())),
            );
            match (inst.opcode, pointer) {
                (SCallB64, _) => procedure.calls.push((address, relative)),
                (SSwappcB64, Some(callee)) => procedure.calls.push((address, callee)),
                (SSwappcB64, None) => indirect_calls.push(address),
                _ => {}
            }
            if matches!(inst.opcode, SCallB64 | SSwappcB64) {
                successors.clear();
            }
            self.graph.nodes.entry(address).or_insert(Node {
                inst,
                next,
                successors,
            });
        }
        let callees = if computed.is_empty() {
            &self.functions
        } else {
            &computed
        };
        for call in indirect_calls {
            if callees.is_empty() {
                // The callee is in another file.
                self.graph.add_edge(call, self.graph.nodes[&call].next);
            }
            procedure
                .calls
                .extend(callees.iter().map(|&callee| (call, callee)));
        }
        procedure
    }

    /// The instruction at an address, and the address of the next.
    fn decode(&mut self, address: u64) -> Option<(Inst, u64)> {
        let bytes = self
            .object
            .code_at(address)
            .ok_or_else(|| "it is outside the code".to_owned());
        let decoded =
            bytes.and_then(|bytes| decode(bytes, self.target).map_err(|error| error.to_string()));
        let why = match decoded {
            Ok((inst, _)) if inst.opcode == SCodeEnd => {
                "it is the padding after the code".to_owned()
            }
            Ok((inst, size)) => return Some((inst, address + size as u64)),
            Err(why) => why,
        };
        self.graph.dead_ends.insert(address, why);
        None
    }
}
