//! Finds where runs of bytes end, sixteen bytes at a time. A loop over single bytes would end at a
//! place that the processor cannot predict.

use memchr::{memchr2, memchr3};
use wide::{CmpEq, CmpGt, i8x16};

const WIDTH: usize = 16;

/// Sixteen bytes of text.
#[derive(Clone, Copy)]
pub(super) struct Chunk(i8x16);

impl Chunk {
    #[inline(always)]
    pub fn new(bytes: &[u8; WIDTH]) -> Self {
        Self(bytemuck::pod_read_unaligned(bytes))
    }

    /// The first bytes of `text`, with zeros beyond its end.
    #[inline(always)]
    pub fn padded(text: &[u8]) -> Self {
        text.first_chunk()
            .map_or_else(|| Self::short(text), Self::new)
    }

    #[cold]
    #[inline(never)]
    fn short(text: &[u8]) -> Self {
        let mut bytes = [0; WIDTH];
        bytes[..text.len()].copy_from_slice(text);
        Self::new(&bytes)
    }

    /// The first `len` bytes, as numbers to compare and hash.
    #[inline(always)]
    pub fn head(self, len: usize) -> [u64; 2] {
        static KEPT: [[u8; WIDTH]; 2] = [[0xff; WIDTH], [0; WIDTH]];
        let kept = Self::padded(&KEPT.as_flattened()[WIDTH - len.min(WIDTH)..]);
        bytemuck::cast::<_, [u64; 2]>(self.0 & kept.0).map(u64::from_le)
    }

    /// How many bytes, from the first on, may be part of a name.
    #[inline(always)]
    pub fn name(self) -> usize {
        let letters = Self(self.0 | i8x16::splat(0x20)).within(b'a', b'z');
        // `-`, `.`, `/` and the digits are neighbours.
        leading(
            letters
                | (self.within(b'-', b'9') ^ self.equal(b'/'))
                | self.equal(b'_')
                | self.equal(b'$'),
        )
    }

    /// How many are lower-case letters.
    #[inline(always)]
    pub fn letters(self) -> usize {
        leading(self.within(b'a', b'z'))
    }

    #[inline(always)]
    fn white_space(self) -> usize {
        leading(self.equal(b' ') | self.within(b'\t', b'\n') | self.equal(b'\r'))
    }

    /// How many come before the first `end`.
    #[inline(always)]
    pub fn until(self, end: u8) -> usize {
        (self.equal(end).move_mask() | 1 << WIDTH).trailing_zeros() as usize
    }

    #[inline(always)]
    fn equal(self, byte: u8) -> i8x16 {
        self.0.cmp_eq(i8x16::splat(byte.cast_signed()))
    }

    /// The sum takes `high` to the greatest signed byte, so that one comparison tests both bounds.
    #[inline(always)]
    fn within(self, low: u8, high: u8) -> i8x16 {
        let lift = i8::MAX - high.cast_signed();
        (self.0 + i8x16::splat(lift)).cmp_gt(i8x16::splat(low.cast_signed() + lift - 1))
    }
}

/// How many lanes are set, from the first on.
#[inline(always)]
fn leading(lanes: i8x16) -> usize {
    (lanes.move_mask() + 1).trailing_zeros() as usize
}

/// The length of a run, given its length within any one chunk.
#[inline(always)]
fn run(text: &[u8], within: impl Fn(Chunk) -> usize) -> usize {
    #[cold]
    #[inline(never)]
    fn end(text: &[u8], at: usize, within: impl Fn(Chunk) -> usize) -> usize {
        (at + within(Chunk::padded(&text[at..]))).min(text.len())
    }
    let mut at = 0;
    while let Some(bytes) = text.get(at..).and_then(<[u8]>::first_chunk) {
        match within(Chunk::new(bytes)) {
            WIDTH => at += WIDTH,
            len => return at + len,
        }
    }
    end(text, at, within)
}

/// The length of the name that `text` starts with.
#[inline(always)]
pub(super) fn name(text: &[u8]) -> usize {
    run(text, Chunk::name)
}

/// The length of `text` up to the first `end`, or all of it. For short runs this is quicker than
/// `memchr`.
#[inline(never)]
pub(super) fn until(text: &[u8], end: u8) -> usize {
    run(text, move |chunk| chunk.until(end))
}

const IN_NAME: u8 = 1;
const IN_WORD: u8 = 2;
const MAY_BE_BLANK: u8 = 4;
const MAY_EXTEND_TYPE: u8 = 8;

static CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < classes.len() {
        classes[byte] = match byte as u8 {
            b'a' => IN_NAME | IN_WORD | MAY_EXTEND_TYPE,
            b'*' | b'(' => MAY_EXTEND_TYPE,
            b'b'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'$' | b'-' => {
                IN_NAME | IN_WORD
            }
            b':' => IN_WORD,
            b' ' | b'\n' | b'\t' | b'\r' | b';' | b'/' => MAY_BE_BLANK,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline(always)]
pub(super) fn is_in_name(byte: u8) -> bool {
    CLASSES[usize::from(byte)] & IN_NAME != 0
}

/// Whether the byte after a word or a number makes it a longer one, or a label.
#[inline(always)]
pub(super) fn continues_word(byte: u8) -> bool {
    CLASSES[usize::from(byte)] & IN_WORD != 0
}

/// Whether white space or a comment may start with this byte.
#[inline(always)]
pub(super) fn may_be_blank(byte: u8) -> bool {
    CLASSES[usize::from(byte)] & MAY_BE_BLANK != 0
}

/// Whether this byte ends a word or a number, and starts the next token.
#[inline(always)]
pub(super) fn is_mark(byte: u8) -> bool {
    CLASSES[usize::from(byte)] & (IN_WORD | MAY_BE_BLANK) == 0
}

/// Whether this byte starts a token that cannot be `*`, `addrspace` or a list of parameters.
#[inline(always)]
pub(super) fn follows_type(byte: u8) -> bool {
    CLASSES[usize::from(byte)] & (MAY_EXTEND_TYPE | MAY_BE_BLANK) == 0
}

/// What follows the white space and comments that `text` starts with.
#[inline(always)]
pub(super) fn after_blank(text: &[u8]) -> &[u8] {
    match text.first_chunk() {
        // Statements are indented by two spaces.
        Some(&[b'\n', b' ', b' ', next]) if !may_be_blank(next) => &text[3..],
        _ => after_long_blank(text),
    }
}

#[cold]
#[inline(never)]
fn after_long_blank(mut text: &[u8]) -> &[u8] {
    loop {
        text = &text[run(text, Chunk::white_space)..];
        text = match text {
            [b';', ..] => &text[until(text, b'\n')..],
            [b'/', b'*', ..] => match quoted_or_comment(text) {
                Some(len) => &text[len..],
                None => return text,
            },
            _ => return text,
        };
    }
}

/// How many of four bytes, from the first on, are digits, and their value.
#[inline(always)]
fn four_digits(bytes: [u8; 4]) -> (usize, u32) {
    let digits = u32::from_le_bytes(bytes) ^ 0x3030_3030;
    // A byte above 9 gets or has its top bit. What it carries into the next comes too late to
    // matter.
    let others = (digits.wrapping_add(0x7676_7676) | digits) & 0x8080_8080;
    let len = others.trailing_zeros() / 8;
    // Zeros move in ahead of the digits. Each product then joins neighbours.
    let digits = (u64::from(digits) << (32 - 8 * len)) as u32;
    let twos = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff;
    (len as usize, twos.wrapping_mul(100 << 16 | 1) >> 16)
}

/// The same for eight bytes.
#[inline(always)]
pub(super) fn eight_digits(&[a, b, c, d, e, f, g, h]: &[u8; 8]) -> (usize, u32) {
    match four_digits([a, b, c, d]) {
        (4, high) if e.is_ascii_digit() => {
            let (len, low) = four_digits([e, f, g, h]);
            (4 + len, high * [1, 10, 100, 1000, 10_000][len] + low)
        }
        short => short,
    }
}

/// The length and the value of the digits that `text` starts with, if there are any and they fit.
#[inline]
pub(super) fn number(text: &[u8]) -> Option<(usize, u64)> {
    text.first().filter(|first| first.is_ascii_digit())?;
    let len = digits(text);
    Some((len, super::lexer::decimal(&text[..len])?))
}

/// How many digits `text` starts with.
#[inline(never)]
pub(super) fn digits(text: &[u8]) -> usize {
    run(text, |chunk| leading(chunk.within(b'0', b'9')))
}

/// The length of the literal that `text` starts with, at a digit or a sign.
pub(super) fn numeral(text: &[u8]) -> usize {
    let len = 1 + name(&text[1..]);
    match text[len - 1..] {
        [b'e' | b'E' | b'p' | b'P', b'+', ..] => len + 1 + digits(&text[len + 1..]),
        _ => len,
    }
}

/// The length of the string or comment that `text` starts with, or 1. `None` if it never ends.
fn quoted_or_comment(text: &[u8]) -> Option<usize> {
    match text {
        [b'"', rest @ ..] => Some(until(rest, b'"') + 2).filter(|&len| len <= text.len()),
        [b';', ..] => Some(until(text, b'\n')),
        [b'/', b'*', rest @ ..] => rest
            .windows(2)
            .position(|pair| pair == b"*/")
            .map(|len| len + 4),
        _ => Some(1),
    }
}

/// For the text after an `open` bracket, the length up to and including the `close` that matches
/// it. This looks only at brackets, strings and comments.
pub(super) fn group(text: &[u8], open: u8, close: u8) -> Option<usize> {
    let (mut at, mut depth, mut is_quoted) = (0, 1_usize, false);
    'chunks: while at < text.len() {
        let chunk = Chunk::padded(&text[at..]);
        let quotes = chunk.equal(b'"').move_mask();
        let is_odd = |quotes: i32| quotes.count_ones() % 2 == 1;
        let brackets = chunk.equal(open) | chunk.equal(close);
        let mut marks = (brackets | chunk.equal(b';') | chunk.equal(b'/')).move_mask();
        while marks != 0 {
            let (place, before) = (at + marks.trailing_zeros() as usize, !marks & (marks - 1));
            marks &= marks - 1;
            match text[place] {
                _ if is_quoted != is_odd(quotes & before) => {}
                mark if mark == close && depth == 1 => return Some(place + 1),
                mark if mark == close => depth -= 1,
                mark if mark == open => depth += 1,
                _ => {
                    (at, is_quoted) = (place + quoted_or_comment(&text[place..])?, false);
                    continue 'chunks;
                }
            }
        }
        (at, is_quoted) = (at + WIDTH, is_quoted != is_odd(quotes));
    }
    None
}

/// The same for a function's body, which is long and has few braces.
pub(super) fn body(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 1_usize);
    while depth > 0 {
        let brace = at + memchr2(b'{', b'}', &text[at..])?;
        while let Some(offset) = text
            .get(at..brace)
            .and_then(|before| memchr3(b'"', b';', b'/', before))
        {
            at += offset + quoted_or_comment(&text[at + offset..])?;
        }
        // Otherwise the brace was inside a string or a comment.
        if at <= brace {
            depth = if text[brace] == b'{' {
                depth + 1
            } else {
                depth - 1
            };
            at = brace + 1;
        }
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_end_where_a_plain_loop_ends_them() {
        for (len, end, padding) in
            (0..40).flat_map(|len| (0..=255).map(move |end| (len, end, len % 3 * 9)))
        {
            let text: Vec<u8> = (b'0'..=b'9')
                .rev()
                .cycle()
                .take(len)
                .chain([end])
                .chain(vec![b' '; padding])
                .collect();
            let count = |test: fn(&u8) -> bool| text.iter().copied().take_while(test).count();
            assert_eq!(
                name(&text),
                count(|byte| byte.is_ascii_alphanumeric() || b"_.$-".contains(byte))
            );
            assert_eq!(until(&text, b'"'), count(|&byte| byte != b'"'));
            assert_eq!(is_in_name(end), name(&[end]) == 1);
            let len = count(u8::is_ascii_digit);
            let value = std::str::from_utf8(&text[..len]).unwrap().parse().ok();
            assert_eq!(number(&text), value.map(|value| (len, value)));
            if let Some(bytes) = text.first_chunk() {
                let (len, value) = number(bytes).unwrap_or_default();
                assert_eq!(eight_digits(bytes), (len, value as u32));
            }
        }
    }

    #[test]
    fn brackets_in_strings_and_comments_do_not_count() {
        for inner in [
            "",
            "{}",
            "\"}\"",
            "; } \"\n",
            "/* } ; */",
            "a / b {{ \"{\" }}",
            "\0",
        ] {
            for padding in 0..40 {
                let text = format!("{}{inner}}} }}", " ".repeat(padding));
                let (text, len) = (text.as_bytes(), text.len() - 2);
                assert_eq!([group(text, b'{', b'}'), body(text)], [Some(len); 2]);
                assert!((0..len).all(|end| {
                    group(&text[..end], b'{', b'}')
                        .or(body(&text[..end]))
                        .is_none()
                }));
            }
        }
    }
}
