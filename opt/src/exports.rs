//! Settles which functions other objects may call.
//!
//! Guarantees that none of them needs what only this module's kernels provide: their LDS, which no
//! linker lays out, or their arguments.

use cranelift_entity::EntityRef;
use rgcn_ir::{CallGraph, Error, Function, Global, Module, Op, Origin, Space, Value};

pub(crate) fn settle_exports(
    module: &mut Module,
    is_relocatable: bool,
    graph: &mut CallGraph,
) -> Result<(), Error> {
    if !is_relocatable {
        let callables = module
            .functions
            .values_mut()
            .filter_map(|function| function.callable.as_mut());
        callables.for_each(|callable| callable.export = None);
        return Ok(());
    }
    let mut is_offered: Vec<bool> = module
        .functions
        .values()
        .map(|function| function.export().is_some())
        .collect();
    for global in module.globals.values() {
        let listed = global
            .pointers
            .iter()
            .filter(|_| global.call_list.is_some())
            .map(|pointer| pointer.to);
        let aliased = if let Origin::Alias { to, .. } = global.origin {
            Some(to)
        } else {
            None
        };
        for target in listed.chain(aliased) {
            if let Global {
                origin: Origin::Code(id),
                ..
            } = module.globals[target]
            {
                is_offered[id.index()] = true;
            }
        }
    }
    if !is_offered.contains(&true) {
        return Ok(());
    }
    graph.compute(module, |_, _| {});
    // A function is taken to be no worse for what it calls through a pointer.
    let own = module
        .functions
        .values()
        .map(|function| (need_of(function), function.is_indirect()));
    let mut needs: Vec<_> = own.chain([(None, true)]).collect();
    graph.gather(&mut needs, |(need, is_pointer), (callees, _)| {
        *need = need.or(callees.filter(|_| !*is_pointer))
    });
    for ((function, (need, _)), is_offered) in
        module.functions.values_mut().zip(needs).zip(is_offered)
    {
        let Some(need) = need.filter(|_| is_offered) else {
            continue;
        };
        if function
            .callable_mut()
            .export
            .take_if(|export| export.is_discardable)
            .is_none()
        {
            let message = format!(
                "`{}` uses {need}, so no other object can call it; make it internal, or link the modules before compiling them",
                function.name
            );
            return Err(Error::new(function.position, message));
        }
    }
    Ok(())
}

fn need_of(function: &Function) -> Option<&'static str> {
    (0..function.value_count())
        .map(|index| &function[Value::new(index)])
        .find_map(|inst| match inst.op {
            Op::GlobalAddr if inst.ty.space() == Some(Space::Local) => Some("a variable in LDS"),
            Op::StaticLdsSize => Some("the size of its kernel's LDS"),
            Op::KernargPtr => Some("its kernel's arguments"),
            _ => None,
        })
}
