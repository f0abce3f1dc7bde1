//! The cases of each scenario. A run and its workers build the same list from the same settings.

mod cross;
mod names;
mod path;
mod scenario;

use std::time::Duration;

use hsa_dispatch::{KernargPlace, Scope, Wait};

pub use cross::{Cross, Factor};
pub use path::Path;
pub use scenario::Scenario;

use crate::Settings;
use crate::paths::{Config, LAYER_LAUNCHES, Operation, Pattern, Program, Transfer};

/// Launches in one sample of a host-side scenario. They fit every path's rings.
const BATCH: u32 = 256;

/// One row of the results.
#[derive(Debug, Clone)]
pub(crate) struct Case {
    pub(crate) scenario: Scenario,
    pub(crate) path: Path,
    /// The path's name, or that of the user's dispatcher.
    pub(crate) path_name: String,
    pub(crate) variant: String,
    pub(crate) size: Option<u32>,
    pub(crate) measure: Measure,
    pub(crate) config: Config,
    /// Why it cannot run on any machine.
    pub(crate) refusal: Option<String>,
    /// What a reader of its figures must know.
    pub(crate) note: Option<String>,
}

impl Case {
    /// Whether it runs code that is not ours, which is the first suspect after a crash.
    pub(crate) fn is_foreign(&self) -> bool {
        self.path.is_hip() || self.path == Path::Dispatcher
    }

    /// Whether both run the same foreign code.
    pub(crate) fn shares_code_with(&self, other: &Self) -> bool {
        self.path_name == other.path_name || self.path.is_hip() && other.path.is_hip()
    }
}

/// Cases that exist side by side and are sampled in turn.
pub(crate) type Group = Vec<Case>;

/// How one sample is taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Measure {
    /// Queue this many launches, without waiting for them.
    Enqueue(u32),
    /// Queue this many launches and wait for the last.
    Complete(u32),
    Stage(Stage),
    Producers(u32),
    Queues(u32),
    /// Round trips that are due this often in a second.
    Arrivals(u32),
    AfterIdle(Duration),
    Load,
    FirstDispatch,
}

impl Measure {
    /// How often the paths take turns within a round. Short turns let them share the machine's luck,
    /// but do not suit samples that need a warm ring or a long schedule.
    pub(crate) fn slices(self) -> u32 {
        if matches!(self, Self::Complete(..=1000) | Self::Stage(_) | Self::Queues(_)) {
            5
        } else {
            1
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Submit,
    DoorbellToStart,
    Run,
    EndToWake,
}

const STAGES: [(&str, Stage); 4] = [
    ("submit", Stage::Submit),
    ("doorbell to start", Stage::DoorbellToStart),
    ("run", Stage::Run),
    ("end to wake-up", Stage::EndToWake),
];

/// Each with the operations in one sample, which HIP can queue without waiting for the device.
const OPERATIONS: [(&str, Operation, u32); 7] = [
    ("upload 64 B", Operation::Transfer(Transfer::Upload), 32),
    ("copy 64 B to the host", Operation::Transfer(Transfer::ToHost), 32),
    ("copy 4 KiB", Operation::Transfer(Transfer::Copy), 32),
    ("fill 1 MiB", Operation::Transfer(Transfer::Fill), 8),
    ("launch with a temporary", Operation::Temporary, BATCH),
    ("launch with a list", Operation::List, BATCH),
    ("patch and launch", Operation::Patch, BATCH),
];

/// The scenarios that `settings` ask for, in the order of a report.
fn scenarios(settings: &Settings) -> impl Iterator<Item = Scenario> {
    use Scenario::*;
    Scenario::ALL.iter().copied().filter(|scenario| match settings {
        Settings { scenarios, .. } if !scenarios.is_empty() => scenarios.contains(scenario),
        Settings { cross: Some(_), count_instructions: true, .. } => *scenario == Enqueue,
        Settings { cross: Some(_), .. } => matches!(scenario, RoundTrip | Chain),
        Settings { kernel: Some(_), .. } => {
            matches!(scenario, Enqueue | RoundTrip | Stages | Chain)
        }
        // Ten million launches take minutes.
        _ if *scenario == LaunchCount => false,
        Settings { count_instructions: true, .. } => scenario.is_host_side(),
        _ => true,
    })
}

/// Whether `settings` ask for one of our paths or a baseline.
fn is_wanted(path: Path, settings: &Settings) -> bool {
    let levels = settings.cross.as_ref().map(Cross::paths).unwrap_or_default();
    match &settings.cross {
        _ if !(settings.paths.is_empty() && levels.is_empty()) => {
            settings.paths.contains(&path) || levels.contains(&path)
        }
        Some(cross) if !cross.has(Factor::Path) => path == Path::Prepared,
        _ => path.is_usual(),
    }
}

/// A case for each path that takes part in `scenario`.
fn cases(settings: &Settings, scenario: Scenario, measure: Measure, config: Config) -> Group {
    let nodes = match measure {
        Measure::Enqueue(count) | Measure::Complete(count) => count,
        _ => 1,
    };
    let program = if settings.kernel.is_some() { Program::User } else { config.program };
    let case = |path, name: &str, dispatcher| Case {
        scenario,
        path,
        path_name: name.into(),
        variant: String::new(),
        size: None,
        measure,
        config: Config { nodes, program, dispatcher, ..config },
        refusal: None,
        note: None,
    };
    let of_path = |&path: &Path| -> Group {
        match path {
            Path::Dispatcher => {
                let all = settings.dispatchers.iter().enumerate();
                all.map(|(index, dispatcher)| case(path, &dispatcher.name, index)).collect()
            }
            _ if is_wanted(path, settings) => vec![case(path, path.name(), 0)],
            _ => Vec::new(),
        }
    };
    Path::ALL.iter().filter(|path| path.takes_part_in(scenario)).flat_map(of_path).collect()
}

pub(crate) fn groups(settings: &Settings) -> Vec<Group> {
    let of_scenario = |scenario| match &settings.cross {
        Some(cross) => {
            let (measure, config, size) = cross::plain(scenario);
            let plain = cases(settings, scenario, measure, config);
            cross.groups(&Group::from_iter(plain.into_iter().map(|case| Case { size, ..case })))
        }
        None => groups_of(scenario, settings),
    };
    scenarios(settings).flat_map(of_scenario).filter(|group| !group.is_empty()).collect()
}

/// The launches of a host-side sample, whose arguments have to fit HIP's pool.
fn enqueue_batch(program: Program) -> u32 {
    match program {
        Program::Padded(bytes) => BATCH.min((128 << 10) / bytes),
        _ => BATCH,
    }
}

/// The sample of one of the four scenarios that can be crossed.
fn sample_of(scenario: Scenario, length: u32) -> (Measure, Config) {
    let plain = Config::default();
    match scenario {
        Scenario::Enqueue => (Measure::Enqueue(BATCH), plain),
        Scenario::Burst => (Measure::Complete(length), Config { barrier: false, ..plain }),
        Scenario::Chain => (Measure::Complete(length), Config { program: Program::Link, ..plain }),
        _ => (Measure::Complete(1), plain),
    }
}

fn groups_of(scenario: Scenario, settings: &Settings) -> Vec<Group> {
    use Measure::*;
    let plain = Config::default();
    let group = |measure, config| cases(settings, scenario, measure, config);
    let sample = |length| {
        let (measure, config) = sample_of(scenario, length);
        group(measure, config)
    };
    let by_size = |few: &[u32], all: &[u32], make: &dyn Fn(u32) -> Group| -> Vec<Group> {
        let sized =
            |size| make(size).into_iter().map(move |case| Case { size: Some(size), ..case });
        (if settings.quick { few } else { all }).iter().map(|&size| sized(size).collect()).collect()
    };
    let variant = |name: &str, measure, config| -> Group {
        let named = |case| Case { variant: name.into(), ..case };
        group(measure, config).into_iter().map(named).collect()
    };

    match scenario {
        Scenario::Enqueue | Scenario::RoundTrip => vec![sample(1)],
        Scenario::EnqueueV5 => {
            vec![group(Enqueue(BATCH), Config { program: Program::Saxpy, ..plain })]
        }
        Scenario::EnqueueShared => vec![group(Enqueue(BATCH), Config { shared: true, ..plain })],
        Scenario::EventWait => {
            // The default wait, whose events can interrupt, as HIP's do.
            let config = Config { pattern: Pattern::Events, wait: Wait::default(), ..plain };
            // With more in flight, HIP 5.2 runs out of signals and waits for the device.
            vec![group(Enqueue(16), config)]
        }
        Scenario::GraphReplay => {
            by_size(&[10, 600], &[10, 100, 600], &|nodes| group(Enqueue(nodes), plain))
        }
        Scenario::Operations => {
            let of_operation = |(name, operation, batch)| {
                let is_transfer = matches!(operation, Operation::Transfer(_));
                let program = if is_transfer { Program::Sweep } else { Program::Tally };
                let config = Config { pattern: Pattern::Operation(operation), program, ..plain };
                let mut cases = variant(name, Enqueue(batch), config);
                cases.retain(|case| match case.path {
                    Path::Launch => operation != Operation::Patch,
                    Path::Prepared => operation == Operation::Patch,
                    Path::Hsad => operation == Operation::List,
                    _ => true,
                });
                cases
            };
            OPERATIONS.map(of_operation).into()
        }
        Scenario::Step => {
            by_size(&[LAYER_LAUNCHES], &[LAYER_LAUNCHES, 10 * LAYER_LAUNCHES], &|launches| {
                let config =
                    Config { pattern: Pattern::Step, program: Program::Mix(launches), ..plain };
                // A decode loop has few steps in flight.
                group(Enqueue(if launches == LAYER_LAUNCHES { 4 } else { 1 }), config)
            })
        }
        Scenario::Stages => {
            vec![STAGES.map(|(name, stage)| variant(name, Stage(stage), plain)).concat()]
        }
        Scenario::Burst | Scenario::Chain => {
            by_size(&[10, 300], &[1, 10, 100, 1000, 10_000], &sample)
        }
        Scenario::PingPong => {
            vec![group(Complete(32), Config { pattern: Pattern::PingPong, ..plain })]
        }
        Scenario::Producers => by_size(&[1, 4], &[1, 2, 4, 8], &|threads| {
            group(Producers(threads), Config { shared: true, wait: Wait::default(), ..plain })
        }),
        Scenario::Queues => by_size(&[1, 4], &[1, 2, 4, 8], &|queues| group(Queues(queues), plain)),
        Scenario::ArrivalRate => by_size(&[10_000, 50_000], &[2000, 10_000, 50_000], &|rate| {
            group(Arrivals(rate), plain)
        }),
        Scenario::Idle => by_size(&[1, 5], &[1, 10, 100], &|ms| {
            group(AfterIdle(Duration::from_millis(ms.into())), plain)
        }),
        Scenario::ModuleLoad => vec![group(Load, plain)],
        Scenario::FirstDispatch => vec![group(FirstDispatch, plain)],
        Scenario::FenceScope => {
            let scopes =
                [("none", Scope::None), ("agent", Scope::Agent), ("system", Scope::System)];
            let chain = |(name, scope)| {
                variant(name, Complete(100), Config { fences: Some(scope), ..plain })
            };
            vec![scopes.map(chain).concat()]
        }
        Scenario::BarrierBit => {
            let fences = Some(Scope::Agent);
            let run =
                |(name, barrier)| variant(name, Complete(100), Config { barrier, fences, ..plain });
            vec![[("set", true), ("clear", false)].map(run).concat()]
        }
        Scenario::WaitMode => {
            let waits = [
                ("spin", Wait::SPIN),
                ("spin, then block", Wait::default()),
                ("block", Wait::BLOCK),
            ];
            let trip = |(name, wait)| variant(name, Complete(1), Config { wait, ..plain });
            vec![waits.map(trip).concat()]
        }
        Scenario::KernargSize => by_size(&[64, 4096], &[64, 256, 1024, 4096], &|bytes| {
            let program = Program::Padded(bytes);
            group(Enqueue(enqueue_batch(program)), Config { program, ..plain })
        }),
        Scenario::KernargPlace => {
            let chain = |(name, kernarg_place)| {
                variant(name, Complete(100), Config { kernarg_place, ..plain })
            };
            vec![
                [("host", KernargPlace::Host), ("device", KernargPlace::Device)]
                    .map(chain)
                    .concat(),
            ]
        }
        Scenario::QueueSize => {
            let sizes = by_size(&[64, 4096], &[64, 256, 1024, 4096, 16_384], &|queue_size| {
                group(Complete(1000), Config { queue_size, ..plain })
            });
            vec![sizes.concat()]
        }
        Scenario::LiveBuffers => by_size(&[1, 1000], &[1, 100, 10_000], &|buffers| {
            let launch = |(name, in_turn)| {
                variant(name, Enqueue(BATCH), Config { buffers, in_turn, ..plain })
            };
            [("one in use", false), ("each in turn", true)].map(launch).concat()
        }),
        Scenario::LaunchCount => by_size(&[1000, 30_000], &[1000, 100_000, 10_000_000], &|age| {
            group(Enqueue(BATCH), Config { age, ..plain })
        }),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_row_has_a_name_of_its_own_and_host_side_means_enqueue() {
        let mut settings = Settings::full();
        settings.scenarios = Scenario::ALL.to_vec();
        let mut names = HashSet::new();
        for case in groups(&settings).concat() {
            let name = (case.scenario.name(), case.path.name(), case.variant, case.size);
            assert!(names.insert(name.clone()), "{name:?} repeats");
            assert_eq!(case.scenario.is_host_side(), matches!(case.measure, Measure::Enqueue(_)));
            assert_eq!(case.size.is_some(), !case.scenario.size_unit().is_empty(), "{name:?}");
        }
    }
}
