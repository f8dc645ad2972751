//! Arithmetic that no [`Formula`](super::formula::Formula) describes, since an operand has more
//! than 64 bits or each element has a random number of its own.

use rgcn_isa::{Inst, Opcode};

use super::convert::scale;
use super::integer::{differences, next_random};
use super::operation::Name;
use crate::Fault;
use crate::float::{Format, quieted};
use crate::registers::{Layout, Registers, Storage, lanes_in};
use crate::rounding::stochastic;
use crate::shadow::{Word, propagate};
use crate::wave::Wave;

#[derive(Clone)]
pub(crate) enum WideAlu {
    Conversion(ScaledConversion),
    /// `v_mqsad_u32_u8`.
    MaskedSums {
        sources: [Storage; 3],
        result: Storage,
        clamp: bool,
    },
}

impl WideAlu {
    pub fn handles(opcode: Opcode) -> bool {
        let kind = opcode.name().strip_prefix("v_cvt_scalef32_");
        opcode == Opcode::VMqsadU32U8
            || kind.is_some_and(|kind| {
                ["sr_", "pk32", "2xpk16"]
                    .iter()
                    .any(|it| kind.starts_with(it))
            })
    }

    pub fn new(inst: &Inst, layout: &Layout) -> Result<WideAlu, Fault> {
        let sources = [0, 1, 2].map(|position| layout.place(inst.srcs[position]));
        let result = layout.place(inst.defs[0]);
        if inst.opcode == Opcode::VMqsadU32U8 {
            return Ok(WideAlu::MaskedSums {
                sources,
                result,
                clamp: inst.mods.clamp,
            });
        }
        let name = Name::parse(inst.opcode.name(), layout.target);
        let (from, to) = (name.source().format())
            .zip(name.result().format())
            .ok_or_else(|| Fault::Unsupported(inst.opcode.name().to_owned()))?;
        let has = |word| name.stem.split('_').any(|own| own == word);
        let count = match to.bits() {
            8 => 1,
            4 => 2,
            _ => 32,
        };
        let (mods, is_single) = (inst.mods, count == 1);
        Ok(WideAlu::Conversion(ScaledConversion {
            from,
            to,
            count,
            elements: [sources[0], sources[usize::from(has("2xpk16"))]],
            is_interleaved: has("2xpk16"),
            first_source: usize::from(is_single && from.bits() == 16 && mods.op_sel & 1 != 0),
            abs: mods.abs & 1 != 0,
            neg: mods.neg & 1 != 0,
            seed: has("sr").then_some(sources[1]),
            scale: sources[1 + usize::from(has("sr") || has("2xpk16"))],
            result,
            first_result: if count < 32 {
                count * usize::from(mods.op_sel >> 2 & 3)
            } else {
                0
            },
        }))
    }

    pub fn run(&self, wave: &mut Wave) {
        let (registers, saturates) = (&mut wave.registers, wave.mode.saturates());
        for lane in lanes_in(registers.exec()) {
            match self {
                WideAlu::Conversion(conversion) => conversion.run(registers, lane, saturates),
                &WideAlu::MaskedSums {
                    sources: [a, b, c],
                    result,
                    clamp,
                } => {
                    let limit = if clamp { u32::MAX.into() } else { i64::MAX };
                    for at in 0..4 {
                        let sources = [a, b, c.dword(at)].map(|place| registers.read(place, lane));
                        let [sum, _] = propagate(sources, &|[a, b, c]| {
                            let sum =
                                differences(8, a as i64 >> (8 * at), b as i64, true) + c as i64;
                            [sum.min(limit) as u64, 0]
                        });
                        registers.write_lane(result.dword(at), lane, sum);
                    }
                }
            }
        }
    }
}

/// gfx950's conversions of 32 elements, and those that round stochastically.
#[derive(Clone)]
pub(crate) struct ScaledConversion {
    from: Format,
    to: Format,
    count: usize,
    /// The sources of the even and of the odd elements, which differ if `is_interleaved`.
    elements: [Storage; 2],
    is_interleaved: bool,
    /// The numbers of the first elements within their registers.
    first_source: usize,
    first_result: usize,
    abs: bool,
    neg: bool,
    seed: Option<Storage>,
    scale: Storage,
    result: Storage,
}

impl ScaledConversion {
    fn run(&self, registers: &mut Registers, lane: usize, saturates: bool) {
        let scale = registers.read(self.scale, lane);
        let seed = registers.read(self.seed.unwrap_or(Storage::NONE), lane);
        let mut results = [Word::default(); 32];
        for (at, result) in results[..self.count].iter_mut().enumerate() {
            let item = self.first_source + (at >> u32::from(self.is_interleaved));
            let element = registers.element(self.elements[at % 2], lane, item, self.from.bits());
            [*result, _] = propagate([element, scale, seed], &|[element, scale, seed]| {
                let random = (0..at).fold(seed as u32, |random, _| next_random(random));
                [self.convert(element, scale, random, saturates), 0]
            });
        }
        for (item, &result) in (self.first_result..).zip(&results[..self.count]) {
            registers.write_element(self.result, lane, item, self.to.bits(), result);
        }
    }

    fn convert(&self, element: u64, by: u64, random: u32, saturates: bool) -> u64 {
        let (from, to, by) = (self.from, self.to, scale(Format::F32.decode(by)));
        let (clear, flip) = (
            u64::from(self.abs) * from.sign(),
            u64::from(self.neg) * from.sign(),
        );
        let element = from.decode(element & !clear ^ flip);
        let mut value = if to.bits() < from.bits() {
            element / by
        } else {
            element * by
        };
        if self.seed.is_some() {
            value = stochastic(to, value, random);
        }
        to.encode(quieted(if saturates { to.saturate(value) } else { value }))
    }
}
