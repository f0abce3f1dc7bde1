//! Doorbells and rings.

use std::thread;

use anyhow::{Context, Result, anyhow};
use hsa_dispatch::raw::{BarrierPacket, Header, Packet, PacketKind};
use hsa_dispatch::{QueueOptions, Stream, StreamOptions};

use super::{HOLDS, Rig, Verdict, one_item};
use crate::built_in::compare;

/// Many laps of the smallest packet ring and the smallest kernarg ring.
const LAUNCHES: u32 = 1000;

pub(super) fn doorbells(rig: &Rig) -> Result<Verdict> {
    // Declared first, so that it outlives the queue if a wait fails.
    let done = rig.gpu.runtime().quiet_signal(0)?;
    let mut queue = rig.gpu.queue()?;
    let packet = Packet::from(BarrierPacket::all([])).with_completion(&done);
    for count in [1, 1, 1, 2, 7, 1, 16] {
        done.store(count)?;
        let mut batch = queue.reserve(count as usize, rig.wait())?;
        for _ in 0..count {
            // SAFETY: the packet names only `done`, which outlives the queue.
            unsafe { batch.push(packet) }?;
        }
        batch.submit();
        queue.wait(&done, rig.wait()).with_context(|| format!("one ring for {count} packets"))?;
    }
    let how = if queue.is_inline() { "directly" } else { "through the runtime's functions" };
    Ok(Verdict::Holds(format!("the doorbell is written {how}")))
}

pub(super) fn wraparound(rig: &Rig) -> Result<Verdict> {
    mark_each_once(rig, small_rings(rig).create(rig.gpu)?)
}

/// Some chips move the index in steps. A graph as large as the ring needs it to catch up although
/// the last packet has no signal.
pub(super) fn read_index(rig: &Rig) -> Result<Verdict> {
    let (done, mut marks) = (rig.gpu.runtime().signal(1)?, rig.gpu.alloc_host::<u32>(1)?);
    let launch = rig.stream()?.prepare(&rig.kernel("mark")?, one_item(), (&mut marks, 0u32))?;
    let dispatch = Packet { header: Header::new(PacketKind::DISPATCH), ..*launch.packet() };
    let mut queue = smallest_queue(rig).create(rig.gpu)?;
    // SAFETY: all that the packets name outlives the queue, and the kernel writes one element.
    unsafe {
        for _ in 0..3 {
            queue.submit(dispatch)?;
        }
        let mut whole_ring = queue.reserve(queue.size() as usize, rig.wait())?;
        whole_ring.push(Packet::from(BarrierPacket::all([])).with_completion(&done))?;
    }
    queue.wait(&done, rig.wait())?;
    compare("the runs before the whole ring", marks.as_slice()?, &[3])?;
    HOLDS
}

pub(super) fn shared_queue(rig: &Rig) -> Result<Verdict> {
    const THREADS: u32 = 4;
    let queue = smallest_queue(rig).create_shared(rig.gpu)?;
    let streams = (0..THREADS).map(|_| rig.stream_options().create_on(queue.producer()));
    let streams = streams.collect::<Result<Vec<_>, _>>()?;
    thread::scope(|scope| {
        let start = |stream| scope.spawn(move || mark_each_once(rig, stream));
        for producer in streams.into_iter().map(start).collect::<Vec<_>>() {
            producer.join().map_err(|_| anyhow!("a producer panicked"))??;
        }
        HOLDS
    })
}

fn smallest_queue(rig: &Rig) -> QueueOptions {
    QueueOptions::new().size(rig.gpu.properties().min_queue_size)
}

pub(super) fn small_rings(rig: &Rig) -> StreamOptions {
    rig.stream_options().queue(smallest_queue(rig)).kernarg_bytes(4096)
}

/// Each launch has an argument of its own, so a stale kernarg shows as well as a lost packet.
pub(super) fn mark_each_once(rig: &Rig, mut stream: Stream) -> Result<Verdict> {
    let mark = rig.kernel("mark")?;
    let mut marks = rig.gpu.alloc_host::<u32>(LAUNCHES as usize)?;
    for index in 0..LAUNCHES {
        // SAFETY: the kernel writes the element at `index`, which is within the buffer.
        unsafe { stream.launch(&mark, one_item(), (&mut marks, index)) }?;
    }
    stream.synchronize()?;
    compare("the runs of each launch", marks.as_slice()?, &[1; LAUNCHES as usize])?;
    HOLDS
}
