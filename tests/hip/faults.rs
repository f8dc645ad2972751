//! The faults of rocjitsu that rgcn's code meets.
//!
//! Each has a probe of a few instructions, which LLVM compiles and whose result follows from AMD's
//! manuals. A fault excuses a failure only if its probe fails on the copy at hand, and the failing
//! code has what it gets wrong.

use rgcn_gpus::{Generation, Target};
use rgcn_isa::{Format, Inst, Opcode, Operand, OperandType, Reg, RegFile};
use rgcn_sim::CodeObject;
use rgcn_tests::element::Element;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{forms, hip, llvm};
use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

struct Fault {
    name: &'static str,
    /// Computes `%result`, which is 7 in some work-item of a group of 2 by 2, or stores that 7 to
    /// `%out` itself.
    probe: &'static str,
    is_met_by: fn(&CodeObject) -> bool,
}

fn has(object: &CodeObject, is_wanted: impl Fn(&Inst) -> bool) -> bool {
    forms::instructions(object).iter().any(is_wanted)
}

/// The runtime copies code to the GPU with a kernel of its own that meets this, so nothing runs.
const NO_SCALAR_BASE: Fault = Fault {
    name: "`off` is taken for a scalar base",
    probe: r#"%in_vgprs = call ptr addrspace(1) asm "", "=v,0"(ptr addrspace(1) %out)
        %second = getelementptr i32, ptr addrspace(1) %in_vgprs, i32 1
        %result = load i32, ptr addrspace(1) %second"#,
    is_met_by: |object| object.target.generation() == Generation::Gfx10,
};

/// If this failed, so would every probe.
const CONTROL: Fault = Fault {
    name: "nothing runs",
    probe: r#"%result = call i32 asm "v_mov_b32 $0, 7", "=v"()"#,
    is_met_by: |_| true,
};

const FAULTS: [Fault; 10] = [
    Fault {
        name: "work-item ids are not packed into v0",
        probe: "%y = call i32 @llvm.amdgcn.workitem.id.y()\n%result = mul i32 %y, 7",
        is_met_by: |object| {
            object
                .kernels
                .iter()
                .any(|kernel| kernel.descriptor.work_item_ids() > 1)
        },
    },
    Fault {
        name: "`null` cannot be written",
        probe: r#"%result = call i32 asm "v_add_co_u32 $0, null, 3, 4", "=v"()"#,
        is_met_by: |object| {
            has(object, |inst| {
                inst.def_regs().any(|reg| reg.overlaps(Reg::NULL))
            })
        },
    },
    Fault {
        name: "a 16-bit result for v128 or above goes to another register",
        probe: r#"%result = call i32 asm "v_mov_b32 v200, 0\0Av_cvt_u16_f16_e64 v200.l, 0x4700", "={v200},~{v72}"()"#,
        is_met_by: |object| {
            has(object, |inst| {
                let is_high =
                    inst.defs[0].is_some_and(|reg| reg.file == RegFile::Vgpr && reg.end() > 128);
                is_high
                    && inst
                        .opcode
                        .defs()
                        .first()
                        .is_some_and(|def| def.ty == OperandType::F16)
            })
        },
    },
    Fault {
        name: "`v_lshlrev_b64` ends the wave",
        probe: r#"%wide = call i64 asm "v_lshlrev_b64 $0, 0, 7", "=v"()
            %result = trunc i64 %wide to i32"#,
        is_met_by: |object| has(object, |inst| inst.opcode == Opcode::VLshlrevB64),
    },
    Fault {
        name: "`buffer_invl2` is not implemented",
        probe: r#"%result = call i32 asm "buffer_invl2\0Av_mov_b32 $0, 7", "=v"()"#,
        is_met_by: |object| has(object, |inst| inst.opcode == Opcode::BufferInvl2),
    },
    Fault {
        name: "an atomic takes another lane's data",
        probe: "%lane = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
            %expected = xor i32 %lane, 3
            %pair = cmpxchg ptr addrspace(1) %out, i32 %expected, i32 7 monotonic monotonic
            %result = add i32 0, 0",
        is_met_by: |object| {
            has(object, |inst| {
                inst.opcode.is_vmem() && inst.opcode.name().contains("_atomic_")
            })
        },
    },
    Fault {
        name: "packed f32 reads only the first of two SGPRs",
        probe: r#"%pair = call <2 x float> asm "v_pk_add_f32 $0, $1, 0", "=v,s"(<2 x float> <float 1.0, float 7.0>)
            %high = extractelement <2 x float> %pair, i32 1
            %result = fptoui float %high to i32"#,
        is_met_by: |object| {
            has(object, |inst| {
                inst.opcode.format() == Format::Vop3p
                    && inst
                        .src_regs()
                        .any(|reg| reg.file == RegFile::Sgpr && reg.count == 2)
            })
        },
    },
    Fault {
        name: "an infinity saturates on conversion to fp8",
        probe: r#"%bits = call i32 asm "v_cvt_pk_fp8_f32 $0, $1, $1", "=v,v"(float 0x7FF0000000000000)
            %low = and i32 %bits, 127
            %is_nan = icmp eq i32 %low, 127
            %result = select i1 %is_nan, i32 7, i32 0"#,
        is_met_by: |object| {
            object.target.name() == "gfx950"
                && has(object, |inst| inst.opcode == Opcode::VCvtPkFp8F32)
        },
    },
    Fault {
        name: "SDWA does not negate an f16",
        probe: r#"%sum = call half asm "v_add_f16_sdwa $0, -$1, $2 dst_sel:DWORD src0_sel:DWORD src1_sel:WORD_0", "=v,v,v"(half 1.0, half 8.0)
            %result = fptoui half %sum to i32"#,
        is_met_by: |object| {
            has(object, |inst| {
                inst.mods.sdwa().is_some() && inst.mods.neg != 0
            })
        },
    },
    Fault {
        name: "the literal of an f64 becomes its low half",
        probe: r#"%result = call i32 asm "v_cvt_i32_f64_e32 $0, 0x401c0000", "=v"()"#,
        is_met_by: |object| {
            let is_literal = |inst: &Inst, (position, source): (usize, &Operand)| {
                let is_inline = |bits| inst.opcode.is_inline(position, bits, object.target);
                source.constant().is_some_and(|bits| {
                    inst.src_type(position) == OperandType::F64 && !is_inline(bits)
                })
            };
            has(object, |inst| {
                inst.srcs
                    .iter()
                    .enumerate()
                    .any(|source| is_literal(inst, source))
            })
        },
    },
];

impl Fault {
    fn is_present(&self, target: Target) -> bool {
        static KNOWN: LazyLock<Mutex<HashMap<(&str, &str), bool>>> = LazyLock::new(Mutex::default);
        *KNOWN
            .lock()
            .unwrap()
            .entry((self.name, target.name()))
            .or_insert_with(|| fails(self.probe, target))
    }
}

fn fails(probe: &str, target: Target) -> bool {
    // With hidden arguments, HIP would first run a kernel of its own to make a heap, which traps on
    // the emulator.
    let ir = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out) \"amdgpu-no-implicitarg-ptr\" {{
          {probe}
          %is_right = icmp eq i32 %result, 7
          br i1 %is_right, label %report, label %end
        report:
          store i32 7, ptr addrspace(1) %out
          br label %end
        end:
          ret void
        }}"
    );
    let halves = if target.generation() >= Generation::Gfx11 {
        "-mattr=+real-true16"
    } else {
        "-O2"
    };
    // LLVM refuses an instruction that the processor lacks.
    let Ok(object) = llvm::llc(ir.as_bytes(), target, &["-filetype=obj", halves]) else {
        return false;
    };
    let code_object = llvm::link(&object).unwrap();
    let trial = Trial::new("k", [1; 3], [2, 2, 1]).numbers(Element::I32, [0.0, 7.0]);
    let expected = vec![Element::I32.pack([7, 7])];
    assert_eq!(
        trial.run(&mut trial::load(&code_object).unwrap()).as_ref(),
        Ok(&expected),
        "{probe}"
    );
    !hip::run(&code_object, &trial).is_ok_and(|outcome| outcome.launched == expected)
}

/// Passes on the result of checking this code, unless it is a failure that a fault explains. That
/// fault is printed and returned.
pub fn excuse(
    name: &str,
    code_object: &[u8],
    result: Result<(), String>,
) -> Result<Option<&'static str>, String> {
    let Err(why) = result else { return Ok(None) };
    let object = CodeObject::parse(code_object).unwrap();
    let explains = |fault: &&Fault| (fault.is_met_by)(&object) && fault.is_present(object.target);
    let found = Some(&NO_SCALAR_BASE).filter(explains).or_else(|| {
        assert!(!explains(&&CONTROL), "LLVM's simplest kernel fails too");
        FAULTS.iter().find(explains)
    });
    println!(
        "{name}: {why} ({})",
        found.map_or("no known fault of the emulator", |fault| fault.name)
    );
    found.map(|fault| Some(fault.name)).ok_or(why)
}
