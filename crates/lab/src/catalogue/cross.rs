//! Crossed factors: a case for each combination of their levels.

use std::str::FromStr;

use hsa_dispatch::{KernargPlace, Scope, Wait};

use super::names::named;
use super::{Case, Group, Measure, Path, Scenario, enqueue_batch, sample_of};
use crate::paths::{Config, Program};

/// More would take hours.
const MOST_CASES: usize = 1000;
/// A GPU has few hardware queues, and beyond them the driver takes turns among a process's queues.
const MOST_QUEUES: u32 = 16;
/// The launches in one sample of `burst` or `chain`.
const LENGTH: u32 = 100;

named! {
    /// A setting that `--cross` can vary.
    Factor {
        Path "path" "The way to launch",
        FenceScope "fence-scope" "The scope of both fences of each launch",
        BarrierBit "barrier-bit" "Whether a launch waits for those before it",
        WaitMode "wait-mode" "How the host waits",
        KernargPlace "kernarg-place" "Where the arguments are",
        KernargSize "kernarg-size" "The bytes of arguments",
        Queues "queues" "The queues that one thread feeds in turn",
        QueueSize "queue-size" "The packets in a ring",
    }
}

impl Factor {
    /// The levels that it takes unless some are named. The paths depend on the scenario.
    pub fn levels(self) -> &'static [&'static str] {
        match self {
            Self::Path => &[],
            Self::FenceScope => &["none", "agent", "system"],
            Self::BarrierBit => &["set", "clear"],
            Self::WaitMode => &["spin", "spin-then-block", "block"],
            Self::KernargPlace => &["host", "device"],
            Self::KernargSize => &["64", "256", "1024", "4096"],
            Self::Queues => &["1", "2", "4"],
            Self::QueueSize => &["256", "4096", "16384"],
        }
    }

    /// The level of a case that does not vary it.
    fn usual(self) -> &'static str {
        match self {
            Self::FenceScope => "agent",
            Self::QueueSize => "4096",
            _ => self.levels().first().unwrap_or(&""),
        }
    }

    /// `None` if it has no such level.
    fn set(self, level: &str, config: Config) -> Option<Config> {
        fn choose<T: Copy>(factor: Factor, level: &str, values: &[T]) -> Option<T> {
            Some(values[factor.levels().iter().position(|known| *known == level)?])
        }
        let number = level.parse::<u32>().ok().filter(|number| number.to_string() == level);
        Some(match self {
            Self::Path => level.parse::<Path>().map(|_| config).ok()?,
            Self::FenceScope => {
                let scopes = [Scope::None, Scope::Agent, Scope::System];
                Config { fences: Some(choose(self, level, &scopes)?), ..config }
            }
            Self::BarrierBit => Config { barrier: choose(self, level, &[true, false])?, ..config },
            Self::WaitMode => {
                let waits = [Wait::SPIN, Wait::default(), Wait::BLOCK];
                Config { wait: choose(self, level, &waits)?, ..config }
            }
            Self::KernargPlace => {
                let places = [KernargPlace::Host, KernargPlace::Device];
                Config { kernarg_place: choose(self, level, &places)?, ..config }
            }
            Self::KernargSize => {
                let bytes = number.filter(|_| self.levels().contains(&level))?;
                Config { program: Program::Padded(bytes), ..config }
            }
            Self::Queues => {
                Config { queues: number.filter(|n| (1..=MOST_QUEUES).contains(n))?, ..config }
            }
            Self::QueueSize => {
                let fits = |n: &u32| n.is_power_of_two() && (64..=1 << 17).contains(n);
                Config { queue_size: number.filter(fits)?, ..config }
            }
        })
    }

    fn choices(self) -> String {
        match self {
            Self::Path => Vec::from_iter(Path::ALL.iter().map(|path| path.name())).join(", "),
            Self::Queues => format!("1 to {MOST_QUEUES}"),
            Self::QueueSize => "the powers of two from 64 to 131072".into(),
            _ => self.levels().join(", "),
        }
    }
}

/// Factors with their levels. As text: `fence-scope,kernarg-place=host,device`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cross(Vec<(Factor, Vec<String>)>);

impl FromStr for Cross {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut factors: Vec<(Factor, Vec<String>)> = Vec::new();
        for word in text.split(',').map(str::trim) {
            let (name, level) = word.split_once('=').map_or((word, None), |(a, b)| (a, Some(b)));
            let has_levels = factors.last().is_some_and(|(_, levels)| !levels.is_empty());
            let level = match name.parse() {
                Ok(factor) if factors.iter().any(|(known, _)| *known == factor) => {
                    return Err(format!("the factor {factor} is named twice"));
                }
                Ok(factor) => {
                    factors.push((factor, Vec::new()));
                    level
                }
                Err(_) if has_levels && level.is_none() => Some(word),
                Err(choices) => return Err(format!("{name:?} is no factor: {choices}")),
            };
            if let Some((level, (factor, levels))) = level.zip(factors.last_mut()) {
                if factor.set(level, Config::default()).is_none() {
                    let choices = factor.choices();
                    return Err(format!("{factor} has no level {level:?}: choose from {choices}"));
                }
                if !levels.iter().any(|known| known == level) {
                    levels.push(level.into());
                }
            }
        }
        Ok(Self(factors))
    }
}

impl Cross {
    /// The scenarios whose sample can be crossed.
    const SCENARIOS: [Scenario; 4] =
        [Scenario::Enqueue, Scenario::RoundTrip, Scenario::Burst, Scenario::Chain];

    pub(crate) fn has(&self, factor: Factor) -> bool {
        self.0.iter().any(|(known, _)| *known == factor)
    }

    /// The paths that are named as levels.
    pub(super) fn paths(&self) -> Vec<Path> {
        let levels = self.0.iter().filter(|(factor, _)| *factor == Factor::Path);
        levels.flat_map(|(_, levels)| levels).filter_map(|level| level.parse().ok()).collect()
    }

    pub(crate) fn check(&self, scenarios: &[Scenario], cases: usize) -> Result<(), String> {
        if let Some(other) = scenarios.iter().find(|one| !Self::SCENARIOS.contains(one)) {
            let known = Self::SCENARIOS.map(Scenario::name).join(", ");
            return Err(format!("the scenario {other} cannot be crossed: choose from {known}"));
        }
        if cases > MOST_CASES {
            return Err(format!(
                "these factors give {cases} rows, and {MOST_CASES} is the most: name fewer levels, \
                 as in --cross queues=1,4"
            ));
        }
        Ok(())
    }

    /// Every combination of levels, with the last factor changing fastest.
    fn combinations(&self) -> Vec<Vec<(Factor, &str)>> {
        let mut all = vec![Vec::new()];
        for (factor, named) in self.0.iter().filter(|(factor, _)| *factor != Factor::Path) {
            let levels: Vec<&str> = match named.is_empty() {
                true => factor.levels().to_vec(),
                false => named.iter().map(String::as_str).collect(),
            };
            let extend = |some: Vec<_>| {
                Vec::from_iter(
                    levels.iter().map(|&level| [&some[..], &[(*factor, level)]].concat()),
                )
            };
            all = all.into_iter().flat_map(extend).collect();
        }
        all
    }

    /// The cases that come of `plain`, which has one for each path, in as few groups as fit.
    pub(super) fn groups(&self, plain: &[Case]) -> Vec<Group> {
        let (mut groups, mut queues) = (vec![Group::new()], 0);
        for levels in self.combinations() {
            let cases: Group = plain.iter().map(|case| at(case, &levels)).collect();
            let running = cases.iter().filter(|case| case.refusal.is_none());
            let more: u32 = running.map(|case| case.config.queues).sum();
            // The paths of one combination stay together, as they are compared with each other.
            if queues != 0 && queues + more > MOST_QUEUES {
                groups.push(Group::new());
                queues = 0;
            }
            queues += more;
            groups.last_mut().into_iter().for_each(|group| group.extend(cases.clone()));
        }
        groups
    }
}

/// The case `plain` with these levels.
fn at(plain: &Case, levels: &[(Factor, &str)]) -> Case {
    let mut case = plain.clone();
    for &(factor, level) in levels {
        if case.path.follows(factor) {
            case.config = factor.set(level, case.config).unwrap_or(case.config);
        } else if level == factor.usual() {
            case.note = Some(format!("it cannot set {factor}, and runs as it always does"));
        } else {
            case.refusal = Some(format!("it cannot set {factor}"));
        }
    }
    let config = &mut case.config;
    if config.program == Program::Link && (!config.barrier || config.fences == Some(Scope::None)) {
        // A count without an atomic would rightly be lost.
        config.program = Program::Tally;
    }
    // Each queue gets the same share of a sample.
    (case.measure, config.nodes) = match case.measure {
        Measure::Enqueue(_) => {
            let share = (enqueue_batch(config.program) / config.queues).min(config.queue_size / 2);
            (Measure::Enqueue(share * config.queues), share)
        }
        _ if case.scenario == Scenario::RoundTrip => (Measure::Complete(1), 1),
        _ => {
            let share = LENGTH.div_ceil(config.queues);
            (Measure::Complete(share * config.queues), share)
        }
    };
    let words = levels.iter().map(|(factor, level)| format!("{factor}={level}"));
    Case { variant: Vec::from_iter(words).join(", "), ..case }
}

/// What a crossed `scenario` measures before any factor is set, and the size of its rows.
pub(super) fn plain(scenario: Scenario) -> (Measure, Config, Option<u32>) {
    let (measure, config) = sample_of(scenario, LENGTH);
    (measure, config, matches!(scenario, Scenario::Burst | Scenario::Chain).then_some(LENGTH))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_belong_to_the_factor_before_them() {
        let cross: Cross = "queues=1,3,barrier-bit,path=hip,graph".parse().unwrap();
        let levels = |combination: &Vec<(Factor, &str)>| {
            Vec::from_iter(combination.iter().map(|(_, level)| *level)).join(" ")
        };
        let all: Vec<_> = cross.combinations().iter().map(levels).collect();
        assert_eq!(all, ["1 set", "1 clear", "3 set", "3 clear"]);
        assert_eq!(cross.paths(), [Path::Hip, Path::Graph]);
    }

    #[test]
    fn mistakes_say_what_exists() {
        for (text, hint) in [
            ("fences", "fence-scope, barrier-bit"),
            ("", "is no factor"),
            ("fence-scope=gpu", "none, agent, system"),
            ("fence-scope,agent", "is no factor"),
            ("queues=0", "1 to 16"),
            ("queue-size=100", "powers of two"),
            ("kernarg-size=128", "64, 256"),
            ("queues,queues", "twice"),
        ] {
            let message = text.parse::<Cross>().unwrap_err();
            assert!(message.contains(hint), "{text}: {message}");
        }
    }
}
