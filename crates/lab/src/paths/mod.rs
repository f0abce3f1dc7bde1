//! The ways to launch a kernel, behind one interface.
//!
//! Each method takes a count and has the loop inside, so that the interface costs a launch nothing.

mod c;
mod dispatcher;
mod hip;
mod hsad;
mod library;
mod operations;
mod resident;
mod several;
mod step;
mod workload;

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use hsa_dispatch::{Gpu, KernargPlace, LaunchOrdering, Scope, Timing, Wait};

pub(crate) use hip::Hip;
pub(crate) use step::{LAYER_LAUNCHES, Operation, Transfer};
pub(crate) use workload::{Program, Workload};

use crate::{Path, Settings};

/// How a case sets its launchers up.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Config {
    pub(crate) program: Program,
    pub(crate) pattern: Pattern,
    /// The launches in a graph. Its counts must be multiples of this.
    pub(crate) nodes: u32,
    pub(crate) barrier: bool,
    /// The scope of both fences, instead of those that the library chooses.
    pub(crate) fences: Option<Scope>,
    pub(crate) wait: Wait,
    pub(crate) kernarg_place: KernargPlace,
    pub(crate) queue_size: u32,
    /// The queues that one launcher feeds in turn, `nodes` launches at a time.
    pub(crate) queues: u32,
    /// Which of the user's dispatchers it is.
    pub(crate) dispatcher: usize,
    /// Whether the launchers of a case have one queue between them.
    pub(crate) shared: bool,
    /// Live input buffers, and whether each launch takes the next of them.
    pub(crate) buffers: u32,
    pub(crate) in_turn: bool,
    /// Launches to make instead of the usual warm-up.
    pub(crate) age: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            program: Program::Tally,
            pattern: Pattern::Launches,
            nodes: 1,
            barrier: true,
            fences: None,
            wait: Wait::SPIN,
            kernarg_place: KernargPlace::Host,
            queue_size: 4096,
            queues: 1,
            dispatcher: 0,
            shared: false,
            buffers: 1,
            in_turn: false,
            age: 0,
        }
    }
}

impl Config {
    /// The launches in one operation.
    pub(crate) fn launches(&self) -> u32 {
        if let Program::Mix(launches) = self.program { launches } else { 1 }
    }

    /// How many plain launches one operation is worth, when time is shared out.
    pub(crate) fn effort(&self) -> u32 {
        let is_fill = self.pattern == Pattern::Operation(Operation::Transfer(Transfer::Fill));
        if is_fill { 64 } else { self.launches() }
    }

    /// Whether it is of the scenario `operations` or `step`.
    pub(crate) fn is_of_step(&self) -> bool {
        matches!(self.pattern, Pattern::Operation(_) | Pattern::Step)
    }

    /// What replaces a stream's barrier bit and fences.
    fn ordering(&self) -> Option<LaunchOrdering> {
        let scope = self.fences.or((!self.barrier).then_some(Scope::Agent))?;
        Some(LaunchOrdering::new(scope, scope).with_barrier(self.barrier))
    }

    /// For a path that writes the arguments anew for each launch. On hardware, a kernel behind too
    /// narrow an acquire could read stale bytes, and follow them as pointers.
    fn check_fresh_arguments(&self) -> Result<()> {
        let reason = match (self.ordering().map(|ordering| ordering.acquire), self.kernarg_place) {
            (Some(Scope::None), _) => "each launch writes its arguments, which need an acquire",
            (Some(Scope::Agent), KernargPlace::Device) => {
                "each launch writes its arguments, which in device memory need a system acquire"
            }
            _ => return Ok(()),
        };
        bail!(Unavailable(reason.into()))
    }
}

/// What a launcher does once for each count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pattern {
    Launches,
    /// Records an event on one stream, and makes a second stream wait for it.
    Events,
    /// Launches, and hands over to the other of two streams with an event.
    PingPong,
    /// One call of the scenario `operations`.
    Operation(Operation),
    /// A whole step.
    Step,
}

/// The host's and the GPU's view of one round trip.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Trip {
    pub(crate) called: Instant,
    pub(crate) submitted: Instant,
    pub(crate) gpu: Timing,
    pub(crate) woken: Instant,
}

pub(crate) trait Launcher: Send {
    /// Queues `count` operations.
    fn enqueue(&mut self, count: u32) -> Result<()>;

    /// Waits for all that is queued.
    fn finish(&mut self) -> Result<()>;

    /// Queues `count` operations and waits for them, in the path's quickest way.
    fn run(&mut self, count: u32) -> Result<()> {
        self.enqueue(count)?;
        self.finish()
    }

    /// Lets the device empty the ring between two batches. Where the path allows, this reclaims
    /// nothing, so that the launches that are measured have to.
    fn settle(&mut self) -> Result<()> {
        self.finish()
    }

    /// Hears that its samples begin or pause. A kernel that polls runs only in between.
    fn attend(&mut self, _is_sampled: bool) -> Result<()> {
        Ok(())
    }

    /// The launches that take all of its rings round, after which none meets a fresh page.
    fn lap(&self) -> u32 {
        16_384
    }

    /// Launches one kernel, so that a sample finds its stream at work.
    fn prime(&mut self) -> Result<()> {
        bail!("this path has no events")
    }

    fn timed_trip(&mut self) -> Result<Trip> {
        bail!("this path has no timestamps")
    }

    /// Loads the module again for later launches, and returns how long that took.
    fn reload(&mut self) -> Result<Duration> {
        bail!("this path loads no modules")
    }

    /// The contents of the buffers that the kernel writes, once all has finished.
    fn outputs(&mut self) -> Result<Vec<Vec<u8>>>;
}

/// A path that this machine cannot take. It is reported in its row, and is no failure.
#[derive(Debug)]
pub(crate) struct Unavailable(pub(crate) String);

impl std::fmt::Display for Unavailable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}

/// What the launchers of one process share.
pub(crate) struct Context<'a> {
    pub(crate) gpu: Gpu,
    pub(crate) settings: &'a Settings,
    hip: OnceCell<Result<&'static Hip, String>>,
    dispatchers: Vec<OnceCell<Result<dispatcher::Library, String>>>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(gpu: Gpu, settings: &'a Settings) -> Self {
        let dispatchers = settings.dispatchers.iter().map(|_| OnceCell::new()).collect();
        Self { gpu, settings, hip: OnceCell::new(), dispatchers }
    }

    /// HIP, which is loaded on first use.
    pub(crate) fn hip(&self) -> Result<&'static Hip> {
        let load = || Hip::load(self.gpu, self.settings.hip.as_deref());
        let hip = self.hip.get_or_init(|| load().map_err(|cause| format!("{cause:#}")));
        hip.clone().map_err(|reason| anyhow!(Unavailable(reason)))
    }

    /// One of the user's dispatchers, which is loaded and tried on first use.
    fn dispatcher(&self, index: usize) -> Result<dispatcher::Library> {
        let load = || dispatcher::Library::load(self.gpu, index, self.settings);
        let loaded = self.dispatchers[index].get_or_init(|| load().map_err(|e| format!("{e:#}")));
        loaded.clone().map_err(anyhow::Error::msg)
    }

    /// `count` launchers, each with buffers of its own.
    pub(crate) fn launchers(
        &self,
        path: Path,
        config: &Config,
        workload: &Workload,
        count: u32,
    ) -> Result<Vec<Box<dyn Launcher>>> {
        if config.queues > 1 {
            let one = Config { queues: 1, ..*config };
            let several = |_| {
                let all = self.launchers(path, &one, workload, config.queues)?;
                Ok(several::launcher(all, config))
            };
            return (0..count).map(several).collect();
        }
        match path {
            Path::Hsad => Ok(vec![hsad::launcher(self.gpu, self.settings, workload)?]),
            Path::Hip | Path::HipGraph if config.is_of_step() => {
                Ok(vec![hip::operations::launcher(self.hip()?, path, config, workload)?])
            }
            Path::Launch | Path::Prepared | Path::Graph | Path::Pm4 if config.is_of_step() => {
                Ok(vec![operations::launcher(self.gpu, path, config, workload)?])
            }
            Path::Launch | Path::Prepared | Path::Graph | Path::Pm4 => {
                library::launchers(self.gpu, path, config, workload, count)
            }
            Path::Resident | Path::Echo => {
                (0..count).map(|_| resident::launcher(self.gpu, path, config, workload)).collect()
            }
            Path::Hip | Path::HipGraph => {
                hip::launchers(self.hip()?, path, config, workload, count)
            }
            Path::CApi | Path::CInline => {
                (0..count).map(|_| c::launcher(self.gpu, path, config, workload)).collect()
            }
            Path::Dispatcher => {
                let library = self.dispatcher(config.dispatcher)?;
                (0..count).map(|_| library.launcher(self.gpu, config, workload)).collect()
            }
        }
    }
}
