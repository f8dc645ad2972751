//! Following one wave: each instruction that it runs, and what that leaves in its registers.

use std::fmt::Write;

use rgcn_isa::Reg;

use crate::CodeObject;
use crate::registers::{Layout, Registers, Storage, lanes_in};
use crate::shadow::Word;
use crate::step::Step;

/// Which wave to follow, and where its lines go.
pub struct Trace<'a> {
    group: [u32; 3],
    wave: u32,
    print: &'a mut dyn FnMut(&str),
    /// What was last shown of each of these, since they are shown only when they change.
    exec: Option<u64>,
    scc: Option<Word>,
    source: Option<String>,
}

impl<'a> Trace<'a> {
    /// `wave` is the wave's number in its work-group. `print` gets whole lines.
    pub fn new(group: [u32; 3], wave: u32, print: &'a mut dyn FnMut(&str)) -> Trace<'a> {
        Trace {
            group,
            wave,
            print,
            exec: None,
            scc: None,
            source: None,
        }
    }

    pub(crate) fn follows(&self, group: [u32; 3], wave: u32) -> bool {
        (self.group, self.wave) == (group, wave)
    }

    /// Shows a step that has just run.
    #[cold]
    pub(crate) fn record(
        &mut self,
        object: &CodeObject,
        step: &Step,
        layout: &Layout,
        registers: &Registers,
    ) {
        let mut text = String::new();
        let source = object
            .source_line(step.address)
            .map(|line| line.to_string());
        if let Some(line) = source.as_ref().filter(|_| source != self.source) {
            let _ = writeln!(text, "; {line}");
        }
        self.source = source;
        let _ = writeln!(
            text,
            "{:#x}: {}",
            step.address,
            step.inst.display(layout.target)
        );
        let mut show = |name: &dyn std::fmt::Display, value: String| {
            let _ = writeln!(text, "    {name} = {value}");
        };
        let written = step
            .inst
            .def_regs()
            .filter(|reg| !reg.is_null() && !reg.overlaps(Reg::EXEC));
        for reg in written.flat_map(|reg| (0..reg.count).map(move |offset| reg.part(offset, 1))) {
            show(&reg, contents(registers, layout.place(reg)));
        }
        if self.scc.replace(registers.scc) != Some(registers.scc) && registers.scc.undefined == 0 {
            show(&"scc", registers.scc.bits.to_string());
        }
        if self.exec.replace(registers.exec()) != Some(registers.exec()) {
            let digits = layout.target.wave_size() as usize / 4;
            show(&"exec", format!("{:0digits$x}", registers.exec()));
        }
        (self.print)(&text);
    }
}

/// One word for a scalar, or for a vector whose active lanes agree. Otherwise the lanes up to the
/// last active one.
fn contents(registers: &Registers, place: Storage) -> String {
    let (exec, word) = (registers.exec(), |lane| {
        hexadecimal(registers.read(place, lane))
    });
    let first = word(lanes_in(exec).next().unwrap_or(0));
    if lanes_in(exec).all(|lane| word(lane) == first) {
        return first;
    }
    let lanes = 0..(u64::BITS - exec.leading_zeros()) as usize;
    Vec::from_iter(lanes.map(|lane| {
        if exec >> lane & 1 != 0 {
            word(lane)
        } else {
            "-".to_owned()
        }
    }))
    .join(" ")
}

/// A digit with an undefined bit is a `?`.
fn hexadecimal(word: Word) -> String {
    let digit = |shift: u32| {
        char::from_digit((word.bits >> shift) as u32 & 15, 16)
            .filter(|_| word.undefined >> shift & 15 == 0)
    };
    (0..8)
        .rev()
        .map(|index| digit(4 * index).unwrap_or('?'))
        .collect()
}
