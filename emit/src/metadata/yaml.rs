//! Metadata as YAML, in the block style that LLVM prints.

use super::Document;

/// Words that the assembler would read as something other than a string.
const KEYWORDS: [&str; 12] = [
    "y", "n", "yes", "no", "on", "off", "true", "false", "null", "inf", "infinity", "nan",
];

pub(crate) struct Yaml<'a> {
    out: &'a mut String,
    /// How many maps and lists are open.
    depth: usize,
    position: Position,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    /// After a whole value: what follows is the next key or list item.
    Between,
    AfterKey,
    /// After the dash of a list item, where a map's first key goes.
    AfterDash,
}

impl<'a> Yaml<'a> {
    /// A writer inside `depth` maps and lists that another one has opened.
    pub fn new(out: &'a mut String, depth: usize) -> Self {
        Self {
            out,
            depth,
            position: Position::Between,
        }
    }

    /// Appends list items that another writer made for this depth.
    pub fn splice(&mut self, items: &str) {
        self.out.push_str(items);
    }

    fn new_line(&mut self) {
        self.out.push('\n');
        (1..self.depth).for_each(|_| self.out.push_str("  "));
    }

    fn scalar(&mut self, text: &str) {
        if self.position == Position::Between {
            self.new_line();
            self.out.push('-');
        }
        self.out.push(' ');
        self.out.push_str(text);
        self.position = Position::Between;
    }
}

impl Document for Yaml<'_> {
    fn map(&mut self, _entries: usize) {
        if self.depth > 0 {
            self.scalar("");
            self.position = Position::AfterDash;
        }
        self.depth += 1;
    }

    fn list(&mut self, items: usize) {
        if items == 0 {
            self.scalar("[]");
        }
        self.position = Position::Between;
        self.depth += 1;
    }

    fn end(&mut self) {
        self.depth -= 1;
    }

    fn key(&mut self, key: &'static str) -> &mut Self {
        if self.position != Position::AfterDash {
            self.new_line();
        }
        self.out.push_str(key);
        self.out.push(':');
        self.position = Position::AfterKey;
        self
    }

    fn number(&mut self, value: u32) {
        self.scalar(&value.to_string());
    }

    fn flag(&mut self, value: bool) {
        self.scalar(&value.to_string());
    }

    fn string(&mut self, parts: &[&str]) {
        let text = parts.concat();
        let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && text
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "_.-".contains(letter))
            && !KEYWORDS
                .iter()
                .any(|keyword| keyword.eq_ignore_ascii_case(&text));
        if is_word {
            return self.scalar(&text);
        }
        self.scalar("!str \"");
        for letter in text.chars() {
            // The assembler looks for comments and quotes before the YAML parser sees the text.
            if letter.is_ascii_alphanumeric() || "_.-+:$".contains(letter) {
                self.out.push(letter);
            } else {
                self.out.push_str(&format!("\\U{:08x}", u32::from(letter)));
            }
        }
        self.out.push('"');
    }
}
