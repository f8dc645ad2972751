//! Operations of a sub-group or a work-group, which become calls of the library.

use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{BinaryOp, Ref, SyncScope, TypeId};
use spirv::{GroupOperation, Op as S};

use crate::Parser;

/// The name of a reduction's operation, and whether its integers are signed.
fn combination(op: S) -> Option<(&'static str, bool)> {
    Some(match op {
        S::GroupIAdd | S::GroupFAdd | S::GroupNonUniformIAdd | S::GroupNonUniformFAdd => {
            ("add", true)
        }
        S::GroupIMulKHR | S::GroupFMulKHR | S::GroupNonUniformIMul | S::GroupNonUniformFMul => {
            ("mul", true)
        }
        S::GroupSMin | S::GroupFMin | S::GroupNonUniformSMin | S::GroupNonUniformFMin => {
            ("min", true)
        }
        S::GroupSMax | S::GroupFMax | S::GroupNonUniformSMax | S::GroupNonUniformFMax => {
            ("max", true)
        }
        S::GroupUMin | S::GroupNonUniformUMin => ("min", false),
        S::GroupUMax | S::GroupNonUniformUMax => ("max", false),
        S::GroupBitwiseAndKHR
        | S::GroupLogicalAndKHR
        | S::GroupNonUniformBitwiseAnd
        | S::GroupNonUniformLogicalAnd => ("and", true),
        S::GroupBitwiseOrKHR
        | S::GroupLogicalOrKHR
        | S::GroupNonUniformBitwiseOr
        | S::GroupNonUniformLogicalOr => ("or", true),
        S::GroupBitwiseXorKHR
        | S::GroupLogicalXorKHR
        | S::GroupNonUniformBitwiseXor
        | S::GroupNonUniformLogicalXor => ("xor", true),
        _ => return None,
    })
}

/// The function, without `sub_group_` or `work_group_`, and the place of its first argument among
/// the operands.
fn plain_function(op: S) -> Option<(&'static str, usize)> {
    Some(match op {
        S::GroupAll | S::GroupNonUniformAll => ("all", 3),
        S::GroupAny | S::GroupNonUniformAny => ("any", 3),
        S::GroupNonUniformAllEqual => ("all_equal", 3),
        S::GroupNonUniformElect => ("elect", 3),
        S::GroupBroadcast | S::GroupNonUniformBroadcast => ("broadcast", 3),
        S::GroupNonUniformBroadcastFirst => ("broadcast_first", 3),
        S::GroupNonUniformBallot => ("ballot", 3),
        S::GroupNonUniformInverseBallot => ("inverse_ballot", 3),
        S::GroupNonUniformBallotBitExtract => ("ballot_bit_extract", 3),
        S::GroupNonUniformBallotFindLSB => ("ballot_find_lsb", 3),
        S::GroupNonUniformBallotFindMSB => ("ballot_find_msb", 3),
        S::GroupNonUniformShuffle => ("shuffle", 3),
        S::GroupNonUniformShuffleXor => ("shuffle_xor", 3),
        S::GroupNonUniformShuffleUp => ("shuffle_up", 3),
        S::GroupNonUniformShuffleDown => ("shuffle_down", 3),
        S::GroupNonUniformRotateKHR => ("rotate", 3),
        S::SubgroupBallotKHR => ("ballot", 2),
        S::SubgroupFirstInvocationKHR => ("broadcast_first", 2),
        S::SubgroupReadInvocationKHR => ("broadcast", 2),
        S::SubgroupAllKHR => ("all", 2),
        S::SubgroupAnyKHR => ("any", 2),
        S::SubgroupAllEqualKHR => ("all_equal", 2),
        S::SubgroupShuffleINTEL => ("shuffle", 2),
        S::SubgroupShuffleXorINTEL => ("shuffle_xor", 2),
        _ => return None,
    })
}

impl Parser<'_> {
    pub(crate) fn group_operation(&mut self, result: TypeId) -> Result<Option<Ref>> {
        let inst = self.current;
        let value = if let Some((name, first)) = plain_function(inst.op) {
            let group = if first == 2 {
                "sub_group"
            } else {
                self.group()?
            };
            let mut args = self.values(inst.operands.get(first..).unwrap_or_default())?;
            // A work-item's id is a vector, which the library takes as its components.
            if let (S::GroupBroadcast, &[value, id]) = (inst.op, &args[..]) {
                args = self.scalars(id)?;
                args.insert(0, value);
            }
            self.library(&format!("{group}_{name}"), result, &args)
        } else if let Some((operation, signed)) = combination(inst.op) {
            let (group, extent) = (
                self.group()?,
                ["reduce", "scan_inclusive", "scan_exclusive"][self.group_extent()?],
            );
            let args = self.values(&inst.operands[4..])?;
            self.library_with_sign(
                &format!("{group}_{extent}_{operation}"),
                signed,
                result,
                &args,
            )
        } else {
            match inst.op {
                S::GroupNonUniformBallotBitCount => {
                    let extent =
                        ["bit_count", "inclusive_scan", "exclusive_scan"][self.group_extent()?];
                    let ballot = self.arguments_from::<1>(4)?;
                    self.library(&format!("sub_group_ballot_{extent}"), result, &ballot)
                }
                S::GroupNonUniformQuadSwap | S::GroupNonUniformQuadBroadcast => {
                    self.quad_operation(result)
                }
                S::GroupAsyncCopy => self.asynchronous_copy(result),
                _ => return Ok(None),
            }
        };
        value.map(Some)
    }

    /// The prefix of the library's functions for the instruction's scope.
    fn group(&mut self) -> Result<&'static str> {
        match self
            .current
            .first()
            .and_then(|[_, _, scope]| self.scope(scope))?
        {
            SyncScope::Wave => Ok("sub_group"),
            SyncScope::WorkGroup => Ok("work_group"),
            _ => Err(self
                .current
                .invalid("needs the scope of a sub-group or a work-group")),
        }
    }

    /// 0 for a reduction, 1 for an inclusive scan and 2 for an exclusive one.
    fn group_extent(&self) -> Result<usize> {
        match self
            .current
            .first()
            .map(|[_, _, _, operation]| GroupOperation::from_u32(operation))?
        {
            Some(GroupOperation::Reduce | GroupOperation::ClusteredReduce) => Ok(0),
            Some(GroupOperation::InclusiveScan) => Ok(1),
            Some(GroupOperation::ExclusiveScan) => Ok(2),
            _ => Err(self.needs("partitioned group operations")),
        }
    }

    fn quad_operation(&mut self, result: TypeId) -> Result<Ref> {
        let [value, which] = self.arguments_from(3)?;
        let which = self.resize(which, TypeId::I32, false)?;
        let distance = if self.current.op == S::GroupNonUniformQuadSwap {
            self.binary_int(BinaryOp::Add, which, 1)?
        } else {
            let own = self.library("get_sub_group_local_id", TypeId::I32, &[])?;
            let different = self.binary(BinaryOp::Xor, own, which)?;
            self.binary_int(BinaryOp::And, different, 3)?
        };
        self.library("sub_group_shuffle_xor", result, &[value, distance])
    }

    fn asynchronous_copy(&mut self, result: TypeId) -> Result<Ref> {
        if self.group()? != "work_group" {
            return Err(self.needs("a sub-group's asynchronous copies"));
        }
        let [to, from, count, stride, event] = self.arguments_from(3)?;
        let element = self
            .operand(self.current.operands[3])
            .and_then(|pointer| self.pointee(pointer.ty))?
            .1;
        let size = self.int(TypeId::I32, self.ty(element)?.size as i64);
        self.library(
            "async_work_group_strided_copy",
            result,
            &[to, from, count, stride, event, size],
        )
    }
}
