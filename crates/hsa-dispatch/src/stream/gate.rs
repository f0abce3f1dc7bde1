//! Exclusive access that costs its owner two plain stores and a load.
//!
//! A stream has one owner, yet now and then another thread must add a packet to it, for example to
//! learn when a buffer is free. The owner raises `inside` and then reads `closed`; a visitor raises
//! `closed` and then reads `inside`. That needs a full fence on both sides, and the visitor pays for
//! both: `membarrier` makes every running thread of the process execute one.
//!
//! No one waits for the GPU inside the gate, and no one holds two gates.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};
use std::thread;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

/// Many times what a core needs to make a store visible, and longer than a tick of the scheduler.
const STORES_DRAIN: Duration = Duration::from_millis(20);

pub(super) struct Gate<T> {
    inside: AtomicBool,
    closed: AtomicBool,
    value: UnsafeCell<T>,
    /// Whether the gate stays closed, so that the owner takes the lock like a visitor. It does
    /// where the kernel lacks or refuses `membarrier`.
    visitors: Mutex<bool>,
}

// SAFETY: the protocol gives the value to one thread at a time.
unsafe impl<T: Send> Sync for Gate<T> {}

/// The owner's access without the lock.
pub(super) struct Inside<'a, T>(&'a Gate<T>, PhantomData<&'a mut T>);

/// Access by the owner or a visitor.
pub(super) struct Guard<'a, T> {
    gate: &'a Gate<T>,
    lock: Option<MutexGuard<'a, bool>>,
}

impl<T> Gate<T> {
    pub(super) fn new(value: T) -> Self {
        Self {
            inside: false.into(),
            closed: (!*HAS_MEMBARRIER).into(),
            value: value.into(),
            visitors: Mutex::new(!*HAS_MEMBARRIER),
        }
    }

    /// Enters, unless there is a visitor.
    ///
    /// # Safety
    /// Only the owner calls it: one thread at a time, which is not already inside.
    #[inline(always)]
    pub(super) unsafe fn try_enter(&self) -> Option<Inside<'_, T>> {
        // ORDERING: the compiler fence pairs with the visitor's `membarrier`, which makes it a full
        // one. Acquire pairs with the release by the visitor that last opened the gate.
        self.inside.store(true, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        let inside = Inside(self, PhantomData);
        (!self.closed.load(Ordering::Acquire)).then_some(inside)
    }

    /// Enters, after any visitor.
    ///
    /// # Safety
    /// As for [`Gate::try_enter`].
    #[inline]
    pub(super) unsafe fn enter(&self) -> Guard<'_, T> {
        // SAFETY: the caller is the owner. `Guard` leaves the gate in the place of `Inside`.
        let lock = match unsafe { self.try_enter() }.map(std::mem::forget) {
            Some(()) => None,
            None => Some(self.visitors.lock()),
        };
        Guard { gate: self, lock }
    }

    /// Enters from any thread that is not inside.
    pub(super) fn visit(&self) -> Guard<'_, T> {
        let mut stays_closed = self.visitors.lock();
        if !*stays_closed {
            // ORDERING: see `try_enter`. Acquire pairs with the owner's release as it leaves.
            self.closed.store(true, Ordering::SeqCst);
            if !fence_all_threads() {
                // A sandbox has begun to refuse the call. Time has the same effect, once.
                *stays_closed = true;
                thread::sleep(STORES_DRAIN);
            }
            while self.inside.load(Ordering::Acquire) {
                thread::yield_now();
            }
        }
        Guard { gate: self, lock: Some(stays_closed) }
    }
}

impl<T> Drop for Inside<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // ORDERING: Release pairs with the acquire in `visit`.
        self.0.inside.store(false, Ordering::Release);
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // ORDERING: Release pairs with the acquire in `visit` or in `try_enter`.
        match &self.lock {
            None => self.gate.inside.store(false, Ordering::Release),
            Some(stays_closed) => self.gate.closed.store(**stays_closed, Ordering::Release),
        }
    }
}

macro_rules! gives_access {
    ($guard:ident . $gate:tt) => {
        impl<T> Deref for $guard<'_, T> {
            type Target = T;

            #[inline(always)]
            fn deref(&self) -> &T {
                // SAFETY: while a guard exists, no other thread is past the gate.
                unsafe { &*self.$gate.value.get() }
            }
        }

        impl<T> DerefMut for $guard<'_, T> {
            #[inline(always)]
            fn deref_mut(&mut self) -> &mut T {
                // SAFETY: as above.
                unsafe { &mut *self.$gate.value.get() }
            }
        }
    };
}

gives_access!(Inside.0);
gives_access!(Guard.gate);

static HAS_MEMBARRIER: LazyLock<bool> = LazyLock::new(|| {
    let commands = membarrier(libc::MEMBARRIER_CMD_QUERY).max(0);
    commands & libc::c_long::from(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0
});

fn fence_all_threads() -> bool {
    // Registering takes milliseconds once threads exist, so it waits for the first visitor.
    let fence = || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0;
    fence() || membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0 && fence()
}

fn membarrier(command: libc::c_int) -> libc::c_long {
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owner_and_visitors_lose_no_update() {
        let (gate, stop) = (Gate::new(0u64), AtomicBool::new(false));
        let owners = thread::scope(|scope| {
            let owner = scope.spawn(|| {
                let mut count = 0;
                while !stop.load(Ordering::Relaxed) {
                    // SAFETY: this thread is the only owner.
                    let mut value = unsafe { gate.enter() };
                    *value = std::hint::black_box(*value) + 1;
                    count += 1;
                }
                count
            });
            for _ in 0..500 {
                let mut value = gate.visit();
                let seen = *value;
                (0..200).for_each(|_| std::hint::spin_loop());
                *value = seen + 1;
            }
            stop.store(true, Ordering::Relaxed);
            owner.join().unwrap()
        });
        assert_eq!(*gate.visit(), owners + 500);
    }
}
