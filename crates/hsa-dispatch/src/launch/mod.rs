//! From a kernel, a grid and arguments to a dispatch packet and its kernarg segment.
//!
//! Each rule is stated once: whether an argument fits its `parameter`, whether a grid fits the `geometry`,
//! and the values of the `hidden` arguments. A [`Checked`] launch applies them all, and explains a
//! refusal. Most launches are *routine*: a few comparisons with the kernel's [`Plan`] show that they
//! pass, and inlined code writes the same bytes.

mod arg;
mod args;
mod checked;
mod geometry;
mod grid;
mod hidden;
mod kernel;
mod list;
mod occupancy;
mod owned;
mod param;
mod parameter;
mod plan;
mod walk;

pub use arg::{Arg, Argument, ByValue, Local};
pub(crate) use arg::{Describe, Value};
pub use args::{ArgPointers, Args, Packed};
pub(crate) use args::{Pack, write_value};
pub(crate) use checked::Checked;
pub use grid::{Extent, Grid};
pub use kernel::Kernel;
pub use list::ArgList;
pub use occupancy::{Occupancy, OccupancyLimit};
pub(crate) use owned::{OwnedArgs, OwnedValue};
pub use param::{At, GridArg, Param, ParamValue};
pub(crate) use param::{Binding, Held, Window};
pub(crate) use plan::Plan;
