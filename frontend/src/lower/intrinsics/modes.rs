//! The intrinsics for the floating-point environment, which is in the MODE register.

use rgcn_gpus::Generation;
use rgcn_ir::{IntCond, NativeKind, Op, Type, Value};

use super::library::Rounding;
use super::{Call, Handler, Lowerer, Parts};
use crate::fault::{Result, bail, shown};

const fn field(register: u32, bits: u32) -> u32 {
    register | (bits - 1) << 11
}

/// Two bits for `f32`, then two for the other types.
const ROUNDING: u32 = field(1, 4);
const MODES: u32 = field(1, 23);
const EXCEPTIONS: u32 = field(3, 5);

/// C's `FLT_ROUNDS` has 0 to 3 for both fields alike. LLVM goes on at 8 with the mixed ones, and
/// here those are 4 less, so that each takes four bits.
const fn rounding_code(fields: u64) -> u64 {
    let (single, others) = (fields & 3, fields >> 2);
    if single == others {
        (single + 1) % 4
    } else {
        4 + 3 * single + others - (others > single) as u64
    }
}

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"get.rounding" | b"flt.rounds" => |l, c| l.get_rounding(c),
        b"set.rounding" => |l, c| l.set_rounding(c),
        b"fptrunc.round" => |l, c| l.round_float(c),
        b"get.fpmode" => |l, c| {
            let has_f16_overflow = l.linker.options.target.generation() >= Generation::Gfx9;
            let register = l.command(NativeKind::SGetregB32, field(1, 24), &[]);
            let known = 0x7_f3ff | u64::from(has_f16_overflow) << 23;
            let modes = l.code.binary_const(Op::And, register, known);
            l.finish(c, modes)
        },
        b"get.fpenv" => |l, c| {
            let halves =
                [MODES, EXCEPTIONS].map(|field| l.command(NativeKind::SGetregB32, field, &[]));
            let pair = l
                .code
                .builder
                .op(Op::Build, Type::I32.with_lanes(2), &halves);
            let environment = l.code.bitcast(pair, Type::I64);
            l.finish(c, environment)
        },
        b"set.fpenv" => |l, c| {
            let [environment] = l.args(c)?;
            let environment = l.typed(c, environment, Type::I64)?;
            let pair = l.code.bitcast(environment, Type::I32.with_lanes(2));
            for (half, field) in (0..).zip([MODES, EXCEPTIONS]) {
                let bits = l.code.builder.extract(pair, half);
                l.command(NativeKind::SSetregB32, field, &[bits]);
            }
            l.nothing(c)
        },
        _ => return None,
    })
}

impl Lowerer<'_> {
    /// Another object may have set the mode. Code that reads it is not taken to have the default.
    pub(super) fn expect_any_rounding(&mut self) {
        if !std::mem::replace(&mut self.reads_rounding, true) {
            self.command(NativeKind::SGetregB32, ROUNDING, &[]);
        }
    }

    fn get_rounding(&mut self, call: &Call<'_>) -> Result<Parts> {
        let table = (0..16).fold(0, |table, fields| {
            table | rounding_code(fields) << (4 * fields)
        });
        let fields = self.command(NativeKind::SGetregB32, ROUNDING, &[]);
        let code = self.nibble(table, fields);
        let is_standard = self.code.icmp_const(IntCond::Ult, code, 4);
        let mixed = self.code.binary_const(Op::Add, code, 4);
        let code = self.code.select(is_standard, code, mixed);
        self.finish(call, code)
    }

    fn set_rounding(&mut self, call: &Call<'_>) -> Result<Parts> {
        let table = (0..16).fold(0, |table, fields| {
            table | fields << (4 * rounding_code(fields))
        });
        let [code] = self.args(call)?;
        let code = self.typed(call, code, Type::I32)?;
        let mixed = self.code.binary_const(Op::Sub, code, 4);
        let code = self.code.same(Op::UMin, &[code, mixed]);
        let fields = self.nibble(table, code);
        self.command(NativeKind::SSetregB32, ROUNDING, &[fields]);
        self.nothing(call)
    }

    /// It converts and then corrects the result, so it needs no change of mode.
    fn round_float(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [value, direction] = self.args(call)?;
        let rounding = match self.text_argument(call, direction)? {
            b"round.tonearest" => Rounding::Nearest,
            b"round.towardzero" => Rounding::TowardZero,
            b"round.upward" => Rounding::Up,
            b"round.downward" => Rounding::Down,
            word => bail!(self.at, "`@{}` cannot `{}`", shown(call.name), shown(word)),
        };
        let (from, to) = (self.type_of(value), call.inst.ty);
        self.require(
            call,
            self.is_float(from) && self.is_float(to) && self.same_lanes(from, to),
        )?;
        let (value, to) = (
            self.operand(value)?,
            self.single_type(call, to)?.lane_type(),
        );
        Ok(self.each_lane(&[value], |code, lane| {
            code.round_float(lane[0], to, rounding)
        }))
    }

    fn nibble(&mut self, table: u64, index: Value) -> Value {
        let code = &mut self.code;
        let index = code.binary_const(Op::And, index, 15);
        let start = code.binary_const(Op::Shl, index, 2);
        let (table, start) = (
            code.constant(Type::I64, table),
            code.resize(start, Type::I64, false),
        );
        let rest = code.binary(Op::LShr, table, start);
        let rest = code.resize(rest, Type::I32, false);
        code.binary_const(Op::And, rest, 15)
    }
}
