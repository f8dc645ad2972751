//! From CubeCL's IR to rgcn's builder, in one walk.
//!
//! Requires the IR as CubeCL's front end leaves it: structured, with every mutable value in a local
//! variable. None of CubeCL's passes runs, since they would take longer than all of rgcn, whose
//! optimiser does their work. Guarantees a kernel with the same meaning, or the reason why there is
//! none.
//!
//! [`rules`] lists the operations, and each other file has the rules of one family.

mod arithmetic;
mod atomic;
mod complex;
mod control;
mod convert;
mod launch;
mod matrix;
mod memory;
mod plane;
mod power;
mod rules;
mod types;
mod vector;

use cubecl_core::ir::debug::leaf_line;
use cubecl_core::ir::settings::DebugInfo;
use cubecl_server::kernel::{BufferIOAttr, KernelDefinition};
use foldhash::HashMap;
use pliron::context::{Context, Ptr};
use pliron::operation::Operation;
use pliron::r#type::{TypeHandle, Typed};
use pliron::value::Value as CubeValue;
use rgcn::Target;
use rgcn::builder::{KernelBuilder, Module, Type, Value, Variable};

use crate::{Argument, Options};
use types::{Kind, Number};

type Op = Ptr<Operation>;
/// The error says what cannot be translated.
type Result<T = ()> = std::result::Result<T, String>;

/// What a runtime must know about a translated kernel.
pub struct Interface {
    pub arguments: Vec<Argument>,
    pub buffers: Vec<BufferIOAttr>,
    pub shared_bytes: usize,
}

/// What a value of CubeCL's has become.
#[derive(Clone, Copy)]
enum Item {
    Value(Value),
    /// The address of a local that is only loaded and stored.
    Variable(Variable),
    /// A part of the launch's info. It becomes a parameter when it is first used.
    Info {
        offset: usize,
        ty: Type,
    },
    /// The fields of a slice or the elements of an array, in [`Translator::parts`].
    Parts {
        start: usize,
        len: usize,
    },
}

struct Translator<'a, 'm> {
    ctx: &'a Context,
    definition: &'a KernelDefinition,
    target: Target,
    options: Options,
    k: KernelBuilder<'m>,
    /// The type of `usize`.
    index: Type,
    items: HashMap<CubeValue, Item>,
    parts: Vec<Item>,
    kinds: HashMap<TypeHandle, Kind>,
    launch: launch::Parameters,
    shared: memory::Shared,
    /// What has been worked out in the blocks that dominate this one.
    known: Vec<(control::Known, Value)>,
    /// What is left to do, last first.
    tasks: Vec<control::Task>,
}

pub fn translate(
    module: &mut Module,
    definition: &KernelDefinition,
    target: Target,
    options: Options,
) -> Result<Interface> {
    let (ctx, settings) = (definition.body.ctx(), &definition.settings);
    let name = Some(settings.kernel_name.as_str()).filter(|name| !name.is_empty());
    let mut k = module.kernel(name.unwrap_or("kernel"));
    let cube_dim = settings.cube_dim;
    k.require_work_group_size([cube_dim.x, cube_dim.y, cube_dim.z]);
    k.assume_whole_work_groups();
    if settings.cluster_dim.is_some_and(|dim| dim.num_elems() > 1) {
        return Err(format!("{target} has no clusters of cubes"));
    }
    let mut translator = Translator {
        ctx,
        definition,
        target,
        options,
        k,
        index: types::integer(settings.address_type.size()),
        items: HashMap::with_capacity_and_hasher(128, Default::default()),
        parts: Vec::new(),
        kinds: HashMap::with_capacity_and_hasher(16, Default::default()),
        launch: Default::default(),
        shared: Default::default(),
        known: Vec::new(),
        tasks: Vec::new(),
    };
    let entry = definition.body.state().entry_func.get_entry_block(ctx);
    translator.declare_buffers(entry)?;
    translator.walk(entry)?;
    let (arguments, buffers) = translator.finish_parameters();
    translator.k.finish().map_err(|error| error.to_string())?;
    Ok(Interface {
        arguments,
        buffers,
        shared_bytes: translator.shared.bytes,
    })
}

impl Translator<'_, '_> {
    fn operation(&mut self, op: Op) -> Result {
        let ctx = self.ctx;
        let place = || leaf_line(ctx, op.deref(ctx).loc());
        if self.definition.settings.debug_info != DebugInfo::None
            && let Some((file, line)) = place()
        {
            self.k.set_source_position(&file.to_string_lossy(), line, 0);
        }
        let outcome = match rules::find(ctx, op) {
            Some(rule) => rule(self, op),
            None => Err(format!("it is not supported on {}", self.target)),
        };
        outcome.map_err(|reason| {
            let place = place().map(|(file, line)| format!("{}:{line}: ", file.display()));
            let name = Operation::get_opid(op, ctx);
            format!("{}`{name}`: {reason}", place.unwrap_or_default())
        })
    }

    fn operand(&self, op: Op, index: usize) -> CubeValue {
        op.deref(self.ctx).get_operand(index)
    }

    fn item(&self, value: CubeValue) -> Result<Item> {
        let item = self.items.get(&value).copied();
        item.ok_or_else(|| "an operand is used before it is defined".into())
    }

    fn value_of(&mut self, item: Item) -> Result<Value> {
        match item {
            Item::Value(value) => Ok(value),
            Item::Info { offset, ty } => Ok(self.info(offset, ty)),
            Item::Variable(_) | Item::Parts { .. } => Err("an operand is no plain value".into()),
        }
    }

    fn value(&mut self, value: CubeValue) -> Result<Value> {
        self.value_of(self.item(value)?)
    }

    /// The first `N` operands.
    fn values<const N: usize>(&mut self, op: Op) -> Result<[Value; N]> {
        let mut values = [self.value(self.operand(op, 0))?; N];
        for (index, value) in values.iter_mut().enumerate().skip(1) {
            *value = self.value(self.operand(op, index))?;
        }
        Ok(values)
    }

    fn define_item(&mut self, op: Op, item: Item) -> Result {
        self.items.insert(op.deref(self.ctx).get_result(0), item);
        Ok(())
    }

    fn define(&mut self, op: Op, value: Value) -> Result {
        self.define_item(op, Item::Value(value))
    }

    fn group(&mut self, parts: Vec<Item>) -> Item {
        let (start, len) = (self.parts.len(), parts.len());
        self.parts.extend(parts);
        Item::Parts { start, len }
    }

    fn parts_of(&self, item: Item) -> Result<Vec<Item>> {
        match item {
            Item::Parts { start, len } => Ok(self.parts[start..][..len].to_vec()),
            _ => Err("an operand is no slice or array".into()),
        }
    }

    fn result_kind(&mut self, op: Op) -> Result<Kind> {
        let ty = op.deref(self.ctx).get_type(0);
        self.kind(ty)
    }

    fn result_number(&mut self, op: Op) -> Result<Number> {
        self.result_kind(op)?.number()
    }

    fn operand_kind(&mut self, op: Op, index: usize) -> Result<Kind> {
        self.kind(self.operand(op, index).get_type(self.ctx))
    }

    fn operand_number(&mut self, op: Op, index: usize) -> Result<Number> {
        self.operand_kind(op, index)?.number()
    }
}
