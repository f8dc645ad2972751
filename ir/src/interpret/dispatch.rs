//! Sets a launch up as a runtime would, and takes turns among the waves of each work-group.

use cranelift_entity::SecondaryMap;

use super::memory::{Arena, MAX_REGION, Region};
use super::wave::{Pause, Plan, Wave};
use super::{Argument, Fault, FaultKind, Interpreter, Launch, Summary};
use crate::eval::Modes;
use crate::{Block, Function, FunctionId, GlobalId, Kernel, Module, Op, Origin, Space};

const HIDDEN_BYTES: usize = 256;
/// Lies between objects in local and private memory, so that running off one is seen.
pub(super) const GAP: u64 = 1 << 12;

/// What all waves of a launch share and none changes.
pub(super) struct Context<'a> {
    pub module: &'a Module,
    pub launch: &'a Launch,
    pub kernel: &'a Kernel,
    pub modes: Modes,
    pub layout: u32,
    /// Present for the kernel and whatever it calls.
    pub plans: SecondaryMap<FunctionId, Option<Plan>>,
    pub addresses: SecondaryMap<GlobalId, u64>,
    /// The start and size of each object in LDS.
    lds_objects: Vec<(u64, u64)>,
    pub static_lds_size: u64,
    pub packet: u64,
    pub kernargs: u64,
    pub hidden_args: u64,
}

/// What the waves of a work-group share and change.
pub(super) struct Group<'a> {
    pub id: [u32; 3],
    pub global: &'a mut Arena,
    pub local: Arena,
    pub epoch: u32,
    pub first_epoch: u32,
    pub summary: Summary,
}

pub(super) fn run(interpreter: &mut Interpreter<'_>, launch: &Launch) -> Result<Summary, Fault> {
    let function = &interpreter.module.functions[launch.kernel];
    let fault = |kind| Fault {
        kind,
        function: function.name.clone(),
        position: function.position,
    };
    let kernel = function
        .kernel
        .as_ref()
        .filter(|kernel| suits(launch, kernel));
    let mut context = Context::new(
        interpreter,
        launch,
        kernel.ok_or(fault(FaultKind::BadLaunch))?,
    );
    context.find_functions_and_lds();
    context.write_arguments(interpreter);
    if context
        .lds_objects
        .iter()
        .any(|&(start, size)| start + size > MAX_REGION)
    {
        return Err(fault(FaultKind::Limit));
    }
    interpreter.global.forget_traces();
    let global = &mut interpreter.global;
    let mut group = Group {
        id: [0; 3],
        global,
        local: Arena::default(),
        epoch: 0,
        first_epoch: 0,
        summary: Summary::default(),
    };
    let counts = [0, 1, 2].map(|axis| launch.grid[axis].div_ceil(launch.group_size[axis]));
    let mut items = 0;
    for id in points(counts) {
        group.id = id;
        context.run_group(&mut group, &mut items)?;
    }
    Ok(group.summary)
}

fn suits(launch: &Launch, kernel: &Kernel) -> bool {
    let items = launch.group_size.into_iter().fold(1, u32::saturating_mul);
    (1..=kernel
        .max_work_group_size
        .unwrap_or(rgcn_gpus::Target::MAX_WORK_GROUP_SIZE))
        .contains(&items)
        && kernel
            .required_work_group_size
            .is_none_or(|required| required == launch.group_size)
        && launch.args.len() == kernel.parameters.len()
        && matches!(launch.wave_size, 32 | 64)
}

/// The points of a box, with x changing fastest.
fn points([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

impl<'a> Context<'a> {
    fn new(interpreter: &Interpreter<'a>, launch: &'a Launch, kernel: &'a Kernel) -> Context<'a> {
        Context {
            module: interpreter.module,
            launch,
            kernel,
            modes: Modes::of(kernel),
            layout: interpreter.layout,
            plans: SecondaryMap::new(),
            addresses: interpreter.addresses.clone(),
            lds_objects: Vec::new(),
            static_lds_size: 0,
            packet: 0,
            kernargs: 0,
            hidden_args: 0,
        }
    }

    /// The high half of the flat addresses of local or private memory.
    pub fn aperture(&self, space: Space) -> u64 {
        (if space == Space::Local {
            0x1_0000
        } else {
            0x2_0000
        }) + u64::from(self.layout) * 0x1234_5679
    }

    /// The function at an address, if an indirect call of this signature may go there.
    pub fn callee_at(&self, address: u64, signature: &Function) -> Option<FunctionId> {
        let found = self
            .module
            .globals
            .iter()
            .find(|&(id, _)| self.addresses[id] == address);
        let Origin::Code(id) = found?.1.origin else {
            return None;
        };
        let callee = &self.module.functions[id];
        let wanted = signature.params(Block::ENTRY)[1..]
            .iter()
            .map(|&param| signature.ty(param));
        let takes = callee
            .params(Block::ENTRY)
            .iter()
            .map(|&param| callee.ty(param));
        (takes.eq(wanted) && callee.results == signature.results).then_some(id)
    }

    /// The room to leave ahead of an object in local or private memory.
    pub fn padding(&self) -> u64 {
        u64::from(self.layout) * 0x1555
    }

    fn find_functions_and_lds(&mut self) {
        let mut is_used = SecondaryMap::<GlobalId, bool>::new();
        let mut pending = vec![self.launch.kernel];
        pending.extend(
            self.module
                .globals
                .values()
                .filter_map(|global| match global.origin {
                    Origin::Code(function) => Some(function),
                    _ => None,
                }),
        );
        while let Some(id) = pending.pop() {
            if self.plans[id].is_none() {
                let function = &self.module.functions[id];
                let plan = Plan::new(self.module, function, self.launch.wave_size);
                let insts = plan.values.iter().map(|&value| &function[value]);
                insts
                    .clone()
                    .filter(|inst| inst.op == Op::GlobalAddr)
                    .for_each(|inst| is_used[inst.global()] = true);
                pending.extend(
                    insts
                        .filter(|inst| inst.op == Op::Call)
                        .map(|inst| inst.callee()),
                );
                self.plans[id] = Some(plan);
            }
        }
        let locals = self
            .module
            .globals
            .iter()
            .filter(|&(id, global)| global.space == Space::Local && is_used[id]);
        let (dynamic, fixed): (Vec<_>, Vec<_>) = locals.partition(|(_, global)| global.is_dynamic);
        // What the source has laid out is one object, within which any address is good.
        let (placed, free): (Vec<_>, Vec<_>) = fixed
            .into_iter()
            .partition(|(_, global)| global.address.is_some());
        self.static_lds_size = self.kernel.reserved_lds.into();
        for (id, global) in placed {
            self.addresses[id] = global.address.unwrap_or(0).into();
            self.static_lds_size = self.static_lds_size.max(self.addresses[id] + global.size);
        }
        self.lds_objects
            .extend((self.static_lds_size > 0).then_some((0, self.static_lds_size)));
        for (id, global) in free {
            self.addresses[id] =
                (self.static_lds_size + self.padding()).next_multiple_of(global.align.into());
            self.lds_objects.push((self.addresses[id], global.size));
            self.static_lds_size = (self.addresses[id] + global.size + GAP).next_multiple_of(GAP);
        }
        dynamic
            .iter()
            .for_each(|&(id, _)| self.addresses[id] = self.static_lds_size);
        self.lds_objects
            .push((self.static_lds_size, self.launch.dynamic_lds.into()));
    }

    /// Lays out the arguments, the hidden arguments of code object v5 and the dispatch packet.
    fn write_arguments(&mut self, interpreter: &mut Interpreter<'_>) {
        let launch = self.launch;
        let places: Vec<_> = self
            .kernel
            .parameter_offsets()
            .zip(&self.kernel.parameters)
            .collect();
        let hidden = places
            .last()
            .map_or(0, |(offset, last)| (offset + last.size).next_multiple_of(8))
            as usize;
        self.kernargs = interpreter.free_address(4096);
        self.hidden_args = self.kernargs + hidden as u64;
        let mut args = Region::undefined(self.kernargs, hidden + HIDDEN_BYTES);
        for (&(offset, parameter), argument) in places.iter().zip(&launch.args) {
            match argument {
                Argument::Bytes(bytes) => args.define(
                    offset as usize,
                    &bytes[..bytes.len().min(parameter.size as usize)],
                ),
                Argument::Local(size) => {
                    let end = self
                        .lds_objects
                        .last()
                        .map_or(0, |(start, size)| start + size);
                    let start = end.next_multiple_of(parameter.pointee_align.max(16).into());
                    self.lds_objects.push((start, u64::from(*size)));
                    args.define(
                        offset as usize,
                        &start.to_le_bytes()[..parameter.size.min(8) as usize],
                    );
                }
            }
        }
        self.packet = args.end().next_multiple_of(4096) + (1 << 20);
        let mut packet = Region::undefined(self.packet, 64);
        packet.define(2, &launch.dimensions.to_le_bytes());
        packet.define(10, &[0; 2]);
        packet.define(40, &self.kernargs.to_le_bytes());
        for axis in 0..3 {
            let (grid, size) = (launch.grid[axis], launch.group_size[axis]);
            packet.define(4 + 2 * axis, &(size as u16).to_le_bytes());
            packet.define(12 + 4 * axis, &grid.to_le_bytes());
            args.define(hidden + 4 * axis, &(grid / size).to_le_bytes());
            args.define(hidden + 12 + 2 * axis, &(size as u16).to_le_bytes());
            args.define(
                hidden + 18 + 2 * axis,
                &((grid % size) as u16).to_le_bytes(),
            );
            args.define(
                hidden + 40 + 8 * axis,
                &launch.global_offset[axis].to_le_bytes(),
            );
        }
        args.define(hidden + 64, &launch.dimensions.to_le_bytes());
        for mut region in [args, packet] {
            region.is_read_only = true;
            interpreter.global.insert(region);
        }
    }

    /// `items` counts the work-items so far.
    fn run_group(&self, group: &mut Group<'_>, items: &mut u32) -> Result<(), Fault> {
        let launch = self.launch;
        group.local = Arena::default();
        for &(start, size) in &self.lds_objects {
            let mut region = Region::undefined(start, size as usize);
            region.define(0, launch.preset_lds.get(start as usize..).unwrap_or(&[]));
            group.local.insert(region);
        }
        let size = [0, 1, 2].map(|axis| {
            launch.group_size[axis]
                .min(launch.grid[axis] - group.id[axis] * launch.group_size[axis])
        });
        let ids: Vec<_> = points(size).collect();
        let mut waves = Vec::new();
        for ids in ids.chunks(launch.wave_size as usize) {
            let numbers = [waves.len() as u32, *items + 1];
            waves.push((Wave::new(self, group, ids, numbers)?, Pause::Turn));
            *items += ids.len() as u32;
        }
        group.first_epoch = group.epoch + 1;
        while !waves.is_empty() {
            group.epoch += 1;
            while waves.iter().any(|(_, pause)| *pause == Pause::Turn) {
                for (wave, pause) in waves.iter_mut().filter(|(_, pause)| *pause == Pause::Turn) {
                    *pause = wave.run(group)?;
                }
            }
            waves.retain(|(_, pause)| *pause == Pause::Barrier);
            waves.iter_mut().for_each(|(_, pause)| *pause = Pause::Turn);
        }
        Ok(())
    }
}
