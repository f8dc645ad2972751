//! The machine IR as text, for people.

use std::fmt::{self, Debug, Display, Formatter};

use super::{
    Bank, Block, BlockId, Edge, Function, Inst, LaneExit, Op, Operand, Order, Terminator, Tie, VReg,
};
use crate::Modifiers;

impl Display for VReg {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let bank = match self.bank {
            Bank::Sgpr => 's',
            Bank::Vgpr => 'v',
            Bank::Agpr => 'a',
        };
        match self.dwords {
            1 => write!(f, "%{bank}{}", self.first),
            _ => write!(f, "%{bank}[{}:{}]", self.first, self.ids().end - 1),
        }
    }
}

impl Debug for VReg {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Operand::None => f.write_str("off"),
            Operand::Virtual(vreg) => write!(f, "{vreg}"),
            Operand::Fixed(vreg, reg) => write!(f, "{vreg}@{reg}"),
            Operand::Physical(reg) => write!(f, "{reg}"),
            Operand::Const(constant) => write!(f, "{constant:?}"),
            Operand::Undef => f.write_str("undef"),
        }
    }
}

impl Display for BlockId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "b{}", self.0)
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {}(", self.info.name)?;
        write_list(f, self.inputs.iter().map(|&(vreg, reg)| vreg.fixed(reg)))?;
        writeln!(f, ")")?;
        for &id in &self.layout {
            writeln!(f, "{id}:")?;
            self.write_block(f, self.block(id))?;
        }
        Ok(())
    }
}

impl Function {
    /// One instruction as text.
    pub fn display_inst<'a>(&'a self, inst: &'a Inst) -> impl Display + 'a {
        InstText { function: self, inst }
    }

    fn write_block(&self, f: &mut Formatter<'_>, block: &Block) -> fmt::Result {
        let write_insts = |f: &mut Formatter<'_>, start: u32, end: u32| {
            let insts = &self.insts[start as usize..end as usize];
            insts.iter().try_for_each(|inst| writeln!(f, "    {}", self.display_inst(inst)))
        };
        let edge = |edge| EdgeText { function: self, edge };
        if block.insts.start < block.body.start {
            write_insts(f, block.insts.start, block.body.start)?;
            writeln!(f, "  lanes begin")?;
        }
        write_insts(f, block.body.start, block.body.end)?;
        match block.lane_exit {
            LaneExit::Stop => {}
            LaneExit::Leave(to) => writeln!(f, "  lanes go to {}", edge(to))?,
            LaneExit::Branch([first, second]) => writeln!(f, "  lanes go to {first} or {second}")?,
            LaneExit::Fork { stay, park } => {
                writeln!(f, "  lanes stay for {}, park for {}", edge(stay), edge(park))?
            }
        }
        write_insts(f, block.body.end, block.insts.end)?;
        match block.terminator {
            Terminator::Jump(to) => writeln!(f, "  jump {}", edge(to)),
            Terminator::Branch { condition, taken, not_taken } => {
                writeln!(f, "  if {condition:?} {taken} else {not_taken}")
            }
            Terminator::SkipIfNoLanes { skip_to, body } => writeln!(f, "  if no lanes {skip_to} else {body}"),
            Terminator::End => writeln!(f, "  end"),
        }
    }
}

struct EdgeText<'a> {
    function: &'a Function,
    edge: Edge,
}

impl Display for EdgeText<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.edge.to)?;
        if self.edge.bindings.is_empty() {
            return Ok(());
        }
        let bindings = self.function.bindings(self.edge.bindings);
        f.write_str("(")?;
        write_list(f, bindings.iter().map(|binding| format!("{} = {}", binding.param, binding.arg)))?;
        f.write_str(")")
    }
}

struct InstText<'a> {
    function: &'a Function,
    inst: &'a Inst,
}

impl Display for InstText<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let InstText { function, inst } = *self;
        if !function.defs(inst).is_empty() {
            write_list(f, function.defs(inst))?;
            f.write_str(" = ")?;
        }
        match inst.op {
            Op::Machine(opcode) => write!(f, "{} ", opcode.name())?,
            Op::Copy => f.write_str("copy ")?,
            Op::Assembly(number) => write!(f, "assembly {number}")?,
            Op::Call(number) => write!(f, "call {number} ")?,
            Op::Wait(pending) => write!(f, "wait {:#x}", pending.bits())?,
            Op::GlobalAddress(global) => write!(f, "address of global {}", global.0)?,
            Op::Fork { invert } => f.write_str(if invert { "fork not " } else { "fork " })?,
        }
        write_list(f, function.srcs(inst))?;
        write_modifiers(f, inst.mods)?;
        if inst.tie != Tie::None {
            write!(f, " tie:{:?}", inst.tie)?;
        }
        if inst.order != Order::Free {
            write!(f, " order:{:x?}", inst.order)?;
        }
        Ok(())
    }
}

fn write_modifiers(f: &mut Formatter<'_>, mods: Modifiers) -> fmt::Result {
    let fields = [
        ("imm", mods.offset()),
        ("neg", mods.neg.into()),
        ("abs", mods.abs.into()),
        ("op_sel", mods.op_sel.into()),
        ("op_sel_hi", mods.op_sel_hi.into()),
        ("clamp", mods.clamp.into()),
        ("omod", mods.omod as i32),
        ("cache", mods.cache.bits().into()),
        ("dpp", mods.has_dpp().into()),
        ("sdwa", mods.has_sdwa().into()),
    ];
    fields.iter().filter(|(_, value)| *value != 0).try_for_each(|(name, value)| write!(f, " {name}:{value}"))
}

fn write_list(f: &mut Formatter<'_>, items: impl IntoIterator<Item = impl Display>) -> fmt::Result {
    for (position, item) in items.into_iter().enumerate() {
        write!(f, "{}{item}", if position == 0 { "" } else { ", " })?;
    }
    Ok(())
}
