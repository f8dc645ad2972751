//! A kernel's parameters, and the terms of its launch.

use super::kernel::Subject;
use super::{KernelBuilder, Space, Type, Value};
use rgcn_frontend::syntax::{Align, DenormalModes, ParamFacts, Span};

/// What the caller guarantees about a pointer parameter. The more is known, the better the code.
#[derive(Clone, Copy, Debug, Default)]
pub struct PointerFacts {
    no_alias: bool,
    read_only: bool,
    write_only: bool,
    align: u32,
}

impl PointerFacts {
    /// No guarantees.
    pub fn new() -> PointerFacts {
        PointerFacts::default()
    }

    /// Memory that is reached through this pointer and written is reached through no other, as with
    /// C's `restrict`.
    pub fn no_alias(self) -> PointerFacts {
        PointerFacts {
            no_alias: true,
            ..self
        }
    }

    /// The kernel does not write through this pointer.
    pub fn read_only(self) -> PointerFacts {
        PointerFacts {
            read_only: true,
            ..self
        }
    }

    /// The kernel does not read through this pointer.
    pub fn write_only(self) -> PointerFacts {
        PointerFacts {
            write_only: true,
            ..self
        }
    }

    /// The address is a multiple of this power of two.
    pub fn aligned(self, bytes: u32) -> PointerFacts {
        PointerFacts {
            align: bytes,
            ..self
        }
    }
}

/// A kernel's parameters and its launch.
impl KernelBuilder<'_> {
    /// Adds a parameter after the others. For a pointer to [`Local`](Space::Local) memory, the
    /// runtime sets LDS aside at launch. A structure is passed by value.
    #[track_caller]
    pub fn parameter(&mut self, name: &str, ty: Type) -> Value {
        self.require_kernel();
        let is_passed = ty.lane() != Type::I1
            && ty.as_fragment().is_none()
            && ty.space() != Some(Space::Buffer);
        self.require(
            is_passed,
            "a parameter cannot be an `i1`, a fragment or a buffer pointer",
        );
        self.add_parameter(name, ty)
    }

    #[track_caller]
    pub(super) fn add_parameter(&mut self, name: &str, ty: Type) -> Value {
        let (value, local) = self.given(ty);
        self.body.param_locals.push(local);
        self.body.params.push(ParamFacts {
            name: Span::append(&mut self.body.strings, name.as_bytes()),
            ..ParamFacts::default()
        });
        value
    }

    /// Adds a pointer parameter about which something is known.
    #[track_caller]
    pub fn pointer_parameter(&mut self, name: &str, space: Space, facts: PointerFacts) -> Value {
        let value = self.parameter(name, Type::pointer(space));
        self.set_pointer_facts(value, facts);
        value
    }

    /// Replaces what is known about a pointer parameter of the kernel or function.
    #[track_caller]
    pub fn set_pointer_facts(&mut self, parameter: Value, facts: PointerFacts) {
        let align = Align::from_bytes(facts.align.into());
        self.require(align.is_some(), "an alignment must be a power of two");
        let local = self.id(parameter).local_index();
        let index = (self.body.param_locals.iter()).rposition(|&it| it as usize == local);
        let Some(index) = index.filter(|_| parameter.ty().space().is_some()) else {
            return self.complain("the value is not a pointer parameter");
        };
        let known = &mut self.body.params[index];
        known.no_alias = facts.no_alias;
        known.never_written = facts.read_only;
        known.never_read = facts.write_only;
        known.align = align.unwrap_or_default();
    }

    /// Fixes the shape of a work-group, so that its sizes become constants.
    #[track_caller]
    pub fn require_work_group_size(&mut self, size: [u32; 3]) {
        self.limit_work_group_size(size.into_iter().fold(1, u32::saturating_mul));
        self.body.facts.required_work_group_size = Some(size);
    }

    /// Promises that no work-group has more work-items than this. The default is 1024, which leaves
    /// each of them the fewest registers.
    #[track_caller]
    pub fn limit_work_group_size(&mut self, work_items: u32) {
        self.require_kernel();
        let allowed = 1..=rgcn_gpus::Target::MAX_WORK_GROUP_SIZE;
        self.require(
            allowed.contains(&work_items),
            "a work-group has from 1 to 1024 work-items",
        );
        self.body.facts.max_work_group_size = Some(work_items);
    }

    /// Promises that the grid is a multiple of the work-group's size, as it always is with HIP.
    #[track_caller]
    pub fn assume_whole_work_groups(&mut self) {
        self.require_kernel();
        self.body.facts.uniform_work_group_size = true;
    }

    /// Asks for so few registers that this many waves fit on one SIMD, even if values must spill.
    #[track_caller]
    pub fn require_occupancy(&mut self, waves: u32) {
        self.require_kernel();
        self.body.facts.min_waves = Some(waves);
    }

    /// Makes the kernel take denormal `F32` operands and results as zeros.
    #[track_caller]
    pub fn flush_f32_denormals(&mut self) {
        self.require_kernel();
        self.body.facts.f32_denormals = Some(DenormalModes::FLUSH);
    }

    #[track_caller]
    fn require_kernel(&mut self) {
        let is_kernel = matches!(self.subject, Subject::Kernel { .. });
        self.require(
            is_kernel,
            "this is for kernels, and a function is being built",
        );
    }
}
