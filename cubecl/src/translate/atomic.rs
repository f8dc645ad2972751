//! Atomics and synchronisation. CubeCL's atomics are relaxed, and order nothing.

use cubecl_core::ir::AddressSpace;
use cubecl_core::ir::dialect::synchronization::{SyncOp, SyncScope};
use pliron::op::Op as _;
use rgcn::builder::{Access, AtomicOp, Order, Scope};

use super::{Op, Result, Translator};

impl Translator<'_, '_> {
    /// The terms of an atomic access through the first operand.
    fn atomic_access(&mut self, op: Op, reads: bool, writes: bool) -> Result<Access> {
        let (ty, space) = self.operand_kind(op, 0)?.pointer()?;
        if reads {
            self.launch.note_read(space);
        }
        if writes {
            self.launch.note_write(space);
        }
        let access = Access::aligned(self.layout(ty)?.1);
        Ok(match space {
            AddressSpace::Global(_) => {
                self.launch.communicates = true;
                // Buffers come from `hipMalloc`, where the hardware's atomics all work.
                access.atomic(Order::Relaxed, Scope::Agent).coarse_grained()
            }
            _ => access.atomic(Order::Relaxed, Scope::WorkGroup),
        })
    }

    pub fn atomic(&mut self, op: Op, operation: AtomicOp) -> Result {
        let access = self.atomic_access(op, true, true)?;
        let [address, value] = self.values(op)?;
        let old = self.k.atomic_with(operation, address, value, access);
        self.define(op, old)
    }

    pub fn compare_swap(&mut self, op: Op) -> Result {
        let access = self.atomic_access(op, true, true)?;
        let [address, expected, new] = self.values(op)?;
        let old = self.k.compare_swap_with(address, expected, new, access);
        self.define(op, old)
    }

    pub fn atomic_load(&mut self, op: Op) -> Result {
        let access = self.atomic_access(op, true, false)?;
        let ([address], ty) = (self.values(op)?, self.result_number(op)?.ty);
        let value = self.k.load_with(ty, address, access);
        self.define(op, value)
    }

    pub fn atomic_store(&mut self, op: Op) -> Result {
        let access = self.atomic_access(op, false, true)?;
        let [address, value] = self.values(op)?;
        self.k.store_with(address, value, access);
        Ok(())
    }

    pub fn sync(&mut self, op: Op) -> Result {
        let scope = SyncOp::from_operation(op).scope(self.ctx).0;
        self.synchronize(scope);
        Ok(())
    }

    fn synchronize(&mut self, scope: SyncScope) {
        self.launch.communicates |= scope != SyncScope::Unit;
        match scope {
            SyncScope::Unit => {}
            SyncScope::Plane => self.k.wave_barrier(),
            SyncScope::Cube => self.k.barrier(),
            // Either side of the barrier may hold the atomic that another cube pairs with.
            SyncScope::Device => {
                self.k.fence(Order::AcqRel, Scope::Agent);
                self.k.barrier();
                self.k.fence(Order::AcqRel, Scope::Agent);
            }
        }
    }

    /// A load between two barriers, so that all units of the cube get one value.
    pub fn uniform_load(&mut self, op: Op, load: fn(&mut Self, Op) -> Result) -> Result {
        self.synchronize(SyncScope::Cube);
        load(self, op)?;
        self.synchronize(SyncScope::Cube);
        Ok(())
    }
}
