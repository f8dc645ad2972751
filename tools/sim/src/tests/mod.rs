//! Small kernels, written as instructions, that each show one behaviour or one kind of report.

mod cycles;
mod execution;
mod instructions;
mod lds_loads;
mod loading;
mod races;
mod reports;
mod threads;

use object::write::{Object, Relocation, StandardSection, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, RelocationFlags, SymbolFlags, SymbolKind,
    SymbolScope, elf,
};
use rgcn_gpus::{Feature, Target};
use rgcn_isa::Opcode::*;
use rgcn_isa::{Inst, Modifiers, Opcode, Operand, Reg, Waitcnt};

use crate::{Device, Error, Fault, Launch, Report};

pub(crate) fn target(name: &str) -> Target {
    Target::parse(name).unwrap()
}

fn s(index: u8) -> Reg {
    Reg::sgpr(index, 1)
}

fn v(index: u8) -> Reg {
    Reg::vgpr(index, 1)
}

fn imm(bits: u32) -> Operand {
    Operand::imm(bits)
}

/// The kernel's one buffer, and the id of its work-group.
const BUFFER: Reg = Reg::sgpr(2, 2);
const GROUP: Reg = Reg::sgpr(15, 1);

/// A kernel `k` with 16 VGPRs and 256 bytes of LDS. It starts with its buffer in [`BUFFER`], the
/// work-item's id in v0 and four times that in v1.
#[derive(Clone)]
struct Kernel {
    target: Target,
    code: Vec<Inst>,
    descriptor: [u32; 16],
}

impl Kernel {
    fn new(name: &str) -> Kernel {
        let target = target(name);
        let mut descriptor = [0; 16];
        descriptor[..3].copy_from_slice(&[256, 0, 8]);
        let (vgprs, sgprs) = if target.has(Feature::Wave32) {
            (1, 0)
        } else {
            (3, 3)
        };
        let (keep_denormals, ieee) = (0xf0 << 12, 5 << 21);
        descriptor[12] = vgprs | sgprs << 6 | keep_denormals | ieee;
        descriptor[13] = 15 << 1 | 1 << 7;
        descriptor[14] = 1 << 3 | u32::from(!target.is_wave64()) << 10;
        Kernel {
            target,
            code: Vec::new(),
            descriptor,
        }
        .op(SLoadB64, &[BUFFER], &[Reg::sgpr(0, 2).into()])
        .op(VLshlrevB32, &[v(1)], &[imm(2), v(0).into()])
        .wait_for_all()
    }

    fn inst(mut self, inst: Inst) -> Kernel {
        self.code.push(inst);
        self
    }

    fn op(self, opcode: Opcode, defs: &[Reg], srcs: &[Operand]) -> Kernel {
        self.inst(Inst::new(opcode, defs, srcs))
    }

    /// Adds instructions that have semicolons between them.
    fn asm(self, code: &str) -> Kernel {
        let statements = code.split(';').filter(|text| !text.trim().is_empty());
        statements.fold(self, |kernel, text| {
            let parsed = rgcn_isa::parse::parse(text, kernel.target);
            kernel.inst(
                parsed
                    .unwrap_or_else(|error| panic!("{text}: {error}"))
                    .inst,
            )
        })
    }

    /// With 4 KiB of LDS, and at least 64 VGPRs.
    fn roomy(mut self) -> Kernel {
        self.descriptor[0] = 4096;
        if self.target.has(Feature::UnifiedVgprFile) {
            self.descriptor[11] = 31;
        }
        self.descriptor[12] |= 15;
        self
    }

    fn sopp(self, opcode: Opcode, simm16: i16) -> Kernel {
        self.inst(Inst::sopp(opcode, simm16 as u16))
    }

    /// Changes the modifiers of the last instruction.
    fn with(mut self, change: impl FnOnce(Modifiers) -> Modifiers) -> Kernel {
        let last = self.code.last_mut().unwrap();
        last.mods = change(last.mods);
        self
    }

    fn mov(self, to: Reg, from: impl Into<Operand>) -> Kernel {
        self.inst(Inst::unary(
            if to.is_vector() { VMovB32 } else { SMovB32 },
            to,
            from,
        ))
    }

    fn wait(self, counts: Waitcnt) -> Kernel {
        let simm16 = counts.pack(self.target);
        self.inst(Inst::sopp(SWaitcnt, simm16))
    }

    fn wait_for_all(self) -> Kernel {
        self.wait(Waitcnt {
            vm: 0,
            lgkm: 0,
            ..Waitcnt::NONE
        })
    }

    /// Loads the work-item's own dword of the buffer.
    fn load(self, to: Reg) -> Kernel {
        self.op(GlobalLoadB32, &[to], &[v(1).into(), BUFFER.into()])
    }

    fn store(self, from: Reg) -> Kernel {
        self.op(
            GlobalStoreB32,
            &[],
            &[v(1).into(), BUFFER.into(), from.into()],
        )
    }

    fn encoded(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for inst in &self.code {
            rgcn_isa::encode(inst, self.target, &mut bytes)
                .unwrap_or_else(|error| panic!("{inst:?}: {error}"));
        }
        bytes
    }

    /// A loop around `body`, which goes round again if `branch` is taken.
    fn repeat(self, branch: Opcode, body: impl FnOnce(Kernel) -> Kernel) -> Kernel {
        let start = self.encoded().len() as i16;
        let kernel = body(self);
        let end = kernel.encoded().len() as i16;
        kernel.sopp(branch, (start - end) / 4 - 1)
    }

    /// A relocatable object without metadata.
    fn object(&self) -> Vec<u8> {
        const R_AMDGPU_REL64: u32 = 5;
        let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
        object.flags = FileFlags::Elf {
            os_abi: 64,
            abi_version: 3,
            e_flags: self.target.elf_flags(),
        };
        let mut define = |name: &str, kind, section, bytes: &[u8]| {
            let section = object.section_id(section);
            let value = object.append_section_data(section, bytes, 256);
            let (name, size, scope) = (name.into(), bytes.len() as u64, SymbolScope::Dynamic);
            let place = SymbolSection::Section(section);
            let symbol = Symbol {
                name,
                value,
                size,
                kind,
                scope,
                weak: false,
                section: place,
                flags: SymbolFlags::None,
            };
            (section, object.add_symbol(symbol))
        };
        let code = self.clone().sopp(SEndpgm, 0).encoded();
        let (_, symbol) = define("k", SymbolKind::Text, StandardSection::Text, &code);
        let descriptor = self.descriptor.map(u32::to_le_bytes);
        let (rodata, _) = define(
            "k.kd",
            SymbolKind::Data,
            StandardSection::ReadOnlyData,
            descriptor.as_flattened(),
        );
        let flags = RelocationFlags::Elf {
            r_type: R_AMDGPU_REL64,
        };
        object
            .add_relocation(
                rodata,
                Relocation {
                    offset: 16,
                    symbol,
                    addend: 16,
                    flags,
                },
            )
            .unwrap();
        let mut bytes = object.write().unwrap();
        // The writer does not know this machine.
        bytes[18..20].copy_from_slice(&elf::EM_AMDGPU.to_le_bytes());
        bytes
    }

    /// Runs one work-item for each dword of the buffer, in one work-group unless `adjust` changes
    /// that.
    fn run_with(
        &self,
        contents: &[u32],
        adjust: impl FnOnce(&mut Launch),
    ) -> Result<Vec<u32>, Error> {
        self.launch(contents, adjust).map(|(results, _)| results)
    }

    /// The same, with the warnings.
    fn launch(
        &self,
        contents: &[u32],
        adjust: impl FnOnce(&mut Launch),
    ) -> Result<(Vec<u32>, Vec<Report>), Error> {
        let mut device = Device::load(&self.object())?;
        let buffer = device.alloc(&Vec::from_iter(
            contents.iter().flat_map(|dword| dword.to_le_bytes()),
        ));
        let size = [contents.len() as u32, 1, 1];
        let mut launch = Launch::new("k", size, size).arg(buffer);
        launch.step_limit = 1_000_000;
        adjust(&mut launch);
        let warnings = device.launch(&launch)?.warnings;
        Ok((
            device
                .read(buffer)
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| u32::from_le_bytes(bytes))
                .collect(),
            warnings,
        ))
    }

    #[track_caller]
    fn run(&self, contents: &[u32]) -> Vec<u32> {
        self.run_with(contents, |_| {})
            .unwrap_or_else(|error| panic!("{error}"))
    }

    /// The report from a launch of four work-items.
    #[track_caller]
    fn report(&self) -> Report {
        match self.run_with(&[10, 20, 30, 40], |_| {}) {
            Err(Error::Report(report)) => *report,
            other => panic!("no report: {other:?}"),
        }
    }

    #[track_caller]
    fn fault(&self) -> Fault {
        self.report().fault
    }
}
