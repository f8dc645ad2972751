//! A kernel argument as the command line spells it.

use rgcn::simulator::image::{ImageShape, Sampler};

use super::number::Number;

/// The simulator keeps several copies of a buffer in the host's memory.
const LARGEST_BUFFER: usize = 1 << 30;

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Value(Vec<u8>),
    Buffer(Number, Vec<u8>),
    /// A pointer to this many bytes of LDS.
    Local(u32),
    Image {
        number: Number,
        texels: Vec<u8>,
        shape: ImageShape,
        sampler: Sampler,
    },
    Sampler(Sampler),
}

impl Argument {
    pub fn parse(text: &str) -> Result<Argument, String> {
        if let Some(image) = text.strip_prefix("image=") {
            return super::image::image(image);
        } else if text.ends_with(".npy") && !text.contains("=@") {
            let array = super::npy::parse(&read(text)?)?;
            return Ok(Argument::Buffer(array.number, array.bytes));
        }
        let (kind, contents) = text
            .split_once('=')
            .map_or((text, None), |(kind, contents)| (kind, Some(contents)));
        match (kind.split_once('x'), kind, contents) {
            (_, "null", None) => Ok(Argument::Value(vec![0; 8])),
            (_, "sampler", Some(words)) => super::image::sampler(words),
            (_, "local", Some(bytes)) => bytes
                .parse()
                .map(Argument::Local)
                .map_err(|_| format!("`{bytes}` is not a size")),
            (Some((name, count)), ..) => {
                let number = Number::named(name)?;
                let count = count
                    .parse()
                    .map_err(|_| format!("`{count}` is not a length"))?;
                Ok(Argument::Buffer(
                    number,
                    buffer(number, count, contents.unwrap_or("0"))?,
                ))
            }
            (None, name, Some(values)) => {
                Number::named(name)?.parse_list(values).map(Argument::Value)
            }
            (None, _, None) => Err(
                "expected TYPE=VALUE, TYPExN[=VALUES], FILE.npy, image=..., sampler=..., local=BYTES or null".to_owned(),
            ),
        }
    }
}

pub fn read(path: &str) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"))
}

pub fn buffer(number: Number, count: usize, contents: &str) -> Result<Vec<u8>, String> {
    let size = count
        .checked_mul(number.size())
        .filter(|&size| size <= LARGEST_BUFFER)
        .ok_or("a buffer holds at most 1 GiB")?;
    if contents == "iota" {
        return Ok((0..count)
            .flat_map(|index| number.of_index(index))
            .collect());
    }
    if let Some(path) = contents.strip_prefix('@') {
        let bytes = read(path)?;
        return if bytes.len() == size {
            Ok(bytes)
        } else {
            Err(format!("{path} has {} bytes, not {size}", bytes.len()))
        };
    }
    let pattern = number.parse_list(contents)?;
    if pattern.len() > size.max(number.size()) {
        return Err(format!("there are more than {count} values"));
    }
    let mut bytes = pattern.repeat(size.div_ceil(pattern.len()));
    bytes.truncate(size);
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(text: &str) -> Vec<u8> {
        match Argument::parse(text).unwrap() {
            Argument::Value(bytes) | Argument::Buffer(_, bytes) => bytes,
            _ => panic!("{text} has no bytes"),
        }
    }

    #[test]
    fn each_form_gives_its_bytes() {
        assert_eq!(bytes("i16=-2"), [0xfe, 0xff]);
        assert_eq!(bytes("u8=1,0xff"), [1, 255]);
        assert_eq!(bytes("f16x2=iota"), [0, 0, 0, 0x3c]);
        assert_eq!(bytes("i8x5=1,-1"), [1, 255, 1, 255, 1]);
        assert_eq!(bytes("bf16x2"), [0; 4]);
        assert_eq!(bytes("null"), [0; 8]);
        assert_eq!(Argument::parse("local=48"), Ok(Argument::Local(48)));
    }

    #[test]
    fn bad_forms_are_refused() {
        for text in [
            "",
            "7",
            "f32",
            "f33=1",
            "i8=128",
            "u8=-1",
            "f32=one",
            "i8x2=1,2,3",
            "f64x999999999999",
            "i8x",
        ] {
            assert!(Argument::parse(text).is_err(), "{text}");
        }
    }
}
