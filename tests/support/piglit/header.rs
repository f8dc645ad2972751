//! The sections at the head of a piglit test, which give its launches and their expected results.

use super::Argument;
use crate::paths;
use std::path::Path;

/// One file: a program and its subtests.
#[derive(Clone, Debug)]
pub struct Program {
    pub name: String,
    pub source: String,
    pub build_options: Vec<String>,
    /// The least version of OpenCL C, such as 12 for 1.2.
    pub language_version: u32,
    pub needs_images: bool,
    pub subtests: Vec<Subtest>,
}

/// One launch.
#[derive(Clone, Debug)]
pub struct Subtest {
    pub name: String,
    pub kernel: String,
    pub dimensions: usize,
    pub global_size: [u32; 3],
    pub local_size: Option<[u32; 3]>,
    pub global_offset: [u32; 3],
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
}

impl Program {
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = paths::read_text(path);
        let header = text
            .split_once("/*!")
            .and_then(|(_, rest)| rest.split_once("!*/"));
        let mut program = Program {
            name: paths::stem(path),
            source: text.clone(),
            build_options: Vec::new(),
            language_version: 10,
            needs_images: false,
            subtests: Vec::new(),
        };
        let mut defaults = Subtest {
            name: String::new(),
            kernel: String::new(),
            dimensions: 1,
            global_size: [1; 3],
            local_size: None,
            global_offset: [0; 3],
            inputs: Vec::new(),
            outputs: Vec::new(),
        };
        for line in logical_lines(header.map_or(&text, |(header, _)| header)) {
            match line
                .split_once(':')
                .map_or((&*line, ""), |(key, value)| (key.trim(), value.trim()))
            {
                ("[test]", _) => program.subtests.push(defaults.clone()),
                ("need_image_support", _) => program.needs_images = true,
                ("[config]" | "require_device_extensions" | "device_regex", _) => {}
                ("program_source_file", file) => {
                    program.source = paths::read_text(&path.with_file_name(file))
                }
                ("build_options", list) => {
                    program.build_options = list.split_whitespace().map(Into::into).collect()
                }
                ("clc_version_min", version) => program.language_version = sizes(version)?[0],
                (key, value) => program
                    .subtests
                    .last_mut()
                    .unwrap_or(&mut defaults)
                    .set(key, value)?,
            }
        }
        for subtest in &mut program.subtests {
            // `global_size: 4 0 0` has one dimension.
            subtest.global_size[subtest.dimensions..].fill(1);
            subtest
                .local_size
                .iter_mut()
                .for_each(|size| size[subtest.dimensions..].fill(1));
        }
        Ok(program)
    }
}

impl Subtest {
    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        match key {
            "name" => self.name = value.into(),
            "kernel_name" => self.kernel = value.into(),
            "dimensions" => self.dimensions = sizes(value)?[0] as usize,
            "global_size" => self.global_size = sizes(value)?,
            "local_size" => self.local_size = Some(sizes(value)?),
            "global_offset" => self.global_offset = sizes(value)?,
            "arg_in" => self.inputs.push(Argument::parse(value)?),
            "arg_out" => self.outputs.push(Argument::parse(value)?),
            _ => return Err(format!("unknown key `{key}`")),
        }
        Ok(())
    }
}

fn sizes(text: &str) -> Result<[u32; 3], String> {
    let mut sizes = [0; 3];
    for (size, word) in sizes.iter_mut().zip(text.split_whitespace()) {
        *size = word.parse().map_err(|_| format!("bad size `{word}`"))?;
    }
    Ok(sizes)
}

/// The lines that are not empty, without comments and with continuations joined.
fn logical_lines(text: &str) -> Vec<String> {
    let (mut lines, mut current) = (Vec::new(), String::new());
    for line in text
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default().trim())
    {
        current.push_str(line.trim_end_matches('\\'));
        if line.ends_with('\\') {
            current.push(' ');
        } else if !current.is_empty() {
            lines.push(std::mem::take(&mut current));
        }
    }
    lines
}
