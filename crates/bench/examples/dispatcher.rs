//! A dispatcher for `hsa-dispatch bench --dispatcher`, as a crate of type `cdylib`.
//!
//! It asks whether one doorbell for 16 packets beats one for each.

use hsa_dispatch::raw::{Packet, Queue, Signal};
use hsa_dispatch::{Gpu, QueueOptions, RuntimeOptions, Scope, Wait, bytemuck};
use hsa_dispatch_bench::{Dispatcher, Result, Work};

const BATCH: u32 = 16;

struct Batching {
    queue: Queue,
    done: Signal,
    packet: Packet,
}

hsa_dispatch_bench::export!(Batching);

impl Dispatcher for Batching {
    fn open(work: &Work<'_>) -> Result<Self> {
        // The runtime is running already, on whichever device the benchmark chose.
        let options = RuntimeOptions::new().device(hsa_dispatch::Device::Hardware);
        let runtime = options.library(work.runtime_path).open()?;
        let mut agents = runtime.agents().filter(|agent| agent.as_raw().handle == work.agent);
        let gpu = agents.next().and_then(Gpu::from_agent).ok_or("no such GPU")?;
        let queue = QueueOptions::new().size(work.queue_size).create(gpu)?;
        let (done, packet) = (runtime.quiet_signal(0)?, bytemuck::cast(work.packet));
        let mut this = Self { queue, done, packet };
        // Its barrier packet acquires the arguments.
        this.finish().map(|()| this)
    }

    fn enqueue(&mut self, count: u32) -> Result {
        for first in (0..count).step_by(BATCH as usize) {
            let packets = BATCH.min(count - first);
            let mut batch = self.queue.reserve(packets as usize, Wait::SPIN)?;
            // SAFETY: the benchmark keeps all that the packet names alive.
            (0..packets).try_for_each(|_| unsafe { batch.push(self.packet) }.map(drop))?;
            batch.submit();
        }
        Ok(())
    }

    fn finish(&mut self) -> Result {
        let header = Packet::NOTHING.header.with_fences(Scope::System, Scope::System);
        let barrier = Packet { header: header.with_barrier(true), ..Packet::NOTHING };
        self.done.store(1)?;
        // SAFETY: the signal outlives the queue.
        unsafe { self.queue.submit(barrier.with_completion(&self.done)) }?;
        Ok(self.queue.wait(&self.done, Wait::SPIN)?)
    }

    fn follows(factor: &str) -> bool {
        factor != "wait-mode"
    }
}
