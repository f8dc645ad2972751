//! Reads `!alias.scope` and `!noalias` as far as they say what inlining says of `noalias` parameters:
//! an access is in one scope of a domain, and apart from all the others there.

use rgcn_ir::Access;
use smallvec::SmallVec;

use super::{Body, Item, MetadataKind, Op, ReadNode, flag};
use crate::fault::Result;

/// A function with more lists of scopes is left unmarked.
const MAX_LISTS: usize = 64;

/// The nodes of a domain and of a scope in it.
type Scope = (u32, u32);

#[derive(Default)]
struct Lists(Vec<(u32, SmallVec<[Scope; 4]>)>);

impl Lists {
    /// The place of a list among those that have been read.
    fn find(&mut self, node: u32, read: &mut ReadNode<'_>) -> Result<usize> {
        if let Some(place) = self.0.iter().position(|list| list.0 == node) {
            return Ok(place);
        }
        let (mut scopes, strings) = (SmallVec::new(), &mut Vec::new());
        for item in read(node, strings)? {
            if let Item::Node(scope) = item
                && let [_, Item::Node(domain), ..] = read(scope, strings)?[..]
            {
                scopes.push((domain, scope));
            }
        }
        self.0.push((node, scopes));
        Ok(self.0.len() - 1)
    }
}

pub(super) fn mark(body: &mut Body, read: &mut ReadNode<'_>) -> Result<()> {
    let (mut lists, mut accesses) = (Lists::default(), Vec::new());
    for group in body.attachments.chunk_by(|a, b| a.inst == b.inst) {
        let node = |kind| Some(group.iter().find(|it| it.kind == kind)?.node);
        if let Some(inst) = group[0].inst
            && matches!(body.insts[inst as usize].op, Op::Load(_) | Op::Store(_))
            && let Some((own, others)) =
                node(MetadataKind::Scopes).zip(node(MetadataKind::ApartFrom))
        {
            accesses.push((inst, lists.find(own, read)?, lists.find(others, read)?));
            if lists.0.len() > MAX_LISTS {
                return Ok(());
            }
        }
    }
    let mut scopes = Vec::from_iter(
        accesses
            .iter()
            .flat_map(|access| lists.0[access.1].1.iter().copied()),
    );
    scopes.sort_unstable();
    scopes.dedup();
    let fits = |domain: &&[Scope]| (2..=Access::RESTRICTIONS as usize).contains(&domain.len());
    let domains = || (0..Access::RESTRICTIONS).zip(scopes.chunk_by(|a, b| a.0 == b.0).filter(fits));
    for (inst, own, others) in accesses {
        let (own, others) = (&lists.0[own].1, &lists.0[others].1);
        let found = domains().find_map(|(call, domain)| {
            let mut inside = own.iter().filter(|scope| scope.0 == domain[0].0);
            let only = inside.next().filter(|_| inside.next().is_none())?;
            let is_apart = domain
                .iter()
                .all(|scope| scope == only || others.contains(scope));
            let place = domain
                .iter()
                .position(|scope| scope == only)
                .filter(|_| is_apart)?;
            Some(call * Access::RESTRICTIONS + place as u32)
        });
        if let Some(number) = found {
            let flags = &mut body.insts[inst as usize].flags;
            *flags &= (1 << flag::DATA_TYPE_SHIFT) - 1;
            *flags |= flag::SCOPED | number << flag::DATA_TYPE_SHIFT;
        }
    }
    Ok(())
}
