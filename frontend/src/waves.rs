//! Settles the wave size and the CU mode of a module, where the caller has left them open.
//!
//! A module has one of each. The first kernel decides, before any function is lowered, and the
//! others must agree.

use rgcn_gpus::Target;
use rgcn_ir::Module;

use crate::Options;
use crate::fault::{Result, bail};
use crate::syntax::{Body, ConstantKind, NamedProcessor, Op, Unit};

/// After `llvm.amdgcn.`, how the names of the intrinsics start that let code tell one wave size
/// from the other.
const ACROSS_LANES: [&str; 15] = [
    "ballot",
    "inverse.ballot",
    "icmp",
    "fcmp",
    "mbcnt",
    "readlane",
    "readfirstlane",
    "writelane",
    "ds.permute",
    "ds.bpermute",
    "permlane64",
    "update.dpp",
    "wave.reduce",
    "wmma",
    "swmmac",
];

/// A function as it bears on the choice.
pub(crate) struct Function<'a> {
    pub unit: &'a Unit,
    pub body: &'a Body,
    /// Whether it is a kernel or an export, and not only called from within the module.
    pub is_root: bool,
    pub at: u32,
}

impl Function<'_> {
    /// The size that it states, or else the one that its processor has by default.
    fn wave_size(&self) -> Option<u32> {
        self.body
            .facts
            .wave_size
            .or(match self.body.facts.processor.or(self.unit.processor) {
                NamedProcessor::Supported(processor) => Some(Target::new(processor).wave_size()),
                NamedProcessor::None | NamedProcessor::Other => None,
            })
    }

    /// Lets the first function decide.
    pub fn settle(&self, options: &mut Options, module: &mut Module) {
        let target = &mut options.target;
        if let Some(lanes) = self.wave_size() {
            *target = target
                .with_wave_size(lanes)
                .filter(|_| options.open.wave_size)
                .unwrap_or(*target);
            module.wave_size = Some(target.wave_size());
        }
        if options.open.cu_mode && self.body.facts.cu_mode {
            (*target, module.cu_mode) = (target.with_cu_mode(true), true);
        }
    }

    /// Refuses a function that was written for other waves, unless it merely happens to have been
    /// compiled for them.
    pub fn check(&self, options: &Options) -> Result<()> {
        let target = options.target;
        let unstated = self
            .is_root
            .then(|| Target::new(target.processor()).wave_size());
        let Some(lanes) = self
            .wave_size()
            .or(unstated)
            .filter(|&lanes| options.open.wave_size && lanes != target.wave_size())
        else {
            return Ok(());
        };
        if !(self.is_root && self.body.facts.wave_size.is_some() || self.works_across_lanes()) {
            return Ok(());
        }
        let (name, own) = (target.name(), target.wave_size());
        let why = match target.with_wave_size(lanes) {
            Some(_) => format!("the module's first kernel has waves of {own}"),
            None => format!("{name} has none"),
        };
        bail!(
            self.at,
            "this function is for waves of {lanes} lanes, but {why}; if it works with waves of {own} too, pass `--mattr +wavefrontsize{own}`"
        )
    }

    /// A root answers for all that it may call.
    fn works_across_lanes(&self) -> bool {
        let (unit, body) = (self.unit, self.body);
        let is_across = |symbol: u32| {
            let name = unit
                .name(symbol)
                .strip_prefix(b"llvm.amdgcn.")
                .unwrap_or_default();
            ACROSS_LANES
                .iter()
                .any(|start| name.starts_with(start.as_bytes()))
        };
        if self.is_root {
            return (0..unit.symbols.len() as u32).any(is_across);
        }
        let callees = body
            .insts
            .iter()
            .filter(|inst| matches!(inst.op, Op::Call | Op::Invoke))
            .map(|call| body.operands[call.operands.start as usize]);
        callees
            .filter_map(|callee| unit.through_casts(callee))
            .any(|callee| matches!(callee, ConstantKind::Symbol(symbol) if is_across(symbol)))
    }
}
