//! How a queue is created.

use std::sync::Arc;

use hsa_sys::*;

use super::sequencer::Sequencer;
use super::writer::Company;
use super::{Queue, QueueHandle, SharedQueue};
use crate::error::{Result, error};
use crate::runtime::Gpu;

const DEFAULT_SIZE: u32 = 4096;

/// Whose packets the GPU takes first when queues compete.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// After the others.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Before the others.
    High,
}

impl Priority {
    pub(super) fn to_raw(self) -> hsa_amd_queue_priority_t {
        match self {
            Self::Low => HSA_AMD_QUEUE_PRIORITY_LOW,
            Self::Normal => HSA_AMD_QUEUE_PRIORITY_NORMAL,
            Self::High => HSA_AMD_QUEUE_PRIORITY_HIGH,
        }
    }
}

/// The size, priority and compute units of a new queue.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct QueueOptions {
    size: Option<u32>,
    priority: Priority,
    compute_units: Option<Vec<u32>>,
}

impl QueueOptions {
    /// 4096 packets at normal priority, on every compute unit.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of packets in the ring: a power of two within the GPU's limits.
    pub fn size(mut self, packets: u32) -> Self {
        self.size = Some(packets);
        self
    }

    /// The queue's priority.
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = priority;
        self
    }

    /// Runs the queue's kernels only on these compute units, numbered as the bits of a CU mask.
    #[doc(alias = "cu_mask")]
    pub fn compute_units(mut self, units: impl IntoIterator<Item = u32>) -> Self {
        self.compute_units = Some(units.into_iter().collect());
        self
    }

    /// Creates a queue with one producer.
    #[doc(alias = "hsa_queue_create")]
    pub fn create(&self, gpu: Gpu) -> Result<Queue> {
        self.create_handle(gpu, false).map(Queue::new)
    }

    /// Creates a queue that many threads can write to.
    pub fn create_shared(&self, gpu: Gpu) -> Result<SharedQueue> {
        let handle = self.create_handle(gpu, true)?;
        let (id, latch) = (handle.id(), Arc::clone(handle.latch()));
        let sequencer = Arc::new(Sequencer::new(handle.size().into(), move || {
            latch.set(error!(QueueFailed, "another producer has moved the write index of queue {id}").with_fix(
                "submit through `SharedQueue::producer`, or share a queue of your own with `SharedQueue::from_raw`",
            ));
        }));
        handle.0.sequencer.get_or_init(|| Arc::clone(&sequencer));
        Ok(SharedQueue { company: Company::Sequenced(sequencer), handle })
    }

    fn create_handle(&self, gpu: Gpu, shared: bool) -> Result<QueueHandle> {
        let (least, most) = (gpu.properties().min_queue_size, gpu.properties().max_queue_size);
        let fit = |size: u32| size.checked_next_power_of_two().unwrap_or(most).max(least).min(most);
        let size = self.size.unwrap_or(fit(DEFAULT_SIZE));
        if size != fit(size) {
            let rule = format_args!("a power of two from {least} to {most}").to_string();
            return Err(error!(InvalidInput, "a queue's size must be {rule}, not {size}")
                .with_fix(format_args!("try {}", fit(size))));
        }
        let handle = QueueHandle::create(gpu, size, shared)?;
        if self.priority != Priority::Normal {
            handle.set_priority(self.priority)?;
        }
        if let Some(units) = &self.compute_units {
            handle.set_compute_units(units.iter().copied())?;
        }
        Ok(handle)
    }
}
