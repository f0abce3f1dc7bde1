//! Holds the virtual GPU still during a sample, so that the sample is the host's cost alone.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use virtual_gpu::{Device, Hold};

type Slot = Mutex<Option<(Hold<'static>, Instant)>>;

pub(super) struct Holder {
    device: &'static Device,
    slot: Arc<Slot>,
}

impl Holder {
    /// `None` on hardware. A hold ends by itself after `patience`, as HIP may wait for the device.
    pub(super) fn new(patience: Duration) -> Option<Self> {
        let (device, slot) = (virtual_gpu::attached()?, Arc::new(Slot::default()));
        let watched: Weak<Slot> = Arc::downgrade(&slot);
        thread::spawn(move || {
            while let Some(slot) = watched.upgrade() {
                slot.lock().take_if(|(_, since)| since.elapsed() > patience);
                thread::sleep(patience);
            }
        });
        Some(Self { device, slot })
    }

    /// The packets in all AQL queues so far, and this thread's calls of the driver.
    pub(super) fn traffic(&self) -> [u64; 2] {
        self.device.observe();
        [
            self.device.queues().iter().map(|queue| queue.write_index).sum(),
            self.device.driver_calls(),
        ]
    }

    /// Runs `sample`, and says whether the device was held throughout.
    pub(super) fn during<T>(&self, sample: impl FnOnce() -> T) -> (T, bool) {
        *self.slot.lock() = Some((self.device.hold(), Instant::now()));
        let result = sample();
        (result, self.slot.lock().take().is_some())
    }
}
