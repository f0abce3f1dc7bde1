//! Reads the state of the machine around a round, with work that no library takes part in.
//!
//! A core slows down when its clock drops or its twin thread is busy, and a hypervisor moves cores
//! nearer and further apart. Either lasts for seconds, and can double a time.

use std::arch::asm;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crossbeam_utils::CachePadded;

use super::host::Cores;
use crate::conditions::Conditions;
use crate::statistics;

/// Each reading is the median of this many, as an interrupt may hit one.
const TRIES: u32 = 5;
const LOOPS: u32 = 400;
const TRIPS: u32 = 16;
/// A thread that does not answer for this long has no core to itself.
const PATIENCE: Duration = Duration::from_millis(2);

/// The cache line that goes back and forth. The other core turns each odd number into the next.
type Line = CachePadded<AtomicU32>;

/// The calling thread's core and, if the GPU is virtual, the one that it runs on.
pub(super) fn read() -> Conditions {
    let (clock, core) = measure_core();
    let other = device_core().filter(|&other| other != Cores::current());
    let (device_core, link) = other.and_then(measure_other).unzip();
    Conditions { clock, core, device_core, link }
}

/// Where the virtual GPU's packet processor last ran.
fn device_core() -> Option<usize> {
    /// The place of `processor` among the fields after a thread's name, in proc_pid_stat(5).
    const PROCESSOR: usize = 36;
    static STATUS_FILE: OnceLock<PathBuf> = OnceLock::new();
    let read = |file: &PathBuf| {
        let status = fs::read_to_string(file).ok()?;
        status.split_once(" (vgpu) ")?.1.split(' ').nth(PROCESSOR)?.parse().ok()
    };
    virtual_gpu::attached()?;
    if STATUS_FILE.get().is_none() {
        let threads = fs::read_dir("/proc/self/task").ok()?.flatten();
        let mut files = threads.map(|thread| thread.path().join("stat"));
        let _ = STATUS_FILE.set(files.find(|file| read(file).is_some())?);
    }
    read(STATUS_FILE.get()?)
}

/// How crowded another core is, and the time for a cache line to get there and back.
fn measure_other(core: usize) -> Option<(f32, f32)> {
    let line = Line::default();
    thread::scope(|scope| {
        let visit = || Cores::only(core).apply().ok().and_then(|()| serve(&line));
        let partner = thread::Builder::new().spawn_scoped(scope, visit).ok()?;
        let link = link_ns(&line);
        partner.join().ok()?.zip(link)
    })
}

fn median_ns(operations: u32, mut work: impl FnMut() -> Option<()>) -> Option<f32> {
    let mut time = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_nanos() as f32 / operations as f32)
    };
    let median = statistics::median((0..TRIES).map(&mut time).collect::<Option<Vec<_>>>()?)?;
    Some(statistics::to_hundredths(median))
}

/// Runs `$addition` 25 times in a row, and that [`LOOPS`] times. As assembly, it is the same work
/// in every build.
macro_rules! add {
    ($($addition:literal),+) => {
        // SAFETY: it only changes the registers that it names.
        Some(unsafe {
            asm!(
                ".p2align 6", "2:", ".rept 25", $($addition,)+ ".endr", "dec ecx", "jnz 2b",
                inout("ecx") LOOPS => _, out("r8") _, out("r9") _, out("r10") _, out("r11") _,
                options(nomem, nostack),
            )
        })
    };
}

/// The time for a hundred cycles, and how much longer four chains of additions take than one.
/// A core that is not shared runs them side by side, whatever its clock.
fn measure_core() -> (f32, f32) {
    let one = median_ns(LOOPS / 4, || add!("add r8, rcx")).unwrap_or(1.0);
    let four = || add!("add r8, rcx", "add r9, rcx", "add r10, rcx", "add r11, rcx");
    (one, statistics::to_hundredths(median_ns(LOOPS / 4, four).unwrap_or(one) / one))
}

fn link_ns(line: &Line) -> Option<f32> {
    let mut turn = 0;
    let mut trip = || {
        // ORDERING: Relaxed, as the line publishes nothing.
        line.store(turn + 1, Ordering::Relaxed);
        turn += 2;
        wait_for(line, turn)
    };
    // The first trip waits for the partner to arrive.
    trip()?;
    median_ns(TRIPS, || (0..TRIPS).try_for_each(|_| trip()))
}

/// Answers every trip, and then measures its own core.
fn serve(line: &Line) -> Option<f32> {
    for trip in 0..=TRIES * TRIPS {
        wait_for(line, 2 * trip + 1)?;
        // ORDERING: Relaxed, as the line publishes nothing.
        line.store(2 * trip + 2, Ordering::Relaxed);
    }
    Some(measure_core().1)
}

fn wait_for(line: &Line, value: u32) -> Option<()> {
    /// Tens of microseconds, which no trip between two running threads takes.
    const SPINS: u32 = 50_000;
    let mut since = None;
    // ORDERING: Relaxed, as the line publishes nothing.
    while !(0..SPINS).any(|_| line.load(Ordering::Relaxed) == value) {
        if since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return None;
        }
        // The partner may have started on this core.
        thread::yield_now();
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use hsa_dispatch::{Device, RuntimeOptions, Wait};

    use super::*;

    #[test]
    fn it_finds_the_virtual_gpus_thread() {
        let runtime = RuntimeOptions::new().device(Device::Virtual(None)).open().unwrap();
        // Once that thread has done something, it has its name.
        let mut stream = runtime.gpu(0).unwrap().stream().unwrap();
        stream.record().unwrap().wait(Wait::BLOCK).unwrap();
        let core = device_core().unwrap();
        Cores::only(core).apply().expect("a core that this process may use");
        assert_eq!(Cores::current(), core);
    }
}
