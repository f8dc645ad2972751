//! Gives every value a register, and writes the kernel.
//!
//! One walk in layout order keeps track of which dword is in which register. Values are tracked
//! dword by dword, so a tuple is just an operand that has to be in a row when it is read. Whatever
//! is in its way can move to any free register, which is why fragmentation costs moves and never
//! makes the walk fail. When no register is free, the value whose next use is furthest away goes to
//! a spill slot (Belady's rule, as in Braun and Hack, "Register Spilling and Live-Range Splitting
//! for SSA-Form Programs", 2009).
//!
//! The first edge into a block decides where its values are, and the other edges move theirs to
//! match. So nothing is rewritten afterwards, and there is no SSA to repair.

mod ahead;
mod assembly;
mod call;
mod copy;
mod edges;
mod fork;
mod instruction;
mod lower;
mod mask;
mod moves;
mod next_use;
mod pick;
mod registers;
mod results;
mod room;
mod slots;
mod sources;
mod spares;

use rgcn_gpus::Target;
use rgcn_isa::mir::{self, Bank, Function};
use rgcn_isa::program::{self, Item, Kernel, RegisterCounts};
use rgcn_isa::{Reg, RegFile};

use crate::affinity::Groups;
use crate::budget::Budget;
use crate::cfg::{Cfg, Graph};
use crate::check::Trace;
use crate::demand::{Counts, Demand};
use crate::liveness::Liveness;
use crate::location::{PhysReg, VCC};
use crate::splice::Site;
use crate::steps::{LANE_EXIT, WAVE_EXIT};
use crate::{Code, Error, Options, Stress};
pub(crate) use mask::Mask;
use spares::Spares;

/// With more blocks than this, the emitter's islands may not hold all the far branches.
const MOST_BLOCKS_FOR_ISLANDS: usize = 8192;

/// The buffers of the assignment.
#[derive(Default)]
pub(crate) struct Assigner {
    registers: registers::Registers,
    picker: pick::Picker,
    operands: instruction::Operands,
    shuffle: moves::Shuffle,
    entries: edges::Entries,
    slots: slots::Slots,
    next_uses: next_use::NextUses,
    pub sites: Vec<Site>,
    /// The VGPRs that are written with no regard for EXEC.
    pub whole_wave: Vec<u8>,
}

/// One attempt at a kernel.
struct Walk<'a> {
    function: &'a Function,
    target: Target,
    cfg: &'a Cfg,
    liveness: &'a Liveness,
    demand: &'a Demand,
    groups: &'a Groups,
    stress: Stress,
    most_items: usize,
    /// Whether memory instructions may be replayed.
    tracks_clauses: bool,
    is_flooded: bool,

    registers: &'a mut registers::Registers,
    picker: &'a mut pick::Picker,
    operands: &'a mut instruction::Operands,
    shuffle: &'a mut moves::Shuffle,
    entries: &'a mut edges::Entries,
    slots: &'a mut slots::Slots,
    next_uses: &'a mut next_use::NextUses,
    sites: &'a mut Vec<Site>,
    whole_wave: &'a mut Vec<u8>,
    budget: Budget,
    spares: Spares,
    /// Where code that has a stack calls or returns, in order.
    call_positions: Vec<u32>,

    block: u32,
    position: u32,
    /// The position and the number of items when spill code last gave EXEC back.
    exec_restored_at: Option<(u32, usize)>,
    kernel: &'a mut Kernel,
    trace: Option<&'a mut Trace>,
}

/// Why an attempt stopped.
enum Stop {
    /// It would have gone on with more spare registers set aside from the start.
    OutOfSpares,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Failed(error)
    }
}

/// The registers that are never for values, or only for them if nothing else needs them.
pub(crate) fn overhead(function: &Function, target: Target) -> Counts {
    let descriptor = if function.has_scratch_descriptor(target) {
        Function::SCRATCH_DESCRIPTOR.count
    } else {
        0
    };
    let stack = if function.info.frame.has_stack() {
        call::STACK_SGPRS.count
    } else {
        0
    };
    // One more may be lost in aligning them.
    let jumps = jump_registers(function).map_or(0, |pair| pair.count + 1);
    // The VGPRs below the reserved ones may be too few for a tuple, unless arguments travel there.
    let (window, arguments) = (
        &function.whole_wave_vgprs,
        rgcn_isa::convention::FIRST_SPARE_VGPR,
    );
    let is_above_arguments = function.info.frame.has_stack() && window.start >= arguments;
    let reserved = window.end - if is_above_arguments { arguments } else { 0 };
    [(descriptor + stack + jumps).into(), reserved.into(), 0]
}

/// The first pair after the inputs. Code with callers, callees or inline assembly has none, as
/// those may use any.
fn jump_registers(function: &Function) -> Option<Reg> {
    let is_alone = !function.info.frame.has_stack() && function.assemblies.is_empty();
    (is_alone && function.layout.len() > MOST_BLOCKS_FOR_ISLANDS).then(|| {
        let inputs = function
            .inputs
            .iter()
            .filter(|(_, reg)| reg.file == RegFile::Sgpr);
        let end = inputs
            .map(|(_, reg)| reg.index + reg.count)
            .fold(Function::SCRATCH_DESCRIPTOR.count, u8::max);
        Reg::sgpr(end.next_multiple_of(2), 2)
    })
}

/// The budget if no spare register is needed.
pub(crate) fn plain_budget(code: Code, demand: &Demand, stress: Stress) -> Budget {
    Spares::default().budget(code, demand, stress)
}

impl Assigner {
    pub fn run(
        &mut self,
        code: Code,
        (demand, groups): (&Demand, &Groups),
        options: &Options,
        kernel: &mut Kernel,
        trace: &mut Trace,
    ) -> Result<(), Error> {
        let Code {
            function,
            target,
            cfg,
            liveness,
        } = code;
        let plain = plain_budget(code, demand, options.stress);
        let most = plain.most();
        let is_flooded = ahead::is_flooded(demand, most);
        let mut spares = Spares::estimate(code, demand, options.stress, most);
        loop {
            let budget = if spares.are_planned() {
                spares.budget(code, demand, options.stress)
            } else {
                plain
            };
            budget.check()?;
            let mut walk = Walk {
                function,
                target,
                cfg,
                liveness,
                demand,
                groups,
                stress: options.stress,
                most_items: options.most_instructions.unwrap_or(usize::MAX),
                is_flooded,
                tracks_clauses: target.xnack_enabled(),
                registers: &mut self.registers,
                picker: &mut self.picker,
                operands: &mut self.operands,
                shuffle: &mut self.shuffle,
                entries: &mut self.entries,
                slots: &mut self.slots,
                next_uses: &mut self.next_uses,
                sites: &mut self.sites,
                whole_wave: &mut self.whole_wave,
                budget,
                spares,
                call_positions: Vec::new(),
                block: 0,
                position: 0,
                exec_restored_at: None,
                kernel,
                trace: options.check.then_some(&mut *trace),
            };
            match walk.run() {
                Ok(()) => return Ok(()),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::OutOfSpares) => {
                    spares = walk
                        .spares
                        .widened()
                        .ok_or(Error::Internal("no room for an instruction's operands"))?;
                }
            }
        }
    }
}

impl<'a> Walk<'a> {
    fn code(&self) -> Code<'a> {
        Code {
            function: self.function,
            target: self.target,
            cfg: self.cfg,
            liveness: self.liveness,
        }
    }

    fn run(&mut self) -> Result<(), Stop> {
        self.start()?;
        for block in 0..self.function.layout.len() as u32 {
            self.block(block)?;
        }
        if self.spares.ran_short() {
            return Err(Stop::OutOfSpares);
        }
        Ok(self.finish()?)
    }

    fn start(&mut self) -> Result<(), Error> {
        let (dwords, blocks) = (self.function.dword_count(), self.function.layout.len());
        self.kernel.clear_code();
        // With some room for moves.
        let steps = self.liveness.steps.len() - self.liveness.blocks[0].start as usize;
        rgcn_isa::renew(&mut self.kernel.items, steps + steps / 4);
        self.registers.reset(dwords);
        self.picker
            .reset(self.groups, self.demand.peak[Bank::Vgpr as usize]);
        self.operands.reset();
        self.shuffle.reset();
        self.entries.reset(dwords, blocks);
        self.slots.reset(self.function.info.scratch_bytes);
        self.next_uses.reset();
        self.sites.clear();
        self.whole_wave.clear();
        if let Some(trace) = &mut self.trace {
            trace.reset();
        }

        for bank in Bank::ALL {
            self.registers.file_mut(bank).allowed = room::within(&self.budget, bank);
        }
        self.kernel.jump_registers = jump_registers(self.function);
        let descriptor = self
            .function
            .has_scratch_descriptor(self.target)
            .then_some(Function::SCRATCH_DESCRIPTOR);
        for reserved in descriptor.into_iter().chain(self.kernel.jump_registers) {
            let file = self.registers.file_mut(Bank::Sgpr);
            file.allowed &= !Mask::window(reserved.index, reserved.count);
            file.touched.insert_window(reserved.index, reserved.count);
        }
        for index in self.function.whole_wave_vgprs.clone() {
            self.withdraw(PhysReg::new(Bank::Vgpr, index));
            self.whole_wave.push(index);
        }
        for &(input, reg) in &self.function.inputs {
            let place = PhysReg::of(reg)
                .filter(|place| (place.bank, reg.count) == (input.bank(), input.dwords()));
            let place = place.ok_or(Error::Malformed("an input does not match its register"))?;
            if self
                .registers
                .file(place.bank)
                .used
                .count_in_window(place.index, reg.count)
                > 0
            {
                return Err(Error::Malformed("two inputs share a register"));
            }
            self.registers
                .file_mut(place.bank)
                .touched
                .insert_window(place.index, reg.count);
            (0..).zip(input.ids()).for_each(|(offset, value)| {
                self.registers.occupy(place.offset(offset), value, false)
            });
            self.settle_group(input, place);
        }
        self.note_assembly_registers();
        if self.function.info.frame.has_stack() {
            self.note_call_registers();
        }
        self.set_spares_aside();
        Graph::BOTH
            .into_iter()
            .for_each(|graph| self.enter_kernel(graph));
        Ok(())
    }

    fn block(&mut self, block: u32) -> Result<(), Stop> {
        let span = self.liveness.blocks[block as usize];
        if span.is_empty() {
            self.kernel.end_block(program::Terminator::End, false);
            return Ok(());
        }
        (self.block, self.position) = (block, span.start);
        self.enter_block();
        for (position, step) in (span.start..).zip(&self.liveness.steps[span.range()]) {
            if self.kernel.items.len() > self.most_items {
                return Err(Error::TooLarge.into());
            }
            self.position = position;
            self.expire_reservations();
            match step.inst {
                LANE_EXIT => self.lane_exit(),
                WAVE_EXIT => {
                    if self.is_flooded {
                        self.shed_scalars();
                    }
                    self.leave(Graph::Wave)
                }
                index => {
                    self.note_position(index);
                    let (inst, traits) = (&self.function.insts()[index as usize], step.traits);
                    match inst.op {
                        mir::Op::Copy => self.copy(inst)?,
                        mir::Op::Assembly(number) => {
                            self.assembly(index, inst, &self.function.assemblies[number as usize])?
                        }
                        mir::Op::Call(number) => {
                            self.call(index, inst, &self.function.calls[number as usize])
                        }
                        _ => self.instruction(index, inst, traits)?,
                    }
                }
            }
        }

        let at = |id| self.cfg.position(id);
        let terminator = match self.mir_block().terminator {
            mir::Terminator::Jump(edge) => program::Terminator::Jump(at(edge.to)),
            mir::Terminator::Branch {
                condition,
                taken,
                not_taken,
            } => program::Terminator::Branch {
                condition,
                taken: at(taken),
                not_taken: at(not_taken),
            },
            mir::Terminator::SkipIfNoLanes { skip_to, body } => {
                program::Terminator::SkipIfNoLanes {
                    skip_to: at(skip_to),
                    body: at(body),
                }
            }
            mir::Terminator::End => program::Terminator::End,
        };
        self.kernel
            .end_block(terminator, self.cfg.node(Graph::Wave, block).is_header());
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Error> {
        let count = |bank: Bank| {
            let numbered = if bank == Bank::Sgpr {
                Mask::below(VCC.into())
            } else {
                !Mask::EMPTY
            };
            (self.registers.file(bank).touched & numbered)
                .last()
                .map_or(0, |last| u32::from(last) + 1)
        };
        if let Some(trace) = &mut self.trace {
            trace.whole_wave.clone_from(self.whole_wave);
        }
        let [spilled_sgprs, spilled_vgprs] = self.slots.spilled;
        let registers = RegisterCounts {
            sgprs: count(Bank::Sgpr),
            vgprs: count(Bank::Vgpr),
            agprs: count(Bank::Agpr),
            spilled_sgprs,
            spilled_vgprs: spilled_vgprs + self.function.info.registers.spilled_vgprs,
        };
        let info = &mut self.kernel.info;
        info.clone_from(&self.function.info);
        info.registers = registers;
        if let Some(bytes) = self.slots.scratch_bytes() {
            (info.scratch_bytes, info.inputs.scratch) = (bytes, true);
        }
        Ok(())
    }

    fn mir_block(&self) -> &mir::Block {
        self.function
            .block(self.function.layout[self.block as usize])
    }

    #[inline]
    fn emit(&mut self, item: impl Into<Item>) {
        self.kernel.items.push(item.into());
    }

    /// Gives the next items the instruction's place in the input, if places are kept.
    #[inline]
    fn note_position(&mut self, inst: u32) {
        let positions = &self.function.positions;
        if let Some(&(_, position)) =
            positions[..positions.partition_point(|&(first, _)| first <= inst)].last()
        {
            self.kernel
                .positions
                .push((self.kernel.items.len() as u32, position));
        }
    }

    /// Tells the checker that the next item stands for this instruction.
    #[inline]
    fn note_origin(&mut self, inst: u32) {
        if let Some(trace) = &mut self.trace {
            trace.origins.push((self.kernel.items.len() as u32, inst));
        }
    }
}
