//! Plans which loads and stores of a block become one.
//!
//! Plain accesses at constant offsets from one base form a group until something that may touch the
//! same memory comes between them. Within a group, loads that touch or overlap become one load
//! where the first of them was, and stores that touch become one store where the last was. A load
//! of what was just stored takes that value, and a store that is overwritten unread is dropped.

use std::ops::Range;

use cranelift_entity::EntityRef;
use rgcn_gpus::Target;
use rgcn_ir::{Access, Cfg, Flags, Function, Module, Op, Space, Type, Value, refill};
use smallvec::SmallVec;

use crate::alias::MemoryLocation;
use crate::expand::{is_access_size, raw_type};
use crate::fold::{FolderMemory, Known};

/// How many groups are open at once. Each access is compared with all of them.
const MAX_OPEN_GROUPS: usize = 12;
/// How many of a group's stores a load is compared with.
const MAX_FORWARDING_DISTANCE: usize = 32;
const MAX_VECTOR_BYTES: i64 = 16;
const MAX_SCALAR_BYTES: i64 = 64;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Alone,
    /// A store that a later one covers.
    Dropped,
    /// A load of this value.
    Forwarded(Value),
    /// A load of the bytes at this offset in a run.
    Loaded {
        run: u32,
        offset: u8,
    },
    /// The last store of a run.
    Stores {
        run: u32,
    },
}

/// One wide access.
#[derive(Clone)]
pub(super) struct Run {
    pub base: Value,
    pub offset: i64,
    /// The flags for adding the offset.
    pub flags: Flags,
    pub ty: Type,
    pub access: Access,
    stored: Range<usize>,
}

#[derive(Clone, Copy)]
struct Member {
    value: Value,
    offset: i64,
    ty: Type,
    /// Its number among the block's members, and that of the group's member before it.
    number: u32,
    previous: u32,
}

impl Member {
    fn end(&self) -> i64 {
        self.offset + i64::from(self.ty.bytes())
    }

    fn overlaps(&self, bytes: &Range<i64>) -> bool {
        self.offset < bytes.end && bytes.start < self.end()
    }
}

struct Group {
    base: Value,
    place: MemoryLocation,
    is_store: bool,
    /// The members' terms, but for their alignment.
    terms: Access,
    last: u32,
    /// Spans the stores through the same base that may come after the group's first member.
    stored: Range<i64>,
}

impl Group {
    fn note_store(&mut self, store: &Member) {
        self.stored = self.stored.start.min(store.offset)..self.stored.end.max(store.end());
    }
}

#[derive(Default)]
pub(super) struct Merges {
    roles: Vec<Role>,
    has_roles: bool,
    runs: Vec<Run>,
    stored_values: Vec<Value>,
    members: Vec<Member>,
    open: SmallVec<[Group; MAX_OPEN_GROUPS]>,
    sorted: Vec<Member>,
}

#[derive(Clone, Copy)]
struct Context<'a> {
    function: &'a Function,
    facts: &'a FolderMemory,
    target: Target,
    relaxed_buffers: bool,
}

impl Context<'_> {
    /// Whether the bytes that follow an address are those at the next higher ones.
    fn is_linear(self, address: Value) -> bool {
        let base = split_address(self.function, address).0;
        self.function.ty(address) != Type::ptr(Space::Buffer)
            || self
                .facts
                .plain_buffer(self.function, base, self.target)
                .is_some()
    }

    /// The most bytes of one access to a buffer. Each dword has its own range check, unless the
    /// first is below zero: then some targets drop them all.
    fn buffer_limit(self, base: Value, first: &Member) -> i64 {
        let offset = self.facts.known(self.function[base].args[1]);
        let alignment = Access::aligned(offset.alignment())
            .at_offset(first.offset as u32)
            .align();
        match () {
            () if alignment < 4 || first.ty.bytes() < 4 => 1,
            () if self.relaxed_buffers => MAX_VECTOR_BYTES,
            () if offset.max < 1 << 31 && first.offset >= 0 => MAX_VECTOR_BYTES,
            () => MAX_VECTOR_BYTES.min(alignment.into()),
        }
    }
}

impl Merges {
    pub(super) fn is_empty(&self) -> bool {
        !self.has_roles
    }

    #[inline]
    pub(super) fn role(&self, access: Value) -> Role {
        self.roles[access.index()]
    }

    pub(super) fn run_count(&self) -> usize {
        self.runs.len()
    }

    pub(super) fn run(&self, run: u32) -> &Run {
        &self.runs[run as usize]
    }

    /// What a run of stores writes, lowest first.
    pub(super) fn stored_values(&self, run: u32) -> &[Value] {
        &self.stored_values[self.run(run).stored.clone()]
    }

    pub(super) fn plan(
        &mut self,
        function: &Function,
        cfg: &Cfg,
        module: &Module,
        facts: &FolderMemory,
        target: Target,
    ) {
        refill(&mut self.roles, function.value_count(), Role::Alone);
        self.has_roles = false;
        self.runs.clear();
        self.stored_values.clear();
        let context = Context {
            function,
            facts,
            target,
            relaxed_buffers: module.relaxed_buffers,
        };
        for &block in cfg.order() {
            self.members.clear();
            for &value in function.insts(block) {
                let inst = &function[value];
                if inst.op.is_pure() {
                    continue;
                }
                let is_candidate = matches!(inst.op, Op::Load | Op::Store)
                    && inst.access().is_plain()
                    && context.is_linear(inst.args[0]);
                if is_candidate {
                    self.add(
                        context,
                        value,
                        MemoryLocation::of(module, function, *inst, inst.args[0]),
                    );
                } else if inst.has_effect() {
                    self.close_where(context, |_| true);
                } else if inst.op.reads_memory() {
                    self.close_where(context, |group| group.is_store);
                }
            }
            self.close_where(context, |_| true);
        }
    }

    fn assign(&mut self, access: Value, role: Role) {
        self.roles[access.index()] = role;
        self.has_roles = true;
    }

    fn add(&mut self, context: Context<'_>, value: Value, place: MemoryLocation) {
        let (function, inst) = (context.function, context.function[value]);
        let (is_store, terms) = (inst.op == Op::Store, inst.access().with_align(1));
        let (base, offset) = split_address(function, inst.args[0]);
        let ty = if is_store {
            function.ty(inst.args[1])
        } else {
            inst.ty
        };
        let mut member = Member {
            value,
            offset,
            ty,
            number: self.members.len() as u32,
            previous: NONE,
        };
        // A buffer drops a store outside its range, and then reads as zero.
        if !is_store
            && place.space != Space::Buffer
            && let Some(stored) = self.last_stored(function, base, &member)
        {
            return self.assign(value, Role::Forwarded(stored));
        }
        let is_own =
            |group: &Group| (group.base, group.is_store, group.terms) == (base, is_store, terms);
        self.close_where(context, |group| match (group.base == base, is_store) {
            (false, _) => (is_store || group.is_store) && group.place.may_overlap(place),
            (true, false) => (group.is_store || is_own(group)) && member.overlaps(&group.stored),
            (true, true) => group.is_store && !is_own(group),
        });
        let index = self.open.iter().position(is_own).unwrap_or_else(|| {
            if self.open.len() == MAX_OPEN_GROUPS {
                let oldest = self.open.remove(0);
                self.close(context, &oldest);
            }
            let delayed = self
                .open
                .iter()
                .find(|group| group.is_store && group.base == base);
            let stored = delayed.map_or(
                Range {
                    start: i64::MAX,
                    end: i64::MIN,
                },
                |group| group.stored.clone(),
            );
            self.open.push(Group {
                base,
                place,
                is_store,
                terms,
                last: NONE,
                stored,
            });
            self.open.len() - 1
        });
        member.previous = std::mem::replace(&mut self.open[index].last, member.number);
        self.members.push(member);
        for group in self
            .open
            .iter_mut()
            .filter(|group| is_store && group.base == base)
        {
            group.note_store(&member);
        }
    }

    fn members_of(&self, group: &Group) -> impl Iterator<Item = Member> + '_ {
        let member = |number: u32| self.members.get(number as usize).copied();
        std::iter::successors(member(group.last), move |later| member(later.previous))
    }

    /// The value of a store that is still open, if a load reads exactly that.
    fn last_stored(&self, function: &Function, base: Value, load: &Member) -> Option<Value> {
        let group = self
            .open
            .iter()
            .find(|group| group.is_store && group.base == base && load.overlaps(&group.stored))?;
        let bytes = load.offset..load.end();
        let store = self
            .members_of(group)
            .take(MAX_FORWARDING_DISTANCE)
            .find(|store| store.overlaps(&bytes))?;
        (bytes == (store.offset..store.end())).then(|| function[store.value].args[1])
    }

    fn close_where(&mut self, context: Context<'_>, ends: impl Fn(&Group) -> bool) {
        for index in (0..self.open.len()).rev() {
            if ends(&self.open[index]) {
                let group = self.open.remove(index);
                self.close(context, &group);
            }
        }
    }

    fn close(&mut self, context: Context<'_>, group: &Group) {
        if self.members[group.last as usize].previous == NONE {
            return;
        }
        let mut sorted = std::mem::take(&mut self.sorted);
        sorted.clear();
        sorted.extend(self.members_of(group));
        sorted.sort_by_key(|member| (member.offset, member.number));
        if group.is_store {
            self.drop_overlapping_stores(&mut sorted);
        }
        let mut rest = &sorted[..];
        while !rest.is_empty() {
            let alignment = alignment_at(context, group.base, &rest[0]);
            let mut limit = size_limit(group, context.facts.known(group.base), alignment);
            if group.place.space == Space::Buffer {
                limit = limit.min(context.buffer_limit(group.base, &rest[0]));
            }
            let (count, size) = longest_run(
                rest,
                limit,
                group.place.space == Space::Local && alignment < 16,
            );
            if count > 1 {
                self.add_run(context.function, group, &rest[..count], size, alignment);
            }
            rest = &rest[count..];
        }
        self.sorted = sorted;
    }

    /// Drops the stores that a later one repeats, and leaves those that overlap otherwise where
    /// they are.
    fn drop_overlapping_stores(&mut self, stores: &mut Vec<Member>) {
        let (mut kept, mut reached) = (0, i64::MIN);
        for index in 0..stores.len() {
            let (store, next) = (stores[index], stores.get(index + 1));
            if next.is_some_and(|next| (next.offset, next.end()) == (store.offset, store.end())) {
                self.assign(store.value, Role::Dropped);
                continue;
            }
            if reached <= store.offset && next.is_none_or(|next| store.end() <= next.offset) {
                stores[kept] = store;
                kept += 1;
            }
            reached = reached.max(store.end());
        }
        stores.truncate(kept);
    }

    fn add_run(
        &mut self,
        function: &Function,
        group: &Group,
        members: &[Member],
        size: u32,
        alignment: u32,
    ) {
        let (first, run) = (members[0], self.runs.len() as u32);
        let lane = first.ty.lane_type();
        let is_alike = members.iter().all(|member| member.ty.lane_type() == lane)
            && size.is_multiple_of(lane.bytes());
        let ty = match is_alike {
            true if lane.bytes() == size || !lane.is_ptr() => lane.with_lanes(size / lane.bytes()),
            _ => raw_type(size),
        };
        let start = self.stored_values.len();
        let last = members.iter().map(|member| member.number).max();
        for member in members {
            let role = if group.is_store {
                self.stored_values.push(function[member.value].args[1]);
                if Some(member.number) == last {
                    Role::Stores { run }
                } else {
                    Role::Dropped
                }
            } else {
                Role::Loaded {
                    run,
                    offset: (member.offset - first.offset) as u8,
                }
            };
            self.assign(member.value, role);
        }
        let address = function[first.value].args[0];
        let flags = if address == group.base {
            Flags::empty()
        } else {
            function[address].flags
        };
        let (access, stored) = (
            group.terms.with_align(alignment),
            start..self.stored_values.len(),
        );
        self.runs.push(Run {
            base: group.base,
            offset: first.offset,
            flags,
            ty,
            access,
            stored,
        });
    }
}

/// An address as a base and a constant that is small enough to compute with.
fn split_address(function: &Function, address: Value) -> (Value, i64) {
    let inst = function[address];
    let constant = (inst.op == Op::PtrAdd)
        .then(|| function.constant_bits(inst.args[1]))
        .flatten();
    let offset = constant
        .map(|bits| inst.ty.as_int().sign_extend(bits))
        .filter(|offset| offset.unsigned_abs() < 1 << 30);
    offset.map_or((address, 0), |offset| (inst.args[0], offset))
}

fn alignment_at(context: Context<'_>, base: Value, member: &Member) -> u32 {
    let from_base =
        Access::aligned(context.facts.known(base).alignment()).at_offset(member.offset as u32);
    from_base
        .align()
        .max(context.function[member.value].access().align())
}

/// The most bytes that one instruction moves well at this alignment.
fn size_limit(group: &Group, base: Known, alignment: u32) -> i64 {
    match group.place.space {
        Space::Global | Space::Constant
            if group.place.is_constant && base.is_uniform && alignment >= 4 =>
        {
            MAX_SCALAR_BYTES
        }
        Space::Global | Space::Constant => MAX_VECTOR_BYTES,
        _ if alignment < 4 => alignment.into(),
        // A pair of accesses is one instruction in local memory.
        Space::Local => MAX_VECTOR_BYTES.min(2 * i64::from(alignment)),
        _ => MAX_VECTOR_BYTES,
    }
}

/// How many members from the first on make the widest access without a gap, and its size.
fn longest_run(members: &[Member], limit: i64, avoids_three_words: bool) -> (usize, u32) {
    let (start, mut end) = (members[0].offset, members[0].end());
    let limit = limit.max(end - start);
    let mut best = (1, members[0].ty.bytes());
    for (index, member) in members.iter().enumerate().skip(1) {
        if member.offset > end || member.end() - start > limit {
            break;
        }
        end = end.max(member.end());
        let size = (end - start) as u32;
        if is_access_size(size) && !(size == 12 && avoids_three_words) {
            best = (index + 1, size);
        }
    }
    best
}
