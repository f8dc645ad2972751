//! Inline assembly with instructions, which becomes a call of a function whose body is the text.

use rgcn_ir::{Assembly, Op, Type};

use super::parts::Values;
use super::{Lowerer, Parts};
use crate::fault::{Result, bail};
use crate::syntax::{Ref, TypeId, TypeKind};

impl Lowerer<'_> {
    pub(super) fn assembly_call(
        &mut self,
        assembly: Assembly,
        result: TypeId,
        args: &[Ref],
    ) -> Result<Parts> {
        let mut values = Values::new();
        for &arg in args {
            self.register_type(self.type_of(arg))?;
            let parts = self.operand(arg)?;
            values.push(self.gather(parts));
        }
        let outputs = match self.types.kind(result) {
            TypeKind::Struct { fields, .. } => self.types.members(fields),
            TypeKind::Void => &[],
            _ => &[result][..],
        };
        let results = outputs
            .iter()
            .map(|&ty| self.register_type(ty))
            .collect::<Result<Vec<_>>>()?;
        let is_scalar = |constraint: &str| {
            constraint
                .trim_start_matches(['=', '&', '{'])
                .starts_with(['s', 'r', 'm'])
                || constraint.contains("vcc")
        };
        let of_outputs = assembly.constraints.split(',').take(results.len());
        let scalars: Vec<bool> = of_outputs.map(is_scalar).collect();
        let params = values.iter().map(|&value| self.code.ty(value));
        let function = self.linker.add_assembly(
            assembly,
            params,
            results.clone(),
            self.code.builder.position,
        );

        let (call, mark) = (
            self.code
                .builder
                .op_with_imm(Op::Call, Type::VOID, &values, function.as_u32()),
            self.mark(),
        );
        for (ty, index) in results.into_iter().zip(0..) {
            let mut value = self
                .code
                .builder
                .op_with_imm(Op::CallResult, ty, &[call], index);
            // An `i1` in SGPRs is a lane mask. Anything else there is the same in all lanes.
            if ty != Type::I1 && scalars.get(index as usize) == Some(&true) {
                value = self.code.same(Op::ReadFirstLane, &[value]);
            }
            self.push_lanes(value);
        }
        Ok(self.since(mark))
    }

    /// The type in which a value fills one run of registers.
    fn register_type(&self, ty: TypeId) -> Result<Type> {
        match (self.native(ty), self.types.kind(ty)) {
            (Some(native), _) if native.space() != Some(rgcn_ir::Space::Buffer) => Ok(native),
            (_, TypeKind::Int(1)) => Ok(Type::I1),
            (_, TypeKind::Int(bits @ 128..=1024)) if bits % 64 == 0 => {
                Ok(Type::I64.with_lanes(bits / 64))
            }
            _ => bail!(
                self.at,
                "inline `asm` cannot have an operand of type `{}`",
                self.types.name(ty)
            ),
        }
    }
}
