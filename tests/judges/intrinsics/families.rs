//! What LLVM's table does not say about an intrinsic: whether a kernel may hold it, which types and
//! operands make sense, and how closely two compilers must agree.
//!
//! Each row opens with patterns for names, in which `*` stands for anything. The first row that
//! matches counts.

/// The families that are not tried, and why.
pub const LEFT_OUT: &[(&str, &str)] = &[
    (
        "amdgcn.interp.* amdgcn.exp amdgcn.exp.* amdgcn.kill amdgcn.wqm amdgcn.wqm.* amdgcn.softwqm \
         amdgcn.strict.wqm amdgcn.ps.live amdgcn.live.mask amdgcn.lds.direct.load amdgcn.lds.param.load \
         amdgcn.init.exec* amdgcn.init.whole.wave amdgcn.implicit.buffer.ptr amdgcn.ds.*.gs.reg.rtn \
         amdgcn.pops.* amdgcn.s.wait.event.export.ready amdgcn.reloc.constant",
        "graphics",
    ),
    ("amdgcn.*bvh.stack* amdgcn.image.bvh*", "ray tracing"),
    ("amdgcn.ds.gws.* amdgcn.ds.ordered.*", "GDS and GWS"),
    (
        "amdgcn.image.* amdgcn.*tbuffer.* amdgcn.*buffer.*.format",
        "they need descriptors of images; the suite `images` tries those that rgcn compiles",
    ),
    (
        "amdgcn.if amdgcn.if.break amdgcn.else amdgcn.loop amdgcn.end.cf amdgcn.unreachable amdgcn.dead \
         amdgcn.cs.chain amdgcn.set.inactive.chain.arg amdgcn.call.whole.wave amdgcn.lds.kernel.id \
         callbr.* call.preallocated.* *loop.iterations loop.decrement* icall.branch.funnel",
        "only LLVM's own passes write them",
    ),
    (
        "amdgcn.*cluster* amdgcn.cooperative.* amdgcn.tensor.* amdgcn.*.async.* amdgcn.*monitor* \
         amdgcn.s.wait.asynccnt amdgcn.s.wait.tensorcnt amdgcn.cvt.scale.* amdgcn.cvt.scalef32.*pk8.* \
         amdgcn.cvt.scalef32.pk16.* amdgcn.cvt.scalef32.sr.pk16.* amdgcn.ds.load.tr* amdgcn.wmma.scale* \
         amdgcn.*wm*x128.* amdgcn.*wm*x64.*f* amdgcn.*wm*x64.iu8 amdgcn.wmma.*x32.*f* amdgcn.wmma.*x4.f32",
        "only gfx1250 has them",
    ),
    ("coro.* swift.*", "coroutines"),
    (
        "gc* experimental.gc.* experimental.stackmap experimental.patchpoint* experimental.deoptimize \
         experimental.guard objc.*",
        "they need a managed runtime",
    ),
    (
        "eh.* seh.* localaddress localescape localrecover",
        "exceptions",
    ),
    (
        "instrprof.* xray.* asan.* hwasan.* pcmarker stackguard stackprotector alloc.token.id",
        "instrumentation that needs a host's runtime",
    ),
    (
        "ptrauth.* protected.field.ptr *.trampoline clear_cache thread.pointer threadlocal.address \
         sponentry addressofreturnaddress codeview.annotation reloc.none preserve.*",
        "they serve other processors or object formats",
    ),
    (
        "*type.test type.checked.*",
        "link-time optimisation removes them",
    ),
    (
        "va_start fake.use experimental.convergence.entry experimental.convergence.loop experimental.noalias.scope.decl",
        "rgcn compiles them, but they need the surroundings that `tests/meaning/language.ll` gives them",
    ),
    ("dbg.*", "debug records have replaced them"),
];

/// The intrinsics that are compiled and checked, but not run, and why. A pattern may have suffixes.
pub const NOT_COMPARED: &[(&str, &str)] = &[
    (
        "amdgcn.*.ptr amdgcn.s.getpc frameaddress returnaddress stackaddress stacksave get.dynamic.area.offset \
         invariant.start amdgcn.groupstaticsize",
        "the result is an address or a size that the compiler chooses",
    ),
    (
        "amdgcn.s.mem*time read*counter amdgcn.s.sendmsg.rtn",
        "the result is a time",
    ),
    (
        "*trap amdgcn.s.sethalt amdgcn.s.sendmsg*",
        "it stops the wave or calls on the host",
    ),
    (
        "amdgcn.s.barrier.* amdgcn.s.*barrier.state amdgcn.s.wakeup.barrier stackrestore va_* lifetime.* assume",
        "one call alone has no defined meaning",
    ),
    (
        "objectsize is.constant experimental.widenable.condition",
        "the compiler may choose the result",
    ),
    (
        "amdgcn.s.buffer.load.v8bf16",
        "LLVM loads the second half from 16 bytes on if the offset diverges",
    ),
    (
        "amdgcn.cvt.scalef32.sr.pk.fp4.*",
        "LLVM never passes the old value, of which three bytes remain",
    ),
    (
        "amdgcn.cvt.scalef32.2xpk16.*",
        "LLVM 22 lets the result overlap a source, which the simulator reports",
    ),
];

/// LLVM folds a uniform call of these away, even on a target that lacks them.
pub const ONLY_DIVERGENT: &str = "amdgcn.permlane64";

/// The functions that neither compiler rounds correctly. They get moderate operands, and the
/// suites' usual tolerance. All others must give the same bits, apart from a NaN's.
pub const APPROXIMATE: &str = "sin cos sincos* tan *.sin *.cos exp exp2 exp10 log log2 log10 pow powi \
    experimental.constrained.exp* experimental.constrained.log* experimental.constrained.pow* \
    *fmuladd amdgcn.fdiv.fast";

/// The lists of overloaded types to try, where [`usual_types`] will not do. Commas join the types
/// of one instance.
pub const TYPES: &[(&str, &str)] = &[
    (
        "amdgcn.ballot amdgcn.inverse.ballot amdgcn.s.sendmsg.rtn amdgcn.mul.?24 amdgcn.?bfe get.fp* set.fp* \
      *_register get.dynamic.area.offset vscale",
        "i32 i64",
    ),
    ("amdgcn.s.quadmask amdgcn.s.wqm", "i32,i32 i64,i64"),
    (
        "amdgcn.icmp",
        "i32,i32 i64,i32 i32,i64 i64,i64 i32,i16 i64,i16 i32,i1 i64,i1",
    ),
    (
        "amdgcn.fcmp",
        "i32,f32 i64,f32 i32,f64 i64,f64 i32,f16 i64,f16",
    ),
    ("amdgcn.frexp.exp", "i32,f32 i32,f64 i16,f16"),
    ("amdgcn.addrspacecast.nonnull", "p0,p3 p0,p5 p3,p0 p5,p0"),
    ("amdgcn.make.buffer.rsrc", "p8,p1 p8,p0 p7,p1 p8,p4"),
    ("amdgcn.ds.append amdgcn.ds.consume", "p3"),
    ("amdgcn.load.to.lds", "p1 p7"),
    ("amdgcn.flat.atomic.*", "f32,p0,f32 f64,p0,f64"),
    ("amdgcn.global.atomic.*.num", "f32,p1,f32 f64,p1,f64"),
    (
        "amdgcn.ds.read.tr* amdgcn.global.load.tr*",
        "v2i32 i32 v3i32 v4i16 v4f16 v4bf16 v8i16 v8f16 v8bf16",
    ),
    ("amdgcn.*buffer.atomic.f*", "f32 f64 v2f16 v2bf16"),
    ("amdgcn.*buffer.atomic.swap", "i32 i64 f32"),
    ("amdgcn.*buffer.atomic.*", "i32 i64"),
    (
        "amdgcn.*buffer.load amdgcn.*buffer.store",
        "i32 f32 i8 i16 f16 bf16 i64 f64 v2i16 v4f16 v2f32 v3i32 v4i32 v8bf16 v8i32 v16f32",
    ),
    ("amdgcn.wave.reduce.f*", "f32 f64"),
    ("amdgcn.wave.reduce.*", "i32 i64"),
    (
        "amdgcn.mfma.scale.*",
        "v8i32,v8i32 v6i32,v8i32 v8i32,v4i32 v4i32,v6i32",
    ),
    (
        "amdgcn.wmma.f32.*.f16",
        "v8f32,v16f16 v4f32,v16f16 v8f32,v8f16 v4f32,v4f16",
    ),
    (
        "amdgcn.wmma.f32.*.bf16",
        "v8f32,v16i16 v4f32,v16i16 v8f32,v8i16 v4f32,v4i16",
    ),
    ("amdgcn.wmma.f32.*", "v8f32,v2i32 v4f32,i32"),
    (
        "amdgcn.wmma.f16.*",
        "v16f16,v16f16 v8f16,v16f16 v8f16,v8f16 v4f16,v4f16",
    ),
    (
        "amdgcn.wmma.bf16.*",
        "v16i16,v16i16 v8i16,v16i16 v8i16,v8i16 v4i16,v4i16",
    ),
    (
        "amdgcn.wmma.i32.*",
        "v8i32,v4i32 v4i32,v4i32 v8i32,v2i32 v4i32,v2i32 v8i32,i32 v4i32,i32",
    ),
    (
        "amdgcn.swmmac.f32.*.f16",
        "v8f32,v8f16,v16f16,i16 v8f32,v8f16,v16f16,i32 v4f32,v4f16,v8f16,i8",
    ),
    (
        "amdgcn.swmmac.f32.*.bf16",
        "v8f32,v8i16,v16i16,i16 v4f32,v4i16,v8i16,i8",
    ),
    (
        "amdgcn.swmmac.f32.*",
        "v8f32,v2i32,v4i32,i16 v4f32,i32,v2i32,i8",
    ),
    (
        "amdgcn.swmmac.f16.*",
        "v8f16,v8f16,v16f16,i16 v4f16,v4f16,v8f16,i8",
    ),
    (
        "amdgcn.swmmac.bf16.*",
        "v8i16,v8i16,v16i16,i16 v4i16,v4i16,v8i16,i8",
    ),
    (
        "amdgcn.swmmac.i32.*x32.iu4",
        "v8i32,i32,v2i32,i16 v4i32,i32,i32,i16",
    ),
    (
        "amdgcn.swmmac.i32.*x64.iu4",
        "v8i32,v2i32,v4i32,i32 v4i32,i32,v2i32,i16",
    ),
    (
        "amdgcn.swmmac.i32.*",
        "v8i32,v2i32,v4i32,i16 v4i32,i32,v2i32,i8",
    ),
    ("amdgcn.div.scale", "f32 f64"),
    ("convert.*.fp16", "f32 f64 f16"),
    (
        "stacksave stackrestore stackaddress frameaddress lifetime.*",
        "p5",
    ),
    ("bswap vp.bswap", "v4i32 i32 i16 i64 i48 i128 v2i16"),
    (
        "fabs copysign is.fpclass arithmetic.fence",
        "f32 f64 f16 bf16 v2f16 v3f32 v2bf16 f128",
    ),
    (
        "fpto?i.sat",
        "i32,f32 i64,f32 i8,f32 i32,f64 i64,f64 i16,f16 i32,bf16 i128,f32 v2i16,v2f32",
    ),
    (
        "*lrint *lround *.fpto?i",
        "i32,f32 i64,f32 i32,f64 i64,f64 i32,f16 v2i32,v2f32 v4i64,v4f64",
    ),
    ("*.?itofp", "f32,i32 f32,i64 f64,i32 f16,i16 v4f32,v4i32"),
    ("*.fpext", "f64,f32 f32,f16 f32,bf16 v4f64,v4f32"),
    (
        "*.fptrunc fptrunc.round",
        "f16,f32 f32,f64 f16,f64 bf16,f32 v2f16,v2f32",
    ),
    ("vp.?ext", "v4i32,v4i8"),
    ("vp.trunc", "v4i8,v4i32"),
    ("vp.ptrtoint", "v4i64,v4p1"),
    ("vp.inttoptr", "v4p1,v4i64"),
    (
        "*ldexp frexp",
        "f32,i32 f64,i32 f16,i32 f16,i16 bf16,i32 v2f32,v2i32",
    ),
    ("powi", "f32,i32 f64,i32 f16,i32 v2f32,i32"),
    ("?cmp", "i8,i32 i32,i64 i2,i8 i8,i128 v2i8,v2i16"),
    (
        "ptrmask",
        "p1,i64 p0,i64 p3,i32 p5,i32 p7,i32 p8,i48 v2p1,v2i64",
    ),
    ("objectsize", "i64,p1 i32,p5"),
    (
        "memcpy* memmove*",
        "p1,p1,i64 p0,p0,i32 p3,p1,i32 p5,p4,i64 p1,p3,i32 p7,p1,i32 p1,p7,i64",
    ),
    ("memset*", "p1,i64 p0,i32 p3,i32 p5,i64 p7,i32"),
    (
        "experimental.memset.pattern",
        "p1,i32,i64 p3,i16,i32 p0,i128,i64 p5,v2f32,i32",
    ),
    (
        "masked.load masked.store vp.load* vp.store",
        "v4i32,p1 v3f16,p0 v2f64,p3 v4i8,p5 v4f32,p7",
    ),
    (
        "*.gather *.scatter",
        "v4i32,v4p1 v2f64,v2p0 v3i16,v3p3 v2f32,v2p7",
    ),
    ("experimental.vp.strided.*", "v4i32,p1,i32"),
    ("experimental.vector.histogram.*", "v4p1,i32 v2p3,i16"),
    ("*cttz.elts", "i32,v4i1 i64,v8i1 i8,v3i1 i32,v4i32"),
    ("get.active.lane.mask", "v4i1,i32 v8i1,i64 v3i1,i8"),
    ("loop.dependence.*", "v4i1 v16i1"),
    // LLVM's code for lanes of one bit is wrong.
    (
        "experimental.vector.compress",
        "v4i32 v3i16 v8f16 v2f64 v8i8",
    ),
    ("experimental.vector.match", "v8i8,v4i8 v4i16,v4i16"),
    ("vector.partial.reduce.add", "v2i32,v8i32 v4i16,v4i16"),
    ("vector.partial.reduce.fadd", "v2f32,v8f32"),
    ("vector.extract", "v2i32,v8i32 v2f16,v4f16"),
    ("vector.insert", "v8i32,v2i32 v4f16,v2f16"),
    (
        "vector.*interleave2 vector.*interleave4 vector.*interleave8",
        "v8i32 v16f16 v8i1 v8f64",
    ),
    ("vector.*interleave3 vector.*interleave6", "v12i32 v6f16"),
    ("vector.*interleave5", "v10i32"),
    ("vector.*interleave7", "v14i16"),
    ("matrix.multiply", "v4f32,v4f32,v4f32"),
    ("matrix.column.*", "v4f32,i64"),
    ("*.annotation", "p1,p4"),
    ("annotation", "i32,p4"),
    ("?mul.fix* ?div.fix*", "i32 i64 i16 i8 i24 v2i16"),
    (
        "vp.f* vp.*.f* vp.m??num vp.m??imum vp.copysign vp.ceil vp.r* vp.nearbyint vp.sqrt",
        "v4f32 v2f16 v4i32",
    ),
    ("vp.* experimental.vp.*", "v4i32 v3i8"),
];

/// The types to try for an intrinsic's one overloaded type, by LLVM's name for its class.
pub fn usual_types(name: &str, class: &str) -> &'static str {
    match (name.starts_with("amdgcn."), class) {
        (true, "iAny") => "i32 i64 i16",
        (true, "fAny") => "f32 f64 f16 bf16",
        (false, "iAny") => "i32 i64 i16 i8 i1 i24 i128 v2i16 v3i32 v4i8",
        (false, "fAny") => "f32 f64 f16 bf16 v2f16 v3f32 v2f64",
        (_, "pAny") => "p1 p0 p3 p4 p5",
        (_, "vAny") => "v4i32 v4f32 v3i16 v8f16 v2i64 v2f64 v8i8 v4i1",
        _ => "i32 f32 i64 f64 i16 f16 bf16 i8 i1 v2i16 v2f16 v3f32 v4i16 v8i32 p1 p3",
    }
}

/// The operands that are not just any value of their type, by position, from the end if negative.
/// Every row that matches counts, and the first to name an operand decides.
///
/// `A|B` lists constants. `<N` is a number below N, `+N` one from 1 to N, and `cell` the offset of
/// the lane's own memory. `=` in front makes it the same in all lanes.
pub const OPERANDS: &[(&str, &str)] = &[
    ("amdgcn.*.lds", "1:= -1:0|1|2 -2:0|16 2:4|1|2|12|16"),
    ("amdgcn.*buffer.load.lds", "-3:0|16 -4:cell"),
    ("amdgcn.struct.*buffer.load.lds", "3:<2"),
    ("amdgcn.s.buffer.load", "1:cell 2:0|1"),
    (
        "amdgcn.s.buffer.prefetch.data amdgcn.s.prefetch.data",
        "-1:=<32",
    ),
    ("amdgcn.make.buffer.rsrc", "1:<16384"),
    (
        "amdgcn.raw.*buffer.atomic.* amdgcn.struct.*buffer.atomic.*",
        "-1:0|2",
    ),
    ("amdgcn.raw.* amdgcn.struct.*", "-3:cell -2:0|16 -1:0|1|2|3"),
    ("amdgcn.struct.*", "-4:<2"),
    ("amdgcn.ds.append amdgcn.ds.consume", "0:="),
    ("amdgcn.icmp", "2:32|33|34|35|36|37|38|39|40|41"),
    ("amdgcn.fcmp", "2:1|2|3|4|5|6|7|8|9|10|11|12|13|14"),
    ("amdgcn.bitop3", "3:0|1|22|128|150|202|232|254|255"),
    (
        "amdgcn.inverse.ballot amdgcn.s.bitreplicate amdgcn.s.quadmask amdgcn.s.wqm",
        "0:=",
    ),
    ("amdgcn.readlane amdgcn.writelane", "1:=<32"),
    ("amdgcn.writelane", "0:="),
    ("amdgcn.wave.shuffle", "1:<32"),
    ("amdgcn.permlane*16", "2:= 3:="),
    (
        "amdgcn.*.dpp",
        "-4:27|257|275|293|304|312|320|321|322|323|339|357 -3:15|5 -2:15|10",
    ),
    ("amdgcn.mov.dpp8", "1:342391|16434824|0"),
    ("amdgcn.ds.swizzle", "1:32795|1055|16415|7"),
    ("amdgcn.wave.reduce.*", "1:0|1|2"),
    (
        "amdgcn.cvt.f32.?f8 amdgcn.cvt.sr.?f8.f32 amdgcn.cvt.scalef32.f32.* amdgcn.cvt.scalef32.*fp4* \
      amdgcn.cvt.scalef32.sr.?f8.* amdgcn.cvt.*.fp8 amdgcn.cvt.*sr.fp8.*",
        "#:0|1|2|3",
    ),
    (
        "amdgcn.mfma.scale.*",
        "3:0|2|4|1 4:0|4|2|1 5:0|1|2|3 7:0|3|1",
    ),
    ("amdgcn.smfmac.*", "-1:0|1"),
    ("amdgcn.s.getreg", "0:6145|2177|63489"),
    ("amdgcn.s.setreg", "0:6145|2177 1:=<4"),
    ("amdgcn.s.sendmsg.rtn", "0:131|128"),
    ("amdgcn.s.sendmsg*", "0:1 1:="),
    (
        "amdgcn.s.barrier.signal amdgcn.*.isfirst amdgcn.s.barrier.wait amdgcn.s.get.barrier.state",
        "0:-1",
    ),
    ("amdgcn.s.waitcnt", "0:0|49279|3952"),
    (
        "amdgcn.sched.barrier amdgcn.sched.group.barrier",
        "0:0|1|8|256 #:1|2",
    ),
    ("amdgcn.s.* amdgcn.iglp.opt", "#:0|1"),
    ("amdgcn.s.sleep.var amdgcn.s.ttracedata", "0:=<4"),
    ("abs ct?z vp.abs vp.ct?z *cttz.elts", "1:0"),
    ("?shl.sat vp.shl vp.?shr", "1:<bits"),
    ("vp.?div vp.?rem ?div.fix*", "1:+100"),
    ("?mul.fix* ?div.fix*", "2:0|1|7"),
    ("*is.fpclass", "1:3|504|96|144|519|1023"),
    ("*powi", "1:<6"),
    ("expect.with.probability", "2:0.5"),
    ("prefetch", "1:0|1 2:3|0 3:1"),
    ("mem*.atomic", "2:16|32 3:4|1|8"),
    ("mem*", "2:<49"),
    ("experimental.memset.pattern", "2:<4"),
    ("experimental.get.vector.length", "1:4|16 2:0"),
    ("experimental.vp.strided.*", "-3:8"),
    ("loop.dependence.*", "2:1|4"),
    ("load.relative", "1:0|4"),
    ("matrix.column.*", "-4:2 -2:2 -1:2"),
    ("matrix.*", "#:2"),
    ("vector.extract vector.insert vector.splice.*", "-1:0|2"),
    ("set.rounding", "0:=<4"),
    ("set.fpmode set.fpenv", "0:=<256"),
    ("pseudoprobe", "0:1 1:1 2:0 3:-1"),
    (
        "vp.fcmp *.constrained.fcmp*",
        "2:!oeq|!ogt|!oge|!olt|!ole|!one|!ord|!uno|!ueq|!ugt|!uge|!ult|!ule|!une",
    ),
    (
        "vp.icmp",
        "2:!eq|!ne|!ugt|!uge|!ult|!ule|!sgt|!sge|!slt|!sle",
    ),
    ("vp.* experimental.vp.*", "-1:<lanes"),
    ("experimental.vp.splice", "-2:<lanes"),
    (
        "experimental.constrained.*",
        "-1:!fpexcept.strict|!fpexcept.ignore #:!round.dynamic|!round.tonearest",
    ),
    (
        "fptrunc.round",
        "1:!round.upward|!round.downward|!round.towardzero|!round.tonearest",
    ),
    // rgcn refuses a write to EXEC, which would break its control flow.
    ("write_register", "0:!{m0} 1:="),
    ("*_register", "0:!{exec_lo}|!{exec}|!{exec_hi}|!{m0}"),
    ("allow.runtime.check", "0:!check"),
];

/// Whether one of the patterns matches. `?` stands for one letter.
pub fn matches(patterns: &str, name: &str) -> bool {
    fn glob(pattern: &[u8], name: &[u8]) -> bool {
        match (pattern, name) {
            ([b'*', rest @ ..], _) => (0..=name.len()).any(|skip| glob(rest, &name[skip..])),
            ([a, pattern @ ..], [b, name @ ..]) => (a == b || *a == b'?') && glob(pattern, name),
            _ => pattern.is_empty() && name.is_empty(),
        }
    }
    let mut patterns = patterns.split_whitespace();
    patterns.any(|pattern| glob(pattern.as_bytes(), name.as_bytes()))
}

/// The second column of each row that matches.
pub fn rows(table: &[(&str, &'static str)], name: &str) -> impl Iterator<Item = &'static str> {
    let matching = table.iter().filter(|row| matches(row.0, name));
    matching.map(|row| row.1)
}
