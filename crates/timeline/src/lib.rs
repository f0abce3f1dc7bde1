//! What becomes of the tracer's records, outside the traced program.
//!
//! The tracer leaves a folder of records in the [`mod@format`]. A [`Reader`] follows one process's
//! share while it grows and yields [`Event`]s, which [`Perfetto`], [`Summary`] and [`Live`] turn
//! into output. Each takes events one at a time, so memory does not grow with a trace's length.

pub mod format;

mod error;
mod event;
mod live;
mod packet;
mod perfetto;
mod read;
mod summary;
mod text;

pub use error::Error;
pub use event::{Call, Event, Execution, Kernel, Outcome, Submission, Value};
pub use live::Live;
pub use packet::Packet;
pub use perfetto::Perfetto;
pub use read::{Reader, recordings};
pub use summary::Summary;
pub use text::printable;
