//! What each thread remembers between its records.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::OnceLock;

use hsa_dispatch_timeline::format::events::{self, NO_FUNCTION};

use super::{Session, Writer, now};

/// Repeats are put on record at least this often, so that a killed program shows its polling.
const MAX_REPEATS: u64 = 1 << 20;

/// The outermost recorded call that a thread is in.
#[derive(Clone, Copy)]
pub(crate) struct Cause {
    pub(crate) function: u16,
    pub(crate) start: u64,
}

#[derive(Clone, Copy)]
struct Load {
    function: u16,
    subject: u64,
    result: u64,
}

pub(crate) struct Thread {
    /// It has no destructor, because the main thread's would run before those of HIP's globals,
    /// which still make calls.
    writer: RefCell<ManuallyDrop<Writer>>,
    depth: Cell<u32>,
    cause: Cell<Cause>,
    /// Set while the last record is the end of a load.
    last_load: Cell<Option<Load>>,
    repeats: Cell<u64>,
}

impl Thread {
    #[inline(always)]
    pub(crate) fn current() -> &'static Self {
        thread_local! {
            static THREAD: Thread = const {
                Thread {
                    writer: RefCell::new(ManuallyDrop::new(Writer::for_thread())),
                    depth: Cell::new(0),
                    cause: Cell::new(Cause { function: NO_FUNCTION, start: 0 }),
                    last_load: Cell::new(None),
                    repeats: Cell::new(0),
                }
            };
        }
        // SAFETY: the value has no destructor, so it lasts as long as the thread. The reference
        // cannot reach another thread, because `Thread` is not `Sync`.
        unsafe { &*THREAD.with(ptr::from_ref) }
    }

    /// Appends a record, and returns its time.
    #[inline(always)]
    fn write(&self, kind: u8, tag: u16, body: &[u64]) -> u64 {
        if self.last_load.take().is_some() && self.repeats.get() != 0 {
            self.flush_repeats();
        }
        // It is taken only if a signal handler makes a call while this thread writes a record.
        let Ok(mut writer) = self.writer.try_borrow_mut() else { return lose(kind) };
        if !writer.has_chunk() {
            release_at_thread_exit();
        }
        writer.write(kind, tag, now(), body)
    }

    #[inline(always)]
    pub(crate) fn enter(&self, function: u16, arguments: &[u64]) {
        let start = self.write(events::ENTER, function, arguments);
        if self.depth.replace(self.depth.get() + 1) == 0 {
            self.cause.set(Cause { function, start });
        }
    }

    #[inline(always)]
    pub(crate) fn exit(&self, results: &[u64]) {
        self.write(events::EXIT, 0, results);
        self.depth.set(self.depth.get().saturating_sub(1));
    }

    /// Records a packet. Returns the time, and the call that is to blame.
    #[inline(always)]
    pub(crate) fn submit(&self, timed: bool, packet: &[u64; 10]) -> (u64, Cause) {
        let time = self.write(events::PACKET, timed.into(), packet);
        let no_cause = Cause { function: NO_FUNCTION, start: time };
        (time, if self.is_outside_calls() { no_cause } else { self.cause.get() })
    }

    #[inline(always)]
    pub(crate) fn is_outside_calls(&self) -> bool {
        self.depth.get() == 0
    }

    #[inline(always)]
    pub(crate) fn exit_load(&self, function: u16, subject: u64, result: u64) {
        self.exit(&[result]);
        self.last_load.set(Some(Load { function, subject, result }));
    }

    /// The result of the last call, if that was this same load.
    #[inline(always)]
    pub(crate) fn last_load(&self, function: u16, subject: u64) -> Option<u64> {
        let load = self.last_load.get()?;
        (load.function == function && load.subject == subject).then_some(load.result)
    }

    #[inline(always)]
    pub(crate) fn repeat(&self) {
        self.repeats.set(self.repeats.get() + 1);
        if self.repeats.get() >= MAX_REPEATS {
            self.flush_repeats();
        }
    }

    #[cold]
    pub(super) fn flush_repeats(&self) {
        if let (Ok(mut writer), 1..) = (self.writer.try_borrow_mut(), self.repeats.get()) {
            writer.write(events::REPEAT, 0, now(), &[self.repeats.take()]);
        }
    }

    /// Starts afresh in a forked child, without touching the parent's chunk.
    pub(super) fn forget(&self) {
        if let Ok(mut writer) = self.writer.try_borrow_mut() {
            *writer = ManuallyDrop::new(Writer::for_thread());
        }
        self.last_load.set(None);
        self.repeats.set(0);
    }
}

#[cold]
fn lose(kind: u8) -> u64 {
    if let Some(session) = Session::get() {
        session.store.count_lost((kind != events::EXIT).into());
    }
    now()
}

/// Keys are destroyed after thread-local objects, whose destructors may still make calls.
#[cold]
fn release_at_thread_exit() {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();

    extern "C" fn release(_: *mut c_void) {
        let thread = Thread::current();
        thread.flush_repeats();
        if let Ok(mut writer) = thread.writer.try_borrow_mut() {
            writer.release();
        }
    }

    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is writable, and the destructor stays loaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(release)) } == 0).then_some(key)
    });
    if let Some(key) = *key {
        // SAFETY: the key is live. Its value only has to differ from null.
        unsafe { libc::pthread_setspecific(key, ptr::dangling()) };
    }
}
