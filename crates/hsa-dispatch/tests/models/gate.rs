//! The real gate under loom, where each half of the asymmetric fence is a full one.

use std::cell::Cell;

use loom::cell::UnsafeCell;

#[expect(dead_code, reason = "the model needs only part of it")]
#[path = "../../src/progress/gate.rs"]
mod real;

thread_local! {
    /// Whether the heavy fence fences, and whether it says that it has. Loom runs on one thread.
    static HEAVY_FENCE: Cell<(bool, bool)> = const { Cell::new((true, true)) };
}

mod sync {
    use loom::sync::atomic::{Ordering::SeqCst, fence};
    pub(super) use loom::{sync::MutexGuard, sync::atomic::AtomicBool, thread::yield_now};

    pub(super) struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub(super) fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        pub(super) fn lock(&self) -> MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }
    }

    pub(super) fn light_fence() {
        fence(SeqCst);
    }

    pub(super) fn has_heavy_fence() -> bool {
        true
    }

    pub(super) fn heavy_fence() -> bool {
        let (fences, says_so) = super::HEAVY_FENCE.get();
        fences.then(light_fence);
        says_so
    }
}

/// The owner and a visitor each add twice. Loom reports any access that races with another.
fn check(heavy_fence: (bool, bool)) {
    // SAFETY: loom checks the access.
    let add = |cell: &UnsafeCell<u32>| cell.with_mut(|value| unsafe { value.replace(*value + 1) });
    HEAVY_FENCE.set(heavy_fence);
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(3);
    model.check(move || {
        let mut owner = real::Owner::new(UnsafeCell::new(0));
        let gate = owner.gate().clone();
        let visitor = loom::thread::spawn(move || (0..2).for_each(|_| _ = add(&gate.visit())));
        (0..2).for_each(|_| _ = add(&owner.enter()));
        visitor.join().unwrap();
        assert_eq!(add(&owner.enter()), 4);
    });
}

#[test]
fn the_owner_and_a_visitor_are_never_inside_together() {
    check((true, true));
    // A pause has stood in for a fence that was refused.
    check((true, false));
}

#[test]
#[should_panic = "Causality violation"]
fn without_the_visitors_fence_they_are() {
    check((false, true));
}
