//! The corpus of real front ends' output, with launches for its kernels.

mod halide;
mod hip;
mod product;
mod tinygrad;
mod triton;

pub use product::MatrixProduct;

use crate::trial::Trial;
use crate::{llvm, paths, suite};
use rgcn_gpus::Target;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrontEnd {
    Tinygrad,
    Triton,
    Hip,
    Halide,
}

impl FrontEnd {
    pub const ALL: [FrontEnd; 4] = [Self::Tinygrad, Self::Triton, Self::Hip, Self::Halide];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tinygrad => "tinygrad",
            Self::Triton => "triton",
            Self::Hip => "hip",
            Self::Halide => "halide",
        }
    }

    /// The front end's files, each for the target that it was made for.
    pub fn files(self) -> Vec<File> {
        let read = |path: PathBuf| File {
            front_end: self,
            target: suite::target(&paths::stem(
                path.parent().expect("a folder for each target"),
            )),
            ir: paths::read_text(&path),
            path,
        };
        paths::files(&paths::input(&format!("corpus/{}", self.name())), "ll")
            .into_iter()
            .map(read)
            .collect()
    }
}

/// A module of the corpus, and a target to compile it for.
#[derive(Clone, Debug)]
pub struct File {
    pub front_end: FrontEnd,
    pub path: PathBuf,
    pub target: Target,
    pub ir: String,
}

impl File {
    /// Such as `hip/gfx900/sgemm`.
    pub fn name(&self) -> String {
        let folder = paths::stem(self.path.parent().expect("a folder for each target"));
        format!("{}/{folder}/{}", self.front_end.name(), self.stem())
    }

    fn stem(&self) -> String {
        paths::stem(&self.path)
    }

    /// The module as LLVM 22's code generator takes it.
    pub fn llvm_ir(&self) -> Result<Vec<u8>, String> {
        match self.front_end {
            FrontEnd::Tinygrad => llvm::optimize(self.ir.as_bytes()),
            FrontEnd::Triton => Ok(llvm::in_older_syntax(&self.ir).into_bytes()),
            FrontEnd::Hip | FrontEnd::Halide => {
                Ok(llvm::without_kernel_twins(&self.ir).into_bytes())
            }
        }
    }

    pub fn llvm_code_object(&self) -> Result<Vec<u8>, String> {
        llvm::code_object(&self.llvm_ir()?, self.target)
    }

    /// Launches for every kernel of the module that does anything.
    pub fn trials(&self) -> Vec<Trial> {
        match self.front_end {
            FrontEnd::Tinygrad => tinygrad::trials(self),
            FrontEnd::Triton => triton::trials(self),
            FrontEnd::Hip => hip::trials(&self.stem(), self.target),
            FrontEnd::Halide => halide::trials(&self.stem()),
        }
    }

    /// The launches for comparing the simulator with another executor, whose matrix instructions
    /// may add their products in another order.
    pub fn trials_for_emulator(&self) -> Vec<Trial> {
        let has_products = self.ir.contains(".wmma.") || self.ir.contains(".mfma.");
        self.trials()
            .into_iter()
            .map(|trial| {
                if has_products {
                    trial.cancelling(1.0)
                } else {
                    trial
                }
            })
            .collect()
    }

    /// The matrix product that a trial of this module computes, if it computes one.
    pub fn product(&self, trial: &Trial) -> Option<MatrixProduct> {
        match self.front_end {
            FrontEnd::Tinygrad => tinygrad::product(self, trial),
            FrontEnd::Triton => triton::product(trial),
            FrontEnd::Hip | FrontEnd::Halide => None,
        }
    }

    /// The name of the module's first kernel, and the text of its parameters.
    fn signature(&self) -> (&str, &str) {
        let (_, rest) = self
            .ir
            .split_once("amdgpu_kernel void @")
            .expect("a kernel");
        rest.lines()
            .next()
            .and_then(|line| line.split_once('('))
            .expect("a parameter list")
    }

    /// The module's entry in the `launch.json` beside it.
    fn launch_entry(&self) -> serde_json::Value {
        let text = paths::read_text(&self.path.with_file_name("launch.json"));
        serde_json::from_str::<serde_json::Value>(&text).expect("valid JSON")[self.stem()].take()
    }
}

fn number(value: &serde_json::Value) -> u32 {
    value.as_u64().expect("a number in launch.json") as u32
}
