//! The YAML between `.amdgpu_metadata` and `.end_amdgpu_metadata`, as MessagePack.

use std::ops::Range;

use rgcn_isa::parse::ParseError;
use rmp::encode::{self, ByteBuf};
use yaml_rust2::Event;
use yaml_rust2::parser::Parser;
use yaml_rust2::scanner::TScalarStyle;

/// Real metadata nests five deep.
const MAX_DEPTH: usize = 32;

type Span = Range<usize>;

/// The text before the block, its YAML if there is one, and the text after it.
pub(crate) fn split(text: &str) -> Result<(Span, Option<Span>, Span), ParseError> {
    let line_of = |directive: &str, from: usize| {
        text[from..].match_indices(directive).find_map(|(at, _)| {
            let (before, after) = text.split_at(from + at);
            let start = before.trim_end_matches([' ', '\t', '\r']).len();
            if start != 0 && !before[..start].ends_with('\n') {
                return None;
            }
            let rest = after.split_inclusive('\n').next()?;
            (rest.split_whitespace().next() == Some(directive))
                .then(|| start..before.len() + rest.len())
        })
    };
    let Some(opening) = line_of(".amdgpu_metadata", 0) else {
        return Ok((0..text.len(), None, 0..0));
    };
    let closing = line_of(".end_amdgpu_metadata", opening.end);
    let closing = closing
        .ok_or_else(|| ParseError::new(opening.start, "`.end_amdgpu_metadata` is missing"))?;
    Ok((
        0..opening.start,
        Some(opening.end..closing.start),
        closing.end..text.len(),
    ))
}

pub(crate) fn pack(text: &str, span: Span) -> Result<Vec<u8>, ParseError> {
    let yaml = &text[span.clone()];
    // The parser counts characters.
    let error = |index: usize, message: &str| {
        ParseError::new(
            span.start
                + yaml
                    .char_indices()
                    .nth(index)
                    .map_or(yaml.len(), |(offset, _)| offset),
            message,
        )
    };
    let mut parser = Parser::new_from_str(yaml);
    // The packed items of the innermost collection, and of those around it.
    let (mut items, mut outer): (Vec<Vec<u8>>, Vec<_>) = (Vec::new(), Vec::new());
    loop {
        let (event, place) = parser
            .next_token()
            .map_err(|why| error(why.marker().index(), why.info()))?;
        let mut packed = ByteBuf::new();
        match event {
            Event::StreamEnd if items.len() == 1 => return Ok(items.concat()),
            Event::StreamEnd => return Err(error(0, "the metadata must be one YAML document")),
            Event::Alias(_) => return Err(error(place.index(), "YAML aliases are not supported")),
            Event::MappingStart(..) | Event::SequenceStart(..) if outer.len() == MAX_DEPTH => {
                return Err(error(place.index(), "the metadata is nested too deeply"));
            }
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                outer.push(std::mem::take(&mut items))
            }
            Event::MappingEnd | Event::SequenceEnd => {
                let count = items.len() as u32;
                let _ = if event == Event::MappingEnd {
                    encode::write_map_len(&mut packed, count / 2)
                } else {
                    encode::write_array_len(&mut packed, count)
                };
                let whole = [packed.into_vec(), items.concat()].concat();
                items = outer.pop().unwrap_or_default();
                items.push(whole);
            }
            Event::Scalar(text, style, _, tag) => {
                let is_string =
                    style != TScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix == "str");
                items.push(scalar(&text, is_string));
            }
            _ => {}
        }
    }
}

/// Writing to memory cannot fail.
fn scalar(text: &str, is_string: bool) -> Vec<u8> {
    let mut packed = ByteBuf::new();
    let number = text
        .strip_prefix("0x")
        .map_or_else(|| text.parse(), |digits| i64::from_str_radix(digits, 16));
    match (number, text.parse::<bool>()) {
        (Ok(number), _) if !is_string => drop(encode::write_sint(&mut packed, number)),
        (_, Ok(truth)) if !is_string => drop(encode::write_bool(&mut packed, truth)),
        _ => drop(encode::write_str(&mut packed, text)),
    }
    packed.into_vec()
}
