//! Exclusive access that costs its owner two plain stores and a load.
//!
//! A stream has one owner, yet now and then another thread must add a packet to it, for example to
//! learn when a buffer is free. The owner raises `inside` and then reads `closed`; a visitor raises
//! `closed` and then reads `inside`. That needs a full fence on both sides, and the visitor pays for
//! both. No one waits for the GPU inside a gate, and no one is inside two.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::sync::{self, AtomicBool, Mutex, MutexGuard};

pub(super) struct Gate<T> {
    inside: AtomicBool,
    closed: AtomicBool,
    value: UnsafeCell<T>,
    /// Its value says that the gate stays closed, so that the owner takes the lock like a visitor.
    /// That is so where there is no heavy fence.
    visitors: Mutex<bool>,
}

// SAFETY: the protocol gives the value to one thread at a time.
unsafe impl<T: Send> Sync for Gate<T> {}

/// The right to enter without the lock. A gate has one, and entering borrows it mutably.
pub(super) struct Owner<T>(Arc<Gate<T>>);

/// Access to the value. A visitor holds the lock, and so does an owner that found the gate closed.
pub(super) struct Guard<'a, T> {
    gate: &'a Gate<T>,
    lock: Option<MutexGuard<'a, bool>>,
    value: PhantomData<&'a mut T>,
}

impl<T> Owner<T> {
    pub(super) fn new(value: T) -> Self {
        let stays_closed = !sync::has_heavy_fence();
        let (inside, closed) = (AtomicBool::new(false), AtomicBool::new(stays_closed));
        Self(Arc::new(Gate {
            inside,
            closed,
            value: value.into(),
            visitors: Mutex::new(stays_closed),
        }))
    }

    pub(super) fn gate(&self) -> &Arc<Gate<T>> {
        &self.0
    }

    /// Enters, unless there is a visitor.
    #[inline(always)]
    pub(super) fn try_enter(&mut self) -> Option<Guard<'_, T>> {
        self.0.enter_unless_closed()
    }

    /// Enters, after any visitor.
    #[inline]
    pub(super) fn enter(&mut self) -> Guard<'_, T> {
        let gate = &*self.0;
        gate.enter_unless_closed().unwrap_or_else(|| gate.guard(Some(gate.visitors.lock())))
    }
}

impl<T> Gate<T> {
    #[inline(always)]
    fn enter_unless_closed(&self) -> Option<Guard<'_, T>> {
        // ORDERING: the light fence pairs with the visitor's heavy one. Acquire pairs with the
        // release by the visitor that last opened the gate.
        self.inside.store(true, Ordering::Relaxed);
        sync::light_fence();
        Some(self.guard(None)).filter(|_| !self.closed.load(Ordering::Acquire))
    }

    /// Enters from any thread that is not inside.
    pub(super) fn visit(&self) -> Guard<'_, T> {
        let mut stays_closed = self.visitors.lock();
        if !*stays_closed {
            // ORDERING: the heavy fence pairs with the owner's light one. Acquire pairs with the
            // owner's release as it leaves.
            self.closed.store(true, Ordering::Relaxed);
            *stays_closed = !sync::heavy_fence();
            while self.inside.load(Ordering::Acquire) {
                sync::yield_now();
            }
        }
        self.guard(Some(stays_closed))
    }

    #[inline(always)]
    fn guard<'a>(&'a self, lock: Option<MutexGuard<'a, bool>>) -> Guard<'a, T> {
        Guard { gate: self, lock, value: PhantomData }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // ORDERING: Release pairs with the acquire in `visit` or in `enter_unless_closed`.
        match &self.lock {
            None => self.gate.inside.store(false, Ordering::Release),
            Some(stays_closed) => self.gate.closed.store(**stays_closed, Ordering::Release),
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: a guard is handed out only while no other thread is past the gate.
        unsafe { &*self.gate.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: a guard is handed out only while no other thread is past the gate.
        unsafe { &mut *self.gate.value.get() }
    }
}
