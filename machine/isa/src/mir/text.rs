//! The machine IR as text, for people and for tests. Any release may change it.
//!
//! ```text
//! kernel k(%v[0:1]@v[0:1]) group_size:256       ; the inputs, each with its register
//! register %v[4:5]                               ; a run that is named only in parts
//! b0:
//!     %v2 = flat_load_b32 %v[0:1] imm:16 read:global
//!     %s3 = v_cmp_eq_u32 %v2, 0x0
//!     %s6 = fork %s3 order:fixed
//!   lanes stay b1 park b2(%v7 = 0x1)             ; or `lanes to b1`, or `lanes to b1 or b2`
//!   if no_lanes b2 else b1                       ; or `jump b1(%s8 = %s3)`, or `end`
//! ```
//!
//! Virtual dwords have one numbering for all banks. Calls and inline assembly are printed, but
//! cannot be parsed.

mod parse;
mod print;
mod words;

pub use parse::SyntaxError;
