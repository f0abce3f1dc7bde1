//! Which GPUs the runtime finds, and how they behave.

use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};

use amdgpu_isa::Target;

use crate::Error;
use crate::driver::Model;
use crate::injection::{Defect, Scheduled, Slowness};

pub(crate) const MAX_GPUS: usize = 8;
const DEFAULT_VRAM_MIB: u32 = 16 << 10;
/// The runtime aborts on a GPU with more than 1 TiB.
const VRAM_MIB: RangeInclusive<u32> = 16..=1 << 20;
const DEFAULT_LATENESS: Duration = Duration::from_millis(100);
const OPTIONS: &str = "the options are target=NAME[+NAME...], gpus=N, dies=N, vram=MIB, \
    large-bar, no-flush-register, watch-flushes, \
    legacy-doorbell, no-peers, no-sdma, empty-node, lost-wakeups, late-handler[=MS], harsh[=SEED], \
    torn-slots, strict-doorbells, check, strict-fences, inject=FAILURE[@N], \
    slow=SETTING[@US] and defect=PART";

/// The options of a virtual GPU. The default is one gfx90a with a small BAR.
///
/// It is read from a comma-separated list, which the manual's page on the virtual GPU explains.
///
/// ```
/// let config: virtual_gpu::Config = "target=gfx90a+gfx1030,harsh=7,check".parse()?;
/// assert_eq!(config.targets().len(), 2);
/// # Ok::<(), virtual_gpu::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Config {
    pub(crate) targets: Vec<Target>,
    pub(crate) vram_mib: u32,
    dies: u32,
    large_bar: bool,
    pub(crate) no_flush_register: bool,
    pub(crate) watch_flushes: bool,
    pub(crate) legacy_doorbell: bool,
    pub(crate) no_peers: bool,
    pub(crate) no_sdma: bool,
    pub(crate) empty_node: bool,
    pub(crate) lost_wakeups: bool,
    pub(crate) late_handler: Option<Duration>,
    pub(crate) torn_slots: bool,
    pub(crate) harsh_seed: Option<u64>,
    pub(crate) strict_doorbells: bool,
    pub(crate) check: bool,
    pub(crate) strict_fences: bool,
    pub(crate) injection: Option<Scheduled>,
    pub(crate) slowness: Option<Slowness>,
    pub(crate) defect: Option<Defect>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            targets: vec![Target::Gfx90a],
            vram_mib: DEFAULT_VRAM_MIB,
            dies: 1,
            large_bar: false,
            no_flush_register: false,
            watch_flushes: false,
            legacy_doorbell: false,
            no_peers: false,
            no_sdma: false,
            empty_node: false,
            lost_wakeups: false,
            late_handler: None,
            torn_slots: false,
            harsh_seed: None,
            strict_doorbells: false,
            check: false,
            strict_fences: false,
            injection: None,
            slowness: None,
            defect: None,
        }
    }
}

impl Config {
    /// The environment variable that [`from_env`](Self::from_env) reads.
    pub const VARIABLE: &str = "HSA_DISPATCH_VIRTUAL";

    /// The options in `HSA_DISPATCH_VIRTUAL`, or the default if it is not set.
    pub fn from_env() -> Result<Self, Error> {
        env::var_os(Self::VARIABLE).unwrap_or_default().to_string_lossy().parse()
    }

    /// Makes every GPU a `target`. Names joined by `+` give one GPU for each.
    pub fn with_target(mut self, target: &str) -> Result<Self, Error> {
        let count = self.targets.len();
        self.targets = target.split('+').map(str::parse).collect::<Result<_, _>>()?;
        match self.targets[..] {
            [only] => self.targets.resize(count, only),
            _ if self.targets.len() > MAX_GPUS => {
                return Err(bad(target, &format!("there can be at most {MAX_GPUS} GPUs")));
            }
            _ => {}
        }
        Ok(self)
    }

    /// Applies more comma-separated options. A later option overrides an earlier one.
    pub fn with_options(self, options: &str) -> Result<Self, Error> {
        let options = options.split(',').map(str::trim).filter(|option| !option.is_empty());
        options.into_iter().try_fold(self, Self::with_option)
    }

    /// The processor of each GPU, in the order in which the runtime lists them.
    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    pub(crate) fn is_harsh(&self) -> bool {
        self.harsh_seed.is_some()
    }

    pub(crate) fn vram_bytes(&self) -> u64 {
        u64::from(self.vram_mib) << 20
    }

    pub(crate) fn model(&self, gpu: usize) -> &'static Model {
        Model::of(self.targets[gpu])
    }

    pub(crate) fn dies_of(&self, gpu: usize) -> u32 {
        if self.model(gpu).may_have_dies { self.dies } else { 1 }
    }

    pub(crate) fn has_large_bar(&self, gpu: usize) -> bool {
        self.large_bar || self.model(gpu).integrated
    }

    pub(crate) fn has_legacy_doorbell(&self, gpu: usize) -> bool {
        self.legacy_doorbell || self.targets[gpu] == Target::Gfx803
    }

    fn with_option(mut self, option: &str) -> Result<Self, Error> {
        match option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value))) {
            ("target", Some(names)) => return self.with_target(names),
            ("gpus", Some(count)) => {
                let count = count.parse().ok().filter(|count| (1..=MAX_GPUS).contains(count));
                let count = count.ok_or_else(|| bad(option, "expected 1 to 8 GPUs"))?;
                self.targets = self.targets.iter().copied().cycle().take(count).collect();
            }
            ("dies", Some(count)) => {
                let count = count.parse().ok().filter(|count| [1, 2, 4, 8].contains(count));
                self.dies = count.ok_or_else(|| bad(option, "expected 1, 2, 4 or 8 dies"))?;
            }
            ("watch-flushes", None) if cfg!(not(target_arch = "x86_64")) => {
                return Err(bad(option, "it needs an x86-64 host"));
            }
            ("vram", Some(size)) => {
                let size = size.parse().ok().filter(|size| VRAM_MIB.contains(size));
                self.vram_mib = size.ok_or_else(|| bad(option, "expected 16 to 1048576 MiB"))?;
            }
            ("late-handler", None) => self.late_handler = Some(DEFAULT_LATENESS),
            ("late-handler", Some(time)) => {
                let time: u16 = time.parse().map_err(|_| bad(option, "expected 0 to 65535 ms"))?;
                self.late_handler = Some(Duration::from_millis(time.into()));
            }
            ("harsh", None) => self.harsh_seed = Some(0),
            ("harsh", Some(seed)) => {
                let seed = seed.parse().map_err(|_| bad(option, "the seed is a whole number"))?;
                self.harsh_seed = Some(seed);
            }
            ("strict-fences", None) => (self.check, self.strict_fences) = (true, true),
            ("inject", Some(what)) => {
                self.injection = Some(what.parse().map_err(|e: String| bad(option, &e))?);
            }
            ("slow", Some(setting)) => {
                self.slowness = Some(setting.parse().map_err(|e: String| bad(option, &e))?);
            }
            ("defect", Some(part)) => {
                self.defect = Some(part.parse().map_err(|e: String| bad(option, &e))?);
            }
            (name, None) => match self.switches().into_iter().find(|(known, _)| *known == name) {
                Some((_, switch)) => *switch = true,
                None => return Err(bad(option, OPTIONS)),
            },
            _ => return Err(bad(option, OPTIONS)),
        }
        Ok(self)
    }

    fn switches(&mut self) -> [(&'static str, &mut bool); 12] {
        [
            ("large-bar", &mut self.large_bar),
            ("no-flush-register", &mut self.no_flush_register),
            ("watch-flushes", &mut self.watch_flushes),
            ("legacy-doorbell", &mut self.legacy_doorbell),
            ("no-peers", &mut self.no_peers),
            ("no-sdma", &mut self.no_sdma),
            ("empty-node", &mut self.empty_node),
            ("lost-wakeups", &mut self.lost_wakeups),
            ("torn-slots", &mut self.torn_slots),
            ("strict-doorbells", &mut self.strict_doorbells),
            ("check", &mut self.check),
            ("strict-fences", &mut self.strict_fences),
        ]
    }
}

fn bad(option: &str, expected: &str) -> Error {
    Error::Option { option: option.into(), expected: expected.into() }
}

impl FromStr for Config {
    type Err = Error;

    fn from_str(options: &str) -> Result<Self, Error> {
        Self::default().with_options(options)
    }
}

/// Writes the options in the form that [`FromStr`] reads.
impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.targets.iter().map(|target| target.name()).collect();
        write!(f, "target={}", names.join("+"))?;
        if self.dies != 1 {
            write!(f, ",dies={}", self.dies)?;
        }
        if self.vram_mib != DEFAULT_VRAM_MIB {
            write!(f, ",vram={}", self.vram_mib)?;
        }
        if let Some(time) = self.late_handler {
            write!(f, ",late-handler={}", time.as_millis())?;
        }
        if let Some(seed) = self.harsh_seed {
            write!(f, ",harsh={seed}")?;
        }
        for (name, _) in self.clone().switches().into_iter().filter(|(_, on)| **on) {
            write!(f, ",{name}")?;
        }
        if let Some(injection) = &self.injection {
            write!(f, ",inject={injection}")?;
        }
        if let Some(slowness) = self.slowness {
            write!(f, ",slow={slowness}")?;
        }
        self.defect.map_or(Ok(()), |defect| write!(f, ",defect={defect}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(options: &str) -> Config {
        options.parse().unwrap()
    }

    #[test]
    fn no_options_give_the_default() {
        assert_eq!(parse(" , "), Config::default());
    }

    #[test]
    fn count_and_target_combine_in_either_order() {
        assert_eq!(parse("gpus=2,target=gfx906").targets(), [Target::Gfx906; 2]);
        assert_eq!(parse("target=gfx906,gpus=2").targets(), [Target::Gfx906; 2]);
        assert_eq!(parse("target=gfx803+gfx942").targets(), [Target::Gfx803, Target::Gfx942]);
    }

    #[test]
    fn strict_fences_turn_the_checker_on() {
        assert!(parse("strict-fences").check);
    }

    #[test]
    fn printed_options_read_back_the_same() {
        let config = parse(
            "gpus=3,vram=64,harsh=9,check,large-bar,no-sdma,inject=trap@4,defect=timestamps,\
             late-handler=7,torn-slots,dies=4,no-flush-register,slow=barrier-bit@7",
        );
        assert_eq!(parse(&config.to_string()), config);
    }

    #[test]
    fn mistakes_say_what_exists() {
        for (options, hint) in [
            ("target=gfx1", "gfx90a, gfx942"),
            ("chekc", "large-bar"),
            ("check=no", "large-bar"),
            ("gpus=0", "1 to 8"),
            ("dies=3", "1, 2, 4 or 8"),
            ("vram=1048577", "to 1048576 MiB"),
            ("harsh=x", "seed"),
            ("inject=fire", "memory-fault"),
            ("slow=fan", "host-kernargs"),
            ("defect=fan", "doorbells"),
        ] {
            let message = options.parse::<Config>().unwrap_err().to_string();
            assert!(message.contains(hint), "{message}");
        }
    }
}
