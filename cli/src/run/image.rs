//! Images and samplers as the command line spells them.

use rgcn::simulator::image::{ChannelType, Geometry, ImageShape, Sampler};

use super::argument::{Argument, buffer, read};
use super::npy::{self, Array};
use super::number::Number;

/// Applies a word to a sampler, if it is one of a sampler's.
fn apply(sampler: &mut Sampler, word: &str) -> Result<(), String> {
    match word {
        "normalized" => sampler.is_normalized = true,
        "nearest" | "linear" => sampler.is_linear = word == "linear",
        _ => sampler.addressing = word.parse()?,
    }
    Ok(())
}

pub fn sampler(words: &str) -> Result<Argument, String> {
    let mut sampler = Sampler::PLAIN;
    words
        .split(',')
        .try_for_each(|word| apply(&mut sampler, word))?;
    Ok(Argument::Sampler(sampler))
}

/// A file, or a type and lengths for an array of zeros.
fn array(source: &str) -> Result<Array, String> {
    if source.ends_with(".npy") {
        return Ok(npy::parse(&read(source)?)?);
    }
    let (name, lengths) = source
        .split_once('x')
        .ok_or("expected FILE.npy, or a type and lengths such as f32x8x8x4")?;
    let length = |text: &str| {
        text.parse()
            .map_err(|_| format!("`{text}` is not a length"))
    };
    let (number, lengths) = (
        Number::named(name)?,
        lengths
            .split('x')
            .map(length)
            .collect::<Result<Vec<usize>, _>>()?,
    );
    let bytes = buffer(
        number,
        lengths.iter().copied().fold(1, usize::saturating_mul),
        "0",
    )?;
    Ok(Array {
        number,
        lengths,
        bytes,
    })
}

pub fn image(text: &str) -> Result<Argument, String> {
    let mut words = text.split(',');
    let Array {
        number,
        lengths,
        bytes,
    } = array(words.next().unwrap_or_default())?;
    let (mut geometry, mut order, mut sampler) = (Geometry::D2, None, Sampler::PLAIN);
    let mut channel_type = number.name().parse::<ChannelType>().ok();
    for word in words {
        match (word.parse(), word.parse(), word.parse()) {
            (Ok(named), ..) => geometry = named,
            (_, Ok(named), _) => order = Some(named),
            (.., Ok(named)) => channel_type = Some(named),
            _ => apply(&mut sampler, word)
                .map_err(|_| format!("`{word}` describes no image; see --help"))?,
        }
    }
    let channel_type = channel_type.filter(|channel_type| channel_type.bytes() == number.size());
    let channel_type = channel_type
        .ok_or_else(|| format!("an array of {} does not hold such channels", number.name()))?;
    let shape = ImageShape::of_array(&lengths, geometry, order, channel_type)?;
    Ok(Argument::Image {
        number,
        texels: bytes,
        shape,
        sampler,
    })
}

#[cfg(test)]
mod tests {
    use rgcn::simulator::image::{Addressing, ChannelOrder};

    use super::*;

    #[test]
    fn words_describe_an_image_in_any_order() {
        let Ok(Argument::Image {
            shape,
            sampler,
            texels,
            ..
        }) = image("u8x2x3x5x4,linear,unorm8,bgra,2d_array,repeat")
        else {
            panic!("it is refused");
        };
        let expected = ImageShape {
            geometry: Geometry::D2Array,
            order: ChannelOrder::Bgra,
            channel_type: ChannelType::Unorm8,
            size: [5, 3, 2],
        };
        assert_eq!((shape, texels.len()), (expected, 120));
        assert_eq!(
            sampler,
            Sampler {
                is_linear: true,
                addressing: Addressing::Repeat,
                ..Sampler::PLAIN
            }
        );
        for text in [
            "",
            "f32",
            "f32x4",
            "f64x2x2",
            "f32x2x2x3",
            "f32x2x2,unorm8",
            "f32x2x2,cube",
            "f32x99999x99999",
        ] {
            assert!(image(text).is_err(), "{text}");
        }
    }
}
