//! What each attribute, kind of metadata and module flag of LLVM IR means to rgcn, for text and
//! bitcode alike.
//!
//! Each is honoured, refused or harmless. One that is not listed is refused, unless its whole class
//! is harmless:
//!
//! - Metadata, which LangRef lets any pass drop. The exceptions are listed.
//! - String attributes and module flags outside AMDGPU's own names, which its back end never reads.
//!   Again the exceptions are listed.
//! - Function attributes on a call or a declaration. They describe the callee, whose definition is
//!   what counts.
//!
//! The lists follow LangRef and AMDGPUUsage of LLVM 22, with what LLVM 23 and 24 are known to add.

mod keywords;

pub(crate) use keywords::Keyword;

use rgcn_frontend::fault::{Result, bail, fault, shown};
use rgcn_frontend::syntax::{
    Convention, DenormalMode, DenormalModes, FunctionFacts, Item, Layout, Linkage, MetadataKind,
    NamedProcessor, Phase, RangeChecks, Unit, flag,
};

/// A call of `llvm.trap` with this attribute calls a function instead. It is the one that counts on
/// a call.
pub(crate) const TRAP_HANDLER: &[u8] = b"trap-func-name";

/// Applies the attribute `"key"="value"` of a function.
pub(crate) fn string_attribute(
    facts: &mut FunctionFacts,
    key: &[u8],
    value: &[u8],
    at: u32,
) -> Result<()> {
    let when_true = |flags: u32| if value == b"true" { flags } else { 0 };
    let modes = || {
        let mut halves = value
            .split(|&byte| byte == b',')
            .map(DenormalMode::from_name);
        match (halves.next().flatten(), halves.next()) {
            (Some(results), None) => Ok(DenormalModes {
                results,
                inputs: results,
            }),
            (Some(results), Some(Some(inputs))) => Ok(DenormalModes { results, inputs }),
            _ => Err(refusal(key, value, at)),
        }
    };
    match key {
        b"target-cpu" => facts.processor = NamedProcessor::of(value),
        b"target-features" => target_features(facts, value, at)?,
        b"uniform-work-group-size" => facts.uniform_work_group_size = value != b"false",
        b"denormal-fp-math" => facts.denormals = modes()?,
        b"denormal-fp-math-f32" => facts.f32_denormals = Some(modes()?),
        b"no-nans-fp-math" => facts.fast_math |= when_true(flag::NO_NANS),
        b"no-signed-zeros-fp-math" => facts.fast_math |= when_true(flag::NO_SIGNED_ZEROS),
        b"device-init" => facts.phase = Some(Phase::Init),
        b"device-fini" => facts.phase = facts.phase.or(Some(Phase::Fini)),
        // Calls that the code generator would add, and a variable that the runtime would fill.
        TRAP_HANDLER
        | b"instrument-function-entry-inlined"
        | b"instrument-function-exit-inlined"
        | b"runtime-handle" => {
            return Err(refusal(key, value, at));
        }
        _ if key.starts_with(b"amdgpu-") => return amdgpu_attribute(facts, key, value, at),
        _ => {}
    }
    Ok(())
}

fn amdgpu_attribute(facts: &mut FunctionFacts, key: &[u8], value: &[u8], at: u32) -> Result<()> {
    let pair = || -> Result<[u32; 2]> {
        let mut numbers = std::str::from_utf8(value)
            .unwrap_or_default()
            .split(',')
            .map(|n| n.trim().parse());
        match (numbers.next(), numbers.next().unwrap_or(Ok(0))) {
            (Some(Ok(first)), Ok(second)) => Ok([first, second]),
            _ => bail!(
                at,
                "the attribute `{}` needs integers, not `{}`",
                shown(key),
                shown(value)
            ),
        }
    };
    match &key[b"amdgpu-".len()..] {
        b"flat-work-group-size" => facts.max_work_group_size = Some(pair()?[1]),
        b"max-work-group-size" => facts.max_work_group_size = Some(pair()?[0]),
        b"waves-per-eu" => facts.min_waves = Some(pair()?[0]),
        b"lds-size" => facts.reserved_lds = pair()?[0],
        b"ieee" => facts.clears_ieee = value != b"true",
        b"dx10-clamp" => facts.clears_dx10_clamp = value != b"true",
        // Other values are refused.
        b"gds-size" | b"dynamic-vgpr-block-size" | b"32bit-address-high-bits"
            if matches!(value, b"0" | b"0x0") => {}
        b"implicitarg-num-bytes" if pair()?[0] <= 256 => {}
        // Promises and permissions. rgcn finds out for itself which inputs and registers a kernel
        // needs.
        b"max-num-workgroups" | b"agpr-alloc" | b"unsafe-fp-atomics" | b"elide-module-lds" => {}
        name if name.starts_with(b"no-") => {}
        // What LLVM noted for itself before it had those.
        b"calls"
        | b"stack-objects"
        | b"flat-scratch"
        | b"dispatch-ptr"
        | b"dispatch-id"
        | b"queue-ptr"
        | b"kernarg-segment-ptr"
        | b"implicitarg-ptr" => {}
        name if name.starts_with(b"work-group-id-") || name.starts_with(b"work-item-id-") => {}
        // Tuning of LLVM's own passes.
        b"num-sgpr"
        | b"num-vgpr"
        | b"memory-bound"
        | b"wave-limiter"
        | b"wave-priority-threshold"
        | b"unroll-threshold"
        | b"nsa-threshold"
        | b"sched-strategy"
        | b"post-sched-strategy"
        | b"post-ra-direction"
        | b"max-memory-clause"
        | b"max-memory-cluster-dwords"
        | b"hard-clause-length-limit"
        | b"expert-scheduling-mode"
        | b"expand-waitcnt-profiling"
        | b"prealloc-sgpr-spill-vgprs"
        | b"ds-latency-mode"
        | b"block-carried-latency"
        | b"vgpr-excess-threshold-percent"
        | b"mfma-vgpr-form"
        | b"num-vgprs-for-wwm-alloc" => {}
        name if name.starts_with(b"sgpr-hazard-")
            || name.starts_with(b"promote-alloca-")
            || name.starts_with(b"coexec-")
            || name.starts_with(b"lirp-") => {}
        // Only for graphics, or for processors that rgcn does not have.
        b"git-ptr-high" | b"color-export" | b"depth-export" | b"ps-wqm-outputs"
        | b"cluster-dims" => {}
        _ => return Err(refusal(key, value, at)),
    }
    Ok(())
}

/// Checks a string attribute of a parameter or a result.
pub(crate) fn parameter_string_attribute(key: &[u8], value: &[u8], at: u32) -> Result<()> {
    // `amdgpu-hidden-argument` is the only one, and marks a parameter that the runtime would fill.
    if key.starts_with(b"amdgpu-") {
        Err(refusal(key, value, at))
    } else {
        Ok(())
    }
}

#[cold]
pub(crate) fn refusal(key: &[u8], value: &[u8], at: u32) -> rgcn_frontend::fault::Fault {
    let value = if value.is_empty() {
        String::new()
    } else {
        format!("=\"{}\"", shown(value))
    };
    fault!(
        at,
        "the attribute `\"{}\"{value}` is not supported",
        shown(key)
    )
}

/// The other features say which instructions LLVM may choose, or in which of its modes a processor
/// must run the code. rgcn's choice follows from its own target, and its code runs with XNACK and
/// SRAM ECC either on or off.
fn target_features(facts: &mut FunctionFacts, list: &[u8], at: u32) -> Result<()> {
    let mut sizes = [None; 2];
    // The lists are long, and few of their names have these letters.
    for place in memchr::memchr2_iter(b'w', b'u', list) {
        let Some(start) = place.checked_sub(if list[place] == b'w' { 1 } else { 2 }) else {
            continue;
        };
        let (is_on, rest) = match &list[start..] {
            [sign @ (b'+' | b'-'), rest @ ..] if start == 0 || list[start - 1] == b',' => {
                (*sign == b'+', rest)
            }
            _ => continue,
        };
        match rest.split(|&byte| byte == b',').next().unwrap_or_default() {
            b"wavefrontsize32" => sizes[0] = Some(is_on),
            b"wavefrontsize64" => sizes[1] = Some(is_on),
            b"wavefrontsize16" if is_on => {
                bail!(at, "the feature `wavefrontsize16` is not supported")
            }
            b"cumode" => facts.cu_mode = is_on,
            _ => {}
        }
    }
    facts.wave_size = match sizes {
        [Some(true), Some(true)] => bail!(
            at,
            "`target-features` asks for waves of both 32 and 64 lanes"
        ),
        [Some(true), _] => Some(32),
        [_, Some(true)] | [Some(false), None] => Some(64),
        _ => None,
    };
    Ok(())
}

/// `None` for a kind that may be dropped.
#[inline]
pub(crate) fn metadata_kind(name: &[u8]) -> Option<MetadataKind> {
    Some(match name {
        b"nontemporal" => MetadataKind::Flag(flag::NONTEMPORAL),
        b"invariant.load" => MetadataKind::Flag(flag::INVARIANT),
        b"amdgpu.no.fine.grained.memory" => MetadataKind::Flag(flag::NO_FINE_GRAINED),
        b"amdgpu.no.remote.memory" => MetadataKind::Flag(flag::NO_REMOTE),
        b"amdgpu.ignore.denormal.mode" | b"atomic.ignore.denormal.mode" => {
            MetadataKind::Flag(flag::IGNORE_DENORMALS)
        }
        b"fpmath" => MetadataKind::FpMath,
        b"llvm.loop" => MetadataKind::Loop,
        b"tbaa" => MetadataKind::DataType,
        b"alias.scope" => MetadataKind::Scopes,
        b"noalias" => MetadataKind::ApartFrom,
        b"mmra" => MetadataKind::MemoryModel,
        b"noalias.addrspace" => MetadataKind::ExcludedSpaces,
        b"reqd_work_group_size" => MetadataKind::RequiredSize,
        b"intel_reqd_sub_group_size" => MetadataKind::RequiredWaveSize,
        b"kernel_arg_name" => MetadataKind::ArgumentName,
        b"kernel_arg_type" => MetadataKind::ArgumentType,
        b"kernel_arg_base_type" => MetadataKind::ArgumentBaseType,
        b"kernel_arg_type_qual" | b"kernel_arg_access_qual" => MetadataKind::ArgumentQualifiers,
        b"associated" => MetadataKind::Associated,
        b"absolute_symbol" => MetadataKind::AbsoluteSymbol,
        b"kcfi_type" | b"func_sanitize" => MetadataKind::PrefixData,
        _ => return None,
    })
}

/// Applies `!absolute_symbol`, which gives a range that the address lies in.
pub(crate) fn absolute_symbol(unit: &mut Unit, symbol: u32, range: &[Item]) {
    let mut placement = unit.placement(symbol);
    match *range {
        [Item::Number(start), Item::Number(end)] if start < 1 << 31 && end == start + 1 => {
            placement.address = Some(start as u32);
        }
        _ => placement.refused = Some("an `!absolute_symbol` that is not one address in LDS"),
    }
    unit.place(symbol, placement);
}

/// Takes in one node of a named list, given its items, their texts, and the list's place.
pub(crate) type ApplyNode = fn(&mut Unit, &[Item], &[u8], u32) -> Result<()>;

/// `None` for a list that only describes the source, or names libraries whose absence shows as
/// undefined names.
pub(crate) fn named_list(name: &[u8]) -> Option<ApplyNode> {
    match name {
        b"llvm.module.flags" => Some(module_flag),
        b"llvm.printf.fmts" => Some(printf_format),
        _ => None,
    }
}

fn printf_format(unit: &mut Unit, items: &[Item], strings: &[u8], _: u32) -> Result<()> {
    if let [Item::Text(format)] = items {
        unit.printf_formats
            .push(String::from_utf8_lossy(format.of(strings)).into_owned());
    }
    Ok(())
}

fn module_flag(unit: &mut Unit, items: &[Item], strings: &[u8], at: u32) -> Result<()> {
    let [Item::Number(_), Item::Text(key), value] = *items else {
        return Ok(());
    };
    match (key.of(strings), value) {
        (b"amdhsa_code_object_version" | b"amdgpu_code_object_version", Item::Number(value)) => {
            if value >= 700 {
                bail!(
                    at,
                    "code object version {} is not supported; 5 and 6 are",
                    value / 100
                );
            } else if (1..500).contains(&value) {
                unit.other_abi =
                    Some("a code object version before 5 (`amdhsa_code_object_version`)");
            }
            unit.code_object_version = Some((value / 100) as u8);
        }
        // The calls of the library that go with each kind are in the module already.
        (b"amdgpu_printf_kind" | b"amdgpu_hostcall", _) => {}
        // As for the target features.
        (b"amdgpu.xnack" | b"amdgpu.sramecc", _) => {}
        (b"amdgpu.buffer.oob.mode", Item::Number(mode)) => {
            unit.range_checks = match mode {
                0 => RangeChecks::Unstated,
                1 => RangeChecks::Relaxed,
                _ => RangeChecks::Strict,
            };
        }
        // Formatted accesses are never merged.
        (b"amdgpu.tbuffer.oob.mode", _) => {}
        (key, _) if key.starts_with(b"amdgpu") || key.starts_with(b"amdhsa") => {
            bail!(at, "the module flag `{}` is not supported", shown(key));
        }
        _ => {}
    }
    Ok(())
}

/// Applies the `target triple` and the `target datalayout`, once the types are known.
pub(crate) fn target(
    unit: &mut Unit,
    spir: bool,
    triple: &[u8],
    layout: &[u8],
    at: u32,
) -> Result<()> {
    unit.types
        .complete(Layout::new(spir, triple, layout).map_err(|message| fault!(at, "{message}"))?);
    let mut parts = triple.split(|&byte| byte == b'-');
    // From LLVM 23 on, `amdgpu9.42` stands for gfx942, and `amdgpu10.3` for a generic family.
    if let Some(version) = parts
        .next()
        .and_then(|first| first.strip_prefix(b"amdgpu"))
        .filter(|it| !it.is_empty())
    {
        let version = String::from_utf8_lossy(version);
        let name = match version.split_once('.') {
            Some((major, rest)) if rest.len() == 2 => format!("gfx{major}{rest}"),
            _ => format!("gfx{}-generic", version.replace('.', "-")),
        };
        unit.processor = NamedProcessor::of(name.as_bytes());
    }
    if parts.any(|part| matches!(part, b"mesa3d" | b"amdpal")) {
        unit.other_abi = Some("another runtime than `amdhsa` (`target triple`)");
    }
    Ok(())
}

/// Checks the tag of an operand bundle. Those of `llvm.assume` are mostly attributes.
pub(crate) fn operand_bundle(tag: &[u8], at: u32) -> Result<()> {
    let is_assumption = matches!(tag, b"separate_storage" | b"ignore")
        || Keyword::from_word(tag).is_some_and(|keyword| keyword != Keyword::Refused);
    // The first ties a call to the lanes that reach it, as they all are. The second only keeps a
    // variable alive.
    if !is_assumption && !matches!(tag, b"convergencectrl" | b"ExplicitUse") {
        bail!(
            at,
            "the operand bundle `\"{}\"` is not supported",
            shown(tag)
        );
    }
    Ok(())
}

/// Each linkage with its codes in bitcode, old ones included.
const LINKAGES: [(&[u8], &[u64], Linkage); 11] = [
    (b"internal", &[3], Linkage::Internal),
    (b"private", &[9, 13, 14], Linkage::Internal),
    (b"external", &[0, 5, 6, 15], Linkage::External),
    (b"linkonce_odr", &[11, 19], Linkage::LinkOnceOdr),
    (b"linkonce", &[4, 18], Linkage::LinkOnce),
    (b"weak_odr", &[10, 17], Linkage::WeakOdr),
    (b"weak", &[1, 16], Linkage::Weak),
    (b"common", &[8], Linkage::Common),
    (b"available_externally", &[12], Linkage::AvailableExternally),
    (b"extern_weak", &[7], Linkage::Optional),
    (b"appending", &[2], Linkage::Appending),
];

pub(crate) fn linkage_from_word(word: &[u8]) -> Option<Linkage> {
    LINKAGES
        .iter()
        .find(|linkage| linkage.0 == word)
        .map(|linkage| linkage.2)
}

#[inline]
pub(crate) fn linkage_from_code(code: u64) -> Option<Linkage> {
    const BY_CODE: [Option<Linkage>; 20] = {
        let (mut table, mut rest) = ([None; 20], LINKAGES.as_slice());
        while let &[(_, mut codes, linkage), ref others @ ..] = rest {
            while let [code, more @ ..] = codes {
                (table[*code as usize], codes) = (Some(linkage), more);
            }
            rest = others;
        }
        table
    };
    *BY_CODE.get(usize::try_from(code).ok()?)?
}

pub(crate) fn convention_from_word(word: &[u8]) -> Option<Convention> {
    Some(match word {
        b"amdgpu_kernel" | b"spir_kernel" => Convention::Kernel,
        b"ccc" | b"fastcc" | b"coldcc" | b"spir_func" => Convention::Ordinary,
        b"amdgpu_vs"
        | b"amdgpu_gs"
        | b"amdgpu_ps"
        | b"amdgpu_cs"
        | b"amdgpu_hs"
        | b"amdgpu_ls"
        | b"amdgpu_es"
        | b"amdgpu_cs_chain"
        | b"amdgpu_cs_chain_preserve" => Convention::Shader,
        b"amdgpu_gfx" | b"amdgpu_gfx_whole_wave" | b"ptx_kernel" | b"ptx_device" => {
            Convention::Unusual
        }
        _ if word.ends_with(b"cc") => Convention::Unusual,
        _ => return None,
    })
}

pub(crate) fn convention_from_code(code: u64) -> Convention {
    match code {
        76 | 91 => Convention::Kernel,
        0 | 8 | 9 | 75 => Convention::Ordinary,
        87..=90 | 93 | 95 | 96 | 104 | 105 => Convention::Shader,
        _ => Convention::Unusual,
    }
}

/// What is refused about a symbol, once it is reached.
pub(crate) mod refused {
    pub const THREAD_LOCAL: &str = "`thread_local`";
    pub const COLLECTOR: &str = "`gc`";
    pub const PREFIX: &str = "`prefix` data";
    pub const PROLOGUE: &str = "`prologue` data";
}

/// What is refused in any module.
pub(crate) const IFUNC: &str = "`ifunc` is not supported";
pub(crate) const COMDAT_KIND: &str = "a `comdat` other than `any` is not supported";
pub(crate) const MODULE_ASM: &str = "`module asm` is not supported";
