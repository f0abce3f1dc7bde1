//! Which nodes of a graph have to wait for which.
//!
//! A queue knows only one kind of dependency: the barrier bit, which waits for everything before.
//! So all that counts is a node's *level*, the length of its longest chain of dependencies.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::node::Node;
use crate::launch::OwnedArgs;
use crate::lifetime::{Access, Use};
use crate::stream::LaunchOrdering;

/// What the program has said of one node's place in its graph.
#[derive(Debug, Default)]
pub(super) struct Placement {
    /// The nodes that it runs after, if they were named.
    pub(super) after: Option<Vec<usize>>,
    /// All that it uses beyond its tracked arguments, if that was declared.
    pub(super) declared: Option<OwnedArgs>,
    pub(super) ordering: Option<LaunchOrdering>,
}

/// Everything that a node is known to read or write.
pub(super) fn uses_of<'a>(
    node: &'a Node,
    placement: &'a Placement,
) -> impl Iterator<Item = Use<'a>> {
    node.args.uses().chain(placement.declared.iter().flat_map(OwnedArgs::uses))
}

/// Whether a node may use memory in a way that its arguments do not show.
fn has_unseen_access(node: &Node) -> bool {
    let effects = node.launch.as_ref().map(|(kernel, _)| kernel.plan().effects);
    let has_atomics = effects.is_some_and(|effects| effects.may_use_atomics);
    let is_unseen = |used: Use<'_>| {
        used.resource.usage.has_unseen_writers() || has_atomics && used.access == Access::Read
    };
    node.is_opaque
        || effects.is_some_and(|effects| effects.may_use_variables)
        || node.args.uses().any(is_unseen)
}

/// The level of each node.
pub(super) fn levels(nodes: &[Node], placements: &[Placement], derives_edges: bool) -> Vec<usize> {
    let mut levels = Vec::with_capacity(nodes.len());
    // The lowest levels that come after every node, and after every node with unseen access.
    let (mut depth, mut floor) = (0, 0);
    // For each resource, the lowest levels at which it can be read and written.
    let mut earliest: FxHashMap<_, (usize, usize)> = FxHashMap::default();
    for (node, placement) in nodes.iter().zip(placements) {
        let mut level = match &placement.after {
            Some(named) => named.iter().map(|&node| levels[node] + 1).max().unwrap_or(0),
            None if derives_edges => 0,
            None => depth,
        };
        if derives_edges && placement.declared.is_none() && has_unseen_access(node) {
            (level, floor) = (depth, depth + 1);
        } else if derives_edges {
            let bounds = uses_of(node, placement).filter_map(|used| {
                let &(read, write) = earliest.get(&Arc::as_ptr(used.resource))?;
                Some(if used.access == Access::Read { read } else { write })
            });
            level = bounds.fold(level.max(floor), usize::max);
            for used in uses_of(node, placement) {
                let (read, write) = earliest.entry(Arc::as_ptr(used.resource)).or_default();
                *read = if used.access == Access::Read { *read } else { level + 1 };
                *write = (level + 1).max(*write);
            }
        }
        depth = depth.max(level + 1);
        levels.push(level);
    }
    levels
}
