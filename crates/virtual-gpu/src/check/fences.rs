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

use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeMap;

use super::finding::Origin;
use super::footprint::{Footprint, overlap};
use super::{Scene, Tick};
use crate::Scope;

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
            self.agent = now;
        }
        if scope == Scope::System {
            self.system = now;
        }
    }

    fn covers(self, scope: Scope, write: Tick) -> bool {
        write <= if scope == Scope::System { self.system } else { self.agent }
    }
}

/// The fences that had run when a dispatch or a copy began.
#[derive(Debug, Clone, Default)]
pub(super) struct Visibility {
    acquired: Latest,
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
    acquired: Vec<Latest>,
    released: [Latest; 8],
    cached: Vec<RangeMap<u64, Line>>,
    written: RangeMap<u64, Write>,
}

impl Fences {
    pub(super) fn new(gpus: usize, strict: bool) -> Self {
        Self {
            strict,
            acquired: vec![Latest::default(); gpus],
            released: Default::default(),
            cached: vec![RangeMap::new(); gpus],
            written: RangeMap::new(),
        }
    }

    pub(super) fn acquire(&mut self, gpu: usize, scope: Scope, now: Tick) {
        self.acquired[gpu].note(scope, now);
        if scope == Scope::System {
            self.cached[gpu].clear();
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
        for run in footprint.cached_reads().chain(overwritten) {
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
                } else if !reader.is_copy && !visibility.acquired.covers(acquire, *when) {
                    format!("acquire of {acquire} scope came between them")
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
        for run in footprint.cached_reads() {
            for (cached, line) in self.cached[reader.gpu].overlapping(&run) {
                let Some((start, sample)) = &line.sample else { continue };
                let shared =
                    overlap(&overlap(&run, cached), &(*start..start + sample.len() as u64));
                let Some(block) = at.table.holding(shared.start) else { continue };
                let scope = if block.coherent { Scope::Agent } else { Scope::System };
                if shared.is_empty() || visibility.acquired.covers(scope, line.when) {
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
                    let detail = format!(
                        "it reads what the host changed after the GPU had cached it, \
                         but no acquire of {scope} scope came between them"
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
        for run in footprint.cached_reads().chain(footprint.all_writes()) {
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
