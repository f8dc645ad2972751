//! The figures of both compilers, side by side.

use rgcn_sim::{Footprint, Statistics};
use std::collections::BTreeMap;

pub struct Figures {
    instructions: u64,
    cycles: u64,
    footprint: Footprint,
    opcodes: BTreeMap<&'static str, u64>,
}

impl Figures {
    /// The sums over a kernel's launches, of which there is at least one.
    pub fn of(runs: &[Statistics]) -> Figures {
        let mut opcodes = BTreeMap::new();
        for executed in runs.iter().flat_map(|run| &run.executed) {
            *opcodes.entry(executed.mnemonic).or_default() += executed.count;
        }
        Figures {
            instructions: runs.iter().map(|run| run.instructions).sum(),
            cycles: runs.iter().map(|run| run.cycles).sum(),
            footprint: runs[0].footprint,
            opcodes,
        }
    }
}

pub struct Row {
    pub name: String,
    pub group: String,
    pub ours: Figures,
    pub theirs: Figures,
}

impl Row {
    fn ratio(&self, figure: fn(&Figures) -> u64) -> f64 {
        figure(&self.ours).max(1) as f64 / figure(&self.theirs).max(1) as f64
    }

    pub fn instructions(&self) -> f64 {
        self.ratio(|figures| figures.instructions)
    }

    pub fn cycles(&self) -> f64 {
        self.ratio(|figures| figures.cycles)
    }

    fn occupancy(&self) -> f64 {
        self.ratio(|figures| figures.footprint.occupancy.into())
    }

    fn vgprs(&self) -> f64 {
        self.ratio(|figures| (figures.footprint.vgprs + figures.footprint.agprs).into())
    }

    fn code(&self) -> f64 {
        self.ratio(|figures| figures.footprint.code_bytes)
    }
}

pub fn print_kernels(rows: &[Row]) {
    println!("Ratios and pairs are rgcn/LLVM.");
    println!(
        "{:>7}{:>7}{:>18}{:>8}{:>9}{:>9}{:>10}{:>7}  kernel",
        "cycles", "instr", "executed", "waves", "VGPRs", "SGPRs", "scratch", "code"
    );
    for row in rows {
        let pair = |figure: fn(&Footprint) -> u32| {
            format!(
                "{}/{}",
                figure(&row.ours.footprint),
                figure(&row.theirs.footprint)
            )
        };
        println!(
            "{:>7.2}{:>7.2}{:>18}{:>8}{:>9}{:>9}{:>10}{:>7.2}  {}",
            row.cycles(),
            row.instructions(),
            format!("{}/{}", row.ours.instructions, row.theirs.instructions),
            pair(|footprint| footprint.occupancy),
            pair(|footprint| footprint.vgprs + footprint.agprs),
            pair(|footprint| footprint.sgprs),
            pair(|footprint| footprint.scratch_bytes),
            row.code(),
            row.name,
        );
    }
}

pub fn print_means(rows: &[Row]) {
    let mut groups = BTreeMap::<&str, Vec<&Row>>::new();
    rows.iter()
        .for_each(|row| groups.entry(&row.group).or_default().push(row));
    println!("\nGeometric means, with the worst kernel in brackets.");
    println!(
        "{:<20}{:>8}{:>15}{:>15}{:>15}{:>7}{:>7}{:>13}",
        "", "kernels", "cycles", "instructions", "occupancy", "VGPRs", "code", "new scratch"
    );
    for (group, rows) in groups {
        let mean = |ratio: fn(&Row) -> f64| {
            (rows.iter().map(|row| ratio(row).ln()).sum::<f64>() / rows.len() as f64).exp()
        };
        let with_worst = |ratio: fn(&Row) -> f64, worse: fn(f64, f64) -> f64| {
            format!(
                "{:.3} ({:.2})",
                mean(ratio),
                rows.iter().map(|row| ratio(row)).fold(f64::NAN, worse)
            )
        };
        let spills = |row: &&&Row| {
            row.ours.footprint.scratch_bytes > 0 && row.theirs.footprint.scratch_bytes == 0
        };
        println!(
            "{group:<20}{:>8}{:>15}{:>15}{:>15}{:>7.2}{:>7.2}{:>13}",
            rows.len(),
            with_worst(Row::cycles, f64::max),
            with_worst(Row::instructions, f64::max),
            with_worst(Row::occupancy, f64::min),
            mean(Row::vgprs),
            mean(Row::code),
            rows.iter().filter(spills).count(),
        );
    }
}

/// Each kernel weighs the same: a count is a share of the instructions that LLVM's code for that
/// kernel runs.
pub fn print_opcodes(rows: &[Row]) {
    const SHOWN: usize = 30;
    let mut shares = BTreeMap::<&str, [f64; 2]>::new();
    for row in rows {
        for (side, figures) in [&row.ours, &row.theirs].into_iter().enumerate() {
            for (opcode, &count) in &figures.opcodes {
                shares.entry(opcode).or_default()[side] +=
                    100.0 * count as f64 / (row.theirs.instructions * rows.len() as u64) as f64;
            }
        }
    }
    let mut shares = Vec::from_iter(shares);
    shares.sort_by(|(_, a), (_, b)| (b[0] - b[1]).abs().total_cmp(&(a[0] - a[1]).abs()));
    println!(
        "\nPer 100 instructions of LLVM's.\n{:<32}{:>8}{:>8}",
        "opcode", "rgcn", "LLVM"
    );
    for (opcode, [ours, theirs]) in shares.into_iter().take(SHOWN) {
        println!("{opcode:<32}{ours:>8.2}{theirs:>8.2}");
    }
}
