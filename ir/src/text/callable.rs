//! Reads and writes the attributes of called functions, their parameters and their results.

use std::fmt::{self, Write};

use super::lexer::{Lexer, Parsed};
use crate::{Callable, Inlining, Passing, StackSlot};

/// The words after the type of a parameter or a result.
pub(super) fn read_passing(lexer: &mut Lexer<'_>) -> Parsed<Passing> {
    let mut passing = Passing::default();
    loop {
        let word = lexer.token;
        if lexer.eat("signed") {
            passing.is_signed = true;
        } else if lexer.eat("scalar") {
            passing.is_scalar = true;
        } else if lexer.eat("high_half") {
            passing.is_high_half = true;
        } else if lexer.eat("no_alias") {
            passing.no_alias = true;
        } else if lexer.eat("bits") {
            passing.bits = Some(lexer.argument()?);
        } else if lexer.eat("at") {
            passing.offset = Some(lexer.argument()?);
        } else if lexer.eat("by_value") {
            let [size, align] = lexer.list(Lexer::number::<u32>)?[..] else {
                return word.fail("expected a size and an alignment");
            };
            passing.by_value = Some(StackSlot { size, align });
        } else {
            return Ok(passing);
        }
    }
}

pub(super) fn write_passing(out: &mut String, passing: Passing) -> fmt::Result {
    let Passing {
        is_signed,
        is_scalar,
        is_high_half,
        no_alias,
        bits,
        by_value,
        offset,
    } = passing;
    write_words(
        out,
        &[
            ("signed", is_signed),
            ("scalar", is_scalar),
            ("high_half", is_high_half),
            ("no_alias", no_alias),
        ],
    )?;
    bits.iter()
        .try_for_each(|bits| write!(out, " bits({bits})"))?;
    offset
        .iter()
        .try_for_each(|offset| write!(out, " at({offset})"))?;
    by_value
        .iter()
        .try_for_each(|bytes| write!(out, " by_value({}, {})", bytes.size, bytes.align))
}

/// Takes in one attribute of a function, and says whether the word is one.
pub(super) fn apply_attribute(word: &str, callable: &mut Callable) -> bool {
    match word {
        "always_inline" => callable.inlining = Inlining::Always,
        "no_inline" => callable.inlining = Inlining::Never,
        "exported" => _ = callable.export.get_or_insert_default(),
        "weak" => callable.export.get_or_insert_default().is_weak = true,
        "hidden" => callable.export.get_or_insert_default().is_hidden = true,
        "discardable" => callable.export.get_or_insert_default().is_discardable = true,
        _ => return false,
    }
    true
}

pub(super) fn write_attributes(out: &mut String, callable: &Callable) -> fmt::Result {
    let export = callable.export.unwrap_or_default();
    write_words(
        out,
        &[
            ("always_inline", callable.inlining == Inlining::Always),
            ("no_inline", callable.inlining == Inlining::Never),
            ("exported", callable.export.is_some()),
            ("weak", export.is_weak),
            ("hidden", export.is_hidden),
            ("discardable", export.is_discardable),
        ],
    )
}

pub(super) fn write_words(out: &mut String, words: &[(&str, bool)]) -> fmt::Result {
    words
        .iter()
        .filter(|(_, holds)| *holds)
        .try_for_each(|(word, _)| write!(out, " {word}"))
}
