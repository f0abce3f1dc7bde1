//! Traps, bad packets, faults and timeouts: each ends every wait with an error that explains it.

use std::sync::mpsc;
use std::thread;

use hsa_dispatch::raw::{DispatchPacket, Header, Packet, PacketKind};
use hsa_dispatch::{ErrorKind, Gpu, Priority, QueueOptions, Result, Stream, StreamOptions, Wait};
use virtual_gpu::{Injection, QueueError};

use crate::events::block_on;
use crate::raw::send;
use crate::support::*;

const FAILED: ErrorKind = ErrorKind::QueueFailed;

pub(crate) fn assert_a_new_stream_works(gpu: Gpu) {
    let ([set], mut stream, mut out) =
        (kernels(gpu, ["set"]), gpu.stream().unwrap(), gpu.zeroed::<u32>(2).unwrap());
    stream.fill(&mut out, 8).and(launch(&mut stream, &set, lanes(1), (&mut out, 9u32))).unwrap();
    assert_eq!(stream.download(&out).unwrap(), [9, 8]);
}

#[test]
fn a_trap_ends_every_kind_of_wait_and_a_full_ring_and_a_drop() {
    on_virtual("", |gpu, _| {
        let ([trap, nothing], mut stream) =
            (kernels(gpu, ["trap", "nothing"]), small_stream(gpu, PATIENTLY));
        let (blocker, earlier) = (Blocker::new(gpu), stream.record().unwrap());
        blocker.block(&mut stream);
        launch(&mut stream, &trap, lanes(1), ()).unwrap();
        let (event, (sender, callback)) = (stream.record().unwrap(), mpsc::channel());
        event.on_completion(move |outcome| sender.send(outcome).unwrap()).unwrap();
        thread::scope(|scope| {
            let event = &event;
            for wait in [Wait::SPIN, Wait::BLOCK, Wait::BLOCK] {
                scope.spawn(move || {
                    refused(event.wait(wait.timeout(PATIENCE)), FAILED, &["a kernel trapped"])
                });
            }
            scope.spawn(|| refused(block_on(event.clone()), FAILED, &[]));
            let overfill =
                || (0..1000).try_for_each(|_| launch(&mut stream, &nothing, lanes(1), ()));
            let failure = refused(
                blocker.open_during(overfill),
                FAILED,
                &["HSA_STATUS_ERROR_EXCEPTION", "new stream"],
            );
            assert!(failure.kernels().contains(&"trap".into()), "{failure}");
        });
        refused(callback.recv().unwrap(), FAILED, &[]);
        refused(launch(&mut stream, &nothing, lanes(1), ()), FAILED, &[]);
        refused(stream.synchronize(), FAILED, &[]);
        refused(stream.query(), FAILED, &[]);
        refused(stream.record(), FAILED, &[]);
        drop(stream);
        refused(event.query(), FAILED, &[]);
        assert!(earlier.query().unwrap());
        assert_a_new_stream_works(gpu);
    });
}

#[test]
fn an_error_names_only_the_kernels_that_may_have_caused_it() {
    on_virtual("", |gpu, device| {
        let ([nothing, add_to_tally], mut stream) =
            (kernels(gpu, ["nothing", "add_to_tally"]), gpu.stream().unwrap());
        launch(&mut stream, &nothing, lanes(1), ()).and(stream.synchronize()).unwrap();
        device.inject(Injection::QueueError(QueueError::IllegalInstruction));
        launch(&mut stream, &add_to_tally, lanes(1), (1u32,)).unwrap();
        let failure = refused(
            stream.synchronize(),
            FAILED,
            &["illegal instruction", "kernel in flight: add_to_tally"],
        );
        assert_eq!(failure.kernels(), ["add_to_tally"]);
    });
}

#[test]
fn the_results_of_failed_work_are_refused_and_its_buffers_can_be_used_again() {
    on_virtual("", |gpu, _| {
        let ([trap, add], mut stream) = (kernels(gpu, ["trap", "add"]), gpu.stream().unwrap());
        let (mut input, mut out) = (gpu.upload(&[1u32]).unwrap(), gpu.zeroed::<u32>(1).unwrap());
        let hold_back = Blocker::new(gpu);
        hold_back.block(&mut stream);
        launch(&mut stream, &trap, lanes(1), ())
            .and(launch(&mut stream, &add, lanes(1), (&mut out, &input, 1u32)))
            .unwrap();
        hold_back.open();
        refused(out.to_vec(), FAILED, &["the work that wrote this buffer failed", "trapped"]);
        assert_eq!(input.to_vec().unwrap(), [1]);

        let mut fresh = gpu.stream().unwrap();
        refused(
            launch(&mut fresh, &add, lanes(1), (&mut input, &out, 1u32)),
            FAILED,
            &["wrote an input failed"],
        );
        input
            .write(&[5])
            .and(launch(&mut fresh, &add, lanes(1), (&mut out, &input, 1u32)))
            .unwrap();
        assert_eq!(out.to_vec().unwrap(), [6]);
    });
}

#[test]
fn a_failure_reaches_the_streams_that_wait_for_it_and_releases_its_copies() {
    on_virtual("", |gpu, _| {
        let [trap, set] = kernels(gpu, ["trap", "set"]);
        let [mut source, mut second, mut third, mut bystander] =
            [(); 4].map(|()| gpu.stream().unwrap());
        let (blocker, untouched, mut copied) =
            (Blocker::new(gpu), gpu.alloc_host::<u32>(1).unwrap(), gpu.zeroed::<u32>(64).unwrap());
        blocker.block(&mut source);
        launch(&mut source, &trap, lanes(1), ()).unwrap();
        let event = source.record().unwrap();
        second.wait(&event).and(second.upload(&mut copied, &[1; 64])).unwrap();
        third.wait(&second.record().unwrap()).unwrap();
        launch(&mut third, &set, lanes(1), (untouched.address() as *mut u32, 1u32)).unwrap();

        refused(
            blocker.open_during(|| third.synchronize()),
            FAILED,
            &["waited for work that failed", "trapped"],
        );
        refused(second.synchronize(), FAILED, &["trapped"]);
        refused(bystander.wait(&event), FAILED, &["trapped"]);
        bystander.synchronize().unwrap();
        copied.write(&[2; 64]).unwrap();
        assert_eq!((copied.to_vec().unwrap(), untouched.to_vec().unwrap()), (vec![2; 64], vec![0]));
        assert_a_new_stream_works(gpu);
    });
}

#[test]
fn streams_on_a_shared_queue_fail_together() {
    on_virtual("", |gpu, _| {
        let ([trap, nothing], shared) =
            (kernels(gpu, ["trap", "nothing"]), gpu.shared_queue().unwrap());
        let [mut culprit, mut other] =
            [(); 2].map(|()| StreamOptions::new().create_on(shared.producer()).unwrap());
        launch(&mut culprit, &trap, lanes(1), ()).unwrap();
        refused(
            launch(&mut other, &nothing, lanes(1), ()).and_then(|()| other.synchronize()),
            FAILED,
            &["trap"],
        );
        refused(shared.producer().reserve(1, PATIENTLY), FAILED, &[]);
        refused(StreamOptions::new().create_on(shared.producer()), FAILED, &[]);
    });
}

#[test]
fn a_bad_raw_packet_is_explained() {
    on_virtual("", |gpu, device| {
        let [nothing] = kernels(gpu, ["nothing"]);
        let good =
            DispatchPacket { kernel_object: nothing.symbol().object, ..DispatchPacket::default() };
        let cases: [(Packet, &str); 4] = [
            (DispatchPacket { kernel_object: 0, ..good }.into(), "names no kernel"),
            (DispatchPacket { setup: 0, ..good }.into(), "bad dimensions"),
            (DispatchPacket { group_segment_size: 1 << 20, ..good }.into(), "more LDS"),
            (Packet { header: Header::new(PacketKind(99)), ..Packet::NOTHING }, "malformed"),
        ];
        for (packet, cause) in cases {
            let (done, mut queue) = (gpu.runtime().signal(1).unwrap(), gpu.queue().unwrap());
            send(&mut queue, packet.with_completion(&done));
            refused(queue.wait(&done, Wait::BLOCK), FAILED, &[cause]);
        }
        device.take_findings();
        assert_a_new_stream_works(gpu);
    });
}

#[test]
fn a_memory_fault_names_the_address_the_buffer_and_the_kernel_and_ends_all_waits() {
    on_virtual("", |gpu, device| {
        let ([store_at], mut stream, mut other) =
            (kernels(gpu, ["store_at"]), gpu.stream().unwrap(), gpu.stream().unwrap());
        let (blocker, mut spare) = (Blocker::new(gpu), gpu.zeroed::<u32>(1).unwrap());
        // Large enough to be an allocation of its own, which ends where the buffer does.
        let mut buffer = gpu.alloc::<u32>(1 << 20).unwrap();
        blocker.block(&mut other);
        launch(&mut stream, &store_at, lanes(1), (&mut buffer, 1u64 << 20)).unwrap();
        let fault = refused(
            other.synchronize(),
            ErrorKind::MemoryFault,
            &[
                "0 bytes past the end of the nearest buffer (4194304 bytes",
                "store_at",
                "restart the process",
            ],
        );
        assert_eq!(fault.fault_address(), Some(buffer.address() + (4 << 20)));
        refused(stream.synchronize(), ErrorKind::MemoryFault, &[]);
        refused(
            launch(&mut stream, &store_at, lanes(1), (&mut buffer, 0u64)),
            ErrorKind::MemoryFault,
            &[],
        );
        refused(spare.write(&[1]), ErrorKind::MemoryFault, &[]);
        refused(gpu.stream(), ErrorKind::MemoryFault, &[]);
        device.take_findings();
    });
}

#[test]
fn a_kernel_that_never_ends_times_out_and_is_stopped_by_drop_or_abort() {
    on_virtual("", |gpu, _| {
        let ([endless], flag) = (kernels(gpu, ["await"]), gpu.alloc_host::<u32>(1).unwrap());
        let start = |mut stream: hsa_dispatch::Stream| {
            launch(&mut stream, &endless, lanes(1), (&flag,)).unwrap();
            (stream.record().unwrap(), stream)
        };
        let (event, mut stream) = start(gpu.stream().unwrap());
        refused(
            stream.synchronize_with(BRIEFLY),
            ErrorKind::Timeout,
            &["30ms", "kernel in flight: await", "write index"],
        );
        drop(stream);
        refused(event.wait(Wait::BLOCK), FAILED, &["aborted", "await"]);

        let (event, mut stream) = start(gpu.stream().unwrap());
        stream.abort();
        refused(event.query(), FAILED, &["aborted"]);

        let (event, stream) = start(small_stream(gpu, BRIEFLY));
        drop(stream);
        refused(event.query(), FAILED, &["aborted"]);
        assert_a_new_stream_works(gpu);
    });
}

#[test]
fn a_refused_queue_or_allocation_is_an_error_that_passes() {
    on_virtual("", |gpu, device| {
        assert_a_new_stream_works(gpu);
        let passes = |injection, create: &dyn Fn() -> Result<Stream>| {
            device.inject(injection);
            refused(create(), ErrorKind::OutOfResources, &[]);
            device.clear_injections();
            assert_a_new_stream_works(gpu);
        };
        let queue = QueueOptions::new().create_shared(gpu).unwrap();
        let large_ring = StreamOptions::new().kernarg_bytes(8 << 20);
        passes(Injection::AllocationFailures(100), &|| large_ring.create_on(queue.producer()));
        // ROCr 7 fails an assertion of its own when it cannot create a queue.
        if !is_rocr_7() {
            passes(Injection::AllocationFailures(100), &|| gpu.stream());
            passes(Injection::QueueCreationFailures(100), &|| gpu.stream());
        }
    });
}

#[test]
fn the_copy_of_an_aborted_stream_does_not_overtake_a_healthy_reader() {
    on_virtual("", |gpu, _| {
        let ([add], blocker) = (kernels(gpu, ["add"]), Blocker::new(gpu));
        let (mut healthy, mut doomed) = (gpu.stream().unwrap(), gpu.stream().unwrap());
        let (mut input, mut out) = (gpu.upload(&[1u32]).unwrap(), gpu.zeroed::<u32>(1).unwrap());
        blocker.block(&mut healthy);
        launch(&mut healthy, &add, lanes(1), (&mut out, &input, 1u32)).unwrap();
        doomed.fill(&mut input, 70).unwrap();
        doomed.abort();
        drop(doomed);
        assert_eq!(blocker.open_during(|| out.to_vec().unwrap()), [2]);
        input.write(&[3]).unwrap();
    });
}

#[test]
fn synchronizing_the_gpu_reports_a_stream_that_has_failed() {
    on_virtual("", |gpu, _| {
        let ([trap], mut stream) = (kernels(gpu, ["trap"]), gpu.stream().unwrap());
        // SAFETY: the kernel uses no memory.
        let event = unsafe { stream.launch_recorded(&trap, lanes(1), ()) }.unwrap();
        refused(event.wait(PATIENTLY), FAILED, &[]);
        refused(gpu.synchronize(), FAILED, &["trapped"]);
        drop(stream);
        gpu.synchronize().unwrap();
    });
}

#[test]
fn a_timeout_whose_work_has_completed_does_not_make_drop_abort_later_work() {
    let gpu = gpu();
    let ([set], mut stream, mut out) =
        (kernels(gpu, ["set"]), gpu.stream().unwrap(), gpu.zeroed::<u32>(1).unwrap());
    let (slow, later) = (Blocker::new(gpu), Blocker::new(gpu));
    slow.block(&mut stream);
    refused(stream.synchronize_with(BRIEFLY), ErrorKind::Timeout, &[]);
    slow.open();
    stream.record().unwrap().wait(PATIENTLY).unwrap();

    later.block(&mut stream);
    launch(&mut stream, &set, lanes(1), (&mut out, 7u32)).unwrap();
    later.open_during(|| drop(stream));
    assert_eq!(out.to_vec().unwrap(), [7]);
}

#[test]
fn a_queues_settings_never_reach_a_queue_that_is_being_stopped() {
    on_virtual("", |gpu, _| {
        for round in 0..40 {
            let mut stream = small_stream(gpu, PATIENTLY);
            let (queue, (started, has_started)) = (stream.queue().clone(), mpsc::channel());
            let setter = thread::spawn(move || {
                loop {
                    match round % 2 {
                        0 => queue.set_priority(Priority::High),
                        _ => queue.set_compute_units([0, 1]),
                    }?;
                    let _ = started.send(());
                }
            });
            has_started.recv().unwrap();
            stream.abort();
            refused::<()>(setter.join().unwrap(), FAILED, &["aborted"]);
        }
    });
}

#[test]
fn an_instruction_that_the_virtual_gpu_lacks_is_named() {
    on_virtual("target=gfx90a", |gpu, _| {
        let source = r#"kernel void odd(void) { __asm__ volatile("ds_gws_sema_v gds"); }"#;
        let code = test_support::Compile::opencl(source, "gfx90a").build();
        // SAFETY: the kernel has no constructors.
        let (kernel, mut stream) =
            (unsafe { gpu.load(code) }.unwrap().kernel("odd").unwrap(), gpu.stream().unwrap());
        launch(&mut stream, &kernel, lanes(1), ()).unwrap();
        refused(stream.synchronize(), FAILED, &["ds_gws_sema_v", "virtual GPU"]);
    });
}
