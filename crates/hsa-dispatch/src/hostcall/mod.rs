//! What a kernel can ask of the host, through the pointers among its hidden arguments.
//!
//! `printf` and `assert` are served: a wave fills a `packet` of the hostcall buffer, by the `stack`
//! or the `phase` protocol, and a `listener` thread joins its `messages`, `format`s them and hands
//! the text to the `output`. Buffer and thread start with the first kernel that declares the buffer.
//!
//! Everything else is `unserved`. Debug builds declare all of it and use none, so a declaration
//! never stops a launch. A real use fails with the feature's name.

mod format;
mod listener;
mod messages;
mod output;
mod packet;
mod phase;
mod stack;
mod unserved;

use std::collections::BTreeMap;

use code_object::Hidden;
use parking_lot::Mutex;

pub(crate) use listener::wait_for_refusals;
pub use output::{DeviceOutput, OutputChannel};
pub(crate) use unserved::{GridSyncs, explain_fault};

use crate::Gpu;
use crate::error::{Error, Result};
use crate::raw::{KernelSymbol, QueueHandle};
use crate::runtime::{self, registry};
use listener::Service;
use unserved::Feature;

/// What kernels may ask for, by the name that a queue gives them while they are in flight.
static NEEDS: Mutex<BTreeMap<String, Needs>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Default, PartialEq)]
struct Needs {
    hostcalls: bool,
    grid_sync: bool,
}

/// How a kernel hands its calls to the host.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Protocol {
    Stack,
    Phase,
}

/// The value of a hidden pointer that a kernel declares. It is asked once a kernel.
pub(crate) fn address(gpu: Gpu, protocol: Protocol, pointer: &Hidden) -> Result<u64> {
    match pointer {
        Hidden::HostcallBuffer | Hidden::Heap if !gpu.host_pool()?.has_atomics_for(gpu.agent()) => {
            Feature::Hostcalls.address()
        }
        Hidden::HostcallBuffer => Ok(Service::start(gpu, protocol)?.buffer.address()),
        Hidden::Heap => Ok(Service::start(gpu, protocol)?.heap),
        Hidden::PrintfBuffer => Feature::BufferedPrintf.address(),
        Hidden::MultigridSync => Feature::GridSync.address(),
        Hidden::DefaultQueue | Hidden::CompletionAction => Feature::DeviceEnqueue.address(),
        _ => Ok(0),
    }
}

/// Refuses a kernel that would hang the GPU, and notes what any other may ask for.
pub(crate) fn admit(
    kernel: &code_object::Kernel,
    symbol: &KernelSymbol,
    syncs: &GridSyncs,
) -> Result<()> {
    let needs = Needs {
        hostcalls: kernel.declares(&Hidden::HostcallBuffer),
        grid_sync: syncs.check(kernel)?,
    };
    if needs != Needs::default()
        && let Some(name) = registry::kernel_name(symbol.object)
    {
        let mut all = NEEDS.lock();
        let known = all.entry(name).or_default();
        known.hostcalls |= needs.hostcalls;
        known.grid_sync |= needs.grid_sync;
    }
    Ok(())
}

/// Whether a kernel that `queue` may be running has a need that passes `test`.
fn in_flight(queue: &QueueHandle, test: impl Fn(&Needs) -> bool) -> bool {
    let names = queue.kernels_in_flight();
    let all = NEEDS.lock();
    names.iter().filter_map(|name| all.get(name)).any(test)
}

/// Adds what the queue's kernels have said or may have used to its error.
pub(crate) fn explain_queue_error(queue: &QueueHandle, failure: Error) -> Error {
    let failure = runtime::mention_core_dump(failure);
    if in_flight(queue, |needs| needs.hostcalls) {
        for service in Service::running(queue.gpu()) {
            if service.buffer.was_mistaken() {
                return failure.during("a kernel's hostcalls use the phase protocol, which only a symbol of its file can show").with_fix("load a file that is not stripped");
            }
            if let Some(assertion) = service.assertion.lock().take() {
                return failure.during(assertion);
            }
        }
    }
    if in_flight(queue, |needs| needs.grid_sync) {
        return failure.during("a kernel may have called grid sync, which is not supported");
    }
    failure
}
