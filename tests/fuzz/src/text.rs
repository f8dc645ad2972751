//! Changes to text that mostly keep its grammar, and so get past a parser to the stages behind it.

use std::ops::Range;

use fastrand::Rng;

/// Words that may stand for one another.
pub type Kinds = &'static [&'static str];

const NUMBERS: &str = "0 1 -1 2 3 7 31 32 33 63 64 65 255 256 4095 4096 65535 65536 16777216 2147483647 \
    -2147483648 4294967295 4294967296 9223372036854775807 -9223372036854775808 18446744073709551615 undef";

/// Changes `data[..size]` within `max_size` bytes, and returns the new size.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32, kinds: Kinds) -> usize {
    let mut random = Rng::with_seed(seed.into());
    let changed = if random.u8(..4) == 0 {
        None
    } else {
        change(&data[..size], &mut random, kinds)
    };
    match changed.filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(&text);
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

fn change(text: &[u8], random: &mut Rng, kinds: Kinds) -> Option<Vec<u8>> {
    if random.u8(..5) == 0 {
        let mut lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
        let (from, to) = (
            random.choice(0..lines.len())?,
            random.choice(0..lines.len())?,
        );
        match random.u8(..3) {
            0 => lines[from] = b"",
            1 => lines.insert(to, lines[from]),
            _ => lines.swap(from, to),
        }
        return Some(lines.concat());
    }
    let words = words(text);
    let (place, new) = (0..16).find_map(|_| {
        let place = random.choice(&words)?.clone();
        Some((
            place.clone(),
            substitute(&text[place], text, &words, random, kinds)?,
        ))
    })?;
    // A type is only worth changing wherever it stands.
    let everywhere = random.u8(..3) == 0;
    let (mut changed, mut done) = (Vec::new(), 0);
    for word in words
        .into_iter()
        .filter(|word| *word == place || everywhere && text[word.clone()] == text[place.clone()])
    {
        changed.extend([&text[done..word.start], new].concat());
        done = word.end;
    }
    changed.extend(&text[done..]);
    Some(changed)
}

fn words(text: &[u8]) -> Vec<Range<usize>> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"%@$_.-".contains(byte);
    let mut end = 0;
    let runs = text.chunk_by(|a, b| in_word(a) == in_word(b)).map(|run| {
        end += run.len();
        end - run.len()..end
    });
    runs.filter(|run| in_word(&text[run.start])).collect()
}

fn substitute<'a>(
    word: &[u8],
    text: &'a [u8],
    words: &[Range<usize>],
    random: &mut Rng,
    kinds: Kinds,
) -> Option<&'a [u8]> {
    let members = |kind: &'static str| {
        kind.split_whitespace()
            .map(str::as_bytes)
            .collect::<Vec<_>>()
    };
    match word[0] {
        b'%' | b'@' | b'$' if random.u8(..4) > 0 => {
            let alike = words
                .iter()
                .map(|other| &text[other.clone()])
                .filter(|other| other[0] == word[0]);
            random.choice(alike.collect::<Vec<_>>())
        }
        b'%' | b'-' | b'0'..=b'9' => random.choice(members(NUMBERS)),
        _ => {
            let kind = kinds
                .iter()
                .map(|kind| members(kind))
                .find(|kind| kind.contains(&word))?;
            random.choice(kind)
        }
    }
}
