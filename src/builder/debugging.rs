//! Printing from a kernel, stopping one, and the places that its code comes from.

use super::{KernelBuilder, Space, Type, Value};
use rgcn_frontend::syntax::{Operation, Span};

/// Debugging.
impl KernelBuilder<'_> {
    /// Prints in each lane, as OpenCL's `printf` does, through the buffer that ROCm's runtimes
    /// pass. There is one number, vector or pointer for each conversion, and no `%s`. Gives an
    /// `I32`: 0, or -1 if the buffer is full.
    #[track_caller]
    pub fn printf(&mut self, format: &str, arguments: &[Value]) -> Value {
        let letters: Vec<u8> = rgcn_ir::printf_conversions(format.as_bytes()).collect();
        self.require(
            letters.len() == arguments.len(),
            "the format needs one argument for each conversion",
        );
        self.require(!letters.contains(&b's'), "the format cannot have `%s`");
        let is_printable = |value: &Value| match value.ty() {
            ty if ty.is_numeric() => ty.lanes() <= if ty.lane() == Type::I1 { 1 } else { 16 },
            ty => ty.space().is_some_and(|space| space != Space::Buffer),
        };
        self.require_of(
            arguments.iter().all(is_printable),
            "this prints numbers, addresses and vectors of up to 16",
            arguments,
        );
        let format = Span::append(&mut self.body.strings, format.as_bytes());
        self.operation(Operation::Printf(format), 0, Type::I32, arguments)
    }

    /// Aborts the whole launch if any lane gets here.
    #[track_caller]
    pub fn trap(&mut self) {
        self.direct(rgcn_ir::Op::Trap, Type::VOID, &[]);
    }

    /// Says where in the user's own program the operations that follow come from. A column of 0 is
    /// unknown. Line tables then name that place instead of the Rust call, and an error gives it as
    /// its [`origin`](crate::Error::origin).
    pub fn set_source_position(&mut self, file: &str, line: u32, column: u32) {
        self.module.sites.set_origin(file, line, column);
    }

    /// The operations that follow have no such place, as at first.
    pub fn clear_source_position(&mut self) {
        self.module.sites.clear_origin();
    }
}
