//! The SSA IR, its analyses, text form and reference interpreter.
//!
//! Internal to rgcn: this crate has no stable interface.
//!
//! A [`Module`] holds functions and variables. A [`Function`] is blocks with parameters, and every
//! instruction defines at most one [`Value`], which is also its id. [`Op`] lists the operations.

mod atomic;
mod builder;
mod call_graph;
mod callable;
mod cfg;
mod descriptor;
mod dominators;
mod error;
pub mod eval;
mod facts;
mod function;
mod image;
mod inst;
pub mod interpret;
mod limits;
mod matrix;
mod module;
mod native;
mod op;
mod printf;
mod tables;
pub mod text;
mod types;
mod value_table;
mod variables;
mod verify;
mod whole_wave;

pub use atomic::AtomicUse;
pub use builder::Builder;
pub use call_graph::CallGraph;
pub use callable::{Callable, Export, Inlining, Passing};
pub use cfg::{Cfg, EdgeId, Loop, LoopId};
pub use dominators::{STEPS_FOR_A_BLOCK, immediate_dominators};
pub use error::{Error, Position};
pub use facts::{
    Access, AtomicOp, DataType, Dpp, Flags, FloatCond, IntCond, Order, ScheduleGroup, Scope,
};
pub use function::{
    Assembly, Block, BlockData, Edge, Function, Slot, StackSlot, Terminator, Unroll, ValueList,
};
pub use image::{Dimension, ImageAccess};
pub use inst::{Inst, Value};
pub use limits::{Limits, MAX_SIZE};
pub use matrix::{Matrix, MatrixArgument, MatrixControl, MatrixKind};
pub use module::{
    Binding, CallList, Denormals, FunctionId, Global, GlobalId, GlobalPointer, Kernel, Module,
    Origin, Parameter, ParameterKind, Phase, SourceFile, SourceLine, SourceLines,
};
pub use native::{Effect, Native, NativeArgument, NativeKind};
pub use op::{Class, Immediate, Op, Operands, Typing};
pub use printf::{PrintfArgument, printf_conversions};
pub use tables::{refill, renew};
pub use types::{Element, Space, Type};
pub use value_table::{ValueTable, hash_inst, hash_list};
pub use variables::{Variable, Variables};
pub use verify::{Verifier, verify};
pub use whole_wave::SliceRole;
