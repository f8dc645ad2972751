//! Examples of image instructions.

use rgcn_gpus::{Generation, Target};

use crate::{Cache, Dimension, Image, ImageFlags, Inst, MemoryKind, Opcode, Reg, RegFile};

/// The widths follow from the controls.
fn with_controls(
    opcode: Opcode,
    image: Image,
    scatters: bool,
    file: RegFile,
    target: Target,
) -> Inst {
    let mut inst = Inst::bare(opcode);
    inst.mods = inst.mods.with_image(image);
    let data = Reg::new(file, 32, inst.image_data_dwords(target));
    inst.defs[0] = Some(data).filter(|_| opcode.memory() != Some(MemoryKind::Store));
    inst.srcs[1] = Reg::sgpr(16, 8).into();
    inst.srcs[2] = match opcode.memory() {
        Some(MemoryKind::Load) => opcode.has_sampler().then_some(Reg::sgpr(24, 4)).into(),
        _ => data.into(),
    };
    let count = inst.image_address_dwords(target);
    inst.srcs[0] = Reg::vgpr(64, count).into();
    if scatters || target.generation() >= Generation::Gfx12 {
        let number = |index: u8| {
            [64, 9, 200]
                .get(usize::from(index))
                .map_or(70 + index, |&number| number)
        };
        inst.scatter_image_address(&Vec::from_iter(
            (0..count).map(|index| Reg::vgpr(number(index), 1)),
        ));
    }
    inst
}

fn plain_controls(opcode: Opcode) -> Image {
    Image {
        channels: if opcode == Opcode::ImageAtomicCmpswap {
            3
        } else {
            1
        },
        ..Image::default()
    }
}

pub(super) fn plain(opcode: Opcode, target: Target) -> Inst {
    with_controls(opcode, plain_controls(opcode), false, RegFile::Vgpr, target)
}

/// Some of them cannot be encoded.
pub(super) fn variations(opcode: Opcode, target: Target) -> Vec<Inst> {
    let (base, first) = (plain_controls(opcode), plain(opcode, target));
    let mut controls = Vec::from_iter([3, 8, 11, 15].map(|channels| Image { channels, ..base }));
    // LLVM has no samples of images with several samples.
    let dimensions = if opcode.has_sampler() || opcode.name().ends_with("mip") {
        6
    } else {
        8
    };
    controls.extend((1..dimensions).map(|number| Image {
        dimension: Dimension::from_bits(number),
        ..base
    }));
    for flags in ImageFlags::all() {
        let channels = if opcode.name().contains("gather") || opcode.name().contains("atomic") {
            base.channels
        } else {
            7
        };
        controls.push(Image {
            channels,
            flags,
            ..base
        });
    }
    let mut all = vec![with_controls(opcode, base, false, RegFile::Agpr, target)];
    for image in controls {
        all.extend(
            [false, true]
                .map(|scatters| with_controls(opcode, image, scatters, RegFile::Vgpr, target)),
        );
    }
    let is_atomic = opcode.memory() == Some(MemoryKind::Atomic);
    let caches = [
        Cache::GLC,
        Cache::SLC,
        Cache::DLC,
        Cache::SC1,
        Cache::SCOPE_SE,
        Cache::SCOPE_SYS,
    ];
    all.extend(
        caches[usize::from(is_atomic)..]
            .iter()
            .map(|&cache| first.with_mods(first.mods.with_cache(cache))),
    );
    all.extend(is_atomic.then_some(Inst {
        defs: [None; 2],
        ..first
    }));
    all.dedup();
    all
}
