//! A kernel under construction: its signature, and how instructions and mistakes are recorded.

use super::control::Flow;
use super::{FastMath, Module, Owner, Type};
use crate::Error;
use rgcn_ir::{Flags, Function, Op, Parameter, Variables};

/// The result of an operation. It may be used wherever that operation is sure to have run; to carry
/// a value out of an `if` or around a loop, use a [`Variable`](super::Variable).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    owner: Owner,
    id: rgcn_ir::Value,
    ty: Type,
}

impl Value {
    /// The value's type.
    pub fn ty(self) -> Type {
        self.ty
    }
}

/// What the caller guarantees about a pointer parameter. The more is known, the better the code.
#[derive(Clone, Copy, Debug, Default)]
pub struct PointerFacts {
    no_alias: bool,
    read_only: bool,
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

    /// The address is a multiple of this power of two.
    pub fn aligned(self, bytes: u32) -> PointerFacts {
        PointerFacts {
            align: bytes,
            ..self
        }
    }
}

/// Appends operations to one kernel.
#[must_use = "the kernel joins the module only when `finish` is called"]
pub struct KernelBuilder<'m> {
    pub(super) module: &'m mut Module,
    pub(super) function: Function,
    pub(super) signature: rgcn_ir::Kernel,
    pub(super) variables: Variables,
    pub(super) flow: Flow,
    pub(super) fast_math: Flags,
    pub(super) owner: Owner,
    mistake: Option<rgcn_ir::Error>,
}

impl<'m> KernelBuilder<'m> {
    #[track_caller]
    pub(super) fn new(module: &'m mut Module, name: &str) -> KernelBuilder<'m> {
        let mut function = Function::new(name);
        function.position = module.here();
        let flow = Flow::new(&mut function);
        let is_taken = module.ir.functions.values().any(|other| other.name == name);
        let mut builder = KernelBuilder {
            module,
            function,
            signature: rgcn_ir::Kernel::default(),
            variables: Variables::default(),
            flow,
            fast_math: Flags::empty(),
            owner: Owner::unique(),
            mistake: None,
        };
        builder.require(!is_taken, "the module already has a kernel of this name");
        builder
    }

    /// Adds a parameter after the others. For a pointer to [`Local`](super::Space::Local) memory,
    /// the runtime sets LDS aside at launch.
    #[track_caller]
    pub fn parameter(&mut self, name: &str, ty: Type) -> Value {
        let ty = self.checked_type(ty);
        self.signature.parameters.push(Parameter {
            name: name.to_owned(),
            ..Parameter::of_type(ty)
        });
        self.require(ty != rgcn_ir::Type::I1, "a parameter cannot be an `i1`");
        let id = self.function.add_param(rgcn_ir::Block::ENTRY, ty);
        self.handle(id)
    }

    /// Adds a pointer parameter about which something is known.
    #[track_caller]
    pub fn pointer_parameter(
        &mut self,
        name: &str,
        space: super::Space,
        facts: PointerFacts,
    ) -> Value {
        self.require(
            facts.align == 0 || facts.align.is_power_of_two(),
            "an alignment must be a power of two",
        );
        let value = self.parameter(name, Type::pointer(space));
        if let Some(parameter) = self.signature.parameters.last_mut() {
            (parameter.no_alias, parameter.read_only) = (facts.no_alias, facts.read_only);
            parameter.pointee_align = facts.align;
        }
        value
    }

    /// Fixes the shape of a work-group. Call this first, so that sizes become constants.
    #[track_caller]
    pub fn require_work_group_size(&mut self, size: [u32; 3]) {
        self.limit_work_group_size(size.into_iter().fold(1, u32::saturating_mul));
        self.signature.required_work_group_size = Some(size);
    }

    /// Promises that no work-group has more work-items than this. The default is 1024, which leaves
    /// each of them the fewest registers.
    #[track_caller]
    pub fn limit_work_group_size(&mut self, work_items: u32) {
        let allowed = 1..=rgcn_gpus::Target::MAX_WORK_GROUP_SIZE;
        self.require(
            allowed.contains(&work_items),
            "a work-group has from 1 to 1024 work-items",
        );
        self.signature.max_work_group_size = Some(work_items);
    }

    /// Sets the freedoms of the float operations that follow. There are none at first.
    pub fn set_fast_math(&mut self, freedoms: FastMath) {
        self.fast_math = freedoms.0;
    }

    /// Ends the kernel, checks it, and adds it to the module. After an error the module stays
    /// usable.
    #[track_caller]
    pub fn finish(mut self) -> Result<(), Error> {
        self.close_blocks();
        if let Some(mistake) = &self.mistake {
            return Err(self.module.locate(mistake));
        }
        self.variables.finish(&mut self.function);
        self.function.kernel = Some(self.signature);
        let verified = rgcn_ir::Verifier::default().function(&self.module.ir, &self.function);
        verified.map_err(|fault| self.module.locate(&fault))?;
        self.module.ir.functions.push(self.function);
        Ok(())
    }

    /// Records a mistake of the caller's unless a condition holds, and returns the condition.
    #[track_caller]
    pub(super) fn require(&mut self, condition: bool, complaint: &str) -> bool {
        if !condition {
            let position = self.module.here();
            self.blame(position, complaint);
        }
        condition
    }

    pub(super) fn blame(&mut self, position: rgcn_ir::Position, complaint: &str) {
        self.mistake
            .get_or_insert_with(|| rgcn_ir::Error::new(position, complaint));
    }

    #[track_caller]
    pub(super) fn checked_type(&mut self, ty: Type) -> rgcn_ir::Type {
        let complaint =
            "a vector has integers or floats as lanes, at least one, and at most 1024 bits";
        if self.require(ty.0 != rgcn_ir::Type::VOID, complaint) {
            ty.0
        } else {
            rgcn_ir::Type::I32
        }
    }

    pub(super) fn handle(&self, id: rgcn_ir::Value) -> Value {
        Value {
            owner: self.owner,
            id,
            ty: Type(self.function.ty(id)),
        }
    }

    #[track_caller]
    pub(super) fn id(&mut self, value: Value) -> rgcn_ir::Value {
        match self.require(
            value.owner == self.owner,
            "the value belongs to another kernel",
        ) {
            true => value.id,
            false => self.function.undef(value.ty.0),
        }
    }

    #[track_caller]
    pub(super) fn constant_bits(&mut self, value: Value) -> Option<u64> {
        let id = self.id(value);
        self.function.constant_bits(id)
    }

    /// Appends an instruction. Its types are left to the verifier.
    #[track_caller]
    pub(super) fn push(
        &mut self,
        op: Op,
        ty: rgcn_ir::Type,
        operands: &[Value],
        immediate: Option<u32>,
        flags: Flags,
    ) -> Value {
        let mut ids = smallvec::SmallVec::<[rgcn_ir::Value; 4]>::new();
        for &operand in operands {
            ids.push(self.id(operand));
        }
        let inst = self.function.make_inst(op, ty, &ids).with_flags(flags);
        let inst = immediate.map_or(inst, |immediate| inst.with_imm(immediate));
        let (block, position) = (self.open_block(), self.module.here());
        let id = self.function.append(block, inst, position);
        self.handle(id)
    }

    /// Appends an instruction with neither an immediate nor flags.
    #[track_caller]
    pub(super) fn plain(&mut self, op: Op, ty: rgcn_ir::Type, operands: &[Value]) -> Value {
        self.push(op, ty, operands, None, Flags::empty())
    }
}

impl std::fmt::Debug for KernelBuilder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KernelBuilder")
            .field("name", &self.function.name)
            .finish_non_exhaustive()
    }
}
