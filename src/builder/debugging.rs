//! Printing from a kernel, and stopping one.

use super::{KernelBuilder, Type, Value};
use rgcn_ir::{Flags, Op, PrintfArgument};

impl KernelBuilder<'_> {
    /// Prints in each lane, as OpenCL's `printf` does, through the buffer that ROCm's runtimes
    /// pass. There is one number, vector or pointer for each conversion, and no `%s`. Gives an
    /// `I32`: 0, or -1 if the buffer is full.
    #[track_caller]
    pub fn printf(&mut self, format: &str, arguments: &[Value]) -> Value {
        let letters: Vec<u8> = rgcn_ir::printf_conversions(format.as_bytes()).collect();
        let is_printable =
            |value: &Value| value.ty().0.lanes() <= 16 && value.ty().0.lane_bits() <= 64;
        let is_valid = self.require(
            letters.len() == arguments.len(),
            "the format needs one argument for each conversion",
        ) && self.require(!letters.contains(&b's'), "the format cannot have `%s`")
            && self.require(
                arguments.iter().all(is_printable),
                "a buffer pointer or a vector of more than 16 cannot be printed",
            );
        if !is_valid {
            return self.int(Type::I32, 0);
        }
        let arguments: Vec<_> = arguments
            .iter()
            .map(|&value| PrintfArgument::Value(self.id(value)))
            .collect();
        let (block, position) = (self.open_block(), self.module.here());
        let mut builder = rgcn_ir::Builder {
            function: &mut self.function,
            block,
            position,
        };
        let status = builder.printf(
            &mut self.module.ir.printf_formats,
            format.as_bytes(),
            &arguments,
        );
        let last = builder.block;
        self.flow.resume_in(last, &self.function);
        self.handle(status)
    }

    /// Aborts the whole launch if any lane gets here.
    #[track_caller]
    pub fn trap(&mut self) {
        self.push(Op::Trap, rgcn_ir::Type::VOID, &[], None, Flags::empty());
    }
}
