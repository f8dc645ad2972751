//! Copies the finished function without its garbage, with blocks and values numbered in the order in which they
//! run, so that selection's tables are small and are read in sequence. Products of small numbers become 24-bit ones
//! here, where no rule has to see through them any more.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rgcn_ir::{Block, Cfg, Function, Inst, Op, Operands, Terminator, Type, Value, ValueList};

use crate::fold::FolderMemory;
use crate::reset;

#[derive(Default)]
pub(crate) struct Compactor {
    values: Vec<PackedOption<Value>>,
    list: Vec<Value>,
    operands: Vec<Value>,
}

impl Compactor {
    /// Fills `output`, which must be empty, and returns whether the blocks have other numbers there.
    pub(crate) fn run(
        &mut self,
        source: &Function,
        cfg: &Cfg,
        facts: &FolderMemory,
        output: &mut Function,
    ) -> bool {
        reset(&mut self.values, source.value_count(), None.into());
        let mut is_renumbered = cfg.order().len() != source.blocks.len();
        for &block in cfg.order() {
            let copy = output.add_block();
            is_renumbered |= copy != block;
            for &param in source.params(block) {
                self.values[param.index()] = output.add_param(copy, source.ty(param)).into();
            }
            self.list.clear();
            for &value in source.insts(block) {
                let inst =
                    self.copy_inst(source, output, narrow_product(source, facts, source[value]), value);
                let new = output.create(inst, source.position_of(value));
                self.values[value.index()] = new.into();
                self.list.push(new);
            }
            output.blocks[copy].insts = ValueList::from_slice(&self.list, &mut output.lists);
            let mut terminator = *source.terminator(block);
            for edge in terminator.edges_mut() {
                self.copy_operands(source, output, source.args(edge));
                *edge = output.edge(Block::from_u32(cfg.index(edge.to)), &self.operands);
            }
            if let Terminator::Branch { cond, .. } = &mut terminator {
                *cond = self.value(source, output, *cond);
            }
            output.blocks[copy].terminator = terminator;
        }
        is_renumbered
    }

    #[inline]
    fn copy_inst(&mut self, source: &Function, output: &mut Function, mut inst: Inst, value: Value) -> Inst {
        let Operands::Inline(count) = inst.op.operands() else {
            self.copy_operands(source, output, source.operands(value));
            return output
                .list_inst(inst.op, inst.ty, &self.operands)
                .with_imm(inst.imm())
                .with_flags(inst.flags);
        };
        for arg in &mut inst.args[..count.into()] {
            *arg = self.value(source, output, *arg);
        }
        inst
    }

    fn copy_operands(&mut self, source: &Function, output: &mut Function, operands: &[Value]) {
        self.operands.clear();
        for &operand in operands {
            let copy = self.value(source, output, operand);
            self.operands.push(copy);
        }
    }

    /// Stack slots are copied as they are first used.
    #[inline]
    fn value(&mut self, source: &Function, output: &mut Function, value: Value) -> Value {
        self.values[value.index()].expand().unwrap_or_else(|| {
            let inst = source[value];
            let copy = if inst.op == Op::StackAddr {
                let slot = output.slots.push(source.slots[inst.slot()]);
                output.stack_addr(slot)
            } else {
                output.intern(inst)
            };
            self.values[value.index()] = copy.into();
            copy
        })
    }
}

/// The vector unit multiplies 24 bits four times as fast as 32. The scalar unit has only the full product.
#[inline]
fn narrow_product(function: &Function, facts: &FolderMemory, inst: Inst) -> Inst {
    let operands = &inst.args[..2];
    if inst.op != Op::Mul || inst.ty != Type::I32 || operands.iter().all(|&x| facts.known(x).is_uniform) {
        inst
    } else if operands.iter().all(|&x| facts.known(x).max < 1 << 24) {
        Inst::new(Op::UMul24, inst.ty, operands)
    } else if operands.iter().all(|&x| facts.signed_width(function, x) <= 24) {
        Inst::new(Op::SMul24, inst.ty, operands)
    } else {
        inst
    }
}
