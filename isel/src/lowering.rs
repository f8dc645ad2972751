//! The state of one selection, and the choice of a family for each operation.

use rgcn_gpus::{Generation, Target};
use rgcn_ir::{Block, Cfg, Error, Function, FunctionId, Inst, Module, Op, Type, Value};
use rgcn_isa::mir;

use crate::Input;
use crate::abi::EntryValues;
use crate::analysis::{Analysis, Clobber};
use crate::layout::Layout;
use crate::values::Values;

pub(crate) struct Lowering<'a> {
    pub target: Target,
    pub module: &'a Module,
    pub id: FunctionId,
    pub function: &'a Function,
    pub cfg: &'a Cfg,
    pub analysis: &'a Analysis,
    pub layout: &'a Layout,
    pub values: &'a mut Values,
    pub mir: &'a mut mir::Function,
    pub entry: EntryValues,
    /// What may have happened to memory before the current instruction.
    pub clobber: Clobber,
    /// Whether MODE has been switched to keep denormals in a kernel that flushes them.
    pub denormals_are_forced: bool,
    /// What MODE had before that, if the kernel sets it too.
    pub saved_denormals: mir::Operand,
    /// The place in the order of the block whose body is being selected.
    pub body_index: Option<u32>,
    /// The rest of the block, after the current instruction.
    pub upcoming: &'a [Value],
    /// The objects in LDS that a load may still be on its way to.
    pub landing: u8,
    /// Whether all lanes are on, for a `whole_wave`.
    pub is_awake: bool,
    /// Whether no block follows this one.
    is_dead_end: bool,
    keeps_positions: bool,
    most_instructions: usize,
    current: Option<Value>,
    /// Selection goes on after an error, so that no caller has to pass it up. Its output is then
    /// dropped.
    error: Option<Error>,
}

impl<'a> Lowering<'a> {
    pub fn new(
        input: Input<'a>,
        layout: &'a Layout,
        values: &'a mut Values,
        mir: &'a mut mir::Function,
    ) -> Lowering<'a> {
        let Input {
            module,
            id,
            cfg,
            analysis,
            target,
            keeps_positions,
            most_instructions,
        } = input;
        Lowering {
            target,
            module,
            id,
            function: &module.functions[id],
            cfg,
            analysis,
            layout,
            values,
            mir,
            entry: EntryValues::default(),
            clobber: Clobber::default(),
            denormals_are_forced: false,
            saved_denormals: mir::Operand::None,
            body_index: None,
            upcoming: &[],
            landing: 0,
            is_awake: false,
            is_dead_end: false,
            keeps_positions,
            most_instructions,
            current: None,
            error: None,
        }
    }

    pub fn finish(mut self) -> Result<(), Error> {
        self.check_reserved_vgprs();
        self.error.map_or(Ok(()), Err)
    }

    /// Records an error at the current instruction, unless there is one already.
    #[cold]
    pub fn fail(&mut self, message: String) {
        let own = self.current.map(|value| self.function.position_of(value));
        let position = own
            .filter(|position| position.offset().is_some())
            .unwrap_or(self.function.position);
        self.error.get_or_insert_with(|| {
            Error::new(position, format!("{message} (in `{}`)", self.function.name))
        });
    }

    /// Fails for an operation or a type that the target has no instruction for.
    #[cold]
    pub fn unsupported(&mut self, inst: &Inst) {
        let operand = self
            .function
            .operands_of(inst)
            .first()
            .map(|&operand| self.function.ty(operand));
        let from = operand
            .filter(|&ty| ty != inst.ty)
            .map_or(String::new(), |ty| format!(" from {ty}"));
        self.fail(format!(
            "{} cannot compute `{}` of {}{from}",
            self.target.name(),
            inst.op.name(),
            inst.ty
        ));
    }

    #[inline]
    pub fn is_at_least(&self, generation: Generation) -> bool {
        self.target.generation() >= generation
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    #[inline]
    pub fn is_divergent(&self, value: Value) -> bool {
        self.analysis.uniformity.is_divergent(value)
    }

    #[inline]
    pub fn is_used(&self, value: Value) -> bool {
        self.analysis.usage.of(value).count > 0
    }

    /// The instruction behind a value, if it is an `op`.
    #[inline]
    pub fn defined_by(&self, value: Value, op: Op) -> Option<&'a Inst> {
        Some(&self.function[value]).filter(|inst| inst.op == op)
    }

    /// The same, if folding it into its one user saves a vector instruction.
    #[inline]
    pub fn foldable(&self, value: Value, op: Op) -> Option<&'a Inst> {
        self.defined_by(value, op).filter(|_| {
            let uses = self.analysis.usage.of(value);
            uses.count == 1 && !uses.in_other_block && self.is_vector(value)
        })
    }

    pub fn select_body(&mut self, block: Block) {
        if let Some(id) = self.cfg.loop_headed_by(block) {
            self.clobber
                .add(self.analysis.usage.loop_clobbers[id.as_u32() as usize]);
        }
        self.body_index = Some(self.cfg.index(block));
        self.upcoming = self.function.insts(block);
        self.landing = self.analysis.usage.loaded_locals;
        self.is_dead_end = self.function.terminator(block).edges().is_empty();
        while let Some(&value) = self.upcoming.split_off_first() {
            let inst = &self.function[value];
            let has_effect = inst.has_effect();
            if !has_effect && !self.is_used(value) {
                continue;
            }
            if self.denormals_are_forced && !matches!(inst.op, Op::FmaDenormal | Op::FNeg) {
                self.force_denormals(false);
            }
            if self.mir.insts().len() > self.most_instructions {
                let position = self.function.position_of(value);
                self.error
                    .get_or_insert_with(|| Error::too_large(position, self.most_instructions));
                return;
            }
            self.current = Some(value);
            if self.keeps_positions
                && let Some(offset) = self.function.position_of(value).offset()
            {
                self.mir
                    .positions
                    .push((self.mir.insts().len() as u32, offset as u32));
            }
            if self.landing != 0 {
                self.await_landing(inst);
            }
            self.select(value, inst);
            if has_effect {
                self.clobber.add(Clobber::of(
                    inst,
                    self.function.operands_of(inst),
                    &self.analysis.uniformity,
                ));
            }
        }
        if self.denormals_are_forced {
            self.force_denormals(false);
        }
        self.place_schedule_requests();
        self.body_index = None;
        self.values.restore_params();
    }

    #[inline(never)]
    pub fn select_again(&mut self, value: Value) {
        self.select(value, &self.function[value]);
    }

    #[inline(always)]
    fn select(&mut self, value: Value, inst: &'a Inst) {
        use Op::*;
        match inst.op {
            And | Or | Xor if inst.ty == Type::I1 => self.select_mask_logic(value, inst),
            And | Or | Xor if inst.ty.dwords() > 1 => self.select_wide_logic(value, inst),
            And | Or | Xor => self.select_logic(value, inst),
            FNeg | FAbs | CopySign => self.select_sign_operation(value, inst),
            Add | Sub | Mul | Shl | LShr | AShr | SMin | SMax | UMin | UMax | Abs | FAdd | FSub
            | FMul | Fma | FMin | FMax | Canonicalize | UAddSat | SAddSat | USubSat | SSubSat
                if inst.ty.is_vector() =>
            {
                self.select_packed(value, inst)
            }
            UAddSat | SAddSat | USubSat | SSubSat if inst.ty == Type::I32 => {
                self.select_saturating(value, inst)
            }
            Add | Sub | Mul | Shl | LShr | AShr if inst.ty == Type::I64 => {
                self.select_wide(value, inst)
            }
            Add | Sub | Mul | Shl | LShr | AShr | SMin | SMax | UMin | UMax | Abs
                if inst.ty.bits() <= 32 =>
            {
                self.select_integer(value, inst)
            }
            UMulHi | SMulHi | FunnelShr | Ctlz | Cttz | Ctpop | BitReverse | ByteSwap
            | UBitField | SBitField | LeadingSignBits
                if inst.ty == Type::I32 =>
            {
                self.select_bit_operation(value, inst)
            }
            ICmp | FCmp | FClass => self.select_comparison(value, inst),
            Select => self.select_choice(value, inst),
            FMin | FMax => self.select_float_extreme(value, inst),
            FAdd | FSub | FMul | Fma | Canonicalize | Floor | Ceil | FTrunc | RoundEven
            | FrexpMant | Rcp | Rsq | HwSqrt | HwExp2 | HwLog2 | HwSin | HwCos | Fract
            | DivFixup | FMed3 | FMulLegacy | FMadFlush | CubeId | CubeMa | CubeSc | CubeTc
            | FmaDenormal => self.select_float(value, inst),
            Ldexp | FrexpExp => self.select_exponent_operation(value, inst),
            DivScale | DivScaleFlag | DivFmas => self.select_division_step(value, inst),
            Trunc | ZExt | SExt => self.select_resize(value, inst),
            FConvert | FToS | FToU | SToF | UToF => self.select_conversion(value, inst),
            Bitcast | Freeze | Opaque => self.select_identity(value, inst),
            Build => self.select_build(value, inst),
            Extract => self.select_extract(value, inst),
            PtrAdd => self.select_pointer_sum(value, inst),
            SpaceCast | IsLocal | IsPrivate => self.select_space_operation(value, inst),
            // Accesses take these apart themselves.
            BufferScalarOffset | BufferIndex => {}
            BufferDescriptor | BufferOffset => self.select_buffer_part(value, inst),
            BufferPtr => self.select_buffer_pointer(value, inst),
            Load => self.select_load(value, inst),
            Store => self.select_store(value, inst),
            Atomic | CompareSwap => self.select_atomic(value, inst),
            ImageLoad | ImageSample | ImageGather | ImageSize | ImageStore | ImageAtomic => {
                self.select_image(value, inst)
            }
            Fence => self.select_fence(inst.access()),
            LoadToLocal | LoadToLocalAsync => self.select_load_to_local(value, inst),
            Mark | WaitMarks => self.select_mark(inst),
            LoadTransposed => self.select_transposed_load(value, inst),
            Append => self.select_append(value, inst),
            Barrier | BarrierSignal | BarrierWait | WaveBarrier => self.select_barrier(inst),
            ScheduleBarrier | ScheduleGroup | ScheduleStrategy => {
                self.select_schedule_request(inst)
            }
            WholeWave => self.select_whole_wave(value, inst),
            SetInactive => self.define_as(value, inst.args[0]),
            Native | Command => self.select_native(value, inst),
            Exit => self.select_exit(self.upcoming.is_empty() && self.is_dead_end),
            Trap | DebugTrap | Sleep | SetPriority | Clock | RealTime | WaveId => {
                self.select_wave_operation(value, inst)
            }
            WorkItemId | WorkGroupId | DispatchPtr | QueuePtr | KernargPtr | HiddenArgPtr
            | DispatchId | StaticLdsSize => self.select_launch_value(value, inst),
            Ballot | InverseBallot | ReadFirstLane | ReadLane | WriteLane | Dpp | Dpp8
            | Swizzle | Permute | BackPermute | BackPermuteInactive | Permlane16 | PermlaneX16
            | Permlane16Var | PermlaneX16Var | Permlane16Swap | Permlane32Swap | Permlane64 => {
                self.select_cross_lane(value, inst)
            }
            Call | PureCall => self.select_call(value, inst),
            CallResult => self.select_call_result(value, inst),
            Results => self.select_return(value),
            StackTop | SetStackTop | StackArguments => self.select_stack_operation(value, inst),
            Matrix => self.select_matrix(value, inst),
            Dot2F16 | Dot2BF16 | Dot2I16 | Dot4I8 | Dot8I4 => self.select_dot_product(value, inst),
            _ => self.select_single_instruction(value, inst),
        }
    }
}
