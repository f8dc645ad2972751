//! The source's data layout and its numbering of address spaces.

use super::FloatKind;

/// How many address spaces have a meaning.
const SPACES: usize = 10;

/// What LLVM writes, which needs no checking.
const USUAL: &[u8] = b"e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-\
    p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-\
    v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9";

/// Sizes and alignments in bytes. As in `llc`, AMDGPU numbering always takes the target's layout;
/// only SPIR numbering reads the module's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub spir: bool,
    pointer_bits: [u32; SPACES],
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            spir: false,
            pointer_bits: [64, 64, 32, 32, 64, 32, 32, 160, 128, 192],
        }
    }
}

impl Layout {
    /// `description` is the module's `target datalayout`, which may be empty.
    pub fn new(spir: bool, triple: &[u8], description: &[u8]) -> Result<Self, &'static str> {
        const KNOWN: [&[u8]; 5] = [b"amdgcn", b"amdgpu", b"r600", b"spir", b"unknown"];
        let architecture = triple.split(|&b| b == b'-').next().unwrap_or_default();
        if !architecture.is_empty() && !KNOWN.iter().any(|known| architecture.starts_with(known)) {
            return Err(
                "the `target triple` is neither AMDGPU nor SPIR, so this seems to be a module for the host or another GPU; compile for `amdgcn-amd-amdhsa`, and HIP with `--cuda-device-only`",
            );
        }
        let spir_triple = architecture.starts_with(b"spir");
        let is_usual = description == USUAL;
        if !is_usual
            && description
                .split(|&b| b == b'-')
                .any(changes_representation)
        {
            return Err(
                "the `target datalayout` must be little-endian, with a null of zeros and numbers aligned as on AMDGPU",
            );
        }
        if !spir && !spir_triple {
            let differs = |(space, bits)| {
                matches!(space, 0 | 1 | 3) && bits != Self::default().pointer_bits[space]
            };
            if !is_usual
                && description
                    .split(|&b| b == b'-')
                    .filter_map(pointer_entry)
                    .any(differs)
            {
                return Err(
                    "the `target datalayout` has other pointers than AMDGPU's; if address space 0 is private, pass `--address-spaces spir`",
                );
            }
            return Ok(Self::default());
        }
        let mut pointer_bits = [64; SPACES];
        if description.is_empty() && !spir_triple {
            // The layout of the LLVM releases that numbered AMDGPU's spaces this way.
            (pointer_bits[0], pointer_bits[3]) = (32, 32);
        }
        for (space, bits) in description.split(|&b| b == b'-').filter_map(pointer_entry) {
            match space {
                0 => pointer_bits.fill(bits),
                1..SPACES => pointer_bits[space] = bits,
                _ => {}
            }
        }
        if pointer_bits[1] != 64
            || pointer_bits[..5]
                .iter()
                .any(|&bits| bits != 32 && bits != 64)
        {
            return Err(
                "the `target datalayout` must give global pointers 64 bits, and others 32 or 64",
            );
        }
        Ok(Self {
            spir: true,
            pointer_bits,
        })
    }

    /// The bits that a pointer takes in memory.
    pub fn pointer_bits(&self, space: u32) -> u32 {
        self.pointer_bits.get(space as usize).copied().unwrap_or(64)
    }

    pub fn pointer_align(&self, space: u32) -> u64 {
        u64::from(self.pointer_bits(space) / 8).next_power_of_two()
    }

    pub fn int_align(bits: u32) -> u64 {
        u64::from(bits.div_ceil(8)).next_power_of_two().min(8)
    }

    pub fn float_align(kind: FloatKind) -> u64 {
        u64::from(kind.bits() / 8)
    }
}

/// Whether an entry of a data layout gives values other bytes, or fields other offsets, than
/// AMDGPU's does.
fn changes_representation(entry: &[u8]) -> bool {
    match entry {
        [b'E'] => true,
        [b'p', flags @ ..] => flags
            .iter()
            .take_while(|flag| flag.is_ascii_lowercase())
            .any(|&flag| flag != b'z'),
        [b'i' | b'f', sizes @ ..] => {
            let mut sizes = std::str::from_utf8(sizes)
                .unwrap_or_default()
                .split(':')
                .map(str::parse::<u32>);
            let (Some(Ok(bits @ 1..=64)), Some(Ok(align))) = (sizes.next(), sizes.next()) else {
                return entry.starts_with(b"i128:128");
            };
            u64::from(align) != 8 * Layout::int_align(bits)
        }
        _ => false,
    }
}

/// Reads `p[SPACE]:BITS...`.
fn pointer_entry(entry: &[u8]) -> Option<(usize, u32)> {
    let mut fields = std::str::from_utf8(entry.strip_prefix(b"p")?)
        .ok()?
        .split(':');
    let space = match fields.next()? {
        "" => 0,
        digits => digits.parse().ok()?,
    };
    Some((space, fields.next()?.parse().ok()?))
}
