//! Running a trial on tinygrad's emulator, in a Python process that lives from one launch to the
//! next.

use rgcn_sim::{Arg, CodeObject};
use rgcn_tests::paths;
use rgcn_tests::server::{Server, from_hex, to_hex};
use rgcn_tests::trial::{Argument, Buffers, Trial};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::process::Command;

fn start() -> Server {
    let checkout = paths::configured("RGCN_TINYGRAD", "../tinygrad");
    assert!(
        checkout.join("test/mockgpu/amd/emu.py").exists(),
        "set RGCN_TINYGRAD to a checkout of tinygrad"
    );
    let mut command = Command::new("python3");
    command
        .arg(paths::repository().join("tests/emulator/serve.py"))
        .env("PYTHONPATH", checkout);
    // The emulator compiles each kind of instruction for the host.
    Server::start(command.env("CC", rgcn_tests::tools::CLANG.program))
}

pub fn run(code_object: &[u8], trial: &Trial) -> Result<Buffers, String> {
    thread_local!(static SERVER: RefCell<Option<Server>> = const { RefCell::new(None) });
    let request = request(code_object, trial)?;
    let mut server = SERVER.take().unwrap_or_else(start);
    let reply = server.ask(&request).ok_or("the emulator's process ended")?;
    SERVER.set(Some(server));
    let buffers = reply["buffers"]
        .as_array()
        .ok_or_else(|| reply["error"].to_string())?;
    Ok(buffers
        .iter()
        .filter_map(Value::as_str)
        .map(from_hex)
        .collect())
}

fn request(code_object: &[u8], trial: &Trial) -> Result<Value, String> {
    let (object, launch) = (
        CodeObject::parse(code_object).map_err(|error| error.to_string())?,
        &trial.launch,
    );
    let kernel = object.kernel(&launch.kernel).ok_or("no such kernel")?;
    let metadata = kernel.metadata.as_ref().ok_or("no metadata")?;
    let mut kernargs = vec![0; metadata.kernarg_bytes as usize];
    let (mut buffers, mut lds_end) = (Vec::new(), metadata.lds_bytes + launch.dynamic_lds);
    let mut given = trial.arguments.iter();
    for slot in &metadata.arguments {
        let bytes = match given.next() {
            Some(Argument::Buffer(_, contents)) => {
                buffers.push(json!([slot.offset, to_hex(contents)]));
                continue;
            }
            Some(Argument::Plain(Arg::Bytes(bytes))) => bytes.clone(),
            Some(Argument::Plain(Arg::Local(size))) => {
                let start = lds_end.next_multiple_of(slot.pointee_align.unwrap_or(1));
                lds_end = start + size;
                start.to_le_bytes().to_vec()
            }
            Some(Argument::Opaque(_)) => unreachable!("the emulators have no images"),
            None => hidden_argument(&slot.value_kind, trial)
                .to_le_bytes()
                .to_vec(),
        };
        kernargs[slot.offset as usize..]
            .iter_mut()
            .zip(bytes)
            .take(slot.size as usize)
            .for_each(|(to, byte)| *to = byte);
    }
    // For a lone kernel, the descriptor must be where tinygrad's runtime looks for it.
    let is_alone =
        object.kernels.len() == 1 && !metadata.arguments.iter().any(|slot| slot.is_hidden());
    Ok(json!({
        "code_object": to_hex(code_object),
        "processor": object.target.name(),
        "descriptor": (!is_alone).then_some(kernel.descriptor_address),
        "kernargs": to_hex(&kernargs),
        "buffers": buffers,
        "extra_lds": lds_end - metadata.lds_bytes,
        "dimensions": launch.dimensions,
        "grid": launch.grid,
        "group_size": launch.group,
        "groups": launch.group_ids().collect::<Vec<_>>(),
    }))
}

fn hidden_argument(kind: &str, trial: &Trial) -> u64 {
    let (launch, (name, axis)) = (&trial.launch, kind.rsplit_once('_').unwrap_or_default());
    match (name, ["x", "y", "z"].iter().position(|&each| each == axis)) {
        ("hidden_block_count", Some(axis)) => launch.group_counts()[axis].into(),
        ("hidden_group_size", Some(axis)) => launch.group[axis].into(),
        ("hidden_global_offset", Some(axis)) => launch.global_offset[axis],
        _ if kind == "hidden_grid_dims" => launch.dimensions.into(),
        _ => 0,
    }
}
