//! Reads what AMD GPU compilers produce. It needs no runtime and no GPU.
//!
//! A [`Container`] finds the code objects in a file, and picks those that fit a GPU.
//! [`CodeObject::parse`] checks one and describes its kernels. No input makes either panic.
//!
//! Structs and enums grow with the format: what is `Unknown` today may get a variant of its own.
//!
//! ```
//! use code_object::{CodeObject, Container, find_kernel};
//!
//! # let path = test_support::corpus("ccob22.hsaco");
//! let file = std::fs::read(path)?;
//! let gpu = ["gfx90a:sramecc+:xnack-".parse()?];
//! for object in Container::parse(&file)?.select(&gpu) {
//!     let kernels = CodeObject::parse(object?.bytes())?.kernels;
//!     let fill = &kernels[find_kernel(&kernels, "fill<float>")?];
//!     assert_eq!(fill.symbol, "_Z4fillIfEvPT_S0_.kd");
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod arg;
mod bytes;
mod code_object;
mod container;
mod elf;
mod error;
mod kernel;
mod limits;
mod lookup;
mod metadata;
mod parameter;
mod scan;
mod target;

pub use arg::{Arg, ArgKind, Hidden};
pub use code_object::{CodeObject, Variable, for_loader};
pub use container::{Container, Object, read_unmapped};
pub use error::{Content, Error};
pub use kernel::{Kernel, KernelKind};
pub use lookup::{LookupError, demangle, find_kernel};
pub use parameter::{Number, ParameterType};
pub use scan::{Effects, Scan, functions_with_grid_sync};
pub use target::{Mismatch, TargetId, choose_target};
