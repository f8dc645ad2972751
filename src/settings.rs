//! Options by name, spelled as on the command line, for the command and the C and Python
//! interfaces.

use crate::{
    AddressSpaces, CodeObjectVersion, Denormals, Error, FpContract, Limits, OptLevel, Options,
};

const OPT_LEVELS: &[(&str, OptLevel)] = &[("0", OptLevel::O0), ("2", OptLevel::O2)];
const ADDRESS_SPACES: &[(&str, AddressSpaces)] = &[
    ("amdgpu", AddressSpaces::Amdgpu),
    ("spir", AddressSpaces::Spir),
];
const VERSIONS: &[(&str, CodeObjectVersion)] =
    &[("5", CodeObjectVersion::V5), ("6", CodeObjectVersion::V6)];
const CONTRACTIONS: &[(&str, FpContract)] = &[
    ("off", FpContract::Off),
    ("on", FpContract::On),
    ("fast", FpContract::Fast),
];
const DENORMALS: &[(&str, Denormals)] = &[("keep", Denormals::Keep), ("flush", Denormals::Flush)];
const SWITCH: &[(&str, bool)] = &[("true", true), ("false", false)];

fn words<T>(choices: &[(&'static str, T)]) -> Vec<&'static str> {
    choices.iter().map(|&(word, _)| word).collect()
}

impl Options {
    /// The values of an option that chooses among a few, for the command's help.
    #[doc(hidden)]
    pub fn choices(name: &str) -> Vec<&'static str> {
        match name {
            "opt-level" => words(OPT_LEVELS),
            "address-spaces" => words(ADDRESS_SPACES),
            "code-object-version" => words(VERSIONS),
            "fp-contract" => words(CONTRACTIONS),
            "f32-denormals" => words(DENORMALS),
            _ => Vec::new(),
        }
    }

    #[doc(hidden)]
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let setting = Setting { name, value };
        match name {
            "mattr" => self.target = self.target.with_attributes(value)?,
            "opt-level" => self.opt_level = setting.one_of(OPT_LEVELS)?,
            "address-spaces" => self.address_spaces = setting.one_of(ADDRESS_SPACES)?,
            "all-kernels" => self.all_kernels = setting.one_of(SWITCH)?,
            "code-object-version" => self.code_object_version = Some(setting.one_of(VERSIONS)?),
            "fp-contract" => self.fp_contract = setting.one_of(CONTRACTIONS)?,
            "f32-denormals" => self.f32_denormals = Some(setting.one_of(DENORMALS)?),
            "line-tables" => self.line_tables = setting.one_of(SWITCH)?,
            "min-waves" => self.min_waves = Some(setting.count()?),
            "dynamic-lds" => {
                self.dynamic_lds =
                    (value.parse()).map_err(|_| setting.refusal("a number of bytes"))?;
            }
            "threads" => self.threads = setting.count()? as usize,
            "limit" => set_limit(&mut self.limits, value).ok_or_else(|| {
                setting.refusal(
                    "input-size, nesting, value-size or instructions, then `=` and a number",
                )
            })?,
            "specialize" => {
                let (id, bits) = specialization(value).ok_or_else(|| {
                    setting.refusal(
                        "an id, `=`, and a value such as 64, -1, 0x3c00, true, 0.5f32 or 0.5f64",
                    )
                })?;
                self.specialization.retain(|&(earlier, _)| earlier != id);
                self.specialization.push((id, bits));
            }
            _ => return Err(Error::new(format_args!("there is no option `{name}`"))),
        }
        Ok(())
    }
}

struct Setting<'a> {
    name: &'a str,
    value: &'a str,
}

impl Setting<'_> {
    fn one_of<T: Copy>(&self, choices: &[(&'static str, T)]) -> Result<T, Error> {
        let chosen = choices
            .iter()
            .find(|(word, _)| *word == self.value)
            .map(|&(_, choice)| choice);
        chosen.ok_or_else(|| self.refusal(&words(choices).join(" or ")))
    }

    fn count(&self) -> Result<u32, Error> {
        self.value
            .parse()
            .ok()
            .filter(|&count| count > 0)
            .ok_or_else(|| self.refusal("a positive number"))
    }

    fn refusal(&self, expected: &str) -> Error {
        Error::new(format_args!(
            "`{}` takes {expected}, not `{}`",
            self.name, self.value
        ))
    }
}

fn set_limit(limits: &mut Limits, setting: &str) -> Option<()> {
    let (name, number) = setting.split_once('=')?;
    let limit = match name {
        "input-size" => &mut limits.input_size,
        "nesting" => &mut limits.nesting,
        "value-size" => &mut limits.value_size,
        "instructions" => &mut limits.instructions,
        _ => return None,
    };
    *limit = number.parse().ok()?;
    Some(())
}

fn specialization(setting: &str) -> Option<(u32, u64)> {
    let (id, value) = setting.split_once('=')?;
    id.parse().ok().zip(constant_bits(value))
}

fn constant_bits(value: &str) -> Option<u64> {
    if let Some(digits) = value.strip_prefix("0x") {
        u64::from_str_radix(digits, 16).ok()
    } else if let Some(number) = value.strip_suffix("f32") {
        number
            .parse::<f32>()
            .ok()
            .map(|number| number.to_bits().into())
    } else if let Some(number) = value.strip_suffix("f64") {
        number.parse().ok().map(f64::to_bits)
    } else {
        let truth = value.parse::<bool>().map(u64::from).ok();
        truth
            .or(value.parse().ok())
            .or(value.parse().map(i64::cast_unsigned).ok())
    }
}
