//! The instructions on pipes, whose operands are already those of a [`PipeUse`].

use rgcn_frontend::fault::Result;
use rgcn_frontend::image::{Party, PipeUse};
use rgcn_frontend::syntax::{Operation, Ref, SyncScope, TypeId};
use spirv::Op as S;

use crate::Parser;

impl Parser<'_> {
    pub(crate) fn pipe_operation(&mut self, result: TypeId) -> Result<Option<Ref>> {
        let (inst, mut first) = (self.current, 2);
        let writes = matches!(
            inst.op,
            S::WritePipe
                | S::ReservedWritePipe
                | S::ReserveWritePipePackets
                | S::GroupReserveWritePipePackets
        );
        let used = match inst.op {
            S::ReadPipe | S::WritePipe => PipeUse::Move {
                writes,
                is_reserved: false,
            },
            S::ReservedReadPipe | S::ReservedWritePipe => PipeUse::Move {
                writes,
                is_reserved: true,
            },
            S::ReserveReadPipePackets | S::ReserveWritePipePackets => PipeUse::Reserve {
                writes,
                party: Party::WorkItem,
            },
            S::GroupReserveReadPipePackets | S::GroupReserveWritePipePackets => {
                let party = match self.scope(inst.first::<3>()?[2])? {
                    SyncScope::Wave => Party::SubGroup,
                    SyncScope::WorkGroup => Party::WorkGroup,
                    _ => return Err(inst.invalid("needs a sub-group or a work-group")),
                };
                first += 1;
                PipeUse::Reserve { writes, party }
            }
            S::IsValidReserveId => PipeUse::IsValid,
            S::GetNumPipePackets => PipeUse::Count,
            S::GetMaxPipePackets => PipeUse::Capacity,
            _ => return Ok(None),
        };
        let operands = self.values(&inst.operands[first..])?;
        self.operation(Operation::Pipe(used), 0, result, &operands)
            .map(Some)
    }

    pub(crate) fn commit_pipe(&mut self) -> Result<()> {
        let has_scope = matches!(
            self.current.op,
            S::GroupCommitReadPipe | S::GroupCommitWritePipe
        );
        let operands = self.arguments_from::<4>(has_scope.into())?;
        self.operation(Operation::Pipe(PipeUse::Commit), 0, TypeId::VOID, &operands)
            .map(drop)
    }
}
