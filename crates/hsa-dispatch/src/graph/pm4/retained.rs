//! Keeps the commands of a graph's current frame up to date, and submits them.
//!
//! A patch has moved on to a frame that no work reads before it gets here. That frame's buffer then
//! lacks only the launches that were patched at some time, which are called *hot*. A patch that may
//! change the edges starts a new *version*, which is encoded in full when each buffer is next needed.

use std::sync::{Arc, OnceLock};

use super::chip::{self, Chip};
use super::commands::{CommandBuffer, Shape};
use super::encoder::{self, Encoder, Places, Step};
use crate::error::{Result, error};
use crate::graph::body::Body;
use crate::graph::edges;
use crate::graph::nodes::{Change, Nodes};
use crate::graph::schedule::Schedule;
use crate::lifetime::{Stamp, Uses};
use crate::packet::Packet;
use crate::progress::{self, Event, Request};
use crate::queue::KernelList;
use crate::runtime::health;
use crate::stream::Stream;

/// As AQL, a full ring holds back a host that is ahead of the GPU. As PM4, the ring has room for
/// thousands of replays, each of which may pin a frame. So a replay also waits for room among these.
const FRAME_BYTES: usize = 64 << 20;
const FEWEST_FRAMES: usize = 8;
const MOST_FRAMES: usize = 512;

#[derive(Debug)]
pub(in crate::graph) struct Retained {
    encoder: Encoder,
    kernels: Arc<KernelList>,
    /// Made when it is next needed, so that many patches that change the edges cost one encoding.
    /// While it is empty, the current frame's buffer has not been submitted since it was opened.
    encoded: OnceLock<Encoded>,
    version: u64,
    most_frames: usize,
    is_hot: Vec<bool>,
    hot: Vec<usize>,
    /// The AQL packets, if someone has asked for them. Patches do not keep them up to date.
    pub(in crate::graph) schedule: OnceLock<Schedule>,
}

#[derive(Debug)]
pub(super) struct Encoded {
    pub(super) steps: Vec<Step>,
    pub(super) places: Places,
    /// The current frame's buffer, and the packet that names it.
    address: u64,
    pub(super) packet: Packet,
}

impl Retained {
    /// `check` has the last word, once nothing else speaks against the graph.
    pub(super) fn new(
        chip: Chip,
        nodes: &mut Nodes,
        check: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        let encoder = Encoder::new(chip, nodes)?;
        check()?;
        let objects = nodes.list.iter().map(|node| node.packet.kernel_object);
        let (gpu, kernels) = (nodes.gpu, Arc::new(KernelList::new(objects)));
        let (words, packets) = (encoder.most_words(), encoder.packets());
        let shape = Shape { gpu, words, packets, kernels: Arc::clone(&kernels) };
        let most_frames = (FRAME_BYTES / (nodes.frames.image().len() + shape.bytes()))
            .clamp(FEWEST_FRAMES, MOST_FRAMES);
        nodes.frames.attach(CommandBuffer::new(shape)?, &mut nodes.uses);
        let (is_hot, (encoded, hot, schedule)) =
            (vec![false; nodes.list.len()], Default::default());
        Ok(Self { encoder, kernels, encoded, version: 1, most_frames, is_hot, hot, schedule })
    }

    #[inline(always)]
    pub(super) fn encoded(&self, body: &Body) -> Result<&Encoded> {
        self.encoded.get().map_or_else(|| self.encode(body), Ok)
    }

    #[cold]
    fn encode(&self, body: &Body) -> Result<&Encoded> {
        // A forked child does not have the buffer.
        health::check_fork()?;
        let (nodes, placements, buffer) = (&body.nodes, &body.placements, commands(&body.nodes)?);
        Ok(self.encoded.get_or_init(|| {
            let levels = edges::levels(&nodes.list, placements, body.derives_edges);
            let steps = encoder::steps(&levels, placements);
            buffer.take_version(self.version);
            // SAFETY: only what is encoded can be submitted or read, and one thread at a time gets here.
            let places = self.encoder.encode(&steps, nodes, &mut unsafe { buffer.contents() });
            Encoded { packet: buffer.packet(places.end), steps, places, address: buffer.address }
        }))
    }

    /// Has all be encoded again. The current frame is open.
    pub(in crate::graph) fn forget(&mut self) {
        self.schedule.take();
        self.version += u64::from(self.encoded.take().is_some());
        self.hot.drain(..).for_each(|node| self.is_hot[node] = false);
    }

    /// Follows a patch of `node`. One that failed has changed at most the frame.
    pub(in crate::graph) fn follow(
        &mut self,
        nodes: &Nodes,
        node: usize,
        change: Change,
        derives_edges: bool,
    ) {
        if change == Change::Uses && derives_edges {
            return self.forget();
        }
        if self.schedule.get_mut().is_some() {
            self.schedule.take();
        }
        let (Some(encoded), Some(buffer)) = (self.encoded.get_mut(), nodes.frames.commands())
        else {
            return;
        };
        let patched = (change != Change::Segment).then_some(node);
        if patched.is_some() && !std::mem::replace(&mut self.is_hot[node], true) {
            self.hot.push(node);
        }
        let has_moved = encoded.address != buffer.address;
        let stale = if has_moved { &self.hot[..] } else { patched.as_slice() };
        if has_moved {
            (encoded.address, encoded.packet) = (buffer.address, buffer.packet(encoded.places.end));
            if !buffer.take_version(self.version) {
                // SAFETY: the patch has just opened this frame, and has the graph alone.
                self.encoder.encode(&encoded.steps, nodes, &mut unsafe { buffer.contents() });
                return;
            }
        }
        for &node in stale {
            // SAFETY: a patch that moved or succeeded has opened the frame, and has the graph alone.
            let contents = &mut unsafe { buffer.contents() };
            self.encoder.launch(node, encoded.places.launches[node], nodes, contents);
        }
    }
}

pub(super) fn commands(nodes: &Nodes) -> Result<&CommandBuffer> {
    nodes.frames.commands().ok_or_else(|| error!(Runtime, "the graph has lost its commands"))
}

impl Stream {
    /// Waits for `readers`, so that the next patch needs no more memory and no wait of its own.
    #[cold]
    fn make_ready_for_pm4(&self, readers: &[Stamp]) -> Result<()> {
        if !self.queue().start_commands()? {
            return Err(chip::intercepted().with_fix("build the graph for this stream"));
        }
        let mut waiting = self.submitter.wait().start();
        readers.iter().try_for_each(|&stamp| progress::wait_for(stamp, Some(&mut waiting)))
    }

    /// # Safety
    /// As for [`replay`](Self::replay), and `retained` is that of `body`.
    #[inline(never)]
    pub(in crate::graph) unsafe fn replay_pm4(
        &mut self,
        body: &Body,
        retained: &Retained,
        wants_event: bool,
    ) -> Result<Option<Event>> {
        let encoded = retained.encoded(body)?;
        let readers = body.nodes.frames.next_readers(retained.most_frames);
        if !self.queue().takes_commands() || !readers.iter().all(|stamp| stamp.is_complete()) {
            self.make_ready_for_pm4(readers)
                .map_err(|cause| self.submitter.report(cause, "submitting"))?;
        }
        let (packet, commands) = (&encoded.packet, Some(&*retained.kernels));
        let request = Request { wants_event, commands, ..Request::new(body) };
        // SAFETY: the caller vouches for the kernels, and the graph's builder for PM4. The commands
        // are among the uses.
        unsafe {
            if let Some(event) = self.submitter.try_submit(request, |_| (packet.header, packet)) {
                return Ok(event);
            }
            let launches = encoded.steps.iter().map(|step| body.nodes.list[step.node].launch());
            let request = Request { wants_event, commands, ..Request::new(body as &dyn Uses) };
            self.submit_launches(launches, &request, &mut |_| *packet)
        }
    }
}
