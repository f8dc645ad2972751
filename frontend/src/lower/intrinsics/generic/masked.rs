//! Accesses and divisions that only the lanes of a mask take part in. Each lane's access runs under
//! a branch of its own.

use rgcn_ir::{Access, Flags, Op, Type, Value};

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::Result;
use crate::lower::parts::Values;
use crate::syntax::{Ref, TypeId, TypeKind};

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"masked.load" | b"masked.gather" => |l, c| l.masked_access(c, false, false),
        b"masked.store" | b"masked.scatter" => |l, c| l.masked_access(c, true, false),
        b"masked.expandload" => |l, c| l.masked_access(c, false, true),
        b"masked.compressstore" => |l, c| l.masked_access(c, true, true),
        b"masked.udiv" => |l, c| l.divide_under_mask(c, Op::UDiv),
        b"masked.sdiv" => |l, c| l.divide_under_mask(c, Op::SDiv),
        b"masked.urem" => |l, c| l.divide_under_mask(c, Op::URem),
        b"masked.srem" => |l, c| l.divide_under_mask(c, Op::SRem),
        b"experimental.vector.histogram.add" => |l, c| l.histogram(c, Op::Add),
        b"experimental.vector.histogram.uadd.sat" => |l, c| l.histogram(c, Op::UAddSat),
        b"experimental.vector.histogram.umax" => |l, c| l.histogram(c, Op::UMax),
        b"experimental.vector.histogram.umin" => |l, c| l.histogram(c, Op::UMin),
        _ => return None,
    })
}

/// A load or store of some of a vector's lanes.
struct Transfer {
    ty: TypeId,
    stores: bool,
    /// What is stored, or what the lanes that are not loaded keep.
    data: Parts,
    /// One pointer, or one for each lane.
    pointers: Ref,
    align: u64,
    enabled: Parts,
    /// Whether memory has no room for the lanes that are not enabled.
    is_dense: bool,
}

impl Lowerer<'_> {
    fn masked_access(&mut self, call: &Call<'_>, stores: bool, is_dense: bool) -> Result<Parts> {
        let stated = self.body.argument_align(call.inst, stores.into()).or(1);
        let (data, pointers, align, mask) = match (stores, call.args) {
            (false, &[pointers, mask, data]) | (true, &[data, pointers, mask]) => {
                (data, pointers, stated, mask)
            }
            (false, &[pointers, align, mask, data]) | (true, &[data, pointers, align, mask]) => {
                (data, pointers, self.alignment_argument(call, align)?, mask)
            }
            _ => return Err(self.mismatch(call)),
        };
        let ty = self.type_of(data);
        let enabled = self.enabled_lanes(call, mask, None, ty)?;
        let data = self.operand(data)?;
        self.transfer_lanes(
            call,
            Transfer {
                ty,
                stores,
                data,
                pointers,
                align,
                enabled,
                is_dense,
            },
        )
    }

    pub(super) fn predicated_access(&mut self, call: &Call<'_>, stores: bool) -> Result<Parts> {
        let (ty, data, pointers, mask, length) = match (stores, call.args) {
            (true, &[data, pointers, mask, length]) => (
                self.type_of(data),
                self.operand(data)?,
                pointers,
                mask,
                length,
            ),
            (false, &[pointers, mask, length]) => {
                let (count, filler) = (
                    self.part_count(call.inst.ty)?,
                    self.filler(call.inst.ty, true)?,
                );
                let data = self.push_values(&vec![filler; count as usize]);
                (call.inst.ty, data, pointers, mask, length)
            }
            _ => return Err(self.mismatch(call)),
        };
        let natural = self.shape(self.types.lanes(ty).0)?.align;
        let align = self
            .body
            .argument_align(call.inst, stores.into())
            .or(natural);
        let enabled = self.enabled_lanes(call, mask, Some(length), ty)?;
        self.transfer_lanes(
            call,
            Transfer {
                ty,
                stores,
                data,
                pointers,
                align,
                enabled,
                is_dense: false,
            },
        )
    }

    fn transfer_lanes(&mut self, call: &Call<'_>, transfer: Transfer) -> Result<Parts> {
        let Transfer {
            ty,
            stores,
            data,
            enabled,
            ..
        } = transfer;
        let ((element, lanes), pointer_type) =
            (self.types.lanes(ty), self.type_of(transfer.pointers));
        let (size, gathers) = (
            self.shape(element)?.size,
            self.types.is_vector(pointer_type),
        );
        let fits = if gathers {
            self.same_lanes(ty, pointer_type)
        } else {
            transfer.is_dense || self.types.bits(element) == 8 * size
        };
        let points = matches!(self.types.lane_kind(pointer_type), TypeKind::Pointer(_));
        let result = if stores { TypeId::VOID } else { ty };
        self.require(
            call,
            fits && points && self.types.is_vector(ty) && call.inst.ty == result,
        )?;

        let pointers = self.operand(transfer.pointers)?;
        let access = Access::aligned(transfer.align.min(Access::MAX_ALIGN.into()) as u32);
        let (count, mut loaded) = (data.len / lanes, Values::new());
        let mut passed = self.code.constant(Type::I32, 0);
        for lane in 0..lanes {
            let (data, active) = (data.slice(lane * count, count), self.part(enabled, lane));
            let pointer = self.part(pointers, if gathers { lane } else { 0 });
            self.check_address(pointer)?;
            let (pointer, access) = if gathers {
                (pointer, access)
            } else if transfer.is_dense {
                let pointer = self.code.indexed(pointer, passed, size, Flags::empty());
                let step = self.code.resize(active, Type::I32, false);
                passed = self.code.binary(Op::Add, passed, step);
                (pointer, access.at_offset(size as u32))
            } else {
                let offset = u64::from(lane) * size;
                (
                    self.code.offset(pointer, offset, Flags::empty()),
                    access.at_offset(offset as u32),
                )
            };
            let kept = if stores {
                Values::new()
            } else {
                self.values(data)
            };
            loaded.extend(self.only_if(active, &kept, |lowerer| {
                if !stores {
                    return lowerer.load(element, pointer, access);
                }
                let pointer = lowerer.writable(pointer);
                lowerer.store(element, data, pointer, access)?;
                Ok(Parts::default())
            })?);
        }
        Ok(self.push_values(&loaded))
    }

    /// What `guarded` gives if `condition` holds, and `otherwise` if not.
    fn only_if(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        guarded: impl FnOnce(&mut Self) -> Result<Parts>,
    ) -> Result<Values> {
        let function = &mut *self.code.builder.function;
        let [taken, join] = [(); 2].map(|()| function.add_block());
        let results = otherwise
            .iter()
            .map(|&value| function.add_param(join, function.ty(value)))
            .collect();
        self.code
            .builder
            .branch(condition, (taken, &[]), (join, otherwise));
        self.code.builder.block = taken;
        let parts = guarded(self)?;
        let values = self.values(parts);
        self.code.builder.jump(join, &values);
        self.code.builder.block = join;
        Ok(results)
    }

    /// The lanes take turns, because several may name one bucket.
    fn histogram(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        let [buckets, amount, mask] = self.args(call)?;
        let (ty, pointer_type) = (self.type_of(amount), self.type_of(buckets));
        let points = matches!(self.types.lane_kind(pointer_type), TypeKind::Pointer(_));
        self.require(
            call,
            points && matches!(self.types.kind(ty), TypeKind::Int(_)),
        )?;
        let enabled = self.enabled_lanes(call, mask, None, pointer_type)?;
        let (buckets, amount) = (self.operand(buckets)?, self.operand(amount)?);
        let access = Access::aligned(self.shape(ty)?.align as u32);
        for lane in 0..buckets.len {
            let (bucket, active) = (self.part(buckets, lane), self.part(enabled, lane));
            self.check_address(bucket)?;
            let bucket = self.writable(bucket);
            self.only_if(active, &[], |lowerer| {
                let old = lowerer.load(ty, bucket, access)?;
                let new = lowerer.elementwise_parts(op, Flags::empty(), ty, &[old, amount])?;
                lowerer.store(ty, new, bucket, access)?;
                Ok(Parts::default())
            })?;
        }
        self.nothing(call)
    }

    fn divide_under_mask(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        let [_, _, mask] = self.args(call)?;
        let enabled = self.enabled_lanes(call, mask, None, call.inst.ty)?;
        self.masked_divide(
            &Call {
                args: &call.args[..2],
                ..*call
            },
            op,
            enabled,
        )
    }

    /// The other lanes divide by one.
    pub(super) fn masked_divide(
        &mut self,
        call: &Call<'_>,
        op: Op,
        enabled: Parts,
    ) -> Result<Parts> {
        let ([a, b], ty) = (self.uniform_args(call, false)?, call.inst.ty);
        let ones = self.each_int(ty, &[b], |code, b| code.int_constant(b[0].bits, 1))?;
        let divisor = self.select_parts(enabled, b, ones);
        self.elementwise_parts(op, Flags::empty(), ty, &[a, divisor])
    }
}
