//! From dependencies to barrier bits and fences.
//!
//! A queue knows only one kind of dependency: the barrier bit, which waits for everything before.
//! So launches are sorted by the length of their longest chain of dependencies. Those of one level
//! may overlap, and the first of each has the barrier bit.

use super::Nodes;
use crate::packet::{Header, Packet, PacketKind, Scope};
use crate::stream::LaunchOrdering;

/// Where one launch stands in a graph.
#[derive(Debug, Clone, Copy)]
pub(super) struct Step {
    /// Its packet's index.
    pub(super) position: usize,
    pub(super) ordering: Option<LaunchOrdering>,
}

/// Returns the node of each packet, and each node's step.
pub(super) fn arrange(nodes: &Nodes) -> (Vec<usize>, Vec<Step>) {
    let mut order: Vec<usize> = (0..nodes.list.len()).collect();
    order.sort_by_key(|&node| nodes.list[node].level);
    let mut steps = vec![Step { position: 0, ordering: None }; order.len()];
    for (position, &node) in order.iter().enumerate() {
        steps[node].position = position;
    }
    (order, steps)
}

pub(super) fn packets(nodes: &Nodes, order: &[usize], steps: &[Step]) -> Vec<Packet> {
    let mut packets = Vec::with_capacity(order.len() + 1);
    packets.extend(order.iter().enumerate().map(|(position, &node)| Packet {
        header: header(nodes, order, steps, position),
        ..nodes.packet(node)
    }));
    join(&mut packets);
    packets
}

/// The header of the packet at `position`.
pub(super) fn header(nodes: &Nodes, order: &[usize], steps: &[Step], position: usize) -> Header {
    let (ordering, level) =
        (steps[order[position]].ordering, |at: usize| nodes.list[order[at]].level);
    let barrier = position == 0 || level(position - 1) != level(position);
    let acquire =
        if position == 0 { Scope::System } else { nodes.gpu.family().narrowest_acquire() };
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
