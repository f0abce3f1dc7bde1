//! The driver's events: how interrupts wake the threads that sleep on a signal.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Condvar};
use std::thread;
use std::time::{Duration, Instant};

use super::{Errno, MemoryFault, abi, topology};
use crate::sync::{self, Mutex};

const KIND_SIGNAL: u32 = 0;
const KIND_MEMORY: u32 = 8;
/// Signal events have ids below this, one for each mailbox. Other events start here.
const SIGNAL_LIMIT: u32 = 4096;
const OTHER_LIMIT: u32 = SIGNAL_LIMIT + 64;
/// With `lost-wakeups`, other threads get this long to take a wake-up first.
const HEAD_START: Duration = Duration::from_millis(20);
const SLEEPERS_HEAD_START: Duration = Duration::from_millis(100);

pub(crate) struct Events {
    table: Mutex<Table>,
    loses_wakeups: bool,
}

struct Table {
    events: HashMap<u32, Event>,
    free_ids: BTreeSet<u32>,
}

struct Event {
    kind: u32,
    auto_reset: bool,
    is_set: bool,
    /// One more than the number of times it was set. A waiter passes the last age that it saw.
    age: u64,
    /// The threads that its latest set has woken, for runtimes that pass no age.
    ///
    /// The real driver has no such thing, and there ROCr 5.2 can hang as it destroys a queue: its
    /// event thread takes the wake-up that was meant for a thread about to sleep on the same event.
    /// That is rare on an idle machine and common on a busy one.
    woken: Vec<libc::pthread_t>,
    sleepers: Vec<Arc<Condvar>>,
    fault: [u64; 4],
}

impl Event {
    fn set(&mut self) {
        // A wake-up that nobody waits for is remembered.
        self.is_set = !self.auto_reset || self.sleepers.is_empty();
        self.age += 1;
        self.woken.clear();
        self.wake_sleepers();
    }

    fn wake_sleepers(&self) {
        for sleeper in &self.sleepers {
            sleeper.notify_one();
        }
    }
}

impl Events {
    pub(crate) fn new(loses_wakeups: bool) -> Self {
        // Id 0 in a signal means that it has no event.
        let free_ids = (1..OTHER_LIMIT).collect();
        let table = Mutex::new(Table { events: HashMap::new(), free_ids });
        Self { table, loses_wakeups }
    }

    pub(super) fn create(&self, request: &mut abi::CreateEvent) -> Result<(), Errno> {
        let is_signal = request.kind == KIND_SIGNAL;
        let ids = if is_signal { 1..SIGNAL_LIMIT } else { SIGNAL_LIMIT..OTHER_LIMIT };
        let mut table = self.table.lock();
        let id = *table.free_ids.range(ids).next().ok_or(libc::ENOSPC)?;
        table.free_ids.remove(&id);
        let event = Event {
            kind: request.kind,
            auto_reset: request.auto_reset != 0,
            is_set: false,
            age: 1,
            woken: Vec::new(),
            sleepers: Vec::new(),
            fault: [0; 4],
        };
        table.events.insert(id, event);
        (request.id, request.slot, request.trigger_data) = (id, id, id);
        // Any offset but 0 makes the thunk give the signal a mailbox in a page of its own.
        request.page_offset = is_signal.into();
        Ok(())
    }

    pub(super) fn destroy(&self, id: u32) -> Result<(), Errno> {
        let mut table = self.table.lock();
        table.events.remove(&id).ok_or(libc::EINVAL)?.wake_sleepers();
        table.free_ids.insert(id);
        Ok(())
    }

    pub(crate) fn set(&self, id: u32) {
        if let Some(event) = self.table.lock().events.get_mut(&id) {
            event.set();
        }
    }

    /// Sets every signal event with this low byte, which is all that older device libraries send.
    /// Waiters check their signal again, so a needless wake-up does no harm.
    pub(crate) fn set_by_partial_id(&self, id: u32) {
        (id & 0xff..SIGNAL_LIMIT).step_by(0x100).for_each(|id| self.set(id));
    }

    pub(super) fn reset(&self, id: u32) {
        if let Some(event) = self.table.lock().events.get_mut(&id) {
            event.is_set = false;
        }
    }

    pub(crate) fn raise_memory_fault(&self, gpu: usize, fault: MemoryFault) {
        // Four 32-bit flags: not present, read-only, no execute, imprecise.
        let reason = match fault {
            MemoryFault { mapped: false, .. } => [1, 0],
            MemoryFault { fetch: false, .. } => [1 << 32, 0],
            _ => [0, 1],
        };
        let page = fault.address & !0xfff;
        for event in self.table.lock().events.values_mut().filter(|event| event.kind == KIND_MEMORY)
        {
            event.fault = [reason[0], reason[1], page, topology::gpu_id(gpu).into()];
            event.set();
        }
    }

    /// Sleeps until one or all of `entries` fire. Returns false after `timeout_ms`.
    pub(super) fn wait(
        &self,
        entries: &mut [abi::WaitEntry],
        for_all: bool,
        timeout_ms: u32,
    ) -> Result<bool, Errno> {
        let deadline = Instant::now() + Duration::from_millis(timeout_ms.into());
        let sleeper = Arc::new(Condvar::new());
        match &*entries {
            _ if !self.loses_wakeups => {}
            [entry] => self.arrive_late(entry.id, deadline),
            entries => self.let_sleepers_go_first(entries),
        }
        // A later thread may get the same id, but it cannot have missed a set from before its time.
        // SAFETY: `pthread_self` has no preconditions.
        let thread = unsafe { libc::pthread_self() };
        let mut table = self.table.lock();
        if !entries.iter().all(|entry| table.events.contains_key(&entry.id)) {
            return Err(libc::EINVAL);
        }
        // An event has fired when its age differs from the one noted here. No event has age 0.
        let mut ages = Vec::with_capacity(entries.len());
        for entry in entries.iter() {
            let Some(event) = table.events.get_mut(&entry.id) else { continue };
            let missed = match entry.data[0] {
                _ if event.kind != KIND_SIGNAL || self.loses_wakeups => false,
                0 => event.age > 1 && !event.woken.contains(&thread),
                age => age != event.age,
            };
            ages.push(if event.is_set || missed { 0 } else { event.age });
            event.is_set &= !event.auto_reset;
            event.sleepers.push(sleeper.clone());
        }

        let needed = if for_all { entries.len() } else { 1 };
        let outcome = loop {
            let events = entries.iter().map(|entry| table.events.get(&entry.id));
            let fired = events.zip(&ages).map(|(event, &age)| Some(usize::from(event?.age != age)));
            match fired.sum::<Option<usize>>() {
                None => break Err(libc::EIO),
                Some(fired) if fired >= needed => break Ok(true),
                _ if Instant::now() >= deadline => break Ok(false),
                _ => {
                    let left = deadline.saturating_duration_since(Instant::now());
                    table = sync::wait(&sleeper, table, Some(left));
                }
            }
        };

        for (entry, age) in entries.iter_mut().zip(ages) {
            let Some(event) = table.events.get_mut(&entry.id) else { continue };
            event.sleepers.retain(|other| !Arc::ptr_eq(other, &sleeper));
            match event.kind {
                _ if event.age == age => {}
                KIND_MEMORY => entry.data = event.fault,
                KIND_SIGNAL if entry.data[0] != 0 => entry.data[0] = event.age,
                KIND_SIGNAL if !event.woken.contains(&thread) => event.woken.push(thread),
                _ => {}
            }
        }
        outcome
    }

    /// Keeps a thread from its wait until a while after event `id` is set, as if it had been
    /// preempted on its way into the driver. That turns a rare race into a certain one.
    fn arrive_late(&self, id: u32, deadline: Instant) {
        let age_while_clear = || {
            self.table.lock().events.get(&id).filter(|event| !event.is_set).map(|event| event.age)
        };
        let Some(age) = age_while_clear() else { return };
        while age_while_clear() == Some(age) {
            if Instant::now() >= deadline {
                return;
            }
            thread::sleep(Duration::from_millis(1));
        }
        thread::sleep(HEAD_START);
    }

    /// Delays a thread that waits for several events, so that one which already sleeps on any of
    /// them takes a wake-up that comes meanwhile.
    fn let_sleepers_go_first(&self, entries: &[abi::WaitEntry]) {
        let has_sleeper = |entry: &abi::WaitEntry| {
            self.table.lock().events.get(&entry.id).is_some_and(|event| !event.sleepers.is_empty())
        };
        if entries.iter().any(has_sleeper) {
            thread::sleep(SLEEPERS_HEAD_START);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create(events: &Events) -> u32 {
        let mut request = abi::CreateEvent { auto_reset: 1, ..Default::default() };
        events.create(&mut request).unwrap();
        request.id
    }

    fn poll(events: &Events, id: u32) -> bool {
        events.wait(&mut [abi::WaitEntry { id, ..Default::default() }], false, 0).unwrap()
    }

    /// Sets the event, and has another thread wait for it first.
    fn set_and_steal(events: &Events, id: u32) {
        events.set(id);
        assert!(thread::scope(|scope| scope.spawn(|| poll(events, id)).join().unwrap()));
    }

    #[test]
    fn a_wake_up_reaches_each_thread_once_even_if_the_id_was_used_before() {
        let events = Events::new(false);
        for _ in 0..2 {
            let id = create(&events);
            set_and_steal(&events, id);
            assert_eq!((id, poll(&events, id), poll(&events, id)), (1, true, false));
            events.destroy(id).unwrap();
        }
    }

    #[test]
    fn with_lost_wakeups_it_reaches_only_the_first_thread() {
        let events = Events::new(true);
        let id = create(&events);
        set_and_steal(&events, id);
        assert!(!poll(&events, id));
    }
}
