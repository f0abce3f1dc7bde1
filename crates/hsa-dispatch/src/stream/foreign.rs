//! Other people's signals and packets, in stream order.

use std::sync::Arc;

use super::{Stream, requested};
use crate::error::{Result, error};
use crate::launch::{Args, Pack};
use crate::lifetime::{Use, Uses};
use crate::packet::{Packet, PacketKind};
use crate::progress::Event;
use crate::signal::Signal;

impl Stream {
    /// Makes later work wait until `signal` is 0, and see what was released before that. The host
    /// does not wait.
    ///
    /// `buffers` are those that the work behind the signal uses, given as for a launch, or `()`. The
    /// host, other streams and a drop then wait for that work as if this stream had done it.
    ///
    /// The stream keeps the signal until it has passed it, and the value must stay 0 until then. If
    /// the signal never comes, only a timeout or [`abort`](Self::abort) ends a wait for this stream.
    pub fn wait_signal(&mut self, signal: &Arc<Signal>, buffers: impl Args) -> Result<()> {
        self.submitter.await_signal(signal, false, &Buffers::of(&buffers)?)
    }

    /// Decrements `signal`, which sets one that is 1 to 0, once all work so far has completed and
    /// everyone can read its results.
    ///
    /// `buffers` are those that the signal's waiters will use, given as for a launch, or `()`. The
    /// signal also follows the work on other streams that conflicts with that.
    ///
    /// If the stream fails first, the signal is decremented all the same once the queue has stopped,
    /// so that no one waits for ever. The event tells the two apart.
    pub fn set_signal(&mut self, signal: &Arc<Signal>, buffers: impl Args) -> Result<Event> {
        requested(self.submitter.set_signal(signal, &Buffers::of(&buffers)?)?)
    }

    /// Counts `buffers`, given as for a launch, as used by this stream here. It suits work that gets
    /// their addresses in a struct or a table.
    ///
    /// Call it before such work, so that the stream follows what conflicts on other streams, and after
    /// it, so that the host, other streams and a drop wait for it. If this stream was their last user,
    /// it takes no packet.
    pub fn track(&mut self, buffers: impl Args) -> Result<()> {
        self.submitter.track(&Buffers::of(&buffers)?)
    }

    /// Queues a packet of your own. `buffers` are those that it uses, given as for a launch, or `()`.
    ///
    /// It keeps its header and its completion signal. If it has none it may carry the stream's, and
    /// then gets the barrier bit and a system-scope release. Hooks do not see it.
    ///
    /// # Safety
    /// The packet is sound to run, and free of races under its header. It uses `buffers` as a
    /// [launch](Self::launch) may. Its code, arguments, signals and other memory stay valid until the
    /// stream has completed it.
    pub unsafe fn submit_packet(
        &mut self,
        packet: impl Into<Packet>,
        buffers: impl Args,
    ) -> Result<()> {
        let packet = packet.into();
        if packet.header.kind() == PacketKind::INVALID {
            return Err(error!(InvalidInput, "a packet of the invalid kind would stall the queue")
                .with_fix("give it a header, such as `Header::new(PacketKind::DISPATCH)`"));
        }
        // SAFETY: the caller vouches for the packet.
        unsafe { self.submitter.submit_packet(packet, &Buffers(&buffers)) }
    }
}

/// The tracked buffers among some arguments.
pub(super) struct Buffers<'a>(&'a dyn Pack);

impl<'a> Buffers<'a> {
    /// For a safe call, where only a borrow keeps other threads from using them meanwhile.
    pub(super) fn of(buffers: &'a dyn Pack) -> Result<Self> {
        if buffers.owns_buffers() {
            return Err(error!(InvalidInput, "an `ArgList` does not borrow its buffers")
                .with_fix("name them in a tuple, or in a slice of `Arg`s"));
        }
        Ok(Self(buffers))
    }
}

impl Uses for Buffers<'_> {
    fn all(&self, test: &mut dyn FnMut(Use<'_>) -> bool) -> bool {
        self.0.all_uses(test)
    }
}
