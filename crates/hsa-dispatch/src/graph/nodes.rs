//! What prepared launches and graphs have in common: a *recording* of nodes with resident kernargs.
//!
//! Most patches replace a few bytes of a node's segment. The others check the whole launch again.

use std::mem;
use std::sync::Arc;

use super::frames::Frames;
use super::node::{Built, Node, Quick};
use super::use_set::UseSet;
use crate::error::{Error, Result, error};
use crate::launch::{Checked, Grid, Kernel, OwnedArgs, OwnedValue, Pack, Value, write_value};
use crate::lifetime::{Access, Resource, Use};
use crate::packet::{DispatchPacket, Packet};
use crate::queue::{QueueHandle, WeakQueue};
use crate::runtime::{Gpu, health};
use crate::stream::Stream;

#[derive(Debug)]
pub(super) struct Nodes {
    pub(super) uses: UseSet,
    pub(super) frames: Frames,
    pub(super) list: Vec<Node>,
    pub(super) gpu: Gpu,
    queue: QueueRef,
}

/// The queue for hidden arguments. It is kept alive only if a kernel has its address.
#[derive(Debug)]
struct QueueRef {
    recorded_on: WeakQueue,
    kept: Option<QueueHandle>,
}

/// How far a patch reaches, beside moving to another frame. Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    Segment,
    Packet,
    /// What the node reads and writes.
    Uses,
}

impl Nodes {
    pub(super) fn new(stream: &Stream) -> Self {
        Self {
            uses: UseSet::new(),
            frames: Frames::new(stream.gpu(), stream.kernarg_place),
            list: Vec::new(),
            gpu: stream.gpu(),
            queue: QueueRef { recorded_on: stream.queue().downgrade(), kept: None },
        }
    }

    /// That of the recording stream, if it is still there.
    #[cfg(feature = "pm4")]
    pub(super) fn queue(&self) -> Option<QueueHandle> {
        self.queue.recorded_on.upgrade()
    }

    /// The packet of a node, with its arguments in the current frame.
    #[inline]
    pub(super) fn packet(&self, node: usize) -> Packet {
        let packet = self.list[node].packet;
        DispatchPacket { kernarg_address: self.frames.address() + packet.kernarg_address, ..packet }
            .into()
    }

    pub(super) fn push_launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        args: &dyn Pack,
    ) -> Result<()> {
        health::check()?;
        let plan = kernel.plan();
        if kernel.gpu() != self.gpu {
            let cause = error!(Arguments, "it is loaded on {}, not on {}", kernel.gpu(), self.gpu);
            return Err(plan.refusal(cause.with_fix("load the module on the stream's GPU")));
        }
        if plan.reads_queue() && self.queue.kept.is_none() {
            let queue = match self.queue.recorded_on.upgrade() {
                Some(queue) => queue,
                None => QueueHandle::clone(&*self.gpu.queue()?),
            };
            // Launches on other streams may outlast both its own stream and this recording.
            let resource = Resource::new(queue.clone(), None);
            self.uses.add(Use { resource: &resource, access: Access::Read });
            self.queue.kept = Some(queue);
        }
        let args = OwnedArgs::new(plan, args).map_err(|cause| plan.refusal(cause))?;
        let built = Built::new(&Checked::new(plan, &grid, &args)?, self.queue.kept.as_ref());
        self.push(Some((kernel.clone(), grid)), args, built)
    }

    /// Adds a node to a recording that was never submitted.
    pub(super) fn push(
        &mut self,
        launch: Option<(Kernel, Grid)>,
        args: OwnedArgs,
        built: Built,
    ) -> Result<()> {
        let offset = self.frames.append(&built.segment, built.align_mask, &mut self.uses)?;
        let code = launch.as_ref().map(|(kernel, _)| kernel.code());
        args.uses().chain(code).for_each(|used| self.uses.add(used));
        self.list.push(Node::new(launch, args, built, offset));
        Ok(())
    }

    /// Ensures that no work reads the current frame. A patch must follow, and publish the frame.
    #[inline(always)]
    pub(super) fn open(&mut self) -> Result<()> {
        health::check()?;
        if !self.uses.is_open() {
            self.frames.rotate(&mut self.uses)?;
            self.uses.open();
        }
        Ok(())
    }

    // Inlined, so that the kind and size of the value are known.
    #[inline(always)]
    pub(super) fn set_arg(
        &mut self,
        node: usize,
        index: usize,
        value: Value<'_>,
    ) -> Result<Change> {
        let quick =
            self.list[node].quick.get(index).filter(|it| Some(it.kind) == Quick::kind_of(value));
        let Some(&Quick { offset, .. }) = quick else {
            return self.set_other_arg(node, index, &OwnedValue::new(value));
        };
        self.open()?;
        // SAFETY: a value of this kind has heated those bytes, and the frame is open.
        unsafe { self.frames.patch(offset, |to| write_value(value, to)) };
        self.frames.publish();
        Ok(Change::Segment)
    }

    #[inline(never)]
    fn set_other_arg(&mut self, node: usize, index: usize, owned: &OwnedValue) -> Result<Change> {
        let (entry, value) = (&self.list[node], owned.value());
        if entry.bound.contains(&index) {
            return Err(error!(InvalidInput, "argument {index} of node {node} comes from a param")
                .with_fix("set the param"));
        }
        let offset =
            entry.launch.as_ref().and_then(|(kernel, _)| kernel.plan().offset_for(index, value));
        let Some(offset) = offset.map(|offset| entry.offset() + offset) else {
            return self.replace_arg(node, index, value);
        };
        self.open()?;
        self.frames.heat(offset..offset + value.size());
        // SAFETY: those are the bytes of the value, and the frame is open.
        unsafe { self.frames.patch(offset, |to| write_value(value, to)) };
        self.frames.publish();
        let node = &mut self.list[node];
        node.quick.resize(node.args.0.len(), Quick::default());
        node.quick[index] = Quick { kind: Quick::kind_of(value).unwrap_or(0), offset };
        let old = mem::replace(&mut node.args.0[index], OwnedValue::new(value));
        if old.value().is_opaque() != value.is_opaque() {
            node.is_opaque = node.args.0.iter().any(|arg| arg.value().is_opaque());
        }
        Ok(self.replace_use(old.value(), value, Change::Segment))
    }

    /// [`Nodes::set_arg`] for any value, and any argument of a launch.
    #[cold]
    pub(super) fn replace_arg(
        &mut self,
        node: usize,
        index: usize,
        value: Value<'_>,
    ) -> Result<Change> {
        self.list[node].catch_up(self.frames.image());
        let Node { launch: Some((kernel, _)), args, .. } = &mut self.list[node] else {
            return Err(no_launch(node));
        };
        let count = args.0.len();
        let slot = args.0.get_mut(index).ok_or_else(|| {
            error!(Arguments, "{} has no argument {index}", kernel.name())
                .with_fix(format_args!("its {count} arguments are numbered from 0"))
        })?;
        let old = mem::replace(slot, OwnedValue::new(value));
        match self.rebuild(node) {
            Ok(change) => Ok(self.replace_use(old.value(), value, change)),
            Err(refusal) => {
                self.list[node].args.0[index] = old;
                Err(refusal)
            }
        }
    }

    #[inline]
    pub(super) fn set_grid(&mut self, node: usize, grid: &Grid) -> Result<Change> {
        let Node { launch: Some((kernel, old)), is_grid_hot, packet, .. } = &self.list[node] else {
            return Err(no_launch(node));
        };
        if !(*is_grid_hot && kernel.plan().can_rewrite_grid(old, grid)) {
            return self.replace_grid(node, grid);
        }
        let offset = packet.kernarg_address;
        self.open()?;
        if let Node { launch: Some((kernel, old)), packet, .. } = &mut self.list[node] {
            // SAFETY: the plan has allowed it, the bytes are hot, and the frame is open.
            let new = unsafe {
                self.frames.patch(offset as usize, |to| kernel.plan().rewrite_grid(grid, to))
            };
            (*packet, *old) = (DispatchPacket { kernarg_address: offset, ..new }, *grid);
        }
        self.frames.publish();
        Ok(Change::Packet)
    }

    #[cold]
    fn replace_grid(&mut self, node: usize, grid: &Grid) -> Result<Change> {
        let swap = |nodes: &mut Self, grid: Grid| {
            nodes.list[node]
                .launch
                .as_mut()
                .map_or(grid, |launch| mem::replace(&mut launch.1, grid))
        };
        self.list[node].catch_up(self.frames.image());
        let old = swap(self, *grid);
        let change = self.rebuild(node).inspect_err(|_| _ = swap(self, old))?;
        let entry = &mut self.list[node];
        for bytes in entry.launch.iter().flat_map(|(kernel, _)| kernel.plan().grid_bytes()) {
            self.frames.heat(entry.offset() + bytes.start..entry.offset() + bytes.end);
        }
        entry.is_grid_hot = true;
        Ok(change)
    }

    /// Checks all of a changed launch, and builds it anew.
    fn rebuild(&mut self, node: usize) -> Result<Change> {
        // Before the queue is read, which a forked child does not have.
        health::check()?;
        let entry = &self.list[node];
        let (kernel, grid) = entry.launch.as_ref().ok_or_else(|| no_launch(node))?;
        let built =
            Built::new(&Checked::new(kernel.plan(), grid, &entry.args)?, self.queue.kept.as_ref());
        // Only a kernel without metadata takes arguments of other sizes.
        let (bytes, mut offset) = (size_of_val(&built.segment[..]), entry.offset());
        let has_grown = bytes > entry.bytes;
        if !entry.bound.is_empty() && (has_grown || built.offsets != entry.offsets) {
            let cause =
                error!(Arguments, "the new value would move arguments that come from params");
            return Err(kernel.plan().refusal(cause.with_fix("give it the size of the old one")));
        }
        self.open()?;
        if has_grown {
            offset = self.frames.append(&built.segment, built.align_mask, &mut self.uses)?;
        } else {
            // SAFETY: the frame is open.
            unsafe { self.frames.replace(offset, &built.segment) };
            self.frames.publish();
        }
        let entry = &mut self.list[node];
        entry.packet = DispatchPacket { kernarg_address: offset as u64, ..built.packet };
        (entry.offsets, entry.is_opaque, entry.bytes) =
            (built.offsets, built.is_opaque, bytes.max(entry.bytes));
        entry.is_grid_hot &= !has_grown;
        entry.quick.clear();
        Ok(Change::Packet)
    }

    #[inline]
    fn replace_use(&mut self, old: Value<'_>, new: Value<'_>, change: Change) -> Change {
        let identity =
            |value: Value<'_>| value.used().map(|used| (Arc::as_ptr(used.resource), used.access));
        if identity(old) == identity(new) {
            return if old.is_opaque() == new.is_opaque() { change } else { Change::Uses };
        }
        new.used().inspect(|&used| self.uses.add(used));
        old.used().inspect(|&used| self.uses.remove(used));
        Change::Uses
    }
}

#[cold]
fn no_launch(node: usize) -> Error {
    error!(InvalidInput, "node {node} is a copy or a fill, which has no arguments and no grid")
        .with_fix("record it with a param, and set that")
}
