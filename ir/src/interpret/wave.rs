//! One wave: its registers, its calls, and the order in which its lanes run blocks.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use super::dispatch::{Context, GAP, Group};
use super::memory::{Arena, MAX_REGION, Region};
use super::order::{Moment, Order};
use super::{Fault, FaultKind, Word, Words, pure};
use crate::{
    Block, Cfg, Edge, Function, FunctionId, Module, Op, ParameterKind, Position, SliceRole, Space,
    Terminator, Type, Value,
};

/// The instructions that a wave runs before the next has its turn, so that spin locks make
/// progress.
const TURN: u32 = 4096;
const MAX_CALL_DEPTH: usize = 256;

/// Where a value lies among a frame's words.
#[derive(Clone, Copy, Default)]
struct FrameSlot {
    start: usize,
    size: usize,
    /// From one lane to the next. Floating values are stored once.
    stride: usize,
}

/// What is worked out once for a function.
#[derive(Clone)]
pub(super) struct Plan {
    order: Order,
    /// All values that reachable blocks define or use.
    pub values: Vec<Value>,
    places: SecondaryMap<Value, FrameSlot>,
    words: usize,
}

pub(super) fn word_count(ty: Type) -> usize {
    if ty == Type::ptr(Space::Buffer) {
        pure::BUFFER_WORDS
    } else {
        ty.lanes() as usize
    }
}

impl Plan {
    pub fn new(module: &Module, function: &Function, wave_size: u32) -> Plan {
        let cfg = Cfg::new(function);
        let mut values = Vec::new();
        for &block in cfg.order() {
            let (insts, terminator) = (function.insts(block), function.terminator(block));
            values.extend(function.params(block).iter().chain(insts));
            values.extend(insts.iter().flat_map(|&inst| function.operands(inst)));
            values.extend(
                terminator
                    .edges()
                    .iter()
                    .flat_map(|edge| function.args(edge)),
            );
            match terminator {
                Terminator::Return(results) => values.extend(results.as_slice(&function.lists)),
                Terminator::Branch { cond, .. } => values.push(*cond),
                Terminator::Jump(_) | Terminator::Unreachable => {}
            }
        }
        values.sort_unstable();
        values.dedup();
        let (mut places, mut words) = (SecondaryMap::new(), 0);
        for &value in &values {
            let inst = &function[value];
            let size = match inst.op {
                Op::Call | Op::PureCall => module.functions[inst.callee()]
                    .results
                    .iter()
                    .copied()
                    .map(word_count)
                    .sum(),
                _ if inst.ty == Type::VOID => 0,
                _ => word_count(inst.ty),
            };
            let stride = if inst.op.is_floating() { 0 } else { size };
            places[value] = FrameSlot {
                start: words,
                size,
                stride,
            };
            words += size + stride * (wave_size as usize - 1);
        }
        Plan {
            order: Order::new(&cfg),
            values,
            places,
            words,
        }
    }
}

/// A call in progress.
pub(super) struct Frame<'a> {
    pub function: &'a Function,
    plan: &'a Plan,
    words: Vec<Word>,
    waiting: BTreeMap<Moment, (Block, u64)>,
    block: Block,
    /// The index of the instruction to run next.
    next: usize,
    pub active: u64,
    /// The lanes whose turn at an indirect call is still to come.
    uncalled: u64,
    /// The lanes that last ran each `set_inactive`.
    set_lanes: BTreeMap<Value, u64>,
    stack_start: u64,
    stack_end: u64,
}

impl Frame<'_> {
    pub fn get(&self, value: Value, lane: usize) -> &[Word] {
        let place = self.plan.places[value];
        &self.words[place.start + lane * place.stride..][..place.size]
    }

    pub fn get_mut(&mut self, value: Value, lane: usize) -> &mut [Word] {
        let place = self.plan.places[value];
        &mut self.words[place.start + lane * place.stride..][..place.size]
    }

    fn gather(&self, values: &[Value], lane: usize) -> Vec<Word> {
        values
            .iter()
            .flat_map(|&value| self.get(value, lane))
            .copied()
            .collect()
    }

    fn set_params(&mut self, block: Block, lane: usize, mut words: &[Word]) {
        for &param in self.function.params(block) {
            let place = self.get_mut(param, lane);
            let (first, rest) = words.split_at(place.len());
            place.copy_from_slice(first);
            words = rest;
        }
    }

    fn follow(&mut self, edge: &Edge, mask: u64) {
        for lane in lanes(mask) {
            self.set_params(edge.to, lane, &self.gather(self.function.args(edge), lane));
        }
        let moment = self.plan.order.moment(self.block, edge.to);
        if mask != 0 {
            self.waiting.entry(moment).or_insert((edge.to, 0)).1 |= mask;
        }
    }

    /// The position of the latest instruction.
    fn position(&self) -> Position {
        let latest = self.function.insts(self.block)[..self.next].last();
        latest.map_or(self.function.position, |&value| {
            self.function.position_of(value)
        })
    }
}

pub(super) fn lanes(mask: u64) -> impl Iterator<Item = usize> + Clone {
    let rests = std::iter::successors(Some(mask), |rest| Some(rest & rest.wrapping_sub(1)));
    rests
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    Turn,
    Barrier,
    Finished,
}

pub(super) struct Wave<'a> {
    pub context: &'a Context<'a>,
    pub frame: Frame<'a>,
    callers: Vec<Frame<'a>>,
    ids: Vec<[u32; 3]>,
    /// Its place in its work-group.
    number: u32,
    /// The number of lane 0 among all work-items.
    pub first_item: u32,
    /// Each lane's stack slots.
    pub private: Vec<Arena>,
}

impl<'a> Wave<'a> {
    pub fn new(
        context: &'a Context<'a>,
        group: &mut Group<'_>,
        ids: &[[u32; 3]],
        [number, first_item]: [u32; 2],
    ) -> Result<Wave<'a>, Fault> {
        let function = &context.module.functions[context.launch.kernel];
        let fault = |kind| Fault {
            kind,
            function: function.name.clone(),
            position: function.position,
        };
        let mut private: Vec<_> = ids.iter().map(|_| Arena::default()).collect();
        let active = u64::MAX >> (64 - ids.len());
        let mut frame =
            enter(context, context.launch.kernel, active, 0, &mut private).map_err(fault)?;
        let mut words = Vec::new();
        let arguments = group.global.starting_at(context.kernargs);
        let parameters = context
            .kernel
            .parameters
            .iter()
            .zip(context.kernel.parameter_offsets());
        for ((parameter, offset), &value) in parameters.zip(function.params(Block::ENTRY)) {
            let ty = function.ty(value);
            let size = ty.lane_type().bytes() as usize;
            words.extend((0..ty.lanes() as usize).map(|lane| match parameter.kind {
                ParameterKind::Value => arguments.read(offset as usize + lane * size, size),
                ParameterKind::ByReference => Word::known(context.kernargs + u64::from(offset)),
            }));
        }
        lanes(active).for_each(|lane| frame.set_params(Block::ENTRY, lane, &words));
        Ok(Wave {
            context,
            frame,
            callers: Vec::new(),
            ids: ids.to_vec(),
            number,
            first_item,
            private,
        })
    }

    pub fn run(&mut self, group: &mut Group<'_>) -> Result<Pause, Fault> {
        for _ in 0..TURN {
            match self.step(group) {
                Ok(Pause::Turn) => {}
                Ok(pause) => return Ok(pause),
                Err(kind) => {
                    let function = self.frame.function.name.clone();
                    return Err(Fault {
                        kind,
                        function,
                        position: self.frame.position(),
                    });
                }
            }
        }
        Ok(Pause::Turn)
    }

    fn step(&mut self, group: &mut Group<'_>) -> Result<Pause, FaultKind> {
        group.summary.steps += 1;
        if group.summary.steps > self.context.launch.step_limit {
            return Err(FaultKind::Limit);
        }
        let function = self.frame.function;
        let Some(&value) = function.insts(self.frame.block).get(self.frame.next) else {
            return self.leave_block();
        };
        self.frame.next += 1;
        match function[value].op {
            Op::Barrier | Op::BarrierWait => return Ok(Pause::Barrier),
            Op::Exit => {
                // The lanes wait nowhere, and no caller takes them up again.
                let ended = self.frame.active;
                self.callers
                    .iter_mut()
                    .for_each(|caller| caller.active &= !ended);
                return self.next_block();
            }
            _ => self.execute(group, value)?,
        }
        Ok(Pause::Turn)
    }

    pub(super) fn execute(&mut self, group: &mut Group<'_>, value: Value) -> Result<(), FaultKind> {
        match self.frame.function[value].op {
            Op::Trap => return Err(FaultKind::Trap),
            Op::Fence | Op::WaveBarrier | Op::BarrierSignal | Op::Mark | Op::WaitMarks => {}
            Op::DebugTrap | Op::Sleep | Op::SetPriority => {}
            Op::ScheduleBarrier | Op::ScheduleGroup | Op::ScheduleStrategy => {}
            Op::WholeWave => self.wake_lanes(group, value)?,
            Op::SetInactive => {
                self.frame.set_lanes.insert(value, self.frame.active);
                self.cross_lanes(value)?;
            }
            Op::Append => self.append(group, value)?,
            Op::Call | Op::PureCall => self.call(value, self.frame.active)?,
            Op::Alloca | Op::StackSave | Op::StackRestore => self.change_stack(value)?,
            op if op.is_internal() || op.is_image() => {
                return Err(FaultKind::TargetDependent(op.name()));
            }
            op if op.immediate() == crate::Immediate::Access => self.access(group, value)?,
            op if op.is_convergent() && op != Op::CallResult => self.cross_lanes(value)?,
            _ => {
                let mut result = Words::new();
                for lane in lanes(self.frame.active) {
                    result.clear();
                    match self.state(group, value, lane) {
                        Some(word) => result.push(word),
                        None => pure::compute(self.context, &self.frame, value, lane, &mut result)?,
                    }
                    self.frame.get_mut(value, lane).copy_from_slice(&result);
                }
            }
        }
        Ok(())
    }

    /// Computes the operand again in all lanes, and then forgets all else that this changed.
    fn wake_lanes(&mut self, group: &mut Group<'_>, value: Value) -> Result<(), FaultKind> {
        let (function, active) = (self.frame.function, self.frame.active);
        let (root, all) = (
            function[value].args[0],
            u64::MAX >> (64 - self.context.launch.wave_size),
        );
        let before = self.frame.words.clone();
        for (member, role) in function.whole_wave_slice(root) {
            let inst = &function[member];
            self.frame.active = all;
            match (inst.op, role) {
                (Op::SetInactive, _) => {
                    for lane in lanes(all & !self.frame.set_lanes[&member]) {
                        let other = self.frame.gather(&inst.args[1..2], lane);
                        self.frame.get_mut(member, lane).copy_from_slice(&other);
                    }
                }
                (_, SliceRole::Member) => self.execute(group, member)?,
                (_, SliceRole::Input) => {
                    let mut words = self
                        .frame
                        .gather(&[member], active.trailing_zeros() as usize);
                    if lanes(active).any(|lane| self.frame.get(member, lane) != words) {
                        words.fill(Word::unknown(inst.ty));
                    }
                    lanes(all & !active)
                        .for_each(|lane| self.frame.get_mut(member, lane).copy_from_slice(&words));
                }
            }
        }
        let results: Vec<_> = lanes(active)
            .map(|lane| self.frame.gather(&[root], lane))
            .collect();
        (self.frame.words, self.frame.active) = (before, active);
        for (lane, words) in lanes(active).zip(results) {
            self.frame.get_mut(value, lane).copy_from_slice(&words);
        }
        Ok(())
    }

    /// The result of an operation that reads the state of the launch.
    fn state(&self, group: &Group<'_>, value: Value, lane: usize) -> Option<Word> {
        let (context, inst) = (self.context, &self.frame.function[value]);
        Some(Word::known(match inst.op {
            Op::WorkItemId => self.ids[lane][inst.imm() as usize].into(),
            Op::WorkGroupId => group.id[inst.imm() as usize].into(),
            Op::WaveId => self.number.into(),
            Op::DispatchPtr => context.packet,
            Op::KernargPtr => context.kernargs,
            Op::HiddenArgPtr => context.hidden_args,
            Op::WaveSize => context.launch.wave_size.into(),
            Op::StaticLdsSize => context.static_lds_size,
            Op::QueuePtr | Op::DispatchId | Op::Clock | Op::RealTime => {
                return Some(Word::unknown(inst.ty));
            }
            _ => return None,
        }))
    }

    /// Calls for those of the lanes that have the same callee as the first.
    fn call(&mut self, value: Value, mut active: u64) -> Result<(), FaultKind> {
        if self.callers.len() == MAX_CALL_DEPTH {
            return Err(FaultKind::Limit);
        }
        let Frame {
            function,
            stack_end,
            ..
        } = self.frame;
        let (mut id, mut arguments) = (function[value].callee(), function.operands(value));
        let signature = &self.context.module.functions[id];
        if signature.is_indirect() {
            let address_in = |lane| self.frame.get(arguments[0], lane)[0].deciding();
            let address = address_in(active.trailing_zeros() as usize)?;
            let others = lanes(active).filter(|&lane| address_in(lane) != Ok(address));
            self.frame.uncalled = others.fold(0, |mask, lane| mask | 1 << lane);
            id = self
                .context
                .callee_at(address, signature)
                .ok_or(FaultKind::BadCallee(address))?;
            (active, arguments) = (active & !self.frame.uncalled, &arguments[1..]);
        }
        let mut callee = enter(self.context, id, active, stack_end, &mut self.private)?;
        for lane in lanes(active) {
            callee.set_params(Block::ENTRY, lane, &self.frame.gather(arguments, lane));
        }
        self.callers
            .push(std::mem::replace(&mut self.frame, callee));
        Ok(())
    }

    /// Addresses are not used again within a call, so that an access to freed memory is seen.
    fn change_stack(&mut self, value: Value) -> Result<(), FaultKind> {
        let (inst, frame) = (self.frame.function[value], &mut self.frame);
        let start = (frame.stack_end + self.context.padding()).next_multiple_of(16);
        for lane in lanes(frame.active) {
            if inst.op == Op::StackRestore {
                self.private[lane].remove_from(frame.get(inst.args[0], lane)[0].deciding()?);
                continue;
            }
            if inst.op == Op::Alloca {
                let size = frame.get(inst.args[0], lane)[0].deciding()?;
                frame.stack_end = frame.stack_end.max(start + size + GAP);
                if frame.stack_end > MAX_REGION || size > MAX_REGION >> 8 {
                    return Err(FaultKind::Limit);
                }
                self.private[lane].insert(Region::undefined(start, size as usize));
            }
            frame.get_mut(value, lane)[0] = Word::known(start);
        }
        Ok(())
    }

    fn leave_block(&mut self) -> Result<Pause, FaultKind> {
        let frame = &mut self.frame;
        match frame.function.terminator(frame.block) {
            Terminator::Unreachable => return Err(FaultKind::Unreachable),
            Terminator::Jump(edge) => frame.follow(edge, frame.active),
            Terminator::Branch { cond, edges } => {
                let mut set = 0;
                for lane in lanes(frame.active) {
                    set |= frame.get(*cond, lane)[0].deciding()? << lane;
                }
                frame.follow(&edges[0], set);
                frame.follow(&edges[1], frame.active & !set);
            }
            Terminator::Return(results) => {
                if let Some(caller) = self.callers.last_mut() {
                    let call = caller.function.insts(caller.block)[caller.next - 1];
                    for lane in lanes(frame.active) {
                        let words = frame.gather(results.as_slice(&frame.function.lists), lane);
                        caller.get_mut(call, lane).copy_from_slice(&words);
                    }
                }
            }
        }
        self.next_block()
    }

    fn next_block(&mut self) -> Result<Pause, FaultKind> {
        let frame = &mut self.frame;
        if let Some((_, (block, mask))) = frame.waiting.pop_first() {
            (frame.block, frame.next, frame.active) = (block, 0, mask);
            return Ok(Pause::Turn);
        }
        self.private
            .iter_mut()
            .for_each(|stack| stack.remove_from(frame.stack_start));
        let Some(caller) = self.callers.pop() else {
            return Ok(Pause::Finished);
        };
        self.frame = caller;
        if self.frame.uncalled != 0 {
            let call = self.frame.function.insts(self.frame.block)[self.frame.next - 1];
            self.call(call, self.frame.uncalled)?;
        } else if self.frame.active == 0 {
            return self.next_block();
        }
        Ok(Pause::Turn)
    }
}

/// A frame at the start of a function, with its slots and floating values but not yet its
/// parameters.
fn enter<'a>(
    context: &'a Context<'a>,
    id: FunctionId,
    active: u64,
    stack_start: u64,
    private: &mut [Arena],
) -> Result<Frame<'a>, FaultKind> {
    let function = &context.module.functions[id];
    let plan = context.plans[id].as_ref().ok_or(FaultKind::BadLaunch)?;
    let (mut slots, mut stack_end) = (Vec::new(), stack_start);
    for slot in function.slots.values() {
        let start = (stack_end + context.padding()).next_multiple_of(slot.align.into());
        stack_end = start + u64::from(slot.size) + GAP;
        if stack_end > MAX_REGION || u64::from(slot.size) > MAX_REGION >> 8 {
            return Err(FaultKind::Limit);
        }
        lanes(active)
            .for_each(|lane| private[lane].insert(Region::undefined(start, slot.size as usize)));
        slots.push(start);
    }
    let words = vec![Word::default(); plan.words];
    let waiting = BTreeMap::new();
    let mut frame = Frame {
        function,
        plan,
        words,
        waiting,
        block: Block::ENTRY,
        next: 0,
        active,
        uncalled: 0,
        set_lanes: BTreeMap::new(),
        stack_start,
        stack_end,
    };
    for &value in &plan.values {
        let inst = &function[value];
        let word = match (inst.op, inst.constant_bits()) {
            (_, Some(bits)) => Word::known(bits),
            (Op::Undef, _) => Word::unknown(inst.ty),
            (Op::GlobalAddr, _) => Word::known(context.addresses[inst.global()]),
            (Op::StackAddr, _) => Word::known(slots[inst.imm() as usize]),
            _ => continue,
        };
        frame.get_mut(value, 0).fill(word);
    }
    Ok(frame)
}
