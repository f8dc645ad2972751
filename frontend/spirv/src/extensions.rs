//! The extensions that a module declares, and the instructions that are newer than the `spirv`
//! crate.

use rgcn_frontend::fault::{Fault, Result, fault, shown};
use rgcn_frontend::syntax::{Intrinsic, Ref, TypeId};
use spirv::Op;

use crate::Parser;
use crate::words::{HEADER_WORDS, Instruction, UNLISTED, string};

/// `OpFDot2MixAcc32VALVE` and `OpFDot2MixAcc16VALVE`.
const MIXED_DOTS: [u32; 2] = [6916, 6917];
const BITCAST_EXTRACT: u32 = 4195;

/// The extensions that are not to blame for an instruction that rgcn lacks.
const KNOWN: [&str; 24] = [
    "SPV_EXT_descriptor_indexing",
    "SPV_EXT_float8",
    "SPV_EXT_ocp_microscaling_types",
    "SPV_EXT_shader_atomic_float_add",
    "SPV_EXT_shader_atomic_float_min_max",
    "SPV_EXT_shader_atomic_float16_add",
    "SPV_KHR_16bit_storage",
    "SPV_KHR_8bit_storage",
    "SPV_KHR_bfloat16",
    "SPV_KHR_cooperative_matrix",
    "SPV_KHR_expect_assume",
    "SPV_KHR_float_controls",
    "SPV_KHR_float_controls2",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_linkonce_odr",
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_non_semantic_info",
    "SPV_KHR_physical_storage_buffer",
    "SPV_KHR_shader_clock",
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_KHR_variable_pointers",
    "SPV_KHR_vulkan_memory_model",
    "SPV_KHR_workgroup_memory_explicit_layout",
    "SPV_VALVE_mixed_float_dot_product",
];

/// One of these is in the name of each instruction for device-side enqueue.
const ENQUEUEING: [&str; 5] = ["Enqueue", "DefaultQueue", "NDRange", "GetKernel", "Event"];

impl Parser<'_> {
    /// The opcode of the current instruction.
    fn opcode(&self) -> u32 {
        self.words[self.current.start] & 0xffff
    }

    pub(crate) fn unlisted_operation(&mut self, result: TypeId) -> Result<Option<Ref>> {
        match self.opcode() {
            _ if self.current.op != UNLISTED => return Ok(None),
            BITCAST_EXTRACT => self.bitcast_extract(result),
            opcode if MIXED_DOTS.contains(&opcode) => {
                let operands = self.arguments::<3>()?;
                self.built_in(Intrinsic::FloatDot, result, &operands)
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// The error for an instruction that rgcn lacks.
    #[cold]
    pub(crate) fn unsupported(&self) -> Fault {
        let read = |start| Instruction::read(self.words, start).ok();
        let extensions: Vec<_> = std::iter::successors(read(HEADER_WORDS), |inst| read(inst.end()))
            .take_while(|inst| inst.op != Op::MemoryModel)
            .filter(|inst| inst.op == Op::Extension)
            .map(|inst| string(inst.operands))
            .filter(|name| !KNOWN.iter().any(|known| known.as_bytes() == name))
            .map(|name| format!("`{}`", shown(&name)))
            .collect();
        let (at, inst) = (self.at(), self.current);
        let problem = match inst.op {
            UNLISTED => format!("has the unknown opcode {}", self.opcode()),
            op if ENQUEUEING
                .iter()
                .any(|word| format!("{op:?}").contains(word)) =>
            {
                return self.needs("device-side enqueue");
            }
            _ => "is not supported".to_owned(),
        };
        match &extensions[..] {
            [] => fault!(at, "{inst} {problem}"),
            _ => fault!(
                at,
                "{inst} {problem}; the module declares {}",
                extensions.join(" and ")
            ),
        }
    }
}
