//! How fast the virtual GPU is, beside the host and with the checker: `cargo bench -p virtual-gpu`.
//!
//! A process has one device, so each set of options is measured in a child. Times are the least of
//! several runs. CPU time is that of all threads, so that more cores do not flatter the device.

#![allow(dead_code, unused_imports, reason = "the tests' client does more than this needs")]

#[path = "../tests/raw/hsa.rs"]
mod hsa;
#[path = "../tests/raw/queue.rs"]
mod queue;

use std::hint::{black_box, spin_loop};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use hsa::{Buffer, Hsa, Signal};
use queue::{Packet, Queue};

const SAXPY_ITEMS: usize = 4 << 20;
const SIDE: usize = 256;
const DISPATCHES: u64 = 1_000_000;
const ROUND_TRIPS: u32 = 10_000;
const DEVICES: [&str; 3] = ["", "check", "harsh=1,check"];

fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// The least wall time and the least CPU time of `runs` runs, in milliseconds.
fn measure(runs: u32, mut work: impl FnMut()) -> [f64; 2] {
    (0..runs).fold([f64::MAX; 2], |[wall, cpu], _| {
        let (start, cpu_start) = (Instant::now(), cpu_seconds());
        work();
        [wall.min(1e3 * start.elapsed().as_secs_f64()), cpu.min(1e3 * (cpu_seconds() - cpu_start))]
    })
}

fn floats(count: usize) -> Vec<f32> {
    (0..count).map(|i| (i % 7) as f32).collect()
}

fn saxpy(y: &mut [f32], x: &[f32], a: f32) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += a * x);
}

/// `inputs` holds both factors.
fn product(c: &mut [f32], inputs: &[f32], n: usize) {
    let (a, b) = inputs.split_at(n * n);
    for (item, c) in c.iter_mut().enumerate() {
        *c = (0..n).map(|k| a[item / n * n + k] * b[k * n + item % n]).sum();
    }
}

/// Prints one kernel's time beside the same loop's on the host, having compared their results.
fn compare(
    hsa: &Hsa,
    name: &str,
    [outputs, inputs, n]: [usize; 3],
    host: fn(&mut [f32], &[f32], usize),
) {
    let upload = |values: &[f32]| {
        let (vram, staged) = (hsa.vram(0, values.len()), hsa.host(values.len()));
        hsa.copy(vram, staged.write(values.iter().map(|value| value.to_bits())), &[]).wait();
        vram
    };
    let (mut output, input) = (floats(outputs), floats(inputs));
    let (to, queue) = (upload(&output), hsa.queue());
    let packet = hsa.dispatch(name, outputs as u32, to, upload(&input), n as u32);
    let [wall, cpu] = measure(7, || queue.run(packet));
    let [_, plain] = measure(7, || host(black_box(&mut output), black_box(&input), black_box(n)));
    assert!(to.read().into_iter().map(f32::from_bits).eq(output), "{name} went wrong");
    println!(
        "  {name:8}{wall:8.1} ms, {cpu:8.1} ms of CPU = {:5.1} x the host's {plain:.2} ms",
        cpu / plain
    );
}

fn run(hsa: &Hsa) {
    compare(hsa, "saxpy", [SAXPY_ITEMS, SAXPY_ITEMS, 2], |y, x, a| saxpy(y, x, a as f32));
    compare(hsa, "product", [SIDE * SIDE, 2 * SIDE * SIDE, SIDE], product);

    let (queue, done) = (hsa.queue(), Signal::new(0));
    let empty = hsa.dispatch("nothing", 1, Buffer::NONE, Buffer::NONE, 0);
    let [wall, cpu] = measure(1, || {
        for _ in 0..DISPATCHES {
            let index = queue.reserve();
            while index >= queue.read_index() + Queue::SLOTS {
                thread::yield_now();
            }
            queue.write(index, empty);
            queue.ring(index);
        }
        queue.drain();
    });
    println!("  a million empty dispatches: {wall:.0} ms, {cpu:.0} ms of CPU with the producer's");

    let [wall, _] = measure(3, || {
        for _ in 0..ROUND_TRIPS {
            done.set(1);
            queue.submit(empty.completes(done));
            while done.value() != 0 {
                spin_loop();
            }
        }
    });
    println!("  a round trip: {:.1} µs", 1e3 * wall / f64::from(ROUND_TRIPS));

    thread::sleep(Duration::from_millis(500));
    let [wall, cpu] = measure(1, || thread::sleep(Duration::from_secs(1)));
    println!("  idle: {:.2} % of a core", 100.0 * cpu / wall);
    assert_eq!(hsa.findings(), []);
}

fn main() {
    if let Ok(options) = env::var("SPEED_OPTIONS") {
        return run(&Hsa::start(&options));
    }
    // `cargo test --benches` runs this too, without the flag.
    for options in DEVICES.into_iter().filter(|_| env::args().any(|flag| flag == "--bench")) {
        println!("virtual gfx90a, options `{options}`");
        let mut child = Command::new(env::current_exe().unwrap());
        assert!(child.env("SPEED_OPTIONS", options).status().unwrap().success());
    }
}
