//! How far each stream has come, and the one way of adding work to it.
//!
//! A stream's state is a `producer` behind a `gate`. Its owner adds packets through `submit`. Other
//! threads find it among the `streams`, to learn when a stamp completes. A `mark` ends each tick,
//! and is what an `event` waits for.

mod detour;
mod event;
mod failure;
mod foreign;
mod gate;
mod kernargs;
mod mark;
mod notify;
mod order;
mod producer;
mod streams;
mod submit;
mod submitter;
mod sync;

pub(crate) use detour::{Detour, Detoured, Inside, Visitor};
pub use event::Event;
pub(crate) use failure::settle;
pub use notify::Completion;
pub(crate) use producer::{acquiring_barrier, barrier_packet};
pub(crate) use streams::{end_tick_of, follow_up, queued_work, wait_for, wait_in_drop, wait_of};
pub(crate) use submit::{Given, Request};
pub(crate) use submitter::Submitter;
