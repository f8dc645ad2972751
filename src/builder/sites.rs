//! The calls that built a module. A position in the IR is the number of one.

use crate::Error;
use rgcn_emit::{Line, LineTable};
use std::panic::Location;

#[derive(Clone, Copy)]
struct Site {
    call: &'static Location<'static>,
    /// An index into [`Sites::origins`].
    origin: Option<u32>,
}

pub(crate) struct Sites {
    sites: Vec<Site>,
    /// The places in the user's own source, and their files.
    origins: Vec<Line>,
    files: Vec<String>,
    /// The one that new sites get.
    origin: Option<u32>,
}

impl Sites {
    pub(super) fn new() -> Sites {
        Sites {
            sites: Vec::with_capacity(32),
            origins: Vec::new(),
            files: Vec::new(),
            origin: None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.sites.len()
    }

    /// The position that stands for the outside caller.
    #[track_caller]
    #[inline]
    pub(super) fn here(&mut self) -> u32 {
        let (call, origin) = (Location::caller(), self.origin);
        let is_last = |last: &Site| std::ptr::eq(last.call, call) && last.origin == origin;
        if !self.sites.last().is_some_and(is_last) {
            self.sites.push(Site { call, origin });
        }
        self.sites.len() as u32 - 1
    }

    pub(super) fn set_origin(&mut self, file: &str, line: u32, column: u32) {
        let file = index_of(&mut self.files, file);
        self.origin = Some(self.origins.len() as u32);
        self.origins.push(Line { file, line, column });
    }

    pub(super) fn clear_origin(&mut self) {
        self.origin = None;
    }

    pub(crate) fn locate(&self, fault: &rgcn_ir::Error) -> Error {
        let Some(&Site { call, origin }) =
            (fault.position.offset()).and_then(|at| self.sites.get(at))
        else {
            return Error::new(fault);
        };
        let origin = origin.map(|origin| {
            let Line { file, line, column } = self.origins[origin as usize];
            crate::origin::spelled(&self.files[file as usize], line, column)
        });
        Error::new(fault)
            .in_file(Some(call.file()))
            .at(Some((call.line(), call.column())))
            .generated_from(origin)
    }

    /// A site has the line of the user's source, or else that of its call.
    pub(crate) fn line_table(&self) -> LineTable {
        let mut files = self.files.clone();
        let mut line_of = |site: &Site| match site.origin {
            Some(origin) => self.origins[origin as usize],
            None => Line {
                file: index_of(&mut files, site.call.file()),
                line: site.call.line(),
                column: site.call.column(),
            },
        };
        let lines = ((0..).zip(&self.sites))
            .map(|(position, site)| (position..position + 1, line_of(site)))
            .collect();
        let files = files.into_iter().map(|name| (String::new(), name));
        LineTable {
            files: files.collect(),
            lines,
        }
    }
}

fn index_of(files: &mut Vec<String>, name: &str) -> u32 {
    let known = files.iter().rposition(|file| file == name);
    known.unwrap_or_else(|| {
        files.push(name.to_owned());
        files.len() - 1
    }) as u32
}
