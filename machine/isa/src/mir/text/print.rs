//! Writes the machine IR as text.

use std::collections::BTreeSet;
use std::fmt::{self, Debug, Display, Formatter};

use super::words::{ALIAS_SETS, BANKS, Field, KERNEL_FIELDS, MODIFIERS};
use crate::mir::{
    AliasSet, Block, BlockId, Edge, Function, Inst, LaneExit, Op, Operand, Order, Terminator, Tie,
    VReg,
};

impl Display for VReg {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (bank, _) = BANKS[self.bank as usize];
        match self.dwords {
            1 => write!(f, "{bank}{}", self.first),
            _ => write!(f, "{bank}[{}:{}]", self.first, self.ids().end - 1),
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
        f.write_str(")")?;
        write_fields(f, KERNEL_FIELDS, self)?;
        writeln!(f)?;
        self.named_only_in_parts()
            .iter()
            .try_for_each(|vreg| writeln!(f, "register {vreg}"))?;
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
        InstText {
            function: self,
            inst,
        }
    }

    fn named_only_in_parts(&self) -> Vec<VReg> {
        let inputs = self.inputs.iter().map(|&(vreg, _)| vreg.into());
        let edges = self
            .blocks
            .iter()
            .flat_map(|block| block.lane_exit.edges().chain(block.terminator.edges()));
        let bindings = edges.flat_map(|edge| self.bindings(edge.bindings));
        let bound = bindings.flat_map(|binding| [binding.param.into(), binding.arg]);
        let named: BTreeSet<_> = self
            .operands
            .iter()
            .copied()
            .chain(inputs)
            .chain(bound)
            .filter_map(Operand::vreg)
            .map(|vreg| (vreg.first, vreg.dwords))
            .collect();
        let mut owners: Vec<_> = named.iter().map(|&(first, _)| self.owner(first)).collect();
        owners.dedup();
        owners.retain(|owner| !named.contains(&(owner.first, owner.dwords)));
        owners
    }

    fn write_block(&self, f: &mut Formatter<'_>, block: &Block) -> fmt::Result {
        let write_insts = |f: &mut Formatter<'_>, start: u32, end: u32| {
            let insts = &self.insts[start as usize..end as usize];
            insts
                .iter()
                .try_for_each(|inst| writeln!(f, "    {}", self.display_inst(inst)))
        };
        let edge = |edge| EdgeText {
            function: self,
            edge,
        };
        if block.insts.start < block.body.start {
            write_insts(f, block.insts.start, block.body.start)?;
            writeln!(f, "  lanes begin")?;
        }
        write_insts(f, block.body.start, block.body.end)?;
        match block.lane_exit {
            LaneExit::Stop => {}
            LaneExit::Leave(to) => writeln!(f, "  lanes to {}", edge(to))?,
            LaneExit::Branch([first, second]) => writeln!(f, "  lanes to {first} or {second}")?,
            LaneExit::Fork { stay, park } => {
                writeln!(f, "  lanes stay {} park {}", edge(stay), edge(park))?
            }
        }
        write_insts(f, block.body.end, block.insts.end)?;
        match block.terminator {
            Terminator::Jump(to) => writeln!(f, "  jump {}", edge(to)),
            Terminator::Branch {
                condition,
                taken,
                not_taken,
            } => {
                writeln!(f, "  if {} {taken} else {not_taken}", condition.name())
            }
            Terminator::SkipIfNoLanes { skip_to, body } => {
                writeln!(f, "  if no_lanes {skip_to} else {body}")
            }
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
        write_list(
            f,
            bindings
                .iter()
                .map(|binding| format!("{} = {}", binding.param, binding.arg)),
        )?;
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
            Op::Machine(opcode) => f.write_str(opcode.name())?,
            Op::Copy => f.write_str("copy")?,
            Op::Assembly(number) => write!(f, "assembly {number}")?,
            Op::Call(number) => write!(f, "call {number}")?,
            Op::Wait(pending) => write!(f, "wait {:#x}", pending.bits())?,
            Op::Marker(marker) => write!(f, "marker {marker}")?,
            Op::GlobalAddress(global) => write!(f, "address {}", global.0)?,
            Op::Fork { invert } => f.write_str(if invert { "fork not" } else { "fork" })?,
        }
        if !function.srcs(inst).is_empty() {
            f.write_str(" ")?;
            write_list(f, function.srcs(inst))?;
        }
        write_fields(f, MODIFIERS, &inst.mods)?;
        match inst.tie {
            Tie::None => {}
            Tie::Source(source) => write!(f, " tie:{source}")?,
            Tie::EarlyClobber => f.write_str(" tie:early_clobber")?,
            Tie::Accumulator(source) => write!(f, " accumulator:{source}")?,
        }
        match inst.order {
            Order::Free => Ok(()),
            Order::Read(set) => write!(f, " read:{set}"),
            Order::Write(set) => write!(f, " write:{set}"),
            Order::Spill(slot) => write!(f, " spill:{slot}"),
            Order::Reload(slot) => write!(f, " reload:{slot}"),
            Order::Ordered => f.write_str(" order:ordered"),
            Order::Fixed => f.write_str(" order:fixed"),
        }
    }
}

impl Display for AliasSet {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match ALIAS_SETS.iter().find(|(_, set)| set == self) {
            Some((name, _)) => f.write_str(name),
            None => write!(f, "{:#x}", self.bits()),
        }
    }
}

fn write_fields<T>(f: &mut Formatter<'_>, fields: &[Field<T>], source: &T) -> fmt::Result {
    let values = fields.iter().map(|field| (field.name, (field.get)(source)));
    values
        .filter(|(_, value)| *value != 0)
        .try_for_each(|(name, value)| write!(f, " {name}:{value}"))
}

fn write_list(f: &mut Formatter<'_>, items: impl IntoIterator<Item = impl Display>) -> fmt::Result {
    for (position, item) in items.into_iter().enumerate() {
        write!(f, "{}{item}", if position == 0 { "" } else { ", " })?;
    }
    Ok(())
}
