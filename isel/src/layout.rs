//! Places a kernel's variables in LDS and scratch, and lists those that the code object holds.

use cranelift_entity::EntityRef;
use rgcn_gpus::Target;
use rgcn_ir::{Error, Function, Global, GlobalId, Module, Op, Space, Value};
use rgcn_isa::program;

use crate::analysis::Usage;

#[derive(Default)]
pub(crate) struct Layout {
    /// For a local variable its address, and for any other its position in [`module_data`].
    globals: Vec<u32>,
    slots: Vec<u32>,
    by_alignment: Vec<(u32, Value)>,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
}

impl Layout {
    pub fn global(&self, id: GlobalId) -> u32 {
        self.globals[id.index()]
    }

    pub fn slot(&self, slot: rgcn_ir::Slot) -> u32 {
        self.slots[slot.index()]
    }

    pub fn compute(
        &mut self,
        module: &Module,
        function: &Function,
        usage: &Usage,
        target: Target,
    ) -> Result<(), Error> {
        self.globals.clear();
        self.globals.extend(data_positions(module));
        self.slots.clear();
        self.slots.resize(function.slots.len(), 0);

        // The most aligned go first, which needs the least padding.
        self.by_alignment.clear();
        self.by_alignment.extend(usage.addresses.iter().map(|&address| match &function[address] {
            inst if inst.op == Op::StackAddr => (function.slots[inst.slot()].align, address),
            inst => (module.globals[inst.global()].align, address),
        }));
        self.by_alignment
            .sort_unstable_by_key(|&(align, address)| (std::cmp::Reverse(align), function[address].imm()));

        let (mut lds, mut scratch, mut dynamic_align) = (0, 0, 1);
        for &(align, address) in &self.by_alignment {
            let inst = &function[address];
            if inst.op == Op::StackAddr {
                self.slots[inst.slot().index()] =
                    take(&mut scratch, function.slots[inst.slot()].size.into(), align);
            } else if inst.ty.space() == Some(Space::Local) {
                match &module.globals[inst.global()] {
                    Global { is_dynamic: true, .. } => dynamic_align = dynamic_align.max(align),
                    global => self.globals[inst.global().index()] = take(&mut lds, global.size, align),
                }
            }
        }
        let dynamic_start = take(&mut lds, 0, dynamic_align);
        for (id, _) in module.globals.iter().filter(|(_, global)| global.is_dynamic) {
            self.globals[id.index()] = dynamic_start;
        }
        take(&mut scratch, 0, 4);

        let within = |bytes: u64, limit: u32, what: &str| {
            u32::try_from(bytes).ok().filter(|&bytes| bytes <= limit).ok_or_else(|| {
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
    let start = end.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX);
    *end = start.saturating_add(size);
    start as u32
}

fn is_data(global: &Global) -> bool {
    global.space != Space::Local
}

fn data_positions(module: &Module) -> impl Iterator<Item = u32> + '_ {
    module
        .globals
        .values()
        .scan(0, |next, global| Some(std::mem::replace(next, *next + u32::from(is_data(global)))))
}

/// The module's variables in global and constant memory, numbered as its kernels' machine IR numbers them.
pub fn module_data(module: &Module) -> Vec<program::Global> {
    let positions: Vec<u32> = data_positions(module).collect();
    let convert = |global: &Global| program::Global {
        name: global.name.clone(),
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
        is_exported: global.is_exported,
    };
    module.globals.values().filter(|global| is_data(global)).map(convert).collect()
}
