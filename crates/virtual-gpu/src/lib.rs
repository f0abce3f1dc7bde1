//! An AMD GPU and its kernel driver, inside the process, below the unmodified HSA runtime.
//!
//! [`attach`] redirects the runtime's calls to `/dev/kfd`, sysfs and libdrm. From then on the
//! runtime finds the GPUs of a [`Config`], and they execute the machine code that it loads. The
//! returned [`Device`] lets a test stall them, record their packets, inject failures and collect
//! the findings of the checker.
//!
//! ```no_run
//! # fn main() -> Result<(), virtual_gpu::Error> {
//! let config = "target=gfx906,harsh=7,check".parse()?;
//! // SAFETY: the name is a C string, and the runtime's constructors are harmless.
//! let runtime = unsafe { libc::dlopen(c"libhsa-runtime64.so.1".as_ptr(), libc::RTLD_NOW) };
//! // SAFETY: the handle is the runtime's, and nobody has called `hsa_init`.
//! let device = unsafe { virtual_gpu::attach(runtime, &config) }?;
//! // Call `hsa_init`, and dispatch.
//! assert_eq!(device.take_findings(), []);
//! # Ok(())
//! # }
//! ```
//!
//! | Module | Stands in for |
//! |---|---|
//! | `attach` | the libc and libdrm calls that lead to the driver, and a tool on the API table |
//! | `driver` | the kernel driver: topology, ioctls, memory and its sharing, events |
//! | `chip` | the packet processor, the copy engine and the compute units |
//! | `check` | nothing real: it finds the mistakes that hardware punishes only sometimes |

mod attach;
mod check;
mod chip;
mod config;
mod device;
mod driver;
mod error;
mod injection;
mod recording;
mod sync;

pub use amdgpu_isa::{Target, UnknownTarget};
pub use attach::{attach, attach_or_join, attached, why_stopped};
pub use check::{Finding, FindingKind};
pub use chip::{Header, PacketKind, QueueError, Scope};
pub use config::Config;
pub use device::{Counters, Device, Hold, QueueInfo};
pub use error::Error;
pub use injection::Injection;
pub use recording::{Doorbell, Packet, Pm4Command, Pm4Dispatch, Recording};
