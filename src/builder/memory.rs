//! Memory: where it comes from, addresses, loads, stores and copies.

use super::{KernelBuilder, Module, Operand, Order, Owner, Scope, Space, Type, Value};
use rgcn_frontend::syntax::{
    self, Align, BinaryOp, ConstantKind, Definition, Intrinsic, Linkage, Op, Ref, Slot, Span,
    TypeId, flag,
};

/// The alignment of a module's variables, which suits any access.
const GLOBAL_ALIGN: u32 = 16;

/// A table or variable that all kernels of a module share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Global {
    owner: Owner,
    symbol: u32,
    space: Space,
}

/// The terms of an access to memory. A fact that does not hold makes the result arbitrary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub(super) align: u32,
    pub(super) order: Option<(Order, Scope)>,
    pub(super) flags: u32,
}

macro_rules! access_flags {
    ($($(#[$doc:meta])* $name:ident $flag:ident;)*) => {$(
        $(#[$doc])*
        pub const fn $name(self) -> Access {
            Access { flags: self.flags | flag::$flag, ..self }
        }
    )*};
}

impl Access {
    /// A plain access whose address is a multiple of `bytes`.
    pub const fn aligned(bytes: u32) -> Access {
        Access {
            align: if bytes == 0 {
                1
            } else {
                1 << bytes.trailing_zeros()
            },
            order: None,
            flags: 0,
        }
    }

    /// The access is atomic. It must be aligned to its size.
    pub const fn atomic(self, order: Order, scope: Scope) -> Access {
        Access {
            order: Some((order, scope)),
            ..self
        }
    }

    access_flags! {
        /// The access is neither removed, merged nor reordered with other volatile ones, and
        /// bypasses the caches.
        volatile VOLATILE;
        /// The data is unlikely to be used again soon.
        nontemporal NONTEMPORAL;
        /// Nothing writes the memory during the launch.
        invariant INVARIANT;
        /// The memory is not fine-grained, as that of `hipMalloc` is not. Without this, many
        /// targets need a loop for an atomic operation that has an instruction.
        coarse_grained NO_FINE_GRAINED;
        /// The memory is on this device, and not on the host or a peer.
        on_device NO_REMOTE;
        /// An atomic addition of floats may flush denormals, as the instruction does before gfx942.
        ignoring_denormals IGNORE_DENORMALS;
        /// A flat pointer does not reach private memory.
        not_private NOT_PRIVATE;
    }

    pub(super) fn front(self) -> syntax::Access {
        let plain = syntax::Access {
            align: Align::from_bytes(self.align.into()).unwrap_or_default(),
            ..syntax::Access::PLAIN
        };
        self.order.map_or(plain, |(order, scope)| syntax::Access {
            order: order.front(),
            scope: scope.front(),
            ..plain
        })
    }
}

impl Module {
    /// A table in constant memory.
    #[track_caller]
    pub fn table(&mut self, contents: &[u8]) -> Global {
        let contents = self.bytes_constant(contents);
        self.add_global(None, Space::Constant, contents, 1)
    }

    /// A variable in global memory, which the host can look up by name.
    #[track_caller]
    pub fn device_variable(&mut self, name: &str, contents: &[u8]) -> Global {
        if let Some(flaw) = self.flaw_of_name(name) {
            self.blame(flaw);
        }
        let contents = self.bytes_constant(contents);
        self.add_global(Some(name), Space::Global, contents, 1)
    }

    /// The type and the value of these bytes, which are held as whole words and a rest.
    fn bytes_constant(&mut self, bytes: &[u8]) -> (TypeId, Option<Ref>) {
        let (unit, (words, rest)) = (self.built.unit_mut(), bytes.as_chunks::<8>());
        let start = unit.words.len();
        unit.words
            .extend(words.iter().map(|&word| u64::from_le_bytes(word)));
        let middle = unit.words.len();
        unit.words.extend(rest.iter().map(|&byte| u64::from(byte)));
        let runs = [
            (TypeId::I64, Span::between(start, middle)),
            (TypeId::I8, Span::between(middle, unit.words.len())),
        ];
        let types = runs.map(|(element, run)| unit.types.array(element, run.len.into()));
        let members = [0, 1].map(|it| unit.add_constant(types[it], ConstantKind::Data(runs[it].1)));
        let members = ConstantKind::Aggregate(Span::append(&mut unit.operands, &members));
        let ty = unit.types.structure(&types, true);
        (ty, Some(unit.add_constant(ty, members)))
    }

    #[track_caller]
    fn add_global(
        &mut self,
        name: Option<&str>,
        space: Space,
        (ty, initializer): (TypeId, Option<Ref>),
        align: u32,
    ) -> Global {
        let (at, unit) = (self.sites.here(), self.built.unit_mut());
        let symbol = unit.add_symbol(name.unwrap_or_default().as_bytes(), at);
        let entry = &mut unit.symbols[symbol as usize];
        entry.definition = Definition::Variable(syntax::Variable {
            ty,
            space: space.number(),
            align: Align::from_bytes(align.max(GLOBAL_ALIGN).into()).unwrap_or_default(),
            initializer,
            constant: space == Space::Constant,
            externally_initialized: false,
        });
        if name.is_some() {
            unit.declared.push(symbol);
        } else {
            // Only messages and listings show this name, and nothing finds the symbol by it.
            let kind = if space == Space::Local {
                "local"
            } else {
                "table"
            };
            entry.name = Span::append(&mut unit.strings, format!("{kind}.{symbol}").as_bytes());
            entry.linkage = Linkage::Internal;
        }
        Global {
            owner: self.owner,
            symbol,
            space,
        }
    }
}

/// Where memory comes from.
impl KernelBuilder<'_> {
    /// A pointer to a table or variable of the module.
    #[track_caller]
    pub fn address_of(&mut self, global: Global) -> Value {
        let complaint = "the variable belongs to another module";
        self.require(global.owner == self.module.owner, complaint);
        self.constant(
            Type::pointer(global.space),
            ConstantKind::Symbol(global.symbol),
        )
    }

    /// A pointer to a new [table](Module::table).
    #[track_caller]
    pub fn table(&mut self, contents: &[u8]) -> Value {
        let table = self.module.table(contents);
        self.address_of(table)
    }

    /// A local pointer to `count` undefined elements that the work-group shares. It is a multiple
    /// of 16.
    #[track_caller]
    pub fn local_array(&mut self, element: Type, count: u32) -> Value {
        self.local_array_aligned(element, count, 1)
    }

    /// The same at a multiple of a power of two.
    #[track_caller]
    pub fn local_array_aligned(&mut self, element: Type, count: u32, align: u32) -> Value {
        self.require_alignment(align);
        let size = u64::from(self.size_of(element)) * u64::from(count);
        let unit = self.module.built.unit_mut();
        let ty = unit.types.array(TypeId::I8, size);
        let contents = Some(unit.add_constant(ty, ConstantKind::Undef));
        let global = self
            .module
            .add_global(None, Space::Local, (ty, contents), align);
        self.address_of(global)
    }

    /// A local pointer to the LDS whose size the launch gives.
    #[track_caller]
    pub fn dynamic_local_array(&mut self) -> Value {
        let ty = self.module.built.unit_mut().types.array(TypeId::I8, 0);
        let global = self.module.add_global(None, Space::Local, (ty, None), 1);
        self.address_of(global)
    }

    /// A private pointer to `count` undefined elements for each work-item. They live in registers
    /// if they can.
    #[track_caller]
    pub fn private_array(&mut self, element: Type, count: u32) -> Value {
        self.private_array_aligned(element, count, 1)
    }

    /// The same at a multiple of a power of two.
    #[track_caller]
    pub fn private_array_aligned(&mut self, element: Type, count: u32, align: u32) -> Value {
        self.require_alignment(align);
        let bytes = self.size_of(element);
        let size = bytes
            .checked_mul(count)
            .filter(|&size| size < rgcn_ir::MAX_SIZE);
        self.require(size.is_some(), "the array is too large");
        let align = align.max(match element.is_aggregate() {
            true => self.natural(element).align,
            false => bytes.next_power_of_two(),
        });
        let (address, local) = self.given(Type::pointer(Space::Private));
        let size = size.unwrap_or(0);
        self.body.slots.push(Slot { local, size, align });
        address
    }

    /// A private pointer to a number of bytes that is known only as the code runs. They are aligned
    /// to 16, and last until the function returns. Such a kernel
    /// [uses a dynamic stack](crate::Kernel::uses_dynamic_stack).
    #[track_caller]
    pub fn allocate(&mut self, bytes: impl Into<Operand>) -> Value {
        let bytes = self.exactly(Type::I32, bytes);
        let op = Op::Alloca(TypeId::I8, Align::from_bytes(16).unwrap_or_default());
        self.emit(op, 0, Type::pointer(Space::Private), &[bytes])
    }

    /// A pointer to `bytes` of global or constant memory, an `I32`, that the hardware checks: past
    /// their end, loads give zero and stores are dropped. Offsets from it wrap at 32 bits. It is
    /// fastest if all lanes have the same operands.
    #[track_caller]
    pub fn buffer(&mut self, start: Value, bytes: impl Into<Operand>) -> Value {
        let is_global = matches!(start.ty().space(), Some(Space::Global | Space::Constant));
        self.require_of(
            is_global,
            "this takes a global or constant pointer",
            &[start],
        );
        let bytes = self.exactly(Type::I32, bytes);
        self.built_in(
            Intrinsic::Buffer,
            Type::pointer(Space::Buffer),
            &[start, bytes],
        )
    }

    /// The same from the hardware's descriptor, a vector of four `I32`.
    #[track_caller]
    pub fn buffer_from_descriptor(&mut self, descriptor: Value) -> Value {
        let operands = [
            self.exactly(Type::I32.vector(4), descriptor),
            self.zero(Type::I32),
        ];
        self.direct(
            rgcn_ir::Op::BufferPtr,
            Type::pointer(Space::Buffer),
            &operands,
        )
    }

    #[track_caller]
    fn require_alignment(&mut self, align: u32) {
        let is_valid = align.is_power_of_two() && align <= 1 << 16;
        self.require(is_valid, "an alignment must be a power of two, up to 65536");
    }

    #[track_caller]
    fn size_of(&mut self, ty: Type) -> u32 {
        self.value_type_id(ty);
        let complaint =
            "a fragment has no form in memory; use `load_fragment` and `store_fragment`";
        self.require(ty.as_fragment().is_none(), complaint);
        ty.bytes()
    }
}

/// Addresses.
impl KernelBuilder<'_> {
    /// The address of element `index` of the array at `pointer`. The index is an unsigned integer
    /// of any width, and the result must lie in the same object, unless that is a buffer.
    #[track_caller]
    pub fn element(&mut self, pointer: Value, element: Type, index: impl Into<Operand>) -> Value {
        let (offset_type, index) = (self.offset_type(pointer), self.index(index.into()));
        let key = (
            self.open_block(),
            index,
            self.size_of(element),
            pointer.ty(),
        );
        let offset = match self.last_offset {
            Some((last, offset)) if last == key => offset,
            _ => {
                let index = self.resize_unsigned(offset_type, index);
                let (op, factor) = match key.2 {
                    size if size.is_power_of_two() => (BinaryOp::Shl, size.ilog2()),
                    size => (BinaryOp::Mul, size),
                };
                let operands = [index, self.int(offset_type, factor.into())];
                let no_wrap = if within_object(pointer) == 0 {
                    0
                } else {
                    flag::NUW | flag::NSW
                };
                self.emit(Op::Binary(op), no_wrap, offset_type, &operands)
            }
        };
        self.last_offset = Some((key, offset));
        let op = Op::GetElementPtr(TypeId::I8);
        self.emit(op, within_object(pointer), pointer.ty(), &[pointer, offset])
    }

    /// The address of a member of the structure or array at `pointer`.
    #[track_caller]
    pub fn member_address(&mut self, pointer: Value, ty: Type, index: u32) -> Value {
        self.offset_type(pointer);
        self.member_type(ty, index);
        let operands = [
            pointer,
            self.zero(Type::I32),
            self.int(Type::I32, index.into()),
        ];
        let op = Op::GetElementPtr(self.type_id(ty));
        self.emit(op, within_object(pointer), pointer.ty(), &operands)
    }

    /// A pointer plus a signed number of bytes, an integer of the pointer's size: `I32` for local,
    /// private and buffer memory, and otherwise `I64`.
    #[track_caller]
    pub fn offset(&mut self, pointer: Value, bytes: impl Into<Operand>) -> Value {
        let ty = self.offset_type(pointer);
        let bytes = self.exactly(ty, bytes);
        self.emit(
            Op::GetElementPtr(TypeId::I8),
            0,
            pointer.ty(),
            &[pointer, bytes],
        )
    }

    #[track_caller]
    pub(super) fn offset_type(&mut self, pointer: Value) -> Type {
        let space = pointer.ty().space();
        self.require_of(space.is_some(), "this takes a pointer", &[pointer]);
        space.map_or(Type::I32, |space| Type::plain(space.ir().offset_type()))
    }
}

fn within_object(pointer: Value) -> u32 {
    match pointer.ty().space() {
        Some(Space::Buffer) => 0,
        _ => flag::IN_BOUNDS | flag::NUW,
    }
}

/// Loads, stores and copies.
impl KernelBuilder<'_> {
    /// Loads from an address that is a multiple of the size of one lane, or of a structure's
    /// alignment.
    #[track_caller]
    pub fn load(&mut self, ty: Type, pointer: Value) -> Value {
        let access = self.natural(ty);
        self.load_with(ty, pointer, access)
    }

    /// Loads on the given terms.
    #[track_caller]
    pub fn load_with(&mut self, ty: Type, pointer: Value, access: Access) -> Value {
        self.check_access(ty, access);
        self.emit(Op::Load(access.front()), access.flags, ty, &[pointer])
    }

    /// Stores to an address that is aligned as for [`load`](Self::load).
    #[track_caller]
    pub fn store(&mut self, pointer: Value, value: Value) {
        let access = self.natural(value.ty());
        self.store_with(pointer, value, access);
    }

    /// Stores on the given terms.
    #[track_caller]
    pub fn store_with(&mut self, pointer: Value, value: Value, access: Access) {
        self.require_writable(pointer);
        self.check_access(value.ty(), access);
        self.emit(
            Op::Store(access.front()),
            access.flags,
            Type::VOID,
            &[pointer, value],
        );
    }

    /// Copies bytes between ranges that do not overlap, in any two spaces. Both addresses are
    /// multiples of `align`.
    #[track_caller]
    pub fn copy(&mut self, to: Value, from: Value, bytes: impl Into<Operand>, align: u32) {
        self.offset_type(from);
        self.block_operation("memcpy", [to, from], bytes.into(), align);
    }

    /// The same for ranges that may overlap.
    #[track_caller]
    pub fn move_bytes(&mut self, to: Value, from: Value, bytes: impl Into<Operand>, align: u32) {
        self.offset_type(from);
        self.block_operation("memmove", [to, from], bytes.into(), align);
    }

    /// Sets bytes to an `I8`.
    #[track_caller]
    pub fn fill(
        &mut self,
        to: Value,
        byte: impl Into<Operand>,
        bytes: impl Into<Operand>,
        align: u32,
    ) {
        let byte = self.exactly(Type::I8, byte);
        self.block_operation("memset", [to, byte], bytes.into(), align);
    }

    /// Loads `bytes` for each lane from global or buffer memory straight into LDS, where the target
    /// can: 1, 2 or 4, or on gfx950 also 12 or 16. `to` is the same in all lanes, and each lane's
    /// place after it is its number times 4, or times 16 for the wide forms.
    #[track_caller]
    pub fn load_to_local(&mut self, to: Value, from: Value, bytes: u32) {
        let is_global = matches!(from.ty().space(), Some(Space::Global | Space::Buffer));
        self.require_of(is_global, "this takes a global or buffer pointer", &[from]);
        let complaint = "a load into LDS has 1, 2, 4, 12 or 16 bytes";
        self.require(matches!(bytes, 1 | 2 | 4 | 12 | 16), complaint);
        let to = self.exactly(Type::pointer(Space::Local), to);
        let (bytes, zero) = (self.int(Type::I32, bytes.into()), self.zero(Type::I32));
        self.intrinsic(
            "amdgcn.load.to.lds",
            Type::VOID,
            &[from, to, bytes, zero, zero],
        );
    }

    #[track_caller]
    fn block_operation(&mut self, name: &str, [to, from]: [Value; 2], bytes: Operand, align: u32) {
        self.require_writable(to);
        let (bytes, is_volatile) = (self.index(bytes), self.zero(Type::I1));
        let align = self.int(Type::I32, Access::aligned(align).align.into());
        self.intrinsic(name, Type::VOID, &[to, from, bytes, align, is_volatile]);
    }

    #[track_caller]
    pub(super) fn require_writable(&mut self, pointer: Value) {
        self.offset_type(pointer);
        let is_constant = pointer.ty().space() == Some(Space::Constant);
        self.require(!is_constant, "constant memory cannot be written");
    }

    #[track_caller]
    pub(super) fn check_access(&mut self, ty: Type, access: Access) {
        let bytes = self.size_of(ty);
        if access.order.is_some() {
            let fits = !ty.is_aggregate() && ty.lane_bits() > 1 && matches!(bytes, 1 | 2 | 4 | 8);
            self.require(
                fits,
                "an atomic access is to a scalar or vector of 1, 2, 4 or 8 bytes",
            );
            self.require(
                access.align >= bytes,
                "an atomic access must be aligned to its size",
            );
        }
    }

    #[track_caller]
    fn natural(&mut self, ty: Type) -> Access {
        if !ty.is_aggregate() {
            return Access::aligned(ty.lane().bytes());
        }
        let id = self.type_id(ty);
        let shape = self.module.built.unit().types.shape(id);
        Access::aligned(shape.map_or(1, |shape| shape.align as u32))
    }
}
