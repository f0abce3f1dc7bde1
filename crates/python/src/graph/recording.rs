//! What prepared launches and graphs have in common: they use arrays that a call does not name.

use std::collections::BTreeMap;
use std::sync::Arc;

use hsa_dispatch::{Result, Runtime, Stream};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::threads::{Guarded, Need, Needs, are_free, is_anyone_waiting};

/// A node's index, and that of one of its arguments.
pub(super) type Slot = (usize, usize);

/// The needs of a submission.
#[derive(Debug, Default)]
pub(super) struct Slots {
    by_slot: BTreeMap<Slot, Need>,
    /// Those that no patch replaces.
    kept: Vec<Need>,
}

impl Slots {
    /// `needs` are those of the node's arguments, and then any others.
    pub(super) fn add(&mut self, node: usize, needs: impl Iterator<Item = Option<Need>>) {
        for (index, need) in needs.enumerate() {
            self.set((node, index), need);
        }
    }

    pub(super) fn keep(&mut self, need: Need) {
        self.kept.push(need);
    }

    /// Returns whether that changes anything.
    pub(super) fn set(&mut self, slot: Slot, need: Option<Need>) -> bool {
        let old = match need {
            Some(need) => self.by_slot.insert(slot, need),
            None => self.by_slot.remove(&slot),
        };
        old != need
    }

    fn distinct(&self) -> Arc<[Need]> {
        let mut needs = Vec::from_iter(self.by_slot.values().chain(&self.kept).copied());
        needs.sort_unstable();
        needs.dedup();
        needs.into()
    }
}

#[derive(Debug)]
pub(super) struct Recording<T> {
    pub(super) value: Guarded<T>,
    /// They change only in a call that writes `value`. The list is made from the slots on demand.
    needs: Mutex<(Slots, Option<Arc<[Need]>>)>,
}

impl<T: Send + Sync> Recording<T> {
    pub(super) fn new(value: T, slots: Slots) -> Self {
        Self { value: Guarded::new(value), needs: Mutex::new((slots, None)) }
    }

    /// Runs `patch`, which puts something with `need` in `slot`.
    pub(super) fn replace(
        &self,
        py: Python<'_>,
        slot: Slot,
        need: Option<Need>,
        patch: impl FnOnce(&mut T) -> Result<()> + Send,
    ) -> PyResult<()> {
        self.value.briefly(py, |value| {
            patch(value)?;
            let (slots, list) = &mut *self.needs.lock();
            if slots.set(slot, need) {
                *list = None;
            }
            Ok(())
        })
    }

    /// Whether the caller may submit it to `stream` with the GIL.
    #[inline]
    pub(super) fn is_free(&self, py: Python<'_>, stream: &Guarded<Stream>) -> bool {
        !is_anyone_waiting(py)
            || self.needs().is_ok_and(|needs| {
                let own = [self.value.to_read(), stream.to_write()];
                are_free(py, &needs.iter().copied().chain(own).collect::<Needs>())
            })
    }

    /// A blocking call that has the stream, the recording and all that the recording uses.
    pub(super) fn submit<R: Send>(
        &self,
        py: Python<'_>,
        stream: &Guarded<Stream>,
        submit: impl Fn(&mut Stream, &T) -> Result<R> + Sync,
    ) -> PyResult<R> {
        loop {
            let asked = self.needs().or_raise()?;
            let needs = asked.iter().copied().chain([self.value.to_read()]);
            let submitted = stream.blocking(py, needs, |stream| {
                // Another thread's patch may have come first, and brought other arrays.
                let is_current = Arc::ptr_eq(&asked, &self.needs()?);
                // SAFETY: the call needs the value.
                is_current.then(|| submit(stream, unsafe { self.value.read() })).transpose()
            })?;
            if let Some(result) = submitted {
                return Ok(result);
            }
        }
    }

    fn needs(&self) -> Result<Arc<[Need]>> {
        Runtime::check_process()?;
        let (slots, list) = &mut *self.needs.lock();
        Ok(Arc::clone(list.get_or_insert_with(|| slots.distinct())))
    }
}
