//! An input, and how its format is told.

/// A module in any supported format: LLVM IR as text or bitcode, or rgcn's own IR as text. The format is told
/// by the contents.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) name: Option<&'a str>,
}

impl<'a> Source<'a> {
    /// A module with these contents.
    pub fn new(contents: &'a (impl AsRef<[u8]> + ?Sized)) -> Source<'a> {
        Source { bytes: contents.as_ref(), name: None }
    }

    /// Gives the module a name, usually its file's, for errors to cite.
    pub fn named(self, name: &'a str) -> Source<'a> {
        Source { name: Some(name), ..self }
    }
}
