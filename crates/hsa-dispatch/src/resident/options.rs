//! How a resident kernel is started.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::Resident;
use super::function::Function;
use super::keeper::Keeper;
use super::ring::{FIRST_FUNCTION, Shape};
use super::room::Fit;
use super::server::{Memory, Server};
use crate::error::{ErrorKind, Result, error};
use crate::launch::{Grid, Kernel};
use crate::memory::{KernargMemory, KernargPlace};
use crate::module::Module;
use crate::progress::{Detoured, Submitter};
use crate::queue::{QueueOptions, SharedQueue};
use crate::signal::Wait;

const LARGEST_CAPACITY: usize = 1 << 16;
/// The slots beyond the capacity, for requests of the library's own.
const SPARE_SLOTS: usize = 8;
/// The rate of the GPU's clock where the runtime does not tell it.
const USUAL_TICKS_PER_SECOND: u64 = 100_000_000;

/// The groups, the queue and the ways of waiting of a new [`Resident`].
#[derive(Debug, Clone)]
#[must_use]
pub struct ResidentOptions {
    kernel: Kernel,
    functions: Vec<Function>,
    groups: u32,
    group_size: u32,
    lds: u32,
    stack: u32,
    idle: Duration,
    capacity: usize,
    request_place: KernargPlace,
    queue: QueueOptions,
    wait: Wait,
}

impl Module {
    /// The kernel that `HSAD_RESIDENT` has made under this name, to be [started](ResidentOptions::start).
    pub fn resident(&self, name: &str) -> Result<ResidentOptions> {
        let kernel = self.kernel(name)?;
        let table = self.variable(&format!("{}_hsad_functions", kernel.name()));
        let table = table.map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => error!(NotFound, "{name} is not a resident kernel")
                .with_fix("make it with HSAD_RESIDENT of hsad_resident.h"),
            _ => cause,
        })?;
        Ok(ResidentOptions {
            functions: Function::all_of(&kernel, &table.initial_bytes()?)?,
            groups: 1,
            group_size: kernel.metadata().wavefront_size,
            lds: 0,
            stack: 1024,
            idle: Duration::from_millis(10),
            capacity: 1000,
            request_place: KernargPlace::Host,
            queue: QueueOptions::new(),
            wait: Wait::default(),
            kernel,
        })
    }
}

impl ResidentOptions {
    /// How many groups it has: one by default, and at most [`max_groups`](Self::max_groups).
    pub fn groups(self, groups: u32) -> Self {
        Self { groups, ..self }
    }

    /// The work-items in each group, which are whole waves. The default is one wave.
    pub fn group_size(self, group_size: u32) -> Self {
        Self { group_size, ..self }
    }

    /// Dynamic LDS for each group, beyond what the kernel declares.
    pub fn lds(self, bytes: u32) -> Self {
        Self { lds: bytes, ..self }
    }

    /// Scratch memory for each work-item beyond what the kernel declares, if a function recurses or
    /// is not inlined. The default is 1 KiB.
    pub fn stack(self, bytes: u32) -> Self {
        Self { stack: bytes, ..self }
    }

    /// How long the kernel polls for a call before it ends. The default is 10 ms.
    pub fn idle(self, time: Duration) -> Self {
        Self { idle: time, ..self }
    }

    /// How many calls can be posted without waiting, and keep their results: 1000 by default, and
    /// at most 65536. Each event that is recorded or waited for counts as a call.
    pub fn capacity(self, calls: usize) -> Self {
        Self { capacity: calls, ..self }
    }

    /// Where requests are kept. In device memory the kernel polls without crossing the link, and
    /// each post costs the host a flush.
    pub fn request_place(self, request_place: KernargPlace) -> Self {
        Self { request_place, ..self }
    }

    /// The priority and the compute units of its queue.
    pub fn queue(self, queue: QueueOptions) -> Self {
        Self { queue, ..self }
    }

    /// How to wait: for a call, for room, for its buffers and on drop. An answer raises no
    /// interrupt, so after the spin it is polled.
    pub fn wait(self, wait: Wait) -> Self {
        Self { wait, ..self }
    }

    /// The most groups of this size that can start on these compute units, beside the resident
    /// kernels that exist. A quarter of the units' waves, registers and LDS stays free for others.
    pub fn max_groups(&self) -> Result<u32> {
        self.fit().map(|(fit, _)| fit.most())
    }

    /// Creates its queue and its memory. The kernel itself starts with the first call.
    pub fn start(&self) -> Result<Resident> {
        // ORDERING: Relaxed, as the numbers only have to differ.
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let (kernel, gpu, capacity) = (&self.kernel, self.kernel.gpu(), self.capacity);
        if !(1..=LARGEST_CAPACITY).contains(&capacity) {
            return Err(error!(InvalidInput, "a capacity of {capacity} calls is not possible")
                .with_fix(format_args!("choose one from 1 to {LARGEST_CAPACITY}")));
        }
        kernel.plan().check_geometry(&self.grid(self.groups))?;
        let (fit, queue) = self.fit()?;
        let share = fit.take(self.groups)?;

        let longest = self.functions.iter().map(|function| function.0.words).fold(3, usize::max);
        let shape = Shape { slots: (capacity + SPARE_SLOTS).next_power_of_two(), longest };
        let memory = Arc::new(Memory::new(kernel, shape, self.request_place)?);
        let rate = gpu.properties().ticks_per_second.unwrap_or(USUAL_TICKS_PER_SECOND);
        let idle_ticks = (self.idle.as_secs_f64() * rate as f64) as u64;
        let (grid, launcher) = (self.grid(self.groups), queue.producer());
        let server = Server::new(kernel, &grid, idle_ticks, shape, Arc::clone(&memory), launcher)?;

        let (link, kept) = (server.link(), Arc::clone(&memory));
        let describe = |function: &Function| format!("{} in {}", function.name(), kernel.name());
        let names: Vec<_> = self.functions.iter().map(describe).collect();
        queue.name_work_with(move || {
            let _what_the_link_borrows = &kept;
            names.get(link.first_unanswered()?.0.checked_sub(FIRST_FUNCTION)? as usize).cloned()
        });

        let no_kernargs = KernargMemory::new(gpu, KernargPlace::Host, 4096)?;
        let calls =
            Detoured::new(Submitter::new(queue.producer(), no_kernargs, self.wait)?, server);
        let mut resident = Resident {
            keeper: Keeper::new(calls.visitor(), (*queue).clone(), memory),
            calls,
            link,
            kernel_object: kernel.symbol().object,
            fences: 0,
            id: STARTED.fetch_add(1, Ordering::Relaxed),
            overdue: None,
            functions: self.functions.clone(),
            kernel: kernel.clone(),
            share: Some(share),
        };
        resident.calls.enter()?.get().keeper = Some(resident.keeper.start()?);
        Ok(resident)
    }

    fn grid(&self, groups: u32) -> Grid {
        let (grid, kernel) =
            (Grid::groups(groups).group_size(self.group_size), self.kernel.metadata());
        let stack = if kernel.uses_dynamic_stack { self.stack } else { 0 };
        grid.lds(self.lds).stack(kernel.private_segment_size.saturating_add(stack))
    }

    /// Only a queue tells which compute units it really has.
    fn fit(&self) -> Result<(Fit, SharedQueue)> {
        let (kernel, size) = (&self.kernel, self.group_size);
        kernel.plan().check_geometry(&self.grid(1))?;
        let lanes = kernel.metadata().wavefront_size;
        if size % lanes != 0 {
            return Err(error!(
                Grid,
                "a resident kernel needs whole waves, and {size} is no multiple of {lanes}"
            )
            .with_fix(format_args!("use groups of {}", size.next_multiple_of(lanes))));
        }
        let queue = self.queue.create_shared(kernel.gpu())?;
        Ok((Fit::new(kernel, size, self.lds, queue.compute_units()?), queue))
    }
}
