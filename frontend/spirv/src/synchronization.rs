//! Atomics, fences and barriers.

use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{
    Access, IntPredicate, Intrinsic, Op, Order, Ref, RmwOp, SyncScope, TypeId, flag,
};
use spirv::{MemorySemantics, Op as S, Scope, StorageClass};

use crate::{Id, Parser};

/// The operation of a read-modify-write, and its operand if the instruction implies one.
fn update(op: S) -> Option<(RmwOp, Option<i64>)> {
    Some(match op {
        S::AtomicExchange => (RmwOp::Xchg, None),
        S::AtomicIIncrement => (RmwOp::Add, Some(1)),
        S::AtomicIDecrement => (RmwOp::Sub, Some(1)),
        S::AtomicIAdd => (RmwOp::Add, None),
        S::AtomicISub => (RmwOp::Sub, None),
        S::AtomicSMin => (RmwOp::Min, None),
        S::AtomicSMax => (RmwOp::Max, None),
        S::AtomicUMin => (RmwOp::UMin, None),
        S::AtomicUMax => (RmwOp::UMax, None),
        S::AtomicAnd => (RmwOp::And, None),
        S::AtomicOr => (RmwOp::Or, None),
        S::AtomicXor => (RmwOp::Xor, None),
        S::AtomicFAddEXT => (RmwOp::FAdd, None),
        S::AtomicFMinEXT => (RmwOp::FMin, None),
        S::AtomicFMaxEXT => (RmwOp::FMax, None),
        S::AtomicFlagTestAndSet => (RmwOp::Xchg, Some(1)),
        _ => return None,
    })
}

impl Parser<'_> {
    /// A scope that is not a constant takes the widest value.
    pub(crate) fn scope(&mut self, id: Id) -> Result<SyncScope> {
        let scope = self.value(id).map(|scope| self.known(scope))?;
        Ok(
            match scope.and_then(|scope| Scope::from_u32(scope as u32)) {
                Some(Scope::Invocation) => SyncScope::Thread,
                Some(Scope::Subgroup) => SyncScope::Wave,
                Some(Scope::Workgroup) => SyncScope::WorkGroup,
                Some(Scope::Device | Scope::QueueFamily) => SyncScope::Agent,
                _ => SyncScope::System,
            },
        )
    }

    /// Semantics that are not a constant take the strongest value.
    fn semantics(&mut self, id: Id) -> Result<MemorySemantics> {
        let bits = self.value(id).map(|semantics| self.known(semantics))?;
        Ok(bits.map_or(MemorySemantics::all(), |bits| {
            MemorySemantics::from_bits_retain(bits as u32)
        }))
    }

    fn order(&mut self, id: Id) -> Result<Order> {
        let semantics = self.semantics(id)?;
        Ok(
            match (
                semantics.contains(MemorySemantics::ACQUIRE),
                semantics.contains(MemorySemantics::RELEASE),
            ) {
                _ if semantics.contains(MemorySemantics::SEQUENTIALLY_CONSISTENT) => Order::SeqCst,
                _ if semantics.contains(MemorySemantics::ACQUIRE_RELEASE) => Order::AcqRel,
                (true, true) => Order::AcqRel,
                (true, false) => Order::Acquire,
                (false, true) => Order::Release,
                (false, false) => Order::Monotonic,
            },
        )
    }

    /// The pointer and the terms, from the three operands that start at `first`.
    pub(crate) fn atomic_terms(&mut self, first: usize) -> Result<(Ref, Access)> {
        let ids = self
            .current
            .operands
            .get(first..)
            .and_then(<[Id]>::first_chunk);
        let &[pointer, scope, semantics] =
            ids.ok_or_else(|| self.current.invalid("has too few operands"))?;
        let (class, mut scope) = (
            self.operand(pointer)
                .and_then(|pointer| self.pointee(pointer.ty))?
                .0,
            self.scope(scope)?,
        );
        // The LLVM translator gives OpenCL 1's atomics on global memory the scope of a work-group.
        if scope == SyncScope::WorkGroup
            && class != StorageClass::Workgroup
            && !self.tables.is_shader
        {
            scope = SyncScope::Agent;
        }
        Ok((
            self.value(pointer)?,
            Access {
                order: self.order(semantics)?,
                scope,
                ..Access::PLAIN
            },
        ))
    }

    pub(crate) fn atomic(&mut self, result: TypeId) -> Result<Option<Ref>> {
        let op = self.current.op;
        if !matches!(
            op,
            S::AtomicLoad | S::AtomicCompareExchange | S::AtomicCompareExchangeWeak
        ) && update(op).is_none()
        {
            return Ok(None);
        } else if let Some(value) = self.texel_atomic(result, 2)? {
            return Ok(Some(value));
        }
        let (pointer, mut access) = self.atomic_terms(2)?;
        let value = match (op, update(op)) {
            (S::AtomicFlagTestAndSet, _) => {
                let one = self.int(TypeId::I32, 1);
                let old = self.plain(Op::AtomicRmw(RmwOp::Xchg, access), &[pointer, one])?;
                self.compare_int(IntPredicate::Ne, old, 0)
            }
            (_, Some((op, implied))) => {
                let [value] = if let Some(value) = implied {
                    [self.int(result, value)]
                } else {
                    self.arguments_from(5)?
                };
                // A shader's buffers are in the device's own memory.
                let flags = if self.tables.is_shader {
                    flag::NO_FINE_GRAINED | flag::NO_REMOTE | flag::IGNORE_DENORMALS
                } else {
                    0
                };
                self.emit(Op::AtomicRmw(op, access), flags, result, &[pointer, value])
            }
            (S::AtomicLoad, _) => {
                if matches!(access.order, Order::Release | Order::AcqRel) {
                    access.order = Order::SeqCst;
                }
                self.emit(Op::Load(access), 0, result, &[pointer])
            }
            _ => {
                let ([_, new, expected], [.., failure]) =
                    (self.arguments_from(5)?, self.current.first::<6>()?);
                let op = Op::cmpxchg(access, self.order(failure)?);
                self.plain(op, &[pointer, expected, new])
                    .and_then(|pair| self.extract(pair, &[0]))
            }
        };
        value.map(Some)
    }

    pub(crate) fn atomic_store(&mut self) -> Result<()> {
        if self.texel_atomic(TypeId::VOID, 0)?.is_some() {
            return Ok(());
        }
        let (pointer, mut access) = self.atomic_terms(0)?;
        let [value] = if self.current.op == S::AtomicStore {
            self.arguments_from(3)?
        } else {
            [self.int(TypeId::I32, 0)]
        };
        if matches!(access.order, Order::Acquire | Order::AcqRel) {
            access.order = Order::SeqCst;
        }
        self.plain(Op::Store(access), &[pointer, value]).map(drop)
    }

    pub(crate) fn fence(&mut self, order: Order, scope: SyncScope, flags: u32) -> Result<()> {
        self.emit(
            Op::Fence(Access {
                order,
                scope,
                ..Access::PLAIN
            }),
            flags,
            TypeId::VOID,
            &[],
        )
        .map(drop)
    }

    pub(crate) fn barrier(&mut self) -> Result<()> {
        if self.current.op == S::MemoryBarrier {
            let [scope, semantics] = self.current.first()?;
            let spaces = self.semantics(semantics)? & MemorySemantics::from_bits_retain(0x1fc0);
            let (scope, flags) = match (
                self.scope(scope)?,
                spaces == MemorySemantics::WORKGROUP_MEMORY,
            ) {
                (_, true) => (SyncScope::WorkGroup, flag::FENCE_LOCAL),
                // As with atomics, and for OpenCL 1's `mem_fence`.
                (SyncScope::WorkGroup, _) if !self.tables.is_shader => (SyncScope::Agent, 0),
                (scope, _) => (scope, 0),
            };
            let order = Some(self.order(semantics)?).filter(|&order| order != Order::Monotonic);
            return self.fence(order.unwrap_or(Order::AcqRel), scope, flags);
        }
        // Programs rely on a barrier to complete the fences before it, so it orders all memory.
        let [execution, memory, _] = self.current.first()?;
        let (execution, memory) = (self.scope(execution)?, self.scope(memory)?);
        let (barrier, scope) = match execution {
            SyncScope::Thread | SyncScope::Wave => (rgcn_ir::Op::WaveBarrier, execution),
            SyncScope::WorkGroup => (rgcn_ir::Op::Barrier, execution),
            _ => return Err(self.needs("a barrier across work-groups")),
        };
        let scope = if memory as u8 > scope as u8 {
            memory
        } else {
            scope
        };
        self.fence(Order::Release, scope, 0)?;
        self.built_in(Intrinsic::Direct(barrier, None), TypeId::VOID, &[])?;
        self.fence(Order::Acquire, scope, 0)
    }
}
