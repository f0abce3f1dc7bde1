//! The virtual-memory API, dma-bufs, and memory and signals that two processes share.

use std::ffi::c_void;
use std::process::Command;
use std::{env, fs, ptr, thread};

use hsa_sys::*;

use crate::failures::catch_memory_fault;
use crate::hsa::{Buffer, Hsa, Signal, api, call, get, ok, on, rocm};

const NONE: Buffer = Buffer::NONE;
const CHUNK: usize = 2 << 20;
const WORDS: usize = CHUNK / 4;

/// Calls a function that came with ROCr 6, and must succeed.
macro_rules! ok6 {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: the tests pass live handles, and pointers of the documented types.
        assert_eq!(unsafe { api().$function.unwrap()($($argument),*) }, 0, stringify!($function))
    };
}

/// ROCr 5.2 has no virtual-memory API.
fn on_rocm_6(options: &str, test: impl FnOnce(&Hsa)) {
    if rocm() >= 6 {
        on(options, test);
    }
}

fn reserve(chunks: usize) -> Buffer {
    let mut start = ptr::null_mut::<c_void>();
    ok6!(hsa_amd_vmem_address_reserve(&mut start, chunks * CHUNK, 0, 0));
    Buffer { start: start.cast(), length: chunks * WORDS }
}

fn create(hsa: &Hsa) -> hsa_amd_vmem_alloc_handle_t {
    let pool = hsa.pool(hsa.gpus[0], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
    let mut handle = Default::default();
    ok6!(hsa_amd_vmem_handle_create(pool, CHUNK, MEMORY_TYPE_NONE, 0, &mut handle));
    handle
}

fn map(at: Buffer, handle: hsa_amd_vmem_alloc_handle_t, agents: &[hsa_agent_t]) {
    ok6!(hsa_amd_vmem_map(at.pointer(), CHUNK, 0, handle, 0));
    for &agent_handle in agents {
        let access =
            hsa_amd_memory_access_desc_t { permissions: HSA_ACCESS_PERMISSION_RW, agent_handle };
        ok6!(hsa_amd_vmem_set_access(at.pointer(), CHUNK, &access, 1));
    }
}

/// The first 64 words, by way of a kernel.
fn peek(hsa: &Hsa, buffer: Buffer) -> Vec<u32> {
    let copy = hsa.host(64);
    hsa.queue().run(hsa.dispatch("add", 64, copy, buffer, 0));
    copy.read()
}

fn fill(hsa: &Hsa, buffer: Buffer, value: u32) {
    hsa.queue().run(hsa.dispatch("fill", 64, buffer, NONE, value));
}

fn free_chunks(hsa: &Hsa) -> u64 {
    get!(hsa_agent_get_info(hsa.gpus[0], HSA_AMD_AGENT_INFO_MEMORY_AVAIL) -> u64) / CHUNK as u64
}

#[test]
fn a_range_grows_by_chunks_that_keep_their_contents_when_they_move() {
    on_rocm_6("harsh=1,check", |hsa| {
        let (range, chunks) = (reserve(3), [create(hsa), create(hsa)]);
        map(range, chunks[0], &hsa.gpus);
        map(range.skip(WORDS), chunks[1], &hsa.gpus);
        let (across, values) = (range.skip(WORDS - 16), hsa.host(80).write(0..));
        hsa.queue().run(hsa.dispatch("add", 80, across, values, 0));

        ok6!(hsa_amd_vmem_unmap(range.skip(WORDS).pointer(), CHUNK));
        map(range.skip(2 * WORDS), chunks[1], &hsa.gpus);
        assert_eq!(peek(hsa, range.skip(2 * WORDS)), Vec::from_iter(16..80));
        assert_eq!(hsa.findings(), []);

        let fault = catch_memory_fault();
        hsa.queue().submit(hsa.dispatch("fill", 64, range.skip(WORDS), NONE, 1));
        assert_eq!(fault().1, range.skip(WORDS).address());
        hsa.device.take_findings();
    });
}

#[test]
fn one_chunk_has_two_addresses_and_only_the_agents_that_were_given_it() {
    on_rocm_6("gpus=2,large-bar,check", |hsa| {
        let (first, second, chunk) = (reserve(1), reserve(1), create(hsa));
        map(first, chunk, &[hsa.gpus[0], hsa.cpus[0]]);
        map(second, chunk, &hsa.gpus);
        first.write(0..64);
        assert_eq!(peek(hsa, second), Vec::from_iter(0..64));

        let fill = hsa.kernel_in(hsa.executables[1], 1, "fill");
        let packet = |to| crate::queue::Packet::dispatch(fill, 64, hsa.kernargs(to, NONE, 9));
        let queue = hsa.queue_on(1, HSA_QUEUE_TYPE_SINGLE);
        queue.run(packet(second));
        assert_eq!((peek(hsa, first), hsa.findings()), (vec![9; 64], vec![]));
        let fault = catch_memory_fault();
        queue.submit(packet(first));
        assert_eq!(fault(), (hsa.gpus[1].handle, first.address()));
        hsa.device.take_findings();
    });
}

#[test]
fn a_dma_buf_keeps_its_memory_until_it_is_closed() {
    on_rocm_6("vram=256", |hsa| {
        let descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
        let (range, chunk, mut dma_buf) = (reserve(1), create(hsa), -1);
        map(range, chunk, &hsa.gpus);
        let open = descriptors();
        fill(hsa, range, 5);
        ok6!(hsa_amd_vmem_export_shareable_handle(&mut dma_buf, chunk, 0));
        let free = free_chunks(hsa);
        ok6!(hsa_amd_vmem_unmap(range.pointer(), CHUNK));
        ok6!(hsa_amd_vmem_handle_release(chunk));
        assert_eq!(free_chunks(hsa), free);

        let mut imported = Default::default();
        ok6!(hsa_amd_vmem_import_shareable_handle(dma_buf, &mut imported));
        // SAFETY: the descriptor is ours.
        unsafe { libc::close(dma_buf) };
        map(range, imported, &hsa.gpus);
        assert_eq!((peek(hsa, range), descriptors()), (vec![5; 64], open));
        let free = free_chunks(hsa);
        ok6!(hsa_amd_vmem_unmap(range.pointer(), CHUNK));
        ok6!(hsa_amd_vmem_handle_release(imported));
        assert_eq!(free_chunks(hsa), free + 1);
    });
}

#[test]
fn a_descriptor_that_is_no_dma_buf_is_refused() {
    on_rocm_6("", |_| {
        let import = api().hsa_amd_vmem_import_shareable_handle.unwrap();
        for descriptor in [-1, 0, 1, 999] {
            // SAFETY: any number may be passed, and the pointer is valid.
            assert_ne!(unsafe { import(descriptor, &mut Default::default()) }, 0);
        }
    });
}

const HANDLES: &str = "SHARED_HANDLES";

/// Runs `importer` in a second process, which gets the handles that `exporter` passes on.
fn two_processes(
    variables: &[(&str, &str)],
    exporter: impl FnOnce(&Hsa, &dyn Fn(&[hsa_amd_ipc_memory_t])),
    importer: impl FnOnce(&Hsa, &[hsa_amd_ipc_memory_t]),
) {
    test_support::isolated_with(variables, || {
        let hsa = Hsa::start("large-bar,check");
        if let Ok(text) = env::var(HANDLES) {
            let words = Vec::from_iter(text.split(' ').map(|word| word.parse::<u32>().unwrap()));
            let handle = |words: &[u32]| hsa_amd_ipc_memory_t { handle: words.try_into().unwrap() };
            return importer(&hsa, &Vec::from_iter(words.chunks(8).map(handle)));
        }
        exporter(&hsa, &|handles| {
            let words =
                handles.iter().flat_map(|handle| handle.handle).map(|word| word.to_string());
            let mut command = Command::new(env::current_exe().unwrap());
            command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
            test_support::run(command.env(HANDLES, Vec::from_iter(words).join(" "))).expect_code(0);
        });
    });
}

fn shares_a_buffer_and_a_signal(variables: &[(&str, &str)]) {
    let exporter = |hsa: &Hsa, run_importer: &dyn Fn(&[hsa_amd_ipc_memory_t])| {
        // The second is carved from the middle of a block.
        let [_first, buffer] = [(); 2].map(|()| hsa.vram(0, 1024).write(0..));
        let shared = u64::from(HSA_AMD_SIGNAL_IPC);
        let done = Signal(get!(hsa_amd_signal_create(1, 0, ptr::null(), shared) -> hsa_signal_t));
        // A packet of this process waits for the other's kernel.
        let (queue, result) = (hsa.queue(), hsa.host(64));
        queue.submit(crate::queue::Packet::barrier_and(&[done]));
        let copied = queue.start(hsa.dispatch("add", 64, result, buffer, 0));
        run_importer(&[
            get!(hsa_amd_ipc_memory_create(buffer.pointer(), 4096) -> hsa_amd_ipc_memory_t),
            get!(hsa_amd_ipc_signal_create(done.0) -> hsa_amd_ipc_signal_t),
        ]);
        copied.wait();
        assert_eq!(result.read(), Vec::from_iter(100..164));
    };
    let importer = |hsa: &Hsa, handles: &[hsa_amd_ipc_memory_t]| {
        let start = get!(hsa_amd_ipc_memory_attach(&handles[0], 4096, 1, &hsa.gpus[0]) -> *mut u32);
        let buffer = Buffer { start, length: 1024 };
        let done = Signal(get!(hsa_amd_ipc_signal_attach(&handles[1]) -> hsa_signal_t));
        hsa.queue().submit(hsa.dispatch("add", 64, buffer, buffer, 100).completes(done));
        done.wait();
        ok!(hsa_amd_ipc_memory_detach(buffer.pointer()));
    };
    two_processes(variables, exporter, importer);
}

#[test]
fn two_processes_share_a_buffer_and_a_signal_by_the_drivers_handles() {
    shares_a_buffer_and_a_signal(&[("HSA_ENABLE_IPC_MODE_LEGACY", "1")]);
}

/// ROCr 5.2 has only the other way, and ignores the variable.
#[test]
fn two_processes_share_a_buffer_and_a_signal_by_dma_bufs() {
    shares_a_buffer_and_a_signal(&[("HSA_ENABLE_IPC_MODE_LEGACY", "0")]);
}

#[test]
fn the_handle_of_a_freed_buffer_is_refused() {
    let exporter = |hsa: &Hsa, run_importer: &dyn Fn(&[hsa_amd_ipc_memory_t])| {
        let [stale, _successor] = [true, false].map(|is_freed| {
            let buffer = hsa.vram(0, 2 * WORDS);
            let handle = get!(hsa_amd_ipc_memory_create(buffer.pointer(), 2 * CHUNK) -> hsa_amd_ipc_memory_t);
            is_freed.then(|| buffer.free());
            handle
        });
        run_importer(&[stale]);
    };
    let importer = |hsa: &Hsa, handles: &[hsa_amd_ipc_memory_t]| {
        let (gpu, mut start) = (&hsa.gpus[0], ptr::null_mut());
        assert_ne!(call!(hsa_amd_ipc_memory_attach(&handles[0], 2 * CHUNK, 1, gpu, &mut start)), 0);
    };
    two_processes(&[("HSA_ENABLE_IPC_MODE_LEGACY", "1")], exporter, importer);
}
