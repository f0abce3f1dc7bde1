//! Pinned memory that holds an upload's values until the GPU has read them.
//!
//! A stream takes its chunks in turn. When all are busy it waits for the oldest, but only while it
//! makes progress: it may be waiting for the host, and then memory beyond the bound is the lesser evil.

use std::collections::VecDeque;
use std::time::Duration;

use super::Stream;
use crate::buffer::Buffer;
use crate::error::{ErrorKind, Result};
use crate::lifetime::{Access, Stamps};
use crate::progress::wait_for;
use crate::signal::Waiting;

const SMALLEST_CHUNK: usize = 256 << 10;
/// The most that a stream keeps.
const BOUND: usize = 64 << 20;
/// So that the GPU's loads are aligned, and a stage being written shares no line with one being read.
const ALIGNMENT: usize = 64;
/// A stream whose read index stands still for this long is stalled.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Staging {
    /// The oldest first. Stages are cut from the last, of which `taken` bytes are gone.
    chunks: VecDeque<Buffer<u8>>,
    taken: usize,
    /// The work that uses stages beyond the bound. They are freed when it completes.
    overflow: Stamps,
    /// How many more bytes may overflow before the next wait. Each stall allows twice the last.
    allowance: usize,
    stalls: u32,
}

impl Stream {
    /// Lends `queue` a stage of `bytes` that no work uses, for it to name in one submission.
    pub(super) fn with_stage<R>(
        &mut self,
        bytes: usize,
        queue: impl FnOnce(&mut Self, &Buffer<u8>, &mut Waiting) -> Result<R>,
    ) -> Result<R> {
        let mut waiting = self.submitter.wait().start();
        let start = self.staging.taken.next_multiple_of(ALIGNMENT);
        let stage = match self.staging.chunks.back() {
            Some(chunk) if start + bytes <= chunk.len() => chunk.share(start, bytes),
            _ => return self.with_next_chunk(bytes, &mut waiting, queue),
        };
        self.staging.taken = start + bytes;
        queue(self, &stage, &mut waiting)
    }

    #[cold]
    fn with_next_chunk<R>(
        &mut self,
        bytes: usize,
        waiting: &mut Waiting,
        queue: impl FnOnce(&mut Self, &Buffer<u8>, &mut Waiting) -> Result<R>,
    ) -> Result<R> {
        let found = self.find_chunk(bytes, waiting);
        let (stage, is_kept) =
            found.map_err(|cause| self.submitter.report(cause, "staging a copy"))?;
        let result = queue(self, &stage, waiting);
        if !is_kept {
            self.staging.overflow = stage.usage().pending(Access::Write);
        }
        result
    }

    /// A stage at the start of a chunk, and whether the stream keeps that chunk.
    fn find_chunk(&mut self, bytes: usize, waiting: &mut Waiting) -> Result<(Buffer<u8>, bool)> {
        let size = bytes.next_multiple_of(SMALLEST_CHUNK);
        loop {
            self.submitter.latest_work()?;
            let Staging { chunks, overflow, allowance, stalls, .. } = &mut self.staging;
            overflow.retain(|stamp| !stamp.is_complete());
            let oldest = chunks.front().map(|chunk| chunk.usage().pending(Access::Write));
            let has_room = chunks.iter().map(Buffer::len).sum::<usize>() + size <= BOUND;
            let busy = match oldest {
                _ if !overflow.is_empty() => overflow.clone(),
                Some(readers) if readers.is_empty() => {
                    let Some(chunk) = chunks.pop_front().filter(|chunk| chunk.len() >= bytes)
                    else {
                        continue;
                    };
                    (*allowance, *stalls) = (0, 0);
                    return Ok((self.staging.open(chunk, bytes), true));
                }
                _ if has_room => {
                    let chunk = self.allocate_chunk(size, waiting)?;
                    return Ok((self.staging.open(chunk, bytes), true));
                }
                Some(readers) => readers,
                None => break,
            };
            if *allowance == 0 {
                if self.outwait(&busy, waiting)? {
                    continue;
                }
                self.staging.allowance = (BOUND / 2) << self.staging.stalls.min(16);
                self.staging.stalls += 1;
            }
            self.staging.allowance = self.staging.allowance.saturating_sub(bytes);
            break;
        }
        Ok((self.allocate_chunk(bytes, waiting)?, false))
    }

    fn allocate_chunk(&self, bytes: usize, waiting: &mut Waiting) -> Result<Buffer<u8>> {
        let chunk = self.gpu().kernarg_pool()?.alloc_as(bytes, Some(waiting))?;
        chunk.usage().hold_kernargs();
        Ok(chunk)
    }

    /// Waits for `stamps` while the stream makes progress and `waiting` has time left.
    fn outwait(&self, stamps: &Stamps, waiting: &mut Waiting) -> Result<bool> {
        loop {
            let (before, mut slice) = (self.queue().read_index()?, waiting.next(PATIENCE));
            match stamps.iter().try_for_each(|&stamp| wait_for(stamp, Some(&mut slice))) {
                Err(cause) if cause.kind() == ErrorKind::Timeout => {}
                result => return result.map(|()| true),
            }
            if self.queue().read_index()? == before {
                return Ok(false);
            }
        }
    }
}

impl Staging {
    fn open(&mut self, chunk: Buffer<u8>, bytes: usize) -> Buffer<u8> {
        let stage = chunk.share(0, bytes);
        self.chunks.push_back(chunk);
        self.taken = bytes;
        stage
    }
}
