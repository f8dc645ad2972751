//! Words, numbers and expressions, for instructions and for directives.

use std::fmt::Display;

/// Bounds the recursion on parentheses and signs.
const MAX_NESTING: u32 = 64;

/// What is wrong with some text, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    /// In bytes from the start of the statement.
    pub offset: usize,
    pub message: String,
}

impl ParseError {
    pub fn new(offset: usize, message: impl Display) -> ParseError {
        ParseError {
            offset,
            message: message.to_string(),
        }
    }
}

/// The value of an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub number: i64,
    /// Whether it involves no address, so that the size of an instruction may depend on it.
    pub is_fixed: bool,
}

impl Value {
    pub const fn fixed(number: i64) -> Value {
        Value {
            number,
            is_fixed: true,
        }
    }
}

/// Looks a symbol up. It is given with its `@` suffixes, and without quotes.
pub type Symbols<'s> = &'s mut dyn FnMut(&str) -> Option<Value>;

/// The lines of a text without their comments, each with its offset.
pub fn statements(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        let (start, mut in_string) = (at, false);
        let skip_past = |from: usize, end: &str| {
            text[from..]
                .find(end)
                .map_or(text.len(), |found| from + found + end.len())
        };
        let is_mark = |byte: &u8| matches!(byte, b'\n' | b';' | b'/' | b'"' | b'\\');
        while at < bytes.len() {
            at += bytes[at..].iter().take_while(|byte| !is_mark(byte)).count();
            let resume = match bytes[at..] {
                [b'\n', ..] => at + 1,
                [b';', ..] | [b'/', b'/', ..] if !in_string => skip_past(at, "\n"),
                [b'/', b'*', ..] if !in_string => skip_past(at + 2, "*/"),
                [byte, ..] => {
                    in_string ^= byte == b'"';
                    at += 1 + usize::from(in_string && byte == b'\\');
                    continue;
                }
                [] => break,
            };
            return Some((start, &text[start..std::mem::replace(&mut at, resume)]));
        }
        (start < bytes.len()).then(|| (start, &text[start..]))
    })
}

#[inline]
fn after_blanks(text: &str) -> &str {
    match text.as_bytes() {
        [] | [b'!'..=b'~', ..] => text,
        [b' ', b'!'..=b'~', ..] => &text[1..],
        _ => text.trim_start(),
    }
}

/// A place in a statement. It always rests on the start of a token.
pub struct Cursor<'a, 's> {
    text: &'a str,
    rest: &'a str,
    /// The word that `rest` starts with, since every rule asks for it.
    word: &'a str,
    symbols: Symbols<'s>,
    nesting: u32,
}

type Operation = fn(i64, i64) -> Option<i64>;

/// With their precedence, which is that of the GNU assembler and not that of C. Longer spellings
/// come first.
const OPERATORS: [(&str, u8, Operation); 10] = [
    ("<<", 3, |a, b| a.checked_shl(b.try_into().ok()?)),
    (">>", 3, |a, b| {
        (a as u64)
            .checked_shr(b.try_into().ok()?)
            .map(|bits| bits as i64)
    }),
    ("*", 3, |a, b| Some(a.wrapping_mul(b))),
    ("/", 3, i64::checked_div),
    ("%", 3, i64::checked_rem),
    ("|", 2, |a, b| Some(a | b)),
    ("&", 2, |a, b| Some(a & b)),
    ("^", 2, |a, b| Some(a ^ b)),
    ("+", 1, |a, b| Some(a.wrapping_add(b))),
    ("-", 1, |a, b| Some(a.wrapping_sub(b))),
];

impl<'a, 's> Cursor<'a, 's> {
    pub fn new(text: &'a str, symbols: Symbols<'s>) -> Self {
        let mut cursor = Cursor {
            text,
            rest: text,
            word: "",
            symbols,
            nesting: 0,
        };
        cursor.take(0);
        cursor
    }

    pub fn offset(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }

    pub fn error(&self, message: impl Display) -> ParseError {
        ParseError::new(self.offset(), message)
    }

    pub(super) fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = after_blanks(rest);
        let is_part =
            |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
        self.word = &self.rest[..self.rest.bytes().take_while(is_part).count()];
        taken
    }

    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        self.rest.starts_with(token) && !self.take(token.len()).is_empty()
    }

    pub fn expect(&mut self, token: &str) -> Result<(), ParseError> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.error(format_args!("expected `{token}`")))
        }
    }

    pub fn expect_end(&self) -> Result<(), ParseError> {
        if self.rest.is_empty() {
            Ok(())
        } else {
            Err(self.error("expected the end of the statement"))
        }
    }

    /// The letters, digits and other characters of a name or a number that come next, and the text
    /// after them.
    #[inline]
    pub fn peek_word(&self) -> (&'a str, &'a str) {
        (self.word, after_blanks(&self.rest[self.word.len()..]))
    }

    pub fn word(&mut self) -> Option<&'a str> {
        Some(self.take(self.word.len())).filter(|word| !word.is_empty())
    }

    /// Moves past `name(`, if that comes next.
    #[inline]
    pub(super) fn eat_call(&mut self, name: &str) -> bool {
        self.word == name && self.peek_word().1.starts_with('(') && self.eat(name) && self.eat("(")
    }

    /// A string in double quotes, with C's escapes.
    pub fn string(&mut self) -> Result<Vec<u8>, ParseError> {
        let mut rest = self
            .rest
            .strip_prefix('"')
            .ok_or_else(|| self.error("expected a string"))?
            .as_bytes();
        let mut bytes = Vec::new();
        loop {
            let number = |digits: &[u8], radix: u32, most: usize| {
                let digits = digits
                    .iter()
                    .take(most)
                    .map_while(|&digit| char::from(digit).to_digit(radix));
                digits.fold((0, 0), |(value, count): (u8, usize), digit| {
                    (value.wrapping_mul(radix as u8) + digit as u8, count + 1)
                })
            };
            let (byte, length) = match rest {
                [] => return Err(self.error("the string has no end")),
                [b'"', after @ ..] => {
                    self.take(self.rest.len() - after.len());
                    return Ok(bytes);
                }
                [b'\\', b'x', digits @ ..] => {
                    (number(digits, 16, 2).0, 2 + number(digits, 16, 2).1)
                }
                [b'\\', b'0'..=b'7', ..] => {
                    (number(&rest[1..], 8, 3).0, 1 + number(&rest[1..], 8, 3).1)
                }
                [b'\\', letter, ..] => (
                    b"btnfr"
                        .iter()
                        .position(|c| c == letter)
                        .map_or(*letter, |at| b"\x08\t\n\x0c\r"[at]),
                    2,
                ),
                [byte, ..] => (*byte, 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
    }

    /// The name of a symbol, bare or in quotes.
    pub fn name(&mut self) -> Result<String, ParseError> {
        if self.rest.starts_with('"') {
            return self
                .string()
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        }
        self.word()
            .map(String::from)
            .ok_or_else(|| self.error("expected a name"))
    }

    /// A decimal number with a point or an exponent, and perhaps a minus sign.
    pub(super) fn float(&mut self) -> Option<f64> {
        let bytes = self.rest.as_bytes();
        let is_part = |at: &usize| match bytes[*at] {
            b'-' | b'+' => *at == 0 || bytes[at - 1].eq_ignore_ascii_case(&b'e'),
            byte => byte.is_ascii_digit() || matches!(byte, b'.' | b'e' | b'E'),
        };
        let text = &self.rest[..(0..bytes.len()).take_while(is_part).count()];
        let value = text
            .parse()
            .ok()
            .filter(|_| text.contains(['.', 'e', 'E']))?;
        self.take(text.len());
        Some(value)
    }

    /// An expression within a range, that must not depend on an address.
    pub fn integer(&mut self, range: std::ops::RangeInclusive<i64>) -> Result<i64, ParseError> {
        let start = self.offset();
        match self.expression()? {
            Value {
                number,
                is_fixed: true,
            } if range.contains(&number) => Ok(number),
            _ => Err(ParseError::new(
                start,
                format_args!(
                    "expected a constant from {} to {}",
                    range.start(),
                    range.end()
                ),
            )),
        }
    }

    pub fn expression(&mut self) -> Result<Value, ParseError> {
        self.binary(1)
    }

    fn binary(&mut self, weakest: u8) -> Result<Value, ParseError> {
        let mut left = self.term()?;
        while let Some(&(text, precedence, operation)) = OPERATORS
            .iter()
            .find(|(text, ..)| self.rest.starts_with(text))
            && precedence >= weakest
        {
            let start = self.offset();
            self.take(text.len());
            let right = self.binary(precedence + 1)?;
            let is_fixed = left.is_fixed && right.is_fixed;
            // An address has no value yet on an assembler's first pass.
            let number = operation(left.number, right.number).or((!is_fixed).then_some(0));
            left = Value {
                number: number
                    .ok_or_else(|| ParseError::new(start, "the operation has no result"))?,
                is_fixed,
            };
        }
        Ok(left)
    }

    pub(super) fn term(&mut self) -> Result<Value, ParseError> {
        if self.nesting == MAX_NESTING {
            return Err(self.error("the expression is nested too deeply"));
        }
        self.nesting += 1;
        let value = self.unnested_term();
        self.nesting -= 1;
        value
    }

    fn unnested_term(&mut self) -> Result<Value, ParseError> {
        let start = self.offset();
        if self.eat("(") {
            let value = self.expression()?;
            return self.expect(")").map(|()| value);
        }
        if let Some(sign) = ["-", "~", "+"].into_iter().position(|sign| self.eat(sign)) {
            let value = self.term()?;
            return Ok(Value {
                number: [value.number.wrapping_neg(), !value.number, value.number][sign],
                ..value
            });
        }
        if let Some(function) = ["max", "or", "alignto"]
            .into_iter()
            .find(|name| self.eat_call(name))
        {
            return self.function(function);
        }
        if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            let word = self.word().unwrap_or_default();
            let (digits, radix) = match word.as_bytes() {
                [b'0', b'x' | b'X', ..] => (&word[2..], 16),
                [b'0', b'b' | b'B', _, ..] => (&word[2..], 2),
                [b'0', _, ..] => (word, 8),
                _ => (word, 10),
            };
            let number = u64::from_str_radix(digits, radix)
                .map_err(|_| ParseError::new(start, "not a 64-bit integer"))?;
            return Ok(Value::fixed(number as i64));
        }
        let mut name = self
            .name()
            .map_err(|_| ParseError::new(start, "expected an operand"))?;
        while self.eat("@") {
            name.extend(["@", self.word().unwrap_or_default()]);
        }
        (self.symbols)(&name)
            .ok_or_else(|| ParseError::new(start, format_args!("`{name}` is not defined")))
    }

    /// The functions with which LLVM sums up what a kernel's callees need.
    fn function(&mut self, name: &str) -> Result<Value, ParseError> {
        let mut result = self.expression()?;
        while self.eat(",") {
            let next = self.expression()?;
            let number = match name {
                "max" => result.number.max(next.number),
                "or" => result.number | next.number,
                _ => (result.number as u64)
                    .checked_next_multiple_of(next.number as u64)
                    .unwrap_or(0) as i64,
            };
            result = Value {
                number,
                is_fixed: result.is_fixed && next.is_fixed,
            };
        }
        self.expect(")").map(|()| result)
    }
}
