//! Seeded random work from several threads, with traps, aborts and timeouts, against a model.
//!
//! Each buffer has a lock and the values that it would hold if every accepted operation ran. A read
//! may fail once something has, but whenever it succeeds it must give those values.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;
use hsa_dispatch::raw::{Condition, SharedQueue, Signal};
use hsa_dispatch::{
    ArgList, Buffer, BufferPool, ErrorKind, Event, Gpu, Kernel, QueueOptions, Result, Rows, Stream,
    StreamOptions, Wait,
};

use crate::foreign::fold_packet;
use crate::support::*;

const THREADS: u64 = 3;
const STEPS: u32 = 120;
const BUFFERS: usize = 6;
const LEN: usize = 8;
const SEEDS_PER_PROCESS: u64 = 10;
const HASTILY: Wait = Wait::BLOCK.timeout(Duration::from_millis(1));

struct Modelled {
    buffer: Buffer<u32>,
    values: [u32; LEN],
}

struct World {
    gpu: Gpu,
    seed: u64,
    /// Without it, nothing may fail.
    is_hostile: bool,
    kernels: [Kernel; 5],
    buffers: [Mutex<Modelled>; BUFFERS],
    shared: Mutex<SharedQueue>,
    pool: BufferPool,
    event: Mutex<Option<Event>>,
    /// Signals that streams have agreed to set.
    owed: Mutex<Vec<Arc<Signal>>>,
    good_reads: AtomicU32,
}

fn shared_queue(gpu: Gpu) -> SharedQueue {
    QueueOptions::new().size(64).create_shared(gpu).unwrap()
}

impl World {
    fn stream(&self, random: &mut Rng) -> Stream {
        let wait = if self.is_hostile && random.u8(..4) == 0 { HASTILY } else { PATIENTLY };
        // Half of them use the engines for the host's memory.
        let options = StreamOptions::new().wait(wait).host_copy_limit(random.usize(..2) << 10);
        if random.bool() {
            return options.queue(QueueOptions::new().size(64)).create(self.gpu).unwrap();
        }
        let mut shared = self.shared.lock().unwrap();
        loop {
            match self.allowed(options.create_on(shared.producer())) {
                Some(stream) => return stream,
                None => *shared = shared_queue(self.gpu),
            }
        }
    }

    fn signal(&self) -> Arc<Signal> {
        Arc::new(self.gpu.runtime().signal(1).unwrap())
    }

    /// The result, unless it is an error that this world can cause.
    #[track_caller]
    fn allowed<T>(&self, result: Result<T>) -> Option<T> {
        let error = result.as_ref().err();
        let is_expected =
            |kind| self.is_hostile && matches!(kind, ErrorKind::QueueFailed | ErrorKind::Timeout);
        // Only a hang lets a patient wait time out.
        let is_hang = |error: &hsa_dispatch::Error| {
            error.to_string().contains(&format!("after {PATIENCE:?}"))
        };
        assert!(
            error.is_none_or(|error| is_expected(error.kind()) && !is_hang(error)),
            "seed {}: {error:?}",
            self.seed
        );
        result.ok()
    }

    /// Two different buffers, locked in a fixed order.
    fn pair(&self, random: &mut Rng) -> [MutexGuard<'_, Modelled>; 2] {
        let low = random.usize(..BUFFERS - 1);
        let mut pair =
            [low, random.usize(low + 1..BUFFERS)].map(|index| self.buffers[index].lock().unwrap());
        random.shuffle(&mut pair);
        pair
    }

    fn check(&self, read: Result<Vec<u32>>, expected: [u32; LEN]) -> Result<()> {
        assert_eq!(read?, expected, "seed {}", self.seed);
        self.good_reads.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    /// One operation on data. The model changes only if the library accepts it.
    fn compute(&self, stream: &mut Stream, random: &mut Rng) -> Result<()> {
        let [set, add, fold, ..] = &self.kernels;
        let [mut to, mut from] = self.pair(random);
        let (Modelled { buffer: to, values }, from) = (&mut *to, &mut *from);
        let (value, all) = (random.u32(..), lanes(LEN as u32));
        let sum = from.values.map(|old| old.wrapping_add(value));
        let start = if random.bool() { 0 } else { random.usize(..=LEN) };
        match random.u8(..22) {
            0 => to.slice_mut(start..)?.fill(value).map(|()| values[start..].fill(value)),
            1 => stream.fill(to.slice_mut(start..)?, value).map(|()| values[start..].fill(value)),
            2 => (stream.upload(to.slice_mut(start..)?, &sum[start..]))
                .map(|()| values[start..].copy_from_slice(&sum[start..])),
            3 => (stream.copy(to.slice_mut(start..)?, from.buffer.slice(start..)?))
                .map(|()| values[start..].copy_from_slice(&from.values[start..])),
            4 => launch(stream, set, lanes(1), (to.slice_mut(LEN - 1..)?, value))
                .map(|()| values[LEN - 1] = value),
            5 => submit(stream, &stream.prepare(add, all, (to, &from.buffer, value))?)
                .map(|()| *values = sum),
            6 => {
                let mut graph = stream.graph();
                graph.launch(add, all, (&mut *to, &from.buffer, value))?;
                let node = graph.launch(fold, all, (&mut *to, 0u32))?;
                graph.launch(add, all, (&mut from.buffer, &*to, 1u32))?;
                let mut graph = graph.build();
                for round in 0..2u32 {
                    graph.set_arg(node, 1, round).and_then(|()| replay(stream, &graph))?;
                    *values = from.values.map(|old| folded([old.wrapping_add(value), round]));
                    from.values = values.map(|new| new.wrapping_add(1));
                }
                Ok(())
            }
            7 => {
                // The old buffer is dropped while work may still use it.
                let mut new = self.gpu.alloc::<u32>(LEN)?;
                launch(stream, add, all, (&mut new, &from.buffer, value))?;
                (*to, *values) = (new, sum);
                Ok(())
            }
            8 => self.check(to.to_vec(), *values),
            9 => self.check(stream.download(&*to), *values),
            10 => {
                let mut new = stream.alloc::<u32>(&self.pool, LEN)?;
                launch(stream, add, all, (&mut new, &from.buffer, value))?;
                (*to, *values) = (new, sum);
                self.pool.trim(random.usize(..8) << 12)
            }
            11 => {
                // Both parts are cut while their writer may still be running.
                let mut whole = stream.alloc::<u32>(&self.pool, 64 + 2 * LEN)?;
                stream.upload(&mut whole, &[value; 64 + 2 * LEN])?;
                let tail = whole.split_off(64 + LEN)?;
                (from.buffer, from.values) = (whole.into_arena()?.take(LEN)?, [value; LEN]);
                (*to, *values) = (tail, [value; LEN]);
                Ok(())
            }
            12 => {
                stream.copy_2d(to, &from.buffer, Rows::new(2, 3).target_pitch(5))?;
                values[..3].copy_from_slice(&from.values[..3]);
                values[5..].copy_from_slice(&from.values[3..6]);
                Ok(())
            }
            13 | 14 => {
                let (mut graph, mut temporary) =
                    (stream.graph(), stream.alloc::<u32>(&self.pool, LEN)?);
                let (slot, amount) = (graph.param(0), graph.param(0u32));
                graph.derive_edges().launch(add, all, (&mut temporary, &from.buffer, amount))?;
                graph.fill(from.buffer.slice_mut_at(slot, 1)?, amount)?;
                graph.copy(to, &temporary)?;
                let mut graph = graph.build();
                for _ in 0..3 {
                    let (at, value) = (random.usize(..LEN), random.u32(..));
                    graph
                        .set(slot, at)
                        .and(graph.set(amount, value))
                        .and_then(|()| replay(stream, &graph))?;
                    *values = from.values.map(|old| old.wrapping_add(value));
                    from.values[at] = value;
                }
                Ok(())
            }
            15 => {
                let mut list = ArgList::new();
                list.push(to).push(&from.buffer).push(value);
                launch(stream, add, all, &list).map(|()| *values = sum)
            }
            16 => {
                let (packet, kernargs) = fold_packet(fold, to, value);
                // SAFETY: the world keeps the kernel, which folds into the first value.
                unsafe { stream.submit_packet(packet, (to.slice_mut(..1)?, &kernargs)) }
                    .map(|()| values[0] = folded([values[0], value]))
            }
            17 => {
                stream.track((&from.buffer,))?;
                let input = from.buffer.address() as *const u32;
                launch(stream, add, all, (to, input, value)).map(|()| *values = sum)?;
                // If that fails, nothing else keeps a writer from overtaking the launch.
                stream.track((&from.buffer,)).inspect_err(|_| _ = from.buffer.assume_in_use())
            }
            _ => {
                launch(stream, add, all, (&mut *to, &from.buffer, value))?;
                *values = sum;
                (0..random.u32(..30)).try_for_each(|step| {
                    launch(stream, fold, all, (&mut *to, step))
                        .map(|()| *values = values.map(|old| folded([old, step])))
                })
            }
        }
    }

    fn work(&self, mut random: Rng) {
        let [.., trap, endless] = &self.kernels;
        let mut streams = [(); 2].map(|()| self.stream(&mut random));
        thread::scope(|scope| {
            for _ in 0..STEPS {
                let stream = &mut streams[random.usize(..2)];
                let result = match random.u8(..60) {
                    0 if self.is_hostile => launch(stream, trap, lanes(1), ()),
                    1 if self.is_hostile => {
                        stream.abort();
                        Ok(())
                    }
                    2 => {
                        *stream = self.stream(&mut random);
                        Ok(())
                    }
                    3 | 4 => {
                        let (flag, pause) =
                            (self.gpu.alloc_host::<u32>(1).unwrap(), random.u64(..3000));
                        let launched = launch(stream, endless, lanes(1), (&flag,));
                        scope.spawn(move || {
                            thread::sleep(Duration::from_micros(pause));
                            raise(&flag);
                        });
                        launched
                    }
                    5 | 6 => stream.record().map(|event| *self.event.lock().unwrap() = Some(event)),
                    7 | 8 => {
                        let event = self.event.lock().unwrap().clone();
                        event.map_or(Ok(()), |event| stream.wait(&event))
                    }
                    9 if self.is_hostile => stream.synchronize_with(HASTILY),
                    10 => self.gpu.synchronize(),
                    11 | 12 => {
                        let (signal, pause) = (self.signal(), random.u64(..3000));
                        let [modelled, _other] = self.pair(&mut random);
                        let waited = stream.wait_signal(&signal, (&modelled.buffer,));
                        scope.spawn(move || {
                            thread::sleep(Duration::from_micros(pause));
                            signal.store(0).unwrap();
                        });
                        waited
                    }
                    13 | 14 => {
                        let (signal, [modelled, _other]) = (self.signal(), self.pair(&mut random));
                        let set = stream.set_signal(&signal, (&modelled.buffer,));
                        set.map(|_| self.owed.lock().unwrap().push(signal))
                    }
                    15 => {
                        let latest = self.owed.lock().unwrap().last().cloned();
                        latest.map_or(Ok(()), |signal| stream.wait_signal(&signal, ()))
                    }
                    _ => self.compute(stream, &mut random),
                };
                if self.allowed(result).is_none() && stream.query().is_err() {
                    *stream = self.stream(&mut random);
                }
            }
        });
    }
}

fn run(gpu: Gpu, seed: u64) -> u32 {
    let world = World {
        gpu,
        seed,
        is_hostile: seed % 10 != 9,
        kernels: kernels(gpu, ["set", "add", "fold", "trap", "await"]),
        buffers: std::array::from_fn(|index| {
            let buffer = if index % 2 == 0 { gpu.zeroed(LEN) } else { gpu.alloc_host(LEN) };
            Mutex::new(Modelled { buffer: buffer.unwrap(), values: [0; LEN] })
        }),
        shared: Mutex::new(shared_queue(gpu)),
        pool: gpu.buffer_pool().unwrap(),
        event: Mutex::new(None),
        owed: Mutex::default(),
        good_reads: AtomicU32::new(0),
    };
    thread::scope(|scope| {
        let world = &world;
        (0..THREADS).for_each(|thread| {
            _ = scope.spawn(move || world.work(Rng::with_seed(seed * THREADS + thread)))
        });
    });
    for signal in world.owed.lock().unwrap().iter() {
        assert_eq!(signal.wait(Condition::Less(1), PATIENTLY).unwrap(), 0, "seed {seed}");
    }
    // Whatever has happened, each buffer can be used again.
    let (mut stream, [_, _, fold, ..]) = (small_stream(gpu, PATIENTLY), &world.kernels);
    for modelled in &world.buffers {
        let Modelled { buffer, values } = &mut *modelled.lock().unwrap();
        world.allowed(world.check(buffer.to_vec(), *values));
        stream
            .fill(&mut *buffer, 1)
            .and(launch(&mut stream, fold, lanes(LEN as u32), (&mut *buffer, 2u32)))
            .unwrap();
        assert_eq!(buffer.to_vec().unwrap(), [folded([1, 2]); LEN], "seed {seed}");
    }
    world.good_reads.into_inner()
}

#[test]
fn random_work_with_failures_gives_the_models_values_or_an_error() {
    let seeds =
        if env::var("HSA_DISPATCH_SOAK").is_ok_and(|soak| soak == "full") { 560 } else { 20 };
    let devices = ["torn-slots", "torn-slots,late-handler=3"].into_iter().cycle();
    for (first, options) in (0..seeds).step_by(SEEDS_PER_PROCESS as usize).zip(devices) {
        let child = with_virtual_options(options, &[("FIRST_SEED", &first.to_string())], || {
            let first: u64 = env::var("FIRST_SEED").unwrap().parse().unwrap();
            let good_reads: u32 =
                (first..first + SEEDS_PER_PROCESS).map(|seed| run(gpu(), seed)).sum();
            assert!(good_reads > 100, "only {good_reads} reads succeeded, which proves little");
        });
        if child.is_none() {
            return;
        }
    }
}
