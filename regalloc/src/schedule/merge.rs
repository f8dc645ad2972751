//! Gives a stretch of steps a new order, and mends what liveness says of it.

use rgcn_isa::mir::{Function, Span};

use crate::liveness::Liveness;
use crate::sets::ones;
use crate::steps::Step;

#[derive(Default)]
pub(super) struct Merger {
    /// The new order so far.
    steps: Vec<Step>,
    is_changed: bool,
    /// The values that died at a step that has moved up, perhaps above another reader.
    orphans: Vec<u32>,
    /// For each value, the last operand to read it so far.
    last_readers: Vec<u32>,
}

impl Merger {
    /// Appends a step that has overtaken none.
    #[inline]
    pub fn keep(&mut self, step: Step) {
        self.steps.push(step);
    }

    /// Appends a step that may have overtaken others.
    #[inline]
    pub fn advance(&mut self, function: &Function, liveness: &mut Liveness, step: Step) {
        let inst = &function.insts()[step.inst as usize];
        for (src, dying) in function
            .srcs(inst)
            .iter()
            .zip(&mut liveness.dying[inst.src_range()])
        {
            if let (Some(src), 1..) = (src.vreg(), *dying) {
                ones(std::mem::take(dying).into())
                    .for_each(|offset| self.orphans.push(src.first() + offset));
            }
        }
        self.steps.push(step);
        self.is_changed = true;
    }

    /// Puts the steps that have been appended in the place of the same ones in their old order, and
    /// says whether that is a change.
    #[inline]
    pub fn commit(&mut self, function: &Function, liveness: &mut Liveness, stretch: Span) -> bool {
        let is_changed = std::mem::take(&mut self.is_changed);
        if is_changed {
            liveness.steps[stretch.range()].copy_from_slice(&self.steps);
            self.mend(function, liveness, stretch);
        }
        self.steps.clear();
        is_changed
    }

    fn mend(&mut self, function: &Function, liveness: &mut Liveness, stretch: Span) {
        rgcn_isa::lengthen(&mut self.last_readers, function.dword_count());
        let lives = &mut liveness.lives[..];
        let last_readers = &mut self.last_readers[..lives.len()];
        for (position, step) in (stretch.start..).zip(&self.steps) {
            let inst = &function.insts()[step.inst as usize];
            let (defs, srcs) = function.operands()[inst.def_range().start..inst.src_range().end]
                .split_at(inst.def_range().len());
            for def in defs {
                let Some(def) = def.vreg() else { continue };
                lives[def.first() as usize].def = position;
                (def.first() + 1..def.ids().end)
                    .for_each(|value| lives[value as usize].def = position);
            }
            for (operand, src) in (inst.src_range().start as u32..).zip(srcs) {
                let mut read = |value: u32| {
                    let life = &mut lives[value as usize];
                    if life.last_use.wrapping_sub(stretch.start) < stretch.end - stretch.start {
                        life.last_use = position;
                    }
                    last_readers[value as usize] = operand;
                };
                if let Some(src) = src.vreg() {
                    read(src.first());
                    (src.first() + 1..src.ids().end).for_each(read);
                }
            }
        }
        for value in self.orphans.drain(..) {
            let operand = last_readers[value as usize] as usize;
            if let Some(src) = function.operands()[operand].vreg() {
                liveness.dying[operand] |= 1 << (value - src.first());
            }
        }
    }
}
