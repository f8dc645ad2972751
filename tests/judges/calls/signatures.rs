//! A kernel from one compiler calls functions from the other, with each kind of argument and
//! result.
//!
//! The callee stores its arguments and returns what it loads. The same code with the calls inlined
//! by LLVM gives the expected buffers.

use super::{clobbers, load, object, targets};
use rgcn_gpus::{Feature, Target};
use rgcn_sim::Launch;
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::tools::LLVM_AS;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{llvm, suite};
use std::fmt::Write;

/// The bytes for one value, and how many values each work-item has room for.
const SLOT: usize = 400;
const SLOTS: usize = 18;
const GROUP: [u32; 3] = [10, 4, 2];
const GROUPS: [u32; 3] = [1, 2, 1];

/// The result and the parameters, separated by `|`.
const SIGNATURES: [&str; 13] = [
    "i32|i32|i64|float|double|ptr addrspace(1)|ptr addrspace(3)|ptr",
    "signext i8|i1|i8|i16|i8 signext|i8 zeroext|i16 signext|i16 zeroext|i1 signext|i1 zeroext",
    "i1|half|bfloat|i24|i24 signext|i48|i65|i96|i128",
    "<3 x half>|<2 x half>|<3 x i16>|<5 x bfloat>|<1 x i16>|<3 x i8>|<4 x i8>|<8 x i1>",
    "<3 x double>|<3 x float>|<2 x i64>|<2 x ptr addrspace(1)>|<8 x i32>",
    "{ i1, i8, half, <3 x i16>, i64, [2 x float] }|{ i8, double, [3 x i16] }|{ <2 x half>, { i32, i64 } }",
    "<32 x i32>|<16 x i32>|<11 x float>|i64|i8|i16 signext|half|i1|double|<3 x half>",
    "{ i8, <3 x i32>, [28 x float], i16, i1, double }|<29 x i32>|i64",
    "[20 x i64]|i32",
    "float|i32|byval({ i8, i8, i8 }) align 1|byval({ i32, i8, double })|byval([25 x i32]) align 16",
    "i16|<30 x i32>|i8|byval([100 x i32]) align 4|i64",
    "i64|i32 inreg|i32|i64 inreg|<4 x float> inreg|i16 inreg|<16 x i32> inreg|i32",
    "zeroext i16|ptr addrspace(5)|ptr addrspace(4)|<2 x bfloat>",
];

struct Param<'a> {
    /// The type of the value, or of what a `byval` pointer points to.
    ty: &'a str,
    spelled: String,
    is_by_value: bool,
}

impl<'a> Param<'a> {
    fn new(text: &'a str) -> Self {
        match text.strip_prefix("byval(") {
            Some(rest) => Self {
                ty: rest.rsplit_once(')').unwrap().0,
                spelled: format!("ptr addrspace(5) {text}"),
                is_by_value: true,
            },
            None => {
                let ty = ["signext", "zeroext", "inreg"]
                    .into_iter()
                    .fold(text, |text, word| {
                        text.trim_start_matches(word).trim_end_matches(word).trim()
                    });
                Self {
                    ty,
                    spelled: text.to_owned(),
                    is_by_value: false,
                }
            }
        }
    }

    /// Stores a value as whatever reads it with the bits above it would see it.
    fn store(&self, value: &str, base: &str, slot: usize, out: &mut String) {
        let (mut ty, mut value) = (self.ty, value.to_owned());
        let words = [("signext", "sext"), ("zeroext", "zext")];
        if let Some((_, extend)) = words
            .into_iter()
            .find(|(word, _)| self.spelled.contains(word))
        {
            writeln!(out, "{value}.wide = {extend} {ty} {value} to i32").unwrap();
            (ty, value) = ("i32", value + ".wide");
        }
        writeln!(
            out,
            "{value}.to = getelementptr i8, ptr addrspace(1) {base}, i32 {}",
            slot * SLOT
        )
        .unwrap();
        writeln!(
            out,
            "store {ty} {value}, ptr addrspace(1) {value}.to, align 16"
        )
        .unwrap();
    }

    /// Loads a value that any bits in memory are valid for.
    fn load(&self, name: &str, base: &str, slot: usize, out: &mut String) {
        writeln!(
            out,
            "{name}.from = getelementptr i8, ptr addrspace(1) {base}, i32 {}",
            slot * SLOT
        )
        .unwrap();
        let is_integer = self.ty.starts_with('i') && self.ty != "i128";
        let loaded = if is_integer {
            format!("{name}.bits = load i128")
        } else {
            format!("{name} = load {}", self.ty)
        };
        writeln!(out, "{loaded}, ptr addrspace(1) {name}.from, align 16").unwrap();
        if is_integer {
            writeln!(out, "{name} = trunc i128 {name}.bits to {}", self.ty).unwrap();
        }
    }
}

/// The kernel, the callee's declaration, and its definition.
fn functions(index: usize, signature: &str) -> [String; 3] {
    let mut all = signature.split('|').map(Param::new);
    let (result, params) = (all.next().unwrap(), all.collect::<Vec<_>>());
    let list: String = params
        .iter()
        .enumerate()
        .map(|(at, param)| format!(", {} %a{at}", param.spelled))
        .collect();
    let head = format!(
        "{} @callee{index}(ptr addrspace(1) %own{list})",
        result.spelled
    );

    let mut callee = format!("define {head} #1 {{\n");
    let mut kernel = format!(
        "define amdgpu_kernel void @k{index}(ptr addrspace(1) %out, ptr addrspace(1) %in) #0 {{\nentry:\n{}\
         %own = getelementptr [{} x i8], ptr addrspace(1) %out, i32 %item\n\
         %mine = getelementptr [16 x i8], ptr addrspace(1) %in, i32 %item\n",
        ITEM,
        SLOT * SLOTS
    );
    for (at, param) in params.iter().enumerate() {
        let (name, base) = (
            format!("%a{at}"),
            if param.spelled.contains("inreg") {
                "%in"
            } else {
                "%mine"
            },
        );
        if param.is_by_value {
            let ty = param.ty;
            writeln!(kernel, "{name} = alloca {ty}, align 16, addrspace(5)").unwrap();
            param.load(&format!("{name}.value"), base, at, &mut kernel);
            writeln!(kernel, "store {ty} {name}.value, ptr addrspace(5) {name}").unwrap();
            writeln!(
                callee,
                "{name}.value = load {ty}, ptr addrspace(5) {name}, align 1"
            )
            .unwrap();
            writeln!(callee, "store volatile i8 0, ptr addrspace(5) {name}").unwrap();
            param.store(&format!("{name}.value"), "%own", at, &mut callee);
        } else {
            param.load(&name, base, at, &mut kernel);
            param.store(&name, "%own", at, &mut callee);
        }
    }
    // The callee finds its own number from the implicit inputs, and overwrites all that it may.
    callee += &format!("{ITEM}{INPUTS}");
    Param::new("<4 x i32>").store("%inputs", "%own", SLOTS - 3, &mut callee);
    result.load("%result", "%own", SLOTS - 1, &mut callee);
    let scratch = [
        clobbers('v', (0..64).filter(|index| index < &40 || index % 16 < 8)),
        clobbers('s', (4..30).chain(40..48)),
    ];
    writeln!(
        callee,
        "call void asm sideeffect \"s_nop 0\", \"{}\"()",
        scratch.join(",")
    )
    .unwrap();
    writeln!(callee, "ret {} %result\n}}", result.ty).unwrap();

    // LLVM counts none of another object's registers, so the kernel asks for enough.
    kernel += "call void asm sideeffect \"s_nop 0\", \"~{v127},~{s95}\"()\n\
        %kept = load <8 x i32>, ptr addrspace(1) %mine, align 16\n\
        %third = urem i32 %item, 3\n%skips = icmp eq i32 %third, 1\nbr i1 %skips, label %done, label %call\ncall:\n";
    writeln!(kernel, "%result = call {head}").unwrap();
    result.store("%result", "%own", SLOTS - 2, &mut kernel);
    for (at, param) in params
        .iter()
        .enumerate()
        .filter(|(_, param)| param.is_by_value)
    {
        writeln!(kernel, "%b{at} = load volatile i8, ptr addrspace(5) %a{at}").unwrap();
        Param {
            ty: "i8",
            spelled: String::new(),
            ..*param
        }
        .store(&format!("%b{at}"), "%own", 10 + at, &mut kernel);
    }
    kernel += "br label %done\ndone:\n";
    Param::new("<8 x i32>").store("%kept", "%own", SLOTS - 4, &mut kernel);
    [
        kernel + "ret void\n}\n",
        format!("declare {head}\n"),
        callee,
    ]
}

const ITEM: &str = "%x = call i32 @llvm.amdgcn.workitem.id.x()\n%y = call i32 @llvm.amdgcn.workitem.id.y()\n\
    %z = call i32 @llvm.amdgcn.workitem.id.z()\n%group = call i32 @llvm.amdgcn.workgroup.id.y()\n\
    %rows = mul i32 %y, 10\n%planes = mul i32 %z, 40\n%groups = mul i32 %group, 80\n\
    %plane = add i32 %x, %rows\n%box = add i32 %plane, %planes\n%item = add i32 %box, %groups\n";

/// The work-item's number, the group's size from the packet and from the hidden arguments, and the
/// group's `x`.
const INPUTS: &str = "%packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()\n\
    %size.at = getelementptr i8, ptr addrspace(4) %packet, i32 4\n%size = load i32, ptr addrspace(4) %size.at\n\
    %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()\n\
    %again.at = getelementptr i8, ptr addrspace(4) %hidden, i32 12\n%again = load i32, ptr addrspace(4) %again.at\n\
    %column = call i32 @llvm.amdgcn.workgroup.id.x()\n\
    %i0 = insertelement <4 x i32> poison, i32 %item, i32 0\n%i1 = insertelement <4 x i32> %i0, i32 %size, i32 1\n\
    %i2 = insertelement <4 x i32> %i1, i32 %again, i32 2\n%inputs = insertelement <4 x i32> %i2, i32 %column, i32 3\n";

fn module(parts: &[&str], callee_attribute: &str) -> String {
    let sizes = "\"amdgpu-flat-work-group-size\"=\"1,256\"";
    format!(
        "{}attributes #0 = {{ {sizes} }}\nattributes #1 = {{ {callee_attribute} {sizes} }}\n",
        parts.concat()
    )
}

fn check(index: usize, target: Target) -> Result<(), String> {
    let [kernel, declaration, definition] = functions(index, SIGNATURES[index]);
    let items = (GROUP.iter().product::<u32>() * GROUPS.iter().product::<u32>()) as usize;
    // Every half is a finite number, since gfx7 passes them as `float`s.
    let word = |random: &mut rgcn_tests::random::Random| random.next_u64() & 0xbfff_bfff;
    let trial = Trial::of(Launch::of_groups(&format!("k{index}"), GROUPS, GROUP))
        .drawn(Element::Unsigned(4), items * SLOT * SLOTS / 4, word)
        .drawn(Element::Unsigned(4), (items * 16 + SLOT * SLOTS) / 4, word);
    let inlined = llvm::code_object(
        module(&[&kernel, &definition], "alwaysinline").as_bytes(),
        target,
    )?;
    let expected = trial
        .run(&mut trial::load(&inlined)?)
        .map_err(|why| format!("inlined: {why}"))?;
    assert!(trial.changed(&expected));

    let (caller, callee) = (
        module(&[&kernel, &declaration], ""),
        module(&[&definition], ""),
    );
    // Where `s[0:3]` hold the scratch descriptor, LLVM 22's callers put scalar arguments there, and
    // its callees expect them from `s16` on.
    let llvm_can_call =
        !SIGNATURES[index].contains("inreg") || target.has(Feature::ArchitectedScratch);
    for build in Build::selected().into_iter().map(Some) {
        for (outer, inner) in [(build, None), (None, build)]
            .into_iter()
            .filter(|pair| pair.0.is_some() || llvm_can_call)
        {
            let run = || {
                let mut device = load(&[
                    &object(&caller, outer, target)?,
                    &object(&callee, inner, target)?,
                ])?;
                trial.compare(&expected, &trial.run(&mut device)?)
            };
            run().map_err(|why| format!("{outer:?} calls {inner:?}: {why}"))?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs LLVM 22"]
fn each_compilers_kernels_call_the_others_functions() {
    let all = targets()
        .into_iter()
        .flat_map(|target| (0..SIGNATURES.len()).map(move |index| (index, target)));
    let name =
        |&(index, target): &(usize, Target)| format!("signature{index}.{}", suite::label(target));
    suite::check_all(
        &suite::sample(all.collect(), usize::MAX, name),
        name,
        |&(index, target)| check(index, target),
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn bitcode_gives_the_signatures_that_text_does() {
    let parts = SIGNATURES
        .iter()
        .enumerate()
        .map(|(index, signature)| functions(index, signature));
    let text = module(
        &[&parts
            .map(|[kernel, _, definition]| kernel + &definition)
            .collect::<String>()],
        "noinline",
    );
    let bitcode = llvm::cached_run(LLVM_AS, &[], text.as_bytes()).unwrap();
    let [ours, theirs] =
        [text.as_bytes(), &bitcode].map(|input| Build::O0.compile(input, suite::target("gfx942")));
    assert!(ours.unwrap() == theirs.unwrap());
}
