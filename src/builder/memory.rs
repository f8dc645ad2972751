//! Memory: where it comes from, addresses, and accesses.

use super::{AtomicOp, KernelBuilder, Module, Order, Owner, Scope, Type, Value};
use rgcn_ir::{Flags, GlobalId, Op, Space, StackSlot};

/// The alignment of a module's variables, which suits any access.
const GLOBAL_ALIGN: u32 = 16;

/// A table or variable that all kernels of a module share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Global {
    owner: Owner,
    id: GlobalId,
}

/// The terms of a load or a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access(rgcn_ir::Access);

impl Access {
    /// A plain access whose address is a multiple of `bytes`.
    pub const fn aligned(bytes: u32) -> Access {
        Access(rgcn_ir::Access::aligned(if bytes == 0 { 1 } else { bytes }))
    }

    /// The access is neither removed, merged nor reordered with other volatile ones, and bypasses
    /// the caches.
    pub const fn volatile(self) -> Access {
        Access(self.0.with(rgcn_ir::Access::VOLATILE))
    }

    /// The data is unlikely to be used again soon.
    pub const fn nontemporal(self) -> Access {
        Access(self.0.with(rgcn_ir::Access::NONTEMPORAL))
    }

    /// The access is atomic. It must be aligned to its size.
    pub const fn atomic(self, order: Order, scope: Scope) -> Access {
        Access(self.0.with_order(order.ir(), scope.ir()))
    }
}

impl Module {
    /// A table in constant memory.
    #[track_caller]
    pub fn table(&mut self, contents: &[u8]) -> Global {
        let name = format!("table.{}", self.ir.globals.len());
        self.add_global(rgcn_ir::Global {
            is_immutable: true,
            ..initialized(name, Space::Constant, contents)
        })
    }

    /// A variable in global memory, which the host can look up by name.
    #[track_caller]
    pub fn device_variable(&mut self, name: &str, contents: &[u8]) -> Global {
        self.add_global(rgcn_ir::Global {
            is_exported: true,
            ..initialized(name.to_owned(), Space::Global, contents)
        })
    }

    #[track_caller]
    fn add_global(&mut self, global: rgcn_ir::Global) -> Global {
        let position = self.here();
        Global {
            owner: self.owner,
            id: self.ir.globals.push(rgcn_ir::Global { position, ..global }),
        }
    }
}

fn initialized(name: String, space: Space, contents: &[u8]) -> rgcn_ir::Global {
    rgcn_ir::Global {
        bytes: contents.to_vec(),
        ..rgcn_ir::Global::new(name, space, contents.len() as u64, GLOBAL_ALIGN)
    }
}

/// Memory.
impl KernelBuilder<'_> {
    /// A pointer to a table or variable of the module.
    #[track_caller]
    pub fn address_of(&mut self, global: Global) -> Value {
        let id = match self.require(
            global.owner == self.module.owner,
            "the variable belongs to another module",
        ) {
            true => self
                .function
                .global_addr(global.id, self.module.ir.globals[global.id].space),
            false => self.function.undef(rgcn_ir::Type::ptr(Space::Global)),
        };
        self.handle(id)
    }

    /// A local pointer to `count` undefined elements that the work-group shares.
    #[track_caller]
    pub fn local_array(&mut self, element: Type, count: u32) -> Value {
        let size = u64::from(self.checked_type(element).bytes()) * u64::from(count);
        self.add_local(size, false)
    }

    /// A local pointer to the LDS whose size the launch gives.
    #[track_caller]
    pub fn dynamic_local_array(&mut self) -> Value {
        self.add_local(0, true)
    }

    #[track_caller]
    fn add_local(&mut self, size: u64, is_dynamic: bool) -> Value {
        let name = format!("local.{}", self.module.ir.globals.len());
        let global = rgcn_ir::Global {
            is_dynamic,
            ..rgcn_ir::Global::new(name, Space::Local, size, GLOBAL_ALIGN)
        };
        let global = self.module.add_global(global);
        self.address_of(global)
    }

    /// A private pointer to `count` undefined elements for each work-item. They live in registers
    /// if they can.
    #[track_caller]
    pub fn private_array(&mut self, element: Type, count: u32) -> Value {
        let bytes = self.checked_type(element).bytes();
        let size = bytes.checked_mul(count);
        self.require(size.is_some(), "the array is too large");
        let slot = self.function.slots.push(StackSlot {
            size: size.unwrap_or(0),
            align: bytes.next_power_of_two(),
        });
        let id = self.function.stack_addr(slot);
        self.handle(id)
    }

    /// The address of element `index` of the array at `pointer`. The index is an unsigned integer
    /// of any width, and the result must lie in the same object.
    #[track_caller]
    pub fn element(&mut self, pointer: Value, element: Type, index: Value) -> Value {
        let offset_type = Type(
            pointer
                .ty()
                .0
                .space()
                .map_or(rgcn_ir::Type::I32, Space::offset_type),
        );
        let index = match index.ty().bytes() > offset_type.bytes() {
            true => self.trunc(offset_type, index),
            false => self.zext(offset_type, index),
        };
        let size = self.checked_type(element).bytes();
        let size = self.int(offset_type, size.into());
        let offset = self.push(
            Op::Mul,
            offset_type.0,
            &[index, size],
            None,
            Flags::NUW | Flags::NSW,
        );
        self.push(
            Op::PtrAdd,
            pointer.ty().0,
            &[pointer, offset],
            None,
            Flags::NUW | Flags::NSW,
        )
    }

    /// A pointer plus a signed number of bytes, an integer of the pointer's size: `I32` for local
    /// and private memory, and otherwise `I64`.
    #[track_caller]
    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        self.plain(Op::PtrAdd, pointer.ty().0, &[pointer, bytes])
    }

    /// Loads from an address that is a multiple of the size of one lane.
    #[track_caller]
    pub fn load(&mut self, ty: Type, pointer: Value) -> Value {
        self.load_with(ty, pointer, natural(ty))
    }

    /// Loads on the given terms.
    #[track_caller]
    pub fn load_with(&mut self, ty: Type, pointer: Value, access: Access) -> Value {
        let ty = self.checked_type(ty);
        self.access(Op::Load, ty, &[pointer], access.0)
    }

    /// Stores to an address that is a multiple of the size of one lane.
    #[track_caller]
    pub fn store(&mut self, pointer: Value, value: Value) {
        self.store_with(pointer, value, natural(value.ty()));
    }

    /// Stores on the given terms.
    #[track_caller]
    pub fn store_with(&mut self, pointer: Value, value: Value, access: Access) {
        self.access(Op::Store, rgcn_ir::Type::VOID, &[pointer, value], access.0);
    }

    /// Combines the value at `pointer` with `value` atomically, and gives the old value.
    #[track_caller]
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        pointer: Value,
        value: Value,
        order: Order,
        scope: Scope,
    ) -> Value {
        let access = Access::aligned(value.ty().bytes())
            .atomic(order, scope)
            .0
            .with_atomic_op(op.ir());
        self.access(Op::Atomic, value.ty().0, &[pointer, value], access)
    }

    /// Stores `new` if the value at `pointer` has the bits of `expected`, atomically, and gives the
    /// old value.
    #[track_caller]
    pub fn compare_swap(
        &mut self,
        pointer: Value,
        expected: Value,
        new: Value,
        order: Order,
        scope: Scope,
    ) -> Value {
        let access = Access::aligned(new.ty().bytes()).atomic(order, scope).0;
        self.access(
            Op::CompareSwap,
            new.ty().0,
            &[pointer, expected, new],
            access,
        )
    }

    /// Orders the accesses before and after it.
    #[track_caller]
    pub fn fence(&mut self, order: Order, scope: Scope) {
        self.access(
            Op::Fence,
            rgcn_ir::Type::VOID,
            &[],
            Access::aligned(1).atomic(order, scope).0,
        );
    }

    /// Waits for the whole work-group, and makes each work-item's earlier stores visible to the
    /// others. All work-items must reach it.
    #[track_caller]
    pub fn barrier(&mut self) {
        self.fence(Order::Release, Scope::WorkGroup);
        self.plain(Op::Barrier, rgcn_ir::Type::VOID, &[]);
        self.fence(Order::Acquire, Scope::WorkGroup);
    }

    #[track_caller]
    pub(super) fn access(
        &mut self,
        op: Op,
        ty: rgcn_ir::Type,
        operands: &[Value],
        access: rgcn_ir::Access,
    ) -> Value {
        self.push(op, ty, operands, Some(access.0), Flags::empty())
    }
}

fn natural(ty: Type) -> Access {
    Access::aligned(ty.0.lane_type().bytes())
}
