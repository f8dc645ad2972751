//! `llvm.global_ctors` and `llvm.global_dtors`, and the two kernels through which a runtime runs
//! them.
//!
//! In a code object each kernel calls its functions directly. A relocatable object lists them in
//! `.init_array` and `.fini_array`, as LLVM's do, and has weak kernels that walk whatever the
//! linker has gathered there.

use hashbrown::HashSet;
use rgcn_ir::{
    Access, Binding, Builder, CallList, Callable, FunctionId, Global, GlobalId, GlobalPointer,
    IntCond, Kernel, Op, Origin, Phase, Position, Space, Type,
};

use super::{Entity, Linker, SymbolId};
use crate::fault::{Result, bail, shown};
use crate::syntax::{ConstantKind, Definition, Linkage, Ref, TypeId};

const POINTER: Type = Type::ptr(Space::Global);

/// A constructor or a destructor.
#[derive(Clone, Copy)]
pub(super) struct Structor {
    list: CallList,
    callee: Callee,
    /// A weak variable. The function runs only if this object's definition of that is the one that
    /// is kept.
    key: Option<GlobalId>,
    position: Position,
}

#[derive(Clone, Copy)]
enum Callee {
    Own(FunctionId),
    At(GlobalId),
}

struct Names {
    list: &'static str,
    kernel: &'static str,
    /// The symbols that a linker puts around the section.
    ends: [&'static str; 2],
}

fn names(phase: Phase) -> Names {
    match phase {
        Phase::Init => Names {
            list: "llvm.global_ctors",
            kernel: "amdgcn.device.init",
            ends: ["__init_array_start", "__init_array_end"],
        },
        Phase::Fini => Names {
            list: "llvm.global_dtors",
            kernel: "amdgcn.device.fini",
            ends: ["__fini_array_start", "__fini_array_end"],
        },
    }
}

impl Linker<'_> {
    /// Queues the current unit's constructors and destructors.
    pub fn add_structors(&mut self) -> Result<()> {
        let unit = self.unit();
        for phase in [Phase::Init, Phase::Fini] {
            let name = names(phase).list;
            let Some(list) = unit
                .find(name.as_bytes())
                .map(|symbol| unit.symbols[symbol as usize])
            else {
                continue;
            };
            let Definition::Variable(variable) = list.definition else {
                continue;
            };
            let Some(entries) = variable
                .initializer
                .map_or(Some(&[][..]), |value| unit.members(value))
            else {
                bail!(list.at, "`@{name}` must be an array of structures");
            };
            for &entry in entries {
                let (priority, function, key) = match unit.members(entry) {
                    Some(&[priority, function]) => (priority, function, None),
                    Some(&[priority, function, key]) => (priority, function, Some(key)),
                    Some([]) => break,
                    _ => bail!(
                        list.at,
                        "each entry of `@{name}` must have a priority and a function"
                    ),
                };
                let (priority, symbol) = match (unit.number(priority), unit.through_casts(function))
                {
                    (Some(priority), Some(ConstantKind::Symbol(symbol))) => (priority, symbol),
                    // A null function ends the list.
                    (_, Some(ConstantKind::Zero)) => break,
                    _ => bail!(
                        list.at,
                        "each entry of `@{name}` must have a priority and a function"
                    ),
                };
                let priority = priority.try_into().unwrap_or(u16::MAX);
                self.add_structor(CallList { phase, priority }, symbol, key, list.at)?;
            }
        }
        Ok(())
    }

    fn add_structor(
        &mut self,
        list: CallList,
        symbol: u32,
        key: Option<Ref>,
        at: u32,
    ) -> Result<()> {
        let unit = self.unit();
        let mut weak_key = None;
        if let Some(key) = key.and_then(|key| unit.base_symbol(key)) {
            let (id, entry) = (
                SymbolId {
                    unit: self.current,
                    symbol: key,
                },
                &unit.symbols[key as usize],
            );
            let prevailing = self
                .units
                .in_inputs(unit.name(key))
                .filter(|_| entry.linkage.is_visible());
            if !entry.is_defined()
                || self.is_defined_elsewhere(id)
                || prevailing.is_some_and(|other| other != id)
            {
                return Ok(());
            }
            if self.is_linked_later(id)
                && entry.linkage.is_weak()
                && let Definition::Variable(_) = entry.definition
            {
                weak_key = self
                    .variable(key, at)?
                    .filter(|&key| self.module.globals[key].binding == Binding::Weak);
            }
        }
        let mut entity = self.resolve(symbol, at)?;
        if let Entity::Kernel = entity
            && unit.symbols[symbol as usize].is_defined()
        {
            // clang lists a `device-init` kernel. As a function it runs once, and in its turn.
            let id = SymbolId {
                unit: self.current,
                symbol,
            };
            entity = Entity::Function(self.add_function(id, false)?, id);
            self.links.listed_kernels.insert(id);
        }
        let callee = match entity {
            Entity::Function(function, definition) => {
                let (unit, entry) = self.units.symbol(definition);
                if !matches!(entry.definition, Definition::Function(it) if unit.types.signature(it.ty) == Some((TypeId::VOID, &[])))
                {
                    bail!(
                        at,
                        "`@{}` is in `@{}`, so its type must be `void ()`",
                        shown(unit.name(definition.symbol)),
                        names(list.phase).list
                    );
                }
                Some(Callee::Own(function))
            }
            _ => self.function_address(symbol, at)?.map(Callee::At),
        };
        let position = self.position(at);
        self.links.structors.extend(callee.map(|callee| Structor {
            list,
            callee,
            key: weak_key,
            position,
        }));
        Ok(())
    }

    /// Whether it is a kernel whose place ours takes: the one that LLVM has added already, or one
    /// that only a list names.
    pub(super) fn is_replaced(&self, id: SymbolId) -> bool {
        let (unit, symbol) = self.units.symbol(id);
        symbol.linkage == Linkage::Internal && self.links.listed_kernels.contains(&id)
            || [Phase::Init, Phase::Fini].map(names).iter().any(|names| {
                unit.name(id.symbol) == names.kernel.as_bytes()
                    && [names.list, names.ends[0]]
                        .iter()
                        .all(|name| unit.find(name.as_bytes()).is_some())
            })
    }

    pub(super) fn add_startup_kernels(&mut self) {
        if self.links.structors.is_empty() {
            return;
        }
        let listed: HashSet<String> = self
            .links
            .listed_kernels
            .iter()
            .map(|&id| self.name_of(id))
            .collect();
        for function in self
            .module
            .functions
            .values_mut()
            .filter(|function| listed.contains(&function.name))
        {
            function
                .kernel
                .iter_mut()
                .for_each(|kernel| kernel.phase = None);
        }
        let mut structors = std::mem::take(&mut self.links.structors);
        // The sort is stable, so that equal priorities keep the order of the list.
        structors.sort_by_key(|structor| structor.list);
        for structors in structors.chunk_by(|a, b| a.list.phase == b.list.phase) {
            let Structor {
                list: CallList { phase, .. },
                position,
                ..
            } = structors[0];
            // Its functions run in its modes, so it takes those of the first.
            let modes = structors.iter().find_map(|structor| match structor.callee {
                Callee::Own(function) => Some(self.module.functions[function].launch().cloned()),
                Callee::At(_) => None,
            });
            let Kernel {
                f32_denormals,
                f16_f64_denormals,
                ..
            } = modes.flatten().unwrap_or_default();
            let id = self.module.add_function(names(phase).kernel);
            let kernel = &mut self.module.functions[id];
            kernel.position = position;
            kernel.kernel = Some(Kernel {
                max_work_group_size: Some(1),
                phase: Some(phase),
                is_weak: self.links.is_relocatable,
                f32_denormals,
                f16_f64_denormals,
                ..Kernel::default()
            });
            if self.is_relocatable() {
                structors
                    .chunk_by(|a, b| a.list == b.list)
                    .for_each(|equals| self.add_call_list(equals));
                self.walk_call_lists(id, phase, position);
            } else {
                self.call_in_order(id, structors);
            }
        }
    }

    fn call_in_order(&mut self, kernel: FunctionId, structors: &[Structor]) {
        let mut structors = structors.to_vec();
        if structors[0].list.phase == Phase::Fini {
            structors.reverse();
        }
        let mut builder = Builder::new(&mut self.module.functions[kernel]);
        for structor in structors {
            // Only a relocatable object has any other.
            if let Callee::Own(function) = structor.callee {
                builder.position = structor.position;
                builder.op_with_imm(Op::Call, Type::VOID, &[], function.as_u32());
            }
        }
        builder.ret(&[]);
    }

    fn add_call_list(&mut self, structors: &[Structor]) {
        let mut list = Global::new("call_list", Space::Global, 8 * structors.len() as u64, 8);
        list.call_list = Some(structors[0].list);
        for (structor, offset) in structors.iter().zip((0..).step_by(8)) {
            let mut to = match structor.callee {
                Callee::Own(function) => self.address_of(function),
                Callee::At(address) => address,
            };
            if let Some(key) = structor.key {
                to = self.add_guard(to, key, structor.position);
            }
            list.pointers.push(GlobalPointer {
                offset,
                to,
                addend: 0,
            });
        }
        self.module.globals.push(list);
    }

    /// A function that calls another if a weak variable's name has come to mean this object's
    /// definition.
    fn add_guard(&mut self, callee: GlobalId, key: GlobalId, position: Position) -> GlobalId {
        let name = format!("{}.own", self.module.globals[key].name);
        let own = Global {
            origin: Origin::Alias { to: key, offset: 0 },
            ..Global::new(&name, Space::Global, 0, 1)
        };
        let (own, signature) = (
            self.module.globals.push(own),
            self.add_structor_signature(position),
        );
        let addresses = [key, own, callee].map(|global| (global, self.space_of(global)));
        let id = self.module.add_function(&format!("{name}.guard"));
        let mut builder = Builder::new(&mut self.module.functions[id]);
        (builder.position, builder.function.position) = (position, position);
        let [key, own, callee] =
            addresses.map(|(global, space)| builder.function.global_addr(global, space));
        let [key, own] = [key, own].map(|address| builder.cast(Op::Bitcast, Type::I64, address));
        let [call, done] = [(); 2].map(|()| builder.function.add_block());
        let is_own = builder.icmp(IntCond::Eq, key, own);
        builder.branch(is_own, (call, &[]), (done, &[]));
        builder.block = call;
        builder.op_with_imm(Op::Call, Type::VOID, &[callee], signature.as_u32());
        builder.jump(done, &[]);
        builder.block = done;
        builder.ret(&[]);
        self.address_of(id)
    }

    fn add_structor_signature(&mut self, position: Position) -> FunctionId {
        let callable = Callable {
            is_indirect: true,
            ..Callable::default()
        };
        self.add_signature(callable, [POINTER].into_iter(), Vec::new(), position)
    }

    /// Constructors run from the start of their section, and destructors from the end of theirs.
    fn walk_call_lists(&mut self, kernel: FunctionId, phase: Phase, position: Position) {
        let signature = self.add_structor_signature(position);
        let ends = names(phase).ends.map(|name| {
            *self
                .links
                .imports
                .entry(name.to_owned())
                .or_insert_with(|| {
                    let end = Global::new(name, Space::Global, 0, 1);
                    self.module.globals.push(Global {
                        origin: Origin::Imported,
                        is_hidden: true,
                        position,
                        ..end
                    })
                })
        });
        let mut builder = Builder::new(&mut self.module.functions[kernel]);
        builder.position = position;
        let [start, end] = ends.map(|end| builder.function.global_addr(end, Space::Global));
        let (first, last, step) = if phase == Phase::Init {
            (start, end, 8)
        } else {
            (end, start, -8_i64)
        };
        let [body, done] = [(); 2].map(|()| builder.function.add_block());
        // This object's own entries are there, so the section is not empty.
        builder.jump(body, &[first]);
        builder.block = body;
        let place = builder.function.add_param(body, POINTER);
        let step = builder.constant(Type::I64, step as u64);
        let next = builder.binary(Op::PtrAdd, place, step);
        let callee = builder.load(
            POINTER,
            if phase == Phase::Init { place } else { next },
            Access::aligned(8),
        );
        builder.op_with_imm(Op::Call, Type::VOID, &[callee], signature.as_u32());
        let is_last = builder.icmp(IntCond::Eq, next, last);
        builder.branch(is_last, (done, &[]), (body, &[next]));
        builder.block = done;
        builder.ret(&[]);
    }
}
