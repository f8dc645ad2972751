//! The source lines that `!dbg` names. This is a second look at a function, taken only when lines
//! are wanted.

use super::Parser;
use super::lexer::{Lexer, Token, unescape};
use rgcn_frontend::syntax::{Body, SourceLine, Span};

/// How many tokens of a debug node are searched for a field.
const MAX_NODE_TOKENS: usize = 200;

impl<'a> Parser<'a> {
    /// Debug information that is not understood gives no line, and is never an error.
    pub(super) fn read_lines(&self, body: &mut Body) {
        // Neighbours mostly share their scope, and so the text of its file.
        let mut last_scope = None;
        let mut last_line: Option<(u32, SourceLine)> = None;
        for index in 0..body.insts.len() {
            let (at, end) = (
                body.insts[index].at,
                body.insts.get(index + 1).map_or(u32::MAX, |next| next.at),
            );
            let line = self.location(at, end).and_then(|location| {
                if let Some((_, line)) = last_line.filter(|&(known, _)| known == location) {
                    return Some(SourceLine { at, ..line });
                }
                let number = |name| {
                    self.field(location, name)
                        .and_then(|lexer| u32::try_from(lexer.lexeme().number()?).ok())
                };
                let scope = self.node(self.field(location, b"scope")?)?;
                let [directory, file] = match last_scope {
                    Some((known, names)) if known == scope => names,
                    _ => {
                        last_scope
                            .insert((scope, self.file_of(scope, &mut body.strings)?))
                            .1
                    }
                };
                let line = SourceLine {
                    at,
                    directory,
                    file,
                    line: number(b"line")?,
                    column: number(b"column").unwrap_or(0),
                };
                Some(last_line.insert((location, line)).1)
            });
            body.lines.extend(line);
        }
    }

    /// The node of the `!dbg` between two offsets, or before the end of the line.
    fn location(&self, start: u32, end: u32) -> Option<u32> {
        let source = self.lexer.source;
        let rest = &source[start as usize..];
        let end = match end {
            u32::MAX => memchr::memchr(b'\n', rest).map_or(end, |length| start + length as u32),
            _ => end,
        };
        // No token before the first `!` counts, unless a string or a comment hides that.
        let text = rest
            .get(..end.saturating_sub(start) as usize)
            .unwrap_or(rest);
        let first = memchr::memchr3(b'!', b'"', b';', text)?;
        let skipped = if text[first] == b'!' { first as u32 } else { 0 };
        let mut lexer = Lexer::new(source, start + skipped);
        while lexer.at() < end {
            if lexer.eat_word(b"!dbg") {
                return self.node(lexer);
            }
            if matches!(lexer.take().token, Token::End | Token::Invalid) {
                break;
            }
        }
        None
    }

    /// The offset of the node that the lexer is at, or that it names.
    pub(super) fn node(&self, lexer: Lexer<'a>) -> Option<u32> {
        let mut number = Some(lexer).filter(|lexer| lexer.peek() == b'!')?;
        match number.number(1) {
            Some(number) => self.index.metadata_nodes.get(number),
            None => (lexer.lexeme().token == Token::Metadata).then(|| lexer.at()),
        }
    }

    /// A lexer at the value of a node's field.
    fn field(&self, node: u32, name: &[u8]) -> Option<Lexer<'a>> {
        let (mut lexer, mut depth) = (Lexer::new(self.lexer.source, node), 0);
        for _ in 0..MAX_NODE_TOKENS {
            let lexeme = lexer.take();
            match lexeme.token {
                Token::Label if depth == 1 && lexeme.text == name => return Some(lexer),
                Token::Mark(b'(') => depth += 1,
                Token::Mark(b')') if depth <= 1 => return None,
                Token::Mark(b')') => depth -= 1,
                _ => {}
            }
        }
        None
    }

    /// The directory and the name of a scope's file.
    fn file_of(&self, scope: u32, strings: &mut Vec<u8>) -> Option<[Span; 2]> {
        let file = self.node(self.field(scope, b"file")?)?;
        let mut text = |name| {
            let value = self.field(file, name)?.string()?;
            Some(Span::append(strings, &unescape(value)))
        };
        Some([text(b"directory").unwrap_or_default(), text(b"filename")?])
    }
}
