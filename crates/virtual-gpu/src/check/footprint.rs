//! The bytes that one dispatch or copy touched.

use std::ops::Range;

use amdgpu_isa::{Access, AccessKind};

use crate::driver::PageTable;

/// How many of the latest runs a new one may be merged into. Kernels stream through a few arrays.
const OPEN_RUNS: usize = 4;
/// Compilers round scalar loads of three or more dwords up to a power of two.
const WIDENED_LOAD_BYTES: u64 = 16;

/// A set of bytes. Queries need it sorted, which [`Footprint::merge`] sees to.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub(super) struct Bytes {
    runs: Vec<Range<u64>>,
    /// How many runs the last sort left.
    sorted: usize,
}

impl Bytes {
    fn add(&mut self, new: Range<u64>) {
        let mut open = self.runs.iter_mut().rev().take(OPEN_RUNS);
        match open.find(|run| run.start <= new.end && new.start <= run.end) {
            Some(run) => *run = run.start.min(new.start)..run.end.max(new.end),
            None => self.runs.push(new),
        }
        if self.runs.len() > 2 * self.sorted + 1024 {
            self.sort();
        }
    }

    fn sort(&mut self) {
        self.runs.sort_by_key(|run| run.start);
        self.runs.dedup_by(|next, run| {
            let touches = next.start <= run.end;
            if touches {
                run.end = run.end.max(next.end);
            }
            touches
        });
        self.sorted = self.runs.len();
    }

    fn absorb(&mut self, other: &Self) {
        self.runs.extend_from_slice(&other.runs);
        self.sort();
    }

    pub(super) fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        self.runs.iter().cloned()
    }

    /// The parts of `range` that are in the set.
    pub(super) fn within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let from = &self.runs[self.runs.partition_point(|run| run.end <= range.start)..];
        let overlapping = from.iter().take_while(move |run| run.start < range.end);
        overlapping.map(move |run| overlap(run, &range))
    }

    /// The lowest byte that is in both sets.
    pub(super) fn first_shared(&self, other: &Self) -> Option<u64> {
        let (few, many) =
            if self.runs.len() < other.runs.len() { (self, other) } else { (other, self) };
        few.runs().find_map(|run| many.within(run).next()).map(|shared| shared.start)
    }

    fn remove(&mut self, hole: &Range<u64>) {
        if self.within(hole.clone()).next().is_some() {
            let sides = |run: &Range<u64>| {
                [run.start..run.end.min(hole.start), run.start.max(hole.end)..run.end]
            };
            self.runs = self.runs.iter().flat_map(sides).filter(|run| !run.is_empty()).collect();
        }
    }
}

pub(super) fn overlap(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// The cache that a load goes through first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Path {
    Scalar,
    Vector,
}

#[derive(Debug, Default)]
pub(crate) struct Footprint {
    pub(super) reads: Bytes,
    /// Loads through the scalar cache, apart from the wide ones.
    scalar_reads: Bytes,
    pub(super) writes: Bytes,
    /// Scalar loads that may be wider than the program asked for.
    pub(super) wide_reads: Bytes,
    /// Loads that bypass the caches, as those of atomics do.
    pub(super) atomic_reads: Bytes,
    /// Read-modify-writes, and stores that bypass the caches.
    pub(super) atomic_writes: Bytes,
    /// The read-modify-writes once more.
    updates: Bytes,
}

impl Footprint {
    pub(crate) fn record(&mut self, access: Access) {
        let set = match (access.kind, access.coherent) {
            (AccessKind::Atomic, _) | (AccessKind::Write, true) => &mut self.atomic_writes,
            (AccessKind::Write, false) => &mut self.writes,
            (_, true) => &mut self.atomic_reads,
            _ if access.scalar && access.size >= WIDENED_LOAD_BYTES => &mut self.wide_reads,
            _ if access.scalar => &mut self.scalar_reads,
            _ => &mut self.reads,
        };
        set.add(access.address..access.address + access.size);
        if access.kind == AccessKind::Atomic {
            self.updates.add(access.address..access.address + access.size);
        }
    }

    pub(crate) fn read(&mut self, bytes: Range<u64>) {
        self.reads.add(bytes);
    }

    pub(crate) fn write(&mut self, bytes: Range<u64>) {
        self.writes.add(bytes);
    }

    /// The firmware reads `bytes`, past the caches.
    pub(super) fn fetch(&mut self, bytes: Range<u64>) {
        self.atomic_reads.add(bytes);
    }

    /// The firmware writes `bytes`, past the caches.
    pub(super) fn update(&mut self, bytes: Range<u64>) {
        self.atomic_writes.add(bytes);
    }

    /// Joins what several threads recorded.
    pub(super) fn merge(mut parts: Vec<Self>) -> Self {
        let mut whole = parts.pop().unwrap_or_default();
        whole.sets_mut().into_iter().filter(|set| !set.runs.is_empty()).for_each(Bytes::sort);
        whole.updates.sort();
        for part in &parts {
            whole.updates.absorb(&part.updates);
            whole.sets_mut().into_iter().zip(part.sets()).for_each(|(to, from)| to.absorb(from));
        }
        whole
    }

    /// Drops what a widened load took from just past the kernel's arguments.
    pub(super) fn trim_after_kernargs(&mut self, end: u64) {
        if self.wide_reads.within(end - 1..end).next().is_some() {
            self.wide_reads.remove(&(end..end + 64));
        }
    }

    /// Leaves `range` out of every set.
    pub(super) fn remove(&mut self, range: &Range<u64>) {
        self.sets_mut().into_iter().for_each(|set| set.remove(range));
    }

    /// Whether it polls and stores to a block of fine-grained host memory, as a resident kernel
    /// does. A kernel that prints also updates that block, and its other work is not the host's.
    pub(super) fn converses_with_host(&self, table: &PageTable) -> bool {
        let polled = self.atomic_reads.runs().filter_map(|run| table.holding(run.start));
        polled.filter(|block| block.coherent && block.vram_of.is_none()).any(|block| {
            let has = |set: &Bytes| set.within(block.range()).next().is_some();
            (has(&self.writes) || has(&self.atomic_writes)) && !has(&self.updates)
        })
    }

    pub(super) fn sets(&self) -> [&Bytes; 6] {
        let Self { reads, scalar_reads, wide_reads, writes, atomic_reads, atomic_writes, .. } =
            self;
        [reads, scalar_reads, wide_reads, writes, atomic_reads, atomic_writes]
    }

    fn sets_mut(&mut self) -> [&mut Bytes; 6] {
        let Self { reads, scalar_reads, wide_reads, writes, atomic_reads, atomic_writes, .. } =
            self;
        [reads, scalar_reads, wide_reads, writes, atomic_reads, atomic_writes]
    }

    pub(super) fn cached_reads(&self) -> impl Iterator<Item = (Range<u64>, Path)> {
        let scalar = self.scalar_reads.runs().chain(self.wide_reads.runs());
        let vector = self.reads.runs().map(|run| (run, Path::Vector));
        vector.chain(scalar.map(|run| (run, Path::Scalar)))
    }

    pub(super) fn all_writes(&self) -> impl Iterator<Item = Range<u64>> {
        self.writes.runs().chain(self.atomic_writes.runs())
    }

    /// The lowest byte of `range` in any one of its sets.
    pub(super) fn touches(&self, range: &Range<u64>) -> Option<u64> {
        self.sets().into_iter().find_map(|set| set.within(range.clone()).next()).map(|r| r.start)
    }

    /// A byte that this one writes and `other` touches, unless both do so atomically.
    pub(super) fn overwrites(&self, other: &Self) -> Option<u64> {
        let plain = other.sets().into_iter().find_map(|set| self.writes.first_shared(set));
        let others_plain = [&other.reads, &other.scalar_reads, &other.wide_reads, &other.writes];
        plain.or_else(|| others_plain.into_iter().find_map(|s| self.atomic_writes.first_shared(s)))
    }

    /// Whether `other` reads atomically what this one wrote. Their code may then have
    /// ordered its other accesses by itself.
    pub(super) fn talks_to(&self, other: &Self) -> bool {
        let heard = [&other.atomic_reads, &other.atomic_writes];
        // On most targets an atomic store is an ordinary one between two fences.
        heard.into_iter().any(|set| self.atomic_writes.first_shared(set).is_some())
            || self.writes.first_shared(&other.atomic_reads).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPAN: u64 = 40_000;

    fn random_set(random: &mut fastrand::Rng, runs: usize) -> (Bytes, Vec<bool>) {
        let (mut set, mut model) = (Bytes::default(), vec![false; SPAN as usize]);
        for _ in 0..runs {
            let start = random.u64(..SPAN - 8);
            let run = start..start + random.u64(1..8);
            model[run.start as usize..run.end as usize].fill(true);
            set.add(run);
        }
        set.sort();
        (set, model)
    }

    #[test]
    fn sets_agree_with_a_bitmap() {
        let mut random = fastrand::Rng::with_seed(1);
        for runs in [0, 1, 30, 200, 3000] {
            let (mut a, mut model_a) = random_set(&mut random, runs);
            let (b, model_b) = random_set(&mut random, 100);
            a.remove(&(1000..9000));
            model_a[1000..9000].fill(false);
            let members: Vec<_> = (0..SPAN).filter(|&byte| model_a[byte as usize]).collect();
            assert_eq!(a.within(0..SPAN).flatten().collect::<Vec<_>>(), members);
            assert_eq!(
                a.first_shared(&b),
                members.into_iter().find(|&byte| model_b[byte as usize])
            );
        }
    }
}
