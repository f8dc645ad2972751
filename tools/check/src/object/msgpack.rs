//! MessagePack documents as trees.

use rmp::Marker;

use super::LoadError;

/// Real metadata nests five deep.
const MAX_DEPTH: u32 = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Nil,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(String),
    Array(Vec<Value>),
    Map(Vec<(Value, Value)>),
}

impl Value {
    pub fn parse(bytes: &[u8]) -> Result<Value, LoadError> {
        Reader { rest: bytes }.value(0)
    }

    /// The entry of a map.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let Value::Map(entries) = self else {
            return None;
        };
        entries
            .iter()
            .find(|(name, _)| name.as_str() == Some(key))
            .map(|(_, value)| value)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::Str(text) = self {
            Some(text)
        } else {
            None
        }
    }

    pub fn as_u32(&self) -> Option<u32> {
        if let Value::Int(number) = *self {
            number.try_into().ok()
        } else {
            None
        }
    }

    pub fn as_array(&self) -> Option<&[Value]> {
        if let Value::Array(items) = self {
            Some(items)
        } else {
            None
        }
    }
}

fn error(what: &str) -> LoadError {
    LoadError::Metadata(what.to_owned())
}

struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: u64) -> Result<&'a [u8], LoadError> {
        self.rest
            .split_off(..count as usize)
            .ok_or_else(|| error("the note is cut short"))
    }

    fn unsigned(&mut self, bytes: u64) -> Result<u64, LoadError> {
        Ok(self
            .take(bytes)?
            .iter()
            .fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn value(&mut self, depth: u32) -> Result<Value, LoadError> {
        use Marker::*;
        if depth > MAX_DEPTH {
            return Err(error("the note nests too deeply"));
        }
        let marker = Marker::from_u8(self.take(1)?[0]);
        // The number that follows the marker: a value or a length.
        let number = match marker {
            FixPos(small) | FixStr(small) | FixArray(small) | FixMap(small) => small.into(),
            U8 | I8 | Str8 | Bin8 => self.unsigned(1)?,
            U16 | I16 | Str16 | Bin16 | Array16 | Map16 => self.unsigned(2)?,
            U32 | I32 | F32 | Str32 | Bin32 | Array32 | Map32 => self.unsigned(4)?,
            U64 | I64 | F64 => self.unsigned(8)?,
            _ => 0,
        };
        Ok(match marker {
            Null => Value::Nil,
            True => Value::Bool(true),
            False => Value::Bool(false),
            FixPos(_) | U8 | U16 | U32 | U64 => Value::Int(number.into()),
            FixNeg(small) => Value::Int(small.into()),
            I8 => Value::Int((number as i8).into()),
            I16 => Value::Int((number as i16).into()),
            I32 => Value::Int((number as i32).into()),
            I64 => Value::Int((number as i64).into()),
            F32 => Value::Float(f32::from_bits(number as u32).into()),
            F64 => Value::Float(f64::from_bits(number)),
            FixStr(_) | Str8 | Str16 | Str32 | Bin8 | Bin16 | Bin32 => {
                Value::Str(String::from_utf8_lossy(self.take(number)?).into_owned())
            }
            FixArray(_) | Array16 | Array32 => Value::Array(
                (0..number)
                    .map(|_| self.value(depth + 1))
                    .collect::<Result<_, _>>()?,
            ),
            FixMap(_) | Map16 | Map32 => {
                let entry = |_| Ok((self.value(depth + 1)?, self.value(depth + 1)?));
                Value::Map((0..number).map(entry).collect::<Result<_, LoadError>>()?)
            }
            _ => return Err(error("the note holds a MessagePack extension")),
        })
    }
}
