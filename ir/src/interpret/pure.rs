//! Operations within one lane: the evaluator's results, and how undefined bits spread through them.

use smallvec::SmallVec;

use super::dispatch::Context;
use super::wave::{Frame, word_count};
use super::{FaultKind, Word, Words};
use crate::eval::{self, Format, Outcome};
use crate::{Flags, Inst, Op, Space, Type, Typing, Value};

/// A buffer pointer is its descriptor's four words, and then these.
pub(super) const OFFSET: usize = 4;
pub(super) const SCALAR_OFFSET: usize = 5;
pub(super) const INDEX: usize = 6;
pub(super) const BUFFER_WORDS: usize = 7;
/// The index of a pointer that has none.
pub(super) const NO_INDEX: u64 = u64::MAX;

pub(super) fn compute(
    context: &Context<'_>,
    frame: &Frame<'_>,
    value: Value,
    lane: usize,
    result: &mut Words,
) -> Result<(), FaultKind> {
    let function = frame.function;
    let (inst, operands) = (&function[value], function.operands(value));
    let operand = |index: usize| frame.get(operands[index], lane);
    let from = operands
        .first()
        .map_or(Type::VOID, |&first| function.ty(first));
    let unknown = || std::iter::repeat_n(Word::unknown(inst.ty), word_count(inst.ty));
    match inst.op {
        Op::Freeze | Op::Opaque => result.extend_from_slice(operand(0)),
        Op::Select => match operand(0)[0].defined() {
            Some(cond) => result.extend_from_slice(operand(2 - cond as usize)),
            None => result.extend(unknown()),
        },
        Op::Build => (0..operands.len()).for_each(|index| result.extend_from_slice(operand(index))),
        Op::Extract => {
            result.extend_from_slice(&operand(0)[inst.imm() as usize..][..word_count(inst.ty)])
        }
        Op::Bitcast => regroup(operand(0), from.lane_bits(), inst.ty.lane_bits(), result),
        Op::CallResult => {
            let earlier = &context.module.functions[function[operands[0]].callee()].results
                [..inst.imm() as usize];
            let start: usize = earlier.iter().copied().map(word_count).sum();
            result.extend_from_slice(&operand(0)[start..][..word_count(inst.ty)]);
        }
        Op::BufferPtr => {
            result.extend_from_slice(operand(0));
            result.extend([operand(1)[0], Word::known(0), Word::known(NO_INDEX)]);
        }
        Op::PtrAdd | Op::BufferScalarOffset | Op::BufferIndex
            if inst.ty.space() == Some(Space::Buffer) =>
        {
            result.extend_from_slice(operand(0));
            match inst.op {
                Op::PtrAdd => result[OFFSET] = add_32(result[OFFSET], operand(1)[0]),
                Op::BufferScalarOffset => result[SCALAR_OFFSET] = operand(1)[0],
                _ => result[INDEX] = operand(1)[0],
            }
        }
        Op::BufferDescriptor => {
            result.extend(operand(0)[..OFFSET].iter().map(|word| word.map(low_32)))
        }
        Op::BufferOffset => result.push(operand(0)[OFFSET].map(low_32)),
        Op::MaskCountLo | Op::MaskCountHi => {
            let below =
                low_32(((1 << lane) - 1) >> if inst.op == Op::MaskCountHi { 32 } else { 0 });
            let count = operand(0)[0].map(|mask| mask & below).defined();
            let count = count.map_or(Word::unknown(inst.ty), |mask| {
                Word::known(mask.count_ones().into())
            });
            result.push(add_32(count, operand(1)[0]));
        }
        Op::IsLocal | Op::IsPrivate => {
            let space = if inst.op == Op::IsLocal {
                Space::Local
            } else {
                Space::Private
            };
            let holds = operand(0)[0]
                .defined()
                .map(|address| address >> 32 == context.aperture(space));
            result.push(holds.map_or(Word::unknown(inst.ty), |holds| Word::known(holds.into())));
        }
        Op::SpaceCast => result.push(cast_space(context, inst, from, operand(0)[0])),
        Op::Native
            if operands
                .iter()
                .chain([&value])
                .any(|&each| function.ty(each).bits() > 64) =>
        {
            return Err(FaultKind::TargetDependent(inst.op.name()));
        }
        _ if matches!(inst.op.typing(), Typing::Fixed(..)) || inst.op == Op::Native => {
            let packed = operands
                .iter()
                .map(|&each| pack(frame.get(each, lane), function.ty(each).lane_bits()));
            let word = scalar(
                context,
                inst,
                from,
                &packed.collect::<SmallVec<[Word; 4]>>(),
            )?;
            regroup(&[word], inst.ty.bits(), inst.ty.lane_bits(), result);
        }
        _ => {
            for part in 0..inst.ty.lanes() as usize {
                let mut words = [Word::default(); 4];
                (0..operands.len()).for_each(|index| words[index] = operand(index)[part]);
                result.push(scalar(
                    context,
                    inst,
                    from.lane_type(),
                    &words[..operands.len()],
                )?);
            }
        }
    }
    Ok(())
}

fn low_32(bits: u64) -> u64 {
    bits & 0xffff_ffff
}

/// An undefined bit spoils those above it in a sum or a product.
fn carried(undefined: u64) -> u64 {
    undefined | undefined.wrapping_neg()
}

fn add_32(a: Word, b: Word) -> Word {
    Word {
        bits: a.bits.wrapping_add(b.bits),
        undefined: carried(a.undefined | b.undefined),
    }
    .map(low_32)
}

/// Joins lanes of `width` bits that fit one word.
pub(super) fn pack(words: &[Word], width: u32) -> Word {
    words
        .iter()
        .zip((0..).step_by(width as usize))
        .fold(Word::default(), |whole, (word, shift)| Word {
            bits: whole.bits | word.bits << shift,
            undefined: whole.undefined | word.undefined << shift,
        })
}

/// The same bits in lanes of another width.
pub(super) fn regroup(words: &[Word], from: u32, to: u32, result: &mut Words) {
    if to >= from {
        result.extend(
            words
                .chunks((to / from) as usize)
                .map(|parts| pack(parts, from)),
        );
    } else {
        for word in words {
            result.extend(
                (0..from)
                    .step_by(to as usize)
                    .map(|at| word.map(|x| x >> at & ((1 << to) - 1))),
            );
        }
    }
}

fn cast_space(context: &Context<'_>, inst: &Inst, from: Type, pointer: Word) -> Word {
    let address = pointer
        .defined()
        .filter(|&address| !eval::breaks_facts(inst, from, &[address], 0));
    let (Some(address), Some(source), Some(target)) = (address, from.space(), inst.ty.space())
    else {
        return Word::unknown(inst.ty);
    };
    if inst.ty.bits() < from.bits() && address != 0 && address >> 32 != context.aperture(target) {
        return Word::unknown(inst.ty);
    }
    Word::known(
        eval::fold(inst, from, &[address], context.modes)
            .unwrap_or(context.aperture(source) << 32 | address),
    )
}

/// Whether a float is a NaN, whatever its undefined bits are.
pub(super) fn is_surely_nan(format: Format, word: Word) -> bool {
    format.is_nan(word.bits & !word.undefined)
}

/// The bits that are open in a NaN that arithmetic produces.
pub(super) fn open_bits_of_nan(format: Format) -> u64 {
    format.sign_bit() | (format.quiet_bit() - 1)
}

fn scalar(
    context: &Context<'_>,
    inst: &Inst,
    from: Type,
    words: &[Word],
) -> Result<Word, FaultKind> {
    let ty = if matches!(inst.op.typing(), Typing::Fixed(..)) {
        inst.ty
    } else {
        inst.ty.lane_type()
    };
    let all = u64::MAX >> (64 - ty.bits());
    let mut bits = [0; 4];
    bits.iter_mut()
        .zip(words)
        .for_each(|(bits, word)| *bits = word.bits);
    let operands = &bits[..words.len()];
    let (mut bits, is_exact) = match eval::evaluate(inst, from, operands, context.modes) {
        Outcome::Exact(bits) => (bits, true),
        Outcome::Approximate(bits) => (bits, false),
        Outcome::Arbitrary => {
            return Ok(Word {
                bits: 0,
                undefined: all,
            });
        }
        Outcome::Unknown => return Err(FaultKind::TargetDependent(inst.op.name())),
    };
    let mut undefined = if words.iter().any(|word| word.undefined != 0) {
        spread(inst, from, words)
    } else {
        0
    };
    if !inst.flags.is_empty() && eval::breaks_facts(inst, from, operands, bits)
        || context.launch.strict && (!is_exact || is_relaxed(inst, operands, bits))
    {
        undefined = all;
    }
    let opens_nans =
        context.launch.strict && !matches!(inst.op, Op::FNeg | Op::FAbs | Op::CopySign);
    if let Some(format) = Format::of(ty).filter(|_| opens_nans) {
        for at in (0..ty.bits())
            .step_by(ty.lane_bits() as usize)
            .filter(move |at| format.is_nan(bits >> at))
        {
            bits |= format.quiet_bit() << at;
            undefined |= open_bits_of_nan(format) << at;
        }
    }
    Ok(Word {
        bits,
        undefined: undefined & all,
    })
}

/// Whether the flags of a float operation allow another result.
fn is_relaxed(inst: &Inst, operands: &[u64], result: u64) -> bool {
    let Some(format) = Format::of(inst.ty).filter(|_| !matches!(inst.op, Op::SToF | Op::UToF))
    else {
        return false;
    };
    let has_zero = format.is_zero(result) || inst.op == Op::FDiv && format.is_zero(operands[1]);
    inst.flags
        .intersects(!(Flags::NO_NANS | Flags::NO_INFS | Flags::NO_SIGNED_ZEROS))
        || inst.flags.contains(Flags::NO_SIGNED_ZEROS) && has_zero
}

/// The bits of a result that the undefined bits of its operands may reach.
fn spread(inst: &Inst, from: Type, words: &[Word]) -> u64 {
    let (a, b) = (words[0], words.get(1).copied().unwrap_or_default());
    let sign = Format::of(from).map_or(0, Format::sign_bit);
    let either = a.undefined | b.undefined;
    match inst.op {
        Op::And => either & (a.bits | a.undefined) & (b.bits | b.undefined),
        Op::Or => either & (!a.bits | a.undefined) & (!b.bits | b.undefined),
        Op::Xor | Op::Trunc | Op::ZExt | Op::FNeg => either,
        Op::SExt => from.sign_extend(either) as u64,
        Op::Add | Op::Sub | Op::Mul | Op::PtrAdd => carried(either),
        Op::Shl if b.undefined == 0 => a.undefined << b.bits,
        Op::LShr if b.undefined == 0 => a.undefined >> b.bits,
        Op::AShr if b.undefined == 0 => (from.sign_extend(a.undefined) >> b.bits) as u64,
        Op::FAbs => either & !sign,
        Op::CopySign => a.undefined & !sign | b.undefined & sign,
        _ => {
            let floats = if matches!(inst.op, Op::Ldexp | Op::FClass | Op::PackU8) {
                1
            } else {
                words.len()
            };
            let is_harmless = |(index, &word): (usize, &Word)| {
                word.undefined == 0
                    || index < floats && Format::of(from).is_some_and(|f| is_surely_nan(f, word))
            };
            if words.iter().enumerate().all(is_harmless) {
                0
            } else {
                u64::MAX
            }
        }
    }
}
