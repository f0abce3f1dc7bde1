//! The order in which the GPU learns of a packet: body, header, write index, doorbell.

use std::thread;

use hsa_dispatch::raw::{Packet, QueueHandle, Signal};
use hsa_dispatch::{ErrorKind, QueueOptions, StreamOptions};

use crate::raw::send;
use crate::rings::fold_through;
use crate::support::*;

/// The index that the GPU reads.
fn advertised(queue: &QueueHandle) -> u64 {
    // SAFETY: the queue is live.
    unsafe { (queue.gpu().runtime().api().hsa_queue_load_write_index_scacquire)(queue.as_raw()) }
}

/// Submits one packet by HSA's own protocol, and waits for it.
fn intrude(queue: &QueueHandle) {
    let (runtime, raw) = (queue.gpu().runtime(), queue.as_raw());
    let done = runtime.signal(1).unwrap();
    // SAFETY: the ring has room, no one else is writing to it, and the signal outlives the packet.
    unsafe {
        let id = (runtime.api().hsa_queue_load_write_index_relaxed)(raw);
        let slot =
            (*raw).base_address.cast::<Packet>().add((id % u64::from(queue.size())) as usize);
        let packet = Packet::NOTHING.with_completion(&done);
        (*slot).body = packet.body;
        (&raw mut (*slot).header).write_volatile(packet.header);
        (runtime.api().hsa_queue_add_write_index_screlease)(raw, 1);
        (runtime.api().hsa_signal_store_screlease)((*raw).doorbell_signal, id as i64);
    }
    queue.wait(&done, PATIENTLY).unwrap();
}

fn reserve_observe_and_fill(gpu: hsa_dispatch::Gpu, device: &'static virtual_gpu::Device) {
    let options = QueueOptions::new().size(64);
    let shared = options.create_shared(gpu).unwrap();
    for mut queue in [options.create(gpu).unwrap(), shared.producer()] {
        let (done, handle) = (gpu.runtime().signal(150).unwrap(), QueueHandle::clone(&queue));
        for first in (0..150).step_by(3) {
            let mut batch = queue.reserve(3, PATIENTLY).unwrap();
            device.observe();
            assert_eq!(handle.write_index().unwrap(), first + 3);
            // SAFETY: the signal outlives the packets.
            (0..3).for_each(|_| _ = unsafe { batch.push(Packet::NOTHING.with_completion(&done)) });
            assert_eq!(advertised(&handle), first);
            batch.submit();
            assert_eq!(advertised(&handle), first + 3);
        }
        queue.wait(&done, PATIENTLY).unwrap();
    }
    assert_eq!(device.counters().torn_packets, 0);
}

#[test]
fn the_write_index_covers_only_written_packets() {
    on_virtual("torn-slots", reserve_observe_and_fill);
}

#[test]
fn also_on_a_ring_in_device_memory() {
    with_virtual_options("torn-slots,large-bar", &[("HSA_ALLOCATE_QUEUE_DEV_MEM", "1")], || {
        reserve_observe_and_fill(gpu(), virtual_gpu::attached().unwrap());
    });
}

#[test]
fn the_write_index_waits_for_the_slowest_producer() {
    on_virtual("torn-slots", |gpu, device| {
        let (shared, done) = (gpu.shared_queue().unwrap(), gpu.runtime().signal(1).unwrap());
        let mut slow = shared.producer();
        let unfinished = slow.reserve(2, PATIENTLY).unwrap();
        send(&mut shared.producer(), Packet::NOTHING.with_completion(&done));
        device.observe();
        assert_eq!((advertised(&shared), shared.write_index().unwrap()), (0, 3));
        drop(unfinished);
        shared.wait(&done, PATIENTLY).unwrap();
        assert_eq!((advertised(&shared), device.counters().torn_packets), (3, 0));
    });
}

#[test]
fn busy_streams_tear_no_slot() {
    on_virtual("torn-slots", |gpu, device| {
        let shared = QueueOptions::new().size(64).create_shared(gpu).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| fold_through(small_stream(gpu, PATIENTLY)));
            for _ in 0..3 {
                scope.spawn(|| {
                    fold_through(StreamOptions::new().create_on(shared.producer()).unwrap())
                });
            }
        });
        assert_eq!(device.counters().torn_packets, 0);
    });
}

#[test]
fn a_sole_producer_goes_on_after_a_packet_of_someone_else() {
    let gpu = gpu();
    let ([fold], mut stream, mut state) =
        (kernels(gpu, ["fold"]), small_stream(gpu, PATIENTLY), gpu.zeroed::<u32>(1).unwrap());
    for value in 1..4u32 {
        intrude(stream.queue());
        launch(&mut stream, &fold, lanes(1), (&mut state, value)).unwrap();
    }
    assert_eq!(stream.download(&state).unwrap(), [folded(1..4)]);
}

#[test]
fn a_shared_queue_names_another_producer() {
    let submit = |queue: &hsa_dispatch::raw::SharedQueue, done: &Signal| {
        // SAFETY: the signal outlives the queue.
        unsafe { queue.producer().submit(Packet::NOTHING.with_completion(done)) }
    };
    on_virtual("", |gpu, _| {
        let done = gpu.runtime().signal(1).unwrap();
        let queue = gpu.shared_queue().unwrap();
        intrude(&queue);
        refused(submit(&queue, &done), ErrorKind::QueueFailed, &["another producer", "from_raw"]);

        let queue = gpu.shared_queue().unwrap();
        let mut ours = queue.producer();
        let batch = ours.reserve(2, PATIENTLY).unwrap();
        intrude(&queue);
        batch.submit();
        refused(queue.wait(&done, PATIENTLY), ErrorKind::QueueFailed, &["another producer"]);
    });
}
