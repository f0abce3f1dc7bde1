//! Grids, the two forms of arguments, and plain launches.

use std::ffi::c_void;
use std::fmt::Display;

use hsa_dispatch::{ArgPointers, Args, Error, ErrorKind, Grid, Packed, Result};

use crate::boundary::{Versioned, array};
use crate::handle::{exclusive, shared};
use crate::{guard, hsad_event, hsad_kernel, hsad_status, hsad_stream, recorded};

/// The geometry of a launch, with x first. Set either `groups` or `items`.
///
/// Axes past `dimensions` are left 0 or 1. An axis in use that is 0 is an error.
#[derive(Debug)]
#[repr(C)]
pub struct hsad_grid {
    /// The struct's sizeof.
    pub struct_size: usize,
    /// 1, 2 or 3.
    pub dimensions: usize,
    /// The grid in groups, as HIP counts it.
    pub groups: [usize; 3],
    /// The grid in work-items, as HSA and OpenCL count it.
    pub items: [usize; 3],
    /// The work-items in each group.
    pub group_size: [usize; 3],
    /// Dynamic LDS for each group, beyond what the kernel declares.
    pub lds_bytes: usize,
    /// Scratch memory for each work-item of a kernel that recurses. 0 is the default, 1 KiB.
    pub stack_bytes: usize,
    /// What OpenCL's get_global_id starts from.
    pub offset: [usize; 3],
}

// SAFETY: it is nothing but `usize`s, with its size first.
unsafe impl Versioned for hsad_grid {
    const FIRST_SIZE: usize = 128;
}

/// # Safety
/// `grid` is null or has the size that it states.
#[inline(always)]
pub(crate) unsafe fn read_grid(grid: *const hsad_grid) -> Result<Grid> {
    // SAFETY: the caller vouches for it.
    let given = unsafe { Versioned::read(grid, "grid") }?;
    let mut grid = match given.dimensions {
        1 => given.shape::<1>()?,
        2 => given.shape::<2>()?,
        3 => given.shape::<3>()?,
        other => return Err(bad_grid(format_args!("has {other} dimensions, not 1, 2 or 3"))),
    };
    let bytes = |bytes: usize, what: &str| {
        u32::try_from(bytes).map_err(|_| bad_grid(format_args!("asks for {bytes} bytes of {what}")))
    };
    if given.stack_bytes != 0 {
        grid = grid.stack(bytes(given.stack_bytes, "stack")?);
    }
    if given.offset != [0; 3] {
        grid = grid.offset(given.offset);
    }
    Ok(grid.lds(bytes(given.lds_bytes, "LDS")?))
}

impl hsad_grid {
    #[inline(always)]
    fn shape<const N: usize>(&self) -> Result<Grid> {
        let in_groups = self.groups[0] != 0;
        let (extent, other) =
            if in_groups { (self.groups, self.items) } else { (self.items, self.groups) };
        if other[0] != 0 {
            return Err(bad_grid("has both groups and items").with_fix("set one of them"));
        }
        if (N..3).any(|axis| extent[axis] > 1 || self.group_size[axis] > 1) {
            return Err(bad_grid(format_args!("has a size past its {N} dimensions")));
        }
        let used = |sizes: [usize; 3]| std::array::from_fn::<_, N, _>(|axis| sizes[axis]);
        let grid = if in_groups { Grid::groups(used(extent)) } else { Grid::items(used(extent)) };
        Ok(grid.group_size(used(self.group_size)))
    }
}

#[cold]
fn bad_grid(fault: impl Display) -> Error {
    Error::new(ErrorKind::Grid, format_args!("the grid {fault}"))
}

/// Checks a launch against the kernel's metadata, and queues it. It waits only for room in a ring.
///
/// `args` has the address of each argument's value, as for hipModuleLaunchKernel. For an OpenCL
/// local pointer that value is a size, as a uint32_t. Hidden arguments are filled in for you.
///
/// One thread per stream. The values are copied. `event` may be NULL; otherwise it gets an event
/// that times this kernel, to release with hsad_event_destroy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_launch(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: *const *mut c_void,
    arg_count: usize,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    // SAFETY: the caller vouches for the kernel, and for a pointer to each of its arguments.
    guard(|| unsafe {
        let args = || array(args.cast(), arg_count, "args").map(|args| ArgPointers::new(args));
        launch(stream, kernel, grid, args, event)
    })
}

/// Like hsad_launch, with the arguments in one buffer that is laid out as a C struct of them.
///
/// One thread per stream. The buffer is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_launch_packed(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: *const c_void,
    bytes: usize,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    // SAFETY: the caller vouches for the kernel, and has `bytes` at `args`.
    guard(|| unsafe {
        launch(stream, kernel, grid, || array(args.cast(), bytes, "args").map(Packed), event)
    })
}

/// # Safety
/// As for [`read_grid`] and `Stream::launch`.
#[inline(always)]
unsafe fn launch<A: Args>(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: impl FnOnce() -> Result<A>,
    event: Option<&mut *mut hsad_event>,
) -> Result<()> {
    // SAFETY: the caller vouches for the grid and the kernel.
    unsafe {
        if event.is_some() {
            return recorded(stream, event, move |stream| {
                stream.launch_recorded(&shared(kernel)?.kernel, read_grid(grid)?, args()?)
            });
        }
        exclusive(stream)?.stream.launch(&shared(kernel)?.kernel, read_grid(grid)?, args()?)
    }
}
