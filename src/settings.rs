//! Options by name, spelled as on the command line, for the C and Python interfaces.

use crate::{AddressSpaces, CodeObjectVersion, Denormals, Error, FpContract, OptLevel, Options};

impl Options {
    #[doc(hidden)]
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let setting = Setting { name, value };
        match name {
            "mattr" => self.target = self.target.with_attributes(value)?,
            "opt-level" => self.opt_level = setting.one_of([("0", OptLevel::O0), ("2", OptLevel::O2)])?,
            "address-spaces" => {
                self.address_spaces =
                    setting.one_of([("amdgpu", AddressSpaces::Amdgpu), ("spir", AddressSpaces::Spir)])?;
            }
            "all-kernels" => self.all_kernels = setting.one_of([("true", true), ("false", false)])?,
            "code-object-version" => {
                self.code_object_version =
                    Some(setting.one_of([("5", CodeObjectVersion::V5), ("6", CodeObjectVersion::V6)])?);
            }
            "fp-contract" => {
                self.fp_contract = setting.one_of([
                    ("off", FpContract::Off),
                    ("on", FpContract::On),
                    ("fast", FpContract::Fast),
                ])?;
            }
            "f32-denormals" => {
                self.f32_denormals =
                    Some(setting.one_of([("keep", Denormals::Keep), ("flush", Denormals::Flush)])?)
            }
            "line-tables" => self.line_tables = setting.one_of([("true", true), ("false", false)])?,
            "min-waves" => self.min_waves = Some(setting.count()?),
            "threads" => self.threads = setting.count()? as usize,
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
    fn one_of<T: Copy, const N: usize>(&self, choices: [(&str, T); N]) -> Result<T, Error> {
        let chosen = choices.iter().find(|(word, _)| *word == self.value).map(|&(_, choice)| choice);
        chosen.ok_or_else(|| self.refusal(&choices.map(|(word, _)| word).join(" or ")))
    }

    fn count(&self) -> Result<u32, Error> {
        self.value.parse().ok().filter(|&count| count > 0).ok_or_else(|| self.refusal("a positive number"))
    }

    fn refusal(&self, expected: &str) -> Error {
        Error::new(format_args!("`{}` takes {expected}, not `{}`", self.name, self.value))
    }
}
