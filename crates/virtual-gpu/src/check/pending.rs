//! Work that has been published and has not completed, and the bytes that must not change under it.

use std::ops::Range;
use std::sync::Arc;

use super::fences::{self, Visibility};
use super::{FindingKind, Origin, Scene, Tick};
use crate::chip::{Place, RawPacket};

pub(super) struct Pending {
    /// `None` for a dispatch in a command buffer.
    pub(super) packet: Option<RawPacket>,
    pub(super) kernargs: Option<Snapshot>,
    /// A vendor packet's command buffer, or the packet that a dispatch in one shows its kernel.
    pub(super) commands: Option<Snapshot>,
    pub(super) work: Work,
}

impl Pending {
    pub(super) fn check_unchanged(&self, at: &Scene) {
        let origin = &self.work.origin;
        let change = |copy: &Option<Snapshot>| copy.as_ref()?.first_change(at, origin.gpu);
        if let Some((offset, address)) = change(&self.kernargs) {
            let detail = format!("byte {offset} changed before the dispatch had completed");
            at.report(origin, FindingKind::KernargsOverwritten, Some(address), detail);
        }
        if let Some((offset, address)) = change(&self.commands) {
            let detail = match self.packet {
                Some(_) => format!("word {} changed before the packet had completed", offset / 4),
                None => {
                    format!("byte {offset} of the dispatch packet that its kernel reads changed")
                }
            };
            at.report(origin, FindingKind::CommandsChanged, Some(address), detail);
        }
    }

    /// Whether the fences in its header count. Sources differ on those of a vendor packet.
    pub(super) fn trusts_header(&self, at: &Scene) -> bool {
        !(at.device.config.strict_fences && self.has_command_buffer())
    }

    /// Whether it is a vendor packet whose commands are watched.
    pub(super) fn has_command_buffer(&self) -> bool {
        self.packet.is_some() && self.commands.is_some()
    }
}

/// Bytes as they were at publication.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Snapshot {
    address: u64,
    pub(super) bytes: Arc<Vec<u8>>,
}

impl Snapshot {
    /// `None` if there are no bytes, or the GPU cannot read them.
    pub(super) fn take(at: &Scene, gpu: usize, address: u64, length: u32) -> Option<Self> {
        let bytes = fences::contents(at, gpu, address..address.saturating_add(length.into()))?;
        (!bytes.is_empty()).then(|| Self { address, bytes: bytes.into() })
    }

    pub(super) fn range(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }

    /// The offset and the address of the first byte that differs now.
    fn first_change(&self, at: &Scene, gpu: usize) -> Option<(usize, u64)> {
        let now = fences::contents(at, gpu, self.range()).filter(|now| *now != *self.bytes)?;
        let offset = self.bytes.iter().zip(now).position(|(then, now)| *then != now)?;
        Some((offset, self.address + offset as u64))
    }
}

/// A dispatch or a copy, and its place in the order of things.
pub(super) struct Work {
    pub(super) origin: Origin,
    pub(super) kernel_object: u64,
    pub(super) published: Tick,
    /// When it launched; 0 before that.
    pub(super) began: Tick,
    /// What had been announced by this time is ordered before it.
    pub(super) informed: Tick,
    /// So is the work of its queue before this place.
    pub(super) floor: Place,
    pub(super) visibility: Visibility,
}

impl Work {
    pub(super) fn new(origin: Origin, kernel_object: u64, published: Tick) -> Self {
        let (floor, visibility) = Default::default();
        Self { origin, kernel_object, published, began: 0, informed: 0, floor, visibility }
    }

    /// It launches `now`, in a queue that has this `floor` and was last `informed` then.
    pub(super) fn begin(
        &mut self,
        now: Tick,
        floor: Place,
        informed: Tick,
        visibility: Visibility,
    ) {
        (self.began, self.floor, self.visibility) = (now, floor, visibility);
        self.informed = self.published.max(informed);
    }
}
