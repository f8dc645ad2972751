//! Places a kernel's variables in LDS and scratch, and lists those that the code object holds.

use cranelift_entity::EntityRef;
use rgcn_gpus::Target;
use rgcn_ir::{
    Binding, Error, FunctionId, Global, GlobalId, Module, Op, Origin, Phase, Space, Value,
};
use rgcn_isa::convention::STACK_ALIGN;
use rgcn_isa::program;

use crate::analysis::Usage;
use crate::interfaces::{Interfaces, placed_lds_bytes};

/// Where a module's variables lie, and how its functions are called.
#[derive(Clone, Default)]
pub struct Layout {
    /// For a local variable that the function uses its address, and for any other its position in
    /// [`module_data`].
    globals: Vec<u32>,
    slots: Vec<u32>,
    by_alignment: Vec<(u32, Value)>,
    pub interfaces: Interfaces,
    pub(crate) lds_bytes: u32,
    pub(crate) scratch_bytes: u32,
}

impl Layout {
    /// This comes before any of the module's code is selected, and after its last global is added.
    pub fn begin_module(&mut self, module: &Module, interfaces: Interfaces) {
        self.globals.clear();
        self.globals.extend(data_positions(module));
        self.interfaces = interfaces;
    }

    pub(crate) fn global(&self, id: GlobalId) -> u32 {
        self.globals[id.index()]
    }

    pub(crate) fn slot(&self, slot: rgcn_ir::Slot) -> u32 {
        self.slots[slot.index()]
    }

    /// A function's symbol among [`module_data`]. An indirect signature has none.
    pub fn symbol(&self, function: FunctionId) -> Option<program::GlobalId> {
        self.interfaces
            .symbol(function)
            .map(|symbol| program::GlobalId(self.global(symbol)))
    }

    pub(crate) fn compute(
        &mut self,
        module: &Module,
        id: FunctionId,
        usage: &Usage,
        target: Target,
    ) -> Result<(), Error> {
        let function = &module.functions[id];
        let kernel = function.kernel.is_some().then_some(id);
        self.slots.clear();
        self.slots.resize(function.slots.len(), 0);

        // The most aligned go first, which needs the least padding.
        self.by_alignment.clear();
        self.by_alignment.extend(
            usage
                .addresses
                .iter()
                .map(|&address| match &function[address] {
                    inst if inst.op == Op::StackAddr => {
                        (function.slots[inst.slot()].align, address)
                    }
                    inst => (module.globals[inst.global()].align, address),
                }),
        );
        self.by_alignment
            .sort_by_key(|&(align, address)| (std::cmp::Reverse(align), function[address].imm()));

        let mut lds = self.interfaces.shared_lds_bytes(id).max(placed_lds_bytes(
            module,
            function,
            usage.addresses.iter().copied(),
        ));
        let mut scratch = function
            .callable
            .as_ref()
            .map_or(0, |callable| callable.stack_argument_bytes.into());
        let mut dynamic_align = if self.interfaces.needs(id).lds_size {
            self.interfaces.dynamic_lds_align
        } else {
            1
        };
        for &(align, address) in &self.by_alignment {
            let inst = &function[address];
            if inst.op == Op::StackAddr {
                // A function's frame has only the stack's alignment, and a slot that needs more is
                // rounded up.
                let granted = if kernel.is_some() {
                    align
                } else {
                    align.min(STACK_ALIGN)
                };
                let size = u64::from(function.slots[inst.slot()].size) + u64::from(align - granted);
                self.slots[inst.slot().index()] = take(&mut scratch, size, granted);
            } else if inst.ty.space() == Some(Space::Local) {
                match &module.globals[inst.global()] {
                    Global {
                        is_dynamic: true, ..
                    } => dynamic_align = dynamic_align.max(align),
                    &Global {
                        address: Some(address),
                        ..
                    } => self.globals[inst.global().index()] = address,
                    global => {
                        let shared = self.interfaces.lds_address(kernel, inst.global());
                        self.globals[inst.global().index()] =
                            shared.unwrap_or_else(|| take(&mut lds, global.size, align));
                    }
                }
            }
        }
        let dynamic_start = take(&mut lds, 0, dynamic_align);
        for inst in usage.addresses.iter().map(|&address| &function[address]) {
            if inst.op == Op::GlobalAddr && module.globals[inst.global()].is_dynamic {
                let Global {
                    name,
                    address,
                    position,
                    ..
                } = &module.globals[inst.global()];
                if let Some(address) =
                    address.filter(|&address| kernel.is_some() && address != dynamic_start)
                {
                    let message = format!(
                        "`{name}` has the address {address}, but the dynamic LDS of `{}` starts at {dynamic_start}",
                        function.name
                    );
                    return Err(Error::new(*position, message));
                }
                self.globals[inst.global().index()] = dynamic_start;
            }
        }
        take(&mut scratch, 0, 4);

        let within = |bytes: u64, limit: u32, what: &str| {
            u32::try_from(bytes)
                .ok()
                .filter(|&bytes| bytes <= limit)
                .ok_or_else(|| {
                    let (name, target) = (&function.name, target.name());
                    Error::new(
                        function.position,
                        format!("`{name}` needs {bytes} bytes of {what}, and {target} has {limit}"),
                    )
                })
        };
        self.lds_bytes = within(lds, target.max_lds_bytes(), "LDS")?;
        self.scratch_bytes = within(scratch, target.max_scratch_bytes(), "scratch for each lane")?;
        Ok(())
    }
}

/// The address is meaningless past a limit, which the caller checks at the end.
fn take(end: &mut u64, size: u64, align: u32) -> u32 {
    let start = end
        .checked_next_multiple_of(align.into())
        .unwrap_or(u64::MAX);
    *end = start.saturating_add(size);
    start as u32
}

fn is_data(global: &Global) -> bool {
    global.space != Space::Local
}

fn data_positions(module: &Module) -> impl Iterator<Item = u32> + '_ {
    module.globals.values().scan(0, |next, global| {
        Some(std::mem::replace(next, *next + u32::from(is_data(global))))
    })
}

/// The module's variables in global and constant memory, numbered as its kernels' machine IR
/// numbers them.
pub fn module_data(module: &Module) -> Vec<program::Global> {
    let positions: Vec<u32> = data_positions(module).collect();
    let function = |global: &Global| {
        if let Origin::Code(id) = global.origin {
            Some(&module.functions[id])
        } else {
            None
        }
    };
    let export = |global: &Global| function(global)?.export();
    let convert = |global: &Global| program::Global {
        name: function(global)
            .map_or(&global.name, |function| &function.name)
            .clone(),
        size: global.size,
        align: global.align,
        bytes: global.bytes.clone(),
        pointers: (global.pointers.iter())
            .map(|pointer| program::GlobalPointer {
                offset: pointer.offset,
                to: program::GlobalId(positions[pointer.to.index()]),
                addend: pointer.addend,
            })
            .collect(),
        is_constant: global.is_immutable || global.space == Space::Constant,
        is_exported: global.is_exported || export(global).is_some(),
        is_hidden: export(global).map_or(global.is_hidden, |export| export.is_hidden),
        binding: match global.binding {
            Binding::Strong if export(global).is_none_or(|export| !export.is_weak) => {
                program::Binding::Strong
            }
            Binding::Strong | Binding::Weak => program::Binding::Weak,
            Binding::Common => program::Binding::Common,
        },
        call_list: global
            .call_list
            .map(|list| (phase(list.phase), list.priority)),
        origin: match global.origin {
            Origin::Data => program::Origin::Data,
            Origin::Code(_) => program::Origin::Code,
            Origin::Imported => program::Origin::Imported,
            Origin::Alias { to, offset } => program::Origin::Alias {
                to: program::GlobalId(positions[to.index()]),
                offset,
            },
        },
    };
    module
        .globals
        .values()
        .filter(|global| is_data(global))
        .map(convert)
        .collect()
}

pub(crate) fn phase(phase: Phase) -> program::Phase {
    match phase {
        Phase::Init => program::Phase::Init,
        Phase::Fini => program::Phase::Fini,
    }
}
