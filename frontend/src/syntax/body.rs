//! One function's instructions, in flat arrays.

use super::{FunctionFacts, MetadataKind, ParamFacts, Span, TypeId, TypeKind, Types, Unit};

/// An operand: a local value, a constant, or (where the operation says so) a block or member index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ref(u32);

impl Ref {
    const CONSTANT: u32 = 1 << 31;

    pub fn local(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn constant(index: usize) -> Self {
        Self(index as u32 | Self::CONSTANT)
    }

    /// A block or a member index.
    pub fn number(number: u32) -> Self {
        Self(number.min(!Self::CONSTANT))
    }

    pub fn is_constant(self) -> bool {
        self.0 & Self::CONSTANT != 0
    }

    /// The index of a local. That of a constant is beyond all locals.
    pub fn local_index(self) -> usize {
        self.0 as usize
    }

    pub fn index(self) -> usize {
        (self.0 & !Self::CONSTANT) as usize
    }
}

/// Declares a C-like enum with its spellings in LLVM's text, in the order of its bitcode numbers.
macro_rules! spelled {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $text:literal)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        #[allow(dead_code, reason = "not every enum is needed in every direction")]
        impl $name {
            #[inline(always)]
            pub fn from_word(word: &[u8]) -> Option<Self> {
                match word { $($text => Some(Self::$variant),)* _ => None }
            }

            pub fn from_code(code: u64) -> Option<Self> {
                [$(Self::$variant),*].get(usize::try_from(code).ok()?).copied()
            }

            pub fn name(self) -> &'static str {
                let text: &[u8] = match self { $(Self::$variant => $text),* };
                std::str::from_utf8(text).unwrap_or_default()
            }
        }
    };
}

spelled! {
    /// Bitcode spells the floating-point operations with the codes of their integer twins.
    BinaryOp {
        Add b"add" Sub b"sub" Mul b"mul" UDiv b"udiv" SDiv b"sdiv" URem b"urem" SRem b"srem"
        Shl b"shl" LShr b"lshr" AShr b"ashr" And b"and" Or b"or" Xor b"xor"
        FAdd b"fadd" FSub b"fsub" FMul b"fmul" FDiv b"fdiv" FRem b"frem"
    }
}

spelled! {
    CastOp {
        Trunc b"trunc" ZExt b"zext" SExt b"sext" FpToUi b"fptoui" FpToSi b"fptosi" UiToFp b"uitofp"
        SiToFp b"sitofp" FpTrunc b"fptrunc" FpExt b"fpext" PtrToInt b"ptrtoint" IntToPtr b"inttoptr"
        BitCast b"bitcast" AddrSpaceCast b"addrspacecast" PtrToAddr b"ptrtoaddr"
    }
}

spelled! {
    /// Bitcode numbers these from 32.
    IntPredicate {
        Eq b"eq" Ne b"ne" Ugt b"ugt" Uge b"uge" Ult b"ult" Ule b"ule" Sgt b"sgt" Sge b"sge" Slt b"slt" Sle b"sle"
    }
}

spelled! {
    FloatPredicate {
        False b"false" Oeq b"oeq" Ogt b"ogt" Oge b"oge" Olt b"olt" Ole b"ole" One b"one" Ord b"ord"
        Uno b"uno" Ueq b"ueq" Ugt b"ugt" Uge b"uge" Ult b"ult" Ule b"ule" Une b"une" True b"true"
    }
}

spelled! {
    RmwOp {
        Xchg b"xchg" Add b"add" Sub b"sub" And b"and" Nand b"nand" Or b"or" Xor b"xor" Max b"max" Min b"min"
        UMax b"umax" UMin b"umin" FAdd b"fadd" FSub b"fsub" FMax b"fmax" FMin b"fmin" UIncWrap b"uinc_wrap"
        UDecWrap b"udec_wrap" USubCond b"usub_cond" USubSat b"usub_sat" FMaximum b"fmaximum"
        FMinimum b"fminimum" FMaximumNum b"fmaximumnum" FMinimumNum b"fminimumnum"
    }
}

spelled! {
    Order {
        NotAtomic b"" Unordered b"unordered" Monotonic b"monotonic" Acquire b"acquire" Release b"release"
        AcqRel b"acq_rel" SeqCst b"seq_cst"
    }
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        self as u8 >= Self::FAdd as u8
    }
}

impl RmwOp {
    pub fn ir(self) -> rgcn_ir::AtomicOp {
        use rgcn_ir::AtomicOp::*;
        [
            Swap, Add, Sub, And, Nand, Or, Xor, SMax, SMin, UMax, UMin, FAdd, FSub, FMax, FMin,
            Inc, Dec, USubCond, USubSat, FMaximum, FMinimum, FMax, FMin,
        ][self as usize]
    }

    pub fn is_float(self) -> bool {
        self.name().starts_with('f')
    }
}

/// A `syncscope`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncScope {
    Thread,
    Wave,
    WorkGroup,
    Agent,
    System,
}

impl SyncScope {
    /// The scope, and whether it orders only the address space of the access.
    pub fn from_name(name: &[u8]) -> Option<(Self, bool)> {
        let base = name
            .strip_suffix(b"-one-as")
            .or(name.strip_suffix(b"one-as").filter(|rest| rest.is_empty()));
        let scope = match base.unwrap_or(name) {
            b"singlethread" => Self::Thread,
            b"wavefront" | b"subgroup" | b"sub_group" => Self::Wave,
            b"workgroup" | b"work_group" => Self::WorkGroup,
            b"agent" | b"cluster" | b"device" => Self::Agent,
            b"" | b"all_svm_devices" => Self::System,
            _ => return None,
        };
        Some((scope, base.is_some()))
    }
}

/// How an instruction touches memory. It is aligned to move as one word within an [`Op`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(4))]
pub struct Access {
    pub align: Align,
    pub order: Order,
    pub scope: SyncScope,
    pub one_space: bool,
}

impl Access {
    pub const PLAIN: Self = Self {
        align: Align::UNSTATED,
        order: Order::NotAtomic,
        scope: SyncScope::System,
        one_space: false,
    };
}

/// An alignment as bitcode holds it: its logarithm plus one, or 0 where none is stated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Align(u8);

impl Align {
    pub const UNSTATED: Self = Self(0);

    pub fn from_code(code: u64) -> Option<Self> {
        (code <= 33).then_some(Self(code as u8))
    }

    /// `None` unless `bytes` is 0 or a power of two.
    pub fn from_bytes(bytes: u64) -> Option<Self> {
        match bytes {
            0 => Some(Self::UNSTATED),
            _ if bytes.is_power_of_two() => Self::from_code(u64::from(bytes.trailing_zeros()) + 1),
            _ => None,
        }
    }

    pub fn or(self, natural: u64) -> u64 {
        if self.0 == 0 {
            natural
        } else {
            1 << (self.0 - 1)
        }
    }
}

/// The bits of [`Inst::flags`].
pub mod flag {
    pub const NO_NANS: u32 = 1 << 1;
    pub const NO_INFS: u32 = 1 << 2;
    pub const NO_SIGNED_ZEROS: u32 = 1 << 3;
    pub const RECIPROCAL: u32 = 1 << 4;
    pub const CONTRACT: u32 = 1 << 5;
    pub const APPROXIMATE: u32 = 1 << 6;
    pub const REASSOCIATE: u32 = 1 << 7;
    /// All the fast-math flags. They have the same places as in bitcode.
    pub const FAST: u32 = 0xfe;
    pub const NUW: u32 = 1 << 8;
    pub const NSW: u32 = 1 << 9;
    pub const EXACT: u32 = 1 << 10;
    pub const DISJOINT: u32 = 1 << 11;
    pub const NON_NEGATIVE: u32 = 1 << 12;
    pub const IN_BOUNDS: u32 = 1 << 13;
    pub const VOLATILE: u32 = 1 << 14;
    pub const NONTEMPORAL: u32 = 1 << 15;
    pub const INVARIANT: u32 = 1 << 16;
    pub const NO_FINE_GRAINED: u32 = 1 << 18;
    pub const NO_REMOTE: u32 = 1 << 19;
    pub const IGNORE_DENORMALS: u32 = 1 << 20;
    pub const NOT_PRIVATE: u32 = 1 << 21;
    /// A fence with one of these two orders only the spaces named.
    pub const FENCE_LOCAL: u32 = 1 << 22;
    pub const FENCE_GLOBAL: u32 = 1 << 23;
    /// An atomic access to a vector is one to each lane.
    pub const ELEMENTWISE: u32 = 1 << 24;
    /// A [`DataType`](rgcn_ir::DataType) lies in the bits from this one on.
    pub const DATA_TYPE_SHIFT: u32 = 25;
    /// In its place is the number of an access's scope.
    pub const SCOPED: u32 = 1 << 31;
    /// `!fpmath` allows 2.5 ulp.
    pub const RELAXED: u32 = 1 << 17;
}

/// An operation. Each comment lists the operands where they are not just values in LLVM's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Binary(BinaryOp),
    FNeg,
    Cast(CastOp),
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    Select,
    Freeze,
    /// The operand itself. It gives a value to a local that was used before its definition was
    /// known.
    Copy,
    /// Pairs of a value and a block.
    Phi,
    GetElementPtr(TypeId),
    ExtractElement,
    InsertElement,
    ShuffleVector,
    /// The aggregate, then member indices.
    ExtractValue,
    /// The aggregate, the new member, then member indices.
    InsertValue,
    /// The element count, if there is one.
    Alloca(TypeId, Align),
    Load(Access),
    /// The pointer, then the value.
    Store(Access),
    AtomicRmw(RmwOp, Access),
    /// The order is that of success, strengthened by that of failure.
    CmpXchg(Access),
    Fence(Access),
    /// The callee, then the arguments.
    Call,
    /// The same, then the block to go on in. Nothing unwinds on a GPU, so the other is left out.
    Invoke,
    /// An entry of [`Body::operations`]. The lowering checks its operands.
    Typed(u32),
    VaArg,
    Ret,
    /// A block.
    Br,
    /// The condition and two blocks.
    CondBr,
    /// The value, the default block, then pairs of a constant and a block.
    Switch,
    Unreachable,
}

impl Op {
    pub fn is_terminator(self) -> bool {
        matches!(
            self,
            Self::Ret | Self::Br | Self::CondBr | Self::Switch | Self::Unreachable | Self::Invoke
        )
    }

    /// `cmpxchg` with the two orders that it states.
    pub fn cmpxchg(mut access: Access, failure: Order) -> Self {
        access.order = match (access.order, failure) {
            (_, Order::SeqCst) => Order::SeqCst,
            (Order::Monotonic, Order::Acquire) => Order::Acquire,
            (Order::Release, Order::Acquire) => Order::AcqRel,
            (success, _) => success,
        };
        Self::CmpXchg(access)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Binary(op) => op.name(),
            Self::Cast(op) => op.name(),
            Self::FNeg => "fneg",
            Self::ICmp(_) => "icmp",
            Self::FCmp(_) => "fcmp",
            Self::Select => "select",
            Self::Copy => "copy",
            Self::Freeze => "freeze",
            Self::Phi => "phi",
            Self::GetElementPtr(_) => "getelementptr",
            Self::ExtractElement => "extractelement",
            Self::InsertElement => "insertelement",
            Self::ShuffleVector => "shufflevector",
            Self::ExtractValue => "extractvalue",
            Self::InsertValue => "insertvalue",
            Self::Alloca(..) => "alloca",
            Self::Load(_) => "load",
            Self::Store(_) => "store",
            Self::AtomicRmw(..) => "atomicrmw",
            Self::CmpXchg(_) => "cmpxchg",
            Self::Fence(_) => "fence",
            Self::Call | Self::Typed(_) => "call",
            Self::Invoke => "invoke",
            Self::VaArg => "va_arg",
            Self::Ret => "ret",
            Self::Br | Self::CondBr => "br",
            Self::Switch => "switch",
            Self::Unreachable => "unreachable",
        }
    }
}

/// An instruction whose operands have passed [`super::result_type`].
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub flags: u32,
    /// The type of the result.
    pub ty: TypeId,
    /// In [`Body::operands`], or for a constant expression in [`Unit::operands`].
    pub operands: Span,
    /// The local that it defines, unless its type is `void`.
    pub result: u32,
    /// Its byte offset in the input.
    pub at: u32,
}

/// A parameter or an instruction's result.
#[derive(Clone, Copy, Debug)]
pub struct Local {
    pub ty: TypeId,
    /// The defining instruction, [`Local::PARAM`] or [`Local::UNDEFINED`].
    pub inst: u32,
}

impl Local {
    pub const UNDEFINED: u32 = u32::MAX;
    pub const PARAM: u32 = u32::MAX - 1;
}

/// Metadata on an instruction or on the function, not read yet.
#[derive(Clone, Copy)]
pub struct Attachment {
    pub inst: Option<u32>,
    pub kind: MetadataKind,
    pub node: u32,
}

/// A parser guarantees that every local is defined and that every block ends in its only
/// terminator. It does not check that definitions dominate uses.
#[derive(Default)]
pub struct Body {
    pub facts: FunctionFacts,
    /// Parameter `i` is local `i`, unless there are `param_locals`.
    pub params: Vec<ParamFacts>,
    /// By parameter, as far as it goes.
    pub declared: Vec<super::Declared>,
    /// The local of each parameter, or nothing.
    pub param_locals: smallvec::SmallVec<[u32; 8]>,
    pub locals: Vec<Local>,
    /// The type of each variable. It is undefined until it is written.
    pub variables: Vec<TypeId>,
    pub slots: Vec<Slot>,
    /// The instructions of each block. Block 0 is the entry; the order of the others means nothing.
    pub blocks: Vec<Span>,
    pub insts: Vec<Inst>,
    pub operands: Vec<Ref>,
    pub operations: Vec<super::Operation>,
    pub attachments: Vec<Attachment>,
    /// By their rising instructions.
    pub loop_hints: Vec<LoopHint>,
    /// The `align` attributes of calls' arguments, by their rising places in `operands`.
    pub argument_aligns: Vec<(u32, Align)>,
    /// The same for all attributes of the arguments that [affect calls](ParamFacts::affects_calls).
    pub argument_facts: Vec<(u32, ParamFacts)>,
    /// The number of fixed parameters in each variadic type of a call, by the place of its callee.
    pub variadic_calls: Vec<(u32, u32)>,
    /// The bytes of names and metadata strings.
    pub strings: Vec<u8>,
    /// Whether the parser is to fill `lines`. It stays set when the body is cleared.
    pub wants_lines: bool,
    pub lines: Vec<SourceLine>,
}

/// Private memory whose address a local has throughout the function.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub local: u32,
    pub size: u32,
    pub align: u32,
}

/// How a loop is to be unrolled, as one of its terminators says.
#[derive(Clone, Copy, Debug)]
pub struct LoopHint {
    pub inst: u32,
    /// Whether the terminator ends a latch, as in LLVM, or the header, as in SPIR-V.
    pub is_on_latch: bool,
    pub unroll: rgcn_ir::Unroll,
}

/// Where an instruction comes from. The names are in [`Body::strings`].
#[derive(Clone, Copy, Debug)]
pub struct SourceLine {
    /// The instruction's [`Inst::at`].
    pub at: u32,
    pub directory: Span,
    pub file: Span,
    pub line: u32,
    pub column: u32,
}

impl Body {
    pub fn clear(&mut self) {
        self.facts = FunctionFacts::default();
        self.params.clear();
        self.declared.clear();
        self.param_locals.clear();
        self.locals.clear();
        self.variables.clear();
        self.slots.clear();
        self.blocks.clear();
        self.insts.clear();
        self.operands.clear();
        self.operations.clear();
        self.attachments.clear();
        self.loop_hints.clear();
        self.argument_aligns.clear();
        self.argument_facts.clear();
        self.variadic_calls.clear();
        self.strings.clear();
        self.lines.clear();
    }

    /// Makes room for about this many instructions in a body that has none yet.
    pub fn expect_insts(&mut self, count: usize) {
        debug_assert!(self.insts.is_empty());
        rgcn_ir::renew(&mut self.insts, count);
        rgcn_ir::renew(&mut self.operands, 3 * count);
    }

    #[inline]
    pub fn type_of(&self, unit: &Unit, value: Ref) -> TypeId {
        if value.is_constant() {
            unit.constants[value.index()].ty
        } else {
            self.locals[value.index()].ty
        }
    }

    pub fn argument_align(&self, call: &Inst, argument: u32) -> Align {
        let found = self
            .argument_aligns
            .binary_search_by_key(&(call.operands.start + 1 + argument), |entry| entry.0);
        found.map_or(Align::UNSTATED, |index| self.argument_aligns[index].1)
    }

    pub fn argument_facts(&self, call: &Inst, argument: u32) -> Option<ParamFacts> {
        let place = call.operands.start + 1 + argument;
        let found = self
            .argument_facts
            .binary_search_by_key(&place, |entry| entry.0);
        Some(self.argument_facts[found.ok()?].1)
    }

    /// Notes the type `ty` that a call states, before its callee is appended.
    #[inline]
    pub fn note_call(&mut self, types: &Types, ty: TypeId) {
        if let TypeKind::Function {
            signature,
            variadic: true,
        } = types.kind(ty)
        {
            self.variadic_calls
                .push((self.operands.len() as u32, signature.len - 1));
        }
    }

    /// `None` unless the call's type is variadic.
    pub fn fixed_arguments(&self, call: &Inst) -> Option<usize> {
        let found = self
            .variadic_calls
            .binary_search_by_key(&call.operands.start, |entry| entry.0);
        Some(self.variadic_calls[found.ok()?].1 as usize)
    }

    /// Sorts the entries of each phi by block, so that they can be searched.
    pub fn sort_phis(&mut self) {
        for block in &self.blocks {
            for phi in block
                .of(&self.insts)
                .iter()
                .take_while(|inst| inst.op == Op::Phi)
            {
                self.operands[phi.operands.range()]
                    .as_chunks_mut::<2>()
                    .0
                    .sort_by_key(|[_, block]| block.index());
            }
        }
    }

    /// The blocks that `block` may branch to, with repeats.
    #[inline]
    pub fn successors(&self, block: usize) -> impl Iterator<Item = u32> {
        let last = &self.insts[self.blocks[block].range().end - 1];
        let (mut index, step) = match last.op {
            Op::Br => (0, 1),
            Op::CondBr => (1, 1),
            Op::Switch => (1, 2),
            Op::Invoke => (last.operands.len as usize - 1, 1),
            _ => (last.operands.len as usize, 1),
        };
        let operands = last.operands.of(&self.operands);
        std::iter::from_fn(move || {
            let target = operands.get(index)?;
            index += step;
            Some(target.index() as u32)
        })
    }
}
