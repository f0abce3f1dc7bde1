//! The set-up for the C loops in `loops.c`, which get the same packets and fences as a stream's.

use std::ffi::c_void;
use std::{ptr, slice};

use anyhow::{Context, Result, ensure};
use hsa_dispatch::raw::sys::{amd_queue_t, amd_signal_t};
use hsa_dispatch::raw::{Header, PacketKind, Queue, Signal};
use hsa_dispatch::{Buffer, Gpu, Prepared, QueueOptions, Scope, Wait};

use super::library::Operands;
use super::{Config, Launcher, Unavailable, Workload};
use crate::Path;

/// `struct lab_loop`.
#[repr(C)]
struct Loop {
    queue: *mut c_void,
    ring: *mut c_void,
    ring_size: u64,
    kernargs: *mut u8,
    kernarg_stride: u64,
    arguments: *const u8,
    argument_bytes: u64,
    body: [u32; 9],
    plain: u32,
    signalling: u32,
    barrier: u32,
    doorbell_signal: u64,
    done_signal: u64,
    functions: [*const c_void; 5],
    /// The write index, the read index, the doorbell and the signal's value.
    atomics: [*mut u64; 4],
}

unsafe extern "C" {
    fn lab_enqueue(state: &Loop, api: bool, count: u32);
    fn lab_run(state: &Loop, api: bool, count: u32);
    fn lab_fence(state: &Loop, api: bool);
}

struct CLoop {
    state: Loop,
    api: bool,
    /// First, so that it is destroyed before what its packets name.
    queue: Queue,
    done: Signal,
    operands: Operands,
    _named_by_state: (Buffer<u8>, Vec<u8>, Prepared),
}

// SAFETY: the pointers are to memory that the launcher owns, and to the runtime's functions.
unsafe impl Send for CLoop {}

pub(super) fn launcher(
    gpu: Gpu,
    path: Path,
    config: &Config,
    workload: &Workload,
) -> Result<Box<dyn Launcher>> {
    config.check_fresh_arguments()?;
    let (api, functions) = (path == Path::CApi, gpu.runtime().api());
    let queue = QueueOptions::new().size(config.queue_size).create(gpu)?;
    let reason = "this queue can only be driven through the HSA API";
    ensure!(api || queue.is_inline(), Unavailable(reason.into()));
    let done = gpu.runtime().quiet_signal(0)?;

    // The library lays the packet and the arguments out once, and the loops copy them.
    let mut operands = Operands::new(gpu, workload)?;
    let (prepared, packet) = operands.lay_out(config)?;
    let address = packet.to_dispatch().context("not a dispatch")?.kernarg_address;
    let metadata = prepared.kernel().metadata();
    ensure!(metadata.args.is_some(), Unavailable("the kernel has no metadata".into()));
    let bytes = metadata.kernarg_size as usize;
    let stride = bytes.max(1).next_multiple_of(metadata.kernarg_align.max(64) as usize);
    // SAFETY: a prepared launch keeps its whole segment at this address, in host memory.
    let mut arguments = unsafe { slice::from_raw_parts(address as *const u8, bytes) }.to_vec();
    arguments.resize(stride, 0);
    let kernargs = gpu.kernarg_pool()?.alloc::<u8>(2 * queue.size() as usize * stride)?;

    let plain = packet.header;
    let first_word = |header: Header| u32::from(header.0) | u32::from(packet.setup) << 16;
    // SAFETY: the queue's public fields never change.
    let raw = unsafe { *queue.as_raw() };
    let state = Loop {
        queue: queue.as_raw().cast(),
        ring: raw.base_address,
        ring_size: raw.size.into(),
        kernargs: kernargs.host_pointer().context("the host cannot write kernarg memory")?,
        kernarg_stride: stride as u64,
        arguments: arguments.as_ptr(),
        argument_bytes: bytes as u64,
        body: std::array::from_fn(|word| packet.body[word]),
        plain: first_word(plain),
        signalling: first_word(plain.with_barrier(true).with_release(Scope::System)),
        barrier: Header::new(PacketKind::BARRIER_AND).0.into(),
        doorbell_signal: raw.doorbell_signal.handle,
        done_signal: done.as_raw().handle,
        functions: [
            functions.hsa_queue_add_write_index_relaxed as _,
            functions.hsa_queue_load_read_index_scacquire as _,
            functions.hsa_signal_store_screlease as _,
            functions.hsa_signal_silent_store_relaxed as _,
            functions.hsa_signal_wait_scacquire as _,
        ],
        // SAFETY: without `api`, the queue is inline.
        atomics: if api { [ptr::null_mut(); 4] } else { unsafe { atomics(&queue, &done) } },
    };
    let _named_by_state = (kernargs, arguments, prepared);
    let mut launcher = CLoop { state, api, queue, done, operands, _named_by_state };
    // The barrier packet acquires the uploads at system scope.
    launcher.finish()?;
    Ok(Box::new(launcher))
}

/// # Safety
/// The queue is inline, which confirms the layout of `amd_queue_t` and `amd_signal_t`.
unsafe fn atomics(queue: &Queue, done: &Signal) -> [*mut u64; 4] {
    let layout = queue.as_raw().cast::<amd_queue_t>();
    let signal = |handle: u64| ptr::with_exposed_provenance_mut::<amd_signal_t>(handle as usize);
    // SAFETY: the caller vouches for the layouts.
    unsafe {
        let doorbell = signal((*queue.as_raw()).doorbell_signal.handle);
        [
            &raw mut (*layout).write_dispatch_id,
            &raw mut (*layout).read_dispatch_id,
            (*doorbell).__bindgen_anon_1.hardware_doorbell_ptr,
            (&raw mut (*signal(done.as_raw().handle)).__bindgen_anon_1.value).cast(),
        ]
    }
}

impl Launcher for CLoop {
    fn enqueue(&mut self, count: u32) -> Result<()> {
        // SAFETY: all that `state` names is ours and alive, and we alone write to the queue.
        unsafe { lab_enqueue(&self.state, self.api, count) };
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        // SAFETY: as in `enqueue`.
        unsafe { lab_fence(&self.state, self.api) };
        Ok(self.queue.wait(&self.done, Wait::SPIN)?)
    }

    fn run(&mut self, count: u32) -> Result<()> {
        // SAFETY: as in `enqueue`.
        unsafe { lab_run(&self.state, self.api, count.max(1)) };
        Ok(())
    }

    fn lap(&self) -> u32 {
        2 * self.queue.size()
    }

    fn settle(&mut self) -> Result<()> {
        super::library::wait_until_read(&self.queue)
    }

    fn outputs(&mut self) -> Result<Vec<Vec<u8>>> {
        self.operands.outputs()
    }
}
