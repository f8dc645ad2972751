//! Why a launch stopped.

use std::fmt;
use std::mem::discriminant;

use rgcn_check::hazards::Hazard;
use rgcn_check::waits::MissingWait;

use crate::LoadError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Load(#[from] LoadError),
    /// A runtime would have refused the launch.
    #[error("cannot launch: {0}")]
    Launch(String),
    /// The host named memory that is not there, or asked for some that is taken.
    #[error("{0}")]
    Memory(String),
    /// The kernel broke a rule.
    #[error("{0}")]
    Report(Box<Report>),
}

impl From<Report> for Error {
    fn from(report: Report) -> Error {
        Error::Report(Box::new(report))
    }
}

impl Error {
    /// The rule that the kernel broke, if it ran.
    pub fn fault(&self) -> Option<&Fault> {
        if let Error::Report(report) = self {
            Some(&report.fault)
        } else {
            None
        }
    }
}

/// A fault with its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub fault: Fault,
    /// The function that holds the instruction.
    pub function: String,
    /// The instruction's address in the code object, as a disassembler shows it for a linked one.
    pub address: u64,
    /// Its distance from the start of `function`.
    pub offset: u64,
    pub instruction: String,
    /// Its file, line and column, if the code object has a line table.
    pub source: Option<String>,
    pub group: [u32; 3],
    /// The wave's number in its work-group.
    pub wave: u32,
    /// The first lane at fault, unless the whole wave is.
    pub lane: Option<u32>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report {
            fault,
            function,
            address,
            offset,
            instruction,
            source,
            group: [x, y, z],
            wave,
            lane,
        } = self;
        write!(
            f,
            "{fault}\n  at {function}+{offset:#x} ({address:#x}): {instruction}"
        )?;
        source
            .iter()
            .try_for_each(|source| write!(f, "\n  from {source}"))?;
        write!(f, "\n  in work-group ({x}, {y}, {z}), wave {wave}")?;
        lane.map_or(Ok(()), |lane| write!(f, ", lane {lane}"))
    }
}

/// A rule that a kernel broke. Addresses of instructions are like [`Report::address`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{register} needs a wait on {counter} for the instruction at {producer:#x}")]
    MissingWait {
        register: String,
        counter: &'static str,
        producer: u64,
    },
    #[error(
        "local address {address:#x} needs wave {wave} to wait on vmcnt for the load into LDS at {producer:#x}"
    )]
    LdsLoadInFlight {
        address: u64,
        wave: u32,
        producer: u64,
    },
    #[error("{0}{cause}", cause = .0.cause.map_or(String::new(), |at| format!(" (after the instruction at {at:#x})")))]
    Hazard(Hazard),
    #[error("an undefined value {0}")]
    Undefined(Use),
    #[error("the scalar cache may not see the earlier store to {address:#x}")]
    StaleScalarLoad { address: u64 },
    #[error("the store to {address:#x} may overtake the scalar load at {load:#x}")]
    StoreOvertakesScalarLoad { address: u64, load: u64 },
    #[error("{register} is beyond the {limit} registers that the descriptor allows")]
    RegisterLimit { register: String, limit: u32 },
    #[error("{bytes} bytes at {address:#x} are outside {space} memory{detail}")]
    OutOfBounds {
        space: Space,
        address: u64,
        bytes: u32,
        detail: String,
    },
    #[error("store to read-only memory at {address:#x}")]
    ReadOnly { address: u64 },
    #[error("{space} address {address:#x} is not a multiple of {alignment}")]
    Misaligned {
        space: Space,
        address: u64,
        alignment: u32,
    },
    /// The instruction cannot be decoded, or it would not do what it says on this target in this
    /// state.
    #[error("{0}")]
    Illegal(String),
    #[error("the simulator does not model {0}")]
    Unsupported(String),
    #[error(
        "a race: another wave has {earlier} local address {address:#x}, and no barrier lies between"
    )]
    LdsRace { address: u64, earlier: &'static str },
    #[error("a race: another work-group has {earlier} {place}, and nothing orders the two")]
    GlobalRace {
        place: String,
        earlier: &'static str,
    },
    #[error("only some waves of the work-group reach this barrier")]
    PartialBarrier,
    #[error("the kernel trapped with code {0}")]
    Trap(u16),
    #[error("deadlock: the waves repeat themselves and no memory changes")]
    Deadlock,
    #[error("the limit of {0} instructions is reached")]
    StepLimit(u64),
}

/// What an undefined value must not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Address,
    /// A branch, or which lanes are active.
    Branch,
    /// A store to global memory.
    Store,
    /// The MODE register, or the number of a register.
    Control,
}

impl fmt::Display for Use {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Use::Address => "decides an address",
            Use::Branch => "decides a branch or the EXEC mask",
            Use::Store => "is stored to global memory",
            Use::Control => "sets a mode or selects a register",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Local,
    Private,
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Space::Global => "global",
            Space::Local => "local",
            Space::Private => "private",
        })
    }
}

/// A fault that does not stop the launch, on its way to becoming a [`Report`].
pub(crate) struct Warning {
    pub fault: Fault,
    pub address: u64,
    pub wave: u32,
}

impl Warning {
    /// Adds itself, unless there is one of its kind.
    #[cold]
    pub fn add_to(self, warnings: &mut Vec<Warning>) {
        if !warnings
            .iter()
            .any(|earlier| earlier.fault.is_like(&self.fault))
        {
            warnings.push(self);
        }
    }
}

impl Fault {
    pub(crate) fn is_like(&self, other: &Fault) -> bool {
        match (self, other) {
            (Fault::Hazard(own), Fault::Hazard(other)) => own.rule == other.rule,
            _ => discriminant(self) == discriminant(other),
        }
    }
}

/// A fault on its way to becoming a [`Report`]. It is boxed so that success is cheap to return.
#[derive(Debug)]
pub(crate) struct Stop(pub Box<(Fault, Option<u32>)>);

pub(crate) type Outcome<T = ()> = Result<T, Stop>;

impl Stop {
    #[cold]
    pub fn in_lane(fault: Fault, lane: usize) -> Stop {
        Stop(Box::new((fault, Some(lane as u32))))
    }
}

impl From<Fault> for Stop {
    #[cold]
    fn from(fault: Fault) -> Stop {
        Stop(Box::new((fault, None)))
    }
}

impl From<Box<MissingWait>> for Fault {
    fn from(missing: Box<MissingWait>) -> Fault {
        Fault::MissingWait {
            register: missing.needed,
            counter: missing.counter,
            producer: missing.producer,
        }
    }
}
