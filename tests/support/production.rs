//! Kernels as production front ends hand them over, with the code that those make of them.
//!
//! A folder `FRONT_END/GFX` holds `NAME.ll`, the same module from before LLVM's optimiser as
//! `NAME.raw.ll`, and the maker's `NAME.hsaco`. Its `launch.json` gives each kernel's options for
//! `rgcn compile`, and any arguments for `rgcn run`.

use crate::element::Element;
use crate::tools::Tool;
use crate::trial::{Buffers, Trial};
use crate::{cache, paths, suite};
use rgcn::Options;
use rgcn_gpus::Target;
use rgcn_sim::{Arg, CodeObject};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

const TAR: Tool = Tool {
    program: "tar",
    package: "tar",
};

#[derive(Clone, Debug)]
pub struct Kernel {
    /// Of `NAME.ll`.
    path: PathBuf,
    pub target: Target,
    entry: Value,
}

/// The kernels of the outside inputs, which are unpacked into the cache.
pub fn kernels() -> Vec<Kernel> {
    let archive = fs::read(paths::input("production/kernels.tar.xz")).expect("a readable archive");
    let folder = cache::folder().join(format!(
        "production-{:016x}",
        xxhash_rust::xxh3::xxh3_64(&archive)
    ));
    if !folder.exists() {
        fs::create_dir_all(cache::folder()).expect("a writable cache");
        let unpacked = tempfile::tempdir_in(cache::folder()).expect("a writable cache");
        let arguments = ["-xJ".as_ref(), "-C".as_ref(), unpacked.path().as_os_str()];
        TAR.run(&arguments, &archive)
            .expect("an archive of kernels");
        // This fails if another test was quicker.
        fs::rename(unpacked.path(), &folder).ok();
    }
    paths::files(&folder, "ll")
        .iter()
        .filter_map(|path| Kernel::at(path))
        .collect()
}

impl Kernel {
    /// `None` unless `path` is the `NAME.ll` of such a folder.
    pub fn at(path: &Path) -> Option<Kernel> {
        let entries = fs::read(path.with_file_name("launch.json")).ok()?;
        let entry = serde_json::from_slice::<Value>(&entries)
            .ok()?
            .get_mut(paths::stem(path))?
            .take();
        let target = Target::parse(path.parent()?.file_name()?.to_str()?).ok()?;
        entry.get("compile").is_some().then(|| Kernel {
            path: path.to_owned(),
            target,
            entry,
        })
    }

    /// Such as `triton/gfx942`.
    pub fn group(&self) -> String {
        let front_end = self
            .path
            .ancestors()
            .nth(2)
            .map(paths::stem)
            .unwrap_or_default();
        format!("{front_end}/{}", suite::label(self.target))
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.group(), paths::stem(&self.path))
    }

    pub fn ir(&self, is_raw: bool) -> String {
        paths::read_text(
            &self
                .path
                .with_extension(if is_raw { "raw.ll" } else { "ll" }),
        )
    }

    /// Adds the kernel's own options.
    pub fn options(&self, mut options: Options) -> Result<Options, String> {
        for pair in self.words("compile").chunks(2) {
            let name = pair[0].trim_start_matches('-');
            options
                .set(name, pair.get(1).copied().unwrap_or_default())
                .map_err(|error| error.to_string())?;
        }
        if let Some(pair) = (self.words("run").windows(2)).find(|pair| pair[0] == "--dynamic-lds") {
            (options.set("dynamic-lds", pair[1])).map_err(|error| error.to_string())?;
        }
        Ok(options)
    }

    pub fn has_launch(&self) -> bool {
        self.entry.get("run").is_some()
    }

    pub fn makers_code_object(&self) -> Result<Vec<u8>, String> {
        let path = self.path.with_extension("hsaco");
        fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))
    }

    /// The launch of the one kernel in `object`.
    pub fn trial(&self, object: &CodeObject) -> Result<Trial, String> {
        let kernel = object.kernels.first().ok_or("there is no kernel")?;
        let words = self.words("run");
        let (options, arguments) =
            words.split_at(2 * words.iter().filter(|word| word.starts_with("--")).count());
        let (mut groups, mut group_size, mut lds) = ([1; 3], kernel.usual_group_size(), 0);
        for &[name, value] in options.as_chunks().0 {
            let mut sizes = [1; 3];
            for (size, text) in sizes.iter_mut().zip(value.split(',')) {
                *size = text
                    .parse()
                    .map_err(|_| format!("`{name}` cannot be `{value}`"))?;
            }
            match name {
                "--groups" => groups = sizes,
                "--group-size" => group_size = sizes,
                "--dynamic-lds" => lds = sizes[0],
                _ => return Err(format!("the option `{name}` is not known")),
            }
        }
        let trial = Trial::new(&kernel.name, groups, group_size).dynamic_lds(lds);
        arguments.iter().try_fold(trial, |trial, text| {
            with_argument(trial, text).ok_or(format!("the argument `{text}` is not known"))
        })
    }

    fn words(&self, key: &str) -> Vec<&str> {
        let words = self.entry[key].as_array().into_iter().flatten();
        words.filter_map(Value::as_str).collect()
    }
}

/// Takes `null`, `TYPE=VALUE`, and `TYPExCOUNT` with `iota` or values to repeat.
fn with_argument(trial: Trial, text: &str) -> Option<Trial> {
    let (kind, values) = text.split_once('=').unwrap_or((text, "0"));
    let (ty, count) = kind
        .split_once('x')
        .map_or((kind, None), |(ty, count)| (ty, Some(count)));
    let element = match ty {
        "null" => Element::I64,
        "f16" => Element::F16,
        "bf16" => Element::Bf16,
        "f32" => Element::F32,
        "f64" => Element::F64,
        _ => match ty.split_at_checked(1)? {
            ("i", bits) => Element::Signed(bits.parse::<u8>().ok()? / 8),
            ("u", bits) => Element::Unsigned(bits.parse::<u8>().ok()? / 8),
            _ => return None,
        },
    };
    let bits = |text: &str| match text.parse::<i128>() {
        Ok(integer) if !element.is_float() => Some(integer as u64),
        _ => Some(element.encode(text.parse().ok()?)),
    };
    let values: Vec<u64> = match values {
        "iota" => (0..count?.parse().ok()?)
            .map(|index: u32| element.encode(index.into()))
            .collect(),
        _ => values.split(',').map(bits).collect::<Option<_>>()?,
    };
    Some(match count {
        Some(count) => trial.bytes(
            element,
            element.pack(values.into_iter().cycle().take(count.parse().ok()?)),
        ),
        None => trial.value(Arg::Bytes(element.pack(values))),
    })
}

/// Compares a run with the maker's. The results are sums whose terms cancel, and either compiler may
/// fuse the products, so the usual tolerance applies to each buffer's largest value.
pub fn compare(trial: &Trial, expected: &Buffers, found: &Buffers) -> Result<(), String> {
    trial.compare_with(expected, found, |element, buffer| {
        let numbers = element
            .unpack(buffer)
            .filter_map(|bits| element.float(bits));
        numbers
            .map(f64::abs)
            .filter(|number| number.is_finite())
            .fold(0.0, f64::max)
    })
}
