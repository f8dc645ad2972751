//! Variables, addresses, loads and stores.

use cubecl_core::ExecutionMode;
use cubecl_core::ir::dialect::memory::{CopyOp, DeclareVariableOp, IndexOp, LoadOp, StoreOp};
use cubecl_core::ir::{AddressSpace, ElemType};
use pliron::op::Op as _;
use pliron::operation::Operation;
use pliron::r#type::TypeHandle;
use pliron::value::Value as CubeValue;
use rgcn::builder::{Access, IntCond, Type, Value};

use super::control::Known;
use super::types::Kind;
use super::{Item, Op, Result, Translator};

/// The kernel's arrays in LDS.
#[derive(Default)]
pub struct Shared {
    arrays: Vec<SharedArray>,
    pub bytes: usize,
}

struct SharedArray {
    start: Value,
    bytes: usize,
    align: u32,
    is_free: bool,
}

impl Translator<'_, '_> {
    pub fn declare(&mut self, op: Op) -> Result {
        let (ctx, declaration) = (self.ctx, DeclareVariableOp::from_operation(op));
        let address = op.deref(ctx).get_result(0);
        if !address.is_used(ctx) {
            return Ok(());
        }
        let (ty, space) = self.result_kind(op)?.pointer()?;
        let is_variable = match self.kind(ty)? {
            Kind::Matrix(_) => true,
            Kind::Array(..) => false,
            _ => space == AddressSpace::Local && !self.escapes(address),
        };
        let item = if is_variable {
            let ty = self.plain_type(ty)?;
            Item::Variable(self.k.declare_variable(ty))
        } else {
            let (bytes, align) = self.layout(ty)?;
            let asked = declaration.alignment(ctx).0 as u32;
            let align = align.max(1 << asked.max(1).trailing_zeros());
            Item::Value(self.allocate(space, bytes, align)?)
        };
        if let Some(initializer) = declaration.initializer(ctx) {
            let first = self.literal(ty, &initializer)?;
            self.write(item, ty, first)?;
        }
        self.define_item(op, item)
    }

    /// Whether an address has a use other than a load or a store through it.
    fn escapes(&self, address: CubeValue) -> bool {
        let ctx = self.ctx;
        address.uses(ctx).iter().any(|used| {
            let user = used.user_op();
            let is_target =
                Operation::is_op::<StoreOp>(user, ctx) && self.operand(user, 1) != address;
            !is_target && !Operation::is_op::<LoadOp>(user, ctx)
        })
    }

    fn allocate(&mut self, space: AddressSpace, bytes: usize, align: u32) -> Result<Value> {
        let size = u32::try_from(bytes.max(1)).unwrap_or(u32::MAX);
        if space != AddressSpace::Shared {
            return Ok(self.k.private_array_aligned(Type::I8, size, align));
        }
        let shared = &mut self.shared;
        let fits = |array: &&mut SharedArray| {
            array.is_free && array.bytes >= bytes && array.align >= align
        };
        let freed = shared.arrays.iter_mut().filter(fits);
        if let Some(array) = freed.min_by_key(|array| array.bytes) {
            array.is_free = false;
            return Ok(array.start);
        }
        shared.bytes = shared.bytes.saturating_add(bytes);
        let start = self.k.local_array_aligned(Type::I8, size, align);
        shared.arrays.push(SharedArray {
            start,
            bytes,
            align,
            is_free: false,
        });
        Ok(start)
    }

    /// An array that is declared later may take this one's place.
    pub fn free(&mut self, op: Op) -> Result {
        if let Item::Value(start) = self.item(self.operand(op, 0))? {
            let mut arrays = self.shared.arrays.iter_mut();
            if let Some(array) = arrays.find(|array| array.start == start) {
                array.is_free = true;
            }
        }
        Ok(())
    }

    pub fn element(&mut self, op: Op) -> Result {
        let [base, mut index] = self.values(op)?;
        let (element, space) = self.result_kind(op)?.pointer()?;
        let (bytes, _) = self.layout(element)?;
        if let AddressSpace::Global(position) = space
            && self.definition.settings.execution_mode != ExecutionMode::Unchecked
            && IndexOp::from_operation(op).checked(self.ctx)
        {
            index = self.checked_index(position, base, index, bytes)?;
        }
        let stride = self.k.array(Type::I8, bytes as u32);
        let address = self.k.element(base, stride, index);
        self.define(op, address)
    }

    /// An index past the end of a buffer stands for its last element, as CubeCL has it.
    fn checked_index(
        &mut self,
        position: usize,
        base: Value,
        index: Value,
        element_bytes: usize,
    ) -> Result<Value> {
        let buffer = self.launch.buffers.get(position);
        let Some(buffer) = buffer.filter(|buffer| buffer.start == base) else {
            return Ok(index);
        };
        let (own_bytes, _) = self.layout(buffer.element)?;
        let mut len = self.value_of(self.length_of(position))?;
        let k = &mut self.k;
        if own_bytes != element_bytes {
            // The buffer is read as another type.
            let wide = k.resize_unsigned(Type::I64, len);
            let bytes = k.mul(wide, own_bytes as u64);
            let count = k.udiv(bytes, element_bytes as u64);
            let count = k.umin(count, u64::MAX >> (64 - 8 * index.ty().bytes()));
            len = k.resize_unsigned(index.ty(), count);
        }
        if self.definition.settings.execution_mode == ExecutionMode::Validate {
            let name = self.definition.settings.kernel_name.replace('%', "%%");
            let text = format!(
                "[VALIDATION {name}]: index %lu is outside buffer {position}, of length %lu\n"
            );
            let is_outside = k.icmp(IntCond::Uge, index, len);
            k.if_then(is_outside, |k| {
                let numbers = [index, len].map(|number| k.resize_unsigned(Type::I64, number));
                k.printf(&text, &numbers);
            });
        }
        let last = self.once(Known::LastIndex(len), |this| this.k.usub_sat(len, 1));
        Ok(self.k.umin(index, last))
    }

    pub fn load(&mut self, op: Op) -> Result {
        let (ty, space) = self.operand_kind(op, 0)?.pointer()?;
        self.launch.note_read(space);
        let item = self.read(self.item(self.operand(op, 0))?, ty)?;
        self.define_item(op, item)
    }

    pub fn store(&mut self, op: Op) -> Result {
        let (ty, space) = self.operand_kind(op, 0)?.pointer()?;
        self.launch.note_write(space);
        let [place, item] = [0, 1].map(|index| self.item(self.operand(op, index)));
        self.write(place?, ty, item?)
    }

    pub fn read(&mut self, place: Item, ty: TypeHandle) -> Result<Item> {
        if let Item::Variable(variable) = place {
            return Ok(Item::Value(self.k.get(variable)));
        }
        let address = self.value_of(place)?;
        let access = Access::aligned(self.layout(ty)?.1);
        Ok(Item::Value(match self.kind(ty)? {
            Kind::Array(element, Some(len)) => {
                let elements = (0..len).map(|index| {
                    let place = self.nth(address, element, index)?;
                    self.read(place, element)
                });
                let elements = elements.collect::<Result<_>>()?;
                return Ok(self.group(elements));
            }
            Kind::Number(number) if number.elem == ElemType::Bool => {
                let bytes = self.k.load_with(number.stored(), address, access);
                self.is_nonzero(bytes)
            }
            _ => {
                let ty = self.plain_type(ty)?;
                self.k.load_with(ty, address, access)
            }
        }))
    }

    pub fn write(&mut self, place: Item, ty: TypeHandle, item: Item) -> Result {
        let kind = self.kind(ty)?;
        if let Kind::Array(element, _) = kind {
            let address = self.value_of(place)?;
            for (index, part) in self.parts_of(item)?.into_iter().enumerate() {
                let place = self.nth(address, element, index)?;
                self.write(place, element, part)?;
            }
            return Ok(());
        }
        self.launch.mixes_buffers |= matches!(kind, Kind::Pointer(_, AddressSpace::Global(_)));
        let mut value = self.value_of(item)?;
        if let Item::Variable(variable) = place {
            self.k.set(variable, value);
            return Ok(());
        }
        if let Kind::Number(number) = kind
            && number.elem == ElemType::Bool
        {
            value = self.k.zext(number.stored(), value);
        }
        let (address, access) = (self.value_of(place)?, Access::aligned(self.layout(ty)?.1));
        self.k.store_with(address, value, access);
        Ok(())
    }

    fn nth(&mut self, array: Value, element: TypeHandle, index: usize) -> Result<Item> {
        let offset = self.layout(element)?.0 * index;
        let offset = self.k.int(Type::I32, offset as i64);
        Ok(Item::Value(self.k.element(array, Type::I8, offset)))
    }

    pub fn copy(&mut self, op: Op) -> Result {
        let (element, from) = self.operand_kind(op, 0)?.pointer()?;
        let (_, to) = self.operand_kind(op, 1)?.pointer()?;
        self.launch.note_read(from);
        self.launch.note_write(to);
        let [source, destination] = self.values(op)?;
        let len = CopyOp::from_operation(op).len(self.ctx).0;
        let (bytes, align) = self.layout(element)?;
        let bytes = self.k.int(Type::I32, (bytes * len) as i64);
        self.k.move_bytes(destination, source, bytes, align);
        Ok(())
    }
}
