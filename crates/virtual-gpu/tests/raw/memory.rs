//! Memory, copies, and more than one GPU.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::ptr;

use hsa_sys::*;

use crate::hsa::{Buffer, Hsa, Signal, call, get, ok, on, rocm, settle};
use crate::queue::Packet;

pub(crate) fn access(hsa: &Hsa, agent: hsa_agent_t, gpu: usize) -> u32 {
    let pool = hsa.pool(hsa.gpus[gpu], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
    get!(hsa_amd_agent_memory_pool_get_info(agent, pool, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS) -> u32)
}

#[test]
fn a_small_bar_hides_device_memory_from_the_cpu() {
    on("", |hsa| assert_eq!(access(hsa, hsa.cpus[0], 0), HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED));
}

#[test]
fn a_large_bar_lets_the_cpu_write_device_memory() {
    on("large-bar", |hsa| {
        assert_ne!(access(hsa, hsa.cpus[0], 0), HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED);
        let (vram, result) = (hsa.vram(0, 64).write(0..), hsa.host(64));
        hsa.queue().run(hsa.dispatch("add", 64, result, vram, 5));
        assert_eq!(result.read(), (5..69).collect::<Vec<_>>());
    });
}

#[test]
fn locked_memory_is_reached_by_its_gpu_address() {
    on("check", |hsa| {
        let mut values: Vec<u32> = (0..64).collect();
        let host = values.as_mut_ptr().cast();
        let start = get!(hsa_amd_memory_lock(host, 256, ptr::null_mut(), 0) -> *mut u32);
        let locked = Buffer { start, length: 64 };
        hsa.queue().run(hsa.dispatch("add", 64, locked, locked, 1));
        ok!(hsa_amd_memory_unlock(host));
        assert_eq!(values, (1..65).collect::<Vec<_>>());
    });
}

#[test]
fn device_memory_runs_out_and_comes_back() {
    on("vram=64", |hsa| {
        let pool = hsa.pool(hsa.gpus[0], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
        let allocate =
            || call!(hsa_amd_memory_pool_allocate(pool, 40 << 20, 0, &mut ptr::null_mut()));
        let first = hsa.vram(0, 10 << 20);
        assert_eq!(allocate(), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
        first.free();
        assert_eq!(allocate(), 0);
    });
}

#[test]
fn an_asynchronous_copy_waits_for_its_dependency() {
    on("check", |hsa| {
        // Long enough to need several commands of the copy engine.
        let length = (9 << 20) / 4 + 3;
        let (source, vram, back) =
            (hsa.host(length).write(0..), hsa.vram(0, length), hsa.host(length));
        let gate = Signal::new(1);
        let uploaded = hsa.copy(vram, source, &[gate]);
        let downloaded = hsa.copy(back, vram, &[uploaded]);
        settle();
        assert_eq!(uploaded.value(), 1);
        gate.set(0);
        downloaded.wait();
        assert!(back.read() == source.read());
    });
}

#[test]
fn a_rectangle_is_copied_row_by_row() {
    on("check", copies_a_rectangle);
}

pub(crate) fn copies_a_rectangle(hsa: &Hsa) {
    let (source, target, done) = (hsa.host(8 * 4 * 3).write(0..), hsa.host(12), Signal::new(1));
    let pitched = |buffer: Buffer, pitch, rows| hsa_pitched_ptr_t {
        base: buffer.pointer(),
        pitch,
        slice: pitch * rows,
    };
    let dim = |x, y, z| hsa_dim3_t { x, y, z };
    ok!(hsa_amd_memory_async_copy_rect(
        &pitched(target, 12, 2),
        &dim(0, 0, 0),
        &pitched(source, 32, 4),
        &dim(4, 2, 1),
        &dim(12, 2, 2),
        hsa.gpus[0],
        hsaHostToDevice,
        0,
        ptr::null(),
        done.0,
    ));
    done.wait();
    assert_eq!(target.read(), [49, 50, 51, 57, 58, 59, 81, 82, 83, 89, 90, 91]);
}

#[test]
fn two_gpus_differ_in_every_identifier() {
    on("target=gfx90a+gfx1030", |hsa| {
        let info = |attribute| -> Vec<[u8; 64]> {
            hsa.gpus
                .iter()
                .map(|&gpu| get!(hsa_agent_get_info(gpu, attribute) -> [u8; 64]))
                .collect()
        };
        let names = info(HSA_AGENT_INFO_NAME);
        let names: Vec<_> =
            names.iter().map(|name| CStr::from_bytes_until_nul(name).unwrap()).collect();
        assert_eq!(names, [c"gfx90a", c"gfx1030"]);
        for attribute in [HSA_AMD_AGENT_INFO_UUID, HSA_AMD_AGENT_INFO_BDFID] {
            assert_eq!(BTreeSet::from_iter(info(attribute)).len(), 2);
        }
        let distance = |gpu: usize, cpu: usize| {
            let pool = hsa.pool(hsa.cpus[cpu], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED);
            let attribute = HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO;
            get!(hsa_amd_agent_memory_pool_get_info(hsa.gpus[gpu], pool, attribute)
                -> hsa_amd_memory_pool_link_info_t)
            .numa_distance
        };
        assert!(distance(0, 0) < distance(0, 1) && distance(1, 1) < distance(1, 0));
    });
}

#[test]
fn one_gpu_waits_for_another_and_reads_its_memory() {
    on("target=gfx90a+gfx906,check", |hsa| {
        let (shared, result) = (hsa.share(hsa.vram(0, 64)), hsa.host(64));
        let (second, filled) = (hsa.queue_on(1, HSA_QUEUE_TYPE_SINGLE), Signal::new(1));
        second.submit(Packet::barrier_and(&[filled]));
        let add = hsa.kernel_in(hsa.executables[1], 1, "add");
        let done = second.start(Packet::dispatch(add, 64, hsa.kernargs(result, shared, 1)));
        hsa.queue().submit(hsa.dispatch("fill", 64, shared, Buffer::NONE, 6).completes(filled));
        done.wait();
        assert_eq!(result.read(), [7; 64]);
    });
}

#[test]
fn gpus_without_a_link_are_no_peers() {
    on("gpus=2,no-peers,large-bar", |hsa| {
        assert_eq!(access(hsa, hsa.gpus[1], 0), HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED);
    });
}

#[test]
fn contiguous_memory_can_be_had() {
    on("", |hsa| {
        // ROCr 5.2 takes no flags.
        let flags = if rocm() >= 6 { HSA_AMD_MEMORY_POOL_CONTIGUOUS_FLAG } else { 0 };
        let pool = hsa.pool(hsa.gpus[0], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
        let start = get!(hsa_amd_memory_pool_allocate(pool, 256, flags) -> *mut u32);
        let buffer = Buffer { start, length: 64 };
        hsa.queue().run(hsa.dispatch("fill", 64, buffer, Buffer::NONE, 3));
        assert_eq!(buffer.read(), [3; 64]);
    });
}

fn flush_register(hsa: &Hsa) -> *mut u32 {
    get!(hsa_agent_get_info(hsa.gpus[0], HSA_AMD_AGENT_INFO_HDP_FLUSH) -> [*mut u32; 2])[0]
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_watched_flush_register_counts_reads_and_writes() {
    on("large-bar,watch-flushes", |hsa| {
        let register = flush_register(hsa);
        let counts = || (hsa.device.counters().flush_reads, hsa.device.counters().flush_writes);
        assert_eq!(counts(), (0, 0));
        // SAFETY: the runtime has mapped the register for us.
        unsafe {
            (1..=3).for_each(|value| register.write_volatile(value));
            assert_eq!(counts(), (0, 3));
            assert_eq!(register.read_volatile(), 3);
        }
        assert_eq!(counts(), (1, 3));
        hsa.queue().drain();
    });
}

#[test]
fn a_gpu_may_have_no_flush_register() {
    on("no-flush-register", |hsa| assert!(flush_register(hsa).is_null()));
}
