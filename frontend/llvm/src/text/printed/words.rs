//! The common keywords, in a table where each has a place of its own.

use rgcn_frontend::syntax::{
    Access, Align, BinaryOp, CastOp, FloatPredicate, IntPredicate, Op, TypeId, flag,
};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Word {
    /// An opcode. What its text goes on to state, such as a predicate, is filled in later.
    Op(Op),
    Tail,
    Flag(u32),
    Predicate(Option<IntPredicate>, Option<FloatPredicate>),
    Type(TypeId),
    Pointer,
    /// An attribute of a call's argument or result that the compiler does not use.
    Attribute,
    InRegister,
    NoAlias,
    ReadOnly,
    WriteOnly,
    ReadNone,
    Align,
    Undefined,
    Zero,
    Null,
    Bool(bool),
    Splat,
    /// There is no word here.
    Nothing,
    Unknown,
}

const fn binary(op: BinaryOp) -> Word {
    Word::Op(Op::Binary(op))
}

const fn cast(op: CastOp) -> Word {
    Word::Op(Op::Cast(op))
}

/// The commonest come first, and so share lines of the cache.
const WORDS: &[(&str, Word)] = &[
    ("", Word::Nothing),
    ("i32", Word::Type(TypeId::I32)),
    ("i64", Word::Type(TypeId::I64)),
    ("i1", Word::Type(TypeId::I1)),
    ("i8", Word::Type(TypeId::I8)),
    ("float", Word::Type(TypeId::FLOAT)),
    ("void", Word::Type(TypeId::VOID)),
    ("ptr", Word::Pointer),
    ("getelementptr", Word::Op(Op::GetElementPtr(TypeId::I8))),
    ("load", Word::Op(Op::Load(Access::PLAIN))),
    ("store", Word::Op(Op::Store(Access::PLAIN))),
    ("tail", Word::Tail),
    ("call", Word::Op(Op::Call)),
    ("br", Word::Op(Op::Br)),
    ("ret", Word::Op(Op::Ret)),
    ("phi", Word::Op(Op::Phi)),
    ("select", Word::Op(Op::Select)),
    ("icmp", Word::Op(Op::ICmp(IntPredicate::Eq))),
    ("fcmp", Word::Op(Op::FCmp(FloatPredicate::Oeq))),
    ("add", binary(BinaryOp::Add)),
    ("sub", binary(BinaryOp::Sub)),
    ("mul", binary(BinaryOp::Mul)),
    ("shl", binary(BinaryOp::Shl)),
    ("lshr", binary(BinaryOp::LShr)),
    ("and", binary(BinaryOp::And)),
    ("or", binary(BinaryOp::Or)),
    ("xor", binary(BinaryOp::Xor)),
    ("fadd", binary(BinaryOp::FAdd)),
    ("fsub", binary(BinaryOp::FSub)),
    ("fmul", binary(BinaryOp::FMul)),
    ("zext", cast(CastOp::ZExt)),
    ("sext", cast(CastOp::SExt)),
    ("trunc", cast(CastOp::Trunc)),
    ("bitcast", cast(CastOp::BitCast)),
    ("extractelement", Word::Op(Op::ExtractElement)),
    ("insertelement", Word::Op(Op::InsertElement)),
    ("shufflevector", Word::Op(Op::ShuffleVector)),
    ("poison", Word::Undefined),
    ("zeroinitializer", Word::Zero),
    ("nsw", Word::Flag(flag::NSW)),
    ("nuw", Word::Flag(flag::NUW)),
    ("inbounds", Word::Flag(flag::IN_BOUNDS)),
    ("disjoint", Word::Flag(flag::DISJOINT)),
    ("nneg", Word::Flag(flag::NON_NEGATIVE)),
    ("nsz", Word::Flag(flag::NO_SIGNED_ZEROS)),
    ("arcp", Word::Flag(flag::RECIPROCAL)),
    ("contract", Word::Flag(flag::CONTRACT)),
    ("afn", Word::Flag(flag::APPROXIMATE)),
    ("noundef", Word::Attribute),
    ("range", Word::Attribute),
    ("captures", Word::Attribute),
    ("noalias", Word::NoAlias),
    ("readonly", Word::ReadOnly),
    ("writeonly", Word::WriteOnly),
    ("align", Word::Align),
    ("eq", Word::Predicate(Some(IntPredicate::Eq), None)),
    ("ne", Word::Predicate(Some(IntPredicate::Ne), None)),
    (
        "ugt",
        Word::Predicate(Some(IntPredicate::Ugt), Some(FloatPredicate::Ugt)),
    ),
    (
        "uge",
        Word::Predicate(Some(IntPredicate::Uge), Some(FloatPredicate::Uge)),
    ),
    (
        "ult",
        Word::Predicate(Some(IntPredicate::Ult), Some(FloatPredicate::Ult)),
    ),
    (
        "ule",
        Word::Predicate(Some(IntPredicate::Ule), Some(FloatPredicate::Ule)),
    ),
    ("sgt", Word::Predicate(Some(IntPredicate::Sgt), None)),
    ("sge", Word::Predicate(Some(IntPredicate::Sge), None)),
    ("slt", Word::Predicate(Some(IntPredicate::Slt), None)),
    ("sle", Word::Predicate(Some(IntPredicate::Sle), None)),
    ("oeq", Word::Predicate(None, Some(FloatPredicate::Oeq))),
    ("ogt", Word::Predicate(None, Some(FloatPredicate::Ogt))),
    ("oge", Word::Predicate(None, Some(FloatPredicate::Oge))),
    ("olt", Word::Predicate(None, Some(FloatPredicate::Olt))),
    ("ole", Word::Predicate(None, Some(FloatPredicate::Ole))),
    ("one", Word::Predicate(None, Some(FloatPredicate::One))),
    ("ord", Word::Predicate(None, Some(FloatPredicate::Ord))),
    ("uno", Word::Predicate(None, Some(FloatPredicate::Uno))),
    ("ueq", Word::Predicate(None, Some(FloatPredicate::Ueq))),
    ("une", Word::Predicate(None, Some(FloatPredicate::Une))),
    ("half", Word::Type(TypeId::HALF)),
    ("i16", Word::Type(TypeId::I16)),
    ("bfloat", Word::Type(TypeId::BFLOAT)),
    ("double", Word::Type(TypeId::DOUBLE)),
    ("metadata", Word::Type(TypeId::METADATA)),
    ("ashr", binary(BinaryOp::AShr)),
    ("udiv", binary(BinaryOp::UDiv)),
    ("sdiv", binary(BinaryOp::SDiv)),
    ("urem", binary(BinaryOp::URem)),
    ("srem", binary(BinaryOp::SRem)),
    ("fdiv", binary(BinaryOp::FDiv)),
    ("fptoui", cast(CastOp::FpToUi)),
    ("fptosi", cast(CastOp::FpToSi)),
    ("uitofp", cast(CastOp::UiToFp)),
    ("sitofp", cast(CastOp::SiToFp)),
    ("fptrunc", cast(CastOp::FpTrunc)),
    ("fpext", cast(CastOp::FpExt)),
    ("ptrtoint", cast(CastOp::PtrToInt)),
    ("inttoptr", cast(CastOp::IntToPtr)),
    ("addrspacecast", cast(CastOp::AddrSpaceCast)),
    ("fneg", Word::Op(Op::FNeg)),
    ("freeze", Word::Op(Op::Freeze)),
    ("alloca", Word::Op(Op::Alloca(TypeId::I8, Align::UNSTATED))),
    ("fence", Word::Op(Op::Fence(Access::PLAIN))),
    ("exact", Word::Flag(flag::EXACT)),
    ("samesign", Word::Flag(0)),
    ("nusw", Word::Flag(0)),
    ("fast", Word::Flag(flag::FAST)),
    ("nnan", Word::Flag(flag::NO_NANS)),
    ("ninf", Word::Flag(flag::NO_INFS)),
    ("reassoc", Word::Flag(flag::REASSOCIATE)),
    ("undef", Word::Undefined),
    ("null", Word::Null),
    ("true", Word::Bool(true)),
    ("false", Word::Bool(false)),
    ("splat", Word::Splat),
    ("readnone", Word::ReadNone),
    ("inreg", Word::InRegister),
    ("immarg", Word::Attribute),
    ("nofree", Word::Attribute),
    ("nocapture", Word::Attribute),
    ("nonnull", Word::Attribute),
    ("nofpclass", Word::Attribute),
    ("dereferenceable", Word::Attribute),
];

const PLACE_BITS: u32 = 11;

struct Table {
    /// The factor of the hash, chosen so that no two words share a place.
    factor: u64,
    /// An index into `entries` for each place.
    places: [u8; 1 << PLACE_BITS],
    entries: [([u64; 2], Word); WORDS.len()],
}

const fn place(head: [u64; 2], factor: u64) -> usize {
    (head[0].wrapping_mul(factor) >> (64 - PLACE_BITS)) as usize
}

static TABLE: Table = {
    let mut entries = [([0; 2], Word::Unknown); WORDS.len()];
    let mut index = 0;
    while index < WORDS.len() {
        let (text, mut bytes) = (WORDS[index].0.as_bytes(), [0; 16]);
        bytes.split_at_mut(text.len()).0.copy_from_slice(text);
        let bits = u128::from_le_bytes(bytes);
        entries[index] = ([bits as u64, (bits >> 64) as u64], WORDS[index].1);
        index += 1;
    }
    let mut factor = 1_u64;
    'search: loop {
        factor = factor.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (mut places, mut index) = ([u8::MAX; 1 << PLACE_BITS], 0);
        while index < WORDS.len() {
            let place = place(entries[index].0, factor);
            if places[place] != u8::MAX {
                continue 'search;
            }
            places[place] = index as u8;
            index += 1;
        }
        break Table {
            factor,
            places,
            entries,
        };
    }
};

/// The meaning of the word whose bytes, padded with zeros, are `head`.
#[inline(always)]
pub(super) fn find(head: [u64; 2]) -> &'static Word {
    match TABLE
        .entries
        .get(usize::from(TABLE.places[place(head, TABLE.factor)]))
    {
        Some((known, word)) if (known[0] ^ head[0]) | (known[1] ^ head[1]) == 0 => word,
        _ => &Word::Unknown,
    }
}
