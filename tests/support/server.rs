//! A process that runs launches on an outside emulator: a line of JSON for each request, and one
//! for each reply.

use serde_json::Value;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

pub struct Server(Child);

impl Server {
    pub fn start(command: &mut Command) -> Server {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        Server(child.unwrap_or_else(|error| panic!("{}: {error}", command.get_program().display())))
    }

    /// The reply, unless the process has ended.
    pub fn ask(&mut self, request: &Value) -> Option<Value> {
        self.0
            .stdin
            .as_mut()?
            .write_all(format!("{request}\n").as_bytes())
            .ok()?;
        let mut reply = String::new();
        BufReader::new(self.0.stdout.as_mut()?)
            .read_line(&mut reply)
            .ok()?;
        serde_json::from_str(&reply).ok()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.0.wait().ok();
    }
}

pub fn to_hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

pub fn from_hex(text: &str) -> Vec<u8> {
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&text[at..at + 2], 16).expect("hexadecimal digits"))
        .collect()
}
