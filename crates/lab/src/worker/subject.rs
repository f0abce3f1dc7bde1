//! One case in one process: its launchers, its samples, and the launches that it has asked for.

use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{hint, thread};

use anyhow::{Result, anyhow};
use hsa_dispatch::Runtime;

use super::hold::Holder;
use super::host::thread_cpu_time;
use super::protocol::{Measured, Message};
use crate::catalogue::{Case, Measure, Stage};
use crate::conditions::{Conditions, Round};
use crate::paths::{Context, Launcher, Pattern, Program, Unavailable, Workload};
use crate::{Proof, Scenario, callgrind, statistics};

/// The time that a host-side round may take to go round its ring before it samples.
const LONGEST_LAP: Duration = Duration::from_millis(8);
/// Launches for each thread or queue in one sample, and between two changes of queue.
const TEAM_LAUNCHES: u32 = 256;
const TURN_LAUNCHES: u32 = 8;
/// Holds that may time out before a case is measured with the device running.
const BROKEN_HOLDS: u32 = 3;

pub(super) struct Subject<'a> {
    case: &'a Case,
    runtime: Runtime,
    workload: Workload,
    launchers: Vec<Box<dyn Launcher>>,
    holder: Option<&'a Holder>,
    broken_holds: u32,
    note: Option<&'a str>,
    /// What each launcher was asked for. It is counted here, where no path can get it wrong.
    launches: u64,
    samples: Vec<f32>,
    rounds: Vec<Round>,
    cpu_samples: Vec<f32>,
    clock_errors: Vec<f32>,
    /// The packets and driver calls of the batches, and their operations.
    traffic: ([u64; 2], u64),
}

fn nanoseconds(time: Duration, operations: u32) -> f32 {
    (time.as_nanos() as f64 / f64::from(operations)) as f32
}

impl<'a> Subject<'a> {
    pub(super) fn new(
        context: &Context<'_>,
        case: &'a Case,
        holder: Option<&'a Holder>,
    ) -> Result<Self> {
        if let Some(reason) = &case.refusal {
            return Err(Unavailable(reason.clone()).into());
        }
        let count = match case.measure {
            Measure::Producers(count) | Measure::Queues(count) => count,
            _ => 1,
        };
        let set_up = |program| {
            let workload = Workload::new(context.gpu, program, context.settings)?;
            anyhow::Ok((context.launchers(case.path, &case.config, &workload, count)?, workload))
        };
        let ((launchers, workload), note) = match set_up(case.config.program) {
            Err(cause) if cause.is::<Unavailable>() && case.config.program == Program::Saxpy => {
                (set_up(Program::OldSaxpy)?, Some("built as v4, since this HIP cannot load v5"))
            }
            result => (result?, case.note.as_deref()),
        };
        Ok(Self {
            case,
            runtime: context.gpu.runtime(),
            launchers,
            note,
            workload,
            holder: holder.filter(|_| case.scenario.is_host_side()),
            broken_holds: 0,
            launches: 0,
            samples: Vec::new(),
            rounds: Vec::new(),
            cpu_samples: Vec::new(),
            clock_errors: Vec::new(),
            traffic: Default::default(),
        })
    }

    /// Launches once, or a graph's worth, and waits.
    pub(super) fn first_launch(&mut self) -> Result<()> {
        let count = self.case.config.nodes * self.case.config.queues;
        if self.case.config.pattern == Pattern::Events {
            self.launches += 1;
            return self.launchers[0].prime();
        }
        self.launches += u64::from(count);
        self.launchers.iter_mut().try_for_each(|launcher| launcher.run(count))
    }

    /// Takes samples and throws them away, for at most `patience`.
    pub(super) fn warm_up(&mut self, patience: Duration) -> Result<()> {
        self.first_launch()?;
        self.finish()?;
        let (start, config, lap) = (Instant::now(), self.case.config, self.launchers[0].lap());
        // HIP's pools are of unknown size, and it is slow to go through them.
        let patience = if self.case.path.is_hip() { patience / 3 } else { patience };
        match self.case.measure {
            Measure::Enqueue(count) if config.age != 0 => {
                while self.launches < config.age.into() {
                    let count = (config.age - self.launches as u32).min(256 * count);
                    self.launchers[0].enqueue(count)?;
                    self.launches += u64::from(count);
                    Message::Alive.send();
                }
            }
            Measure::Enqueue(count) => {
                // Creating signals and using a buffer for the first time are never cut short.
                let least = if self.case.path.is_hip() { 0 } else { config.buffers.max(1024) };
                let effort = config.effort();
                self.discard_batches(count, least / effort, lap / effort, patience)?;
            }
            Measure::Complete(count) => {
                // A fresh page would show in the tail of a round trip, and hardly in a long run.
                let is_trip = self.case.scenario == Scenario::RoundTrip;
                let wanted = if is_trip { lap } else { config.queue_size };
                let stride = count.max(256 / count * count);
                let mut done = 0;
                while done < wanted && start.elapsed() < patience {
                    self.launchers[0].run(stride)?;
                    self.launches += u64::from(stride);
                    done += stride;
                }
                self.sample_for(patience / 60)?;
            }
            Measure::AfterIdle(_) | Measure::FirstDispatch => {}
            _ => self.sample_for(patience / 30)?,
        }
        self.finish()?;
        for samples in [&mut self.samples, &mut self.cpu_samples, &mut self.clock_errors] {
            samples.clear();
        }
        self.traffic = Default::default();
        Ok(())
    }

    /// Takes the ring round, as other paths have pushed it and the code out of the caches.
    pub(super) fn warm_again(&mut self) -> Result<()> {
        let Measure::Enqueue(count) = self.case.measure else { return Ok(()) };
        let config = &self.case.config;
        self.discard_batches(count, 0, config.queue_size / config.effort(), LONGEST_LAP)
    }

    /// Makes a round of the samples since the last one.
    pub(super) fn end_round(&mut self, conditions: Conditions) {
        let earlier: usize = self.rounds.iter().map(|round| round.samples).sum();
        self.rounds.push(Round { samples: self.samples.len() - earlier, conditions });
    }

    /// Queues `least` operations, and more until it has `wanted` or has run out of `patience`.
    fn discard_batches(
        &mut self,
        count: u32,
        least: u32,
        wanted: u32,
        patience: Duration,
    ) -> Result<()> {
        let (start, mut done) = (Instant::now(), 0);
        while done < least || done < wanted && start.elapsed() < patience {
            self.batch(count, |launcher| launcher.enqueue(count))?;
            done += count;
        }
        Ok(())
    }

    /// Samples for `time`, at least once.
    pub(super) fn sample_for(&mut self, time: Duration) -> Result<()> {
        // A tail needs many samples, and a file should stay small.
        let most = if self.case.scenario == Scenario::RoundTrip { 1000 } else { 100 };
        let most = most / self.case.measure.slices();
        self.launchers[0].attend(true)?;
        let (start, cpu_start, before) = (Instant::now(), thread_cpu_time(), self.samples.len());
        let clock = matches!(self.case.measure, Measure::Stage(_))
            .then(|| Clock::new(self.runtime))
            .transpose()?;
        let mut operations = 0;
        for index in 0..most {
            operations += match self.case.measure {
                Measure::Enqueue(count) => self.enqueue(count).map(|()| 0)?,
                Measure::Complete(count) => self.complete(count, None).map(|()| count)?,
                Measure::Arrivals(rate) => {
                    // A launch that is late still counts from when it was due.
                    let due = start + Duration::from_secs(1) * (index + 1) / rate;
                    while Instant::now() < due {
                        hint::spin_loop();
                    }
                    self.complete(1, Some(due)).map(|()| 1)?
                }
                Measure::AfterIdle(pause) => {
                    thread::sleep(pause);
                    self.complete(1, None).map(|()| 1)?
                }
                Measure::Stage(stage) => self.stage(stage, clock.as_ref()).map(|()| 0)?,
                Measure::Producers(_) => self.producers().map(|()| 0)?,
                Measure::Queues(_) => self.queues()?,
                Measure::Load => self.load().map(|()| 0)?,
                Measure::FirstDispatch => 0,
            };
            // A schedule runs to its end however late it is, or a stall would hide its victims.
            let elapsed = match self.case.measure {
                Measure::Arrivals(rate) => Duration::from_secs(1) * (index + 1) / rate,
                _ => start.elapsed(),
            };
            if elapsed >= time && self.samples.len() > before {
                break;
            }
        }
        if operations != 0 {
            self.cpu_samples.push(nanoseconds(thread_cpu_time() - cpu_start, operations));
        }
        if let Some(before) = clock {
            self.clock_errors.push(before.error_until(&Clock::new(self.runtime)?));
        }
        self.launchers[0].attend(false)
    }

    /// Counts the instructions of enough batches to take every ring round.
    pub(super) fn count_instructions(&mut self, group: usize, case: usize) -> Result<()> {
        let Measure::Enqueue(count) = self.case.measure else { return Ok(()) };
        let Case { scenario, path, path_name, variant, size, .. } = self.case;
        let name = format!("{scenario} {path_name} {variant} {}", size.unwrap_or(0));
        self.launchers[0].attend(true)?;
        let launches = if path.is_hip() { 1024 } else { 4096 + 256 };
        for _ in 0..(launches / count / self.case.config.effort())
            .clamp(2, if path.is_hip() { 32 } else { u32::MAX })
        {
            if self.broken_holds >= BROKEN_HOLDS {
                // The count would be that of its spinning.
                break;
            }
            match self.batch(count, |launcher| callgrind::count(|| launcher.enqueue(count)))? {
                Some(()) => callgrind::keep(group, case, count, &name),
                None => callgrind::discard(),
            }
            Message::Alive.send();
        }
        self.launchers[0].attend(false)
    }

    /// Lets `sample` queue `count` operations. It is void if it had to wait for the held device.
    fn batch<T>(
        &mut self,
        count: u32,
        sample: impl FnOnce(&mut dyn Launcher) -> Result<T>,
    ) -> Result<Option<T>> {
        let (launcher, is_events) =
            (&mut *self.launchers[0], self.case.config.pattern == Pattern::Events);
        // Between batches HIP is synchronized, and its next call then does more than a steady one.
        let is_primed = is_events || self.case.path.is_hip();
        let watcher = self.holder.filter(|_| self.case.config.is_of_step());
        let work = || {
            if is_primed {
                launcher.prime()?;
            }
            let before = watcher.map(Holder::traffic);
            let result = sample(&mut *launcher)?;
            anyhow::Ok((result, before.zip(watcher.map(Holder::traffic))))
        };
        let (result, is_valid) = match self.holder {
            Some(holder) => holder.during(work),
            None => ({ work }(), true),
        };
        let primed = if is_primed { self.case.config.queues } else { 0 };
        self.launches += u64::from(primed + if is_events { 0 } else { count });
        let (result, traffic) = result?;
        if let Some((before, after)) = traffic.filter(|_| is_valid) {
            let (sums, operations) = &mut self.traffic;
            *sums = [0, 1].map(|kind| sums[kind] + after[kind].saturating_sub(before[kind]));
            *operations += u64::from(count);
        }
        self.launchers[0].settle()?;
        self.broken_holds = if is_valid { 0 } else { self.broken_holds + 1 };
        if self.broken_holds == BROKEN_HOLDS {
            (self.holder, self.note) = (None, Some("it waits for the device, which therefore ran"));
        }
        Ok(is_valid.then_some(result))
    }

    fn enqueue(&mut self, count: u32) -> Result<()> {
        let times = self.batch(count, |launcher| {
            // Reading the CPU clock can cost more than the batch, so that is timed and taken off.
            let (before, cpu_start, start) = (thread_cpu_time(), thread_cpu_time(), Instant::now());
            launcher.enqueue(count)?;
            let (time, cpu_end) = (start.elapsed(), thread_cpu_time());
            Ok((time, (cpu_end - cpu_start).saturating_sub(cpu_start - before)))
        })?;
        if let Some((time, cpu_time)) = times {
            self.samples.push(nanoseconds(time, count));
            self.cpu_samples.push(nanoseconds(cpu_time, count));
        }
        Ok(())
    }

    fn complete(&mut self, count: u32, since: Option<Instant>) -> Result<()> {
        let launcher = &mut *self.launchers[0];
        let start = since.unwrap_or_else(Instant::now);
        launcher.run(count)?;
        let time = start.elapsed();
        self.samples.push(nanoseconds(time, count));
        self.launches += u64::from(count);
        Ok(())
    }

    fn stage(&mut self, stage: Stage, clock: Option<&Clock>) -> Result<()> {
        let clock = clock.ok_or_else(|| anyhow!("no clock"))?;
        let trip = self.launchers[0].timed_trip()?;
        self.launches += 1;
        let (start, end) = (trip.gpu.start_ns as i64, trip.gpu.end_ns as i64);
        self.samples.push(match stage {
            Stage::Submit => clock.at(trip.submitted) - clock.at(trip.called),
            Stage::DoorbellToStart => start - clock.at(trip.submitted),
            Stage::Run => end - start,
            Stage::EndToWake => clock.at(trip.woken) - end,
        } as f32);
        Ok(())
    }

    fn producers(&mut self) -> Result<()> {
        let total = self.launchers.len() as u32 * TEAM_LAUNCHES;
        let ready = &Barrier::new(self.launchers.len());
        let produce = |launcher: &mut Box<dyn Launcher>| {
            ready.wait();
            let (cpu_start, start) = (thread_cpu_time(), Instant::now());
            launcher.enqueue(TEAM_LAUNCHES)?;
            launcher.finish()?;
            Ok((start, Instant::now(), thread_cpu_time() - cpu_start))
        };
        let spans: Vec<(Instant, Instant, Duration)> = thread::scope(|scope| {
            let threads: Vec<_> = self
                .launchers
                .iter_mut()
                .map(|launcher| scope.spawn(move || produce(launcher)))
                .collect();
            let join = |thread: thread::ScopedJoinHandle<'_, _>| {
                thread.join().unwrap_or_else(|_| Err(anyhow!("a producer panicked")))
            };
            threads.into_iter().map(join).collect::<Result<_>>()
        })?;
        self.launches += u64::from(TEAM_LAUNCHES);
        let (first, last) =
            (spans.iter().map(|span| span.0).min(), spans.iter().map(|span| span.1).max());
        self.samples.extend(first.zip(last).map(|(first, last)| nanoseconds(last - first, total)));
        self.cpu_samples.push(nanoseconds(spans.iter().map(|span| span.2).sum(), total));
        Ok(())
    }

    fn queues(&mut self) -> Result<u32> {
        let (total, start) = (self.launchers.len() as u32 * TEAM_LAUNCHES, Instant::now());
        for _ in 0..TEAM_LAUNCHES / TURN_LAUNCHES {
            self.launchers.iter_mut().try_for_each(|launcher| launcher.enqueue(TURN_LAUNCHES))?;
        }
        self.finish()?;
        self.samples.push(nanoseconds(start.elapsed(), total));
        self.launches += u64::from(TEAM_LAUNCHES);
        Ok(total)
    }

    fn load(&mut self) -> Result<()> {
        self.samples.push(nanoseconds(self.launchers[0].reload()?, 1));
        self.first_launch()?;
        self.finish()
    }

    fn finish(&mut self) -> Result<()> {
        self.launchers.iter_mut().try_for_each(|launcher| launcher.finish())
    }

    /// Checks that every launch ran, and only then gives the samples up.
    pub(super) fn conclude(mut self) -> Result<Measured> {
        self.finish()?;
        let mut proof = Proof::Counter;
        for launcher in &mut self.launchers {
            proof = proof.min(self.workload.prove(&launcher.outputs()?, self.launches)?);
        }
        let crosses_clocks =
            matches!(self.case.measure, Measure::Stage(Stage::DoorbellToStart | Stage::EndToWake));
        let (traffic, operations) = self.traffic;
        Ok(Measured {
            samples_ns: self.samples.into_iter().map(statistics::to_hundredths).collect(),
            rounds: self.rounds,
            cpu_ns: statistics::median(self.cpu_samples),
            clock_error_ns: statistics::median(self.clock_errors).filter(|_| crosses_clocks),
            launches: self.launches
                * self.launchers.len() as u64
                * u64::from(self.case.config.launches()),
            traffic: (operations != 0 && self.holder.is_some())
                .then(|| traffic.map(|sum| sum as f32 / operations as f32)),
            proof,
            held: self.holder.is_some(),
            note: self.note.map(String::from),
        })
    }
}

/// Converts the host's timer to the runtime's clock, which is too slow to read inside a sample.
struct Clock {
    instant: Instant,
    runtime_ns: i64,
    /// Half of the time that reading the runtime's clock took.
    uncertainty: Duration,
}

impl Clock {
    fn new(runtime: Runtime) -> Result<Self> {
        let read = || -> Result<Self> {
            let before = Instant::now();
            let runtime_ns = runtime.now_ns()? as i64;
            let uncertainty = before.elapsed() / 2;
            Ok(Self { instant: before + uncertainty, runtime_ns, uncertainty })
        };
        (0..15).try_fold(read()?, |best, _| {
            Ok(std::cmp::min_by_key(best, read()?, |clock| clock.uncertainty))
        })
    }

    fn at(&self, instant: Instant) -> i64 {
        self.runtime_ns + (instant - self.instant).as_nanos() as i64
    }

    /// The uncertainty, and how far the two clocks have drifted apart by `later`.
    fn error_until(&self, later: &Self) -> f32 {
        nanoseconds(self.uncertainty, 1) + (self.at(later.instant) - later.runtime_ns).abs() as f32
    }
}
