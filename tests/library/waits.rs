//! Every wait ends, and dropped memory goes back without one.

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc;
use std::{ptr, thread};

use hsa_dispatch::raw::Signal;
use hsa_dispatch::{Buffer, ErrorKind, Gpu, StreamOptions};

use crate::failures::assert_a_new_stream_works;
use crate::support::*;

fn unwind(body: impl FnOnce()) {
    assert!(panic::catch_unwind(AssertUnwindSafe(body)).is_err());
}

fn crash() {
    panic::resume_unwind(Box::new("on purpose"))
}

#[test]
fn a_copy_behind_a_slow_kernel_holds_up_no_other_copy_and_no_load() {
    on_virtual("", |gpu, _| {
        let (blocker, mut slow, mut quick) =
            (Blocker::new(gpu), gpu.stream().unwrap(), small_stream(gpu, PATIENTLY));
        const LEN: usize = 1 << 16;
        let (mut host, theirs, mut ours) = (
            gpu.alloc_host::<u32>(LEN).unwrap(),
            gpu.upload(&[1u32; LEN]).unwrap(),
            gpu.zeroed::<u32>(LEN).unwrap(),
        );
        blocker.block(&mut slow);
        (0..1000).for_each(|_| {
            slow.copy(host.slice_mut(..5000).unwrap(), theirs.slice(..5000).unwrap()).unwrap()
        });
        quick.upload(&mut ours, &[2; LEN]).unwrap();
        assert!(quick.download(&ours).unwrap() == [2; LEN] && theirs.to_vec().unwrap() == [1; LEN]);
        assert_a_new_stream_works(gpu);
        slow.abort();
        host.fill(3).unwrap();
    });
}

/// Queues a copy of someone else's on the engine that downloads, which waits there for `go`.
fn occupy_engine(gpu: Gpu, go: &Signal, done: &Signal, to: &Buffer<u32>, from: &Buffer<u32>) {
    let (cpu, agent) = (gpu.nearest_cpu().as_raw(), gpu.agent().as_raw());
    let (to, from) = (to.address() as _, from.address() as _);
    // SAFETY: the caller keeps the buffers and the signals until `done` completes.
    let status = unsafe {
        (gpu.runtime().api().hsa_amd_memory_async_copy)(
            to,
            cpu,
            from,
            agent,
            4,
            1,
            &go.as_raw(),
            done.as_raw(),
        )
    };
    assert_eq!(status, 0);
}

#[test]
fn a_download_keeps_its_own_streams_timeout() {
    on_virtual("", |gpu, _| {
        let ([set], blocker) = (kernels(gpu, ["set"]), Blocker::new(gpu));
        let (mut slow, mut hasty, mut buffer) = (
            gpu.stream().unwrap(),
            small_stream(gpu, BRIEFLY),
            gpu.zeroed::<u32>(1 << 16).unwrap(),
        );
        blocker.block(&mut slow);
        launch(&mut slow, &set, lanes(1), (&mut buffer, 1u32)).unwrap();
        refused(hasty.download(&buffer), ErrorKind::Timeout, &["await"]);
        blocker.open();
        slow.synchronize().unwrap();

        let [go, done] = [(); 2].map(|()| gpu.runtime().signal(1).unwrap());
        let (host, source) = (gpu.alloc_host(1).unwrap(), gpu.zeroed(1).unwrap());
        occupy_engine(gpu, &go, &done, &host, &source);
        // Runtimes that choose among several engines may find a free one.
        match hasty.download(&buffer) {
            Ok(values) => assert_eq!(values[0], 1),
            timeout => drop(refused(timeout, ErrorKind::Timeout, &["waiting for work"])),
        }
        drop(buffer);
        go.store(0).unwrap();
        slow.queue().wait(&done, PATIENTLY).unwrap();
        assert_a_new_stream_works(gpu);
    });
}

#[test]
fn a_panic_aborts_a_kernel_that_would_never_end() {
    on_virtual("", |gpu, _| {
        let (blocker, mut event) = (Blocker::new(gpu), None);
        unwind(|| {
            let mut stream = gpu.stream().unwrap();
            blocker.block(&mut stream);
            event = stream.record().ok();
            crash();
        });
        refused(event.unwrap().query(), ErrorKind::QueueFailed, &["aborted"]);
        assert_a_new_stream_works(gpu);
    });
}

#[test]
fn a_panic_spares_the_other_producers_of_its_queue() {
    on_virtual("", |gpu, _| {
        let ([fold], blocker, shared) =
            (kernels(gpu, ["fold"]), Blocker::new(gpu), gpu.shared_queue().unwrap());
        let stream = || StreamOptions::new().wait(PATIENTLY).create_on(shared.producer()).unwrap();
        let (mut survivor, mut state) = (stream(), gpu.zeroed::<u32>(1).unwrap());
        unwind(|| {
            let mut stream = stream();
            blocker.block(&mut stream);
            launch(&mut stream, &fold, lanes(1), (&mut state, 1u32)).unwrap();
            crash();
        });
        launch(&mut survivor, &fold, lanes(1), (&mut state, 2u32)).unwrap();
        blocker.open();
        assert_eq!(survivor.download(&state).unwrap(), [folded([1, 2])]);
    });
}

#[test]
fn dropped_memory_goes_back_without_a_synchronize() {
    on_virtual("vram=256", |gpu, device| {
        let ([add], mut out) = (kernels(gpu, ["add"]), gpu.alloc_host::<u32>(1).unwrap());
        let (api, pool) = (gpu.runtime().api(), gpu.device_pool().unwrap().as_raw());
        // As another library would, which knows nothing of our dropped buffers.
        // SAFETY: the pool is live, and the block is freed once.
        let has_room = || unsafe {
            let mut block = ptr::null_mut();
            (api.hsa_amd_memory_pool_allocate)(pool, 160 << 20, 0, &mut block) == 0
                && (api.hsa_amd_memory_pool_free)(block) == 0
        };
        let mut stream = gpu.stream().unwrap();
        for with_event in [true, false] {
            let hold = device.hold();
            for _ in 0..6 {
                let input = gpu.alloc::<u8>(32 << 20).unwrap();
                launch(&mut stream, &add, lanes(1), (&mut out, &input, 0u32)).unwrap();
            }
            let _event = with_event.then(|| stream.record());
            assert!(!has_room());
            drop(hold);
            eventually(has_room);
        }
    });
}

/// Makes `membarrier` fail from here on, in all threads, as a program that enters a sandbox might.
fn refuse_membarrier() {
    let step = |code: u32, k: u32, jt, jf| libc::sock_filter { code: code as u16, jt, jf, k };
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, libc::SYS_membarrier as u32, 0, 1),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0, 0),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the program outlives the call, which copies it.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_TSYNC);
        assert_eq!(libc::syscall(libc::SYS_seccomp, mode, flags, &program), 0);
    }
}

#[test]
fn streams_survive_a_sandbox_that_begins_to_refuse_membarrier() {
    on_virtual("", |gpu, device| {
        let ([trap, fold], mut state) =
            (kernels(gpu, ["trap", "fold"]), gpu.zeroed::<u32>(1).unwrap());
        let (mut doomed, mut healthy) =
            (small_stream(gpu, PATIENTLY), small_stream(gpu, PATIENTLY));
        refuse_membarrier();
        let hold = device.hold();
        launch(&mut doomed, &trap, lanes(1), ()).and(doomed.fill(&mut state, 1)).unwrap();
        drop(hold);
        refused(doomed.synchronize(), ErrorKind::QueueFailed, &[]);
        state.fill(2).unwrap();
        launch(&mut healthy, &fold, lanes(1), (&mut state, 3u32)).unwrap();
        assert_eq!(state.to_vec().unwrap(), [folded([2, 3])]);
    });
}

#[test]
fn a_panic_whose_payload_panics_too_silences_no_later_callback() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic::resume_unwind(Box::new(Bomb));
        }
    }
    on_virtual("", |gpu, _| {
        let (event, (sender, called)) = (gpu.stream().unwrap().record().unwrap(), mpsc::channel());
        event.on_completion(|_| panic::resume_unwind(Box::new(Bomb))).unwrap();
        thread::sleep(A_WHILE);
        event.on_completion(move |outcome| sender.send(outcome).unwrap()).unwrap();
        called.recv_timeout(PATIENCE).unwrap().unwrap();
    });
}
