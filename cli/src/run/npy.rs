//! NumPy's `.npy` files.

use super::number::Number;

/// Little-endian numbers in row-major order.
#[derive(Debug)]
pub struct Array {
    pub number: Number,
    pub lengths: Vec<usize>,
    pub bytes: Vec<u8>,
}

pub fn parse(file: &[u8]) -> Result<Array, &'static str> {
    let (header, data) = split(file).ok_or("this is not a .npy file")?;
    let field = |key: &str| Some(header.split_once(&format!("'{key}':"))?.1.trim_start());
    if field("fortran_order").is_some_and(|order| order.starts_with("True")) {
        return Err("the array is not in row-major order");
    }
    let number = field("descr").and_then(|text| number(text.split('\'').nth(1)?));
    let number = number.ok_or("the array does not hold little-endian integers or floats")?;
    let shape = field("shape").and_then(|text| text.strip_prefix('(')?.split(')').next());
    let lengths = shape.and_then(|shape| {
        let lengths = shape
            .split(',')
            .map(str::trim)
            .filter(|length| !length.is_empty());
        lengths
            .map(|length| length.parse().ok())
            .collect::<Option<Vec<usize>>>()
    });
    let fills = |lengths: &Vec<usize>| {
        lengths
            .iter()
            .copied()
            .try_fold(number.size(), usize::checked_mul)
            == Some(data.len())
    };
    let lengths = lengths
        .filter(fills)
        .ok_or("the data does not fill the array's shape")?;
    Ok(Array {
        number,
        lengths,
        bytes: data.to_vec(),
    })
}

fn split(file: &[u8]) -> Option<(&str, &[u8])> {
    let (length, rest) = match file.strip_prefix(b"\x93NUMPY")? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return None,
    };
    let (header, data) = rest.split_at_checked(length as usize)?;
    Some((std::str::from_utf8(header).ok()?, data))
}

fn number(description: &str) -> Option<Number> {
    let (kind, bytes) = description.strip_prefix(['<', '|'])?.split_at_checked(1)?;
    let bits = 8 * u32::from(bytes.parse::<u8>().ok()?);
    Number::named(&format!("{}{bits}", if kind == "b" { "u" } else { kind })).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(description: &str, order: &str, shape: &str) -> Vec<u8> {
        let header =
            format!("{{'descr': '{description}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
        [
            b"\x93NUMPY\x01\x00",
            &[header.len() as u8, 0][..],
            header.as_bytes(),
            &[7; 8],
        ]
        .concat()
    }

    #[test]
    fn an_array_is_read_only_if_its_bytes_can_be_used_as_they_are() {
        let read =
            |file: &[u8]| parse(file).map(|array| (array.number, array.lengths, array.bytes));
        assert_eq!(
            read(&file("<f2", "False", "(2, 2)")),
            Ok((Number::F16, vec![2, 2], vec![7; 8]))
        );
        assert_eq!(
            read(&file("<f8", "False", "()")),
            Ok((Number::F64, vec![], vec![7; 8]))
        );
        for refused in [
            file(">f4", "False", "(2,)"),
            file("<f2", "True", "(2, 2)"),
            file("<i4", "False", "(3,)"),
            file("<c8", "False", "(1,)"),
        ] {
            assert!(parse(&refused).is_err());
        }
        assert!(parse(&file("<f4", "False", "(2,)")[..20]).is_err());
    }
}
