//! Moves between lanes and between registers that are not arithmetic.

use rgcn_gpus::Generation;
use rgcn_isa::{Inst, Modifiers, Opcode};

use crate::Fault;
use crate::registers::{Layout, Registers, Storage, lanes_in};
use crate::report::Outcome;
use crate::shadow::Word;

pub(crate) fn handles(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        VReadlaneB32
            | VReadfirstlaneB32
            | VWritelaneB32
            | VSwapB32
            | VSwapB16
            | DsSwizzleB32
            | DsPermuteB32
            | DsBpermuteB32
            | DsBpermuteFiB32
    ) || opcode.name().starts_with("v_permlane")
}

pub(crate) fn run(inst: &Inst, layout: &Layout, registers: &mut Registers) -> Outcome {
    use Opcode::*;
    let [result, other] = inst.defs.map(|def| layout.place(def));
    let [a, b] = [0, 1].map(|position| layout.place(inst.srcs[position]));
    let (exec, last_lane) = (registers.exec(), layout.target.wave_size() as usize - 1);
    match inst.opcode {
        VReadfirstlaneB32 => {
            let word = registers.read(a, exec.trailing_zeros() as usize % 64);
            registers.write_scalar(
                result,
                if exec == 0 {
                    Word::junk(word.bits)
                } else {
                    word
                },
            )?;
        }
        VReadlaneB32 => {
            let lane = registers.read(b, 0).map(|bits| bits & last_lane as u64);
            registers.write_scalar(
                result,
                chosen_by(lane, registers.read(a, lane.bits as usize)),
            )?;
        }
        VWritelaneB32 => {
            let lane = registers.require(b, crate::Use::Control)? as usize & last_lane;
            registers.write_lane(result, lane, registers.read(a, 0));
        }
        VSwapB32 | VSwapB16 => swap(inst, [result, other], registers),
        VPermlane16SwapB32 | VPermlane32SwapB32 => {
            let distance = if inst.opcode == VPermlane16SwapB32 {
                16
            } else {
                32
            };
            let (first, second) = (all_lanes(registers, result), all_lanes(registers, other));
            for lane in lanes_in(exec) {
                let (place, from) = if lane & distance == 0 {
                    (other, &first)
                } else {
                    (result, &second)
                };
                registers.write_lane(place, lane, from[lane ^ distance]);
            }
        }
        VPermlane64B32 if last_lane < 32 => {}
        DsPermuteB32 => {
            let mut received = [Word::default(); 64];
            for lane in lanes_in(exec) {
                let to = permuted_lane(inst, layout, registers.read(a, lane), lane);
                received[to.bits as usize] = chosen_by(to, registers.read(b, lane));
            }
            lanes_in(exec).for_each(|lane| registers.write_lane(result, lane, received[lane]));
        }
        _ => gather(inst, layout, registers)?,
    }
    Ok(())
}

fn all_lanes(registers: &Registers, place: Storage) -> [Word; 64] {
    std::array::from_fn(|lane| registers.read(place, lane))
}

fn chosen_by(lane: Word, word: Word) -> Word {
    if lane.undefined == 0 {
        word
    } else {
        Word::junk(word.bits)
    }
}

fn swap(inst: &Inst, places: [Storage; 2], registers: &mut Registers) {
    let half = |bit: u8| if inst.mods.op_sel & bit != 0 { 16 } else { 0 };
    let (mask, shifts) = if inst.opcode == Opcode::VSwapB16 {
        (0xffff, [half(Modifiers::DST_HIGH), half(1)])
    } else {
        (!0, [0, 0])
    };
    for lane in lanes_in(registers.exec()) {
        let old = places.map(|place| registers.read(place, lane));
        for (to, from) in [(0, 1), (1, 0)] {
            let moved = old[from].map(|bits| bits >> shifts[from] << shifts[to]);
            registers.write_lane(
                places[to],
                lane,
                registers
                    .read(places[to], lane)
                    .insert(moved, mask << shifts[to]),
            );
        }
    }
}

/// The instructions in which each active lane reads one other.
fn gather(inst: &Inst, layout: &Layout, registers: &mut Registers) -> Outcome {
    use Opcode::*;
    let [a, b, c] = [0, 1, 2].map(|position| layout.place(inst.srcs[position]));
    let values = all_lanes(
        registers,
        if matches!(inst.opcode, DsBpermuteB32 | DsBpermuteFiB32) {
            b
        } else {
            a
        },
    );
    let (fetches_inactive, zero_if_inactive) = match inst.opcode {
        VPermlane64B32 | DsBpermuteFiB32 => (true, false),
        DsSwizzleB32 | DsBpermuteB32 => (false, true),
        _ => (inst.mods.op_sel & 1 != 0, inst.mods.op_sel & 2 != 0),
    };
    let (exec, result) = (registers.exec(), layout.place(inst.defs[0]));
    for lane in lanes_in(exec) {
        let crosses = matches!(inst.opcode, VPermlanex16B32 | VPermlanex16VarB32);
        let in_row = |column: Word| {
            Word::defined(lane as u64 ^ if crosses { 16 } else { 0 }).insert(column, 15)
        };
        let from = match inst.opcode {
            VPermlane64B32 => Word::defined(lane as u64 ^ 32),
            VPermlane16B32 | VPermlanex16B32 => in_row(
                registers
                    .read(b, 0)
                    .join(registers.read(c, 0))
                    .map(|bits| bits >> (4 * (lane % 16))),
            ),
            VPermlane16VarB32 | VPermlanex16VarB32 => in_row(registers.read(b, lane)),
            DsSwizzleB32 => {
                Word::defined(swizzled_lane(inst.mods.offset() as u16, lane as u16, layout).into())
            }
            DsBpermuteB32 | DsBpermuteFiB32 => {
                permuted_lane(inst, layout, registers.read(a, lane), lane)
            }
            opcode => return Err(Fault::Unsupported(opcode.name().to_owned()).into()),
        };
        if fetches_inactive || exec >> from.bits & 1 != 0 {
            registers.write_lane(result, lane, chosen_by(from, values[from.bits as usize]));
        } else if zero_if_inactive {
            registers.write_lane(result, lane, chosen_by(from, Word::default()));
        }
    }
    Ok(())
}

/// gfx10 and gfx11 permute each half of a wave of 64 by itself.
fn permuted_lane(inst: &Inst, layout: &Layout, address: Word, lane: usize) -> Word {
    let halves = matches!(
        layout.target.generation(),
        Generation::Gfx10 | Generation::Gfx11
    );
    let reach = if halves {
        32
    } else {
        layout.target.wave_size()
    };
    let address = Word {
        bits: address.bits + inst.mods.offset() as u64,
        ..address
    };
    Word::defined(lane as u64).insert(address.map(|bits| bits >> 2), u64::from(reach) - 1)
}

fn swizzled_lane(pattern: u16, lane: u16, layout: &Layout) -> u16 {
    let (own, low, middle, high) = (
        lane & 31,
        pattern & 31,
        pattern >> 5 & 31,
        pattern >> 10 & 31,
    );
    let has_fft_and_rotate = layout.target.generation() >= Generation::Gfx9;
    let from = match pattern {
        0..0x8000 => (own & low | middle) ^ high,
        0xe000.. if has_fft_and_rotate => own.reverse_bits() >> 11 >> low.count_ones() | own & low,
        0xc000.. if has_fft_and_rotate => {
            let rotated = if high & 1 != 0 {
                own.wrapping_sub(middle)
            } else {
                own + middle
            };
            own & low | rotated & !low
        }
        _ => own & !3 | pattern >> (2 * (own & 3)) & 3,
    };
    lane & 32 | from & 31
}
