//! Settles which functions other objects may call.
//!
//! Guarantees that none of them needs what only this module's kernels provide: their LDS, which no
//! linker lays out, or their arguments.

use cranelift_entity::EntityRef;
use rgcn_ir::{CallGraph, Error, Function, Global, Module, Op, Origin, Space, Terminator, Value};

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

/// Makes an empty variable of each function's address that nothing uses, so that the function needs
/// no code of its own. Clang stores such addresses for C++'s constants.
pub(crate) fn forget_unused_addresses(module: &mut Module, is_relocatable: bool) {
    if !module
        .globals
        .values()
        .any(|global| matches!(global.origin, Origin::Code(_)))
    {
        return;
    }
    let mut is_used = vec![false; module.globals.len()];
    for global in module.globals.values() {
        (global.pointers.iter()).for_each(|pointer| is_used[pointer.to.index()] = true);
        if let Origin::Alias { to, .. } = global.origin {
            is_used[to.index()] = true;
        }
    }
    for function in module.functions.values() {
        for block in function.blocks.keys() {
            let terminator = function.terminator(block);
            let results = match terminator {
                Terminator::Return(results) => results.as_slice(&function.lists),
                _ => &[],
            };
            // A cast counts through its users.
            let users = (function.insts(block).iter())
                .filter(|&&value| function[value].op != Op::SpaceCast);
            let operands = users.flat_map(|&value| function.operands(value));
            let args = terminator
                .edges()
                .iter()
                .flat_map(|edge| function.args(edge));
            for &value in operands.chain(args).chain(results) {
                let mut inst = &function[value];
                while inst.op == Op::SpaceCast {
                    inst = &function[inst.args[0]];
                }
                if inst.op == Op::GlobalAddr {
                    is_used[inst.global().index()] = true;
                }
            }
        }
    }
    for (id, global) in &mut module.globals {
        if let Origin::Code(function) = global.origin
            && !is_used[id.index()]
            && !global.is_exported
            && !global.is_retained
            && module.functions[function].kernel.is_none()
            && !(is_relocatable && module.functions[function].export().is_some())
        {
            let name = format!("__rgcn_unused.{}", id.index());
            *global = Global {
                is_immutable: true,
                ..Global::new(name, global.space, 0, 1)
            };
        }
    }
}
