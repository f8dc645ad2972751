//! The code of one kernel, decoded as it is first reached and kept for later launches.

use std::collections::HashMap;
use std::sync::Arc;

use rgcn_check::object::Kernel;
use rgcn_gpus::Target;
use rgcn_isa::{Inst, Opcode, Reg, RegFile};

use crate::registers::Layout;
use crate::step::Step;
use crate::{CodeObject, Coverage, Executed, Fault};

/// An index into [`Program::steps`].
pub(crate) type StepId = u32;

#[derive(Clone)]
pub(crate) struct Program {
    pub layout: Layout,
    /// Shared with the copies that other threads run.
    pub steps: Vec<Arc<Step>>,
    pub visits: Vec<Visits>,
    by_address: HashMap<u64, StepId>,
    sgprs: SgprUse,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Visits {
    /// The step that follows, and the one that it last jumped to.
    pub successors: [Option<StepId>; 2],
    /// In this launch.
    pub count: u64,
    /// In any launch.
    pub covered: bool,
}

/// Before gfx10 VCC and its kin lie at the top of the wave's SGPRs, so the limit depends on which
/// are used.
#[derive(Clone, Copy)]
struct SgprUse {
    allocated: Option<u32>,
    numbered: u32,
    vcc: bool,
    flat_scratch: bool,
}

impl SgprUse {
    fn check(&self, target: Target) -> Result<(), Fault> {
        let Some(allocated) = self.allocated else {
            return Ok(());
        };
        let limit = allocated - target.extra_sgprs(self.vcc, self.flat_scratch);
        if self.numbered > limit {
            return Err(Fault::RegisterLimit {
                register: format!("s{}", self.numbered - 1),
                limit,
            });
        }
        Ok(())
    }
}

/// Firmware that preloads arguments skips the code that would load them.
pub(crate) fn entry_point(kernel: &Kernel) -> u64 {
    kernel.code.start
        + if kernel.descriptor.kernarg_preload().1 > 0 {
            256
        } else {
            0
        }
}

impl Program {
    pub fn new(kernel: &Kernel) -> Program {
        let allocated = kernel.descriptor.allocated_sgprs(kernel.target);
        Program {
            layout: Layout::of(kernel),
            steps: Vec::new(),
            visits: Vec::new(),
            by_address: HashMap::new(),
            sgprs: SgprUse {
                allocated,
                numbered: 0,
                vcc: false,
                flat_scratch: false,
            },
        }
    }

    /// The instruction at an address, and the address after it.
    pub fn decode(&self, object: &CodeObject, address: u64) -> Result<(Inst, u64), Fault> {
        let code = object
            .code_at(address)
            .filter(|_| address.is_multiple_of(4));
        let code = code.ok_or_else(|| Fault::Illegal("the wave has left the code".to_owned()))?;
        let (inst, size) = rgcn_isa::decode(code, self.layout.target)
            .map_err(|error| Fault::Illegal(error.to_string()))?;
        Ok((inst, address + size as u64))
    }

    pub fn step_at(&mut self, object: &CodeObject, address: u64) -> Result<StepId, Fault> {
        if let Some(&id) = self.by_address.get(&address) {
            return Ok(id);
        }
        let (inst, next) = self.decode(object, address)?;
        self.count_sgprs(&inst)?;
        let id = self.steps.len() as StepId;
        self.steps
            .push(Arc::new(Step::new(inst, address, next, &self.layout)?));
        self.visits.push(Visits::default());
        self.by_address.insert(address, id);
        Ok(id)
    }

    fn count_sgprs(&mut self, inst: &Inst) -> Result<(), Fault> {
        let mut sgprs = self.sgprs;
        for reg in inst.def_regs().chain(inst.src_regs()) {
            sgprs.numbered = sgprs.numbered.max(if reg.file == RegFile::Sgpr {
                reg.end() as u32
            } else {
                0
            });
            sgprs.vcc |= reg.overlaps(Reg::VCC);
            sgprs.flat_scratch |= reg.overlaps(Reg::FLAT_SCRATCH);
        }
        sgprs.check(self.layout.target)?;
        self.sgprs = sgprs;
        Ok(())
    }

    /// Takes over the counts of a copy that has run other work-groups. Returns false, having done
    /// nothing, if the two have together used too many SGPRs.
    pub fn absorb(&mut self, other: &mut Program) -> bool {
        let sgprs = SgprUse {
            numbered: self.sgprs.numbered.max(other.sgprs.numbered),
            vcc: self.sgprs.vcc | other.sgprs.vcc,
            flat_scratch: self.sgprs.flat_scratch | other.sgprs.flat_scratch,
            ..self.sgprs
        };
        if sgprs.check(self.layout.target).is_err() {
            return false;
        }
        self.sgprs = sgprs;
        for (step, visits) in other.steps.iter().zip(&mut other.visits) {
            let id = *self.by_address.entry(step.address).or_insert_with(|| {
                self.steps.push(step.clone());
                self.visits.push(Visits::default());
                self.steps.len() as StepId - 1
            });
            let own = &mut self.visits[id as usize];
            own.count += std::mem::take(&mut visits.count);
            own.covered |= visits.covered;
        }
        true
    }

    /// A copy that has counted nothing yet.
    pub fn fork(&self) -> Program {
        let mut copy = self.clone();
        copy.visits.iter_mut().for_each(|visits| visits.count = 0);
        copy
    }

    /// Takes the counts of this launch.
    pub fn take_executed(&mut self) -> Vec<Executed> {
        let counts = self
            .visits
            .iter_mut()
            .map(|visits| std::mem::take(&mut visits.count));
        let ran = self
            .steps
            .iter()
            .zip(counts)
            .filter(|&(_, count)| count > 0);
        let mut executed = Vec::from_iter(ran.map(|(step, count)| Executed {
            address: step.address,
            mnemonic: step.inst.opcode.name(),
            count,
        }));
        executed.sort_unstable_by_key(|executed| executed.address);
        executed
    }

    pub fn coverage(&self, object: &CodeObject, kernel: &Kernel) -> Coverage {
        let is_called = |function: &&crate::object::Symbol| {
            function.address != kernel.code.start && self.by_address.contains_key(&function.address)
        };
        let mut ranges = Vec::from_iter(
            object
                .functions()
                .filter(is_called)
                .map(|function| function.range()),
        );
        ranges.dedup();
        ranges.push(entry_point(kernel)..kernel.code.end);
        let mut coverage = Coverage::default();
        for range in ranges {
            let mut address = range.start;
            while let Some((inst, next)) = self
                .decode(object, address)
                .ok()
                .filter(|_| address < range.end)
            {
                let covered = self
                    .by_address
                    .get(&address)
                    .is_some_and(|&id| self.visits[id as usize].covered);
                // Padding is not meant to run.
                if covered || !matches!(inst.opcode, Opcode::SNop | Opcode::SCodeEnd) {
                    coverage.total += 1;
                    coverage.missed.extend((!covered).then_some(address));
                }
                address = next;
            }
        }
        coverage
    }
}
