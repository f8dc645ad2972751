//! The fields of image instructions.

use rgcn_gpus::Family;

use super::{EMPTY, Field, LACKING, MemoryLayout, bit, bits};

pub(crate) struct ImageLayout {
    /// The descriptor is its `base`, and the first address its `address`.
    pub memory: MemoryLayout,
    pub channels: Field,
    pub dimension: Field,
    /// In the order of [`ImageFlags`](crate::ImageFlags).
    pub flags: [Field; 7],
    /// Without the low bits of its number, as the descriptor.
    pub sampler: Field,
    /// How many more dwords hold addresses, a byte each.
    pub address_dwords: Field,
    /// How many addresses it can name. The last of them starts a tuple.
    pub most_addresses: usize,
}

const MIMG_7: ImageLayout = ImageLayout {
    memory: MemoryLayout {
        prefix: 0xf000_0000,
        opcode: bits(18, 7),
        policy: [bit(13), bit(25), LACKING],
        address: bits(32, 8),
        data: bits(40, 8),
        base: bits(48, 5),
        base_shift: 2,
        ..EMPTY
    },
    channels: bits(8, 4),
    dimension: LACKING,
    flags: [
        bit(12),
        bit(15),
        LACKING,
        bit(16),
        bit(17),
        bit(14),
        LACKING,
    ],
    sampler: bits(53, 5),
    address_dwords: LACKING,
    most_addresses: 1,
};
const MIMG_8: ImageLayout = ImageLayout {
    flags: [
        bit(12),
        bit(15),
        LACKING,
        bit(16),
        bit(17),
        bit(14),
        bit(63),
    ],
    ..MIMG_7
};
const MIMG_9: ImageLayout = ImageLayout {
    flags: [
        bit(12),
        LACKING,
        bit(15),
        bit(16),
        bit(17),
        bit(14),
        bit(63),
    ],
    ..MIMG_7
};
const MIMG_90A: ImageLayout = ImageLayout {
    memory: MemoryLayout {
        acc: bit(16),
        sc1: bit(7),
        ..MIMG_7.memory
    },
    flags: [
        bit(12),
        LACKING,
        bit(15),
        LACKING,
        bit(17),
        bit(14),
        bit(63),
    ],
    ..MIMG_7
};
const MIMG_10: ImageLayout = ImageLayout {
    memory: MemoryLayout {
        policy: [bit(13), bit(25), bit(7)],
        unsupported: bit(0),
        ..MIMG_7.memory
    },
    dimension: bits(3, 3),
    flags: [
        bit(12),
        bit(15),
        bit(62),
        bit(16),
        bit(17),
        LACKING,
        bit(63),
    ],
    address_dwords: bits(1, 2),
    // The hardware takes 13, in five dwords.
    most_addresses: 9,
    ..MIMG_7
};
const MIMG_11: ImageLayout = ImageLayout {
    memory: MemoryLayout {
        opcode: bits(18, 8),
        policy: [bit(14), bit(12), bit(13)],
        ..MIMG_7.memory
    },
    dimension: bits(2, 3),
    flags: [bit(7), bit(15), bit(16), bit(53), bit(54), LACKING, bit(17)],
    sampler: bits(58, 5),
    address_dwords: bit(0),
    most_addresses: 5,
    ..MIMG_7
};
const VIMAGE: ImageLayout = ImageLayout {
    memory: MemoryLayout {
        prefix: 0xd000_0000,
        dwords: 3,
        opcode: bits(14, 8),
        data: bits(32, 8),
        base: bits(41, 9),
        scope: bits(50, 2),
        policy: [bit(52), bit(53), bit(54)],
        address: bits(64, 8),
        ..EMPTY
    },
    channels: bits(22, 4),
    dimension: bits(0, 3),
    flags: [LACKING, bit(4), bit(6), bit(55), LACKING, LACKING, bit(5)],
    sampler: LACKING,
    address_dwords: LACKING,
    most_addresses: 4,
};
const VSAMPLE: ImageLayout = ImageLayout {
    memory: MemoryLayout {
        prefix: 0xe400_0000,
        ..VIMAGE.memory
    },
    flags: [bit(13), bit(4), bit(6), bit(3), bit(40), LACKING, bit(5)],
    sampler: bits(55, 9),
    ..VIMAGE
};

impl ImageLayout {
    pub fn of(family: Family, has_sampler: bool) -> &'static ImageLayout {
        use Family::*;
        match family {
            Gfx7 => &MIMG_7,
            Gfx8 => &MIMG_8,
            Gfx900 | Gfx906 | Gfx908 => &MIMG_9,
            Gfx90a | Gfx942 | Gfx950 => &MIMG_90A,
            Gfx10 => &MIMG_10,
            Gfx11 | Gfx115 => &MIMG_11,
            Gfx12 if has_sampler => &VSAMPLE,
            Gfx12 => &VIMAGE,
        }
    }

    /// Whether even consecutive addresses are named one by one.
    pub fn always_scatters(&self) -> bool {
        self.memory.dwords == 3
    }

    /// The field of one of the addresses that are named one by one.
    pub fn address(&self, index: usize) -> Field {
        match index {
            0 => self.memory.address,
            _ => bits(
                56 + 8 * (index + usize::from(self.always_scatters())) as u8,
                8,
            ),
        }
    }
}
