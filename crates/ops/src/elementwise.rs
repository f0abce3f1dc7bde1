//! `fill` and `vecadd`, whose kernels loop over any length with a grid that fills the GPU once.

use std::array;

use hsa_dispatch::{Grid, Pod, Result, Slice, SliceMut, Stream};

use crate::{Operators, invalid};

/// `ELEMENTWISE_GROUP` in `kernels/elementwise.h`.
const GROUP_SIZE: u32 = 256;
/// What a work-item of `fill` stores at a time.
const PATTERN_BYTES: usize = 16;

impl Operators {
    /// Queues setting every value of `to`.
    ///
    /// A kernel stores values of 1, 2, 4, 8 or 16 bytes. Others go through [`Stream::fill`].
    pub fn fill<'a, T: Pod>(
        &self,
        stream: &mut Stream,
        to: impl Into<SliceMut<'a, T>>,
        value: T,
    ) -> Result<()> {
        self.check_stream(stream)?;
        let (to, size) = (to.into(), size_of::<T>());
        let bytes = to.len() * size;
        if bytes == 0 {
            return Ok(());
        }
        if !PATTERN_BYTES.is_multiple_of(size) {
            return stream.fill(to, value);
        }
        // The kernel indexes the pattern by address, and `T` may be aligned to less than its size.
        let (value, shift) = (bytemuck::bytes_of(&value), size - to.address() as usize % size);
        let pattern: [u8; PATTERN_BYTES] = array::from_fn(|place| value[(place + shift) % size]);
        let [low, high]: [u64; 2] = bytemuck::cast(pattern);
        let (grid, stride) = self.grid_for(bytes.div_ceil(PATTERN_BYTES));
        // SAFETY: the kernel writes `bytes` bytes, which is all of `to`.
        unsafe { stream.launch(&self.fill, grid, (to, bytes, low, high, stride)) }
    }

    /// Queues `sum = a + b`, for three buffers or slices of the same length.
    pub fn vecadd<'a>(
        &self,
        stream: &mut Stream,
        a: impl Into<Slice<'a, f32>>,
        b: impl Into<Slice<'a, f32>>,
        sum: impl Into<SliceMut<'a, f32>>,
    ) -> Result<()> {
        self.check_stream(stream)?;
        let (a, b, sum) = (a.into(), b.into(), sum.into());
        let len = sum.len();
        if a.len() != len || b.len() != len {
            let (a, b) = (a.len(), b.len());
            return Err(invalid(format_args!("vecadd: a has {a} values, b {b} and the sum {len}"))
                .with_fix("take slices of the same length"));
        }
        if len == 0 {
            return Ok(());
        }
        let (grid, stride) = self.grid_for(len);
        // SAFETY: the kernel reads `len` values of `a` and `b`, and writes as many of `sum`.
        unsafe { stream.launch(&self.vecadd, grid, (a, b, sum, len, stride)) }
    }

    /// Whole groups for `items`, but no more than the GPU holds at once, and their work-items.
    fn grid_for(&self, items: usize) -> (Grid, u32) {
        let gpu = self.gpu.properties();
        let resident = gpu.compute_units * gpu.max_waves_per_compute_unit * gpu.wavefront_size;
        let items = items.min(resident as usize).max(1) as u32;
        let items = items.next_multiple_of(GROUP_SIZE);
        (Grid::items(items).group_size(GROUP_SIZE), items)
    }
}
