//! Uses of symbols: calls, inline assembly, and the addresses of variables and functions.

use rgcn_ir::{Access, Assembly, Callable, FunctionId, GlobalId, Op, Passing, Space, Type, Value};

use super::intrinsics::Call;
use super::parts::{TypeList, Values, part_types};
use super::{Binding, Lowerer, Parts, Purpose};
use crate::fault::{Result, bail, shown};
use crate::link::{Entity, SymbolId};
use crate::syntax::{
    ConstantKind, Convention, Definition, Inst, Ref, Span, TypeId, TypeKind, only_comments,
};

impl Lowerer<'_> {
    pub(super) fn call(&mut self, inst: &Inst, operands: &[Ref]) -> Result<Parts> {
        let args = &operands[1..];
        let symbol = match self.unit.through_casts(operands[0]) {
            Some(ConstantKind::Symbol(symbol)) => symbol,
            Some(ConstantKind::Asm {
                text,
                constraints,
                has_effect,
            }) if !only_comments(text.of(&self.unit.strings)) => {
                let [text, constraints] = [text, constraints]
                    .map(|span| String::from_utf8_lossy(span.of(&self.unit.strings)).into_owned());
                let has_effect =
                    has_effect || inst.ty == TypeId::VOID || constraints.contains("~{memory}");
                return self.assembly_call(
                    Assembly {
                        text,
                        constraints,
                        has_effect,
                    },
                    inst.ty,
                    args,
                );
            }
            Some(ConstantKind::Asm { constraints, .. }) => {
                return self.empty_assembly(constraints, inst.ty, args);
            }
            _ => return self.indirect_call(inst, operands, None),
        };
        let name = self.unit.name(symbol);
        match self.linker.resolve(symbol, self.at)? {
            Entity::BuiltIn(handler) => handler(self, &Call { name, inst, args }),
            Entity::Matrix(kind) => self.matrix(kind, &Call { name, inst, args }),
            Entity::Function(function, definition) => {
                self.direct_call(function, definition, inst, operands)
            }
            Entity::Alias(_) => self.indirect_call(inst, operands, None),
            Entity::Undefined if name.starts_with(b"llvm.") => {
                bail!(self.at, "the intrinsic `@{}` is not supported", shown(name))
            }
            Entity::Undefined
                if self.linker.is_relocatable() || self.linker.is_optional(symbol) =>
            {
                self.indirect_call(inst, operands, Some(symbol))
            }
            Entity::Undefined => bail!(self.at, "the function `@{}` is not defined", shown(name)),
            Entity::Kernel => bail!(
                self.at,
                "`@{}` is a kernel, which cannot be called",
                shown(name)
            ),
            _ => bail!(self.at, "`@{}` is not a function", shown(name)),
        }
    }

    #[cold]
    pub(super) fn invoke(&mut self, inst: &Inst, operands: &[Ref]) -> Result<Parts> {
        let (call, next) = operands.split_at(operands.len() - 1);
        let (parts, rank) = (self.call(inst, call)?, self.rank);
        // A phi of the next block may take the result.
        if inst.ty != TypeId::VOID {
            self.buffers.bindings[inst.result as usize] = Binding { parts, rank };
        }
        self.jump(next[0].index()).map(|()| parts)
    }

    fn direct_call(
        &mut self,
        function: FunctionId,
        callee: SymbolId,
        inst: &Inst,
        operands: &[Ref],
    ) -> Result<Parts> {
        // The callee may be in another unit, so the two types are compared as the IR sees them.
        let (unit, symbol) = self.linker.units.symbol(callee);
        let Definition::Function(definition) = symbol.definition else {
            bail!(self.at, "the callee is not a function")
        };
        let (callee_result, callee_params) = unit
            .types
            .signature(definition.ty)
            .unwrap_or((TypeId::VOID, &[]));
        let (args, fixed) = (&operands[1..], callee_params.len());
        let is_variadic = matches!(
            unit.types.kind(definition.ty),
            TypeKind::Function { variadic: true, .. }
        );
        let (mut wanted_results, mut wanted_args) = (TypeList::new(), TypeList::new());
        part_types(&unit.types, callee_result, self.at, &mut wanted_results)?;
        for &param in callee_params.iter().take(args.len() + 1) {
            part_types(&unit.types, param, self.at, &mut wanted_args)?;
        }
        let mut values = self.arguments(&args[..fixed.min(args.len())])?;
        let results = self.part_types(inst.ty)?;
        let args_match = (fixed == args.len() || is_variadic && fixed < args.len())
            && values
                .iter()
                .map(|&value| self.code.ty(value))
                .eq(wanted_args);
        // As in LLVM, such a call follows the convention for its own type. That works wherever the
        // two types take the same registers.
        if !args_match || inst.ty != TypeId::VOID && results != wanted_results {
            return self.indirect_call(inst, operands, None);
        }
        if is_variadic {
            values.push(self.pack_arguments(inst, args, fixed)?);
        }
        Ok(self.emit_call(function, &values, &results))
    }

    /// A call through a pointer, or of the function `declared` that another object defines.
    fn indirect_call(
        &mut self,
        inst: &Inst,
        operands: &[Ref],
        declared: Option<u32>,
    ) -> Result<Parts> {
        if let Some(symbol) = declared
            && let Definition::Function(function) = self.unit.symbols[symbol as usize].definition
            && function.convention != Convention::Ordinary
        {
            let name = shown(self.unit.name(symbol));
            bail!(
                self.at,
                "`@{name}` is not defined, and has an unusual calling convention"
            );
        }
        let (all, fixed) = (
            &operands[1..],
            self.body
                .fixed_arguments(inst)
                .map(|fixed| fixed.min(operands.len() - 1)),
        );
        let operands = &operands[..1 + fixed.unwrap_or(all.len())];
        let (mut values, results) = (self.arguments(operands)?, self.part_types(inst.ty)?);
        if let Some(fixed) = fixed {
            values.push(self.pack_arguments(inst, all, fixed)?);
        }
        if !matches!(
            self.types.kind(self.type_of(operands[0])),
            TypeKind::Pointer(_)
        ) {
            bail!(self.at, "the callee is not a pointer");
        }
        values[0] = self.code_pointer(values[0])?;
        let mut callable = Callable {
            is_indirect: true,
            params: vec![Passing::default()],
            ..Callable::default()
        };
        for (index, &arg) in (0..).zip(&operands[1..]) {
            let own = self.body.argument_facts(inst, index);
            let facts = own.or_else(|| self.unit.declared_params.get(&(declared?, index)).copied());
            self.describe_argument(self.type_of(arg), &facts.unwrap_or_default(), &mut callable)?;
        }
        self.describe_result(inst.ty, false, &mut callable)?;
        super::passing::trim(&mut callable);
        let (params, position) = (
            values.iter().map(|&value| self.code.ty(value)),
            self.position(),
        );
        let signature = self
            .linker
            .add_signature(callable, params, results.to_vec(), position);
        Ok(self.emit_call(signature, &values, &results))
    }

    fn code_pointer(&mut self, pointer: Value) -> Result<Value> {
        match self.code.ty(pointer).space() {
            Some(Space::Flat | Space::Global | Space::Constant) => Ok(pointer),
            _ => bail!(self.at, "a pointer to a function must have 64 bits"),
        }
    }

    fn arguments(&mut self, args: &[Ref]) -> Result<Values> {
        let mut values = Values::new();
        for &arg in args {
            let parts = self.operand(arg)?;
            values.extend((0..parts.len).map(|index| self.part(parts, index)));
            self.check_size()?;
        }
        Ok(values)
    }

    fn emit_call(&mut self, function: FunctionId, values: &[Value], results: &[Type]) -> Parts {
        let (call, mark) = (
            self.code
                .builder
                .op_with_imm(Op::Call, Type::VOID, values, function.as_u32()),
            self.mark(),
        );
        for (&ty, index) in results.iter().zip(0..) {
            let value = self
                .code
                .builder
                .op_with_imm(Op::CallResult, ty, &[call], index);
            self.push(value);
        }
        self.since(mark)
    }

    /// Assembly without instructions. It keeps its inputs alive, hides the outputs that are tied to
    /// them, and stops accesses from moving if it clobbers memory.
    fn empty_assembly(&mut self, constraints: Span, result: TypeId, args: &[Ref]) -> Result<Parts> {
        let constraints = constraints
            .of(&self.unit.strings)
            .split(|&byte| byte == b',');
        if constraints
            .clone()
            .any(|constraint| constraint == b"~{memory}" || constraint.contains(&b'*'))
        {
            self.code.builder.op(Op::WaveBarrier, Type::VOID, &[]);
        }
        let is_output =
            |constraint: &&[u8]| constraint.starts_with(b"=") && !constraint.contains(&b'*');
        let inputs = constraints
            .clone()
            .filter(|constraint| !is_output(constraint) && !constraint.starts_with(b"~"));
        let mut hidden = Vec::new();
        for (constraint, &arg) in inputs.zip(args) {
            let parts = self.operand(arg)?;
            hidden.push((
                constraint,
                self.type_of(arg),
                self.each_lane(&[parts], |code, value| code.same(Op::Opaque, value)),
            ));
        }
        let outputs = match self.types.kind(result) {
            TypeKind::Struct { fields, .. } => self.types.members(fields),
            TypeKind::Void => return Ok(Parts::default()),
            _ => &[result],
        };
        self.part_count(result)?;
        let (mark, mut registers) = (self.mark(), constraints.filter(is_output));
        for (index, &ty) in outputs.iter().enumerate() {
            // An input is tied to an output by its number, or by naming the same register.
            let register = registers
                .next()
                .map(|constraint| &constraint[1..])
                .filter(|name| name.starts_with(b"{"));
            let number = index.to_string();
            match hidden
                .iter()
                .find(|input| input.0 == number.as_bytes() || Some(input.0) == register)
            {
                Some(&(_, input, parts)) if input == ty => self.push_copy(parts),
                Some(_) => bail!(
                    self.at,
                    "an output of inline `asm` is tied to an input of another type"
                ),
                None => {
                    for (leaf, _) in self.leaves(ty)? {
                        let undefined = self.filler(leaf, true)?;
                        let frozen = self.code.same(Op::Freeze, &[undefined]);
                        for _ in 0..self.part_count(leaf)? {
                            self.push(frozen);
                        }
                    }
                }
            }
        }
        Ok(self.since(mark))
    }

    /// The address of a symbol, as a pointer of type `ty`.
    pub(super) fn address(&mut self, symbol: u32, ty: TypeId) -> Result<Parts> {
        let (entry, name) = (self.unit.symbols[symbol as usize], self.unit.name(symbol));
        let value = match (entry.definition, self.types.kind(ty)) {
            (Definition::Alias { target, .. }, _) if self.type_of(target) == ty => {
                let own = if self.purpose == Purpose::Alias {
                    None
                } else {
                    self.linker.alias(symbol, target, self.at)?
                };
                let Some(global) = own else {
                    return self.operand(target);
                };
                self.global_address(global)
            }
            (Definition::Variable(variable), TypeKind::Pointer(space))
                if variable.space == space =>
            {
                match self.linker.variable(symbol, self.at)? {
                    Some(global) => self.global_address(global),
                    None => self.filler(ty, false)?,
                }
            }
            (Definition::Missing, _) => bail!(self.at, "`@{}` is not declared", shown(name)),
            (Definition::Function(_), TypeKind::Pointer(_)) => {
                let null = self.filler(ty, false)?;
                self.code_pointer(null)?;
                match self.linker.function_address(symbol, self.at)? {
                    Some(global) => self.global_address(global),
                    None => null,
                }
            }
            _ => bail!(
                self.at,
                "`@{}` does not have type `{}`",
                shown(name),
                self.types.name(ty)
            ),
        };
        let pointer = self.space_cast(value, self.part_type(ty)?)?;
        Ok(self.push(pointer))
    }

    fn global_address(&mut self, global: GlobalId) -> Value {
        let builder = &mut self.code.builder;
        match (self.purpose == Purpose::Code)
            .then(|| self.linker.address_slot(global))
            .flatten()
        {
            Some(slot) => {
                let slot = builder.function.global_addr(slot, Space::Constant);
                builder.load(
                    Type::ptr(Space::Global),
                    slot,
                    Access::aligned(8).with(Access::INVARIANT),
                )
            }
            None => builder
                .function
                .global_addr(global, self.linker.space_of(global)),
        }
    }

    /// The value of a load from one of the device libraries' control constants.
    #[inline]
    pub(super) fn control_constant(&mut self, address: Ref, ty: TypeId) -> Option<Parts> {
        let ConstantKind::Symbol(symbol) = self.unit.through_casts(address)? else {
            return None;
        };
        let (bits, size) = self.linker.control_constant(symbol)?;
        let ty = self
            .native(ty)
            .filter(|ty| ty.is_int() && !ty.is_vector() && ty.bytes() <= size)?;
        let value = self.code.constant(ty, bits.into());
        Some(self.push(value))
    }

    pub(super) fn is_matrix_call(&self, call: &Inst) -> bool {
        let callee = self
            .unit
            .through_casts(self.body.operands[call.operands.start as usize]);
        matches!(callee, Some(ConstantKind::Symbol(symbol)) if super::intrinsics::is_matrix(self.unit.name(symbol)))
    }
}
