//! Splits LLVM text into tokens, on borrowed bytes and without allocating. Lexing never fails: a
//! byte that starts no token becomes [`Token::Invalid`], which no rule of the parser accepts.

use super::runs;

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

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    pub source: &'a [u8],
    pub token: Token,
    /// It means nothing for a [`Token::Mark`].
    pub text: &'a [u8],
    /// Where the token starts.
    pub at: u32,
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

    /// The source from `index` on.
    #[inline(always)]
    fn from(&self, index: usize) -> &'a [u8] {
        self.source.get(index..).unwrap_or_default()
    }

    #[inline(always)]
    fn name_end(&self, index: usize) -> usize {
        index + runs::name(self.from(index))
    }

    /// Goes on at the first token at or after `offset`.
    pub fn resume(&mut self, offset: u32) {
        self.next = offset as usize;
        self.advance();
    }

    /// Makes the strings that follow a string part of it, for as long as they start with `opening`
    /// and have no value.
    pub fn absorb_strings<const N: usize>(&mut self, opening: &[u8; N]) {
        while let [b' ', b'"', rest @ ..] = self.from(self.next)
            && rest.first_chunk() == Some(opening)
            && let len = runs::until(rest, b'"')
            && let [b'"', b' ', b'"' | b'}', ..] = rest[len..]
        {
            self.next += len + 3;
        }
    }

    #[inline(always)]
    fn set(&mut self, token: Token, text: std::ops::Range<usize>, next: usize) {
        self.token = token;
        self.text = self.source.get(text).unwrap_or_default();
        self.next = next;
    }

    #[inline(never)]
    pub fn advance(&mut self) {
        let mut at = self.next;
        self.previous_end = at;
        loop {
            // Most tokens follow one space, so it is skipped without a branch.
            at += usize::from(self.byte(at) == b' ');
            self.at = at as u32;
            return match self.byte(at) {
                b' ' | b'\n' | b'\t' | b'\r' | b';' => {
                    at += runs::blank(self.from(at));
                    continue;
                }
                b'/' if self.byte(at + 1) == b'*' => match runs::quoted_or_comment(self.from(at)) {
                    Some(len) => {
                        at += len;
                        continue;
                    }
                    None => self.set(Token::Invalid, at..at + 2, at + 2),
                },
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' => self.word(at, Token::Word),
                b'%' => self.name(at + 1, Token::Local, Token::LocalNumber),
                mark @ (b',' | b'=' | b'*' | b'(' | b')' | b'[' | b']' | b'<' | b'>' | b'{'
                | b'}' | b'|' | b':') => {
                    self.set(Token::Mark(mark), at..at + 1, at + 1);
                }
                b'0'..=b'9' | b'-' | b'+' => self.number(at),
                b'@' => self.name(at + 1, Token::Global, Token::GlobalNumber),
                b'!' if self.name_end(at + 1) > at + 1 => {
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

    #[inline(always)]
    fn word(&mut self, at: usize, token: Token) {
        let end = self.name_end(at + 1);
        if self.byte(end) == b':' {
            self.set(Token::Label, at..end, end + 1)
        } else {
            self.set(token, at..end, end)
        }
    }

    fn name(&mut self, start: usize, named: Token, numbered: Token) {
        match self.byte(start) {
            b'0'..=b'9' => {
                let end = start + runs::digits(self.from(start));
                self.set(numbered, start..end, end);
            }
            b'"' => self.quoted(start, named),
            _ => {
                let end = self.name_end(start);
                self.set(
                    if end == start { Token::Invalid } else { named },
                    start..end,
                    end,
                );
            }
        }
    }

    fn quoted(&mut self, quote: usize, token: Token) {
        match quote + 1 + runs::until(self.from(quote + 1), b'"') {
            end if end < self.source.len() => self.set(token, quote + 1..end, end + 1),
            _ => self.set(Token::Invalid, quote..quote + 1, quote + 1),
        }
    }

    fn number(&mut self, at: usize) {
        let end = self.name_end(at + 1);
        if self.byte(end) == b':' {
            let is_number = at + runs::digits(self.from(at)) == end;
            return self.set(
                if is_number {
                    Token::LabelNumber
                } else {
                    Token::Label
                },
                at..end,
                end + 1,
            );
        }
        let end = if self.byte(end) == b'+' {
            at + runs::numeral(self.from(at))
        } else {
            end
        };
        self.set(Token::Number, at..end, end);
    }

    /// Skips from the current token, `open`, past the `close` that matches it. Returns `false` if
    /// there is none.
    pub fn skip_group(&mut self, open: u8, close: u8) -> bool {
        self.skip(runs::group(self.from(self.next), open, close))
    }

    /// The same for the braces of a function's body.
    pub fn skip_body(&mut self) -> bool {
        self.skip(runs::body(self.from(self.next)))
    }

    fn skip(&mut self, len: Option<usize>) -> bool {
        len.map(|len| self.resume((self.next + len) as u32))
            .is_some()
    }
}

/// The value of a run of decimal digits, if it fits.
#[inline]
pub(super) fn decimal(digits: &[u8]) -> Option<u64> {
    if digits.is_empty() {
        return None;
    }
    digits.iter().try_fold(0_u64, |value, &digit| {
        let digit = digit.wrapping_sub(b'0');
        if digit > 9 {
            None
        } else {
            value.checked_mul(10)?.checked_add(u64::from(digit))
        }
    })
}

/// A string's bytes with `\\` and `\XX` resolved.
pub(super) fn unescape(text: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    if runs::until(text, b'\\') == text.len() {
        return text.into();
    }
    let hex = |digit: u8| char::from(digit).to_digit(16).unwrap_or(0) as u8;
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text);
    loop {
        let (byte, tail) = match rest {
            [b'\\', b'\\', tail @ ..] => (b'\\', tail),
            [b'\\', high, low, tail @ ..]
                if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() =>
            {
                (hex(*high) << 4 | hex(*low), tail)
            }
            [byte, tail @ ..] => (*byte, tail),
            [] => return bytes.into(),
        };
        bytes.push(byte);
        rest = tail;
    }
}
