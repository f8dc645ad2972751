//! The built-in library: OpenCL C's functions, ROCm's `__ocml_*` and `__ockl_*`, and what SPIR-V
//! needs.
//!
//! It answers a name only if no input and no linked library defines it. Overloads are told apart by
//! the types of the call. All that a name adds is whether integers are signed, which those types do
//! not say.

mod atomic;
mod convert;
mod float;
mod geometry;
mod group;
mod integer;
mod name;
mod opaque;
mod rocm;
mod transfer;

pub(super) use convert::Rounding;
use rgcn_ir::{Type, Value};
use smallvec::SmallVec;

use self::name::Name;
pub(super) use self::name::is_native;
pub use self::name::{SIGNED_PREFIX, UNSIGNED_PREFIX};
use super::{Call, Handler, Lowerer, Parts};
use crate::fault::{Result, bail, shown};
use crate::lower::code::Code;
use crate::syntax::{Ref, TypeId};

/// A call of a library function.
struct Use<'a> {
    call: &'a Call<'a>,
    /// Without mangling or type suffix.
    name: &'a [u8],
    signed: bool,
    /// The bytes of what the first parameter points to, where the name tells.
    pointee_bytes: Option<u32>,
}

type Function = fn(&mut Lowerer<'_>, &Use<'_>) -> Result<Parts>;
type Operands = SmallVec<[Parts; 3]>;

fn function(name: &[u8]) -> Option<Function> {
    let families = [
        float::function,
        integer::function,
        geometry::function,
        convert::function,
    ];
    let others = [
        transfer::function,
        atomic::function,
        group::function,
        rocm::function,
    ];
    families
        .into_iter()
        .chain(others)
        .find_map(|family| family(name))
}

/// One of OpenCL's work-item functions, which rgcn answers even if a linked library has it.
pub(super) fn work_item_function(symbol: &[u8]) -> Option<Handler> {
    super::work_item::named(
        Name::parse(symbol)
            .filter(|_| symbol.starts_with(b"_Z"))?
            .base,
    )
}

pub(crate) fn library(symbol: &[u8]) -> Option<Handler> {
    provided(symbol)
        .or_else(|| opaque::handler(symbol))
        .or_else(|| {
            enqueues(symbol).then_some(|lowerer, call| {
                let advice = match lowerer.types.layout.spir {
                    true => "which rgcn supports only in LLVM IR for `amdgcn`",
                    false => "so link ROCm's `opencl.bc` and `ockl.bc`",
                };
                bail!(
                    lowerer.at,
                    "`@{}` needs device-side enqueue, {advice}",
                    shown(call.name)
                )
            })
        })
}

/// Whether ROCm's function of this name would misread what SPIR passes: there, reservations, queues
/// and events may be private pointers, and a kernel has no handle.
pub(crate) fn is_own_in_spir(symbol: &[u8]) -> bool {
    opaque::pipe_use(symbol).is_some() || enqueues(symbol)
}

fn provided(symbol: &[u8]) -> Option<Handler> {
    let name = Name::parse(symbol)?;
    if let Some(handler) = super::work_item::named(name.base) {
        return Some(handler);
    }
    function(name.base)?;
    Some(|lowerer, call| {
        let found = Name::parse(call.name).and_then(|name| Some((function(name.base)?, name)));
        let (
            function,
            Name {
                base,
                signed,
                pointee_bytes,
            },
        ) = found.ok_or_else(|| lowerer.mismatch(call))?;
        function(
            lowerer,
            &Use {
                call,
                name: base,
                signed,
                pointee_bytes,
            },
        )
    })
}

/// Whether a function belongs to device-side enqueue, which needs a scheduler in the runtime.
fn enqueues(symbol: &[u8]) -> bool {
    const PREFIXES: [&str; 11] = [
        "__enqueue_kernel",
        "__get_kernel_",
        "enqueue_marker",
        "get_default_queue",
        "ndrange_",
        "create_user_event",
        "retain_event",
        "release_event",
        "is_valid_event",
        "set_user_event_status",
        "capture_event_profiling_info",
    ];
    let name = Name::parse(symbol)
        .map(|name| name.base)
        .or(symbol.starts_with(b"__").then_some(symbol));
    name.is_some_and(|name| {
        PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix.as_bytes()))
    })
}

impl Lowerer<'_> {
    /// The lane type of a scalar or vector of floats, or of integers that the IR has.
    fn number_type(&self, call: &Call<'_>, ty: TypeId) -> Result<Type> {
        let lane = if self.types.lanes(ty).0 == TypeId::I1 {
            Some(Type::I1)
        } else {
            self.native_lane(ty)
        };
        self.part_count(ty)?;
        lane.filter(|lane| !lane.is_ptr() && *lane != Type::BF16)
            .ok_or_else(|| self.mismatch(call))
    }

    /// An argument with `lanes` lanes. A scalar stands for a vector of itself.
    fn spread(&mut self, call: &Call<'_>, arg: Ref, lanes: u32) -> Result<Parts> {
        let parts = self.operand(arg)?;
        if parts.len == lanes {
            return Ok(parts);
        }
        self.require(call, parts.len == 1)?;
        let (value, mark) = (self.part(parts, 0), self.mark());
        self.buffers
            .parts
            .resize(mark + lanes as usize, value.into());
        Ok(self.since(mark))
    }

    /// Checks a call against a pattern, which has a letter for the result and then one for each
    /// argument:
    ///
    /// - `f` is a float type, `i` an integer type and `x` either; all three are the call's one
    ///   generic type;
    /// - `w` is any integer type, `b` that or `i1`, and `n` is `i32`;
    /// - `-` is left to the caller.
    ///
    /// Returns the generic lane type, and the arguments that are not `-`, all with the same number
    /// of lanes.
    fn overload(&mut self, call: &Call<'_>, pattern: &[u8]) -> Result<(Type, Operands)> {
        self.require(call, pattern.len() == 1 + call.args.len())?;
        let types =
            std::iter::once(call.inst.ty).chain(call.args.iter().map(|&arg| self.type_of(arg)));
        let (mut generic, mut lanes) = (None, 1);
        for (&letter, ty) in pattern
            .iter()
            .zip(types)
            .filter(|(letter, _)| **letter != b'-')
        {
            let lane = self.number_type(call, ty)?;
            let suits = match letter {
                b'f' => lane.is_float(),
                b'i' | b'w' => lane.is_int() && lane != Type::I1,
                b'x' => lane != Type::I1,
                b'n' => lane == Type::I32,
                _ => lane.is_int(),
            };
            self.require(
                call,
                suits && (!b"fix".contains(&letter) || *generic.get_or_insert(lane) == lane),
            )?;
            lanes = lanes.max(self.types.lanes(ty).1);
        }
        self.require(
            call,
            pattern[0] == b'-' || self.types.lanes(call.inst.ty).1 == lanes,
        )?;
        let args = pattern[1..]
            .iter()
            .zip(call.args)
            .filter(|(letter, _)| **letter != b'-');
        let operands = args
            .map(|(_, &arg)| self.spread(call, arg, lanes))
            .collect::<Result<_>>()?;
        Ok((generic.unwrap_or(Type::I32), operands))
    }

    /// A function that computes each lane of its result from that lane of its arguments.
    fn lanewise(
        &mut self,
        used: &Use<'_>,
        pattern: &[u8],
        compute: impl Fn(&mut Code<'_>, &[Value]) -> Value,
    ) -> Result<Parts> {
        self.lanewise_shared(used, pattern, &compute)
    }

    /// One copy serves all of them, which keeps the library small.
    #[inline(never)]
    fn lanewise_shared(
        &mut self,
        used: &Use<'_>,
        pattern: &[u8],
        compute: &dyn Fn(&mut Code<'_>, &[Value]) -> Value,
    ) -> Result<Parts> {
        let (_, operands) = self.overload(used.call, pattern)?;
        Ok(self.each_lane(&operands, compute))
    }

    /// The same for one IR operation.
    fn operation(&mut self, used: &Use<'_>, pattern: &[u8], op: rgcn_ir::Op) -> Result<Parts> {
        let (ty, operands) = self.overload(used.call, pattern)?;
        let flags = if ty.is_float() {
            self.fast_math(used.call.inst)
        } else {
            rgcn_ir::Flags::empty()
        };
        self.elementwise_parts(op, flags, used.call.inst.ty, &operands)
    }

    /// The same for a test. True is 1 in a scalar and all ones in a vector.
    fn relation(
        &mut self,
        used: &Use<'_>,
        pattern: &[u8],
        test: impl Fn(&mut Code<'_>, &[Value]) -> Value,
    ) -> Result<Parts> {
        let ty = used.call.inst.ty;
        let (to, all_ones) = (self.number_type(used.call, ty)?, self.types.is_vector(ty));
        self.lanewise(used, pattern, |code, values| {
            let holds = test(code, values);
            code.resize(holds, to, all_ones)
        })
    }

    /// Makes an `i1` or a scalar integer the result, whatever integer type that has.
    fn finish_as_int(&mut self, call: &Call<'_>, value: Value) -> Result<Parts> {
        let ty = self.single_type(call, call.inst.ty)?;
        self.require(call, ty.is_int() && !ty.is_vector())?;
        let value = self.code.resize(value, ty, false);
        self.finish(call, value)
    }

    /// A scalar integer argument, as a `ty`.
    pub(super) fn int_argument(&mut self, call: &Call<'_>, arg: Ref, ty: Type) -> Result<Value> {
        let value = self.single(call, arg)?;
        self.require(
            call,
            self.code.ty(value).is_int() && !self.code.ty(value).is_vector(),
        )?;
        Ok(self.code.resize(value, ty, false))
    }
}
