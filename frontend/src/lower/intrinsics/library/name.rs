//! The three spellings of a library function's name.

/// What a parser puts before a plain name, such as `clamp`, to call the library.
pub const SIGNED_PREFIX: &str = "signed ";
pub const UNSIGNED_PREFIX: &str = "unsigned ";

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Name<'a> {
    pub base: &'a [u8],
    /// Whether the first parameter, or what it points to, is not an unsigned integer.
    pub signed: bool,
    pub pointee_bytes: Option<u32>,
}

impl<'a> Name<'a> {
    pub fn parse(symbol: &'a [u8]) -> Option<Self> {
        let plain = |base, signed| Self {
            base,
            signed,
            pointee_bytes: None,
        };
        if let Some(mangled) = symbol.strip_prefix(b"_Z") {
            let (base, parameters) = counted(mangled)?;
            return Some(Self::with_first_parameter(base, parameters).unwrap_or(plain(base, true)));
        } else if let Some(base) = symbol.strip_prefix(SIGNED_PREFIX.as_bytes()) {
            return Some(plain(base, true));
        } else if let Some(base) = symbol.strip_prefix(UNSIGNED_PREFIX.as_bytes()) {
            return Some(plain(base, false));
        } else if matches!(symbol, b"__to_global" | b"__to_local" | b"__to_private") {
            return Some(plain(&symbol[2..], true));
        } else if let Some(name) = symbol.strip_prefix(b"llvm.") {
            // LLVM has intrinsics with the names of C's math functions.
            return name
                .split(|&byte| byte == b'.')
                .next()
                .filter(|base| super::float::is_math(base))
                .map(|base| plain(base, true));
        }
        let name = symbol
            .strip_prefix(b"__ocml_")
            .or(symbol.strip_prefix(b"__ockl_"))?;
        let suffix = name
            .iter()
            .rposition(|&byte| byte == b'_')
            .map(|split| (&name[..split], &name[split + 1..]));
        Some(match suffix {
            Some((
                base,
                b"f16" | b"f32" | b"f64" | b"2f16" | b"2f32" | b"i8" | b"i16" | b"i32" | b"i64"
                | b"s32" | b"s64",
            )) => plain(base, true),
            Some((base, b"u8" | b"u16" | b"u32" | b"u64")) => plain(base, false),
            _ => plain(name, true),
        })
    }

    /// Reads Itanium's mangling of a parameter down to its scalar type.
    fn with_first_parameter(base: &'a [u8], mut rest: &[u8]) -> Option<Self> {
        let mut lanes = 1;
        loop {
            let (bytes, signed) = match *rest {
                [b'P' | b'K' | b'V' | b'r', ..] => {
                    rest = &rest[1..];
                    continue;
                }
                [b'U', ..] => {
                    rest = counted(&rest[1..])?.1;
                    continue;
                }
                [b'D', b'v', ..] => {
                    let (count, after) = number(&rest[2..])?;
                    (lanes, rest) = (
                        u32::from(u8::try_from(count).ok()?).next_power_of_two(),
                        after.strip_prefix(b"_")?,
                    );
                    continue;
                }
                [letter @ (b'a' | b'c' | b'h'), ..] => (1, letter != b'h'),
                [b'D', b'h', ..] | [b's', ..] => (2, true),
                [b't', ..] => (2, false),
                [letter @ (b'i' | b'j' | b'f'), ..] => (4, letter != b'j'),
                [letter @ (b'l' | b'm' | b'x' | b'y' | b'd'), ..] => {
                    (8, !matches!(letter, b'm' | b'y'))
                }
                _ => return None,
            };
            return Some(Self {
                base,
                signed,
                pointee_bytes: Some(bytes * lanes),
            });
        }
    }
}

/// Whether this is one of the `native_*` functions, which trade accuracy for speed.
pub(in crate::lower) fn is_native(symbol: &str) -> bool {
    Name::parse(symbol.as_bytes()).is_some_and(|name| name.base.starts_with(b"native_"))
}

fn number(text: &[u8]) -> Option<(usize, &[u8])> {
    let (digits, rest) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    Some((std::str::from_utf8(digits).ok()?.parse().ok()?, rest))
}

/// A name that has its length before it, and what follows.
pub(super) fn counted(text: &[u8]) -> Option<(&[u8], &[u8])> {
    number(text).and_then(|(len, rest)| rest.split_at_checked(len))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling() {
        for (symbol, base, signed, pointee_bytes) in [
            ("_Z5clampDv3_tS_S_", "clamp", false, Some(8)),
            ("_Z10atomic_minPU3AS3Vjj", "atomic_min", false, Some(4)),
            (
                "_Z16atomic_fetch_minPU9CLgenericVU7_Atomicll",
                "atomic_fetch_min",
                true,
                Some(8),
            ),
            ("_Z12get_work_dimv", "get_work_dim", true, None),
            ("__ocml_lgamma_r_f32", "lgamma_r", true, None),
            ("__ockl_mul_hi_u64", "mul_hi", false, None),
            ("__ockl_get_local_id", "get_local_id", true, None),
            ("unsigned max", "max", false, None),
        ] {
            assert_eq!(
                Name::parse(symbol.as_bytes()),
                Some(Name {
                    base: base.as_bytes(),
                    signed,
                    pointee_bytes
                })
            );
        }
        assert_eq!(
            (
                Name::parse(b"_Z99short"),
                Name::parse(b"main"),
                Name::parse(b"llvm.step")
            ),
            (None, None, None)
        );
    }
}
