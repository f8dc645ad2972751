//! The registers of `s_getreg` and `s_setreg`.
//!
//! Every work-group runs on compute unit 0, with its waves dealt out over the SIMDs. Arithmetic
//! raises no exception flags.

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::hwreg_fields;

use crate::memory::{LOCAL_APERTURE, PRIVATE_APERTURE};
use crate::registers::Storage;
use crate::report::Outcome;
use crate::shadow::{Word, low_bits};
use crate::wave::Wave;
use crate::{Fault, Use};

#[derive(Clone, Copy)]
enum Register {
    Mode,
    /// An index into [`Wave::exceptions`].
    Exceptions(usize),
    /// The wave's slot, with its SIMD from this bit on.
    Slot(u32),
    /// The ids of the queue, the die and the like.
    Zero,
    Apertures,
    FlatScratch(usize),
    /// The clock, from this bit on.
    Cycles(u32),
    Other(u16),
}

impl Register {
    fn numbered(number: u16, target: Target) -> Register {
        use Generation::*;
        match (number, target.generation()) {
            (1, _) => Register::Mode,
            // LLVM keeps the flags of its float environment in TRAPSTS on gfx12 too.
            (3, _) | (18, Gfx12) => Register::Exceptions(0),
            (19, Gfx12) => Register::Exceptions(1),
            (4, Gfx7 | Gfx8 | Gfx9) => Register::Slot(4),
            (23, Gfx10 | Gfx11 | Gfx12) => Register::Slot(8),
            (24, Gfx10 | Gfx11 | Gfx12) => Register::Zero,
            (20, _) if target.has(Feature::Gfx940Insts) => Register::Zero,
            (15, _) => Register::Apertures,
            (20 | 21, Gfx10) => Register::FlatScratch((number - 20).into()),
            (29, _) => Register::Cycles(0),
            (30, Gfx12) => Register::Cycles(32),
            _ => Register::Other(number),
        }
    }
}

/// Some bits of a hardware register.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    register: Register,
    shift: u32,
    mask: u64,
}

impl Field {
    pub const ROUNDING: Field = Field::of_mode(0);
    pub const DENORMALS: Field = Field::of_mode(4);

    const fn of_mode(shift: u32) -> Field {
        Field {
            register: Register::Mode,
            shift,
            mask: 15,
        }
    }

    pub fn of(simm16: u16, target: Target) -> Field {
        let (number, shift, bits) = hwreg_fields(simm16);
        Field {
            register: Register::numbered(number, target),
            shift: shift.into(),
            mask: low_bits(bits.into()),
        }
    }

    fn whole(self, wave: &Wave) -> Word {
        Word::defined(match self.register {
            Register::Mode => wave.mode.bits().into(),
            Register::Exceptions(index) => wave.exceptions[index].into(),
            Register::Slot(shift) => (((wave.number % 4) << shift) | (wave.number / 4)).into(),
            Register::Zero => 0,
            Register::Apertures => (LOCAL_APERTURE | PRIVATE_APERTURE >> 16).into(),
            Register::Cycles(shift) => wave.executed >> shift & low_bits(32),
            Register::FlatScratch(dword) => {
                return wave.registers.read(Storage::FLAT_SCRATCH.dword(dword), 0);
            }
            Register::Other(_) => return Word::junk(0x5a5a_5a5a),
        })
    }

    pub fn read(self, wave: &Wave) -> Word {
        self.whole(wave).map(|bits| bits >> self.shift & self.mask)
    }

    pub fn write(self, wave: &mut Wave, value: Word, target: Target) -> Outcome {
        let (value, mask) = (
            value.map(|bits| bits << self.shift),
            self.mask << self.shift,
        );
        let whole = self.whole(wave).insert(value, mask & low_bits(32));
        match self.register {
            Register::FlatScratch(dword) => wave
                .registers
                .write_scalar(Storage::FLAT_SCRATCH.dword(dword), whole)?,
            Register::Other(number) => {
                return Err(
                    Fault::Unsupported(format!("writing hardware register {number}")).into(),
                );
            }
            _ if whole.undefined != 0 => return Err(Fault::Undefined(Use::Control).into()),
            Register::Mode => wave.mode = wave.mode.with_bits(whole.bits as u32, target)?,
            Register::Exceptions(index) => wave.exceptions[index] = whole.bits as u32,
            // The hardware ignores a write to what is read-only.
            Register::Slot(_) | Register::Zero | Register::Apertures | Register::Cycles(_) => {}
        }
        Ok(())
    }
}
