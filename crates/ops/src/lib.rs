//! `fill`, `vecadd`, `sgemm` and `conv2d` for AMD GPUs, without rocBLAS, MIOpen or a compiler.
//!
//! ```no_run
//! use hsa_dispatch::Runtime;
//! use hsa_dispatch_ops::{Operators, Sgemm};
//!
//! let gpu = Runtime::open()?.gpu(0)?;
//! let (operators, mut stream) = (Operators::load(gpu)?, gpu.stream()?);
//! let (a, b) = (gpu.upload(&[1.0, 2.0])?, gpu.upload(&[3.0, 4.0])?);
//! let mut c = gpu.alloc(4)?;
//! operators.sgemm(&mut stream, &Sgemm::new(2, 2, 1), &a, &b, &mut c)?;
//! assert_eq!(stream.download(&c)?, [3.0, 6.0, 4.0, 8.0]);
//! # Ok::<(), hsa_dispatch::Error>(())
//! ```
//!
//! Each operator checks its shapes against its buffers before it queues anything, which is why it
//! is a safe function. It then runs on the stream like any other launch.

mod conv2d;
mod elementwise;
mod sgemm;

use std::collections::HashMap;
use std::fmt::Display;

use hsa_dispatch::{Error, ErrorKind, Gpu, Kernel, Result, Stream};
use parking_lot::Mutex;

pub use conv2d::{Conv2d, ConvAlgorithm, Trial};
pub use sgemm::Sgemm;

/// The operators' kernels for every target, as a compressed offload bundle.
static CODE_OBJECTS: &[u8] = include_bytes!("../kernels/operators.hsaco");

/// A group's y and z have 16 bits each on gfx12.
const MAX_GROUPS_YZ: usize = 65535;
/// Kernels add two sizes or offsets in 32 bits.
const MAX_SIZE: usize = i32::MAX as usize;

/// The operators, loaded on one GPU. Threads and streams can share them.
#[derive(Debug)]
pub struct Operators {
    gpu: Gpu,
    fill: Kernel,
    vecadd: Kernel,
    sgemm: Kernel,
    conv2d_direct: Kernel,
    conv2d_unfold: Kernel,
    /// What `find_conv2d` has measured, fastest first.
    trials: Mutex<HashMap<conv2d::Geometry, Vec<Trial>>>,
}

impl Operators {
    /// Loads the kernels that are built into this crate. It fails if none fit the GPU.
    pub fn load(gpu: Gpu) -> Result<Self> {
        // SAFETY: the code is ours, and has no constructors or destructors.
        let module = unsafe { gpu.load_bytes(CODE_OBJECTS) }?;
        Ok(Self {
            gpu,
            fill: module.kernel("fill")?,
            vecadd: module.kernel("vecadd")?,
            sgemm: module.kernel("sgemm")?,
            conv2d_direct: module.kernel("conv2d_direct")?,
            conv2d_unfold: module.kernel("conv2d_unfold")?,
            trials: Mutex::default(),
        })
    }

    /// The GPU that they are loaded on.
    pub fn gpu(&self) -> Gpu {
        self.gpu
    }

    /// Fails as a launch would, so that an operator with no work to do fails too.
    fn check_stream(&self, stream: &Stream) -> Result<()> {
        if stream.gpu() != self.gpu {
            let (ours, theirs) = (self.gpu, stream.gpu());
            return Err(invalid(format_args!(
                "the operators are on {ours}, the stream on {theirs}"
            ))
            .with_fix("load them on each GPU"));
        }
        stream.queue().check()
    }
}

fn invalid(cause: impl Display) -> Error {
    Error::new(ErrorKind::InvalidInput, cause)
}
