//! Changes to a function, which a pass gathers while it walks the steps and applies at the end.

use rgcn_isa::mir::{Function, Inst, LaneExit, Op, Operand, VReg};

use crate::liveness::Liveness;
use crate::steps::{LANE_EXIT, Traits, WAVE_EXIT};
use crate::uses::Use;

/// Where an instruction goes, in the order of the code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Point {
    position: u32,
    is_after: bool,
}

impl Point {
    /// It is never ahead of the body of its block, nor behind a fork.
    pub fn before(position: u32) -> Point {
        Point {
            position,
            is_after: false,
        }
    }

    /// The position of a parameter or an input stands for the start of its block's body.
    pub fn after(position: u32) -> Point {
        Point {
            position,
            is_after: true,
        }
    }
}

#[derive(Default)]
pub(crate) struct Edits {
    insertions: Vec<(Point, u32)>,
    replacements: Vec<(Use, Operand)>,
}

impl Edits {
    /// Those for one point keep the order in which they were asked for.
    pub fn insert(
        &mut self,
        function: &mut Function,
        at: Point,
        like: Inst,
        (defs, srcs): (&[Operand], &[Operand]),
    ) {
        self.insertions
            .push((at, function.detached(like, defs, srcs)));
    }

    pub fn copy(&mut self, function: &mut Function, at: Point, def: VReg, src: Operand) {
        self.insert(function, at, Inst::bare(Op::Copy), (&[def.into()], &[src]));
    }

    /// The last replacement of a use holds. A fixed operand keeps its register.
    pub fn replace(&mut self, used: Use, with: Operand) {
        self.replacements.push((used, with));
    }

    /// A dead instruction has no step, but the dead part of a copy or of an edge may still name its
    /// result, and liveness may later overstate that life.
    fn keep_dead_definitions(&mut self, function: &mut Function, liveness: &Liveness) {
        let mut is_dead = vec![true; function.insts().len()];
        for step in &liveness.steps[liveness.blocks[0].start as usize..] {
            if let Some(is_dead) = is_dead.get_mut(step.inst as usize) {
                *is_dead = false;
            }
        }
        for (block, span) in liveness.blocks.iter().enumerate() {
            let insts = function.block(function.layout[block]).insts;
            for index in insts.range().filter(|&index| is_dead[index]) {
                for operand in function.insts()[index].def_range() {
                    if let Some(def) = function.operands()[operand].vreg() {
                        self.copy(function, Point::before(span.start), def, Operand::Undef);
                    }
                }
            }
        }
    }

    /// Leaves each block with its steps, in their present order, and the new instructions.
    pub fn apply(mut self, function: &mut Function, liveness: &Liveness) {
        for (used, with) in std::mem::take(&mut self.replacements) {
            let operand = match used {
                Use::Source(index) => &mut function.operands_mut()[index as usize],
                Use::Argument(index) => &mut function.bindings_mut()[index as usize].arg,
            };
            *operand = match (*operand, with) {
                (Operand::Fixed(_, reg), Operand::Virtual(vreg)) => vreg.fixed(reg),
                _ => with,
            };
        }
        self.keep_dead_definitions(function, liveness);
        let first_new = (function.insts().len() - self.insertions.len()) as u32;
        self.insertions.sort_by_key(|&(point, _)| point);
        let mut insertions = self.insertions.into_iter().peekable();
        let (mut order, mut ends) = (Vec::new(), Vec::new());
        for (&id, span) in function.layout.iter().zip(&liveness.blocks) {
            let (block, steps) = (function.block(id), &liveness.steps[span.range()]);
            // Scalar code may have moved past the end of the prologue, but not what sets EXEC.
            let prologue = steps.iter().rposition(|step| {
                step.inst < block.body.start && step.traits.contains(Traits::PINNED)
            });
            // The descriptor for scratch is set up ahead of all else.
            let is_setup = |step: &&crate::steps::Step| {
                let inst = function.insts().get(step.inst as usize);
                inst.is_some_and(|inst| writes_descriptor(function, inst))
            };
            let prologue = prologue.map_or(0, |last| last + 1);
            let setup = (steps.iter().rposition(|step| is_setup(&step)))
                .filter(|_| ends.is_empty())
                .map_or(0, |last| last + 1);
            let forks = matches!(block.lane_exit, LaneExit::Fork { .. });
            let mut bounds = [order.len() as u32; 3];
            for (place, step) in steps.iter().enumerate() {
                let is_fork = forks && steps.get(place + 1).is_some_and(|it| it.inst == LANE_EXIT);
                let reached = Point::before(span.start + place as u32 + u32::from(is_fork));
                if place == prologue {
                    bounds[0] = order.len() as u32;
                }
                let is_due = |&(point, _): &(Point, u32)| {
                    point <= reached && (place >= prologue.max(setup) || step.inst == LANE_EXIT)
                };
                order.extend(std::iter::from_fn(|| insertions.next_if(is_due)).map(|it| it.1));
                match step.inst {
                    LANE_EXIT => bounds[1] = order.len() as u32,
                    WAVE_EXIT => bounds[2] = order.len() as u32,
                    inst => order.push(inst),
                }
            }
            ends.push(bounds);
        }
        function.rearrange(&order, &ends, first_new);
    }
}

fn writes_descriptor(function: &Function, inst: &Inst) -> bool {
    let is_part = |def: &Operand| matches!(def, Operand::Physical(reg) if reg.overlaps(Function::SCRATCH_DESCRIPTOR));
    function.defs(inst).iter().any(is_part)
}
