//! Where the elements of a transposing load go.
//!
//! The data of a group of lanes, end to end, is a matrix with one column for each of them, and each
//! lane gets its column. gfx950 has groups of 16 lanes, and gfx12 of 8. There only the first 32 lanes
//! load: in a wave of 64, the second half of each column goes to the lane 32 further on.

use rgcn_isa::Opcode;

use super::rows::Rows;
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

    /// The same for defined data. Returns false, having done nothing, unless the elements are bytes or
    /// halves and every lane has loaded.
    pub fn deal_rows(&self, loaded: &Rows, result: Storage, registers: &mut Registers) -> bool {
        let (bits, lanes) = (self.element_bits as usize, self.lanes as usize);
        let Storage::Vector { index, .. } = result else {
            return false;
        };
        if bits < 8 || registers.all_lanes != low_bits(self.lanes) {
            return false;
        }
        let (row_bits, each) = ((8 * self.bytes as usize / bits).ilog2(), 32 / bits);
        let vectors = &mut registers.vectors[index.into()..][..self.bytes as usize / 4];
        for (dword, vector) in vectors.iter_mut().enumerate() {
            vector.tainted &= !registers.all_lanes;
            vector.lanes[..lanes].fill(0);
            for item in 0..each {
                for column in 0..self.group {
                    let index = (dword * each + item) * self.group + column;
                    let (from, at) = (index >> row_bits, (index & ((1 << row_bits) - 1)) * bits);
                    let (row, mut first) = (&loaded.0[at / 32], 0);
                    while first < lanes {
                        let element = row[first + from] >> (at % 32) & low_bits(bits as u32) as u32;
                        vector.lanes[first + column] |= element << (item * bits);
                        first += self.group;
                    }
                }
            }
        }
        true
    }
}
