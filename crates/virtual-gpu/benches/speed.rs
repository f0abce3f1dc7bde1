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
use std::{env, fs, thread};

use hsa::{Buffer, Hsa, Signal};
use queue::{Packet, Queue};
use test_support::Compile;

const SAXPY_ITEMS: usize = 4 << 20;
const SIDE: usize = 256;
const DISPATCHES: u64 = 1_000_000;
const ROUND_TRIPS: u32 = 10_000;
const DEVICES: [&str; 3] = ["", "check", "harsh=1,check"];
/// One for each way of rounding that matrix instructions have.
const MATRIX_TARGETS: [&str; 4] = ["gfx90a", "gfx942", "gfx1100", "gfx1201"];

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

fn upload(hsa: &Hsa, words: &[u32]) -> Buffer {
    let (vram, staged) = (hsa.vram(0, words.len()), hsa.host(words.len()));
    hsa.copy(vram, staged.write(words.iter().copied()), &[]).wait();
    vram
}

fn words(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

/// Prints the time of a packet that writes `to` beside that of a loop on the host that writes
/// `output`, having compared their results.
fn race(
    hsa: &Hsa,
    name: &str,
    packet: Packet,
    to: Buffer,
    mut output: Vec<f32>,
    host: impl Fn(&mut [f32]),
) {
    let queue = hsa.queue();
    let [wall, cpu] = measure(7, || queue.run(packet));
    let [_, plain] = measure(7, || host(black_box(&mut output)));
    assert!(to.read() == words(&output), "{name} went wrong");
    println!(
        "  {name:8}{wall:8.1} ms, {cpu:8.1} ms of CPU = {:5.2} x the host's {plain:.2} ms",
        cpu / plain
    );
}

/// Races a kernel against the same loop on the host.
fn compare(
    hsa: &Hsa,
    name: &str,
    [outputs, inputs, n]: [usize; 3],
    host: fn(&mut [f32], &[f32], usize),
) {
    let (output, input) = (floats(outputs), floats(inputs));
    let (to, from) = (upload(hsa, &words(&output)), upload(hsa, &words(&input)));
    let packet = hsa.dispatch(name, outputs as u32, to, from, n as u32);
    race(hsa, name, packet, to, output, |output| host(output, black_box(&input), black_box(n)));
}

/// Races an f16 product with matrix instructions against the host's plain f32 loop.
fn compare_matrix(hsa: &Hsa, target: &str) {
    /// The numbers that [`floats`] has, as f16.
    const HALVES: [u32; 7] = [0, 0x3c00, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600];
    if hsa.gpus.is_empty() {
        return println!(
            "  {target}: unknown to this runtime; set HSA_DISPATCH_RUNTIME to ROCr 6.3 or later"
        );
    }
    let (output, input) = (vec![0.0; SIDE * SIDE], floats(2 * SIDE * SIDE));
    let (a, b) = input.split_at(SIDE * SIDE);
    let columns = (0..SIDE * SIDE).map(|at| &b[at % SIDE * SIDE + at / SIDE]);
    let halves: Vec<_> = a.iter().chain(columns).map(|&value| HALVES[value as usize]).collect();
    let pairs: Vec<_> = halves.chunks(2).map(|pair| pair[0] | pair[1] << 16).collect();

    let compile = Compile::opencl(include_str!("matrix.cl"), target);
    let code = fs::read(compile.flags("-mcode-object-version=4").build()).unwrap();
    let kernel = hsa.kernel_in(hsa.load_code(0, code.leak()), 0, "matrix_product");
    let to = upload(hsa, &words(&output));
    let kernargs = hsa.kernargs(to, upload(hsa, &pairs), SIDE as u32);
    let packet = Packet::dispatch(kernel, 64 * (SIDE as u32 / 32).pow(2), kernargs);
    race(hsa, target, packet, to, output, |c| product(c, black_box(&input), black_box(SIDE)));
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

/// Runs this program again with a variable set.
fn in_child(variable: &str, value: &str) {
    let mut child = Command::new(env::current_exe().unwrap());
    assert!(child.env(variable, value).status().unwrap().success());
}

fn main() {
    if let Ok(options) = env::var("SPEED_OPTIONS") {
        return run(&Hsa::start(&options));
    }
    if let Ok(target) = env::var("SPEED_MATRIX") {
        return compare_matrix(&Hsa::start(&format!("target={target}")), &target);
    }
    // `cargo test --benches` runs this too, without the flag.
    if !env::args().any(|flag| flag == "--bench") {
        return;
    }
    for options in DEVICES {
        println!("virtual gfx90a, options `{options}`");
        in_child("SPEED_OPTIONS", options);
    }
    println!("the product in f16 with matrix instructions, on a virtual");
    for target in MATRIX_TARGETS {
        in_child("SPEED_MATRIX", target);
    }
}
