//! The paths `resident`, which calls a kernel that stays on the GPU, and `echo`, which has such a
//! kernel send one word back. No call can be quicker than that.
//!
//! Both kernels run only while their case is sampled, so that they disturb no other.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use hsa_dispatch::{
    Buffer, ErrorKind, Function, Gpu, Grid, Kernel, Module, Resident, Stream, Ticket,
};

use super::library::repeat;
use super::{Config, Launcher, Program, Unavailable, Workload};
use crate::{Path, RESIDENT_KERNELS};

/// Longer than any pause within a sample, so that no kernel ends by itself in one.
const PATIENCE: Duration = Duration::from_secs(20);
/// As many calls as a stream's ring has packets.
const CAPACITY: u32 = 4000;

pub(super) fn launcher(
    gpu: Gpu,
    path: Path,
    config: &Config,
    workload: &Workload,
) -> Result<Box<dyn Launcher>> {
    if path == Path::Resident && !matches!(workload.program, Program::Tally | Program::Link) {
        bail!(Unavailable("a compiled kernel cannot be called from a resident one".into()));
    }
    // SAFETY: the kernels are ours, and have no constructors.
    let (module, total) = (unsafe { gpu.load_bytes(RESIDENT_KERNELS) }?, gpu.upload(&[0u64])?);
    Ok(match path {
        Path::Echo => Box::new(Echo::new(&module, total)?),
        _ => Box::new(Calls::new(&module, config, &workload.name, total)?),
    })
}

fn outputs_of(total: &Buffer<u64>) -> Result<Vec<Vec<u8>>> {
    Ok(vec![total.to_vec()?[0].to_le_bytes().into()])
}

struct Calls {
    worker: Resident,
    function: Function,
    total: Buffer<u64>,
    input: Buffer<u32>,
    last: Option<Ticket>,
}

impl Calls {
    fn new(module: &Module, config: &Config, name: &str, total: Buffer<u64>) -> Result<Self> {
        let options = module.resident("worker")?.idle(PATIENCE).capacity(CAPACITY as usize);
        let worker = match options.wait(config.wait).request_place(config.kernarg_place).start() {
            Err(cause) if cause.kind() == ErrorKind::Unsupported => {
                bail!(Unavailable(cause.to_string()))
            }
            started => started?,
        };
        let (function, input) = (worker.function(name)?, module.gpu().upload(&[0])?);
        Ok(Self { worker, function, total, input, last: None })
    }

    /// With a step of 0 the function adds the input, which is 0.
    fn post(&mut self, step: u32) -> Result<()> {
        let args = (&mut self.total, &self.input, step);
        // SAFETY: the function uses one value of each buffer.
        self.last = Some(unsafe { self.worker.post(&self.function, args) }?);
        Ok(())
    }
}

impl Launcher for Calls {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        let (Self { worker, function, total, input, .. }, step) = (&mut *self, black_box(1u32));
        let (function, input) = (&*function, &*input);
        // SAFETY: the function uses one value of each buffer.
        let post = move || unsafe { worker.post(function, (&mut *total, input, step)) }.map(drop);
        repeat(count - 1, post)?;
        self.post(step)
    }

    fn run(&mut self, count: u32) -> Result<()> {
        self.enqueue(count).and_then(|()| self.settle())
    }

    fn settle(&mut self) -> Result<()> {
        Ok(self.last.take().map_or(Ok(()), |ticket| self.worker.wait(ticket))?)
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.worker.stop()?)
    }

    fn attend(&mut self, is_sampled: bool) -> Result<()> {
        if is_sampled { self.post(0).and_then(|()| self.settle()) } else { self.finish() }
    }

    fn lap(&self) -> u32 {
        2 * CAPACITY
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        outputs_of(&self.total)
    }
}

struct Echo {
    stream: Stream,
    kernel: Kernel,
    total: Buffer<u64>,
    /// The request, and some cache lines further on the answer.
    words: Buffer<u64>,
    /// The last value sent, or 0 if the kernel is not running.
    sent: u64,
}

impl Echo {
    const REQUEST: usize = 0;
    const ANSWER: usize = 32;

    fn new(module: &Module, total: Buffer<u64>) -> Result<Self> {
        let (gpu, kernel) = (module.gpu(), module.kernel("echo")?);
        Ok(Self { stream: gpu.stream()?, kernel, total, words: gpu.alloc_host(64)?, sent: 0 })
    }

    // ORDERING: Relaxed throughout, as each word is its whole message.
    fn word(&self, index: usize) -> &AtomicU64 {
        // SAFETY: the buffer is host memory of more words, which both sides only use atomically.
        unsafe { AtomicU64::from_ptr(self.words.host_pointer().unwrap_unchecked().add(index)) }
    }

    fn send(&mut self) {
        self.sent += 1;
        self.word(Self::REQUEST).store(self.sent, Ordering::Relaxed);
    }

    fn receive(&self) -> Result<()> {
        let (answer, mut since) = (self.word(Self::ANSWER), None);
        while !(0..4096).any(|_| answer.load(Ordering::Relaxed) == self.sent) {
            self.stream.queue().check()?;
            ensure!(
                since.get_or_insert_with(Instant::now).elapsed() < PATIENCE,
                "no echo came back"
            );
        }
        Ok(())
    }
}

impl Launcher for Echo {
    /// An echo cannot be queued, so this waits for each.
    fn enqueue(&mut self, count: u32) -> Result<()> {
        self.attend(true)?;
        (0..count).try_for_each(|_| {
            self.send();
            self.receive()
        })
    }

    fn run(&mut self, count: u32) -> Result<()> {
        self.enqueue(count)
    }

    fn finish(&mut self) -> Result<()> {
        self.sent = 0;
        self.word(Self::REQUEST).store(0, Ordering::Relaxed);
        Ok(self.stream.synchronize()?)
    }

    fn attend(&mut self, is_sampled: bool) -> Result<()> {
        if !is_sampled {
            return self.finish();
        }
        if self.sent == 0 {
            let rate = self.stream.gpu().properties().ticks_per_second.unwrap_or(100_000_000);
            self.word(Self::ANSWER).store(0, Ordering::Relaxed);
            self.send();
            let args = (&mut self.total, &self.words, rate * PATIENCE.as_secs());
            // SAFETY: the kernel writes the total, and uses two of the words with atomics.
            unsafe { self.stream.launch(&self.kernel, Grid::items(1).group_size(1), args) }?;
            self.receive()?;
        }
        Ok(())
    }

    fn lap(&self) -> u32 {
        0
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        outputs_of(&self.total)
    }
}

impl Drop for Echo {
    fn drop(&mut self) {
        let _the_stream_then_aborts = self.finish();
    }
}
