//! The processes that measure. A run starts them afresh, so that their luck with addresses and
//! cores shows in the confidence intervals, and so that a crash in one loses little.

mod gauge;
mod hold;
pub(crate) mod host;
pub(crate) mod protocol;
mod subject;

use std::io::{self, Write};
use std::time::Duration;
use std::{env, mem, thread};

use anyhow::{Context as _, Result};
use hsa_dispatch::{Error, ErrorKind, Gpu, QueueOptions};

use crate::catalogue::{self, Case, Measure};
use crate::conditions::Round;
use crate::paths::{Config, Context, Program, Unavailable, Workload};
use crate::{Settings, callgrind};
use hold::Holder;
use host::Pinned;
use protocol::{Message, Outcome, TASK_VARIABLE, Task};
use subject::Subject;

/// Whether [`run`](crate::run) started this process, which should then call [`serve`].
pub fn is_worker() -> bool {
    env::var_os(TASK_VARIABLE).is_some()
}

/// Does the task that this process was started for.
pub fn serve(gpu: Gpu, settings: &Settings) -> Result<()> {
    let task = serde_json::from_str(&env::var(TASK_VARIABLE)?).context(TASK_VARIABLE)?;
    let (context, groups) = (Context::new(gpu, settings), catalogue::groups(settings));
    match task {
        Task::Describe => {
            // What is wrong with the settings should end the run before it starts.
            settings.pin.map(Pinned::to).transpose()?;
            let program = if settings.kernel.is_some() { Program::User } else { Program::Tally };
            let workload = Workload::new(gpu, program, settings)?;
            context.launchers(crate::Path::Prepared, &Config::default(), &workload, 1)?;
            Message::SetUp(Box::new(host::describe(&context, false)?)).send();
            // HIP comes second, so that a crash in it leaves the first description.
            if groups.iter().flatten().any(|case| case.path.is_hip()) {
                Message::SetUp(Box::new(host::describe(&context, true)?)).send();
            }
        }
        Task::Measure { first, without, process, count_instructions } => {
            let patience = Duration::from_millis(if count_instructions { 5000 } else { 250 });
            let holder = Holder::new(patience);
            let worker = Worker { context, holder, process, count_instructions, without };
            if !settings.dispatchers.is_empty() {
                watch_for_faults(gpu)?;
            }
            for (index, group) in groups.iter().enumerate().skip(first) {
                if takes_part(group, count_instructions) {
                    let outcomes = worker.measure(index, group)?;
                    Message::Group(index, outcomes).send();
                }
            }
        }
        Task::FirstDispatch { group, case } => {
            let case =
                groups.get(group).and_then(|group| group.get(case)).context("no such case")?;
            let mut completed = 0;
            let measured = Subject::new(&context, case, None).and_then(|mut subject| {
                subject.first_launch()?;
                completed = host::monotonic_ns();
                let cpu_ns = Some(host::process_cpu_time().as_nanos() as f32);
                let rounds = vec![Round { samples: 1, conditions: gauge::read() }];
                subject.conclude().map(|rest| protocol::Measured { cpu_ns, rounds, ..rest })
            });
            Message::Dispatched(completed, outcome(measured)).send();
        }
    }
    Ok(())
}

/// Whether a [`Task::Measure`] covers `group`.
pub(crate) fn takes_part(group: &[Case], count_instructions: bool) -> bool {
    group.iter().any(|case| match case.measure {
        Measure::Enqueue(_) => true,
        Measure::FirstDispatch => false,
        _ => !count_instructions,
    })
}

fn outcome(measured: Result<protocol::Measured>) -> Outcome {
    match measured {
        Ok(measured) => Outcome::Measured(measured),
        Err(cause) if cause.is::<Unavailable>() => Outcome::Unavailable(cause.to_string()),
        Err(cause) => Outcome::Failed(format!("{cause:#}")),
    }
}

/// After a memory fault no path of this process can use the GPU. Ending it leaves the run to find
/// the culprit, and to measure the others in a fresh process.
fn end_if_lost<T>(result: Result<T>) -> Result<T> {
    let cause = result.as_ref().err().and_then(|cause| cause.downcast_ref::<Error>());
    if let Some(fault) = cause.filter(|cause| cause.kind() == ErrorKind::MemoryFault) {
        let _ = writeln!(io::stderr(), "error: {fault}");
        // SAFETY: it only ends the process. Exit handlers could wait for the GPU.
        unsafe { libc::_exit(1) };
    }
    result
}

/// A dispatcher that has faulted the GPU may spin on its signal for ever.
fn watch_for_faults(gpu: Gpu) -> Result<()> {
    let queue = QueueOptions::new().size(gpu.properties().min_queue_size).create(gpu)?;
    thread::spawn(move || {
        while end_if_lost(queue.check().map_err(Into::into)).is_ok() {
            thread::sleep(Duration::from_millis(500));
        }
    });
    Ok(())
}

struct Worker<'a> {
    context: Context<'a>,
    holder: Option<Holder>,
    process: u32,
    count_instructions: bool,
    without: Vec<(usize, usize)>,
}

impl Worker<'_> {
    fn measure(&self, index: usize, group: &[Case]) -> Result<Vec<Outcome>> {
        let settings = self.context.settings;
        let mut subjects = Subjects { index, group, all: Vec::new() };
        for (place, case) in group.iter().enumerate() {
            subjects.all.push(if self.without.contains(&(index, place)) {
                Err(Unavailable("it crashed".into()).into())
            } else {
                subjects.announce(place);
                end_if_lost(Subject::new(&self.context, case, self.holder.as_ref()))
            });
        }
        // Fresh pages cost time, but no instructions.
        let patience = settings.round_time * if self.count_instructions { 10 } else { 30 };
        (0..group.len()).for_each(|case| subjects.step(case, |one| one.warm_up(patience)));

        if self.count_instructions {
            callgrind::instrument(true);
            for case in 0..group.len() {
                subjects.step(case, |one| one.count_instructions(index, case));
            }
            callgrind::instrument(false);
        } else {
            // The runtime's threads exist by now and stay free. Producers would inherit the pin.
            let has_threads = matches!(group[0].measure, Measure::Producers(_));
            let _pinned = settings.pin.filter(|_| !has_threads).map(Pinned::to).transpose()?;
            for round in 0..settings.rounds {
                // Each round starts with another path, so that none always follows the same one.
                let first = (self.process + round) as usize;
                subjects.round(first, group[0].measure.slices(), settings.round_time);
                Message::Alive.send();
            }
        }
        let all = mem::take(&mut subjects.all).into_iter().enumerate();
        let conclude = |(place, subject): (usize, Result<Subject<'_>>)| {
            let subject = subject.inspect(|_| subjects.announce(place));
            outcome(end_if_lost(subject.and_then(Subject::conclude)))
        };
        Ok(all.map(conclude).collect())
    }
}

/// The cases of a group. One that fails drops out, and the others go on.
struct Subjects<'a> {
    index: usize,
    group: &'a [Case],
    all: Vec<Result<Subject<'a>>>,
}

impl<'a> Subjects<'a> {
    fn step(&mut self, case: usize, step: impl FnOnce(&mut Subject<'a>) -> Result<()>) {
        if self.all[case].is_ok() {
            self.announce(case);
        }
        if let Ok(Err(failure)) = self.all[case].as_mut().map(|one| end_if_lost(step(one))) {
            self.all[case] = Err(failure);
        }
    }

    fn announce(&self, case: usize) {
        if self.group[case].is_foreign() {
            protocol::announce_turn(self.index, case);
        }
    }

    /// Samples each case for `time`, in that many turns, between readings of the machine.
    fn round(&mut self, first: usize, slices: u32, time: Duration) {
        let count = self.all.len();
        let order: Vec<_> = (first..first + count).map(|turn| turn % count).collect();
        let mut before = gauge::read();
        // Cases that take short turns share their readings.
        for cases in order.chunks(if slices == 1 { 1 } else { count }) {
            for &case in (0..slices).flat_map(|_| cases) {
                self.step(case, |one| {
                    one.warm_again().and_then(|()| one.sample_for(time / slices))
                });
            }
            let after = gauge::read();
            let conditions = mem::replace(&mut before, after).worst_with(after);
            for &case in cases {
                self.all[case].iter_mut().for_each(|one| one.end_round(conditions));
            }
        }
    }
}
