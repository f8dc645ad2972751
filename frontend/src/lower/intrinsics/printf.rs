//! `printf` as OpenCL C calls it, and the allocator of its records that clang's own lowering calls.

use rgcn_ir::{PrintfArgument, Type, printf_conversions};

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::{Result, bail};
use crate::syntax::{ConstantKind, Definition, Inst, Op, Ref, Span, TypeKind};

/// What LLVM prints for a string that is not a constant. The runtime can show no other.
const UNKNOWN_STRING: &[u8] = b"???";
const MAX_LANES: u32 = 16;

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    match name {
        b"printf" => Some(|l, c| l.printf(c)),
        b"__printf_alloc" => Some(|l, c| {
            let [bytes] = l.args(c)?;
            let bytes = l.typed(c, bytes, Type::I32)?;
            let record = l.code.builder.printf_record(bytes);
            l.finish(c, record)
        }),
        _ => None,
    }
}

impl Lowerer<'_> {
    fn printf(&mut self, call: &Call<'_>) -> Result<Parts> {
        let (&format, args) = call.args.split_first().ok_or_else(|| self.mismatch(call))?;
        let Some(format) = self.constant_string(format) else {
            bail!(self.at, "the format of `printf` is not a constant string");
        };
        self.print(call, &format, args)
    }

    pub(in crate::lower) fn typed_printf(
        &mut self,
        format: Span,
        inst: &Inst,
        args: &[Ref],
    ) -> Result<Parts> {
        let name = b"printf";
        self.print(
            &Call { name, inst, args },
            format.of(&self.body.strings),
            args,
        )
    }

    fn print(&mut self, call: &Call<'_>, format: &[u8], args: &[Ref]) -> Result<Parts> {
        let mut conversions = printf_conversions(format);
        let strings: Vec<Option<Vec<u8>>> = (args.iter())
            .map(|&arg| {
                let is_pointer = matches!(self.types.kind(self.type_of(arg)), TypeKind::Pointer(_));
                let is_string = conversions.next() == Some(b's') && is_pointer;
                is_string.then(|| {
                    self.constant_string(arg)
                        .unwrap_or_else(|| UNKNOWN_STRING.to_vec())
                })
            })
            .collect();
        let mut arguments = Vec::new();
        for (&arg, string) in args.iter().zip(&strings) {
            arguments.push(match string {
                Some(text) => PrintfArgument::String(text),
                None => {
                    let value = self.single(call, arg)?;
                    let ty = self.code.ty(value);
                    self.require(call, ty.lanes() <= MAX_LANES && ty.lane_bits() <= 64)?;
                    PrintfArgument::Value(value)
                }
            });
        }
        let status = self
            .code
            .builder
            .printf(self.linker.printf_formats(), format, &arguments);
        self.finish(call, status)
    }

    /// The bytes up to the first zero, if the pointer is a constant place in a constant array of
    /// bytes.
    fn constant_string(&self, mut pointer: Ref) -> Option<Vec<u8>> {
        let (unit, body) = (self.unit, self.body);
        let number = |value: Ref| unit.number(value);
        let mut skipped = 0u64;
        for _ in 0..unit.types.limits.nesting {
            let (inst, operands) = match pointer
                .is_constant()
                .then(|| unit.constants[pointer.index()].kind)
            {
                Some(ConstantKind::Expression(index)) => {
                    (&unit.expressions[index as usize], &unit.operands)
                }
                Some(ConstantKind::Symbol(symbol)) => {
                    let Definition::Variable(variable) = unit.symbols[symbol as usize].definition
                    else {
                        return None;
                    };
                    let is_bytes = self
                        .types
                        .member(variable.ty, 0)
                        .is_some_and(|ty| self.types.kind(ty) == TypeKind::Int(8));
                    let contents = variable
                        .initializer
                        .filter(|_| self.linker.keeps_value(symbol, variable) && is_bytes)?;
                    let bytes: Vec<u64> = match unit.constants[contents.index()].kind {
                        ConstantKind::Data(words) => words.of(&unit.words).to_vec(),
                        ConstantKind::Aggregate(members) => members
                            .of(&unit.operands)
                            .iter()
                            .map(|&it| number(it))
                            .collect::<Option<_>>()?,
                        ConstantKind::Zero => return Some(Vec::new()),
                        _ => return None,
                    };
                    let text = bytes
                        .get(usize::try_from(skipped).ok()?..)?
                        .iter()
                        .map(|&byte| byte as u8);
                    return Some(text.take_while(|&byte| byte != 0).collect());
                }
                Some(_) => return None,
                None => (
                    body.insts.get(body.locals[pointer.index()].inst as usize)?,
                    &body.operands,
                ),
            };
            let (&base, indices) = inst.operands.of(operands).split_first()?;
            match inst.op {
                Op::Cast(_) => {}
                Op::GetElementPtr(mut ty) => {
                    for (depth, &index) in indices.iter().enumerate() {
                        if depth > 0 {
                            ty = self.types.member(ty, 0)?;
                        }
                        skipped = skipped
                            .checked_add(number(index)?.checked_mul(self.types.shape(ty)?.size)?)?;
                    }
                }
                _ => return None,
            }
            pointer = base;
        }
        None
    }
}
