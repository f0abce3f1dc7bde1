//! One recorded launch, which owns its arguments so that it can be built again after a patch.

use std::sync::Arc;

use smallvec::SmallVec;

use super::blocks::{Block, RetiredBlocks};
use crate::error::Result;
use crate::launch::{Checked, Grid, Kernel, Pack, Plan, Value};
use crate::lifetime::{Access, Resource, Use};
use crate::packet::DispatchPacket;
use crate::queue::QueueHandle;

#[derive(Debug)]
pub(super) struct Node {
    /// The length of its longest chain of dependencies.
    pub(super) level: usize,
    pub(super) kernel: Kernel,
    pub(super) grid: Grid,
    pub(super) args: OwnedArgs,
    pub(super) image: Image,
    pub(super) block: Block,
    /// The generation of its [`Nodes`](super::Nodes) when it took the block.
    pub(super) generation: u64,
    pub(super) retired: RetiredBlocks,
}

/// A launch as the GPU gets it. Patches change this copy, as a block may be slow to read.
#[derive(Debug)]
pub(super) struct Image {
    pub(super) packet: DispatchPacket,
    pub(super) kernargs: Box<[u8]>,
    pub(super) is_opaque: bool,
}

impl Image {
    pub(super) fn new(checked: &Checked<'_>, queue: Option<&QueueHandle>) -> Self {
        let mut kernargs = vec![0; checked.segment.bytes as usize].into_boxed_slice();
        // SAFETY: the bytes are ours, and have the segment's size.
        let packet =
            unsafe { checked.write(kernargs.as_mut_ptr().expose_provenance() as u64, queue) };
        Self { packet, kernargs, is_opaque: checked.is_opaque }
    }
}

impl Node {
    /// Copies the image's arguments to the block, and has its packet name them.
    ///
    /// # Safety
    /// No launch that reads the block is in flight.
    #[inline]
    pub(super) unsafe fn publish(&mut self) {
        // SAFETY: the caller rules out readers, and a node has its block alone.
        unsafe { self.block.write(&self.image.kernargs) };
        self.image.packet.kernarg_address = self.block.address;
    }
}

/// A [`Value`] that borrows nothing.
#[derive(Debug)]
pub(super) enum OwnedValue {
    Bytes { bytes: SmallVec<[u8; 16]>, align: usize, is_number: bool },
    Untyped(SmallVec<[u8; 16]>),
    Pointer { address: u64, used: Option<(Arc<Resource>, Access)> },
    Local(u32),
}

impl OwnedValue {
    #[inline]
    pub(super) fn new(value: Value<'_>) -> Self {
        match value {
            Value::Bytes { bytes, align, is_number } => {
                Self::Bytes { bytes: SmallVec::from_slice(bytes), align, is_number }
            }
            Value::Untyped(bytes) => Self::Untyped(SmallVec::from_slice(bytes)),
            Value::Pointer { address, used } => Self::Pointer {
                address,
                used: used.map(|used| (Arc::clone(used.resource), used.access)),
            },
            Value::Local(bytes) => Self::Local(bytes),
        }
    }

    /// Takes the bytes of `value`, or returns false if it differs in more than that. The parameter
    /// has an offset of its own, so the alignment does not count.
    #[inline(always)]
    pub(super) fn overwrite(&mut self, value: Value<'_>) -> bool {
        match (self, value) {
            (
                Self::Bytes { bytes, is_number, .. },
                Value::Bytes { bytes: new, is_number: new_is_number, .. },
            ) if *is_number == new_is_number && bytes.len() == new.len() => {
                bytes.copy_from_slice(new);
                true
            }
            _ => false,
        }
    }

    #[inline]
    pub(super) fn value(&self) -> Value<'_> {
        match *self {
            Self::Bytes { ref bytes, align, is_number } => Value::Bytes { bytes, align, is_number },
            Self::Untyped(ref bytes) => Value::Untyped(bytes),
            Self::Pointer { address, ref used } => Value::Pointer {
                address,
                used: used.as_ref().map(|(resource, access)| Use { resource, access: *access }),
            },
            Self::Local(bytes) => Value::Local(bytes),
        }
    }
}

#[derive(Debug)]
pub(super) struct OwnedArgs(pub(super) Vec<OwnedValue>);

impl OwnedArgs {
    pub(super) fn new(plan: &Plan, args: &dyn Pack) -> Result<Self> {
        let mut values = Vec::new();
        args.visit(plan, &mut |value| {
            values.push(OwnedValue::new(value));
            Ok(())
        })?;
        Ok(Self(values))
    }
}

impl Pack for OwnedArgs {
    fn visit(&self, _: &Plan, each: &mut dyn FnMut(Value<'_>) -> Result<()>) -> Result<()> {
        self.0.iter().try_for_each(|value| each(value.value()))
    }
}
