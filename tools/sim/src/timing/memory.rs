//! How long a vector access holds LDS or the vector cache.

use rgcn_gpus::{Generation, Target};

use crate::registers::lanes_in;
use crate::shadow::low_bits;

const BANKS: usize = 32;

/// LDS serves 128 bytes' worth of lanes at a time, and one dword from each bank in each cycle.
/// Lanes that want the same dword share it.
pub(crate) fn lds_cycles(addresses: &[u64; 64], lanes: u64, bytes: u32) -> u32 {
    let dwords = bytes.div_ceil(4).next_power_of_two();
    let together = BANKS as u32 / dwords;
    let conflicts = |first: u32| {
        let lanes = lanes & low_bits(together) << first;
        // Most code is free of conflicts.
        let own = low_bits(bytes.div_ceil(4)) as u32;
        let banks = lanes_in(lanes).fold(0, |banks, lane| {
            banks | own.rotate_left((addresses[lane] / 4) as u32)
        });
        if banks.count_ones() == lanes.count_ones() * own.count_ones() {
            return u32::from(lanes != 0);
        }
        let (mut wanted, mut count, mut depth) = ([0; BANKS], 0, [0u8; BANKS]);
        for lane in lanes_in(lanes) {
            let start = addresses[lane] / 4;
            if depth[start as usize % BANKS] == 0 || !wanted[..count].contains(&start) {
                (wanted[count], count) = (start, count + 1);
                (0..bytes.div_ceil(4))
                    .for_each(|dword| depth[(start as usize + dword as usize) % BANKS] += 1);
            }
        }
        depth.into_iter().fold(0, u8::max).into()
    };
    (0..64 - lanes.leading_zeros())
        .step_by(together as usize)
        .map(conflicts)
        .sum()
}

/// The cache takes 16 addresses in a cycle on GCN and 32 on RDNA, and delivers one line: 64 or 128
/// bytes. Scratch has no `addresses`, because its lanes are interleaved and always coalesce.
pub(crate) fn cache_cycles(
    addresses: Option<&[u64; 64]>,
    lanes: u64,
    bytes: u32,
    target: Target,
) -> u32 {
    let line_bytes: u32 = if target.generation() < Generation::Gfx10 {
        64
    } else {
        128
    };
    let least = if lanes == 0 {
        0
    } else {
        target.wave_size() * 4 / line_bytes
    };
    let (mut lines, mut count) = ([0; 64], 0);
    for line in addresses
        .iter()
        .flat_map(|addresses| lanes_in(lanes).map(|lane| addresses[lane] >> line_bytes.ilog2()))
    {
        if !lines[..count].iter().rev().any(|&seen| seen == line) {
            (lines[count], count) = (line, count + 1);
        }
    }
    least
        .max((lanes.count_ones() * bytes).div_ceil(line_bytes))
        .max(count as u32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::target;

    fn strided(stride: u64) -> [u64; 64] {
        std::array::from_fn(|lane| lane as u64 * stride)
    }

    #[test]
    fn bank_conflicts_follow_the_stride() {
        let cycles = |stride, bytes| lds_cycles(&strided(stride), 0xffff_ffff, bytes);
        assert_eq!(
            [
                cycles(0, 4),
                cycles(4, 4),
                cycles(8, 4),
                cycles(128, 4),
                cycles(132, 4)
            ],
            [1, 1, 2, 32, 1]
        );
        assert_eq!([cycles(2, 2), cycles(16, 16)], [1, 4]);
    }

    #[test]
    fn scattered_lanes_cost_a_line_each() {
        let cycles = |stride| cache_cycles(Some(&strided(stride)), !0, 4, target("gfx900"));
        assert_eq!(
            [cycles(0), cycles(4), cycles(16), cycles(4096)],
            [4, 4, 16, 64]
        );
    }
}
