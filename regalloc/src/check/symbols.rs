//! The names of values. A copy has the name of what it copies.

use hashbrown::HashSet;

use rgcn_isa::Reg;
use rgcn_isa::mir::{Op, Operand, VReg};

use super::Verdict;
use super::effects::writes_exec;
use crate::Code;
use crate::cfg::Graph;
use crate::constraints::copy_parts;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Symbol {
    /// What a location holds if nothing is known. It equals nothing that is expected.
    Junk,
    /// As what is expected, anything will do.
    Undefined,
    Constant(u32),
    Value(u32),
    /// A register that is not allocated. For EXEC, as it is in that block after that many writes.
    Physical(Reg, u32, u32),
}

impl Symbol {
    pub fn physical(reg: Reg, block: u32, exec_writes: u32) -> Symbol {
        if reg.overlaps(Reg::EXEC) {
            Symbol::Physical(reg, block, exec_writes)
        } else {
            Symbol::Physical(reg, 0, 0)
        }
    }
}

#[derive(Clone, Copy)]
struct Definition {
    symbol: Symbol,
    block: u32,
    /// Whether it is an input or a parameter.
    is_at_start: bool,
}

pub(super) struct Symbols {
    definitions: Vec<Option<Definition>>,
}

impl Symbols {
    /// Also verifies that each dword is defined once, and ahead of its uses.
    pub fn new(code: Code) -> Verdict<Symbols> {
        let function = code.function;
        let mut symbols = Symbols {
            definitions: vec![None; function.dword_count()],
        };
        for &(input, _) in &function.inputs {
            symbols.define_fresh(input, 0, true)?;
        }
        for block in (0..function.layout.len() as u32)
            .filter(|&block| code.cfg.node(Graph::Wave, block).is_reached())
        {
            for binding in Graph::BOTH
                .iter()
                .flat_map(|&graph| function.bindings(code.cfg.node(graph, block).params))
            {
                symbols.define_fresh(binding.param, block, true)?;
            }
            let mut exec_writes = 0;
            for inst in &function.insts()[function
                .block(function.layout[block as usize])
                .insts
                .range()]
            {
                let (defs, srcs) = (function.defs(inst), function.srcs(inst));
                let mut read = srcs.iter().filter_map(|src| src.vreg()).flat_map(VReg::ids);
                if read.any(|value| symbols.definitions[value as usize].is_none()) {
                    return Err(format!(
                        "`{}` reads a value ahead of its definition",
                        function.display_inst(inst)
                    ));
                }
                for def in defs.iter().filter_map(|def| def.vreg()) {
                    symbols.define_fresh(def, block, false)?;
                }
                if let (Op::Copy, Some(def)) = (inst.op, defs.first().and_then(|def| def.vreg())) {
                    if copy_parts(srcs, def.dwords())
                        .map(|part| part.2)
                        .sum::<u8>()
                        != def.dwords()
                    {
                        return Err(format!(
                            "`{}` leaves a part out",
                            function.display_inst(inst)
                        ));
                    }
                    symbols.alias(def, srcs, block, exec_writes);
                }
                exec_writes += u32::from(writes_exec(function, inst));
            }
        }
        Ok(symbols)
    }

    fn define_fresh(&mut self, def: VReg, block: u32, is_at_start: bool) -> Verdict {
        for value in def.ids() {
            let definition = Definition {
                symbol: Symbol::Value(value),
                block,
                is_at_start,
            };
            if self.definitions[value as usize]
                .replace(definition)
                .is_some()
            {
                return Err(format!("{def} is defined twice"));
            }
        }
        Ok(())
    }

    fn alias(&mut self, def: VReg, srcs: &[Operand], block: u32, exec_writes: u32) {
        for (source, offset, dwords) in copy_parts(srcs, def.dwords()) {
            for part in 0..dwords {
                let symbol = self.of_operand(srcs[source].dword(part), block, exec_writes);
                self.definitions[def.dword(offset + part).first() as usize] = Some(Definition {
                    symbol,
                    block,
                    is_at_start: false,
                });
            }
        }
    }

    pub fn of(&self, value: u32) -> Symbol {
        self.definitions[value as usize]
            .map_or(Symbol::Value(value), |definition| definition.symbol)
    }

    /// The symbol of one dword of an operand.
    pub fn of_operand(&self, dword: Operand, block: u32, exec_writes: u32) -> Symbol {
        match dword {
            Operand::Virtual(vreg) | Operand::Fixed(vreg, _) => self.of(vreg.first()),
            Operand::Const(constant) => Symbol::Constant(constant.bits() as u32),
            Operand::Physical(reg) => Symbol::physical(reg, block, exec_writes),
            Operand::None | Operand::Undef => Symbol::Undefined,
        }
    }

    pub fn is_defined_before(&self, value: u32, block: u32) -> bool {
        self.definitions[value as usize]
            .is_some_and(|def| def.block < block || def.block == block && def.is_at_start)
    }

    /// Whether forward edges lead from the definition of `vreg` to this block. If none do, it is
    /// undefined there.
    pub fn may_reach(&self, code: Code, vreg: VReg, block: u32) -> bool {
        let Some(definition) = self.definitions[vreg.first() as usize] else {
            return true;
        };
        let (mut seen, mut pending) = (HashSet::new(), vec![definition.block]);
        while let Some(from) = pending.pop() {
            if from == block {
                return true;
            }
            let targets = code
                .cfg
                .edges(Graph::of(vreg.bank()), from)
                .iter()
                .map(|edge| edge.to);
            pending.extend(targets.filter(|&to| from < to && to <= block && seen.insert(to)));
        }
        false
    }
}
