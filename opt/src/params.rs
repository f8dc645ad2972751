//! Carries block parameters in another form: the edges convert their arguments, and the block
//! converts back. Rebuilding then folds the conversions away.

use rgcn_ir::{Block, Cfg, Function, Inst, Op, Position, Space, Type, Value, ValueList};
use smallvec::SmallVec;

/// A new form for some of a block's parameters, which are named by their places.
pub(crate) enum Form {
    /// A flat pointer, in this space.
    Narrow(usize, Space),
    /// A buffer pointer, as its descriptor and its offset.
    Parts(usize),
    /// Parameters as the parts of a vector of this type.
    Vector(SmallVec<[usize; 16]>, Type),
}

/// No parameter may be in two of the forms.
pub(crate) fn convert(function: &mut Function, cfg: &Cfg, block: Block, forms: &[Form]) {
    let old_params = function.params(block).to_vec();
    let mut definitions = Vec::new();
    let mut define = |function: &mut Function, place: usize, op, operands: &[Value], immediate| {
        let param = old_params[place];
        function.replace(
            param,
            Inst::new(op, function.ty(param), operands).with_imm(immediate),
        );
        definitions.push(param);
    };
    for form in forms {
        match *form {
            Form::Narrow(place, space) => {
                let narrow = function.add_param(block, Type::ptr(space));
                define(function, place, Op::SpaceCast, &[narrow], 0);
            }
            Form::Parts(place) => {
                let parts = [Type::DESCRIPTOR, Type::I32].map(|ty| function.add_param(block, ty));
                define(function, place, Op::BufferPtr, &parts, 0);
            }
            Form::Vector(ref places, ty) => {
                let (vector, mut lane) = (function.add_param(block, ty), 0);
                for &place in places {
                    define(function, place, Op::Extract, &[vector], lane);
                    lane += function.ty(old_params[place]).lanes();
                }
            }
        }
    }
    let params = function.params(block).to_vec();
    let without_converted = |function: &Function, list: &[Value]| -> Vec<Value> {
        list.iter()
            .zip(&params)
            .filter(|&(_, &param)| function[param].op == Op::Param)
            .map(|pair| *pair.0)
            .collect()
    };
    for &edge in cfg.predecessors(block) {
        let mut args = function.args(edge.of(function)).to_vec();
        for form in forms {
            pass(function, edge.from, form, &mut args);
        }
        let converted = function.edge(block, &without_converted(function, &args));
        function.blocks[edge.from].terminator.edges_mut()[edge.index as usize] = converted;
    }
    definitions.extend_from_slice(function.insts(block));
    function.blocks[block].insts = ValueList::from_slice(&definitions, &mut function.lists);
    function.blocks[block].params =
        ValueList::from_slice(&without_converted(function, &params), &mut function.lists);
}

/// Adds the arguments of one form, computed at the end of `from`.
fn pass(function: &mut Function, from: Block, form: &Form, args: &mut Vec<Value>) {
    let mut add = |args: &mut Vec<Value>, op, ty, places: &[usize]| {
        let operands: SmallVec<[Value; 16]> = places.iter().map(|&place| args[place]).collect();
        let inst = function.make_inst(op, ty, &operands);
        args.push(function.append(from, inst, Position::UNKNOWN));
    };
    match *form {
        Form::Narrow(place, space) => add(args, Op::SpaceCast, Type::ptr(space), &[place]),
        Form::Parts(place) => {
            add(args, Op::BufferDescriptor, Type::DESCRIPTOR, &[place]);
            add(args, Op::BufferOffset, Type::I32, &[place]);
        }
        Form::Vector(ref places, ty) => add(args, Op::Build, ty, places),
    }
}

/// Leaves no buffer pointer as a parameter, so that the descriptor of each can be found.
pub(crate) fn split_buffer_pointers(function: &mut Function, cfg: &Cfg) {
    for &block in &cfg.order()[1..] {
        let params = function.params(block).iter().enumerate();
        let buffers = params.filter(|&(_, &param)| function.ty(param) == Type::ptr(Space::Buffer));
        let forms: Vec<_> = buffers.map(|(place, _)| Form::Parts(place)).collect();
        if !forms.is_empty() {
            convert(function, cfg, block, &forms);
        }
    }
}
