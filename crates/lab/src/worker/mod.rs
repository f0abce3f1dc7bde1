//! The processes that measure. A run starts them afresh, so that their luck with addresses and
//! cores shows in the confidence intervals, and so that a crash in one loses little.

mod gauge;
mod hold;
pub(crate) mod host;
pub(crate) mod protocol;
mod subject;

use std::time::Duration;
use std::{env, mem};

use anyhow::{Context as _, Result};
use hsa_dispatch::Gpu;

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
        Task::Measure { first, without_hip, process, count_instructions } => {
            let patience = Duration::from_millis(if count_instructions { 5000 } else { 250 });
            let worker =
                Worker { context, holder: Holder::new(patience), process, count_instructions };
            for (index, group) in groups.iter().enumerate().skip(first) {
                if takes_part(group, count_instructions) {
                    let outcomes = worker.measure(index, group, without_hip && index == first)?;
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

struct Worker<'a> {
    context: Context<'a>,
    holder: Option<Holder>,
    process: u32,
    count_instructions: bool,
}

impl Worker<'_> {
    fn measure(&self, index: usize, group: &[Case], without_hip: bool) -> Result<Vec<Outcome>> {
        let settings = self.context.settings;
        let subjects = group.iter().map(|case| match without_hip && case.path.is_hip() {
            true => Err(Unavailable("HIP crashed".into()).into()),
            false => Subject::new(&self.context, case, self.holder.as_ref()),
        });
        let mut subjects = Subjects(subjects.collect());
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
        let conclude = |subject: Result<Subject<'_>>| outcome(subject.and_then(Subject::conclude));
        Ok(subjects.0.into_iter().map(conclude).collect())
    }
}

/// The cases of a group. One that fails drops out, and the others go on.
struct Subjects<'a>(Vec<Result<Subject<'a>>>);

impl<'a> Subjects<'a> {
    fn step(&mut self, case: usize, step: impl FnOnce(&mut Subject<'a>) -> Result<()>) {
        if let Ok(Err(failure)) = self.0[case].as_mut().map(step) {
            self.0[case] = Err(failure);
        }
    }

    /// Samples each case for `time`, in that many turns, between readings of the machine.
    fn round(&mut self, first: usize, slices: u32, time: Duration) {
        let count = self.0.len();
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
                self.0[case].iter_mut().for_each(|one| one.end_round(conditions));
            }
        }
    }
}
