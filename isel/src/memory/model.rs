//! The memory model: the cache bits of an access, and the waits and cache operations around it.
//!
//! A release writes back what the scope cannot see yet and waits for everything before it. An
//! acquire waits for its own access and then invalidates the caches that lie inside the scope. The
//! waves of a work-group share one vector cache, except in RDNA's WGP mode, where they span two.

use rgcn_gpus::Generation::*;
use rgcn_gpus::{Feature, Target};
use rgcn_ir::{Access, Order as MemoryOrder, Scope, Space};
use rgcn_isa::mir::{Function, Order};
use rgcn_isa::program::Pending;
use rgcn_isa::{Cache, Modifiers, Opcode};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Load,
    Store,
    Atomic { returns: bool },
    Fence,
}

type CacheOperation = Option<(Opcode, Cache)>;

/// What one access or fence takes, in the order of the fields.
#[derive(Clone, Copy, Default)]
pub(crate) struct Protocol {
    write_back: CacheOperation,
    wait_before: Pending,
    pub cache: Cache,
    wait_after: Pending,
    invalidations: [CacheOperation; 2],
    is_ordered: bool,
}

impl Protocol {
    /// A fence has no space of its own, and is given `Space::Flat`.
    #[inline]
    pub fn of(operation: Operation, space: Space, access: Access, target: Target) -> Self {
        if access.is_plain() && !access.has(Access::NONTEMPORAL) && access.cache_bits() == 0 {
            return Self::default();
        }
        Model {
            operation,
            space,
            access,
            target,
        }
        .protocol()
    }

    /// What keeps the instruction in its place, given what would keep a plain one.
    pub fn order(&self, plain: Order) -> Order {
        if self.is_ordered {
            Order::Ordered
        } else {
            plain
        }
    }

    #[inline]
    pub fn before(&self, function: &mut Function) {
        control_cache(function, self.write_back);
        wait(function, self.wait_before);
    }

    #[inline]
    pub fn after(&self, function: &mut Function) {
        wait(function, self.wait_after);
        self.invalidations
            .into_iter()
            .for_each(|invalidation| control_cache(function, invalidation));
    }
}

fn wait(function: &mut Function, pending: Pending) {
    if pending != Pending::NONE {
        function.wait(pending);
    }
}

fn control_cache(function: &mut Function, operation: CacheOperation) {
    if let Some((opcode, cache)) = operation {
        function
            .push(opcode, &[], &[])
            .set_mods(Modifiers::NONE.with_cache(cache))
            .set_order(Order::Ordered);
    }
}

fn when(condition: bool, pending: Pending) -> Pending {
    if condition { pending } else { Pending::NONE }
}

struct Model {
    operation: Operation,
    space: Space,
    access: Access,
    target: Target,
}

impl Model {
    fn protocol(&self) -> Protocol {
        let Self {
            operation,
            access,
            target,
            ..
        } = *self;
        let mut protocol = Protocol {
            is_ordered: !access.is_plain(),
            ..Protocol::default()
        };
        if access.order() != MemoryOrder::NotAtomic {
            self.add_ordering(&mut protocol);
        }
        if self.space == Space::Local || operation == Operation::Fence {
            return protocol;
        }
        protocol.cache = self.requested_bits();
        if access.order() != MemoryOrder::NotAtomic || matches!(operation, Operation::Atomic { .. })
        {
            protocol.cache |= self.atomic_bits();
            return protocol;
        }
        if access.has(Access::VOLATILE) {
            protocol.cache |= self.volatile_bits();
            protocol.wait_after = self.own_kind();
        }
        if access.has(Access::NONTEMPORAL)
            && (!access.has(Access::VOLATILE) || target.generation() >= Gfx12)
        {
            protocol.cache |= self.nontemporal_bits();
        }
        // On gfx12 such a store could otherwise overtake earlier accesses.
        if operation == Operation::Store && protocol.cache.contains(Cache::SCOPE_SYS) {
            protocol.wait_before = Pending::LOADS | Pending::STORES | Pending::SCALAR;
        }
        protocol
    }

    /// The scope, narrowed to the lanes that can see the memory at all.
    fn scope(&self) -> Scope {
        match self.space {
            Space::Private => Scope::Lane,
            Space::Local => self.access.scope().min(Scope::WorkGroup),
            _ => self.access.scope(),
        }
    }

    /// Whether the scope's waves may be behind different vector caches.
    fn spans_caches(&self) -> bool {
        self.scope() >= Scope::Agent || self.scope() == Scope::WorkGroup && !self.target.cu_mode()
    }

    /// The counter that the access itself raises, if it is to memory other than LDS.
    fn own_kind(&self) -> Pending {
        match self.operation {
            Operation::Load | Operation::Atomic { returns: true } => Pending::LOADS,
            Operation::Store | Operation::Atomic { returns: false } => Pending::STORES,
            Operation::Fence => Pending::LOADS | Pending::STORES,
        }
    }

    fn add_ordering(&self, protocol: &mut Protocol) {
        let Self {
            operation,
            space,
            access,
            target,
        } = *self;
        // A wave sees its own accesses in order.
        if self.scope() < Scope::WorkGroup {
            return;
        }
        let order = access.order();
        let (orders_global, orders_local) = (
            !access.has(Access::SKIPS_GLOBAL),
            !access.has(Access::SKIPS_LOCAL),
        );
        // From RDNA on, even one cache may serve the accesses of different waves out of order.
        let waits_for_global = orders_global
            && (self.spans_caches() || target.generation() >= Gfx10 && order.releases());

        if order.releases() {
            // A scalar load must not see what another wave stores after the release.
            protocol.wait_before = when(waits_for_global, Pending::LOADS | Pending::STORES)
                | when(orders_local, Pending::LDS)
                | when(orders_global, Pending::SCALAR);
            // A sequentially consistent load waits like a release, but publishes nothing.
            if orders_global && operation != Operation::Load {
                protocol.write_back = self.write_back();
            }
        }
        if order.acquires() && operation != Operation::Store {
            protocol.wait_after = when(waits_for_global && space != Space::Local, self.own_kind())
                | when(
                    orders_local && matches!(space, Space::Local | Space::Flat),
                    Pending::LDS,
                );
            if orders_global && self.spans_caches() {
                protocol.invalidations = self.invalidations();
                // A load in flight could put old data back into the cache.
                protocol.wait_after =
                    protocol.wait_after | when(target.generation() < Gfx12, Pending::LOADS);
            }
        }
    }

    fn write_back(&self) -> CacheOperation {
        let target = self.target;
        match self.scope() {
            Scope::System if target.generation() >= Gfx12 => {
                Some((Opcode::GlobalWb, Cache::SCOPE_SYS))
            }
            // CDNA 3 has several L2 caches in one agent.
            Scope::System | Scope::Agent if target.has(Feature::Gfx940Insts) => {
                Some((Opcode::BufferWbl2, self.scope_bits()))
            }
            Scope::System if target.has(Feature::Gfx90aInsts) => {
                Some((Opcode::BufferWbl2, Cache::empty()))
            }
            _ => None,
        }
    }

    /// Outer caches come first, so that an inner one cannot refill from stale data.
    fn invalidations(&self) -> [CacheOperation; 2] {
        let (target, scope) = (self.target, self.scope());
        let plain = |opcode, is_needed: bool| is_needed.then_some((opcode, Cache::empty()));
        match target.generation() {
            Gfx12 => [Some((Opcode::GlobalInv, self.scope_bits())), None],
            Gfx10 | Gfx11 => [
                plain(Opcode::BufferGl1Inv, scope >= Scope::Agent),
                plain(Opcode::BufferGl0Inv, true),
            ],
            _ if target.has(Feature::Gfx940Insts) => {
                [Some((Opcode::BufferInv, self.scope_bits())), None]
            }
            Gfx7 | Gfx8 | Gfx9 => [
                plain(
                    Opcode::BufferInvl2,
                    scope == Scope::System && target.has(Feature::Gfx90aInsts),
                ),
                plain(Opcode::BufferWbinvl1Vol, true),
            ],
        }
    }

    /// The scope as CDNA 3 and gfx12 encode it.
    fn scope_bits(&self) -> Cache {
        let is_gfx12 = self.target.generation() >= Gfx12;
        match self.scope() {
            Scope::System if is_gfx12 => Cache::SCOPE_SYS,
            Scope::Agent if is_gfx12 => Cache::SCOPE_DEV,
            Scope::WorkGroup if is_gfx12 && self.spans_caches() => Cache::SCOPE_SE,
            _ if is_gfx12 => Cache::empty(),
            Scope::System => Cache::SC0 | Cache::SC1,
            Scope::Agent => Cache::SC1,
            Scope::WorkGroup => Cache::SC0,
            Scope::Wave | Scope::Lane => Cache::empty(),
        }
    }

    fn atomic_bits(&self) -> Cache {
        let (target, scope) = (self.target, self.scope());
        match self.operation {
            _ if target.generation() >= Gfx12 => self.scope_bits(),
            // The other bit says whether the old value is returned.
            Operation::Atomic { .. }
                if target.has(Feature::Gfx940Insts) && scope == Scope::System =>
            {
                Cache::SC1
            }
            Operation::Atomic { .. } => Cache::empty(),
            _ if target.has(Feature::Gfx940Insts) => self.scope_bits(),
            Operation::Load if target.generation() == Gfx10 && scope >= Scope::Agent => {
                Cache::GLC | Cache::DLC
            }
            Operation::Load if self.spans_caches() => Cache::GLC,
            _ => Cache::empty(),
        }
    }

    fn volatile_bits(&self) -> Cache {
        match (self.target.generation(), self.operation) {
            (Gfx12, _) => Cache::SCOPE_SYS,
            _ if self.target.has(Feature::Gfx940Insts) => Cache::SC0 | Cache::SC1,
            (Gfx10 | Gfx11, Operation::Load) => Cache::GLC | Cache::DLC,
            (Gfx11, _) => Cache::DLC,
            (_, Operation::Load) => Cache::GLC,
            _ => Cache::empty(),
        }
    }

    fn nontemporal_bits(&self) -> Cache {
        const TEMPORAL_HINT_NT: Cache = Cache::from_bits_retain(1);
        let streams = if self.operation == Operation::Store {
            Cache::GLC | Cache::SLC
        } else {
            Cache::SLC
        };
        match self.target.generation() {
            Gfx12 => TEMPORAL_HINT_NT,
            Gfx11 => streams | Cache::DLC,
            Gfx10 => streams,
            _ if self.target.has(Feature::Gfx940Insts) => Cache::NT,
            Gfx7 | Gfx8 | Gfx9 => Cache::GLC | Cache::SLC,
        }
    }

    /// The bits that a buffer intrinsic asked for, as far as the target has them.
    fn requested_bits(&self) -> Cache {
        const INTRINSIC_SC1: u32 = 16;
        let requested = self.access.cache_bits();
        let is_atomic = matches!(self.operation, Operation::Atomic { .. });
        let known = match self.target.generation() {
            // The hint's third bit defers an atomic, which then has no old value to give.
            Gfx12 if self.operation == (Operation::Atomic { returns: true }) => {
                (Cache::TH - Cache::DLC) | Cache::SCOPE_SYS
            }
            Gfx12 => Cache::TH | Cache::SCOPE_SYS,
            Gfx10 if self.operation != Operation::Load => Cache::GLC | Cache::SLC,
            Gfx10 | Gfx11 => Cache::GLC | Cache::SLC | Cache::DLC,
            Gfx7 | Gfx8 | Gfx9 => Cache::GLC | Cache::SLC,
        };
        let mut bits = Cache::from_bits_retain(requested as u8) & known;
        bits.set(
            Cache::SC1,
            self.target.has(Feature::Gfx940Insts) && requested & INTRINSIC_SC1 != 0,
        );
        // On an atomic this bit asks for the old value, which only the use of the result decides.
        if is_atomic { bits - Cache::GLC } else { bits }
    }
}
