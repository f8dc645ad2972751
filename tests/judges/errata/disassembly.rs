//! Functions as LLVM's disassembler reads them.
//!
//! It cannot read gfx7. There LLVM assembles rgcn's disassembly instead, and must arrive at the
//! same bytes.

use rgcn_check::object::CodeObject;
use rgcn_gpus::{Feature, Generation, Target};
use rgcn_tests::llvm;
use rgcn_tests::tools::LLVM_MC;
use std::fmt::Write;

/// The bytes of one function.
#[derive(Clone, Debug)]
pub struct Code {
    pub name: String,
    pub is_kernel: bool,
    pub bytes: Vec<u8>,
}

impl Code {
    /// The functions of a code object, each with `origin` before its name.
    pub fn all(origin: &str, object: &CodeObject) -> Vec<Code> {
        let functions = object
            .functions()
            .filter(|function| function.size > 0)
            .map(|function| Code {
                name: format!("{origin}: {}", function.name),
                is_kernel: object
                    .kernels
                    .iter()
                    .any(|kernel| kernel.code.start == function.address),
                bytes: object.image[function.address as usize..][..function.size as usize].to_vec(),
            });
        functions.collect()
    }
}

#[derive(Clone, Debug)]
pub struct Instruction {
    /// From the start of its function.
    pub offset: usize,
    pub text: String,
    /// LLVM's name for the encoding, such as `V_MOV_B32_e32_vi`.
    pub opcode: String,
    pub operands: Vec<Operand>,
    /// The index of the instruction that it may branch to.
    pub target: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    /// LLVM's name for it, such as `VGPR0_VGPR1`.
    Register(String),
    Immediate(i64),
}

impl Instruction {
    pub fn mnemonic(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }

    /// Whether the next instruction may follow it.
    pub fn falls_through(&self) -> bool {
        !matches!(self.mnemonic(), "s_branch" | "s_endpgm" | "s_setpc_b64")
    }

    pub fn immediate(&self, position: usize) -> Option<i64> {
        match self.operands.get(position) {
            Some(&Operand::Immediate(value)) => Some(value),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    pub instructions: Vec<Instruction>,
}

impl Function {
    /// The indices of the instructions that may run next.
    pub fn successors(&self, index: usize) -> impl Iterator<Item = usize> + use<> {
        let instruction = &self.instructions[index];
        let next = (instruction.falls_through() && index + 1 < self.instructions.len())
            .then_some(index + 1);
        instruction
            .target
            .filter(|&target| Some(target) != next)
            .into_iter()
            .chain(next)
    }

    /// A complaint with its place, and the instructions that lead up to it.
    pub fn describe(&self, index: usize, complaint: &str) -> String {
        let index = index.min(self.instructions.len() - 1);
        let context = self.instructions[index.saturating_sub(4)..=index].iter();
        let context: String = context
            .map(|instruction| format!("\n    {}", instruction.text))
            .collect();
        format!(
            "{}+{:#x}: {complaint}{context}",
            self.name, self.instructions[index].offset
        )
    }

    /// Finds where each branch leads. A far one adds a literal to `s_getpc` and jumps with
    /// `s_setpc`.
    fn resolve_branches(&mut self) {
        let offsets: Vec<usize> = self
            .instructions
            .iter()
            .map(|instruction| instruction.offset)
            .collect();
        let (mut program_counter, mut far) = (None, None);
        for instruction in &mut self.instructions {
            let after = instruction.offset as i64 + 4;
            let destination = match instruction.mnemonic() {
                "s_getpc_b64" => {
                    program_counter = Some((instruction.operands[0].clone(), after));
                    None
                }
                "s_add_u32" | "s_add_co_u32" => {
                    if let Some((pair, base)) = program_counter.take() {
                        far = instruction
                            .immediate(2)
                            .map(|distance| (pair, base + i64::from(distance as i32)));
                    }
                    None
                }
                "s_setpc_b64" => far
                    .take()
                    .filter(|(pair, _)| *pair == instruction.operands[0])
                    .map(|(_, to)| to),
                name if name == "s_branch" || name.starts_with("s_cbranch_") => instruction
                    .immediate(0)
                    .map(|dwords| after + 4 * i64::from(dwords as i16)),
                _ => None,
            };
            instruction.target =
                destination.and_then(|to| offsets.binary_search(&usize::try_from(to).ok()?).ok());
        }
    }
}

/// The option for the target's settings. rgcn names the halves of VGPRs wherever the hardware can.
pub fn attributes(target: Target) -> String {
    let halves = if target.has(Feature::True16) {
        ",+real-true16"
    } else {
        ""
    };
    format!("-mattr={}{halves}", llvm::attributes(target))
}

/// What `llvm-mc` is to read, and the option that says so.
fn input(codes: &[Code], target: Target) -> Result<(String, &'static str), String> {
    let mut text = String::new();
    if target.generation() > Generation::Gfx7 {
        for code in codes {
            code.bytes
                .iter()
                .for_each(|byte| write!(text, "{byte:#04x} ").expect("a string takes any text"));
            text.push('\n');
        }
        return Ok((text, "--disassemble"));
    }
    for code in codes {
        let mut rest = &code.bytes[..];
        while !rest.is_empty() {
            let (inst, size) = rgcn_isa::decode(rest, target)
                .map_err(|error| format!("{}: {error}", code.name))?;
            writeln!(text, "{}", inst.display(target)).expect("a string takes any text");
            rest = &rest[size..];
        }
    }
    Ok((text, "--assemble"))
}

/// Disassembles many functions in one process.
pub fn disassemble(codes: &[Code], target: Target) -> Result<Vec<Function>, String> {
    let (input, action) = input(codes, target)?;
    let (cpu, attributes) = (format!("-mcpu={}", target.name()), attributes(target));
    let arguments = [
        "-triple",
        llvm::TRIPLE,
        &cpu,
        &attributes,
        action,
        "--show-encoding",
        "--show-inst",
    ];
    let output = LLVM_MC.output(&arguments, input.as_bytes());
    if !output.status.success() || !output.stderr.is_empty() {
        return Err(refusal(&String::from_utf8_lossy(&output.stderr)));
    }

    let text = String::from_utf8_lossy(&output.stdout);
    // Only an instruction's first line starts with a tab.
    let mut records = text.split('\t').filter(|record| record.contains("<MCInst"));
    let function = |code: &Code| {
        let (mut instructions, mut offset) = (Vec::new(), 0);
        while offset < code.bytes.len() {
            let record = records.next().ok_or("llvm-mc's output ends early")?;
            let (instruction, bytes) =
                parse(record, offset).ok_or_else(|| format!("cannot read `{record}`"))?;
            if !code.bytes[offset..].starts_with(&bytes) {
                return Err(format!(
                    "{}+{offset:#x}: LLVM encodes `{}` otherwise",
                    code.name, instruction.text
                ));
            }
            instructions.push(instruction);
            offset += bytes.len();
        }
        let mut function = Function {
            name: code.name.clone(),
            is_kernel: code.is_kernel,
            instructions,
        };
        function.resolve_branches();
        Ok(function)
    };
    codes.iter().map(function).collect()
}

/// `llvm-mc`'s first complaint, and the part of the line that it points to.
fn refusal(errors: &str) -> String {
    let mut lines = errors.lines();
    let [complaint, line, caret] = [(); 3].map(|()| lines.next().unwrap_or_default());
    let start = if line.starts_with("0x") {
        caret.find('^').unwrap_or(0)
    } else {
        0
    };
    format!(
        "llvm-mc: {complaint}: {:.60}",
        line.get(start..).unwrap_or(line)
    )
}

/// Reads `TEXT ; encoding: [BYTES] ; <MCInst #N OPCODE ; <MCOperand KIND:VALUE>...>`, and gives the
/// bytes too.
fn parse(record: &str, offset: usize) -> Option<(Instruction, Vec<u8>)> {
    let (text, rest) = record.split_once("; encoding: [")?;
    let (encoding, rest) = rest.split_once(']')?;
    let mut fields = rest.split("<MCOperand ");
    let opcode = fields
        .next()?
        .split_once('#')?
        .1
        .split([' ', '\n', '>'])
        .nth(1)?;
    let operand = |field: &str| match field.split_once('>')?.0.split_once(':')? {
        ("Reg", name) => Some(Operand::Register(name.to_owned())),
        ("Imm", value) => value.parse().ok().map(Operand::Immediate),
        // `lit(0x1)` is a literal that could have been an inline constant.
        ("Expr", literal) => {
            let digits = literal.split_once("0x")?.1.trim_end_matches(')');
            u64::from_str_radix(digits, 16)
                .ok()
                .map(|bits| Operand::Immediate(bits as i64))
        }
        _ => None,
    };
    let instruction = Instruction {
        offset,
        text: text.trim().to_owned(),
        opcode: opcode.to_owned(),
        operands: fields.map(operand).collect::<Option<_>>()?,
        target: None,
    };
    let bytes = encoding
        .split(',')
        .map(|byte| u8::from_str_radix(byte.strip_prefix("0x")?, 16).ok());
    Some((instruction, bytes.collect::<Option<_>>()?))
}
