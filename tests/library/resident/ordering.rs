//! Calls among streams, copies and the host.

use std::thread;
use std::time::Duration;

use hsa_dispatch::ErrorKind;
use virtual_gpu::FindingKind;

use super::{NEVER_IDLE, call, module, options, options_of, post};
use crate::support::{
    self, BRIEFLY, Blocker, PATIENTLY, gpu, kernels, lanes, launch, on_virtual, refused,
};

#[test]
fn buffers_order_calls_with_launches_copies_and_other_resident_kernels() {
    let gpu = gpu();
    let ([add], mut stream) = (kernels(gpu, ["add"]), gpu.stream().unwrap());
    let mut workers = [NEVER_IDLE, Duration::ZERO]
        .map(|idle| options(gpu).idle(idle).capacity(4).start().unwrap());
    let [mut to, mut from] = [(); 2].map(|()| gpu.zeroed::<u32>(128).unwrap());
    let (mut random, mut sum) = (fastrand::Rng::with_seed(3), 0);
    for amount in 1..=120u32 {
        match random.usize(..5) {
            turn @ 0..2 => _ = post(&mut workers[turn], "add", (&mut to, &from, amount)).unwrap(),
            2 => launch(&mut stream, &add, lanes(128), (&mut to, &from, amount)).unwrap(),
            3 => to
                .write(&from.to_vec().unwrap().iter().map(|it| it + amount).collect::<Vec<_>>())
                .unwrap(),
            _ => (stream.copy(&mut to, &from).unwrap(), sum -= i64::from(amount)).0,
        }
        sum += i64::from(amount);
        std::mem::swap(&mut to, &mut from);
    }
    assert_eq!(from.to_vec().unwrap(), [sum as u32; 128]);
}

#[test]
fn events_order_calls_with_a_stream_in_both_directions() {
    let gpu = gpu();
    let (blocker, mut stream) = (Blocker::new(gpu), gpu.stream().unwrap());
    let mut worker = options(gpu).idle(Duration::from_millis(1)).start().unwrap();
    blocker.block(&mut stream);
    worker.wait_for_event(&stream.record().unwrap()).unwrap();
    let ticket = post(&mut worker, "fold", (4u32,)).unwrap();
    refused(worker.wait_with::<u32>(ticket, BRIEFLY), ErrorKind::Timeout, &[]);
    // The kernel leaves the wait to its queue, and so is not launched again and again.
    thread::sleep(support::A_WHILE);
    assert!(worker.launches().unwrap() <= 2);
    assert_eq!(blocker.open_during(|| worker.wait::<u32>(ticket)).unwrap(), 4);

    let flag = gpu.alloc_host::<u32>(1).unwrap();
    post(&mut worker, "await", (&flag,)).unwrap();
    let called = worker.record().unwrap();
    stream.wait(&called).unwrap();
    let after = stream.record().unwrap();
    refused(after.wait(BRIEFLY), ErrorKind::Timeout, &[]);
    refused(called.wait(BRIEFLY), ErrorKind::Timeout, &["await in worker"]);
    support::raise(&flag);
    after.wait(PATIENTLY).unwrap();
    assert!(called.query().unwrap());
}

#[test]
fn a_running_kernel_sees_what_the_host_writes_to_the_modules_variables() {
    let module = module(gpu());
    let mut worker = options_of(&module).groups(2).idle(NEVER_IDLE).start().unwrap();
    for factor in [3, 5, 7u32] {
        module.variable("factor").unwrap().set(factor).unwrap();
        assert_eq!(call::<u32>(&mut worker, "scaled", (10u32,)).unwrap(), 10 * factor);
        post(&mut worker, "fold", (factor,)).unwrap();
    }
    assert_eq!(module.variable("state").unwrap().get::<u32>().unwrap(), support::folded([3, 5, 7]));
}

#[test]
fn another_thread_synchronizes_with_a_kernel_whose_owner_keeps_its_ring_full() {
    test_support::isolated(|| {
        let gpu = gpu();
        let mut worker = options(gpu).capacity(1).start().unwrap();
        let (mut counter, mut posted) = (gpu.zeroed::<u32>(1).unwrap(), 0);
        thread::scope(|scope| {
            let other = scope.spawn(|| (0..30).for_each(|_| gpu.synchronize().unwrap()));
            while !other.is_finished() || posted < 100 {
                post(&mut worker, "count", (&mut counter,)).unwrap();
                posted += 1;
            }
        });
        assert_eq!(counter.to_vec().unwrap(), [128 * posted]);
    });
}

#[test]
fn the_checker_accepts_the_protocol_and_still_finds_a_call_out_of_bounds() {
    on_virtual("check", |gpu, device| {
        let ([add], mut stream) = (kernels(gpu, ["add"]), gpu.stream().unwrap());
        let mut worker = options(gpu).idle(NEVER_IDLE).start().unwrap();
        let mut kept = gpu.zeroed::<u32>(128).unwrap();
        // All of this happens within one dispatch, as the checker sees it.
        for amount in 0..4u32 {
            let mut passing = gpu.alloc_host::<u32>(128).unwrap();
            call::<()>(&mut worker, "add", (&mut passing, &kept, amount)).unwrap();
            launch(&mut stream, &add, lanes(128), (&mut kept, &passing, 1u32)).unwrap();
        }
        assert_eq!(kept.to_vec().unwrap(), [10; 128]);
        worker.stop().unwrap();
        assert_eq!(device.take_findings(), []);

        post(&mut worker, "store_at", (&mut kept, 128u64)).unwrap();
        worker.stop().unwrap();
        let kinds = device.take_findings().into_iter().map(|finding| finding.kind);
        assert_eq!(Vec::from_iter(kinds), [FindingKind::OutOfBounds]);
    });
}
