//! The rules for variables, signatures, stack slots and the attributes of kernels.

use hashbrown::HashSet;
use rgcn_gpus::Target;

use super::{Verdict, require, typing};
use crate::{Block, Error, Function, Global, Kernel, Module, ParameterKind, Space, Type};

/// Sizes and alignments stay below this, so that sums of a few fit 32 bits.
const MAX_SIZE: u32 = 1 << 30;

fn is_alignment(align: u32) -> bool {
    align.is_power_of_two() && align < MAX_SIZE
}

pub(super) fn check_module(module: &Module) -> Result<(), Error> {
    for global in module.globals.values() {
        check_global(module, global).map_err(|complaint| {
            Error::new(global.position, format!("the variable `{}` {complaint}", global.name))
        })?;
    }
    let kernels = module.kernels().map(|(_, kernel)| (&kernel.name, kernel.position));
    let exported = module.globals.values().filter(|global| global.is_exported);
    let mut names = HashSet::new();
    for (name, position) in kernels.chain(exported.map(|global| (&global.name, global.position))) {
        if name.is_empty() || name.contains('\0') {
            return Err(Error::new(position, format!("{name:?} cannot be the name of a symbol")));
        } else if !names.insert(name) {
            return Err(Error::new(position, format!("`{name}` is defined twice")));
        }
    }
    Ok(())
}

fn check_global(module: &Module, global: &Global) -> Verdict {
    let is_in_image = |global: &Global| matches!(global.space, Space::Global | Space::Constant);
    require(is_alignment(global.align), "has an invalid alignment")?;
    require(global.bytes.len() as u64 <= global.size, "is smaller than its initial value")?;
    if global.space == Space::Local {
        require(global.size < MAX_SIZE.into(), "is too large")?;
        return require(
            global.bytes.is_empty() && global.pointers.is_empty(),
            "is local and has an initial value",
        );
    }
    require(is_in_image(global), "must be global, constant or local")?;
    require(!global.is_dynamic, "is dynamic and not local")?;
    global.pointers.iter().try_for_each(|pointer| {
        require(
            pointer.offset.checked_add(8).is_some_and(|end| end <= global.size),
            "has a pointer past its end",
        )?;
        require(
            module.globals.get(pointer.to).is_some_and(is_in_image),
            "points to no global or constant variable",
        )
    })
}

pub(super) fn check_function(function: &Function) -> Verdict {
    require(function.results.iter().all(|&ty| typing::is_value(ty)), "a result has an invalid type")?;
    for slot in function.slots.values() {
        require(slot.size < MAX_SIZE, "a stack slot is too large")?;
        require(is_alignment(slot.align), "a stack slot has an invalid alignment")?;
    }
    function.kernel.as_ref().map_or(Ok(()), |kernel| check_kernel(function, kernel))
}

fn check_kernel(function: &Function, kernel: &Kernel) -> Verdict {
    let params = function.params(Block::ENTRY);
    require(function.results.is_empty(), "a kernel cannot return values")?;
    require(params.len() == kernel.parameters.len(), "the kernel's parameters are not the entry block's")?;
    for ((parameter, &value), offset) in kernel.parameters.iter().zip(params).zip(kernel.parameter_offsets())
    {
        let ty = function.ty(value);
        let fits = match parameter.kind {
            ParameterKind::Value => crate::Class::Data.contains(ty) && ty.bytes() <= parameter.size,
            ParameterKind::ByReference => ty == Type::ptr(Space::Constant),
        };
        if !fits {
            return Err(format!("a kernel's parameter of {} bytes cannot be `{ty}`", parameter.size));
        }
        require(is_alignment(parameter.align), "a parameter has an invalid alignment")?;
        require(is_alignment(parameter.pointee_align.max(1)), "a pointee has an invalid alignment")?;
        require(offset.saturating_add(parameter.size) < MAX_SIZE, "the parameters are too large")?;
    }
    let required = kernel.required_work_group_size.map(|size| size.into_iter().fold(1, u32::saturating_mul));
    for size in [required, kernel.max_work_group_size].into_iter().flatten() {
        if !(1..=Target::MAX_WORK_GROUP_SIZE).contains(&size) {
            return Err(format!("a work-group has from 1 to {} work-items", Target::MAX_WORK_GROUP_SIZE));
        }
    }
    Ok(())
}
