//! Writes the options that override an input's own attributes into its IR, so that no later pass
//! needs them.

use crate::{Denormals, FpContract, Options};
use rgcn_ir::{Flags, Function, Module, Op};

pub(crate) fn apply(options: &Options, module: &mut Module) {
    for function in module.functions.values_mut() {
        let own = function
            .callable
            .as_mut()
            .filter(|callable| callable.export.is_some());
        if let Some(kernel) = function
            .kernel
            .as_mut()
            .or(own.map(|callable| &mut callable.launch))
        {
            kernel.min_waves = options.min_waves.or(kernel.min_waves);
            kernel.f32_denormals = match options.f32_denormals {
                Some(Denormals::Keep) => rgcn_ir::Denormals::Keep,
                Some(Denormals::Flush) => rgcn_ir::Denormals::Flush,
                None => kernel.f32_denormals,
            };
        }
        match options.fp_contract {
            FpContract::On => {}
            FpContract::Off => allow_fusion(function, false),
            FpContract::Fast if function.is_strict => {}
            FpContract::Fast => allow_fusion(function, true),
        }
    }
}

fn allow_fusion(function: &mut Function, allowed: bool) {
    for block in function.blocks.keys() {
        for index in 0..function.insts(block).len() {
            let value = function.insts(block)[index];
            let mut inst = function[value];
            if matches!(inst.op, Op::FMul | Op::FAdd | Op::FSub) {
                inst.flags.set(Flags::CONTRACT, allowed);
                function.replace(value, inst);
            }
        }
    }
}
