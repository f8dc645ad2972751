//! The operations: one row each, with its name, operands, immediate, properties and typing.

use crate::{Space, Type};

/// How many operands an operation has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    /// This many, held in the instruction.
    Inline(u8),
    /// Any number, held in the function's pool.
    List,
}

/// How to read an instruction's immediate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Immediate {
    None,
    Number,
    IntCond,
    FloatCond,
    Access,
    Dpp,
    Global,
    Slot,
    Function,
}

/// A set of types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// `i8` to `i64`, and pairs of them.
    Int,
    /// [`Class::Int`] and `i1`.
    Logic,
    /// Floats and pairs of them.
    Float,
    /// `f16`, `f32` and `f64`.
    Ieee,
    /// `f16` and `f32`.
    HalfOrSingle,
    /// `i32` and `i64`.
    Word,
    /// Any type but `void`, `i1` and a buffer pointer.
    Data,
}

/// The types of an operation's result and operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typing {
    /// The result and all operands have one type, of this class.
    Same(Class),
    /// Exactly this result and these operands.
    Fixed(Type, &'static [Type]),
    /// As the operation's documentation says.
    Special,
}

const NONE: u8 = 0;
/// Belongs to no block, and may be used anywhere in the function.
const FLOATING: u8 = 1;
/// The first two operands can be swapped.
const COMMUTES: u8 = 2;
const READS: u8 = 4;
/// Writes memory, or has another effect that keeps it alive and in order.
const EFFECT: u8 = 8;
/// The result or effect depends on which lanes run it together.
const CONVERGENT: u8 = 16;
/// The optimiser replaces it; selection never sees it.
const EXPANDED: u8 = 32;

struct Row {
    name: &'static str,
    immediate: Immediate,
    typing: Typing,
}

/// The part of a row that every pass asks for, kept apart so that one short load finds it.
#[derive(Clone, Copy)]
struct Summary {
    /// The number of inline operands, or [`LIST`].
    operands: u8,
    properties: u8,
}

const MAX_INLINE: u8 = 3;
const LIST: u8 = u8::MAX;

macro_rules! operands {
    (list) => {
        LIST
    };
    ($count:literal) => {
        $count
    };
}

macro_rules! ops {
    ($($(#[$doc:meta])* $op:ident $name:literal $operands:tt $immediate:ident, $properties:expr, $typing:expr;)*) => {
        /// What an instruction does. No operation on values traps: a division by zero, a shift by
        /// the width or more, or a conversion out of range gives an arbitrary value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op { $($(#[$doc])* $op,)* }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$op,)*];
        }

        static ROWS: [Row; Op::ALL.len()] = {
            use Class::*;
            use Typing::*;
            [$(Row {
                name: $name,
                immediate: Immediate::$immediate,
                typing: $typing,
            },)*]
        };

        static SUMMARIES: [Summary; Op::ALL.len()] = [$(Summary {
            operands: operands!($operands),
            properties: $properties,
        },)*];
    };
}

const VOID: Type = Type::VOID;
const I1: Type = Type::I1;
const I32: Type = Type::I32;
const I64: Type = Type::I64;
const F32: Type = Type::F32;
const I32X2: Type = I32.with_lanes(2);
const I16X2: Type = Type::I16.with_lanes(2);
const F16X2: Type = Type::F16.with_lanes(2);
const BF16X2: Type = Type::BF16.with_lanes(2);
const FLAT: Type = Type::ptr(Space::Flat);
const CONSTANT: Type = Type::ptr(Space::Constant);
const LOCAL: Type = Type::ptr(Space::Local);
const PRIVATE: Type = Type::ptr(Space::Private);
const BUFFER: Type = Type::ptr(Space::Buffer);

ops! {
    // Values that no block computes.
    /// A scalar's bits, zero-extended. See [`Inst::constant_bits`](crate::Inst::constant_bits).
    Const "const" 0 None, FLOATING, Special;
    /// An arbitrary value, which may differ at each use.
    Undef "undef" 0 None, FLOATING, Special;
    /// The address of a variable, in the variable's space.
    GlobalAddr "global_addr" 0 Global, FLOATING, Special;
    /// The `ptr<private>` address of a stack slot.
    StackAddr "stack_addr" 0 Slot, FLOATING, Special;
    /// A block's parameter. The immediate is the block's number.
    Param "param" 0 Number, NONE, Special;

    // Integers.
    Add "add" 2 None, COMMUTES, Same(Int);
    Sub "sub" 2 None, NONE, Same(Int);
    Mul "mul" 2 None, COMMUTES, Same(Int);
    /// The high half of the product. Selection takes `i32` only.
    UMulHi "umulhi" 2 None, COMMUTES, Same(Word);
    SMulHi "smulhi" 2 None, COMMUTES, Same(Word);
    UDiv "udiv" 2 None, EXPANDED, Same(Int);
    SDiv "sdiv" 2 None, EXPANDED, Same(Int);
    URem "urem" 2 None, EXPANDED, Same(Int);
    SRem "srem" 2 None, EXPANDED, Same(Int);
    And "and" 2 None, COMMUTES, Same(Logic);
    Or "or" 2 None, COMMUTES, Same(Logic);
    Xor "xor" 2 None, COMMUTES, Same(Logic);
    Shl "shl" 2 None, NONE, Same(Int);
    LShr "lshr" 2 None, NONE, Same(Int);
    AShr "ashr" 2 None, NONE, Same(Int);
    /// The high half of `a:b << (c % width)`.
    FunnelShl "fshl" 3 None, EXPANDED, Same(Int);
    /// The low half of `a:b >> (c % width)`. Selection takes `i32` only.
    FunnelShr "fshr" 3 None, NONE, Same(Int);
    /// Selection takes this and the next four at 16 and 32 bits, and expects `i64` as compare and
    /// select.
    SMin "smin" 2 None, COMMUTES, Same(Int);
    SMax "smax" 2 None, COMMUTES, Same(Int);
    UMin "umin" 2 None, COMMUTES, Same(Int);
    UMax "umax" 2 None, COMMUTES, Same(Int);
    /// The most negative number stays as it is.
    Abs "abs" 1 None, NONE, Same(Int);
    /// Selection takes this and the next three at `i32` and `i16x2`, on targets with packed math.
    UAddSat "uadd_sat" 2 None, COMMUTES, Same(Int);
    SAddSat "sadd_sat" 2 None, COMMUTES, Same(Int);
    USubSat "usub_sat" 2 None, NONE, Same(Int);
    SSubSat "ssub_sat" 2 None, NONE, Same(Int);
    /// Zero gives the width. Selection takes this and the next four at `i32` only.
    Ctlz "ctlz" 1 None, NONE, Same(Int);
    Cttz "cttz" 1 None, NONE, Same(Int);
    Ctpop "ctpop" 1 None, NONE, Same(Int);
    BitReverse "bitreverse" 1 None, NONE, Same(Int);
    ByteSwap "bswap" 1 None, NONE, Same(Int);
    /// Compares two scalar integers of 8 bits or more, or two pointers that are not to buffers,
    /// giving `i1`.
    ICmp "icmp" 2 IntCond, NONE, Special;

    // Floats. Results round to nearest, ties to even.
    FAdd "fadd" 2 None, COMMUTES, Same(Float);
    FSub "fsub" 2 None, NONE, Same(Float);
    FMul "fmul" 2 None, COMMUTES, Same(Float);
    FDiv "fdiv" 2 None, EXPANDED, Same(Float);
    /// C's `fmod`.
    FRem "frem" 2 None, EXPANDED, Same(Float);
    /// `a * b + c`, rounded once.
    Fma "fma" 3 None, COMMUTES, Same(Float);
    /// This and the next two change the sign bit and nothing else.
    FNeg "fneg" 1 None, NONE, Same(Float);
    FAbs "fabs" 1 None, NONE, Same(Float);
    CopySign "copysign" 2 None, NONE, Same(Float);
    /// IEEE 754 minimumNumber: a NaN of either kind loses to a number, and -0 is less than +0.
    FMin "fmin" 2 None, COMMUTES, Same(Float);
    FMax "fmax" 2 None, COMMUTES, Same(Float);
    /// IEEE 754 minimum: a NaN wins.
    FMinimum "fminimum" 2 None, COMMUTES | EXPANDED, Same(Float);
    FMaximum "fmaximum" 2 None, COMMUTES | EXPANDED, Same(Float);
    /// Quiets a NaN, and flushes a denormal if the mode says so.
    Canonicalize "canonicalize" 1 None, NONE, Same(Float);
    Floor "floor" 1 None, NONE, Same(Float);
    Ceil "ceil" 1 None, NONE, Same(Float);
    /// Rounds toward zero.
    FTrunc "ftrunc" 1 None, NONE, Same(Float);
    RoundEven "roundeven" 1 None, NONE, Same(Float);
    /// Rounds ties away from zero.
    Round "round" 1 None, EXPANDED, Same(Float);
    Sqrt "sqrt" 1 None, EXPANDED, Same(Float);
    Exp "exp" 1 None, EXPANDED, Same(Float);
    Exp2 "exp2" 1 None, EXPANDED, Same(Float);
    Exp10 "exp10" 1 None, EXPANDED, Same(Float);
    Log "log" 1 None, EXPANDED, Same(Float);
    Log2 "log2" 1 None, EXPANDED, Same(Float);
    Log10 "log10" 1 None, EXPANDED, Same(Float);
    Sin "sin" 1 None, EXPANDED, Same(Float);
    Cos "cos" 1 None, EXPANDED, Same(Float);
    Pow "pow" 2 None, EXPANDED, Same(Float);
    /// A scalar float times two to the power of an `i32`.
    Ldexp "ldexp" 2 None, NONE, Special;
    /// The significand, from 0.5 to below 1. Zeros, infinities and NaNs stay as they are.
    FrexpMant "frexp_mant" 1 None, NONE, Same(Ieee);
    /// The `i32` exponent that goes with it, or 0.
    FrexpExp "frexp_exp" 1 None, NONE, Special;
    /// Compares two scalar floats, giving `i1`.
    FCmp "fcmp" 2 FloatCond, NONE, Special;
    /// Whether a scalar float is of a class in an `i32` mask. From bit 0: signalling NaN, quiet
    /// NaN, then negative infinite, normal, denormal and zero, then positive zero, denormal, normal
    /// and infinite.
    FClass "fclass" 2 None, NONE, Special;

    // Conversions of scalars.
    Trunc "trunc" 1 None, NONE, Special;
    ZExt "zext" 1 None, NONE, Special;
    SExt "sext" 1 None, NONE, Special;
    /// Between any two float types. Selection takes those between `f32` and `f16` or `f64`, and
    /// `bf16` to `f32`.
    FConvert "fconvert" 1 None, NONE, Special;
    /// Toward zero. Selection takes this and the next three between `i32` and `f32` or `f64`, where
    /// the result saturates and a NaN gives 0.
    FToS "ftos" 1 None, NONE, Special;
    FToU "ftou" 1 None, NONE, Special;
    SToF "stof" 1 None, NONE, Special;
    UToF "utof" 1 None, NONE, Special;
    /// The same bits as another type of the same size, vectors and pointers included (but not `i1`
    /// or buffer pointers). One side at most is a pointer.
    Bitcast "bitcast" 1 None, NONE, Special;

    // Any type.
    /// `i1 ? a : b`.
    Select "select" 3 None, NONE, Special;
    /// One fixed value, even if the operand is `undef` or a broken fact made it arbitrary.
    Freeze "freeze" 1 None, NONE, Special;
    /// The operand, hidden from the optimiser.
    Opaque "opaque" 1 None, EFFECT, Special;
    /// The vector of the operands, each a lane or a shorter vector.
    Build "build" list None, NONE, Special;
    /// The lane, or the shorter vector, that starts at the lane in the immediate.
    Extract "extract" 1 Number, NONE, Special;

    // Pointers.
    /// Adds bytes, of the space's [`Space::offset_type`].
    PtrAdd "ptradd" 2 None, NONE, Special;
    /// Between flat and another space, or between global and constant. Null stays null.
    SpaceCast "spacecast" 1 None, NONE, Special;
    IsLocal "is_local" 1 None, NONE, Fixed(I1, &[FLAT]);
    IsPrivate "is_private" 1 None, NONE, Fixed(I1, &[FLAT]);
    /// Selection needs every buffer pointer to come from this through `ptradd` and the next two, so
    /// the optimiser splits buffer pointers that are selected or passed along edges.
    BufferPtr "buffer_ptr" 2 None, NONE, Fixed(BUFFER, &[Type::DESCRIPTOR, I32]);
    /// Adds the scalar offset of the hardware's buffer instructions. The result is only used as an
    /// address, or by `buffer_index`.
    BufferScalarOffset "buffer_scalar_offset" 2 None, NONE, Fixed(BUFFER, &[BUFFER, I32]);
    /// Chooses a record of a structured buffer. The result is only used as an address.
    BufferIndex "buffer_index" 2 None, NONE, Fixed(BUFFER, &[BUFFER, I32]);
    BufferDescriptor "buffer_descriptor" 1 None, EXPANDED, Fixed(Type::DESCRIPTOR, &[BUFFER]);
    BufferOffset "buffer_offset" 1 None, EXPANDED, Fixed(I32, &[BUFFER]);

    // Memory. A volatile or atomic load also has an effect.
    Load "load" 1 Access, READS, Special;
    /// `address, value`.
    Store "store" 2 Access, EFFECT, Special;
    /// `address, value`; gives the old value.
    Atomic "atomic" 2 Access, READS | EFFECT, Special;
    /// `address, expected, new`; gives the old value. It never fails spuriously.
    CompareSwap "cmpswap" list Access, READS | EFFECT, Special;
    /// `to, from, bytes`, where the length is `i32` or `i64` and the alignment holds for both
    /// pointers.
    MemCopy "memcpy" list Access, READS | EFFECT | EXPANDED, Special;
    MemMove "memmove" list Access, READS | EFFECT | EXPANDED, Special;
    /// `to, i8, bytes`.
    MemSet "memset" list Access, EFFECT | EXPANDED, Special;
    /// `from, to, i32 bytes`: each lane loads that constant number of bytes from global or buffer
    /// memory, straight into its own place after `to`, a local pointer that all lanes share.
    LoadToLocal "load_to_local" list Access, READS | EFFECT | CONVERGENT, Special;
    /// The same, but nothing sees the bytes until a `wait_marks` has covered it.
    LoadToLocalAsync "load_to_local_async" list Access, READS | EFFECT | CONVERGENT, Special;
    /// Closes a batch of those.
    Mark "mark" 0 None, EFFECT | CONVERGENT, Fixed(VOID, &[]);
    /// Waits for all batches but the latest, whose number is the immediate.
    WaitMarks "wait_marks" 0 Number, READS | EFFECT | CONVERGENT, Fixed(VOID, &[]);
    /// Loads a tile of a matrix from local or global memory, and deals it to the lanes with rows
    /// and columns exchanged. The immediate is the bits of an element.
    LoadTransposed "load_transposed" 1 Number, READS | CONVERGENT, Special;
    /// Adds the number of active lanes to a counter, or with an immediate of 1 subtracts it. The
    /// address is the same in all lanes, and all get the old value.
    Append "append" 1 Number, READS | EFFECT | CONVERGENT, Fixed(I32, &[LOCAL]);
    Fence "fence" 0 Access, READS | EFFECT, Fixed(VOID, &[]);
    /// Waits for the other waves of the work-group. Only fences order memory.
    Barrier "barrier" 0 None, READS | EFFECT | CONVERGENT, Fixed(VOID, &[]);
    /// The two halves of a barrier: the wave has arrived, and it waits until all have.
    BarrierSignal "barrier_signal" 0 None, READS | EFFECT | CONVERGENT, Fixed(VOID, &[]);
    BarrierWait "barrier_wait" 0 None, READS | EFFECT | CONVERGENT, Fixed(VOID, &[]);
    /// No code, but no access moves across it.
    WaveBarrier "wave_barrier" 0 None, READS | EFFECT | CONVERGENT, Fixed(VOID, &[]);

    // Images and formatted buffers. See [`ImageAccess`](crate::ImageAccess).
    ImageLoad "image_load" list Number, READS, Special;
    ImageSample "image_sample" list Number, READS, Special;
    /// One channel of the four texels that a linear filter would read.
    ImageGather "image_gather" list Number, READS, Special;
    /// The channels are the width, the height, the depth or layers, and the number of levels.
    ImageSize "image_size" list Number, READS, Special;
    ImageStore "image_store" list Number, EFFECT, Special;
    ImageAtomic "image_atomic" list Number, READS | EFFECT, Special;

    // Calls and the wave's state.
    /// Has no value itself.
    Call "call" list Function, READS | EFFECT | CONVERGENT, Special;
    /// What the inliner makes of a call of assembly that has no effect. The text form does not tell
    /// the two apart.
    PureCall "call" list Function, CONVERGENT, Special;
    /// One of a call's results, by number.
    CallResult "call_result" 1 Number, CONVERGENT, Special;
    /// That many bytes of private memory, aligned to 16, which last until the function returns.
    Alloca "alloca" 1 None, EFFECT, Fixed(PRIVATE, &[I32]);
    /// A mark for the next, which frees what `alloca` has given since.
    StackSave "stack_save" 0 None, EFFECT, Fixed(PRIVATE, &[]);
    StackRestore "stack_restore" 1 None, EFFECT, Fixed(VOID, &[PRIVATE]);
    /// The wave's stack pointer. Only the calling convention makes this and the next three.
    StackTop "stack_top" 0 None, EFFECT, Fixed(PRIVATE, &[]);
    /// The operand is the same in all lanes.
    SetStackTop "set_stack_top" 1 None, EFFECT | CONVERGENT, Fixed(VOID, &[PRIVATE]);
    /// Where the function's arguments on the stack start.
    StackArguments "stack_arguments" 0 None, NONE, Fixed(PRIVATE, &[]);
    /// The values of the `return` that ends the block. Passes see them here as they see any other
    /// operands.
    Results "results" list None, READS | EFFECT, Special;
    /// Ends these lanes, and may end the rest of their wave.
    Exit "exit" 0 None, EFFECT, Fixed(VOID, &[]);
    Trap "trap" 0 None, EFFECT, Fixed(VOID, &[]);
    DebugTrap "debug_trap" 0 None, EFFECT, Fixed(VOID, &[]);
    Sleep "sleep" 0 Number, EFFECT, Fixed(VOID, &[]);
    SetPriority "set_priority" 0 Number, EFFECT, Fixed(VOID, &[]);
    /// A counter of shader cycles.
    Clock "clock" 0 None, EFFECT, Fixed(I64, &[]);
    /// A counter that runs at a fixed rate.
    RealTime "real_time" 0 None, EFFECT, Fixed(I64, &[]);
    /// An instruction with an effect, of a [`NativeKind`](crate::NativeKind).
    Command "command" list Number, READS | EFFECT | CONVERGENT, Special;

    // Requests to the scheduler, with LLVM's masks of the kinds of instruction.
    /// Only the kinds in the immediate may cross it.
    ScheduleBarrier "schedule_barrier" 0 Number, EFFECT, Fixed(VOID, &[]);
    /// See [`ScheduleGroup`](crate::ScheduleGroup).
    ScheduleGroup "schedule_group" 0 Number, EFFECT, Fixed(VOID, &[]);
    /// Names one of LLVM's ways to interleave products and memory accesses.
    ScheduleStrategy "schedule_strategy" 0 Number, EFFECT, Fixed(VOID, &[]);

    // The launch. The immediate of an id is its axis, from 0 to 2.
    WorkItemId "work_item_id" 0 Number, NONE, Fixed(I32, &[]);
    WorkGroupId "work_group_id" 0 Number, NONE, Fixed(I32, &[]);
    /// The wave's number in its work-group, where the hardware gives it.
    WaveId "wave_id" 0 None, NONE, Fixed(I32, &[]);
    DispatchPtr "dispatch_ptr" 0 None, NONE, Fixed(CONSTANT, &[]);
    QueuePtr "queue_ptr" 0 None, NONE, Fixed(CONSTANT, &[]);
    KernargPtr "kernarg_ptr" 0 None, NONE, Fixed(CONSTANT, &[]);
    /// The hidden arguments of code object v5.
    HiddenArgPtr "hidden_arg_ptr" 0 None, NONE, Fixed(CONSTANT, &[]);
    DispatchId "dispatch_id" 0 None, NONE, Fixed(I64, &[]);
    WaveSize "wave_size" 0 None, EXPANDED, Fixed(I32, &[]);
    /// The bytes of LDS that the kernel's variables take.
    StaticLdsSize "static_lds_size" 0 None, NONE, Fixed(I32, &[]);

    // Across lanes.
    /// A bit for each active lane whose `i1` is set, as `i32` or `i64`.
    Ballot "ballot" 1 None, CONVERGENT, Special;
    /// This lane's bit of a mask (`i32` or `i64`) that is the same in all lanes.
    InverseBallot "inverse_ballot" 1 None, CONVERGENT, Special;
    ReadFirstLane "read_first_lane" 1 None, CONVERGENT, Same(Data);
    /// `value, i32 lane`, where the lane is the same in all lanes.
    ReadLane "read_lane" 2 None, CONVERGENT, Special;
    /// `value, lane, old`: the value in that lane, and `old` in the others. The first two are the
    /// same in all lanes.
    WriteLane "write_lane" 3 None, CONVERGENT, Fixed(I32, &[I32, I32, I32]);
    /// `mask, addend`: adds the number of the mask's bits that belong to lanes 0 to 31 below this
    /// one.
    MaskCountLo "mbcnt_lo" 2 None, NONE, Fixed(I32, &[I32, I32]);
    /// The same for lanes 32 to 63.
    MaskCountHi "mbcnt_hi" 2 None, NONE, Fixed(I32, &[I32, I32]);
    /// `old, value`.
    Dpp "dpp" 2 Dpp, CONVERGENT, Same(Data);
    /// The immediate has three bits for each of eight lanes.
    Dpp8 "dpp8" 1 Number, CONVERGENT, Same(Data);
    /// `ds_swizzle_b32`, with its pattern.
    Swizzle "swizzle" 1 Number, CONVERGENT, Fixed(I32, &[I32]);
    /// `4 * lane, value`: sends the value to that lane.
    Permute "permute" 2 None, CONVERGENT, Fixed(I32, &[I32, I32]);
    /// `4 * lane, value`: fetches that lane's value.
    BackPermute "bpermute" 2 None, CONVERGENT, Fixed(I32, &[I32, I32]);
    /// The same, from inactive lanes too.
    BackPermuteInactive "bpermute_fi" 2 None, CONVERGENT, Fixed(I32, &[I32, I32]);
    /// `value, lane`: fetches that lane's value, modulo the wave's size, on any target.
    Shuffle "shuffle" 2 None, CONVERGENT | EXPANDED, Fixed(I32, &[I32, I32]);
    /// `old, value, low selectors, high selectors`. Bit 0 of the immediate is `fi` and bit 1
    /// `bound_ctrl`, as for the next five.
    Permlane16 "permlane16" list Number, CONVERGENT, Fixed(I32, &[I32, I32, I32, I32]);
    PermlaneX16 "permlanex16" list Number, CONVERGENT, Fixed(I32, &[I32, I32, I32, I32]);
    /// `old, value, selector`, with a selector for each lane.
    Permlane16Var "permlane16_var" list Number, CONVERGENT, Fixed(I32, &[I32, I32, I32]);
    PermlaneX16Var "permlanex16_var" list Number, CONVERGENT, Fixed(I32, &[I32, I32, I32]);
    /// Both operands, after the first's odd rows of 16 lanes have changed places with the second's
    /// even ones.
    Permlane16Swap "permlane16_swap" 2 Number, CONVERGENT, Fixed(I32X2, &[I32, I32]);
    /// The same with rows of 32 lanes.
    Permlane32Swap "permlane32_swap" 2 Number, CONVERGENT, Fixed(I32X2, &[I32, I32]);
    /// Swaps the halves of a wave of 64, and does nothing in a wave of 32.
    Permlane64 "permlane64" 1 None, CONVERGENT, Fixed(I32, &[I32]);
    /// Its operand, computed with all lanes of the wave awake.
    WholeWave "whole_wave" 1 None, CONVERGENT, Special;
    /// The first operand, but the second in the lanes that only `whole_wave` wakes.
    SetInactive "set_inactive" 2 None, CONVERGENT, Same(Data);
    /// A matrix product across the wave. The immediate holds its kind and controls.
    Matrix "matrix" list Number, CONVERGENT, Special;

    // Single instructions of the hardware, with its meaning. The first seven are approximate.
    Rcp "rcp" 1 None, NONE, Same(Ieee);
    Rsq "rsq" 1 None, NONE, Same(Ieee);
    HwSqrt "hw_sqrt" 1 None, NONE, Same(Ieee);
    HwExp2 "hw_exp2" 1 None, NONE, Same(HalfOrSingle);
    HwLog2 "hw_log2" 1 None, NONE, Same(HalfOrSingle);
    /// The angle is in turns.
    HwSin "hw_sin" 1 None, NONE, Same(HalfOrSingle);
    HwCos "hw_cos" 1 None, NONE, Same(HalfOrSingle);
    Fract "fract" 1 None, NONE, Same(Ieee);
    /// `numerator, denominator`, `f32` or `f64`: the numerator scaled if the immediate is 1, else
    /// the denominator.
    DivScale "div_scale" 2 Number, NONE, Same(Ieee);
    /// The `i1` that the same `div_scale` gives as well.
    DivScaleFlag "div_scale_flag" 2 Number, NONE, Special;
    /// `a, b, c, i1`, in `f32` or `f64`.
    DivFmas "div_fmas" list None, NONE, Special;
    /// `quotient, denominator, numerator`.
    DivFixup "div_fixup" 3 None, NONE, Same(Ieee);
    /// An `fma` that keeps denormals whatever the function's mode.
    FmaDenormal "fma_denormal" 3 None, COMMUTES, Fixed(F32, &[F32, F32, F32]);
    TrigPreop "trig_preop" 2 None, NONE, Fixed(Type::F64, &[Type::F64, I32]);
    FMed3 "fmed3" 3 None, NONE, Same(HalfOrSingle);
    /// Zero times anything is +0.
    FMulLegacy "fmul_legacy" 2 None, COMMUTES, Fixed(F32, &[F32, F32]);
    /// `v_mad_f32`: rounds twice and flushes denormals.
    FMadFlush "fmad_flush" 3 None, COMMUTES, Fixed(F32, &[F32, F32, F32]);
    CubeId "cube_id" 3 None, NONE, Fixed(F32, &[F32, F32, F32]);
    CubeMa "cube_ma" 3 None, NONE, Fixed(F32, &[F32, F32, F32]);
    CubeSc "cube_sc" 3 None, NONE, Fixed(F32, &[F32, F32, F32]);
    CubeTc "cube_tc" 3 None, NONE, Fixed(F32, &[F32, F32, F32]);
    /// Multiplies the low 24 bits of each operand.
    UMul24 "umul24" 2 None, COMMUTES, Fixed(I32, &[I32, I32]);
    SMul24 "smul24" 2 None, COMMUTES, Fixed(I32, &[I32, I32]);
    UMulHi24 "umulhi24" 2 None, COMMUTES, Fixed(I32, &[I32, I32]);
    SMulHi24 "smulhi24" 2 None, COMMUTES, Fixed(I32, &[I32, I32]);
    /// `value, offset, width`, the last two modulo 32.
    UBitField "ubfe" 3 None, NONE, Fixed(I32, &[I32, I32, I32]);
    SBitField "sbfe" 3 None, NONE, Fixed(I32, &[I32, I32, I32]);
    /// The number of leading bits that equal the sign, or -1 if all do.
    LeadingSignBits "cls" 1 None, NONE, Fixed(I32, &[I32]);
    AlignByte "alignbyte" 3 None, NONE, Fixed(I32, &[I32, I32, I32]);
    BytePermute "perm" 3 None, NONE, Fixed(I32, &[I32, I32, I32]);
    Lerp "lerp" 3 None, NONE, Fixed(I32, &[I32, I32, I32]);
    SadU8 "sad_u8" 3 None, NONE, Fixed(I32, &[I32, I32, I32]);
    SadHiU8 "sad_hi_u8" 3 None, NONE, Fixed(I32, &[I32, I32, I32]);
    SadU16 "sad_u16" 3 None, NONE, Fixed(I32, &[I32, I32, I32]);
    MsadU8 "msad_u8" 3 None, NONE, Fixed(I32, &[I32, I32, I32]);
    PackRtzF16 "cvt_pkrtz" 2 None, NONE, Fixed(F16X2, &[F32, F32]);
    PackNormI16 "cvt_pknorm_i16" 2 None, NONE, Fixed(I16X2, &[F32, F32]);
    PackNormU16 "cvt_pknorm_u16" 2 None, NONE, Fixed(I16X2, &[F32, F32]);
    PackI16 "cvt_pk_i16" 2 None, NONE, Fixed(I16X2, &[I32, I32]);
    PackU16 "cvt_pk_u16" 2 None, NONE, Fixed(I16X2, &[I32, I32]);
    PackU8 "cvt_pk_u8" 3 None, NONE, Fixed(I32, &[F32, I32, I32]);
    /// Converts the low byte.
    Fp8ToF32 "cvt_f32_fp8" 1 None, NONE, Fixed(F32, &[I32]);
    Bf8ToF32 "cvt_f32_bf8" 1 None, NONE, Fixed(F32, &[I32]);
    /// Two floats as two bytes.
    PackFp8 "cvt_pk_fp8" 2 None, NONE, Fixed(Type::I16, &[F32, F32]);
    PackBf8 "cvt_pk_bf8" 2 None, NONE, Fixed(Type::I16, &[F32, F32]);
    /// `a, b, addend`. Bit 0 of the immediate clamps; for integers, bits 1 and 2 say that `a` and
    /// `b` are signed.
    Dot2F16 "dot2_f16" list Number, NONE, Fixed(F32, &[F16X2, F16X2, F32]);
    Dot2BF16 "dot2_bf16" list Number, NONE, Fixed(F32, &[BF16X2, BF16X2, F32]);
    Dot2I16 "dot2_i16" list Number, NONE, Fixed(I32, &[I16X2, I16X2, I32]);
    Dot4I8 "dot4_i8" list Number, NONE, Fixed(I32, &[I32, I32, I32]);
    Dot8I4 "dot8_i4" list Number, NONE, Fixed(I32, &[I32, I32, I32]);
    /// Any other, of a [`NativeKind`](crate::NativeKind).
    Native "native" list Number, NONE, Special;
}

impl Op {
    #[inline]
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    #[inline]
    fn has(self, properties: u8) -> bool {
        SUMMARIES[self as usize].properties & properties != 0
    }

    /// The name in the text form.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    #[inline]
    pub fn operands(self) -> Operands {
        match SUMMARIES[self as usize].operands {
            count @ ..=MAX_INLINE => Operands::Inline(count),
            _ => Operands::List,
        }
    }

    #[inline]
    pub fn immediate(self) -> Immediate {
        self.row().immediate
    }

    #[inline]
    pub fn typing(self) -> Typing {
        self.row().typing
    }

    /// Whether it belongs to no block, and may be used anywhere in the function.
    #[inline]
    pub fn is_floating(self) -> bool {
        self.has(FLOATING)
    }

    /// Whether the first two operands can be swapped.
    #[inline]
    pub fn commutes(self) -> bool {
        self.has(COMMUTES)
    }

    #[inline]
    pub fn reads_memory(self) -> bool {
        self.has(READS)
    }

    /// Whether the result or effect depends on which lanes run it together.
    #[inline]
    pub fn is_convergent(self) -> bool {
        self.has(CONVERGENT)
    }

    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Op::Call | Op::PureCall)
    }

    /// Whether its first operand is an address that it reads or writes as one access.
    #[inline]
    pub fn is_access(self) -> bool {
        matches!(
            self,
            Op::Load
                | Op::Store
                | Op::Atomic
                | Op::CompareSwap
                | Op::LoadToLocal
                | Op::LoadToLocalAsync
                | Op::LoadTransposed
                | Op::Append
        )
    }

    #[inline]
    pub fn is_image(self) -> bool {
        (Op::ImageLoad as u8..=Op::ImageAtomic as u8).contains(&(self as u8))
    }

    /// Whether only the compiler makes it, so that it has no text form and no meaning to the
    /// interpreter.
    pub fn is_internal(self) -> bool {
        matches!(
            self,
            Op::PureCall | Op::StackTop | Op::SetStackTop | Op::StackArguments | Op::Results
        )
    }

    /// Whether the optimiser replaces it at every level, so that selection never sees it.
    #[inline]
    pub fn is_expanded(self) -> bool {
        self.has(EXPANDED)
    }

    /// Whether the result depends on the operands alone, so that it may run anywhere they are
    /// available.
    #[inline]
    pub fn is_pure(self) -> bool {
        !self.has(READS | EFFECT | CONVERGENT)
    }

    /// See [`Inst::has_effect`](crate::Inst::has_effect), which also knows of volatile and atomic
    /// loads.
    #[inline]
    pub(crate) fn has_effect(self) -> bool {
        self.has(EFFECT)
    }
}

impl Class {
    pub fn contains(self, ty: Type) -> bool {
        match self {
            Class::Int => ty.is_int() && ty != I1 && ty.lanes() <= 2,
            Class::Logic => ty.is_int() && ty.lanes() <= 2,
            Class::Float => ty.is_float() && ty.lanes() <= 2,
            Class::Ieee => matches!(ty, Type::F16 | Type::F32 | Type::F64),
            Class::HalfOrSingle => matches!(ty, Type::F16 | Type::F32),
            Class::Word => matches!(ty, Type::I32 | Type::I64),
            Class::Data => !matches!(ty, VOID | I1 | BUFFER),
        }
    }
}
