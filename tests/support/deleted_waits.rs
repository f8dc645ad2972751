//! Deletes the waits of a working kernel one at a time, to show that the simulator notices.

use std::collections::BTreeSet;

use rgcn_isa::{Inst, Opcode};
use rgcn_sim::CodeObject;

use crate::kernels::{self, Kernel};
use crate::trial;

/// Checks the project's kernels as `compile` builds them. A deletion must give a report that names
/// a wait, or else change nothing; and in each kernel some must be reported, on two counters at
/// least.
pub fn check(compile: impl Fn(&Kernel) -> Result<Vec<u8>, String>) -> Result<(), String> {
    for kernel in kernels::all() {
        let intact = compile(&kernel)?;
        let expected = kernel.trial.run(&mut trial::load(&intact)?)?;
        let mut counters = BTreeSet::new();
        for damaged in without_each_wait(&intact)? {
            match kernel.trial.run(&mut trial::load(&damaged)?) {
                Ok(found) => kernel.trial.compare(&expected, &found)?,
                Err(report) => match report.split_once(" needs a wait on ") {
                    Some((_, rest)) => counters.extend(rest.split(' ').next().map(str::to_owned)),
                    None if report.contains("may overtake the scalar load") => {}
                    None => return Err(format!("{}: an unexpected report: {report}", kernel.name)),
                },
            }
        }
        if counters.len() < 2 {
            return Err(format!(
                "{}: deleted waits were reported only on {counters:?}",
                kernel.name
            ));
        }
    }
    Ok(())
}

/// One copy of the file for each wait in its first kernel, with `s_nop 0` in that wait's place.
fn without_each_wait(file: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    let object = CodeObject::parse(file).map_err(|error| error.to_string())?;
    let kernel = object.kernels.first().ok_or("there is no kernel")?;
    let code = &object.image[kernel.code.start as usize..kernel.code.end as usize];
    let start = file
        .windows(code.len())
        .position(|window| window == code)
        .ok_or("the code was relocated")?;
    let mut nop = Vec::new();
    rgcn_isa::encode(&Inst::sopp(Opcode::SNop, 0), kernel.target, &mut nop)
        .map_err(|error| error.to_string())?;
    let (mut copies, mut offset) = (Vec::new(), 0);
    while offset < code.len() {
        let (inst, size) =
            rgcn_isa::decode(&code[offset..], kernel.target).map_err(|error| error.to_string())?;
        if rgcn_check::waits::Facts::of(&inst, kernel.target).is_wait() {
            let mut copy = file.to_vec();
            copy[start + offset..][..size].copy_from_slice(&nop);
            copies.push(copy);
        }
        offset += size;
    }
    Ok(copies)
}
