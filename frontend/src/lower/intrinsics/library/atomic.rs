//! Atomic functions, old and new, fences and barriers.

use rgcn_ir::{Access, AtomicOp, IntCond, Op, Order, Scope, Space, Type, Value};

use super::{Call, Function, Lowerer, Parts, Use};
use crate::fault::Result;
use crate::syntax::{Ref, TypeId};

pub(super) fn function(name: &[u8]) -> Option<Function> {
    Some(match name {
        b"barrier" | b"work_group_barrier" => {
            |l, u| l.barrier_function(u.call, Op::Barrier, Scope::WorkGroup)
        }
        b"sub_group_barrier" => |l, u| l.barrier_function(u.call, Op::WaveBarrier, Scope::Wave),
        b"mem_fence" => |l, u| l.fence_function(u.call, Order::AcqRel),
        b"read_mem_fence" => |l, u| l.fence_function(u.call, Order::Acquire),
        b"write_mem_fence" => |l, u| l.fence_function(u.call, Order::Release),
        b"atomic_work_item_fence" => |l, u| {
            let [_, order, scope] = l.args(u.call)?;
            let access = l.stated_terms(u.call, &[order, scope])?;
            if access.order() != Order::Relaxed {
                l.emit_fence(access.order(), access.scope());
            }
            l.nothing(u.call)
        },
        _ => {
            let name = name
                .strip_prefix(b"atomic_")
                .or(name.strip_prefix(b"atom_"))?;
            match name.strip_suffix(b"_explicit").unwrap_or(name) {
                b"cmpxchg" => |l, u| l.old_compare_exchange(u.call),
                b"compare_exchange_strong" | b"compare_exchange_weak" => {
                    |l, u| l.compare_exchange_function(u.call)
                }
                b"load" => |l, u| l.atomic_load(u.call),
                b"store" | b"init" | b"flag_clear" => |l, u| l.atomic_store(u),
                name => return operation(name, true, false).and(Some(|l, u| l.atomic_update(u))),
            }
        }
    })
}

/// The operation, and the operand if the name implies it.
fn operation(name: &[u8], signed: bool, floats: bool) -> Option<(AtomicOp, Option<u64>)> {
    use AtomicOp::*;
    let pick = |float, signed_int, unsigned| {
        if floats {
            float
        } else if signed {
            signed_int
        } else {
            unsigned
        }
    };
    Some(match name.strip_prefix(b"fetch_").unwrap_or(name) {
        b"xchg" | b"exchange" => (Swap, None),
        b"add" => (pick(FAdd, Add, Add), None),
        b"sub" => (pick(FSub, Sub, Sub), None),
        b"min" => (pick(FMin, SMin, UMin), None),
        b"max" => (pick(FMax, SMax, UMax), None),
        _ if floats => return None,
        b"and" => (And, None),
        b"or" => (Or, None),
        b"xor" => (Xor, None),
        b"inc" => (Add, Some(1)),
        b"dec" => (Sub, Some(1)),
        b"flag_test_and_set" => (Swap, Some(1)),
        _ => return None,
    })
}

impl Lowerer<'_> {
    fn emit_fence(&mut self, order: Order, scope: Scope) {
        self.code.builder.op_with_imm(
            Op::Fence,
            Type::VOID,
            &[],
            Access::default().with_order(order, scope).0,
        );
    }

    /// A barrier that orders all memory within the work-group.
    pub(in crate::lower) fn work_group_barrier(&mut self) {
        self.fenced(Op::Barrier, Scope::WorkGroup);
    }

    fn fenced(&mut self, barrier: Op, scope: Scope) {
        self.emit_fence(Order::Release, scope);
        self.code.builder.op(barrier, Type::VOID, &[]);
        self.emit_fence(Order::Acquire, scope);
    }

    fn barrier_function(&mut self, call: &Call<'_>, barrier: Op, default: Scope) -> Result<Parts> {
        let scope = call
            .args
            .get(1)
            .map_or(Ok(default), |&scope| self.scope_argument(call, scope))?;
        self.fenced(barrier, scope);
        self.nothing(call)
    }

    /// Programs use these to publish data to other work-groups, unless they name local memory
    /// alone.
    fn fence_function(&mut self, call: &Call<'_>, order: Order) -> Result<Parts> {
        const LOCAL_MEMORY: u64 = 1;
        let [spaces] = self.args(call)?;
        let spaces = self.single(call, spaces)?;
        self.emit_fence(
            order,
            if self.code.known(spaces) == Some(LOCAL_MEMORY) {
                Scope::WorkGroup
            } else {
                Scope::Agent
            },
        );
        self.nothing(call)
    }

    /// A `memory_scope`. One that is not a constant takes the widest.
    fn scope_argument(&mut self, call: &Call<'_>, scope: Ref) -> Result<Scope> {
        let scope = self.single(call, scope)?;
        Ok(match self.code.known(scope) {
            Some(0) => Scope::Lane,
            Some(1) => Scope::WorkGroup,
            Some(2) => Scope::Agent,
            Some(4) => Scope::Wave,
            _ => Scope::System,
        })
    }

    /// The terms that an optional `memory_order` and `memory_scope` give.
    fn stated_terms(&mut self, call: &Call<'_>, terms: &[Ref]) -> Result<Access> {
        let order = terms
            .first()
            .map(|&order| self.single(call, order))
            .transpose()?;
        let order = match order.and_then(|order| self.code.known(order)) {
            Some(0) => Order::Relaxed,
            Some(1 | 2) => Order::Acquire,
            Some(3) => Order::Release,
            Some(4) => Order::AcqRel,
            _ => Order::SeqCst,
        };
        let scope = terms
            .get(1)
            .map_or(Ok(Scope::Agent), |&scope| self.scope_argument(call, scope))?;
        Ok(Access::default().with_order(order, scope))
    }

    /// The functions of OpenCL 1 are relaxed.
    fn relaxed_terms(&self, pointer: Value) -> Access {
        let is_local = self.code.ty(pointer).space() == Some(Space::Local);
        Access::default().with_order(
            Order::Relaxed,
            if is_local {
                Scope::WorkGroup
            } else {
                Scope::Agent
            },
        )
    }

    fn atomic_address(&mut self, call: &Call<'_>) -> Result<Value> {
        let [pointer] = self.first_args(call)?;
        self.pointer_argument(call, pointer)
            .map(|pointer| self.writable(pointer))
    }

    fn atomic_type(&self, call: &Call<'_>, ty: TypeId) -> Result<Type> {
        let lane = self.number_type(call, ty)?;
        self.require(call, lane.bits() >= 16 && !self.types.is_vector(ty))
            .map(|()| lane)
    }

    fn atomic_update(&mut self, used: &Use<'_>) -> Result<Parts> {
        let (call, pointer) = (used.call, self.atomic_address(used.call)?);
        let name = used.name.strip_suffix(b"_explicit").unwrap_or(used.name);
        let name = name
            .strip_prefix(b"atomic_")
            .or(name.strip_prefix(b"atom_"))
            .unwrap_or(name);
        let is_flag = name.starts_with(b"flag_");
        let ty = if is_flag { TypeId::I32 } else { call.inst.ty };
        let lane = self.atomic_type(call, ty)?;
        let (op, implied) =
            operation(name, used.signed, lane.is_float()).ok_or_else(|| self.mismatch(call))?;
        let (value, terms) = match (implied, &call.args[1..]) {
            (Some(bits), terms) => (self.code.constant(lane, bits), terms),
            (None, &[value, ref terms @ ..]) if self.type_of(value) == ty => {
                (self.atomic_operand(value, op != AtomicOp::Swap)?, terms)
            }
            _ => return Err(self.mismatch(call)),
        };
        let is_ordered = is_flag || name.starts_with(b"fetch_") || name == b"exchange";
        let access = if is_ordered {
            self.stated_terms(call, terms)?
        } else {
            self.relaxed_terms(pointer)
        };
        let (old, parts) = self.atomic(
            Op::Atomic,
            ty,
            &[pointer, value],
            access.with_align(lane.bytes()).with_atomic_op(op),
        )?;
        if !is_flag {
            return Ok(parts);
        }
        let was_set = self.code.icmp_const(IntCond::Ne, old, 0);
        self.finish_as_int(call, was_set)
    }

    fn old_compare_exchange(&mut self, call: &Call<'_>) -> Result<Parts> {
        let ([_, expected, new], ty) = (self.args(call)?, call.inst.ty);
        let (pointer, lane) = (self.atomic_address(call)?, self.atomic_type(call, ty)?);
        self.require(
            call,
            self.type_of(expected) == ty && self.type_of(new) == ty,
        )?;
        let operands = [
            pointer,
            self.atomic_operand(expected, false)?,
            self.atomic_operand(new, false)?,
        ];
        Ok(self
            .atomic(
                Op::CompareSwap,
                ty,
                &operands,
                self.relaxed_terms(pointer).with_align(lane.bytes()),
            )?
            .1)
    }

    /// `object, pointer to the expected value, new value[, success, failure[, scope]]`
    fn compare_exchange_function(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [_, slot, new] = self.first_args(call)?;
        let (pointer, slot) = (
            self.atomic_address(call)?,
            self.pointer_argument(call, slot)?,
        );
        let (lane, new) = (
            self.atomic_type(call, self.type_of(new))?.as_int(),
            self.atomic_operand(new, false)?,
        );
        let failure = self.stated_terms(call, call.args.get(4..).unwrap_or_default())?;
        let success = self
            .stated_terms(call, call.args.get(3..4).unwrap_or_default())?
            .order();
        let order = if success.releases() && failure.order().acquires() {
            Order::SeqCst
        } else {
            success.max(failure.order())
        };
        let plain = Access::aligned(lane.bytes());
        let expected = self.code.builder.load(lane, slot, plain);
        let old = self.code.builder.op_with_imm(
            Op::CompareSwap,
            lane,
            &[pointer, expected, new],
            plain.with_order(order, failure.scope()).0,
        );
        self.store_lanes(slot, &[old], plain);
        let swapped = self.code.icmp(IntCond::Eq, old, expected);
        self.finish_as_int(call, swapped)
    }

    fn atomic_load(&mut self, call: &Call<'_>) -> Result<Parts> {
        let (pointer, lane) = (
            self.atomic_address(call)?,
            self.atomic_type(call, call.inst.ty)?,
        );
        let access = self
            .stated_terms(call, &call.args[1..])?
            .with_align(lane.bytes());
        let order = if matches!(access.order(), Order::Release | Order::AcqRel) {
            Order::SeqCst
        } else {
            access.order()
        };
        self.load(
            call.inst.ty,
            pointer,
            access.with_order(order, access.scope()),
        )
    }

    fn atomic_store(&mut self, used: &Use<'_>) -> Result<Parts> {
        let (call, pointer) = (used.call, self.atomic_address(used.call)?);
        let (value, terms) = match &call.args[1..] {
            terms if used.name.starts_with(b"atomic_flag") => {
                (self.code.constant(Type::I32, 0), terms)
            }
            &[value, ref terms @ ..] => (
                self.atomic_type(call, self.type_of(value))
                    .and(self.single(call, value))?,
                terms,
            ),
            [] => return Err(self.mismatch(call)),
        };
        let access = if used.name == b"atomic_init" {
            self.relaxed_terms(pointer)
        } else {
            self.stated_terms(call, terms)?
        };
        let order = if matches!(access.order(), Order::Acquire | Order::AcqRel) {
            Order::SeqCst
        } else {
            access.order()
        };
        self.code.builder.store(
            pointer,
            value,
            access
                .with_order(order, access.scope())
                .with_align(self.code.ty(value).bytes()),
        );
        self.nothing(call)
    }
}
