//! Arithmetic in which each lane works alone, apart from DPP.

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::{Inst, Modifiers, Opcode, OperandType, SdwaUnused};

use super::dpp::{Fetch, Shuffle};
use super::fast::{Fast, Half};
use super::formula::Formula;
use super::operation::Name;
use crate::Fault;
use crate::registers::{Layout, Storage, lanes_in};
use crate::report::Outcome;
use crate::shadow::{Word, low_bits, propagate, sign_extend};
use crate::wave::Wave;

#[derive(Clone)]
pub(crate) struct VectorAlu {
    fast: Option<Fast>,
    formula: Formula,
    sources: [Storage; 3],
    /// Whether the third source is a lane mask.
    reads_mask: bool,
    /// VCC, for `v_div_fmas`.
    condition: Storage,
    shuffle: Option<Box<Shuffle>>,
    result: Storage,
    partial: Option<Partial>,
    /// The carry-out or the result of a comparison, and EXEC for `v_cmpx`.
    masks: [Storage; 2],
}

/// Where a result of fewer than 32 bits goes.
#[derive(Clone, Copy)]
struct Partial {
    shift: u32,
    bits: u32,
    rest: Rest,
}

/// What becomes of the rest of the register.
#[derive(Clone, Copy)]
enum Rest {
    Zero,
    Sign,
    Keep,
    Undefined,
}

impl Partial {
    fn of(inst: &Inst, formula: &Formula, target: Target) -> Option<Partial> {
        let bits = formula.result_bits();
        if let Some(sdwa) = inst.mods.sdwa().filter(|_| bits <= 32) {
            let (shift, bits) = sdwa.dst.field();
            let rest = match sdwa.unused {
                SdwaUnused::Pad => Rest::Zero,
                SdwaUnused::SignExtend => Rest::Sign,
                SdwaUnused::Preserve => Rest::Keep,
            };
            return Some(Partial { shift, bits, rest });
        }
        if let Some(shift) = formula.result_shift {
            return Some(Partial {
                shift,
                bits,
                rest: Rest::Keep,
            });
        }
        let rest = match inst.opcode {
            _ if target.has(Feature::KeepsHigh16Bits) || inst.opcode.has_op_sel(target) => {
                Rest::Keep
            }
            // The manual has these clear the high half on gfx9, but LLVM does not trust that.
            Opcode::VMacF16 | Opcode::VMadakF16 | Opcode::VMadmkF16
                if target.generation() == Generation::Gfx9 =>
            {
                Rest::Undefined
            }
            _ => Rest::Zero,
        };
        let shift = if inst.mods.op_sel & Modifiers::DST_HIGH != 0 {
            16
        } else {
            0
        };
        (bits == 16).then_some(Partial { shift, bits, rest })
    }

    fn merge(self, old: Word, result: Word) -> Word {
        let (placed, mask) = (
            result.map(|bits| bits << self.shift),
            low_bits(self.bits) << self.shift,
        );
        match self.rest {
            Rest::Zero => placed.map(|bits| bits & mask),
            Rest::Sign => placed.map(|bits| sign_extend(bits, self.shift + self.bits) as u64),
            Rest::Keep => old.insert(placed, mask),
            Rest::Undefined => Word::junk(!old.bits).insert(placed, mask),
        }
    }
}

impl VectorAlu {
    pub fn new(inst: &Inst, layout: &Layout) -> Result<VectorAlu, Fault> {
        let (opcode, target) = (inst.opcode, layout.target);
        let name = Name::parse(opcode.name(), target);
        let formula = Formula::new(inst, name, opcode.srcs().len().min(3), target)?;
        let [first, second] = inst.defs.map(|def| layout.place(def));
        let exec = if opcode.writes_exec() {
            layout.exec()
        } else {
            Storage::NONE
        };
        let (result, masks) = if opcode.is_compare() {
            (Storage::NONE, [first, exec])
        } else {
            (first, [second, exec])
        };
        let sources = [0, 1, 2].map(|position| layout.place(inst.srcs[position]));
        let partial = Partial::of(inst, &formula, target).filter(|_| !opcode.is_compare());
        let fast = |half| Fast::new(inst, sources, half, target);
        Ok(VectorAlu {
            fast: match partial {
                None | Some(Partial { bits: 32, .. }) => fast(None),
                Some(Partial {
                    shift,
                    bits: 16,
                    rest: Rest::Zero,
                }) => fast(Some(Half {
                    shift,
                    keeps: false,
                })),
                Some(Partial {
                    shift,
                    bits: 16,
                    rest: Rest::Keep,
                }) => fast(Some(Half { shift, keeps: true })),
                Some(_) => None,
            },
            sources,
            reads_mask: opcode.src(2).ty == OperandType::Mask,
            condition: if opcode.reads_vcc() {
                layout.vcc()
            } else {
                Storage::NONE
            },
            shuffle: Shuffle::new(inst.mods, target)?.map(Box::new),
            result,
            partial,
            masks,
            formula,
        })
    }

    #[inline]
    pub fn run(&self, wave: &mut Wave, perturb: Option<u64>) -> Outcome {
        let mask = match self
            .fast
            .as_ref()
            .and_then(|fast| fast.run(wave, self.result, perturb.is_some()))
        {
            Some(mask) => Word::defined(mask),
            None => self.run_each_lane(wave, perturb)?,
        };
        wave.registers.write_scalar(self.masks[0], mask)?;
        wave.registers.write_scalar(self.masks[1], mask)
    }

    /// Writes the result, and returns the flags of the active lanes.
    fn run_each_lane(&self, wave: &mut Wave, perturb: Option<u64>) -> Outcome<Word> {
        let mut evaluator = self.formula.evaluator(wave.mode, perturb)?;
        let registers = &mut wave.registers;
        let (exec, condition) = (registers.exec(), registers.read(self.condition, 0));
        let [a, b, c] = self.sources;
        // Other lanes read the first source, which may be the destination.
        let shuffled = self.shuffle.as_ref().map(|shuffle| {
            (
                shuffle,
                Vec::from_iter((0..64).map(|lane| registers.read(a, lane))),
            )
        });
        let mut flags = Word::default();
        for lane in lanes_in(exec) {
            let first = match &shuffled {
                None => registers.read(a, lane),
                Some((shuffle, values)) => match shuffle.fetch(lane, exec) {
                    Fetch::Lane(from) => values[from],
                    Fetch::Zero => Word::default(),
                    Fetch::Skip => continue,
                },
            };
            let third = registers.read(c, lane).map(|bits| {
                if self.reads_mask {
                    bits >> lane & 1
                } else {
                    bits
                }
            });
            (evaluator.context.lane, evaluator.context.vcc) =
                (lane as u8, condition.bits >> lane & 1 != 0);
            let [mut result, flag] =
                propagate([first, registers.read(b, lane), third], &|sources| {
                    evaluator.evaluate(sources)
                });
            if condition.undefined >> lane & 1 != 0 {
                result.undefined = !0;
            }
            if let Some(partial) = self.partial {
                result = partial.merge(registers.read(self.result, lane), result);
            }
            registers.write_lane(self.result, lane, result);
            flags = flags.insert(flag.map(|bit| bit << lane), 1 << lane);
        }
        Ok(flags)
    }

    /// Runs the halves of a VOPD instruction, each on the registers as they were before both.
    pub fn run_dual([x, y]: &[VectorAlu; 2], wave: &mut Wave, perturb: Option<u64>) -> Outcome {
        let (Storage::Vector { index, .. }, true) = (x.result, y.sources.contains(&x.result))
        else {
            return x.run(wave, perturb).and_then(|()| y.run(wave, perturb));
        };
        let mut other = wave.registers.vectors[usize::from(index)].clone();
        x.run(wave, perturb)?;
        std::mem::swap(&mut other, &mut wave.registers.vectors[usize::from(index)]);
        y.run(wave, perturb)?;
        wave.registers.vectors[usize::from(index)] = other;
        Ok(())
    }

    /// The same instruction without its fast path, and `None` if it has none.
    #[cfg(test)]
    pub fn without_fast_path(&self) -> Option<VectorAlu> {
        self.fast.as_ref().map(|_| VectorAlu {
            fast: None,
            ..self.clone()
        })
    }
}
