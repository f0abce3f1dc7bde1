//! A second way to submit a graph: one vendor packet that points to retained PM4 commands.
//!
//! With AQL, firmware turns each packet into register writes. Here the `encoder` writes those
//! `words` itself, from each kernel's `program`, into the `commands` of a frame, and `retained` keeps
//! them up to date. Only a known `chip` that has passed its `trial` gets any.

mod chip;
mod commands;
mod encoder;
mod program;
mod retained;
mod text;
mod trial;
mod words;

pub(super) use commands::CommandBuffer;
pub(super) use retained::Retained;

use super::nodes::Nodes;
use super::{Graph, GraphBuilder};
use crate::error::{Result, error};
use crate::packet::Packet;
use crate::runtime::health;
use chip::Chip;
use retained::Encoded;

/// The PM4 commands that a graph's next replay runs. Printing it lists them.
#[derive(Clone, Copy)]
pub struct Pm4<'a> {
    nodes: &'a Nodes,
    encoded: &'a Encoded,
    words: &'a [u32],
}

impl<'a> Pm4<'a> {
    /// The command buffer, as the GPU reads it.
    pub fn words(self) -> &'a [u32] {
        self.words
    }

    /// The vendor packet that a replay copies into the queue. The stream may add its signal.
    pub fn packet(self) -> Packet {
        self.encoded.packet
    }
}

impl GraphBuilder {
    /// Like [`build`](Self::build), for a graph that is replayed as one packet of PM4 commands.
    ///
    /// **This has never run on hardware.** It needs a gfx1100, gfx1151 or gfx1201, ROCr 6.3 or later,
    /// and kernels without scratch. The first call for a GPU tries a short chain both ways. If
    /// anything speaks against PM4, the graph runs as AQL, and [`Graph::pm4`] tells why.
    ///
    /// A replay waits for the oldest one once patches have left 512 copies of the graph in flight,
    /// or 64 MiB. [`replay_timed`](crate::Stream::replay_timed) always submits AQL packets.
    ///
    /// # Safety
    /// The commands bypass the firmware that launches AQL packets, in a way that AMD does not
    /// document. A mistake can corrupt memory or reset the GPU, for every process that uses it. The
    /// caller accepts that for this call and for all replays, or has tested this machine.
    #[must_use]
    pub unsafe fn build_pm4(mut self) -> Graph {
        let (gpu, queue) = (self.graph.body.nodes.gpu, self.graph.body.nodes.queue());
        let retained = health::check().and_then(|()| Chip::of(gpu)).and_then(|chip| {
            // The recording stream may be gone or have failed, and a tool intercepts all queues alike.
            let queue = queue.filter(|queue| queue.latch().get().is_none());
            let queue = queue.map_or_else(|| gpu.queue().map(|it| (*it).clone()), Ok)?;
            if !queue.start_commands()? {
                return Err(chip::intercepted());
            }
            self.retain(chip, || trial::verdict(gpu))
        });
        self.graph.pm4_refusal = retained.err();
        if self.graph.pm4_refusal.is_some() { self.build() } else { self.graph }
    }

    fn retain(&mut self, chip: Chip, check: impl FnOnce() -> Result<()>) -> Result<()> {
        let body = &mut self.graph.body;
        let retained = Retained::new(chip, &mut body.nodes, check)?;
        retained.encoded(body)?;
        body.pm4 = Some(Box::new(retained));
        Ok(())
    }
}

impl Graph {
    /// Its commands if it runs as PM4, or else the reason why it runs as AQL.
    ///
    /// Which way it runs was decided when it was built, and never changes. The error's kind is
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if PM4 was not asked for or not allowed, and
    /// another if something failed, such as the trial.
    pub fn pm4(&self) -> Result<Pm4<'_>> {
        let Some(retained) = &self.body.pm4 else {
            let not_asked = || error!(Unsupported, "the graph was not built for PM4");
            return Err(self.pm4_refusal.clone().unwrap_or_else(not_asked));
        };
        health::check_fork()?;
        let (nodes, encoded) = (&self.body.nodes, retained.encoded(&self.body)?);
        // SAFETY: it is encoded, so only a patch writes it, and that needs the graph alone.
        let words = unsafe { &retained::commands(nodes)?.words()[..encoded.places.end] };
        Ok(Pm4 { nodes, encoded, words })
    }
}
