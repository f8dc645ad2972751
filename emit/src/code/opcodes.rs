//! What is worked out once for each opcode of a target, and kept from one kernel to the next.

use super::footprint::Footprint;
use super::interleave::Turns;
use super::step::Step;
use super::traits::Traits;
use rgcn_gpus::Target;
use rgcn_isa::{EncodeError, Encoded, Inst, Opcode, Reg};

/// What follows from an opcode alone.
#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    pub traits: Traits,
    pub turns: Turns,
    /// The scalar halves of the footprints that it implies. See [`Step::reads`].
    pub reads: u64,
    pub writes: u64,
}

impl Facts {
    fn of(opcode: Opcode, target: Target) -> Facts {
        let traits = Traits::of_opcode(opcode, target);
        let implied = |kind, footprint: Footprint| {
            if traits.intersects(kind) {
                footprint.scalar
            } else {
                0
            }
        };
        let [scc, vcc] = [Reg::SCC, Reg::VCC].map(Footprint::of);
        Facts {
            traits,
            turns: Turns::of(opcode, traits, target),
            reads: implied(Traits::READS_SCC, scc) | implied(Traits::READS_VCC_IMPLICITLY, vcc),
            writes: implied(Traits::WRITES_SCC, scc) | implied(Traits::COUNTED, Step::MEMORY_ORDER),
        }
    }
}

#[derive(Default)]
pub(super) struct Opcodes {
    target: Option<Target>,
    /// For each opcode, its place in `facts`, which is past the end until it is asked for.
    places: Vec<u16>,
    facts: Vec<Facts>,
    /// By opcode, and zero until it is asked for.
    words: Vec<u32>,
}

impl Opcodes {
    pub fn prepare(&mut self, target: Target) {
        if self.target.replace(target) != Some(target) {
            (self.places, self.words) = (vec![u16::MAX; Opcode::COUNT], vec![0; Opcode::COUNT]);
            self.facts.clear();
        }
    }

    /// `target` is that of the last [`Opcodes::prepare`].
    #[inline(always)]
    pub fn facts(&mut self, opcode: Opcode, target: &Target) -> Facts {
        match self.facts.get(usize::from(self.places[opcode as usize])) {
            Some(&known) => known,
            None => self.learn(opcode, target),
        }
    }

    #[cold]
    #[inline(never)]
    fn learn(&mut self, opcode: Opcode, target: &Target) -> Facts {
        let facts = Facts::of(opcode, *target);
        self.places[opcode as usize] = self.facts.len() as u16;
        self.facts.push(facts);
        facts
    }

    /// The encoding of an instruction that has only a 16-bit immediate, with zero for that.
    #[inline]
    pub fn word(&mut self, opcode: Opcode, target: Target) -> Result<u32, EncodeError> {
        let known = &mut self.words[opcode as usize];
        if *known == 0 {
            *known = Encoded::of(&Inst::bare(opcode), target)?.words()[0];
        }
        Ok(*known)
    }
}
