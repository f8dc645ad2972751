use super::*;
use crate::LoadError;
use crate::junk::Junk;

#[test]
fn other_files_are_refused() {
    assert!(matches!(
        Device::load(b"define void @f()"),
        Err(Error::Load(LoadError::NotCodeObject(_)))
    ));
    let mut bytes = Kernel::new("gfx900").object();
    bytes[48] = 0x20;
    assert!(matches!(
        Device::load(&bytes),
        Err(Error::Load(LoadError::Unsupported(_)))
    ));
}

#[test]
fn launches_that_a_runtime_would_refuse() {
    let refusal = |adjust: fn(&mut Launch)| {
        Kernel::new("gfx900")
            .run_with(&[0], adjust)
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(|launch| launch.kernel = "other".into()).contains("no kernel `other`"));
    assert!(refusal(|launch| launch.group = [1025, 1, 1]).contains("up to 1024 work-items"));
    assert!(refusal(|launch| launch.grid[1] = 0).contains("empty"));
    assert!(refusal(|launch| launch.dynamic_lds = 65536).contains("bytes of LDS"));
}

#[test]
fn damaged_files_give_errors_or_run_but_never_panic() {
    let mut junk = Junk::new(3);
    let (mut refused, mut reported) = (0, 0);
    for name in ["gfx900", "gfx1100"] {
        let intact = Kernel::new(name)
            .load(v(2))
            .wait_for_all()
            .store(v(2))
            .object();
        for _ in 0..3000 {
            let mut bytes = intact.clone();
            for _ in 0..4 {
                bytes[junk.next() as usize % intact.len()] ^= 1 << (junk.next() % 8);
            }
            let Ok(mut device) = Device::load(&bytes) else {
                refused += 1;
                continue;
            };
            let launch = Launch::new("k", [4, 1, 1], [4, 1, 1]).arg(device.alloc(&[0; 16]));
            reported += usize::from(
                device
                    .launch(&Launch {
                        step_limit: 100,
                        ..launch
                    })
                    .is_err(),
            );
        }
    }
    assert!(
        refused > 100 && reported > 100,
        "{refused} refused, {reported} reported"
    );
}

#[test]
fn random_instructions_give_reports_or_run_but_never_panic() {
    let mut junk = Junk::new(4);
    let mut ran = 0;
    for target in Target::principal() {
        let mut kernel = Kernel {
            target,
            code: Vec::new(),
            ..Kernel::new(if target.is_wave64() {
                "gfx900"
            } else {
                "gfx1100"
            })
        };
        kernel.descriptor[12] |= if target.is_wave64() { 0x3ff } else { 31 };
        kernel.descriptor[11] = 31;
        for _ in 0..2000 {
            let words = [junk.next() | 1 << 31, junk.next() & junk.next()].map(u64::to_le_bytes);
            let Ok((inst, _)) = rgcn_isa::decode(words.as_flattened(), target) else {
                continue;
            };
            if rgcn_isa::encode(&inst, target, &mut Vec::new()).is_ok() {
                kernel.code = vec![inst];
                ran += usize::from(
                    kernel
                        .run_with(&[0; 64], |launch| launch.step_limit = 10)
                        .is_ok(),
                );
            }
        }
    }
    assert!(ran > 500, "{ran}");
}

#[test]
fn modules_share_buffers_that_outlast_them() {
    let (mut memory, load) = (crate::DeviceMemory::default(), |kernel: Kernel| {
        crate::Module::new(crate::CodeObject::parse(&kernel.object()).unwrap())
    });
    // More than have a part of the address space to themselves.
    let buffers =
        Vec::from_iter((0..2500u32).map(|number| memory.alloc(number.to_le_bytes()).unwrap()));
    let launch = Launch::new("k", [1; 3], [1; 3]).arg(buffers[2400]);
    let double = |name| {
        Kernel::new(name)
            .load(v(2))
            .wait_for_all()
            .asm("v_lshlrev_b32 v2, 1, v2")
            .store(v(2))
    };
    for name in ["gfx900", "gfx1100"] {
        load(double(name))
            .launch(&mut memory, &launch, None)
            .unwrap();
    }
    for (number, &buffer) in (0u32..).zip(&buffers) {
        let expected = if number == 2400 { 9600 } else { number };
        assert_eq!(memory.read(buffer).unwrap(), expected.to_le_bytes());
    }
    assert!(memory.write(buffers[0], &[0; 5]).is_err());
    memory.free(buffers[2400]).unwrap();
    assert!(memory.free(buffers[2400]).is_err() && memory.read(buffers[2400]).is_err());
    let outcome = load(double("gfx900")).launch(&mut memory, &launch, None);
    assert!(matches!(
        outcome.unwrap_err().fault(),
        Some(Fault::OutOfBounds { .. })
    ));
}

#[test]
fn only_an_atomic_may_change_padding() {
    let run = |code: &str| {
        let mut memory = crate::DeviceMemory::default();
        let buffer = memory.alloc([1, 0]).unwrap();
        memory.pad(buffer).unwrap();
        let object = crate::CodeObject::parse(&Kernel::new("gfx1100").asm(code).object()).unwrap();
        let launch = Launch::new("k", [1; 3], [1; 3]).arg(buffer);
        let outcome = crate::Module::new(object).launch(&mut memory, &launch, None);
        outcome.ok().map(|_| memory.read(buffer).unwrap()[0])
    };
    assert_eq!(
        run("v_mov_b32 v2, 5; global_atomic_add_u32 v1, v2, s[2:3]"),
        Some(6)
    );
    assert_eq!(run("global_store_b16 v1, v0, s[2:3]"), Some(0));
    assert_eq!(run("global_store_b32 v1, v0, s[2:3]"), None);
    assert_eq!(run("global_load_u16 v2, v1, s[2:3] offset:2"), None);
}
