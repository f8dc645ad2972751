//! The top level of a module: its modes, variables, functions and entry points.

use rgcn_frontend::Options;
use rgcn_frontend::fault::{Result, bail, fault, shown};
use rgcn_frontend::syntax::{
    self, Align, ConstantKind, Convention, Definition, FunctionFacts, Layout, Linkage, TypeId,
    Variable,
};
use spirv::{AddressingModel, BuiltIn, Decoration, ExecutionModel, LinkageType, Op, StorageClass};

use crate::memory::Pointee;
use crate::types::Kind;
use crate::words::{HEADER_WORDS, Instruction, string};
use crate::{Entry, EntryPoint, Function, Id, InstructionSet, Origin, Parser, Passed, Value};

impl Parser<'_> {
    pub(crate) fn module(&mut self, options: &Options) -> Result<()> {
        let layout = Layout::new(true, b"spir64", b"").map_err(|message| fault!(0, "{message}"))?;
        self.unit.types.complete(layout);
        let (mut next, mut modes, mut measures_arrays, mut other_stage) =
            (HEADER_WORDS, Vec::new(), false, None);
        while next < self.words.len() {
            self.current = Instruction::read(self.words, next)?;
            match self.current.op {
                Op::ExecutionMode | Op::ExecutionModeId => {
                    self.note_wave_size(options);
                    modes.push(self.current);
                }
                Op::EntryPoint => {
                    other_stage = other_stage.or((!self.entry_point()?).then_some(self.current))
                }
                Op::Function => measures_arrays |= self.note_function()?,
                _ => self.declaration(&options.specialization)?,
            }
            next = self.current.end();
        }
        if let Some(entry_point) = other_stage.filter(|_| self.tables.entry_points.is_empty()) {
            return Err(entry_point.invalid("is neither a `Kernel` nor `GLCompute`"));
        }
        self.apply_modes(&modes, options)?;
        self.arrange_arguments(measures_arrays);
        self.declare_entry_points()?;
        (0..self.tables.functions.len()).try_for_each(|index| self.declare_function(index))?;
        self.unit.keep_constants();
        Ok(())
    }

    /// The types that follow may depend on the wave size. [`Self::apply_mode`] checks it.
    fn note_wave_size(&mut self, options: &Options) {
        if let &[_, mode, lanes] = self.current.operands
            && mode == spirv::ExecutionMode::SubgroupSize as u32
            && options.open.wave_size
        {
            self.tables.target = options.target.with_wave_size(lanes).or(self.tables.target);
        }
    }

    fn declaration(&mut self, specialization: &[(u32, u64)]) -> Result<()> {
        let inst = self.current;
        match inst.op {
            // These only allow instructions, each of which is refused where it is used if rgcn
            // lacks it.
            Op::Capability => {
                self.tables.has_subgroups |= inst
                    .first()
                    .is_ok_and(|[number]| crate::meaning::allows_subgroups(number));
                Ok(())
            }
            Op::Nop
            | Op::Extension
            | Op::Source
            | Op::SourceContinued
            | Op::SourceExtension
            | Op::Name
            | Op::MemberName
            | Op::String
            | Op::Line
            | Op::NoLine
            | Op::ModuleProcessed
            | Op::DecorationGroup
            | Op::ExtInst => Ok(()),
            Op::Decorate
            | Op::DecorateId
            | Op::DecorateString
            | Op::MemberDecorateString
            | Op::MemberDecorate
            | Op::GroupDecorate
            | Op::GroupMemberDecorate => self.decorate(),
            Op::MemoryModel if inst.first()? == [AddressingModel::Physical32 as u32] => {
                Err(self.needs("32-bit addressing"))
            }
            Op::MemoryModel => {
                // A library has no entry point to tell.
                self.tables.is_shader = inst
                    .first()
                    .is_ok_and(|[_, model]| model != spirv::MemoryModel::OpenCL as u32);
                Ok(())
            }
            Op::ExtInstImport => {
                let ([id], name) = inst.split()?;
                let set = match &string(name)[..] {
                    b"OpenCL.std" => InstructionSet::OpenCl,
                    b"GLSL.std.450" => InstructionSet::Glsl,
                    b"DebugInfo" | b"OpenCL.DebugInfo.100" | b"SPIRV.debug" => {
                        InstructionSet::Ignored
                    }
                    name if name.starts_with(b"NonSemantic.") => InstructionSet::Ignored,
                    _ => InstructionSet::Unknown,
                };
                self.declare(id, Entry::Set(set))
            }
            Op::Variable => self.global_variable(),
            Op::Undef
            | Op::ConstantTrue
            | Op::ConstantFalse
            | Op::Constant
            | Op::ConstantComposite
            | Op::ConstantNull
            | Op::ConstantSampler
            | Op::SpecConstantTrue
            | Op::SpecConstantFalse
            | Op::SpecConstant
            | Op::SpecConstantComposite
            | Op::SpecConstantOp => self.constant_declaration(specialization),
            _ => self.type_declaration(),
        }
    }

    /// Returns whether it is one that rgcn compiles.
    fn entry_point(&mut self) -> Result<bool> {
        let [model, function, _] = self.current.first()?;
        let is_shader = match ExecutionModel::from_u32(model) {
            Some(ExecutionModel::Kernel) => false,
            Some(ExecutionModel::GLCompute) => true,
            _ => return Ok(false),
        };
        if !self.tables.entry_points.is_empty() && is_shader != self.tables.is_shader {
            return Err(self
                .current
                .invalid("mixes the `Kernel` and `GLCompute` models"));
        }
        self.tables.is_shader = is_shader;
        let facts = FunctionFacts {
            uniform_work_group_size: is_shader,
            ..FunctionFacts::default()
        };
        self.tables.entry_points.push(EntryPoint {
            function,
            start: self.current.start,
            facts,
            forbids_contraction: false,
            keeps_other_denormals: false,
        });
        Ok(true)
    }

    /// Steps over a function and notes the types of its results. Returns whether it has an
    /// `OpArrayLength`.
    fn note_function(&mut self) -> Result<bool> {
        let ([_, id, _, ty], start) = (self.current.first()?, self.current.start);
        self.declare(id, Entry::Function(self.tables.functions.len() as u32))?;
        let (mut has_body, mut measures_arrays) = (false, false);
        while self.current.op != Op::FunctionEnd {
            self.current = Instruction::read(self.words, self.current.end())?;
            measures_arrays |= self.current.op == Op::ArrayLength;
            match (self.current.op, self.current.operands) {
                (Op::Label, &[label]) => {
                    has_body = true;
                    self.declare(label, Entry::Label { load: 0, block: 0 })?;
                }
                // Within a function, only a result type is a type in first place.
                (_, &[ty, result, ..]) if matches!(self.entry(ty), Entry::Type(_)) => {
                    self.declare(result, Entry::Result(ty))?
                }
                _ => {}
            }
        }
        self.tables.functions.push(Function {
            id,
            ty,
            start,
            symbol: 0,
            detached: 0,
            has_body,
        });
        Ok(measures_arrays)
    }

    fn apply_modes(&mut self, modes: &[Instruction<'_>], options: &Options) -> Result<()> {
        self.tables.entry_points.sort_by_key(|entry| entry.function);
        for &mode in modes {
            let [function] = mode.first()?;
            let mut index = self
                .tables
                .entry_points
                .partition_point(|entry| entry.function < function);
            while let Some(mut entry) = self
                .tables
                .entry_points
                .get(index)
                .copied()
                .filter(|entry| entry.function == function)
            {
                self.apply_mode(mode, &mut entry, options)?;
                self.tables.entry_points[index] = entry;
                index += 1;
            }
        }
        let tables = &mut *self.tables;
        tables.entry_points.sort_by_key(|entry| entry.start);
        // A constant that is decorated as the work-group's size overrides the mode.
        let stated = tables.shared_facts.required_work_group_size;
        for entry in &mut tables.entry_points {
            entry.facts.required_work_group_size = stated.or(entry.facts.required_work_group_size);
        }
        let mut sizes = tables
            .entry_points
            .iter()
            .map(|entry| entry.facts.required_work_group_size);
        let size = sizes
            .next()
            .flatten()
            .filter(|&first| sizes.all(|size| size == Some(first)));
        tables.shared_facts = FunctionFacts {
            required_work_group_size: size,
            uniform_work_group_size: tables.is_shader,
            ..FunctionFacts::default()
        };
        tables.forbids_contraction = tables
            .entry_points
            .iter()
            .any(|entry| entry.forbids_contraction);
        Ok(())
    }

    fn global_variable(&mut self) -> Result<()> {
        let ([ty, id, _], initializer) = self.current.split()?;
        if let Kind::Unsupported(feature) = self.ty(ty)?.kind {
            return self.declare(id, Entry::Unsupported(feature));
        }
        let (class, mut place) = (self.pointee(ty)?.0, self.default_place(ty)?);
        place.is_volatile = self.has_decoration(id, Decoration::Coherent)
            || self.has_decoration(id, Decoration::Volatile);
        let initializer = initializer
            .first()
            .map(|&value| self.value(value))
            .transpose()?;
        let built_in = self
            .decoration_number(id, Decoration::BuiltIn)
            .and_then(BuiltIn::from_u32);
        let origin = match class {
            _ if built_in.is_some() => {
                let value = self.int(TypeId::I32, 0);
                return self.declare(
                    id,
                    Entry::Global(Value {
                        value,
                        ty,
                        place: Pointee {
                            input: built_in,
                            ..place
                        },
                    }),
                );
            }
            StorageClass::Input => {
                return self.declare(id, Entry::Unsupported("inputs that are not built in"));
            }
            StorageClass::Private => Origin::Private(initializer),
            StorageClass::PushConstant => {
                place.is_invariant = true;
                Origin::PushConstants
            }
            StorageClass::Uniform | StorageClass::StorageBuffer => {
                return self.buffer_variable(id, ty, place);
            }
            StorageClass::UniformConstant if self.holds_descriptors(self.pointee(ty)?.1) => {
                Origin::Buffer(self.descriptors(id, ty))
            }
            _ => return self.addressed_variable(id, ty, initializer),
        };
        self.declare_passed(id, Passed { ty, place, origin })
    }

    /// The name and linkage that an id has for other modules, if any.
    fn linkage(&self, id: Id) -> Option<(Vec<u8>, Linkage, bool)> {
        let (&kind, name) = self
            .decoration(id, Decoration::LinkageAttributes)?
            .split_last()?;
        let linkage = if kind == LinkageType::LinkOnceODR as u32 {
            Linkage::LinkOnceOdr
        } else {
            Linkage::External
        };
        Some((string(name), linkage, kind == LinkageType::Import as u32))
    }

    /// A new symbol. It is internal unless it has a name that no earlier symbol has.
    pub(crate) fn add_symbol(
        &mut self,
        name: &[u8],
        linkage: Linkage,
        definition: Definition,
    ) -> u32 {
        let is_visible = !name.is_empty() && self.unit.find(name).is_none();
        let symbol = self
            .unit
            .add_symbol(if is_visible { name } else { b"" }, self.at());
        let entry = &mut self.unit.symbols[symbol as usize];
        (entry.linkage, entry.definition) = (
            if is_visible {
                linkage
            } else {
                Linkage::Internal
            },
            definition,
        );
        self.unit.declared.push(symbol);
        symbol
    }

    /// A variable in global, constant or local memory.
    fn addressed_variable(
        &mut self,
        id: Id,
        ty: Id,
        initializer: Option<syntax::Ref>,
    ) -> Result<()> {
        let ((class, pointee), pointer) = (self.pointee(ty)?, self.held(ty)?);
        let (contents, (name, linkage, imported)) = (
            self.ty(pointee)?,
            self.linkage(id)
                .unwrap_or((Vec::new(), Linkage::Internal, false)),
        );
        let kind = initializer.map(|value| self.unit.constants[value.index()].kind);
        let (zeroed, size) = (
            class == StorageClass::Workgroup && matches!(kind, Some(ConstantKind::Zero)),
            contents.size,
        );
        let bytes = self.unit.types.array(
            TypeId::I8,
            if zeroed {
                size.next_multiple_of(4)
            } else {
                size
            },
        );
        let (held, initializer) = match kind {
            _ if imported => (bytes, None),
            None | Some(ConstantKind::Zero | ConstantKind::Undef) => (
                bytes,
                Some(self.unit.add_constant(bytes, ConstantKind::Undef)),
            ),
            _ if contents.is_natural => (contents.held, initializer),
            _ => return Err(self.needs("an initialiser in an explicit layout")),
        };
        let by_id = self
            .decoration_number(id, Decoration::AlignmentId)
            .map(|id| self.small_integer(id))
            .transpose()?;
        let stated = by_id
            .or(self.decoration_number(id, Decoration::Alignment))
            .map_or(1, u64::from);
        let align = Align::from_bytes(stated.max(contents.align).max(if zeroed { 4 } else { 1 }));
        let syntax::TypeKind::Pointer(space) = self.unit.types.kind(pointer) else {
            return Err(self.current.invalid("needs a pointer"));
        };
        let variable = Variable {
            ty: held,
            space,
            align: align.ok_or_else(|| {
                self.current
                    .invalid("has an alignment that is not a power of two")
            })?,
            initializer,
            constant: class == StorageClass::UniformConstant
                || self.has_decoration(id, Decoration::Constant),
            externally_initialized: false,
        };
        let symbol = if class == StorageClass::Workgroup
            && self.has_decoration(pointee, Decoration::Block)
        {
            self.overlay_shared_block(variable)
        } else {
            self.add_symbol(&name, linkage, Definition::Variable(variable))
        };
        let value = self
            .unit
            .add_constant(pointer, ConstantKind::Symbol(symbol));
        self.tables
            .zeroed
            .extend(zeroed.then_some((value, size.div_ceil(4))));
        self.declare(
            id,
            Entry::Global(Value {
                value,
                ty,
                place: Pointee::default(),
            }),
        )
    }

    /// Makes the one variable that holds all work-group blocks large enough for this one too.
    fn overlay_shared_block(&mut self, block: Variable) -> u32 {
        const ALIGN: u64 = 16;
        let block = Variable {
            align: Align::from_bytes(ALIGN).unwrap_or(block.align),
            ..block
        };
        let symbol = self.tables.shared_block.unwrap_or_else(|| {
            self.add_symbol(b"", Linkage::Internal, Definition::Variable(block))
        });
        let size = |variable: &Variable| self.unit.types.shape(variable.ty).map(|shape| shape.size);
        if matches!(&self.unit.symbols[symbol as usize].definition, Definition::Variable(so_far) if size(so_far) < size(&block))
        {
            self.unit.symbols[symbol as usize].definition = Definition::Variable(block);
        }
        *self.tables.shared_block.insert(symbol)
    }

    /// The result and the parameters that a function declares.
    pub(crate) fn signature(&self, function: Function) -> Result<Vec<TypeId>> {
        let Kind::Function(start) = self.ty(function.ty)?.kind else {
            return Err(self.current.invalid("needs a function type"));
        };
        let ([_, result], params) = Instruction::read(self.words, start)?.split()?;
        std::iter::once(&result)
            .chain(params)
            .map(|&ty| Ok(self.ty(ty)?.held))
            .collect()
    }

    pub(crate) fn function_named(&self, id: Id) -> Result<Function> {
        match self.entry(id) {
            Entry::Function(index) => Ok(self.tables.functions[index as usize]),
            _ => bail!(
                self.at(),
                "{} uses %{id}, which is not a function",
                self.current
            ),
        }
    }

    fn declare_entry_points(&mut self) -> Result<()> {
        for index in 0..self.tables.entry_points.len() {
            let entry = self.tables.entry_points[index];
            self.current = Instruction::read(self.words, entry.start)?;
            let (name, mut signature) = (
                string(&self.current.operands[2..]),
                self.signature(self.function_named(entry.function)?)?,
            );
            if name.is_empty() || self.unit.find(&name).is_some() {
                bail!(
                    self.at(),
                    "the entry point `{}` needs a name of its own",
                    shown(&name)
                );
            }
            signature.extend(self.argument_types());
            let (ty, body) = (
                self.unit.types.function(&signature, false),
                Some((self.tables.functions.len() + index) as u32),
            );
            self.add_symbol(
                &name,
                Linkage::External,
                Definition::Function(syntax::Function {
                    ty,
                    convention: Convention::Kernel,
                    body,
                }),
            );
        }
        Ok(())
    }

    fn declare_function(&mut self, index: usize) -> Result<()> {
        let function = self.tables.functions[index];
        self.current = Instruction::read(self.words, function.start)?;
        let ((name, linkage, _), mut signature) = (
            self.linkage(function.id)
                .unwrap_or((Vec::new(), Linkage::Internal, false)),
            self.signature(function)?,
        );
        let own = signature.len();
        if function.has_body {
            signature.extend(self.passed_types()?);
        }
        let copy = self.tables.functions.len() + self.tables.entry_points.len() + index;
        let mut add = |name: &[u8], signature: &[TypeId], body: usize| {
            let definition = Definition::Function(syntax::Function {
                ty: self.unit.types.function(signature, false),
                convention: Convention::Ordinary,
                body: function.has_body.then_some(body as u32),
            });
            self.add_symbol(name, linkage, definition)
        };
        let (symbol, detached) = if signature.len() == own {
            let symbol = add(&name, &signature, index);
            (symbol, symbol)
        } else {
            (
                add(b"", &signature, index),
                add(&name, &signature[..own], copy),
            )
        };
        self.tables.functions[index] = Function {
            symbol,
            detached,
            ..function
        };
        Ok(())
    }
}
