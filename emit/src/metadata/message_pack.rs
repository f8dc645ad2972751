//! Metadata as MessagePack.

use super::Document;
use rmp::encode;

/// Appends to a vector. That cannot fail, so the encoder's results are dropped.
pub(crate) struct MessagePack<'a>(pub &'a mut Vec<u8>);

impl Document for MessagePack<'_> {
    fn map(&mut self, entries: usize) {
        encode::write_map_len(self.0, entries as u32).ok();
    }

    fn list(&mut self, items: usize) {
        encode::write_array_len(self.0, items as u32).ok();
    }

    fn end(&mut self) {}

    /// Inlined, a key is a few stores of constants. All are short enough for one byte of length.
    #[inline(always)]
    fn key(&mut self, key: &'static str) -> &mut Self {
        debug_assert!(key.len() < 32);
        self.0.push(rmp::Marker::FixStr(key.len() as u8).to_u8());
        self.0.extend_from_slice(key.as_bytes());
        self
    }

    fn number(&mut self, value: u32) {
        encode::write_uint(self.0, value.into()).ok();
    }

    fn flag(&mut self, value: bool) {
        encode::write_bool(self.0, value).ok();
    }

    #[inline]
    fn string(&mut self, parts: &[&str]) {
        encode::write_str_len(self.0, parts.iter().map(|part| part.len() as u32).sum()).ok();
        parts
            .iter()
            .for_each(|part| self.0.extend_from_slice(part.as_bytes()));
    }
}
