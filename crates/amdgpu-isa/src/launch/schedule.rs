//! Which workgroup runs next.
//!
//! Workgroups start in order, as on hardware. One that outlasts its time slice is parked, and parked
//! ones take turns with each other and with new ones, so that workgroups that wait for each other
//! make progress as long as they fit on the device together.

use std::collections::VecDeque;
use std::ops::Range;

use super::workgroup::Workgroup;
use super::{Counters, Progress};

/// The waves that a device holds at once, at the least.
const RESIDENT_WAVES: u32 = 512;
/// The most workgroups claimed at once. Neighbours share cache lines and merge for the observer.
const LARGEST_CLAIM: u64 = 32;
/// A busy workgroup may be polling, so every so many turns a new one starts beside it.
const TURNS_PER_START: u32 = 8;

pub(super) struct Schedule {
    /// The workgroups that nobody has claimed yet.
    unclaimed: Range<u64>,
    /// Claimed but given back unstarted, the lowest last.
    returned: Vec<Range<u64>>,
    parked: VecDeque<Workgroup>,
    most_parked: usize,
    turn: u32,
    /// Calls of `run` in progress.
    runners: usize,
    is_finished: bool,
    pub(super) counters: Counters,
}

pub(super) enum Work {
    Start(Range<u64>),
    Resume(Workgroup),
}

impl Schedule {
    pub(super) fn new(workgroups: u64, waves_per_group: u32) -> Self {
        Self {
            unclaimed: 0..workgroups,
            returned: Vec::new(),
            parked: VecDeque::new(),
            most_parked: (RESIDENT_WAVES / waves_per_group) as usize,
            turn: 0,
            runners: 0,
            is_finished: false,
            counters: Counters::default(),
        }
    }

    pub(super) fn allow_resident(&mut self, workgroups: u32) {
        self.most_parked = self.most_parked.max(workgroups as usize);
    }

    /// Begins a call of `run`, which ends with [`Self::leave`].
    pub(super) fn enter(&mut self) -> Option<Work> {
        self.runners += 1;
        self.take()
    }

    pub(super) fn take(&mut self) -> Option<Work> {
        self.turn = self.turn.wrapping_add(1);
        let is_due = self.turn.is_multiple_of(TURNS_PER_START);
        if !(self.can_start() && self.parked.back().is_none_or(|last| last.is_sleeping || is_due)) {
            return self.parked.pop_front().map(Work::Resume);
        }
        Some(Work::Start(self.returned.pop().unwrap_or_else(|| {
            let Range { start, end } = self.unclaimed;
            self.unclaimed.start += ((end - start) / 16).clamp(1, LARGEST_CLAIM);
            start..self.unclaimed.start
        })))
    }

    fn can_start(&self) -> bool {
        let has_room = self.parked.len() < self.most_parked;
        match self.returned.last() {
            // Later workgroups may be waiting for it, so it starts even if they fill the device.
            Some(next) => has_room || self.parked.iter().any(|group| group.number > next.start),
            None => has_room && !self.unclaimed.is_empty(),
        }
    }

    /// Ends a call of `run`, and takes back what it did not finish.
    pub(super) fn leave(&mut self, parked: Option<Workgroup>, unstarted: Range<u64>) -> Progress {
        self.runners -= 1;
        if let Some(group) = parked {
            self.parked.push_back(group);
        }
        if unstarted.end == self.unclaimed.start
            && !unstarted.is_empty()
            && self.returned.is_empty()
        {
            self.unclaimed.start = unstarted.start;
        } else if !unstarted.is_empty() {
            let at = self.returned.partition_point(|range| range.start > unstarted.start);
            self.returned.insert(at, unstarted);
        }
        if self.can_start() || self.parked.iter().any(|group| !group.is_sleeping) {
            Progress::Yielded
        } else if !self.parked.is_empty() {
            Progress::Sleeping
        } else if self.runners == 0 && !std::mem::replace(&mut self.is_finished, true) {
            Progress::Finished
        } else {
            Progress::Drained
        }
    }
}
