//! Time slices, threads, and kernels that wait.

use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use amdgpu_isa::Target::{Gfx90a, Gfx1030};
use amdgpu_isa::{Executor, Launch, Progress};

use crate::gpu::{BUDGET, Gpu};

const SOURCE: &str = r#"
    #define LOAD(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
    #define ITEM __builtin_amdgcn_workitem_id_x()
    #define GROUP __builtin_amdgcn_workgroup_id_x()

    kernel void await_host(global ulong *flag, ulong sleeps) {
        while (LOAD(flag) != 1) if (sleeps) __builtin_amdgcn_s_sleep(1);
        __atomic_store_n(flag, 2, __ATOMIC_RELEASE);
        __builtin_amdgcn_s_sendmsg(1, 77);
    }

    kernel void meet(global ulong *arrived, ulong items) {
        __atomic_fetch_add(arrived, 1, __ATOMIC_RELEASE);
        while (LOAD(arrived) < items) {}
    }

    kernel void relay(global ulong *turn) {
        while (LOAD(turn) != GROUP) __builtin_amdgcn_s_sleep(1);
        __builtin_amdgcn_s_barrier();
        if (ITEM == 0) __atomic_store_n(turn, GROUP + 1, __ATOMIC_RELEASE);
    }

    kernel void count(global ulong *total, ulong times) {
        for (ulong i = 0; i < times; i++) __atomic_fetch_add(total, ITEM % 2 + 1, __ATOMIC_RELAXED);
    }

    kernel void leave_early(global uint *out) {
        local uint value;
        if (ITEM >= 128) return;
        if (ITEM == 127) value = 9;
        __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
        __builtin_amdgcn_s_barrier();
        out[ITEM] = value;
    }
"#;

fn gpu() -> Gpu {
    Gpu::opencl(Gfx90a, SOURCE, "")
}

/// Runs `launch` on three threads until each has nothing left, and counts those that finished it.
fn finishers(gpu: &Gpu, launch: &Launch, budget: u64) -> usize {
    let work = |mut gpu: Gpu| {
        let mut executor = Executor::new(&gpu.code);
        loop {
            match executor.run(launch, &mut gpu, budget).unwrap() {
                Progress::Yielded | Progress::Sleeping => thread::yield_now(),
                progress => return progress == Progress::Finished,
            }
        }
    };
    thread::scope(|scope| {
        let threads = [(); 3].map(|()| scope.spawn(|| work(gpu.clone())));
        threads.into_iter().map(|thread| usize::from(thread.join().unwrap())).sum()
    })
}

#[test]
fn a_kernel_that_waits_for_the_host_gives_its_thread_back() {
    for (sleeps, waiting) in [(0, Progress::Yielded), (1, Progress::Sleeping)] {
        let mut gpu = gpu();
        let flag = gpu.upload(&[0u64]);
        let dispatch = gpu.linear("await_host", 1, 1, &[flag, sleeps]);
        let launch = gpu.launch(&dispatch);
        // A new executor each time shows that all of a parked workgroup is in the launch.
        let slice = |gpu: &mut Gpu| Executor::new(&gpu.code).run(&launch, gpu, BUDGET).unwrap();
        assert_eq!([slice(&mut gpu), slice(&mut gpu)], [waiting; 2]);
        assert!(launch.counters().instructions <= 2 * BUDGET + 20 && gpu.interrupts.is_empty());
        gpu.word(flag).store(1, SeqCst);
        assert_eq!([slice(&mut gpu), slice(&mut gpu)], [Progress::Finished, Progress::Drained]);
        assert_eq!((gpu.word(flag).load(SeqCst), &gpu.interrupts[..]), (2, &[77][..]));
    }
}

#[test]
fn an_endless_kernel_can_be_cancelled_while_it_runs() {
    let mut gpu = Gpu::assembled(Gfx90a, "s_branch -1");
    let dispatch = gpu.linear("main", u32::MAX, 256, &[]);
    let launch = gpu.launch(&dispatch);
    thread::scope(|scope| {
        let runner = scope.spawn(|| finishers(&gpu, &launch, BUDGET));
        while launch.counters().instructions < 10 * BUDGET {
            thread::yield_now();
        }
        launch.cancel();
        assert_eq!(runner.join().unwrap(), 0);
    });
}

#[test]
fn resident_waves_can_wait_for_each_other() {
    for target in [Gfx90a, Gfx1030] {
        let mut gpu = Gpu::opencl(target, SOURCE, "");
        let arrived = gpu.upload(&[0u64]);
        let dispatch = gpu.linear("meet", 4096, 256, &[arrived, 4096]);
        let launch = gpu.launch(&dispatch);
        assert_eq!(finishers(&gpu, &launch, 100), 1);
        assert_eq!(gpu.word(arrived).load(SeqCst), 4096);
    }
}

#[test]
fn any_number_of_workgroups_can_wait_for_earlier_ones() {
    let mut gpu = gpu();
    let turn = gpu.upload(&[0u64]);
    let dispatch = gpu.linear("relay", 300 * 1024, 1024, &[turn]);
    let launch = gpu.launch(&dispatch);
    assert_eq!(finishers(&gpu, &launch, 500), 1);
    assert_eq!(gpu.word(turn).load(SeqCst), 300);
}

#[test]
fn atomics_hold_against_other_executors_and_the_host() {
    let mut gpu = gpu();
    let total = gpu.upload(&[0u64]);
    let dispatch = gpu.linear("count", 64 * 500, 64, &[total, 20]);
    let launch = gpu.launch(&dispatch);
    let by_host = thread::scope(|scope| {
        let runner = scope.spawn(|| finishers(&gpu, &launch, 50));
        let mut added = 0;
        while !runner.is_finished() {
            gpu.word(total).fetch_add(1, SeqCst);
            added += 1;
        }
        assert_eq!(runner.join().unwrap(), 1);
        added
    });
    assert_eq!(gpu.word(total).load(SeqCst), by_host + 96 * 500 * 20);
}

#[test]
fn a_barrier_does_not_wait_for_waves_that_have_ended() {
    let mut gpu = gpu();
    let out = gpu.upload(&[0u32; 128]);
    gpu.call("leave_early", 256, 256, &[out]);
    assert_eq!(gpu.read::<u32>(out, 128), [9; 128]);
}

#[test]
fn an_empty_grid_finishes() {
    assert_eq!(gpu().call("count", 0, 64, &[0, 1]).instructions, 0);
}

#[test]
fn changed_code_runs_only_after_an_invalidation() {
    let mut gpu = Gpu::assembled(Gfx90a, "s_nop 0; s_endpgm");
    let (dispatch, mut executor) = (gpu.linear("main", 1, 1, &[]), Executor::new(&gpu.code));
    let mut length = |gpu: &mut Gpu| gpu.run_on(&mut executor, &dispatch).unwrap().instructions;
    assert_eq!(length(&mut gpu), 2);
    let entry = dispatch.kernel_object + 256;
    gpu.write(entry, &gpu.read::<u32>(entry + 4, 1));
    assert_eq!(length(&mut gpu), 2);
    gpu.code.invalidate();
    assert_eq!(length(&mut gpu), 1);
}
