//! What callers and callees must agree on before any of them is selected: the inputs that each
//! function needs, where the LDS variables of functions are, and the symbol of each function.

use cranelift_entity::{EntityRef, SecondaryMap};
use hashbrown::HashSet;
use rgcn_gpus::{Feature, Generation, Target};
use rgcn_ir::{
    CallGraph, Cfg, Error, Function, FunctionId, Global, GlobalId, Module, Op, Origin, Space, Value,
};
use rgcn_isa::program::{HiddenArguments, Inputs};

use crate::analysis::{Analysis, Linearization, Usage};

/// What a function and its callees need of their kernel.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Needs {
    pub inputs: Inputs,
    pub hidden: HiddenArguments,
    pub lds_size: bool,
}

impl Needs {
    /// Those that follow from a body alone.
    pub fn of(usage: &Usage, target: Target) -> Needs {
        let mut needs = Needs {
            inputs: usage.inputs,
            hidden: usage.hidden,
            lds_size: usage.reads_lds_size,
        };
        // ROCm's library copies these to an enqueued kernel, even where no runtime gives them.
        needs.hidden.apertures = (needs.hidden.apertures || usage.needs_apertures)
            && !target.has(Feature::ApertureRegisters);
        needs.inputs.queue_ptr |= usage.traps && target.generation() < Generation::Gfx9;
        needs
    }

    /// All that another object's function may expect.
    fn foreign(target: Target) -> Needs {
        let apertures = !target.has(Feature::ApertureRegisters);
        let hidden = HiddenArguments {
            dynamic_lds_size: false,
            apertures,
            ..HiddenArguments::ALL
        };
        Needs {
            inputs: Inputs::ALL,
            hidden,
            lds_size: true,
        }
    }

    pub fn add(&mut self, other: Needs) {
        self.inputs.include(other.inputs);
        self.hidden.include(other.hidden);
        self.lds_size |= other.lds_size;
    }
}

/// Empty for a module without calls.
#[derive(Clone, Default)]
pub struct Interfaces {
    pub graph: CallGraph,
    pub(crate) is_relocatable: bool,
    /// Whether another object's code may call a function.
    pub(crate) is_public: SecondaryMap<FunctionId, bool>,
    /// By node of the graph. Those of a kernel are only its callees'.
    needs: Vec<Needs>,
    symbols: SecondaryMap<FunctionId, Option<GlobalId>>,
    /// The addresses of the LDS variables that functions use.
    lds_addresses: SecondaryMap<GlobalId, u32>,
    /// For each kernel, those of them that its callees use, sorted, and where they end.
    shared_lds: SecondaryMap<FunctionId, (Vec<GlobalId>, u64)>,
    pub(crate) dynamic_lds_align: u32,
    /// Whether any code may use AGPRs. A kernel allocates the most VGPRs and the most AGPRs of all
    /// that it reaches.
    pub(crate) may_use_agprs: bool,
}

impl Interfaces {
    /// `functions` are those that get code, once optimised. Each gains a global for its address.
    pub fn new(
        module: &mut Module,
        functions: &[FunctionId],
        target: Target,
        is_relocatable: bool,
    ) -> Result<Interfaces, Error> {
        let mut this = Interfaces {
            is_relocatable,
            dynamic_lds_align: 1,
            ..Interfaces::default()
        };
        this.graph
            .compute(module, |_, op| this.may_use_agprs |= op == Op::Matrix);
        let mut assemblies = module
            .functions
            .values()
            .filter_map(|function| function.assembly.as_ref());
        this.may_use_agprs |= assemblies.any(|assembly| assembly.constraints.contains('a'));
        this.needs = vec![Needs::default(); this.graph.anywhere() + 1];
        if is_relocatable {
            this.needs[this.graph.anywhere()] = Needs::foreign(target);
            for &node in this.graph.callees(this.graph.anywhere()) {
                this.is_public[FunctionId::new(node)] = true;
            }
        }

        let (mut analysis, mut cfg) = (Analysis::default(), Cfg::default());
        let mut variables = vec![Vec::new(); this.needs.len()];
        for &id in functions {
            cfg.compute(&module.functions[id]);
            crate::prepare(
                module,
                id,
                &mut cfg,
                target,
                Linearization::Partial,
                &mut analysis,
            )?;
            let (function, needs) = (&module.functions[id], &mut this.needs[id.index()]);
            *needs = Needs::of(&analysis.usage, target);
            let addresses = analysis
                .usage
                .addresses
                .iter()
                .map(|&address| &function[address]);
            for inst in addresses.filter(|inst| inst.ty.space() == Some(Space::Local)) {
                let Global {
                    is_dynamic, align, ..
                } = module.globals[inst.global()];
                if is_dynamic {
                    (needs.lds_size, this.dynamic_lds_align) =
                        (true, align.max(this.dynamic_lds_align));
                } else {
                    variables[id.index()].push(inst.global());
                }
            }
        }
        this.graph.gather(&mut this.needs, Needs::add);
        if variables.iter().any(|own| !own.is_empty()) {
            this.place_lds(module, &variables);
        }
        this.add_symbols(module, functions);
        Ok(this)
    }

    /// A variable has one address in all kernels, so it goes after all that shares a kernel with
    /// it.
    fn place_lds(&mut self, module: &Module, variables: &[Vec<GlobalId>]) {
        let mut kernels = SecondaryMap::<GlobalId, Vec<FunctionId>>::new();
        for (kernel, _) in module.kernels() {
            let reach = self.graph.reach(kernel.index());
            let functions = reach
                .iter()
                .filter_map(|&node| module.functions.get(FunctionId::new(node)));
            let placed = functions
                .map(|it| placed_lds_bytes(module, it, (0..it.value_count()).map(Value::new)));
            let mut reached: Vec<_> = reach
                .iter()
                .flat_map(|&node| &variables[node])
                .copied()
                .collect();
            reached.retain(|&variable| module.globals[variable].address.is_none());
            reached.sort_unstable();
            reached.dedup();
            reached
                .iter()
                .for_each(|&variable| kernels[variable].push(kernel));
            self.shared_lds[kernel] = (reached, placed.max().unwrap_or(0));
        }
        let mut order: Vec<_> = module
            .globals
            .iter()
            .filter(|&(id, _)| !kernels[id].is_empty())
            .collect();
        order.sort_by_key(|&(id, global)| std::cmp::Reverse((kernels[id].len(), global.align)));
        for (id, global) in order {
            let taken = kernels[id]
                .iter()
                .map(|&kernel| self.shared_lds[kernel].1)
                .max()
                .unwrap_or(0);
            let start = taken
                .checked_next_multiple_of(global.align.into())
                .unwrap_or(u64::MAX);
            self.lds_addresses[id] = start as u32;
            kernels[id]
                .iter()
                .for_each(|&kernel| self.shared_lds[kernel].1 = start.saturating_add(global.size));
        }
    }

    fn add_symbols(&mut self, module: &mut Module, functions: &[FunctionId]) {
        for (id, global) in &module.globals {
            if let Origin::Code(function) = global.origin {
                self.symbols[function] = Some(id);
            }
        }
        // A listing names each function, so their names must differ from all others there.
        let visible = module
            .functions
            .values()
            .filter(|it| it.kernel.is_some() || it.export().is_some());
        let mut taken: HashSet<_> = visible
            .flat_map(|it| [it.name.clone(), format!("{}.kd", it.name)])
            .collect();
        taken.extend(
            module
                .globals
                .values()
                .filter(|global| global.is_exported)
                .map(|global| global.name.clone()),
        );
        for &id in functions {
            let function = &mut module.functions[id];
            if function.export().is_none() {
                function.name = function.name.trim_start_matches('.').replace('\0', "");
                while function.name.is_empty() || !taken.insert(function.name.clone()) {
                    function.name += &format!("_{}", id.index());
                }
            }
            let new = || {
                module
                    .globals
                    .push(Global::code(&module.functions[id].name, id))
            };
            self.symbols[id].get_or_insert_with(new);
        }
    }

    pub(crate) fn needs(&self, id: FunctionId) -> Needs {
        self.needs.get(id.index()).copied().unwrap_or_default()
    }

    /// Absent for an indirect signature.
    pub(crate) fn symbol(&self, id: FunctionId) -> Option<GlobalId> {
        self.symbols[id]
    }

    /// Where the LDS that a kernel shares with its callees ends.
    pub(crate) fn shared_lds_bytes(&self, kernel: FunctionId) -> u64 {
        self.shared_lds[kernel].1
    }

    /// The address of a variable, unless the kernel is free to choose it.
    pub(crate) fn lds_address(
        &self,
        kernel: Option<FunctionId>,
        variable: GlobalId,
    ) -> Option<u32> {
        let is_shared =
            kernel.is_none_or(|kernel| self.shared_lds[kernel].0.binary_search(&variable).is_ok());
        is_shared.then(|| self.lds_addresses[variable])
    }
}

/// Where the LDS ends that the source has laid out for a function, as far as these values of it
/// show.
pub(crate) fn placed_lds_bytes(
    module: &Module,
    function: &Function,
    values: impl Iterator<Item = Value>,
) -> u64 {
    let variables = values
        .map(|value| &function[value])
        .filter(|inst| inst.op == Op::GlobalAddr);
    let ends = variables.filter_map(|inst| {
        let global = &module.globals[inst.global()];
        Some(u64::from(global.address?) + global.size)
    });
    ends.fold(
        function
            .kernel
            .as_ref()
            .map_or(0, |kernel| kernel.reserved_lds.into()),
        u64::max,
    )
}
