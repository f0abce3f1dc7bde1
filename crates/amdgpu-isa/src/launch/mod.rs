//! A dispatch in progress: its workgroups, and the threads that share them out.

mod barrier;
mod descriptor;
mod dispatch;
mod executor;
mod schedule;
mod workgroup;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use descriptor::Descriptor;
pub use descriptor::KernelInfo;
pub use dispatch::{Counters, Dispatch, Progress, ShaderRegisters};
pub use executor::{CodeCache, Executor};
use schedule::Schedule;

use crate::execute::{self, Bus};
use crate::{Device, Fault, FaultKind, Target};

const MAX_GROUP_ITEMS: u64 = 1024;

/// A dispatch in progress, shared by the threads that run it.
pub struct Launch {
    target: Target,
    dispatch: Dispatch,
    descriptor: Descriptor,
    /// Workgroups in each dimension.
    groups: [u32; 3],
    workgroups: u64,
    lds_words: usize,
    /// ORDERING: Relaxed. It publishes nothing, and is checked again under the schedule's lock.
    cancelled: AtomicBool,
    schedule: Mutex<Schedule>,
}

impl Launch {
    /// Reads the kernel's descriptor. Arguments are not read until a wave starts.
    pub fn new(
        code: &CodeCache,
        dispatch: &Dispatch,
        device: &mut dyn Device,
    ) -> Result<Self, Fault> {
        let fault = |kind| Fault::at_start(kind, dispatch.kernel_object);
        let (target, bus) = (code.target(), &mut Bus::new(device, None));
        let descriptor =
            Descriptor::read(target, dispatch.kernel_object, bus).map_err(|kind| fault(*kind))?;
        Self::with(target, dispatch, descriptor)
    }

    /// Starts from `registers` alone. They stand in for the addresses and the id in `dispatch`, whose
    /// kernel object only names the launch in faults.
    pub fn from_registers(
        code: &CodeCache,
        dispatch: &Dispatch,
        registers: &ShaderRegisters,
    ) -> Result<Self, Fault> {
        let target = code.target();
        Self::with(target, dispatch, Descriptor::from_registers(target, dispatch, registers))
    }

    #[inline(always)]
    fn with(target: Target, dispatch: &Dispatch, descriptor: Descriptor) -> Result<Self, Fault> {
        let fault = |kind| Fault::at_start(kind, dispatch.kernel_object);
        let wave_size = descriptor.info.wave_size;
        let (groups, workgroups) = count_groups(target, dispatch, wave_size)
            .map_err(|reason| fault(FaultKind::InvalidDispatch { reason }))?;
        let items: u32 = dispatch.group.into_iter().map(u32::from).product();
        let schedule = Mutex::new(Schedule::new(workgroups, items.div_ceil(wave_size)));
        let (dispatch, cancelled) = (*dispatch, AtomicBool::new(false));
        let lds_words = execute::lds_words(target, &dispatch);
        Ok(Self {
            target,
            dispatch,
            descriptor,
            groups,
            workgroups,
            lds_words,
            cancelled,
            schedule,
        })
    }

    /// Lets this many of its waves be resident at once, if that is more than the usual 512.
    #[inline]
    pub fn allow_resident_waves(&mut self, waves: u32) {
        let items: u32 = self.dispatch.group.into_iter().map(u32::from).product();
        let workgroups = waves / items.div_ceil(self.descriptor.info.wave_size);
        self.schedule.get_mut().unwrap_or_else(PoisonError::into_inner).allow_resident(workgroups);
    }

    /// What the kernel's descriptor says, or the registers in its place.
    pub fn kernel(&self) -> &KernelInfo {
        &self.descriptor.info
    }

    /// How many workgroups the grid has.
    pub fn workgroups(&self) -> u64 {
        self.workgroups
    }

    /// Makes every later `run` return [`Progress::Cancelled`], and every current one as soon as its
    /// workgroup ends or is parked.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// The work of all `run` calls that have returned.
    pub fn counters(&self) -> Counters {
        self.schedule().counters
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    fn schedule(&self) -> MutexGuard<'_, Schedule> {
        self.schedule.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The id of the workgroup with this number. X varies fastest.
    fn group_id(&self, number: u64) -> [u32; 3] {
        let [x, y, _] = self.groups.map(u64::from);
        if number < x {
            return [number as u32, 0, 0];
        }
        [number % x, number / x % y, number / x / y].map(|id| id as u32)
    }
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Launch");
        fields
            .field("dispatch", &self.dispatch)
            .field("kernel", self.kernel())
            .finish_non_exhaustive()
    }
}

/// The workgroups in each dimension and in all, or why the dispatch cannot run.
fn count_groups(
    target: Target,
    dispatch: &Dispatch,
    wave_size: u32,
) -> Result<([u32; 3], u64), String> {
    let &Dispatch { grid, group, group_segment_size, private_segment_size, .. } = dispatch;
    if !(1..=MAX_GROUP_ITEMS).contains(&group.into_iter().map(u64::from).product()) {
        return Err(format!("a workgroup has 1 to {MAX_GROUP_ITEMS} work-items, not {group:?}"));
    }
    if group_segment_size > target.lds_size() {
        return Err(format!("{group_segment_size} bytes of LDS exceed {}", target.lds_size()));
    }
    let max_private = target.traits().wave_scratch / wave_size;
    if private_segment_size > max_private {
        return Err(format!(
            "{private_segment_size} bytes of scratch for a work-item exceed {max_private}"
        ));
    }
    let groups = [0, 1, 2].map(|axis| grid[axis].div_ceil(group[axis].into()));
    let total = groups.into_iter().try_fold(1, |total: u64, count| total.checked_mul(count.into()));
    Ok((groups, total.ok_or_else(|| format!("the grid {grid:?} has over 2^64 workgroups"))?))
}
