//! What a kernel can ask of the host, through the pointers among its hidden arguments.
//!
//! `printf` and `assert` are served: a wave fills a packet of the hostcall `buffer`, by the `stack`
//! or the `phase` protocol, and a `listener` thread joins its `messages`, `format`s them and hands
//! the text to the `output`. Buffer and thread start with the first kernel that declares the buffer.
//!
//! Everything else is `unserved`. Debug builds declare all of it and use none, so a declaration
//! never stops a launch. A real use fails with the feature's name.

mod buffer;
mod format;
mod listener;
mod messages;
mod needs;
mod output;
mod phase;
mod stack;
mod unserved;

pub(crate) use needs::Needs;
pub use output::{DeviceOutput, OutputChannel};
pub(crate) use unserved::explain_fault;

use crate::error::Error;
use crate::queue::QueueHandle;
use crate::runtime;
use listener::Server;
use needs::Need;

/// Adds what the queue's kernels have said or may have used to its error.
pub(crate) fn explain_queue_error(queue: &QueueHandle, failure: Error) -> Error {
    let failure = runtime::mention_core_dump(failure);
    if Need::Hostcalls.is_in_flight(queue) {
        for server in Server::running(queue.gpu()) {
            if server.buffer.was_mistaken() {
                let cause = "a kernel's hostcalls use the phase protocol, and no symbol says so";
                return failure.during(cause).with_fix("load a file that is not stripped");
            }
            if let Some(assertion) = server.assertion.lock().take() {
                return failure.during(assertion);
            }
        }
    }
    if Need::GridSync.is_in_flight(queue) {
        return failure.during("a kernel may have called grid sync, which is not supported");
    }
    failure
}
