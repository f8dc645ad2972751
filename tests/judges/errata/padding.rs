//! What a run of waits and no-ops does, however it is spelled.

use rgcn_gpus::Target;
use rgcn_isa::{Depctr, Waitcnt};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct Padding {
    wait_states: i64,
    vector_nops: i64,
    /// The most operations that may stay in flight on each counter. Those of exports and images are
    /// left out.
    counts: BTreeMap<&'static str, u8>,
}

impl Padding {
    /// Whether an opcode of LLVM's machine IR is a wait or a no-op.
    pub fn is_made_of(opcode: &str) -> bool {
        opcode == "S_NOP" || opcode.starts_with("S_WAIT") || opcode.starts_with("V_NOP")
    }

    /// Adds one of those, with its last immediate.
    pub fn add(&mut self, opcode: &str, immediate: i64, target: Target) {
        let [low, high] = (immediate as u16).to_le_bytes().map(|count| count & 63);
        let mut wait = |counter, count: u8, largest: u8| {
            if count < largest {
                let least = self.counts.entry(counter).or_insert(count);
                *least = count.min(*least);
            }
        };
        match opcode {
            "S_NOP" => self.wait_states += immediate + 1,
            "S_WAITCNT" => {
                let (counts, largest) = (
                    Waitcnt::unpack(immediate as u16, target),
                    Waitcnt::max(target),
                );
                wait("vmcnt", counts.vm, largest.vm);
                wait("lgkmcnt", counts.lgkm, largest.lgkm);
            }
            "S_WAITCNT_DEPCTR" => {
                let counts = Depctr::unpack(immediate as u16);
                wait("va_vdst", counts.va_vdst, 15);
                wait("va_sdst", counts.va_sdst, 7);
                wait("va_ssrc", counts.va_ssrc, 1);
                wait("vm_vsrc", counts.vm_vsrc, 7);
                wait("va_vcc", counts.va_vcc, 1);
                wait("sa_sdst", counts.sa_sdst, 1);
            }
            "S_WAITCNT_VMCNT" => wait("vmcnt", low, 63),
            "S_WAITCNT_LGKMCNT" => wait("lgkmcnt", low, 63),
            "S_WAITCNT_VSCNT" | "S_WAIT_STORECNT" => wait("storecnt", low, 63),
            "S_WAIT_LOADCNT" => wait("loadcnt", low, 63),
            "S_WAIT_DSCNT" => wait("dscnt", low, 63),
            "S_WAIT_KMCNT" => wait("kmcnt", low, 31),
            "S_WAIT_LOADCNT_DSCNT" | "S_WAIT_STORECNT_DSCNT" => {
                wait(
                    if opcode.contains("LOAD") {
                        "loadcnt"
                    } else {
                        "storecnt"
                    },
                    high,
                    63,
                );
                wait("dscnt", low, 63);
            }
            "S_WAITCNT_EXPCNT" | "S_WAIT_EXPCNT" | "S_WAIT_SAMPLECNT" | "S_WAIT_BVHCNT"
            | "S_WAIT_IDLE" => {}
            _ if opcode.starts_with("V_NOP") => self.vector_nops += 1,
            _ => panic!("{opcode} is a wait of unknown effect"),
        }
    }

    /// What this does that the other does not.
    pub fn beyond(&self, other: &Padding) -> Vec<String> {
        let is_stricter = |(counter, count): &(&&str, &u8)| {
            other.counts.get(**counter).is_none_or(|old| *count < old)
        };
        let waits = self
            .counts
            .iter()
            .filter(is_stricter)
            .map(|(counter, count)| format!("{counter}({count})"));
        let nops = (self.wait_states > other.wait_states)
            .then(|| format!("s_nop {}", self.wait_states - other.wait_states - 1));
        waits
            .chain(nops)
            .chain((self.vector_nops > other.vector_nops).then(|| "v_nop".to_owned()))
            .collect()
    }
}
