//! Grids, the two forms of arguments, and plain launches.

use std::ffi::c_void;
use std::fmt::Display;
use std::mem::offset_of;
use std::sync::atomic::{Ordering, compiler_fence};

use hsa_dispatch::{ArgPointers, Args, Error, ErrorKind, Grid, Packed, Result};

use crate::boundary::{Versioned, array};
use crate::handle::{exclusive, shared};
use crate::{guard, hsad_event, hsad_kernel, hsad_status, hsad_stream, recorded};

/// The geometry of a launch, with x first. Set either `groups` or `items`.
///
/// Axes past `dimensions` are left 0 or 1. An axis in use that is 0 is an error.
#[derive(Debug, Default)]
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

/// The extent, the group size and the dynamic LDS of a grid.
type Plain<const N: usize> = ([usize; N], [usize; N], u32);

impl hsad_grid {
    /// Its extent, group size and LDS, if nothing else is set and they are so small that they need no
    /// other check. Without `HAS_LDS`, that has to be 0 too.
    ///
    /// # Safety
    /// `grid` has all of this version's fields.
    #[inline(always)]
    unsafe fn plain<const N: usize, const IN_GROUPS: bool, const HAS_LDS: bool>(
        grid: *const Self,
    ) -> Option<Plain<N>> {
        const LARGEST_GROUP: usize = 1024;
        #[repr(C, packed)]
        struct Unaligned(usize);
        let last_word = grid.cast::<Unaligned>().wrapping_add(offset_of!(Self, offset) / 8 + 2);
        // SAFETY: the caller vouches for both. Volatile keeps the words out of vectors, which cost more.
        let (given, z) = unsafe { (grid.read_unaligned(), last_word.read_volatile().0) };
        let extent = if IN_GROUPS { &given.groups } else { &given.items };
        let longest = u32::MAX as usize / if IN_GROUPS { LARGEST_GROUP } else { 1 };
        let unused_sizes =
            (N..3).fold(0, |sizes, axis| sizes | extent[axis] | given.group_size[axis]);
        let (both, [x, y, _]) = (if IN_GROUPS { given.items[0] } else { 0 }, given.offset);
        let excess_lds = if HAS_LDS { given.lds_bytes >> u32::BITS } else { given.lds_bytes };
        // A branch for each test takes fewer instructions than their sum, which the fence prevents.
        // ORDERING: it pairs with nothing.
        let require = |holds: bool| holds.then(|| compiler_fence(Ordering::SeqCst));
        require(unused_sizes >> 1 | excess_lds | both | given.stack_bytes | x | y | z == 0)?;
        let (extent, group) = (used::<N>(extent), used::<N>(&given.group_size));
        for (extent, group) in extent.into_iter().zip(group) {
            require((1..=longest).contains(&extent))?;
            require((1..=LARGEST_GROUP).contains(&group))?;
        }
        Some((extent, group, if HAS_LDS { given.lds_bytes as u32 } else { 0 }))
    }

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
        let used = |sizes| used::<N>(&sizes);
        let grid = if in_groups { Grid::groups(used(extent)) } else { Grid::items(used(extent)) };
        Ok(grid.group_size(used(self.group_size)).lds(lds))
    }
}

#[inline(always)]
fn used<const N: usize>(sizes: &[usize; 3]) -> [usize; N] {
    std::array::from_fn(|axis| sizes[axis])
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
    unsafe { launch::<ArgPointers<'_>>(stream, kernel, grid, args.cast(), arg_count, event) }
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
    unsafe { launch::<Packed<'_>>(stream, kernel, grid, args, bytes, event) }
}

/// A form of arguments, which C passes as an array.
trait Form: Args + Sized {
    /// # Safety
    /// `start` is null or has `len` elements that outlive the result, with what the form needs of them.
    unsafe fn read(start: *const c_void, len: usize) -> Result<Self>;
}

impl Form for ArgPointers<'_> {
    #[inline(always)]
    unsafe fn read(start: *const c_void, len: usize) -> Result<Self> {
        // SAFETY: the caller vouches for the array, and for each pointer in it.
        unsafe { array(start.cast(), len, "args").map(|pointers| Self::new(pointers)) }
    }
}

impl Form for Packed<'_> {
    #[inline(always)]
    unsafe fn read(start: *const c_void, len: usize) -> Result<Self> {
        // SAFETY: the caller vouches for the array.
        unsafe { array(start.cast(), len, "args") }.map(Packed)
    }
}

/// Each usual case has code of its own, in which most of the grid is constant. Where one function
/// serves them all, shuffling the grid between registers and the stack costs more than the launch.
/// They have the signature and the ABI of the exported functions, so that each call is a jump.
///
/// # Safety
/// As for [`read_grid`], [`Form::read`] and `Stream::launch`.
#[inline(always)]
unsafe fn launch<A: Form>(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: *const c_void,
    len: usize,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    // SAFETY: the caller vouches for the grid, the arguments and the kernel.
    unsafe {
        let is_line =
            Versioned::read_current(grid).is_some_and(|it| event.is_none() && it.dimensions == 1);
        match is_line.then(|| hsad_grid::plain::<1, true, false>(grid)).flatten() {
            Some(grid) => launch_with::<1, true, false, A>(stream, kernel, grid, args, len),
            None => launch_other::<A>(stream, kernel, grid, args, len, event),
        }
    }
}

/// # Safety
/// As for [`launch`].
#[inline(never)]
unsafe extern "C" fn launch_other<A: Form>(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: *const c_void,
    len: usize,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    // SAFETY: the caller vouches for the grid, the arguments and the kernel.
    unsafe {
        let given = Versioned::read_current(grid).filter(|_| event.is_none());
        match given.map(|given| (given.dimensions, given.groups[0] != 0)) {
            Some((1, true)) => launch_plain::<1, true, A>(stream, kernel, grid, args, len),
            Some((1, false)) => launch_plain::<1, false, A>(stream, kernel, grid, args, len),
            Some((2, true)) => launch_plain::<2, true, A>(stream, kernel, grid, args, len),
            Some((2, false)) => launch_plain::<2, false, A>(stream, kernel, grid, args, len),
            Some((3, true)) => launch_plain::<3, true, A>(stream, kernel, grid, args, len),
            Some((3, false)) => launch_plain::<3, false, A>(stream, kernel, grid, args, len),
            _ => launch_any::<A>(stream, kernel, grid, args, len, event),
        }
    }
}

/// # Safety
/// As for [`launch`]. The grid has all of this version's fields, and `N` dimensions.
#[inline(never)]
unsafe extern "C" fn launch_plain<const N: usize, const IN_GROUPS: bool, A: Form>(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: *const c_void,
    len: usize,
) -> hsad_status {
    // SAFETY: the caller vouches for the grid, the arguments and the kernel.
    unsafe {
        match hsad_grid::plain::<N, IN_GROUPS, true>(grid) {
            Some(grid) => launch_with::<N, IN_GROUPS, true, A>(stream, kernel, grid, args, len),
            None => launch_any::<A>(stream, kernel, grid, args, len, None),
        }
    }
}

/// The constants give each caller a closure of its own. A shared one would not be inlined into `guard`.
///
/// # Safety
/// As for [`launch`].
#[inline(always)]
unsafe fn launch_with<const N: usize, const IN_GROUPS: bool, const HAS_LDS: bool, A: Form>(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    (extent, group, lds): Plain<N>,
    args: *const c_void,
    len: usize,
) -> hsad_status {
    guard(
        // SAFETY: the caller vouches for the arguments and the kernel.
        #[inline(always)]
        move || unsafe {
            let (stream, kernel, args) = (exclusive(stream)?, shared(kernel)?, A::read(args, len)?);
            let grid = if IN_GROUPS { Grid::groups(extent) } else { Grid::items(extent) };
            // An offset that is stated is written only for the slow path, and the default one at once.
            stream.stream.launch(
                &kernel.kernel,
                grid.offset([0usize; 3]).group_size(group).lds(lds),
                args,
            )
        },
    )
}

/// # Safety
/// As for [`launch`].
#[inline(never)]
unsafe extern "C" fn launch_any<A: Form>(
    stream: Option<&mut hsad_stream>,
    kernel: Option<&hsad_kernel>,
    grid: *const hsad_grid,
    args: *const c_void,
    len: usize,
    event: Option<&mut *mut hsad_event>,
) -> hsad_status {
    // SAFETY: the caller vouches for the grid, the arguments and the kernel.
    guard(|| unsafe {
        let args = || A::read(args, len);
        if event.is_some() {
            return recorded(stream, event, move |stream| {
                stream.launch_recorded(&shared(kernel)?.kernel, read_grid(grid)?, args()?)
            });
        }
        exclusive(stream)?.stream.launch(&shared(kernel)?.kernel, read_grid(grid)?, args()?)
    })
}
