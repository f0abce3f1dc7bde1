//! Machines and chips that differ from the usual one.

use hsa_dispatch::raw::{AgentKind, BarrierPacket, Packet};
use hsa_dispatch::{ErrorKind, QueueOptions};

use crate::support::*;

#[test]
fn a_gpu_whose_numa_node_has_no_memory_uses_the_next() {
    on_virtual("gpus=2,empty-node", |gpu, _| {
        let mut cpus = runtime().agents().filter(|cpu| cpu.properties().kind == AgentKind::Cpu);
        let (empty, next) = (cpus.next().unwrap(), cpus.next().unwrap());
        assert_eq!(gpu.nearest_cpu(), next);

        // The runtime serves the empty node's pools from elsewhere.
        let pool = empty.pools().next().unwrap();
        assert_eq!(pool.properties().bytes, 0);
        let mut state = pool.alloc::<u32>(1).unwrap();
        state.write(&[1]).unwrap();
        let ([fold], mut stream) = (kernels(gpu, ["fold"]), gpu.stream().unwrap());
        launch(&mut stream, &fold, lanes(1), (&mut state, 2u32)).unwrap();
        assert_eq!(state.to_vec().unwrap(), [folded([1, 2])]);
    });
}

#[test]
fn a_mask_cannot_split_a_workgroup_processor() {
    on_virtual("target=gfx1030", |gpu, _| {
        let queue = QueueOptions::new().compute_units([0, 1, 4, 5]).create(gpu).unwrap();
        let split = queue.set_compute_units([0, 1, 3]);
        refused(split, ErrorKind::InvalidInput, &["in pairs", "unit 2 along with unit 3"]);
        assert_eq!(queue.compute_units().unwrap(), [0, 1, 4, 5]);
        queue.set_compute_units([2, 3]).unwrap();
        assert_eq!(queue.compute_units().unwrap(), [2, 3]);
    });
}

#[test]
fn a_queue_without_timestamps_gives_no_timing() {
    on_virtual("", |gpu, _| {
        let (done, mut queue) = (runtime().signal(1).unwrap(), gpu.queue().unwrap());
        let packet = Packet::from(BarrierPacket::all([])).with_completion(&done);
        // SAFETY: the packet names only `done`, and is waited for.
        unsafe { queue.submit(packet) }.and_then(|_| queue.wait(&done, PATIENTLY)).unwrap();
        refused(done.timing(gpu), ErrorKind::InvalidInput, &["no timestamps", "first packet"]);
    });
}
