//! A whole module from a seed: its variables and its kernel.

use super::body::{Body, Spread, Taste, pick};
use super::calls;
use super::launch::{CELL, COUNTERS, INPUT_BYTES, KERNEL, POINTERS, SCALARS, SLICE, Shape};
use super::memory::{Kind, PLACE_ALIGN, Place, Shared};
use rgcn_gpus::{Generation, Target};
use rgcn_ir::{
    Access, Block, Builder, Denormals, Global, GlobalId, GlobalPointer, IntCond, Kernel, Module,
    Op, Parameter, ParameterKind, Space, StackSlot, Type, Value, text,
};
use rgcn_tests::random::Random;

/// Where the first `i32` lies among the arguments.
const FIRST_WORD_ARGUMENT: u32 = 56;

/// The module's variables.
#[derive(Clone, Copy)]
pub struct Globals {
    pub table: GlobalId,
    /// Holds the address of `table`.
    link: GlobalId,
    pub slices: GlobalId,
    pub dynamic_slices: GlobalId,
    cells: GlobalId,
    counters: GlobalId,
}

/// The text of a module, with its launch. Targets that have the same operations get the same text.
pub fn generate(seed: u64, target: Target, for_llvm: bool) -> String {
    let mut random = Random::new(seed);
    let taste = taste(&mut random, for_llvm);
    let mut shape = shape(&mut random);
    let mut module = Module::default();
    let globals = globals(&mut module, &mut random, shape);
    let callees = calls::helpers(&mut module, &mut random, (target, taste), (shape, globals));
    let id = module.add_function(KERNEL);
    shape.output = Body::new(
        Builder::new(&mut module.functions[id]),
        random,
        target,
        taste,
        &callees,
    )
    .kernel(shape, globals);
    shape.comment() + &text::print(&module)
}

fn taste(random: &mut Random, for_llvm: bool) -> Taste {
    Taste {
        steady: pick(random, &[5, 30, 30, 60, 90]),
        control: pick(random, &[0, 12, 20, 30, 45]),
        memory: pick(random, &[3, 15, 30, 55]),
        floats: pick(random, &[0, 0, 25, 50, 85]),
        vectors: pick(random, &[0, 0, 10, 40]),
        cross_lane: pick(random, &[0, 0, 4, 18]),
        atomics: pick(random, &[0, 0, 15, 50]),
        hardware: pick(random, &[0, 0, 5, 25]),
        calls: pick(random, &[8, 8, 25]),
        allocations: pick(random, &[0, 0, 0, 0, 8]),
        twins: pick(random, &[0, 4, 4, 20]),
        has_barriers: random.below(3) == 0,
        has_tangles: random.below(2) == 0,
        flushes: random.below(12) == 0,
        for_llvm,
    }
}

fn shape(random: &mut Random) -> Shape {
    let group = match random.below(5) {
        0 => pick(
            random,
            &[[8, 8, 1], [16, 6, 1], [4, 4, 5], [1, 40, 2], [5, 7, 3]],
        ),
        _ => [
            pick(random, &[1, 7, 32, 33, 64, 64, 65, 96, 100, 128, 128, 192]),
            1,
            1,
        ],
    };
    let mut grid = group;
    if group.iter().product::<u32>() <= 96 {
        grid[0] *= pick(random, &[1, 1, 2]);
    }
    if group[1..] == [1, 1] && random.below(6) == 0 {
        grid[0] += random.below(group[0].into()) as u32;
    }
    Shape {
        grid,
        group,
        output: 0,
    }
}

fn globals(module: &mut Module, random: &mut Random, shape: Shape) -> Globals {
    let mut add = |name: &str, space, size: u32, change: &mut dyn FnMut(&mut Global)| {
        let mut global = Global::new(name, space, size.into(), PLACE_ALIGN);
        change(&mut global);
        module.globals.push(global)
    };
    let is_immutable = random.below(2) == 0;
    let table = add("constants", Space::Constant, SLICE, &mut |global| {
        global.bytes = (0..SLICE - 5).map(|_| random.next_u64() as u8).collect();
        global.is_immutable = is_immutable;
    });
    let pointer = GlobalPointer {
        offset: 8,
        to: table,
        addend: 0,
    };
    Globals {
        table,
        link: add("link", Space::Global, 16, &mut |global| {
            global.pointers.push(pointer)
        }),
        slices: add(
            "local_slices",
            Space::Local,
            shape.group_items() * SLICE,
            &mut |_| {},
        ),
        dynamic_slices: add("dynamic_slices", Space::Local, 0, &mut |global| {
            global.is_dynamic = true
        }),
        cells: add(
            "local_cells",
            Space::Local,
            shape.group_items() * CELL,
            &mut |_| {},
        ),
        counters: add("local_counters", Space::Local, COUNTERS * 8, &mut |_| {}),
    }
}

impl Body<'_> {
    pub fn param(&mut self, ty: Type) -> Value {
        self.b.function.add_param(Block::ENTRY, ty)
    }

    pub fn read_only(&mut self, base: Value, size: u32) {
        self.places.push(Place {
            base,
            size,
            kind: Kind::ReadOnly,
        });
    }

    pub fn maybe_add_slot(&mut self, kind: Kind, seed: Value) {
        if self.chance(self.taste.memory + 10) {
            let slot = self.b.function.slots.push(StackSlot {
                size: SLICE,
                align: PLACE_ALIGN,
            });
            let base = self.b.function.stack_addr(slot);
            self.add_slice(base, kind, seed);
        }
    }

    /// Declares variables, generates statements, and leaves the builder where all lanes end up.
    pub fn fill(&mut self, variables: u32, budget: u32) {
        for index in 0..variables {
            let ty = if index < 2 {
                Type::I32
            } else {
                self.value_type()
            };
            let spread = [Spread::Any, Spread::Steady]
                .get(index as usize)
                .copied()
                .unwrap_or_else(|| self.any_spread());
            let value = self.with_spread(spread, |this| {
                if ty != Type::I1 && this.chance(60) {
                    this.load(ty, 0)
                } else {
                    this.tree(ty, 1)
                }
            });
            let named = self.declare(value, spread);
            self.variables.push(named);
        }
        for _ in 0..self.below(self.taste.memory as u32 / 12 + 1) {
            let ty = self.slice_type();
            let pointer = self.slice(ty);
            let named = self.declare(pointer, Spread::Any);
            self.pointers.push(named);
        }
        let end = self.b.function.add_block();
        if !self.taste.has_barriers && self.chance(40) {
            self.exits.push(end);
        }
        self.budget = budget;
        while self.budget > 0 {
            self.statement();
        }
        self.b.jump(end, &[]);
        self.enter(end);
    }

    /// Gives the pointers among the parameters.
    fn signature(&mut self, shape: Shape) -> [Value; 7] {
        let mut kernel = Kernel::default();
        let no_alias = self.chance(60);
        let pointers = POINTERS.map(|(name, ty)| {
            let read_only = name == "input" && no_alias;
            let name = name.to_owned();
            kernel.parameters.push(Parameter {
                name,
                no_alias,
                read_only,
                pointee_align: PLACE_ALIGN,
                ..Parameter::of_type(ty)
            });
            self.param(ty)
        });
        for ty in SCALARS {
            kernel.parameters.push(Parameter::of_type(ty));
            let value = self.param(ty);
            self.leaves.push((value, Spread::Group));
        }
        let kind = ParameterKind::ByReference;
        kernel.parameters.push(Parameter {
            kind,
            size: SLICE,
            align: PLACE_ALIGN,
            ..Parameter::default()
        });
        let structure = self.param(Type::ptr(Space::Constant));
        self.read_only(structure, SLICE);
        kernel.has_uniform_work_groups =
            shape.grid[0].is_multiple_of(shape.group[0]) && self.chance(50);
        match self.below(4) {
            0 => {}
            1 => kernel.max_work_group_size = Some(256),
            2 => kernel.max_work_group_size = Some(shape.group_items()),
            _ => kernel.required_work_group_size = Some(shape.group),
        }
        kernel.f32_denormals = if self.taste.flushes {
            Denormals::Flush
        } else {
            Denormals::Keep
        };
        self.b.function.kernel = Some(kernel);
        pointers
    }

    /// The work-item's number in its group, and that of its group's first work-item in the grid.
    pub fn ids(&mut self, shape: Shape) -> (Value, Value) {
        let mut local = self.word(0);
        for axis in (0..3)
            .rev()
            .filter(|&axis| axis == 0 || shape.group[axis] > 1)
        {
            let id = self
                .b
                .op_with_imm(Op::WorkItemId, Type::I32, &[], axis as u32);
            let rows = self
                .b
                .binary_const(Op::Mul, local, shape.group[axis].into());
            local = self.b.binary(Op::Add, rows, id);
            self.leaves.push((id, Spread::Any));
        }
        let group = self.b.op_with_imm(Op::WorkGroupId, Type::I32, &[], 0);
        self.leaves.push((group, Spread::Group));
        if self.chance(10) && !self.taste.for_llvm && self.b.function.kernel.is_some() {
            let wave_size = self.b.op(Op::WaveSize, Type::I32, &[]);
            let arguments = self.b.op(Op::KernargPtr, Type::ptr(Space::Constant), &[]);
            let address = self.at(arguments, FIRST_WORD_ARGUMENT);
            let argument = self.b.load(Type::I32, address, Access::aligned(4));
            self.leaves
                .extend([(wave_size, Spread::Group), (argument, Spread::Group)]);
        }
        // The group's size, from the dispatch packet or the hidden arguments.
        for (op, offset) in [(Op::DispatchPtr, 4), (Op::HiddenArgPtr, 12)] {
            if self.chance(15) {
                let start = self.b.op(op, Type::ptr(Space::Constant), &[]);
                let address = self.at(start, offset);
                let size = self.b.load(Type::I16, address, Access::aligned(4));
                self.leaves.push((size, Spread::Group));
            }
        }
        (
            local,
            self.b
                .binary_const(Op::Mul, group, shape.group_items().into()),
        )
    }

    fn buffer(&mut self, base: Value, size: u32, offset: Value) -> Value {
        let format = if self.target.generation() >= Generation::Gfx10 {
            0x3102_7000
        } else {
            0x2_7000
        };
        let parts = [
            self.b.cast(Op::Bitcast, Type::I32.with_lanes(2), base),
            self.word(size),
            self.word(format),
        ];
        let descriptor = self.b.op(Op::Build, Type::DESCRIPTOR, &parts);
        self.b.op(
            Op::BufferPtr,
            Type::ptr(Space::Buffer),
            &[descriptor, offset],
        )
    }

    fn add_places(
        &mut self,
        shape: Shape,
        globals: Globals,
        pointers: [Value; 7],
        [local, item]: [Value; 2],
    ) {
        let [_, slices, _, _, input, table, lds] = pointers;
        let noise = self.b.binary_const(Op::Mul, item, 0x9e37_79b1);
        self.leaves.extend([(noise, Spread::Any); 3]);
        self.read_only(input, INPUT_BYTES);
        self.read_only(table, INPUT_BYTES);
        let mut constants = self.b.function.global_addr(globals.table, Space::Constant);
        if self.chance(20) {
            let link = self.b.function.global_addr(globals.link, Space::Global);
            let address = self.at(link, 8);
            constants = self
                .b
                .load(Type::ptr(Space::Constant), address, Access::aligned(8));
        }
        self.read_only(constants, SLICE);
        let base = self.element(slices, item, SLICE);
        self.places.push(Place {
            base,
            size: SLICE,
            kind: Kind::Slice,
        });
        if self.chance(self.taste.memory) && !self.taste.for_llvm {
            let (zero, offset) = (
                self.word(0),
                self.b.binary_const(Op::Mul, item, SLICE.into()),
            );
            let input = self.buffer(input, INPUT_BYTES, zero);
            self.read_only(input, INPUT_BYTES);
            // A descriptor for each work-item needs a loop over the lanes.
            let base = if self.chance(15) {
                self.buffer(base, SLICE, zero)
            } else {
                self.buffer(slices, shape.items() * SLICE, offset)
            };
            self.places.push(Place {
                base,
                size: SLICE,
                kind: Kind::Slice,
            });
        }
        let [fixed, dynamic] = [globals.slices, globals.dynamic_slices]
            .map(|id| self.b.function.global_addr(id, Space::Local));
        for array in [fixed, self.pick(&[lds, dynamic])] {
            if self.chance(self.taste.memory + 10) {
                let base = self.element(array, local, SLICE);
                self.add_slice(base, Kind::Slice, noise);
            }
        }
        self.maybe_add_slot(Kind::Slice, noise);
        self.maybe_add_slot(Kind::Promotable, noise);
    }

    /// Gives the bytes of output for each work-item.
    fn kernel(mut self, shape: Shape, globals: Globals) -> u32 {
        let pointers @ [out, _, cells, counters, ..] = self.signature(shape);
        let (local_id, first_item) = self.ids(shape);
        let item = self.b.binary(Op::Add, first_item, local_id);
        self.add_places(shape, globals, pointers, [local_id, item]);
        let [local_cells, local_counters] = [globals.cells, globals.counters]
            .map(|id| self.b.function.global_addr(id, Space::Local));
        let cells = vec![
            local_cells,
            local_cells,
            self.element(cells, first_item, CELL),
        ];
        let fewest_items = (shape.items() - 1) % shape.group_items() + 1;
        let counts_locally = self.taste.has_barriers && self.taste.atomics > 0;
        let counters = [counters, local_counters][..=usize::from(counts_locally)].to_vec();
        self.shared = Some(Shared {
            local_id,
            fewest_items,
            cells,
            counters,
        });
        if counts_locally {
            self.clear_counters(local_id, local_counters);
        }
        let variables = self.pick(&[3, 4, 6, 8, 8, 12, 16, 24, 40, 90]);
        let budget = self.pick(&[4, 8, 15, 25, 40, 70]);
        self.fill(variables, budget);
        if counts_locally {
            self.synchronise();
            let totals = self.b.load(
                Type::I64.with_lanes(COUNTERS),
                local_counters,
                Access::aligned(PLACE_ALIGN),
            );
            self.observe(totals);
        }
        let size = self.write_results(out, item);
        self.b.ret(&[]);
        self.ssa.finish(self.b.function);
        size
    }

    fn clear_counters(&mut self, local_id: Value, counters: Value) {
        let [clear, next] = [(); 2].map(|()| self.b.function.add_block());
        let operands = [
            counters,
            self.b.constant(Type::I8, 0x11),
            self.word(COUNTERS * 8),
        ];
        let zero = self.word(0);
        let is_first = self.b.icmp(IntCond::Eq, local_id, zero);
        self.b.branch(is_first, (clear, &[]), (next, &[]));
        self.enter(clear);
        self.b.op_with_imm(
            Op::MemSet,
            Type::VOID,
            &operands,
            Access::aligned(PLACE_ALIGN).0,
        );
        self.b.jump(next, &[]);
        self.enter(next);
        self.synchronise();
    }

    /// Stores every variable, the digest, and the slices that the host cannot see.
    fn write_results(&mut self, out: Value, item: Value) -> u32 {
        let named: Vec<_> = self
            .variables
            .iter()
            .map(|named| named.variable)
            .chain([self.digest])
            .collect();
        let hidden = |place: &Place| {
            matches!(
                self.ty(place.base).space(),
                Some(Space::Local | Space::Private)
            )
        };
        let hidden: Vec<_> = self.places.iter().copied().filter(hidden).collect();
        let room = |ty: Type| ty.bytes().next_multiple_of(4);
        let size = named
            .iter()
            .map(|&each| room(self.ssa.ty(each).unwrap()))
            .sum::<u32>()
            + hidden.len() as u32 * SLICE;
        let size = size.next_multiple_of(PLACE_ALIGN);
        let (start, mut offset) = (self.element(out, item, size), 0);
        let mut write = |this: &mut Self, value: Value| {
            let address = this.at(start, offset);
            this.b.store(
                address,
                value,
                Access::aligned(PLACE_ALIGN).at_offset(offset),
            );
            offset += room(this.ty(value));
        };
        for variable in named {
            let value = self.get(variable);
            let value = if self.ty(value) == Type::I1 {
                self.resize(value, Type::I8)
            } else {
                self.clean(value)
            };
            write(self, value);
        }
        for (place, part) in hidden
            .iter()
            .flat_map(|place| (0..SLICE).step_by(32).map(move |part| (place, part)))
        {
            let address = self.at(place.base, part);
            let value = self.b.load(
                Type::I32.with_lanes(8),
                address,
                Access::aligned(PLACE_ALIGN),
            );
            write(self, value);
        }
        size
    }
}
