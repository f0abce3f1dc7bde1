//! From a kernel, a grid and arguments to a dispatch packet and its kernarg segment.
//!
//! There are two routes to the same bytes. A *routine* launch passes a few comparisons against the
//! kernel's [`Plan`] and is written by inlined code. Any other is checked rule by rule, with an
//! explanation for each refusal.

mod arg;
mod args;
mod checked;
mod grid;
mod plan;

pub(crate) use arg::Value;
pub use arg::{Arg, Argument, ByValue, Local};
pub use args::{ArgPointers, Args, Packed};
pub(crate) use args::{Pack, write_value};
pub(crate) use checked::Checked;
pub use grid::{Extent, Grid};
pub(crate) use plan::{Plan, Segment};
