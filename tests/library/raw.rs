//! Agents, memory, executables, signals and packets.

use std::thread;

use hsa_dispatch::raw::*;
use hsa_dispatch::{ErrorKind, Gpu, Priority, QueueOptions, Scope, Wait};

use crate::support::*;

pub(crate) fn send(queue: &mut Queue, packet: impl Into<Packet>) {
    // SAFETY: each test waits for its packets before it drops what they name.
    unsafe { queue.submit(packet) }.unwrap();
}

#[test]
fn the_virtual_gpu_reports_its_topology() {
    on_virtual("target=gfx90a", |gpu, _| {
        let kinds: Vec<_> = gpu.runtime().agents().map(|agent| agent.properties().kind).collect();
        assert_eq!(kinds, [AgentKind::Cpu, AgentKind::Gpu]);
        let properties = gpu.properties();
        assert_eq!((&*properties.name, properties.profile), ("gfx90a", Profile::Base));
        assert_eq!(
            (properties.wavefront_size, properties.max_group_size, properties.lds_bytes),
            (64, 1024, 65536)
        );
        assert!(properties.isas[0].starts_with("amdgcn-amd-amdhsa--gfx90a"));
        assert!(gpu.runtime().is_virtual() && gpu.to_string().contains("virtual"));
        assert_eq!(
            Agent::from_raw(gpu.runtime(), gpu.agent().as_raw()).and_then(Gpu::from_agent),
            Some(gpu)
        );
    });
}

#[test]
fn every_allocatable_pool_and_region_holds_what_is_written() {
    let gpu = gpu();
    let pools = gpu
        .agent()
        .pools()
        .chain(gpu.nearest_cpu().pools())
        .filter(|pool| pool.properties().allocatable);
    let regions = gpu.agent().regions().unwrap();
    let (global, others): (Vec<_>, Vec<_>) =
        regions.iter().partition(|region| region.properties().allocatable);
    let buffers: Vec<_> = pools
        .map(|pool| pool.alloc(3))
        .chain(global.iter().map(|region| region.alloc(3)))
        .collect();
    assert!(buffers.len() >= 5);
    for buffer in buffers {
        let mut buffer = buffer.unwrap();
        buffer.write(&[1u16, 2, 3]).unwrap();
        assert_eq!(buffer.to_vec().unwrap(), [1, 2, 3]);
        assert_eq!(buffer.as_slice().is_ok(), buffer.owner().properties().kind == AgentKind::Cpu);
    }
    refused(others[0].alloc::<u8>(1), ErrorKind::InvalidInput, &["cannot allocate"]);
}

#[test]
fn both_loaders_give_kernels_descriptors_and_variables() {
    let gpu = gpu();
    for loader in [Loader::Reader, Loader::Deserialize] {
        let executable = Executable::from_file(gpu, code(gpu), loader).unwrap();
        let kernel = executable.kernel("set").unwrap();
        assert_eq!(kernel, executable.kernel("set.kd").unwrap());
        assert_eq!((kernel.descriptor.kernarg_size, kernel.descriptor.group_segment_size), (12, 0));
        assert_eq!(kernel.object.wrapping_add_signed(kernel.descriptor.entry_offset) % 256, 0);

        let tally = executable.variable("tally").unwrap();
        // SAFETY: the variable is one `unsigned` of an executable that outlives the buffer.
        let view = unsafe { hsa_dispatch::Buffer::from_raw(gpu, tally.address as *mut u32, 1) };
        assert_eq!((tally.size, view.to_vec().unwrap()), (4, vec![7]));
        refused(executable.kernel("fild"), ErrorKind::NotFound, &["fold"]);
        refused(executable.kernel("tally"), ErrorKind::NotFound, &[]);
        refused(executable.variable("a\0b"), ErrorKind::NotFound, &[]);
    }
    refused(
        Executable::from_file(gpu, "missing.co", Loader::Reader),
        ErrorKind::Io,
        &["missing.co"],
    );
    refused(
        Executable::from_bytes(gpu, b"\x7fELF", Loader::Deserialize),
        ErrorKind::CodeObject,
        &[],
    );
}

#[test]
fn every_way_of_waiting_sees_a_change_and_keeps_its_timeout() {
    let runtime = runtime();
    for signal in [runtime.signal(5).unwrap(), runtime.quiet_signal(5).unwrap()] {
        for wait in [Wait::SPIN, Wait::BLOCK, Wait::default()] {
            signal.store(5).unwrap();
            refused(
                signal.wait(Condition::Less(5), wait.timeout(A_WHILE / 10)),
                ErrorKind::Timeout,
                &["Less(5)", "is 5"],
            );
            thread::scope(|scope| {
                let waiters = [Condition::Equal(3), Condition::NotEqual(5)].map(|condition| {
                    let signal = &signal;
                    scope.spawn(move || signal.wait(condition, wait))
                });
                thread::sleep(A_WHILE / 10);
                signal.add(-2).unwrap();
                assert_eq!(waiters.map(|waiter| waiter.join().unwrap().unwrap()), [3, 3]);
            });
            assert_eq!(signal.wait(Condition::AtLeast(3), wait).unwrap(), 3);
        }
    }
}

#[test]
fn barrier_packets_hold_their_queue_for_their_own_condition() {
    on_virtual("", |gpu, _| {
        let [a, b, done] = [(); 3].map(|()| gpu.runtime().signal(1).unwrap());
        let mut queue = gpu.queue().unwrap();
        let cases: [(Packet, [i64; 2], [i64; 2]); 3] = [
            (BarrierPacket::all([&a, &b]).into(), [0, 1], [0, 0]),
            (BarrierPacket::any([&a, &b]).into(), [1, 1], [1, 0]),
            (BarrierValuePacket::new(&a, Condition::AtLeast(9)).into(), [8, 0], [9, 0]),
        ];
        for (packet, too_little, enough) in cases {
            let set = |values: [i64; 2]| a.store(values[0]).and(b.store(values[1])).unwrap();
            set(too_little);
            done.store(1).unwrap();
            send(&mut queue, packet.with_completion(&done));
            refused(queue.wait(&done, BRIEFLY), ErrorKind::Timeout, &["read index"]);
            set(enough);
            queue.wait(&done, PATIENTLY).unwrap();
        }
    });
}

#[test]
fn the_device_sees_the_callers_header_and_a_vendor_packet_unchanged() {
    on_virtual("", |gpu, device| {
        let [nothing] = kernels(gpu, ["nothing"]);
        let (done, mut queue, log) =
            (gpu.runtime().signal(1).unwrap(), gpu.queue().unwrap(), device.record());
        let dispatch =
            DispatchPacket { kernel_object: nothing.symbol().object, ..DispatchPacket::default() };
        let header = dispatch.header.with_barrier(false).with_fences(Scope::Agent, Scope::None);
        send(&mut queue, dispatch);
        send(&mut queue, DispatchPacket { header, ..dispatch });
        // A barrier-value packet without a signal, spelled out.
        let vendor = Packet { header: Header::new(PacketKind::VENDOR), setup: 2, body: [0; 15] }
            .with_completion(&done);
        send(&mut queue, vendor);
        queue.wait(&done, PATIENTLY).unwrap();

        let packets = log.packets();
        let first_words: Vec<_> = packets
            .iter()
            .map(|packet| u32::from_le_bytes(packet.bytes[..4].try_into().unwrap()))
            .collect();
        assert_eq!(first_words, [0x0001_1502, 0x0001_0202, 0x0002_1500]);
        assert_eq!(packets[2].bytes, bytemuck::bytes_of(&vendor));
        assert!(
            Packet::from(dispatch)
                .to_string()
                .starts_with("dispatch barrier=1 acquire=system release=system kernel=nothing")
        );
    });
}

#[test]
fn the_driver_gets_the_priority_and_the_compute_units() {
    on_virtual("", |gpu, device| {
        let options =
            QueueOptions::new().size(128).priority(Priority::High).compute_units([0, 1, 4, 5]);
        let (special, plain) = (options.create(gpu).unwrap(), gpu.queue().unwrap());
        let seen = |queue: &Queue| {
            device.queues().into_iter().find(|info| info.address == queue.as_raw() as u64).unwrap()
        };
        assert_eq!((special.size(), seen(&special).cu_mask), (128, 0b110011));
        assert_eq!(special.compute_units().unwrap(), [0, 1, 4, 5]);
        assert!(seen(&special).priority > seen(&plain).priority);

        refused(
            QueueOptions::new().size(1000).create(gpu),
            ErrorKind::InvalidInput,
            &["power of two", "try 1024"],
        );
        refused(special.set_compute_units([]), ErrorKind::InvalidInput, &["never finish"]);
        refused(
            special.set_compute_units([4096]),
            ErrorKind::InvalidInput,
            &["no compute unit 4096"],
        );
    });
}

#[test]
fn an_executable_loads_or_is_refused_while_its_file_is_rewritten() {
    test_support::isolated(|| {
        let (gpu, file) = (gpu(), tempfile::NamedTempFile::new().unwrap());
        let code = std::fs::read(code(gpu)).unwrap();
        std::thread::scope(|scope| {
            let loader = scope.spawn(|| {
                for _ in 0..10_000 {
                    match Executable::from_file(gpu, file.path(), Loader::Reader) {
                        Ok(executable) => _ = executable.kernel("set").unwrap(),
                        Err(refusal) => assert_eq!(refusal.kind(), ErrorKind::CodeObject),
                    }
                }
            });
            while !loader.is_finished() {
                std::fs::write(file.path(), &code).unwrap();
            }
        });
    });
}
