//! The cases of each scenario. A run and its workers build the same list from the same settings.

mod names;

use std::time::Duration;

use hsa_dispatch::{KernargPlace, LaunchOrdering, Scope, Wait};

pub use names::{Path, Scenario};

use crate::Settings;
use crate::paths::{Config, Pattern, Program};
use Path::*;

/// Launches in one sample of a host-side scenario. They fit every path's rings.
const BATCH: u32 = 256;

/// One row of the results.
#[derive(Debug, Clone)]
pub(crate) struct Case {
    pub(crate) scenario: Scenario,
    pub(crate) path: Path,
    pub(crate) variant: &'static str,
    pub(crate) size: Option<u32>,
    pub(crate) measure: Measure,
    pub(crate) config: Config,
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

/// The scenarios that `settings` ask for, in the order of a report.
fn scenarios(settings: &Settings) -> impl Iterator<Item = Scenario> {
    use Scenario::*;
    Scenario::ALL.iter().copied().filter(|scenario| match settings {
        Settings { scenarios, .. } if !scenarios.is_empty() => scenarios.contains(scenario),
        Settings { kernel: Some(_), .. } => {
            matches!(scenario, Enqueue | RoundTrip | Stages | Chain)
        }
        // Ten million launches take minutes.
        _ if *scenario == LaunchCount => false,
        Settings { count_instructions: true, .. } => scenario.is_host_side(),
        _ => true,
    })
}

pub(crate) fn groups(settings: &Settings) -> Vec<Group> {
    let mut groups: Vec<Group> =
        scenarios(settings).flat_map(|scenario| groups_of(scenario, settings.quick)).collect();
    for group in &mut groups {
        group.retain(|case| settings.paths.is_empty() || settings.paths.contains(&case.path));
        if settings.kernel.is_some() {
            group.iter_mut().for_each(|case| case.config.program = Program::User);
        }
    }
    groups.retain(|group| !group.is_empty());
    groups
}

fn groups_of(scenario: Scenario, quick: bool) -> Vec<Group> {
    use Measure::*;
    let plain = Config::default();
    let group = |paths: &[Path], measure: Measure, config: Config| -> Group {
        let nodes = match measure {
            Enqueue(count) | Complete(count) => count,
            _ => 1,
        };
        let config = Config { nodes, ..config };
        let case = |&path| Case { scenario, path, variant: "", size: None, measure, config };
        paths.iter().map(case).collect()
    };
    let by_size = |few: &[u32], all: &[u32], make: &dyn Fn(u32) -> Group| -> Vec<Group> {
        let sized =
            |size| make(size).into_iter().map(move |case| Case { size: Some(size), ..case });
        (if quick { few } else { all }).iter().map(|&size| sized(size).collect()).collect()
    };
    let variant = |variant, group: Group| -> Group {
        group.into_iter().map(|case| Case { variant, ..case }).collect()
    };
    let ordered = |barrier, scope| Config {
        ordering: Some(LaunchOrdering::new(scope, scope).with_barrier(barrier)),
        ..plain
    };
    let lengths: [&[u32]; 2] = [&[10, 300], &[1, 10, 100, 1000, 10_000]];
    let singles = &[Launch, Prepared, Hip, CApi, CInline];

    match scenario {
        Scenario::Enqueue => vec![group(Path::ALL, Enqueue(BATCH), plain)],
        Scenario::EnqueueV5 => {
            let config = Config { program: Program::Saxpy, ..plain };
            vec![group(&[Launch, Prepared, Hip, CInline], Enqueue(BATCH), config)]
        }
        Scenario::EnqueueShared => {
            vec![group(&[Launch, Prepared, Hip], Enqueue(BATCH), Config { shared: true, ..plain })]
        }
        Scenario::EventWait => {
            // The default wait, whose events can interrupt, as HIP's do.
            let config = Config { pattern: Pattern::Events, wait: Wait::default(), ..plain };
            // With more in flight, HIP 5.2 runs out of signals and waits for the device.
            vec![group(&[Launch, Hip], Enqueue(16), config)]
        }
        Scenario::GraphReplay => by_size(&[10, 600], &[10, 100, 600], &|nodes| {
            group(&[Graph, HipGraph, CInline], Enqueue(nodes), plain)
        }),
        Scenario::RoundTrip => vec![group(Path::ALL, Complete(1), plain)],
        Scenario::Stages => {
            let paths = &[Launch, Prepared];
            let stage = |(name, stage)| variant(name, group(paths, Stage(stage), plain));
            vec![STAGES.into_iter().flat_map(stage).collect()]
        }
        Scenario::Burst => by_size(lengths[0], lengths[1], &|length| {
            let paths = &[Launch, Prepared, Graph, Hip, CApi, CInline];
            group(paths, Complete(length), ordered(false, Scope::Agent))
        }),
        Scenario::Chain => by_size(lengths[0], lengths[1], &|length| {
            group(Path::ALL, Complete(length), Config { program: Program::Link, ..plain })
        }),
        Scenario::PingPong => {
            let config = Config { pattern: Pattern::PingPong, ..plain };
            vec![group(&[Launch, Hip], Complete(32), config)]
        }
        Scenario::Producers => by_size(&[1, 4], &[1, 2, 4, 8], &|threads| {
            let config = Config { shared: true, wait: Wait::default(), ..plain };
            group(&[Launch, Hip], Producers(threads), config)
        }),
        Scenario::Queues => by_size(&[1, 4], &[1, 2, 4, 8], &|queues| {
            group(&[Prepared, Hip, CInline], Queues(queues), plain)
        }),
        Scenario::ArrivalRate => by_size(&[10_000, 50_000], &[2000, 10_000, 50_000], &|rate| {
            group(singles, Arrivals(rate), plain)
        }),
        Scenario::Idle => by_size(&[1, 5], &[1, 10, 100], &|ms| {
            group(&[Prepared, Hip, CInline], AfterIdle(Duration::from_millis(ms.into())), plain)
        }),
        Scenario::ModuleLoad => vec![group(&[Launch, Hip], Load, plain)],
        Scenario::FirstDispatch => vec![group(Path::ALL, FirstDispatch, plain)],
        Scenario::FenceScope => {
            let scopes =
                [("none", Scope::None), ("agent", Scope::Agent), ("system", Scope::System)];
            let chain = |scope| group(&[Prepared], Complete(100), ordered(true, scope));
            vec![scopes.into_iter().flat_map(|(name, scope)| variant(name, chain(scope))).collect()]
        }
        Scenario::BarrierBit => {
            let run = |bit| group(&[Prepared], Complete(100), ordered(bit, Scope::Agent));
            vec![[variant("set", run(true)), variant("clear", run(false))].concat()]
        }
        Scenario::WaitMode => {
            let waits = [
                ("spin", Wait::SPIN),
                ("spin, then block", Wait::default()),
                ("block", Wait::BLOCK),
            ];
            let trip = |wait| group(&[Prepared], Complete(1), Config { wait, ..plain });
            vec![waits.into_iter().flat_map(|(name, wait)| variant(name, trip(wait))).collect()]
        }
        Scenario::KernargSize => by_size(&[64, 4096], &[64, 256, 1024, 4096], &|bytes| {
            let config = Config { program: Program::Padded(bytes), ..plain };
            group(&[Launch, Prepared, Hip], Enqueue(BATCH.min((128 << 10) / bytes)), config)
        }),
        Scenario::KernargPlace => {
            let chain = |kernarg_place| {
                group(&[Launch, Prepared], Complete(100), Config { kernarg_place, ..plain })
            };
            let (host, device) = (chain(KernargPlace::Host), chain(KernargPlace::Device));
            vec![[variant("host", host), variant("device", device)].concat()]
        }
        Scenario::QueueSize => {
            let sizes = by_size(&[64, 4096], &[64, 256, 1024, 4096, 16_384], &|queue_size| {
                group(&[Prepared], Complete(1000), Config { queue_size, ..plain })
            });
            vec![sizes.concat()]
        }
        Scenario::LiveBuffers => by_size(&[1, 1000], &[1, 100, 10_000], &|buffers| {
            let launch =
                |in_turn| group(&[Launch], Enqueue(BATCH), Config { buffers, in_turn, ..plain });
            [variant("one in use", launch(false)), variant("each in turn", launch(true))].concat()
        }),
        Scenario::LaunchCount => by_size(&[1000, 30_000], &[1000, 100_000, 10_000_000], &|age| {
            group(&[Launch], Enqueue(BATCH), Config { age, ..plain })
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
            assert!(names.insert(name), "{name:?} repeats");
            assert_eq!(case.scenario.is_host_side(), matches!(case.measure, Measure::Enqueue(_)));
            assert_eq!(case.size.is_some(), !case.scenario.size_unit().is_empty(), "{name:?}");
        }
    }
}
