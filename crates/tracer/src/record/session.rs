//! The recording of this process. It starts with the first call, and anew in a forked child.

use std::error::Error;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::{env, fs, process, ptr, thread};

use hsa_dispatch_timeline::format::{self, Definition, Process, Settings};

use super::store::Store;
use super::{Thread, now};
use crate::catalog::{self, FUNCTIONS, Plan};

/// Release on the store and Acquire on each load make the session's contents visible.
static SESSION: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());
/// These stand in for a `Once`, which a forked child could not reset.
static STARTING: AtomicBool = AtomicBool::new(false);
static STARTED: AtomicBool = AtomicBool::new(false);

pub(crate) struct Session {
    pub(crate) settings: Settings,
    /// `None` for a function that is filtered out.
    plans: [Option<Plan>; FUNCTIONS],
    pub(super) store: Store,
}

impl Session {
    /// `None` if this process is not being traced.
    #[inline(always)]
    pub(crate) fn get() -> Option<&'static Self> {
        Self::running().or_else(Self::start_once)
    }

    #[inline(always)]
    fn running() -> Option<&'static Self> {
        // SAFETY: the pointer is null or a leaked box.
        unsafe { SESSION.load(Ordering::Acquire).as_ref() }
    }

    #[cold]
    fn start_once() -> Option<&'static Self> {
        // ORDERING: `STARTING` only picks the thread. The Release of `STARTED` pairs with the
        // Acquire below, so that the others find the session.
        if !STARTING.swap(true, Ordering::Relaxed) {
            if let Some(folder) = env::var_os(format::FOLDER_VARIABLE).map(PathBuf::from) {
                match Self::start(&folder) {
                    Ok(session) => SESSION.store(Box::into_raw(session), Ordering::Release),
                    Err(error) => report(&*error),
                }
            }
            STARTED.store(true, Ordering::Release);
        }
        while !STARTED.load(Ordering::Acquire) {
            thread::yield_now();
        }
        Self::running()
    }

    fn start(folder: &Path) -> Result<Box<Self>, Box<dyn Error>> {
        let settings = Settings::load(folder)?;
        let (version, pid, command) = (format::VERSION, process::id(), command_line());
        let mut definitions =
            vec![Definition::Process(Process { version, pid, command, start: now() })];
        let mut plans = [None; FUNCTIONS];
        for (function, plan) in catalog::functions() {
            if !settings.skipped.contains(&function.group)
                && settings.calls.admits(&[&function.name])
            {
                plans[usize::from(function.id)] = Some(plan);
                definitions.push(Definition::Function(function));
            }
        }
        let store = Store::create(folder, settings.max_bytes, &definitions)?;
        // SAFETY: the handlers stay loaded, and running them twice does no harm.
        unsafe {
            libc::pthread_atfork(None, None, Some(forget_in_child));
            libc::atexit(flush_at_exit);
        }
        Ok(Box::new(Self { settings, plans, store }))
    }

    #[inline(always)]
    pub(crate) fn plan(&self, function: u16) -> Option<Plan> {
        self.plans[usize::from(function)]
    }

    pub(crate) fn define(&self, definition: Definition) {
        self.store.define(definition);
    }

    /// Tells the user something, in the summary and on the timeline.
    pub(crate) fn note(&self, text: String) {
        self.define(Definition::Note { time: now(), text });
    }

    /// Maps and unmaps chunks, so that the program's threads need not.
    pub(crate) fn prepare(&self) {
        self.store.prepare();
    }
}

/// With no file to say it in, this is the one thing that the tracer prints.
fn report(error: &(dyn Error + 'static)) {
    // The folder is gone when a child starts after `trace` has finished.
    let is_over = matches!(error.downcast_ref(),
        Some(hsa_dispatch_timeline::Error::Io { source, .. }) if source.kind() == ErrorKind::NotFound);
    if !is_over {
        let pid = process::id();
        let _ = writeln!(io::stderr(), "hsa-dispatch: process {pid} is not traced: {error}");
    }
}

fn command_line() -> Vec<String> {
    let bytes = fs::read("/proc/self/cmdline").unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect()
}

extern "C" fn flush_at_exit() {
    Thread::current().flush_repeats();
}

/// The parent's chunks are not mapped in the child, and its locks may be held for ever.
extern "C" fn forget_in_child() {
    // ORDERING: Relaxed, as the child has only this thread.
    SESSION.store(ptr::null_mut(), Ordering::Relaxed);
    STARTING.store(false, Ordering::Relaxed);
    STARTED.store(false, Ordering::Relaxed);
    Thread::current().forget();
}
