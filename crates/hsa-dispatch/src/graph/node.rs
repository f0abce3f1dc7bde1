//! One recorded launch or blit, which owns its arguments so that it can be built again after a patch.

use crate::launch::{Checked, Grid, Kernel, OwnedArgs, OwnedValue, Value};
use crate::packet::DispatchPacket;
use crate::queue::QueueHandle;
use crate::stream::Launch;

#[derive(Debug)]
pub(super) struct Node {
    /// A blit has none.
    pub(super) launch: Option<(Kernel, Grid)>,
    /// Params and quick patches change only the image; see [`Node::catch_up`].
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
    /// For each argument that was patched with bytes: which others can just replace those.
    pub(super) quick: Vec<Quick>,
    pub(super) is_grid_bound: bool,
    pub(super) is_grid_hot: bool,
}

/// The kind of bytes that an argument is, and their offset in a frame, where they are hot.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Quick {
    pub(super) kind: usize,
    pub(super) offset: usize,
}

impl Quick {
    /// Values of one kind differ only in their bytes. None has the kind 0.
    #[inline(always)]
    pub(super) fn kind_of(value: Value<'_>) -> Option<usize> {
        match value {
            Value::Bytes { bytes, is_number, .. } => {
                Some(4 * bytes.len() + 1 + usize::from(is_number))
            }
            Value::Untyped(bytes) => Some(4 * bytes.len() + 3),
            Value::Pointer { .. } | Value::Local(_) => None,
        }
    }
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
            quick: Vec::new(),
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

    /// Takes from `image` what params and quick patches have written there.
    pub(super) fn catch_up(&mut self, image: &[u8]) {
        let segment = &image[self.offset()..];
        for (value, offset) in self.args.0.iter_mut().zip(&self.offsets) {
            let &Some(offset) = offset else { continue };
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
