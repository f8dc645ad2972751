//! A shader's buffers and push constants, which become the kernel's arguments and are passed to
//! every function.
//!
//! An array of buffers is an argument for each element. The kernel puts them in a table in private
//! memory, which the optimiser removes again.

use std::fmt;

use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{Access, Align, BinaryOp, Op, ParamFacts, Ref, Span, TypeId, flag};
use spirv::{Decoration, StorageClass};

use crate::memory::Pointee;
use crate::types::{CONSTANT, GLOBAL, Kind, PRIVATE};
use crate::{Entry, Id, Origin, Parser, Passed, Value};

/// The most buffers that one array may have.
const MAX_ELEMENTS: u64 = 256;
/// A row of a table is a buffer's address and then its size.
const ROW_BYTES: u64 = 16;
const SIZE_OFFSET: u64 = 8;

/// Where a buffer is bound. The arguments are in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Binding {
    set: u32,
    number: u32,
    element: Option<u32>,
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "set{}_binding{}", self.set, self.number)?;
        self.element
            .map_or(Ok(()), |element| write!(f, "[{element}]"))
    }
}

/// A variable that is a buffer, or an array of them.
#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    /// Without an element.
    binding: Binding,
    array_len: Option<u32>,
    block: Id,
    read_only: bool,
    restricted: bool,
}

impl Buffer {
    fn bindings(self) -> impl Iterator<Item = Binding> {
        (0..self.array_len.unwrap_or(1)).map(move |index| Binding {
            element: self.array_len.map(|_| index),
            ..self.binding
        })
    }
}

impl Parser<'_> {
    /// Reads a variable in the `Uniform` or `StorageBuffer` class.
    pub(crate) fn buffer_variable(&mut self, id: Id, ty: Id, mut place: Pointee) -> Result<()> {
        let (class, pointee) = self.pointee(ty)?;
        let (block, array_len) = match self.ty(pointee)?.kind {
            Kind::Array {
                element,
                len: Some(len @ 1..=MAX_ELEMENTS),
                ..
            } => (element, Some(len as u32)),
            _ => (pointee, None),
        };
        let Kind::Struct(members) = self.ty(block)?.kind else {
            return self.declare(
                id,
                Entry::Unsupported("unsized, nested or very long arrays of buffers"),
            );
        };
        place.is_invariant =
            class == StorageClass::Uniform && !self.has_decoration(block, Decoration::BufferBlock);
        place.is_table = array_len.is_some();
        let members = self.members(members);
        let buffer = Buffer {
            binding: self.binding(id),
            array_len,
            block,
            read_only: place.is_invariant
                || self.has_decoration(id, Decoration::NonWritable)
                || members.iter().all(|member| member.read_only),
            restricted: array_len.is_none()
                && (self.has_decoration(id, Decoration::Restrict)
                    || members.iter().all(|member| member.restricted)),
        };
        self.declare_passed(
            id,
            Passed {
                ty,
                place,
                origin: Origin::Buffer(buffer),
            },
        )
    }

    fn binding(&self, variable: Id) -> Binding {
        let [set, number] = [Decoration::DescriptorSet, Decoration::Binding]
            .map(|kind| self.decoration_number(variable, kind).unwrap_or(0));
        Binding {
            set,
            number,
            element: None,
        }
    }

    /// An image, a sampler or an array of them is one buffer, which holds the descriptors.
    pub(crate) fn descriptors(&self, variable: Id, ty: Id) -> Buffer {
        Buffer {
            binding: self.binding(variable),
            array_len: None,
            block: ty,
            read_only: true,
            restricted: false,
        }
    }

    pub(crate) fn declare_passed(&mut self, id: Id, passed: Passed) -> Result<()> {
        self.tables.passed.push(passed);
        self.declare(id, Entry::Passed(self.tables.passed.len() as u32 - 1))
    }

    pub(crate) fn arrange_arguments(&mut self, measures_arrays: bool) {
        for index in 0..self.tables.passed.len() {
            if let Origin::Buffer(buffer) = self.tables.passed[index].origin {
                self.tables.bindings.extend(buffer.bindings());
                if measures_arrays && self.runtime_array(buffer.block).is_some() {
                    self.tables.sized_bindings.extend(buffer.bindings());
                }
            }
        }
        for bindings in [&mut self.tables.bindings, &mut self.tables.sized_bindings] {
            bindings.sort_unstable();
            bindings.dedup();
        }
    }

    /// The offset and the stride of the runtime array that ends a structure.
    fn runtime_array(&self, block: Id) -> Option<(u64, u64)> {
        let Kind::Struct(members) = self.ty(block).ok()?.kind else {
            return None;
        };
        let last = self.members(members).last()?;
        let Kind::Array {
            len: None, stride, ..
        } = self.ty(last.ty).ok()?.kind
        else {
            return None;
        };
        Some((last.offset, stride))
    }

    /// The types of a shader's kernel arguments: buffers, push constants, sizes.
    pub(crate) fn argument_types(&mut self) -> Vec<TypeId> {
        let (global, constant, tables) = (
            self.unit.types.pointer(GLOBAL),
            self.unit.types.pointer(CONSTANT),
            &*self.tables,
        );
        let pushes = tables
            .passed
            .iter()
            .any(|passed| matches!(passed.origin, Origin::PushConstants));
        let buffers = tables.bindings.iter().map(|_| global);
        buffers
            .chain(pushes.then_some(constant))
            .chain(tables.sized_bindings.iter().map(|_| TypeId::I32))
            .collect()
    }

    /// The types of the parameters that follow a function's own.
    pub(crate) fn passed_types(&mut self) -> Result<Vec<TypeId>> {
        let table = self.unit.types.pointer(PRIVATE);
        let pointers = self.tables.passed.iter().map(|passed| {
            if passed.place.is_table {
                Ok(table)
            } else {
                self.held(passed.ty)
            }
        });
        pointers
            .chain(self.tables.sized_bindings.iter().map(|_| Ok(TypeId::I32)))
            .collect()
    }

    /// Takes a shader's kernel arguments, and sets up the variables that every function shares.
    pub(crate) fn shader_prologue(&mut self) -> Result<()> {
        let (types, first) = (self.argument_types(), self.body()?.params.len());
        let (buffers, sizes) = (
            self.tables.bindings.len(),
            types.len() - self.tables.sized_bindings.len(),
        );
        for (index, ty) in types.into_iter().enumerate() {
            let name = match (self.tables.bindings.get(index), index.checked_sub(sizes)) {
                (Some(binding), _) => binding.to_string(),
                (_, Some(index)) => format!("{}_size", self.tables.sized_bindings[index]),
                _ => "push_constants".to_owned(),
            };
            // These facts are withdrawn below unless every variable of the binding has them.
            let (name, is_buffer) = (
                Span::append(&mut self.body()?.strings, name.as_bytes()),
                index < buffers,
            );
            self.add_param(
                ty,
                ParamFacts {
                    name,
                    no_alias: is_buffer,
                    never_written: is_buffer,
                    ..ParamFacts::default()
                },
            )?;
        }
        let (mut pushed_bytes, mut pushed_align) = (0, 4);
        for index in 0..self.tables.passed.len() {
            let passed = self.tables.passed[index];
            let value = match passed.origin {
                Origin::Buffer(buffer) => self.bind(buffer, first, first + sizes)?,
                Origin::PushConstants => {
                    let block = self.ty(self.pointee(passed.ty)?.1)?;
                    (pushed_bytes, pushed_align) = (
                        block.size.max(pushed_bytes),
                        block.align.clamp(pushed_align, 8),
                    );
                    Ref::local(first + buffers)
                }
                Origin::Private(initializer) => {
                    self.stack_variable(passed.ty, 1, initializer)?.value
                }
            };
            self.passed.push(value);
        }
        if sizes > buffers {
            let bytes = self
                .unit
                .types
                .array(TypeId::I8, pushed_bytes.next_multiple_of(4));
            let facts = &mut self.body()?.params[first + buffers];
            (facts.by_reference, facts.align) = (
                Some(bytes),
                Align::from_bytes(pushed_align).unwrap_or(Align::UNSTATED),
            );
        }
        self.passed.extend(
            (0..self.tables.sized_bindings.len()).map(|index| Ref::local(first + sizes + index)),
        );
        self.clear_work_group_variables()
    }

    /// The value of a buffer variable. The addresses and the sizes start at these two parameters.
    fn bind(&mut self, buffer: Buffer, addresses: usize, sizes: usize) -> Result<Ref> {
        let mut variable = Ref::local(addresses);
        if let Some(len) = buffer.array_len {
            let (rows, pointer) = (
                self.unit
                    .types
                    .array(TypeId::I64, u64::from(len) * ROW_BYTES / 8),
                self.unit.types.pointer(PRIVATE),
            );
            variable = self.emit(Op::Alloca(rows, Align::UNSTATED), 0, pointer, &[])?;
        }
        for binding in buffer.bindings() {
            let address = addresses
                + self
                    .tables
                    .bindings
                    .partition_point(|&other| other < binding);
            let facts = &mut self.body()?.params[address];
            facts.never_written &= buffer.read_only;
            facts.no_alias &= buffer.restricted;
            let Some(element) = binding.element else {
                return Ok(Ref::local(address));
            };
            let size = self
                .tables
                .sized_bindings
                .binary_search(&binding)
                .ok()
                .map(|index| (SIZE_OFFSET, sizes + index));
            for (offset, parameter) in std::iter::once((0, address)).chain(size) {
                let cell = self.offset(
                    variable,
                    u64::from(element) * ROW_BYTES + offset,
                    flag::IN_BOUNDS,
                )?;
                self.plain(Op::Store(Access::PLAIN), &[cell, Ref::local(parameter)])?;
            }
        }
        Ok(variable)
    }

    /// The address of one buffer of an array.
    pub(crate) fn buffer_of_table(&mut self, table: Ref, index: Ref) -> Result<Ref> {
        let (row, pointer) = (
            self.step(table, index, ROW_BYTES, flag::IN_BOUNDS)?,
            self.unit.types.pointer(GLOBAL),
        );
        let address = self.emit(Op::Load(Access::PLAIN), 0, pointer, &[row])?;
        self.rows.push((address, row));
        Ok(address)
    }

    /// The size in bytes of the buffer that starts at `pointer`, if that is an argument.
    fn buffer_size(&mut self, id: Id, pointer: Value) -> Result<Option<Ref>> {
        if let Some(&(_, row)) = self
            .rows
            .iter()
            .rfind(|(address, _)| *address == pointer.value)
        {
            let cell = self.offset(row, SIZE_OFFSET, flag::IN_BOUNDS)?;
            return self
                .emit(Op::Load(Access::PLAIN), 0, TypeId::I32, &[cell])
                .map(Some);
        }
        let passed = match self.entry(id) {
            Entry::Passed(index) => Some(index as usize),
            _ => self
                .passed
                .iter()
                .position(|&passed| passed == pointer.value),
        };
        let Some(Origin::Buffer(buffer)) =
            passed.and_then(|index| Some(self.tables.passed.get(index)?.origin))
        else {
            return Ok(None);
        };
        let size = self
            .tables
            .sized_bindings
            .binary_search(&buffer.binding)
            .ok();
        Ok(size.map(|size| self.passed[self.tables.passed.len() + size]))
    }

    /// The elements that fit between the array's start and the end of its buffer.
    pub(crate) fn array_length(&mut self, result: TypeId) -> Result<Ref> {
        let [_, _, buffer] = self.current.first()?;
        let pointer = self.operand(buffer)?;
        let array = self
            .runtime_array(self.pointee(pointer.ty)?.1)
            .filter(|array| array.1 != 0);
        let found = self.buffer_size(buffer, pointer)?.zip(array);
        let (size, (offset, stride)) = found.ok_or_else(|| {
            self.current
                .invalid("needs a buffer variable that ends in a runtime array")
        })?;
        let offset = self.int(TypeId::I32, offset as i64);
        let bytes = self.elementwise(rgcn_ir::Op::USubSat, TypeId::I32, &[size, offset])?;
        let count = self.binary_int(BinaryOp::UDiv, bytes, stride as i64)?;
        self.resize(count, result, false)
    }

    fn clear_work_group_variables(&mut self) -> Result<()> {
        for index in 0..self.tables.zeroed.len() {
            let (pointer, words) = self.tables.zeroed[index];
            let words = self.int(TypeId::I32, words as i64);
            self.library("work_group_zero", TypeId::VOID, &[pointer, words])?;
        }
        if !self.tables.zeroed.is_empty() {
            self.library("barrier", TypeId::VOID, &[])?;
        }
        Ok(())
    }
}
