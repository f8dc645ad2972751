//! Splits LLVM text into tokens, on borrowed bytes and without allocating. Lexing never fails: a byte that
//! starts no token becomes [`Token::Invalid`], which no rule of the parser accepts.

use memchr::{memchr, memchr2, memchr3};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token {
    /// A keyword or a type such as `i32`.
    Word,
    /// Anything that starts with a digit or a sign.
    Number,
    /// `"..."`; the text is what lies between the quotes.
    String,
    /// `%name` or `%"name"`; like all names, its text has no sigil or quotes.
    Local,
    /// `%7`.
    LocalNumber,
    Global,
    GlobalNumber,
    /// `name:` or `"name":`.
    Label,
    LabelNumber,
    /// `$name`.
    Comdat,
    /// `!name`.
    Metadata,
    /// `!7`.
    MetadataNumber,
    /// `#7` or `#dbg_value`.
    Hash,
    /// One byte of punctuation.
    Mark(u8),
    Invalid,
    End,
}

pub(super) const NO_VALUE: u64 = u64::MAX;

/// Whether each byte may be part of a name.
static IN_NAME: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = (byte as u8).is_ascii_alphanumeric() || matches!(byte as u8, b'_' | b'.' | b'$' | b'-');
        byte += 1;
    }
    table
};

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    pub source: &'a [u8],
    pub token: Token,
    /// It means nothing for a [`Token::Mark`].
    pub text: &'a [u8],
    /// Where the token starts.
    pub at: u32,
    /// The value of a numbered name, a numbered label or a number that is a few plain digits, and else [`NO_VALUE`].
    pub value: u64,
    /// Where the previous token ends.
    previous_end: usize,
    next: usize,
}

impl<'a> Lexer<'a> {
    /// A lexer on the first token at or after `offset`.
    pub fn new(source: &'a [u8], offset: usize) -> Self {
        let mut lexer = Self {
            source,
            token: Token::End,
            text: &[],
            at: 0,
            value: NO_VALUE,
            previous_end: offset,
            next: offset,
        };
        lexer.advance();
        lexer
    }

    /// The token as it is written.
    pub fn spelling(&self) -> &'a [u8] {
        &self.source[self.at as usize..self.next]
    }

    /// Whether a line ends between the previous token and this one.
    pub fn starts_line(&self) -> bool {
        self.source[self.previous_end..self.at as usize].contains(&b'\n')
    }

    /// Gives all but the first `len` bytes of a word back to the input.
    pub fn shorten(&mut self, len: usize) {
        (self.text, self.next) = (&self.text[..len], self.at as usize + len);
    }

    /// The byte just after the token.
    pub fn following(&self) -> u8 {
        self.byte(self.next)
    }

    #[inline(always)]
    fn byte(&self, index: usize) -> u8 {
        self.source.get(index).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn name_end(&self, mut index: usize) -> usize {
        while let Some(&chunk) = self.source.get(index..).and_then(<[u8]>::first_chunk) {
            let run = common_name_bytes(u64::from_le_bytes(chunk));
            index += run;
            if run < 8 {
                break;
            }
        }
        while IN_NAME[usize::from(self.byte(index))] {
            index += 1;
        }
        index
    }

    /// The end of a run of digits, and its value.
    #[inline(always)]
    fn digits(&self, start: usize) -> (usize, u64) {
        const MOST_DIGITS: usize = 18;
        let (mut end, mut value) = (start, 0_u64);
        while let digit @ 0..=9 = self.byte(end).wrapping_sub(b'0') {
            (end, value) = (end + 1, value.wrapping_mul(10).wrapping_add(digit.into()));
        }
        (end, if (1..=MOST_DIGITS).contains(&(end - start)) { value } else { NO_VALUE })
    }

    /// The bytes after the token.
    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        self.source.get(self.next..).unwrap_or_default()
    }

    /// Makes `text` part of the token if it follows at once. This and the next method let the parser take the
    /// phrases that LLVM prints most often in one step; any other spacing goes token by token.
    #[inline(always)]
    pub fn absorb<const N: usize>(&mut self, text: &[u8; N]) -> bool {
        let found = self.rest().first_chunk() == Some(text);
        self.next += if found { N } else { 0 };
        found
    }

    /// The same for `before`, a number and `after`.
    #[inline(always)]
    pub fn absorb_number<const N: usize, const M: usize>(
        &mut self,
        before: &[u8; N],
        after: &[u8; M],
    ) -> Option<u64> {
        if self.rest().first_chunk() != Some(before) {
            return None;
        }
        let (end, value) = self.digits(self.next + N);
        let ends = if M == 0 {
            !IN_NAME[usize::from(self.byte(end))]
        } else {
            self.source.get(end..)?.first_chunk() == Some(after)
        };
        (ends && value != NO_VALUE).then(|| {
            self.next = end + M;
            value
        })
    }

    #[inline(always)]
    fn set(&mut self, token: Token, text: std::ops::Range<usize>, next: usize) {
        self.token = token;
        self.text = self.source.get(text).unwrap_or_default();
        self.next = next;
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        let at = self.next;
        self.previous_end = at;
        if self.byte(at) == b',' {
            (self.token, self.at, self.next) = (Token::Mark(b','), at as u32, at + 1);
        } else {
            self.scan(at);
        }
    }

    fn scan(&mut self, mut at: usize) {
        loop {
            // Most tokens follow one space, so it is skipped without a branch.
            at += usize::from(self.byte(at) == b' ');
            self.at = at as u32;
            return match self.byte(at) {
                b' ' | b'\n' | b'\t' | b'\r' => {
                    let spaces = self.source[at + 1..].first_chunk().map_or(0, |&bytes| {
                        (u64::from_le_bytes(bytes) ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() / 8
                    });
                    at += 1 + spaces as usize;
                    continue;
                }
                b';' => {
                    at = find(self.source, at, b'\n');
                    continue;
                }
                b'/' if self.byte(at + 1) == b'*' => match self.block_comment_end(at) {
                    Some(end) => {
                        at = end;
                        continue;
                    }
                    None => self.set(Token::Invalid, at..at + 2, at + 2),
                },
                b'i' if matches!(self.source[at..].first_chunk(), Some(b"i32 " | b"i64 ")) => {
                    self.set(Token::Word, at..at + 3, at + 3)
                }
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' => self.word(at, Token::Word),
                b'%' => self.name(at + 1, Token::Local, Token::LocalNumber),
                mark @ (b',' | b'=' | b'*' | b'(' | b')' | b'[' | b']' | b'<' | b'>' | b'{' | b'}' | b'|'
                | b':') => {
                    self.set(Token::Mark(mark), at..at + 1, at + 1);
                }
                b'0'..=b'9' | b'-' | b'+' => self.number(at),
                b'@' => self.name(at + 1, Token::Global, Token::GlobalNumber),
                b'!' if IN_NAME[usize::from(self.byte(at + 1))] => {
                    self.name(at + 1, Token::Metadata, Token::MetadataNumber);
                }
                mark @ (b'!' | b'^') => self.set(Token::Mark(mark), at..at + 1, at + 1),
                b'#' => self.name(at + 1, Token::Hash, Token::Hash),
                b'$' if self.byte(self.name_end(at)) == b':' => self.word(at, Token::Word),
                b'$' => self.name(at + 1, Token::Comdat, Token::Comdat),
                b'"' => {
                    self.quoted(at, Token::String);
                    if self.token == Token::String && self.following() == b':' {
                        (self.token, self.next) = (Token::Label, self.next + 1);
                    }
                }
                _ if at >= self.source.len() => self.set(Token::End, at..at, at),
                _ => self.set(Token::Invalid, at..at + 1, at + 1),
            };
        }
    }

    #[cold]
    fn block_comment_end(&self, at: usize) -> Option<usize> {
        self.source[at + 2..].windows(2).position(|pair| pair == b"*/").map(|offset| at + offset + 4)
    }

    #[inline(always)]
    fn word(&mut self, at: usize, token: Token) {
        let end = self.name_end(at + 1);
        if self.byte(end) == b':' {
            self.set(Token::Label, at..end, end + 1)
        } else {
            self.set(token, at..end, end)
        }
    }

    #[inline(always)]
    fn name(&mut self, start: usize, named: Token, numbered: Token) {
        match self.byte(start) {
            b'0'..=b'9' => {
                let end;
                (end, self.value) = self.digits(start);
                self.set(numbered, start..end, end);
            }
            b'"' => self.quoted(start, named),
            _ => {
                let end = self.name_end(start);
                self.set(if end == start { Token::Invalid } else { named }, start..end, end);
            }
        }
    }

    fn quoted(&mut self, quote: usize, token: Token) {
        match find(self.source, quote + 1, b'"') {
            end if end < self.source.len() => self.set(token, quote + 1..end, end + 1),
            _ => self.set(Token::Invalid, quote..quote + 1, quote + 1),
        }
    }

    #[inline(always)]
    fn number(&mut self, at: usize) {
        let (digits_end, value) = self.digits(at);
        let mut end = if value != NO_VALUE && !IN_NAME[usize::from(self.byte(digits_end))] {
            digits_end
        } else {
            self.name_end(at + 1)
        };
        self.value = if end == digits_end { value } else { NO_VALUE };
        match self.byte(end) {
            b':' => {
                let token = if digits_end == end { Token::LabelNumber } else { Token::Label };
                return self.set(token, at..end, end + 1);
            }
            b'+' if matches!(self.byte(end - 1), b'e' | b'E' | b'p' | b'P') => end = self.digits(end + 1).0,
            _ => {}
        }
        self.set(Token::Number, at..end, end);
    }

    /// Skips from the current token, `open`, past the `close` that matches it, looking only at brackets,
    /// strings and comments. Returns `false` if there is none.
    pub fn skip_group(&mut self, open: u8, close: u8) -> bool {
        let Some(end) = self.group_end(open, close) else { return false };
        self.next = end;
        self.advance();
        true
    }

    fn group_end(&self, open: u8, close: u8) -> Option<usize> {
        let (source, mut at, mut depth) = (self.source, self.next, 1_usize);
        while depth > 0 {
            let bracket = at + memchr2(open, close, source.get(at..)?)?;
            while let Some(offset) =
                source.get(at..bracket).and_then(|before| memchr3(b'"', b';', b'/', before))
            {
                at += offset;
                at = match source[at] {
                    b'"' => find(source, at + 1, b'"') + 1,
                    b';' => find(source, at, b'\n'),
                    _ if self.byte(at + 1) == b'*' => self.block_comment_end(at)?,
                    _ => at + 1,
                };
            }
            // Otherwise the bracket was inside a string or a comment.
            if at <= bracket {
                depth = if source[bracket] == open { depth + 1 } else { depth - 1 };
                at = bracket + 1;
            }
        }
        Some(at)
    }
}

/// The first index of `wanted` from `start` on, or else the length.
#[inline]
fn find(bytes: &[u8], start: usize, wanted: u8) -> usize {
    bytes.get(start..).and_then(|rest| memchr(wanted, rest)).map_or(bytes.len(), |offset| start + offset)
}

/// How many of eight bytes, from the lowest, are letters, digits, `_`, `.` or `-`. It has no branch, because a
/// loop over a name's bytes ends at a place that the processor cannot predict.
#[inline(always)]
fn common_name_bytes(bytes: u64) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    // Adding to a byte below 128 carries into its top bit, and no further, exactly if it reaches a bound.
    let within = |bytes: u64, low: u8, high: u8| {
        (bytes + ONES * u64::from(0x80 - low)) ^ (bytes + ONES * u64::from(0x7f - high))
    };
    let ascii = bytes & (ONES * 0x7f);
    let letters = within(ascii | (ONES * 0x20), b'a', b'z');
    let wanted = letters | within(ascii, b'0', b'9') | within(ascii, b'-', b'.') | within(ascii, b'_', b'_');
    ((!wanted | bytes) & (ONES * 0x80)).trailing_zeros() as usize / 8
}

/// The value of a run of decimal digits, if it fits.
#[inline]
pub(super) fn decimal(digits: &[u8]) -> Option<u64> {
    if digits.is_empty() {
        return None;
    }
    digits.iter().try_fold(0_u64, |value, &digit| {
        let digit = digit.wrapping_sub(b'0');
        if digit > 9 { None } else { value.checked_mul(10)?.checked_add(u64::from(digit)) }
    })
}

/// A string's bytes with `\\` and `\XX` resolved.
pub(super) fn unescape(text: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    if !text.contains(&b'\\') {
        return text.into();
    }
    let hex = |digit: u8| char::from(digit).to_digit(16).unwrap_or(0) as u8;
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text);
    loop {
        let (byte, tail) = match rest {
            [b'\\', b'\\', tail @ ..] => (b'\\', tail),
            [b'\\', high, low, tail @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (hex(*high) << 4 | hex(*low), tail)
            }
            [byte, tail @ ..] => (*byte, tail),
            [] => return bytes.into(),
        };
        bytes.push(byte);
        rest = tail;
    }
}
