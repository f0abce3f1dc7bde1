//! A run: it starts the workers one after another, and gathers what they measure.

mod child;

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, bail};

use crate::catalogue::{self, Case, Group, Measure};
use crate::results::FORMAT;
use crate::worker::protocol::{Message, Outcome, Task};
use crate::worker::takes_part;
use crate::{
    LibraryInfo, Method, Path, Proof, Results, Row, Scenario, SetUp, Settings, callgrind,
    statistics,
};
use child::Worker;

/// Fewer give no useful interval, so these run whatever the time limit.
const FEWEST_PROCESSES: u32 = 3;

/// How far a run has come.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Progress {
    /// The steps that are done.
    pub done: u64,
    /// All of its steps.
    pub total: u64,
    /// What the last step measured.
    pub scenario: Scenario,
}

/// Measures what `settings` ask for. Once `interrupt` is set, it returns what it has.
///
/// `worker` gives a command for a program that calls [`serve`](crate::serve) with the same settings.
pub fn run(
    settings: &Settings,
    worker: &dyn Fn() -> Command,
    interrupt: &AtomicBool,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<Results> {
    let (start, started) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    settings.check().map_err(anyhow::Error::msg)?;
    let groups = catalogue::groups(settings);
    let counted =
        groups.iter().filter(|group| settings.count_instructions && takes_part(group, true));
    let total = (groups.len() * settings.processes as usize + counted.count()) as u64;
    let tallies = groups.iter().map(|group| group.iter().map(Tally::new).collect()).collect();
    let mut session = Session {
        groups: &groups,
        tallies,
        worker,
        interrupt,
        on_progress,
        without: Vec::new(),
        done: 0,
        total,
    };

    let set_up = session.describe()?;
    if settings.count_instructions {
        session.count_instructions(settings)?;
    }
    let processes = session.take_timings(settings)?;

    let interrupted = session.is_interrupted();
    let mut results: Vec<Row> =
        session.tallies.into_iter().flatten().filter_map(Tally::into_row).collect();
    doubt_idle_kernels(&mut results);
    let method = Method {
        version: env!("CARGO_PKG_VERSION").into(),
        optimised: env!("LAB_OPT_LEVEL") != "0",
        started: started.as_secs(),
        seconds: start.elapsed().as_secs_f32(),
        processes,
        rounds: settings.rounds,
        round_ms: settings.round_time.as_micros() as f32 / 1000.0,
        pinned_core: settings.pin,
        kernel: (settings.kernel.as_ref())
            .map(|kernel| format!("{} in {}", kernel.name, kernel.file.display())),
        dispatchers: (settings.dispatchers.iter())
            .map(|one| (one.name.clone(), LibraryInfo::of(&one.file, String::new())))
            .collect(),
    };
    Ok(Results { format: FORMAT, interrupted, set_up, method, results })
}

/// If the user's kernel changes its buffers on one path, it did not run where it left them alone.
fn doubt_idle_kernels(rows: &mut [Row]) {
    if rows.iter().any(|row| row.proof == Some(Proof::Outputs)) {
        for row in rows.iter_mut().filter(|row| row.proof == Some(Proof::Completion)) {
            row.note = Some("its buffers ended as they began, unlike those of other rows".into());
        }
    }
}

struct Session<'a> {
    groups: &'a [Group],
    tallies: Vec<Vec<Tally>>,
    worker: &'a dyn Fn() -> Command,
    interrupt: &'a AtomicBool,
    on_progress: &'a mut dyn FnMut(Progress),
    /// The cases that have crashed a worker, by group and place. Their rows have failed for good.
    without: Vec<(usize, usize)>,
    done: u64,
    total: u64,
}

impl Session<'_> {
    fn is_interrupted(&self) -> bool {
        // ORDERING: Relaxed, as the flag publishes nothing.
        self.interrupt.load(Ordering::Relaxed)
    }

    fn advance(&mut self, group: usize) {
        self.done += 1;
        let scenario = self.groups[group][0].scenario;
        (self.on_progress)(Progress { done: self.done, total: self.total, scenario });
    }

    fn describe(&self) -> Result<SetUp> {
        let mut worker = Worker::start((self.worker)(), Task::Describe)?;
        let mut found = None;
        while let Some(Message::SetUp(set_up)) = worker.next(self.interrupt) {
            found = Some(*set_up);
        }
        match found {
            Some(set_up) => Ok(set_up),
            None if self.is_interrupted() => bail!("interrupted before anything was measured"),
            None => bail!(worker.last_words()),
        }
    }

    fn count_instructions(&mut self, settings: &Settings) -> Result<()> {
        let found = Command::new("valgrind").arg("--version").output();
        found.context("counting instructions needs valgrind: install it")?;
        let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
        let profile = settings.profile.clone().unwrap_or(folder.path().join("callgrind.out"));
        self.measure(0, Some(&profile))
    }

    /// Returns how many processes it started.
    fn take_timings(&mut self, settings: &Settings) -> Result<u32> {
        let (start, mut planned, mut process) = (Instant::now(), settings.processes, 0);
        while process < planned && !self.is_interrupted() {
            self.measure(process, None)?;
            self.first_dispatches(process, settings.time_limit.is_some())?;
            process += 1;
            if let Some(limit) = settings.time_limit {
                let fitting = limit.div_duration_f32(start.elapsed() / process) as u32;
                planned = fitting.max(FEWEST_PROCESSES).max(process).min(settings.processes);
                self.total = self.done + u64::from(planned - process) * self.groups.len() as u64;
            }
        }
        Ok(process)
    }

    /// Takes one process through the groups. After a crash, another goes on from there.
    fn measure(&mut self, process: u32, profile: Option<&std::path::Path>) -> Result<()> {
        let (groups, count_instructions) = (self.groups, profile.is_some());
        let next_from =
            |from| (from..groups.len()).find(|&at| takes_part(&groups[at], count_instructions));
        let mut next = next_from(0);
        while let Some(first) = next.filter(|_| !self.is_interrupted()) {
            let command = (self.worker)();
            let command =
                profile.map(|profile| callgrind::wrap(&command, profile)).unwrap_or(command);
            let without = self.without.clone();
            let task = Task::Measure { first, without, process, count_instructions };
            let mut worker = Worker::start(command, task)?;
            while let Some(message) = worker.next(self.interrupt) {
                let Message::Group(index, outcomes) = message else { continue };
                let tallies = self.tallies.get_mut(index).context("a worker has other settings")?;
                tallies.iter_mut().zip(outcomes).for_each(|(tally, outcome)| tally.add(outcome));
                self.advance(index);
                next = next_from(index + 1);
            }
            let last_words = worker.last_words();
            if let Some(profile) = profile {
                let text = fs::read(profile)
                    .with_context(|| format!("callgrind wrote nothing: {last_words}"))?;
                for ((group, case), mean) in callgrind::means(&String::from_utf8_lossy(&text)) {
                    self.tallies[group][case].row.instructions = Some(mean);
                }
            }

            let Some(crashed) = next.filter(|_| !self.is_interrupted()) else { break };
            if !self.blame(crashed, &mut worker, &last_words) {
                self.advance(crashed);
                next = next_from(crashed + 1);
            }
        }
        Ok(())
    }

    /// Fails the rows that are to blame for a crash in `group`, and says whether others are left.
    ///
    /// The foreign code that had the last turn is the first suspect. Only if the group also crashes
    /// without any foreign code do our rows fail.
    fn blame(&mut self, group: usize, worker: &mut Worker, reason: &str) -> bool {
        let cases = &self.groups[group];
        let is_suspect =
            |&place: &usize| cases[place].is_foreign() && !self.without.contains(&(group, place));
        let last = worker.last_turn().filter(|&(at, place)| at == group && place < cases.len());
        let suspect =
            last.map(|(_, place)| place).into_iter().chain(0..cases.len()).find(is_suspect);
        let suspect = suspect.map(|place| &cases[place]);
        // A dispatcher that hangs would cost minutes again in each of its other rows.
        let is_banned =
            worker.is_stuck() && suspect.is_some_and(|case| case.path == Path::Dispatcher);
        for at in if is_banned { group..self.groups.len() } else { group..group + 1 } {
            for (place, case) in self.groups[at].iter().enumerate() {
                if suspect.is_none_or(|suspect| suspect.shares_code_with(case)) {
                    self.tallies[at][place].add(Outcome::Failed(reason.into()));
                    self.without.extend(suspect.map(|_| (at, place)));
                }
            }
        }
        suspect.is_some()
    }

    /// Each sample of `first-dispatch` is a process of its own.
    fn first_dispatches(&mut self, process: u32, is_hurried: bool) -> Result<()> {
        let is_wanted = |group: &Group| group[0].measure == Measure::FirstDispatch;
        let Some(group) = self.groups.iter().position(is_wanted) else { return Ok(()) };
        // HIP is slow to start, which would take time from the other scenarios.
        let is_skipped = is_hurried && self.groups.len() > 1 && !process.is_multiple_of(3);
        let cases = if is_skipped { 0 } else { self.groups[group].len() };
        for case in (0..cases).map(|turn| (turn + process as usize) % cases) {
            if self.is_interrupted() {
                return Ok(());
            }
            let mut worker = Worker::start((self.worker)(), Task::FirstDispatch { group, case })?;
            let outcome = match worker.next(self.interrupt) {
                Some(Message::Dispatched(completed_ns, Outcome::Measured(mut measured))) => {
                    measured.samples_ns =
                        vec![completed_ns.saturating_sub(worker.started_ns) as f32];
                    Outcome::Measured(measured)
                }
                Some(Message::Dispatched(_, outcome)) => outcome,
                _ if self.is_interrupted() => return Ok(()),
                _ => Outcome::Failed(worker.last_words()),
            };
            self.tallies[group][case].add(outcome);
            // Its exit should not overlap with the next one's start.
            while worker.next(self.interrupt).is_some() {}
        }
        self.advance(group);
        Ok(())
    }
}

/// A row in the making.
struct Tally {
    row: Row,
    cpu_ns: Vec<f32>,
    clock_error_ns: Vec<f32>,
    traffic: Vec<[f32; 2]>,
    has_outcome: bool,
}

impl Tally {
    fn new(case: &Case) -> Self {
        let row = Row {
            scenario: case.scenario.name().into(),
            path: case.path_name.clone(),
            variant: case.variant.clone(),
            size: case.size,
            executed: true,
            held: true,
            ..Row::default()
        };
        Self {
            row,
            cpu_ns: Vec::new(),
            clock_error_ns: Vec::new(),
            traffic: Vec::new(),
            has_outcome: false,
        }
    }

    fn add(&mut self, outcome: Outcome) {
        let row = &mut self.row;
        self.has_outcome = true;
        match outcome {
            _ if row.failed => {}
            Outcome::Measured(measured) => {
                if !measured.samples_ns.is_empty() {
                    row.samples_ns.push(measured.samples_ns);
                    row.rounds.push(measured.rounds);
                }
                row.launches += measured.launches;
                row.proof =
                    Some(row.proof.map_or(measured.proof, |proof| proof.min(measured.proof)));
                row.held &= measured.held;
                row.note = row.note.take().or(measured.note);
                self.traffic.extend(measured.traffic);
                self.cpu_ns.extend(measured.cpu_ns);
                self.clock_error_ns.extend(measured.clock_error_ns);
            }
            Outcome::Unavailable(reason) => (row.executed, row.note) = (false, Some(reason)),
            Outcome::Failed(reason) => {
                (row.executed, row.failed, row.note) = (false, true, Some(reason))
            }
        }
    }

    /// `None` if the run was interrupted before it came to this row.
    fn into_row(self) -> Option<Row> {
        let mut row = self.row;
        if row.executed {
            row.cpu_ns = statistics::median(self.cpu_ns);
            row.clock_error_ns = self.clock_error_ns.into_iter().reduce(f32::max);
            [row.packets, row.driver_calls] =
                [0, 1].map(|kind| statistics::median(self.traffic.iter().map(|both| both[kind])));
            row.summarise();
        } else {
            // Times of work that may not have been done are worse than none.
            let Row { scenario, path, variant, size, note, failed, .. } = row;
            row = Row { scenario, path, variant, size, note, failed, ..Row::default() };
        }
        self.has_outcome.then_some(row)
    }
}
