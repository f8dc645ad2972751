//! The attributes that are keywords, each with its code in bitcode where that is known.

use rgcn_frontend::fault::{Fault, fault, shown};
use rgcn_frontend::syntax::{FunctionFacts, Inlining, ParamFacts};

macro_rules! keywords {
    ($($class:ident [$($word:literal $(= $code:literal)?),* $(,)?])*) => {
        impl Keyword {
            pub fn from_word(word: &[u8]) -> Option<Keyword> {
                match word {
                    $($($word)|* => Some(Keyword::$class),)*
                    _ => None,
                }
            }

            pub fn from_code(code: u64) -> Option<(&'static [u8], Keyword)> {
                match code {
                    $($($($code => Some(($word, Keyword::$class)),)?)*)*
                    _ => None,
                }
            }
        }
    };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keyword {
    Align,
    ByValue,
    ByReference,
    InRegister,
    SignExtend,
    NoAlias,
    ReadNone,
    ReadOnly,
    WriteOnly,
    AlwaysInline,
    NoInline,
    Denormals,
    Refused,
    Harmless,
}

keywords! {
    Align [b"align" = 1]
    ByValue [b"byval" = 3]
    ByReference [b"byref" = 69]
    InRegister [b"inreg" = 5]
    SignExtend [b"signext" = 24]
    NoAlias [b"noalias" = 9]
    ReadNone [b"readnone" = 20]
    ReadOnly [b"readonly" = 21]
    WriteOnly [b"writeonly" = 52]
    AlwaysInline [b"alwaysinline" = 2]
    NoInline [b"noinline" = 14]
    Denormals [b"denormal_fpenv" = 106]
    // Other frames and other flows of control than rgcn's.
    Refused [
        b"naked" = 7, b"returns_twice" = 23, b"inalloca" = 38, b"preallocated" = 65, b"presplitcoroutine" = 83,
    ]
    // Promises and hints. Code that ignores them does what code that uses them would.
    Harmless [
        b"inlinehint" = 4, b"minsize" = 6, b"optsize" = 19, b"optnone" = 37, b"optdebug" = 88,
        b"optforfuzzing" = 57, b"cold" = 36, b"hot" = 72, b"builtin" = 35, b"nobuiltin" = 10,
        b"nomerge" = 66, b"nooutline" = 107, b"noipa" = 109, b"flatten" = 108, b"nocapture" = 11, b"captures" = 102,
        b"noreturn" = 17, b"nounwind" = 18, b"willreturn" = 61, b"mustprogress" = 70, b"norecurse" = 48,
        b"nocallback" = 71, b"nofree" = 62, b"nofreeobj" = 110, b"nosync" = 63, b"speculatable" = 53,
        b"memory" = 86, b"argmemonly" = 45, b"inaccessiblememonly" = 49,
        b"inaccessiblemem_or_argmemonly" = 50, b"returned" = 22, b"nonnull" = 39, b"noundef" = 68,
        b"nofpclass" = 87, b"range" = 92, b"dereferenceable" = 41, b"dereferenceable_or_null" = 42,
        b"writable" = 89, b"initializes" = 94, b"dead_on_unwind" = 91, b"dead_on_return" = 103,
        b"immarg" = 60, b"elementtype" = 77, b"allocsize" = 51, b"allocalign" = 80, b"allocptr" = 81,
        b"allockind" = 82, b"nodivergencesource" = 100, b"nocreateundeforpoison" = 105,
        b"vscale_range" = 74, b"coro_only_destroy_when_complete" = 90, b"coro_elide_safe" = 98, b"likely_module_local" = 112,
    ]
    // What holds for all of rgcn's code: operations across lanes stay where they are, null may be
    // accessed, and narrow values are extended with zeros. A `strictfp` function computes only with
    // constrained intrinsics, which say all that it does.
    Harmless [
        b"convergent" = 43, b"noduplicate" = 12, b"null_pointer_is_valid" = 67, b"zeroext" = 34,
        b"noext" = 99, b"strictfp" = 54,
    ]
    // What AMDGPU's calling convention and code generator do not look at.
    Harmless [
        b"sret" = 29, b"nest" = 8, b"swiftself" = 46, b"swifterror" = 47, b"swiftasync" = 75,
        b"alignstack" = 25, b"noredzone" = 16, b"noimplicitfloat" = 13, b"nonlazybind" = 15,
        b"uwtable" = 33, b"jumptable" = 40, b"hybrid_patchable" = 95, b"fn_ret_thunk_extern" = 84,
    ]
    // Hardening and instrumentation, which no correct program can observe.
    Harmless [
        b"ssp" = 26, b"sspreq" = 27, b"sspstrong" = 28, b"safestack" = 44, b"shadowcallstack" = 58,
        b"nocf_check" = 56, b"speculative_load_hardening" = 59, b"noprofile" = 73, b"skipprofile" = 85,
        b"sanitize_address" = 30, b"sanitize_thread" = 31, b"sanitize_memory" = 32,
        b"sanitize_hwaddress" = 55, b"sanitize_memtag" = 64, b"sanitize_type" = 101,
        b"sanitize_numerical_stability" = 93, b"sanitize_realtime" = 96, b"sanitize_realtime_blocking" = 97,
        b"sanitize_alloc_token" = 104, b"nosanitize_coverage" = 76, b"nosanitize_bounds" = 79,
        b"disable_sanitizer_instrumentation" = 78,
        b"sanitize_concurrency" = 111, b"sanitize_device_address" = 113,
    ]
}

impl Keyword {
    /// Applies one that has no operand to a parameter.
    #[inline]
    pub fn describe_parameter(self, facts: &mut ParamFacts) {
        match self {
            Keyword::InRegister => facts.in_register = true,
            Keyword::SignExtend => facts.sign_extended = true,
            Keyword::NoAlias => facts.no_alias = true,
            Keyword::ReadNone => (facts.never_read, facts.never_written) = (true, true),
            Keyword::ReadOnly => facts.never_written = true,
            Keyword::WriteOnly => facts.never_read = true,
            _ => {}
        }
    }

    /// The same for a function.
    #[inline]
    pub fn describe_function(self, facts: &mut FunctionFacts) {
        match self {
            Keyword::AlwaysInline => facts.inlining = Inlining::Always,
            Keyword::NoInline => facts.inlining = Inlining::Never,
            _ => {}
        }
    }

    /// For one that is refused or not known.
    #[cold]
    pub fn refusal(word: &[u8], at: u32) -> Fault {
        fault!(at, "the attribute `{}` is not supported", shown(word))
    }
}
