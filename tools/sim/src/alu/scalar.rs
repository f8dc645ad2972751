//! Arithmetic with a scalar result.

use rgcn_isa::Inst;

use super::formula::Formula;
use super::operation::Name;
use crate::Fault;
use crate::registers::{Layout, Storage};
use crate::report::Outcome;
use crate::shadow::propagate;
use crate::wave::Wave;

#[derive(Clone)]
pub(crate) struct ScalarAlu {
    formula: Formula,
    sources: [Storage; 3],
    result: Storage,
    /// Gets the old value of the second source, which is EXEC, for `s_*_saveexec`; or the result,
    /// for `wrexec`.
    copy: Option<(Storage, bool)>,
    writes_scc: bool,
}

impl ScalarAlu {
    pub fn new(inst: &Inst, layout: &Layout) -> Result<ScalarAlu, Fault> {
        let mut name = Name::parse(inst.opcode.name(), layout.target);
        let mut sources = [0, 1, 2].map(|position| layout.place(inst.srcs[position]));
        let (mut result, mut copy, mut count) =
            (layout.place(inst.defs[0]), None, inst.opcode.srcs().len());
        if let Some((stem, suffix @ ("saveexec" | "wrexec"))) = name.stem.rsplit_once('_') {
            let exec = layout.place(rgcn_isa::Reg::exec(name.result().bits() as u8 / 32));
            copy = Some((result, suffix == "saveexec"));
            (name.stem, sources[1], result, count) = (stem, exec, exec, 2);
        }
        if inst.opcode.reads_scc() {
            (sources[2], count) = (Storage::Scc, 3);
        }
        let formula = Formula::new(inst, name, count, layout.target)?;
        Ok(ScalarAlu {
            formula,
            sources,
            result,
            copy,
            writes_scc: inst.opcode.writes_scc(),
        })
    }

    pub fn run(&self, wave: &mut Wave, perturb: Option<u64>) -> Outcome {
        let evaluator = self.formula.evaluator(wave.mode, perturb)?;
        let registers = &mut wave.registers;
        let [a, b, c] = self.sources;
        let sources = [
            registers.read(a, 0),
            registers.read(b, 0),
            registers.read(c, 0),
        ];
        let [result, flag] = propagate(sources, &|sources| evaluator.evaluate(sources));
        if self.writes_scc {
            registers.scc = flag;
        }
        registers.write_scalar(self.result, result)?;
        match self.copy {
            Some((place, old)) => {
                registers.write_scalar(place, if old { sources[1] } else { result })
            }
            None => Ok(()),
        }
    }
}
