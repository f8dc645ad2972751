//! Tokens, and the small phrases that every part of the grammar uses.

use super::literal::{parse_integer, parse_space, parse_type, unquote};
use super::spelling::is_name_byte;
use crate::{Error, Position, Space, Type};

pub(super) type Parsed<T> = Result<T, Error>;
pub(super) type Few<T> = smallvec::SmallVec<[T; 2]>;

/// A word, a number, a name with its sigil, a string with its quotes, or a mark. A line's end is
/// `"\n"`, and the end of the text is empty.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub position: Position,
}

impl Token<'_> {
    pub fn fail<T>(self, message: impl Into<String>) -> Parsed<T> {
        Err(Error::new(self.position, message))
    }

    #[cold]
    pub fn expected<T>(self, what: &str) -> Parsed<T> {
        self.fail(match self.text {
            "" => format!("expected {what}, found the end of the file"),
            "\n" => format!("expected {what}, found the end of the line"),
            text => format!(
                "expected {what}, found `{}`",
                text.chars().take(40).collect::<String>()
            ),
        })
    }

    pub fn is_word(self) -> bool {
        self.text.bytes().next().is_some_and(is_name_byte)
    }

    pub fn has_sigil(self, sigil: char) -> bool {
        self.text.len() > 1 && self.text.starts_with(sigil)
    }

    pub fn string(self) -> Parsed<String> {
        unquote(self.text).map_or_else(|| self.expected("a string"), Ok)
    }

    /// The name of a function or variable, without its sigil and quotes.
    pub fn symbol(self) -> Parsed<String> {
        let name = match self.text.strip_prefix('@') {
            Some(quoted) if quoted.starts_with('"') => unquote(quoted),
            name => name.filter(|name| !name.is_empty()).map(str::to_owned),
        };
        name.map_or_else(|| self.expected("a name such as `@f`"), Ok)
    }
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    base: usize,
    offset: usize,
    /// Lines do not end within parentheses.
    open_parentheses: usize,
    pub token: Token<'a>,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, base: usize) -> Lexer<'a> {
        let token = Token {
            text: "",
            position: Position::UNKNOWN,
        };
        let mut lexer = Lexer {
            text,
            base,
            offset: 0,
            open_parentheses: 0,
            token,
        };
        lexer.take();
        lexer
    }

    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.offset).copied()
    }

    fn skip_while(&mut self, skips: impl Fn(u8) -> bool) {
        while self.byte().is_some_and(&skips) {
            self.offset += 1;
        }
    }

    fn skip(&mut self, byte: u8) -> bool {
        let found = self.byte() == Some(byte);
        self.offset += usize::from(found);
        found
    }

    /// Gives the current token and moves on.
    pub fn take(&mut self) -> Token<'a> {
        let first = loop {
            match self.byte() {
                Some(b' ' | b'\t' | b'\r') => self.offset += 1,
                Some(b'\n') if self.open_parentheses > 0 => self.offset += 1,
                Some(b';') => self.skip_while(|byte| byte != b'\n'),
                first => break first,
            }
        };
        let start = self.offset;
        self.offset += usize::from(first.is_some());
        match first.unwrap_or(b' ') {
            b'(' => self.open_parentheses += 1,
            b')' => self.open_parentheses = self.open_parentheses.saturating_sub(1),
            b'-' if self.skip(b'>') => {}
            b'-' | b'0'..=b'9' => {
                self.skip_while(|byte| is_name_byte(byte) || byte == b'-' || byte == b'+')
            }
            first @ (b'"' | b'@') if first == b'"' || self.skip(b'"') => {
                self.skip_while(|byte| byte != b'"' && byte != b'\n');
                self.skip(b'"');
            }
            b'%' | b'@' | b'$' | b'_' | b'.' | b'a'..=b'z' | b'A'..=b'Z' => {
                self.skip_while(is_name_byte)
            }
            // The rest of a character beyond ASCII.
            0x80.. => self.skip_while(|byte| byte & 0xc0 == 0x80),
            _ => {}
        }
        let next = Token {
            text: &self.text[start..self.offset],
            position: Position::at(self.base + start),
        };
        std::mem::replace(&mut self.token, next)
    }

    #[inline(always)]
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.token.text == text;
        if found {
            self.take();
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) {
            Ok(())
        } else {
            self.token.expected(&format!("`{text}`"))
        }
    }

    pub fn at_line_end(&self) -> bool {
        matches!(self.token.text, "\n" | "")
    }

    pub fn skip_blank_lines(&mut self) {
        while self.eat("\n") {}
    }

    pub fn end_line(&mut self) -> Parsed<()> {
        if !self.at_line_end() {
            return self.token.expected("the end of the line");
        }
        self.skip_blank_lines();
        Ok(())
    }

    pub fn number<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        let token = self.take();
        let Some(number) = parse_integer(token.text) else {
            return token.expected("an integer");
        };
        T::try_from(number).or_else(|_| token.fail(format!("{number} is out of range")))
    }

    /// `(number)`.
    pub fn argument<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        self.expect("(")?;
        let number = self.number()?;
        self.expect(")").map(|()| number)
    }

    /// `(power of two)`.
    pub fn alignment(&mut self) -> Parsed<u32> {
        let token = self.token;
        let align: u32 = self.argument()?;
        if align.is_power_of_two() {
            Ok(align)
        } else {
            token.fail("an alignment must be a power of two")
        }
    }

    /// The items of a list in parentheses, which may end in a comma.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.eat(")") {
            items.push(item(self)?);
            if !self.eat(",") && self.token.text != ")" {
                return self.token.expected("`,` or `)`");
            }
        }
        Ok(items)
    }

    /// One item or more, with commas between.
    pub fn sequence<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Few<T>> {
        let mut items = Few::new();
        loop {
            items.push(item(self)?);
            if !self.eat(",") {
                return Ok(items);
            }
        }
    }

    pub fn space(&mut self) -> Parsed<Space> {
        let token = self.take();
        parse_space(token.text).map_or_else(|| token.expected("an address space"), Ok)
    }

    pub fn at_type(&self) -> bool {
        self.token.text == "ptr" || parse_type(self.token.text).is_some()
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        let token = self.take();
        if token.text != "ptr" {
            return parse_type(token.text).map_or_else(|| token.expected("a type"), Ok);
        }
        self.expect("<")?;
        let space = self.space()?;
        self.expect(">").map(|()| Type::ptr(space))
    }

    /// `%name: type`.
    pub fn definition(&mut self) -> Parsed<(Token<'a>, Type)> {
        let name = self.take();
        if !name.has_sigil('%') {
            return name.expected("a value's name such as `%x`");
        }
        self.expect(":")?;
        Ok((name, self.ty()?))
    }
}
