//! Spreads the kernels of one module over threads. Each thread works on its own copy of the module,
//! and the results come back in order, so the output does not depend on the threads.

use crate::Options;
use crate::pipeline::{Fault, Pipeline};
use rgcn_ir::{FunctionId, Module};
use rgcn_isa::program::Kernel;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Starting a thread costs as much as compiling several hundred instructions.
const LEAST_VALUES_FOR_A_THREAD: usize = 2000;

/// How many threads beside the caller's are worth starting.
pub(crate) fn helpers_for(module: &Module, kernels: &[FunctionId], options: &Options) -> usize {
    let values: usize = kernels
        .iter()
        .map(|&kernel| module.functions[kernel].value_count())
        .sum();
    options
        .threads
        .min(kernels.len())
        .min(values / LEAST_VALUES_FOR_A_THREAD)
        .saturating_sub(1)
}

pub(crate) struct Compiled {
    pub code: Kernel,
    pub size: usize,
}

/// Gives the kernels' code in order, up to one that fails or takes the module past its limit, and
/// perhaps further.
pub(crate) fn compile(
    own: &mut Pipeline,
    helpers: &mut [Pipeline],
    kernels: &[FunctionId],
    options: &Options,
) -> Vec<Result<Compiled, Fault>> {
    let (next, total) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let most = options.limits.for_stages().instructions;
    let work = |pipeline: &mut Pipeline| {
        let has_room = || total.load(Ordering::Relaxed) <= most;
        let indices =
            std::iter::from_fn(|| has_room().then(|| next.fetch_add(1, Ordering::Relaxed)));
        let compile = |index: usize| {
            let result = pipeline.compile_kernel(*kernels.get(index)?, options);
            total.fetch_add(*result.as_ref().unwrap_or(&(most + 1)), Ordering::Relaxed);
            let compiled = |size| Compiled {
                code: pipeline.allocated.clone(),
                size,
            };
            Some((index, result.map(compiled)))
        };
        indices.map_while(compile).collect::<Vec<_>>()
    };
    helpers.iter_mut().for_each(|helper| helper.share(own));
    let mut results = thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let start = |helper| {
            thread::Builder::new()
                .spawn_scoped(scope, move || work(helper))
                .ok()
        };
        let threads: Vec<_> = helpers.iter_mut().map_while(start).collect();
        let mut results = work(own);
        for thread in threads {
            results.extend(
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
