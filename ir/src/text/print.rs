//! Writes a module as text. Its edges and ids must be in range; otherwise it need not be valid.

use std::fmt::{self, Write};

use cranelift_entity::SecondaryMap;
use hashbrown::HashSet;

use super::callable;
use super::literal::{quote, write_constant};
use rgcn_gpus::{Declaration, Qualifier};

use super::spelling::{self, AXES, MATRIX_CONTROLS};
use crate::{
    Binding, Block, CallList, Cfg, Denormals, Edge, Function, FunctionId, Global, GlobalId,
    Immediate, Inst, Kernel, Matrix, Module, Op, Order, Origin, Parameter, ParameterKind, Phase,
    Terminator, Type, Value,
};

/// The module's text, with blocks in the order in which a wave runs them and values numbered
/// afresh.
pub fn print(module: &Module) -> String {
    Printer::run(module, false)
}

/// The same with the values' and blocks' own numbers, for debugging a pass.
pub fn print_with_ids(module: &Module) -> String {
    Printer::run(module, true)
}

const BYTES_PER_LINE: usize = 32;

struct Printer<'a> {
    module: &'a Module,
    out: String,
    keeps_ids: bool,
    functions: SecondaryMap<FunctionId, String>,
    globals: SecondaryMap<GlobalId, String>,
    /// A call has an empty name, and its results are in `results`.
    values: SecondaryMap<Value, String>,
    results: SecondaryMap<Value, Vec<String>>,
    cfg: Cfg,
}

impl Printer<'_> {
    fn run(module: &Module, keeps_ids: bool) -> String {
        let mut printer = Printer {
            module,
            out: String::new(),
            keeps_ids,
            functions: SecondaryMap::new(),
            globals: SecondaryMap::new(),
            values: SecondaryMap::new(),
            results: SecondaryMap::new(),
            cfg: Cfg::default(),
        };
        printer.name_symbols();
        printer.module().expect("writing to a string cannot fail");
        printer.out
    }

    /// Names that the host sees stay as they are; the others give way where two are the same.
    fn name_symbols(&mut self) {
        let mut taken = HashSet::new();
        let mut claim = |name: &str| {
            let mut unique = name.to_owned();
            while !taken.insert(unique.clone()) {
                unique = format!("{unique}.{}", taken.len());
            }
            let is_plain = !unique.is_empty() && unique.bytes().all(spelling::is_name_byte);
            format!("@{}", if is_plain { unique } else { quote(&unique) })
        };
        let is_visible =
            |function: &Function| function.kernel.is_some() || function.export().is_some();
        for visible in [true, false] {
            for (id, function) in self
                .module
                .functions
                .iter()
                .filter(|(_, f)| is_visible(f) == visible)
            {
                self.functions[id] = claim(&function.name);
            }
            for (id, global) in variables(self.module) {
                if (global.is_exported || global.origin == Origin::Imported) == visible {
                    self.globals[id] = claim(&global.name);
                }
            }
        }
        for (id, global) in &self.module.globals {
            if let Origin::Code(function) = global.origin {
                self.globals[id] = self.functions[function].clone();
            }
        }
    }

    fn module(&mut self) -> fmt::Result {
        writeln!(self.out, "rir {}", super::VERSION)?;
        if let Some(version) = self.module.code_object_version {
            writeln!(self.out, "code_object {version}")?;
        }
        if let Some(lanes) = self.module.wave_size {
            writeln!(self.out, "wave_size {lanes}")?;
        }
        if self.module.cu_mode {
            writeln!(self.out, "cu_mode")?;
        }
        if self.module.relaxed_buffers {
            writeln!(self.out, "relaxed_buffers")?;
        }
        for format in &self.module.printf_formats {
            writeln!(self.out, "printf {}", quote(format))?;
        }
        if variables(self.module).next().is_some() {
            self.out.push('\n');
        }
        variables(self.module).try_for_each(|(id, global)| self.global(id, global))?;
        self.module
            .functions
            .iter()
            .try_for_each(|(id, function)| self.function(id, function))
    }

    fn words(&mut self, words: &[(&str, bool)]) -> fmt::Result {
        callable::write_words(&mut self.out, words)
    }

    fn attribute(&mut self, name: &str, value: Option<u32>) -> fmt::Result {
        value.map_or(Ok(()), |value| write!(self.out, " {name}({value})"))
    }

    fn global(&mut self, id: GlobalId, global: &Global) -> fmt::Result {
        let (name, space) = (&self.globals[id], global.space.name());
        write!(
            self.out,
            "variable {name} {space} size({}) align({})",
            global.size, global.align
        )?;
        self.words(&[
            ("immutable", global.is_immutable),
            ("exported", global.is_exported),
            ("dynamic", global.is_dynamic),
            ("imported", global.origin == Origin::Imported),
            ("hidden", global.is_hidden),
            ("weak", global.binding == Binding::Weak),
            ("common", global.binding == Binding::Common),
        ])?;
        self.attribute("at", global.address)?;
        if let Some(CallList { phase, priority }) = global.call_list {
            let list = if phase == Phase::Init {
                "init_array"
            } else {
                "fini_array"
            };
            self.attribute(list, Some(priority.into()))?;
        }
        if let Origin::Alias { to, offset } = global.origin {
            write!(self.out, " alias {} addend({offset})", self.globals[to])?;
        }
        if global.bytes.is_empty() && global.pointers.is_empty() {
            return writeln!(self.out);
        }
        writeln!(self.out, " {{")?;
        let (words, tail) = global.bytes.split_at(global.bytes.len() / 4 * 4);
        for (bytes, size) in [(words, 4), (tail, 1)] {
            for line in bytes.chunks(BYTES_PER_LINE) {
                write!(self.out, "    i{}", size * 8)?;
                for (index, item) in line.chunks(size).enumerate() {
                    self.out.push_str(if index == 0 { " 0x" } else { ", 0x" });
                    item.iter()
                        .rev()
                        .try_for_each(|byte| write!(self.out, "{byte:02x}"))?;
                }
                writeln!(self.out)?;
            }
        }
        for pointer in &global.pointers {
            let to = &self.globals[pointer.to];
            writeln!(
                self.out,
                "    pointer {to} at({}) addend({})",
                pointer.offset, pointer.addend
            )?;
        }
        writeln!(self.out, "}}")
    }

    fn name_values(&mut self, function: &Function) {
        self.values.clear();
        self.results.clear();
        let mut count = 0;
        let mut name = |value: Value, suffix: String| {
            count += 1;
            if self.keeps_ids {
                format!("%{}{suffix}", value.as_u32())
            } else {
                format!("%{}", count - 1)
            }
        };
        let mut taken = HashSet::new();
        let parameters = function.kernel.iter().flat_map(|kernel| &kernel.parameters);
        for (parameter, &value) in parameters.zip(function.params(Block::ENTRY)) {
            if spelling::is_parameter_name(&parameter.name) && taken.insert(&parameter.name) {
                self.values[value] = format!("%{}", parameter.name);
            }
        }
        for &block in self.cfg.order() {
            for &value in function.params(block).iter().chain(function.insts(block)) {
                let inst = &function[value];
                if inst.op.is_call() {
                    let results = 0..self.module.functions[inst.callee()].results.len();
                    self.results[value] = results
                        .map(|index| name(value, format!(".{index}")))
                        .collect();
                } else if inst.op == Op::CallResult {
                    let result = self.results[inst.args[0]].get(inst.imm() as usize);
                    self.values[value] = result.cloned().unwrap_or_default();
                } else if inst.ty != Type::VOID && self.values[value].is_empty() {
                    self.values[value] = name(value, String::new());
                }
            }
        }
    }

    fn function(&mut self, id: FunctionId, function: &Function) -> fmt::Result {
        let keyword = if function.kernel.is_some() {
            "kernel"
        } else {
            "function"
        };
        write!(self.out, "\n{keyword} {}", self.functions[id])?;
        if function.blocks.is_empty() {
            return writeln!(self.out, "() {{\n}}");
        }
        self.cfg.compute(function);
        self.name_values(function);
        self.params(function, Block::ENTRY)?;
        for (index, ty) in function.results.iter().enumerate() {
            write!(self.out, "{}{ty}", if index == 0 { " -> " } else { ", " })?;
            if let Some(terms) = &function.callable {
                callable::write_passing(&mut self.out, terms.result(index))?;
            }
        }
        if function.is_indirect() {
            return writeln!(self.out, " indirect");
        }
        if let Some(assembly) = &function.assembly {
            let effect = if assembly.has_effect { " effect" } else { "" };
            return writeln!(
                self.out,
                " assembly {} {}{effect}",
                quote(&assembly.text),
                quote(&assembly.constraints)
            );
        }
        function
            .callable
            .iter()
            .try_for_each(|terms| callable::write_attributes(&mut self.out, terms))?;
        function
            .launch()
            .iter()
            .try_for_each(|launch| self.kernel(launch))?;
        writeln!(self.out, " {{")?;
        for (id, slot) in &function.slots {
            writeln!(
                self.out,
                "    slot ${} size({}) align({})",
                id.as_u32(),
                slot.size,
                slot.align
            )?;
        }
        for index in 0..self.cfg.order().len() {
            let block = self.cfg.order()[index];
            if block != Block::ENTRY {
                self.label(block)?;
                if !function.params(block).is_empty() {
                    self.params(function, block)?;
                }
                match function.blocks[block].unroll {
                    crate::Unroll::Unstated => writeln!(self.out, ":")?,
                    crate::Unroll::Full => writeln!(self.out, " unroll:")?,
                    crate::Unroll::By(count) => writeln!(self.out, " unroll({count}):")?,
                }
            }
            let mut insts = function
                .insts(block)
                .iter()
                .filter(|&&value| function[value].op != Op::CallResult);
            insts.try_for_each(|&value| self.inst(function, value))?;
            self.terminator(function, function.terminator(block))?;
        }
        writeln!(self.out, "}}")
    }

    fn kernel(&mut self, kernel: &Kernel) -> fmt::Result {
        self.attribute("max_work_group_size", kernel.max_work_group_size)?;
        if let Some([x, y, z]) = kernel.required_work_group_size {
            write!(self.out, " work_group_size({x}, {y}, {z})")?;
        }
        self.attribute("min_waves", kernel.min_waves)?;
        self.attribute(
            "reserved_lds",
            Some(kernel.reserved_lds).filter(|&bytes| bytes > 0),
        )?;
        if !kernel.enqueue_handle.is_empty() {
            write!(
                self.out,
                " enqueue_handle({})",
                quote(&kernel.enqueue_handle)
            )?;
        }
        self.words(&[
            ("init", kernel.phase == Some(Phase::Init)),
            ("fini", kernel.phase == Some(Phase::Fini)),
            ("weak", kernel.is_weak),
            ("uniform_work_groups", kernel.has_uniform_work_groups),
            ("clears_ieee", kernel.clears_ieee),
        ])?;
        for (word, mode) in [
            ("flush_f32", kernel.f32_denormals),
            ("flush_f16_f64", kernel.f16_f64_denormals),
        ] {
            match mode {
                Denormals::Keep => {}
                Denormals::Flush => write!(self.out, " {word}")?,
                Denormals::FlushInputs => write!(self.out, " {word}(inputs)")?,
                Denormals::FlushResults => write!(self.out, " {word}(results)")?,
            }
        }
        Ok(())
    }

    fn params(&mut self, function: &Function, block: Block) -> fmt::Result {
        let kernel = function.kernel.as_ref().filter(|_| block == Block::ENTRY);
        self.out.push('(');
        for (index, &value) in function.params(block).iter().enumerate() {
            let ty = function.ty(value);
            write!(
                self.out,
                "{}{}: {ty}",
                if index == 0 { "" } else { ", " },
                self.values[value]
            )?;
            if let Some(parameter) = kernel.and_then(|kernel| kernel.parameters.get(index)) {
                self.parameter(parameter, value, ty)?;
            } else if let Some(terms) = function.callable.as_ref().filter(|_| block == Block::ENTRY)
            {
                callable::write_passing(&mut self.out, terms.param(index))?;
            }
        }
        self.out.write_char(')')
    }

    fn parameter(&mut self, parameter: &Parameter, value: Value, ty: Type) -> fmt::Result {
        let natural = Parameter::of_type(ty);
        let implied_name = self.values[value]
            .get(1..)
            .filter(|name| spelling::is_parameter_name(name));
        if implied_name.unwrap_or("") != parameter.name {
            write!(self.out, " name({})", quote(&parameter.name))?;
        }
        self.words(&[("by_reference", parameter.kind == ParameterKind::ByReference)])?;
        self.attribute(
            "size",
            Some(parameter.size).filter(|&size| size != natural.size),
        )?;
        self.attribute(
            "align",
            Some(parameter.align).filter(|&align| align != natural.align),
        )?;
        self.attribute(
            "pointee_align",
            Some(parameter.pointee_align).filter(|&align| align != 0),
        )?;
        self.words(&[
            ("no_alias", parameter.no_alias),
            ("read_only", parameter.read_only),
            ("write_only", parameter.write_only),
            ("preload", parameter.preload),
        ])?;
        let Declaration {
            role,
            type_name,
            qualifiers,
        } = &parameter.declaration;
        if let Some(role) = role {
            write!(self.out, " {}", role.name())?;
        }
        if !type_name.is_empty() {
            write!(self.out, " type_name({})", quote(type_name))?;
        }
        self.words(&Qualifier::ALL.map(|qualifier| (qualifier.name(), qualifiers.has(qualifier))))
    }

    fn label(&mut self, block: Block) -> fmt::Result {
        write!(
            self.out,
            "block{}",
            if self.keeps_ids {
                block.as_u32()
            } else {
                self.cfg.index(block)
            }
        )
    }

    fn operand(&mut self, function: &Function, value: Value, implied: Option<Type>) -> fmt::Result {
        let inst = &function[value];
        if matches!(inst.op, Op::Const | Op::Undef) && implied != Some(inst.ty) {
            write!(self.out, "{} ", inst.ty)?;
        }
        match (inst.op, inst.constant_bits()) {
            (_, Some(bits)) => write_constant(&mut self.out, inst.ty, bits),
            (Op::Undef, _) => self.out.write_str("undef"),
            (Op::GlobalAddr, _) => self.out.write_str(&self.globals[inst.global()]),
            (Op::StackAddr, _) => write!(self.out, "${}", inst.imm()),
            _ if self.values[value].is_empty() => write!(self.out, "%unplaced.{}", value.as_u32()),
            _ => self.out.write_str(&self.values[value]),
        }
    }

    fn operands(
        &mut self,
        function: &Function,
        values: &[Value],
        implied: &dyn Fn(usize) -> Option<Type>,
    ) -> fmt::Result {
        values.iter().enumerate().try_for_each(|(index, &value)| {
            self.out.push_str(if index == 0 { "" } else { ", " });
            self.operand(function, value, implied(index))
        })
    }

    /// The arguments for a block of `owner`.
    fn arguments(
        &mut self,
        function: &Function,
        values: &[Value],
        owner: &Function,
        to: Block,
    ) -> fmt::Result {
        let params = if owner.blocks.is_valid(to) {
            owner.params(to)
        } else {
            &[]
        };
        self.out.push('(');
        self.operands(function, values, &|index| {
            params.get(index).map(|&param| owner.ty(param))
        })?;
        self.out.write_char(')')
    }

    fn inst(&mut self, function: &Function, value: Value) -> fmt::Result {
        let inst = &function[value];
        let operands = function.operands(value);
        self.out.push_str("    ");
        if inst.op.is_call() {
            let callee = &self.module.functions[inst.callee()];
            for (index, (name, ty)) in self.results[value].iter().zip(&callee.results).enumerate() {
                write!(
                    self.out,
                    "{name}: {ty}{}",
                    if index + 1 == callee.results.len() {
                        " = "
                    } else {
                        ", "
                    }
                )?;
            }
            write!(self.out, "call {}", self.functions[inst.callee()])?;
            self.arguments(function, operands, callee, Block::ENTRY)?;
            return writeln!(self.out);
        }
        if inst.ty != Type::VOID {
            write!(self.out, "{}: {} = ", self.values[value], inst.ty)?;
        }
        self.out.push_str(inst.op.name());
        keyword(inst)
            .iter()
            .try_for_each(|word| write!(self.out, " {word}"))?;
        for &(name, flag) in spelling::flag_names(inst.op, inst.ty) {
            self.words(&[(name, inst.flags.contains(flag))])?;
        }
        if let Some(&first) = operands.first() {
            self.out.push(' ');
            let first = Some(function.ty(first));
            self.operands(function, operands, &|index| {
                spelling::implied_type(inst.op, inst.ty, index, first)
            })?;
        }
        let stored = operands.get(1).filter(|_| inst.op == Op::Store);
        self.immediate(inst, stored.map_or(inst.ty, |&stored| function.ty(stored)))?;
        writeln!(self.out)
    }

    fn immediate(&mut self, inst: &Inst, data: Type) -> fmt::Result {
        if inst.op.immediate() == Immediate::Access {
            let access = inst.access();
            self.attribute(
                "align",
                Some(access.align()).filter(|&a| a != spelling::default_align(data)),
            )?;
            if matches!(inst.op, Op::Load | Op::Store) && access.data_type() != crate::DataType::Any
            {
                write!(self.out, " as({})", access.data_type().name())?;
            }
            if access.order() != Order::NotAtomic {
                write!(
                    self.out,
                    " {}({})",
                    access.order().name(),
                    access.scope().name()
                )?;
            }
        }
        if let Some(matrix) = Matrix::from_bits(inst.imm()).filter(|_| inst.op == Op::Matrix) {
            for (name, control) in MATRIX_CONTROLS {
                self.attribute(
                    name,
                    Some(matrix.control(control).into()).filter(|&value| value != 0),
                )?;
            }
        }
        for field in spelling::fields(inst.op) {
            let value = (inst.imm() & field.mask) >> field.mask.trailing_zeros();
            if field.mask.is_power_of_two() {
                self.words(&[(field.name, value != 0)])?;
            } else if value == 0
                && (inst.op.immediate() == Immediate::Access || inst.native().is_some())
            {
                continue;
            } else if inst.op.is_convergent() {
                write!(self.out, " {}({value:#x})", field.name)?;
            } else {
                self.attribute(field.name, Some(value))?;
            }
        }
        Ok(())
    }

    fn edge(&mut self, function: &Function, edge: &Edge) -> fmt::Result {
        self.label(edge.to)?;
        let args = function.args(edge);
        if args.is_empty() {
            Ok(())
        } else {
            self.arguments(function, args, function, edge.to)
        }
    }

    fn terminator(&mut self, function: &Function, terminator: &Terminator) -> fmt::Result {
        match terminator {
            Terminator::Unreachable => self.out.push_str("    unreachable"),
            Terminator::Return(values) => {
                let values = values.as_slice(&function.lists);
                self.out.push_str(if values.is_empty() {
                    "    return"
                } else {
                    "    return "
                });
                self.operands(function, values, &|index| {
                    function.results.get(index).copied()
                })?;
            }
            Terminator::Jump(edge) => {
                self.out.push_str("    jump ");
                self.edge(function, edge)?;
            }
            Terminator::Branch { cond, edges } => {
                self.out.push_str("    branch ");
                self.operand(function, *cond, Some(Type::I1))?;
                for edge in edges {
                    self.out.push_str(", ");
                    self.edge(function, edge)?;
                }
            }
        }
        writeln!(self.out)
    }
}

/// The globals but for those that stand for functions, which are written as the functions' names.
fn variables(module: &Module) -> impl Iterator<Item = (GlobalId, &Global)> {
    module
        .globals
        .iter()
        .filter(|(_, global)| !matches!(global.origin, Origin::Code(_)))
}

/// The word that follows the name of some operations.
fn keyword(inst: &Inst) -> Option<&'static str> {
    match inst.op {
        Op::ICmp => Some(inst.int_cond().name()),
        Op::FCmp => Some(inst.float_cond().name()),
        Op::Atomic => Some(inst.access().atomic_op().name()),
        Op::ImageAtomic => Some(crate::ImageAccess(inst.imm()).atomic_op().name()),
        Op::WorkItemId | Op::WorkGroupId => AXES.get(inst.imm() as usize).copied(),
        Op::Matrix => Matrix::from_bits(inst.imm()).map(|matrix| matrix.kind().name()),
        Op::Native | Op::Command => inst.native().map(|native| native.kind().name()),
        _ => None,
    }
}
