//! Moving whole texels between memory and registers, for images and formatted buffers.

use crate::image::descriptor::{FIRST_COMPONENT, Selectors};
use crate::image::format::Format;
use crate::registers::{Registers, Storage};
use crate::shadow::{Word, low_bits};
use crate::wave::Surroundings;
use crate::{Fault, Use};

/// Red, green, blue and alpha, as 32-bit registers hold them.
pub(super) type Texel = [Word; 4];

#[derive(Clone, Copy)]
pub(super) struct Texels {
    pub format: Format,
    pub selectors: Selectors,
}

impl Texels {
    /// The component that a channel shows, if the format has it.
    pub fn component(self, channel: usize) -> Option<usize> {
        let component = self.selectors[channel].checked_sub(FIRST_COMPONENT)? as usize;
        Some(component).filter(|&component| self.format.bits[component] != 0)
    }

    /// What a channel shows that has no component.
    pub fn constant(self, channel: usize) -> Word {
        match self.selectors[channel] {
            1 | 7 => self.format.one(),
            _ => Word::default(),
        }
    }

    pub fn load(self, address: u64, around: &mut Surroundings) -> Result<Texel, Fault> {
        let (format, bytes) = (self.format, self.format.bytes());
        let (region, at) = around.memory.for_load(address, bytes)?;
        Ok(std::array::from_fn(|channel| {
            let Some(component) = self.component(channel) else {
                return self.constant(channel);
            };
            let start = format.start(component);
            let dword = region
                .cells
                .read(at + start as usize / 32 * 4, bytes.min(4) as usize);
            format.decode(
                component,
                dword.map(|bits| bits >> (start % 32) & low_bits(format.bits[component])),
            )
        }))
    }

    /// Each component takes the first channel that would show it.
    pub fn store(self, address: u64, texel: Texel, around: &mut Surroundings) -> Result<(), Fault> {
        let (format, mut dwords) = (self.format, [Word::default(); 4]);
        for component in 0..4 {
            if let Some(channel) =
                (0..4).find(|&channel| self.component(channel) == Some(component))
            {
                let (start, word) = (
                    format.start(component),
                    format.encode(component, texel[channel]),
                );
                let dword = &mut dwords[start as usize / 32];
                *dword = dword.insert(
                    word.map(|bits| bits << (start % 32)),
                    low_bits(format.bits[component]) << (start % 32),
                );
            }
        }
        store_dwords(address, format.bytes(), &dwords, around)
    }
}

pub(super) fn store_dwords(
    address: u64,
    bytes: u32,
    dwords: &[Word],
    around: &mut Surroundings,
) -> Result<(), Fault> {
    let (region, at) = around.memory.for_store(address, bytes)?;
    for (&dword, offset) in dwords.iter().zip((0..bytes as usize).step_by(4)) {
        if dword.undefined != 0 && !around.launch.allow_undefined_stores {
            return Err(Fault::Undefined(Use::Store));
        }
        *around.changed |= region.store(at + offset, bytes.min(4) as usize, dword);
    }
    Ok(())
}

/// How an instruction's channels lie in its data registers.
#[derive(Clone, Copy)]
pub(super) struct Data {
    pub first: Storage,
    /// A bit for each channel that it has.
    pub channels: u8,
    pub is_d16: bool,
    /// Whether two channels of 16 bits share a register.
    pub is_packed: bool,
    /// Whether a store fills the other channels with its first, and not with zeros.
    pub repeats_first: bool,
}

impl Data {
    fn present(self) -> impl Iterator<Item = (usize, usize)> {
        (0..4)
            .filter(move |channel| self.channels >> channel & 1 != 0)
            .enumerate()
    }

    pub fn read(self, format: Format, registers: &Registers, lane: usize) -> Texel {
        let item = |item: usize| match (self.is_d16, self.is_packed) {
            (false, _) => registers.element(self.first, lane, item, 32),
            (true, is_packed) => format.widened(registers.element(
                self.first,
                lane,
                item << usize::from(!is_packed),
                16,
            )),
        };
        let mut texel = [if self.repeats_first {
            item(0)
        } else {
            Word::default()
        }; 4];
        self.present()
            .for_each(|(index, channel)| texel[channel] = item(index));
        texel
    }

    /// The half of a register that a d16 load has no channel for is undefined afterwards.
    pub fn write(self, format: Format, texel: Texel, registers: &mut Registers, lane: usize) {
        for (item, channel) in self.present() {
            if !self.is_d16 {
                registers.write_lane(self.first.dword(item), lane, texel[channel]);
                continue;
            }
            let item = item << usize::from(!self.is_packed);
            if item % 2 == 0 {
                registers.write_lane(
                    self.first.dword(item / 2),
                    lane,
                    Word::junk(0).map(|bits| bits & low_bits(32)),
                );
            }
            registers.write_element(self.first, lane, item, 16, format.narrowed(texel[channel]));
        }
    }
}
