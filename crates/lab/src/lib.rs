//! The dispatch-latency benchmark behind `hsa-dispatch bench` and `hsa-dispatch compare`.
//!
//! Its Rust interface is internal to that program, and may change in any release.
//!
//! | Module | Job |
//! |---|---|
//! | `catalogue` | the scenarios, paths and factors, and the cases that they give |
//! | `session` | starts worker processes and gathers their samples |
//! | [`process`] | makes a child process end with its parent |
//! | `worker` | runs in each of those: warm-up, interleaved rounds, proof that the kernels ran |
//! | `paths` | the ways to launch: this library's, HIP's, plain C's and the user's |
//! | [`callgrind`] | instruction counts |
//! | `conditions` | whether the machine was disturbed during a round |
//! | `results`, `statistics` | the stored format, and the figures in it |
//! | `answer` | what a run has found, and which settings beat the defaults |
//! | `figure` | plots as SVG, with their data |
//! | [`report`], [`compare`] | the table, CSV and HTML page, and the verdict on two runs |

mod answer;
pub mod callgrind;
mod catalogue;
pub mod compare;
mod conditions;
mod figure;
mod paths;
pub mod process;
pub mod report;
mod results;
mod session;
mod settings;
mod statistics;
mod worker;

pub use catalogue::{Cross, Factor, Path, Scenario};
pub use figure::Figure;
pub use results::{DeviceInfo, HostInfo, LibraryInfo, Method, Proof, Results, Row, SetUp};
pub use session::{Progress, run};
pub use settings::{KernelArgument, Settings, UserDispatcher, UserKernel};
pub use worker::{is_worker, serve};

/// The benchmark's kernels, as an offload bundle for every supported target.
pub const KERNELS: &[u8] = include_bytes!("../kernels/bench.hsaco");
/// The same for its resident kernel and its echo.
pub const RESIDENT_KERNELS: &[u8] = include_bytes!("../kernels/resident.hsaco");
