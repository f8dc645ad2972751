//! Functions, intrinsics by name, and inline assembly.

use super::kernel::{Refs, Subject};
use super::{Inlining, KernelBuilder, Module, Owner, Space, Type, Value};
use rgcn_frontend::syntax::{self, ConstantKind, Convention, Definition, Op, Ref, Span, TypeId};

/// A function that the module has [declared](Module::declare).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    owner: Owner,
    symbol: u32,
}

impl Module {
    /// Declares a function, so that it can be called. Its result may be [`Type::VOID`].
    ///
    /// Unless it is [defined](Self::define) before the module is compiled, its name is looked up in
    /// the options' libraries, then among the built-in functions of OpenCL and ROCm, and in a
    /// relocatable object left to the linker. Declaring it again in the same way gives the same
    /// function.
    #[track_caller]
    pub fn declare(&mut self, name: &str, parameters: &[Type], result: Type) -> Function {
        match self.try_declare(name, parameters, result) {
            Ok(function) => function,
            Err((function, flaw)) => {
                self.blame(flaw);
                function
            }
        }
    }

    /// After a mistake, it gives a function with no name and no parameters.
    #[track_caller]
    fn try_declare(
        &mut self,
        name: &str,
        parameters: &[Type],
        result: Type,
    ) -> Result<Function, (Function, &'static str)> {
        let ids = (std::iter::once(&result).chain(parameters)).map(|&ty| self.type_id(ty));
        let ty = ids.collect::<Result<Vec<_>, _>>().and_then(|ids| {
            match ids[1..].contains(&TypeId::VOID) {
                true => Err("no value has the type `VOID`"),
                false => Ok(self.built.unit_mut().types.function(&ids, false)),
            }
        });
        let (unit, owner) = (self.built.unit(), self.owner);
        if let Some(symbol) = unit.find(name.as_bytes())
            && let Definition::Function(known) = unit.symbols[symbol as usize].definition
            && known.convention == Convention::Ordinary
            && ty == Ok(known.ty)
        {
            return Ok(Function { owner, symbol });
        }
        let checked = self.flaw_of_name(name).map_or(ty, Err);
        let (at, unit) = (self.sites.here(), self.built.unit_mut());
        let symbol = unit.add_symbol(checked.map_or(&[], |_| name.as_bytes()), at);
        unit.symbols[symbol as usize].definition = Definition::Function(syntax::Function {
            ty: checked.unwrap_or_else(|_| unit.types.function(&[TypeId::VOID], false)),
            convention: Convention::Ordinary,
            body: None,
        });
        let function = Function { owner, symbol };
        checked.map(|_| function).map_err(|flaw| (function, flaw))
    }

    /// Starts the body of a function, which [`KernelBuilder::finish`] adds to the module. It may
    /// call any function, itself included.
    #[track_caller]
    pub fn define(&mut self, function: Function) -> KernelBuilder<'_> {
        let signature = self.signature(function);
        let (result, parameters) = signature.clone().unwrap_or((Type::VOID, Vec::new()));
        let symbols = &self.built.unit().symbols;
        let is_defined = signature.is_ok() && symbols[function.symbol as usize].is_defined();
        let subject = Subject::Function {
            symbol: function.symbol,
            result,
            is_exported: false,
        };
        let mut builder = KernelBuilder::new(self, subject);
        builder.check_signature(signature.err());
        builder.require(!is_defined, "the function is defined already");
        builder.type_id(result);
        for ty in parameters {
            builder.add_parameter("", ty);
        }
        builder
    }

    /// The result and the parameters.
    fn signature(&self, function: Function) -> Result<(Type, Vec<Type>), Unusable> {
        let unit = self.built.unit();
        let symbol =
            (unit.symbols.get(function.symbol as usize)).filter(|_| function.owner == self.owner);
        match symbol.ok_or(Unusable::Foreign)?.definition {
            Definition::Function(declared) if !unit.name(function.symbol).is_empty() => {
                let (result, parameters) = unit
                    .types
                    .signature(declared.ty)
                    .ok_or(Unusable::Misdeclared)?;
                let parameters = parameters.iter().map(|&id| self.type_with_id(id));
                Ok((self.type_with_id(result), parameters.collect()))
            }
            _ => Err(Unusable::Misdeclared),
        }
    }
}

#[derive(Clone, Copy)]
enum Unusable {
    Foreign,
    Misdeclared,
}

/// Functions and calls.
impl KernelBuilder<'_> {
    /// [`Module::declare`].
    #[track_caller]
    pub fn declare(&mut self, name: &str, parameters: &[Type], result: Type) -> Function {
        match self.module.try_declare(name, parameters, result) {
            Ok(function) => function,
            Err((function, flaw)) => {
                self.complain(flaw);
                function
            }
        }
    }

    /// The value of one of the parameters of the function or kernel that is being built.
    #[track_caller]
    pub fn argument(&mut self, index: usize) -> Value {
        let Some(&local) = self.body.param_locals.get(index) else {
            self.complain(&format!("there is no parameter {index}"));
            return self.undefined(Type::I32);
        };
        let ty = self
            .module
            .type_with_id(self.body.locals[local as usize].ty);
        self.handle(Ref::local(local as usize), ty)
    }

    /// Says whether the function that is being built is inlined.
    #[track_caller]
    pub fn set_inlining(&mut self, inlining: Inlining) {
        self.require_function();
        self.body.facts.inlining = inlining.ir();
    }

    /// Lets libraries call the function that is being built, and other objects too if the module is
    /// compiled to a [relocatable](crate::Compiler::relocatable) one.
    #[track_caller]
    pub fn export(&mut self) {
        self.require_function();
        if let Subject::Function { is_exported, .. } = &mut self.subject {
            *is_exported = true;
        }
    }

    /// Calls a function. Without a result, the value has the type [`Type::VOID`].
    #[track_caller]
    pub fn call(&mut self, function: Function, arguments: &[Value]) -> Value {
        let (address, signature) = (
            self.function_address(function),
            self.module.signature(function),
        );
        let (result, parameters) = signature.unwrap_or((Type::VOID, Vec::new()));
        if !arguments
            .iter()
            .map(|it| it.ty())
            .eq(parameters.iter().copied())
        {
            self.complain_of(&format!("the function takes {parameters:?}"), arguments);
        }
        self.call_indirect(result, address, arguments)
    }

    /// A flat pointer to a function.
    #[track_caller]
    pub fn function_address(&mut self, function: Function) -> Value {
        self.check_signature(self.module.signature(function).err());
        self.constant(
            Type::pointer(Space::Flat),
            ConstantKind::Symbol(function.symbol),
        )
    }

    /// Calls the function at a flat pointer, which may differ between lanes. It must have this
    /// result, and the arguments' types as its parameters.
    #[track_caller]
    pub fn call_indirect(&mut self, result: Type, function: Value, arguments: &[Value]) -> Value {
        let function = self.exactly(Type::pointer(Space::Flat), function);
        let mut operands = Refs::from_slice(&[self.id(function)]);
        for &argument in arguments {
            operands.push(self.id(argument));
        }
        self.emit_ids(Op::Call, self.fast_math, result, &operands)
    }

    /// Any of LLVM's intrinsics that rgcn reads, named without `llvm.` and without the suffixes for
    /// its types, such as `amdgcn.ds.swizzle` or `amdgcn.s.sleep`. Its immediates are constants, and
    /// a buffer descriptor is a vector of four `I32`. The types are checked when the module is
    /// compiled.
    #[track_caller]
    pub fn intrinsic(&mut self, name: &str, result: Type, arguments: &[Value]) -> Value {
        let name = ["llvm.", name].concat();
        let (at, unit) = (self.module.sites.here(), self.module.built.unit_mut());
        let symbol = unit.find(name.as_bytes()).or_else(|| {
            rgcn_frontend::is_built_in(name.as_bytes())
                .then(|| unit.add_symbol(name.as_bytes(), at))
        });
        if symbol.is_none() {
            self.complain(&format!("the intrinsic `{name}` is not supported"));
        }
        let callee = symbol.map_or(ConstantKind::Undef, ConstantKind::Symbol);
        let callee = self.constant(Type::pointer(Space::Flat), callee);
        self.call_indirect(result, callee, arguments)
    }

    /// An argument for an intrinsic that LLVM gives a metadata string, such as `round.upward`.
    #[track_caller]
    pub fn text_argument(&mut self, text: &str) -> Value {
        let text = Span::append(&mut self.module.built.unit_mut().strings, text.as_bytes());
        self.constant(Type::pointer(Space::Constant), ConstantKind::Text(text))
    }

    /// Inline assembly, with LLVM's syntax for the text and the constraints, such as
    /// `v_add_f32 $0, $1, $2` and `=v,v,v`. Several results are a structure. It is never removed or
    /// reordered with other effects.
    #[track_caller]
    pub fn assembly(
        &mut self,
        text: &str,
        constraints: &str,
        result: Type,
        arguments: &[Value],
    ) -> Value {
        let callee = self.assembly_callee([text, constraints], true);
        self.call_indirect(result, callee, arguments)
    }

    /// The same for assembly that only computes its results, and so may be moved or removed.
    #[track_caller]
    pub fn pure_assembly(
        &mut self,
        text: &str,
        constraints: &str,
        result: Type,
        arguments: &[Value],
    ) -> Value {
        let callee = self.assembly_callee([text, constraints], false);
        self.call_indirect(result, callee, arguments)
    }

    #[track_caller]
    fn assembly_callee(&mut self, strings: [&str; 2], has_effect: bool) -> Value {
        let pool = &mut self.module.built.unit_mut().strings;
        let [text, constraints] = strings.map(|string| Span::append(pool, string.as_bytes()));
        let assembly = ConstantKind::Asm {
            text,
            constraints,
            has_effect,
        };
        self.constant(Type::pointer(Space::Flat), assembly)
    }

    #[track_caller]
    fn check_signature(&mut self, flaw: Option<Unusable>) {
        match (flaw, self.module.mistake.clone()) {
            (None, _) => {}
            (Some(Unusable::Foreign), _) => self.complain("the function belongs to another module"),
            (Some(Unusable::Misdeclared), Some(mistake)) => {
                let at = mistake.position.offset().unwrap_or(0);
                self.blame(at as u32, &mistake.message);
            }
            (Some(Unusable::Misdeclared), None) => {
                self.complain("the function's declaration failed")
            }
        }
    }

    #[track_caller]
    fn require_function(&mut self) {
        let is_function = matches!(self.subject, Subject::Function { .. });
        self.require(
            is_function,
            "this is for functions, and a kernel is being built",
        );
    }
}
