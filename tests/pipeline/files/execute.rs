//! Runs a file test's kernels on the simulator and on the interpreter.

use rgcn_gpus::Target;
use rgcn_ir::interpret::{self, Argument, Interpreter};
use rgcn_ir::{Block, Function, FunctionId, Module, Space};
use rgcn_sim::{Arg, Device, Launch};
use rgcn_tests::random::Random;

/// Two groups, each of several waves, the last of them partial.
const GRID: [u32; 3] = [200, 1, 1];
const GROUP: [u32; 3] = [100, 1, 1];
const BUFFER_DWORDS: usize = 4096;
const LOCAL_BYTES: u32 = 8192;

/// Zeros, ones, extremes, infinities and NaNs of both kinds, as `i32`, `f32`, pairs of `f16` and
/// the tops of `f64`.
#[rustfmt::skip]
const SPECIAL: [u32; 16] = [
    0, 1, 7, 0xffff_ffff, 0x8000_0000, 0x7fff_ffff, 0x3f80_0000, 0xbf00_0000,
    0x7f80_0000, 0xff80_0000, 0x7fc0_0000, 0x7f80_0001, 0x3c00_7c01, 0x7c00_b800, 0x7ff0_0000, 0x4040_4200,
];

fn contents(random: &mut Random) -> Vec<u8> {
    let mut dword = || {
        if random.below(3) == 0 {
            SPECIAL[random.below(16) as usize]
        } else {
            random.next_u64() as u32
        }
    };
    (0..BUFFER_DWORDS)
        .flat_map(|_| dword().to_le_bytes())
        .collect()
}

pub fn compare_kernels(module: &Module, object: &[u8], target: Target) -> Result<(), String> {
    let mut device = Device::load(object).map_err(|error| error.to_string())?;
    module.kernels().try_for_each(|(id, kernel)| {
        device.reset();
        compare(module, id, kernel, &mut device, target)
            .map_err(|error| format!("{}: {error}", kernel.name))
    })
}

/// Pointers get seeded buffers, and each byte of any other argument is 3 or 0.
fn compare(
    module: &Module,
    id: FunctionId,
    kernel: &Function,
    device: &mut Device,
    target: Target,
) -> Result<(), String> {
    let mut random = Random::named(&kernel.name);
    let mut interpreter = Interpreter::new(module);
    let mut reference = interpret::Launch {
        strict: true,
        ..interpret::Launch::new(id, GRID, GROUP, target.wave_size())
    };
    let mut launch = Launch {
        allow_undefined_stores: true,
        ..Launch::new(&kernel.name, GRID, GROUP)
    };
    let mut buffers = Vec::new();
    for &param in kernel.params(Block::ENTRY) {
        let bytes = match kernel.ty(param).space() {
            Some(Space::Local) => {
                reference.args.push(Argument::Local(LOCAL_BYTES));
                launch.args.push(Arg::Local(LOCAL_BYTES));
                continue;
            }
            Some(_) => {
                let initial = contents(&mut random);
                let address = interpreter.alloc(&initial);
                buffers.push((
                    address,
                    device
                        .alloc_at(address, &initial)
                        .map_err(|error| error.to_string())?,
                    initial,
                ));
                address.to_le_bytes().to_vec()
            }
            None => (0..kernel.ty(param).bytes())
                .map(|index| if index % 4 == 0 { 3 } else { 0 })
                .collect(),
        };
        reference.args.push(Argument::Bytes(bytes.clone()));
        launch.args.push(Arg::Bytes(bytes));
    }
    interpreter
        .run(&reference)
        .map_err(|fault| format!("the interpreter stopped {fault}"))?;
    device.launch(&launch).map_err(|error| error.to_string())?;

    let mut changed = false;
    for (address, buffer, initial) in buffers {
        let (expected, unknown, found) = (
            interpreter.read(address),
            interpreter.undefined_bits(address),
            device.read(buffer),
        );
        let junk = |at: usize| device.undefined_bits(buffer).map_or(0, |bits| bits[at]);
        if let Some(at) =
            (0..initial.len()).find(|&at| (expected[at] ^ found[at] | junk(at)) & !unknown[at] != 0)
        {
            let dword = at & !3..(at & !3) + 4;
            return Err(format!(
                "byte {at} is in {:02x?}, not {:02x?}",
                &found[dword.clone()],
                &expected[dword]
            ));
        }
        changed |= found != initial;
    }
    changed
        .then_some(())
        .ok_or_else(|| "it changes nothing".to_owned())
}
