//! The instruction table, encodings and machine IR.
//!
//! Internal to rgcn: this crate has no stable interface.

pub mod assembly;
mod buffers;
pub mod convention;
mod decode;
mod encode;
mod image;
mod immediates;
mod inst;
mod layout;
mod matrix;
pub mod mir;
mod modifiers;
mod opcode;
mod operand;
pub mod parse;
mod print;
pub mod program;
mod reg;
pub mod samples;
mod shrink;
mod table;
#[cfg(test)]
mod tests;
mod timing;

pub use buffers::{Buffers, lengthen, refill, renew};
pub use decode::{DecodeError, decode};
pub use encode::{EncodeError, Encoded, Problem, encode};
pub use image::{Dimension, Image, ImageFlags, ImageOperation, Level};
pub use immediates::{Depctr, Waitcnt, hwreg, hwreg_fields};
pub use inst::{Constant, Encoding, Inst, Operand};
pub use matrix::{Matrix, MatrixInput, MatrixUnit};
pub use modifiers::{
    BufferAddressing, Cache, Dpp, Dpp8, Mfma, Modifiers, OutputModifier, Sdwa, SdwaSelect,
    SdwaUnused,
};
pub use opcode::{Format, MemoryKind, Opcode};
pub use operand::{OperandClass, OperandSpec, OperandType};
pub use reg::{Reg, RegFile};
pub use shrink::{commute, shrink};
pub use timing::{Timing, Unit};
