//! One thread's interpreter, and the code cache that the threads of a device share.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::schedule::Work;
use super::workgroup::{Workgroup, Workspace};
use super::{Launch, Progress};
use crate::execute::{Bus, Observer, Program, Simd};
use crate::semantics::Results;
use crate::{Device, Fault, FaultKind, Target};

/// The decoded code of one device. Clones share it.
///
/// Each [`Executor`] decodes what it runs for itself, so that executing takes no lock.
#[derive(Debug, Clone)]
pub struct CodeCache {
    target: Target,
    generation: Arc<AtomicU64>,
}

impl CodeCache {
    /// An empty cache.
    pub fn new(target: Target) -> Self {
        Self { target, generation: Arc::default() }
    }

    /// The processor that the code is for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// Forgets all decoded code, as an instruction-cache flush does. It is one atomic add, and takes
    /// effect at each executor's next [`run`](Executor::run).
    pub fn invalidate(&self) {
        // ORDERING: Release pairs with the Acquire in `Executor::run`, which then fetches new code.
        self.generation.fetch_add(1, Ordering::Release);
    }
}

/// One thread's interpreter.
pub struct Executor {
    code: CodeCache,
    generation: u64,
    workspace: Box<Workspace>,
    observer: Box<Observer>,
    /// The storage of the last workgroup, for the next.
    group: Workgroup,
}

impl Executor {
    /// An executor for launches made with `code`.
    pub fn new(code: &CodeCache) -> Self {
        Self::with(code, Simd::detect())
    }

    /// Not part of the API: it lets this crate's tests run what a host without AVX2 and FMA runs.
    #[doc(hidden)]
    pub fn portable(code: &CodeCache) -> Self {
        Self::with(code, Simd::OFF)
    }

    fn with(code: &CodeCache, simd: Simd) -> Self {
        let workspace = Box::new(Workspace {
            programs: [true, false].map(|wave32| Program::new(code.target, wave32)),
            entry: 0,
            spare_waves: Vec::new(),
            results: [Results::EMPTY; 2],
            simd,
        });
        let (observer, group) = (Box::new(Observer::new()), Workgroup::default());
        Self { code: code.clone(), generation: 0, workspace, observer, group }
    }

    /// Runs workgroups of `launch` for about `budget` instructions, and at most about twice that.
    ///
    /// A workgroup that takes a whole budget by itself is parked in the launch. Only the first fault
    /// of a launch is returned, and it cancels the launch.
    pub fn run(
        &mut self,
        launch: &Launch,
        device: &mut dyn Device,
        budget: u64,
    ) -> Result<Progress, Fault> {
        if launch.target != self.code.target {
            let reason = format!(
                "the launch is for {}, the executor for {}",
                launch.target, self.code.target
            );
            return Err(Fault::at_start(
                FaultKind::InvalidDispatch { reason },
                launch.dispatch.kernel_object,
            ));
        }
        // ORDERING: Acquire pairs with the Release in `CodeCache::invalidate`.
        let generation = self.code.generation.load(Ordering::Acquire);
        if std::mem::replace(&mut self.generation, generation) != generation {
            self.workspace.programs.iter_mut().for_each(Program::clear);
        }
        let mut bus = Bus::new(device, launch.dispatch.observe.then_some(&mut *self.observer));
        let mut slice =
            Slice { launch, workspace: &mut self.workspace, group: &mut self.group, claimed: 0..0 };
        let outcome = slice.run(&mut bus, budget.clamp(1, 1 << 62) as i64);
        bus.finish();

        let mut schedule = launch.schedule();
        schedule.counters += bus.counters;
        let was_cancelled = launch.is_cancelled();
        match outcome {
            _ if was_cancelled => Ok(Progress::Cancelled),
            Ok(parked) => Ok(schedule.leave(parked, slice.claimed)),
            Err(fault) => {
                launch.cancel();
                Err(fault)
            }
        }
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor").field("target", &self.code.target).finish_non_exhaustive()
    }
}

/// One call of [`Executor::run`].
struct Slice<'a> {
    launch: &'a Launch,
    workspace: &'a mut Workspace,
    group: &'a mut Workgroup,
    /// Workgroups that this call has claimed and not started.
    claimed: Range<u64>,
}

impl Slice<'_> {
    /// Returns the workgroup that is to be parked, if any.
    fn run(&mut self, bus: &mut Bus, budget: i64) -> Result<Option<Workgroup>, Fault> {
        let (launch, mut left) = (self.launch, budget);
        let mut work = launch.schedule().enter();
        while !launch.is_cancelled() {
            match work.take() {
                Some(Work::Resume(group)) => *self.group = group,
                Some(Work::Start(numbers)) => {
                    self.group.reset(launch, numbers.start);
                    self.claimed = numbers.start + 1..numbers.end;
                }
                None => break,
            }
            let mut fuel = budget;
            if !self.group.run(launch, self.workspace, bus, &mut fuel)? {
                return Ok(Some(std::mem::take(self.group)));
            }
            left -= budget - fuel;
            if left > 0 && !self.claimed.is_empty() {
                work = Some(Work::Start(self.claimed.clone()));
            } else if left > 0 && launch.workgroups > 1 {
                work = launch.schedule().take();
            }
        }
        Ok(None)
    }
}
