//! The geometry of a launch.

use std::array;

use bytemuck::{Pod, Zeroable};

/// One to three sizes: an integer, or an array of them with x first.
#[expect(private_bounds, reason = "sealed, so that its methods can change")]
pub trait Extent: Sizes {}

trait Sizes {
    const DIMENSIONS: u16;
    /// The size on `axis`, or `None` past the last. A negative size counts as 0.
    fn size(&self, axis: usize) -> Option<u64>;
}

macro_rules! extents {
    ($($integer:ty)*) => {$(
        impl Extent for $integer {}
        impl Sizes for $integer {
            const DIMENSIONS: u16 = 1;
            #[inline]
            fn size(&self, axis: usize) -> Option<u64> {
                [*self].size(axis)
            }
        }

        impl<const N: usize> Extent for [$integer; N] {}
        impl<const N: usize> Sizes for [$integer; N] {
            const DIMENSIONS: u16 = {
                assert!(N >= 1 && N <= 3, "a grid has one to three dimensions");
                N as u16
            };
            #[inline]
            fn size(&self, axis: usize) -> Option<u64> {
                self.get(axis).map(|&size| u64::try_from(size).unwrap_or(0))
            }
        }
    )*};
}

extents!(i32 u32 u64 usize);

/// How many work-items a launch has, how they form groups, and the memory that those get.
///
/// HSA counts a grid in work-items and HIP in groups, so the unit is in the constructor's name:
///
/// ```
/// # use hsa_dispatch::Grid;
/// let in_items = Grid::items([1024, 8]).group_size([256, 1]);
/// let in_groups = Grid::groups([4, 8]).group_size([256, 1]);
/// assert_eq!(in_items.item_counts(), in_groups.item_counts());
/// ```
///
/// As in HIP, a group that is larger than the grid shrinks to it. A bad grid fails at the launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Grid {
    pub(super) shape: Shape,
    pub(super) lds_bytes: u32,
    pub(super) stack_bytes: Option<u32>,
    pub(super) offset: [u64; 3],
    pub(super) extent: [u64; 3],
    pub(super) group: Option<[u64; 3]>,
    pub(super) in_groups: bool,
}

/// What a launch needs of a grid, worked out when the grid is built. Its first fields are
/// laid out as in a packet, so that few stores copy them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Shape {
    /// The fourth is the packet's reserved 0, so that one word compares and stores all.
    pub(super) group: [u16; 4],
    pub(super) items: [u32; 3],
    /// Work-items in a group before it shrinks, or `u32::MAX` if the grid is empty or too large.
    pub(super) flat_group: u32,
    pub(super) counts: Counts,
    pub(super) dimensions: u16,
    pub(super) traits: u16,
}

/// The first hidden arguments of code object version 5, in their layout.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Counts {
    pub(super) whole_groups: [u32; 3],
    pub(super) group: [u16; 3],
    pub(super) remainder: [u16; 3],
}

/// In `traits`: the last group on some axis is smaller than the others.
pub(super) const PARTIAL_GROUPS: u16 = 1;
const OWN_STACK: u16 = 2;
/// In `traits`: there is a global offset in x. The next two bits are for y and z.
pub(super) const OFFSET_IN_X: u16 = 4;
/// The traits that no routine launch has: a stack size and the offsets.
pub(super) const UNUSUAL: u16 = !PARTIAL_GROUPS;

impl Grid {
    /// A grid of this many work-items. Set a [`group_size`](Self::group_size) next.
    #[inline]
    pub fn items(items: impl Extent) -> Self {
        Self::new(items, false)
    }

    /// A grid of this many groups, as in HIP. Set a [`group_size`](Self::group_size) next.
    #[doc(alias = "blocks")]
    #[inline]
    pub fn groups(groups: impl Extent) -> Self {
        Self::new(groups, true)
    }

    #[inline]
    fn new<E: Extent>(extent: E, in_groups: bool) -> Self {
        let shape = Shape { flat_group: u32::MAX, dimensions: E::DIMENSIONS, ..Shape::default() };
        let extent = array::from_fn(|axis| extent.size(axis).unwrap_or(1));
        let (lds_bytes, stack_bytes, offset) = (0, None, [0; 3]);
        Self { shape, lds_bytes, stack_bytes, offset, extent, group: None, in_groups }
    }

    /// The work-items in each group.
    #[doc(alias = "block_dim", alias = "local_size")]
    #[inline(always)]
    pub fn group_size<E: Extent>(mut self, size: E) -> Self {
        let group = array::from_fn(|axis| size.size(axis).unwrap_or(1));
        self.group = Some(group);
        self.shape.dimensions = self.shape.dimensions.max(E::DIMENSIONS);
        self.shape = self.shape_for(group).unwrap_or(Shape { flat_group: u32::MAX, ..self.shape });
        self
    }

    /// Dynamic LDS for each group, beyond what the kernel declares.
    #[doc(alias = "shared_memory")]
    #[inline]
    pub fn lds(self, bytes: u32) -> Self {
        Self { lds_bytes: bytes, ..self }
    }

    /// Scratch memory for each work-item, for a kernel that recurses. The default is HIP's, 1 KiB.
    pub fn stack(mut self, bytes: u32) -> Self {
        self.stack_bytes = Some(bytes);
        self.shape.traits |= OWN_STACK;
        self
    }

    /// What OpenCL's `get_global_id` starts from. A negative offset counts as 0.
    pub fn offset(mut self, offset: impl Extent) -> Self {
        self.offset = array::from_fn(|axis| offset.size(axis).unwrap_or(0));
        let axes = (0..3).filter(|&axis| self.offset[axis] != 0);
        self.shape.traits =
            axes.fold(self.shape.traits % OFFSET_IN_X, |bits, axis| bits | OFFSET_IN_X << axis);
        self
    }

    /// The work-items on each axis.
    #[inline]
    pub fn item_counts(&self) -> [u64; 3] {
        let scale = self.group.filter(|_| self.in_groups).unwrap_or([1; 3]);
        array::from_fn(|axis| self.extent[axis].saturating_mul(scale[axis]))
    }

    /// The size of a group on each axis, once it is set.
    pub fn group_sizes(&self) -> Option<[u64; 3]> {
        self.group
    }

    /// The dynamic LDS of each group.
    pub fn lds_bytes(&self) -> u32 {
        self.lds_bytes
    }

    /// The [`offset`](Self::offset) on each axis.
    pub fn offsets(&self) -> [u64; 3] {
        self.offset
    }

    #[inline(always)]
    fn shape_for(&self, group: [u64; 3]) -> Option<Shape> {
        let mut shape = Shape { traits: self.shape.traits & UNUSUAL, flat_group: 1, ..self.shape };
        for (axis, items) in self.item_counts().into_iter().enumerate() {
            let items = u32::try_from(items).ok().filter(|&items| items != 0)?;
            let asked = u16::try_from(group[axis]).ok().filter(|&size| size != 0)?;
            // A grid in groups needs no division.
            let size = if self.in_groups { asked.into() } else { u32::from(asked).min(items) };
            let (whole, rest) = if self.in_groups {
                (self.extent[axis] as u32, 0)
            } else {
                (items / size, items % size)
            };
            shape.flat_group = shape.flat_group.saturating_mul(asked.into());
            (shape.items[axis], shape.group[axis]) = (items, size as u16);
            shape.counts.whole_groups[axis] = whole;
            shape.counts.group[axis] = size as u16;
            shape.counts.remainder[axis] = rest as u16;
        }
        if shape.counts.remainder != [0; 3] {
            shape.traits |= PARTIAL_GROUPS;
        }
        Some(shape)
    }
}
