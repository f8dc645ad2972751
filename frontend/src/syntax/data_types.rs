//! Reads `!tbaa` as far as it names the scalar types of C.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use rgcn_ir::DataType;

use super::{Body, Item, Op, ReadNode, flag};
use crate::fault::Result;

const CHAR: &[u8] = b"omnipotent char";

/// The tags that have been read, by their nodes.
#[derive(Default)]
pub struct DataTypes(HashMap<u32, DataType>);

impl DataTypes {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn apply(
        &mut self,
        body: &mut Body,
        inst: u32,
        node: u32,
        read: &mut ReadNode<'_>,
    ) -> Result<()> {
        let is_alloca = |inst: &super::Inst| matches!(inst.op, Op::Alloca(..));
        let access = &body.insts[inst as usize];
        // A function with no `alloca` has been through LLVM's optimiser, which leaves little for the
        // types to do.
        if !is_alloca(&body.insts[0]) || !matches!(access.op, Op::Load(_) | Op::Store(_)) {
            return Ok(());
        }
        // A variable's own accesses are about to go.
        let pointer = access.operands.of(&body.operands)[0];
        let source = (!pointer.is_constant()).then(|| body.locals[pointer.index()].inst as usize);
        if (source.and_then(|source| body.insts.get(source)))
            .is_some_and(|it| is_alloca(it) || matches!(it.op, Op::Cast(_)))
        {
            return Ok(());
        }
        let ty = match self.0.entry(node) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => *new.insert(match read(node, &mut body.strings)?[..] {
                [Item::Node(base), Item::Node(scalar), ..] => classify(base, scalar, read)?,
                _ => DataType::Any,
            }),
        };
        body.insts[inst as usize].flags |= (ty as u32) << flag::DATA_TYPE_SHIFT;
        Ok(())
    }
}

/// The name of a type's node, and the node of its parent or first member.
fn describe(node: u32, read: &mut ReadNode<'_>) -> Result<Option<(Vec<u8>, u32)>> {
    let mut strings = Vec::new();
    Ok(match read(node, &mut strings)?[..] {
        [Item::Text(name), Item::Node(next), ..] => Some((name.of(&strings).to_vec(), next)),
        _ => None,
    })
}

fn classify(base: u32, scalar: u32, read: &mut ReadNode<'_>) -> Result<DataType> {
    let Some((name, parent)) = describe(scalar, read)? else {
        return Ok(DataType::Any);
    };
    let mut is_char = |node| describe(node, read).map(|it| it.map(|it| it.0 == CHAR));
    let ty = match &name[..] {
        CHAR if is_char(base)? == Some(false) => return Ok(DataType::Member),
        [b'p', b'1'..=b'9', b' ', ..] => return Ok(DataType::Pointer),
        b"any pointer" => DataType::Pointer,
        b"short" => DataType::Short,
        b"int" => DataType::Int,
        b"long" | b"long long" => DataType::Long,
        b"_Float16" => DataType::Half,
        b"float" => DataType::Float,
        b"double" => DataType::Double,
        _ => return Ok(DataType::Any),
    };
    Ok(if is_char(parent)? == Some(true) {
        ty
    } else {
        DataType::Any
    })
}
