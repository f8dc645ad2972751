//! `whole_wave`: its operand is selected a second time, between two writes of EXEC.
//!
//! Requires that the operations across lanes that lead to it are in its block. Guarantees that,
//! while all lanes are on, no allocated VGPR is named.

use rgcn_ir::{Inst, Op, SliceRole, Type, Value};
use rgcn_isa::Opcode::*;
use rgcn_isa::mir::{Bank, Operand};
use rgcn_isa::{Modifiers, Reg};

use crate::lowering::Lowering;
use crate::values::{Dwords, is_vector};

/// The reserved VGPRs start above a kernel's inputs, or above all that calls pass values in.
const FIRST_VGPR: [u8; 2] = [4, 36];

impl Lowering<'_> {
    pub fn select_whole_wave(&mut self, value: Value, inst: &Inst) {
        let root = inst.args[0];
        if self.is_awake {
            return self.define_as(value, root);
        }
        let slice = self.function.whole_wave_slice(root);
        self.check_inputs(&slice);
        let saved = self.values.save(slice.iter().map(|&(value, _)| value));
        // Whatever reads an allocated VGPR comes first.
        let mut inputs = Vec::new();
        for &(value, role) in &slice {
            let inst = &self.function[value];
            if inst.op == Op::SetInactive {
                inputs.push((value, self.dwords(inst.args[0])));
            } else if role == SliceRole::Input && self.is_vector(value) {
                let mut dwords = self.dwords(value);
                if !self.is_divergent(value) {
                    dwords
                        .iter_mut()
                        .for_each(|dword| *dword = self.scalar(*dword));
                }
                inputs.push((value, dwords));
            }
        }
        for dword in inputs
            .iter_mut()
            .flat_map(|input| &mut input.1)
            .filter(|dword| is_vector(**dword))
        {
            *dword = self.vgpr(*dword);
        }
        let first = self.mir.insts().len();
        for dword in inputs
            .iter_mut()
            .flat_map(|input| &mut input.1)
            .filter(|dword| is_vector(**dword))
        {
            *dword = self.mir.compute(VMovB32, Bank::Vgpr, 1, &[*dword]).into();
        }

        let wake = self.for_masks(SOrSaveexecB32, SOrSaveexecB64);
        let active = self.fixed(wake, &[self.constant_mask(true)], Modifiers::NONE);
        self.values.forget_derived();
        self.is_awake = true;
        let mut inputs = inputs.into_iter().peekable();
        for &(value, role) in &slice {
            let inst = &self.function[value];
            match inputs.next_if(|input| input.0 == value) {
                Some((_, mut dwords)) => {
                    for (index, dword) in (0..)
                        .zip(&mut dwords)
                        .filter(|_| inst.op == Op::SetInactive)
                    {
                        let other = self.dword(inst.args[1], index);
                        *dword = self.choose_dword(Some(active), *dword, other);
                    }
                    self.define_parts(value, &dwords);
                }
                None if role == SliceRole::Member => self.select_again(value),
                None => {}
            }
        }
        let results = if inst.ty == Type::I1 {
            Dwords::from_slice(&[self.mask(root)])
        } else {
            self.dwords(root)
        };
        let exec = Reg::exec(self.mask_dwords());
        self.set_register(self.for_masks(SMovB32, SMovB64), exec, &[active]);
        self.is_awake = false;
        self.values.forget_derived();
        self.values.restore(saved);

        let has_calls = self.function.kernel.is_none() || !self.analysis.usage.callees.is_empty();
        let base = FIRST_VGPR[usize::from(has_calls)];
        let Some(places) = self
            .mir
            .assign_whole_wave(first, &results, base, self.target)
        else {
            return self.fail("whole-wave code needs more than 64 registers".into());
        };
        let results: Dwords = (places.into_iter())
            .map(|place| match place {
                Operand::Physical(_) => self.mir.compute(VMovB32, Bank::Vgpr, 1, &[place]).into(),
                _ => place,
            })
            .collect();
        self.define_parts(value, &results);
    }

    /// LLVM would run a load or a loop in the woken lanes too. Here those have no value, which only
    /// an operation across lanes could notice.
    fn check_inputs(&mut self, slice: &[(Value, SliceRole)]) {
        let mut partial = std::collections::HashSet::new();
        for &(value, role) in slice {
            let inst = &self.function[value];
            let operands =
                &self.function.operands(value)[usize::from(inst.op == Op::SetInactive)..];
            let is_partial = match role {
                SliceRole::Input => {
                    let is_joined =
                        inst.op == Op::Param && inst.imm() != rgcn_ir::Block::ENTRY.as_u32();
                    self.is_divergent(value)
                        && (is_joined || matches!(inst.op, Op::Load | Op::Opaque))
                }
                SliceRole::Member => operands.iter().any(|operand| partial.contains(operand)),
            };
            if is_partial
                && inst.op.is_convergent()
                && !matches!(inst.op, Op::SetInactive | Op::WholeWave)
            {
                return self.fail(
                    "whole-wave code takes a loaded or joined value only through `set.inactive`"
                        .into(),
                );
            }
            partial.extend(is_partial.then_some(value));
        }
    }

    /// The reserved VGPRs cannot also be operands of inline assembly.
    pub fn check_reserved_vgprs(&mut self) {
        let reserved = self.mir.whole_wave_vgprs.clone();
        let window = Reg::vgpr(reserved.start, reserved.len() as u8);
        let is_taken =
            |operand: &Operand| matches!(operand, Operand::Fixed(_, reg) if reg.overlaps(window));
        if !reserved.is_empty() && self.mir.operands().iter().any(is_taken) {
            self.fail(format!(
                "whole-wave code needs {window}, which inline assembly names"
            ));
        }
    }
}
