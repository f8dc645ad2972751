//! Forms SSA from variables that are set and read while a function is built.
//!
//! After Braun and others, "Simple and Efficient Construction of Static Single Assignment Form",
//! but all at once when the function is complete, so that blocks are filled in any order and never
//! sealed. A read with no write before it in its block yields a candidate parameter of that block.
//! [`Variables::finish`] keeps the candidates that merge different values.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use hashbrown::HashMap;

use crate::{Block, Cfg, Function, Inst, Op, Position, Terminator, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(u32);
entity_impl!(Variable, "variable");

#[derive(Clone, Copy)]
struct Candidate {
    value: Value,
    variable: Variable,
    block: Block,
    /// Where its values from the block's predecessors start in [`Variables::incoming`].
    incoming: usize,
}

/// The variables of one function at a time. It keeps its memory from one to the next.
#[derive(Default)]
pub struct Variables {
    types: PrimaryMap<Variable, Type>,
    /// A variable's value at the present end of a block.
    latest: HashMap<(Block, Variable), Value>,
    candidates: Vec<Candidate>,
    incoming: Vec<Value>,
    replacements: SecondaryMap<Value, PackedOption<Value>>,
    cfg: Cfg,
}

impl Variables {
    /// A variable that is `undef` until it is set.
    pub fn declare(&mut self, ty: Type) -> Variable {
        self.types.push(ty)
    }

    /// The type of a variable, if it was declared here.
    pub fn ty(&self, variable: Variable) -> Option<Type> {
        self.types.get(variable).copied()
    }

    /// Sets a variable at the present end of `block`.
    pub fn set(&mut self, block: Block, variable: Variable, value: Value) {
        self.latest.insert((block, variable), value);
    }

    /// Reads a variable at the present end of `block`.
    pub fn get(&mut self, function: &mut Function, block: Block, variable: Variable) -> Value {
        *self.latest.entry((block, variable)).or_insert_with(|| {
            let param = Inst::new(Op::Param, self.types[variable], &[]).with_imm(block.as_u32());
            let value = function.create(param, Position::UNKNOWN);
            self.candidates.push(Candidate {
                value,
                variable,
                block,
                incoming: 0,
            });
            value
        })
    }

    /// Adds the parameters and arguments that the variables need, and forgets the variables. Every
    /// block must have its terminator.
    pub fn finish(&mut self, function: &mut Function) {
        if !self.candidates.is_empty() {
            self.cfg.compute(function);
            self.collect_incoming(function);
            // Values then mostly settle ahead of their users.
            self.candidates
                .sort_by_key(|candidate| self.cfg.index(candidate.block));
            while self.drop_trivial_candidates(function) {}
            self.add_parameters(function);
            self.rewrite_uses(function);
        }
        self.clear();
    }

    /// Forgets the variables of a function that will not be finished.
    pub fn clear(&mut self) {
        self.types.clear();
        self.latest.clear();
        self.candidates.clear();
        self.incoming.clear();
        self.replacements.clear();
    }

    /// Reads each candidate's variable in the predecessors, which may add candidates there.
    fn collect_incoming(&mut self, function: &mut Function) {
        let mut next = 0;
        while let Some(candidate) = self.candidates.get_mut(next) {
            candidate.incoming = self.incoming.len();
            let Candidate {
                block, variable, ..
            } = *candidate;
            for index in 0..self.cfg.predecessors(block).len() {
                let value = self.get(function, self.cfg.predecessors(block)[index].from, variable);
                self.incoming.push(value);
            }
            next += 1;
        }
    }

    fn resolve(&mut self, value: Value) -> Value {
        let mut last = value;
        while let Some(next) = self.replacements[last].expand() {
            last = next;
        }
        let mut link = value;
        while link != last {
            link = std::mem::replace(&mut self.replacements[link], last.into()).unwrap();
        }
        last
    }

    /// Replaces the candidates that receive one value besides themselves, and says if there were
    /// any.
    fn drop_trivial_candidates(&mut self, function: &mut Function) -> bool {
        let mut candidates = std::mem::take(&mut self.candidates);
        let before = candidates.len();
        candidates.retain(|candidate| {
            let mut only = None;
            for index in 0..self.cfg.predecessors(candidate.block).len() {
                let value = self.resolve(self.incoming[candidate.incoming + index]);
                if value != candidate.value
                    && only.replace(value).is_some_and(|other| other != value)
                {
                    return true;
                }
            }
            let only = only.unwrap_or_else(|| function.undef(self.types[candidate.variable]));
            self.replacements[candidate.value] = only.into();
            false
        });
        self.candidates = candidates;
        self.candidates.len() < before
    }

    fn add_parameters(&self, function: &mut Function) {
        for candidate in &self.candidates {
            function.blocks[candidate.block]
                .params
                .push(candidate.value, &mut function.lists);
            let incoming = &self.incoming[candidate.incoming..];
            for (edge, &value) in self.cfg.predecessors(candidate.block).iter().zip(incoming) {
                function.push_edge_arg(edge.from, edge.index as usize, value);
            }
        }
    }

    fn rewrite_uses(&mut self, function: &mut Function) {
        for block in function.blocks.keys() {
            for index in 0..function.insts(block).len() {
                self.resolve_all(function.operands_mut(function.insts(block)[index]));
            }
            let terminator = &mut function.blocks[block].terminator;
            match terminator {
                Terminator::Return(values) => {
                    self.resolve_all(values.as_mut_slice(&mut function.lists))
                }
                Terminator::Branch { cond, .. } => *cond = self.resolve(*cond),
                Terminator::Jump(_) | Terminator::Unreachable => {}
            }
            for edge in terminator.edges_mut() {
                self.resolve_all(edge.args.as_mut_slice(&mut function.lists));
            }
        }
    }

    fn resolve_all(&mut self, values: &mut [Value]) {
        values
            .iter_mut()
            .for_each(|value| *value = self.resolve(*value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Builder, Module, text, verify};

    /// A loop whose body is a chain of blocks, and adds one variable to another.
    fn counting_loop(length: usize) -> Module {
        let mut module = Module::default();
        let id = module.add_function("f");
        let mut b = Builder::new(&mut module.functions[id]);
        b.function.results = vec![Type::I32; 2];
        let mut variables = Variables::default();
        let [sum, step, unset] = [Type::I32; 3].map(|ty| variables.declare(ty));
        let again = b.function.add_param(Block::ENTRY, Type::I1);
        variables.set(b.block, sum, b.function.constant(Type::I32, 0));
        variables.set(b.block, step, b.function.constant(Type::I32, 7));
        let body: Vec<_> = (0..length).map(|_| b.function.add_block()).collect();
        for &block in &body {
            b.jump(block, &[]);
            b.block = block;
        }
        let [old, addend] =
            [sum, step].map(|variable| variables.get(b.function, b.block, variable));
        let new = b.binary(Op::Add, old, addend);
        variables.set(b.block, sum, new);
        let exit = b.function.add_block();
        b.branch(again, (body[0], &[]), (exit, &[]));
        b.block = exit;
        let results = [sum, unset].map(|variable| variables.get(b.function, exit, variable));
        b.ret(&results);
        variables.finish(b.function);
        verify(&module).unwrap();
        module
    }

    #[test]
    fn only_a_variable_that_changes_becomes_a_parameter() {
        let expected = "jump block1(0)\nblock1(%1: i32):\n    %2: i32 = add %1, 7\n    \
            branch %0, block1(%2), block2\nblock2:\n    return %2, undef";
        let text = text::print(&counting_loop(1));
        assert!(text.contains(expected), "{text}");
    }

    #[test]
    fn a_long_chain_needs_no_stack_and_no_more_parameters() {
        let module = counting_loop(50_000);
        let function = module.functions.values().next().unwrap();
        assert_eq!(
            function
                .blocks
                .keys()
                .map(|block| function.params(block).len())
                .sum::<usize>(),
            2
        );
    }
}
