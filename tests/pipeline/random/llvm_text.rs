//! Prints a random module as LLVM IR with the same meaning, so that LLVM can judge the interpreter
//! and the LLVM reader gets the same variety of input as the stages behind it.

use rgcn_ir::{
    AtomicOp, Block, Cfg, Denormals, Dpp, Element, Flags, Function, Inlining, Inst, Matrix,
    MatrixArgument, Module, Op, Order, Origin, ParameterKind, Scope, Space, Terminator, Type,
    Value,
};
use std::collections::BTreeSet;

/// The operations that no one instruction of LLVM's spells, and that the generator leaves out for it.
pub const UNSPELLED: [Op; 9] = [
    Op::UMulHi,
    Op::SMulHi,
    Op::FmaDenormal,
    Op::FMadFlush,
    Op::Dot2I16,
    Op::Dot4I8,
    Op::Dot8I4,
    Op::BufferDescriptor,
    Op::BufferOffset,
];

pub fn print(module: &Module) -> String {
    let mut lines = vec!["target triple = \"amdgcn-amd-amdhsa\"".to_owned()];
    for global in module
        .globals
        .values()
        .filter(|global| global.origin == Origin::Data)
    {
        let (name, space, size, align) = (
            &global.name,
            number(global.space),
            global.size,
            global.align,
        );
        let bytes = |range: std::ops::Range<u64>| {
            let escaped: String = range
                .clone()
                .map(|at| format!("\\{:02X}", global.bytes.get(at as usize).unwrap_or(&0)))
                .collect();
            (
                format!("[{} x i8]", range.end - range.start),
                format!("c\"{escaped}\""),
            )
        };
        let kind = if global.is_immutable {
            "constant"
        } else {
            "externally_initialized global"
        };
        lines.push(match (global.space, global.pointers.first()) {
            (Space::Local, _) if global.is_dynamic => format!("@{name} = external addrspace(3) global [0 x i8], align {align}"),
            (Space::Local, _) => format!("@{name} = internal addrspace(3) global [{size} x i8] poison, align {align}"),
            (_, Some(pointer)) => {
                let ((array, before), to) = (bytes(0..pointer.offset), &module.globals[pointer.to]);
                let ty = ty(Type::ptr(to.space));
                format!("@{name} = protected addrspace({space}) {kind} <{{ {array}, {ty} }}> <{{ {array} {before}, {ty} @{} }}>, align {align}", to.name)
            }
            (_, None) => {
                let (array, contents) = bytes(0..size);
                format!("@{name} = protected addrspace({space}) {kind} {array} {contents}, align {align}")
            }
        });
    }
    let mut declarations = BTreeSet::new();
    let flushes = module
        .kernels()
        .any(|(_, f)| f.kernel.as_ref().unwrap().f32_denormals == Denormals::Flush);
    for function in module
        .functions
        .values()
        .filter(|function| !function.is_indirect())
    {
        Printer {
            module,
            function,
            lines: &mut lines,
            declarations: &mut declarations,
        }
        .function(flushes);
    }
    lines.extend(declarations);
    lines.join("\n") + "\n!0 = !{}\n!1 = !{i32 1}\n"
}

fn number(space: Space) -> u32 {
    [0, 1, 4, 3, 5, 7][space as usize]
}

fn ty(ty: Type) -> String {
    let lane = match ty.element() {
        Element::F16 => "half".to_owned(),
        Element::BF16 => "bfloat".to_owned(),
        Element::F32 => "float".to_owned(),
        Element::F64 => "double".to_owned(),
        Element::Ptr(space) => format!("ptr addrspace({})", number(space)),
        _ => ty.lane_type().to_string(),
    };
    if ty.is_vector() {
        format!("<{} x {lane}>", ty.lanes())
    } else {
        lane
    }
}

/// A type's part in the name of an intrinsic.
fn suffix(ty: Type) -> String {
    match ty.space() {
        Some(space) => format!("p{}", number(space)),
        None if ty.is_vector() => format!("v{}{}", ty.lanes(), ty.lane_type()),
        None => ty.to_string(),
    }
}

fn results(function: &Function) -> String {
    match &function.results[..] {
        [] => "void".to_owned(),
        types => format!(
            "{{ {} }}",
            types
                .iter()
                .map(|&each| ty(each))
                .collect::<Vec<_>>()
                .join(", ")
        ),
    }
}

/// The intrinsic that takes an operation's operands as they are. A final dot asks for the result's
/// type.
fn intrinsic(op: Op) -> Option<String> {
    use Op::*;
    let name = match op {
        FunnelShl | FunnelShr | SMin | SMax | UMin | UMax | UAddSat | SAddSat | USubSat
        | SSubSat | Ctpop | BitReverse | Fma | FAbs | CopySign | Canonicalize | Floor | Ceil
        | RoundEven | Round | Sqrt => {
            return Some(op.name().replace('_', ".") + ".");
        }
        CubeId | CubeMa | CubeSc | CubeTc => {
            return Some(format!("amdgcn.{}", op.name().replace('_', "")));
        }
        FMulLegacy | AlignByte | BytePermute | Lerp | SadU8 | SadHiU8 | SadU16 | MsadU8
        | PackRtzF16 | PackI16 | PackU16 | MaskCountLo | MaskCountHi | IsPrivate | DispatchPtr => {
            return Some(format!("amdgcn.{}", op.name().replace('_', ".")));
        }
        Fract | FrexpMant | FMed3 | UBitField | SBitField | Ballot | Permlane64 => {
            return Some(format!("amdgcn.{}.", op.name().replace('_', ".")));
        }
        Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Sin | Cos | Pow => {
            return Some(format!("{}.", op.name()));
        }
        Rcp | Rsq | DivFixup | DivFmas | TrigPreop | SetInactive => {
            let name = op.name().replace('_', ".");
            return Some(format!("amdgcn.{name}."));
        }
        HwSqrt => "amdgcn.sqrt.",
        HwExp2 => "amdgcn.exp2.",
        HwLog2 => "amdgcn.log.",
        HwSin => "amdgcn.sin.",
        HwCos => "amdgcn.cos.",
        WholeWave => "amdgcn.strict.wwm.",
        WaveBarrier => "amdgcn.wave.barrier",
        WaveSize => "amdgcn.wavefrontsize",
        WaveId => "amdgcn.wave.id",
        Trap => "trap",
        FMin => "minimumnum.",
        FMax => "maximumnum.",
        FMinimum => "minimum.",
        FMaximum => "maximum.",
        FTrunc => "trunc.",
        IsLocal => "amdgcn.is.shared",
        HiddenArgPtr => "amdgcn.implicitarg.ptr",
        Barrier => "amdgcn.s.barrier",
        ReadFirstLane => "amdgcn.readfirstlane.",
        ReadLane => "amdgcn.readlane.",
        WriteLane => "amdgcn.writelane.",
        Permute => "amdgcn.ds.permute",
        BackPermute => "amdgcn.ds.bpermute",
        UMul24 => "amdgcn.mul.u24.",
        SMul24 => "amdgcn.mul.i24.",
        UMulHi24 => "amdgcn.mulhi.u24",
        SMulHi24 => "amdgcn.mulhi.i24",
        LeadingSignBits => "amdgcn.sffbh.",
        _ => return None,
    };
    Some(name.to_owned())
}

struct Printer<'a> {
    module: &'a Module,
    function: &'a Function,
    lines: &'a mut Vec<String>,
    declarations: &'a mut BTreeSet<String>,
}

impl Printer<'_> {
    fn name(&self, value: Value) -> String {
        let inst = &self.function[value];
        match (inst.op, inst.constant_bits()) {
            (_, Some(bits)) if inst.ty.is_int() => inst.ty.sign_extend(bits).to_string(),
            (_, Some(bits)) => {
                let cast = if inst.ty.is_ptr() {
                    "inttoptr"
                } else {
                    "bitcast"
                };
                format!("{cast} ({} {bits} to {})", inst.ty.as_int(), ty(inst.ty))
            }
            (Op::Undef, _) => "poison".to_owned(),
            (Op::GlobalAddr, _) if self.module.globals[inst.global()].origin != Origin::Data => {
                format!(
                    "addrspacecast (ptr @{} to ptr addrspace(1))",
                    self.module.globals[inst.global()].name
                )
            }
            (Op::GlobalAddr, _) => format!("@{}", self.module.globals[inst.global()].name),
            (Op::StackAddr, _) => format!("%slot{}", inst.imm()),
            _ => format!("%{value}"),
        }
    }

    fn typed(&self, value: Value) -> String {
        format!("{} {}", ty(self.function.ty(value)), self.name(value))
    }

    /// Adds an instruction, and gives its result's name.
    fn step(&mut self, text: String) -> String {
        let name = format!("%t{}", self.lines.len());
        self.lines.push(format!("  {name} = {text}"));
        name
    }

    /// A call of an intrinsic, whose arguments are a type and one more word each.
    fn call(&mut self, result: &str, name: &str, args: &[String]) -> String {
        let type_of = |arg: &String| {
            let end = [" bitcast (", " inttoptr ("]
                .iter()
                .find_map(|cast| arg.find(cast))
                .or(arg.rfind(' '));
            arg[..end.unwrap()].to_owned()
        };
        let types: Vec<_> = args.iter().map(type_of).collect();
        self.declarations.insert(format!(
            "declare {result} @llvm.{name}({})",
            types.join(", ")
        ));
        format!("call {result} @llvm.{name}({})", args.join(", "))
    }

    fn function(&mut self, flushes: bool) {
        let function = self.function;
        let params: Vec<_> = (0..function.params(Block::ENTRY).len())
            .map(|index| self.parameter(index))
            .collect();
        let mut attributes = "convergent nounwind".to_owned();
        if flushes {
            attributes += r#" "denormal-fp-math-f32"="preserve-sign,preserve-sign""#;
        }
        let kind = match &function.kernel {
            Some(kernel) => {
                let required = kernel
                    .required_work_group_size
                    .map(|size| size.iter().product());
                let most = required.or(kernel.max_work_group_size).unwrap_or(1024);
                attributes += &format!(r#" "amdgpu-flat-work-group-size"="1,{most}""#);
                "amdgpu_kernel"
            }
            None => "internal",
        };
        let inlines = match function.callable.as_ref().map(|callable| callable.inlining) {
            Some(Inlining::Always) => "alwaysinline ",
            Some(Inlining::Never) => "noinline ",
            _ => "",
        };
        self.lines.push(format!(
            "\ndefine {kind} {} @{}({}) {inlines}{attributes} {{",
            results(function),
            function.name,
            params.join(", ")
        ));
        let cfg = Cfg::new(function);
        for &block in cfg.order() {
            self.lines.push(format!("{block}:"));
            if block == Block::ENTRY {
                for (id, slot) in &function.slots {
                    self.lines.push(format!(
                        "  %{id} = alloca [{} x i8], align {}, addrspace(5)",
                        slot.size, slot.align
                    ));
                }
            } else {
                self.phis(&cfg, block);
            }
            for &value in function.insts(block) {
                let (text, inst) = (self.inst(value), &function[value]);
                let has_result = inst.ty != Type::VOID || inst.op == Op::Call;
                self.lines.push(if has_result {
                    format!("  %{value} = {text}")
                } else {
                    format!("  {text}")
                });
            }
            self.terminator(block);
        }
        self.lines.push("}".to_owned());
    }

    fn parameter(&self, index: usize) -> String {
        let value = self.function.params(Block::ENTRY)[index];
        let attributes =
            self.function
                .kernel
                .as_ref()
                .map_or(String::new(), |kernel| match &kernel.parameters[index] {
                    each if each.kind == ParameterKind::ByReference => {
                        format!("byref([{} x i8]) align {} ", each.size, each.align)
                    }
                    _ if !self.function.ty(value).is_ptr() => String::new(),
                    each => {
                        let words = [("noalias ", each.no_alias), ("readonly ", each.read_only)];
                        let words: String = words
                            .iter()
                            .filter(|(_, holds)| *holds)
                            .map(|(word, _)| *word)
                            .collect();
                        format!("{words}align {} ", each.pointee_align.max(1))
                    }
                });
        format!("{} {attributes}%{value}", ty(self.function.ty(value)))
    }

    /// Both edges of a branch may lead to one block with other arguments, so the second gets a
    /// block then.
    fn is_doubled(&self, from: Block) -> bool {
        matches!(self.function.terminator(from).edges(), [first, second] if first.to == second.to)
    }

    fn phis(&mut self, cfg: &Cfg, block: Block) {
        for (index, &param) in self.function.params(block).iter().enumerate() {
            let incoming = cfg.predecessors(block).iter().map(|edge| {
                let detour = if edge.index == 1 && self.is_doubled(edge.from) {
                    ".second"
                } else {
                    ""
                };
                format!(
                    "[ {}, %{}{detour} ]",
                    self.name(self.function.args(edge.of(self.function))[index]),
                    edge.from
                )
            });
            let incoming = incoming.collect::<Vec<_>>().join(", ");
            self.lines.push(format!(
                "  %{param} = phi {} {incoming}",
                ty(self.function.ty(param))
            ));
        }
    }

    fn terminator(&mut self, block: Block) {
        let text = match self.function.terminator(block) {
            Terminator::Unreachable => "unreachable".to_owned(),
            Terminator::Jump(edge) => format!("br label %{}", edge.to),
            Terminator::Branch {
                cond,
                edges: [first, _],
            } if self.is_doubled(block) => {
                format!(
                    "br {}, label %{1}, label %{block}.second\n{block}.second:\n  br label %{1}",
                    self.typed(*cond),
                    first.to
                )
            }
            Terminator::Branch { cond, edges } => {
                format!(
                    "br {}, label %{}, label %{}",
                    self.typed(*cond),
                    edges[0].to,
                    edges[1].to
                )
            }
            Terminator::Return(values) if values.is_empty() => "ret void".to_owned(),
            Terminator::Return(values) => {
                let (whole, mut so_far) = (results(self.function), "poison".to_owned());
                for (index, &value) in values.as_slice(&self.function.lists).iter().enumerate() {
                    so_far = self.step(format!(
                        "insertvalue {whole} {so_far}, {}, {index}",
                        self.typed(value)
                    ));
                }
                format!("ret {whole} {so_far}")
            }
        };
        self.lines.push(format!("  {text}"));
    }

    fn inst(&mut self, value: Value) -> String {
        use Op::*;
        let (inst, operands) = (&self.function[value], self.function.operands(value));
        let args: Vec<_> = operands
            .iter()
            .map(|&operand| self.typed(operand))
            .collect();
        let second = operands
            .get(1)
            .map(|&operand| self.name(operand))
            .unwrap_or_default();
        let from = operands
            .first()
            .map_or(Type::VOID, |&first| self.function.ty(first));
        let (result, own) = (ty(inst.ty), suffix(inst.ty));
        let words: &[_] = match inst.op {
            PtrAdd => &[("inbounds ", Flags::NSW), ("nuw ", Flags::NUW)],
            _ if inst.ty.is_float() => &[("nnan ", Flags::NO_NANS)],
            _ => &[
                ("nsw ", Flags::NSW),
                ("nuw ", Flags::NUW),
                ("exact ", Flags::EXACT),
                ("disjoint ", Flags::DISJOINT),
            ],
        };
        let flags: String = words
            .iter()
            .filter(|(_, flag)| inst.flags.contains(*flag))
            .map(|(word, _)| *word)
            .collect();
        let with = |extra: &[String]| [&args, extra].concat();
        let bit = |holds: bool| format!("i1 {holds}");
        let word = |number: u32| format!("i32 {number}");
        let cast = |name: &str| format!("{name} {} to {result}", args[0]);
        match inst.op {
            Add | Sub | Mul | UDiv | SDiv | URem | SRem | And | Or | Xor | Shl | LShr | AShr
            | FAdd | FSub | FMul | FDiv | FRem => {
                format!("{} {flags}{}, {second}", inst.op.name(), args[0])
            }
            FNeg | Select => format!("{} {}", inst.op.name(), args.join(", ")),
            Freeze | Opaque => format!("freeze {}", args[0]),
            ICmp => format!("icmp {} {}, {second}", inst.int_cond().name(), args[0]),
            FCmp => format!("fcmp {} {}, {second}", inst.float_cond().name(), args[0]),
            Trunc | ZExt | SExt => cast(inst.op.name()),
            SToF => cast("sitofp"),
            UToF => cast("uitofp"),
            FToS | FToU => {
                let name = if inst.op == FToS { "fptosi" } else { "fptoui" };
                let saturates = inst.ty == Type::I32 && from.bits() > 16;
                if saturates {
                    self.call(&result, &format!("{name}.sat.i32.{from}"), &args)
                } else {
                    cast(name)
                }
            }
            FConvert if from.bits() == inst.ty.bits() => {
                format!(
                    "fptrunc float {} to {result}",
                    self.step(format!("fpext {} to float", args[0]))
                )
            }
            FConvert => cast(if from.bits() < inst.ty.bits() {
                "fpext"
            } else {
                "fptrunc"
            }),
            Bitcast => cast(if from.is_ptr() {
                "ptrtoint"
            } else if inst.ty.is_ptr() {
                "inttoptr"
            } else {
                "bitcast"
            }),
            SpaceCast => cast("addrspacecast"),
            PtrAdd => format!("getelementptr {flags}i8, {}", args.join(", ")),
            Abs | Ctlz | Cttz => self.call(
                &result,
                &format!("{}.{own}", inst.op.name()),
                &with(&[bit(!inst.flags.is_empty())]),
            ),
            ByteSwap if inst.ty.lane_bits() == 8 => cast("bitcast"),
            ByteSwap => self.call(&result, &format!("bswap.{own}"), &args),
            Ldexp => self.call(&result, &format!("ldexp.{own}.i32"), &args),
            FrexpExp if from == Type::F16 => {
                let call = self.call("i16", "amdgcn.frexp.exp.i16.f16", &args);
                format!("sext i16 {} to i32", self.step(call))
            }
            FrexpExp => self.call(&result, &format!("amdgcn.frexp.exp.i32.{from}"), &args),
            FClass => self.call(&result, &format!("is.fpclass.{from}"), &args),
            InverseBallot => self.call(&result, &format!("amdgcn.inverse.ballot.{from}"), &args),
            WorkItemId | WorkGroupId => {
                let (kind, axis) = (
                    if inst.op == WorkItemId {
                        "workitem"
                    } else {
                        "workgroup"
                    },
                    ["x", "y", "z"][inst.imm() as usize],
                );
                self.call(&result, &format!("amdgcn.{kind}.id.{axis}"), &[])
            }
            Op::Dpp => {
                let dpp = self::Dpp::from_bits(inst.imm());
                let controls = [
                    word(dpp.control.into()),
                    word(dpp.row_mask.into()),
                    word(dpp.bank_mask.into()),
                    bit(dpp.bound_ctrl),
                ];
                self.call(
                    &result,
                    &format!("amdgcn.update.dpp.{own}"),
                    &with(&controls),
                )
            }
            UMulHi | SMulHi => {
                let (bits, kind) = (inst.ty.bits(), if inst.op == UMulHi { "z" } else { "s" });
                let wide = format!("i{}", 2 * bits);
                let [a, b] =
                    [0, 1].map(|at| self.step(format!("{kind}ext {} to {wide}", args[at])));
                let product = self.step(format!("mul {wide} {a}, {b}"));
                let high = self.step(format!("lshr {wide} {product}, {bits}"));
                format!("trunc {wide} {high} to {result}")
            }
            // This reaches both halves of a wave of 64 only before gfx10.
            Shuffle => {
                let address = self.step(format!("shl {}, 2", args[1]));
                let args = [format!("i32 {address}"), args[0].clone()];
                self.call(&result, "amdgcn.ds.bpermute", &args)
            }
            Dot4I8 if inst.imm() == 0b110 => {
                self.call(&result, "amdgcn.sdot4", &with(&[bit(false)]))
            }
            Fp8ToF32 | Bf8ToF32 => {
                let name = format!("amdgcn.{}", inst.op.name().replace('_', "."));
                self.call(&result, &name, &with(&[word(0)]))
            }
            PackFp8 | PackBf8 => {
                let name = format!("amdgcn.{}.f32", inst.op.name().replace('_', "."));
                let call = self.call("i32", &name, &with(&[word(0), bit(false)]));
                format!("trunc i32 {} to i16", self.step(call))
            }
            Op::Matrix => self.product(inst, operands),
            Dpp8 => self.call(&result, "amdgcn.mov.dpp8.i32", &with(&[word(inst.imm())])),
            Swizzle => self.call(&result, "amdgcn.ds.swizzle", &with(&[word(inst.imm())])),
            Permlane16 | PermlaneX16 => {
                let controls = [bit(inst.imm() & 1 != 0), bit(inst.imm() & 2 != 0)];
                self.call(
                    &result,
                    &format!("amdgcn.{}.i32", inst.op.name()),
                    &with(&controls),
                )
            }
            Call => {
                let callee = &self.module.functions[inst.callee()];
                let name = match callee.is_indirect() {
                    true => self.step(format!("addrspacecast {} to ptr", args[0])),
                    false => format!("@{}", callee.name),
                };
                format!(
                    "call {} {name}({})",
                    results(callee),
                    args[callee.is_indirect().into()..].join(", ")
                )
            }
            Alloca => format!("alloca i8, {}, align 16, addrspace(5)", args[0]),
            StackSave => self.call(&result, "stacksave.p5", &[]),
            StackRestore => self.call("void", "stackrestore.p5", &args),
            CallResult => {
                let callee = &self.module.functions[self.function[operands[0]].callee()];
                format!(
                    "extractvalue {} {}, {}",
                    results(callee),
                    self.name(operands[0]),
                    inst.imm()
                )
            }
            Extract | Build => self.vector(inst, operands),
            Load | Store | Atomic | CompareSwap | Fence | MemCopy | MemMove | MemSet => {
                self.access(inst, operands, &args)
            }
            op => {
                let name =
                    intrinsic(op).unwrap_or_else(|| panic!("{op:?} has no spelling in LLVM IR"));
                self.call(
                    &result,
                    &if name.ends_with('.') {
                        name + &own
                    } else {
                        name
                    },
                    &args,
                )
            }
        }
    }

    /// The products of gfx942 and RDNA take `bfloat` as `i16`.
    fn product(&mut self, inst: &Inst, operands: &[Value]) -> String {
        let product = Matrix::from_bits(inst.imm()).unwrap();
        let name = product.kind().name();
        let taken = |each: Type| ty(each).replace("bfloat", "i16");
        let mut operands = operands.iter();
        let mut args = Vec::new();
        for &argument in product.kind().arguments() {
            args.push(match argument {
                MatrixArgument::Operand => {
                    let operand = *operands.next().unwrap();
                    let to = taken(self.function.ty(operand));
                    let cast = self.step(format!("bitcast {} to {to}", self.typed(operand)));
                    format!("{to} {cast}")
                }
                MatrixArgument::Control(control) => {
                    let bits = if name.starts_with("wmma") { 1 } else { 32 };
                    format!("i{bits} {}", product.control(control))
                }
            });
        }
        let result = taken(inst.ty);
        let call = self.call(&result, &format!("amdgcn.{name}"), &args);
        format!("bitcast {result} {} to {}", self.step(call), ty(inst.ty))
    }

    fn vector(&mut self, inst: &Inst, operands: &[Value]) -> String {
        let (first, result) = (self.typed(operands[0]), ty(inst.ty));
        if inst.op == Op::Extract && inst.ty.is_vector() {
            let lanes: Vec<_> = (0..inst.ty.lanes())
                .map(|lane| format!("i32 {}", inst.imm() + lane))
                .collect();
            return format!(
                "shufflevector {first}, {first}, <{} x i32> <{}>",
                lanes.len(),
                lanes.join(", ")
            );
        } else if inst.op == Op::Extract {
            return format!("extractelement {first}, i32 {}", inst.imm());
        }
        let (mut text, mut next) = (format!("freeze {result} zeroinitializer"), 0..);
        for &part in operands {
            let part_type = self.function.ty(part);
            for lane in 0..part_type.lanes() {
                let mut element = self.name(part);
                if part_type.is_vector() {
                    element = self.step(format!("extractelement {}, i32 {lane}", self.typed(part)));
                }
                let (so_far, lane_type) = (self.step(text), ty(inst.ty.lane_type()));
                text = format!(
                    "insertelement {result} {so_far}, {lane_type} {element}, i32 {}",
                    next.next().unwrap()
                );
            }
        }
        text
    }

    fn access(&mut self, inst: &Inst, operands: &[Value], args: &[String]) -> String {
        use rgcn_ir::Access;
        let (access, all) = (inst.access(), args.join(", "));
        let scope =
            ["singlethread", "wavefront", "workgroup", "agent", ""][access.scope() as usize];
        let scope = if access.scope() == Scope::System {
            String::new()
        } else {
            format!(" syncscope(\"{scope}\")")
        };
        let is_atomic = access.order() != Order::NotAtomic;
        let order = if is_atomic {
            format!(
                "{scope} {}",
                access.order().name().replace("relaxed", "monotonic")
            )
        } else {
            String::new()
        };
        let word = |text: &'static str, holds: bool| if holds { text } else { "" };
        let kind =
            word("atomic ", is_atomic).to_owned() + word("volatile ", access.has(Access::VOLATILE));
        let end = [
            &format!(", align {}", access.align()),
            word(", !nontemporal !1", access.has(Access::NONTEMPORAL)),
            word(", !invariant.load !0", access.has(Access::INVARIANT)),
            word(
                ", !amdgpu.no.fine.grained.memory !0",
                access.has(Access::NO_FINE_GRAINED),
            ),
            word(
                ", !amdgpu.no.remote.memory !0",
                access.has(Access::NO_REMOTE),
            ),
        ]
        .concat();
        match inst.op {
            Op::Fence => format!("fence{order}"),
            // LLVM 22 has no atomic load or store of a vector.
            Op::Load if is_atomic && inst.ty.is_vector() => {
                let word = format!("i{}", inst.ty.bits());
                let loaded = self.step(format!("load {kind}{word}, {all}{order}{end}"));
                format!("bitcast {word} {loaded} to {}", ty(inst.ty))
            }
            Op::Store if is_atomic && self.function.ty(operands[1]).is_vector() => {
                let word = format!("i{}", self.function.ty(operands[1]).bits());
                let value = self.step(format!("bitcast {} to {word}", args[1]));
                format!("store {kind}{word} {value}, {}{order}{end}", args[0])
            }
            Op::Load => format!("load {kind}{}, {all}{order}{end}", ty(inst.ty)),
            Op::Store => format!("store {kind}{}, {}{order}{end}", args[1], args[0]),
            Op::Atomic => {
                let name = match access.atomic_op() {
                    AtomicOp::Swap => "xchg",
                    AtomicOp::SMin => "min",
                    AtomicOp::SMax => "max",
                    AtomicOp::Inc => "uinc_wrap",
                    AtomicOp::Dec => "udec_wrap",
                    op => op.name(),
                };
                format!("atomicrmw {name} {all}{order}{end}")
            }
            Op::CompareSwap => {
                let pair = self.step(format!("cmpxchg {all}{order} monotonic{end}"));
                format!("extractvalue {{ {}, i1 }} {pair}, 0", ty(inst.ty))
            }
            op => {
                let types = operands
                    .iter()
                    .map(|&operand| self.function.ty(operand))
                    .filter(|&each| each != Type::I8);
                let name = [op.name().to_owned()]
                    .into_iter()
                    .chain(types.map(suffix))
                    .collect::<Vec<_>>()
                    .join(".");
                self.call("void", &name, &[args, &["i1 false".to_owned()]].concat())
            }
        }
    }
}
