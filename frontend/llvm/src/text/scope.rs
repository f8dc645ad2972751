//! The names of the values and blocks of the function that is being parsed.

use rgcn_frontend::syntax::{Body, Local, Ref, Span, TypeId};

use super::names::{Key, Names, Numbers};

#[derive(Clone, Copy)]
pub(super) enum Name {
    Text(Key),
    Number(u64),
}

/// Where the scope keeps a name.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    Named(u64),
    Number(u64),
}

/// What a name stands for: nothing yet, a local, or a block. Only a local's is an index into
/// [`Body::locals`].
#[derive(Clone, Copy, PartialEq, Eq)]
struct Slot(u32);

impl Slot {
    const UNUSED: Self = Self(u32::MAX);
    const FIRST_BLOCK: u32 = 1 << 31;

    fn block(self) -> Option<u32> {
        self.0
            .checked_sub(Self::FIRST_BLOCK)
            .filter(|_| self != Self::UNUSED)
    }

    fn new_block(body: &mut Body) -> Self {
        body.blocks.push(Span::default());
        Self(Self::FIRST_BLOCK + body.blocks.len() as u32 - 1)
    }
}

impl Default for Slot {
    fn default() -> Self {
        Self::UNUSED
    }
}

/// Why a name cannot be defined.
pub(super) enum Clash {
    Defined,
    /// It was used earlier, as a value of this other type.
    UsedAs(TypeId),
}

#[derive(Default)]
pub(super) struct Scope {
    named: Names<Slot>,
    numbered: Numbers<Slot>,
    /// The number of the next value or block that has no name.
    next_number: u64,
    /// What was used before its definition, and where.
    forward: Vec<(Slot, u32)>,
}

impl Scope {
    /// Starts a function whose text has this many bytes.
    pub fn clear(&mut self, text_len: usize) {
        const BYTES_PER_NAME: usize = 64;
        self.named.clear(text_len / BYTES_PER_NAME);
        self.numbered.clear(text_len);
        self.forward.clear();
        self.next_number = 0;
    }

    #[inline(always)]
    pub fn place(&mut self, source: &[u8], name: Name) -> Entry {
        match name {
            Name::Number(number) => Entry::Number(number),
            Name::Text(key) => Entry::Named(self.entry(source, key) as u64),
        }
    }

    #[inline]
    fn entry(&mut self, source: &[u8], key: Key) -> usize {
        self.named.find_or_add(source, key, Slot::default)
    }

    #[inline(always)]
    fn slot(&mut self, place: Entry) -> &mut Slot {
        match place {
            Entry::Number(number) => self.numbered.entry(number),
            Entry::Named(entry) => self.named.value(entry as usize),
        }
    }

    /// The place of something that is defined without a name.
    #[inline]
    pub fn unnamed(&self) -> Entry {
        Entry::Number(self.next_number)
    }

    /// The name that a place is for.
    pub fn name(&self, place: Entry) -> Name {
        match place {
            Entry::Number(number) => Name::Number(number),
            Entry::Named(entry) => Name::Text(self.named.key(entry as usize)),
        }
    }

    #[inline(always)]
    fn count(&mut self, place: Entry) {
        if let Entry::Number(number) = place {
            self.next_number = number.saturating_add(1);
        }
    }

    #[inline(always)]
    pub fn define_value(
        &mut self,
        body: &mut Body,
        place: Entry,
        local: Local,
    ) -> Result<u32, Clash> {
        let slot = self.slot(place);
        if *slot == Slot::UNUSED {
            *slot = Slot(body.locals.len() as u32);
            body.locals.push(local);
        } else {
            match body
                .locals
                .get_mut(slot.0 as usize)
                .filter(|used| used.inst == Local::UNDEFINED)
            {
                Some(used) if used.ty == local.ty => *used = local,
                Some(used) => return Err(Clash::UsedAs(used.ty)),
                None => return Err(Clash::Defined),
            }
        }
        let index = slot.0;
        self.count(place);
        Ok(index)
    }

    /// The local of type `ty` that a name stands for, if it has been met and a quick look finds it.
    #[inline(always)]
    pub fn known_value(&mut self, body: &Body, place: Entry, ty: TypeId) -> Option<Ref> {
        let slot = match place {
            Entry::Number(number) => self.numbered.get_dense(number)?,
            Entry::Named(entry) => self.named.value(entry as usize),
        };
        let index = slot.0 as usize;
        (body.locals.get(index)?.ty == ty).then(|| Ref::local(index))
    }

    /// The value that a name at the offset `at` stands for, or else the type that it has in place
    /// of `ty`.
    #[cold]
    pub fn value(
        &mut self,
        body: &mut Body,
        place: Entry,
        ty: TypeId,
        at: u32,
    ) -> Result<Ref, TypeId> {
        let slot = self.slot(place);
        match body.locals.get(slot.0 as usize) {
            Some(local) if local.ty == ty => Ok(Ref::local(slot.0 as usize)),
            Some(local) => Err(local.ty),
            None if *slot != Slot::UNUSED => Err(TypeId::LABEL),
            None => {
                *slot = Slot(body.locals.len() as u32);
                let index = body.locals.len();
                body.locals.push(Local {
                    ty,
                    inst: Local::UNDEFINED,
                });
                self.forward.push((Slot(index as u32), at));
                Ok(Ref::local(index))
            }
        }
    }

    /// The block that a name at the offset `at` stands for, or else the type of its value.
    #[inline]
    pub fn block(&mut self, body: &mut Body, place: Entry, at: u32) -> Result<Ref, TypeId> {
        let slot = self.slot(place);
        let is_new = *slot == Slot::UNUSED;
        if is_new {
            *slot = Slot::new_block(body);
        }
        let slot = *slot;
        if is_new {
            self.forward.push((slot, at));
        }
        slot.block()
            .map(Ref::number)
            .ok_or_else(|| body.locals[slot.0 as usize].ty)
    }

    /// The number of the block that starts now, or `None` if the name is taken.
    pub fn define_block(&mut self, body: &mut Body, place: Entry) -> Option<u32> {
        let slot = self.slot(place);
        if *slot == Slot::UNUSED {
            *slot = Slot::new_block(body);
        }
        let block = slot.block()?;
        self.count(place);
        (body.blocks[block as usize].len == 0).then_some(block)
    }

    /// The kind and the offset of the first name that is used and not defined.
    pub fn undefined(&self, body: &Body) -> Option<(&'static str, u32)> {
        self.forward
            .iter()
            .find_map(|&(slot, at)| match slot.block() {
                Some(block) => (body.blocks[block as usize].len == 0).then_some(("label", at)),
                None => {
                    (body.locals[slot.0 as usize].inst == Local::UNDEFINED).then_some(("value", at))
                }
            })
    }
}
