//! Moving data between registers and memory, once the addresses are known.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::{Format, Inst, MemoryKind, Opcode};

use super::Scratch;
use super::address::Sites;
use super::atomic::Atomic;
use super::lds_loads::Slots;
use super::rows::Rows;
use super::transpose::Transpose;
use crate::alu::{Name, Type};
use crate::memory::Cells;
use crate::races::{Stamp, Touch};
use crate::registers::{Layout, Registers, Storage, lanes_in};
use crate::report::{Outcome, Stop};
use crate::shadow::{Word, low_bits, propagate};
use crate::wave::{Surroundings, Wave};
use crate::{Fault, Space, Use};

#[derive(Clone)]
pub(super) struct Transfer {
    pub bytes: u32,
    /// The type of a value of fewer than 32 bits, and otherwise `u32`.
    element: Type,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    /// A d16 load fills the half at `half`. SRAM ECC may clear the other.
    Load {
        result: usize,
        half: Option<u32>,
        keeps_other_half: bool,
    },
    LoadToLds {
        offset: i32,
    },
    Transposed {
        transpose: Transpose,
        result: Storage,
    },
    /// Adds `step` for each active lane, and gives all of them the old value.
    Count {
        step: i32,
        result: Storage,
    },
    Store {
        data: usize,
        shift: u32,
    },
    Atomic {
        atomic: Atomic,
        operands: [Storage; 2],
        result: Storage,
    },
}

impl Transfer {
    /// `part` is 1 for the second access of a `2addr` instruction.
    pub fn new(inst: &Inst, part: usize, layout: &Layout) -> Result<Transfer, Fault> {
        let (opcode, target) = (inst.opcode, layout.target);
        let unsupported = || Fault::Unsupported(opcode.mnemonic(target).to_owned());
        let (whole, result) = (
            |bytes, kind| Transfer {
                bytes,
                element: Type::U32,
                kind,
            },
            layout.place(inst.defs[0]),
        );
        if let Some(transpose) = Transpose::of(opcode) {
            return Ok(whole(
                transpose.bytes,
                Kind::Transposed { transpose, result },
            ));
        }
        if matches!(opcode, Opcode::DsAppend | Opcode::DsConsume) {
            let step = if opcode == Opcode::DsAppend { 1 } else { -1 };
            return Ok(whole(4, Kind::Count { step, result }));
        }
        let has = |word| opcode.name().split('_').any(|own| own == word);
        let ty = opcode
            .name()
            .split('_')
            .find_map(|word| Type::parse(word, target));
        let ty = ty.ok_or_else(unsupported)?;
        let (mut bytes, shift) = (ty.bits() / 8, if has("hi") { 16 } else { 0 });
        let data = match opcode.format() {
            Format::Ds => 1 + part,
            Format::Mubuf => 3,
            _ => 2,
        };
        let kind = match opcode.memory().ok_or_else(unsupported)? {
            MemoryKind::Load if opcode.loads_to_lds() => Kind::LoadToLds {
                offset: inst.mods.offset(),
            },
            MemoryKind::Load => Kind::Load {
                result: layout.vector(inst.defs[0])? + part * bytes as usize / 4,
                half: has("d16").then_some(shift),
                keeps_other_half: target.d16_loads_keep_other_half(),
            },
            MemoryKind::Store => Kind::Store {
                data: layout.vector(inst.srcs[data])?,
                shift,
            },
            _ => {
                let atomic =
                    Atomic::new(&Name::parse(opcode.name(), target)).ok_or_else(unsupported)?;
                bytes = atomic.bytes();
                let value = |place, number: usize| match place {
                    Storage::Vector { index, .. } => Storage::Vector {
                        index: index + (number * bytes as usize / 4) as u16,
                        wide: bytes == 8,
                    },
                    absent => absent,
                };
                let first = layout.place(inst.srcs[data]);
                let second = match opcode.format() {
                    Format::Ds if !opcode.has_two_offsets() => layout.place(inst.srcs[2]),
                    _ if has("cmpswap") => value(first, 1),
                    _ => Storage::NONE,
                };
                Kind::Atomic {
                    atomic,
                    operands: [value(first, 0), second],
                    result: value(result, part),
                }
            }
        };
        Ok(Transfer {
            bytes,
            element: if bytes < 4 { ty } else { Type::U32 },
            kind,
        })
    }

    /// The lanes whose addresses count.
    #[inline]
    pub fn lanes(&self, registers: &Registers) -> Outcome<u64> {
        let exec = registers.exec();
        match self.kind {
            Kind::Transposed { .. } if exec != 0 && exec != registers.all_lanes => Err(
                Fault::Illegal("a transposing load needs every lane to be active".to_owned())
                    .into(),
            ),
            Kind::Transposed { transpose, .. } => Ok(exec & low_bits(transpose.lanes)),
            Kind::Count { .. } => Ok(exec & exec.wrapping_neg()),
            _ => Ok(exec),
        }
    }

    pub fn check_alignment(&self, sites: &Sites, target: Target) -> Outcome {
        let lanes = match self.kind {
            Kind::Atomic { .. } | Kind::Count { .. } => sites.lanes() & !sites.cut,
            Kind::Transposed { .. } if self.bytes == 8 => sites.local,
            _ if target.has(Feature::UnalignedLdsAndScratch) => 0,
            _ => sites.local | sites.private,
        };
        for lane in lanes_in(lanes) {
            let (space, address) = (sites.space(lane), sites.addresses[lane]);
            let alignment = if space == Space::Private {
                self.bytes.min(4)
            } else {
                self.bytes.next_power_of_two()
            };
            if address & u64::from(alignment - 1) != 0 {
                return Err(Stop::in_lane(
                    Fault::Misaligned {
                        space,
                        address,
                        alignment,
                    },
                    lane,
                ));
            }
        }
        Ok(())
    }

    /// Returns the LDS that it has loaded into.
    pub fn run(
        &self,
        sites: &Sites,
        wave: &mut Wave,
        around: &mut Surroundings,
    ) -> Outcome<Option<Slots>> {
        if sites.local != 0 && around.races.is_watching() {
            self.note_reads(sites, wave, around);
        }
        let mut rows = Rows::new();
        match self.kind {
            Kind::Load {
                result,
                half,
                keeps_other_half,
            } if rows.load(sites, &mut wave.scratch, around) => {
                let vectors =
                    &mut wave.registers.vectors[result..][..self.bytes.div_ceil(4) as usize];
                if self.bytes < 4 {
                    rows.extend(self.element);
                }
                match half {
                    None => rows.deliver(vectors, sites.lanes()),
                    Some(shift) => {
                        vectors[0].set_halves(&rows.0[0], shift, sites.lanes(), keeps_other_half)
                    }
                }
            }
            Kind::Store { data, shift }
                if rows.collect(&wave.registers.vectors[data..], sites, shift)
                    && rows.store(sites, wave.stamp(), &mut wave.scratch, around) => {}
            Kind::Transposed { transpose, result }
                if rows.load(sites, &mut wave.scratch, around)
                    && transpose.deal_rows(&rows, result, &mut wave.registers) => {}
            Kind::LoadToLds { offset } => return self.load_to_lds(offset, sites, wave, around),
            Kind::Transposed { transpose, result } if sites.lanes() != 0 => {
                let mut loaded = [[Word::default(); 4]; 64];
                for lane in lanes_in(sites.lanes()) {
                    loaded[lane] = (Site::of(sites, lane).load(&mut wave.scratch, around))
                        .map_err(|fault| Stop::in_lane(fault, lane))?;
                }
                transpose.deal(&loaded, result, &mut wave.registers);
            }
            _ => {
                for lane in lanes_in(sites.lanes()) {
                    self.run_lane(lane, sites, wave, around)
                        .map_err(|fault| Stop::in_lane(fault, lane))?;
                }
            }
        }
        Ok(None)
    }

    /// Stores are noted as they are made, since it matters whether they change anything.
    fn note_reads(&self, sites: &Sites, wave: &Wave, around: &mut Surroundings) {
        let touch = match self.kind {
            Kind::Load { .. } | Kind::Transposed { .. } => Touch::Load,
            Kind::Atomic { .. } | Kind::Count { .. } => Touch::Atomic,
            Kind::Store { .. } | Kind::LoadToLds { .. } => return,
        };
        let (stamp, races) = (wave.stamp(), &mut *around.races);
        let addresses = lanes_in(sites.local).map(|lane| sites.addresses[lane]);
        // Each of the common cases gets a loop of its own.
        match (self.bytes, touch) {
            (8, Touch::Load) => addresses.for_each(|at| races.touch(stamp, at, 8, Touch::Load)),
            (16, Touch::Load) => addresses.for_each(|at| races.touch(stamp, at, 16, Touch::Load)),
            (bytes, _) => addresses.for_each(|at| races.touch(stamp, at, bytes, touch)),
        }
    }

    fn run_lane(
        &self,
        lane: usize,
        sites: &Sites,
        wave: &mut Wave,
        around: &mut Surroundings,
    ) -> Result<(), Fault> {
        let (site, stamp) = (Site::of(sites, lane), wave.stamp());
        let (registers, dwords) = (&mut wave.registers, self.bytes.div_ceil(4) as usize);
        match self.kind {
            Kind::Load {
                result,
                half,
                keeps_other_half,
            } => {
                let words = site.load(&mut wave.scratch, around)?;
                for (vector, word) in registers.vectors[result..][..dwords].iter_mut().zip(words) {
                    let word = self.extend(word);
                    let rest = if keeps_other_half {
                        vector.get(lane)
                    } else {
                        Word::junk(0)
                    };
                    vector.set(
                        lane,
                        half.map_or(word, |shift| {
                            rest.insert(word.map(|bits| bits << shift), 0xffff << shift)
                        }),
                    );
                }
            }
            Kind::Store { data, shift } => {
                let mut words = [Word::default(); 4];
                for (word, vector) in words.iter_mut().zip(&registers.vectors[data..][..dwords]) {
                    *word = vector
                        .get(lane)
                        .map(|bits| bits >> shift & low_bits(self.element.bits()));
                }
                site.store(words, Some(stamp), &mut wave.scratch, around)?;
            }
            Kind::Atomic { result, .. } if site.bytes < self.bytes => {
                registers.write_lane(result, lane, Word::default())
            }
            Kind::Atomic {
                atomic,
                operands: [first, second],
                result,
            } => {
                if site.space == Space::Private && self.bytes == 8 {
                    return Err(Fault::Illegal(
                        "64-bit atomics do not work on scratch".to_owned(),
                    ));
                }
                let [low, high, ..] = site.load(&mut wave.scratch, around)?;
                let sources = [
                    low.join(high),
                    registers.read(first, lane),
                    registers.read(second, lane),
                ];
                let [new, _] = propagate(sources, &|sources| [atomic.apply(sources), 0]);
                let [low, high] = [0, 32].map(|shift| new.map(|bits| bits >> shift & low_bits(32)));
                site.store(
                    [low, high, Word::default(), Word::default()],
                    None,
                    &mut wave.scratch,
                    around,
                )?;
                registers.write_lane(result, lane, sources[0]);
            }
            Kind::Count { step, result } => {
                let (mut words, exec) = (site.load(&mut wave.scratch, around)?, registers.exec());
                lanes_in(exec).for_each(|lane| registers.write_lane(result, lane, words[0]));
                let change = step * exec.count_ones() as i32;
                [words[0], _] = propagate(
                    [words[0], Word::default(), Word::default()],
                    &|[old, ..]| [(old as u32).wrapping_add_signed(change).into(), 0],
                );
                site.store(words, None, &mut wave.scratch, around)?;
            }
            Kind::LoadToLds { .. } | Kind::Transposed { .. } => {}
        }
        Ok(())
    }

    fn extend(&self, word: Word) -> Word {
        word.map(|bits| self.element.integer(bits) as u32 as u64)
    }

    /// The lanes fill consecutive slots from M0.
    fn load_to_lds(
        &self,
        offset: i32,
        sites: &Sites,
        wave: &mut Wave,
        around: &mut Surroundings,
    ) -> Outcome<Option<Slots>> {
        if sites.lanes() == 0 {
            return Ok(None);
        }
        let m0 = wave.registers.require(Storage::M0, Use::Address)?;
        let base = (m0 & low_bits(18)).saturating_add_signed(offset.into());
        // The hardware drops what lies outside LDS, and Triton masks a wave's load that way.
        if m0 == i32::MAX as u64 {
            return Ok(None);
        }
        let (bytes, writer) = (self.bytes.max(4), Some(wave.stamp()));
        let slots = Slots {
            base,
            bytes,
            lanes: sites.lanes(),
        };
        let (mut rows, mut destinations) = (Rows::new(), Sites::new(bytes));
        destinations.local = slots.lanes;
        destinations.addresses = std::array::from_fn(|lane| slots.address(lane));
        if self.bytes >= 4
            && rows.load(sites, &mut wave.scratch, around)
            && rows.store(&destinations, wave.stamp(), &mut wave.scratch, around)
        {
            return Ok(Some(slots));
        }
        for lane in lanes_in(sites.lanes()) {
            let destination = Site {
                space: Space::Local,
                lane,
                address: slots.address(lane),
                bytes,
            };
            let words = Site::of(sites, lane).load(&mut wave.scratch, around);
            words
                .and_then(|words| {
                    destination.store(
                        words.map(|word| self.extend(word)),
                        writer,
                        &mut wave.scratch,
                        around,
                    )
                })
                .map_err(|fault| Stop::in_lane(fault, lane))?;
        }
        Ok(Some(slots))
    }
}

/// The memory that one lane touches.
struct Site {
    space: Space,
    lane: usize,
    address: u64,
    bytes: u32,
}

impl Site {
    fn of(sites: &Sites, lane: usize) -> Site {
        Site {
            space: sites.space(lane),
            lane,
            address: sites.addresses[lane],
            bytes: sites.bytes_of(lane),
        }
    }

    /// The offset and the size of each dword.
    fn dwords(&self) -> impl Iterator<Item = (usize, usize)> {
        let bytes = self.bytes as usize;
        (0..bytes.div_ceil(4)).map(move |dword| (4 * dword, bytes.min(4)))
    }

    #[cold]
    fn outside_lds(&self, lds: &Cells) -> Fault {
        let detail = format!(" ({} bytes)", lds.bytes.len());
        Fault::OutOfBounds {
            space: Space::Local,
            address: self.address,
            bytes: self.bytes,
            detail,
        }
    }

    fn load(&self, scratch: &mut Scratch, around: &mut Surroundings) -> Result<[Word; 4], Fault> {
        let mut words = [Word::default(); 4];
        let (cells, at) = match self.space {
            _ if self.bytes == 0 => return Ok(words),
            Space::Global => around
                .memory
                .for_load(self.address, self.bytes)
                .map(|(region, at)| (&region.cells, at))?,
            Space::Local if around.lds.can_load(self.address, self.bytes) => {
                (&*around.lds, self.address as usize)
            }
            Space::Local => return Err(self.outside_lds(around.lds)),
            Space::Private => {
                scratch.reach(self.address, self.bytes, around.junk)?;
                for (word, (offset, len)) in words.iter_mut().zip(self.dwords()) {
                    *word = scratch.read(self.lane, self.address as usize + offset, len);
                }
                return Ok(words);
            }
        };
        for (word, (offset, len)) in words.iter_mut().zip(self.dwords()) {
            *word = cells.read(at + offset, len);
        }
        Ok(words)
    }

    /// There is no `writer` if the store is part of an atomic update.
    fn store(
        &self,
        words: [Word; 4],
        writer: Option<Stamp>,
        scratch: &mut Scratch,
        around: &mut Surroundings,
    ) -> Result<(), Fault> {
        let (dwords, at) = (words.into_iter().zip(self.dwords()), self.address as usize);
        match self.space {
            _ if self.bytes == 0 => {}
            Space::Global => {
                let (region, at) = match writer {
                    Some(_) => around.memory.for_store(self.address, self.bytes)?,
                    None => around.memory.for_update(self.address, self.bytes)?,
                };
                for (word, (offset, len)) in dwords {
                    if word.undefined != 0 && !around.launch.allow_undefined_stores {
                        return Err(Fault::Undefined(Use::Store));
                    }
                    *around.changed |= region.store(at + offset, len, word);
                }
            }
            Space::Local if around.lds.holds(self.address, self.bytes) => {
                for (word, (offset, len)) in dwords {
                    let changed = around.lds.write(at + offset, len, word);
                    *around.changed |= changed;
                    if let Some(writer) = writer {
                        let touch = if changed { Touch::Store } else { Touch::Repeat };
                        around
                            .races
                            .touch(writer, (at + offset) as u64, len as u32, touch);
                    }
                }
            }
            Space::Local => return Err(self.outside_lds(around.lds)),
            Space::Private => {
                scratch.reach(self.address, self.bytes, around.junk)?;
                dwords.for_each(|(word, (offset, len))| {
                    *around.changed |= scratch.write(self.lane, at + offset, len, word)
                });
            }
        }
        Ok(())
    }
}
