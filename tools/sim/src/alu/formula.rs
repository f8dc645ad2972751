//! An arithmetic instruction as a function from the bits of its sources to those of its result.

use rgcn_gpus::Target;
use rgcn_isa::{Format as Encoding, Inst, Modifiers, Opcode, OutputModifier};

use super::convert::{self, Conversion, Elements};
use super::operation::{self, Context, Denormals, Flag, Function, Name, Operation, Type};
use super::{floating, integer};
use crate::Fault;
use crate::float::{Format, quieted};
use crate::mode::Mode;
use crate::rounding::Rounding;
use crate::shadow::{low_bits, sign_extend};

/// How an element is cut out of a source.
#[derive(Clone, Copy)]
struct Read {
    source: u8,
    shift: u8,
    /// The width of SDWA's field, and whether its sign is extended.
    field: Option<(u8, bool)>,
    /// The bits that `abs` clears and that `neg` then flips.
    clear: u64,
    flip: u64,
}

impl Read {
    const ZERO: Read = Read {
        source: 0,
        shift: 0,
        field: None,
        clear: !0,
        flip: 0,
    };

    fn new(source: usize, shift: u32) -> Read {
        Read {
            source: source as u8,
            shift: shift as u8,
            field: None,
            clear: 0,
            flip: 0,
        }
    }

    /// The usual `op_sel`, SDWA, `abs` and `neg` of a source.
    fn modified(inst: &Inst, source: usize, ty: Type) -> Read {
        let set = |mask: u8| u64::from(mask >> source & 1);
        let high = inst.src_type(source).is_16_bit() && set(inst.mods.op_sel) != 0;
        let mut read = Read::new(source, if high { 16 } else { 0 });
        if let Some(sdwa) = inst.mods.sdwa().filter(|_| source < 2) {
            let (shift, bits) = sdwa.src[source].field();
            (read.shift, read.field) = (shift as u8, Some((bits as u8, sdwa.sign_extend[source])));
        }
        let sign = ty.bits() - 1;
        Read {
            clear: set(inst.mods.abs) << sign,
            flip: set(inst.mods.neg) << sign,
            ..read
        }
    }

    #[inline(always)]
    fn apply(&self, sources: &[u64; 3]) -> u64 {
        let bits = sources[usize::from(self.source)] >> self.shift;
        let bits = match self.field {
            None => bits,
            Some((width, true)) => sign_extend(bits, width.into()) as u64,
            Some((width, false)) => bits & low_bits(width.into()),
        };
        bits & !self.clear ^ self.flip
    }
}

#[derive(Clone)]
pub(super) struct Formula {
    operation: Operation,
    /// The elements for the low part of the result, and for the high part if there is one.
    low: [Read; 3],
    high: Option<[Read; 3]>,
    context: Context,
    clamp: bool,
    scale: Option<f64>,
    has_floats: bool,
    /// The format whose rounding mode the steps within the operation follow.
    working_format: Format,
    /// Where the result goes if the instruction itself says that it keeps the rest of the
    /// destination.
    pub result_shift: Option<u32>,
}

/// A formula under one setting of the MODE register.
pub(super) struct Evaluator<'a> {
    formula: &'a Formula,
    pub context: Context,
    /// The formats to flush the three sources and the result as.
    flush: [Option<Format>; 4],
    clamps_nan: bool,
    /// How the result is rounded, and whether FP16_OVFL applies.
    rounding: Rounding,
    saturates: bool,
}

impl Formula {
    /// `sources` is the number of sources that the operation gets, implicit ones included.
    pub fn new(
        inst: &Inst,
        mut name: Name,
        sources: usize,
        target: Target,
    ) -> Result<Formula, Fault> {
        let (opcode, mods) = (inst.opcode, inst.mods);
        let unsupported = || Fault::Unsupported(opcode.mnemonic(target).to_owned());
        let packed = name
            .stem
            .strip_prefix("pk_")
            .inspect(|&stem| name.stem = stem)
            .is_some();
        let conversion = convert::conversion(&name, mods, target);
        let operation = match &conversion {
            Some(conversion) => Some(conversion.operation),
            None if opcode.is_dot() => Some(integer::dot(&name)),
            None => operation::comparison(&name).or_else(|| match name.source() {
                Type::Float(_) => floating::operation(&name, target),
                _ => integer::operation(&name, opcode.is_salu()),
            }),
        };
        let operation = operation.ok_or_else(unsupported)?;
        let elements = [name.source(); 2];
        let mut formula = Formula {
            operation,
            low: [Read::ZERO; 3],
            high: None,
            context: Context {
                elements,
                immediate: mods.simm16() as u8,
                ieee: false,
                rounding: Rounding::NearestEven,
                result: operation.result.format(),
                perturb: None,
                lane: 0,
                vcc: false,
            },
            clamp: mods.clamp && !opcode.is_compare(),
            scale: match mods.omod {
                OutputModifier::None => None,
                OutputModifier::Mul2 => Some(2.0),
                OutputModifier::Mul4 => Some(4.0),
                OutputModifier::Div2 => Some(0.5),
            },
            has_floats: operation.sources[0]
                .format()
                .or(operation.result.format())
                .is_some(),
            working_format: (name.source().format())
                .filter(|_| !opcode.is_mix())
                .unwrap_or(Format::F32),
            result_shift: None,
        };
        if formula.clamp && matches!(operation.result, Type::Signed(64) | Type::U64) {
            return Err(Fault::Unsupported("clamping a 64-bit integer".to_owned()));
        }
        if opcode.is_mix() {
            formula.mix(opcode, mods);
        }
        for source in 0..sources {
            formula.low[source] = Read::modified(inst, source, formula.operation.sources[source]);
        }
        match conversion {
            Some(conversion) => formula.convert(inst, &conversion, sources),
            None if packed => formula.pack(inst, sources),
            None if opcode.is_dot() => formula.dot(inst, &name)?,
            None => {}
        }
        Ok(formula)
    }

    fn mix(&mut self, opcode: Opcode, mods: Modifiers) {
        let ty = |source: u8| {
            if mods.op_sel_hi >> source & 1 != 0 {
                Type::Float(Format::F16)
            } else {
                Type::F32
            }
        };
        self.operation.sources = [ty(0), ty(1), ty(2)];
        self.result_shift = match opcode {
            Opcode::VFmaMixloF16 | Opcode::VMadMixloF16 => Some(0),
            Opcode::VFmaMixhiF16 | Opcode::VMadMixhiF16 => Some(16),
            _ => None,
        };
    }

    fn pack(&mut self, inst: &Inst, sources: usize) {
        let mods = if inst.opcode.format() == Encoding::Vop3p {
            inst.mods
        } else {
            Modifiers::PACKED
        };
        let bits = self.operation.result.bits();
        let half = |source: usize, select: u8, negate: u8| Read {
            flip: u64::from(negate >> source & 1) << (bits - 1),
            ..Read::new(source, u32::from(select >> source & 1) * bits)
        };
        let mut high = [Read::ZERO; 3];
        for (source, (low, high)) in self.low.iter_mut().zip(&mut high).enumerate().take(sources) {
            (*low, *high) = (
                half(source, mods.op_sel, mods.neg),
                half(source, mods.op_sel_hi, mods.abs),
            );
        }
        if inst.opcode == Opcode::VPkMovB32 {
            high[0] = half(1, mods.op_sel, mods.neg);
        }
        self.high = Some(high);
    }

    fn convert(&mut self, inst: &Inst, conversion: &Conversion, sources: usize) {
        if let Some(shift) = conversion.source_shift {
            let first = &mut self.low[0];
            match first.field {
                // `v_cvt_f32_ubyte1` and its kin take their byte from what SDWA has selected.
                Some((width, signed)) if u32::from(width) > shift => {
                    (first.shift, first.field) = (
                        first.shift + shift as u8,
                        Some((width - shift as u8, signed)),
                    );
                }
                Some(_) => *first = Read::ZERO,
                None => first.shift = shift as u8,
            }
        }
        self.result_shift = conversion.result_shift;
        let element = self.operation.sources[0];
        match conversion.elements {
            Elements::One => {}
            Elements::Adjacent => {
                let mut high = self.low;
                high[0].shift += element.bits() as u8;
                self.high = Some(high);
            }
            Elements::TwoSources => {
                let extra = if sources > 2 {
                    Read::modified(inst, 2, self.operation.sources[1])
                } else {
                    Read::ZERO
                };
                self.low = [self.low[0], extra, Read::ZERO];
                self.high = Some([Read::modified(inst, 1, element), extra, Read::ZERO]);
            }
        }
    }

    fn dot(&mut self, inst: &Inst, name: &Name) -> Result<(), Fault> {
        let mods = inst.mods;
        let is_vop3p = inst.opcode.format() == Encoding::Vop3p;
        if is_vop3p
            && name.source().bits() == 16
            && (mods.op_sel & 3 != 0 || mods.op_sel_hi & 3 != 3)
        {
            return Err(Fault::Unsupported("op_sel on a dot product".to_owned()));
        }
        self.context.elements[0] = name.types[1];
        for source in 0..2 {
            let set = |mask: u8| u64::from(mask >> source & 1);
            let (element, read) = (&mut self.context.elements[source], &mut self.low[source]);
            match *element {
                Type::Float(_) if is_vop3p => {
                    (read.clear, read.flip) = (0, set(mods.neg) << 15 | set(mods.abs) << 31)
                }
                Type::Float(_) => {
                    (read.clear, read.flip) =
                        (set(mods.abs) * 0x8000_8000, set(mods.neg) * 0x8000_8000)
                }
                _ if set(mods.neg) != 0 => {
                    (*element, read.flip) = (Type::Signed(element.bits() as u8), 0)
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The width of the whole result.
    pub fn result_bits(&self) -> u32 {
        self.operation.result.bits() << u32::from(self.high.is_some())
    }

    #[inline]
    pub fn evaluator(&self, mode: Mode, perturb: Option<u64>) -> Result<Evaluator<'_>, Fault> {
        let mut evaluator = Evaluator {
            formula: self,
            context: self.context,
            flush: [None; 4],
            clamps_nan: false,
            rounding: Rounding::NearestEven,
            saturates: false,
        };
        if self.has_floats {
            evaluator.follow(mode, perturb)?;
        }
        Ok(evaluator)
    }
}

impl Evaluator<'_> {
    fn follow(&mut self, mode: Mode, perturb: Option<u64>) -> Result<(), Fault> {
        let Operation {
            sources: [a, b, c],
            result,
            denormals,
            rounding,
            ..
        } = self.formula.operation;
        (self.context.ieee, self.context.perturb, self.clamps_nan) =
            (mode.ieee(), perturb, mode.dx10_clamp());
        self.context.rounding = rounding.unwrap_or(mode.rounding(self.formula.working_format));
        // LLVM steers the conversion from f64 to f32 with the field of f64.
        let steering = if a == Type::Float(Format::F64) {
            a
        } else {
            result
        };
        self.rounding = rounding.unwrap_or(mode.rounding(steering.format().unwrap_or(Format::F32)));
        self.saturates = mode.saturates();
        for (position, ty) in [a, b, c, result].into_iter().enumerate() {
            self.flush[position] = ty.format().filter(|&format| match denormals {
                Denormals::Keep => false,
                Denormals::Flush(always) if always == format => true,
                _ if position == 3 => mode.flushes_results(format),
                Denormals::KeepSources => false,
                _ => mode.flushes_sources(format),
            });
        }
        if self.formula.scale.is_some() && (mode.ieee() || self.flush[3].is_none()) {
            return Err(Fault::Illegal(
                "the hardware ignores omod in IEEE mode and with denormal results".to_owned(),
            ));
        }
        Ok(())
    }

    /// The bits of the result, and the flag.
    pub fn evaluate(&self, sources: [u64; 3]) -> [u64; 2] {
        let (mut result, flag) = self.element(&self.formula.low, &sources);
        if let Some(high) = &self.formula.high {
            result |= self.element(high, &sources).0 << self.formula.operation.result.bits();
        }
        [result, flag.into()]
    }

    #[inline]
    fn element(&self, reads: &[Read; 3], sources: &[u64; 3]) -> (u64, bool) {
        let operation = &self.formula.operation;
        let integer = |at: usize| operation.sources[at].integer(reads[at].apply(sources));
        let number = |at: usize| {
            let bits = reads[at].apply(sources);
            operation.sources[at].number(self.flush[at].map_or(bits, |format| format.flush(bits)))
        };
        match operation.function {
            Function::Int(function) => {
                let (a, b, c) = (integer(0), integer(1), integer(2));
                let exact = function(&self.context, a, b, c);
                let bits = match operation.result {
                    Type::Float(_) => self.narrow(f64::from_bits(exact as u64)),
                    ty => {
                        (if self.formula.clamp {
                            ty.saturate(exact)
                        } else {
                            exact
                        }) as u64
                            & low_bits(ty.bits())
                    }
                };
                let flag = match operation.flag {
                    Flag::Overflow => operation.result.integer(exact as u64) != exact,
                    Flag::Int(flag) => flag(a, b, c),
                    Flag::NonZero | Flag::Float(_) => bits != 0,
                };
                (bits, flag)
            }
            Function::Float(function) => {
                let (a, b, c) = (number(0), number(1), number(2));
                let bits = self.narrow(function(&self.context, a, b, c));
                (
                    bits,
                    if let Flag::Float(flag) = operation.flag {
                        flag(&self.context, a, b, c)
                    } else {
                        bits != 0
                    },
                )
            }
            Function::Compare(accepted) => {
                let order = match operation.sources[0] {
                    Type::Float(_) => number(0).partial_cmp(&number(1)),
                    Type::Signed(_) => Some(integer(0).cmp(&integer(1))),
                    Type::Unsigned(_) => Some((integer(0) as u64).cmp(&(integer(1) as u64))),
                };
                let holds = accepted >> order.map_or(3, |order| order as i8 + 1) & 1;
                (holds.into(), holds != 0)
            }
        }
    }

    fn narrow(&self, mut value: f64) -> u64 {
        let ty = self.formula.operation.result;
        let Type::Float(format) = ty else {
            return ty.saturate(value as i64) as u64 & low_bits(ty.bits());
        };
        if let Some(scale) = self.formula.scale {
            value = self.rounding.round(format, value) * scale + 0.0;
        }
        if self.formula.clamp {
            // The sum turns -0 into +0.
            value = if value.is_nan() && self.clamps_nan {
                0.0
            } else {
                value.clamp(0.0, 1.0) + 0.0
            };
        }
        if self.saturates {
            value = format.saturate(value);
        }
        let bits = self.rounding.encode(format, quieted(value));
        self.flush[3].map_or(bits, |format| format.flush(bits))
    }
}
