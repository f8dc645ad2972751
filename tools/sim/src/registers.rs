//! The registers of a wave, and operands resolved to places in them.

use rgcn_check::object::Kernel;
use rgcn_gpus::Target;
use rgcn_isa::{Operand, Reg, RegFile};

use crate::junk::Junk;
use crate::memory::{LOCAL_APERTURE, PRIVATE_APERTURE};
use crate::report::{Outcome, Stop};
use crate::shadow::{Word, low_bits};
use crate::{Fault, Use};

const SCALARS: usize = 132;
const EXEC: usize = Reg::EXEC.index as usize;

/// The numbers of the set bits of a lane mask, in rising order.
#[inline]
pub(crate) fn lanes_in(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % 64)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// A VGPR or an AGPR.
#[derive(Clone)]
#[repr(align(16))]
pub(crate) struct Vector {
    pub lanes: [u32; 64],
    /// The lanes that have undefined bits. `undefined` means nothing for the others.
    pub tainted: u64,
    undefined: [u32; 64],
}

impl Vector {
    #[inline]
    pub fn get(&self, lane: usize) -> Word {
        let undefined = if self.tainted >> lane & 1 != 0 {
            self.undefined[lane]
        } else {
            0
        };
        Word {
            bits: self.lanes[lane].into(),
            undefined: undefined.into(),
        }
    }

    #[inline]
    pub fn set(&mut self, lane: usize, word: Word) {
        (self.lanes[lane], self.undefined[lane]) = (word.bits as u32, word.undefined as u32);
        self.tainted = self.tainted & !(1 << lane) | u64::from(word.undefined as u32 != 0) << lane;
    }

    /// Whether these bits are defined in all of these lanes.
    #[inline]
    pub fn is_defined(&self, lanes: u64, bits: u32) -> bool {
        lanes_in(self.tainted & lanes).all(|lane| self.undefined[lane] & bits == 0)
    }

    /// Gives some lanes defined values.
    #[inline(always)]
    pub fn set_lanes(&mut self, row: &[u32; 64], lanes: u64) {
        match lanes {
            u64::MAX => self.lanes = *row,
            0xffff_ffff => self.lanes[..32].copy_from_slice(&row[..32]),
            _ => lanes_in(lanes).for_each(|lane| self.lanes[lane] = row[lane]),
        }
        self.tainted &= !lanes;
    }

    /// The same for the halves at bit `shift`. The other halves are kept, or else undefined.
    #[inline]
    pub fn set_halves(&mut self, row: &[u32; 64], shift: u32, lanes: u64, keeps: bool) {
        if keeps && self.tainted & lanes == 0 {
            let merge =
                |lane: usize| self.lanes[lane] & !(0xffff << shift) | (row[lane] & 0xffff) << shift;
            return self.set_lanes(&std::array::from_fn(merge), lanes);
        }
        for lane in lanes_in(lanes) {
            let rest = if keeps { self.get(lane) } else { Word::junk(0) };
            let half = Word::defined(u64::from(row[lane]) << shift);
            self.set(lane, rest.insert(half, 0xffff << shift));
        }
    }
}

/// Where an operand of up to 64 bits is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    /// As a destination, it discards what is written.
    Const(u64),
    Scalar {
        index: u8,
        wide: bool,
    },
    /// AGPRs follow the VGPRs.
    Vector {
        index: u16,
        wide: bool,
    },
    Scc,
    Vccz,
    Execz,
}

impl Storage {
    pub const NONE: Storage = Storage::Const(0);
    pub const M0: Storage = Storage::Scalar {
        index: Reg::M0.index,
        wide: false,
    };
    pub const FLAT_SCRATCH: Storage = Storage::Scalar {
        index: Reg::FLAT_SCRATCH.index,
        wide: true,
    };

    /// The dword that lies `offset` registers further on.
    pub fn dword(self, offset: usize) -> Storage {
        match self {
            Storage::Scalar { index, .. } => Storage::Scalar {
                index: index + offset as u8,
                wide: false,
            },
            Storage::Vector { index, .. } => Storage::Vector {
                index: index + offset as u16,
                wide: false,
            },
            Storage::Const(bits) => Storage::Const(bits >> (32 * (offset % 2)) & low_bits(32)),
            flag => flag,
        }
    }
}

/// The registers that a kernel's descriptor gives it.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub target: Target,
    pub vgprs: u32,
    pub agprs: u32,
}

impl Layout {
    pub fn of(kernel: &Kernel) -> Layout {
        let (vgprs, agprs) = kernel.descriptor.allocated_vectors(kernel.target);
        Layout {
            target: kernel.target,
            vgprs,
            agprs,
        }
    }

    pub fn check(&self, reg: Reg) -> Result<(), Fault> {
        let limit = match reg.file {
            RegFile::Vgpr => self.vgprs,
            RegFile::Agpr => self.agprs,
            RegFile::Sgpr => self.target.addressable_sgprs(),
            RegFile::Special if reg.is_read_only() || reg.is_null() => return Ok(()),
            RegFile::Special => SCALARS as u32,
        };
        if reg.end() as u32 > limit {
            Err(Fault::RegisterLimit {
                register: reg.to_string(),
                limit,
            })
        } else {
            Ok(())
        }
    }

    /// The first two dwords of a register that has passed [`Layout::check`].
    pub fn place(&self, operand: impl Into<Operand>) -> Storage {
        let operand = operand.into();
        let Some(reg) = operand.reg() else {
            return Storage::Const(operand.constant().unwrap_or(0));
        };
        let wide = reg.count > 1;
        // The aperture is in the high word, which a 32-bit read does not see.
        let aperture = |high: u32, low: u32| {
            Storage::Const(if wide { u64::from(high) << 32 } else { 0 } | u64::from(low))
        };
        match reg.file {
            RegFile::Vgpr => Storage::Vector {
                index: reg.index.into(),
                wide,
            },
            RegFile::Agpr => Storage::Vector {
                index: self.vgprs as u16 + u16::from(reg.index),
                wide,
            },
            _ if reg.is_null() => Storage::NONE,
            _ if !reg.is_read_only() => Storage::Scalar {
                index: reg.index,
                wide,
            },
            _ if reg.index == Reg::SHARED_BASE.index => aperture(LOCAL_APERTURE, 0),
            _ if reg.index == Reg::SHARED_LIMIT.index => aperture(LOCAL_APERTURE, !0),
            _ if reg.index == Reg::PRIVATE_BASE.index => aperture(PRIVATE_APERTURE, 0),
            _ if reg.index == Reg::PRIVATE_LIMIT.index => aperture(PRIVATE_APERTURE, !0),
            _ if reg.index == Reg::VCCZ.index => Storage::Vccz,
            _ if reg.index == Reg::EXECZ.index => Storage::Execz,
            _ => Storage::Scc,
        }
    }

    /// The index in [`Registers::vectors`] of an operand that can only be a VGPR or an AGPR.
    pub fn vector(&self, operand: impl Into<Operand>) -> Result<usize, Fault> {
        match self.place(operand) {
            Storage::Vector { index, .. } => Ok(index.into()),
            _ => Err(Fault::Illegal(
                "an operand must be a vector register".to_owned(),
            )),
        }
    }

    pub fn exec(&self) -> Storage {
        self.place(Reg::exec(self.target.lane_mask_dwords() as u8))
    }

    pub fn vcc(&self) -> Storage {
        self.place(Reg::vcc(self.target.lane_mask_dwords() as u8))
    }
}

#[derive(Clone)]
pub(crate) struct Registers {
    /// The bits and the shadow of each SGPR and special register.
    pub scalars: [[u32; 2]; SCALARS],
    pub scc: Word,
    pub vectors: Vec<Vector>,
    /// A mask of all the lanes of the wave.
    pub all_lanes: u64,
}

impl Registers {
    pub fn junk(layout: &Layout, junk: &mut Junk) -> Registers {
        let vector = |_| Vector {
            lanes: junk.lanes(),
            tainted: !0,
            undefined: [!0; 64],
        };
        Registers {
            vectors: (0..layout.vgprs + layout.agprs).map(vector).collect(),
            scalars: std::array::from_fn(|_| [junk.next() as u32, !0]),
            scc: Word {
                bits: junk.next() & 1,
                undefined: 1,
            },
            all_lanes: low_bits(layout.target.wave_size()),
        }
    }

    /// EXEC is never undefined: see [`Registers::write_scalar`].
    #[inline]
    pub fn exec(&self) -> u64 {
        (u64::from(self.scalars[EXEC][0]) | u64::from(self.scalars[EXEC + 1][0]) << 32)
            & self.all_lanes
    }

    #[inline]
    fn scalar(&self, index: usize) -> Word {
        let [bits, undefined] = self.scalars[index];
        Word {
            bits: bits.into(),
            undefined: undefined.into(),
        }
    }

    #[inline(always)]
    pub fn read(&self, place: Storage, lane: usize) -> Word {
        match place {
            Storage::Const(bits) => Word::defined(bits),
            Storage::Scalar { index, wide: false } => self.scalar(index.into()),
            Storage::Scalar { index, wide: true } => self
                .scalar(index.into())
                .join(self.scalar(usize::from(index) + 1)),
            Storage::Vector { index, wide } => {
                let low = self.vectors[usize::from(index)].get(lane);
                if wide {
                    low.join(self.vectors[usize::from(index) + 1].get(lane))
                } else {
                    low
                }
            }
            Storage::Scc => self.scc,
            Storage::Execz => Word::defined((self.exec() == 0).into()),
            Storage::Vccz => self.vccz(),
        }
    }

    fn vccz(&self) -> Word {
        let index = Reg::VCC.index.into();
        let vcc = self
            .scalar(index)
            .join(self.scalar(index + 1))
            .map(|bits| bits & self.all_lanes);
        let open = vcc.undefined != 0 && vcc.bits & !vcc.undefined == 0;
        Word {
            bits: (vcc.bits == 0).into(),
            undefined: open.into(),
        }
    }

    /// Reads a scalar operand that has to be defined.
    #[inline]
    pub fn require(&self, place: Storage, purpose: Use) -> Outcome<u64> {
        let word = self.read(place, 0);
        if word.undefined == 0 {
            Ok(word.bits)
        } else {
            Err(Fault::Undefined(purpose).into())
        }
    }

    #[inline(always)]
    pub fn write_lane(&mut self, place: Storage, lane: usize, word: Word) {
        if let Storage::Vector { index, wide } = place {
            self.vectors[usize::from(index)].set(lane, word);
            if wide {
                self.vectors[usize::from(index) + 1].set(lane, word.map(|bits| bits >> 32));
            }
        }
    }

    /// The registers that hold element number `item`, of `bits` bits, and its place in them.
    #[inline]
    fn locate(first: Storage, item: usize, bits: u32) -> (Storage, u32) {
        let (dword, shift) = (item * bits as usize / 32, item as u32 * bits % 32);
        let place = match first.dword(dword) {
            Storage::Vector { index, .. } => Storage::Vector {
                index,
                wide: shift + bits > 32,
            },
            scalar => scalar,
        };
        (place, shift)
    }

    /// One of the elements that are packed into a lane of the registers from `first`.
    #[inline]
    pub fn element(&self, first: Storage, lane: usize, item: usize, bits: u32) -> Word {
        let (place, shift) = Registers::locate(first, item, bits);
        self.read(place, lane)
            .map(|word| word >> shift & low_bits(bits))
    }

    #[inline]
    pub fn write_element(
        &mut self,
        first: Storage,
        lane: usize,
        item: usize,
        bits: u32,
        word: Word,
    ) {
        let (place, shift) = Registers::locate(first, item, bits);
        let merged =
            (self.read(place, lane)).insert(word.map(|it| it << shift), low_bits(bits) << shift);
        self.write_lane(place, lane, merged);
    }

    /// Fails if that leaves a bit of EXEC undefined.
    #[inline]
    pub fn write_scalar(&mut self, place: Storage, word: Word) -> Outcome {
        let Storage::Scalar { index, wide } = place else {
            return Ok(());
        };
        let index = usize::from(index);
        self.scalars[index] = [word.bits as u32, word.undefined as u32];
        if wide {
            self.scalars[index + 1] = [(word.bits >> 32) as u32, (word.undefined >> 32) as u32];
        }
        if word.undefined != 0 && index & !1 == EXEC {
            let undefined =
                self.scalar(EXEC).join(self.scalar(EXEC + 1)).undefined & self.all_lanes;
            if let Some(lane) = lanes_in(undefined).next() {
                return Err(Stop::in_lane(Fault::Undefined(Use::Branch), lane));
            }
        }
        Ok(())
    }
}
