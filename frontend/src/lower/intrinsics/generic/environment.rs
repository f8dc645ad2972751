//! The intrinsics that ask about the compiler, the frame or the wave, and those that stop it.

use rgcn_ir::{Assembly, Op, Type};

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::{Result, bail, shown};
use crate::syntax::{Ref, TypeId, TypeKind};

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"stacksave" | b"stackaddress" => |l, c| l.save_stack(c),
        b"stackrestore" => |l, c| l.restore_stack(c),
        b"va_start" => |l, c| l.start_arguments(c),
        b"va_copy" => |l, c| l.copy_arguments(c),
        b"va_end" => |l, c| l.nothing(c),
        // The first two may say "unknown", and only `invariant.end` uses the last.
        b"returnaddress" | b"frameaddress" | b"get.dynamic.area.offset" | b"invariant.start" => {
            |l, c| {
                let zero = l.filler(c.inst.ty, false)?;
                l.finish(c, zero)
            }
        }
        b"allow.runtime.check" | b"allow.ubsan.check" | b"experimental.widenable.condition" => {
            |l, c| l.answer(c, true)
        }
        b"is.constant"
        | b"allow.sanitize.address"
        | b"allow.sanitize.hwaddress"
        | b"allow.sanitize.memory"
        | b"allow.sanitize.thread" => |l, c| l.answer(c, false),
        // The size is unknown, which is 0 for a least size and all ones for a greatest.
        b"objectsize" => |l, c| {
            let [_, least] = l.first_args(c)?;
            let size = i64::from(l.immediate(c, least)?) - 1;
            l.require(c, matches!(l.types.kind(c.inst.ty), TypeKind::Int(_)))?;
            let size = l.code.int_constant(l.lane_bits(c.inst.ty), size);
            Ok(l.push_int(&size))
        },
        // Only operand bundles use these tokens, to ask for the convergence that all code has.
        b"experimental.convergence.entry"
        | b"experimental.convergence.anchor"
        | b"experimental.convergence.loop" => |l, c| {
            l.require(c, l.types.kind(c.inst.ty) == TypeKind::Unsupported("token"))?;
            Ok(Parts::default())
        },
        b"read_register" | b"read_volatile_register" => |l, c| l.read_register(c),
        b"write_register" | b"write_volatile_register" => |l, c| l.write_register(c),
        b"trap" => |l, c| l.direct(c, Op::Trap),
        b"ubsantrap" => |l, c| l.direct_with(c, Op::Trap, &[], None),
        b"debugtrap" => |l, c| l.direct(c, Op::DebugTrap),
        b"looptrap" => |l, c| {
            let always = l.code.constant(Type::I1, 1);
            l.spin_while(c, always)
        },
        b"cond.loop" => |l, c| {
            let [condition] = l.args(c)?;
            let condition = l.typed(c, condition, Type::I1)?;
            l.spin_while(c, condition)
        },
        b"readcyclecounter" => |l, c| l.direct(c, Op::Clock),
        b"readsteadycounter" => |l, c| l.direct(c, Op::RealTime),
        _ => return None,
    })
}

impl Lowerer<'_> {
    fn answer(&mut self, call: &Call<'_>, answer: bool) -> Result<Parts> {
        let answer = self.code.constant(Type::I1, answer.into());
        self.finish(call, answer)
    }

    /// The sleep is an effect, which keeps the loop.
    fn spin_while(&mut self, call: &Call<'_>, condition: rgcn_ir::Value) -> Result<Parts> {
        let builder = &mut self.code.builder;
        let [spin, after] = [(); 2].map(|()| builder.function.add_block());
        builder.branch(condition, (spin, &[]), (after, &[]));
        builder.block = spin;
        builder.op_with_imm(Op::Sleep, Type::VOID, &[], 1);
        builder.branch(condition, (spin, &[]), (after, &[]));
        builder.block = after;
        self.nothing(call)
    }

    fn read_register(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [name] = self.args(call)?;
        let (bits, first) = match (self.text_argument(call, name)?, call.inst.ty) {
            (b"exec", TypeId::I64) => (64, 0),
            (b"exec_lo", TypeId::I32) => (32, 0),
            (b"exec_hi", TypeId::I32) => (32, 32),
            (b"m0", TypeId::I32) => {
                return self.move_m0("s_mov_b32 $0, m0", "=s", call.inst.ty, &[]);
            }
            (other, _) => return self.refuse_register(call, other),
        };
        let always = self.code.constant(Type::I1, 1);
        let exec = self.code.builder.cast(Op::Ballot, Type::I64, always);
        let exec = self.code.int(exec);
        let field = self.code.field(&exec, first, bits);
        Ok(self.push_int(&field))
    }

    /// EXEC belongs to the compiler, whose control flow a write would break.
    fn write_register(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [name, value] = self.args(call)?;
        self.nothing(call)?;
        match (self.text_argument(call, name)?, self.type_of(value)) {
            (b"m0", TypeId::I32) => {
                self.move_m0("s_mov_b32 m0, $0", "s,~{m0}", TypeId::VOID, &[value])
            }
            (other, _) => self.refuse_register(call, other),
        }
    }

    fn move_m0(
        &mut self,
        text: &str,
        constraints: &str,
        result: TypeId,
        args: &[Ref],
    ) -> Result<Parts> {
        let (text, constraints) = (text.to_owned(), constraints.to_owned());
        self.assembly_call(
            Assembly {
                text,
                constraints,
                has_effect: true,
            },
            result,
            args,
        )
    }

    fn refuse_register(&self, call: &Call<'_>, name: &[u8]) -> Result<Parts> {
        bail!(
            self.at,
            "`@{}` is not supported for the register `{}`",
            shown(call.name),
            shown(name)
        )
    }
}
