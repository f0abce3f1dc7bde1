//! Drains and cache actions: each one that a buffer needs is missed, whatever the timing.

use virtual_gpu::FindingKind::{MissingDrain, MissingFence, Race};
use virtual_gpu::Scope;

use super::*;

impl Gpu<'_> {
    /// The findings when the kernel `reader` uses what a dispatch has written, after `between`.
    fn pair(&self, reader: &str, between: &[u32]) -> Vec<Finding> {
        let (middle, to) = (self.hsa.vram(self.index, 64), self.zeros(64));
        let writer = self.launch("fill", 64, middle, NONE, 1).words();
        self.run(&[&writer, between, &self.launch(reader, 64, to, middle, 0).alone()].concat())
    }
}

fn misses_each_drain_and_cache_action(gpu: &Gpu) {
    let drained = |control| [&DRAIN[..], &acquire(control)].concat();
    for (reader, own, other, cache) in
        [("add", 0x100, 0x80, "the vector"), ("broadcast", 0x80, 0x100, "the scalar")]
    {
        assert_eq!(gpu.pair(reader, &gpu.edge()), []);
        assert_eq!(gpu.pair(reader, &drained(own | 0x200)), []);
        assert_eq!(gpu.pair(reader, &[&drained(own)[..], &acquire(0x200)].concat()), []);
        assert_found(&gpu.pair(reader, &[]), Race, "no drain");
        assert_found(&gpu.pair(reader, &acquire(SYSTEM)), Race, "no drain");
        assert_found(&gpu.pair(reader, &DRAIN), MissingFence, cache);
        assert_found(&gpu.pair(reader, &drained(other | 0xc200)), MissingFence, cache);
        let reversed = [&acquire(SYSTEM)[..], &DRAIN].concat();
        assert_found(&gpu.pair(reader, &reversed), MissingFence, cache);
        match gpu.is_gfx12() {
            true => assert_eq!(gpu.pair(reader, &drained(0x180)), []),
            false => assert_found(&gpu.pair(reader, &drained(0x180)), MissingFence, "the L1 cache"),
        }
    }
}

#[test]
fn a_dependent_dispatch_needs_a_drain_and_then_its_caches_invalidated() {
    on_each("check", misses_each_drain_and_cache_action);
}

#[test]
fn so_it_does_on_the_harshest_device() {
    on_each("check,harsh=5", misses_each_drain_and_cache_action);
}

#[test]
fn only_real_edges_need_anything() {
    on_each("check,harsh=2", |gpu| {
        let (input, outputs) = (gpu.hsa.host(64).write(0..), gpu.zeros(64 * 20));
        let part = |n: u32| outputs.skip(64 * n as usize);
        let fan: Vec<_> =
            (0..20).flat_map(|n| gpu.launch("add", 64, part(n), input, n).words()).collect();
        assert_eq!(gpu.run(&[&fan[..], &DRAIN].concat()), []);
        let sums = (0..20).flat_map(|n| n..n + 64);
        assert_eq!(outputs.read(), sums.collect::<Vec<_>>());

        // Overwriting needs the drain alone.
        let overwrite = gpu.launch("fill", 64, input, NONE, 0).alone();
        assert_found(&gpu.run(&[&fan[..], &overwrite].concat()), Race, "no drain");
        assert_eq!(gpu.run(&[&fan[..], &DRAIN, &overwrite].concat()), []);

        // The first writer has long ended when the cache action is read, but nothing says so.
        let reader = gpu.launch("add", 64, gpu.zeros(64), part(0), 0).alone();
        let early = [&fan[..], &acquire(SYSTEM), &DRAIN, &reader].concat();
        assert_found(&gpu.run(&early), MissingFence, "the vector");
    });
}

#[test]
fn a_buffer_must_end_with_its_waves_drained() {
    on_each("check", |gpu| {
        let fill = gpu.launch("fill", 64, gpu.zeros(64), NONE, 1);
        assert_eq!(gpu.run(&[&fill.alone()[..], &acquire(SYSTEM)].concat()), []);
        let word = format!("word {}", fill.words().len() - 5);
        assert_found(
            &gpu.run(&[&fill.words()[..], &acquire(SYSTEM)].concat()),
            MissingDrain,
            &word,
        );
        assert_found(&gpu.run(&[fill.alone(), fill.words()].concat()), MissingDrain, "no drain");
    });
}

#[test]
fn a_release_orders_only_what_waits_for_its_value() {
    on_each("check", |gpu| {
        let word = gpu.zeros(1);
        let [low, high] = halves(word.address());
        // With the invalidation of the vector and L1 caches.
        let release = |value| [0xc006_4900, 0xc528, 0x2300_0000, low, high, value, 0, 0];
        let wait = |value| [0xc005_3c00, 0x13, low, high, value, u32::MAX, 4];
        let both = |value| [&release(value)[..], &wait(value)].concat();
        assert_eq!(gpu.pair("add", &both(1)), []);
        assert_found(&gpu.pair("add", &both(1)), Race, "no drain");
        assert_found(&gpu.pair("add", &release(2)), Race, "no drain");
        assert_found(&gpu.pair("broadcast", &both(3)), MissingFence, "the scalar cache");
    });
}

#[test]
fn a_write_by_the_firmware_needs_them_too() {
    on_each("check", |gpu| {
        let (from, to) = (gpu.zeros(64), gpu.zeros(64));
        let write = [&[0xc003_3700, 0x0010_0200][..], &halves(from.address()), &[8]].concat();
        let reader = gpu.launch("broadcast", 64, to, from, 0).alone();
        assert_eq!(gpu.run(&[&write[..], &acquire(0x380), &reader].concat()), []);
        assert_eq!(to.read(), [8; 64]);
        assert_found(&gpu.run(&[write, reader].concat()), MissingFence, "the scalar");
    });
}

/// The findings when the host changes the arguments between two replays of a packet.
fn patched(gpu: &Gpu, first: &[u32], fences: Scope) -> Vec<Finding> {
    let (fill, queue) = (gpu.launch("fill", 64, gpu.zeros(64), NONE, 1), gpu.queue());
    let packet = gpu.packet(&[first, &fill.alone()].concat()).fences(fences, fences);
    queue.run(packet);
    fill.kernargs.skip(4).write([2]);
    queue.run(packet);
    gpu.hsa.device.take_findings()
}

#[test]
fn what_the_host_has_changed_needs_a_cache_action_or_the_packets_fence() {
    on_each("check", |gpu| {
        assert_eq!(patched(gpu, &[], Scope::System), []);
        assert_eq!(patched(gpu, &acquire(SYSTEM), Scope::None), []);
        assert_found(&patched(gpu, &[], Scope::None), MissingFence, "the host changed");
        assert_found(&patched(gpu, &acquire(0x300), Scope::None), MissingFence, "the scalar cache");
    });
}

#[test]
fn strict_fences_trust_only_the_commands() {
    on_each("check,strict-fences", |gpu| {
        assert_eq!(patched(gpu, &acquire(SYSTEM), Scope::System), []);
        assert_found(&patched(gpu, &[], Scope::System), MissingFence, "the host changed");
    });
}

#[test]
fn copies_need_l2_invalidated_and_written_back() {
    where_known("target=gfx1100,check,strict-fences", |hsa| {
        let gpu = Gpu { hsa, index: 0, target: Target::Gfx1100 };
        let between_copies = |first, last| {
            let (host, from, to) = (gpu.zeros(64), hsa.vram(0, 64), hsa.vram(0, 64));
            let add = gpu.launch("add", 64, to, from, 1).alone();
            let packet = gpu.packet(&[&acquire(first)[..], &add, &acquire(last)].concat());
            let queue = gpu.queue();
            hsa.copy(from, host, &[]).wait();
            queue.run(packet);
            hsa.copy(host, to, &[]).wait();
            hsa.device.take_findings()
        };
        assert_eq!(between_copies(0x4380, 0x8000), []);
        assert_found(&between_copies(0x380, 0x8000), MissingFence, "the L2 cache");
        assert_found(&between_copies(0x4380, 0x4380), MissingFence, "release of system scope");
    });
}

#[test]
fn buffers_and_packets_are_ordered_by_the_barrier_bit() {
    on_each("check", |gpu| {
        for (pm4_first, barrier) in [(true, true), (true, false), (false, true), (false, false)] {
            let (middle, to, queue) = (gpu.zeros(64), gpu.zeros(64), gpu.queue());
            let launches =
                [gpu.launch("fill", 64, middle, NONE, 1), gpu.launch("add", 64, to, middle, 1)];
            let [first, second] = [0, 1].map(|i| match (i == 0) == pm4_first {
                true => gpu.packet(&launches[i].alone()),
                false => Packet::dispatch(launches[i].kernel, 64, launches[i].kernargs),
            });
            queue.submit(first);
            queue.submit(if barrier { second } else { second.no_barrier() });
            queue.drain();
            // The buffer's last drain holds up the next packet too.
            let expected = if barrier || pm4_first { vec![] } else { vec![Race] };
            assert_eq!(gpu.hsa.findings(), expected);
        }
    });
}
