//! Turns the operands of parsed lines into values, once every name and type is known.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::body::{Body, Line, Operand, Target};
use super::lexer::{Parsed, Token};
use super::literal::parse_constant;
use super::parse::Symbols;
use super::spelling;
use crate::{
    Block, Edge, Function, FunctionId, Global, GlobalId, Immediate, Inst, Module, Op, Terminator,
    Type, Value, ValueList,
};

#[derive(Clone, Default)]
struct Signature {
    params: Vec<Type>,
    results: Vec<Type>,
}

pub(super) fn resolve(
    module: &mut Module,
    symbols: &mut Symbols,
    bodies: &[(FunctionId, Body<'_>)],
) -> Parsed<()> {
    let mut signatures = SecondaryMap::new();
    for &(id, _) in bodies {
        let function = &module.functions[id];
        signatures[id] = Signature {
            params: param_types(function, Block::ENTRY),
            results: function.results.clone(),
        };
    }
    for (id, body) in bodies {
        let function = &mut module.functions[*id];
        let mut resolver = Resolver {
            function,
            globals: &mut module.globals,
            signatures: &signatures,
            symbols,
            body,
        };
        body.lines.iter().try_for_each(|line| resolver.line(line))?;
    }
    Ok(())
}

fn param_types(function: &Function, block: Block) -> Vec<Type> {
    function
        .params(block)
        .iter()
        .map(|&param| function.ty(param))
        .collect()
}

struct Resolver<'a, 'text> {
    function: &'a mut Function,
    globals: &'a mut PrimaryMap<GlobalId, Global>,
    signatures: &'a SecondaryMap<FunctionId, Signature>,
    symbols: &'a mut Symbols,
    body: &'a Body<'text>,
}

impl Resolver<'_, '_> {
    fn line(&mut self, line: &Line<'_>) -> Parsed<()> {
        match line {
            Line::Inst {
                value,
                inst,
                operands,
                has_align,
            } => self.inst(*value, *inst, operands, *has_align)?,
            Line::Call {
                value,
                callee,
                results,
            } => {
                let id = self.symbols.function(callee.name)?;
                let signature = &self.signatures[id];
                if !results.is_empty() && *results != signature.results {
                    return callee.name.fail(format!(
                        "`{}` returns {:?}",
                        callee.name.text, signature.results
                    ));
                }
                let args = self.typed_list(callee.name, &callee.args, &signature.params)?;
                let call = self.function.list_inst(Op::Call, Type::VOID, &args);
                self.function.replace(*value, call.with_imm(id.as_u32()));
            }
            Line::Return {
                block,
                keyword,
                values,
            } => {
                let values = self.typed_list(*keyword, values, &self.function.results.clone())?;
                let values = ValueList::from_slice(&values, &mut self.function.lists);
                self.function.blocks[*block].terminator = Terminator::Return(values);
            }
            Line::Jump { block, to } => {
                self.function.blocks[*block].terminator = Terminator::Jump(self.edge(to)?)
            }
            Line::Branch { block, cond, to } => {
                let cond = self.typed(*cond, Type::I1)?;
                let edges = [self.edge(&to[0])?, self.edge(&to[1])?];
                self.function.blocks[*block].terminator = Terminator::Branch { cond, edges };
            }
        }
        Ok(())
    }

    fn inst(
        &mut self,
        value: Value,
        parsed: Inst,
        operands: &[Operand<'_>],
        has_align: bool,
    ) -> Parsed<()> {
        let mut values = smallvec::SmallVec::<[Value; 4]>::new();
        for (index, &operand) in operands.iter().enumerate() {
            let first = values.first().map(|&first| self.function.ty(first));
            values.push(self.operand(
                operand,
                spelling::implied_type(parsed.op, parsed.ty, index, first),
            )?);
        }
        let mut inst = self
            .function
            .make_inst(parsed.op, parsed.ty, &values)
            .with_flags(parsed.flags);
        if parsed.op.immediate() == Immediate::Access && !has_align {
            let data = if parsed.op == Op::Store {
                self.function.ty(values[1])
            } else {
                parsed.ty
            };
            inst = inst.with_imm(parsed.access().with_align(spelling::default_align(data)).0);
        } else if parsed.op.immediate() != Immediate::None {
            inst = inst.with_imm(parsed.imm());
        }
        self.function.replace(value, inst);
        Ok(())
    }

    fn operand(
        &mut self,
        Operand { token, ty }: Operand<'_>,
        implied: Option<Type>,
    ) -> Parsed<Value> {
        let value = if token.text.starts_with(['%', '$']) {
            let value = self.body.values.get(token.text).copied();
            value.map_or_else(
                || token.fail(format!("`{}` is not defined", token.text)),
                Ok,
            )?
        } else if token.text.starts_with('@') {
            let global = self.symbols.global(token, self.globals)?;
            self.function
                .global_addr(global, self.globals[global].space)
        } else {
            let Some(ty) = ty.or(implied).filter(|&ty| ty != Type::VOID) else {
                return token.fail(format!(
                    "this literal needs a type, as in `i32 {}`",
                    token.text
                ));
            };
            match parse_constant(token.text, ty) {
                Some(bits) => self.function.constant(ty, bits),
                None if token.text == "undef" => self.function.undef(ty),
                None => return token.expected(&format!("a value of the type `{ty}`")),
            }
        };
        self.check_type(token, value, ty)
    }

    fn check_type(&self, token: Token<'_>, value: Value, expected: Option<Type>) -> Parsed<Value> {
        let actual = self.function.ty(value);
        match expected {
            Some(ty) if ty != actual => {
                token.fail(format!("`{}` is `{actual}`, not `{ty}`", token.text))
            }
            _ => Ok(value),
        }
    }

    fn typed(&mut self, operand: Operand<'_>, ty: Type) -> Parsed<Value> {
        let value = self.operand(operand, Some(ty))?;
        self.check_type(operand.token, value, Some(ty))
    }

    fn typed_list(
        &mut self,
        name: Token<'_>,
        operands: &[Operand<'_>],
        types: &[Type],
    ) -> Parsed<Vec<Value>> {
        if operands.len() != types.len() {
            return name.fail(format!(
                "`{}` takes {} value(s), and has {}",
                name.text,
                types.len(),
                operands.len()
            ));
        }
        operands
            .iter()
            .zip(types)
            .map(|(&operand, &ty)| self.typed(operand, ty))
            .collect()
    }

    fn edge(&mut self, Target { name, args }: &Target<'_>) -> Parsed<Edge> {
        let Some(&to) = self.body.blocks.get(name.text) else {
            return name.fail(format!("there is no block `{}`", name.text));
        };
        let args = self.typed_list(*name, args, &param_types(self.function, to))?;
        Ok(self.function.edge(to, &args))
    }
}
