//! How each value is used, and which inputs and memory the kernel needs.
//!
//! One backward walk meets each user ahead of its operands, so the uses in an instruction that is
//! itself unused do not count. Requires the function's [`Uniformity`].

use cranelift_entity::EntityRef;
use rgcn_ir::{Cfg, Effect, Function, FunctionId, Inst, Op, Space, Terminator, Value};
use rgcn_isa::mir::AliasSet;
use rgcn_isa::program::{HiddenArguments, Inputs, hidden_offset};

use super::Uniformity;

#[derive(Clone, Copy, Default)]
pub(crate) struct Uses {
    /// Stops counting at 255.
    pub count: u8,
    /// Whether some use is not the address of an access.
    pub as_data: bool,
    pub in_other_block: bool,
    pub sign_extended: bool,
}

#[derive(Default)]
pub(crate) struct Usage {
    values: Vec<Uses>,
    /// The addresses of variables and stack slots that are used.
    pub addresses: Vec<Value>,
    pub inputs: Inputs,
    pub hidden: HiddenArguments,
    pub reaches_lds: bool,
    pub reaches_buffers: bool,
    pub reaches_images: bool,
    /// The objects that `load_to_local` writes.
    pub loaded_locals: u8,
    pub has_uniform_atomic: bool,
    pub sets_mode: bool,
    pub wakes_lanes: bool,
    pub needs_apertures: bool,
    pub traps: bool,
    /// One for each call.
    pub callees: Vec<FunctionId>,
    pub reads_lds_size: bool,
    pub reads_stack_top: bool,
    pub sets_stack_top: bool,
    /// What the kernel may write.
    pub writes: AliasSet,
    /// What each loop may write or see others write.
    pub loop_clobbers: Vec<Clobber>,
}

/// How memory may change, as a later load sees it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Clobber {
    pub written: AliasSet,
    /// The writes of the dispatch's other waves become visible.
    pub sees_kernel: bool,
    /// Those of other kernels and the host do.
    pub sees_all: bool,
}

impl Clobber {
    #[inline(always)]
    pub fn of(inst: &Inst, operands: &[Value], uniformity: &Uniformity) -> Clobber {
        if inst.op == Op::Call {
            return Clobber {
                written: AliasSet::ALL,
                sees_kernel: true,
                sees_all: true,
            };
        }
        let is_opaque =
            (inst.native()).is_some_and(|native| native.kind().effect() == Effect::Memory);
        let acquires =
            inst.op.immediate() == rgcn_ir::Immediate::Access && inst.access().order().acquires();
        let synchronizes = matches!(inst.op, Op::Barrier | Op::BarrierWait | Op::WaveBarrier);
        Clobber {
            written: match inst.op {
                Op::Store | Op::Atomic | Op::CompareSwap => uniformity.objects(operands[0]),
                Op::ImageStore | Op::ImageAtomic => AliasSet::GLOBAL,
                Op::Command => (operands.first())
                    .map_or(AliasSet::NONE, |&address| uniformity.objects(address)),
                _ => AliasSet::NONE,
            },
            sees_kernel: acquires || synchronizes || is_opaque,
            sees_all: acquires && inst.access().scope() > rgcn_ir::Scope::WorkGroup || is_opaque,
        }
    }

    pub fn add(&mut self, other: Clobber) {
        self.written = self.written | other.written;
        self.sees_kernel |= other.sees_kernel;
        self.sees_all |= other.sees_all;
    }
}

impl Usage {
    #[inline]
    pub fn of(&self, value: Value) -> Uses {
        self.values[value.index()]
    }

    pub fn compute(&mut self, function: &Function, cfg: &Cfg, uniformity: &Uniformity) {
        let (values, addresses, loop_clobbers) = (
            std::mem::take(&mut self.values),
            std::mem::take(&mut self.addresses),
            std::mem::take(&mut self.loop_clobbers),
        );
        *self = Usage {
            values,
            addresses,
            loop_clobbers,
            ..Usage::default()
        };
        rgcn_ir::refill(&mut self.values, function.value_count(), Uses::default());
        self.loop_clobbers.clear();
        self.loop_clobbers
            .resize(cfg.loops.len(), Clobber::default());

        // Backward, so that an instruction's uses are known when it comes up.
        for (index, &block) in cfg.order().iter().enumerate().rev() {
            let terminator = function.terminator(block);
            let cond = if let Terminator::Branch { cond, .. } = terminator {
                Some(cond)
            } else {
                None
            };
            for &value in terminator
                .edges()
                .iter()
                .flat_map(|edge| function.args(edge))
                .chain(cond)
            {
                self.count(uniformity, value, index, true);
            }
            let mut clobber = Clobber::default();
            for &value in function.insts(block).iter().rev() {
                let inst = &function[value];
                let operands = function.operands_of(inst);
                if inst.has_effect() {
                    clobber.add(Clobber::of(inst, operands, uniformity));
                    self.has_uniform_atomic |=
                        inst.op == Op::Atomic && !uniformity.is_divergent(operands[0]);
                } else if self.of(value).count == 0 {
                    continue;
                }
                let as_data = match inst.op {
                    Op::PtrAdd => !self.continues_address(function, value, inst),
                    Op::Load | Op::Store | Op::Atomic | Op::CompareSwap => {
                        self.note_access(function, inst, operands[0]);
                        false
                    }
                    Op::LoadToLocal | Op::LoadToLocalAsync | Op::LoadTransposed | Op::Append => {
                        self.note_access(function, inst, operands[0]);
                        if inst.op == Op::LoadToLocal {
                            self.loaded_locals |= uniformity.objects(operands[1]).local_objects();
                        }
                        inst.op == Op::Append
                    }
                    _ => {
                        self.note_needs(function, value, inst);
                        true
                    }
                };
                if let [first, rest @ ..] = operands {
                    self.count(uniformity, *first, index, as_data);
                    rest.iter()
                        .for_each(|&operand| self.count(uniformity, operand, index, true));
                }
            }
            self.writes = self.writes | clobber.written;
            if let Some(id) = cfg.loop_of(block) {
                self.loop_clobbers[id.index()].add(clobber);
            }
        }
        self.addresses.clear();
        let addresses = function.addresses().iter().rev();
        (self.addresses).extend(addresses.filter(|it| self.values[it.index()].count != 0));
        for (id, this) in cfg.loops.iter() {
            if let Some(parent) = this.parent {
                let inner = self.loop_clobbers[id.index()];
                self.loop_clobbers[parent.index()].add(inner);
            }
        }
    }

    /// Whether the base of a sum is matched as part of the address of an access, and not read as it
    /// is.
    #[inline]
    fn continues_address(&self, function: &Function, sum: Value, inst: &Inst) -> bool {
        if self.of(sum).as_data {
            return false;
        }
        let adds_constant =
            |inst: &Inst| inst.op == Op::PtrAdd && function[inst.args[1]].op == Op::Const;
        let base = &function[inst.args[0]];
        // Only one sum is looked through to tell which hidden argument is read.
        let is_hidden = base.op == Op::PtrAdd && function[base.args[0]].op == Op::HiddenArgPtr;
        base.op == Op::HiddenArgPtr || adds_constant(inst) && !adds_constant(base) && !is_hidden
    }

    #[inline]
    fn count(&mut self, uniformity: &Uniformity, value: Value, index: usize, as_data: bool) {
        let uses = &mut self.values[value.index()];
        uses.count = uses.count.saturating_add(1);
        uses.as_data |= as_data;
        // What no block computes counts as being in the first.
        uses.in_other_block |= uniformity.block_index(value) as usize != index;
    }

    #[inline]
    fn note_needs(&mut self, function: &Function, value: Value, inst: &Inst) {
        let axis = || (inst.imm() as usize).min(2);
        let source_space = || function.ty(inst.args[0]).space();
        match inst.op {
            Op::SExt => self.values[inst.args[0].index()].sign_extended = true,
            Op::WorkItemId => self.inputs.work_item_id[axis()] = true,
            Op::WorkGroupId => self.inputs.work_group_id[axis()] = true,
            Op::DispatchPtr => self.inputs.dispatch_ptr = true,
            Op::QueuePtr => self.inputs.queue_ptr = true,
            Op::DispatchId => self.inputs.dispatch_id = true,
            Op::KernargPtr => self.inputs.kernarg_ptr = true,
            Op::HiddenArgPtr => {
                (self.inputs.kernarg_ptr, self.hidden.launch) = (true, true);
                if self.of(value).as_data {
                    self.note_hidden_bytes(0..hidden_offset::END.into());
                }
            }
            Op::Call | Op::PureCall => {
                self.reaches_lds = true;
                self.callees.push(inst.callee());
            }
            Op::StaticLdsSize => self.reads_lds_size = true,
            Op::StackTop => self.reads_stack_top = true,
            Op::SetStackTop => self.sets_stack_top = true,
            Op::ImageLoad
            | Op::ImageSample
            | Op::ImageGather
            | Op::ImageSize
            | Op::ImageStore
            | Op::ImageAtomic => self.reaches_images = true,
            Op::Trap => self.traps = true,
            Op::Command => self.sets_mode |= inst.native().is_some_and(|it| it.mode_bits() != 0),
            Op::WholeWave => self.wakes_lanes = true,
            Op::IsLocal | Op::IsPrivate => self.needs_apertures = true,
            Op::SpaceCast => {
                self.needs_apertures |=
                    matches!(source_space(), Some(Space::Local | Space::Private));
                self.inputs.flat_scratch |= source_space() == Some(Space::Private);
            }
            _ => {}
        }
    }

    fn note_access(&mut self, function: &Function, inst: &Inst, address: Value) {
        let space = function.ty(address).space();
        self.reaches_lds |= matches!(space, Some(Space::Local | Space::Flat));
        self.reaches_buffers |= space == Some(Space::Buffer);
        self.inputs.scratch |= space == Some(Space::Private);
        if inst.op == Op::Load {
            self.note_hidden_load(function, address, inst.ty.bytes());
        }
    }

    fn note_hidden_load(&mut self, function: &Function, address: Value, bytes: u32) {
        let sum = &function[address];
        if sum.op != Op::PtrAdd || function[sum.args[0]].op != Op::HiddenArgPtr {
            return;
        }
        // The device libraries pick between a group's size and the remainder's with a select.
        let mut offset = &function[sum.args[1]];
        if offset.op == Op::ZExt {
            offset = &function[offset.args[0]];
        }
        let choices = if offset.op == Op::Select {
            &offset.args[1..]
        } else {
            &sum.args[1..2]
        };
        for &choice in choices {
            let start = function.constant_bits(choice);
            let range = start.map_or(0..u64::MAX, |start| {
                start..start.saturating_add(bytes.into())
            });
            self.note_hidden_bytes(range);
        }
    }

    fn note_hidden_bytes(&mut self, bytes: std::ops::Range<u64>) {
        let hidden = &mut self.hidden;
        let fields = [
            (hidden_offset::HOSTCALL_BUFFER, &mut hidden.hostcall_buffer),
            (hidden_offset::MULTIGRID_SYNC, &mut hidden.multigrid_sync),
            (hidden_offset::HEAP, &mut hidden.heap),
            (hidden_offset::DEFAULT_QUEUE, &mut hidden.default_queue),
            (
                hidden_offset::COMPLETION_ACTION,
                &mut hidden.completion_action,
            ),
            (
                hidden_offset::DYNAMIC_LDS_SIZE,
                &mut hidden.dynamic_lds_size,
            ),
            (hidden_offset::PRIVATE_BASE, &mut hidden.apertures),
            (hidden_offset::QUEUE, &mut hidden.queue),
        ];
        for (offset, is_read) in fields {
            *is_read |= bytes.start < u64::from(offset) + 8 && u64::from(offset) < bytes.end;
        }
    }
}
