//! Inline assembly: its operands go to the registers that its constraints name.

use rgcn_gpus::Feature;
use rgcn_ir::{Block, Inst, Op, Type, Value};
use rgcn_isa::assembly::{Constraint, Constraints, Input};
use rgcn_isa::convention::{FRAME_POINTER, STACK_POINTER};
use rgcn_isa::mir::{Assembly, Bank, Function, Operand, Order};
use rgcn_isa::{Opcode, Reg, RegFile};

use crate::lowering::Lowering;

/// An instruction of the machine IR counts its operands in a byte.
const MAX_OPERANDS: usize = 128;
/// How far after a scalar result the reader's `read_first_lane` of it is looked for.
const UNIFORM_USE_WINDOW: usize = 8;

impl Lowering<'_> {
    pub fn select_assembly(&mut self, value: Value, inst: &Inst) {
        if let Err(why) = self.assembly(value, inst) {
            self.fail(format!("in inline assembly, {why}"));
        }
    }

    fn assembly(&mut self, value: Value, inst: &Inst) -> Result<(), String> {
        let callee = &self.module.functions[inst.callee()];
        let source = callee.assembly.as_ref().ok_or("there is no text")?;
        let Constraints {
            outputs,
            inputs,
            mut clobbers,
        } = Constraints::parse(&source.constraints)?;
        if (outputs.len(), inputs.len())
            != (callee.results.len(), callee.params(Block::ENTRY).len())
        {
            return Err("the constraints do not match the operands".into());
        }
        if outputs.len() + inputs.len() > MAX_OPERANDS {
            return Err(format!("there are more than {MAX_OPERANDS} operands"));
        }
        let mut defs = Vec::new();
        for (output, &ty) in outputs.iter().zip(&callee.results) {
            let (bank, dwords) = self.shape(output.place, ty)?;
            defs.push(self.placed(output.place, |this| this.mir.vreg(bank, dwords).into()));
        }
        let (mut srcs, mut ties) = (Vec::new(), vec![None; outputs.len()]);
        for (&input, &operand) in inputs.iter().zip(self.function.operands(value)) {
            let src = self.assembly_input(input, operand)?;
            if let Some(output) = input.tie.map(usize::from) {
                ties[output] = Some(srcs.len() as u8);
                if src.dwords() != defs[output].dwords() {
                    return Err("an output is tied to an input of another size".into());
                }
            }
            srcs.push(src);
        }
        for operands in [&defs, &srcs] {
            let fixed = || {
                operands.iter().filter_map(|operand| {
                    if let Operand::Fixed(_, reg) = *operand {
                        Some(reg)
                    } else {
                        None
                    }
                })
            };
            if let Some(reg) =
                fixed().find(|&reg| fixed().filter(|other| other.overlaps(reg)).count() > 1)
            {
                return Err(format!("two operands want {reg}"));
            }
        }

        // People forget this clobber, and LLVM often has nothing in VCC.
        clobbers.extend(source.text.contains("vcc").then_some(Reg::VCC));
        let clobbered = self
            .reserved_sgprs()
            .filter(|&own| clobbers.iter().any(|reg| reg.overlaps(own)));
        let saved: Vec<_> = clobbered
            .flat_map(|sgprs| self.mir.save_in_vgprs(sgprs))
            .collect();
        let writes_m0 = source.text.contains("m0")
            || defs
                .iter()
                .chain(&srcs)
                .any(|&operand| operand == Reg::M0.into());
        let order = if source.has_effect || writes_m0 || source.text.contains("exec") {
            Order::Fixed
        } else {
            Order::Free
        };
        let assembly = Assembly {
            text: source.text.clone(),
            origin: inst.imm(),
            ties,
            clobbers,
        };
        self.mir.assembly(assembly, &defs, &srcs).set_order(order);
        self.mir
            .restore_within_assembly(self.mir.insts().len() - 1, &saved);

        for (index, def) in (0..).zip(defs) {
            let result = def
                .vreg()
                .map_or_else(|| self.salu(Opcode::SMovB32, &[def]), Operand::from);
            self.values.call_results.push((value, index, result));
        }
        if writes_m0 && self.target.has(Feature::LdsNeedsM0) {
            self.set_register(Opcode::SMovB32, Reg::M0, &[Operand::imm(u32::MAX)]);
        }
        Ok(())
    }

    fn reserved_sgprs(&self) -> impl Iterator<Item = Reg> + use<> {
        let info = &self.mir.info;
        let has_descriptor = self.mir.has_scratch_descriptor(self.target);
        let pointers = info
            .frame
            .has_stack()
            .then_some([STACK_POINTER, FRAME_POINTER]);
        has_descriptor
            .then_some(Function::SCRATCH_DESCRIPTOR)
            .into_iter()
            .chain(pointers.into_iter().flatten())
    }

    /// The bank and the width of an operand, if the place can hold its type.
    fn shape(&self, place: Constraint, ty: Type) -> Result<(Bank, u8), String> {
        let bank = match place {
            Constraint::Anywhere(bank) => bank,
            Constraint::Fixed(Reg {
                file: RegFile::Vgpr,
                ..
            }) => Bank::Vgpr,
            Constraint::Fixed(Reg {
                file: RegFile::Agpr,
                ..
            }) => Bank::Agpr,
            Constraint::Fixed(_) => Bank::Sgpr,
        };
        let dwords = if ty == Type::I1 && bank == Bank::Sgpr {
            self.target.lane_mask_dwords()
        } else {
            ty.dwords()
        };
        if bank == Bank::Agpr && self.target.addressable_agprs() == 0 {
            return Err(format!("{} has no AGPRs", self.target.name()));
        }
        if dwords > 32
            || ty == Type::I1 && bank != Bank::Sgpr
            || ty == Type::ptr(rgcn_ir::Space::Buffer)
        {
            return Err(format!("no register holds `{ty}`"));
        }
        let Constraint::Fixed(reg) = place else {
            return Ok((bank, dwords as u8));
        };
        let (alignment, end) = match reg.file {
            RegFile::Sgpr => (
                self.target.sgpr_alignment(dwords),
                self.target.addressable_sgprs() as usize,
            ),
            RegFile::Special => (
                1,
                usize::from(
                    [Reg::vcc(self.target.lane_mask_dwords() as u8), Reg::M0].contains(&reg),
                ) * 256,
            ),
            _ => (self.target.vgpr_alignment(dwords), 256),
        };
        let is_reserved = self.reserved_sgprs().any(|own| own.overlaps(reg));
        let fits = u32::from(reg.count) == dwords
            && u32::from(reg.index).is_multiple_of(alignment)
            && reg.end() <= end;
        if fits && !is_reserved {
            Ok((bank, reg.count))
        } else {
            Err(format!("{reg} cannot hold this `{ty}`"))
        }
    }

    /// An operand in its place. M0 is not allocated, so it stands for itself.
    fn placed(&mut self, place: Constraint, value: impl FnOnce(&mut Self) -> Operand) -> Operand {
        match place {
            Constraint::Fixed(Reg::M0) => Reg::M0.into(),
            Constraint::Fixed(reg) => value(self)
                .vreg()
                .map_or(Operand::None, |vreg| vreg.fixed(reg)),
            Constraint::Anywhere(_) => value(self),
        }
    }

    fn assembly_input(&mut self, input: Input, value: Value) -> Result<Operand, String> {
        let ty = self.ty(value);
        if let Some(bits) = self
            .operand(value)
            .constant()
            .filter(|_| input.takes_constant && !ty.is_vector())
        {
            return Ok(Operand::imm64(if ty.is_int() {
                ty.sign_extend(bits) as u64
            } else {
                bits
            }));
        }
        let place = input
            .place
            .ok_or("an operand must be a constant, and is not")?;
        let (bank, dwords) = self.shape(place, ty)?;
        // As in LLVM, a scalar operand is the value of the first active lane.
        let register = if ty == Type::I1 {
            let mask = self.mask(value);
            self.in_bank(mask, bank, dwords)
        } else {
            self.register(value, bank)
        };
        if place == Constraint::Fixed(Reg::M0) {
            self.set_register(Opcode::SMovB32, Reg::M0, &[register.into()]);
        }
        Ok(self.placed(place, |_| register.into()))
    }

    /// A result counts as divergent, so one in SGPRs stays there only for a use that makes it
    /// uniform.
    pub fn select_call_result(&mut self, value: Value, inst: &Inst) {
        let wanted = (inst.args[0], inst.imm());
        let found = self
            .values
            .call_results
            .iter()
            .rev()
            .find(|&&(call, index, _)| (call, index) == wanted);
        let Some(&(.., result)) = found else { return };
        let mut next = self
            .upcoming
            .iter()
            .take(UNIFORM_USE_WINDOW)
            .map(|&user| &self.function[user]);
        let is_made_uniform = self.analysis.usage.of(value).count == 1
            && next.any(|user| user.op == Op::ReadFirstLane && user.args[0] == value);
        let stays = is_made_uniform || inst.ty == Type::I1;
        let result = if stays { result } else { self.vgpr(result) };
        self.define(value, result);
    }
}
