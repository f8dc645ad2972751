//! A kernel or function under construction: how instructions and mistakes are recorded.

use super::control::Flow;
use super::{Module, Owner, Type};
use crate::Error;
use rgcn_frontend::built::{DistantUse, first_undominated};
use rgcn_frontend::syntax::{
    self, Body, ConstantKind, Convention, Definition, Inst, Intrinsic, Linkage, Local, Op,
    Operation, Ref, Span, TypeId, result_type,
};
use rgcn_ir::Position;
use smallvec::SmallVec;

pub(super) type Refs = SmallVec<[Ref; 8]>;

/// The result of an operation. It may be used wherever that operation is sure to have run; to carry
/// a value out of an `if` or around a loop, use a [`Variable`](super::Variable). Constants,
/// parameters and the addresses of arrays may be used anywhere in their kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    owner: Owner,
    id: Ref,
    /// Where it is defined.
    block: u32,
    ty: Type,
}

impl Value {
    /// The value's type.
    pub fn ty(self) -> Type {
        self.ty
    }
}

/// What is being built.
pub(super) enum Subject {
    Kernel {
        name: SmallVec<[u8; 64]>,
    },
    Function {
        symbol: u32,
        result: Type,
        is_exported: bool,
    },
}

/// Appends operations to one kernel, or to one [function](Module::define).
#[must_use = "the kernel joins the module only when `finish` is called"]
pub struct KernelBuilder<'m> {
    pub(super) module: &'m mut Module,
    pub(super) subject: Subject,
    /// The position of the call that started it.
    at: u32,
    pub(super) body: Body,
    pub(super) flow: Flow,
    distant_uses: Vec<DistantUse>,
    fragment_uses: Vec<(TypeId, u32)>,
    /// The block, the index, the stride and the pointer's type of the latest address of an element,
    /// and its offset. Several arrays often share one.
    pub(super) last_offset: Option<((u32, Value, u32, Type), Value)>,
    pub(super) fast_math: u32,
    pub(super) int_facts: u32,
    pub(super) owner: Owner,
    mistake: Option<rgcn_ir::Error>,
}

impl<'m> KernelBuilder<'m> {
    #[track_caller]
    pub(super) fn new(module: &'m mut Module, subject: Subject) -> KernelBuilder<'m> {
        /// Room for a small kernel, which then grows none of its arrays.
        const ROOM: usize = 24;
        module.sites.clear_origin();
        module.built.unit_mut().constants.reserve(ROOM);
        let mut body = Body {
            locals: Vec::with_capacity(ROOM),
            insts: Vec::with_capacity(ROOM),
            operands: Vec::with_capacity(2 * ROOM),
            blocks: Vec::with_capacity(ROOM / 2),
            params: Vec::with_capacity(ROOM / 2),
            strings: Vec::with_capacity(2 * ROOM),
            ..Body::default()
        };
        KernelBuilder {
            at: module.sites.here(),
            module,
            subject,
            flow: Flow::new(&mut body),
            body,
            distant_uses: Vec::new(),
            fragment_uses: Vec::new(),
            last_offset: None,
            fast_math: 0,
            int_facts: 0,
            owner: Owner::unique(),
            mistake: None,
        }
    }

    #[track_caller]
    pub(super) fn kernel(module: &'m mut Module, name: &str) -> KernelBuilder<'m> {
        let flaw = module.flaw_of_name(name);
        let name = SmallVec::from_slice(name.as_bytes());
        let mut builder = KernelBuilder::new(module, Subject::Kernel { name });
        builder.require(flaw.is_none(), flaw.unwrap_or_default());
        builder
    }

    /// Ends the kernel or function, checks it, and adds it to the module. After an error the module
    /// stays usable.
    #[track_caller]
    pub fn finish(mut self) -> Result<(), Error> {
        self.close_blocks();
        if let Subject::Kernel { name } = &self.subject
            && self.module.built.unit().find(name).is_some()
        {
            self.blame(
                self.at,
                "the kernel has the name of a function that it calls",
            );
        }
        if !self.has_mistake()
            && let Some(used) = first_undominated(&self.body, &self.distant_uses)
        {
            let complaint = "the value is used where the operation that gives it may not have run; carry it in a variable";
            self.blame(used.at, complaint);
        }
        self.module.sites.clear_origin();
        if let Some(mistake) = &self.mistake {
            return Err(self.module.sites.locate(mistake));
        }
        self.add_to_module();
        Ok(())
    }

    fn add_to_module(self) {
        let (built, body) = (&mut self.module.built, self.body);
        let number = Some(built.bodies.len() as u32);
        let unit = built.unit_mut();
        let symbol = match self.subject {
            Subject::Kernel { name } => {
                let params = (body.param_locals.iter()).map(|&it| body.locals[it as usize].ty);
                let signature: SmallVec<[_; 16]> =
                    [TypeId::VOID].into_iter().chain(params).collect();
                let symbol = unit.add_symbol(&name, self.at);
                unit.symbols[symbol as usize].definition = Definition::Function(syntax::Function {
                    ty: unit.types.function(&signature, false),
                    convention: Convention::Kernel,
                    body: number,
                });
                symbol
            }
            Subject::Function {
                symbol,
                is_exported,
                ..
            } => {
                let entry = &mut unit.symbols[symbol as usize];
                if let Definition::Function(function) = &mut entry.definition {
                    function.body = number;
                }
                if !is_exported {
                    entry.linkage = Linkage::Internal;
                }
                entry.at = self.at;
                symbol
            }
        };
        unit.declared.push(symbol);
        built
            .bodies
            .reserve_exact(usize::from(built.bodies.is_empty()));
        built.bodies.push(body);
        built.fragment_uses.extend(self.fragment_uses);
    }

    pub(super) fn has_mistake(&self) -> bool {
        self.mistake.is_some()
    }

    /// Records a mistake of the caller's unless a condition holds, and returns the condition.
    #[track_caller]
    #[inline]
    pub(super) fn require(&mut self, condition: bool, complaint: &str) -> bool {
        if !condition {
            self.complain(complaint);
        }
        condition
    }

    /// The same for a condition on the types of some values, which the message then lists.
    #[track_caller]
    #[inline]
    pub(super) fn require_of(&mut self, condition: bool, wanted: &str, values: &[Value]) -> bool {
        if !condition {
            self.complain_of(wanted, values);
        }
        condition
    }

    #[track_caller]
    #[cold]
    pub(super) fn complain_of(&mut self, wanted: &str, values: &[Value]) {
        let types: Vec<_> = values.iter().map(|it| format!("`{:?}`", it.ty)).collect();
        self.complain(&format!("{wanted}, not {}", types.join(", ")));
    }

    #[track_caller]
    #[cold]
    pub(super) fn complain(&mut self, complaint: &str) {
        let at = self.module.sites.here();
        self.blame(at, complaint);
    }

    #[cold]
    pub(super) fn blame(&mut self, at: u32, complaint: &str) {
        self.mistake
            .get_or_insert_with(|| rgcn_ir::Error::new(Position::at(at as usize), complaint));
    }

    #[track_caller]
    #[inline]
    pub(super) fn type_id(&mut self, ty: Type) -> TypeId {
        match ty.scalar_id() {
            Some(id) => id,
            None => self.composite_id(ty),
        }
    }

    #[track_caller]
    #[inline(never)]
    fn composite_id(&mut self, ty: Type) -> TypeId {
        let id = match self.module.type_id(ty) {
            Ok(id) => id,
            Err(complaint) => {
                self.complain(complaint);
                return TypeId::I32;
            }
        };
        if ty.as_fragment().is_some() && self.fragment_uses.iter().all(|used| used.0 != id) {
            self.fragment_uses.push((id, self.module.sites.here()));
        }
        id
    }

    /// The same for a type that must have values.
    #[track_caller]
    pub(super) fn value_type_id(&mut self, ty: Type) -> TypeId {
        self.require(ty != Type::VOID, "no value has the type `VOID`");
        self.type_id(ty)
    }

    /// A value that may be used anywhere.
    pub(super) fn handle(&self, id: Ref, ty: Type) -> Value {
        Value {
            owner: self.owner,
            id,
            block: 0,
            ty,
        }
    }

    #[track_caller]
    pub(super) fn constant(&mut self, ty: Type, kind: ConstantKind) -> Value {
        let id = self.value_type_id(ty);
        let constant = self.module.built.unit_mut().add_constant(id, kind);
        self.handle(constant, ty)
    }

    /// A value that no instruction defines, and the number of its local.
    #[track_caller]
    pub(super) fn given(&mut self, ty: Type) -> (Value, u32) {
        let (local, id) = (self.body.locals.len(), self.value_type_id(ty));
        self.body.locals.push(Local {
            ty: id,
            inst: Local::PARAM,
        });
        (self.handle(Ref::local(local), ty), local as u32)
    }

    pub(super) fn constant_bits(&self, value: Value) -> Option<u64> {
        let unit = self.module.built.unit();
        (value.owner == self.owner).then(|| unit.number(value.id))?
    }

    /// The operand that stands for a value in the next instruction.
    #[track_caller]
    #[inline]
    pub(super) fn id(&mut self, value: Value) -> Ref {
        if value.owner != self.owner || value.ty == Type::VOID {
            return self.unusable(value);
        }
        let used_in = self.open_block();
        if value.block != 0 && value.block != used_in {
            self.distant_uses.push(DistantUse {
                defined_in: value.block,
                used_in,
                at: self.module.sites.here(),
            });
        }
        value.id
    }

    #[track_caller]
    #[cold]
    fn unusable(&mut self, value: Value) -> Ref {
        self.complain(match value.owner == self.owner {
            true => "the operand is the result of a call that has none",
            false => "the value belongs to another kernel",
        });
        self.constant(Type::I32, ConstantKind::Undef).id
    }

    /// Appends the operands of the next instruction.
    #[track_caller]
    #[inline]
    fn push_operands(&mut self, values: &[Value]) -> Span {
        let start = self.body.operands.len();
        for &value in values {
            let id = self.id(value);
            self.body.operands.push(id);
        }
        Span::between(start, self.body.operands.len())
    }

    /// Appends an instruction, unchecked.
    #[track_caller]
    pub(super) fn append(&mut self, op: Op, flags: u32, ty: TypeId, operands: &[Ref]) -> Ref {
        let operands = Span::append(&mut self.body.operands, operands);
        self.push_inst(op, flags, ty, operands)
    }

    #[track_caller]
    fn push_inst(&mut self, op: Op, flags: u32, ty: TypeId, operands: Span) -> Ref {
        self.open_block();
        let (result, body) = (self.body.locals.len(), &mut self.body);
        if ty != TypeId::VOID {
            let inst = body.insts.len() as u32;
            body.locals.push(Local { ty, inst });
        }
        body.insts.push(Inst {
            op,
            flags,
            ty,
            operands,
            result: result as u32,
            at: self.module.sites.here(),
        });
        Ref::local(result)
    }

    /// The value of the instruction that has just been appended.
    pub(super) fn result(&mut self, id: Ref, ty: Type) -> Value {
        Value {
            block: self.open_block(),
            ..self.handle(id, ty)
        }
    }

    /// Appends one of LLVM's instructions, and holds it to LLVM's typing rules.
    #[track_caller]
    pub(super) fn emit(&mut self, op: Op, flags: u32, ty: Type, operands: &[Value]) -> Value {
        let operands = self.push_operands(operands);
        self.push_checked(op, flags, ty, operands)
    }

    #[track_caller]
    pub(super) fn emit_ids(&mut self, op: Op, flags: u32, ty: Type, operands: &[Ref]) -> Value {
        let operands = Span::append(&mut self.body.operands, operands);
        self.push_checked(op, flags, ty, operands)
    }

    #[track_caller]
    fn push_checked(&mut self, op: Op, flags: u32, ty: Type, operands: Span) -> Value {
        let (id, body) = (self.type_id(ty), &self.body);
        let unit = self.module.built.unit_mut();
        match result_type(unit, &body.locals, op, id, operands.of(&body.operands), 0) {
            Ok(found) if found == id => {}
            Ok(_) => self.complain(&format!("`{}` cannot give a `{ty:?}`", op.name())),
            Err(fault) => self.complain(&fault.0.1),
        }
        let result = self.push_inst(op, flags, id, operands);
        self.result(result, ty)
    }

    /// The lowering checks the types of these again, but only when the module is compiled.
    pub(super) fn operation_op(&mut self, operation: Operation) -> Op {
        self.body.operations.push(operation);
        Op::Typed(self.body.operations.len() as u32 - 1)
    }

    #[track_caller]
    pub(super) fn operation(
        &mut self,
        operation: Operation,
        flags: u32,
        ty: Type,
        operands: &[Value],
    ) -> Value {
        let (id, operands) = (self.type_id(ty), self.push_operands(operands));
        let op = self.operation_op(operation);
        let result = self.push_inst(op, flags, id, operands);
        self.result(result, ty)
    }

    #[track_caller]
    pub(super) fn built_in(&mut self, intrinsic: Intrinsic, ty: Type, operands: &[Value]) -> Value {
        self.operation(
            Operation::Intrinsic(intrinsic),
            self.fast_math,
            ty,
            operands,
        )
    }

    /// One operation of the IR, with no immediate.
    #[track_caller]
    pub(super) fn direct(&mut self, op: rgcn_ir::Op, ty: Type, operands: &[Value]) -> Value {
        self.built_in(Intrinsic::Direct(op, None), ty, operands)
    }
}

impl std::fmt::Debug for KernelBuilder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = match &self.subject {
            Subject::Kernel { name } => &name[..],
            Subject::Function { .. } if self.has_mistake() => &[],
            Subject::Function { symbol, .. } => self.module.built.unit().name(*symbol),
        };
        f.debug_struct("KernelBuilder")
            .field("name", &String::from_utf8_lossy(name))
            .finish_non_exhaustive()
    }
}
