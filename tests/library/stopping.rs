//! Stopping a queue while the runtime's own handler deals with a trap on it.

use std::thread;
use std::time::{Duration, Instant};

use hsa_dispatch::raw::Packet;
use hsa_dispatch::{ErrorKind, Gpu, Stream, StreamOptions};
use virtual_gpu::{Device, QueueInfo};

use crate::failures::assert_a_new_stream_works;
use crate::raw::send;
use crate::support::*;

const FAILED: ErrorKind = ErrorKind::QueueFailed;
const LATE: &str = "late-handler=150";

fn wait_for_queue(device: &Device, address: u64, state: fn(&QueueInfo) -> bool) {
    eventually(|| device.queues().iter().any(|queue| queue.address == address && state(queue)));
}

/// A stream whose kernel has trapped, and whose queue has reached `state`.
fn trapped(gpu: Gpu, device: &Device, state: fn(&QueueInfo) -> bool) -> Stream {
    let ([trap], mut stream) = (kernels(gpu, ["trap"]), small_stream(gpu, PATIENTLY));
    launch(&mut stream, &trap, lanes(1), ()).unwrap();
    wait_for_queue(device, stream.queue().as_raw() as u64, state);
    stream
}

fn assert_no_harm(gpu: Gpu, device: &Device) {
    assert_a_new_stream_works(gpu);
    thread::sleep(Duration::from_millis(200));
    assert_a_new_stream_works(gpu);
    assert!(device.take_findings().is_empty());
}

#[test]
fn an_abort_lets_the_handler_finish_with_the_queue() {
    on_virtual(LATE, |gpu, device| {
        let mut stream = trapped(gpu, device, |queue| queue.being_suspended);
        stream.abort();
        refused(stream.synchronize(), FAILED, &[]);
        assert_no_harm(gpu, device);
    });
}

#[test]
fn so_it_does_if_the_handler_has_not_come_to_the_trap_yet() {
    on_virtual(LATE, |gpu, device| {
        let ([trap], mut second) = (kernels(gpu, ["trap"]), small_stream(gpu, PATIENTLY));
        let _first = trapped(gpu, device, |queue| queue.being_suspended);
        launch(&mut second, &trap, lanes(1), ()).unwrap();
        wait_for_queue(device, second.queue().as_raw() as u64, |queue| queue.stopped);
        second.abort();
        assert_no_harm(gpu, device);
    });
}

#[test]
fn so_does_dropping_a_raw_queue() {
    on_virtual(LATE, |gpu, device| {
        let ([trap], mut queue) = (kernels(gpu, ["trap"]), gpu.queue().unwrap());
        let kernel_object = trap.symbol().object;
        send(&mut queue, hsa_dispatch::raw::DispatchPacket { kernel_object, ..Default::default() });
        wait_for_queue(device, queue.as_raw() as u64, |queue| queue.being_suspended);
        drop(queue);
        assert_no_harm(gpu, device);
    });
}

fn trap_in_pairs(gpu: Gpu, rounds: usize) {
    let [trap, set] = kernels(gpu, ["trap", "set"]);
    for _ in 0..rounds {
        let mut streams = [(); 2].map(|()| small_stream(gpu, PATIENTLY));
        let mut shared = gpu.zeroed::<u32>(1).unwrap();
        streams.iter_mut().for_each(|stream| launch(stream, &trap, lanes(1), ()).unwrap());
        streams
            .iter_mut()
            .for_each(|stream| _ = launch(stream, &set, lanes(1), (&mut shared, 1u32)));
        streams
            .iter_mut()
            .for_each(|stream| _ = refused(stream.synchronize(), FAILED, &["trapped"]));
    }
}

#[test]
fn two_streams_that_depend_on_each_other_trap_at_once() {
    on_virtual("late-handler=5", |gpu, device| {
        trap_in_pairs(gpu, 20);
        assert_no_harm(gpu, device);
    });
}

#[test]
fn a_trap_may_arrive_at_any_moment_of_an_abort() {
    on_virtual("", |gpu, device| {
        let [trap] = kernels(gpu, ["trap"]);
        for round in 0..150 {
            let mut stream = small_stream(gpu, PATIENTLY);
            launch(&mut stream, &trap, lanes(1), ()).unwrap();
            let until = Instant::now() + Duration::from_micros(round * 7 % 300);
            while Instant::now() < until {
                thread::yield_now();
            }
            stream.abort();
        }
        trap_in_pairs(gpu, 50);
        assert_no_harm(gpu, device);
    });
}

#[test]
fn an_aborted_queue_is_off_the_gpu_and_its_ring_stays_until_the_last_handle() {
    for_both_drivers(|gpu, device| {
        let (shared, blocker) = (gpu.shared_queue().unwrap(), Blocker::new(gpu));
        let (mut stream, mut raw) =
            (StreamOptions::new().create_on(shared.producer()).unwrap(), shared.producer());
        blocker.block(&mut stream);
        let mut batch = raw.reserve(1, PATIENTLY).unwrap();
        crate::destruction::occupy_handler_thread(gpu);
        stream.abort();
        drop(stream);
        assert!(device.queues().iter().all(|queue| queue.address != shared.as_raw() as u64));
        // SAFETY: the packet does nothing, and the queue has a handle.
        unsafe {
            batch.push(Packet::NOTHING).unwrap();
            batch.submit();
            assert_eq!(
                (gpu.runtime().api().hsa_queue_load_write_index_relaxed)(shared.as_raw()),
                1
            );
        }
        assert_eq!(shared.write_index().unwrap(), 2);
        assert_a_new_stream_works(gpu);
    });
}

/// Also with a driver that loses the wake-up for which the runtime waits before it stops a queue.
fn for_both_drivers(body: fn(Gpu, &'static Device)) {
    for options in ["", "lost-wakeups"] {
        if with_virtual_options(options, &[], || body(gpu(), virtual_gpu::attached().unwrap()))
            .is_none()
        {
            return;
        }
    }
}
