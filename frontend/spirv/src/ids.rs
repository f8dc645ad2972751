//! A table by id, whose size follows the module's and not that of its largest id.

use hashbrown::HashMap;

use crate::Id;

#[derive(Default)]
pub(crate) struct IdMap<T> {
    low: Vec<T>,
    high: HashMap<Id, T>,
}

impl<T: Copy + Default> IdMap<T> {
    /// Empties the table. The ids below `expected` are the quick ones.
    pub fn reset(&mut self, expected: usize) {
        self.low.clear();
        self.low.resize(expected, T::default());
        self.high.clear();
    }

    #[inline]
    pub fn get(&self, id: Id) -> T {
        self.low
            .get(id as usize)
            .copied()
            .unwrap_or_else(|| self.get_high(id))
    }

    #[cold]
    fn get_high(&self, id: Id) -> T {
        self.high.get(&id).copied().unwrap_or_default()
    }

    pub fn set(&mut self, id: Id, value: T) {
        match self.low.get_mut(id as usize) {
            Some(slot) => *slot = value,
            None => drop(self.high.insert(id, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::IdMap;

    #[test]
    fn a_large_id_takes_one_entry() {
        let mut table = IdMap::default();
        table.reset(4);
        [(3, 30), (4, 40), (4_000_000, 50)]
            .into_iter()
            .for_each(|(id, value)| table.set(id, value));
        assert_eq!(
            [2, 3, 4, 5, 4_000_000].map(|id| table.get(id)),
            [0, 30, 40, 0, 50]
        );
        assert_eq!(table.low.len() + table.high.len(), 6);
        table.reset(2);
        assert_eq!([3, 4_000_000].map(|id| table.get(id)), [0, 0]);
    }
}
