//! What a launch did, or why it stopped.

use rgcn_sim::{Fault, Space};
use std::fmt;

/// Why the simulator cannot go on. `Debug` prints the same text as `Display`, so that a test that
/// fails can be read.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are no code object that the simulator can load.
    Load(String),
    /// A runtime would have refused the launch.
    Launch(String),
    /// The host named memory that is not there, or asked for some that it cannot have.
    Memory(String),
    /// The kernel broke a rule. Memory is as the kernel left it.
    Report(Report),
}

impl Error {
    pub(super) fn of(error: rgcn_sim::Error) -> Error {
        match error {
            rgcn_sim::Error::Load(error) => Error::Load(error.to_string()),
            rgcn_sim::Error::Launch(why) => Error::Launch(why),
            rgcn_sim::Error::Memory(why) => Error::Memory(why),
            rgcn_sim::Error::Report(report) => Error::Report(Report(report)),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Load(why) | Error::Memory(why) => f.write_str(why),
            Error::Launch(why) => write!(f, "cannot launch: {why}"),
            Error::Report(report) => report.fmt(f),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// A rule that a kernel broke. It prints with the instruction, the work-group, the wave and the
/// lane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report(Box<rgcn_sim::Report>);

/// What a [`Report`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReportKind {
    /// An access outside every buffer.
    OutsideBuffers {
        /// The first address of the access.
        address: u64,
    },
    /// An access outside the work-group's LDS or the work-item's scratch, one that is misaligned,
    /// or a store to read-only memory.
    Access,
    /// An undefined value decides an address or a branch, or is stored to global memory.
    Undefined,
    /// Nothing orders two accesses to the same memory.
    Race,
    /// Only some waves of a work-group reach a barrier.
    PartialBarrier,
    /// The kernel trapped.
    Trap,
    /// The waves are in a deadlock, or have reached the step limit.
    Hang,
    /// The machine code is at fault: it lacks a wait, meets a hazard, or is illegal.
    MachineCode,
    /// The simulator does not model what the kernel does.
    Unsupported,
}

impl Report {
    /// What it is about.
    pub fn kind(&self) -> ReportKind {
        match self.0.fault {
            Fault::OutOfBounds {
                space: Space::Global,
                address,
                ..
            } => ReportKind::OutsideBuffers { address },
            Fault::OutOfBounds { .. } | Fault::ReadOnly { .. } | Fault::Misaligned { .. } => {
                ReportKind::Access
            }
            Fault::Undefined(_) => ReportKind::Undefined,
            Fault::LdsRace { .. }
            | Fault::GlobalRace { .. }
            | Fault::StaleScalarLoad { .. }
            | Fault::StoreOvertakesScalarLoad { .. } => ReportKind::Race,
            Fault::PartialBarrier => ReportKind::PartialBarrier,
            Fault::Trap(_) => ReportKind::Trap,
            Fault::Deadlock | Fault::StepLimit(_) => ReportKind::Hang,
            Fault::MissingWait { .. }
            | Fault::LdsLoadInFlight { .. }
            | Fault::Hazard(_)
            | Fault::RegisterLimit { .. }
            | Fault::Illegal(_) => ReportKind::MachineCode,
            Fault::Unsupported(_) => ReportKind::Unsupported,
        }
    }

    /// The place in the source, as `file:line` or `file:line:column`, if the code object has a line
    /// table.
    pub fn source(&self) -> Option<&str> {
        self.0.source.as_deref()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a launch did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// How many waves ran.
    pub waves: u64,
    /// An instruction counts once for each wave that executes it.
    pub instructions: u64,
    /// With [`estimate_cycles`](super::Dispatch::estimate_cycles), the time that one full SIMD
    /// would take for all waves. It is for comparing two compilations, and predicts no time.
    pub cycles: u64,
    /// With [`allow_warnings`](super::Dispatch::allow_warnings), the first warning of each kind.
    pub warnings: Vec<Report>,
}

impl Statistics {
    pub(super) fn of(statistics: rgcn_sim::Statistics) -> Statistics {
        let warnings = statistics.warnings.into_iter();
        Statistics {
            waves: statistics.waves,
            instructions: statistics.instructions,
            cycles: statistics.cycles,
            warnings: warnings.map(Box::new).map(Report).collect(),
        }
    }
}
