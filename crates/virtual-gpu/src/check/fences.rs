//! Which writes a GPU can be trusted to see, given the fences that have run.
//!
//! Fences act on whole caches, so any packet's fence serves every queue of its GPU.
//!
//! | Written by | Fine-grained memory | Coarse-grained memory |
//! |---|---|---|
//! | the same GPU | agent release, agent acquire | agent release, agent acquire |
//! | another GPU | agent release, agent acquire | system release, system acquire |
//! | a copy or the host | agent acquire | system acquire |
//!
//! Unless fences are strict, an agent acquire also does for bytes that the GPU has not touched
//! since its last system acquire: its L2 cache cannot hold them. HIP relies on that.
//!
//! A command buffer names the caches one by one. For a load, an agent acquire is the invalidation
//! of its own cache, scalar or vector, and of L1 where there is one. A system acquire adds L2.

use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeMap;

use super::finding::Origin;
use super::footprint::{Footprint, Path, overlap};
use super::{Scene, Tick};
use crate::chip::pm4::{Caches, Family};
use crate::{Config, Scope};

/// Host writes are found by comparing contents. This much of each run of bytes is kept for it.
const SAMPLE_BYTES: u64 = 16 << 10;

/// When the latest fence of at least agent scope, and of system scope, ran.
#[derive(Debug, Clone, Copy, Default)]
struct Latest {
    agent: Tick,
    system: Tick,
}

impl Latest {
    fn note(&mut self, scope: Scope, now: Tick) {
        if scope >= Scope::Agent {
            self.agent = self.agent.max(now);
        }
        if scope == Scope::System {
            self.system = self.system.max(now);
        }
    }

    fn covers(self, scope: Scope, write: Tick) -> bool {
        write <= if scope == Scope::System { self.system } else { self.agent }
    }
}

/// When each of a GPU's caches was last invalidated.
#[derive(Debug, Clone, Copy, Default)]
struct Invalidated {
    scalar: Tick,
    vector: Tick,
    l1: Tick,
    l2: Tick,
}

impl Invalidated {
    /// The caches on a load's way that may be older than `write`, among those that `scope` covers.
    fn stale(self, path: Path, scope: Scope, write: Tick) -> impl Iterator<Item = &'static str> {
        let first = match path {
            Path::Scalar => ("scalar", self.scalar),
            Path::Vector => ("vector", self.vector),
        };
        let caches = [first, ("L1", self.l1), ("L2", self.l2)].into_iter();
        let caches = caches.take(if scope == Scope::System { 3 } else { 2 });
        caches.filter(move |cache| cache.1 < write).map(|cache| cache.0)
    }

    /// What `reader` lacks to see `write`, in the terms of packets or of commands.
    fn lack(self, reader: &Origin, path: Path, scope: Scope, write: Tick) -> Option<String> {
        let mut stale = self.stale(path, scope, write).peekable();
        stale.peek()?;
        Some(match reader.place.word() {
            None => format!("acquire of {scope} scope came between them"),
            Some(_) => {
                let caches = stale.collect::<Vec<_>>().join(" and the ");
                format!("invalidation of the {caches} cache came between them")
            }
        })
    }
}

/// The fences that had run when a dispatch or a copy began.
#[derive(Debug, Clone, Default)]
pub(super) struct Visibility {
    acquired: Invalidated,
    released: [Latest; 8],
}

#[derive(Clone, PartialEq, Eq)]
struct Write {
    when: Tick,
    by: Origin,
}

/// Bytes that a GPU has touched since its last system acquire.
#[derive(Clone)]
struct Line {
    when: Tick,
    /// An address and the contents from there on, if the host can write them.
    sample: Option<(u64, Arc<[u8]>)>,
}

impl PartialEq for Line {
    fn eq(&self, other: &Self) -> bool {
        self.when == other.when && self.sample.is_none() && other.sample.is_none()
    }
}

pub(super) struct Fences {
    strict: bool,
    acquired: Vec<Invalidated>,
    released: [Latest; 8],
    cached: Vec<RangeMap<u64, Line>>,
    written: RangeMap<u64, Write>,
}

impl Fences {
    pub(super) fn new(config: &Config) -> Self {
        // gfx12 has no L1 cache, so nothing in it is ever stale.
        let at_first = |&target| {
            let l1 = if Family::of(target) == Some(Family::Gfx12) { Tick::MAX } else { 0 };
            Invalidated { l1, ..Invalidated::default() }
        };
        Self {
            strict: config.strict_fences,
            acquired: config.targets.iter().map(at_first).collect(),
            released: Default::default(),
            cached: vec![RangeMap::new(); config.targets.len()],
            written: RangeMap::new(),
        }
    }

    pub(super) fn acquire(&mut self, gpu: usize, scope: Scope, now: Tick) {
        if scope != Scope::None {
            let l2 = scope == Scope::System;
            self.act(
                gpu,
                Caches { scalar: true, vector: true, l1: true, l2, ..Caches::default() },
                now,
            );
        }
    }

    /// Acts on `caches`, which then hold nothing from before `when`.
    pub(super) fn act(&mut self, gpu: usize, caches: Caches, when: Tick) {
        let Invalidated { scalar, vector, l1, l2 } = &mut self.acquired[gpu];
        let acted = [caches.scalar, caches.vector, caches.l1, caches.l2];
        let mut are_empty = true;
        for (latest, acted) in [scalar, vector, l1, l2].into_iter().zip(acted) {
            if acted {
                *latest = when.max(*latest);
            }
            are_empty &= *latest >= when;
        }
        if are_empty {
            self.cached[gpu].clear();
        }
        if caches.write_back {
            self.release(gpu, Scope::System, when);
        }
    }

    pub(super) fn release(&mut self, gpu: usize, scope: Scope, now: Tick) {
        self.released[gpu].note(scope, now);
    }

    pub(super) fn visibility(&self, gpu: usize) -> Visibility {
        Visibility { acquired: self.acquired[gpu], released: self.released }
    }

    pub(super) fn forget(&mut self, range: Range<u64>) {
        self.cached.iter_mut().for_each(|cached| cached.remove(range.clone()));
        self.written.remove(range);
    }

    /// A device's write from before `began` that `reader` may not see, and the fence it lacks.
    pub(super) fn unfenced_write(
        &self,
        at: &Scene,
        reader: &Origin,
        footprint: &Footprint,
        (began, visibility): (Tick, &Visibility),
    ) -> Option<(u64, String)> {
        // A copy's own writes count too: a dirty cache line may be written back over them.
        let overwritten = footprint.writes.runs().filter(|_| reader.is_copy);
        for (run, path) in
            footprint.cached_reads().chain(overwritten.map(|run| (run, Path::Vector)))
        {
            for (written, Write { when, by }) in self.written.overlapping(&run) {
                let shared = overlap(&run, written);
                let Some(block) = at.table.holding(shared.start).filter(|_| *when < began) else {
                    continue;
                };
                let same_cache = !by.is_copy && !reader.is_copy && by.gpu == reader.gpu;
                let scope = if block.coherent || same_cache { Scope::Agent } else { Scope::System };
                let mut lines = self.cached[reader.gpu].overlapping(&shared);
                let may_be_stale = self.strict || lines.any(|(_, line)| line.when < *when);
                let acquire = if may_be_stale { scope } else { Scope::Agent };

                let missing = if !by.is_copy && !visibility.released[by.gpu].covers(scope, *when) {
                    format!("release of {scope} scope followed")
                } else if !reader.is_copy
                    && let Some(lack) = visibility.acquired.lack(reader, path, acquire, *when)
                {
                    lack
                } else {
                    continue;
                };
                return Some((shared.start, format!("it uses what {by} wrote, but no {missing}")));
            }
        }
        None
    }

    /// A byte that the host has changed since the GPU cached it, which `reader` may not see.
    pub(super) fn unfenced_host_write(
        &self,
        at: &Scene,
        reader: &Origin,
        footprint: &Footprint,
        visibility: &Visibility,
    ) -> Option<(u64, String)> {
        for (run, path) in footprint.cached_reads() {
            for (cached, line) in self.cached[reader.gpu].overlapping(&run) {
                let Some((start, sample)) = &line.sample else { continue };
                let shared =
                    overlap(&overlap(&run, cached), &(*start..start + sample.len() as u64));
                let Some(block) = at.table.holding(shared.start) else { continue };
                let scope = if block.coherent { Scope::Agent } else { Scope::System };
                if shared.is_empty()
                    || visibility.acquired.stale(path, scope, line.when).count() == 0
                {
                    continue;
                }
                let then = &sample[(shared.start - start) as usize..(shared.end - start) as usize];
                let Some(now) = contents(at, reader.gpu, shared.clone()) else { continue };
                let by_a_device = |address: u64| {
                    let own = [&footprint.writes, &footprint.atomic_writes];
                    own.iter().any(|set| set.within(address..address + 1).next().is_some())
                        || self.written.get(&address).is_some_and(|write| write.when > line.when)
                };
                let mut changed = shared.zip(then.iter().zip(&now)).filter(|(_, (a, b))| a != b);
                if let Some((address, _)) = changed.find(|(address, _)| !by_a_device(*address)) {
                    let lack = visibility.acquired.lack(reader, path, scope, line.when)?;
                    let detail = format!(
                        "it reads what the host changed after the GPU had cached it, but no {lack}"
                    );
                    return Some((address, detail));
                }
            }
        }
        None
    }

    /// Notes what a dispatch or a copy that completes `now` has written and cached.
    pub(super) fn record(&mut self, at: &Scene, by: &Origin, footprint: &Footprint, now: Tick) {
        for run in footprint.all_writes() {
            self.written.insert(run, Write { when: now, by: by.clone() });
        }
        if by.is_copy {
            return;
        }
        for run in footprint.cached_reads().map(|read| read.0).chain(footprint.all_writes()) {
            // A change to shared memory may be a kernel's, through another address.
            let block = at.table.holding(run.start);
            let visible = block.is_some_and(|block| block.host_visible && !block.is_shared());
            let sampled = run.start..run.end.min(run.start + SAMPLE_BYTES);
            let sample = visible.then(|| contents(at, by.gpu, sampled)).flatten();
            let line = Line { when: now, sample: sample.map(|bytes| (run.start, bytes.into())) };
            self.cached[by.gpu].insert(run, line);
        }
    }
}

pub(super) fn contents(at: &Scene, gpu: usize, range: Range<u64>) -> Option<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    at.table.view(gpu).read(range.start, &mut bytes).ok().map(|()| bytes)
}
