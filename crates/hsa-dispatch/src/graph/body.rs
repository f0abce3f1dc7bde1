//! A graph's nodes with their schedule, which each patch keeps up to date.

use std::sync::OnceLock;

use super::edges::{self, Placement};
use super::nodes::{Change, Nodes};
use super::schedule::Schedule;
use super::use_set::{Levelled, UseSet};
use crate::error::Result;
use crate::lifetime::Use;
use crate::stream::Stream;

#[derive(Debug)]
pub(super) struct Body {
    pub(super) nodes: Nodes,
    pub(super) placements: Vec<Placement>,
    pub(super) derives_edges: bool,
    /// Made when it is next needed, so that many patches that change the edges cost one derivation.
    pub(super) schedule: OnceLock<Schedule>,
    /// If it runs as PM4. `schedule` then stays empty, so that no patch has to keep that up to date.
    #[cfg(feature = "pm4")]
    pub(super) pm4: Option<Box<super::pm4::Retained>>,
}

impl Body {
    pub(super) fn new(stream: &Stream) -> Self {
        let (placements, schedule) = Default::default();
        Self {
            nodes: Nodes::new(stream),
            placements,
            derives_edges: false,
            schedule,
            #[cfg(feature = "pm4")]
            pm4: None,
        }
    }

    #[inline(always)]
    pub(super) fn schedule(&self) -> &Schedule {
        self.schedule.get().unwrap_or_else(|| self.make_schedule())
    }

    #[cold]
    fn make_schedule(&self) -> &Schedule {
        let place = &self.schedule;
        #[cfg(feature = "pm4")]
        let place = self.pm4.as_ref().map_or(place, |retained| &retained.schedule);
        place.get_or_init(|| Schedule::new(&self.nodes, &self.placements, self.derives_edges))
    }

    /// See [`Nodes::open`].
    #[inline(always)]
    pub(super) fn open(&mut self) -> Result<()> {
        if self.nodes.uses.is_open() { self.nodes.open() } else { self.open_next_frame() }
    }

    #[inline(never)]
    fn open_next_frame(&mut self) -> Result<()> {
        self.patch(0, |nodes| nodes.open().map(|()| Change::Segment))
    }

    /// Has `patch` change one node.
    #[inline(always)]
    pub(super) fn patch(
        &mut self,
        node: usize,
        patch: impl FnOnce(&mut Nodes) -> Result<Change>,
    ) -> Result<()> {
        let change = patch(&mut self.nodes);
        if let Some(schedule) = self.schedule.get_mut() {
            // Even a patch that failed may have moved to another frame.
            schedule.follow(self.nodes.frames.address());
            match change {
                Ok(Change::Uses) if self.derives_edges => drop(self.schedule.take()),
                Ok(Change::Packet | Change::Uses) => schedule.refresh(&self.nodes, node),
                Ok(Change::Segment) | Err(_) => {}
            }
        } else {
            #[cfg(feature = "pm4")]
            if let Some(retained) = &mut self.pm4 {
                let change = *change.as_ref().unwrap_or(&Change::Segment);
                retained.follow(&self.nodes, node, change, self.derives_edges);
            }
        }
        change.map(drop)
    }
}

impl Levelled for Body {
    #[inline(always)]
    fn use_set(&self) -> &UseSet {
        &self.nodes.uses
    }

    fn each_by_level(&self, visit: &mut dyn FnMut(usize, Use<'_>)) {
        let nodes = self.nodes.list.iter().zip(&self.placements);
        for ((node, placement), &level) in nodes.zip(&self.schedule().levels) {
            edges::uses_of(node, placement).for_each(|used| visit(level, used));
        }
    }
}
