//! Ending when idle, starting again, and sharing the GPU.

use std::collections::VecDeque;
use std::time::Duration;
use std::{env, thread};

use hsa_dispatch::{ErrorKind, QueueOptions, Wait};
use test_support::runtime_knows;

use super::{NEVER_IDLE, call, module, options, options_of, post};
use crate::support::{self, eventually, folded, gpu, lanes, launch, on_virtual, refused};

#[test]
fn the_kernel_ends_when_idle_or_stopped_and_starts_with_the_next_call() {
    let mut worker = options(gpu()).groups(2).idle(Duration::from_millis(1)).start().unwrap();
    assert!(!worker.is_running());
    for count in 1..=4u32 {
        assert_eq!(call::<u32>(&mut worker, "fold_on_grid", (count,)).unwrap(), folded(1..=count));
        eventually(|| !worker.is_running());
        assert!(worker.launches().unwrap() >= count.into());
    }

    let mut worker = options(gpu()).groups(2).idle(NEVER_IDLE).start().unwrap();
    for count in 1..=3u32 {
        let ticket = post(&mut worker, "fold", (count,)).unwrap();
        assert!(worker.is_running());
        worker.stop().unwrap();
        assert!(!worker.is_running() && worker.query(ticket).unwrap());
        assert_eq!(worker.wait::<u32>(ticket).unwrap(), folded(1..=count));
        assert_eq!(worker.launches().unwrap(), count.into());
    }
}

#[test]
fn a_call_that_crosses_the_kernels_end_runs_although_no_one_waits() {
    let gpu = gpu();
    let mut worker = options(gpu).idle(Duration::ZERO).start().unwrap();
    let mut counter = gpu.alloc_host::<u32>(1).unwrap();
    let (seen, mut random) = (counter.host_pointer().unwrap(), fastrand::Rng::with_seed(1));
    for count in 1..=200 {
        post(&mut worker, "count", (&mut counter,)).unwrap();
        // SAFETY: the buffer is alive, and the word is only updated with atomics.
        while unsafe { seen.read_volatile() } != 128 * count {
            thread::yield_now();
        }
        (0..random.u32(..20_000)).for_each(|_| std::hint::spin_loop());
    }
    assert!(worker.launches().unwrap() > 1);
}

/// Each result depends on all calls before it. Numbers start just below 2³², and so wrap.
#[test]
fn each_of_many_calls_runs_exactly_once_across_random_idle_exits() {
    let is_full = env::var("HSA_DISPATCH_SOAK").is_ok_and(|length| length == "full");
    let (calls, longest_burst, kept) =
        if is_full { (10_000_000, 12_000, 8000) } else { (6000, 150, 150) };
    let mut worker =
        options(gpu()).groups(2).idle(Duration::ZERO).capacity(kept + 50).start().unwrap();
    let functions =
        ["fold", "fold_on_group", "fold_on_grid"].map(|name| worker.function(name).unwrap());
    let (mut random, mut state, mut open) = (fastrand::Rng::with_seed(7), 0u32, VecDeque::new());
    let (mut posted, mut rests) = (0, 0);
    while posted < calls {
        let burst = random.u32(1..longest_burst).min(calls - posted);
        for _ in 0..burst {
            let (value, crew) = (random.u32(..), random.usize(..100).saturating_sub(97));
            state = state.wrapping_mul(31).wrapping_add(value);
            // SAFETY: the functions use only the module's variable.
            open.push_back((unsafe { worker.post(&functions[crew], (value,)) }.unwrap(), state));
            // Other tests may ask for an event now and then, which takes a slot too.
            for (ticket, expected) in open.drain(..open.len().saturating_sub(kept)) {
                assert_eq!(worker.wait::<u32>(ticket).unwrap(), expected);
            }
        }
        posted += burst;
        match random.u8(..3) {
            0 => (eventually(|| !worker.is_running()), rests += 1).0,
            1 => thread::sleep(Duration::from_micros(random.u64(..500))),
            _ => {}
        }
    }
    open.into_iter()
        .for_each(|(ticket, expected)| assert_eq!(worker.wait::<u32>(ticket).unwrap(), expected));
    let launches = worker.launches().unwrap();
    println!("{calls} calls in {launches} launches");
    assert!(rests > 10 && launches >= rests);
}

#[test]
fn more_groups_than_stay_resident_are_refused_and_the_most_all_meet() {
    on_virtual("", |gpu, device| {
        let module = module(gpu);
        let options = options_of(&module).group_size(512);
        let most = options.max_groups().unwrap();
        let limits = gpu.properties();
        let waves = most * 512 / module.kernel("worker").unwrap().metadata().wavefront_size;
        assert!(
            most >= 4 && 4 * waves <= 3 * limits.compute_units * limits.max_waves_per_compute_unit
        );
        refused(
            options.clone().groups(most + 1).start(),
            ErrorKind::Grid,
            &[&format!("at most {most}")],
        );
        refused(options.clone().groups(0).start(), ErrorKind::Grid, &["empty"]);
        refused(options.clone().group_size(100).start(), ErrorKind::Grid, &["whole waves", "128"]);
        // A group with more than half of the LDS has a compute unit to itself.
        let large = options.clone().group_size(64).lds(limits.lds_bytes / 2);
        assert_eq!(large.max_groups().unwrap(), limits.compute_units * 3 / 4);

        let mut worker = options.clone().groups(most).start().unwrap();
        assert_eq!(call::<u32>(&mut worker, "fold_on_grid", (9u32,)).unwrap(), 9);
        refused(options.start(), ErrorKind::Grid, &["drop another resident kernel"]);
        drop(worker);

        let on = |units| options.clone().queue(QueueOptions::new().compute_units(units));
        let half = on(0..4).max_groups().unwrap();
        assert_eq!(half, most / 2);
        let _both = [on(0..4), on(4..8)].map(|options| options.groups(half).start().unwrap());
        let masks = device.queues().into_iter().filter(|queue| !queue.internal);
        assert_eq!(Vec::from_iter(masks.map(|queue| queue.cu_mask)), [0x0f, 0xf0]);
    });
}

#[test]
fn the_most_groups_also_meet_on_the_largest_gpu() {
    // ROCr 5.2 knows no chip of several dies.
    let has_dies = runtime_knows(support::runtime().path(), "gfx942");
    on_virtual(if has_dies { "target=gfx942,dies=8" } else { "" }, |gpu, _| {
        let options = options(gpu).group_size(512);
        let most = options.max_groups().unwrap();
        assert_eq!(most * 8 > 512, has_dies, "{most} groups of 8 waves");
        let mut worker = options.groups(most).start().unwrap();
        assert_eq!(call::<u32>(&mut worker, "fold_on_grid", (9u32,)).unwrap(), 9);
    });
}

#[test]
fn loading_copying_and_freeing_work_beside_a_busy_kernel() {
    on_virtual("", |gpu, _| {
        let options = options(gpu).group_size(512).idle(NEVER_IDLE);
        let mut worker = options.clone().groups(options.max_groups().unwrap()).start().unwrap();
        let flag = gpu.alloc_host::<u32>(1).unwrap();
        let busy = post(&mut worker, "await", (&flag,)).unwrap();

        let ([add], mut stream) = (support::kernels(gpu, ["add"]), gpu.stream().unwrap());
        let (input, mut output) =
            (gpu.upload(&[5u32; 64]).unwrap(), gpu.zeroed::<u32>(64).unwrap());
        let mut copy = gpu.alloc::<u32>(64).unwrap();
        launch(&mut stream, &add, lanes(64), (&mut output, &input, 2u32)).unwrap();
        stream.copy(&mut copy, &output).unwrap();
        assert_eq!(copy.to_vec().unwrap(), [7; 64]);
        drop((input, output, copy, add, stream));

        assert!(!worker.query(busy).unwrap());
        support::raise(&flag);
        worker.wait_with::<()>(busy, Wait::BLOCK).unwrap();
        assert_eq!(worker.launches().unwrap(), 1);
    });
}

#[test]
fn synchronizing_and_freeing_wait_for_calls_and_not_for_the_kernel() {
    on_virtual("vram=256", |gpu, _| {
        let mut worker = options(gpu).idle(NEVER_IDLE).start().unwrap();
        let (flag, mut large) =
            (gpu.alloc_host::<u32>(1).unwrap(), gpu.alloc::<u8>(150 << 20).unwrap());
        let first = post(&mut worker, "await", (&flag,)).unwrap();
        post(&mut worker, "count", (&mut large,)).unwrap();
        drop(large);
        thread::scope(|scope| {
            let synchronized = scope.spawn(|| gpu.synchronize());
            let allocated = scope.spawn(|| gpu.alloc::<u8>(150 << 20));
            thread::sleep(support::A_WHILE);
            assert!(!synchronized.is_finished() && !allocated.is_finished());
            support::raise(&flag);
            synchronized.join().unwrap().and(allocated.join().unwrap()).unwrap();
        });
        assert!(worker.query(first).unwrap() && worker.is_running());
        assert_eq!(worker.launches().unwrap(), 1);
    });
}

#[test]
fn dropping_runs_the_posted_calls_and_leaves_no_queue_or_thread() {
    on_virtual("", |gpu, device| {
        let mut counter = gpu.zeroed::<u32>(1).unwrap();
        let mut worker = options(gpu).groups(2).idle(NEVER_IDLE).start().unwrap();
        (0..50).for_each(|_| _ = post(&mut worker, "count_grid", (&mut counter,)).unwrap());
        let keepers = || {
            let names = std::fs::read_dir("/proc/self/task").unwrap();
            let names =
                names.flat_map(|task| std::fs::read_to_string(task.unwrap().path().join("comm")));
            names.filter(|name| name.starts_with("hsa-dispatch-re")).count()
        };
        eventually(|| keepers() == 1);
        drop(worker);
        assert!(device.queues().iter().all(|queue| queue.internal));
        eventually(|| keepers() == 0);
        assert_eq!(counter.to_vec().unwrap(), [50 * 256]);
    });
}
