//! The protocol of resident kernels across a real link, on an NVIDIA GPU: the library's own ring and
//! device header, with CUDA in place of the queue. It is not part of CI; `run.sh` builds and runs it.
//!
//! Every call has twelve 32-bit arguments, and the host checks every result.

#[expect(dead_code, reason = "the harness needs only part of it")]
#[path = "../../crates/hsa-dispatch/src/resident/ring.rs"]
mod ring;

use std::ffi::{CString, c_char, c_int, c_void};
use std::process::ExitCode;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{array, env, mem, slice};

use ring::{ACQUIRE, FIRST_FUNCTION, GROUPS_MEMORY_WORDS, LEAVE, Link, RELEASE, Ring, Shape};

/// The library's default for a kernel with these functions.
const SHAPE: Shape = Shape { slots: 1024, longest: 13 };
/// The measurements take turns this many times, and each figure is the median of its turns.
const TURNS: usize = 9;
const ROUND_TRIPS: u32 = 20_000;
const IN_A_ROW: u32 = 200_000;

/// Positions in the list of `HSAD_RESIDENT`.
const ON_WAVE: u32 = 0;
const ON_GROUP: u32 = 1;
const ON_GRID: u32 = 2;
const FOLD: u32 = 3;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// The functions of `device.cu`. Each is given memory that is never freed.
#[derive(Clone, Copy)]
#[repr(C)]
struct Cuda {
    open: extern "C" fn() -> c_int,
    zeroed: extern "C" fn(usize, bool) -> *const AtomicU64,
    serve: extern "C" fn(&[u64; 6]),
    launch: extern "C" fn(&AtomicU64, &[u32; 12]),
    echo: extern "C" fn(&AtomicU64, &AtomicU64, u32, bool),
    synchronize: extern "C" fn(),
    has_ended: extern "C" fn() -> bool,
}

impl Cuda {
    fn load(path: &str) -> Self {
        const NOW: c_int = 2;
        let names = ["open", "zeroed", "serve", "launch", "echo", "synchronize", "has_ended"];
        let text = |text: &str| CString::new(text).unwrap();
        // SAFETY: the library is `device.cu`, whose functions have these types, and none is null.
        unsafe {
            let library = dlopen(text(path).as_ptr(), NOW);
            let functions =
                names.map(|name| dlsym(library, text(&format!("link_{name}")).as_ptr()));
            assert!(!functions.iter().any(|it| it.is_null()), "cannot load {path}");
            mem::transmute::<[*mut c_void; 7], Self>(functions)
        }
    }

    fn host_words(self, count: usize) -> &'static [AtomicU64] {
        // SAFETY: that many words have been allocated.
        unsafe { slice::from_raw_parts((self.zeroed)(8 * count, true), count) }
    }
}

fn values(seed: u32) -> [u32; 12] {
    array::from_fn(|index| seed.wrapping_mul(2 * index as u32 + 1))
}

/// The sum of [`values`]: that of the first twelve odd numbers is 144.
fn sum(seed: u32) -> u32 {
    seed.wrapping_mul(144)
}

/// What `Resident` does, with the waiter as the keeper.
struct Worker {
    cuda: Cuda,
    ring: Ring<'static>,
    link: Link<'static>,
    argument: [u64; 6],
    launches: u64,
}

impl Worker {
    fn new(cuda: Cuda, grid: [u32; 2], idle_ticks: u64) -> Self {
        let [requests, answers] =
            [SHAPE.request_words(), SHAPE.answer_words()].map(|n| cuda.host_words(n));
        let ring = Ring::new(SHAPE, requests, answers);
        let (link, groups_memory) = (ring.link(), (cuda.zeroed)(8 * GROUPS_MEMORY_WORDS, false));
        Self {
            cuda,
            ring,
            link,
            argument: link.argument(groups_memory as u64, idle_ticks, grid),
            launches: 0,
        }
    }

    fn revive(&mut self) {
        if (self.cuda.has_ended)() && !self.ring.is_drained() {
            (self.cuda.serve)(&self.argument);
            self.launches += 1;
        }
    }

    fn post(&mut self, function: u32, fences: u32, seed: u32) -> u64 {
        while self.ring.known_room() < 2 && self.ring.room() < 2 {
            self.revive();
        }
        let header = ring::header(FIRST_FUNCTION + function, 12) | fences;
        self.ring.post(header, values(seed).map(u32::to_le_bytes).as_flattened())
    }

    fn wait(&mut self, number: u64) -> u32 {
        let mut result = [0; 4];
        // Asking CUDA takes as long as a call, so it waits until an answer is overdue.
        while !(0..20_000).any(|_| self.link.take_answer(number, &mut result)) {
            self.revive();
        }
        u32::from_le_bytes(result)
    }

    /// Posts `count` calls, and checks each result half a ring later. `next` gives a call's function
    /// and seed, and what it must return.
    fn stream(&mut self, count: u32, mut next: impl FnMut(u32) -> [u32; 3]) {
        const LAG: u32 = SHAPE.slots as u32 / 2;
        let mut open = [(0, 0); LAG as usize];
        for call in 0..count + LAG {
            let (number, expected) = &mut open[(call % LAG) as usize];
            if call >= LAG {
                assert_eq!(self.wait(*number), *expected, "call {}", call - LAG);
            }
            if call < count {
                let [function, seed, result] = next(call);
                (*number, *expected) = (self.post(function, 0, seed), result);
            }
        }
    }

    fn stop(&mut self) {
        let number = self.ring.post(ring::header(LEAVE, 0), &[]);
        self.wait(number);
        (self.cuda.synchronize)();
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Microseconds.
fn time(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e6
}

fn round_trip(mut step: impl FnMut(u32)) -> f64 {
    median((1..=ROUND_TRIPS).map(|round| time(|| step(round))).collect())
}

/// The figures of one turn. Each has new memory, as a page's place in the machine matters.
fn measure(cuda: Cuda) -> [(&'static str, f64); 11] {
    let words = cuda.host_words(64);
    let (request, answer) = (&words[0], &words[32]);
    let check =
        |seed: u32| assert_eq!(answer.load(Relaxed), u64::from(seed) << 32 | u64::from(sum(seed)));
    let launch = |seed| (cuda.launch)(answer, &values(seed));
    let finish = |seed| ((cuda.synchronize)(), check(seed)).0;
    let echo = |pauses| {
        request.store(0, Relaxed);
        (cuda.echo)(request, answer, ROUND_TRIPS, pauses);
        round_trip(|round| {
            request.store(round.into(), Relaxed);
            while answer.load(Relaxed) != round.into() {}
        })
    };
    let with_worker = |grid, work: &dyn Fn(&mut Worker) -> f64| {
        let mut worker = Worker::new(cuda, grid, u64::MAX);
        worker.stream(1, |_| [ON_WAVE, 1, sum(1)]);
        (work(&mut worker), worker.stop()).0
    };
    let call = |function, fences, grid| {
        with_worker(grid, &|worker| {
            round_trip(|seed| {
                let number = worker.post(function, fences, seed);
                assert_eq!(worker.wait(number), sum(seed));
            })
        })
    };
    let calls = |function, grid| {
        let stream =
            |worker: &mut Worker| worker.stream(IN_A_ROW, |seed| [function, seed, sum(seed)]);
        with_worker(grid, &|worker| time(|| stream(worker)) / f64::from(IN_A_ROW))
    };
    let launches = || ((1..=ROUND_TRIPS).for_each(launch), finish(ROUND_TRIPS)).0;
    [
        ("echo", echo(false)),
        ("echo that pauses as the protocol does", echo(true)),
        ("launch and wait", round_trip(|seed| (launch(seed), finish(seed)).0)),
        ("call on one wave", call(ON_WAVE, 0, [1, 32])),
        ("call on one group of 256", call(ON_GROUP, 0, [1, 256])),
        ("call on one wave, with both fences", call(ON_WAVE, ACQUIRE | RELEASE, [1, 32])),
        ("call on 64 groups of 32", call(ON_GRID, 0, [64, 32])),
        ("call on 64 groups of 256", call(ON_GRID, 0, [64, 256])),
        ("back to back: launches", time(launches) / f64::from(ROUND_TRIPS)),
        ("back to back: calls on one wave", calls(ON_WAVE, [1, 32])),
        ("back to back: calls on one group of 256", calls(ON_GROUP, [1, 256])),
    ]
}

/// Calls of all three crews, with pauses around the idle time. Each result depends on all before it.
fn soak(cuda: Cuda, count: u32, kilohertz: u64) {
    let mut worker = Worker::new(cuda, [64, 64], kilohertz / 50);
    let (mut random, mut state) = (1u64, 0u32);
    let seconds = time(|| {
        worker.stream(count, |_| {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let (seed, dice) = ((random >> 32) as u32, (random >> 12) as u32 % 4096);
            let (start, pause) = (Instant::now, Duration::from_micros(u64::from(seed % 300)));
            if let Some(start) = (dice == 100).then(start) {
                while start.elapsed() < pause {}
            }
            state = state.wrapping_mul(31).wrapping_add(sum(seed));
            [FOLD + u32::from(dice < 64) + u32::from(dice < 16), seed, state]
        })
    }) / 1e6;
    worker.stop();
    println!(
        "{count} calls gave the right result, in {seconds:.0} s and {} launches",
        worker.launches
    );
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().collect();
    let (Some(library), Some(Ok(count))) =
        (arguments.get(1), arguments.get(2).map(|it| it.parse()))
    else {
        eprintln!("usage: link LIBRARY CALLS; see benches/link/run.sh");
        return ExitCode::from(2);
    };
    let cuda = Cuda::load(library);
    let kilohertz = (cuda.open)();
    let turns: Vec<_> = (0..TURNS).map(|_| measure(cuda)).collect();
    let figures: [f64; 11] = array::from_fn(|row| {
        let all: Vec<_> = turns.iter().map(|turn| turn[row].1).collect();
        let [least, most] = [f64::min, f64::max].map(|pick| all.iter().copied().fold(all[0], pick));
        let figure = median(all);
        println!("{:<42}{figure:7.3} µs  ({least:.3} to {most:.3})", turns[0][row].0);
        figure
    });
    let [echo, _, launch, call, _, _, on_64_groups, _, launches, calls, _] = figures;
    let targets = [
        ("call / echo", call / echo, 1.25),
        ("call / launch and wait", call / launch, 1.0 / 3.0),
        ("call on 64 groups / echo", on_64_groups / echo, 1.6),
        ("back to back: call / launch", calls / launches, 0.1),
    ];
    for (name, ratio, most) in targets {
        println!(
            "{name:<42}{ratio:7.3}     at most {most:.3}: {}",
            if ratio <= most { "met" } else { "MISSED" }
        );
    }
    soak(cuda, count, kilohertz as u64);
    ExitCode::from(u8::from(targets.iter().any(|(_, ratio, most)| ratio > most)))
}
