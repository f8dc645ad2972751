//! Reads a module's header, variables and signatures. Names may be used ahead of their
//! definitions, so operands are resolved once the whole text has been read.

use std::borrow::Cow;

use cranelift_entity::PrimaryMap;
use hashbrown::HashMap;

use rgcn_gpus::{Qualifier, Role};

use super::body::Body;
use super::lexer::{Lexer, Parsed, Token};
use super::literal::{parse_constant, unquote};
use super::{VERSION, callable, resolve, spelling};
use crate::{
    Binding, Block, CallList, Callable, Denormals, Error, FunctionId, Global, GlobalId,
    GlobalPointer, Kernel, Module, Origin, Parameter, ParameterKind, Passing, Phase, Space, Type,
};

#[derive(Clone, Copy)]
pub(super) enum Symbol {
    Function(FunctionId),
    Global(GlobalId),
}

#[derive(Default)]
pub(super) struct Symbols {
    names: HashMap<String, Symbol>,
    /// The functions whose addresses are taken.
    addresses: HashMap<FunctionId, GlobalId>,
}

impl Symbols {
    fn define(&mut self, name: Token<'_>, symbol: Symbol) -> Parsed<()> {
        match self.names.insert(name.symbol()?, symbol) {
            Some(_) => name.fail(format!("`{}` is defined twice", name.text)),
            None => Ok(()),
        }
    }

    pub fn function(&self, name: Token<'_>) -> Parsed<FunctionId> {
        match self.names.get(&name.symbol()?) {
            Some(&Symbol::Function(id)) => Ok(id),
            _ => name.fail(format!("there is no function `{}`", name.text)),
        }
    }

    /// A variable, or what stands for the address of a function.
    pub fn global(
        &mut self,
        name: Token<'_>,
        globals: &mut PrimaryMap<GlobalId, Global>,
    ) -> Parsed<GlobalId> {
        let symbol = name.symbol()?;
        match self.names.get(&symbol) {
            Some(&Symbol::Global(id)) => Ok(id),
            Some(&Symbol::Function(id)) => {
                let new = || {
                    globals.push(Global {
                        position: name.position,
                        ..Global::code(symbol, id)
                    })
                };
                Ok(*self.addresses.entry(id).or_insert_with(new))
            }
            None => name.fail(format!("there is no variable `{}`", name.text)),
        }
    }
}

/// Whether the first word after blank lines and comments is `rir`.
pub fn is_rir(input: &[u8]) -> bool {
    let mut lines = input.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(b";"));
    let rest = first.and_then(|line| line.strip_prefix(b"rir"));
    rest.is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
}

/// Adds the functions and variables of a `.rir` file to `module`, and verifies the whole. `base` is
/// the offset of the file among the inputs, for positions.
pub fn parse(input: &[u8], base: usize, module: &mut Module) -> Result<(), Error> {
    // A comment may be in any encoding. Other bytes that are not UTF-8 become a mark that no rule
    // takes.
    let patched = input
        .utf8_chunks()
        .map(|chunk| chunk.valid().to_owned() + &"\x7f".repeat(chunk.invalid().len()));
    let text =
        &std::str::from_utf8(input).map_or_else(|_| Cow::Owned(patched.collect()), Cow::Borrowed);
    let mut parser = Parser {
        lexer: Lexer::new(text, base),
        module,
        symbols: Symbols::default(),
        pointers: Vec::new(),
    };
    parser.header()?;
    let mut bodies = Vec::new();
    while !parser.lexer.token.text.is_empty() {
        let keyword = parser.lexer.take();
        match keyword.text {
            "code_object" => parser.module.code_object_version = Some(parser.lexer.number()?),
            "wave_size" => parser.module.wave_size = Some(parser.lexer.number()?),
            "cu_mode" => parser.module.cu_mode = true,
            "relaxed_buffers" => parser.module.relaxed_buffers = true,
            "printf" => parser
                .module
                .printf_formats
                .push(parser.lexer.take().string()?),
            "variable" => parser.variable()?,
            "kernel" | "function" => bodies.push(parser.function(keyword.text == "kernel")?),
            _ => return keyword.expected("`kernel`, `function` or `variable`"),
        }
        parser.lexer.end_line()?;
    }
    let Parser {
        mut symbols,
        pointers,
        ..
    } = parser;
    for (holder, index, name) in pointers {
        let target = symbols.global(name, &mut module.globals)?;
        match (index, &mut module.globals[holder]) {
            (Some(index), holder) => holder.pointers[index].to = target,
            (
                None,
                Global {
                    origin: Origin::Alias { to, .. },
                    ..
                },
            ) => *to = target,
            (None, _) => return name.fail("an alias cannot be imported"),
        }
    }
    resolve::resolve(module, &mut symbols, &bodies)?;
    crate::verify(module)
}

struct Parser<'a, 'm> {
    lexer: Lexer<'a>,
    module: &'m mut Module,
    symbols: Symbols,
    /// The variable, index and target of each pointer in an initial value. An alias's target has no
    /// index.
    pointers: Vec<(GlobalId, Option<usize>, Token<'a>)>,
}

impl<'a> Parser<'a, '_> {
    fn header(&mut self) -> Parsed<()> {
        self.lexer.skip_blank_lines();
        if !self.lexer.eat("rir") {
            return self.lexer.token.expected(&format!("`rir {VERSION}`"));
        }
        let token = self.lexer.token;
        let version: u32 = self.lexer.number()?;
        if !(1..=VERSION).contains(&version) {
            return token.fail(format!(
                "format version {version} is unknown: the newest here is {VERSION}"
            ));
        }
        self.lexer.end_line()
    }

    fn variable(&mut self) -> Parsed<()> {
        let name = self.lexer.take();
        let id = self.module.globals.next_key();
        self.symbols.define(name, Symbol::Global(id))?;
        let mut global = Global::new(name.symbol()?, self.lexer.space()?, 0, 4);
        global.position = name.position;
        let mut size = None;
        while self.lexer.token.is_word() {
            let word = self.lexer.take();
            match word.text {
                "size" => size = Some(self.lexer.argument()?),
                "align" => global.align = self.lexer.alignment()?,
                "immutable" => global.is_immutable = true,
                "exported" => global.is_exported = true,
                "imported" => global.origin = Origin::Imported,
                "dynamic" => global.is_dynamic = true,
                "hidden" => global.is_hidden = true,
                "weak" => global.binding = Binding::Weak,
                "common" => global.binding = Binding::Common,
                "at" => global.address = Some(self.lexer.argument()?),
                "init_array" | "fini_array" => {
                    let phase = if word.text == "init_array" {
                        Phase::Init
                    } else {
                        Phase::Fini
                    };
                    global.call_list = Some(CallList {
                        phase,
                        priority: self.lexer.argument()?,
                    });
                }
                "alias" => {
                    self.pointers.push((id, None, self.lexer.take()));
                    let offset = if self.lexer.eat("addend") {
                        self.lexer.argument()?
                    } else {
                        0
                    };
                    global.origin = Origin::Alias { to: id, offset };
                }
                _ => return word.expected("an attribute of a variable"),
            }
        }
        if self.lexer.eat("{") {
            self.lexer.skip_blank_lines();
            while !self.lexer.eat("}") {
                self.data(id, &mut global)?;
                self.lexer.end_line()?;
            }
        }
        global.size = size.unwrap_or(global.bytes.len() as u64);
        self.module.globals.push(global);
        Ok(())
    }

    /// One line of an initial value.
    fn data(&mut self, id: GlobalId, global: &mut Global) -> Parsed<()> {
        if self.lexer.eat("pointer") {
            self.pointers
                .push((id, Some(global.pointers.len()), self.lexer.take()));
            let mut offset = global.bytes.len() as u64;
            if self.lexer.eat("at") {
                offset = self.lexer.argument()?;
            } else {
                global.bytes.extend([0; 8]);
            }
            let addend = if self.lexer.eat("addend") {
                self.lexer.argument()?
            } else {
                0
            };
            global.pointers.push(GlobalPointer {
                offset,
                to: id,
                addend,
            });
            return Ok(());
        }
        let ty = self.lexer.ty()?;
        for token in self.lexer.sequence(|lexer| Ok(lexer.take()))? {
            let Some(bits) = parse_constant(token.text, ty) else {
                return token.expected(&format!("a scalar of the type `{ty}`"));
            };
            global
                .bytes
                .extend(&bits.to_le_bytes()[..ty.bytes() as usize]);
        }
        Ok(())
    }

    fn function(&mut self, is_kernel: bool) -> Parsed<(FunctionId, Body<'a>)> {
        let name = self.lexer.take();
        let id = self.module.add_function(&name.symbol()?);
        self.symbols.define(name, Symbol::Function(id))?;
        let function = &mut self.module.functions[id];
        function.position = name.position;
        function.kernel = is_kernel.then(Kernel::default);
        function.add_block();
        let (mut body, mut terms) = (Body::default(), Callable::default());
        self.lexer.list(|lexer| {
            let (name, ty) = lexer.definition()?;
            match &mut function.kernel {
                Some(kernel) => kernel.parameters.push(parameter(lexer, name, ty)?),
                None => terms.params.push(callable::read_passing(lexer)?),
            }
            body.define(name, function.add_param(Block::ENTRY, ty))
        })?;
        if self.lexer.eat("->") {
            let results = self
                .lexer
                .sequence(|lexer| Ok((lexer.ty()?, callable::read_passing(lexer)?)))?;
            (function.results, terms.results) = results.into_iter().unzip();
        }
        if !is_kernel && self.lexer.eat("assembly") {
            let mut string = || {
                let token = self.lexer.take();
                unquote(token.text).map_or_else(|| token.expected("a string"), Ok)
            };
            let (text, constraints) = (string()?, string()?);
            function.assembly = Some(Box::new(crate::Assembly {
                text,
                constraints,
                has_effect: self.lexer.eat("effect"),
            }));
            return Ok((id, body));
        }
        terms.is_indirect = !is_kernel && self.lexer.eat("indirect");
        if !terms.is_indirect {
            attributes(&mut self.lexer, function.kernel.as_mut(), &mut terms)?;
        }
        for list in [&mut terms.params, &mut terms.results] {
            while list.pop_if(|last| *last == Passing::default()).is_some() {}
        }
        function.callable = (!is_kernel && terms != Callable::default()).then(|| Box::new(terms));
        if function.is_indirect() {
            return Ok((id, body));
        }
        self.lexer.expect("{")?;
        self.lexer.end_line()?;
        body.read(&mut self.lexer, function)?;
        Ok((id, body))
    }
}

fn parameter(lexer: &mut Lexer<'_>, name: Token<'_>, ty: Type) -> Parsed<Parameter> {
    let mut parameter = Parameter::of_type(ty);
    if spelling::is_parameter_name(&name.text[1..]) {
        parameter.name = name.text[1..].to_owned();
    }
    while lexer.token.is_word() {
        let word = lexer.take();
        match word.text {
            "name" => parameter.name = string_argument(lexer)?,
            "type_name" => parameter.declaration.type_name = string_argument(lexer)?,
            "by_reference" if ty == Type::ptr(Space::Constant) => {
                parameter.kind = ParameterKind::ByReference
            }
            "by_reference" => return word.fail("`by_reference` needs the type `ptr<constant>`"),
            "size" => parameter.size = lexer.argument()?,
            "align" => parameter.align = lexer.alignment()?,
            "pointee_align" => parameter.pointee_align = lexer.alignment()?,
            "no_alias" => parameter.no_alias = true,
            "read_only" => parameter.read_only = true,
            "write_only" => parameter.write_only = true,
            "preload" => parameter.preload = true,
            text => match (Role::named(text), Qualifier::named(text)) {
                (Some(role), _) => parameter.declaration.role = Some(role),
                (_, Some(qualifier)) => parameter.declaration.qualifiers.insert(qualifier),
                _ => return word.expected("an attribute of a parameter"),
            },
        }
    }
    Ok(parameter)
}

fn string_argument(lexer: &mut Lexer<'_>) -> Parsed<String> {
    lexer.expect("(")?;
    let token = lexer.take();
    let text = unquote(token.text).map_or_else(|| token.expected("a string"), Ok)?;
    lexer.expect(")").map(|_| text)
}

/// What follows `flush_f32` or `flush_f16_f64`: `(inputs)`, `(results)`, or nothing for both.
fn flushed(lexer: &mut Lexer<'_>) -> Parsed<Denormals> {
    if !lexer.eat("(") {
        return Ok(Denormals::Flush);
    }
    let word = lexer.take();
    let mode = match word.text {
        "inputs" => Denormals::FlushInputs,
        "results" => Denormals::FlushResults,
        _ => return word.expected("`inputs` or `results`"),
    };
    lexer.expect(")").map(|_| mode)
}

fn attributes(
    lexer: &mut Lexer<'_>,
    mut own: Option<&mut Kernel>,
    terms: &mut Callable,
) -> Parsed<()> {
    let what = if own.is_some() { "kernel" } else { "function" };
    loop {
        lexer.skip_blank_lines();
        if !lexer.token.is_word() {
            return Ok(());
        }
        let word = lexer.take();
        if own.is_none() && callable::apply_attribute(word.text, terms) {
            continue;
        }
        let is_kernel = own.is_some();
        let kernel = own.as_deref_mut().unwrap_or(&mut terms.launch);
        match word.text {
            "max_work_group_size" => kernel.max_work_group_size = Some(lexer.argument()?),
            "work_group_size" => {
                let sizes = lexer.list(Lexer::number::<u32>)?.try_into();
                kernel.required_work_group_size =
                    Some(sizes.or_else(|_| word.fail("expected three sizes"))?);
            }
            "min_waves" => kernel.min_waves = Some(lexer.argument()?),
            "uniform_work_groups" => kernel.has_uniform_work_groups = true,
            "clears_ieee" => kernel.clears_ieee = true,
            "reserved_lds" if is_kernel => kernel.reserved_lds = lexer.argument()?,
            "enqueue_handle" if is_kernel => kernel.enqueue_handle = string_argument(lexer)?,
            "init" if is_kernel => kernel.phase = Some(Phase::Init),
            "fini" if is_kernel => kernel.phase = Some(Phase::Fini),
            "weak" => kernel.is_weak = true,
            "flush_f32" => kernel.f32_denormals = flushed(lexer)?,
            "flush_f16_f64" => kernel.f16_f64_denormals = flushed(lexer)?,
            _ => return word.expected(&format!("`{{` or an attribute of a {what}")),
        }
    }
}
