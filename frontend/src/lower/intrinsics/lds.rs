//! The `llvm.amdgcn` intrinsics that fill LDS directly, transpose, or count in it.

use rgcn_ir::{Access, Flags, Op, Space, Type, Value};

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::Result;
use crate::syntax::Ref;

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"global.load.lds" | b"load.to.lds" => |l, c| l.pointer_load_to_local(c, Op::LoadToLocal),
        b"global.load.async.lds" | b"load.async.to.lds" => {
            |l, c| l.pointer_load_to_local(c, Op::LoadToLocalAsync)
        }
        // A later argument may leave kinds of transfer out, which would only make a wait shorter.
        b"asyncmark" => |l, c| l.direct_with(c, Op::Mark, &[], None),
        b"wait.asyncmark" => |l, c| {
            let [left] = l.first_args(c)?;
            let left = l.immediate(c, left)?.min(u16::MAX.into());
            l.direct_with(c, Op::WaitMarks, &[], Some(left))
        },
        b"ds.read.tr4.b64" => |l, c| l.transposed_load(c, Space::Local, 4),
        b"ds.read.tr6.b96" => |l, c| l.transposed_load(c, Space::Local, 6),
        b"ds.read.tr8.b64" => |l, c| l.transposed_load(c, Space::Local, 8),
        b"ds.read.tr16.b64" => |l, c| l.transposed_load(c, Space::Local, 16),
        b"global.load.tr.b64" => |l, c| l.transposed_load(c, Space::Global, 8),
        b"global.load.tr.b128" => |l, c| l.transposed_load(c, Space::Global, 16),
        b"ds.append" => |l, c| l.count_lanes(c, 0),
        b"ds.consume" => |l, c| l.count_lanes(c, 1),
        _ => return None,
    })
}

impl Lowerer<'_> {
    fn pointer_load_to_local(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        let [from, to, bytes, offset, policy] = self.args(call)?;
        let mut from = self.pointer_argument(call, from)?;
        if matches!(
            self.code.ty(from).space(),
            Some(Space::Flat | Space::Constant)
        ) {
            from = self.code.space_cast(from, Space::Global);
        }
        let space = self.code.ty(from).space();
        self.require(call, matches!(space, Some(Space::Global | Space::Buffer)))?;
        let offset = self.immediate(call, offset)? as i32;
        let from = self.code.offset(from, offset as u64, Flags::empty());
        let access = self.cache_policy(call, policy)?;
        self.load_to_local(call, op, (from, access), [to, bytes], offset)
    }

    /// `from` has the offset already.
    pub(super) fn load_to_local(
        &mut self,
        call: &Call<'_>,
        op: Op,
        (from, access): (Value, Access),
        [to, bytes]: [Ref; 2],
        offset: i32,
    ) -> Result<Parts> {
        let to = self.typed(call, to, Type::ptr(Space::Local))?;
        let to = self.code.offset(to, offset as u64, Flags::NSW);
        let bytes = self.immediate(call, bytes)?;
        let bytes = self.code.constant(Type::I32, bytes.into());
        (self.code.builder).op_with_imm(op, Type::VOID, &[from, to, bytes], access.0);
        self.nothing(call)
    }

    fn transposed_load(&mut self, call: &Call<'_>, space: Space, bits: u32) -> Result<Parts> {
        let [pointer] = self.args(call)?;
        let pointer = self.typed(call, pointer, Type::ptr(space))?;
        let ty = self.single_type(call, call.inst.ty)?;
        self.require(call, (32..=128).contains(&ty.bits()))?;
        let tile = (self.code.builder).op_with_imm(Op::LoadTransposed, ty, &[pointer], bits);
        self.finish(call, tile)
    }

    fn count_lanes(&mut self, call: &Call<'_>, consumes: u32) -> Result<Parts> {
        let [pointer, _is_volatile] = self.args(call)?;
        self.direct_with(call, Op::Append, &[pointer], Some(consumes))
    }
}
