//! Calls, and the two ends of a called function. The optimiser has made every argument and result a
//! dword.

use rgcn_gpus::Feature;
use rgcn_ir::{Block, FunctionId, Inst, Op, Slot, Space, Value};
use rgcn_isa::convention::{self, Frame, STACK_ALIGN, STACK_POINTER};
use rgcn_isa::mir::{AliasSet, Bank, Call, Callee, Operand};
use rgcn_isa::program::{InputLayout, WorkGroupIdPlace};
use rgcn_isa::{Opcode, Reg};

use crate::analysis::Clobber;
use crate::interfaces::Needs;
use crate::lowering::Lowering;

const BITS_OF_AN_ID: u32 = 10;

impl Lowering<'_> {
    /// Fills in the frame, and returns what the callees need.
    pub fn describe_calls(&mut self) -> Needs {
        let (usage, interfaces) = (&self.analysis.usage, &self.layout.interfaces);
        let mut frame = Frame {
            is_function: self.function.kernel.is_none(),
            names_stack_pointer: usage.reads_stack_top,
            has_foreign_callers: interfaces.is_public[self.id],
            ..Frame::default()
        };
        let mut needs = Needs::default();
        for &callee in usage
            .callees
            .iter()
            .filter(|&&callee| self.module.functions[callee].assembly.is_none())
        {
            frame.has_calls = true;
            frame.has_foreign_callees |=
                interfaces.is_relocatable && self.module.functions[callee].may_lead_elsewhere();
            needs.add(interfaces.needs(callee));
        }
        if frame.has_stack() {
            needs.inputs.scratch = true;
            if interfaces.may_use_agprs && self.target.has(Feature::UnifiedVgprFile) {
                let budget = self
                    .target
                    .register_budget(1, self.mir.info.work_group_size_limit());
                self.mir.limits.max_vgprs = Some(budget.total_vgprs / 2);
            }
        }
        (self.mir.info.frame, self.mir.info.has_dynamic_stack) = (frame, usage.sets_stack_top);
        needs
    }

    /// Takes the inputs and the arguments from where the caller has put them.
    pub fn enter_function(&mut self, needs: Needs) {
        // Anything may have been written before the call.
        self.clobber = Clobber {
            written: AliasSet::ALL,
            sees_kernel: true,
            sees_all: true,
        };
        let mut input = |is_needed: bool, bank, reg| {
            if is_needed {
                self.input(bank, reg)
            } else {
                Operand::None
            }
        };
        let dispatch_ptr = input(
            needs.inputs.dispatch_ptr,
            Bank::Sgpr,
            convention::DISPATCH_PTR,
        );
        let queue_ptr = input(needs.inputs.queue_ptr, Bank::Sgpr, convention::QUEUE_PTR);
        // A function has no explicit arguments, so its hidden ones are at the start.
        let kernarg_ptr = input(
            needs.hidden.any(),
            Bank::Sgpr,
            convention::HIDDEN_ARGUMENT_PTR,
        );
        let dispatch_id = input(
            needs.inputs.dispatch_id,
            Bank::Sgpr,
            convention::DISPATCH_ID,
        );
        let lds_size = input(needs.lds_size, Bank::Sgpr, convention::LDS_SIZE);
        let ids = input(
            needs.inputs.work_item_id.contains(&true),
            Bank::Vgpr,
            convention::WORK_ITEM_IDS,
        );
        let entry = &mut self.entry;
        (entry.dispatch_ptr, entry.queue_ptr, entry.kernarg_ptr) =
            (dispatch_ptr, queue_ptr, kernarg_ptr);
        (entry.dispatch_id, entry.lds_size, entry.packed_ids) = (dispatch_id, lds_size, ids);

        let in_sgprs = [0, 1, 2].map(|axis| {
            Some(WorkGroupIdPlace::Sgpr(
                convention::WORK_GROUP_IDS.index + axis,
            ))
        });
        let in_kernel = needs.inputs.layout(self.target).work_group_id;
        let work_group_id = if self.target.has(Feature::WorkGroupIdsInTtmps) {
            in_kernel
        } else {
            in_sgprs
        };
        self.read_group_ids(&InputLayout {
            work_group_id,
            ..InputLayout::default()
        });
        for axis in (0..3).filter(|&axis| needs.inputs.work_item_id[axis]) {
            self.entry.work_item_id[axis] =
                self.bit_field(ids, BITS_OF_AN_ID * axis as u32, BITS_OF_AN_ID, false);
        }
        let registers = self.argument_registers(self.id);
        for (&param, reg) in self.function.params(Block::ENTRY).iter().zip(registers) {
            let input = self.input(
                if reg.is_vector() {
                    Bank::Vgpr
                } else {
                    Bank::Sgpr
                },
                reg,
            );
            self.define(param, input);
        }
        self.open_lds();
        self.define_variable_addresses();
        for &address in &self.analysis.usage.addresses {
            let inst = &self.function[address];
            if inst.op == Op::StackAddr {
                let slot = self.slot_address(inst.slot());
                self.define(address, slot);
            } else if inst.ty.space() == Some(Space::Local)
                && self.module.globals[inst.global()].is_dynamic
            {
                self.define(address, lds_size);
            }
        }
    }

    /// The register of each parameter, but for the address of an indirect call.
    fn argument_registers(&self, callee: FunctionId) -> Vec<Reg> {
        let callee = &self.module.functions[callee];
        let (mut scalars, mut vectors) = (
            convention::scalar_arguments(self.target),
            (0..).map(|index| Reg::vgpr(index, 1)),
        );
        let terms = callee
            .callable
            .iter()
            .flat_map(|callable| &callable.params)
            .skip(callee.is_indirect().into());
        terms
            .filter_map(|terms| {
                if terms.is_scalar {
                    scalars.next()
                } else {
                    vectors.next()
                }
            })
            .collect()
    }

    /// A stack register as a private pointer.
    fn unscaled(&mut self, reg: Reg) -> Operand {
        match convention::stack_scale(self.target).ilog2() {
            0 => self.salu(Opcode::SMovB32, &[reg.into()]),
            shift => self.salu(Opcode::SLshrB32, &[reg.into(), Operand::imm(shift)]),
        }
    }

    fn frame_address(&mut self, offset: u32) -> Operand {
        let base = self
            .mir
            .info
            .frame
            .base()
            .map_or(Operand::imm(0), |base| self.unscaled(base));
        if offset == 0 {
            base
        } else {
            self.salu(Opcode::SAddI32, &[base, Operand::imm(offset)])
        }
    }

    /// A slot that is more aligned than the stack has room to be rounded up.
    fn slot_address(&mut self, slot: Slot) -> Operand {
        let (offset, align) = (self.layout.slot(slot), self.function.slots[slot].align);
        if align <= STACK_ALIGN {
            return self.frame_address(offset);
        }
        let highest = self.frame_address(offset + align - STACK_ALIGN);
        self.salu(
            Opcode::SAndB32,
            &[highest, Operand::imm(align.wrapping_neg())],
        )
    }

    /// A private pointer as a stack register and an offset, which an access can take as they are.
    pub fn stack_relative(&self, pointer: Value) -> Option<(Reg, u32)> {
        let (inst, base) = (&self.function[pointer], self.mir.info.frame.base());
        match inst.op {
            Op::StackAddr if self.function.slots[inst.slot()].align <= STACK_ALIGN => {
                Some((base?, self.layout.slot(inst.slot())))
            }
            Op::StackArguments => Some((base?, 0)),
            Op::StackTop if !self.analysis.usage.sets_stack_top => Some((STACK_POINTER, 0)),
            _ => None,
        }
    }

    pub fn select_stack_operation(&mut self, value: Value, inst: &Inst) {
        let result = match inst.op {
            Op::StackArguments => self.frame_address(0),
            Op::StackTop => self.unscaled(STACK_POINTER),
            _ => {
                let sources = [
                    self.operand(inst.args[0]),
                    Operand::imm(convention::stack_scale(self.target).ilog2()),
                ];
                return self.set_register(Opcode::SLshlB32, STACK_POINTER, &sources);
            }
        };
        self.define(value, result);
    }

    pub fn select_call(&mut self, value: Value, inst: &Inst) {
        let (id, mut arguments) = (inst.callee(), self.function.operands(value));
        if self.module.functions[id].assembly.is_some() {
            return self.select_assembly(value, inst);
        }
        let mut passed = self.implicit_arguments(self.layout.interfaces.needs(id));
        let callee = match self.layout.symbol(id) {
            Some(symbol) => Callee::Direct(symbol),
            None => {
                let address = arguments
                    .split_off_first()
                    .map_or(Operand::Undef, |&address| self.operand(address));
                passed.push((convention::RETURN_ADDRESS, address));
                Callee::Indirect
            }
        };
        for (reg, &argument) in self.argument_registers(id).into_iter().zip(arguments) {
            passed.push((reg, self.operand(argument)));
        }
        let mut defs = Vec::new();
        for index in 0..self.module.functions[id].results.len() as u8 {
            let result = self.mir.vreg(Bank::Vgpr, 1);
            defs.push(result.fixed(Reg::vgpr(index, 1)));
            self.values
                .call_results
                .push((value, index.into(), result.into()));
        }
        self.transfer(callee, &defs, &passed);
        self.open_lds();
    }

    pub fn select_return(&mut self, value: Value) {
        let results = (0..).zip(self.function.operands(value));
        let passed: Vec<_> = results
            .map(|(index, &result)| (Reg::vgpr(index, 1), self.operand(result)))
            .collect();
        self.transfer(Callee::Caller, &[], &passed);
    }

    fn transfer(&mut self, callee: Callee, defs: &[Operand], passed: &[(Reg, Operand)]) {
        let (mut registers, mut sources) = (Vec::new(), Vec::new());
        for &(reg, operand) in passed {
            let operand = if reg.is_scalar() {
                self.scalar(operand)
            } else {
                operand
            };
            registers.extend((0..reg.count).map(|offset| reg.part(offset, 1)));
            sources.extend((0..reg.count).map(|offset| operand.dword(offset)));
        }
        self.mir.call(Call { callee, registers }, defs, &sources);
        // Copies are cheaper to make again than to keep across a call.
        self.values.forget_derived();
    }

    fn implicit_arguments(&mut self, needs: Needs) -> Vec<(Reg, Operand)> {
        let entry = &self.entry;
        let group_ids = (0..3).map(|axis| {
            let is_needed =
                needs.inputs.work_group_id[axis] && !self.target.has(Feature::WorkGroupIdsInTtmps);
            (
                is_needed,
                convention::WORK_GROUP_IDS.part(axis as u8, 1),
                entry.work_group_id[axis],
            )
        });
        let plain = [
            (
                needs.inputs.dispatch_ptr,
                convention::DISPATCH_PTR,
                entry.dispatch_ptr,
            ),
            (
                needs.inputs.queue_ptr,
                convention::QUEUE_PTR,
                entry.queue_ptr,
            ),
            (
                needs.inputs.dispatch_id,
                convention::DISPATCH_ID,
                entry.dispatch_id,
            ),
            (needs.lds_size, convention::LDS_SIZE, entry.lds_size),
        ];
        let needed = plain
            .into_iter()
            .chain(group_ids)
            .filter(|&(is_needed, ..)| is_needed);
        let mut passed: Vec<_> = needed.map(|(_, reg, operand)| (reg, operand)).collect();
        if needs.hidden.any() {
            let offset = self.mir.info.hidden_arguments_offset().into();
            passed.push((
                convention::HIDDEN_ARGUMENT_PTR,
                self.offset_pointer(self.entry.kernarg_ptr, offset),
            ));
        }
        if needs.inputs.work_item_id.contains(&true) {
            passed.push((
                convention::WORK_ITEM_IDS,
                self.packed_ids(needs.inputs.work_item_id),
            ));
        }
        passed
    }

    fn packed_ids(&mut self, axes: [bool; 3]) -> Operand {
        if self.entry.packed_ids != Operand::None {
            return self.entry.packed_ids;
        }
        let zero = Operand::imm(0);
        let mut packed = zero;
        for (axis, id) in (0..)
            .zip(self.entry.work_item_id)
            .filter(|&(axis, id)| axes[axis as usize] && id != zero)
        {
            let field = if axis == 0 {
                id
            } else {
                self.shift_by(Op::Shl, id, BITS_OF_AN_ID * axis)
            };
            packed = if packed == zero {
                field
            } else {
                self.valu(Opcode::VOrB32, &[packed, field])
            };
        }
        packed
    }
}
