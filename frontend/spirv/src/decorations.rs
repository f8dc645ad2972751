//! The decorations of each id, as linked lists.

use rgcn_frontend::fault::{Result, bail};
use rgcn_frontend::syntax::Span;
use spirv::{Decoration, Op};

use crate::ids::IdMap;
use crate::{Id, MAX_ID, Parser};

#[derive(Clone, Copy)]
pub(crate) struct Applied {
    pub kind: Decoration,
    pub member: Option<u32>,
    /// In the module's words.
    operands: Span,
    /// One more than the index of the id's previous decoration, or 0.
    next: u32,
}

#[derive(Default)]
pub(crate) struct Decorations {
    /// By id, one more than the index of its last decoration, or 0.
    heads: IdMap<u32>,
    all: Vec<Applied>,
}

impl Decorations {
    pub fn reset(&mut self, expected_ids: usize) {
        self.heads.reset(expected_ids);
        self.all.clear();
    }

    fn of(&self, id: Id) -> impl Iterator<Item = Applied> {
        let get = |link: u32| self.all.get((link as usize).wrapping_sub(1)).copied();
        std::iter::successors(get(self.heads.get(id)), move |applied| get(applied.next))
    }
}

impl<'a> Parser<'a> {
    pub(crate) fn decorations(&self, id: Id) -> impl Iterator<Item = (Applied, &'a [u32])> {
        let words = self.words;
        self.tables
            .decorations
            .of(id)
            .map(move |applied| (applied, applied.operands.of(words)))
    }

    /// The operands of a decoration of the id itself.
    pub(crate) fn decoration(&self, id: Id, kind: Decoration) -> Option<&'a [u32]> {
        self.decorations(id)
            .find(|(applied, _)| applied.kind == kind && applied.member.is_none())
            .map(|found| found.1)
    }

    /// The same for one that has a single number.
    pub(crate) fn decoration_number(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.decoration(id, kind)?.first().copied()
    }

    pub(crate) fn has_decoration(&self, id: Id, kind: Decoration) -> bool {
        self.decoration(id, kind).is_some()
    }

    /// Reads any of the instructions that decorate.
    pub(crate) fn decorate(&mut self) -> Result<()> {
        let (inst, ([target], rest)) = (self.current, self.current.split()?);
        if matches!(inst.op, Op::GroupDecorate | Op::GroupMemberDecorate) {
            let group: Vec<_> = self.tables.decorations.of(target).collect();
            for target in rest.chunks(if inst.op == Op::GroupDecorate { 1 } else { 2 }) {
                group.iter().try_for_each(|&applied| {
                    self.apply(
                        target[0],
                        Applied {
                            member: target.get(1).copied(),
                            ..applied
                        },
                    )
                })?;
            }
            return Ok(());
        }
        let (member, kind, operands) = match inst.op {
            Op::MemberDecorate | Op::MemberDecorateString => inst
                .split()
                .map(|([_, member, kind], rest)| (Some(member), kind, rest))?,
            _ => inst.split().map(|([_, kind], rest)| (None, kind, rest))?,
        };
        let kind = crate::meaning::decoration(inst, kind, operands)?;
        self.tables.has_coherent_memory |=
            matches!(kind, Decoration::Coherent | Decoration::Volatile);
        self.apply(
            target,
            Applied {
                kind,
                member,
                operands: Span::between(inst.end() - operands.len(), inst.end()),
                next: 0,
            },
        )
    }

    fn apply(&mut self, id: Id, applied: Applied) -> Result<()> {
        /// How many decorations groups may expand to, for each word of the module.
        const MAX_EXPANSION: usize = 16;
        if id > MAX_ID || self.tables.decorations.all.len() > MAX_EXPANSION * self.words.len() {
            bail!(
                self.at(),
                "{} goes beyond the limit on ids or on decorations",
                self.current
            );
        }
        let Decorations { heads, all } = &mut self.tables.decorations;
        all.push(Applied {
            next: heads.get(id),
            ..applied
        });
        heads.set(id, all.len() as u32);
        Ok(())
    }
}
