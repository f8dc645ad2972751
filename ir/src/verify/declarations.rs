//! The rules for variables, signatures, stack slots and the attributes of kernels.

use hashbrown::HashSet;
use rgcn_gpus::Target;

use super::{Verdict, require, typing};
use crate::{
    Binding, Block, Callable, Error, Function, Global, Kernel, MAX_SIZE, Module, Origin,
    ParameterKind, Passing, Space, Type,
};

fn is_alignment(align: u32) -> bool {
    align.is_power_of_two() && align < MAX_SIZE
}

pub(super) fn check_module(module: &Module) -> Result<(), Error> {
    for global in module.globals.values() {
        check_global(module, global).map_err(|complaint| {
            Error::new(
                global.position,
                format!("the variable `{}` {complaint}", global.name),
            )
        })?;
    }
    let is_visible =
        |function: &&Function| function.kernel.is_some() || function.export().is_some();
    let kernels = module
        .functions
        .values()
        .filter(is_visible)
        .map(|kernel| (&kernel.name, kernel.position));
    let exported = module
        .globals
        .values()
        .filter(|global| global.is_exported || global.origin == Origin::Imported);
    let mut names = HashSet::new();
    for (name, position) in kernels.chain(exported.map(|global| (&global.name, global.position))) {
        if name.is_empty() || name.contains('\0') {
            return Err(Error::new(
                position,
                format!("{name:?} cannot be the name of a symbol"),
            ));
        } else if !names.insert(name) {
            return Err(Error::new(position, format!("`{name}` is defined twice")));
        }
    }
    Ok(())
}

fn check_global(module: &Module, global: &Global) -> Verdict {
    let is_in_image = |global: &Global| matches!(global.space, Space::Global | Space::Constant);
    require(is_alignment(global.align), "has an invalid alignment")?;
    require(
        global.bytes.len() as u64 <= global.size,
        "is smaller than its initial value",
    )?;
    match global.origin {
        Origin::Data => {}
        Origin::Code(id) => {
            let has_code =
                |f: &Function| f.kernel.is_none() && f.assembly.is_none() && !f.is_indirect();
            require(
                module.functions.get(id).is_some_and(has_code),
                "is the address of nothing that can be called",
            )?;
        }
        Origin::Imported => require(
            is_in_image(global)
                && global.bytes.is_empty()
                && global.pointers.is_empty()
                && !global.is_exported,
            "is imported, and is local, exported or has an initial value",
        )?,
        Origin::Alias { to, offset } => {
            let is_defined = |to: &Global| {
                matches!(to.origin, Origin::Data | Origin::Code(_)) && to.binding != Binding::Common
            };
            let target = module
                .globals
                .get(to)
                .filter(|to| is_in_image(to) && is_defined(to) && to.call_list.is_none());
            require(
                target.is_some_and(|to| {
                    offset
                        .checked_add(global.size)
                        .is_some_and(|end| end <= to.size)
                }),
                "is an alias of no place in a definition",
            )?;
            require(
                is_in_image(global) && global.bytes.is_empty() && global.pointers.is_empty(),
                "is an alias, and is local or has an initial value",
            )?;
        }
    }
    let is_visible = global.is_exported || global.origin == Origin::Imported;
    require(
        is_visible || global.binding == Binding::Strong,
        "is weak or common, and is not exported",
    )?;
    require(
        global.binding != Binding::Common
            || global.origin == Origin::Data
                && global.bytes.is_empty()
                && global.pointers.is_empty(),
        "is common, and does not start as zeros",
    )?;
    require(
        global.call_list.is_none()
            || global.origin == Origin::Data
                && !is_visible
                && global.size == 8 * global.pointers.len() as u64,
        "lists functions to call, and is exported or holds more than pointers",
    )?;
    require(
        global.address.is_none_or(|address| {
            global.space == Space::Local && address.is_multiple_of(global.align)
        }),
        "has an address, and is not local or not aligned there",
    )?;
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
            pointer
                .offset
                .checked_add(8)
                .is_some_and(|end| end <= global.size),
            "has a pointer past its end",
        )?;
        require(
            module
                .globals
                .get(pointer.to)
                .is_some_and(|to| is_in_image(to) && to.call_list.is_none()),
            "points to no global or constant variable",
        )
    })
}

pub(super) fn check_function(function: &Function) -> Verdict {
    require(
        function.results.iter().all(|&ty| typing::is_value(ty)),
        "a result has an invalid type",
    )?;
    for slot in function.slots.values() {
        require(slot.size < MAX_SIZE, "a stack slot is too large")?;
        require(
            is_alignment(slot.align),
            "a stack slot has an invalid alignment",
        )?;
    }
    function
        .callable
        .iter()
        .try_for_each(|callable| check_callable(function, callable))?;
    function
        .kernel
        .as_ref()
        .map_or(Ok(()), |kernel| check_kernel(function, kernel))
}

fn check_callable(function: &Function, callable: &Callable) -> Verdict {
    let params = function
        .params(Block::ENTRY)
        .iter()
        .map(|&param| function.ty(param));
    let is_address = |ty: Type| ty.bits() == 64 && ty.is_ptr();
    require(
        !callable.is_indirect || params.clone().next().is_some_and(is_address),
        "the first parameter of an indirect function must be a pointer of 64 bits",
    )?;
    check_passing(&callable.params, params)?;
    check_passing(&callable.results, function.results.iter().copied())?;
    let is_for_arguments = |terms: &Passing| terms.is_scalar || terms.by_value.is_some();
    require(
        !callable.results.iter().any(is_for_arguments),
        "a result cannot be `scalar` or `by_value`",
    )?;
    check_launch(&callable.launch)
}

fn check_passing(list: &[Passing], types: impl ExactSizeIterator<Item = Type>) -> Verdict {
    require(
        list.len() <= types.len(),
        "there are terms for a value that is not passed",
    )?;
    let mut has_free_half = false;
    for (terms, ty) in list.iter().zip(types) {
        let is_half = ty.bits() == 16 && !ty.is_vector() && terms.bits.is_none();
        require(
            !terms.is_high_half || is_half && has_free_half,
            "`high_half` needs two values of 16 bits",
        )?;
        has_free_half = is_half && !terms.is_high_half;
        let is_word = !ty.is_vector() && !ty.is_float() && (32..=64).contains(&ty.bits());
        let fits = |bits: u32| is_word && (1..ty.bits()).contains(&bits);
        require(
            terms.bits.is_none_or(fits),
            "`bits` must be fewer than those of an `i32`, an `i64` or a pointer",
        )?;
        require(
            terms.offset.is_none_or(|offset| offset < MAX_SIZE),
            "a result lies too far on",
        )?;
        if let Some(bytes) = terms.by_value {
            let is_pointer = matches!(ty.space(), Some(Space::Private | Space::Flat));
            require(is_pointer, "`by_value` needs a private or flat pointer")?;
            require(
                bytes.size < MAX_SIZE && is_alignment(bytes.align),
                "`by_value` is too large, or badly aligned",
            )?;
        }
    }
    Ok(())
}

fn check_kernel(function: &Function, kernel: &Kernel) -> Verdict {
    let params = function.params(Block::ENTRY);
    require(function.results.is_empty(), "a kernel cannot return values")?;
    require(
        kernel.phase.is_none() || params.is_empty(),
        "an `init` or `fini` kernel gets no arguments",
    )?;
    require(
        params.len() == kernel.parameters.len(),
        "the kernel's parameters are not the entry block's",
    )?;
    for ((parameter, &value), offset) in kernel
        .parameters
        .iter()
        .zip(params)
        .zip(kernel.parameter_offsets())
    {
        let ty = function.ty(value);
        let fits = match parameter.kind {
            ParameterKind::Value => crate::Class::Data.contains(ty) && ty.bytes() <= parameter.size,
            ParameterKind::ByReference => ty == Type::ptr(Space::Constant),
        };
        if !fits {
            return Err(format!(
                "a kernel's parameter of {} bytes cannot be `{ty}`",
                parameter.size
            ));
        }
        require(
            is_alignment(parameter.align),
            "a parameter has an invalid alignment",
        )?;
        require(
            is_alignment(parameter.pointee_align.max(1)),
            "a pointee has an invalid alignment",
        )?;
        require(
            offset.saturating_add(parameter.size) < MAX_SIZE,
            "the parameters are too large",
        )?;
    }
    check_launch(kernel)
}

fn check_launch(kernel: &Kernel) -> Verdict {
    let required = kernel
        .required_work_group_size
        .map(|size| size.into_iter().fold(1, u32::saturating_mul));
    for size in [required, kernel.max_work_group_size].into_iter().flatten() {
        if !(1..=Target::MAX_WORK_GROUP_SIZE).contains(&size) {
            return Err(format!(
                "a work-group has from 1 to {} work-items",
                Target::MAX_WORK_GROUP_SIZE
            ));
        }
    }
    Ok(())
}
