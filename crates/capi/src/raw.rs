//! The HSA runtime's own handles, as integers and `void *`, so that the header needs no `hsa.h`.

use std::ffi::c_void;

use crate::boundary::{invalid, required};
use crate::handle::{exclusive, shared};
use crate::{guard, hsad_event, hsad_gpu, hsad_kernel, hsad_status, hsad_stream};

/// The pool of hsad_alloc.
pub const HSAD_POOL_DEVICE: u32 = 0;
/// The pool of hsad_alloc_host.
pub const HSAD_POOL_HOST: u32 = 1;
/// The host's pool for kernel arguments.
pub const HSAD_POOL_KERNARG: u32 = 2;

/// The handle of the GPU's hsa_agent_t. Any thread; it lasts as long as the process.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_gpu_hsa_agent(
    gpu: Option<&hsad_gpu>,
    agent: Option<&mut u64>,
) -> hsad_status {
    guard(|| {
        *required(agent, "agent")? = shared(gpu)?.gpu.agent().as_raw().handle;
        Ok(())
    })
}

/// The handle of a hsa_amd_memory_pool_t, for one of the `HSAD_POOL_` values.
///
/// Any thread; it lasts as long as the process.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_gpu_hsa_pool(
    gpu: Option<&hsad_gpu>,
    which: u32,
    pool: Option<&mut u64>,
) -> hsad_status {
    guard(|| {
        let gpu = shared(gpu)?.gpu;
        let found = match which {
            HSAD_POOL_DEVICE => gpu.device_pool(),
            HSAD_POOL_HOST => gpu.host_pool(),
            HSAD_POOL_KERNARG => gpu.kernarg_pool(),
            _ => Err(invalid(format_args!("{which} is not a HSAD_POOL_ value"))),
        };
        *required(pool, "pool")? = found?.as_raw().handle;
        Ok(())
    })
}

/// The `hsa_queue_t *` that the stream writes to.
///
/// One thread per stream. The stream owns it and is its only producer: for packets of your own
/// beside the stream's, create a multi-producer queue and pass it in hsad_stream_options.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_stream_hsa_queue(
    stream: Option<&mut hsad_stream>,
    queue: Option<&mut *mut c_void>,
) -> hsad_status {
    guard(|| {
        *required(queue, "queue")? = exclusive(stream)?.stream.queue().as_raw().cast();
        Ok(())
    })
}

/// The handle of the event's hsa_signal_t, which is 0 once it has completed.
///
/// Any thread. The event owns it: wait for it or read it while you keep the event.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_event_hsa_signal(
    event: Option<&hsad_event>,
    signal: Option<&mut u64>,
) -> hsad_status {
    guard(|| {
        *required(signal, "signal")? = shared(event)?.event.as_raw().handle;
        Ok(())
    })
}

/// The kernel_object for a dispatch packet of your own.
///
/// Any thread. Keep the kernel until such packets have completed.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_kernel_hsa_object(
    kernel: Option<&hsad_kernel>,
    object: Option<&mut u64>,
) -> hsad_status {
    guard(|| {
        *required(object, "object")? = shared(kernel)?.kernel.symbol().object;
        Ok(())
    })
}
