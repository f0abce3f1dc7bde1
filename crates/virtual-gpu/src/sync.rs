//! Locks and threads that never need the dynamic loader's lock.
//!
//! A library may use the GPU from its constructor, while `dlopen` holds that lock. Registering the
//! destructor of a thread-local takes it too, so no other thread that the constructor may wait for
//! can have one. That rules out `parking_lot` and `std::thread::spawn` in this crate.
//!
//! Poisoning is ignored: a panic on one of our threads, or in a hook, ends the process.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::sync::{self, Condvar, MutexGuard, PoisonError, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;
use std::{io, ptr};

#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Sleeps on `condition`, for at most `time` if there is one.
pub(crate) fn wait<'a, T>(
    condition: &Condvar,
    guard: MutexGuard<'a, T>,
    time: Option<Duration>,
) -> MutexGuard<'a, T> {
    match time {
        Some(time) => condition.wait_timeout(guard, time).unwrap_or_else(PoisonError::into_inner).0,
        None => condition.wait(guard).unwrap_or_else(PoisonError::into_inner),
    }
}

/// A lock that a busy thread cannot keep from others by taking it again at once: whoever waits for
/// it holds the turnstile.
#[derive(Default)]
pub(crate) struct Fair<Lock> {
    turnstile: Mutex<()>,
    lock: Lock,
}

impl<T> Fair<Mutex<T>> {
    pub(crate) fn new(value: T) -> Self {
        Self { turnstile: Mutex::new(()), lock: Mutex::new(value) }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        let _next = self.turnstile.lock();
        self.lock.lock()
    }
}

impl<T> Fair<sync::RwLock<T>> {
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, T> {
        let _next = self.turnstile.lock();
        self.lock.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, T> {
        let _next = self.turnstile.lock();
        self.lock.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Ends one thread's sleep, or else its next one.
#[derive(Default)]
pub(crate) struct Alarm {
    is_set: Mutex<bool>,
    was_set: Condvar,
}

impl Alarm {
    pub(crate) fn set(&self) {
        if !std::mem::replace(&mut *self.is_set.lock(), true) {
            self.was_set.notify_one();
        }
    }

    /// It may also end early for no reason.
    pub(crate) fn sleep(&self, time: Option<Duration>) {
        let is_set = self.is_set.lock();
        *if *is_set { is_set } else { wait(&self.was_set, is_set, time) } = false;
    }
}

/// Starts a thread that takes none of the program's signals. If it panics, the process aborts.
pub(crate) fn spawn<F: FnOnce() + Send + 'static>(name: &'static CStr, work: F) -> io::Result<()> {
    extern "C" fn run<F: FnOnce()>(task: *mut c_void) -> *mut c_void {
        // SAFETY: this is the box below, which only this thread has.
        let (name, work) = *unsafe { Box::from_raw(task.cast::<(&CStr, F)>()) };
        // SAFETY: the thread is this one, which nobody joins, and the name is a C string.
        unsafe {
            libc::pthread_detach(libc::pthread_self());
            libc::pthread_setname_np(libc::pthread_self(), name.as_ptr());
        }
        work();
        ptr::null_mut()
    }
    let task = Box::into_raw(Box::new((name, work)));
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read. The new thread inherits the full mask, and
    // owns `task` if it starts.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let failure = libc::pthread_create(&mut 0, ptr::null(), run::<F>, task.cast());
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        if failure != 0 {
            drop(Box::from_raw(task));
            return Err(io::Error::from_raw_os_error(failure));
        }
    }
    Ok(())
}
