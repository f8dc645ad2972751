//! A function: its parameters, its blocks, and the instructions that give no value or steer
//! control.

use rgcn_frontend::fault::{Result, bail};
use rgcn_frontend::syntax::{
    self, Align, ConstantKind, Inlining, Local, ParamFacts, Ref, Span, TypeId, TypeKind,
};
use spirv::{Decoration, FunctionControl, FunctionParameterAttribute as Attribute, Op};

use crate::emit::Refs;
use crate::types::Kind;
use crate::words::Instruction;
use crate::{Entry, Id, InstructionSet, Parser, Value};

impl Parser<'_> {
    /// `number` counts through the functions, the entry points and the detached functions.
    pub(crate) fn function(&mut self, number: usize) -> Result<()> {
        let detached =
            number.checked_sub(self.tables.functions.len() + self.tables.entry_points.len());
        self.is_detached = detached.is_some();
        let number = detached.unwrap_or(number);
        let entry_point = number
            .checked_sub(self.tables.functions.len())
            .map(|index| self.tables.entry_points[index]);
        let function = entry_point.map_or_else(
            || Ok(self.tables.functions[number]),
            |entry| self.function_named(entry.function),
        )?;
        self.current = Instruction::read(self.words, function.start)?;
        self.body()?.facts = entry_point.map_or(self.tables.shared_facts, |entry| entry.facts);
        let [_, _, control] = self.current.first()?;
        self.body()?.facts.inlining = match FunctionControl::from_bits_truncate(control) {
            control if control.contains(FunctionControl::DONT_INLINE) => Inlining::Never,
            control if control.contains(FunctionControl::INLINE) => Inlining::Always,
            _ => Inlining::ByCost,
        };
        let is_signed = self.decorations(function.id).any(|(applied, operands)| {
            applied.kind == Decoration::FuncParamAttr && operands == [Attribute::Sext as u32]
        });
        self.body()?.facts.returns_sign_extended = is_signed;
        let signature = self.signature(function)?;
        self.result_type = signature[0];
        for &ty in &signature[1..] {
            self.advance()?;
            self.parameter(ty)?;
        }
        if entry_point.is_some() {
            self.shader_prologue()?;
        } else if !self.is_detached {
            for ty in self.passed_types()? {
                let param = self.add_param(ty, ParamFacts::default())?;
                self.passed.push(param);
            }
        }
        // The first block also holds the prologue.
        let mut start = 0;
        while self.advance()? != Op::FunctionEnd {
            if self.current.op != Op::Label {
                return Err(self.current.invalid("is outside a block"));
            }
            let block = self.current.first().and_then(|[label]| self.label(label))?;
            loop {
                self.advance()?;
                if self.statement()? {
                    break;
                }
            }
            let body = self.body()?;
            (body.blocks[block.index()], start) =
                (Span::between(start, body.insts.len()), body.insts.len());
        }
        let (at, body) = (4 * function.start as u32, self.body()?);
        if body.blocks.is_empty()
            || body.blocks.iter().any(|block| block.len == 0)
            || body
                .locals
                .iter()
                .any(|local| local.inst == Local::UNDEFINED)
        {
            bail!(
                at,
                "the function %{} has no body, or uses a label or a value of another function",
                function.id
            );
        }
        Ok(())
    }

    /// Moves to the next instruction that is not debug information.
    fn advance(&mut self) -> Result<Op> {
        loop {
            self.current = Instruction::read(self.words, self.current.end())?;
            match (self.current.op, self.current.operands) {
                (Op::Line | Op::NoLine | Op::Nop, _) => {}
                (Op::ExtInst, &[_, _, set, ..])
                    if matches!(self.entry(set), Entry::Set(InstructionSet::Ignored)) => {}
                (op, _) => return Ok(op),
            }
        }
    }

    pub(crate) fn add_param(&mut self, ty: TypeId, facts: ParamFacts) -> Result<Ref> {
        let body = self.body()?;
        body.params.push(facts);
        body.locals.push(Local {
            ty,
            inst: Local::PARAM,
        });
        Ok(Ref::local(body.locals.len() - 1))
    }

    fn parameter(&mut self, held: TypeId) -> Result<()> {
        let ([ty, id], mut facts) = (self.current.first()?, ParamFacts::default());
        if self.current.op != Op::FunctionParameter {
            return Err(self.current.invalid("stands where a parameter should"));
        }
        for (applied, operands) in self.decorations(id) {
            let number = operands.first().copied().unwrap_or(0);
            match (applied.kind, Attribute::from_u32(number)) {
                (Decoration::Alignment, _) => {
                    facts.align = Align::from_bytes(number.into()).unwrap_or(Align::UNSTATED)
                }
                (Decoration::Restrict, _)
                | (Decoration::FuncParamAttr, Some(Attribute::NoAlias)) => facts.no_alias = true,
                (Decoration::FuncParamAttr, Some(Attribute::NoWrite | Attribute::NoReadWrite)) => {
                    facts.never_written = true
                }
                (Decoration::FuncParamAttr, Some(Attribute::Sext)) => facts.sign_extended = true,
                (Decoration::FuncParamAttr, Some(Attribute::ByVal)) => {
                    facts.by_value = Some(self.held(self.pointee(ty)?.1)?)
                }
                _ => {}
            }
        }
        let value = Value {
            value: self.add_param(held, facts)?,
            ty,
            place: self.default_place(ty)?,
        };
        if let Kind::Opaque(opaque) = self.ty(ty)?.kind {
            self.declare_opaque(opaque)?;
        }
        self.define(id, value)
    }

    /// The block of a label, numbered at its first mention.
    fn label(&mut self, id: Id) -> Result<Ref> {
        let (load, blocks) = (self.tables.loads, self.body()?.blocks.len() as u32);
        match self.entry(id) {
            Entry::Label { load: known, block } if known == load => Ok(Ref::number(block)),
            Entry::Label { .. } => {
                self.body()?.blocks.push(Span::default());
                self.set_entry(
                    id,
                    Entry::Label {
                        load,
                        block: blocks,
                    },
                )
                .map(|()| Ref::number(blocks))
            }
            _ => bail!(
                self.at(),
                "{} uses %{id}, which is not a label",
                self.current
            ),
        }
    }

    /// Translates the current instruction, and returns whether it ends its block.
    fn statement(&mut self) -> Result<bool> {
        let inst = self.current;
        match inst.op {
            Op::Branch
            | Op::BranchConditional
            | Op::Switch
            | Op::Return
            | Op::ReturnValue
            | Op::Unreachable => {
                return self.terminator().map(|_| true);
            }
            Op::Label | Op::FunctionEnd => {
                return Err(inst.invalid("follows a block that has no terminator"));
            }
            Op::LoopMerge => self.loop_merge()?,
            Op::SelectionMerge
            | Op::LifetimeStart
            | Op::LifetimeStop
            | Op::AssumeTrueKHR
            | Op::LoopControlINTEL => {}
            Op::Store => self.store_instruction()?,
            Op::CooperativeMatrixStoreKHR => self.cooperative_store()?,
            Op::ImageWrite => self.image_write()?,
            Op::CommitReadPipe
            | Op::CommitWritePipe
            | Op::GroupCommitReadPipe
            | Op::GroupCommitWritePipe => self.commit_pipe()?,
            Op::CopyMemory | Op::CopyMemorySized => self.copy_memory()?,
            Op::ControlBarrier | Op::MemoryBarrier => self.barrier()?,
            Op::AtomicStore | Op::AtomicFlagClear => self.atomic_store()?,
            Op::GroupWaitEvents => self
                .library("wait_group_events", TypeId::VOID, &[])
                .map(drop)?,
            _ => {
                let [ty, id] = inst
                    .first()
                    .ok()
                    .filter(|&[ty, _]| matches!(self.entry(ty), Entry::Type(_)))
                    .ok_or_else(|| self.unsupported())?;
                let value = match inst.op {
                    Op::Phi => self.phi(ty)?,
                    Op::FunctionCall => self.function_call(ty)?,
                    Op::Variable => self.local_variable()?,
                    _ => self.computation()?,
                };
                self.define(id, value)?;
            }
        }
        Ok(false)
    }

    fn loop_merge(&mut self) -> Result<()> {
        use {spirv::LoopControl, syntax::Unroll};
        let ([_, _, bits], literals) = self.current.split()?;
        let control = LoopControl::from_bits_truncate(bits);
        // Each control from `DependencyLength` on has a literal.
        let earlier = LoopControl::PARTIAL_COUNT.bits() - LoopControl::DEPENDENCY_LENGTH.bits();
        let count = literals.get((bits & earlier).count_ones() as usize);
        let unroll = match count.filter(|_| control.contains(LoopControl::PARTIAL_COUNT)) {
            _ if control.contains(LoopControl::DONT_UNROLL) => Unroll::NEVER,
            Some(&count) => Unroll::by(count.into()),
            None if control.contains(LoopControl::UNROLL) => Unroll::Full,
            None => return Ok(()),
        };
        // The terminator comes next.
        let body = self.body()?;
        let inst = body.insts.len() as u32;
        body.loop_hints.push(syntax::LoopHint {
            inst,
            is_on_latch: false,
            unroll,
        });
        Ok(())
    }

    fn terminator(&mut self) -> Result<Ref> {
        let (inst, mut operands) = (self.current, Refs::new());
        let op = match inst.op {
            Op::Branch => {
                operands.push(inst.first().and_then(|[target]| self.label(target))?);
                syntax::Op::Br
            }
            Op::BranchConditional => {
                let [cond, if_set, if_clear] = inst.first()?;
                operands.extend([
                    self.value(cond)?,
                    self.label(if_set)?,
                    self.label(if_clear)?,
                ]);
                syntax::Op::CondBr
            }
            Op::Switch => {
                let ([selector, default], cases) = inst.split()?;
                operands.extend([self.value(selector)?, self.label(default)?]);
                let ty = self.type_of(operands[0]);
                let TypeKind::Int(bits @ ..=64) = self.unit.types.kind(ty) else {
                    return Err(inst.invalid("needs an integer"));
                };
                for case in cases.chunks_exact(bits.div_ceil(32) as usize + 1) {
                    let (key, target) = case.split_at(case.len() - 1);
                    let key = key
                        .iter()
                        .rev()
                        .fold(0, |key, &word| key << 32 | u64::from(word));
                    operands.extend([self.int(ty, key as i64), self.label(target[0])?]);
                }
                syntax::Op::Switch
            }
            Op::Unreachable => syntax::Op::Unreachable,
            _ => {
                operands = self.values(&inst.operands[..inst.operands.len().min(1)])?;
                syntax::Op::Ret
            }
        };
        self.emit(op, 0, self.result_type, &operands)
    }

    pub(crate) fn typed(&self, value: Ref, ty: Id) -> Result<Value> {
        Ok(Value {
            value,
            ty,
            place: self.default_place(ty)?,
        })
    }

    fn phi(&mut self, ty: Id) -> Result<Value> {
        let mut operands = Refs::new();
        for &[value, block] in self.current.operands[2..].as_chunks().0 {
            operands.extend([self.value(value)?, self.label(block)?]);
        }
        let value = self.emit(syntax::Op::Phi, 0, self.held(ty)?, &operands)?;
        self.typed(value, ty)
    }

    fn function_call(&mut self, ty: Id) -> Result<Value> {
        let ([_, _, callee], args) = self.current.split()?;
        let (callee, mut args) = (self.function_named(callee)?, self.values(args)?);
        if callee.has_body {
            args.extend_from_slice(&self.passed);
        }
        let symbol = if self.is_detached {
            callee.detached
        } else {
            callee.symbol
        };
        let value = self.call_symbol(symbol, 0, self.held(ty)?, &args)?;
        self.typed(value, ty)
    }

    fn local_variable(&mut self) -> Result<Value> {
        let ([ty, id, _], initializer) = self.current.split()?;
        let initializer = initializer
            .first()
            .map(|&value| self.value(value))
            .transpose()?;
        let defined = |value: &Ref| {
            !value.is_constant()
                || !matches!(self.unit.constants[value.index()].kind, ConstantKind::Undef)
        };
        self.stack_variable(
            ty,
            self.decoration_number(id, Decoration::Alignment)
                .unwrap_or(1),
            initializer.filter(defined),
        )
    }

    pub(crate) fn stack_variable(
        &mut self,
        ty: Id,
        align: u32,
        initializer: Option<Ref>,
    ) -> Result<Value> {
        let contents = self.ty(self.pointee(ty)?.1)?;
        // LLVM 22 sign-extends an alignment of 128 from a byte.
        let align = Align::from_bytes(contents.align.max((align & align.wrapping_neg()).into()))
            .ok_or_else(|| self.current.invalid("has an invalid alignment"))?;
        let bytes = self.unit.types.array(TypeId::I8, contents.size);
        let value = self.emit(syntax::Op::Alloca(bytes, align), 0, self.held(ty)?, &[])?;
        let pointer = self.typed(value, ty)?;
        if let Some(initializer) = initializer {
            self.store(pointer, initializer, &[])?;
        }
        Ok(pointer)
    }
}
