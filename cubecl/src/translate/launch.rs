//! What a kernel learns from its launch: buffers, scalars, shapes and its position.
//!
//! Scalars, lengths and counts are parameters, so they need no buffer and no load of their own. Only shapes
//! and strides, whose number the launch chooses, lie in memory.

use cubecl_core::ir::dialect::general::{
    BufferLenOp, PrintfOp, ReadBuiltinOp, ReadScalarOp, ShapeOp, StrideOp,
};
use cubecl_core::ir::{AddressSpace, Builtin};
use cubecl_server::kernel::BufferIOAttr;
use pliron::basic_block::BasicBlock;
use pliron::context::Ptr;
use pliron::op::Op as _;
use pliron::r#type::{TypeHandle, Typed};
use rgcn::builder::{Access, Axis, PointerFacts, Space, Type, Value};

use super::control::Known;
use super::types::Kind;
use super::{Item, Op, Result, Translator};
use crate::Argument;

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

#[derive(Default)]
pub struct Parameters {
    all: Vec<(Argument, Value)>,
    /// By position.
    pub buffers: Vec<Buffer>,
    /// Whether a pointer's type may name the wrong buffer, as after a choice between two.
    pub mixes_buffers: bool,
    /// Whether units may see each other's stores, through barriers or atomics.
    pub communicates: bool,
}

pub struct Buffer {
    pub start: Value,
    pub element: TypeHandle,
    is_read: bool,
    is_written: bool,
}

impl Parameters {
    pub fn note_read(&mut self, space: AddressSpace) {
        if let Some(buffer) = self.buffer(space) {
            buffer.is_read = true;
        }
    }

    pub fn note_write(&mut self, space: AddressSpace) {
        if let Some(buffer) = self.buffer(space) {
            buffer.is_written = true;
        }
    }

    fn buffer(&mut self, space: AddressSpace) -> Option<&mut Buffer> {
        match space {
            AddressSpace::Global(position) => self.buffers.get_mut(position),
            _ => None,
        }
    }
}

impl Translator<'_, '_> {
    pub fn declare_buffers(&mut self, entry: Ptr<BasicBlock>) -> Result {
        let ctx = self.ctx;
        for (position, argument) in entry.deref(ctx).arguments().enumerate() {
            let (array, space) = match self.kind(argument.get_type(ctx))? {
                Kind::Pointer(array, space) => (array, space),
                _ => return Err(format!("{} has no tensor maps", self.target)),
            };
            let (Kind::Array(element, _), true) =
                (self.kind(array)?, space == AddressSpace::Global(position))
            else {
                return Err(format!("argument {position} is not buffer {position}"));
            };
            let start = self.parameter(Argument::Buffer(position), Type::pointer(Space::Global));
            self.items.insert(argument, Item::Value(start));
            self.launch.buffers.push(Buffer {
                start,
                element,
                is_read: false,
                is_written: false,
            });
        }
        Ok(())
    }

    /// Tells the builder what the walk has learnt about the buffers.
    pub fn finish_parameters(&mut self) -> (Vec<Argument>, Vec<BufferIOAttr>) {
        let launch = &self.launch;
        let mut uses = Vec::with_capacity(launch.buffers.len());
        for buffer in &launch.buffers {
            let is_read = buffer.is_read || launch.mixes_buffers;
            let is_written = buffer.is_written || launch.mixes_buffers;
            let mut facts = PointerFacts::new();
            if self.options.buffers_are_disjoint && !(is_written && launch.communicates) {
                facts = facts.no_alias();
            }
            if !is_written {
                facts = facts.read_only();
            }
            self.k.set_pointer_facts(buffer.start, facts);
            uses.push(match (is_read, is_written) {
                (true, true) => BufferIOAttr::ReadWrite,
                (true, false) => BufferIOAttr::ReadOnly,
                (false, true) => BufferIOAttr::WriteOnly,
                (false, false) => BufferIOAttr::Dead,
            });
        }
        let arguments = launch.all.iter().map(|(argument, _)| argument.clone());
        (arguments.collect(), uses)
    }

    fn parameter(&mut self, argument: Argument, ty: Type) -> Value {
        if let Some(&(_, value)) = self.launch.all.iter().find(|known| known.0 == argument) {
            return value;
        }
        let value = self.k.parameter("", ty);
        self.launch.all.push((argument, value));
        value
    }

    pub fn info(&mut self, offset: usize, ty: Type) -> Value {
        self.parameter(Argument::Info(offset..offset + ty.bytes() as usize), ty)
    }

    /// An entry in the table of lengths and offsets.
    fn table_entry(&self, index: usize) -> Item {
        let table = self.definition.info.sized_meta;
        let offset = table.map_or(0, |table| table.offset) + index * self.index.bytes() as usize;
        let ty = self.index;
        Item::Info { offset, ty }
    }

    pub fn length_of(&self, position: usize) -> Item {
        self.table_entry(self.definition.info.buffer_len_index(position))
    }

    pub fn buffer_len(&mut self, op: Op) -> Result {
        let position = BufferLenOp::from_operation(op).buffer_idx(self.ctx).0;
        self.define_item(op, self.length_of(position))
    }

    pub fn scalar(&mut self, op: Op) -> Result {
        let number = self.result_number(op)?;
        let id = ReadScalarOp::from_operation(op).id(self.ctx).0;
        let mut fields = self.definition.info.scalars.iter();
        let field = fields.find(|field| field.ty == number.elem);
        let ty = number.stored();
        let offset =
            field.ok_or("the launch has no such scalar")?.offset + id * ty.bytes() as usize;
        if ty == number.ty {
            return self.define_item(op, Item::Info { offset, ty });
        }
        let byte = self.info(offset, ty);
        let value = self.is_nonzero(byte);
        self.define(op, value)
    }

    pub fn shape(&mut self, op: Op) -> Result {
        let tensor = ShapeOp::from_operation(op).buffer_idx(self.ctx).0;
        self.dimension(op, self.definition.info.shape_offset_index(tensor))
    }

    pub fn stride(&mut self, op: Op) -> Result {
        let tensor = StrideOp::from_operation(op).buffer_idx(self.ctx).0;
        self.dimension(op, self.definition.info.stride_offset_index(tensor))
    }

    /// Loads from the list of shapes and strides, at the offset in this entry of the table.
    fn dimension(&mut self, op: Op, entry: usize) -> Result {
        let [dimension] = self.values(op)?;
        let first = self.value_of(self.table_entry(entry))?;
        let list = self.parameter(Argument::Shapes, Type::pointer(Space::Constant));
        let (k, ty) = (&mut self.k, self.index);
        let tensor = k.element(list, ty, first);
        let address = k.element(tensor, ty, dimension);
        let value = k.load_with(ty, address, Access::aligned(ty.bytes()));
        self.define(op, value)
    }

    pub fn builtin(&mut self, op: Op) -> Result {
        let builtin = ReadBuiltinOp::from_operation(op).builtin(self.ctx).0;
        let ty = self.result_number(op)?.ty;
        let value = self.position(builtin, ty);
        self.define(op, value)
    }

    /// The sums are formed in `ty`, since a grid may have more than 2^32 units.
    fn position(&mut self, builtin: Builtin, ty: Type) -> Value {
        self.once(Known::Position(builtin, ty), |this| {
            this.new_position(builtin, ty)
        })
    }

    fn new_position(&mut self, builtin: Builtin, ty: Type) -> Value {
        use Builtin::*;
        let is_row = self.options.cubes_are_in_a_row;
        let dim = self.definition.settings.cube_dim;
        let sizes = [dim.x, dim.y, dim.z];
        let axis = |x: Builtin| builtin as usize - x as usize;
        let value = match builtin {
            UnitPosX | UnitPosY | UnitPosZ => match sizes[axis(UnitPosX)] {
                1 => self.k.zero(ty),
                _ => self.k.work_item_id(AXES[axis(UnitPosX)]),
            },
            CubePos if is_row => self.position(CubePosX, ty),
            CubePosY | CubePosZ if is_row => self.k.zero(ty),
            CubeCountY | CubeCountZ if is_row => self.k.int(ty, 1),
            CubePosX | CubePosY | CubePosZ => self.k.work_group_id(AXES[axis(CubePosX)]),
            CubeCountX | CubeCountY | CubeCountZ => {
                self.parameter(Argument::CubeCount(axis(CubeCountX)), Type::I32)
            }
            CubeDimX | CubeDimY | CubeDimZ => self.k.int(ty, sizes[axis(CubeDimX)].into()),
            CubeDim => self.k.int(ty, dim.num_elems().into()),
            UnitPos if dim.y * dim.z == 1 => self.position(UnitPosX, ty),
            UnitPos => {
                let row = self.flatten(UnitPosZ, CubeDimY, UnitPosY, ty);
                self.scale_and_add(row, CubeDimX, UnitPosX)
            }
            CubePos => {
                let row = self.flatten(CubePosZ, CubeCountY, CubePosY, ty);
                self.scale_and_add(row, CubeCountX, CubePosX)
            }
            CubeCount => {
                let [x, y, z] =
                    [CubeCountX, CubeCountY, CubeCountZ].map(|it| self.position(it, ty));
                let layer = self.k.mul(x, y);
                self.k.mul(layer, z)
            }
            AbsolutePosX => self.flatten(CubePosX, CubeDimX, UnitPosX, ty),
            AbsolutePosY => self.flatten(CubePosY, CubeDimY, UnitPosY, ty),
            AbsolutePosZ => self.flatten(CubePosZ, CubeDimZ, UnitPosZ, ty),
            AbsolutePos => self.flatten(CubePos, CubeDim, UnitPos, ty),
            PlaneDim => self.k.int(ty, self.target.wave_size().into()),
            PlanePos => self.k.wave_id(),
            UnitPosPlane => self.k.lane_id(),
            CubePosCluster | CubePosClusterX | CubePosClusterY | CubePosClusterZ => self.k.zero(ty),
            CubeClusterDim | CubeClusterDimX | CubeClusterDimY | CubeClusterDimZ => {
                self.k.int(ty, 1)
            }
        };
        self.k.resize_unsigned(ty, value)
    }

    fn flatten(&mut self, outer: Builtin, size: Builtin, inner: Builtin, ty: Type) -> Value {
        let outer = self.position(outer, ty);
        self.scale_and_add(outer, size, inner)
    }

    fn scale_and_add(&mut self, outer: Value, size: Builtin, inner: Builtin) -> Value {
        let [size, inner] = [size, inner].map(|builtin| self.position(builtin, outer.ty()));
        let first = self.k.mul(outer, size);
        self.k.add(first, inner)
    }

    pub fn print(&mut self, op: Op) -> Result {
        let mut values = Vec::new();
        for index in 0..op.deref(self.ctx).get_num_operands() {
            let number = self.operand_number(op, index)?;
            let value = self.value(self.operand(op, index))?;
            // C's promotions, which the format counts on.
            values.push(match number.ty {
                Type::I1 | Type::I8 | Type::I16 if number.is_signed() => {
                    self.k.sext(Type::I32, value)
                }
                Type::I1 | Type::I8 | Type::I16 => self.k.zext(Type::I32, value),
                _ => value,
            });
        }
        let format = PrintfOp::from_operation(op).format_string(self.ctx);
        self.k.printf(format.as_str(), &values);
        Ok(())
    }
}
