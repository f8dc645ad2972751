//! A cursor over LLVM text, on borrowed bytes and without allocating.
//!
//! It always stands at the start of a token, or at the end. The grammar mostly knows which token
//! comes next, and asks for that one, so nothing is classified ahead of time. [`Lexer::lexeme`]
//! tells any token apart, and never fails: a byte that starts none is [`Token::Invalid`].

use super::names::Key;
use super::runs::{self, Chunk};
use super::scope::Name;
use rgcn_frontend::syntax::Span;

/// How many bytes must be left for a short token and the start of the next to be read with no
/// further look at the length.
pub(super) const WINDOW: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token {
    /// A keyword or a type such as `i32`.
    Word,
    /// Anything that starts with a digit or a sign.
    Number,
    /// `"..."`
    String,
    /// `%name`, `%"name"` or `%7`.
    Local,
    Global,
    /// `name:`, `"name":` or `7:`.
    Label,
    /// `$name`
    Comdat,
    /// `!name` or `!7`.
    Metadata,
    /// `#7` or `#dbg_value`.
    Hash,
    /// One byte of punctuation.
    Mark(u8),
    Invalid,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Lexeme<'a> {
    pub token: Token,
    /// What it says, without a sigil, quotes or a label's colon.
    pub text: &'a [u8],
    pub spelling: &'a [u8],
}

impl Lexeme<'_> {
    fn is_quoted(&self) -> bool {
        self.spelling.len() > self.text.len() + 1
    }

    /// The value of a number, or of a name that is one.
    pub fn number(&self) -> Option<u64> {
        decimal(self.text).filter(|_| !self.is_quoted())
    }

    /// The bytes that a name stands for.
    pub fn unescaped(&self) -> std::borrow::Cow<'_, [u8]> {
        if self.is_quoted() {
            unescape(self.text)
        } else {
            self.text.into()
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    pub source: &'a [u8],
    /// The end of `source`, from the next token on.
    rest: &'a [u8],
}

impl<'a> Lexer<'a> {
    /// A lexer at the first token at or after `offset`.
    pub fn new(source: &'a [u8], offset: u32) -> Self {
        let rest = runs::after_blank(source.get(offset as usize..).unwrap_or_default());
        Self { source, rest }
    }

    /// Where the next token starts.
    #[inline(always)]
    pub fn at(&self) -> u32 {
        (self.source.len() - self.rest.len()) as u32
    }

    /// The source from the next token on.
    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// The first byte of the next token, or 0 at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.rest.first().copied().unwrap_or(0)
    }

    /// Whether only spaces stand before the next token on its line.
    pub fn starts_line(&self) -> bool {
        let mut before = self.source[..self.at() as usize].iter();
        before.rfind(|byte| !matches!(byte, b' ' | b'\t')) == Some(&b'\n')
    }

    /// Consumes `len` bytes, and the blanks after them.
    #[inline(always)]
    pub fn skip(&mut self, len: usize) {
        self.resume(&self.rest[len..]);
    }

    #[inline(always)]
    fn resume(&mut self, rest: &'a [u8]) {
        self.rest = match rest.first_chunk() {
            Some(&[b' ', next]) if !runs::may_be_blank(next) => &rest[1..],
            Some(&[next, _]) if !runs::may_be_blank(next) => rest,
            _ => runs::after_blank(rest),
        };
    }

    /// The next bytes, unless the source is about to end.
    #[inline(always)]
    pub fn window(&self) -> Option<&'a [u8; WINDOW]> {
        self.rest.first_chunk()
    }

    /// Consumes a byte of punctuation, if it is next.
    #[inline(always)]
    pub fn eat(&mut self, mark: u8) -> bool {
        match self.rest {
            [first, rest @ ..] if *first == mark => self.resume(rest),
            _ => return false,
        }
        true
    }

    /// Consumes tokens that are spelled just so, up to a space, if another follows at once.
    #[inline(always)]
    pub fn eat_spelling<const N: usize>(&mut self, spelling: &[u8; N]) -> bool {
        let is_next = self.rest.len() > N
            && self.rest.starts_with(spelling)
            && !runs::may_be_blank(self.rest[N]);
        if is_next {
            self.rest = &self.rest[N..];
        }
        is_next
    }

    /// Consumes a word, if it is the whole of the next token.
    #[inline(always)]
    pub fn eat_word<const N: usize>(&mut self, word: &[u8; N]) -> bool {
        match self.rest.split_first_chunk() {
            Some((first, rest)) if first == word => self.end_token(rest),
            _ => false,
        }
    }

    /// Consumes `len` bytes, if they are the whole of the word or number that is next.
    #[inline(always)]
    pub fn eat_token(&mut self, len: usize) -> bool {
        self.end_token(&self.rest[len..])
    }

    /// Goes on at `rest`, unless the word or number before it goes on there.
    #[inline(always)]
    fn end_token(&mut self, rest: &'a [u8]) -> bool {
        self.rest = match rest.first_chunk() {
            Some(&[b' ', next]) if !runs::may_be_blank(next) => &rest[1..],
            Some(&[next, _]) if runs::is_mark(next) => rest,
            _ if rest.first().is_some_and(|&next| runs::continues_word(next)) => return false,
            _ => runs::after_blank(rest),
        };
        true
    }

    /// Consumes a type of `len` bytes, if what follows it shows at a glance that it ends there.
    #[inline(always)]
    pub fn eat_type(&mut self, len: usize) -> bool {
        self.rest = match self.rest.get(len..len + 2) {
            Some(&[b' ', next]) if runs::follows_type(next) => &self.rest[len + 1..],
            Some(&[b',' | b')', _]) => &self.rest[len..],
            _ => return false,
        };
        true
    }

    /// The next token if it is a word, or else nothing.
    #[inline(always)]
    pub fn word(&self) -> &'a [u8] {
        if let Some(window) = self.window()
            && let len = Chunk::padded(window).letters()
            && window[len] == b' '
        {
            return &window[..len];
        }
        self.word_with_signs()
    }

    #[inline(never)]
    fn word_with_signs(&self) -> &'a [u8] {
        if !matches!(self.peek(), b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.') {
            return &[];
        }
        match self.rest.split_at(runs::name(self.rest)) {
            (_, [b':', ..]) => &[],
            (word, _) => word,
        }
    }

    /// Consumes a number of up to eight digits, after a sigil of `sigil_len` bytes. It may leave
    /// one that is near the end of the source.
    #[inline(always)]
    pub fn short_number(&mut self, sigil_len: usize) -> Option<u32> {
        let (len, value) = runs::eight_digits(self.window()?[sigil_len..].first_chunk()?);
        (len > 0 && self.eat_token(sigil_len + len)).then_some(value)
    }

    /// Consumes an unsigned decimal number that fits, after a sigil of `sigil_len` bytes.
    #[inline(always)]
    pub fn number(&mut self, sigil_len: usize) -> Option<u64> {
        match self.short_number(sigil_len) {
            Some(value) => Some(value.into()),
            None => self.long_number(sigil_len),
        }
    }

    #[inline(never)]
    fn long_number(&mut self, sigil_len: usize) -> Option<u64> {
        let (len, value) = runs::number(self.rest.get(sigil_len..)?)?;
        self.eat_token(sigil_len + len).then_some(value)
    }

    /// Consumes `%name` or `%7`.
    #[inline(always)]
    pub fn local(&mut self) -> Option<Name> {
        let text = self.rest.strip_prefix(b"%")?;
        if let Some((len, number)) = runs::number(text) {
            self.resume(&text[len..]);
            return Some(Name::Number(number));
        }
        let len = runs::name(text);
        if len == 0 {
            return self.quoted_local();
        }
        let start = self.at() as usize + 1;
        let key = Key::of(text, Span::between(start, start + len));
        self.resume(&text[len..]);
        Some(Name::Text(key))
    }

    #[cold]
    fn quoted_local(&mut self) -> Option<Name> {
        self.take_name(self.sigil_and_name(Token::Local), Token::Local)
    }

    /// Consumes `@name`, `@"name"` or `@7`.
    #[inline(always)]
    pub fn global(&mut self) -> Option<Lexeme<'a>> {
        let lexeme = (self.peek() == b'@').then(|| self.sigil_and_name(Token::Global))?;
        (lexeme.token == Token::Global).then(|| {
            self.skip(lexeme.spelling.len());
            lexeme
        })
    }

    /// Consumes `name:` or `7:`.
    pub fn label(&mut self) -> Option<Name> {
        match runs::number(self.rest) {
            Some((len, number)) if self.rest.get(len) == Some(&b':') => {
                self.skip(len + 1);
                Some(Name::Number(number))
            }
            _ => self.take_name(self.lexeme(), Token::Label),
        }
    }

    #[inline(always)]
    fn take_name(&mut self, lexeme: Lexeme<'a>, token: Token) -> Option<Name> {
        (lexeme.token == token).then(|| {
            self.skip(lexeme.spelling.len());
            Name::Text(self.key(lexeme))
        })
    }

    /// The key under which a table keeps the name in `lexeme`.
    #[inline(always)]
    pub fn key(&self, lexeme: Lexeme<'a>) -> Key {
        let start = lexeme.text.as_ptr().addr() - self.source.as_ptr().addr();
        Key::new(self.source, Span::between(start, start + lexeme.text.len()))
    }

    /// Consumes the next token, whatever it is.
    pub fn take(&mut self) -> Lexeme<'a> {
        let lexeme = self.lexeme();
        self.skip(lexeme.spelling.len());
        lexeme
    }

    /// The next token.
    #[inline(never)]
    pub fn lexeme(&self) -> Lexeme<'a> {
        let plain = |token, len: usize| self.cut(token, 0..len, len);
        let name_or_label = |token, len: usize| match self.rest.get(len) {
            Some(b':') => self.cut(Token::Label, 0..len, len + 1),
            _ => plain(token, len),
        };
        match *self.rest {
            [] => plain(Token::End, 0),
            [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.', ..] => {
                name_or_label(Token::Word, runs::name(self.rest))
            }
            [b'0'..=b'9' | b'-' | b'+', ..] => {
                name_or_label(Token::Number, runs::numeral(self.rest))
            }
            [b'"', ..] => match self.quoted(0, Token::String) {
                Lexeme {
                    token: Token::String,
                    text,
                    ..
                } if self.rest.get(text.len() + 2) == Some(&b':') => {
                    self.cut(Token::Label, 1..text.len() + 1, text.len() + 3)
                }
                string => string,
            },
            [b'%', ..] => self.sigil_and_name(Token::Local),
            [b'@', ..] => self.sigil_and_name(Token::Global),
            [b'#', ..] => self.sigil_and_name(Token::Hash),
            [b'!', next, ..] if runs::is_in_name(next) => self.sigil_and_name(Token::Metadata),
            [b'$', ..] => match name_or_label(Token::Comdat, runs::name(self.rest)) {
                label if label.token == Token::Label => label,
                _ => self.sigil_and_name(Token::Comdat),
            },
            [mark, ..] if b",=*()[]<>{}|:!^".contains(&mark) => plain(Token::Mark(mark), 1),
            _ => plain(Token::Invalid, 1),
        }
    }

    #[inline(always)]
    fn cut(&self, token: Token, text: std::ops::Range<usize>, len: usize) -> Lexeme<'a> {
        Lexeme {
            token,
            text: &self.rest[text],
            spelling: &self.rest[..len],
        }
    }

    #[inline(always)]
    fn sigil_and_name(&self, token: Token) -> Lexeme<'a> {
        let text = &self.rest[1..];
        match runs::name(text) {
            0 if text.starts_with(b"\"") => self.quoted(1, token),
            0 => self.cut(Token::Invalid, 0..1, 1),
            len => self.cut(token, 1..1 + len, 1 + len),
        }
    }

    fn quoted(&self, quote: usize, token: Token) -> Lexeme<'a> {
        match quote + 1 + runs::until(&self.rest[quote + 1..], b'"') {
            end if end < self.rest.len() => self.cut(token, quote + 1..end, end + 1),
            _ => self.cut(Token::Invalid, 0..quote + 1, quote + 1),
        }
    }

    /// Consumes a string, and returns what lies between its quotes.
    #[inline]
    pub fn string(&mut self) -> Option<&'a [u8]> {
        let text = self.rest.strip_prefix(b"\"")?;
        let (string, rest) = text.split_at(runs::until(text, b'"'));
        self.resume(rest.strip_prefix(b"\"")?);
        Some(string)
    }

    /// Consumes the bracket that is next, and all that `inside` measures after it. Returns `false`
    /// if that is nothing.
    #[inline]
    pub fn skip_brackets(&mut self, inside: impl FnOnce(&[u8]) -> Option<usize>) -> bool {
        inside(&self.rest[1..])
            .map(|len| self.skip(1 + len))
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
    if memchr::memchr(b'\\', text).is_none() {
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
