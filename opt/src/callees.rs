//! Decides which functions stay functions, and for which launches they are compiled.
//!
//! A call stays if its callee is marked so, closes a cycle, has a dynamic `alloca`, may be replaced
//! by a linker, or is large and has many callers. Guarantees that inlining all other calls comes to
//! an end, unless a kernel calls itself.

use cranelift_entity::EntityRef;
use rgcn_gpus::Target;
use rgcn_ir::{
    Block, CallGraph, Denormals, Error, Function, FunctionId, Inlining, Kernel, Module, Op, Origin,
    Space, refill,
};

use crate::exports::settle_exports;

/// With fewer values than this, once its own calls are inlined, a function is inlined however often
/// it is called.
const LARGE: u64 = 256;
/// The same, where the calls are in different kernels, none of which grows by another's copy.
const LARGE_ACROSS_KERNELS: u64 = 1024;
/// The most values that the further copies of a large function may have.
const MAX_GROWTH: u64 = 4096;
/// The same for a function that may be given its caller's stack slots, which a call keeps in memory.
const MAX_GROWTH_FOR_SLOTS: u64 = 1 << 16;
/// About how many values go with each slot that is promoted.
const VALUES_PER_SLOT: usize = 6;

#[derive(Clone, Copy, Default)]
struct Facts {
    has_calls: bool,
    has_alloca: bool,
    marks_stack: bool,
    /// It, or what is inlined into it, needs its kernel's arguments, a caller's constants, or
    /// AGPRs.
    is_tied: bool,
    is_addressed: bool,
    stays: bool,
    size: u64,
    /// The calls of it from functions, from all kernels, and the most from any one kernel.
    from_functions: u64,
    from_kernels: u64,
    from_one_kernel: u64,
    /// The last kernel that was seen to call it, and how often.
    latest: (usize, u64),
}

/// What the roots that reach a function have in common.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Launches {
    work_items: u32,
    min_waves: Option<u32>,
    denormals: Option<[Denormals; 2]>,
    denormals_differ: bool,
}

impl Launches {
    fn of(kernel: &Kernel) -> Launches {
        let required = kernel
            .required_work_group_size
            .map(|size| size.into_iter().fold(1, u32::saturating_mul));
        Launches {
            work_items: required
                .or(kernel.max_work_group_size)
                .unwrap_or(Target::MAX_WORK_GROUP_SIZE),
            min_waves: kernel.min_waves,
            denormals: Some([kernel.f32_denormals, kernel.f16_f64_denormals]),
            denormals_differ: false,
        }
    }

    /// Keeps its own denormal modes, if it has any.
    fn widen(&mut self, other: Launches) {
        self.work_items = self.work_items.max(other.work_items);
        self.min_waves = self.min_waves.max(other.min_waves);
        self.denormals = self.denormals.or(other.denormals);
    }

    fn add(&mut self, other: Launches) {
        self.widen(other);
        self.denormals_differ |= other.denormals_differ
            || other
                .denormals
                .is_some_and(|own| Some(own) != self.denormals);
    }

    fn as_kernel(self) -> Kernel {
        let [f32_denormals, f16_f64_denormals] = self.denormals.unwrap_or_default();
        let max_work_group_size =
            Some(self.work_items).filter(|size| (1..Target::MAX_WORK_GROUP_SIZE).contains(size));
        Kernel {
            max_work_group_size,
            min_waves: self.min_waves,
            f32_denormals,
            f16_f64_denormals,
            ..Kernel::default()
        }
    }
}

#[derive(Default)]
pub struct Callees {
    graph: CallGraph,
    facts: Vec<Facts>,
    launches: Vec<Launches>,
    /// The functions that get code of their own, in the module's order.
    pub compiled: Vec<FunctionId>,
    /// Whether any call stays, or any function has an operation on the dynamic stack.
    pub use_stack: bool,
    /// Whether the module has a command or inline assembly.
    pub(crate) may_set_mode: bool,
}

impl Callees {
    pub(crate) fn has_calls(&self, id: FunctionId) -> bool {
        self.facts[id.index()].has_calls
    }

    /// Whether calls of it are not inlined. Assembly and indirect signatures count.
    pub fn stays(&self, id: FunctionId) -> bool {
        self.facts[id.index()].stays
    }

    pub fn is_addressed(&self, id: FunctionId) -> bool {
        self.facts[id.index()].is_addressed
    }

    pub(crate) fn plan(&mut self, module: &mut Module, is_relocatable: bool) -> Result<(), Error> {
        settle_exports(module, is_relocatable, &mut self.graph)?;
        refill(
            &mut self.facts,
            module.functions.len() + 1,
            Facts::default(),
        );
        let facts = &mut self.facts;
        self.may_set_mode = (module.functions.values()).any(|function| function.assembly.is_some());
        self.graph.compute(module, |id, op| match op {
            Op::Command => self.may_set_mode = true,
            Op::Call => facts[id.index()].has_calls = true,
            Op::Alloca => facts[id.index()].has_alloca = true,
            Op::StackSave | Op::StackRestore => facts[id.index()].marks_stack = true,
            Op::KernargPtr | Op::Matrix => facts[id.index()].is_tied = true,
            _ => {}
        });
        self.compiled.clear();
        self.use_stack = self
            .facts
            .iter()
            .any(|facts| facts.has_alloca || facts.marks_stack);
        if module
            .functions
            .values()
            .all(|function| function.kernel.is_some())
        {
            return Ok(());
        }
        self.count_calls(module);
        self.find_launches(module, is_relocatable);
        self.decide(module);
        self.list_compiled(module)
    }

    fn count_calls(&mut self, module: &Module) {
        for global in module.globals.values() {
            if let Origin::Code(id) = global.origin {
                self.facts[id.index()].is_addressed = true;
            }
        }
        for &caller in self.graph.order() {
            let Some(function) = module.functions.get(FunctionId::new(caller)) else {
                continue;
            };
            for &callee in self.graph.callees(caller) {
                let facts = &mut self.facts[callee];
                if function.kernel.is_some() {
                    facts.latest = (
                        caller,
                        1 + if facts.latest.0 == caller {
                            facts.latest.1
                        } else {
                            0
                        },
                    );
                    facts.from_kernels += 1;
                    facts.from_one_kernel = facts.from_one_kernel.max(facts.latest.1);
                } else {
                    facts.from_functions += 1;
                }
            }
        }
    }

    fn find_launches(&mut self, module: &Module, is_relocatable: bool) {
        refill(&mut self.launches, self.facts.len(), Launches::default());
        for (id, function) in &module.functions {
            self.launches[id.index()] = function
                .kernel
                .as_ref()
                .map(Launches::of)
                .unwrap_or_default();
        }
        self.graph.spread(&mut self.launches, Launches::add);
        // The kernels of other objects are taken to be what the function's own attributes say.
        for (id, function) in module
            .functions
            .iter()
            .filter(|(_, function)| function.export().is_some())
        {
            function
                .launch()
                .into_iter()
                .for_each(|own| self.launches[id.index()].widen(Launches::of(own)));
        }
        // A pointer may reach any kernel of another object.
        for (id, _) in module
            .functions
            .iter()
            .filter(|(_, function)| function.export().is_none())
        {
            if is_relocatable && self.facts[id.index()].is_addressed {
                self.launches[id.index()].work_items = Target::MAX_WORK_GROUP_SIZE;
            }
        }
        self.graph.spread(&mut self.launches, Launches::widen);
    }

    fn decide(&mut self, module: &Module) {
        for &node in self.graph.order() {
            let Some(function) = module.functions.get(FunctionId::new(node)) else {
                continue;
            };
            let mut facts = Facts {
                size: (function
                    .value_count()
                    .saturating_sub(VALUES_PER_SLOT * function.slots.len())
                    .max(function.value_count() / 4)) as u64,
                ..self.facts[node]
            };
            for &callee in self.graph.callees(node) {
                let is_assembly = module
                    .functions
                    .get(FunctionId::new(callee))
                    .is_some_and(|it| it.assembly.is_some());
                let callee = &self.facts[callee];
                facts.is_tied |= is_assembly || callee.is_tied && !callee.stays;
                facts.size = facts
                    .size
                    .saturating_add(if callee.stays { 0 } else { callee.size });
            }
            let is_requested = match function.callable.as_ref().map(|callable| callable.inlining) {
                Some(Inlining::Never) => true,
                Some(Inlining::Always) => false,
                Some(Inlining::ByCost) | None => !facts.is_tied && is_costly(function, &facts),
            };
            facts.stays = function.kernel.is_none()
                && (function.assembly.is_some()
                    || function.may_lead_elsewhere()
                    || facts.has_alloca
                    || self.graph.closes_cycle(node)
                    || is_requested && !self.launches[node].denormals_differ);
            self.facts[node] = facts;
        }
    }

    fn list_compiled(&mut self, module: &mut Module) -> Result<(), Error> {
        for (id, function) in module
            .functions
            .iter_mut()
            .filter(|(_, function)| function.assembly.is_none())
        {
            let (facts, launches) = (self.facts[id.index()], self.launches[id.index()]);
            let is_called = facts.stays || facts.is_addressed;
            self.use_stack |= is_called || function.export().is_some();
            if function.is_indirect() || !is_called && function.export().is_none() {
                continue;
            }
            if is_called && launches.denormals_differ {
                let name = &function.name;
                let message = format!(
                    "`{name}` cannot be inlined, and its kernels treat denormals differently"
                );
                return Err(Error::new(function.position, message));
            }
            function.callable_mut().launch = launches.as_kernel();
            self.compiled.push(id);
        }
        Ok(())
    }
}

fn is_costly(function: &Function, facts: &Facts) -> bool {
    // Without slots of its own it has been optimised, by something that chose to keep the call.
    let may_take_slots = !function.slots.is_empty()
        && (function.params(Block::ENTRY).iter()).any(|&param| {
            matches!(
                function.ty(param).space(),
                Some(Space::Flat | Space::Private)
            )
        });
    let most = if may_take_slots {
        MAX_GROWTH_FOR_SLOTS
    } else {
        MAX_GROWTH
    };
    let grows = |calls: u64| calls.saturating_sub(1).saturating_mul(facts.size) > most;
    facts.size >= LARGE && grows(facts.from_functions + facts.from_one_kernel)
        || facts.size >= LARGE_ACROSS_KERNELS && grows(facts.from_functions + facts.from_kernels)
}
