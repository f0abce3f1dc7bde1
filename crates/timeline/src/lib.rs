//! What becomes of the tracer's records, outside the traced program.
//!
//! **This crate is internal to `hsa-dispatch trace`.** Its Rust interface may change in any version.
//! What stays is the [`mod@format`] of the records, and that of the trace.
//!
//! The tracer leaves a folder of records. A [`Reader`] follows one process's share while it grows,
//! and hands its events to [`Outputs`] one at a time, so memory does not grow with a trace's length.

pub mod format;

mod error;
mod event;
mod live;
mod outputs;
mod packet;
mod perfetto;
mod read;
mod summary;
mod text;

pub use error::Error;
use event::{Call, Event, Execution, Kernel, Outcome, Submission, Value};
pub use outputs::Outputs;
pub use packet::Packet;
pub use read::{Reader, recordings};
pub use text::printable;
