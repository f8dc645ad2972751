//! What is worked out once for each opcode of a target, and kept from one kernel to the next.

use super::traits::Traits;
use rgcn_gpus::Target;
use rgcn_isa::{EncodeError, Encoded, Inst, Opcode};

#[derive(Default)]
pub(super) struct Opcodes {
    target: Option<Target>,
    /// By opcode, and zero until it is asked for.
    traits: Vec<Traits>,
    words: Vec<u32>,
}

impl Opcodes {
    pub fn prepare(&mut self, target: Target) {
        if self.target.replace(target) != Some(target) {
            (self.traits, self.words) =
                (vec![Traits::empty(); Opcode::COUNT], vec![0; Opcode::COUNT]);
        }
    }

    #[inline]
    pub fn traits(&mut self, opcode: Opcode, target: Target) -> Traits {
        let known = self.traits[opcode as usize];
        if known.is_empty() {
            self.learn(opcode, target)
        } else {
            known
        }
    }

    #[cold]
    #[inline(never)]
    fn learn(&mut self, opcode: Opcode, target: Target) -> Traits {
        self.traits[opcode as usize] = Traits::of_opcode(opcode, target);
        self.traits[opcode as usize]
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
