//! Joins the block parameters that make up an operand or a result of a matrix operation into one
//! vector, so that an accumulator stays in its registers around a loop and out of it.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Cfg, Function, Op, Type, Value};
use smallvec::SmallVec;

use crate::params::{self, Form};

/// The place of a value that is not a parameter, or is one that has been joined.
const TAKEN: u32 = u32::MAX;

/// The type of a vector, and its parts.
type Vector = (Type, SmallVec<[Value; 16]>);

/// The parameters to which an edge gives every lane of one matrix product.
fn results_on_edges(function: &Function, cfg: &Cfg) -> Vec<Vector> {
    let mut vectors = Vec::new();
    for edge in cfg
        .order()
        .iter()
        .flat_map(|&block| function.terminator(block).edges())
    {
        let args = function
            .args(edge)
            .iter()
            .map(|&arg| function[arg])
            .zip(function.params(edge.to));
        let mut lanes: Vec<_> = args
            .filter(|(arg, _)| {
                arg.op == Op::Extract
                    && !arg.ty.is_vector()
                    && function[arg.args[0]].op == Op::Matrix
            })
            .map(|(arg, &param)| (arg.args[0], arg.imm(), param))
            .collect();
        lanes.sort_unstable();
        for result in lanes.chunk_by(|a, b| a.0 == b.0) {
            let ty = function.ty(result[0].0);
            if result.iter().map(|lane| lane.1).eq(0..ty.lanes()) {
                vectors.push((ty, result.iter().map(|lane| lane.2).collect()));
            }
        }
    }
    vectors
}

/// Returns whether anything changed.
pub(super) fn join(function: &mut Function, cfg: &Cfg) -> bool {
    let mut wanted: Vec<Vector> = Vec::new();
    for &block in &cfg.order()[1..] {
        for &value in function
            .insts(block)
            .iter()
            .filter(|&&value| function[value].op == Op::Matrix)
        {
            let builds = function
                .operands(value)
                .iter()
                .filter(|&&operand| function[operand].op == Op::Build);
            wanted
                .extend(builds.map(|&build| (function.ty(build), function.operands(build).into())));
        }
    }
    // Operands are taken first, from the end.
    wanted.splice(0..0, results_on_edges(function, cfg));
    let mut places = vec![TAKEN; function.value_count()];
    for &block in &cfg.order()[1..] {
        for (place, param) in function.params(block).iter().enumerate() {
            places[param.index()] = place as u32;
        }
    }
    let mut forms: Vec<Vec<Form>> = function.blocks.keys().map(|_| Vec::new()).collect();
    while let Some((ty, parts)) = wanted.pop() {
        let owner = function[parts[0]].imm();
        let is_free = |(index, part): (usize, &Value)| {
            places[part.index()] != TAKEN
                && function[*part].imm() == owner
                && !parts[..index].contains(part)
        };
        if !parts.iter().enumerate().all(is_free) {
            continue;
        }
        let block = Block::from_u32(owner);
        let joined: SmallVec<_> = parts
            .iter()
            .map(|part| std::mem::replace(&mut places[part.index()], TAKEN) as usize)
            .collect();
        // The arguments may be parameters in turn, of an outer loop or of a join.
        for edge in cfg.predecessors(block) {
            let args = function.args(edge.of(function));
            wanted.push((ty, joined.iter().map(|&place| args[place]).collect()));
        }
        forms[block.index()].push(Form::Vector(joined, ty));
    }
    let mut has_changed = false;
    for (index, forms) in forms
        .iter()
        .enumerate()
        .filter(|(_, forms)| !forms.is_empty())
    {
        params::convert(function, cfg, Block::new(index), forms);
        has_changed = true;
    }
    has_changed
}
