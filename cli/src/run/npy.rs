//! NumPy's `.npy` files.

use super::number::Number;

/// The type and the bytes of an array of little-endian numbers in row-major order.
pub fn parse(file: &[u8]) -> Result<(Number, Vec<u8>), &'static str> {
    let (header, data) = split(file).ok_or("this is not a .npy file")?;
    let field = |key: &str| Some(header.split_once(&format!("'{key}':"))?.1.trim_start());
    if field("fortran_order").is_some_and(|order| order.starts_with("True")) {
        return Err("the array is not in row-major order");
    }
    let number = field("descr").and_then(|text| number(text.split('\'').nth(1)?));
    let number = number.ok_or("the array does not hold little-endian integers or floats")?;
    let shape = field("shape").and_then(|text| text.strip_prefix('(')?.split(')').next());
    let size = shape.and_then(|shape| {
        let mut lengths = shape
            .split(',')
            .map(str::trim)
            .filter(|length| !length.is_empty());
        lengths.try_fold(number.size(), |size, length| {
            size.checked_mul(length.parse().ok()?)
        })
    });
    if size == Some(data.len()) {
        Ok((number, data.to_vec()))
    } else {
        Err("the data does not fill the array's shape")
    }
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
        assert_eq!(
            parse(&file("<f2", "False", "(2, 2)")),
            Ok((Number::F16, vec![7; 8]))
        );
        assert_eq!(
            parse(&file("<f8", "False", "()")),
            Ok((Number::F64, vec![7; 8]))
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
