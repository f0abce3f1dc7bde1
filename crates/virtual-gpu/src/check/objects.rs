//! The program's buffers and executables, as the runtime's API showed them.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeMap;

use super::footprint::Footprint;
use super::{FindingKind, Scene, Tick};

/// Releases are kept while an older packet is pending, but no more than this many.
const KEPT_RELEASES: usize = 4096;
const PAGE: u64 = 4096;

/// A frozen executable: where its code objects lie, and each kernel's object and name.
#[derive(Default)]
pub(crate) struct Executable {
    pub(crate) ranges: Vec<Range<u64>>,
    pub(crate) kernels: Vec<(u64, String)>,
}

#[derive(Default)]
pub(crate) struct Executables {
    ranges: HashMap<u64, Vec<Range<u64>>>,
    names: HashMap<u64, Arc<str>>,
    /// Kernel objects, by the address of their first instruction.
    entries: HashMap<u64, u64>,
}

impl Executables {
    /// `entry` says where the code of a kernel object begins, if that is of interest.
    pub(crate) fn add(
        &mut self,
        handle: u64,
        executable: Executable,
        entry: impl Fn(u64) -> Option<u64>,
    ) {
        let objects = executable.kernels.iter().map(|kernel| kernel.0);
        self.entries.extend(objects.filter_map(|object| Some((entry(object)?, object))));
        self.ranges.insert(handle, executable.ranges);
        self.names.extend(executable.kernels.into_iter().map(|(at, name)| (at, name.into())));
    }

    pub(crate) fn remove(&mut self, handle: u64) {
        for range in self.ranges.remove(&handle).unwrap_or_default() {
            self.names.retain(|kernel_object, _| !range.contains(kernel_object));
            self.entries.retain(|_, kernel_object| !range.contains(kernel_object));
        }
    }

    pub(crate) fn kernel_name(&self, kernel_object: u64) -> Option<&Arc<str>> {
        self.names.get(&kernel_object)
    }

    /// The object of the kernel whose code begins at `entry`.
    pub(crate) fn kernel_at(&self, entry: u64) -> Option<u64> {
        self.entries.get(&entry).copied()
    }

    pub(super) fn ranges_of(&self, handle: u64) -> &[Range<u64>] {
        self.ranges.get(&handle).map_or(&[], Vec::as_slice)
    }

    pub(super) fn holds(&self, address: u64) -> bool {
        self.ranges.values().flatten().any(|range| range.contains(&address))
    }
}

/// Memory that the program gave up.
pub(super) struct Release {
    pub(super) range: Range<u64>,
    pub(super) kind: FindingKind,
    pub(super) when: Tick,
}

#[derive(Default)]
pub(super) struct Buffers {
    /// Each live buffer. The value has its start, so that neighbours stay apart, and whether it was
    /// allocated as executable.
    live: RangeMap<u64, (u64, bool)>,
    /// The driver's allocations from which a buffer was ever carved.
    blocks: BTreeSet<u64>,
    releases: VecDeque<Release>,
}

impl Buffers {
    pub(super) fn add(&mut self, at: &Scene, buffer: Range<u64>, executable: bool) {
        if let Some(block) = at.table.holding(buffer.start).filter(|_| !buffer.is_empty()) {
            self.blocks.insert(block.address);
            self.live.insert(buffer.clone(), (buffer.start, executable));
        }
    }

    pub(super) fn holding(&self, address: u64) -> Option<&Range<u64>> {
        self.live.get_key_value(&address).map(|(buffer, _)| buffer)
    }

    /// The bytes from `address` to the end of its buffer. Unknown memory has no end.
    pub(super) fn room(&self, address: u64) -> u64 {
        match self.holding(address) {
            Some(buffer) => buffer.end - address,
            None if address == 0 => 0,
            None => u64::MAX,
        }
    }

    /// Whether `address` is in a buffer that was not asked to be executable. Some runtimes make
    /// every buffer so, and then the page table cannot tell.
    pub(super) fn is_plain_data(&self, address: u64) -> bool {
        self.live.get(&address).is_some_and(|&(_, executable)| !executable)
    }

    pub(super) fn remove(&mut self, start: u64) -> Option<Range<u64>> {
        let buffer = self.holding(start).filter(|buffer| buffer.start == start)?.clone();
        self.live.remove(buffer.clone());
        Some(buffer)
    }

    pub(super) fn forget(&mut self, block: Range<u64>) {
        self.blocks.remove(&block.start);
        self.live.remove(block);
    }

    /// Remembers a release for the sake of the work published since `oldest_pending`.
    pub(super) fn note_release(&mut self, release: Release, oldest_pending: Tick) {
        while self.releases.len() >= KEPT_RELEASES
            || self.releases.front().is_some_and(|oldest| oldest.when < oldest_pending)
        {
            self.releases.pop_front();
        }
        self.releases.push_back(release);
    }

    pub(super) fn released_after(&self, when: Tick) -> impl Iterator<Item = &Release> {
        self.releases.iter().rev().take_while(move |release| release.when > when)
    }

    pub(super) fn remembers_releases_after(&self, when: Tick) -> bool {
        self.released_after(when).count() < KEPT_RELEASES
    }

    /// The first byte that `footprint` touches outside every buffer, and a description.
    ///
    /// The runtime keeps things of its own in the same blocks, so for its work only the unused end
    /// of a buffer's last page counts.
    pub(super) fn stray_access(
        &self,
        at: &Scene,
        footprint: &Footprint,
        by_runtime: bool,
    ) -> Option<(u64, String)> {
        // Compilers widen loads: small ones to an aligned dword, scalar ones by up to seven.
        let sets = footprint.sets().into_iter();
        let rules = [
            ("reads", 3),
            ("reads", 3),
            ("reads", 28),
            ("writes", 0),
            ("reads", 0),
            ("updates", 0),
        ];
        for (set, (verb, slack)) in sets.zip(rules) {
            for run in set.runs() {
                for gap in self.live.gaps(&run) {
                    let mut before =
                        self.live.overlapping(gap.start.saturating_sub(PAGE)..gap.start);
                    let before = before.next_back().map(|(buffer, _)| buffer);
                    let widened = gap.start > run.start && gap.end - gap.start <= slack;
                    let in_last_page =
                        before.is_some_and(|b| gap.start < b.end.next_multiple_of(PAGE));
                    let block = at.table.holding(gap.start);
                    let unowned = block.is_some_and(|block| self.blocks.contains(&block.address))
                        && !at.executables.holds(gap.start);
                    if widened || !(in_last_page || (unowned && !by_runtime)) {
                        continue;
                    }
                    let place = match before {
                        Some(Range { start, end }) => format!(
                            "at offset {} of the {}-byte buffer at {start:#x}",
                            gap.start - start,
                            end - start
                        ),
                        None => "memory that is not allocated".into(),
                    };
                    return Some((gap.start, format!("it {verb} {place}")));
                }
            }
        }
        None
    }
}
