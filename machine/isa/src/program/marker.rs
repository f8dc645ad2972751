//! Places in the code that take no instruction of their own.

use std::fmt;

/// The first four tell the emitter where loads into LDS must have landed. Any LDS access waits for
/// such a load if no marker has announced it. The others are requests to the scheduler, with
/// LLVM's masks of the kinds of instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// The next load into LDS writes the objects with these bits.
    LoadsInto(u8),
    /// All loads into these objects have landed here.
    AwaitObjects(u8),
    /// Closes a batch of loads into [`Marker::ASYNC`].
    Mark,
    /// All batches have landed here, but for this many of the latest.
    AwaitMarks(u16),
    /// Only the kinds in the mask may cross it.
    Barrier(u16),
    /// `size` instructions of these kinds follow the previous group with this `id`.
    Group { mask: u16, size: u16, id: u16 },
    /// One of LLVM's ways to interleave products and memory accesses.
    Strategy(u16),
}

impl Marker {
    /// Stands for the objects of a load that only marks wait for. Fences do not.
    pub const ASYNC: u8 = 1 << 7;

    /// The inverse of printing it.
    pub fn parse(name: &str, mut number: impl FnMut() -> Option<u16>) -> Option<Marker> {
        Some(match name {
            "loads_into" => Marker::LoadsInto(number()?.try_into().ok()?),
            "await_objects" => Marker::AwaitObjects(number()?.try_into().ok()?),
            "mark" => Marker::Mark,
            "await_marks" => Marker::AwaitMarks(number()?),
            "barrier" => Marker::Barrier(number()?),
            "group" => Marker::Group {
                mask: number()?,
                size: number()?,
                id: number()?,
            },
            "strategy" => Marker::Strategy(number()?),
            _ => return None,
        })
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Marker::LoadsInto(objects) => write!(f, "loads_into {objects:#x}"),
            Marker::AwaitObjects(objects) => write!(f, "await_objects {objects:#x}"),
            Marker::Mark => f.write_str("mark"),
            Marker::AwaitMarks(left) => write!(f, "await_marks {left}"),
            Marker::Barrier(mask) => write!(f, "barrier {mask:#x}"),
            Marker::Group { mask, size, id } => write!(f, "group {mask:#x} {size} {id}"),
            Marker::Strategy(number) => write!(f, "strategy {number}"),
        }
    }
}
