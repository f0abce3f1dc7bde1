//! What prepared launches and graphs have in common: launches with resident kernargs.
//!
//! A kernel reads its arguments in place, so a patch never writes to a block that was submitted. It
//! takes another, and the old one comes back when the work that read it has completed.
//!
//! Most patches replace a few bytes of the launch's image. The others check the whole launch again.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::blocks::{Block, RetiredBlocks};
use super::node::{Image, Node, OwnedArgs, OwnedValue};
use super::use_set::UseSet;
use crate::error::{Result, error};
use crate::launch::{Checked, Grid, Kernel, Pack, Value, write_value};
use crate::lifetime::{Access, Epoch, Resource, Stamp, Stamps, Use, Uses};
use crate::memory::{KernargLayout, KernargPlace};
use crate::packet::Packet;
use crate::queue::{QueueHandle, WeakQueue};
use crate::runtime::{Gpu, health};
use crate::stream::{Launch, Stream};

/// In `stamped`: nothing was submitted since the last patch. Alone, it is no stamp at all.
const PATCHED: u64 = 1 << 63;

#[derive(Debug)]
pub(super) struct Nodes {
    /// The stamp that all of `uses` are known to carry.
    // ORDERING: Relaxed throughout. A stream only trusts its own current stamp, which it stored.
    stamped: AtomicU64,
    /// They include the blocks that nodes have retired, so that taking one back changes nothing.
    uses: UseSet,
    /// One of `uses` that no other recording has, so its stamps are exactly this one's submissions.
    submissions: Arc<Resource>,
    /// The submissions that may be in flight, unless `has_new_readers`.
    readers: Stamps,
    // ORDERING: Relaxed, as it is only read through `&mut self`.
    has_new_readers: AtomicBool,
    pub(super) list: Vec<Node>,
    /// Counts the patches that followed a submission. Blocks of this generation were never submitted.
    generation: u64,
    pub(super) gpu: Gpu,
    place: KernargPlace,
    queue: QueueRef,
}

/// The queue for hidden arguments. It is kept alive only if a kernel has its address.
#[derive(Debug)]
struct QueueRef {
    recorded_on: WeakQueue,
    kept: Option<QueueHandle>,
}

impl Nodes {
    pub(super) fn new(stream: &Stream) -> Self {
        let (submissions, mut uses) = (Resource::new((), None), UseSet::default());
        uses.add(Use { resource: &submissions, access: Access::Read });
        Self {
            stamped: PATCHED.into(),
            uses,
            submissions,
            readers: Stamps::new(),
            has_new_readers: false.into(),
            list: Vec::new(),
            generation: 0,
            gpu: stream.gpu(),
            place: stream.kernarg_place,
            queue: QueueRef { recorded_on: stream.queue().downgrade(), kept: None },
        }
    }

    pub(super) fn launch(&self, node: usize) -> Launch<'_> {
        Launch { kernel: &self.list[node].kernel, grid: &self.list[node].grid }
    }

    #[inline]
    pub(super) fn packet(&self, node: usize) -> Packet {
        self.list[node].image.packet.into()
    }

    #[inline]
    pub(super) fn is_opaque(&self, node: usize) -> bool {
        self.list[node].image.is_opaque || self.place == KernargPlace::Device
    }

    pub(super) fn push(
        &mut self,
        level: usize,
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
        let checked = Checked::new(plan, &grid, &args)?;
        let block = Block::new(self.gpu, self.place, checked.segment)?;
        let image = Image::new(&checked, self.queue.kept.as_ref());
        let buffers = args.0.iter().filter_map(|value| value.value().used());
        buffers.chain([kernel.code(), block.used()]).for_each(|used| self.uses.add(used));
        let (kernel, generation, retired) =
            (kernel.clone(), self.generation, RetiredBlocks::default());
        let mut node = Node { level, kernel, grid, args, image, block, generation, retired };
        // SAFETY: the block is new.
        unsafe { node.publish() };
        self.list.push(node);
        Ok(())
    }

    // Inlined, so that the kind and size of the value are known.
    #[inline(always)]
    pub(super) fn set_arg(&mut self, node: usize, index: usize, value: Value<'_>) -> Result<()> {
        let Some(offset) = self.list[node].kernel.plan().offset_for(index, value) else {
            return self.set_arg_slowly(node, index, value);
        };
        let node = self.open(node, None)?;
        // SAFETY: the value has its parameter's size, which lies within the segment, and no launch
        // reads the block of an open node.
        unsafe {
            write_value(value, node.image.kernargs.as_mut_ptr().add(offset));
            node.publish();
        }
        if node.args.0[index].overwrite(value) {
            return Ok(());
        }
        let old = mem::replace(&mut node.args.0[index], OwnedValue::new(value));
        if old.value().is_opaque() != value.is_opaque() {
            node.image.is_opaque = node.args.0.iter().any(|arg| arg.value().is_opaque());
        }
        self.replace_use(old.value().used(), value.used());
        Ok(())
    }

    #[cold]
    fn set_arg_slowly(&mut self, node: usize, index: usize, value: Value<'_>) -> Result<()> {
        let Node { kernel, args, .. } = &mut self.list[node];
        let count = args.0.len();
        let slot = args.0.get_mut(index).ok_or_else(|| {
            error!(Arguments, "{} has no argument {index}", kernel.name())
                .with_fix(format_args!("its {count} arguments are numbered from 0"))
        })?;
        let old = mem::replace(slot, OwnedValue::new(value));
        if let Err(refusal) = self.rebuild(node) {
            self.list[node].args.0[index] = old;
            return Err(refusal);
        }
        self.replace_use(old.value().used(), value.used());
        Ok(())
    }

    pub(super) fn set_grid(&mut self, node: usize, grid: &Grid) -> Result<()> {
        let Node { kernel, grid: old, .. } = &mut self.list[node];
        if !kernel.plan().can_rewrite_grid(old, grid) {
            let old = mem::replace(old, *grid);
            return self.rebuild(node).inspect_err(|_| self.list[node].grid = old);
        }
        let node = self.open(node, None)?;
        node.grid = *grid;
        // SAFETY: the plan has allowed it, and no launch reads the block of an open node.
        unsafe {
            node.image.packet = node.kernel.plan().rewrite_grid(grid, &mut node.image.kernargs);
            node.publish();
        }
        Ok(())
    }

    /// Checks all of a changed node, and builds its image anew.
    #[cold]
    fn rebuild(&mut self, node: usize) -> Result<()> {
        let Node { kernel, grid, args, .. } = &self.list[node];
        // Before the queue is read, which a forked child does not have.
        health::check()?;
        let checked = Checked::new(kernel.plan(), grid, args)?;
        let image = Image::new(&checked, self.queue.kept.as_ref());
        let node = self.open(node, Some(image.kernargs.len() as u64))?;
        node.image = image;
        // SAFETY: no launch reads the block of an open node.
        unsafe { node.publish() };
        Ok(())
    }

    /// Gives a node a block that no launch reads, with room for its image or for other `bytes`.
    /// Unless this fails, the caller has to publish the node.
    fn open(&mut self, node: usize, bytes: Option<u64>) -> Result<&mut Node> {
        health::check()?;
        let stamped = self.stamped.get_mut();
        if *stamped & PATCHED == 0 {
            *stamped |= PATCHED;
            self.generation += 1;
        }
        let node = &mut self.list[node];
        let bytes = bytes.unwrap_or(node.image.kernargs.len() as u64);
        let has_room = |block: &Block| block.bytes >= bytes;
        if node.generation == self.generation && has_room(&node.block) {
            return Ok(node);
        }
        if mem::take(self.has_new_readers.get_mut()) {
            self.readers = self.submissions.usage.pending(Access::Write);
        }
        if !self.readers.is_empty() || !has_room(&node.block) {
            let block = match node.retired.take_spare()? {
                Some(spare) if has_room(&spare) => spare,
                too_small => {
                    too_small.inspect(|block| self.uses.remove(block.used()));
                    let segment = KernargLayout { bytes, ..node.kernel.plan().segment };
                    let block = Block::new(self.gpu, self.place, segment)?;
                    self.uses.add(block.used());
                    *stamped = PATCHED;
                    block
                }
            };
            node.retired.push(mem::replace(&mut node.block, block), &self.readers);
        }
        node.generation = self.generation;
        Ok(node)
    }

    #[inline]
    fn replace_use(&mut self, old: Option<Use<'_>>, new: Option<Use<'_>>) {
        let identity = |used: Use<'_>| (Arc::as_ptr(used.resource), used.access);
        if old.map(identity) != new.map(identity) {
            new.inspect(|&used| self.uses.add(used));
            old.inspect(|&used| self.uses.remove(used));
            *self.stamped.get_mut() = PATCHED;
        }
    }
}

impl Uses for Nodes {
    fn all(&self, test: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
        self.uses.iter().all(test)
    }

    fn each_by_level(&self, visit: &mut dyn FnMut(usize, Use<'_>)) {
        for node in &self.list {
            node.args
                .0
                .iter()
                .filter_map(|arg| arg.value().used())
                .for_each(|used| visit(node.level, used));
        }
    }

    fn note_stamped(&self, epoch: &Epoch, is_repeatable: bool) {
        self.stamped
            .store(if is_repeatable { epoch.now } else { Stamp::NONE }.0, Ordering::Relaxed);
        self.has_new_readers.store(true, Ordering::Relaxed);
    }

    #[inline(always)]
    fn are_current(&self, epoch: &Epoch) -> bool {
        self.stamped.load(Ordering::Relaxed) == epoch.now.0
    }

    #[inline(never)]
    fn are_renewable(&self, epoch: &Epoch) -> bool {
        self.stamped.load(Ordering::Relaxed) == epoch.now.0 | PATCHED
            || self.uses.iter().all(|used| used.is_renewable(epoch))
    }

    #[inline(never)]
    fn renew(&self, epoch: &Epoch) {
        if self.stamped.load(Ordering::Relaxed) == epoch.now.0 | PATCHED {
            return self.stamped.store(epoch.now.0, Ordering::Relaxed);
        }
        self.uses.iter().for_each(|used| used.resource.usage.renew(used.access, epoch));
        self.note_stamped(epoch, true);
    }
}
