//! One recorded launch or blit, which owns its arguments so that it can be built again after a patch.

use crate::launch::{Checked, Grid, Kernel, OwnedArgs, OwnedValue, Value};
use crate::packet::DispatchPacket;
use crate::queue::QueueHandle;
use crate::stream::Launch;

#[derive(Debug)]
pub(super) struct Node {
    /// A blit has none.
    pub(super) launch: Option<(Kernel, Grid)>,
    /// A param changes only the image, so the values in `bound` may be out of date here.
    pub(super) args: OwnedArgs,
    /// Its kernarg address is the offset of its segment in a frame.
    pub(super) packet: DispatchPacket,
    /// The size of that segment.
    pub(super) bytes: usize,
    /// Where each argument is in the segment; see [`Checked::offsets`].
    pub(super) offsets: Vec<Option<usize>>,
    /// See [`Value::is_opaque`].
    pub(super) is_opaque: bool,
    /// The arguments that come from params.
    pub(super) bound: Vec<usize>,
    pub(super) is_grid_bound: bool,
    pub(super) is_grid_hot: bool,
}

/// A node as the GPU gets it.
pub(super) struct Built {
    pub(super) packet: DispatchPacket,
    pub(super) segment: Vec<u64>,
    pub(super) align_mask: u64,
    pub(super) offsets: Vec<Option<usize>>,
    pub(super) is_opaque: bool,
}

impl Built {
    pub(super) fn new(checked: &Checked<'_>, queue: Option<&QueueHandle>) -> Self {
        let mut segment = vec![0u64; checked.segment.bytes as usize / size_of::<u64>()];
        // SAFETY: the words are ours, and have the segment's size.
        let packet =
            unsafe { checked.write(segment.as_mut_ptr().expose_provenance() as u64, queue) };
        let (offsets, is_opaque) = (checked.offsets(), checked.is_opaque);
        Self { packet, segment, align_mask: checked.segment.align_mask, offsets, is_opaque }
    }
}

impl Node {
    /// Its segment is at `offset` in a frame.
    pub(super) fn new(
        launch: Option<(Kernel, Grid)>,
        args: OwnedArgs,
        built: Built,
        offset: usize,
    ) -> Self {
        Self {
            launch,
            args,
            packet: DispatchPacket { kernarg_address: offset as u64, ..built.packet },
            bytes: size_of_val(&built.segment[..]),
            offsets: built.offsets,
            is_opaque: built.is_opaque,
            bound: Vec::new(),
            is_grid_bound: false,
            is_grid_hot: false,
        }
    }

    #[inline(always)]
    pub(super) fn offset(&self) -> usize {
        self.packet.kernarg_address as usize
    }

    pub(super) fn launch(&self) -> Option<Launch<'_>> {
        self.launch.as_ref().map(|(kernel, grid)| Launch { kernel, grid })
    }

    /// Takes from `image` what params have written there.
    pub(super) fn catch_up(&mut self, image: &[u8]) {
        let segment = &image[self.offset()..];
        for &index in &self.bound {
            let (value, Some(offset)) = (&mut self.args.0[index], self.offsets[index]) else {
                continue;
            };
            let new = &segment[offset..][..Value::size(value.value())];
            match value {
                OwnedValue::Bytes { bytes, .. } | OwnedValue::Untyped(bytes) => {
                    bytes.copy_from_slice(new)
                }
                OwnedValue::Pointer { address, .. } => *address = bytemuck::pod_read_unaligned(new),
                OwnedValue::Local(_) => {}
            }
        }
    }
}
