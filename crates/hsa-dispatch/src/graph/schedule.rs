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
    let (mut previous_level, narrowest) = (None, recording.gpu.family().narrowest_acquire());
    for (position, &node) in order.iter().enumerate() {
        let Step { level, ordering, .. } = steps[node];
        let barrier = previous_level.replace(level) != Some(level);
        let acquire = if position == 0 { Scope::System } else { narrowest };
        let release =
            if barrier && position + 1 == order.len() { Scope::System } else { Scope::Agent };
        let ordering = ordering.unwrap_or(LaunchOrdering { barrier, acquire, release });
        packets.push(Packet {
            header: ordering.apply(Header::new(PacketKind::DISPATCH)),
            ..recording.packet(node)
        });
    }
    // A release covers only what has completed, so launches that overlap at the end need a join.
    if packets.last().is_some_and(|last| !last.header.barrier()) {
        packets.push(Packet {
            header: Header::new(PacketKind::BARRIER_AND).with_acquire(Scope::None),
            ..Packet::NOTHING
        });
    }
    packets
}
