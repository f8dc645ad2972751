//! Encodes the steps with their padding and their hints, and resolves the branches.
//!
//! Requires steps that the other passes have finished with. Guarantees machine code in which only
//! the distances to globals remain to be filled in, and a record of those.

use super::hints::{self, Delay, Delays};
use super::islands::{Branch, Islands, SITE_SPACING};
use super::long_jumps::LongJumps;
use super::opcodes::Opcodes;
use super::padding::{Filler, Padding};
use super::step::Code;
use super::traits::Traits;
use crate::Error;
use crate::image::{GlobalReference, Image};
use rgcn_gpus::{Generation, Target};
use rgcn_isa::program::Kernel;
use rgcn_isa::{Encoded, Inst, Opcode, Reg};

/// Not every target has a longer `s_nop`.
const MAX_NOP_STATES: u8 = 8;

#[derive(Default)]
pub(super) struct Assembler {
    words: Vec<u32>,
    /// Where each node starts.
    node_positions: Vec<usize>,
    /// Where the instructions that form addresses start, three for each.
    address_positions: Vec<usize>,
    /// Where each step's padding starts, if the code has places in the input.
    padding_positions: Vec<usize>,
    branches: Vec<Branch>,
    /// Where islands may go.
    sites: Vec<usize>,
}

/// Appends instructions, and keeps the first that cannot be encoded.
struct Output<'a> {
    words: &'a mut Vec<u32>,
    opcodes: &'a mut Opcodes,
    target: Target,
    instructions: u32,
    failure: Option<(Inst, rgcn_isa::EncodeError)>,
}

impl Output<'_> {
    #[inline(always)]
    fn push(&mut self, inst: &Inst) {
        self.instructions += 1;
        if let Err(error) = Encoded::append(inst, &self.target, self.words) {
            self.failure.get_or_insert((*inst, error));
        }
    }

    /// The same, where the encoder is not worth inlining.
    #[cold]
    fn push_rare(&mut self, inst: &Inst) {
        self.push(inst);
    }

    fn push_immediate(&mut self, opcode: Opcode, immediate: u16) {
        self.instructions += 1;
        match self.opcodes.word(opcode, self.target) {
            Ok(word) => self.words.push(word | u32::from(immediate)),
            Err(error) => _ = self.failure.get_or_insert((Inst::bare(opcode), error)),
        }
    }

    fn pad(&mut self, padding: Padding, inst: &Inst) {
        padding.counts.instructions(self.target, |opcode, fields| {
            self.push_immediate(opcode, fields)
        });
        if padding.refreshes_vccz {
            self.push_rare(&Inst::unary(Opcode::SMovB64, Reg::VCC, Reg::VCC));
        }
        for done in (0..padding.wait_states).step_by(MAX_NOP_STATES.into()) {
            let states = (padding.wait_states - done).min(MAX_NOP_STATES);
            self.push_immediate(Opcode::SNop, u16::from(states) - 1);
        }
        if !padding.alu_wait.is_empty() {
            self.push_immediate(Opcode::SWaitcntDepctr, padding.alu_wait.fields());
        }
        let mut filler = match (padding.filler, inst.srcs[0].reg()) {
            (Filler::None, _) => return,
            (Filler::Move, Some(reg)) => {
                let reg = if reg.is_vector() {
                    reg
                } else {
                    Reg::vgpr(0, 1)
                };
                Inst::unary(Opcode::VMovB32, reg, reg)
            }
            (Filler::Move | Filler::Nop, _) => Inst::bare(Opcode::VNop),
        };
        rgcn_isa::shrink(&mut filler, self.target);
        self.push_rare(&filler);
    }
}

impl Assembler {
    /// Appends the code to the image, and returns the number of instructions.
    pub fn assemble(
        &mut self,
        code: &Code,
        kernel: &Kernel,
        target: Target,
        opcodes: &mut Opcodes,
        image: &mut Image,
    ) -> Result<u32, Error> {
        let name = &kernel.info.name;
        let unencodable = |(inst, error): (Inst, rgcn_isa::EncodeError)| Error::Unencodable {
            kernel: name.to_owned(),
            instruction: inst.display(target).to_string(),
            reason: error.to_string(),
        };
        let too_far = || Error::TooManyFarBranches(name.to_owned());
        let mut instructions = self
            .encode(code, kernel, target, opcodes)
            .map_err(unencodable)?;
        self.branches
            .iter_mut()
            .for_each(|branch| branch.to = self.node_positions[branch.to]);

        let has_far_branch = self
            .branches
            .iter()
            .any(|branch| branch.distance().is_none());
        let positions = self
            .address_positions
            .iter_mut()
            .chain(&mut self.padding_positions);
        if has_far_branch && let Some(pair) = kernel.jump_registers {
            let jumps = LongJumps::plan(&self.branches, pair, target);
            instructions += jumps
                .insert(&mut self.words, &mut self.branches)
                .map_err(unencodable)?;
            positions.for_each(|position| *position = jumps.moved(*position));
        } else if has_far_branch {
            let jump = Inst::bare(Opcode::SBranch);
            let jump = Encoded::of(&jump, target)
                .map_err(|error| unencodable((jump, error)))?
                .words()[0];
            let islands = Islands::plan(&self.sites, &self.branches);
            let words_before = self.words.len();
            islands
                .insert(&mut self.words, &mut self.branches, jump)
                .ok_or_else(too_far)?;
            positions.for_each(|position| *position = islands.moved(*position));
            instructions += (self.words.len() - words_before) as u32;
        }
        for branch in &self.branches {
            let distance = branch.distance().ok_or_else(too_far)?;
            self.words[branch.at] |= u32::from(distance as u16);
        }

        // `s_getpc_b64` takes one word, and so does an addition ahead of its literal.
        let start = image.text.len();
        for (&(global, offset), words) in code
            .addresses
            .iter()
            .zip(self.address_positions.as_chunks().0)
        {
            let [base, low, high] = words.map(|word| start + 4 * (word + 1));
            let halves = [(low, false), (high, true)];
            image
                .references
                .extend(halves.map(|(literal, is_high_half)| GlobalReference {
                    literal,
                    base,
                    is_high_half,
                    global,
                    offset,
                }));
        }
        for (step, &word) in code.steps.iter().zip(&self.padding_positions) {
            image.add_row(start, start + 4 * word, step.position);
        }
        image
            .text
            .extend(self.words.iter().flat_map(|word| word.to_le_bytes()));
        Ok(instructions)
    }

    /// Leaves the branches with a distance of zero, and their records with a node's number as the
    /// destination.
    fn encode(
        &mut self,
        code: &Code,
        kernel: &Kernel,
        target: Target,
        opcodes: &mut Opcodes,
    ) -> Result<u32, (Inst, rgcn_isa::EncodeError)> {
        self.words.clear();
        self.node_positions.clear();
        self.address_positions.clear();
        self.padding_positions.clear();
        self.branches.clear();
        self.sites.clear();
        let mut out = Output {
            words: &mut self.words,
            opcodes,
            target,
            instructions: 0,
            failure: None,
        };
        let (has_clauses, has_delays) = (
            target.generation() >= Generation::Gfx10,
            target.generation() >= Generation::Gfx11,
        );
        let mut next_site = SITE_SPACING;
        for (index, node) in code.nodes.iter().enumerate() {
            self.node_positions.push(out.words.len());
            let (mut delays, mut last_delay) = (Delays::default(), 0);
            let (mut position, mut left_in_clause) = (0, 0);
            let mut steps = code.steps[node.steps.clone()].iter();
            while let Some(step) = steps.next() {
                let (inst, mut is_in_clause) = (step.inst(&kernel.items), left_in_clause > 0);
                if out.words.len() >= next_site && !is_in_clause {
                    self.sites.push(out.words.len());
                    next_site = out.words.len() + SITE_SPACING;
                }
                if !kernel.positions.is_empty() {
                    self.padding_positions.push(out.words.len());
                }
                if !step.before.is_empty() {
                    out.pad(step.before, inst);
                }
                if is_in_clause {
                    left_in_clause -= 1;
                } else if has_clauses && step.traits.contains(Traits::VECTOR_MEMORY) {
                    left_in_clause = hints::clause_after(step, steps.as_slice(), &kernel.items);
                    is_in_clause = left_in_clause > 0;
                    if is_in_clause {
                        out.push_immediate(Opcode::SClause, left_in_clause as u16);
                    }
                }
                match has_delays
                    .then(|| delays.advance(step, inst, is_in_clause, target))
                    .flatten()
                {
                    None => {}
                    Some(Delay::New(fields)) => {
                        last_delay = out.words.len();
                        out.push_immediate(Opcode::SDelayAlu, fields);
                    }
                    Some(Delay::Second(fields)) => out.words[last_delay] |= u32::from(fields),
                }
                position = out.words.len();
                if step.traits.contains(Traits::FORMS_ADDRESS) {
                    self.address_positions.push(position);
                }
                if !step.traits.contains(Traits::MARKER) {
                    out.push(inst);
                }
                if !step.after.is_empty() {
                    out.push_immediate(Opcode::SWaitcntDepctr, step.after.fields());
                }
            }
            if let Some(taken) = node.taken {
                self.branches.push(Branch {
                    at: position,
                    to: taken as usize,
                });
            }
            if let Some(next) = node.next.filter(|&next| next as usize != index + 1) {
                self.branches.push(Branch {
                    at: out.words.len(),
                    to: next as usize,
                });
                out.push_immediate(Opcode::SBranch, 0);
            }
        }
        out.failure.map_or(Ok(out.instructions), Err)
    }
}
