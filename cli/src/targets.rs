//! `rgcn targets`.

use crate::failure::Failure;
use crate::files;
use rgcn_gpus::{Feature, Target};

pub fn run(with_matrices: bool) -> Result<(), Failure> {
    let row = |target: Target| {
        let wave_sizes = if target.has(Feature::Wave32) {
            "wave32 wave64"
        } else {
            "wave64"
        };
        let settings = [(Feature::Xnack, " xnack"), (Feature::SramEcc, " sramecc")];
        let settings: String = settings
            .into_iter()
            .filter_map(|(feature, name)| target.has(feature).then_some(name))
            .collect();
        let shape = |shape| format!("    {shape}\n");
        let shapes: String = target
            .matrix_shapes()
            .filter(|_| with_matrices)
            .map(shape)
            .collect();
        format!(
            "{:<17}{:<12}{wave_sizes}{settings}\n{shapes}",
            target.name(),
            target.processor().architecture
        )
    };
    files::print(Target::all().map(row).collect::<String>())
}
