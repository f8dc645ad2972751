//! Runs the work-groups of a dispatch, interleaving their waves.
//!
//! A wave runs until a barrier, a sleep or the end of its slice of jumps. One work-group runs at a
//! time, unless it seems to be waiting for another: then the next one starts beside it.

use std::hash::{DefaultHasher, Hasher};

use crate::access::LdsLoads;
use crate::barriers::{Arrival, Barriers};
use crate::control::Flow;
use crate::dispatch::Dispatch;
use crate::entry::Entry;
use crate::junk::Junk;
use crate::memory::{Cells, Memory};
use crate::program::{Program, StepId, entry_point};
use crate::races::LdsRaces;
use crate::report::{Stop, Warning};
use crate::timing::{Footprint, Load};
use crate::wave::{Surroundings, Wave};
use crate::{CodeObject, Error, Fault, Report, Statistics, Trace, WaveOrder};

/// The jumps that a wave may take in one turn.
const SLICE: u32 = 64;
/// The most work-groups that run at once.
const MAX_RESIDENT: usize = 256;
/// After this many rounds without a change to memory another work-group starts, in case a wave that
/// counts its attempts is waiting for it.
const PATIENCE: u64 = 1 << 12;

struct Group {
    id: [u32; 3],
    waves: Vec<Wave>,
    shared: Shared,
}

/// What the waves of a work-group have in common.
struct Shared {
    lds: Cells,
    races: LdsRaces,
    lds_loads: LdsLoads,
    barriers: Barriers,
}

pub(crate) struct Scheduler<'a> {
    object: &'a CodeObject,
    program: &'a mut Program,
    memory: &'a mut Memory,
    dispatch: Dispatch<'a>,
    junk: Junk,
    statistics: Statistics,
    warnings: Vec<Warning>,
    load: Load,
}

/// A stop, and the address of the instruction at fault.
type Located = (Stop, u64);

impl<'a> Scheduler<'a> {
    pub fn new(
        object: &'a CodeObject,
        program: &'a mut Program,
        memory: &'a mut Memory,
        dispatch: Dispatch<'a>,
        junk: Junk,
    ) -> Scheduler<'a> {
        let group_size = dispatch.launch.group.iter().product();
        let statistics = Statistics::new(Footprint::in_launch(
            dispatch.kernel,
            group_size,
            dispatch.lds_bytes,
        ));
        Scheduler {
            object,
            program,
            memory,
            dispatch,
            junk,
            statistics,
            warnings: Vec::new(),
            load: Load::default(),
        }
    }

    pub fn run(mut self, mut trace: Option<Trace<'_>>) -> Result<Statistics, Error> {
        let mut waiting = self.dispatch.launch.group_ids().peekable();
        let (mut resident, mut watch, mut admit) = (Vec::new(), Watch::default(), true);
        loop {
            if admit || resident.is_empty() {
                let Some(id) = waiting.next() else {
                    let cycles = self.load.cycles(self.statistics.footprint.occupancy);
                    return Ok(Statistics {
                        cycles,
                        ..self.statistics
                    });
                };
                resident.push(self.start(id)?);
                watch = Watch::default();
            }
            let mut progressed = false;
            for group in &mut resident {
                self.round(group, &mut progressed, &mut trace)?;
            }
            resident.retain(|group| !group.waves.is_empty());
            let stuck = watch.is_stuck(&resident, progressed);
            admit = (stuck || watch.quiet_rounds >= PATIENCE)
                && resident.len() < MAX_RESIDENT
                && waiting.peek().is_some();
            if stuck && !admit {
                let (group, wave) = (&resident[0], &resident[0].waves[0]);
                let address = wave
                    .next
                    .map_or(0, |id| self.program.steps[id as usize].address);
                return Err(self
                    .report((Fault::Deadlock.into(), address), group.id, wave.number)
                    .into());
            }
        }
    }

    fn start(&mut self, id: [u32; 3]) -> Result<Group, Error> {
        let address = entry_point(self.dispatch.kernel);
        self.try_start(id)
            .map_err(|fault| self.report((fault.into(), address), id, 0).into())
    }

    fn try_start(&mut self, id: [u32; 3]) -> Result<Group, Fault> {
        let Dispatch {
            kernel,
            launch,
            lds_bytes,
            ..
        } = self.dispatch;
        let first_step = self.program.step_at(self.object, entry_point(kernel))?;
        let entry = Entry {
            dispatch: &self.dispatch,
            layout: &self.program.layout,
            memory: self.memory,
            group: id,
            first_step,
        };
        let mut waves = (0..entry.wave_count())
            .map(|number| entry.wave(number, &mut self.junk))
            .collect::<Result<Vec<_>, _>>()?;
        match launch.wave_order {
            WaveOrder::Forward => {}
            WaveOrder::Reverse => waves.reverse(),
            WaveOrder::Shuffled => self.junk.shuffle(&mut waves),
        }
        // LDS is handed out in blocks, so an atomic on the dword around the last byte is safe.
        let mut lds = Cells::junk(lds_bytes.next_multiple_of(4) as usize, &mut self.junk);
        lds.define(
            0,
            &launch.preset_lds[..launch.preset_lds.len().min(lds.bytes.len())],
        );
        self.statistics.groups += 1;
        self.statistics.waves += waves.len() as u64;
        let races = LdsRaces::new(lds.bytes.len(), waves.len());
        let barriers = Barriers::new(waves.len());
        Ok(Group {
            id,
            waves,
            shared: Shared {
                lds,
                races,
                lds_loads: LdsLoads::default(),
                barriers,
            },
        })
    }

    /// Gives a turn to each wave that no barrier holds.
    fn round(
        &mut self,
        group: &mut Group,
        progressed: &mut bool,
        trace: &mut Option<Trace<'_>>,
    ) -> Result<(), Error> {
        let arrivals = group
            .waves
            .iter()
            .map(|wave| wave.arrivals)
            .min()
            .unwrap_or(0);
        let timelines = group.waves.iter().filter_map(|wave| wave.timeline.as_ref());
        let last_arrival = timelines
            .map(|timeline| timeline.arrival)
            .max()
            .unwrap_or(0);
        for wave in group
            .waves
            .iter_mut()
            .filter(|wave| wave.awaited <= arrivals)
        {
            if let Some(timeline) = wave
                .timeline
                .as_mut()
                .filter(|timeline| timeline.at_barrier)
            {
                timeline.at_barrier = false;
                timeline.wait_until(last_arrival);
            }
            let trace = trace
                .as_mut()
                .filter(|trace| trace.follows(group.id, wave.number));
            self.turn(wave, &mut group.shared, progressed, trace)
                .map_err(|stop| self.report(stop, group.id, wave.number))?;
            for Warning {
                fault,
                address,
                wave,
            } in &self.warnings[self.statistics.warnings.len()..]
            {
                let warning = self.report((fault.clone().into(), *address), group.id, *wave);
                self.statistics.warnings.push(warning);
            }
            if wave.next.is_none() {
                wave.timeline
                    .iter()
                    .for_each(|timeline| self.load.add(timeline));
                *progressed = true;
            }
        }
        group.waves.retain(|wave| wave.next.is_some());
        Ok(())
    }

    fn turn(
        &mut self,
        wave: &mut Wave,
        Shared {
            lds,
            races,
            lds_loads,
            barriers,
        }: &mut Shared,
        changed: &mut bool,
        mut trace: Option<&mut Trace<'_>>,
    ) -> Result<(), Located> {
        let (launch, program) = (self.dispatch.launch, &mut *self.program);
        let mut around = Surroundings {
            launch,
            memory: self.memory,
            lds,
            races,
            lds_loads,
            barriers,
            junk: &mut self.junk,
            changed,
            warnings: &mut self.warnings,
        };
        let mut jumps_left = SLICE;
        while let Some(id) = wave.next.filter(|_| jumps_left > 0) {
            let (step, visits) = (
                &program.steps[id as usize],
                &mut program.visits[id as usize],
            );
            if self.statistics.instructions == launch.step_limit {
                return Err((Fault::StepLimit(launch.step_limit).into(), step.address));
            }
            self.statistics.instructions += 1;
            visits.count += 1;
            visits.covered = visits.covered || !step.needs_lanes || wave.registers.exec() != 0;
            let arrivals = wave.arrivals;
            let flow = step
                .run(wave, &program.layout, &mut around)
                .map_err(|stop| (stop, step.address))?;
            if wave.arrivals != arrivals {
                let arrival = Arrival {
                    count: wave.arrivals,
                    address: step.address,
                    wave: wave.number,
                };
                warn_of_barrier(around.barriers.arrive(arrival), around.warnings);
            }
            if let Some(trace) = &mut trace {
                trace.record(self.object, step, &program.layout, &wave.registers);
            }
            let (edge, address) = match flow {
                Flow::Next => (0, step.next),
                Flow::Jump(address) => {
                    jumps_left -= 1;
                    wave.timeline
                        .iter_mut()
                        .for_each(|timeline| timeline.jump());
                    (1, address)
                }
                Flow::Yield => {
                    jumps_left = 0;
                    (0, step.next)
                }
                Flow::End => {
                    around.lds_loads.land(wave, |_| true, around.races);
                    let unmatched = around.barriers.end(wave.number, wave.arrivals);
                    warn_of_barrier(unmatched, around.warnings);
                    wave.next = None;
                    break;
                }
            };
            wave.next = match visits.successors[edge] {
                Some(next) if edge == 0 || program.steps[next as usize].address == address => {
                    Some(next)
                }
                _ => Some(link(program, self.object, id, edge, address)?),
            };
        }
        Ok(())
    }

    #[cold]
    fn report(&self, (stop, address): Located, group: [u32; 3], wave: u32) -> Report {
        let (fault, lane) = *stop.0;
        let kernel = self.dispatch.kernel;
        let function = self.object.function_at(address);
        let (name, start) = function.map_or((&kernel.name, kernel.code.start), |function| {
            (&function.name, function.address)
        });
        let decoded = self.program.decode(self.object, address);
        let instruction = decoded.map_or("?".to_owned(), |(inst, _)| {
            inst.display(kernel.target).to_string()
        });
        let (function, offset) = (name.clone(), address.wrapping_sub(start));
        let source = self
            .object
            .source_line(address)
            .map(|line| line.to_string());
        Report {
            fault,
            function,
            address,
            offset,
            instruction,
            source,
            group,
            wave,
            lane,
        }
    }
}

fn warn_of_barrier(unmatched: Option<Arrival>, warnings: &mut Vec<Warning>) {
    if let Some(Arrival { address, wave, .. }) = unmatched {
        Warning {
            fault: Fault::PartialBarrier,
            address,
            wave,
        }
        .add_to(warnings);
    }
}

#[cold]
fn link(
    program: &mut Program,
    object: &CodeObject,
    from: StepId,
    edge: usize,
    address: u64,
) -> Result<StepId, Located> {
    // A jump out of the code is the fault of the jump.
    let culprit = if object.code_at(address).is_some() {
        address
    } else {
        program.steps[from as usize].address
    };
    let next = program
        .step_at(object, address)
        .map_err(|fault| (fault.into(), culprit))?;
    program.visits[from as usize].successors[edge] = Some(next);
    Ok(next)
}

/// Looks for a state that comes round again while memory stays the same, by Brent's method.
#[derive(Default)]
struct Watch {
    quiet_rounds: u64,
    /// The hashes of the scalar state and of the whole state, at the last power of two.
    checkpoint: Option<[u64; 2]>,
}

impl Watch {
    /// Most quiet stretches are a few barriers long, and not worth hashing.
    const GRACE: u64 = 16;

    fn is_stuck(&mut self, groups: &[Group], progressed: bool) -> bool {
        if progressed {
            *self = Watch::default();
            return false;
        }
        let hash = |with_vectors| {
            let mut hasher = DefaultHasher::new();
            groups
                .iter()
                .flat_map(|group| &group.waves)
                .for_each(|wave| wave.hash_state(&mut hasher, with_vectors));
            hasher.finish()
        };
        self.quiet_rounds += 1;
        if self
            .checkpoint
            .is_some_and(|[scalar, whole]| scalar == hash(false) && whole == hash(true))
        {
            return true;
        }
        if self.quiet_rounds >= Watch::GRACE && self.quiet_rounds.is_power_of_two() {
            self.checkpoint = Some([hash(false), hash(true)]);
        }
        false
    }
}
