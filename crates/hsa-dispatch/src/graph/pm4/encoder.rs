//! From a graph's nodes and levels to the words of a command buffer.
//!
//! Registers keep their values, so a kernel's own are written only when the kernel changes. All that
//! a patch can change is in a node's *launch*, a run of words that is always written in full. So a
//! patch rewrites that run in place, and moves nothing else.

use super::chip::Chip;
use super::commands::Contents;
use super::program::Program;
use super::words::register::*;
use super::words::{IB_SIZE, Writer, halves};
use crate::error::{Result, error};
use crate::graph::edges::Placement;
use crate::graph::nodes::Nodes;
use crate::packet::Scope;
use crate::stream::{Blitter, LaunchOrdering};

/// The words before the first node and after the last.
const WORDS_AT_ENDS: usize = 24 + 10;
/// A drain, a cache action, a kernel's registers, and a launch.
const MOST_WORDS_OF_NODE: usize = 2 + 8 + 10 + 19;

#[derive(Debug)]
pub(super) struct Encoder {
    chip: Chip,
    /// For each node, with the number of earlier ones that read their packet.
    programs: Vec<(Program, usize)>,
}

/// One node in its turn, with what comes before it.
#[derive(Debug)]
pub(super) struct Step {
    pub(super) node: usize,
    drains: bool,
    caches: Scope,
}

/// Where things are in a buffer that was encoded. It is the same for every frame.
#[derive(Debug)]
pub(super) struct Places {
    /// The first word of each node's launch.
    pub(super) launches: Vec<usize>,
    pub(super) end: usize,
}

impl Encoder {
    /// Fails unless the graph can run as PM4 after any patch.
    pub(super) fn new(chip: Chip, nodes: &Nodes) -> Result<Self> {
        let (count, most) =
            (nodes.list.len(), (IB_SIZE as usize - WORDS_AT_ENDS) / MOST_WORDS_OF_NODE);
        if !(1..=most).contains(&count) {
            return Err(error!(Unsupported, "PM4 takes 1 to {most} nodes, and it has {count}"));
        }
        let (mut programs, mut packets) = (Vec::with_capacity(count), 0);
        for (index, node) in nodes.list.iter().enumerate() {
            let program = match &node.launch {
                Some((kernel, _)) => {
                    let metadata = kernel.metadata();
                    let has_stack =
                        metadata.uses_dynamic_stack || metadata.private_segment_size != 0;
                    Program::new(chip, &kernel.symbol(), has_stack).map_err(|cause| {
                        let name = metadata.demangled_name();
                        cause.during(format_args!("PM4 cannot launch {name}, in node {index}"))
                    })
                }
                None => Blitter::of(nodes.gpu, Default::default()).and_then(|blitter| {
                    Program::new(chip, blitter.kernel_at(node.packet.kernel_object), false)
                }),
            }?;
            programs.push((program, packets));
            packets += usize::from(program.reads_packet);
        }
        Ok(Self { chip, programs })
    }

    /// Room for any order of the nodes, as a patch may change it.
    pub(super) fn most_words(&self) -> usize {
        WORDS_AT_ENDS + MOST_WORDS_OF_NODE * self.programs.len()
    }

    /// How many nodes read their dispatch packet.
    pub(super) fn packets(&self) -> usize {
        self.programs.iter().filter(|(program, _)| program.reads_packet).count()
    }

    pub(super) fn encode(&self, steps: &[Step], nodes: &Nodes, to: &mut Contents<'_>) -> Places {
        let mut launches = vec![0; steps.len()];
        let mut writer = Writer { words: to.words, at: 0 };
        // Sources differ on whether the packet's own fences count. This also covers patched kernargs.
        writer.cache_action(self.chip.system_caches);
        // Nothing says what firmware has left in the registers.
        writer.set(START_X, &[0; 3]);
        writer.set(RESOURCE_LIMITS, &[0]);
        writer.set(TMPRING_SIZE, &[0]);
        writer.set(RESTART_X, &[0; 3]);
        let (mut at, mut loaded) = (writer.at, None);
        for step in steps {
            let mut writer = Writer { words: to.words, at };
            self.fence(&mut writer, step.drains, step.caches);
            let (program, _) = &self.programs[step.node];
            if loaded.replace(program) != Some(program) {
                writer.set(PGM_LO, &halves(program.entry));
                writer.set(PGM_RSRC1, &[program.rsrc1]);
                writer.set(PGM_RSRC3, &[program.rsrc3]);
            }
            launches[step.node] = writer.at;
            at = self.launch(step.node, launches[step.node], nodes, to);
        }
        // The packet completes when its last command has been read, even if waves are still running.
        let mut writer = Writer { words: to.words, at };
        self.fence(&mut writer, true, Scope::System);
        Places { launches, end: writer.at }
    }

    /// Writes the launch of a node from the word `at` on, and returns where it ends.
    #[inline]
    pub(super) fn launch(
        &self,
        node: usize,
        at: usize,
        nodes: &Nodes,
        to: &mut Contents<'_>,
    ) -> usize {
        let ((program, slot), packet) = (&self.programs[node], &nodes.list[node].packet);
        let [low, high] = halves(nodes.frames.address() + packet.kernarg_address);
        let mut writer = Writer { words: to.words, at };
        writer.set(NUM_THREAD_X, &packet.group_size.map(u32::from));
        writer.set(PGM_RSRC2, &[program.rsrc2(packet.group_segment_size)]);
        if program.reads_packet {
            to.packets[*slot] = nodes.packet(node);
            let [first, second] = halves((&raw const to.packets[*slot]).addr() as u64);
            let values = [first, second, low, high];
            writer.set(USER_DATA_0, if program.reads_kernargs { &values } else { &values[..2] });
        } else if program.reads_kernargs {
            writer.set(USER_DATA_0, &[low, high]);
        }
        writer.dispatch(packet.grid_size, program.initiator);
        writer.at
    }

    /// The drain comes first, or running waves could fill the caches again.
    fn fence(&self, writer: &mut Writer<'_>, drains: bool, caches: Scope) {
        if drains {
            writer.drain();
        }
        match caches {
            Scope::None => {}
            Scope::Agent => writer.cache_action(self.chip.agent_caches),
            Scope::System => writer.cache_action(self.chip.system_caches),
        }
    }
}

/// Sorts the nodes by level, with a drain and a cache action between two levels.
///
/// Where a node has an ordering of its own, its barrier bit is the drain and its acquire the cache
/// action. The caches within the GPU write through, so only a release to the system needs commands.
pub(super) fn steps(levels: &[usize], placements: &[Placement]) -> Vec<Step> {
    let mut order: Vec<usize> = (0..levels.len()).collect();
    order.sort_by_key(|&node| levels[node]);
    let mut has_acquired = true;
    let step = |(position, &node): (usize, &usize)| {
        // The buffer itself begins with the widest fence.
        let Some(&previous) = order[..position].last() else {
            return Step { node, drains: false, caches: Scope::None };
        };
        let barrier = levels[previous] != levels[node];
        has_acquired &= !barrier;
        let acquire = if has_acquired { Scope::None } else { Scope::Agent };
        let usual = LaunchOrdering { barrier, acquire, release: Scope::Agent };
        let ordering = placements[node].ordering.unwrap_or(usual);
        let (drains, caches) = match placements[previous].ordering {
            Some(LaunchOrdering { release: Scope::System, .. }) => (true, Scope::System),
            _ => (ordering.barrier, ordering.acquire),
        };
        has_acquired |= caches != Scope::None;
        Step { node, drains, caches }
    };
    order.iter().enumerate().map(step).collect()
}
