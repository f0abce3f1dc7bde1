//! Starting, forking, idling and exiting.

use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use hsa_dispatch::{Device, Driver, ErrorKind, Runtime, RuntimeOptions, Wait};
use virtual_gpu::Injection;

use crate::support::*;

/// Runs `child` in a forked copy of the process, and asserts that it ends normally.
fn in_a_fork(child: impl FnOnce()) {
    // SAFETY: the child leaves through `_exit`, and the parent waits for it.
    unsafe {
        let id = libc::fork();
        if id == 0 {
            libc::_exit(
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).is_err().into(),
            );
        }
        let mut status = -1;
        assert_eq!((libc::waitpid(id, &mut status, 0), status), (id, 0));
    }
}

#[test]
fn a_forked_child_gets_errors_and_releases_nothing() {
    on_virtual("", |gpu, _| {
        let ([fold], mut stream, mut state) =
            (kernels(gpu, ["fold"]), gpu.stream().unwrap(), gpu.alloc_host::<u32>(1).unwrap());
        let prepared = stream.prepare(&fold, lanes(1), (&mut state, 2u32)).unwrap();
        launch(&mut stream, &fold, lanes(1), (&mut state, 1u32))
            .and(submit(&mut stream, &prepared))
            .unwrap();
        let (event, signal, queue) =
            (stream.record().unwrap(), gpu.runtime().signal(0).unwrap(), gpu.queue().unwrap());
        let mut handles = Some((fold, stream, state, prepared, event, signal, queue));
        in_a_fork(|| {
            let (fold, mut stream, mut state, prepared, event, signal, mut queue) =
                handles.take().unwrap();
            let results = [
                launch(&mut stream, &fold, lanes(1), (&mut state, 1u32)),
                submit(&mut stream, &prepared),
                stream.synchronize(),
                stream.wait(&event),
                stream.record().map(drop),
                event.wait(Wait::SPIN),
                event.query().map(drop),
                state.as_slice().map(drop),
                signal.load().map(drop),
                queue.reserve(1, Wait::SPIN).map(drop),
                gpu.alloc::<u8>(1).map(drop),
                gpu.stream().map(drop),
                Runtime::open().map(drop),
            ];
            results
                .into_iter()
                .for_each(|result| drop(refused(result, ErrorKind::Forked, &["fork before"])));
        });
        let (_, mut stream, state, prepared, ..) = handles.unwrap();
        submit(&mut stream, &prepared).unwrap();
        assert_eq!(state.as_slice().unwrap(), [folded([1, 2, 2])]);
    });
}

#[test]
fn a_program_that_forks_first_can_dispatch_on_both_sides() {
    with_virtual_options("", &[], || {
        let dispatch = || assert_eq!(gpu().upload(&[7u8]).unwrap().to_vec().unwrap(), [7]);
        in_a_fork(dispatch);
        dispatch();
    });
}

#[test]
fn a_process_exits_cleanly_with_handles_in_a_static_and_work_in_flight() {
    static HANDLES: Mutex<Option<(hsa_dispatch::Stream, Blocker)>> = Mutex::new(None);
    on_virtual("", |gpu, _| {
        let (mut stream, blocker) = (gpu.stream().unwrap(), Blocker::new(gpu));
        blocker.block(&mut stream);
        stream.record().unwrap().on_completion(drop).unwrap();
        assert!(!stream.query().unwrap());
        *HANDLES.lock().unwrap() = Some((stream, blocker));
    });
}

#[test]
fn an_idle_or_waiting_process_uses_next_to_no_cpu() {
    fn cpu_time() -> Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a `timespec`.
        unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
    on_virtual("", |gpu, device| {
        const IDLE: Duration = Duration::from_millis(1000);
        let ([nothing], mut stream) = (kernels(gpu, ["nothing"]), gpu.stream().unwrap());
        launch(&mut stream, &nothing, lanes(1), ()).and(stream.synchronize()).unwrap();
        device.inject(Injection::Stall(Duration::MAX));
        launch(&mut stream, &nothing, lanes(1), ()).unwrap();
        let [awaited, watched] = [(); 2].map(|()| stream.record().unwrap());
        watched.on_completion(drop).unwrap();

        let before = cpu_time();
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    refused(awaited.wait(Wait::default().timeout(IDLE)), ErrorKind::Timeout, &[])
                });
            }
            refused(
                stream.synchronize_with(Wait::default().timeout(IDLE)),
                ErrorKind::Timeout,
                &[],
            );
        });
        // One thread that spins would use all of it, or half on a crowded machine.
        let used = cpu_time() - before;
        assert!(used < IDLE / 6, "{used:?}");
    });
}

#[test]
fn an_empty_rocr_visible_devices_is_named_as_the_cause() {
    with_virtual_options("", &[("ROCR_VISIBLE_DEVICES", "")], || {
        // Older runtimes take an empty list as no filter.
        if runtime().gpus().len() == 0 {
            refused(runtime().gpu(0), ErrorKind::NoGpu, &["ROCR_VISIBLE_DEVICES=\"\""]);
        } else {
            assert!(runtime().gpu(0).is_ok());
        }
    });
}

#[test]
fn a_gpu_that_rocr_visible_devices_hides_is_explained() {
    with_virtual_options("", &[("ROCR_VISIBLE_DEVICES", "1")], || {
        refused(
            runtime().gpu(0),
            ErrorKind::NoGpu,
            &["ROCR_VISIBLE_DEVICES=\"1\"", "HIP_VISIBLE_DEVICES does not apply"],
        );
    });
}

#[test]
fn hip_visible_devices_filters_nothing() {
    with_virtual_options("gpus=2", &[("HIP_VISIBLE_DEVICES", "1")], || {
        assert_eq!(runtime().gpus().len(), 2)
    });
}

#[test]
fn a_failed_start_says_why_and_can_be_tried_again() {
    with_virtual_options("", &[], || {
        refused(
            RuntimeOptions::new().library("/nowhere/libhsa-runtime64.so.1").open(),
            ErrorKind::NoRuntime,
            &["/nowhere"],
        );
        refused("gpu".parse::<Device>(), ErrorKind::InvalidInput, &["virtual:TARGET"]);
        refused(
            RuntimeOptions::new().device(Device::Virtual(Some("gfx1".into()))).open(),
            ErrorKind::InvalidInput,
            &["gfx90a"],
        );
        if Driver::probe() == Driver::NoGpu {
            refused(
                RuntimeOptions::new().device(Device::Hardware).open(),
                ErrorKind::NoGpu,
                &["no AMD GPU", "virtual"],
            );
        }
        assert!(runtime().is_virtual());
        refused(
            RuntimeOptions::new().device(Device::Hardware).open(),
            ErrorKind::InvalidInput,
            &["already runs"],
        );
        refused(
            RuntimeOptions::new().library("/nowhere/libhsa-runtime64.so.1").open(),
            ErrorKind::InvalidInput,
            &["already runs"],
        );
    });
}

#[test]
fn a_target_from_the_virtual_gpus_options_is_the_one_that_later_choices_must_name() {
    with_virtual_options("target=gfx1030", &[], || {
        let open = |target: &str| {
            RuntimeOptions::new().device(Device::Virtual(Some(target.into()))).open()
        };
        assert_eq!(gpu().properties().name, "gfx1030");
        open("gfx1030").unwrap();
        refused(open("gfx90a"), ErrorKind::InvalidInput, &["virtual:gfx1030"]);
    });
}
