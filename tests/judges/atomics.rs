//! Each atomic operation in each address space, with and without its result: LLVM's code and rgcn's
//! agree with the interpreter. Each is an opcode of its own, and few turn up in the other suites.

use rgcn_gpus::{Generation, Target};
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::reference::{self, Mode};
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{judged, llvm, suite};

const ITEMS: usize = 16;
const INTEGER: &str =
    "xchg add sub and or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat";
const OPERATIONS: [(&str, Element, &str); 6] = [
    ("i32", Element::I32, INTEGER),
    ("i64", Element::I64, INTEGER),
    ("float", Element::F32, "fadd fmin fmax"),
    ("double", Element::F64, "fadd fmin fmax"),
    ("<2 x half>", Element::F16, "fadd"),
    ("<2 x bfloat>", Element::Bf16, "fadd"),
];

/// Each work-item updates a cell of its own.
fn kernel(
    name: &str,
    target: Target,
    space: u32,
    ty: &str,
    operation: &str,
    returns: bool,
) -> String {
    let format = if target.generation() >= Generation::Gfx10 {
        0x3102_7000
    } else {
        0x2_7000
    };
    let pointer = match space {
        0 => "%base = ptrtoint ptr addrspace(1) %cells to i64
              %wide = zext i32 %offset to i64
              %address = add i64 %base, %wide
              %p = inttoptr i64 %address to ptr"
            .to_owned(),
        1 => "%p = getelementptr i8, ptr addrspace(1) %cells, i32 %offset".to_owned(),
        3 => format!(
            "%p = getelementptr i8, ptr addrspace(3) @shared, i32 %offset
             %first = load {ty}, ptr addrspace(1) %cell
             store volatile {ty} %first, ptr addrspace(3) %p"
        ),
        _ => format!(
            "%buffer = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %cells, i16 0, i64 128, i32 {format})
             %p = getelementptr i8, ptr addrspace(7) %buffer, i32 %offset"
        ),
    };
    let mut stores = if returns {
        format!("store {ty} %old, ptr addrspace(1) %slot\n")
    } else {
        String::new()
    };
    if space == 3 {
        stores += &format!(
            "%last = load volatile {ty}, ptr addrspace(3) %p\nstore {ty} %last, ptr addrspace(1) %cell"
        );
    }
    format!(
        r#"define amdgpu_kernel void @{name}(ptr addrspace(1) %cells, ptr addrspace(1) %values) {{
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %offset = mul i32 %id, 8
          %cell = getelementptr i8, ptr addrspace(1) %cells, i32 %offset
          %slot = getelementptr i8, ptr addrspace(1) %values, i32 %offset
          %value = load {ty}, ptr addrspace(1) %slot
          {pointer}
          %old = atomicrmw {operation} ptr addrspace({space}) %p, {ty} %value syncscope("agent") monotonic, !amdgpu.no.fine.grained.memory !0, !amdgpu.ignore.denormal.mode !0
          {stores}
          ret void
        }}
        "#
    )
}

fn llvm_aborts(target: Target, space: u32, operation: &str) -> bool {
    match space {
        0 => operation.starts_with("usub"),
        3 => operation == "usub_sat" && target.generation() == Generation::Gfx10,
        7 => operation.starts_with("usub") || operation.ends_with("_wrap"),
        _ => false,
    }
}

fn check(target: Target, space: u32) -> Result<(), String> {
    let mut ir = "@shared = internal addrspace(3) global [16 x i64] poison\n!0 = !{}\n".to_owned();
    let mut trials = Vec::new();
    for (ty, element, operations) in OPERATIONS {
        let operations = operations
            .split(' ')
            .filter(|operation| !llvm_aborts(target, space, operation));
        for (operation, returns) in operations.flat_map(|it| [(it, false), (it, true)]) {
            let name = format!("{operation}_{}", trials.len());
            ir += &kernel(&name, target, space, ty, operation, returns);
            let count = ITEMS * 8 / element.size();
            let fill = |trial: Trial, _| match element.is_float() {
                true => trial.random(element, count, -4.0, 4.0),
                false => trial.noise(element, count),
            };
            trials.push((0..2).fold(Trial::new(&name, [1; 3], [ITEMS as u32, 1, 1]), fill));
        }
    }
    let (module, theirs) = (
        reference::read(ir.as_bytes(), target, false)?,
        llvm::code_object(ir.as_bytes(), target)?,
    );
    let mut devices = [
        ("LLVM", trial::load(&theirs)?),
        (
            "rgcn",
            trial::load(&Build::O2.compile(ir.as_bytes(), target)?)?,
        ),
    ];
    for trial in &trials {
        let expected = reference::run(&module, target, trial, Mode::default())?.buffers;
        assert!(trial.changed(&expected), "{}", trial.launch.kernel);
        for (compiler, device) in &mut devices {
            let agrees = trial
                .run(device)
                .and_then(|found| trial.compare(&expected, &found));
            agrees.map_err(|why| format!("{} from {compiler}: {why}", trial.launch.kernel))?;
        }
        judged::note_llvm(&theirs, trial);
    }
    Ok(())
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_atomic_agrees_with_the_interpreter() {
    let targets = ["gfx942", "gfx950", "gfx1030", "gfx1201"]
        .map(suite::target)
        .into_iter()
        .filter(|&it| suite::wants(it));
    let items = targets
        .flat_map(|target| [0, 1, 3, 7].map(|space| (target, space)))
        .collect();
    let name = |(target, space): &(Target, u32)| format!("space {space} on {target}");
    suite::check_all(&suite::sample(items, 4, name), name, |&(target, space)| {
        check(target, space)
    });
}
