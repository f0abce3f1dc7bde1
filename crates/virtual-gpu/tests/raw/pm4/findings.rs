//! Mistakes in a buffer's packet, its commands and its registers, each beside a buffer without it.

use virtual_gpu::FindingKind::*;

use super::*;
use crate::failures::catch_memory_fault;
use crate::hsa::{eventually, ok};

#[test]
fn vendor_packets_that_firmware_cannot_follow() {
    on_each("check", |gpu| {
        let buffer = gpu.buffer(&DRAIN);
        let flipped = |word: usize, bits: u32| jump(buffer, |packet| packet[word] ^= bits);
        // The shader type and the cache policy are free.
        for packet in [flipped(0, 0), flipped(1, 2), flipped(4, 3 << 28)] {
            assert_eq!(gpu.run_packet(packet), []);
        }
        for (packet, text) in [
            (flipped(1, 1 << 16), "not an INDIRECT_BUFFER"),
            (flipped(2, 2), "misaligned"),
            (flipped(3, 1 << 16), "beyond 48 bits"),
            (flipped(4, 1 << 23), "not valid"),
            (flipped(4, 1 << 20), "chain bit"),
            (flipped(4, 2), "empty"),
        ] {
            assert_found(&gpu.refuse(packet).0, MalformedPacket, text);
        }
        for packet in [flipped(5, 1), flipped(13, 1)] {
            assert_found(&gpu.run_packet(packet), MalformedPacket, "not 10 and zeros");
        }
    });
}

#[test]
fn commands_that_cannot_be_carried_out() {
    on_each("check", |gpu| {
        let fill = gpu.launch("fill", 64, gpu.zeros(64), NONE, 1);
        let cases: [(&[u32], &str); 13] = [
            (&[0xc003_7600, 0x207, 64], "ends at word 7 of a buffer of 5"),
            (&[0xc000_7600, 0x207], "SET_SH_REG has at least 3"),
            (&[0xc000_ee00, 0], "opcode 0xee"),
            (&[0xc002_3f00, 0, 0, 0], "opcode 0x3f"),
            (&[0, 0], "not of type 3"),
            (&[0xc000_4601, 0x407], "predicate"),
            (&[0xc000_4600, 0x007], "not the drain"),
            (&[0xc005_5800, 0x0840_0000, u32::MAX, 0xff, 0, 0, 4], "ACQUIRE_MEM has 8"),
            (&[0xc002_1502, 1, 1, 1], "DISPATCH_DIRECT has 5"),
            (&[0xc005_3c00, 0x03, 0, 0, 0, 0, 4], "no plain wait for memory"),
            (&[0xc003_3700, 0x0010_0000, 0, 0, 0], "no plain write to memory"),
            (&[0xc006_4900, 0x528, 0x4300_0000, 4, 0, 0, 0, 0], "not a multiple of 8"),
            (&[0xc006_4900, 0x8_0528, 0, 0, 0, 0, 0, 0], "a part of L2 or discards it"),
        ];
        for (command, text) in cases {
            let (findings, fault) = gpu.refuse(gpu.packet(&[&DRAIN, command].concat()));
            assert_found(&findings, MalformedCommand, text);
            assert_eq!(findings[0].word, Some(2));
            assert!(fault.contains(text) && fault.contains("word 2 of packet 0"), "{fault}");
        }
        let in_groups = fill.with(|launch| (launch.initiator, launch.size[0]) = (0x8005, 1 << 26));
        for (launch, text) in [
            (fill.set(0x207, 1025), "a workgroup of [1025, 1, 1]"),
            // gfx12 has narrowed this field for x and y only.
            (fill.set(0x209, 0x2001), "a workgroup of [64, 1, 8193]"),
            (fill.flip(0x213, 129 << 15), "more than the LDS"),
            (in_groups.clone(), "2^32 work-items"),
            (in_groups.with(|launch| launch.initiator |= 2), "a partial group of 0"),
        ] {
            assert_found(&gpu.refuse(gpu.packet(&launch.alone())).0, MalformedCommand, text);
        }
        for (word, value) in [(2, 0x100), (3, 0), (4, 1), (7, 0x380 | 2 << 11)] {
            let mut ranged = acquire(0x380);
            ranged[word] = value;
            assert_found(&gpu.run(&ranged), MalformedCommand, "has a range");
        }
        assert_found(&gpu.run(&acquire(SYSTEM | 1 << 13)), MalformedCommand, "discards");
    });
}

#[test]
fn registers_that_are_none_of_a_dispatch() {
    on_each("check", |gpu| {
        let fill = gpu.launch("fill", 64, gpu.zeros(64), NONE, 1);
        let optional = [0x204, 0x205, 0x206, 0x210, 0x211, 0x21b, 0x21c, 0x21d, 0x24f];
        let all = optional.into_iter().fold(fill.clone(), |launch, offset| launch.set(offset, 0));
        assert_eq!(gpu.run(&all.alone()), []);
        for (offset, text) in [
            (0x216, "CU mask for shader engine 0"),
            (0x21a, "CU mask for shader engine 3"),
            // Where gfx90a and gfx942 have RSRC3.
            (0x22d, "CU mask for shader engine 6"),
            (0x223, if gpu.is_gfx12() { "CU mask for shader engine 8" } else { "none of" }),
            (0x20a, "none of"),
            (0x230, "none of"),
            (0x250, "none of"),
            (0x2e07, "none of"),
            (u32::MAX, "none of"),
        ] {
            assert_found(&gpu.run(&fill.set(offset, 0).alone()), ForbiddenRegister, text);
        }
        // One write from RESOURCE_LIMITS to TMPRING_SIZE passes over two masks.
        let run = [&[0xc004_7600, 0x215, 0, 0, 0, 0][..], &fill.alone()].concat();
        assert_found(&gpu.run(&run), ForbiddenRegister, "0x216");

        // A published encoder has RSRC3 and TMPRING_SIZE at these offsets on gfx12.
        let misplaced = fill.without(0x228).without(0x218).set(0x223, 0).set(0x216, 0);
        let kinds: Vec<_> = gpu.run(&misplaced.alone()).iter().map(|found| found.kind).collect();
        assert_eq!(kinds, [ForbiddenRegister, UnwrittenRegister]);
    });
}

#[test]
fn every_register_must_be_written_in_the_same_buffer() {
    on_each("check", |gpu| {
        let launch = gpu.launch("fill", 64, gpu.zeros(64), NONE, 1);
        let again = [&launch.alone()[..], &launch.command(), &DRAIN].concat();
        assert_eq!(gpu.run(&again), []);
        for (offset, name) in [(0x215, "RESOURCE_LIMITS"), (0x218, "TMPRING"), (0x228, "RSRC3")] {
            let queue = gpu.queue();
            queue.run(gpu.packet(&launch.alone()));
            queue.run(gpu.packet(&launch.without(offset).alone()));
            assert_found(&gpu.hsa.device.take_findings(), UnwrittenRegister, name);
        }
        assert_found(&gpu.run(&launch.set(0x218, 1).alone()), UnwrittenRegister, "SCRATCH_BASE");
        // What these hold by chance stops the queue as well.
        let unforced = launch.with(|launch| launch.initiator &= !4);
        for (launch, name) in [
            (launch.without(0x208), "NUM_THREAD_Y"),
            (launch.without(0x20d), "PGM_HI"),
            (launch.without(0x213), "PGM_RSRC2"),
            (launch.without(0x241), "USER_DATA_1"),
            (unforced, "START_X"),
        ] {
            assert_found(&gpu.refuse(gpu.packet(&launch.alone())).0[..1], UnwrittenRegister, name);
        }
    });
}

#[test]
fn registers_must_agree_with_the_kernel() {
    on_each("check", |gpu| {
        let to = gpu.zeros(64);
        let fill = gpu.launch("fill", 64, to, NONE, 1);
        let initiated = |bits: u32| fill.with(|launch| launch.initiator ^= bits);
        assert_eq!(gpu.run(&fill.set(0x215, 0x3ff).flip(0x213, 128 << 15).alone()), []);
        // PRIV and TRAP_PRESENT
        for launch in [fill.flip(0x212, 1 << 20), fill.flip(0x213, 1 << 6)] {
            match gpu.is_gfx12() {
                true => assert_found(&gpu.run(&launch.alone()), WrongRegister, "the descriptor"),
                false => assert_eq!(gpu.run(&launch.alone()), []),
            }
        }

        if gpu.is_gfx12() {
            assert_found(&gpu.run(&fill.flip(0x208, 1 << 13).alone()), WrongRegister, "0x2000");
        }

        let (queue, by_queue) = (gpu.queue(), gpu.launch("queue_size", 1, to, NONE, 0));
        let given = |address| {
            let registers = (0x240..).zip(halves(address));
            by_queue.with(|launch| launch.registers.extend(registers)).alone()
        };
        queue.run(gpu.packet(&given(queue.raw as u64)));
        assert_eq!((gpu.hsa.findings(), to.read()[0]), (vec![], Queue::SLOTS as u32));
        assert_found(&gpu.run(&given(queue.raw as u64)), WrongRegister, "as its queue");

        let shifted = gpu.zeros(8).skip(2).write(fill.kernargs.read());
        let by_packet = gpu.launch("grid_size", 64, to, NONE, 0);
        assert_eq!(gpu.run(&by_packet.alone()), []);
        for (launch, text) in [
            (fill.flip(0x212, 1), "PGM_RSRC1 is"),
            (fill.flip(0x213, 1 << 9), "PGM_RSRC2 is"),
            (fill.flip(0x228, 1 << 4), "PGM_RSRC3 is"),
            (initiated(0x8000), "64 lanes"),
            (initiated(8), "ordered append"),
            (initiated(1), "launches nothing"),
            (initiated(1 << 10), "bits that no kernel needs"),
            (fill.flip(0x207, 1 << 16), "NUM_THREAD_X has the bits 0x10000"),
            (fill.set(0x205, 1), "START_Y"),
            (fill.set(0x21b, 1), "RESTART_X"),
            (fill.set(0x215, 1 << 12), "RESOURCE_LIMITS"),
            (fill.flip(0x20d, 1 << 8), "PGM_HI"),
            (gpu.launch_of(fill.kernel, 64, shifted), "kernargs, which is misaligned"),
            (by_packet.with(|launch| launch.size[0] = 63), "dispatch packet"),
        ] {
            assert_found(&gpu.run(&launch.alone()), WrongRegister, text);
        }

        // The descriptor's address in place of the entry. An empty grid keeps it from running.
        let [low, high] = [8, 40].map(|shift| (fill.kernel.object >> shift) as u32);
        let astray = fill.set(0x20c, low).set(0x20d, high).with(|launch| launch.size[0] = 0);
        assert_found(&gpu.run(&astray.alone()), WrongRegister, "where no kernel begins");
    });
}

#[test]
fn segments_that_are_too_small() {
    on_each("check", |gpu| {
        let (to, from) = (gpu.zeros(64), gpu.zeros(64));
        let reverse = gpu.launch("reverse_in_lds", 64, to, from, 0);
        assert_eq!(gpu.run(&reverse.alone()), []);
        // The descriptor's own RSRC2 has no LDS.
        let copied = reverse.flip(0x213, 1 << 15);
        assert_found(&gpu.run(&copied.alone()), SegmentTooSmall, "0 bytes of LDS");

        let dynamic = gpu.launch("dynamic_lds", 1, to, NONE, 257);
        assert_eq!((gpu.run(&dynamic.flip(0x213, 3 << 15).alone()), to.read()[0]), (vec![], 257));
        assert_found(
            &gpu.run(&dynamic.flip(0x213, 2 << 15).alone()),
            SegmentTooSmall,
            "LDS access",
        );

        let short = gpu.hsa.host(4).write(reverse.kernargs.read());
        let short = gpu.launch_of(reverse.kernel, 64, short);
        assert_found(&gpu.run(&short.alone()), SegmentTooSmall, "kernarg segment has 16 bytes");

        let scratch = gpu.launch("use_scratch", 64, to, NONE, 3);
        assert_found(&gpu.refuse(gpu.packet(&scratch.alone())).0, SegmentTooSmall, "needs scratch");
    });
}

/// Does `act` after `packet` has completed, and again while a second replay is in flight.
fn after_and_during(gpu: &Gpu, packet: Packet, act: impl Fn()) -> Vec<Finding> {
    let queue = gpu.queue();
    queue.run(packet);
    act();
    assert_eq!(gpu.hsa.findings(), []);
    let hold = gpu.hsa.device.hold();
    let done = queue.start(packet);
    gpu.hsa.device.observe();
    act();
    drop(hold);
    done.wait();
    gpu.hsa.device.take_findings()
}

#[test]
fn what_a_buffer_uses_must_not_change_in_flight() {
    on_each("check", |gpu| {
        // SAFETY: each word is in host memory that the test has allocated.
        let toggle = |word: Buffer| _ = word.write([unsafe { word.start.read_volatile() } ^ 1]);
        let to = gpu.zeros(128);
        let fill = gpu.launch("fill", 64, to, NONE, 1);
        let buffer = gpu.buffer(&fill.alone());
        let (packet, size) = (jump(buffer, |_| {}), buffer.length - 6);
        let found = after_and_during(gpu, packet, || toggle(buffer.skip(size)));
        assert_found(&found, CommandsChanged, &format!("word {size} changed"));

        let found = after_and_during(gpu, packet, || toggle(fill.kernargs.skip(4)));
        assert_found(&found, KernargsOverwritten, "byte 16");
        assert_eq!(found[0].kernel.as_deref(), Some("fill"));

        let by_packet = gpu.launch("grid_size", 64, to, NONE, 0);
        let [low, high] = [0x240, 0x241].map(|at| u64::from(by_packet.registers[&at]));
        let made_up = Buffer { start: (high << 32 | low) as *mut u32, length: 16 };
        let found = after_and_during(gpu, gpu.packet(&by_packet.alone()), || toggle(made_up));
        assert_found(&found, CommandsChanged, "dispatch packet");

        // The read index has passed the packet, and firmware has yet to read the changed word.
        let (flag, queue) = (gpu.zeros(2), gpu.queue());
        let waiter = gpu.launch("wait_for_flag", 1, to, flag, 0).alone();
        let buffer = gpu.buffer(&[waiter, fill.alone()].concat());
        let done = queue.start(jump(buffer, |_| {}));
        eventually(|| queue.read_index() == 1);
        buffer.skip(buffer.length - 6).write([128]);
        flag.write([1]);
        done.wait();
        assert_found(&gpu.hsa.device.take_findings(), CommandsChanged, "changed before");
        assert_eq!(to.read(), [1; 128]);
    });
}

#[test]
fn a_ring_of_long_buffers_is_checked_too() {
    where_known("target=gfx1100,check", |hsa| {
        let gpu = Gpu { hsa, index: 0, target: Target::Gfx1100 };
        // The ring holds more dispatches than the checker watches from their doorbell on.
        let idle = gpu.launch("fill", 0, NONE, NONE, 0);
        let again = [&idle.command()[..], &DRAIN].concat().repeat(1100);
        let (packet, queue) = (gpu.packet(&[idle.alone(), again].concat()), gpu.queue());
        let racing = gpu.launch("fill", 64, gpu.zeros(64), NONE, 1);
        let racing = gpu.packet(&[racing.words(), racing.alone()].concat());
        let hold = hsa.device.hold();
        (0..60).for_each(|_| _ = queue.submit(packet));
        let done = queue.start(racing);
        drop(hold);
        done.wait();
        assert_found(&hsa.device.take_findings(), Race, "packet 60");
        assert_eq!(hsa.device.counters().dispatches, 60 * 1101 + 2);
    });
}

#[test]
fn what_a_buffer_uses_must_outlive_its_signal() {
    on_each("check", |gpu| {
        let hsa = gpu.hsa;
        for is_signalled in [true, false] {
            let (to, executable, queue) = (gpu.zeros(64), hsa.load(gpu.index), gpu.queue());
            let kernel = hsa.kernel_in(executable, gpu.index, "fill");
            let launch = gpu.launch_of(kernel, 64, hsa.kernargs(to, NONE, 1));
            let (buffer, before) = (gpu.buffer(&launch.alone()), hsa.device.counters().packets);
            queue.submit(jump(buffer, |_| {}));
            eventually(|| hsa.device.counters().packets > before);
            if is_signalled {
                queue.drain();
            }
            let expected = |kind| if is_signalled { vec![] } else { vec![kind] };
            for memory in [buffer, launch.kernargs, to] {
                memory.free();
                assert_eq!(hsa.findings(), expected(BufferReleased));
            }
            ok!(hsa_executable_destroy(executable));
            assert_eq!(hsa.findings(), expected(ExecutableReleased));
            queue.destroy();
        }
    });
}

#[test]
fn a_buffer_freed_before_it_is_read_faults() {
    where_known("target=gfx1100,check", |hsa| {
        let (gpu, fault) = (Gpu { hsa, index: 0, target: Target::Gfx1100 }, catch_memory_fault());
        // The runtime gives back to the driver at once what is too large to share a block.
        let whole = hsa.executable_host(1 << 20).write(DRAIN);
        let (queue, hold) = (gpu.queue(), hsa.device.hold());
        queue.start(jump(Buffer { length: 2, ..whole }, |_| {}));
        whole.free();
        assert_found(&hsa.device.take_findings(), BufferReleased, "before any signal");
        drop(hold);
        assert_eq!(fault().1, whole.address());
        assert_found(&hsa.device.take_findings(), BufferReleased, "after the work");
    });
}

#[test]
fn a_buffer_that_is_not_executable() {
    where_known("target=gfx1201,check", |hsa| {
        let (gpu, _fault) = (Gpu { hsa, index: 0, target: Target::Gfx1201 }, catch_memory_fault());
        let queue = gpu.queue();
        // Whether it also faults is up to the runtime, which may make all memory executable.
        let done = queue.start(jump(hsa.host(2).write(DRAIN), |_| {}));
        eventually(|| done.value() == 0 || hsa.info(&queue).stopped);
        assert_found(&hsa.device.take_findings(), MalformedCommand, "without the executable flag");
    });
}
