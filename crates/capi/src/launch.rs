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
pub(crate) unsafe fn read_grid(grid: *const hsad_grid) -> Result<Grid> {
    // SAFETY: the caller vouches for it.
    let given = unsafe { Versioned::read(grid, "grid") }?;
    let mut grid = match given.dimensions {
        1 => given.shape::<1>()?,
        2 => given.shape::<2>()?,
        3 => given.shape::<3>()?,
        other => return Err(bad_grid(format_args!("has {other} dimensions, not 1, 2 or 3"))),
    };
    if given.stack_bytes != 0 {
        grid = grid.stack(narrow(given.stack_bytes, "stack")?);
    }
    if given.offset != [0; 3] {
        grid = grid.offset(given.offset);
    }
    Ok(grid)
}

/// The dimensions of a grid that [`hsad_grid::shape`] reads in full.
///
/// # Safety
/// As for [`read_grid`].
#[inline(always)]
unsafe fn plain_dimensions(grid: *const hsad_grid) -> Option<usize> {
    // SAFETY: the caller vouches for it.
    let hsad_grid { dimensions, stack_bytes, offset: [x, y, z], .. } =
        unsafe { Versioned::read_current(grid) }?;
    (stack_bytes | x | y | z == 0).then_some(dimensions)
}

impl hsad_grid {
    /// All but the stack and the offset.
    #[inline(always)]
    fn shape<const N: usize>(&self) -> Result<Grid> {
        let in_groups = self.groups[0] != 0;
        let extent = if in_groups { self.groups } else { self.items };
        if in_groups && self.items[0] != 0 {
            return Err(bad_grid("has both groups and items").with_fix("set one of them"));
        }
        if (N..3).fold(0, |sizes, axis| sizes | extent[axis] | self.group_size[axis]) > 1 {
            return Err(bad_grid(format_args!("has a size past its {N} dimensions")));
        }
        let lds = narrow(self.lds_bytes, "LDS")?;
        let used = |sizes: [usize; 3]| std::array::from_fn::<_, N, _>(|axis| sizes[axis]);
        let grid = if in_groups { Grid::groups(used(extent)) } else { Grid::items(used(extent)) };
        Ok(grid.group_size(used(self.group_size)).lds(lds))
    }
}

#[inline(always)]
fn narrow(bytes: usize, what: &str) -> Result<u32> {
    #[cold]
    #[inline(never)]
    fn too_many(bytes: usize, what: &str) -> Error {
        bad_grid(format_args!("asks for {bytes} bytes of {what}"))
    }
    u32::try_from(bytes).map_err(|_| too_many(bytes, what))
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
    unsafe {
        let args = move || array(args.cast(), arg_count, "args").map(|args| ArgPointers::new(args));
        launch(stream, kernel, grid, args, event)
    }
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
    unsafe {
        launch(stream, kernel, grid, move || array(args.cast(), bytes, "args").map(Packed), event)
    }
}

/// Each usual case has code of its own, in which most of the grid is constant. Where one function
/// serves them all, shuffling the grid between registers and the stack costs more than the launch.
///
/// # Safety
/// As for [`read_grid`] and `Stream::launch`.
#[inline(always)]
unsafe fn launch<A: Args>(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: impl FnOnce() -> Result<A>,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    // SAFETY: the caller vouches for the grid and the kernel.
    unsafe {
        match plain_dimensions(grid).filter(|_| event.is_none()) {
            Some(1) => launch_plain::<1, _>(stream, kernel, grid, args),
            Some(2) => launch_plain::<2, _>(stream, kernel, grid, args),
            Some(3) => launch_plain::<3, _>(stream, kernel, grid, args),
            _ => launch_any(stream, kernel, grid, args, event),
        }
    }
}

/// # Safety
/// As for [`launch`], and [`plain_dimensions`] gave `N`.
#[inline(never)]
unsafe fn launch_plain<const N: usize, A: Args>(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: impl FnOnce() -> Result<A>,
) -> hsad_status {
    // SAFETY: the caller vouches for the kernel, and the grid has all of this version's fields.
    guard(|| unsafe {
        let (stream, kernel, args) = (exclusive(stream)?, shared(kernel)?, args()?);
        stream.stream.launch(&kernel.kernel, grid.read_unaligned().shape::<N>()?, args)
    })
}

/// # Safety
/// As for [`launch`].
#[inline(never)]
unsafe fn launch_any<A: Args>(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: impl FnOnce() -> Result<A>,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    // SAFETY: the caller vouches for the grid and the kernel.
    guard(|| unsafe {
        if event.is_some() {
            return recorded(stream, event, move |stream| {
                stream.launch_recorded(&shared(kernel)?.kernel, read_grid(grid)?, args()?)
            });
        }
        exclusive(stream)?.stream.launch(&shared(kernel)?.kernel, read_grid(grid)?, args()?)
    })
}
