//! The host's side of buffered `printf`: the buffer that a launch gets, and the text that its
//! records stand for.
//!
//! The buffer opens with the bytes used and its size. OpenCL's records name a format by its number,
//! and the metadata gives the size of each argument. HIP's name it by a hash or spell it out, and
//! have eight bytes for each argument.

mod format;

use crate::CodeObject;
use format::{Conversion, Piece};

const HEADER_BYTES: usize = 8;
/// How the metadata of HIP's formats starts.
const HASHED: &str = "0:0:";

pub(crate) fn empty_buffer(bytes: u32) -> Vec<u8> {
    let mut buffer = vec![0; (bytes as usize).max(HEADER_BYTES)];
    buffer[4..HEADER_BYTES].copy_from_slice(&bytes.to_le_bytes());
    buffer
}

/// The text of a buffer's records, up to the first that is cut short or names no format.
pub(crate) fn text(object: &CodeObject, buffer: &[u8]) -> Vec<u8> {
    let listed = object
        .metadata
        .as_ref()
        .and_then(|note| note.get("amdhsa.printf")?.as_array());
    let formats: Vec<&str> = listed
        .unwrap_or_default()
        .iter()
        .filter_map(|format| format.as_str())
        .collect();
    let used = Bytes(buffer).number(4).unwrap_or(0) as usize;
    let mut records = Bytes(
        buffer
            .get(HEADER_BYTES..HEADER_BYTES + used)
            .unwrap_or_default(),
    );
    let print = if formats.iter().any(|format| format.starts_with(HASHED)) {
        hip_record
    } else {
        opencl_record
    };
    let mut out = Vec::new();
    while print(&mut records, &formats, &mut out).is_some() {}
    out
}

struct Bytes<'a>(&'a [u8]);

impl<'a> Bytes<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.0.split_at_checked(count)?;
        self.0 = rest;
        Some(taken)
    }

    fn number(&mut self, count: usize) -> Option<u64> {
        self.take(count).map(format::little_endian)
    }

    /// A string with its terminator and the padding up to eight bytes.
    fn padded_string(&mut self) -> Option<&'a [u8]> {
        let length = self.0.iter().position(|&byte| byte == 0)?;
        self.take((length + 1).next_multiple_of(8))
    }

    /// The same, without those.
    fn string(&mut self) -> Option<&'a [u8]> {
        self.padded_string()?.split(|&byte| byte == 0).next()
    }
}

fn print_pieces<'a>(
    format: &[u8],
    out: &mut Vec<u8>,
    mut argument: impl FnMut(Option<&Conversion>) -> Option<&'a [u8]>,
) {
    for piece in format::pieces(format) {
        match piece {
            Piece::Text(text) => out.extend_from_slice(text),
            Piece::Conversion(mut conversion) => {
                conversion
                    .read_stars(|| argument(None).map(|bytes| format::little_endian(bytes) as i32));
                // Like the runtime, this prints nothing for an argument that is missing.
                argument(Some(&conversion))
                    .into_iter()
                    .for_each(|bytes| conversion.print(bytes, out));
            }
        }
    }
}

fn opencl_record(records: &mut Bytes, formats: &[&str], out: &mut Vec<u8>) -> Option<()> {
    let prefix = format!("{}:", records.number(4)?);
    let (count, rest) = formats
        .iter()
        .find_map(|format| format.strip_prefix(&prefix))?
        .split_once(':')?;
    let count: usize = count.parse().ok()?;
    let mut fields = rest.splitn(count.checked_add(1)?, ':');
    let arguments: Vec<&[u8]> = fields
        .by_ref()
        .take(count)
        .map(|size| records.take(size.parse().ok()?))
        .collect::<Option<_>>()?;
    let escapes = [
        ("\\a", "\x07"),
        ("\\b", "\x08"),
        ("\\f", "\x0c"),
        ("\\n", "\n"),
        ("\\r", "\r"),
        ("\\v", "\x0b"),
        ("\\72", ":"),
    ];
    let format = escapes
        .iter()
        .fold(fields.next()?.to_owned(), |text, (escape, letter)| {
            text.replace(escape, letter)
        });
    let mut arguments = arguments.into_iter();
    print_pieces(format.as_bytes(), out, |_| arguments.next());
    Some(())
}

fn hip_record(records: &mut Bytes, formats: &[&str], out: &mut Vec<u8>) -> Option<()> {
    const IS_HASHED: u64 = 2;
    let control = records.number(4)?;
    let mut record = Bytes(records.take((control as usize >> 2).checked_sub(4)?)?);
    let format = if control & IS_HASHED != 0 {
        let prefix = format!("{HASHED}{:x},", record.number(8)?);
        formats
            .iter()
            .find_map(|format| format.strip_prefix(&prefix))?
            .as_bytes()
    } else {
        record.string()?
    };
    print_slots(format, record, out);
    Some(())
}

/// Prints what a hostcall has sent: a word that chooses between standard output and standard error,
/// which are one here, the format and the arguments.
pub(crate) fn message(bytes: &[u8], out: &mut Vec<u8>) {
    let mut message = Bytes(bytes.get(8..).unwrap_or_default());
    if let Some(format) = message.string() {
        print_slots(format, message, out);
    }
}

fn print_slots(format: &[u8], mut slots: Bytes, out: &mut Vec<u8>) {
    print_pieces(format, out, |conversion| {
        match conversion.map(|conversion| conversion.letter) {
            Some(b's') => slots.padded_string(),
            _ => slots.take(8),
        }
    });
}
