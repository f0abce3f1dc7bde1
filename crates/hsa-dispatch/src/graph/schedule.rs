//! From dependencies to barrier bits and fences.
//!
//! A queue knows only one kind of dependency: the barrier bit, which waits for everything before.
//! So launches are sorted by the length of their longest chain of dependencies. Those of one level
//! may overlap, and the first of each has the barrier bit.

use super::Recording;
use crate::raw::{Header, Packet, PacketKind};
use crate::{LaunchOrdering, Scope};

/// Where one launch stands in a graph.
#[derive(Debug, Clone, Copy)]
pub(super) struct Step {
    pub(super) level: usize,
    /// Its packet's index.
    pub(super) position: usize,
    pub(super) ordering: Option<LaunchOrdering>,
}

/// Returns the node of each packet, and each node's step.
pub(super) fn arrange(levels: &[usize]) -> (Vec<usize>, Vec<Step>) {
    let mut order: Vec<usize> = (0..levels.len()).collect();
    order.sort_by_key(|&node| levels[node]);
    let mut steps: Vec<Step> =
        levels.iter().map(|&level| Step { level, position: 0, ordering: None }).collect();
    for (position, &node) in order.iter().enumerate() {
        steps[node].position = position;
    }
    (order, steps)
}

pub(super) fn packets(recording: &Recording, order: &[usize], steps: &[Step]) -> Vec<Packet> {
    let mut packets = Vec::with_capacity(order.len() + 1);
    packets.extend(order.iter().enumerate().map(|(position, &node)| Packet {
        header: header(recording, order, steps, position),
        ..recording.packet(node)
    }));
    join(&mut packets);
    packets
}

/// The header of the packet at `position`.
pub(super) fn header(
    recording: &Recording,
    order: &[usize],
    steps: &[Step],
    position: usize,
) -> Header {
    let Step { level, ordering, .. } = steps[order[position]];
    let barrier = position == 0 || steps[order[position - 1]].level != level;
    let acquire =
        if position == 0 { Scope::System } else { recording.gpu.family().narrowest_acquire() };
    let release = if barrier && position + 1 == order.len() { Scope::System } else { Scope::Agent };
    let ordering = ordering.unwrap_or(LaunchOrdering { barrier, acquire, release });
    ordering.apply(Header::new(PacketKind::DISPATCH))
}

pub(super) fn join(packets: &mut Vec<Packet>) {
    // A release covers only what has completed, so launches that overlap at the end need a join.
    if packets.last().is_some_and(|last| !last.header.barrier()) {
        packets.push(Packet {
            header: Header::new(PacketKind::BARRIER_AND).with_acquire(Scope::None),
            ..Packet::NOTHING
        });
    }
}
