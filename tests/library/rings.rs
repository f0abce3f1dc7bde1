//! Full rings, wraparound, doorbells and many producers.

use std::{panic, ptr, thread};

use hsa_dispatch::raw::*;
use hsa_dispatch::{ErrorKind, QueueOptions, StreamOptions};

use crate::raw::send;
use crate::support::*;

fn push(batch: &mut Batch<'_>, signal: &Signal) -> u64 {
    // SAFETY: each test waits for its signal.
    unsafe { batch.push(Packet::from(BarrierPacket::all([])).with_completion(signal)) }.unwrap()
}

#[test]
fn a_batch_waits_until_its_last_slot_is_free() {
    on_virtual("", |gpu, device| {
        let options = QueueOptions::new().size(64);
        for mut queue in
            [options.create(gpu).unwrap(), options.create_shared(gpu).unwrap().producer()]
        {
            let (done, hold) = (gpu.runtime().signal(65).unwrap(), device.hold());
            (0..63).for_each(|_| _ = push(&mut queue.reserve(1, PATIENTLY).unwrap(), &done));
            assert!(queue.try_reserve(2).unwrap().is_none());
            refused(
                queue.reserve(2, BRIEFLY),
                ErrorKind::Timeout,
                &["full ring", "write index 63"],
            );
            assert_eq!(queue.write_index().unwrap(), 63, "a failed reservation claims nothing");
            refused(queue.reserve(65, PATIENTLY), ErrorKind::InvalidInput, &["65", "64"]);
            refused(queue.reserve(0, PATIENTLY), ErrorKind::InvalidInput, &[]);

            drop(hold);
            let mut batch = queue.reserve(2, PATIENTLY).unwrap();
            assert_eq!([push(&mut batch, &done), push(&mut batch, &done)], [63, 64]);
            // SAFETY: the packet does nothing.
            refused(unsafe { batch.push(Packet::NOTHING) }, ErrorKind::InvalidInput, &["filled"]);
            batch.submit();
            queue.wait(&done, PATIENTLY).unwrap();
        }
    });
}

#[test]
fn a_thousand_packets_pass_through_64_slots() {
    let gpu = gpu();
    let (done, mut queue) =
        (gpu.runtime().signal(1000).unwrap(), QueueOptions::new().size(64).create(gpu).unwrap());
    for count in [1, 7, 64, 28].repeat(10) {
        let mut batch = queue.reserve(count, PATIENTLY).unwrap();
        (0..count).for_each(|_| _ = push(&mut batch, &done));
    }
    queue.wait(&done, PATIENTLY).unwrap();
    assert_eq!((done.load().unwrap(), queue.write_index().unwrap()), (0, 1000));
}

#[test]
fn a_later_producer_neither_waits_for_an_earlier_one_nor_rings_past_it() {
    on_virtual("strict-doorbells", |gpu, device| {
        let (shared, done) = (gpu.shared_queue().unwrap(), gpu.runtime().signal(2).unwrap());
        let (mut slow, mut quick, log) = (shared.producer(), shared.producer(), device.record());
        let mut unfinished = slow.reserve(1, PATIENTLY).unwrap();
        assert_eq!(push(&mut quick.reserve(1, PATIENTLY).unwrap(), &done), 1);
        device.observe();
        assert_eq!(log.doorbells(), []);

        push(&mut unfinished, &done);
        unfinished.submit();
        shared.wait(&done, PATIENTLY).unwrap();
        assert_eq!(log.doorbells().iter().map(|doorbell| doorbell.value).collect::<Vec<_>>(), [1]);
    });
}

#[test]
fn a_producer_that_panics_withdraws_its_packets_and_wedges_nothing() {
    let gpu = gpu();
    let [withdrawn, done] = [(); 2].map(|()| gpu.runtime().signal(1).unwrap());
    let shared = gpu.shared_queue().unwrap();
    let crash = || {
        let mut queue = shared.producer();
        let mut batch = queue.reserve(3, PATIENTLY).unwrap();
        push(&mut batch, &withdrawn);
        panic::resume_unwind(Box::new("on purpose"));
    };
    assert!(thread::scope(|scope| scope.spawn(crash).join()).is_err());
    assert_eq!(push(&mut shared.producer().reserve(1, PATIENTLY).unwrap(), &done), 3);
    shared.wait(&done, PATIENTLY).unwrap();
    assert_eq!(withdrawn.load().unwrap(), 1);
}

#[test]
fn a_doorbell_that_is_an_ordinary_signal_is_rung_through_the_runtime() {
    let gpu = gpu();
    let (api, doorbell) = (gpu.runtime().api(), gpu.runtime().signal(-1).unwrap());
    let region = gpu
        .nearest_cpu()
        .regions()
        .unwrap()
        .into_iter()
        .find(|region| region.properties().kernarg)
        .unwrap();
    let mut soft = ptr::null_mut();
    // SAFETY: the region and the signal are live, and the queue is destroyed after its wrapper.
    unsafe {
        assert_eq!(
            (api.hsa_soft_queue_create)(
                region.as_raw(),
                64,
                sys::HSA_QUEUE_TYPE_SINGLE,
                1,
                doorbell.as_raw(),
                &mut soft
            ),
            0
        );
        let mut queue = Queue::from_raw(gpu, soft).unwrap();
        assert!(!queue.is_inline());
        (0..3).for_each(|_| send(&mut queue, Packet::NOTHING));
        assert_eq!(
            (doorbell.load().unwrap(), (api.hsa_queue_load_write_index_relaxed)(soft)),
            (2, 3)
        );
        drop(queue);
        (api.hsa_queue_destroy)(soft);
    }
}

pub(crate) fn fold_through(mut stream: hsa_dispatch::Stream) {
    let ([fold], mut state) =
        (kernels(stream.gpu(), ["fold"]), stream.gpu().zeroed::<u32>(1).unwrap());
    (0..300u32)
        .for_each(|value| launch(&mut stream, &fold, lanes(1), (&mut state, value)).unwrap());
    assert_eq!(stream.download(&state).unwrap(), [folded(0..300)]);
}

#[test]
fn an_aql_doorbell_is_written_inline() {
    on_virtual("", |gpu, _| assert!(gpu.queue().unwrap().is_inline()));
}

#[test]
fn a_legacy_doorbell_is_left_to_the_runtime() {
    with_virtual_options("target=gfx90a,legacy-doorbell", &[], || {
        if is_rocr_7() {
            // It leaves such a GPU out.
            return assert!(
                hsa_dispatch::Runtime::open().and_then(|runtime| runtime.gpu(0)).is_err()
            );
        }
        let gpu = gpu();
        let stream = small_stream(gpu, PATIENTLY);
        assert!(!stream.queue().is_inline());
        fold_through(stream);
        fold_through(
            StreamOptions::new().create_on(gpu.shared_queue().unwrap().producer()).unwrap(),
        );
    });
}

#[test]
fn a_ring_in_device_memory_is_left_to_the_runtime() {
    with_virtual_options("large-bar", &[("HSA_ALLOCATE_QUEUE_DEV_MEM", "1")], || {
        let stream = small_stream(gpu(), PATIENTLY);
        // ROCr 5.2 has neither that variable nor this function.
        let ignores_variable = runtime().api().hsa_amd_queue_get_info.is_none();
        assert_eq!(stream.queue().is_inline(), ignores_variable);
        fold_through(stream);
    });
}

#[test]
fn a_stream_runs_on_a_queue_that_someone_else_created_and_uses() {
    let gpu = gpu();
    let (api, agent, mut foreign) = (gpu.runtime().api(), gpu.agent().as_raw(), ptr::null_mut());
    let (multi, done) = (sys::HSA_QUEUE_TYPE_MULTI, gpu.runtime().signal(1).unwrap());
    // SAFETY: the queue outlives its wrappers, and has one producer at a time.
    unsafe {
        assert_eq!(
            (api.hsa_queue_create)(agent, 64, multi, None, ptr::null_mut(), !0, !0, &mut foreign),
            0
        );
        fold_through(
            StreamOptions::new().create_on(Queue::from_raw(gpu, foreign).unwrap()).unwrap(),
        );
        let ours = SharedQueue::from_raw(gpu, foreign).unwrap();
        // A producer that the first wrapper knows nothing of.
        let theirs = SharedQueue::from_raw(gpu, foreign).unwrap();
        push(&mut theirs.producer().reserve(1, PATIENTLY).unwrap(), &done);
        fold_through(StreamOptions::new().create_on(ours.producer()).unwrap());
        assert_eq!(done.load().unwrap(), 0);
        drop((ours, theirs));
        assert_eq!((api.hsa_queue_destroy)(foreign), 0);
        refused(
            Queue::from_raw(gpu, ptr::null_mut()),
            ErrorKind::InvalidInput,
            &["not an HSA queue"],
        );
    }
}

#[test]
fn each_stream_on_a_shared_queue_keeps_its_own_order() {
    let shared = QueueOptions::new().size(64).create_shared(gpu()).unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope
                .spawn(|| fold_through(StreamOptions::new().create_on(shared.producer()).unwrap()));
        }
    });
}

#[test]
fn a_destructor_can_submit_during_a_panic() {
    struct Farewell<'a>(&'a mut Queue, &'a Signal);
    impl Drop for Farewell<'_> {
        fn drop(&mut self) {
            send(self.0, Packet::NOTHING.with_completion(self.1));
        }
    }
    let (done, mut queue) = (runtime().signal(1).unwrap(), gpu().queue().unwrap());
    let crash = panic::AssertUnwindSafe(|| {
        let _farewell = Farewell(&mut queue, &done);
        panic::resume_unwind(Box::new("on purpose"));
    });
    assert!(panic::catch_unwind(crash).is_err());
    queue.wait(&done, PATIENTLY).unwrap();
}
