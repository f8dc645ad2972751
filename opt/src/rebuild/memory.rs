//! Knows what memory holds, so that a load takes its value from an earlier load or store.
//!
//! The walk has built every path from a dominator to the current block, but for those around a back
//! edge, and a loop announces its writes when it is entered. So an access that dominates still
//! holds if nothing built since may have changed its bytes.

use hashbrown::HashMap;
use rgcn_ir::{Access, Block, DataType, Inst, LoopId, Op, Space, Type, Value};

use super::Walk;
use crate::alias::{MemoryLocation, bytes_overlap, root_of};
use crate::fold::Scope;

/// How many writes a value is followed across.
const MAX_WRITES: usize = 64;

#[derive(Clone, Copy)]
struct Extent {
    location: MemoryLocation,
    /// A pointer, and the bytes from there, if they are known.
    bytes: Option<(Value, i64, u32)>,
    /// The type of its data, with the pointer that it starts from.
    typed: Option<(DataType, Value)>,
}

impl Extent {
    fn may_overlap(self, other: Extent) -> bool {
        match (self.bytes, other.bytes) {
            (Some((base, start, size)), Some((other_base, other_start, other_size)))
                if base == other_base =>
            {
                bytes_overlap((start, size), (other_start, other_size))
            }
            // Programs pun types within one object, and LLVM mostly lets them.
            _ => {
                let types = self.typed.zip(other.typed);
                !types.is_some_and(|(a, b)| a.0 != b.0 && a.1 != b.1)
                    && self.location.may_overlap(other.location)
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Held {
    value: Value,
    scope: Scope,
    /// How many of the writes it has outlasted.
    writes: u32,
    is_stored: bool,
}

#[derive(Default)]
pub(super) struct Contents {
    by_address: HashMap<Value, Held>,
    writes: Vec<Extent>,
    /// Nothing from before so many writes is known.
    horizon: u32,
}

impl Contents {
    pub(super) fn clear(&mut self) {
        self.by_address.clear();
        self.writes.clear();
        self.horizon = 0;
    }

    pub(super) fn forget_all(&mut self) {
        self.writes.push(Extent {
            location: MemoryLocation::anywhere_in(Space::Flat),
            bytes: None,
            typed: None,
        });
        self.horizon = self.writes.len() as u32;
    }
}

impl Walk<'_> {
    /// Where an access of the output goes.
    pub(super) fn location(&self, access: Inst) -> MemoryLocation {
        let kernel = self.source.function.kernel.as_ref();
        MemoryLocation::within(
            self.source.module,
            kernel,
            self.folder.function,
            access,
            access.args[0],
        )
    }

    fn extent(&self, access: Inst, ty: Type) -> Extent {
        let (address, data_type) = (access.args[0], access.access().data_type());
        let (base, offset, _) = self.folder.displacement(address);
        Extent {
            location: self.location(access),
            bytes: Some((base, offset, ty.bytes())),
            typed: (data_type != DataType::Any)
                .then(|| (data_type, root_of(self.folder.function, base))),
        }
    }

    /// Only this walk reads the type of an access's data, so the last one drops it.
    pub(super) fn emit_access(&mut self, mut access: Inst) -> Value {
        if self.goals.lowers && access.access().restriction().is_none() {
            access = access.with_imm(access.access().with_data_type(DataType::Any).0);
        }
        self.folder.emit(access)
    }

    fn remember(&mut self, address: Value, value: Value, is_stored: bool) {
        let memory = &mut self.tables.memory;
        let held = Held {
            value,
            scope: self.folder.scope,
            writes: memory.writes.len() as u32,
            is_stored,
        };
        memory.by_address.insert(address, held);
    }

    /// What a plain access of this type would find at its address.
    fn recall(&mut self, access: Inst, ty: Type) -> Option<Value> {
        let memory = &self.tables.memory;
        let held = *memory.by_address.get(&access.args[0])?;
        let since = &memory.writes[held.writes as usize..];
        let held_ty = self.folder.ty(held.value);
        let is_data = |ty: Type| !ty.is_ptr() && ty.lane_bits() >= 8;
        let fits =
            held_ty == ty || is_data(held_ty) && is_data(ty) && held_ty.bytes() == ty.bytes();
        if !fits
            || held.writes < memory.horizon
            || since.len() > MAX_WRITES
            || !self.folder.is_open(held.scope)
        {
            return None;
        }
        let extent = self.extent(access, ty);
        if since.iter().any(|write| write.may_overlap(extent)) {
            return None;
        }
        let writes = memory.writes.len() as u32;
        // Later writes in this scope are seen, and those in others only cost precision.
        self.tables
            .memory
            .by_address
            .insert(access.args[0], Held { writes, ..held });
        let value = self.folder.reinterpret(ty, held.value);
        if held.is_stored && extent.location.space == Space::Buffer {
            return self.folder.read_back(access.args[0], value);
        }
        Some(value)
    }

    /// Makes a plain load, unless its value is at hand.
    pub(super) fn load_once(&mut self, load: Inst) -> Value {
        self.recall(load, load.ty).unwrap_or_else(|| {
            let value = self.emit_access(load);
            self.remember(load.args[0], value, false);
            value
        })
    }

    /// Makes a plain store.
    pub(super) fn store_and_remember(&mut self, store: Inst) -> Value {
        let [address, data, _] = store.args;
        let extent = self.extent(store, self.folder.ty(data));
        self.tables.memory.writes.push(extent);
        self.remember(address, data, true);
        self.emit_access(store)
    }

    /// Notes what later iterations of a loop will have written.
    pub(super) fn anticipate_writes(&mut self, id: LoopId) {
        let summary = self.summary(id);
        if summary.writes_anywhere {
            return self.tables.memory.forget_all();
        }
        for &(root, space) in &summary.written {
            let inst = self.source.function[root];
            let is_invariant = inst.op.is_floating()
                || inst.op == Op::Param && inst.imm() == Block::ENTRY.as_u32();
            let location = match self.promotion_of(root) {
                Some(_) => continue,
                None if is_invariant => {
                    let root = self.value(root);
                    let root = self.folder.narrowest_address(root);
                    let store = Inst::new(Op::Store, Type::VOID, &[root, root])
                        .with_imm(Access::default().0);
                    self.location(store).also_in(space)
                }
                None => MemoryLocation::anywhere_in(space),
            };
            self.tables.memory.writes.push(Extent {
                location,
                bytes: None,
                typed: None,
            });
        }
    }
}
