//! Readies the operations on images for selection: drops the channels that nothing reads, and puts
//! a loop around each whose descriptors differ between lanes.

use cranelift_entity::SecondaryMap;
use rgcn_ir::{Block, Builder, Cfg, Function, ImageAccess, Inst, Op, Value};

use super::waterfall::serve_in_turns;
use crate::analysis::{Uniformity, Usage};

fn values(function: &Function, cfg: &Cfg) -> Vec<Value> {
    cfg.order()
        .iter()
        .flat_map(|&block| function.insts(block))
        .copied()
        .collect()
}

/// Keeps the analyses valid.
pub(super) fn drop_unused_channels(function: &mut Function, cfg: &Cfg, usage: &Usage) {
    let may_shrink = |function: &Function, value: Value| {
        let inst = &function[value];
        matches!(inst.op, Op::ImageLoad | Op::ImageSample | Op::ImageSize)
            && inst.ty.lane_bits() == 32
    };
    // For each result: the lanes that are extracted, and by how many instructions.
    let mut reads = SecondaryMap::<Value, (u32, u32)>::new();
    let mut extracts = values(function, cfg);
    extracts.retain(|&value| {
        let inst = &function[value];
        inst.op == Op::Extract && usage.of(value).count > 0 && may_shrink(function, inst.args[0])
    });
    for &extract in &extracts {
        let inst = &function[extract];
        let (lanes, count) = &mut reads[inst.args[0]];
        *lanes |= ((1 << inst.ty.lanes()) - 1) << inst.imm();
        *count += 1;
    }
    // The first pass over a result narrows it, and each pass renumbers one of its readers.
    let mut narrowed = SecondaryMap::<Value, bool>::new();
    for extract in extracts {
        let (reader, source) = (function[extract], function[extract].args[0]);
        let ((mut lanes, count), inst) = (reads[source], function[source]);
        if count != u32::from(usage.of(source).count) || count == u32::from(u8::MAX) {
            continue;
        }
        let access = ImageAccess(inst.imm());
        if access.dimension().is_buffer() {
            lanes = (2 << lanes.ilog2()) - 1;
        }
        if !std::mem::replace(&mut narrowed[source], true) {
            let present = (0..4).filter(|channel| access.channels() >> channel & 1 != 0);
            let kept = present.zip(0..).filter(|(_, lane)| lanes >> lane & 1 != 0);
            let channels = kept.map(|(channel, _)| 1 << channel).sum();
            let ty = inst.ty.with_lanes(lanes.count_ones());
            function.replace(
                source,
                Inst { ty, ..inst }.with_imm(access.with_channels(channels).0),
            );
        }
        let lane = (lanes & ((1 << reader.imm()) - 1)).count_ones();
        let reader = match function.ty(source) == reader.ty {
            true => Inst::new(Op::Bitcast, reader.ty, &[source]),
            false => reader.with_imm(lane),
        };
        function.replace(extract, reader);
    }
}

/// The places of the operands that the hardware reads from SGPRs.
fn scalar_operands(function: &Function, value: Value) -> impl Iterator<Item = usize> + use<> {
    let inst = &function[value];
    let has_sampler = matches!(inst.op, Op::ImageSample | Op::ImageGather);
    let shared_offset = ImageAccess(inst.imm())
        .dimension()
        .is_buffer()
        .then(|| function.operands(value).len() - 1);
    [Some(0), has_sampler.then_some(1), shared_offset]
        .into_iter()
        .flatten()
}

/// Says whether it added any loop, which leaves `cfg` and `uniformity` out of date.
pub(super) fn add_loops(function: &mut Function, cfg: &Cfg, uniformity: &Uniformity) -> bool {
    let mut accesses: Vec<(Block, usize, Vec<usize>)> = Vec::new();
    for &block in cfg.order() {
        for (position, &value) in function.insts(block).iter().enumerate() {
            if function[value].op.is_image() {
                let differs =
                    |&place: &usize| uniformity.is_divergent(function.operands(value)[place]);
                let places: Vec<_> = scalar_operands(function, value).filter(differs).collect();
                accesses.extend((!places.is_empty()).then_some((block, position, places)));
            }
        }
    }
    // Last first, so that splitting a block leaves the earlier positions as they are.
    for (block, position, places) in accesses.iter().rev() {
        let access = function.insts(*block)[*position];
        let (inst, operands) = (function[access], function.operands(access).to_vec());
        let wanted = |builder: &mut Builder<'_>| {
            let mut dwords = Vec::new();
            for operand in places.iter().map(|&place| operands[place]) {
                match builder.function.ty(operand).lanes() {
                    1 => dwords.push(operand),
                    lanes => dwords.extend((0..lanes).map(|lane| builder.extract(operand, lane))),
                }
            }
            (dwords, ())
        };
        serve_in_turns(
            function,
            *block,
            *position,
            wanted,
            |builder, mut first, ()| {
                let mut operands = operands.clone();
                for &place in places {
                    let ty = builder.function.ty(operands[place]);
                    let (own, rest) = first.split_at(ty.lanes() as usize);
                    operands[place] = if ty.is_vector() {
                        builder.op(Op::Build, ty, own)
                    } else {
                        own[0]
                    };
                    first = rest;
                }
                builder.op_with_imm(inst.op, inst.ty, &operands, inst.imm())
            },
        );
    }
    !accesses.is_empty()
}
