//! Other people's signals and packets in a stream.

use std::sync::Arc;
use std::thread;

use hsa_dispatch::raw::{
    BarrierPacket, BarrierValuePacket, Condition, DispatchPacket, Header, Packet, PacketKind,
    Signal,
};
use hsa_dispatch::{Buffer, ErrorKind, Gpu, Kernel, Scope};

use crate::fences::{WITH_AGENT_ACQUIRES, headers};
use crate::support::*;

fn signal(gpu: Gpu, value: i64) -> Arc<Signal> {
    Arc::new(gpu.runtime().signal(value).unwrap())
}

/// A packet that folds `value` into `state`, and its arguments.
pub(crate) fn fold_packet(
    fold: &Kernel,
    state: &Buffer<u32>,
    value: u32,
) -> (DispatchPacket, Buffer<u64>) {
    let mut kernargs = fold.gpu().kernarg_pool().unwrap().alloc(2).unwrap();
    kernargs.write(&[state.address(), value.into()]).unwrap();
    let (kernel_object, kernarg_address) = (fold.symbol().object, kernargs.address());
    (DispatchPacket { kernel_object, kernarg_address, ..Default::default() }, kernargs)
}

#[test]
fn a_stream_takes_turns_with_a_raw_queue() {
    let gpu = gpu();
    let ([fold], mut stream, mut queue) =
        (kernels(gpu, ["fold"]), gpu.stream().unwrap(), gpu.queue().unwrap());
    let (mut state, blocker) = (gpu.zeroed::<u32>(1).unwrap(), Blocker::new(gpu));
    let ((packet, _kernargs), ours, theirs) =
        (fold_packet(&fold, &state, 2), signal(gpu, 1), signal(gpu, 1));
    blocker.block(&mut stream);
    launch(&mut stream, &fold, lanes(1), (&mut state, 1u32)).unwrap();
    stream.set_signal(&ours, (&mut state,)).unwrap();
    // SAFETY: the signals, the kernel and its memory outlive the packets.
    unsafe {
        queue.submit(BarrierPacket::all([&ours])).unwrap();
        queue.submit(Packet::from(packet).with_completion(&theirs)).unwrap();
    }
    // No launch follows, so only naming the buffer makes the host wait.
    stream.wait_signal(&theirs, (&mut state,)).unwrap();
    assert_eq!(blocker.open_during(|| state.to_vec()).unwrap(), [folded([1, 2])]);
}

#[test]
fn a_stream_keeps_a_signal_until_it_has_passed_it() {
    let gpu = gpu();
    let (mut stream, go, done) = (gpu.stream().unwrap(), signal(gpu, 1), signal(gpu, 3));
    stream.wait_signal(&go, ()).unwrap();
    (0..2).for_each(|_| drop(stream.set_signal(&done, ()).unwrap()));
    refused(stream.synchronize_with(BRIEFLY), ErrorKind::Timeout, &[]);
    assert_eq!((Arc::strong_count(&go), Arc::strong_count(&done), done.load().unwrap()), (2, 3, 3));
    go.store(0).and_then(|()| stream.synchronize()).unwrap();
    assert_eq!((Arc::strong_count(&go), Arc::strong_count(&done), done.load().unwrap()), (1, 1, 1));
}

#[test]
fn a_signal_that_never_comes_ends_with_an_abort_or_a_timeout() {
    let (gpu, never) = (gpu(), signal(gpu(), 1));
    for aborts in [true, false] {
        let (mut stream, mut state) =
            (small_stream(gpu, BRIEFLY), gpu.alloc_host::<u32>(1).unwrap());
        stream.wait_signal(&never, (&mut state,)).unwrap();
        let (owed, event) = (signal(gpu, 1), stream.record().unwrap());
        stream.set_signal(&owed, ()).unwrap();
        if aborts {
            stream.abort();
            assert_eq!(Arc::strong_count(&never), 1);
        }
        drop(stream);
        refused(event.query(), ErrorKind::QueueFailed, &["aborted"]);
        refused(state.to_vec(), ErrorKind::QueueFailed, &["aborted"]);
        assert_eq!((owed.load().unwrap(), never.load().unwrap()), (0, 1));
        assert_eq!(Arc::strong_count(&never), 1);
    }
}

#[test]
fn a_failed_stream_makes_each_decrement_exactly_once() {
    test_support::isolated(|| {
        let gpu = gpu();
        let ([trap], blocker, counter) =
            (kernels(gpu, ["trap"]), Blocker::new(gpu), signal(gpu, 10));
        let (mut stream, mut follower) = (gpu.stream().unwrap(), gpu.stream().unwrap());
        blocker.block(&mut stream);
        let before = stream.set_signal(&counter, ()).unwrap();
        launch(&mut stream, &trap, lanes(1), ()).unwrap();
        let after = [(); 2].map(|()| stream.set_signal(&counter, ()).unwrap());
        follower.wait(&after[1]).and_then(|()| follower.set_signal(&counter, ())).unwrap();
        blocker.open();
        // No call into the library is needed for that.
        counter.wait(Condition::Less(7), PATIENTLY).unwrap();
        refused(after[0].wait(PATIENTLY), ErrorKind::QueueFailed, &["trapped"]);
        refused(stream.set_signal(&counter, ()), ErrorKind::QueueFailed, &["trapped"]);
        assert!(before.query().unwrap());
        assert_eq!(counter.load().unwrap(), 6);
    });
}

#[test]
fn a_spoiled_buffer_is_not_handed_on() {
    let gpu = gpu();
    let (mut failed, mut stream) = (gpu.stream().unwrap(), gpu.stream().unwrap());
    let (mut state, signal) = (gpu.zeroed::<u32>(1).unwrap(), signal(gpu, 1));
    failed.wait_signal(&signal, (&mut state,)).unwrap();
    failed.abort();
    refused(stream.set_signal(&signal, (&state,)), ErrorKind::QueueFailed, &["wrote an input"]);
    assert_eq!((stream.queue().write_index().unwrap(), Arc::strong_count(&signal)), (0, 1));
}

#[test]
fn tracking_orders_work_that_got_an_address_and_takes_no_packet_twice() {
    // Other tests would add packets to the stream.
    test_support::isolated(track_an_address);
}

fn track_an_address() {
    let gpu = gpu();
    let ([fold], blocker) = (kernels(gpu, ["fold"]), Blocker::new(gpu));
    let (mut first, mut second) = (gpu.stream().unwrap(), gpu.stream().unwrap());
    let mut state = gpu.zeroed::<u32>(1).unwrap();
    blocker.block(&mut first);
    launch(&mut first, &fold, lanes(1), (&mut state, 1u32)).unwrap();
    second.track((&mut state,)).unwrap();
    let before = second.queue().write_index().unwrap();
    launch(&mut second, &fold, lanes(1), (state.address() as *mut u32, 2u32)).unwrap();
    second.track((&mut state,)).unwrap();
    assert_eq!(second.queue().write_index().unwrap(), before + 1);
    assert_eq!(blocker.open_during(|| state.to_vec()).unwrap(), [folded([1, 2])]);

    let list = hsa_dispatch::ArgList::from_iter([&mut state]);
    refused(second.track(&list), ErrorKind::InvalidInput, &["does not borrow"]);
    second.abort();
    refused(second.track((&mut state,)), ErrorKind::QueueFailed, &["aborted"]);
}

#[test]
fn raw_packets_run_in_order_and_keep_their_signals() {
    let gpu = gpu();
    let ([fold], mut stream) = (kernels(gpu, ["fold"]), small_stream(gpu, PATIENTLY));
    let (mut state, done) = (gpu.zeroed::<u32>(1).unwrap(), signal(gpu, 100));
    let (packet, kernargs) = fold_packet(&fold, &state, 5);
    // More than the ring holds, so that some of each kind are due to carry the stream's mark.
    for round in 0..100u32 {
        launch(&mut stream, &fold, lanes(1), (&mut state, round)).unwrap();
        for packet in [packet.into(), Packet::from(packet).with_completion(&done)] {
            // SAFETY: the kernel and the signal outlive the stream's work.
            unsafe { stream.submit_packet(packet, (&mut state, &kernargs)) }.unwrap();
        }
    }
    drop(kernargs);
    assert_eq!(state.to_vec().unwrap(), [folded((0..100).flat_map(|round| [round, 5, 5]))]);
    assert_eq!(done.load().unwrap(), 0);

    let invalid = Packet { header: Header::new(PacketKind::INVALID), ..Packet::NOTHING };
    // SAFETY: it is refused.
    refused(unsafe { stream.submit_packet(invalid, ()) }, ErrorKind::InvalidInput, &["stall"]);
    stream.synchronize().unwrap();
}

#[test]
fn foreign_work_gets_system_fences_and_a_raw_packet_its_own() {
    on_virtual(WITH_AGENT_ACQUIRES, |gpu, device| {
        let ([nothing], mut stream) = (kernels(gpu, ["nothing"]), gpu.stream().unwrap());
        let (log, signal) = (device.record(), signal(gpu, 1));
        let twice =
            |stream: &mut _| (0..2).for_each(|_| launch(stream, &nothing, lanes(1), ()).unwrap());
        twice(&mut stream);
        stream.set_signal(&signal, ()).unwrap();
        twice(&mut stream);
        stream.wait_signal(&signal, ()).unwrap();
        twice(&mut stream);
        let header = Header::new(PacketKind::DISPATCH).with_fences(Scope::None, Scope::Agent);
        let (header, kernel_object) = (header.with_barrier(false), nothing.symbol().object);
        // SAFETY: the kernel uses no memory, and it and the signal outlive the stream's work.
        unsafe {
            stream.submit_packet(BarrierValuePacket::new(&signal, Condition::Less(1)), ()).unwrap();
            let dispatch = DispatchPacket { header, kernel_object, ..Default::default() };
            stream.submit_packet(dispatch, ()).unwrap();
        }
        twice(&mut stream);
        let [wide, narrow] = ["nothing system/agent", "nothing agent/agent"];
        let expected = [
            &[wide, narrow][..],
            &["barrier system/system", "barrier none/system", narrow, narrow],
            &["barrier system/none", wide, narrow],
            &["barrier system/system", "barrier none/none", "nothing none/agent!", wide, narrow],
            &["barrier none/system"],
        ];
        assert_eq!(headers(&log, &mut stream), expected.concat());
    });
}

#[test]
fn threads_on_one_queue_each_get_their_signals_or_an_error() {
    test_support::isolated(|| {
        let (gpu, options) = (gpu(), hsa_dispatch::StreamOptions::new().wait(PATIENTLY));
        let shared = hsa_dispatch::QueueOptions::new().size(64).create_shared(gpu).unwrap();
        let work = |aborts_at: u32| {
            let (mut stream, mut owed) = (options.create_on(shared.producer())?, Vec::new());
            let outcome = (0..).try_for_each(|round| {
                let next = signal(gpu, 1);
                stream.set_signal(&next, ())?;
                owed.push(Arc::clone(&next));
                if round == aborts_at {
                    stream.abort();
                }
                stream.wait_signal(&next, ())
            });
            refused(outcome, ErrorKind::QueueFailed, &["aborted"]);
            owed.iter().try_for_each(|it| it.wait(Condition::Equal(0), PATIENTLY).map(drop))
        };
        thread::scope(|scope| {
            for thread in [200, u32::MAX, u32::MAX].map(|at| scope.spawn(move || work(at))) {
                // A thread that starts late finds the queue stopped.
                let outcome = thread.join().unwrap();
                assert!(
                    outcome.as_ref().err().is_none_or(|it| it.kind() == ErrorKind::QueueFailed),
                    "{outcome:?}"
                );
            }
        });
    });
}
