//! The driver's events: how interrupts wake the threads that sleep on a signal.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{Errno, MemoryFault, abi, topology};

const KIND_SIGNAL: u32 = 0;
const KIND_MEMORY: u32 = 8;
/// Signal events have ids below this, one for each mailbox. Other events start here.
const SIGNAL_LIMIT: u32 = 4096;
const OTHER_LIMIT: u32 = SIGNAL_LIMIT + 64;

thread_local! {
    /// The age of each event when this thread last waited for it, for runtimes that pass none.
    ///
    /// The real driver has no such thing, and there ROCr 5.2 can hang as it destroys a queue: its
    /// event thread takes the wake-up that was meant for a thread about to sleep on the same event.
    /// That is rare on an idle machine and common on a busy one, and no program can avoid it.
    static LAST_AGES: RefCell<HashMap<u32, u64>> = RefCell::default();
}

pub(crate) struct Events(Mutex<Table>);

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
    sleepers: Vec<Arc<Condvar>>,
    fault: [u64; 4],
}

impl Default for Events {
    fn default() -> Self {
        // Id 0 in a signal means that it has no event.
        Self(Mutex::new(Table { events: HashMap::new(), free_ids: (1..OTHER_LIMIT).collect() }))
    }
}

impl Event {
    fn set(&mut self) {
        // A wake-up that nobody waits for is remembered.
        self.is_set = !self.auto_reset || self.sleepers.is_empty();
        self.age += 1;
        self.wake_sleepers();
    }

    fn wake_sleepers(&self) {
        for sleeper in &self.sleepers {
            sleeper.notify_one();
        }
    }
}

impl Events {
    pub(super) fn create(&self, request: &mut abi::CreateEvent) -> Result<(), Errno> {
        let is_signal = request.kind == KIND_SIGNAL;
        let ids = if is_signal { 1..SIGNAL_LIMIT } else { SIGNAL_LIMIT..OTHER_LIMIT };
        let mut table = self.0.lock();
        let id = *table.free_ids.range(ids).next().ok_or(libc::ENOSPC)?;
        table.free_ids.remove(&id);
        let event = Event {
            kind: request.kind,
            auto_reset: request.auto_reset != 0,
            is_set: false,
            age: 1,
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
        let mut table = self.0.lock();
        table.events.remove(&id).ok_or(libc::EINVAL)?.wake_sleepers();
        table.free_ids.insert(id);
        Ok(())
    }

    pub(crate) fn set(&self, id: u32) {
        if let Some(event) = self.0.lock().events.get_mut(&id) {
            event.set();
        }
    }

    /// Sets every signal event with this low byte, which is all that older device libraries send.
    /// Waiters check their signal again, so a needless wake-up does no harm.
    pub(crate) fn set_by_partial_id(&self, id: u32) {
        (id & 0xff..SIGNAL_LIMIT).step_by(0x100).for_each(|id| self.set(id));
    }

    pub(super) fn reset(&self, id: u32) {
        if let Some(event) = self.0.lock().events.get_mut(&id) {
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
        for event in self.0.lock().events.values_mut().filter(|event| event.kind == KIND_MEMORY) {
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
        let mut table = self.0.lock();
        if !entries.iter().all(|entry| table.events.contains_key(&entry.id)) {
            return Err(libc::EINVAL);
        }
        // An event has fired when its age differs from the one noted here. No event has age 0.
        let mut ages = Vec::with_capacity(entries.len());
        for entry in entries.iter() {
            let Some(event) = table.events.get_mut(&entry.id) else { continue };
            let last_age = match entry.data[0] {
                0 => LAST_AGES.try_with(|ages| ages.borrow().get(&entry.id).copied().unwrap_or(1)),
                age => Ok(age),
            };
            let missed = event.kind == KIND_SIGNAL && last_age.is_ok_and(|age| age != event.age);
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
                _ => drop(sleeper.wait_until(&mut table, deadline)),
            }
        };

        for (entry, age) in entries.iter_mut().zip(ages) {
            let Some(event) = table.events.get_mut(&entry.id) else { continue };
            event.sleepers.retain(|other| !Arc::ptr_eq(other, &sleeper));
            match event.kind {
                _ if event.age == age => {}
                KIND_MEMORY => entry.data = event.fault,
                KIND_SIGNAL if entry.data[0] != 0 => entry.data[0] = event.age,
                KIND_SIGNAL => {
                    _ = LAST_AGES.try_with(|a| a.borrow_mut().insert(entry.id, event.age))
                }
                _ => {}
            }
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn a_wake_up_reaches_each_thread_once() {
        let events = Events::default();
        let mut request = abi::CreateEvent { auto_reset: 1, ..Default::default() };
        events.create(&mut request).unwrap();
        let poll = || {
            let entry = abi::WaitEntry { id: request.id, ..Default::default() };
            events.wait(&mut [entry], false, 0).unwrap()
        };
        assert!(!poll());
        events.set(request.id);
        assert!(thread::scope(|scope| scope.spawn(poll).join().unwrap()));
        assert_eq!([poll(), poll()], [true, false]);
    }
}
