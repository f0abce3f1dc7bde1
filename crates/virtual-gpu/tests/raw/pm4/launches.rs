//! What right buffers do, with the checker looking on.

use virtual_gpu::FindingKind::{MalformedPacket, WrongRegister};
use virtual_gpu::{Injection, Pm4Command, QueueError};

use super::*;
use crate::hsa::{compile, eventually, on, settle};

#[test]
fn a_chain_with_lds_and_a_partial_group_gives_the_result_of_aql() {
    on_each("check,strict-fences,harsh=3", |gpu| {
        let input = gpu.hsa.host(192).write(0..);
        let chain = |[a, b, c]: [Buffer; 3]| {
            let add = gpu.launch("add", 150, a, input, 1000);
            [add, gpu.launch("reverse_in_lds", 192, b, a, 0), gpu.launch("add", 190, c, b, 7)]
        };
        let [by_aql, by_pm4] = [(); 2].map(|()| [(); 3].map(|()| gpu.zeros(192)));
        let queue = gpu.queue();
        for launch in chain(by_aql) {
            queue.run(Packet::dispatch(launch.kernel, launch.size[0], launch.kernargs));
        }
        let body = chain(by_pm4).map(|launch| launch.words()).join(&gpu.edge()[..]);
        let words = [&acquire(SYSTEM)[..], &body, &DRAIN, &acquire(SYSTEM)].concat();
        let (packet, before) = (gpu.packet(&words), gpu.hsa.device.counters());
        // More replays than the ring has slots.
        (0..69).for_each(|_| _ = queue.submit(packet));
        queue.run(packet);
        let after = gpu.hsa.device.counters();
        assert_eq!(
            (after.packets - before.packets, after.dispatches - before.dispatches),
            (70, 210)
        );

        let mirrored = |item: u32| item / 64 * 64 + 63 - item % 64;
        let expected = (0..192).map(|item| match mirrored(item) {
            _ if item >= 190 => 0,
            source @ ..150 => source + 1007,
            _ => 7,
        });
        assert_eq!(by_pm4[2].read(), expected.collect::<Vec<_>>());
        assert_eq!(by_pm4.map(Buffer::read), by_aql.map(Buffer::read));
        assert_eq!(gpu.hsa.findings(), []);
    });
}

#[test]
fn the_initiator_says_what_the_sizes_count() {
    on_each("check", |gpu| {
        let partial = [4 | 3 << 16, 2 | 1 << 16, 2 | 2 << 16];
        for (initiator, size, group, grid) in [
            (0x8025, [7, 3, 5], [4, 2, 2], [7, 3, 5]),
            (0x8005, [2, 3, 1], [4, 2, 2], [8, 6, 2]),
            (0x8047, [2, 3, 2], partial, [7, 5, 4]),
            (0x8025, [7, 0, 5], [4, 2, 2], [0, 0, 0]),
        ] {
            let cube = gpu.zeros(512);
            let launch = gpu.launch("mark_cube", 0, cube, NONE, 0).with(|launch| {
                (launch.initiator, launch.size) = (initiator, size);
                launch.registers.extend((0x207..).zip(group));
            });
            assert_eq!(gpu.run(&launch.alone()), []);
            let inside = |i| u32::from(i % 8 < grid[0] && i / 8 % 8 < grid[1] && i / 64 < grid[2]);
            assert_eq!(cube.read(), (0..512).map(inside).collect::<Vec<_>>(), "{initiator:#x}");
        }
    });
}

#[test]
fn waves_start_from_the_registers_and_not_from_the_descriptor() {
    on_each("", |gpu| {
        let to = gpu.zeros(128);
        // Without the workgroup's id, both groups take themselves for the first.
        gpu.run(&gpu.launch("fill", 128, to, NONE, 5).flip(0x213, 1 << 7).alone());
        assert_eq!(to.read(), [[5; 64], [0; 64]].concat());

        // Without LDS, loads from it give zero.
        let reverse = gpu.launch("reverse_in_lds", 64, to, gpu.hsa.host(64).write(1..), 0);
        gpu.run(&reverse.flip(0x213, 1 << 15).alone());
        assert_eq!(to.read(), [0; 128]);

        let by_packet = gpu.launch("grid_size", 77, to, NONE, 3);
        gpu.run(&by_packet.alone());
        assert_eq!(to.read()[3], 77);

        // Nothing is left of the last buffer's registers.
        let (queue, fill) = (gpu.queue(), gpu.launch("fill", 64, to, NONE, 6));
        queue.run(gpu.packet(&fill.alone()));
        queue.start(gpu.packet(&[&fill.command()[..], &DRAIN].concat()));
        queue.error();
    });
}

#[test]
fn a_program_may_bring_its_own_code_and_scratch() {
    on_each("check", |gpu| {
        // A copy of the code that the runtime knows nothing of, and so has no descriptor.
        let (to, scratch) = (gpu.zeros(64), gpu.hsa.vram(gpu.index, 1 << 16));
        let loaded = gpu.launch("use_scratch", 64, to, NONE, 4);
        let [low, high] = [0x20c, 0x20d].map(|at| u64::from(loaded.registers[&at]));
        let code = Buffer { start: (high << 40 | low << 8) as *mut u32, length: 256 };
        let copy = gpu.buffer(&code.read());
        let units = (32 * loaded.kernel.private_bytes).div_ceil(256);
        let own = loaded.with(|launch| {
            launch.registers.extend((0x20c..).zip(halves(copy.address() >> 8)));
            launch.registers.extend((0x210..).zip(halves(scratch.address() >> 8)));
            launch.registers.insert(0x218, units << 12 | 2);
        });
        assert_eq!(gpu.run(&[&acquire(SYSTEM)[..], &own.alone()].concat()), []);
        assert_eq!(to.read(), (0..64).map(|item| 6 * item).collect::<Vec<_>>());
    });
}

#[test]
fn waves_of_64_lanes() {
    on_each("check", |gpu| {
        let source = "kernel void test(global uint *to) {
            to[__builtin_amdgcn_workitem_id_x()] = __builtin_popcountl(__builtin_amdgcn_read_exec());
        }";
        let code = compile(source, gpu.target.name(), "-mwavefrontsize64");
        let kernel =
            gpu.hsa.kernel_in(gpu.hsa.load_code(gpu.index, code.leak()), gpu.index, "test");
        let to = gpu.zeros(64);
        let launch = gpu.launch_of(kernel, 64, gpu.hsa.kernargs(to, NONE, 0));
        assert_eq!((gpu.run(&launch.alone()), to.read()), (vec![], vec![64; 64]));
        let narrow = launch.with(|launch| launch.initiator |= 0x8000);
        assert_found(&gpu.run(&narrow.alone()), WrongRegister, "32 lanes");
        assert_eq!(to.read(), [32; 64]);
    });
}

#[test]
fn dispatches_overlap_and_the_packet_completes_without_them() {
    on_each("", |gpu| {
        let (flag, to, queue) = (gpu.zeros(2), gpu.zeros(1), gpu.queue());
        let waiter = gpu.launch("wait_for_flag", 1, to, flag, 0).words();
        let raiser = gpu.launch("raise_flag", 1, flag, NONE, 9).words();
        queue.run(gpu.packet(&[&waiter[..], &raiser, &DRAIN].concat()));
        assert_eq!(to.read(), [9]);

        flag.write([0, 10]);
        queue.run(gpu.packet(&waiter));
        assert_eq!(to.read(), [9]);
        let drained = queue.start(gpu.packet(&DRAIN).no_barrier());
        // Its slot is free long before its buffer is.
        eventually(|| queue.read_index() == 3);
        settle();
        assert_eq!(drained.value(), 1);
        flag.write([1]);
        drained.wait();
        assert_eq!(to.read(), [10]);
    });
}

#[test]
fn firmware_writes_waits_and_tells_the_time() {
    on_each("check", |gpu| {
        let (memory, gate, queue) = (gpu.zeros(12), gpu.zeros(2), gpu.queue());
        let at = |word| halves(memory.skip(word).address());
        let words = [
            &[0xffff_1000, 0xc001_1000, 1, 2][..],
            &[0xc004_4000, 0x0011_0509, 0, 0],
            &at(0),
            &[0xc005_3700, 0x0010_0200],
            &at(4),
            &[11, 12, 13],
            &[0xc007_9300, 0x15],
            &halves(gate.address()),
            &[0, 1, u32::MAX, u32::MAX, 0x8000_0004],
            &[0xc006_4900, 0x528, 0x4300_0000],
            &at(8),
            &[21, 22, 0],
            &[0xc006_4900, 0x528, 0x6300_0000],
            &at(2),
            &[0, 0, 0],
        ];
        let done = queue.start(gpu.packet(&words.concat()));
        eventually(|| memory.read()[6] == 13);
        gate.write([u32::MAX]);
        settle();
        assert_eq!((done.value(), memory.read()[8]), (1, 0));
        gate.skip(1).write([1]);
        done.wait();
        let memory = memory.read();
        assert_eq!(memory[4..], [11, 12, 13, 0, 21, 22, 0, 0]);
        let [start, end] = [0, 2].map(|i| u64::from(memory[i + 1]) << 32 | u64::from(memory[i]));
        assert!(start > 0 && end - start >= 5_000_000, "50 ms at 100 MHz: {start} to {end}");
        assert_eq!(gpu.hsa.findings(), []);
    });
}

#[test]
fn the_log_shows_the_commands_of_a_buffer() {
    on_each("", |gpu| {
        let (a, b) = (gpu.zeros(128), gpu.zeros(128));
        let fill = gpu.launch("fill", 100, a, NONE, 4);
        let reverse = gpu.launch("reverse_in_lds", 128, b, a, 0);
        let words = [&fill.words()[..], &DRAIN, &acquire(0x380), &reverse.alone()].concat();
        let (queue, recording) = (gpu.queue(), gpu.hsa.device.record());
        queue.run(gpu.packet(&words));

        let [packet] = &recording.packets()[..] else { panic!("{:?}", recording.packets()) };
        assert_eq!(packet.words, words);
        use Pm4Command::{CacheAction, Dispatch, Drain};
        assert!(matches!(
            packet.commands[..],
            [Dispatch(_), Drain, CacheAction(0x380), Dispatch(_), Drain]
        ));
        let expected = [(&fill, "fill", 0), (&reverse, "reverse_in_lds", 512)];
        for (seen, (launch, name, lds)) in packet.dispatches().zip(expected) {
            assert_eq!((seen.kernel.as_deref(), seen.lds_bytes), (Some(name), lds));
            assert_eq!((seen.grid, seen.group, seen.initiator), (launch.size, [64, 1, 1], 0x8025));
            assert_eq!(words[seen.word as usize..][..5], launch.command());
            assert_eq!(seen.resources, [0x212, 0x213, 0x228].map(|at| launch.registers[&at]));
            assert_eq!(seen.user_data, halves(launch.kernargs.address()));
            let kernargs = launch.kernargs.read().into_iter().flat_map(u32::to_le_bytes);
            assert_eq!(seen.kernargs, kernargs.take(20).collect::<Vec<_>>());
        }
    });
}

#[test]
fn the_runtime_flushes_the_instruction_cache_when_it_loads_code() {
    on_each("check", |gpu| {
        let recording = gpu.hsa.device.record();
        gpu.hsa.load(gpu.index);
        let packets = recording.packets().into_iter().filter(|packet| packet.internal);
        let commands: Vec<_> = packets.flat_map(|packet| packet.commands).collect();
        let flushes = |command: &Pm4Command| matches!(command, Pm4Command::CacheAction(bits) if bits & 3 != 0);
        assert!(!commands.is_empty() && commands.iter().all(flushes), "{commands:x?}");
        assert_eq!(gpu.hsa.findings(), []);
    });
}

#[test]
fn a_failure_names_its_dispatch_and_ends_the_buffer() {
    on_each("", |gpu| {
        let to = gpu.zeros(64);
        let [first, last] = [1, 2].map(|n| gpu.launch("fill", 64, to, NONE, n).alone());
        let trap = gpu.launch("trap", 1, NONE, NONE, 0).set(0x240, 0).alone();
        let (_, fault) = gpu.refuse(gpu.packet(&[&first[..], &trap, &last].concat()));
        let word = first.len() + trap.len() - 7;
        assert!(fault.contains(&format!("kernel `trap`, word {word} of packet 0")), "{fault}");
        assert_eq!(to.read(), [1; 64]);

        gpu.hsa.device.inject(Injection::QueueError(QueueError::Trap));
        let (_, fault) = gpu.refuse(gpu.packet(&last));
        assert!(fault.contains("injected") && fault.contains("kernel `fill`"), "{fault}");
        assert_eq!(to.read(), [1; 64]);
    });
}

/// The order in which three dispatches with drains between them ran.
fn order_of_a_chain(gpu: &Gpu) -> Vec<u32> {
    let list = gpu.zeros(4);
    gpu.run(&[1, 2, 3].map(|n| gpu.launch("append", 1, list, NONE, n).alone()).concat());
    list.read().split_off(1)
}

#[test]
fn a_defect_runs_nothing() {
    on_each("defect=pm4-launches", |gpu| assert_eq!(order_of_a_chain(gpu), [0, 0, 0]));
}

#[test]
fn a_defect_ignores_drains() {
    on_each("defect=pm4-drains", |gpu| assert_eq!(order_of_a_chain(gpu), [3, 2, 1]));
}

#[test]
fn other_gpus_pass_over_commands_but_refuse_a_dispatch() {
    on("target=gfx1030,check", |hsa| {
        let gpu = Gpu { hsa, index: 0, target: Target::Gfx1030 };
        let packet = |words: &[u32]| jump(hsa.host(words.len()).write(words.to_vec()), |_| {});
        assert_eq!(gpu.run_packet(packet(&acquire(SYSTEM))), []);
        let words = [&acquire(SYSTEM)[..], &[0xc003_1502, 1, 1, 1, 0x25]].concat();
        let text =
            "word 8 of its command buffer launches a kernel, which is unsupported on gfx1030";
        assert_found(&gpu.refuse(packet(&words)).0, MalformedPacket, text);
    });
}
