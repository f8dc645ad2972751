//! Rematerialisation: a cheap value is made again where it is needed, from *anchors* that stay in
//! their registers. The addresses of a tile are dozens of values with one or two anchors.

use rgcn_isa::Opcode::*;
use rgcn_isa::mir::{Bank, Inst, Op, Operand, Order, Tie, VReg};
use smallvec::SmallVec;

use super::Spiller;
use crate::Code;
use crate::cfg::{Graph, NO_BLOCK};
use crate::edits::Point;

/// The most instructions that make one value again.
const MAX_LENGTH: u32 = 4;
/// A value with this many readers is kept for their sake, even if nothing else needs it.
const MIN_READERS_OF_ANCHOR: usize = 3;

enum Ingredient {
    Anchor,
    Remade,
}

/// The one instruction that defines a register, if it gives the same wherever it runs.
pub(crate) fn cheap_definition(code: Code, owner: VReg) -> Option<Inst> {
    let position = code.liveness.lives[owner.first() as usize].def;
    let index = code.liveness.steps[position as usize].inst;
    let inst = *code.function.insts().get(index as usize)?;
    let srcs = code.function.srcs(&inst);
    let is_cheap = match inst.op {
        Op::Copy => !srcs
            .iter()
            .any(|src| src.vreg().is_some_and(|it| it.bank().is_vector())),
        Op::Machine(opcode) => matches!(
            opcode,
            VMovB32
                | VAddNcU32
                | VSubNcU32
                | VSubrevNcU32
                | VAdd3U32
                | VAndB32
                | VOrB32
                | VXorB32
                | VOr3B32
                | VXor3B32
                | VAndOrB32
                | VBitop3B32
                | VLshlrevB32
                | VLshrrevB32
                | VAshrrevI32
                | VBfeU32
                | VLshlAddU32
                | VAddLshlU32
                | VLshlOrB32
                | VXadU32
                | VLshlAddU64
                | VMulU32U24
                | VMadU32U24
                | VMulI32I24
                | VMadI32I24
        ),
        _ => false,
    };
    let is_plain = |src: &Operand| !matches!(src, Operand::Fixed(..) | Operand::Physical(_));
    (is_cheap
        && code.function.defs(&inst) == [owner.into()]
        && (inst.order, inst.tie) == (Order::Free, Tie::None)
        && !inst.mods.has_dpp()
        && srcs.iter().all(is_plain))
    .then_some(inst)
}

impl Spiller<'_> {
    /// How many instructions would make a register again, up to the end of its life.
    pub(super) fn recipe_length(&self, owner: VReg) -> Option<u32> {
        self.length_within(owner, self.values[owner.first() as usize].end, MAX_LENGTH)
    }

    fn length_within(&self, owner: VReg, end: u32, most: u32) -> Option<u32> {
        let inst = cheap_definition(self.code(), owner).filter(|_| most > 0)?;
        let mut length = 1;
        for src in self
            .function
            .srcs(&inst)
            .iter()
            .filter_map(|src| src.vreg())
        {
            match src.bank() {
                Bank::Sgpr if self.scalar_lasts(src, end) => {}
                Bank::Vgpr => {
                    let src = self.function.owner(src.first());
                    if let Ingredient::Remade = self.ingredient(src, end) {
                        length += self.length_within(src, end, most - length)?;
                    }
                }
                _ => return None,
            }
        }
        Some(length)
    }

    fn ingredient(&self, owner: VReg, end: u32) -> Ingredient {
        let value = self.values[owner.first() as usize];
        let is_shared = || {
            owner.dwords() <= 2 && self.uses.from(owner.first(), 0).len() >= MIN_READERS_OF_ANCHOR
        };
        let is_untouched = value.name == Some(owner) && !value.circles_in_memory;
        if value.is_anchor || is_untouched && (value.end >= end || is_shared()) {
            Ingredient::Anchor
        } else {
            Ingredient::Remade
        }
    }

    /// Whether an SGPR can keep, up to a position, what each lane saw in it. After a loop it has
    /// what the last lanes to leave saw.
    fn scalar_lasts(&self, src: VReg, end: u32) -> bool {
        src.ids().all(|dword| {
            let life = self.liveness.lives[dword as usize];
            let block = self.liveness.defining_block(life.def);
            let header = self.cfg.node(Graph::Wave, block).header;
            (header == NO_BLOCK || end < self.liveness.loop_span(self.cfg, Graph::Wave, header).end)
                && (life.last_use >= end || self.aim.spare[Bank::Sgpr as usize] > 0)
        })
    }

    /// Requires a [recipe](Self::recipe_length).
    pub(super) fn keep_ingredients(&mut self, owner: VReg) {
        let end = self.value(owner).end;
        let mut remade = SmallVec::<[VReg; 4]>::from_elem(owner, 1);
        while let Some(inst) = remade
            .pop()
            .and_then(|owner| cheap_definition(self.code(), owner))
        {
            for operand in inst.src_range() {
                let Some(src) = self.function.operands()[operand].vreg() else {
                    continue;
                };
                let src = self.function.owner(src.first());
                if src.bank() == Bank::Sgpr {
                    // The entry of an SGPR says only how long it has been promised.
                    let last_use = self.liveness.lives[src.first() as usize].last_use;
                    let promised = std::mem::replace(&mut self.value(src).end, end);
                    let spare = &mut self.aim.spare[Bank::Sgpr as usize];
                    *spare = spare.saturating_sub(u32::from(promised == 0 && last_use < end));
                } else if let Ingredient::Remade = self.ingredient(src, end) {
                    remade.push(src);
                } else {
                    let value = self.value(src);
                    let old_end = value.end;
                    (value.is_anchor, value.end) = (true, old_end.max(end));
                    self.relieve(src.dwords().into(), old_end);
                    self.relieve(-i32::from(src.dwords()), old_end.max(end));
                }
            }
        }
    }

    /// Requires that the [ingredients were kept](Self::keep_ingredients). The recursion is as deep
    /// as the recipe is long.
    pub(super) fn remake(&mut self, owner: VReg, at: Point) -> VReg {
        let position = self.liveness.lives[owner.first() as usize].def;
        let inst = self.function.insts()[self.liveness.steps[position as usize].inst as usize];
        let mut srcs = SmallVec::<[Operand; 4]>::from_slice(self.function.srcs(&inst));
        for src in &mut srcs {
            let Some(part) = src.vreg().filter(|src| src.bank() == Bank::Vgpr) else {
                continue;
            };
            let whole = self.function.owner(part.first());
            if !self.value(whole).is_anchor {
                let offset = (part.first() - whole.first()) as u8;
                *src = self.remake(whole, at).part(offset, part.dwords()).into();
            }
        }
        let name = self.function.vreg(Bank::Vgpr, owner.dwords());
        self.edits
            .insert(self.function, at, inst, (&[name.into()], &srcs));
        name
    }
}
