//! Where the elements of a transposing load go.
//!
//! The data of a group of lanes, end to end, is a matrix with one column for each of them, and each
//! lane gets its column. gfx950 has groups of 16 lanes, and gfx12 of 8. There only the first 32 lanes
//! load: in a wave of 64, the second half of each column goes to the lane 32 further on.

use rgcn_isa::Opcode;

use crate::registers::{Registers, Storage};
use crate::shadow::{Word, low_bits};

#[derive(Clone, Copy)]
pub(super) struct Transpose {
    /// What each lane loads.
    pub bytes: u32,
    element_bits: u32,
    group: usize,
    /// The lanes that load.
    pub lanes: u32,
}

impl Transpose {
    pub fn of(opcode: Opcode) -> Option<Transpose> {
        let (bytes, element_bits, group, lanes) = match opcode {
            Opcode::DsLoadB64TrB4 => (8, 4, 16, 64),
            Opcode::DsLoadB96TrB6 => (12, 6, 16, 64),
            Opcode::DsLoadB64TrB8 => (8, 8, 16, 64),
            Opcode::DsLoadB64TrB16 => (8, 16, 16, 64),
            Opcode::GlobalLoadTrB64 => (8, 8, 8, 32),
            Opcode::GlobalLoadTrB128 => (16, 16, 8, 32),
            _ => return None,
        };
        Some(Transpose {
            bytes,
            element_bits,
            group,
            lanes,
        })
    }

    /// `loaded` has the dwords of each lane.
    pub fn deal(&self, loaded: &[[Word; 4]; 64], result: Storage, registers: &mut Registers) {
        let (bits, loaders) = (self.element_bits, self.lanes as usize);
        let (rows, wave_size) = (
            (8 * self.bytes / bits) as usize,
            registers.all_lanes.count_ones() as usize,
        );
        let items = rows * loaders / wave_size;
        for lane in 0..wave_size {
            let (column, first_lane) =
                (lane % self.group, lane % loaders / self.group * self.group);
            for item in 0..items {
                let index = (lane / loaders * items + item) * self.group + column;
                let (dwords, at) = (
                    &loaded[first_lane + index / rows],
                    index % rows * bits as usize,
                );
                let pair = dwords[at / 32].join(dwords[(at / 32 + 1) % 4]);
                let element = pair.map(|pair| pair >> (at % 32) & low_bits(bits));
                registers.write_element(result, lane, item, bits, element);
            }
        }
    }
}
