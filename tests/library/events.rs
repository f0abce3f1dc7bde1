//! Events, their timestamps, futures and callbacks.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use hsa_dispatch::{ErrorKind, StreamOptions, Wait};
use virtual_gpu::Injection;

use crate::support::*;

/// The smallest executor. It polls again only when woken, so a lost wake-up fails the test.
pub(crate) fn block_on<T>(future: impl IntoFuture<Output = T>) -> T {
    struct Wakeup(mpsc::Sender<Thread>);
    impl Wake for Wakeup {
        fn wake(self: Arc<Self>) {
            let _ = self.0.send(thread::current());
        }
    }
    let (mut future, (sender, wakeups)) = (pin!(future.into_future()), mpsc::channel());
    let waker = Waker::from(Arc::new(Wakeup(sender)));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(value) => return value,
            Poll::Pending => drop(wakeups.recv_timeout(PATIENCE).expect("a wake-up")),
        }
    }
}

#[test]
fn an_event_completes_with_the_work_before_it_and_no_later_work() {
    let gpu = gpu();
    for wait in [Wait::SPIN, Wait::BLOCK, Wait::default()] {
        let mut stream = StreamOptions::new().wait(wait).create(gpu).unwrap();
        let (before, after) = (Blocker::new(gpu), Blocker::new(gpu));
        assert!(stream.query().unwrap());
        before.block(&mut stream);
        let event = stream.record().unwrap();
        after.block(&mut stream);
        assert!(!event.query().unwrap() && !stream.query().unwrap());
        refused(event.wait(wait.timeout(A_WHILE / 10)), ErrorKind::Timeout, &["await"]);
        refused(event.timing(), ErrorKind::InvalidInput, &["not completed"]);
        before.open_during(|| event.wait(wait).unwrap());
        assert!(event.query().unwrap() && !stream.query().unwrap());
        after.open_during(|| stream.synchronize().unwrap());
        assert!(stream.query().unwrap());
    }
}

#[test]
fn a_stream_waits_for_another_without_the_host() {
    let gpu = gpu();
    let ([fold], state) = (kernels(gpu, ["fold"]), gpu.zeroed::<u32>(1).unwrap());
    let (mut streams, blocker) =
        ([gpu.stream().unwrap(), gpu.stream().unwrap()], Blocker::new(gpu));
    blocker.block(&mut streams[0]);
    // An untracked pointer leaves the order to the events alone.
    for value in 0..300u32 {
        let [this, other] =
            streams.get_disjoint_mut([value as usize % 2, 1 - value as usize % 2]).unwrap();
        launch(this, &fold, lanes(1), (state.address() as *mut u32, value)).unwrap();
        other.wait(&this.record().unwrap()).unwrap();
    }
    blocker.open();
    assert_eq!(streams[0].download(&state).unwrap(), [folded(0..300)]);
}

#[test]
fn a_kept_event_never_sees_the_signal_of_later_work() {
    let gpu = gpu();
    let (mut stream, blocker) = (small_stream(gpu, PATIENTLY), Blocker::new(gpu));
    let kept = stream.record().unwrap();
    kept.wait(PATIENTLY).unwrap();
    let (timing, mut signals) = (kept.timing().unwrap(), std::collections::HashSet::new());
    for _ in 0..200 {
        let event = stream.record().unwrap();
        event.wait(PATIENTLY).unwrap();
        signals.insert(event.as_raw().handle);
    }
    assert!(
        signals.len() <= 4 && !signals.contains(&kept.as_raw().handle),
        "the others are reused"
    );
    blocker.block(&mut stream);
    let pending: Vec<_> = (0..20).map(|_| stream.record().unwrap()).collect();
    kept.wait(BRIEFLY).unwrap();
    assert!(
        kept.timing().unwrap().end_ns.abs_diff(timing.end_ns) < 100_000
            && !pending[0].query().unwrap()
    );
    blocker.open();
}

#[test]
fn a_signal_is_not_reused_while_another_queue_has_yet_to_see_it() {
    let gpu = gpu();
    let (mut source, mut observer) = (gpu.stream().unwrap(), gpu.stream().unwrap());
    let (slow_observer, busy_source) = (Blocker::new(gpu), Blocker::new(gpu));
    slow_observer.block(&mut observer);
    observer.wait(&source.record().unwrap()).and(source.synchronize()).unwrap();
    busy_source.block(&mut source);
    (0..20).for_each(|_| drop(source.record().unwrap()));
    slow_observer.open();
    observer.synchronize_with(PATIENTLY).unwrap();
    busy_source.open();
}

#[test]
fn timestamps_are_in_the_hosts_nanoseconds_although_the_device_ticks_slower() {
    on_virtual("", |gpu, device| {
        const STALL: Duration = Duration::from_millis(50);
        let ([nothing], mut stream) = (kernels(gpu, ["nothing"]), gpu.stream().unwrap());
        assert_ne!(gpu.properties().ticks_per_second, Some(1_000_000_000));
        device.inject(Injection::Stall(STALL));
        let (earliest, start) = (gpu.runtime().now_ns().unwrap(), stream.record().unwrap());
        // SAFETY: the kernel uses no memory.
        let end = unsafe { stream.launch_recorded(&nothing, lanes(1), ()) }.unwrap();
        end.wait(PATIENTLY).unwrap();
        let on_the_host = Duration::from_nanos(gpu.runtime().now_ns().unwrap() - earliest);
        // The runtime extrapolates between clock samples, whose error grows on a busy machine.
        let elapsed = end.elapsed_since(&start).unwrap();
        assert!(STALL / 2 < elapsed && elapsed < on_the_host * 2, "{elapsed:?} of {on_the_host:?}");
        assert!(end.timing().unwrap().end_ns > earliest);
        assert_eq!(start.elapsed_since(&end).unwrap(), Duration::ZERO);
    });
}

#[test]
fn an_event_is_a_future() {
    let gpu = gpu();
    for wait in [Wait::default(), Wait::SPIN] {
        let (mut stream, blocker) =
            (StreamOptions::new().wait(wait).create(gpu).unwrap(), Blocker::new(gpu));
        blocker.block(&mut stream);
        let mut completion = stream.record().unwrap().into_future();
        // It moves to another executor, whose waker must be the one that is woken.
        assert!(pin!(&mut completion).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        blocker.open_during(|| block_on(completion).unwrap());
    }
}

#[test]
fn callbacks_come_in_stream_order_past_a_blocked_stream_and_a_panic() {
    let gpu = gpu();
    let (mut stuck, mut stream) = (gpu.stream().unwrap(), gpu.stream().unwrap());
    let ((sender, calls), blockers) = (mpsc::channel(), [Blocker::new(gpu), Blocker::new(gpu)]);
    let report = |event: &hsa_dispatch::Event, number: u32| {
        let sender = sender.clone();
        event.on_completion(move |outcome| sender.send(outcome.map(|()| number)).unwrap()).unwrap();
    };
    blockers[0].block(&mut stuck);
    report(&stuck.record().unwrap(), 99);
    blockers[1].block(&mut stream);
    let events: Vec<_> = (0..5).map(|_| stream.record().unwrap()).collect();
    events[0].on_completion(|_| std::panic::resume_unwind(Box::new("on purpose"))).unwrap();
    [3, 0, 4, 1, 2].into_iter().for_each(|number| report(&events[number], number as u32));
    assert!(calls.recv_timeout(A_WHILE).is_err());

    let next = || calls.recv_timeout(Duration::from_secs(120)).unwrap().unwrap();
    blockers[1].open();
    assert_eq!([(); 5].map(|()| next()), [0, 1, 2, 3, 4]);
    blockers[0].open();
    assert_eq!(next(), 99);
}
