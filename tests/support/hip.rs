//! Running code under AMD's HIP runtime, on AMD's emulator rocjitsu.

use crate::server::{Server, from_hex, to_hex};
use crate::trial::{Argument, Buffers, Trial};
use crate::{paths, suite};
use rgcn_gpus::Target;
use rgcn_sim::object::Kernel;
use rgcn_sim::{Arg, CodeObject};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::ffi::OsStr;
use std::fs;
use std::process::Command;
use tempfile::TempDir;

/// A processor, the one of rocjitsu's configurations that is nearest to it, its instruction set,
/// and the processor that HIP takes it for. HIP 6.3 does not know gfx950, so there gfx950's
/// instruction set goes by gfx942's name.
const MACHINES: [(&str, &str, &str, &str); 6] = [
    ("gfx90a", "gfx942_cdna3_kmd", "cdna2", "gfx90a"),
    ("gfx942", "gfx942_cdna3_kmd", "cdna3", "gfx942"),
    ("gfx950", "gfx950_cdna4_kmd", "cdna4", "gfx942"),
    ("gfx1030", "gfx1100_w7900", "rdna2", "gfx1030"),
    ("gfx1100", "gfx1100_w7900", "rdna3", "gfx1100"),
    ("gfx1201", "gfx1201_r9700", "rdna4", "gfx1201"),
];

/// Those of the processors that `RGCN_TARGETS` allows.
pub fn targets() -> Vec<Target> {
    MACHINES
        .iter()
        .map(|machine| suite::target(machine.0))
        .filter(|&target| suite::wants(target))
        .collect()
}

/// Whether HIP has such a launch, and rocjitsu such a processor. Its waves always have the default
/// size.
pub fn can_run(object: &CodeObject, trial: &Trial) -> bool {
    let launch = &trial.launch;
    let is_emulated = |kernel: &Kernel| {
        MACHINES
            .iter()
            .any(|machine| machine.0 == suite::label(kernel.target))
    };
    object.linked
        && object.kernel(&launch.kernel).is_some_and(is_emulated)
        && launch.group_ids().count() as u32 == launch.group_counts().iter().product::<u32>()
        && launch.global_offset == [0; 3]
        && !trial.arguments.iter().any(|argument| {
            matches!(
                argument,
                Argument::Plain(Arg::Local(_)) | Argument::Opaque(_)
            )
        })
}

/// Cuts each range of a topology, such as `cu[0:16]`, to its first member. Idle compute units take
/// much of the emulator's time.
fn keep_one_of_each(topology: &mut Value) {
    match topology {
        Value::Array(members) => members.iter_mut().for_each(keep_one_of_each),
        Value::Object(fields) => {
            for (key, value) in fields {
                match (
                    key.as_str(),
                    value.as_str().and_then(|it| it.split_once("[0:")),
                ) {
                    ("name", Some((kind, _))) => *value = format!("{kind}[0:1]").into(),
                    ("end", _) => *value = 1.into(),
                    _ => keep_one_of_each(value),
                }
            }
        }
        _ => {}
    }
}

/// An emulated GPU. Its folder holds its configuration, and whatever rocjitsu keeps at run time.
pub struct Machine {
    folder: TempDir,
    /// The processor that HIP sees.
    pub shown: Target,
}

impl Machine {
    pub fn new(target: Target) -> Machine {
        Self::with_topology(target, |_| {})
    }

    fn with_topology(target: Target, change: fn(&mut Value)) -> Machine {
        let found = MACHINES
            .into_iter()
            .find(|machine| machine.0 == target.name());
        let (_, nearest, instruction_set, shown) =
            found.expect("a processor that rocjitsu emulates");
        let path = paths::configured("RGCN_ROCJITSU", "../rocjitsu")
            .join(format!("configs/{nearest}.json"));
        assert!(
            path.exists(),
            "{} is missing; set RGCN_ROCJITSU to a built copy of rocjitsu",
            path.display()
        );
        let mut config: Value = serde_json::from_str(&paths::read_text(&path)).expect("valid JSON");
        config["vm"]["arch"] = instruction_set.into();
        let version = u32::from_str_radix(&shown[3..], 16).expect("a processor's number");
        let major = (version >> 12) * 10 + (version >> 8 & 15);
        config["vm"]["gpu"]["device"]["gfx_target_version"] =
            (major * 10_000 + (version >> 4 & 15) * 100 + (version & 15)).into();
        change(&mut config["topology"]);
        let folder = TempDir::new().expect("a temporary folder");
        fs::write(folder.path().join("config.json"), config.to_string())
            .expect("a writable temporary folder");
        Machine {
            folder,
            shown: suite::target(shown),
        }
    }

    /// Runs a program with this GPU in its own process. No daemon and no socket is involved.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let libraries = paths::configured("RGCN_HIP", "/opt/rocm").join("lib");
        assert!(
            libraries.join("libamdhip64.so").exists(),
            "set RGCN_HIP to the prefix of HIP's runtime"
        );
        let launcher =
            paths::configured("RGCN_ROCJITSU", "../rocjitsu").join("build/tools/rocjitsu/rocjitsu");
        let mut command = Command::new(launcher);
        command
            .arg("--config")
            .arg(self.folder.path().join("config.json"))
            .arg("--")
            .arg(program);
        command
            .env("ROCJITSU_RUNTIME_DIR", self.folder.path())
            .env("LD_LIBRARY_PATH", libraries);
        command
    }

    /// The code object under the name that HIP knows. Only the header's flags and the metadata's
    /// target change.
    fn renamed(&self, code_object: &[u8], target: Target) -> Vec<u8> {
        const E_FLAGS: usize = 48;
        let mut bytes = code_object.to_vec();
        if self.shown.name() != target.name() {
            bytes[E_FLAGS] = self.shown.elf_flags() as u8;
            let name = format!("amdhsa--{}", target.name());
            let at = bytes
                .windows(name.len())
                .position(|each| each == name.as_bytes())
                .expect("metadata");
            bytes[at..][..name.len()]
                .copy_from_slice(format!("amdhsa--{}", self.shown.name()).as_bytes());
        }
        bytes
    }
}

/// What loading a code object, launching one kernel and unloading did.
pub struct Outcome {
    /// The buffers once the launch has ended.
    pub launched: Buffers,
    /// The same once the destructors have run.
    pub unloaded: Buffers,
    /// The process's standard output meanwhile.
    pub printed: String,
}

/// A process that has HIP open on one emulated GPU.
struct Host {
    processor: &'static str,
    server: Server,
    machine: Machine,
}

impl Host {
    fn start(target: Target) -> Host {
        let machine = Machine::with_topology(target, keep_one_of_each);
        let script = paths::repository().join("tests/hip/host.py");
        Host {
            processor: target.name(),
            server: Server::start(machine.command("python3").arg(script)),
            machine,
        }
    }

    fn ask(&mut self, request: &Value) -> Result<Value, String> {
        let reply = self.server.ask(request);
        let reply = reply.ok_or("the emulator's process ended")?;
        match reply["error"].as_str() {
            Some(error) => Err(error.to_owned()),
            None => Ok(reply),
        }
    }

    fn upload(mut self, trial: &Trial) -> Result<Host, String> {
        let argument = |argument: &Argument| match argument {
            Argument::Buffer(_, contents) => json!({ "buffer": to_hex(contents) }),
            Argument::Plain(Arg::Bytes(bytes)) => json!({ "value": to_hex(bytes) }),
            _ => unreachable!("`can_run` refuses it"),
        };
        let arguments = Vec::from_iter(trial.arguments.iter().map(argument));
        self.ask(&json!({ "arguments": arguments }))?;
        Ok(self)
    }
}

pub fn run(code_object: &[u8], trial: &Trial) -> Result<Outcome, String> {
    thread_local!(static HOST: RefCell<Option<Host>> = const { RefCell::new(None) });
    let object = CodeObject::parse(code_object).map_err(|error| error.to_string())?;
    assert!(can_run(&object, trial));
    let (target, launch) = (object.target, &trial.launch);

    let kept = HOST.take().filter(|host| host.processor == target.name());
    let host = kept.unwrap_or_else(|| Host::start(target));
    // Now and then rocjitsu goes idle with a copy unfinished. The code is not loaded yet, so
    // starting again hides no fault of it.
    let mut host = host.upload(trial).or_else(|why| {
        println!("copying the arguments to {target} failed, and is tried again: {why}");
        Host::start(target).upload(trial)
    })?;

    let reply = host.ask(&json!({
        "code_object": to_hex(&host.machine.renamed(code_object, target)),
        "kernel": launch.kernel,
        "grid": launch.grid,
        "group_size": launch.group,
        "dynamic_lds": launch.dynamic_lds,
    }))?;
    HOST.set(Some(host));
    let buffers = |key: &str| {
        let list = reply[key].as_array().expect("a list of buffers");
        list.iter()
            .filter_map(Value::as_str)
            .map(from_hex)
            .collect()
    };
    Ok(Outcome {
        launched: buffers("launched"),
        unloaded: buffers("unloaded"),
        printed: reply["printed"].as_str().expect("text").to_owned(),
    })
}
