//! Reads the lines of a function. It makes the blocks, slots and values, and leaves the operands as
//! tokens.

use std::sync::OnceLock;

use hashbrown::HashMap;

use super::lexer::{Few, Lexer, Parsed, Token};
use super::literal::is_literal;
use super::spelling::{self, AXES, MATRIX_CONTROLS};
use crate::{
    Access, AtomicOp, Block, FloatCond, Function, Immediate, Inst, IntCond, Matrix, MatrixKind,
    Native, NativeKind, Op, Operands, Order, Scope, StackSlot, Type, Value,
};

fn operation(name: &str) -> Option<Op> {
    // Lengths compare faster than text does.
    let key = |op: &Op| (op.name().len(), op.name());
    static BY_NAME: OnceLock<[Op; Op::ALL.len()]> = OnceLock::new();
    let all = BY_NAME.get_or_init(|| {
        let mut all = std::array::from_fn(|at| Op::ALL[at]);
        all.sort_by_key(key);
        all
    });
    let from = all.partition_point(|op| key(op) < (name.len(), name));
    let mut named = all[from..].iter().take_while(|op| op.name() == name);
    named.find(|&&op| spelling::is_spelled(op)).copied()
}

/// A name or a literal, with the type that was written before it.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub token: Token<'a>,
    pub ty: Option<Type>,
}

/// A block or a function, with its arguments.
pub(super) struct Target<'a> {
    pub name: Token<'a>,
    pub args: Vec<Operand<'a>>,
}

pub(super) enum Line<'a> {
    /// `inst` is complete but for its operands and the default alignment.
    Inst {
        value: Value,
        inst: Inst,
        operands: Few<Operand<'a>>,
        has_align: bool,
    },
    Call {
        value: Value,
        callee: Target<'a>,
        results: Vec<Type>,
    },
    Return {
        block: Block,
        keyword: Token<'a>,
        values: Few<Operand<'a>>,
    },
    Jump {
        block: Block,
        to: Target<'a>,
    },
    Branch {
        block: Block,
        cond: Operand<'a>,
        to: [Target<'a>; 2],
    },
}

#[derive(Default)]
pub(super) struct Body<'a> {
    /// Values and slots, with their sigils.
    pub values: HashMap<&'a str, Value>,
    pub blocks: HashMap<&'a str, Block>,
    pub lines: Vec<Line<'a>>,
}

impl<'a> Body<'a> {
    pub fn define(&mut self, name: Token<'a>, value: Value) -> Parsed<()> {
        match self.values.insert(name.text, value) {
            Some(_) => name.fail(format!("`{}` is defined twice", name.text)),
            None => Ok(()),
        }
    }

    /// Reads up to and including the closing brace.
    pub fn read(&mut self, lexer: &mut Lexer<'a>, function: &mut Function) -> Parsed<()> {
        let mut open = Some(Block::ENTRY);
        loop {
            let first = lexer.token;
            match open {
                None if lexer.eat("}") => return Ok(()),
                None => open = Some(self.label(lexer, function)?),
                Some(_) if first.text == "}" || at_label(lexer) => {
                    return first
                        .fail("a block must end in `jump`, `branch`, `return` or `unreachable`");
                }
                Some(_) if lexer.eat("slot") => self.slot(lexer, function)?,
                Some(block)
                    if matches!(first.text, "jump" | "branch" | "return" | "unreachable") =>
                {
                    self.terminator(lexer, block)?;
                    open = None;
                }
                Some(block) => self.inst(lexer, function, block)?,
            }
            lexer.end_line()?;
        }
    }

    fn label(&mut self, lexer: &mut Lexer<'a>, function: &mut Function) -> Parsed<Block> {
        if !at_label(lexer) {
            return lexer.token.expected("a block's label or `}`");
        }
        let (name, block) = (lexer.take(), function.add_block());
        if self.blocks.insert(name.text, block).is_some() {
            return name.fail(format!("the block `{}` is defined twice", name.text));
        }
        if lexer.token.text == "(" {
            for (name, ty) in lexer.list(Lexer::definition)? {
                self.define(name, function.add_param(block, ty))?;
            }
        }
        if lexer.eat("unroll") {
            function.blocks[block].unroll = match lexer.token.text {
                "(" => crate::Unroll::by(lexer.argument::<u32>()?.into()),
                _ => crate::Unroll::Full,
            };
        }
        lexer.expect(":").map(|()| block)
    }

    fn slot(&mut self, lexer: &mut Lexer<'a>, function: &mut Function) -> Parsed<()> {
        let name = lexer.take();
        if !name.has_sigil('$') {
            return name.expected("a slot's name such as `$array`");
        }
        lexer.expect("size")?;
        let size = lexer.argument()?;
        let align = if lexer.eat("align") {
            lexer.alignment()?
        } else {
            4
        };
        let slot = function.slots.push(StackSlot { size, align });
        self.define(name, function.stack_addr(slot))
    }

    fn terminator(&mut self, lexer: &mut Lexer<'a>, block: Block) -> Parsed<()> {
        let keyword = lexer.take();
        self.lines.push(match keyword.text {
            "jump" => Line::Jump {
                block,
                to: target(lexer)?,
            },
            "branch" => {
                let cond = operand(lexer)?;
                let mut edge = || lexer.expect(",").and_then(|()| target(lexer));
                Line::Branch {
                    block,
                    cond,
                    to: [edge()?, edge()?],
                }
            }
            "return" => Line::Return {
                block,
                keyword,
                values: operands(lexer)?,
            },
            _ => return Ok(()),
        });
        Ok(())
    }

    fn inst(&mut self, lexer: &mut Lexer<'a>, function: &mut Function, block: Block) -> Parsed<()> {
        let mut results = Few::new();
        if lexer.token.has_sigil('%') {
            results = lexer.sequence(Lexer::definition)?;
            lexer.expect("=")?;
        }
        let name = lexer.take();
        let Some(op) = operation(name.text) else {
            return name.expected("an operation");
        };
        // The value has its type from the start, and gets its operation when the operands are
        // known.
        let mut place = |inst: Inst| function.append(block, inst, name.position);
        let pending = |ty| Inst::new(Op::Trap, ty, &[]);
        if op == Op::Call {
            let value = place(pending(Type::VOID));
            for (index, &(name, ty)) in results.iter().enumerate() {
                self.define(
                    name,
                    place(Inst::new(Op::CallResult, ty, &[value]).with_imm(index as u32)),
                )?;
            }
            let results = results.iter().map(|&(_, ty)| ty).collect();
            self.lines.push(Line::Call {
                value,
                callee: target(lexer)?,
                results,
            });
            return Ok(());
        }
        if let Some((second, _)) = results.get(1) {
            return second.fail("only a call has several results");
        }
        let ty = results.first().map_or(Type::VOID, |&(_, ty)| ty);
        let value = place(pending(ty));
        results
            .iter()
            .try_for_each(|&(name, _)| self.define(name, value))?;
        let mut inst = Inst { op, ..pending(ty) }.with_imm(keyword(lexer, op, ty)?);
        let mut has_align = modifiers(lexer, &mut inst)?;
        let operands = operands(lexer)?;
        has_align |= modifiers(lexer, &mut inst)?;
        match op.operands() {
            Operands::Inline(count) if usize::from(count) != operands.len() => name.fail(format!(
                "`{}` takes {count} operand(s), and has {}",
                name.text,
                operands.len()
            )),
            _ => {
                self.lines.push(Line::Inst {
                    value,
                    inst,
                    operands,
                    has_align,
                });
                Ok(())
            }
        }
    }
}

fn at_label(lexer: &Lexer<'_>) -> bool {
    lexer.token.is_word() && {
        let mut ahead = lexer.clone();
        ahead.take();
        matches!(ahead.token.text, ":" | "(" | "unroll")
    }
}

fn at_operand(lexer: &Lexer<'_>) -> bool {
    lexer.token.text.starts_with(['%', '@', '$']) || is_literal(lexer.token.text) || lexer.at_type()
}

fn operand<'a>(lexer: &mut Lexer<'a>) -> Parsed<Operand<'a>> {
    let ty = if lexer.at_type() {
        Some(lexer.ty()?)
    } else {
        None
    };
    if !at_operand(lexer) || lexer.at_type() {
        return lexer.token.expected("an operand");
    }
    Ok(Operand {
        token: lexer.take(),
        ty,
    })
}

fn operands<'a>(lexer: &mut Lexer<'a>) -> Parsed<Few<Operand<'a>>> {
    if at_operand(lexer) {
        lexer.sequence(operand)
    } else {
        Ok(Few::new())
    }
}

fn target<'a>(lexer: &mut Lexer<'a>) -> Parsed<Target<'a>> {
    if lexer.at_line_end() {
        return lexer.token.expected("a name");
    }
    let name = lexer.take();
    Ok(Target {
        name,
        args: if lexer.token.text == "(" {
            lexer.list(operand)?
        } else {
            Vec::new()
        },
    })
}

/// The immediate that the word after some operations' names gives.
fn keyword(lexer: &mut Lexer<'_>, op: Op, ty: Type) -> Parsed<u32> {
    let word = lexer.token.text;
    let (found, what) = match op {
        Op::ICmp => (
            IntCond::ALL
                .iter()
                .find(|c| c.name() == word)
                .map(|&c| c as u32),
            "a condition such as `ult`",
        ),
        Op::FCmp => (
            FloatCond::ALL
                .iter()
                .find(|c| c.name() == word)
                .map(|&c| c as u32),
            "a condition such as `olt`",
        ),
        Op::Atomic | Op::ImageAtomic => {
            let found = AtomicOp::ALL.iter().find(|op| op.name() == word);
            (
                found.map(|&kind| match op {
                    Op::Atomic => Access::default().with_atomic_op(kind).0,
                    _ => crate::ImageAccess::default().with_atomic_op(kind).0,
                }),
                "an atomic operation such as `add`",
            )
        }
        Op::WorkItemId | Op::WorkGroupId => (
            AXES.iter()
                .position(|&axis| axis == word)
                .map(|axis| axis as u32),
            "`x`, `y` or `z`",
        ),
        Op::Matrix => {
            let found = MatrixKind::ALL.iter().find(|kind| kind.name() == word);
            (
                found.map(|&kind| Matrix::new(kind).bits()),
                "a kind of matrix product",
            )
        }
        Op::Native | Op::Command => {
            let found = NativeKind::named(word.as_bytes()).max_by_key(|kind| kind.result() == ty);
            (
                found.map(|kind| Native::new(kind).bits()),
                "the name of an instruction",
            )
        }
        _ => return Ok(0),
    };
    let token = lexer.take();
    found.map_or_else(|| token.expected(what), Ok)
}

/// Reads flags and fields into `inst`, and says whether an alignment was among them.
fn modifiers(lexer: &mut Lexer<'_>, inst: &mut Inst) -> Parsed<bool> {
    let mut has_align = false;
    while lexer.token.is_word() && !at_operand(lexer) {
        let word = lexer.take();
        match spelling::flag_names(inst.op, inst.ty)
            .iter()
            .find(|(name, _)| *name == word.text)
        {
            Some(&(_, flag)) => inst.flags |= flag,
            None => *inst = inst.with_imm(field(lexer, word, inst)?),
        }
        has_align |= word.text == "align";
    }
    Ok(has_align)
}

/// The immediate of `inst` with the field that `word` starts.
fn field(lexer: &mut Lexer<'_>, word: Token<'_>, inst: &Inst) -> Parsed<u32> {
    let out_of_range = || word.fail(format!("`{}` is out of range here", word.text));
    if let Some(field) = spelling::fields(inst.op)
        .iter()
        .find(|field| field.name == word.text)
    {
        let shift = field.mask.trailing_zeros();
        let value: u32 = if field.mask.is_power_of_two() {
            1
        } else {
            lexer.argument()?
        };
        let fits = value <= field.mask >> shift;
        return if fits {
            Ok(inst.imm() & !field.mask | value << shift)
        } else {
            out_of_range()
        };
    }
    if inst.op.immediate() == Immediate::Access {
        if word.text == "align" {
            return Ok(inst.access().with_align(lexer.alignment()?).0);
        }
        if word.text == "as" && matches!(inst.op, Op::Load | Op::Store) {
            lexer.expect("(")?;
            let name = lexer.take();
            let Some(&ty) = crate::DataType::ALL
                .iter()
                .find(|ty| ty.name() == name.text)
            else {
                return name.expected("a type of C such as `float`");
            };
            return lexer
                .expect(")")
                .map(|()| inst.access().with_data_type(ty).0);
        }
        if let Some(&order) = Order::ALL[1..]
            .iter()
            .find(|order| order.name() == word.text)
        {
            lexer.expect("(")?;
            let name = lexer.take();
            let Some(&scope) = Scope::ALL.iter().find(|scope| scope.name() == name.text) else {
                return name.expected("a scope such as `work_group`");
            };
            return lexer
                .expect(")")
                .map(|()| inst.access().with_order(order, scope).0);
        }
    }
    let control = MATRIX_CONTROLS
        .iter()
        .find(|(name, _)| inst.op == Op::Matrix && *name == word.text);
    if let Some((&(_, control), matrix)) = control.zip(Matrix::from_bits(inst.imm())) {
        return matrix
            .with_control(control, lexer.argument()?)
            .map_or_else(out_of_range, |new| Ok(new.bits()));
    }
    word.expected(&format!("an operand or a modifier of `{}`", inst.op.name()))
}
