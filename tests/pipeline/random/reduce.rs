//! Shrinks a module for as long as it still fails in the same way.

use super::launch::Shape;
use rgcn_ir::{
    Block, Cfg, Function, FunctionId, Inst, Module, Op, Terminator, Type, Value, ValueList, text,
};
use rgcn_tests::interpreted;
use std::collections::{HashMap, HashSet};

#[derive(Clone, Copy)]
enum Edit {
    /// Makes a branch take this edge.
    Decide(Block, usize),
    /// Removes an instruction that has an effect.
    Remove(Value),
    /// Replaces a value by another.
    Forward(Value, Value),
    /// Replaces a value by a constant.
    Fix(Value, u64),
}

const KINDS_OF_EDIT: usize = 7;

/// `still_fails` must refuse a text that is invalid or that has more than one right result.
pub fn reduce(text: &str, still_fails: impl Fn(&str) -> bool) -> String {
    let mut best = text.to_owned();
    loop {
        let before = best.len();
        for kind in 0..KINDS_OF_EDIT {
            sweep(&mut best, kind, &still_fails);
        }
        if best.len() >= before {
            return best;
        }
    }
}

/// Tries the edits of one kind in ever smaller batches, last first.
fn sweep(best: &mut String, kind: usize, still_fails: &impl Fn(&str) -> bool) {
    let comment = Shape::of(best).comment();
    let read = |text: &str| {
        let module = interpreted::parse(text).expect("an accepted text");
        (edits(&module, kind), module)
    };
    let (mut candidates, mut module) = read(best);
    let mut batch = candidates.len().div_ceil(2);
    while batch > 0 {
        let mut done = 0;
        while done < candidates.len() {
            let chosen = candidates.iter().rev().skip(done).take(batch);
            let text = comment.clone() + &apply(module.clone(), chosen);
            if text != *best && still_fails(&text) {
                *best = text;
                let count = candidates.len();
                (candidates, module) = read(best);
                done += if candidates.len() < count { 0 } else { batch };
            } else {
                done += batch;
            }
        }
        batch /= 2;
    }
}

fn edits(module: &Module, kind: usize) -> Vec<(FunctionId, Edit)> {
    let all_insts = module
        .functions
        .values()
        .flat_map(|f| f.blocks.keys().flat_map(|b| f.insts(b)).map(|&v| f[v].op));
    let has_barriers = all_insts.into_iter().any(|op| op == Op::Barrier);
    let mut edits = Vec::new();
    for (id, function) in &module.functions {
        for block in function.blocks.keys() {
            if matches!(kind, 1 | 2) && function.terminator(block).edges().len() == 2 {
                edits.push((id, Edit::Decide(block, kind - 1)));
            }
            for &value in function.params(block).iter().chain(function.insts(block)) {
                let inst = &function[value];
                let is_number =
                    (inst.ty.is_int() || inst.ty.is_float()) && !is_constant(function, value);
                let mut twins = function
                    .operands(value)
                    .iter()
                    .filter(|&&operand| function.ty(operand) == inst.ty);
                edits.extend(
                    match kind {
                        // The interpreter would not miss a fence, but the hardware would.
                        0 if inst.op == Op::Fence && has_barriers => None,
                        0 if inst.has_effect() => Some(Edit::Remove(value)),
                        3 | 6 if is_number => Some(Edit::Fix(value, u64::from(kind == 6))),
                        4 | 5 => twins
                            .nth(kind - 4)
                            .map(|&operand| Edit::Forward(value, operand)),
                        _ => None,
                    }
                    .map(|edit| (id, edit)),
                );
            }
        }
    }
    edits
}

fn is_constant(function: &Function, value: Value) -> bool {
    function[value].op == Op::Build
        && function
            .operands(value)
            .iter()
            .all(|&lane| function[lane].op == Op::Const)
}

fn apply<'a>(mut module: Module, edits: impl Iterator<Item = &'a (FunctionId, Edit)>) -> String {
    let mut changes: HashMap<FunctionId, (HashMap<Value, Value>, HashSet<Value>)> = HashMap::new();
    for &(id, edit) in edits {
        let (function, (replacements, removed)) =
            (&mut module.functions[id], changes.entry(id).or_default());
        match edit {
            Edit::Decide(block, edge) => {
                function.blocks[block].terminator =
                    Terminator::Jump(function.terminator(block).edges()[edge]);
            }
            Edit::Remove(value) => removed.extend([value]),
            Edit::Forward(value, other) => replacements.extend([(value, other)]),
            Edit::Fix(value, bits) => {
                replacements.extend([(value, constant(function, function.ty(value), bits))])
            }
        }
    }
    for (id, (replacements, removed)) in changes {
        tidy(&mut module.functions[id], replacements, &removed);
    }
    without_unused_symbols(&text::print(&module))
}

fn constant(function: &mut Function, ty: Type, bits: u64) -> Value {
    let lane = function.constant(ty.lane_type(), bits);
    if !ty.is_vector() {
        return lane;
    }
    let inst: Inst = function.list_inst(Op::Build, ty, &vec![lane; ty.lanes() as usize]);
    let value = function.create(inst, function.position);
    function.blocks[Block::ENTRY]
        .insts
        .insert(0, value, &mut function.lists);
    value
}

/// Joins blocks that follow each other, makes the replacements, and drops what is then unused.
fn tidy(
    function: &mut Function,
    mut replacements: HashMap<Value, Value>,
    removed: &HashSet<Value>,
) {
    let cfg = Cfg::new(function);
    for &block in cfg.order().iter().rev() {
        if let Terminator::Jump(edge) = *function.terminator(block)
            && cfg.predecessors(edge.to).len() == 1
        {
            for (&param, &arg) in function.params(edge.to).iter().zip(function.args(&edge)) {
                replacements.entry(param).or_insert(arg);
            }
            function
                .insts(edge.to)
                .to_vec()
                .into_iter()
                .for_each(|value| function.place(block, value));
            function.blocks[block].terminator = *function.terminator(edge.to);
        }
    }
    let cfg = Cfg::new(function);
    let replace = |value: &mut Value| {
        while let Some(&next) = replacements.get(value) {
            *value = next;
        }
    };
    let mut pending = Vec::new();
    for &block in cfg.order() {
        for value in function.insts(block).to_vec() {
            function.operands_mut(value).iter_mut().for_each(replace);
            let is_kept = function[value].has_effect() && !removed.contains(&value);
            pending.extend(is_kept.then_some(value));
        }
        let terminator = &mut function.blocks[block].terminator;
        terminator.edges_mut().iter_mut().for_each(|edge| {
            edge.args
                .as_mut_slice(&mut function.lists)
                .iter_mut()
                .for_each(replace)
        });
        let roots = match terminator {
            Terminator::Return(values) => values.as_mut_slice(&mut function.lists),
            Terminator::Branch { cond, .. } => std::slice::from_mut(cond),
            _ => &mut [],
        };
        roots.iter_mut().for_each(replace);
        pending.extend_from_slice(roots);
    }
    let mut live: HashSet<Value> = function.params(Block::ENTRY).iter().copied().collect();
    while let Some(value) = pending.pop() {
        if live.insert(value) {
            pending.extend(function.operands(value));
            if function[value].op == Op::Param {
                let block = Block::from_u32(function[value].imm());
                let index = function
                    .params(block)
                    .iter()
                    .position(|&param| param == value)
                    .unwrap();
                pending.extend(
                    cfg.predecessors(block)
                        .iter()
                        .map(|edge| function.args(edge.of(function))[index]),
                );
            }
        }
    }
    keep_only(function, &cfg, &live);
}

fn keep_only(function: &mut Function, cfg: &Cfg, live: &HashSet<Value>) {
    for &block in cfg.order() {
        let filter = |values: &[Value], keys: &[Value]| -> Vec<Value> {
            values
                .iter()
                .zip(keys)
                .filter(|(_, key)| live.contains(key))
                .map(|(&value, _)| value)
                .collect()
        };
        for edge in cfg.predecessors(block) {
            let args = filter(function.args(edge.of(function)), function.params(block));
            function.blocks[edge.from].terminator.edges_mut()[edge.index as usize] =
                function.edge(block, &args);
        }
        let [params, insts] =
            [function.params(block), function.insts(block)].map(|values| filter(values, values));
        function.blocks[block].params = ValueList::from_slice(&params, &mut function.lists);
        function.blocks[block].insts = ValueList::from_slice(&insts, &mut function.lists);
    }
}

/// Drops the variables, functions and slots whose names occur only where they are defined.
fn without_unused_symbols(text: &str) -> String {
    let words = |text: &str| -> Vec<String> {
        text.split([' ', '\n', ',', '(', ')'])
            .filter(|word| word.starts_with(['@', '$']))
            .map(str::to_owned)
            .collect()
    };
    let (all, mut kept, mut skipping) = (words(text), String::new(), false);
    for line in text.lines() {
        let defines = ["variable", "function", "    slot"]
            .iter()
            .any(|keyword| line.starts_with(keyword));
        if defines && all.iter().filter(|word| **word == words(line)[0]).count() == 1 {
            skipping = line.ends_with('{');
        } else if skipping {
            skipping = line != "}";
        } else {
            kept.extend([line, "\n"]);
        }
    }
    kept
}
