//! Disassembled functions as the text of LLVM's machine IR, in the state that follows register
//! allocation.

use super::disassembly::{Function, Instruction, Operand};
use super::opcodes::{self, Opcode, Slot};
use super::padding::Padding;
use rgcn_gpus::Target;
use std::collections::BTreeSet;
use std::fmt::Write;

/// A module whose functions are `f0`, `f1` and so on. Each instruction but padding has its index,
/// plus one, as its `debug-instr-number`. The blocks are numbered as in [`blocks`], and one more
/// follows them.
pub fn module(functions: &[Function], target: Target) -> Result<String, String> {
    let mut text = "--- |\n".to_owned();
    for (number, function) in functions.iter().enumerate() {
        let convention = if function.is_kernel {
            "amdgpu_kernel "
        } else {
            ""
        };
        // `optnone` keeps LLVM from releasing the VGPRs early, which is an optimisation.
        text +=
            &format!("  define {convention}void @f{number}() noinline optnone {{ ret void }}\n");
    }
    text += "...\n";
    for (number, function) in functions.iter().enumerate() {
        // rgcn waits for its loads before a call, not in the callee, so nothing is in flight at any
        // entry.
        text += &format!(
            "---\nname: f{number}\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n"
        );
        body(&mut text, function, target)?;
        text += "...\n";
    }
    Ok(text)
}

/// The index of each block's first instruction.
pub fn blocks(function: &Function) -> Vec<usize> {
    let mut starts = vec![0];
    for (index, instruction) in function.instructions.iter().enumerate() {
        starts.extend(instruction.target);
        if instruction.target.is_some() || !instruction.falls_through() {
            starts.push(index + 1);
        }
    }
    starts.retain(|&start| start < function.instructions.len());
    starts.sort_unstable();
    starts.dedup();
    starts
}

fn body(text: &mut String, function: &Function, target: Target) -> Result<(), String> {
    let starts = blocks(function);
    let block = |index: usize| {
        format!(
            "%bb.{}",
            starts.binary_search(&index).expect("the start of a block")
        )
    };
    for (number, &start) in starts.iter().enumerate() {
        let end = starts
            .get(number + 1)
            .copied()
            .unwrap_or(function.instructions.len());
        let successors: Vec<String> = function.successors(end - 1).map(block).collect();
        *text += &format!(
            "  bb.{number}:\n    successors: {}\n",
            successors.join(", ")
        );
        for index in start..end {
            let instruction = &function.instructions[index];
            let unknown =
                || function.describe(index, &format!("LLVM has no opcode {}", instruction.opcode));
            let mut line = Line::of(instruction, target).ok_or_else(unknown)?;
            if let Some(to) = instruction.target.filter(|_| line.name != "S_SETPC_B64") {
                line.uses[0] = block(to);
            }
            if line.name == "SI_CALL" {
                *text += &reader_of_all_registers(target);
            }
            if !Padding::is_made_of(line.name) {
                line.uses.push(format!("debug-instr-number {}", index + 1));
            }
            let equals = if line.definitions.is_empty() {
                ""
            } else {
                " = "
            };
            writeln!(
                text,
                "    {}{equals}{} {}",
                line.definitions.join(", "),
                line.name,
                line.uses.join(", ")
            )
            .expect("a string takes any text");
        }
    }
    // As an optimisation LLVM may wait in a loop's preheader, which would hide a wait missing from
    // the loop. With this unreachable block as a second way in, no loop has a preheader.
    let targets: BTreeSet<usize> = function
        .instructions
        .iter()
        .filter_map(|instruction| instruction.target)
        .collect();
    let targets: Vec<String> = targets.into_iter().map(block).collect();
    *text += &format!(
        "  bb.{}:\n    successors: {}\n    S_SETPC_B64 $sgpr0_sgpr1\n",
        starts.len(),
        targets.join(", ")
    );
    Ok(())
}

/// Before a call, this makes LLVM demand that nothing be in flight.
fn reader_of_all_registers(target: Target) -> String {
    let files = [
        ("sgpr", target.addressable_sgprs()),
        ("vgpr", target.addressable_vgprs()),
        ("agpr", target.addressable_agprs()),
    ];
    let registers = files
        .into_iter()
        .flat_map(|(file, count)| (0..count).map(move |number| format!("${file}{number}")));
    format!(
        "    S_NOP 0, implicit {}\n",
        registers.collect::<Vec<_>>().join(", implicit ")
    )
}

struct Line {
    name: &'static str,
    definitions: Vec<String>,
    uses: Vec<String>,
}

impl Line {
    fn of(instruction: &Instruction, target: Target) -> Option<Line> {
        // The verifier wants to know the array that an indexed move reaches, which the encoding
        // does not tell.
        let is_indexed = matches!(
            instruction.mnemonic(),
            "v_movrels_b32_e32" | "v_movreld_b32_e32"
        );
        let opcode = opcodes::for_encoding(if is_indexed {
            "V_MOV_B32_e32"
        } else {
            &instruction.opcode
        })?;
        let (mut name, mut operands) = (opcode.name.as_str(), instruction.operands.clone());
        for (position, &slot) in opcode.operands.iter().enumerate() {
            // Nothing encodes a tied operand. The disassembler may omit it, and in VOPD fills in
            // the wrong register.
            if let Slot::Tied(to) = slot {
                let is_there = matches!(operands.get(position), Some(Operand::Register(_)));
                operands.resize(operands.len().max(position), Operand::Immediate(0));
                operands.splice(
                    position..position + usize::from(is_there),
                    [operands[to].clone()],
                );
            }
        }
        // The operands that have no bits come last. A register among them is the old value of the
        // destination.
        for &slot in opcode.operands.iter().skip(operands.len()) {
            operands.push(if slot == Slot::Register {
                operands[0].clone()
            } else {
                Operand::Immediate(0)
            });
        }
        operands.truncate(opcode.operands.len());
        // The disassembler gives these 16 bits without their sign.
        let is_signed = name.starts_with("S_SETREG")
            || name.contains("K_") && name.starts_with("S_") && name.ends_with("_I32");
        if let Some(Operand::Immediate(value)) = operands.last_mut().filter(|_| is_signed) {
            *value = i64::from(*value as i16);
        }
        excuse(opcode, &mut operands);
        match name {
            "S_SETPC_B64" if instruction.target.is_none() => name = "S_SETPC_B64_return",
            "S_SWAPPC_B64" => {
                name = "SI_CALL";
                operands.push(Operand::Immediate(0));
            }
            _ => {}
        }
        let mut uses: Vec<String> = operands
            .iter()
            .map(|operand| spell(operand, name, target))
            .collect();
        let definitions = uses.drain(..opcode.definitions).collect();
        uses.extend(opcode.implicit.iter().cloned());
        Some(Line {
            name,
            definitions,
            uses,
        })
    }
}

/// Hides from LLVM 22 the things that it is wrong to object to.
fn excuse(opcode: &Opcode, operands: &mut [Operand]) {
    // It mistakes `op_sel_hi` of packed math's first source for the `op_sel` of a destination,
    // which has the same bit, and so sees a partial write. Later versions do not.
    const OP_SEL_HI: i64 = 8;
    let is_packed = ["V_PK_", "V_FMA_MIX_F32", "V_DOT"]
        .iter()
        .any(|start| opcode.name.starts_with(start));
    if let (true, Some(Slot::Immediate), Some(Operand::Immediate(modifiers))) =
        (is_packed, opcode.operands.get(1), operands.get_mut(1))
    {
        *modifiers &= !OP_SEL_HI;
    }
    // On gfx12 it takes every trap temporary for s0, and so sees hazards on that. M0 has none.
    for operand in operands.iter_mut() {
        if matches!(operand, Operand::Register(name) if name.starts_with("TTMP")) {
            *operand = Operand::Register("M0".to_owned());
        }
    }
    // From gfx9 SDWA takes inline constants, as LLVM's assembler knows, but its verifier refuses
    // them. A VGPR stands in, since like them it stays off the constant bus.
    if opcode.name.ends_with("_sdwa") {
        let is_vgpr = |operand: &&Operand| matches!(operand, Operand::Register(name) if name.starts_with("VGPR"));
        let read = operands[opcode.definitions..].iter().find(is_vgpr).cloned();
        let stand_in = read.unwrap_or_else(|| Operand::Register("VGPR255".to_owned()));
        for (operand, &slot) in operands.iter_mut().zip(&opcode.operands) {
            if slot == Slot::Register && matches!(operand, Operand::Immediate(_)) {
                *operand = stand_in.clone();
            }
        }
    }
}

fn spell(operand: &Operand, opcode: &str, target: Target) -> String {
    let name = match operand {
        Operand::Immediate(value) => return value.to_string(),
        Operand::Register(name) => name,
    };
    // A register whose number differs between generations has a name for each, which ends in lower
    // case.
    let parts = name
        .split('_')
        .filter(|part| !part.starts_with(char::is_lowercase));
    let name = parts.collect::<Vec<_>>().join("_").to_lowercase();
    let is_wide = if opcode.starts_with("V_") {
        target.is_wave64()
    } else {
        opcode.ends_with("64")
    };
    format!(
        "${name}{}",
        if name == "sgpr_null" && is_wide {
            "64"
        } else {
            ""
        }
    )
}
