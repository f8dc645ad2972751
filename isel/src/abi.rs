//! The kernel's interface: its description, the registers that it starts with, and its arguments.

use rgcn_gpus::{Feature, Generation};
use rgcn_ir::{Block, Inst, Kernel, Op, Parameter, ParameterKind, Space, Type, Value};
use rgcn_isa::mir::{Bank, Operand, Order, VReg};
use rgcn_isa::program::{
    self, Argument, ArgumentKind, ArgumentSpace, InputLayout, WorkGroupIdPlace, hidden_offset,
};
use rgcn_isa::{Modifiers, Opcode, Reg, hwreg};
use smallvec::SmallVec;

use crate::interfaces::Needs;
use crate::lowering::Lowering;
use crate::values::Dwords;

/// How many unused dwords one load of arguments may read between two that are used.
const MAX_ARGUMENT_GAP: u32 = 4;
const MAX_LOAD_DWORDS: u32 = 16;
const FLAT_SCRATCH_HWREG: [u8; 2] = [20, 21];
const MAX_USER_SGPRS: u32 = 16;

/// What the hardware or a caller has put in registers. Those that the kernel does not use are
/// absent.
#[derive(Default)]
pub(crate) struct EntryValues {
    pub dispatch_ptr: Operand,
    pub queue_ptr: Operand,
    pub kernarg_ptr: Operand,
    pub dispatch_id: Operand,
    pub work_group_id: [Operand; 3],
    pub work_item_id: [Operand; 3],
    /// The three in one VGPR, as a function gets them.
    pub packed_ids: Operand,
    pub lds_size: Operand,
}

impl<'a> Lowering<'a> {
    fn kernel(&self) -> impl Iterator<Item = &'a Kernel> + use<'a> {
        self.function.kernel.iter()
    }

    /// Each parameter with its description and offset.
    fn parameters(&self) -> impl Iterator<Item = (Value, &'a Parameter, u32)> + use<'a> {
        let described = self
            .kernel()
            .flat_map(|kernel| kernel.parameters.iter().zip(kernel.parameter_offsets()));
        (self.function.params(Block::ENTRY).iter().zip(described))
            .map(|(&value, (parameter, offset))| (value, parameter, offset))
    }

    pub fn describe_kernel(&mut self) {
        let Some(kernel) = self.function.launch() else {
            return;
        };
        let usage = &self.analysis.usage;
        let mut info = program::KernelInfo {
            name: self.function.name.clone(),
            arguments: (self.parameters())
                .map(|(value, parameter, offset)| {
                    describe_argument(self.ty(value), parameter, offset)
                })
                .collect(),
            lds_bytes: self.layout.lds_bytes,
            scratch_bytes: self.layout.scratch_bytes,
            max_work_group_size: kernel.max_work_group_size,
            required_work_group_size: kernel.required_work_group_size,
            enqueue_handle: kernel.enqueue_handle.clone(),
            has_uniform_work_groups: kernel.has_uniform_work_groups,
            f32_denormals: denormals(kernel.f32_denormals),
            f16_f64_denormals: denormals(kernel.f16_f64_denormals),
            clears_ieee: kernel.clears_ieee,
            phase: kernel.phase.map(crate::layout::phase),
            is_weak: kernel.is_weak,
            ..Default::default()
        };
        if info
            .arguments
            .iter()
            .any(|argument| argument.offset.saturating_add(argument.size) > 1 << 30)
        {
            info.arguments.clear();
            self.fail("the kernel's arguments take more than 1 GiB".into());
        }
        self.mir.info = info;
        let mut needs = Needs::of(usage, self.target);
        let mut may_print = !self.module.printf_formats.is_empty();
        if self.function.kernel.is_none() || usage.reads_stack_top || !usage.callees.is_empty() {
            let of_callees = self.describe_calls();
            // Another object may have the formats.
            may_print |= self.layout.interfaces.is_relocatable && of_callees.hidden.printf_buffer;
            needs.add(of_callees);
        }
        let info = &mut self.mir.info;
        (info.inputs, info.hidden) = (needs.inputs, needs.hidden);
        info.inputs.scratch |= info.scratch_bytes > 0 || info.inputs.flat_scratch;
        info.hidden.printf_buffer = info.hidden.any() && may_print;
        info.inputs.kernarg_ptr |= info.hidden.any() || !info.arguments.is_empty();
        for axis in 0..3 {
            info.inputs.work_item_id[axis] &= kernel.work_item_limit(axis as u32) > 1;
        }
        self.mir.limits.min_waves = kernel.min_waves;
        self.mir.info.inputs.preloaded = self.preloaded_dwords();
    }

    /// Up to the end of the last argument that is used, asks for it, and has room.
    fn preloaded_dwords(&self) -> u8 {
        if !self.target.has(Feature::Gfx940Insts) {
            return 0;
        }
        let room = MAX_USER_SGPRS - u32::from(self.mir.info.inputs.layout(self.target).user_sgprs);
        let leading = (self.parameters()).take_while(|(_, parameter, _)| {
            parameter.preload && parameter.kind == ParameterKind::Value
        });
        let ends = leading
            .filter(|&(value, ..)| self.is_used(value))
            .map(|(value, _, offset)| (offset + self.ty(value).bytes()).div_ceil(4));
        ends.take_while(|&end| end <= room).last().unwrap_or(0) as u8
    }

    /// The code at the start of the entry block.
    pub fn enter_kernel(&mut self) {
        if self.function.kernel.is_none() {
            return self.enter_function(self.layout.interfaces.needs(self.id));
        }
        let layout = self.mir.info.inputs.layout(self.target);
        self.entry.lds_size = Operand::imm(self.layout.lds_bytes);
        self.entry.dispatch_ptr = self.input_sgprs(layout.dispatch_ptr, 2);
        self.entry.queue_ptr = self.input_sgprs(layout.queue_ptr, 2);
        self.entry.kernarg_ptr = self.input_sgprs(layout.kernarg_ptr, 2);
        self.entry.dispatch_id = self.input_sgprs(layout.dispatch_id, 2);
        self.set_up_scratch(&layout);
        self.open_lds();
        if !self.mir.info.arguments.is_empty() {
            self.load_arguments(&layout);
        }
        self.read_group_ids(&layout);
        self.read_item_ids(&layout);
        self.define_variable_addresses();
    }

    /// Lifts the limit that M0 sets on LDS addresses.
    pub fn open_lds(&mut self) {
        if self.analysis.usage.reaches_lds && self.target.has(Feature::LdsNeedsM0) {
            self.set_register(Opcode::SMovB32, Reg::M0, &[Operand::imm(u32::MAX)]);
        }
    }

    pub fn input(&mut self, bank: Bank, reg: Reg) -> Operand {
        let vreg = self.mir.vreg(bank, reg.count);
        self.mir.inputs.push((vreg, reg));
        vreg.into()
    }

    fn input_sgprs(&mut self, first: Option<u8>, count: u8) -> Operand {
        first.map_or(Operand::None, |first| {
            self.input(Bank::Sgpr, Reg::sgpr(first, count))
        })
    }

    /// Writes a register that the allocator does not manage.
    pub fn set_register(&mut self, opcode: Opcode, reg: Reg, sources: &[Operand]) {
        self.salu_into(opcode, reg.into(), sources);
        self.mir.last_inst().set_order(Order::Fixed);
    }

    /// Moves the scratch descriptor and FLAT_SCRATCH to this wave's part of the queue's scratch.
    fn set_up_scratch(&mut self, layout: &InputLayout) {
        let wave_offset = self.input_sgprs(layout.scratch_wave_offset, 1);
        if wave_offset == Operand::None {
            return;
        }
        let zero = Operand::imm(0);
        self.mir.offset_scratch_descriptor(wave_offset);

        let init = self.input_sgprs(layout.flat_scratch_init, 2);
        if init == Operand::None {
            return;
        }
        if !self.is_at_least(Generation::Gfx9) {
            let start = self.salu(Opcode::SAddU32, &[init.dword(0), wave_offset]);
            self.set_register(Opcode::SMovB32, Reg::FLAT_SCRATCH_LO, &[init.dword(1)]);
            self.set_register(
                Opcode::SLshrB32,
                Reg::FLAT_SCRATCH_HI,
                &[start, Operand::imm(8)],
            );
        } else if !self.is_at_least(Generation::Gfx10) {
            self.set_register(
                Opcode::SAddU32,
                Reg::FLAT_SCRATCH_LO,
                &[init.dword(0), wave_offset],
            );
            self.set_register(
                Opcode::SAddcU32,
                Reg::FLAT_SCRATCH_HI,
                &[init.dword(1), zero],
            );
        } else {
            let base = self.add_pairs([init.dword(0), init.dword(1)], [wave_offset, zero]);
            for (half, id) in (0..).zip(FLAT_SCRATCH_HWREG) {
                let mods = Modifiers::NONE.with_simm16(hwreg(id.into(), 0, 32));
                self.mir
                    .push(Opcode::SSetregB32, &[], &[base.dword(half)])
                    .set_mods(mods)
                    .set_order(Order::Fixed);
            }
        }
    }

    pub fn read_group_ids(&mut self, layout: &InputLayout) {
        let inputs = self.mir.info.inputs;
        for axis in (0..3).filter(|&axis| inputs.work_group_id[axis]) {
            let ttmp = |number| Operand::Physical(Reg::ttmp(number, 1));
            self.entry.work_group_id[axis] = match layout.work_group_id[axis] {
                Some(WorkGroupIdPlace::Sgpr(first)) => self.input_sgprs(Some(first), 1),
                Some(WorkGroupIdPlace::Ttmp(number)) => self.salu(Opcode::SMovB32, &[ttmp(number)]),
                Some(WorkGroupIdPlace::TtmpLow(number)) => {
                    self.bit_field(ttmp(number), 0, 16, false)
                }
                Some(WorkGroupIdPlace::TtmpHigh(number)) => {
                    self.bit_field(ttmp(number), 16, 16, false)
                }
                None => Operand::None,
            };
        }
    }

    fn read_item_ids(&mut self, layout: &InputLayout) {
        let inputs = self.mir.info.inputs;
        self.entry.work_item_id = [Operand::imm(0); 3];
        let is_packed = layout.vgprs < layout.work_item_ids;
        let packed = is_packed.then(|| self.input(Bank::Vgpr, Reg::vgpr(0, 1)));
        for axis in (0..3).filter(|&axis| inputs.work_item_id[axis]) {
            self.entry.work_item_id[axis] = match packed {
                Some(packed) => self.bit_field(packed, 10 * axis as u32, 10, false),
                None => self.input(Bank::Vgpr, Reg::vgpr(axis as u8, 1)),
            };
        }
    }

    /// Loads the arguments that are used, with as few and as wide loads as stay within the segment.
    fn load_arguments(&mut self, layout: &InputLayout) {
        let mut wanted: SmallVec<[(u32, u32); 32]> = SmallVec::new();
        for (value, parameter, offset) in self.parameters() {
            if self.is_used(value) && parameter.kind == ParameterKind::Value {
                wanted.push((offset / 4, (offset + self.ty(value).bytes()).div_ceil(4)));
            }
        }
        let segment_dwords = self.mir.info.kernarg_bytes() / 4;
        let mut loads: SmallVec<[(u32, VReg); 4]> = SmallVec::new();
        let preloaded = self.mir.info.inputs.preloaded;
        loads.extend(
            self.input_sgprs(layout.preloaded, preloaded)
                .vreg()
                .map(|sgprs| (0, sgprs)),
        );
        let mut loaded_end = preloaded.into();
        for (position, &(first, own_end)) in wanted.iter().enumerate() {
            while loaded_end < own_end {
                // An even start keeps 64-bit arguments in aligned pairs.
                let start = (first & !1).max(loaded_end);
                let mut end = own_end;
                for &(next, next_end) in &wanted[position + 1..] {
                    if next > end + MAX_ARGUMENT_GAP || next_end > start + MAX_LOAD_DWORDS {
                        break;
                    }
                    end = next_end;
                }
                let room = segment_dwords
                    .saturating_sub(start)
                    .clamp(1, MAX_LOAD_DWORDS);
                let rounded = (end - start).next_power_of_two();
                let count = if rounded <= room && rounded <= end - start + MAX_ARGUMENT_GAP {
                    rounded
                } else {
                    1 << (end - start).min(room).ilog2()
                };
                loads.push((
                    start,
                    self.scalar_load(
                        self.entry.kernarg_ptr,
                        4 * i64::from(start),
                        count,
                        Order::Free,
                    ),
                ));
                loaded_end = start + count;
            }
        }

        for (value, parameter, offset) in self.parameters() {
            if !self.is_used(value) {
                continue;
            }
            if parameter.kind == ParameterKind::ByReference {
                let address = self.offset_pointer(self.entry.kernarg_ptr, offset.into());
                self.define(value, address);
                continue;
            }
            let dwords: Dwords = (offset / 4..(offset + self.ty(value).bytes()).div_ceil(4))
                .map(|dword| {
                    let (start, load) =
                        loads[loads.partition_point(|&(start, _)| start <= dword) - 1];
                    load.dword((dword - start) as u8).into()
                })
                .collect();
            self.define_bits(value, &dwords, offset % 4 * 8);
        }
    }

    /// The offset in the argument segment that a pointer is known to have.
    pub fn argument_offset(&self, pointer: Value) -> Option<u32> {
        match self.function[pointer].op {
            Op::KernargPtr => Some(0),
            Op::HiddenArgPtr => Some(self.mir.info.hidden_arguments_offset()),
            Op::Param if self.function[pointer].imm() == Block::ENTRY.as_u32() => self
                .parameters()
                .find(|&(value, parameter, _)| {
                    value == pointer && parameter.kind == ParameterKind::ByReference
                })
                .map(|(_, _, offset)| offset),
            _ => None,
        }
    }

    /// The high dword of the flat addresses of local or private memory.
    pub fn aperture(&mut self, space: Space) -> Operand {
        let (reg, offset) = match space {
            Space::Local => (Reg::SHARED_BASE, hidden_offset::SHARED_BASE),
            _ => (Reg::PRIVATE_BASE, hidden_offset::PRIVATE_BASE),
        };
        if self.target.has(Feature::ApertureRegisters) {
            return self.salu(Opcode::SMovB64, &[reg.into()]).dword(1);
        }
        let offset = self.mir.info.hidden_arguments_offset() + offset;
        self.scalar_load(self.entry.kernarg_ptr, offset.into(), 1, Order::Free)
            .into()
    }

    pub fn select_launch_value(&mut self, value: Value, inst: &Inst) {
        let axis = (inst.imm() as usize).min(2);
        let result = match inst.op {
            Op::WorkItemId => self.entry.work_item_id[axis],
            Op::WorkGroupId => self.entry.work_group_id[axis],
            Op::DispatchPtr => self.entry.dispatch_ptr,
            Op::QueuePtr => self.entry.queue_ptr,
            Op::DispatchId => self.entry.dispatch_id,
            Op::StaticLdsSize => self.entry.lds_size,
            Op::KernargPtr if self.function.kernel.is_none() => {
                return self.fail(
                    "a function that is not inlined cannot find its kernel's arguments".into(),
                );
            }
            _ => self.offset_pointer(
                self.entry.kernarg_ptr,
                self.argument_offset(value).unwrap_or(0).into(),
            ),
        };
        self.define(value, result);
    }
}

fn describe_argument(ty: Type, parameter: &Parameter, offset: u32) -> Argument {
    let access = match (
        parameter.no_alias,
        parameter.read_only,
        parameter.write_only,
    ) {
        (true, true, _) => Some(program::Access::ReadOnly),
        (true, _, true) => Some(program::Access::WriteOnly),
        _ => None,
    };
    let buffer = |space| ArgumentKind::Buffer { space, access };
    let kind = match ty
        .space()
        .filter(|_| parameter.kind == ParameterKind::Value)
    {
        Some(Space::Local) => ArgumentKind::DynamicLds {
            pointee_align: parameter.pointee_align.max(1),
        },
        Some(Space::Global) => buffer(ArgumentSpace::Global),
        Some(Space::Constant) => buffer(ArgumentSpace::Constant),
        Some(Space::Flat) => buffer(ArgumentSpace::Flat),
        Some(Space::Private) => buffer(ArgumentSpace::Private),
        Some(Space::Buffer) | None => ArgumentKind::Value,
    };
    Argument {
        name: parameter.name.clone(),
        offset,
        size: parameter.size,
        align: parameter.align,
        kind,
        declaration: parameter.declaration.clone(),
    }
}

pub(crate) fn denormals(mode: rgcn_ir::Denormals) -> program::Denormals {
    match mode {
        rgcn_ir::Denormals::Keep => program::Denormals::Keep,
        rgcn_ir::Denormals::Flush => program::Denormals::Flush,
        rgcn_ir::Denormals::FlushResults => program::Denormals::FlushResults,
        rgcn_ir::Denormals::FlushInputs => program::Denormals::FlushInputs,
    }
}
