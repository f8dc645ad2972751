//! The table of types in bitcode.

use smallvec::SmallVec;

use super::{BlockPlace, Parser};
use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{LongFloat, TypeId};

const ENTRY_COUNT: u32 = 1;
const VOID: u32 = 2;
const FLOAT: u32 = 3;
const DOUBLE: u32 = 4;
const LABEL: u32 = 5;
const OPAQUE: u32 = 6;
const INTEGER: u32 = 7;
const TYPED_POINTER: u32 = 8;
const HALF: u32 = 10;
const ARRAY: u32 = 11;
const VECTOR: u32 = 12;
const X86_FP80: u32 = 13;
const FP128: u32 = 14;
const PPC_FP128: u32 = 15;
const METADATA: u32 = 16;
const STRUCT: u32 = 18;
const STRUCT_NAME: u32 = 19;
const NAMED_STRUCT: u32 = 20;
const FUNCTION: u32 = 21;
const TOKEN: u32 = 22;
const BFLOAT: u32 = 23;
const POINTER: u32 = 25;
const TARGET: u32 = 26;
const BYTE: u32 = 27;

impl Parser<'_> {
    pub(super) fn types(&mut self, block: BlockPlace) -> Result<()> {
        let mut cursor = self.stream.enter(block);
        let mut name = SmallVec::<[u8; 32]>::new();
        while let Some(code) = self.next_record(&mut cursor)? {
            if code == STRUCT_NAME {
                name = self.rest().iter().map(|&byte| byte as u8).collect();
            } else if code == ENTRY_COUNT {
                if self.number()? > block.bits() as u64 {
                    return Err(self
                        .malformed("the table of types claims more entries than it has room for"));
                }
            } else {
                let pointee = if code == TYPED_POINTER {
                    Some(self.number()?)
                } else {
                    None
                };
                let ty = if code == TARGET {
                    self.unit.types.target(&name)
                } else {
                    self.type_record(code)?
                };
                self.tables.types.push((ty, pointee));
            }
        }
        Ok(())
    }

    fn type_record(&mut self, code: u32) -> Result<TypeId> {
        Ok(match code {
            VOID => TypeId::VOID,
            FLOAT => TypeId::FLOAT,
            DOUBLE => TypeId::DOUBLE,
            LABEL => TypeId::LABEL,
            HALF => TypeId::HALF,
            BFLOAT => TypeId::BFLOAT,
            METADATA => TypeId::METADATA,
            OPAQUE => self.unit.types.named(),
            INTEGER | BYTE => self.number().map(|bits| self.unit.types.int(bits))?,
            POINTER | TYPED_POINTER => {
                let space = self.optional().unwrap_or(0);
                self.unit.types.pointer(space as u32)
            }
            ARRAY => {
                let (len, element) = (self.number()?, self.member_type()?);
                self.unit.types.array(element, len)
            }
            VECTOR => {
                let (len, element) = (self.number()?, self.member_type()?);
                if self.optional().unwrap_or(0) != 0 {
                    return Ok(self.unit.types.unsupported("vscale"));
                }
                self.unit
                    .types
                    .vector(element, len)
                    .map_err(|message| self.malformed(message))?
            }
            STRUCT | NAMED_STRUCT | FUNCTION => {
                let (flag, mut members) = (self.number()? != 0, SmallVec::<[TypeId; 16]>::new());
                while !self.rest().is_empty() {
                    members.push(self.member_type()?);
                }
                match code {
                    STRUCT => self.unit.types.structure(&members, flag),
                    FUNCTION if members.is_empty() => {
                        return Err(self.malformed("a function type has no result"));
                    }
                    FUNCTION => self.unit.types.function(&members, flag),
                    _ => {
                        let named = self.unit.types.named();
                        self.unit.types.define(named, &members, flag);
                        named
                    }
                }
            }
            FP128 => LongFloat::Quad.ty(),
            X86_FP80 => LongFloat::Extended.ty(),
            PPC_FP128 => LongFloat::Pair.ty(),
            TOKEN => self.unit.types.unsupported("token"),
            _ => self
                .unit
                .types
                .unsupported("of another processor or a later LLVM"),
        })
    }

    /// A type that comes later in the table can only be a structure that is reached through its own
    /// pointer, as in the type of a method. Its layout does not matter there.
    fn member_type(&mut self) -> Result<TypeId> {
        let number = self.number()?;
        if number < self.tables.types.len() as u64 {
            self.type_numbered(number)
        } else {
            Ok(self.unit.types.named())
        }
    }

    /// What a typed pointer with this type number points to.
    pub(super) fn pointee(&self, number: u64) -> Result<TypeId> {
        let pointee = self
            .tables
            .types
            .get(number as usize)
            .and_then(|entry| entry.1);
        self.type_numbered(pointee.ok_or_else(|| self.malformed("a record needs a typed pointer"))?)
    }
}
