//! A run of records, from chunk to chunk.

use hsa_dispatch_timeline::format::events::{self, Head};

use super::Session;
use super::chunk::Chunk;

pub(crate) struct Writer {
    chunk: Option<Chunk>,
    /// The number of the last chunk that it had.
    after: u64,
    /// The time of the last record.
    time: u64,
    /// Whether records are the calling thread's own, rather than the GPU's.
    is_thread: bool,
    /// Once a record is lost, later ones could not be matched with their calls.
    has_lost: bool,
}

impl Writer {
    pub(super) const fn for_thread() -> Self {
        Self { chunk: None, after: 0, time: 0, is_thread: true, has_lost: false }
    }

    pub(crate) const fn for_executions() -> Self {
        Self { chunk: None, after: 0, time: 0, is_thread: false, has_lost: false }
    }

    pub(super) fn has_chunk(&self) -> bool {
        self.chunk.is_some()
    }

    /// Appends a record of at most 255 words, and returns its time. That is later than the last
    /// record's even on a coarse clock, so that sorting by time keeps calls nested.
    #[inline(always)]
    pub(crate) fn write(&mut self, kind: u8, tag: u16, time: u64, body: &[u64]) -> u64 {
        let time = time.max(self.time + 1);
        let head = |delta| Head { kind, words: body.len() as u8, tag, delta };
        let written = match (&mut self.chunk, u32::try_from(time - self.time)) {
            (Some(chunk), Ok(delta)) => chunk.push(head(delta).into(), body),
            _ => false,
        };
        if !written {
            self.write_after_break(head(0), time, body);
        }
        self.time = time;
        time
    }

    /// Starts over with a thread record, in a new chunk if need be.
    #[cold]
    fn write_after_break(&mut self, head: Head, time: u64, body: &[u64]) {
        const THREAD_WORDS: usize = 4;
        let Some(Session { store, .. }) = Session::get() else { return };
        // The program may look at `errno` after a call of ours that it cannot see.
        // SAFETY: the C library gives each thread this variable.
        let errno = unsafe { libc::__errno_location().read() };
        let needed = 2 + THREAD_WORDS + body.len();
        if !self.has_lost && self.chunk.as_ref().is_none_or(|chunk| chunk.room() < needed) {
            self.release();
            self.chunk = store.take(self.after);
            self.has_lost = self.chunk.is_none();
        }
        if let Some(chunk) = &mut self.chunk {
            let [id, name, more_name] = if self.is_thread { identify_thread() } else { [0; 3] };
            let thread = Head { kind: events::THREAD, words: THREAD_WORDS as u8, tag: 0, delta: 0 };
            chunk.push(thread.into(), &[id, time, name, more_name]);
            chunk.push(head.into(), body);
        } else {
            // A call is one event, though it has two records.
            match (head.kind, body) {
                (events::EXIT, _) => {}
                (events::REPEAT, &[count]) => store.count_lost(count),
                _ => store.count_lost(1),
            }
        }
        // SAFETY: as above.
        unsafe { libc::__errno_location().write(errno) };
    }

    /// Leaves the rest of its chunk to another writer.
    pub(super) fn release(&mut self) {
        if let (Some(chunk), Some(session)) = (self.chunk.take(), Session::get()) {
            self.after = chunk.number;
            session.store.give_back(chunk);
        }
    }
}

/// The calling thread's id, and its name in two words.
fn identify_thread() -> [u64; 3] {
    let mut name = [0u64; 2];
    // SAFETY: a thread's name takes at most 16 bytes.
    let id = unsafe {
        libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
        libc::syscall(libc::SYS_gettid)
    };
    [id as u64, u64::from_le(name[0]), u64::from_le(name[1])]
}
