//! Operations of a sub-group or a work-group.

use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{BinaryOp, Combination, Extent, Intrinsic, Ref, SyncScope, TypeId};
use rgcn_ir::Op;
use spirv::{GroupOperation, Op as S};

use crate::Parser;

/// The operation of a reduction or a scan.
fn combining(op: S) -> Option<Op> {
    Some(match op {
        S::GroupIAdd | S::GroupNonUniformIAdd => Op::Add,
        S::GroupFAdd | S::GroupNonUniformFAdd => Op::FAdd,
        S::GroupIMulKHR | S::GroupNonUniformIMul => Op::Mul,
        S::GroupFMulKHR | S::GroupNonUniformFMul => Op::FMul,
        S::GroupSMin | S::GroupNonUniformSMin => Op::SMin,
        S::GroupSMax | S::GroupNonUniformSMax => Op::SMax,
        S::GroupUMin | S::GroupNonUniformUMin => Op::UMin,
        S::GroupUMax | S::GroupNonUniformUMax => Op::UMax,
        S::GroupFMin | S::GroupNonUniformFMin => Op::FMin,
        S::GroupFMax | S::GroupNonUniformFMax => Op::FMax,
        S::GroupBitwiseAndKHR
        | S::GroupLogicalAndKHR
        | S::GroupNonUniformBitwiseAnd
        | S::GroupNonUniformLogicalAnd => Op::And,
        S::GroupBitwiseOrKHR
        | S::GroupLogicalOrKHR
        | S::GroupNonUniformBitwiseOr
        | S::GroupNonUniformLogicalOr => Op::Or,
        S::GroupBitwiseXorKHR
        | S::GroupLogicalXorKHR
        | S::GroupNonUniformBitwiseXor
        | S::GroupNonUniformLogicalXor => Op::Xor,
        _ => return None,
    })
}

/// An operation that only a sub-group has, and the place of its first argument among the operands.
/// From 3 on there is a scope before it.
fn across_wave(op: S) -> Option<(Intrinsic, usize)> {
    Some(match op {
        S::GroupNonUniformElect => (Intrinsic::Elect, 3),
        S::GroupNonUniformBroadcastFirst => (Intrinsic::ReadFirstLane, 3),
        S::GroupNonUniformShuffle => (Intrinsic::Shuffle(None), 3),
        S::GroupNonUniformShuffleXor => (Intrinsic::Shuffle(Some(Op::Xor)), 3),
        S::GroupNonUniformShuffleUp => (Intrinsic::Shuffle(Some(Op::Sub)), 3),
        S::GroupNonUniformShuffleDown | S::GroupNonUniformRotateKHR => {
            (Intrinsic::Shuffle(Some(Op::Add)), 3)
        }
        S::SubgroupFirstInvocationKHR => (Intrinsic::ReadFirstLane, 2),
        S::SubgroupReadInvocationKHR => (Intrinsic::ReadLane, 2),
        S::SubgroupAllKHR => (Intrinsic::Vote { all: true }, 2),
        S::SubgroupAnyKHR => (Intrinsic::Vote { all: false }, 2),
        S::SubgroupShuffleINTEL => (Intrinsic::Shuffle(None), 2),
        S::SubgroupShuffleXorINTEL => (Intrinsic::Shuffle(Some(Op::Xor)), 2),
        _ => return None,
    })
}

/// The same for a function of OpenCL, named without `sub_group_` or `work_group_`.
fn plain_function(op: S) -> Option<(&'static str, usize)> {
    Some(match op {
        S::GroupAll | S::GroupNonUniformAll => ("all", 3),
        S::GroupAny | S::GroupNonUniformAny => ("any", 3),
        S::GroupNonUniformAllEqual => ("all_equal", 3),
        S::GroupBroadcast | S::GroupNonUniformBroadcast => ("broadcast", 3),
        S::GroupNonUniformBallot => ("ballot", 3),
        S::GroupNonUniformInverseBallot => ("inverse_ballot", 3),
        S::GroupNonUniformBallotBitExtract => ("ballot_bit_extract", 3),
        S::GroupNonUniformBallotFindLSB => ("ballot_find_lsb", 3),
        S::GroupNonUniformBallotFindMSB => ("ballot_find_msb", 3),
        S::SubgroupBallotKHR => ("ballot", 2),
        S::SubgroupAllEqualKHR => ("all_equal", 2),
        _ => return None,
    })
}

impl Parser<'_> {
    pub(crate) fn group_operation(&mut self, result: TypeId) -> Result<Option<Ref>> {
        let inst = self.current;
        let value = if let Some((name, first)) = plain_function(inst.op) {
            let group = match first == 3 && self.is_work_group()? {
                true => "work_group",
                false => "sub_group",
            };
            let mut args = self.values(inst.operands.get(first..).unwrap_or_default())?;
            // A work-item's id is a vector, which the library takes as its components.
            if let (S::GroupBroadcast, &[value, id]) = (inst.op, &args[..]) {
                args = self.scalars(id)?;
                args.insert(0, value);
            }
            self.library(&format!("{group}_{name}"), result, &args)
        } else if let Some((intrinsic, first)) = across_wave(inst.op) {
            if first == 3 && self.is_work_group()? {
                return Err(inst.invalid("needs the scope of a sub-group"));
            }
            let args = self.values(inst.operands.get(first..).unwrap_or_default())?;
            self.built_in(intrinsic, result, &args)
        } else if let Some(op) = combining(inst.op) {
            let cluster = match inst.operands.get(5) {
                Some(&size) => self.small_integer(size)?,
                None => Combination::WHOLE_WAVE,
            };
            let (whole_group, extent) = (self.is_work_group()?, self.group_extent()?);
            let intrinsic = Intrinsic::Combine {
                combination: Combination {
                    op,
                    extent,
                    cluster,
                },
                whole_group,
            };
            let value = self.arguments_from::<1>(4)?;
            self.built_in(intrinsic, result, &value)
        } else {
            match inst.op {
                S::GroupNonUniformBallotBitCount => {
                    let extent = ["bit_count", "inclusive_scan", "exclusive_scan"]
                        [self.group_extent()? as usize];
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

    /// Whether the instruction's scope is the work-group, or else the sub-group.
    fn is_work_group(&mut self) -> Result<bool> {
        match self
            .current
            .first()
            .and_then(|[_, _, scope]| self.scope(scope))?
        {
            SyncScope::Wave => Ok(false),
            SyncScope::WorkGroup => Ok(true),
            _ => Err(self
                .current
                .invalid("needs the scope of a sub-group or a work-group")),
        }
    }

    fn group_extent(&self) -> Result<Extent> {
        match self
            .current
            .first()
            .map(|[_, _, _, operation]| GroupOperation::from_u32(operation))?
        {
            Some(GroupOperation::Reduce | GroupOperation::ClusteredReduce) => Ok(Extent::All),
            Some(GroupOperation::InclusiveScan) => Ok(Extent::Inclusive),
            Some(GroupOperation::ExclusiveScan) => Ok(Extent::Exclusive),
            _ => Err(self.needs("partitioned group operations")),
        }
    }

    fn quad_operation(&mut self, result: TypeId) -> Result<Ref> {
        let [value, which] = self.arguments_from(3)?;
        let which = self.resize(which, TypeId::I32, false)?;
        let distance = if self.current.op == S::GroupNonUniformQuadSwap {
            self.binary_int(BinaryOp::Add, which, 1)?
        } else {
            let own = self.built_in(Intrinsic::LaneId, TypeId::I32, &[])?;
            let different = self.binary(BinaryOp::Xor, own, which)?;
            self.binary_int(BinaryOp::And, different, 3)?
        };
        self.built_in(
            Intrinsic::Shuffle(Some(Op::Xor)),
            result,
            &[value, distance],
        )
    }

    fn asynchronous_copy(&mut self, result: TypeId) -> Result<Ref> {
        if !self.is_work_group()? {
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
