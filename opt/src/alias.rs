//! Whether two accesses by one lane may touch the same memory, judged by their spaces and their
//! objects.

use rgcn_ir::{Access, Block, Function, Inst, Kernel, Module, Op, Space, Value};

/// How many additions and casts are looked through for the object of a pointer.
const MAX_POINTER_CHAIN: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Object {
    Unknown,
    /// A kernel's parameter, or a global that is placed elsewhere. Two of these may be the same
    /// memory.
    Given,
    /// A variable. The host may give its address as an argument.
    Variable(Value),
    /// A stack slot, or a parameter whose memory is reached through it alone.
    Exclusive(Value),
}

#[derive(Clone, Copy)]
pub(crate) struct MemoryLocation {
    pub space: Space,
    object: Object,
    restriction: Option<(u8, u8)>,
    /// Whether nothing writes it during the dispatch.
    pub is_constant: bool,
}

/// The pointer that this one is derived from by additions, casts and descriptors.
#[inline]
pub(crate) fn root_of(function: &Function, mut pointer: Value) -> Value {
    for _ in 0..MAX_POINTER_CHAIN {
        let Inst { op, args, .. } = function[pointer];
        pointer = match op {
            Op::PtrAdd | Op::SpaceCast | Op::BufferScalarOffset | Op::BufferIndex => args[0],
            Op::BufferPtr => match function.descriptor_base(args[0]) {
                Some(base) => base,
                None => break,
            },
            _ => break,
        };
    }
    pointer
}

/// Whether two runs of bytes meet, each given by its offset from one pointer and its size. A pointer
/// may have as few as 32 bits.
pub(crate) fn bytes_overlap(a: (i64, u32), b: (i64, u32)) -> bool {
    (b.0.wrapping_sub(a.0) as u32) < a.1 || (a.0.wrapping_sub(b.0) as u32) < b.1
}

impl MemoryLocation {
    pub(crate) fn anywhere_in(space: Space) -> MemoryLocation {
        MemoryLocation {
            space,
            object: Object::Unknown,
            restriction: None,
            is_constant: false,
        }
    }

    /// The same object, as an access in `space` reaches it.
    pub(crate) fn also_in(self, space: Space) -> MemoryLocation {
        let space = if space == Space::Flat {
            self.space
        } else {
            space
        };
        MemoryLocation { space, ..self }
    }

    /// Where a load, a store or an atomic goes.
    pub(crate) fn of(
        module: &Module,
        function: &Function,
        access: Inst,
        address: Value,
    ) -> MemoryLocation {
        MemoryLocation::within(module, function.kernel.as_ref(), function, access, address)
    }

    /// The same in a function that is being built, and has yet to be made this kernel.
    pub(crate) fn within(
        module: &Module,
        kernel: Option<&Kernel>,
        function: &Function,
        access: Inst,
        address: Value,
    ) -> MemoryLocation {
        let space = function.ty(address).space().unwrap_or(Space::Flat);
        let mut is_constant = space == Space::Constant || access.access().has(Access::INVARIANT);
        let root = root_of(function, address);
        let inst = function[root];
        let object = match inst.op {
            Op::StackAddr => Object::Exclusive(root),
            Op::GlobalAddr if module.globals[inst.global()].may_overlap_others() => Object::Given,
            Op::GlobalAddr => Object::Variable(root),
            Op::Param if inst.imm() == Block::ENTRY.as_u32() => {
                let place = function.params(Block::ENTRY).binary_search(&root).ok();
                match place.and_then(|place| kernel?.parameters.get(place)) {
                    Some(parameter) if parameter.no_alias => {
                        is_constant |= parameter.read_only;
                        Object::Exclusive(root)
                    }
                    _ => Object::Given,
                }
            }
            _ => Object::Unknown,
        };
        MemoryLocation {
            space,
            object,
            restriction: (access.access().restriction())
                .filter(|_| matches!(access.op, Op::Load | Op::Store))
                .map(|(call, parameter)| (call as u8, parameter as u8)),
            is_constant: is_constant && access.op == Op::Load,
        }
    }

    pub(crate) fn may_overlap(self, other: MemoryLocation) -> bool {
        let is_global = |space| matches!(space, Space::Global | Space::Constant | Space::Buffer);
        let shares_space = self.space == other.space
            || self.space == Space::Flat
            || other.space == Space::Flat
            || is_global(self.space) && is_global(other.space);
        let shares_object = match (self.object, other.object) {
            (Object::Unknown, _) | (_, Object::Unknown) => true,
            (Object::Exclusive(_), _)
            | (_, Object::Exclusive(_))
            | (Object::Variable(_), Object::Variable(_)) => self.object == other.object,
            _ => true,
        };
        let is_restricted = (self.restriction.zip(other.restriction))
            .is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1);
        shares_space && shares_object && !is_restricted && !self.is_constant && !other.is_constant
    }
}
