//! What prepared launches and graphs have in common: launches with resident kernargs.
//!
//! A kernel reads its arguments in place, so a patch never writes to a block that was submitted. It
//! takes another, and the old one comes back when the work that read it has completed.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::arena::{Block, RetiredBlocks};
use super::node::{Node, OwnedArgs, OwnedValue};
use super::use_set::UseSet;
use crate::error::{Result, error};
use crate::launch::{Checked, Pack, Value};
use crate::lifetime::{Access, Epoch, Resource, Stamp, Use, Uses};
use crate::raw::{Packet, QueueHandle};
use crate::runtime::health;
use crate::{Gpu, Grid, KernargPlace, Kernel, Launch, Stream};

#[derive(Debug)]
pub(crate) struct Recording {
    /// The stamp that all of `uses` are known to carry. It is `NONE` until the first submission
    /// after a patch.
    // ORDERING: Relaxed throughout. A stream only trusts its own current stamp, which it stored.
    stamped: AtomicU64,
    uses: UseSet,
    /// One of `uses` that no other recording has, so its stamps are exactly this one's submissions.
    submissions: Arc<Resource>,
    nodes: Vec<Node>,
    /// Counts the patches that followed a submission. Blocks of this generation were never submitted.
    generation: u64,
    pub(super) gpu: Gpu,
    place: KernargPlace,
    queue: QueueRef,
}

/// The queue for hidden arguments. It is kept alive only if a kernel has its address.
#[derive(Debug)]
struct QueueRef {
    recorded_on: crate::queue::WeakQueue,
    kept: Option<QueueHandle>,
}

impl Recording {
    pub(super) fn new(stream: &Stream) -> Self {
        let (submissions, mut uses) = (Resource::new((), None), UseSet::default());
        uses.add(Use { resource: &submissions, access: Access::Read });
        Self {
            stamped: Stamp::NONE.0.into(),
            uses,
            submissions,
            nodes: Vec::new(),
            generation: 0,
            gpu: stream.gpu(),
            place: stream.kernarg_place(),
            queue: QueueRef { recorded_on: stream.queue().downgrade(), kept: None },
        }
    }

    /// Stamps every use, or returns false if one needs ordering first.
    #[inline(always)]
    pub(crate) fn claim(&self, epoch: &Epoch) -> bool {
        self.stamped.load(Ordering::Relaxed) == epoch.now.0 || self.claim_each(epoch)
    }

    #[inline(never)]
    fn claim_each(&self, epoch: &Epoch) -> bool {
        let claimed = self.uses.iter().all(|used| used.claim(epoch));
        if claimed {
            self.note_stamped(epoch);
        }
        claimed
    }

    pub(crate) fn note_stamped(&self, epoch: &Epoch) {
        self.stamped.store(epoch.now.0, Ordering::Relaxed);
    }

    pub(crate) fn launch(&self, node: usize) -> Launch<'_> {
        Launch { kernel: &self.nodes[node].kernel, grid: &self.nodes[node].grid }
    }

    pub(super) fn packet(&self, node: usize) -> Packet {
        self.nodes[node].packet
    }

    pub(super) fn is_opaque(&self, node: usize) -> bool {
        self.nodes[node].is_opaque || self.place == KernargPlace::Device
    }

    pub(super) fn push(&mut self, kernel: &Kernel, grid: Grid, args: &dyn Pack) -> Result<()> {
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
        // SAFETY: the block is new, and has the segment's size.
        let packet = unsafe { checked.write(block.address, self.queue.kept.as_ref()) }.into();
        block.publish();
        let is_opaque = checked.is_opaque;
        let buffers = args.0.iter().filter_map(|value| value.value().used());
        buffers.chain([kernel.code(), block.used()]).for_each(|used| self.uses.add(used));
        let (kernel, generation, retired) =
            (kernel.clone(), self.generation, RetiredBlocks::default());
        self.nodes.push(Node { kernel, grid, args, packet, is_opaque, block, generation, retired });
        Ok(())
    }

    pub(super) fn set_arg(&mut self, node: usize, index: usize, value: Value<'_>) -> Result<()> {
        let Node { kernel, args, .. } = &mut self.nodes[node];
        let count = args.0.len();
        let slot = args.0.get_mut(index).ok_or_else(|| {
            error!(Arguments, "{} has no argument {index}", kernel.name())
                .with_fix(format_args!("its {count} arguments are numbered from 0"))
        })?;
        let old = mem::replace(slot, OwnedValue::new(value));
        if let Err(refusal) = self.rebuild(node) {
            self.nodes[node].args.0[index] = old;
            return Err(refusal);
        }
        value.used().into_iter().for_each(|used| self.uses.add(used));
        old.value().used().into_iter().for_each(|used| self.uses.remove(used));
        Ok(())
    }

    pub(super) fn set_grid(&mut self, node: usize, grid: &Grid) -> Result<()> {
        let old = mem::replace(&mut self.nodes[node].grid, *grid);
        self.rebuild(node).inspect_err(|_| self.nodes[node].grid = old)
    }

    /// Checks a changed node, and writes its arguments to a block that no kernel reads.
    fn rebuild(&mut self, node: usize) -> Result<()> {
        health::check()?;
        if mem::take(self.stamped.get_mut()) != Stamp::NONE.0 {
            self.generation += 1;
        }
        let node = &mut self.nodes[node];
        let checked = Checked::new(node.kernel.plan(), &node.grid, &node.args)?;
        if node.generation != self.generation || node.block.bytes < checked.segment.bytes {
            let spare = node.retired.take_spare()?;
            let block = match spare.filter(|block| block.bytes >= checked.segment.bytes) {
                Some(block) => block,
                None => Block::new(self.gpu, self.place, checked.segment)?,
            };
            self.uses.add(block.used());
            let old = mem::replace(&mut node.block, block);
            self.uses.remove(old.used());
            let readers = self.submissions.usage.pending(Access::Write);
            node.retired.push(old, readers);
            node.generation = self.generation;
        }
        // SAFETY: the block has the segment's size, and no launch that reads it is in flight.
        node.packet = unsafe { checked.write(node.block.address, self.queue.kept.as_ref()) }.into();
        node.block.publish();
        node.is_opaque = checked.is_opaque;
        Ok(())
    }
}

impl Uses for Recording {
    fn all(&self, visit: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
        self.uses.iter().all(visit)
    }
}
