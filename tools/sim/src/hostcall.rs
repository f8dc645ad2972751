//! The host's side of hostcalls, as ROCm's device libraries make them.
//!
//! A wave pops a packet from the free stack, fills eight slots for each lane, pushes it on the
//! ready stack, and sleeps until the host clears its flag. The one service here is `printf`, whose
//! message may take several packets.

use std::collections::HashMap;

use crate::memory::{Cells, HOSTCALL_BASE};
use crate::registers::lanes_in;
use crate::{Fault, printf};

/// The fields of the buffer, which the doorbell's signal and then the packets' headers follow.
const HEADERS: usize = 0;
const PAYLOADS: usize = 8;
const DOORBELL: usize = 16;
const FREE_STACK: usize = 24;
const READY_STACK: usize = 32;
const INDEX_MASK: usize = 40;
const SIGNAL: usize = 64;
const FIRST_HEADER: usize = 128;

/// The fields of a header, after the link to the next packet.
const LANES: usize = 8;
const SERVICE: usize = 16;
const CONTROL: usize = 20;
const HEADER_BYTES: usize = 24;

const LANE_BYTES: usize = 64;
const PAYLOAD_BYTES: usize = 64 * LANE_BYTES;

const PRINTF: u64 = 2;

/// A message's descriptor has these flags, the number of slots from bit 5, and its id from bit 8.
const BEGIN: u64 = 1;
const END: u64 = 2;

fn payloads(packets: usize) -> usize {
    (FIRST_HEADER + packets * HEADER_BYTES).next_multiple_of(LANE_BYTES)
}

/// A buffer for that many packets, a power of two, all of them free.
pub(crate) fn empty_buffer(packets: usize) -> Cells {
    let mut cells = Cells::defined(vec![0; payloads(packets) + packets * PAYLOAD_BYTES]);
    let mut set = |at: usize, value: u64| cells.define(at, &value.to_le_bytes());
    set(HEADERS, HOSTCALL_BASE + FIRST_HEADER as u64);
    set(PAYLOADS, HOSTCALL_BASE + payloads(packets) as u64);
    set(DOORBELL, HOSTCALL_BASE + SIGNAL as u64);
    set(INDEX_MASK, packets as u64 - 1);
    // A link is an index with a tag above it, and zero ends a stack.
    set(FREE_STACK, packets as u64);
    for index in 1..packets {
        set(
            FIRST_HEADER + (index - 1) * HEADER_BYTES,
            (packets + index) as u64,
        );
    }
    cells
}

#[derive(Default)]
pub(crate) struct Host {
    pub printed: Vec<u8>,
    /// The messages that have begun and not ended, by id.
    messages: HashMap<u64, Vec<u8>>,
    begun: u64,
}

impl Host {
    /// Answers the packets that are ready, and tells whether there were any.
    pub fn serve(&mut self, buffer: &mut Cells, packets: usize) -> Result<bool, Fault> {
        let mut ready = Vec::new();
        let mut link = buffer.read(READY_STACK, 8).bits;
        while link != 0 && ready.len() < packets {
            ready.push(link as usize % packets);
            link = buffer
                .read(FIRST_HEADER + link as usize % packets * HEADER_BYTES, 8)
                .bits;
        }
        buffer.define(READY_STACK, &[0; 8]);
        for &index in ready.iter().rev() {
            let header = FIRST_HEADER + index * HEADER_BYTES;
            let service = buffer.read(header + SERVICE, 4).bits;
            if service != PRINTF {
                return Err(Fault::Unsupported(format!("the host's service {service}")));
            }
            for lane in lanes_in(buffer.read(header + LANES, 8).bits) {
                let slots = payloads(packets) + index * PAYLOAD_BYTES + lane * LANE_BYTES;
                let answer = self.continue_message(&buffer.bytes[slots..][..LANE_BYTES])?;
                buffer.define(slots, &answer.to_le_bytes());
            }
            buffer.define(header + CONTROL, &[0; 4]);
        }
        Ok(!ready.is_empty())
    }

    /// Returns the descriptor to go on with, or at the end what `printf` returns.
    fn continue_message(&mut self, slots: &[u8]) -> Result<u64, Fault> {
        let (descriptor, data) = slots.split_first_chunk().unwrap_or((&[0; 8], &[]));
        let mut descriptor = u64::from_le_bytes(*descriptor);
        if descriptor & BEGIN != 0 {
            self.messages.insert(self.begun, Vec::new());
            descriptor = self.begun << 8 | descriptor & 0xff & !BEGIN;
            self.begun += 1;
        }
        let Some(message) = self.messages.get_mut(&(descriptor >> 8)) else {
            return Err(Fault::Illegal(
                "a hostcall continues a message that has not begun".to_owned(),
            ));
        };
        message.extend(&data[..8 * (descriptor >> 5 & 7) as usize]);
        if descriptor & END == 0 {
            return Ok(descriptor);
        }
        let before = self.printed.len();
        printf::message(message, &mut self.printed);
        self.messages.remove(&(descriptor >> 8));
        Ok((self.printed.len() - before) as u64)
    }
}
