//! The module `rgcn::simulator`, as a kernel's author uses it.

use rgcn::simulator::{Buffer, Device, Dispatch, Error, Executable, ReportKind};
use rgcn::{Compiler, Options, Source};

const KERNELS: &str = r#"
@count = protected addrspace(1) externally_initialized global i32 1
@slot = internal addrspace(3) global i32 poison
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @begin, ptr null }]

define internal void @begin() {
  %old = atomicrmw add ptr addrspace(1) @count, i32 10 monotonic
  ret void
}

define amdgpu_kernel void @add(ptr addrspace(1) %total) {
  %count = load i32, ptr addrspace(1) @count
  %old = atomicrmw add ptr addrspace(1) %total, i32 %count monotonic
  ret void
}

define amdgpu_kernel void @race() {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  store volatile i32 %id, ptr addrspace(3) @slot
  ret void
}"#;

fn compile(target: &str) -> Vec<u8> {
    let options = Options::new(target.parse().unwrap());
    let code = Compiler::new().compile(Source::new(KERNELS), &options);
    code.unwrap().into_bytes()
}

#[test]
fn executables_share_buffers_and_keep_their_own_variables() -> Result<(), Error> {
    let mut device = Device::new();
    let mut first = device.load(&compile("gfx942"))?;
    let mut second = Executable::parse(&compile("gfx1100"))?;
    assert_eq!(first.read_variable::<u32>("count")?, [11]);
    assert_eq!(second.read_variable::<u32>("count")?, [1]);
    first.write_variable("count", &[100u32])?;

    let total = device.alloc_zeroed(4)?;
    let add = Dispatch::new("add", [1; 3], [1; 3]).arg(total);
    for _ in 0..2 {
        device.launch(&mut first, &add)?;
        device.launch(&mut second, &add)?;
    }
    assert_eq!(device.read::<u32>(total)?, [222]);

    first.reset();
    device.launch(&mut first, &add)?;
    assert_eq!(device.read::<u32>(total)?, [233]);
    Ok(())
}

#[test]
fn a_race_fails_a_launch_unless_warnings_are_allowed() -> Result<(), Error> {
    let mut device = Device::new();
    let mut executable = device.load(&compile("gfx1100"))?;
    let mut race = Dispatch::new("race", [1; 3], [64, 1, 1]);
    let Err(Error::Report(report)) = device.launch(&mut executable, &race) else {
        panic!("the race is missed");
    };
    assert_eq!(report.kind(), ReportKind::Race);
    race.allow_warnings = true;
    assert_eq!(device.launch(&mut executable, &race)?.warnings, [report]);
    Ok(())
}

#[test]
fn misuse_is_an_error() -> Result<(), Error> {
    let mut device = Device::new();
    assert!(matches!(device.load(b"text"), Err(Error::Load(_))));
    let mut executable = device.load(&compile("gfx1100"))?;
    let buffer = device.alloc(&[0u8; 6])?;
    let longer = Buffer { len: 8, ..buffer };
    for outcome in [
        device.read::<u32>(buffer).map(drop),
        device.read::<()>(buffer).map(drop),
        device.read::<u32>(longer).map(drop),
        device.write(buffer, &[0u64]),
        device.alloc_zeroed(usize::MAX).map(drop),
        executable.write_variable("count", &[0u64]),
        executable.write_variable("none", &[0u32]),
    ] {
        assert!(matches!(outcome, Err(Error::Memory(_))), "{outcome:?}");
    }
    for dispatch in [
        Dispatch::new("none", [1; 3], [1; 3]),
        Dispatch::new("add", [1; 3], [1; 3]),
        Dispatch::new("add", [1; 3], [1; 3]).arg(0u32),
        Dispatch::new("add", [1; 3], [0; 3]).arg(buffer),
        Dispatch::new("add", [1 << 26, 1, 1], [64, 1, 1]).arg(buffer),
    ] {
        let outcome = device.launch(&mut executable, &dispatch);
        assert!(matches!(outcome, Err(Error::Launch(_))), "{outcome:?}");
    }

    device.free(buffer)?;
    assert!(matches!(device.free(buffer), Err(Error::Memory(_))));
    let add = Dispatch::new("add", [1; 3], [1; 3]).arg(buffer);
    let Err(Error::Report(report)) = device.launch(&mut executable, &add) else {
        panic!("the freed buffer is reached");
    };
    let address = buffer.address;
    assert_eq!(report.kind(), ReportKind::OutsideBuffers { address });
    Ok(())
}
