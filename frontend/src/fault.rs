//! The error that travels inside the reader, before it is given a line and column.

/// What is wrong, and at which byte of the input. Boxed, so that results stay in registers.
#[derive(Debug)]
pub struct Fault(pub Box<(u32, String)>);

pub type Result<T> = std::result::Result<T, Fault>;

impl Fault {
    #[cold]
    #[inline(never)]
    pub fn new(at: u32, message: std::fmt::Arguments<'_>) -> Self {
        Self(Box::new((at, message.to_string())))
    }
}

/// Builds a [`Fault`] at a byte offset from a format string.
#[macro_export]
macro_rules! fault_at {
    ($at:expr, $($message:tt)*) => { $crate::fault::Fault::new($at, format_args!($($message)*)) };
}

/// Returns a [`Fault`] from the enclosing function.
#[macro_export]
macro_rules! bail_at {
    ($($arguments:tt)*) => { return Err($crate::fault::fault!($($arguments)*)) };
}

pub use {bail_at as bail, fault_at as fault};

/// Input bytes as a message shows them: lossily decoded, escaped, and cut short.
pub fn shown(bytes: &[u8]) -> String {
    const LONGEST: usize = 120;
    let mut text = String::new();
    for c in String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST)]).chars() {
        if c.is_control() {
            text.extend(c.escape_default())
        } else {
            text.push(c)
        }
    }
    if bytes.len() > LONGEST {
        text.push_str("...");
    }
    text
}
