//! The parameters and results of functions and kernels.

use rgcn_gpus::{Declaration, Generation, Target};
use rgcn_ir::{
    Access, Block, Callable, Denormals, Export, Kernel, Op, Parameter, ParameterKind, Space, Type,
    Value,
};

use super::{Binding, Lowerer, Parts};
use crate::fault::{Result, bail};
use crate::syntax::{DenormalMode, DenormalModes, Local, ParamFacts, TypeId, TypeKind};

/// The most bytes, and the greatest alignment, of one kernel argument.
const MAX_ARGUMENT_BYTES: u64 = 1 << 24;

impl Lowerer<'_> {
    pub(super) fn signature(
        &mut self,
        ty: TypeId,
        is_kernel: bool,
        export: Option<Export>,
    ) -> Result<()> {
        let (Some((result, params)), TypeKind::Function { variadic, .. }) =
            (self.types.signature(ty), self.types.kind(ty))
        else {
            bail!(self.at, "a function needs a function's type");
        };
        if is_kernel && variadic {
            bail!(self.at, "a kernel cannot be variadic (`...`)");
        }
        if is_kernel && result != TypeId::VOID {
            bail!(self.at, "a kernel must return `void`");
        }
        self.check_modes(export.is_some() && !is_kernel)?;
        let results = self.part_types(result)?;
        self.code.builder.function.results.extend(results);
        self.code.builder.function.position = self.position();
        let mut kernel = is_kernel.then(|| self.kernel(params.len())).transpose()?;
        for (index, (&ty, facts)) in params.iter().zip(&self.body.params).enumerate() {
            let mut parts = match &mut kernel {
                Some(kernel) => self.kernel_parameter(ty, facts, kernel)?,
                None => {
                    let types = self.part_types(ty)?;
                    let params: super::parts::Values =
                        types.into_iter().map(|ty| self.parameter(ty)).collect();
                    self.push_values(&params)
                }
            };
            if let Some(pointee) = facts.by_value {
                parts = self.private_copy(parts, ty, pointee, facts)?;
            }
            let local = self.body.param_locals.get(index);
            self.buffers.bindings[local.map_or(index, |&local| local as usize)] =
                Binding { parts, rank: 0 };
            self.check_size()?;
        }
        self.variable_arguments = variadic.then(|| self.parameter(super::variadic::LIST));
        let end = |kernel: &Kernel| {
            Some(
                kernel
                    .parameter_offsets()
                    .last()?
                    .saturating_add(kernel.parameters.last()?.size),
            )
        };
        if kernel
            .as_ref()
            .and_then(end)
            .is_some_and(|end| end >= rgcn_ir::MAX_SIZE)
        {
            bail!(
                self.at,
                "the arguments of a kernel must take fewer than {} bytes",
                rgcn_ir::MAX_SIZE
            );
        }
        if let Some(kernel) = &mut kernel {
            let facts = &self.body.facts;
            if facts.phase.is_some() && !params.is_empty() {
                bail!(
                    self.at,
                    "a runtime passes no arguments to a `device-init` or `device-fini` kernel"
                );
            }
            (kernel.phase, kernel.reserved_lds) = (facts.phase, facts.reserved_lds);
            if let Some(handle) = facts
                .associated
                .filter(|&symbol| self.unit.is_enqueue_handle(symbol))
            {
                kernel.enqueue_handle =
                    String::from_utf8_lossy(self.unit.name(handle)).into_owned();
            }
            kernel.is_weak = export.is_some_and(|export| export.is_weak);
        }
        self.code.builder.function.kernel = kernel;
        if is_kernel {
            Ok(())
        } else {
            self.describe_callable(result, params, export)
        }
    }

    fn describe_callable(
        &mut self,
        result: TypeId,
        params: &[TypeId],
        export: Option<Export>,
    ) -> Result<()> {
        let mut callable = Callable {
            inlining: self.body.facts.inlining,
            export,
            ..Callable::default()
        };
        // A constructor has this type, and gives its modes to the kernel that runs it.
        if export.is_some() || result == TypeId::VOID && params.is_empty() {
            callable.launch = self.kernel(0)?;
        }
        for (&ty, facts) in params.iter().zip(&self.body.params) {
            let first = callable.params.len();
            self.describe_argument(ty, facts, &mut callable)?;
            if let [only] = &mut callable.params[first..] {
                only.no_alias = facts.no_alias;
            }
        }
        self.describe_result(result, self.body.facts.returns_sign_extended, &mut callable)?;
        super::passing::trim(&mut callable);
        self.code.builder.function.callable =
            (callable != Callable::default()).then(|| Box::new(callable));
        Ok(())
    }

    fn parameter(&mut self, ty: Type) -> Value {
        self.code.builder.function.add_param(Block::ENTRY, ty)
    }

    fn kernel(&self, parameters: usize) -> Result<Kernel> {
        let facts = self.body.facts;
        let sizes = 1..=u64::from(Target::MAX_WORK_GROUP_SIZE);
        if let Some(size) = facts.required_work_group_size
            && !sizes.contains(
                &size
                    .iter()
                    .fold(1_u64, |product, &side| product.saturating_mul(side.into())),
            )
        {
            bail!(
                self.at,
                "`reqd_work_group_size` must give from 1 to {} work-items",
                sizes.end()
            );
        }
        Ok(Kernel {
            parameters: Vec::with_capacity(parameters),
            // Like LLVM, ignore a bound that the hardware cannot meet.
            max_work_group_size: facts
                .max_work_group_size
                .filter(|&size| sizes.contains(&size.into())),
            required_work_group_size: facts.required_work_group_size,
            has_uniform_work_groups: facts.uniform_work_group_size,
            min_waves: facts.min_waves.filter(|&waves| waves > 0),
            f32_denormals: self.denormals(facts.f32_denormals.unwrap_or(facts.denormals))?,
            f16_f64_denormals: self.denormals(facts.denormals)?,
            clears_ieee: facts.clears_ieee,
            ..Kernel::default()
        })
    }

    /// A result may always be kept, and a kernel that leaves the mode open gets the default.
    fn denormals(&self, modes: DenormalModes) -> Result<Denormals> {
        use DenormalMode::{PositiveZero, PreserveSign};
        Ok(match (modes.results, modes.inputs) {
            (_, PositiveZero) => bail!(
                self.at,
                "the denormal mode `positive-zero` is not supported for inputs, as the hardware keeps their signs"
            ),
            (PreserveSign, PreserveSign) => Denormals::Flush,
            (PreserveSign, _) => Denormals::FlushResults,
            (_, PreserveSign) => Denormals::FlushInputs,
            _ => Denormals::Keep,
        })
    }

    /// Refuses a function that expects another MODE register than its code is made for.
    fn check_modes(&self, is_exported: bool) -> Result<()> {
        let facts = &self.body.facts;
        if facts.clears_dx10_clamp && self.linker.options.target.generation() < Generation::Gfx12 {
            bail!(
                self.at,
                "the attribute `\"amdgpu-dx10-clamp\"=\"false\"` is not supported"
            );
        }
        let is_open =
            |modes: DenormalModes| [modes.results, modes.inputs].contains(&DenormalMode::Dynamic);
        let is_float = |local: &Local| matches!(self.types.lane_kind(local.ty), TypeKind::Float(_));
        if is_exported
            && (is_open(facts.denormals) || facts.f32_denormals.is_some_and(is_open))
            && self.body.locals.iter().any(is_float)
        {
            bail!(
                self.at,
                "a function for other objects cannot have the denormal mode `dynamic`; give it their kernels' mode, or make it internal"
            );
        }
        Ok(())
    }

    fn kernel_parameter(
        &mut self,
        ty: TypeId,
        facts: &ParamFacts,
        kernel: &mut Kernel,
    ) -> Result<Parts> {
        let is_pointer = matches!(self.types.kind(ty), TypeKind::Pointer(_));
        let pointee = facts.by_value.or(facts.by_reference).filter(|_| is_pointer);
        let shape = self.shape(pointee.unwrap_or(ty))?;
        let align = if pointee.is_some() {
            facts.align.or(shape.align)
        } else {
            shape.align
        };
        if shape.size.max(align) > MAX_ARGUMENT_BYTES {
            bail!(
                self.at,
                "a kernel argument of {} bytes, aligned to {align}, is too large",
                shape.size
            );
        }
        // A pointer that takes more room in memory than in a register lies in the first bytes.
        let narrowed = || {
            self.part_type(ty)
                .ok()
                .filter(|part| is_pointer && part.bits() == 32)
        };
        let direct = self
            .native(ty)
            .or_else(narrowed)
            .filter(|ty| pointee.is_none() && ty.bits() <= Type::MAX_ACCESS_BITS);
        let is_pointer = is_pointer && direct.is_some();
        let declared = self
            .body
            .declared
            .get(kernel.parameters.len())
            .copied()
            .unwrap_or_default();
        kernel.parameters.push(Parameter {
            name: String::from_utf8_lossy(facts.name.of(&self.body.strings)).into_owned(),
            kind: if direct.is_some() {
                ParameterKind::Value
            } else {
                ParameterKind::ByReference
            },
            size: shape.size as u32,
            align: align as u32,
            pointee_align: if is_pointer {
                facts.align.or(0).min(u64::from(rgcn_ir::MAX_SIZE / 2)) as u32
            } else {
                0
            },
            no_alias: is_pointer && facts.no_alias,
            read_only: is_pointer && facts.never_written,
            write_only: is_pointer && facts.never_read,
            declaration: Declaration {
                role: declared.role,
                type_name: String::from_utf8_lossy(declared.type_name.of(&self.body.strings))
                    .into_owned(),
                qualifiers: declared.qualifiers,
            },
            preload: facts.in_register,
        });
        let mut value = self.parameter(direct.unwrap_or(Type::ptr(Space::Constant)));
        if direct.is_none() && pointee.is_none() {
            return self.load(
                ty,
                value,
                Access::aligned(align as u32).with(Access::INVARIANT),
            );
        } else if direct.is_none() && facts.by_value.is_none() {
            value = self.space_cast(value, self.part_type(ty)?)?;
        }
        Ok(self.push_lanes(value))
    }

    /// Copies what a `byval` pointer points to into a stack slot, and gives the slot's address.
    fn private_copy(
        &mut self,
        parts: Parts,
        ty: TypeId,
        pointee: TypeId,
        facts: &ParamFacts,
    ) -> Result<Parts> {
        let to = self.part_type(ty).ok().filter(|to| {
            parts.len == 1 && matches!(to.space(), Some(Space::Private | Space::Flat))
        });
        let Some(to) = to else {
            bail!(self.at, "`byval` needs a private or flat pointer")
        };
        let (from, shape) = (self.part(parts, 0), self.shape(pointee)?);
        let align = facts.align.or(shape.align);
        let (slot, size) = (
            self.stack_slot(shape.size, align.max(shape.align))?,
            self.code.constant(Type::I32, shape.size),
        );
        self.code.builder.op_with_imm(
            Op::MemCopy,
            Type::VOID,
            &[slot, from, size],
            Access::aligned(align as u32).0,
        );
        let pointer = self.space_cast(slot, to)?;
        Ok(self.push(pointer))
    }
}
