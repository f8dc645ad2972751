//! Small programs in GLSL, WGSL and OpenCL C, each with its results computed in Rust.
//!
//! Every program reads the words `a` and writes one word of `o` for each work-item.

pub mod glsl;
pub mod opencl;
pub mod wgsl;

/// SPIR-V from a glslang that knows cooperative matrices, which Debian's does not.
pub fn recent_glsl(source: &str) -> Result<Vec<u8>, String> {
    static PROGRAM: std::sync::OnceLock<std::path::PathBuf> = std::sync::OnceLock::new();
    let program = PROGRAM
        .get_or_init(|| crate::paths::configured("RGCN_GLSLANG", "target/glslang/bin/glslang"));
    assert!(
        program.exists(),
        "{} is missing: install conda-forge's glslang, or set RGCN_GLSLANG",
        program.display()
    );
    crate::cache::cached("glslang", &[source.as_bytes()], || {
        let tool = crate::tools::Tool {
            program: program.to_str().expect("a path in UTF-8"),
            package: "glslang",
        };
        let file = tempfile::NamedTempFile::new().expect("a temporary file");
        let path = file.path().to_string_lossy();
        let arguments = [
            "--stdin",
            "-S",
            "comp",
            "--target-env",
            "vulkan1.3",
            "-o",
            &path,
        ];
        let output = tool.output(&arguments, source.as_bytes());
        match output.status.success() {
            true => Ok(std::fs::read(file.path()).expect("glslang's output")),
            false => Err(String::from_utf8_lossy(&output.stdout).into_owned()),
        }
    })
}

pub const GROUP: usize = 128;
pub const ITEMS: usize = 2 * GROUP;

/// What one work-item sees.
pub struct Item<'a> {
    pub a: &'a [u32],
    /// The global id, the local id and `a[i]`.
    pub i: usize,
    pub l: usize,
    pub x: u32,
    pub wave: usize,
}

impl Item<'_> {
    /// The words of the aligned run of `size` work-items that this one is in, and its place among
    /// them.
    fn run(&self, size: usize) -> (&[u32], usize) {
        (&self.a[self.i / size * size..][..size], self.i % size)
    }

    fn group(&self) -> &[u32] {
        self.run(GROUP).0
    }

    /// `a[i + offset]` as a number from -1 to 1, as the programs' `f` gives it.
    fn f(&self, offset: usize) -> f64 {
        f64::from(self.a[(self.i + offset) % ITEMS] % 2049) / 1024.0 - 1.0
    }
}

fn sum(words: impl IntoIterator<Item = impl std::borrow::Borrow<u32>>) -> u32 {
    words
        .into_iter()
        .fold(0, |total, word| total.wrapping_add(*word.borrow()))
}

#[derive(Clone, Copy)]
pub enum Expected {
    Word(fn(&Item<'_>) -> u32),
    Float(fn(&Item<'_>) -> f64),
}

pub struct Case {
    pub name: &'static str,
    declarations: &'static str,
    body: &'static str,
    pub expected: Expected,
}

/// What one producer made of a case, and that producer's name.
pub type Modules = Vec<(String, Vec<u8>)>;

const fn word(
    name: &'static str,
    declarations: &'static str,
    body: &'static str,
    expected: fn(&Item<'_>) -> u32,
) -> Case {
    Case {
        name,
        declarations,
        body,
        expected: Expected::Word(expected),
    }
}

const fn float(
    name: &'static str,
    declarations: &'static str,
    body: &'static str,
    expected: fn(&Item<'_>) -> f64,
) -> Case {
    Case {
        name,
        declarations,
        body,
        expected: Expected::Float(expected),
    }
}

// Results that more than one language checks.

fn tiled_product(item: &Item<'_>) -> u32 {
    let (row, column) = (item.i / 16, item.i % 16);
    sum((0..16).map(|k| item.a[16 * row + k].wrapping_mul(item.a[16 * k + column])))
}

fn histogram(item: &Item<'_>) -> u32 {
    item.group()
        .iter()
        .filter(|&&word| word as usize % 16 == item.l % 16)
        .count() as u32
}

fn sorted(item: &Item<'_>) -> u32 {
    let mut words = item.group().to_vec();
    words.sort_unstable();
    words[item.l]
}

fn wave_scan(item: &Item<'_>) -> u32 {
    let (wave, lane) = item.run(item.wave);
    sum(&wave[..lane]) ^ wave.iter().max().unwrap()
}
