//! The instruction table, encodings and machine IR.
//!
//! Internal to rgcn: this crate has no stable interface.

mod inst;
mod matrix;
pub mod mir;
mod modifiers;
mod opcode;
mod operand;
pub mod program;
mod reg;
mod table;

pub use inst::{Constant, Encoding, Inst, Operand};
pub use matrix::{Matrix, MatrixInput, MatrixUnit};
pub use modifiers::{
    BufferAddressing, Cache, Dpp, Dpp8, Mfma, Modifiers, OutputModifier, Sdwa, SdwaSelect, SdwaUnused,
};
pub use opcode::{Format, MemoryKind, Opcode};
pub use operand::{OperandClass, OperandSpec, OperandType};
pub use reg::{Reg, RegFile};
