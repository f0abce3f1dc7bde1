//! From levels to packets with barrier bits and fences.
//!
//! Nodes are sorted by level. Those of one level may overlap, and the first of each has the barrier bit.

use super::edges::{self, Placement};
use super::nodes::Nodes;
use crate::packet::{Header, Packet, PacketKind, Scope};
use crate::stream::LaunchOrdering;

#[derive(Debug)]
pub(super) struct Schedule {
    /// One for each node, and perhaps a barrier that joins the last ones.
    pub(super) packets: Vec<Packet>,
    /// The node of each packet.
    pub(super) order: Vec<usize>,
    /// The packet of each node.
    pub(super) positions: Vec<usize>,
    pub(super) levels: Vec<usize>,
    /// The frame that the packets name.
    frame: u64,
    /// The acquire of a node that reads only what its GPU wrote, if it starts a level and if not.
    acquires: [Scope; 2],
}

impl Schedule {
    pub(super) fn new(nodes: &Nodes, placements: &[Placement], derives_edges: bool) -> Self {
        let levels = edges::levels(&nodes.list, placements, derives_edges);
        let mut order: Vec<usize> = (0..levels.len()).collect();
        order.sort_by_key(|&node| levels[node]);
        let mut positions = vec![0; order.len()];
        order.iter().enumerate().for_each(|(position, &node)| positions[node] = position);
        // Packets start in order, so the acquire of a level's first serves the others.
        let narrowest = nodes.gpu.family().narrowest_acquire();
        let shared =
            if derives_edges && narrowest == Scope::Agent { Scope::None } else { narrowest };
        let packets = order.iter().map(|&node| nodes.packet(node)).collect();
        let (frame, acquires) = (nodes.frames.address(), [narrowest, shared]);
        let mut schedule = Self { packets, order, positions, levels, frame, acquires };
        for (node, placement) in placements.iter().enumerate() {
            schedule.set_header(node, placement.ordering);
        }
        schedule.join();
        schedule
    }

    /// Gives a node this ordering, or else that of its level. [`Schedule::join`] must follow.
    pub(super) fn set_header(&mut self, node: usize, ordering: Option<LaunchOrdering>) {
        let position = self.positions[node];
        let barrier = position == 0 || self.levels[self.order[position - 1]] != self.levels[node];
        let acquire =
            if position == 0 { Scope::System } else { self.acquires[usize::from(!barrier)] };
        let release =
            if barrier && position + 1 == self.order.len() { Scope::System } else { Scope::Agent };
        let ordering = ordering.unwrap_or(LaunchOrdering { barrier, acquire, release });
        self.packets[position].header = ordering.apply(Header::new(PacketKind::DISPATCH));
    }

    /// A release covers only what has completed, so launches that overlap at the end need a join.
    pub(super) fn join(&mut self) {
        self.packets.truncate(self.order.len());
        if self.packets.last().is_some_and(|last| !last.header.barrier()) {
            let header = Header::new(PacketKind::BARRIER_AND).with_acquire(Scope::None);
            self.packets.push(Packet { header, ..Packet::NOTHING });
        }
    }

    /// Has the packets name the arguments in `frame`.
    #[inline(always)]
    pub(super) fn follow(&mut self, frame: u64) {
        if frame != self.frame {
            self.move_to(frame);
        }
    }

    fn move_to(&mut self, frame: u64) {
        let distance = frame.wrapping_sub(std::mem::replace(&mut self.frame, frame));
        for packet in &mut self.packets[..self.order.len()] {
            *packet.kernargs() = packet.kernargs().wrapping_add(distance);
        }
    }

    /// Takes all but the header from the node's own packet.
    #[inline]
    pub(super) fn refresh(&mut self, nodes: &Nodes, node: usize) {
        let packet = &mut self.packets[self.positions[node]];
        *packet = Packet { header: packet.header, ..nodes.packet(node) };
    }
}
