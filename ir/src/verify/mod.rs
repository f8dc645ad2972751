//! Checks everything that later stages take for granted: ids, types, address spaces, edges and
//! dominance. What depends on the target is left to selection. Unreachable blocks are ignored.

mod declarations;
mod typing;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::{Block, Cfg, Error, Function, Module, Op, Position, Space, Terminator, Type, Value};

/// Verifies a whole module.
pub fn verify(module: &Module) -> Result<(), Error> {
    Verifier::default().module(module)
}

/// Keeps its memory from one function to the next.
#[derive(Default)]
pub struct Verifier {
    cfg: Cfg,
    places: Vec<Option<ProgramPoint>>,
}

/// Where a value is defined or used. Parameters come at index 0, and instructions from 1.
#[derive(Clone, Copy)]
struct ProgramPoint {
    block: Block,
    index: u32,
}

type Verdict = Result<(), String>;

fn require(holds: bool, complaint: &str) -> Verdict {
    if holds {
        Ok(())
    } else {
        Err(complaint.to_owned())
    }
}

impl Verifier {
    pub fn module(&mut self, module: &Module) -> Result<(), Error> {
        declarations::check_module(module)?;
        module
            .functions
            .values()
            .try_for_each(|function| self.function(module, function))
    }

    /// Verifies one function, which need not be in the module whose variables and callees it uses.
    pub fn function(&mut self, module: &Module, function: &Function) -> Result<(), Error> {
        let locate = |position: Position, complaint: String| {
            let position = if position == Position::UNKNOWN {
                function.position
            } else {
                position
            };
            Error::new(position, format!("in `{}`: {complaint}", function.name))
        };
        self.find_definitions(function)
            .and_then(|()| declarations::check_function(function))
            .map_err(|complaint| locate(function.position, complaint))?;
        let checker = Checker {
            module,
            function,
            cfg: &self.cfg,
            places: &self.places,
        };
        for &block in self.cfg.order() {
            let mut position = function.position;
            for (index, &value) in function.insts(block).iter().enumerate() {
                position = function.position_of(value);
                checker
                    .inst(
                        value,
                        ProgramPoint {
                            block,
                            index: index as u32 + 1,
                        },
                    )
                    .map_err(|complaint| {
                        locate(
                            position,
                            format!("`{}` ({value}) {complaint}", function[value].op.name()),
                        )
                    })?;
            }
            checker
                .terminator(block)
                .map_err(|complaint| locate(position, format!("{block} {complaint}")))?;
        }
        Ok(())
    }

    fn find_definitions(&mut self, function: &Function) -> Verdict {
        require(!function.blocks.is_empty(), "there is no entry block")?;
        for edge in function
            .blocks
            .values()
            .flat_map(|block| block.terminator.edges())
        {
            require(
                function.blocks.is_valid(edge.to),
                "an edge leads to a block that does not exist",
            )?;
        }
        self.cfg.compute(function);
        require(
            self.cfg.predecessors(Block::ENTRY).is_empty(),
            "an edge leads to the entry block",
        )?;
        self.places.clear();
        self.places.resize(function.value_count(), None);
        for &block in self.cfg.order() {
            let params = function.params(block).iter().map(|&value| (value, 0));
            for (value, index) in params.chain(function.insts(block).iter().copied().zip(1..)) {
                let place = self
                    .places
                    .get_mut(value.index())
                    .ok_or("a block lists a foreign value")?;
                let inst = &function[value];
                let is_param = inst.op == Op::Param
                    && inst.imm() == block.as_u32()
                    && typing::is_value(inst.ty);
                let fits = if index == 0 {
                    is_param
                } else {
                    inst.op != Op::Param && !inst.op.is_floating()
                };
                if place.replace(ProgramPoint { block, index }).is_some() {
                    return Err(format!("{value} is defined twice"));
                } else if !fits {
                    return Err(format!(
                        "the `{}` {} {value} is out of place in {block}",
                        inst.ty,
                        inst.op.name()
                    ));
                }
            }
        }
        Ok(())
    }
}

struct Checker<'a> {
    module: &'a Module,
    function: &'a Function,
    cfg: &'a Cfg,
    places: &'a [Option<ProgramPoint>],
}

impl Checker<'_> {
    /// Checks that a value is available, and gives its type.
    fn available(&self, value: Value, user: ProgramPoint) -> Result<Type, String> {
        let place = self
            .places
            .get(value.index())
            .ok_or("uses a value of another function")?;
        let inst = &self.function[value];
        let is_available = match (inst.op, place) {
            (Op::Const, _) => !inst.ty.is_vector() && (1..=64).contains(&inst.ty.bits()),
            (Op::Undef, _) => typing::is_value(inst.ty),
            (Op::GlobalAddr, _) => self
                .module
                .globals
                .get(inst.global())
                .is_some_and(|global| {
                    let may_be_null = global.origin == crate::Origin::Imported
                        && global.binding == crate::Binding::Weak;
                    inst.ty == Type::ptr(global.space) && !may_be_null && global.call_list.is_none()
                }),
            (Op::StackAddr, _) => {
                self.function.slots.is_valid(inst.slot()) && inst.ty == Type::ptr(Space::Private)
            }
            (_, Some(place)) if place.block == user.block => place.index < user.index,
            (_, Some(place)) => self.cfg.dominates(place.block, user.block),
            (_, None) => false,
        };
        match (is_available, inst.op.is_floating()) {
            (true, _) => Ok(inst.ty),
            (false, true) => Err(format!(
                "uses an invalid `{}` of the type `{}`",
                inst.op.name(),
                inst.ty
            )),
            (false, false) => Err(format!(
                "uses the result of `{}` ({value}), which does not dominate it",
                inst.op.name()
            )),
        }
    }

    /// The same for an ordinary use, which rules out the values that have only special users.
    fn operand(&self, value: Value, user: ProgramPoint) -> Result<Type, String> {
        let ty = self.available(value, user)?;
        require(ty != Type::VOID, "uses an instruction that has no result")?;
        let is_address = matches!(
            self.function[value].op,
            Op::BufferScalarOffset | Op::BufferIndex
        );
        require(
            !is_address,
            "uses a buffer pointer that may only be the address of an access",
        )
        .map(|()| ty)
    }

    fn inst(&self, value: Value, place: ProgramPoint) -> Verdict {
        let inst = &self.function[value];
        let operands = self.function.operands(value);
        match inst.op {
            Op::Call | Op::PureCall => {
                let callee = self
                    .module
                    .functions
                    .get(inst.callee())
                    .filter(|callee| !callee.blocks.is_empty());
                let callee = callee.ok_or("names no function")?;
                require(inst.ty == Type::VOID, "has a type of its own")?;
                return self.pass(
                    operands,
                    callee
                        .params(Block::ENTRY)
                        .iter()
                        .map(|&param| callee.ty(param)),
                    place,
                );
            }
            Op::Results => {
                return self.pass(operands, self.function.results.iter().copied(), place);
            }
            Op::CallResult => {
                self.available(operands[0], place)?;
                let call = Some(&self.function[operands[0]]).filter(|call| call.op.is_call());
                let callee = call.and_then(|call| self.module.functions.get(call.callee()));
                let ty = callee.and_then(|callee| callee.results.get(inst.imm() as usize));
                return require(ty == Some(&inst.ty), "is not a result of that call");
            }
            _ => {}
        }
        let mut types = SmallVec::<[Type; 16]>::new();
        for (index, &operand) in operands.iter().enumerate() {
            let is_address = index == 0
                && match inst.op {
                    op if op.is_access() => true,
                    Op::BufferIndex => {
                        self.available(operand, place).is_ok()
                            && self.function[operand].op != Op::BufferIndex
                    }
                    _ => false,
                };
            types.push(if is_address {
                self.available(operand, place)?
            } else {
                self.operand(operand, place)?
            });
        }
        if !typing::accepts(inst, &types) {
            return Err(format!("cannot take {types:?} and give {}", inst.ty));
        }
        typing::check_immediate(inst, &types)
    }

    /// Checks the values that are passed to a block, to a callee or back to the caller.
    fn pass(
        &self,
        values: &[Value],
        types: impl ExactSizeIterator<Item = Type>,
        place: ProgramPoint,
    ) -> Verdict {
        if values.len() != types.len() {
            return Err(format!(
                "passes {} values where {} are expected",
                values.len(),
                types.len()
            ));
        }
        values.iter().zip(types).try_for_each(|(&value, expected)| {
            match self.operand(value, place)? {
                actual if actual == expected => Ok(()),
                actual => Err(format!(
                    "passes `{actual}` ({value}) where `{expected}` is expected"
                )),
            }
        })
    }

    fn terminator(&self, block: Block) -> Verdict {
        let (function, place) = (
            self.function,
            ProgramPoint {
                block,
                index: u32::MAX,
            },
        );
        match function.terminator(block) {
            Terminator::Return(values) => {
                self.pass(
                    values.as_slice(&function.lists),
                    function.results.iter().copied(),
                    place,
                )?;
            }
            Terminator::Branch { cond, .. } => {
                self.pass(&[*cond], [Type::I1].into_iter(), place)?
            }
            Terminator::Jump(_) | Terminator::Unreachable => {}
        }
        function
            .terminator(block)
            .edges()
            .iter()
            .try_for_each(|edge| {
                self.pass(
                    function.args(edge),
                    function
                        .params(edge.to)
                        .iter()
                        .map(|&param| function.ty(param)),
                    place,
                )
            })
    }
}

#[cfg(test)]
mod tests;
