//! Runs the work-groups of a dispatch, interleaving their waves.
//!
//! A wave runs until a barrier, a sleep or the end of its slice of jumps. One work-group runs at a
//! time, unless it seems to be waiting for another: then the next one starts beside it.

mod threads;
mod watch;

use std::iter::Peekable;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::access::LdsLoads;
use crate::barriers::{Arrival, Barriers};
use crate::control::Flow;
use crate::dispatch::Dispatch;
use crate::entry::Entry;
use crate::global_races::{GlobalRaces, Log};
use crate::hostcall::Host;
use crate::junk::Junk;
use crate::matrix::Workspace;
use crate::memory::{Cells, HOSTCALL_BASE, Memory};
use crate::program::{Program, StepId, entry_point};
use crate::races::LdsRaces;
use crate::report::{Stop, Warning};
use crate::timing::{Footprint, Load};
use crate::wave::{Surroundings, Wave};
use crate::{CodeObject, Error, Fault, Report, Statistics, Trace, WaveOrder};
use watch::Watch;

/// The jumps that a wave may take in one turn.
const SLICE: u32 = 64;
/// The most work-groups that run at once.
pub(crate) const MAX_RESIDENT: usize = 256;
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
    junk: Junk,
    log: Log,
    first_store: Option<u64>,
}

/// What some work-groups have done.
#[derive(Default)]
struct Tally {
    instructions: u64,
    groups: u64,
    waves: u64,
    load: Load,
    warnings: Vec<Report>,
    /// The work-groups that have yet to be searched for races.
    logs: Vec<([u32; 3], Log)>,
}

impl Tally {
    fn add(&mut self, later: Tally) {
        self.instructions += later.instructions;
        self.groups += later.groups;
        self.waves += later.waves;
        self.load.add(later.load);
        later
            .warnings
            .into_iter()
            .for_each(|warning| self.warn(warning));
        self.logs.extend(later.logs);
    }

    fn warn(&mut self, warning: Report) {
        if !self
            .warnings
            .iter()
            .any(|earlier| earlier.fault.is_like(&warning.fault))
        {
            self.warnings.push(warning);
        }
    }
}

/// The place in its batch of a share that runs ahead of its turn.
struct Ahead<'a> {
    number: usize,
    first_dropped: &'a AtomicUsize,
}

pub(crate) struct Scheduler<'a> {
    object: &'a CodeObject,
    program: &'a mut Program,
    memory: &'a mut Memory,
    dispatch: &'a Dispatch<'a>,
    step_limit: u64,
    ahead: Option<Ahead<'a>>,
    /// Only work-groups that run in their turn have one.
    host: Option<&'a mut Host>,
    tally: Tally,
    warnings: Vec<Warning>,
    global_races: GlobalRaces,
    global_race: Option<Report>,
    workspace: Option<Box<Workspace>>,
}

/// A stop, and the address of the instruction at fault.
type Located = (Stop, u64);

impl<'a> Scheduler<'a> {
    pub fn new(
        object: &'a CodeObject,
        program: &'a mut Program,
        memory: &'a mut Memory,
        dispatch: &'a Dispatch<'a>,
    ) -> Scheduler<'a> {
        Scheduler {
            object,
            program,
            memory,
            dispatch,
            step_limit: dispatch.launch.step_limit,
            ahead: None,
            host: None,
            tally: Tally::default(),
            warnings: Vec::new(),
            global_races: GlobalRaces::default(),
            global_race: None,
            workspace: None,
        }
    }

    pub fn run(
        mut self,
        host: &'a mut Host,
        mut trace: Option<Trace<'_>>,
    ) -> Result<Statistics, Error> {
        let Dispatch {
            kernel,
            launch,
            lds_bytes,
            ..
        } = *self.dispatch;
        self.host = Some(host);
        let threads = match launch.threads {
            _ if trace.is_some() || launch.group_ids().nth(1).is_none() => 1,
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            threads => threads.min(MAX_RESIDENT),
        };
        if threads > 1 {
            self.run_on_threads(threads)?;
        } else {
            self.run_in_turn(&mut launch.group_ids().peekable(), u64::MAX, &mut trace)?;
        }
        let footprint = Footprint::in_launch(kernel, launch.group.iter().product(), lds_bytes);
        let Tally {
            instructions,
            groups,
            waves,
            load,
            mut warnings,
            ..
        } = self.tally;
        warnings.extend(self.global_race);
        Ok(Statistics {
            instructions,
            groups,
            waves,
            cycles: load.cycles(footprint.occupancy),
            footprint,
            warnings,
            executed: Vec::new(),
        })
    }

    /// Returns at the first moment after `count` work-groups when none is running.
    fn run_in_turn(
        &mut self,
        waiting: &mut Peekable<impl Iterator<Item = [u32; 3]>>,
        count: u64,
        trace: &mut Option<Trace<'_>>,
    ) -> Result<(), Error> {
        let enough = self.tally.groups.saturating_add(count);
        let (mut resident, mut watch, mut admit) = (Vec::new(), Watch::default(), false);
        loop {
            if admit || resident.is_empty() {
                let Some(id) = waiting.next_if(|_| admit || self.tally.groups < enough) else {
                    return Ok(());
                };
                resident.push(self.start(id)?);
                watch = Watch::default();
            }
            let mut progressed = false;
            for group in &mut resident {
                self.round(group, &mut progressed, trace)?;
            }
            for group in resident.extract_if(.., |group| group.waves.is_empty()) {
                if self.dispatch.launch.find_global_races {
                    self.tally.logs.push((group.id, group.shared.log));
                    self.find_global_race();
                }
            }
            let stuck = watch.is_stuck(&resident, progressed);
            let is_waiting = stuck || watch.quiet_rounds >= PATIENCE;
            if let Some(Ahead {
                number,
                first_dropped,
            }) = self.ahead
                && (is_waiting || first_dropped.load(Ordering::Relaxed) < number)
            {
                return Err(Error::Launch(
                    "the work-group must wait for its turn".to_owned(),
                ));
            }
            admit = is_waiting && resident.len() < MAX_RESIDENT && waiting.peek().is_some();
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

    /// Searches the work-groups that have ended, once it is their turn.
    fn find_global_race(&mut self) {
        if self.ahead.is_some() {
            return;
        }
        for (id, log) in std::mem::take(&mut self.tally.logs) {
            if self.global_race.is_none()
                && let Some((run, address, earlier)) = self.global_races.add(&log)
            {
                let place = self.memory.describe(address);
                let fault = Fault::GlobalRace { place, earlier };
                self.global_race = Some(self.report((fault.into(), run.instruction), id, run.wave));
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
        } = *self.dispatch;
        let mut junk = self.dispatch.junk.of_group(id);
        let first_step = self.program.step_at(self.object, entry_point(kernel))?;
        let entry = Entry {
            dispatch: self.dispatch,
            layout: &self.program.layout,
            memory: self.memory.origin(),
            group: id,
            first_step,
        };
        let mut waves = (0..entry.wave_count())
            .map(|number| entry.wave(number, &mut junk))
            .collect::<Result<Vec<_>, _>>()?;
        match launch.wave_order {
            WaveOrder::Forward => {}
            WaveOrder::Abreast => waves.iter_mut().for_each(|wave| wave.gives_way = true),
            WaveOrder::Reverse => waves.reverse(),
            WaveOrder::Shuffled => junk.shuffle(&mut waves),
        }
        // LDS is handed out in blocks, so an atomic on the dword around the last byte is safe.
        let mut lds = Cells::junk(lds_bytes.next_multiple_of(4) as usize, &mut junk);
        lds.define(
            0,
            &launch.preset_lds[..launch.preset_lds.len().min(lds.bytes.len())],
        );
        self.tally.groups += 1;
        self.tally.waves += waves.len() as u64;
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
                junk,
                log: Log::default(),
                first_store: None,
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
            let known = self.warnings.len();
            self.turn(wave, &mut group.shared, progressed, trace)
                .and_then(|()| self.serve(wave, progressed))
                .map_err(|stop| self.report(stop, group.id, wave.number))?;
            for Warning {
                fault,
                address,
                wave,
            } in &self.warnings[known..]
            {
                let warning = self.report((fault.clone().into(), *address), group.id, *wave);
                self.tally.warn(warning);
            }
            if wave.next.is_none() {
                wave.timeline
                    .iter()
                    .for_each(|timeline| self.tally.load.add(Load::of(timeline)));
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
            junk,
            log,
            first_store,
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
            log: launch.find_global_races.then_some(log),
            first_store,
            lds_loads,
            barriers,
            junk,
            workspace: &mut self.workspace,
            changed,
            warnings: &mut self.warnings,
        };
        let mut jumps_left = SLICE;
        while let Some(id) = wave.next.filter(|_| jumps_left > 0) {
            let (step, visits) = (
                &program.steps[id as usize],
                &mut program.visits[id as usize],
            );
            if step.stores && std::mem::take(&mut wave.gives_way) {
                break;
            }
            if self.tally.instructions == self.step_limit {
                return Err((Fault::StepLimit(launch.step_limit).into(), step.address));
            }
            self.tally.instructions += 1;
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

    /// Answers the hostcalls that a wave has made in its turn.
    fn serve(&mut self, wave: &Wave, progressed: &mut bool) -> Result<(), Located> {
        let packets = self.dispatch.hostcall_packets;
        if let (Some(host), Some(next), 1..) = (&mut self.host, wave.next, packets)
            && let Some((buffer, _)) = self.memory.below_mut(HOSTCALL_BASE)
        {
            let address = self.program.steps[next as usize].address;
            *progressed |= host
                .serve(&mut buffer.cells, packets)
                .map_err(|fault| (fault.into(), address))?;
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
