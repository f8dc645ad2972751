//! An instruction made ready to run.

use rgcn_check::hazards;
use rgcn_check::waits::{self, Reach};
use rgcn_isa::{Format, Inst, MemoryKind, OperandClass};

use crate::access::{Access, ScalarLoad, TexelAccess};
use crate::alu::{ScalarAlu, VectorAlu, WideAlu};
use crate::control::{Control, Flow};
use crate::global_races::{Kind, Run};
use crate::matrix::MatrixProduct;
use crate::registers::Layout;
use crate::report::{Outcome, Warning};
use crate::timing::Cost;
use crate::wave::{Surroundings, Wave};
use crate::{Fault, cross_lane, indexing};

#[derive(Clone)]
pub(crate) struct Step {
    pub inst: Inst,
    /// Its address in the image, and that of the instruction after it.
    pub address: u64,
    pub next: u64,
    /// Whether it does nothing unless a lane is active.
    pub needs_lanes: bool,
    /// Whether it may store to global memory, or update it.
    pub stores: bool,
    action: Action,
    waits: waits::Facts,
    hazards: hazards::Facts,
    cost: Cost,
}

#[derive(Clone)]
enum Action {
    Scalar(ScalarAlu),
    Vector(VectorAlu),
    Dual(Box<[VectorAlu; 2]>),
    Wide(WideAlu),
    Matrix(MatrixProduct),
    CrossLane,
    IndexedMove,
    ScalarLoad(ScalarLoad),
    Access(Access),
    Texels(Box<TexelAccess>),
    Wait,
    Control(Control),
}

impl Action {
    fn new(inst: &Inst, next: u64, layout: &Layout) -> Result<Action, Fault> {
        let opcode = inst.opcode;
        if let Some(control) = Control::new(inst, next, layout) {
            return Ok(Action::Control(control));
        }
        if let Some([x, y]) = inst.halves() {
            if layout.target.is_wave64() {
                return Err(Fault::Illegal("VOPD needs waves of 32".to_owned()));
            }
            return Ok(Action::Dual(Box::new([
                VectorAlu::new(&x, layout)?,
                VectorAlu::new(&y, layout)?,
            ])));
        }
        if let Some(shape) = opcode.matrix() {
            return Ok(Action::Matrix(MatrixProduct::new(inst, shape, layout)?));
        }
        let is_scalar =
            |def: &rgcn_isa::OperandSpec| def.class == OperandClass::ScalarReg && def.ty.is_float();
        Ok(match opcode.format() {
            _ if cross_lane::handles(opcode) => Action::CrossLane,
            _ if WideAlu::handles(opcode) => Action::Wide(WideAlu::new(inst, layout)?),
            _ if indexing::handles(opcode) => Action::IndexedMove,
            _ if opcode.is_salu() || opcode.defs().first().is_some_and(is_scalar) => {
                Action::Scalar(ScalarAlu::new(inst, layout)?)
            }
            Format::Valu | Format::Vop3p => Action::Vector(VectorAlu::new(inst, layout)?),
            Format::Smem => Action::ScalarLoad(ScalarLoad::new(inst, layout)),
            _ if TexelAccess::handles(opcode) => {
                Action::Texels(Box::new(TexelAccess::new(inst, layout)?))
            }
            _ => Action::Access(Access::new(inst, layout)?),
        })
    }
}

impl Step {
    pub fn new(inst: Inst, address: u64, next: u64, layout: &Layout) -> Result<Step, Fault> {
        let target = layout.target;
        inst.def_regs()
            .chain(inst.src_regs())
            .try_for_each(|reg| layout.check(reg))?;
        let waits = waits::Facts::of(&inst, target);
        Ok(Step {
            action: if waits.is_wait() {
                Action::Wait
            } else {
                Action::new(&inst, next, layout)?
            },
            needs_lanes: inst.opcode.reads_exec() && !inst.opcode.is_salu(),
            stores: inst.opcode.format() >= Format::Flat
                && inst.opcode.format() != Format::Scratch
                && inst.opcode.memory().is_some_and(|kind| {
                    !matches!(kind, MemoryKind::Load | MemoryKind::CacheControl)
                }),
            cost: Cost::of(&inst, target),
            hazards: hazards::Facts::of(&inst, target)
                .at(address)
                .allocated(layout.vgprs + layout.agprs, target),
            inst,
            address,
            next,
            waits,
        })
    }

    #[inline]
    pub fn run(
        &self,
        wave: &mut Wave,
        layout: &Layout,
        around: &mut Surroundings,
    ) -> Outcome<Flow> {
        wave.waits.check(&self.waits).map_err(Fault::from)?;
        if let Err(hazard) = wave.hazards.step(&self.hazards) {
            self.tolerate(hazard, wave, around)?;
        }
        wave.executed += 1;
        if let Some(timeline) = &mut wave.timeline {
            timeline.issue(&self.cost);
        }
        let perturb = around.launch.perturb.then_some(around.launch.seed);
        match &self.action {
            Action::Vector(_) if wave.indexing => indexing::run(&self.inst, layout, wave)?,
            Action::Vector(alu) => alu.run(wave, perturb)?,
            Action::Scalar(alu) => alu.run(wave, perturb)?,
            Action::Dual(halves) => VectorAlu::run_dual(halves, wave, perturb)?,
            Action::Wide(alu) => alu.run(wave),
            Action::Matrix(product) => product.run(
                &mut wave.registers,
                around.workspace.get_or_insert_default(),
            )?,
            Action::IndexedMove => indexing::run(&self.inst, layout, wave)?,
            Action::Wait => {
                let ready = wave.waits.wait(&self.waits);
                let has_landed = |load| wave.waits.has_loaded(load);
                around.lds_loads.land(wave, has_landed, around.races);
                wave.timeline
                    .iter_mut()
                    .for_each(|timeline| timeline.wait_until(ready));
            }
            Action::ScalarLoad(load) => {
                let may_race = around.launch.allow_racing_scalar_loads
                    && !wave.follows_a_store(*around.first_store);
                let (reach, stale) = load.run(&mut wave.registers, around.memory, may_race)?;
                if let Some((start, log)) = stale.zip(around.log.as_mut()) {
                    log.add(Run {
                        start,
                        bytes: 1,
                        kind: Kind::Load,
                        instruction: self.address,
                        wave: wave.number,
                    });
                }
                self.issue(wave, reach, [0; 2]);
            }
            Action::Access(access) => {
                let (reach, busy) = access.run(wave, self.address, around)?;
                self.issue(wave, reach, busy);
                if let Some(race) = around.races.take() {
                    self.warn(race, wave, around);
                }
            }
            Action::Texels(access) => {
                let (reach, busy) = access.run(wave, layout, around)?;
                self.issue(wave, reach, busy);
            }
            Action::CrossLane => {
                cross_lane::run(&self.inst, layout, &mut wave.registers)?;
                self.issue(
                    wave,
                    Reach::default(),
                    [layout.target.lane_mask_dwords(), 0],
                );
            }
            Action::Control(control) => {
                self.issue(wave, Reach::default(), [0; 2]);
                return control.run(wave, self.next, layout.target, around);
            }
        }
        Ok(Flow::Next)
    }

    /// Starts the instruction's memory operation, if it has one. That holds LDS and the cache for
    /// `busy` cycles.
    #[inline]
    fn issue(&self, wave: &mut Wave, reach: Reach, busy: [u32; 2]) {
        if self.waits.issues() {
            let ready = wave
                .timeline
                .as_mut()
                .map_or(0, |timeline| timeline.access(&self.cost, busy));
            wave.waits.issue(&self.waits, reach, self.address, ready);
        }
    }

    /// Stopping at what LLVM 22 or an earlier rgcn writes would refuse much code that is in daily
    /// use.
    #[cold]
    fn tolerate(
        &self,
        hazard: hazards::Hazard,
        wave: &Wave,
        around: &mut Surroundings,
    ) -> Result<(), Fault> {
        if !hazard.is_tolerated {
            return Err(Fault::Hazard(hazard));
        }
        self.warn(Fault::Hazard(hazard), wave, around);
        Ok(())
    }

    fn warn(&self, fault: Fault, wave: &Wave, around: &mut Surroundings) {
        Warning {
            fault,
            address: self.address,
            wave: wave.number,
        }
        .add_to(around.warnings);
    }
}
