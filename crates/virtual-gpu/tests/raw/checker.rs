//! Each kind of finding, as a faulty program and a correct twin that differs in one step.

use hsa_sys::*;
use virtual_gpu::FindingKind::{self, *};
use virtual_gpu::Scope::{self, Agent, System};

use crate::failures::catch_memory_fault;
use crate::hsa::{Buffer, Hsa, Signal, eventually, ok, on};
use crate::queue::{Packet, Queue};

const NONE: Buffer = Buffer::NONE;

/// Runs `program` as the correct twin, then as the faulty one.
#[track_caller]
fn twins(options: &str, kind: FindingKind, program: impl Fn(&Hsa, bool)) {
    on(&format!("check,{options}"), |hsa| {
        program(hsa, false);
        assert_eq!(hsa.findings(), [], "the correct twin");
        program(hsa, true);
        let mut found = hsa.findings();
        found.dedup();
        assert_eq!(found, [kind], "the faulty twin");
    });
}

fn pick<T>(faulty: bool, wrong: T, right: T) -> T {
    if faulty { wrong } else { right }
}

/// Submits `packet`, then does `act`: while it is in flight if `faulty`, or else after it.
fn in_flight(hsa: &Hsa, faulty: bool, packet: Packet, act: impl Fn(&Queue)) {
    let queue = hsa.queue();
    let hold = hsa.device.hold();
    let done = queue.start(packet);
    hsa.device.observe();
    if faulty {
        act(&queue);
    }
    drop(hold);
    done.wait();
    if !faulty {
        act(&queue);
    }
}

#[test]
fn a_packet_that_hardware_refuses() {
    twins("", MalformedPacket, |hsa, faulty| {
        let (queue, packet) = (hsa.queue(), hsa.dispatch("nothing", 64, NONE, NONE, 0));
        let done = queue.start(packet.with(|p| p.workgroup_size_x = pick(faulty, 2048, 64)));
        if faulty { _ = queue.error() } else { done.wait() }
    });
}

#[test]
fn packets_that_hardware_lets_pass() {
    on("check", |hsa| {
        let good = hsa.dispatch("nothing", 64, NONE, NONE, 0);
        let malformed = [
            good.with(|p| p.grid_size_y = 0),
            good.with(|p| p.workgroup_size_z = 2),
            good.with(|p| p.reserved0 = 1),
            good.with(|p| p.header |= 0x8000),
            good.with(|p| p.kernarg_address = p.kernarg_address.wrapping_byte_add(8)),
            Packet::barrier_and(&[]).with(|p| p.reserved2 = 1),
        ];
        for packet in malformed {
            hsa.queue().run(good);
            assert_eq!(hsa.findings(), []);
            hsa.queue().run(packet);
            assert_eq!(hsa.findings(), [MalformedPacket]);
        }
    });
}

#[test]
fn a_packet_changed_after_its_doorbell() {
    twins("", PacketChanged, |hsa, faulty| {
        let (queue, packet) = (hsa.queue(), hsa.dispatch("nothing", 64, NONE, NONE, 0));
        let hold = hsa.device.hold();
        let index = queue.reserve();
        queue.write(index, packet);
        if faulty {
            queue.ring(index);
            hsa.device.observe();
        }
        queue.write(index, packet.with(|p| p.grid_size_x = 128));
        queue.ring(index);
        drop(hold);
        queue.drain();
    });
}

fn overrun(hsa: &Hsa, faulty: bool, kind: u32) {
    let (queue, packet) = (hsa.queue_on(0, kind), hsa.dispatch("nothing", 1, NONE, NONE, 0));
    let hold = hsa.device.hold();
    for _ in 0..pick(faulty, Queue::SLOTS + 1, Queue::SLOTS) {
        let index = queue.reserve();
        queue.write(index, packet.with(|p| p.grid_size_x = 1 + index as u32));
        queue.ring(index);
        hsa.device.observe();
    }
    drop(hold);
    eventually(|| queue.read_index() >= Queue::SLOTS);
}

#[test]
fn a_single_producer_overruns_its_ring() {
    twins("", RingOverrun, |hsa, faulty| overrun(hsa, faulty, HSA_QUEUE_TYPE_SINGLE));
}

#[test]
fn one_of_many_producers_overruns_their_ring() {
    twins("", RingOverrun, |hsa, faulty| overrun(hsa, faulty, HSA_QUEUE_TYPE_MULTI));
}

#[test]
fn a_doorbell_past_an_unwritten_packet() {
    twins("", BadDoorbell, |hsa, faulty| {
        let (queue, packet) = (hsa.queue(), Packet::barrier_and(&[]));
        let (first, second) = (queue.reserve(), queue.reserve());
        queue.write(second, packet);
        if faulty {
            queue.ring(second);
            hsa.device.observe();
        }
        queue.write(first, packet);
        queue.ring(second);
        queue.drain();
    });
}

#[test]
fn a_doorbell_that_falls() {
    twins("", BadDoorbell, |hsa, faulty| {
        let queue = hsa.queue();
        (0..2).for_each(|_| queue.drain());
        queue.ring(pick(faulty, 0, 1));
        hsa.device.observe();
    });
}

#[test]
fn kernargs_overwritten_in_flight() {
    twins("", KernargsOverwritten, |hsa, faulty| {
        let packet = hsa.dispatch("fill", 64, hsa.host(64), NONE, 1);
        in_flight(hsa, faulty, packet, |_| _ = packet.kernargs().skip(4).write([2]));
    });
}

#[test]
fn kernargs_reclaimed_by_the_read_index() {
    twins("", KernargsOverwritten, |hsa, faulty| {
        let (queue, flag) = (hsa.queue(), hsa.host(2));
        let packet = hsa.dispatch("wait_for_flag", 1, hsa.host(1), flag, 0);
        let done = queue.start(packet);
        eventually(|| queue.read_index() == 1);
        if !faulty {
            flag.write([1]);
            done.wait();
        }
        packet.kernargs().skip(4).write([2]);
        flag.write([1]);
        done.wait();
    });
}

#[test]
fn a_signal_destroyed_under_a_barrier() {
    twins("", SignalReleased, |hsa, faulty| {
        let (doomed, other) = (Signal::new(1), Signal::new(0));
        in_flight(hsa, faulty, Packet::barrier_or(&[other, doomed]), |_| doomed.destroy());
    });
}

#[test]
fn a_signal_destroyed_under_a_copy() {
    twins("", SignalReleased, |hsa, faulty| {
        let (vram, host, gate) = (hsa.vram(0, 64), hsa.host(64), Signal::new(1));
        let [first, second] = [&[gate][..], &[]].map(|after| hsa.copy(vram, host, after));
        if faulty {
            first.destroy();
        }
        gate.set(0);
        second.wait();
    });
}

#[test]
fn a_small_buffer_freed_in_flight() {
    twins("", BufferReleased, |hsa, faulty| {
        let buffer = hsa.vram(0, 64);
        in_flight(hsa, faulty, hsa.dispatch("fill", 64, buffer, NONE, 1), |_| buffer.free());
    });
}

#[test]
fn a_buffer_unmapped_in_flight() {
    twins("", BufferReleased, |hsa, faulty| {
        let (queue, buffer, gate) = (hsa.queue(), hsa.host(64), Signal::new(1));
        queue.submit(Packet::barrier_and(&[gate]));
        let done = queue.start(hsa.dispatch("fill", 64, buffer, NONE, 1));
        if faulty {
            let fault = catch_memory_fault();
            buffer.free();
            gate.set(0);
            fault();
        } else {
            gate.set(0);
            done.wait();
            buffer.free();
        }
    });
}

#[test]
fn a_buffer_freed_when_its_kernel_happens_to_be_done() {
    twins("", BufferReleased, |hsa, faulty| {
        let (queue, buffer) = (hsa.queue(), hsa.vram(0, 64));
        let before = hsa.device.counters().packets;
        queue.submit(hsa.dispatch("fill", 64, buffer, NONE, 1));
        eventually(|| hsa.device.counters().packets > before);
        if !faulty {
            queue.drain();
        }
        buffer.free();
    });
}

#[test]
fn an_executable_destroyed_in_flight() {
    twins("", ExecutableReleased, |hsa, faulty| {
        let (executable, queue, gate) = (hsa.load(0), hsa.queue(), Signal::new(faulty.into()));
        let kernel = hsa.kernel_in(executable, 0, "nothing");
        queue.submit(Packet::barrier_and(&[gate]));
        let done = queue.start(Packet::dispatch(kernel, 1, hsa.kernargs(NONE, NONE, 0)));
        if !faulty {
            done.wait();
        }
        ok!(hsa_executable_destroy(executable));
    });
}

#[test]
fn a_group_segment_smaller_than_the_kernels() {
    twins("", SegmentTooSmall, |hsa, faulty| {
        let (queue, buffer) = (hsa.queue(), hsa.host(64));
        let packet = hsa.dispatch("reverse_in_lds", 64, buffer, buffer, 0);
        queue.run(packet.with(|p| p.group_segment_size -= pick(faulty, 128, 0)));
    });
}

/// Tensile's kernels do this on purpose, to get zeros.
#[test]
fn a_load_beyond_the_lds_gives_zero_and_the_kernel_goes_on() {
    twins("", SegmentTooSmall, |hsa, faulty| {
        let source = "kernel void test(global uint *to, global uint *from, uint n) {
            volatile local uint shared[64];
            shared[1] = 7;
            to[0] = shared[n] + 1;
        }";
        let (result, index) = (hsa.host(1), pick(faulty, 0xf0_0000 / 4, 1));
        let kernargs = hsa.kernargs(result, NONE, index);
        hsa.queue().run(Packet::dispatch(hsa.build(source, ""), 1, kernargs));
        assert_eq!(result.read(), [pick(faulty, 1, 8)]);
    });
}

#[test]
fn a_private_segment_smaller_than_the_kernels() {
    twins("", SegmentTooSmall, |hsa, faulty| {
        let packet = hsa.dispatch("use_scratch", 64, hsa.host(64), NONE, 2);
        hsa.queue().run(packet.with(|p| p.private_segment_size -= pick(faulty, 128, 0)));
    });
}

#[test]
fn a_kernarg_segment_smaller_than_the_kernels() {
    twins("", SegmentTooSmall, |hsa, faulty| {
        let kernargs = hsa.host(pick(faulty, 4, 32));
        hsa.queue().run(Packet::dispatch(hsa.kernel("nothing"), 1, kernargs));
    });
}

#[test]
fn a_write_past_a_small_buffer_names_kernel_packet_and_address() {
    on("check", |hsa| {
        let (queue, buffer) = (hsa.queue(), hsa.vram(0, 100));
        queue.run(hsa.dispatch("fill", 100, buffer, NONE, 1));
        assert_eq!(hsa.findings(), []);
        queue.run(hsa.dispatch("fill", 101, buffer, NONE, 1));
        let [finding] = &hsa.device.take_findings()[..] else { panic!("expected one finding") };
        assert_eq!((finding.kind, finding.kernel.as_deref()), (OutOfBounds, Some("fill")));
        assert_eq!((finding.queue, finding.packet), (queue.raw as u64, 1));
        assert_eq!(finding.address, Some(buffer.address() + 400));
    });
}

#[test]
fn a_read_of_a_buffer_that_was_freed() {
    twins("", OutOfBounds, |hsa, faulty| {
        let (_neighbour, source) = (hsa.vram(0, 64), hsa.vram(0, 64));
        let packet = hsa.dispatch("add", 64, hsa.host(64), source, 1);
        if faulty {
            source.free();
        }
        hsa.queue().run(packet);
    });
}

#[test]
fn a_copy_past_the_end_of_a_buffer() {
    twins("", OutOfBounds, |hsa, faulty| {
        hsa.copy(hsa.vram(0, pick(faulty, 60, 64)), hsa.host(64), &[]).wait();
    });
}

/// One dispatch that fills a buffer, and one that reads it.
fn producer_and_consumer(hsa: &Hsa, buffer: Buffer) -> [Packet; 2] {
    [hsa.dispatch("fill", 64, buffer, NONE, 1), hsa.dispatch("add", 64, hsa.host(64), buffer, 1)]
}

#[test]
fn a_dependency_without_the_barrier_bit() {
    twins("", Race, |hsa, faulty| {
        let (queue, [producer, consumer]) =
            (hsa.queue(), producer_and_consumer(hsa, hsa.vram(0, 64)));
        queue.submit(producer);
        queue.submit(pick(faulty, consumer.no_barrier(), consumer));
        queue.drain();
    });
}

#[test]
fn a_dependency_between_queues_without_a_signal() {
    twins("", Race, |hsa, faulty| {
        let [first, second] = [hsa.queue(), hsa.queue()];
        let [producer, consumer] = producer_and_consumer(hsa, hsa.vram(0, 64));
        let hold = hsa.device.hold();
        let produced = first.start(producer);
        if !faulty {
            second.submit(Packet::barrier_and(&[produced]));
        }
        let consumed = second.start(consumer);
        drop(hold);
        [produced, consumed].into_iter().for_each(Signal::wait);
    });
}

#[test]
fn a_kernel_that_polls_something_else_than_the_signal() {
    twins("", Race, |hsa, faulty| {
        let ([first, second], raised) = ([hsa.queue(), hsa.queue()], hsa.host(2).write([1, 0]));
        let [producer, consumer] = producer_and_consumer(hsa, hsa.vram(0, 64));
        // The completion makes it -1, which ends `wait_for_flag`.
        let produced = Signal::new(0);
        let flag = pick(faulty, raised, Buffer::value_of(produced));
        let hold = hsa.device.hold();
        first.submit(producer.completes(produced));
        second.submit(hsa.dispatch("wait_for_flag", 1, hsa.host(1), flag, 0));
        let consumed = second.start(consumer);
        drop(hold);
        consumed.wait();
        first.drain();
    });
}

/// Streams of HIP take turns at a word of signal memory like this, ordered only by the host.
#[test]
fn two_kernels_that_store_to_something_else_than_a_signal() {
    twins("", Race, |hsa, faulty| {
        let (queues, signal) = ([hsa.queue(), hsa.queue()], Signal::new(0));
        queues[0].run(Packet::barrier_and(&[signal]));
        let word = pick(faulty, hsa.host(1), Buffer::value_of(signal));
        let hold = hsa.device.hold();
        let done =
            queues.each_ref().map(|queue| queue.start(hsa.dispatch("fill", 1, word, NONE, 0)));
        drop(hold);
        done.into_iter().for_each(Signal::wait);
    });
}

#[test]
fn a_copy_that_does_not_wait_for_its_kernel() {
    twins("", Race, |hsa, faulty| {
        let (queue, vram, host) = (hsa.queue(), hsa.vram(0, 64), hsa.host(64));
        hsa.copy(vram, host, &[]).wait();
        let hold = hsa.device.hold();
        let filled = [queue.start(hsa.dispatch("fill", 64, vram, NONE, 1))];
        let copied = hsa.copy(host, vram, pick(faulty, &[], &filled));
        drop(hold);
        [filled[0], copied].into_iter().for_each(Signal::wait);
    });
}

#[test]
fn unordered_dispatches_may_share_reads_atomics_and_a_buffer() {
    on("check,harsh=3", |hsa| {
        let (queue, input, output, counter) =
            (hsa.queue(), hsa.host(64), hsa.host(128), hsa.host(1));
        for half in [output, output.skip(64)] {
            queue.submit(hsa.dispatch("add", 64, half, input, 1).no_barrier());
            queue.submit(hsa.dispatch("count", 64, counter, NONE, 0).no_barrier());
        }
        queue.drain();
        assert_eq!((counter.read()[0], hsa.findings()), (128, vec![]));
    });
}

fn chain(hsa: &Hsa, release: Scope, acquire: Scope) {
    let (queue, [producer, consumer]) = (hsa.queue(), producer_and_consumer(hsa, hsa.vram(0, 64)));
    queue.submit(producer.fences(System, release));
    queue.run(consumer.fences(acquire, System));
}

#[test]
fn a_chain_without_a_release() {
    twins("", MissingFence, |hsa, faulty| chain(hsa, pick(faulty, Scope::None, Agent), Agent));
}

#[test]
fn a_chain_without_an_acquire() {
    twins("", MissingFence, |hsa, faulty| chain(hsa, Agent, pick(faulty, Scope::None, Agent)));
}

#[test]
fn a_copy_of_results_that_were_released_only_to_the_gpu() {
    twins("", MissingFence, |hsa, faulty| {
        let vram = hsa.vram(0, 64);
        let fill =
            hsa.dispatch("fill", 64, vram, NONE, 1).fences(System, pick(faulty, Agent, System));
        hsa.copy(hsa.host(64), vram, &[hsa.queue().start(fill)]).wait();
    });
}

/// Reads `input`, has `change` overwrite it, and reads it again after an `acquire`.
fn read_twice(hsa: &Hsa, input: Buffer, acquire: Scope, change: impl Fn()) {
    let (queue, read) = (hsa.queue(), hsa.dispatch("add", 64, hsa.host(64), input, 1));
    queue.run(read);
    change();
    queue.run(read.fences(acquire, System));
}

#[test]
fn an_agent_acquire_after_a_copy_into_cached_memory() {
    twins("", MissingFence, |hsa, faulty| {
        let (input, host) = (hsa.vram(0, 64), hsa.host(64));
        read_twice(hsa, input, pick(faulty, Agent, System), || hsa.copy(input, host, &[]).wait());
    });
}

#[test]
fn an_agent_acquire_after_a_host_write_does_only_for_fine_grained_memory() {
    twins("", MissingFence, |hsa, faulty| {
        let input = pick(faulty, hsa.coarse_host(64), hsa.host(64));
        read_twice(hsa, input, Agent, || _ = input.write(1..));
    });
}

#[test]
fn no_acquire_after_the_host_reuses_kernargs() {
    twins("", MissingFence, |hsa, faulty| {
        let (queue, packet) = (hsa.queue(), hsa.dispatch("fill", 64, hsa.host(64), NONE, 1));
        queue.run(packet);
        packet.kernargs().skip(4).write([2]);
        queue.run(packet.fences(pick(faulty, Scope::None, Agent), System));
    });
}

#[test]
fn strict_fences_want_a_system_acquire_even_for_memory_that_was_never_cached() {
    twins("strict-fences", MissingFence, |hsa, faulty| {
        let (queue, input) = (hsa.queue(), hsa.vram(0, 64));
        hsa.copy(input, hsa.host(64), &[]).wait();
        let read = hsa.dispatch("add", 64, hsa.host(64), input, 1);
        queue.run(read.fences(pick(faulty, Agent, System), System));
    });
}

#[test]
fn an_agent_release_before_a_peer_reads() {
    twins("gpus=2", MissingFence, |hsa, faulty| {
        let shared = hsa.share(hsa.vram(0, 64));
        let [producer, consumer] = producer_and_consumer(hsa, shared);
        let add = hsa.kernel_in(hsa.executables[1], 1, "add");
        hsa.queue().run(producer.fences(System, pick(faulty, Agent, System)));
        hsa.queue_on(1, HSA_QUEUE_TYPE_SINGLE).run(consumer.with(|p| p.kernel_object = add.object));
    });
}
