//! The resources of many launches, each listed once, so that a replay stamps each once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::lifetime::{Access, Resource, Use};

#[derive(Debug, Default)]
pub(super) struct UseSet {
    entries: Vec<Entry>,
    /// Positions in `entries`, by the resource's address.
    positions: FxHashMap<usize, usize>,
}

#[derive(Debug)]
struct Entry {
    resource: Arc<Resource>,
    uses: u32,
    writes: u32,
}

impl UseSet {
    pub(super) fn add(&mut self, Use { resource, access }: Use<'_>) {
        let position = *self.positions.entry(key(resource)).or_insert_with(|| {
            self.entries.push(Entry { resource: Arc::clone(resource), uses: 0, writes: 0 });
            self.entries.len() - 1
        });
        self.entries[position].uses += 1;
        self.entries[position].writes += u32::from(access != Access::Read);
    }

    /// Undoes one `add`.
    pub(super) fn remove(&mut self, Use { resource, access }: Use<'_>) {
        let Some(&position) = self.positions.get(&key(resource)) else { return };
        let entry = &mut self.entries[position];
        entry.uses -= 1;
        entry.writes -= u32::from(access != Access::Read);
        if entry.uses == 0 {
            self.positions.remove(&key(resource));
            self.entries.swap_remove(position);
            if let Some(moved) = self.entries.get(position) {
                self.positions.insert(key(&moved.resource), position);
            }
        }
    }

    #[inline]
    pub(super) fn iter(&self) -> impl Iterator<Item = Use<'_>> {
        self.entries.iter().map(|Entry { resource, writes, .. }| Use {
            resource,
            access: if *writes == 0 { Access::Read } else { Access::Write },
        })
    }
}

fn key(resource: &Arc<Resource>) -> usize {
    Arc::as_ptr(resource).addr()
}
