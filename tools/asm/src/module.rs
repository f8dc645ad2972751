//! What one pass over a listing yields.

use std::collections::BTreeMap;

use rgcn_gpus::Target;
use rgcn_isa::parse::Value;

/// Every section of a listing becomes part of one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    ReadOnly,
    Text,
    Data,
    Zeros,
    /// Comments and debug information, which are not loaded.
    Discarded,
}

impl Part {
    pub const COUNT: usize = Part::Discarded as usize + 1;
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Section {
    /// Empty for [`Part::Zeros`].
    pub bytes: Vec<u8>,
    pub size: u64,
    pub alignment: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Definition {
    Label {
        part: Part,
        offset: u64,
    },
    /// By `.set`. `is_address` says whether the value moves with the image.
    Number {
        value: Value,
        is_address: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Symbol {
    pub definition: Option<Definition>,
    pub size: u64,
    /// `STB_*`, `STT_*` and `STV_*`.
    pub binding: u8,
    pub kind: u8,
    pub visibility: u8,
}

/// A place in [`Part::Data`] that the loader fills with the address of something in the image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pointer {
    pub offset: u64,
    pub to: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct Module {
    pub target: Target,
    pub version: u8,
    pub sections: [Section; Part::COUNT],
    /// Where each section is loaded, once the file has been laid out.
    pub addresses: [u64; Part::COUNT],
    pub symbols: BTreeMap<String, Symbol>,
    pub pointers: Vec<Pointer>,
    /// As MessagePack.
    pub metadata: Option<Vec<u8>>,
}

impl Module {
    pub fn new(target: Target) -> Module {
        Module {
            target,
            version: if target.processor().is_generic() {
                6
            } else {
                5
            },
            sections: Default::default(),
            addresses: [0; Part::COUNT],
            symbols: BTreeMap::new(),
            pointers: Vec::new(),
            metadata: None,
        }
    }

    pub fn symbol(&mut self, name: &str) -> &mut Symbol {
        self.symbols.entry(name.to_owned()).or_default()
    }

    pub fn definition(&self, name: &str) -> Option<Definition> {
        self.symbols.get(name)?.definition
    }
}
