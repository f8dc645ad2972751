//! Puts the hoisted steps in their slots, and mends what liveness says of the stretches that have changed.

use rgcn_isa::mir::{Function, Span};

use super::hoist::{Hoisted, Hoister};
use crate::liveness::Liveness;
use crate::sets::ones;
use crate::steps::Step;

#[derive(Default)]
pub(super) struct Merger {
    moved: Vec<Hoisted>,
    steps: Vec<Step>,
    /// The values that died at a step that has moved, perhaps above another reader.
    orphans: Vec<u32>,
    /// For each value, the last operand to read it so far.
    last_readers: Vec<u32>,
}

impl Merger {
    pub fn run(&mut self, function: &Function, liveness: &mut Liveness, hoister: &mut Hoister) {
        let mut moved = std::mem::replace(&mut hoister.moved, std::mem::take(&mut self.moved));
        moved.sort_unstable();
        self.last_readers.resize(function.dword_count(), 0);
        let mut rest = &moved[..];
        while let Some(first) = rest.first() {
            let (mut stretch, mut count) = (Span { start: first.slot, end: first.from + 1 }, 0);
            while let Some(next) = rest.get(count).filter(|next| next.slot < stretch.end) {
                (stretch.end, count) = (stretch.end.max(next.from + 1), count + 1);
            }
            self.merge(function, liveness, hoister, stretch, &rest[..count]);
            self.mend(function, liveness, stretch);
            rest = &rest[count..];
        }
        self.moved = moved;
    }

    fn merge(
        &mut self,
        function: &Function,
        liveness: &mut Liveness,
        hoister: &Hoister,
        stretch: Span,
        moved: &[Hoisted],
    ) {
        self.steps.clear();
        let mut moved = moved.iter().peekable();
        for position in stretch.start..stretch.end {
            while let Some(hoisted) = moved.next_if(|hoisted| hoisted.slot == position) {
                let step = liveness.steps[hoisted.from as usize];
                let inst = &function.insts()[step.inst as usize];
                for (src, dying) in function.srcs(inst).iter().zip(&mut liveness.dying[inst.src_range()]) {
                    if let Some(src) = src.vreg() {
                        self.orphans
                            .extend(ones(std::mem::take(dying).into()).map(|offset| src.first() + offset));
                    }
                }
                self.steps.push(step);
            }
            if !hoister.has_moved(position) {
                self.steps.push(liveness.steps[position as usize]);
            }
        }
        liveness.steps[stretch.range()].copy_from_slice(&self.steps);
    }

    fn mend(&mut self, function: &Function, liveness: &mut Liveness, stretch: Span) {
        for (position, step) in (stretch.start..).zip(&self.steps) {
            let inst = &function.insts()[step.inst as usize];
            for def in function.defs(inst).iter().filter_map(|def| def.vreg()) {
                def.ids().for_each(|value| liveness.lives[value as usize].def = position);
            }
            for (operand, src) in inst.src_range().zip(function.srcs(inst)) {
                let Some(src) = src.vreg() else { continue };
                for value in src.ids() {
                    let life = &mut liveness.lives[value as usize];
                    if (stretch.start..stretch.end).contains(&life.last_use) {
                        life.last_use = position;
                    }
                    self.last_readers[value as usize] = operand as u32;
                }
            }
        }
        for value in self.orphans.drain(..) {
            let operand = self.last_readers[value as usize] as usize;
            if let Some(src) = function.operands()[operand].vreg() {
                liveness.dying[operand] |= 1 << (value - src.first());
            }
        }
    }
}
