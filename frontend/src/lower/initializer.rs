//! The initial bytes of variables.
//!
//! Plain numbers are copied. Anything else is lowered into a scratch function, where it must fold
//! to a constant or to a variable's address plus a constant.

use rgcn_ir::{Global, GlobalId, GlobalPointer, Op, Space, Value};

use super::{Lowerer, Purpose};
use crate::fault::{Result, bail};
use crate::syntax::{Constant, ConstantKind, Ref, TypeKind};

/// The most bytes of all variables together, counting each up to its last that is not zero.
const MAX_INITIALIZED_BYTES: u64 = 1 << 30;

impl Lowerer<'_> {
    /// The definition that an alias leads to, and how far into it.
    pub fn alias_target(mut self, target: Ref) -> Result<(GlobalId, u64)> {
        self.purpose = Purpose::Alias;
        let parts = self.operand(target)?;
        let address = (parts.len == 1).then(|| self.part(parts, 0));
        match address.and_then(|address| self.as_address(address)) {
            Some((to, offset)) => Ok((to, offset as u64)),
            None => {
                bail!(
                    self.at,
                    "an `alias` must be the address of a function or variable, plus a constant"
                )
            }
        }
    }

    /// Writes `value` into `global`, from `offset` on.
    pub fn initialize(&mut self, global: &mut Global, value: Ref, offset: u64) -> Result<()> {
        self.purpose = Purpose::Initializer;
        let (unit, Constant { ty, kind }) = (self.unit, self.unit.constants[value.index()]);
        let size = self.shape(ty)?.size;
        match (kind, self.types.kind(ty)) {
            (ConstantKind::Zero | ConstantKind::Undef, _) => Ok(()),
            (ConstantKind::Bits(bits), TypeKind::Int(_) | TypeKind::Float(_)) => {
                self.write(global, offset, bits, size)
            }
            (ConstantKind::Data(words), _) => {
                let step = self.shape(self.data_element(ty, words.len)?)?.size;
                let mut words = words.of(&unit.words).iter().zip(0..);
                words.try_for_each(|(&bits, index)| {
                    self.write(global, offset + index * step, bits, step)
                })
            }
            (
                ConstantKind::Aggregate(members),
                kind @ (TypeKind::Array { .. } | TypeKind::Struct { .. }),
            ) => {
                let members = members.of(&unit.operands);
                self.check_members(ty, members)?;
                for (index, &member) in members.iter().enumerate() {
                    let within = match kind {
                        TypeKind::Struct { fields, .. } => self.types.offsets(fields)[index],
                        _ => size / members.len() as u64 * index as u64,
                    };
                    self.nested(|lowerer| lowerer.initialize(global, member, offset + within))?;
                }
                Ok(())
            }
            _ => {
                let (parts, mut first) = (self.operand(value)?, 0);
                // Undefined lanes become zeros, as whole undefined members do.
                for part in &mut self.buffers.parts[parts.range()] {
                    let inst = self.code.builder.function[part.value];
                    if inst.op == Op::Undef && inst.ty.bits() <= 64 && part.lane.is_none() {
                        part.value = self.code.constant(inst.ty, 0);
                    }
                }
                for (leaf, within) in self.leaves(ty)? {
                    let count = self.part_count(leaf)?;
                    let int = self.bits_of(parts.slice(first, count), leaf);
                    first += count;
                    for (&limb, index) in int.limbs.iter().zip(0..) {
                        let size = (int.bits.div_ceil(8) - 8 * index).min(8);
                        self.write_limb(
                            global,
                            offset + within + 8 * u64::from(index),
                            limb,
                            size.into(),
                        )?;
                    }
                }
                Ok(())
            }
        }
    }

    fn write(&self, global: &mut Global, offset: u64, bits: u64, size: u64) -> Result<()> {
        if bits != 0 {
            if self.linker.initialized_bytes() + offset + size > MAX_INITIALIZED_BYTES {
                bail!(
                    self.at,
                    "the initial values of the variables take more than {MAX_INITIALIZED_BYTES} bytes"
                );
            }
            let (offset, size) = (offset as usize, size as usize);
            global
                .bytes
                .resize(global.bytes.len().max(offset + size), 0);
            global.bytes[offset..offset + size].copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        Ok(())
    }

    fn write_limb(&self, global: &mut Global, offset: u64, limb: Value, size: u64) -> Result<()> {
        if let Some(bits) = self.code.known(limb) {
            return self.write(global, offset, bits, size);
        }
        let Some((to, addend)) = self.as_address(limb).filter(|_| size == 8) else {
            bail!(
                self.at,
                "an initialiser may hold only numbers and addresses of functions and of global or constant variables"
            );
        };
        global.pointers.push(GlobalPointer { offset, to, addend });
        Ok(())
    }

    fn as_address(&self, mut value: Value) -> Option<(GlobalId, i64)> {
        let mut addend = 0_u64;
        loop {
            let inst = &self.code.builder.function[value];
            match inst.op {
                Op::GlobalAddr if inst.ty.space() != Some(Space::Local) => {
                    return Some((inst.global(), addend as i64));
                }
                Op::Bitcast | Op::SpaceCast if inst.ty.bits() == 64 => {}
                Op::PtrAdd | Op::Add => {
                    addend = addend.wrapping_add(self.code.known(inst.args[1])?)
                }
                Op::Sub => addend = addend.wrapping_sub(self.code.known(inst.args[1])?),
                _ => return None,
            }
            value = inst.args[0];
        }
    }
}
